"""The two conditionals of a model as operators, applied by matrix products and never stored.

Split each layer's units in two. A joint weight is then a product of four table entries, one for each pair of
halves, and the mean of a function over the next layer costs one small product for each half of a state.
"""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactmix import budget
from exactmix.certified.tables import ROUND, Floats, Indices
from exactmix.errors import UndecidedError
from exactmix.models.layers import Layer, Layers
from exactmix.parallel import threaded
from exactmix.samplers.alternating.joint import FloatWeights

VISIBLE, HIDDEN = 0, 1
NEGLIGIBLE = 1e-40
"""A bound on what underflow costs the mean of a function of size 1e100, the largest density against π."""
_LEAST_MASS = 1e-100
_LEAST_TOTAL = 1e-150
_LEAST_SQUARED_TOTAL = 1e-60
_LEAST_WEIGHT = 1e-280
_TILE = 2**18
_THREADS_FROM = 2**26
_TERM_SECONDS = 3e-11
_ENTRY_SECONDS = 3e-9
_HALF_SECONDS = 2e-5


class Conditional:
    """The law of the column layer given the row layer. Here `layers.visible` is the row layer.

    The error of a mean is at most `rel` times the mean of the absolute value, and the relative error of an
    entry is at most `rel`. Each has the errors of four tables, six roundings and two nested sums, and the
    total that divides it has as much again.
    """

    def __init__(self, layers: Layers) -> None:
        tables = [
            [_table(layers, rows, columns, with_bias=side == 0) for columns in _halves(layers.hidden)]
            for side, rows in enumerate(_halves(layers.visible))
        ]
        self._tables = [[values for values, _ in pair] for pair in tables]
        self._sizes = [len(pair[0]) for pair in self._tables]
        self._widths = [table.shape[1] for table in self._tables[0]]
        self.rel = 2.01 * (sum(rel for pair in tables for _, rel in pair) + (sum(self._widths) + 6) * ROUND)
        self._totals = _summed(self._tables, np.ones((layers.hidden.size, 1)))
        if not self._totals.min() > _LEAST_TOTAL:
            raise UndecidedError("the weights are too strong for floats without a stored kernel")

    def mean(self, functions: Floats) -> Floats:
        """For functions of the column, one to a column of the array, their means given each row."""
        return _summed(self._tables, functions) / self._totals

    def block(self, rows: Indices, columns: Indices) -> Floats:
        """The probabilities of these columns given these rows."""
        block = self._weights(rows, columns)
        block /= self._totals[rows]
        return block

    def line(self, rows: Indices, columns: Indices) -> Floats:
        """One row or one column of probabilities, none of which has lost accuracy to underflow."""
        weights = self._weights(rows, columns)
        if not weights.min() > _LEAST_WEIGHT:
            raise UndecidedError("a state is too rare for floats without a stored kernel")
        return (weights / self._totals[rows]).ravel()

    def approx_mean_of_squares(self, function: Floats) -> Floats:
        """Σ P(column | row)²·f(column) for each row, with no error bound."""
        squared = [[table**2 for table in pair] for pair in self._tables]
        return (_summed(squared, function[:, None]) / self._totals**2)[:, 0]

    def mean_of_squares(self, function: Floats) -> Floats:
        """`approx_mean_of_squares` of a positive f below 1e100, to a relative 2.01·rel and NEGLIGIBLE.

        Each square doubles an error, and the squares of the totals must not magnify an underflow.
        """
        if not self._totals.min() > _LEAST_SQUARED_TOTAL:
            raise UndecidedError("the weights are too strong for floats without a stored kernel")
        return self.approx_mean_of_squares(function)

    def _weights(self, rows: Indices, columns: Indices) -> Floats:
        first, second = np.divmod(columns, self._widths[1])
        parts = []
        for (by_first, by_second), half in zip(self._tables, np.divmod(rows, self._sizes[1]), strict=True):
            distinct, places = np.unique(half, return_inverse=True)
            parts.append((by_first[distinct][:, first] * by_second[distinct][:, second], places))
        weights = np.ascontiguousarray(parts[0][0])[parts[0][1]]
        weights *= np.ascontiguousarray(parts[1][0])[parts[1][1]]
        return weights


class HalfSteps:
    """Both conditionals of a model. A `side` is VISIBLE or HIDDEN.

    Attributes:
        given: For each side, the law of the other layer given that one.
        laws: For each side, its stationary law.
        rel: A bound on the relative error of a mass, or of a mean as `Conditional` measures it.
    """

    def __init__(self, layers: Layers) -> None:
        self.given = (Conditional(layers), Conditional(layers.T))
        self.sizes = (layers.visible.size, layers.hidden.size)
        self.laws = (self._law(VISIBLE), self._law(HIDDEN))
        self.rel = 2 * sum(side.rel for side in self.given) + (dot_terms(max(self.sizes)) + 4) * ROUND

    def states(self, side: int) -> Indices:
        return np.arange(self.sizes[side])

    def push(self, side: int, laws: Floats) -> Floats:
        """Laws on one layer, one to a column, after half a step. Each entry errs by a relative 3.1·rel."""
        return self.laws[1 - side][:, None] * self.given[1 - side].mean(laws / self.laws[side][:, None])

    def symmetric(self, side: int, vectors: Floats) -> Floats:
        """S or Sᵀ times vectors on this layer, for S = π(v, h)/√(π(v)·π(h)).

        That errs by 2.1·rel times the product with the absolute values, and S has norm 1.
        """
        return self.roots[1 - side] * self.given[1 - side].mean(vectors / self.roots[side])

    @cached_property
    def roots(self) -> tuple[Floats, Floats]:
        return np.sqrt(self.laws[VISIBLE])[:, None], np.sqrt(self.laws[HIDDEN])[:, None]

    def _law(self, side: int) -> Floats:
        """π(x) is proportional to P(x | y)/P(y | x), for any one state y of the other layer."""
        states, other = self.states(side), np.zeros(1, dtype=np.int64)
        odds = self.given[1 - side].line(other, states) / self.given[side].line(states, other)
        law = odds / dots(odds[:, None], np.ones((len(odds), 1)))[0, 0]
        if not law.min() > _LEAST_MASS:
            raise UndecidedError("a state is too rare for floats without a stored kernel")
        return np.asarray(law)


def dots(left: Floats, right: Floats) -> Floats:
    """leftᵀ·right, summed in runs so that each term meets only `dot_terms` roundings."""
    run = dot_terms(len(left)) // 2
    return np.asarray(sum(left[at : at + run].T @ right[at : at + run] for at in range(0, len(left), run)))


def dot_terms(length: int) -> int:
    """The most roundings that a term of `dots` meets, for vectors of this length."""
    return 2 * (int(length**0.5) + 1)


def _summed(tables: list[list[Floats]], functions: Floats) -> Floats:
    """Σ weight(row, column)·f(column), for each row and each function."""
    (first_first, first_second), (second_first, second_second) = tables
    (height, width), count = second_second.shape, functions.shape[1]
    step = max(1, _TILE // (max(height, second_first.shape[1]) * width))
    by_half = functions.reshape(second_first.shape[1], width, count).swapaxes(1, 2)
    tiles = [(at, by_half[:, at : at + step].reshape(len(by_half), -1)) for at in range(0, count, step)]
    result = np.empty((len(first_first), height, count))

    def fill(half: int) -> None:
        left, right = second_first * first_first[half], (second_second * first_second[half])[:, :, None]
        for at, tile in tiles:
            result[half, :, at : at + step] = ((left @ tile).reshape(height, -1, width) @ right)[:, :, 0]

    is_large = result.size * len(functions) >= _THREADS_FROM
    list((threaded if is_large else map)(fill, range(len(result))))
    return result.reshape(len(result) * height, count)


def _halves(layer: Layer) -> list[tuple[Layer, slice]]:
    """Each half of the units as a layer of its own, with the slice of the features that it has."""
    units, features = layer.units // 2, layer.alphabet - 1
    return [
        (Layer.of(units, layer.alphabet), slice(None, units * features)),
        (Layer.of(layer.units - units, layer.alphabet), slice(units * features, None)),
    ]


def _table(
    layers: Layers, rows: tuple[Layer, slice], columns: tuple[Layer, slice], with_bias: bool
) -> tuple[Floats, float]:
    """The weights between two halves, with each row's largest near 1, and their relative error."""
    W, b = layers.W[rows[1], columns[1]], layers.b[columns[1]]
    part = Layers(rows[0], columns[0], W, 0 * W[:, 0], b if with_bias else 0 * b, Fraction(0))
    table = FloatWeights(part).block(np.arange(rows[0].size), "row")
    return table.values, table.rel


class Work:
    """Estimates for the stages of one query, and their running total.

    How far a search goes depends on its model, so each stage is held against the limits just before it runs.
    """

    def __init__(self, layers: Layers, spent_means: int) -> None:
        self._sizes = budget.capped(layers.visible.size), budget.capped(layers.hidden.size)
        self._job = "a chain of {} × {} layer states".format(
            *(budget.count_text(layer.size) for layer in (layers.visible, layers.hidden))
        )
        # The table between the two larger halves, in both directions, with its square and its logs.
        halves = (layer.alphabet ** -(-layer.units // 2) for layer in (layers.visible, layers.hidden))
        self._table_entries = 6 * math.prod(map(budget.capped, halves))
        self._spent = self.means(spent_means)

    def means(self, functions: float) -> float:
        """The seconds to carry so many functions through half a step."""
        passes = sum(self._sizes) * 8 * _ENTRY_SECONDS + math.sqrt(max(self._sizes)) * _HALF_SECONDS
        return functions * (self._sizes[0] * self._sizes[1] * _TERM_SECONDS + passes)

    @staticmethod
    def product(rows: float, columns: float, vectors: float) -> float:
        """The seconds to form a block of probabilities, and to multiply so many vectors by it."""
        return rows * columns * (_ENTRY_SECONDS + vectors * _TERM_SECONDS)

    def memory(self, functions: float, entries: float = 0) -> float:
        """The bytes to hold so many functions of a layer, and so many further floats."""
        return 8 * (2 * (functions + 8) * sum(self._sizes) + self._table_entries + entries)

    def left(self) -> float:
        """The seconds that the limit still allows."""
        return budget.current().seconds - self._spent

    def require(self, seconds: float, memory: float = 0) -> None:
        budget.require(self._job, seconds=self._spent + seconds, memory=memory)

    def affords(self, seconds: float, memory: float = 0) -> bool:
        """Whether a stage that may be left out fits. If so it is charged."""
        fits = budget.affordable(seconds=self._spent + seconds, memory=memory)
        self._spent += seconds if fits else 0
        return fits

    def charge(self, seconds: float, memory: float = 0) -> None:
        """Count a stage that is needed, or refuse the query."""
        self.require(seconds, memory)
        self._spent += seconds
