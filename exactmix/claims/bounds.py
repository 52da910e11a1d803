"""The bounds of the installed catalogues that apply to one model, and what each says about it."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from exactmix import budget
from exactmix.claims.catalogue import BUILT_IN, Catalogue, CatalogueSource, catalogue_of, installed, offered
from exactmix.claims.checking import evaluate, reason_without_limits
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Call, Comparison, Named, Quantity
from exactmix.claims.expressions import eps as EPS
from exactmix.claims.outcome import Outcome
from exactmix.claims.subject import Subject
from exactmix.engine import without_theorems
from exactmix.errors import ExactmixError, InputError, UndefinedError
from exactmix.markov.chain import Chain
from exactmix.models.base import Capability, Model
from exactmix.questions import QUESTIONS, Question
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

# A bound is listed if it is on one of these, or on a quantity that its catalogue adds to them.
_BOUNDED = {"tau", "lambda2", "gap", "best_c1", "best_c2"}
# A bound that uses one of these is optional, and gets only a share of the limit on time.
_COSTLY = {"conductance", "best_c1", "best_c2", "tanh"}
_SHARE_IF_OPTIONAL = 1 / 60
# Where a theorem has spared τ a slow method, that method is not run just to check the listed bounds.
_SHARE_IF_QUOTED = 1 / 300
# A bound beyond these ranges is vacuous: a chain takes a step to mix, and a constant of 1 is no contraction.
_INFORMATIVE_RANGES = {"tau": (1, None), "best_c1": (0, 1), "best_c2": (0, 1), "distance": (0, 1)}


@dataclass(frozen=True)
class ListedBound:
    """One claim of a catalogue, checked on the model."""

    outcome: Outcome

    @property
    def comparison(self) -> Comparison:
        """The conclusion that is shown."""
        decisive = self.outcome.decisive
        return decisive.comparison if decisive else self.outcome.claim.conclude[0]

    @property
    def is_vacuous(self) -> bool:
        """Whether the bound would hold for any value of the quantity that it bounds."""
        bounded, relation, bound = self.comparison.lhs, self.comparison.relation, self.outcome.rhs
        while isinstance(bounded, Named):
            bounded = bounded.body
        if bound is None or self.outcome.outcome == "violated" or not isinstance(bounded, Quantity):
            return False
        least, most = _INFORMATIVE_RANGES.get(bounded.name, bounded.span or (None, None))
        if relation in ("<", "<="):
            return most is not None and bound.lo >= most
        return relation in (">", ">=") and least is not None and bound.hi <= least

    @property
    def is_informative(self) -> bool:
        """Whether it applies to the model, has a value, and is not vacuous."""
        return self.outcome.outcome != "out-of-scope" and self.outcome.rhs is not None and not self.is_vacuous

    def to_json(self) -> dict[str, Any]:
        # The model is left out, as writing a large one for each bound would cost more than the bounds.
        found, claim = replace(self.outcome, model=None).to_json(), self.outcome.claim
        return {key: found[key] for key in ("claim", "outcome", "relation", "lhs", "rhs", "parameters")} | {
            # An optional bound has limits of its own, which no option sets.
            "reason": reason_without_limits(self.outcome) or None,
            "standing": standing(claim),
            "title": claim.title,
            "formula": claim.formula,
            "quantity": str(self.comparison.lhs),
            "vacuous": self.is_vacuous,
        }


def _listed_bounds(subject: Subject, eps: object, start: object, is_summary: bool) -> list[ListedBound]:
    model = subject.model
    if model.has(Capability.GRAPH | Capability.WEIGHTS):
        if subject.sampler != ALTERNATING:
            raise UndefinedError("the bounds are of RBMs, whose states are in another order")
        model = model.two_layers()
    wanted = partial(_suits_summary, subject) if is_summary else None
    most = budget.current().seconds * _SHARE_IF_QUOTED
    with budget.at_most(most):
        is_quoted = _is_quoted(subject, eps)
    listed = partial(
        bounds_for,
        model,
        eps=eps,
        start=start,
        chain=subject.chain,
        is_wanted=wanted,
        seconds=most if is_quoted else math.inf,
    )
    return [ListedBound(outcome) for catalogue in _catalogues() for outcome in listed(catalogue=catalogue)]


def _is_quoted(subject: Subject, eps: object) -> bool:
    """Whether, within the limits, τ has an answer from a theorem and from nothing else."""

    def has_answer() -> bool:
        with suppress(ExactmixError):
            subject.chain.mixing_time(eps)
            return True
        return False

    if not subject.model.has(Capability.FINITE | Capability.WEIGHTS):
        return False
    with without_theorems():
        is_computed = has_answer()
    return not is_computed and has_answer()


def _suits_summary(subject: Subject, claim: Claim) -> bool:
    """Whether it needs no other sampler's chain, and no quantity that the summary leaves out."""
    used = list(claim.nodes(Quantity))
    names = {quantity.name for quantity in used}
    return all(quantity.sampler in (None, subject.sampler) for quantity in used) and all(
        row.is_in_summary(subject) for row in QUESTIONS if row.formula and row.formula.name in names
    )


BOUNDS = Question(
    "bounds", "Published bounds, and ours", Capability.NONE, _listed_bounds, in_analysis="always"
)
"""The last question of an analysis. It is not in the table, since it is itself made of formulas."""


def bounds_for(
    model: Model,
    *,
    eps: object = "1/4",
    start: object = None,
    sampler: Sampler | None = None,
    chain: Chain | None = None,
    catalogue: CatalogueSource = None,
    is_wanted: Callable[[Claim], bool] | None = None,
    seconds: float = math.inf,
) -> list[Outcome]:
    """Return the outcome of each bound that needs only the model and ε, whether or not it is in scope.

    A proved bound whose hypotheses hold is given even if the true value is out of reach. An unproved one is
    given only if this model decides it, and a refuted one only if this model violates it. `chain` is the
    model's chain, if the caller has it. `start` is for the bounds that speak of one start. No quantity gets
    more than `seconds`.
    """
    source, subject = catalogue_of(catalogue), Subject(model, sampler, chain=chain)
    listing = source.listing
    parameters = dict.fromkeys(listing.starts, start)
    parameters |= dict.fromkeys(("eps", *listing.targets), EPS.read(eps))
    statements: dict[object, Claim] = {}
    listed = (claim for claim in source.values() if model.type in claim.models and _is_listed(claim, source))
    for claim in sorted(
        filter(is_wanted or (lambda _: True), listed),
        key=lambda claim: claim.kind not in ("printed", "repair"),
    ):
        statements.setdefault((claim.assume, claim.conclude, standing(claim)), claim)

    def is_optional(claim: Claim) -> bool:
        names = {*(node.name for node in claim.nodes(Quantity)), *(node.op for node in claim.nodes(Call))}
        return bool(names & {*_COSTLY, *listing.on})

    outcomes = {}
    # Run optional bounds last, so that they reuse cached results.
    for claim in sorted(statements.values(), key=is_optional):
        share = budget.current().seconds * (_SHARE_IF_OPTIONAL if is_optional(claim) else 1)
        with budget.limits(seconds=min(share, seconds)), suppress(ExactmixError):
            outcomes[claim.id] = evaluate(claim, subject, parameters)
    found = (outcomes[claim.id] for claim in statements.values() if claim.id in outcomes)
    return [outcome for outcome in found if _is_shown(outcome)]


def standing(claim: Claim) -> Literal["proved", "unproved", "refuted"]:
    """Say whether a claim is known to be true. Only built-in ones are, by machine or in the manual."""
    if claim.expected == "refuted":
        return "refuted"
    return "proved" if claim.catalogue == BUILT_IN and claim.kind != "conjecture" else "unproved"


def _is_shown(outcome: Outcome) -> bool:
    """Whether listing it could not lead a reader to believe something false of this model."""
    match standing(outcome.claim), outcome.outcome:
        case "proved", "undecided":
            return outcome.rhs is not None and all(found.truth == "true" for found in outcome.hypotheses)
        case ("proved", _) | ("unproved", "holds") | (_, "violated"):
            return True
    return False


def _is_listed(claim: Claim, catalogue: Catalogue) -> bool:
    """Whether it bounds a quantity of interest. A line of a proof is left out, and so is its repair."""
    original = catalogue.get(claim.id.rpartition("/")[0], claim) if claim.kind == "repair" else claim
    if claim.construction or original.kind == "step":
        return False
    left = (node for comparison in claim.conclude for node in comparison.lhs.walk())
    return (
        any(isinstance(node, Quantity) and node.name in {*_BOUNDED, *catalogue.listing.on} for node in left)
        and all(parameter.default is not None for parameter in claim.parameters)
        and all(quantity.name not in catalogue.listing.without for quantity in claim.nodes(Quantity))
    )


def _catalogues() -> Iterator[Catalogue]:
    """Yield every installed catalogue, the built-in one first. One that fails to load is skipped."""
    for name in sorted(offered(), key=lambda name: (name != BUILT_IN, name)):
        try:
            yield installed(name)
        except InputError as error:
            logging.getLogger("exactmix").warning("%s; its bounds are left out", error)
