"""`exactmix check`: one claim or formula, on one model."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from exactmix.cli.common import Common, emit, note
from exactmix.cli.reading import ModelArgument, Reading
from exactmix.errors import InputError, quoted, safe

EXIT_CODES = {"holds": 0, "out-of-scope": 0, "violated": 1, "undecided": 3}

Formula = Annotated[str, Parameter(allow_leading_hyphen=True)]
Formulas = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]


def check(
    claim: Formula,
    model: ModelArgument | None = None,
    /,
    *,
    eps: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    settings: Annotated[
        list[str] | None, Parameter(name="--set", json_list=False, consume_multiple=False)
    ] = None,
    assume: Formulas = None,
    out: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Check a claim of the catalogue, or a formula, on one model.

    Parameters
    ----------
    claim
        An id such as corollary-5, or a formula such as 'tau <= 1 + norm1(W)'.
    eps
        The target distance of tau. By default 1/4.
    settings
        NAME=VALUE, for a free parameter of the claim or a constant in the formula. May be repeated.
    assume
        A further hypothesis, as a formula. May be repeated.
    out
        Write the instance to this JSON file. If it is a violation, `replay` confirms it.
    """
    from exactmix.files.atomic import write_text
    from exactmix.paper import lookup

    parameters = assignments(settings or ())
    # A mistyped formula is reported before a large model is read.
    resolved = lookup.resolve(claim, assume or (), parameters)
    with common.running():
        loaded = None if model is None else reading.load(model)
        outcome = lookup.check(resolved, loaded, eps=eps, parameters=parameters)
    if out is not None:
        write_text(out, json.dumps(outcome.to_json(), indent=1) + "\n")
        note(f"Wrote {out}")
    if common.json:
        emit(outcome.to_json())
    else:
        print(safe(repr(outcome), keep="\n"))
    return EXIT_CODES[outcome.outcome]


def assignments(settings: Iterable[str]) -> dict[str, object]:
    """The values of `--set NAME=VALUE`. A value in square brackets is a JSON list."""
    from exactmix.files.json_text import parse_json

    values: dict[str, object] = {}
    for setting in settings:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (name and equals and value):
            raise InputError(f"--set takes NAME=VALUE, not {quoted(setting)}")
        if name in values:
            raise InputError(f"--set gives {quoted(name)} twice")
        values[name] = parse_json(value) if value.startswith("[") else value
    return values
