"""The chain of one layer alone, and the questions about the alternating sampler that it answers.

The joint state after a step is (v′, h), where h is drawn given v, and v′ given h. So whatever depends on that
state can be summed out over the larger layer, which leaves a linear system on the smaller one.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic, cached_for, indicator, masked
from exactmix.certified.tables import Indices, Mask, Table
from exactmix.engine import Method
from exactmix.markov.absorbing import AbsorbingChain, dense_cost
from exactmix.markov.evolution import LawAfter, Masses, power_cost, times_power
from exactmix.markov.hitting import Covariances, LinearSystem
from exactmix.markov.transition import Form, Symmetry, Transition
from exactmix.models.layers import Layers, are_rational, height_of
from exactmix.progress import track
from exactmix.samplers.alternating.joint import Joint, joint_cost, size_text

_CHUNK_ENTRIES = 2**17


class StepOfLayers(Transition):
    """A step that alternates between two layers."""

    layers: Layers

    @cached_property
    def is_rational(self) -> bool:
        return are_rational(self.layers)

    @cached_property
    def height(self) -> int:
        return height_of(self.layers)


class LayerStep(StepOfLayers):
    """The chain of `layers.hidden` alone: draw the other layer, and then this one."""

    symmetry = Symmetry.POSITIVE

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self._joints: dict[Arithmetic, Joint] = {}

    @property
    def size(self) -> int:
        return self.layers.hidden.size

    @property
    def description(self) -> str:
        return size_text(self.layers)

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return joint_cost(self.layers, arithmetic, form)

    def matrix(self, arithmetic: Arithmetic) -> Table:
        return self.joint(arithmetic).round_trip()

    def law(self, arithmetic: Arithmetic) -> Table:
        return self.joint(arithmetic).column_law

    def symmetric(self, arithmetic: Arithmetic) -> Table:
        return self.joint(arithmetic).symmetric_round_trip()

    def factors(self, arithmetic: Arithmetic) -> Sequence[Table]:
        factor = self.joint(arithmetic).symmetric_factor()
        return [factor.T, factor]

    def joint(self, arithmetic: Arithmetic) -> Joint:
        return cached_for(arithmetic, self._joints, lambda: Joint(self.layers, arithmetic))


def is_visible_smaller(layers: Layers) -> bool:
    return layers.visible.size < layers.hidden.size


def smaller_layer(layers: Layers) -> LayerStep:
    """The chain of the layer that has fewer states."""
    return LayerStep(layers.T if is_visible_smaller(layers) else layers)


class LayerSystem(LinearSystem):
    """Hitting times and autocorrelations of the alternating sampler, from the chain of its smaller layer.

    Twins are not lumped, as a set or a function may tell them apart. The tables here have a row for each
    state of the larger layer, and a column for each state of the smaller.
    """

    has_every_move = True

    def __init__(self, layers: Layers) -> None:
        self.layers, self.is_on_visible = layers, is_visible_smaller(layers)

    @cached_property
    def kernel(self) -> LayerStep:
        return smaller_layer(self.layers)

    def size(self, step: Transition) -> int:
        return self.kernel.size

    def system_cost(self, step: Transition, arithmetic: Arithmetic) -> Cost:
        joint, square = budget.capped(step.size), budget.capped(self.kernel.size) ** 2
        tables = Cost(10 * joint * arithmetic.entry_seconds, 3 * joint + 8 * square * arithmetic.entry_bytes)
        return self.kernel.cost(arithmetic).then(tables).then(dense_cost(self.kernel.size, arithmetic))

    def absorbing(
        self, step: Transition, free: Mask, starts: Indices, arithmetic: Arithmetic
    ) -> tuple[AbsorbingChain, Table]:
        free, start = self._laid_out(free), starts[:1] // self.layers.hidden.size
        moves = exits = None
        for rows, there, back in self._chunks(arithmetic):
            if self.is_on_visible:
                moves = _plus(moves, there.T @ masked(back, free[rows]))
            else:
                moves = _plus(moves, masked(there, free[rows]).T @ back)
            exits = _plus(exits, self._into(~free[rows], there, back))
        assert moves is not None and exits is not None
        chain = AbsorbingChain(moves, exits)
        if self.is_on_visible:
            return chain, indicator(start[:, None] == np.arange(self.kernel.size), arithmetic)
        return chain, self.kernel.joint(arithmetic).given_row(start)

    def arrivals(self, step: Transition, free: Mask, targets: Mask, arithmetic: Arithmetic) -> Table:
        targets = self._laid_out(targets)
        parts = (self._into(targets[rows], there, back) for rows, there, back in self._chunks(arithmetic))
        return reduce(operator.add, parts)

    def _into(self, states: Mask, there: Table, back: Table) -> Table:
        """For each state of the smaller layer, the chance that the next joint state is among these."""
        return there.T @ masked(back, states).sum(1) if self.is_on_visible else masked(there, states).sum(0).T

    def covariances(self, step: Transition, values: Table, arithmetic: Arithmetic) -> Covariances:
        values, law = self._laid_out(values), self.kernel.law(arithmetic)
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
        return Covariances(self.kernel.matrix(arithmetic), law, before, after, square)

    def _laid_out(self, by_state: Any) -> Any:
        grid = by_state.reshape(self.layers.visible.size, self.layers.hidden.size)
        return grid.T if self.is_on_visible else grid

    def _chunks(self, arithmetic: Arithmetic) -> Iterator[tuple[Indices, Table, Table]]:
        """Some rows, their probabilities given each column, and the law of the column given each."""
        joint = self.kernel.joint(arithmetic)
        step = max(joint.columns, _CHUNK_ENTRIES // max(joint.columns, 16))
        firsts = range(0, joint.rows, step)
        for first in track(firsts, "Summing out one layer") if len(firsts) > 1 else firsts:
            rows = np.arange(first, min(first + step, joint.rows))
            yield rows, joint.given_column(rows), joint.given_row(rows)


class LayerPower(Method[LawAfter]):
    """The alternating sampler's law at time t: that of h, from the smaller layer's chain, times P(v | h)."""

    name = "layer power"
    answers = (LawAfter,)

    def __init__(self, layers: Layers) -> None:
        self._layers = layers

    def cost(self, query: LawAfter, arithmetic: Arithmetic, known: Masses | None) -> Cost:
        kernel, joint = smaller_layer(self._layers), budget.capped(query.step.size)
        tables = Cost(6 * joint * arithmetic.entry_seconds, 6 * joint * arithmetic.entry_bytes)
        powers = power_cost(kernel.size, query.t, arithmetic)
        return kernel.cost(arithmetic).then(powers).then(tables).then(query.listing_cost(arithmetic))

    def run(self, query: LawAfter, arithmetic: Arithmetic, known: Masses | None) -> Masses:
        joint, kernel = Joint(self._layers, arithmetic), smaller_layer(self._layers).matrix(arithmetic)
        visible, v = np.arange(joint.rows), query.start // joint.columns
        if is_visible_smaller(self._layers):
            first = indicator(visible[None] == v, arithmetic)
            laws = times_power(first, kernel, query.t - 1, arithmetic, query.digits) @ joint.given_row(
                visible
            )
        else:
            laws = times_power(joint.given_row(visible[[v]]), kernel, query.t - 1, arithmetic, query.digits)
        # The law of h is a mixture of these, so its bounds are their least and their greatest entries.
        lows, highs = laws.bounds()
        ends = laws[np.array([lows.argmin(axis=0), highs.argmax(axis=0)]), np.arange(joint.columns)]
        return query.masses((ends[:, None] * joint.given_column(visible)).reshape(2, -1))


def _plus(total: Table | None, more: Table) -> Table:
    return more if total is None else total + more
