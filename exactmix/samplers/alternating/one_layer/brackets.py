"""What the flips of one layer prove about the alternating sampler.

If s is the listed layer's own worst distance, s(t) ≤ d(t) ≤ s(t − 1), whichever layer that is.
"""

import math
from fractions import Fraction
from functools import cached_property

from flint import arb

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.precision import precision
from exactmix.certified.tables import Floats
from exactmix.models.layers import Layers
from exactmix.samplers.alternating.one_layer.ceilings import Ceilings, ceilings
from exactmix.samplers.alternating.one_layer.cube import CORE_STATES, Cube
from exactmix.samplers.alternating.one_layer.flips import Flips
from exactmix.samplers.alternating.one_layer.trials import Decay, Trials

SLOW_FUNCTIONS = 12
_TRIED = 3
_BITS = 1024


class OneLayer:
    """For two binary layers without groups of twins. The hidden one is listed."""

    def __init__(self, layers: Layers, core_states: int = CORE_STATES) -> None:
        self._layers, self._core_states = layers, core_states
        self._count = min(SLOW_FUNCTIONS, layers.hidden.size - 1)

    def timescales(self) -> list[tuple[float, float | None]]:
        """Below and above the slowest 1/(1 − λ), where None is no bound."""
        floors = self._trials.floors(self.slow_functions) + [1.0] * self._count
        floors[0] = max(floors[0], float(1 / self.gap().hi) * (1 - 1e-15))
        found = self._solved[0]
        return [(floors[k], None if found is None else float(found.times[k])) for k in range(self._count)]

    def gap(self) -> Enclosure:
        found = self._solved[0]
        highs = (Fraction(decay.rate) for decay in self._decays)
        return Enclosure(
            Fraction(0) if found is None else 1 / Fraction(found.times[0]), min(highs, default=Fraction(1))
        )

    def distance(self, t: int) -> Enclosure:
        """d(t) from the worst start, for t ≥ 1."""
        found, highs = self._solved[0], [Fraction(1)]
        with precision(_BITS):
            lows = [decay.share * (t * arb(-decay.rate).log1p()).exp() for decay in self._decays]
            if found is not None:
                relaxation, kemeny = arb(float(found.times[0])), arb(found.kemeny)
                # A very rare state makes this exponent too large for an enclosure to hold its power.
                exponent = (self._log_reach() - (t - 1) / relaxation).min(arb(0))
                highs.append(Enclosure.from_ball(exponent.exp()).hi)
                if t - 1 > kemeny:
                    highs.append(
                        Enclosure.from_ball(1 / (1 + (t - 1 - kemeny) ** 2 / relaxation / kemeny)).hi
                    )
            return Enclosure(max([Fraction(0), *(Enclosure.from_ball(low).lo for low in lows)]), min(highs))

    def mixing_time(self, eps: Enclosure) -> tuple[int, int | None]:
        """Below and above the first t ≥ 1 with d(t) < eps, where None is no bound."""
        found = self._solved[0]
        with precision(_BITS):
            level = eps.ball()
            lows = [(decay.share / level).log() / -arb(-decay.rate).log1p() for decay in self._decays]
            lo = max([1, *(math.floor(Enclosure.from_ball(low).lo) + 1 for low in lows)])
            if found is None:
                return lo, None
            relaxation, kemeny = arb(float(found.times[0])), arb(found.kemeny)
            by_gap = relaxation * (self._log_reach() - level.log())
            by_sum = kemeny + ((1 / level - 1) * relaxation * kemeny).abs_upper().sqrt()
            return lo, max(math.floor(Enclosure.from_ball(by_gap.min(by_sum)).hi), 0) + 2

    def slow_states(self, t: int) -> dict[int, Fraction]:
        """Some listed states, each with a lower bound on that layer's distance after t steps from it."""
        lows: dict[int, Fraction] = {}
        with precision(_BITS):
            for decay in self._decays:
                low = Enclosure.from_ball(decay.share * (t * arb(-decay.rate).log1p()).exp() - decay.leak).lo
                if low > lows.get(decay.state, 0):
                    lows[decay.state] = low
        return lows

    @cached_property
    def flips(self) -> Flips:
        return Flips.of(Cube(self._layers.W, self._layers.a, self._layers.b))

    @cached_property
    def slow_functions(self) -> Floats:
        """Uncertified slow eigenfunctions on the listed layer, one to a column, slowest first."""
        return self._trials.separated(self._solved[1])

    @cached_property
    def _solved(self) -> tuple[Ceilings | None, Floats]:
        return ceilings(self.flips, self._core_states, self._count)

    @cached_property
    def _trials(self) -> Trials:
        return Trials(self.flips)

    @cached_property
    def _decays(self) -> list[Decay]:
        tried = [*self.slow_functions.T[:_TRIED], self._solved[1][:, 0]]
        return [decay for function in tried for decay in self._trials.decays(function)]

    def _log_reach(self) -> arb:
        """Above ln 1/(2·√π_min), as s(t) ≤ λ₂ᵗ/(2·√π_min)."""
        cube = self.flips.cube
        return (arb(cube.slack) - float(cube.log_mass.min())) / 2 - arb(2).log()
