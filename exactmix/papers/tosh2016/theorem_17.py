"""Theorem 17: two cases in which the partition function can be approximated efficiently.

No instance can confirm a claim about running times, so only the finite ingredients are checked.

**Case (i).** Putting v = (x + 1)/2 turns an RBM into an Ising model with couplings W/4 and fields
aᵢ/2 + ΣⱼWᵢⱼ/4, and likewise for h. Jerrum and Sinclair's algorithm needs fields of one sign. With W ≥ 0,
non-negative biases give that. Negative biases need not.

**Case (ii).** Let Z(β) be the partition function with weights βW, and S = Σ|Wᵢⱼ|. In a schedule of ℓ equal
stages, Z(β + 1/ℓ)/Z(β) is the mean of exp(vᵀWh/ℓ) at β. Its relative variance is
Z(β + 2/ℓ)·Z(β)/Z(β + 1/ℓ)² − 1. The second derivative of log Z is the variance of vᵀWh, which has a range of
at most S. So the relative variance is at most exp(S²/(4ℓ²)) − 1.
"""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import Any

from flint import arb

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.exact import Real, ball
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Instances, Source
from exactmix.claims.expressions import Max, Min, Parameter, Quantity, Sum, ceil, eps, exp, sqrt
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, a, b, m, n
from exactmix.claims.subject import Subject
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models import draws, proposals
from exactmix.models.rbm import RBM
from exactmix.models.spin import Boltzmann
from exactmix.papers.tosh2016 import theorem_19
from exactmix.papers.tosh2016.common import (
    ASYMPTOTIC,
    RBMS,
    exact_states,
    ingredient,
    norm_product,
    row_sums,
)
from exactmix.papers.tosh2016.corollary_05 import printed_steps, weak_rbms
from exactmix.samplers.chain import GibbsChain

# Part (i): weights that are not negative, and biases of one sign.


THEOREM_17I = Claim(
    id="theorem-17i",
    title="Counting ferromagnetic RBMs",
    source=Source("Theorem 17(i)", 8),
    statement="The partition function can be approximated efficiently if no weight is negative and all "
    "biases have one sign (after Jerrum and Sinclair, 1993). " + ASYMPTOTIC,
    note="The cited algorithm needs the fields of the ±1 form to share a sign. Biases that are not negative "
    "give that. Negative ones do not, and that case is as hard as counting independent sets in bipartite "
    "graphs.",
    uses=("lemma-22", "theorem-17i/positive-biases", "theorem-17i/negative-biases"),
)


def _fields(subject: Subject) -> ExactArray:
    return subject.keep(
        "Ising fields", lambda: Boltzmann.from_rbm(subject.model_as(RBM)).to_ising().model.fields
    )


def _visible_fields(subject: Subject) -> ExactArray:
    return _fields(subject)[: subject.model_as(RBM).n]


def _hidden_fields(subject: Subject) -> ExactArray:
    return _fields(subject)[subject.model_as(RBM).n :]


def _ferromagnets(sign: int) -> Instances:
    """Return RBMs with no negative weight, whose biases all have this sign."""

    def draw(rng: draws.Rng) -> Case:
        model = proposals.rbm(rng)
        return Case(RBM(abs(model.W), sign * abs(model.a), sign * abs(model.b)))

    return endless(draw)


fields, visible_fields, hidden_fields = (
    Quantity(name, latex, compute, models=RBMS, array=True, meaning=f"the fields of {units} in the ±1 form")
    for name, latex, compute, units in (
        ("ising_fields", "f", _fields, "all units"),
        ("visible_fields", "f_v", _visible_fields, "the visible units"),
        ("hidden_fields", "f_h", _hidden_fields, "the hidden units"),
    )
)

INGREDIENTS_I = (
    ingredient(
        "theorem-17i/ising-fields",
        title="The fields of the ±1 form",
        statement="Each unit's field is half its bias and a quarter of its weights.",
        conclude=(
            visible_fields.equals(a / 2 + row_sums(W) / 4),
            hidden_fields.equals(b / 2 + row_sums(W.T) / 4),
        ),
        instances=endless(lambda rng: Case(proposals.rbm(rng))),
    ),
    ingredient(
        "theorem-17i/positive-biases",
        title="Positive biases give fields of one sign",
        statement="If no weight or bias is negative, no field is, and the cited algorithm applies.",
        assume=(W >= 0, a >= 0, b >= 0),
        conclude=(fields >= 0,),
        instances=_ferromagnets(1),
    ),
    ingredient(
        "theorem-17i/negative-biases",
        title="Negative biases give fields of one sign",
        statement="The theorem also needs the fields to share a sign when every bias is negative.",
        note="Ask for biases that are not negative, or for Ising fields of one sign.",
        assume=(W >= 0, a < 0, b < 0),
        conclude=(Min(fields) * Max(fields) >= 0,),
        instances=_ferromagnets(-1),
        counterexamples=(Case(RBM([[4]], [-1], [-3])),),
        severity="formula",
    ),
    ingredient(
        "theorem-17i/negative-biases-count",
        title="Negative biases can count independent sets",
        statement="The RBM that counts a bipartite graph's independent sets meets the theorem's hypothesis, "
        "if no visible vertex is isolated.",
        assume=(*theorem_19.FINE_GADGET, row_sums(W) > 0),
        conclude=(W >= 0, a < 0, b < 0, theorem_19.ROUNDS_TO_THE_COUNT),
        instances=theorem_19.fine_gadgets,
    ),
)


# Part (ii): anneal from zero weights to W, sampling at each stage.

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
    """Yield, for each stage, the first two moments of the estimator exp(vᵀWh/ℓ) under that stage's law."""
    model = subject.model_as(RBM)
    states = exact_states(model.n + model.m)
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
    """Return Z by summing out the hidden layer, which is independent of the annealing that it checks."""
    model = subject.model_as(RBM)
    return reals.total(
        reals.exp(model.a @ v) * _normaliser(model.b + v @ model.W) for v in exact_states(model.n).T
    )


def along_the_path(rng: draws.Rng) -> Iterator[Case]:
    for case in weak_rbms(rng):
        yield Case(case.model, **case.parameters, beta=draws.pick(rng, 0, 1, *draws.short(rng.random(6))))


@endless
def rational_schedules(rng: draws.Rng) -> Case:
    model, count = proposals.rational_rbm(rng, 2), int(rng.integers(1, 6))
    return Case(model.replace(W=model.W * count), stages=count)


@endless
def weak_schedules(rng: draws.Rng) -> Case:
    if rng.random() < 0.1:
        # One fair unit beside one that is always on has the largest variance for its range.
        return Case(RBM([[draws.log_uniform(rng, 0.01, 1.9)]], [0], [9]), stages=int(rng.integers(1, 9)))
    return Case(proposals.rbm(rng, coupling=draws.below(rng, 4), largest=3), stages=int(rng.integers(1, 9)))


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

INGREDIENTS_II = (
    ingredient(
        "theorem-17ii/every-stage-mixes",
        title="Every stage mixes fast",
        statement="Each model on the path from zero weights to W meets the repaired mixing bound of W.",
        uses=("corollary-5/repaired",),
        assume=(norm_product < 4, beta <= 1),
        conclude=(time_at <= 1 + ceil(printed_steps(norm_product)),),
        instances=along_the_path,
    ),
    ingredient(
        "theorem-17ii/ratios-multiply",
        title="The ratios multiply to Z",
        statement="Each stage's ratio of partition functions is a mean under that stage's law.",
        conclude=(annealed.equals(partition),),
        instances=rational_schedules,
    ),
    ingredient(
        "theorem-17ii/bounded-variance",
        title="Each ratio has a bounded relative variance",
        statement="The total weight is below 2√(nm), so about √(nm) stages keep every relative variance "
        "below e − 1.",
        assume=(norm_product > 0, norm_product < 4),
        conclude=(variance <= exp((Sum(abs(W)) / (2 * stages)) ** 2) - 1, Sum(abs(W)) < 2 * sqrt(n * m)),
        instances=weak_schedules,
    ),
)

CLAIMS = (THEOREM_17I, *INGREDIENTS_I, THEOREM_17II, *INGREDIENTS_II)
