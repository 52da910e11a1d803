"""An interval with rational ends that contains a true value."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Any

from flint import arb, fmpq

from exactmix.errors import LimitError, UndecidedError

# Ends below 2**-LARGEST_EXPONENT are rounded outwards, as their denominators would fill the memory.
LARGEST_EXPONENT = 2**17
# Python refuses to read integers of more than 4300 digits.
_MOST_DIGITS = 4000
_SHOWN_DIGITS = 16


@dataclass(frozen=True, repr=False, eq=False)
class Enclosure:
    """The true value lies in [lo, hi]. The ends agree where it is known exactly.

    There is no `<` on enclosures, as it could not say "unknown". Compare the ends. `==` with a number
    raises UndecidedError where it is unknown.
    """

    lo: Fraction
    hi: Fraction

    def __post_init__(self) -> None:
        if self.lo > self.hi:
            raise ArithmeticError("an enclosure came out empty, which is a bug in exactmix")

    @staticmethod
    def point(value: Fraction | fmpq | int) -> "Enclosure":
        exact = from_fmpq(value) if isinstance(value, fmpq) else Fraction(value)
        return Enclosure(exact, exact)

    @staticmethod
    def from_ball(value: arb) -> "Enclosure":
        if not value.is_finite():
            raise UndecidedError("the precision did not give a finite enclosure")
        mid_lo, mid_hi = _dyadic(value.mid())
        radius = _dyadic(value.rad())[1]
        return Enclosure(mid_lo - radius, mid_hi + radius)

    def ball(self) -> arb:
        """A ball around the interval, at the working precision."""
        return rational_ball(self.lo).union(rational_ball(self.hi))

    def has_digits(self, digits: int) -> bool:
        """Whether the relative width is at most 10**-digits, with room for outward printing."""
        return bool((self.hi - self.lo) * 2 * 10**digits <= min(abs(self.lo), abs(self.hi)))

    def intersection(self, other: "Enclosure") -> "Enclosure":
        """What two enclosures of the same value prove together."""
        return Enclosure(max(self.lo, other.lo), min(self.hi, other.hi))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, numbers.Real):
            return vars(self) == vars(other) if type(other) is type(self) else NotImplemented
        number: Any = other if isinstance(other, numbers.Rational) else float(other)
        if self.lo == self.hi == number:
            return True
        if number in self:
            raise UndecidedError(
                f"{self} is not known exactly, so == cannot be decided; use `in` or the ends"
            )
        if isinstance(number, float) and math.isfinite(number) and Fraction(repr(number)) in self:
            raise UndecidedError(f"the float {number} is not exactly that decimal; compare with a Fraction")
        return False

    def __hash__(self) -> int:
        return hash(self.lo if self.lo == self.hi else (self.lo, self.hi))

    def __contains__(self, value: Fraction | float) -> bool:
        return self.lo <= value <= self.hi

    def __float__(self) -> float:
        return to_float((self.lo + self.hi) / 2)

    def to_json(self) -> dict[str, Any]:
        """The ends as strings that `Fraction` reads, rounded outwards."""
        if self.lo == self.hi and height(self.lo) < 3 * _MOST_DIGITS:
            return dict.fromkeys(("lo", "hi"), rational_text(self.lo))
        digits = min(max(self._common_digits() + 3, 6), _MOST_DIGITS)
        return dict(zip(("lo", "hi"), outward_ends(self, digits), strict=True))

    def __str__(self) -> str:
        """An exact value, or correctly rounded digits and an ellipsis, or else both ends."""
        if (
            self.lo == self.hi
            and height(self.lo) < _MOST_DIGITS
            and len(whole := rational_text(self.lo)) <= 42
        ):
            return whole
        common = self._common_digits()
        for digits in range(min(common + 1, _SHOWN_DIGITS), 3, -1):
            low, high = (rounded_decimal(end, digits, ROUND_HALF_EVEN) for end in (self.lo, self.hi))
            if low == high:
                mantissa, mark, exponent = _decimal_text(low, digits).partition("e")
                return f"{mantissa}…{mark}{exponent}"
        return "[{}, {}]".format(*outward_ends(self, min(max(common + 2, 6), _SHOWN_DIGITS)))

    def __repr__(self) -> str:
        return str(self)

    def __format__(self, spec: str) -> str:
        """A numeric format such as `.3f` applies to the midpoint; any other pads the text."""
        return format(float(self) if spec[-1:] in tuple("eEfFgG%") else str(self), spec)

    def _common_digits(self) -> int:
        if self.lo == self.hi:
            return _MOST_DIGITS
        ratio = max(abs(self.lo), abs(self.hi)) / (self.hi - self.lo)
        return int(math.log10(ratio.numerator) - math.log10(ratio.denominator))


UNIT = Enclosure(Fraction(0), Fraction(1))


def complement(value: Enclosure) -> Enclosure:
    return Enclosure(1 - value.hi, 1 - value.lo)


def minimum(values: Sequence[Enclosure]) -> Enclosure:
    """An enclosure of the least of the true values."""
    return Enclosure(min(value.lo for value in values), min(value.hi for value in values))


def maximum(values: Sequence[Enclosure]) -> Enclosure:
    return Enclosure(max(value.lo for value in values), max(value.hi for value in values))


def outward_ends(value: Enclosure, digits: int) -> tuple[str, str]:
    """Both ends as text, rounded outwards."""
    if all(end.denominator == 1 and abs(end) < 10**40 for end in (value.lo, value.hi)):
        return str(value.lo), str(value.hi)  # A bracket on a number of steps.
    return (
        _decimal_text(rounded_decimal(value.lo, digits, ROUND_FLOOR)),
        _decimal_text(rounded_decimal(value.hi, digits, ROUND_CEILING)),
    )


def enclosure_of(record: Mapping[str, Any]) -> Enclosure:
    """What `Enclosure.to_json` wrote, read back."""
    return Enclosure(Fraction(record["lo"]), Fraction(record["hi"]))


def from_fmpq(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def rational_ball(value: Fraction | int) -> arb:
    return arb(fmpq(value.numerator, value.denominator))


def to_float(value: Fraction) -> float:
    """The nearest float, or an infinity."""
    try:
        return value.numerator / value.denominator
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def rational_text(value: Fraction) -> str:
    """A decimal where one is exact, and otherwise p/q."""
    places = value.denominator.bit_length()
    if pow(10, places, value.denominator) == 0:
        decimal = _decimal_text(rounded_decimal(value, height(value) + places + 1, ROUND_HALF_EVEN))
        if len(decimal) <= _MOST_DIGITS:
            return decimal
    return str(fmpq(value.numerator, value.denominator))


def height(value: Fraction) -> int:
    """The length in bits of the longer of the numerator and the denominator."""
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _dyadic(point: arb) -> tuple[Fraction, Fraction]:
    mantissa, exponent = map(int, point.man_exp())
    magnitude = exponent + mantissa.bit_length()
    if magnitude > LARGEST_EXPONENT:
        raise LimitError(f"a result is larger than the limit of 2^{LARGEST_EXPONENT}")
    if magnitude < -LARGEST_EXPONENT:
        smallest = Fraction(1, 1 << LARGEST_EXPONENT)
        return (Fraction(0), smallest) if mantissa > 0 else (-smallest, Fraction(0))
    value = Fraction(mantissa << exponent) if exponent >= 0 else Fraction(mantissa, 1 << -exponent)
    return value, value


def rounded_decimal(value: Fraction, digits: int, rounding: str) -> Decimal:
    context = Context(prec=digits, rounding=rounding, Emin=MIN_EMIN, Emax=MAX_EMAX)
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


def _decimal_text(value: Decimal, digits: int | None = None) -> str:
    """Positional near 1 and scientific elsewhere; with exactly `digits` digits, or no trailing zeros."""
    if not value:
        return "0"
    shown = digits or len("".join(map(str, value.as_tuple().digits)).rstrip("0"))
    if -6 <= value.adjusted() < (digits or max(shown, 21)):
        return f"{value:.{max(shown - 1 - value.adjusted(), 0)}f}"
    return f"{value:.{shown - 1}e}".replace("e+", "e")
