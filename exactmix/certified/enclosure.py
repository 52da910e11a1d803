"""Certified results: the interval `Enclosure`, a bracketed whole number, and lists of enclosures."""

from __future__ import annotations

import math
import operator
from collections import UserList
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np
from flint import arb, ctx, fmpq
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.numeric import INFINITY, Ends, Numeric, ends_of
from exactmix.certified.precision import (
    FIRST_BITS,
    MAX_BITS,
    Chosen,
    ball_precisions,
    bits_for,
    escalate,
    precision,
)
from exactmix.certified.printing import common_digits, formatted, full_text, is_numeric_format, json_ends
from exactmix.certified.rationals import (
    LARGEST_EXPONENT,
    fractions_around,
    from_fmpq,
    height,
    rational_ball,
)
from exactmix.errors import InputError, UndecidedError, UndefinedError

ZERO = Fraction(0)
# No precision gives significant digits of a number this small.
_UNRESOLVED = Fraction(1, 2 ** (LARGEST_EXPONENT - 64))
# Beyond this, exp is given no upper bound, as its digits would fill the memory.
_LARGEST_LOG = Fraction(20_000)
_MOST_SHOWN = 16
_MOST_READ_AT_ONCE = 1024


Operator: TypeAlias = Callable[["Enclosure", object], "Enclosure"]


def _operator(operation: Callable[[Enclosure, Enclosure], Enclosure]) -> tuple[Operator, Operator]:
    """Return the methods for an operator and its reflection, such as __add__ and __radd__.

    They convert a plain number to an enclosure, and mark the result as a bracket if an operand is one.
    """

    def method(reflected: bool) -> Operator:
        def apply(self: Enclosure, other: object) -> Enclosure:
            if not isinstance(other, Enclosure) and hasattr(other, "ball"):  # A closed form.
                with precision(self._working_bits()):
                    other = Enclosure.from_ball(other.ball())
            if not isinstance(other, Enclosure):
                if (ends := ends_of(other)) is None:
                    return cast(Enclosure, NotImplemented)
                if isinstance(ends[0], float):
                    raise InputError(f"arithmetic on an enclosure needs finite numbers, not {other}")
                other = Enclosure(*ends, is_bracket=isinstance(other, Numeric) and other.is_bracket)
            return made_of(operation(other, self) if reflected else operation(self, other), self, other)

        return apply

    return method(False), method(True)


@dataclass(frozen=True, repr=False, eq=False)
class Enclosure(Numeric):
    """The true value is finite, and lies in [lo, hi]. The ends agree where it is known exactly.

    The ends are fractions, or `math.inf` and its negative on a side where no bound was proved. `is_bracket`
    marks bounds that are further apart than the digits asked for, and whatever arithmetic makes of them.
    Arithmetic gives an enclosure of the true result. A comparison, a truth value or a rounding answers where
    it is certain, and otherwise raises UndecidedError, as does `float` of a bracket with under 6 digits.

    >>> gap = em.GibbsChain(em.RBM([[1]])).spectral_gap()
    >>> round(1 / gap, 4), gap < 0.95, f"{gap:.1%}"
    (1.0564, True, '94.7%')
    """

    lo: Fraction
    hi: Fraction
    is_bracket: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if not self.lo <= self.hi:
            raise ArithmeticError("an enclosure came out empty, which is a bug in exactmix")
        if not (type(self.lo) is type(self.hi) is Fraction):
            # The arithmetic takes any float for an infinite end, and the quotient of two ints is a float.
            for name, end in (("lo", self.lo), ("hi", self.hi)):
                if isinstance(end, int | float) and abs(end) != math.inf:
                    object.__setattr__(self, name, Fraction(end))
            if not self.is_bounded:
                object.__setattr__(self, "is_bracket", True)
        if self.is_bracket and self.lo == self.hi:
            object.__setattr__(self, "is_bracket", False)

    @staticmethod
    def point(value: Fraction | fmpq | int) -> Enclosure:
        """Return the enclosure of a value that is known exactly."""
        exact = from_fmpq(value) if isinstance(value, fmpq) else Fraction(value)
        return Enclosure(exact, exact)

    @staticmethod
    def from_ball(value: arb) -> Enclosure:
        """Return the ends of a ball. Raise UndecidedError if it is not finite."""
        if not value.is_finite():
            raise UndecidedError("the precision did not give a finite enclosure")
        mid_lo, mid_hi = fractions_around(value.mid())
        radius = fractions_around(value.rad())[1]
        return Enclosure(mid_lo - radius, mid_hi + radius)

    @property
    def ends(self) -> Ends:
        return self.lo, self.hi

    def ball(self) -> arb:
        """Return a ball around the interval, at the working precision."""
        return rational_ball(self.lo).union(rational_ball(self.hi)) if self.is_bounded else arb(0, math.inf)

    def is_settled(self, digits: int) -> bool:
        """Return whether it has the digits, or is too near 0 for any precision to give them."""
        return self.has_digits(digits) or -_UNRESOLVED < self.lo <= self.hi < _UNRESOLVED

    def marked(self, digits: int, zero: Fraction = ZERO) -> Self:
        """Return the same interval, with `is_bracket` set if it has fewer than `digits` digits.

        A value that may be 0 has no relative digits, so a width of `zero`·10**-digits is enough too.
        """
        lacks = not self.has_digits(digits) and not (
            self.is_bounded and (self.hi - self.lo) * 10**digits <= zero
        )
        return self if lacks == self.is_bracket else replace(self, is_bracket=lacks)

    def intersection(self, other: Enclosure) -> Enclosure:
        """Return what two enclosures of the same value prove together."""
        return made_of(Enclosure(max(self.lo, other.lo), min(self.hi, other.hi)), self, other)

    def __neg__(self) -> Enclosure:
        return Enclosure(-self.hi, -self.lo, is_bracket=self.is_bracket)

    def __pos__(self) -> Enclosure:
        return self

    def __abs__(self) -> Enclosure:
        return Enclosure(max(self.lo, -self.hi, ZERO), max(-self.lo, self.hi), is_bracket=self.is_bracket)

    def _sum(self, other: Enclosure) -> Enclosure:
        return Enclosure(_plus(self.lo, other.lo), _plus(self.hi, other.hi))

    def _product(self, other: Enclosure) -> Enclosure:
        corners = [_times(a, b) for a in (self.lo, self.hi) for b in (other.lo, other.hi)]
        return Enclosure(min(corners), max(corners))._shortened()  # noqa: SLF001 (its own class)

    def _quotient(self, other: Enclosure) -> Enclosure:
        if other.lo == other.hi == 0:
            raise UndefinedError("division by 0")
        if other.lo <= 0 <= other.hi:
            raise UndecidedError("a divisor cannot be told from 0")
        return self * Enclosure(
            *(ZERO if isinstance(end, float) else 1 / end for end in (other.hi, other.lo))
        )

    def _power(self, other: Enclosure) -> Enclosure:
        if other.lo == other.hi and other.lo.denominator == 1:
            return self._whole_power(other.lo.numerator)
        if self.lo > 0:
            return (other * self.log()).exp()
        if self.lo == 0 and other.lo > 0:
            if self.hi == 0:
                return Enclosure(ZERO, ZERO)
            return Enclosure(ZERO, (Enclosure(min(self.hi, Fraction(1)), self.hi) ** other).hi)
        if self.hi < 0 and other.floor().hi < other.lo:
            raise UndefinedError("a fractional power of a number that is not positive")
        raise UndecidedError("a power cannot be shown to be defined")

    __add__, __radd__ = _operator(_sum)
    __sub__, __rsub__ = _operator(lambda a, b: a + -b)
    __mul__, __rmul__ = _operator(_product)
    __truediv__, __rtruediv__ = _operator(_quotient)
    __floordiv__, __rfloordiv__ = _operator(lambda a, b: (a / b).floor())
    __mod__, __rmod__ = _operator(lambda a, b: a - b * (a // b))
    __pow__, _as_exponent = _operator(_power)

    def __rpow__(self, base: object) -> Enclosure:
        """Widen a float base to its neighbours, as `Fraction ** x` rounds its base before calling this."""
        if isinstance(base, float) and math.isfinite(base):
            below, above = math.nextafter(base, -math.inf), math.nextafter(base, math.inf)
            base = Enclosure(Fraction(below), Fraction(above))
        return self._as_exponent(base)

    def _whole_power(self, exponent: int) -> Enclosure:
        if exponent <= 0:
            one = Enclosure(Fraction(1), Fraction(1))
            return one / self._whole_power(-exponent) if exponent else one
        base = self if exponent % 2 else abs(self)
        if base.is_bounded and exponent * max(map(height, base.ends)) <= self._working_bits():
            return Enclosure(base.lo**exponent, base.hi**exponent)
        return base.increasing(lambda x: x**exponent)

    def increasing(
        self, function: Callable[[arb], arb], low: Fraction = -INFINITY, high: Fraction = INFINITY
    ) -> Enclosure:
        """Return the image under an increasing function whose values lie between `low` and `high`.

        The function is applied to each end separately, because one ball cannot hold a bracket such as τ ≥ 7.
        """
        with precision(self._working_bits()):
            lo = low if self.lo == -INFINITY else Enclosure.from_ball(function(rational_ball(self.lo))).lo
            hi = high if self.hi == INFINITY else Enclosure.from_ball(function(rational_ball(self.hi))).hi
        return Enclosure(max(lo, low), min(hi, high), is_bracket=self.is_bracket)

    def log(self) -> Enclosure:
        """Return an enclosure of the natural logarithm.

        >>> round(em.norm([[4]], 1, 1).log(), 4)
        1.3863
        """
        if self.hi <= 0:
            raise UndefinedError("the logarithm of a number that is not positive")
        if self.lo <= 0:
            raise UndecidedError("the argument of a logarithm cannot be told from 0")
        return self.increasing(arb.log)

    def sqrt(self) -> Enclosure:
        """Return an enclosure of the square root.

        >>> em.norm([[4]], 1, 1).sqrt()
        2
        """
        if self.hi < 0:
            raise UndefinedError("the square root of a negative number")
        if self.lo < 0:
            raise UndecidedError("the argument of a square root cannot be told from 0")
        return self.increasing(arb.sqrt, ZERO)

    def exp(self) -> Enclosure:
        """Return an enclosure of the exponential.

        >>> round(em.RBM([[0]]).log_partition().exp())
        4
        """
        lo = -INFINITY if self.lo < -_LARGEST_LOG else min(self.lo, _LARGEST_LOG)
        hi = INFINITY if self.hi > _LARGEST_LOG else max(self.hi, -_LARGEST_LOG)
        return Enclosure(lo, hi, is_bracket=self.is_bracket).increasing(arb.exp, ZERO)

    def floor(self) -> Enclosure:
        lo, hi = (end if isinstance(end, float) else Fraction(end // 1) for end in self.ends)
        return Enclosure(lo, hi, is_bracket=self.is_bracket)

    def ceil(self) -> Enclosure:
        return -(-self).floor()

    def _shortened(self) -> Enclosure:
        """Round the ends outwards if they are long, as each product doubles their length."""
        lengths = (height(end) for end in (self.lo, self.hi) if isinstance(end, Fraction))
        return self.increasing(arb.__pos__) if max(lengths, default=0) > 4 * self._working_bits() else self

    def _working_bits(self) -> int:
        """Return the working precision if one is set, and otherwise enough to keep the known digits."""
        if ctx.prec >= FIRST_BITS:
            return int(ctx.prec)
        return (
            min(FIRST_BITS + 4 * common_digits(*self.ends), MAX_BITS // 2) if self.is_bounded else FIRST_BITS
        )

    def to_json(self) -> dict[str, Any]:
        """Return the ends as strings that `Fraction` reads, rounded outwards. An infinite end is null.

        >>> em.norm([[4]], 1, 1).to_json()
        {'lo': '4', 'hi': '4'}
        """
        lo, hi = json_ends(self.lo, self.hi)
        return {"lo": lo, "hi": hi, **({"bracket": True} if self.is_bracket else {})}

    def __str__(self) -> str:
        return full_text(self)

    def __repr__(self) -> str:
        return str(self)


Result = TypeVar("Result", bound=Enclosure)
UNIT = Enclosure(Fraction(0), Fraction(1))


def made_of(result: Enclosure, *parts: Enclosure) -> Enclosure:
    """Return `result`, marked as a bracket if any of the values that it was computed from is one."""
    return replace(result, is_bracket=True) if any(part.is_bracket for part in parts) else result


def complement(value: Enclosure) -> Enclosure:
    """Return 1 − value."""
    return Enclosure(1 - value.hi, 1 - value.lo, is_bracket=value.is_bracket)


def minimum(values: Sequence[Enclosure]) -> Enclosure:
    """Return an enclosure of the least of the true values."""
    lo, hi = min(value.lo for value in values), min(value.hi for value in values)
    return Enclosure(lo, hi, is_bracket=any(value.is_bracket and value.lo < hi for value in values))


def maximum(values: Sequence[Enclosure]) -> Enclosure:
    """Return an enclosure of the greatest of the true values."""
    lo, hi = max(value.lo for value in values), max(value.hi for value in values)
    return Enclosure(lo, hi, is_bracket=any(value.is_bracket and value.hi > lo for value in values))


def probability(value: Result, digits: int) -> Result:
    """Clip an enclosure of a probability to [0, 1], and mark it as a bracket if it lacks the digits."""
    if value.lo < 0 or value.hi > 1:
        value = replace(value, lo=max(value.lo, UNIT.lo), hi=min(value.hi, UNIT.hi))
    return value.marked(digits)


def narrowest(
    compute: Callable[[Chosen], Enclosure], arithmetics: Iterable[Chosen], digits: int
) -> Enclosure:
    """Enclose one value in each arithmetic in turn, until the intersection has `digits` digits.

    If it never has, the intersection is returned as a bracket.
    """
    found = escalate(compute, arithmetics, lambda found: found.is_settled(digits), Enclosure.intersection)
    return found.marked(digits)


def refine(compute: Callable[[], arb], digits: int = 9, last: int = MAX_BITS) -> Enclosure:
    """Compute a ball at doubling precisions, of at most `last` bits, until it has `digits` digits."""
    return narrowest(
        lambda _: Enclosure.from_ball(compute()), ball_precisions(bits_for(digits), last), digits
    )


def enclosure_of(record: Mapping[str, Any]) -> Enclosure:
    """Read back what `Enclosure.to_json` wrote."""
    lo = -INFINITY if record["lo"] is None else Fraction(record["lo"])
    hi = INFINITY if record["hi"] is None else Fraction(record["hi"])
    return Enclosure(lo, hi, is_bracket=bool(record.get("bracket")))


def _plus(a: Fraction, b: Fraction) -> Fraction:
    """Add two ends. With an infinite one, Python would make the other a float, which can overflow."""
    if isinstance(a, float):
        return a
    return b if isinstance(b, float) else a + b


def _times(a: Fraction, b: Fraction) -> Fraction:
    """Multiply two ends. The true value is finite, so 0 times an infinite end is 0."""
    if a == 0 or b == 0:
        return ZERO
    if isinstance(a, float) or isinstance(b, float):
        return INFINITY if (a > 0) == (b > 0) else -INFINITY
    return a * b


def _on_value(operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Callable[..., Any]:
    """Return the method that applies an operator to the `value` of a count."""

    def method(self: Count, other: Any) -> Any:
        return operation(other, self.value) if reflected else operation(self.value, other)

    return method


class Count(Numeric):
    """A whole number between `lo` and `hi`, such as a mixing time. `hi` is None if there is no upper bound.

    Arithmetic on it gives an int if it is known exactly, and otherwise an enclosure.
    """

    lo: int
    hi: int | None

    @property
    def ends(self) -> Ends:
        return Fraction(self.lo), INFINITY if self.hi is None else Fraction(self.hi)

    @property
    def is_bracket(self) -> bool:
        return self.lo != self.hi

    @property
    def value(self) -> int | Enclosure:
        """An int if the count is known exactly, and otherwise an enclosure."""
        return self.lo if self.lo == self.hi else Enclosure(*self.ends, is_bracket=True)

    def __int__(self) -> int:
        if self.lo != self.hi:
            raise UndecidedError(
                f"the number of steps is only known to be {self}; use lo and hi, or midpoint()"
            )
        return self.lo

    __index__ = __int__

    def __str__(self) -> str:
        if self.hi is None:
            return f"at least {self.lo}"
        return str(self.lo) if self.lo == self.hi else f"between {self.lo} and {self.hi}"

    def __format__(self, spec: str) -> str:
        if self.hi is None and is_numeric_format(spec):
            return str(self)
        is_padded = not is_numeric_format(spec) and not spec.endswith("s")
        return format(self.lo, spec) if is_padded and self.lo == self.hi else super().__format__(spec)

    def _may_equal(self, number: Fraction | float) -> bool:
        return super()._may_equal(number) and number % 1 == 0

    def __neg__(self) -> int | Enclosure:
        return -self.value

    def __abs__(self) -> int | Enclosure:
        return self.value

    __pos__ = __abs__
    __add__, __radd__ = _on_value(operator.add), _on_value(operator.add, reflected=True)
    __sub__, __rsub__ = _on_value(operator.sub), _on_value(operator.sub, reflected=True)
    __mul__, __rmul__ = _on_value(operator.mul), _on_value(operator.mul, reflected=True)
    __truediv__, __rtruediv__ = _on_value(operator.truediv), _on_value(operator.truediv, reflected=True)
    __floordiv__, __rfloordiv__ = _on_value(operator.floordiv), _on_value(operator.floordiv, reflected=True)
    __mod__, __rmod__ = _on_value(operator.mod), _on_value(operator.mod, reflected=True)
    __pow__, __rpow__ = _on_value(operator.pow), _on_value(operator.pow, reflected=True)


class Enclosures(UserList[Any]):
    """A list of enclosures, or of such lists. `numpy.array(x, float)` gives floats, if each has one.

    >>> em.MarkovChain([[0.5, 0.5], [0.25, 0.75]]).stationary()
    [1/3, 2/3]
    """

    _ends: tuple[NDArray[np.float64], NDArray[np.float64]]
    # A list or a dict finds an inexact entry only by identity, so each is made once.
    _read: dict[int, Enclosure]

    @staticmethod
    def of(array: NDArray[Any]) -> Enclosures:
        """Return an object array of enclosures as nested lists."""
        return Enclosures(array if array.ndim == 1 else map(Enclosures.of, array))

    @staticmethod
    def between(lows: NDArray[np.float64], highs: NDArray[np.float64]) -> Enclosures:
        """Return the list with these ends, none of them a bracket. Fractions are made only when needed."""
        found = Enclosures.__new__(Enclosures)
        found._ends, found._read = (lows, highs), {}  # noqa: SLF001 (its own class)
        return found

    @cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        budget.require(f"listing {len(self):,} numbers", seconds=5e-6 * len(self), memory=400 * len(self))
        pairs = zip(*(ends.tolist() for ends in self._ends), strict=True)
        entries = [Enclosure(Fraction(lo), Fraction(hi)) for lo, hi in pairs]
        for place, entry in self._read.items():
            entries[place] = entry
        return entries

    @property
    def _is_in_floats(self) -> bool:
        return "data" not in vars(self)

    def __len__(self) -> int:
        return len(self._ends[0] if self._is_in_floats else self.data)

    def __getitem__(self, index: Any) -> Any:
        if not self._is_in_floats:
            return super().__getitem__(index)
        if isinstance(index, slice):
            if len(places := range(len(self))[index]) <= _MOST_READ_AT_ONCE:
                return Enclosures(map(self.__getitem__, places))
            return Enclosures.between(*(ends[index] for ends in self._ends))
        if (place := range(len(self))[index]) not in self._read:
            self._read[place] = Enclosure(*(Fraction(ends[place]) for ends in self._ends))
        return self._read[place]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data)

    def __copy__(self) -> Self:
        return self.copy()

    def __array__(self, dtype: Any = None, copy: object = None) -> NDArray[Any]:
        if self._is_in_floats and np.dtype(dtype or object).kind == "f":
            return ((self._ends[0] + self._ends[1]) / 2).astype(dtype)
        return np.array(self.data, dtype=dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *(self[0].shape if self and isinstance(self[0], Enclosures) else ()))

    @property
    def is_bracket(self) -> bool:
        """Whether any entry is a bracket."""
        return not self._is_in_floats and any(entry.is_bracket for entry in self)

    def to_json(self) -> list[Any]:
        return [entry.to_json() for entry in self]

    def __repr__(self) -> str:
        if np.prod(self.shape) <= _MOST_SHOWN:
            return super().__repr__()
        if self._is_in_floats:
            least, most = Fraction(self._ends[0].min()), Fraction(self._ends[1].max())
        else:
            values = np.array(self, dtype=object).ravel().tolist()
            least, most = minimum(values).lo, maximum(values).hi
        shape = " × ".join(map(str, self.shape))
        kind = "enclosures, with brackets" if self.is_bracket else "enclosures"
        return f"<{shape} {kind}, within {formatted(least, most, '.4g')}>"


class Statistics(dict[str, Enclosures]):
    """Lists of enclosures, by name.

    >>> list(em.RBM([[1]]).moments())
    ['v', 'h', 'vh']
    """

    @property
    def is_bracket(self) -> bool:
        return any(entries.is_bracket for entries in self.values())

    def to_json(self) -> dict[str, list[Any]]:
        return {name: entries.to_json() for name, entries in self.items()}
