"""Theorem 18: large weights make the partition function as hard as a maximum over signs.

**Doubling both layers.** The RBM with weights W′ = [[W, −W], [−W, W]] has energy (v − v′)ᵀW(h − h′). Every
pair x, y of sign vectors arises as such differences, so Z_Ising(W) ≤ Z(W′). A bilinear form on a cube is
largest at a corner, so each of the 4^(n+m) terms of Z(W′) is at most exp(max xᵀWy) ≤ Z_Ising(W).
"""

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Source
from exactmix.claims.expressions import Quantity, log
from exactmix.claims.instances import endless
from exactmix.claims.quantities import m, n
from exactmix.claims.subject import Subject
from exactmix.models import draws, proposals
from exactmix.models.rbm import RBM
from exactmix.models.spin import Ising
from exactmix.papers.tosh2016.common import ASYMPTOTIC, RBMS, exact_states, ingredient, no_biases

THEOREM_18 = Claim(
    id="theorem-18",
    title="Counting strongly coupled RBMs is hard",
    source=Source("Theorem 18", 8),
    statement="Unless P = NP, for weights of size ψ(n) = ω(n) and no biases, no efficient algorithm "
    "approximates the partition function within exp(αψ(n)), for some constant α > 0 (after Long and "
    "Servedio, 2010). " + ASYMPTOTIC,
    note="The cited result is about ±1 units, and Lemma 22 introduces biases. Doubling both layers carries "
    "it over to 0/1 units without them.",
    uses=("lemma-22", "theorem-18/no-biases"),
)


def _spins(subject: Subject) -> Ising:
    """Return the Ising model with the RBM's weights and no fields."""
    model = subject.model_as(RBM)
    edges = [(i, model.n + j, weight) for (i, j), weight in np.ndenumerate(model.W)]
    return Ising([0] * (model.n + model.m), edges)


def _log_ising(subject: Subject) -> Enclosure:
    return _spins(subject).log_partition(digits=subject.digits)


def _converted_biases(subject: Subject) -> ExactArray:
    return _spins(subject).to_boltzmann().model.fields


def _log_doubled(subject: Subject) -> Enclosure:
    weights = subject.model_as(RBM).W
    return RBM(np.block([[weights, -weights], [-weights, weights]])).log_partition(digits=subject.digits)


def _best_signs(subject: Subject) -> Real:
    """Return the maximum of xᵀWy over vectors of signs. For each x, the best y gives ‖Wᵀx‖₁."""
    model = subject.model_as(RBM)
    fields = exact_states(model.n, (-1, 1)).T @ model.W
    return max(total(map(abs, row)) for row in fields)


@endless
def unbiased_rbms(rng: draws.Rng) -> Case:
    return Case(RBM(proposals.rbm(rng, coupling=draws.log_uniform(rng, 0.01, 1e4)).W))


log_ising = Quantity(
    "log_z_ising",
    r"\log Z_{\mathrm{Ising}}(W)",
    _log_ising,
    models=RBMS,
    meaning="the log partition function with the same weights on ±1 units",
)
log_doubled = Quantity(
    "log_z_doubled",
    r"\log Z(W')",
    _log_doubled,
    models=RBMS,
    meaning="the log partition function of the RBM with weights W′ = [[W, −W], [−W, W]] and no biases",
)
best_signs = Quantity(
    "best_signs",
    r"\max_{x, y} x^T W y",
    _best_signs,
    models=RBMS,
    meaning="the maximum over vectors of signs",
)
converted_biases = Quantity(
    "converted_biases",
    "b'",
    _converted_biases,
    models=RBMS,
    array=True,
    meaning="the biases that Lemma 22 gives to the same weights on ±1 units",
)

CLAIMS = (
    THEOREM_18,
    ingredient(
        "theorem-18/no-biases",
        title="Lemma 22 keeps the biases at 0",
        statement="To carry the cited result over, Lemma 22 would have to turn a model without fields into "
        "one without biases.",
        note="Double both layers instead, which needs no biases.",
        assume=no_biases,
        conclude=(converted_biases.equals(0),),
        instances=unbiased_rbms,
        digits=6,
        counterexamples=(Case(RBM([[1]])),),
        severity="formula",
    ),
    ingredient(
        "theorem-18/doubling",
        title="From ±1 units to 0/1 units, without biases",
        statement="Doubling both layers keeps the size of the weights, and changes log Z by at most a linear "
        "term.",
        assume=no_biases,
        conclude=(log_ising <= log_doubled, log_doubled <= (n + m) * log(4) + log_ising),
        instances=unbiased_rbms,
        digits=6,
    ),
    ingredient(
        "theorem-18/maximum",
        title="log Z approximates a maximum over signs",
        statement="Up to a linear term, log Z is the maximum whose approximation is NP-hard.",
        assume=no_biases,
        conclude=(best_signs <= log_ising, log_ising <= best_signs + (n + m) * log(2)),
        instances=unbiased_rbms,
        digits=6,
    ),
)
