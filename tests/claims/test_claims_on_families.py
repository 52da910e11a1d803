"""A catalogue's claims with `vary` and `family`, and the cards that show where a false claim fails."""

import json
import math
import re
from dataclasses import replace
from fractions import Fraction

import pytest

import exactmix as em
from exactmix import verification
from exactmix.claims.catalogue import catalogue_of
from exactmix.cli.app import run

SLOW = "[[r,-r],[-r,r]]"
TOML = f"""
name = "mine"
citation = ""

[[claim]]
id = "true"
statement = "The gap falls exponentially."
family = "{SLOW}"
vary = {{ r = "0:5" }}
let = {{ bound = "4*exp(-r)" }}
conclude = "gap <= bound"

[[claim]]
id = "false"
statement = "The gap stays large."
family = {{ type = "rbm", W = [["r", "-r"], ["-r", "r"]] }}
vary = {{ r = [0, 5] }}
conclude = "gap >= 1/2"
expect = "refuted"

[[claim]]
id = "drawn"
statement = "A multiple of the gap is at most its factor."
vary = {{ c = "2:3" }}
conclude = "c*gap <= 2*c - 2"
size = "1x1"
"""


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine")
    (file := folder / "mine.toml").write_text(TOML)
    record = em.verify(catalogue=file, effort="quick", out=folder / "report")
    return file, {entry["id"]: entry for entry in record["claims"]}


def switch_of(over):
    """The ends of the gap between the only region that holds and the only one that fails."""
    decided = (region for region in over["regions"] if region["outcome"] in ("violated", "holds"))
    (_, low), (high, _) = (ends for region in decided for ends in region["box"].values())
    return float(Fraction(low)), float(Fraction(high))


def test_the_verdicts(verified):
    _, entries = verified
    assert [(each["verdict"], each["surprises"]) for each in entries.values()] == [
        ("proved", []),
        ("refuted", []),
        ("holds", []),
    ]
    low, high = switch_of(entries["mine:false"]["over"][0])
    assert low < 2 * math.acosh(math.sqrt(2)) < high < low + 1e-9  # The gap is sech²(r/2).
    drawn = re.fullmatch("from (.*) to (.*)", entries["mine:drawn"]["tried"]["ranges"]["c"])
    assert 2 <= float(drawn[1]) < float(drawn[2]) <= 3


def test_the_report_says_what_was_proved_and_its_witness_replays(verified):
    file, _ = verified
    for name in ("README.md", "index.html"):
        page = (file.parent / "report" / name).read_text(encoding="utf-8")
        assert "It holds wherever 0 ≤ r ≤ 5." in page and "fails for 1.76274717" in page
    assert "exactmix prove" in page and page.count("Tightest instance") == 1
    for catalogue in (None, file):
        assert em.replay(file.parent / "report" / "report.json", catalogue=catalogue).confirmed


@pytest.mark.parametrize(
    ("id", "model", "values", "outcome"),
    [
        ("false", None, {"r": 3}, "violated"),
        ("false", [[3, -3], [-3, 3]], {"r": 3}, "violated"),
        ("false", None, {"r": 6}, "out-of-scope"),
        ("true", [[0]], {"r": 3}, "out-of-scope"),
        ("drawn", [[0]], {"c": 1}, "out-of-scope"),
    ],
)
def test_it_speaks_only_of_its_family_and_its_range(verified, id, model, values, outcome):
    assert em.check(id, model, parameters=values, catalogue=verified[0]).outcome == outcome


def test_the_commands(verified, capsys):
    option = ["--catalogue", str(verified[0])]
    assert run(["verify", "true", *option, "--jobs", "1"]) == 0
    assert "on [[r, -r], [-r, r]], for r in [0, 5]" in capsys.readouterr().out
    assert run(["prove", "false", *option]) == 1
    assert run(["prove", "false", "--vary", "r=0:1", *option]) == 0
    assert run(["prove", "false", "[[r]]", *option]) == run(["hunt", "false", *option]) == 2


def test_a_range_that_is_undecided_in_part_is_not_proved():
    claim = em.Claim(id="tight", conclude="erf(r) <= 2*r/sqrt(pi)", family="[[r]]", vary={"r": "0:1"})
    (entry,) = em.verify(catalogue=em.Catalogue("mine", "", [claim]))["claims"]
    assert {region["outcome"] for region in entry["over"][0]["regions"]} == {"holds", "undecided"}
    assert entry["verdict"] == "undecided" and "expected proved" in entry["surprises"][0]
    with pytest.raises(AssertionError, match="undecided"):
        em.testing.assert_no_counterexample(claim)


def test_the_assertions():
    claim = em.Claim(id="gap", conclude="gap >= 1/2", family=SLOW, vary={"r": (0, 1)})
    wider = em.Claim(id="gap", conclude="gap >= 1/2", family=SLOW, vary={"r": (0, 2)})
    assert em.testing.assert_no_counterexample(claim).outcome == "proved"
    em.testing.claim_tests(em.Catalogue("mine", "", [claim]))(claim)
    with pytest.raises(AssertionError, match=r"fails for 1\.76") as failure:
        em.testing.assert_no_counterexample(wider)
    assert em.replay(json.loads(str(failure.value).splitlines()[-1])).confirmed
    with pytest.raises(pytest.fail.Exception, match="expected proved, but it is refuted"):
        em.testing.claim_tests(em.Catalogue("mine", "", [wider]))(wider)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"family": "[[r]]"}, "needs the key vary"),
        ({"family": "[[r, s]]", "vary": {"r": "0:1"}}, "vary must give that a range"),
        ({"family": "model.json", "vary": {"r": "0:1"}}, "write it out"),
        ({"family": "[[r]]", "vary": {"r": "0:1"}, "size": "2x2"}, "leave out models and size"),
        ({"vary": {"r": "0:1"}}, "neither a formula nor a family"),
        ({"vary": {"r": "1:0"}}, "LOW below HIGH"),
        ({"vary": 3}, "NAME=LOW:HIGH"),
        ({"expect": "proved"}, "expect must be"),
    ],
)
def test_a_bad_declaration(fields, message):
    with pytest.raises(em.InputError, match=message):
        em.Claim(id="bad", conclude="gap <= 1", **fields)


# τ(0.01) is 2 around each of these points, so the bound log(100)/log(4/p) passes it where p = 0.4.
@pytest.mark.parametrize(
    ("id", "switch"),
    [
        ("corollary-5", math.sqrt(0.4)),
        ("corollary-6", math.sqrt(0.4 / 2)),
        ("corollary-8", math.sqrt(0.4 / 3)),
        ("theorem-15", 1 / 16),
        ("poster-theorem-2", 1 / 16),
    ],
)
def test_where_a_statement_of_the_paper_fails(id, switch):
    judgement, _ = verification.examine(replace(catalogue_of()[id], instances=None))
    (over,) = judgement.over
    decided = [region["outcome"] for region in over["regions"] if region["outcome"] in ("violated", "holds")]
    assert decided == ["violated", "holds"]
    low, high = switch_of(over)
    assert low - 1e-15 <= switch <= high + 1e-15 < low + 1e-9
