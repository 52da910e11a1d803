"""The three arithmetics in which tables are made: floats with error bounds, balls, and rationals.

Algorithms are written once against `Table`, and are handed an `Arithmetic`. What differs between the three
is a member of that class. Use balls inside `with arithmetic.active():`.
"""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from flint import arb_mat

from exactmix.certified.exact import ClosedForm, ball, exp
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.precision import FIRST_BITS, Accuracy, doubling_precisions, escalate, precision
from exactmix.certified.rationals import to_fmpq
from exactmix.certified.tables import ROUND, SHORT_BITS, UNDERFLOW, FlintTable, FloatTable, Mask, Table, each
from exactmix.errors import UndecidedError

Kept = TypeVar("Kept")


class Arithmetic(Accuracy, ABC):
    """A way to turn exact reals into tables, with a rough model of what its operations cost.

    Attributes:
        bits: The length of its numbers.
        subtracts: Whether its numbers track their own errors, so that they can safely be subtracted.
    """

    bits: int
    subtracts = True

    def resolves(self, t: int) -> bool:
        """Return whether a distance after `t` steps can still have some correct digits."""
        return t.bit_length() + 64 <= self.bits

    @property
    def manner(self) -> str:
        """The words that name it in a LimitError, such as " at 256 bits". Floats need none."""
        if self.is_exact:
            return " in exact fractions"
        return f" at {self.bits:,} bits" if self.subtracts else ""

    @abstractmethod
    def table(self, entries: ExactArray) -> Table:
        """Return a table of non-negative exact reals."""

    @abstractmethod
    def exp(self, entries: ExactArray) -> Table:
        """Return a table of the exponentials of exact reals."""

    def with_subtraction(self, compute: Callable[["Arithmetic"], Table]) -> Table:
        """Return a table whose computation subtracts. Floats run it in balls, and round the result."""
        return compute(self)

    @property
    def entry_bytes(self) -> float:
        """The memory that one entry takes."""
        return 110 + self.bits / 8

    @property
    def entry_seconds(self) -> float:
        """The time of one elementwise operation on one entry."""
        return 3e-7 * (1 + math.pow(self.bits / 1024, 1.6))

    @property
    def term_seconds(self) -> float:
        """The time of one term of a matrix product."""
        return 1e-8 * (0.3 + math.pow(self.bits / 256, 1.4))

    def square_cost(self, size: float) -> tuple[float, float]:
        """Estimate the seconds and bytes to square a matrix and find its rows' distances.

        With only a few states, the distances cost more than the square.
        """
        return size**3 * self.term_seconds + 40 * size * self.entry_seconds, size**2 * (48 + self.bits / 8)


class FloatArithmetic(Arithmetic):
    """IEEE 754 doubles, with one proved error bound for each table. It is by far the fastest."""

    bits = 53
    entry_bytes = 8
    entry_seconds = 2e-9
    term_seconds = 4e-11
    subtracts = False

    def resolves(self, t: int) -> bool:
        return t.bit_length() <= 110  # The rounding of a kernel grows like √t.

    def square_cost(self, size: float) -> tuple[float, float]:
        return size**3 * self.term_seconds, 8 * size**2

    def table(self, entries: ExactArray) -> FloatTable:
        if not all(isinstance(entry, Fraction | int) for entry in entries.flat):
            return self.with_subtraction(lambda balls: balls.table(entries))
        values = floats(entries)
        return FloatTable(values, 2 * ROUND, 2 * UNDERFLOW, float(values.max(initial=0)))

    def exp(self, entries: ExactArray) -> FloatTable:
        return self.with_subtraction(lambda balls: balls.exp(entries))

    def with_subtraction(self, compute: Callable[[Arithmetic], Table]) -> FloatTable:
        return escalate(lambda balls: float_table(compute(balls)), map(Balls, doubling_precisions()))


@dataclass(frozen=True)
class Balls(Arithmetic):
    """FLINT's balls, each a midpoint of `bits` bits with a radius that contains the true value."""

    bits: int

    def active(self) -> AbstractContextManager[None]:
        return precision(self.bits)

    def table(self, entries: ExactArray) -> FlintTable:
        return FlintTable(each(ball, entries))

    def exp(self, entries: ExactArray) -> FlintTable:
        return FlintTable(each(lambda entry: ball(entry).exp(), entries))


class Rationals(Arithmetic):
    """Exact fractions, which can decide ties. They apply only where every entry is rational."""

    bits = SHORT_BITS  # Longer fractions are checked against the limits when they turn up.
    is_exact = True

    def square_cost(self, size: float) -> tuple[float, float]:
        return 0, 0  # It depends on the length of the fractions, so each square is checked in turn.

    def table(self, entries: ExactArray) -> FlintTable:
        if any(isinstance(entry, ClosedForm) for entry in entries.flat):  # A huge power is cache as one.
            raise UndecidedError("the fractions are too long to write out")
        return FlintTable(each(to_fmpq, entries))

    def exp(self, entries: ExactArray) -> FlintTable:
        return self.table(each(exp, entries))


class BoxArithmetic(Arithmetic):
    """An arithmetic for all the models in a box of parameters at once. A sign may differ among them."""

    @abstractmethod
    def acceptances(self, log_ratios: ExactArray, at_tie: Fraction) -> tuple[Table, Table]:
        """Return min(1, ratio), or `at_tie` where the ratio is 1, and then 1 less that."""


FLOATS = FloatArithmetic()
RATIONALS = Rationals()


def cached_for(arithmetic: Arithmetic, cache: dict[Arithmetic, Kept], build: Callable[[], Kept]) -> Kept:
    """Return the cached value for an arithmetic, calling `build` if there is none.

    Only the value for floats and the latest other one are kept, as precision only rises.
    """
    if arithmetic not in cache:
        for stale in cache.keys() - {FLOATS}:
            del cache[stale]
        cache[arithmetic] = build()
    return cache[arithmetic]


def arithmetics(bits: int = FIRST_BITS) -> Iterator[Arithmetic]:
    """Yield floats, and then balls of doubling precision from `bits` up."""
    yield FLOATS
    yield from map(Balls, doubling_precisions(bits))


def ball_matrix(entries: ExactArray) -> arb_mat:
    """Return a matrix of exact reals, of any sign, as balls at the working precision."""
    return arb_mat(entries.shape[0], entries.shape[1], [ball(entry) for entry in entries.flat])


def table_sum(tables: Iterable[Any]) -> Any:
    """Add a stream of tables pairwise, so that rounding grows only with the log of their number."""
    stack: list[tuple[int, Any]] = []
    for table in tables:
        count = 1
        while stack and stack[-1][0] == count:
            count, table = 2 * count, stack.pop()[1] + table
        stack.append((count, table))
    return reduce(operator.add, (table for _, table in reversed(stack)))


def float_table(table: Table) -> FloatTable:
    """Round a table of balls to floats. Raise UndecidedError if a ball is less accurate than a float."""
    values = table.values.astype(np.float64)
    for entry, value in zip(table.values.flat, values.ravel().tolist(), strict=True):
        if not abs(entry - value) <= 1.5 * ROUND * value + UNDERFLOW:
            raise UndecidedError("a ball is too wide to round to a float")
    return FloatTable(np.maximum(values, 0), 2 * ROUND, 2 * UNDERFLOW, float(values.max(initial=0)))


def masked(table: Table, mask: Mask) -> Table:
    """Return the entries where `mask` holds, and zeros elsewhere."""
    return table.rearranged(np.where(mask, table.values, table.values.flat[0] * 0))


def indicator(mask: Mask, arithmetic: Arithmetic) -> Table:
    """Return ones where `mask` holds, and zeros elsewhere."""
    return masked(arithmetic.table(np.ones(1, dtype=object)), mask)
