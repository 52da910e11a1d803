"""Variable elimination for binary units on a graph, with a pass back down for the marginals.

Eliminating a vertex multiplies the tables that mention it, its bucket, and sums it out. The result goes to
the bucket of the next vertex that it mentions. A table has one axis of length 2 for each of its vertices,
the last to be eliminated first.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.exact import Real, ball
from exactmix.certified.parse import ExactArray
from exactmix.certified.tables import EXP, ROUND, Integers, objects
from exactmix.models.layers import Edge, Factor, Graph, Sides
from exactmix.models.partition import WIDEST, PairSummation
from exactmix.progress import listening, track

Array = NDArray[Any]
Vertices = tuple[int, ...]

_QUIET_SECONDS = 0.2


# Finding a cheap order in which to eliminate the vertices.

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


# Summing in that order.


class _Balls:
    """Weights as balls."""

    def weights(self, parameter: Real, multiples: list[int]) -> Array:
        """exp(k · parameter) for each k, which is -1, 0 or 1."""
        value = ball(parameter)
        return objects([(k * value).exp() for k in multiples])

    def times(self, left: Array, right: Array) -> Array:
        return np.asarray(left * right)

    def over(self, left: Array, right: Array) -> Array:
        return np.asarray(left / right)

    def plus(self, left: Array, right: Array) -> Array:
        return np.asarray(left + right)

    def rescaled(self, table: Array) -> Array:
        """The table, perhaps divided by a constant to keep it in range. `log_total` restores that."""
        return table

    def log_total(self, factors: list[Any]) -> arb:
        """The logarithm of the product of these numbers and of the constants that `rescaled` took out."""
        return sum((factor.log() for factor in factors), arb(0))

    def probability(self, value: Any) -> arb:
        return arb(value)


class _Logs(_Balls):
    """Weights as their float logarithms, which cannot overflow.

    `error` adds up the largest rounding error of every operation. An error on the way up acts as one more
    factor of the model, so ln Z is off by `error` at most. The way down divides each bucket by its own sum,
    which gives that altered model's conditional laws; so the logarithm of a marginal is off by 2·`error`.
    """

    def __init__(self) -> None:
        self.error = 0.0
        self._log_scale = arb(0)

    def weights(self, parameter: Real, multiples: list[int]) -> Array:
        return self._rounded(float(parameter) * np.array(multiples), 2)

    def times(self, left: Array, right: Array) -> Array:
        return self._rounded(left + right)

    def over(self, left: Array, right: Array) -> Array:
        return self._rounded(left - right)

    def plus(self, left: Array, right: Array) -> Array:
        # In ln(1 + exp(-d)), the rounding of d moves the result by d·ROUND/(1 + e^d) < ROUND, that of the
        # exponential by EXP/2, that of the sum by ROUND, and that of the logarithm by EXP·ln 2.
        self.error += 2 * (EXP + ROUND)
        high, rest = np.maximum(left, right), np.asarray(np.minimum(left, right))
        rest -= high
        np.exp(rest, out=rest)
        rest += 1
        np.log(rest, out=rest)
        rest += high
        return self._rounded(rest)

    def rescaled(self, table: Array) -> Array:
        top = float(table.max())
        self._log_scale += top
        return self._rounded(table - top)

    def log_total(self, factors: list[Any]) -> arb:
        return sum((arb(float(factor)) for factor in factors), self._log_scale) + arb(0, 1.01 * self.error)

    def probability(self, value: Any) -> arb:
        return (arb(float(value)) + arb(0, 2.02 * self.error)).exp() if self.error < 1 else arb(0.5, 0.5)

    def _rounded(self, table: Array, roundings: int = 1) -> Array:
        table = np.asarray(table)
        self.error += roundings * ROUND * (max(float(table.max()), -float(table.min())) + 1)
        return table


class Elimination(PairSummation):
    """Sums the weights exp(offset + Σ fields[i]·xᵢ + Σ w·xᵢxⱼ), where each x is `low` or 1."""

    name = "elimination"

    def __init__(
        self, fields: Sequence[Real], edges: Iterable[Edge], offset: Real | int, low: int, order: Order
    ) -> None:
        # From here on, a vertex is known by its turn: its position in the order.
        self._turns = np.argsort(order.vertices).tolist()
        self._fields = [fields[vertex] for vertex in order.vertices]
        self._offset, self._low, self._order = offset, low, order
        self._edges: list[list[tuple[int, Real]]] = [[] for _ in fields]
        for i, j, weight in edges:
            first, last = sorted((self._turns[i], self._turns[j]))
            self._edges[first].append((last, weight))
        self._boundaries: list[Vertices] = [
            tuple(sorted((self._turns[vertex] for vertex in boundary), reverse=True))
            for boundary in order.boundaries
        ]
        self._children: list[list[int]] = [[] for _ in fields]
        for turn, boundary in enumerate(self._boundaries):
            if boundary:
                self._children[boundary[-1]].append(turn)

    @property
    def job(self) -> str:
        return f"eliminating {len(self._fields):,} units at width {self._order.width}"

    @property
    def units(self) -> int:
        return len(self._fields)

    def sum_cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        sizes = [1 << len(boundary) for boundary in self._boundaries]
        operations = sum(
            size * (4 + 2 * len(below)) for size, below in zip(sizes, self._children, strict=True)
        )
        factors = len(sizes) + sum(map(len, self._edges))
        seconds = operations * arithmetic.entry_seconds + 4e-5 * factors
        waiting = most = 0
        for size, below in zip(sizes, self._children, strict=True):
            most = max(most, waiting + 8 * size)
            waiting += size - (0 if marginals else sum(sizes[child] for child in below))
        return Cost(
            seconds * (3 if marginals else 1), arithmetic.entry_bytes * (most + 4 * max(sizes) * marginals)
        )

    def log_partition(self, arithmetic: Arithmetic) -> arb:
        numbers = _Logs() if arithmetic is FLOATS else _Balls()
        messages: dict[int, Array] = {}
        for turn in self._tracked(range(len(self._fields)), arithmetic):
            messages[turn] = self._message(numbers, turn, messages)
            for child in self._children[turn]:
                del messages[child]
        return numbers.log_total([root.item() for root in messages.values()]) + ball(self._offset)

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        return self._laws(arithmetic, [])[0]

    def layer_pairs_cost(self, arithmetic: Arithmetic, sides: Sides) -> Cost:
        return self._pairs_cost(arithmetic, 0, min(map(len, sides)))

    def layer_pairs(self, arithmetic: Arithmetic, sides: Sides, values: range) -> list[arb]:
        """P(x = 1, y = 1) is P(x = 1) P(y = 1 | x = 1), for each unit x of the smaller side."""
        visible, hidden = sides
        is_visible_held = len(visible) < len(hidden)
        held, others = (visible, hidden) if is_visible_held else (hidden, visible)
        singles = objects(self.marginals(arithmetic)[1::2])
        both = (self._given_each(arithmetic, held) * singles[held, None])[:, others]
        return [*singles[visible], *singles[hidden], *(both if is_visible_held else both.T).flat]

    def edge_pairs_cost(self, arithmetic: Arithmetic, ends: Integers) -> Cost:
        return self._pairs_cost(arithmetic, len(ends), len(self._held_for(ends)))

    def _pairs_cost(self, arithmetic: Arithmetic, pairs: int, held: int) -> Cost:
        """The cost of the marginals, if `pairs` are read from the buckets and `held` vertices are clamped."""
        seconds, memory = self.sum_cost(arithmetic, marginals=True)
        return Cost(seconds * (1 + held + pairs / self.units / 3), memory + 150 * held * self.units)

    def _held_for(self, ends: Integers) -> list[int]:
        """One end of each pair that shares no bucket, as those of an edge of weight 0 may not."""
        return sorted({i for i, j in ends.tolist() if self._bucket_pair(i, j) is None})

    def edge_pairs(self, arithmetic: Arithmetic, ends: Integers) -> list[arb]:
        pairs, held = [self._bucket_pair(i, j) for i, j in ends.tolist()], self._held_for(ends)
        singles, shared = self._laws(arithmetic, [pair for pair in pairs if pair is not None])
        given = dict(zip(held, self._given_each(arithmetic, held), strict=True))
        return singles[1::2] + [
            singles[2 * i + 1] * given[i][j] if pair is None else shared[pair]
            for (i, j), pair in zip(ends.tolist(), pairs, strict=True)
        ]

    def _given_each(self, arithmetic: Arithmetic, held: Sequence[int]) -> Array:
        """With each of these vertices held at 1, a row of the probabilities that the others are 1."""
        rows = []
        is_long = len(held) * self.sum_cost(arithmetic, marginals=True).seconds > _QUIET_SECONDS
        for vertex in track(held, "Holding each unit") if is_long else held:
            with listening(None):
                rows += self._holding(self._turns[vertex]).marginals(arithmetic)[1::2]
        return objects(rows).reshape(len(held), self.units)

    def draw_cost(self) -> Cost:
        return self.sum_cost(FLOATS, marginals=True)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
        """Draw the vertices in reverse order, each from its bucket given those already drawn."""
        numbers = _Logs()
        messages = self._messages(numbers, FLOATS)
        values = np.empty((self.units, count), dtype=np.int8)
        for turn in self._tracked(range(self.units)[::-1], FLOATS):
            logs = self._bucket(numbers, turn, messages)[tuple(values[list(self._boundaries[turn])])]
            values[turn] = rng.logistic(size=count) < logs[..., 1] - logs[..., 0]
        return np.ascontiguousarray(values[self._turns].T, dtype=np.int64), 2 * numbers.error

    def _bucket_pair(self, i: int, j: int) -> tuple[int, int] | None:
        first, last = sorted((self._turns[i], self._turns[j]))
        return (first, last) if last in self._boundaries[first] else None

    def _holding(self, held: int) -> "Elimination":
        """The model with one vertex held at 1, so that its edges become fields of its neighbours.

        The edges stay, with weight 0, so that the order of elimination is still valid.
        """
        fields = list(self._fields)
        kept: list[list[tuple[int, Real]]] = [[] for _ in fields]
        for first, edges in enumerate(self._edges):
            for last, weight in edges:
                if is_held := held in (first, last):
                    fields[first + last - held] += weight
                kept[first].append((last, Fraction(0) if is_held else weight))
        result = copy(self)
        result._fields, result._edges = fields, kept  # noqa: SLF001 (its own class)
        return result

    def _messages(self, numbers: _Balls, arithmetic: Arithmetic) -> dict[int, Array]:
        messages: dict[int, Array] = {}
        for turn in self._tracked(range(self.units), arithmetic):
            messages[turn] = self._message(numbers, turn, messages)
        return messages

    def _laws(
        self, arithmetic: Arithmetic, pairs: Sequence[tuple[int, int]]
    ) -> tuple[list[arb], dict[tuple[int, int], arb]]:
        """The marginals, and the probability that both are 1 for pairs of a turn and one in its boundary."""
        numbers = _Logs() if arithmetic is FLOATS else _Balls()
        tables = self._messages(numbers, arithmetic)
        partners: dict[int, list[int]] = {}
        for first, last in pairs:
            partners.setdefault(first, []).append(last)
        # On the way down, each message is replaced by the law of its vertices.
        laws, both = {}, {}
        for turn in self._tracked(range(self.units)[::-1], arithmetic):
            scope = (*self._boundaries[turn], turn)
            bucket = self._bucket(numbers, turn, tables)
            law = numbers.over(bucket, numbers.plus(bucket[..., :1], bucket[..., 1:]))
            if self._boundaries[turn]:
                law = numbers.times(law, tables.pop(turn)[..., None])
            for child in self._children[turn]:
                tables[child] = _summed_to(numbers, law, scope, self._boundaries[child])
            for last in partners.get(turn, ()):
                both[turn, last] = _summed_to(numbers, law[..., 1], scope[:-1], (last,))[1]
            laws[turn] = _summed_to(numbers, law, scope, (turn,))
        singles = [numbers.probability(value) for turn in self._turns for value in laws[turn]]
        return singles, {pair: numbers.probability(value) for pair, value in both.items()}

    def _tracked(self, turns: range, arithmetic: Arithmetic) -> Iterable[int]:
        return (
            track(turns, "Eliminating units") if self.sum_cost(arithmetic).seconds > _QUIET_SECONDS else turns
        )

    def _message(self, numbers: _Balls, turn: int, messages: dict[int, Array]) -> Array:
        bucket = self._bucket(numbers, turn, messages)
        return numbers.rescaled(numbers.plus(bucket[..., 0], bucket[..., 1]))

    def _bucket(self, numbers: _Balls, turn: int, messages: dict[int, Array]) -> Array:
        low = self._low
        factors: list[tuple[Vertices, Array]] = [((turn,), numbers.weights(self._fields[turn], [low, 1]))]
        factors += [
            ((other, turn), numbers.weights(weight, [low * low, low, low, 1]))
            for other, weight in sorted(self._edges[turn], key=lambda edge: edge[0])
        ]
        received = [(self._boundaries[child], messages[child]) for child in self._children[turn]]
        scope = (*self._boundaries[turn], turn)
        aligned = (
            table.reshape([2 if vertex in mentioned else 1 for vertex in scope])
            for mentioned, table in [*factors, *sorted(received, key=lambda message: len(message[0]))]
        )
        return reduce(numbers.times, aligned)


def _summed_to(numbers: _Balls, table: Array, scope: Vertices, kept: Vertices) -> Array:
    """Sum out the vertices of `scope` that are not in `kept`."""
    axis = 0
    for vertex in scope:
        if vertex in kept:
            axis += 1
        else:
            table = numbers.plus(*np.moveaxis(table, axis, 0))
    return table


def eliminations(graph: Graph) -> Iterator[Elimination]:
    """Plan variable elimination. Nothing is yielded if the graph is too wide."""
    edges = [edge for edge in graph.edges if edge[2] != 0]
    order = elimination_order(len(graph.fields), [(i, j) for i, j, _ in edges])
    if order is not None:
        yield Elimination(graph.fields, edges, graph.offset, graph.low, order)


def has_a_state(sizes: Sequence[int], factors: Sequence[Factor]) -> bool | None:
    """Whether some state has positive weight, by backtracking. It is None if that takes too long to tell."""
    checks: list[list[tuple[Vertices, Array]]] = [[] for _ in sizes]
    for units, _, allowed in factors:
        if allowed is not None:
            checks[max(units, default=0)].append((units, allowed))
    digits, unit, steps = [-1] * len(sizes), 0, 20_000 + 4 * sum(sizes)
    while 0 <= unit < len(sizes):
        if (steps := steps - 1) < 0:
            return None
        digits[unit] += 1
        if digits[unit] == sizes[unit]:
            digits[unit] = -1
            unit -= 1
        elif all(allowed[tuple(digits[each] for each in units)] for units, allowed in checks[unit]):
            unit += 1
    return unit > 0


def stacked_eliminations(
    weights: Sequence[ExactArray], biases: Sequence[ExactArray], offset: Real
) -> Iterator[Elimination]:
    """The same for layers of 0/1 units, whose edges are not even listed if they are too many."""
    if all(np.count_nonzero(matrix) <= WIDEST * sum(matrix.shape) for matrix in weights):
        yield from eliminations(Graph.stacked(weights, biases, offset))
