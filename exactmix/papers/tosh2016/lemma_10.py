"""Lemma 10: two copies of the sampler contract until they are close, then gamble on meeting, and repeat.

A gamble is the paper's word for a coupled step that makes the copies equal with probability at least 1 − δ₀,
provided that they are within ε₀. Sₖ is the time of the k-th gamble.

**The repair.** Let K = ⌈log(2/δ)/log(1/δ₀)⌉ and T = max(0, ⌈log(2c₁KM/(δε₀))/log(1/ρ)⌉). Under the
interleaved coupling, the visible layers differ with probability at most δ at every t ≥ K(T + 1).

A gamble that is won keeps the chains together for good, by Definition 9(iii). Let Lₖ be the event that k
gambles have been made and lost, each within T + 1 steps of the one before, or of the start. Let Dₖ be d_v
just after the last of them. Definition 9(i) and (ii) give, by induction,

    Pr(Lₖ) ≤ δ₀ᵏ     and     E[Dₖ; Lₖ] ≤ Mδ₀ᵏ.

Until the next gamble every half-step contracts. If T + 1 steps pass without one, then d_h > ε₀ in the last of
them, after T whole steps and one half. By Markov's inequality, that and Lₖ together have probability at most
c₁ρᵀMδ₀ᵏ/ε₀ ≤ δ/(2K). Chains that still differ at time K(T + 1) have either stalled like this for some k < K,
or lost K gambles. The total is at most δ/2 + δ₀ᴷ ≤ δ.

Start the second chain from π and use fact 1: the distance from π is at most δ for t ≥ 1 + K(T + 1). That
repairs Theorem 11, and with Lemma 12 it repairs Corollary 13.

The notation, and facts 1 and 2, are those of docs/derivations/proofs.md.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, decided_sign
from exactmix.certified.parse import ExactArray, floats
from exactmix.claims.claim import Case, Claim, Proof, Repair, Source
from exactmix.claims.expressions import Expr, Max, Named, Parameter, Quantity, ceil, lift, log, t
from exactmix.claims.instances import endless
from exactmix.claims.quantities import steps_of
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models import draws
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.papers.tosh2016.couplings import InterleavedCoupling
from exactmix.papers.tosh2016.gaussian import (
    ABSTRACT,
    ADMISSIBLE,
    BOTH_CONTRACT,
    CONTINUOUS,
    GAUSSIAN,
    NOT_GAUSSIAN,
    M,
    c1,
    c2,
    delta,
    delta0,
    draw_above,
    draw_gaussian_rbm,
    draw_low_noise_model,
    draw_pair,
    draw_start,
    draw_time,
    eps0,
    first_time,
    frobenius_squared,
    furthest_start,
    granted,
    kernel_as,
    penalty,
    radius,
    reflection_admissible,
    reflection_penalty,
    state,
    unclipped_model,
    upper_value,
    visible_distance,
    x,
    y,
)
from exactmix.papers.tosh2016.lemma_12 import hidden_mean_square
from exactmix.samplers.continuous.gaussian import GaussianKernel

# Quantities of two copies of the sampler, started at x and y.


def _separation(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure | bool:
    gap = state(gap, unclipped_model(subject).n)
    if steps_of(steps) == 0:
        return any(decided_sign(entry) for entry in gap)
    return kernel_as(subject, GaussianKernel).separation(steps_of(steps), gap, subject.digits)


def _coupling(subject: Subject, gap: ExactArray) -> InterleavedCoupling:
    model = subject.model_as(GaussianRBM)
    square = unclipped_model(subject).W[0, 0] ** 2
    if model.W.size > 1 or decided_sign(square * (1 - square)) != 1:
        raise UndefinedError("the interleaved coupling is computed only at 1 × 1, for 0 < |w| < 1")
    return InterleavedCoupling(model, state(gap, 1)[0], negligible=Fraction(1, 10 ** (subject.digits + 6)))


def _failure(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure:
    return _coupling(subject, gap).failure(steps_of(steps), digits=subject.digits)


def _waiting(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure:
    return _coupling(subject, gap).waiting(steps_of(steps), digits=subject.digits)


def _mean_square(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure:
    return _coupling(subject, gap).mean_square(steps_of(steps), digits=subject.digits)


def _first_close(subject: Subject, gap: ExactArray) -> int:
    """Return S₁, the number of steps before the first gamble."""
    first = _coupling(subject, gap).first_gamble()
    if first == 1:
        raise UndefinedError("the copies start within the radius of a gamble, so S₁ is random")
    return first - 1


def _late(subject: Subject, steps: Real, gap: ExactArray) -> bool:
    return _first_close(subject, gap) >= steps


def _still_far(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure | bool:
    """Return the probability that the hidden layers of the next step are outside the radius of a gamble."""
    coupling, model = _coupling(subject, gap), subject.model_as(GaussianRBM)
    weight = model.W[0, 0]
    edge = model.sigma[0] / (2 * weight**2)
    if steps_of(steps) < coupling.first_gamble():
        return bool(abs(gap.flat[0]) * weight ** (2 * steps) >= edge)
    return coupling.failure(steps_of(steps), beyond=edge, digits=subject.digits)


def _at_time(
    name: str, latex: str, compute: Callable[..., object], meaning: str, top: int | None = 1
) -> Quantity:
    """Declare a quantity of the time and of the difference x − y of the starts."""
    return Quantity(name, latex, compute, models=GAUSSIAN, args=(t, x - y), span=(0, top), meaning=meaning)


separation = _at_time(
    "separation",
    r"{\Vert X_{#1}(v) - Y_{#1}(v) \Vert}_{TV}",
    _separation,
    "the distance between the laws of v from the starts x and y. No coupling fails less often",
)
failure = _at_time(
    "failure", r"\Pr(X_{#1}(v) \ne Y_{#1}(v))", _failure, "under the paper's interleaved coupling, at 1 × 1"
)
no_second_gamble = _at_time(
    "waiting", r"\Pr(S_2 \ge #1)", _waiting, "that the copies neither meet nor gamble twice"
)
mean_square = _at_time(
    "mean_square", r"E\,d_v(X_{#1}, Y_{#1})", _mean_square, "under the interleaved coupling", top=None
)
is_late = _at_time("late", r"\Pr(S_1 \ge #1)", _late, "0 or 1, as nothing is random before the first gamble")
far = _at_time("far", r"\Pr(Z_{#1} \ge \bar\epsilon_0)", _still_far, "Zₛ is d_h after s + 1 steps")
S1 = Quantity("S1", "S_1", _first_close, models=GAUSSIAN, args=(x - y,), meaning="the first s with Zₛ ≤ ε₀")


# Random constants and starts that meet the hypotheses. Theorem 11 uses them too.


def loose_constants(rng: draws.Rng, model: GaussianRBM) -> dict[str, float]:
    """Draw constants c₁, c₂, ε₀ and δ₀ that Lemma 12 allows, often the best ones, and a target δ."""
    best = draws.power(draws.spectral_norm(floats(model.W)), 2)
    first, second = (
        draws.short(draws.power(best, draws.pick(rng, 1, draws.uniform(rng, 0.5, 1))) * 1.002, 4)
        for _ in range(2)
    )
    return {
        "c1": first,
        "c2": second,
        "eps0": draws.short(upper_value(radius, model) * draws.pick(rng, 0.999, draws.uniform(rng, 0.05, 1))),
        "delta0": draws.pick(rng, 0.25, 0.25, 0.3, 0.5),
        "delta": draws.target(rng),
    }


def one_round_case(rng: draws.Rng, model: ContinuousModel, time: Expr, least: Expr, fewest: int) -> Case:
    """Return a case with the best constants, a δ that needs a single round, and the furthest start for it."""
    best = draws.short(draws.power(float(model.W[0, 0]), 2) * 1.002, 4)
    gamble_radius = draws.short(upper_value(radius, model) * 0.999, 4)
    steps = fewest + int(rng.integers(3))
    return furthest_start(
        model, time, least, steps, c1=best, c2=best, eps0=gamble_radius, delta0=0.25, delta=0.5
    )


def two_starts_case(rng: draws.Rng, model: GaussianRBM, time: Expr, least_bound: Expr) -> Case:
    """Draw starts x and y, constants and a time that meet the hypotheses. M is at least `least_bound`."""
    parameters: dict[str, Any] = draw_pair(rng, np.array(draw_start(rng, model)))
    parameters |= loose_constants(rng, model)
    parameters["M"] = draw_above(
        rng, max(upper_value(each, model, parameters) for each in (visible_distance, least_bound))
    )
    return Case(model, t=draw_time(rng, upper_value(time, model, parameters)), **parameters)


# The lemma as printed, and its repair.


def printed_time(c1: Expr, c2: Expr, eps0: Expr, delta0: Expr, M: Expr = M, delta: Expr = delta) -> Expr:
    """Return the printed bound on the time. Later results put their own constants into it."""
    rounds = log(2 / delta) / log(1 / delta0)
    return rounds / log(1 / (c1 * c2)) * log(2 * c1 * M / (delta * eps0) * rounds)


def repaired_time(c1: Expr, c2: Expr, eps0: Expr, delta0: Expr) -> Expr:
    """Return the time of K rounds, each of T contracting steps and one gamble."""
    K = Named("K", "K", ceil(log(2 / delta) / log(1 / delta0)))
    T = Named("T", "T", Max(0, ceil(log(2 * c1 * K * M / (delta * eps0)) / log(1 / (c1 * c2)))))
    return K * (T + 1)


PRINTED_TIME = printed_time(c1, c2, eps0, delta0)
REPAIRED_TIME = repaired_time(c1, c2, radius, delta0)


@endless
def _printed_cases(rng: draws.Rng) -> Case:
    return two_starts_case(
        rng, draw_gaussian_rbm(rng, draws.below(rng, 0.95), operator=True), PRINTED_TIME, penalty
    )


@endless
def _repaired_cases(rng: draws.Rng) -> Case:
    if rng.random() < 0.2:
        return one_round_case(rng, draw_low_noise_model(rng), REPAIRED_TIME, reflection_penalty, 1)
    model = draw_gaussian_rbm(rng, draws.log_uniform(rng, 0.01, 0.5), shape=(1, 1))
    return two_starts_case(rng, model, REPAIRED_TIME, reflection_penalty)


QUARTER_WEIGHT_MODEL = GaussianRBM([["1/4"]])
printed_t, repaired_t = first_time(PRINTED_TIME), first_time(REPAIRED_TIME)
BOUNDED = (visible_distance <= M, reflection_penalty <= M)

LEMMA_10 = Claim(
    id="lemma-10",
    title="Contraction and gambles make two copies meet",
    source=Source("Lemma 10", 6),
    statement="If both conditionals contract and one is gamble admissible, then some Markovian coupling has "
    "met by the stated time, except with probability δ.",
    note="Checked on Gaussian-Gaussian models, with constants that Lemma 12 allows. The left side is the "
    "least failure probability of any coupling, so a violation rules them all out.",
    uses=("lemma-10/step-2", "lemma-10/step-5", "lemma-10/step-6"),
    assume=(visible_distance <= M, *ADMISSIBLE, printed_t >= PRINTED_TIME),
    conclude=(separation(printed_t, x - y) <= delta,),
    instances=_printed_cases,
    narrow="Gaussian-Gaussian models only",
    counterexamples=(
        Case(QUARTER_WEIGHT_MODEL, x=[64], y=[0], M=4096, delta="1/2", t=1),
        Case(QUARTER_WEIGHT_MODEL, x=[4 * 16**5], y=[0], M=16**11, delta="1/2", t=5),
    ),
    severity="formula",
    repairs=(
        Repair(
            "Round K and T up, and give each of the K rounds one more step for its gamble. "
            "Checked on the paper's own interleaved coupling." + NOT_GAUSSIAN,
            assume=(
                visible_distance <= M,
                *BOTH_CONTRACT,
                granted(reflection_admissible(radius, delta0, M)),
                repaired_t >= REPAIRED_TIME,
            ),
            conclude=(failure(repaired_t, x - y) <= delta,),
            instances=_repaired_cases,
            proved_for=ABSTRACT,
        ),
    ),
)


# The proof, checked on the interleaved coupling of a 1 × 1 model.


@endless
def close_starts(rng: draws.Rng) -> Case:
    """Draw a 1 × 1 model, with starts whose first gamble comes in the first few steps."""
    model = draw_gaussian_rbm(rng, draws.uniform(rng, 0.25, 0.95), shape=(1, 1))
    return _case_with_first_gamble_after(rng, model, draws.uniform(rng, 1.05, 4), int(rng.integers(1, 6)))


@endless
def _two_rounds(rng: draws.Rng) -> Case:
    """Draw a 1 × 1 model and starts for which both an early and a late second gamble are likely."""
    length = int(rng.integers(2, 4))
    model = draw_gaussian_rbm(rng, draws.uniform(rng, 0.8, 0.95), shape=(1, 1))
    return _case_with_first_gamble_after(rng, model, draws.uniform(rng, 1.1, length - 0.05), length)


def _case_with_first_gamble_after(rng: draws.Rng, model: GaussianRBM, wait: float, length: int) -> Case:
    """Return starts that contract to the radius of a gamble in about `wait` steps, with T = t = `length`."""
    deviation, weight = float(model.sigma[0]), abs(float(model.W[0, 0]))
    gap = deviation / 2 * draws.power(weight, -2 * wait)
    bound = draw_above(rng, max(gap * gap, 10 * deviation * deviation))
    return Case(
        model,
        **draw_pair(rng, np.array([gap])),
        T=length,
        t=length,
        K=int(rng.integers(1, 4)),
        M=bound,
    )


@endless
def _powers_of_two(rng: draws.Rng) -> Case:
    """Draw powers of two, whose logarithms cancel exactly. That is needed to confirm an equality."""
    first, second, risk, target, gamble_radius, bound = (
        Fraction(1, 2**k) for k in map(int, rng.integers(1, 7, 6))
    )
    return Case(c1=first, c2=second, delta0=risk, delta=target, eps0=gamble_radius, M=1 / bound)


T = Parameter("T", "T", kind="integer", least=1, search=(1, 6), meaning="the length of a round")
K = Parameter("K", "K", kind="integer", least=1, search=(1, 4), meaning="the number of rounds")
c, rho = frobenius_squared, Named("rho", r"\rho", frobenius_squared**2)
late_bound = c * rho**T * M / radius
second_late = no_second_gamble(2 * T, x - y)
lost_twice = Named(
    "lost_twice",
    r"\Pr(X_{2T} \ne Y_{2T} \mid S_2 < 2T)",
    (failure(2 * T, x - y) - second_late) / (1 - second_late),
)
rounds = Named("K", "K", log(2 / delta) / log(1 / delta0))
length = Named("T", "T", log(2 * c1 * rounds * M / (delta * eps0)) / log(1 / (c1 * c2)))
OFF_BY_ONE = (Case(QUARTER_WEIGHT_MODEL, x=[256], y=[0], M=65536, T=2, K=1),)

PROOF = Proof("lemma-10", Source("Proof of Lemma 10", 3, "supplement"), instances=close_starts)

LINES = (
    PROOF.line(
        "step-1",
        title="Late gambles and lost gambles",
        statement="Failure is split into a late gamble, term (a), and lost gambles, term (b). Checked for K "
        "= 2.",
        note="The display is read with three slips of notation mended: S₁ ≤ T − 1 in its first line, ≤ in "
        "its last, and the visible layers in place of the joint states. All steps are checked on the "
        "interleaved coupling at 1 × 1, with c₁ = c₂ = w² and δ₀ = ¼.",
        assume=(S1 <= T - 1,),
        conclude=(failure(2 * T, x - y) <= is_late(T, x - y) + second_late + lost_twice,),
        instances=_two_rounds,
        narrow="K = 2 only",
    ),
    PROOF.line(
        "step-2",
        title="A late gamble is not being far at T",
        statement="A late first gamble is equated with being far at time T. But S₁ ≥ T speaks only of the "
        "times before T.",
        conclude=(is_late(T, x - y).equals(far(T, x - y)),),
        counterexamples=OFF_BY_ONE,
        repairs=(
            Repair(
                "A late gamble implies being far at time T − 1.",
                conclude=(is_late(T, x - y) <= far(T - 1, x - y),),
            ),
        ),
    ),
    PROOF.line(
        "step-3",
        title="Markov's inequality",
        statement="Markov's inequality bounds the chance of being far.",
        conclude=(far(T, x - y) <= c * mean_square(T, x - y) / radius,),
    ),
    PROOF.line(
        "step-4",
        title="The hidden half-step",
        statement="The hidden half-step contracts by c₁.",
        models=GAUSSIAN,
        conclude=(hidden_mean_square <= c * visible_distance,),
    ),
    PROOF.line(
        "step-5",
        title="Contraction across a gamble",
        statement="The expected distance is taken to contract at every step, but a gamble lost in between "
        "widens it.",
        conclude=(mean_square(T, x - y) <= rho ** (T - 1) * visible_distance,),
        counterexamples=(Case(GaussianRBM([["1/2"]]), x=[1], y=[0], T=2),),
        repairs=(Repair("It contracts until the next gamble.", assume=(S1 >= T,)),),
    ),
    PROOF.line(
        "step-6",
        title="The exponent is off by one",
        statement="The last line turns the exponent T − 1 into T.",
        models=CONTINUOUS,
        families=GAUSSIAN,
        assume=BOUNDED,
        conclude=(c / radius * rho ** (T - 1) * visible_distance <= late_bound,),
        counterexamples=OFF_BY_ONE,
        repairs=(
            Repair(
                "Keep the exponent T − 1.",
                conclude=(c / radius * rho ** (T - 1) * visible_distance <= late_bound / rho,),
            ),
        ),
    ),
    PROOF.line(
        "step-7",
        title="The bound on term (a)",
        statement="So the resulting bound on term (a) is off by one step.",
        assume=BOUNDED,
        conclude=(is_late(T, x - y) <= late_bound,),
        counterexamples=OFF_BY_ONE,
        repairs=(Repair("Wait one step longer.", conclude=(is_late(T + 1, x - y) <= late_bound,)),),
    ),
    PROOF.line(
        "step-8",
        page=4,
        title="The bound on term (b)",
        statement="Term (b): K gambles are all lost with probability at most δ₀ᴷ. Checked for K = 2.",
        assume=(S1 <= T - 1,),
        conclude=(lost_twice <= lift("1/4") ** 2,),
        instances=_two_rounds,
        narrow="K = 2 only",
    ),
    PROOF.line(
        "step-9",
        page=4,
        title="The two terms together",
        statement="The two terms together bound the failure after KT steps.",
        assume=BOUNDED,
        conclude=(failure(K * T, x - y) <= K * late_bound + lift("1/4") ** K,),
        counterexamples=OFF_BY_ONE,
        repairs=(
            Repair(
                "They bound it after K(T + 1) steps.",
                conclude=(failure(K * (T + 1), x - y) <= K * late_bound + lift("1/4") ** K,),
            ),
        ),
    ),
    PROOF.line(
        "step-10",
        page=4,
        title="The choice of K and T",
        statement="The chosen K and T make each term δ/2. They need not be whole numbers, though the proof "
        "counts with them.",
        assume=(c1 * c2 < 1,),
        conclude=(c1 * (c1 * c2) ** length * rounds * M / eps0 + delta0**rounds <= delta,),
        instances=_powers_of_two,
    ),
)

CLAIMS = (LEMMA_10, *LINES)
