"""The numbers and models of a record, as text for people."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from exactmix.certified.enclosure import enclosure_of, outward_ends
from exactmix.certified.rationals import to_float
from exactmix.errors import safe

Json: TypeAlias = Mapping[str, Any]

_LONGEST_EXACT = 40
_SHOWN_DIGITS = 12


def digits(side: Json | None) -> str:
    """The digits that both ends agree on, or else both ends."""
    if side is None:
        return "not computed"
    if side["lo"] is None:
        return "unbounded" if side["hi"] is None else f"at most {side['hi']}"
    return f"at least {side['lo']}" if side["hi"] is None else str(enclosure_of(side))


def ends(side: Json | None, other: Json | None = None) -> str:
    """Both ends, rounded outwards, with the digits that keep them clear of the other side."""
    if side is None or not _is_bounded(side):
        return digits(side)
    if side["lo"] == side["hi"] and len(str(side["lo"])) <= _LONGEST_EXACT:
        return str(side["lo"])
    value, shown = enclosure_of(side), _SHOWN_DIGITS
    if other is not None and _is_bounded(other):
        rival = enclosure_of(other)
        gap = max(rival.lo - value.hi, value.lo - rival.hi)
        while gap > 0 and gap * 10 ** (shown - 2) < max(abs(value.lo), abs(value.hi)):
            shown += 1
    return "[{}, {}]".format(*outward_ends(value, shown))


def roughly(side: Json) -> str:
    """Three digits, for ratios that only describe."""
    if not _is_bounded(side):
        return digits(side)
    if (found := enclosure_of(side)).is_bracket and not found.has_digits(2):
        return f"{found:.3g}"
    value = to_float(found.midpoint())
    return f"{value:,.0f}" if 1000 <= value < 1e7 else f"{value:.3g}".replace("e+0", "e").replace("e+", "e")


def factor(ratio: Json) -> str:
    low, middle, high = (roughly(ratio[key]) for key in ("min", "median", "max"))
    spread = low if low == high else f"{low} to {high}, with median {middle},"
    return f"{spread} on {counted(ratio['instances'], 'instance')}"


def sign(relation: str) -> str:
    return {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}.get(relation, relation)


def sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def nested(value: Any) -> str:
    return f"[{', '.join(map(nested, value))}]" if isinstance(value, list | tuple) else str(value)


def settings(values: Json) -> list[str]:
    """`name = value` for each parameter of a model or of a claim."""
    return [
        f"{name} = {nested(value)}"
        for name, value in values.items()
        if name not in ("format", "type") and value is not None
    ]


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def joined(words: Iterable[str], conjunction: str = "and") -> str:
    *most, last = words
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def printable(value: object, longest: int = 200) -> str:
    """A user's text, short, with control characters spelled out."""
    shown = safe(str(value)[: longest + 1])
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def _is_bounded(side: Json) -> bool:
    return side["lo"] is not None and side["hi"] is not None
