"""A large exact array that is held as floats, each standing for its shortest decimal.

A fraction takes microseconds to make, and most questions about a large model need only the nearest floats. So
`Decimals` acts as the read-only object array of its fractions, and makes one only when it is read.

Rounding never reverses an order, and each decimal rounds to its own float. So two decimals compare as their
floats do, and rearranging, negating and comparing need no fractions.
"""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from exactmix import budget

# A smaller array is made exact at once.
HELD_FROM = 4096
# Smaller arrays are read in a moment, so no limit on time or memory is checked.
MANY_ENTRIES = 20_000
# Each whole number below this is the shortest decimal of a float.
_WHOLE = 2**53

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_STACKINGS = (np.column_stack, np.concatenate, np.hstack, np.vstack)
_ON_FLOATS = (np.shape, np.ndim, np.size, np.count_nonzero, np.nonzero, np.flatnonzero, np.argwhere)


def shortest_decimal(value: float) -> Fraction:
    return Fraction(*Decimal(repr(value)).as_integer_ratio())


def require_fractions(count: int, name: str) -> None:
    """Refuse to make so many fractions, if that is past the limits."""
    if count > MANY_ENTRIES:
        budget.require(
            f"making the {count:,} entries of {name} exact", seconds=3e-6 * count, memory=150 * count
        )


class _Fractions(dict[float, Fraction]):
    """The fractions made so far. All the parts of an array share them."""

    def __missing__(self, value: float) -> Fraction:
        found = self[value] = shortest_decimal(value)
        return found


class Decimals(NDArrayOperatorsMixin):
    """The shortest decimals of `floats`. Whatever is not defined here is done by the array `exact`."""

    dtype = np.dtype(object)

    def __init__(self, floats: NDArray[np.float64], made: _Fractions | None = None) -> None:
        floats.flags.writeable = False
        self.floats, self._made = floats, _Fractions() if made is None else made
        self.shape, self.size, self.ndim = floats.shape, floats.size, floats.ndim

    @cached_property
    def exact(self) -> NDArray[Any]:
        require_fractions(self.size, "an array")
        entries = map(self._made.__getitem__, self.floats.ravel().tolist())
        array = np.fromiter(entries, dtype=object, count=self.size).reshape(self.shape)
        array.flags.writeable = False
        return array

    def _part(self, floats: Any) -> Any:
        if not floats.ndim:
            return self._made[float(floats)]
        part = Decimals(floats, self._made)
        return part if part.size >= HELD_FROM else part.exact

    def __getitem__(self, index: Any) -> Any:
        return self._part(self.floats[index])

    def __iter__(self) -> Iterator[Any]:
        return map(self._part, self.floats)

    def __len__(self) -> int:
        return len(self.floats)

    def __bool__(self) -> bool:
        return bool(self.floats)

    def reshape(self, *shape: Any) -> Any:
        return self._part(self.floats.reshape(*shape))

    def transpose(self, *axes: Any) -> Any:
        return self._part(self.floats.transpose(*axes))

    def ravel(self) -> Any:
        return self.reshape(-1)

    T = property(transpose)
    flat = property(ravel)

    def astype(self, dtype: Any, **options: Any) -> NDArray[Any]:
        source = self.floats if np.dtype(dtype) in (np.float64, np.bool_) else self.exact
        return source.astype(dtype, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.exact, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Decimals, (self.floats,)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.exact, copy=copy) if dtype is None else self.astype(dtype, copy=bool(copy))

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            if ufunc in (np.negative, np.absolute):
                return self._part(ufunc(self.floats) + 0.0)
            if ufunc in _COMPARISONS and (parts := all_as_floats(args)):
                return ufunc(*parts)
        return getattr(ufunc, method)(*in_fractions(args), **in_fractions(options))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _ON_FLOATS:
            return function(self.floats, *args[1:], **options)
        if function in _STACKINGS and options.keys() <= {"axis"} and (parts := all_as_floats(args[0])):
            return self._part(function(parts, *args[1:], **options))
        return function(*in_fractions(args), **in_fractions(options))


def in_fractions(value: Any) -> Any:
    """The value, with an object array in place of any `Decimals` in it."""
    if type(value) in (tuple, list):
        return type(value)(map(in_fractions, value))
    if isinstance(value, Mapping):
        return {key: in_fractions(part) for key, part in value.items()}
    return value.exact if isinstance(value, Decimals) else value


def standing_floats(exact: Any) -> NDArray[np.float64] | None:
    """The floats whose shortest decimals are these exact numbers, or None if there are no such floats."""
    if isinstance(exact, Decimals):
        return exact.floats
    entries, rounded = np.asarray(exact, dtype=object), []
    for entry in entries.flat:
        if type(entry) not in (Fraction, int) or abs(entry.numerator) >> 128 > entry.denominator:
            return None
        rounded.append(float(entry))
        if shortest_decimal(rounded[-1]) != entry:
            return None
    return np.reshape(rounded, entries.shape)


def all_as_floats(arrays: Any) -> list[NDArray[np.float64]] | None:
    """The `standing_floats` of each array, or None if one has none."""
    found = [part for part in map(standing_floats, arrays) if part is not None]
    return found if len(found) == len(arrays) else None


def can_be_held(values: object) -> bool:
    """Whether `values` is a large NumPy array of numbers that doubles hold exactly."""
    if type(values) not in (np.ndarray, np.matrix, np.memmap):
        return False
    array = np.asarray(values)
    if array.size >= HELD_FROM and array.dtype.kind in "iu":
        return int(array.min()) > -_WHOLE and int(array.max()) < _WHOLE
    return array.size >= HELD_FROM and array.dtype.kind == "f" and array.itemsize <= 8
