"""Simple graphs, as users give them: by name, as a list of edges, or from networkx."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactmix import budget
from exactmix.certified.parse import whole
from exactmix.errors import InputError, quoted, suggestion

Pair: TypeAlias = tuple[int, int]

MOST_PARTS = 10**7
"""The most vertices and edges of a graph, together."""
# What a model takes to keep one vertex or edge, with its factor.
_PART_SECONDS, _PART_BYTES = 1e-5, 500


@dataclass(frozen=True)
class SimpleGraph:
    """A graph on the vertices 0 to `size` − 1, with no loops and no edge twice.

    Attributes:
        edges: The pairs (i, j) with i < j, in the order given.
        name: Its name, such as "cycle(5)", if it was given by one.
    """

    size: int
    edges: tuple[Pair, ...]
    name: str = field(default="", compare=False)

    def written(self) -> Any:
        """What `read_graph` reads back: the name, the edges, or both `vertices` and `edges` in a dict."""
        if self.name:
            return self.name
        is_last_vertex_named = any(j == self.size - 1 for _, j in self.edges)
        return self.edges if is_last_vertex_named else {"vertices": self.size, "edges": self.edges}


def read_graph(graph: Any) -> SimpleGraph:
    """The graph that a name, a list of edges or a networkx graph stands for.

    A list has the vertices from 0 to the largest that it names. A dict with the keys "vertices" and "edges"
    can give more. The vertices of a networkx graph are numbered in its own order.
    """
    if isinstance(graph, SimpleGraph):
        return graph
    if isinstance(graph, str):
        return _named(graph)
    if hasattr(graph, "adjacency"):
        if graph.is_directed():
            raise InputError("the graph is directed, but a model's edges have no direction")
        index = {vertex: k for k, vertex in enumerate(graph)}
        return _listed([(index[u], index[v]) for u, v in graph.edges()], len(index))
    if isinstance(graph, Mapping) and set(graph) == {"vertices", "edges"}:
        return _listed(graph["edges"], whole(graph["vertices"], "the graph's number of vertices", 1))
    return _listed(graph, None)


def _listed(edges: Any, size: int | None) -> SimpleGraph:
    if isinstance(edges, str | Mapping) or not isinstance(edges, Iterable) or getattr(edges, "ndim", 1) == 0:
        raise InputError(
            f'a graph is a list of edges such as [[0, 1], [1, 2]], or a name such as "cycle(5)", '
            f"not {quoted(edges)}"
        )
    seen: dict[Pair, int] = {}
    for k, edge in enumerate(edges):
        if not isinstance(edge, list | tuple | np.ndarray) or getattr(edge, "ndim", 1) == 0 or len(edge) != 2:
            raise InputError(f"graph[{k}] must be a pair of vertices [i, j], not {quoted(edge)}")
        i, j = sorted(
            end if type(end) is int and end >= 0 else whole(end, f"graph[{k}][{side}]")
            for side, end in enumerate(edge)
        )
        if i == j:
            raise InputError(f"graph[{k}] joins vertex {quoted(i)} to itself")
        if size is not None and j >= size:
            raise InputError(f"graph[{k}] names vertex {quoted(j)}, but the vertices are 0 to {size - 1}")
        if (earlier := seen.setdefault((i, j), k)) != k:
            raise InputError(f"graph[{k}] repeats graph[{earlier}]; list each edge once")
    size = size or max((j + 1 for _, j in seen), default=0)
    if size == 0:
        raise InputError('the graph has no vertices; a single vertex is "path(1)"')
    _require_size("the graph", size, len(seen))
    return SimpleGraph(size, tuple(seen))


def _require_size(name: str, vertices: int, edges: int) -> None:
    sizes = f"{budget.count_text(vertices)} vertices and {budget.count_text(edges)} edges"
    parts = vertices + edges
    if parts > MOST_PARTS:
        raise InputError(f"{name} has {sizes}, and the limit is {MOST_PARTS:,} in all")
    if parts > 10**4:
        budget.require(f"a graph of {sizes}", seconds=_PART_SECONDS * parts, memory=_PART_BYTES * parts)


# The named graphs. Their vertices are numbered as networkx lists them.


class _Named(NamedTuple):
    """The names of its arguments, their least value, its numbers of vertices and edges, and the edges."""

    arguments: str
    least: int
    sizes: Callable[..., Pair]
    edges: Callable[..., Iterable[Pair]]


def _lattice(rows: int, columns: int, wraps: bool = False) -> Iterable[Pair]:
    """Vertex r·columns + c is in row r and column c. A side of 1 or 2 gains no edge by wrapping."""
    for r, c in product(range(rows), range(columns)):
        vertex = r * columns + c
        for place, length, step in ((c, columns, 1), (r, rows, columns)):
            if place + 1 < length:
                yield vertex, vertex + step
            elif wraps and length > 2:
                yield vertex - place * step, vertex


def _torus_sizes(r: int, c: int) -> Pair:
    return r * c, r * (c - (c <= 2)) + c * (r - (r <= 2))


_NAMED = {
    "path": _Named("n", 1, lambda n: (n, n - 1), lambda n: _lattice(1, n)),
    "cycle": _Named("n", 3, lambda n: (n, n), lambda n: _lattice(1, n, wraps=True)),
    "star": _Named("n", 1, lambda n: (n + 1, n), lambda n: product([0], range(1, n + 1))),
    "complete": _Named("n", 1, lambda n: (n, n * (n - 1) // 2), lambda n: combinations(range(n), 2)),
    "complete_bipartite": _Named(
        "n,m", 1, lambda n, m: (n + m, n * m), lambda n, m: product(range(n), range(n, n + m))
    ),
    "grid": _Named("r,c", 1, lambda r, c: (r * c, 2 * r * c - r - c), _lattice),
    "torus": _Named("r,c", 1, _torus_sizes, lambda r, c: _lattice(r, c, wraps=True)),
}


def _named(text: str) -> SimpleGraph:
    found = re.fullmatch(r"(\w+)\s*\((.*)\)", text.strip(), re.DOTALL)
    kind = (found[1] if found else text.strip()).lower()
    if not found or kind not in _NAMED:
        choices = ", ".join(f"{name}({each.arguments})" for name, each in _NAMED.items())
        hint = "" if kind in _NAMED else suggestion(kind, _NAMED)
        raise InputError(f"no graph is named {quoted(text)}{hint or '.'} The named graphs are {choices}")
    named = _NAMED[kind]
    form, letters = f"{kind}({named.arguments})", named.arguments.split(",")
    given: Sequence[str] = found[2].split(",")
    if len(given) != len(letters):
        raise InputError(f"the graph {quoted(text)} must have the form {form}")
    sizes = [
        whole(each.strip(), f"{letter} in {form}", named.least)
        for letter, each in zip(letters, given, strict=True)
    ]
    vertices, edges = named.sizes(*sizes)
    _require_size(f"the graph {quoted(text)}", vertices, edges)
    return SimpleGraph(vertices, tuple(named.edges(*sizes)), f"{kind}({','.join(map(str, sizes))})")
