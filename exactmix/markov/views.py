"""A chain as the questions that solve a linear system see it: whole, or through a smaller chain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices, Mask
from exactmix.certified.table_types import Table
from exactmix.certified.tables import Arithmetic
from exactmix.markov import absorption
from exactmix.markov.transition import Transition


class Wandering(NamedTuple):
    """A chain that has not yet arrived: its moves, its chances of leaving, and a first law for each start."""

    moves: Table
    exits: Table
    entries: Table


class Lagged(NamedTuple):
    """At stationarity, E[f(X₀)·f(Xₜ)] is before·matrixᵗ⁻¹·after for t ≥ 1, and `square` for t = 0."""

    matrix: Table
    law: Table
    before: Table
    after: Table
    square: Table


@dataclass(frozen=True)
class View:
    """The whole chain. `size` is that of the linear system."""

    step: Transition

    @property
    def size(self) -> int:
        return self.step.size

    def cost(self, arithmetic: Arithmetic) -> Cost:
        copying = Cost(4 * budget.capped(self.size) ** 2 * arithmetic.entry_seconds)
        return self.step.cost(arithmetic).then(copying).then(absorption.cost(self.size, arithmetic))

    def within(self, free: Mask, starts: Indices, arithmetic: Arithmetic) -> Wandering:
        """Until it leaves the states `free`, among which are the starts."""
        rows = self.step.matrix(arithmetic)[free]
        entries = indicator(np.equal.outer(starts, np.flatnonzero(free)), arithmetic)
        return Wandering(rows[:, free], rows[:, ~free].sum(1), entries)

    def lagged(self, values: Table, arithmetic: Arithmetic) -> Lagged:
        """For the function with this row of values."""
        matrix, law = self.step.matrix(arithmetic), self.step.law(arithmetic)
        return Lagged(matrix, law, law * values, matrix @ values.T, (law * values) @ values.T)


def masked(table: Table, mask: Mask) -> Table:
    """The entries where `mask` holds, and zeros elsewhere."""
    return table.rearranged(np.where(mask, table.values, table.values.flat[0] * 0))


def indicator(mask: Mask, arithmetic: Arithmetic) -> Table:
    return masked(arithmetic.table(np.ones(1, dtype=object)), mask)
