"""Ising and Boltzmann models on any graph, and the map between them."""

import re
from abc import abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Number
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import Enclosures, Statistics
from exactmix.certified.exact import ClosedForm, Real, total
from exactmix.certified.parse import ExactArray, exact, exact_array, frozen, whole
from exactmix.certified.precision import isolated
from exactmix.certified.tables import Floats, objects
from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.models.base import (
    BETA,
    GRAPH,
    NO_SETTINGS,
    OFFSET,
    Arrays,
    Capability,
    ModelParameter,
    RandomModel,
    Settings,
    Shape,
    weight_array,
)
from exactmix.models.discrete import DiscreteModel, configurations, held_units
from exactmix.models.draws import Rng, Style
from exactmix.models.graphs import random_graph, read_graph
from exactmix.models.layers import Edge, Factor, Graph, Layer, Layers, PairTerms, Sides, bipartition
from exactmix.models.partition import EdgePairs, Summation
from exactmix.models.partition.elimination import eliminations
from exactmix.models.partition.enumeration import then_enumeration
from exactmix.models.partition.likelihood import Evidence, fully_observed, observed_rows
from exactmix.models.rbm import DBM, RBM
from exactmix.models.states import Alphabets

Target = TypeVar("Target", bound=DiscreteModel, covariant=True)


@dataclass(frozen=True)
class Conversion(Generic[Target]):
    """The same law in other units: ln Z(model) = ln Z(original) + log_constant.

    >>> em.Ising([0, 0], [(0, 1, 1)]).to_rbm().model
    RBM(W=[[4]], a=[-2], b=[-2])
    """

    model: Target
    log_constant: Real


class GraphModel(DiscreteModel):
    """Weight exp(offset + Σ fields[i]·xᵢ + Σ w·xᵢxⱼ), summed over the edges (i, j, w)."""

    parameters = {
        "fields": ModelParameter("bias", ("vertex",), default=0),
        "edges": ModelParameter("weight", ("vertex", "vertex"), "edges", latex=r"\text{edges } (i, j, w)"),
        "offset": OFFSET,
    }
    capabilities = (
        DiscreteModel.capabilities | Capability.WEIGHTS | Capability.HIDDEN_BIASES | Capability.BINARY
    )
    graph_array = "edges"
    low: ClassVar[int]
    """A unit's values are this and 1."""

    @isolated
    def __init__(self, fields: object, edges: object = (), *, offset: object = 0) -> None:
        if hasattr(fields, "adjacency"):
            fields, edges = _read_graph(fields, "weight", "field")
        self.fields = weight_array(fields, "fields", 1)
        self.edges = _edges(edges, len(self.fields))
        self.offset = exact(offset, "offset")

    @classmethod
    @isolated
    def from_graph(
        cls, graph: Any, beta: object = 1, *, weight: str = "weight", field: Any = "field"
    ) -> Self:
        """The model on `graph`: a name such as "cycle(5)", a list of edges, or a networkx graph.

        Args:
            beta: It multiplies the weight of every edge, and not the fields.
            weight: The attribute of a networkx graph's edges that holds their weights. A missing one is 1.
            field: One number for all the vertices, or the attribute that holds theirs. A missing one is 0.

        >>> em.Ising.from_graph("path(3)", 0.5, field=1)
        Ising(fields=[1, 1, 1], edges=[[0, 1, 0.5], [1, 2, 0.5]])
        """
        scale, is_networkx = exact(beta, "beta"), hasattr(graph, "adjacency")
        is_attribute = isinstance(field, str) and (
            field == "field" or (is_networkx and not _is_number(field))
        )
        if is_networkx:
            fields, weighted = _read_graph(graph, weight, field if is_attribute else None)
            edges = [(i, j, w * scale) for i, j, w in _edges(weighted, len(fields))]
        else:
            simple = read_graph(graph)
            fields, edges = [0] * simple.size, [(i, j, scale) for i, j in simple.edges]
        return cls(fields if is_attribute else [exact(field, "field")] * len(fields), edges)

    @classmethod
    def file_parameters(cls, keys: Container[str]) -> Mapping[str, ModelParameter]:
        """A file may give a "graph", a "beta" and one "field" in place of the fields and the edges."""
        field = ModelParameter("bias", form="scalar", default=0)
        return {"graph": GRAPH, "beta": BETA, "field": field} if "graph" in keys else cls.parameters

    @classmethod
    def from_file_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        if "graph" not in arguments:
            return cls(**arguments)
        field = exact(arguments.get("field", 0), "field")
        return cls.from_graph(read_graph(arguments["graph"]), arguments["beta"], field=field)

    @property
    def graph(self) -> Graph:
        return Graph(list(self.fields), self.edges, self.offset, self.low)

    @property
    def alphabets(self) -> Alphabets:
        return ((self.low, 1),) * len(self.fields)

    def factors(self) -> Iterator[Factor]:
        return self.graph.factors()

    @cached_property
    def neighbours(self) -> tuple[frozenset[int], ...]:
        found: list[list[int]] = [[] for _ in self.fields]
        for i, j, _ in self.edges:
            found[i].append(j)
            found[j].append(i)
        return tuple(map(frozenset, found))

    def summary(self) -> dict[str, Any]:
        summary = super().summary() | {"edges": len(self.edges)}
        try:
            visible, hidden = self.sides()
        except UndefinedError:
            return summary
        return summary | {"n": len(visible), "m": len(hidden), "visible": visible, "hidden": hidden}

    @isolated
    def two_layers(self) -> RBM:
        return self._as_rbm

    @cached_property
    def _as_rbm(self) -> RBM:
        return self.to_rbm().model

    @property
    def weight_matrix(self) -> ExactArray:
        return self.layers.W

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        fields, upper = arrays["fields"], np.triu(arrays["edges"], 1)
        states = cls.low + (1 - cls.low) * configurations(len(fields))
        return np.reshape(((states @ upper + fields) * states).sum(1), [2] * len(fields))

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        return ((cls.low, 1),) * len(arrays["fields"])

    @classmethod
    def float_sides(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Sides:
        upper = np.triu(arrays["edges"], 1)
        return bipartition(len(upper), np.argwhere(upper).tolist())

    @classmethod
    def float_layers(cls, arrays: Arrays) -> tuple[Floats, Floats, Floats]:
        fields, upper = arrays["fields"], np.triu(arrays["edges"], 1)
        couplings = upper + upper.T
        if cls.low:  # Substitute x = 2y − 1.
            couplings, fields = 4 * couplings, 2 * (fields - couplings.sum(1))
        visible, hidden = cls.float_sides(arrays)
        return couplings[np.ix_(visible, hidden)], fields[visible], fields[hidden]

    @classmethod
    def propose(cls, rng: Rng, shape: Shape) -> RandomModel:
        return cls.propose_on(rng, random_graph(rng, shape[0], is_bipartite=bool(rng.integers(2))))

    @classmethod
    def propose_on(cls, rng: Rng, graph: Floats) -> RandomModel:
        style = Style(rng)
        edges = style.weights_on(graph)
        return RandomModel(
            {"edges": edges, "fields": style.bias((edges + edges.T).sum(axis=1))}, {}, str(style)
        )

    @abstractmethod
    def to_ising(self) -> "Conversion[Ising]":
        """The same law on ±1 units.

        >>> em.Boltzmann([0, 0], [(0, 1, 4)]).to_ising().model
        Ising(fields=[1, 1], edges=[[0, 1, 1]])
        """

    @abstractmethod
    def to_boltzmann(self) -> "Conversion[Boltzmann]":
        """The same law on 0/1 units.

        >>> em.Ising([0, 0], [(0, 1, 1)]).to_boltzmann().model
        Boltzmann(fields=[-2, -2], edges=[[0, 1, 4]])
        """

    @isolated
    def to_rbm(self) -> Conversion[RBM]:
        """A bipartite model as an RBM, whose units are the vertices of `sides()` in order.

        >>> em.Ising([0, 0], [(0, 1, 1)]).to_rbm()
        Conversion(model=RBM(W=[[4]], a=[-2], b=[-2]), log_constant=Fraction(-1, 1))
        """
        layers = self.layers
        return Conversion(RBM(layers.W, layers.a, layers.b, offset=self.offset), self.offset - layers.offset)

    def sides(self) -> Sides:
        """The visible and the hidden vertices. The first vertex of each component is visible.

        >>> em.Ising([0, 0, 0], [(0, 1, 1), (1, 2, 1)]).sides()
        ([0, 2], [1])
        """
        return bipartition(len(self.fields), [(i, j) for i, j, _ in self.edges])

    @isolated
    def clamp(self, values: Mapping[int, int]) -> Self:
        units, given, free = held_units(values, self.alphabets, "vertices")
        held, place = dict(zip(units, given, strict=True)), {vertex: k for k, vertex in enumerate(free)}
        fields, edges = list(self.fields[free]), []
        constants = [self.offset, *(self.fields[vertex] * value for vertex, value in held.items())]
        for i, j, weight in self.edges:
            if i in held and j in held:
                constants.append(weight * held[i] * held[j])
            elif i in held or j in held:
                fields[place[j if i in held else i]] += weight * held[i if i in held else j]
            else:
                edges.append((place[i], place[j], weight))
        return self.replace(fields=fields, edges=edges, offset=total(constants))

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        ends = np.array([edge[:2] for edge in self.edges], dtype=np.int64).reshape(-1, 2)
        vertices, edges = np.split(objects(self._answer(EdgePairs(ends, digits))), [len(self.fields)])
        if self.low:  # Substitute x = 2y − 1.
            vertices, edges = 2 * vertices - 1, 4 * edges - 2 * vertices[ends].sum(axis=1) + 1
        return Statistics(vertices=Enclosures(vertices), edges=Enclosures(edges))

    @cached_property
    def layers(self) -> Layers:
        visible, hidden = self.sides()
        entries = len(visible) * len(hidden)
        budget.require(
            f"an RBM of {len(visible)} × {len(hidden)}",
            seconds=1e-8 * entries + 5e-5 * (len(self.fields) + len(self.edges)),
            memory=8.0 * entries,
        )
        binary = self.to_boltzmann()
        row, column = ({vertex: k for k, vertex in enumerate(side)} for side in (visible, hidden))
        W = np.full((len(visible), len(hidden)), Fraction(0), dtype=object)
        neighbours: list[set[int]] = [set() for _ in self.fields]
        for i, j, weight in binary.model.edges:
            if weight != 0:
                W[(row[i], column[j]) if i in row else (row[j], column[i])] = weight
                neighbours[i].add(j)
                neighbours[j].add(i)
        # Twins have the same neighbours, which is far quicker to rule out on the graph than on the matrix.
        may_have_twins = len(set(map(frozenset, neighbours))) < len(neighbours)
        a, b = binary.model.fields[visible], binary.model.fields[hidden]
        offset = self.offset - binary.log_constant
        return Layers(Layer.of(len(a)), Layer.of(len(b)), frozen(W), a, b, offset, may_have_twins)

    def _summations(self) -> Iterator[Summation]:
        return then_enumeration(eliminations(self.graph), self.sides, lambda: self.layers)

    def _evidence(self, data: object, pooled: bool) -> Evidence:
        return fully_observed(self.graph, observed_rows(data, len(self.fields), (self.low, 1)), pooled)

    def _weight_at_vertices(self) -> list[Real]:
        """The total weight of the edges at each vertex."""
        incident: list[list[Real]] = [[] for _ in self.fields]
        for i, j, weight in self.edges:
            incident[i].append(weight)
            incident[j].append(weight)
        return [total(weights) for weights in incident]


class Ising(GraphModel):
    """Units x of ±1 on a graph, with weight exp(offset + Σ fields[i]·xᵢ + Σ w·xᵢxⱼ).

    Args:
        fields: One for each vertex, or else a networkx graph, read as `from_graph` reads it.
        edges: A list of (i, j, w), with each edge once.
        offset: Added to every log weight.

    >>> round(em.Ising([0, 0], [(0, 1, 1)]).log_partition(), 4)
    1.8201
    """

    type = "ising"
    title = "Ising model"
    low = -1

    @isolated
    def to_ising(self) -> "Conversion[Ising]":
        return Conversion(self, Fraction(0))

    @isolated
    def to_boltzmann(self) -> "Conversion[Boltzmann]":
        # Substitute x = 2y − 1.
        fields = [2 * (f - w) for f, w in zip(self.fields, self._weight_at_vertices(), strict=True)]
        model = Boltzmann(fields, [(i, j, 4 * w) for i, j, w in self.edges], offset=self.offset)
        return Conversion(model, total(self.fields) - total(w for _, _, w in self.edges))


class Boltzmann(GraphModel):
    """As `Ising`, with the same `fields`, `edges` and `offset`, but the units are 0/1.

    >>> round(em.Boltzmann([0, 0], [(0, 1, 1)]).log_partition(), 4)
    1.7437
    """

    type = "boltzmann"
    title = "Boltzmann machine"
    low = 0

    @classmethod
    def from_rbm(cls, model: RBM | DBM) -> "Boltzmann":
        """The weights of `model`, with its visible units numbered first. A DBM is unrolled.

        >>> em.Boltzmann.from_rbm(em.RBM([[1, 2]]))
        Boltzmann(fields=[0, 0, 0], edges=[[0, 1, 1], [0, 2, 2]])
        """
        if not isinstance(model, RBM | DBM):
            raise InputError(f"from_rbm needs an RBM or a DBM, not {quoted(model)}")
        rbm = model.unroll() if isinstance(model, DBM) else model
        edges = [(i, rbm.n + j, w) for (i, j), w in np.ndenumerate(rbm.W) if w != 0]
        return cls([*rbm.a, *rbm.b], edges, offset=rbm.offset)

    @isolated
    def to_boltzmann(self) -> "Conversion[Boltzmann]":
        return Conversion(self, Fraction(0))

    @isolated
    def to_ising(self) -> Conversion[Ising]:
        # Substitute y = (x + 1)/2.
        fields = [f / 2 + w / 4 for f, w in zip(self.fields, self._weight_at_vertices(), strict=True)]
        model = Ising(fields, [(i, j, w / 4) for i, j, w in self.edges], offset=self.offset)
        return Conversion(model, total(w for _, _, w in model.edges) - total(fields))


def as_boltzmann(model: DiscreteModel) -> Boltzmann | None:
    """The same weights on 0/1 units. None unless units are binary, factors pairwise and weights positive."""
    sizes = model.space.sizes
    terms = PairTerms.of(sizes, model.factors()) if set(sizes) == {2} else None
    if terms is None:
        return None
    edges = [(i, j, table.item()) for (i, j), table in terms.pairs.items()]
    return Boltzmann([single.item() for single in terms.singles], edges, offset=terms.constant)


def _read_graph(
    graph: Any, weight: str, field: str | None
) -> tuple[list[object], list[tuple[int, int, object]]]:
    """The fields and the weighted edges of a networkx graph. The fields are 0 if no attribute is named."""
    if not isinstance(weight, str):
        raise InputError("weight must be the name of an attribute")
    if graph.is_directed():
        raise InputError("the graph is directed, but a model's edges have no direction")
    if hasattr(graph, "vartype") or any(kind for _, kind in graph.nodes(data="vartype")):
        raise InputError("the graph has a vartype, so it holds an energy of dimod. Use exactmix.load(graph)")
    advice = (
        "Name it with from_graph(graph, {}=NAME), or leave it out with exactmix.load(graph, ignore=[NAME])"
    )
    index, links = {vertex: k for k, vertex in enumerate(graph)}, list(graph.edges(data=True))
    fields: list[object] = [0] * len(index)
    if field is not None:
        fields = attribute_values(graph.nodes.values(), field, 0, "vertices", advice.format("field"))
    weights = attribute_values((link[2] for link in links), weight, 1, "edges", advice.format("weight"))
    return fields, [(index[u], index[v], w) for (u, v, _), w in zip(links, weights, strict=True)]


def _edges(edges: object, vertices: int) -> tuple[Edge, ...]:
    if isinstance(edges, str | Mapping) or not isinstance(edges, Iterable) or getattr(edges, "ndim", 1) == 0:
        raise InputError(f"edges must be a list of [i, j, weight], not {quoted(edges)}")
    listed = list(edges)
    for k, edge in enumerate(listed):
        if not isinstance(edge, list | tuple | np.ndarray) or getattr(edge, "ndim", 1) == 0 or len(edge) != 3:
            raise InputError(f"edges[{k}] must be [i, j, weight], not {quoted(edge)}")
    seen: dict[frozenset[int], int] = {}
    result = []
    for k, (first, second, weight) in enumerate(exact_array(listed, "edges", 2)):
        i, j = whole(first, f"edges[{k}][0]"), whole(second, f"edges[{k}][1]")
        if max(i, j) >= vertices:
            raise InputError(
                f"edges[{k}] names vertex {max(i, j)}, but fields has vertices 0 to {vertices - 1}"
            )
        if i == j:
            raise InputError(f"edges[{k}] joins vertex {i} to itself")
        if (earlier := seen.setdefault(frozenset((i, j)), k)) != k:
            raise InputError(
                f"edges[{k}] repeats edges[{earlier}]; list each edge once, with its whole weight"
            )
        result.append((i, j, weight))
    return tuple(result)


# What networkx's generators and drawings keep on vertices and edges.
_DECORATIONS = {"bipartite", "block", "subset", "community", "color", "id", "label", "name", "pos", "x", "y"}


def attribute_values(
    attributes: Iterable[Mapping[Any, Any]], name: str, default: int, items: str, advice: str
) -> list[Any]:
    """The attribute `name` of each of a networkx graph's `items`, which are its vertices or its edges.

    An item that lacks it gets the `default`. But if that item has some other numeric attribute, the user may
    have meant that one, so it is refused with this `advice`.
    """
    listed = list(attributes)
    harmless = _DECORATIONS.union(key for each in listed if name in each for key in each)
    for each in listed:
        for key, value in each.items():
            if key not in harmless and _is_number(value):
                raise InputError(
                    f"the graph has {items} with the attribute {quoted(key)} and no {quoted(name)}. {advice}"
                )
    return [each.get(name, default) for each in listed]


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"[-+]?\.?[0-9][-+0-9.eE/]*|.*\b(log|exp|sqrt)\(.*", value) is not None
    return isinstance(value, Number | ClosedForm) and not isinstance(value, bool)
