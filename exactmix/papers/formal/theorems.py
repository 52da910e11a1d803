"""The theorem that proves each entry, of Tosh's paper and then of Guo, Kara and Zhang's."""

from pathlib import Path

from exactmix.papers.formal.words import GUO_VOCABULARY, VOCABULARY
from exactmix.proofs.coq import Library

LIBRARY = Library(
    Path(__file__).parent,
    VOCABULARY,
    {
        "lemma-1a": "Lemma1.lemma_1a",
        "lemma-1b": "Lemma1.lemma_1b",
        "lemma-2/repaired": "Lemma2.lemma_2_repaired",
        "theorem-3/repaired": "Theorem3.theorem_3_repaired",
        "lemma-4": "Lemma4.lemma_4",
        "lemma-4/sharper-s1": "S1.s1_constants",
        "corollary-5/repaired": "Corollaries.corollary_5_repaired",
        "corollary-5/sharper-s1": "S1.s1_mixing_time",
        "corollary-5/sharper-s1-distance": "S1.s1_distance",
        "corollary-5/sharper-s2": "S2.s2_distance",
        "corollary-5/sharper-s2-norm": "S2.s2_norm",
        "corollary-5/sharper-s2-eigenvalue": "S2.s2_eigenvalue",
        "corollary-5/sharper-s7": "S7.s7",
        "remark-dbm-unrolling": "Unrolling.remark_dbm_unrolling",
        "remark-dbm-norms/repaired": "Unrolling.remark_dbm_norms_repaired",
        "corollary-6/repaired": "Corollaries.corollary_6_repaired",
        "lemma-7": "Lemma7.lemma_7",
        "lemma-7/sharper-s1": "S1.s1_constants",
        "corollary-8/repaired": "Corollaries.corollary_8_repaired",
        "remark-softmax-two/repaired": "SoftmaxTwo.remark_softmax_two_repaired",
        "lemma-10/repaired": "Lemma10.lemma_10_repaired",
        "theorem-11/repaired": "Lemma10.theorem_11_repaired",
        "theorem-14": "Theorem14.theorem_14",
        "theorem-15/repaired": "Theorem15.theorem_15_repaired",
        "theorem-15/sharper-s4": "S4.s4",
        "theorem-15/sharper-s4-threshold": "S4.s4_threshold",
        "theorem-15/sharper-s4-growth": "S4Growth.s4_growth",
        "poster-lemma": "Lemma4.lemma_4",
        "poster-theorem-1": "PosterTheorem1.poster_theorem_1",
        "poster-theorem-1/sharper-s3": "S3.s3",
        "poster-theorem-2/repaired": "Theorem15.poster_theorem_2_repaired",
    },
)

GUO_LIBRARY = Library(
    LIBRARY.folder,
    GUO_VOCABULARY,
    {
        "guo2018:theorem-1": "GuoTheorem1.guo_theorem_1",
        "guo2018:theorem-1-ergodic": "GuoTheorem1.guo_theorem_1",
        "guo2018:theorem-1-non-lazy": "GuoTheorem1.without_holding",
    },
)
