import json
from fractions import Fraction
from pathlib import Path

import pytest

import exactmix as em
from exactmix.markov.chain import Chain
from exactmix.search.brute_force import BruteForce

FIXTURES = sorted((Path(__file__).parents[1] / "released" / "witnesses").glob("*.json"))
REPORTS = Path(__file__).parents[2] / "reports"

MODELS = [
    em.RBM([[0.3, -1.2], [2, 0.7]], [0.1, -0.4], [1, 0], offset=2),
    em.RBM([["log(3)", "log(1/2)"]], ["log(5)"]),
    em.SoftmaxRBM([[[0.2]], [[-1]], [[1.5]]], [[0], [0.3], [-1]], [0.4]),
    em.DBM([[[1, -2]], [[0.5], [1.5]]], [[0.1], [0.2, 0.3], [-1]]),
    em.Ising([0.1, 0, -0.3], [[0, 1, 0.8], [1, 2, -0.5]]),
    em.Boltzmann([0.1, 0, -0.3], [[0, 2, 0.8], [1, 2, -2]]),
    em.MarkovChain([[0.1, 0.9, 0], [0, 0.2, 0.8], [0.7, 0, 0.3]]),
    em.MarkovChain([["exp(-1)", "1 - exp(-1)"], [0.5, 0.5]]),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.type)
def test_brute_force_agrees_with_the_engine(model):
    brute, engine = BruteForce(model), model if model.type == "chain" else em.GibbsChain(model)
    pairs = [(brute.distance(t), engine.distance(t)) for t in (0, 1, 5)]
    pairs += [
        (getattr(brute, name)(), getattr(engine, name)())
        for name in ("lambda2", "spectral_gap", "pi_min", "conductance")
    ]
    if model.type != "chain":
        start = [1, model.low][: len(model.sides()[0])] if hasattr(model, "sides") else [1, 0][: model.n]
        pairs += [(brute.distance(t, start), engine.distance(t, start)) for t in (0, 2)]
        pairs.append((brute.log_partition(), model.log_partition()))
    for ours, theirs in pairs:
        assert ours.has_digits(9) and ours.lo <= theirs.hi and theirs.lo <= ours.hi
    for eps in (Fraction(999, 1000), Fraction(1, 4), Fraction(1, 10**30)):
        assert brute.mixing_time(eps) == engine.mixing_time(eps)


def test_brute_force_on_a_slow_chain():
    brute = BruteForce(em.RBM([[80, -80], [-80, 80]]))
    assert int(brute.mixing_time(Fraction(1, 4))) == 9601166960724207546586567460581192
    assert float(brute.spectral_gap()) == pytest.approx(7.2194055514e-35, rel=1e-9, abs=0)
    assert float(brute.conductance()) == pytest.approx(4.9633413166e-35, rel=1e-9, abs=0)


def test_brute_force_decides_rational_ties_and_knows_what_never_mixes():
    assert int(BruteForce(em.MarkovChain([["1/3", "2/3"], [0, 1]])).mixing_time(Fraction(1, 9))) == 3
    lopsided = em.MarkovChain([[0.95, 0.05, 0], [0.25, 0.5, 0.25], [0, 0.1, 0.9]])
    assert BruteForce(lopsided).conductance() == em.Enclosure.point(Fraction(1, 14))
    with pytest.raises(em.UndefinedError):
        BruteForce(em.MarkovChain([[0, 1], [1, 0]])).mixing_time(Fraction(1, 4))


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
