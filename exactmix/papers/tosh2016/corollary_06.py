"""Corollary 6: a deep Boltzmann machine with weak weights mixes fast."""

from exactmix.claims.claim import Case, Claim, Slice, Source
from exactmix.claims.instances import endless
from exactmix.claims.quantities import tau
from exactmix.models import draws, proposals
from exactmix.models.rbm import DBM
from exactmix.papers.tosh2016.common import norm_product
from exactmix.papers.tosh2016.corollary_05 import one_more_step, printed_steps


@endless
def weak_dbms(rng: draws.Rng) -> Case:
    return Case(proposals.dbm(rng, coupling=draws.below(rng, 4)), eps=draws.target(rng))


COROLLARY_6 = Claim(
    id="corollary-6",
    title="Weakly coupled DBMs mix fast",
    source=Source("Corollary 6", 5),
    statement="Corollary 5 holds for a DBM, with W its block matrix and n and m the units in its odd and "
    "even layers.",
    uses=("corollary-5", "remark-dbm-unrolling"),
    models=("dbm",),
    assume=(norm_product < 4,),
    conclude=(tau <= printed_steps(norm_product),),
    instances=weak_dbms,
    counterexamples=(Case(DBM([[["0.1"]], [["0.1"]]]), eps="0.01"),),
    slices=(Slice('{"type": "dbm", "weights": [[[r]], [[r]]]}', {"r": "0:2"}, {"eps": "0.01"}),),
    severity="formula",
    repairs=(one_more_step(norm_product, "lemma-4"),),
)

CLAIMS = (COROLLARY_6,)
