"""A lower bound and a cut from the spanning tree of heaviest flows. They differ by a factor of N² at most.

Root the tree so that no subtree has more than half the mass. The side of a cut without the root lies in the
subtrees under the tree edges that the cut crosses. So its ratio is at least the least flow(e)/π(subtree
under e). No edge out of that subtree carries more than e does, hence the factor. On a chain whose graph is a
tree, such as a birth-death chain, the bound is the conductance.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import arb

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import Indices, Mask
from exactmix.markov.conductance.network import ExtendedFloats, ExtendedNetwork


@dataclass(frozen=True)
class SpanningTree:
    """What the spanning tree of heaviest flows shows.

    Attributes:
        lower: A lower bound on Φ*.
        unit: About log₂ of that bound.
        cut: The subtree that gives the bound.
        weakest: log₂ of the least flow in the tree.
    """

    lower: Fraction
    unit: int
    cut: Mask
    weakest: float


def spanning_tree(network: ExtendedNetwork) -> SpanningTree:
    weight = network.flow.log2()
    order, parent = _prim(weight, int(network.mass.log2().argmax()))
    below = order[1:]
    with precision(FIRST_BITS):
        under = [_ball(network.mass, (state,)) for state in range(network.size)]
        for state in below[::-1]:
            under[parent[state]] += under[state]
        # The root is the heaviest state, so this subtraction loses no more than a factor of N.
        lighter = [under[state].min(under[order[0]] - under[state]) for state in below]
        ratios = [
            (_ball(network.flow, (state, parent[state])) / mass).lower()
            for state, mass in zip(below, lighter, strict=True)
        ]
        least = min(ratios)  # Exact numbers, so `min` is sound.
        lower = Enclosure.from_ball(least * (1 - arb(2 * network.error))).lo
        mantissa, exponent = map(int, least.man_exp())
    cut = np.arange(network.size) == below[ratios.index(least)]
    for state in below:
        cut[state] |= cut[parent[state]]
    weakest = float(weight[below, parent[below]].min())
    return SpanningTree(max(lower, Fraction(0)), exponent + mantissa.bit_length(), cut, weakest)


def _prim(weight: np.ndarray, root: int) -> tuple[list[int], Indices]:
    """Prim's algorithm: the order in which states join the heaviest spanning tree, and their parents."""
    order, parent = [root], np.full(len(weight), root)
    waiting = np.delete(np.arange(len(weight)), root)
    link = weight[root].copy()
    while len(waiting):
        state = int(waiting[link[waiting].argmax()])
        order.append(state)
        waiting = waiting[waiting != state]
        closer = waiting[weight[state, waiting] > link[waiting]]
        link[closer], parent[closer] = weight[state, closer], state
    return order, parent


def _ball(numbers: ExtendedFloats, index: tuple[int, ...]) -> arb:
    return arb(float(numbers.mantissa[index])) * arb(2) ** int(numbers.exponent[index])
