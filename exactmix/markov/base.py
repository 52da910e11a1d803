"""The questions that every finite chain answers, and the ladder of arithmetics that answers them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.enclosure import LARGEST_EXPONENT, UNIT, Enclosure, complement
from exactmix.certified.exact import Real, enclose, log
from exactmix.certified.parse import threshold, whole
from exactmix.certified.precision import FIRST_BITS, MAX_BITS, MAX_DIGITS, bits_for, ladder
from exactmix.certified.tables import FLOATS, RATIONALS, Arithmetic, Balls, Table, attempts
from exactmix.errors import InputError, LimitError, UndecidedError, quoted
from exactmix.markov.mixing import Bracket, MixingTime

if TYPE_CHECKING:
    from exactmix.markov.conductance import Conductance

# A rational chain gives exact fractions while they are cheap: up to so many states, and bits in a power.
EXACT_STATES = 256
_EXACT_BITS = 10**6
_UNRESOLVED = Fraction(4, 2**LARGEST_EXPONENT)
_COARSE_BITS = 20
_LONG_BITS = 400
_FEW_STEPS = 64
_GAMBLE_SECONDS = 0.1


class FiniteChain(ABC):
    """A Markov chain on finitely many states.

    `digits` asks for a relative width of 10**-digits. Where the limits on time and memory do not allow
    that, the result is the narrowest enclosure that was proved.
    """

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of states."""

    @property
    @abstractmethod
    def states(self) -> Sequence[Any]:
        """The states, in the order of the matrix and of the stationary law."""

    def transition_matrix(self) -> NDArray[np.float64]:
        """The full matrix, rounded to floats. It is for looking at: nothing is certified from it."""
        entries = budget.capped(self.size) ** 2
        budget.require(f"the matrix of {budget.count_text(self.size)} states", memory=10 * entries)
        with suppress(UndecidedError):
            rounded = self._matrix(FLOATS)
            if getattr(rounded, "rel", 0) < 1e-12:
                return np.array(rounded.values, dtype=np.float64)
        with (balls := Balls(4 * FIRST_BITS)).active():
            return self._matrix(balls).values.astype(np.float64)

    def stationary(self, *, digits: int = 9) -> list[Enclosure]:
        """π, with one enclosure for each state."""
        return self._list(self._law, self.size, digits)

    def distance(self, t: int, start: object = None, *, digits: int = 9) -> Enclosure:
        """d(t): the total variation distance to π after t steps, from `start` or from the worst start."""
        t, origin = whole(t, "t"), None if start is None else self._start(start)
        bits_for(digits)
        self._require_one_law()
        if t == 0:
            return self._narrow_start(origin, digits)
        exact_first = (
            self.size <= EXACT_STATES and self._is_rational and self.size**2 * t * self._height <= _EXACT_BITS
        )

        def compute(arithmetic: Arithmetic) -> Enclosure:
            # Each squaring doubles the length of a fraction, unless the chain is a very simple one.
            is_a_gamble = arithmetic is RATIONALS and t > _FEW_STEPS and not exact_first
            with budget.at_most(_GAMBLE_SECONDS if is_a_gamble else math.inf):
                return self._distance(arithmetic, t, origin)[0]

        return self._narrow(compute, digits, exact_first)

    def mixing_time(self, eps: object = Fraction(1, 4)) -> MixingTime:
        """τ(eps), the least t with d(t) < eps, and its worst start. A bracket if it cannot be decided."""
        level = threshold(eps)
        self._require_mixing()
        at_once = self._mixed_at_once(level)
        if at_once:
            return MixingTime(0, 0, level, self._rarest_start())
        bracket, start = self._search(level)
        if bracket.hi is None and level < Fraction(1, 2**_COARSE_BITS):
            # d(kt) ≤ (2·d(t))ᵏ carries a coarser answer down to a tiny eps.
            coarse = self._search(Fraction(1, 2**_COARSE_BITS))[0].hi
            halvings = enclose(log(level) / -log(2)).hi
            bracket.hi = coarse and coarse * (halvings // (_COARSE_BITS - 1) + 1)
        return MixingTime(0 if at_once is None else bracket.lo, bracket.hi, level, start)

    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        """1 − lambda2."""
        return self._narrow(lambda arithmetic: complement(self._modulus(arithmetic, digits)), digits)

    def lambda2(self, *, digits: int = 9) -> Enclosure:
        """The second largest eigenvalue modulus."""
        return self._narrow(lambda arithmetic: self._modulus(arithmetic, digits), digits)

    def pi_min(self, *, digits: int = 9) -> Enclosure:
        """The least stationary probability of a state."""
        bits_for(digits)
        return self._least_mass(None, digits)

    def conductance(self, *, digits: int = 9) -> "Conductance":
        """Φ*, with a set of state indices that attains it. A bracket where the chain is too large."""
        from exactmix.markov.conductance import conductance

        return conductance(self, digits)

    def conductance_of(self, states: Iterable[object], *, digits: int = 9) -> Enclosure:
        """Φ(S): the probability of leaving S in one step, at stationarity. Give states or their indices."""
        from exactmix.markov.conductance import conductance_of

        if isinstance(states, str) or not isinstance(states, Iterable):
            raise InputError(f"the set must be a collection of states, not {quoted(states)}")
        return conductance_of(self, sorted({self._index(state) for state in states}), digits)

    @property
    @abstractmethod
    def _is_rational(self) -> bool:
        """Whether RATIONALS may be used."""

    @property
    @abstractmethod
    def _height(self) -> int:
        """For a rational chain, about how many bits each step adds to a probability."""

    @abstractmethod
    def _matrix(self, arithmetic: Arithmetic) -> Table:
        """The N × N transition matrix."""

    @abstractmethod
    def _law(self, arithmetic: Arithmetic) -> Table:
        """π, as one row."""

    @abstractmethod
    def _index(self, state: object) -> int: ...

    @abstractmethod
    def _start(self, start: object) -> Any:
        """A user's start, checked, in the form that `_distance` and `_least_mass` take."""

    @abstractmethod
    def _least_mass(self, origin: Any, digits: int) -> Enclosure:
        """The least π of a state, among those that match `origin`."""

    @abstractmethod
    def _rarest_start(self) -> Any:
        """The worst start at time 0."""

    @abstractmethod
    def _distance(self, arithmetic: Arithmetic, t: int, origin: Any) -> tuple[Enclosure, Any]:
        """The distance at t ≥ 1 from `origin`, or from the worst start, and that start."""

    @abstractmethod
    def _narrow_time(self, arithmetic: Arithmetic, eps: Enclosure, bracket: Bracket) -> None:
        """Narrow the bracket on the first t ≥ 1 with d(t) < eps."""

    @abstractmethod
    def _modulus(self, arithmetic: Arithmetic, digits: int) -> Enclosure:
        """The second largest eigenvalue modulus, as well as this arithmetic gives it."""

    @abstractmethod
    def _approx_eigenvalues(self) -> NDArray[np.complex128]:
        """Uncertified eigenvalues by falling modulus, for pictures. Zeros may be left out."""

    def _require_one_law(self) -> None:  # noqa: B027 (a Gibbs chain always has one)
        """Raise UndefinedError unless π is unique."""

    def _require_mixing(self) -> None:  # noqa: B027
        """Raise UndefinedError unless the chain converges to it."""

    def _rungs(self, bits: int = FIRST_BITS, exact_first: bool = False) -> Iterator[Arithmetic]:
        if exact_first and self._is_rational:
            yield RATIONALS
        yield FLOATS
        for position, rung in enumerate(ladder(bits)):
            yield Balls(rung)
            # What two arithmetics leave open may be a tie.
            if position == 0 and not exact_first and self._is_rational:
                yield RATIONALS

    def _narrow(
        self, compute: Callable[[Arithmetic], Enclosure], digits: int, exact_first: bool = False
    ) -> Enclosure:
        found = UNIT
        for result in attempts(compute, self._rungs(bits_for(digits), exact_first)):
            found = found.intersection(result)
            if found.has_digits(digits) or found.hi < _UNRESOLVED:
                break
        return found

    def _list(self, compute: Callable[[Arithmetic], Table], count: int, digits: int) -> list[Enclosure]:
        job = f"listing {budget.count_text(count)} probabilities"
        budget.require(job, seconds=2e-5 * budget.capped(count), memory=500 * budget.capped(count))
        rungs = self._rungs(bits_for(digits), self.size <= EXACT_STATES)
        found: list[Enclosure] = []
        for found in attempts(lambda arithmetic: compute(arithmetic).enclosures(), rungs):
            if all(entry.has_digits(digits) or entry.hi < _UNRESOLVED for entry in found):
                break
        return found

    def _narrow_start(self, origin: Any, digits: int) -> Enclosure:
        """1 − π(start), which needs more digits of π where the start holds nearly all the mass."""
        for wanted in ladder(min(digits + 1, MAX_DIGITS), MAX_DIGITS):
            found = complement(self._least_mass(origin, wanted))
            if found.has_digits(digits):
                break
        return found

    def _mixed_at_once(self, eps: Real) -> bool | None:
        """Whether d(0) < eps, or None if that is undecided."""
        if enclose(eps).hi <= 1 - Fraction(1, self.size):
            return False
        for digits in (9, 40, 400):
            distance, level = self.distance(0, digits=digits), enclose(eps, digits)
            if distance.hi < level.lo or distance.lo >= level.hi:
                return distance.hi < level.lo
        return None

    def _search(self, eps: Real) -> tuple[Bracket, Any]:
        bracket = Bracket()

        def attempt(arithmetic: Arithmetic) -> Any:
            # A step of a slow chain changes d by about 1/τ, and rounding grows with τ.
            if isinstance(arithmetic, Balls) and arithmetic.bits < 2 * bracket.lo.bit_length():
                raise UndecidedError("the mixing time is too long for the precision allowed")
            if arithmetic is RATIONALS and (bracket.hi is None or bracket.hi > min(bracket.lo + 2, 10**5)):
                raise UndecidedError("this is not a tie that rationals can decide")
            with bracket.keeping_progress():
                self._narrow_time(arithmetic, enclose(eps, min(arithmetic.bits // 3, 1000)), bracket)
            if bracket.lo == 1:
                return self._rarest_start()
            return self._distance(arithmetic, bracket.lo - 1, None)[1]

        start = None
        for start in attempts(attempt, self._rungs()):
            if bracket.lo == bracket.hi:
                break
            if bracket.hi is None and bracket.lo.bit_length() > _LONG_BITS and self._is_out_of_reach(eps):
                return Bracket(2**MAX_BITS), start
        return bracket, start

    def _is_out_of_reach(self, eps: Real) -> bool:
        """Whether τ is proved longer than any precision can follow, by 2·d(t) ≥ λ₂ᵗ ≥ 1 − t·gap."""
        return 1 - (1 << MAX_BITS) * self._gap_ceiling >= 2 * enclose(eps).hi

    @cached_property
    def _gap_ceiling(self) -> Fraction:
        with suppress(UndecidedError, LimitError), budget.limits(seconds=budget.current().seconds / 100):
            return self.spectral_gap(digits=1).hi
        return Fraction(1)
