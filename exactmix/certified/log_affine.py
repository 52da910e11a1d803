"""The arithmetic for a whole box of parameters: tables whose logarithms lie between two parallel planes.

The log weights of a model are linear in its entries. Products, quotients and roots of such tables lose only
by rounding, and a sum loses in proportion to each term's share of it. The box is e ∈ [−1, 1]ᵏ with k ≤ 4,
as in `affine`, and the rounding bounds rest on the assumptions in `tables`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix.certified.affine import LARGEST, Affine, AffineArray, at_corners
from exactmix.certified.arithmetic import BoxArithmetic
from exactmix.certified.enclosure import ZERO, Enclosure
from exactmix.certified.exact import ClosedForm, Monomial, Real
from exactmix.certified.parse import ExactArray
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, Floats, Indices, Mask, Table
from exactmix.errors import UndecidedError

# A sum below this, after scaling, may have lost its digits to underflow. It is given no lower bound.
_LEAST_SUM = 1e-150


class _Scaled(NamedTuple):
    """A table's bounds as plain numbers of at most 1, with the logarithms that they were divided by.

    Along the first axis: the lower bound at the centre, and then the upper bound at each corner.
    """

    numbers: Floats
    shifts: Floats


@dataclass(frozen=True, eq=False)
class LogAffineTable(Table):
    """At each e, each entry x has low + slopes·e ≤ ln x ≤ high + slopes·e.

    `planes` has low, high and the k slopes along its first axis. An entry that may be 0 has low = −∞, and one
    that is 0 throughout has high = −∞ too.
    """

    planes: Floats

    @staticmethod
    def exp_of(logs: AffineArray) -> LogAffineTable:
        ends = np.stack([logs.centre - logs.radius, logs.centre + logs.radius])
        return _rounded(np.concatenate([ends, logs.slopes]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.planes.shape[1:]

    @property
    def values(self) -> NDArray[Any]:  # type: ignore[override]
        """A serial number for each entry, from 1. To `rearranged`, the number 0 is an exact zero."""
        return np.arange(1, math.prod(self.shape) + 1).reshape(self.shape)

    def rearranged(self, values: NDArray[Any]) -> LogAffineTable:
        zero = np.zeros((len(self.planes), 1))
        zero[:2] = -np.inf
        return LogAffineTable(np.hstack([zero, self.planes.reshape(len(zero), -1)])[:, values])

    def reshape(self, *shape: int) -> LogAffineTable:
        return LogAffineTable(self.planes.reshape(len(self.planes), *shape))

    @property
    def T(self) -> LogAffineTable:
        return LogAffineTable(self.planes.transpose(0, *range(len(self.shape), 0, -1)))

    def joined(self, others: Iterable[LogAffineTable], rows: int) -> LogAffineTable:
        return LogAffineTable(np.concatenate([self.planes, *(other.planes for other in others)], axis=1))

    @property
    def is_positive(self) -> Mask:
        """Which entries are positive throughout the box."""
        return np.asarray(self.planes[0] > -np.inf)

    @property
    def may_be_positive(self) -> Mask:
        return np.asarray(self.planes[1] > -np.inf)

    def __mul__(self, other: LogAffineTable) -> LogAffineTable:
        left, right = _aligned(self, other)
        return _rounded(left + right)

    def __truediv__(self, other: LogAffineTable) -> LogAffineTable:
        if not other.is_positive.all():
            raise UndecidedError("a divisor may be 0")
        left, right = _aligned(self, other)
        return _rounded(left - right[[1, 0, *range(2, len(right))]])

    def sqrt(self) -> LogAffineTable:
        return _rounded(self.planes / 2)

    def __add__(self, other: LogAffineTable) -> LogAffineTable:
        pairs = LogAffineTable(np.stack(np.broadcast_arrays(*_aligned(self, other)), axis=-1))
        return pairs.sum(-1).reshape(*pairs.shape[:-1])

    def sum(self, axis: int) -> LogAffineTable:
        axis = axis % len(self.shape) + 1
        planes = self.planes.swapaxes(axis, -1)
        rows = LogAffineTable(planes.reshape(len(planes), -1, planes.shape[-1]))
        sums = _sums(rows, None, lambda x: x.sum(axis=-1, keepdims=True), planes.shape[-1])
        return LogAffineTable(sums.planes.reshape(*planes.shape[:-1], 1).swapaxes(axis, -1))

    def summed_into(self, columns: Indices, size: int) -> LogAffineTable:
        count, terms = self.shape
        places = (columns + size * np.arange(count)[:, None]).ravel()

        def add(stack: Floats) -> Floats:
            sums = [np.bincount(places, each.ravel(), count * size) for each in stack]
            return np.array(sums, dtype=np.float64).reshape(-1, count, size)

        return _sums(self, None, add, min(terms, int(np.bincount(places).max())))

    def __matmul__(self, other: LogAffineTable) -> LogAffineTable:
        return _sums(self, other, np.matmul, self.shape[1])

    def pushed(self, moves: LogAffineTable, columns: Indices) -> LogAffineTable:
        return self @ moves.summed_into(columns, len(columns))

    @cached_property
    def swing(self) -> Floats:
        """The largest value of slopes·e."""
        return np.asarray(np.abs(self.planes[2:]).sum(axis=0))

    @cached_property
    def _raised(self) -> Floats:
        """High, raised so that high + slopes·e stays an upper bound although it is rounded k + 1 times."""
        return np.asarray(self.planes[1] + 8 * ROUND * (_finite(self.planes[1]) + self.swing))

    def scaled(self, axis: int) -> _Scaled:
        """Its bounds, divided by the largest in each row if `axis` is −1, or in each column if it is −2."""
        logs = np.concatenate([self.planes[:1], self._raised + at_corners(self.planes[2:])])
        shifts = logs.max(axis=axis, keepdims=True)
        shifts[shifts == -np.inf] = 0
        return _Scaled(np.exp(logs - shifts), shifts)

    def logs(self) -> AffineArray:
        """The logarithms of entries that are all positive."""
        if not self.is_positive.all():
            raise UndecidedError("a number cannot be told from 0")
        low, high = self.planes[:2]
        radius = (high - low) / 2 + 4 * ROUND * (np.abs(low) + np.abs(high)) + UNDERFLOW
        return AffineArray((low + high) / 2, self.planes[2:], radius)

    def affine(self) -> AffineArray:
        """The entries themselves as affine forms, which can be subtracted.

        Write y for slopes·e and v for exp(low). Then x ≥ v(1 + y), and x − v(1 + y) is at most a convex
        function of y, which is greatest at an end. Every number here is at most top = exp(high + |y|). So an
        exponential errs by EXP·top, and the other roundings, of which there are under 16, by as much in all.
        """
        value, swing = np.exp(self.planes[0]), self.swing
        top, bottom = np.exp(self._raised + swing), np.exp(self._raised - swing)
        half = np.maximum(np.maximum(top - value * (1 + swing), bottom - value * (1 - swing)), 0) / 2
        radius = half + 3 * EXP * top + 16 * UNDERFLOW * (1 + swing)
        return AffineArray(value + half, value * self.planes[2:], radius)

    def enclosures(self) -> list[Enclosure]:
        spans = (number.span for number in self.affine().numbers())
        return [Enclosure(max(span.lo, ZERO), span.hi) for span in spans]


def _finite(logs: Floats) -> Floats:
    """The moduli, with 0 for −∞."""
    return np.where(logs == -np.inf, 0, np.abs(logs))


def _aligned(*tables: LogAffineTable) -> list[Floats]:
    """The planes of each table, with axes added so that the entries broadcast."""
    axes = max(len(table.shape) for table in tables)
    return [table.planes.reshape(-1, *[1] * (axes - len(table.shape)), *table.shape) for table in tables]


def _rounded(planes: Floats, error: Floats | float = 0.0) -> LogAffineTable:
    """The table of planes whose numbers were each rounded once, and which are otherwise right within `error`.

    Rounding moves a plane by at most ROUND·(|low| or |high|, + Σ|slopes|), and widening it rounds once more.
    """
    sizes = _finite(planes[:2]) + np.abs(planes[2:]).sum(axis=0)
    if not (sizes + error).max(initial=0) < LARGEST:
        raise UndecidedError("the numbers are out of the range of floats")
    margins = 3 * ROUND * sizes + 1.01 * error + 8 * UNDERFLOW
    planes[0] -= margins[0]
    planes[1] += margins[1]
    return LogAffineTable(planes)


def _sums(
    left: LogAffineTable, right: LogAffineTable | None, add: Callable[..., Floats], terms: int
) -> LogAffineTable:
    """Sums of at most `terms` entries from a row of `left`, each times one from a column of `right`, if any.

    `add` makes those sums of stacks of plain matrices. A term has lᵢ + gᵢ·e ≤ ln xᵢ ≤ hᵢ + gᵢ·e.

    Below: for any weights wᵢ ≥ 0 with sum S, Jensen gives ln Σxᵢ ≥ ln S + Σ(wᵢ/S)(lᵢ − ln wᵢ + gᵢ·e). The
    weights are the computed exp(lᵢ), so the new slopes are their mean of the gᵢ.
    Above: ln Σ exp(hᵢ + gᵢ·e), less any plane, is convex in e. So it is greatest at a corner.

    Rounding, with N terms, after the scaling that makes each term at most 1:
    - A computed ln wᵢ errs by at most 2·EXP + ROUND·|ln wᵢ|, and the mean of |ln wᵢ| under the weights is at
      most |ln S| + ln N, as their entropy is at most ln N. A corner's terms err in the same way.
    - The sum errs by N·ROUND, and its logarithm by EXP·|ln S|.
    - The mean slopes err by (2N + 4)·ROUND times the largest Σ|gᵢ|, and their plane at a corner by 4·ROUND.
    - Undoing the scaling and taking off that plane round three times.
    - Underflow adds at most 4N·UNDERFLOW to S. That is added above, and is negligible beside _LEAST_SUM.
    """
    first, shifts = left.scaled(-1)
    weighted, support = first[0] * left.planes[2:], left.may_be_positive[None].astype(np.float64)
    swing, moved = left.swing.max(), np.abs(shifts)
    if right is None:
        sums, moments, support = add(first), add(weighted), add(support)
    else:
        second, more = right.scaled(-2)
        sums = add(first, second)
        moments = add(weighted, second[0]) + add(first[0], second[0] * right.planes[2:])
        support = add(support, right.may_be_positive.astype(np.float64))
        shifts, swing, moved = shifts + more, swing + right.swing.max(), moved + np.abs(more)
    is_sure = sums[0] > _LEAST_SUM
    sums[0][~is_sure] = 1
    sums[1:] += 4 * terms * UNDERFLOW
    slopes, logs = is_sure * moments / sums[0], np.log(sums)
    fixed = 2 * EXP + (terms + math.log(terms) + 2 + (2 * terms + 12) * swing) * ROUND
    errors = 1.01 * (fixed + (EXP + 4 * ROUND) * np.abs(logs) + 4 * ROUND * moved)
    low = np.where(is_sure, logs[0] + shifts[0] - errors[0], -np.inf)
    high = (logs[1:] + shifts[1:] - at_corners(slopes) + errors[1:]).max(axis=0)
    return _rounded(np.concatenate([low[None], np.where(support > 0, high, -np.inf), slopes]))


def _distinct(entries: ExactArray) -> tuple[list[Real], Indices]:
    """The distinct entries, and which of them each entry is."""
    places: dict[Real, int] = {}
    index = np.array([places.setdefault(entry, len(places)) for entry in entries.flat], dtype=np.int64)
    return list(places), index.reshape(entries.shape)


@dataclass(frozen=True, eq=False)
class Combinations:
    """An array of closed forms, as combinations of their distinct terms.

    Entry i is Σⱼ coefficients[j, index[i]]·terms[j], with each coefficient rounded once.
    """

    entries: ExactArray
    index: Indices
    terms: list[Monomial]
    coefficients: Floats

    @staticmethod
    def of(entries: ExactArray) -> Combinations:
        places, index = _distinct(entries)
        sums: list[dict[Monomial, Fraction]] = [
            each.terms if isinstance(each, ClosedForm) else {(): each} for each in places
        ]
        terms = list(dict.fromkeys(term for each in sums for term in each))
        coefficients = np.array([[float(each.get(term, 0)) for each in sums] for term in terms])
        return Combinations(entries, index, terms, coefficients)


class LogAffine(BoxArithmetic):
    """The arithmetic of one box, for closed forms that have unknowns in them.

    Args:
        count: The number of parameters.
        follow: Gives a closed form's value on the box.
        known: The arrays that have been taken apart, by identity. All the boxes of a family share it.
    """

    bits = 53

    def __init__(self, count: int, follow: Callable[[Real], Affine], known: dict[int, Combinations]) -> None:
        self.count, self._follow, self._known = count, follow, known

    def affine(self, entries: ExactArray) -> AffineArray:
        """The entries as affine forms. The array must not change later."""
        if id(entries) not in self._known:
            # It holds the array, so the id stays its own.
            self._known[id(entries)] = Combinations.of(entries)
        parts = self._known[id(entries)]
        terms = [
            self._follow(ClosedForm({term: Fraction(1)}) if term else Fraction(1)) for term in parts.terms
        ]
        found = AffineArray.of(terms, self.count) @ parts.coefficients
        return AffineArray(found.centre[parts.index], found.slopes[:, parts.index], found.radius[parts.index])

    def exp(self, entries: ExactArray) -> LogAffineTable:
        return LogAffineTable.exp_of(self.affine(entries))

    def table(self, entries: ExactArray) -> LogAffineTable:
        return self._table_of(entries, self._follow)

    def acceptances(self, log_ratios: ExactArray, at_tie: Fraction) -> tuple[Table, Table]:
        """Where a ratio may be 1 in the box, only bounds are kept, and they cover the rule for a tie."""
        one = Affine.constant(1)

        def accepted(log_ratio: Real) -> Affine:
            if log_ratio == 0:
                return Affine.constant(at_tie)
            found = self._follow(log_ratio)
            if found.span.lo > 0:
                return one
            if found.span.hi < 0:
                return found.exp()
            return Affine.within(Enclosure(min(found.span.exp().lo, at_tie), Fraction(1)))

        chances = {ratio: accepted(ratio) for ratio in set(log_ratios.flat)}
        refused = self._table_of(log_ratios, lambda ratio: one - chances[ratio])
        return self._table_of(log_ratios, chances.__getitem__), refused

    def _table_of(self, entries: ExactArray, number: Callable[[Real], Affine]) -> LogAffineTable:
        """The table of `number(entry)`, which must not be negative."""
        places, index = _distinct(entries)
        numbers = [number(entry) for entry in places]
        if not all(each.span.is_bounded for each in numbers):
            raise UndecidedError("a probability has no bound")
        is_zero = np.array([each.span.hi <= 0 for each in numbers])
        may_vanish = np.array([each.span.lo <= 0 for each in numbers])
        above = (each if each.span.lo > 0 else Affine.constant(each.span.hi or 1) for each in numbers)
        planes = LogAffineTable.exp_of(AffineArray.of([each.log() for each in above], self.count)).planes
        planes[0, may_vanish] = planes[1, is_zero] = -np.inf
        return LogAffineTable(planes[:, index])
