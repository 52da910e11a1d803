"""Theorem 14: a bottleneck makes a chain slow."""

from fractions import Fraction

import numpy as np

from exactmix.claims.claim import Case, Claim, Source
from exactmix.claims.instances import endless
from exactmix.claims.quantities import conductance, ergodic, tau_mix
from exactmix.models import draws, proposals
from exactmix.models.chain import MarkovChain


@endless
def ergodic_chains(rng: draws.Rng) -> Case:
    if rng.random() < 0.1:
        # Two states that swap at one rate come nearest to the bound.
        swap = Fraction(int(rng.integers(1, 25)), 100)
        return Case(MarkovChain([[1 - swap, swap], [swap, 1 - swap]]))
    if rng.random() < 0.3:
        return Case(proposals.rbm(rng, coupling=draws.log_uniform(rng, 0.1, 2000), largest=2))
    chain = proposals.chain(rng, int(rng.integers(2, 8)))
    # Moving less often keeps the conductance under ¼, above which the bound is less than one step.
    share = Fraction(1, draws.pick(rng, 1, 3, 3, 8))
    return Case(MarkovChain(chain.P * share + np.eye(chain.size, dtype=object) * (1 - share)))


THEOREM_14 = Claim(
    id="theorem-14",
    title="Conductance bounds the mixing time below",
    source=Source("Theorem 14", 7),
    statement="An irreducible, aperiodic chain needs at least 1/(4Φ*) steps to mix (Sinclair, 1988).",
    note="Φ* is the minimum over all cuts, certified from below. The instances include chains that are "
    "not reversible.",
    assume=(ergodic.equals(1),),
    conclude=(tau_mix >= 1 / (4 * conductance),),
    proved_for="finite chains",
    instances=ergodic_chains,
)

CLAIMS = (THEOREM_14,)
