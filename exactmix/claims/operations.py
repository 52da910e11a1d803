"""The operators and functions of formulas.

`OPERATIONS` has one record for each: how it is written, certified, approximated in floats, and given to the
prover. Certified arithmetic is exact while that is possible and affordable, and otherwise uses enclosures.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from enum import IntEnum
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from flint import arb, arb_mat, fmpq_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified import eigenvalues
from exactmix.certified import exact as reals
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.decimals import Decimals
from exactmix.certified.enclosure import ZERO, Enclosure, made_of
from exactmix.certified.exact import ClosedForm, Real
from exactmix.certified.functions import EXACT, OUTSIDE_ATANH, is_zero, proved_sign
from exactmix.certified.numeric import INFINITY
from exactmix.certified.parse import floats
from exactmix.certified.precision import DIGITS_OF_A_TIE, bits_for
from exactmix.certified.rationals import height, to_fmpq
from exactmix.certified.tables import ROUND, UNDERFLOW
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.models import norms

Scalar: TypeAlias = Real | Enclosure

MAX_MAGNITUDE_BITS = 2**15
# Exact operands longer than this, in bits or characters, are replaced by enclosures.
LONGEST_EXACT = 2**16
# Logarithms and roots factor their argument, which costs far more than a sum.
LONGEST_FACTORED = 2**11
_TOO_LARGE = f"a number in the formula is larger than the limit of 2^{MAX_MAGNITUDE_BITS}"


@dataclass(frozen=True)
class ScalarRule:
    """How one operation is certified on scalars."""

    exactly: Callable[..., Real]
    """The operation on exact reals. It raises UndecidedError if the result has no exact form."""
    on_enclosures: Callable[..., Enclosure]
    longest: int = LONGEST_EXACT

    def __call__(self, *args: Scalar) -> Scalar:
        if all(not isinstance(arg, Enclosure) and _length(arg) <= self.longest for arg in args):
            with suppress(UndecidedError):
                result = self.exactly(*args)
                return ZERO if is_zero(result) else _within_limit(result)
        parts = list(map(enclosed, args))
        return simplest(made_of(self.on_enclosures(*parts), *parts))


def enclosed(value: Scalar) -> Enclosure:
    """Return an enclosure of the value, at the working precision."""
    if isinstance(value, Enclosure):
        return value
    return (
        Enclosure.from_ball(reals.ball(value)) if isinstance(value, ClosedForm) else Enclosure(value, value)
    )


def simplest(value: Enclosure) -> Scalar:
    """Return the exact value if the enclosure is one point, and otherwise the enclosure."""
    return value.lo if value.lo == value.hi else value


def whole_value(value: Real) -> int | None:
    """The whole number that `value` is, or None if it is certainly not one. Otherwise it is undecided."""
    below = EXACT["floor"](value)
    assert isinstance(below, Fraction)
    return None if proved_sign(value - below) else math.floor(below)


def endwise(name: str, choose: Callable[..., Fraction]) -> ScalarRule:
    """Return the rule for min or max, which acts on the lower ends and the upper ends separately."""
    return ScalarRule(
        EXACT[name], lambda *args: Enclosure(choose(x.lo for x in args), choose(x.hi for x in args))
    )


def _length(value: Real) -> int:
    if isinstance(value, ClosedForm):
        return sum(
            _length(scale) + sum(len(atom.text) for atom, _ in monomial)
            for monomial, scale in value.terms.items()
        )
    return height(value)


def _within_limit(value: Real) -> Real:
    if isinstance(value, ClosedForm):
        large = abs(reals.ball(value)) > arb(2) ** MAX_MAGNITUDE_BITS
    else:
        large = value.numerator.bit_length() - value.denominator.bit_length() > MAX_MAGNITUDE_BITS
    if large:
        raise LimitError(_TOO_LARGE)
    return value


def _exp(value: Real) -> Real:
    if reals.ball(value) > MAX_MAGNITUDE_BITS:
        raise LimitError(_TOO_LARGE)
    return reals.exp(value)


def _hyperbolic(name: str, on_enclosures: Callable[[Enclosure], Enclosure]) -> ScalarRule:
    """The rule for cosh or sinh, which grow as fast as exp does."""

    def limited(function: Callable[[Any], Any]) -> Callable[[Scalar], Any]:
        def apply(value: Scalar) -> Any:
            if any(MAX_MAGNITUDE_BITS < end < INFINITY for end in abs(enclosed(value)).ends):
                raise LimitError(_TOO_LARGE)
            return function(value)

        return apply

    return ScalarRule(limited(EXACT[name]), limited(on_enclosures), LONGEST_FACTORED)


def _atanh(value: Enclosure) -> Enclosure:
    if abs(value).lo >= 1:
        raise UndefinedError(OUTSIDE_ATANH)
    if abs(value).hi >= 1:
        raise UndecidedError("the argument of atanh cannot be told from ±1")
    return value.increasing(arb.atanh)


def _not_exact(*_: Enclosure) -> Enclosure:
    raise UndecidedError("a binomial coefficient needs arguments that are known to be whole")


ABS = ScalarRule(EXACT["abs"], abs)
ADD = ScalarRule(EXACT["+"], operator.add)
MULTIPLY = ScalarRule(EXACT["*"], operator.mul)
POWER = ScalarRule(EXACT["**"], operator.pow, LONGEST_FACTORED)
SQRT = ScalarRule(EXACT["sqrt"], Enclosure.sqrt, LONGEST_FACTORED)
EXP = ScalarRule(_exp, Enclosure.exp, LONGEST_FACTORED)
MAXIMUM = endwise("max", max)
BINOMIAL = ScalarRule(EXACT["binomial"], _not_exact)


# Certified operations on vectors and matrices. A vector is a column.

Array: TypeAlias = NDArray[Any]
Value: TypeAlias = Scalar | Array


_SECONDS_AN_ENTRY = 5e-5
_SECONDS_A_TERM = 1e-4
# In larger arrays, entries are enclosed before a function is applied: closed forms would be too long.
_MOST_CLOSED_FORMS = 256
# How long an eigenvalue may take by its polynomial, and not in floats: as a rule, and to decide a tie.
_QUICK_SECONDS, _SECONDS_FOR_A_TIE = 0.02, 10


def matrix(value: Value) -> Array:
    array = np.asarray(value, dtype=object)
    return array if array.ndim == 2 else array.reshape(-1, 1)


def from_decimals(held: Decimals) -> Array:
    """Return its fractions. They are not made if no operation on them would be within the limits."""
    _require(held.size)
    return held.exact


def aligned(*values: Value) -> tuple[Array, ...]:
    """Broadcast the values to matrices of one shape, repeating any scalar, column or row."""
    matrices = [matrix(value) for value in values]
    try:
        shape = np.broadcast_shapes(*(each.shape for each in matrices))
    except ValueError:
        raise UndefinedError(f"arrays of shapes {_shapes(matrices)} do not match") from None
    _require(shape[0] * shape[1])
    return tuple(np.broadcast_to(each, shape) for each in matrices)


def entrywise(rule: ScalarRule, args: list[Value], *, is_rational: bool) -> Array:
    """Apply a scalar rule to each entry. Entries that are the same object are computed once."""
    matrices = aligned(*args)
    large = matrices[0].size > _MOST_CLOSED_FORMS and not is_rational
    each = (lambda *row: rule(*map(enclosed, row))) if large else rule
    rows = list(zip(*(array.flat for array in matrices), strict=True))
    keys = [tuple(map(id, row)) for row in rows]
    distinct_rows = dict(zip(keys, rows, strict=True))
    _require_terms(
        _terms(x for row in distinct_rows.values() for x in row if isinstance(x, reals.ClosedForm))
    )
    results = {key: each(*row) for key, row in distinct_rows.items()}
    return np.fromiter(map(results.get, keys), object, len(keys)).reshape(matrices[0].shape)


def distinct(entries: Iterable[Scalar], degree: int = 1) -> list[Scalar]:
    """Drop repeated objects, which twin units give. Refuse if their `degree`-th powers cost too much."""
    found = list({id(entry): entry for entry in entries}.values())
    _require_terms(sum(len(entry.terms) ** degree for entry in found if isinstance(entry, reals.ClosedForm)))
    return found


def total(entries: Iterable[Scalar]) -> Scalar:
    listed = list(entries)
    counts, exact = Counter(map(id, listed)), {id(x): x for x in listed if not isinstance(x, Enclosure)}
    start: Scalar = reals.total(x if counts[key] == 1 else counts[key] * x for key, x in exact.items())
    return reduce(ADD, (entry for entry in listed if isinstance(entry, Enclosure)), start)


def product(left: Array, right: Array) -> Value:
    if left.shape[1] != right.shape[0]:
        raise UndefinedError(f"arrays of shapes {_shapes((left, right))} cannot be multiplied")
    _require(left.size * right.shape[1])
    _require_terms(sum(map(mul, map(_terms, left.T), map(_terms, right))) - left.size * right.shape[1])
    return np.array([[total(map(MULTIPLY, row, column)) for column in right.T] for row in left], dtype=object)


def entry(array: Array, *indices: Array) -> Scalar:
    places = [index.item() for index in indices]
    if any(isinstance(place, Enclosure) for place in places):
        raise UndecidedError("an index is not known exactly")
    found: Scalar = array[position(array.shape, list(map(whole_value, places)))]
    return found


def position(shape: tuple[int, ...], indices: list[int | None]) -> tuple[int, int]:
    """Return the row and column for indices that count from 0. A single index needs a vector."""
    row, column = indices if len(indices) == 2 else (0, *indices) if shape[0] == 1 else (*indices, 0)
    is_ambiguous = len(indices) == 1 and 1 not in shape
    if row is None or column is None or is_ambiguous or not (0 <= row < shape[0] and 0 <= column < shape[1]):
        raise UndefinedError("an array of shape {} × {} has no such entry".format(*shape))
    return row, column


def row_sums(array: Array) -> Array:
    return matrix(np.fromiter(map(total, array), object, len(array)))


def multiplied(array: Array) -> Scalar:
    _require(10 * array.size)
    factors = array.flat if array.size <= _MOST_CLOSED_FORMS else map(enclosed, array.flat)
    return reduce(MULTIPLY, factors)


def length(entries: Iterable[Scalar]) -> Scalar:
    """Return the Euclidean length."""
    listed = list(entries)
    squares = {
        id(x): POWER(x, Fraction(2)) if isinstance(x, Enclosure) else x * x
        for x in distinct(listed, degree=2)
    }
    return SQRT(total(squares[id(x)] for x in listed))


def norm1(array: Array) -> Scalar:
    if set(map(type, array.flat)) == {Fraction}:
        return MAXIMUM(norms.norm1(array))  # For its limit on magnitude.
    return MAXIMUM(*map(total, entrywise(ABS, [array], is_rational=True).T))


def norm2(array: Array, digits: int) -> Scalar:
    if 1 in array.shape:
        return length(array.flat)
    # Moving each entry to the lower end of its enclosure moves the norm by at most the Frobenius norm.
    spans = [entry for entry in array.flat if isinstance(entry, Enclosure)]
    if not all(span.is_bounded for span in spans):
        raise UndecidedError("an entry of the matrix is unbounded")
    ends = np.frompyfunc(lambda entry: entry.lo if isinstance(entry, Enclosure) else entry, 1, 1)(array)
    found = norms.norm2(ends, digits)
    error = enclosed(length(Enclosure(ZERO, span.hi - span.lo) for span in spans)).hi
    return simplest(Enclosure(max(found.lo - error, ZERO), found.hi + error))


def eigmax(array: Array, digits: int) -> Scalar:
    """Return the largest eigenvalue of a symmetric matrix. It can be exact if that is small and rational."""
    _require_symmetric(array)
    size, kinds = len(array), set(map(type, array.flat))
    if size == 1:
        return cast(Scalar, array.item())
    is_rational, bits = kinds == {Fraction}, bits_for(digits)
    length = max(map(height, array.flat)) if is_rational else bits
    seconds = eigenvalues.polynomial_seconds(size, length, bits)
    if seconds < (_SECONDS_FOR_A_TIE if digits >= DIGITS_OF_A_TIE else _QUICK_SECONDS):
        if is_rational:
            return simplest(
                eigenvalues.rational_eigenvalue(fmpq_mat(size, size, list(map(to_fmpq, array.flat))), 1)
            )
        balls = [enclosed(x).ball() for x in array.flat]
        return simplest(eigenvalues.symmetric_eigenvalue(arb_mat(size, size, balls), 1))
    job = f"the eigenvalues of a {size} × {size} matrix"
    budget.require(job, seconds=6 * size**3 * FLOATS.term_seconds + 1e-6 * size**2, memory=100 * size**2)
    entries = distinct(array.flat)
    lows, highs = floats(np.array([enclosed(x).ends for x in entries], dtype=object)).T
    errors = 1.01 * (highs - lows) + 2 * ROUND * (np.abs(lows) + np.abs(highs)) + 4 * UNDERFLOW
    place = {id(x): k for k, x in enumerate(entries)}
    places = np.fromiter((place[id(x)] for x in array.flat), np.int64).reshape(array.shape)
    return eigenvalues.largest_eigenvalue(lows[places], errors[places]).marked(digits)


def _require_symmetric(array: Array) -> None:
    """Raise UndefinedError if two entries differ from their mirror images, or UndecidedError if they may."""
    if array.shape[0] != array.shape[1]:
        raise UndefinedError(f"eigmax needs a square matrix, and this one is {_shapes([array])}")
    is_proved = True
    for x, y in zip(array.flat, array.T.flat, strict=True):
        if x is y:  # Mirror images that were computed once.
            continue
        if isinstance(x, Enclosure) or isinstance(y, Enclosure):
            differs, is_proved = abs(enclosed(x) - enclosed(y)).lo > 0, False
        else:
            differs = x != y and proved_sign(x - y) != 0
        if differs:
            raise UndefinedError("eigmax needs a symmetric matrix")
    if not is_proved:
        raise UndecidedError("eigmax needs a symmetric matrix, and this one is not proved to be so")


def _approx_eigmax(array: Any) -> Any:
    array = np.atleast_2d(array)
    return np.linalg.eigvalsh(array)[-1] if np.isfinite(array).all() else np.nan


def _is_asymmetric(array: Any) -> bool:
    array = np.atleast_2d(array)
    return array.shape != array.T.shape or bool((np.abs(array - array.T) > 1e-9 * np.abs(array).max()).any())


def _require(entries: int) -> None:
    budget.require(f"a formula over {entries:,} entries", seconds=entries * _SECONDS_AN_ENTRY)


def _terms(entries: Iterable[Scalar]) -> int:
    return sum(len(entry.terms) if isinstance(entry, reals.ClosedForm) else 1 for entry in entries)


def _require_terms(terms: int) -> None:
    budget.require(f"a formula over {terms:,} irrational terms", seconds=terms * _SECONDS_A_TERM)


def _shapes(matrices: Iterable[Array]) -> str:
    return " and ".join("{} × {}".format(*each.shape) for each in matrices)


# The table of operations

Span: TypeAlias = tuple[int | None, int | None]


class Binding(IntEnum):
    """The precedence of an operation, which decides where parentheses are printed."""

    SUM = 0
    PRODUCT = 1
    SIGN = 2
    POWER = 3
    ATOM = 4


@dataclass(frozen=True)
class Operation:
    certified: Callable[..., Value]
    """A `ScalarRule` acts on each entry. Anything else takes its arguments as matrices."""
    approx: Callable[..., Any]
    """The operation on floats, for searches."""
    symbolic: Callable[..., Any] | None = None
    """For the prover. It takes the prover's module of functions first, so that SymPy is not loaded here."""
    _: KW_ONLY
    latex: str = ""
    """The command for a function's name, or a template in which `#1` and `#2` stand for the arguments."""
    binding: Binding = Binding.ATOM
    arity: int | None = 1
    """The number of arguments. None means one or more, and then a single array stands for its entries."""
    gives: Literal["alike", "number", "array"] = "alike"
    """The form of the result. "alike" means an array if any argument is an array."""
    is_rational: bool = False
    """Whether it keeps rationals rational."""
    needs_digits: bool = False
    span: Span = (None, None)
    """The least and the greatest value that it can take."""
    is_undefined: Callable[..., Any] | None = None
    """Tests float arguments for where it has no value, since floats would carry on past log 0."""

    def reduces(self, count: int) -> bool:
        """Whether it gives one number when it has `count` arrays as arguments."""
        return self.gives == "number" or (self.arity is None and count == 1)

    def __call__(self, args: list[Value], digits: int) -> Value:
        if not isinstance(self.certified, ScalarRule):
            return self.certified(*map(matrix, args), *[digits] * self.needs_digits)
        numbers = [arg for arg in args if not isinstance(arg, np.ndarray)]
        if len(numbers) == len(args):
            return self.certified(*numbers)
        if self.reduces(len(args)):
            return self.certified(*distinct(matrix(args[0]).flat))
        return entrywise(self.certified, args, is_rational=self.is_rational)


def _arithmetic(sign: str, function: Callable[..., Any], approx: np.ufunc, binding: Binding) -> Operation:
    rule = ScalarRule(EXACT[sign], function)
    return Operation(
        rule,
        approx,
        lambda _, *args: function(*args),
        binding=binding,
        arity=approx.nin,
        is_rational=True,
    )


def _extreme(rule: ScalarRule, pairwise: np.ufunc, sign: int, latex: str) -> Operation:
    return Operation(
        rule,
        lambda *args: reduce(pairwise, args) if len(args) > 1 else pairwise.reduce(args[0], axis=None),
        lambda f, *args: reduce(lambda x, y: (x + y + sign * f.Modulus(x - y)) / 2, args),
        latex=latex,
        arity=None,
        is_rational=True,
    )


def _saturating(
    name: str, on_balls: Callable[[arb], arb], low: int, *forms: Callable[..., Any], latex: str = ""
) -> Operation:
    """A function that rises from `low` to 1. `forms` are those for floats and for the prover."""
    rule = ScalarRule(EXACT[name], lambda x: x.increasing(on_balls, Fraction(low), Fraction(1)))
    return Operation(rule, *forms, latex=latex or rf"\operatorname{{{name}}}", span=(low, 1))


def _norm(
    index: str, certified: Callable[..., Value], approx: Callable[..., Any], *, needs_digits: bool = False
) -> Operation:
    return Operation(
        certified,
        lambda x: approx(np.atleast_2d(x)),
        latex=rf"{{\Vert #1 \Vert}}_{index}",
        gives="number",
        needs_digits=needs_digits,
    )


def _approx_entry(array: Any, *indices: Any) -> Any:
    return array[position(array.shape, [int(index) if index % 1 == 0 else None for index in indices])]


def _approx_binomial(top: float, bottom: float) -> float:
    try:
        return math.exp(math.lgamma(top + 1) - math.lgamma(bottom + 1) - math.lgamma(top - bottom + 1))
    except (ValueError, OverflowError):
        return 0.0 if 0 <= top < bottom else math.nan


_erf, _erfc, _binomial = (
    np.vectorize(each, otypes=[float]) for each in (math.erf, math.erfc, _approx_binomial)
)

OPERATORS: Mapping[str, Operation] = {
    "+": _arithmetic("+", operator.add, np.add, Binding.SUM),
    "-": _arithmetic("-", operator.sub, np.subtract, Binding.SUM),
    "*": _arithmetic("*", operator.mul, np.multiply, Binding.PRODUCT),
    "/": replace(
        _arithmetic("/", operator.truediv, np.divide, Binding.PRODUCT),
        latex=r"\frac{#1}{#2}",
        is_undefined=lambda _, bottom: bottom == 0,
    ),
    "neg": _arithmetic("neg", operator.neg, np.negative, Binding.SIGN),
    "**": Operation(
        POWER,
        np.power,
        lambda f, x, y: f.Power(x, y),
        binding=Binding.POWER,
        arity=2,
        is_undefined=lambda x, y: ((x == 0) & (y < 0)) | ((x < 0) & (y % 1 != 0)),
    ),
    "@": Operation(product, operator.matmul, binding=Binding.PRODUCT, arity=2),
    "T": Operation(np.transpose, np.transpose),
    "entry": Operation(entry, _approx_entry, arity=None, gives="number"),
}
FUNCTIONS: Mapping[str, Operation] = {
    "log": Operation(
        ScalarRule(EXACT["log"], Enclosure.log, LONGEST_FACTORED),
        np.log,
        lambda f, x: f.Log(x),
        latex=r"\log",
        is_undefined=lambda x: x <= 0,
    ),
    "exp": Operation(EXP, np.exp, lambda f, x: f.Exp(x), latex=r"\exp"),
    "sqrt": Operation(
        SQRT, np.sqrt, lambda f, x: f.Root(x, 2), latex=r"\sqrt{#1}", is_undefined=lambda x: x < 0
    ),
    "tanh": _saturating("tanh", arb.tanh, -1, np.tanh, lambda f, x: f.Tanh(x), latex=r"\tanh"),
    "cosh": Operation(
        _hyperbolic("cosh", lambda x: abs(x).increasing(arb.cosh, Fraction(1))),
        np.cosh,
        lambda f, x: (f.Exp(x) + f.Exp(-x)) / 2,
        latex=r"\cosh",
        span=(1, None),
    ),
    "sinh": Operation(
        _hyperbolic("sinh", lambda x: x.increasing(arb.sinh)),
        np.sinh,
        lambda f, x: (f.Exp(x) - f.Exp(-x)) / 2,
        latex=r"\sinh",
    ),
    "atanh": Operation(
        ScalarRule(EXACT["atanh"], _atanh, LONGEST_FACTORED),
        np.arctanh,
        lambda f, x: (f.Log(1 + x) - f.Log(1 - x)) / 2,
        latex=r"\operatorname{atanh}",
        is_undefined=lambda x: np.abs(x) >= 1,
    ),
    "sigmoid": _saturating(
        "sigmoid",
        lambda x: 1 / (1 + (-x).exp()),
        0,
        lambda x: 1 / (1 + np.exp(-x)),
        lambda f, x: 1 / (1 + f.Exp(-x)),
    ),
    "erf": _saturating("erf", arb.erf, -1, _erf, lambda f, x: f.Erf(x)),
    "Phi": _saturating(
        "Phi",
        lambda x: (-x / arb(2).sqrt()).erfc() / 2,
        0,
        lambda x: _erfc(-x / math.sqrt(2)) / 2,
        lambda f, x: (1 + f.Erf(x / f.Root(2, 2))) / 2,
        latex=r"\Phi",
    ),
    "abs": Operation(ABS, np.abs, lambda f, x: f.Modulus(x), latex=r"\left|#1\right|", is_rational=True),
    "floor": Operation(
        ScalarRule(EXACT["floor"], Enclosure.floor), np.floor, latex=r"\left\lfloor #1 \right\rfloor"
    ),
    "ceil": Operation(
        ScalarRule(EXACT["ceil"], Enclosure.ceil), np.ceil, latex=r"\left\lceil #1 \right\rceil"
    ),
    "min": _extreme(endwise("min", min), np.minimum, -1, r"\min"),
    "max": _extreme(MAXIMUM, np.maximum, 1, r"\max"),
    "binomial": Operation(BINOMIAL, _binomial, latex=r"\binom{#1}{#2}", arity=2),
    "sum": Operation(lambda x: total(x.flat), np.sum, latex=r"\sum", gives="number"),
    "prod": Operation(multiplied, np.prod, latex=r"\prod", gives="number"),
    "rowsum": Operation(
        row_sums,
        lambda x: np.atleast_2d(x).sum(axis=1)[:, None],
        latex=r"\operatorname{rowsum}",
        gives="array",
    ),
    "colsum": Operation(
        lambda x: row_sums(x.T),
        lambda x: np.atleast_2d(x).sum(axis=0)[:, None],
        latex=r"\operatorname{colsum}",
        gives="array",
    ),
    "norm1": _norm("1", norm1, lambda x: np.abs(x).sum(axis=0).max()),
    "norm2": _norm(
        "2",
        norm2,
        lambda x: np.linalg.svd(x, compute_uv=False)[0] if np.isfinite(x).all() else np.nan,
        needs_digits=True,
    ),
    "normF": _norm("F", lambda x: length(x.flat), np.linalg.norm),
    "normmax": _norm(r"{\max}", lambda x: MAXIMUM(*map(abs, distinct(x.flat))), lambda x: np.abs(x).max()),
    "eigmax": Operation(
        eigmax,
        _approx_eigmax,
        latex=r"\lambda_{\max}",
        gives="number",
        needs_digits=True,
        is_undefined=_is_asymmetric,
    ),
    "norm21": _norm("{2,1}", lambda x: total(map(length, x.T)), lambda x: np.linalg.norm(x, axis=0).sum()),
}
OPERATIONS: Mapping[str, Operation] = {**OPERATORS, **FUNCTIONS}
