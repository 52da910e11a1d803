"""The gap of chains that are not reversible, in floats, against closed forms and ball arithmetic."""

import math
from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.markov.spectrum import nonreversible

METHODS = ["deflation", "Gershgorin", "wide deflation"]


def contains(found, truth):
    return found.lo <= truth.lo <= truth.hi <= found.hi


@pytest.mark.parametrize("method", METHODS)
def test_a_lazy_rotation_has_complex_eigenvalues_of_known_modulus(method):
    """They are (1 + ω)/2 for the roots of unity ω, so λ₂ = cos(π/N)."""
    chain = em.MarkovChain((np.eye(12) + np.roll(np.eye(12), 1, axis=1)) / 2).forced(method)
    assert float(chain.lambda2()) == pytest.approx(math.cos(math.pi / 12), rel=1e-11)


@pytest.mark.parametrize("graph", ["grid(2,3)", "cycle(6)"])
def test_a_scan_has_its_digits_in_floats(graph):
    chain = em.GibbsChain(em.Ising.from_graph(graph, beta=0.4), "scan")
    found = chain.forced(arithmetics=[FLOATS]).spectral_gap()
    assert found.has_digits(9) and contains(found, chain.forced("traces").spectral_gap(digits=16))


@pytest.mark.parametrize("method", METHODS)
def test_no_enclosure_misses_on_nearly_defective_and_badly_scaled_chains(method):
    rng, answered = np.random.default_rng(0), 0
    for trial in range(30):
        size = int(rng.integers(4, 9))
        exponents = rng.integers(0, [2, 12, 40][trial % 3], (size, size))
        weights = np.frompyfunc(lambda k: Fraction(1, 10 ** int(k)), 1, 1)(exponents)
        if trial % 2:  # Near a Jordan block, a small change moves the eigenvalues far.
            weights = weights / 10 ** int(rng.integers(1, 15)) + np.eye(size, dtype=int)
            weights += np.eye(size, k=1, dtype=int)
        chain = em.MarkovChain(weights, normalize=True)
        with suppress(em.UndecidedError):
            found = chain.forced(method).lambda2()
            assert contains(found, chain.lambda2(digits=30))
            answered += found.has_digits(6)
    assert answered >= 8


def test_a_weak_scan_is_far_from_normal_and_still_has_its_digits():
    chain = em.GibbsChain(em.Ising.from_graph("grid(2,3)", beta=0.01), "scan")
    found = chain.forced("deflation").spectral_gap()
    assert found.has_digits(9) and contains(found, chain.forced("traces").spectral_gap(digits=16))


def test_a_random_surfer_with_many_dead_ends_and_a_long_path():
    """Each dead end has the eigenvalue 0.85, and the path is a Jordan block."""
    links = np.eye(60, k=1, dtype=int)
    links[40:] = np.eye(60)[40:]
    found = em.MarkovChain(340 * links + 1, normalize=True).forced(arithmetics=[FLOATS]).spectral_gap()
    assert found.has_digits(9) and Fraction(15, 100) in found


def wells(rng, size, exponents):
    """Groups of states, each of which is left with a chance of about 10 to the minus its exponent."""
    group = np.arange(size) % len(exponents)
    leaks = 10.0 ** -np.array(exponents)[group, None]
    return rng.random((size, size)) ** 4 * np.where(group[:, None] == group, 1, leaks)


@pytest.mark.parametrize(
    "exponents", [(6, 6), (12, 12), (3, 11), (9, 9, 9), (3, 3, 12, 12), (7, 10, 13), (15, 15), (30, 30, 4)]
)
def test_a_tiny_gap_keeps_its_digits_in_floats(exponents):
    for seed in range(3):
        weights = wells(np.random.default_rng(seed), 12, exponents)
        if seed == 1:  # The wells are visited in turn, so that three of them have complex modes.
            weights *= (np.arange(12) - np.arange(12)[:, None]) % len(exponents) < 2
        chain = em.MarkovChain(weights, normalize=True)
        found = chain.forced("deflation").spectral_gap()
        assert contains(found, chain.forced(arithmetics=[Balls(1024)]).spectral_gap(digits=20))
        assert found.has_digits(9) or max(exponents) > 13


def test_poor_proposals_widen_a_tiny_gap_and_do_not_move_it(monkeypatch):
    rng, accurate = np.random.default_rng(0), nonreversible._told_apart
    chain = em.MarkovChain(wells(rng, 9, (13, 13, 13)), normalize=True)
    truth = chain.forced(arithmetics=[Balls(1024)]).spectral_gap(digits=20)
    for noises in product((0, 1e-3), (0, 1e-14, 1e-9), (0, 1e-14, 1e-6)):

        def spoilt(*given, noises=noises):
            parts = zip(accurate(*given), noises, strict=True)
            return [part * (1 + noise * rng.normal(size=part.shape)) for part, noise in parts]

        monkeypatch.setattr(nonreversible, "_told_apart", spoilt)
        chain.transition.cache.clear()
        assert contains(chain.forced("deflation").spectral_gap(), truth)
