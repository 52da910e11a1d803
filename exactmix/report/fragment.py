"""One claim and one instance of it as LaTeX, for a user's own paper or referee's report."""

import re
from collections.abc import Iterator

import numpy as np

from exactmix.analysis.rows import MODEL_NAMES
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import exact
from exactmix.certified.printing import ends_text, json_digits, json_ends
from exactmix.claims.comparing import Finding
from exactmix.claims.expressions import Condition, Number
from exactmix.claims.outcome import Outcome, conditions_at
from exactmix.claims.record import declaration_json
from exactmix.claims.typesetting import latex
from exactmix.models.chain import MarkovChain
from exactmix.report.formatting import tex
from exactmix.report.rendering import render
from exactmix.samplers.named import ALTERNATING

_MOST_ENTRIES = 400
_SYMBOLS = {"sigma": r"\sigma", "weights": "W", "biases": "b"}
_HEADINGS = {
    "violated": "Counterexample",
    "holds": "An instance that meets it",
    "out-of-scope": "An instance outside its scope",
    "undecided": "An undecided instance",
}


def latex_fragment(outcome: Outcome) -> str:
    """The statement, its hypotheses and the instance. It needs only amsmath and amssymb."""
    claim, model = outcome.claim, outcome.model
    declared = declaration_json(claim)
    symbols = {each.name: each.latex for each in claim.parameters}
    settings = (line for name, value in outcome.parameters.items() for line in _lines(symbols[name], value))
    samples = bool(claim.models) and (claim.sampler is not None or outcome.sampler != ALTERNATING)
    return render(
        "fragment.tex",
        claim=declared,
        conditions=list(
            dict.fromkeys(each["text"] for each in (*declared["conditions"], *conditions_at(outcome)))
        ),
        title=claim.title if claim.title or claim.kind == "conjecture" else claim.id,
        sampler=(claim.sampler or outcome.sampler).name
        if samples and model and model.type != "chain"
        else None,
        model=model and MODEL_NAMES[model.type],
        heading=_HEADINGS[outcome.outcome],
        lines=[*_model_lines(outcome), *settings],
        hypotheses=list(map(_finding, outcome.hypotheses)),
        conclusions=list(map(_finding, outcome.conclusions)),
        reason="" if any(found.truth == "false" for found in outcome.hypotheses) else outcome.reason,
    )


def _model_lines(outcome: Outcome) -> Iterator[str]:
    model = outcome.model
    if isinstance(model, MarkovChain):
        yield from _lines("P", np.asarray(model.P, dtype=object) if model.size**2 <= _MOST_ENTRIES else ...)
    elif model is not None:
        for name in model.parameter_names:
            value = getattr(model, name)
            symbol = _SYMBOLS.get(name, name if len(name) == 1 else rf"\text{{{name}}}")
            if name == "edges":
                yield from _lines(r"\text{edges } (i, j, w)", np.array(value, dtype=object).reshape(-1, 3))
            elif value is not None and not (name == "offset" and value == 0):
                yield from _lines(symbol, value)


def _lines(symbol: str, value: object) -> Iterator[str]:
    """`symbol &= value`, with a line for each matrix of a stack."""
    is_large = value is ... or (isinstance(value, np.ndarray) and value.size > _MOST_ENTRIES)
    if is_large:
        yield rf"{symbol} &\text{{ is too large to print: see the witness as JSON}}"
    elif isinstance(value, tuple) or (isinstance(value, np.ndarray) and value.ndim == 3):
        for index, each in enumerate(value):
            yield from _lines(f"{symbol}^{{({index})}}", each)
    elif isinstance(value, np.ndarray) and value.ndim == 2:
        rows = r" \\ ".join(" & ".join(map(_number, row)) for row in value)
        yield rf"{symbol} &= \left(\begin{{array}}{{{'r' * value.shape[1]}}} {rows} \end{{array}}\right)"
    elif isinstance(value, np.ndarray):
        yield rf"{symbol} &= \left({', '.join(map(_number, value))}\right)"
    else:
        yield f"{symbol} &= " + (rf"\text{{{tex(value)}}}" if isinstance(value, str) else _number(value))


def _number(value: object) -> str:
    """A fraction has a slash, as stacked ones would touch in a matrix."""
    number = Number(exact(value))
    return number.text() if re.fullmatch(r"-?[0-9./]+", number.text()) else latex(number)


def _finding(found: Finding) -> dict[str, str | None]:
    has_sides = (
        found.lhs is not None and found.rhs is not None and not isinstance(found.comparison, Condition)
    )
    return {
        "latex": latex(found.comparison),
        "truth": found.truth,
        "lhs": _side(found.lhs, found.rhs) if has_sides else None,
        "rhs": _side(found.rhs, found.lhs) if has_sides else None,
    }


def _side(side: Enclosure | None, other: Enclosure | None) -> str:
    """Return a verb and a value, with enough digits to show that it is clear of the other side."""
    if side is None:
        return "is not computed"
    if side.is_bounded:
        shown = ends_text(side, other, json_digits(*side.ends))
        return f"{'lies in' if shown.startswith('[') else 'is'} {_math(shown)}"
    lo, hi = json_ends(*side.ends)
    if lo is not None:
        return f"is at least {_math(lo)}"
    return "is unbounded" if hi is None else f"is at most {_math(hi)}"


def _math(numbers: str) -> str:
    """Return text as inline mathematics, with each exponent written as a power of ten."""
    return "$" + re.sub(r"(?<=[0-9])e(-?[0-9]+)", r" \\cdot 10^{\1}", numbers) + "$"
