"""Two layers of units with finite alphabets: the one form that every discrete model takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import chain, combinations

import numpy as np

from exactmix import budget
from exactmix.certified.exact import Real, exp
from exactmix.certified.parse import ExactArray, floats, frozen
from exactmix.certified.tables import Integers
from exactmix.models.twins import find_twins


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
        """The same law, with twin units gathered into groups."""
        if not self.may_have_twins:
            return self
        budget.require(f"looking for twins among {self.W.size:,} weights", seconds=1e-6 * self.W.size)
        return self.with_visible_lumped().T.with_visible_lumped().T

    def with_visible_lumped(self) -> "Layers":
        layer = self.visible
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
    return all(entry == 0 for entry in layers.W.flat)


def are_rational(layers: Layers) -> bool:
    """Whether all the weights are."""
    seen: set[int] = set()  # A model of twins repeats a few closed forms.
    for entry in chain(layers.W.flat, layers.a, layers.b):
        if id(entry) not in seen and not isinstance(exp(entry), Fraction):
            return False
        seen.add(id(entry))
    return True


def height_of(layers: Layers) -> int:
    """About how many bits a round trip adds to a rational probability."""
    nats = sum(np.abs(floats(array)).sum() for array in (layers.W, layers.a, layers.b))
    return math.ceil((nats + 1) * (layers.visible.size + layers.hidden.size))


def log_weights(layers: Layers) -> ExactArray:
    """Without the offset, with a row for each visible state and a column for each hidden one."""
    v, h = (side.features(np.arange(side.size)).astype(object) for side in (layers.visible, layers.hidden))
    return np.asarray((v @ layers.W + layers.b) @ h.T + (v @ layers.a)[:, None])
