"""A chain as an undirected network of flows and masses, in floats.

As much stationary flow leaves a set as enters it, so with F = (Q + Qᵀ)/2, Q(x, y) = π(x)P(x, y),
the conductance is the least ratio cut(S) / min(π(S), π(Sᶜ)). In that form no set has to be placed
on one side of mass 1/2, and reversibility plays no part.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exactmix.certified.tables import Floats, Indices, Mask

BAND_BITS = 200
# Added to every cut, so that underflow can only raise a ratio. The empty set gets infinity.
FLOW_OFFSET = 2.0**-400
# Above this exponent a flow or a mass is capped: no good cut has such a flow or such a light side.
_CAP_BITS = 100


@dataclass(frozen=True)
class Network:
    """Symmetric flows with a zero diagonal, and masses. A cut is the mask of one side."""

    flow: Floats
    mass: Floats

    @property
    def size(self) -> int:
        return len(self.mass)

    def ratios(self, cuts: Mask) -> Floats:
        """The ratio of each row of `cuts`, from sums of non-negative terms only."""
        inside, outside = cuts.astype(float), (~cuts).astype(float)
        crossing = np.einsum("ij,ij->i", inside @ self.flow, outside)
        return ratio(crossing, inside @ self.mass, outside @ self.mass)

    def reordered(self, order: Indices) -> "Network":
        return Network(self.flow[np.ix_(order, order)], self.mass[order])


def ratio(crossing: Floats, inside: Floats, outside: Floats) -> Floats:
    """Flow over the mass of the lighter side."""
    with np.errstate(divide="ignore", over="ignore"):
        return (crossing + FLOW_OFFSET) / np.minimum(inside, outside)


@dataclass(frozen=True)
class ExtendedFloats:
    """Non-negative numbers as mantissa · 2^exponent, so that e^-1600 keeps its digits."""

    mantissa: Floats
    exponent: Indices

    def scaled(self, shift: int) -> Floats:
        """The numbers divided by 2^shift, as floats. Huge ones are capped, and tiny ones underflow."""
        exponent = np.clip(self.exponent - shift, -1100, _CAP_BITS).astype(np.int32)
        return np.ldexp(self.mantissa, exponent)

    def log2(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log2(self.mantissa) + self.exponent


@dataclass(frozen=True)
class Band:
    """The network at one scale of mass. Its state 0 merges the heavier states, which are not in `members`."""

    network: Network
    members: Indices

    def restrict(self, whole: Mask) -> Mask:
        """A cut of all states, one side of which leaves out the heaviest, as a cut of this band."""
        return np.append(False, whole[self.members])

    def expand(self, cut: Mask, size: int) -> Mask:
        """The side of a cut of this band that leaves out its state 0, as a mask of all states."""
        whole = np.zeros(size, dtype=bool)
        whole[self.members] = cut[1:] != cut[0]
        return whole


@dataclass(frozen=True)
class ExtendedNetwork:
    """A network whose numbers may have any magnitude. Each ratio has a relative error of `error` at most."""

    flow: ExtendedFloats
    mass: ExtendedFloats
    error: float

    @property
    def size(self) -> int:
        return len(self.mass.mantissa)

    def bands(self, unit: int) -> Iterator[Band]:
        """Networks, with ratios in units of 2^unit, one of which holds any given cut accurately.

        Take the side of the cut that leaves out the heaviest state, and let x be that side's
        heaviest state. Both sides weigh at least π(x), and all heavier states lie on the other
        side. The band that has x merges heavier states only, and scales π(x) to 2^-BAND_BITS or
        more. A ratio of 2^-100 or more then changes by a part in 2^100 at most from underflow
        and `FLOW_OFFSET`. Most chains have one band.
        """
        weight = self.mass.log2()
        order = np.argsort(-weight, kind="stable")
        first = 1
        while first < self.size:
            merged, members = order[:first], order[first:]
            shift = int(self.mass.exponent[members[0]])
            flow, mass = self.flow.scaled(shift + unit), self.mass.scaled(shift)
            kept = order[first - 1 :]
            network = Network(flow, mass).reordered(kept)
            network.flow[0, 1:] = network.flow[1:, 0] = flow[np.ix_(merged, members)].sum(axis=0)
            network.mass[0] = mass[merged].sum()
            yield Band(network, members)
            first += int(np.count_nonzero(weight[members] > shift - BAND_BITS + 2))
