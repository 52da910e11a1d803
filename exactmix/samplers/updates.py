"""The Markov kernels from which the certified engine builds a sampler's step.

A sparse update makes a few moves from each state: a heat bath, a Metropolis proposal, or a user's rule.
Updates compose in turn and at random. Each also says what its construction proves, such as reversibility.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from exactmix import budget
from exactmix.certified.arithmetic import Arithmetic, kept_for, table_sum
from exactmix.certified.tables import Indices, Mask, Table
from exactmix.markov.transition import Symmetry
from exactmix.samplers.targets import Target, Units

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Update(ABC):
    """A Markov kernel on the states of `target`, with what its construction proves of it."""

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    @abstractmethod
    def leaves(self) -> Sequence["SparseUpdate"]:
        """The sparse updates that it is made of."""

    @property
    @abstractmethod
    def symmetry(self) -> Symmetry:
        """Whether it is reversible for the target's law, and whether it also has no negative eigenvalue."""

    @property
    @abstractmethod
    def freed_units(self) -> Units | None:
        """The units that it can set to any value while the others stay, or None if it cannot always stay.

        If that is all the units, the chain is irreducible and aperiodic.
        """

    @abstractmethod
    def units_needed(self, later: Units) -> Units:
        """The units whose values before this update can affect the values of `later` after it."""

    @abstractmethod
    def rows(self, states: Indices, arithmetic: Arithmetic) -> Table:
        """The rows of its matrix for these states."""

    @abstractmethod
    def push(self, laws: Table, arithmetic: Arithmetic) -> Table:
        """Each row of `laws` after this update, which is `laws` times its matrix."""

    @abstractmethod
    def support(self) -> "csr_array[Any]":
        """Where its matrix is positive."""


class SparseUpdate(Update):
    """An update with `move_count` moves from each state, some of which may have probability 0.

    It may change only the units `writes`, and its probabilities depend only on the units `reads`.
    """

    preserves_law = True
    is_rational = True  # If the target is.

    def __init__(self, target: Target, writes: Sequence[int], move_count: int) -> None:
        super().__init__(target)
        self.writes, self.move_count = frozenset(writes), budget.capped(move_count)
        self._tables: dict[Arithmetic, Table] = {}

    @property
    @abstractmethod
    def destinations(self) -> Indices:
        """Where each move leads, with a row for each move and a column for each state."""

    @abstractmethod
    def _compute(self, arithmetic: Arithmetic) -> Table:
        """The probability of each move."""

    @abstractmethod
    def possible(self) -> Mask:
        """Which moves have a positive probability."""

    @property
    def leaves(self) -> Sequence["SparseUpdate"]:
        return [self]

    @property
    def freed_units(self) -> Units | None:
        return None

    @cached_property
    def reads(self) -> Units:
        return self.writes.union(*map(self.target.neighbours, self.writes))

    def units_needed(self, later: Units) -> Units:
        return later | self.reads

    def probabilities(self, arithmetic: Arithmetic) -> Table:
        return kept_for(arithmetic, self._tables, lambda: self._compute(arithmetic))

    def rows(self, states: Indices, arithmetic: Arithmetic) -> Table:
        chosen = self.probabilities(arithmetic)[:, states].T
        return chosen.summed_into(self.destinations[:, states].T, self.target.space.size).probabilities()

    def push(self, laws: Table, arithmetic: Arithmetic) -> Table:
        return laws.pushed(self.probabilities(arithmetic).T, self.destinations.T).probabilities()

    def support(self) -> "csr_array[Any]":
        from scipy.sparse import csr_array

        possible, size = self.possible(), self.target.space.size
        ends = np.nonzero(possible)[1], self.destinations[possible]
        return csr_array((possible[possible], ends), shape=(size, size))


class Stay(SparseUpdate):
    """The identity, which changes nothing."""

    symmetry = Symmetry.POSITIVE
    freed_units = frozenset[int]()

    def __init__(self, target: Target) -> None:
        super().__init__(target, (), 1)

    @property
    def destinations(self) -> Indices:
        return np.arange(self.target.space.size)[None]

    def possible(self) -> Mask:
        return np.ones((1, self.target.space.size), dtype=bool)

    def _compute(self, arithmetic: Arithmetic) -> Table:
        return arithmetic.table(np.full(1, Fraction(1)))[0 * self.destinations]


class _Composite(Update):
    def __init__(self, parts: Sequence[Update]) -> None:
        super().__init__(parts[0].target)
        self._parts = parts

    @cached_property
    def leaves(self) -> Sequence[SparseUpdate]:
        return [leaf for part in self._parts for leaf in part.leaves]


class InTurn(_Composite):
    """Apply each part, from the first to the last. Its matrix is their product."""

    @cached_property
    def symmetry(self) -> Symmetry:
        """A product of reversible kernels is reversible if they commute, or read the same backwards."""
        parts = self._parts
        least = min(part.symmetry for part in parts)
        if least == Symmetry.NONE or self._parts_commute():
            return least
        if any(first is not last for first, last in zip(parts, reversed(parts), strict=True)):
            return Symmetry.NONE
        # ABAᵀ has no negative eigenvalue if B has none.
        return parts[len(parts) // 2].symmetry if len(parts) % 2 else Symmetry.POSITIVE

    @property
    def freed_units(self) -> Units | None:
        known = [units for part in self._parts if (units := part.freed_units) is not None]
        return frozenset().union(*known) if len(known) == len(self._parts) else None

    def units_needed(self, later: Units) -> Units:
        return reduce(lambda units, part: part.units_needed(units), reversed(self._parts), later)

    def rows(self, states: Indices, arithmetic: Arithmetic) -> Table:
        first, *rest = self._parts
        return reduce(lambda laws, part: part.push(laws, arithmetic), rest, first.rows(states, arithmetic))

    def push(self, laws: Table, arithmetic: Arithmetic) -> Table:
        return reduce(lambda pushed, part: part.push(pushed, arithmetic), self._parts, laws)

    def support(self) -> "csr_array[Any]":
        return reduce(operator.matmul, (part.support() for part in self._parts))

    def _parts_commute(self) -> bool:
        """Whether no part writes a unit that another reads, so that they commute."""
        written: set[int] = set()
        read: set[int] = set()
        for part in self._parts:
            if any(leaf.writes & read or leaf.reads & written for leaf in part.leaves):
                return False
            written.update(*(leaf.writes for leaf in part.leaves))
            read.update(*(leaf.reads for leaf in part.leaves))
        return True


class AtRandom(_Composite):
    """Apply one part, chosen with these positive probabilities, or else uniformly."""

    def __init__(self, parts: Sequence[Update], chances: Sequence[Fraction] | None = None) -> None:
        super().__init__(parts)
        self._chances = np.array(chances or [Fraction(1, len(parts))] * len(parts), dtype=object)

    @cached_property
    def symmetry(self) -> Symmetry:
        return min(part.symmetry for part in self._parts)

    @property
    def freed_units(self) -> Units | None:
        known = [units for part in self._parts if (units := part.freed_units) is not None]
        return frozenset().union(*known) if known else None

    def units_needed(self, later: Units) -> Units:
        return frozenset().union(*(part.units_needed(later) for part in self._parts))

    def rows(self, states: Indices, arithmetic: Arithmetic) -> Table:
        sparse = [part for part in self._parts if isinstance(part, SparseUpdate)]
        if len(sparse) < len(self._parts):
            return self._mean((part.rows(states, arithmetic) for part in self._parts), arithmetic)
        # All the moves go into one matrix, in place of a matrix for each part.
        chances = arithmetic.table(self._chances)
        first, *rest = (
            part.probabilities(arithmetic)[:, states] * chances[k] for k, part in enumerate(sparse)
        )
        destinations = np.concatenate([part.destinations[:, states] for part in sparse])
        moves = first.joined(rest, len(destinations))
        return moves.T.summed_into(destinations.T, self.target.space.size).probabilities()

    def push(self, laws: Table, arithmetic: Arithmetic) -> Table:
        return self._mean((part.push(laws, arithmetic) for part in self._parts), arithmetic)

    def support(self) -> "csr_array[Any]":
        return reduce(operator.add, (part.support() for part in self._parts))

    def _mean(self, tables: Iterable[Table], arithmetic: Arithmetic) -> Table:
        chances = arithmetic.table(self._chances)
        mean: Table = table_sum(table * chances[k] for k, table in enumerate(tables))
        return mean.probabilities()
