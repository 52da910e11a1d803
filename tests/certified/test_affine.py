"""Affine forms and log-affine tables enclose what ball arithmetic gives, at many points of their box."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from flint import acb_mat, arb, arb_mat

from exactmix.certified.affine import SMOOTH, Affine, AffineArray, corners, greatest, singular_bounds
from exactmix.certified.arithmetic import masked
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.log_affine import LogAffineTable
from exactmix.certified.precision import precision
from exactmix.certified.rationals import rational_ball
from exactmix.certified.tables import FlintTable, each
from exactmix.errors import UndecidedError, UndefinedError

# The size of the logarithms, and of their slopes. With slopes of 0 the bounds are all rounding.
SCALES = [(1, 0), (1, 1e-9), (1, 0.5), (40, 0), (40, 3), (900, 0), (900, 1e-6), (1e9, 0), (1e-30, 1e-30)]


@pytest.fixture(autouse=True)
def _balls():
    with precision(300), np.errstate(all="ignore"):
        yield


def points(rng, count):
    return [*corners(count)[:: 1 + count // 3], np.zeros(count), rng.uniform(-1, 1, count)]


def plane_at(slopes, e):
    return sum(each(arb, slope) * arb(x) for slope, x in zip(slopes, e, strict=True))


def random_array(rng, shape, count, size, slope):
    centre, slopes = size * rng.normal(size=shape), slope * rng.normal(size=(count, *shape))
    return AffineArray(centre, slopes, np.abs(slopes[0]) / 8)


def member(array, e, signs):
    """One of the matrices that the form stands for at e, on the edge of its remainder."""
    return each(arb, array.centre) + plane_at(array.slopes, e) + each(arb, array.radius * signs)


def contains(number, e, value):
    form = number.rest + sum(slope * arb(x) for slope, x in zip(number.slopes, e, strict=False))
    span, found = number.span, Enclosure.from_ball(value)
    return (not form.is_finite() or form.overlaps(value)) and span.lo <= found.hi and found.lo <= span.hi


MASK = np.array([[1, 0, 1, 1], [0, 0, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0]], dtype=bool)
COLUMNS = np.array([[0, 0, 1, 3], [2, 2, 2, 2], [3, 1, 0, 2], [1, 1, 3, 3]])
TABLE_OPERATIONS = {
    "product": operator.mul,
    "quotient": operator.truediv,
    "sum": operator.add,
    "matrix product": operator.matmul,
    "root": lambda x, y: (x * y[0]).sqrt(),
    "columns": lambda x, y: x.sum(0) / y.T.sum(-1),
    "zeros": lambda x, y: masked(x, MASK) @ masked(y, MASK).T + masked(y, MASK),
    "scattered": lambda x, y: x.summed_into(COLUMNS, 5).joined([y.scattered([0, 1, 2, 4], 5)], 8),
    "pushed": lambda x, y: x.pushed(y, COLUMNS),
    "powers": lambda x, y: (p := (q := x.normalised() @ y.normalised()) @ q) @ p,
}


@pytest.mark.parametrize("name", TABLE_OPERATIONS)
def test_tables_enclose_the_balls(name):
    rng, operation, bounded = np.random.default_rng(1), TABLE_OPERATIONS[name], 0
    for k, (size, slope) in enumerate(SCALES):
        count = 1 + k % 4
        logs = [random_array(rng, (4, 4), count, size, slope) for _ in range(2)]
        found = operation(*map(LogAffineTable.exp_of, logs))
        bounded += found.is_positive.sum()
        for e in points(rng, count):
            given = (FlintTable(each(arb.exp, member(x, e, rng.choice([-1, 1], (4, 4))))) for x in logs)
            truth, planes = operation(*given).values, plane_at(found.planes[2:], e)
            for place, value in np.ndenumerate(truth):
                low, high = found.planes[(slice(2), *place)]
                if value == 0:
                    assert high == low == -np.inf
                else:
                    assert low == -np.inf or low <= value.log() - planes[place]
                    assert value.log() - planes[place] <= high
    assert bounded > 50


def test_a_table_as_affine_forms_encloses_the_balls():
    rng = np.random.default_rng(2)
    for size, slope in SCALES[:7]:
        logs = random_array(rng, (3, 3), 2, size, slope)
        logs = AffineArray(-np.abs(logs.centre), logs.slopes, logs.radius)
        table = LogAffineTable.exp_of(logs)
        for e in points(rng, 2):
            truth = member(logs, e, rng.choice([-1, 1], (3, 3))).ravel()
            for number, log, value in zip(
                table.affine().numbers(), table.logs().numbers(), truth, strict=True
            ):
                assert contains(number, e, value.exp()) and contains(log, e, value)


def test_the_remainder_of_a_sum_shrinks_like_the_square_of_the_width():
    def remainder(width):
        logs = AffineArray(np.zeros((1, 2)), np.array([[[width, -width]]]), np.zeros((1, 2)))
        low, high = LogAffineTable.exp_of(logs).sum(1).planes[:2].ravel()
        return high - low

    assert remainder(1e-3) == pytest.approx(0.5e-6, rel=1e-3)  # ln cosh x is about x²/2.


def test_numbers_past_the_range_of_floats_are_undecided():
    huge = LogAffineTable(np.array([[[800.0]], [[800.0]], [[0.0]]]))
    with pytest.raises(UndecidedError):
        huge.affine()
    with pytest.raises(UndecidedError):
        huge / masked(huge, np.zeros((1, 1), dtype=bool))


def moduli(matrix):
    values = acb_mat(matrix).eig(algorithm="approx")
    return sorted((abs(value).mid() for value in values), reverse=True)


@pytest.mark.parametrize(("size", "slope"), [(1, 0), (1, 1e-9), (1, 0.5), (1e60, 1e40), (1e-170, 1e-175)])
@pytest.mark.parametrize("kind", ["random", "repeated", "rank one"])
def test_convex_functions_enclose_the_balls(kind, size, slope):
    rng = np.random.default_rng(3)
    array = random_array(rng, (3, 4), 2, size, slope)
    centre = {"random": array.centre, "repeated": size * np.eye(3, 4), "rank one": array.centre[[0, 0, 0]]}
    array = AffineArray(centre[kind], array.slopes, array.radius)
    found = [array.singular_sum(1), array.singular_sum(2), array.largest_row_sum(), array.least_entry()]
    for e in points(rng, 2):
        x = member(array, e, rng.choice([-1, 1], (3, 4)))
        scaled = arb_mat((x / size).tolist())
        first, second, _ = (value.sqrt() * size for value in moduli(scaled * scaled.transpose()))
        sums = max(sum(map(abs, row)).mid() for row in x)
        truths = [first, first + second, sums, min(value.mid() for value in x.flat)]
        assert all(contains(number, e, value) for number, value in zip(found, truths, strict=True))
    if (size, slope) == (1, 0):
        assert all(number.span.hi - number.span.lo < 1e-12 for number in found)


def test_a_wrong_decomposition_is_not_trusted(monkeypatch):
    svd = np.linalg.svd

    def too_small(*args, **kwargs):
        left, values, right = svd(*args, **kwargs)
        return 1.001 * left, 0.9 * values, right

    monkeypatch.setattr(np.linalg, "svd", too_small)
    matrix = np.diag([3.0, 2.0])
    assert (singular_bounds(matrix[None])[1] >= [3, 2]).all()
    span = AffineArray(matrix, np.zeros((1, 2, 2)), np.zeros((2, 2))).singular_sum(1).span
    assert span.lo <= 3 <= span.hi


@pytest.mark.parametrize("slope", [0, 1e-7, 1e-2, 1])
def test_the_spectral_radius_encloses_that_of_every_member(slope):
    rng = np.random.default_rng(4)
    nilpotent = np.diag([5.0, 5, 5], 1) + np.diag([0, 0, 0, 0.5])
    rotation = np.array([[0, 2.0, 0, 0], [-0.5, 0, 0, 1], [0, 0, 0.99, 0], [0, 0, 0, 0]])
    for centre in (nilpotent, rotation, rng.normal(size=(4, 4)), np.zeros((4, 4))):
        varied = random_array(rng, (4, 4), 2, 0, slope)
        array = AffineArray(centre, varied.slopes, varied.radius)
        found = array.spectral_radius()
        for e in points(rng, 2):
            truth = moduli(arb_mat(member(array, e, rng.choice([-1, 1], (4, 4))).tolist()))[0]
            assert rational_ball(found.lo) <= truth <= rational_ball(found.hi)
        assert slope or found.hi - found.lo < 1e-5


FUNCTIONS = {
    "exp": arb.exp,
    "log": arb.log,
    "reciprocal": lambda x: 1 / x,
    "sqrt": arb.sqrt,
    "tanh": arb.tanh,
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "sinh": arb.sinh,
    "cosh": arb.cosh,
    "atanh": arb.atanh,
    "erf": arb.erf,
    "Phi": lambda x: (-x / arb(2).sqrt()).erfc() / 2,
}


@pytest.mark.parametrize("name", SMOOTH)
def test_the_derivatives_are_those_of_the_function(name):
    f, x, h = FUNCTIONS[name], arb(3) / 7, arb(2) ** -60
    differences = f(x), (f(x + h) - f(x - h)) / (2 * h), (f(x + h) - 2 * f(x) + f(x - h)) / (h * h)
    assert all(abs(a - b) < 1e-25 for a, b in zip(SMOOTH[name](x), differences, strict=True))


@pytest.mark.parametrize("width", [Fraction(1, 10**9), Fraction(1, 10), Fraction(29, 10)])
def test_formulas_of_two_parameters_enclose_the_balls(width):
    def formulas(x, y, number, largest):
        square = x * x if isinstance(x, arb) else x ** number(2)
        yield from (x * y - square, (x + y) / y, y**x, abs(x), largest([x, y - number(3), -x]))
        yield from ((square + y).log(), y.sqrt() * x.exp(), y ** number(-3), (x - y) ** number(3))

    x = Affine.parameter(0, Enclosure(-width / 2, width))
    y = Affine.parameter(1, Enclosure(3 - width, 3 + width))
    found = list(formulas(x, y, Affine.constant, greatest))
    for e in points(np.random.default_rng(5), 2):
        at = rational_ball(width) * (1 + 3 * arb(e[0])) / 4, 3 + rational_ball(width) * e[1]
        truths = formulas(*at, arb, lambda values: values[0].max(values[1]).max(values[2]))
        assert all(contains(number, e, value) for number, value in zip(found, truths, strict=True))


def test_a_pole_is_undecided_and_no_value_at_all_is_undefined():
    x = Affine.parameter(0, Enclosure(Fraction(0), Fraction(1)))
    for partly_defined in (lambda: x / x, x.log, lambda: x ** Affine.constant(-1), (-x).sqrt):
        with pytest.raises(UndecidedError):
            partly_defined()
    with pytest.raises(UndefinedError):
        (-x).log()
