"""The best cut of a network, by branch and bound with matrix products at the leaves.

A node of the search tree places the first few states. They are placed one at a time, inside or outside,
with state 0 outside. Nodes of one depth are handled in batches. The last few states are not branched on: all
their placements under all the nodes of a batch are one matrix product.

Rounding. Each quantity compared here is a sum of at most n² products of non-negative numbers,
formed as nested sums of at most 4n + 8 roundings, so it is within γ(4n + 8) of its value on the
network given, and within that network's own error of the truth. `rounding` must cover both.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from exactmix.certified.tables import Floats, Indices, Mask
from exactmix.markov.conductance.network import FLOW_OFFSET, Network, ratio

LEAF_STATES = 11
_LEAF_BATCH = 32
_MOST_TIES = 2048
# This many leaves cost about as much as bounding one node.
_LEAVES_PER_NODE = 1024


class SearchShape(NamedTuple):
    """How many states are placed all at once at the leaves, and how many nodes are bounded together."""

    leaf_states: int = LEAF_STATES
    batch: int = 2048


USUAL_SHAPE = SearchShape()


@dataclass
class CutSearch:
    """One search of one network for cuts with a ratio under `best`.

    Once `run` returns True, the optimal cut, if this network holds it, has a computed ratio of at
    least `best · (1 - slack)`. If `ties` is still a list, it also holds that cut.
    """

    network: Network
    best: float
    rounding: float
    ties: list[Mask] | None
    shape: SearchShape
    cut: Mask | None = None
    work: int = 0
    _order: Indices = field(init=False)

    def __post_init__(self) -> None:
        self._order = _branching_order(self.network, self.shape.leaf_states)
        self.network = self.network.reordered(self._order)

    @property
    def slack(self) -> float:
        return 8 * self.rounding

    @property
    def _target(self) -> float:
        """The ratio under which cuts are sought: just under the best, or just over it to list ties."""
        return self.best * (1 - self.slack if self.ties is None else 1 + self.slack)

    def run(self, node_limit: float) -> bool:
        """Search, and return whether that finished within `node_limit` nodes."""
        depth = max(1, self.network.size - self.shape.leaf_states)
        leaves = _Leaves(self.network, depth)
        stack = [np.zeros((1, 1), dtype=bool)]
        while stack:
            if self.work > node_limit:
                return False
            nodes = stack.pop()
            if nodes.shape[1] > 1:
                nodes = nodes[self._promising(nodes)]
            if nodes.shape[1] == depth:
                self._complete(nodes, leaves)
            else:
                children = np.empty((2 * len(nodes), nodes.shape[1] + 1), dtype=bool)
                children[0::2, :-1] = children[1::2, :-1] = nodes
                children[0::2, -1], children[1::2, -1] = False, True
                batch = self.shape.batch
                stack += [children[i : i + batch] for i in range(0, len(children), batch)]
        return True

    def _promising(self, nodes: Mask) -> Mask:
        """Which nodes may lead to an optimal cut with a ratio under the target φ.

        For any λ in [0, 1], such a cut has cut(S) < φ(λπ(S) + (1-λ)π(Sᶜ)). Drop the flow between
        free states, and each of them then takes its cheaper side independently.
        """
        self.work += len(nodes) * max(1, (self.network.size // 64) ** 2)
        depth = nodes.shape[1]
        inside, outside = nodes.astype(float), (~nodes).astype(float)
        to_inside, to_outside = inside @ self.network.flow[:depth], outside @ self.network.flow[:depth]
        is_promising = self._stable(nodes, to_inside[:, :depth], to_outside[:, :depth])
        crossing = np.einsum("ij,ij->i", to_inside[:, :depth], outside) + FLOW_OFFSET
        price = self._target * self.network.mass
        placed, free = price[:depth], price[depth:]
        for share in (0.5, 1.0, 0.0):
            cheaper = np.minimum(
                to_outside[:, depth:] + (1 - share) * free, to_inside[:, depth:] + share * free
            )
            threshold = share * (inside @ placed) + (1 - share) * (outside @ placed) + free.sum()
            is_promising &= crossing + cheaper.sum(axis=1) < threshold * (1 + 3 * self.rounding)
        return is_promising

    def _stable(self, nodes: Mask, to_inside: Floats, to_outside: Floats) -> Mask:
        """Which nodes have no placed state that would surely do better on the other side.

        An optimal cut minimises cut(S) - Φ*·min(π(S), π(Sᶜ)), so moving a state x cannot save
        more than Φ*π(x) of flow.
        """
        depth = nodes.shape[1]
        margin = (
            self.network.flow[:depth, depth:].sum(axis=1)
            + self.best * (1 + self.slack) * self.network.mass[:depth]
            + FLOW_OFFSET
        )
        across = np.where(nodes, to_outside, to_inside)
        within = np.where(nodes, to_inside, to_outside)
        would_move = across > (within + margin) * (1 + 3 * self.rounding)
        return np.asarray(~would_move[:, 1:].any(axis=1))

    def _complete(self, nodes: Mask, leaves: "_Leaves") -> None:
        """Try every placement of the remaining states under each node."""
        self.work += len(nodes) * len(leaves.placements) // _LEAVES_PER_NODE
        nodes = nodes[np.argsort(nodes @ self.network.mass[: nodes.shape[1]])]
        rows, masses = leaves.rows_and_masses(nodes)
        for part in leaves.candidate_batches(rows, masses, self._target * (1 + 3 * self.rounding)):
            ratios = leaves.ratios(rows[part], masses[:, part])
            least = float(ratios.min())
            if least < self.best:
                node, leaf = np.unravel_index(ratios.argmin(), ratios.shape)
                self.best = least
                self.cut = self._in_original_order(
                    np.concatenate([nodes[part][node], leaves.placements[leaf]])
                )
            if self.ties is not None and least <= self._target:
                near, ends = np.nonzero(ratios <= self._target)
                cuts = np.hstack([nodes[part][near], leaves.placements[ends]])
                cuts = cuts[self._stable(cuts, cuts @ self.network.flow, ~cuts @ self.network.flow)]
                self.ties += list(self._in_original_order(cuts))
                if len(self.ties) > _MOST_TIES:
                    self.ties = None

    def _in_original_order(self, cuts: Mask) -> Mask:
        return cuts[..., np.argsort(self._order)]


class _Leaves:
    """Every placement of the states from `depth` on."""

    def __init__(self, network: Network, depth: int) -> None:
        self._network, self._depth = network, depth
        placements = _placements(network.size - depth)
        self.placements = placements[np.argsort(placements @ network.mass[depth:])]
        inside, outside = self.placements.astype(float), (~self.placements).astype(float)
        crossing = np.einsum("ij,ij->i", inside @ network.flow[depth:, depth:], outside)
        self._columns = np.vstack([outside.T, inside.T, crossing, np.ones(len(inside))])
        self._masses = inside @ network.mass[depth:], outside @ network.mass[depth:]

    def rows_and_masses(self, nodes: Mask) -> tuple[Floats, Floats]:
        """Each node's row, whose product with a placement's column is the flow across, and its two masses."""
        depth, flow, mass = self._depth, self._network.flow, self._network.mass
        inside, outside = nodes.astype(float), (~nodes).astype(float)
        to_inside = inside @ flow[:depth]
        crossing = np.einsum("ij,ij->i", to_inside[:, :depth], outside)
        rows = np.column_stack(
            [to_inside[:, depth:], outside @ flow[:depth, depth:], np.ones(len(nodes)), crossing]
        )
        return rows, np.stack([inside @ mass[:depth], outside @ mass[:depth]])

    def candidate_batches(self, rows: Floats, masses: Floats, price: float) -> Iterator[slice]:
        """The batches of nodes that may have a ratio under `price`.

        Such a cut has cut - price · mass < 0 for both of its sides, and each is one product whose
        error is under rounding · (cut + price · mass). Nodes and placements are sorted by mass, so
        for most placements one side is the lighter in the whole batch, and it alone is tried.
        """
        sides = []
        for side in (0, 1):
            priced, columns = rows.copy(), self._columns.copy()
            priced[:, -1] += FLOW_OFFSET - price * masses[side]
            columns[-2] -= price * self._masses[side]
            sides.append((priced, columns))
        (in_rows, in_columns), (out_rows, out_columns) = sides
        balance = np.searchsorted(self._masses[0], self._network.mass.sum() / 2 - masses[0]).tolist()
        for start in range(0, len(rows), _LEAF_BATCH):
            part = slice(start, start + _LEAF_BATCH)
            low, high = min(balance[part]), max(balance[part])
            light, heavy = in_rows[part] @ in_columns[:, :high], out_rows[part] @ out_columns[:, low:]
            light[:, low:] = heavy[:, : high - low] = np.maximum(light[:, low:], heavy[:, : high - low])
            if min(light.min(initial=0), heavy.min(initial=0)) < 0:
                yield part

    def ratios(self, rows: Floats, masses: Floats) -> Floats:
        inside, outside = (np.add.outer(masses[side], self._masses[side]) for side in (0, 1))
        return ratio(rows @ self._columns, inside, outside)


@cache
def _placements(count: int) -> Mask:
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)


def _branching_order(network: Network, leaf_states: int) -> Indices:
    """State 0, and then always the state with the most flow to those placed, so bad cuts show early."""
    if network.size <= leaf_states + 1:
        return np.arange(network.size)
    # A share of the degree brings in the heavy states beyond a bottleneck before the light ones.
    score = network.flow.sum(axis=1) / 8
    order = [0]
    for _ in range(network.size - 1):
        score += network.flow[order[-1]]
        score[order[-1]] = -np.inf
        order.append(int(score.argmax()))
    return np.array(order)
