"""The brackets on the gap, the timescales, d(t) and τ, from bounds on one layer's timescales.

If s is the listed layer's own worst distance, s(t) ≤ d(t) ≤ s(t − 1), whichever layer that is.

The notation is in the package's docstring.

**Timescales, below.** As D ≤ D₁, the min-max principle gives tₖ ≥ min Var g/D₁(g) over the span of any k
functions.

**The distance, below.** For f ≥ 0, Jensen's inequality on the spectrum gives Cov(f, Kᵗf) ≥ Var
f·(1 − D₁(f)/Var f)ᵗ. That covariance is at most E f·max f·s(t). Also s(t) ≥ λ₁ᵗ/2, where λ₁ is the slowest
eigenvalue. The first bound is on a mean over starts with the weights π·f, so it names a slow start only where
one state has nearly all of that weight.

**The distance, above.** First, s(t) ≤ λ₁ᵗ/(2√π_min). Second, s(t) ≤ Pr(T > t), where T is a sum of
independent geometric times with means tₖ. T has mean κ and variance at most κt₁, so by Cantelli's inequality
s(t) < ε once t > κ + √((1/ε − 1)·κt₁). This does not depend on π_min, and is the better bound on a slow
model.

To prove the second, number all M eigenvalues upwards, x₁ ≤ … ≤ x_M = 1, and put Qₖ = Π_{i ≤ k}
(K − xᵢ)/(1 − xᵢ). Then QₖK = xₖ₊₁Qₖ + (1 − xₖ₊₁)Qₖ₊₁, so Kᵗ is a mixture of the Qₖ, in which Q_{M−1} has the
weight Pr(T ≤ t). No weight is negative, as 0 ≤ xᵢ < 1 for i < M. Each row of Q_{M−1} is π, and the rows of
every Qₖ sum to 1. It remains to show that no Qₖ has a negative entry. We may take K symmetric, as a diagonal
scaling changes no sign.

1. Expanding a cofactor, entry (x, y) of (z − K)⁻¹ is Σ w(γ)·χ_γ(z)/det(z − K). The sum is over paths γ from x
   to y without repeats, w(γ) ≥ 0 is the product of K along γ, and χ_γ is the characteristic polynomial of K
   without the states of γ.
2. By Cauchy's formula, that entry of Π_{i ≤ k}(K − xᵢ) is Σ w(γ)·χ_γ[xₖ₊₁, …, x_M], a sum of divided
   differences.
3. Write the nodes downwards as y₁ ≥ y₂ ≥ …, and the roots of χ_γ as ν₁ ≥ ν₂ ≥ …. By interlacing, νⱼ ≤ yⱼ.
4. With χ = (z − ν₁)ψ, Leibniz's rule gives χ[y₁, …] = (y₁ − ν₁)·ψ[y₁, …] + ψ[y₂, …]. In both terms the roots
   of ψ again lie below the nodes in order. By induction on the degree, each is at least 0. The constant 1 has
   differences 1 and 0, and with a single node the second term is absent.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import arb

from exactmix.certified.eigenvalues import undecided_on_failure
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision
from exactmix.certified.tables import ROUND, Floats, Mask
from exactmix.samplers.alternating.one_layer.flips import (
    CORE_STATES,
    MARGIN,
    BinaryCube,
    Cube,
    Flips,
    set_decay,
)
from exactmix.samplers.alternating.one_layer.saddles import sharpened
from exactmix.samplers.alternating.one_layer.upper import (
    LOG_LONGEST,
    TimescaleBounds,
    WidestTree,
    timescale_bounds,
)

SLOW_FUNCTIONS = 12
_TRIED = 3
_BITS = 1024
_LARGEST = Fraction(10**300)
_NEGLIGIBLE = 1e-280
"""A bound on all that underflow can take from a sum over the edges, for functions of size 1 at most."""


class OneLayer:
    """The brackets from a listed layer of binary units, which are independent given the other layer."""

    def __init__(self, cube: Cube, core_states: int = CORE_STATES) -> None:
        self._cube, self._core_states = cube, core_states
        self._count = min(SLOW_FUNCTIONS, cube.size - 1)

    def timescales(self) -> list[tuple[float, float | None]]:
        """Bounds on the slowest 1/(1 − λ), where None is no bound in the range of floats."""
        lows = self._trials.lower_bounds(self.slow_functions) + [1.0] * self._count
        lows[0] = max(lows[0], float(min(1 / self.gap().hi, _LARGEST)) * (1 - 1e-15))
        found = self._solved[0]
        if found is None or found.times[0] > _LARGEST:
            return [(low, None) for low in lows[: self._count]]
        return [(low, float(high) * (1 + 1e-15)) for low, high in zip(lows, found.times, strict=False)]

    def gap(self) -> Enclosure:
        found = self._solved[0]
        high = min((decay.rate for decay in self._decays), default=Fraction(1))
        return Enclosure(Fraction(0) if found is None else 1 / found.times[0], high)

    def distance(self, t: int) -> Enclosure:
        """d(t) from the worst start, for t ≥ 1."""
        found, highs = self._solved[0], [Fraction(1)]
        with precision(_BITS):
            lows = [decay.share * (t * decay.log_factor).exp() for decay in self._decays]
            if found is not None:
                relaxation, kemeny = ball(found.times[0]), ball(found.kemeny)
                # A very rare state makes this exponent too large for an enclosure to hold its power.
                exponent = (self._log_reach() - (t - 1) / relaxation).min(arb(0))
                highs.append(Enclosure.from_ball(exponent.exp()).hi)
                if t - 1 > kemeny:
                    highs.append(
                        Enclosure.from_ball(1 / (1 + (t - 1 - kemeny) ** 2 / relaxation / kemeny)).hi
                    )
            return Enclosure(max([Fraction(0), *(Enclosure.from_ball(low).lo for low in lows)]), min(highs))

    def mixing_time(self, eps: Enclosure) -> tuple[int, int | None]:
        """Bounds on the first t ≥ 1 with d(t) < eps, where None is no bound."""
        found = self._solved[0]
        with precision(_BITS):
            level = eps.ball()
            lows = [(decay.share / level).log() / -decay.log_factor for decay in self._decays]
            lo = max([1, *(math.floor(Enclosure.from_ball(low).lo) + 1 for low in lows)])
            if found is None:
                return lo, None
            relaxation, kemeny = ball(found.times[0]), ball(found.kemeny)
            by_gap = relaxation * (self._log_reach() - level.log())
            by_sum = kemeny + ((1 / level - 1) * relaxation * kemeny).abs_upper().sqrt()
            return lo, max(math.floor(Enclosure.from_ball(by_gap.min(by_sum)).hi), 0) + 2

    def slow_states(self, t: int) -> dict[int, Fraction]:
        """Some listed states, each with a lower bound on that layer's distance after t steps from it."""
        lows: dict[int, Fraction] = {}
        with precision(_BITS):
            for decay in self._decays:
                low = Enclosure.from_ball(decay.share * (t * decay.log_factor).exp() - decay.leak).lo
                if low > lows.get(decay.state, 0):
                    lows[decay.state] = low
        return lows

    @cached_property
    def flips(self) -> Flips:
        cube = self._cube
        return sharpened(cube.flips(), cube) if isinstance(cube, BinaryCube) else cube.flips()

    @cached_property
    def slow_functions(self) -> Floats:
        """Uncertified slow eigenfunctions on the listed layer, one to a column, slowest first."""
        return self._trials.separated(self._solved[1])

    @cached_property
    def _solved(self) -> tuple[TimescaleBounds | None, Floats]:
        return timescale_bounds(self.flips, self._tree, self._core_states, self._count)

    @cached_property
    def _tree(self) -> WidestTree:
        return WidestTree(self.flips)

    @cached_property
    def _trials(self) -> TrialFunctions:
        return TrialFunctions(self.flips)

    @cached_property
    def _decays(self) -> list[Decay]:
        tried = [*self.slow_functions.T[:_TRIED], self._solved[1][:, 0]]
        of_sets = (_decay_of_set(self.flips, members) for members in self._tree.bottlenecks(_TRIED))
        return [*(decay for each in tried for decay in self._trials.decays(each)), *filter(None, of_sets)]

    def _log_reach(self) -> arb:
        """An upper bound on ln 1/(2·√π_min), as s(t) ≤ λ₂ᵗ/(2·√π_min)."""
        cube = self.flips.cube
        return (arb(cube.slack) - float(cube.log_mass.min())) / 2 - arb(2).log()


@dataclass(frozen=True)
class Decay:
    """The gap is at most `rate`, and the layer's distance after t steps is at least share·(1 − rate)ᵗ.

    From `state` itself it is at least that, less `leak`.
    """

    rate: Fraction
    share: float
    state: int
    leak: float

    @property
    def log_factor(self) -> arb:
        """ln(1 − rate), at the working precision."""
        return (-ball(self.rate)).log1p()


def _decay_of_set(flips: Flips, members: Mask) -> Decay | None:
    """What `TrialFunctions` would prove from a set's indicator, if floats could hold its mass and flow."""
    rate, mass, state, leak = set_decay(flips, members)
    if not rate < 1:
        return None
    with precision(_BITS):
        least = Enclosure.from_ball(rate.max(arb(-LOG_LONGEST).exp())).hi
    share = float(mass) * (1 - MARGIN)
    return Decay(
        least, max(share, 0.5), state, float(leak) * (1 + MARGIN) + _NEGLIGIBLE if share >= 0.5 else 1.0
    )


class TrialFunctions:
    """Lower bounds on timescales, from the Rayleigh quotients of trial functions. Any floats are valid ones.

    D(g) is at most Σ q·(Δg)², and Var g = min over c of Σ π·(g − c)² only falls when the masses do.
    """

    def __init__(self, flips: Flips) -> None:
        cube = flips.cube
        self._low_masses = np.exp(cube.log_mass - 2 * cube.slack)
        self._high_masses = np.exp(cube.log_mass + 2 * cube.slack)
        self._flows = [
            np.exp(logs.reshape(-1, 2, 1 << j)[:, 0].ravel()) for j, logs in enumerate(flips.log_high)
        ]

    def decays(self, function: Floats) -> list[Decay]:
        """The decays that a function proves, and those of its clipped copies, whose shares are larger."""
        spread = np.ptp(function)
        if not 0 < spread < np.inf:
            return []
        found: list[Decay] = []
        for side in (function, -function):
            rising = side - self._low_masses @ side
            shapes = [(side - side.min()) / spread]
            if rising.max() > 0:
                shapes += [
                    np.clip(np.maximum(rising, 0) / rising.max() - cut, 0, height)
                    for cut in (0, 0.01, 0.1, 0.3)
                    for height in (0.2, 0.4, 0.6, 1)
                ]
            found += filter(None, map(self._decay, shapes))
        return found

    def lower_bounds(self, functions: Floats) -> list[float]:
        """Lower bounds on the slowest timescales, by the min-max principle on the first 1, 2, … columns."""
        variance, energy, errors = *self._forms(functions), self._variance_errors(functions)
        # Gershgorin's discs, with the variances scaled to 1. The margins cover that scaling's rounding.
        scales = 1 / np.sqrt(np.maximum(variance.diagonal(), _NEGLIGIBLE))
        variance, energy = (form * np.outer(scales, scales) for form in (variance, energy))
        lower_bounds = []
        for count in range(1, len(scales) + 1):
            spread, cost = variance[:count, :count], energy[:count, :count]
            least = (2 * spread.diagonal() - np.abs(spread).sum(axis=1)).min()
            least -= (errors * scales**2)[:count].sum() + count * MARGIN
            most = np.abs(cost).sum(axis=1).max() + 2 * MARGIN * cost.trace()
            most += _NEGLIGIBLE * (scales[:count] ** 2).sum()
            lower_bounds.append(max(1, float(least / most) * (1 - MARGIN)))
        return lower_bounds

    def _decay(self, function: Floats) -> Decay | None:
        """The decay that one function 0 ≤ f ≤ 1 proves, if any.

        Cov(f, Kᵗf) is at least Var f·(1 − D(f)/Var f)ᵗ, and at most E f·max f times a distance.
        That distance is the mean over starts x with the weights π(x)f(x), and none is above 1. So the
        heaviest start has at least the mean, less the share of the weight that the others have. Where the
        share is raised to ½, by s(t) ≥ λᵗ/2, no start is known.
        """
        centre = self._low_masses @ function / self._low_masses.sum()
        # Centring rounds each value by a relative ROUND, which the variance's error allows for.
        centred = (function - centre)[:, None]
        variance = float(self._variance(centred)[0, 0] - self._variance_errors(centred)[0])
        energy = float(self._energy(function[:, None])[0, 0]) * (1 + MARGIN) + _NEGLIGIBLE
        if not energy < variance * (1 - MARGIN):
            return None
        reach = (float(self._high_masses @ function) + _NEGLIGIBLE) * float(function.max())
        share, weights = variance / reach * (1 - MARGIN), self._high_masses * function
        state = int(weights.argmax())
        others = (float(np.delete(weights, state).sum()) + _NEGLIGIBLE) * float(function.max())
        leak = others / reach * (1 + MARGIN) if share >= 0.5 else 1.0
        return Decay(Fraction(energy / variance * (1 + 4 * ROUND)), max(share, 0.5), state, leak)

    @undecided_on_failure()
    def separated(self, functions: Floats) -> Floats:
        """Combinations that make both forms nearly diagonal, slowest first, centred and of size 1."""
        functions = self._normalised(functions)
        variance, energy = self._forms(functions)
        scales = 1 / np.sqrt(np.maximum(variance.diagonal(), _NEGLIGIBLE))
        values, vectors = np.linalg.eigh(variance * np.outer(scales, scales))
        basis = scales[:, None] * vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])
        return self._normalised(functions @ basis @ np.linalg.eigh(basis.T @ energy @ basis)[1])

    def _normalised(self, functions: Floats) -> Floats:
        centred = functions - self._low_masses @ functions / self._low_masses.sum()
        return np.asarray(centred / np.maximum(np.abs(centred).max(axis=0), _NEGLIGIBLE))

    def _forms(self, functions: Floats) -> tuple[Floats, Floats]:
        return self._variance(functions), self._energy(functions)

    def _variance(self, functions: Floats) -> Floats:
        """Second moments, of functions that are nearly centred."""
        return np.asarray(functions.T @ (self._low_masses[:, None] * functions))

    def _variance_errors(self, functions: Floats) -> Floats:
        """The covariance is above `_variance` less a matrix of rank 1 or small entries, with this diagonal.

        By Cauchy-Schwarz, rounding moves entry (i, j) by under MARGIN times the root of the product of the
        two diagonal entries, and a mean by under MARGIN times the root of its own. The mass is over ½.
        """
        moments = self._low_masses @ functions**2
        means = np.abs(self._low_masses @ functions) + MARGIN * np.sqrt(moments)
        return np.asarray(2 * means**2 + MARGIN * moments + _NEGLIGIBLE)

    def _energy(self, functions: Floats) -> Floats:
        count = functions.shape[1]
        energy = np.zeros((count, count))
        for j, flows in enumerate(self._flows):
            pairs = functions.reshape(len(flows) >> j, 2, 1 << j, count)
            rises = np.diff(pairs, axis=1).reshape(len(flows), count)
            energy += rises.T @ (flows[:, None] * rises)
        return energy
