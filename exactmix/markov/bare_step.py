"""The step of a chain that is given by its moves."""

from collections.abc import Sequence
from functools import cached_property

from exactmix.budget import Cost
from exactmix.certified.array_types import Indices
from exactmix.certified.table_types import Table
from exactmix.certified.tables import FLOATS, Arithmetic
from exactmix.markov.bare_law import BareLaw, denominator
from exactmix.markov.moves import Moves
from exactmix.markov.pushes import Pushes
from exactmix.markov.structure import Structure, structure_of
from exactmix.markov.transition import Form, Solver, Symmetry, Transition

# Up to here π is listed to find the rarest state, so that among exact ties it is the first.
_LISTED_STATES = 64


class BareStep(Transition):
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

    def on_class(self, which: int) -> BareLaw:
        """The chain on the states of one closed class."""
        if which not in self._laws:
            self._laws[which] = BareLaw(self.moves.within(self._structure.closed_classes[which]))
        return self._laws[which]

    def shortcuts(self) -> Sequence[Solver]:
        return (Pushes(self, self.moves),)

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
        return len(self._structure.closed_classes[0]) == self.size

    def _matrix_cost(self, arithmetic: Arithmetic) -> Cost:
        entries = self.size**2
        filling = Cost(entries * arithmetic.entry_seconds, 2 * entries * arithmetic.entry_bytes)
        return self.moves.cost(arithmetic).then(filling)
