"""The slowest eigenvectors of K = SᵀS − √π·√πᵀ on the hidden layer, with a proof that none is missing.

LOBPCG proposes the vectors. Their residual, and an upper bound on the next eigenvalue, then certify them.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from exactmix.certified.eigenvalues import eigenvalue_bounds, frobenius, undecided_on_failure
from exactmix.certified.tables import ROUND, Floats, Indices, gram
from exactmix.errors import UndecidedError
from exactmix.progress import track
from exactmix.samplers.alternating.matrix_free.half_steps import HIDDEN, VISIBLE, HalfSteps, dot_terms, dots

PRECONDITIONED_FROM = 8
_TOLERANCE = 3e-7
_APART = 1e-9
_UP = 1 + 16 * ROUND
SCHUR_STEPS = 12
_COLUMNS = 2048


@dataclass(frozen=True)
class SlowSubspace:
    """Near `vectors` is an orthonormal V, in which K = [[T, Cᵀ], [C, B]], and T is near diag(values).

    `defect`, `drift`, `coupling` and `rest` bound the norms of V − vectors, T − diag(values), C and B.
    `rest` is None where it was not proved to be below the slowest eigenvalue.
    """

    vectors: Floats
    values: Floats
    defect: float
    drift: float
    coupling: float
    rest: float | None

    def eigenvalues(self, upper_bounds: Floats) -> tuple[Floats, Floats]:
        """Lower bounds by Cauchy interlacing, and upper ones by the Schur complement T + Cᵀ(λ − B)⁻¹C."""
        lows, highs = np.maximum(self.values - self.drift, 0) / _UP, upper_bounds[: len(self.values)]
        if self.rest is not None:
            clear = lows > self.rest + _APART
            lifted = self.values[clear] + self.drift + self.coupling**2 / (lows[clear] - self.rest) * _UP
            highs = np.append(np.minimum(highs[clear], lifted * _UP), highs[~clear])
        return lows, highs

    def error(self, power: int) -> float:
        """A bound on ‖Kᵖ − vectors·diag(values)ᵖ·vectorsᵀ‖, where `rest` is known and p is at most 10¹⁵.

        Let c = coupling/(1 − rest). No part of a unit vector ever exceeds 1. So one that starts in V has at
        most c outside it, and gets at most coupling·c back in each step. By symmetry one that starts outside
        has at most c inside, and keeps restᵖ + c² outside.
        """
        assert self.rest is not None
        leak, fading = self.coupling / (1 - self.rest), math.exp(max(power * math.log(self.rest), -200))
        total = 2 * leak + leak**2 + power * (self.drift + self.coupling * leak) + fading + 3 * self.defect
        return total * (1 + 1e-9)


def mode_count(heavy: HeavyRows, level: float, most: int) -> int:
    """How many modes may be as slow as λ₂, or in a slow chain may outlast the mixing."""
    threshold = level**20 if level**20 > 0.5 else 0.99 * level
    return int(np.clip((heavy.upper_bounds > threshold).sum(), 1, min(most, len(heavy.upper_bounds) - 1)))


def slow_modes(steps: HalfSteps, heavy: HeavyRows, count: int, iterations: int) -> SlowSubspace:
    """The `count` slowest modes, after so many iterations of LOBPCG, with their error bounds."""
    # Rounding can give the heavy rows more directions than a small layer has modes.
    vectors = heavy.approx_vectors(min(count + count // 8, steps.sizes[HIDDEN] - 1))
    if not vectors.size:
        raise UndecidedError("the heavy rows show no slow mode")
    count = min(count, vectors.shape[1])
    # One use of the preconditioner costs as much as several vectors' products.
    inverse = partial(heavy.approx_inverse, count=count) if count >= PRECONDITIONED_FROM else None
    # An eigenvalue errs by the residual's square, but a slow chain's distances by the residual itself.
    tolerance = 1e-10 if heavy.upper_bounds[0] > 0.9 else _TOLERANCE
    vectors = _proposed(steps, vectors, inverse, iterations, tolerance)[1][:, :count]
    root = steps.roots[HIDDEN]
    return _certified(steps, heavy, vectors - root @ dots(root, vectors))


def _proposed(
    steps: HalfSteps,
    start: Floats,
    inverse: Callable[[Floats], Floats] | None,
    iterations: int,
    tolerance: float,
) -> tuple[Floats, Floats]:
    """The least eigenvalues of 1 − K, rising, and their vectors."""
    from scipy.sparse.linalg import lobpcg

    # It warns when it runs out of iterations, and raises ValueError when it breaks down.
    with warnings.catch_warnings(action="ignore"), undecided_on_failure(ValueError):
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


def _certified(steps: HalfSteps, heavy: HeavyRows, vectors: Floats) -> SlowSubspace:
    """The error bounds of the proposed eigenvectors X = `vectors`.

    V is X(XᵀX)^(−½). It is within ‖XᵀX − 1‖ of X, and K and diag(values) have norm 1. Let u be the upper
    bound on the first eigenvalue of K that X has no column for. diag(T, B) is within ‖C‖ of K, so once all of
    T's eigenvalues are above u + ‖C‖, none of B's is. Without such a gap in the spectrum, the heavy rows
    bound B itself: a unit x orthogonal to V, less its part along √π, is nearly orthogonal to √π and X.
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
    rest, root = (float(heavy.upper_bounds[count]) + coupling) * _UP, steps.roots[HIDDEN]
    if not rest + drift + _APART < values[-1]:
        overlap = frobenius(dots(vectors, root)) + (dot_error + steps.rel) * (size + 1) + defect
        rest = heavy.upper_bound_off(np.hstack([root, vectors]), overlap * 1.01)
    return SlowSubspace(
        vectors, values, defect, drift, coupling, rest if rest + drift + _APART < values[0] else None
    )


class HeavyRows:
    """Upper bounds on every eigenvalue of SᵀS, from the rows C of S that hold most of its weight.

    The other rows give a symmetric non-negative matrix A. For any positive f, Schur's test says A ≤ diag(w)
    with w = Af/f. Take a level β above w, and let μ be the k-th eigenvalue of the small matrix
    C·diag(β − w)⁻¹·Cᵀ. Off k − 1 directions, CᵀC ≤ μ·diag(β − w). So the k-th eigenvalue of SᵀS is at most
    μβ + max(1 − μ, 0)·max w. With f = Σ (A/β)ʲ·1, that is nearly sharp for eigenvalues close to β.

    `upper_bounds` starts at λ₂, so `level`, which is β, should be near λ₂.
    """

    def __init__(self, steps: HalfSteps, size: int, level: float) -> None:
        self._steps = steps
        self._parts = np.array_split(steps.states(HIDDEN), -(-steps.sizes[HIDDEN] // _COLUMNS))
        holding = steps.laws[VISIBLE] * steps.given[VISIBLE].approx_mean_of_squares(1 / steps.laws[HIDDEN])
        self._rows = np.argsort(-holding)[:size]
        rest = self._rest(level)
        level = max(level, 1.02 * float(rest.max()))
        self._scales = 1 / np.sqrt(level - rest)
        self._level, self._most = level, float(rest.max())
        small = self._small = np.zeros((len(self._rows),) * 2)
        for part in track(self._parts, "Bounding the spectrum"):
            small += gram(self._block(part).T)
        # The entries are non-negative, so their relative error is one of the norm, which is below the trace.
        error = (4.2 * steps.rel + (_COLUMNS + len(self._parts) + 16) * ROUND) * float(small.trace()) + 1e-30
        _, highs, self._factor = eigenvalue_bounds(small, error)
        self.upper_bounds: Floats = np.minimum(self._upper_bounds(np.append(highs[1:], 0)), 1)

    def upper_bound_off(self, vectors: Floats, overlap: float) -> float:
        """An upper bound on ‖Sx‖² for any ‖x‖ ≤ 1 with ‖Xᵀx‖ ≤ overlap, where X is `vectors`.

        It needs no gap in the spectrum. For any Z, Cx is within ‖Z‖·overlap of (C − ZXᵀ)x. So take for μ the
        top eigenvalue that C − ZXᵀ gives in place of C. Each term of its Gram matrix has the error of an
        entry of C, and of two long sums.
        """
        scaled = self._scales * vectors
        images, inner = self._gathered(scaled), gram(scaled)
        with undecided_on_failure():
            mixes: Floats = np.asarray(np.linalg.solve(inner, images.T).T, dtype=np.float64)
        cross = mixes @ images.T
        small = self._small - cross - cross.T + mixes @ inner @ mixes.T
        size = math.sqrt(float(self._small.trace())) + frobenius(mixes) * frobenius(scaled)
        error = (4.2 * self._steps.rel + (2 * len(scaled) + 4 * len(inner) + 32) * ROUND) * size**2 + 1e-30
        share, slip = eigenvalue_bounds(small, error)[1][:1], frobenius(mixes) * overlap
        return float(
            self._upper_bounds(share)[0] + 1.01 * slip * (2 * math.sqrt(share[0] * self._level) + slip)
        )

    def approx_vectors(self, count: int) -> Floats:
        """Rough slow eigenvectors, for LOBPCG to start from."""
        return self._spread(self._factor[:, 1 : count + 1])

    def approx_inverse(self, vectors: Floats, count: int) -> Floats:
        """(β − w − CᵀC)⁻¹ by Woodbury's formula, capped on the first `count` modes so that it is positive."""
        shares = (self._factor**2).sum(axis=0)
        gains = 1 / shares / np.maximum(1 - np.minimum(shares, shares[min(count, len(shares) - 1)]), 1e-3)
        scaled = self._scales * vectors
        mixes = self._factor @ (gains[:, None] * (self._factor.T @ self._gathered(scaled)))
        return self._scales * scaled + self._spread(mixes)

    def _upper_bounds(self, shares: Floats) -> Floats:
        upper_bounds = shares * self._level + np.maximum(1 - shares, 0) * self._most
        return np.asarray(upper_bounds * (1 + 8 * ROUND) + 8 * ROUND)

    def _gathered(self, scaled: Floats) -> Floats:
        return np.asarray(sum(self._block(part) @ scaled[part] for part in self._parts))

    def _spread(self, mixes: Floats) -> Floats:
        return np.asarray(
            self._scales * np.concatenate([self._block(part).T @ mixes for part in self._parts])
        )

    def _block(self, columns: Indices) -> Floats:
        block = self._steps.given[VISIBLE].block(self._rows, columns)
        block *= self._steps.roots[VISIBLE][self._rows]
        block *= (self._scales[columns] / self._steps.roots[HIDDEN][columns]).T
        return block

    def _rest(self, level: float) -> Floats:
        """An upper bound on w, as a column. The series stops once its terms are small, or clearly grow."""
        steps = self._steps
        is_rest = np.ones((steps.sizes[VISIBLE], 1))
        is_rest[self._rows] = 0
        function = np.ones((steps.sizes[HIDDEN], 1))
        for _ in range(SCHUR_STEPS):
            image = steps.given[HIDDEN].mean(is_rest * steps.given[VISIBLE].mean(function)) + 1e-30
            rest, last, function = image / function, function, 1 + image / level
            if (function - last).max() < 0.2 or function.max() > 1e30:
                break
        return np.asarray(rest * (1 + 3 * steps.rel))
