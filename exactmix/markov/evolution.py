"""The law of the state after t steps: a row times Pᵗ, by single steps or by repeated squaring.

Only non-negative numbers are added and multiplied, so each mass keeps a relative error, however small it is.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, indicator
from exactmix.certified.enclosure import Enclosure, Enclosures, probability
from exactmix.certified.precision import bits_for
from exactmix.certified.tables import UNDERFLOW, FloatTable, Mask, Table, as_floats
from exactmix.engine import UNFORCED, Force, Method, Query, solve
from exactmix.errors import LimitError
from exactmix.markov.transition import EXACT_STATES, Transition
from exactmix.progress import track

# A rational chain gives exact masses while they have no more bits than this in all.
_EXACT_BITS = 10**6
# What one product costs in Python, whatever its size.
_CALL_SECONDS = 2e-5
# A chain is taken to mix within so many squarings, and any more are checked against the limits as they come.
_USUAL_SQUARINGS = 24


class Masses(NamedTuple):
    """Bounds on each state's probability, as floats or as fractions."""

    lows: NDArray[Any]
    highs: NDArray[Any]

    def have_digits(self, digits: int) -> bool:
        if self.lows.dtype == object:
            return all(Enclosure(*ends).is_settled(digits) for ends in zip(*self, strict=True))
        # This is `has_digits`, with a margin for its own rounding.
        return bool(((self.highs - self.lows) * (2.001 * 10.0 ** min(digits, 20)) <= self.lows).all())


@dataclass(frozen=True)
class LawAfter(Query[Masses]):
    """The law t ≥ 1 steps after the state `start`."""

    step: Transition
    start: int
    t: int
    digits: int

    @property
    def job(self) -> str:
        return f"the law of {self.step.description} after {budget.count_text(self.t)} steps"

    def arithmetics(self) -> Iterable[Arithmetic]:
        step = self.step
        is_exact = step.size <= EXACT_STATES and step.is_rational
        is_exact = is_exact and step.size**2 * self.t * step.height <= _EXACT_BITS
        usual = step.arithmetics(bits_for(self.digits), exact_first=is_exact)
        return (each for each in usual if is_exact or not each.is_exact)

    def merge(self, known: Masses, found: Masses) -> Masses:
        return Masses(np.maximum(known.lows, found.lows), np.minimum(known.highs, found.highs))

    def is_settled(self, known: Masses) -> bool:
        return known.have_digits(self.digits)

    def first(self, arithmetic: Arithmetic) -> Table:
        """The law at time 0, as one row."""
        return indicator(np.arange(self.step.size)[None] == self.start, arithmetic)

    def listing_cost(self, arithmetic: Arithmetic) -> Cost:
        size = budget.capped(self.step.size)
        return Cost(1e-7 * size, 60 * size) if arithmetic is FLOATS else Cost(4e-5 * size, 500 * size)

    def masses(self, laws: Table) -> Masses:
        """From laws of which the true one is a mixture. Floats cannot tell 0 from a mass that underflows."""
        lows, highs = laws.bounds()
        lows, highs = lows.min(axis=0), highs.max(axis=0)
        if isinstance(laws, FloatTable) and not lows.all():
            highs[~self._may_be_reached] = 0
        return Masses(lows, highs)

    @cached_property
    def _may_be_reached(self) -> Mask:
        """The ends of the paths of t moves, or every state if those are out of reach. The sets recur."""
        size, account = self.step.size, budget.Account()
        with suppress(LimitError):
            sources, targets = self.step.support()
            reached, left = np.arange(size) == self.start, self.t
            saved, saved_at = reached, left
            while left:
                account.require(self.job, 10 * (_CALL_SECONDS + 4e-9 * len(sources)))
                reached, left = np.bincount(targets[reached[sources]], minlength=size) > 0, left - 1
                if np.array_equal(reached, saved):
                    left %= saved_at - left
                if (self.t - left).bit_count() == 1:  # Brent's way to find a cycle.
                    saved, saved_at = reached, left
            return np.asarray(reached)
        return np.ones(size, dtype=bool)


def stepped(laws: Table, step: Callable[[Table], Table], t: int) -> Table:
    """Rows of probabilities after t steps, each of which multiplies by a stochastic matrix.

    In floats each step is taken as if its input were exact. Say the true law is y·θ + η, entry by entry, and
    the step finds yP = y′·θ′ + η′. Then the next true law is y′·θ″ + θ·η′ + ηP, where the logarithms of θ and
    θ′ add up to a bound on that of θ″. As P is stochastic, Σ|ηP| ≤ Σ|η|, and θ < 2. So in the end no entry
    of η exceeds twice the sum of all the steps' Σ|η′|.
    """
    if not isinstance(laws, FloatTable):
        for _ in _counted(t):
            laws = step(laws)
        return laws
    values, rel, lost = laws.values, laws.rel, laws.tiny
    for _ in _counted(t):
        after = as_floats(step(FloatTable(values, top=2)))
        values, rel, lost = after.values, rel + after.rel, lost + after.tiny + UNDERFLOW
    return FloatTable(values, 1.001 * rel, 2.01 * values.shape[1] * lost, 2)


def _counted(t: int) -> Iterable[int]:
    return track(range(t), "Stepping") if t > 1000 else range(t)


def power_cost(size: int, t: int, arithmetic: Arithmetic) -> Cost:
    """An estimate for `times_power`."""
    return min(_stepping_cost(size, t, arithmetic), _squaring_cost(size, t, arithmetic))


def _stepping_cost(size: int, t: int, arithmetic: Arithmetic) -> Cost:
    entries = budget.capped(size) ** 2
    return Cost(budget.capped(t) * (_CALL_SECONDS + entries * arithmetic.entry_seconds / 4))


def _squaring_cost(size: int, t: int, arithmetic: Arithmetic) -> Cost:
    count = budget.capped(size)
    one = 4 * _CALL_SECONDS + count**3 * arithmetic.term_seconds + 8 * count**2 * arithmetic.entry_seconds
    return Cost(min(t.bit_length(), _USUAL_SQUARINGS) * one, 4 * count**2 * arithmetic.entry_bytes)


def times_power(law: Table, matrix: Table, t: int, arithmetic: Arithmetic, digits: int) -> Table:
    """Rows of which law·matrixᵗ is a mixture. That is the product alone, unless the chain mixes far sooner.

    For t ≥ s the product is a mixture of the rows of matrixˢ. So squaring ends once those agree.
    """
    size, account = matrix.shape[0], budget.Account()
    if _stepping_cost(size, t, arithmetic) <= _squaring_cost(size, t, arithmetic):
        return stepped(law, lambda row: row @ matrix, t)
    for bit in range(t.bit_length() - 1):
        if t >> bit & 1:
            law = (law @ matrix).probabilities()
        if not arithmetic.is_exact and _have_merged(matrix, digits + 1):
            return matrix
        account.require(f"squaring a matrix of {size:,} states", *_squaring_cost(size, 1, arithmetic))
        matrix = (matrix @ matrix).probabilities()
    return (law @ matrix).probabilities()


def _have_merged(matrix: Table, digits: int) -> bool:
    """Whether the rows seem to agree to so many digits, or as far as floats can show. It proves nothing."""
    values = matrix.values
    if isinstance(matrix, FloatTable):
        return bool((np.abs(values - values[0]) <= matrix.rel * values[0]).all())
    return all((abs(row - values[0]) * 2 * 10**digits <= values[0]).all() for row in values[1:])


class MatrixPower(Method[LawAfter]):
    """Forms the whole transition matrix."""

    name = "matrix power"
    answers = (LawAfter,)

    def cost(self, query: LawAfter, arithmetic: Arithmetic, known: Masses | None) -> Cost:
        powers = power_cost(query.step.size, query.t, arithmetic)
        return query.step.cost(arithmetic).then(powers).then(query.listing_cost(arithmetic))

    def run(self, query: LawAfter, arithmetic: Arithmetic, known: Masses | None) -> Masses:
        matrix = query.step.matrix(arithmetic)
        return query.masses(times_power(query.first(arithmetic), matrix, query.t, arithmetic, query.digits))


class Pushing(Method[LawAfter]):
    """Takes one step at a time, for a chain that can do so without its matrix."""

    name = "pushing"
    answers = (LawAfter,)

    def is_worthwhile(self, query: LawAfter, arithmetic: Arithmetic, known: Masses | None) -> bool:
        """Not where the matrix is quicker, as a refusal here would end the search for more precision."""
        own, by_matrix = self.cost(query, arithmetic, known), MatrixPower().cost(query, arithmetic, known)
        return own is not None and (own.seconds < by_matrix.seconds or not by_matrix.is_affordable)

    def cost(self, query: LawAfter, arithmetic: Arithmetic, known: Masses | None) -> Cost | None:
        steps = query.step.pushing_cost(arithmetic, query.t)
        return None if steps is None else steps.then(query.listing_cost(arithmetic))

    def run(self, query: LawAfter, arithmetic: Arithmetic, known: Masses | None) -> Masses:
        return query.masses(stepped(query.first(arithmetic), query.step.pusher(arithmetic), query.t))


METHODS: Sequence[Method[Any]] = (MatrixPower(), Pushing())


def law_after(step: Transition, start: int, t: int, digits: int, force: Force = UNFORCED) -> Enclosures:
    """The probability of each state, t steps after `start`."""
    query = LawAfter(step, start, t, digits)
    query.listing_cost(FLOATS).require(f"listing {budget.count_text(step.size)} probabilities")
    if t == 0:
        point = (np.arange(step.size) == start).astype(np.float64)
        return Enclosures.between(point, point)
    found = solve(query, step.methods_with(METHODS), force)
    if found.lows.dtype != object and found.have_digits(digits):
        return Enclosures.between(found.lows, np.minimum(found.highs, 1))
    budget.require(f"listing {step.size:,} probabilities", seconds=2e-5 * step.size, memory=500 * step.size)
    ends = zip(found.lows.tolist(), found.highs.tolist(), strict=True)
    return Enclosures(probability(Enclosure(*pair), digits) for pair in ends)
