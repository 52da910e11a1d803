"""The gap and the mixing time of sparse chains, against closed forms, balls and the dense methods."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from scipy import sparse

import exactmix as em
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.precision import precision
from exactmix.markov.mixing import powers
from exactmix.markov.mixing import sparse as modes
from exactmix.markov.spectrum.sparse import Generator, Laplacian


def ring(size):
    step = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    return step + step.T


def torus(side, stay):
    return em.MarkovChain(
        sparse.kronsum(ring(side), ring(side)) + stay * sparse.eye_array(side**2), normalize=True
    )


def uneven(seed, rows, columns, orders=1, stay=1.0, noise=0.0):
    """A grid whose weights span so many orders of magnitude. It is reversible up to rounding and `noise`."""
    rng = np.random.default_rng(seed)
    weights = sparse.kronsum(sparse.eye_array(rows, k=1), sparse.eye_array(columns, k=1), format="csr")
    weights.eliminate_zeros()
    weights.data = 10 ** -rng.uniform(0, orders, weights.nnz)
    weights = weights + weights.T
    weights = (weights + sparse.diags_array(stay * weights.sum(axis=1) * rng.random(rows * columns))).tocsr()
    weights.data *= 1 + noise * rng.random(weights.nnz)
    return em.MarkovChain(weights, normalize=True)


def meet(found, truth):
    return found.lo <= truth.hi and truth.lo <= found.hi


@pytest.mark.parametrize(("side", "stay"), [(40, 4), (41, 0)], ids=["near end", "far end"])
def test_the_gap_of_a_torus_whose_eigenvalues_are_fourfold(side, stay):
    with em.limits(gigabytes=0.03):
        found = torus(side, stay).spectral_gap()
    with precision(128):
        truth = (1 - (2 * arb.pi() / side).cos()) / 4 if stay else 1 - (arb.pi() / side).cos()
        assert found.has_digits(9) and found.ball().contains(truth)


def test_the_gap_of_a_long_queue_whose_spectrum_is_crowded():
    size = 3000
    stays = np.r_[9, np.full(size - 2, 5), 6]
    P = sparse.diags_array(
        [np.full(size - 1, 4), stays, np.ones(size - 1, int)], offsets=[-1, 0, 1], dtype=int
    )
    found = em.MarkovChain(P, normalize=True).forced("sparse inertia").spectral_gap()
    with precision(128):
        assert found.has_digits(8) and found.ball().contains((5 - 4 * (arb.pi() / size).cos()) / 10)


@pytest.mark.parametrize("method", ["sparse inertia", "killed chain"])
def test_gaps_enclose_those_in_balls_on_extreme_grids(method):
    sharp = 0
    for seed in range(12):
        chain = uneven(seed, 4, 4, [1, 8, 25][seed % 3], [1, 0.01][seed % 2], [0, 1e-8][seed // 6])
        with suppress(em.UndecidedError):
            found = chain.forced(method).spectral_gap()
            assert meet(found, chain.spectral_gap(digits=14))
            sharp += found.has_digits(4) if method == "sparse inertia" else found.lo > found.hi / 50
    assert sharp >= 6


@pytest.mark.parametrize("noise", [1e-6, 1e-4, 1e-2])
def test_poor_modes_give_wider_bounds_or_none(noise, monkeypatch):
    proposals, rng, chain = Laplacian.proposals, np.random.default_rng(0), uneven(0, 8, 9)
    gap, distance = chain.spectral_gap(), chain.distance(150)

    def poor(end, *arguments):
        values, vectors = proposals(end, *arguments)
        return values * (1 + noise), np.linalg.qr(vectors + noise * rng.normal(size=vectors.shape))[0]

    monkeypatch.setattr(Laplacian, "proposals", poor)
    found = uneven(0, 8, 9).forced("sparse inertia").spectral_gap()
    assert meet(found, gap) and not found.has_digits(9 if noise > 1e-6 else 10)
    with suppress(em.UndecidedError):
        assert meet(chain.forced("sparse modes").distance(150), distance)


def test_factors_of_another_shift_prove_nothing_false():
    chain = uneven(1, 8, 9)
    end = Laplacian(chain.transition.sparse_step.matrix, chain.transition.imbalance())
    gap = float(chain.spectral_gap())
    assert 0.899 * gap < end.floor(0.9 * gap, end.factors(0.9 * gap)) < 0.9 * gap
    assert end.floor(5 * gap, end.factors(0.9 * gap)) < gap


@pytest.mark.parametrize(("orders", "stay"), [(1, 1), (3, 1), (1, 0.004)])
@pytest.mark.parametrize("eps", ["1/4", "0.001"])
def test_modes_find_the_time_that_squaring_does(orders, stay, eps):
    chain = uneven(2, 10, 12, orders, stay)
    for start in (None, 100):
        found, truth = (chain.forced(name).mixing_time(eps, start) for name in ("sparse modes", "squaring"))
        assert found.lo <= int(truth) <= found.hi <= 1.001 * found.lo
        assert chain.forced("squaring").distance(found.lo - 1, found.start) >= Fraction(eps)


def test_cells_bound_every_start_closely(monkeypatch):
    chain, starts = uneven(3, 20, 30), np.arange(600)
    monkeypatch.setattr(modes, "_LEADING", 8)
    expansion = modes.ModeExpansion(chain.transition, lambda gap, least: 30 * gap, 100)
    t = int(1 / expansion.gap)
    (lows, highs), uppers = expansion.bounds(t, starts), expansion._by_cells(t, starts)
    assert (lows <= uppers).all() and uppers.max() < 1.01 * highs.max()
    assert meet(expansion.worst(t, starts)[0], chain.forced("squaring", arithmetics=[FLOATS]).distance(t))


def test_a_grid_that_is_too_large_to_square_has_its_mixing_time():
    chain = torus(48, 4)
    with em.limits(gigabytes=0.08):
        found = chain.mixing_time()
        assert found.lo == found.hi == int(chain.forced("single steps").mixing_time(start=0))
    bracket = chain.forced("gap bracket", "sparse inertia").mixing_time()
    assert found.lo / 3 < bracket.lo <= found.lo <= bracket.hi < 6 * found.lo


def test_a_star_whose_slowest_mode_is_repeated_too_often_to_keep(monkeypatch):
    """The hub has half of the mass after a step, and the first leaf keeps 2⁻ᵗ more than the other leaves."""
    monkeypatch.setattr(modes, "_MOST_ENTRIES", 1000)
    weights = np.eye(201)
    weights[0], weights[1:, 0] = np.r_[200, np.ones(200)], 1
    found = em.MarkovChain(weights, normalize=True).forced("sparse modes").mixing_time("0.01")
    assert found.lo <= 7 <= found.hi


@pytest.mark.parametrize("method", ["sparse inertia", "killed chain"])
@pytest.mark.parametrize("junk", [np.nan, np.inf, 0, 1e300, "noise"])
def test_solvers_that_give_nonsense_prove_nothing_false(method, junk, monkeypatch):
    rng, gap = np.random.default_rng(0), uneven(0, 5, 6).spectral_gap()

    def nonsense(like):
        return rng.normal(size=like.shape) if junk == "noise" else np.full(like.shape, float(junk))

    monkeypatch.setattr(Laplacian, "_solve", staticmethod(nonsense))
    monkeypatch.setattr(Laplacian, "_by_lanczos", lambda end, count, _: np.eye(end.size, count + 1))
    monkeypatch.setattr(Generator, "solved", lambda _, apply, b, tolerance: nonsense(b))
    monkeypatch.setattr(Generator, "slowest_mode", lambda _, first, tolerance: nonsense(first))
    with suppress(em.UndecidedError), np.errstate(all="ignore"):
        found = uneven(0, 5, 6).forced(method).spectral_gap()
        assert found.lo <= gap.lo and gap.hi <= found.hi


def test_a_walk_that_is_too_long_still_bounds_the_time_below(monkeypatch):
    monkeypatch.setattr(powers, "_beats_squaring", lambda *_: True)
    weights = sparse.block_diag([np.ones((3, 3))] * 2).tolil()
    weights[0, 3] = weights[3, 0] = 1e-4
    chain = em.MarkovChain(sparse.kron(weights, ring(5) + sparse.eye_array(5)), normalize=True)
    truth = int(chain.mixing_time(start=0))
    with em.limits(seconds=0.02):
        found = chain.forced("single steps", arithmetics=[FLOATS]).mixing_time(start=0)
    assert truth / 2 < found.lo <= truth
