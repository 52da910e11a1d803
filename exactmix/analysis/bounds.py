"""What the installed catalogues' bounds say about one model, and which of them say nothing."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from exactmix.analysis.question import Question
from exactmix.claims.applicable import bounds_for, standing
from exactmix.claims.catalogue import BUILT_IN, Catalogue
from exactmix.claims.expressions import Expr, Quantity
from exactmix.claims.finding import installed, offered
from exactmix.claims.outcome import Outcome
from exactmix.errors import InputError, UndefinedError
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.spin import GraphModel
from exactmix.samplers.named import ALTERNATING

_KEPT = ("claim", "outcome", "relation", "lhs", "rhs", "parameters")
# Past these a bound tells nothing: a chain takes a step to mix, and a constant of 1 is no contraction.
_TELLING = {"tau": (1, None), "best_c1": (0, 1), "best_c2": (0, 1), "distance": (0, 1)}


def bounds(question: Question) -> list[dict[str, Any]]:
    if question.sampler != ALTERNATING and isinstance(question.model, GraphModel):
        raise UndefinedError("the bounds are of RBMs, whose states are in another order")
    model = question.model.to_rbm().model if isinstance(question.model, GraphModel) else question.model
    start = question.origin if isinstance(model, ContinuousModel) else None
    return [
        _entry(outcome)
        for catalogue in _catalogues()
        for outcome in bounds_for(
            model, eps=question.eps, start=start, chain=question.chain, catalogue=catalogue
        )
    ]


def without_limits(reason: str) -> str:
    """A refusal, less the limits that it quotes. Asides and pictures have their own, which no option sets."""
    return re.split(r", and the limits? (?:is|are) |, whatever --max-", reason)[0]


def _entry(outcome: Outcome) -> dict[str, Any]:
    comparison = outcome.decisive.comparison if outcome.decisive else outcome.claim.conclude[0]
    # The model is left out, as writing a large one for each bound would cost more than the bounds.
    found = replace(outcome, model=None).to_json()
    return {key: found[key] for key in _KEPT if key in found} | {
        "reason": without_limits(outcome.reason) or None,
        "standing": standing(outcome.claim),
        "title": outcome.claim.title,
        "formula": outcome.claim.formula,
        "quantity": str(comparison.lhs),
        "vacuous": _is_vacuous(outcome, comparison.lhs, comparison.relation),
    }


def _is_vacuous(outcome: Outcome, bounded: Expr, relation: str) -> bool:
    if outcome.rhs is None or outcome.outcome == "violated" or not isinstance(bounded, Quantity):
        return False
    least, most = _TELLING.get(bounded.name, bounded.span or (None, None))
    if relation in ("<", "<="):
        return most is not None and outcome.rhs.lo >= most
    return relation in (">", ">=") and least is not None and outcome.rhs.hi <= least


def _catalogues() -> Iterator[Catalogue]:
    """Every installed catalogue, ours first. Another package's fault does not stop an analysis."""
    for name in sorted(offered(), key=lambda name: (name != BUILT_IN, name)):
        try:
            yield installed(name)
        except InputError as error:
            logging.getLogger("exactmix").warning("%s; its bounds are left out", error)
