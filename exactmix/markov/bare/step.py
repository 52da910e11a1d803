"""The step of a bare chain, and the method that follows a sparse one without forming its matrix."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.kernels import kernel_of
from exactmix.certified.tables import ROUND, UNDERFLOW, FlintTable, FloatTable, Indices, Table
from exactmix.engine import Method, Stage
from exactmix.errors import UndecidedError
from exactmix.markov.absorbing import is_sparse
from exactmix.markov.bare.law import BareLaw, denominator
from exactmix.markov.hitting import SparseSystem
from exactmix.markov.mixing.queries import DistanceMethod, FirstTime, MixingQuery
from exactmix.markov.moves import Moves
from exactmix.markov.states import Empirical, Origin
from exactmix.markov.structure import Structure, structure_of
from exactmix.markov.transition import Form, Symmetry, Transition
from exactmix.progress import track

# Up to here π is listed to find the rarest state, so that among exact ties it is the first.
_LISTED_STATES = 64
# From this many states on, single steps of a sparse chain are tried before its stored kernel.
_SINGLE_STEPS_FROM = 300
_INSTANT_SECONDS = 1e-3
# Masses below this are dropped now and then, as subnormal floats are slow.
_NEGLIGIBLE = 1e-200
_STRIDE = 32
_NOTICEABLE_SECONDS = 0.5


class BareStep(Transition):
    """The step of a chain that is given by its moves."""

    def __init__(self, moves: Moves) -> None:
        self.moves = moves
        self._laws: dict[int, BareLaw] = {}

    @property
    def size(self) -> int:
        return self.moves.size

    @cached_property
    def is_rational(self) -> bool:
        return self.moves.is_rational

    @cached_property
    def height(self) -> int:
        return denominator(self.moves.probabilities).bit_length()

    @property
    def symmetry(self) -> Symmetry:
        is_proved = self._is_irreducible and self.on_class(0).is_plainly_reversible
        return Symmetry.REVERSIBLE if is_proved else Symmetry.NONE

    def is_reversible(self) -> bool:
        return self._is_irreducible and self.on_class(0).is_reversible()

    def imbalance(self) -> float | None:
        return self.on_class(0).imbalance if self._is_irreducible else None

    def structure(self) -> Structure:
        return self._structure

    def support(self) -> tuple[Indices, Indices]:
        return self.moves.sources, self.moves.targets

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return self._matrix_cost(arithmetic).then(self.on_class(0).cost(arithmetic))

    def matrix(self, arithmetic: Arithmetic) -> Table:
        self._matrix_cost(arithmetic).require(f"the matrix of {self.size:,} states")
        return self.moves.dense(self.moves.table(arithmetic))

    def law(self, arithmetic: Arithmetic) -> Table:
        return self.on_class(0).law(arithmetic).scattered(self._structure.closed_classes[0], self.size)

    def class_law(self, which: int, arithmetic: Arithmetic) -> Table:
        return self.on_class(which).law(arithmetic)

    def pushing_cost(self, arithmetic: Arithmetic, t: int) -> Cost:
        one_step = 3e-5 + 6 * len(self.moves) * arithmetic.entry_seconds
        steps = Cost(budget.capped(t) * one_step, 6 * len(self.moves) * arithmetic.entry_bytes)
        return self.moves.cost(arithmetic).then(steps)

    def pusher(self, arithmetic: Arithmetic) -> Callable[[Table], Table]:
        moves, table = self.moves, self.moves.table(arithmetic).reshape(1, -1)
        return lambda law: (law[:, moves.sources] * table).summed_into(moves.targets[None], moves.size)

    def on_class(self, which: int) -> BareLaw:
        """The stationary law of one closed class."""
        self._forget_rough_law(which)
        if which not in self._laws:
            self._laws[which] = BareLaw(self.moves.within(self._structure.closed_classes[which]))
        return self._laws[which]

    @property
    def cache(self) -> dict[Hashable, Any]:
        self._forget_rough_law(0)
        return self._cache

    def _forget_rough_law(self, which: int) -> None:
        """Drop a law that higher limits may now improve, and the cached work that has its error."""
        if which in self._laws and self._laws[which].can_be_improved:
            del self._laws[which]
            self._cache.clear()

    def own_methods(self) -> Sequence[Method[Any]]:
        if is_sparse(self.size, len(self.moves)):
            return SingleSteps(self.moves), SparseSystem(self.moves)
        return (SingleSteps(self.moves),)

    def rarest_state(self) -> int | None:
        if self.size <= _LISTED_STATES:
            return None
        lows, highs = (bound[0] for bound in self.law(FLOATS).bounds())
        return int((lows <= highs.min()).argmax()) if lows.min() > 0 else None

    @cached_property
    def _structure(self) -> Structure:
        return structure_of(self.size, self.moves.sources, self.moves.targets)

    @property
    def _is_irreducible(self) -> bool:
        return self._structure.is_irreducible

    def _matrix_cost(self, arithmetic: Arithmetic) -> Cost:
        entries = self.size**2
        filling = Cost(entries * arithmetic.entry_seconds, 2 * entries * arithmetic.entry_bytes)
        return self.moves.cost(arithmetic).then(filling)


class SingleSteps(DistanceMethod):
    """d(t) of a sparse chain, by t products of a law with its moves.

    A step multiplies each mass by a probability and adds up at most k products, where k is the most moves
    into one state. All are positive, so in floats it adds the probabilities' error and k roundings to the
    relative error of each mass. What underflow loses in a step is never magnified, as a step keeps the total
    mass.
    """

    name = "single steps"

    def __init__(self, moves: Moves) -> None:
        self._moves = moves

    def stage(self, query: MixingQuery) -> Stage:
        size = self._moves.size
        goes_first = size >= _SINGLE_STEPS_FROM and is_sparse(size, len(self._moves))
        return Stage.SHORTCUT if goes_first else Stage.FALLBACK

    def is_worthwhile(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> bool:
        if isinstance(query, FirstTime) and query.is_from_worst_start:
            return False
        return self._beats_squaring(query.horizon(known), self._starts(query))

    def cost_to(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Cost | None:
        if arithmetic.is_exact:
            return None
        seconds = self._seconds(arithmetic, t) * self._starts(query)
        return self._moves.cost(arithmetic).then(Cost(seconds, 4 * len(self._moves) * arithmetic.entry_bytes))

    def refuse(self, query: MixingQuery, arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        cost.require(f"{budget.count_text(query.horizon(known))} steps of {query.step.description}")

    def worst(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> tuple[Enclosure, int]:
        states = range(query.step.size)
        found = [self._walk(query, arithmetic, range(state, state + 1), t)(t) for state in states]
        return maximum(found), max(states, key=lambda state: found[state].lo)

    def follow(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Callable[[int], Enclosure]:
        return self._walk(query, arithmetic, query.origin, t)

    def _walk(
        self, query: MixingQuery, arithmetic: Arithmetic, origin: Origin, horizon: int
    ) -> Callable[[int], Enclosure]:
        """The distance from one state or from data. Each time is reached from the last one before it."""
        step = query.step
        data = Empirical((origin,), (1,)) if isinstance(origin, range) else origin
        first, law = data.row(arithmetic, step.law, step.size), kernel_of(step.law(arithmetic))
        advance = self._in_floats if arithmetic is FLOATS else self._in_balls
        masses = {0: first.values[0]}

        def distance(t: int) -> Enclosure:
            seconds = self._seconds(arithmetic, t)
            if t > horizon:  # A search has gone past the time that was costed.
                if not self._beats_squaring(t, 1):
                    raise UndecidedError("the stored kernel is quicker for so long a time")
                budget.require(f"{budget.count_text(t)} steps of {step.description}", seconds=seconds)
            done = max(time for time in masses if time <= t)
            masses[t] = advance(arithmetic, masses[done], t - done, seconds > _NOTICEABLE_SECONDS)
            found: Enclosure = kernel_of(self._bounded(first, masses[t], t)).distances(law).largest()
            return found

        return distance

    @staticmethod
    def _starts(query: MixingQuery) -> int:
        return query.step.size if query.is_from_worst_start else 1

    def _seconds(self, arithmetic: Arithmetic, t: int) -> float:
        """An estimate for t steps from one start."""
        one_step = 1e-5 + 2 * len(self._moves) * arithmetic.entry_seconds
        return budget.capped(t) * one_step + 40 * self._moves.size * arithmetic.entry_seconds

    def _beats_squaring(self, t: int, starts: int) -> bool:
        """Whether single steps are quicker in floats, or the squares would not fit in memory."""
        square_seconds, square_bytes = FLOATS.square_cost(self._moves.size)
        squares = t.bit_length()
        is_quicker = starts * self._seconds(FLOATS, t) <= squares * square_seconds + _INSTANT_SECONDS
        return is_quicker or not budget.affordable(memory=(squares + 2) * square_bytes)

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
