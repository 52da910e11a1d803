"""The input z = W·v of a single NReLU unit is a scalar chain. Here its law is carried on a grid, in balls.

Given h, the next z is N(offset + gain·h, spread²). The law of h that a density of z induces is an integral
over z, and the trapezoid rule for it has a proven error in total variation (docs/continuous-derivations.md).
Grid weights are only ever lowered or dropped, so whatever is left out shows as missing mass.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from flint import arb, arb_poly

from exactmix import budget
from exactmix.certified.exact import Real, ball
from exactmix.certified.precision import MAX_BITS, precision
from exactmix.errors import UndecidedError
from exactmix.progress import track
from exactmix.samplers.continuous.balls import ball_sum, give_or_take, normal_cdf, root_two_pi
from exactmix.samplers.continuous.rectified import Component, deviation, mixture_distance

# On the strip |Im z| ≤ 0.3, the law of h given z continues to a complex measure of mass at most 6:
# below 2.35 for its density, and so below 3.35 for its atom. Floats elsewhere only choose the grid.
STRIP = 0.3
STRIP_MASS = 6
# No grid aims below exp(−this), about 1e-108: the last integral's cost grows as the fourth power.
_HIGHEST_ACCURACY = 250
_INTEGRAL_SECONDS = 3e-5


class GridMasses(NamedTuple):
    """Masses at consecutive grid points, as the coefficients of a polynomial."""

    first: int
    masses: arb_poly


class GridRow(NamedTuple):
    """From one input, lower bounds on the chance that the unit is off, and on the weights where it is on."""

    off: arb
    on: GridMasses | None


class FieldGrid:
    """The chain of the input z, on a grid fine enough for an absolute error of about exp(−accuracy).

    The stationary law is approximated by running the chain from its noiseless fixed point for a burn-in.
    Each normal law is cut off at a number of standard deviations that follows from the accuracy.
    """

    def __init__(
        self, offset: Real, gain: Real, variance: Real, start: Real, noise: str, accuracy: float
    ) -> None:
        # The stationary law is reached from the noiseless fixed point, z₀ = offset + gain·max(0, z₀).
        fixed_point = offset / (1 - gain) if offset > 0 else offset
        with precision(MAX_BITS):  # A closed form may cancel.
            self._balls = ball(offset), ball(gain), ball(variance).sqrt(), ball(start)
            self._fixed_point, gap = ball(fixed_point), ball(1 - gain)
        if any(x.rel_accuracy_bits() < MAX_BITS // 2 for x in (*self._balls[1:3], gap)):
            raise UndecidedError(f"‖W‖₂ cannot be told from 0 or 1 well enough at {MAX_BITS} bits")
        self._noise, self._accuracy = noise, accuracy
        self._rows: dict[int, GridRow] = {}
        self._path: list[GridMasses] = []
        self._limit: GridMasses | None = None
        with precision(128):
            _, gain_, spread, start_ = self._scalars()
            gap = gap.max(arb(2) ** -200)
            decay_rate = float(-(-gap).log1p() if gap < 0.5 else -gain_.log())
            log_first_distance = (self._stationary_deviation(gain_, spread, gap) / spread).log()
            self._burn_in = max(math.ceil((accuracy + float(log_first_distance)) / decay_rate), 1)
            self._exponent = accuracy + math.log(20 * self._burn_in)
            self._deviations = math.sqrt(2 * self._exponent)
            self._strip = (spread * self._deviations).min(arb(STRIP)).lower()
            strip_growth = (self._strip / spread) ** 2 / 2
            self._step = (2 * arb.pi() * self._strip / (self._exponent + strip_growth)).mid()
            band = 2 * self._deviations * (spread * spread + gain_ * gain_).sqrt() / self._step
            travel = abs(self._balls[3] - self._fixed_point) / self._step
            self._band = budget.capped(float(band))
            self._width = budget.capped(float(0.6 * band / (2 * gap).min(arb(1)).sqrt())) + 1
            moves = float((1 + travel / self._width).log()) / decay_rate
            self._points = self._width + min(budget.capped(float(travel)), self._width * moves)
            extent = 1 + (abs(start_) + abs(self._fixed_point)) / self._step + 1 / spread
            self._bits = int(1.5 * self._exponent + 1.5 * float(extent.log())) + 64

    def cost(self, t: int) -> tuple[float, float] | None:
        """The seconds and bytes that `distance(t)` would add to the work done. None if no limit allows it."""
        if self._accuracy > _HIGHEST_ACCURACY or self._bits > MAX_BITS // 2:
            return None
        entries = self._points * self._band
        steps = max(t - 1 - len(self._path), 0) + (self._burn_in if self._limit is None else 0)
        seconds = budget.capped(steps) * self._width * (5e-6 + 8e-8 * self._band)
        seconds += 7e-6 * max(entries - len(self._rows) * self._band, 0)
        # The last integral expands each point's law on cells that halve towards its own width.
        seconds += self._width * self._accuracy * _INTEGRAL_SECONDS
        return seconds * self._bits / 128, 100 * entries

    def distance(self, t: int) -> arb:
        """The distance of h after t ≥ 1 steps from its stationary law."""
        with precision(self._bits):
            _, gain, spread, start = self._scalars()
            if self._limit is None:
                self._limit = self._after_one_step(self._fixed_point)
                for _ in track(range(self._burn_in - 1), "stationary law"):
                    self._limit = self._advance(self._limit)
            # Common noise contracts E|z − z′| by `gain` in a step, and the last step turns it into distance.
            error = (
                gain**self._burn_in
                * self._stationary_deviation(gain, spread, 1 - gain)
                / (spread * root_two_pi())
            )
            error += self._error(self._limit, self._burn_in)
            signed = {index: -mass for index, mass in self._items(self._limit)}
            components = [self._component(arb(1), start)] if t == 1 else []
            if t > 1:
                for _ in track(range(len(self._path), t - 1), "steps"):
                    self._path.append(
                        self._advance(self._path[-1]) if self._path else self._after_one_step(start)
                    )
                error += self._error(self._path[t - 2], t - 1)
                for index, mass in self._items(self._path[t - 2]):
                    signed[index] = signed.get(index, 0) + mass
            components += [self._component(mass, index * self._step) for index, mass in signed.items()]
            return mixture_distance(components, self._accuracy + 3) + give_or_take(error)

    def _scalars(self) -> tuple[arb, arb, arb, arb]:
        """Offset, gain, spread and start, rounded to the working precision."""
        offset, gain, spread, start = self._balls
        return +offset, +gain, +spread, +start

    @staticmethod
    def _stationary_deviation(gain: arb, spread: arb, gap: arb) -> arb:
        """A bound on the stationary E|z − z₀|, from E|h − max(0, z₀)| ≤ E|z − z₀| + 1."""
        return (spread + gain) / gap

    def _component(self, weight: arb, z: arb) -> Component:
        return Component(weight, z, deviation(z, self._noise))

    @staticmethod
    def _items(weights: GridMasses) -> list[tuple[int, arb]]:
        return list(enumerate(weights.masses.coeffs(), weights.first))

    def _error(self, weights: GridMasses, steps: int) -> arb:
        """A bound on the distance from the true law of h after `steps` to the one that `weights` gives."""
        spread = self._scalars()[2]
        strip_growth = ((self._strip / spread) ** 2 / 2).exp()
        trapezoid_error = 2 * STRIP_MASS * strip_growth / (2 * arb.pi() * self._strip / self._step).expm1()
        missing = 1 - ball_sum(weights.masses.coeffs())
        return steps * trapezoid_error * (1 + trapezoid_error) ** steps + abs(missing) / 2

    def _advance(self, weights: GridMasses) -> GridMasses:
        """The weights after one more step. Negligible ones are dropped."""
        negligible = arb(-self._exponent).exp() / 16
        items = [(index, mass) for index, mass in self._items(weights) if mass > negligible]
        for index, _ in items:
            if index not in self._rows:
                self._rows[index] = self._row(index * self._step)
        return self._mix([(mass, self._rows[index]) for index, mass in items])

    def _after_one_step(self, z: arb) -> GridMasses:
        return self._mix([(arb(1), self._row(z))])

    def _mix(self, rows: list[tuple[arb, GridRow]]) -> GridMasses:
        """The law of the next input. Wherever the unit is off that law is the same, so it is added once."""
        parts = [(mass, row.on) for mass, row in rows if row.on is not None]
        off = ball_sum(mass * row.off for mass, row in rows)
        if not off.is_zero():
            parts.append((off, self._when_off))
        first = min(part.first for _, part in parts)
        total = arb_poly()
        for mass, part in parts:
            total += (part.masses * mass).left_shift(part.first - first)
        return GridMasses(first, total)

    @cached_property
    def _when_off(self) -> GridMasses:
        """The weights of the next input, given that the unit is off."""
        offset, _, spread, _ = self._scalars()
        points = self._window(offset, spread)
        scale = self._step / (spread * root_two_pi())
        scores = ((index * self._step - offset) / spread for index in points)
        return GridMasses(points.start, arb_poly([scale * (-u * u / 2).exp() for u in scores]))

    def _row(self, z: arb) -> GridRow:
        """Lower bounds on the weights of the next input, given that this one is z."""
        offset, gain, spread, _ = self._scalars()
        noise, deviations = deviation(z, self._noise), self._deviations
        if z < -deviations * noise:
            return GridRow(normal_cdf(arb(deviations)), None)
        # With the unit on, the next input has a normal density times Pr(h > 0 | that input).
        centre, width = offset + gain * z, (spread * spread + (gain * noise) ** 2).sqrt()
        points = self._window(centre, width)
        points = range(max(points.start, self._window(offset, spread).start), points.stop)
        unit = -1 / (noise * spread * width * arb(2).sqrt())
        slope = gain * noise * noise * unit
        base = z * spread * spread * unit - slope * offset
        height, far_tail = self._step / (2 * width * root_two_pi()), arb(-deviations / math.sqrt(2))
        far_tail_erfc = far_tail.erfc()
        masses = []
        for index in points:
            following = index * self._step
            u, x = (following - centre) / width, base + slope * following
            masses.append(height * (-u * u / 2).exp() * (far_tail_erfc if x < far_tail else x.erfc()))
        off = arb(0) if z > deviations * noise else normal_cdf(-z / noise)
        return GridRow(off, GridMasses(points.start, arb_poly(masses)))

    def _window(self, centre: arb, width: arb) -> range:
        """The grid points that carry a normal law with this mean and standard deviation."""
        return range(
            self._index(centre - self._deviations * width), self._index(centre + self._deviations * width) + 2
        )

    def _index(self, z: arb) -> int:
        mantissa, exponent = (z / self._step).mid().man_exp()
        return math.floor(int(mantissa) * Fraction(2) ** max(int(exponent), -2 * self._bits))
