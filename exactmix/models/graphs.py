"""Simple graphs: those that users give, by name, by their edges or from networkx, and all the small ones."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import combinations, permutations, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.parse import frozen, whole
from exactmix.certified.tables import Floats, Integers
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
        if self.name or self.size == 1:
            return self.name or "path(1)"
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


# The small connected graphs, which hunts go through. A search holds a graph as a 0/1 matrix, with its edges
# above the diagonal.

ATLAS_VERTICES = 7
"""networkx's atlas has every graph with at most this many vertices."""


def edge_matrix(graph: SimpleGraph) -> Floats:
    """The graph as a search holds it."""
    upper = np.zeros((graph.size, graph.size))
    upper[tuple(np.array(graph.edges, dtype=np.int64).reshape(-1, 2).T)] = 1
    return upper


def graph_of(upper: Floats) -> SimpleGraph:
    """The graph whose edges are the entries above the diagonal that are not 0."""
    return SimpleGraph(len(upper), tuple((i, j) for i, j in np.argwhere(np.triu(upper, 1)).tolist()))


@cache
def connected_graphs(most_vertices: int) -> tuple[Floats, ...]:
    """One of each connected graph from two vertices up to `most_vertices`, or the atlas's end, by size."""
    import networkx as nx

    if most_vertices < 2:
        return ()
    small = (graph for graph in _atlas() if 2 <= len(graph) <= most_vertices and nx.is_connected(graph))
    return tuple(frozen(edge_matrix(read_graph(graph))) for graph in small)


@cache
def _atlas() -> list[Any]:
    import networkx as nx

    return list(nx.graph_atlas_g())


def renumbered(rng: np.random.Generator, upper: Floats) -> Floats:
    """The same graph with its vertices in a random order, on which a scan depends."""
    order = rng.permutation(len(upper))
    return np.triu((upper + upper.T)[np.ix_(order, order)], 1)


def random_graph(rng: np.random.Generator, vertices: int, is_bipartite: bool = False) -> Floats:
    """A random tree with further edges, at a random density. It can be any connected graph."""
    upper, depths = np.zeros((vertices, vertices)), np.zeros(vertices, dtype=np.int64)
    for vertex in range(1, vertices):
        parent = rng.integers(vertex)
        upper[parent, vertex], depths[vertex] = 1, depths[parent] + 1
    further = np.triu(rng.random(upper.shape) < rng.random(), 1)
    if is_bipartite:
        further &= (depths[:, None] + depths) % 2 == 1
    return renumbered(rng, np.maximum(upper, further))


def is_connected(upper: NDArray[Any]) -> bool:
    """Whether a walk of as many steps as there are vertices joins every two of them."""
    steps = (upper + upper.T + np.eye(len(upper))) != 0
    return bool(np.linalg.matrix_power(steps, len(upper)).all())


def graph_key(upper: Floats) -> Pair | None:
    """The same key for isomorphic graphs, or None unless the graph is among the `connected_graphs`."""
    return _key(len(upper), (upper != 0).tobytes()) if 2 <= len(upper) <= ATLAS_VERTICES else None


@lru_cache(maxsize=4096)
def _key(size: int, entries: bytes) -> Pair | None:
    """The number of vertices, and the least number that the edges spell in binary in any numbering."""
    upper = np.triu(np.frombuffer(entries, dtype=bool).reshape(size, size), 1)
    if not is_connected(upper):
        return None
    joined = upper | upper.T
    rows, columns = np.triu_indices(size, 1)
    spelt = joined[_numberings(size)[:, rows], _numberings(size)[:, columns]] @ (1 << np.arange(len(rows)))
    return size, int(spelt.min())


@cache
def _numberings(size: int) -> Integers:
    return np.array(list(permutations(range(size))))


def share_of_graphs(count: int, most_vertices: int) -> str:
    """So many of the `connected_graphs`, as in "all 9 connected graphs on 2 to 4 vertices"."""
    most = min(most_vertices, ATLAS_VERTICES)
    total = len(connected_graphs(most))
    if most == 2:
        return "the graph of one edge" if count else "no connected graph"
    return (
        f"{'all' if count == total else f'{count} of the'} {total} connected graphs on 2 to {most} vertices"
    )
