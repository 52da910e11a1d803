"""The mass of a set of the listed layer's states, and the probability of leaving it in one step."""

from itertools import combinations

import numpy as np
from flint import arb

from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import Floats, Mask
from exactmix.samplers.alternating.one_layer.cube import MARGIN
from exactmix.samplers.alternating.one_layer.flips import Flips

_LOG_NEGLIGIBLE_FACE = -12


def mass(flips: Flips, members: Mask) -> Enclosure:
    with precision(FIRST_BITS):
        return _probability(total := _mass(flips, members), total)


def escape(flips: Flips, members: Mask) -> Enclosure:
    """D(1_S)/π(S), for a set that is neither empty nor everything.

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


def _mass(flips: Flips, members: Mask) -> arb:
    return _total(flips.cube.log_mass[members]) * arb(0, flips.cube.slack).exp()


def _total(logs: Floats, factors: Floats | float = 1) -> arb:
    """Σ factor·exp(log), for factors of 1 or more. The largest term hides whatever underflows."""
    top = float(logs.max())
    return arb(float((factors * np.exp(logs - top)).sum())) * arb(1, MARGIN) * arb(top).exp()


def _probability(low: arb, high: arb) -> Enclosure:
    return UNIT.intersection(Enclosure(Enclosure.from_ball(low).lo, Enclosure.from_ball(high).hi))
