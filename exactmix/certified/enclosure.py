"""The one interval type: two ends with a true value between them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np
from flint import arb, ctx, fmpq
from numpy.typing import NDArray

from exactmix.certified.numeric import INFINITY as INFINITY
from exactmix.certified.numeric import Ends, Numeric, ends_of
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
# No arithmetic gives digits of a number this small.
_UNRESOLVED = Fraction(1, 2 ** (LARGEST_EXPONENT - 64))
# exp of more than this is left unbounded, as its digits would fill the memory.
_LARGEST_LOG = Fraction(20_000)


Operator: TypeAlias = Callable[["Enclosure", object], "Enclosure"]


def _operator(operation: Callable[[Enclosure, Enclosure], Enclosure]) -> tuple[Operator, Operator]:
    """An operator and its reflection, which also take plain numbers."""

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
        exact = from_fmpq(value) if isinstance(value, fmpq) else Fraction(value)
        return Enclosure(exact, exact)

    @staticmethod
    def from_ball(value: arb) -> Enclosure:
        if not value.is_finite():
            raise UndecidedError("the precision did not give a finite enclosure")
        mid_lo, mid_hi = fractions_around(value.mid())
        radius = fractions_around(value.rad())[1]
        return Enclosure(mid_lo - radius, mid_hi + radius)

    @property
    def ends(self) -> Ends:
        return self.lo, self.hi

    def ball(self) -> arb:
        """A ball around the interval, at the working precision."""
        return rational_ball(self.lo).union(rational_ball(self.hi)) if self.is_bounded else arb(0, math.inf)

    def is_settled(self, digits: int) -> bool:
        """Whether it has the digits, or is too near 0 for any precision to give them."""
        return self.has_digits(digits) or -_UNRESOLVED < self.lo <= self.hi < _UNRESOLVED

    def marked(self, digits: int, zero: Fraction = ZERO) -> Self:
        """The same ends, as a bracket if they lack the digits.

        A value that may be 0 has no relative digits, so a width of `zero`·10**-digits is enough too.
        """
        lacks = not self.has_digits(digits) and not (
            self.is_bounded and (self.hi - self.lo) * 10**digits <= zero
        )
        return self if lacks == self.is_bracket else replace(self, is_bracket=lacks)

    def intersection(self, other: Enclosure) -> Enclosure:
        """What two enclosures of the same value prove together."""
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
            return Enclosure(ZERO, self.hi and (Enclosure(min(self.hi, Fraction(1)), self.hi) ** other).hi)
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
        """A float base stands for any number that rounds to it, as `Fraction ** x` passes on only a float."""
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
        """The image under an increasing function whose values lie between `low` and `high`.

        It is applied to each end, as a ball is a poor home for a wide or one-sided bracket such as τ ≥ 7.
        """
        with precision(self._working_bits()):
            lo = low if self.lo == -INFINITY else Enclosure.from_ball(function(rational_ball(self.lo))).lo
            hi = high if self.hi == INFINITY else Enclosure.from_ball(function(rational_ball(self.hi))).hi
        return Enclosure(max(lo, low), min(hi, high), is_bracket=self.is_bracket)

    def log(self) -> Enclosure:
        """An enclosure of the natural logarithm.

        >>> round(em.norm([[4]], 1, 1).log(), 4)
        1.3863
        """
        if self.hi <= 0:
            raise UndefinedError("the logarithm of a number that is not positive")
        if self.lo <= 0:
            raise UndecidedError("the argument of a logarithm cannot be told from 0")
        return self.increasing(arb.log)

    def sqrt(self) -> Enclosure:
        """An enclosure of the square root.

        >>> em.norm([[4]], 1, 1).sqrt()
        2
        """
        if self.hi < 0:
            raise UndefinedError("the square root of a negative number")
        if self.lo < 0:
            raise UndecidedError("the argument of a square root cannot be told from 0")
        return self.increasing(arb.sqrt, ZERO)

    def exp(self) -> Enclosure:
        """An enclosure of the exponential.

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
        """Products double the length of the ends, so round them outwards once they are long."""
        lengths = (height(end) for end in (self.lo, self.hi) if isinstance(end, Fraction))
        return self.increasing(arb.__pos__) if max(lengths, default=0) > 4 * self._working_bits() else self

    def _working_bits(self) -> int:
        """The ladder's precision, or outside a ladder enough to keep the digits that there are."""
        if ctx.prec >= FIRST_BITS:
            return int(ctx.prec)
        return (
            min(FIRST_BITS + 4 * common_digits(*self.ends), MAX_BITS // 2) if self.is_bounded else FIRST_BITS
        )

    def to_json(self) -> dict[str, Any]:
        """The ends as strings that `Fraction` reads, rounded outwards. One without a bound is null.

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
    """`result`, as a bracket if any of the values that it was computed from is one."""
    return replace(result, is_bracket=True) if any(part.is_bracket for part in parts) else result


def complement(value: Enclosure) -> Enclosure:
    return Enclosure(1 - value.hi, 1 - value.lo, is_bracket=value.is_bracket)


def minimum(values: Sequence[Enclosure]) -> Enclosure:
    """An enclosure of the least of the true values."""
    lo, hi = min(value.lo for value in values), min(value.hi for value in values)
    return Enclosure(lo, hi, is_bracket=any(value.is_bracket and value.lo < hi for value in values))


def maximum(values: Sequence[Enclosure]) -> Enclosure:
    lo, hi = max(value.lo for value in values), max(value.hi for value in values)
    return Enclosure(lo, hi, is_bracket=any(value.is_bracket and value.hi > lo for value in values))


def probability(value: Result, digits: int) -> Result:
    """A result that is known to lie in [0, 1], as a bracket if it lacks the digits."""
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
    """What `Enclosure.to_json` wrote, read back."""
    lo = -INFINITY if record["lo"] is None else Fraction(record["lo"])
    hi = INFINITY if record["hi"] is None else Fraction(record["hi"])
    return Enclosure(lo, hi, is_bracket=bool(record.get("bracket")))


def _plus(a: Fraction, b: Fraction) -> Fraction:
    # Python would turn the rational into a float first, which can overflow.
    return a if isinstance(a, float) else b if isinstance(b, float) else a + b


def _times(a: Fraction, b: Fraction) -> Fraction:
    if a == 0 or b == 0:
        return ZERO
    if isinstance(a, float) or isinstance(b, float):
        return INFINITY if (a > 0) == (b > 0) else -INFINITY
    return a * b


# MERGED A whole number that may only be bracketed, such as a mixing time.


def _forwarded(operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Count, other: Any) -> Any:
        return operation(other, self.value) if reflected else operation(self.value, other)

    return method


class Count(Numeric):
    """lo ≤ it ≤ hi, where `hi` is None if no upper bound was proved. Arithmetic is that of `value`."""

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
        """An int where it is known, and otherwise an enclosure."""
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

    def _allows(self, number: Fraction | float) -> bool:
        return super()._allows(number) and number % 1 == 0

    def __neg__(self) -> int | Enclosure:
        return -self.value

    def __abs__(self) -> int | Enclosure:
        return self.value

    __pos__ = __abs__
    __add__, __radd__ = _forwarded(operator.add), _forwarded(operator.add, reflected=True)
    __sub__, __rsub__ = _forwarded(operator.sub), _forwarded(operator.sub, reflected=True)
    __mul__, __rmul__ = _forwarded(operator.mul), _forwarded(operator.mul, reflected=True)
    __truediv__, __rtruediv__ = _forwarded(operator.truediv), _forwarded(operator.truediv, reflected=True)
    __floordiv__, __rfloordiv__ = _forwarded(operator.floordiv), _forwarded(operator.floordiv, reflected=True)
    __mod__, __rmod__ = _forwarded(operator.mod), _forwarded(operator.mod, reflected=True)
    __pow__, __rpow__ = _forwarded(operator.pow), _forwarded(operator.pow, reflected=True)


# MERGED Many enclosures at once: a list and a dict that print briefly and can be written as JSON.

_MOST_SHOWN = 16


class Enclosures(list[Any]):
    """A list of enclosures, or of such lists. `numpy.array(x, float)` gives floats, if each has one.

    >>> em.MarkovChain([[0.5, 0.5], [0.25, 0.75]]).stationary()
    [1/3, 2/3]
    """

    @staticmethod
    def of(array: NDArray[Any]) -> Enclosures:
        return Enclosures(array if array.ndim == 1 else map(Enclosures.of, array))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *(self[0].shape if self and isinstance(self[0], Enclosures) else ()))

    @property
    def is_bracket(self) -> bool:
        """Whether any entry is."""
        return any(entry.is_bracket for entry in self)

    def to_json(self) -> list[Any]:
        return [entry.to_json() for entry in self]

    def __repr__(self) -> str:
        if np.prod(self.shape) <= _MOST_SHOWN:
            return super().__repr__()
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
