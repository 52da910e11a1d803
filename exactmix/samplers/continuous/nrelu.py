"""The Gaussian-NReLU sampler: its distance for one hidden unit, and bounds on it for any number.

A hidden unit with input z is max(0, z + s(z)·ξ), with ξ standard normal. The sigmoid of z is s² for
`noise="variance"`, and s for `noise="sd"`. Either way s ≤ 1.

For one hidden unit, see `field_grid`. The numbered facts are those of the package's docstring.

Write g = ‖W‖₂² < 1, γ = ‖σ∘W‖_F, and rms(x) = √E‖x‖². Without noise, a step is F(h) = max(0, Wᵀa + WᵀWh),
which is g-Lipschitz.

h stays near its noiseless path. Rectifying widens no gap, and the noise has mean 0 and mean square at most
γ² + m. So the mean squared gap to the path obeys e ↦ g²e + γ² + m, and its root stays below
ω = √((γ² + m)/(1 − g²)). Hence the stationary h is within ω of F's fixed point, in rms, and within
R = ω + ‖Wᵀa‖/(1 − g) of 0.

Upper bound. Share the noise with a stationary copy, from the start x. The first inputs differ by at most
A = √((‖Wᵀ(x − a)‖ + gR)² + γ²) in rms. Drawing h multiplies an rms gap by at most √κ, with κ = 28/27 or
17/16. That is 1 plus the largest squared slope of s. Then the next input multiplies it by at most g. So the
means of vₜ₋₁, once whitened, differ in rms by at most

    D = ‖W/σ‖₂·√κ·A·(√κ·g)^(t−2),     for t ≥ 2.

As erf is concave, facts 1 and 2 give a distance of at most erf(D/√8). For one hidden unit, error 3 of
`field_grid` gives the better D = A·g^(t−1)/γ.

Lower bound. Suppose that the noiseless path is at least ρ from a centre, and that the stationary h is within
S of that centre in rms. Chebyshev's inequality, for a ball of radius r around the path, gives
TV ≥ 1 − ω²/r² − S²/(ρ − r)². The best r makes that

    TV ≥ 1 − (ω^⅔ + S^⅔)³/ρ².

Two centres are tried: 0, with S = R, and the fixed point, with S = ω. The latter is at least
‖h − F(h)‖/(1 + g) from any h.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from flint import arb, arb_mat

from exactmix import budget
from exactmix.certified.arithmetic import ball_matrix
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, ball, enclose, sign, total
from exactmix.certified.parse import ExactArray
from exactmix.certified.precision import bits_for, precision
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.models.gaussian import NReLURBM
from exactmix.models.norms import norm2
from exactmix.samplers.continuous.base import ContinuousKernel, search_time
from exactmix.samplers.continuous.field_grid import FieldGrid
from exactmix.samplers.continuous.normal import ball_column, length

# 1 + the largest squared slope of √sigmoid, or of sigmoid: a unit's mean square expansion under common noise.
EXPANSION = {"variance": Fraction(28, 27), "sd": Fraction(17, 16)}

# Where the digits asked for are past the limits, this many are tried before giving up.
_FALLBACK_DIGITS = 6
# The share of the time limit for a grid whose accuracy rests on a guess at the size of the distance.
_SHARE_FOR_A_GUESS = 0.05
# The lower bound follows the mean for at most this many steps.
_LONGEST_NOISELESS_PATH = 2**12
_BOUND_BITS = 256


class _Scales(NamedTuple):
    """The constants g, γ, ω and R of the module's docstring.

    Attributes:
        gain: An upper bound on ‖W‖₂².
        spread: The root mean square of the noise in Wᵀv.
        path_error: A bound on the root mean square distance of h from its noiseless path.
        hidden: A bound on the stationary root mean square of h.
    """

    gain: arb
    spread: arb
    path_error: arb
    hidden: arb


class NReLUKernel(ContinuousKernel):
    """The sampler of an RBM with Gaussian visible units and noisy rectified linear hidden units."""

    model: NReLURBM

    def __init__(self, model: NReLURBM) -> None:
        self.model = model
        self._grids: dict[tuple[Real, float], FieldGrid] = {}

    def rate(self, *, digits: int = 9) -> Enclosure:
        """A bracket: the distance falls at least this fast, and how much faster is not computed."""
        self._require_stationary()
        with precision(bits_for(digits)):
            bound = self._scales.gain * (1 if self.model.m == 1 else self._expansion())
        return Enclosure(Fraction(0), min(Enclosure.from_ball(bound).hi, Fraction(1)), is_bracket=True)

    def _require_stationary(self) -> None:
        if self.contracts:
            return
        if self.model.m == 1:
            offset, gain, _ = self._scalars
            if sign(gain - 1) == 1 or sign(offset) in (0, 1):
                raise UndefinedError(
                    f"there is no stationary law: ‖W‖₂ is {self._norm:.6g}, "
                    "so the hidden unit drifts to infinity"
                )
        raise UndecidedError(
            f"a stationary law is proved to exist only for ‖W‖₂ < 1, and ‖W‖₂ is {self._norm:.6g}"
        )

    def _distance(self, t: int, start: ExactArray, digits: int) -> Enclosure:
        found = self.bounds(t, start)
        if self.model.m > 1:
            return found
        guess, share, account = found.hi / 100, 1.0, budget.Account()
        for wanted in (digits, min(digits, _FALLBACK_DIGITS)):
            while not found.has_digits(wanted):
                size = found.lo if found.lo > found.hi / 2 else guess
                finer = self._on_grid(t, start, size / 10 ** (wanted + 1), account, share)
                if finer is None or found.intersection(finer).ends == found.ends:
                    break
                found = found.intersection(finer)
                # While the enclosure reaches 0 the size is unknown, and each finer grid may be in vain.
                guess = found.hi / 10**4
                share = 1 if found.lo > 0 else _SHARE_FOR_A_GUESS
        return found

    def _time_bounds(self, eps: Real, start: ExactArray) -> tuple[int, int | None]:
        account = budget.Account()

        def distance_bounds(t: int) -> Iterator[tuple[arb, arb]]:
            yield self._bound_balls(t, start, account)
            for digits in (3, 9, 20) if self.model.m == 1 else ():
                found = self._on_grid(t, start, enclose(eps).hi / 10**digits, account)
                if found is None:
                    return
                with precision(_BOUND_BITS):
                    ends = ball(found.lo), ball(found.hi)
                yield ends

        return search_time(distance_bounds, eps)

    def _on_grid(
        self, t: int, start: ExactArray, tolerance: Fraction, account: budget.Account, share: float = 1
    ) -> Enclosure | None:
        """The distance with one hidden unit to about `tolerance`, or None if that is past the limits."""
        # Accuracies come in steps, so that nearby requests share a grid.
        accuracy = 4.0 * math.ceil((math.log(tolerance.denominator) - math.log(tolerance.numerator)) / 4)
        field = total(self.model.W[:, 0] * start)
        grid = self._grids.get((field, accuracy)) or FieldGrid(
            *self._scalars, field, self.model.noise, accuracy
        )
        cost = grid.cost(t)
        if cost is None or not budget.affordable(seconds=cost[0] / share) or not account.affords(*cost):
            return None
        self._grids = dict(list(self._grids.items())[-2:])  # Only the latest few are kept.
        self._grids[field, accuracy] = grid
        return Enclosure.from_ball(grid.distance(t))

    def bounds(self, t: int, start: ExactArray) -> Enclosure:
        """Closed-form bounds on the distance, for any number of hidden units."""
        if t == 0:
            return Enclosure.point(1)
        lower, upper = self._bound_balls(t, start, budget.Account())
        lo = Enclosure.from_ball(lower).lo if lower > 0 else Fraction(0)
        return Enclosure(lo, Enclosure.from_ball(upper).hi if upper < 1 else Fraction(1))

    def _bound_balls(self, t: int, start: ExactArray, account: budget.Account) -> tuple[arb, arb]:
        """A lower and an upper bound on the distance at t ≥ 1. Either is NaN where it is not known."""
        if self._norm.hi == 0:
            return arb(0), arb(0)
        with precision(_BOUND_BITS):
            return self._lower_bound(t, start, account), self._upper_bound(t, start)

    def _upper_bound(self, t: int, start: ExactArray) -> arb:
        """An upper bound: share noise with a stationary copy, and then compare two normal laws of v."""
        if t == 1:
            return arb(1)
        model, scales = self.model, self._scales
        centred = self._balls[1] * ball_column(start - model.a)
        apart = length([length(centred.entries()) + scales.gain * scales.hidden, scales.spread])
        if model.m == 1:
            shift = apart * scales.gain ** (t - 1) / scales.spread
        else:
            factor = self._expansion()
            shift = ball(self._whitened_norm) * factor * apart * (factor * scales.gain) ** (t - 2)
        return (shift / arb(8).sqrt()).erf()

    def _lower_bound(self, t: int, start: ExactArray, account: budget.Account) -> arb:
        """Chebyshev's inequality twice: h stays near its noiseless path, and π near a fixed point.

        The noiseless step F is `gain`-Lipschitz, so its fixed point is at least ‖x − F(x)‖/(1 + gain) from x.
        The stationary h is also near 0, which says more where there are no biases.
        """
        scales = self._scales
        if t > _LONGEST_NOISELESS_PATH or not scales.hidden.is_finite():
            return arb(0)
        (W, transposed), a = self._balls, ball_column(self.model.a)
        each_step = 2e-5 + 1e-7 * self.model.W.size + 5e-6 * self.model.m

        def step(visible: arb_mat) -> tuple[arb_mat, arb]:
            # Radii would grow with the row sums of |W|, so keep midpoints and a bound on the error's norm.
            inputs = (transposed * visible).entries()
            hidden = [entry.mid() if entry.mid() > 0 else arb(0) for entry in inputs]
            return arb_mat(len(hidden), 1, hidden), length(entry.rad() for entry in inputs)

        (hidden, error), best = step(ball_column(start)), arb(0)
        for _ in range(t):
            if not account.affords(each_step):
                return arb(0)
            following, rounding = step(a + W * hidden)
            from_zero = length(hidden.entries()) - error
            from_fixed_point = (length((following - hidden).entries()) - rounding) / (1 + scales.gain) - error
            bounds = [
                (1 - ((scales.path_error**2).root(3) + (deviation**2).root(3)) ** 3 / distance**2).lower()
                for distance, deviation in ((from_zero, scales.hidden), (from_fixed_point, scales.path_error))
                if distance > deviation
            ]
            if not bounds:
                return arb(0)
            best = max(bounds)  # Exact numbers, so `max` is sound.
            hidden, error = following, scales.gain * error + rounding
        return best

    def mean_square(self, start: ExactArray, digits: int = 9) -> Enclosure:
        """Bounds on E‖start − v‖² for a stationary v."""
        self._require_stationary()
        with precision(_BOUND_BITS):
            scales = self._scales
            away = length(map(ball, start - self.model.a))
            mean_shift = scales.gain.sqrt() * scales.hidden
            nearest, furthest = (away - mean_shift).max(arb(0)), away + mean_shift
            noise = ball(total(self.model.sigma**2))
            return Enclosure(
                Enclosure.from_ball(noise + nearest * nearest).lo,
                Enclosure.from_ball(noise + furthest * furthest).hi,
            )

    @cached_property
    def _scales(self) -> _Scales:
        model = self.model
        budget.require(
            f"bounding a {model.n} × {model.m} NReLU model",
            seconds=2e-5 * model.n * model.m,
            memory=600 * model.n * model.m,
        )
        with precision(_BOUND_BITS):
            gain = ball(self._scalars[1] if model.m == 1 else self._norm.hi**2)
            spread = length(map(ball, (model.W * model.sigma[:, None]).flat))
            path_error = ((spread * spread + model.m) / (1 - gain * gain)).sqrt()
            offset = length((self._balls[1] * ball_column(model.a)).entries())
            return _Scales(gain, spread, path_error, offset / (1 - gain) + path_error)

    def _expansion(self) -> arb:
        """The most by which drawing h under common noise multiplies a root mean square gap."""
        return ball(EXPANSION[self.model.noise]).sqrt()

    @cached_property
    def _balls(self) -> tuple[arb_mat, arb_mat]:
        """W and its transpose."""
        with precision(_BOUND_BITS):
            W = ball_matrix(self.model.W)
        return W, W.transpose()

    @cached_property
    def _whitened_norm(self) -> Fraction:
        return norm2(self.model.W / self.model.sigma[:, None]).hi

    @cached_property
    def _scalars(self) -> tuple[Real, Real, Real]:
        """For one hidden unit: given h, the next input has mean offset + gain·h, and this variance."""
        w = self.model.W[:, 0]
        return total(w * self.model.a), total(w * w), total((w * self.model.sigma) ** 2)
