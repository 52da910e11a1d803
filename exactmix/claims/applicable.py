"""Which of a catalogue's theorems speak of a given model, and what each one says about it."""

from contextlib import suppress
from typing import Literal

from exactmix import budget
from exactmix.claims.catalogue import BUILT_IN, Catalogue
from exactmix.claims.checking import evaluate
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Call, Quantity
from exactmix.claims.finding import CatalogueSource, catalogue_of
from exactmix.claims.outcome import Outcome
from exactmix.claims.parameters import eps as EPS
from exactmix.claims.subject import Subject
from exactmix.errors import ExactmixError
from exactmix.markov.chain import Chain
from exactmix.models.base import Model
from exactmix.samplers.sampler import Sampler

# The bounds worth listing are those on these, and on the quantities that the catalogue adds to them.
_BOUNDED = {"tau", "lambda2", "gap", "best_c1", "best_c2"}
# What an analysis does not otherwise need gets this share of the limit on time.
_ASIDES = {"conductance", "best_c1", "best_c2", "tanh"}
_SHARE_FOR_AN_ASIDE = 1 / 60


def bounds_for(
    model: Model,
    *,
    eps: object = "1/4",
    start: object = None,
    sampler: Sampler | None = None,
    chain: Chain | None = None,
    catalogue: CatalogueSource = None,
) -> list[Outcome]:
    """The outcome of each bound that needs nothing but the model and ε, whether or not it is in scope.

    Where the truth is out of reach, a proved bound whose hypotheses are certified is undecided, and still
    has its value. An unproved one is given only where this model settles it, and a refuted one only where
    this model violates it. `chain` is the model's chain, if the caller has one. `start` is for the bounds
    that speak of one start.
    """
    source, subject = catalogue_of(catalogue), Subject(model, sampler, chain=chain)
    listing = source.listing
    parameters = dict.fromkeys(listing.starts, start) | dict.fromkeys(
        ("eps", *listing.targets), EPS.read(eps)
    )
    statements: dict[object, Claim] = {}
    listed = (claim for claim in source.values() if model.type in claim.models and _is_listed(claim, source))
    for claim in sorted(listed, key=lambda claim: claim.kind not in ("printed", "repair")):
        statements.setdefault((claim.assume, claim.conclude, standing(claim)), claim)

    def is_aside(claim: Claim) -> bool:
        names = {*(node.name for node in claim.nodes(Quantity)), *(node.op for node in claim.nodes(Call))}
        return bool(names & {*_ASIDES, *listing.on})

    outcomes = {}
    # The asides go last, and so find done what the others had the whole limit for.
    for claim in sorted(statements.values(), key=is_aside):
        seconds = budget.current().seconds * (_SHARE_FOR_AN_ASIDE if is_aside(claim) else 1)
        with budget.limits(seconds=seconds), suppress(ExactmixError):
            outcomes[claim.id] = evaluate(claim, subject, parameters)
    found = (outcomes[claim.id] for claim in statements.values() if claim.id in outcomes)
    return [outcome for outcome in found if _is_shown(outcome)]


def standing(claim: Claim) -> Literal["proved", "unproved", "refuted"]:
    """The paper's results that we keep are proved, by machine or in docs/proofs.md. Others' only may be."""
    if claim.expected == "refuted":
        return "refuted"
    return "proved" if claim.catalogue == BUILT_IN and claim.kind != "conjecture" else "unproved"


def _is_shown(outcome: Outcome) -> bool:
    """Whether all that a reader would take from it is true of this model."""
    match standing(outcome.claim), outcome.outcome:
        case "proved", "undecided":
            return outcome.rhs is not None and all(found.truth == "true" for found in outcome.hypotheses)
        case ("proved", _) | ("unproved", "holds") | (_, "violated"):
            return True
    return False


def _is_listed(claim: Claim, catalogue: Catalogue) -> bool:
    """A line of a proof is left out, and so is its repair."""
    original = catalogue.get(claim.id.rpartition("/")[0], claim) if claim.kind == "repair" else claim
    if claim.construction or original.kind == "step":
        return False
    left = (node for comparison in claim.conclude for node in comparison.lhs.walk())
    return (
        any(isinstance(node, Quantity) and node.name in {*_BOUNDED, *catalogue.listing.on} for node in left)
        and all(parameter.default is not None for parameter in claim.parameters)
        and all(quantity.name not in catalogue.listing.without for quantity in claim.nodes(Quantity))
    )
