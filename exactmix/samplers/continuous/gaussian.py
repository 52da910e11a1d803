"""The Gaussian-Gaussian sampler. Every law is normal, and a stationary one exists if and only if ‖W‖₂ < 1.

The hidden layer is an autoregression h ↦ drift + WᵀW·h + noise, which is followed in rationals or in balls.
Every covariance of h is kept as its excess over diag(s²), since that difference is what the distance needs.

Put G = WᵀW and S = diag(s²). Then hₜ₊₁ = b + Wᵀa + Ghₜ + noise, and the noise has covariance Wᵀdiag(σ²)W + S.
So hₜ is normal. Write its covariance as S + Xₜ. Then

    X₁ = 0,     Xₜ₊₁ = R + G·Xₜ·G,     where R = Wᵀdiag(σ²)W + GSG.

Repeated squaring of this step gives the mean and Xₜ, exactly while the rationals are short. The limit X
exists when ‖W‖₂ < 1, and X = Xₖ₊₁ + GᵏXGᵏ. So if g = ‖Gᵏ‖_F < 1, then
‖X − Xₖ₊₁‖_F ≤ g²‖X‖_F ≤ g²‖Xₖ₊₁‖_F/(1 − g²).

The distance needs the differences from the stationary moments. Those of the mean are Gᵗ⁻¹ times those at
t = 1, and X − Xₜ = Gᵗ⁻¹XGᵗ⁻¹. Both are products, so nothing cancels however small they are.

Whether ‖W‖₂ < 1 is decided exactly when G is rational. Its characteristic polynomial χ has real roots, so all
are below 1 exactly when χ(x + 1) has positive coefficients.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import count, product
from typing import Any, TypeAlias

from flint import arb, arb_mat, ctx, fmpq_mat

from exactmix import budget
from exactmix.certified.arithmetic import ball_matrix
from exactmix.certified.decimals import Decimals
from exactmix.certified.eigenvalues import top_eigenvalue
from exactmix.certified.enclosure import UNIT, Enclosure, refine
from exactmix.certified.exact import Real, ball
from exactmix.certified.parse import ExactArray, whole
from exactmix.certified.precision import (
    MAX_BITS,
    BallPrecision,
    ball_precisions,
    bits_for,
    escalate,
    precision,
)
from exactmix.certified.rationals import to_fmpq
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.models.gaussian import GaussianRBM
from exactmix.models.norms import require_norm
from exactmix.samplers.continuous.base import ContinuousKernel, NormalLaw, search_time
from exactmix.samplers.continuous.normal import ball_sum, give_or_take, length, normal_distance, whitening

# An arb_mat or an fmpq_mat. They share their operations, but no base class.
Matrix: TypeAlias = Any


class Autoregression:
    """The step h ↦ drift + gram·h + noise, which takes an excess covariance X to added + gram·X·gram.

    Unless it is `rational`, it must be built and used at one working precision.
    """

    def __init__(self, model: GaussianRBM, *, rational: bool = False) -> None:
        self.model = model
        self.rational = rational
        self.W = self._matrix(model.n, list(model.W.flat))
        self.a, self.b = self.column(model.a), self.column(model.b)
        self.hidden_noise = self._diagonal([s * s for s in model.s])
        self.identity = self._diagonal([1] * model.m)
        self.gram = self.W.transpose() * self.W
        self.drift = self.b + self.W.transpose() * self.a
        spread = self._matrix(model.n, list((model.W * model.sigma[:, None]).flat))
        self.added = spread.transpose() * spread + self.gram * self.hidden_noise * self.gram

    def column(self, entries: ExactArray) -> Matrix:
        return self._matrix(len(entries), list(entries))

    def at(self, t: int, start: ExactArray) -> tuple[Matrix, Matrix]:
        """The mean and excess covariance of h after t ≥ 1 steps, by repeated squaring of the step."""
        mean, excess = self.b + self.W.transpose() * self.column(start), self.identity * 0
        power, drift, added = self.gram, self.drift, self.added
        for bit in reversed(f"{t - 1:b}"):
            if bit == "1":
                mean, excess = drift + power * mean, added + power * excess * power
            power, drift, added = power * power, drift + power * drift, added + power * added * power
        return mean, excess

    def power(self, exponent: int) -> Matrix:
        """gram to this power, by repeated squaring."""
        result = self.identity
        for bit in f"{exponent:b}":
            result = result * result * self.gram if bit == "1" else result * result
        return result

    def limit(self) -> tuple[Matrix, Matrix]:
        """The stationary mean and excess covariance of h, given ‖W‖₂ < 1. Balls may come out NaN."""
        m = self.model.m
        if self.rational:
            pairs = list(product(range(m), repeat=2))
            lyapunov = fmpq_mat(
                [
                    [int((i, j) == (p, q)) - self.gram[i, p] * self.gram[j, q] for p, q in pairs]
                    for i, j in pairs
                ]
            )
            excess = lyapunov.solve(fmpq_mat(m * m, 1, self.added.entries()))
            return (self.identity - self.gram).solve(self.drift), fmpq_mat(m, m, excess.entries())
        # Sum the series by doubling. The limit X has X = sum + power·X·power, which bounds the rest.
        power, excess = self.gram, self.added
        for _ in range(ctx.prec):
            if not length(power.entries()) > arb(2) ** (-ctx.prec // 2):
                break
            power, excess = power * power, excess + power * excess * power
        shrink = length(power.entries()).abs_upper() ** 2
        rest = shrink / (1 - shrink) * length(excess.entries()) if shrink < 1 else arb.nan()
        mean = (self.identity - self.gram).solve(self.drift, nonstop=True)
        return mean, excess + arb_mat(m, m, [give_or_take(rest)] * (m * m))

    def visible(self, mean: Matrix, excess: Matrix) -> tuple[Matrix, Matrix]:
        """The mean and covariance of v, from those of h."""
        noise = self._diagonal([sigma * sigma for sigma in self.model.sigma])
        return self.a + self.W * mean, noise + self.W * (self.hidden_noise + excess) * self.W.transpose()

    def joint(self, mean: Matrix, excess: Matrix) -> list[list[Any]]:
        """The mean of (v, h), then the rows of its covariance."""
        visible_mean, visible = self.visible(mean, excess)
        hidden = self.hidden_noise + excess
        cross = self.W * hidden
        blocks = ((visible, cross), (cross.transpose(), hidden))
        rows = [x + y for left, right in blocks for x, y in zip(left.tolist(), right.tolist(), strict=True)]
        return [visible_mean.entries() + mean.entries(), *rows]

    def _matrix(self, rows: int, entries: Sequence[Any]) -> Matrix:
        if self.rational:
            return fmpq_mat(rows, len(entries) // rows, [to_fmpq(entry) for entry in entries])
        return arb_mat(rows, len(entries) // rows, [ball(entry) for entry in entries])

    def _diagonal(self, entries: Sequence[Real | int]) -> Matrix:
        size = len(entries)
        return self._matrix(size, [entries[i] if i == j else 0 for i in range(size) for j in range(size)])


# A law is given in rationals while they stay about this short.
_LONGEST_RATIONAL_BITS = 512
# An entry of a law may be 0 by cancellation, and then no precision gives it relative accuracy.
_LAW_ATTEMPTS = 4


class GaussianKernel(ContinuousKernel):
    """The sampler of a Gaussian-Gaussian RBM without a threshold."""

    model: GaussianRBM

    def __init__(self, model: GaussianRBM) -> None:
        self.model = model

    def law(self, t: object, start: object = None, *, digits: int = 9) -> NormalLaw:
        """The law of (v, h) after `t` ≥ 1 steps from a visible `start`. It exists whatever ‖W‖₂ is."""
        steps = whole(t, "t", 1)
        if start is None:
            raise UndefinedError("the law at time t depends on a visible start (--start, or start=...)")
        visible = self.read_start(start)
        return self._law(lambda hidden: hidden.at(steps, visible), steps, tuple(visible), digits)

    def stationary(self, *, digits: int = 9) -> NormalLaw:
        """The normal law of (v, h) in the long run."""
        self._require_stationary()
        return self._law(Autoregression.limit, self.model.m**2, (), digits)

    def rate(self, *, digits: int = 9) -> Enclosure:
        """‖W‖₂²: in the long run, a step multiplies a typical start's distance by this."""
        self._require_stationary()
        return self._of_rate(lambda rate: rate, digits)

    def lambda2(self, *, digits: int = 9) -> Enclosure:
        """‖W‖₂², as the kernel's eigenvalues are the products of those of WᵀW."""
        return self.rate(digits=digits)

    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        """1 − ‖W‖₂²."""
        self._require_stationary()
        return self._of_rate(lambda rate: 1 - rate, digits)

    def _of_rate(self, function: Callable[[arb], arb], digits: int) -> Enclosure:
        """A function of ‖W‖₂², to `digits` digits."""
        if isinstance(self.model.weight_matrix, Decimals):  # Its norm in floats often has digits to spare.
            with precision(bits_for(digits)):
                if (found := Enclosure.from_ball(function(self._norm.ball() ** 2))).has_digits(digits):
                    return found
        tall = self.model.W if self.model.n >= self.model.m else self.model.W.T

        def compute() -> arb:
            require_norm(tall)
            W = ball_matrix(tall)
            return function(
                top_eigenvalue(W.transpose() * W, digits + 1 + (ctx.prec - bits_for(digits)) // 8)
            )

        return refine(compute, digits)

    def _require_stationary(self) -> None:
        if not self.contracts:
            raise UndefinedError(
                f"there is no stationary law: that needs ‖W‖₂ < 1, and ‖W‖₂ is {self._norm:.6g}, "
                "so the variance grows without bound"
            )

    def _distance(self, t: int, start: ExactArray, digits: int) -> Enclosure:
        if t == 0:
            return Enclosure.point(1)
        account = budget.Account()

        def settled(value: arb) -> bool:
            return Enclosure.from_ball(value).is_settled(digits)

        try:
            return Enclosure.from_ball(self._distance_ball(t, start, digits, account, settled))
        except UndecidedError:
            return UNIT

    def _time_bounds(self, eps: Real, start: ExactArray) -> tuple[int, int | None]:
        account = budget.Account()

        def distance_bounds(t: int) -> Iterator[tuple[arb, arb]]:
            for digits in (2, 9, 30, 100):
                enough = partial(_has_bits, bits=3 * digits, eps=eps)
                try:
                    value = self._distance_ball(t, start, digits, account, enough)
                except (UndecidedError, LimitError):
                    if not account.spent:  # Not even one distance is within the limits.
                        raise
                    return
                yield value, value
                if value.rel_accuracy_bits() <= 3 * digits:
                    return

        return search_time(distance_bounds, eps)

    def _distance_ball(
        self, t: int, start: ExactArray, digits: int, account: budget.Account, enough: Callable[[arb], bool]
    ) -> arb:
        """The distance at t ≥ 1, at the first precision that is `enough`, or the last that the limits allow.

        v given h is the same on both sides, so this is the distance between the laws of h.
        """
        if all(weight == 0 for weight in self.model.W.flat):
            return arb(0)
        n, m, first = self.model.n, self.model.m, bits_for(digits)
        seconds = (4e-5 * m**3 + 1e-5 * n * m + 3e-5 * m * (digits + 3) ** 2) * (1 + digits / 20)
        # Powers of WᵀW are squared for t, and until they vanish for the stationary law.
        doublings = t.bit_length() + (0 if self._norm.hi < 1 else first)
        seconds += (2e-5 + 1e-7 * m**3) * doublings

        def compute(working: BallPrecision) -> arb:
            job = f"the distance of a {n} × {m} Gaussian model to {digits} digits"
            account.require(job, seconds * working.bits / first)
            hidden = Autoregression(self.model)
            mean, excess = hidden.limit()
            power = hidden.power(t - 1)
            shift = power * (hidden.W.transpose() * (hidden.column(start) - hidden.a - hidden.W * mean))
            value = normal_distance(shift, power * excess * power, hidden.hidden_noise + excess, digits)
            if not value.is_finite():
                raise UndecidedError(f"{job} could not be enclosed at {working.bits} bits")
            return value

        return escalate(compute, ball_precisions(first), enough)

    def separation(self, t: int, gap: ExactArray, digits: int = 9) -> Enclosure:
        """The distance between the laws of v after t ≥ 1 steps, from two starts that differ by `gap`."""

        def compute() -> arb:
            hidden = Autoregression(self.model)
            whitener = whitening(hidden.visible(*hidden.at(t, gap))[1])
            if whitener is None:
                return arb.nan()
            shift = whitener * hidden.W * hidden.power(t - 1) * hidden.W.transpose() * hidden.column(gap)
            return (length(shift.entries()) / arb(8).sqrt()).erf()

        return refine(compute, digits)

    def mean_square(self, start: ExactArray, digits: int = 9) -> Enclosure:
        """E‖start − v‖² for a stationary v."""
        self._require_stationary()

        def compute() -> arb:
            hidden = Autoregression(self.model)
            mean, covariance = hidden.visible(*hidden.limit())
            away = (hidden.column(start) - mean).entries()
            return ball_sum([covariance.trace(), *(x * x for x in away)])

        return refine(compute, digits)

    def _law(
        self,
        moments: Callable[[Autoregression], tuple[Matrix, Matrix]],
        growth: int,
        start: tuple[object, ...],
        digits: int,
    ) -> NormalLaw:
        """The joint law from the moments of h. Their fractions are `growth` times as long as the model's."""
        model, first = self.model, bits_for(digits)
        size = model.n + model.m
        job = f"the normal law of {size:,} units"
        seconds = 4e-5 * size**2 + 1e-7 * model.m * (size**2 + model.m**2 * (30 + growth.bit_length()))
        budget.require(job, seconds=seconds, memory=1000 * size**2)
        numbers = (*model.W.flat, *model.a, *model.b, *model.sigma, *model.s, *start)
        longest = max(
            max(abs(x.numerator), x.denominator).bit_length() if isinstance(x, Fraction) else MAX_BITS
            for x in numbers
        )
        if 4 * growth * longest <= _LONGEST_RATIONAL_BITS:
            hidden = Autoregression(model, rational=True)
            rows = [tuple(map(Enclosure.point, row)) for row in hidden.joint(*moments(hidden))]
            return NormalLaw(rows[0], tuple(rows[1:]))

        attempts = count(1)

        def enclosed(_: BallPrecision) -> list[tuple[Enclosure, ...]]:
            budget.require(job, seconds=seconds * ctx.prec / first, memory=size**2 * (1000 + ctx.prec / 2))
            hidden = Autoregression(model)
            return [tuple(map(Enclosure.from_ball, row)) for row in hidden.joint(*moments(hidden))]

        def settled(rows: list[tuple[Enclosure, ...]]) -> bool:
            tried = next(attempts)
            short = [entry for row in rows for entry in row if not entry.has_digits(digits)]
            return not short or (tried >= _LAW_ATTEMPTS and all(0 in entry for entry in short))

        rows = escalate(enclosed, ball_precisions(first), settled)
        # No precision shows that an entry is exactly 0. Such a one is measured against the largest entry.
        scale = max(abs(entry).lo for row in rows for entry in row)
        mean, *covariance = (tuple(x.marked(digits, zero=scale * (0 in x)) for x in row) for row in rows)
        return NormalLaw(mean, tuple(covariance))


def _has_bits(value: arb, bits: int, eps: Real) -> bool:
    """Whether the ball has this many correct bits, or is already known to be above or below eps."""
    with precision(MAX_BITS):
        return bool(value.rel_accuracy_bits() > bits or not value.overlaps(ball(eps)))
