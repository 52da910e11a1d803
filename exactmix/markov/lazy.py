"""The chain (I + P)/2."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.table_types import Table
from exactmix.certified.tables import Arithmetic
from exactmix.markov.shortcuts import BorrowedSpectrum
from exactmix.markov.structure import Structure
from exactmix.markov.transition import Form, Solver, Symmetry, Transition


class LazyStep(Transition):
    def __init__(self, eager: Transition) -> None:
        self._eager = eager

    @property
    def size(self) -> int:
        return self._eager.size

    @property
    def is_rational(self) -> bool:
        return self._eager.is_rational

    @property
    def height(self) -> int:
        return self._eager.height + 1

    @property
    def symmetry(self) -> Symmetry:
        return Symmetry.POSITIVE if self._eager.symmetry >= Symmetry.REVERSIBLE else Symmetry.NONE

    def structure(self) -> Structure:
        eager = self._eager.structure()
        return replace(eager, periods=(1,) * len(eager.periods))

    def support(self) -> tuple[Indices, Indices]:
        sources, targets = (np.append(ends, np.arange(self.size)) for ends in self._eager.support())
        return sources, targets

    def is_reversible(self) -> bool | None:
        return self._eager.is_reversible()

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        entries = budget.capped(self.size) ** 2
        halving = Cost(6 * entries * arithmetic.entry_seconds, 4 * entries * arithmetic.entry_bytes)
        return self._eager.cost(arithmetic).then(halving)

    def matrix(self, arithmetic: Arithmetic) -> Table:
        self.cost(arithmetic).require(f"the matrix of {self.description}")
        half = arithmetic.table(np.full((1, 1), Fraction(1, 2)))
        states = np.arange(self.size)[:, None]
        return self._eager.matrix(arithmetic) * half + half[0 * states, 0].summed_into(states, self.size)

    def law(self, arithmetic: Arithmetic) -> Table:
        return self._eager.law(arithmetic)

    def shortcuts(self) -> Sequence[Solver]:
        for shortcut in self._eager.shortcuts():
            if isinstance(shortcut, BorrowedSpectrum):
                return [BorrowedSpectrum(shortcut.core, shortcut.laziness + 1)]
        reduction = self._eager.reduction()
        if reduction and reduction.core.symmetry == Symmetry.POSITIVE:
            return [BorrowedSpectrum(reduction.core, 1)]
        return []

    def least_mass(self, states: range, digits: int) -> Enclosure | None:
        # The eager chain may take several states for one start, and this one does not.
        return self._eager.least_mass(states, digits) if states == range(self.size) else None
