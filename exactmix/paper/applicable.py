"""Which theorems speak of a given model, and what each one says about it."""

from typing import Any

from exactmix import budget
from exactmix.claims.checking import evaluate
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Quantity
from exactmix.claims.outcome import Outcome
from exactmix.claims.parameters import eps as EPS
from exactmix.claims.quantities import QUANTITIES
from exactmix.claims.subject import Subject
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.paper.catalogue import part

_PARTS = ("discrete", "continuous", "sharper")
# The bounds worth listing are those on these. The rest of the catalogue is about the proofs.
_BOUNDED = ("tau", "lambda2", "gap", "best_c1", "best_c2")
# What one quantity may cost, in estimated seconds, unless the engine computes it for any analysis.
_SECONDS_FOR_AN_ASIDE = 5


def theorems_for(model: Any, *, eps: object = "1/4", chain: Any = None) -> list[Outcome]:
    """The outcome of each bound that needs nothing but the model and ε, whether or not it is in scope.

    Where the truth is out of reach the outcome is undecided, and still has its hypotheses and its bound.
    `chain` is the model's chain, if the caller has one with work already done.
    """
    subject = Subject(model, chain=chain)
    parameters = {"eps": EPS.read(eps)}
    outcomes = []
    for claim in (claim for name in _PARTS for claim in part(name).values() if _lists(claim, model)):
        usual = {quantity.name for quantity in QUANTITIES} - {"conductance"}
        aside = any(quantity.name not in usual for quantity in claim.nodes(Quantity))
        allowed = min(budget.current().seconds, _SECONDS_FOR_AN_ASIDE) if aside else None
        try:
            with budget.limits(seconds=allowed):
                outcomes.append(evaluate(claim, subject, parameters))
        except (LimitError, UndecidedError) as error:
            outcomes.append(Outcome(claim, model, {}, "undecided", reason=str(error)))
        except UndefinedError as error:
            outcomes.append(Outcome(claim, model, {}, "out-of-scope", reason=str(error)))
    return outcomes


def _lists(claim: Claim, model: Any) -> bool:
    if model.type not in claim.models or claim.construction or claim.kind == "step":
        return False
    bounded = (node for comparison in claim.conclude for node in comparison.lhs.walk())
    return all(parameter.default is not None for parameter in claim.parameters) and any(
        isinstance(node, Quantity) and node.name in _BOUNDED for node in bounded
    )
