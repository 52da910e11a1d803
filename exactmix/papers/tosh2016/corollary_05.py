"""Corollary 5: an RBM with weak weights mixes fast."""

import math
from collections.abc import Callable
from fractions import Fraction

from flint import arb, arb_mat

from exactmix import budget
from exactmix.certified.exact import Real, ball, decided_sign
from exactmix.claims.claim import Case, Claim, Repair, Slice, Source
from exactmix.claims.expressions import (
    Expr,
    Max,
    Min,
    Named,
    Quantity,
    ceil,
    eps,
    floor,
    log,
    norm2,
    normmax,
    sqrt,
)
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, d, lambda2, m, n, steps_of, tau
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models import draws, proposals
from exactmix.models.base import Model
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.common import (
    RBM_FAMILIES,
    RBMS,
    WRITTEN_PROOF,
    A,
    draw_any_family,
    models_and_times,
    norm_product,
    off_centre,
    sharper,
    softmax_norm_product,
    t,
)


def printed_steps(product: Expr) -> Expr:
    """Return the bound on τ of Corollaries 5, 6 and 8, for this product of norms."""
    return log(Min(n, m) / eps) / (log(4) - log(product))


def one_more_step(product: Expr, lemma: str) -> Repair:
    """Return the repair that those three corollaries share. `lemma` gives the contraction constants."""
    return Repair(
        "Keep the extra step that Theorem 3 has, and round up, as τ is a whole number. Neither is enough "
        "alone.",
        conclude=(tau <= 1 + ceil(printed_steps(product)),),
        uses=("theorem-3/repaired", lemma),
    )


@endless
def weak_rbms(rng: draws.Rng) -> Case:
    return Case(proposals.rbm(rng, coupling=draws.below(rng, 4)), eps=draws.target(rng))


COROLLARY_5 = Claim(
    id="corollary-5",
    title="Weakly coupled RBMs mix fast",
    source=Source("Corollary 5", 4),
    statement="An RBM whose weights are weak enough mixes in a time logarithmic in its smaller layer.",
    uses=("theorem-3", "lemma-4"),
    models=RBMS,
    assume=(norm_product < 4,),
    conclude=(tau <= printed_steps(norm_product),),
    instances=weak_rbms,
    counterexamples=(
        Case(RBM([["0.1"]]), eps="0.01"),
        Case(RBM([["0.6"], ["0.6"]], [-3, -3], ["-0.6"]), eps="1/4"),
    ),
    slices=(Slice("[[r]]", {"r": "0:2.5"}, {"eps": "0.01"}),),
    severity="formula",
    repairs=(one_more_step(norm_product, "lemma-4"),),
)

# Sharper forms. docs/derivations/proofs.md has their proofs.

_SECONDS_A_PRODUCT = 1e-8
_SECONDS_AN_ENTRY = 1e-5
_SIGNED_DRAWS: tuple[Callable[..., Model], ...] = (proposals.rbm, proposals.rbm, proposals.dbm)


def _influence(subject: Subject, steps: Fraction) -> arb:
    """Return S2's bound on d(t), the sum of the entries of (AᵀA)ᵗ⁻¹Aᵀ."""
    if steps_of(steps) == 0:
        raise UndefinedError("the influences start at t = 1")
    weights, time = subject.value(W), budget.capped(int(steps))
    rows, columns = weights.shape
    products = columns**2 * (rows + 2 * columns * math.log2(time))
    # The cost has a term linear in t, as the result's ends are fractions whose length grows with t.
    budget.require(
        f"{budget.count_text(int(steps))} steps of {rows:,} × {columns:,} influences",
        seconds=products * _SECONDS_A_PRODUCT + (weights.size + time) * _SECONDS_AN_ENTRY,
    )
    influences = arb_mat([[(abs(ball(weight)) / 4).tanh() for weight in row] for row in weights])
    transposed = influences.transpose()
    return sum(((transposed * influences) ** (int(steps) - 1) * transposed).entries(), arb(0))


def _one_if_below_four(_: Subject, product: Real) -> int:
    if decided_sign(4 - product) != 1:
        raise UndefinedError("the printed bound does not apply")
    return 1


@endless
def off_centre_models(rng: draws.Rng) -> Case:
    return Case(off_centre(draw_any_family(rng, 60)))


@endless
def uneven_rbms(rng: draws.Rng) -> Case:
    """Draw weights of unequal sizes, as equal ones make the bound by the spectral norm an equality."""
    visible, hidden = draws.shape(rng)
    weights = draws.normal(rng, (visible, hidden + (visible == 1))) * draws.log_uniform(rng, 0.05, 3)
    return Case(RBM(draws.short(weights, 8)), t=int(rng.integers(1, 7)))


@endless
def signed_rbms_and_dbms(rng: draws.Rng) -> Case:
    family = draws.pick(rng, *_SIGNED_DRAWS)
    return Case(family(rng, coupling=draws.log_uniform(rng, 0.05, 20)))


@endless
def weak_signed_models(rng: draws.Rng) -> Case:
    """One in ten is a rare visible unit and a fair hidden one, which nearly attain S8's bound on d(1)."""
    if rng.random() < 0.1:
        weight = Fraction(int(rng.integers(1, 200)), 100)
        return Case(RBM([[weight]], [-int(rng.integers(3, 12))], [-weight / 2]), t=1, eps=draws.target(rng))
    family = draws.pick(rng, *_SIGNED_DRAWS)
    model = family(rng, coupling=draws.log_uniform(rng, 0.01, 12))
    return Case(model, t=draws.pick(rng, 1, 1, 2, 2, 3, 4, 6), eps=draws.target(rng))


influence = Quantity(
    "influence",
    r"\mathbf{1}^T (A^T A)^{#1 - 1} A^T \mathbf{1}",
    _influence,
    models=RBM_FAMILIES,
    args=(t,),
    meaning="with A = tanh(|W|/4), entry by entry",
)
printed_bound_applies = Quantity(
    "weak",
    "[#1 < 4]",
    _one_if_below_four,
    args=(softmax_norm_product,),
    meaning="1 where the printed bound applies",
)

printed_distance = Min(n, m) * (softmax_norm_product / 4) ** (t - 1) * printed_bound_applies
s1_distance = Min(n, m) * (norm_product / 16) ** (t - 1)
s1_steps = 1 + ceil(log(Min(n, m) / eps) / log(16 / norm_product))
s2_distance = sqrt(n * m) * norm2(A) ** (2 * t - 1)
s7_rate = (norm2(W) / 4 * (1 + norm2(W) * normmax(W) / 24)) ** 2
kappa = Named("kappa", r"\kappa", norm2(W) / 4 * (1 + norm2(W) * normmax(W) / 24))
s8_rate = kappa * (2 - kappa)
s8_distance = norm2(W) / 4 * sqrt(n) * s8_rate ** (t - 1)
s8_later_distance = norm2(W) / 4 * sqrt(m * s8_rate) * s8_rate ** (t - 2)
s8_steps = Max(1, 2 + floor(log(norm2(W) / 4 * sqrt(n) / eps) / log(1 / s8_rate)))
COMPARED_WITH_THE_PROOF = (
    " The factor compares it with the distance bound that the paper's proof gives, where that decays."
)

SHARPER = (
    sharper(
        "corollary-5/sharper-s1",
        title="S1: the threshold is 16",
        statement="An RBM, softmax RBM or DBM mixes fast whenever the product of the two norms is below 16, "
        "and not only 4.",
        note=WRITTEN_PROOF + " The factor compares it with the repaired corollaries, where they apply.",
        models=RBM_FAMILIES,
        assume=(norm_product < 16,),
        conclude=(tau <= s1_steps,),
        beats=printed_bound_applies * (1 + ceil(printed_steps(softmax_norm_product))) / s1_steps,
        instances=models_and_times,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s1-distance",
        title="S1: the distance at each time",
        statement="The distance shrinks by a sixteenth of the product of the two norms in each step.",
        note=WRITTEN_PROOF + COMPARED_WITH_THE_PROOF,
        models=RBM_FAMILIES,
        assume=(norm_product > 0,),
        conclude=(d(t) < s1_distance,),
        beats=printed_distance / s1_distance,
        instances=models_and_times,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s2",
        title="S2: follow each unit's disagreement",
        statement="The probabilities that the units disagree propagate through the matrix of influences.",
        note=WRITTEN_PROOF + COMPARED_WITH_THE_PROOF,
        models=RBM_FAMILIES,
        conclude=(d(t) <= influence,),
        beats=printed_distance / influence,
        instances=models_and_times,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s2-norm",
        title="S2: in the spectral norm",
        statement="That bound decays at the rate of the squared spectral norm of the influences.",
        note=WRITTEN_PROOF + COMPARED_WITH_THE_PROOF + " Weights of equal size make the two sides equal.",
        models=RBM_FAMILIES,
        conclude=(influence <= s2_distance,),
        beats=printed_distance / s2_distance,
        instances=uneven_rbms,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s2-eigenvalue",
        title="S2: the second eigenvalue",
        statement="The same rate bounds the second eigenvalue.",
        note=WRITTEN_PROOF + " The factor compares it with the paper's rate of decay.",
        models=RBM_FAMILIES,
        conclude=(lambda2 <= norm2(A) ** 2,),
        beats=softmax_norm_product / (4 * norm2(A) ** 2),
        instances=off_centre_models,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s7",
        title="S7: a spectral bound for weights of any sign",
        statement="The second eigenvalue is at most a sixteenth of the squared spectral norm of the signed "
        "weights, times a factor that is near 1 when each weight is small.",
        note=WRITTEN_PROOF + " The factor compares it with the paper's rate of decay, where that is below 1.",
        models=("rbm", "dbm"),
        conclude=(lambda2 <= s7_rate,),
        beats=printed_bound_applies * norm_product / (4 * s7_rate),
        instances=signed_rbms_and_dbms,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s8",
        title="S8: fast mixing from the spectral norm",
        statement="An RBM or a DBM mixes in a time logarithmic in its size whenever S7's bound is below 1. "
        "Weights of both signs cancel in that bound, as they do not in the product of the two norms.",
        note=WRITTEN_PROOF + " The factor compares it with the repaired corollaries, where they apply.",
        models=("rbm", "dbm"),
        assume=(kappa < 1,),
        conclude=(tau <= s8_steps,),
        beats=printed_bound_applies * (1 + ceil(printed_steps(norm_product))) / s8_steps,
        instances=weak_signed_models,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s8-distance",
        title="S8: the distance at each time",
        statement="Each half-step shrinks the Kullback-Leibler divergence from the stationary law, and "
        "Pinsker's inequality turns that into a distance.",
        note=WRITTEN_PROOF + COMPARED_WITH_THE_PROOF,
        models=("rbm", "dbm"),
        assume=(kappa > 0, kappa < 1),
        conclude=(d(t) <= s8_distance,),
        beats=printed_distance / s8_distance,
        instances=weak_signed_models,
        digits=3,
    ),
    sharper(
        "corollary-5/sharper-s8-hidden",
        title="S8: by the size of the hidden layer",
        statement="From the second step on, the hidden layer's size may stand for the visible layer's, at "
        "the cost of half a step.",
        note=WRITTEN_PROOF + COMPARED_WITH_THE_PROOF,
        models=("rbm", "dbm"),
        assume=(kappa > 0, kappa < 1, t >= 2),
        conclude=(d(t) <= s8_later_distance,),
        beats=printed_distance / s8_later_distance,
        instances=weak_signed_models,
        digits=3,
    ),
)


# Our open conjecture: S2's bound on the second eigenvalue holds for the signed weights.


@endless
def signed_rbms(rng: draws.Rng) -> Case:
    return Case(proposals.rbm(rng, coupling=draws.log_uniform(rng, 0.05, 60)))


CONJECTURE = Claim(
    id="conjecture-spectral",
    kind="conjecture",
    title="A spectral bound for signed weights",
    statement="The second eigenvalue is at most a sixteenth of the squared spectral norm of the weights.",
    note="Ours, and open. S2 proves it where no weight is negative. S7 proves it for all weights, up to a "
    "factor that tends to 1 with the largest weight at a fixed norm, and S8 then bounds the mixing time.",
    models=RBMS,
    conclude=(lambda2 <= norm2(W) ** 2 / 16,),
    instances=signed_rbms,
    digits=3,
)

CLAIMS = (COROLLARY_5, *SHARPER, CONJECTURE)
