import itertools
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from exactmix.budget import limits
from exactmix.certified.enclosure import refine
from exactmix.certified.exact import ball, exp
from exactmix.certified.precision import precision
from exactmix.errors import InputError, UndefinedError
from exactmix.markov.coupling import (
    ball_transport,
    maximal_coupling,
    maximal_coupling_of_balls,
    rational_transport,
)
from exactmix.models.chain import MarkovChain

LAWS = (
    st.lists(st.integers(0, 6), min_size=4, max_size=4)
    .filter(any)
    .map(lambda c: [Fraction(k, sum(c)) for k in c])
)
COSTS = st.lists(st.integers(0, 9), min_size=16, max_size=16)


@given(LAWS, LAWS)
def test_the_maximal_coupling_has_the_marginals_and_meets_the_distance(mu, nu):
    joint = maximal_coupling(mu, nu)
    assert joint.min() >= 0 and list(joint.sum(axis=1)) == mu and list(joint.sum(axis=0)) == nu
    distance = sum(abs(p - q) for p, q in zip(mu, nu, strict=True)) / 2
    assert 1 - joint.trace() == distance
    assert rational_transport(mu, nu, [int(x != y) for x in range(4) for y in range(4)]) == distance
    with precision(8):
        balls = maximal_coupling_of_balls([ball(p) for p in mu], [ball(q) for q in nu])
    assert all(around.overlaps(ball(entry)) for around, entry in zip(balls.flat, joint.flat, strict=True))


@given(LAWS, LAWS, COSTS)
def test_transport_matches_a_linear_program_and_survives_coarse_balls(mu, nu, cost):
    found = rational_transport(mu, nu, cost)
    marginals = np.vstack([np.kron(np.eye(4), np.ones(4)), np.kron(np.ones(4), np.eye(4))])
    assert float(found) == pytest.approx(
        linprog(cost, A_eq=marginals, b_eq=np.array(mu + nu, dtype=float)).fun
    )
    with precision(6):
        coarse = ball_transport([ball(p) for p in mu], [ball(q) for q in nu], [arb(c) / 3 for c in cost])
    assert coarse.overlaps(ball(found / 3))


def test_transport_of_closed_forms_has_relative_accuracy():
    arrays = [1 - exp(-900), exp(-900)], [1, 0], [0, 5, 2, 0]
    found = refine(lambda: ball_transport(*(list(map(ball, array)) for array in arrays)))
    with precision(200):
        assert found.has_digits(9) and found.ball().overlaps(2 * arb(-900).exp())


@pytest.mark.parametrize(("mu", "nu"), [([0.5, 0.4], [1, 0]), ([2, -1], [1, 0]), ([1], [1, 0])])
def test_what_is_not_a_pair_of_laws_is_refused(mu, nu):
    with pytest.raises(InputError, match="mu"):
        maximal_coupling(mu, nu)


def test_a_tie_in_the_coupling_time_is_decided():
    chain = MarkovChain([[0.5, 0.5], [0, 1]])
    pairs = chain.pair_chain()
    assert pairs.failure(2).lo == pairs.failure(2).hi == Fraction(1, 4)
    assert (int(pairs.coupling_time(0.25)), int(chain.mixing_time(0.25))) == (2, 3)


@pytest.mark.parametrize("coupling", ["maximal", "independent"])
def test_failures_are_those_of_the_pair_matrix(coupling):
    chain = MarkovChain([[5, 1, 0], [1, 3, 2], [1, 0, 9]], ["a", "b", "c"], normalize=True)
    pairs = chain.pair_chain(coupling)
    matrix = pairs.transition_matrix()
    assert np.allclose(matrix.reshape(3, 3, 3, 3).sum(axis=3), chain.transition_matrix()[:, None])
    apart = np.array([x != y for x, y in pairs.states])
    curve = [np.linalg.matrix_power(matrix, t) @ apart for t in range(90)]
    for t in (0, 1, 6, 80):
        assert float(pairs.failure(t)) == pytest.approx(curve[t].max(), rel=1e-9, abs=0)
        assert float(pairs.failure(t, ("b", "c"))) == pytest.approx(curve[t][5], rel=1e-9, abs=0)
    for eps in (0.9, 0.25, 1e-6):
        assert int(pairs.coupling_time(eps)) == next(t for t in itertools.count() if curve[t].max() <= eps)


def test_a_very_slow_coupling_gets_its_exact_time():
    rate = Fraction(1, 10**25)
    found = MarkovChain([[1 - rate, rate], [rate, 1 - rate]]).pair_chain().coupling_time(0.25)
    with precision(400):
        assert int(found) == (arb(0.25).log() / ball(1 - 2 * rate).log()).ceil().unique_fmpz()


def test_a_coupling_of_the_users_own():
    chain = MarkovChain([[0.5, 0.5], [0.5, 0.5]])
    assert int(chain.pair_chain(lambda x, y: [[0.4, 0.1], [0.1, 0.4]]).coupling_time(0.2)) == 1
    opposed = chain.pair_chain(lambda x, y: [[0.5, 0], [0, 0.5]] if x == y else [[0, 0.5], [0.5, 0]])
    with pytest.raises(UndefinedError, match="never meet"):
        opposed.coupling_time()
    with pytest.raises(InputError, match="marginals"):
        chain.pair_chain(lambda x, y: [[1, 0], [0, 0]])
    with pytest.raises(InputError, match="maximal"):
        chain.pair_chain("greedy")


def test_copies_that_keep_parting_have_no_upper_end():
    chain = MarkovChain([[0.5, 0.5], [0.5, 0.5]])
    with limits(seconds=2):
        found = chain.pair_chain(lambda x, y: [[0.25, 0.25], [0.25, 0.25]]).coupling_time(0.25)
    assert found.hi is None and found.lo > 10**9
