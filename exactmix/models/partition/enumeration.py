"""Enumerate the smaller layer, and sum the other out in closed form. Twin units count as one group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, ball_matrix
from exactmix.certified.exact import ball
from exactmix.certified.tables import FlintTable, Integers, each, objects
from exactmix.models.layers import Layer, Layers
from exactmix.models.partition import blocked
from exactmix.models.partition.grid import Grid
from exactmix.progress import track

_BALL_COLUMN_ENTRIES = 2**17
_QUIET_ROWS = 64


@dataclass(frozen=True)
class Enumeration:
    """The hidden layer of `layers` is enumerated. `order` finds the model's units among v and then h."""

    layers: Layers
    exchanged: bool
    order: Integers | None

    @staticmethod
    def of(layers: Layers, order: Integers | None = None) -> "Enumeration":
        lumped = layers.lumped
        # Listing a softmax layer also takes a tally for each further value of its units.
        per_visible_state = len(lumped.b) + lumped.visible.alphabet - 2
        exchanged = lumped.visible.size * per_visible_state < lumped.hidden.size * len(lumped.a)
        return Enumeration(lumped.T if exchanged else lumped, exchanged, order)

    @property
    def job(self) -> str:
        return f"summing over the {budget.count_text(self.layers.hidden.size)} states of one layer"

    @property
    def units(self) -> int:
        return self.layers.visible.units + self.layers.hidden.units

    def cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        if arithmetic is FLOATS:
            return blocked.cost(self.layers, marginals)
        entries = budget.capped(self.layers.hidden.size) * (len(self.layers.a) + 1)
        operations = (7 if marginals else 3) * entries + 8 * self.layers.W.size
        memory = 8 * arithmetic.entry_bytes * (self.layers.W.size + min(entries, _BALL_COLUMN_ENTRIES))
        return Cost(operations * arithmetic.entry_seconds, memory)

    def log_partition(self, arithmetic: Arithmetic) -> arb:
        return self._sums(arithmetic, marginals=False)[0] + ball(self.layers.offset)

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        _, *tables = self._sums(arithmetic, marginals=True)
        sides = [
            [[table[group, value] for value in renamed] for group, renamed in layer.members]
            for table, layer in zip(tables, (self.layers.visible, self.layers.hidden), strict=True)
        ]
        units = sides[1] + sides[0] if self.exchanged else sides[0] + sides[1]
        return [p for unit in (range(len(units)) if self.order is None else self.order) for p in units[unit]]

    def pairs_cost(self, arithmetic: Arithmetic) -> Cost:
        seconds, memory = self.cost(arithmetic, marginals=True)
        entries = 4 * self.layers.W.size
        if arithmetic is FLOATS:
            return Cost(1.3 * seconds + 3e-6 * entries, memory + 200 * entries)
        halves = 3 * math.sqrt(budget.capped(self.layers.hidden.size))
        return Cost(seconds + 2 * halves * entries * arithmetic.entry_seconds, 2 * memory)

    def pairs(self, arithmetic: Arithmetic) -> NDArray[Any]:
        """P(vᵢ = k, hⱼ = l) at [i, k, j, l], for the layers that were given to `of`."""
        table = self._sums(arithmetic, marginals=True, pairs=True)[1]
        for layer in (self.layers.visible, self.layers.hidden):
            groups, renamed = zip(*layer.members, strict=True)
            table = table[np.array(groups)[:, None], np.array(renamed)].transpose(2, 3, 0, 1)
        return table.transpose(2, 3, 0, 1) if self.exchanged else table

    def _sums(self, arithmetic: Arithmetic, marginals: bool, pairs: bool = False) -> blocked.Sums:
        return (blocked.sums if arithmetic is FLOATS else _ball_sums)(self.layers, marginals, pairs)


class BallRow(NamedTuple):
    """For each column: its weight, and for each summed group the odds of its values and 1 plus their sum."""

    state: Integers
    masses: NDArray[Any]
    odds: NDArray[Any]
    factors: NDArray[Any]


class BallRows:
    """The hidden layer's states in balls, one row of the grid at a time."""

    def __init__(self, layers: Layers) -> None:
        self._layers, size = layers, layers.hidden.size
        self.grid = Grid.of(layers.hidden, min(2 * math.isqrt(size), _BALL_COLUMN_ENTRIES / len(layers.a)))
        self._weights = ball_matrix(np.vstack([layers.W, layers.b]).T)

    def __iter__(self) -> Iterator[BallRow]:
        summed, rows = self._layers.visible, range(self.grid.height)
        column_odds, column_weights = self._exponentials(self.grid.columns())
        biases = each(lambda bias: ball(bias).exp(), self._layers.a)
        column_odds = column_odds * biases.reshape(column_odds.shape[1:])
        counts = objects(list(summed.counts))
        for row in rows if len(rows) <= _QUIET_ROWS else track(rows, "Summing in balls"):
            state = self.grid.rows(row, 1)
            row_odds, row_weight = self._exponentials(state)
            odds = column_odds * row_odds
            factors = odds.sum(axis=2) + 1
            powers = factors if summed.units == len(counts) else factors**counts
            yield BallRow(state, powers.prod(axis=1) * column_weights * row_weight, odds, factors)

    def _exponentials(self, states: Integers) -> tuple[NDArray[Any], NDArray[Any]]:
        """What each state contributes to the odds of the summed units' values, and to its own weight."""
        listed = self._layers.hidden
        factors = each(
            arb.exp, FlintTable.of(arb_mat(listed.features(states).tolist()) * self._weights).values
        )
        odds = factors[:, :-1].reshape(len(states), -1, self._layers.visible.alphabet - 1)
        return odds, factors[:, -1] * _multiplicities(listed, states)


def _ball_sums(layers: Layers, marginals: bool, pairs: bool) -> blocked.Sums:
    listed, rows = layers.hidden, BallRows(layers)
    grid, counts = rows.grid, objects(list(listed.counts))[:, None]
    by_column: Any = 0
    by_value: Any = 0
    row_tallies: Any = 0
    row_pairs: Any = 0
    for state, mass, odds, factors in rows:
        by_column = by_column + mass
        if marginals:
            shares = (mass[:, None] / factors)[:, :, None]
            values, tally = (
                np.concatenate([shares, shares * odds], axis=2),
                listed.tallies(state)[0].astype(object),
            )
            by_value = by_value + (values if pairs else values.sum(axis=0))
            row_tallies = row_tallies + tally * mass.sum()
            if pairs:
                row_pairs = row_pairs + np.multiply.outer(values.sum(axis=0), tally)
    total = by_column.sum()
    if not marginals:
        return total.log(), np.empty(0), np.empty(0)
    column_tallies = listed.tallies(grid.columns()).astype(object)
    if pairs:
        by_value = grid.merged(row_pairs, np.tensordot(by_value, column_tallies, (0, 0))) / counts
    tallies = grid.merged(row_tallies, (column_tallies * by_column[:, None, None]).sum(axis=0)) / counts
    return total.log(), by_value / total, tallies / total


def _multiplicities(layer: Layer, states: Integers) -> NDArray[Any] | int:
    """How many arrangements of the units make up each state."""
    if layer.units == len(layer.counts):
        return 1
    orders = math.prod(map(arb.fac_ui, layer.counts))
    return objects([orders / math.prod(map(arb.fac_ui, t.ravel().tolist())) for t in layer.tallies(states)])
