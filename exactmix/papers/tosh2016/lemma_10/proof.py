"""The proof of Lemma 10, followed on the interleaved coupling of a 1 × 1 model."""

from fractions import Fraction

import numpy as np

from exactmix.claims.claim import Case, Repair, Source
from exactmix.claims.expressions import Named, lift, log
from exactmix.claims.instances import endless
from exactmix.claims.lines import Proof
from exactmix.claims.parameters import Parameter
from exactmix.models.gaussian import GaussianRBM
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.lemma_10.quantities import S1, failure, far, is_late, mean_square, waits
from exactmix.papers.tosh2016.lemma_10.statement import BOUNDED, QUARTER
from exactmix.papers.tosh2016.lemma_12.common_noise import hidden_mean_square
from exactmix.papers.tosh2016.notation_gaussian import (
    GAUSSIAN,
    M,
    apart,
    c1,
    c2,
    delta,
    delta0,
    eps0,
    frobenius_squared,
    radius,
    x,
    y,
)
from exactmix.papers.tosh2016.support import gaussian_cases


@endless
def close_starts(rng: draws.Rng) -> Case:
    """A 1 × 1 model, with starts whose first gamble comes at one of the first few steps."""
    model = gaussian_cases.gaussian(rng, draws.uniform(rng, 0.25, 0.95), shape=(1, 1))
    return _waiting_for(rng, model, draws.uniform(rng, 1.05, 4), int(rng.integers(1, 6)))


@endless
def _two_rounds(rng: draws.Rng) -> Case:
    """The same, where both an early and a late second gamble are likely."""
    length = int(rng.integers(2, 4))
    model = gaussian_cases.gaussian(rng, draws.uniform(rng, 0.8, 0.95), shape=(1, 1))
    return _waiting_for(rng, model, draws.uniform(rng, 1.1, length - 0.05), length)


def _waiting_for(rng: draws.Rng, model: GaussianRBM, wait: float, length: int) -> Case:
    deviation, weight = float(model.sigma[0]), abs(float(model.W[0, 0]))
    gap = deviation / 2 * draws.power(weight, -2 * wait)
    bound = gaussian_cases.above(rng, max(gap * gap, 10 * deviation * deviation))
    return Case(
        model,
        **gaussian_cases.pair(rng, np.array([gap])),
        T=length,
        t=length,
        K=int(rng.integers(1, 4)),
        M=bound,
    )


@endless
def _powers_of_two(rng: draws.Rng) -> Case:
    """Scalars whose logarithms cancel exactly, as the line is an equality."""
    first, second, risk, target, reach, bound = (Fraction(1, 2**k) for k in map(int, rng.integers(1, 7, 6)))
    return Case(c1=first, c2=second, delta0=risk, delta=target, eps0=reach, M=1 / bound)


T = Parameter("T", "T", kind="integer", least=1, search=(1, 6), meaning="the length of a round")
K = Parameter("K", "K", kind="integer", least=1, search=(1, 4), meaning="the number of rounds")
c, rho = frobenius_squared, Named("rho", r"\rho", frobenius_squared**2)
late_bound = c * rho**T * M / radius
second_late = waits(2 * T, x - y)
lost_twice = Named(
    "lost_twice",
    r"\Pr(X_{2T} \ne Y_{2T} \mid S_2 < 2T)",
    (failure(2 * T, x - y) - second_late) / (1 - second_late),
)
rounds = Named("K", "K", log(2 / delta) / log(1 / delta0))
length = Named("T", "T", log(2 * c1 * rounds * M / (delta * eps0)) / log(1 / (c1 * c2)))
OFF_BY_ONE = (Case(QUARTER, x=[256], y=[0], M=65536, T=2, K=1),)

PROOF = Proof("lemma-10", Source("Proof of Lemma 10", 3, "supplement"), instances=close_starts)

CLAIMS = (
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
        conclude=(hidden_mean_square <= c * apart,),
    ),
    PROOF.line(
        "step-5",
        title="Contraction across a gamble",
        statement="The expected distance is taken to contract at every step, but a gamble lost in between "
        "widens it.",
        conclude=(mean_square(T, x - y) <= rho ** (T - 1) * apart,),
        counterexamples=(Case(GaussianRBM([["1/2"]]), x=[1], y=[0], T=2),),
        repairs=(Repair("It contracts until the next gamble.", assume=(S1 >= T,)),),
    ),
    PROOF.line(
        "step-6",
        title="The exponent is off by one",
        statement="The last line turns the exponent T − 1 into T.",
        assume=BOUNDED,
        conclude=(c / radius * rho ** (T - 1) * apart <= late_bound,),
        counterexamples=OFF_BY_ONE,
        repairs=(
            Repair(
                "Keep the exponent T − 1.",
                conclude=(c / radius * rho ** (T - 1) * apart <= late_bound / rho,),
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
