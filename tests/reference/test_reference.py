"""The reference engine against the certified one, in floats, rationals and balls."""

import math
from fractions import Fraction
from operator import methodcaller

import numpy as np
import pytest

import exactmix as em
from exactmix.models.proposals import Candidate
from exactmix.reference import Reference, knows, within_reach
from exactmix.samplers.named import NamedSampler, sampler_of

RBM = em.RBM([[0.3], [-1.2]], [0.1, -0.4], [1.2])  # A unit's field is 0 in some states: the ratio is 1.
SOFTMAX = em.SoftmaxRBM([[[0.2]], [[-1]], [[1.5]]], [[0], [0.3], [-1]], [0.4])
DBM = em.DBM([[[1]], [[-0.5]]], [[0.1], [0.2], [-1]])
TRIANGLE = em.Ising([0.1, 0, -0.3], [[0, 1, 0.8], [1, 2, -0.5], [0, 2, 0.3]])
PATH = em.Ising([0.1, 0, -0.3, 0.2], [[0, 2, 0.8], [1, 2, -0.5]])
MODELS = [
    em.RBM([[0.3, -1.2], [2, 0.7]], [0.1, -0.4], [1, 0], offset=2),
    em.RBM([["log(3)", "log(1/2)"]], ["log(5)"]),
    SOFTMAX,
    em.DBM([[[1, -2]], [[0.5], [1.5]]], [[0.1], [0.2, 0.3], [-1]]),
    em.Ising([0.1, 0, -0.3], [[0, 1, 0.8], [1, 2, -0.5]]),
    em.Boltzmann([0.1, 0, -0.3], [[0, 2, 0.8], [1, 2, -2]], offset=-1),
    em.MarkovChain([[0.1, 0.9, 0], [0, 0.2, 0.8], [0.7, 0, 0.3]]),
    em.MarkovChain([["exp(-1)", "1 - exp(-1)"], [0.5, 0.5]]),
]

SINGLE_UNIT = ["glauber", "metropolis", "scan", "lazy(lazy(scan))"]
LAYERED = ["random-block", "flip-the-state", "visible", "hidden", "lazy(alternating)", "lazy(hidden)"]
UNEVEN = em.Mixture(em.Redraw(0, 2), em.Propose(1, at_tie="1/3"), em.Cycle(), weights=[3, 2, 1])
WITH_A_LAYER = em.Cycle(em.Propose(2), "lazy(glauber)", em.Redraw("visible"))
BACKWARDS = NamedSampler("backwards", build=lambda layout: em.Cycle(*map(em.Redraw, reversed(layout.units))))
HARD_CORE = em.HardCore("path(4)", 3)
RAGGED = em.MRF([3, 2, 1], [([1, 0], [[0, 1, "exp(-1)"], [2, 3, 0]]), ([1, 2], [[2], [1]])])
CASES = [
    *((HARD_CORE, name) for name in ("alternating", "metropolis", "flip-the-state", "visible", "scan")),
    *((RAGGED, name) for name in ("alternating", "glauber", "metropolis", "lazy(hidden)", "tempering(1, 0)")),
    (em.Potts("path(2)", 3, 0.7), "alternating"),
    (em.Colouring("cycle(3)", 4), "glauber"),
    *((RBM, name) for name in (*SINGLE_UNIT, *LAYERED, UNEVEN, WITH_A_LAYER)),
    *((TRIANGLE, name) for name in (*SINGLE_UNIT[:3], UNEVEN, BACKWARDS)),
    *((PATH, name) for name in ("alternating", "hidden", "flip-the-state", WITH_A_LAYER)),
    (SOFTMAX, "metropolis"),
    (SOFTMAX, "visible"),
    (DBM, "scan"),
    (em.RBM([["log(4)"]], ["log(1/9)"]), "lazy(tempering(1, 1/2))"),
    (em.RBM([[2]], [-0.7]), "tempering(1, 1/3, 0)"),
]


def assert_agree(reference, truth, question, *arguments):
    """The certified answer has its digits and meets the engine's, and the float is near them."""
    found = reference.evaluate(methodcaller(question, *arguments))
    assert found.has_digits(9) and found.lo <= truth.hi and truth.lo <= found.hi, question
    assert getattr(reference, question)(*arguments) == pytest.approx(float(truth), rel=1e-6), question


def mixing_time(reference, eps=Fraction(1, 4)):
    found = reference.evaluate(lambda each: each.mixing_time(eps))
    assert found.lo == found.hi
    return found.lo


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.type)
def test_each_question_agrees_with_the_engine(model):
    reference, engine = Reference(model), model if model.type == "chain" else em.GibbsChain(model)
    for t in (0, 1, 5):
        assert_agree(reference, engine.distance(t), "distance", t)
    for question in ("lambda2", "spectral_gap", "pi_min", "conductance"):
        assert_agree(reference, getattr(engine, question)(), question)
    for eps in (Fraction(999, 1000), Fraction(1, 4), Fraction(1, 10**30)):
        assert mixing_time(reference, eps) == int(engine.mixing_time(eps))
    assert reference.evaluate(Reference.is_ergodic).lo == reference.is_ergodic() == engine.is_ergodic()
    if model.type != "chain":
        visible = [model.alphabets[unit][-1 - k] for k, unit in enumerate(model.sides()[0])]
        for start in (visible, [1, *(alphabet[0] for alphabet in model.alphabets[1:])]):
            for t in (0, 2):
                assert_agree(reference, engine.distance(t, start), "distance", t, start)
        assert_agree(reference, model.log_partition(), "log_partition")
        assert_agree(reference, engine.contraction().visible, "visible_contraction")
        assert_agree(reference, engine.contraction().hidden, "hidden_contraction")


@pytest.mark.parametrize(("model", "name"), CASES, ids=lambda each: getattr(each, "type", str(each)))
def test_each_sampler_agrees_with_the_engine(model, name):
    sampler = sampler_of(name)
    engine, reference = em.GibbsChain(model, sampler), Reference(model, sampler)
    assert within_reach(model, sampler)
    assert engine.size == reference.evaluate(Reference.states).lo == reference.states()
    for question, *arguments in (("distance", 1), ("distance", 4), ("lambda2",), ("pi_min",)):
        assert_agree(reference, getattr(engine, question)(*arguments), question, *arguments)
    eps = Fraction(1, 100)
    assert mixing_time(reference, eps) == int(engine.mixing_time(eps)) == reference.mixing_time(0.01)
    assert reference.is_reversible() == engine.is_reversible()


def test_weights_of_zero():
    reference, engine = Reference(HARD_CORE), em.GibbsChain(HARD_CORE)
    assert_agree(reference, HARD_CORE.log_partition(), "log_partition")
    for start in ((0, 1), (1, 0, 0, 1)):
        assert_agree(reference, engine.distance(2, start), "distance", 2, start)
    with pytest.raises(em.UndefinedError, match="weight 0"):
        reference.distance(2, (1, 1, 0, 0))
    # A proposal of weight 0 is refused, and a colouring of a triangle can only stay where it is.
    frozen = Reference(em.Colouring("cycle(3)", 3), sampler_of("metropolis"))
    assert frozen.states() == 6 and not frozen.is_ergodic()
    assert frozen.spectral_gap() == 0 == frozen.evaluate(Reference.spectral_gap).hi
    for ask in (frozen.pi_min, lambda: mixing_time(frozen)):
        with pytest.raises(em.UndefinedError, match="several closed classes"):
            ask()
    assert within_reach(em.Colouring("cycle(7)", 3), sampler_of("glauber"))


def test_a_start_under_another_sampler():
    truth = em.GibbsChain(RBM, "glauber").distance(2, (1, 0))
    assert_agree(Reference(RBM, sampler_of("glauber")), truth, "distance", 2, (1, 0))


def test_the_layer_kernel_keeps_a_graph_in_the_order_of_its_vertices():
    kernel, in_parts = Reference(PATH), Reference(PATH, em.Cycle("alternating"))
    assert np.allclose(kernel.matrix, in_parts.matrix) and np.allclose(kernel.law, in_parts.law)


def test_a_new_question_is_written_once_from_the_raw_parts():
    def entropy(reference):
        return -(reference.law * reference.numbers.log(reference.law)).sum()

    # The weights are 1, 1, 1 and 3, so the entropy is ln 6 − (ln 3)/2.
    reference = Reference(Candidate.near(em.RBM([["log(3)"]])))
    assert entropy(reference) == pytest.approx(math.log(12) / 2)
    found = reference.evaluate(entropy, 60)
    assert found.has_digits(60) and float(found) == pytest.approx(math.log(12) / 2)


def test_a_slow_chain():
    reference = Reference(em.RBM([[80, -80], [-80, 80]]))
    assert mixing_time(reference) == 9601166960724207546586567460581192
    for question, truth in (("spectral_gap", 7.2194055514e-35), ("conductance", 4.9633413166e-35)):
        assert float(reference.evaluate(methodcaller(question))) == pytest.approx(truth, rel=1e-9, abs=0)


def test_rationals_decide_ties():
    assert mixing_time(Reference(em.MarkovChain([["1/3", "2/3"], [0, 1]])), Fraction(1, 9)) == 3
    lopsided = em.MarkovChain([[0.95, 0.05, 0], [0.25, 0.5, 0.25], [0, 0.1, 0.9]])
    assert Reference(lopsided).evaluate(Reference.conductance) == em.Enclosure.point(Fraction(1, 14))


@pytest.mark.parametrize(
    ("model", "sampler"),
    [
        (em.MarkovChain([[0, 1], [1, 0]]), "alternating"),
        (em.MarkovChain([[1, 0], [0, 1]]), "alternating"),
        (em.RBM([[0]]), "metropolis"),
        (em.RBM([[0]]), em.Cycle(em.Propose(0), em.Propose(1))),
        (RBM, em.Redraw(0, 1)),
        (RBM, em.Mixture("glauber", em.Redraw(3))),
        (SOFTMAX, "flip-the-state"),
    ],
    ids=str,
)
def test_a_chain_that_never_mixes_or_does_not_exist_has_no_mixing_time(model, sampler):
    with pytest.raises(em.UndefinedError):
        mixing_time(Reference(model, sampler_of(sampler)))


def test_a_reducible_sampler_has_a_gap_of_0_and_no_one_law():
    reference = Reference(RBM, em.Redraw(0, 1))
    assert reference.spectral_gap() == reference.evaluate(Reference.spectral_gap).hi == 0
    assert not reference.is_reversible() and not reference.is_ergodic()
    for ask in (reference.pi_min, lambda: reference.evaluate(Reference.pi_min)):
        with pytest.raises(em.UndefinedError):
            ask()


def test_only_samplers_made_of_known_parts_are_taken():
    def glauber(model, state):
        return {state: 1}

    assert knows(em.Cycle(UNEVEN, "lazy(scan)"))
    for sampler in (em.Rule(glauber), em.Mixture("scan", em.Rule(glauber)), em.Cycle("lazy(hidden)")):
        assert not knows(sampler) and not within_reach(RBM, sampler)
