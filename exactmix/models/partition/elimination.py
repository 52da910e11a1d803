"""Variable elimination for any factors, with a pass back down for the marginals.

Eliminating a unit multiplies the tables that mention it, its bucket, and sums it out. The result goes to
the bucket of the next unit that it mentions. A table has one axis for each of its units, the last to be
eliminated first. Two units are joined in the graph of the model if they share a factor.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, reduce
from itertools import chain, combinations
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix.budget import Cost, capped
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls
from exactmix.certified.exact import Real, ball
from exactmix.certified.parse import ExactArray
from exactmix.certified.precision import FIRST_BITS
from exactmix.certified.rationals import to_fmpq
from exactmix.certified.tables import EXP, ROUND, Integers, each, objects
from exactmix.errors import InputError
from exactmix.models.layers import NO_STATE, Factor, Graph, Sides
from exactmix.models.partition import WIDEST, Energy, PairSummation
from exactmix.models.partition.energy import FloatMixer, Mixer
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
    message_sizes: list[float]
    """The number of joint values of each boundary."""

    @property
    def width(self) -> int:
        return max(map(len, self.boundaries))

    @property
    def entries(self) -> float:
        """The total size of the tables that elimination leaves behind."""
        return sum(self.message_sizes)


def elimination_order(sizes: Sequence[int], edges: Sequence[tuple[int, int]]) -> Order | None:
    """The best of a few heuristics, or None if all are wider than `WIDEST`. Vertex i has sizes[i] values."""
    size = len(sizes)
    if len(edges) > WIDEST * size:
        return None
    best = None
    for heuristic in (_as_numbered, _least_fill, _breadth_first):
        graph: Neighbours = [set() for _ in range(size)]
        for i, j in edges:
            graph[i].add(j)
            graph[j].add(i)
        order = _eliminate(graph, heuristic(graph), sizes)
        if order is not None and (best is None or order.entries < best.entries):
            best = order
            if best.entries <= _GOOD_ENOUGH * size:
                break
    return best


def _eliminate(graph: Neighbours, vertices: Iterable[int], sizes: Sequence[int]) -> Order | None:
    """Remove each vertex from `graph`, joining its neighbours to each other."""
    order = Order([], [], [])
    for vertex in vertices:
        boundary = graph[vertex]
        if len(boundary) > WIDEST:
            return None
        for neighbour in boundary:
            graph[neighbour] |= boundary
            graph[neighbour] -= {neighbour, vertex}
        order.vertices.append(vertex)
        order.boundaries.append(boundary)
        order.message_sizes.append(capped(math.prod(sizes[neighbour] for neighbour in boundary)))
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
    """Weights as balls. If `has_zeros`, some weights are exactly 0, and sums and products keep them so."""

    def __init__(self, has_zeros: bool) -> None:
        self._has_zeros = has_zeros
        self._known: dict[tuple[int, int], Array] = {}

    def weights(self, factor: Factor) -> Array:
        """The factor's table. The edges of a graph often share one, which is converted only once."""
        key = id(factor.log_weights), id(factor.allowed)
        if key not in self._known:
            self._known[key] = self._converted(factor)
        return self._known[key]

    def _converted(self, factor: Factor) -> Array:
        table = each(lambda log: ball(log).exp(), factor.log_weights)
        return table if factor.allowed is None else np.where(factor.allowed, table, np.array(arb(0)))

    def times(self, left: Array, right: Array) -> Array:
        return np.asarray(left * right)

    def over(self, parts: Array, totals: Array) -> Array:
        """Each part's share of its total. It is 0 where the total is 0."""
        return np.asarray(parts / (np.where(totals == 0, 1, totals) if self._has_zeros else totals))

    def plus(self, left: Array, right: Array) -> Array:
        return np.asarray(left + right)

    def summed(self, table: Array, axis: int) -> Array:
        """The sum along one axis, by adding halves."""
        table = table.transpose(axis, *range(axis), *range(axis + 1, table.ndim))
        if len(table) == 2:
            return self.plus(table[0, ...], table[1, ...])
        while (half := len(table) // 2) > 0:
            sums = self.plus(table[:half], table[half : 2 * half])
            table = np.concatenate([sums, table[-1:]]) if len(table) % 2 else sums
        return table[0, ...]

    def rescaled(self, table: Array) -> Array:
        """The table, perhaps divided by a constant to keep it in range. `log_total` restores that."""
        if self._has_zeros and all(entry == 0 for entry in table.flat):
            raise InputError(NO_STATE)
        return table

    def log_total(self, factors: list[Any]) -> arb:
        """The logarithm of the product of these numbers and of the constants that `rescaled` took out."""
        return sum((factor.log() for factor in factors), arb(0))

    def probability(self, value: Any) -> arb:
        return arb(value)


class _Rationals(_Balls):
    """Weights as exact rationals, which they must all be."""

    def _converted(self, factor: Factor) -> Array:
        return each(to_fmpq, factor.weights())

    def log_total(self, factors: list[Any]) -> arb:
        return arb(math.prod(factors) - 1).log1p()


class _Logs(_Balls):
    """Weights as their float logarithms, which cannot overflow.

    `error` adds up the largest rounding error of every operation. An error on the way up acts as one more
    factor of the model, so ln Z is off by `error` at most. The way down divides each bucket by its own sum,
    which gives that altered model's conditional laws; so the logarithm of a marginal is off by 2·`error`.

    A weight of 0 is −∞, with no error: a product is −∞ just if a factor is, and a sum just if both terms are.
    No finite logarithm becomes −∞, as nothing here comes near the end of the range of floats.
    """

    def __init__(self, has_zeros: bool) -> None:
        super().__init__(has_zeros)
        self.error = 0.0
        self._log_scale = arb(0)

    def weights(self, factor: Factor) -> Array:
        return self._rounded(super().weights(factor))

    def _converted(self, factor: Factor) -> Array:
        table = factor.log_weights.astype(np.float64)  # As `floats` rounds. No log weight is near overflow.
        return table if factor.allowed is None else np.where(factor.allowed, table, -np.inf)

    def times(self, left: Array, right: Array) -> Array:
        return self._rounded(left + right)

    def over(self, parts: Array, totals: Array) -> Array:
        return self._rounded(parts - self._finite(totals))

    def plus(self, left: Array, right: Array) -> Array:
        # In ln(1 + exp(-d)), the rounding of d moves the result by d·ROUND/(1 + e^d) < ROUND, that of the
        # exponential by EXP/2, that of the sum by ROUND, and that of the logarithm by EXP·ln 2.
        self.error += 2 * (EXP + ROUND)
        high, rest = np.maximum(left, right), np.asarray(np.minimum(left, right))
        rest -= self._finite(high)
        np.exp(rest, out=rest)
        rest += 1
        np.log(rest, out=rest)
        rest += high
        return self._rounded(rest)

    def rescaled(self, table: Array) -> Array:
        top = float(table.max())
        if top == -math.inf:
            raise InputError(NO_STATE)
        self._log_scale += top
        return self._rounded(table - top)

    def log_total(self, factors: list[Any]) -> arb:
        return sum((arb(float(factor)) for factor in factors), self._log_scale) + arb(0, 1.01 * self.error)

    def probability(self, value: Any) -> arb:
        if value == -math.inf:
            return arb(0)
        return (arb(float(value)) + arb(0, 2.02 * self.error)).exp() if self.error < 1 else arb(0.5, 0.5)

    def _finite(self, table: Array) -> Array:
        """The table with 0 in place of −∞."""
        return np.where(table == -np.inf, 0, table) if self._has_zeros else table

    def _rounded(self, table: Array) -> Array:
        table = np.asarray(table)
        # Python is quicker than NumPy on a few entries.
        ends = table.ravel().tolist() if table.size <= 16 else [float(table.min()), float(table.max())]
        if (largest := max(map(abs, ends))) == math.inf:
            largest = float(np.abs(self._finite(table)).max())
        self.error += ROUND * (largest + 1)
        return table


# Holds a binary unit at 1.
_AT_ONE = Factor((), objects([Fraction(0)] * 2), np.array([False, True]))


class Elimination(PairSummation):
    """Sums the product of some factors, over units that have `sizes` values."""

    name = "elimination"

    def __init__(self, sizes: Sequence[int], factors: Iterable[Factor], order: Order) -> None:
        # From here on, a unit is known by its turn: its position in the order.
        self._turns = np.argsort(order.vertices).tolist()
        self._sizes = [sizes[vertex] for vertex in order.vertices]
        self._order, self._factors = order, self._in_buckets(factors)
        self._has_zeros = any(factor.allowed is not None for factor in chain.from_iterable(self._factors))
        self._boundaries: list[Vertices] = [
            tuple(sorted((self._turns[vertex] for vertex in boundary), reverse=True))
            for boundary in order.boundaries
        ]
        self._children: list[list[int]] = [[] for _ in sizes]
        for turn, boundary in enumerate(self._boundaries):
            if boundary:
                self._children[boundary[-1]].append(turn)

    def _in_buckets(self, factors: Iterable[Factor]) -> list[list[Factor]]:
        """For each turn, the factors that it is the first to mention, with turns in place of their units."""
        buckets: list[list[Factor]] = [[] for _ in self._sizes]
        for units, log_weights, allowed in factors:
            turns = tuple(self._turns[unit] for unit in units)
            # A constant, or a factor of units that have one value each, can go in any bucket.
            first = min((turn for turn in turns if self._sizes[turn] > 1), default=len(buckets) - 1)
            buckets[first].append(Factor(turns, log_weights, allowed))
        for bucket in buckets:  # So that the product gains its axes as late as it can.
            bucket.sort(key=lambda factor: max(factor.units, default=-1))
        return buckets

    @property
    def job(self) -> str:
        return f"eliminating {self.units:,} units at width {self._order.width}"

    @property
    def units(self) -> int:
        return len(self._sizes)

    def sum_cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        operations, overhead, held, held_for_marginals = self._work
        seconds = operations * arithmetic.entry_seconds + overhead
        return Cost(
            seconds * (3 if marginals else 1),
            arithmetic.entry_bytes * (held_for_marginals if marginals else held),
        )

    @cached_property
    def _work(self) -> tuple[float, float, float, float]:
        """The operations on entries, the seconds spent on factors, and the most entries held in each pass."""
        messages = self._order.message_sizes
        operations = waiting = kept = most = most_kept = largest = 0.0
        for message, size, below, factors in zip(
            messages, self._sizes, self._children, self._factors, strict=True
        ):
            bucket = message * size
            operations += bucket * (2 + len(below) + sum(len(factor.units) > 2 for factor in factors))
            most, most_kept = max(most, waiting + 4 * bucket), max(most_kept, kept + 4 * bucket)
            waiting += message - sum(messages[child] for child in below)
            kept, largest = kept + message, max(largest, bucket)
        factors = [factor for bucket in self._factors for factor in bucket]
        distinct = sum({id(factor.log_weights): factor.log_weights.size for factor in factors}.values())
        overhead = 4e-5 * max(len(factors), self.units) + 1e-6 * distinct
        return operations * (2 if self._has_zeros else 1), overhead, most, most_kept + 2 * largest

    def log_partition(self, arithmetic: Arithmetic) -> arb:
        found = self._log_total(self._numbers(arithmetic), arithmetic)
        # No ball gives the relative digits of 0, which is ln Z of every Bayesian network.
        if arithmetic is not FLOATS and 0 in found and not found.is_exact() and self._rationals_will_do():
            return self._log_total(_Rationals(self._has_zeros), arithmetic)
        return found

    def _log_total(self, numbers: _Balls, arithmetic: Arithmetic) -> arb:
        messages: dict[int, Array] = {}
        for turn in self._tracked(range(self.units), arithmetic):
            messages[turn] = self._message(numbers, turn, messages)
            for child in self._children[turn]:
                del messages[child]
        return numbers.log_total([root.item() for root in messages.values()])

    def _rationals_will_do(self) -> bool:
        """Whether every weight is rational, and the sum is within the limits with numbers as long as Z."""
        bits = 0
        for factor in chain.from_iterable(self._factors):
            weights = set(factor.weights().flat)
            if not all(isinstance(weight, Fraction) for weight in weights):
                return False
            bits += math.lcm(*(weight.denominator for weight in weights)).bit_length()
            bits += math.ceil(max(weights)).bit_length()
        return self.sum_cost(Balls(max(bits, FIRST_BITS))).is_affordable

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        return [probability for law in self._laws(arithmetic, [])[0] for probability in law]

    def energy_cost(self, arithmetic: Arithmetic) -> Cost:
        seconds, memory = self.sum_cost(arithmetic)
        return Cost(5 * seconds, 3 * memory)

    def energy(self, arithmetic: Arithmetic) -> Energy:
        return self._moments(arithmetic, self._factors)

    def can_average(self, terms: Sequence[Factor]) -> bool:
        return all(
            unit == turn or unit in self._boundaries[turn] or self._sizes[unit] == 1
            for turn, bucket in enumerate(self._in_buckets(terms))
            for term in bucket
            for unit in term.units
        )

    def average(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> tuple[arb, arb]:
        return self._moments(arithmetic, self._in_buckets(terms))[:2]

    def _moments(self, arithmetic: Arithmetic, terms: list[list[Factor]]) -> Energy:
        """With each message go the mean and the variance of the terms below it, given its boundary.

        The buckets, each divided by its own sum, draw from the altered model of `_Logs`. So that law is
        within 2·`error` of the true one in its logarithm, which is what `FloatMixer` needs.
        """
        numbers, mixer = self._numbers(arithmetic), FloatMixer() if arithmetic is FLOATS else Mixer()
        messages: dict[int, Array] = {}
        moments: dict[int, tuple[Array, Array]] = {}
        centres = arb(0)
        for turn in self._tracked(range(self.units), arithmetic):
            bucket = self._bucket(numbers, turn, messages)
            messages[turn] = numbers.rescaled(numbers.summed(bucket, bucket.ndim - 1))
            parts = [self._aligned(turn, term.units, mixer.table(term.log_weights)) for term in terms[turn]]
            variances: Any = 0
            for child in self._children[turn]:
                del messages[child]
                mean, variance = (self._aligned(turn, self._boundaries[child], x) for x in moments.pop(child))
                parts.append(mean)
                variances = variances + _own_axis_first(variance)
            nothing = self._aligned(turn, (), mixer.table(_ones(1).log_weights.reshape(())))
            means = reduce(mixer.plus, map(_own_axis_first, parts or [nothing]))
            mean, variance = mixer.mixed(_own_axis_first(bucket), means, variances)
            # Taking out a constant keeps the means small, and so their rounding. A root's mean becomes 0.
            centre = mean.flat[0] if arithmetic is FLOATS or not mean.ndim else 0
            centres += arb(centre)
            moments[turn] = mixer.plus(mean, np.asarray(-centre)), variance
        error = 0.0
        if isinstance(numbers, _Logs) and isinstance(mixer, FloatMixer):
            error = 2 * numbers.error
            mixer.rounding += self.units * ROUND  # Each message's variance is added to a sum once.
        total = sum(root.item() for _, root in moments.values())
        log_z = numbers.log_total([root.item() for root in messages.values()])
        return Energy(log_z, *mixer.enclosed(centres, total, error))

    def layer_pairs_cost(self, arithmetic: Arithmetic, sides: Sides) -> Cost:
        return self._pairs_cost(arithmetic, 0, min(map(len, sides)))

    def layer_pairs(self, arithmetic: Arithmetic, sides: Sides, values: range) -> list[arb]:
        """For binary units, P(x = 1, y = 1) is P(x = 1) P(y = 1 | x = 1), with x in the smaller side."""
        visible, hidden = sides
        is_visible_held = len(visible) < len(hidden)
        held, others = (visible, hidden) if is_visible_held else (hidden, visible)
        singles = objects(self.marginals(arithmetic)[1::2])
        both = (self._given_each(arithmetic, held) * singles[held, None])[:, others]
        return [*singles[visible], *singles[hidden], *(both if is_visible_held else both.T).flat]

    def edge_pairs_cost(self, arithmetic: Arithmetic, ends: Integers) -> Cost:
        seconds, memory = self._pairs_cost(arithmetic, len(ends), len(self._held_for(ends)))
        return Cost(seconds + 3e-6 * len(ends) * (max(self._sizes) - 1) ** 2, memory)

    def _pairs_cost(self, arithmetic: Arithmetic, pairs: int, held: int) -> Cost:
        """The cost of the marginals, if `pairs` are read from the buckets and `held` vertices are clamped."""
        seconds, memory = self.sum_cost(arithmetic, marginals=True)
        return Cost(seconds * (1 + held + pairs / self.units / 3), memory + 150 * held * self.units)

    def _held_for(self, ends: Integers) -> list[int]:
        """One end of each pair that shares no bucket, as the binary ends of an edge of weight 0 may not."""
        return sorted({i for i, j in ends.tolist() if self._bucket_pair(i, j) is None})

    def edge_pairs(self, arithmetic: Arithmetic, ends: Integers) -> list[arb]:
        pairs, held = [self._bucket_pair(i, j) for i, j in ends.tolist()], self._held_for(ends)
        laws, shared = self._laws(arithmetic, [pair for pair in pairs if pair is not None])
        means = [sum((value * mass for value, mass in enumerate(law)), arb(0)) for law in laws]
        given = dict(zip(held, self._given_each(arithmetic, held), strict=True))
        return means + [
            means[i] * given[i][j] if pair is None else shared[pair]
            for (i, j), pair in zip(ends.tolist(), pairs, strict=True)
        ]

    def _given_each(self, arithmetic: Arithmetic, held: Sequence[int]) -> Array:
        """With each of these binary units held at 1, a row of the probabilities that the others are 1."""
        rows = []
        is_long = len(held) * self.sum_cost(arithmetic, marginals=True).seconds > _QUIET_SECONDS
        for vertex in track(held, "Holding each unit") if is_long else held:
            with listening(None):
                rows += self._holding(self._turns[vertex]).marginals(arithmetic)[1::2]
        return objects(rows).reshape(len(held), self.units)

    def draw_cost(self) -> Cost:
        return self.sum_cost(FLOATS, marginals=True)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
        """Draw the units in reverse order, each from its bucket given those already drawn."""
        numbers = _Logs(self._has_zeros)
        messages = self._messages(numbers, FLOATS)
        values = np.empty((self.units, count), dtype=np.min_scalar_type(max(self._sizes)))
        for turn in self._tracked(range(self.units)[::-1], FLOATS):
            bucket, given = self._bucket(numbers, turn, messages), tuple(values[list(self._boundaries[turn])])
            values[turn] = _drawn(bucket, given, count, rng)
        return np.ascontiguousarray(values[self._turns].T, dtype=np.int64), 2 * numbers.error

    def _numbers(self, arithmetic: Arithmetic) -> _Balls:
        return (_Logs if arithmetic is FLOATS else _Balls)(self._has_zeros)

    def _bucket_pair(self, i: int, j: int) -> tuple[int, int] | None:
        first, last = sorted((self._turns[i], self._turns[j]))
        return (first, last) if last in self._boundaries[first] else None

    def _holding(self, turn: int) -> "Elimination":
        """The same sum with one binary unit held at 1."""
        factors = list(self._factors)
        factors[turn] = [_AT_ONE._replace(units=(turn,)), *factors[turn]]
        result = copy(self)
        result._factors, result._has_zeros = factors, True  # noqa: SLF001 (its own class)
        return result

    def _messages(self, numbers: _Balls, arithmetic: Arithmetic) -> dict[int, Array]:
        messages: dict[int, Array] = {}
        for turn in self._tracked(range(self.units), arithmetic):
            messages[turn] = self._message(numbers, turn, messages)
        return messages

    def _laws(
        self, arithmetic: Arithmetic, pairs: Sequence[tuple[int, int]]
    ) -> tuple[list[list[arb]], dict[tuple[int, int], arb]]:
        """Each unit's law, and the mean product of the digits for pairs of a turn and one in its boundary."""
        numbers = self._numbers(arithmetic)
        tables = self._messages(numbers, arithmetic)
        partners: dict[int, list[int]] = {}
        for first, last in pairs:
            partners.setdefault(first, []).append(last)
        # On the way down, each message is replaced by the law of its units.
        laws, both = {}, {}
        for turn in self._tracked(range(self.units)[::-1], arithmetic):
            scope = (*self._boundaries[turn], turn)
            bucket = self._bucket(numbers, turn, tables)
            law = numbers.over(bucket, numbers.summed(bucket, bucket.ndim - 1)[..., None])
            if self._boundaries[turn]:
                law = numbers.times(law, tables.pop(turn)[..., None])
            for child in self._children[turn]:
                tables[child] = _summed_to(numbers, law, scope, self._boundaries[child])
            for last in partners.get(turn, ()):
                both[turn, last] = _summed_to(numbers, law[..., 1:], scope, (last, turn))[1:]
            laws[turn] = _summed_to(numbers, law, scope, (turn,))
        products = {
            pair: sum(
                (numbers.probability(p) * (x + 1) * (y + 1) for (x, y), p in np.ndenumerate(law)), arb(0)
            )
            for pair, law in both.items()
        }
        return [list(map(numbers.probability, laws[turn])) for turn in self._turns], products

    def _tracked(self, turns: range, arithmetic: Arithmetic) -> Iterable[int]:
        return (
            track(turns, "Eliminating units") if self.sum_cost(arithmetic).seconds > _QUIET_SECONDS else turns
        )

    def _message(self, numbers: _Balls, turn: int, messages: dict[int, Array]) -> Array:
        bucket = self._bucket(numbers, turn, messages)
        return numbers.rescaled(numbers.summed(bucket, bucket.ndim - 1))

    def _bucket(self, numbers: _Balls, turn: int, messages: dict[int, Array]) -> Array:
        """The product of the unit's factors and messages, with axes for its boundary and for itself."""
        tables = [(factor.units, numbers.weights(factor)) for factor in self._factors[turn]]
        received = [(self._boundaries[child], messages[child]) for child in self._children[turn]]
        tables += sorted(received, key=lambda message: len(message[0]))
        if not any(turn in mentioned for mentioned, _ in tables):
            tables.append(((turn,), numbers.weights(_ones(self._sizes[turn]))))
        return reduce(numbers.times, (self._aligned(turn, *table) for table in tables))

    def _aligned(self, turn: int, units: Vertices, table: Array) -> Array:
        """A table on some of a bucket's units, with the axes of that bucket."""
        axes = sorted(range(len(units)), key=units.__getitem__, reverse=True)
        scope = (*self._boundaries[turn], turn)
        return table.transpose(axes).reshape([self._sizes[unit] if unit in units else 1 for unit in scope])


def _own_axis_first(table: Array) -> Array:
    """A table of a bucket, laid out so that sums over the bucket's own unit are quick."""
    return np.ascontiguousarray(table.transpose(-1, *range(table.ndim - 1)))


@cache
def _ones(size: int) -> Factor:
    return Factor((), objects([Fraction(0)] * size))


def _summed_to(numbers: _Balls, table: Array, scope: Vertices, kept: Vertices) -> Array:
    """Sum out the units of `scope` that are not in `kept`."""
    axis = 0
    for unit in scope:
        if unit in kept:
            axis += 1
        else:
            table = numbers.summed(table, axis)
    return table


def _drawn(bucket: Array, given: tuple[Array, ...], count: int, rng: np.random.Generator) -> Array:
    """Values of a bucket's own unit, given the others: that of most log weight plus Gumbel noise."""
    logs = (bucket[(*given, value)] for value in range(bucket.shape[-1]))
    if bucket.shape[-1] == 2:  # The difference of two Gumbel draws is logistic.
        first, second = logs
        return np.asarray(rng.logistic(size=count) < second - first)
    best, values = np.full(count, -np.inf), np.zeros(count, dtype=np.int64)
    for value, log in enumerate(logs):
        score = log + rng.gumbel(size=count)
        values[score > best] = value
        np.maximum(best, score, out=best)
    return values


def factor_eliminations(sizes: Sequence[int], factors: Sequence[Factor]) -> Iterator[Elimination]:
    """Plan variable elimination. Nothing is yielded if the factors make too wide a graph."""
    scopes = ([unit for unit in factor.units if sizes[unit] > 1] for factor in factors)
    order = elimination_order(
        sizes, list({pair for scope in scopes for pair in combinations(sorted(scope), 2)})
    )
    if order is not None:
        yield Elimination(sizes, factors, order)


def has_a_state(sizes: Sequence[int], factors: Sequence[Factor], seconds: float = 1) -> bool | None:
    """Whether some state has positive weight. It is None if that cannot be told in about `seconds`.

    Backtracking is quick where the states are many, or where the constraints clash at once. Elimination is
    quick on narrow graphs.
    """
    constraints = [factor for factor in factors if factor.allowed is not None]
    checks: list[list[Any]] = [[] for _ in sizes]
    for constraint in constraints:
        checks[max(constraint.units, default=0)].append(constraint)
    digits, unit, work = [-1] * len(sizes), 0, 50_000 + 10 * (len(sizes) + len(constraints))
    while 0 <= unit < len(sizes) and work > 0:
        digits[unit] += 1
        work -= 1 + len(checks[unit])
        if digits[unit] == sizes[unit]:
            digits[unit] = -1
            unit -= 1
        elif all(allowed[tuple(digits[each] for each in units)] for units, _, allowed in checks[unit]):
            unit += 1
    if unit in (-1, len(sizes)):
        return unit > 0
    for method in factor_eliminations(sizes, constraints):
        cost = method.sum_cost(FLOATS)
        if cost.is_affordable and cost.seconds < seconds + 1e-4 * len(constraints):
            try:
                return method.log_partition(FLOATS).is_finite()
            except InputError:
                return False
    return None


def eliminations(graph: Graph) -> Iterator[Elimination]:
    """The same for binary units on a graph, whose factors are not even made if it is too wide."""
    graph, sizes = (
        replace(graph, edges=[edge for edge in graph.edges if edge[2] != 0]),
        [2] * len(graph.fields),
    )
    order = elimination_order(sizes, [(i, j) for i, j, _ in graph.edges])
    if order is not None:
        yield Elimination(sizes, graph.factors(), order)


def stacked_eliminations(
    weights: Sequence[ExactArray], biases: Sequence[ExactArray], offset: Real
) -> Iterator[Elimination]:
    """The same for layers of 0/1 units, whose edges are not even listed if they are too many."""
    if all(np.count_nonzero(matrix) <= WIDEST * sum(matrix.shape) for matrix in weights):
        yield from eliminations(Graph.stacked(weights, biases, offset))
