"""Samplers that users make, from parts or from a function."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from sampler_oracle import at_random, definitions, in_turn

import exactmix as em
from exactmix.certified.arithmetic import FLOATS
from exactmix.markov.transition import Symmetry

MODEL = em.RBM([[2], [-1]], [-1, 0.3], [-0.5])
R, P = em.Redraw, em.Propose


def synchronous(model, state):
    v, h = state[: model.n], state[model.n :]
    fields = [*(model.a + model.W @ h), *(model.b + v @ model.W)]
    return {
        after: "*".join(
            f"sigmoid({field if value else -field})" for field, value in zip(fields, after, strict=True)
        )
        for after in product((0, 1), repeat=len(state))
    }


def first_unit(model, state):
    field = model.a[0] + model.W[0] @ state[model.n :]
    return {(0, *state[1:]): f"sigmoid({-field})", (1, *state[1:]): f"sigmoid({field})"}


@pytest.mark.parametrize(
    ("sampler", "by_hand", "symmetry"),
    [
        (
            em.Mixture(R(2, 0), R(1)),
            lambda d: at_random([d.redraw([0, 2]), d.redraw([1])]),
            Symmetry.POSITIVE,
        ),
        (
            em.Cycle(P(2), R("visible"), P(2)),
            lambda d: in_turn([d.change(2), d.redraw([0, 1]), d.change(2)]),
            Symmetry.POSITIVE,
        ),
        (
            em.Cycle(R(1), R(0, 2), P(1)),
            lambda d: in_turn([d.redraw([1]), d.redraw([0, 2]), d.change(1)]),
            Symmetry.NONE,
        ),
        (
            em.Mixture(em.Cycle(R(0), P(1)), R("hidden"), weights=[2, 1]),
            lambda d: at_random([d.redraw([0]) * d.change(1)] * 2 + [d.redraw([2])]),
            Symmetry.REVERSIBLE,
        ),
        (
            em.Cycle(em.Rule(first_unit), "lazy(alternating)"),
            lambda d: d.redraw([0]) * at_random([d.redraw([]), d.redraw([2]) * d.redraw([0, 1])]),
            Symmetry.NONE,
        ),
    ],
    ids=lambda value: value.name if hasattr(value, "name") else None,
)
def test_parts_compose(sampler, by_hand, symmetry):
    chain, units = em.GibbsChain(MODEL, sampler), definitions(MODEL)
    matrix, law = np.array(by_hand(units).tolist(), dtype=float), units.law().astype(float)
    np.testing.assert_allclose(chain.transition_matrix(), matrix, atol=1e-14)
    pushed = chain.transition.update.push(chain.transition.matrix(FLOATS), FLOATS)
    np.testing.assert_allclose(pushed.values, matrix @ matrix, atol=1e-14)
    assert chain.transition.symmetry == symmetry
    flows, values = law[:, None] * matrix, np.linalg.eigvals(matrix)
    assert chain.is_reversible() == np.allclose(flows, flows.T) == (symmetry > Symmetry.NONE)
    assert symmetry < Symmetry.POSITIVE or values.real.min() > -1e-12
    assert float(chain.lambda2()) == pytest.approx(np.sort(np.abs(values))[-2])
    assert float(chain.distance(2)) == pytest.approx(np.abs(matrix @ matrix - law).sum(1).max() / 2)
    assert chain.distance_from_model().hi < 1e-300


def test_the_synchronous_update_keeps_the_product_of_the_marginals():
    chain, right = em.GibbsChain(MODEL, em.Rule(synchronous)), em.GibbsChain(MODEL)
    v, h = ([float(mass) for mass in right.marginal(layer)] for layer in ("visible", "hidden"))
    own, wanted = np.outer(v, h).ravel(), np.array([float(mass) for mass in right.stationary()])
    np.testing.assert_allclose([float(mass) for mass in chain.stationary()], own, rtol=1e-12)
    assert float(chain.distance_from_model()) == pytest.approx(np.abs(own - wanted).sum() / 2, rel=1e-9)
    # Two alternating chains run through it, each at half the speed.
    assert float(chain.lambda2()) ** 2 == pytest.approx(float(right.lambda2()), rel=1e-8)
    with pytest.raises(em.UndefinedError, match="law of its own"):
        chain.marginal("visible")


def test_a_rule_completes_data_by_its_own_law_and_trains_by_the_models():
    chain, right = em.GibbsChain(MODEL, em.Rule(synchronous)), em.GibbsChain(MODEL)
    v, h = (np.array(right.marginal(layer), float) for layer in ("visible", "hidden"))
    start = np.outer([0, 0, 1, 0], h).ravel()  # Under its own law h is independent of v.
    distance = np.abs(start @ chain.transition_matrix() - np.outer(v, h).ravel()).sum() / 2
    assert float(chain.distance(1, data=[[1, 0]])) == pytest.approx(distance, rel=1e-9)
    # From h drawn given v₀, its first step draws v₁ as the alternating sampler does.
    own, usual = (np.array(each.gradient_bias([[1, 0]], 1)["W"], float) for each in (chain, right))
    np.testing.assert_allclose(own, usual, atol=1e-9)


def test_a_slow_rule_gets_its_exact_time():
    leak = Fraction(1, 10**30)

    def sticky(model, state):
        return {state: 1 - leak, (-state[0],): leak}

    chain = em.GibbsChain(em.Ising([0]), em.Rule(sticky))
    assert chain.mixing_time() == em.MarkovChain([[1 - leak, leak], [leak, 1 - leak]]).mixing_time()
    assert chain.is_reversible() and chain.distance_from_model() == 0


def test_a_sampler_that_leaves_a_unit_alone_never_mixes():
    chain = em.GibbsChain(MODEL, em.Mixture(R(0), R(2)))
    assert not chain.is_ergodic() and not chain.is_reversible() and chain.spectral_gap() == 0
    for question in (chain.mixing_time, chain.distance_from_model):
        with pytest.raises(em.UndefinedError, match=r"2 closed classes \(\{\(0, 0, 0\)"):
            question()


def test_a_rule_with_transient_states():
    chain = em.GibbsChain(em.RBM([[0]]), em.Rule(lambda model, state: {(state[1], 1): 1}))
    assert chain.mixing_time() == 2 and chain.distance_from_model() == Fraction(3, 4)


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        ({(0, 0, 0): 0.25, (0, 0, 1): 0.75}, "the float 0.25"),
        ({(0, 0, 0): "sigmoid(1)", (0, 0, 1): "0.2689414213699951"}, "not 1"),
        ({(0, 0, 0): "3/2", (0, 0, 1): "-1/2"}, "negative"),
        ({(0, 0, 2): 1}, "not a state"),
        ({(0, 0): 1}, "tuple of 3 values"),
        ({}, "sum to about 0"),
        ([1], "must give a dict"),
    ],
)
def test_a_bad_law_is_refused_with_its_state(law, cause):
    with pytest.raises(em.InputError, match=cause) as caught:
        em.GibbsChain(MODEL, em.Rule(lambda model, state: law)).mixing_time()
    assert "at (0, 0, 0)" in str(caught.value)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (R, "at least one unit"),
        (lambda: R("top"), "position"),
        (lambda: P(-1), "position"),
        (lambda: R(3), "no unit 3"),
        (lambda: em.Mixture("scan", weights=[1, 2]), "list of 1 rationals"),
        (lambda: em.Mixture("scan", "glauber", weights=[1, 0]), r"weights\[1\]"),
        (lambda: em.Cycle("visible"), "cannot be a part"),
        (lambda: em.Rule("scan"), "needs a function"),
    ],
)
def test_bad_parts_are_named(make, cause):
    with pytest.raises((em.InputError, em.UndefinedError), match=cause):
        em.GibbsChain(MODEL, make())


def test_flip_the_state_is_made_of_the_public_parts():
    model = em.RBM([["log(3)"]])  # A unit's ratio is exactly 1 while the other is off.
    own = em.Cycle(em.Propose(1, at_tie="1/2"), em.Propose(0, at_tie=0.5))
    assert own.name == "Cycle(Propose(1, at_tie=1/2), Propose(0, at_tie=1/2))"
    named, composed, plain = (
        em.GibbsChain(model, each).distance(2)
        for each in ("flip-the-state", own, em.Cycle(em.Propose(1), em.Propose(0)))
    )
    assert named.lo == composed.hi != plain.lo


@pytest.mark.parametrize("chance", [0, -1, 2, "exp(-1)", "often"])
def test_the_chance_at_a_tie_is_a_positive_rational_probability(chance):
    with pytest.raises(em.InputError, match="at_tie"):
        em.Propose(0, at_tie=chance)
