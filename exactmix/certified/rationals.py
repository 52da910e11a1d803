"""Helpers for fractions: their sizes, their factors, and conversion to floats, FLINT's numbers and text."""

import math
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from flint import arb, fmpq, fmpz

from exactmix.errors import LimitError

# Ends below 2**-LARGEST_EXPONENT are rounded outwards, as their denominators would fill the memory.
LARGEST_EXPONENT = 2**17
# Python refuses to read integers of more than 4300 digits.
MOST_WRITTEN_DIGITS = 4000


def from_fmpq(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def to_fmpq(value: Fraction | int) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def rational_ball(value: Fraction | int) -> arb:
    """Return a ball around the value, at the working precision."""
    return arb(to_fmpq(value))


def to_float(value: Fraction) -> float:
    """Return the nearest float, or an infinity if the value is out of range."""
    try:
        return value.numerator / value.denominator
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def rational_text(value: Fraction) -> str:
    """Write the value as a decimal if it has a finite one, and otherwise as p/q."""
    places = value.denominator.bit_length()
    if pow(10, places, value.denominator) == 0:
        decimal = decimal_text(rounded_decimal(value, height(value) + places + 1, ROUND_HALF_EVEN))
        if len(decimal) <= MOST_WRITTEN_DIGITS:
            return decimal
    return str(to_fmpq(value))


def height(value: Fraction) -> int:
    """Return the length in bits of the longer of the numerator and the denominator."""
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def fraction_seconds(bits: float) -> float:
    """Estimate FLINT's time for one sum or product of fractions this long. The gcd takes most of it."""
    return 2.5e-10 * math.pow(bits, 1.43)


def power_bits(base: Fraction, exponent: int) -> int:
    """Estimate the height of base**exponent."""
    return (max(abs(base.numerator), base.denominator) - 1).bit_length() * abs(exponent)


@lru_cache(maxsize=4096)
def prime_factors(number: int) -> tuple[tuple[int, int], ...]:
    """Return each prime factor with its multiplicity. A large cofactor may be left unfactored."""
    found = fmpz(number).factor() if number < 2**40 else fmpz(number).factor_smooth(12, 0)
    return tuple((int(factor), int(times)) for factor, times in found)


def fractions_around(point: arb) -> tuple[Fraction, Fraction]:
    """Return fractions below and above a ball of radius 0. They are equal unless it is extremely small."""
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
    """Round to so many significant digits, by one of the rounding modes of `decimal`."""
    context = Context(prec=digits, rounding=rounding, Emin=MIN_EMIN, Emax=MAX_EMAX)
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


def decimal_text(value: Decimal, digits: int | None = None) -> str:
    """Write a decimal with exactly `digits` digits, or else with no trailing zeros.

    Very large and very small values are in scientific notation.
    """
    if not value:
        return "0"
    shown = digits or len("".join(map(str, value.as_tuple().digits)).rstrip("0"))
    if -6 <= value.adjusted() < (digits or max(shown, 21)):
        return f"{value:.{max(shown - 1 - value.adjusted(), 0)}f}"
    return f"{value:.{shown - 1}e}".replace("e+", "e")
