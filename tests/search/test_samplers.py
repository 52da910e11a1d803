"""Brute force and the floats build each sampler from its definition. Both must agree with the engine."""

from fractions import Fraction

import pytest

import exactmix as em
from exactmix.models.proposals.candidate import Candidate
from exactmix.samplers.approx.model import FloatModel
from exactmix.samplers.named import sampler_of
from exactmix.search.brute_force import BruteForce

SINGLE_UNIT = ["glauber", "metropolis", "scan", "lazy(lazy(scan))"]
LAYERED = ["random-block", "flip-the-state", "visible", "hidden", "lazy(alternating)"]
RBM = em.RBM([[0.3], [-1.2]], [0.1, -0.4], [1.2])  # A unit's field is 0 in some states: the ratio is 1.
SOFTMAX = em.SoftmaxRBM([[[0.2]], [[-1]], [[1.5]]], [[0], [0.3], [-1]], [0.4])
DBM = em.DBM([[[1]], [[-0.5]]], [[0.1], [0.2], [-1]])
TRIANGLE = em.Ising([0.1, 0, -0.3], [[0, 1, 0.8], [1, 2, -0.5], [0, 2, 0.3]])
PATH = em.Ising([0.1, 0, -0.3, 0.2], [[0, 2, 0.8], [1, 2, -0.5]])
CASES = [
    *((RBM, name) for name in SINGLE_UNIT + LAYERED),
    *((TRIANGLE, name) for name in SINGLE_UNIT[:3]),
    *((PATH, name) for name in ("alternating", "hidden", "flip-the-state")),
    (SOFTMAX, "metropolis"),
    (SOFTMAX, "visible"),
    (DBM, "scan"),
    (em.RBM([["log(4)"]], ["log(1/9)"]), "lazy(tempering(1, 1/2))"),
    (em.RBM([[2]], [-0.7]), "tempering(1, 1/3, 0)"),
]


@pytest.mark.parametrize(("model", "name"), CASES, ids=lambda each: getattr(each, "type", each))
def test_three_implementations_agree(model, name):
    sampler = sampler_of(name)
    engine, brute = em.GibbsChain(model, sampler), BruteForce(model, sampler)
    floats = FloatModel(Candidate.near(model), sampler)
    assert engine.size == brute.size == floats.states()
    for question, arguments in (("distance", [1]), ("distance", [4]), ("lambda2", []), ("pi_min", [])):
        ours, theirs = (getattr(each, question)(*arguments) for each in (brute, engine))
        assert ours.has_digits(9) and ours.lo <= theirs.hi and theirs.lo <= ours.hi, question
        assert getattr(floats, question)(*arguments) == pytest.approx(float(theirs), rel=1e-6), question
    eps = Fraction(1, 100)
    assert int(brute.mixing_time(eps)) == int(engine.mixing_time(eps)) == floats.mixing_time(0.01)
    assert floats.is_reversible() == engine.is_reversible()


def test_a_start_under_another_sampler():
    sampler, start = sampler_of("glauber"), (1, 0)
    truth = float(em.GibbsChain(RBM, sampler).distance(2, start))
    assert float(BruteForce(RBM, sampler).distance(2, start)) == pytest.approx(truth)
    assert FloatModel(Candidate.near(RBM), sampler).distance(2, start) == pytest.approx(truth)


@pytest.mark.parametrize(
    ("sampler", "family"),
    [("glauber", "ising"), ("hidden", "rbm"), ("tempering(1, 0)", "rbm"), ("scan", "dbm")],
)
def test_the_start_of_any_sampler_is_searched(sampler, family):
    found = em.hunt("d_from(1, start) <= 0.01", assume="sum(start) >= 2", sampler=sampler, family=family)
    assert found.outcome == "violated" and em.replay(found.to_json()).confirmed


def test_brute_force_knows_that_metropolis_on_a_flat_model_never_mixes():
    with pytest.raises(em.UndefinedError):
        BruteForce(em.RBM([[0]]), sampler_of("metropolis")).mixing_time(Fraction(1, 4))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("gap[flip-the-state] >= gap", {}),
        ("tau <= 20", {"sampler": "glauber", "family": "ising"}),
        ("gap >= 1/10", {"sampler": "tempering(1, 1/2)", "size": 1}),
    ],
)
def test_a_hunt_climbs_in_floats_and_its_witness_replays_by_brute_force(formula, options):
    found = em.hunt(formula, **options)
    witness = found.to_json()["witness"]
    assert (found.coverage["arithmetic"], witness["format"]) == ("floats", 3)
    assert witness["sampler"] == options.get("sampler", "alternating")
    assert em.replay(witness).confirmed and em.replay(witness).methods == ("brute-force",)


def test_a_sweep_keeps_the_sampler_of_a_chain():
    # With no weight, Glauber on two units has the eigenvalues 1, 1/2, 1/2 and 0.
    chains = em.sweep(lambda r: em.GibbsChain(em.RBM([[r]]), "glauber"), "gap", over="r", values=[0])
    assert Fraction(1, 2) in chains.columns["gap"][0]


def test_a_bare_chain_takes_no_sampler():
    with pytest.raises(em.InputError, match="only the alternating"):
        em.hunt("tau <= 3", family="chain", sampler="glauber")
