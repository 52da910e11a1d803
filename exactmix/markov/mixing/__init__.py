"""The distance to stationarity d(t), and the mixing time τ(ε).

d(t) is the largest total variation distance between a row of Pᵗ and π, and τ(ε) is the least t with
d(t) < ε. As d never increases, τ = t is proved by two enclosures: d(t − 1) ≥ ε and d(t) < ε.

This module settles t = 0, where d depends on π alone, and hands later times to `engine.solve`. The standard
method is repeated squaring. To see how it finds τ, read in this order:

1. `queries.mixed_by` doubles and bisects on t, and believes only what an enclosure of d(t) proves.
2. `stored` chooses the matrix to square, which may be that of a smaller chain, and the starts to measure.
3. `powers` forms the rows of Pᵗ.
4. `certified.kernels` bounds the rounding error of those rows, and of their distances from π.
"""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Enclosure, complement
from exactmix.certified.exact import Real, enclose, log
from exactmix.certified.precision import MAX_BITS, MAX_DIGITS, doubling_precisions, escalate_digits
from exactmix.engine import UNFORCED, Force, Method, may_quote_theorems, solve
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov import stationary
from exactmix.markov.mixing.centred import CentredFloats
from exactmix.markov.mixing.powers import SingleSteps
from exactmix.markov.mixing.queries import Distance, FirstTime, TimeBounds
from exactmix.markov.mixing.slow_modes import SlowModes
from exactmix.markov.mixing.sparse import GapBracket, SparseModes
from exactmix.markov.mixing.stored import Squaring, SymmetricSquaring
from exactmix.markov.spectrum import spectral_gap
from exactmix.markov.states import Empirical, Origin
from exactmix.markov.transition import Transition

# A time with more bits than this is worth a look at the spectral gap.
_LONG_BITS = 400
# For an ε too small to reach directly, τ is bounded from τ(2**-_COARSE_BITS).
_COARSE_BITS = 20


class RelaxationBound(Method[FirstTime]):
    """A lower bound on τ from the gap, as 2·d(t) ≥ λ₂ᵗ ≥ 1 − t·gap.

    For a very long time, it spares the search at precisions that are too low to follow the chain so far.
    """

    name = "relaxation bound"
    answers = (FirstTime,)
    is_supplement = True

    def bounds_by_spectrum(self, query: FirstTime) -> bool:
        return True

    def is_worthwhile(self, query: FirstTime, arithmetic: Arithmetic, known: TimeBounds | None) -> bool:
        return known is not None and known.hi is None and known.lo.bit_length() > _LONG_BITS

    def cost(self, query: FirstTime, arithmetic: Arithmetic, known: TimeBounds | None) -> Cost | None:
        return Cost() if query.is_from_worst_start else None

    def run(self, query: FirstTime, arithmetic: Arithmetic, known: TimeBounds | None) -> TimeBounds:
        # Other limits may give a better bound on the gap, so they are part of the key.
        cache, key = query.step.cache, (self.name, budget.current())
        if key not in cache:
            cache[key] = Fraction(1)
            with suppress(UndecidedError, LimitError), budget.at_most(budget.current().seconds / 100):
                cache[key] = spectral_gap(query.step, digits=1).hi
        earliest = min((1 - 2 * enclose(query.eps).hi) // cache[key], 2**MAX_BITS)
        if earliest <= query.horizon(known):
            raise UndecidedError("the spectral gap gives no better bound on the mixing time")
        return TimeBounds(earliest)


METHODS: Sequence[Method[Any]] = (
    SlowModes(),
    SymmetricSquaring(),
    Squaring(),
    CentredFloats(),
    RelaxationBound(),
    *(SparseModes(), SingleSteps(), GapBracket()),
)


def distance(step: Transition, t: int, origin: Origin, digits: int, force: Force = UNFORCED) -> Enclosure:
    """The distance from π after t steps, from the worst of some states or from the law of some data."""
    if t == 0:
        return _initial_distance(step, origin, digits)
    return solve(Distance(step, origin, t, digits), step.methods_with(METHODS), force)


def mixing_time(step: Transition, eps: Real, force: Force = UNFORCED) -> TimeBounds:
    """Bounds on τ(eps), with a start that is proved not to have mixed one step before the lower one."""
    everywhere, may_be_zero = range(step.size), False
    try:
        if _is_mixed_at_once(step, everywhere, eps):
            return TimeBounds(0, 0, stationary.rarest_state(step))
    except UndecidedError:
        may_be_zero = True

    query = FirstTime(step, everywhere, eps)
    bounds = solve(query, step.methods_with(METHODS), force)
    if bounds.start is None:
        bounds.start = _slow_start(query, bounds)
    if bounds.hi is None and may_quote_theorems() and eps < (coarse_eps := Fraction(1, 2**_COARSE_BITS)):
        coarse = solve(FirstTime(step, everywhere, coarse_eps), step.methods_with(METHODS), force)
        if coarse.hi is not None:
            # Submultiplicativity, d(kt) ≤ (2·d(t))ᵏ, carries the coarse answer down to a tiny eps.
            halvings = enclose(log(eps) / -log(2)).hi
            bounds.cap(coarse.hi * (halvings // (_COARSE_BITS - 1) + 1))
    if may_be_zero and bounds.lo == 1:
        bounds.lo = 0
    return bounds


def mixing_time_from(step: Transition, origin: Origin, eps: Real, force: Force = UNFORCED) -> TimeBounds:
    """Bounds on the first t at which the distance from `origin` is below eps."""
    bounds = solve(FirstTime(step, origin, eps), step.methods_with(METHODS), force)
    if bounds.hi is None:
        with suppress(UndecidedError, LimitError):
            bounds.hi = mixing_time(step, eps, force).hi
    if bounds.lo == 1:
        try:
            if _is_mixed_at_once(step, origin, eps):
                return TimeBounds(0, 0)
        except (UndecidedError, LimitError):
            bounds.lo = 0
    return bounds


def _slow_start(query: FirstTime, bounds: TimeBounds) -> int | None:
    """The worst start one step before `bounds.lo`, if it can be proved not to have mixed by then."""
    step, t = query.step, bounds.lo - 1
    if t == 0:
        # Where τ took no search, naming a start must not take long either.
        seconds = budget.current().seconds / (1 if bounds.searches else 1000)
        with suppress(UndecidedError, LimitError), budget.at_most(seconds):
            state = stationary.rarest_state(step)
            # The rarest state has a mass of 1/N at most, and rounding cannot double that.
            is_clear = enclose(query.eps).hi <= 1 - Fraction(2, step.size)
            if is_clear or not _is_mixed_at_once(step, range(state, state + 1), query.eps):
                return state
        return None
    # The search proves that some start is slow. Ask the methods that took part in it which one.
    for method, arithmetic in reversed(bounds.searches):
        with suppress(UndecidedError, LimitError), arithmetic.active():
            found, start = method.worst(query, arithmetic, t)
            if found.lo >= query.level(arithmetic).hi:
                return start
    return None


def _is_mixed_at_once(step: Transition, origin: Origin, eps: Real) -> bool:
    """Whether the distance at t = 0 is below eps."""
    # The rarest of N states has a mass of 1/N at most, so only an eps above 1 − 1/N needs π.
    if isinstance(origin, range) and enclose(eps).hi <= 1 - Fraction(1, origin.stop - origin.start):
        return False
    for digits in (9, 40, 400):
        found, level = _initial_distance(step, origin, digits), enclose(eps, digits)
        if found.hi < level.lo or found.lo >= level.hi:
            return found.hi < level.lo
    raise UndecidedError("d(0) cannot be told from eps")


def _initial_distance(step: Transition, origin: Origin, digits: int) -> Enclosure:
    """The distance at t = 0. It is a difference from π, so a start near π needs more digits of π."""

    def attempt(more: int) -> Enclosure:
        if isinstance(origin, Empirical):
            return origin.distance(stationary.block_masses(step, origin.blocks, more))
        return complement(stationary.least_mass(step, origin, more))

    if isinstance(origin, Empirical):
        tries = doubling_precisions(digits, min(8 * digits + 32, MAX_DIGITS))
    else:
        tries = doubling_precisions(min(digits + 1, MAX_DIGITS), MAX_DIGITS)
    found = escalate_digits(attempt, tries, lambda found: found.is_settled(digits), Enclosure.intersection)
    return found.marked(digits)
