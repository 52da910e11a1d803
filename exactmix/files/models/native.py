"""Our own model format, which keeps every parameter exactly."""

import json
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix.certified.exact import ClosedForm, Real, text
from exactmix.errors import InputError, quoted, suggestion
from exactmix.files import FORMAT, require_format
from exactmix.files.source import is_json, parse_json, read_json, require_shape
from exactmix.models.base import Model
from exactmix.models.chain import MarkovChain
from exactmix.models.kinds import CLASSES

# Keys for people, and those that `convert` adds. None of them changes the model.
_REMARKS = ("name", "description", "comment", "log_constant", "vertices")


def to_json(model: Model) -> dict[str, Any]:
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


def from_json(document: object) -> Model:
    """The model that `to_json` wrote as `document`. An error names the field."""
    kind, parameters = checked_fields(document)
    model: Model = CLASSES[kind](**parameters)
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


# MERGED Our .npz files: the keys of the JSON format as arrays of floats, with a DBM's lists numbered.

_LISTS = ("weights", "biases")
_SCALARS = {"type", "format", "noise", "offset", "threshold"}
_VECTORS = {"a", "b", "sigma", "s", "fields", "states"}


def flatten(document: Mapping[str, Any]) -> dict[str, Any]:
    """A model's keys, with `weights` spread over `weights_0`, `weights_1`, and so for `biases`."""
    flat = {key: value for key, value in document.items() if key not in _LISTS}
    for key in document.keys() & _LISTS:
        flat |= {f"{key}_{layer}": part for layer, part in enumerate(document[key])}
    return dict(sorted(flat.items()))


def gather(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `flatten`, for arrays that come from a file."""
    kind = next((str(value) for key, value in arrays.items() if key.lower() == "type"), "")
    vectors = _VECTORS - {"a"} if "softmax" in kind.lower() else _VECTORS
    document = {key: _field(key, value, vectors) for key, value in arrays.items()}
    for key in _LISTS:
        parts: list[Any] = []
        while f"{key}_{len(parts)}" in document:
            parts.append(document.pop(f"{key}_{len(parts)}"))
        if parts and document.setdefault(key, parts) is not parts:
            raise InputError(f"it has both {key} and {key}_0")
    return document


def _field(key: str, value: Any, vectors: set[str]) -> Any:
    """One array as the JSON format has it. MATLAB gives even scalars and vectors two axes."""
    if isinstance(value, list) and key == "biases":
        return [_field("b", part, vectors) for part in value]
    if isinstance(value, list) and key == "states":
        return [
            _state(part.item()) if isinstance(part, np.ndarray) and part.size == 1 else part for part in value
        ]
    if not isinstance(value, np.ndarray):
        return value
    require_shape(value.shape, quoted(key))
    if value.ndim == 0 or (value.size == 1 and key.lower() in _SCALARS):
        return value.item()
    if key in vectors or key.startswith("biases_"):
        value = value.ravel() if value.ndim == 2 and 1 in value.shape else value
    return list(map(_state, value.tolist())) if key == "states" else value


def _state(name: object) -> object:
    return int(name) if isinstance(name, float) and name.is_integer() else name


# MERGED A model in JSON whose entries mention a parameter, as in `[[r, -r], [-r, r]]`.

# The keys of a model file that hold words, not numbers.
_WORDS = ("type", "states", "noise", "name", "description", "comment", "vertices")


def read_template(source: str, name: str) -> Callable[[Real], Model] | None:
    """The model as a function of the parameter, if its entries mention the parameter."""
    mention = re.compile(rf"(?<![\w.]){name}(?![\w(])")
    unquoted = source.lstrip().startswith("[") and '"' not in source
    if unquoted and not mention.search(source) and re.search(r"(?<![\w.])[A-Za-z]", source):
        raise InputError(f"the model has a name in it, but {name} does not occur there")
    if unquoted and mention.search(source):
        document = parse_json(re.sub(r"[^][,\s][^][,]*", r'"\g<0>"', source))
    elif is_json(source):
        document = parse_json(source)
    elif source.lower().endswith(".json"):
        document = read_json(source)
    else:
        return None

    def filled(part: Any, value: str) -> Any:
        if isinstance(part, list):
            return [filled(each, value) for each in part]
        if isinstance(part, dict):
            return {key: each if key in _WORDS else filled(each, value) for key, each in part.items()}
        return mention.sub(f"({value})", part) if isinstance(part, str) else part

    def build(value: Real) -> Model:
        try:
            return from_json(filled(record, text(value)))
        except InputError as error:
            raise InputError(f"at {name} = {text(value)}: {error}") from None

    record = document if isinstance(document, dict) else {"type": "rbm", "W": document}
    return None if filled(record, "0") == record else build
