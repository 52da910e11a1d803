"""Rendering of the templates, each with the escaping that its language needs, and of formulas.

Formulas are converted from LaTeX to MathML, which browsers lay out with no script and no download.
"""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from latex2mathml.converter import convert
from markupsafe import Markup, escape

from exactmix.claims.verdict import over_text
from exactmix.errors import safe
from exactmix.report import formatting
from exactmix.report.entries import MARKS

# All but printable ASCII, line ends, tabs, and the fixed spaces of typography.
_UNUSUAL = re.compile(r"[^ -~\n\t\u00a0\u2000-\u200a\u202f]+")
# Braces and percent signs belong to TeX.
_TEX_DELIMITERS: dict[str, Any] = {
    "block_start_string": "<%",
    "block_end_string": "%>",
    "variable_start_string": "<<",
    "variable_end_string": ">>",
    "comment_start_string": "<#",
    "comment_end_string": "#>",
}
_OPENING, _CLOSING = set("([{⌈⌊"), set(")]}⌉⌋")
_UNSPACED = set("|‖/")
_BREAKS = set("<≤=≠≥>+−")
_LONG_PIECE = 20


def render(template: str, **context: Any) -> str:
    """Fill in a template. Control and bidirectional characters are spelt out, even where it has no filter."""
    text = _environment(template.endswith(".tex")).get_template(template).render(context)
    return _UNUSUAL.sub(lambda found: safe(found[0]), text)


def _typeset(latex: str) -> Markup:
    """Return a formula as MathML, or as it was typed if it uses LaTeX that MathML lacks."""
    try:
        return mathml(latex)
    except ValueError:
        return Markup("<code>{}</code>").format(latex)


def _svg_address(svg: str) -> str:
    """Return a data URL of a figure. Shown as an image, it cannot run scripts or restyle the page."""
    return "data:image/svg+xml," + quote(" ".join(svg.split()), safe=" =:/(),;'")


@cache
def _environment(for_tex: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("exactmix.report"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **(_TEX_DELIMITERS if for_tex else {}),
    )
    environment.globals.update(MARKS=MARKS)
    environment.filters.update(
        address=partial(quote, safe=":/?#&=%"),
        code=formatting.markdown_code,
        counted=formatting.counted,
        digits=formatting.digits,
        ends=formatting.ends,
        factor=formatting.factor,
        joined=formatting.joined,
        math=_typeset,
        md=formatting.markdown,
        model_name=lambda name: formatting.model_titles()[name],
        nested=formatting.nested,
        over=over_text,
        printable=formatting.printable,
        prose=prose,
        sentence=formatting.sentence,
        settings=formatting.settings,
        sign=formatting.sign,
        strip=formatting.strip,
        svg_address=_svg_address,
        tex=formatting.tex,
    )
    return environment


# Formulas as MathML


@cache
def mathml(latex: str) -> Markup:
    """Convert a formula to MathML. Raise ValueError if that cannot be done.

    Browsers do not wrap a formula, so it is cut into several <math> elements at its top-level signs.
    """
    row = _parsed(latex)
    _unwrap_lone_rows(row)
    for parent in list(row.iter()):
        if parent.tag == "msup" and parent[0].tag == "msub":
            parent.tag, parent[:] = "msubsup", [*parent[0], parent[1]]
        if parent.tag in ("msub", "msup", "msubsup") and len(parent[0]) > 1 and parent[0][-1].text == "‖":
            _script_on_last(parent)
        if parent.tag == "mrow":
            _space_like_tex(parent)
    written = []
    for piece in _pieces(row):
        math = Element("math")
        math.extend(piece)
        written.append(ElementTree.tostring(math, encoding="unicode", short_empty_elements=False))
    return Markup(f'<span class="math">{"<wbr>".join(written)}</span>')


def prose(text: str) -> Markup:
    """Escape a catalogue's plain text for HTML, and set the scripts in the likes of π_min and M^(k + 1)."""
    lowered = re.sub(r"(?<=\S)(?<![A-Za-z]{2})_([A-Za-z]+)", r"<sub>\1</sub>", str(escape(text)))
    return Markup(re.sub(r"(?<=\S)\^\(([^()]+)\)", r"<sup>\1</sup>", lowered))


def _parsed(latex: str) -> Element:
    # The converter passes unknown commands and raw markup through without a word.
    try:
        math = ElementTree.fromstring(convert(latex))
    except ElementTree.ParseError as error:
        raise ValueError(f"the formula {latex} does not convert to valid MathML") from error
    if "\\" in "".join(math.itertext()):
        raise ValueError(f"the formula {latex} has a command that MathML lacks")
    for element in math.iter():
        element.tag = element.tag.rpartition("}")[2]
        if element.tag == "mo" and _is_word(element):
            element.tag, element.attrib = "mi", {}
        if element.text in _UNSPACED and element.get("stretchy") != "true":
            element.tag, element.attrib = "mi", {"mathvariant": "normal"}
    return math[0]


def _script_on_last(scripted: Element) -> None:
    """Attach a norm's index to its closing bar. Attached to the whole group, it would sit too low."""
    (*body, bar), *scripts = scripted
    last = Element(scripted.tag)
    last.extend([bar, *scripts])
    scripted.tag, scripted[:] = "mrow", [*body, last]


def _space_like_tex(row: Element) -> None:
    """Add TeX's spacing: none after a unary sign, and a thin space around the name of a function."""
    spaced = list(row[:1])
    for before, element in pairwise(row):
        after_operator = before.tag == "mo" and before.text not in _CLOSING
        if after_operator and element.text in ("+", "−"):
            element.set("form", "prefix")
        touching = not after_operator and "mspace" not in (before.tag, element.tag)
        if touching and (_is_word(element) or (_is_word(before) and element.tag not in ("mo", "mrow"))):
            spaced.append(Element("mspace", {"width": "0.167em"}))
        spaced.append(element)
    row[:] = spaced


def _unwrap_lone_rows(row: Element) -> None:
    """Replace each row of one element by that element, to make the page smaller."""
    for parent in reversed(list(row.iter())):
        parent[:] = [
            each[0] if each.tag == "mrow" and len(each) == 1 and each[0].tag != "mo" else each
            for each in parent
        ]


def _pieces(row: Element) -> Iterator[list[Element]]:
    """Cut a formula before each relation, plus or minus that is outside all brackets.

    A long piece is also cut after a comma, so that the arguments of a maximum fit a phone.
    """
    piece: list[Element] = []
    depth = 0
    for element in row:
        sign = element.text if element.tag == "mo" else None
        depth += (sign in _OPENING) - (sign in _CLOSING)
        if piece and not depth and sign in _BREAKS and "form" not in element.attrib:
            element.set("form", "infix")
            yield piece
            piece = []
        piece.append(element)
        if sign == "," and sum(len(text) for each in piece for text in each.itertext()) > _LONG_PIECE:
            yield piece
            piece = []
    yield piece


def _is_word(element: Element) -> bool:
    return element.tag in ("mi", "mo") and len(element.text or "") > 1 and (element.text or "").isalpha()
