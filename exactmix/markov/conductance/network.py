"""A chain as an undirected network of flows and masses, in floats.

As much stationary flow leaves a set as enters it, so with F = (Q + Qᵀ)/2, Q(x, y) = π(x)P(x, y),
the conductance is the least ratio cut(S) / min(π(S), π(Sᶜ)). In that form no set has to be placed
on one side of mass 1/2, and reversibility plays no part.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import ROUND, Floats, FloatTable, Indices, Mask, Table
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov.transition import RAREST_SAFE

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
    """A lower bound and a cut from the spanning tree of heaviest flows. They differ by a factor N² at most.

    Root the tree so that no subtree has more than half the mass. The side of a cut without the root lies in
    the subtrees under the tree edges that the cut crosses. So its ratio is at least the least
    flow(e)/π(subtree under e). No edge out of that subtree carries more than e does, hence the factor. On a
    chain whose graph is a tree, such as a birth-death chain, the bound is the conductance.
    """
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


# The stationary flows in certified arithmetic, from which the network is made and a cut's value is found.

_WORST_ERROR = 1e-11
_BALL_BITS = 56
_LARGEST_EXPONENT = 2**50


@dataclass
class Flows:
    """A kernel and its stationary law, on the states `members` that have mass. Cuts are masks of those."""

    matrix: Callable[[Arithmetic], Table]
    law: Callable[[Arithmetic], Table]
    members: Sequence[int]
    _known: dict[Arithmetic, Table] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.members)

    def masses(self, arithmetic: Arithmetic) -> Table:
        return self.law(arithmetic)[:, list(self.members)]

    def table(self, arithmetic: Arithmetic) -> Table:
        """π(x)P(x, y)."""
        if arithmetic not in self._known:
            budget.require(
                f"the flows among {self.size:,} states",
                seconds=30 * self.size**2 * arithmetic.entry_seconds,
                memory=6 * self.size**2 * arithmetic.entry_bytes,
            )
            matrix = self.matrix(arithmetic)[np.ix_(self.members, self.members)]
            self._known[arithmetic] = self.masses(arithmetic).T * matrix
        return self._known[arithmetic]

    def ratios(self, arithmetic: Arithmetic, cuts: Sequence[Mask]) -> list[Enclosure]:
        """For each cut, the flow across it over the mass of its lighter side."""
        masses = self.masses(arithmetic)
        result = []
        for cut in cuts:
            crossing = total(self.table(arithmetic)[np.ix_(cut, ~cut)])
            sides = [(crossing / total(masses[:, side])).enclosures()[0] for side in (cut, ~cut)]
            result.append(maximum(sides))
        return result

    def network(self, arithmetic: Arithmetic) -> tuple[ExtendedNetwork, SpanningTree]:
        """The flows and masses as floats of any range. Raises UndecidedError if they have too few digits."""
        directed, masses = self.table(arithmetic), self.masses(arithmetic)
        doubled = directed + directed.T
        if isinstance(doubled, FloatTable) and isinstance(masses, FloatTable):
            # Every cut crosses the tree, so the test below makes underflow a part in 1e80 of any ratio.
            error = doubled.rel + masses.rel + 2 * ROUND
            flow, mass = _from_floats(doubled.values), _from_floats(masses.values[0])
            if (
                error > _WORST_ERROR
                or doubled.tiny + masses.tiny > 1e-200
                or masses.values.min() < RAREST_SAFE
            ):
                raise UndecidedError("the flows are out of the range of floats")
        else:
            error = 6 * ROUND
            flow, mass = _from_balls(doubled.values), _from_balls(masses.values[0])
        np.fill_diagonal(flow.mantissa, 0)
        network = ExtendedNetwork(ExtendedFloats(flow.mantissa, flow.exponent - 1), mass, error)
        tree = spanning_tree(network)
        if isinstance(doubled, FloatTable) and tree.weakest < np.log2(RAREST_SAFE):
            raise UndecidedError("the flows are out of the range of floats")
        return network, tree


def total(table: Table) -> Table:
    """The sum of all the entries, as a 1 × 1 table."""
    return table.sum(0).sum(1)


def _from_floats(values: NDArray[np.float64]) -> ExtendedFloats:
    mantissa, exponent = np.frexp(values)
    return ExtendedFloats(mantissa, exponent.astype(np.int64))


def _from_balls(values: NDArray[Any]) -> ExtendedFloats:
    """Each ball's midpoint, cut to 53 bits: within 3·ROUND of the truth."""
    mantissas, exponents = [], []
    for value in map(arb, values.flat):
        if not (value.is_zero() or value.rel_accuracy_bits() >= _BALL_BITS):
            raise UndecidedError("the flows need more precision")
        mantissa, exponent = map(int, value.mid().man_exp())
        if abs(exponent) > _LARGEST_EXPONENT:
            raise LimitError("a state is rarer than 2^-(2^50), which is the limit for conductance")
        mantissas.append(mantissa / (1 << mantissa.bit_length()))
        exponents.append(exponent + mantissa.bit_length())
    return ExtendedFloats(np.reshape(mantissas, values.shape), np.reshape(exponents, values.shape))
