"""The brackets of one listed layer, offered where nothing sharper is in reach."""

from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, complement
from exactmix.certified.exact import ball
from exactmix.certified.ladder import NotServedError
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.table_types import each
from exactmix.certified.tables import FLOATS, Arithmetic
from exactmix.markov.mixing import TimeBounds
from exactmix.markov.transition import Solver
from exactmix.models.layers import Layers
from exactmix.samplers.alternating.one_layer.cube import CORE_STATES, MAX_UNITS

if TYPE_CHECKING:
    from exactmix.samplers.alternating.one_layer.brackets import OneLayer

_UNLISTED_FROM = 2**32


class OneLayerSolver(Solver):
    name = "one layer"
    follows_steps = False

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self.is_on_visible = layers.visible.units < layers.hidden.units
        self._oriented = layers.T if self.is_on_visible else layers
        self._brackets: OneLayer | None = None

    @staticmethod
    def applies(layers: Layers) -> bool:
        sides = (layers.visible, layers.hidden)
        return all(side.alphabet == 2 for side in sides) and min(side.units for side in sides) <= MAX_UNITS

    @property
    def goes_first(self) -> bool:
        """Then no other route can run, and a refusal should give this one's cost."""
        lumped = self._layers.lumped
        return max(lumped.visible.size, lumped.hidden.size) >= _UNLISTED_FROM

    def distance(self, arithmetic: Arithmetic, t: int, states: range) -> tuple[Enclosure, None]:
        if states.stop - states.start != self._layers.visible.size * self._layers.hidden.size:
            raise NotServedError("the distance from one start needs both layers' states to be listed")
        return self.brackets(arithmetic).distance(t), None

    def narrow_time(self, arithmetic: Arithmetic, eps: Enclosure, bounds: TimeBounds) -> None:
        lo, hi = self.brackets(arithmetic).mixing_time(eps)
        bounds.lift(lo, self._slow_start(lo - 1, eps) if lo > bounds.lo else None)
        if hi is not None:
            bounds.cap(hi)

    def modulus(self, arithmetic: Arithmetic, digits: int) -> Enclosure:
        return complement(self.brackets(arithmetic).gap())

    def gaps(self, count: int) -> list[Enclosure]:
        return [
            Enclosure(Fraction(0) if high is None else 1 / Fraction(high), 1 / Fraction(low))
            for low, high in self.brackets().timescales()[:count]
        ]

    def brackets(self, arithmetic: Arithmetic = FLOATS) -> "OneLayer":
        """Of the smaller layer. Raises LimitError before any work that is past the limits."""
        if arithmetic is not FLOATS:
            raise NotServedError("the brackets of one layer are found in floats")
        if self._brackets is not None:
            return self._brackets
        n, m = self._oriented.W.shape
        edges, core = m * 2**m, min(2**m, CORE_STATES)
        budget.require(
            f"a bracket from {budget.count_text(2**m)} states of one layer and {n:,} units of the other",
            seconds=0.02 + 3e-5 * n * m + edges * (2.5e-8 * n + 3e-6) + 4e-10 * core**3,
            memory=130 * edges + 80 * core**2 + 4e4 * n,
        )
        from exactmix.samplers.alternating.one_layer.brackets import OneLayer  # SciPy is slow to import.

        self._brackets = OneLayer(self._oriented)
        return self._brackets

    def _slow_start(self, t: int, eps: Enclosure) -> int | None:
        """A joint state whose distance after t ≥ 1 steps is proved to be eps or more, if one is found.

        The joint distance is at least a layer's own. If the hidden layer is the listed one, the distance from
        v after t steps is at least that from h after t − 1, less the chance that v does not draw h.
        """
        for state, low in self.brackets().slow_states(t if self.is_on_visible else t - 1).items():
            start, miss = (state, Fraction(0)) if self.is_on_visible else self._leading_to(state)
            if low - miss >= eps.hi:
                return start * self._layers.hidden.size
        return None

    def _leading_to(self, hidden: int) -> tuple[int, Fraction]:
        """The visible state whose fields most favour this hidden one, and a bound on P(h ≠ hidden | v)."""
        cube = self.brackets().flips.cube
        signs = 2 * cube.points(np.array([hidden]))[0].astype(int) - 1
        is_on = cube.W @ signs > 0
        with precision(FIRST_BITS):
            fields = each(ball, np.vstack([self._layers.W[is_on], self._layers.b])).sum(axis=0)
            # Direction j of the cube is unit m − 1 − j.
            miss = sum((1 / (1 + field.exp()) for field in fields * signs[::-1].astype(object)), arb(0))
            return int("".join(map(str, is_on.astype(int))), 2), Enclosure.from_ball(miss).hi
