"""The empirical law of some data, as a start for a chain."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.table_types import Table, objects
from exactmix.certified.tables import Arithmetic
from exactmix.errors import InputError, quoted
from exactmix.markov.states import StateSpace


@dataclass(frozen=True)
class Empirical:
    """Each distinct row stands for a block of states, among which its share is spread as π is.

    The blocks are disjoint, and equally long.
    """

    blocks: tuple[range, ...]
    counts: tuple[int, ...]

    @staticmethod
    def of(data: object, space: StateSpace) -> "Empirical":
        """From a list of states."""
        rows = data.tolist() if hasattr(data, "tolist") else data
        if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
            raise InputError(f"the data must be a list of states, not {quoted(data)}")
        counts = Counter(map(space.matching, rows))
        if not counts:
            raise InputError("the data has no rows")
        return Empirical(tuple(counts), tuple(counts.values()))

    @property
    def is_of_states(self) -> bool:
        return self.blocks[0].stop - self.blocks[0].start == 1

    def firsts(self) -> "Empirical":
        """With each block's first state in its place, for a step that cannot tell them apart."""
        return Empirical(tuple(range(block.start, block.start + 1) for block in self.blocks), self.counts)

    def shares(self) -> list[Fraction]:
        rows = sum(self.counts)
        return [Fraction(count, rows) for count in self.counts]

    def weights(self, arithmetic: Arithmetic, law: Callable[[Arithmetic], Table]) -> tuple[list[int], Table]:
        """The states that have mass, and one row with their masses. `law` gives π."""
        shares = arithmetic.table(objects(self.shares())[:, None])
        if self.is_of_states:
            return [block.start for block in self.blocks], shares.T
        stationary, members = law(arithmetic), np.array(self.blocks)
        return members.ravel().tolist(), (stationary[0, members].normalised() * shares).reshape(1, -1)

    def row(self, arithmetic: Arithmetic, law: Callable[[Arithmetic], Table], size: int) -> Table:
        states, weights = self.weights(arithmetic, law)
        return weights.scattered(states, size)

    def distance(self, masses: Iterable[Enclosure]) -> Enclosure:
        """From π, which gives the blocks these masses."""
        excesses = [share - mass for share, mass in zip(self.shares(), masses, strict=True)]
        lo = sum((one.lo for one in excesses if one.lo > 0), Fraction(0))
        hi = sum((one.hi for one in excesses if one.hi > 0), Fraction(0))
        return UNIT.intersection(Enclosure(lo, hi))


# Some states, of which the worst counts, or a law.
Origin: TypeAlias = range | Empirical
