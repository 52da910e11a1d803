"""Brackets on the gap, the timescales and τ of a model, where only one layer's states can be listed.

A model trained on images has a small layer whose states can be listed, and a large one whose states cannot,
so no kernel can be formed. The listed layer is binary, and the other is binary or Gaussian.

`flips` bounds the flows between neighbouring states of the listed layer, and `saddles` sharpens the smallest.
All the flows cost about m·2ᵐ·n operations for each node of a quadrature. `upper` turns them into upper bounds
on the timescales, and `brackets` adds the lower bounds and gives the answers. Each module derives its own
step. A language model wrote those proofs, and no proof assistant has checked them. They share this notation:

- h is a state of the listed layer, which has m units. The states are the corners of a cube.
- K is that layer's own chain, h → v → h′, and π is its law. K is reversible, with eigenvalues λₖ ≥ 0.
- tₖ = 1/(1 − λₖ) are the timescales, slowest first, and κ is their sum. The gap is 1/t₁.
- pⱼ = P(hⱼ = 1 | v). Given v, the units of h are independent.
- D(g) = E Var(g(h) | v) is the Dirichlet form of K.
- qₑ = π(h)·P(h′ⱼ ≠ hⱼ | h) is the flow on the edge e that flips unit j of h. It is the same from both ends.
- D₁(g) = Σ qₑ(Δₑg)², where Δₑg is the rise of g along e.

**D₁ is within a factor m of D.** Given v, expand g in the orthonormal products of the units. Then Var g = Σ
ĝ(S)² over the non-empty sets S, and the same sum with the weights |S| has mean D₁(g). So

    D₁/m ≤ D ≤ D₁.

**Any flow bounds D below.** Let u give a number to each edge, and put F = Σⱼ (hⱼ − pⱼ)·uⱼ(h), where uⱼ(h) is
the number on the edge that flips unit j. Given v, F has mean 0. So E gF = Σ qₑuₑΔₑg, and Cauchy-Schwarz gives

    (Σ qₑuₑΔₑg)² ≤ D(g)·N(u)²,     N(u)² = E F² = Σ qₑuₑ² + 2·Σ q_f·Δₖuⱼ·Δⱼuₖ.

The last sum is over the square faces f, in directions j and k, and q_f is the mean of pⱼ(1 − pⱼ)pₖ(1 − pₖ) on
the event that the other units are as on f. Its terms are at most q_f(Δₖuⱼ + Δⱼuₖ)²/2. Also N(u)² ≤ m·Σ qₑuₑ²,
by Cauchy-Schwarz over the m terms of F.

**Leaving a set.** The probability of leaving a set S of corners in one step is D(1_S)/π(S). With x = D₁(1_S),
that numerator is at most x. Taking u = Δ1_S shows that it is at least x²/N(u)².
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

    def bounds_by_spectrum(self, query: _Asked) -> bool:
        return isinstance(query, MixingQuery)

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
