"""The alternating sampler on any bipartite field, with any alphabets and with weights of 0.

The states of positive weight are listed, and each is a pair: a state of the visible side and one of the
hidden. So they are the non-zero cells of a table, whose rows and columns give the two conditional laws. The
chain factors through its smaller side exactly as in `step`, whose argument needs no weight to be positive.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any, Literal

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic, cached_for, masked
from exactmix.certified.exact import decided_sign
from exactmix.certified.parse import floats
from exactmix.certified.tables import Indices, Table
from exactmix.engine import Method
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.structure import Structure, components
from exactmix.markov.transition import QUICKLY_LISTED, Factorisation, Form, Symmetry, Transition
from exactmix.models.support import Groups, runs
from exactmix.samplers.alternating.joint import Conditionals, with_round_trip
from exactmix.samplers.targets import FactorTarget

_BLOCK_ENTRIES = 2**17
# The time to find one ratio of two weights in balls, and to round it.
_RATIO_SECONDS = 5e-6


class _Side:
    """The states of one side, and the law of the whole state given each of them."""

    def __init__(self, target: FactorTarget, units: range) -> None:
        self._target, self._units = target, units
        self._tables: dict[Arithmetic, Table] = {}

    @property
    def size(self) -> int:
        space = self._target.space
        return space.count(self._units) if space.support is None else self.groups.size

    @cached_property
    def groups(self) -> Groups:
        self._target.cost().require(f"weighing {budget.count_text(self._target.space.size)} states")
        return self._target.space.groups(self._units)

    def conditional(self, arithmetic: Arithmetic) -> Table:
        """For each whole state, its probability given its values on this side."""
        return cached_for(arithmetic, self._tables, lambda: self._conditional(arithmetic))

    def _conditional(self, arithmetic: Arithmetic) -> Table:
        # Each weight is divided by about the largest in its group, so floats can neither overflow nor lose a
        # whole group. Which weight that is does not change the result.
        levels, level_of = self._target.levels
        by_size = np.argsort(floats(levels))
        tops = np.zeros(self.size, dtype=np.int64)
        np.maximum.at(tops, self.groups.of_state, np.argsort(by_size)[level_of])
        top_of = by_size[tops][self.groups.of_state]
        _, examples, pair_of = np.unique(
            level_of * len(levels) + top_of, return_index=True, return_inverse=True
        )

        def ratios(exact: Arithmetic) -> Table:
            weights = self._target.level_weights(exact)
            return weights[level_of[examples]] / weights[top_of[examples]]

        shares = arithmetic.with_subtraction(ratios)[pair_of]
        return (shares / self.sums(shares)[self.groups.of_state]).probabilities()

    def sums(self, by_state: Table) -> Table:
        """For each state of this side, the sum over the whole states that have it."""
        # Groups of like length are summed together, so that few zeros are added.
        lengths = np.bincount(self.groups.of_state)
        order, firsts = np.argsort(self.groups.of_state, kind="stable"), np.cumsum(lengths) - lengths
        scales = np.frexp(lengths - 1)[1]
        batches = [np.flatnonzero(scales == scale) for scale in np.unique(scales)]

        def summed(groups: Indices) -> Table:
            offsets = np.arange(lengths[groups].max())
            is_member = offsets < lengths[groups, None]
            return masked(by_state[order[firsts[groups, None] + offsets * is_member]], is_member).sum(1)

        first, *rest = map(summed, batches)
        return first.joined(rest, self.size)[np.argsort(np.concatenate(batches)), 0]


class _Cells(Conditionals):
    """The two conditional laws, with a row for each state of one side and a column for each of the other."""

    def __init__(self, target: FactorTarget, rows: _Side, columns: _Side, arithmetic: Arithmetic) -> None:
        self._target, self._sides, self._arithmetic = target, (rows, columns), arithmetic
        self.rows, self.columns = rows.size, columns.size
        self.block_rows = max(16, _BLOCK_ENTRIES // self.columns)
        self._require()
        self._by_row = np.argsort(rows.groups.of_state, kind="stable")
        self._lengths = np.bincount(rows.groups.of_state)
        self._firsts = np.cumsum(self._lengths) - self._lengths

    def given_row(self, rows: Indices) -> Table:
        return self._laid_out(self._sides[0].conditional(self._arithmetic), rows)

    def given_column(self, rows: Indices) -> Table:
        return self._laid_out(self._sides[1].conditional(self._arithmetic), rows)

    def _laid_out(self, by_state: Table, rows: Indices) -> Table:
        """These rows of the table, with 0 in each cell that is no state."""
        lengths = self._lengths[rows]
        states = self._by_row[runs(self._firsts[rows], lengths)]
        values = np.full((len(rows), self.columns), by_state.values[0] * 0, dtype=by_state.values.dtype)
        cells = np.repeat(np.arange(len(rows)), lengths), self._sides[1].groups.of_state[states]
        values[cells] = by_state.values[states]
        return by_state.rearranged(values)

    def _require(self, form: Form | None = None) -> None:
        cost = _cost(self._target, *self._sides, self._arithmetic, form)
        cost.require(f"a chain of {_size_text(*self._sides)}")


def _cost(
    target: FactorTarget, rows: _Side, columns: _Side, arithmetic: Arithmetic, form: Form | None
) -> Cost:
    states, height, width = (budget.capped(size) for size in (target.space.size, rows.size, columns.size))
    passes = 2 * _RATIO_SECONDS * states + (8 * states + 4 * height * width) * arithmetic.entry_seconds
    streaming = target.cost().then(Cost(passes, (6 * states + 100 * width) * arithmetic.entry_bytes))
    return with_round_trip(streaming, height, width, arithmetic, form)


def _size_text(rows: _Side, columns: _Side) -> str:
    return f"{budget.count_text(rows.size)} × {budget.count_text(columns.size)} layer states"


class _StepOfField(Transition):
    """What the chain of whole states and the chain of one side share."""

    def __init__(self, target: FactorTarget, first: _Side, second: _Side) -> None:
        self.target, self._sides = target, (first, second)

    @property
    def is_rational(self) -> bool:
        return self.target.is_rational

    @property
    def height(self) -> int:
        return 2 * self.target.height

    def own_methods(self) -> Sequence[Method[Any]]:
        return [ExactDraw()] if self.are_plainly_independent else []

    @property
    def are_plainly_independent(self) -> bool:
        """Whether the sides are independent, and that is quick to show."""
        space = self.target.space
        return (space.support is None or space.size <= QUICKLY_LISTED) and self._are_independent

    @cached_property
    def _are_independent(self) -> bool:
        """Whether every pair of sides is a state, and the log weight is a sum of a term for each side."""
        first, second = self._sides
        if first.size * second.size != self.target.space.size:
            return False
        cells = np.argsort(first.groups.of_state * second.size + second.groups.of_state)
        logs = self.target.logs[cells].reshape(first.size, second.size)
        return not any(
            decided_sign(log - row[0] - top + logs[0, 0])
            for row in logs[1:]
            for log, top in zip(row[1:], logs[0, 1:], strict=True)
        )

    def structure(self) -> Structure:
        return self._structure

    @cached_property
    def _structure(self) -> Structure:
        """A half-step can stay, and can move between any two states that share a side."""
        if self.target.space.has_safe_values:
            return super().structure()
        groups = [side.groups for side in self._sides]
        states = np.tile(np.arange(self.target.space.size), 2)
        firsts = np.concatenate([each.firsts[each.of_state] for each in groups])
        return components(self.size, self._own(states), self._own(firsts))

    def _own(self, states: Indices) -> Indices:
        """The states of this chain that these whole states have."""
        return states

    def _cell_support(self) -> Any:
        """A sparse matrix with a row for each state of the first side, that is True in each state's cell."""
        from scipy.sparse import csr_array

        cells = tuple(side.groups.of_state for side in self._sides)
        return csr_array((np.ones(len(cells[0]), dtype=bool), cells))


class SideStep(_StepOfField):
    """The chain of the second side alone: draw the first side, and then this one."""

    symmetry = Symmetry.POSITIVE

    def __init__(self, target: FactorTarget, first: _Side, second: _Side) -> None:
        super().__init__(target, first, second)
        self._laws: dict[Arithmetic, Table] = {}
        self._cells: dict[Arithmetic, _Cells] = {}

    @property
    def size(self) -> int:
        return self._sides[1].size

    @property
    def description(self) -> str:
        return _size_text(*self._sides)

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return _cost(self.target, *self._sides, arithmetic, form)

    def cells(self, arithmetic: Arithmetic) -> _Cells:
        return cached_for(arithmetic, self._cells, lambda: _Cells(self.target, *self._sides, arithmetic))

    def matrix(self, arithmetic: Arithmetic) -> Table:
        return self.cells(arithmetic).round_trip()

    def law(self, arithmetic: Arithmetic) -> Table:
        def marginal(exact: Arithmetic) -> Table:
            return self._sides[1].sums(self.target.weights(exact)).reshape(1, -1).normalised()

        return cached_for(arithmetic, self._laws, lambda: arithmetic.with_subtraction(marginal))

    def symmetric(self, arithmetic: Arithmetic) -> Table:
        return self.cells(arithmetic).symmetric_round_trip()

    def factors(self, arithmetic: Arithmetic) -> Sequence[Table]:
        factor = self.cells(arithmetic).symmetric_factor()
        return [factor.T, factor]

    def is_reversible(self) -> bool:
        return self._structure.is_irreducible

    def support(self) -> tuple[Indices, Indices]:
        budget.require(f"the moves among {self.size:,} states", memory=40 * self.size**2)
        cells = self._cell_support()
        sources, targets = (cells.T @ cells).nonzero()
        return sources.astype(np.int64), targets.astype(np.int64)

    @cached_property
    def isospectral(self) -> Transition:
        first, second = self._sides
        return SideStep(self.target, second, first) if first.size < second.size else self

    def _own(self, states: Indices) -> Indices:
        return self._sides[1].groups.of_state[states]


class FieldAlternation(_StepOfField):
    """Draw the hidden side given the visible, and then the visible given the hidden."""

    symmetry = Symmetry.NONE
    is_two_projections = True

    def __init__(self, target: FactorTarget) -> None:
        super().__init__(target, _Side(target, target.visible), _Side(target, target.hidden))

    @property
    def size(self) -> int:
        return self.target.space.size

    def alone(self, layer: Literal["visible", "hidden"]) -> SideStep:
        """The chain of one side."""
        visible, hidden = self._sides
        return SideStep(self.target, *((hidden, visible) if layer == "visible" else (visible, hidden)))

    def is_reversible(self) -> bool:
        """Whether the two sides are independent.

        The move from (v, h) to (v′, h′) is possible if (v, h′) is a state, and the move back if (v′, h) is.
        So in a reversible chain three corners of a rectangle of cells imply the fourth. If it is irreducible
        too, every cell is a state, and `AlternatingStep.is_reversible` has the rest of the argument.
        """
        space = self.target.space
        if space.support is not None:  # A missing corner among a few states spares a list of them all.
            some = [space.digits(k % space.size) for k in (0, 1, space.size // 2, -1)]
            corners = (x[: space.visible] + y[space.visible :] for x, y in permutations(some, 2))
            if not all(map(space.beginning, corners)):
                return False
        return self._are_independent

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        entries = budget.capped(self.size) ** 2
        building = Cost(3 * entries * arithmetic.entry_seconds, 3 * entries * arithmetic.entry_bytes)
        return self.target.cost().then(building)

    def matrix(self, arithmetic: Arithmetic) -> Table:
        self.cost(arithmetic).require(f"the matrix of {self.description}")
        visible, hidden = self._sides
        to_hidden = _Cells(self.target, visible, hidden, arithmetic).given_row(np.arange(visible.size))
        distinct = to_hidden[:, hidden.groups.of_state] * hidden.conditional(arithmetic)
        return distinct[visible.groups.of_state]

    def law(self, arithmetic: Arithmetic) -> Table:
        return self.target.law(arithmetic)

    def pushing_cost(self, arithmetic: Arithmetic, t: int) -> Cost:
        states = budget.capped(self.size)
        steps = budget.capped(t) * (1e-4 + 20 * states * arithmetic.entry_seconds)
        return self.target.cost().then(
            Cost(2 * _RATIO_SECONDS * states + steps, 8 * states * arithmetic.entry_bytes)
        )

    def pusher(self, arithmetic: Arithmetic) -> Callable[[Table], Table]:
        def push(law: Table) -> Table:
            for kept in self._sides:
                sides = kept.groups.of_state
                law = law.summed_into(sides[None], kept.size)[:, sides] * kept.conditional(arithmetic)
            return law

        return push

    def support(self) -> tuple[Indices, Indices]:
        budget.require(f"the moves among {self.description}", memory=20 * budget.capped(self.size) ** 2)
        visible, hidden = (side.groups.of_state for side in self._sides)
        sources, targets = self._cell_support().toarray()[np.ix_(visible, hidden)].nonzero()
        return sources, targets

    @cached_property
    def factorisation(self) -> Factorisation:
        visible, hidden = self._sides
        is_on_visible = visible.size < hidden.size
        inner = self.alone("visible" if is_on_visible else "hidden")

        def first(arithmetic: Arithmetic, starts: Indices) -> Table:
            return inner.cells(arithmetic).given_row(starts)

        def last(arithmetic: Arithmetic) -> Iterator[Table]:
            cells = inner.cells(arithmetic)
            return (cells.given_column(rows).T for rows in cells.blocks("Measuring distances"))

        return Factorisation(
            inner,
            visible.size,
            lambda states: np.unique(visible.groups.of_state[states.start : states.stop]),
            lambda start: int(visible.groups.firsts[start]),
            first=None if is_on_visible else first,
            last=last if is_on_visible else None,
        )
