"""The numbers and models of a record, as text for people."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from exactmix.certified.enclosure import enclosure_of
from exactmix.certified.printing import ends_text, ratio_text
from exactmix.errors import safe

Json: TypeAlias = Mapping[str, Any]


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
    return ends_text(enclosure_of(side), None if other is None else enclosure_of(other))


def roughly(side: Json) -> str:
    """Three digits, for ratios that only describe."""
    return ratio_text(enclosure_of(side)) if _is_bounded(side) else digits(side)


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
