"""The flow across each edge of the cube, q = π(h)·P(h′ⱼ ≠ hⱼ | h), without listing the other layer.

Let x = bⱼ + Σᵢ Wᵢⱼvᵢ and f(x) = 1/(2·cosh(x/2)). Then q is the mass at the edge's midpoint times the mean
of f(x) there, where v has a product law. Also f(x) = ∫ exp(iωx)/(2·cosh πω) dω, and the mean of exp(iωx)
is a product over the units.

By Poisson summation, the trapezoid rule with step 2π/L gives Σₖ f(x + kL). The terms with k ≠ 0 add at
most (e^(x/2) + e^(−x/2))/(e^(L/2) − 1), and the mean of that numerator makes the two ends' masses.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from exactmix import progress
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import ROUND, Floats, Indices
from exactmix.samplers.alternating.one_layer.cube import MARGIN, Cube, batches

NODES = 144
_NODES_PER_UNIT = 16
_LOG_ALIAS = -math.pi * _NODES_PER_UNIT + 0.01
"""Above ln 1/(e^(L/2) − 1)."""
_TAIL = math.exp(-math.pi * (NODES - 1) / _NODES_PER_UNIT)
"""Above the weights of all later nodes, which are below the integral of 2·exp(−πω)."""
_BLOCK = 4
_WANTED = 1e-7


@dataclass(frozen=True)
class Flips:
    """exp(log_low) ≤ q ≤ exp(log_high) at [direction, state]. An edge's two ends hold the same floats."""

    cube: Cube
    log_low: Floats
    log_high: Floats

    @staticmethod
    def of(cube: Cube) -> "Flips":
        floors = np.concatenate([_corner_floors(cube, part) for part in batches(cube.states)], axis=1)
        low, high = np.empty((2, cube.m, cube.size))
        for j in progress.track(range(cube.m), "Bounding flips"):
            off = cube.states[(cube.states & (1 << j)) == 0]
            on = off | (1 << j)
            direction = _Direction(cube, j)
            below, above = np.concatenate([direction.log_flows(part) for part in batches(off)], axis=1)
            low[j, off] = low[j, on] = np.maximum.reduce([below, floors[j, off], floors[j, on]])
            high[j, off] = high[j, on] = np.minimum.reduce([above, cube.log_mass[off], cube.log_mass[on]])
        # One slack for the masses in these formulas, and one for the rounding of the rest.
        return Flips(cube, low - 2 * cube.slack, high + 2 * cube.slack)

    def log_faces(self, corners: Indices, j: int, k: int, negligible: float = -math.inf) -> Floats:
        """Above ln E[pⱼ(1 − pⱼ)·pₖ(1 − pₖ); the other units are as in `corners`], whose bits j, k are 0.

        With one of the factors dropped, that is an edge's flow. With the root of all four at its largest,
        ¼, it is a quarter of the mass at the face's centre, which is not computed for `negligible` faces.
        """
        cube = self.cube
        sides = ((j, 0), (j, 1 << k), (k, 0), (k, 1 << j))
        bounds: Floats = np.minimum.reduce([self.log_high[along, corners | step] for along, step in sides])
        for part in batches(np.flatnonzero(bounds > negligible)):
            centres = cube.log_mass_at(cube.points(corners[part], (j, k)))
            bounds[part] = np.minimum(bounds[part], centres - math.log(4) + 2 * cube.slack)
        return bounds


def _corner_floors(cube: Cube, states: Indices) -> Floats:
    """ln q is at least ln π(h) + E ln(e^(±x/2)·f(x)) under the law at h itself, by Jensen's inequality."""
    points = cube.points(states)
    log_mass, (off, on) = cube.conditional(points)
    means = cube.W.T @ on + cube.b[:, None]
    return np.asarray(log_mass + means * (0.5 - points.T) + _log_floor(means, (cube.W**2).T @ (off * on)))


def _log_floor(mean: Floats, variance: Floats) -> Floats:
    """ln f(√E x²), which is below E ln f(x), as ln cosh √y is concave in y.

    The mean and the root err by at most n + 80 roundings of |bⱼ| + Σᵢ|Wᵢⱼ|, and ln f has slope below ½.
    """
    root = np.sqrt(mean**2 + variance)
    return np.asarray(-root / 2 - np.log(1 + np.exp(-root)))


class _Direction:
    """The trapezoid rule for the edges of one direction.

    Rounding, at node k: exp(iωw) is a k-th power of a number that balls gave, and errs by 5k roundings.
    With its probabilities, and its share of the sums and products, a unit costs at most 5k + 64. Every
    true factor has modulus at most 1, so these absolute errors add, while their total is small.
    """

    def __init__(self, cube: Cube, j: int) -> None:
        self._cube, self._j = cube, j
        phases = _phases(np.append(cube.W[:, j], cube.b[j]))
        self._turns = 1 - phases[:-1].real
        self._weights = _node_weights() * phases[-1]
        # Units that pad the last block are always off.
        self._padding = -cube.n % _BLOCK
        units = np.concatenate([phases[:-1], np.ones((self._padding, NODES))]).reshape(-1, _BLOCK, NODES)
        self._blocks = np.stack(
            [units[:, list(are_on)].prod(axis=1) for are_on in product((False, True), repeat=_BLOCK)], axis=1
        )
        roundings = (cube.n + _BLOCK + 1) * (5 * np.arange(NODES) + 64) + 2 * NODES
        self._error = _TAIL + 2 * ROUND * float(_node_weights() @ roundings)

    def log_flows(self, states: Indices) -> Floats:
        """Two rows, below and above ln q, but for the slack of the masses."""
        cube, j = self._cube, self._j
        log_middle, laws = cube.conditional(cube.points(states, (j,)))
        spreads = laws[0] * laws[1]
        floor = _log_floor(cube.W[:, j] @ laws[1] + cube.b[j], cube.W[:, j] ** 2 @ spreads)
        # |1 − p + p·exp(iθ)|² = 1 − 2p(1 − p)(1 − cos θ). The 2 covers the rounding of the exponent.
        sizes = 2 * _node_weights() * np.exp(-spreads.T @ self._turns)
        kept = (sizes > np.maximum(_WANTED * np.exp(floor), self._error / 10)[:, None]).any(axis=0)
        value = (self._characteristic(laws, kept) @ self._weights[kept]).real
        error = (self._error + sizes[:, ~kept].sum(axis=1)) * (1 + MARGIN)
        ends = cube.log_mass[[states, states | (1 << j)]] - log_middle + _LOG_ALIAS
        # The value is about ½ at most, so capping an alias above that changes nothing.
        aliases = np.exp(np.minimum(ends, 1)).sum(axis=0)
        least = value - (error + aliases) * (1 + MARGIN)
        below = np.log(least, out=np.full_like(least, -np.inf), where=least > 0)
        return np.asarray(log_middle + np.stack([np.maximum(below, floor), np.log(value + error)]))

    def _characteristic(self, laws: Floats, kept: NDArray[np.bool_]) -> NDArray[np.complex128]:
        """E exp(iω·Σᵢ Wᵢⱼvᵢ) at [state, node], by one real matrix product for each block of units."""
        count = laws.shape[2]
        always_off = np.broadcast_to(np.array([1.0, 0.0])[:, None, None], (2, self._padding, count))
        units = np.concatenate([laws, always_off], axis=1).reshape(2, -1, _BLOCK, count)
        phases = np.ascontiguousarray(self._blocks[:, :, kept]).view(np.float64)
        result = np.ones((count, int(kept.sum())), dtype=np.complex128)
        for block, phase in enumerate(phases):
            first, second, third, fourth = units[:, block].swapaxes(0, 1)
            law = (first[:, None] * second).reshape(4, 1, count) * (third[:, None] * fourth).reshape(4, count)
            result *= (law.reshape(16, count).T @ phase).view(np.complex128)
        return result


def _phases(weights: Floats) -> NDArray[np.complex128]:
    """exp(iωw) at [weight, node]. Balls give the first node, so that no float sine need be trusted."""
    with precision(FIRST_BITS):
        first = [complex(acb(0, arb(weight) / _NODES_PER_UNIT).exp()) for weight in weights.tolist()]
    factors = np.repeat(np.array(first)[:, None], NODES, axis=1)
    factors[:, 0] = 1
    return np.cumprod(factors, axis=1)


@cache
def _node_weights() -> Floats:
    """The rule's weights, with each node ω > 0 standing for −ω too."""
    with precision(FIRST_BITS):
        weights = [1 / (arb.pi() * node / _NODES_PER_UNIT).cosh() / _NODES_PER_UNIT for node in range(NODES)]
        return np.array([float(weights[0] / 2), *map(float, weights[1:])])
