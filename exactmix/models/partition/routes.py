"""The one place that chooses how to sum over a model's states."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.exact import Real
from exactmix.certified.parse import ExactArray
from exactmix.errors import LimitError, UndefinedError
from exactmix.models.graph import Graph
from exactmix.models.layers import Layers
from exactmix.models.partition.elimination import Elimination
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.partition.ordering import WIDEST, elimination_order

# Below this many estimated seconds, it does not pay to look for a better route or a cheaper arithmetic.
CHEAP = 0.05
_FILL_SECONDS = 2e-6


class Summation(Protocol):
    @property
    def job(self) -> str:
        """A phrase that names the size of the work."""

    @property
    def units(self) -> int: ...

    def cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost: ...

    def log_partition(self, arithmetic: Arithmetic) -> arb: ...

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        """The probability of each value of each unit, in the model's own order of units."""


def choose_route(offered: Iterable[Summation]) -> Summation:
    """The cheapest of the routes that a model offers, the likeliest first. A cheap one spares the rest."""
    routes = []
    for route in offered:
        if route.cost(FLOATS).seconds <= CHEAP:
            return route
        routes.append(route)
    if not routes:
        raise LimitError(
            f"the model is out of reach: it has no small layer, and no elimination order of width {WIDEST} "
            "or less was found for its graph"
        )
    return min(routes, key=_rank)


def _rank(route: Summation) -> tuple[bool, float]:
    seconds, memory = route.cost(FLOATS)
    return not budget.affordable(memory=memory), seconds


def eliminations(graph: Graph) -> Iterator[Summation]:
    """Variable elimination, unless the graph is too wide."""
    edges = [edge for edge in graph.edges if edge[2] != 0]
    order = elimination_order(len(graph.fields), [(i, j) for i, j, _ in edges])
    if order is not None:
        yield Elimination(graph.fields, edges, graph.offset, graph.low, order)


def stacked_eliminations(
    weights: Sequence[ExactArray], biases: Sequence[ExactArray], offset: Real
) -> Iterator[Summation]:
    """The same for layers, whose edges are not even listed if they are too many."""
    if all(np.count_nonzero(matrix) <= WIDEST * sum(matrix.shape) for matrix in weights):
        yield from eliminations(Graph.stacked(weights, biases, offset))


def then_two_layers(
    first: Iterable[Summation], sides: Callable[[], tuple[list[int], list[int]]], layers: Callable[[], Layers]
) -> Iterator[Summation]:
    """`first`, and then enumeration in the hope of twins or one small layer, if that is quick to try."""
    patience = budget.current().seconds / 30
    for route in first:
        yield route
        patience = min(patience, route.cost(FLOATS).seconds)
    with suppress(UndefinedError):  # Raised for a graph that is not bipartite.
        visible, hidden = sides()
        if len(visible) * len(hidden) * _FILL_SECONDS <= max(patience, CHEAP):
            yield Enumeration.of(layers(), np.argsort(visible + hidden))
