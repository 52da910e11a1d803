import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from flint import arb
from scipy import integrate, stats

from exactmix.certified.precision import precision
from exactmix.errors import InputError, LimitError, UndefinedError
from exactmix.models.gaussian import GaussianRBM
from exactmix.papers.tosh2016.couplings import (
    DualCertificate,
    InterleavedCoupling,
    LayeredCoupling,
    ReflectionCoupling,
    find_certificate,
    rectified_mean_square,
    shared_mean_square,
)
from exactmix.samplers.continuous import continuous_kernel


def phi(x):
    return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def integral(function, *edges):
    return sum(integrate.quad(function, a, b, epsabs=1e-14)[0] for a, b in pairwise(edges))


def test_common_noise():
    assert shared_mean_square((1, 2), (Fraction(-1, 2), Fraction(1, 2))) == Fraction(9, 2)
    expected = integral(lambda z: (max(0, 1 + 2 * z) - max(0, (z - 1) / 2)) ** 2 * phi(z), -0.5, 1, 12)
    assert float(rectified_mean_square(*map(arb, (1, 2, -0.5, 0.5)))) == pytest.approx(expected)


@pytest.mark.parametrize(("D", "reference"), [(1, 8.677643381597), ("1/2", 8.167359035782)])
def test_reflection_reference_values(D, reference):
    assert float(ReflectionCoupling([D]).mean_square_given_failure()) == pytest.approx(reference, abs=1e-12)


def test_reflection_of_several_units_against_quadrature():
    shifts, sigma = [0.3, -2, 0], [0.5, 3, 1]
    masses, squares = [], []
    for shift, sd in zip(shifts, sigma, strict=True):
        for power, found in ((0, masses), (2, squares)):
            half = abs(shift) / sd / 2
            found.append(integral(lambda u, p=power, h=half: (2 * u) ** p * (phi(u - h) - phi(u + h)), 0, 14))
    failure = 1 - np.prod(1 - np.array(masses))
    coupling = ReflectionCoupling(shifts, sigma)
    assert float(coupling.failure()) == pytest.approx(failure)
    assert float(coupling.mean_square_given_failure()) == pytest.approx(np.square(sigma) @ squares / failure)


@pytest.mark.parametrize(("D", "split"), [(0.2, 0), (0.5, 5 / 3), (2, 0.5), (2, 1.5)])
def test_layered_against_quadrature(D, split):
    def mean(power):
        edges = sorted({0, D / 2, D, split, 14})
        return integral(lambda r: max(D, 2 * r if r <= split else r) ** power * stats.chi.pdf(r, 3), *edges)

    coupling = LayeredCoupling([0.6 * D * 2, 0.8 * D * 3], [2, 3], split=split)
    assert float(coupling.failure()) == pytest.approx(D * mean(-1))
    assert float(coupling.mean_square_given_failure()) == pytest.approx(
        mean(1) / mean(-1) * (1.2**2 + 2.4**2)
    )


def test_layered_stays_within_its_constants():
    for hundredths in range(1, 51):
        coupling = LayeredCoupling([Fraction(hundredths, 100)])
        assert coupling.failure().hi < (0.25 if hundredths <= 31 else 0.49842 * hundredths / 100)
        assert coupling.mean_square_given_failure().hi < (2.033 if hundredths <= 31 else 4.5347)


def test_degenerate_couplings():
    assert ReflectionCoupling([0]).failure().hi == LayeredCoupling([0, 0]).failure().hi == 0
    with pytest.raises(UndefinedError, match="never fails"):
        ReflectionCoupling([0]).mean_square_given_failure()
    with pytest.raises(InputError, match="positive"):
        ReflectionCoupling([1], [0])
    with pytest.raises(InputError, match="1 × 1"):
        InterleavedCoupling(GaussianRBM([[0.1, 0.1]]), 1)
    with pytest.raises(LimitError, match="interleaved"):
        InterleavedCoupling(GaussianRBM([[0.1]]), 1).failure(10**6)


def interleaved_by_quadrature(w, D, t):
    """The law of D/2 after t steps, on Gauss-Legendre panels cut where the waiting time changes."""
    q = w * w
    edges = np.array(sorted({*range(11), *(x for j in range(1, 40) if (x := 0.25 / q**j) < 10)}))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    widths = np.diff(edges)[:, None] / 2
    u, du = (edges[:-1, None] + widths * (nodes + 1)).ravel(), (widths * weights).ravel()
    halves, masses = np.array([D / 2]), np.array([1.0])
    for _ in range(t):
        halves = halves * q
        gambles = halves <= 0.25
        lost = masses[gambles] @ (phi(u - halves[gambles, None]) - phi(u + halves[gambles, None])) * du
        halves, masses = np.r_[halves[~gambles], u], np.r_[masses[~gambles], lost]
    return halves, masses


@pytest.mark.parametrize(
    ("w", "D", "t"), [(0.5, 3, 5), (0.9, 3, 25), (0.25, 64, 1), (0.25, 64, 3), (0.7, 0.01, 4)]
)
def test_interleaved_against_quadrature(w, D, t):
    halves, masses = interleaved_by_quadrature(w, D, t)
    coupling = InterleavedCoupling(GaussianRBM([[w]], sigma=[2], s=[5]), 2 * D)
    assert float(coupling.failure(t)) == pytest.approx(masses.sum(), rel=1e-8)
    assert float(coupling.mean_square(t)) == pytest.approx(masses @ (4 * halves) ** 2, rel=1e-8)
    threshold = Fraction(1) / Fraction(str(w)) ** 2
    assert float(coupling.failure(t, beyond=threshold)) == pytest.approx(masses[4 * halves > threshold].sum())


def test_interleaved_reference_values():
    model = GaussianRBM([["1/2"]])
    assert float(InterleavedCoupling(model, 3).failure(5, digits=13)) == pytest.approx(
        0.00276157240355, abs=1e-14
    )
    assert float(InterleavedCoupling(model, 1).mean_square(1, digits=13)) == pytest.approx(
        0.799960763689, abs=1e-12
    )
    late = InterleavedCoupling(model, 3).failure(30)
    assert late.has_digits(9) and late.hi < 1e-15


def test_no_coupling_meets_sooner_than_the_laws_allow():
    chain = continuous_kernel(GaussianRBM([["1/4"]]))
    assert float(chain.separation(1, chain.read_start([64]))) == pytest.approx(0.947654936727, abs=1e-12)
    for t in range(1, 6):
        assert (
            chain.separation(t, chain.read_start([64])).hi
            < InterleavedCoupling(chain.model, 64).failure(t).lo
        )


def test_the_search_finds_a_certificate_against_lemma_20b():
    with precision(128):
        D = arb("1e-4")
        bound = find_certificate().least_mean_square(D, D / 2)
    # The lemma promises at most 4.000159586912. The last digits of the bound depend on the solver.
    assert arb("4.000288234622") < bound < arb("4.000289")


def test_a_certificate_is_checked_and_not_trusted():
    # 4x + a·sin(πx) has price 4 + (aπ/2)², which gives the bound 4 + 4·exp(−π²) as D → 0.
    knots = np.arange(-600, 601) / 100
    amplitude = 4 * math.exp(-(math.pi**2) / 2) / math.pi
    heights = [round(1e9 * f) for f in 4 * knots + amplitude * np.sin(np.pi * knots)]
    with precision(128):
        D = arb("1e-6")
        bound = DualCertificate(100, tuple(heights)).least_mean_square(D, D / 2)
        heights[600] += 10**9
        spoiled = DualCertificate(100, tuple(heights)).least_mean_square(D, D / 2)
    interpolation = 1 / (2 * 100**2)
    assert 0 < 4 + 4 * math.exp(-(math.pi**2)) - float(bound) < interpolation
    assert spoiled < 3.1


@pytest.mark.parametrize("D", ["1/1000", "1/10", "1/2", "2"])
def test_real_couplings_respect_the_certificate(D):
    for coupling in (
        ReflectionCoupling([D]),
        LayeredCoupling([D], split=0),
        LayeredCoupling([D], split="5/3"),
    ):
        with precision(128):
            bound = find_certificate().least_mean_square(arb(D), coupling.failure().ball())
            assert bound < coupling.mean_square_given_failure().ball()
