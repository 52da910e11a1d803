"""Writing a model as JSON, .npz or UAI, and saying what had to be rounded."""

import logging
import os
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from flint import arb

from exactmix.certified.exact import ClosedForm, Real, ball, exp, text
from exactmix.certified.grammar import LONGEST_NUMBER
from exactmix.certified.isolation import quiet_underflow
from exactmix.certified.parse import exact
from exactmix.certified.precision import precision
from exactmix.errors import InputError, quoted
from exactmix.files import model_json, uai
from exactmix.files.atomic import write_text, writer
from exactmix.files.factors import log_tables
from exactmix.files.model_npz import flatten
from exactmix.files.source import checked_path, name_of
from exactmix.models.base import DiscreteModel
from exactmix.models.kinds import ModelOrChain

_UAI_DIGITS = 20
_LARGEST_LOG_POTENTIAL = 2 * LONGEST_NUMBER  # exp of it has 0.87 times that many digits, so it can be read.
_LARGEST_FLOAT_LOG = 708


@quiet_underflow
def save(model: ModelOrChain, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`, as .json, .npz or .uai. A failed write leaves the old file whole.

    JSON is exact. Where the others must round, that is logged to `exactmix` as a warning.

    >>> em.save(em.RBM([["1/3"]]), "model.json")
    >>> em.load("model.json")
    RBM(W=[['1/3']])
    """
    if not isinstance(model, ModelOrChain):
        raise InputError(f"save takes a model and then a path, but its first argument is {quoted(model)}")
    for note in write(model, checked_path(path)):
        logging.getLogger("exactmix").warning(note)


def write(
    model: ModelOrChain, path: str | os.PathLike[str], remarks: Mapping[str, Any] | None = None
) -> list[str]:
    """As `save`, but the notes are returned. `remarks` are further keys for a JSON file."""
    suffix = checked_suffix(path, (".json", ".npz", ".uai"))
    notes: list[str] = []
    if suffix == ".json":
        write_text(path, model_json.dumps(model_json.to_json(model) | dict(remarks or {})) + "\n")
    elif suffix == ".uai":
        write_text(path, _uai_text(model, notes))
    else:
        arrays = _npz_arrays(model, notes)
        with writer(path) as stream:
            np.savez(stream, **arrays)
    return [f"{name_of(path)}: {note}" for note in notes]


def checked_suffix(path: str | os.PathLike[str], choices: tuple[str, ...]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in choices:
        raise InputError(
            f"{name_of(path)}: the extension says what to write, and is one of {', '.join(choices)}"
        )
    return suffix


def rounded_floats(values: Any, notes: list[str], name: str) -> Any:
    """`values` as float64, with a note if they would not be read back as they are."""
    written = np.array(values, dtype=object)
    distinct = {entry: exact(entry) for entry in set(written.flat)}
    nearest = {entry: float(value) for entry, value in distinct.items()}
    if any(exact(nearest[entry]) != value for entry, value in distinct.items()):
        lost = any(value != 0 and nearest[entry] == 0 for entry, value in distinct.items())
        notes.append(f"{name} was rounded to float64{', some of it to 0' * lost}; a .json model is exact")
    return np.array([nearest[entry] for entry in written.flat], dtype=np.float64).reshape(written.shape)


def _npz_arrays(model: ModelOrChain, notes: list[str]) -> dict[str, Any]:
    return {
        key: np.array(list(map(str, value)) if key == "states" else value)
        if key in ("format", "type", "noise", "states")
        else rounded_floats(value, notes, key)
        for key, value in flatten(model_json.to_json(model)).items()
    }


def _uai_text(model: ModelOrChain, notes: list[str]) -> str:
    if not isinstance(model, DiscreteModel):
        raise InputError(f"UAI holds discrete Markov networks, and not the type {model.type}. Write .json")
    alphabets, tables = log_tables(model)
    logs = {entry for _, table in tables for entry in table}
    largest = max(abs(float(entry)) for entry in logs)
    if largest > _LARGEST_LOG_POTENTIAL:
        raise InputError(
            f"a UAI potential would be exp({largest:.6g}), which is too long to write. Write .json"
        )
    if largest > _LARGEST_FLOAT_LOG:
        notes.append("some potentials are past the range of float64, and other tools may not read them")
    exactly = {entry: _exact_potential(entry) for entry in logs}
    if None in exactly.values():
        notes.append(f"the potentials were rounded to {_UAI_DIGITS} digits; a .json model is exact")
    potentials = {entry: decimal or _rounded_potential(entry) for entry, decimal in exactly.items()}
    written = [[potentials[entry] for entry in table] for _, table in tables]
    return "\n".join(uai.uai_lines(alphabets, [scope for scope, _ in tables], written)) + "\n"


def _exact_potential(log_potential: Real) -> str | None:
    if log_potential == 0 or isinstance(log_potential, ClosedForm):
        potential = exp(log_potential)
        if isinstance(potential, Fraction) and "/" not in (decimal := text(potential)) and len(decimal) < 100:
            return decimal
    return None


def _rounded_potential(log_potential: Real) -> str:
    with precision(256):
        potential: arb = ball(log_potential).exp().mid()
        return potential.str(_UAI_DIGITS, radius=False)
