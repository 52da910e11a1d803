"""Lemma 12: the conditionals of the two Gaussian models contract, and the visible one admits a gamble.

**S6.** Lemma 12 holds with ‖W‖₂² for ‖W‖_F², and with 28/27 (the sigmoid as a variance) or 17/16 (as a
standard deviation) for 5/4. Give both copies the same noise. Gaussian units then differ by W(h − h′).
Rectifying cannot increase a distance, so NReLU units with inputs z and z′ have a mean squared difference of
at most (z − z′)² + (s(z) − s(z′))², where s is the standard deviation. The sigmoid's slope is at most ¼. Its
square root has slope √y·(1 − y)/2 where the sigmoid is y, and that is largest at y = ⅓, where it is 1/√27.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb

from exactmix.certified import exact as reals
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, ball, total
from exactmix.certified.parse import ExactArray, floats
from exactmix.claims.claim import Case, Claim, Proof, Repair, Source
from exactmix.claims.expressions import (
    Expr,
    Named,
    Parameter,
    Quantity,
    Sum,
    lift,
    norm21,
    normF,
    sigmoid,
    sqrt,
)
from exactmix.claims.instances import endless
from exactmix.claims.quantities import W, n, sigma
from exactmix.claims.subject import Subject
from exactmix.models import draws
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.papers.tosh2016.common import sharper
from exactmix.papers.tosh2016.couplings import (
    Gamble,
    LayeredCoupling,
    ReflectionCoupling,
    rectified_mean_square,
    shared_mean_square,
)
from exactmix.papers.tosh2016.gaussian import (
    CONTINUOUS,
    NRELU,
    best_contraction,
    draw_continuous_model,
    draw_direction,
    draw_gaussian_rbm,
    draw_nrelu_rbm,
    draw_pair,
    expansion,
    frobenius_squared,
    hidden_distance,
    hidden_x,
    hidden_y,
    penalty,
    radius,
    reflection_penalty,
    root_two_over_pi,
    root_two_pi,
    shift,
    state,
    unclipped_model,
    visible_distance,
    whitened_norm,
    x,
    y,
)
from exactmix.proofs.arguments import CommonNoise, Signs
from exactmix.samplers.continuous.field_grid import deviation
from exactmix.samplers.continuous.normal import ball_sum

# The mean squared distance of two copies of a layer that are drawn with the same noise.


def _normal_layer(
    weights: ExactArray, biases: ExactArray, deviations: ExactArray, *states: ExactArray
) -> Real:
    """Return E‖X − Y‖² for a layer of normal units, drawn with common noise from two states of the other."""
    first, second = (biases + weights @ state(each, weights.shape[1]) for each in states)
    units = zip(first, second, deviations, strict=True)
    return total(shared_mean_square((mean, sd), (other, sd)) for mean, other, sd in units)


def _visible_mean_square(subject: Subject, first: ExactArray, second: ExactArray) -> Real:
    model = unclipped_model(subject)
    return _normal_layer(model.W, model.a, model.sigma, first, second)


def _hidden_mean_square(subject: Subject, first: ExactArray, second: ExactArray) -> Real | arb:
    model = unclipped_model(subject)
    if isinstance(model, GaussianRBM):
        return _normal_layer(model.W.T, model.b, model.s, first, second)
    inputs = zip(*(model.W.T @ state(each, model.n) for each in (first, second)), strict=True)
    return ball_sum(rectified_square(subject, z, other, model.noise) for z, other in inputs if z != other)


def rectified_square(_: Subject, first: Real, second: Real, noise: str) -> arb:
    """Return E(X − Y)² for one NReLU unit with these two inputs and common noise."""
    if first == second:
        return arb(0)
    z, other = ball(first), ball(second)
    return rectified_mean_square(z, deviation(z, noise), other, deviation(other, noise))


visible_mean_square = Quantity(
    "visible_mean_square",
    r"E\,d_v(X, Y)",
    _visible_mean_square,
    models=CONTINUOUS,
    args=(hidden_x, hidden_y),
    meaning="for visible layers drawn from x and y with common noise",
)
hidden_mean_square = Quantity(
    "hidden_mean_square",
    r"E\,d_h(X, Y)",
    _hidden_mean_square,
    models=CONTINUOUS,
    args=(x, y),
    meaning="for hidden layers drawn from x and y with common noise",
)


# Part (a): a normal conditional contracts.


@endless
def _models(rng: draws.Rng) -> Case:
    return Case(draw_continuous_model(rng))


@endless
def hidden_pairs(rng: draws.Rng) -> Case:
    model = draw_continuous_model(rng)
    return Case(
        model,
        **draw_pair(rng, draw_direction(rng, floats(model.W)) * draws.log_uniform(rng, 1e-3, 10)),
    )


LEMMA_12A = Claim(
    id="lemma-12a",
    title="Normal conditionals contract",
    source=Source("Lemma 12(a)", 7),
    statement="Each normal conditional contracts squared distance by the squared Frobenius norm of W.",
    note="The left side is the best constant over all pairs of states, in either direction: common noise "
    "meets it, and by Jensen's inequality no coupling does better.",
    uses=("lemma-20a",),
    conclude=(best_contraction <= normF(W) ** 2,),
    instances=_models,
)

PROOF_A = Proof("lemma-12a", Source("Proof of Lemma 12(a)", 6, "supplement"))

LINES_A = (
    PROOF_A.line(
        "step-1",
        title="Common noise",
        statement="With common noise, only the means of the units differ.",
        conclude=(visible_mean_square <= Sum(shift * shift),),
        instances=hidden_pairs,
    ),
    PROOF_A.line(
        "step-2",
        title="Cauchy-Schwarz",
        statement="The Cauchy-Schwarz inequality, row by row, gives the Frobenius norm.",
        models=CONTINUOUS,
        conclude=(Sum(shift * shift) <= Sum(W * W) * hidden_distance, Sum(W * W).equals(normF(W) ** 2)),
        instances=hidden_pairs,
    ),
)

SHARPER_A = (
    sharper(
        "lemma-12a/sharper-s6",
        title="S6: the operator norm is enough",
        statement="A normal conditional contracts by the squared operator norm of W.",
        assume=(hidden_distance > 0,),
        conclude=(visible_mean_square <= best_contraction * hidden_distance,),
        beats=frobenius_squared / best_contraction,
        instances=hidden_pairs,
    ),
)


# Part (b): the rectified conditional contracts.


@endless
def _visible_pairs(rng: draws.Rng) -> Case:
    """Draw inputs of order 1, where the noise varies most, and differences from tiny to large."""
    model = draw_nrelu_rbm(rng, draws.log_uniform(rng, 0.1, 2))
    return Case(
        model,
        **draw_pair(rng, draw_direction(rng, floats(model.W).T) * draws.log_uniform(rng, 1e-3, 5)),
    )


LEMMA_12B = Claim(
    id="lemma-12b",
    title="The NReLU conditional contracts",
    source=Source("Lemma 12(b)", 7),
    statement="The rectified hidden layer contracts squared distance by 5/4 of the squared Frobenius norm.",
    note="Checked with the sigmoid as the noise's variance, as the paper defines it, and as its deviation.",
    uses=("lemma-20a", "lemma-12b/step-2"),
    models=NRELU,
    conclude=(hidden_mean_square <= lift("5/4") * frobenius_squared * visible_distance,),
    instances=_visible_pairs,
)


def _unrectified(_: Subject, first: Real, second: Real, noise: str = "variance") -> Real:
    def law(z: Real) -> tuple[Real, Real]:
        level = reals.divide(1, 1 + reals.exp(-z))
        return z, reals.sqrt(level) if noise == "variance" else level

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
_rectified_gap = Quantity(
    "rectified_mean_square",
    "E(X - Y)^2",
    rectified_square,
    args=(z, z2, noise),
    meaning="for one NReLU unit, with common noise",
)
_unrectified_gap = Quantity(
    "unrectified_mean_square",
    "E(Z - Z')^2",
    _unrectified,
    args=(z, z2, noise),
    meaning="the same before max(0, ·)",
)
_unrectified_variance_gap = _unrectified_gap(z, z2)
_mean_term = Named("mean_term", r"{\Vert W^T (x - y) \Vert}^2", Sum((W.T @ (x - y)) ** 2))
_noise_term = Sum((sigmoid(W.T @ x) - sigmoid(W.T @ y)) ** 2)
_halved_term = Sum((W.T @ (x - y) / 2) ** 2)
_root_gap = sqrt(sigmoid(z)) - sqrt(sigmoid(z2))
_SLOPE = "Bound the slope of the sigmoid, or of its root, and apply the mean value theorem."

PROOF_B = Proof("lemma-12b", Source("Proof of Lemma 12(b)", 6, "supplement"))

LINES_B = (
    PROOF_B.line(
        "step-1",
        title="Rectifying",
        statement="Rectifying does not widen a gap.",
        conclude=(_rectified_gap <= _unrectified_gap,),
        instances=_inputs,
    ),
    PROOF_B.line(
        "step-2",
        title="A variance used as a deviation",
        statement="Lemma 20(a) is applied with the sigmoid as a standard deviation, but the paper defines it "
        "as a variance.",
        conclude=(_unrectified_variance_gap.equals((z - z2) ** 2 + (sigmoid(z) - sigmoid(z2)) ** 2),),
        instances=_inputs,
        count=50,
        counterexamples=(Case(z=-2, z2=-3),),
        repairs=(
            Repair(
                "Take the root of the sigmoid. Its slope is small enough for the rest of the proof.",
                conclude=(_unrectified_variance_gap.equals((z - z2) ** 2 + _root_gap**2),),
                argument=CommonNoise(_unrectified_variance_gap, z, sqrt(sigmoid(z)), z2, sqrt(sigmoid(z2))),
            ),
        ),
    ),
    PROOF_B.line(
        "step-3",
        title="The sum over the hidden units",
        statement="The sum over the hidden units. It holds in both readings, as rectifying makes up for the "
        "slip before.",
        models=NRELU,
        conclude=(hidden_mean_square <= _mean_term + _noise_term,),
        instances=_visible_pairs,
    ),
    PROOF_B.line(
        "step-4",
        title="The slope of the sigmoid",
        statement="The sigmoid's slope is at most ½.",
        conclude=((sigmoid(z) - sigmoid(z2)) ** 2 <= ((z - z2) / 2) ** 2,),
        argument=Signs(_SLOPE),
        instances=_inputs,
        count=50,
    ),
    PROOF_B.line(
        "step-5",
        title="The constant 5/4",
        statement="The Cauchy-Schwarz inequality bounds both sums, which add up to the constant 5/4.",
        models=NRELU,
        conclude=(
            _mean_term <= frobenius_squared * visible_distance,
            _halved_term <= frobenius_squared * visible_distance / 4,
            (frobenius_squared * visible_distance + frobenius_squared * visible_distance / 4).equals(
                lift("5/4") * frobenius_squared * visible_distance
            ),
        ),
        instances=_visible_pairs,
    ),
)

SHARPER_B = (
    sharper(
        "lemma-12b/sharper-s6",
        title="S6: the operator norm, and a smaller factor",
        statement="The NReLU conditional contracts by the squared operator norm, times 28/27 or 17/16.",
        models=NRELU,
        conclude=(hidden_mean_square <= expansion * best_contraction * visible_distance,),
        beats=lift("5/4") * frobenius_squared / (expansion * best_contraction),
        instances=_visible_pairs,
    ),
    sharper(
        "lemma-12b/sharper-s6-slopes",
        title="S6: the largest slopes of the noise",
        statement="The squared slope of the sigmoid is at most 1/16, and that of its root at most 1/27.",
        conclude=((sigmoid(z) - sigmoid(z2)) ** 2 <= (z - z2) ** 2 / 16, _root_gap**2 <= (z - z2) ** 2 / 27),
        beats=((z - z2) / 2) ** 2 / ((z - z2) ** 2 / 16),
        argument=Signs(_SLOPE),
        instances=_inputs,
        count=50,
    ),
)


# Part (c) and Definition 9: from close hidden states, the visible layers can be made to meet.


@dataclass(frozen=True)
class _Moment:
    """One of a gamble's moments, for the whole visible layer or for each unit alone."""

    gamble: type[Gamble]
    moment: Callable[..., Enclosure]
    by_unit: bool = False

    def __call__(self, subject: Subject, shifts: ExactArray) -> Any:
        units = list(zip(shifts.flat, unclipped_model(subject).sigma, strict=True))
        groups = [[unit] for unit in units] if self.by_unit else [units]
        found = [
            self.moment(self.gamble(*zip(*group, strict=True)), digits=subject.digits) for group in groups
        ]
        return found if self.by_unit else found[0]


def _moments(
    name: str, gamble: type[Gamble], meaning: str, *, by_unit: bool = False
) -> tuple[Quantity, Quantity]:
    """Declare a gamble's probability of failure, and its mean squared distance given failure."""
    if by_unit:
        differ, square = r"X_i \ne Y_i", "(X_i - Y_i)^2"
    else:
        differ, square = r"X \ne Y", "d_v(X, Y)"
    shared: dict[str, Any] = {"models": CONTINUOUS, "args": (shift,), "meaning": meaning, "array": by_unit}
    return (
        Quantity(
            f"{name}_failure",
            rf"\Pr({differ})",
            _Moment(gamble, Gamble.failure, by_unit),
            span=(0, 1),
            **shared,
        ),
        Quantity(
            f"{name}_moment",
            rf"E[{square} \mid {differ}]",
            _Moment(gamble, Gamble.mean_square_given_failure, by_unit),
            **shared,
        ),
    )


_layered_failure, _layered_moment = _moments(
    "layered", LayeredCoupling, "under the layered coupling of the visible layers"
)
_failure, _moment = _moments(
    "reflection", ReflectionCoupling, "under the paper's coupling of the visible layers"
)
_unit_failures, _unit_moments = _moments(
    "reflection_unit", ReflectionCoupling, "under the paper's coupling, for each unit", by_unit=True
)


def _within_radius(rng: draws.Rng, model: ContinuousModel) -> Case:
    """Draw two hidden states that are within the radius of a gamble."""
    scaled = floats(model.W) / floats(model.sigma)[:, None]
    reach = draws.below(rng, 1 / (2 * math.fsum(map(draws.length, scaled))))
    return Case(model, **draw_pair(rng, draw_direction(rng, scaled) * reach))


@endless
def _close_pairs(rng: draws.Rng) -> Case:
    return _within_radius(rng, draw_continuous_model(rng))


@endless
def _several_units(rng: draws.Rng) -> Case:
    shape = int(rng.integers(2, 5)), int(rng.integers(1, 4))
    return _within_radius(rng, draw_gaussian_rbm(rng, draws.log_uniform(rng, 0.02, 5), shape=shape))


_close = (hidden_distance <= radius,)

LEMMA_12C = Claim(
    id="lemma-12c",
    title="The visible conditional is gamble admissible",
    source=Source("Lemma 12(c)", 7),
    statement="From hidden states within the radius, some coupling of the visible layers fails with "
    "probability at most ¼, and then leaves an expected squared distance of at most M.",
    note="True, but not by the paper's coupling, which overshoots M. It is checked on the layered coupling.",
    uses=("lemma-20b", "lemma-12c/step-5", "lemma-12c/paper-coupling"),
    assume=_close,
    conclude=(_layered_failure <= "1/4", _layered_moment <= penalty),
    instances=_close_pairs,
)


def _unit_bounds(constant: int) -> Expr:
    """Return the sum of Lemma 20(b)'s bounds over the units. `constant` is 1 as printed, and 2 repaired."""
    return Sum(
        4 * sigma**2 * (constant + abs(shift) / (root_two_pi * sigma) + (abs(shift) / (2 * sigma)) ** 2)
    )


_failure_bound = whitened_norm / 2 * sqrt(hidden_distance)
_expanded = Sum(4 * sigma**2) + 2 * root_two_over_pi * Sum(abs(sigma * shift)) + Sum(shift * shift)
_in_norms = (
    Sum(4 * sigma**2)
    + 2 * root_two_over_pi * norm21((W * sigma).T) * sqrt(hidden_distance)
    + frobenius_squared * hidden_distance
)
# With a single unit that moves, the first line of each display is an identity.
_all_move = (n >= 2, shift.differs(0))
_on_the_edge = (Case(GaussianRBM([["1/2"]]), x=[1], y=[0]),)

DEFINITION = Proof("lemma-12c", Source("Definition 9", 6))
PROOF_C = Proof(
    "lemma-12c", Source("Proof of Lemma 12(c)", 7, "supplement"), models=CONTINUOUS, instances=_close_pairs
)

LINES_C = (
    DEFINITION.line(
        "definition-9",
        title="Definition 9, as it is read",
        statement="Definition 9 conditions on d_h(x, y) ≤ ε, though x and y are not random. It is read as: "
        "for all x and y that close. Its third condition, that equal hidden states always meet, is checked "
        "for both couplings.",
        conclude=tuple(each(W @ (hidden_x - hidden_x)).equals(0) for each in (_failure, _layered_failure)),
        instances=hidden_pairs,
    ),
    PROOF_C.line(
        "step-1",
        title="The union bound",
        statement="The union bound over the visible units.",
        assume=_all_move,
        conclude=(_failure <= Sum(_unit_failures),),
        instances=_several_units,
    ),
    PROOF_C.line(
        "step-2",
        title="Each unit's failure",
        statement="The first half of Lemma 20(b), for each unit.",
        conclude=(Sum(_unit_failures) <= Sum(abs(shift) / (2 * sigma)),),
    ),
    PROOF_C.line(
        "step-3",
        title="Cauchy-Schwarz for the failure",
        statement="The Cauchy-Schwarz inequality on each row, whose lengths add up to the L₂,₁ norm.",
        conclude=(Sum(abs(shift) / (2 * sigma)) <= _failure_bound,),
    ),
    PROOF_C.line(
        "step-4",
        title="The moment, unit by unit",
        statement="Given that the layers differ, each unit adds at most what it would given that it differs "
        "itself.",
        assume=_all_move,
        conclude=(_moment <= Sum(_unit_moments),),
        instances=_several_units,
    ),
    PROOF_C.line(
        "step-5",
        title="Each unit's moment",
        statement="The second half of Lemma 20(b), as printed, for each unit.",
        conclude=(Sum(_unit_moments) <= _unit_bounds(1),),
        counterexamples=_on_the_edge,
        repairs=(Repair("Use the repaired Lemma 20(b).", conclude=(Sum(_unit_moments) <= _unit_bounds(2),)),),
    ),
    PROOF_C.line(
        "step-6",
        title="Multiplying out",
        statement="The bracket is multiplied out.",
        conclude=(_unit_bounds(1).equals(_expanded),),
    ),
    PROOF_C.line(
        "step-7",
        title="Cauchy-Schwarz for the moment",
        statement="The Cauchy-Schwarz inequality bounds the last two sums.",
        conclude=(_expanded <= _in_norms,),
    ),
    PROOF_C.line(
        "step-8",
        title="Within the radius",
        statement="Within the radius, the two bounds are at most δ₀ and M.",
        assume=_close,
        conclude=(_failure_bound <= "1/4", _in_norms <= penalty),
    ),
    PROOF_C.line(
        "paper-coupling",
        title="The paper's coupling overshoots M",
        statement="So the paper's own coupling would be a gamble with these constants.",
        assume=_close,
        conclude=(_failure <= "1/4", _moment <= penalty),
        counterexamples=_on_the_edge,
        repairs=(
            Repair(
                "It is one with 8‖σ‖² in place of 4‖σ‖².",
                conclude=(_failure <= "1/4", _moment <= reflection_penalty),
            ),
        ),
    ),
)

CLAIMS = (LEMMA_12A, *LINES_A, *SHARPER_A, LEMMA_12B, *LINES_B, *SHARPER_B, LEMMA_12C, *LINES_C)
