"""A cheap order in which to eliminate the vertices of a graph."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

WIDEST = 30
# So few table entries for each vertex that a better order would save nothing.
_GOOD_ENOUGH = 2**10

Neighbours = list[set[int]]


@dataclass(frozen=True)
class Order:
    """The vertices in order, and the neighbours that each has left when its turn comes."""

    vertices: list[int]
    boundaries: list[set[int]]

    @property
    def width(self) -> int:
        return max(map(len, self.boundaries))

    @property
    def entries(self) -> int:
        """The total size of the tables that elimination leaves behind."""
        return sum(1 << len(boundary) for boundary in self.boundaries)


def elimination_order(size: int, edges: Sequence[tuple[int, int]]) -> Order | None:
    """The best of a few heuristics, or None if all are wider than `WIDEST`."""
    if len(edges) > WIDEST * size:
        return None
    best = None
    for heuristic in (_as_numbered, _least_fill, _breadth_first):
        graph: Neighbours = [set() for _ in range(size)]
        for i, j in edges:
            graph[i].add(j)
            graph[j].add(i)
        order = _eliminate(graph, heuristic(graph))
        if order is not None and (best is None or order.entries < best.entries):
            best = order
            if best.entries <= _GOOD_ENOUGH * size:
                break
    return best


def _eliminate(graph: Neighbours, vertices: Iterable[int]) -> Order | None:
    """Remove each vertex from `graph`, joining its neighbours to each other."""
    order = Order([], [])
    for vertex in vertices:
        boundary = graph[vertex]
        if len(boundary) > WIDEST:
            return None
        for neighbour in boundary:
            graph[neighbour] |= boundary
            graph[neighbour] -= {neighbour, vertex}
        order.vertices.append(vertex)
        order.boundaries.append(boundary)
    return order


def _as_numbered(graph: Neighbours) -> Iterable[int]:
    """Lattices and layered models are usually numbered in their best order."""
    return range(len(graph))


def _least_fill(graph: Neighbours) -> Iterator[int]:
    """Always the vertex that adds the fewest edges. It watches `graph` as the vertices are removed.

    networkx has this heuristic, but it takes quadratic time and cannot stop at a width.
    """

    def fill(vertex: int) -> float:
        around = graph[vertex]
        if len(around) > WIDEST:
            return math.inf
        return sum(len(around) - 1 - len(around & graph[neighbour]) for neighbour in around)

    scores = {vertex: fill(vertex) for vertex in range(len(graph))}
    heap = sorted((score, vertex) for vertex, score in scores.items())
    while heap:
        score, vertex = heapq.heappop(heap)
        if scores.get(vertex) == score:
            del scores[vertex]
            yield vertex
            for neighbour in graph[vertex]:
                scores[neighbour] = fill(neighbour)
                heapq.heappush(heap, (scores[neighbour], neighbour))


def _breadth_first(graph: Neighbours) -> Iterable[int]:
    """A front that sweeps across the graph, which suits a lattice however it is numbered."""
    import networkx as nx

    return list(nx.utils.cuthill_mckee_ordering(nx.from_dict_of_lists(dict(enumerate(map(sorted, graph))))))
