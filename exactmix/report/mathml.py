"""LaTeX as MathML, which browsers lay out with no script and no download."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert
from markupsafe import Markup, escape

_OPENING, _CLOSING = set("([{⌈⌊"), set(")]}⌉⌋")
_UNSPACED = set("|‖/")
_BREAKS = set("<≤=≠≥>+−")


@cache
def mathml(latex: str) -> Markup:
    """One <math> element for each stretch between top-level signs, as browsers do not wrap formulas."""
    row = _parsed(latex)
    _unwrap_lone_rows(row)
    for parent in list(row.iter()):
        if parent.tag == "msup" and parent[0].tag == "msub":
            parent.tag, parent[:] = "msubsup", [*parent[0], parent[1]]
        if parent.tag in ("msub", "msup", "msubsup") and len(parent[0]) > 1 and parent[0][-1].text == "‖":
            _script_on_last(parent)
        if parent.tag == "mrow":
            _space_like_tex(parent)
    pieces = []
    for stretch in _stretches(row):
        math = Element("math")
        math.extend(stretch)
        pieces.append(ElementTree.tostring(math, encoding="unicode", short_empty_elements=False))
    return Markup(f'<span class="math">{"<wbr>".join(pieces)}</span>')


def prose(text: str) -> Markup:
    """The catalogue's plain text, with π_min and the like set as subscripts."""
    return Markup(re.sub(r"(?<=\S)(?<![A-Za-z]{2})_([A-Za-z]+)", r"<sub>\1</sub>", str(escape(text))))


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
    """A norm's index hangs from its closing bar. From the whole group it would drop too far."""
    (*body, bar), *scripts = scripted
    last = Element(scripted.tag)
    last.extend([bar, *scripts])
    scripted.tag, scripted[:] = "mrow", [*body, last]


def _space_like_tex(row: Element) -> None:
    """A sign after an operator is unary, and a function's name stands off from the factors beside it."""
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
    """A row of one element only costs bytes."""
    for parent in reversed(list(row.iter())):
        parent[:] = [
            each[0] if each.tag == "mrow" and len(each) == 1 and each[0].tag != "mo" else each
            for each in parent
        ]


def _stretches(row: Element) -> Iterator[list[Element]]:
    stretch: list[Element] = []
    depth = 0
    for element in row:
        sign = element.text if element.tag == "mo" else None
        depth += (sign in _OPENING) - (sign in _CLOSING)
        if stretch and not depth and sign in _BREAKS and "form" not in element.attrib:
            element.set("form", "infix")
            yield stretch
            stretch = []
        stretch.append(element)
    yield stretch


def _is_word(element: Element) -> bool:
    return element.tag in ("mi", "mo") and len(element.text or "") > 1 and (element.text or "").isalpha()
