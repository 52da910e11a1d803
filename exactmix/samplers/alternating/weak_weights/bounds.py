"""Bounds on λ₂ and on d(t) that list no state. A step draws the m hidden units, and then the n visible.

The upper bounds take only a norm of the weights, and docs/derivations/proofs.md proves them. The lower bounds
are derived where they stand.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import arb

from exactmix.certified.eigenvalues import frobenius, singular_value
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, Floats
from exactmix.errors import UndecidedError

_MARGIN = 2.0**-20
"""A relative margin that covers 2³² roundings, which is more than any sum over the weights here takes."""
_SLOPE = 0.77  # The slope of sech² is at most 4/√27.
_ITERATIONS = 40
# Above this norm, _MARGIN covers every underflow too.
_WEAKEST = 1e-100


@dataclass(frozen=True)
class Envelope:
    """d(t) ≤ height·rate^(t − first) for every t ≥ first. The rate is at most 1."""

    first: int
    height: arb
    rate: arb


@dataclass(frozen=True)
class UpperBounds:
    """λ₂ ≤ `lambda2` < 1, and d(t) is below each of the `envelopes`. Use them inside `precision`."""

    lambda2: Fraction
    envelopes: tuple[Envelope, ...]

    def distance(self, t: int) -> Fraction:
        """A bound on d(t), for t ≥ 1. It may be 1."""
        logs = (
            each.height.log() + (t - each.first) * each.rate.log()
            for each in self.envelopes
            if t >= each.first
        )
        return min(Fraction(1), *(Enclosure.from_ball(log.upper().exp()).hi for log in logs))

    def mixing_time(self, eps: Enclosure) -> int:
        """A time t ≥ 1 with d(t) < eps."""
        times = []
        for each in self.envelopes:
            if each.height < eps.ball():
                times.append(each.first)
            elif each.rate < 1:
                steps = Enclosure.from_ball((each.height / eps.ball()).log() / -each.rate.log()).hi
                times.append(each.first + math.floor(steps) + 1)
        return min(times)


def by_spectral_norm(W: Floats, norm: Fraction) -> UpperBounds:
    """The bounds for binary units and weights of any sign, with ‖W‖₂ ≤ `norm`. `W` is the rounded weights.

    With s = ‖W‖₂/4 and κ = s·(1 + ‖W‖₂·max|W|/24) < 1, λ₂ ≤ κ². Each half-step shrinks the Kullback-Leibler
    divergence from π by γ = κ(2 − κ), and it is at most 2s²n for h₁ and 2s²m for v₁. So Pinsker's inequality
    gives d(t) ≤ s√n·γ^(t−1), and d(t) ≤ s√m·γ^(t−3/2) from t = 2 on. All of these rise with s and κ.
    """
    (n, m), s = W.shape, Enclosure.point(norm / 4).ball().upper()
    largest = float(np.abs(W).max()) * (1 + 4 * ROUND) + 2 * UNDERFLOW
    kappa = (s * (1 + s * largest / 6)).upper()
    gamma = (kappa * (2 - kappa)).upper()
    if not (kappa < 1 and gamma < 1):
        share = _largest_share(float(s), float(s * s * largest / 6))
        raise UndecidedError(
            f"at any size, there is a bound for weights up to {share:.2g} times these "
            f"(‖W‖₂ is {float(norm):.3g})"
        )
    envelopes = Envelope(1, s * arb(n).sqrt(), gamma), Envelope(2, s * (m * gamma).sqrt(), gamma)
    return UpperBounds(Enclosure.from_ball(kappa * kappa).hi, envelopes)


def _largest_share(linear: float, cubic: float) -> float:
    """For a message: the c at which linear·c + cubic·c³ reaches 1, rounded down to two digits."""
    share = min(1 / linear, cubic ** (-1 / 3))
    for _ in range(8):  # Newton's method, from above.
        share -= (linear * share + cubic * share**3 - 1) / (linear + 3 * cubic * share**2)
    unit = 10.0 ** (math.floor(math.log10(share * (1 - _MARGIN))) - 1)
    return math.floor(share * (1 - _MARGIN) / unit) * unit


def by_influence(spreads: Floats) -> UpperBounds:
    """The bounds where at least one layer is binary. They ignore the signs, and suit sparse weights.

    `spreads[i, j]` is the range of the weights between the values of two units, to within three roundings.
    Changing either unit moves the other's law by at most Aᵢⱼ = tanh(spread/4). So λ₂ ≤ ‖A‖₂², and
    d(t) ≤ 1ᵀ(AᵀA)ᵗ⁻¹Aᵀ1. That is ΣAᵢⱼ at t = 1, and later is at most |A1|·|AAᵀ1|·‖A‖₂^(2t−4), by
    Cauchy-Schwarz. All of these rise with each entry of A.
    """
    quarters = spreads * (0.25 + 2 * ROUND) + 4 * UNDERFLOW
    fading = np.exp(-2 * quarters)
    # The quotient is tanh x, and has a slope of at most 2 in `fading`. It is precise unless x is small.
    A = np.minimum(quarters, (1 - fading) / (1 + fading) + 2 * EXP + 4 * ROUND)
    rate = (singular_value(A).ball().upper() ** 2).upper()
    if not rate < 1:
        raise UndecidedError(
            f"at any size, there is a bound where ‖tanh(|W|/4)‖₂ < 1 (it is {float(rate.sqrt()):.3g})"
        )

    def length(vector: Floats) -> arb:
        """Each entry is a sum of non-negative terms, of which each may have lost a few underflows."""
        return sum((arb(entry + A.size * UNDERFLOW) ** 2 for entry in vector.tolist()), arb(0)).sqrt()

    first, later = arb(float(A.sum())), length(A.sum(axis=1)) * length(A @ A.sum(axis=0))
    envelopes = Envelope(1, first * (1 + _MARGIN), arb(1)), Envelope(2, later * (1 + _MARGIN), rate)
    return UpperBounds(Enclosure.from_ball(rate).hi, envelopes)


@dataclass(frozen=True)
class _Side:
    """One layer, with a row of `A` and an entry of `bias` for each of its units. Both are rounded."""

    A: Floats
    bias: Floats

    def fields(self, other: Floats) -> Floats:
        """The fields, given values in [−1, 1] of the other layer."""
        return np.asarray(self.bias / 2 + self.A @ (other + 1))

    @cached_property
    def error(self) -> float:
        """Of any entry of `fields`, which is a rounded sum of products of rounded numbers."""
        terms = self.A.shape[1] + 4
        sizes = np.abs(self.bias) + 2 * terms * np.abs(self.A).sum(axis=1)
        return float(2 * ROUND * sizes.max() + 8 * terms * UNDERFLOW)

    def moments(self, other: Floats) -> tuple[Floats, Floats, float]:
        """tanh and sech² of the fields, and the error of any entry. Both have slopes of at most 1."""
        fields = self.fields(other)
        fading = np.exp(-2 * np.abs(fields))
        means = np.sign(fields) * (1 - fading) / (1 + fading)
        return means, 4 * fading / (1 + fading) ** 2, self.error + 4 * EXP


class LowerBounds:
    """For two binary layers, whose rounded parameters are `W`, `a` and `b`, with ‖W‖₂ ≤ `norm` < 4.

    Write the units as x, y = ±1, with the couplings A = W/4 and s = ‖A‖₂. Given y, unit xᵢ has the field
    θᵢ(y), the mean tanh θᵢ and the variance Sᵢ = sech²θᵢ. Likewise φ(x) and S′ are those of y. Floats only
    propose the vectors that the bounds are built on, and any vectors would do.
    """

    def __init__(self, W: Floats, a: Floats, b: Floats, norm: Fraction) -> None:
        self._A, self._s = W / 4, float(norm / 4) * (1 + _MARGIN)
        self._sides = _Side(self._A, a), _Side(self._A.T, b)

    @cached_property
    def lambda2(self) -> Fraction:
        """A lower bound on λ₂, from the Rayleigh quotient of u·x. It may be 0.

        Take vectors u and c of length at most 1, and H(y) = E[u·x | y]. Then λ₂ ≥ Var H/(Var H + V), where
        V = E Σuᵢ²Sᵢ. With V′ = E Σcⱼ²S′ⱼ and N = E Cov(H, c·y | x), Cauchy-Schwarz gives Var H ≥ N²/V′.
        Given x the yⱼ are independent, so N = E Σ cⱼS′ⱼ·(half the rise of H in yⱼ). That half is Σ uᵢAᵢⱼSᵢ,
        but for at most SLOPE·Σ|uᵢ|Aᵢⱼ². So N is near E (uS)ᵀA(cS′), where uS has the entries uᵢSᵢ.

        S is near D, its value at the fields θ° of a mean-field point (p, q). Let r bound the residuals
        |tanh θ° − p| and |tanh φ° − q|. Let R be r more than the larger of the root mean squares of |θ − θ°|
        and |φ − φ°|. Given x, θ − θ° has the mean A(tanh φ − q), and its i-th variance is at most |Aᵢ|². So

            (R − r)² ≤ ‖A‖_F² + s²R²,  which gives  R ≤ ‖A‖_F/√(1 − s²) + 2r/(1 − s²),  and
            E|uS − uD|² ≤ SLOPE²·(Σuᵢ²|Aᵢ|² + max uᵢ²·s²R²).

        If e and e′ are the roots of that bound for the two layers, then V ≤ Σuᵢ²Dᵢ + e, and E (uS)ᵀA(cS′) is
        within s·(e·|cD′| + e′·|uD| + ee′) of (uD)ᵀA(cD′). Rounding moves the latter by under MARGIN·‖A‖_F.
        """
        A, s, size = self._A, self._s, frobenius(self._A)
        if not (size > _WEAKEST and s < 1 - _MARGIN):
            return Fraction(0)
        point, squares = self._mean_field, A * A
        moments = [side.moments(other) for side, other in zip(self._sides, point[::-1], strict=True)]
        residual = max(
            frobenius(means - own) + error * len(own) ** 0.5
            for (means, _, error), own in zip(moments, point, strict=True)
        )
        room = (1 - s) * (1 + s)
        reach = size / room**0.5 + 2 * residual / room

        scaled, errors, variances = [], [], []
        for vector, rows, (_, D, error) in zip(self._directions, (squares, squares.T), moments, strict=True):
            spread = vector**2 @ rows.sum(axis=1) + (np.abs(vector).max() * s * reach) ** 2
            errors.append(_SLOPE * float(spread) ** 0.5 + error)
            variances.append(min(1.0, float(vector**2 @ D) + errors[-1]))
            scaled.append(vector * D)
        (u, c), (uD, cD), (e, e_other) = self._directions, scaled, errors
        loss = s * (e * frobenius(cD) + e_other * frobenius(uD) + e * e_other)
        loss += _SLOPE * float(np.abs(u) @ squares @ np.abs(c)) + _MARGIN * size
        covariance = float(uD @ A @ cD) - loss * (1 + _MARGIN)
        if not covariance > 0:
            return Fraction(0)
        square = Fraction(covariance) ** 2
        return _short(square / (square + Fraction(variances[0] * variances[1] * (1 + _MARGIN))))

    @cached_property
    def first_distance(self) -> Fraction:
        """A lower bound on d(1), which may be 0. Use it inside `precision`.

        From two opposite starts x, the laws of y are products, with fields φ and ψ. Their distance is at most
        2·d(1), and at least 1 − Σ√(pq), where Σ√(pq) = Π cosh((φⱼ + ψⱼ)/2)/√(cosh φⱼ·cosh ψⱼ).
        """
        hidden, start = self._sides[1], np.where(self._directions[0] > 0, 1.0, -1.0)
        overlap = arb(1)
        for pair in zip(hidden.fields(start).tolist(), hidden.fields(-start).tolist(), strict=True):
            one, other = (arb(field, hidden.error) for field in pair)
            factor = ((one + other) / 2).cosh() / (one.cosh() * other.cosh()).sqrt()
            overlap *= factor.upper() if factor < 1 else 1
        return _short(max(Fraction(0), Enclosure.from_ball((1 - overlap) / 2).lo))

    @cached_property
    def _mean_field(self) -> tuple[Floats, Floats]:
        """Means p and q that nearly give each other."""
        visible, hidden = self._sides
        q = np.zeros(len(hidden.bias))
        for _ in range(_ITERATIONS):
            q = hidden.moments(p := visible.moments(q)[0])[0]
        return p, q

    @cached_property
    def _directions(self) -> tuple[Floats, Floats]:
        """u and c: the slowest linear functions at that point, by power iteration, with their peaks cut."""
        (visible, hidden), (p, q) = self._sides, self._mean_field
        variances = visible.moments(q)[1], hidden.moments(p)[1]
        c = np.random.default_rng(0).normal(size=len(q))
        for _ in range(_ITERATIONS):
            u = _unit(visible.A @ (variances[1] * c))
            c = _unit(hidden.A @ (variances[0] * u))
        u, c = (np.clip(each, -2 / len(each) ** 0.5, 2 / len(each) ** 0.5) for each in (u, c))
        return _unit(u), _unit(c)


def _unit(vector: Floats) -> Floats:
    """The vector, scaled to a length just below 1. Zero stays zero."""
    scaled = vector / (np.abs(vector).max() + UNDERFLOW)
    return np.asarray(scaled / (frobenius(scaled) * (1 + _MARGIN)))


def _short(value: Fraction) -> Fraction:
    """A float's fraction that is no larger."""
    return Fraction(float(np.nextafter(float(value), 0)))
