"""The spectrum of a weak model, whose law is spread over too many states for any few rows to hold it.

Let r and s be √π on the hidden and the visible layer, let A = S − srᵀ, and let K = AᵀA. Row v of A over
s(v) is a row a(v) whose squared length χ²(v) is the χ² divergence of P(· | v) from π. One mean of squares
gives them all, and so the trace of K, which is Σ π(v)χ²(v).

Lanczos' method proposes an orthonormal V, in which K = [[T, Cᵀ], [C, B]]. As B has no negative eigenvalue,
‖B‖ ≤ τ = trace K − trace T. Write λⱼ and θⱼ for the j-th largest eigenvalues of K and of T.

1. θⱼ ≤ λⱼ by Cauchy's interlacing. The λ sum to τ more than the θ, so λⱼ ≤ θⱼ + τ.
2. If τ < β ≤ λⱼ, the Schur complement of B − λⱼ shows that λⱼ is at most the j-th eigenvalue of
   T + CᵀC/(β − τ). That exceeds θⱼ by about the square of its residual, even if eigenvalues repeat.
3. The distance from v at time p + 1 is at most ½‖a(v)Kᵖ‖. Dropping C moves Kᵖ by at most p‖C‖(λ₁ + ‖C‖)ᵖ⁻¹.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactmix.certified.eigenvalues import eigenvalue_bounds, frobenius, undecided_on_failure
from exactmix.certified.tables import ROUND, Floats, Indices
from exactmix.errors import UndecidedError
from exactmix.progress import track
from exactmix.samplers.alternating.matrix_free.half_steps import (
    HIDDEN,
    NEGLIGIBLE,
    VISIBLE,
    HalfSteps,
    Work,
    dot_terms,
    dots,
)

FIRST_VECTORS, MOST_VECTORS = 8, 600
_MOST_ISOLATED, _BATCH = 16, 64
_HALF = 0.5 + 1e-9
# It covers the rounding of the bounds themselves, wherever that is not counted.
_UP = 1 + 32 * ROUND


@dataclass(frozen=True)
class _Projection:
    """K in the basis V. The floats Ŷ and R̂ are within `slip` of AV, and within `miss` of KV − VT̂.

    Attributes:
        inner, outer: T̂, which is ŶᵀŶ in floats, and R̂ᵀR̂ in floats. Whatever T̂ is, CᵀC ≤ RᵀR.
        rounding: Each of those errs in norm by at most this share of its trace.
        rest: τ, from above.
    """

    inner: Floats
    outer: Floats
    rounding: float
    slip: float
    miss: float
    rest: float

    @cached_property
    def values(self) -> tuple[Floats, Floats]:
        """Bounds on each θ. Their roots are the singular values of AV, which Weyl's inequality holds."""
        return self._squares(self.inner, self.slip)

    def eigenvalues(self, count: int) -> tuple[Floats, Floats]:
        """Bounds on the first λ. T + RᵀR/g is the Gram matrix of AV stacked on R/√g."""
        lows, highs = (bounds[:count] for bounds in self.values)
        highs = np.minimum((highs + self.rest) * _UP, 1)
        for j in np.flatnonzero(lows > 1.001 * self.rest)[:_MOST_ISOLATED]:
            room = (lows[j] - self.rest) / _UP
            lifted = self._squares(self.inner + self.outer / room, self.slip + self.miss / math.sqrt(room))
            highs[j] = min(highs[j], lifted[1][j])
        return lows, highs

    def _squares(self, gram: Floats, slip: float) -> tuple[Floats, Floats]:
        lows, highs, _ = eigenvalue_bounds(gram, self.rounding * float(gram.trace()) + NEGLIGIBLE)
        roots = np.sqrt(np.maximum(lows, 0)) / _UP, np.sqrt(highs) * _UP
        return np.maximum(roots[0] - slip * _UP, 0) ** 2 / _UP, (roots[1] + slip * _UP) ** 2 * _UP


class Krylov:
    """A growing basis of Lanczos vectors, and what the module's docstring derives from it."""

    def __init__(self, steps: HalfSteps) -> None:
        self._steps, self._rng = steps, np.random.default_rng(0)
        self.capacity = min(MOST_VECTORS, steps.sizes[HIDDEN] - 1)
        # Each has a row for each vector q: q itself, Aq and Kq.
        self._basis, self._halves, self._images = (
            np.empty((0, steps.sizes[side])) for side in (HIDDEN, VISIBLE, HIDDEN)
        )
        self._projection: _Projection | None = None
        self._grow(min(FIRST_VECTORS, self.capacity))

    def __len__(self) -> int:
        return len(self._basis)

    @cached_property
    def approx_level(self) -> float:
        """An estimate of the chain's λ₂, with no error bound."""
        first = self._halves[:FIRST_VECTORS]
        with undecided_on_failure():
            return float(np.clip(np.linalg.eigvalsh(first @ first.T)[-1], 1e-6, 1))

    @cached_property
    def _squares(self) -> Floats:
        """1 + χ²(v), from above. A mean of squares errs by `rel` at most, and so does 1/π."""
        means = self._steps.given[VISIBLE].mean_of_squares(1 / self._steps.laws[HIDDEN])
        return means * (1 + 2.1 * self._steps.rel) + NEGLIGIBLE

    @cached_property
    def trace(self) -> float:
        """The trace of K, from above."""
        total = dots(self._steps.laws[VISIBLE][:, None], self._squares[:, None])[0, 0]
        return float(total * (1 + 2.1 * self._steps.rel) - 1)

    @property
    def projection(self) -> _Projection:
        """V is Q(QᵀQ)^(−½), for the floats Q. It is within ‖QᵀQ − 1‖ of Q.

        A product with A or Aᵀ errs by 2.1·rel for S and as much for srᵀ, times the vector's length.
        """
        if self._projection is None:
            Q, Y, count = self._basis.T, self._halves.T, len(self)
            rounding = (dot_terms(max(self._steps.sizes)) + count + 8) * ROUND
            product, norm = 4.3 * self._steps.rel, min(math.sqrt(self.trace) * _UP, 1)
            defect = frobenius(dots(Q, Q) - np.eye(count)) + rounding * frobenius(Q) ** 2
            if not defect < 1e-8:
                raise UndecidedError("the Lanczos vectors are not orthogonal")
            inner = dots(Y, Y)
            residual = self._images.T - Q @ inner
            slip = product * frobenius(Q) + norm * defect
            miss = (
                norm * slip + product * frobenius(Y) + (defect + rounding * frobenius(Q)) * frobenius(inner)
            )
            found = math.sqrt(inner.trace() * (1 - 2 * rounding)) - math.sqrt(count) * slip * _UP
            rest = self.trace * _UP - max(found, 0) ** 2 / _UP
            miss = 1.01 * (miss + ROUND * frobenius(residual))
            self._projection = _Projection(inner, dots(residual, residual), rounding, slip, miss, rest)
        return self._projection

    def grows(self, work: Work, share: float = 0.2) -> bool:
        """Add that share of further vectors, if the limits allow it."""
        count = min(max(int(share * len(self)), 4), self.capacity - len(self))
        total = len(self) + count
        seconds = work.means(2.5 * count) + work.product(
            total, sum(self._steps.sizes), 4 * total + 40 * count
        )
        if not (count and work.affords(seconds, work.memory(2 * total))):
            return False
        self._grow(count)
        return True

    def eigenvalues(
        self, count: int, is_enough: Callable[[Floats, Floats], bool], work: Work
    ) -> tuple[Floats, Floats]:
        """Bounds on the first λ, after growing until they are enough, or as narrow as rounding allows."""
        while True:
            lows, highs = (found := self.projection).eigenvalues(count)
            # Rounding leaves this much of τ, which widens the eigenvalues that are below it.
            floor = 10 * self._steps.rel * (1 + self.trace) + 4 * found.slip * math.sqrt(
                len(self) * self.trace
            )
            least = np.where(lows < floor, 2 * floor, 6 * found.slip * np.sqrt(highs))
            is_narrow = len(lows) >= count and (highs - lows <= least)[:_MOST_ISOLATED].all()
            if is_narrow or is_enough(lows, highs) or not self.grows(work):
                return lows, highs

    def screen(self, t: int, level: float, starts: Indices, work: Work) -> Floats:
        """Upper bounds on the distances from these starts. It grows while that beats following them."""
        highs = np.ones(len(starts))
        while True:
            is_open = highs >= level
            highs[is_open] = np.fmin(highs[is_open], self.distances(t, starts[is_open], level, work))
            doubtful = starts[highs >= level]
            # Twice as many vectors would leave about half of τ, and a quarter is in reach after that.
            spared = (self._parts(t, doubtful, share=0.25)[1] < level).sum()
            if spared * (2 * t - 2) < 2 * len(self) or not self.grows(work, 0.6):
                return highs

    def distances(self, t: int, starts: Indices, level: float, work: Work) -> Floats:
        """Upper bounds on the distances. Where the length of a(v)Kᵖ leaves doubt, its part in V is summed."""
        inside, errors, highs = self._parts(t, starts)
        rows = np.flatnonzero((highs >= level) & (errors < level))
        if len(rows) and work.affords(work.product(len(rows), self._steps.sizes[HIDDEN], len(self))):
            for batch in np.array_split(rows, -(-len(rows) // _BATCH)):
                sums = np.abs(inside[batch] @ self._basis) @ self._steps.roots[HIDDEN][:, 0]
                highs[batch] = np.minimum(highs[batch], sums / 2 + errors[batch])
        return highs

    def _parts(self, t: int, starts: Indices, share: float = 1) -> tuple[Floats, Floats, Floats]:
        """cT̂ᵖ for c = a(v)V, and halves of bounds on its distance from a(v)Kᵖ and on the length of that.

        The part of a(v) off V has the squared length χ² − ‖c‖². By Cauchy's inequality on each mean of
        absolute values, the float c errs by at most `slack` times the root of 1 + χ². With a `share` below 1,
        τ is taken to be that much smaller, and the bounds are only guesses.
        """
        found, power, squares = self.projection, t - 1, self._squares[starts]
        slack = 1e-8 + 2 * found.slip
        # Beside C, this covers taking T̂ for T, and the rounding of each product with it.
        drift = math.sqrt(found.outer.trace() * (1 + found.rounding)) + found.miss + 4 * slack
        top = float(found.eigenvalues(1)[1][0])
        inside = self._halves.T[starts] / self._steps.roots[VISIBLE][starts]
        outside = np.sqrt(np.maximum(squares - 1 - _squared_lengths(inside), 0) + 3 * slack * squares)
        outside *= min(share * found.rest, top) ** power
        for _ in range(power):
            inside = inside @ found.inner
        # The first term is for c, for taking Q for V, and for the rounding of a sum over the hidden states.
        rate = top + drift
        errors = np.sqrt(squares) * (5 * slack * rate**power + share * power * drift * rate ** (power - 1))
        lengths = np.sqrt(_squared_lengths(inside) + outside**2) + errors
        lengths = np.minimum(lengths, np.sqrt(squares - 1) * top**power)
        return inside, _HALF * (outside + errors) + NEGLIGIBLE, np.minimum(_HALF * lengths + NEGLIGIBLE, 1)

    def _grow(self, count: int) -> None:
        root, known = self._steps.roots[HIDDEN][:, 0], len(self)
        basis, halves, images = (
            np.concatenate([rows, np.empty((count, rows.shape[1]))])
            for rows in (self._basis, self._halves, self._images)
        )
        places = range(known, known + count)
        for k in track(places, "Finding modes") if count > FIRST_VECTORS else places:
            # The noise starts the search, and restarts it where eigenvalues repeat.
            noise = self._rng.standard_normal(len(root))
            vector = images[k - 1] + 1e-15 * noise / math.sqrt(len(noise)) if k else noise
            for _ in range(3):
                vector -= root * (vector @ root) + (basis[:k] @ vector) @ basis[:k]
                vector /= np.linalg.norm(vector)
            basis[k] = vector
            halves[k] = self._half_step(HIDDEN, vector)
            images[k] = self._half_step(VISIBLE, halves[k])
        self._basis, self._halves, self._images, self._projection = basis, halves, images, None

    def _half_step(self, side: int, vector: Floats) -> Floats:
        """A or Aᵀ times a vector on this layer."""
        steps, column = self._steps, vector[:, None]
        return (steps.symmetric(side, column) - steps.roots[1 - side] * dots(steps.roots[side], column))[:, 0]


def _squared_lengths(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
