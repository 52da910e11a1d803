"""Corollary 13: both Gaussian samplers converge fast when the weights are weak.

M is the paper's M*. The paper's ‖W‖_F⁴ is `frobenius_squared**2`, and its ‖(W/σ)ᵀ‖₂,₁ is `whitened_norm`.

**It is right as printed if δ ≤ ⅛ and t ≥ 3.** Let G = ‖(W/σ)ᵀ‖₂,₁² and K = log(2/δ)/log 4, so that K ≥ 2 and
δ = 2·4⁻ᴷ. The corollary's 8C and 10C both equal E = 8c₁M*GK/δ, and its condition on t says ρ^(t−1) ≤ E⁻ᴷ. As
‖W/σ‖₂² ≤ G, it is enough by S5 to show Eρ^(t−2) ≤ 16πKδ.

- If E ≤ 16: from M* ≥ 4‖σ‖² and ‖σ‖²G ≥ ‖W‖_F² we get ρ ≤ Eδ/(32K). So Eρ^(t−2) ≤ Eρ ≤ 8δ/K.
- If E > 16: t − 2 ≥ (t − 1)/2, so Eρ^(t−2) ≤ E^(1−K/2) ≤ 16^(1−K/2) = 8δ.

S5 and the notation are in docs/derivations/proofs.md. `lemma_10` derives the general repair.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

from exactmix import budget
from exactmix.certified.exact import Real
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Instances, Repair, Source
from exactmix.claims.expressions import Comparison, Expr, Max, Named, lift, log, normF
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, steps_of
from exactmix.claims.subject import Subject
from exactmix.models import draws
from exactmix.models.gaussian import ContinuousModel, NReLURBM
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
    other_model_spread,
    penalty,
    radius,
    spread,
    state,
    whitened_norm,
    x,
)
from exactmix.papers.tosh2016.lemma_10 import repaired_time
from exactmix.papers.tosh2016.theorem_11 import (
    FIRST_DIGITS,
    GAUSSIAN_WITNESSES,
    ROUNDED,
    distance,
    one_start_case,
)
from exactmix.samplers.continuous.nrelu import NReLUKernel


def _distance_or_bounds(subject: Subject, steps: Real, start: ExactArray) -> object:
    """Return an NReLU chain's distance: from closed-form bounds at first, and from a grid for more digits."""
    if subject.digits > FIRST_DIGITS:
        # The grid is slow, and no better for a tiny distance. Its time limit grows with the digits asked.
        with budget.at_most((subject.digits / 9) ** 4):
            return distance.certified(subject, steps, start)
    kernel = kernel_as(subject, NReLUKernel)
    return kernel.bounds(steps_of(steps), state(start, kernel.model.n))


def _gaussian(rng: draws.Rng) -> ContinuousModel:
    return draw_gaussian_rbm(rng, draws.below(rng, 1))


def _nrelu(rng: draws.Rng) -> ContinuousModel:
    return draw_nrelu_rbm(rng, draws.below(rng, draws.power(0.8, 0.25)))


def _corollary_cases(
    model_of: Callable[[draws.Rng], ContinuousModel], time: Expr, *, small_delta: bool = False
) -> Instances:
    """Return instances whose t is at least `time`.

    `small_delta` keeps δ ≤ ⅛ and t ≥ 3. So does every NReLU model whose distance would otherwise be slow to
    decide.
    """

    def draw(rng: draws.Rng) -> Case:
        model = model_of(rng)
        is_slow = isinstance(model, NReLURBM) and (model.m > 1 or abs(model.W).max() > Fraction(1, 10))
        if small_delta or is_slow:
            target = draws.pick(rng, 0.125, draws.log_uniform(rng, 1e-6, 0.125))
            return one_start_case(rng, model, time, all_spreads, 3, delta=target)
        return one_start_case(rng, model, time, all_spreads, 0)

    return endless(draw)


def _with_near_misses(others: Instances, time: Expr, target: float, *, rectified: bool) -> Instances:
    """Add to `others` some starts that are as far away as `time` allows for δ = `target`."""

    def cases(rng: draws.Rng) -> Iterator[Case]:
        for case in others(rng):
            yield case
            if rng.random() < 0.2:
                model = draw_low_noise_model(rng, rectified=rectified)
                yield furthest_start(model, time, all_spreads, int(rng.integers(3, 6)), delta=target)

    return cases


nrelu_distance = replace(distance, certified=_distance_or_bounds, models=NRELU)

all_spreads = Max(spread, other_model_spread, penalty)
C = Named("C", "C", M * whitened_norm**2 * frobenius_squared * log(2 / delta) / (delta * log(4)))
STATEMENT = (
    "With weak weights, and a start whose expected squared distance is at most M, the sampler "
    "is within δ of its stationary law by the stated time."
)
SMALL_DELTA = "The printed bound is right wherever δ ≤ ⅛ and t ≥ 3."


def _repairs(
    given: tuple[Comparison, ...], printed: Expr, repaired: Expr, *, rectified: bool
) -> tuple[Repair, Repair]:
    """Return the two repairs of either part: a later time, or the printed time for small δ."""
    draw_model, true_distance = (_nrelu, nrelu_distance) if rectified else (_gaussian, distance)
    late = Max(3, printed)
    rounded = Repair(
        ROUNDED,
        assume=(*given, first_time(repaired) >= repaired),
        conclude=(true_distance(first_time(repaired), x) <= delta,),
        instances=_with_near_misses(
            _corollary_cases(draw_model, repaired), repaired, 0.5, rectified=rectified
        ),
        uses=("theorem-11/repaired",),
    )
    small_delta = Repair(
        SMALL_DELTA,
        name="repaired-small-delta",
        assume=(*given, delta <= "1/8", first_time(late) >= late),
        conclude=(true_distance(first_time(late), x) <= delta,),
        instances=_with_near_misses(
            _corollary_cases(draw_model, printed, small_delta=True), printed, 0.125, rectified=rectified
        ),
        narrow="",
        uses=("theorem-11/sharper-s5",),
    )
    return rounded, small_delta


# Part (a).

given_a = (normF(W) <= 1, all_spreads <= M)
printed_a = 1 + log(2 / delta) * log(8 * C) / (log(1 / frobenius_squared**2) * log(4))
repaired_a = 1 + repaired_time(frobenius_squared, frobenius_squared, radius, lift("1/4"))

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
    digits=FIRST_DIGITS,
    counterexamples=GAUSSIAN_WITNESSES,
    severity="formula",
    repairs=_repairs(given_a, printed_a, repaired_a, rectified=False),
)

# Part (b).

given_b = (frobenius_squared**2 <= "4/5", all_spreads <= M)
printed_b = 1 + log(2 / delta) * log(10 * C) / (log(4 / (5 * frobenius_squared**2)) * log(4))
repaired_b = 1 + repaired_time(lift("5/4") * frobenius_squared, frobenius_squared, radius, lift("1/4"))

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
    digits=FIRST_DIGITS,
    counterexamples=(
        Case(NReLURBM([["0.1"]], noise="variance"), x=[20], M=500, delta="1/2", t=1),
        Case(NReLURBM([["0.1"]], noise="sd"), x=[20], M=500, delta="1/2", t=1),
        Case(NReLURBM([["0.1"]], noise="variance"), x=[1500], M=4 * 10**6, delta="1/2", t=2),
        Case(NReLURBM([["0.1"]], noise="sd"), x=[1500], M=4 * 10**6, delta="1/2", t=2),
    ),
    severity="formula",
    repairs=_repairs(given_b, printed_b, repaired_b, rectified=True),
)

CLAIMS = (COROLLARY_13A, COROLLARY_13B)
