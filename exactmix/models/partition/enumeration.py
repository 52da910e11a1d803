"""Enumerate the smaller layer, and sum the other out in closed form. Twin units count as one group."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.array_types import Integers
from exactmix.certified.exact import ball
from exactmix.certified.tables import FLOATS, Arithmetic, FlintTable, ball_matrix, each, objects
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

    def cost(self, arithmetic: Arithmetic, marginals: bool = False) -> tuple[float, float]:
        if arithmetic is FLOATS:
            return blocked.cost(self.layers, marginals)
        entries = budget.capped(self.layers.hidden.size) * (len(self.layers.a) + 1)
        operations = (7 if marginals else 3) * entries + 8 * self.layers.W.size
        memory = 8 * arithmetic.entry_bytes * (self.layers.W.size + min(entries, _BALL_COLUMN_ENTRIES))
        return operations * arithmetic.entry_seconds, memory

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

    def _sums(self, arithmetic: Arithmetic, marginals: bool) -> blocked.Sums:
        return (blocked.sums if arithmetic is FLOATS else _ball_sums)(self.layers, marginals)


def _ball_sums(layers: Layers, marginals: bool) -> blocked.Sums:
    summed, listed = layers.visible, layers.hidden
    grid = Grid.of(listed, min(2 * math.isqrt(listed.size), _BALL_COLUMN_ENTRIES / len(layers.a)))
    weights = ball_matrix(np.vstack([layers.W, layers.b]).T)

    def exponentials(states: Integers) -> tuple[NDArray[Any], NDArray[Any]]:
        """What each state contributes to the odds of the summed units' values, and to its own weight."""
        logs = FlintTable.of(arb_mat(listed.features(states).tolist()) * weights).values
        factors = each(arb.exp, logs)
        odds = factors[:, :-1].reshape(len(states), -1, summed.alphabet - 1)
        return odds, factors[:, -1] * _multiplicities(listed, states)

    column_odds, column_weights = exponentials(grid.columns())
    column_odds = column_odds * each(lambda bias: ball(bias).exp(), layers.a).reshape(column_odds.shape[1:])
    counts = objects(list(summed.counts))
    by_column: Any = 0
    by_value: Any = 0
    row_tallies: Any = 0
    rows = range(grid.height)
    for row in rows if len(rows) <= _QUIET_ROWS else track(rows, "Summing in balls"):
        state = grid.rows(row, 1)
        row_odds, row_weight = exponentials(state)
        odds = column_odds * row_odds
        factors = odds.sum(axis=2) + 1
        powers = factors if summed.units == len(counts) else factors**counts
        mass = powers.prod(axis=1) * column_weights * row_weight
        by_column = by_column + mass
        if marginals:
            shares = (mass[:, None] / factors)[:, :, None]
            by_value = by_value + np.concatenate([shares, shares * odds], axis=2).sum(axis=0)
            row_tallies = row_tallies + listed.tallies(state)[0].astype(object) * mass.sum()
    total = by_column.sum()
    if not marginals:
        return total.log(), np.empty(0), np.empty(0)
    column_tallies = (listed.tallies(grid.columns()).astype(object) * by_column[:, None, None]).sum(axis=0)
    tallies = grid.merged(row_tallies, column_tallies) / objects(list(listed.counts))[:, None]
    return total.log(), by_value / total, tallies / total


def _multiplicities(layer: Layer, states: Integers) -> NDArray[Any] | int:
    """How many arrangements of the units make up each state."""
    if layer.units == len(layer.counts):
        return 1
    orders = math.prod(map(arb.fac_ui, layer.counts))
    return objects([orders / math.prod(map(arb.fac_ui, t.ravel().tolist())) for t in layer.tallies(states)])
