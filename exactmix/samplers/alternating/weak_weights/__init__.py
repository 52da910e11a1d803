"""Brackets on λ₂, the timescales, d(t) and τ at any size, where the weights are weak. No state is listed.

`bounds` has two theorems, by the spectral norm of the weights and by that of the influences, and some lower
bounds. Each method `quotes_theorem`, so no claim is ever checked with one.
"""

import math
from abc import abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from flint import arb

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import singular_value
from exactmix.certified.enclosure import Enclosure, complement
from exactmix.certified.parse import floats
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import Floats
from exactmix.engine import Method, Stage
from exactmix.errors import UndecidedError
from exactmix.markov.mixing.queries import Distance, FirstTime, MixingQuery, TimeBounds
from exactmix.markov.spectrum.queries import Gaps, Lambda2
from exactmix.models.layers import Layers
from exactmix.samplers.alternating.weak_weights.bounds import (
    LowerBounds,
    UpperBounds,
    by_influence,
    by_spectral_norm,
)

# Up to this many joint states, and this many in the smaller layer, the exact methods are quick and go first.
_QUICK_STATES, _QUICK_KERNEL = 2**22, 2**10
# A distance that is bounded only from below, and by less than this, is not worth giving.
_TELLING = Fraction(1, 100)

_Asked: TypeAlias = MixingQuery | Lambda2 | Gaps
_Answer: TypeAlias = Enclosure | TimeBounds | list[Enclosure]


def weak_weight_methods(layers: Layers, *, is_joint: bool = True) -> list[Method[Any]]:
    """The methods for the step that draws `layers.hidden`, and then `layers.visible`. Twins are not lumped.

    Without `is_joint` they are for the chain of the visible layer alone, which is no further from its law.
    """
    weights = _Weights(layers)
    if layers.visible.alphabet == layers.hidden.alphabet == 2:
        spectral = SpectralNormBound(weights)
        return [spectral, InfluenceBound(weights), MeanFieldBound(weights, spectral, is_joint)]
    return [InfluenceBound(weights)]


class _Weights:
    """What the methods share of one model."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers

    @cached_property
    def rounded(self) -> Floats:
        return floats(self.layers.W)

    @cached_property
    def norm(self) -> Fraction:
        """An upper bound on ‖W‖₂."""
        return singular_value(self.rounded).hi


class _AnySize(Method[_Asked]):
    """A bound that costs about one spectral norm. It goes first where the exact methods are slow."""

    answers = (Distance, FirstTime, Lambda2, Gaps)
    is_supplement = quotes_theorem = True

    def __init__(self, weights: _Weights) -> None:
        self._weights = weights

    def stage(self, query: _Asked) -> Stage:
        lumped = self._weights.layers.lumped
        smaller, larger = sorted((lumped.visible.size, lumped.hidden.size))
        is_quick = smaller <= _QUICK_KERNEL and smaller * larger <= _QUICK_STATES
        return Stage.FALLBACK if is_quick else Stage.SHORTCUT

    def cost(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> Cost | None:
        if arithmetic is not FLOATS:
            return None
        short, long = sorted(self._weights.layers.W.shape)
        products = (long + 12 * short) * short**2
        return Cost(5e-7 * long * short + products * FLOATS.term_seconds, (64 * long + 48 * short) * short)

    def refuse(self, query: _Asked, arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        rows, columns = self._weights.layers.W.shape
        cost.require(f"a bound from the spectral norm of {rows:,} × {columns:,} weights")

    def run(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> _Answer:
        with precision(FIRST_BITS):
            return self._answer(query, known)

    @abstractmethod
    def _answer(self, query: _Asked, known: Any) -> _Answer: ...


class _FromAbove(_AnySize):
    """Upper bounds. They are on the worst start, and so hold from any other."""

    @abstractmethod
    def _find(self) -> UpperBounds:
        """Raises UndecidedError if the weights are too strong."""

    @cached_property
    def _found(self) -> UpperBounds | str:
        try:
            return self._find()
        except UndecidedError as doubt:
            return str(doubt)

    def bounds(self) -> UpperBounds:
        if isinstance(self._found, str):
            raise UndecidedError(self._found)
        return self._found

    def _answer(self, query: _Asked, known: Any) -> _Answer:
        bounds = self.bounds()
        match query:
            case Distance():
                if (high := bounds.distance(query.t)) < 1:
                    return Enclosure(Fraction(0), high)
                first = bounds.mixing_time(Enclosure.point(1))
                raise UndecidedError(f"at any size, these weights give a bound from t = {first:,} on")
            case FirstTime():
                return TimeBounds(1, bounds.mixing_time(query.level(FLOATS)))
            case Lambda2():
                return Enclosure(Fraction(0), bounds.lambda2)
            case Gaps():
                return [Enclosure(1 - bounds.lambda2, Fraction(1))] * query.count


class SpectralNormBound(_FromAbove):
    """From ‖W‖₂, for binary units. Weights of both signs cancel in it, so it suits dense ones."""

    name = "spectral norm"

    def _find(self) -> UpperBounds:
        return by_spectral_norm(self._weights.rounded, self._weights.norm)


class InfluenceBound(_FromAbove):
    """From the influences of the units on each other. One layer is binary, and the other need not be."""

    name = "influence"

    def _find(self) -> UpperBounds:
        visible, hidden = self._weights.layers.visible, self._weights.layers.hidden
        by_value = self._weights.rounded.reshape(visible.units, -1, hidden.units, hidden.alphabet - 1)
        # The weight of the value 0 is 0. With neither layer binary, the log-odds could move by twice this.
        return by_influence(np.max(by_value, (1, 3), initial=0) - np.min(by_value, (1, 3), initial=0))


class MeanFieldBound(_AnySize):
    """Lower bounds, to go with those of `spectral`. Alone they would say too little to be worth giving.

    Each eigenvalue gives d(t) ≥ λᵗ/2, for the joint chain and for a layer's own.
    """

    name = "mean field"

    def __init__(self, weights: _Weights, spectral: SpectralNormBound, is_joint: bool) -> None:
        super().__init__(weights)
        self._spectral, self._is_joint = spectral, is_joint

    def cost(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> Cost | None:
        is_from_one_start = isinstance(query, MixingQuery) and not query.is_from_worst_start
        return None if is_from_one_start else super().cost(query, arithmetic, known)

    @cached_property
    def _lower(self) -> LowerBounds:
        self._spectral.bounds()
        weights = self._weights
        return LowerBounds(weights.rounded, floats(weights.layers.a), floats(weights.layers.b), weights.norm)

    def _answer(self, query: _Asked, known: Any) -> _Answer:
        least = self._lower.lambda2
        match query:
            case Distance():
                low = self._distance(query.t)
                if known is None and low < _TELLING:
                    raise UndecidedError("the weights alone say nothing of so early a time")
                return Enclosure(low, Fraction(1))
            case FirstTime():
                eps = query.level(FLOATS)
                time = 2 if self._distance(1) >= eps.hi else 1
                if least:
                    steps = (2 * eps.ball()).log() / Enclosure.point(least).ball().log()
                    time = max(time, math.floor(Enclosure.from_ball(steps).lo) + 1)
                return TimeBounds(time)
            case Lambda2():
                return Enclosure(least, Fraction(1))
            case Gaps():
                return [complement(Enclosure(least, Fraction(1)))]

    def _distance(self, t: int) -> Fraction:
        lows = [self._lower.first_distance if t == 1 and self._is_joint else Fraction(0)]
        if least := self._lower.lambda2:
            exponent = t * Enclosure.point(least).ball().log() - arb(2).log()
            lows.append(Enclosure.from_ball(exponent.lower().exp()).lo)
        return max(lows)
