"""d(t) from a start of a sparse chain, one step at a time, without a matrix.

A step multiplies each mass by a probability and adds up at most k products, where k is the most moves into
one state. All are positive, so in floats it adds the probabilities' error and k roundings to the relative
error of each mass. What underflow loses in a step is never magnified, as a step keeps the total mass.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.kernels import Kernel, kernel_of
from exactmix.certified.rounding import ROUND, UNDERFLOW
from exactmix.certified.table_types import FlintTable, FloatTable, Table
from exactmix.certified.tables import FLOATS, Arithmetic
from exactmix.errors import UndecidedError
from exactmix.markov.empirical import Empirical, Origin
from exactmix.markov.moves import Moves
from exactmix.markov.routes import is_sparse, pushing_pays
from exactmix.markov.transition import Solver, Transition
from exactmix.progress import track

# Masses below this are dropped now and then, as subnormal floats are slow.
_NEGLIGIBLE = 1e-200
_STRIDE = 32
_NOTICEABLE_SECONDS = 0.5


class Pushes(Solver):
    name = "pushes"

    def __init__(self, step: Transition, moves: Moves) -> None:
        self._step, self._moves = step, moves

    @property
    def goes_first(self) -> bool:
        return is_sparse(self._moves.size, len(self._moves))

    def distance(self, arithmetic: Arithmetic, t: int, states: range) -> tuple[Enclosure, int]:
        self._require(arithmetic, t, len(states))
        law = kernel_of(self._step.law(arithmetic))
        found = [self._walk(arithmetic, range(state, state + 1), law)(t) for state in states]
        return maximum(found), states[max(range(len(found)), key=lambda k: found[k].lo)]

    def follow(self, arithmetic: Arithmetic, t: int, origin: Origin) -> Callable[[int], Enclosure]:
        if isinstance(origin, range) and len(origin) > 1:
            return super().follow(arithmetic, t, origin)
        self._require(arithmetic, t, 1)
        return self._walk(arithmetic, origin, kernel_of(self._step.law(arithmetic)))

    def _walk(self, arithmetic: Arithmetic, origin: Origin, law: Kernel) -> Callable[[int], Enclosure]:
        """From one state or from data. Each time is reached from the last before it that was asked for."""
        data = Empirical((origin,), (1,)) if isinstance(origin, range) else origin
        first = data.row(arithmetic, self._step.law, self._moves.size)
        push, known = self._in_floats if arithmetic is FLOATS else self._in_balls, {0: first.values[0]}

        def distance(time: int) -> Enclosure:
            seconds, done = self._require(arithmetic, time, 1), max(at for at in known if at <= time)
            known[time] = push(arithmetic, known[done], time - done, seconds > _NOTICEABLE_SECONDS)
            found: Enclosure = kernel_of(self._bounded(first, known[time], time)).distances(law).largest()
            return found

        return distance

    def _require(self, arithmetic: Arithmetic, t: int, starts: int) -> float:
        """The estimated seconds."""
        moves = self._moves

        def time_in(numbers: Arithmetic) -> float:
            each_step = 1e-5 + 2 * len(moves) * numbers.entry_seconds
            return starts * (budget.capped(t) * each_step + 40 * moves.size * numbers.entry_seconds)

        if arithmetic.is_exact or not pushing_pays(moves.size, t, time_in(FLOATS)):
            raise UndecidedError("the stored kernel is quicker")
        pushing = Cost(time_in(arithmetic), 4 * len(moves) * arithmetic.entry_bytes)
        moves.cost(arithmetic).then(pushing).require(
            f"{budget.count_text(t)} steps of {self._step.description}"
        )
        return pushing.seconds

    def _bounded(self, first: Table, masses: NDArray[Any], t: int) -> Table:
        """The masses t steps after `first`, with their errors."""
        if not isinstance(first, FloatTable):
            return FlintTable(masses[None])
        moves, table = self._moves, self._moves.floats
        rel = first.rel + t * (table.rel + int(np.diff(self._into.indptr).max()) * ROUND)
        lost = 4 * t * (len(moves) * (table.tiny + 2 * UNDERFLOW) + moves.size * _NEGLIGIBLE)
        return FloatTable(masses[None], rel, lost + 4 * moves.size * first.tiny, 2)

    @cached_property
    def _into(self) -> Any:
        from scipy.sparse import csr_array

        moves = self._moves
        return csr_array(
            (moves.floats.values, (moves.targets, moves.sources)), shape=(moves.size, moves.size)
        )

    def _in_floats(self, floats: Arithmetic, masses: NDArray[Any], t: int, is_long: bool) -> NDArray[Any]:
        strides = range(0, t, _STRIDE)
        for done in track(strides, "Stepping") if is_long else strides:
            for _ in range(min(_STRIDE, t - done)):
                masses = np.asarray(self._into @ masses)
            masses[masses < _NEGLIGIBLE] = 0
        return masses

    def _in_balls(self, balls: Arithmetic, masses: NDArray[Any], t: int, is_long: bool) -> NDArray[Any]:
        moves, values = self._moves, self._moves.table(balls).values
        zeros = np.full(moves.size, values[0] * 0, dtype=object)
        for _ in track(range(t), "Stepping in balls") if is_long else range(t):
            flows, masses = masses[moves.sources] * values, zeros.copy()
            np.add.at(masses, moves.targets, flows)
        return masses
