"""Sharper bounds on the flow across an edge where the flipped unit's field is seldom near 0.

`flips` takes each flow q at its edge's midpoint. But for any 0 < t < 1, q is the mass at the point t of the
edge, times the mean there of g(x) = e^((1−t)x)/(1 + eˣ). Near the saddle, where the mass is least, x has a
mean near 0, and the mean of g is as large as it can be. It is then found in one of two ways.

- By Fourier's integral, g(x) = ∫ exp(iωx)/(2·sin π(t + iω)) dω. That suits a field that takes many values.
- By listing the likeliest values of x. That suits weights so strong that x steps over 0.

Both take many times longer than the midpoint, so they are kept for the edges that the timescales depend on.
"""

import math
from dataclasses import replace

import numpy as np
from flint import arb

from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import ROUND, Floats, Indices, Mask
from exactmix.samplers.alternating.one_layer.flips import (
    BLOCK,
    MARGIN,
    TAIL,
    BinaryCube,
    Characteristic,
    Flips,
    batches,
    phases_of,
)
from exactmix.samplers.alternating.one_layer.upper import WidestTree

# A flow is vague if the logarithms of its bounds differ by more than this.
_VAGUE = 0.1
# In a cut, a flow counts if it may be within e^−_FAINT of the greatest.
_FAINT = 8
_ROUNDS, _CUTS = 8, 12
# Over all the rounds, each way is given so many edges times units of the other layer.
_INTEGRAL_WORK, _LIST_WORK = 1_000_000, 20_000
_MOST_PHASES = 3_000_000
_LOG_ALIAS = 30
_HALVINGS = 30
_VALUES = 1024


def sharpened(flips: Flips, cube: BinaryCube) -> Flips:
    """The cube's flips, with narrower bounds on the vague flows at the worst bottlenecks."""
    if not _are_vague(flips).any():
        return flips
    flips = replace(flips, log_low=flips.log_low.copy(), log_high=flips.log_high.copy())
    is_untried, lists_left = np.ones(flips.log_low.shape, dtype=bool), max(_LIST_WORK // cube.n, 1)
    for _ in range(_ROUNDS):
        directions, states = _wanted_edges(flips, is_untried, max(_INTEGRAL_WORK // (_ROUNDS * cube.n), 1))
        if not len(states):
            break
        is_untried[directions, states] = False
        saddles = np.empty(len(states))
        for j in np.unique(directions).tolist():
            for part in batches(np.flatnonzero(directions == j)):
                saddles[part] = _saddles(cube, j, states[part])
                _narrow(flips, j, states[part], _by_integral(cube, j, states[part], saddles[part]))
        for edge in np.flatnonzero(_are_vague(flips)[directions, states])[:lists_left].tolist():
            j, part, lists_left = int(directions[edge]), states[[edge]], lists_left - 1
            _narrow(flips, j, part, _by_list(cube, j, part, saddles[[edge]]))
    return flips


def _are_vague(flips: Flips) -> Mask:
    return np.asarray(flips.log_high - flips.log_low > _VAGUE)


def _wanted_edges(flips: Flips, is_untried: Mask, most: int) -> tuple[Indices, Indices]:
    """The directions and lower ends of vague edges across the narrowest cuts, each cut's greatest first."""
    cube = flips.cube
    neighbours = cube.neighbours
    is_open = _are_vague(flips) & is_untried & (neighbours > cube.states)
    ranks = np.full(is_open.shape, np.inf)
    for members in WidestTree(flips).bottlenecks(_CUTS):
        is_cut = members != members[neighbours]
        edges = np.flatnonzero(is_cut & is_open & (flips.log_high > flips.log_low[is_cut].max() - _FAINT))
        edges = edges[np.argsort(-flips.log_high.flat[edges], kind="stable")]
        ranks.flat[edges] = np.minimum(ranks.flat[edges], np.arange(len(edges)))
    edges = np.flatnonzero(np.isfinite(ranks))
    return np.divmod(edges[np.argsort(ranks.flat[edges], kind="stable")[:most]], cube.size)


def _narrow(flips: Flips, j: int, states: Indices, bounds: Floats) -> None:
    """Take in new bounds on ln q. Two slacks are those of `Flips.of`.

    The third is for the fields at t, which are not exact. Their errors add to under m + 2 roundings of the
    sum of all the parameters' sizes, and act as a change of the biases.
    """
    slack = 3 * flips.cube.slack
    for ends in (states, states | (1 << j)):
        flips.log_low[j, ends] = np.maximum(flips.log_low[j, ends], bounds[0] - slack)
        flips.log_high[j, ends] = np.minimum(flips.log_high[j, ends], bounds[1] + slack)


def _along(cube: BinaryCube, j: int, states: Indices, t: Floats) -> Floats:
    points = cube.points(states)
    points[:, j] = t
    return points


def _saddles(cube: BinaryCube, j: int, states: Indices) -> Floats:
    """Proposals for t: the least of ln mass(t) − ln t(1 − t), whose first term has the slope E x."""
    corners, weights = cube.W @ cube.points(states).T + cube.a[:, None], cube.W[:, j]
    t = np.full(len(states), 0.5)
    for halving in range(2, _HALVINGS):
        means = weights @ (1 + np.tanh((corners + np.outer(weights, t)) / 2)) / 2 + cube.b[j]
        t -= np.sign(means - 1 / t + 1 / (1 - t)) * 2.0**-halving
    return t


def _by_integral(cube: BinaryCube, j: int, states: Indices, t: Floats) -> Floats:
    """A row of lower and a row of upper bounds on ln q, by the trapezoid rule with step 2π/L.

    That gives the mean of Σₖ g(x + kL). As g(x) is below both e^(−tx) and e^((1−t)x), the terms with k ≠ 0
    add at most mass(0)/(e^(tL) − 1) + mass(1)/(e^((1−t)L) − 1) to q. L is chosen to make that small.

    The characteristic function rounds as in `flips`. The sine of π(t + iω) has a modulus of at least
    sin πt·cosh πω, and errs by under 200 roundings of cosh πω. The weights past ω = 9 sum to under TAIL.
    """
    log_mass, laws = cube.conditional(_along(cube, j, states, t))
    log_ends, shares = cube.log_mass[[states, states | (1 << j)]] - log_mass, np.stack([t, 1 - t])
    wanted = float(((np.maximum(log_ends, 0) + _LOG_ALIAS) / shares).max()) / (2 * math.pi)
    density = max(min(math.ceil(wanted), _MOST_PHASES // (9 * cube.n)), 16)
    nodes = np.arange(9 * density)
    with precision(FIRST_BITS):
        sines, cosines = np.array([list(map(float, arb(each).sin_cos_pi())) for each in t.tolist()]).T
    rising = np.exp(math.pi * nodes / density)
    weights = (
        2 / density / (np.outer(sines, rising + 1 / rising) + 1j * np.outer(cosines, rising - 1 / rising))
    )
    weights[:, 0] /= 2

    phases = phases_of(np.append(cube.W[:, j], cube.b[j]), density, len(nodes))
    roundings = (cube.n + BLOCK + 1) * (5 * nodes + 64) + 2 * len(nodes) + 220 / sines[:, None]
    error = TAIL + 2 * ROUND * (np.abs(weights) * roundings).sum(axis=1)
    sizes = 2 * np.abs(weights) * np.exp(-(laws[0] * laws[1]).T @ (1 - phases[:-1].real))
    kept = (sizes > error[:, None] / len(nodes)).any(axis=0)
    error = (error + sizes[:, ~kept].sum(axis=1)) * (1 + MARGIN)
    value = (
        (Characteristic(phases[:-1, kept]).at(laws) * weights[:, kept] * phases[-1, kept]).sum(axis=1).real
    )

    # With y = tL ≥ 1, 1/(eʸ − 1) is below e^(1−y), which leaves room for the rounding.
    periods = shares * (2 * math.pi * density)
    aliases = np.exp(np.where(periods >= 1, np.minimum(log_ends + 1 - periods, 700), 700)).sum(axis=0)
    least = value - (error + aliases) * (1 + MARGIN)
    below = np.log(least, out=np.full_like(least, -np.inf), where=least > 0)
    return np.asarray(log_mass + np.stack([below, np.log(value + error)]))


def _by_list(cube: BinaryCube, j: int, state: Indices, t: Floats) -> Floats:
    """The same for one edge, from the law of x, which is built up one unit at a time.

    Only its likeliest values are kept. The others have 0 ≤ g ≤ 1. The weights are first rounded to a grid, so
    that near twins give the same values. That moves x, and so ln g, by at most the sum of those changes.
    Each unit adds under 50 roundings to a logarithm here, as it does in `Cube`.
    """
    point = _along(cube, j, state, t)
    fields, grid = cube.W @ point[0] + cube.a, 2.0 ** -math.ceil(math.log2(100 * cube.n))
    steps = np.round(cube.W[:, j] / grid) * grid
    log_laws = -_softplus(np.stack([fields, -fields]))
    values, logs, dropped = cube.b[[j]], np.zeros(1), [np.full(1, -np.inf)]
    for unit in np.argsort(-np.abs(fields)).tolist():
        values, places = np.unique(np.append(values, values + steps[unit]), return_inverse=True)
        both = np.full((2, len(values)), -np.inf)
        both[0, places[: len(logs)]], both[1, places[len(logs) :]] = logs + log_laws[:, [unit]]
        logs = _log_sum(both)
        if len(logs) > _VALUES:
            order = np.argpartition(-logs, _VALUES)
            dropped.append(_log_sum(logs[order[_VALUES:], None]))
            values, logs = values[order[:_VALUES]], logs[order[:_VALUES]]
    kept = _log_sum((logs + (1 - t) * values - _softplus(values))[:, None])
    moved = float(np.abs(cube.W[:, j] - steps).sum())
    bounds = np.stack([kept - moved, _log_sum(np.stack([kept + moved, *dropped]))])
    return np.asarray(cube.log_mass_at(point) + bounds)


def _softplus(x: Floats) -> Floats:
    """ln(1 + eˣ)."""
    return np.asarray(np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x))))


def _log_sum(logs: Floats) -> Floats:
    """ln Σ exp down each column, which must have a finite entry."""
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))
