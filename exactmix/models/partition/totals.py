"""Sums over all states, in whichever arithmetic gives them their digits."""

from collections.abc import Callable

from flint import arb

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls, arithmetics
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.precision import FIRST_BITS, bits_for, escalate, precision
from exactmix.certified.tables import flint_enclosures
from exactmix.errors import LimitError
from exactmix.models.partition.routes import CHEAP, Summation

_CHEAP_DIGITS = 16
_USUAL_DIGITS = 9


def log_partition(route: Summation, digits: int = 9) -> Enclosure:
    """ln Z. A small model gets 16 digits or more."""
    job = f"ln Z by {route.job}"
    return enclosed(job, route.cost, lambda arithmetic: [route.log_partition(arithmetic)], digits)[0]


def marginals(route: Summation, digits: int = 9) -> list[Enclosure]:
    """The probability of each value of each unit."""
    job = f"the marginals by {route.job}"
    found = enclosed(job, lambda arithmetic: route.cost(arithmetic, marginals=True), route.marginals, digits)
    return [entry.intersection(UNIT) for entry in found]


def enclosed(
    job: str, cost: Callable[[Arithmetic], Cost], compute: Callable[[Arithmetic], list[arb]], digits: int
) -> list[Enclosure]:
    """The results of `compute`, each with `digits` digits. Cheap work starts in balls.

    If the next arithmetic is past the limits, the enclosures in hand are returned as they are, unless more
    than the usual digits were asked for: that is refused.
    """
    bits = bits_for(digits)
    wanted = max(digits, _CHEAP_DIGITS) if cost(Balls(bits)).seconds <= CHEAP else digits
    refusals: list[LimitError] = []

    def attempt(arithmetic: Arithmetic) -> list[Enclosure]:
        try:
            finer = job if digits <= _USUAL_DIGITS else f"{job}, to {digits} digits,"
            has_fewer = arithmetic is not FLOATS and digits > _USUAL_DIGITS and cost(FLOATS).is_affordable
            cost(arithmetic).require(
                finer, f"{_USUAL_DIGITS} digits, in floats, are within the limits" if has_fewer else ""
            )
            with precision(max(arithmetic.bits, FIRST_BITS)):
                return flint_enclosures(compute(arithmetic))
        except LimitError as refusal:
            refusals.append(refusal)
            raise

    rungs = (rung for rung in arithmetics(bits) if rung is not FLOATS or wanted < _CHEAP_DIGITS)
    found = escalate(attempt, rungs, lambda found: all(entry.is_settled(wanted) for entry in found))
    if refusals and digits > _USUAL_DIGITS:
        raise refusals[0]
    return [entry.marked(digits) for entry in found]
