"""The author's poster: its forms of Lemma 4, Corollary 5 and Theorem 15, and its sketches of their proofs."""

from dataclasses import replace

from exactmix.claims.claim import Claim, Proof, Source
from exactmix.claims.expressions import Max, Min, Quantity, ceil, log, norm1, sqrt
from exactmix.claims.quantities import W, d, m, n, tau_mix
from exactmix.papers.tosh2016.common import (
    RBM_FAMILIES,
    RBMS,
    WRITTEN_PROOF,
    models_and_times,
    no_biases,
    norm_product,
    sharper,
    t,
)
from exactmix.papers.tosh2016.contraction import best_c1, best_c2, x, y
from exactmix.papers.tosh2016.corollary_05 import printed_bound_applies, weak_rbms
from exactmix.papers.tosh2016.lemma_04 import any_rbms
from exactmix.papers.tosh2016.theorem_03 import coupled_starts, failure, hamming_mean
from exactmix.papers.tosh2016.theorem_15 import (
    IS_THE_CONSTRUCTION,
    SMALL,
    THEOREM_15,
    TWO_BLOCKS,
    T,
    bottleneck,
    constructions,
    mass,
)

FROM_A_TRANSCRIPTION = "The verdict rests on a transcription of the poster, not on a typeset copy."

POSTER_LEMMA = Claim(
    id="poster-lemma",
    title="The poster's contraction lemma",
    source=Source("Poster lemma", document="poster"),
    statement="Some coupling of the sampler contracts the Hamming distance in each half-step, as Lemma 4 "
    "says.",
    note="Coupling each unit maximally attains both best constants at once. " + FROM_A_TRANSCRIPTION,
    uses=("lemma-1b",),
    models=RBMS,
    conclude=(best_c1 <= norm1(W) / 2, best_c2 <= norm1(W.T) / 2),
    instances=any_rbms,
)

POSTER_THEOREM_1 = Claim(
    id="poster-theorem-1",
    title="The poster's upper bound",
    source=Source("Poster Theorem 1", document="poster"),
    statement="Corollary 5 at ε = 1/4, with the extra step kept and with n in place of the smaller layer.",
    note="The poster's own argument gives this bound only when it is rounded up. " + FROM_A_TRANSCRIPTION,
    uses=("poster-lemma", "lemma-2"),
    models=RBMS,
    assume=(norm_product < 4,),
    conclude=(tau_mix <= 1 + log(4 * n) / (log(4) - log(norm_product)),),
    instances=weak_rbms,
)

hamming = Quantity("mean_visible", r"\mathbb{E}[d_v(X_{#1}, Y_{#1})]", hamming_mean, models=RBMS)
SKETCH_1 = Proof(
    "poster-theorem-1",
    Source("Proof of Poster Theorem 1", document="poster"),
    instances=coupled_starts,
    note=FROM_A_TRANSCRIPTION,
)

LINES_1 = (
    SKETCH_1.line(
        "step-1",
        title="One whole step contracts",
        statement="The two halves of the lemma combine, by the law of total expectation.",
        uses=("poster-lemma",),
        conclude=(hamming(1, x, y) <= norm_product / 4 * hamming(0, x, y),),
    ),
    SKETCH_1.line(
        "step-2",
        title="Markov's inequality",
        statement="The copies differ only if their visible layers did a step before.",
        conclude=(failure <= n * (norm_product / 4) ** (t - 1),),
    ),
    SKETCH_1.line(
        "step-3",
        title="What the argument gives",
        statement="Time is a whole number, so the coupling gives the theorem's bound only when that is "
        "rounded up.",
        uses=("lemma-2/repaired",),
        models=RBMS,
        assume=(norm_product < 4,),
        conclude=(tau_mix <= 1 + ceil(log(4 * n) / (log(4) - log(norm_product))),),
        instances=weak_rbms,
    ),
)

s3_distance = sqrt(n * (norm_product / 16) ** t)
SHARPER_1 = (
    sharper(
        "poster-theorem-1/sharper-s3",
        title="S3: half a step more",
        statement="Pinsker's inequality bounds the last half-step. This gives the poster's bound without "
        "rounding.",
        note=WRITTEN_PROOF + " The factor compares the poster's bound on the mixing time with this one's.",
        models=RBM_FAMILIES,
        assume=(norm_product > 0,),
        conclude=(d(t) < s3_distance,),
        beats=printed_bound_applies
        * (1 + log(4 * n) / log(4 / norm_product))
        / ceil(log(16 * n) / log(16 / norm_product)),
        instances=models_and_times,
        digits=3,
    ),
)

norm_cap = 2 * Max(n, m) / Min(n, m) * log(4 * T * (n + m))

POSTER_THEOREM_2 = replace(
    THEOREM_15,
    id="poster-theorem-2",
    title="The poster's lower bound",
    source=Source("Poster Theorem 2", document="poster"),
    statement="Theorem 15, with its cap on the two 1-norms of the weights.",
    note=FROM_A_TRANSCRIPTION,
    conclude=(tau_mix >= T, norm1(W) <= norm_cap, norm1(W.T) <= norm_cap, *no_biases),
    construction=replace(TWO_BLOCKS, necessary=(norm_cap >= 0,)),
)

SKETCH_2 = Proof(
    "poster-theorem-2",
    Source("Proof of Poster Theorem 2", document="poster"),
    models=RBMS,
    assume=IS_THE_CONSTRUCTION,
)

LINES_2 = (
    SKETCH_2.line(
        "step-1",
        title="A bottleneck",
        statement="The canonical state has at most half of the mass, and a small conductance.",
        conclude=(mass <= "1/2", bottleneck <= 1 / (4 * T)),
        instances=constructions(*SMALL),
    ),
)

CLAIMS = (POSTER_LEMMA, POSTER_THEOREM_1, *SHARPER_1, *LINES_1, POSTER_THEOREM_2, *LINES_2)
