"""Theorem 3 as printed, and its repair."""

from fractions import Fraction

from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Max, Min, Named, ceil, log
from exactmix.claims.instances import endless
from exactmix.claims.parameters import eps
from exactmix.claims.quantities import tau
from exactmix.models.norms import norm1
from exactmix.models.proposals import draws
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.support.contractivity import (
    best_c1,
    best_c2,
    c1,
    c2,
    gamma_h_max,
    gamma_h_min,
    gamma_v_max,
    gamma_v_min,
    semimetric,
)
from exactmix.papers.tosh2016.support.finite_cases import FAMILIES


@endless
def contracting_models(rng: draws.Rng) -> Case:
    target = draws.target(rng)
    constants = draws.pick(rng, "best", "best", "best", "rational", "printed", "loose", "other", "other")
    if constants == "best":
        family = draws.pick(rng, *FAMILIES)
        return Case(family(rng, coupling=draws.below(rng, 20)), eps=target)
    if constants == "rational":
        # Logarithms of rationals make the best constants rational, so they are used with nothing to spare.
        odds = rng.integers(1, 6, size=(*draws.shape(rng, 2), 2))
        return Case(RBM([[f"log({p}/{q})" for p, q in row] for row in odds]), eps=target)
    model = draws.rbm(rng, coupling=draws.below(rng, 4), largest=2 if constants == "other" else 4)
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
    severity="formula",
    repairs=(
        Repair(
            "Round the quotient up, and take max(0, ·) of it. Rounding alone is not enough, as the quotient "
            "is negative when C < ε.",
            conclude=(tau <= 1 + Max(0, ceil(contracting_steps)),),
            uses=("lemma-2/repaired",),
            proved_for="RBMs, softmax RBMs and DBMs",
        ),
    ),
)

CLAIMS = (THEOREM_3,)
