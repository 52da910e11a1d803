"""The step of a bare chain."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.tables import Indices, Table
from exactmix.engine import Method
from exactmix.markov.absorbing import is_sparse
from exactmix.markov.bare.law import BareLaw, denominator
from exactmix.markov.hitting import SparseSystem
from exactmix.markov.moves import ListedStep, Moves, SparseStep
from exactmix.markov.spectrum.sparse import SPARSE_FROM
from exactmix.markov.structure import Structure, structure_of
from exactmix.markov.transition import Form, Symmetry, Transition

# Up to here π is listed to find the rarest state, so that among exact ties it is the first.
_LISTED_STATES = 64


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
        return [SparseSystem(self.moves)] if is_sparse(self.size, len(self.moves)) else []

    @cached_property
    def sparse_step(self) -> SparseStep:
        step = ListedStep(self.moves)
        step.may_factor = self.size < SPARSE_FROM or is_sparse(self.size, len(self.moves))
        return step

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
