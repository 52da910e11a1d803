"""Sums that have mean 0 if a layer was drawn from its conditional law, and how far chance can take them.

Given the other layer, the draws x are independent, each 1 with a known probability p. Every statistic is a
sum S of N independent terms, each c·(x − p) for a coefficient c that is fixed before x is drawn, or else
(x − p)(x′ − p′) over disjoint pairs of draws. So a term Y has mean 0, and |Y| ≤ b. Let V be the variance of
S.

Bernstein's inequality. E Yᵏ ≤ bᵏ⁻²·E Y² and k! ≥ 2·3ᵏ⁻², so ln E exp(λS) ≤ λ²V / (2 − 2λb/3) for
0 < λ < 3/b. Markov's inequality at 1/λ = √(V/2L) + b/3 gives, for every N and every L > 0,

    P(|S| > √(2VL) + bL/3) ≤ 2·exp(−L).

Rounding. A field is a sum of k + 1 parameters, each rounded once, so its float errs by at most
(k + 3)·ROUND times the sum of their sizes. The sigmoid has slope at most 1/4, and computing it errs by at
most 2·EXP. The sampler's own probabilities may err by TOLERANCE. So our p is within η of the true one, where
η is the sum of these. That moves a term by at most 2ηb, and its variance by at most ηb². Forming N terms and
adding them in any order errs by at most (N + 8)·ROUND·b for each, or b² for the variance, which also covers
underflow. With s = 2η + (N + 8)·ROUND, the computed sum is therefore within sNb of S, and V is at most the
computed variance plus sNb². The coefficients are the floats themselves, so they have no error.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exactmix.certified.array_types import Floats
from exactmix.certified.rounding import EXP, ROUND

# By this much the sampler's probabilities may differ from the model's, as they do in float32.
TOLERANCE = 1e-6
# A larger coefficient would widen the threshold through b, and add no power.
_LARGEST_COEFFICIENT = 8.0
_LARGEST_FIELD = 700.0


@dataclass(frozen=True)
class LayerLaw:
    """The conditional law of the layer `name` given the layer `other`."""

    name: str
    other: str
    W: Floats
    bias: Floats

    def probabilities(self, weighted_input: Floats) -> Floats:
        """Return the probability that each unit is 1. `weighted_input` is the other layer times W."""
        odds_against: Floats = np.exp(np.minimum(-self.bias - weighted_input, _LARGEST_FIELD))
        return 1 / (1 + odds_against)

    @cached_property
    def error(self) -> float:
        """η, the bound on the error of these probabilities that is derived above."""
        largest = float((np.abs(self.W).sum(axis=0) + np.abs(self.bias)).max())
        return TOLERANCE + 2 * EXP + (len(self.W) + 3) * ROUND * largest / 4


@dataclass(frozen=True)
class FailedStatistic:
    """A statistic that is too large to be chance. `excess` is its size over the largest size allowed."""

    excess: float
    text: str


@dataclass
class Residuals:
    """An array of sums with their variances. Each sum has `terms` terms, none larger than `bound`."""

    describe: Callable[..., str]
    total: Floats = field(default_factory=lambda: np.zeros(()))
    variance: Floats = field(default_factory=lambda: np.zeros(()))
    terms: int = 0
    bound: float = 0.0

    def add(self, total: Floats, variance: Floats, terms: int, bound: float = 1.0) -> None:
        self.total, self.variance = self.total + total, self.variance + variance
        self.terms, self.bound = self.terms + terms, max(self.bound, bound)

    def allowed(self, level: float, error: float) -> Floats:
        """Return the size that |total| exceeds with probability at most 2·exp(−level). `error` is η."""
        slack = (2 * error + (self.terms + 8) * ROUND) * self.terms * self.bound
        spread: Floats = np.sqrt(2 * level * (self.variance + slack * self.bound))
        return spread + self.bound * level / 3 + slack

    def failure(self, level: float, error: float) -> FailedStatistic | None:
        """Return the sum that exceeds its allowance by the largest factor, or None if none exceeds it."""
        allowed = self.allowed(level, error)
        if not (failed := int((np.abs(self.total) > allowed).sum())):
            return None
        worst = np.unravel_index((np.abs(self.total) / allowed).argmax(), self.total.shape)
        total, allowance = float(self.total[worst]), float(allowed[worst])
        others = f" ({failed:,} of these {self.total.size:,} fail)" if failed > 1 else ""
        return FailedStatistic(
            abs(total) / allowance,
            f"{self.describe(*worst)}: off by {total:+,.1f}, where chance allows ±{allowance:,.1f}{others}",
        )


class LayerStatistics:
    """The statistics of one layer, summed over the calls so far."""

    def __init__(self, law: LayerLaw) -> None:
        x, y = law.name, law.other
        self._law = law
        self._means = Residuals(lambda j: f"mean: the count of {x}[{j}] = 1")
        self._weights = Residuals(lambda i, j: f"weight: the count of {x}[{j}] = 1 where {y}[{i}] = 1")
        self._memory = Residuals(
            lambda j: f"memory: the count of {x}[{j}] = 1 where it was 1 before the step"
        )
        self._scale = Residuals(lambda: f"scale: how closely {x} follows its weighted input from {y}")
        self._units = Residuals(lambda: f"independence: the agreement of neighbouring units of {x}")
        self._chains = Residuals(lambda: f"independence: the agreement of {x} in neighbouring chains")
        self._calls = Residuals(lambda: f"independence: the agreement of {x} in successive calls")
        self._unpaired: tuple[Floats, Floats] | None = None

    @property
    def count(self) -> int:
        """The number of statistics."""
        return self._law.W.size + 2 * len(self._law.bias) + 4

    def add(self, given: Floats, before: Floats, drawn: Floats) -> None:
        """Add one call's draws. `given` is the other layer, and `before` is this one before the step."""
        weighted_input, rows = given @ self._law.W, len(drawn)
        p = self._law.probabilities(weighted_input)
        residual, variance = drawn - p, p * (1 - p)
        self._means.add(residual.sum(axis=0), variance.sum(axis=0), rows)
        self._weights.add(given.T @ residual, given.T @ variance, rows)
        self._memory.add((before * residual).sum(axis=0), (before * variance).sum(axis=0), rows)
        c = weighted_input.clip(-_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT)
        self._scale.add(_dot(c, residual), _dot(c * c, variance), c.size, float(np.abs(c).max()))
        for sums, (r, s) in ((self._chains, (residual, variance)), (self._units, (residual.T, variance.T))):
            sums.add(_dot(r[:-1:2], r[1::2]), _dot(s[:-1:2], s[1::2]), r[1::2].size)
        if self._unpaired is None:
            self._unpaired = residual, variance
        else:
            (r, s), self._unpaired = self._unpaired, None
            self._calls.add(_dot(r, residual), _dot(s, variance), r.size)

    def failures(self, level: float) -> Iterator[FailedStatistic]:
        """Yield the worst statistic of each kind that fails."""
        kinds = self._means, self._weights, self._memory, self._scale, self._units, self._chains, self._calls
        return filter(None, (sums.failure(level, self._law.error) for sums in kinds))


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->", first, second))
