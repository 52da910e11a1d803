"""Our own model format, which keeps every parameter exactly."""

import json
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix.certified.exact import ClosedForm, text
from exactmix.errors import InputError, quoted, suggestion
from exactmix.files import FORMAT
from exactmix.files import require_format
from exactmix.markov.bare.chain import MarkovChain
from exactmix.files.costs import require_writing
from exactmix.models.kinds import CLASSES, ModelOrChain

# Keys for people, and those that `convert` adds. None of them changes the model.
_REMARKS = ("name", "description", "comment", "log_constant", "vertices")


def to_json(model: ModelOrChain) -> dict[str, Any]:
    """`model` as plain lists. A parameter is a JSON number only where a float spells it exactly."""
    if isinstance(model, MarkovChain):
        require_writing(model.size)
    document: dict[str, Any] = {"format": FORMAT, "type": model.type}
    for key in _keys(model.type):
        value = getattr(model, key)
        is_default = (key == "offset" and value == 0) or (
            key == "states" and value == tuple(range(len(value)))
        )
        if value is not None and not is_default:
            document[key] = _plain(value)
    return document


def from_json(document: object) -> ModelOrChain:
    """The model that `to_json` wrote as `document`. An error names the field."""
    kind, parameters = checked_fields(document)
    model: ModelOrChain = CLASSES[kind](**parameters)
    return model


def checked_fields(document: object) -> tuple[str, dict[str, Any]]:
    """The type of the model in `document`, and its parameters by name."""
    if not isinstance(document, Mapping):
        raise InputError(f'a model is a JSON object with a "type", not {quoted(document)}')
    fields = {"type" if str(key).lower() == "type" else str(key): value for key, value in document.items()}
    if len(fields) < len(document):
        raise InputError('"type" is given twice')
    require_format(fields.pop("format", FORMAT))
    kind = _type(fields)
    keys = _keys(kind)
    parameters = {key: value for key, value in fields.items() if key not in ("type", *_REMARKS)}
    for key in parameters:
        if key not in keys:
            raise InputError(f"the type {kind} has no key {quoted(key)}{_offer(key, keys)}")
    if keys[0] not in parameters:
        raise InputError(f'the type {kind} needs the key "{keys[0]}"')
    if isinstance(parameters.get("states"), list):
        parameters["states"] = [_hashable(state) for state in parameters["states"]]
    return kind, parameters


def dumps(value: Any, indent: str = "") -> str:
    """JSON text with one row of a matrix to a line."""
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {dumps(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list):
        return "[\n" + ",\n".join(inner + dumps(row, inner) for row in value) + f"\n{indent}]"
    return json.dumps(value)


def _keys(kind: str) -> tuple[str, ...]:
    return ("P", "states") if kind == "chain" else tuple(CLASSES[kind].parameter_names)


def _type(fields: dict[str, Any]) -> str:
    if "type" not in fields:
        if "model" in fields and "claim" in fields:
            raise InputError('it is a witness, for `exactmix replay`. Its model is under "model"')
        raise InputError(f'the key "type" is missing. It is one of {", ".join(CLASSES)}')
    kind = str(fields["type"]).strip().lower().replace("_", "-")
    if kind not in CLASSES:
        raise InputError(f'"type" is {quoted(fields["type"])}{_offer(kind, tuple(CLASSES))}')
    return kind


def _offer(word: str, choices: tuple[str, ...]) -> str:
    return f"{suggestion(word, choices) or '.'} The choices are {', '.join(choices)}"


def _hashable(state: Any) -> Any:
    """JSON has no tuples, so a state named by one comes back as a list."""
    if isinstance(state, Mapping):
        raise InputError(f"states must be a list of names, but one of them is {quoted(state)}")
    return tuple(map(_hashable, state)) if isinstance(state, list) else state


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | tuple | list):
        return [_plain(entry) for entry in value]
    if isinstance(value, Fraction) and abs(value.numerator) < value.denominator << 53:
        if value.denominator == 1:
            return value.numerator
        if Fraction(repr(nearest := float(value))) == value:
            return nearest
    return text(value) if isinstance(value, Fraction | ClosedForm) else value
