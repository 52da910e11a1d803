"""Upper bounds on λ₂ and on d(t), from a norm of the weights alone. They hold whatever the biases are.

docs/derivations/proofs.md proves them. A step draws the hidden layer, of m units, and then the visible, of n.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import arb

from exactmix.certified.eigenvalues import singular_value
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, Floats
from exactmix.errors import UndecidedError

MARGIN = 2.0**-20
"""A relative margin that covers 2³² roundings, which is more than any sum over the weights here takes."""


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
    unit = 10.0 ** (math.floor(math.log10(share * (1 - MARGIN))) - 1)
    return math.floor(share * (1 - MARGIN) / unit) * unit


def by_influence(spreads: Floats) -> UpperBounds:
    """The bounds for units with any number of values. They ignore the signs, and suit sparse weights.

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
    envelopes = Envelope(1, first * (1 + MARGIN), arb(1)), Envelope(2, later * (1 + MARGIN), rate)
    return UpperBounds(Enclosure.from_ball(rate).hi, envelopes)
