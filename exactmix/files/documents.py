"""From what a parser found, a JSON value, named arrays or a matrix, to a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.files import conventions, edges, markers, model_json
from exactmix.files.costs import require_arrays
from exactmix.files.matrix import Matrix
from exactmix.files.model_npz import gather
from exactmix.files.options import LAYOUT_ADVICE, Options
from exactmix.files.stochastic import CHAIN_OPTIONS, to_chain
from exactmix.markov.bare.chain import MarkovChain
from exactmix.models.kinds import ModelOrChain
from exactmix.models.rbm import RBM
from exactmix.models.spin import GraphModel

_NOT_MOVES = ". Rates of continuous time, and the terms of an Ising model or a QUBO, are no moves of a chain"


def from_document(document: Any, options: Options, notes: list[str]) -> ModelOrChain:
    """JSON: our own format, a matrix, a chain's moves, or named arrays if an option speaks of them."""
    if (chain := from_moves(document, options, notes)) is not None:
        return chain
    if isinstance(document, list):
        return from_matrix(Matrix.of(document), options, notes)
    if isinstance(document, dict):
        if document.keys() == {"columns", "index", "data"}:
            return from_matrix(_split_frame(document), options, notes)
        if not _has_type(document) and (options.keys or options.layout):
            return from_arrays(document, options, notes)
        if options.ignore:
            document = conventions.without_ignored(document, options, notes)
    return _from_fields(document, options, notes)


def from_moves(document: object, options: Options, notes: list[str]) -> MarkovChain | None:
    """The chain whose moves `document` lists, if it is such a list."""
    listed = None if options.keys else edges.edges_in(document)
    if listed is None:
        return None
    if isinstance(document, Mapping) and not options.transpose:
        notes.append("the first key is the state that is left. pandas' to_json and to_dict need --transpose")
    return from_edges(listed, options, notes)


def from_edges(listed: edges.Edges, options: Options, notes: list[str]) -> MarkovChain:
    options.allow_only(*CHAIN_OPTIONS, reading="a list of a chain's moves")
    if listed.why_no_chain:
        raise InputError(listed.why_no_chain)
    matrix = edges.to_matrix(listed, notes)
    notes.append(f"read as {len(listed.weights):,} moves of a chain of {matrix.shape[0]:,} states")
    return to_chain(matrix, options, notes, _NOT_MOVES)


def from_arrays(arrays: Mapping[str, Any], options: Options, notes: list[str]) -> ModelOrChain:
    given, arrays = arrays, conventions.without_ignored(arrays, options, notes)
    if len({key.rpartition(".")[0] for key in arrays}) == 1 and not options.keys:
        fields = {key.rpartition(".")[2]: value for key, value in arrays.items()}  # Of one struct.
        arrays = fields if _has_type(fields) or "states" in fields else arrays
    if _has_type(arrays):
        return _from_fields(gather(arrays), options, notes)
    key, others = options.keys.get("P"), [name for name in arrays if name != "states"]
    if key is None and len(others) == 1 and not options.keys and not conventions.names_weights(*others):
        (key,) = others
    if key is None:
        return conventions.to_model(arrays, options, notes, conventions.declared_sizes(given, options))
    if key not in arrays or len(options.keys) > 1:
        raise InputError(f"--keys P={quoted(key)} must name one of the arrays, and go with no other role")
    options = replace(options, keys={}, ignore=())
    if "states" in arrays and key != "states":
        fields = {"type": "chain", "P": arrays[key], "states": arrays["states"]}
        return _from_fields(gather(fields), options, notes)
    return from_matrix(Matrix.of(arrays[key], key if key.isidentifier() else quoted(key)), options, notes)


def from_matrix(matrix: Matrix, options: Options, notes: list[str]) -> ModelOrChain:
    columns = matrix.column_labels or []
    if len(columns) == 3 and markers.names_both_ends(columns) and columns != matrix.row_labels:
        raise InputError(
            f"its columns {quoted(columns, 80)} are those of a list of edges. "
            'Give --format edges for a file, or frame.to_dict("records") for a DataFrame'
        )
    if options.layout is None:
        advice = f". If it holds the weights of an RBM, give {LAYOUT_ADVICE}"
        options.allow_only(*CHAIN_OPTIONS, reading=f"a transition matrix{advice}")
        chain = to_chain(matrix, options, notes, advice)
        notes.append(f"read as the transition matrix of a chain of {chain.size:,} states")
        return chain
    options.allow_only("layout", "units", reading="a matrix of weights")
    is_turned = options.has_hidden_rows()
    labels = [matrix.row_labels, matrix.column_labels]
    markers.require_weights(labels[is_turned], labels[not is_turned])
    rbm = RBM(matrix.exact().T if is_turned else matrix.exact())
    notes.append(
        f"read as the weights of an RBM with {rbm.n} visible and {rbm.m} hidden units, and no biases"
    )
    return conventions.in_units(rbm, options, notes)


def _split_frame(document: dict[str, Any]) -> Matrix:
    """What pandas writes with orient="split"."""
    matrix = Matrix.of(document["data"], "data")
    labels = [document["index"], document["columns"]]
    if [len(side) if isinstance(side, list) else None for side in labels] != list(matrix.shape):
        raise InputError('"index" and "columns" must have a label for each row and each column of "data"')
    return replace(matrix, row_labels=list(map(str, labels[0])), column_labels=list(map(str, labels[1])))


def _from_fields(document: Any, options: Options, notes: list[str]) -> ModelOrChain:
    kind, parameters = model_json.checked_fields(document)
    if kind != "chain":
        options.allow_only("ignore", reading=f"the type {kind} of exactmix's own format")
        require_arrays(parameters.values())
        model = model_json.from_json(document)
        if isinstance(model, GraphModel):
            notes += _changed_sides(model, document.get("vertices"))
        return model
    options.allow_only("ignore", *CHAIN_OPTIONS, reading="a Markov chain")
    return to_chain(Matrix.of(parameters["P"], "P"), options, notes, states=parameters.get("states"))


def _changed_sides(model: GraphModel, recorded: object) -> list[str]:
    """A graph does not keep the layers that `convert` recorded, and a unit without edges may change sides."""
    if not isinstance(recorded, Mapping):
        return []
    try:
        visible, hidden = model.sides()
    except UndefinedError:
        return []
    if np.array_equal(np.array(recorded.get("visible"), dtype=object), visible):
        return []
    return [
        f'the layers are not those of its "vertices": the graph gives {len(visible)} visible and '
        f"{len(hidden)} hidden units, as the first vertex of each component is visible"
    ]


def _has_type(document: Mapping[str, Any]) -> bool:
    return any(key.lower() == "type" for key in document)
