"""The spanning tree of the cube's widest edges, rooted at its heaviest state."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from exactmix.certified.tables import UNDERFLOW, Floats, Indices, Mask
from exactmix.samplers.alternating.one_layer.cube import RATIO_ERROR
from exactmix.samplers.alternating.one_layer.flips import Flips


class Tree:
    """SciPy only proposes it. `levels` holds the states at each depth from 1 on."""

    def __init__(self, flips: Flips) -> None:
        cube = self._cube = flips.cube
        directions, states = np.nonzero(cube.neighbours > cube.states)
        lengths = 1 - flips.log_low[directions, states]
        graph = sparse.csr_array((lengths, (states, states | (1 << directions))), shape=(cube.size,) * 2)
        self.root = int(cube.log_mass.argmax())
        order, parents = breadth_first_order(minimum_spanning_tree(graph), self.root, directed=False)
        self.parents: Indices = np.where(cube.states == self.root, self.root, parents).astype(np.int64)
        is_upward = cube.neighbours == self.parents
        self.levels = _levels(order.astype(np.int64), self.parents)
        if sum(map(len, self.levels)) != cube.size - 1 or is_upward.sum() != cube.size - 1:
            raise ArithmeticError("the tree does not span the cube")
        self.log_upward: Floats = flips.log_low[is_upward.argmax(axis=0), cube.states]
        self.log_upward[self.root] = 0

    def loads(self, anchors: Mask) -> Floats:
        """Above the mass that hangs on each state, itself included, in units of its own exp(log_mass).

        Nothing hangs on a state through one of the `anchors`. A load past the range of floats is infinite.
        """
        log_mass, loads = self._cube.log_mass, np.ones(self._cube.size)
        with np.errstate(over="ignore"):
            for level in reversed(self.levels):
                children = level[~anchors[level]]
                ratios = np.exp(log_mass[children] - log_mass[self.parents[children]]) + UNDERFLOW
                np.add.at(loads, self.parents[children], loads[children] * ratios * (1 + 2 * RATIO_ERROR))
        return loads

    def congestion(self, anchors: Mask) -> Floats:
        """Above that mass over the flow of the edge to the parent. It is 0 at the anchors and the root."""
        with np.errstate(over="ignore"):
            waits = np.exp(self._cube.log_mass - self.log_upward) * (1 + 2 * RATIO_ERROR)
            congestion = np.where(anchors, 0, self.loads(anchors) * waits)
        congestion[self.root] = 0
        return congestion

    def best_below(self, ranks: Indices) -> Indices:
        """The least rank in each state's subtree."""
        best = ranks.copy()
        for level in reversed(self.levels):
            np.minimum.at(best, self.parents[level], best[level])
        return best

    def below(self, tops: Mask) -> Mask:
        """The states in the subtrees of `tops`."""
        members = tops.copy()
        for level in self.levels:
            members[level] |= members[self.parents[level]]
        return members


def _levels(order: Indices, parents: Indices) -> list[Indices]:
    """In breadth-first order, a level is the run of states whose parents come before it."""
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    latest_parent = np.maximum.accumulate(place[parents[order]])
    ends = [1]
    while ends[-1] < len(order):
        ends.append(int(np.searchsorted(latest_parent, ends[-1])))
        if ends[-1] <= ends[-2]:
            raise ArithmeticError("a state of the tree comes before its parent")
    return [order[first:last] for first, last in pairwise(ends)]
