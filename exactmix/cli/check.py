"""`exactmix check`: one claim or formula, on one model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from exactmix.cli.common import Common, emit, note, show
from exactmix.cli.exit_codes import DONE, UNDECIDED, VIOLATION
from exactmix.cli.options import Formulas, Settings, Verbatim, assignments, named, require_output
from exactmix.cli.reading import ModelArgument, Reading

if TYPE_CHECKING:
    from exactmix.claims.outcome import Outcome

_EXIT_CODES = {"holds": DONE, "out-of-scope": DONE, "violated": VIOLATION, "undecided": UNDECIDED}


def check(
    claim: Verbatim,
    model: ModelArgument | None = None,
    /,
    *,
    eps: Verbatim | None = None,
    settings: Settings = None,
    assume: Formulas = None,
    let: Formulas = None,
    sampler: str | None = None,
    catalogue: str | None = None,
    out: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Check a claim of the catalogue, or a formula, on one model.

    Args:
        claim: An id such as corollary-5, or a formula such as 'tau <= 1 + norm1(W)'.
        eps: The target distance of tau. By default 1/4.
        settings: NAME=VALUE, for a free parameter of the claim or a constant in the formula. May be repeated.
        assume: A further hypothesis, as a formula. May be repeated.
        let: NAME=FORMULA names a subexpression. May be repeated.
        sampler: The sampler that the quantities are of, such as glauber. By default the claim's own, or
            alternating.
        catalogue: A TOML file of claims, or the name of an installed catalogue, in which to look for the id.
        out: Write the instance to this JSON file. If it is a violation, `replay` confirms it. A .tex file
            gets the statement and the instance as LaTeX.
    """
    from exactmix.claims import lookup
    from exactmix.files.writing import write_text
    from exactmix.samplers.named import sampler_of

    require_output(out, [".json", ".tex"], inputs=[model, catalogue])
    parameters = assignments(settings)
    # A mistyped formula is reported before a large model is read.
    resolved = lookup.resolve(claim, assume or (), parameters, catalogue=catalogue, let=named(let, "--let"))
    chosen = None if sampler is None else sampler_of(sampler)
    with common.running():
        loaded = None if model is None else reading.load(model)
        outcome = lookup.check(resolved, loaded, eps=eps, parameters=parameters, sampler=chosen)
    if out is not None:
        write_text(out, _contents(outcome, out))
        note(f"Wrote {out}")
    if common.json:
        emit(outcome.to_json())
    else:
        show(outcome)
    return _EXIT_CODES[outcome.outcome]


def _contents(outcome: "Outcome", out: Path) -> str:
    if out.suffix.lower() != ".tex":
        return json.dumps(outcome.to_json(), indent=1) + "\n"
    from exactmix.report.fragment import latex_fragment

    return latex_fragment(outcome)
