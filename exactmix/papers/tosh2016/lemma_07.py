"""Lemma 7: a softmax RBM's conditionals contract. The lemma is true, but four lines of its proof are not."""

from collections.abc import Callable
from fractions import Fraction
from itertools import permutations

import numpy as np

from exactmix.certified.exact import Real, exp, total
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Instances, Proof, Repair, Source
from exactmix.claims.expressions import Max, Quantity, Sum, binomial, norm1, tanh
from exactmix.claims.instances import endless
from exactmix.claims.quantities import K, W
from exactmix.claims.subject import Subject
from exactmix.models import draws, proposals
from exactmix.models.rbm import SoftmaxRBM
from exactmix.papers.tosh2016.common import RBM_FAMILIES, SOFTMAX, WRITTEN_PROOF, A, off_centre, sharper
from exactmix.papers.tosh2016.contraction import (
    HalfStep,
    Side,
    best_c1,
    best_c2,
    given_state,
    with_states,
    x,
    y,
)
from exactmix.papers.tosh2016.lemma_04 import quotient


@endless
def any_softmax_rbms(rng: draws.Rng) -> Case:
    return Case(proposals.softmax_rbm(rng))


LEMMA_7 = Claim(
    id="lemma-7",
    title="A softmax RBM's conditionals contract",
    source=Source("Lemma 7", 5),
    statement="Lemma 4 carries over to softmax units, with W the matrix of largest differences between the "
    "values' weights, and with a factor for the pairs of values on the visible side.",
    uses=("lemma-1b",),
    models=SOFTMAX,
    conclude=(best_c2 <= norm1(W.T) / 2, best_c1 <= binomial(K, 2) * norm1(W) / 2),
    instances=any_softmax_rbms,
)

# The proof.


def _hidden_shifts(subject: Subject, *states: ExactArray) -> list[Real]:
    """Return the change in each hidden unit's input between two visible states."""
    first, second = (given_state(subject, "hidden", state) for state in states)
    model = subject.model_as(SoftmaxRBM)
    weights, units = model.W, range(model.n)
    return [total(column) for column in (weights[second, units] - weights[first, units]).T]


def _value_shifts(subject: Subject, *states: ExactArray) -> ExactArray:
    """Return Σ_j W[k][i][j]·(y_j − x_j), for each value k and visible unit i."""
    first, second = (np.array(given_state(subject, "visible", state), dtype=object) for state in states)
    shifts: ExactArray = subject.model_as(SoftmaxRBM).W @ (second - first)
    return shifts


def _pair_shifts(subject: Subject, *states: ExactArray) -> ExactArray:
    return np.array([other - one for one, other in permutations(_value_shifts(subject, *states), 2)]).T


def _odds_against(subject: Subject, *states: ExactArray) -> list[list[Real]]:
    logs = (subject.model_as(SoftmaxRBM).a + _value_shifts(subject, *states)).T
    return [[total(exp(other - own) for other in unit) - Fraction(1) for own in unit] for unit in logs]


def _pairs(drawn: Side, *, rational: bool) -> Instances:
    """Return instances with two states of the layer opposite to `drawn`. Equalities need `rational` laws."""

    def draw(rng: draws.Rng) -> Case:
        return with_states(
            rng, proposals.rational_softmax_rbm(rng) if rational else proposals.softmax_rbm(rng), drawn
        )

    return endless(draw)


def _array(name: str, latex: str, compute: Callable[..., object], meaning: str) -> Quantity:
    return Quantity(name, latex, compute, models=SOFTMAX, args=(x, y), array=True, meaning=meaning)


shift = _array(
    "hidden_shift",
    r"\Delta_j",
    _hidden_shifts,
    "the input of each hidden unit j under y, less its input under x",
)
pair_shift = _array(
    "pair_shift",
    r"G_{ikk'}",
    _pair_shifts,
    "Σⱼ (W⁽ᵏ′⁾ − W⁽ᵏ⁾)ᵢⱼ (yⱼ − xⱼ), for each unit i and values k ≠ k′",
)
odds = _array(
    "odds_against",
    r"S_{ik}",
    _odds_against,
    "the sum over k′ ≠ k of exp(aᵢ⁽ᵏ′⁾ − aᵢ⁽ᵏ⁾ + Σⱼ (W⁽ᵏ′⁾ − W⁽ᵏ⁾)ᵢⱼ (yⱼ − xⱼ)), for each unit i and value k",
)

hidden, visible = HalfStep("hidden", SOFTMAX), HalfStep("visible", SOFTMAX)
hidden_gaps = Sum(abs(hidden.on(x) - hidden.on(y)))
rows = Sum(W.T @ hidden.differing) / 2

variations = Sum(visible.variations)
value_gaps = Sum(abs(visible.laws(x) - visible.laws(y))) / 2
quotients = Sum(abs((1 - odds) / (1 + odds))) / 2
tanhs = Sum(abs(tanh(pair_shift / 2))) / 2
shifts = Sum(abs(pair_shift) / 2) / 2
columns = K * (K - 1) / 2 * Sum(W @ visible.differing) / 2
bound = binomial(K, 2) * norm1(W) * visible.distance / 2
SKIP_THE_QUOTIENT = Repair(
    "Go straight from the gaps to the sum of tanh terms. A unit's total variation is at most its largest "
    "one.",
    conclude=(value_gaps <= tanhs,),
)

SOURCE = Source("Proof of Lemma 7", 2, "supplement")
HIDDEN = Proof("lemma-7", SOURCE, models=SOFTMAX, instances=_pairs("hidden", rational=False))
VISIBLE = Proof("lemma-7", SOURCE, models=SOFTMAX, instances=_pairs("visible", rational=False))

LINES = (
    HIDDEN.line(
        "step-1",
        title="Couple the hidden units",
        statement="Each hidden unit is coupled maximally, as in Lemma 4.",
        uses=("lemma-1b", "lemma-4"),
        conclude=(hidden.expected.equals(hidden_gaps),),
        instances=_pairs("hidden", rational=True),
    ),
    HIDDEN.line(
        "step-2",
        title="The sum over hidden units is dropped",
        statement="The sum of the gaps is bounded by one unit's quotient.",
        note="The index j is left free. It is read here as the one most favourable to the line.",
        conclude=(hidden_gaps <= Max(quotient(shift)),),
        counterexamples=(Case(SoftmaxRBM([[[0, 0]], [[1, 1]]], b=["-0.5", "-0.5"]), x=[0], y=[1]),),
        repairs=(
            Repair(
                "Keep the sum over j, in this line and the next two. The line after them has it again.",
                conclude=(hidden_gaps <= Sum(quotient(shift)), Sum(abs(shift)) / 2 <= rows),
            ),
        ),
    ),
    HIDDEN.line(
        "step-3",
        title="A hyperbolic tangent",
        statement="For each hidden unit, that quotient is a tanh.",
        conclude=(quotient(shift).equals(abs(tanh(shift / 2))),),
        instances=_pairs("hidden", rational=True),
    ),
    HIDDEN.line(
        "step-4",
        title="Linearise",
        statement="For each hidden unit, the tanh is at most its argument.",
        conclude=(abs(tanh(shift / 2)) <= abs(shift) / 2,),
    ),
    HIDDEN.line(
        "step-5",
        title="The triangle inequality",
        statement="Only the visible units that differ contribute.",
        conclude=(abs(shift) / 2 <= rows,),
    ),
    HIDDEN.line(
        "step-6",
        title="The norm",
        statement="No row's sum exceeds the norm.",
        conclude=(rows <= norm1(W.T) * hidden.distance / 2,),
    ),
    VISIBLE.line(
        "step-7",
        title="Couple the visible units",
        statement="Each visible unit is coupled maximally, so it differs as often as its total variation.",
        uses=("lemma-1b",),
        conclude=(visible.expected.equals(variations),),
        instances=_pairs("visible", rational=True),
    ),
    VISIBLE.line(
        "step-8",
        title="Sum over the values",
        statement="The total variation is half the sum of the gaps.",
        conclude=(variations.equals(value_gaps),),
        instances=_pairs("visible", rational=True),
    ),
    VISIBLE.line(
        "step-9",
        title="A quotient for softmax units",
        statement="Each gap is bounded by a quotient like that of Lemma 4.",
        note="The line has biases b⁽ᵏ⁾, which the model does not. They are read as the visible biases a⁽ᵏ⁾.",
        conclude=(value_gaps <= quotients,),
        counterexamples=(Case(SoftmaxRBM([[[0]], [[1]]], [[0], [-1]]), x=[0], y=[1]),),
        repairs=(SKIP_THE_QUOTIENT,),
    ),
    VISIBLE.line(
        "step-10",
        title="The quotient as a sum of tanh terms",
        statement="The quotient of sums is said to equal a sum over the other values.",
        note="The two sides agree for two values with equal biases, and not in general. The proof can do "
        "without this line: see the repair of the one before.",
        conclude=(quotients.equals(tanhs),),
        instances=_pairs("visible", rational=True),
        counterexamples=(Case(SoftmaxRBM([[[0]], [[0]], [[0]]]), x=[0], y=[1]),),
    ),
    VISIBLE.line(
        "step-11",
        title="Linearise",
        statement="Each tanh is at most its argument.",
        conclude=(tanhs <= shifts,),
    ),
    VISIBLE.line(
        "step-12",
        page=3,
        title="Count the pairs of values",
        statement="Each difference of weights is at most the largest.",
        conclude=(shifts <= columns,),
    ),
    VISIBLE.line(
        "step-13",
        page=3,
        title="The norm, as an equality",
        statement="The sum over the columns that differ is said to equal the norm times their number.",
        conclude=(columns.equals(bound),),
        counterexamples=(Case(SoftmaxRBM([[[0, 0]], [[1, 2]]]), x=[0, 0], y=[1, 0]),),
        repairs=(Repair("Read ≤ for =, which is all that the lemma needs.", conclude=(columns <= bound,)),),
    ),
)

# A sharper form. docs/derivations/proofs.md has its proof.


@endless
def off_centre_softmax_rbms(rng: draws.Rng) -> Case:
    return Case(off_centre(proposals.softmax_rbm(rng)))


SHARPER = (
    sharper(
        "lemma-7/sharper-s1",
        title="S1: the number of values does not matter",
        statement="The same constants hold for softmax units, without the factor for the pairs of values.",
        note=WRITTEN_PROOF,
        models=RBM_FAMILIES,
        conclude=(best_c1 <= norm1(A), best_c2 <= norm1(A.T)),
        beats=binomial(K, 2) * norm1(W) / (2 * norm1(A)),
        instances=off_centre_softmax_rbms,
        digits=3,
    ),
)

CLAIMS = (LEMMA_7, *SHARPER, *LINES)
