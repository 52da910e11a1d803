"""Rectified normal laws max(0, N(centre, deviation²)), and the total variation of their signed mixtures."""

import math
from typing import NamedTuple

from flint import arb, arb_poly

from exactmix.certified.enclosure import Enclosure
from exactmix.samplers.continuous.balls import ball_sum, give_or_take, normal_cdf, root_two_pi

# Cramér's inequality: |φ⁽ʳ⁾(u)| ≤ 1.0865·√r!·exp(−u²/4)/√(2π), and 1.0865/√(2π) < 7/16.
_CRAMER = 7 / 16


class Component(NamedTuple):
    """One rectified normal law of a mixture, with a weight of either sign."""

    weight: arb
    centre: arb
    deviation: arb


def deviation(z: arb, noise: str) -> arb:
    """The standard deviation of an NReLU unit whose input is z."""
    sigmoid = 1 / (1 + (-z).exp())
    return sigmoid.sqrt() if noise == "variance" else sigmoid


def mixture_distance(components: list[Component], accuracy: float) -> arb:
    """Half the total mass of |Σ weight·law|, to within a small multiple of exp(−accuracy).

    The atom at 0 is in closed form. The density is a Taylor polynomial on each cell of a bisection, and
    every deviation is at most 1, which bounds the tail past the last cell.
    """
    tolerance = arb(-accuracy).exp()
    order = math.ceil(accuracy)
    mass = abs(ball_sum(c.weight * normal_cdf(-c.centre / c.deviation) for c in components))
    highest = max(c.centre.upper() for c in components).max(arb(0))  # Exact numbers, so `max` is sound.
    margin = math.ceil(math.sqrt(2 * accuracy))
    mass += give_or_take(ball_sum(abs(c.weight) for c in components) * normal_cdf(arb(-margin)))
    half = arb(2) ** (math.ceil(Enclosure.from_ball(highest + margin).hi).bit_length() - 1)
    cells = [(half, half)]
    while cells:
        middle, radius = cells.pop()
        kept, error = _remainder(components, middle, radius, order)
        if error.mid() > tolerance:
            cells += [(middle - radius / 2, radius / 2), (middle + radius / 2, radius / 2)]
        else:
            mass += _absolute_integral(_taylor(kept, middle, radius, order), tolerance) + give_or_take(error)
    return mass / 2


def _remainder(
    components: list[Component], middle: arb, radius: arb, order: int
) -> tuple[list[Component], arb]:
    """The components worth expanding on a cell, and a bound on the mass that the expansion misses."""
    kept, error = [], arb(0)
    constant = 2 * _CRAMER / arb.fac_ui(order).sqrt()
    for component in components:
        away = ((abs(middle - component.centre) - radius) / component.deviation).lower().max(arb(0))
        # Any smaller distance gives a valid bound, and this cap keeps the exponential finite.
        decay = (-(away.min(arb(2**20)) ** 2 if away > 0 else arb(0)) / 4).exp()
        expanded = constant * (radius / component.deviation) ** (order + 1)
        if expanded < decay:
            kept.append(component)
            error += abs(component.weight) * decay * expanded
        else:
            error += abs(component.weight) * decay * decay
    return kept, error


def _taylor(components: list[Component], middle: arb, radius: arb, order: int) -> arb_poly:
    """The first `order` terms of the density of x, where h = middle + radius·x."""
    total = arb_poly()
    for weight, centre, spread in components:
        offset, slope = (middle - centre) / spread, radius / spread
        linear, square = -offset * slope, slope * slope
        terms = [arb(0), weight * slope * (-offset * offset / 2).exp()]
        for power in range(1, order):
            terms.append((linear * terms[-1] - square * terms[-2]) / power)
        total += arb_poly(terms[1:])
    return total * (1 / root_two_pi())


def _absolute_integral(polynomial: arb_poly, tolerance: arb) -> arb:
    """∫ |polynomial| over [−1, 1]. Each piece has one sign, or is too small to matter."""
    total, pieces = arb(0), [polynomial]
    halves = arb_poly([-0.5, 0.5]), arb_poly([0.5, 0.5])
    while pieces:
        piece = pieces.pop()
        constant, *others = piece.coeffs() or [arb(0)]
        swing = ball_sum(abs(term) for term in others)
        if abs(constant) > swing:
            primitive = piece.integral()
            total += abs(primitive(arb(1)) - primitive(arb(-1)))
        elif (size := (abs(constant) + swing).upper()) > tolerance:
            pieces += [piece(half) * 0.5 for half in halves]
        else:
            total += size + give_or_take(size)
    return total
