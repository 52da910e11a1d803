"""Lemma 4 and Corollary 5, and their forms on the poster: weak weights mix fast."""

from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Expr, Min, Named, ceil, log, norm1
from exactmix.claims.parameters import eps
from exactmix.claims.quantities import W, m, n, tau
from exactmix.models.rbm import RBM
from exactmix.paper import draws

coupling = norm1(W) * norm1(W.T)


def printed_steps(strength: Expr) -> Expr:
    """The bound of Corollaries 5, 6 and 8."""
    return log(Min(n, m) / eps) / (log(4) - log(strength))


def one_more_step(strength: Expr) -> Repair:
    return Repair(
        "Keep the extra step that Theorem 3 has, and round up, as τ is a whole number. Neither is enough alone.",
        conclude=(tau <= 1 + ceil(printed_steps(strength)),),
    )


@draws.endless
def weak_rbms(rng: draws.Rng) -> Case:
    return Case(draws.rbm(rng, coupling=draws.below(rng, 4)), eps=draws.target(rng))


COROLLARY_5 = Claim(
    id="corollary-5",
    title="Weakly coupled RBMs mix fast",
    source=Source("Corollary 5", 4),
    statement="An RBM whose weights are weak enough mixes in a time logarithmic in its smaller layer.",
    models=("rbm",),
    assume=(coupling < 4,),
    conclude=(tau <= printed_steps(coupling),),
    instances=weak_rbms,
    counterexamples=(
        Case(RBM([["0.1"]]), eps="0.01"),
        Case(RBM([["0.6"], ["0.6"]], [-3, -3], ["-0.6"]), eps="1/4"),
    ),
    severity="formula",
    repairs=(one_more_step(coupling),),
)

CLAIMS = (COROLLARY_5,)
