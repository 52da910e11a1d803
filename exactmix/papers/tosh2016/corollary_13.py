"""Corollary 13: both Gaussian samplers converge fast when the weights are weak.

M is the paper's M*. The paper's ‖W‖_F⁴ is `frobenius_squared**2`, and its ‖(W/σ)ᵀ‖₂,₁ is `whitened`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

from exactmix import budget
from exactmix.certified.exact import Real
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Instances, Repair, Source
from exactmix.claims.expressions import Expr, Max, Named, lift, log, normF
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, steps_of
from exactmix.claims.subject import Subject
from exactmix.models.gaussian import ContinuousModel, NReLURBM
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.gaussian import (
    GAUSSIAN,
    NRELU,
    M,
    delta,
    draw_gaussian_rbm,
    draw_low_noise_model,
    draw_nrelu_rbm,
    first_time,
    frobenius_squared,
    furthest_start,
    kernel_as,
    other_spread,
    penalty,
    radius,
    spread,
    state,
    whitened,
    x,
)
from exactmix.papers.tosh2016.lemma_10 import repaired_time
from exactmix.papers.tosh2016.theorem_11 import GAUSSIAN_WITNESSES, ROUGH, ROUNDED, distance, from_start
from exactmix.samplers.continuous.nrelu import NReLUKernel


def _distance_or_bounds(subject: Subject, steps: Real, start: ExactArray) -> object:
    """An NReLU distance takes a grid, so its closed-form bounds get the first try."""
    if subject.digits > ROUGH:
        # For a tiny distance the bracket is as good as a slow grid. Only a close call gets more time.
        with budget.at_most((subject.digits / 9) ** 4):
            return distance.certified(subject, steps, start)
    chain = kernel_as(subject, NReLUKernel)
    return chain.bounds(steps_of(steps), state(start, chain.model.n))


def _gaussian(rng: draws.Rng) -> ContinuousModel:
    return draw_gaussian_rbm(rng, draws.below(rng, 1))


def _nrelu(rng: draws.Rng) -> ContinuousModel:
    return draw_nrelu_rbm(rng, draws.below(rng, draws.power(0.8, 0.25)))


def _corollary_cases(
    model_of: Callable[[draws.Rng], ContinuousModel], time: Expr, *, safe: bool = False
) -> Instances:
    """`safe` keeps δ ≤ ⅛ and t ≥ 3, as does any NReLU model whose distance is slow or only bracketed."""

    def draw(rng: draws.Rng) -> Case:
        model = model_of(rng)
        if safe or (model.type == "nrelu-rbm" and (model.m > 1 or abs(model.W).max() > Fraction(1, 10))):
            target = draws.pick(rng, 0.125, draws.log_uniform(rng, 1e-6, 0.125))
            return from_start(rng, model, time, all_spreads, 3, delta=target)
        return from_start(rng, model, time, all_spreads, 0)

    return endless(draw)


def _with_near_misses(others: Instances, time: Expr, target: float, *, rectified: bool = False) -> Instances:
    """Among `others`, starts that are as far as the time allows for this δ."""

    def cases(rng: draws.Rng) -> Iterator[Case]:
        for case in others(rng):
            yield case
            if rng.random() < 0.2:
                model = draw_low_noise_model(rng, rectified=rectified)
                yield furthest_start(model, time, all_spreads, int(rng.integers(3, 6)), delta=target)

    return cases


nrelu_distance = replace(distance, certified=_distance_or_bounds, models=NRELU)

all_spreads = Max(spread, other_spread, penalty)
C = Named("C", "C", M * whitened**2 * frobenius_squared * log(2 / delta) / (delta * log(4)))
STATEMENT = (
    "With weak weights, and a start whose expected squared distance is at most M, the sampler "
    "is within δ of its stationary law by the stated time."
)
SMALL_DELTA = "The printed bound is right wherever δ ≤ ⅛ and t ≥ 3."

# Part (a).

given_a = (normF(W) <= 1, all_spreads <= M)
printed_a = 1 + log(2 / delta) * log(8 * C) / (log(1 / frobenius_squared**2) * log(4))
repaired_a = 1 + repaired_time(frobenius_squared, frobenius_squared, radius, lift("1/4"))
late_a = Max(3, printed_a)

COROLLARY_13A = Claim(
    id="corollary-13a",
    title="Weak Gaussian-Gaussian RBMs converge fast",
    source=Source("Corollary 13(a)", 7),
    statement=STATEMENT,
    uses=("theorem-11", "lemma-12a", "lemma-12c"),
    models=GAUSSIAN,
    assume=(*given_a, first_time(printed_a) >= printed_a),
    conclude=(distance(first_time(printed_a), x) <= delta,),
    instances=_corollary_cases(_gaussian, printed_a),
    digits=ROUGH,
    counterexamples=GAUSSIAN_WITNESSES,
    severity="formula",
    repairs=(
        Repair(
            ROUNDED,
            assume=(*given_a, first_time(repaired_a) >= repaired_a),
            conclude=(distance(first_time(repaired_a), x) <= delta,),
            instances=_with_near_misses(_corollary_cases(_gaussian, repaired_a), repaired_a, 0.5),
            uses=("theorem-11/repaired",),
        ),
        Repair(
            SMALL_DELTA,
            name="repaired-small-delta",
            assume=(*given_a, delta <= "1/8", first_time(late_a) >= late_a),
            conclude=(distance(first_time(late_a), x) <= delta,),
            instances=_with_near_misses(_corollary_cases(_gaussian, printed_a, safe=True), printed_a, 0.125),
            uses=("theorem-11/sharper-s5",),
        ),
    ),
)

# Part (b).

given_b = (frobenius_squared**2 <= "4/5", all_spreads <= M)
printed_b = 1 + log(2 / delta) * log(10 * C) / (log(4 / (5 * frobenius_squared**2)) * log(4))
repaired_b = 1 + repaired_time(lift("5/4") * frobenius_squared, frobenius_squared, radius, lift("1/4"))
late_b = Max(3, printed_b)

COROLLARY_13B = Claim(
    id="corollary-13b",
    title="Weak Gaussian-NReLU RBMs converge fast",
    source=Source("Corollary 13(b)", 7),
    statement=STATEMENT,
    uses=("theorem-11", "lemma-12a", "lemma-12b", "lemma-12c"),
    models=NRELU,
    assume=(*given_b, first_time(printed_b) >= printed_b),
    conclude=(nrelu_distance(first_time(printed_b), x) <= delta,),
    instances=_corollary_cases(_nrelu, printed_b),
    narrow="δ > ⅛ or t < 3 only with one hidden unit and weights of at most 0.1",
    digits=ROUGH,
    counterexamples=(
        Case(NReLURBM([["0.1"]], noise="variance"), x=[20], M=500, delta="1/2", t=1),
        Case(NReLURBM([["0.1"]], noise="sd"), x=[20], M=500, delta="1/2", t=1),
        Case(NReLURBM([["0.1"]], noise="variance"), x=[1500], M=4 * 10**6, delta="1/2", t=2),
        Case(NReLURBM([["0.1"]], noise="sd"), x=[1500], M=4 * 10**6, delta="1/2", t=2),
    ),
    severity="formula",
    repairs=(
        Repair(
            ROUNDED,
            assume=(*given_b, first_time(repaired_b) >= repaired_b),
            conclude=(nrelu_distance(first_time(repaired_b), x) <= delta,),
            instances=_with_near_misses(
                _corollary_cases(_nrelu, repaired_b), repaired_b, 0.5, rectified=True
            ),
            uses=("theorem-11/repaired",),
        ),
        Repair(
            SMALL_DELTA,
            name="repaired-small-delta",
            assume=(*given_b, delta <= "1/8", first_time(late_b) >= late_b),
            conclude=(nrelu_distance(first_time(late_b), x) <= delta,),
            instances=_with_near_misses(
                _corollary_cases(_nrelu, printed_b, safe=True), printed_b, 0.125, rectified=True
            ),
            narrow="",
            uses=("theorem-11/sharper-s5",),
        ),
    ),
)

CLAIMS = (COROLLARY_13A, COROLLARY_13B)
