"""Corollary 5: an RBM with weak weights mixes fast."""

import math
from fractions import Fraction

from flint import arb, arb_mat

from exactmix import budget
from exactmix.certified.exact import Real, ball, decided_sign
from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Expr, Min, Quantity, ceil, log, norm2, sqrt
from exactmix.claims.instances import endless
from exactmix.claims.parameters import eps
from exactmix.claims.quantities import W, d, lambda2, m, n, steps_of, tau
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models.proposals import draws
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.common import (
    RBM_FAMILIES,
    RBMS,
    WRITTEN_PROOF,
    A,
    any_family,
    coupling,
    models_and_times,
    off_centre,
    softmax_coupling,
    t,
)


def printed_steps(strength: Expr) -> Expr:
    """The bound of Corollaries 5, 6 and 8."""
    return log(Min(n, m) / eps) / (log(4) - log(strength))


def one_more_step(strength: Expr, lemma: str) -> Repair:
    return Repair(
        "Keep the extra step that Theorem 3 has, and round up, as τ is a whole number. Neither is enough "
        "alone.",
        conclude=(tau <= 1 + ceil(printed_steps(strength)),),
        uses=("theorem-3/repaired", lemma),
    )


@endless
def weak_rbms(rng: draws.Rng) -> Case:
    return Case(draws.rbm(rng, coupling=draws.below(rng, 4)), eps=draws.target(rng))


COROLLARY_5 = Claim(
    id="corollary-5",
    title="Weakly coupled RBMs mix fast",
    source=Source("Corollary 5", 4),
    statement="An RBM whose weights are weak enough mixes in a time logarithmic in its smaller layer.",
    uses=("theorem-3", "lemma-4"),
    models=RBMS,
    assume=(coupling < 4,),
    conclude=(tau <= printed_steps(coupling),),
    instances=weak_rbms,
    counterexamples=(
        Case(RBM([["0.1"]]), eps="0.01"),
        Case(RBM([["0.6"], ["0.6"]], [-3, -3], ["-0.6"]), eps="1/4"),
    ),
    severity="formula",
    repairs=(one_more_step(coupling, "lemma-4"),),
)

# Sharper forms. docs/proofs.md has their proofs.

_SECONDS_A_PRODUCT = 1e-8
_SECONDS_AN_ENTRY = 1e-5


def _influence(subject: Subject, steps: Fraction) -> arb:
    if steps_of(steps) == 0:
        raise UndefinedError("the influences start at t = 1")
    weights, time = subject.value(W), budget.capped(int(steps))
    rows, columns = weights.shape
    products = columns**2 * (rows + 2 * columns * math.log2(time))
    # The result's exponent grows with t, and its ends are written out as fractions.
    budget.require(
        f"{budget.count_text(int(steps))} steps of {rows:,} × {columns:,} influences",
        seconds=products * _SECONDS_A_PRODUCT + (weights.size + time) * _SECONDS_AN_ENTRY,
    )
    influences = arb_mat([[(abs(ball(weight)) / 4).tanh() for weight in row] for row in weights])
    across = influences.transpose()
    return sum(((across * influences) ** (int(steps) - 1) * across).entries(), arb(0))


def _one_if_weak(_: Subject, strength: Real) -> int:
    if decided_sign(4 - strength) != 1:
        raise UndefinedError("the printed bound does not apply")
    return 1


@endless
def off_centre_models(rng: draws.Rng) -> Case:
    return Case(off_centre(any_family(rng, 60)))


@endless
def uneven_rbms(rng: draws.Rng) -> Case:
    visible, hidden = draws.shape(rng)
    weights = draws.normal(rng, (visible, hidden + (visible == 1))) * draws.log_uniform(rng, 0.05, 3)
    return Case(RBM(draws.short(weights, 8)), t=int(rng.integers(1, 7)))


influence = Quantity(
    "influence",
    r"\mathbf{1}^T (A^T A)^{#1 - 1} A^T \mathbf{1}",
    _influence,
    models=RBM_FAMILIES,
    args=(t,),
    meaning="with A = tanh(|W|/4), entry by entry",
)
weak = Quantity(
    "weak", "[#1 < 4]", _one_if_weak, args=(softmax_coupling,), meaning="1 where the printed bound applies"
)

printed_distance = Min(n, m) * (softmax_coupling / 4) ** (t - 1) * weak
s1_distance = Min(n, m) * (coupling / 16) ** (t - 1)
s1_steps = 1 + ceil(log(Min(n, m) / eps) / log(16 / coupling))
s2_distance = sqrt(n * m) * norm2(A) ** (2 * t - 1)
AGAINST_THE_PROOF = (
    " The factor compares it with the distance bound that the paper's proof gives, where that decays."
)

SHARPER = (
    Claim(
        id="corollary-5/sharper-s1",
        kind="sharper",
        of="corollary-5",
        title="S1: the threshold is 16",
        statement="An RBM, softmax RBM or DBM mixes fast whenever the product of the two norms is below 16, "
        "and not only 4.",
        note=WRITTEN_PROOF + " The factor compares it with the repaired corollaries, where they apply.",
        models=RBM_FAMILIES,
        assume=(coupling < 16,),
        conclude=(tau <= s1_steps,),
        beats=weak * (1 + ceil(printed_steps(softmax_coupling))) / s1_steps,
        instances=models_and_times,
        digits=3,
    ),
    Claim(
        id="corollary-5/sharper-s1-distance",
        kind="sharper",
        of="corollary-5",
        title="S1: the distance at each time",
        statement="The distance shrinks by a sixteenth of the product of the two norms in each step.",
        note=WRITTEN_PROOF + AGAINST_THE_PROOF,
        models=RBM_FAMILIES,
        assume=(coupling > 0,),
        conclude=(d(t) < s1_distance,),
        beats=printed_distance / s1_distance,
        instances=models_and_times,
        digits=3,
    ),
    Claim(
        id="corollary-5/sharper-s2",
        kind="sharper",
        of="corollary-5",
        title="S2: follow each unit's disagreement",
        statement="The probabilities that the units disagree propagate through the matrix of influences.",
        note=WRITTEN_PROOF + AGAINST_THE_PROOF,
        models=RBM_FAMILIES,
        conclude=(d(t) <= influence,),
        beats=printed_distance / influence,
        instances=models_and_times,
        digits=3,
    ),
    Claim(
        id="corollary-5/sharper-s2-norm",
        kind="sharper",
        of="corollary-5",
        title="S2: in the spectral norm",
        statement="That bound decays at the rate of the squared spectral norm of the influences.",
        note=WRITTEN_PROOF + AGAINST_THE_PROOF + " Weights of equal size make the two sides equal.",
        models=RBM_FAMILIES,
        conclude=(influence <= s2_distance,),
        beats=printed_distance / s2_distance,
        instances=uneven_rbms,
        digits=3,
    ),
    Claim(
        id="corollary-5/sharper-s2-eigenvalue",
        kind="sharper",
        of="corollary-5",
        title="S2: the second eigenvalue",
        statement="The same rate bounds the second eigenvalue.",
        note=WRITTEN_PROOF + " The factor compares it with the paper's rate of decay.",
        models=RBM_FAMILIES,
        conclude=(lambda2 <= norm2(A) ** 2,),
        beats=softmax_coupling / (4 * norm2(A) ** 2),
        instances=off_centre_models,
        digits=3,
    ),
)


# Our open conjecture: S2's bound on the second eigenvalue holds for the signed weights.


@endless
def signed_rbms(rng: draws.Rng) -> Case:
    return Case(draws.rbm(rng, coupling=draws.log_uniform(rng, 0.05, 60)))


CONJECTURE = Claim(
    id="conjecture-spectral",
    kind="conjecture",
    title="A spectral bound for signed weights",
    statement="The second eigenvalue is at most a sixteenth of the squared spectral norm of the weights.",
    note="Ours, and open. S2 proves it where no weight is negative.",
    models=RBMS,
    conclude=(lambda2 <= norm2(W) ** 2 / 16,),
    instances=signed_rbms,
    digits=3,
)

CLAIMS = (COROLLARY_5, *SHARPER, CONJECTURE)
