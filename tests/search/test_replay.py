import json
from pathlib import Path

import pytest

import exactmix as em
from exactmix.markov.chain import Chain

FIXTURES = sorted((Path(__file__).parents[1] / "released" / "witnesses").glob("*.json"))
REPORTS = Path(__file__).parents[2] / "reports"


@pytest.fixture
def witness():
    return em.check("corollary-5", em.RBM([[0.1]]), eps=0.01).witness().to_json()


def test_a_small_witness_is_confirmed_without_the_engine(witness, monkeypatch):
    monkeypatch.delattr(Chain, "mixing_time")
    result = em.replay(witness)
    assert (result.confirmed, result.methods, result.notes) == (True, ("brute-force",), ())


def test_a_large_witness_goes_to_the_engine():
    result = em.replay(em.check("tau <= 100", em.theorem_15_rbm(10, 10, r=1)))
    assert (result.confirmed, result.methods) == (True, ("engine",))


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"parameters": {"eps": "1/10000"}, "model": {"type": "rbm", "W": [[1.9]]}}, "holds"),
        ({"model": {"type": "rbm", "W": [[3]]}}, "out-of-scope"),
        ({"assume": ["n > 1"]}, "out-of-scope"),
        ({"claim": "corollary-5/repaired"}, "holds"),
    ],
)
def test_recorded_sides_cannot_make_a_violation(witness, change, outcome):
    result = em.replay(witness | change | {"outcome": "violated"})
    assert not result and result.outcomes[0].outcome == outcome


@pytest.mark.parametrize("lhs", [{"lo": "0", "hi": "0"}, {"lo": "nonsense"}])
def test_recorded_sides_cannot_hide_one(witness, lhs):
    result = em.replay(witness | {"lhs": lhs})
    assert result.confirmed and result.outcomes[0].lhs.lo == 2
    assert "lhs recorded" in result.notes[0]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([], "JSON object"),
        ({"type": "rbm", "W": [[1]]}, 'needs "claim"'),
        ({"claim": "corollary-5"}, "needs a model"),
        ({"claim": "corollary-5", "format": 4}, "format"),
        ({"claims": [], "format": 4}, "format"),
        ({"claims": [1]}, "list of objects"),
        ({"claims": [{"witnesses": []}]}, "no witness"),
        ({"witness": None}, "no violation"),
    ],
)
def test_what_is_not_a_witness(record, message):
    with pytest.raises(em.InputError, match=message):
        em.replay(record)


def test_witnesses_of_the_first_format_still_replay():
    assert len(FIXTURES) >= 6
    for path in FIXTURES:
        result = em.replay(path)
        assert (result.confirmed, result.notes) == (True, ()), path.name


def test_every_witness_of_the_committed_report_replays():
    report = json.loads((REPORTS / "report.json").read_text(encoding="utf-8"))
    result = em.replay(REPORTS / "report.json")
    assert (result.confirmed, result.notes) == (True, ()), result
    refuted = {claim["id"] for claim in report["claims"] if claim["verdict"] == "refuted"}
    assert refuted and {each.claim.id for each in result.outcomes} == refuted

    def instance(record):
        return [record[key] for key in ("claim", "model", "parameters", "lhs", "rhs")]

    replayed = [instance(each) for claim in report["claims"] for each in claim["witnesses"]]
    for path in (REPORTS / "witnesses").glob("*.json"):
        assert instance(json.loads(path.read_text(encoding="utf-8"))) in replayed, path.name


def test_a_witness_with_a_start():
    found = em.check("d_from(1, start) + d(1) <= 0.0001", em.RBM([[1], [2]]), parameters={"start": [1, 0]})
    result = em.replay(found)
    assert (result.confirmed, result.methods, result.notes) == (True, ("brute-force",), ())
