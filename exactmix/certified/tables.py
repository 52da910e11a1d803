"""Arrays of non-negative reals, with a proved bound on the error of each entry.

Tables can be added, multiplied and divided, but not subtracted. So there is no cancellation, and a table of
floats keeps a relative error bound for every entry, however small the entry is.

Every floating-point error bound in the package rests on these assumptions.

1. +, −, ×, ÷ and sqrt are IEEE 754 double operations, rounded to nearest.
2. A sum or a matrix product adds its terms in some order, with or without fused multiply-adds. That is
   true of every BLAS that NumPy ships with. It would not be true of a Strassen product.
3. `exp` and `log`, of NumPy and of `math`, are within 8 units in the last place.
4. An operation that underflows, even one flushed to zero, errs by less than the smallest normal number.

So one operation multiplies its result by θ with |ln θ| ≤ ROUND, and a sum of N non-negative terms or
products does so with |ln θ| ≤ N·ROUND. ROUND is a thousandth more than the unit roundoff, and that margin
covers the rounding of the bounds themselves.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, combinations_with_replacement
from typing import Any, Self, TypeAlias

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.rationals import LARGEST_EXPONENT, fraction_seconds
from exactmix.errors import UndecidedError

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

ROUND = 1.001 * 2.0**-53
EXP = 16 * ROUND
UNDERFLOW = 2.0**-1020


# OpenBLAS's threaded symmetric product can crash the interpreter on large results, as it does at 16,384.
_TILE = 8192
# Cost estimates assume numbers of at most so many bits. Longer ones are checked when they turn up.
SHORT_BITS = 1024
# Each operation is checked alone, so its cost is multiplied by the few that a question takes.
_OPERATIONS = 4
_RUNS_FROM = 128


class Table(ABC):
    """An enclosure of each entry of a non-negative array."""

    values: NDArray[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def T(self) -> Self:
        return self.rearranged(self.values.T)

    def __getitem__(self, index: Any) -> Self:
        return self.rearranged(np.asarray(self.values[index]))

    def reshape(self, *shape: int) -> Self:
        return self.rearranged(self.values.reshape(shape))

    def gram(self) -> Self:
        """Return AᵀA."""
        return self.T @ self

    def normalised(self) -> Self:
        """Divide each row by its sum."""
        return self / self.sum(-1)

    def scattered(self, columns: Sequence[int], size: int) -> Self:
        """Return rows of `size` entries, with this table's entries at `columns` and zeros elsewhere."""
        values = np.repeat(self.values[:, :1] * 0, size, axis=1)
        values[:, columns] = self.values
        return self.rearranged(values)

    def probabilities(self) -> Self:
        """Return the same table, using the fact that no true entry is above 1 to keep bounds small."""
        return self

    def bounds(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return an array of lower bounds and an array of upper bounds."""
        found = self.enclosures()
        lows, highs = objects([entry.lo for entry in found]), objects([entry.hi for entry in found])
        return lows.reshape(self.shape), highs.reshape(self.shape)

    @abstractmethod
    def rearranged(self, values: NDArray[Any]) -> Self:
        """Return a table of `values`, which must be entries of this one or exact zeros."""

    @abstractmethod
    def joined(self, others: Iterable[Self], rows: int) -> Self:
        """Stack this table's rows and then those of the others, which make `rows` in all."""

    @abstractmethod
    def __add__(self, other: Self) -> Self: ...

    @abstractmethod
    def __mul__(self, other: Self) -> Self: ...

    @abstractmethod
    def __truediv__(self, other: Self) -> Self: ...

    @abstractmethod
    def __matmul__(self, other: Self) -> Self: ...

    @abstractmethod
    def sum(self, axis: int) -> Self:
        """Sum along `axis`, which is kept with length 1."""

    @abstractmethod
    def summed_into(self, columns: Indices, size: int) -> Self:
        """Return rows of `size` entries, where entry (i, k) of this table is added at columns[i, k]."""

    @abstractmethod
    def pushed(self, moves: Self, columns: Indices) -> Self:
        """Multiply by the sparse matrix whose row i has moves[i, k] at columns[i, k]."""

    @abstractmethod
    def sqrt(self) -> Self: ...

    @abstractmethod
    def enclosures(self) -> list[Enclosure]:
        """Return the entries, row by row."""


@dataclass(frozen=True, eq=False)
class FloatTable(Table):
    """Each true entry is value·θ + η, with |ln θ| ≤ rel and |η| ≤ tiny. No value is above `top`.

    Relative errors add under products and quotients, a sum keeps the larger one, and each rounding adds
    ROUND. `tiny` only ever comes from underflow, so its bounds are generous: they take θ ≤ 2, which holds
    as a table with rel ≥ 1/2 is refused.
    """

    values: NDArray[np.float64]
    rel: float = 0.0
    tiny: float = 0.0
    top: float = 1.0

    def __post_init__(self) -> None:
        if not (self.rel < 0.5 and self.tiny < 1e-10 and self.top < 1e300):
            raise UndecidedError("the numbers are out of the range of floats")

    def rearranged(self, values: NDArray[Any]) -> "FloatTable":
        return FloatTable(values, self.rel, self.tiny, self.top)

    def joined(self, others: Iterable["FloatTable"], rows: int) -> "FloatTable":
        # Filling in as the parts arrive lets each reuse the memory of the last.
        values, filled = np.empty((rows, *self.shape[1:])), 0
        rel = tiny = top = 0.0
        for part in chain([self], others):
            values[filled : filled + len(part.values)] = part.values
            filled += len(part.values)
            rel, tiny, top = max(rel, part.rel), max(tiny, part.tiny), max(top, part.top)
        return FloatTable(values[:filled], rel, tiny, top)

    def __add__(self, other: "FloatTable") -> "FloatTable":
        rel = max(self.rel, other.rel) + ROUND
        tiny = 1.01 * (self.tiny + other.tiny) + 2 * UNDERFLOW
        return FloatTable(self.values + other.values, rel, tiny, 1.01 * (self.top + other.top))

    def __mul__(self, other: "FloatTable") -> "FloatTable":
        return self._product(other, self.values * other.values, 1)

    def __matmul__(self, other: "FloatTable") -> "FloatTable":
        return self._product(other, self.values @ other.values, self.shape[-1])

    def gram(self) -> "FloatTable":
        return self._product(self, gram(self.values), self.shape[0])

    def _product(self, other: "FloatTable", values: NDArray[np.float64], terms: int) -> "FloatTable":
        # (xθ + η)(yθ′ + η′) − xyθθ′ is at most 2xη′ + 2yη + ηη′ in each term.
        tiny = 2 * (self.top * other.tiny + other.top * self.tiny + self.tiny * other.tiny + 2 * UNDERFLOW)
        rel = self.rel + other.rel + terms * ROUND
        return FloatTable(values, rel, terms * tiny, 1.01 * terms * self.top * other.top)

    def __truediv__(self, other: "FloatTable") -> "FloatTable":
        # The divisor is y·θ′·(1 + x) with |x| ≤ 2η′/least ≤ 1/4, and then |ln(1 + x)| ≤ 2|x|.
        least = float(other.values.min())
        if not least > max(8 * other.tiny, 1e-290):
            raise UndecidedError("a divisor is too small for floats")
        rel = self.rel + other.rel + ROUND + 4 * other.tiny / least
        tiny = 4 * self.tiny / least + 2 * UNDERFLOW
        return FloatTable(self.values / other.values, rel, tiny, 1.01 * self.top / least)

    def normalised(self) -> "FloatTable":
        quotient = super().normalised()
        return FloatTable(quotient.values, quotient.rel, quotient.tiny)  # No term exceeds its sum.

    def probabilities(self) -> "FloatTable":
        return FloatTable(self.values, self.rel, self.tiny, 2)

    def sum(self, axis: int) -> "FloatTable":
        terms = self.shape[axis]
        tiny = terms * (1.01 * self.tiny + 2 * UNDERFLOW)
        values, roundings = _sum_in_runs(self.values, axis)
        return FloatTable(values, self.rel + roundings * ROUND, tiny, 1.01 * terms * self.top)

    def summed_into(self, columns: Indices, size: int) -> "FloatTable":
        """Each entry is a sum of at most `terms` entries of one row, so the bounds are those of `sum`."""
        count, terms = self.shape
        places = columns + size * np.arange(count)[:, None]
        values = np.bincount(places.ravel(), self.values.ravel(), count * size).reshape(count, size)
        if count == 1:  # A long row has far fewer terms in any one sum.
            terms = int(np.bincount(places.ravel()).max(initial=1))
        tiny = terms * (1.01 * self.tiny + 2 * UNDERFLOW)
        return FloatTable(
            values.astype(np.float64, copy=False), self.rel + terms * ROUND, tiny, 1.01 * terms * self.top
        )

    def pushed(self, moves: "FloatTable", columns: Indices) -> "FloatTable":
        from scipy.sparse import csr_array

        size, moves_per_state = moves.shape
        sparse = csr_array(
            (moves.values.ravel(), columns.ravel(), np.arange(size + 1) * moves_per_state), shape=(size, size)
        )
        # Each entry is a sum of one product for each move that ends there.
        return self._product(moves, np.asarray(self.values @ sparse), int(np.bincount(columns.ravel()).max()))

    def sqrt(self) -> "FloatTable":
        # |√(x + η) − √x| ≤ √|η|.
        tiny = 1.01 * math.sqrt(self.tiny + UNDERFLOW)
        return FloatTable(np.sqrt(self.values), self.rel / 2 + ROUND, tiny, 1.01 * math.sqrt(self.top))

    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return floats below and above each entry.

        They use e^rel ≤ 1 + rel + rel², and 4·ROUND covers the rounding of these lines.
        """
        spread = self.rel + self.rel**2 + 4 * ROUND
        tiny = 2 * (self.tiny + UNDERFLOW)
        return np.maximum(self.values * (1 - spread) - tiny, 0), self.values * (1 + spread) + tiny

    def enclosures(self) -> list[Enclosure]:
        lows, highs = (bound.ravel().tolist() for bound in self.bounds())
        return [Enclosure(Fraction(lo), Fraction(hi)) for lo, hi in zip(lows, highs, strict=True)]


@dataclass(frozen=True, eq=False)
class FlintTable(Table):
    """An object array of FLINT's balls or of its rationals, which carry their own errors."""

    values: NDArray[Any]

    @staticmethod
    def of(matrix: arb_mat | fmpq_mat) -> "FlintTable":
        return FlintTable(objects(matrix.entries()).reshape(matrix.nrows(), matrix.ncols()))

    def matrix(self) -> Any:
        """Return the two-dimensional table as an `arb_mat` or an `fmpq_mat`."""
        entries = self.values.ravel().tolist()
        kind = arb_mat if any(isinstance(entry, arb) for entry in entries) else fmpq_mat
        return kind(self.shape[0], self.shape[1], entries)

    def rearranged(self, values: NDArray[Any]) -> "FlintTable":
        return FlintTable(values)

    def joined(self, others: Iterable["FlintTable"], rows: int) -> "FlintTable":
        return FlintTable(np.concatenate([self.values, *(other.values for other in others)]))

    def __add__(self, other: "FlintTable") -> "FlintTable":
        self._require_affordable(other)
        return FlintTable(self.values + other.values)

    def __mul__(self, other: "FlintTable") -> "FlintTable":
        self._require_affordable(other)
        return FlintTable(self.values * other.values)

    def __truediv__(self, other: "FlintTable") -> "FlintTable":
        self._require_affordable(other)
        return FlintTable(self.values / other.values)

    def __matmul__(self, other: "FlintTable") -> "FlintTable":
        # A sum of products is brought to lowest terms once, which costs as much as some 20 products.
        self._require_affordable(other, self.shape[0] * other.shape[1] * (1 + self.shape[1] / 20))
        return FlintTable.of(self.matrix() * other.matrix())

    def _require_affordable(self, other: "FlintTable", count: float | None = None) -> None:
        """Raise LimitError if operations on long fractions would be past the limits.

        There are `count` operations, or by default one for each entry of the result.
        """
        if self.values.size and isinstance(self.values.flat[0], fmpq):
            bits = _mean_height(self.values) + _mean_height(other.values)
            if bits > SHORT_BITS:
                count = count or np.broadcast(self.values, other.values).size
                budget.require(
                    f"exact arithmetic on fractions of {bits:,.0f} bits",
                    seconds=_OPERATIONS * count * fraction_seconds(bits),
                    memory=_OPERATIONS * count * bits / 4,
                )

    def sum(self, axis: int) -> "FlintTable":
        return FlintTable(self.values.sum(axis, keepdims=True))

    def summed_into(self, columns: Indices, size: int) -> "FlintTable":
        values = np.full((len(columns), size), self.values.flat[0] * 0, dtype=object)
        np.add.at(values, (np.arange(len(columns))[:, None], columns), self.values)
        return FlintTable(values)

    def pushed(self, moves: "FlintTable", columns: Indices) -> "FlintTable":
        values = np.full(self.shape, self.values.flat[0] * 0, dtype=object)
        for row, result in zip(self.values, values, strict=True):
            nonzero = ~(row == 0)  # A ball that is not equal to 0 need not be unequal to it.
            np.add.at(result, columns[nonzero], row[nonzero, None] * moves.values[nonzero])
        return FlintTable(values)

    def sqrt(self) -> "FlintTable":
        return FlintTable(each(lambda entry: arb(entry).nonnegative_part().sqrt(), self.values))

    def enclosures(self) -> list[Enclosure]:
        found = flint_enclosures(self.values.ravel().tolist())
        return [Enclosure(max(entry.lo, Fraction(0)), entry.hi) for entry in found]


def _sum_in_runs(values: Floats, axis: int) -> tuple[Floats, int]:
    """Return the sums along `axis`, which is kept, and the most roundings that a term meets.

    Adding runs of the array to each other, and then adding up the result, takes about 2√N for N terms.
    """
    terms = values.shape[axis]
    if terms < _RUNS_FROM:
        return values.sum(axis, keepdims=True), terms
    lines, run = np.moveaxis(values, axis, -1), 1 << terms.bit_length() // 2
    whole = terms - terms % run
    sums = lines[..., :whole].reshape(*lines.shape[:-1], whole // run, run).sum(-2)
    sums[..., : terms - whole] += lines[..., whole:]
    return np.expand_dims(sums.sum(-1), axis), whole // run + run


def as_floats(table: Table) -> FloatTable:
    assert isinstance(table, FloatTable)
    return table


def as_flint(table: Table) -> FlintTable:
    assert isinstance(table, FlintTable)
    return table


def flint_enclosure(value: arb | fmpq | int) -> Enclosure:
    return Enclosure.from_ball(value) if isinstance(value, arb) else Enclosure.point(value)


def flint_enclosures(values: Sequence[arb | fmpq | int]) -> list[Enclosure]:
    """Convert FLINT's numbers to enclosures, or raise LimitError if their ends are too long.

    A ball around 2⁻ᵇ takes little memory, but as a fraction it takes b bits.
    """
    lengths = [bits for bits in map(_written_bits, values) if bits > SHORT_BITS]
    if lengths:
        # Python brings an exact fraction to lowest terms again, in quadratic time.
        squares = sum(value.height_bits() ** 2 for value in values if isinstance(value, fmpq))
        budget.require(
            f"writing {len(lengths):,} numbers as fractions of up to {max(lengths):,} bits",
            seconds=5e-9 * sum(lengths) + 7e-13 * squares,
            memory=0.27 * sum(lengths),
        )
    return list(map(flint_enclosure, values))


def _written_bits(value: arb | fmpq | int) -> int:
    """Estimate the length in bits of the fractions that enclose a value."""
    if not isinstance(value, arb):
        return int(fmpq(value).height_bits())
    if not value.is_finite():
        return 0
    return min(max(abs(int(part.man_exp()[1])) for part in (value.mid(), value.rad())), LARGEST_EXPONENT)


def _mean_height(values: NDArray[Any]) -> float:
    return float(
        sum(entry.height_bits() for entry in values.flat if isinstance(entry, fmpq)) / (values.size or 1)
    )


def objects(entries: list[Any]) -> NDArray[Any]:
    """Return a one-dimensional object array, without NumPy looking inside the entries."""
    return np.fromiter(entries, dtype=object, count=len(entries))


def each(function: Callable[[Any], Any], array: NDArray[Any]) -> NDArray[Any]:
    """Apply a function to each entry, and return an object array of the same shape."""
    return objects([function(entry) for entry in array.flat]).reshape(array.shape)


def gram(matrix: Floats) -> Floats:
    """Return AᵀA, at half the cost of a general product."""
    size = matrix.shape[1]
    if size <= _TILE:
        return matrix.T @ matrix
    result = np.empty((size, size))
    tiles = [slice(first, first + _TILE) for first in range(0, size, _TILE)]
    for rows, columns in combinations_with_replacement(tiles, 2):
        tile = matrix[:, rows].T @ matrix[:, columns]
        result[rows, columns] = tile
        if rows != columns:
            result[columns, rows] = tile.T
    return result
