"""The forms of a discrete model that the algorithms work on: two layers, a graph, or a list of factors.

`Layers` has two layers of units with a matrix of weights between them, and can lump twin units into groups.
`Graph` has binary units with a weight on each edge. Any discrete model is a list of `Factor`s.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from itertools import accumulate, chain, combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.exact import Real, exp
from exactmix.certified.parse import ExactArray, floats, frozen
from exactmix.certified.tables import Integers, each, objects
from exactmix.errors import BIPARTITE, TWO_VERTICES, UndefinedError


@dataclass(frozen=True)
class Layer:
    """Groups of interchangeable units. A state says how many units of each group take each value.

    Unit i is in group `members[i][0]`, and its value x counts there as `members[i][1][x]`. Where each
    unit is a group of its own, states are the units' values, in the order of `itertools.product`.
    """

    alphabet: int
    members: tuple[tuple[int, tuple[int, ...]], ...]

    @staticmethod
    def of(units: int, alphabet: int = 2) -> "Layer":
        """A layer in which each unit is a group of its own."""
        values = tuple(range(alphabet))
        return Layer(alphabet, tuple((unit, values) for unit in range(units)))

    @property
    def units(self) -> int:
        return len(self.members)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The number of units in each group."""
        return tuple(np.bincount([group for group, _ in self.members]).tolist())

    @cached_property
    def radices(self) -> tuple[int, ...]:
        """The number of states of each group."""
        return tuple(math.comb(count + self.alphabet - 1, count) for count in self.counts)

    @cached_property
    def size(self) -> int:
        return math.prod(self.radices)

    def tallies(self, states: Integers) -> Integers:
        """For each state, group and value, how many units take that value."""
        result = np.empty((len(states), len(self.counts), self.alphabet), dtype=np.int64)
        for group in reversed(range(len(self.counts))):
            states, digit = np.divmod(states, self.radices[group])
            result[:, group] = group_tallies(self.counts[group], self.alphabet)[digit]
        return result

    def features(self, states: Integers) -> Integers:
        """The tallies of all values but 0, one row for each state: the v or h of the log weight."""
        if self.alphabet == 2 and len(self.counts) == self.units:
            return (states[:, None] >> np.arange(self.units - 1, -1, -1)) & 1
        return self.tallies(states)[:, :, 1:].reshape(len(states), -1)

    def tally(self, values: Sequence[int]) -> Integers:
        """For each group and value, how many of these units take that value."""
        tallies = np.zeros((len(self.counts), self.alphabet), dtype=np.int64)
        for (group, renamed), value in zip(self.members, values, strict=True):
            tallies[group, renamed[value]] += 1
        return tallies

    def index(self, values: Sequence[int]) -> int:
        """The state in which the units have these values."""
        index = 0
        for tally, count, radix in zip(self.tally(values), self.counts, self.radices, strict=True):
            index = index * radix + int((group_tallies(count, self.alphabet) == tally).all(axis=1).argmax())
        return index

    def values(self, index: int) -> tuple[int, ...]:
        """Values of the units that make up this state."""
        pools = [
            np.repeat(range(self.alphabet), tally).tolist() for tally in self.tallies(np.array([index]))[0]
        ]
        return tuple(renamed.index(pools[group].pop()) for group, renamed in self.members)


@dataclass(frozen=True, eq=False)
class Layers:
    """Weight exp(offset + a·v + b·h + vᵀWh), for each arrangement of the units with features v and h."""

    visible: Layer
    hidden: Layer
    W: ExactArray
    a: ExactArray
    b: ExactArray
    offset: Real
    may_have_twins: bool = True

    @property
    def T(self) -> "Layers":
        """The same law with the layers exchanged."""
        return Layers(self.hidden, self.visible, self.W.T, self.b, self.a, self.offset, self.may_have_twins)

    @cached_property
    def lumped(self) -> "Layers":
        """The same law, with twin units lumped into groups."""
        if not self.may_have_twins:
            return self
        budget.require(f"looking for twins among {self.W.size:,} weights", seconds=1e-6 * self.W.size)
        return self.with_visible_lumped().T.with_visible_lumped().T

    def with_visible_lumped(self) -> "Layers":
        """The same law, with the twins of the visible layer lumped."""
        layer = self.visible
        if layer.alphabet == 2 and not _may_be_twins(floats(self.W)[:, None]):
            return self  # The weights alone tell them apart.
        twins = find_twins(np.column_stack([self.W, self.a]).reshape(layer.units, layer.alphabet - 1, -1))
        if twins is None:
            return self
        members, rows, shift = twins
        b, offset = self.b + shift[:-1], self.offset + shift[-1]
        return Layers(Layer(layer.alphabet, members), self.hidden, rows[:, :-1], rows[:, -1], b, offset)


@lru_cache(maxsize=256)
def group_tallies(count: int, alphabet: int) -> Integers:
    """Every way to share `count` units among the values. For one unit, row x has it take value x."""
    ways = math.comb(count + alphabet - 1, count)
    budget.require(
        f"listing the {budget.count_text(ways)} states of units with {alphabet:,} values",
        memory=24 * budget.capped(ways) * alphabet,
    )
    if count == 1:
        result = np.eye(alphabet, dtype=np.int64)
    else:
        # Stars and bars: the shares are the gaps between alphabet − 1 bars.
        places = count + alphabet - 1
        bars = np.fromiter(chain.from_iterable(combinations(range(places), alphabet - 1)), dtype=np.int64)
        result = np.diff(bars.reshape(ways, -1)[::-1], axis=1, prepend=-1, append=places)
        result -= 1
    return frozen(result)


def are_independent(layers: Layers) -> bool:
    """Whether every weight between the layers is 0."""
    return all(entry == 0 for entry in layers.W.flat)


def are_rational(layers: Layers) -> bool:
    """Whether the exponential of each parameter is rational, and so every probability is."""
    seen: set[int] = set()  # A model of twins repeats a few closed forms.
    for entry in chain(layers.W.flat, layers.a, layers.b):
        if id(entry) not in seen and not isinstance(exp(entry), Fraction):
            return False
        seen.add(id(entry))
    return True


def height_of(layers: Layers) -> int:
    """About how many bits one step of the alternating chain adds to a rational probability."""
    nats = sum(np.abs(floats(array)).sum() for array in (layers.W, layers.a, layers.b))
    return math.ceil((nats + 1) * (layers.visible.size + layers.hidden.size))


def log_weights(layers: Layers) -> ExactArray:
    """The log weights without the offset, with a row for each visible state and a column for each hidden."""
    v, h = (side.features(np.arange(side.size)).astype(object) for side in (layers.visible, layers.hidden))
    return np.asarray((v @ layers.W + layers.b) @ h.T + (v @ layers.a)[:, None])


# Twins: units of a layer that the other layer cannot tell apart.
#
# Each value of a unit has a vector: its weights, then its bias. Two units are twins if their sets of vectors
# agree up to order and a common shift, which the other layer's biases absorb. For 0/1 units that means equal
# or opposite weights and bias. Twins are exchangeable given the other layer, so after half a step the chain
# on their counts has the same distances and the same non-zero eigenvalues.
#
# Floats only sort and screen here. Units are joined on exact equality, so rounding can at worst miss a twin.


class Twins(NamedTuple):
    """The groups of twins in a layer.

    Attributes:
        members: Each unit's group, and what its values count as there, as in `Layer`.
        rows: The vector of each group's each value but 0.
        shift: The sum of the units' shifts, which the other layer's biases and the offset absorb.
    """

    members: tuple[tuple[int, tuple[int, ...]], ...]
    rows: ExactArray
    shift: ExactArray


def find_twins(vectors: ExactArray) -> Twins | None:
    """Group the units, or return None if floats show that no two are twins.

    `vectors[i, k - 1]` is the vector of unit i's value k. The vector of the value 0 is zero.
    """
    rounded = floats(vectors)
    if not _may_be_twins(rounded):
        return None

    originals = _first_copies(vectors, rounded)
    shift = np.full(vectors.shape[2], Fraction(0), dtype=object)
    groups: dict[tuple[object, ...], int] = {}
    member = {}
    for unit, copies in Counter(originals).items():
        by_value = np.vstack([np.zeros_like(shift), vectors[unit]])
        order = sorted(range(len(by_value)), key=floats(by_value).tolist().__getitem__)
        shift = shift + copies * by_value[order[0]]
        canonical = tuple(Fraction(0) + x for x in (by_value[order[1:]] - by_value[order[0]]).ravel())
        member[unit] = (groups.setdefault(canonical, len(groups)), tuple(np.argsort(order).tolist()))
    rows = np.array(list(groups), dtype=object).reshape(-1, len(shift))
    return Twins(tuple(member[unit] for unit in originals), rows, shift)


def _may_be_twins(rounded: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        spreads = (rounded.max(axis=1, initial=0) - rounded.min(axis=1, initial=0)).astype(np.float32)
    return len({spread.tobytes() for spread in spreads}) < len(rounded)


def _first_copies(vectors: ExactArray, rounded: np.ndarray) -> list[int]:
    """For each unit, an earlier one with identical parameters, or itself. This spares exact arithmetic."""
    first: dict[bytes, int] = {}
    originals = []
    for unit, row in enumerate(rounded):
        candidate = first.setdefault(row.tobytes(), unit)
        originals.append(candidate if vectors[candidate].tolist() == vectors[unit].tolist() else unit)
    return originals


# Graphs and factors.

Edge: TypeAlias = tuple[int, int, Real]
Sides: TypeAlias = tuple[list[int], list[int]]
"""The visible and the hidden units."""

NO_STATE = "no state has positive weight: each is given the weight 0 by some factor"


class Factor(NamedTuple):
    """One term of a log weight. A state's weight is exp(Σ log_weights[its values on `units`]).

    `log_weights` has one axis for each of `units`, indexed by the position of a value in that unit's
    alphabet. A constant is a factor of no units.

    `allowed` has the same shape, and is False where the weight is 0. The log weight there is written as 0.
    It is None if no weight is 0.
    """

    units: tuple[int, ...]
    log_weights: ExactArray
    allowed: NDArray[np.bool_] | None = None

    def weights(self) -> ExactArray:
        """The weights themselves, with their zeros."""
        weights = each(cache(exp), self.log_weights)
        return weights if self.allowed is None else np.where(self.allowed, weights, np.array(Fraction(0)))


@dataclass(frozen=True)
class Graph:
    """Weight exp(offset + Σ fields[i]·xᵢ + Σ w·xᵢxⱼ) over the edges (i, j, w), where each x is `low` or 1."""

    fields: Sequence[Real]
    edges: Sequence[Edge]
    offset: Real = Fraction(0)
    low: int = 0

    @staticmethod
    def stacked(weights: Sequence[ExactArray], biases: Sequence[ExactArray], offset: Real) -> "Graph":
        """Layers of 0/1 units, numbered in order, with a matrix between each and the next."""
        first = [0, *accumulate(map(len, biases))]
        edges = [
            (first[k] + i, first[k + 1] + j, matrix[i, j])
            for k, matrix in enumerate(weights)
            for i, j in np.argwhere(matrix).tolist()
        ]
        return Graph([bias for layer in biases for bias in layer], edges, offset)

    def factors(self) -> Iterator[Factor]:
        """A factor for each vertex, then one for each edge, and then the offset unless it is 0."""
        zero = Fraction(0)
        for i, field in enumerate(self.fields):
            yield Factor((i,), objects([-field if self.low else zero, field]))
        for i, j, w in self.edges:
            both_low, mixed = (w, -w) if self.low else (zero, zero)
            yield Factor((i, j), objects([both_low, mixed, mixed, w]).reshape(2, 2))
        if self.offset != 0:
            yield Factor((), np.array(self.offset, dtype=object))


def bipartition(vertices: int, edges: Iterable[Sequence[int]]) -> Sides:
    """The visible and the hidden side of a graph, by breadth-first search from each component's first vertex.

    That vertex is visible. If there are no edges, the last vertex is hidden, so that neither side is empty.
    """
    neighbours: list[list[int]] = [[] for _ in range(vertices)]
    for i, j in edges:
        neighbours[i].append(j)
        neighbours[j].append(i)
    depth: dict[int, int] = {}
    for root in range(vertices):
        if root in depth:
            continue
        depth[root], queue = 0, [root]
        for vertex in queue:
            for other in neighbours[vertex]:
                if other not in depth:
                    depth[other] = depth[vertex] + 1
                    queue.append(other)
    for i, others in enumerate(neighbours):
        for j in others:
            if depth[i] == depth[j]:
                raise UndefinedError(
                    f"the graph is not bipartite (edge {i}–{j} closes an odd cycle), so it has no two layers",
                    needs=BIPARTITE,
                )
    if vertices == 1:
        raise UndefinedError("a single vertex does not make two layers", needs=TWO_VERTICES)
    hidden = {vertex for vertex in range(vertices) if depth[vertex] % 2} or {vertices - 1}
    return [vertex for vertex in range(vertices) if vertex not in hidden], sorted(hidden)


@dataclass(frozen=True)
class PairTerms:
    """Factors of at most two units, with each unit's values measured from its first.

    The log weight of the digits x is constant + Σ singles[i][xᵢ − 1] + Σ pairs[i, j][xᵢ − 1, xⱼ − 1], where
    i < j, and a term is left out if one of its digits is 0.
    """

    constant: Real
    singles: list[ExactArray]
    pairs: dict[tuple[int, int], ExactArray]

    @staticmethod
    def of(sizes: Sequence[int], factors: Iterable[Factor]) -> "PairTerms | None":
        """From units with these numbers of values. None if a factor has three units, or a weight of 0."""
        constant: Real = Fraction(0)
        singles = [np.full(size - 1, Fraction(0), dtype=object) for size in sizes]
        pairs: dict[tuple[int, int], ExactArray] = {}
        for units, table, allowed in factors:
            if len(units) > 2 or allowed is not None:
                return None
            constant += table.flat[0]
            if len(units) == 1:
                singles[units[0]] += table[1:] - table[0]
            elif len(units) == 2:
                (i, j), t = sorted(units), table.transpose(np.argsort(units))
                singles[i] += t[1:, 0] - t[0, 0]
                singles[j] += t[0, 1:] - t[0, 0]
                pairs[i, j] = pairs.get((i, j), 0) + t[1:, 1:] - t[1:, :1] - t[:1, 1:] + t[0, 0]
        return PairTerms(constant, singles, pairs)

    def layers(self, sides: Sides) -> Layers:
        """The same law as two layers. Raises UndefinedError unless they are those of a softmax RBM."""
        visible, hidden = sides
        free = len(self.singles[visible[0]])  # The values of a visible unit, but for its first.
        if not free or [len(self.singles[unit]) for unit in visible + hidden] != [free] * len(visible) + [
            1
        ] * len(hidden):
            raise UndefinedError(
                "this model is no RBM, whose hidden units are binary and visible units share an alphabet"
            )
        budget.require(
            f"an RBM of {len(visible)} × {len(hidden)}", memory=8.0 * free * len(visible) * len(hidden)
        )
        row, column = ({unit: k for k, unit in enumerate(side)} for side in sides)
        W = np.full((len(visible), free, len(hidden)), Fraction(0), dtype=object)
        for (i, j), table in self.pairs.items():
            v, h = (i, j) if i in row else (j, i)
            W[row[v], :, column[h]] = table.ravel()
        a, b = (np.concatenate([self.singles[unit] for unit in side]) for side in sides)
        layers = Layer.of(len(visible), free + 1), Layer.of(len(hidden))
        return Layers(*layers, W.reshape(-1, len(hidden)), a, b, self.constant)


def added_up(sizes: Sequence[int], factors: Iterable[Factor], convert: Callable[[ExactArray], Any]) -> Any:
    """The log weight of every state, with one axis for each unit, in the numbers that `convert` makes.

    It means nothing where `allowed_states` is False.
    """
    logs = np.broadcast_to(convert(np.array([Fraction(0)], dtype=object)), sizes)
    digits = np.indices(sizes, sparse=True)
    for units, table, _ in factors:
        logs = logs + convert(table.ravel()).reshape(table.shape)[tuple(digits[unit] for unit in units)]
    return logs


def allowed_states(sizes: Sequence[int], factors: Iterable[Factor]) -> NDArray[np.bool_]:
    """Whether each state has positive weight, with one axis for each unit."""
    result, digits = np.ones(sizes, dtype=bool), np.indices(sizes, sparse=True)
    for units, _, allowed in factors:
        if allowed is not None:
            result &= allowed[tuple(digits[unit] for unit in units)]
    return result
