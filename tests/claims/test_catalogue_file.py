"""What a TOML catalogue has besides formulas: listed cases, repairs, figures and prose."""

import json
from fractions import Fraction

import pytest

import exactmix as em
from exactmix.cli.app import run

PAPER = """
name = "mine"
citation = "A. Author"
let = { t_rel = "1/gap" }

[report]
title = "My title"
remark = [{ heading = "In short", text = "All is <well>.", needs = "fast" }]

[cases.flips]
model = { type = "chain", P = [["1 - p", "p"], ["p", "1 - p"]] }
each = { p = [0.5, 0.25, 0.125], guess = [1, 2, 4] }

[[claim]]
id = "fast"
label = "Lemma 1"
page = 2
statement = "It is fast."
conclude = "t_rel <= 2"
note = "First.\\n\\nSecond."
counterexamples = { model = { type = "chain", P = [[0.9, 0.1], [0.1, 0.9]] } }

[[claim]]
id = "fast/repaired"
kind = "repair"
of = "fast"
statement = "It depends."
conclude = "t_rel == guess"
instances = "flips"

[[figure]]
id = "times"
title = "Times"
about = "fast"
cases = "flips"
x = "p"
log = "xy"
lines = { "$relaxation" = "t_rel", "<b>" = "log(guess - 1)" }
points = { guessed = "guess" }
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.toml").write_text(PAPER)
    return tmp_path / "mine.toml"


def test_a_file_gives_a_whole_report(path, tmp_path):
    record = em.verify(catalogue=path, out=tmp_path / "out")
    false, repair = record["claims"]
    assert (false["verdict"], false["source"]["page"], false["surprises"]) == ("refuted", 2, [])
    assert (repair["verdict"], repair["instances"]["holds"]) == ("holds", 3)
    rows = record["figures"][0]["values"]
    assert [Fraction(row[1]["lo"]) for row in rows] == [1, 2, 4] and rows[0][2] is None
    assert json.loads((tmp_path / "out" / "report.json").read_text()) == record
    page = (tmp_path / "out" / "index.html").read_text()
    for text in ("My title", "All is &lt;well&gt;.", "<p>Second.</p>", "<th>&lt;b&gt;</th>", "not computed"):
        assert text in page
    assert "<td>0.125</td><td>4</td>" in page
    assert em.replay(tmp_path / "out" / "report.json").confirmed


def test_a_figure_is_computed_only_with_its_claim(path):
    assert "figures" not in em.verify("fast/repaired", catalogue=path)


def test_an_installed_catalogue_writes_beside_the_built_in_report(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("exactmix.claims.catalogue.installed", lambda name: em.Catalogue.read(path))
    assert run(["verify", "--catalogue", "mine", "--jobs", "1"]) == 0
    assert [each.name for each in (tmp_path / "reports").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[1, 2, 4]", "[1, 2]", "cases 'flips': each must hold lists of one length"),
        ("each = {", "set = { p = 1 }\neach = {", "both set and each"),
        ('instances = "flips"', 'instances = "flip"', "instances: there is no.*flips"),
        ('instances = "flips"', 'instances = { build = "os.system" }', "no builder"),
        ('instances = "flips"', 'instances = { model = "model.json" }', "model must be a table"),
        ('instances = "flips"', "instances = [1]", "a case is a table"),
        ("[0.1, 0.9]]", "[0.1]]", "claim 'fast': counterexamples"),
        ('of = "fast"', 'of = "fast/repaired"', "earlier claim"),
        ('of = "fast"', "", "kind and of go together"),
        ('kind = "repair"', 'kind = "mend"', "kind must be one of"),
        ("page = 2", 'page = "ii"', "page must be a whole number"),
        ('id = "times"', 'id = "../times"', "figure '../times': id must be"),
        ('about = "fast"', 'about = "slow"', "about: no claim"),
        ('x = "p"', 'x = "ones(2)"', "x: it must be a formula for one number"),
        ('log = "xy"', 'log = "z"', "log must be"),
        ('needs = "fast"', "needs = 3", "report: remark: needs"),
        ('title = "My title"', "title = 1", "report: title must be text"),
    ],
)
def test_a_malformed_file_gets_its_cause(path, old, new, cause):
    assert old in PAPER
    path.write_text(PAPER.replace(old, new))
    with pytest.raises(em.InputError, match=cause):
        em.Catalogue.read(path)
