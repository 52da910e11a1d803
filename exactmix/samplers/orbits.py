"""A sampler's chain on the tallies of twins, where each class of twins is split into cells.

The sampler is first rewritten in three kinds of `Move`, each of which treats a set of units alike. Twins that
are in the same moves can be exchanged without changing the sampler, so its matrix commutes with every
permutation within a cell, and the tallies of the cells form a Markov chain.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, cached_property, reduce
from typing import Literal, NamedTuple, TypeAlias, TypeGuard

import numpy as np

from exactmix.certified.arithmetic import Arithmetic, masked
from exactmix.certified.exact import decided_sign, exp
from exactmix.certified.parse import ExactArray
from exactmix.certified.tables import FlintTable, Indices, Mask, Table, each
from exactmix.markov.transition import Symmetry
from exactmix.models.states import UnitStates
from exactmix.models.twins import Interactions, NoTwinsError, Tallies, TwinClasses
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.named import Cycle, Mixture
from exactmix.samplers.sampler import Propose, Redraw, Sampler
from exactmix.samplers.targets import Target, UnitLayout, Units
from exactmix.samplers.updates import AtRandom, InTurn, SparseUpdate, Stay, Update

Shape: TypeAlias = tuple[tuple[int, ...], ...]
"""The sizes of the cells of each class, from the largest down."""


class Move(NamedTuple):
    """An update of "one" of some units at random, of "each" of them, or of them all as a "block".

    It is a Metropolis update if it has an `at_tie`, and otherwise a heat bath.
    """

    kind: Literal["one", "each", "block"]
    units: Units
    at_tie: Fraction | None = None


class Schedule(NamedTuple):
    """Parts that are taken in turn or, if they have chances, at random."""

    parts: Sequence["Schedule | Move"]
    chances: Sequence[Fraction] | None = None


def schedule_of(sampler: Sampler, layout: UnitLayout, interactions: Interactions) -> Schedule | Move:
    """The sampler in moves. Raises NoTwinsError unless it is made of `Redraw` and `Propose`."""
    sampler = sampler.in_parts(layout)
    if isinstance(sampler, Propose):
        return Move("one", frozenset([layout.checked(sampler.unit)]), sampler.at_tie)
    if isinstance(sampler, Redraw):
        units = frozenset(sampler.positions(layout))
        return Move("one" if len(units) == 1 else "block", units)
    if isinstance(sampler, Mixture):
        return _at_random(
            [schedule_of(part, layout, interactions) for part in sampler.parts], sampler.chances
        )
    if isinstance(sampler, Cycle):
        return _in_turn([schedule_of(part, layout, interactions) for part in sampler.parts], interactions)
    raise NoTwinsError


def _is_of_one_unit(part: Schedule | Move) -> TypeGuard[Move]:
    return isinstance(part, Move) and len(part.units) == 1


def _at_random(parts: list[Schedule | Move], chances: Sequence[Fraction]) -> Schedule:
    """Like updates of single units, with equal chances, become one move."""
    alike: dict[tuple[Fraction | None, Fraction], set[int]] = defaultdict(set)
    kept: list[tuple[Schedule | Move, Fraction]] = []
    for part, chance in zip(parts, chances, strict=True):
        if _is_of_one_unit(part) and not part.units & alike[part.at_tie, chance]:
            alike[part.at_tie, chance] |= part.units
        else:
            kept.append((part, chance))
    for (at_tie, chance), units in alike.items():
        kept.append((Move("one", frozenset(units), at_tie), chance * len(units)))
    return Schedule([part for part, _ in kept], [chance for _, chance in kept])


def _in_turn(parts: list[Schedule | Move], interactions: Interactions) -> Schedule:
    """A run of like updates of units that share no factor becomes one move, as they commute."""
    joined: list[Schedule | Move] = []
    run: Move | None = None
    for part in parts:
        if not _is_of_one_unit(part) or (part.at_tie and interactions.sizes[min(part.units)] != 2):
            joined.append(part)
            run = None
        elif (
            run
            and run.at_tie == part.at_tie
            and not (part.units & run.units or interactions.are_adjacent(min(part.units), run.units))
        ):
            joined[-1] = run = run._replace(units=run.units | part.units)
        else:
            joined.append(run := part._replace(kind="block" if part.at_tie is None else "each"))
    return Schedule(joined)


def moves_in(schedule: Schedule | Move) -> Iterator[Move]:
    if isinstance(schedule, Move):
        yield schedule
    else:
        for part in schedule.parts:
            yield from moves_in(part)


def surely_redrawn(schedule: Schedule | Move) -> Units:
    """The units that every step redraws in a block, which forgets the order of the twins among them."""
    if isinstance(schedule, Move):
        return schedule.units if schedule.kind == "block" else frozenset()
    parts = [surely_redrawn(part) for part in schedule.parts]
    return frozenset().union(*parts) if schedule.chances is None else frozenset.intersection(*parts)


class Orbits(Target):
    """The law of the cells' tallies, as one unit with a value for each of them.

    Attributes:
        cells: The tallies of positive weight. Those in which each split cell has a single value come first,
            so that the starts are a run of states.
        class_of: The class of each cell.
        totals: For each state, the position of the classes' tallies in `twins.tallies`.
    """

    def __init__(self, twins: TwinClasses, shape: Shape, forgotten: Sequence[bool]) -> None:
        self.twins = twins
        self.class_of = [index for index, sizes in enumerate(shape) for _ in sizes]
        groups = [
            (size, values) for sizes, (_, values) in zip(shape, twins.groups, strict=True) for size in sizes
        ]
        every = Tallies(groups)
        counts = [sum(map(every.counts, self.cells_of(index))) for index in range(len(shape))]
        totals = twins.tallies.positions(counts)  # type: ignore[arg-type]
        self.is_start = np.ones(len(every), dtype=bool)
        for index, sizes in enumerate(shape):
            if not forgotten[index]:
                are_pure = [every.counts(cell).max(1) == groups[cell][0] for cell in self.cells_of(index)]
                self.is_start &= np.all(are_pure, axis=0) & (np.count_nonzero(counts[index], 1) == len(sizes))
        order = np.flatnonzero(totals >= 0)
        order = order[np.argsort(~self.is_start[order], kind="stable")]
        self.cells, self.totals, self.is_start = every.only(order), totals[order], self.is_start[order]
        super().__init__(UnitStates.of_units((tuple(range(len(order))),), "tallies"))

    def cells_of(self, index: int) -> list[int]:
        return [cell for cell, owner in enumerate(self.class_of) if owner == index]

    def neighbours(self, unit: int) -> Units:
        return frozenset()

    def _log_weights(self) -> ExactArray:
        return self.twins.logs[self.totals]

    @cached_property
    def is_rational(self) -> bool:
        return all(isinstance(exp(entry), Fraction) for entry in self.twins.logs)

    def weights(self, arithmetic: Arithmetic) -> Table:
        return arithmetic.exp(self.twins.logs)[self.totals] * arithmetic.table(self.cells.multiplicities())

    def update(self, schedule: Schedule | Move) -> Update:
        if isinstance(schedule, Schedule):
            parts = [self.update(part) for part in schedule.parts]
            if schedule.chances is not None:
                return AtRandom(parts, schedule.chances)
            return InTurn(parts) if parts else Stay(self)
        cells = [
            cell for cell, index in enumerate(self.class_of) if self.twins.classes[index][0] in schedule.units
        ]
        if schedule.kind == "block":
            return _Block(self, cells)
        if schedule.kind == "each":
            return InTurn([_EachOfCell(self, cell, schedule.at_tie) for cell in cells])
        chances = [Fraction(self.cells.groups[cell][0], len(schedule.units)) for cell in cells]
        return AtRandom([_OneOfCell(self, cell, schedule.at_tie) for cell in cells], chances)


class OrbitStep(ComposedStep):
    """The lumped chain. It inherits reversibility, and the signs of its eigenvalues, from the whole one."""

    def __init__(
        self, orbits: Orbits, schedule: Schedule | Move, symmetry: Symmetry, is_ergodic: bool
    ) -> None:
        super().__init__(orbits.update(schedule), is_ergodic)
        self.orbits, self._symmetry = orbits, symmetry

    @property
    def symmetry(self) -> Symmetry:
        return max(self._symmetry, self.update.symmetry)

    @property
    def description(self) -> str:
        return f"{self.size:,} tallies of twins"


class _Block(SparseUpdate):
    """Draw the tallies of some cells from their law given the others."""

    symmetry = Symmetry.POSITIVE

    def __init__(self, orbits: Orbits, cells: Sequence[int]) -> None:
        tallies = orbits.cells
        others = tallies.codes - sum(tallies.digits(cell) * tallies.strides[cell] for cell in cells)
        self._fibre_of, self._lengths = np.unique(others, return_inverse=True, return_counts=True)[1:]
        super().__init__(orbits, [0], int(self._lengths.max()))

    @cached_property
    def destinations(self) -> Indices:
        """The states of each state's fibre. A short fibre repeats its last."""
        members, ends = np.argsort(self._fibre_of, kind="stable"), np.cumsum(self._lengths)
        places = np.minimum(ends - self._lengths + np.arange(self._lengths.max())[:, None], ends - 1)
        return np.asarray(members[places][:, self._fibre_of])

    def possible(self) -> Mask:
        return np.arange(self._lengths.max())[:, None] < self._lengths[self._fibre_of]

    def _compute(self, arithmetic: Arithmetic) -> Table:
        def within_fibre(exact: Arithmetic) -> Table:
            weights = self.target.weights(exact)
            return (
                weights
                / weights[None].summed_into(self._fibre_of[None], len(self._lengths))[0, self._fibre_of]
            )

        return masked(arithmetic.with_subtraction(within_fibre)[self.destinations], self.possible())


class _OfUnits(SparseUpdate):
    """An update of a cell's single units. A unit's law depends only on the tallies of the classes.

    Arrays on the axes [a, b, x] are for a unit that goes from value a to b, where x is a class tally.
    """

    symmetry = Symmetry.REVERSIBLE

    def __init__(self, orbits: Orbits, cell: int, at_tie: Fraction | None, move_count: int) -> None:
        super().__init__(orbits, [0], move_count)
        self.orbits, self.cell, self._at_tie = orbits, cell, at_tie

    @cached_property
    def _after(self) -> Indices:
        return self.orbits.twins.tallies.moved(self.orbits.class_of[self.cell])

    @cached_property
    def _stays(self) -> Mask:
        return np.broadcast_to(np.eye(len(self._after), dtype=bool)[:, :, None], self._after.shape)

    @cached_property
    def _signs(self) -> Indices:
        """The exact sign of each log ratio, so that a move that is never refused leaves an exact 0."""
        logs = self.orbits.twins.logs
        signs = np.full(self._after.shape, -1)
        moves = (self._after >= 0) & ~self._stays
        signs[moves] = each(decided_sign, logs[self._after[moves]] - logs[np.nonzero(moves)[2]])
        return signs

    def unit_possible(self) -> Mask:
        if self._at_tie is None:
            return self._after >= 0
        may_refuse = ~self._stays & ((self._signs < 0) | ((self._signs == 0) & (self._at_tie < 1)))
        may_stay = may_refuse.any(axis=1, keepdims=True) | (len(self._after) == 1)
        return np.where(self._stays, may_stay, self._after >= 0)

    def unit_law(self, exact: Arithmetic) -> FlintTable:
        """The probabilities, in an arithmetic that subtracts. Where no unit has the value a, it stays."""
        weights = exact.exp(self.orbits.twins.logs).values
        zero, one, tie = exact.table(np.array([Fraction(0), Fraction(1), self._at_tie or Fraction(0)])).values
        ratios = np.where(self._after >= 0, weights[self._after] / weights, np.array(zero))
        ratios[self._stays] = one
        if self._at_tie is None or len(ratios) == 1:
            return FlintTable(ratios / ratios.sum(axis=1, keepdims=True))
        ratios[self._signs == 0], ratios[(self._signs > 0) | self._stays] = tie, one
        refused = (1 - ratios).sum(axis=1, keepdims=True)
        return FlintTable(np.where(self._stays, refused, ratios) / (len(ratios) - 1))


class _OneOfCell(_OfUnits):
    """Update one of the cell's units, chosen uniformly. There is a move for each pair of values."""

    def __init__(self, orbits: Orbits, cell: int, at_tie: Fraction | None) -> None:
        super().__init__(orbits, cell, at_tie, orbits.cells.groups[cell][1] ** 2)

    @cached_property
    def _moved(self) -> Indices:
        return self.orbits.cells.moved(self.cell).reshape(-1, len(self.orbits.cells))

    @cached_property
    def destinations(self) -> Indices:
        return np.where(self._moved < 0, np.arange(len(self.orbits.cells)), self._moved)

    def possible(self) -> Mask:
        return self.unit_possible()[:, :, self.orbits.totals].reshape(self._moved.shape) & (self._moved >= 0)

    def _compute(self, arithmetic: Arithmetic) -> Table:
        cells = self.orbits.cells
        size = cells.groups[self.cell][0]
        shares = arithmetic.table(np.array([Fraction(count, size) for count in range(size + 1)]))
        law = arithmetic.with_subtraction(self.unit_law)[:, :, self.orbits.totals]
        return (shares[cells.counts(self.cell).T[:, None]] * law).reshape(*self._moved.shape)


class _EachOfCell(_OfUnits):
    """Update each binary unit of the cell. They share no factor, so the new count is a sum of binomials."""

    def __init__(self, orbits: Orbits, cell: int, at_tie: Fraction | None) -> None:
        self._size = orbits.cells.groups[cell][0]
        super().__init__(orbits, cell, at_tie, self._size + 1)

    @cached_property
    def destinations(self) -> Indices:
        found = self.orbits.cells.with_digits(self.cell, np.arange(self._size + 1)[:, None])
        return np.where(found < 0, np.arange(len(self.orbits.cells)), found)

    def possible(self) -> Mask:
        return self._convolved(self.unit_possible())

    def _compute(self, arithmetic: Arithmetic) -> Table:
        return arithmetic.with_subtraction(
            lambda exact: FlintTable(self._convolved(self.unit_law(exact).values))
        )

    def _convolved(self, unit_law: np.ndarray) -> np.ndarray:
        @cache
        def of_sum(total: int, ones: int) -> np.ndarray:
            laws = [unit_law[0, :, total]] * (self._size - ones) + [unit_law[1, :, total]] * ones
            return reduce(np.convolve, laws)

        pairs = zip(self.orbits.totals.tolist(), self.orbits.cells.digits(self.cell).tolist(), strict=True)
        return np.array([of_sum(*pair) for pair in pairs]).T
