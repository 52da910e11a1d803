"""Theorem 17(ii): anneal from zero weights to W, sampling at each stage."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import Any

from flint import arb

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.exact import Real, ball
from exactmix.claims.claim import Case, Claim, Source
from exactmix.claims.expressions import Quantity, Sum, ceil, exp, sqrt
from exactmix.claims.instances import endless
from exactmix.claims.parameters import Parameter, eps
from exactmix.claims.quantities import W, m, n
from exactmix.claims.subject import Subject
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models.proposals import draws
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.corollary_05 import printed_steps, weak_rbms
from exactmix.papers.tosh2016.notation import ASYMPTOTIC, RBMS, coupling
from exactmix.papers.tosh2016.support.configurations import configurations
from exactmix.samplers.chain import GibbsChain

THEOREM_17II = Claim(
    id="theorem-17ii",
    title="Counting weakly coupled RBMs",
    source=Source("Theorem 17(ii)", 8),
    statement="The partition function can be approximated efficiently if the product of the two norms is "
    "below 4, by annealing with the Gibbs sampler (after Štefankovič, Vempala and Vigoda, 2009). "
    + ASYMPTOTIC,
    note="The repaired Corollary 5 serves it as well as the printed one.",
    uses=("corollary-5",),
)

_SECONDS_A_TERM = 5e-4

beta = Parameter("beta", r"\beta", least=0, search=(0, 1), meaning="the share of the weights at one stage")
stages = Parameter("stages", r"\ell", kind="integer", least=1, search=(1, 8), meaning="the number of stages")


def _time_at(subject: Subject, share: Real, target: Real) -> MixingTime:
    model = subject.model_as(RBM)
    return GibbsChain(model.replace(W=model.W * share)).mixing_time(target)


def _stage_moments(
    subject: Subject, count: Fraction, exp: Callable[[Real], Any]
) -> Iterator[tuple[Any, Any]]:
    """At each stage, the first two moments of the estimator exp(vᵀWh/ℓ) under that stage's law."""
    model = subject.model_as(RBM)
    states = configurations(model.n + model.m)
    budget.require(
        "summing every stage", seconds=budget.capped(int(count)) * states.shape[1] * _SECONDS_A_TERM
    )
    v, h = states[: model.n].astype(bool).T, states[model.n :].astype(bool).T
    weights = [exp(reals.total([*model.a[x], *model.b[y]])) for x, y in zip(v, h, strict=True)]
    gains = [exp(reals.total(model.W[x][:, y].flat) / count) for x, y in zip(v, h, strict=True)]
    for _ in range(int(count)):
        total = sum(weights)
        weights = [weight * gain for weight, gain in zip(weights, gains, strict=True)]
        yield sum(weights) / total, sum(w * gain for w, gain in zip(weights, gains, strict=True)) / total


def _normaliser(inputs: Iterable[Real]) -> Real:
    """The partition function of independent 0/1 units."""
    return reduce(mul, (1 + reals.exp(each) for each in inputs))


def _annealed(subject: Subject, count: Fraction) -> Real:
    model = subject.model_as(RBM)
    start = _normaliser((*model.a, *model.b))
    return reduce(mul, (mean for mean, _ in _stage_moments(subject, count, reals.exp)), start)


def _worst_variance(subject: Subject, count: Fraction) -> arb:
    moments = _stage_moments(subject, count, lambda value: ball(value).exp())
    variances: list[arb] = [square / (mean * mean) - 1 for mean, square in moments]
    return reduce(arb.max, variances)


def _partition(subject: Subject) -> Real:
    """With the hidden layer summed out, so not by the route that the stages take."""
    model = subject.model_as(RBM)
    return reals.total(
        reals.exp(model.a @ v) * _normaliser(model.b + v @ model.W) for v in configurations(model.n).T
    )


def along_the_path(rng: draws.Rng) -> Iterator[Case]:
    for case in weak_rbms(rng):
        yield Case(case.model, **case.parameters, beta=draws.pick(rng, 0, 1, *draws.short(rng.random(6))))


@endless
def rational_schedules(rng: draws.Rng) -> Case:
    model, count = draws.rational_rbm(rng, 2), int(rng.integers(1, 6))
    return Case(model.replace(W=model.W * count), stages=count)


@endless
def weak_schedules(rng: draws.Rng) -> Case:
    if rng.random() < 0.1:
        # One fair unit beside one that is always on has the largest variance for its range.
        return Case(RBM([[draws.log_uniform(rng, 0.01, 1.9)]], [0], [9]), stages=int(rng.integers(1, 9)))
    return Case(draws.rbm(rng, coupling=draws.below(rng, 4), largest=3), stages=int(rng.integers(1, 9)))


time_at = Quantity(
    "tau_at",
    r"\tau_{#1 W}(#2)",
    _time_at,
    models=RBMS,
    args=(beta, eps),
    integer=True,
    meaning="the mixing time with the weights scaled by β",
)
annealed = Quantity(
    "annealed",
    r"Z_0 \prod_{k < #1} \mathbb{E}_k[e^{v^T W h / #1}]",
    _annealed,
    models=RBMS,
    args=(stages,),
    meaning="Z without weights, times each stage's mean; stage k has the weights kW/ℓ",
)
variance = Quantity(
    "relative_variance",
    r"\max_{k < #1} \mathrm{RelVar}_k[e^{v^T W h / #1}]",
    _worst_variance,
    models=RBMS,
    args=(stages,),
    meaning="the largest variance of a stage's estimator, over its squared mean",
)
partition = Quantity("Z", "Z", _partition, models=RBMS, meaning="the partition function, without any offset")

CLAIMS = (
    THEOREM_17II,
    Claim(
        id="theorem-17ii/every-stage-mixes",
        kind="ingredient",
        of="theorem-17ii",
        title="Every stage mixes fast",
        statement="Each model on the path from zero weights to W meets the repaired mixing bound of W.",
        uses=("corollary-5/repaired",),
        models=RBMS,
        assume=(coupling < 4, beta <= 1),
        conclude=(time_at <= 1 + ceil(printed_steps(coupling)),),
        instances=along_the_path,
    ),
    Claim(
        id="theorem-17ii/ratios-multiply",
        kind="ingredient",
        of="theorem-17ii",
        title="The ratios multiply to Z",
        statement="Each stage's ratio of partition functions is a mean under that stage's law.",
        models=RBMS,
        conclude=(annealed.equals(partition),),
        instances=rational_schedules,
    ),
    Claim(
        id="theorem-17ii/bounded-variance",
        kind="ingredient",
        of="theorem-17ii",
        title="Each ratio has a bounded relative variance",
        statement="The total weight is below 2√(nm), so about √(nm) stages keep every relative variance "
        "below e − 1.",
        models=RBMS,
        assume=(coupling > 0, coupling < 4),
        conclude=(variance <= exp((Sum(abs(W)) / (2 * stages)) ** 2) - 1, Sum(abs(W)) < 2 * sqrt(n * m)),
        instances=weak_schedules,
    ),
)
