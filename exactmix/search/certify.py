"""The rounds of a hunt, and the certification of what they find.

A round depends only on its own description, so it may run in any process. Rounds are merged in a fixed
order, so the result does not depend on where they ran.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.claims.checking import evaluate, read_settings, subject_of
from exactmix.claims.claim import Case
from exactmix.claims.comparing import decide, measure
from exactmix.claims.outcome import Outcome, unmet_condition
from exactmix.claims.parameters import Setting
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.search.gauge import Estimate, Scope
from exactmix.search.space import SearchSpace

# No single instance may hold up the search for long.
_SECONDS_FOR_A_QUANTITY = 2


@dataclass(frozen=True)
class CertifiedValue:
    """The value of the expression that a hunt maximizes or minimizes, where the hypotheses are certified."""

    case: Case
    settings: Mapping[str, Setting]
    value: Enclosure
    score: Fraction
    """What is proved in the direction wanted: the lower end for a maximum, or minus the upper end."""


def certified(space: SearchSpace, case: Case, *, thorough: bool = False) -> Outcome:
    """The certified outcome of the claim on one instance."""
    with budget.at_most(_SECONDS_FOR_A_QUANTITY):
        return evaluate(space.claim, case.model, case.parameters, sampler=space.sampler, thorough=thorough)


def scope_of(outcome: Outcome) -> Scope:
    """The heading under which a hunt's coverage counts this outcome."""
    if outcome.outcome != "out-of-scope":
        return "undecided" if outcome.outcome == "undecided" else "in_scope"
    return "undefined" if unmet_condition(outcome) else "out_of_scope"


def certified_value(space: SearchSpace, case: Case) -> CertifiedValue | Estimate:
    """The value of the objective at one instance, or else an estimate that says why there is none."""
    claim = space.claim
    assert claim.objective is not None
    subject = subject_of(claim, case.model, case.parameters, space.sampler)
    try:
        with budget.at_most(_SECONDS_FOR_A_QUANTITY):
            settings = read_settings(claim.parameters, case.parameters, subject)
            is_undecided = False
            for hypothesis in claim.assume:
                finding = decide(hypothesis, subject, settings, claim.digits)
                if finding.truth in ("false", "undefined"):
                    return Estimate("undefined" if finding.needs else "out_of_scope", needs=finding.needs)
                is_undecided |= finding.truth == "undecided"
            if is_undecided:
                return Estimate("undecided")
            value = measure(claim.objective, subject, settings)
    except UndefinedError as error:
        return Estimate("undefined", needs=error.needs)
    except (UndecidedError, LimitError):
        return Estimate("undecided")
    score = value.lo if space.direction > 0 else -value.hi
    if not isinstance(score, Fraction):  # It is bounded only on the other side.
        return Estimate("undecided")
    return CertifiedValue(case, settings, value, score)
