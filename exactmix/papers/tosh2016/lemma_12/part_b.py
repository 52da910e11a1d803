"""Lemma 12(b): the rectified conditional contracts."""

import numpy as np

from exactmix.certified.exact import Real, divide, exp, sqrt
from exactmix.certified.parse import floats
from exactmix.claims import expressions
from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Named, Quantity, Sum, lift, sigmoid
from exactmix.claims.instances import endless
from exactmix.claims.lines import Proof
from exactmix.claims.parameters import Parameter
from exactmix.claims.quantities import W
from exactmix.claims.subject import Subject
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.couplings.normal import shared_mean_square
from exactmix.papers.tosh2016.lemma_12.common_noise import hidden_mean_square, rectified_square
from exactmix.papers.tosh2016.lemma_20.arguments import CommonNoise
from exactmix.papers.tosh2016.notation_gaussian import (
    NRELU,
    apart,
    best_contraction,
    expansion,
    frobenius_squared,
    x,
    y,
)
from exactmix.papers.tosh2016.support import gaussian_cases
from exactmix.proofs.arguments import Signs


@endless
def _visible_pairs(rng: draws.Rng) -> Case:
    """Inputs of order 1, where the noise varies most, and steps down to where only its slope counts."""
    model = gaussian_cases.nrelu(rng, draws.log_uniform(rng, 0.1, 2))
    return Case(
        model,
        **gaussian_cases.pair(
            rng, gaussian_cases.direction(rng, floats(model.W).T) * draws.log_uniform(rng, 1e-3, 5)
        ),
    )


LEMMA_12B = Claim(
    id="lemma-12b",
    title="The NReLU conditional contracts",
    source=Source("Lemma 12(b)", 7),
    statement="The rectified hidden layer contracts squared distance by 5/4 of the squared Frobenius norm.",
    note="Checked with the sigmoid as the noise's variance, as the paper defines it, and as its deviation.",
    uses=("lemma-20a", "lemma-12b/step-2"),
    models=NRELU,
    conclude=(hidden_mean_square <= lift("5/4") * frobenius_squared * apart,),
    instances=_visible_pairs,
)

# The proof.


def _unrectified(_: Subject, first: Real, second: Real, noise: str = "variance") -> Real:
    def law(z: Real) -> tuple[Real, Real]:
        level = divide(1, 1 + exp(-z))
        return z, sqrt(level) if noise == "variance" else level

    return shared_mean_square(law(first), law(second))


@endless
def _inputs(rng: draws.Rng) -> Case:
    first = np.round(draws.uniform(rng, -4, 4), 2)
    second = np.round(first + draws.pick(rng, 1, -1) * draws.log_uniform(rng, 0.01, 4), 2)
    return Case(z=first, z2=second, noise=draws.pick(rng, "variance", "sd"))


z = Parameter("z", "z", meaning="a hidden unit's input from x")
z2 = Parameter("z2", "z'", meaning="its input from y")
noise = Parameter(
    "noise",
    r"\mathrm{noise}",
    kind="choice",
    choices=("variance", "sd"),
    default="variance",
    meaning="what the sigmoid gives",
)
_after = Quantity(
    "rectified_mean_square",
    "E(X - Y)^2",
    rectified_square,
    args=(z, z2, noise),
    meaning="for one NReLU unit, with common noise",
)
_before = Quantity(
    "unrectified_mean_square",
    "E(Z - Z')^2",
    _unrectified,
    args=(z, z2, noise),
    meaning="the same before max(0, ·)",
)
_before_variance = _before(z, z2)
_moved = Named("mean_term", r"{\Vert W^T (x - y) \Vert}^2", Sum((W.T @ (x - y)) ** 2))
_noise_term = Sum((sigmoid(W.T @ x) - sigmoid(W.T @ y)) ** 2)
_halved = Sum((W.T @ (x - y) / 2) ** 2)
_root_gap = expressions.sqrt(sigmoid(z)) - expressions.sqrt(sigmoid(z2))
_SLOPE = "Bound the slope of the sigmoid, or of its root, and apply the mean value theorem."

PROOF = Proof("lemma-12b", Source("Proof of Lemma 12(b)", 6, "supplement"))

LINES = (
    PROOF.line(
        "step-1",
        title="Rectifying",
        statement="Rectifying does not widen a gap.",
        conclude=(_after <= _before,),
        instances=_inputs,
    ),
    PROOF.line(
        "step-2",
        title="A variance used as a deviation",
        statement="Lemma 20(a) is applied with the sigmoid as a standard deviation, but the paper defines it "
        "as a variance.",
        conclude=(_before_variance.equals((z - z2) ** 2 + (sigmoid(z) - sigmoid(z2)) ** 2),),
        instances=_inputs,
        count=50,
        counterexamples=(Case(z=-2, z2=-3),),
        repairs=(
            Repair(
                "Take the root of the sigmoid. Its slope is small enough for the rest of the proof.",
                conclude=(_before_variance.equals((z - z2) ** 2 + _root_gap**2),),
                argument=CommonNoise(
                    _before_variance, z, expressions.sqrt(sigmoid(z)), z2, expressions.sqrt(sigmoid(z2))
                ),
            ),
        ),
    ),
    PROOF.line(
        "step-3",
        title="The sum over the hidden units",
        statement="The sum over the hidden units. It holds in both readings, as rectifying makes up for the "
        "slip before.",
        models=NRELU,
        conclude=(hidden_mean_square <= _moved + _noise_term,),
        instances=_visible_pairs,
    ),
    PROOF.line(
        "step-4",
        title="The slope of the sigmoid",
        statement="The sigmoid's slope is at most ½.",
        conclude=((sigmoid(z) - sigmoid(z2)) ** 2 <= ((z - z2) / 2) ** 2,),
        argument=Signs(_SLOPE),
        instances=_inputs,
        count=50,
    ),
    PROOF.line(
        "step-5",
        title="The constant 5/4",
        statement="The Cauchy-Schwarz inequality bounds both sums, which add up to the constant 5/4.",
        models=NRELU,
        conclude=(
            _moved <= frobenius_squared * apart,
            _halved <= frobenius_squared * apart / 4,
            (frobenius_squared * apart + frobenius_squared * apart / 4).equals(
                lift("5/4") * frobenius_squared * apart
            ),
        ),
        instances=_visible_pairs,
    ),
)

SHARPER = (
    Claim(
        id="lemma-12b/sharper-s6",
        kind="sharper",
        of="lemma-12b",
        title="S6: the operator norm, and a smaller factor",
        statement="The NReLU conditional contracts by the squared operator norm, times 28/27 or 17/16.",
        models=NRELU,
        conclude=(hidden_mean_square <= expansion * best_contraction * apart,),
        beats=lift("5/4") * frobenius_squared / (expansion * best_contraction),
        instances=_visible_pairs,
    ),
    Claim(
        id="lemma-12b/sharper-s6-slopes",
        kind="sharper",
        of="lemma-12b",
        title="S6: the largest slopes of the noise",
        statement="The squared slope of the sigmoid is at most 1/16, and that of its root at most 1/27.",
        conclude=((sigmoid(z) - sigmoid(z2)) ** 2 <= (z - z2) ** 2 / 16, _root_gap**2 <= (z - z2) ** 2 / 27),
        beats=((z - z2) / 2) ** 2 / ((z - z2) ** 2 / 16),
        argument=Signs(_SLOPE),
        instances=_inputs,
        count=50,
    ),
)

CLAIMS = (LEMMA_12B, *LINES, *SHARPER)
