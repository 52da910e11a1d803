"""The Markov kernels from which the certified engine builds a sampler's step.

A sparse update makes a few moves from each state: a heat bath, a Metropolis proposal, or a user's rule.
Updates compose in turn and at random. Each also says what its construction proves, such as reversibility.
"""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from exactmix import budget
from exactmix.certified.arithmetic import Arithmetic, BoxArithmetic, cached_for, indicator, masked, table_sum
from exactmix.certified.exact import Real, ball, decided_sign, text
from exactmix.certified.parse import ExactArray, exact
from exactmix.certified.precision import precision
from exactmix.certified.tables import FlintTable, Indices, Mask, Table, each
from exactmix.errors import InputError, quoted
from exactmix.markov.transition import Symmetry
from exactmix.models.states import State, UnitStates
from exactmix.progress import track
from exactmix.samplers.targets import Target, Units

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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

    def _mean(self, tables: Iterable[Table], arithmetic: Arithmetic) -> Table:
        chances = arithmetic.table(self._chances)
        mean: Table = table_sum(table * chances[k] for k, table in enumerate(tables))
        return mean.probabilities()


# The sparse updates. Each but a user's rule is reversible for the target's law.

_SUM_BITS = 1024
_USUAL_MOVE_COUNT = 64
_SECONDS_PER_RULE_MOVE = 2e-4


class HeatBath(SparseUpdate):
    """Draw some units from their law given the others. It is an orthogonal projection in L²(π)."""

    symmetry = Symmetry.POSITIVE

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
        places = np.argsort(self._fibres.ravel())[-self.target.space.size :]
        return np.asarray(places % self._fibres.shape[1])

    def _compute(self, arithmetic: Arithmetic) -> Table:
        fibres = self._fibres.T

        def laws(exact: Arithmetic) -> Table:
            weights = self.target.weights(exact)[fibres]
            return (
                weights if self.target.space.support is None else masked(weights, fibres >= 0)
            ).normalised()

        return arithmetic.with_subtraction(laws).T[:, self._fibre_of]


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
        return np.vstack([_or_stay(self._proposals), np.arange(self.target.space.size)])

    def possible(self) -> Mask:
        is_state = self._proposals >= 0
        may_refuse = ~is_state | (self._signs < 0) | ((self._signs == 0) & (self._at_tie < 1))
        return np.vstack([is_state, may_refuse.any(axis=0)])

    @cached_property
    def _proposals(self) -> Indices:
        return self._proposed()

    @cached_property
    def _signs(self) -> Indices:
        """The exact sign of each log ratio, so that a move that is never refused leaves an exact 0."""
        logs = self.target.logs
        return each(decided_sign, logs[self.destinations[:-1]] - logs).astype(np.int64)

    @cached_property
    def _log_ratios(self) -> ExactArray:
        return np.asarray(self.target.logs[self.destinations[:-1]] - self.target.logs)

    def _on_a_box(self, arithmetic: BoxArithmetic) -> Table:
        is_state, count = self._proposals >= 0, len(self._proposals)
        accepted, refused = arithmetic.acceptances(self._log_ratios, self._at_tie)
        stays = (masked(refused, is_state) + indicator(~is_state, arithmetic)).sum(0)
        moves = masked(accepted, is_state).joined([stays], count + 1)
        return moves * arithmetic.table(np.full(1, Fraction(1, count)))

    def _compute(self, arithmetic: Arithmetic) -> Table:
        if isinstance(arithmetic, BoxArithmetic):
            return self._on_a_box(arithmetic)

        def compute(exact: Arithmetic) -> Table:
            weights, proposed = self.target.weights(exact).values, self.destinations[:-1]
            tie, one = exact.table(np.array([self._at_tie, Fraction(1)])).values
            accepted = np.where(self._signs == 0, np.array(tie), np.array(one))
            falls = self._signs < 0
            accepted[falls] = weights[proposed[falls]] / weights[np.nonzero(falls)[1]]
            accepted[self._proposals < 0] = one * 0
            return FlintTable(np.vstack([accepted, (1 - accepted).sum(axis=0)]) / len(proposed))

        return arithmetic.with_subtraction(compute)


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
