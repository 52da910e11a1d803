"""The queries for d(t) and for τ, their answers, and the search that finds τ from distances."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, ClassVar, TypeAlias

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Count, Enclosure
from exactmix.certified.exact import Real, enclose, fraction_text, text
from exactmix.certified.precision import bits_for
from exactmix.engine import Method, Query
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov.states import Origin
from exactmix.markov.transition import EXACT_STATES, Transition

# A rational chain gives an exact distance while a power of its matrix has no more bits than this.
_EXACT_BITS = 10**6
# Each squaring doubles the length of a fraction, unless the chain is a very simple one. So past this many
# steps, exact arithmetic is given only this many seconds.
_FEW_STEPS, _EXACT_SECONDS = 64, 0.1
# The latest time at which exact arithmetic is tried on a tie between d(t) and ε.
_LONGEST_TIE = 10**5
# The search for a time with more bits than this is guided by interpolation.
_GUIDED_BITS = 64
# A start with more values than this is not printed in full.
_LONGEST_START = 40


@dataclass(frozen=True, repr=False, eq=False)
class MixingTime(Count):
    """lo ≤ τ(eps) ≤ hi. `hi` is None where no upper bound was proved. `start` is the worst start found.

    >>> time = em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).mixing_time()
    >>> time.lo, time.hi, time.start
    (3, 3, 1)
    """

    lo: int
    hi: int | None
    eps: Real = Fraction(1, 4)
    start: Any = None

    def __post_init__(self) -> None:
        _require_order(self.lo, self.hi)

    def __repr__(self) -> str:
        is_long = isinstance(self.start, tuple) and len(self.start) > _LONGEST_START
        start = f"<{len(self.start)} values>" if is_long else repr(self.start)
        return f"MixingTime({self}, eps={text(self.eps)}, start={start})"

    def to_json(self) -> dict[str, Any]:
        """As `analyze --json` gives it.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).mixing_time().to_json()
        {'eps': '1/4', 'lo': 3, 'hi': 3, 'start': 1}
        """
        start = self.start
        if isinstance(start, tuple):
            start = [value if isinstance(value, int) else str(value) for value in start]
        record = {"eps": fraction_text(self.eps), "lo": self.lo, "hi": self.hi, "start": start}
        return record | {"bracket": True} if self.is_bracket else record


@dataclass
class TimeBounds:
    """What is proved so far of a first time t ≥ 1. It only narrows, so a search may stop at any point.

    Attributes:
        lo, hi: The bounds. `hi` is None while there is no upper bound.
        start: A state that is proved not to have mixed at `lo` − 1, if one is known.
        searches: The methods that have searched, with their arithmetics. The last is the likeliest to be
            able to name such a state.
    """

    lo: int = 1
    hi: int | None = None
    start: int | None = None
    searches: tuple[tuple["DistanceMethod", Arithmetic], ...] = ()

    def lift(self, lo: int, start: int | None = None) -> None:
        """Record that the time is `lo` or more."""
        _require_order(lo, self.hi)
        if lo > self.lo:
            self.lo, self.start = lo, start

    def cap(self, hi: int) -> None:
        """Record that the time is `hi` or less."""
        _require_order(self.lo, hi)
        self.hi = hi if self.hi is None else min(self.hi, hi)

    @contextmanager
    def keeping_progress(self) -> Iterator[None]:
        """A search that has to stop inside this block still counts, if it has raised the lower bound."""
        before = self.lo
        try:
            yield
        except (LimitError, UndecidedError):
            if self.lo == before:
                raise


def _require_order(lo: int, hi: int | None) -> None:
    if hi is not None and lo > hi:
        raise ArithmeticError("the bounds on a time came out inverted, which is a bug in exactmix")


@dataclass(frozen=True)
class _FromOrigin:
    """A chain and where it starts: the worst of a range of states, or the law of some data."""

    step: Transition
    origin: Origin

    @property
    def job(self) -> str:
        return f"following {self.step.description}"

    @property
    def is_from_worst_start(self) -> bool:
        return self.origin == range(self.step.size)


@dataclass(frozen=True)
class Distance(_FromOrigin, Query[Enclosure]):
    """The total variation distance from π after t ≥ 1 steps."""

    t: int
    digits: int

    @cached_property
    def is_exactly_cheap(self) -> bool:
        """Whether Pᵗ is rational, and short enough for exact arithmetic to go first."""
        step = self.step
        is_small = step.size <= EXACT_STATES and step.is_rational
        return is_small and step.size**2 * self.t * step.height <= _EXACT_BITS

    def arithmetics(self) -> Iterable[Arithmetic]:
        return self.step.arithmetics(bits_for(self.digits), exact_first=self.is_exactly_cheap)

    def merge(self, known: Enclosure, found: Enclosure) -> Enclosure:
        return known.intersection(found)

    def is_settled(self, known: Enclosure) -> bool:
        return known.is_settled(self.digits)

    def horizon(self, known: object) -> int:
        """The time to which the chain must be followed."""
        return self.t


@dataclass(frozen=True)
class FirstTime(_FromOrigin, Query[TimeBounds]):
    """The first t ≥ 1 at which the distance from π is below eps."""

    eps: Real

    def arithmetics(self) -> Iterable[Arithmetic]:
        return self.step.arithmetics()

    def merge(self, known: TimeBounds, found: TimeBounds) -> TimeBounds:
        found.lift(known.lo, known.start)
        if known.hi is not None:
            found.cap(known.hi)
        found.searches = found.searches or known.searches
        return found

    def is_settled(self, known: TimeBounds) -> bool:
        return known.lo == known.hi

    def horizon(self, known: TimeBounds | None) -> int:
        """The lower bound on τ so far. Costs are estimated for following the chain to that time."""
        return 1 if known is None else known.lo

    def level(self, arithmetic: Arithmetic) -> Enclosure:
        """An enclosure of eps, to as many digits as this arithmetic can use."""
        return enclose(self.eps, min(arithmetic.bits // 3, 1000))

    def can_be_searched_in(self, arithmetic: Arithmetic, known: TimeBounds | None) -> bool:
        """Whether the precision lasts for so many steps. Rationals are kept for a tie at a short time."""
        if arithmetic.is_exact:
            return known is not None and known.hi is not None and known.hi <= min(known.lo + 2, _LONGEST_TIE)
        return arithmetic.resolves(self.horizon(known))


MixingQuery: TypeAlias = Distance | FirstTime


class DistanceMethod(Method[MixingQuery]):
    """A method that can enclose the distance at any time, and so can also search for a first time."""

    answers: ClassVar[tuple[type[Query[Any]], ...]] = (Distance, FirstTime)

    @abstractmethod
    def cost_to(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Cost | None:
        """An estimate for following the chain to time t, or None if the method does not apply."""

    @abstractmethod
    def follow(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Callable[[int], Enclosure]:
        """The distance from the query's origin as a function of time, for times from about t on."""

    @abstractmethod
    def worst(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> tuple[Enclosure, int]:
        """d(t) from the worst of all states, and a state that is proved to reach its lower end."""

    def narrow_time(self, query: FirstTime, arithmetic: Arithmetic, bounds: TimeBounds) -> None:
        """Narrow the bounds on τ from the worst start. By default, this bisects on `worst`."""
        if time := mixed_by(lambda t: self.worst(query, arithmetic, t)[0], query.level(arithmetic), bounds):
            bounds.cap(time)

    def cost(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> Cost | None:
        if isinstance(query, FirstTime) and not query.can_be_searched_in(arithmetic, known):
            return None
        return self.cost_to(query, arithmetic, query.horizon(known))

    def run(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> Enclosure | TimeBounds:
        if isinstance(query, FirstTime):
            return self._search(query, arithmetic, known or TimeBounds())
        if arithmetic.is_exact and query.t > _FEW_STEPS and not query.is_exactly_cheap:
            with budget.at_most(_EXACT_SECONDS):
                (self.cost_to(query, arithmetic, query.t) or Cost()).require(query.job)
                return self._distance(query, arithmetic)
        return self._distance(query, arithmetic)

    def _distance(self, query: Distance, arithmetic: Arithmetic) -> Enclosure:
        if query.is_from_worst_start:
            return self.worst(query, arithmetic, query.t)[0]
        return self.follow(query, arithmetic, query.t)(query.t)

    def _search(self, query: FirstTime, arithmetic: Arithmetic, known: TimeBounds) -> TimeBounds:
        bounds = replace(known)
        with bounds.keeping_progress():
            if query.is_from_worst_start:
                self.narrow_time(query, arithmetic, bounds)
            elif time := mixed_by(self.follow(query, arithmetic, bounds.lo), query.level(arithmetic), bounds):
                bounds.cap(time)
        # A method of a later stage names the slow start only if it has proved a better lower bound.
        if (
            bounds.lo > known.lo
            or not known.searches
            or known.searches[-1][0].stage(query) == self.stage(query)
        ):
            bounds.searches += ((self, arithmetic),)
        return bounds


def mixed_by(
    follow: Callable[[int], Enclosure], eps: Enclosure, bounds: TimeBounds, earliest: int = 1
) -> int | None:
    """Search a distance that never increases for the first time at which it is below eps.

    Each time at which the distance is proved to be eps or more raises `bounds.lo`. The result is the first
    time from `earliest` on at which it is proved to be below eps, or None if the precision runs out first.
    """
    distance = cache(follow)

    def is_proved_unmixed(t: int) -> bool:
        if unmixed := distance(t).lo >= eps.hi:
            bounds.lift(t + 1)
        return unmixed

    def may_be_unmixed(t: int) -> bool:
        if distance(t).hi < eps.lo:
            return False
        if 2 * distance(t).lo <= distance(t).hi:
            raise UndecidedError("the rounding error has grown as large as the distance")
        return True

    def excess(t: int) -> Enclosure:
        return Enclosure(distance(t).lo - eps.hi, distance(t).hi - eps.lo)

    first_false(is_proved_unmixed, bounds.lo, excess)
    with suppress(UndecidedError):
        return first_false(may_be_unmixed, max(bounds.lo, earliest), excess)
    return None


def first_false(
    holds: Callable[[int], bool], earliest: int, excess: Callable[[int], Enclosure] | None = None
) -> int:
    """The first t ≥ `earliest` at which `holds` is false, found by doubling and then bisecting.

    If `holds` can turn true again, the result is still a time at which it was tested and found false.

    Bisection takes one test for each bit of t. For a very long time, `excess` speeds it up: it encloses a
    smooth function that is positive where `holds` is true, and interpolating it guesses many bits at once.
    Each guess is tested. The search stops early if those enclosures are too wide to guide it.
    """
    # Find the first power of two, 2**level, at which it is false.
    level = first = (earliest - 1).bit_length()
    while holds(1 << level):
        earliest = (1 << level) + 1
        level += (level - first) // 32 if excess and level - first > 2 * _GUIDED_BITS else 1
    while (lowest := (earliest - 1).bit_length()) < level:
        middle = (lowest + level) // 2
        if holds(1 << middle):
            earliest = (1 << middle) + 1
        else:
            level = middle
    # The answer is above `last_true`, by 2**bits at most.
    last_true, bits = 0, level
    while bits:
        gain = (level - bits) // 2
        if excess and bits > _GUIDED_BITS and gain >= 4:
            before, after = excess(last_true), excess(last_true + (1 << bits))
            if before.lo <= after.hi:
                break
            left = max(bits - gain, 0)
            share = min(max(before.lo / (before.lo - after.lo), Fraction(0)), Fraction(1))
            guess = min(max(last_true + int(share * (1 << bits)), earliest - 1), last_true + (1 << bits) - 1)
            t = guess >> left << left
            if (t < earliest or holds(t)) and not holds(t + (1 << left)):
                last_true, bits = t, left
                continue
        bits -= 1
        t = last_true + (1 << bits)
        if t < earliest or holds(t):
            last_true = t
    return last_true + (1 << bits)
