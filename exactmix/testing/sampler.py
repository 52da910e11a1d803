"""A test of someone's own code for the alternating sampler.

It tests single steps from starts that we choose, against the two conditional laws. So it needs neither Z nor
a chain that has mixed.

False alarms. The starts do not depend on what the sampler returns. For a right sampler, then, all the new h
are independent given the starts, and all the new v are independent given those too, which is what
the bound below needs. Each of K statistics is looked at once after each of C calls, at the level
L = ln(4KC/FALSE_ALARM). By the union bound, any fails with probability at most FALSE_ALARM/2. The spare
factor of 2 widens each threshold by far more than the few roundings in computing it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize_scalar

from exactmix import budget
from exactmix.certified.array_types import Floats
from exactmix.certified.parse import floats, whole
from exactmix.errors import InputError, UndecidedError, quoted
from exactmix.models.base import Model
from exactmix.models.rbm import DBM, RBM
from exactmix.testing.residuals import LayerLaw, LayerStatistics
from exactmix.testing.starts import StartGenerator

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
    """Guess the mistake: a common one that explains the last call better, and under which that call passes."""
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
        (statistics := LayerStatistics(wrong_law)).add(inputs, before, drawn)
        if scores[name] < negative_log_likelihood(
            weighted_input + law.bias
        ) - _LEAST_LOG_LIKELIHOOD_GAIN and not any(statistics.failures(level)):
            return name
    return None
