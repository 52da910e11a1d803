"""The Markov kernels from which the certified engine builds a sampler's step.

A sparse update makes a few moves from each state: a heat bath, a Metropolis proposal, or a user's rule.
Updates compose in turn and at random. Each also says what its construction proves, such as reversibility.
"""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from exactmix import budget
from exactmix.certified.arithmetic import (
    FLOATS,
    Arithmetic,
    BoxArithmetic,
    cached_for,
    indicator,
    masked,
    table_sum,
)
from exactmix.certified.exact import Real, ball, decided_sign, text
from exactmix.certified.parse import ExactArray, exact
from exactmix.certified.precision import precision
from exactmix.certified.tables import (
    ROUND,
    UNDERFLOW,
    FlintTable,
    FloatTable,
    Indices,
    Mask,
    Table,
    as_floats,
    each,
)
from exactmix.errors import InputError, UndecidedError, quoted
from exactmix.markov.moves import FloatStep, SparseMatrix
from exactmix.markov.transition import Symmetry
from exactmix.models.states import State, UnitStates
from exactmix.models.support import Groups
from exactmix.progress import track
from exactmix.samplers.targets import Target, Units, shares

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class FloatMoves(NamedTuple):
    """The moves of a sparse update in floats, and apart from them a chance of staying: see `SparseMatrix`."""

    probabilities: FloatTable
    destinations: Indices
    stays: FloatTable = FloatTable(np.zeros(1))
    shortfall: float = 0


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
        """The units that it can set to any allowed value, keeping the rest, or None if it cannot always stay.

        If that is all the units, and each has a value that no constraint ever forbids, the chain is
        irreducible and aperiodic.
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

    @abstractmethod
    def may_stay(self) -> Mask:
        """Some states, from each of which it stays put with a positive probability."""

    @property
    def single_moves(self) -> Sequence[tuple[Fraction, "SparseUpdate"]] | None:
        """Its leaves with their chances, if a step takes just one of them and each has few moves."""
        return None

    def float_step(self) -> FloatStep:
        """Its step in floats, with no dense matrix."""
        return self.float_matrix().step()

    def float_matrix(self) -> SparseMatrix:
        """The sparse matrix of an update that has `single_moves`. A row ends with all its chances to stay."""
        from scipy.sparse import csr_array

        parts, size = self.single_moves or (), self.target.space.size
        width = 1 + sum(int(leaf.move_count) for _, leaf in parts)
        values, ends = (
            np.empty((width, size)),
            np.empty((width, size), np.int32 if width * size < 2**31 else np.int64),
        )
        stays, filled, rel, tiny, shortfall = np.zeros(size), 0, 0.0, 0.0, 0.0
        for chance, leaf in parts:
            moves, destinations, stay, short = leaf.float_moves()
            rows = slice(filled, filled := filled + len(destinations))
            values[rows], ends[rows] = float(chance) * moves.values, destinations
            stays += float(chance) * stay.values
            rel, tiny = max(rel, moves.rel, stay.rel), max(tiny, moves.tiny, stay.tiny)
            shortfall = max(shortfall, short)
        values[filled], ends[filled], width = stays, np.arange(size), filled + 1
        starts = np.arange(0, width * size + 1, width, dtype=ends.dtype)
        matrix = csr_array((values[:width].T.ravel(), ends[:width].T.ravel(), starts), shape=(size, size))
        matrix.eliminate_zeros()
        # A chance and its product are rounded, and an entry is a sum of at most one term for each move.
        terms = max(width, len(parts))
        return SparseMatrix(matrix, rel + (terms + 2) * ROUND, 4 * terms * (tiny + 2 * UNDERFLOW), shortfall)


class SparseUpdate(Update):
    """An update with `move_count` moves from each state, some of which may have probability 0.

    It may change only the units `writes`, and its probabilities depend only on the units `reads`.
    """

    preserves_law = True
    is_rational = True  # If the target is.

    def __init__(self, target: Target, writes: Sequence[int], move_count: int) -> None:
        super().__init__(target)
        self.writes, self._move_count = frozenset(writes), move_count
        self._tables: dict[Arithmetic, Table] = {}

    @property
    def move_count(self) -> float:
        return budget.capped(self._move_count)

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

    def may_stay(self) -> Mask:
        return np.asarray((self.possible() & (self.destinations == np.arange(self.target.space.size))).any(0))

    @property
    def single_moves(self) -> Sequence[tuple[Fraction, "SparseUpdate"]] | None:
        return [(Fraction(1), self)]

    def float_moves(self) -> FloatMoves:
        return FloatMoves(as_floats(self.probabilities(FLOATS)), self.destinations)

    @property
    def float_terms(self) -> float:
        """About how many products a step in floats takes for each state."""
        return self.move_count

    @property
    def exact_cases(self) -> float:
        """About how many probabilities of a large target must be found in balls, for its floats."""
        return 0

    def probabilities(self, arithmetic: Arithmetic) -> Table:
        return cached_for(arithmetic, self._tables, lambda: self._compute(arithmetic))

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

    def may_stay(self) -> Mask:
        return np.asarray(reduce(operator.and_, (part.may_stay() for part in self._parts)))

    def float_step(self) -> FloatStep:
        steps = {part: part.float_step() for part in self._parts}
        return FloatStep.in_turn([steps[part] for part in self._parts])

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
        if not self.is_of_sparse_parts:
            return self._mean((part.rows(states, arithmetic) for part in self._parts), arithmetic)
        # All the moves go into one matrix, in place of a matrix for each part.
        moves, destinations = self.moves(states, arithmetic)
        return moves.T.summed_into(destinations.T, self.target.space.size).probabilities()

    @property
    def is_of_sparse_parts(self) -> bool:
        return all(isinstance(part, SparseUpdate) for part in self._parts)

    def moves(self, states: Indices, arithmetic: Arithmetic) -> tuple[Table, Indices]:
        """For sparse parts: the probability and the end of each move, with a column for each of `states`."""
        sparse, chances = self.leaves, arithmetic.table(self._chances)
        first, *rest = (
            part.probabilities(arithmetic)[:, states] * chances[k] for k, part in enumerate(sparse)
        )
        destinations = np.concatenate([part.destinations[:, states] for part in sparse])
        return first.joined(rest, len(destinations)), destinations

    def push(self, laws: Table, arithmetic: Arithmetic) -> Table:
        return self._mean((part.push(laws, arithmetic) for part in self._parts), arithmetic)

    def support(self) -> "csr_array[Any]":
        return reduce(operator.add, (part.support() for part in self._parts))

    def may_stay(self) -> Mask:
        return np.asarray(reduce(operator.or_, (part.may_stay() for part in self._parts)))

    @cached_property
    def single_moves(self) -> Sequence[tuple[Fraction, SparseUpdate]] | None:
        found: list[tuple[Fraction, SparseUpdate]] = []
        for chance, part in zip(self._chances, self._parts, strict=True):
            if (moves := part.single_moves) is None:
                return None
            found += [(chance * share, leaf) for share, leaf in moves]
        return found

    def float_step(self) -> FloatStep:
        if self.single_moves is not None:
            return super().float_step()
        return FloatStep.mixed([part.float_step() for part in self._parts], self._chances.tolist())

    def _mean(self, tables: Iterable[Table], arithmetic: Arithmetic) -> Table:
        chances = arithmetic.table(self._chances)
        mean: Table = table_sum(table * chances[k] for k, table in enumerate(tables))
        return mean.probabilities()


# The sparse updates. Each but a user's rule is reversible for the target's law.

_SUM_BITS = 1024
# A heat bath on several units with more moves than this is applied fibre by fibre.
_FEW_MOVES = 8
_FEW_CASES, _SECONDS_PER_CASE = 256, 1e-4
_SURELY_POSITIVE = 1e-100
_USUAL_MOVE_COUNT = 64
_SECONDS_PER_RULE_MOVE = 2e-4


class HeatBath(SparseUpdate):
    """Draw some units from their law given the others. It is an orthogonal projection in L²(π)."""

    symmetry = Symmetry.POSITIVE
    share_of_heat_bath = Fraction(1)

    def __init__(self, target: Target, units: Sequence[int]) -> None:
        super().__init__(target, units, target.space.count(units))
        self._units = units

    @property
    def freed_units(self) -> Units:
        return self.writes

    def units_needed(self, later: Units) -> Units:
        return (later | self.reads) - self.writes

    @property
    def move_count(self) -> float:
        return budget.capped(min(self._move_count, self.target.space.size))

    @cached_property
    def destinations(self) -> Indices:
        return _or_stay(self._fibres[:, self._fibre_of])

    def possible(self) -> Mask:
        return (self._fibres >= 0)[:, self._fibre_of]

    def links(self) -> tuple[Indices, Indices]:
        """A few of its moves, which connect the same states as all of them do."""
        return np.arange(len(self._fibre_of)), self._fibres[0, self._fibre_of]

    @cached_property
    def _fibres(self) -> Indices:
        return self.target.fibres(self._units)

    @cached_property
    def _fibre_of(self) -> Indices:
        fibre_of = np.empty(self.target.space.size + 1, dtype=np.int64)  # The last is for the gaps.
        fibre_of[self._fibres] = np.arange(self._fibres.shape[1])
        return fibre_of[:-1]

    def may_stay(self) -> Mask:
        return np.ones(self.target.space.size, dtype=bool)

    @property
    def single_moves(self) -> Sequence[tuple[Fraction, SparseUpdate]] | None:
        return super().single_moves if len(self._units) == 1 or self.move_count <= _FEW_MOVES else None

    @property
    def float_terms(self) -> float:
        return 4 if self.single_moves is None else self.move_count - 1

    def float_moves(self) -> FloatMoves:
        if len(self._units) > 1 or self.move_count < 2 or self.move_count < self._move_count:
            return super().float_moves()
        others = self.target.shifted(self._units[0])
        given = self._given_fibre(others)
        if self.target.space.support is None:
            return FloatMoves(given[others], others, given)
        return FloatMoves(as_floats(masked(given[others], others >= 0)), _or_stay(others), given)

    def float_step(self) -> FloatStep:
        """With many moves, the mass of each fibre is added up and then shared out."""
        if self.single_moves is not None:
            return super().float_step()
        from scipy.sparse import csr_array

        given, fibre_of, size = self._given_fibre(), self._fibre_of, self.target.space.size
        sums, column = csr_array((np.ones(size), (fibre_of, np.arange(size)))), given.values[:, None]
        rel, lost = given.rel + (len(self._fibres) + 1) * ROUND, 4 * size * (given.tiny + 2 * UNDERFLOW)
        return FloatStep(lambda laws: np.asarray(sums @ laws)[fibre_of] * column, rel, lost)

    def _given_fibre(self, others: Indices | None = None) -> FloatTable:
        """The probability of each state given its fibre. `others` may list the rest of each state's fibre."""
        with suppress(UndecidedError):  # The weights may be past the range of floats.
            if self.target.is_large:
                weights = self.target.float_weights(self._units)
                padded = weights.rearranged(np.append(weights.values, 0))
                if others is not None:
                    return shares(weights, weights + padded[others].sum(0)[0]).probabilities()
                return shares(weights, padded[self._fibres].sum(0)[0, self._fibre_of]).probabilities()
        laws, given = as_floats(self._laws(FLOATS)), np.empty(self.target.space.size + 1)
        given[self._fibres] = laws.values
        return laws.rearranged(given[:-1])

    def _compute(self, arithmetic: Arithmetic) -> Table:
        if arithmetic is FLOATS and self.target.is_large:
            return masked(self._given_fibre()[self._fibres], self._fibres >= 0)[:, self._fibre_of]
        return self._laws(arithmetic)[:, self._fibre_of]

    def _laws(self, arithmetic: Arithmetic) -> Table:
        """The law on each fibre, as a column."""
        fibres = self._fibres.T

        def laws(exact: Arithmetic) -> Table:
            weights = self.target.weights(exact)[fibres]
            return (
                weights if self.target.space.support is None else masked(weights, fibres >= 0)
            ).normalised()

        return arithmetic.with_subtraction(laws).T


def _or_stay(destinations: Indices) -> Indices:
    """A move to −1 has probability 0. It is made to lead back to its own state."""
    return np.where(destinations < 0, np.arange(destinations.shape[1]), destinations)


class MetropolisUpdate(SparseUpdate):
    """Propose one of `count` states uniformly, and accept with probability min(1, ratio).

    Each state must be proposed by the states that it proposes. Where the ratio is exactly 1 the probability
    is `at_tie`, which is the same both ways, so that the flows still balance. A proposal of weight 0,
    which `proposed` gives as −1, is refused.
    """

    symmetry = Symmetry.REVERSIBLE

    def __init__(
        self,
        target: Target,
        writes: Sequence[int],
        count: int,
        proposed: Callable[[], Indices],
        at_tie: Fraction = Fraction(1),
    ) -> None:
        super().__init__(target, writes, count + 1)
        self._proposed, self._at_tie = proposed, at_tie
        # For one unit: each flow is at least this share of a heat bath's, which is at most half at a tie.
        self.share_of_heat_bath = min(2 * at_tie, Fraction(1)) / count

    @staticmethod
    def for_unit(target: Target, unit: int, at_tie: Fraction = Fraction(1)) -> SparseUpdate:
        """Propose one of the unit's other values, if it has any."""
        others = target.space.sizes[unit] - 1
        if not others:
            return Stay(target)
        return MetropolisUpdate(target, [unit], others, lambda: target.shifted(unit), at_tie)

    @staticmethod
    def to_swap(target: Target, first: range, second: range) -> "MetropolisUpdate":
        """Propose to exchange the values of two sets of units."""
        return MetropolisUpdate(target, [*first, *second], 1, lambda: target.swapped(first, second)[None])

    @cached_property
    def destinations(self) -> Indices:
        """The last move is to stay."""
        return np.vstack([self._destinations(), np.arange(self.target.space.size)])

    def possible(self) -> Mask:
        is_state = self._proposals >= 0
        may_refuse = (
            ~is_state
            | ((self._signs < 0) | ((self._signs == 0) & (self._at_tie < 1)))[:, self._cases.of_state]
        )
        return np.vstack([is_state, may_refuse.any(axis=0)])

    @cached_property
    def _proposals(self) -> Indices:
        return self._proposed()

    @property
    def float_terms(self) -> float:
        return self.move_count - 1

    @property
    def exact_cases(self) -> float:
        return 0 if self._skips_signs else self._case_count

    def may_stay(self) -> Mask:
        return (
            self.float_moves().stays.values > _SURELY_POSITIVE if self.target.is_large else super().may_stay()
        )

    def float_moves(self) -> FloatMoves:
        if self._skips_signs:
            with suppress(UndecidedError):  # The weights may be past the range of floats.
                return self._from_float_weights()
        moves = as_floats(self._compute(FLOATS))
        return FloatMoves(moves[:-1], self._destinations(), moves[-1])

    def _from_float_weights(self) -> FloatMoves:
        """min(1, ratio) has the ratio's relative error. The chance of staying has it as an absolute one."""
        weights, ends, count = (
            self.target.float_weights(self.writes),
            self._destinations(),
            self._move_count - 1,
        )
        ratios = shares(as_floats(masked(weights[ends], self._proposals >= 0)), weights)
        moves = FloatTable(np.minimum(ratios.values, 1) / count, ratios.rel + ROUND, ratios.tiny + UNDERFLOW)
        error = 1.01 * (moves.rel + (count + 2) * ROUND + count * moves.tiny)
        return FloatMoves(moves, ends, FloatTable(np.maximum(1 - error - moves.values.sum(0), 0)), 2 * error)

    def _destinations(self) -> Indices:
        """Those of the proposals, which are not kept."""
        return _or_stay(self._proposals)

    @property
    def _case_count(self) -> float:
        space = self.target.space
        return budget.capped(min(space.count(self.reads), space.size)) * (self.move_count - 1)

    @property
    def _skips_signs(self) -> bool:
        """Whether the exact signs would be slow to find, and a tie is no special case."""
        return self.target.is_large and self._at_tie == 1 and self._case_count > _FEW_CASES

    @cached_property
    def _cases(self) -> Groups:
        """The states that are alike to it. Those of a large target are grouped by the units that it reads."""
        space = self.target.space
        states = np.arange(space.size)
        if not self.target.is_large:
            return Groups(states, states)
        if space.support is not None:
            return space.groups(sorted(self.reads))
        shape = [size if unit in self.reads else 1 for unit, size in enumerate(space.sizes)]
        of_state = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), space.sizes).ravel()
        return Groups(of_state, states.reshape(space.sizes)[tuple(map(slice, shape))].ravel())

    @cached_property
    def _signs(self) -> Indices:
        """The exact sign of each log ratio, so that a move that is never refused leaves an exact 0."""
        return each(decided_sign, self._log_ratios).astype(np.int64)

    @cached_property
    def _log_ratios(self) -> ExactArray:
        """For each proposal, and each of the `_cases`."""
        target, firsts = self.target, self._cases.firsts
        if target.is_large:
            job, count = f"the proposals from {budget.count_text(target.space.size)} states", self._case_count
            budget.require(job, seconds=_SECONDS_PER_CASE * count, memory=600 * count)
            return target.log_changes(self.writes, firsts, self._destinations()[:, firsts])
        return np.asarray(target.logs[self.destinations[:-1]] - target.logs)

    def _on_a_box(self, arithmetic: BoxArithmetic) -> Table:
        is_state, count = self._proposals >= 0, len(self._proposals)
        accepted, refused = arithmetic.acceptances(self._log_ratios[:, self._cases.of_state], self._at_tie)
        stays = (masked(refused, is_state) + indicator(~is_state, arithmetic)).sum(0)
        moves = masked(accepted, is_state).joined([stays], count + 1)
        return moves * arithmetic.table(np.full(1, Fraction(1, count)))

    def _compute(self, arithmetic: Arithmetic) -> Table:
        if isinstance(arithmetic, BoxArithmetic):
            return self._on_a_box(arithmetic)

        def compute(exact: Arithmetic) -> Table:
            tie, one = exact.table(np.array([self._at_tie, Fraction(1)])).values
            accepted = np.where(self._signs == 0, np.array(tie), np.array(one))
            falls = self._signs < 0
            if self.target.is_large:
                accepted[falls] = exact.exp(self._log_ratios[falls]).values
            else:
                weights = self.target.weights(exact).values
                accepted[falls] = weights[self.destinations[:-1][falls]] / weights[np.nonzero(falls)[1]]
            accepted[self._proposals[:, self._cases.firsts] < 0] = one * 0
            return FlintTable(np.vstack([accepted, (1 - accepted).sum(axis=0)]) / len(accepted))

        return arithmetic.with_subtraction(compute)[:, self._cases.of_state]


class RuleUpdate(SparseUpdate):
    """A user's function from a state to the law of the next. It need not keep the target's law."""

    symmetry = Symmetry.NONE
    preserves_law = False

    def __init__(self, target: Target, law_after: Callable[[State], object], name: str) -> None:
        super().__init__(target, target.units, min(target.space.size, _USUAL_MOVE_COUNT))
        self._law_after, self._name = law_after, name

    @property
    def destinations(self) -> Indices:
        return self._moves[0]

    @cached_property
    def is_rational(self) -> bool:  # type: ignore[override]
        return all(isinstance(entry, Fraction) for entry in self._moves[1].flat)

    def possible(self) -> Mask:
        return self._moves[1].astype(bool)

    def _compute(self, arithmetic: Arithmetic) -> Table:
        # Algebra cannot always show that closed forms sum to 1, so the step is defined by this division.
        return arithmetic.table(self._moves[1].T).normalised().T

    @cached_property
    def _moves(self) -> tuple[Indices, ExactArray]:
        states, laws, move_count = self.target.space.names, [], 0
        for state in track(states, f"Calling {self._name}"):
            laws.append(self._checked(state))
            move_count = max(move_count, len(laws[-1]))
            job = f"{len(states):,} laws of {move_count:,} states each from {self._name}"
            budget.require(
                job,
                seconds=_SECONDS_PER_RULE_MOVE * len(states) * move_count,
                memory=1000 * len(states) * move_count,
            )
        destinations = np.zeros((move_count, len(states)), dtype=np.int64)
        chances = np.full(destinations.shape, Fraction(0), dtype=object)
        for index, law in enumerate(laws):
            destinations[: len(law), index], chances[: len(law), index] = zip(*law, strict=True)
        return destinations, chances

    @cached_property
    def _every_state(self) -> UnitStates:
        """With those of weight 0, which a rule may list with probability 0."""
        return replace(self.target.space, support=None)

    def _checked(self, state: State) -> list[tuple[int, Real]]:
        """Call the function at one state, and return each next state's number and its probability."""
        law, where = self._law_after(state), f"{self._name} at {quoted(state)}"
        if not isinstance(law, Mapping):
            raise InputError(f"{where} must give a dict from next states to probabilities, not {quoted(law)}")
        moves, every_state = [], self._every_state
        for after, given in law.items():
            if isinstance(given, float | np.floating):
                raise InputError(
                    f"{where} gave the float {given}, whose rounding would become part of the sampler; "
                    "give a Fraction, or text such as 'sigmoid(3/2)'"
                )
            if not isinstance(after, tuple) or len(after) != len(state):
                raise InputError(
                    f"{where} moves to {quoted(after)}, which is not a tuple of {len(state)} values"
                )
            try:
                every_state.index(after)
            except InputError:
                raise InputError(f"{where} moves to {quoted(after)}, which is not a state") from None
            chance = exact(given, f"a probability of {where}")
            if (known := decided_sign(chance)) < 0:
                raise InputError(f"{where} gave the negative probability {text(chance)[:40]}")
            if known > 0:
                try:
                    moves.append((self.target.space.index(after), chance))
                except InputError as error:
                    raise InputError(f"{where} moves outside the model: {error}") from None
        _require_unit_sum([chance for _, chance in moves], where)
        return moves


def _require_unit_sum(chances: list[Real], where: str) -> None:
    if all(isinstance(chance, Fraction) for chance in chances):
        is_one = sum(chances) == 1
    else:
        with precision(_SUM_BITS):
            is_one = sum(map(ball, chances), ball(-1)).contains(0)
    if not is_one:
        raise InputError(
            f"the probabilities of {where} sum to about {math.fsum(map(float, chances)):.17g}, not 1"
        )
