"""The text of a record for a page: numbers, lists and sentences, and escaping for Markdown and LaTeX."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from exactmix.certified.enclosure import enclosure_of
from exactmix.certified.parse import exact
from exactmix.certified.printing import ends_text, ratio_text
from exactmix.errors import safe
from exactmix.models.base import Model
from exactmix.models.graphs import read_graph
from exactmix.models.kinds import MODEL_TYPES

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
    """Return one side of a recorded comparison: the digits that its ends share, or else its bounds."""
    if side is None:
        return "not computed"
    if side["lo"] is None:
        return "unbounded" if side["hi"] is None else f"at most {side['hi']}"
    return f"at least {side['lo']}" if side["hi"] is None else str(enclosure_of(side))


def ends(side: Json | None, other: Json | None = None) -> str:
    """Return both ends of one side, with enough digits to show that it is clear of the other side."""
    if side is None or not _is_bounded(side):
        return digits(side)
    return ends_text(enclosure_of(side), None if other is None else enclosure_of(other))


def factor(ratio: Json) -> str:
    """Describe the least, median and greatest ratio by which a sharper bound beats a printed one."""
    low, middle, high = (
        ratio_text(enclosure_of(ratio[key])) if _is_bounded(ratio[key]) else digits(ratio[key])
        for key in ("min", "median", "max")
    )
    spread = low if low == high else f"{low} to {high}, with median {middle},"
    return f"{spread} on {counted(ratio['instances'], 'instance')}"


def strip(over: Json) -> list[tuple[str, float]]:
    """Each region's outcome and share of the range, for a bar. It is empty unless one finite range varies."""
    if not over["regions"] or any("inf" in end for ends in over["ranges"].values() for end in ends):
        return []
    boxes = [[float(exact(end)) for end in ends] for each in over["regions"] for ends in each["box"].values()]
    whole = boxes[-1][1] - boxes[0][0] or 1
    shares = [round((high - low) / whole, 4) for low, high in boxes]
    pairs = zip((each["outcome"] for each in over["regions"]), shares, strict=True)
    return [(outcome, share) for outcome, share in pairs if share or outcome == "violated"]


def model_titles() -> dict[str, str]:
    """Return the name in a sentence of each type of model, such as "softmax RBM" for "softmax-rbm"."""
    return {name: model_type.title for name, model_type in MODEL_TYPES.items()}


def entry_count(model: Model, name: str) -> int:
    """Return how many numbers a parameter of a model has, counting an edge as one."""
    parameter = model.parameters[name]
    if parameter.role == "rate":
        return model.shape[0] ** 2  # Reading the matrix of a large sparse chain would make it dense.
    value = model.arguments().get(name, 0)
    if parameter.form == "edges":
        return len(value)
    if parameter.form == "graph":
        return 1 if isinstance(value, str) else len(read_graph(value).edges)
    if parameter.form == "factors":
        return sum(factor["weights"].size for factor in value)
    return sum(map(np.size, value)) if parameter.form == "stack" else np.size(value)


def sign(relation: str) -> str:
    """Return the mathematical sign for a relation such as "<="."""
    return {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}.get(relation, relation)


def sentence(text: str) -> str:
    """Return the text with a full stop at its end."""
    return text if text.endswith((".", "?")) else f"{text}."


def nested(value: Any) -> str:
    """Return nested lists as text, without quotation marks around their entries."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {nested(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(nested, value))}]" if isinstance(value, list | tuple) else str(value)


def settings(values: Json) -> list[str]:
    """Return `name = value` for each parameter of a model or of a claim. A very long one is cut short."""

    def shown(text: str) -> str:
        return text if len(text) <= 500 else f"{text[:100]}… (the JSON record has it all)"

    return [
        f"{name} = {shown(nested(value))}"
        for name, value in values.items()
        if name not in ("format", "type") and value is not None
    ]


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as "1 line" or "2 lines"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def joined(words: Iterable[str], conjunction: str = "and") -> str:
    """Return the words as in a sentence: "a, b and c"."""
    *most, last = words
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def printable(value: object, longest: int = 200) -> str:
    """Return a user's text, shortened and with its control characters spelt out."""
    shown = safe(str(value)[: longest + 1])
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def _is_bounded(side: Json) -> bool:
    return side["lo"] is not None and side["hi"] is not None


# Escaping, so that plain text stays plain text


def markdown(text: object) -> str:
    """Escape text for a paragraph or a table cell of Markdown."""
    marked = re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", _one_line(text))
    # At the start of a paragraph, these would begin a list or a rule.
    return re.sub(r"^([0-9]+(?=[.)](?: |$))|(?=[-+]))", r"\1\\", marked)


def markdown_code(text: object, *, in_table: bool = False) -> str:
    """Return text as a Markdown code span, whatever backticks it holds."""
    flat = _one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", flat)), default=0))
    padded = f" {flat} " if "`" in flat else flat
    return fence + (padded.replace("|", r"\|") if in_table else padded) + fence


def tex(text: object) -> str:
    """Escape text as ASCII that any TeX engine reads. Greek letters, signs and scripts go into maths mode."""
    pieces = []
    for script, characters in groupby(
        _one_line(text), lambda character: _SCRIPTS.get(_decomposition_tag(character))
    ):
        if script:
            plain = unicodedata.normalize("NFKD", "".join(characters))
            pieces.append(f"${{}}{script}{{{' '.join(_symbol(each) or each for each in plain)}}}$")
        else:
            pieces += [f"${symbol}$" if (symbol := _symbol(each)) else _letter(each) for each in characters]
    return "".join(pieces)


def _one_line(text: object) -> str:
    """Return the text on one line, with its control characters spelt out."""
    return safe(" ".join(str(text).split()))


def _decomposition_tag(character: str) -> str:
    """Return Unicode's tag for the form of a character, such as "<sub>" or "<fraction>"."""
    return unicodedata.decomposition(character).partition(" ")[0]


def _symbol(character: str) -> str | None:
    """Return the LaTeX for a character that needs maths mode, or None for any other."""
    if _decomposition_tag(character) == "<fraction>":
        return r"\frac{{{}}}{{{}}}".format(*unicodedata.normalize("NFKD", character).split("⁄"))
    if greek := re.fullmatch("GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)", unicodedata.name(character, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        return "\\" + (name if greek[1] == "SMALL" else name.capitalize())
    return _TEX_SYMBOLS.get(character)


def _letter(character: str) -> str:
    """Return the LaTeX for a character in text mode."""
    parts = unicodedata.normalize("NFD", character)
    if accent := _TEX_ACCENTS.get(parts[1:]):
        return f"\\{accent}{{{parts[0]}}}"
    return _TEX_SPECIALS.get(character, character)
