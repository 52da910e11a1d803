"""Two ends as text. Every digit shown is right, and ends are rounded outwards."""

import math
import re
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from fractions import Fraction

from exactmix.certified.rationals import (
    MOST_WRITTEN_DIGITS,
    decimal_text,
    height,
    rational_text,
    rounded_decimal,
)

_SHOWN_DIGITS = 16
_CSV_DIGITS = 12
_DIGITS_OF_A_FLOAT = 15
# Python's format specification, for real numbers.
_FORMAT = re.compile(
    r"(?P<align>.?[<>=^])?(?P<sign>[-+ ]?z?)(?P<form>#?)(?P<width>\d*)(?P<group>[,_]?)"
    r"(?:\.(?P<precision>\d+))?(?P<type>[deEfFgGn%]?)",
    re.DOTALL,
)


def common_digits(lo: Fraction, hi: Fraction) -> int:
    """About how many digits two finite ends share."""
    if lo == hi:
        return MOST_WRITTEN_DIGITS
    ratio = max(abs(lo), abs(hi)) / (hi - lo)
    return int(math.log10(ratio.numerator) - math.log10(ratio.denominator))


def outward(lo: Fraction, hi: Fraction, digits: int) -> tuple[str, str]:
    if all(end.denominator == 1 and abs(end) < 10**40 for end in (lo, hi)):
        return str(lo), str(hi)  # A bracket on a number of steps.
    return (
        decimal_text(rounded_decimal(lo, digits, ROUND_FLOOR)),
        decimal_text(rounded_decimal(hi, digits, ROUND_CEILING)),
    )


def written_ends(lo: Fraction, hi: Fraction) -> tuple[str | None, str | None]:
    """Strings that `Fraction` reads, with None for an end that is infinite."""
    if isinstance(lo, float) or isinstance(hi, float):
        return _lone_end(lo)[0], _lone_end(hi)[1]
    if lo == hi and height(lo) < 3 * MOST_WRITTEN_DIGITS:
        return (rational_text(lo),) * 2
    return outward(lo, hi, min(max(common_digits(lo, hi) + 3, 6), MOST_WRITTEN_DIGITS))


def shown(lo: Fraction, hi: Fraction) -> str:
    """An exact value, or correctly rounded digits and an ellipsis, or else both ends."""
    if isinstance(lo, float) or isinstance(hi, float):
        below, above = written_ends(lo, hi)
        return f"[{below or '-inf'}, {above or 'inf'}]"
    if lo == hi and height(lo) < MOST_WRITTEN_DIGITS and len(whole := rational_text(lo)) <= 42:
        return whole
    common = common_digits(lo, hi)
    for digits in range(min(common + 1, _SHOWN_DIGITS), 3, -1):
        low, high = (rounded_decimal(end, digits, ROUND_HALF_EVEN) for end in (lo, hi))
        if low == high:
            mantissa, mark, exponent = decimal_text(low, digits).partition("e")
            return f"{mantissa}…{mark}{exponent}"
    return "[{}, {}]".format(*outward(lo, hi, min(max(common + 2, 6), _SHOWN_DIGITS)))


def rounded(lo: Fraction, hi: Fraction, digits: int) -> str:
    """So many digits where both finite ends round to them, and otherwise the ends, rounded outwards."""
    low, high = (rounded_decimal(end, digits, ROUND_HALF_EVEN) for end in (lo, hi))
    if low != high:
        return " to ".join(outward(lo, hi, digits))
    return (
        f"{low:.{digits - 1}e}".replace("e+", "e")
        if low and not -5 < low.adjusted() < 6
        else f"{low:.{max(0, digits - 1 - low.adjusted())}f}"
    )


def is_numeric_format(spec: str) -> bool:
    """Whether it does more than pad."""
    parts = _FORMAT.fullmatch(spec)
    return parts is not None and any(parts.group("sign", "group", "precision", "type"))


def formatted(lo: Fraction, hi: Fraction, spec: str) -> str:
    """One number if both ends are within a unit of its last place, and otherwise both, rounded outwards."""
    parts = _FORMAT.fullmatch(spec)
    assert parts is not None
    kind, given = parts["type"], parts["precision"]
    if kind == "d":
        return formatted(lo, hi, spec[:-1] + ".0f")
    places = int(given) if given else 6 if kind else _DIGITS_OF_A_FLOAT

    def last_place(value: Fraction) -> int:
        """The power of ten of the last digit that the format shows."""
        if kind in ("f", "F", "%"):
            return -places - 2 * (kind == "%")
        digits = places + 1 if kind in ("e", "E") else max(places, 1)
        return rounded_decimal(value, digits, ROUND_HALF_EVEN).adjusted() + 1 - digits

    def to_place(value: Fraction, rounding: Callable[[Fraction], int]) -> Decimal:
        place = last_place(value)
        sign, digits, _ = Decimal(rounding(value / Fraction(10) ** place)).as_tuple()
        return Decimal((sign, digits, place))

    def written(value: Decimal, spec: str) -> str:
        # A float writes as users expect, but it has few digits and a short range.
        if len(value.as_tuple().digits) <= _DIGITS_OF_A_FLOAT and (not value or abs(value.adjusted()) < 300):
            return format(float(value), spec)
        return format(value, spec.replace("#", ""))

    if not (isinstance(lo, float) or isinstance(hi, float)):
        middle = (lo + hi) / 2
        nearest, unit = to_place(middle, round), Fraction(10) ** last_place(middle)
        is_significant = kind not in ("f", "F", "%")  # Then a 0 has no last place.
        if max(hi - Fraction(nearest), Fraction(nearest) - lo) <= (
            unit if middle or not is_significant else 0
        ):
            return written(nearest, spec)
    unpadded = parts["sign"] + parts["form"] + spec[parts.start("group") :]
    low, high = (
        str(end) if isinstance(end, float) else written(to_place(end, rounding), unpadded)
        for end, rounding in ((lo, math.floor), (hi, math.ceil))
    )
    align = (parts["align"] or ">").replace("=", ">")
    return format(f"[{low}, {high}]", align + parts["width"].lstrip("0"))


def decimal_ends(lo: Fraction, hi: Fraction) -> tuple[str, str]:
    """Cells for a spreadsheet: decimals rounded outwards, and nothing for an end that is infinite."""

    def decimal(end: Fraction | float, rounding: str) -> str:
        if not isinstance(end, Fraction):
            return ""
        digits = _CSV_DIGITS + (end.numerator.bit_length() // 3 if end.denominator == 1 else 0)
        return str(rounded_decimal(end, digits, rounding))

    return decimal(lo, ROUND_FLOOR), decimal(hi, ROUND_CEILING)


def _lone_end(end: Fraction) -> tuple[str | None, str | None]:
    """A short whole number as it is, and anything else to about 12 digits, downwards and upwards."""
    if isinstance(end, float):
        return None, None
    spread = 0 if end.denominator == 1 and abs(end) < 10**30 else abs(end) / 10**11
    return written_ends(end - spread, end + spread)
