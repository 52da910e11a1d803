"""The least expected cost of a coupling of two laws: a transport program, solved in integers."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product

import numpy as np
from flint import arb, ctx

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.rationals import rational_ball


def rational_transport(mu: Sequence[Fraction], nu: Sequence[Fraction], cost: Sequence[Fraction]) -> Fraction:
    """The least expected cost of a coupling, by the network simplex method. `cost` is listed row by row."""
    import networkx as nx

    mass_unit = math.lcm(*(mass.denominator for mass in (*mu, *nu)))
    cost_unit = math.lcm(*(entry.denominator for entry in cost))
    graph: nx.DiGraph[int] = nx.DiGraph()
    for node, demand in enumerate([*(-mass for mass in mu), *nu]):
        graph.add_node(node, demand=int(demand * mass_unit))
    for (x, y), entry in zip(product(range(len(mu)), range(len(nu))), cost, strict=True):
        # Without a capacity, networkx would mix these integers with a float infinity.
        graph.add_edge(x, len(mu) + y, weight=int(entry * cost_unit), capacity=mass_unit)
    return Fraction(nx.network_simplex(graph)[0], mass_unit * cost_unit)


def ball_transport(mu: Sequence[arb], nu: Sequence[arb], cost: Sequence[arb]) -> arb:
    """A ball around the least expected cost, from the exact solution of a rational program nearby.

    Moving a law by δ in total variation moves the optimum by δ · (the largest cost) at most, and moving
    every cost by δ moves it by δ at most.
    """
    if not all(entry.is_finite() for entry in (*mu, *nu, *cost)):
        return arb.nan()
    near_mu, near_nu = _nearby_law(mu), _nearby_law(nu)
    near_cost = [Enclosure.from_ball(entry.mid()).lo for entry in cost]
    moved = _distances([*mu, *nu], [*near_mu, *near_nu])
    largest = max(entry.abs_upper() for entry in cost)  # Exact numbers, so `max` is sound.
    error = sum(moved) / 2 * largest + max(_distances(cost, near_cost))
    return rational_ball(rational_transport(near_mu, near_nu, near_cost)) + arb(0, error.upper())


def _distances(balls: Sequence[arb], points: Sequence[Fraction]) -> list[arb]:
    return [(entry - rational_ball(point)).abs_upper() for entry, point in zip(balls, points, strict=True)]


def _nearby_law(law: Sequence[arb]) -> list[Fraction]:
    """A rational law that is close to the midpoints, and sums to exactly 1."""
    unit = 1 << ctx.prec
    counts = [max(int(Enclosure.from_ball(mass.mid()).lo * unit), 0) for mass in law]
    counts[int(np.argmax([float(mass) for mass in law]))] += 1  # So that the total is never 0.
    whole = sum(counts)
    return [Fraction(count, whole) for count in counts]
