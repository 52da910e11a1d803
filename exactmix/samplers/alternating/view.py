"""Hitting times and autocorrelations of the alternating sampler, from the chain of its smaller layer.

The joint state after a step is (v′, h), where h is drawn from v, and v′ from h. So whatever depends on that
state can be summed out with the larger layer. Twins are not lumped, as a set or a function may part them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices, Mask
from exactmix.certified.table_types import Table
from exactmix.certified.tables import Arithmetic
from exactmix.markov import absorption
from exactmix.markov.views import Lagged, View, Wandering, indicator, masked
from exactmix.models.layers import Layers
from exactmix.progress import track
from exactmix.samplers.alternating.step import LayerStep

_CHUNK_ENTRIES = 2**17


@dataclass(frozen=True)
class LayerView(View):
    """Tables have a row for each state of the larger layer, and a column for each of the smaller."""

    layers: Layers

    @property
    def is_on_visible(self) -> bool:
        return self.layers.visible.size < self.layers.hidden.size

    @cached_property
    def core(self) -> LayerStep:
        return LayerStep(self.layers.T if self.is_on_visible else self.layers)

    @property
    def size(self) -> int:
        return self.core.size

    def cost(self, arithmetic: Arithmetic) -> Cost:
        joint, square = budget.capped(self.step.size), budget.capped(self.size) ** 2
        tables = Cost(10 * joint * arithmetic.entry_seconds, 3 * joint + 8 * square * arithmetic.entry_bytes)
        return self.core.cost(arithmetic).then(tables).then(absorption.cost(self.size, arithmetic))

    def within(self, free: Mask, starts: Indices, arithmetic: Arithmetic) -> Wandering:
        free, start = self._laid_out(free), starts[:1] // self.layers.hidden.size
        moves = exits = None
        for rows, there, back in self._chunks(arithmetic):
            if self.is_on_visible:
                moves = _plus(moves, there.T @ masked(back, free[rows]))
                exits = _plus(exits, there.T @ masked(back, ~free[rows]).sum(1))
            else:
                moves = _plus(moves, masked(there, free[rows]).T @ back)
                exits = _plus(exits, masked(there, ~free[rows]).sum(0).T)
        assert moves is not None and exits is not None
        if self.is_on_visible:
            return Wandering(moves, exits, indicator(start[:, None] == np.arange(self.size), arithmetic))
        return Wandering(moves, exits, self.core.joint(arithmetic).given_row(start))

    def lagged(self, values: Table, arithmetic: Arithmetic) -> Lagged:
        values, law = self._laid_out(values), self.core.law(arithmetic)
        before = after = square = None
        for rows, there, back in self._chunks(arithmetic):
            weighted = there * law * values[rows]
            square = _plus(square, (weighted * values[rows]).sum(0).sum(1))
            if self.is_on_visible:
                before = _plus(before, weighted.sum(0))
                after = _plus(after, there.T @ (back * values[rows]).sum(1))
            else:
                before = _plus(before, weighted.sum(1).T @ back)
                after = _plus(after, (there * values[rows]).sum(0).T)
        assert before is not None and after is not None and square is not None
        return Lagged(self.core.matrix(arithmetic), law, before, after, square)

    def _laid_out(self, by_state: Any) -> Any:
        grid = by_state.reshape(self.layers.visible.size, self.layers.hidden.size)
        return grid.T if self.is_on_visible else grid

    def _chunks(self, arithmetic: Arithmetic) -> Iterator[tuple[Indices, Table, Table]]:
        """Some rows, their probabilities given each column, and the law of the column given each."""
        joint = self.core.joint(arithmetic)
        step = max(joint.columns, _CHUNK_ENTRIES // max(joint.columns, 16))
        firsts = range(0, joint.rows, step)
        for first in track(firsts, "Summing out one layer") if len(firsts) > 1 else firsts:
            rows = np.arange(first, min(first + step, joint.rows))
            yield rows, joint.given_column(rows), joint.given_row(rows)


def _plus(total: Table | None, more: Table) -> Table:
    return more if total is None else total + more
