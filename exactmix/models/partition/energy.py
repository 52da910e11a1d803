"""The mean and the variance of a log weight ℓ, and what follows from them.

    entropy = ln Z − E ℓ,    heat capacity = Var ℓ,    KL(p ‖ q) = E_p[ℓ_p − ℓ_q] − ln Z_p + ln Z_q.

A sum over states draws the units in stages, each given the later ones. So the two moments are carried along
with the weights, by the law of total variance, which subtracts no two large numbers. `Mixer` does one stage.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ball
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.precision import FIRST_BITS
from exactmix.certified.tables import EXP, ROUND, each
from exactmix.errors import UndecidedError
from exactmix.models.layers import Factor, PairTerms
from exactmix.models.partition import Summation, SumQuery

Array = NDArray[Any]

# exp(−x) underflows for x past this.
DEEPEST = 746.0
# An answer that lacks only a few digits is left a bracket, unless balls take less time than this.
_PATIENCE_SECONDS = 2
_USUAL_DIGITS, _FEW_DIGITS = 9, 2


class Mixer:
    """Takes the mean and the variance of a function g through one stage after another, in balls."""

    def table(self, entries: ExactArray) -> Array:
        """Values of g, as this arithmetic's numbers."""
        return each(ball, entries.ravel()).reshape(entries.shape)

    def plus(self, left: Array, right: Array) -> Array:
        """The sum of two parts of g."""
        return np.asarray(left + right)

    def mixed(self, weights: Array, means: Array, variances: Any = 0) -> tuple[Array, Array]:
        """The mean and the variance of a mixture along the first axis. Both are 0 where every weight is."""
        totals = halving_sum(weights)
        shares = weights / np.where(totals == 0, 1, totals)
        mean = halving_sum(shares * means)
        deviations = means - mean
        return mean, halving_sum(shares * (deviations * deviations + variances))

    def enclosed(self, mean: Any, variance: Any, log_error: float = 0) -> tuple[arb, arb]:
        """Balls around the true moments, from the computed ones. Balls carry their errors already."""
        return arb(mean), arb(variance)


class FloatMixer(Mixer):
    """The same in floats, where `mixed` takes the logarithms of the weights.

    The computed moments are nearly the exact ones of another function g̃ under another law p̃.

    The law. A stage's weights are exp(log − top). Let p̃ draw with the computed weights, or with the exact
    one where it underflows. Each is within a factor exp(ROUND·min(top − log, 746) + EXP) of the exact one,
    and a share within the square of that. `tilt` adds up those logarithms, and with the caller's own error
    bounds |ln(p̃/p)| by δ. Since Var g is the least E(g − c)² over c, the two laws' variances agree to a
    factor e^δ. Their means differ by |Ẽ[(p/p̃ − 1)(g − Ẽg)]| ≤ (e^δ − 1)·σ̃.

    The function. `shift` adds up the largest error of each table, each sum and each stage's mean: call it η.
    A stage on n ≤ 2ᵈ values has 2d + 2 roundings in its mean, and one more covers underflow. Under p̃, each
    stage's `means` less their exact average has mean 0 given the later stages, so these differences are
    uncorrelated. Their sum is g less the computed mean, to within η. The computed variance takes them from
    the rounded averages, which adds at most η² in all. So the mean is within η of Ẽg, and the root of the
    variance within 2η of σ̃. A third η covers underflow, as no variance exceeds (η/ROUND)² and η ≥ 1e-100.

    The variance itself is made of non-negative terms, so its `rounding` is relative. A stage has 2d + 6:
    d + 1 in a share, 3 in a squared deviation, 1 in adding the inner variance, 1 product, and d in the sum.
    """

    def __init__(self) -> None:
        self.tilt, self.shift, self.rounding = 0.0, 1e-100, 0.0

    def table(self, entries: ExactArray) -> Array:
        return self._rounded(floats(entries))

    def plus(self, left: Array, right: Array) -> Array:
        return self._rounded(np.asarray(left + right))

    def mixed(self, weights: Array, means: Array, variances: Any = 0) -> tuple[Array, Array]:
        top = weights.max(axis=0)
        logs = weights - np.where(top == -np.inf, 0, top)
        depth = (len(logs) - 1).bit_length()
        self.tilt += 2 * (ROUND * min(-float(logs.min()), DEEPEST) + EXP)
        self.shift += (2 * depth + 3) * ROUND * largest(means)
        self.rounding += (2 * depth + 6) * ROUND
        return super().mixed(np.exp(logs, out=logs), means, variances)

    def enclosed(self, mean: Any, variance: Any, log_error: float = 0) -> tuple[arb, arb]:
        """`log_error` bounds |ln(p̃/p)| for the law that the given logarithms would make, if taken exactly."""
        tilt, shift = arb(0, 1.01 * (self.tilt + log_error)), arb(0, 1.01 * self.shift)
        if not (math.isfinite(variance) and self.tilt + log_error < 1):
            raise UndecidedError("a weight or a bias is too large for floats")
        spread = (arb(float(variance)) * arb(0, 1.01 * self.rounding).exp()).sqrt() + 3 * shift
        # The mean may move this far either way, and the ball `tilt.expm1()` reaches less far below 0.
        moved = arb(0, (tilt.expm1() * spread).abs_upper())
        return arb(mean) + shift + moved, spread * spread * tilt.exp()

    def _rounded(self, table: Array) -> Array:
        self.shift += ROUND * largest(table)
        return table


def halving_sum(table: Array) -> Array:
    """The sum along the first axis. Each of n terms goes through at most ⌈log₂ n⌉ additions."""
    while (half := len(table) // 2) > 0:
        sums = table[:half] + table[half : 2 * half]
        table = np.concatenate([sums, table[-1:]]) if len(table) % 2 else sums
    return table[0, ...]


def largest(table: Array) -> float:
    """The largest size of an entry."""
    return max(float(table.max()), -float(table.min()))


class _NonNegative(SumQuery[Summation]):
    """One number that is at least 0. No ball has the digits of 0, so `is_zero` may prove that it is 0."""

    are_probabilities = False

    def __init__(self, digits: int, is_zero: Callable[[], bool]) -> None:
        super().__init__(digits)
        self._is_zero, self._is_asked, self._is_slow_in_balls = is_zero, False, False

    def cost(self, method: Summation, arithmetic: Arithmetic) -> Cost:
        return method.energy_cost(arithmetic)

    @abstractmethod
    def value(self, method: Summation, arithmetic: Arithmetic) -> arb: ...

    def compute(self, method: Summation, arithmetic: Arithmetic) -> list[arb]:
        balls = Balls(FIRST_BITS if arithmetic is FLOATS else 2 * arithmetic.bits)
        self._is_slow_in_balls = self.cost(method, balls).seconds > _PATIENCE_SECONDS
        found = self.value(method, arithmetic)
        if not found > 0 and not self._is_asked:
            self._is_asked = True
            if self._is_zero():
                return [arb(0)]
        return [found]

    def is_settled(self, known: list[Enclosure]) -> bool:
        return super().is_settled(known) or (self._is_slow_in_balls and self._will_do(known[0]))

    def _will_do(self, found: Enclosure) -> bool:
        return self.digits == _USUAL_DIGITS and found.has_digits(_USUAL_DIGITS - _FEW_DIGITS)

    def clipped(self, found: Enclosure) -> Enclosure:
        return Enclosure(max(found.lo, Fraction(0)), found.hi, is_bracket=found.is_bracket)


class Entropy(_NonNegative):
    job = "the entropy"

    def value(self, method: Summation, arithmetic: Arithmetic) -> arb:
        log_z, mean, _ = method.energy(arithmetic)
        return log_z - mean


class EnergyVariance(_NonNegative):
    job = "the variance of the log weight"

    def value(self, method: Summation, arithmetic: Arithmetic) -> arb:
        return method.energy(arithmetic).variance


class Divergence(_NonNegative):
    """KL(p ‖ q), where the `terms` add up to ℓ_p − ℓ_q, and `other` sums over the states of q.

    Between close models most digits of the two ln Z cancel. `if_close` may then give a narrower ball.
    """

    job = "the KL divergence"

    def __init__(
        self,
        terms: Sequence[Factor],
        other: Summation,
        digits: int,
        is_zero: Callable[[], bool],
        if_close: Callable[[Summation], arb | None],
    ) -> None:
        super().__init__(digits, is_zero)
        self._terms, self._other, self._if_close = terms, other, if_close

    def job_by(self, method: Summation) -> str:
        return f"{super().job_by(method)} and {self._other.job}"

    def cost(self, method: Summation, arithmetic: Arithmetic) -> Cost:
        return method.average_cost(arithmetic, self._terms).then(self._other.sum_cost(arithmetic))

    def value(self, method: Summation, arithmetic: Arithmetic) -> arb:
        log_z, mean = method.average(arithmetic, self._terms)
        found = mean - log_z + self._other.log_partition(arithmetic)
        lacks_digits = arithmetic is FLOATS and not Enclosure.from_ball(found).has_digits(self.digits)
        close = self._if_close(method) if lacks_digits and self._is_slow_in_balls else None
        return found if close is None else found.intersection(close)

    def _will_do(self, found: Enclosure) -> bool:
        """A divergence may be 0, so its decimal places are enough too."""
        return super()._will_do(found) or (found.hi - found.lo) * 10**self.digits <= 1


def on_units(factors: Iterable[Factor], own: Sequence[int], sizes: Sequence[int]) -> Iterator[Factor]:
    """Factors of units with `own` numbers of values, for units with `sizes`. A new value is forbidden."""
    if own == sizes:
        yield from factors
        return
    for units, table, allowed in factors:
        # A new value repeats the last one's entries, which no state that counts will read.
        index: Any = np.ix_(*(np.minimum(np.arange(sizes[unit]), own[unit] - 1) for unit in units))
        yield Factor(units, table[(*index, ...)], None if allowed is None else allowed[index])
    for unit, (old, size) in enumerate(zip(own, sizes, strict=True)):
        if old < size:
            yield Factor((unit,), np.full(size, Fraction(0)), np.arange(size) < old)


def in_order(factor: Factor) -> Factor:
    """The same factor, with its units in rising order."""
    units, table, allowed = factor
    if list(units) == sorted(units):
        return factor
    axes = np.argsort(units)
    return Factor(
        tuple(sorted(units)), table.transpose(axes), None if allowed is None else allowed.transpose(axes)
    )


def difference(first: Iterable[Factor], second: Iterable[Factor]) -> list[Factor]:
    """Terms that add up to the first log weight less the second. What the two share cancels exactly."""
    tables: dict[tuple[int, ...], Any] = {}
    for units, table, _ in map(in_order, first):
        tables[units] = tables[units] + table if units in tables else table
    for units, table, _ in map(in_order, second):
        tables[units] = tables[units] - table if units in tables else -table
    terms = (Factor(units, np.asarray(table, dtype=object)) for units, table in tables.items())
    return [term for term in terms if any(entry != 0 for entry in term.log_weights.flat)]


def is_constant(sizes: Sequence[int], factors: Sequence[Factor]) -> bool:
    """Whether the log weights are shown to have the same sum in every state that the factors allow."""
    varying = [
        Factor(units, table)
        for units, table, allowed in factors
        if len(set(table.flat if allowed is None else table[allowed])) > 1
    ]
    terms = PairTerms.of(sizes, varying)
    return terms is not None and all(
        entry == 0 for table in (*terms.singles, *terms.pairs.values()) for entry in table.flat
    )
