"""What the certified engine makes of one instance of a hunt. No quantity may hold up the search for long."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.claims.checking import evaluate, read_settings, subject_of
from exactmix.claims.claim import Case
from exactmix.claims.comparing import measure
from exactmix.claims.expressions import lift
from exactmix.claims.outcome import Outcome, unmet_condition
from exactmix.claims.parameters import Setting
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.search.gauge import Estimate, Scope
from exactmix.search.space import Space

_SECONDS_FOR_A_QUANTITY = 2


@dataclass(frozen=True)
class Attained:
    """The value of the expression that a hunt maximizes or minimizes, where the hypotheses are certified."""

    case: Case
    settings: Mapping[str, Setting]
    value: Enclosure
    score: Fraction
    """What is proved in the direction wanted: the lower end for a maximum, or minus the upper end."""


def certified(space: Space, case: Case, *, thorough: bool = False) -> Outcome:
    with budget.at_most(_SECONDS_FOR_A_QUANTITY):
        return evaluate(space.claim, case.model, case.parameters, sampler=space.sampler, thorough=thorough)


def scope_of(outcome: Outcome) -> Scope:
    if outcome.outcome != "out-of-scope":
        return "undecided" if outcome.outcome == "undecided" else "in_scope"
    return "undefined" if unmet_condition(outcome) else "out_of_scope"


def attained(space: Space, case: Case) -> Attained | Estimate:
    """The value at one instance, or why there is none."""
    subject = subject_of(space.claim, case.model, case.parameters, space.sampler)
    settings = read_settings(space.claim.parameters, case.parameters, subject)
    with budget.at_most(_SECONDS_FOR_A_QUANTITY):
        admitted = evaluate(replace(space.claim, conclude=(lift(0) <= 1,)), subject, settings)
        if scope_of(admitted) != "in_scope":
            return Estimate(scope_of(admitted), needs=unmet_condition(admitted))
        try:
            value = measure(space.objective, subject, settings)
        except UndefinedError as error:
            return Estimate("undefined", needs=error.needs)
        except (UndecidedError, LimitError):
            return Estimate("undecided")
    score = value.lo if space.direction > 0 else -value.hi
    return Attained(case, settings, value, score) if isinstance(score, Fraction) else Estimate("undecided")
