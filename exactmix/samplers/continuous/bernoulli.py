"""The alternating sampler of a Gaussian-Bernoulli RBM: brackets on its gap, its distances and τ.

A step draws h given v, and then v given h, as for a binary RBM. So after t ≥ 1 steps the state is exactly as
far from π as h is, and the start matters only through the law of the first h. That lies among finitely many
states, so although v is unbounded, the supremum d(t) over all starts falls to 0. τ(ε) is the first t with
d(t) < ε. No start need attain the supremum, so none is named. d(0) = 1, as π has no atoms.

Let s(t) be the worst distance of the hidden layer's own chain, h → v → h′. Then s(t) ≤ d(t) ≤ s(t − 1). If
the columns of W are independent, a far start makes the first h whatever we like, and d(t) = s(t − 1).

U, G and c are as in `models.gaussian_bernoulli`.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import eigenvalue_bounds, frobenius
from exactmix.certified.enclosure import UNIT, Enclosure, Enclosures, complement, probability
from exactmix.certified.exact import Real, ball, enclose
from exactmix.certified.numeric import INFINITY
from exactmix.certified.parse import ExactArray, floats, threshold, whole
from exactmix.certified.precision import bits_for, precision
from exactmix.certified.tables import ROUND, each
from exactmix.engine import UNFORCED, Method, Query, Stage, solve
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models.gaussian_bernoulli import GaussianBernoulliRBM
from exactmix.samplers.alternating.one_layer.flips import CORE_STATES, MARGIN, MAX_UNITS
from exactmix.samplers.continuous.base import ContinuousKernel, NormalLaw

if TYPE_CHECKING:
    from exactmix.samplers.alternating.one_layer.brackets import OneLayer

_BITS = 1024
_QUICK_SECONDS = 3
_ONE = Fraction(1)
_NEGLIGIBLE = 1e-150


class GaussianBernoulliKernel(ContinuousKernel):
    """A start is a visible vector. Without one, an answer is for all starts at once."""

    model: GaussianBernoulliRBM

    def __init__(self, model: GaussianBernoulliRBM) -> None:
        self.model, self.force = model, UNFORCED
        self._listed = ListedLayer(self)
        self._methods = (NormBound(self), self._listed)

    def distance(self, t: object, start: object = None, *, data: object = None, digits: int = 9) -> Enclosure:
        if start is not None or data is not None:
            return super().distance(t, start, data=data, digits=digits)
        bits_for(digits)
        return probability(self._distance(whole(t, "t"), None, digits), digits)

    def mixing_time(
        self, eps: object = Fraction(1, 4), start: object = None, *, data: object = None
    ) -> MixingTime:
        if start is not None or data is not None:
            return super().mixing_time(eps, start, data=data)
        level = threshold(eps)
        return MixingTime(*self._time_bounds(level, None), level)

    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        bits_for(digits)
        if self._is_uncoupled:
            return Enclosure.point(1)
        return probability(self._solve("the spectral gap", _gap, digits), digits)

    def lambda2(self, *, digits: int = 9) -> Enclosure:
        return probability(complement(self.spectral_gap(digits=digits)), digits)

    def timescales(self, count: int, digits: int) -> Enclosures:
        self._listed.require()
        found = [
            Enclosure(Fraction(low), INFINITY if high is None else Fraction(high))
            for low, high in self._listed.brackets.timescales()[:count]
        ]
        if (gap := self.spectral_gap()).lo > 0:
            found = [
                found[0].intersection(1 / gap),
                *(each.intersection(Enclosure(_ONE, 1 / gap.lo)) for each in found[1:]),
            ]
        return Enclosures(each.marked(digits) for each in found)

    def stationary(self, *, digits: int = 9) -> NormalLaw:
        raise UndefinedError(
            f"the stationary law of a {self.model.title} is a mixture of normal laws, and is not listed; "
            "the model gives its marginals, moments, density and samples"
        )

    @cached_property
    def weights(self) -> "NormFacts":
        return NormFacts.of(self.model)

    @cached_property
    def _is_uncoupled(self) -> bool:
        return all(weight == 0 for weight in self.model.weight_matrix.flat)

    def _require_stationary(self) -> None:
        """The model's own law is always stationary."""

    def _distance(self, t: int, start: ExactArray | None, digits: int) -> Enclosure:
        if t == 0 or self._is_uncoupled:
            return Enclosure.point(int(t == 0))
        return self._solve("the distance", lambda method: method.distance(t, start), digits)

    def _time_bounds(self, eps: Real, start: ExactArray | None) -> tuple[int, int | None]:
        if self._is_uncoupled:
            return 1, 1
        found = self._solve("τ", lambda method: method.mixing_time(enclose(eps, 100), start))
        return int(found.lo), int(found.hi) if found.is_bounded else None

    def _solve(
        self, name: str, ask: Callable[["_Bounds"], Enclosure], digits: int | None = None
    ) -> Enclosure:
        query = _Bracket(f"{name} of a {self.model.title} of {self.model.size_text} units", ask, digits)
        return solve(query, self._methods, self.force)


def _gap(method: "_Bounds") -> Enclosure:
    return method.gap()


@dataclass(frozen=True)
class _Bracket(Query[Enclosure]):
    """One number, which `ask` gets from a method. It is a whole number if `digits` is None."""

    name: str
    ask: Callable[["_Bounds"], Enclosure]
    digits: int | None

    @property
    def job(self) -> str:
        return self.name

    def arithmetics(self) -> Iterable[Arithmetic]:
        return (FLOATS,)

    def merge(self, known: Enclosure, found: Enclosure) -> Enclosure:
        return known.intersection(found)

    def is_settled(self, known: Enclosure) -> bool:
        return known.lo == known.hi if self.digits is None else known.is_settled(self.digits)


class _Bounds(Method[_Bracket]):
    """A source of brackets, for a model with some weight that is not 0. A start of None is the worst."""

    answers = (_Bracket,)
    is_supplement = True

    def __init__(self, kernel: GaussianBernoulliKernel) -> None:
        self._kernel, self._model = kernel, kernel.model

    def run(self, query: _Bracket, arithmetic: Arithmetic, known: Any) -> Enclosure:
        with precision(_BITS):
            return query.ask(self)

    def bounds_by_spectrum(self, query: _Bracket) -> bool:
        return query.ask is not _gap

    def _least_first_distance(self) -> Fraction:
        """A lower bound on d(1).

        Two far starts in opposite directions give some hidden unit opposite values, so d(1) ≥ ½. If they
        can give any h, then d(1) = 1 − π_min ≥ 1 − 2⁻ᵐ.
        """
        if self._kernel.weights.has_full_rank:
            return 1 - Fraction(1, 2**self._model.m)
        return Fraction(int(any(enclose(abs(weight)).lo > 0 for weight in self._model.weight_matrix.flat)), 2)

    @abstractmethod
    def gap(self) -> Enclosure: ...

    @abstractmethod
    def distance(self, t: int, start: ExactArray | None) -> Enclosure:
        """The distance after t ≥ 1 steps."""

    @abstractmethod
    def mixing_time(self, eps: Enclosure, start: ExactArray | None) -> Enclosure: ...


class NormFacts(NamedTuple):
    """What floats prove of G.

    Attributes:
        largest: An upper bound on its largest eigenvalue.
        has_full_rank: True if it is proved definite, so that the columns of W are independent.
        signal: A lower bound on Var(w·Uh) at stationarity, for some unit vector w.
    """

    largest: float
    has_full_rank: bool
    signal: float

    @staticmethod
    def of(model: GaussianBernoulliRBM) -> "NormFacts":
        """An entry of U has three roundings, so one of G errs by at most (n + 8)·ROUND·|Uⱼ|·|Uₖ|.

        For the signal, put θ = Uᵀw. Then Var θ·h ≥ E Var(θ·h | v) = Σ θⱼ²·E f(xⱼ)², where xⱼ is the field
        and f(x)² = 1/(4·cosh²(x/2)) is the unit's variance given it. As ln cosh √y is concave in y, Jensen's
        inequality gives E f(x)² ≥ f(√E x²)². Given any h, the field has variance Gⱼⱼ, and a mean within
        Σₖ|Gⱼₖ|/2 of that at the cube's centre. Underflow takes less than _NEGLIGIBLE from any of these.
        """
        (n, m), sigma = model.shape, floats(model.sigma)
        with np.errstate(all="ignore"):
            U, a, b = floats(model.weight_matrix) / sigma[:, None], floats(model.a) / sigma, floats(model.b)
        if not sigma.min() > 1e-40:
            raise UndecidedError("a standard deviation is too small for floats")
        G, rounding = U.T @ U, (n + m + 12) * ROUND
        if not G.max() < 1e100:
            raise UndecidedError("the weights are too large for floats")
        lows, highs, vectors = eigenvalue_bounds(
            G if m <= n else U @ U.T, rounding * frobenius(U) ** 2 + _NEGLIGIBLE
        )
        w = np.ones(n) if not vectors.size else U @ vectors[:, 0] if m <= n else vectors[:, 0]
        w = w / (np.abs(w).max() or 1)
        sizes = np.abs(U)
        slopes = np.maximum(np.abs(w @ U) - rounding * (np.abs(w) @ sizes) - _NEGLIGIBLE, 0)
        means = np.abs(b + a @ U + G.sum(axis=1) / 2) + np.abs(G).sum(axis=1) / 2
        means += 4 * rounding * (np.abs(b) + (np.abs(a) + sizes.sum(axis=1)) @ sizes) + _NEGLIGIBLE
        # The variance is below 1/4 and falls with the field, so a margin on the field is on the safe side.
        lesser = np.exp(-np.sqrt(means**2 + G.diagonal()) * (1 + 2 * rounding) - MARGIN)
        signal = float(slopes**2 @ (lesser / (1 + lesser) ** 2)) / max(float(w @ w), 1) * (1 - MARGIN)
        return NormFacts(float(highs[0]), m <= n and bool(lows[-1] > 0), max(signal - _NEGLIGIBLE, 0))


class NormBound(_Bounds):
    """At any size: with s = ‖W/σ‖₂/2 < 1, λ₂ ≤ s², and d(t) ≤ √m·sᵗ⁻¹ for t ≥ 2.

    A language model wrote this proof and another checked it. No proof assistant has.

    Put y = 2h − 1 and A = U/2, and shift x so that x given y is N(Ay, I). Given x, the units of y are
    independent, with variances of at most 1. So the Hessian of −ln p(x) is I − A·Cov(y | x)·Aᵀ ≥ (1 − s²)·I.
    By Bakry and Émery's criterion, p obeys Poincaré's and the log-Sobolev inequality with the constant
    1/(1 − s²).

    *The gap.* Let g(x) = E[f(y) | x]. Its gradient is A·Cov(y, f | x), and by Bessel's inequality
    |Cov(y, f | x)|² ≤ Var(f | x). So (1 − s²)·Var g ≤ s²·E Var(f | x) = s²·(Var f − Var g), which is
    Var g ≤ s²·Var f. The largest such ratio is λ₂.

    *The distance.* Let y have the law q, draw x given y, and write KL_y and KL_x for their divergences from
    stationarity. The gradient of ln(q(x)/p(x)) is A·(E_q[y | x] − E_p[y | x]). By Hoeffding's lemma and the
    Donsker-Varadhan inequality, that difference has a squared length of at most 2·KL(q(·|x) ‖ p(·|x)), whose
    mean is 2·(KL_y − KL_x) by the chain rule. So (1 − s²)·KL_x ≤ s²·(KL_y − KL_x), which is KL_x ≤ s²·KL_y.
    Drawing h from v never raises a divergence. The first v is a mixture of the N(Ay, I), and so is p. By
    convexity its divergence is at most max |A(y − y′)|²/2 ≤ 2s²m, from any start. So that of h after t ≥ 2
    steps is at most 2m·s²⁽ᵗ⁻¹⁾, and Pinsker's inequality ends the proof.

    *From below.* For a unit vector w and V = Var(w·Uh), the function w·x has the variance 1 + V, of which h
    explains V. So λ₂ ≥ V/(1 + V), and s(t) ≥ λ₂ᵗ/2.
    """

    name = "spectral norm"
    quotes_theorem = True

    def stage(self, query: _Bracket) -> Stage:
        return Stage.SHORTCUT

    def cost(self, query: _Bracket, arithmetic: Arithmetic, known: Any) -> Cost:
        n, m = self._model.shape
        return Cost(1e-6 * n * m + 1e-10 * n * m * m + 1e-9 * min(n, m) ** 3, 48.0 * m * (n + m))

    def gap(self) -> Enclosure:
        low, high = self._lambda2()
        return Enclosure(1 - high, 1 - low)

    def distance(self, t: int, start: ExactArray | None) -> Enclosure:
        low, high = self._lambda2()
        above = Enclosure.from_ball((self._model.m * ball(high) ** (t - 1)).sqrt()).hi if t > 1 else _ONE
        if start is not None:
            return Enclosure(Fraction(0), min(above, _ONE))
        power = t - self._kernel.weights.has_full_rank
        below = self._least_first_distance() if t == 1 else Enclosure.from_ball(ball(low) ** power / 2).lo
        return Enclosure(max(below, Fraction(0)), min(above, _ONE))

    def mixing_time(self, eps: Enclosure, start: ExactArray | None) -> Enclosure:
        (low, high), level = self._lambda2(), eps.ball()
        steps = (level * level / self._model.m).log() / ball(high).log()
        lo, hi = 1, math.floor(Enclosure.from_ball(steps).hi) + 2
        if start is None and self._least_first_distance() >= eps.hi:
            unmixed = math.floor(Enclosure.from_ball((2 * level).log() / ball(low).log()).lo) if low else 0
            lo = max(2, unmixed + 1 + self._kernel.weights.has_full_rank)
        return Enclosure(Fraction(lo), Fraction(hi))

    def _lambda2(self) -> tuple[Fraction, Fraction]:
        weights = self._kernel.weights
        if (high := Fraction(weights.largest) / 4) >= 1:
            norm = math.sqrt(weights.largest)
            raise UndecidedError(
                f"at any size there is a bound if ‖W/σ‖₂ < 2, but here it is about {norm:.3g}"
            )
        return Fraction(weights.signal) / (1 + Fraction(weights.signal)), high


class ListedLayer(_Bounds):
    """Brackets from the flows between neighbouring hidden states. See `alternating.one_layer`."""

    name = "one layer"

    def cost(self, query: _Bracket, arithmetic: Arithmetic, known: Any) -> Cost:
        return self._cost()

    def is_worthwhile(self, query: _Bracket, arithmetic: Arithmetic, known: Any) -> bool:
        """Once the norm has shown λ₂ ≤ ½, a long listing would add little."""
        return known is None or self._kernel.weights.largest > 2 or self._cost().seconds < _QUICK_SECONDS

    def refuse(self, query: _Bracket, arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        self.require()

    def require(self) -> None:
        self._cost().require(
            f"a bracket from the {budget.count_text(2**self._model.m)} states of the hidden layer"
        )

    def _cost(self) -> Cost:
        if "brackets" in vars(self):
            return Cost()
        m, states = self._model.m, budget.capped(2**self._model.m)
        edges, heavy = m * states, min(states, CORE_STATES)
        seconds = 0.02 + 1e-5 * math.prod(self._model.shape) + 3e-6 * edges + 4e-10 * heavy**3
        return Cost(seconds, 130 * edges + 80 * heavy**2 + 600 * math.prod(self._model.shape))

    @cached_property
    def brackets(self) -> "OneLayer":
        from exactmix.samplers.alternating.one_layer.brackets import OneLayer  # SciPy is slow to import.
        from exactmix.samplers.alternating.one_layer.gaussian import GaussianCube

        if self._model.m > MAX_UNITS:
            raise UndecidedError(f"the error bounds of the brackets hold for up to {MAX_UNITS} hidden units")
        return OneLayer(GaussianCube(self._model))

    def gap(self) -> Enclosure:
        return self.brackets.gap()

    def distance(self, t: int, start: ExactArray | None) -> Enclosure:
        first = self._first_distance(start)
        if t == 1:
            return first
        found = self.brackets.distance(t)
        if start is not None:
            return Enclosure(Fraction(0), min(found.hi, first.hi))
        below = self.brackets.distance(t - 1) if self._kernel.weights.has_full_rank else found
        return Enclosure(below.lo, min(found.hi, first.hi))

    def mixing_time(self, eps: Enclosure, start: ExactArray | None) -> Enclosure:
        if (first := self._first_distance(start)).hi < eps.lo:
            return Enclosure.point(1)
        lo, hi = self.brackets.mixing_time(eps)
        lo = 1 if start is not None or lo == 1 else lo + self._kernel.weights.has_full_rank
        return Enclosure(
            Fraction(max(lo, 1 + (first.lo >= eps.hi))), INFINITY if hi is None else Fraction(hi)
        )

    def _first_distance(self, start: ExactArray | None) -> Enclosure:
        """The distance after one step, which is that of P(h | start) from π.

        Each mass errs by a factor within exp(±slack), and MARGIN covers the products and the sum.
        """
        cube = self.brackets.flips.cube
        if start is None:
            rarest = Enclosure.from_ball(arb(float(cube.log_mass.min()), cube.slack).exp())
            if self._kernel.weights.has_full_rank:
                return complement(rarest).intersection(UNIT)
            return Enclosure(
                max(self.brackets.distance(1).lo, self._least_first_distance()), min(1 - rarest.lo, _ONE)
            )
        own = self._model.hidden_sum.standardised()
        fields = own.c + ((each(ball, start) - own.a) / own.sigma) @ own.U
        on = [(1 + (field / 2).tanh()) / 2 for field in fields]
        if not all(chance.rad() < ROUND for chance in on):
            return UNIT
        law = np.ones(1)
        for chance in on:
            law = np.outer(law, [float(1 - chance), float(chance)]).ravel()
        distance = float(np.abs(law - np.exp(cube.log_mass)).sum()) / 2
        return Enclosure.from_ball(arb(distance, cube.slack + MARGIN)).intersection(UNIT)
