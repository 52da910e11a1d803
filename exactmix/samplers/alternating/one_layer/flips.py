"""The flow across each edge of the cube, q = π(h)·P(h′ⱼ ≠ hⱼ | h), without listing the other layer.

Let x = bⱼ + Σᵢ Wᵢⱼvᵢ and f(x) = 1/(2·cosh(x/2)). Then q is the mass at the edge's midpoint times the mean
of f(x) there, where v has a product law. Also f(x) = ∫ exp(iωx)/(2·cosh πω) dω, and the mean of exp(iωx)
is a product over the units.

By Poisson summation, the trapezoid rule with step 2π/L gives Σₖ f(x + kL). The terms with k ≠ 0 add at
most (e^(x/2) + e^(−x/2))/(e^(L/2) − 1), and the mean of that numerator makes the two ends' masses.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from exactmix import progress
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.exact import ball
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import ROUND, Floats, Indices, Mask, each
from exactmix.errors import UndecidedError
from exactmix.models.layers import Layers

NODES = 144
_NODES_PER_UNIT = 16
_LOG_ALIAS = -math.pi * _NODES_PER_UNIT + 0.01
"""An upper bound on ln 1/(e^(L/2) − 1)."""
TAIL = math.exp(-math.pi * (NODES - 1) / _NODES_PER_UNIT)
"""An upper bound on the weights of all later nodes, which sum to less than the integral of 2·exp(−πω)."""
BLOCK = 4
_WANTED = 1e-7
MAX_UNITS = 24
# The upper bounds on the timescales treat this many states, the core, by a dense matrix.
CORE_STATES = 2048
MARGIN = 2.0**-21
"""A relative margin that covers 2³² roundings. A sum over the edges has under 2²⁹ short terms."""
RATIO_ERROR = 2.0**-40
"""The relative error of exp(x − y) for floats x and y in range: 750 roundings and one `exp`."""
_BATCH = 256
_LOG_NEGLIGIBLE_FACE = -12


@dataclass(frozen=True)
class Flips:
    """Bounds exp(log_low) ≤ q ≤ exp(log_high) on the flow across each edge of the cube.

    The arrays are indexed by [direction, state], and an edge's two ends hold the same floats.
    """

    cube: Cube
    log_low: Floats
    log_high: Floats

    @staticmethod
    def of(cube: BinaryCube) -> Flips:
        jensen = np.concatenate([_jensen_bounds(cube, part) for part in batches(cube.states)], axis=1)
        low, high = np.empty((2, cube.m, cube.size))
        for j in progress.track(range(cube.m), "Bounding flips"):
            off = cube.states[(cube.states & (1 << j)) == 0]
            on = off | (1 << j)
            direction = _Direction(cube, j)
            below, above = np.concatenate([direction.log_flows(part) for part in batches(off)], axis=1)
            low[j, off] = low[j, on] = np.maximum.reduce([below, jensen[j, off], jensen[j, on]])
            high[j, off] = high[j, on] = np.minimum.reduce([above, cube.log_mass[off], cube.log_mass[on]])
        # One slack for the masses in these formulas, and one for the rounding of the rest.
        return Flips(cube, low - 2 * cube.slack, high + 2 * cube.slack)

    def log_faces(self, corners: Indices, j: int, k: int, negligible: float = -math.inf) -> Floats:
        """Upper bounds on ln E[pⱼ(1 − pⱼ)·pₖ(1 − pₖ); the other units are as in `corners`], with bits j, k 0.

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


def _jensen_bounds(cube: BinaryCube, states: Indices) -> Floats:
    """ln q is at least ln π(h) + E ln(e^(±x/2)·f(x)) under the law at h itself, by Jensen's inequality."""
    points = cube.points(states)
    log_mass, (off, on) = cube.conditional(points)
    means = cube.W.T @ on + cube.b[:, None]
    return np.asarray(log_mass + means * (0.5 - points.T) + _log_jensen(means, (cube.W**2).T @ (off * on)))


def _log_jensen(mean: Floats, variance: Floats) -> Floats:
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

    def __init__(self, cube: BinaryCube, j: int) -> None:
        self._cube, self._j = cube, j
        phases = phases_of(np.append(cube.W[:, j], cube.b[j]), _NODES_PER_UNIT, NODES)
        self._turns = 1 - phases[:-1].real
        self._weights = _node_weights() * phases[-1]
        self._characteristic = Characteristic(phases[:-1])
        roundings = (cube.n + BLOCK + 1) * (5 * np.arange(NODES) + 64) + 2 * NODES
        self._error = TAIL + 2 * ROUND * float(_node_weights() @ roundings)

    def log_flows(self, states: Indices) -> Floats:
        """A row of lower and a row of upper bounds on ln q, before the slack of the masses is added."""
        cube, j = self._cube, self._j
        log_middle, laws = cube.conditional(cube.points(states, (j,)))
        spreads = laws[0] * laws[1]
        jensen = _log_jensen(cube.W[:, j] @ laws[1] + cube.b[j], cube.W[:, j] ** 2 @ spreads)
        # |1 − p + p·exp(iθ)|² = 1 − 2p(1 − p)(1 − cos θ). The 2 covers the rounding of the exponent.
        sizes = 2 * _node_weights() * np.exp(-spreads.T @ self._turns)
        kept = (sizes > np.maximum(_WANTED * np.exp(jensen), self._error / 10)[:, None]).any(axis=0)
        value = (self._characteristic.at(laws, kept) @ self._weights[kept]).real
        error = (self._error + sizes[:, ~kept].sum(axis=1)) * (1 + MARGIN)
        ends = cube.log_mass[[states, states | (1 << j)]] - log_middle + _LOG_ALIAS
        # The value is about ½ at most, so capping an alias above that changes nothing.
        aliases = np.exp(np.minimum(ends, 1)).sum(axis=0)
        least = value - (error + aliases) * (1 + MARGIN)
        below = np.log(least, out=np.full_like(least, -np.inf), where=least > 0)
        return np.asarray(log_middle + np.stack([np.maximum(below, jensen), np.log(value + error)]))


class Characteristic:
    """E exp(iω·Σᵢ wᵢvᵢ) under product laws, from `phases`, which holds exp(iωwᵢ) at [unit, node]."""

    def __init__(self, phases: NDArray[np.complex128]) -> None:
        # Units that pad the last block are always off.
        self._padding, nodes = -len(phases) % BLOCK, phases.shape[1]
        units = np.concatenate([phases, np.ones((self._padding, nodes))]).reshape(-1, BLOCK, nodes)
        self._blocks = np.stack(
            [units[:, list(are_on)].prod(axis=1) for are_on in product((False, True), repeat=BLOCK)], axis=1
        )

    def at(self, laws: Floats, kept: Mask | slice = slice(None)) -> NDArray[np.complex128]:
        """Its values at [law, kept node], by one real matrix product for each block of units."""
        count = laws.shape[2]
        always_off = np.broadcast_to(np.array([1.0, 0.0])[:, None, None], (2, self._padding, count))
        units = np.concatenate([laws, always_off], axis=1).reshape(2, -1, BLOCK, count)
        phases = np.ascontiguousarray(self._blocks[:, :, kept]).view(np.float64)
        result = np.ones((count, phases.shape[2] // 2), dtype=np.complex128)
        for block, phase in enumerate(phases):
            first, second, third, fourth = units[:, block].swapaxes(0, 1)
            law = (first[:, None] * second).reshape(4, 1, count) * (third[:, None] * fourth).reshape(4, count)
            result *= (law.reshape(16, count).T @ phase).view(np.complex128)
        return result


def phases_of(weights: Floats, density: int, nodes: int) -> NDArray[np.complex128]:
    """exp(iωw) at [weight, k], for ω = k/density. Balls give the first node, so no float sine is trusted."""
    with precision(FIRST_BITS):
        first = [complex(acb(0, arb(weight) / density).exp()) for weight in weights.tolist()]
    factors = np.repeat(np.array(first)[:, None], nodes, axis=1)
    factors[:, 0] = 1
    return np.cumprod(factors, axis=1)


@cache
def _node_weights() -> Floats:
    """The rule's weights, with each node ω > 0 standing for −ω too."""
    with precision(FIRST_BITS):
        weights = [1 / (arb.pi() * node / _NODES_PER_UNIT).cosh() / _NODES_PER_UNIT for node in range(NODES)]
        return np.array([float(weights[0] / 2), *map(float, weights[1:])])


class Cube(ABC):
    """The listed layer h as the corners of a cube, with the other layer summed out.

    Direction j is bit j of a state's index, and so unit m − 1 − j. The true mass of state h is within
    exp(±slack) of exp(log_mass[h]), and `slack` covers any `log_mass_at` too.
    """

    m: int
    size: int
    slack: float

    @abstractmethod
    def log_mass_at(self, points: Floats) -> Floats:
        """The log of the total weight at each point, less `_log_z`."""

    @abstractmethod
    def flips(self) -> Flips: ...

    def _list_masses(self) -> None:
        self._log_z = 0.0
        log_weight = np.concatenate([self.log_mass_at(self.points(part)) for part in batches(self.states)])
        top = log_weight.max()
        self._log_z = float(top + np.log(np.exp(log_weight - top).sum()))
        self.log_mass: Floats = log_weight - self._log_z

    @property
    def states(self) -> Indices:
        return np.arange(self.size)

    @property
    def neighbours(self) -> Indices:
        """Row j holds each state with bit j flipped."""
        return self.states ^ (1 << np.arange(self.m))[:, None]

    def points(self, states: Indices, halfway: tuple[int, ...] = ()) -> Floats:
        """Corners of the cube, one to a row, moved to ½ in the directions `halfway`."""
        points = ((states[:, None] >> np.arange(self.m)) & 1).astype(np.float64)
        points[:, list(halfway)] = 0.5
        return points


class BinaryCube(Cube):
    """The cube of the hidden layer, for binary units with the weight exp(a·v + b·h + vᵀWh).

    The parameters are rounded to a binary grid, so coarse that every sum of some of them, or of their halves,
    is exact in floats. That moves each joint log weight by at most `shift`. A mass, a flow and a face weight
    are all monotone and homogeneous in the joint weights, so each moves by a factor within exp(±2·shift), the
    second `shift` being that of Z.
    """

    def __init__(self, layers: Layers) -> None:
        W, a, b = layers.W, layers.a, layers.b
        self.n, self.m = W.shape
        self.size = 2**self.m
        with precision(FIRST_BITS):
            exact = [each(ball, part) for part in (W[:, ::-1], a, b[::-1])]
            rounded = [part.astype(np.float64) for part in exact]
            total = 1 + sum(float(np.abs(part).sum()) for part in rounded)
            grid = 2.0 ** (math.frexp(total)[1] - 50)
            self.W, self.a, self.b = (np.round(part / grid) * grid for part in rounded)
            moves = zip(exact, (self.W, self.a, self.b), strict=True)
            shift = float(sum((abs(true - moved).sum() for true, moved in moves), arb(0)).upper())
        # A logarithm here is at most 2·(total + n). It sums n terms that each take under 50 roundings,
        # and then meets under 50 more operations. Z adds one such error, and a sum over the states.
        noise = ROUND * (4 * self.n + 400) * (total + self.n)
        self.slack = 2 * shift + 2 * noise + MARGIN
        if not self.slack < 1e-3:
            raise UndecidedError("a weight or a bias is too large for floats")
        self._list_masses()

    def flips(self) -> Flips:
        return Flips.of(self)

    def log_mass_at(self, points: Floats) -> Floats:
        """ln Σ_v weight(v, point) − ln Z."""
        return self.conditional(points)[0]

    def conditional(self, points: Floats) -> tuple[Floats, Floats]:
        """`log_mass_at`, and the law of the other layer there: P(vᵢ = value) at [value, i, point].

        Each probability has a relative error of at most 36 roundings, or has underflowed.
        """
        fields = self.W @ points.T + self.a[:, None]
        lesser = np.exp(-np.abs(fields))
        norm = 1 + lesser
        log_weight = points @ self.b + np.maximum(fields, 0).sum(axis=0) + np.log(norm).sum(axis=0)
        is_on = fields > 0
        # The larger of a mask and `lesser` is 1 for the likelier value, and `lesser` for the other.
        laws = np.empty((2, *fields.shape))
        np.maximum(~is_on, lesser, out=laws[0])
        np.maximum(is_on, lesser, out=laws[1])
        laws /= norm
        return log_weight - self._log_z, laws


def batches(states: Indices) -> Iterator[Indices]:
    for first in range(0, len(states), _BATCH):
        yield states[first : first + _BATCH]


def set_mass(flips: Flips, members: Mask) -> Enclosure:
    """π(S), for a set of the cube's corners."""
    with precision(FIRST_BITS):
        return _probability(total := _mass(flips, members), total)


def set_escape(flips: Flips, members: Mask) -> Enclosure:
    """The probability D(1_S)/π(S) of leaving a set in one step. It must be neither empty nor everything.

    With x the flow through the cut's edges, D(1_S) is at most x. By Thomson's principle with u = ∇1_S it
    is at least x²/(x + y), where y sums 2·(ΔⱼΔₖ1_S)² over the faces. That rises with x.
    """
    cube, inside = flips.cube, members.astype(np.float64)
    is_cut = members & ~members[cube.neighbours]
    negligible = float(flips.log_low[is_cut].max()) + _LOG_NEGLIGIBLE_FACE
    with precision(FIRST_BITS):
        low, high, faces = _total(flips.log_low[is_cut]), _total(flips.log_high[is_cut]), arb(0)
        for j, k in combinations(range(cube.m), 2):
            along, across = 1 << j, 1 << k
            corners = cube.states[(cube.states & (along | across)) == 0]
            bends = inside[corners] + inside[corners | along | across]
            bends -= inside[corners | along] + inside[corners | across]
            if bends.any():
                logs = flips.log_faces(corners[bends != 0], j, k, negligible)
                faces += _total(logs, 2 * bends[bends != 0] ** 2)
        least = (low * low / (low + faces)).max(low / cube.m)
        return _probability(least / _mass(flips, members), high / _mass(flips, members))


def set_decay(flips: Flips, members: Mask) -> tuple[arb, arb, int, arb]:
    """For a set S and its complement, at any rarity: bounds on D(1_S)/Var 1_S, and on the heavier one's mass.

    The first is from above and the second from below. There follow the lighter one's heaviest state, and a
    bound on the share of its mass that its other states have.
    """
    cube = flips.cube
    with precision(FIRST_BITS):
        if _mass(flips, members) > 0.5:
            members = ~members
        inside, outside = _mass(flips, members), _mass(flips, ~members)
        flow = _total(flips.log_high[members & ~members[cube.neighbours]])
        state = int(np.where(members, cube.log_mass, -np.inf).argmax())
        others = members & (cube.states != state)
        leak = _mass(flips, others) / inside if others.any() else arb(0)
        return (flow / (inside * outside)).upper(), outside.lower(), state, leak.upper()


def _mass(flips: Flips, members: Mask) -> arb:
    return _total(flips.cube.log_mass[members]) * arb(0, flips.cube.slack).exp()


def _total(logs: Floats, factors: Floats | float = 1) -> arb:
    """Σ factor·exp(log), for factors of 1 or more. The largest term hides whatever underflows."""
    top = float(logs.max())
    return arb(float((factors * np.exp(logs - top)).sum())) * arb(1, MARGIN) * arb(top).exp()


def _probability(low: arb, high: arb) -> Enclosure:
    return UNIT.intersection(Enclosure(Enclosure.from_ball(low).lo, Enclosure.from_ball(high).hi))
