"""Operations on vectors and matrices of scalars. A vector is a column."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.exact import total
from exactmix.claims.intervals import ZERO, Interval
from exactmix.claims.operations import Scalar, apply, interval, narrowest
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.models import norms

Array: TypeAlias = NDArray[Any]
Value: TypeAlias = Scalar | Array

_SECONDS_AN_ENTRY = 5e-5
# In larger arrays, entries are enclosed before a function is applied: closed forms would be too long.
_MOST_CLOSED_FORMS = 256
_RATIONAL_OPERATIONS = ("+", "-", "*", "/", "neg", "abs", "min", "max")


def operate(op: str, args: list[Value], digits: int) -> Value:
    """Any operation on any values. Scalar operations act on each entry of an array."""
    if op == "norm2":
        return _norm2(matrix(args[0]), digits)
    if op in ARRAY:
        return ARRAY[op](*map(matrix, args))
    scalars = [arg for arg in args if not isinstance(arg, np.ndarray)]
    if len(scalars) == len(args):
        return apply(op, *scalars)
    if op in ("min", "max") and len(args) == 1:
        return apply(op, *matrix(args[0]).flat)
    return _entrywise(op, *args)


def matrix(value: Value) -> Array:
    array = np.asarray(value, dtype=object)
    return array if array.ndim == 2 else array.reshape(-1, 1)


def aligned(*values: Value) -> tuple[Array, ...]:
    """Matrices of one shape. A scalar, column or row is repeated to fill it."""
    matrices = [matrix(value) for value in values]
    try:
        shape = np.broadcast_shapes(*(each.shape for each in matrices))
    except ValueError:
        raise UndefinedError(f"arrays of shapes {_shapes(matrices)} do not match") from None
    _require(shape[0] * shape[1])
    return tuple(np.broadcast_to(each, shape) for each in matrices)


def _entrywise(op: str, *args: Value) -> Array:
    matrices = aligned(*args)
    large = matrices[0].size > _MOST_CLOSED_FORMS and op not in _RATIONAL_OPERATIONS
    each = (lambda *row: apply(op, *map(interval, row))) if large else partial(apply, op)
    result: Array = np.frompyfunc(each, len(matrices), 1)(*matrices)
    return result


def _require(entries: int) -> None:
    budget.require(f"a formula over {entries:,} entries", seconds=entries * _SECONDS_AN_ENTRY)


def _shapes(matrices: Iterable[Array]) -> str:
    return " and ".join("{} × {}".format(*each.shape) for each in matrices)


def _sum(entries: Iterable[Scalar]) -> Scalar:
    listed = list(entries)
    start: Scalar = total(entry for entry in listed if not isinstance(entry, Interval))
    return reduce(partial(apply, "+"), (entry for entry in listed if isinstance(entry, Interval)), start)


def _product(left: Array, right: Array) -> Value:
    if left.shape[1] != right.shape[0]:
        raise UndefinedError(f"arrays of shapes {_shapes((left, right))} cannot be multiplied")
    _require(left.size * right.shape[1])
    rows = [[_sum(map(partial(apply, "*"), row, column)) for column in right.T] for row in left]
    return np.array(rows, dtype=object)


def _length(entries: Iterable[Scalar]) -> Scalar:
    return apply(
        "sqrt",
        _sum(
            apply("**", entry, Fraction(2)) if isinstance(entry, Interval) else entry * entry
            for entry in entries
        ),
    )


def _norm1(array: Array) -> Scalar:
    if set(map(type, array.flat)) == {Fraction}:
        return apply("max", norms.norm1(array))  # For its limit on magnitude.
    return apply("max", *(_sum(map(abs, column)) for column in array.T))


def _norm2(array: Array, digits: int) -> Scalar:
    if 1 in array.shape:
        return _length(array.flat)
    # Moving each entry to the lower end of its interval moves the norm by at most the Frobenius norm.
    spans = [interval(entry) for entry in array.flat if isinstance(entry, Interval)]
    if any(isinstance(span.enclosure(), Interval) for span in spans):
        raise UndecidedError("an entry of the matrix is unbounded")
    ends = np.frompyfunc(lambda entry: entry.lo if isinstance(entry, Interval) else entry, 1, 1)(array)
    found = norms.norm2(ends, digits)
    error = interval(_length(Interval(ZERO, span.hi - span.lo) for span in spans)).hi
    return narrowest(Interval(max(found.lo - error, ZERO), found.hi + error))


ARRAY: dict[str, Callable[..., Value]] = {
    "T": np.transpose,
    "@": _product,
    "sum": lambda array: _sum(array.flat),
    "norm1": _norm1,
    "normF": lambda array: _length(array.flat),
    "normmax": lambda array: apply("max", *map(abs, array.flat)),
    "norm21": lambda array: _sum(map(_length, array.T)),
}
REDUCTIONS = ("sum", "norm1", "norm2", "normF", "normmax", "norm21")
