"""The two conditionals of a model as operators, applied by matrix products and never stored.

Split each layer's units in two. A joint weight is then a product of four table entries, one for each pair of
halves, and the mean of a function over the next layer costs one small product for each half of a state.
"""

from fractions import Fraction
from functools import cached_property

import numpy as np

from exactmix.certified.tables import ROUND, Floats, Indices
from exactmix.errors import UndecidedError
from exactmix.models.layers import Layer, Layers
from exactmix.parallel import threaded
from exactmix.samplers.alternating.weights import FloatWeights

VISIBLE, HIDDEN = 0, 1
NEGLIGIBLE = 1e-40
"""Above what underflow costs a mean of a function of size 1e100, and no density to π is larger."""
_LEAST_MASS = 1e-100
_LEAST_TOTAL = 1e-150
_LEAST_WEIGHT = 1e-280
_TILE = 2**18
_THREADS_FROM = 2**26


class Conditional:
    """The law of the column layer given the row layer. Here `layers.visible` is the row layer.

    A mean errs by at most `rel` times the mean of the absolute value, and an entry by a relative `rel`. Both
    have four tables' errors, six roundings and two nested sums, and so has the total that divides them.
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
        """Σ P(column | row)²·f(column), for proposals."""
        squared = [[table**2 for table in pair] for pair in self._tables]
        return (_summed(squared, function[:, None]) / self._totals**2)[:, 0]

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
    """`given[side]` leads from that layer to the other, and `laws[side]` is its stationary law.

    `rel` bounds the relative error of a mass, or of a mean as `Conditional` measures it.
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
    """Each half as a layer, with its features."""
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
