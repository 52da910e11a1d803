"""Upper bounds on the timescales 1/(1 − λ) of the listed layer.

The *core* is a few thousand heavy or sticky states, whose own timescales come from one dense matrix. The
other states add a term for the time that they take to reach the core. A spanning tree bounds their sum.

The notation, and the inequality for a flow u, are in the package's docstring.

**A tree.** With u on one edge, that edge has effective resistance at most 1/qₑ. Resistance obeys the triangle
inequality, and κ is half its mean between two states. So on a spanning tree, κ ≤ Σ π(below e)·π(above e)/qₑ.

**The core.** Give its states the masses μ. Let u be the electrical flow inside it that carries the source
μ·(g − mean g). That bounds the core's timescales by the eigenvalues Aₖ of one dense matrix.

**The rest.** Let U vanish on the core, and satisfy Σ qₑ(U(x) − U(y)) ≥ π(x) over the edges xy at each state x
outside it. Split g into its harmonic extension from the core and a part w that vanishes there.

- E w² ≤ max U·D₁(w) ≤ max U·m·D(g), as U is a positive supersolution and the split is orthogonal in D₁.
- By Jensen's inequality, the extension's variance is at most that of g on the core, once the outside mass is
  pushed to where it first arrives. A core state y receives at most Σ qₑU(x), and μ is at least that and its
  own mass together.

So √tₖ ≤ √Aₖ + √(m·max U). Lower bounds may stand for the qₑ throughout this step. For κ, hang the outside
states on the core by the tree, with μ at least the mass that hangs on each state. Then √κ ≤ √ΣAₖ + √(Σ
π(below e)/qₑ), over the tree's edges outside the core.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from flint import arb
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from exactmix.certified.eigenvalues import eigenvalue_bounds, frobenius
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, Indices, Mask
from exactmix.errors import UndecidedError
from exactmix.samplers.alternating.one_layer.flips import MARGIN, RATIO_ERROR, Flips

_STICKY = 30
LOG_RAREST = -550
"""The least log of a mass or a flow in the core. Scaling then magnifies an underflow by at most 1e240."""
_LOG_LEAST_FACE = -650
LOG_LONGEST = 5000
"""The log of the longest timescale that is told from a longer one. Such a τ has over 2,000 digits."""
SWEEPS = 400
_SETTLED = 0.01
_SMOOTHING = 40


@dataclass(frozen=True)
class TimescaleBounds:
    """Upper bounds on the slowest timescales, and on the sum of all of them, which is Kemeny's constant."""

    times: list[Fraction]
    kemeny: Fraction


def timescale_bounds(
    flips: Flips, tree: WidestTree, core_states: int, count: int
) -> tuple[TimescaleBounds | None, Floats]:
    """The bounds on `count` timescales, or None past all range, and columns of slow functions."""
    cube, congestion = flips.cube, tree.congestion(flips.cube.states == tree.root)
    functions = np.column_stack(tree.bottlenecks(count)).astype(np.float64)
    if (by_tree := tree.kemeny()) is None:
        return None, functions
    by_sum = [by_tree / k for k in range(1, count + 1)]
    if not congestion.max() < 1e250:
        return TimescaleBounds(by_sum, by_tree), functions

    kemeny, times = float(congestion.sum()), np.full(count, float(congestion.sum()))
    core = _core(flips, tree, congestion, core_states)
    with suppress(UndecidedError):
        outside = OutsideCore(flips, core)
        returns = outside.return_times()
        loads = np.maximum(tree.loads(core), 1 + outside.arrivals(returns))
        inner = core_times(flips, core, np.exp(cube.log_mass[core]) * loads[core], count)
        # A function on the core has one timescale fewer than the core has states. The rest count as 0.
        on_core = np.append(inner.times, np.zeros(count))[:count]
        times = (np.sqrt(on_core) + math.sqrt(cube.m * returns.max())) ** 2
        kemeny = min(kemeny, (math.sqrt(inner.total) + math.sqrt(tree.congestion(core).sum())) ** 2)
        if inner.functions.size:
            functions = outside.extended(inner.functions)
    # So far the masses were exp(log_mass). The true ones are within one slack, and the other is for rounding.
    spare = math.exp(2 * cube.slack) * (1 + MARGIN)
    times = np.fmin(times, kemeny / np.arange(1, count + 1)) * spare
    least = [min(Fraction(time), other) for time, other in zip(times.tolist(), by_sum, strict=True)]
    return TimescaleBounds(least, min(Fraction(kemeny * spare), by_tree)), functions


def _core(flips: Flips, tree: WidestTree, congestion: Floats, most: int) -> Mask:
    """The heaviest states and the stickiest, with their paths to the root."""
    cube = flips.cube
    heavy, sticky = (np.argsort(np.argsort(-score)) for score in (cube.log_mass, congestion))
    ranks = np.where(congestion > _STICKY, np.minimum(heavy, sticky), heavy)
    ranks[tree.below(np.minimum(cube.log_mass, tree.log_upward) <= LOG_RAREST)] = cube.size
    ranks[tree.root] = -1
    ranks = tree.best_below(ranks)
    return np.asarray(ranks < (np.sort(ranks)[most] if most < cube.size else cube.size))


class WidestTree:
    """The spanning tree of the edges with the largest flows, rooted at the heaviest state.

    SciPy proposes it, and any spanning tree is valid. `levels` holds the states at each depth from 1 on.
    """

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
        """An upper bound on the mass of each state's subtree, in units of its own exp(log_mass).

        The subtrees of the `anchors` are cut off. A load past the range of floats is infinite.
        """
        log_mass, loads = self._cube.log_mass, np.ones(self._cube.size)
        with np.errstate(over="ignore"):
            for level in reversed(self.levels):
                children = level[~anchors[level]]
                ratios = np.exp(log_mass[children] - log_mass[self.parents[children]]) + UNDERFLOW
                np.add.at(loads, self.parents[children], loads[children] * ratios * (1 + 2 * RATIO_ERROR))
        return loads

    def congestion(self, anchors: Mask) -> Floats:
        """An upper bound on that mass over the flow to the parent. It is 0 at the anchors and the root."""
        with np.errstate(over="ignore"):
            waits = np.exp(self._cube.log_mass - self.log_upward) * (1 + 2 * RATIO_ERROR)
            congestion = np.where(anchors, 0, self.loads(anchors) * waits)
        congestion[self.root] = 0
        return congestion

    @cached_property
    def log_congestion(self) -> Floats:
        """The logarithm of `congestion` with no anchor, in any range. It is −∞ at the root.

        Each subtree's mass is taken in units of its heaviest state's. It is too large by a factor of at most
        1 + 4·RATIO_ERROR for each level. The cube's slack covers the last sum.
        """
        log_mass = self._cube.log_mass
        heaviest = log_mass.copy()
        for level in reversed(self.levels):
            np.maximum.at(heaviest, self.parents[level], heaviest[level])
        loads = (np.exp(log_mass - heaviest) + UNDERFLOW) * (1 + 2 * RATIO_ERROR)
        for level in reversed(self.levels):
            ratios = np.exp(heaviest[level] - heaviest[self.parents[level]]) + UNDERFLOW
            np.add.at(loads, self.parents[level], loads[level] * ratios * (1 + 2 * RATIO_ERROR))
        logs = heaviest + np.log(loads) - self.log_upward
        logs[self.root] = -np.inf
        return np.asarray(logs)

    def kemeny(self) -> Fraction | None:
        """An upper bound on Σ π(S)·(1 − π(S))/q over the subtrees S, or None past all range."""
        logs, slack = self.log_congestion, 2 * self._cube.slack
        if not (top := float(logs.max())) < LOG_LONGEST:
            return None
        excess = slack + 4 * RATIO_ERROR * (len(self.levels) + 1)
        rests = 1 - np.exp(logs + self.log_upward - excess) + MARGIN
        with precision(FIRST_BITS):
            total = arb(float(np.exp(logs - top) @ rests)) * arb(1, MARGIN) * (arb(top) + slack).exp()
        return Enclosure.from_ball(total).hi

    def bottlenecks(self, count: int) -> list[Mask]:
        """The subtrees below the most congested edges, the worst first."""
        tops = np.argsort(-self.log_congestion, kind="stable")[: min(count, self._cube.size - 1)]
        return [self.below(self._cube.states == top) for top in tops]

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


@dataclass(frozen=True)
class CoreTimes:
    """Upper bounds on each timescale, slowest first, and on their sum, with rough slow `functions`."""

    times: Floats
    total: float
    functions: Floats


def core_times(flips: Flips, core: Mask, masses: Floats, count: int) -> CoreTimes:
    """Upper bounds on the timescales of functions on the core, by Thomson's principle.

    `masses` is μ on the core, which must be connected by edges above LOG_RAREST.

    Write z = √μ·(g − its mean under μ), L for the Laplacian of conductances c ≤ q on the core's edges, and G
    for any matrix, in the coordinates of z. The flow c·∇ψ, for ψ = Gα, gives (αᵀGᵀLz)² ≤ D(g)·N(u)² with
    u = (c/q)·∇ψ. Only c ≤ q ≤ c/θ is known. N is a norm, so N(u) ≤ N(θ·∇ψ) + N((c/q − θ)·∇ψ). The first part
    squared is at most ψᵀMψ, where M sums over edges and faces. The second is at most ψᵀM′ψ, where M′ has the
    weights m·c·(1 − θ)², as N(u)² ≤ m·Σ q·u² and q·(c/q − θ)² is largest at q = c.

    If LG is within ρ of the identity, off the constants, then (1 − ρ)·‖z‖ ≤ ‖GᵀLz‖. So the root of the k-th
    timescale is at most (√λₖ(GᵀMG) + √tr GᵀM′G)/(1 − ρ), and likewise for their sum.
    """
    roots = np.sqrt(masses) * (1 + MARGIN)
    edges = _Edges(flips, core)
    (rises, low, shares), (twists, faces), m = edges.all(), edges.twists(), flips.cube.m
    laplacian = _Form(rises, low, roots, m)
    # An edge adds q·θ², which is at most c·θ.
    energy = _Form(sparse.vstack([rises, twists]).tocsr(), np.append(low * shares, faces / 2), roots, m)
    uncertainty = _Form(rises, m * low * (1 - shares) ** 2, roots, m)

    constants = np.outer(roots, roots / (roots @ roots))
    try:
        green = np.linalg.inv(laplacian.matrix.toarray() + constants) - constants
    except np.linalg.LinAlgError:
        raise UndecidedError("the core is too slow for floats") from None
    if not np.abs(green).max() < 1 / ROUND:
        raise UndecidedError("the core is too slow for floats")
    image, error = laplacian.times(green)
    # `constants` is √μ times some row, which z does not see, up to one rounding. Two more follow.
    error += 4 * ROUND * (frobenius(image) + frobenius(constants) + math.sqrt(len(roots)))
    residual = (frobenius(image + constants - np.eye(len(roots))) + error) * (1 + MARGIN)
    if not residual < 0.5:
        raise UndecidedError("the core is too slow for floats")

    projected, error = energy.between(green)
    highs, vectors = eigenvalue_bounds(projected, error)[1:]
    rest = math.sqrt(uncertainty.trace(green))
    roots_of_times = np.sqrt(np.append(highs, energy.trace(green)))
    times = ((roots_of_times + rest) / (1 - residual)) ** 2 * (1 + MARGIN)
    return CoreTimes(times[:-1], float(times[-1]), green @ vectors[:, :count] / roots[:, None])


class _Form:
    """Σ weight·(row·g)², as a sparse matrix in the coordinates of z.

    An entry sums at most m² terms of under 16 roundings each, and a row has at most m² + 1 entries. So a
    product with it errs by at most 2m² + 20 roundings of the same product in absolute values. The norm of
    the matrix of absolute values is at most its largest row sum. Underflow costs it less than 1e-50.
    """

    def __init__(self, rows: sparse.csr_array, weights: Floats, roots: Floats, m: int) -> None:
        scale, middle = sparse.diags_array(1 / roots), sparse.diags_array(weights)
        self.matrix = scale @ (rows.T @ middle @ rows) @ scale
        sizes = scale @ (abs(rows).T @ middle @ abs(rows)) @ scale
        self._error = (2 * m * m + 20) * ROUND * float(sizes.sum(axis=1).max()) * (1 + MARGIN) + 1e-50

    def times(self, green: Floats) -> tuple[Floats, float]:
        """The product, and its error in the Frobenius norm."""
        return self.matrix @ green, self._error * frobenius(green)

    def between(self, green: Floats) -> tuple[Floats, float]:
        """GᵀMG, and its error in the Frobenius norm."""
        image, error = self.times(green)
        return green.T @ image, frobenius(green) * (error + len(green) * ROUND * frobenius(image))

    def trace(self, green: Floats) -> float:
        """An upper bound on tr GᵀMG."""
        image, error = self.times(green)
        error = frobenius(green) * (error + 2 * len(green) * ROUND * frobenius(image))
        return float((green * image).sum(axis=0).sum()) + error * (1 + MARGIN)


class _Edges:
    """The edges that have both ends in the core, and a flow in the range of floats."""

    def __init__(self, flips: Flips, core: Mask) -> None:
        self._flips, self._states = flips, np.flatnonzero(core)
        self._places = np.cumsum(core) - 1
        self._is_used = core & core[flips.cube.neighbours] & (flips.log_low > LOG_RAREST)

    def all(self) -> tuple[sparse.csr_array, Floats, Floats]:
        """A row for the rise of g along each edge, with the edge's c and θ."""
        cube = self._flips.cube
        directions, states = np.nonzero(self._is_used & (cube.neighbours > cube.states))
        low = np.exp(self._flips.log_low[directions, states]) * (1 - MARGIN)
        return self._rises(directions, states, 1), low, self._shares(directions, states)

    def twists(self) -> tuple[sparse.csr_array, Floats]:
        """A row for Δₖuⱼ + Δⱼuₖ on each face where neither term is 0, and an upper bound on its weight."""
        rows, weights = [sparse.csr_array((0, len(self._states)))], [np.empty(0)]
        for j, k in combinations(range(self._flips.cube.m), 2):
            along, across = 1 << j, 1 << k
            corners = np.unique(self._states & ~(along | across))
            has_j = self._is_used[j, corners] | self._is_used[j, corners | across]
            corners = corners[has_j & (self._is_used[k, corners] | self._is_used[k, corners | along])]
            # The two edges that meet at a corner give it the same sign, so nothing cancels in this sum.
            sides = ((j, corners | across, 1), (j, corners, -1), (k, corners | along, 1), (k, corners, -1))
            terms = [self._rises(side, ends, sign * self._shares(side, ends)) for side, ends, sign in sides]
            rows.append(sum(terms[1:], terms[0]))
            logs = np.maximum(self._flips.log_faces(corners, j, k), _LOG_LEAST_FACE)
            weights.append(np.exp(logs) * (1 + MARGIN))
        return sparse.vstack(rows).tocsr(), np.concatenate(weights)

    def _shares(self, directions: Indices | int, states: Indices) -> Floats:
        """θ. Its margin is that of c, and one more for rounding."""
        logs = self._flips.log_low[directions, states] - self._flips.log_high[directions, states]
        return np.asarray(np.exp(logs) * (1 - 2 * MARGIN))

    def _rises(self, directions: Indices | int, states: Indices, factors: Floats | int) -> sparse.csr_array:
        """factor·(g(state with that bit set) − g(state)), or 0 where the edge is not used."""
        rows = np.flatnonzero(self._is_used[directions, states])
        ends = np.append((states | (1 << directions))[rows], states[rows])
        used = np.broadcast_to(factors, states.shape)[rows].astype(np.float64)
        shape = (len(states), len(self._states))
        return sparse.csr_array((np.append(used, -used), (np.tile(rows, 2), self._places[ends])), shape=shape)


class OutsideCore:
    """The states outside the core, under the chain that flips one unit at a time with flows exp(log_low)."""

    def __init__(self, flips: Flips, core: Mask) -> None:
        cube, self._core = flips.cube, core
        self._neighbours = cube.neighbours
        self._rates = np.exp(flips.log_low - cube.log_mass)
        self._leaving = self._rates.sum(axis=0)
        ends = (np.tile(cube.states, cube.m), self._neighbours.ravel())
        self._moves = sparse.csr_array((self._rates.ravel(), ends), shape=(cube.size,) * 2)
        self._stay = np.where(core, 0, 1 / np.maximum(self._leaving, 1e-100))

    def return_times(self) -> Floats:
        """U, which is 0 on the core and has Σ rate·(U − U at the neighbour) ≥ 1 outside it.

        So U bounds the mean time to reach the core. Sweeps propose it, and it is then checked and scaled.
        """
        times = self._stay
        for _ in range(SWEEPS):
            times, last = self._stay * (1 + self._moves @ times), times
            if ((times - last) * self._leaving).max() < _SETTLED:
                break
        # Each side has one ratio's error, and under 60 roundings. A rate that underflowed is below UNDERFLOW.
        out = times * self._leaving * (1 - 2 * RATIO_ERROR)
        excess = (out - self.arrivals(times) * (1 + 2 * RATIO_ERROR))[~self._core].min(initial=1)
        if not excess > 1e-3:
            raise UndecidedError("a state outside the core is too slow to leave")
        return np.asarray(times / excess * (1 + MARGIN))

    def arrivals(self, times: Floats) -> Floats:
        """Σ rate·U at the neighbour. On the core, that is the mass pushed onto a state over its own."""
        return np.asarray(((self._rates + UNDERFLOW) * times[self._neighbours]).sum(axis=0))

    def extended(self, on_core: Floats) -> Floats:
        """Functions on the core, one to a column, carried outwards and then smoothed. This is a proposal."""
        if self._core.all():
            return on_core
        functions = given = np.zeros((len(self._core), on_core.shape[1]))
        given[self._core] = on_core
        for _ in range(_SMOOTHING):
            functions = given + self._stay[:, None] * (self._moves @ functions)
        pace = 1 / max(1.5 * self._leaving.max(), 1)
        for _ in range(_SMOOTHING):
            functions = functions * (1 - pace * self._leaving)[:, None] + pace * (self._moves @ functions)
        return functions
