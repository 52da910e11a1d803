"""The slowest eigenvectors of K = SᵀS − √π·√πᵀ on the hidden layer, with a proof that none is missing.

LOBPCG proposes the vectors. Their residual, and a ceiling on the next eigenvalue, then certify them.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from exactmix.certified.eigenvalues import frobenius, proposing
from exactmix.certified.tables import ROUND, Floats
from exactmix.errors import UndecidedError
from exactmix.samplers.alternating.unstored.core import Core
from exactmix.samplers.alternating.unstored.half_steps import HIDDEN, VISIBLE, HalfSteps, dot_terms, dots

LEVEL_STEPS = 6
PRECONDITIONED_FROM = 8
_TOLERANCE = 3e-7
_APART = 1e-9
_UP = 1 + 16 * ROUND


@dataclass(frozen=True)
class SlowSubspace:
    """Near `vectors` is an orthonormal V, in which K = [[T, Cᵀ], [C, B]], and T is near diag(values).

    `defect`, `drift`, `coupling` and `rest` are above the norms of V − vectors, T − diag(values), C and B.
    `rest` is None where it was not proved to be below the slowest eigenvalue.
    """

    vectors: Floats
    values: Floats
    defect: float
    drift: float
    coupling: float
    rest: float | None

    def eigenvalues(self, ceilings: Floats) -> tuple[Floats, Floats]:
        """By interlacing below, and above by the Schur complement T + Cᵀ(λ − B)⁻¹C."""
        lows, highs = np.maximum(self.values - self.drift, 0) / _UP, ceilings[: len(self.values)]
        if self.rest is not None:
            clear = lows > self.rest + _APART
            lifted = self.values[clear] + self.drift + self.coupling**2 / (lows[clear] - self.rest) * _UP
            highs = np.append(np.minimum(highs[clear], lifted * _UP), highs[~clear])
        return lows, highs

    def error(self, power: int) -> float:
        """Above ‖Kᵖ − vectors·diag(values)ᵖ·vectorsᵀ‖, where `rest` is known and p is at most 10¹⁵.

        Let c = coupling/(1 − rest). No part of a unit vector ever exceeds 1. So one that starts in V has at
        most c outside it, and gets at most coupling·c back in each step. By symmetry one that starts outside
        has at most c inside, and keeps restᵖ + c² outside.
        """
        assert self.rest is not None
        leak, fading = self.coupling / (1 - self.rest), math.exp(max(power * math.log(self.rest), -200))
        total = 2 * leak + leak**2 + power * (self.drift + self.coupling * leak) + fading + 3 * self.defect
        return total * (1 + 1e-9)


def approx_level(steps: HalfSteps) -> float:
    """Roughly λ₂."""
    start = steps.roots[HIDDEN] * np.random.default_rng(0).normal(size=(steps.sizes[HIDDEN], 1))
    return float(np.clip(1 - _proposed(steps, start, None, LEVEL_STEPS)[0][0], 1e-6, 1))


def mode_count(core: Core, level: float, most: int) -> int:
    """How many modes may be as slow as λ₂, or in a slow chain may outlast the mixing."""
    threshold = level**20 if level**20 > 0.5 else 0.99 * level
    return int(np.clip((core.ceilings > threshold).sum(), 1, min(most, len(core.ceilings) - 1)))


def slow_modes(steps: HalfSteps, core: Core, count: int, iterations: int) -> SlowSubspace:
    # Rounding can give the core more directions than a small layer has modes.
    vectors = core.approx_vectors(min(count + count // 8, steps.sizes[HIDDEN] - 1))
    if not vectors.size:
        raise UndecidedError("the core has no slow mode")
    count = min(count, vectors.shape[1])
    # One use of the preconditioner costs as much as several vectors' products.
    inverse = partial(core.approx_inverse, count=count) if count >= PRECONDITIONED_FROM else None
    # An eigenvalue errs by the residual's square, but a slow chain's distances by the residual itself.
    tolerance = 1e-10 if core.ceilings[0] > 0.9 else _TOLERANCE
    vectors = _proposed(steps, vectors, inverse, iterations, tolerance)[1][:, :count]
    root = steps.roots[HIDDEN]
    return _certified(steps, core, vectors - root @ dots(root, vectors))


def _proposed(
    steps: HalfSteps,
    start: Floats,
    inverse: Callable[[Floats], Floats] | None,
    iterations: int,
    tolerance: float = _TOLERANCE,
) -> tuple[Floats, Floats]:
    """The least eigenvalues of 1 − K, rising, and their vectors."""
    from scipy.sparse.linalg import lobpcg

    # It warns when it runs out of iterations, and raises ValueError when it breaks down.
    with warnings.catch_warnings(action="ignore"), proposing(ValueError):
        gaps, vectors = lobpcg(
            lambda block: block - _deflated(steps, block),
            np.linalg.qr(start)[0],
            M=inverse,
            tol=tolerance,
            maxiter=iterations,
            largest=False,
        )
    if not (np.isfinite(gaps).all() and np.isfinite(vectors).all()):
        raise UndecidedError("the slowest modes were not found")
    return np.sort(gaps), np.asarray(vectors[:, np.argsort(gaps)].real, dtype=np.float64)


def _deflated(steps: HalfSteps, vectors: Floats) -> Floats:
    root, vectors = steps.roots[HIDDEN], vectors.astype(np.float64)
    return steps.symmetric(VISIBLE, steps.symmetric(HIDDEN, vectors)) - root @ dots(root, vectors)


def _certified(steps: HalfSteps, core: Core, vectors: Floats) -> SlowSubspace:
    """V is X(XᵀX)^(−½), for X = `vectors`. It is within ‖XᵀX − 1‖ of X, and K and diag(values) have norm 1.

    K has at most as many eigenvalues above the next ceiling as X has columns. diag(T, B) is within ‖C‖ of K,
    so once all of T's eigenvalues are above that ceiling + ‖C‖, none of B's is. Without such a gap in the
    spectrum, the core bounds B itself: a unit x off V, less its part along √π, is nearly off √π and X.
    """
    count, dot_error = vectors.shape[1], dot_terms(len(vectors)) * ROUND
    images = _deflated(steps, vectors)
    values = np.clip(dots(vectors, images).diagonal(), 0, 1)
    order = np.argsort(-values)
    vectors, values, residual = vectors[:, order], values[order], (images - vectors * values)[:, order]
    size = frobenius(vectors)
    defect = frobenius(dots(vectors, vectors) - np.eye(count)) + dot_error * size**2
    # Two products with S, one with √π·√πᵀ, and the subtractions.
    rounding = (5.3 * steps.rel + dot_error + 12 * ROUND) * size
    coupling = (frobenius(residual) + rounding + 2 * defect) * _UP
    inner = frobenius(dots(vectors, residual)) + dot_error * size * frobenius(residual)
    drift = (inner + (1 + defect) * rounding + defect * (coupling + 2)) * _UP
    if not defect < 1e-3:
        raise UndecidedError("the slowest modes were not found")
    rest, root = (float(core.ceilings[count]) + coupling) * _UP, steps.roots[HIDDEN]
    if not rest + drift + _APART < values[-1]:
        overlap = frobenius(dots(vectors, root)) + (dot_error + steps.rel) * (size + 1) + defect
        rest = core.ceiling_off(np.hstack([root, vectors]), overlap * 1.01)
    return SlowSubspace(
        vectors, values, defect, drift, coupling, rest if rest + drift + _APART < values[0] else None
    )
