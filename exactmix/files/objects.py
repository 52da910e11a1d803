"""From a Python object to a model, whether a user gave it or a parser found it in a file.

This module decides what the object holds, and hands it to `chains` or `models`. It recognises the objects of
other libraries by their attributes, and so imports none of those libraries.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from exactmix.certified.exact import sign, sqrt
from exactmix.certified.parse import exact, exact_array
from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.files import metadata
from exactmix.files.binary import flattened
from exactmix.files.chains import edges
from exactmix.files.chains.transition_matrix import CHAIN_OPTIONS, to_chain
from exactmix.files.models import named_arrays, native
from exactmix.files.options import GAUSSIAN_ADVICE, LAYOUT_ADVICE, Options
from exactmix.files.source import check_cost, check_exact_cost
from exactmix.files.tables.matrix import ENTRY_WORD_COST, Matrix
from exactmix.models.base import Capability, Model
from exactmix.models.chain import MarkovChain
from exactmix.models.discrete import DiscreteModel
from exactmix.models.gaussian_bernoulli import GaussianBernoulliRBM
from exactmix.models.rbm import RBM
from exactmix.models.spin import Boltzmann, Ising, attribute_values


def from_object(source: Any, options: Options, notes: list[str]) -> Model:
    """The model in an estimator, a module, a graph, a matrix, a dict or a list."""
    if isinstance(source, Model):
        options.allow_only(reading="a model that is already built")
        return source
    if hasattr(source, "gibbs") and hasattr(source, "get_params"):
        if not hasattr(source, "components_"):
            raise InputError(f"the {type(source).__name__} has not been fitted")
        names = "components_", "intercept_visible_", "intercept_hidden_"
        arrays = {name: getattr(source, name) for name in names}
        return _from_estimator(source, arrays, replace(options, units=options.units or "01"), notes)
    if hasattr(source, "state_dict"):
        return _from_estimator(source, flattened(source.state_dict(), notes), options, notes)
    if all(hasattr(source, name) for name in ("vartype", "linear", "quadratic", "offset")):
        options.allow_only(reading="a model of dimod")
        pairs = [(*pair, bias) for pair, bias in source.quadratic.items()]
        return _from_energy(source.linear, pairs, source.offset, source.vartype, notes)
    if hasattr(source, "adjacency"):
        return _from_graph(source, options, notes)
    if (chain := from_moves(source, options, notes)) is not None:
        return chain
    if is_matrix(source):
        return from_matrix(Matrix.of(source), options, notes)
    if isinstance(source, Mapping):
        return from_arrays(flattened(source, notes), options, notes)
    raise InputError(
        f"cannot read a model from a {type(source).__name__}: give a path, JSON text, a matrix, "
        "a dict of arrays, a graph or a fitted BernoulliRBM"
    )


def _from_estimator(source: Any, arrays: dict[str, Any], options: Options, notes: list[str]) -> Model:
    """The model of `arrays`, with any temperature or bias that `source` keeps outside them.

    Any other setting that could change the model joins the arrays, and is then refused by name.
    """
    parts = list(source.modules()) if hasattr(source, "modules") else [source]
    saved = {key.rpartition(".")[2] for key in arrays}
    temperatures = set()
    if learnergy := _learnergy_gaussian(source):
        arrays, options = _with_learnergy_units(source, learnergy, arrays, options, notes)
    for part in parts:
        if not (learnergy and part is source):
            _require_known_units(part, options)
        settings = {
            name: value
            for name, value in _attributes(part).items()
            if name not in saved and value is not None
        }
        if hasattr(part, "hidden_sampling") and "T" in settings and not options.ignores("T"):
            temperatures.add(exact(settings.pop("T"), "the temperature T"))  # As in learnergy.
        if "Drop" in type(part).__name__:  # Its sampler masks units or weights.
            settings["dropout"] = settings.get("p", True)
        arrays |= {
            name: value
            for name, value in settings.items()
            if metadata.changes_the_model(name, value)
            or (named_arrays.names_a_bias(name) and hasattr(value, "shape"))
        }
    if len(temperatures) > 1:
        raise InputError("its parts have different temperatures T. Load one of them")
    model = from_arrays(arrays, options, notes)
    for temperature in temperatures - {1}:
        if sign(temperature) == 1 and learnergy == "GaussianRBM":
            # Its sampler divides the mean of v by T, and leaves the variance alone.
            real = cast(GaussianBernoulliRBM, model)
            notes.append(
                f"W, a and b were divided by T = {float(temperature):g}, as the module's sampler does"
            )
            return real.replace(W=real.W / temperature, a=real.a / temperature, b=real.b / temperature)
        if sign(temperature) != 1 or not model.has(Capability.FACTORS):
            raise InputError(
                "the temperature T must be positive, and belong to a model of discrete units. "
                'For the model at T = 1, give ignore=["T"]'
            )
        notes.append(
            f"every parameter was divided by T = {float(temperature):g}, as the module's sampler does"
        )
        model = cast(DiscreteModel, model).tempered(1 / temperature)
    return model


def _attributes(part: Any) -> dict[str, Any]:
    """An object's attributes and buffers by name. A private `_T` is listed as `T`."""
    kept = dict(getattr(part, "__dict__", {}))
    if hasattr(part, "named_buffers"):
        kept.update(part.named_buffers(recurse=False))
    return {name.lstrip("_"): value for name, value in kept.items()}


def _require_known_units(part: Any, options: Options) -> None:
    """Refuse an object whose class names other units than those that its arrays would be read as."""
    classes = (cls for cls in type(part).__mro__ if not cls.__module__.startswith("torch."))
    if not (names := [cls.__name__ for cls in classes if metadata.OTHER_UNITS.search(cls.__name__)]):
        return
    refusal = f"a {type(part).__name__} is not an RBM of binary units, though its arrays are named like one"
    if any(metadata.OTHER_UNITS.search(re.sub("(?i)gauss|^GB?RBM", "", name)) for name in names):
        raise InputError(f"{refusal}. Nor is it a Gaussian-Bernoulli RBM")
    if not options.is_gaussian:
        raise InputError(f"{refusal}. {GAUSSIAN_ADVICE}")


# The classes that define hidden_sampling, visible_sampling and energy in learnergy's Gaussian-Bernoulli RBMs.
_LEARNERGY_GAUSSIANS = (("RBM", "GaussianRBM", "GaussianRBM"), ("VarianceGaussianRBM",) * 3)
_MACHINE_EPSILONS = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def _learnergy_gaussian(source: Any) -> str | None:
    """Which Gaussian-Bernoulli RBM of learnergy this is, if any. A subclass must keep the three methods."""
    methods = [getattr(source, name, None) for name in ("hidden_sampling", "visible_sampling", "energy")]
    if not all(getattr(method, "__module__", "").startswith("learnergy.") for method in methods):
        return None
    owners = tuple(getattr(method, "__qualname__", "").partition(".")[0] for method in methods)
    return owners[-1] if owners in _LEARNERGY_GAUSSIANS else None


def _with_learnergy_units(
    source: Any, kind: str, arrays: dict[str, Any], options: Options, notes: list[str]
) -> tuple[dict[str, Any], Options]:
    """The arrays and the options that give the `energy` of such a module, as of learnergy 2.0."""
    if options.units not in (None, "gaussian"):
        raise InputError(
            f"--units {options.units} does not apply to learnergy's {kind}, whose units are known"
        )
    if kind == "GaussianRBM":
        notes.append(
            "the model is that of the module's energy. Its own sampler adds no noise to v, and ours does"
        )
        if getattr(source, "normalize", False):
            notes.append("the module standardises each batch, so the likelihood needs standardised data")
    elif "sigma" in arrays:
        least = exact(_MACHINE_EPSILONS.get(str(arrays["sigma"].dtype).rpartition(".")[2], 2.0**-23))
        notes.append(f"each variance is sigma² + {float(least):.3g}, as in the module's energy")
        scales = exact_array(arrays["sigma"], "sigma", 1)
        arrays = arrays | {"sigma": [sqrt(scale * scale + least) for scale in scales]}
    return arrays, replace(options, units="gaussian")


def _from_energy(
    linear: Mapping[Any, Any],
    pairs: Iterable[tuple[Any, Any, Any]],
    offset: Any,
    vartype: Any,
    notes: list[str],
) -> Ising | Boltzmann:
    """The model with the weight exp(−energy), from the terms of an energy as dimod keeps them."""
    kind = getattr(vartype, "name", vartype)
    if kind not in ("SPIN", "BINARY"):
        raise InputError(f"its vartype must be SPIN or BINARY, not {quoted(kind)}")
    index = {variable: k for k, variable in enumerate(linear)}
    notes.append(
        f"read as an energy of {'±1' if kind == 'SPIN' else '0/1'} units, as in dimod. The weight is "
        "exp(−energy), so every bias and the offset changed their signs"
    )
    notes += _vertex_order(list(index))
    return (Ising if kind == "SPIN" else Boltzmann)(
        [-exact(bias, f"the bias of {quoted(variable)}") for variable, bias in linear.items()],
        [(index[u], index[v], -exact(bias, f"the bias of {quoted((u, v))}")) for u, v, bias in pairs],
        offset=-exact(offset, "offset"),
    )


def _vertex_order(vertices: list[Any]) -> list[str]:
    if vertices == list(range(len(vertices))):
        return []
    return [f"the vertices, counted from 0, are {quoted(vertices, 80)}"]


def _from_graph(graph: Any, options: Options, notes: list[str]) -> Model:
    """A chain from a directed networkx graph, or a model of binary units from an undirected one."""
    if len(graph) == 0:
        raise InputError("the graph has no vertices")
    check_cost(3 * graph.number_of_edges(), ENTRY_WORD_COST)

    def kept(attributes: Mapping[Any, Any]) -> dict[Any, Any]:
        return {key: value for key, value in attributes.items() if not options.ignores(str(key))}

    settings = kept(
        graph.graph | {key: getattr(graph, key) for key in ("vartype", "offset") if hasattr(graph, key)}
    )
    vertices = {vertex: kept(attributes) for vertex, attributes in graph.nodes(data=True)}
    links = [(u, v, kept(attributes)) for u, v, attributes in graph.edges(data=True)]
    # A copy of one of dimod's graphs keeps the vartype of each vertex, but not its own.
    vartypes = [each.pop("vartype") for each in (settings, *vertices.values()) if "vartype" in each]
    offset = settings.pop("offset", 0) if vartypes else 0
    for name, value in settings.items():
        if metadata.changes_the_model(str(name), value):
            raise InputError(
                f"the graph's attribute {quoted(name)} may change the model. Fold it into the weights and "
                f"fields, or see that it has no part in them, and then give ignore=[{quoted(name)}]"
            )
    if graph.is_directed():
        if vartypes:
            raise InputError("the graph has a vartype, as an energy has, but it is directed, as a chain is")
        return _from_directed_graph(list(vertices), links, options, notes)
    reading = "an undirected graph. For a random walk, use graph.to_directed()"
    allowed = ["keys", "ignore"] if vartypes or options.is_gaussian else ["keys", "ignore", "units"]
    options.allow_only(*allowed, reading=reading)
    names = {"W": "bias", "a": "bias"} if vartypes else {"W": "weight", "a": "field"}
    names |= _chosen_attributes(options, {"W": [link[2] for link in links], "a": list(vertices.values())})
    advice = 'Name it with keys={{"{}": NAME}}, or leave it out with ignore=[NAME]'
    if not vartypes:
        advice += ". The weight is exp(+Σ), so the terms of an energy, as in dimod, must change their signs"
    weights = attribute_values(
        (link[2] for link in links), names["W"], 0 if vartypes else 1, "edges", advice.format("W")
    )
    fields = attribute_values(vertices.values(), names["a"], 0, "vertices", advice.format("a"))
    pairs = [(u, v, weight) for (u, v, _), weight in zip(links, weights, strict=True)]
    if vartypes:
        if any(each != vartypes[0] for each in vartypes):
            raise InputError("the graph's vertices do not all have one vartype")
        if not hasattr(graph, "offset") and "offset" not in graph.graph:
            notes.append("the graph has no offset, which a copy loses: ln Z is that of an offset of 0")
        return _from_energy(dict(zip(vertices, fields, strict=True)), pairs, offset, vartypes[0], notes)
    units = "0/1 units" if options.units == "01" else "±1 units (units='01' gives 0/1)"
    notes.append(
        f"read as a model of {units}, with each edge's {quoted(names['W'])} or 1 and each vertex's "
        f"{quoted(names['a'])} or 0"
    )
    notes += _vertex_order(list(vertices))
    index = {vertex: k for k, vertex in enumerate(vertices)}
    return (Boltzmann if options.units == "01" else Ising)(
        fields, [(index[u], index[v], w) for u, v, w in pairs]
    )


def _from_directed_graph(
    states: list[Any], links: list[tuple[Any, Any, dict[Any, Any]]], options: Options, notes: list[str]
) -> MarkovChain:
    options.allow_only("keys", "ignore", *CHAIN_OPTIONS, reading="a directed graph, which is a Markov chain")
    attributes = [link[2] for link in links]
    found = {key for each in attributes for key in each}
    usual = sorted(found & (metadata.PROBABILITY_NAMES | {"weight"}))
    name = _chosen_attributes(options, {"P": attributes}).get("P")
    if name is None and len(usual) > 1:
        raise InputError(f'each of {quoted(usual)} could give the moves. Choose with keys={{"P": NAME}}')
    name = name or (usual[0] if usual else "weight")
    advice = 'If it holds probabilities or counts, give keys={"P": NAME}. To leave it out, give ignore=[NAME]'
    weights = attribute_values(attributes, name, 1, "edges", advice)
    listed = edges.Edges([link[0] for link in links], [link[1] for link in links], weights)
    notes.append(f"read as a Markov chain, with each edge's {quoted(name)} or 1")
    matrix = replace(edges.to_matrix(listed, notes, states), row_labels=list(map(str, states)))
    return to_chain(matrix, options, notes)


def _chosen_attributes(options: Options, attributes: Mapping[str, list[dict[Any, Any]]]) -> dict[str, str]:
    """The attribute that `keys` names for each role, among the `attributes` that could play it."""
    for role, name in options.keys.items():
        if role not in attributes:
            raise InputError(
                f"the roles of keys in this graph are {' and '.join(attributes)}, not {quoted(role)}"
            )
        if not any(name in each for each in attributes[role]):
            raise InputError(f"keys names the attribute {quoted(name)} for {role}, but the graph has none")
    return dict(options.keys)


def is_matrix(source: object) -> bool:
    return hasattr(source, "shape") or isinstance(source, list | tuple)


# What a parser found in a file: a JSON value, a list of edges, named arrays or a matrix

_EDGES_ADVICE = (
    ". Rates of continuous time, and the terms of an Ising model or a QUBO, are not moves of a chain"
)


def from_document(document: Any, options: Options, notes: list[str]) -> Model:
    """The model in a JSON value: our own format, a matrix, a chain's moves, or named arrays."""
    if (chain := from_moves(document, options, notes)) is not None:
        return chain
    if isinstance(document, list):
        return from_matrix(Matrix.of(document), options, notes)
    if isinstance(document, dict):
        if document.keys() == {"columns", "index", "data"}:
            return from_matrix(_from_pandas_split(document), options, notes)
        if not _has_type(document) and (options.keys or options.layout or _has_named_arrays(document)):
            return from_arrays(flattened(document, notes), options, notes)
        if options.ignore:
            document = named_arrays.without_ignored(document, options, notes)
    return _from_own_format(document, options, notes)


def from_moves(document: object, options: Options, notes: list[str]) -> MarkovChain | None:
    """The chain whose moves `document` lists, if it is such a list."""
    listed = edges.edges_in(document, options, notes)
    if listed is None:
        return None
    if isinstance(document, Mapping) and not options.transpose:
        notes.append(
            "the outer key is the state that a move starts from. pandas' to_json and to_dict need --transpose"
        )
    return from_edges(listed, options, notes)


def from_edges(listed: edges.Edges, options: Options, notes: list[str]) -> MarkovChain:
    """The chain whose moves are these edges."""
    options = listed.unused(options)
    options.allow_only(*CHAIN_OPTIONS, reading="a list of a chain's moves")
    if listed.why_no_chain:
        raise InputError(listed.why_no_chain)
    matrix = edges.to_matrix(listed, notes)
    notes.append(f"read as {len(listed.weights):,} moves of a chain of {matrix.shape[0]:,} states")
    return to_chain(matrix, options, notes, _EDGES_ADVICE)


def from_arrays(arrays: Mapping[str, Any], options: Options, notes: list[str]) -> Model:
    """The model in named arrays: our own format, one matrix, or another tool's parameters."""
    given, arrays = arrays, named_arrays.without_ignored(arrays, options, notes)
    if len({key.rpartition(".")[0] for key in arrays}) == 1 and not options.keys:
        fields = {
            key.rpartition(".")[2]: value for key, value in arrays.items()
        }  # They are the fields of one struct.
        arrays = fields if _has_type(fields) or "states" in fields else arrays
    if _has_type(arrays):
        return _from_own_format(native.document_of(arrays), options, notes)
    key, others = options.keys.get("P"), [name for name in arrays if name != "states"]
    if key is None and len(others) == 1 and not options.keys and not named_arrays.names_weights(*others):
        (key,) = others
    if key is None:
        return named_arrays.to_model(arrays, options, notes, named_arrays.declared_sizes(given, options))
    if key not in arrays or len(options.keys) > 1:
        raise InputError(f"--keys P={quoted(key)} must name one of the arrays, and go with no other role")
    options = replace(options, keys={}, ignore=())
    if "states" in arrays and key != "states":
        fields = {"type": "chain", "P": arrays[key], "states": arrays["states"]}
        return _from_own_format(native.document_of(fields), options, notes)
    return from_matrix(Matrix.of(arrays[key], key if key.isidentifier() else quoted(key)), options, notes)


def from_matrix(matrix: Matrix, options: Options, notes: list[str]) -> Model:
    """A chain with this transition matrix or, if `--layout` is given, an RBM with these weights."""
    columns = matrix.column_labels or []
    if len(columns) == 3 and metadata.names_both_ends(columns) and columns != matrix.row_labels:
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
    if options.has_hidden_rows():
        metadata.check_weight_labels(matrix.column_labels, matrix.row_labels)
        rbm = RBM(matrix.weights().T)
    else:
        metadata.check_weight_labels(matrix.row_labels, matrix.column_labels)
        rbm = RBM(matrix.weights())
    notes.append(
        f"read as the weights of an RBM with {rbm.n} visible and {rbm.m} hidden units, and no biases"
    )
    return named_arrays.in_units(rbm, options, notes)


def _from_pandas_split(document: dict[str, Any]) -> Matrix:
    """The matrix that pandas' `to_json` writes with orient='split'."""
    matrix = Matrix.of(document["data"], "data")
    labels = [document["index"], document["columns"]]
    if [len(side) if isinstance(side, list) else None for side in labels] != list(matrix.shape):
        raise InputError('"index" and "columns" must have a label for each row and each column of "data"')
    return replace(matrix, row_labels=list(map(str, labels[0])), column_labels=list(map(str, labels[1])))


def _from_own_format(document: Any, options: Options, notes: list[str]) -> Model:
    model_type, arguments = native.checked_fields(document)
    if model_type.has(Capability.TRANSITIONS):  # Its matrix may be rounded or transposed, as in any file.
        options.allow_only("ignore", *CHAIN_OPTIONS, reading="a Markov chain")
        return to_chain(Matrix.of(arguments["P"], "P"), options, notes, states=arguments.get("states"))
    options.allow_only("ignore", reading=f"the type {model_type.type} of exactmix's own format")
    check_exact_cost(arguments.values(), may_hold=True)
    model = model_type.from_file_arguments(arguments)
    if model.has(Capability.GRAPH):
        notes += _changed_sides(cast(DiscreteModel, model), document.get("vertices"))
        if isinstance(document.get("graph"), list) and not cast(DiscreteModel, model).neighbours[0]:
            notes.append("vertices count from 0, so the model has a vertex 0, which is on no edge")
    return model


def _changed_sides(model: DiscreteModel, recorded: object) -> list[str]:
    """A note if a graph's layers differ from those that `convert` recorded in its file.

    The layers are found again from the edges, so a unit without edges may change sides.
    """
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


def _has_named_arrays(document: Mapping[str, Any]) -> bool:
    """Whether JSON with no "type" has another tool's weights and more, and is not our own format."""
    arrays = flattened(document, [])
    return "format" not in document and len(arrays) > 1 and any(map(named_arrays.names_weights, arrays))


def _has_type(document: Mapping[str, Any]) -> bool:
    return any(key.lower() == "type" for key in document)
