"""Tiny distances, tiny gaps and long lists in floats, against ball arithmetic on extreme models."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from ball_oracle import BITS, BallOracle

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.eigenvalues import norm_enclosure
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision
from exactmix.certified.tables import FloatTable, each
from exactmix.markov import stationary
from exactmix.markov.spectrum import floats


def drawn(n, m, scale, rare=0):
    rng = np.random.default_rng(n)
    a, b = rng.normal(0, 0.5, n), rng.normal(0, 0.5, m)
    a[0], b[0] = a[0] - rare, b[0] - rare
    return em.RBM(scale * rng.normal(size=(n, m)), a, b)


def wells(*strengths, rare=0):
    """Pairs of units that are nearly apart, each with a slow mode of its own."""
    W = np.diag(np.array(strengths, float))
    a = -W.sum(1) / 2
    a[-1] -= rare
    return em.RBM(W + 0.01 * np.eye(len(W), k=1), a, -W.sum(0) / 2)


def holds(found, truth):
    return found.lo <= truth.hi and truth.lo <= found.hi


def in_floats(chain, method):
    return chain.forced(method, arithmetics=[FLOATS])


@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
@pytest.mark.parametrize(("scale", "rare"), [(1, 0), (0.1, 0), (0.003, 0), (0.1, 30), (2, 200), (20, 0)])
def test_centred_distances_keep_their_digits_below_the_range_of_floats(shape, scale, rare):
    model = drawn(*shape, scale, rare)
    chain, oracle = in_floats(em.GibbsChain(model), "centred floats"), BallOracle.alternating(model)
    for start in (None, oracle.starts[-1]):
        for t in (2, 3, 30, 31, 70, 5):
            found = chain.distance(t, start)
            assert holds(found, oracle.distance(t, start))
            assert rare or scale > 1 or found.has_digits(9)


@pytest.mark.parametrize("stay", [0, Fraction(1, 10**12), Fraction(1, 5)])
def test_centred_distances_of_a_periodic_or_nearly_periodic_chain(stay):
    moves = np.eye(6, k=1, dtype=int) * [0, 1, 10**9, 3, 1, 10**20]
    chain = em.MarkovChain(moves + moves.T + stay * np.eye(6, dtype=int), normalize=True)
    with precision(BITS):
        oracle = BallOracle.of_matrix(each(ball, chain.P), range(6))
    for t in (1, 2, 7, 100):
        assert holds(in_floats(chain, "centred floats").distance(t), oracle.distance(t))


def test_a_time_too_long_for_centred_floats_does_not_spoil_a_short_one():
    chain = in_floats(em.GibbsChain(drawn(3, 3, 2)), "centred floats")
    with pytest.raises(em.UndecidedError):
        chain.distance(2**70)
    assert chain.distance(40).has_digits(9)


@pytest.mark.parametrize("scipy_from", [0, 512])
@pytest.mark.parametrize(
    ("model", "digits"),
    [
        (drawn(4, 4, 2), 9),
        (wells(36, 36, 36, 2), 9),
        (wells(40, 30, 20, 10), 9),
        (wells(30, 25, 20, 1, rare=400), 9),
        (wells(200, 100, 20, 1), None),
        (drawn(4, 4, 40), None),
    ],
)
def test_temples_gaps_enclose_those_in_balls(model, digits, scipy_from, monkeypatch):
    monkeypatch.setattr(floats, "_SCIPY_FROM", scipy_from)
    truths = em.GibbsChain(model).forced("shift and invert", arithmetics=[Balls(2048)]).timescales(3)
    with suppress(*[em.UndecidedError] * (digits is None)):
        for found, truth in zip(in_floats(em.GibbsChain(model), "Temple").timescales(3), truths, strict=True):
            assert holds(found, truth) and truth.has_digits(9)
            assert digits is None or found.has_digits(digits)


def test_temples_gaps_from_lanczos_count_each_copy_of_an_eigenvalue(monkeypatch):
    """Glauber dynamics on n independent units has the gaps k/n, and the first comes n times."""
    monkeypatch.setattr("scipy.linalg.eigh", None)
    chain = em.GibbsChain(em.Ising([0, 0.1, 0.2, 0.3, 0.4, 0.5, 1, 2, 3]), "glauber")
    for count in (1, 9):
        times = in_floats(chain, "Temple").timescales(count)
        assert len(times) == count and all(9 in time and time.has_digits(9) for time in times)


def test_temples_bound_sees_a_negative_eigenvalue_that_is_the_slowest():
    """Its eigenvalues are 1, 1 − 2e, −1 + 2f and their product."""
    e, f = Fraction(1, 10**4), Fraction(1, 10**5)
    chain = em.MarkovChain(np.kron([[1 - e, e], [e, 1 - e]], [[f, 1 - f], [1 - f, f]]))
    found = in_floats(chain, "Temple").spectral_gap()
    assert 2 * f in found and found.has_digits(6)


@pytest.mark.parametrize("shape", [(300, 2), (2, 131), (1, 4096)])
def test_a_long_sum_keeps_its_bound(shape):
    values, axis = np.random.default_rng(0).random(shape) ** 40, int(np.argmax(shape))
    found = FloatTable(values).sum(axis)
    truths = each(Fraction, values).sum(axis, keepdims=True)
    assert found.shape == truths.shape and found.rel < 2e-14
    assert all(truth in entry for truth, entry in zip(truths.flat, found.enclosures(), strict=True))


def test_a_wrong_estimate_of_the_top_eigenvalue_proves_nothing_false():
    matrix = np.diag([0.5, 0.25, -0.125])
    with pytest.raises(em.UndecidedError):
        norm_enclosure(matrix, 0, ends=(-0.125, 0.25))
    assert 0.5 in norm_enclosure(matrix, 0, ends=(-0.9, 0.7))


def test_an_entry_of_a_long_law_is_the_same_each_time_it_is_read():
    law = em.GibbsChain(drawn(6, 5, 1)).stationary()
    first = law[3]
    assert first is law[3] is law[3 - len(law)] is law[2:5][1] and {first: 1}[law[3]]
    assert law.index(first) == 3


def test_a_long_list_from_a_small_rational_chain_is_exact():
    step = em.MarkovChain(np.random.default_rng(0).integers(1, 9, (40, 40)), normalize=True).transition
    assert sum(stationary.listed(step, step.matrix, 1600, 9)[:40]) == 1
