"""Lower bounds on timescales, from trial functions. Any floats are valid ones.

D(g) is at most Σ q·(Δg)², and Var g = min over c of Σ π·(g − c)² only falls when the masses do.
"""

from dataclasses import dataclass

import numpy as np

from exactmix.certified.eigenvalues import proposing
from exactmix.certified.tables import ROUND, Floats
from exactmix.samplers.alternating.one_layer.cube import MARGIN
from exactmix.samplers.alternating.one_layer.flips import Flips

_NEGLIGIBLE = 1e-280
"""Above all that underflow can take from a sum over the edges, for functions of size 1 at most."""


@dataclass(frozen=True)
class Decay:
    """The gap is at most `rate`, and the layer's distance after t steps is at least share·(1 − rate)ᵗ.

    From `state` itself it is at least that, less `leak`.
    """

    rate: float
    share: float
    state: int
    leak: float


class Trials:
    def __init__(self, flips: Flips) -> None:
        cube = flips.cube
        self._low_masses = np.exp(cube.log_mass - 2 * cube.slack)
        self._high_masses = np.exp(cube.log_mass + 2 * cube.slack)
        self._flows = [
            np.exp(logs.reshape(-1, 2, 1 << j)[:, 0].ravel()) for j, logs in enumerate(flips.log_high)
        ]

    def decays(self, function: Floats) -> list[Decay]:
        """What a function proves, and its clipped copies, which hold more of their mean at the top."""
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

    def floors(self, functions: Floats) -> list[float]:
        """Below the slowest timescales, by the min-max principle on the first 1, 2, … `separated` columns."""
        variance, energy, errors = *self._forms(functions), self._variance_errors(functions)
        # Gershgorin's discs, with the variances scaled to 1. The margins cover that scaling's rounding.
        scales = 1 / np.sqrt(np.maximum(variance.diagonal(), _NEGLIGIBLE))
        variance, energy = (form * np.outer(scales, scales) for form in (variance, energy))
        floors = []
        for count in range(1, len(scales) + 1):
            spread, cost = variance[:count, :count], energy[:count, :count]
            least = (2 * spread.diagonal() - np.abs(spread).sum(axis=1)).min()
            least -= (errors * scales**2)[:count].sum() + count * MARGIN
            most = np.abs(cost).sum(axis=1).max() + 2 * MARGIN * cost.trace()
            most += _NEGLIGIBLE * (scales[:count] ** 2).sum()
            floors.append(max(1, float(least / most) * (1 - MARGIN)))
        return floors

    def _decay(self, function: Floats) -> Decay | None:
        """For 0 ≤ f ≤ 1. Cov(f, Kᵗf) is at least Var f·(1 − D(f)/Var f)ᵗ, and at most E f·max f·distance.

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
        return Decay(energy / variance * (1 + 4 * ROUND), max(share, 0.5), state, leak)

    @proposing()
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
