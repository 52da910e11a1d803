"""Theorem 3: contractive conditionals make the sampler mix fast.

**The repair.** If π > 0 and 0 < ρ < 1, then τ(ε) ≤ 1 + max(0, ⌈log(C/ε)/log(1/ρ)⌉).

The displayed lines of the paper's proof are right, and give Pr(Xₜ ≠ Yₜ) ≤ Cρ^(t−1) for whole t ≥ 1. The
stated t is the first at which that is at most ε. Fact 2 makes the inequality strict.

**Corollaries 5, 6 and 8.** For Hamming distances C ≤ N, and Lemma 4 gives ρ = P/4. If 0 < P < 4 and ε < 1,
the quotient is positive. So τ(ε) ≤ 1 + ⌈log(N/ε)/log(4/P)⌉ for an RBM or an unrolled DBM. For a softmax RBM,
Lemma 7 multiplies P by C(K, 2).

The notation, and facts 1 and 2, are those of docs/derivations/proofs.md.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, reduce
from itertools import combinations
from typing import Any, TypeAlias

from flint import arb, fmpq

from exactmix import budget
from exactmix.certified.exact import Real, ball
from exactmix.certified.parse import ExactArray
from exactmix.certified.rationals import to_fmpq
from exactmix.claims.claim import Case, Claim, Proof, Repair, Slice, Source
from exactmix.claims.expressions import Expr, Max, Min, Named, Quantity, ceil, eps, log
from exactmix.claims.instances import endless
from exactmix.claims.quantities import steps_of, tau
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models import draws, proposals
from exactmix.models.norms import norm1
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.common import FAMILY_DRAWS, RBMS, t
from exactmix.papers.tosh2016.contraction import (
    SEMIMETRICS,
    Side,
    State,
    best_c1,
    best_c2,
    c1,
    c2,
    coupled_layer,
    gamma_h_max,
    gamma_h_min,
    gamma_v_max,
    gamma_v_min,
    given_state,
    semimetric,
    with_states,
    x,
    y,
)


@endless
def contracting_models(rng: draws.Rng) -> Case:
    """Draw a model with contraction constants: the best ones, Lemma 4's, larger ones, or another
    semimetric's.
    """
    target = draws.target(rng)
    constants = draws.pick(rng, "best", "best", "best", "rational", "printed", "loose", "other", "other")
    if constants == "best":
        family = draws.pick(rng, *FAMILY_DRAWS)
        return Case(family(rng, coupling=draws.below(rng, 20)), eps=target)
    if constants == "rational":
        # Logarithms of rationals make the best constants rational, so c₁ and c₂ can equal them exactly.
        odds = rng.integers(1, 6, size=(*draws.shape(rng, 2), 2))
        return Case(RBM([[f"log({p}/{q})" for p, q in row] for row in odds]), eps=target)
    model = proposals.rbm(rng, coupling=draws.below(rng, 4), largest=2 if constants == "other" else 4)
    if constants == "other":
        return Case(model, eps=target, semimetric=draws.pick(rng, "weighted", "squared", "discrete"))
    visible, hidden = norm1(model.W) / 2, norm1(model.W.T) / 2
    if constants == "loose":
        visible = max(visible, Fraction(str(draws.short(draws.below(rng, 1) / float(hidden)))))
    return Case(model, eps=target, c1=visible, c2=hidden)


C = Named("C", "C", Min(gamma_v_max / gamma_v_min, gamma_h_max / gamma_h_min, c2 * gamma_v_max / gamma_h_min))
contracting_steps = log(C / eps) / log(1 / (c1 * c2))

THEOREM_3 = Claim(
    id="theorem-3",
    title="Contractive conditionals mix fast",
    source=Source("Theorem 3", 4),
    statement="If each half-step contracts a semimetric in expectation, and the product of the two "
    "constants is below 1, the mixing time is logarithmic in 1/ε.",
    note="γ is the least or greatest distance between different states of one layer. Between joint "
    "states, as typeset, the least would be 0.",
    uses=("lemma-2",),
    assume=(best_c1(semimetric) <= c1, best_c2(semimetric) <= c2, c1 * c2 < 1),
    conclude=(tau <= 1 + contracting_steps,),
    instances=contracting_models,
    narrow="RBMs, softmax RBMs and DBMs under four semimetrics only",
    counterexamples=(
        Case(RBM([["0.4"]]), eps="0.01", c1="0.2", c2="0.2"),
        Case(RBM([["0.1"]]), eps="1/4", c1=36, c2="0.025"),
    ),
    slices=(Slice("[[0.4]]", {"eps": "0.001:0.5"}, {"c1": "0.2", "c2": "0.2"}),),
    severity="formula",
    repairs=(
        Repair(
            "Round the quotient up, and take max(0, ·) of it. Rounding alone is not enough, as the quotient "
            "is negative when C < ε.",
            conclude=(tau <= 1 + Max(0, ceil(contracting_steps)),),
            uses=("lemma-2/repaired",),
        ),
    ),
)


# Two copies of an RBM's sampler under the paper's coupling: maximal, unit by unit.
#
# The law of the pair is summed in rationals where it is rational, and otherwise in balls.

Pair: TypeAlias = tuple[State, State]

_SECONDS_A_TERM = 2e-5


def _rational_or_ball(mass: Real) -> Any:
    return to_fmpq(mass) if isinstance(mass, Fraction) else ball(mass)


@cache
def _distance(metric: str, pair: Pair) -> fmpq:
    return to_fmpq(SEMIMETRICS[metric](*pair))


def _kernel(subject: Subject, drawn: Side, pair: Pair) -> dict[Pair, Any]:
    """Return the joint law of the two copies of the layer `drawn`, given this pair of states of the other."""
    key = ("coupled layer", drawn, pair, subject.digits)
    return subject.keep(key, lambda: coupled_layer(subject, drawn, *pair, _rational_or_ball))


def _require_budget(subject: Subject, half_steps: int) -> None:
    model = subject.model_as(RBM)
    units = model.n + model.m
    terms = 4.0 ** min(units, 400) * budget.capped(half_steps + 1) ** 2
    budget.require(f"following pairs of states of {units} units", seconds=terms * _SECONDS_A_TERM)


def _law_of_unequal_pairs(
    subject: Subject, half_steps: int, starts: tuple[ExactArray, ...]
) -> dict[Pair, Any]:
    """Return the mass on each unequal pair of the layer drawn last. Equal layers stay
    equal, so are dropped.
    """
    if half_steps < 0:
        raise UndefinedError("no hidden layer is drawn before the first step")
    _require_budget(subject, half_steps)
    first, second = (given_state(subject, "hidden", start) for start in starts)
    start = min(first, second), max(first, second)
    laws = subject.keep(
        ("apart", start, subject.digits), lambda: [{start: fmpq(1)} if first != second else {}]
    )
    while len(laws) <= half_steps:
        law: dict[Pair, Any] = defaultdict(fmpq)
        drawn: Side = "hidden" if len(laws) % 2 else "visible"
        for pair, mass in laws[-1].items():
            for (one, other), share in _kernel(subject, drawn, pair).items():
                if one != other:
                    law[min(one, other), max(one, other)] += mass * share
        laws.append(law)
    return laws[half_steps]


@dataclass(frozen=True)
class _MeanDistance:
    """The mean distance of one layer's two copies at a time, from the visible starts x and y."""

    layer: Side

    def law(self, subject: Subject, time: Fraction, starts: tuple[ExactArray, ...]) -> dict[Pair, Any]:
        half_steps = 2 * steps_of(time)
        if self.layer == "hidden":  # It is drawn in the first half of a step.
            half_steps -= 1
        return _law_of_unequal_pairs(subject, half_steps, starts)

    def __call__(self, subject: Subject, time: Fraction, metric: str, *starts: ExactArray) -> Any:
        return _mean_over(metric, self.law(subject, time, starts))


@dataclass(frozen=True)
class _DistanceAtLeast:
    """The probability that the distance of one layer's two copies is at least `least`."""

    layer: Side

    def __call__(
        self, subject: Subject, time: Fraction, least: Fraction, metric: str, *starts: ExactArray
    ) -> Any:
        law = _MeanDistance(self.layer).law(subject, time, starts)
        return sum((mass for pair, mass in law.items() if _distance(metric, pair) >= to_fmpq(least)), fmpq())


@dataclass(frozen=True)
class _CouplingConstant:
    """The least constant by which this coupling of one layer contracts."""

    drawn: Side

    def __call__(self, subject: Subject, metric: str) -> Any:
        _require_budget(subject, 0)
        layers = subject.model_as(RBM).layers
        given = layers.hidden if self.drawn == "visible" else layers.visible
        pairs = combinations(map(given.values, range(given.size)), 2)
        ratios = [
            _mean_over(metric, _kernel(subject, self.drawn, pair)) / _distance(metric, pair) for pair in pairs
        ]
        exact = all(isinstance(ratio, fmpq) for ratio in ratios)
        return max(ratios) if exact else reduce(arb.max, map(arb, ratios))


def _failure(subject: Subject, time: Fraction, *starts: ExactArray) -> Any:
    """Pr(X_t ≠ Y_t) for t ≥ 1: the hidden layers differ, or they agree and the visible ones then differ."""
    total = fmpq()
    for pair, mass in _MeanDistance("visible").law(subject, time - 1, starts).items():
        for hidden, share in _kernel(subject, "hidden", pair).items():
            if hidden[0] != hidden[1]:
                total += mass * share
            else:
                after = _kernel(subject, "visible", hidden)
                total += mass * share * sum((p for (one, other), p in after.items() if one != other), fmpq())
    return total


def _mean_over(metric: str, law: dict[Pair, Any]) -> Any:
    return sum((mass * _distance(metric, pair) for pair, mass in law.items()), fmpq())


def hamming_mean(subject: Subject, time: Fraction, *starts: ExactArray) -> Any:
    """Return the mean Hamming distance of the two visible layers at this time."""
    return _MeanDistance("visible")(subject, time, "hamming", *starts)


# The proof: one bound in the main text, and the other two in the supplement.


@endless
def coupled_starts(rng: draws.Rng) -> Case:
    case = with_states(rng, proposals.rational_rbm(rng, 2), "hidden")
    metric = draws.pick(rng, "hamming", *SEMIMETRICS)
    return Case(case.model, **case.parameters, t=int(rng.integers(1, 5)), semimetric=metric)


def contracting_times(rng: draws.Rng) -> Iterator[Case]:
    for case in contracting_models(rng):
        yield Case(case.model, **case.parameters, t=round(draws.log_uniform(rng, 1, 60)))


def _mean(layer: Side, time: Expr | int) -> Quantity:
    latex = rf"\mathbb{{E}}[d_{layer[0]}(X_{{#1}}, Y_{{#1}})]"
    meaning = f"the mean distance of the {layer} layers, from the visible starts x and y"
    return Quantity(f"mean_{layer}", latex, _MeanDistance(layer), models=RBMS, meaning=meaning)(
        time, semimetric, x, y
    )


def _at_least(layer: Side, time: Expr, least: Expr) -> Quantity:
    latex = rf"\Pr(d_{layer[0]}(X_{{#1}}, Y_{{#1}}) \ge #2)"
    args = (time, least, semimetric, x, y)
    return Quantity(f"{layer}_reaches", latex, _DistanceAtLeast(layer), models=RBMS, args=args, span=(0, 1))


def _coupling_constant(name: str, drawn: Side) -> Quantity:
    meaning = f"the constant by which the coupling of the {drawn} units contracts"
    compute = _CouplingConstant(drawn)
    return Quantity(
        f"coupled_c{name}", f"c_{name}", compute, models=RBMS, args=(semimetric,), meaning=meaning
    )


failure = Quantity(
    "failure",
    r"\Pr(X_{#1} \ne Y_{#1})",
    _failure,
    models=RBMS,
    args=(t, x, y),
    span=(0, 1),
    meaning="the probability that the copies differ, when each unit is coupled maximally from the visible "
    "starts x and y",
)
coupled_c1, coupled_c2 = _coupling_constant("1", "visible"), _coupling_constant("2", "hidden")
decay = (coupled_c1 * coupled_c2) ** (t - 1)

visible_apart = _at_least("visible", t - 1, gamma_v_min)
visible_mean = _mean("visible", t - 1) / gamma_v_min
visible_start = decay * _mean("visible", 0) / gamma_v_min

hidden_apart = _at_least("hidden", t, gamma_h_min)
hidden_mean = _mean("hidden", t) / gamma_h_min
hidden_start = decay * _mean("hidden", 1) / gamma_h_min

# Each half of the proof ends in one of these, for the constants of the statement.
first_hidden = Min(gamma_h_max, c2 * gamma_v_max)
visible_bound = (c1 * c2) ** (t - 1) * (gamma_v_max / gamma_v_min)
hidden_bound = (c1 * c2) ** (t - 1) * (first_hidden / gamma_h_min)
TOO_EARLY = (Case(RBM([[1]]), eps="0.1", c1="1/2", c2="1/2", t=2),)

MAIN_TEXT = Proof("theorem-3", Source("Proof of Theorem 3", 4), instances=coupled_starts)
SUPPLEMENT = Proof("theorem-3", Source("Proof of Theorem 3", 1, "supplement"), instances=coupled_starts)

LINES = (
    MAIN_TEXT.line(
        "step-1",
        title="The two constants change places",
        statement="The proof draws h by a c₁-contractive coupling and v by a c₂-contractive one. The theorem "
        "has them the other way.",
        note="Exchange c₁ and c₂ in this sentence. Only their product is used after it.",
        assume=THEOREM_3.assume,
        conclude=(best_c2(semimetric) <= c1, best_c1(semimetric) <= c2),
        instances=contracting_models,
        counterexamples=(Case(RBM([[1, 1]]), c1="1/4", c2="1/2"),),
    ),
    MAIN_TEXT.line(
        "step-2",
        title="The visible layers differed",
        statement="Equal visible layers give equal states a step later.",
        conclude=(failure <= visible_apart,),
    ),
    MAIN_TEXT.line(
        "step-3",
        title="Markov's inequality",
        statement="Apply it to the visible distance.",
        conclude=(visible_apart <= visible_mean,),
    ),
    MAIN_TEXT.line(
        "step-4",
        title="Contraction",
        statement="Each step shrinks the mean visible distance.",
        conclude=(visible_mean <= visible_start,),
    ),
    MAIN_TEXT.line(
        "step-5",
        title="The diameter",
        statement="The starts are at most a diameter apart.",
        conclude=(visible_start <= decay * gamma_v_max / gamma_v_min,),
    ),
    MAIN_TEXT.line(
        "step-6",
        title="The threshold on t",
        statement="Past this time the bound is said to be below ε.",
        assume=(*THEOREM_3.assume, t >= 1 + log(gamma_v_max / (eps * gamma_v_min)) / log(c1 * c2)),
        conclude=(visible_bound < eps,),
        instances=contracting_times,
        counterexamples=TOO_EARLY,
        repairs=(
            Repair(
                "Divide by log(1/c₁c₂), not log(c₁c₂). At the threshold itself the bound equals ε.",
                assume=(
                    *THEOREM_3.assume,
                    t >= 1 + log(gamma_v_max / gamma_v_min / eps) / log(1 / (c1 * c2)),
                ),
                conclude=(visible_bound <= eps,),
            ),
        ),
    ),
    SUPPLEMENT.line(
        "step-7",
        title="The hidden layers differ",
        statement="Equal hidden layers give equal states.",
        note="The two sides are equal. That is decided where the chain is rational, as with weights such as "
        "log(3/2).",
        conclude=(failure <= hidden_apart,),
    ),
    SUPPLEMENT.line(
        "step-8",
        title="Markov's inequality",
        statement="Apply it to the hidden distance.",
        conclude=(hidden_apart <= hidden_mean,),
    ),
    SUPPLEMENT.line(
        "step-9",
        title="Contraction",
        statement="Each step shrinks the mean hidden distance.",
        conclude=(hidden_mean <= hidden_start,),
    ),
    SUPPLEMENT.line(
        "step-10",
        title="The first half-step",
        statement="The first hidden layers are within their diameter, and within c₂ visible diameters.",
        conclude=(hidden_start <= decay * Min(gamma_h_max, coupled_c2 * gamma_v_max) / gamma_h_min,),
    ),
    SUPPLEMENT.line(
        "step-11",
        title="The threshold on t",
        statement="Past this time the bound is said to be below ε.",
        assume=(*THEOREM_3.assume, t >= 1 + log(first_hidden / gamma_v_min) / log(c1 * c2)),
        conclude=(hidden_bound < eps,),
        instances=contracting_times,
        counterexamples=TOO_EARLY,
        repairs=(
            Repair(
                "Divide by log(1/c₁c₂), not log(c₁c₂). Inside the logarithm, divide by ε, and by the hidden "
                "layer's γ.",
                assume=(
                    *THEOREM_3.assume,
                    t >= 1 + log(first_hidden / gamma_h_min / eps) / log(1 / (c1 * c2)),
                ),
                conclude=(hidden_bound <= eps,),
            ),
        ),
    ),
)

CLAIMS = (THEOREM_3, *LINES)
