"""Theorem 11: from a start that is not too far, the sampler converges."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Instances, Proof, Repair, Source
from exactmix.claims.expressions import (
    Expr,
    Max,
    Min,
    Named,
    Parameter,
    Quantity,
    lift,
    log,
    norm2,
    pi,
    sqrt,
    t,
)
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, m, n, sigma, steps_of
from exactmix.claims.subject import Subject
from exactmix.models import draws
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.papers.tosh2016.common import sharper
from exactmix.papers.tosh2016.gaussian import (
    ABSTRACT,
    ADMISSIBLE,
    BOTH_CONTRACT,
    CONTINUOUS,
    GAUSSIAN,
    NOT_GAUSSIAN,
    M,
    admissible,
    best_contraction,
    c1,
    c2,
    delta,
    delta0,
    draw_above,
    draw_gaussian_rbm,
    draw_low_noise_model,
    draw_nrelu_rbm,
    draw_start,
    draw_time,
    eps0,
    expansion,
    first_time,
    frobenius_squared,
    granted,
    penalty,
    radius,
    spread,
    state,
    unclipped_kernel,
    unclipped_model,
    upper_value,
    visible_distance,
    x,
    y,
)
from exactmix.papers.tosh2016.lemma_10 import (
    PRINTED_TIME,
    QUARTER_WEIGHT_MODEL,
    close_starts,
    failure,
    loose_constants,
    one_round_case,
    printed_time,
    repaired_time,
    separation,
    two_starts_case,
)

# The digits first asked of a drawn instance. Witnesses, and cases left undecided, get nine or more.
FIRST_DIGITS = 2


def _distance(subject: Subject, steps: Real, start: ExactArray) -> Enclosure:
    return unclipped_kernel(subject).distance(
        steps_of(steps), state(start, unclipped_model(subject).n), digits=subject.digits
    )


distance = Quantity(
    "distance",
    r"{\Vert X_{#1} - \pi \Vert}_{TV}",
    _distance,
    models=CONTINUOUS,
    args=(t, x),
    span=(0, 1),
    meaning="the distance from the stationary law, from the visible start x",
)


def one_start_case(
    rng: draws.Rng, model: ContinuousModel, time: Expr, bound: Expr, least: int, **given: Any
) -> Case:
    """Draw a start x, a target δ, an M that is at least `bound`, and a t that is at least
    `time` and `least`.
    """
    parameters = {"x": draw_start(rng, model), "delta": draws.target(rng)} | given
    parameters["M"] = draw_above(rng, upper_value(bound, model, parameters))
    return Case(
        model,
        t=draw_time(rng, upper_value(time, model, parameters), least),
        **parameters,
    )


def _theorem_cases(time: Expr) -> Instances:
    def draw(rng: draws.Rng) -> Case:
        if rng.random() < 0.2:
            return one_round_case(rng, draw_low_noise_model(rng), time, Max(spread, penalty), 2)
        model = draw_gaussian_rbm(rng, draws.below(rng, 0.95), operator=True)
        return one_start_case(rng, model, time, Max(spread, penalty), 0, **loose_constants(rng, model))

    return endless(draw)


GAUSSIAN_WITNESSES = (
    Case(GaussianRBM([["0.1"]]), x=[2000], M=6250000, delta="1/2", t=2),
    Case(GaussianRBM([["1/2"]]), x=[10**6], M=2 * 10**12, delta="3/4", t=9),
)
ROUNDED = "Use the repaired Lemma 10: round K and T up, and add a step to each round."

printed = 1 + PRINTED_TIME
repaired = 1 + repaired_time(c1, c2, eps0, delta0)
printed_t, repaired_t = first_time(printed), first_time(repaired)

THEOREM_11 = Claim(
    id="theorem-11",
    title="Convergence from a start at a bounded distance",
    source=Source("Theorem 11", 6),
    statement="Under the hypotheses of Lemma 10, one more step brings the sampler within δ of its "
    "stationary law.",
    note="Checked on Gaussian-Gaussian models, with constants that Lemma 12 allows.",
    narrow="Gaussian-Gaussian models only",
    uses=("lemma-10",),
    models=GAUSSIAN,
    assume=(spread <= M, *ADMISSIBLE, printed_t >= printed),
    conclude=(distance(printed_t, x) <= delta,),
    instances=_theorem_cases(printed),
    digits=FIRST_DIGITS,
    counterexamples=GAUSSIAN_WITNESSES,
    severity="formula",
    repairs=(
        Repair(
            ROUNDED + NOT_GAUSSIAN,
            assume=(spread <= M, *BOTH_CONTRACT, granted(admissible), repaired_t >= repaired),
            conclude=(distance(repaired_t, x) <= delta,),
            instances=_theorem_cases(repaired),
            uses=("lemma-10/repaired",),
            proved_for=ABSTRACT,
        ),
    ),
)


# The proof, and the remarks that lead up to it.

# The chances of the six ways in which X and Y can agree or not, and lie in a set A or not.
_CELLS = {
    "met": ("p", "X = Y, in A"),
    "both": ("q_{11}", "X ≠ Y, both in A"),
    "only_x": ("q_{10}", "only X in A"),
    "only_y": ("q_{01}", "only Y in A"),
    "neither": ("q_{00}", "X ≠ Y, neither in A"),
}
_met, _both, _only_x, _only_y, _neither = (
    Parameter(name, latex, least=0, search=(0, 1), meaning=f"the chance of {event}")
    for name, (latex, event) in _CELLS.items()
)
_differ = Named("differ", r"\Pr(X \ne Y)", _both + _only_x + _only_y + _neither)
_x_inside = Named("x_inside", r"\Pr(X \in A)", _met + _both + _only_x)
_y_outside = Named("y_outside", r"\Pr(Y \notin A)", 1 - (_met + _both + _only_y))


@endless
def _joint_laws(rng: draws.Rng) -> Case:
    return Case(**dict(zip(_CELLS, draws.law(rng, 6), strict=False)))


@endless
def _one_step_later(rng: draws.Rng) -> Case:
    model = draw_gaussian_rbm(rng, draws.below(rng, 0.95), operator=True)
    return two_starts_case(rng, model, 1 + PRINTED_TIME, penalty)


def _never_met(low_noise: bool) -> Instances:
    """Return 1 × 1 cases whose copies cannot meet in time: from far starts, or with low
    noise from near ones.
    """

    def draw(rng: draws.Rng) -> Case:
        w, steps, target = (
            draws.short(draws.uniform(rng, 0.3, 0.95), 2),
            int(rng.integers(1, 20)),
            draws.target(rng),
        )
        gap = draws.short(2.1 / (draws.power(w, 2 * steps) * np.sqrt(target * (1 - w * w))))
        scale = draws.short(1 / gap) if low_noise else 1
        return Case(
            GaussianRBM([[w]], sigma=[scale], s=[scale]),
            x=[1 if low_noise else gap],
            y=[0],
            t=steps,
            delta=target,
        )

    return endless(draw)


# By Chebyshev's inequality these keep the two laws apart, as Var v stays below its stationary value.
_gap_exceeds_noise = (
    (n * m).equals(1),
    frobenius_squared < 1,
    frobenius_squared ** (2 * t) * visible_distance * delta
    >= 4 * Named("second_moment", r"E_\pi v^2", spread(0 * x)),
)
_almost_never_meet = (separation > 1 - delta,)

PROOF = Proof("theorem-11", Source("Proof of Theorem 11", 6))
BEFORE = Proof("theorem-11", Source("Before Theorem 11", 6))
OPENING = Proof("theorem-11", Source("Section 4", 6))

LINES = (
    PROOF.line(
        "step-1",
        title="The coupling inequality",
        statement="X lies in A whenever it has met a Y that does, which fails only if they differ or Y is "
        "outside.",
        assume=(_met + _differ <= 1,),
        conclude=(_x_inside >= _met, _met >= 1 - (_differ + _y_outside)),
        instances=_joint_laws,
    ),
    PROOF.line(
        "step-2",
        title="Met copies stay together",
        statement="Copies whose visible units have met stay together. Checked on the interleaved coupling at "
        "1 × 1.",
        assume=(t >= 1,),
        conclude=(failure <= failure(t - 1, x - y),),
        instances=close_starts,
    ),
    PROOF.line(
        "step-3",
        title="The use of Lemma 10",
        statement="Lemma 10, as printed, bounds the failure one step earlier by δ. No coupling fails less "
        "than the left side.",
        note="It holds from the time of the repaired Lemma 10 on.",
        assume=(visible_distance <= M, *ADMISSIBLE, t >= 1 + PRINTED_TIME),
        conclude=(separation(t - 1, x - y) <= delta,),
        instances=_one_step_later,
        counterexamples=(Case(QUARTER_WEIGHT_MODEL, x=[64], y=[0], M=4096, delta="1/2", t=2),),
    ),
    BEFORE.line(
        "remark-far-starts",
        title="Why the start must be bounded",
        statement="For any time there are starts so far apart that every coupling has almost surely failed.",
        assume=_gap_exceeds_noise,
        conclude=_almost_never_meet,
        instances=_never_met(low_noise=False),
    ),
    OPENING.line(
        "remark-contraction-alone",
        title="Why a gamble is needed",
        statement="Contraction alone bounds no time, even from close starts: less noise changes neither "
        "constant.",
        assume=(visible_distance <= 1, *_gap_exceeds_noise),
        conclude=_almost_never_meet,
        instances=_never_met(low_noise=True),
    ),
)


# S5: the distance falls geometrically, with no gamble. docs/derivations/proofs.md has the proof.


def _s5_cases(rng: draws.Rng) -> Iterator[Case]:
    yield Case(GaussianRBM(0.8 * np.eye(4)), x=[1] * 4, M=16, t=5)
    while True:
        model: ContinuousModel = draw_gaussian_rbm(rng, draws.below(rng, 0.99), operator=True)
        steps, furthest = int(rng.integers(2, 30)), 1e4
        family = rng.random()
        if family > 0.7:
            # With little hidden noise the last half-step loses nothing, and the bound is nearly met.
            model = GaussianRBM(model.W, model.a, sigma=model.sigma, s=["0.01"] * model.m)
        elif family < 0.15:
            model = draw_nrelu_rbm(rng, draws.uniform(rng, 0.1, 0.3), shape=(int(rng.integers(1, 4)), 1))
            steps, furthest = int(rng.integers(2, 4)), 100
        start = draw_start(rng, model, furthest)
        yield Case(
            model,
            x=start,
            t=steps,
            M=draw_above(rng, upper_value(spread, model, {"x": start})),
        )


hidden_rate = Named("hidden_contraction", "c_1", expansion * best_contraction)
rho = Named("rho", r"\rho", hidden_rate * best_contraction)
s5_time = first_time(2 + log(8 * norm2(W / sigma) ** 2 * hidden_rate * M / pi) / log(1 / rho), 2)
S5_BOUND = norm2(W / sigma) * sqrt(hidden_rate * M * rho ** (s5_time - 2) / (2 * pi))

SHARPER = (
    sharper(
        "theorem-11/sharper-s5",
        title="S5: the distance falls geometrically",
        statement="For both Gaussian models no gamble is needed, so the time is of order log(1/δ) and not "
        "its square. The operator norm replaces the Frobenius norm.",
        note="The factor compares times: that of Theorem 11, for the distance that this bound gives at t, "
        "over t.",
        assume=(rho < 1, spread <= M, s5_time >= 2),
        conclude=(distance(s5_time, x) <= S5_BOUND,),
        beats=Max(
            1,
            1
            + printed_time(
                hidden_rate, best_contraction, radius, lift("1/4"), Max(M, penalty), Min(S5_BOUND, "1/2")
            ),
        )
        / t,
        instances=_s5_cases,
        digits=FIRST_DIGITS,
    ),
)

CLAIMS = (THEOREM_11, *LINES, *SHARPER)
