"""The integrated autocorrelation time of a function of the state.

With μ = E f and K the matrix of a `Lagged`, the covariances at lags 1, 2, … add up to (before − μπ)·u, for
any u with (I − K)u = after − μ. The one that is 0 at some state is what the chain gathers on its way there.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, enclose
from exactmix.certified.parse import ExactArray, exact, refuse_masked
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.table_types import flint_enclosure, objects
from exactmix.certified.tables import FLOATS, Arithmetic
from exactmix.errors import InputError, UndecidedError, UndefinedError, quoted
from exactmix.markov.absorption import gathered, signed
from exactmix.markov.narrowing import EXACT_STATES, narrowed
from exactmix.markov.routes import Route
from exactmix.markov.states import StateSpace
from exactmix.markov.views import View

# To call a quick function on one state, and to make its value exact.
_CALL_SECONDS, _VALUE_BYTES = 1e-5, 200


def autocorrelation_time(view: View, space: StateSpace, f: object, digits: int, route: Route) -> Enclosure:
    """Of a chain with one closed class, which is aperiodic."""
    step, size = view.step, budget.capped(view.step.size)
    job = f"an autocorrelation time on {step.description}"
    Cost(_CALL_SECONDS * size, _VALUE_BYTES * size).then(view.cost(FLOATS)).require(job)
    distinct, places = _values(f, space, step.size)
    if np.ptp(np.delete(places, step.structure().transient)) == 0:
        raise UndefinedError("f is constant at stationarity, so it has no autocorrelation")
    is_rational = all(isinstance(value, Fraction) for value in distinct)
    # Tables hold no negative number. Scaling keeps the squares in the range of floats.
    ends = distinct if is_rational else [end for value in distinct for end in enclose(value, 30).ends]
    least, spread = min(ends), max(ends) - min(ends)
    shifted = (distinct - least) / (spread or 1)

    def compute(arithmetic: Arithmetic) -> Enclosure:
        if arithmetic.is_exact and not is_rational:
            raise UndecidedError("the function is not rational")
        view.cost(arithmetic).require(job)
        chain = view.lagged(arithmetic.table(shifted)[places[None]], arithmetic)
        free = np.arange(view.size) != chain.law.values.astype(np.float64).argmax()
        with precision(max(arithmetic.bits, FIRST_BITS)):
            law, before, after = (signed(part).ravel() for part in (chain.law, chain.before, chain.after))
            mean, rows = before.sum(), chain.matrix[free]
            totals = gathered(rows[:, free], rows[:, ~free], (after - mean)[free])
            variance = signed(chain.square).item() - mean * mean
            return flint_enclosure(1 + 2 * ((before - mean * law)[free] @ totals) / variance)

    return narrowed(step, compute, digits, view.size <= EXACT_STATES, route)


def _values(f: object, space: StateSpace, size: int) -> tuple[ExactArray, Indices]:
    """The distinct values, and which of them each state has."""
    refuse_masked(f, "f")
    if callable(f):
        given = list(map(f, space.names))
    elif isinstance(f, Iterable) and not isinstance(f, str | Mapping | set) and getattr(f, "ndim", 1) == 1:
        given = list(f)
    else:
        raise InputError(f"f must be a function of the state, or a list with its values, not {quoted(f)}")
    if len(given) != size:
        raise InputError(f"f has {len(given)} values, but the chain has {size:,} states")
    numbers: dict[Real, int] = {}
    seen: dict[object, int] = {}  # Hashing a Fraction costs more than the rest.
    places = np.empty(size, dtype=np.int64)
    for state, entry in enumerate(given):
        value = entry.item() if getattr(entry, "ndim", None) == 0 and hasattr(entry, "item") else entry
        key = (type(value), value) if isinstance(value, int | float) else id(entry)
        if key not in seen:
            number = int(value) if isinstance(value, bool) else value
            seen[key] = numbers.setdefault(exact(number, f"f at state {state}"), len(numbers))
        places[state] = seen[key]
    return objects(list(numbers)), places
