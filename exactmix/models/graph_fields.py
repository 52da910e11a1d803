"""The Potts, hard-core and colouring models: fields on a graph, with the same factor on every edge."""

import heapq
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np

from exactmix.certified.exact import Real, log, power
from exactmix.certified.parse import (
    exact,
    exact_array,
    frozen,
    positive,
    require_entries,
    whole,
)
from exactmix.certified.precision import isolated
from exactmix.certified.tables import Floats
from exactmix.errors import InputError
from exactmix.models import draws
from exactmix.models.base import (
    BETA,
    GRAPH,
    NO_SETTINGS,
    Arrays,
    Capability,
    ModelParameter,
    RandomModel,
    Settings,
    Shape,
)
from exactmix.models.draws import Rng, pick
from exactmix.models.fields import MRF, Field, FloatFactor, clamped, most_drawn_states
from exactmix.models.graphs import SimpleGraph, edge_matrix, graph_of, is_connected, random_graph, read_graph
from exactmix.models.layers import Factor
from exactmix.models.states import Alphabets

_MOST_DRAWN_VALUES = 8
_CLIQUE_STARTS = 20


class GraphField(Field):
    """A field on a graph, with the same factor at every vertex and the same on every edge."""

    graph_array = "graph"
    graph: SimpleGraph

    @property
    @abstractmethod
    def _values(self) -> int:
        """How many values a vertex has."""

    @abstractmethod
    def _edge_factor(self) -> Factor:
        """The factor of the edge (0, 1)."""

    def _vertex_factor(self) -> Factor | None:
        """The factor of the vertex 0, if vertices have one."""
        return None

    @cached_property
    def alphabets(self) -> Alphabets:
        return (tuple(range(self._values)),) * self.graph.size

    def factors(self) -> Iterator[Factor]:
        if (at_vertex := self._vertex_factor()) is not None:
            yield from (Factor((i,), *at_vertex[1:]) for i in range(self.graph.size))
        _, log_weights, allowed = self._edge_factor()
        yield from (Factor(edge, log_weights, allowed) for edge in self.graph.edges)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"graph": self.graph.written()}

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"edges": len(self.graph.edges)}

    @isolated
    def clamp(self, values: Mapping[int, int]) -> MRF:
        return clamped(self.alphabets, [(f.units, f.weights()) for f in self.factors()], values)

    @classmethod
    @abstractmethod
    def _float_tables(cls, arrays: Arrays, settings: Settings) -> tuple[Floats, Floats]:
        """The log weights of a vertex and of an edge, in floats."""

    @classmethod
    def float_factors(cls, arrays: Arrays, settings: Settings) -> list[FloatFactor]:
        graph, (at_vertex, on_edge) = graph_of(arrays["graph"]), cls._float_tables(arrays, settings)
        return [*(((i,), at_vertex) for i in range(graph.size)), *((edge, on_edge) for edge in graph.edges)]

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        return (tuple(range(settings.get("q", 2))),) * len(arrays["graph"])

    @classmethod
    def propose(cls, rng: Rng, shape: Shape) -> RandomModel:
        return cls.propose_on(rng, random_graph(rng, shape[0], is_bipartite=rng.integers(3) == 0))

    @classmethod
    def simpler(cls, arrays: Arrays, settings: Settings) -> Iterator[tuple[Arrays, Settings]]:
        """Drop a colour, a vertex or an edge. A connected graph stays connected."""
        if settings.get("q", 2) > 2 and cls._has_states(arrays, fewer := {"q": settings["q"] - 1}):
            yield arrays, fewer
        upper, size = arrays["graph"], len(arrays["graph"])
        graphs = [np.delete(np.delete(upper, vertex, 0), vertex, 1) for vertex in range(size) if size > 1]
        graphs += [upper - edge_matrix(SimpleGraph(size, (edge,))) for edge in graph_of(upper).edges]
        may_split = not is_connected(upper)
        yield from (
            ({**arrays, "graph": graph}, settings) for graph in graphs if may_split or is_connected(graph)
        )


_COLOURS = ModelParameter("setting", form="scalar", is_required=True)


class Potts(GraphField):
    """Vertices with the values 0 to q − 1, and weight exp(β × the number of edges whose ends agree).

    Args:
        graph: A list of edges, a networkx graph, or a name such as "cycle(5)".
        q: The number of values.
        beta: The inverse temperature. Below 0, neighbours tend to differ.

    >>> round(em.Potts("path(2)", 3, "log(2)").log_partition(), 4)  # ln 12
    2.4849
    """

    type = "potts"
    title = "Potts model"
    parameters = {"graph": GRAPH, "q": _COLOURS, "beta": BETA}

    @isolated
    def __init__(self, graph: object, q: object, beta: object) -> None:
        self.graph, self.q = read_graph(graph), _colours(q)
        self.beta: Real = exact_array(beta, "beta", 0).item()

    @property
    def _values(self) -> int:
        return self.q

    def _edge_factor(self) -> Factor:
        log_weights = np.full((self.q, self.q), Fraction(0), dtype=object)
        np.fill_diagonal(log_weights, self.beta)
        return Factor((0, 1), frozen(log_weights))

    @classmethod
    def _float_tables(cls, arrays: Arrays, settings: Settings) -> tuple[Floats, Floats]:
        return np.zeros(settings["q"]), arrays["beta"] * np.eye(settings["q"])

    @classmethod
    def propose_on(cls, rng: Rng, graph: Floats) -> RandomModel:
        size = len(graph)
        q = pick(rng, *(q for q in range(2, _MOST_DRAWN_VALUES + 1) if q**size <= most_drawn_states(size)))
        beta = pick(rng, 1, -1) * pick(rng, draws.log_uniform(rng, 0.1, 5), draws.log_uniform(rng, 1e-3, 30))
        sign = "positive" if beta > 0 else "negative"
        return RandomModel({"graph": graph, "beta": np.array([beta])}, {"q": q}, f"{sign} beta")


class HardCore(GraphField):
    """The independent sets of a graph, as 0/1 states, with weight fugacity^(the number of ones).

    Args:
        graph: A list of edges, a networkx graph, or a name such as "cycle(5)".
        fugacity: A positive number. At 1, all the independent sets are equally likely.

    >>> round(em.HardCore("cycle(5)", 1).log_partition(), 4)  # ln 11
    2.3979
    """

    type = "hard-core"
    title = "hard-core model"
    parameters = {
        "graph": GRAPH,
        "fugacity": ModelParameter("potential", form="scalar", latex=r"\lambda", is_required=True),
    }

    @isolated
    def __init__(self, graph: object, fugacity: object) -> None:
        self.graph = read_graph(graph)
        self.fugacity = positive(fugacity, "fugacity")

    @property
    def _values(self) -> int:
        return 2

    def _vertex_factor(self) -> Factor:
        return Factor((0,), frozen(np.array([Fraction(0), log(self.fugacity)], dtype=object)))

    def _edge_factor(self) -> Factor:
        return _constraint(np.array([[True, True], [True, False]]))

    @isolated
    def tempered(self, beta: object) -> Self:
        return self.replace(fugacity=power(self.fugacity, exact(beta, "beta")))

    @classmethod
    def _float_tables(cls, arrays: Arrays, settings: Settings) -> tuple[Floats, Floats]:
        return np.array([0, math.log(arrays["fugacity"].item())]), np.array([[0, 0], [0, -np.inf]])

    @classmethod
    def most_visible_states(cls, units: int) -> int:
        return int(2**units)

    @classmethod
    def propose_on(cls, rng: Rng, graph: Floats) -> RandomModel:
        fugacity = pick(rng, 1.0, *(draws.log_uniform(rng, 1 / most, most) for most in (5, 20, 1000)))
        return RandomModel({"graph": graph, "fugacity": np.array([fugacity])}, {}, "random fugacity")


class Colouring(GraphField):
    """The proper colourings of a graph, all equally likely: the ends of every edge differ.

    Args:
        graph: A list of edges, a networkx graph, or a name such as "cycle(5)".
        q: The number of colours, which are 0 to q − 1.

    >>> round(em.Colouring("cycle(5)", 3).log_partition(), 4)  # ln 30
    3.4012
    """

    type = "colouring"
    title = "colouring model"
    capabilities = Field.capabilities | Capability.BARRIERS
    parameters = {"graph": GRAPH, "q": _COLOURS}

    @isolated
    def __init__(self, graph: object, q: object) -> None:
        self.graph, self.q = read_graph(graph), _colours(q)
        if self._shows_a_large_clique():  # A search would try every way to fail on it.
            raise InputError(self._why_no_state())
        self._require_a_state()

    def _shows_a_large_clique(self) -> bool:
        """Whether a greedy search by degree finds more than q vertices that are all joined."""
        near = self.neighbours
        degree = list(map(len, near)).__getitem__
        for vertex in heapq.nlargest(_CLIQUE_STARTS, range(self.graph.size), key=degree):
            size, rest = 1, near[vertex]
            while rest and size + len(rest) > self.q:
                size, rest = size + 1, rest & near[max(rest, key=degree)]
            if size > self.q:
                return True
        return False

    @property
    def _values(self) -> int:
        return self.q

    def _edge_factor(self) -> Factor:
        return _constraint(~np.eye(self.q, dtype=bool))

    def _why_no_state(self) -> str:
        return f"the graph has no proper colouring with {self.q} colour{'s' * (self.q > 1)}"

    @classmethod
    def _float_tables(cls, arrays: Arrays, settings: Settings) -> tuple[Floats, Floats]:
        return np.zeros(settings["q"]), np.diag(np.full(settings["q"], -np.inf))

    @classmethod
    def propose_on(cls, rng: Rng, graph: Floats) -> RandomModel:
        """The colours are the fewest that will do, or more while the colourings stay few."""
        size, arrays = len(graph), {"graph": graph}
        least = next(q for q in count(2) if cls._has_states(arrays, {"q": q}))
        # Along a tree that spans the graph, each further vertex has at most q − 1 choices.
        more = (
            q
            for q in range(least + 1, _MOST_DRAWN_VALUES + 1)
            if q * (q - 1) ** (size - 1) <= most_drawn_states(size)
        )
        return RandomModel(arrays, {"q": pick(rng, least, *more)}, "random colours")


def _constraint(allowed: Any) -> Factor:
    return Factor((0, 1), frozen(np.full(allowed.shape, Fraction(0), dtype=object)), frozen(allowed))


def _colours(q: object) -> int:
    colours = whole(q, "q", 1)
    require_entries(colours**2, "the q × q table of an edge")
    return colours
