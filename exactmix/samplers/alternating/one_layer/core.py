"""Upper bounds on the timescales of functions on a core of the cube, by Thomson's principle.

Write z = √μ·(g − its mean under μ), L for the Laplacian of conductances c ≤ q on the core's edges, and G
for any matrix, in the coordinates of z. The flow c·∇ψ, for ψ = Gα, gives (αᵀGᵀLz)² ≤ D(g)·N(u)² with
u = (c/q)·∇ψ. Only c ≤ q ≤ c/θ is known. N is a norm, so N(u) ≤ N(θ·∇ψ) + N((c/q − θ)·∇ψ). The first part
squared is at most ψᵀMψ, where M sums over edges and faces. The second is at most ψᵀM′ψ, where M′ has the
weights m·c·(1 − θ)², as N(u)² ≤ m·Σ q·u² and q·(c/q − θ)² is largest at q = c.

If LG is within ρ of the identity, off the constants, then (1 − ρ)·‖z‖ ≤ ‖GᵀLz‖. So the root of the k-th
timescale is at most (√λₖ(GᵀMG) + √tr GᵀM′G)/(1 − ρ), and likewise for their sum.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from exactmix.certified.eigenvalues import eigenvalue_bounds, frobenius
from exactmix.certified.tables import ROUND, Floats, Indices, Mask
from exactmix.errors import UndecidedError
from exactmix.samplers.alternating.one_layer.cube import MARGIN
from exactmix.samplers.alternating.one_layer.flips import Flips

LOG_RAREST = -550
"""Of a mass or a flow in the core. Above it, scaling magnifies an underflow by at most 1e240."""
_LOG_LEAST_FACE = -650


@dataclass(frozen=True)
class CoreTimes:
    """Above each timescale, slowest first, and above their sum. `functions` proposes the slowest ones."""

    times: Floats
    total: float
    functions: Floats


def core_times(flips: Flips, core: Mask, masses: Floats, count: int) -> CoreTimes:
    """`masses` is μ on the core, which must be connected by edges above LOG_RAREST."""
    roots = np.sqrt(masses) * (1 + MARGIN)
    edges = _Edges(flips, core)
    (rises, low, shares), (twists, faces), m = edges.all(), edges.twists(), flips.cube.m
    laplacian = _Form(rises, low, roots, m)
    # An edge adds q·θ², which is at most c·θ.
    energy = _Form(sparse.vstack([rises, twists]).tocsr(), np.append(low * shares, faces / 2), roots, m)
    doubt = _Form(rises, m * low * (1 - shares) ** 2, roots, m)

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

    squeezed, error = energy.between(green)
    ceilings, vectors = eigenvalue_bounds(squeezed, error)[1:]
    rest = math.sqrt(doubt.trace(green))
    roots_of_times = np.sqrt(np.append(ceilings, energy.trace(green)))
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
        """Above tr GᵀMG."""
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
        """A row for Δₖuⱼ + Δⱼuₖ on each face where neither term is 0, and a float above the face's weight."""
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
