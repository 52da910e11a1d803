"""The float methods of bare chains, each against fractions or a closed form, on very rare states too."""

import math
import pickle
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from flint import arb, fmpq_mat
from scipy import sparse

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.precision import precision
from exactmix.certified.rationals import to_fmpq
from exactmix.engine import Force
from exactmix.markov.bare.entries import Entries
from exactmix.markov.bare.law import law_from_visits
from exactmix.markov.moves import sum_errors, sums_by
from exactmix.markov.spectrum import floats as discs


def exact_law(chain):
    equations = chain.P.T - np.eye(chain.size, dtype=object)
    equations[-1] = Fraction(1)
    system = fmpq_mat([[to_fmpq(entry) for entry in row] for row in equations])
    solution = system.solve(fmpq_mat(chain.size, 1, [0] * (chain.size - 1) + [1]))
    return [em.Enclosure.point(mass).lo for mass in solution.entries()]


def holds(table, law):
    return all(mass in found for mass, found in zip(law, table.enclosures(), strict=True))


def drawn(seed, size=7, reversible=False):
    """Weights over many orders, and a ring so that the chain is irreducible."""
    rng = np.random.default_rng(seed)
    weights = 10 ** -rng.uniform(0, [1, 8, 60][seed % 3], (2, size, size))
    weights = weights[0] * (rng.random((size, size)) < 0.5) + weights[1] * np.roll(np.eye(size), 1, axis=1)
    weights = (weights + weights.T if reversible else weights) * 10 ** -rng.uniform(0, 25 * (seed % 2), size)
    weights += np.diag(weights.sum(axis=1) * rng.random(size))
    return em.MarkovChain(weights / weights.sum(axis=1, keepdims=True))


def test_the_spanning_tree_encloses_the_law_of_a_chain_that_rounding_made_irreversible():
    for chain in (drawn(seed, reversible=True) for seed in range(30)):
        balance, law = chain.transition.on_class(0).balance, exact_law(chain)
        assert balance.law_in_floats().rel < 1e-13 and holds(balance.law_in_floats(), law)
        with precision(128):
            assert holds(balance.law(Balls(128))[0], law) and not chain.is_reversible()


@pytest.mark.parametrize("solver", ["dense", "sparse", "gmres"])
def test_visits_enclose_the_law_or_decline(solver):
    tight = 0
    for chain in map(drawn, range(24)):
        try:
            found = law_from_visits(chain.moves, Force([solver]))
        except em.UndecidedError:
            continue
        assert holds(found, exact_law(chain))
        tight += found.rel < 1e-11
    assert tight >= (4 if solver == "gmres" else 12)


def test_visits_lose_no_digits_to_a_bottleneck():
    for seed in range(8):
        weights = np.random.default_rng(seed).random((8, 8))
        weights[:4, 4:] *= 10.0 ** -(6 + seed)
        weights[4:, :4] *= 10.0 ** -(6 + seed)
        chain = em.MarkovChain(weights, normalize=True)
        found = law_from_visits(chain.moves)
        assert found.rel < 1e-12 and holds(found, exact_law(chain))


def test_sums_by_group_have_one_rounding_even_where_they_cancel():
    rng = np.random.default_rng(0)
    groups = np.r_[rng.integers(40, size=600), np.full(2**16 + 1, 41)]
    values = rng.normal(size=len(groups)) * 10.0 ** (rng.uniform(0, 20, len(groups)) - 15 * groups + 270)
    groups, values = np.r_[groups, groups[:550]], np.r_[values, -values[:550] * (1 + 1e-15)]
    shares = sum_errors(groups, 43)
    for group, found in enumerate(sums_by(groups, values, 43)):
        terms = values[groups == group]
        error = abs(math.fsum([*terms, -found]))
        assert error <= 2.0**-53 * abs(found) + shares[group] * np.abs(terms).sum()


def test_a_law_below_the_range_of_floats_keeps_its_digits():
    size = 1200
    up, down = np.full(size - 1, 0.1), np.full(size - 1, 0.4)
    stay = np.r_[0.9, np.full(size - 2, 0.5), 0.6]
    law = em.MarkovChain(sparse.diags_array([down, stay, up], offsets=[-1, 0, 1])).stationary()
    rarest = Fraction(3, 4**size - 1)
    assert rarest in law[-1] and law[-1].has_digits(9)


def test_irreversible_masses_that_underflow_are_still_enclosed():
    size = 9
    weights = np.eye(size, k=1) * 1e-45 + np.eye(size, k=-1) + np.eye(size, k=-2) + np.eye(size)
    chain = em.MarkovChain(weights, normalize=True)
    assert holds(law_from_visits(chain.moves), exact_law(chain))


@pytest.mark.parametrize("stay", [0.5, 0])
def test_discs_give_the_gap_of_a_cycle_whose_eigenvalues_are_double(stay):
    size, step = 101, np.roll(np.eye(101), 1, axis=1)
    chain = em.MarkovChain(stay * np.eye(size) + (1 - stay) * (step + step.T) / 2)
    found = chain.forced(arithmetics=[FLOATS]).spectral_gap()
    with precision(128):
        truth = (1 - (2 * arb.pi() / size).cos()) / 2 if stay else 1 - (arb.pi() / size).cos()
        assert found.has_digits(9) and found.ball().contains(truth)


def test_discs_hold_for_poor_eigenvectors_and_a_large_imbalance(monkeypatch):
    eigh, rng = np.linalg.eigh, np.random.default_rng(0)
    for seed in range(12):
        chain = em.MarkovChain(
            drawn(seed, 5, True).transition_matrix() * rng.uniform(1, 1 + 1e-8, (5, 5)), normalize=True
        )
        truth, matrix = chain.lambda2(digits=30), chain.transition.matrix(FLOATS)
        for noise in (0, 1e-5):
            monkeypatch.setattr(
                np.linalg, "eigh", lambda S, noise=noise: [x + noise * rng.random(x.shape) for x in eigh(S)]
            )
            found = discs.modulus_by_discs(matrix, chain.transition.imbalance())
            assert found.lo <= truth.hi and truth.lo <= found.hi < found.lo + 1e-3
        monkeypatch.undo()


def test_the_split_residual_is_a_tight_bound_on_the_exact_one():
    weights = np.random.default_rng(0).random((12, 12)) / 24
    matrix = weights + weights.T
    centres, vectors = np.linalg.eigh(matrix)
    S, V, values = (np.frompyfunc(Fraction, 1, 1)(part) for part in (matrix, vectors, centres))
    exact = math.sqrt(((S @ V - V * values) ** 2).sum())
    assert exact <= discs._residual(matrix, vectors, centres) < 2 * exact


def test_the_ehrenfest_urn_needs_no_fractions():
    count = np.arange(501)
    chain = em.MarkovChain((np.diag(count[1:], -1) + np.diag(500 - count[:-1], 1) + 500 * np.eye(501)) / 1000)
    assert chain.mixing_time() == 1778 and Fraction(1, 500) in chain.spectral_gap()
    assert Fraction(1, 2**500) in chain.stationary()[0] and "probabilities" not in vars(chain.moves)


@pytest.mark.parametrize("back", [0.25, 0], ids=["reversible", "one way"])
def test_a_sparse_ring_stays_sparse(back):
    size, t = 4000, 40
    step = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    with em.limits(gigabytes=0.03):
        chain = em.MarkovChain(sparse.eye_array(size) / 2 + (0.5 - back) * step + back * step.T)
        found = chain.distance(t, 7)
        assert chain.is_ergodic() and chain.is_reversible() == bool(back)
    steps = 2 * t if back else t
    truth = sum(max(Fraction(math.comb(steps, k), 2**steps) - Fraction(1, size), 0) for k in range(steps + 1))
    assert truth in found and found.has_digits(9)


def moves_as_written(rounded, text):
    """What a reader of files makes of a large table: floats, with the text beside them."""
    kept = rounded.nonzero()
    return Entries(len(rounded), *kept, text[kept], rounded[kept]).as_moves()


def test_every_form_of_one_matrix_is_the_same_chain():
    rows = [[0.1, 0.9, 0], [0.3, 0, 0.7], [0, 1, 0]]
    array, text = np.array(rows), np.array(rows).astype(str).astype(object)
    repeated = sparse.coo_array(([1, 4, 5, 3, 7, 0, 2], ([0, 0, 0, 1, 1, 1, 2], [0, 1, 1, 0, 2, 1, 1])))
    forms = [array, sparse.csc_matrix(array), text, moves_as_written(array, text)]
    chain = em.MarkovChain(rows)
    for other in (*map(em.MarkovChain, forms), em.MarkovChain(repeated, normalize=True)):
        assert other == chain == pickle.loads(pickle.dumps(other)) and hash(other) == hash(chain)
        assert other.P.tolist() == [[Fraction(str(entry)) for entry in row] for row in rows]
    assert chain != em.MarkovChain([[Fraction(entry) for entry in row] for row in rows], normalize=True)


def test_written_entries_keep_the_digits_that_floats_lose():
    text = np.array([["0.10000000000000000001", "0.9"], ["1/e", "1"]], dtype=object)
    chain = em.MarkovChain(moves_as_written(np.array([[0.1, 0.9], [math.exp(-1), 1]]), text))
    assert chain.P[0, 0] > Fraction(1, 10) and not chain.transition.is_rational


def test_a_chain_does_not_change_with_the_array_that_it_was_given():
    for P in (np.full((2, 2), 0.5), sparse.csr_array(np.full((2, 2), 0.5))):
        chain = em.MarkovChain(P)
        P[0, 0] = 7
        assert chain.P[0, 0] == Fraction(1, 2)


@pytest.mark.parametrize(
    ("P", "cause"),
    [
        (np.array([[0.5, np.nan], [0, 1]]), r"P\[0\]\[1\] is nan"),
        (np.array([[1e40, 1], [0, 1]]), r"P\[0\]\[0\]: its size"),
        (sparse.csr_array([[1.5, -0.5], [0, 1]]), r"P\[0\]\[1\].*negative"),
        (sparse.csr_array([[1, 0], [0.5, 0.4]]), "row 1 of P sums to 0.9"),
        (sparse.csr_array((2, 2)), "all zero"),
        (sparse.csr_array(([1.0, 1.0], [0, 9], [0, 1, 2]), shape=(2, 2)), "damaged"),
        (SimpleNamespace(index=[0, 1], columns=[1.0, 2.0]), "exactmix.load"),
    ],
)
def test_bad_arrays_name_the_cause(P, cause):
    with pytest.raises(em.InputError, match=cause):
        em.MarkovChain(P)


@pytest.mark.parametrize("drift", [0, 1])
def test_eigenvalues_that_agree_to_a_hundred_digits_still_give_a_gap(drift):
    """Isolating them as roots would take hours. I + εQ has the eigenvalues 1 + ελ, for each λ of Q."""
    rates = np.random.default_rng(0).integers(1, 9, (6, 6))
    Q = rates + (1 - drift) * rates.T
    Q -= np.diag(Q.sum(1))
    gap = em.MarkovChain(np.eye(6, dtype=object) + Q.astype(object) * Fraction(1, 10**100)).spectral_gap()
    assert gap.has_digits(9)
    assert float(gap * 10**100) == pytest.approx(-np.sort(np.linalg.eigvals(Q).real)[-2], rel=1e-9)


def test_a_float_is_not_taken_for_the_whole_number_that_python_calls_equal_to_it():
    weights = [[1] * 70 for _ in range(70)]
    weights[0][1], weights[1][0] = 1e23, int(1e23)
    assert not em.load({"P": weights}, normalize=True).is_reversible()


def slow_reversible_ring(size):
    """Moves of one and two places round a ring, whose two halves are joined very weakly."""
    P = np.full((size, size), Fraction(0), dtype=object)
    for x in range(size):
        for y in ((x + 1) % size, (x + 2) % size):
            flow = Fraction(1, 10 if 2 * x // size == 2 * y // size else 10**40)
            P[x, y], P[y, x] = flow / (1 + x % 7), flow / (1 + y % 7)
    np.fill_diagonal(P, 1 - P.sum(axis=1))
    return em.MarkovChain(P)


def test_a_question_under_tight_limits_does_not_spoil_a_later_one():
    chain = slow_reversible_ring(150)
    with em.limits(seconds=0.05):
        assert chain.spectral_gap().is_bracket
    with em.limits(seconds=5):
        gap, fresh = chain.spectral_gap(), slow_reversible_ring(150).spectral_gap()
    assert not gap.is_bracket and gap.lo <= fresh.hi and fresh.lo <= gap.hi


def test_a_law_that_tight_limits_left_rough_is_found_again_under_higher_ones():
    rng = np.random.default_rng(1)
    P = rng.random((120, 120))
    P = (P + P.T) * rng.uniform(1, 1 + 1e-9, P.shape)
    P[:60, 60:] *= 1e-20
    P[60:, :60] *= 1e-20
    P /= P.sum(axis=1, keepdims=True)
    chain, other = (em.MarkovChain(P).forced(arithmetics=[FLOATS]) for _ in range(2))
    with em.limits(seconds=0.05):
        rough = chain.distance(10)
    fine, fresh = chain.distance(10), other.distance(10)
    assert rough.lo < fine.lo < fine.hi < rough.hi
    assert fine.hi - fine.lo < 2 * (fresh.hi - fresh.lo) < (rough.hi - rough.lo) / 10
