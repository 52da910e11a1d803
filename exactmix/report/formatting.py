"""The text of a record for a page: numbers, lists and sentences, and escaping for Markdown and LaTeX."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, TypeAlias

from exactmix.certified.enclosure import enclosure_of
from exactmix.certified.printing import ends_text, ratio_text
from exactmix.errors import safe

Json: TypeAlias = Mapping[str, Any]
_TEX_SPECIALS = {
    **{special: "\\" + special for special in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    '"': "''",
    "…": r"\ldots{}",
}
_TEX_SYMBOLS = {
    **{sign: sign for sign in "<>|"},
    "−": "-",
    "′": "'",
    "‖": r"\Vert",
    "·": r"\cdot",
    "×": r"\times",
    "±": r"\pm",
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "≈": r"\approx",
    "∈": r"\in",
    "→": r"\to",
    "∞": r"\infty",
    "√": r"\surd",
    "∘": r"\circ",
    "⌈": r"\lceil",
    "⌉": r"\rceil",
    "⌊": r"\lfloor",
    "⌋": r"\rfloor",
    "ℓ": r"\ell",
}
_TEX_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0308": '"', "\u030c": "v"}
_SCRIPTS = {"<sub>": "_", "<super>": "^"}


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


# Escaping, so that plain text stays plain text


def markdown(text: object) -> str:
    """Safe in a paragraph or a table cell."""
    marked = re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", _flat(text))
    # At the start of a paragraph, these would begin a list or a rule.
    return re.sub(r"^([0-9]+(?=[.)](?: |$))|(?=[-+]))", r"\1\\", marked)


def markdown_code(text: object, *, in_table: bool = False) -> str:
    flat = _flat(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", flat)), default=0))
    padded = f" {flat} " if "`" in flat else flat
    return fence + (padded.replace("|", r"\|") if in_table else padded) + fence


def tex(text: object) -> str:
    """ASCII that any TeX engine reads. Greek letters, signs and scripts go into maths mode."""
    pieces = []
    for script, characters in groupby(_flat(text), lambda character: _SCRIPTS.get(_form(character))):
        if script:
            plain = unicodedata.normalize("NFKD", "".join(characters))
            pieces.append(f"${{}}{script}{{{' '.join(_symbol(each) or each for each in plain)}}}$")
        else:
            pieces += [f"${symbol}$" if (symbol := _symbol(each)) else _letter(each) for each in characters]
    return "".join(pieces)


def _flat(text: object) -> str:
    """On one line, with control characters spelled out."""
    return safe(" ".join(str(text).split()))


def _form(character: str) -> str:
    return unicodedata.decomposition(character).partition(" ")[0]


def _symbol(character: str) -> str | None:
    if _form(character) == "<fraction>":
        return r"\frac{{{}}}{{{}}}".format(*unicodedata.normalize("NFKD", character).split("⁄"))
    if greek := re.fullmatch("GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)", unicodedata.name(character, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        return "\\" + (name if greek[1] == "SMALL" else name.capitalize())
    return _TEX_SYMBOLS.get(character)


def _letter(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    if accent := _TEX_ACCENTS.get(parts[1:]):
        return f"\\{accent}{{{parts[0]}}}"
    return _TEX_SPECIALS.get(character, character)
