"""Running a question up the ladder of arithmetics, until its answer has the digits asked for."""

from collections.abc import Callable

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, probability
from exactmix.certified.ladder import climb, narrowest
from exactmix.certified.listing import Enclosures
from exactmix.certified.precision import bits_for
from exactmix.certified.table_types import Table
from exactmix.certified.tables import Arithmetic
from exactmix.markov.routes import BY_SIZE, Route
from exactmix.markov.transition import Transition

# A rational chain gives exact fractions while they are cheap, which is up to so many states.
EXACT_STATES = 256


def narrowed(
    step: Transition,
    compute: Callable[[Arithmetic], Enclosure],
    digits: int,
    exact_first: bool = False,
    route: Route = BY_SIZE,
) -> Enclosure:
    return narrowest(compute, route.rungs(step, bits_for(digits), exact_first), digits)


def listed(
    step: Transition, compute: Callable[[Arithmetic], Table], count: int, digits: int, route: Route = BY_SIZE
) -> Enclosures:
    """The `count` probabilities of a table."""
    job = f"listing {budget.count_text(count)} probabilities"
    budget.require(job, seconds=2e-5 * budget.capped(count), memory=500 * budget.capped(count))
    rungs = route.rungs(step, bits_for(digits), step.size <= EXACT_STATES)
    masses = climb(
        lambda arithmetic: compute(arithmetic).enclosures(),
        rungs,
        lambda found: all(entry.is_settled(digits) for entry in found),
    )
    return Enclosures(probability(mass, digits) for mass in masses)
