from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, linalg

from exactmix.errors import InputError, LimitError, UndefinedError
from exactmix.models.gaussian import GaussianRBM
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.continuous import continuous_kernel


def chain_of(*args, **options):
    return continuous_kernel(GaussianRBM(*args, **options))


def random_model(seed, n, m, norm=0.8):
    rng = np.random.default_rng(seed)
    W = rng.normal(size=(n, m))
    W *= norm / np.linalg.norm(W, 2)
    parts = W, rng.normal(size=n), rng.normal(size=m), rng.uniform(0.5, 2, n), rng.uniform(0.5, 2, m)
    return [part.round(4) for part in parts], rng.normal(size=n).round(2)


def joint_law(parts, start, t):
    """The sampler's moments, half a step at a time."""
    W, a, b, sigma, s = parts
    mean_v, cov_v = start, np.zeros((len(a), len(a)))
    for _ in range(t):
        mean_h, cov_h = b + W.T @ mean_v, np.diag(s**2) + W.T @ cov_v @ W
        mean_v, cov_v = a + W @ mean_h, np.diag(sigma**2) + W @ cov_h @ W.T
    return np.r_[mean_v, mean_h], np.block([[cov_v, W @ cov_h], [cov_h @ W.T, cov_h]])


def scalar_distance(w, start, t):
    """Two normal densities cross twice, and the distance is the difference of the masses in between."""
    w, start = (mp.mpf(x.numerator) / x.denominator for x in (Fraction(w), Fraction(start)))
    limit = 1 / (1 - w**2)
    mean, variance = w ** (2 * t - 1) * start, limit + w ** (4 * t - 4) * (1 - limit)
    a, b = 1 / limit - 1 / variance, 2 * mean / variance
    root = mp.sqrt(b * b - 4 * a * (mp.log(limit / variance) - mean**2 / variance))
    gaps = [
        mp.ncdf(x, mean, mp.sqrt(variance)) - mp.ncdf(x, 0, mp.sqrt(limit))
        for x in ((-b + root) / (2 * a), (-b - root) / (2 * a))
    ]
    return Fraction(mp.nstr(abs(gaps[0] - gaps[1]), 80))


@pytest.mark.parametrize(
    ("W", "start", "t", "reference"),
    [
        ([["1/2"]], [3], 1, "0.515965800008571"),
        ([["1/2"]], [3], 4, "0.008097512835399"),
        (0.8 * np.eye(4), [1] * 4, 5, "0.065182438088127"),
        ([["0.1"]], [2000], 2, "0.680257746490"),
        ([["1/2"]], [10**6], 9, "0.999045565027"),
    ],
)
def test_reference_distances(W, start, t, reference):
    found = chain_of(W).distance(t, start, digits=16)
    assert found.has_digits(16)
    assert abs(found.lo - Fraction(reference)) < Fraction(1, 10 ** (len(reference) - 2))


@pytest.mark.parametrize("digits", [1, 9, 30])
@pytest.mark.parametrize(
    ("w", "start", "t"),
    [("1/2", 3, 1), ("1/2", 0, 40), ("1/2", 3, 150), ("0.999999", 1, 1), ("1e-20", 0, 1), ("-0.9", 40, 3)],
)
def test_encloses_the_scalar_closed_form(w, start, t, digits):
    found = chain_of([[w]]).distance(t, [start], digits=digits)
    with mp.workdps(600):
        assert scalar_distance(w, start, t) in found
    assert found.has_digits(digits)


@pytest.mark.parametrize("seed", range(3))
def test_two_hidden_units_against_quadrature(seed):
    parts, start = random_model(seed, 3, 2)
    (mean, cov), (limit_mean, limit) = (joint_law(parts, start, t) for t in (2, 300))
    axis = np.linspace(-16, 16, 1201)
    points = np.stack(np.meshgrid(axis, axis), axis=-1) + limit_mean[3:]

    def density(mean, cov):
        away = points - mean
        return np.exp(-((away @ np.linalg.inv(cov)) * away).sum(-1) / 2) / (
            2 * np.pi * linalg.det(cov) ** 0.5
        )

    gap = abs(density(mean[3:], cov[3:, 3:]) - density(limit_mean[3:], limit[3:, 3:]))
    expected = integrate.trapezoid(integrate.trapezoid(gap, axis), axis) / 2
    assert float(chain_of(*parts).distance(2, start)) == pytest.approx(expected, rel=2e-5)


def test_ten_by_ten_against_fourier_inversion_of_the_joint_law():
    parts, start = random_model(0, 10, 10, norm=0.95)
    (mean, cov), (limit_mean, limit) = (joint_law(parts, start, t) for t in (1, 1000))
    variances, basis = linalg.eigh(cov, limit)
    means = basis.T @ (mean - limit_mean)

    def affinity(y):
        s = 0.5 + 1j * y
        mixed = variances + s * (1 - variances)
        logs = (1 - s) * np.log(variances) - np.log(mixed) - s * (1 - s) * means**2 / mixed
        return np.exp(logs.sum() / 2).real / (0.25 + y * y)

    expected = 1 - integrate.quad(affinity, 0, 200, limit=2000)[0] / np.pi
    found = chain_of(*parts).distance(1, start)
    assert found.has_digits(9)
    assert float(found) == pytest.approx(expected, rel=1e-7)


def test_tiny_distances_keep_their_digits_and_fall_at_the_rate():
    parts, start = random_model(1, 10, 10)
    chain = chain_of(*parts)
    before, after = chain.distance(2000, start), chain.distance(2001, start)
    assert before.has_digits(9) and before.hi < Fraction(1, 10**350)
    assert float(after.lo / before.lo) == pytest.approx(float(chain.rate()), rel=1e-8)


def test_a_start_exactly_at_the_stationary_mean():
    centred = chain_of([["1/3"]], [8]).distance(300, [9])
    with mp.workdps(1500):
        assert scalar_distance("1/3", 0, 300) in centred
    assert centred.has_digits(9)


def test_a_distance_too_small_to_write_is_a_marked_bracket():
    found = chain_of([[0.5]]).distance(10**30, [1])
    assert found.is_bracket and found.lo == 0 and found.to_json()["bracket"]


@pytest.mark.parametrize(("n", "m"), [(1, 1), (2, 4), (5, 3)])
def test_laws_match_the_half_steps(n, m):
    parts, start = random_model(n, n, m)
    chain = chain_of(*parts)
    for law, t in ((chain.law(1, start), 1), (chain.law(23, start), 23), (chain.stationary(), 400)):
        mean, cov = joint_law(parts, start, t)
        assert np.array(law.mean, dtype=float) == pytest.approx(mean, abs=1e-11)
        assert np.array(law.covariance, dtype=float) == pytest.approx(cov, abs=1e-11)
        assert all(entry.has_digits(9) for entry in law.mean)


def test_short_rational_laws_are_exact():
    law = chain_of([["1/2"]], [1]).stationary().to_json()
    assert [entry["lo"] for entry in law["mean"]] == ["4/3", "2/3"]
    assert law["covariance"][0] == [{"lo": "4/3", "hi": "4/3"}, {"lo": "2/3", "hi": "2/3"}]
    assert str(chain_of([[2]]).law(2, [1]).mean) == "(16, 8)"


@pytest.mark.parametrize("eps", ["1/4", "1e-30", "0.999"])
def test_mixing_time_is_the_first_time_below_eps(eps):
    found = chain_of([["0.9"]]).mixing_time(eps, start=[100])
    with mp.workdps(200):
        assert (
            scalar_distance("0.9", 100, found.hi) < Fraction(eps) <= scalar_distance("0.9", 100, found.hi - 1)
        )
    assert found.lo == found.hi


def test_a_nearly_critical_chain():
    chain = chain_of([[1 - Fraction(1, 10**12)]])
    assert Fraction(2, 10**12) - Fraction(1, 10**24) in chain.spectral_gap()
    found = chain.mixing_time(start=[0])
    with mp.workdps(100):
        assert scalar_distance(1 - Fraction(1, 10**12), 0, found.hi) < Fraction(1, 4)
    assert found.lo == found.hi > 10**10


@pytest.mark.parametrize(
    "W", [[[1]], [["3/5"], ["4/5"]], [[0.5, 0.5], [0.5, 0.5]], [["sqrt(1/2)", "sqrt(1/2)"]], [[0, 3], [0, 0]]]
)
def test_no_stationary_law_from_norm_one(W):
    chain = chain_of(W)
    for ask in (chain.stationary, chain.rate, lambda: chain.distance(1, [0] * len(W)), chain.mixing_time):
        with pytest.raises(UndefinedError, match="no stationary law"):
            ask()


def test_a_norm_just_below_one_is_told_from_one():
    gap = chain_of([[Fraction(1, 2) - Fraction(1, 10**40), 0.5], [0.5, 0.5]]).spectral_gap()
    assert gap.has_digits(9) and float(gap) == pytest.approx(1e-40)


def test_zero_weights_mix_in_one_step():
    chain = chain_of([[0, 0]], [1], [2, 3])
    assert (chain.distance(0, [5]).lo, chain.distance(1, [5]).hi) == (1, 0)
    assert chain.mixing_time("1e-9", start=[5]).hi == 1


def test_refusals_name_their_cause():
    chain = chain_of([[0.5]])
    with pytest.raises(UndefinedError, match="--start"):
        chain.distance(1)
    with pytest.raises(InputError, match="one number for each visible unit"):
        chain.distance(1, [1, 2])
    with pytest.raises(InputError, match="whole number"):
        chain.distance(-1, [1])
    with pytest.raises(UndefinedError, match="continuous"):
        GibbsChain(chain.model).transition_matrix()
    with pytest.raises(LimitError, match="1 × 400"):
        chain_of([[0.01] * 400]).distance(1, [0])
