"""A test of someone's own code for the alternating sampler.

It tests single steps from starts that we choose, against the two conditional laws. So it needs neither Z nor
a chain that has mixed.

False alarms. The starts do not depend on what the sampler returns. For a right sampler, then, all the new h
are independent given the starts, and all the new v are independent given those too, which is what
the bound below needs. Each of K statistics is looked at once after each of C calls, at the level
L = ln(4KC/FALSE_ALARM). By the union bound, any fails with probability at most FALSE_ALARM/2. The spare
factor of 2 widens each threshold by far more than the few roundings in computing it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize_scalar

from exactmix import budget
from exactmix.certified.parse import floats, whole
from exactmix.certified.tables import EXP, ROUND, Floats
from exactmix.errors import InputError, UndecidedError, quoted
from exactmix.models.base import Model
from exactmix.models.rbm import DBM, RBM

Step: TypeAlias = Callable[[Floats, Floats, np.random.Generator], object]

FALSE_ALARM = 1e-6
_USUAL_DRAWS = 3 * 10**7
_USUAL_MOST_STEPS = 500_000
_DRAWS_IN_A_CALL = 2**19
_FEWEST_CALLS = 4
_FEWEST_STEPS = 1000
_LARGEST_ERROR = 1e-4
_LEAST_LOG_LIKELIHOOD_GAIN = 3
_V_FIRST = "it is drawn from the new v, but h goes first"


@dataclass(frozen=True)
class _StepResult:
    """The states before and after one call of the user's `step`."""

    v: Floats
    h: Floats
    new_v: Floats
    new_h: Floats


def assert_sampler(step: Step, model: RBM | DBM, *, seed: int, steps: int | None = None) -> None:
    """Fail unless `step` draws h given v, and then v given the new h, as the model says.

    The failure names the statistics that are off, and the likely mistake. A sampler whose probabilities are
    right to within 1e-6 fails with probability below 1e-6. A pass is evidence: an error too small to show in
    the steps that were taken passes too.

    Args:
        step: `step(v, h, rng)` takes two float arrays of 0 and 1, with one chain to a row, and a NumPy
            `Generator`. It returns the next `(v, h)`, as arrays or as PyTorch tensors.
        model: An `RBM`, or a `DBM`, whose v and h are those of `unroll()`.
        seed: It fixes the starts and `rng`.
        steps: How many single steps to test, over all rows and calls. By default, enough to draw 30 million
            units, but at most 500,000. Four times as many show an error half the size.

    >>> import numpy as np
    >>> W = np.array([[2.0, -1.0], [0.5, 1.0]])
    >>> def step(v, h, rng):
    ...     h = rng.logistic(size=h.shape) < v @ W
    ...     return rng.logistic(size=v.shape) < h @ W.T, h
    >>> em.testing.assert_sampler(step, em.RBM(W), seed=0, steps=10_000)
    """
    __tracebackhide__ = True
    if not callable(step):
        raise InputError(f"step must be a function of (v, h, rng), not {quoted(step)}")
    hidden, visible = _conditional_laws(model)
    calls, rows = _plan(len(visible.bias), len(hidden.bias), steps)
    ours, theirs = np.random.default_rng(whole(seed, "seed")).spawn(2)
    with np.errstate(under="ignore"):
        starts = StartGenerator(hidden, visible, ours)
    of_h, of_v = LayerStatistics(hidden), LayerStatistics(visible)
    level = math.log(4 * (of_h.count + of_v.count) * calls / FALSE_ALARM)
    for done in range(1, calls + 1):
        v, h = starts.draw(rows)
        call = _StepResult(v, h, *_checked(step(v.copy(), h.copy(), theirs), v, h))
        with np.errstate(under="ignore"):
            of_h.add(v, h, call.new_h)
            of_v.add(call.new_h, v, call.new_v)
            report = [
                *_report(of_h, level, hidden, visible.bias, call),
                *_report(of_v, level, visible, hidden.bias, call),
            ]
        if report:
            opening = f"this is not the model's alternating sampler ({done * rows:,} steps, seed {seed})"
            raise AssertionError("\n".join([opening, *report]))


def _conditional_laws(model: object) -> tuple[LayerLaw, LayerLaw]:
    """Return the laws of h given v and of v given h."""
    if not isinstance(model, RBM | DBM):
        found = f"a {model.type} model" if isinstance(model, Model) else quoted(model)
        raise InputError(
            f"assert_sampler needs an RBM or a DBM with 0/1 units, such as exactmix.RBM(W, a, b) or "
            f"exactmix.load(...), not {found}"
        )
    W, a, b = map(floats, (model.layers.W, model.layers.a, model.layers.b))
    laws = LayerLaw("h", "v", W, b), LayerLaw("v", "h", W.T, a)
    if max(law.error for law in laws) > _LARGEST_ERROR:
        raise UndecidedError("the parameters are too large for floats to give the units' probabilities")
    return laws


def _plan(n: int, m: int, steps: int | None) -> tuple[int, int]:
    """Return the number of calls of `step`, and the number of rows in each."""
    usual = max(min(_USUAL_DRAWS // (n + m), _USUAL_MOST_STEPS), _FEWEST_STEPS)
    total = usual if steps is None else whole(steps, "steps", _FEWEST_STEPS)
    budget.require(
        f"testing {budget.count_text(total)} steps of a {n} × {m} model",
        seconds=budget.capped(total) * (1e-7 * (n + m) + 5e-10 * n * m),
        memory=100 * n * m + 200 * _DRAWS_IN_A_CALL,
    )
    calls = max(_FEWEST_CALLS, -(-total // max(_DRAWS_IN_A_CALL // (n + m), 2)))
    return calls, -(-total // calls)


def _checked(result: object, v: Floats, h: Floats) -> tuple[Floats, Floats]:
    """Return the result of `step` as two float arrays of 0 and 1, or fail and say what is wrong with it."""
    __tracebackhide__ = True
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise AssertionError(f"step must return the pair (v, h), and returned a {type(result).__name__}")
    layers = []
    for name, given, returned in zip("vh", (v, h), result, strict=True):
        try:
            # A PyTorch tensor may need gradients, be on another device, or have a type that NumPy lacks.
            plain = returned.detach().cpu().double() if hasattr(returned, "detach") else returned
            layer = np.asarray(plain).astype(np.float64)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"step returned a {name} that is not an array of numbers: {error}") from None
        if layer.shape != given.shape:
            raise AssertionError(
                f"step must return (v, h), with one chain to a row, but its {name} has the shape "
                f"{layer.shape} and not {given.shape}"
            )
        if (wrong := layer[(layer != 0) & (layer != 1)]).size:
            hint = ": is it a probability, and not a draw?" if 0 < wrong[0] < 1 else ""
            raise AssertionError(f"step must return 0 and 1 only, but its {name} holds {wrong[0]:g}{hint}")
        layers.append(layer)
    return layers[0], layers[1]


def _report(
    statistics: LayerStatistics, level: float, law: LayerLaw, other_bias: Floats, call: _StepResult
) -> Iterator[str]:
    """Yield the lines that describe one layer's failed statistics, if it has any."""
    if failures := sorted(statistics.failures(level), key=lambda failure: -failure.excess):
        mistake = _likely_mistake(law, other_bias, call, level)
        yield f"{law.name} given {law.other} is wrong" + (f". It looks as if {mistake}." if mistake else ".")
        # Draws with the wrong mean also seem to agree with each other.
        direct = [failure for failure in failures if not failure.text.startswith("independence")]
        yield from (f"  {failure.text}" for failure in (direct if mistake and direct else failures))


def _likely_mistake(law: LayerLaw, other_bias: Floats, call: _StepResult, level: float) -> str | None:
    """Guess a common mistake that explains the last call better, and under which that call passes."""
    is_hidden = law.name == "h"
    given, other_time, before, drawn = (
        (call.v, call.new_v, call.h, call.new_h) if is_hidden else (call.new_h, call.h, call.v, call.new_v)
    )
    if np.array_equal(drawn, before):
        return f"{law.name} never moves"

    def negative_log_likelihood(fields: Floats) -> float:
        return float(np.logaddexp(0, (1 - 2 * drawn) * fields).sum())

    weighted_input = given @ law.W
    scale = minimize_scalar(
        lambda s: negative_log_likelihood(s * weighted_input + law.bias),
        bounds=(-2, 4),
        options={"xatol": 1e-3},
    ).x
    mistakes = {
        "its bias is missing": (replace(law, bias=0 * law.bias), given),
        "its bias has the wrong sign": (replace(law, bias=-law.bias), given),
        f"the weights are too {'large' if scale > 1 else 'small'}": (replace(law, W=scale * law.W), given),
        _V_FIRST if is_hidden else "it is drawn from the stale h": (law, other_time),
    }
    if len(other_bias) == len(law.bias):
        mistakes["the biases are swapped"] = replace(law, bias=other_bias), given
        mistakes["W is transposed"] = replace(law, W=law.W.T), given
    scores = {
        name: negative_log_likelihood(inputs @ wrong_law.W + wrong_law.bias)
        for name, (wrong_law, inputs) in mistakes.items()
    }
    # The new v predicts h even in a correct sampler, so that guess is tried last.
    for name in sorted(scores, key=lambda name: (name == _V_FIRST, scores[name])):
        wrong_law, inputs = mistakes[name]
        statistics = LayerStatistics(wrong_law)
        statistics.add(inputs, before, drawn)
        gain = negative_log_likelihood(weighted_input + law.bias) - scores[name]
        if gain > _LEAST_LOG_LIKELIHOOD_GAIN and not any(statistics.failures(level)):
            return name
    return None


# The statistics: sums that have mean 0 if a layer was drawn from its conditional law.
#
# Given the other layer, the draws x are independent, each 1 with a known probability p. Every statistic is a
# sum S of N independent terms, each c·(x − p) for a coefficient c that is fixed before x is drawn, or else
# (x − p)(x′ − p′) over disjoint pairs of draws. So a term Y has mean 0, and |Y| ≤ b. Let V be the variance of
# S.
#
# Bernstein's inequality. E Yᵏ ≤ bᵏ⁻²·E Y² and k! ≥ 2·3ᵏ⁻², so ln E exp(λS) ≤ λ²V / (2 − 2λb/3) for
# 0 < λ < 3/b. Markov's inequality at 1/λ = √(V/2L) + b/3 gives, for every N and every L > 0,
#
#     P(|S| > √(2VL) + bL/3) ≤ 2·exp(−L).
#
# Rounding. A unit's input (its field) is a sum of k + 1 parameters, each rounded once, so its float errs by
# at most (k + 3)·ROUND times the sum of their sizes. The sigmoid has slope at most 1/4, and computing it errs
# by at most 2·EXP. The sampler's own probabilities may err by TOLERANCE. So our p is within η of the true
# one, where η is the sum of these. That moves a term by at most 2ηb, and its variance by at most ηb². Forming
# N terms and adding them in any order errs by at most (N + 8)·ROUND·b for each, or b² for the variance, which
# also covers underflow. With s = 2η + (N + 8)·ROUND, the computed sum is therefore within sNb of S, and V is
# at most the computed variance plus sNb². The coefficients are the floats themselves, so they have no error.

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


# The starts. Their choice affects the power of the test, but not its rate of false alarms.

_POOL_SIZE = 128
_BURN_IN = 10
_MOST_FLIPS = 200
# An error in the scale of a field x shows as x²·p(1 − p), which is largest here.
_MOST_SENSITIVE_FIELD = 2.4


class StartGenerator:
    """Draws the states from which single steps are tested.

    At most v, a trained model is almost certain of h, and a small error in the sampler then changes nothing.
    So half of the starts are moved to where the hidden units are uncertain. The others are random crossovers
    of noise and of typical states.
    """

    def __init__(self, hidden: LayerLaw, visible: LayerLaw, rng: np.random.Generator) -> None:
        self._rng, self._hidden_units = rng, len(hidden.bias)
        densities = np.linspace(0, 1, _POOL_SIZE)[:, None]
        typical = noise = (rng.random((_POOL_SIZE, len(visible.bias))) < densities) * 1.0
        for law in (hidden, visible) * _BURN_IN:
            p = law.probabilities(typical @ law.W)
            typical = (rng.random(p.shape) < p) * 1.0
        self._pool = np.vstack([noise, typical])
        self._uncertain = _with_uncertain_hidden_units(self._crossovers(_POOL_SIZE), hidden, rng)

    def draw(self, rows: int) -> tuple[Floats, Floats]:
        """Return `rows` starts (v, h). h is independent of v, so a sampler that reads it is caught."""
        uncertain = self._uncertain[self._rng.integers(_POOL_SIZE, size=rows // 2)]
        v = np.vstack([self._crossovers(rows - len(uncertain)), uncertain])
        return v, self._rng.integers(2, size=(rows, self._hidden_units)).astype(np.float64)

    def _crossovers(self, rows: int) -> Floats:
        """Return states that take each unit from one of two random states of the pool."""
        first, second = self._pool[self._rng.integers(len(self._pool), size=(2, rows))]
        shares = self._rng.random((rows, 1), np.float32)
        crossovers: Floats = np.where(self._rng.random(first.shape, np.float32) < shares, first, second)
        return crossovers


def _with_uncertain_hidden_units(v: Floats, hidden: LayerLaw, rng: np.random.Generator) -> Floats:
    """Flip visible units greedily, to bring the input of each hidden unit as near to ±2.4 as possible."""
    W, rows = hidden.W, np.arange(len(v))
    errors = v @ W + hidden.bias - _MOST_SENSITIVE_FIELD * rng.choice([-1, 1], (len(v), W.shape[1]))
    lengths = (W * W).sum(axis=1)
    for _ in range(_MOST_FLIPS):
        changes = 2 * (1 - 2 * v) * (errors @ W.T) + lengths
        best = changes.argmin(axis=1)
        moves = (1 - 2 * v[rows, best]) * (changes[rows, best] < 0)
        if not moves.any():
            break
        v[rows, best] += moves
        errors += moves[:, None] * W[best]
    return v
