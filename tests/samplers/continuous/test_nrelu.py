from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb
from scipy import special, stats

from exactmix import budget
from exactmix.budget import Account
from exactmix.certified.precision import precision
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.models.gaussian import NReLURBM
from exactmix.samplers.continuous import continuous_kernel, field_grid
from exactmix.samplers.continuous.field_grid import Component, mixture_distance


def chain_of(*args, **options):
    return continuous_kernel(NReLURBM(*args, **options))


def by_cells(w, a, sigma, start, t, noise):
    """The chain on h itself, cut into narrow cells, with Gauss-Hermite over the visible noise."""
    w, a, sigma = map(np.array, (w, a, sigma))
    edges = np.linspace(0, 10, 501)
    nodes, weights = special.roots_hermitenorm(40)

    def cells(z):
        sd = special.expit(z) ** (0.5 if noise == "variance" else 1)
        return np.diff(special.ndtr((edges - z[..., None]) / sd[..., None]), prepend=0)

    h = np.r_[0, (edges[1:] + edges[:-1]) / 2]
    kernel = (weights / weights.sum()) @ cells(
        (w @ a + w @ w * h)[:, None] + np.linalg.norm(w * sigma) * nodes
    )
    law = limit = cells(np.array(w @ start))
    for step in range(1, 100):
        limit = limit @ kernel
        law = limit if step < t else law
    return abs(law - limit).sum() / 2


@pytest.mark.parametrize(
    ("w", "start", "t", "noise", "reference"),
    [
        ("1/2", 3, 3, "variance", "0.0202474262563"),
        ("1/2", 3, 3, "sd", "0.0260881185851"),
        ("0.1", 20, 1, "variance", "0.775506014601"),
        ("0.1", 20, 1, "sd", "0.854065398171"),
        ("0.1", 1500, 2, "variance", "0.647324035373"),
        ("0.1", 1500, 2, "sd", "0.747416638545"),
    ],
)
def test_reference_distances(w, start, t, noise, reference):
    found = chain_of([[w]], noise=noise).distance(t, [start])
    assert found.has_digits(9) and not found.is_bracket
    assert found.lo - Fraction(1, 10**12) < Fraction(reference) < found.hi + Fraction(1, 10**12)


@pytest.mark.parametrize("noise", ["variance", "sd"])
@pytest.mark.parametrize("t", [1, 3])
def test_three_visible_units_against_a_discretised_chain(noise, t):
    w, a, sigma, start = [0.3, -0.2, 0.4], [1, 0.5, -0.5], [0.5, 1.5, 0.7], [2, -3, 1]
    found = chain_of([[x] for x in w], a, sigma, noise=noise).distance(t, start, digits=6)
    assert found.has_digits(6)
    assert float(found) == pytest.approx(by_cells(w, a, sigma, start, t, noise), rel=3e-4)


def test_coarse_grids_and_closed_form_bounds_contain_the_fine_answer():
    rng = np.random.default_rng(0)
    for noise in ("variance", "sd") * 3:
        w, a, start = rng.uniform(0.05, 0.3), rng.normal(0, 3), rng.normal(0, 1) * 10 ** rng.integers(4)
        chain, t = chain_of([[round(w, 2)]], [round(a, 1)], noise=noise), int(rng.integers(1, 4))
        visible = chain.read_start([round(start, 1)])
        fine = chain._on_grid(t, visible, Fraction(1, 10**10), Account())
        for coarse in (chain._on_grid(t, visible, Fraction(1, 50), Account()), chain.bounds(t, visible)):
            assert coarse.lo <= fine.hi and fine.lo <= coarse.hi
        assert fine.hi - fine.lo < 1e-9


def test_a_tiny_distance_keeps_its_digits():
    found = chain_of([["0.05"]]).distance(8, [3], digits=6)
    assert found.has_digits(6) and 0 < found.hi < 1e-18


def test_mixing_time_from_a_far_start():
    chain = chain_of([["0.2"]])
    found = chain.mixing_time("0.01", start=[10**6])
    assert found.lo == found.hi
    assert (
        chain.distance(found.hi, [10**6], digits=2).hi
        < 0.01
        < chain.distance(found.hi - 1, [10**6], digits=2).lo
    )


@pytest.mark.parametrize("power", [1, 2])
def test_the_mass_on_the_strip_is_below_its_bound(power):
    h = np.linspace(0, 60, 60001)
    for x in np.linspace(-4, 30, 69):
        z = x + 1j * field_grid.STRIP
        variance = (1 / (1 + np.exp(-z))) ** power
        density = np.exp(-((h - z) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
        assert 1 + 2 * np.trapezoid(abs(density), h) < field_grid.STRIP_MASS


def test_the_constants_of_the_strip_bound():
    y, angle = arb("0.3"), arb("0.6")
    inside = (y * y * (1 + arb(1).exp()) ** 2 / (2 * angle.cos())).exp() / angle.cos().sqrt()
    outside = 1 / (2 * ((1 - y * y) * angle.cos() - 2 * y * angle.sin()).sqrt())
    assert 1 + 2 * inside.max(outside) < field_grid.STRIP_MASS
    assert abs((1 / (1 + acb(5, -y).exp())).arg()) < y


def test_mixture_distance_of_two_shifted_laws():
    with precision(128):
        found = mixture_distance(
            [Component(arb(1), arb(1), arb(0.5)), Component(arb(-1), arb(2), arb(0.5))], 30
        )
        assert found.contains((1 / arb(2).sqrt()).erf()) and found.rad() < 1e-11


def test_more_hidden_units_give_a_marked_bracket_around_the_truth():
    # The second hidden unit has no weights, so the distance is that of the first alone.
    wide, narrow = chain_of([["0.2", 0]]), chain_of([["0.2"]])
    for t, start in ((1, 100), (2, 2000), (3, 50)):
        bracket, truth = wide.distance(t, [start]), narrow.distance(t, [start], digits=3)
        assert bracket.to_json()["bracket"] and bracket.hi - bracket.lo < 0.2
        assert bracket.lo <= truth.hi and truth.lo <= bracket.hi
    bounds = wide.mixing_time("0.01", start=[10**6])
    assert 1 < bounds.lo <= narrow.mixing_time("0.01", start=[10**6]).lo <= bounds.hi <= bounds.lo + 3


def test_past_the_limits_the_answer_is_a_bracket():
    with budget.limits(seconds=1):
        found = chain_of([["0.99"]]).distance(1000, [1])
    assert found.is_bracket and found.hi < 1e-5


def test_mean_square_bounds():
    found = chain_of([["0.1"]]).mean_square(np.array([Fraction(20)]))
    mean_h = stats.norm.pdf(0) * 0.5**0.5
    assert 1 + (20 - 0.1 * mean_h) ** 2 in found and found.hi < 410


def test_without_a_stationary_law():
    with pytest.raises(UndefinedError, match="no stationary law"):
        chain_of([[1]]).distance(1, [0])
    with pytest.raises(UndecidedError, match="only for"):
        chain_of([[1, -1]]).distance(1, [0])
    with pytest.raises(UndefinedError, match="no closed form"):
        chain_of([[0.5]]).stationary()
