"""Our own model format, as JSON and as .npz.

A file has a "format", a "type", and one key for each of that type's `parameters`. Nothing here knows any one
type, so a new model needs no change here. JSON keeps every parameter exactly, and .npz holds floats.
"""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.decimals import Decimals
from exactmix.certified.exact import ClosedForm, text
from exactmix.certified.parse import exact
from exactmix.errors import InputError, quoted, suggestion
from exactmix.files import FORMAT, require_format
from exactmix.files.source import check_cost, require_shape
from exactmix.models.base import Capability, Model, ModelParameter
from exactmix.models.kinds import MODEL_TYPES

# Keys for people, and those that `convert` adds. None of them changes the model.
_REMARKS = ("name", "description", "comment", "log_constant", "vertices")


def arguments_to_write(model: Model, *, held: bool = False) -> dict[str, Any]:
    """`model.arguments()`, within the limits: even a sparse chain is written with all its zeros."""
    if model.has(Capability.TRANSITIONS):
        (states,) = model.shape
        check_cost(states**2, Cost(4e-6, 60), f"writing the matrix of {states:,} states")
    return model.arguments(held=held)


def to_json(model: Model) -> dict[str, Any]:
    """`model` as plain lists. A parameter is a JSON number only where a float spells it exactly."""
    arguments = {name: _plain(value) for name, value in arguments_to_write(model).items()}
    return {"format": FORMAT, "type": model.type} | arguments


def json_text(model: Model, remarks: Mapping[str, Any] | None = None) -> str:
    """The text of a model file, with `remarks` as further keys."""
    return dumps(to_json(model) | dict(remarks or {})) + "\n"


def from_json(document: object) -> Model:
    """The model that `to_json` wrote as `document`. An error names the field."""
    model_type, arguments = checked_fields(document)
    return model_type.from_file_arguments(arguments)


def checked_fields(document: object) -> tuple[type[Model], dict[str, Any]]:
    """The type of the model in `document`, and its arguments for `from_file_arguments`."""
    if not isinstance(document, Mapping):
        raise InputError(f'a model is a JSON object with a "type", not {quoted(document)}')
    fields = {"type" if str(key).lower() == "type" else str(key): value for key, value in document.items()}
    if len(fields) < len(document):
        raise InputError('"type" is given twice')
    require_format(fields.pop("format", FORMAT))
    model_type = _checked_type(fields)
    parameters = model_type.file_parameters(fields)
    keys = tuple(parameters)
    arguments = {key: value for key, value in fields.items() if key in keys or key not in ("type", *_REMARKS)}
    for key, value in arguments.items():
        if key not in keys:
            raise InputError(f"the type {model_type.type} has no key {quoted(key)}{_offer(key, keys)}")
        if _holds_names(parameters[key]) and isinstance(value, list):
            arguments[key] = [_hashable(name) for name in value]
    for key, parameter in parameters.items():
        if (parameter.is_required or key == keys[0]) and key not in arguments:
            raise InputError(f'the type {model_type.type} needs the key "{key}"')
    return model_type, arguments


def dumps(value: Any, indent: str = "") -> str:
    """JSON text with one row of a matrix to a line."""
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {dumps(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + dumps(row, inner) for row in value) + f"\n{indent}]"
    return json.dumps(value)


def _checked_type(fields: dict[str, Any]) -> type[Model]:
    if "type" not in fields:
        raise InputError(f'the key "type" is missing. It is one of {", ".join(MODEL_TYPES)}')
    name = _type_name(fields["type"])
    if name not in MODEL_TYPES:
        raise InputError(f'"type" is {quoted(fields["type"])}{_offer(name, tuple(MODEL_TYPES))}')
    return MODEL_TYPES[name]


def _type_name(written: object) -> str:
    return str(written).strip().lower().replace("_", "-")


def _parameters_of(document: Mapping[str, Any]) -> Mapping[str, ModelParameter]:
    """The parameters of the type that `document` names. An unknown type has none, and is refused later."""
    written = next((value for key, value in document.items() if str(key).lower() == "type"), "")
    name = _type_name(_as_scalar(written))
    return MODEL_TYPES[name].file_parameters(document) if name in MODEL_TYPES else {}


def numeric_keys(document: Mapping[str, Any]) -> list[str]:
    """The keys of a model's document that hold numbers, and not words such as the names of states."""
    return [
        key
        for key, parameter in _parameters_of(document).items()
        if key in document and not (_holds_names(parameter) or isinstance(parameter.default, str))
    ]


def _holds_names(parameter: ModelParameter) -> bool:
    """Whether it is a list of names, as a chain's states are."""
    return parameter.role == "setting" and bool(parameter.axes)


def _offer(word: str, choices: tuple[str, ...]) -> str:
    return f"{suggestion(word, choices) or '.'} The choices are {', '.join(choices)}"


def _hashable(state: Any) -> Any:
    """A state's name. JSON has no tuples, so a name that was one comes back as a list."""
    if isinstance(state, Mapping):
        raise InputError(f"states must be a list of names, but one of them is {quoted(state)}")
    return tuple(map(_hashable, state)) if isinstance(state, list) else state


def _plain(value: Any) -> Any:
    """A parameter in JSON's terms: lists, numbers where they are exact, and else text."""
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return _plain(value.item())
    if isinstance(value, np.ndarray | tuple | list):
        return [_plain(entry) for entry in value]
    if isinstance(value, Fraction) and abs(value.numerator) < value.denominator << 53:
        if value.denominator == 1:
            return value.numerator
        if Fraction(repr(nearest := float(value))) == value:
            return nearest
    return text(value) if isinstance(value, Fraction | ClosedForm) else value


# The same keys as arrays, in .npz and .mat files. A stack `weights` is spread over weights_0, weights_1, …,
# a dict `graph` over graph_vertices and graph_edges, and `factors` over factors_0_units, factors_0_weights….


def to_arrays(model: Model, notes: list[str]) -> dict[str, NDArray[Any]]:
    """The arrays of a model's .npz file. Numbers become floats, with a note if that changes them."""
    values: dict[str, Any] = {"format": FORMAT, "type": model.type}
    for name, value in arguments_to_write(model, held=True).items():
        if model.parameters[name].form == "stack":
            values |= {f"{name}_{layer}": part for layer, part in enumerate(value)}
        elif model.parameters[name].form == "factors":
            values |= {f"{name}_{k}_{key}": each[key] for k, each in enumerate(value) for key in each}
        elif isinstance(value, dict):
            values |= {f"{name}_{key}": part for key, part in value.items()}
        else:
            values[name] = value
    arrays = {}
    for name, value in sorted(values.items()):
        if name in model.parameters and _holds_names(model.parameters[name]):
            arrays[name] = np.array([str(_plain(each)) for each in value])
        elif isinstance(value, str | int):
            arrays[name] = np.array(value)
        elif isinstance(value, Decimals):
            arrays[name] = value.floats
        else:
            arrays[name] = rounded_floats(value, notes, name)
    return arrays


def document_of(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The document for `from_json`, from the arrays of a file. It undoes `to_arrays`."""
    parameters = _parameters_of(arrays)
    for name, value in arrays.items():
        if isinstance(value, np.ndarray):
            require_shape(value.shape, quoted(name))
    document = dict(arrays)
    for name, parameter in parameters.items():
        parts: list[Any] = []
        while parameter.form == "stack" and f"{name}_{len(parts)}" in document:
            parts.append(document.pop(f"{name}_{len(parts)}"))
        while parameter.form == "factors" and f"{name}_{len(parts)}_units" in document:
            parts.append(_gathered(document, f"{name}_{len(parts)}", ("units", "weights")))
        if parameter.form == "graph" and name not in document and f"{name}_edges" in document:
            document[name] = _gathered(document, name, ("vertices", "edges"))
        if parts and document.setdefault(name, parts) is not parts:
            raise InputError(f"it has both {name} and {name}_0")
    return {
        name: _with_its_axes(value, parameters[name]) if name in parameters else _as_scalar(value)
        for name, value in document.items()
    }


def _gathered(document: dict[str, Any], name: str, keys: tuple[str, ...]) -> dict[str, Any]:
    """Take the arrays `name_key` out of the document, as one dict."""
    found = (key for key in keys if f"{name}_{key}" in document)
    return {key: np.asarray(document.pop(f"{name}_{key}")).tolist() for key in found}


def _with_its_axes(value: Any, parameter: ModelParameter) -> Any:
    """An array in the shape of its parameter. MATLAB gives even a scalar or a vector two axes."""
    if parameter.form == "stack" and isinstance(value, list):
        return [_with_its_axes(part, replace(parameter, form="array")) for part in value]
    if isinstance(value, np.ndarray):
        if value.ndim == 0 or parameter.form == "scalar":
            return _as_scalar(value)
        if parameter.form == "array" and len(parameter.axes) == 1 and value.ndim == 2 and 1 in value.shape:
            value = value.ravel()
        if _holds_names(parameter):
            return [_as_name(each) for each in value.tolist()]
    elif isinstance(value, list) and _holds_names(parameter):  # A cell array of MATLAB.
        return [_as_name(_as_scalar(each)) if isinstance(each, np.ndarray) else each for each in value]
    return value


def _as_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def _as_name(name: object) -> object:
    """MATLAB stores the state 3 as 3.0."""
    return int(name) if isinstance(name, float) and name.is_integer() else name


def rounded_floats(values: Any, notes: list[str], name: str) -> Any:
    """`values` as float64, with a note if they would not be read back as they are."""
    written = np.array(values, dtype=object)
    distinct = {entry: exact(entry) for entry in set(written.flat)}
    if any(abs(value) > Fraction(sys.float_info.max) for value in distinct.values()):
        raise InputError(f"{name} has a number that is too large for float64. Write .json")
    nearest = {entry: float(value) for entry, value in distinct.items()}
    if any(exact(nearest[entry]) != value for entry, value in distinct.items()):
        lost = any(value != 0 and nearest[entry] == 0 for entry, value in distinct.items())
        how = "to float64, some of it to 0" if lost else "to float64"
        notes.append(f"{name} was rounded {how}; a .json model is exact")
    return np.array([nearest[entry] for entry in written.flat], dtype=np.float64).reshape(written.shape)
