"""The base class that lets a certified result be used as a number.

A comparison, a rounding or a conversion gives an answer only if that is the same for every value between the
two ends. Otherwise it raises UndecidedError.
"""

import math
import numbers
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from inspect import currentframe
from typing import Any, Self, cast

from exactmix.certified.printing import formatted, is_numeric_format
from exactmix.certified.rationals import to_float
from exactmix.errors import InputError, UndecidedError

# The end on a side that has no bound. It is the only float that an end may be.
INFINITY = cast(Fraction, math.inf)
Ends = tuple[Fraction, Fraction]

# A bracket with fewer digits than this cannot be converted to a float.
_FLOAT_DIGITS = 6
_ADVICE = "use its ends lo and hi, or midpoint()"


class Numeric(ABC):
    """A real number that is known to lie between two ends."""

    @property
    @abstractmethod
    def ends(self) -> Ends:
        """The lower and the upper bound."""

    @property
    @abstractmethod
    def is_bracket(self) -> bool:
        """Whether the ends are further apart than the digits that were asked for allow."""

    @property
    def is_bounded(self) -> bool:
        """Whether both ends are finite."""
        lo, hi = self.ends
        return not (isinstance(lo, float) or isinstance(hi, float))

    def has_digits(self, digits: int) -> bool:
        """Return whether the relative width is at most 10**-digits, even after rounding outwards.

        >>> em.RBM([[1]]).log_partition().has_digits(9)
        True
        """
        lo, hi = self.ends
        return self.is_bounded and (hi - lo) * 2 * 10**digits <= min(abs(lo), abs(hi))

    def midpoint(self) -> Fraction:
        """Return the fraction halfway between the ends. For a bracket it may be far from the true value.

        >>> em.MixingTime(3, 6).midpoint()
        Fraction(9, 2)
        """
        if not self.is_bounded:
            raise UndecidedError(f"{self} has no bound on one side, so it has no midpoint(); use lo and hi")
        lo, hi = self.ends
        return (lo + hi) / 2

    def __float__(self) -> float:
        """Return the midpoint. A bracket with under 6 digits is refused, unless its ends are one float."""
        middle, (lo, hi) = self.midpoint(), self.ends
        if self.is_bracket and not self.has_digits(_FLOAT_DIGITS) and to_float(lo) != to_float(hi):
            raise UndecidedError(
                f"the result is only a bracket, {self}, so no float stands for it; {_ADVICE}"
            )
        return to_float(middle)

    def __bool__(self) -> bool:
        lo, hi = self.ends
        if lo <= 0 <= hi and lo != hi:
            raise UndecidedError(f"whether {self} is 0 is not known; {_ADVICE}")
        return lo != 0

    def __lt__(self, other: Any) -> bool:
        return self._compare(other, "<", lambda a, b: a < b)

    def __le__(self, other: Any) -> bool:
        return self._compare(other, "<=", lambda a, b: a <= b)

    def __gt__(self, other: Any) -> bool:
        return self._compare(other, ">", lambda a, b: a > b)

    def __ge__(self, other: Any) -> bool:
        return self._compare(other, ">=", lambda a, b: a >= b)

    def _compare(self, other: object, sign: str, holds: Callable[[Fraction, Fraction], bool]) -> bool:
        theirs, (lo, hi) = ends_of(other), self.ends
        if theirs is None:
            return cast(bool, NotImplemented)
        if isinstance(other, float) and lo == hi == other:
            theirs = lo, hi  # `==` is true of the float's binary value.
        if isinstance(theirs[0], float) and not isinstance(other, Numeric):
            return holds(Fraction(0), theirs[0])  # An infinity or NaN, and the true value is finite.
        if (answer := holds(lo, theirs[1])) != holds(hi, theirs[0]):
            advice = _ADVICE if self.is_bracket else "ask for more digits, or use the ends"
            raise UndecidedError(f"whether {self} {sign} {other} is not known; {advice}")
        return answer

    def __eq__(self, other: object) -> bool:
        """Compare exactly. A float means its binary value here, because equal things must hash alike."""
        if not isinstance(other, numbers.Real | Decimal):
            return NotImplemented
        (lo, hi), (low, high) = self.ends, cast(Ends, ends_of(other))
        if _is_asked_by_approx():
            return lo == hi == low == high
        if isinstance(other, Numeric):
            if hi < low or high < lo or lo == hi == low == high:
                return lo == high
            if (lo == hi and not other._may_equal(lo)) or (low == high and not self._may_equal(low)):
                return False
            raise UndecidedError(f"whether {self} == {other} is not known; {_ADVICE}")
        number = low if isinstance(other, numbers.Rational | Decimal) else float(other)
        if lo == hi == number:
            return True
        if self._may_equal(number):
            raise UndecidedError(
                f"{self} is not known exactly, so == cannot be decided; use `in`, the ends, or pytest.approx"
            )
        if self._may_equal(low):
            raise UndecidedError(f"the float {number} is not exactly that decimal; compare with a Fraction")
        return False

    def __hash__(self) -> int:
        """An exact result hashes as its value. Any other hashes by identity, as it never equals another."""
        lo, hi = self.ends
        return hash(lo) if lo == hi else object.__hash__(self)

    def __contains__(self, value: Fraction | float) -> bool:
        lo, hi = self.ends
        return lo <= value <= hi

    def _may_equal(self, number: Fraction | float) -> bool:
        """Return whether the true value could be `number`."""
        return abs(number) != math.inf and number in self

    def __round__(self, ndigits: int | None = None) -> Any:
        """Return an int, or with `ndigits` a float. Both ends must round to it."""
        if ndigits is None:
            return self._round_both_ends(round, "nearest whole number")
        return to_float(
            self._round_both_ends(lambda end: round(end, ndigits), f"rounding to {ndigits} places")
        )

    def __int__(self) -> int:
        return int(self._round_both_ends(math.trunc, "whole part"))

    def __trunc__(self) -> int:
        return int(self)

    def __floor__(self) -> int:
        return int(self._round_both_ends(math.floor, "floor"))

    def __ceil__(self) -> int:
        return int(self._round_both_ends(math.ceil, "ceiling"))

    def _round_both_ends(self, rounded: Callable[[Fraction], Any], what: str) -> Any:
        lo, hi = self.ends
        if isinstance(lo, float) or isinstance(hi, float) or (answer := rounded(lo)) != rounded(hi):
            raise UndecidedError(f"the {what} of {self} is not known; {_ADVICE}")
        return answer

    def __format__(self, spec: str) -> str:
        """Under a format such as `.3f`, give one number if it is right to a unit of its last place."""
        lo, hi = self.ends
        if lo == hi and lo.denominator == 1 and re.search(r"(d|[-+,_]\d*)$", spec):
            return format(int(self), spec)
        return formatted(lo, hi, spec) if is_numeric_format(spec) else format(str(self), spec)

    @property
    def real(self) -> Self:
        return self

    @property
    def imag(self) -> int:
        return 0

    def conjugate(self) -> Self:
        return self


numbers.Real.register(Numeric)  # type: ignore[type-abstract]


def ends_of(value: object) -> Ends | None:
    """Return the ends of a result or of a plain number, or None for anything else.

    A float stands for its shortest decimal, so 0.1 is 1/10.
    """
    if isinstance(value, Numeric):
        return value.ends
    if isinstance(value, numbers.Rational):
        exact = Fraction(int(value.numerator), int(value.denominator))
    elif isinstance(value, Decimal) and value.is_finite():
        exact = Fraction(value)
    elif isinstance(value, numbers.Real | Decimal):
        rounded = float(value)
        if not math.isnan(rounded) and rounded != value:
            raise InputError(f"no float holds {value!r}, so it would be rounded; give it as a Fraction")
        exact = Fraction(repr(rounded)) if math.isfinite(rounded) else cast(Fraction, rounded)
    else:
        return None
    return exact, exact


def _is_asked_by_approx() -> bool:
    """Return whether `==` was called by pytest.approx, which tries it before applying its tolerance.

    An UndecidedError there would end the comparison. With approx on the left, pytest passes a bare number and
    offers no hook, so the calling module is the only sign. Its test of the tolerance is still certified.
    """
    frame = currentframe()
    caller = frame and frame.f_back and frame.f_back.f_back
    return caller is not None and caller.f_globals.get("__name__") in ("_pytest.approx", "_pytest.python_api")
