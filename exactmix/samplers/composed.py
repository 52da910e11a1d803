"""The transition matrix of a sampler that is made of updates, and the smaller chain inside it."""

import math
import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.kernels import kernel_of
from exactmix.certified.parse import floats
from exactmix.certified.tables import Indices, Table
from exactmix.engine import Method
from exactmix.errors import UndecidedError
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.stationary import solved_law, solving_cost
from exactmix.markov.structure import Structure, structure_of
from exactmix.markov.transition import EXACT_STATES, Factorisation, Form, Symmetry, Transition, narrowed
from exactmix.samplers.updates import Update

# The time to compute the probability of one move, which is done in balls.
_MOVE_SECONDS = 5e-6


class ComposedStep(Transition):
    """One update as the step of a chain.

    Pass `is_ergodic` only with a proof, since it skips the search for closed classes and periods.
    """

    def __init__(self, update: Update, is_ergodic: bool = False) -> None:
        self.update, self.target, self._is_ergodic = update, update.target, is_ergodic
        self.preserves_law = all(leaf.preserves_law for leaf in update.leaves)
        self._laws: dict[Arithmetic, Table] = {}

    @property
    def size(self) -> int:
        return self.target.space.size

    @cached_property
    def is_rational(self) -> bool:
        ignores_target = not any(leaf.preserves_law and leaf.writes for leaf in self.update.leaves)
        return (ignores_target or self.target.is_rational) and all(
            leaf.is_rational for leaf in self.update.leaves
        )

    @cached_property
    def height(self) -> int:
        return math.ceil((np.ptp(floats(self.target.logs)) + 1) * self.size)

    @property
    def symmetry(self) -> Symmetry:
        return self.update.symmetry

    def structure(self) -> Structure:
        return self._structure

    def support(self) -> tuple[Indices, Indices]:
        # The support is of little use without the matrix, so refuse it where the matrix is too large.
        self.cost(FLOATS).require(f"the matrix of {self.description}")
        sources, targets = self.update.support().nonzero()
        return sources.astype(np.int64), targets.astype(np.int64)

    def is_reversible(self) -> bool | None:
        return True if self.symmetry >= Symmetry.REVERSIBLE and self._structure.is_irreducible else None

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return self.cost_of_rows(self.size, arithmetic)

    def cost_of_rows(self, rows: int, arithmetic: Arithmetic) -> Cost:
        """The cost of building so many rows of the matrix, and of the stationary law."""
        size, move_count = budget.capped(self.size), sum(leaf.move_count for leaf in self.update.leaves)
        # A block of units has one law for all its moves, and anything else has a probability for each.
        preparing = size * sum(min(leaf.move_count, 4) for leaf in self.update.leaves)
        entries = budget.capped(rows) * size
        building = Cost(
            preparing * (_MOVE_SECONDS + 2 * arithmetic.entry_seconds)
            + entries * (6 + move_count / 2) * arithmetic.entry_seconds,
            (5 * entries + 2 * move_count * size) * arithmetic.entry_bytes + 16 * move_count * size,
        )
        solving = Cost() if self.preserves_law else solving_cost(self.size, arithmetic)
        return self.target.cost().then(building).then(solving)

    def matrix(self, arithmetic: Arithmetic) -> Table:
        self.cost(arithmetic).require(f"the matrix of {self.description}")
        return self.update.rows(np.arange(self.size), arithmetic)

    def law(self, arithmetic: Arithmetic) -> Table:
        if arithmetic not in self._laws:
            self._laws[arithmetic] = (
                self.target.law(arithmetic)
                if self.preserves_law
                else arithmetic.with_subtraction(self._solve)
            )
        return self._laws[arithmetic]

    @cached_property
    def factorisation(self) -> Factorisation | None:
        """The chain of the remembered units, if a step forgets some.

        A unit is forgotten if it is redrawn before anything reads it.
        """
        if not 0 < len(self._remembered) < len(self.target.units):
            return None
        inner = _RememberedUnits(self, self._remembered)
        return Factorisation(
            inner,
            inner.size,
            lambda states: np.unique(inner.start_of[states.start : states.stop]),
            lambda start: int(inner.members[start, 0]),
            last=lambda arithmetic: [inner.rows(arithmetic)],
        )

    def own_methods(self) -> Sequence[Method[Any]]:
        return [] if self._remembered else [ExactDraw()]

    def distance_from_target(self, digits: int) -> Enclosure:
        if self.preserves_law:
            return Enclosure.point(0)

        def compute(arithmetic: Arithmetic) -> Enclosure:
            if arithmetic.is_exact and not self.target.is_rational:
                raise UndecidedError("the model's law is not rational")
            own, wanted = kernel_of(self.law(arithmetic)), kernel_of(self.target.law(arithmetic))
            found: Enclosure = own.distances(wanted).largest()
            return found

        return narrowed(self, compute, digits, exact_first=self.size <= EXACT_STATES)

    @cached_property
    def _remembered(self) -> list[int]:
        return sorted(self.update.units_needed(frozenset(self.target.units)))

    @cached_property
    def _structure(self) -> Structure:
        if self._is_ergodic or self.update.freed_units == frozenset(self.target.units):
            return super().structure()
        if self.lumping and not self.cost(FLOATS).is_affordable and self.lumping.proves_ergodic():
            return super().structure()
        return structure_of(self.size, *self.support())

    def _solve(self, arithmetic: Arithmetic) -> Table:
        members = self._structure.closed_classes[0]
        closed = self.matrix(arithmetic)[np.ix_(members, members)]
        return solved_law(closed).scattered(members, self.size)


class _RememberedUnits(Transition):
    """The chain of the units that a step remembers. It is Markov, as the step reads no others."""

    symmetry = Symmetry.NONE

    def __init__(self, whole: ComposedStep, units: Sequence[int]) -> None:
        # The whole chain holds this one. A weak reference back lets their tables be freed at once.
        self._whole: ComposedStep = weakref.proxy(whole)
        self._units = units
        self._rows: dict[Arithmetic, Table] = {}

    @property
    def size(self) -> int:
        return self._whole.target.space.count(self._units)

    @property
    def is_rational(self) -> bool:
        return self._whole.is_rational

    @property
    def height(self) -> int:
        return self._whole.height

    @property
    def description(self) -> str:
        return f"{budget.count_text(self.size)} starts among {self._whole.description}"

    @cached_property
    def members(self) -> Indices:
        """The whole chain's states, with a row for each value of the remembered units."""
        self.cost(FLOATS).require(f"following {self.description}")
        return self._whole.target.fibres(self._units)

    @cached_property
    def start_of(self) -> Indices:
        """For each state of the whole chain, its state in this one."""
        return np.asarray(np.argsort(self.members.ravel()) // self.members.shape[1])

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return self._whole.cost_of_rows(self.size, arithmetic)

    def rows(self, arithmetic: Arithmetic) -> Table:
        """The law of the whole state after one step from each start."""
        if arithmetic not in self._rows:
            self.cost(arithmetic).require(f"following {self.description}")
            self._rows = {arithmetic: self._whole.update.rows(self.members[:, 0], arithmetic)}
        return self._rows[arithmetic]

    def matrix(self, arithmetic: Arithmetic) -> Table:
        return self._lumped(self.rows(arithmetic))

    def law(self, arithmetic: Arithmetic) -> Table:
        return self._lumped(self._whole.law(arithmetic))

    def _lumped(self, laws: Table) -> Table:
        """The marginal of each law on the remembered units."""
        return laws[:, self.members].sum(2).reshape(-1, self.size).probabilities()
