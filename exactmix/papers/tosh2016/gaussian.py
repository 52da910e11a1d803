"""What the results on Gaussian models share: symbols, constants, and random models and states.

What is computed when each statement is checked:

- Lemma 10: the distance between the two laws of v, which no coupling can beat. The repair and the lines of
  the proof use the paper's own coupling, at 1 × 1 only, at a cost that grows as t².
- Theorem 11 and Corollary 13: the distance from the start. The constants are those that Lemma 12 allows, and
  M is the paper's M* in the corollary.
- Lemma 12(a): the best constant, ‖W‖₂².
- Lemma 12(b) and (c): the couplings' moments, at pairs of states up to the edge of the hypothesis. For (c)
  the coupling is the layered one of `couplings`, as the paper's exceeds the bound.
- Lemma 20(b): a bracket on the best of all couplings. It refutes the bound where the means are at most
  0.00018 standard deviations apart, and meets it from 0.3 on. In between, the outcome is undecided wherever
  neither end of the bracket decides.
- Theorem 16: a lower bound on τ for its matrix, from a grid for two instances, and from the corner of the box
  for the rest.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from flint import arb

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.parse import ExactArray, exact, exact_array, floats
from exactmix.certified.tables import Floats
from exactmix.claims.claim import Case
from exactmix.claims.comparing import decide, measure
from exactmix.claims.expressions import (
    Comparison,
    Condition,
    Expr,
    Max,
    Named,
    Parameter,
    Quantity,
    Setting,
    Sum,
    ceil,
    lift,
    norm21,
    pi,
    sqrt,
    t,
)
from exactmix.claims.quantities import W, sigma
from exactmix.claims.subject import MisfitError, Subject
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.models import draws
from exactmix.models.draws import Rng
from exactmix.models.gaussian import ContinuousModel, GaussianRBM, NReLURBM
from exactmix.models.norms import norm2
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.continuous.base import ContinuousKernel, exact_squared_norm
from exactmix.samplers.continuous.gaussian import GaussianKernel
from exactmix.samplers.continuous.nrelu import EXPANSION, NReLUKernel

GAUSSIAN = ("gaussian-rbm",)
NRELU = ("nrelu-rbm",)
CONTINUOUS = (*GAUSSIAN, *NRELU)

Kind = TypeVar("Kind", bound=ContinuousKernel)


def unclipped_model(subject: Subject) -> GaussianRBM | NReLURBM:
    """Return the model. Raise UndefinedError if it has a threshold, which only Theorem 16 allows."""
    if isinstance(subject.model, NReLURBM):
        return subject.model
    model = subject.model_as(GaussianRBM)
    if model.threshold is not None:
        raise UndefinedError("the statement is about the sampler without a threshold")
    return model


def kernel_as(subject: Subject, kind: type[Kind]) -> Kind:
    """Return the transition kernel of the subject's continuous chain, which must be of this class."""
    kernel = cast(GibbsChain, subject.chain).continuous
    assert isinstance(kernel, kind)
    return kernel


def unclipped_kernel(subject: Subject) -> GaussianKernel | NReLUKernel:
    return (
        kernel_as(subject, NReLUKernel)
        if isinstance(unclipped_model(subject), NReLURBM)
        else kernel_as(subject, GaussianKernel)
    )


def state(values: ExactArray, size: int) -> ExactArray:
    """Return a vector or a column as the state of a layer of `size` units."""
    if values.size != size:
        raise MisfitError(f"the layer has {size} units, but its state has {values.size}")
    return values.reshape(size)


def _best_contraction(subject: Subject) -> Real | arb:
    weights = unclipped_model(subject).W
    # Only an exact value can decide a tie, such as that with the Frobenius norm at rank one.
    known = exact_squared_norm(weights)
    return norm2(weights, subject.digits + 1).ball() ** 2 if known is None else known


def _expansion(subject: Subject) -> Real | int:
    return EXPANSION[subject.model.noise] if isinstance(subject.model, NReLURBM) else 1


def _spread(subject: Subject, start: ExactArray) -> Enclosure:
    visible = state(start, unclipped_model(subject).n)
    return unclipped_kernel(subject).mean_square(visible, subject.digits)


def _other_spread(subject: Subject, start: ExactArray) -> Enclosure:
    """Return the spread under the model with the other kind of hidden unit, which
    Corollary 13 also bounds.
    """
    model = unclipped_model(subject)
    if not unclipped_kernel(subject).contracts:
        raise UndefinedError("a stationary law needs ‖W‖₂ < 1")
    other = (
        NReLUKernel(NReLURBM(model.W, model.a, model.sigma))
        if isinstance(model, GaussianRBM)
        else GaussianKernel(GaussianRBM(model.W, model.a, sigma=model.sigma))
    )
    return other.mean_square(state(start, model.n), subject.digits)


def layer_state(name: str, layer: str, fill: int, meaning: str) -> Parameter:
    """Declare a parameter that is a state of one layer. `layer` is "n" or "m", and each unit defaults to
    `fill`.
    """
    return Parameter(
        name, name, kind="vector", default=lambda s, _: [fill] * getattr(s.model, layer), meaning=meaning
    )


def default_from(expr: Expr) -> Callable[[Subject, Mapping[str, Setting]], object]:
    """Return a function that computes a parameter's default as an upper bound on `expr`.

    Where `expr` is undefined, so is a hypothesis of the claim, and any value will do.
    """

    def default(subject: Subject, settings: Mapping[str, Setting]) -> object:
        if subject.model_or_none is None:
            return None
        try:
            found = subject.value(expr, settings)
            if not isinstance(found, Real):
                found = measure(expr, subject, settings).hi
            return found or 1  # These parameters must be positive.
        except UndefinedError:
            return 1

    return default


def _least_bound(subject: Subject, settings: Mapping[str, Setting]) -> object:
    """Return the default of M, the least whole number that the hypotheses allow."""
    needs = (
        Max(visible_distance, reflection_penalty)
        if "y" in settings
        else Max(spread, other_model_spread, penalty)
    )
    return default_from(ceil(needs))(subject, settings)


def first_time(bound: Expr, least: int = 1) -> Parameter:
    """Return the parameter t, whose default is the first whole time that is at least `bound` and `least`."""
    return replace(t, default=default_from(Max(least, ceil(bound))))


best_contraction = Quantity(
    "best_contraction",
    r"{\Vert W \Vert}_2^2",
    _best_contraction,
    models=CONTINUOUS,
    meaning="the least constant with which a normal conditional contracts squared distance",
)
expansion = Quantity(
    "expansion",
    r"\kappa",
    _expansion,
    models=CONTINUOUS,
    meaning="1 for normal hidden units; for NReLU 28/27 if the sigmoid is the variance, and 17/16 if the "
    "deviation",
)

frobenius_squared = Named("frobenius_squared", r"{\Vert W \Vert}_F^2", Sum(W * W))
# Roots of 2 and of π are kept apart, so that exact arithmetic can cancel them.
root_two_pi = Named("root_two_pi", r"\sqrt{2\pi}", sqrt(2) * sqrt(pi))
root_two_over_pi = Named("root_two_over_pi", r"\sqrt{2/\pi}", sqrt(2) / sqrt(pi))

# The constants of Lemma 12(c). Hidden states within `radius` (ε₀) admit a gamble, and a lost gamble leaves
# a mean squared distance of at most `penalty` (M). `reflection_penalty` has 8‖σ‖² in place of 4‖σ‖².
whitened_norm = norm21((W / sigma).T)
radius = Named("gamble_radius", r"\bar\epsilon_0", 1 / (4 * whitened_norm**2))


def _penalty(name: str, latex: str, factor: int) -> Named:
    cross = root_two_over_pi * norm21((W * sigma).T) / whitened_norm
    return Named(
        name, latex, factor * Sum(sigma * sigma) + cross + frobenius_squared / (2 * whitened_norm) ** 2
    )


penalty = _penalty("gamble_penalty", r"\bar M", 4)
reflection_penalty = _penalty("reflection_penalty", r"\bar M_8", 8)

x = layer_state("x", "n", 1, "the visible units of the first start")
y = layer_state("y", "n", 0, "the visible units of the second start")
visible_distance = Named("d_v", "d_v(x, y)", Sum((x - y) * (x - y)))
hidden_x = layer_state("x", "m", 1, "the first state of the hidden units")
hidden_y = layer_state("y", "m", 0, "the second state of the hidden units")
hidden_distance = Named("d_h", "d_h(x, y)", Sum((hidden_x - hidden_y) * (hidden_x - hidden_y)))
shift = W @ (hidden_x - hidden_y)
# The mean squared distance from the start x to a stationary state.
spread = Quantity(
    "spread",
    r"E\,d_v(x, Y)",
    _spread,
    models=CONTINUOUS,
    args=(x,),
    meaning="for Y drawn from the stationary law",
)
other_model_spread = replace(
    spread,
    name="other_spread",
    latex=r"E\,d_v(x, Y')",
    certified=_other_spread,
    meaning="the same for the other kind of hidden unit, with the same W, a and σ",
)

delta = Parameter(
    "delta", r"\delta", above=0, below=1, default="1/4", search=(1e-6, 0.99), meaning="the target"
)
M = Parameter(
    "M",
    "M",
    above=0,
    default=_least_bound,
    search=(1, 1e12),
    meaning="a bound on the expected squared distance",
)
c1 = Parameter(
    "c1",
    "c_1",
    above=0,
    default=default_from(frobenius_squared),
    search=(1e-4, 1),
    meaning="how h given v contracts",
)
c2 = Parameter(
    "c2",
    "c_2",
    above=0,
    default=default_from(frobenius_squared),
    search=(1e-4, 1),
    meaning="how v given h contracts",
)
eps0 = Parameter(
    "eps0",
    r"\epsilon_0",
    above=0,
    default=default_from(radius),
    search=(1e-3, 1e3),
    meaning="the radius of a gamble",
)
delta0 = Parameter(
    "delta0", r"\delta_0", above=0, below=1, default="1/4", search=(0.25, 0.9), meaning="the risk of a gamble"
)

# By Lemma 12, these make the conditionals contractive and the visible one gamble admissible.
CONTRACTIVE = (c1 >= best_contraction, c2 >= best_contraction, c1 * c2 < 1)
ADMISSIBLE = (*CONTRACTIVE, eps0 <= radius, delta0 >= "1/4", penalty <= M)


def _by_lemma_12(
    parameters: tuple[Parameter, ...], enough: tuple[Comparison, ...], subject: Subject, *values: Real
) -> bool:
    """Return True if the values meet every comparison. Otherwise Lemma 12 says nothing either way."""
    settings = {each.name: value for each, value in zip(parameters, values, strict=True)}
    digits = subject.digits
    truths = {decide(each, subject, settings).truth: each for each in enough}
    subject.digits = digits  # `decide` changes it, and the caller is in the middle of its own decision.
    if (unmet := truths.get("false", truths.get("undefined"))) is not None:
        raise UndefinedError(f"Lemma 12 gives it only where {unmet}")
    if truths.keys() != {"true"}:
        raise UndecidedError("whether Lemma 12 allows these constants")
    return True


def _hypothesis(
    name: str, latex: str, meaning: str, parameters: tuple[Parameter, ...], *enough: Comparison
) -> Quantity:
    """Declare a hypothesis of Lemma 10 as the paper states it. It is accepted where Lemma 12 proves it."""
    return Quantity(
        name,
        latex,
        partial(_by_lemma_12, parameters, enough),
        models=CONTINUOUS,
        args=parameters,
        integer=True,
        meaning=f"true if {meaning}. Lemma 12 gives it if {' and '.join(each.brief() for each in enough)}",
    )


def granted(hypothesis: Expr) -> Condition:
    """State a hypothesis of Lemma 10, so that it is printed as its name alone."""
    return Condition(hypothesis, "==", lift(1))


def _admissible(name: str, least: Named) -> Quantity:
    return _hypothesis(
        name,
        r"\mathrm{admissible}(#1, #2, #3)",
        "v given h is gamble admissible",
        (eps0, delta0, M),
        eps0 <= radius,
        delta0 >= "1/4",
        least <= M,
    )


hidden_contracts = _hypothesis(
    "hidden_contracts", r"\mathrm{contractive}_h(#1)", "h given v contracts", (c1,), c1 >= best_contraction
)
visible_contracts = _hypothesis(
    "visible_contracts", r"\mathrm{contractive}_v(#1)", "v given h contracts", (c2,), c2 >= best_contraction
)
admissible = _admissible("admissible", penalty)
reflection_admissible = _admissible("reflection_admissible", reflection_penalty)
BOTH_CONTRACT = (granted(hidden_contracts), granted(visible_contracts), c1 * c2 < 1)

# What Coq proves of the repairs of Lemma 10 and Theorem 11.
ABSTRACT = "abstract expectations"
NOT_GAUSSIAN = " No machine checks that Gaussian models meet these hypotheses, which is Lemma 12."


# Random models and states, and values that put an instance at the edge of a hypothesis.

_GRID_POINTS = 8192


def draw_gaussian_rbm(
    rng: Rng, size: float, *, shape: tuple[int, int] | None = None, operator: bool = False
) -> GaussianRBM:
    """Draw a model whose Frobenius norm (with `operator`, its operator norm) is at or just under `size`."""
    W = _weights(rng, size, shape, operator)
    n, m = len(W), len(W[0])
    return GaussianRBM(W, _biases(rng, n), _biases(rng, m), _deviations(rng, n), _deviations(rng, m))


def draw_nrelu_rbm(rng: Rng, size: float, *, shape: tuple[int, int] | None = None) -> NReLURBM:
    """Draw an NReLU model whose Frobenius norm is at or just under `size`."""
    W = _weights(rng, size, shape, operator=False)
    return NReLURBM(
        W, _biases(rng, len(W)), _deviations(rng, len(W)), noise=draws.pick(rng, "variance", "sd")
    )


def draw_continuous_model(rng: Rng) -> ContinuousModel:
    """Draw a Gaussian or an NReLU model, whose weights may be weak or strong."""
    size = draws.log_uniform(rng, 0.02, 5)
    return draw_gaussian_rbm(rng, size) if rng.random() < 0.6 else draw_nrelu_rbm(rng, size)


def draw_direction(rng: Rng, matrix: Floats) -> Floats:
    """Draw a unit vector: either a random one, or the one that `matrix` stretches most."""
    vector = draws.normal(rng, matrix.shape[1])
    if rng.random() < 0.5:
        vector = draws.most_stretched(matrix, vector)
    # Power iteration leaves tiny entries where there should be zeros, so round them away.
    unit: Floats = np.round(vector / draws.length(vector), 12) * draws.pick(rng, 1, -1)
    return unit


def draw_start(rng: Rng, model: ContinuousModel, largest: float = 1e5) -> list[float]:
    """Draw a visible state whose length is between 0.1 and `largest`."""
    found: list[float] = draws.short(
        draw_direction(rng, floats(model.W).T) * draws.log_uniform(rng, 0.1, largest)
    )
    return found


def draw_pair(rng: Rng, difference: Floats) -> dict[str, Any]:
    """Draw states x and y such that x − y is `difference`, rounded towards 0 to a few digits."""
    y = exact_array(np.round(draws.pick(rng, 0, 1, 3) * draws.normal(rng, len(difference)), 1), "y", 1)
    return {"x": list(y + exact_array(draws.short(difference), "x", 1)), "y": list(y)}


def upper_value(
    expr: Expr, model: ContinuousModel | None = None, parameters: Mapping[str, Any] | None = None
) -> float:
    """Return a certified upper bound on `expr`. Floats would be quicker, but differ between machines."""
    settings = {
        name: exact_array(given, name, 1) if isinstance(given, list) else exact(given, name)
        for name, given in (parameters or {}).items()
    }
    return float(measure(expr, Subject(model), settings).hi)


def draw_above(rng: Rng, bound: float) -> float:
    """Draw a short decimal that is just above `bound`, or sometimes a few times larger."""
    return float(draws.short(bound * draws.pick(rng, 1.002, 1.002, 1.002, draws.uniform(rng, 1.1, 5)), 4))


def draw_time(rng: Rng, bound: float, least: int = 0) -> int:
    """Draw the first whole time after `bound`, or sometimes the next."""
    return max(math.ceil(bound + 1e-9), least) + int(rng.random() < 0.15)


def draw_low_noise_model(rng: Rng, *, rectified: bool = False) -> ContinuousModel:
    """Draw a weak 1 × 1 model in which h almost determines v, so that the bounds are nearly tight."""
    w = float(draws.short(draws.log_uniform(rng, 0.03, 0.1), 2))
    if rectified:
        return NReLURBM([[w]], sigma=[round(1 / w)], noise=draws.pick(rng, "variance", "sd"))
    return GaussianRBM([[w]], s=[draws.short(w / 20)])


def furthest_start(model: ContinuousModel, time: Expr, least: Expr, steps: int, **given: object) -> Case:
    """Return the case of a 1 × 1 model whose start x is furthest from 0, given that `time` ≤ `steps`.

    `time` grows with M, which must be at least `least`, so M is found by bisection. Rounding the time up then
    gains nothing, and that is where a bound comes nearest to failing.
    """
    least_at_origin = upper_value(least, model, {"x": [0], "y": [0]})

    def bound(index: int) -> float:
        """Return a point of the geometric grid from 1.1 to 10²⁰ times the least M at x = 0."""
        return float(
            draws.short(least_at_origin * 1.1 * draws.power(1e20 / 1.1, index / (_GRID_POINTS - 1)), 4)
        )

    allowed = bisect_right(
        range(_GRID_POINTS), float(steps), key=lambda k: upper_value(time, model, given | {"M": bound(k)})
    )
    M = bound(max(allowed - 1, 0))
    return Case(model, x=[draws.short(0.99 * math.sqrt(M - least_at_origin))], y=[0], M=M, t=steps, **given)


def _weights(rng: Rng, size: float, shape: tuple[int, int] | None, operator: bool) -> list[list[float]]:
    W = draws.weights(rng, *(shape or draws.shape(rng, 3)))
    found: list[list[float]] = draws.short(W * size / (draws.spectral_norm if operator else draws.length)(W))
    return found


def _biases(rng: Rng, count: int) -> Floats:
    biases: Floats = np.round(draws.pick(rng, 0, 1, 3) * draws.normal(rng, count), 1)
    return biases


def _deviations(rng: Rng, count: int) -> Floats:
    logs: Floats = draws.pick(rng, 0, 0.3, 1) * draws.uniform(rng, -1.5, 1.5, size=count)
    deviations: Floats = np.array([draws.exp(each) for each in logs]).round(1)
    return deviations
