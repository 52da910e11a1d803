"""Corollary 8: a softmax RBM with weak weights mixes fast."""

from exactmix.claims.claim import Case, Claim, Slice, Source
from exactmix.claims.instances import endless
from exactmix.claims.quantities import tau
from exactmix.models import draws, proposals
from exactmix.models.rbm import SoftmaxRBM
from exactmix.papers.tosh2016.common import SOFTMAX, softmax_norm_product
from exactmix.papers.tosh2016.corollary_05 import one_more_step, printed_steps


@endless
def weak_softmax_rbms(rng: draws.Rng) -> Case:
    return Case(proposals.softmax_rbm(rng, coupling=draws.below(rng, 4)), eps=draws.target(rng))


COROLLARY_8 = Claim(
    id="corollary-8",
    title="Weakly coupled softmax RBMs mix fast",
    source=Source("Corollary 8", 5),
    statement="Corollary 5 holds for a softmax RBM, with its coupling multiplied by the number of pairs "
    "of values.",
    uses=("theorem-3", "lemma-7"),
    models=SOFTMAX,
    assume=(softmax_norm_product < 4,),
    conclude=(tau <= printed_steps(softmax_norm_product),),
    instances=weak_softmax_rbms,
    counterexamples=(Case(SoftmaxRBM([[[0]], [[0]], [["0.1"]]]), eps="0.01"),),
    slices=(Slice('{"type": "softmax-rbm", "W": [[[0]], [[0]], [[r]]]}', {"r": "0:1.5"}, {"eps": "0.01"}),),
    severity="formula",
    repairs=(one_more_step(softmax_norm_product, "lemma-7"),),
)

CLAIMS = (COROLLARY_8,)
