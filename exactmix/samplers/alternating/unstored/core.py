"""A ceiling on every eigenvalue of SᵀS, from a core of S's rows.

The other rows give a symmetric non-negative matrix A. For any positive f, Schur's test says A ≤ diag(w) with
w = Af/f. Take a level β above w, and let μ be the k-th eigenvalue of the small matrix C·diag(β − w)⁻¹·Cᵀ,
where C is the core. Off k − 1 directions, CᵀC ≤ μ·diag(β − w). So the k-th eigenvalue of SᵀS is at most
μβ + max(1 − μ, 0)·max w. With f = Σ (A/β)ʲ·1, that is nearly sharp for eigenvalues close to β.
"""

import math

import numpy as np

from exactmix.certified.eigenvalues import eigenvalue_bounds, frobenius, proposing
from exactmix.certified.tables import ROUND, Floats, Indices, gram
from exactmix.progress import track
from exactmix.samplers.alternating.unstored.half_steps import HIDDEN, VISIBLE, HalfSteps

SCHUR_STEPS = 12
_COLUMNS = 2048


class Core:
    """`ceilings` starts at λ₂, and `level` should be near it."""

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
        self.ceilings: Floats = np.minimum(self._ceilings(np.append(highs[1:], 0)), 1)

    def ceiling_off(self, vectors: Floats, overlap: float) -> float:
        """Above ‖Sx‖² for any ‖x‖ ≤ 1 with ‖Xᵀx‖ ≤ overlap, where X is `vectors`. It needs no spectral gap.

        For any Z, Cx is within ‖Z‖·overlap of (C − ZXᵀ)x. So take for μ the top eigenvalue that C − ZXᵀ gives
        in place of C. Each term of its Gram matrix has the error of an entry of C, and of two long sums.
        """
        scaled = self._scales * vectors
        images, inner = self._gathered(scaled), gram(scaled)
        with proposing():
            mixes: Floats = np.asarray(np.linalg.solve(inner, images.T).T, dtype=np.float64)
        cross = mixes @ images.T
        small = self._small - cross - cross.T + mixes @ inner @ mixes.T
        size = math.sqrt(float(self._small.trace())) + frobenius(mixes) * frobenius(scaled)
        error = (4.2 * self._steps.rel + (2 * len(scaled) + 4 * len(inner) + 32) * ROUND) * size**2 + 1e-30
        share, slip = eigenvalue_bounds(small, error)[1][:1], frobenius(mixes) * overlap
        return float(self._ceilings(share)[0] + 1.01 * slip * (2 * math.sqrt(share[0] * self._level) + slip))

    def approx_vectors(self, count: int) -> Floats:
        return self._spread(self._factor[:, 1 : count + 1])

    def approx_inverse(self, vectors: Floats, count: int) -> Floats:
        """(β − w − CᵀC)⁻¹ by Woodbury's formula, capped on the first `count` modes so that it is positive."""
        shares = (self._factor**2).sum(axis=0)
        gains = 1 / shares / np.maximum(1 - np.minimum(shares, shares[min(count, len(shares) - 1)]), 1e-3)
        scaled = self._scales * vectors
        mixes = self._factor @ (gains[:, None] * (self._factor.T @ self._gathered(scaled)))
        return self._scales * scaled + self._spread(mixes)

    def _ceilings(self, shares: Floats) -> Floats:
        ceilings = shares * self._level + np.maximum(1 - shares, 0) * self._most
        return np.asarray(ceilings * (1 + 8 * ROUND) + 8 * ROUND)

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
        """Above w, as a column. The series stops once its terms are small, or clearly do not shrink."""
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
