"""Anyone's paper: from TOML, from Python and from an installed package."""

import json
import tomllib
from fractions import Fraction
from pathlib import Path

import pytest

import exactmix as em
from exactmix.claims import catalogue
from exactmix.claims.bounds import bounds_for
from exactmix.cli.app import run
from exactmix.testing import claim_tests

HEAD = 'name = "mine"\ncitation = "A. Author, A title, 2026"\n'
RELAXATION = """
[[claim]]
id = "relaxation"
statement = "The relaxation time bounds the mixing time below."
let = { t_rel = "1/gap", steps = "t_rel - 1" }
assume = ["eps < 1/2"]
conclude = "tau >= steps * log(1/(2*eps))"
models = ["rbm"]
size = "1x2"
"""
FALSE = """
[[claim]]
id = "gap-3.1"
statement = "The gap is never small."
let = { t_rel = "1/gap" }
conclude = "t_rel <= 2"
size = "1x1"
"""
TRUE = FALSE.replace("gap-3.1", "true").replace("t_rel <= 2", "t_rel > 1/2")
SLOW = "[[4, -4], [-4, 4]]"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def written(text, encoding="utf-8"):
        Path("mine.toml").write_bytes(text.encode(encoding))
        return "mine.toml"

    return written


def verify(*options):
    return run(["verify", "--catalogue", "mine.toml", "--effort", "quick", "--jobs", "1", *options])


def test_a_file_gets_verdicts_a_report_and_witnesses_that_replay_without_it(write):
    write(HEAD + RELAXATION + FALSE + 'expect = "refuted"')

    assert verify("--out", "out") == 0
    Path("mine.toml").unlink()

    true, false = json.loads(Path("out/report.json").read_text(encoding="utf-8"))["claims"]
    assert (true["id"], true["verdict"], false["verdict"]) == ("mine:relaxation", "holds", "refuted")
    assert true["instances"]["holds"] >= 10 and true["instances"]["trivial"] > 20
    assert true["hunts"][0]["tried"] == 400
    assert false["models"] == ["rbm"]
    (path,) = Path("out/witnesses").iterdir()
    witness = json.loads(path.read_text(encoding="utf-8"))
    assert (witness["format"], witness["let"], witness["conclude"]) == (
        3,
        {"t_rel": "1 / gap"},
        ["t_rel <= 2"],
    )
    assert em.replay(path).methods == ("brute-force",) and em.replay("out/report.json").confirmed
    assert not em.replay(witness | {"conclude": ["t_rel <= 1e30"]}).confirmed
    assert not em.replay(witness | {"assume": ["n > 1"]}).confirmed


@pytest.mark.parametrize("entry", [FALSE, TRUE + 'expect = "refuted"'])
def test_a_surprise_exits_1_and_nothing_is_written_unasked(write, capsys, entry):
    write(HEAD + entry)

    assert verify() == 1
    assert "Surprise: mine:" in capsys.readouterr().out
    assert [path.name for path in Path().iterdir()] == ["mine.toml"]


def test_ids_work_with_or_without_their_prefix(write, capsys):
    path = write(HEAD + RELAXATION + FALSE)

    for typed in ("mine:gap-3.1", "gap-3.1", "Gap 3.1"):
        assert run(["check", typed, SLOW, "--catalogue", path]) == 1
    for typed in ("corollary-5", "tosh2016:corollary-5"):
        assert em.check(typed, [[0.1]], catalogue=path).witness().to_json()["claim"] == "corollary-5"
    assert em.check("relaxation", SLOW, catalogue=path, assume="t_rel < 2").outcome == "out-of-scope"
    capsys.readouterr()
    assert run(["claims", "--catalogue", path]) == run(["claims", "relaxation", "--catalogue", path]) == 0
    shown = capsys.readouterr().out
    assert "mine:gap-3.1     holds" in shown and "steps = t_rel - 1" in shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(write, encoding):
    path = write((HEAD.replace("Author", "Müller") + RELAXATION).replace("\n", "\r\n"), encoding)

    assert catalogue.catalogue_of(path).citation == "A. Müller, A title, 2026"


def entry(line, without=""):
    kept = (each for each in FALSE.splitlines() if not each.startswith(f"{without or line.split()[0]} "))
    return HEAD + "\n".join([*kept, line])


DOUBLING = ", ".join(f'x{k + 1} = "x{k}*x{k}"' for k in range(50))


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (entry('conclusion = "gap > 0"'), ("'gap-3.1'", "did you mean conclude")),
        (entry("", "conclude"), ("'gap-3.1'", "conclude is missing")),
        (entry("", "id"), ("claim 1", "id is missing")),
        (entry('conclude = "gapp > 0"'), ("'gap-3.1'", "conclude", "did you mean gap")),
        (entry("conclude = []"), ("'gap-3.1'", "conclude is empty")),
        (entry("conclude = 5"), ("'gap-3.1'", "conclude must be")),
        (entry('assume = ["n <"]'), ("'gap-3.1'", "assume", "ends")),
        (entry('let = { t_rel = "t_rel + 1" }'), ("'gap-3.1'", "let 't_rel'", "unknown name")),
        (entry('let = { and = "1" }'), ("'gap-3.1'", "let 'and'", "is not a name")),
        (entry(f'let = {{ x0 = "gap", {DOUBLING} }}'), ("'gap-3.1'", "let", "limit")),
        (entry('let = "t_rel"'), ("'gap-3.1'", "let must be")),
        (entry('models = ["rmb"]'), ("'gap-3.1'", "models", "rbm")),
        (entry('models = ["nrelu-rbm"]'), ("'gap-3.1'", "models", "no gap")),
        (entry('sampler = "alternate"'), ("'gap-3.1'", "sampler", "alternating")),
        (entry('size = "big"'), ("'gap-3.1'", "size")),
        (entry('size = "30x30"'), ("gap-3.1'", "size", "limited")),
        (entry('expect = "false"'), ("'gap-3.1'", "expect")),
        (entry("statement = 2026-01-01"), ("'gap-3.1'", "statement must be text")),
        (entry('id = "../up"'), ("'../up'", "id must be")),
        (HEAD + FALSE + FALSE, ("'gap-3.1'", "id is that of an earlier")),
        (HEAD + FALSE.replace("[[claim]]", "[claim]"), ("[[claim]]",)),
        (HEAD, ("claim is missing",)),
        (HEAD.replace("mine", "tosh2016") + FALSE, ("name", "built-in")),
        (HEAD.replace("mine", "my paper") + FALSE, ("name must be",)),
        (HEAD + "[[claim", ("mine.toml", "not valid TOML")),
    ],
    ids=lambda value: value[-1] if isinstance(value, tuple) else "",
)
def test_a_malformed_file_exits_2_with_the_entry_and_the_key(write, capsys, text, parts):
    write(text)

    assert verify() == 2
    message = capsys.readouterr().err
    assert all(part in message for part in parts), message


def test_each_entry_becomes_a_test_that_can_fail(write):
    test = claim_tests(write(HEAD + TRUE + FALSE), effort="quick")
    (mark,) = test.pytestmark
    true, false = mark.args[1]

    assert mark.kwargs["ids"] == ["mine:true", "mine:gap-3.1"]
    test(true)
    with pytest.raises(pytest.fail.Exception, match=r'(?s)expected holds, but it is refuted.*"format": 3'):
        test(false)


def _total(subject, power):
    return sum(abs(weight) ** int(power) for weight in subject.model.W.flat)


TOTAL = em.Quantity(
    "total", "T_{#1}", _total, lambda floats, power: (abs(floats.W) ** power).sum(), models=["rbm"], args=[1]
)
OWN = em.Catalogue("own", "B. Author", [em.Claim(id="light", conclude="total(2) <= 9", quantities=[TOTAL])])


def test_a_quantity_of_ones_own_works_in_check_hunt_sweep_and_replay():
    assert em.check("total < 3", [[1, -2]], catalogue=OWN).lhs == 3
    swept = em.sweep("[[r, 1]]", "total(2)", over="r", values=[1, 2], catalogue=OWN)
    assert swept.columns["total(2)"] == (2, 5)
    for claim in ("own:light", "total <= 3"):
        hunted = em.hunt(claim, catalogue=OWN, size="1x1", budget=200)
        witness = json.loads(json.dumps(hunted.to_json()["witness"]))
        assert (hunted.coverage["arithmetic"], witness["format"]) == ("floats", 3)
        assert em.replay(witness, catalogue=OWN).confirmed
        with pytest.raises(em.InputError, match="catalogue="):
            em.replay(witness)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: em.Quantity("x", "x", 5), "must be functions"),
        (lambda: em.Quantity("x", "x", _total, models=["rmb"]), "no type 'rmb'"),
        (
            lambda: em.Catalogue("c", "", quantities=[em.Quantity("x", "x", each) for each in (_total, len)]),
            "already given x a meaning",
        ),
        (lambda: em.Catalogue("c", "", ["gap <= 1"]), "must be a Claim"),
        (lambda: em.verify(catalogue=em.Catalogue("c")), "no claims"),
        (lambda: em.verify(catalogue=em.Catalogue("tosh2016")), "built-in"),
        (lambda: em.verify(catalogue=OWN, effort="hard"), "effort must be"),
        (lambda: em.check(em.Claim(id="c", conclude=em.Quantity("x", "x", _total)(1) < 1), [[1]]), "models="),
    ],
)
def test_a_bad_declaration_is_refused(make, message):
    with pytest.raises(em.InputError, match=message):
        make()


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package on the path, as an installer leaves it."""
    (tmp_path / "their_paper.py").write_text(
        "import exactmix as em\n"
        "rows = em.Quantity('rows', 'R', lambda subject: subject.model.n, models=['rbm'])\n"
        "THEIRS = em.Catalogue('theirs', '', [em.Claim(id='one', conclude='rows <= 1', quantities=[rows])])\n"
    )
    (metadata := tmp_path / "their_paper-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: their-paper\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[exactmix.catalogues]\ntheirs = their_paper:THEIRS\nbroken = their_paper:ABSENT\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    catalogue.offered.cache_clear()
    yield
    catalogue.offered.cache_clear()


def test_an_installed_catalogue_is_found_by_its_name(package):
    witness = em.check("theirs:one", SLOW).witness().to_json()

    assert em.replay(witness).confirmed
    assert em.verify(catalogue="theirs", effort="quick")["claims"][0]["verdict"] == "refuted"
    with pytest.raises(em.InputError, match="failed to load"):
        em.check("broken:one", SLOW)
    with pytest.raises(em.InputError, match="did you mean theirs"):
        em.check("their:one", SLOW)
    for module in ("their_paper", "their_paper:THEIRS"):
        with pytest.raises(em.InputError, match="unknown name 'rows'"):
            em.replay(witness | {"catalogue": module, "claim": f"{module}:one"})


def test_the_paper_is_offered_as_any_other_and_needs_no_metadata():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))

    assert project["project"]["entry-points"][catalogue.GROUP] == catalogue.BUNDLED


def test_the_bounds_of_any_catalogue_can_be_listed(write):
    (outcome,) = bounds_for(
        em.RBM([[1]]), eps=0.01, catalogue=write(HEAD + RELAXATION + FALSE.replace("t_rel <=", "n <="))
    )

    assert (outcome.claim.id, outcome.outcome) == ("mine:relaxation", "holds")
    assert outcome.parameters == {"eps": Fraction(1, 100)}
