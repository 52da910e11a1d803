"""Lower bounds on λ₂ and on d(1), for two binary layers of any size whose weights are weak.

Write the units as x, y = ±1, with the couplings A = W/4 and s = ‖A‖₂ < 1. Given y, unit xᵢ has the field
θᵢ(y), the mean tanh θᵢ and the variance Sᵢ = sech²θᵢ. Likewise φ(x) and S′ are those of y. Floats only
propose the vectors that the bounds are built on, and any vectors would do.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import arb

from exactmix.certified.eigenvalues import frobenius
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, Floats
from exactmix.samplers.alternating.weak_weights.upper import MARGIN

_SLOPE = 0.77  # The slope of sech² is at most 4/√27.
_ITERATIONS = 40
# Above this norm, MARGIN covers every underflow too.
_WEAKEST = 1e-100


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
        return 2 * ROUND * float(sizes.max()) + 8 * terms * UNDERFLOW

    def moments(self, other: Floats) -> tuple[Floats, Floats, float]:
        """tanh and sech² of the fields, and the error of any entry. Both have slopes of at most 1."""
        fields = self.fields(other)
        fading = np.exp(-2 * np.abs(fields))
        means = np.sign(fields) * (1 - fading) / (1 + fading)
        return means, 4 * fading / (1 + fading) ** 2, self.error + 4 * EXP


class LowerBounds:
    """`W`, `a` and `b` are the rounded parameters of the 0/1 units, and ‖W‖₂ ≤ `norm` < 4."""

    def __init__(self, W: Floats, a: Floats, b: Floats, norm: Fraction) -> None:
        self._A, self._s = W / 4, float(norm / 4) * (1 + MARGIN)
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
        within s·(e·|cD′| + e′·|uD| + ee′) of (uD)ᵀA(cD′). Rounding moves that last form by under MARGIN·‖A‖_F.
        """
        A, s, size = self._A, self._s, frobenius(self._A)
        if not (size > _WEAKEST and s < 1 - MARGIN):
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
        loss += _SLOPE * float(np.abs(u) @ squares @ np.abs(c)) + MARGIN * size
        covariance = float(uD @ A @ cD) - loss * (1 + MARGIN)
        if not covariance > 0:
            return Fraction(0)
        square = Fraction(covariance) ** 2
        return _short(square / (square + Fraction(variances[0] * variances[1] * (1 + MARGIN))))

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
    return np.asarray(scaled / (frobenius(scaled) * (1 + MARGIN)))


def _short(value: Fraction) -> Fraction:
    """A float's fraction that is no larger."""
    return Fraction(float(np.nextafter(float(value), 0)))
