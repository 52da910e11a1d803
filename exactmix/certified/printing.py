"""Certified numbers as text: for people, for `format`, and for JSON and CSV files.

One rule holds throughout. A single number is printed only if its digits are right for every value between the
two ends. Otherwise both ends are printed, the lower rounded down and the upper rounded up, so that the text
still encloses the true value. An end without a bound is a float infinity, and every other end is a Fraction.
"""

import math
import re
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from fractions import Fraction
from typing import Protocol

from exactmix.certified.rationals import (
    MOST_WRITTEN_DIGITS,
    decimal_text,
    height,
    rational_text,
    rounded_decimal,
    to_float,
)

_SHOWN_DIGITS = 16
_COMPARED_DIGITS = 12
_CSV_DIGITS = 12
_DIGITS_OF_A_FLOAT = 15
# Counts from here on are printed in scientific notation.
_LARGE_COUNT = 10**12
_MOST_LISTED_VALUES = 32
_ROUNDS_TO_ZERO = Fraction(5, 10**7)
# Python's format specification, for real numbers.
_FORMAT = re.compile(
    r"(?P<align>.?[<>=^])?(?P<sign>[-+ ]?z?)(?P<form>#?)(?P<width>\d*)(?P<group>[,_]?)"
    r"(?:\.(?P<precision>\d+))?(?P<type>[deEfFgGn%]?)",
    re.DOTALL,
)


class Printable(Protocol):
    """What printing needs of a result, such as an `Enclosure` or a `MixingTime`."""

    @property
    def ends(self) -> tuple[Fraction, Fraction]: ...

    @property
    def is_bracket(self) -> bool: ...

    @property
    def is_bounded(self) -> bool: ...

    def has_digits(self, digits: int) -> bool: ...


# Text for people


def full_text(value: Printable) -> str:
    """Return the exact value, or up to 16 correctly rounded digits and an ellipsis, or else both ends.

    This is `str` of an enclosure: `1/3`, `0.0128095662975…` or `[0.25, 0.75]`.
    """
    return _full_text(*value.ends)


def value_text(value: Printable, most_digits: int = _SHOWN_DIGITS) -> str:
    """Return `full_text`, followed by "(a bracket)" for a bracket. A wide bracket is shortened by `brief`."""
    if not value.is_bracket:
        return _full_text(*value.ends, most_digits)
    return f"{full_text(value) if value.has_digits(3) else brief(value)} (a bracket)"


def brief(value: Printable, digits: int = 3) -> str:
    """Return a few digits for a sentence or a label: `0.0128`, `0.25 to 0.75` or `at least 7.00`."""
    return _brief(*value.ends, digits)


def values_text(values: Sequence[Printable]) -> str:
    """Return a row of values with six digits each, or only the least and the greatest of a long row."""
    if len(values) > _MOST_LISTED_VALUES:
        lows, highs = zip(*(value.ends for value in values), strict=True)
        least, most = _brief(min(lows), min(highs), 3), _brief(max(lows), max(highs), 3)
        return f"{len(values):,} values, the least {least} and the greatest {most}; --json lists them"
    return "  ".join(map(_listed_text, values))


def _listed_text(value: Printable) -> str:
    lo, hi = value.ends
    if lo < hi and -_ROUNDS_TO_ZERO < lo <= 0 <= hi < _ROUNDS_TO_ZERO:
        return "0.000000"  # Such as a spin's mean in no field, which has no leading digit to print.
    return formatted(lo, hi, "#.6g") if value.has_digits(7) else full_text(value)


def steps_text(steps: Printable) -> str:
    """Return a number of steps for a sentence: `1,024`, `7 to 9`, `at least 7` or `1.235e20`."""
    lo, hi = steps.ends
    if (hi if steps.is_bounded else lo) >= _LARGE_COUNT:
        return brief(steps, 4)
    return _count_range(lo, hi) if steps.is_bounded else f"at least {_count(lo)}"


def count_cell(count: Printable) -> str:
    """Return a count for a narrow column: `1,024.5`, `7 to 9`, `≥ 7` or `1.235e20`."""
    lo, hi = count.ends
    if count.is_bounded:
        return _count_range(lo, hi) if hi < _LARGE_COUNT else value_cell(count, 4)
    if lo < _LARGE_COUNT:
        return f"≥ {_count(lo)}"
    return f"≥ {_scientific(rounded_decimal(lo, 4, ROUND_FLOOR), 4)}"


def value_cell(value: Printable, digits: int) -> str:
    """Return a bounded value for a column: exactly `digits` digits, or both ends if they round apart."""
    low, high = (rounded_decimal(end, digits, ROUND_HALF_EVEN) for end in value.ends)
    if low != high:
        return " to ".join(_outward(*value.ends, digits))
    if low and not -5 < low.adjusted() < digits:  # Padding zeros would be mistaken for digits.
        return _scientific(low, digits)
    return f"{low:.{max(0, digits - 1 - low.adjusted())}f}"


def ends_text(value: Printable, other: Printable | None, most_digits: int = MOST_WRITTEN_DIGITS) -> str:
    """Return one bounded side of a comparison: a short exact value, or `[lo, hi]`.

    The ends get 12 digits, or as many more as it takes to show that they are clear of the `other` side.
    """
    lo, hi = value.ends
    if lo == hi and height(lo) < 3 * MOST_WRITTEN_DIGITS and len(exact := rational_text(lo)) <= 40:
        return exact
    digits = _COMPARED_DIGITS
    if other is not None and other.is_bounded:
        other_lo, other_hi = other.ends
        gap = max(other_lo - hi, lo - other_hi)
        while digits < most_digits and 0 < gap * 10 ** (digits - 2) < max(abs(lo), abs(hi)):
            digits += 1
    return "[{}, {}]".format(*_outward(lo, hi, min(digits, most_digits)))


def ratio_text(ratio: Printable) -> str:
    """Return about three digits of a bounded ratio that only describes, such as how loose a bound is."""
    if ratio.is_bracket and not ratio.has_digits(2):
        return formatted(*ratio.ends, ".3g")
    lo, hi = ratio.ends
    middle = to_float((lo + hi) / 2)
    if 1000 <= middle < 1e7:
        return f"{middle:,.0f}"
    return f"{middle:.3g}".replace("e+0", "e").replace("e+", "e")


def _full_text(lo: Fraction, hi: Fraction, most_digits: int = _SHOWN_DIGITS) -> str:
    if isinstance(lo, float) or isinstance(hi, float):
        below, above = json_ends(lo, hi)
        return f"[{below or '-inf'}, {above or 'inf'}]"
    if lo == hi and height(lo) < MOST_WRITTEN_DIGITS and len(exact := rational_text(lo)) <= 42:
        return exact
    common = common_digits(lo, hi)
    for digits in range(min(common + 1, most_digits), 3, -1):
        low, high = (rounded_decimal(end, digits, ROUND_HALF_EVEN) for end in (lo, hi))
        if low == high:
            mantissa, mark, exponent = decimal_text(low, digits).partition("e")
            return f"{mantissa}…{mark}{exponent}"
    return "[{}, {}]".format(*_outward(lo, hi, min(max(common + 2, 6), _SHOWN_DIGITS)))


def _brief(lo: Fraction, hi: Fraction, digits: int) -> str:
    if isinstance(lo, float):
        return _full_text(lo, hi)
    below = _grouped(rounded_decimal(lo, digits, ROUND_FLOOR), digits)
    if isinstance(hi, float):
        return f"at least {below}"
    if lo == hi and lo.denominator == 1 and abs(lo) < _LARGE_COUNT:
        return f"{lo.numerator:,}"
    if lo == hi and len(exact := _full_text(lo, hi)) <= digits + 2:
        return exact
    # A narrow enclosure of 0.1255 has ends that round apart at three digits, but not at four.
    for count in (digits, digits + 1):
        low, high = (rounded_decimal(end, count, ROUND_HALF_EVEN) for end in (lo, hi))
        if low == high:
            return _grouped(low, count, whole_places=count)  # Padding zeros would be mistaken for digits.
    return f"{below} to {_grouped(rounded_decimal(hi, digits, ROUND_CEILING), digits)}"


def _grouped(value: Decimal, digits: int, whole_places: int = 7) -> str:
    """Write a rounded value with commas, or in scientific notation if it is tiny or needs more places."""
    if not value:
        return "0"
    if -5 < value.adjusted() < whole_places:
        return f"{value:,.{max(0, digits - 1 - value.adjusted())}f}"
    return _scientific(value, digits)


def _scientific(value: Decimal, digits: int) -> str:
    return f"{value:.{digits - 1}e}".replace("e+", "e")


def _count(value: Fraction) -> str:
    """Write a count exactly. A count of updates may have a fractional part, such as a half."""
    whole, part = divmod(value, 1)
    if not part:
        return f"{whole:,}"
    part_text = rational_text(part)
    return f"{whole:,}{part_text[1:]}" if part_text.startswith("0.") else rational_text(value)


def _count_range(lo: Fraction, hi: Fraction) -> str:
    return _count(lo) if lo == hi else f"{_count(lo)} to {_count(hi)}"


# Python's `format`


def is_numeric_format(spec: str) -> bool:
    """Return whether a format specification asks for more than padding."""
    parts = _FORMAT.fullmatch(spec)
    return parts is not None and any(parts.group("sign", "group", "precision", "type"))


def formatted(lo: Fraction, hi: Fraction, spec: str) -> str:
    """Format the interval [lo, hi] by a specification such as `.3f`.

    The result is one number if both ends lie within one unit of its last place. Otherwise it is both ends,
    rounded outwards.
    """
    parts = _FORMAT.fullmatch(spec)
    assert parts is not None
    kind, given = parts["type"], parts["precision"]
    if kind == "d":
        return formatted(lo, hi, spec[:-1] + ".0f")
    default_places = 6 if kind else _DIGITS_OF_A_FLOAT
    places = int(given) if given else default_places

    def last_place(value: Fraction) -> int:
        """Return the power of ten of the last digit that the format shows."""
        if kind in ("f", "F"):
            return -places
        if kind == "%":
            return -places - 2
        digits = places + 1 if kind in ("e", "E") else max(places, 1)
        return rounded_decimal(value, digits, ROUND_HALF_EVEN).adjusted() + 1 - digits

    def to_place(value: Fraction, rounding: Callable[[Fraction], int]) -> Decimal:
        place = last_place(value)
        sign, digits, _ = Decimal(rounding(value / Fraction(10) ** place)).as_tuple()
        return Decimal((sign, digits, place))

    def written(value: Decimal, spec: str) -> str:
        # Floats and decimals write exponents differently. Use the familiar form where a float is accurate.
        if len(value.as_tuple().digits) <= _DIGITS_OF_A_FLOAT and (not value or abs(value.adjusted()) < 300):
            return format(float(value), spec)
        return format(value, spec.replace("#", ""))

    if not (isinstance(lo, float) or isinstance(hi, float)):
        middle = (lo + hi) / 2
        nearest, unit = to_place(middle, round), Fraction(10) ** last_place(middle)
        if middle == 0 and kind not in ("f", "F", "%"):
            unit = Fraction(0)  # 0 has no significant digits, so it is printed only if it is exact.
        if max(hi - Fraction(nearest), Fraction(nearest) - lo) <= unit:
            return written(nearest, spec)
    unpadded = parts["sign"] + parts["form"] + spec[parts.start("group") :]
    low, high = (
        str(end) if isinstance(end, float) else written(to_place(end, rounding), unpadded)
        for end, rounding in ((lo, math.floor), (hi, math.ceil))
    )
    align = (parts["align"] or ">").replace("=", ">")
    return format(f"[{low}, {high}]", align + parts["width"].lstrip("0"))


# Text for files


def json_ends(lo: Fraction, hi: Fraction) -> tuple[str | None, str | None]:
    """Return both ends as strings that `Fraction` reads, with None for an infinite end."""
    if isinstance(lo, float) or isinstance(hi, float):
        return _around(lo)[0], _around(hi)[1]
    if lo == hi and height(lo) < 3 * MOST_WRITTEN_DIGITS:
        return rational_text(lo), rational_text(lo)
    return _outward(lo, hi, json_digits(lo, hi))


def json_digits(lo: Fraction, hi: Fraction) -> int:
    """Return how many digits of two finite ends are worth writing: three more than they share."""
    return min(max(common_digits(lo, hi) + 3, 6), MOST_WRITTEN_DIGITS)


def decimal_ends(lo: Fraction, hi: Fraction) -> tuple[str, str]:
    """Return both ends as decimals that a spreadsheet reads, with an empty cell for an infinite end."""

    def decimal(end: Fraction | float, rounding: str) -> str:
        if not isinstance(end, Fraction):
            return ""
        digits = _CSV_DIGITS + (end.numerator.bit_length() // 3 if end.denominator == 1 else 0)
        return str(rounded_decimal(end, digits, rounding))

    return decimal(lo, ROUND_FLOOR), decimal(hi, ROUND_CEILING)


def common_digits(lo: Fraction, hi: Fraction) -> int:
    """Return about how many leading digits two finite ends share."""
    if lo == hi:
        return MOST_WRITTEN_DIGITS
    ratio = max(abs(lo), abs(hi)) / (hi - lo)
    return int(math.log10(ratio.numerator) - math.log10(ratio.denominator))


def _outward(lo: Fraction, hi: Fraction, digits: int) -> tuple[str, str]:
    """Round two finite ends outwards. Whole numbers, as in a bracket on a number of steps, stay whole."""
    if all(end.denominator == 1 and abs(end) < 10**40 for end in (lo, hi)):
        return str(lo), str(hi)
    return (
        decimal_text(rounded_decimal(lo, digits, ROUND_FLOOR)),
        decimal_text(rounded_decimal(hi, digits, ROUND_CEILING)),
    )


def _around(end: Fraction) -> tuple[str | None, str | None]:
    """Return decimals just below and just above one end. A short whole number is written as it is."""
    if isinstance(end, float):
        return None, None
    spread = 0 if end.denominator == 1 and abs(end) < 10**30 else abs(end) / 10**11
    return json_ends(end - spread, end + spread)
