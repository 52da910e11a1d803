"""Lemma 4: an RBM's conditionals contract. The scalar facts of its proof are proved for all reals."""

from exactmix.claims.claim import Case, Claim, Proof, Source
from exactmix.claims.expressions import Expr, Named, Parameter, Sum, exp, norm1, sigmoid, tanh
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, a
from exactmix.models import draws, proposals
from exactmix.models.rbm import RBM
from exactmix.papers.tosh2016.common import RBM_FAMILIES, RBMS, WRITTEN_PROOF, A, off_centre, sharper
from exactmix.papers.tosh2016.contraction import HalfStep, best_c1, best_c2, with_states, x, y
from exactmix.proofs.arguments import Signs


@endless
def any_rbms(rng: draws.Rng) -> Case:
    return Case(proposals.rbm(rng, largest=5))


LEMMA_4 = Claim(
    id="lemma-4",
    title="An RBM's conditionals contract",
    source=Source("Lemma 4", 4),
    statement="In Hamming distance, each conditional of an RBM contracts by half a norm of the weights.",
    uses=("lemma-1b",),
    models=RBMS,
    conclude=(best_c1 <= norm1(W) / 2, best_c2 <= norm1(W.T) / 2),
    instances=any_rbms,
)

# The proof.


def logistic(z: Expr) -> Expr:
    """Return the sigmoid, written out as the paper writes it."""
    return 1 / (1 + exp(-z))


def quotient(z: Expr) -> Expr:
    """Return the paper's bound on |sigmoid(p) − sigmoid(p + z)|, which equals |tanh(z/2)|."""
    return abs((1 - exp(z)) / (1 + exp(z)))


@endless
def any_pairs(rng: draws.Rng) -> Case:
    return with_states(rng, proposals.rbm(rng, largest=3), "visible")


@endless
def rational_pairs(rng: draws.Rng) -> Case:
    return with_states(rng, proposals.rational_rbm(rng), "visible")


@endless
def inputs(rng: draws.Rng) -> Case:
    first, second = draws.short(draws.log_uniform(rng, 1e-3, 30) * draws.normal(rng, 2))
    return Case(p=first, q=draws.pick(rng, second, second, -first))


p = Parameter("p", "p", meaning="the input of a unit in one copy")
q = Parameter("q", "q", meaning="its input in the other")
visible = HalfStep("visible", RBMS)
shift = Named("Delta", r"\Delta", W @ (y - x))

variations = Sum(visible.variations)
gaps = Sum(abs(visible.on(x) - visible.on(y)))
sigmoid_gaps = Sum(abs(logistic(a + W @ x) - logistic(a + W @ y)))
quotients = Sum(quotient(shift))
tanhs = Sum(abs(tanh(shift / 2)))
shifts = Sum(abs(shift) / 2)
columns = Sum(abs(W) @ visible.differing) / 2

PROOF = Proof("lemma-4", Source("Proof of Lemma 4", 1, "supplement"), models=RBMS, instances=any_pairs)
SCALAR = Proof("lemma-4", PROOF.source, instances=inputs, count=50)

LINES = (
    PROOF.line(
        "step-1",
        title="Couple unit by unit",
        statement="Each visible unit is coupled maximally, so it differs as often as its total variation.",
        uses=("lemma-1b",),
        conclude=(visible.expected.equals(variations),),
        instances=rational_pairs,
    ),
    PROOF.line(
        "step-2",
        title="Two values",
        statement="The total variation of a 0/1 unit is the gap between its two probabilities of being 1.",
        conclude=(variations.equals(gaps),),
        instances=rational_pairs,
    ),
    PROOF.line(
        "step-3",
        title="The sigmoid",
        statement="Write out the conditionals.",
        conclude=(gaps.equals(sigmoid_gaps),),
        instances=rational_pairs,
    ),
    PROOF.line(
        "step-4",
        title="Drop the bias",
        statement="A gap between sigmoids is bounded through its inputs' difference.",
        conclude=(sigmoid_gaps <= quotients,),
    ),
    SCALAR.line(
        "step-4-scalar",
        title="A gap between two sigmoids",
        statement="The last line, for one unit.",
        conclude=(abs(logistic(p) - logistic(q)) <= quotient(q - p),),
        argument=Signs("Order the two inputs. The difference is then a quotient of polynomials of one sign."),
    ),
    PROOF.line(
        "step-5",
        title="A hyperbolic tangent",
        statement="That quotient is a tanh.",
        conclude=(quotients.equals(tanhs),),
        instances=rational_pairs,
    ),
    SCALAR.line(
        "step-5-scalar",
        title="The quotient is a tanh",
        statement="The last line, for one unit.",
        conclude=(quotient(p).equals(abs(tanh(p / 2))),),
        argument=Signs(
            "An identity between rational functions of an exponential, for each sign of the input."
        ),
    ),
    PROOF.line(
        "step-6",
        title="Linearise",
        statement="The tanh is at most its argument.",
        conclude=(tanhs <= shifts,),
    ),
    SCALAR.line(
        "step-6-scalar",
        title="The slope of tanh",
        statement="The last line, for one unit.",
        conclude=(abs(tanh(p / 2)) <= abs(p) / 2,),
        argument=Signs("The two sides agree at 0, and their difference is monotone on each side of it."),
    ),
    PROOF.line(
        "step-7",
        page=2,
        title="The triangle inequality",
        statement="Only the hidden units that differ contribute.",
        conclude=(shifts <= columns,),
    ),
    PROOF.line(
        "step-8",
        page=2,
        title="The norm",
        statement="No column's sum exceeds the norm.",
        conclude=(columns <= norm1(W) * visible.distance / 2,),
    ),
)

# Sharper forms. docs/derivations/proofs.md has their proofs.


@endless
def rbms_with_ties(rng: draws.Rng) -> Case:
    if rng.random() < 0.85:
        return Case(off_centre(proposals.rbm(rng)))
    # Centred biases attain the bound, and a rational chain lets that equality be decided.
    halves = draws.logarithms(rng, int(rng.integers(1, 4)), 1)
    return Case(RBM(2 * halves, -halves[:, 0], -halves[0]))


SHARPER = (
    sharper(
        "lemma-4/sharper-s1-scalar",
        title="S1: the largest gap between two sigmoids",
        statement="Over an interval of given length the sigmoid gains most where the interval is centred at "
        "0.",
        conclude=(abs(sigmoid(p) - sigmoid(q)) <= tanh(abs(p - q) / 4),),
        beats=quotient(q - p) / tanh(abs(p - q) / 4),
        argument=Signs(
            "Order the two inputs. The difference then factors into a square and terms of one sign."
        ),
        instances=inputs,
        count=50,
        digits=3,
    ),
    sharper(
        "lemma-4/sharper-s1",
        title="S1: the contraction constants, halved",
        statement="Each weight contributes only tanh(|w|/4) to a contraction constant.",
        note=WRITTEN_PROOF,
        models=RBM_FAMILIES,
        conclude=(best_c1 <= norm1(A), best_c2 <= norm1(A.T)),
        beats=norm1(W) / (2 * norm1(A)),
        instances=rbms_with_ties,
        digits=3,
    ),
)

CLAIMS = (LEMMA_4, *SHARPER, *LINES)
