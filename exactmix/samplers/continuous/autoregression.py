"""The hidden layer of a Gaussian-Gaussian RBM as an autoregression, in rationals or in balls.

h ↦ drift + gram·h + noise, with gram = WᵀW. Every covariance of h is kept as its excess over diag(s²),
since that difference is what the distance needs.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, TypeAlias

from flint import arb, arb_mat, ctx, fmpq_mat

from exactmix.certified.exact import Real, ball
from exactmix.certified.parse import ExactArray
from exactmix.certified.rationals import to_fmpq
from exactmix.models.gaussian import GaussianRBM
from exactmix.samplers.continuous.balls import give_or_take, length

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
