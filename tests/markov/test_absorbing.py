"""The solver for absorbing chains, against ball arithmetic on extreme chains and against closed forms."""

from contextlib import suppress
from fractions import Fraction
from math import comb

import numpy as np
import pytest
from flint import arb, arb_mat
from scipy import sparse

import exactmix as em
from exactmix.certified.arithmetic import RATIONALS
from exactmix.certified.precision import precision
from exactmix.certified.tables import FloatTable, each, objects
from exactmix.engine import Force
from exactmix.markov.absorbing import (
    AbsorbingChain,
    DenseElimination,
    Side,
    SparseMoves,
    solve_absorbing,
    solve_in_floats,
    weighted_total,
)

BITS = 12_000
SOLVERS = ["dense", "sparse", "gmres"]


def drawn(kind, seed, size=7):
    """Moves R, exits e and a right-hand side b. A path through the states leads to an exit at state 0."""
    rng = np.random.default_rng(seed)
    R = rng.random((size, size)) * (rng.random((size, size)) < 0.5) + np.eye(size, k=-1)
    e, b = np.eye(size)[0], rng.random(size)
    if kind == "rare states":
        R, b = np.tril(R) + np.eye(size, k=1) * 10.0 ** -rng.uniform(20, 45), np.eye(size)[-(seed % 2)]
    elif kind == "slow exit":
        e = e * 10.0 ** -rng.uniform(8, 12)
    elif kind == "sticky states":
        scales = 10.0 ** -rng.uniform(0, 100, size)
        R, e = R * scales[:, None], e * scales
    elif kind == "underflow":
        R, b = np.tril(R) + np.eye(size, k=1) * 1e-80, np.eye(size)[-(seed % 2)] * 10.0 ** -(75 * seed % 320)
    elif kind == "any scale":
        R, e = R * 10.0 ** -rng.uniform(0, 40, R.shape), e * 10.0 ** -rng.uniform(0, 40)
    elif kind == "signed":
        b = b - 0.5
    np.fill_diagonal(R, 0)
    return R / (2 * size), e / 2, b


def chain_of(R, e, is_listed, rel=0.0, tiny=0.0):
    moves = (
        SparseMoves(*np.nonzero(R), FloatTable(R[R > 0], rel, tiny))
        if is_listed
        else FloatTable(R, rel, tiny)
    )
    return AbsorbingChain(moves, FloatTable(e[:, None], rel, tiny))


def in_balls(R, e, b, side):
    R = np.frompyfunc(arb, 1, 1)(R)
    L = np.diag(R.sum(axis=1) + e) - R
    system = arb_mat((L if side is Side.RIGHT else L.T).tolist())
    return system.solve(arb_mat([[entry] for entry in b.tolist()])).entries()


def solved(chain, b, side, solver):
    return solve_absorbing(chain, objects(list(map(arb, b.tolist()))), side, Force([solver]))


def contains(found, truth):
    return all(ball.contains(value) for ball, value in zip(found, truth, strict=True))


@pytest.mark.parametrize("is_listed", [False, True], ids=["table", "list"])
@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "kind", ["signed", "rare states", "slow exit", "sticky states", "underflow", "any scale"]
)
def test_the_bound_holds_on_extreme_chains(kind, solver, side, is_listed):
    for seed in range(6):
        R, e, b = drawn(kind, seed)
        with precision(BITS):
            try:
                found = solved(chain_of(R, e, is_listed), b, side, solver)
            except em.UndecidedError:
                assert kind == "any scale" or (solver == "gmres" and kind != "signed")
                continue
            assert contains(found, in_balls(R, e, b, side))
            if solver != "gmres" and kind in ("rare states", "sticky states"):
                assert all(ball.rel_accuracy_bits() > 36 for ball in found)


@pytest.mark.parametrize("is_listed", [False, True], ids=["table", "list"])
def test_a_slow_exit_costs_mean_totals_no_digits(is_listed):
    for seed in range(6):
        R, e, b = drawn("slow exit", seed)
        with precision(BITS):
            found = solved(chain_of(R, e, is_listed), b, Side.RIGHT, "dense")
        assert all(ball > 1e7 and ball.rel_accuracy_bits() > 36 for ball in found)


@pytest.mark.parametrize("is_listed", [False, True], ids=["table", "list"])
@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize(("rel", "tiny"), [(1e-6, 0), (0, 1e-11)])
def test_the_bound_covers_the_errors_of_the_probabilities(rel, tiny, side, is_listed):
    for seed in range(6):
        R, e, b = drawn("plain", seed)
        # Slower descents, faster ascents and a slower exit all delay absorption.
        signs = 0.999 * np.where(np.tri(len(R)), -1, 1) * (R > 0)
        true_R, true_e = R * np.exp(rel * signs) + tiny * signs, e * np.exp(-0.999 * rel)
        with precision(BITS):
            found = solved(chain_of(R, e, is_listed, rel, tiny), b, side, "dense")
            assert contains(found, in_balls(true_R, true_e, b, side))


@pytest.mark.parametrize("side", Side)
def test_the_bound_covers_the_error_of_the_right_hand_side(side):
    R, e, b = drawn("plain", 0)
    values, errors = solve_in_floats(chain_of(R, e, True), b, b / 1024, side).rounded()
    with precision(BITS):
        found = [arb(*pair) for pair in zip(values.tolist(), errors.tolist(), strict=True)]
        assert contains(found, in_balls(R, e, b + b / 1025, side)) and (errors < values / 1000).all()


@pytest.mark.parametrize("is_listed", [False, True], ids=["table", "list"])
@pytest.mark.parametrize("kind", ["signed", "rare states", "slow exit", "sticky states", "underflow"])
def test_a_weighted_total_holds_from_any_proposal(kind, is_listed):
    for seed, (rel, noise) in enumerate([(0, 0), (1e-9, 0), (0, 1), (1e-9, 1e-3)]):
        R, e, b = drawn(kind, seed)
        w, signs, spoil = np.random.default_rng(seed).uniform(-0.999, 0.999, (3, len(b)))
        with precision(BITS), suppress(*[em.UndecidedError] * (kind == "slow exit" and rel > 0)):
            truth = objects(in_balls(R * np.exp(rel * signs), e * np.exp(-0.999 * rel), b, Side.RIGHT))
            rough = truth.astype(float) * (1 + noise * spoil)
            found = weighted_total(chain_of(R, e, is_listed, rel), each(arb, w), each(arb, b), rough)
            assert found.contains(w @ truth)
            assert kind != "signed" or found.rel_accuracy_bits() > 15


class PoorSolver(DenseElimination):
    """Each entry of each proposal is wrong by a random factor of up to 1 ± noise."""

    def __init__(self, noise):
        self.noise, self.rng = noise, np.random.default_rng(0)

    def inverse(self, query, transposed):
        accurate = super().inverse(query, transposed)
        return lambda v: accurate(v) * (1 + self.noise * self.rng.uniform(-1, 1, len(v)))


@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize("noise", [1e-3, 3e-2, 0.5, 5, np.inf, np.nan])
def test_a_poor_solver_gives_a_wider_bound_or_none(noise, side):
    bounded = 0
    for seed in range(20):
        R, e, b = drawn("signed", seed)
        with precision(BITS):
            try:
                found = solved(chain_of(R, e, seed % 2), b, side, PoorSolver(noise))
            except em.UndecidedError:
                continue
            assert contains(found, in_balls(R, e, b, side))
            bounded += 1
    assert bounded >= 10 or noise != 1e-3


class HalvingSolver(DenseElimination):
    """Each proposal is half of what it should be, so the bound holds only if it is scaled up."""

    def inverse(self, query, transposed):
        accurate = super().inverse(query, transposed)
        return lambda v: accurate(v) / 2


@pytest.mark.parametrize("side", Side)
def test_a_proposed_bound_that_falls_short_is_scaled_up(side):
    R, e, b = drawn("plain", 0)
    with precision(BITS):
        assert contains(solved(chain_of(R, e, True), b, side, HalvingSolver()), in_balls(R, e, b, side))


class NormwiseSolver(DenseElimination):
    """Its first proposal is off by 1e-9 at every state, as from a solver that is accurate only in norm."""

    def inverse(self, query, transposed):
        accurate, offsets = super().inverse(query, transposed), iter([1e-9])
        return lambda v: accurate(v) + next(offsets, 0)


def test_a_first_proposal_that_swamps_a_rare_state_costs_no_digits():
    R, e, b = np.array([[0, 1e-20], [0.5, 0]]), np.array([0.5, 0]), np.array([1.0, 0])
    with precision(BITS):
        found = solved(chain_of(R, e, True), b, Side.LEFT, NormwiseSolver())
        assert contains(found, in_balls(R, e, b, Side.LEFT)) and found[1].rel_accuracy_bits() > 44


@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("R", [[[0, 0.5], [0.5, 0]], [[0, 0.5], [0, 0]]])
def test_a_chain_that_is_never_absorbed_gets_no_bound(R, solver, side):
    with precision(128), pytest.raises(em.UndecidedError):
        solved(chain_of(np.array(R), np.zeros(2), True), np.array([1.0, -1.0]), side, solver)


def test_rationals_give_the_fundamental_matrix_from_both_sides():
    quarter = Fraction(1, 4)
    R, e = np.array([[quarter, 2 * quarter], [quarter, 3 * quarter]]), np.array([[quarter], [0 * quarter]])
    chain, b = AbsorbingChain(RATIONALS.table(R), RATIONALS.table(e)), objects([1, 0])
    assert solve_absorbing(chain, b).tolist() == [4, 4]
    assert solve_absorbing(chain, b, Side.LEFT).tolist() == [4, 8]


def test_a_long_gamblers_ruin_needs_no_matrix():
    size, start = 20_001, 7000
    half = np.full(size - 2, 0.5)
    P = sparse.diags_array([np.r_[half, 0], np.r_[1, 0 * half, 1], np.r_[0, half]], offsets=[-1, 0, 1])
    with em.limits(gigabytes=0.05):
        chain = em.MarkovChain(P)
        time, chance = chain.hitting_time([0, size - 1], start), chain.hitting_probability([size - 1], start)
    assert start * (size - 1 - start) in time and time.has_digits(9)
    assert Fraction(start, size - 1) in chance and chance.has_digits(9)


def test_a_hitting_time_on_a_cube_needs_neither_a_matrix_nor_a_band():
    """With k bits wrong, the walk takes Σ C(n, j)/C(n − 1, k − 1) steps, over j ≥ k, to have k − 1 wrong."""
    n, states = 13, np.arange(2**13)
    P = sum(sparse.csr_array((np.ones(2**n), (states, states ^ (1 << bit)))) for bit in range(n))
    with em.limits(gigabytes=0.05):
        found = em.MarkovChain(P, normalize=True).hitting_time([0], 2**n - 1)
    truth = sum(Fraction(comb(n, j), comb(n - 1, k - 1)) for k in range(1, n + 1) for j in range(k, n + 1))
    assert truth in found and found.has_digits(9)
