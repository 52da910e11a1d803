"""The best cut of a network, by branch and bound with matrix products at the leaves.

A node of the search tree places the first few states. They are placed one at a time, inside or outside,
with state 0 outside. Nodes of one depth are handled in batches. The last few states are not branched on: all
their placements under all the nodes of a batch are one matrix product.

Rounding. Each quantity compared here is a sum of at most n² products of non-negative numbers,
formed as nested sums of at most 4n + 8 roundings, so it is within γ(4n + 8) of its value on the
network given, and within that network's own error of the truth. `rounding` must cover both.
"""

from collections.abc import Iterator
from contextlib import suppress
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


# Heuristics for a good first cut: spectral sweeps and local moves. No bound depends on them.

_EIGENVECTORS = 3
_PAIR_CANDIDATES = 64
_MOST_MOVES = 50
_LARGE = 1024
_LIGHTEST = 2.0**-600
_MOVE_ENTRIES = 2**24


def good_cut(network: Network, known: Mask, is_large: bool | None = None) -> Mask:
    """A cut that is no worse than `known`, any single state, or any sweep of the slowest mode.

    For a large network, Lanczos's method finds the modes and only the best start is improved. By default the
    number of states decides whether it is large.
    """
    if is_large is None:
        is_large = network.size > _LARGE
    alone = ratio(network.flow.sum(axis=1), network.mass, np.abs(network.mass.sum() - network.mass))
    starts = [known, np.arange(network.size) == alone.argmin()]
    starts += [_sweep(network, np.argsort(mode, kind="stable")) for mode in _slow_modes(network, is_large)]
    if is_large:
        starts = [_best(network, starts)]
    return _best(network, [_local_search(network, start) for start in starts])


def _best(network: Network, cuts: list[Mask]) -> Mask:
    return cuts[int(network.ratios(np.array(cuts)).argmin())]


def _slow_modes(network: Network, use_lanczos: bool) -> Floats:
    """The few slowest eigenvectors of the reversibilised chain, as rows."""
    root = np.sqrt(np.maximum(network.mass, _LIGHTEST))
    laplacian = (np.diag(network.flow.sum(axis=1)) - network.flow) / np.outer(root, root)
    if use_lanczos:
        from scipy.sparse.linalg import ArpackError, eigsh

        # Lanczos finds the top of a spectrum, and may blend the constant mode with a very slow one.
        reflected = 2 * np.eye(network.size) - laplacian / laplacian.diagonal().max()
        start = np.random.default_rng(0).random(network.size)
        with suppress(ArpackError):
            return np.asarray(
                eigsh(reflected, 1 + _EIGENVECTORS, v0=start, maxiter=30, tol=1e-12)[1].T / root
            )
    _, vectors = np.linalg.eigh(laplacian)
    return np.asarray(vectors[:, 1 : 1 + _EIGENVECTORS].T / root)


def _sweep(network: Network, order: Indices) -> Mask:
    """The best cut that takes the first k states of `order`, for some k."""
    # A running total of what each state adds and removes would lose a tiny flow to cancellation.
    crossing, to_inside, outside = np.empty(network.size), np.zeros(network.size), np.ones(network.size)
    for k, state in enumerate(order.tolist()):
        to_inside += network.flow[state]
        outside[state] = 0
        crossing[k] = to_inside.dot(outside)
    masses = network.mass[order]
    before, after = np.cumsum(masses), np.cumsum(masses[::-1])[::-1]
    cut = np.zeros(network.size, dtype=bool)
    cut[order[: 1 + int(ratio(crossing[:-1], before[:-1], after[1:]).argmin())]] = True
    return cut


def _local_search(network: Network, cut: Mask) -> Mask:
    """Local search: move one or two states, or sweep by their flow to the cut, while the ratio falls."""
    for _ in range(min(_MOST_MOVES, 1 + _MOVE_ENTRIES // network.size**2)):
        to_inside, to_outside = network.flow @ cut, network.flow @ ~cut
        attachment = (to_outside - to_inside) / np.maximum(network.mass, _LIGHTEST)
        swept = _sweep(network, np.argsort(attachment, kind="stable"))
        better = _best(network, [cut, swept, _move(network, cut, to_inside, to_outside)])
        if better is cut:
            break
        cut = better
    return cut


def _move(network: Network, cut: Mask, to_inside: Floats, to_outside: Floats) -> Mask:
    """The cut after the best move of one or two of the states that are cheapest to move."""
    direction = np.where(cut, -1.0, 1.0)
    extra = direction * (to_outside - to_inside)
    states = np.argsort(extra / np.maximum(network.mass, _LIGHTEST))[:_PAIR_CANDIDATES]
    direction, extra = direction[states], extra[states]
    shift = direction * network.mass[states]
    between = np.outer(direction, direction) * network.flow[np.ix_(states, states)]
    extras, shifts = np.add.outer(extra, extra) - 2 * between, np.add.outer(shift, shift)
    np.fill_diagonal(extras, extra)
    np.fill_diagonal(shifts, shift)
    # Subtraction may cancel: these lower limits keep such a move from looking perfect.
    crossing, inside, outside = to_outside @ cut, network.mass @ cut, network.mass @ ~cut
    ratios = ratio(
        np.maximum(crossing + extras, crossing * 1e-12),
        np.where(inside + shifts > inside * 1e-9, inside + shifts, 0),
        np.where(outside - shifts > outside * 1e-9, outside - shifts, 0),
    )
    pair = states[list(np.unravel_index(ratios.argmin(), ratios.shape))]
    moved = cut.copy()
    moved[pair] = ~cut[pair]
    return moved
