"""Stochastic matrices in the three arithmetics, and total variation distances between their rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from flint import arb, arb_mat, ctx, fmpq_mat
from numpy.typing import NDArray

from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.rationals import LARGEST_EXPONENT, to_float
from exactmix.certified.tables import (
    ROUND,
    UNDERFLOW,
    FlintTable,
    FloatTable,
    Indices,
    Table,
    as_flint,
    flint_enclosure,
    objects,
)

# Rows are compared in blocks of this many entries, which fit the cache.
_BLOCK_ENTRIES = 2**17
_TILE = 128
# Bringing a fraction to lowest terms costs about as much as this many products.
_TERMS_IN_A_GCD = 100
_USELESS_RADIUS = 2**1000


@dataclass(frozen=True)
class Distances:
    """A lower and an upper bound on the distance of each row. They are floats, or Fractions as objects."""

    lo: NDArray[Any]
    hi: NDArray[Any]

    def __post_init__(self) -> None:
        if not (self.lo <= self.hi).all():
            raise ArithmeticError("the bounds on a distance came out inverted, which is a bug in exactmix")

    @staticmethod
    def within(enclosures: Sequence[Enclosure]) -> "Distances":
        return Distances(objects([one.lo for one in enclosures]), objects([one.hi for one in enclosures]))

    def below(self, eps: Enclosure) -> NDArray[np.bool_]:
        """Return the mask of the rows whose distance is proved to be below eps."""
        return self.hi < (eps.lo if self.hi.dtype == object else math.nextafter(to_float(eps.lo), 0))

    def largest(self) -> Enclosure:
        """Return an enclosure of the largest distance."""
        return Enclosure(Fraction(self.lo.max()), Fraction(self.hi.max()))


class Kernel(ABC):
    """A matrix whose rows are probability laws, with a bound on its error."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def __matmul__(self, other: Self) -> Self: ...

    def squared(self) -> Self:
        return self @ self

    @abstractmethod
    def square_cost(self) -> tuple[float, float]:
        """Estimate the seconds and bytes of `squared`."""

    def limit(self) -> Self | None:
        """If this is Aᵏ and squaring it is useless, return a kernel that encloses Aᵗ for all t ≥ k.

        Otherwise return None. A must be symmetric, or have no entry above 1 in size in any of its powers.
        """
        return None

    def upper_bounds_after_step(self, highs: NDArray[Any]) -> NDArray[Any]:
        """Given upper bounds on each start's distance to π, return such bounds one step later.

        A step never increases the distance, so the same bounds are always valid.
        """
        return highs

    @abstractmethod
    def rows(self, indices: Indices) -> Self: ...

    @abstractmethod
    def point_masses(self, indices: Indices) -> Self:
        """Return these rows of the identity matrix."""

    @abstractmethod
    def centred(self, law: Self) -> Self:
        """Subtract `law` from each row, if the arithmetic can subtract. Floats return the rows unchanged.

        With π stationary, (x − π)(P − π)ᵗ = xPᵗ − π, and the left side keeps its relative accuracy
        however small it gets. Centre every factor, and the target, or none.
        """

    @abstractmethod
    def distances(self, law: Self, through: Iterable[Any] | None = None) -> Distances:
        """Return each row's total variation distance to `law`.

        If `through` is given, both first take one more step, by the matrix whose columns it yields in blocks.
        """


def kernel_of(table: Table) -> Any:
    """Return the kernel of a table whose true rows sum to 1."""
    if isinstance(table, FloatTable):
        return FloatKernel.proportional_to(table)
    assert isinstance(table, FlintTable)
    return FlintKernel(table.matrix())


@dataclass(frozen=True, eq=False)
class FloatKernel(Kernel):
    """A kernel Q in floats. Q is `values` with each row divided exactly by its sum.

    In any sequence of steps, using Q for the true kernel k times moves the final law by at most
    root·√k + linear·k in total variation. The square root is what lets floats follow 10⁸ steps.

    Derivation. Let a row of Q be the true row times factors θ with |ln θ| ≤ δ, renormalised. The log
    ratio of the two rows then has range 2δ, so by Hoeffding's lemma their Kullback-Leibler divergence is
    at most (2δ)²/8. Divergences add along a path, and Pinsker's inequality gives δ√k/2. Underflow moves a
    row by at most its lost mass over its sum, and that adds up over the k uses.
    """

    values: NDArray[np.float64]
    root: float = 0.0
    linear: float = 0.0

    @staticmethod
    def proportional_to(table: FloatTable, root: float = 0.0, linear: float = 0.0) -> "FloatKernel":
        """Return the kernel of `table`'s normalised rows. `root` and `linear` are earlier errors."""
        without_errors = FloatKernel(table.values)
        lost = table.rearranged(np.zeros((1, table.shape[1]))).sum(1) / without_errors.sums
        kernel = FloatKernel(table.values, root + table.rel / 2, linear + 2 * lost.tiny)
        kernel.__dict__["sums"] = without_errors.sums
        return kernel

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @cached_property
    def sums(self) -> FloatTable:
        sums = self.values.sum(1, keepdims=True)
        terms = self.shape[1]
        return FloatTable(sums, terms * ROUND, 2 * terms * UNDERFLOW, float(sums.max()))

    @property
    def _table(self) -> FloatTable:
        return FloatTable(self.values, top=self.sums.top)

    def __matmul__(self, other: "FloatKernel") -> "FloatKernel":
        # Dividing our columns by the other's row sums normalises its rows.
        product = (self._table / other.sums.T) @ other._table
        return self.proportional_to(product, self.root + other.root, self.linear + other.linear)

    def squared(self) -> "FloatKernel":
        if self._is_symmetric:
            # The rows of Q² are proportional to those of GᵀG, which BLAS forms at half the cost.
            product = (self._table / self.sums.sqrt()).gram()
        else:
            product = (self._table / self.sums.T) @ self._table
        # k uses of the square are 2k uses of Q. The constant is √2, rounded up.
        return self.proportional_to(product, 1.4143 * self.root, 2 * self.linear)

    @cached_property
    def _is_symmetric(self) -> bool:
        size = len(self.values)
        tiles = [slice(first, first + _TILE) for first in range(0, size, _TILE)]
        pairs = combinations_with_replacement(tiles, 2)
        return size >= _TILE and all(np.array_equal(self.values[i, j], self.values[j, i].T) for i, j in pairs)

    def upper_bounds_after_step(self, highs: NDArray[Any]) -> NDArray[Any]:
        # Distance is convex. Using Q for the true kernel once moves a mean in [0, 1] by root + linear.
        means = ((self._table @ FloatTable(highs[:, None])) / self.sums).bounds()[1][:, 0]
        return np.asarray(np.minimum(highs, means + (1.001 * (self.root + self.linear) + 4 * ROUND)))

    def square_cost(self) -> tuple[float, float]:
        seconds, memory = FLOATS.square_cost(self.shape[0])
        return seconds / (2 if self._is_symmetric else 1), memory

    def rows(self, indices: Indices) -> "FloatKernel":
        return FloatKernel(self.values[indices], self.root, self.linear)

    def point_masses(self, indices: Indices) -> "FloatKernel":
        return FloatKernel(np.equal.outer(indices, np.arange(self.shape[1])).astype(np.float64))

    def centred(self, law: "FloatKernel") -> "FloatKernel":
        return self

    def distances(self, law: "FloatKernel", through: Iterable[FloatTable] | None = None) -> Distances:
        # Normalising moves each of the two rows by (N + 1)·ROUND in the 1-norm, which is half that in
        # distance. Subtracting and summing change a distance, at most 1, by (N + 1)·ROUND again.
        count, size = self.shape
        error = self.root + self.linear + law.root + law.linear + 2 * (size + 2) * (ROUND + 4 * UNDERFLOW)
        target = law.values / law.sums.values
        if through is None:
            norms = np.empty(count)
            step = max(1, _BLOCK_ENTRIES // size)
            for first in range(0, count, step):
                rows = slice(first, first + step)
                difference = self.values[rows] / self.sums.values[rows]
                difference -= target
                norms[rows] = np.abs(difference, out=difference).sum(1)
        else:
            # A further stochastic step cannot grow the errors above. Its own entries, its N-term products
            # and the sums add relative errors, on a difference whose norm is at most 2.
            difference = self.values / self.sums.values - target
            norms, worst = np.zeros(count), 0.0
            for block in through:
                norms += np.abs(difference @ block.values).sum(1)
                worst = max(worst, block.rel + (size + block.shape[1]) * ROUND)
                error += ROUND + 2 * block.shape[1] * (block.tiny + size * UNDERFLOW)
            error += 2 * worst
        error = 1.001 * error + 2 * ROUND
        return Distances(np.maximum(norms / 2 - error, 0), np.minimum(norms / 2 + error, 1))


@dataclass(frozen=True, eq=False)
class FlintKernel(Kernel):
    """A matrix of balls or rationals."""

    matrix: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.nrows(), self.matrix.ncols()

    def __matmul__(self, other: "FlintKernel") -> "FlintKernel":
        return FlintKernel(self.matrix * other.matrix)

    def square_cost(self) -> tuple[float, float]:
        size = self.shape[0]
        if not isinstance(self.matrix, fmpq_mat):
            return Balls(ctx.prec).square_cost(size)
        balls = Balls(2 * max(entry.height_bits() for entry in self.matrix.entries()))
        seconds, memory = balls.square_cost(size)
        return seconds + size**2 * _TERMS_IN_A_GCD * balls.term_seconds, memory

    def limit(self) -> "FlintKernel | None":
        """Stop squaring balls that vanish or blow up, as each square doubles their exponents.

        Let no row of Aᵏ have absolute values that sum to more than δ < 1. If no entry of Aᵗ⁻ᵏ is above 1 in
        size, then no entry of Aᵗ is above δ. That holds for P − π, whose powers are Pᵗ − π. It holds for a
        symmetric A too, since then ‖A‖ᵏ = ‖Aᵏ‖ ≤ δ in the spectral norm.
        """
        if isinstance(self.matrix, fmpq_mat):
            return None
        entries, negligible = self.matrix.entries(), arb(2) ** (-2 * LARGEST_EXPONENT)
        if all(entry.abs_upper() * self.shape[1] < negligible for entry in entries):
            return FlintKernel(arb_mat(*self.shape, [arb(0, negligible)] * len(entries)))
        if not all(entry.rad() < _USELESS_RADIUS for entry in entries):
            return FlintKernel(arb_mat(*self.shape, [arb(0, math.inf)] * len(entries)))
        return None

    def rows(self, indices: Indices) -> "FlintKernel":
        columns = range(self.shape[1])
        picked = [self.matrix[row, column] for row in indices.tolist() for column in columns]
        return FlintKernel(type(self.matrix)(len(indices), len(columns), picked))

    def point_masses(self, indices: Indices) -> "FlintKernel":
        masses = type(self.matrix)(len(indices), self.shape[1])
        for row, column in enumerate(indices.tolist()):
            masses[row, column] = 1
        return FlintKernel(masses)

    def centred(self, law: "FlintKernel") -> "FlintKernel":
        if self is law:
            return FlintKernel(type(self.matrix)(*self.shape))
        ones = type(self.matrix)(self.shape[0], 1, [1] * self.shape[0])
        return FlintKernel(self.matrix - ones * law.matrix)

    def distances(self, law: "FlintKernel", through: Iterable[FlintTable] | None = None) -> Distances:
        return Distances.within([distance_in(half) for half in self.centred(law).half_norms(through)])

    def half_norms(self, through: Iterable[Table] | None = None) -> list[Any]:
        """Return half the 1-norm of each row, after the step `through` if that is given."""
        blocks = (
            [self.matrix]
            if through is None
            else (self.matrix * as_flint(block).matrix() for block in through)
        )
        norms = sum(np.abs(FlintTable.of(block).values).sum(1) for block in blocks)
        return [norm / 2 for norm in np.ravel(norms)]


def distance_in(value: Any) -> Enclosure:
    """Return the part of [0, 1] in this ball or rational, which must enclose a distance."""
    if isinstance(value, arb) and not value.rad() < 1:
        return UNIT
    return UNIT.intersection(flint_enclosure(value))


def identity(size: int) -> arb_mat:
    return arb_mat(size, size, 1)
