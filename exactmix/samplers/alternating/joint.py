"""The joint law of two layers: its weights, conditionals, marginals and round trips, in any arithmetic.

`Joint` is written once against `Table`. The weights enter at one place, `weights_in`, a block of rows at
a time. Rows are states of the layer called visible, and columns are states of the other. A state of a
group of twins stands for (count)!/Π tally! arrangements. The weights matter only up to a constant, so
the numerator is dropped.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from itertools import islice
from typing import Any, Literal

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, table_sum
from exactmix.certified.exact import ball
from exactmix.certified.parse import ExactArray
from exactmix.certified.precision import precision
from exactmix.certified.tables import (
    EXP,
    ROUND,
    UNDERFLOW,
    FlintTable,
    Floats,
    FloatTable,
    Indices,
    Table,
    each,
    objects,
)
from exactmix.errors import UndecidedError
from exactmix.markov.transition import Form
from exactmix.models.layers import Layer, Layers, group_tallies
from exactmix.progress import track

# Elementwise operations on each joint state, over all the passes of a typical question.
_OPERATIONS = 14
# Each count of a group of twins has a factorial of its own.
_FACTORIAL_SECONDS = 1e-5
Scale = Literal["row", "column"]
_BLOCK_ENTRIES = 2**17
_BLOCK_FEATURES = 2**22


class Conditionals(ABC):
    """The two conditional laws of a joint law. Their rows are made in blocks, and never all stored."""

    rows: int
    columns: int
    block_rows: int

    @abstractmethod
    def given_row(self, rows: Indices) -> Table:
        """The law of the column, given each of these rows."""

    @abstractmethod
    def given_column(self, rows: Indices) -> Table:
        """The probability of each of these rows, given the column."""

    @abstractmethod
    def _require(self, form: Form | None = None) -> None:
        """Refuse to make this form of the round trip, if it is past the limits."""

    def blocks(self, label: str) -> Iterable[Indices]:
        count, blocks = -(-self.rows // self.block_rows), _blocks(self.rows, self.block_rows)
        return track(blocks, label, count) if count > 1 else blocks

    def round_trip(self) -> Table:
        """The transition matrix of the column layer: draw a row given the column, and then a new column."""
        self._require("matrix")
        return table_sum(  # type: ignore[no-any-return]
            _stacked(self.given_column, *chunk).T @ _stacked(self.given_row, *chunk)
            for chunk in self._chunks()
        )

    def symmetric_factor(self) -> Table:
        """S = π(row, column)/√(π(row)·π(column)), the geometric mean of the two conditionals."""
        return _stacked(self._factor_rows, self.blocks("Building the layer kernel"), self.rows)

    def symmetric_round_trip(self) -> Table:
        """SᵀS, which is similar to the round trip."""
        self._require("symmetric")
        factors = (_stacked(self._factor_rows, *chunk) for chunk in self._chunks())
        return table_sum(factor.gram() for factor in factors)  # type: ignore[no-any-return]

    def _factor_rows(self, rows: Indices) -> Table:
        return (self.given_column(rows) * self.given_row(rows)).sqrt()

    def _chunks(self) -> Iterator[tuple[list[Indices], int]]:
        """Runs of blocks with as many rows as columns, so that products outweigh the sums between them."""
        blocks = iter(self.blocks("Building the layer kernel"))
        while chunk := list(islice(blocks, max(1, self.columns // self.block_rows))):
            yield chunk, sum(map(len, chunk))


class Joint(Conditionals):
    """The joint law of two layers."""

    def __init__(self, layers: Layers, arithmetic: Arithmetic) -> None:
        self.arithmetic, self._layers = arithmetic, layers
        self.rows, self.columns = layers.visible.size, layers.hidden.size
        self._require()
        self._weights = weights_in(arithmetic, layers)
        self.block_rows = self._weights.block_rows

    def given_row(self, rows: Indices) -> Table:
        return self._weights.block(rows, "row").normalised()

    def given_column(self, rows: Indices) -> Table:
        return self._weights.block(rows, "column") / self._column_sums

    @cached_property
    def column_law(self) -> Table:
        return (self._column_sums * self._weights.column_scales()).normalised()

    def law(self) -> Table:
        """The whole joint law."""
        memory = 4 * budget.capped(self.rows * self.columns) * self.arithmetic.entry_bytes
        budget.require(f"a chain of {size_text(self._layers)}", memory=memory)
        return self.given_column(np.arange(self.rows)) * self.column_law

    def row_law(self, column_law: Table | None = None) -> Table:
        """Half a step after this law of the column, which is π by default."""
        law = (self.column_law if column_law is None else column_law).T
        return _stacked(lambda rows: self.given_column(rows) @ law, self.blocks("Summing"), self.rows).T

    @cached_property
    def _column_sums(self) -> Table:
        sums = (self._weights.block(rows, "column").sum(0) for rows in self.blocks("Normalising"))
        return table_sum(sums)  # type: ignore[no-any-return]

    def _require(self, form: Form | None = None) -> None:
        joint_cost(self._layers, self.arithmetic, form).require(f"a chain of {size_text(self._layers)}")


def size_text(layers: Layers) -> str:
    return f"{budget.count_text(layers.visible.size)} × {budget.count_text(layers.hidden.size)} layer states"


def joint_cost(layers: Layers, arithmetic: Arithmetic, form: Form | None = None) -> Cost:
    """An estimate for the passes over the weights, and for making that form of the round trip."""
    rows, columns = budget.capped(layers.visible.size), budget.capped(layers.hidden.size)
    passes = _OPERATIONS * rows * columns * arithmetic.entry_seconds + _FACTORIAL_SECONDS * max(
        layers.visible.counts
    )
    streaming = Cost(passes, 40 * rows + 100 * columns * arithmetic.entry_bytes)
    return with_round_trip(streaming, rows, columns, arithmetic, form)


def with_round_trip(
    streaming: Cost, rows: float, columns: float, arithmetic: Arithmetic, form: Form | None
) -> Cost:
    """The cost of the passes over two conditionals, and then of making that form of their round trip."""
    if form is None:
        return streaming
    if form == "factors":
        return streaming.then(Cost(memory=2 * rows * columns * arithmetic.entry_bytes))
    products = (0.5 if form == "symmetric" else 1) * rows * columns**2 * arithmetic.term_seconds
    copies = 3 + int(rows // columns).bit_length()
    return streaming.then(Cost(products, copies * columns**2 * arithmetic.entry_bytes))


def _blocks(rows: int, block_rows: int) -> Iterator[Indices]:
    for first in range(0, rows, block_rows):
        yield np.arange(first, min(first + block_rows, rows))


def _stacked(table: Callable[[Indices], Table], blocks: Iterable[Indices], rows: int) -> Table:
    parts = map(table, blocks)
    first = next(parts)
    return first.joined(parts, rows)


class Weights(ABC):
    """The weight of each joint state, in one arithmetic."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.rows, self.columns = layers.visible.size, layers.hidden.size
        self.block_rows = max(16, min(_BLOCK_ENTRIES // self.columns, _BLOCK_FEATURES // len(layers.a)))
        if self.rows > self.block_rows:
            # After freeing an array this large, glibc keeps each block's memory for the next one.
            np.empty(16 * _BLOCK_ENTRIES)

    def blocks(self) -> Iterator[Indices]:
        return _blocks(self.rows, self.block_rows)

    @abstractmethod
    def block(self, rows: Indices, scale: Scale) -> Table:
        """The weights, each row or each column times a factor of its own that keeps it in range."""

    @abstractmethod
    def column_scales(self) -> Table:
        """One row, which undoes the columns' factors up to a common constant."""


def weights_in(arithmetic: Arithmetic, layers: Layers) -> Weights:
    return FloatWeights(layers) if arithmetic is FLOATS else FlintWeights(layers, arithmetic)


def coefficients(layers: Layers) -> ExactArray:
    """C, such that the log weight is (v, 1)·C·(h, 1)."""
    matrix = np.zeros((len(layers.a) + 1, len(layers.b) + 1), dtype=object)
    matrix[:-1, :-1], matrix[:-1, -1], matrix[-1, :-1] = layers.W, layers.a, layers.b
    return matrix


def extended_features(layer: Layer, states: Indices) -> NDArray[np.int64]:
    return np.column_stack([layer.features(states), np.ones(len(states), dtype=np.int64)])


class FloatWeights(Weights):
    """Weights whose relative error does not grow with the size of the log weights.

    Each coefficient is split into a multiple of a power of two and a remainder. The grid is coarse enough
    that every integer combination of the multiples, and every difference of two, is exact in any order.
    So the weight is exp(exact)·exp(x), where x sums the remainders: |x| ≤ L, with a rounding error of at
    most (terms)·ROUND·L. While L² is below ROUND, 1 + x stands in for exp(x). What is left is at most two
    `exp` and one product.
    """

    def __init__(self, layers: Layers) -> None:
        super().__init__(layers)
        visible, hidden = layers.visible, layers.hidden
        most = np.outer(
            *(np.append(np.repeat(side.counts, side.alphabet - 1), 1) for side in (visible, hidden))
        )
        twins = max(*visible.counts, *hidden.counts)
        with precision(256):
            exact = each(ball, coefficients(layers))
            factorials = objects([-arb(count + 1).lgamma() for count in range(twins + 1)])
            largest = float((np.abs(exact.astype(np.float64)) * most).sum())
            largest += sum(math.lgamma(count + 1) for count in (*visible.counts, *hidden.counts))
            self._grid = 2.0 ** (math.frexp(largest + 1)[1] + 2 - 53)
            self._coarse, self._fine, radius = self._split(exact)
            *self._factorials, factorial_radius = self._split(factorials)
        tallies = (len(visible.counts) * visible.alphabet + len(hidden.counts) * hidden.alphabet) * (
            twins > 1
        )
        uses = float(most.sum()) + tallies
        remainder = 1.01 * uses * self._grid / 2
        if not (remainder < 1 and radius < self._grid / 200):
            raise UndecidedError("a weight or a bias is too large for floats")
        terms = sum(exact.shape) + tallies + 4
        lost = terms * ROUND * remainder + uses * max(radius, factorial_radius)
        self._is_fine = remainder**2 < ROUND
        self._rel = EXP + (3 * ROUND if self._is_fine else EXP) + ROUND + 1.01 * lost
        states = np.arange(self.columns)
        self._right = extended_features(hidden, states).T.astype(np.float64)
        self._right_factorials = self._log_factorials(hidden, states)

    def _split(self, exact: NDArray[Any]) -> tuple[Floats, Floats, float]:
        """The nearest multiples of the grid, the remainders, and a bound on the radii of their balls."""
        coarse = np.round(exact.astype(np.float64) / self._grid) * self._grid
        fine = exact - coarse
        radius = max(float(entry.rad()) for entry in fine.flat) + UNDERFLOW
        return coarse, fine.astype(np.float64), radius

    def _log_factorials(self, layer: Layer, states: Indices) -> list[Floats] | None:
        if max(layer.counts) == 1:
            return None
        tallies = layer.tallies(states)
        return [part[tallies].sum(axis=(1, 2)) for part in self._factorials]

    def _logs(self, rows: Indices, parts: int = 2) -> list[Floats]:
        """The exact part of the log weights, and the remainder."""
        features = extended_features(self.layers.visible, rows).astype(np.float64)
        factorials = self._log_factorials(self.layers.visible, rows)
        result = []
        for part, matrix in enumerate((self._coarse, self._fine)[:parts]):
            left = features @ matrix
            if factorials is not None:
                left[:, -1] += factorials[part]
            result.append(left @ self._right)
            if self._right_factorials is not None:
                result[-1] += self._right_factorials[part]
        return result

    @cached_property
    def _column_tops(self) -> Floats:
        tops = (self._logs(rows, 1)[0].max(axis=0, keepdims=True) for rows in self.blocks())
        return np.asarray(reduce(np.maximum, tops))

    def block(self, rows: Indices, scale: Scale) -> FloatTable:
        values, fine = self._logs(rows)
        values -= values.max(axis=1, keepdims=True) if scale == "row" else self._column_tops
        np.exp(values, out=values)
        values *= np.add(fine, 1, out=fine) if self._is_fine else np.exp(fine, out=fine)
        return FloatTable(values, self._rel, 8 * UNDERFLOW, 3)

    def column_scales(self) -> FloatTable:
        return FloatTable(np.exp(self._column_tops - self._column_tops.max()), EXP, UNDERFLOW, 1.01)


class FlintWeights(Weights):
    """Weights in balls or rationals, which cannot overflow. Each is the product of two factors."""

    def __init__(self, layers: Layers, arithmetic: Arithmetic) -> None:
        super().__init__(layers)
        visible, hidden = layers.visible, layers.hidden
        exact = coefficients(layers)
        bases = arithmetic.exp(exact).values
        one = bases[-1:, -1:]
        # For each feature of the row layer and for the constant, its factor in each column.
        factors = (_kronecker(_group_factors(hidden, bases[:, :-1].T), one) * bases[:, -1]).T
        factors[-1] *= _kronecker(_arrangements(hidden, one), one)[:, 0]
        powers, shares = _group_factors(visible, factors[:-1]), _arrangements(visible, one)
        groups = [power * share for power, share in zip(powers, shares, strict=True)]
        middle = len(groups) // 2
        self._halves = _kronecker(groups[:middle], factors[-1:]), _kronecker(groups[middle:], one)
        self._ones = np.repeat(one, self.columns, axis=1)

    def block(self, rows: Indices, scale: Scale) -> FlintTable:
        first, second = np.divmod(rows, len(self._halves[1]))
        return FlintTable(self._halves[0][first] * self._halves[1][second])

    def column_scales(self) -> FlintTable:
        return FlintTable(self._ones)


def _group_factors(layer: Layer, bases: NDArray[Any]) -> list[NDArray[Any]]:
    """For each group and each of its states, Π bases[feature]^tally. `bases` has a row for each feature."""
    by_group = bases.reshape(len(layer.counts), layer.alphabet - 1, -1)
    factors = []
    for count, rows in zip(layer.counts, by_group, strict=True):
        powers = np.cumprod([rows**0, *[rows] * count], axis=0)
        tallies = group_tallies(count, layer.alphabet)[:, 1:]
        factors.append(powers[tallies, np.arange(layer.alphabet - 1)].prod(axis=1))
    return factors


def _arrangements(layer: Layer, one: NDArray[Any]) -> list[NDArray[Any]]:
    """For each group, a column of 1/Π tally!."""
    inverses = np.divide.accumulate(objects([one.item(), *range(1, max(layer.counts) + 1)]))
    return [inverses[group_tallies(count, layer.alphabet)].prod(axis=1)[:, None] for count in layer.counts]


def _kronecker(groups: list[NDArray[Any]], first: NDArray[Any]) -> NDArray[Any]:
    """Products of one row from each group, in the order of the layer's states."""
    for group in groups:
        first = (first[:, None] * group[None]).reshape(len(first) * len(group), -1)
    return first
