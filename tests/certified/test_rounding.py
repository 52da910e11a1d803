"""The assumptions on floats, and each bound that rests on them, against balls and rationals."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, arb_mat
from hypothesis import given
from hypothesis import strategies as st

from exactmix.certified import parse, tables
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.eigenvalues import norm_bounds, top_eigenvalue
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ball, exp
from exactmix.certified.kernels import kernel_of
from exactmix.certified.precision import precision
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, FloatTable, each
from exactmix.errors import UndecidedError

BALLS = Balls(300)


@pytest.mark.parametrize("exp", [np.exp, np.vectorize(math.exp)], ids=["numpy", "math"])
def test_exp_is_as_accurate_as_assumed(exp):
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.uniform(-760, 1, 5000), rng.normal(0, 1e-3, 1000)])
    with precision(128):
        for x, value in zip(points.tolist(), exp(points).tolist(), strict=True):
            assert abs(arb(x).exp() - value) <= arb(x).exp() * EXP + UNDERFLOW


def test_blas_is_accurate_in_every_entry_which_strassen_would_not_be():
    rng = np.random.default_rng(0)
    left = rng.random((256, 256)) * 10.0 ** rng.uniform(-100, 0, (256, 1))
    for right in (left.T, rng.random((256, 256))):
        product = left @ right
        for i, j in rng.integers(0, 256, (20, 2)):
            truth = sum(Fraction(x) * Fraction(y) for x, y in zip(left[i], right[:, j], strict=True))
            assert abs(Fraction(product[i, j]) / truth - 1) <= 256 * ROUND


def spread_out(rng, shape, decades):
    entries = rng.integers(0, 1000, shape), rng.integers(0, decades + 1, shape)
    return np.frompyfunc(lambda top, power: Fraction(int(top), 997 * 10 ** int(power)), 2, 1)(*entries)


@given(st.integers(0, 10**6), st.sampled_from([0, 20, 200, 400]))
def test_float_tables_enclose_balls(seed, decades):
    rng = np.random.default_rng(seed)
    first, second = spread_out(rng, (4, 4), decades), spread_out(rng, (4, 4), decades)

    def results(arithmetic):
        x, y, floor = (arithmetic.table(entries) for entries in (first, second, second + Fraction(1, 10**50)))
        found = (x + y, x * y, x @ y, x / floor, x.sum(0), (x * y).sqrt(), (x @ y + floor).normalised())
        return [entry for table in found for entry in table.enclosures()]

    with BALLS.active():
        for wide, narrow in zip(results(FLOATS), results(BALLS), strict=True):
            assert wide.lo <= narrow.lo and narrow.hi <= wide.hi


@pytest.mark.parametrize("leak", [0.3, 1e-3, 1e-6])
def test_the_square_root_law_survives_the_worst_errors_it_allows(leak):
    """Push a two-state chain as far as a large `rel` permits, and follow it for many steps."""
    rel = 1e-5
    true = np.array([[1 - Fraction(leak), Fraction(leak)], [Fraction(leak), 1 - Fraction(leak)]])
    pushed = true.astype(float) * np.exp(0.999 * rel * np.array([[1, -1], [1, -1]]))
    half = np.array([[Fraction(1, 2)] * 2])
    floats, worst_share = kernel_of(FloatTable(pushed, rel, top=2)), 0
    with BALLS.active():
        balls = kernel_of(BALLS.table(true))
        for _ in range(26):
            wide = floats.distances(kernel_of(FLOATS.table(half)))
            narrow = balls.distances(kernel_of(BALLS.table(half)))
            assert (wide.lo <= narrow.lo).all() and (narrow.hi <= wide.hi).all()
            worst_share = max(
                worst_share,
                float((wide.hi[1] - narrow.lo[1]) / floats.root) - 1,
                abs(1 - float((wide.hi[0] - narrow.lo[0]) / floats.root)),
            )
            floats, balls = floats.squared(), balls.squared()
    assert worst_share > leak**0.5 / 4  # The errors were felt.


def test_a_tiled_gram_matrix_is_the_whole_one(monkeypatch):
    monkeypatch.setattr(tables, "_TILE", 4)
    matrix = np.random.default_rng(0).integers(0, 100, (7, 10))
    assert np.array_equal(tables.gram(matrix.astype(float)), matrix.T @ matrix)


def test_symmetric_squares_enclose_balls():
    rng = np.random.default_rng(0)
    flows = rng.random((128, 128)) ** 30 * np.outer(*[10.0 ** rng.uniform(-20, 0, 128)] * 2)
    flows = flows + flows.T
    floats = kernel_of(FloatTable(flows, top=2))
    assert floats._is_symmetric
    with BALLS.active():
        balls = kernel_of(BALLS.table(each(Fraction, flows)).normalised())
        floats, balls = floats.squared().squared(), balls.squared().squared()
        wide, narrow = (kernel.distances(kernel.rows(np.array([0]))) for kernel in (floats, balls))
    assert (wide.lo <= narrow.hi).all() and (narrow.lo <= wide.hi).all() and (wide.hi - wide.lo).max() < 1e-12


@pytest.mark.parametrize(
    "spectrum", [(3, 3, 3, 3), (1, 0, 0, 0), ("1e-400", "1e-401", 0, 0), (1, "0.999999999999", 0, 1)]
)
@pytest.mark.parametrize("digits", [9, 40])
def test_top_eigenvalue_of_a_known_spectrum(spectrum, digits):
    values = [Fraction(value) for value in spectrum]
    normal = np.array([[1, 2, 3, 5]], dtype=object)
    reflection = np.eye(4, dtype=object) - Fraction(2, 39) * normal.T @ normal
    matrix = reflection @ np.diag(values) @ reflection
    with (balls := Balls(1024)).active():
        found = Enclosure.from_ball(top_eigenvalue(arb_mat(balls.table(matrix).values.tolist()), digits))
    assert max(values) in found and found.has_digits(digits)
    lo, hi = norm_bounds((matrix / max(values)).astype(float), 8 * ROUND)
    assert lo <= 1 <= hi


@pytest.mark.parametrize(
    "written",
    [
        "1/3",
        "-1e-310",
        "1e-400",
        "exp(-720)",
        "exp(-1e9)",
        "1 + 15*exp(-1e-9)/2**56",
        "(exp(1e-40) - 1)*1e40",
        "tanh(1)*(exp(2) + 1) - exp(2) + 1",
    ],
)
def test_an_exact_number_is_rounded_within_the_stated_error(written):
    number = parse.exact(written)
    rounded = parse.floats(np.array([number], dtype=object)).item()
    with precision(4000):
        assert abs(ball(number) - rounded) < ROUND * abs(ball(number)) + UNDERFLOW


@pytest.mark.parametrize(
    "number", [Fraction(10**400), exp(1000), (exp(Fraction(1, 10**3000)) - 1) * 10**3000]
)
def test_a_number_that_no_float_is_proved_to_be_near_is_not_rounded(number):
    with pytest.raises(UndecidedError, match="float"):
        parse.floats(np.array([number], dtype=object))
