"""The transition matrix of a sampler that is made of updates, and the smaller chain inside it."""

import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, masked
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.kernels import kernel_of
from exactmix.certified.tables import Indices, Table, as_floats
from exactmix.engine import Method
from exactmix.errors import UndecidedError
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.moves import FloatStep, SparseMatrix, SparseStep
from exactmix.markov.stationary import solved_law, solving_cost
from exactmix.markov.structure import Structure, components, structure_of
from exactmix.markov.transition import (
    EXACT_STATES,
    Factorisation,
    Form,
    SymmetricForm,
    Symmetry,
    Transition,
    narrowed,
)
from exactmix.models.support import Groups
from exactmix.samplers.glauber_gap import MonotoneGap, TwoBlocks
from exactmix.samplers.updates import AtRandom, HeatBath, Stay, Update

# The time to compute the probability of one move, which is done in balls.
_MOVE_SECONDS = 5e-6
# With fewer states, dense work takes less time than importing SciPy.
_SPARSE_FROM = 512
# A sampler's graph is much like a cube, whose factors are dense. Past this they are not even estimated.
_MOST_FACTORED = 2**15


class ComposedStep(Transition):
    """One update as the step of a chain.

    Pass `is_ergodic` only with a proof that holds wherever the target `has_safe_values`, since it skips the
    search for closed classes and periods. `is_irreducible` needs a proof wherever no weight is 0.
    """

    def __init__(self, update: Update, is_ergodic: bool = False, is_irreducible: bool = False) -> None:
        self._is_irreducible = is_irreducible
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

    @property
    def height(self) -> int:
        return self.target.height

    @property
    def symmetry(self) -> Symmetry:
        return self.update.symmetry

    def structure(self) -> Structure:
        return self._structure

    def support(self) -> tuple[Indices, Indices]:
        # Updates in turn may make every move possible.
        rows = self._move_count if self.is_sparse else self.size
        self.cost_of_rows(int(rows), FLOATS).require(f"the matrix of {self.description}")
        sources, targets = self.update.support().nonzero()
        return sources.astype(np.int64), targets.astype(np.int64)

    def is_reversible(self) -> bool | None:
        return True if self.symmetry >= Symmetry.REVERSIBLE and self._structure.is_irreducible else None

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        if form == "sparse":
            entries = budget.capped(self.size) ** 2
            return self.cost_of_rows(0, FLOATS).then(Cost(3 * entries * FLOATS.entry_seconds, 25 * entries))
        return self.cost_of_rows(self.size, arithmetic)

    @property
    def is_sparse(self) -> bool:
        if not (isinstance(self.update, AtRandom) and self.update.is_of_sparse_parts and self.preserves_law):
            return False
        return self.size >= max(_SPARSE_FROM, 8 * self._move_count)

    @property
    def _move_count(self) -> float:
        return sum(leaf.move_count for leaf in self.update.leaves)

    @cached_property
    def sparse_step(self) -> SparseStep | None:
        """A rule has none, as its law needs the whole matrix. Nor do tallies, which are few."""
        is_listable = self.size < 2**40 and self.preserves_law
        return _StepOfUpdates(self.update) if is_listable and self.target.factors is not None else None

    def symmetric_form(self) -> SymmetricForm:
        if not self.is_sparse:
            return super().symmetric_form()
        from scipy.sparse import csr_array

        self.cost(FLOATS, "sparse").require(f"the matrix of {self.description}")
        states = np.arange(self.size)
        moves, destinations = cast(AtRandom, self.update).moves(states, FLOATS)
        ends = np.tile(states, len(destinations)), destinations.ravel()
        matrix = csr_array((moves.values.ravel(), ends), shape=(self.size, self.size))
        sparse = matrix.multiply(matrix.T).sqrt().tocsr()
        # An entry is a sum of some moves from one state, so it has at most the error of the sum of them all.
        total = as_floats(moves).sum(0).probabilities()
        return SymmetricForm(
            (total * total).sqrt().rearranged(sparse.toarray()), as_floats(self.law(FLOATS)), sparse
        )

    def cost_of_rows(self, rows: int, arithmetic: Arithmetic) -> Cost:
        """The cost of building so many rows of the matrix, and of the stationary law."""
        size, move_count = budget.capped(self.size), self._move_count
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

    def class_law(self, which: int, arithmetic: Arithmetic) -> Table:
        if self.preserves_law:
            return super().class_law(which, arithmetic)
        members = self._structure.closed_classes[which]
        return arithmetic.with_subtraction(lambda exact: self._solve(exact, which))[:, members]

    def pushing_cost(self, arithmetic: Arithmetic, t: int) -> Cost:
        moves = budget.capped(self.size) * self._move_count
        one_step = 2e-4 * len(self.update.leaves) + 8 * moves * arithmetic.entry_seconds
        return self.cost_of_rows(1, arithmetic).then(Cost(budget.capped(t) * one_step))

    def pusher(self, arithmetic: Arithmetic) -> Callable[[Table], Table]:
        return lambda law: self.update.push(law, arithmetic)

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
            lambda states: np.unique(inner.groups.of_state[states.start : states.stop]),
            lambda start: int(inner.groups.firsts[start]),
            last=lambda arithmetic: [inner.rows(arithmetic)],
        )

    def own_methods(self) -> Sequence[Method[Any]]:
        return [MonotoneGap(self.update), TwoBlocks(self.update)] if self._remembered else [ExactDraw()]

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
        frees_all = self.update.freed_units == frozenset(self.target.units)
        if (self._is_ergodic or frees_all) and self.target.space.has_safe_values:
            return super().structure()
        if self.lumping and not self.cost(FLOATS).is_affordable and self.lumping.proves_ergodic():
            return super().structure()
        if self._is_irreducible and self.target.space.support is None and self._is_large_and_may_stay():
            return super().structure()
        leaves = [leaf for leaf in self.update.leaves if not isinstance(leaf, Stay)]
        baths = [leaf for leaf in leaves if isinstance(leaf, HeatBath)]
        if baths and baths == leaves:
            # Each heat bath can stay, so a step can be any one move of any one of them, or that move back.
            links = budget.capped(self.size) * len(baths)
            budget.require(f"the classes of {self.description}", seconds=2e-6 * links, memory=100 * links)
            return components(self.size, *np.hstack([bath.links() for bath in baths]))
        return structure_of(self.size, *self.support())

    def _is_large_and_may_stay(self) -> bool:
        """An irreducible chain that can stay in some state is aperiodic. So its moves need no list."""
        if self.size <= _SPARSE_FROM or self.sparse_step is None:
            return False
        self.sparse_step.cost(FLOATS).require(f"the moves among {self.description}")
        return bool(self.update.may_stay().any())

    def _solve(self, arithmetic: Arithmetic, which: int = 0) -> Table:
        members = self._structure.closed_classes[which]
        closed = self.matrix(arithmetic)[np.ix_(members, members)]
        return solved_law(closed).scattered(members, self.size)


class _StepOfUpdates(SparseStep):
    """The updates, applied to a law one at a time, or as one sparse matrix if a step takes just one."""

    def __init__(self, update: Update) -> None:
        self._update, self.size = update, update.target.space.size
        self.is_one_matrix, self.may_factor = update.single_moves is not None, self.size <= _MOST_FACTORED
        own = sum(leaf.float_terms for leaf in update.leaves)
        self.terms = self.size * (own + (1 if self.is_one_matrix else 2 * len(update.leaves)))

    def cost(self, arithmetic: Arithmetic) -> Cost:
        target, leaves = self._update.target, self._update.leaves
        moves = self.size * sum(leaf.move_count for leaf in leaves)
        if arithmetic is not FLOATS or not target.is_large:
            return target.cost().then(Cost(moves * _MOVE_SECONDS, moves * (arithmetic.entry_bytes + 40)))
        touches = sum(len(factor.units) for factor in target.factors or ())
        exact = sum(leaf.exact_cases for leaf in leaves) * (4 + touches / len(leaves)) * _MOVE_SECONDS
        listing = 0 if target.space.support is None else self.size * len(target.units)
        seconds = exact + 4e-8 * self.terms + 2e-9 * self.size * touches + 3e-8 * listing * len(leaves)
        return Cost(seconds + 1e-4 * touches, 40 * self.terms + 24 * listing + 100 * self.size)

    def step_seconds(self, arithmetic: Arithmetic) -> float:
        if arithmetic is FLOATS:
            return super().step_seconds(arithmetic)
        return (
            3
            * self.size
            * sum(leaf.move_count + 1 for leaf in self._update.leaves)
            * arithmetic.entry_seconds
        )

    def _matrix(self) -> SparseMatrix:
        return self._update.float_matrix()

    def _in_floats(self) -> FloatStep:
        return super()._in_floats() if self.is_one_matrix else self._update.float_step()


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
        space = self._whole.target.space
        return space.count(self._units) if space.support is None else self.groups.size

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
    def groups(self) -> Groups:
        """The whole chain's states, with a group for each state of this one."""
        self._whole.cost_of_rows(1, FLOATS).require(f"following {self._whole.description}")
        return self._whole.target.space.groups(self._units)

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return self._whole.cost_of_rows(self.size, arithmetic)

    def rows(self, arithmetic: Arithmetic) -> Table:
        """The law of the whole state after one step from each start."""
        if arithmetic not in self._rows:
            self.cost(arithmetic).require(f"following {self.description}")
            self._rows = {arithmetic: self._whole.update.rows(self.groups.firsts, arithmetic)}
        return self._rows[arithmetic]

    def matrix(self, arithmetic: Arithmetic) -> Table:
        return self._lumped(self.rows(arithmetic))

    def law(self, arithmetic: Arithmetic) -> Table:
        return self._lumped(self._whole.law(arithmetic))

    def _lumped(self, laws: Table) -> Table:
        """The marginal of each law on the remembered units."""
        members = self.groups.members().T
        chosen = laws[:, members] if members.min() >= 0 else masked(laws[:, members], members >= 0)
        return chosen.sum(2).reshape(-1, self.size).probabilities()
