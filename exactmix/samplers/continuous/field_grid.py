"""The input z = W·v of a single NReLU unit is a scalar chain. Here its law is carried on a grid, in balls.

Given h, the next z is N(offset + gain·h, spread²). The law of h that a density of z induces is an integral
over z, and the trapezoid rule for it has a proven error in total variation.
Grid weights are only ever lowered or dropped, so whatever is left out shows as missing mass.

The numbered facts are those of the package's docstring, and `nrelu` defines s(z) and ξ.

Write the step of z as N(α + βh, γ²), with α = w·a, β = ‖w‖² < 1 and γ = ‖σ∘w‖. Let ν(z) be the law of h given
z, and f the density of z. The law of h is ∫f(z)ν(z) dz, which is replaced by a sum over a grid of step η.
There are four errors. Each is a total mass, which is twice a total variation.

1. The trapezoid rule. Continue ν to z = x + iy, with |y| ≤ 0.3. There |sigmoid(z)| ≥ sigmoid(x) and |arg
   sigmoid(z)| ≤ |y|. So s² = r·e^(iθ), with |θ| ≤ 0.6 and r ≥ sigmoid(x)². At h > 0, with d = h − x, the
   density has modulus (2πr)^(−½)·exp(−Q/2r), where

    Q = Re((d − iy)²·e^(−iθ)) = cos θ·(d − y tan θ)² − y²/cos θ.

- For x ≥ −1, r ≥ 0.0723. Integrating over all d gives exp(y²/(2r cos θ))/√cos θ < 2.35.
- For x < −1, d ≥ 1. As |y tan θ| ≤ 0.21, cos θ ≥ 0.825 and y²/cos θ ≤ 0.11, Q ≥ 0.64·(d − 0.21)². The
  integral is at most 1/(2√0.64) < 2.35.

The atom at 0 is 1 less the density's integral, so it is below 3.35, and ν(z) has mass below 6. Next, f is a
mixture of normal densities of variance γ², so ∫|f(x + iy)| dx ≤ exp(y²/2γ²). By fact 4, a step errs by at
most

    e = 12·exp(y²/2γ²) / (e^(2πy/η) − 1)

for each unit of mass that enters it. So k steps err by at most (1 + e)ᵏ − 1 ≤ eₖ = k·e·(1 + e)ᵏ.

2. Truncation. Weights are only lowered or dropped. Without that they would sum to at most 1 + eₖ. So if they
   sum to 1 − ℓ, at most eₖ + |ℓ| was lost. With the first error, the total variation is at most eₖ + |ℓ|/2.

3. Stationarity. π is replaced by k steps from the fixed point z₀ = α + β·max(0, z₀). Give that chain and a
   stationary one the same noise.

- h increases with z. Where h > 0, its slope is 1 + s′ξ with ξ > −z/s, and z·s′/s ≤ z·(1 − sigmoid(z)) < 1.
- E h has the slope Φ(u) + s′φ(u), with u = z/s, and that is at most 1. For z ≤ 0 it is below ½ + φ(0)/4. For
  z > 0, u ≤ 2z, and s′ ≤ 1/(1 + eᶻ) ≤ 1/(1 + u) ≤ (1 − Φ(u))/φ(u), by the usual bound on Mills' ratio.

So E|h − h′| ≤ |z − z′|, and a step shrinks E|z − z′| by β. Fact 2, in the last step, bounds the total
variation by βᵏ·E_π|z − z₀|/(γ√(2π)). Finally E_π|z − z₀| ≤ β(E_π|z − z₀| + 1) + γ, so it is at most
(γ + β)/(1 − β).

4. The absolute value. The two laws of h differ by a signed mixture of rectified normal laws. Its atom is a
   closed form. Its density is replaced, on each cell of a bisection, by a Taylor polynomial of r terms.
   Cramér's inequality, |φ⁽ʳ⁾(u)| ≤ (7/16)·√r!·exp(−u²/4), bounds the remainder. A cell is split until its
   polynomial's constant term outweighs the others, which fixes the sign, or until its mass is negligible. The
   tail beyond the last cell is bounded by that of a normal law of deviation 1.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from flint import arb, arb_poly

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, ball
from exactmix.certified.precision import MAX_BITS, precision
from exactmix.errors import UndecidedError
from exactmix.progress import track
from exactmix.samplers.continuous.normal import ball_sum, give_or_take, normal_cdf, root_two_pi

# On the strip |Im z| ≤ 0.3, the law of h given z continues to a complex measure of mass at most 6:
# below 2.35 for its density, and so below 3.35 for its atom. Floats elsewhere only choose the grid.
STRIP = 0.3
STRIP_MASS = 6
# No grid aims below exp(−this), about 1e-108: the last integral's cost grows as the fourth power.
_HIGHEST_ACCURACY = 250
_INTEGRAL_SECONDS = 3e-5


class Component(NamedTuple):
    """One rectified normal law of a mixture, with a weight of either sign."""

    weight: arb
    centre: arb
    deviation: arb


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


# Rectified normal laws max(0, N(centre, deviation²)), and the total variation of their signed mixtures.

# Cramér's inequality: |φ⁽ʳ⁾(u)| ≤ 1.0865·√r!·exp(−u²/4)/√(2π), and 1.0865/√(2π) < 7/16.
_CRAMER = 7 / 16


def deviation(z: arb, noise: str) -> arb:
    """The standard deviation of an NReLU unit whose input is z."""
    sigmoid = 1 / (1 + (-z).exp())
    return sigmoid.sqrt() if noise == "variance" else sigmoid


def mixture_distance(components: list[Component], accuracy: float) -> arb:
    """Half the total mass of |Σ weight·law|, to within a small multiple of exp(−accuracy).

    The atom at 0 is in closed form. The density is a Taylor polynomial on each cell of a bisection, and
    every deviation is at most 1, which bounds the tail past the last cell.
    """
    tolerance = arb(-accuracy).exp()
    order = math.ceil(accuracy)
    mass = abs(ball_sum(c.weight * normal_cdf(-c.centre / c.deviation) for c in components))
    highest = max(c.centre.upper() for c in components).max(arb(0))  # Exact numbers, so `max` is sound.
    margin = math.ceil(math.sqrt(2 * accuracy))
    mass += give_or_take(ball_sum(abs(c.weight) for c in components) * normal_cdf(arb(-margin)))
    half = arb(2) ** (math.ceil(Enclosure.from_ball(highest + margin).hi).bit_length() - 1)
    cells = [(half, half)]
    while cells:
        middle, radius = cells.pop()
        kept, error = _remainder(components, middle, radius, order)
        if error.mid() > tolerance:
            cells += [(middle - radius / 2, radius / 2), (middle + radius / 2, radius / 2)]
        else:
            mass += _absolute_integral(_taylor(kept, middle, radius, order), tolerance) + give_or_take(error)
    return mass / 2


def _remainder(
    components: list[Component], middle: arb, radius: arb, order: int
) -> tuple[list[Component], arb]:
    """The components worth expanding on a cell, and a bound on the mass that the expansion misses."""
    kept, error = [], arb(0)
    constant = 2 * _CRAMER / arb.fac_ui(order).sqrt()
    for component in components:
        away = ((abs(middle - component.centre) - radius) / component.deviation).lower().max(arb(0))
        # Any smaller distance gives a valid bound, and this cap keeps the exponential finite.
        decay = (-(away.min(arb(2**20)) ** 2 if away > 0 else arb(0)) / 4).exp()
        expanded = constant * (radius / component.deviation) ** (order + 1)
        if expanded < decay:
            kept.append(component)
            error += abs(component.weight) * decay * expanded
        else:
            error += abs(component.weight) * decay * decay
    return kept, error


def _taylor(components: list[Component], middle: arb, radius: arb, order: int) -> arb_poly:
    """The first `order` terms of the density of x, where h = middle + radius·x."""
    total = arb_poly()
    for weight, centre, spread in components:
        offset, slope = (middle - centre) / spread, radius / spread
        linear, square = -offset * slope, slope * slope
        terms = [arb(0), weight * slope * (-offset * offset / 2).exp()]
        for power in range(1, order):
            terms.append((linear * terms[-1] - square * terms[-2]) / power)
        total += arb_poly(terms[1:])
    return total * (1 / root_two_pi())


def _absolute_integral(polynomial: arb_poly, tolerance: arb) -> arb:
    """∫ |polynomial| over [−1, 1]. Each piece has one sign, or is too small to matter."""
    total, pieces = arb(0), [polynomial]
    halves = arb_poly([-0.5, 0.5]), arb_poly([0.5, 0.5])
    while pieces:
        piece = pieces.pop()
        constant, *others = piece.coeffs() or [arb(0)]
        swing = ball_sum(abs(term) for term in others)
        if abs(constant) > swing:
            primitive = piece.integral()
            total += abs(primitive(arb(1)) - primitive(arb(-1)))
        elif (size := (abs(constant) + swing).upper()) > tolerance:
            pieces += [piece(half) * 0.5 for half in halves]
        else:
            total += size + give_or_take(size)
    return total
