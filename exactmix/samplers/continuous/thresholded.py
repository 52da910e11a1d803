"""The Gaussian-Gaussian sampler with every draw clipped to [−B, B]: bounds on its distance and mixing time.

Upper bound. Over the box, the mean of hⱼ moves within an interval of half-length B‖Wⱼ‖₁. Normal densities
with such means all lie above the lesser of the two extreme ones, whose mass is 2Φ(−B‖Wⱼ‖₁/sⱼ). Clipping keeps
what laws have in common. So with p the product of these masses, two copies meet in each step with probability
at least p, and d(t) ≤ (1 − p)ᵗ.

Lower bound. Without biases, the chain commutes with x ↦ −x. So π is symmetric, and a set that misses its
mirror image has mass at most ½. Hence d(t) ≥ Pr(in the set at time t) − ½. Two such sets are used, from a
corner of the box.

- The corner itself. A step stays there if every unit is clipped on its own side. That probability is a
  product of values of Φ, and its t-th power is the bound. This works for any W.
- A positive signed sum of v. Suppose that W = ±r with signs of rank one, and that each layer has one
  deviation. Flip units so that every weight is r. Each unit's law then depends only on the other layer's sum,
  and increases with it. So rounding each unit down to a grid gives a chain whose sum stays below the true
  one. It has at most 129 states, and is squared in balls.
"""

from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
from flint import arb, arb_mat, arb_poly

from exactmix import budget
from exactmix.certified.arithmetic import Balls, ball_matrix
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, ball, sign
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.precision import precision
from exactmix.errors import InputError
from exactmix.models.gaussian import GaussianRBM
from exactmix.samplers.continuous.base import ContinuousKernel
from exactmix.samplers.continuous.normal import ball_column, ball_sum, normal_cdf

# Longer times are not reported: a lower bound stops here, and an upper bound becomes None.
LONGEST = 10**1000
# The grid chain has this many steps across a layer's sum, while its times have at most as many bits.
_GRID = 128
_BITS = 256


class ThresholdedKernel(ContinuousKernel):
    """The sampler of a Gaussian-Gaussian RBM with a threshold."""

    model: GaussianRBM

    def __init__(self, model: GaussianRBM, *, grid: bool = True) -> None:
        """Without the grid, the lower bound on τ is far weaker, and takes no time."""
        if model.threshold is None:
            raise InputError("the model has no threshold")
        self.model = model
        self._use_grid = grid
        self._box: Real = model.threshold

    def _time_bounds(self, eps: Real, start: ExactArray) -> tuple[int, int | None]:
        """Bounds on the mixing time. If `start` is the corner, they hold for the worst start too."""
        lo, hi = 1, self._doeblin_time(eps)
        if self._has_lower_bounds(start) and sign(Fraction(1, 2) - eps) == 1:
            lo = max(self._corner_time(eps), self._grid_time(eps, hi))
        return lo, hi

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(ThresholdedKernel, grid=self._use_grid), (self.model,)

    def _require_stationary(self) -> None:
        """Doeblin's condition always gives a stationary law, so this only checks the limits."""
        n, m = self.model.W.shape
        seconds = n * m * (4e-6 + 1e-9 * min(n, m))
        budget.require(f"bounding a thresholded {n} × {m} model", seconds=seconds, memory=300 * n * m)

    def read_start(self, start: object) -> ExactArray:
        if start is None:
            return self._corner[0]
        visible = super().read_start(start)
        if any(proved_sign(self._box - abs(entry)) < 0 for entry in visible):
            raise InputError(f"start must lie within the threshold, ±{float(self._box):.6g}")
        return visible

    def _distance(self, t: int, start: ExactArray, digits: int) -> Enclosure:
        """Bounds on d(t). If `start` is the corner, they hold for the worst start too."""
        if t == 0:
            return Enclosure.point(1)
        with precision(_BITS):
            overlap = self._overlap()
            if overlap == 1:
                return Enclosure.point(0)
            lower = arb(0)
            if self._has_lower_bounds(start):
                lower = ((t * self._log_stay()).exp() - 0.5).max(self._grid_distance(t))
            upper = (t * _log_complement(overlap)).exp()
            return Enclosure(
                Enclosure.from_ball(lower).lo if lower > 0 else Fraction(0), Enclosure.from_ball(upper).hi
            )

    def _overlap(self) -> arb:
        """The mass that all the conditional laws of h have in common. d(t) ≤ (1 − overlap)ᵗ."""
        box, common = ball(self._box), arb(1)
        for column, deviation in zip(self._balls.transpose().tolist(), self.model.s, strict=True):
            common *= 2 * normal_cdf(-box * ball_sum(map(abs, column)) / ball(deviation))
        return common

    @cached_property
    def _balls(self) -> arb_mat:
        with precision(_BITS):
            return ball_matrix(self.model.W)

    def _doeblin_time(self, eps: Real) -> int | None:
        """The first t with (1 − overlap)ᵗ < eps, which bounds τ(eps) above, or None if it is too long."""
        with precision(_BITS):
            overlap = self._overlap()
            if overlap == 1:
                return 1
            steps = ball(eps).log() / _log_complement(overlap)
            return int(Enclosure.from_ball(steps).hi) + 1 if 0 < steps < LONGEST else None

    @cached_property
    def _corner(self) -> tuple[ExactArray, ExactArray]:
        """A corner of the box along the leading singular vector of W. Any corner gives valid bounds."""
        W = floats(self.model.W)
        visible = np.where(np.linalg.svd(W, full_matrices=False)[0][:, 0] < 0, -1, 1)
        visible *= visible[0]
        hidden = np.where(visible @ W < 0, -1, 1)
        return visible.astype(object) * self._box, hidden.astype(object) * self._box

    def _has_lower_bounds(self, start: ExactArray) -> bool:
        """Whether there are no biases, and `start` is the corner or its mirror image."""
        unbiased = all(bias == 0 for bias in (*self.model.a, *self.model.b))
        return unbiased and any(list(start) == list(side * self._corner[0]) for side in (1, -1))

    def _log_stay(self) -> arb:
        """The log of the probability that a step from the corner ends there again."""
        model, box = self.model, ball(self._box)
        visible, hidden = map(ball_column, self._corner)
        layers = (
            (self._balls.transpose() * visible, hidden, model.s),
            (self._balls * hidden, visible, model.sigma),
        )
        margins = (
            (field * side / box - box) / ball(deviation)
            for fields, sides, deviations in layers
            for field, side, deviation in zip(fields.entries(), sides.entries(), deviations, strict=True)
        )
        return ball_sum((-normal_cdf(-x)).log1p() if x > 0 else normal_cdf(x).log() for x in margins)

    def _corner_time(self, eps: Real) -> int:
        """A lower bound on τ(eps), from the probability that the chain has never left the corner."""
        with precision(_BITS):
            steps = -(ball(eps) + 0.5).log() / self._log_stay().abs_upper()
            if steps > LONGEST:
                return LONGEST
            return max(int(Enclosure.from_ball(steps).lo), 0) + 1 if steps.is_finite() else 1

    def _grid_kernel(self, bits: int) -> arb_mat | None:
        """A finite chain that stays below the visible sum, or None if the model has none within the limits.

        It is fine enough for times of `bits` bits, and its last state is the corner. Where W = ±r with the
        signs of the corner, the sum of a layer is a monotone chain, and rounding each unit down to a grid can
        only lower it.
        """
        model = self.model
        units, balls = max(model.n, model.m), Balls(bits + 64)
        cells = int(_GRID * min(1, _GRID / bits) ** 0.75) // units

        def seconds(states: int) -> float:
            return states**2 * (bits * (states * balls.term_seconds + 1e-6) + 200 * balls.entry_seconds)

        while cells >= 2 and not budget.affordable(seconds=seconds(units * cells + 1)):
            cells = cells * 3 // 4
        if not self._use_grid or cells < 2:
            return None
        aligned = model.W * np.outer(*self._corner) / (self._box * self._box)
        if (
            any(len(set(values)) > 1 for values in (aligned.flat, model.sigma, model.s))
            or sign(aligned[0, 0]) != 1
        ):
            return None
        weight, box = ball(aligned[0, 0]), ball(self._box)
        to_hidden = _rounded_down(model.n, model.m, weight, box, ball(model.s[0]), cells)
        return to_hidden * _rounded_down(model.m, model.n, weight, box, ball(model.sigma[0]), cells)

    def _grid_time(self, eps: Real, limit: int | None) -> int:
        """A lower bound on τ(eps), from the times at which the visible sum is likely to be positive."""
        if limit is None:
            return 1
        bits = limit.bit_length()
        with precision(bits + 64):
            if (kernel := self._grid_kernel(bits)) is None:
                return 1
            powers, law, t = [kernel], _at_corner(kernel), 0
            while len(powers) <= bits and _excess(law * powers[-1]) >= ball(eps):
                powers.append(powers[-1] * powers[-1])
            for doublings in reversed(range(len(powers))):
                if _excess(later := law * powers[doublings]) >= ball(eps):
                    law, t = later, t + 2**doublings
        return t + 1

    def _grid_distance(self, t: int) -> arb:
        """A lower bound on d(t), from the probability that the visible sum is positive."""
        with precision(t.bit_length() + 64):
            if t > LONGEST or (power := self._grid_kernel(t.bit_length())) is None:
                return arb(0)
            law = _at_corner(power)
            for bit in range(t.bit_length()):
                power = power * power if bit else power
                law = law * power if t >> bit & 1 else law
            return _excess(law)


def _at_corner(kernel: arb_mat) -> arb_mat:
    return arb_mat([[0] * (kernel.nrows() - 1) + [1]])


def _excess(law: arb_mat) -> arb:
    """How far the probability of a positive sum is above ½, which is the most that π gives it."""
    return ball_sum(law.entries()[(law.ncols() - 1) // 2 + 1 :]) - 0.5


def _log_complement(overlap: arb) -> arb:
    """An upper bound on log(1 − overlap)."""
    return (-overlap.lower()).log1p() if overlap < 0.5 else (1 - overlap).abs_upper().log()


def _rounded_down(inputs: int, outputs: int, weight: arb, box: arb, deviation: arb, cells: int) -> arb_mat:
    """The kernel from one layer's sum to the other's, with each unit rounded down to a grid."""
    width = 2 * box / cells
    rows = []
    for level in range(inputs * cells + 1):
        field = weight * (level * width - inputs * box)
        below = [normal_cdf((edge * width - box - field) / deviation) for edge in range(1, cells + 1)]
        unit = arb_poly([y - x for x, y in zip([arb(0), *below], [*below, arb(1)], strict=True)])
        row = (unit**outputs).coeffs()
        rows.append(row + [arb(0)] * (outputs * cells + 1 - len(row)))
    return arb_mat(rows)
