"""The templates, each with the escaping that its language needs."""

import re
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from exactmix.analysis.rows import MODEL_NAMES
from exactmix.errors import safe
from exactmix.report import escaping, values
from exactmix.report.entries import MARKS
from exactmix.report.mathml import mathml, prose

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


def render(template: str, **context: Any) -> str:
    """Whatever a template leaves unfiltered, no control or bidirectional character gets past this."""
    text = _environment(template.endswith(".tex")).get_template(template).render(context)
    return _UNUSUAL.sub(lambda found: safe(found[0]), text)


def _typeset(latex: str) -> Markup:
    """A quantity of a user's own may have LaTeX that MathML lacks. It is then shown as it was typed."""
    try:
        return mathml(latex)
    except ValueError:
        return Markup("<code>{}</code>").format(latex)


def _svg_address(svg: str) -> str:
    """As an image, a figure keeps its ids and styles to itself, and can run nothing."""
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
        code=escaping.markdown_code,
        counted=values.counted,
        digits=values.digits,
        ends=values.ends,
        factor=values.factor,
        joined=values.joined,
        math=_typeset,
        md=escaping.markdown,
        model_name=MODEL_NAMES.__getitem__,
        nested=values.nested,
        printable=values.printable,
        prose=prose,
        sentence=values.sentence,
        settings=values.settings,
        sign=values.sign,
        svg_address=_svg_address,
        tex=escaping.tex,
    )
    return environment
