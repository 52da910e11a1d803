"""Brackets on the gap and on τ of a binary model, where only one layer's states can be listed.

docs/derivations/one-layer.md derives them. `flips` bounds the flows between neighbouring states of that
layer, and `saddles` sharpens the smallest. `upper` turns them into upper bounds on its timescales, and
`brackets` adds the lower bounds and gives the answers.
"""

from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import Enclosure, complement
from exactmix.certified.exact import ball
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import each
from exactmix.engine import Method, Stage
from exactmix.markov.mixing.queries import Distance, FirstTime, MixingQuery, TimeBounds
from exactmix.markov.spectrum.queries import Gaps, Lambda2
from exactmix.models.layers import Layers
from exactmix.samplers.alternating.one_layer.flips import CORE_STATES, MAX_UNITS, BinaryCube

if TYPE_CHECKING:
    from exactmix.samplers.alternating.one_layer.brackets import OneLayer

# No other method can list a layer with this many states.
_UNLISTED_FROM = 2**32
_CHEAP_SECONDS = 0.5
_FAST_STEPS, _FAST_RATE = 16, Fraction(1, 4)

_Asked: TypeAlias = MixingQuery | Lambda2 | Gaps


class OneLayerBrackets(Method[_Asked]):
    """Brackets from the flows between neighbouring states of the smaller layer. The other is never listed."""

    name = "one layer"
    answers = (Distance, FirstTime, Lambda2, Gaps)
    is_supplement = True

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.is_on_visible = layers.visible.units < layers.hidden.units

    @staticmethod
    def fits(layers: Layers) -> bool:
        """Whether all units are binary, and one layer can be listed."""
        sides = (layers.visible, layers.hidden)
        return all(side.alphabet == 2 for side in sides) and min(side.units for side in sides) <= MAX_UNITS

    def stage(self, query: _Asked) -> Stage:
        """It goes first where no other method can run, so that a refusal gives its cost and not theirs."""
        lumped = self.layers.lumped
        is_alone = max(lumped.visible.size, lumped.hidden.size) >= _UNLISTED_FROM
        return Stage.SHORTCUT if is_alone else Stage.FALLBACK

    def is_worthwhile(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> bool:
        """Its upper bounds suit slow chains. It would add little on one that is already proved fast."""
        if known is None or self.brackets_cost().seconds < _CHEAP_SECONDS:
            return True
        match query:
            case Distance():
                return query.t > _FAST_STEPS or known.hi == 1
            case FirstTime():
                return known.hi is None or known.hi > _FAST_STEPS
            case Lambda2():
                return bool(known.hi > _FAST_RATE)
            case Gaps():
                return bool(1 - known[0].lo > _FAST_RATE)

    def cost(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> Cost | None:
        is_from_one_start = isinstance(query, MixingQuery) and not query.is_from_worst_start
        return self.brackets_cost() if arithmetic is FLOATS and not is_from_one_start else None

    def brackets_cost(self) -> Cost:
        if "brackets" in vars(self):
            return Cost()
        m, n = sorted(self.layers.W.shape)
        edges, heavy = m * 2**m, min(2**m, CORE_STATES)
        seconds = 0.02 + 3e-5 * n * m + edges * (2.5e-8 * n + 3e-6) + 4e-10 * heavy**3
        # `saddles` does a bounded amount of work, and most models need none of it.
        seconds += min(1e-6 * edges * n, 1) + min(3e-5 * edges * n, 1)
        return Cost(seconds, 130 * edges + 80 * heavy**2 + 4e4 * n)

    def refuse(self, query: _Asked, arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        m, n = sorted(self.layers.W.shape)
        cost.require(
            f"a bracket from {budget.count_text(2**m)} states of one layer and {n:,} units of the other"
        )

    def run(
        self, query: _Asked, arithmetic: Arithmetic, known: Any
    ) -> Enclosure | TimeBounds | list[Enclosure]:
        match query:
            case Distance():
                return self.brackets.distance(query.t)
            case FirstTime():
                lo, hi = self.brackets.mixing_time(eps := query.level(arithmetic))
                return TimeBounds(
                    lo, hi, self._slow_start(lo - 1, eps) if lo > query.horizon(known) else None
                )
            case Lambda2():
                return complement(self.brackets.gap())
            case Gaps():
                gap = self.brackets.gap()
                gaps = [
                    Enclosure(gap.lo if high is None else 1 / Fraction(high), 1 / Fraction(low))
                    for low, high in self.brackets.timescales()[: query.count]
                ]
                return [gaps[0].intersection(gap), *gaps[1:]]

    @cached_property
    def brackets(self) -> "OneLayer":
        from exactmix.samplers.alternating.one_layer.brackets import OneLayer  # SciPy is slow to import.

        return OneLayer(self._cube)

    @cached_property
    def _cube(self) -> BinaryCube:
        return BinaryCube(self.layers.T if self.is_on_visible else self.layers)

    def _slow_start(self, t: int, eps: Enclosure) -> int | None:
        """A joint state whose distance after t ≥ 1 steps is proved to be eps or more, if one is found.

        The joint distance is at least a layer's own. If the hidden layer is the listed one, the distance from
        v after t steps is at least that from h after t − 1, less the chance that v does not draw h.
        """
        for state, low in self.brackets.slow_states(t if self.is_on_visible else t - 1).items():
            start, miss = (state, Fraction(0)) if self.is_on_visible else self._leading_to(state)
            if low - miss >= eps.hi:
                return start * self.layers.hidden.size
        return None

    def _leading_to(self, hidden: int) -> tuple[int, Fraction]:
        """The visible state whose fields most favour this hidden one, and a bound on P(h ≠ hidden | v)."""
        cube = self._cube
        signs = 2 * cube.points(np.array([hidden]))[0].astype(int) - 1
        is_on = cube.W @ signs > 0
        with precision(FIRST_BITS):
            fields = each(ball, np.vstack([self.layers.W[is_on], self.layers.b])).sum(axis=0)
            # Direction j of the cube is unit m − 1 − j.
            miss = sum((1 / (1 + field.exp()) for field in fields * signs[::-1].astype(object)), arb(0))
            return int("".join(map(str, is_on.astype(int))), 2), Enclosure.from_ball(miss).hi
