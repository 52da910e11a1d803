"""Independent draws from a model, by the route that gives its ln Z. Their probabilities are floats."""

import numpy as np

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.parse import whole
from exactmix.certified.tables import Integers
from exactmix.errors import UndecidedError
from exactmix.models.partition import listed_layer
from exactmix.models.partition.elimination import Elimination
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.partition.routes import Summation

# The proved bound on the error of a log probability, which is far above the usual error.
_LARGEST_ERROR = 1e-4


def sample(route: Summation, count: object, seed: object) -> Integers:
    """States, one to a row, in the model's own order of units."""
    rows = whole(count, "count")
    is_ready = seed is None or isinstance(seed, np.random.Generator)
    rng = np.random.default_rng(seed if is_ready else whole(seed, "seed"))  # type: ignore[arg-type]
    seconds, memory = route.cost(FLOATS, marginals=isinstance(route, Elimination))
    entries = budget.capped(rows) * route.units
    budget.require(
        f"drawing {budget.count_text(rows)} states by {route.job}",
        seconds=1.5 * seconds + 1e-7 * entries,
        memory=memory + 16 * entries + 40 * budget.capped(rows),
    )
    if rows == 0:
        return np.empty((0, route.units), dtype=np.int64)
    if isinstance(route, Elimination):
        states, error = route.draw(rows, rng)
    else:
        assert isinstance(route, Enumeration)
        states, error = listed_layer.draw(route, rows, rng)
    if not error < _LARGEST_ERROR:
        raise UndecidedError("the parameters are too large for the probabilities to be found in floats")
    return states
