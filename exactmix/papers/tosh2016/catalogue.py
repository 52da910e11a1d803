"""The paper as a catalogue, which the entry point `tosh2016` offers, and the prose of its report."""

from collections.abc import Iterator

from exactmix.claims.catalogue import BoundListing, Catalogue, Figure, Prose
from exactmix.claims.catalogue_file import Remark
from exactmix.papers.formal.theorems import LIBRARY
from exactmix.papers.tosh2016.contents import Contents
from exactmix.papers.tosh2016.curves import curves

PROSE = Prose(
    title="Mixing rates of the alternating Gibbs sampler, checked in certified arithmetic",
    link="https://proceedings.mlr.press/v48/tosh16.pdf",
    message=Remark(
        "The paper's message stands: weak weights mix fast, and strong ones can mix slowly.",
        needs=("corollary-5", "theorem-15"),
    ),
    best_improvement=Remark(
        "Above all, an RBM mixes fast whenever ‖W‖₁‖Wᵀ‖₁ < 16, where the paper asks for 4.",
        needs=("corollary-5/sharper-s1",),
    ),
    conventions="The weight matrix W has a row for each of the n visible units and a column for each of the "
    "m hidden ones. One step draws h given v, and then v given h. ‖W‖₁ is the largest absolute column sum. "
    "Each statement is restated in our words.",
    provenance="The repairs and the sharper forms are ours, not the author's. A language model wrote their "
    "proofs, both in docs/derivations/proofs.md of exactmix and in Coq. An entry is machine-checked only "
    "where its verdict is proved. A proof in Coq trusts Coq itself, the axioms of its standard real numbers, "
    "our translation of the formula, and the definitions in Definitions.v. Verdicts on the poster rest on a "
    "transcription, as we had no typeset copy.",
    constructions=("lemma-12c/paper-coupling", "lemma-20b/paper-coupling"),
    self_explaining=("root_two_pi", "root_two_over_pi", "frobenius_squared"),
)


class _Figures:
    """The report's figures, imported on first use because matplotlib is slow to load."""

    def __iter__(self) -> Iterator[Figure]:
        from exactmix.papers.tosh2016.figures import FIGURES

        return iter(FIGURES)


CATALOGUE = Catalogue(
    "tosh2016",
    "Christopher Tosh, “Mixing Rates for the Alternating Gibbs Sampler over Restricted Boltzmann Machines "
    "and Friends”, ICML 2016, PMLR 48:840–849",
    Contents(),
    sampler="alternating",
    prose=PROSE,
    figures=_Figures(),
    curves=curves,
    formal=LIBRARY,
    # `analyze` omits Lemma 2, as a coupling time costs far more to compute than the mixing time does.
    listing=BoundListing(on=("distance",), without=("tau_couple",), targets=("delta",), starts=("x",)),
)
