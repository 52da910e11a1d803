"""One claim as LaTeX, with an instance or a range of them, for a user's own paper or referee's report."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import exact
from exactmix.certified.printing import ends_text, json_digits, json_ends
from exactmix.claims.claim import implied_conditions
from exactmix.claims.comparing import Finding
from exactmix.claims.expressions import Condition, Expr, Number
from exactmix.claims.families import Family
from exactmix.claims.formulas import latex, symbol
from exactmix.claims.outcome import Outcome, conditions_at
from exactmix.claims.verdict import declaration_json
from exactmix.files.models.native import numeric_keys
from exactmix.models.base import Capability, Model
from exactmix.models.graphs import read_graph
from exactmix.ranges.describing import answer, box_text
from exactmix.ranges.regions import RangeProof
from exactmix.report.formatting import entry_count, nested, printable, tex
from exactmix.report.rendering import render
from exactmix.samplers.named import ALTERNATING

_MOST_ENTRIES = 400
_TOO_LARGE = r"%s &\text{ is too large to print: see the witness as JSON}"
_HEADINGS = {
    "violated": "Counterexample",
    "holds": "An instance that meets it",
    "out-of-scope": "An instance outside its scope",
    "undecided": "An undecided instance",
}
_OVER_HEADINGS = {
    "proved": "Proved over a range",
    "violated": "Where it fails",
    "out-of-scope": "A range outside its scope",
    "undecided": "Over a range, in part undecided",
}
_SIGNS = {"≤": r"\le", "≥": r"\ge", "=": "=", "<": "<", "∞": r"\infty", "−∞": r"-\infty"}


def latex_fragment(result: Outcome | RangeProof) -> str:
    """The statement, its hypotheses and what was found, as LaTeX that needs only amsmath and amssymb."""
    if isinstance(result, Outcome):
        return render("fragment.tex", **_instance(result), over=None)
    witness, unchecked = result.witness, Outcome(result.claim, None, {}, "undecided")
    context = _instance(unchecked if witness is None else witness)
    if witness is None:
        context |= {
            "heading": None,
            "sampler": None if result.sampler == ALTERNATING else result.sampler.name,
        }
    return render("fragment.tex", **context, over=_over(result))


def _over(proof: RangeProof) -> dict[str, Any]:
    """What the template says about a family and its regions."""
    symbols = {name: symbol(name) for name in (*proof.ranges, *proof.parameters)}
    symbols |= {each.name: each.latex for each in proof.claim.parameters}

    def inequality(parts: Sequence[str]) -> str:
        return " ".join(_SIGNS.get(part) or symbols.get(part) or _number(part) for part in parts)

    family, model = proof.family, proof.model
    lines = [*(_family_lines(family) if family else ()), *(_model_lines(model) if model else ())]
    lines += [line for name, value in proof.parameters.items() for line in _lines(symbols[name], value)]
    lines += ["&" + box_text({name: ends}, inequality) for name, ends in proof.ranges.items()]
    said = answer(proof.regions, proof.ranges, lambda parts: f"${inequality(parts)}$")
    return {
        "heading": _OVER_HEADINGS[proof.outcome],
        "model": family.model_type.title if family else model and model.title,
        "lines": lines,
        "answer": said.replace("%", r"\%"),
    }


def _family_lines(family: Family) -> Iterator[str]:
    """Yield the lines that give a family's arguments. One that is no array of numbers is given as typed."""
    written = family.to_json()
    parameters, numeric = family.model_type.file_parameters(written), numeric_keys(written)
    for name in filter(lambda key: written[key] is not None, family.arguments):
        form = parameters[name].form
        shown = parameters[name].latex or (name if len(name) == 1 else rf"\text{{{tex(name)}}}")
        if name not in numeric or form in ("graph", "factors"):
            yield rf"{shown} &= \text{{{tex(printable(nested(written[name])))}}}"
        elif form == "stack":
            yield from _lines(shown, tuple(np.array(part, dtype=object) for part in family.entries(name)))
        else:
            yield from _lines(shown, np.array(family.entries(name), dtype=object)[()])


def _instance(outcome: Outcome) -> dict[str, Any]:
    """What the template says about the statement, and about one instance."""
    claim, model = outcome.claim, outcome.model
    implied = implied_conditions(claim, sampler=claim.sampler or outcome.sampler)
    symbols = {each.name: each.latex for each in claim.parameters}
    settings = (line for name, value in outcome.parameters.items() for line in _lines(symbols[name], value))
    has_sampler = model is not None and bool(claim.models) and not model.has(Capability.TRANSITIONS)
    names_sampler = has_sampler and (claim.sampler is not None or outcome.sampler != ALTERNATING)
    return {
        "claim": declaration_json(claim),
        "conditions": list(dict.fromkeys([*implied, *(each["text"] for each in conditions_at(outcome))])),
        "title": claim.title if claim.title or claim.kind == "conjecture" else claim.id,
        "sampler": (claim.sampler or outcome.sampler).name if names_sampler else None,
        "model": None if model is None else model.title,
        "heading": _HEADINGS[outcome.outcome],
        "lines": [*(() if model is None else _model_lines(model)), *settings],
        "hypotheses": list(_findings(outcome.hypotheses)),
        "conclusions": list(_findings(outcome.conclusions)),
        "reason": "" if any(found.truth == "false" for found in outcome.hypotheses) else outcome.reason,
    }


def _model_lines(model: Model) -> Iterator[str]:
    """Yield the lines that give a model's parameters, as the model describes them."""
    # Reading the matrix of a large sparse chain would make it dense.
    is_large_chain = model.has(Capability.TRANSITIONS) and model.shape[0] ** 2 > _MOST_ENTRIES
    arguments = {} if is_large_chain else model.arguments()
    for name, parameter in model.parameters.items():
        symbol = parameter.latex or (name if len(name) == 1 else rf"\text{{{tex(name)}}}")
        if parameter.role == "setting" and parameter.axes:
            continue  # These are names, such as those of a chain's states.
        if parameter.form in ("array", "graph", "factors") and entry_count(model, name) > _MOST_ENTRIES:
            yield _TOO_LARGE % symbol
            continue
        if (value := arguments.get(name)) is None:
            continue
        if parameter.form == "graph" and not isinstance(value, str):
            graph = read_graph(value)
            edges = ", ".join(rf"\{{{i}, {j}\}}" for i, j in graph.edges) or r"\text{no edges}"
            yield rf"{symbol} &= {edges} \text{{ on }} {graph.size} \text{{ vertices}}"
        elif parameter.form == "factors":
            for factor in value:
                yield from _lines(
                    f"{symbol}_{{{', '.join(map(str, factor['units']))}}}", factor["weights"][()]
                )
        elif parameter.form == "edges":
            yield from _lines(symbol, np.array(value, dtype=object).reshape(-1, 3))
        else:
            yield from _lines(symbol, np.asarray(value) if parameter.form == "array" else value)


def _lines(name: str, value: object, indices: tuple[int, ...] = ()) -> Iterator[str]:
    """Yield `name &= value`. A stack of matrices has a line for each, with its index as a superscript."""
    symbol = f"{name}^{{({', '.join(map(str, indices))})}}" if indices else name
    if isinstance(value, np.ndarray) and value.size > _MOST_ENTRIES:
        yield _TOO_LARGE % symbol
    elif isinstance(value, tuple) or (isinstance(value, np.ndarray) and value.ndim > 2):
        for index, each in enumerate(value):
            yield from _lines(name, each, (*indices, index))
    elif isinstance(value, np.ndarray) and value.ndim == 2:
        rows = r" \\ ".join(" & ".join(map(_number, row)) for row in value)
        yield rf"{symbol} &= \left(\begin{{array}}{{{'r' * value.shape[1]}}} {rows} \end{{array}}\right)"
    elif isinstance(value, np.ndarray):
        yield rf"{symbol} &= \left({', '.join(map(_number, value))}\right)"
    elif isinstance(value, str | bool):
        yield rf"{symbol} &= \text{{{tex(value)}}}"
    else:
        yield f"{symbol} &= {_number(value)}"


def _number(value: object) -> str:
    """Return an exact real as LaTeX. A fraction has a slash, as stacked ones would touch in a matrix."""
    number = value if isinstance(value, Expr) else Number(exact(value))
    return number.text() if re.fullmatch(r"-?[0-9./]+", number.text()) else latex(number)


def _findings(findings: Iterable[Finding], *, are_parts: bool = False) -> Iterator[dict[str, object]]:
    """Yield each finding, and after an `or` the parts that decide it."""
    for found in findings:
        yield {**_finding(found), "is_part": are_parts}
        yield from _findings(found.options, are_parts=True)


def _finding(found: Finding) -> dict[str, str | None]:
    """Return what the template says about one comparison."""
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
