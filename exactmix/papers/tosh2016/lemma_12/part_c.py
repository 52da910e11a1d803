"""Definition 9 and Lemma 12(c): from close hidden states, the visible layers can be made to meet."""

import math
from dataclasses import dataclass
from typing import Any

from exactmix.certified.parse import ExactArray, floats
from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Expr, Quantity, Sum, norm21, sqrt
from exactmix.claims.instances import endless
from exactmix.claims.lines import Proof
from exactmix.claims.quantities import W, n, sigma
from exactmix.claims.subject import Subject
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.models.kinds import CONTINUOUS
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.couplings.normal import Gamble, LayeredCoupling, ReflectionCoupling
from exactmix.papers.tosh2016.lemma_12.part_a import hidden_pairs
from exactmix.papers.tosh2016.notation_gaussian import (
    frobenius_squared,
    hidden_apart,
    hidden_x,
    penalty,
    radius,
    reflection_penalty,
    root_two_over_pi,
    root_two_pi,
    shift,
    unclipped,
    whitened,
)
from exactmix.papers.tosh2016.support import gaussian_cases


@dataclass(frozen=True)
class _Moment:
    """One of a gamble's moments, for the whole visible layer or for each unit alone."""

    gamble: type[Gamble]
    method: str
    by_unit: bool = False

    def __call__(self, subject: Subject, shifts: ExactArray) -> Any:
        units = list(zip(shifts.flat, unclipped(subject).sigma, strict=True))
        groups = [[unit] for unit in units] if self.by_unit else [units]
        found = [
            getattr(self.gamble(*zip(*group, strict=True)), self.method)(digits=subject.digits)
            for group in groups
        ]
        return found if self.by_unit else found[0]


def _moments(
    name: str, gamble: type[Gamble], meaning: str, *, by_unit: bool = False
) -> tuple[Quantity, Quantity]:
    index = "_i" * by_unit
    differ, square = rf"X{index} \ne Y{index}", "(X_i - Y_i)^2" if by_unit else "d_v(X, Y)"
    shared: dict[str, Any] = {"models": CONTINUOUS, "args": (shift,), "meaning": meaning, "array": by_unit}
    return (
        Quantity(
            f"{name}_failure", rf"\Pr({differ})", _Moment(gamble, "failure", by_unit), span=(0, 1), **shared
        ),
        Quantity(
            f"{name}_moment",
            rf"E[{square} \mid {differ}]",
            _Moment(gamble, "mean_square_given_failure", by_unit),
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
    scaled = floats(model.W) / floats(model.sigma)[:, None]
    reach = draws.below(rng, 1 / (2 * math.fsum(map(draws.length, scaled))))
    return Case(model, **gaussian_cases.pair(rng, gaussian_cases.direction(rng, scaled) * reach))


@endless
def _close_pairs(rng: draws.Rng) -> Case:
    return _within_radius(rng, gaussian_cases.any_scale(rng))


@endless
def _several_units(rng: draws.Rng) -> Case:
    shape = int(rng.integers(2, 5)), int(rng.integers(1, 4))
    return _within_radius(rng, gaussian_cases.gaussian(rng, draws.log_uniform(rng, 0.02, 5), shape=shape))


_close = (hidden_apart <= radius,)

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

# The proof.


def _unit_bounds(constant: int) -> Expr:
    return Sum(
        4 * sigma**2 * (constant + abs(shift) / (root_two_pi * sigma) + (abs(shift) / (2 * sigma)) ** 2)
    )


_failure_bound = whitened / 2 * sqrt(hidden_apart)
_expanded = Sum(4 * sigma**2) + 2 * root_two_over_pi * Sum(abs(sigma * shift)) + Sum(shift * shift)
_in_norms = (
    Sum(4 * sigma**2)
    + 2 * root_two_over_pi * norm21((W * sigma).T) * sqrt(hidden_apart)
    + frobenius_squared * hidden_apart
)
# With a single unit that moves, the first line of each display is an identity.
_all_move = (n >= 2, shift.differs(0))
_on_the_edge = (Case(GaussianRBM([["1/2"]]), x=[1], y=[0]),)

DEFINITION = Proof("lemma-12c", Source("Definition 9", 6))
PROOF = Proof(
    "lemma-12c", Source("Proof of Lemma 12(c)", 7, "supplement"), models=CONTINUOUS, instances=_close_pairs
)

LINES = (
    DEFINITION.line(
        "definition-9",
        title="Definition 9, as it is read",
        statement="Definition 9 conditions on d_h(x, y) ≤ ε, though x and y are not random. It is read as: "
        "for all x and y that close. Its third condition, that equal hidden states always meet, is checked "
        "for both couplings.",
        conclude=tuple(each(W @ (hidden_x - hidden_x)).equals(0) for each in (_failure, _layered_failure)),
        instances=hidden_pairs,
    ),
    PROOF.line(
        "step-1",
        title="The union bound",
        statement="The union bound over the visible units.",
        assume=_all_move,
        conclude=(_failure <= Sum(_unit_failures),),
        instances=_several_units,
    ),
    PROOF.line(
        "step-2",
        title="Each unit's failure",
        statement="The first half of Lemma 20(b), for each unit.",
        conclude=(Sum(_unit_failures) <= Sum(abs(shift) / (2 * sigma)),),
    ),
    PROOF.line(
        "step-3",
        title="Cauchy-Schwarz for the failure",
        statement="The Cauchy-Schwarz inequality on each row, whose lengths add up to the L₂,₁ norm.",
        conclude=(Sum(abs(shift) / (2 * sigma)) <= _failure_bound,),
    ),
    PROOF.line(
        "step-4",
        title="The moment, unit by unit",
        statement="Given that the layers differ, each unit adds at most what it would given that it differs "
        "itself.",
        assume=_all_move,
        conclude=(_moment <= Sum(_unit_moments),),
        instances=_several_units,
    ),
    PROOF.line(
        "step-5",
        title="Each unit's moment",
        statement="The second half of Lemma 20(b), as printed, for each unit.",
        conclude=(Sum(_unit_moments) <= _unit_bounds(1),),
        counterexamples=_on_the_edge,
        repairs=(Repair("Use the repaired Lemma 20(b).", conclude=(Sum(_unit_moments) <= _unit_bounds(2),)),),
    ),
    PROOF.line(
        "step-6",
        title="Multiplying out",
        statement="The bracket is multiplied out.",
        conclude=(_unit_bounds(1).equals(_expanded),),
    ),
    PROOF.line(
        "step-7",
        title="Cauchy-Schwarz for the moment",
        statement="The Cauchy-Schwarz inequality bounds the last two sums.",
        conclude=(_expanded <= _in_norms,),
    ),
    PROOF.line(
        "step-8",
        title="Within the radius",
        statement="Within the radius, the two bounds are at most δ₀ and M.",
        assume=_close,
        conclude=(_failure_bound <= "1/4", _in_norms <= penalty),
    ),
    PROOF.line(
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

CLAIMS = (LEMMA_12C, *LINES)
