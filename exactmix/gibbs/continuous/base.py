"""What the continuous chains share: their questions, brackets, and the search for a mixing time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, NoReturn

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, sign, text
from exactmix.certified.parse import ExactArray, exact_array, threshold, whole
from exactmix.certified.precision import bits_for
from exactmix.errors import InputError, UndefinedError
from exactmix.gibbs.continuous.gram import norm_is_below_one
from exactmix.gibbs.continuous.law import NormalLaw
from exactmix.markov.mixing import MixingTime
from exactmix.models.gaussian import ContinuousModel

# The search for a mixing time gives up past this many steps.
LAST_TIME = 2**256


class Bracket(Enclosure):
    """Proven bounds that are further apart than the digits asked for."""

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "bracket": True}


def probability(found: Enclosure, digits: int) -> Enclosure:
    """`found`, cut to [0, 1], and marked as a bracket if it lacks the digits."""
    cut = found.intersection(Enclosure(Fraction(0), Fraction(1)))
    return cut if cut.has_digits(digits) else Bracket(cut.lo, cut.hi)


class ContinuousChain(ABC):
    """The alternating Gibbs sampler on a continuous state space. A start is a visible vector."""

    model: ContinuousModel

    def __repr__(self) -> str:
        return f"GibbsChain({self.model!r})"

    def distance(self, t: object, start: object = None, *, digits: int = 9) -> Enclosure:
        """The total variation between the joint state after t steps and the stationary law."""
        steps = whole(t, "t")
        bits_for(digits)
        self._require_stationary()
        return probability(self._distance(steps, self._start(start), digits), digits)

    def mixing_time(self, eps: object = Fraction(1, 4), start: object = None) -> MixingTime:
        """The first t at which the distance from `start` is below eps, or bounds on it."""
        level = threshold(eps)
        self._require_stationary()
        visible = self._start(start)

        @cache
        def below(t: int) -> bool | None:
            for found in self._closing_in(t, visible, level):
                if sign(level - found.hi) == 1:
                    return True
                if sign(found.lo - level) in (0, 1):
                    return False
            return None

        lo = _first(lambda t: below(t) is not False) or LAST_TIME
        hi = lo if below(lo) else _first(lambda t: below(t) is True)
        return MixingTime(lo, hi, level, tuple(map(text, visible)))

    def stationary(self, *, digits: int = 9) -> NormalLaw:
        self._require_stationary()
        raise UndefinedError(self._no_closed_form("the stationary law"))

    def law(self, t: object, start: object = None, *, digits: int = 9) -> NormalLaw:
        raise UndefinedError(self._no_closed_form("the law at time t"))

    def rate(self, *, digits: int = 9) -> Enclosure:
        """The factor by which the distance from a typical start falls in a step, in the long run."""
        raise UndefinedError(self._no_closed_form("the rate"))

    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        self._require_stationary()
        raise UndefinedError(self._no_closed_form("the spectral gap"))

    def lambda2(self, *, digits: int = 9) -> Enclosure:
        self._require_stationary()
        raise UndefinedError(self._no_closed_form("the second eigenvalue"))

    def transition_matrix(self, *_: object, **__: object) -> NoReturn:
        raise UndefinedError("the state space is continuous, so there is no transition matrix")

    def pi_min(self, **_: object) -> NoReturn:
        raise UndefinedError("the state space is continuous, so there is no least likely state")

    def conductance(self, **_: object) -> NoReturn:
        raise UndefinedError("the conductance is computed for finite chains, and this one is continuous")

    @abstractmethod
    def _require_stationary(self) -> None:
        """Raise unless the chain is proved to have a stationary law."""

    @abstractmethod
    def _distance(self, t: int, start: ExactArray, digits: int) -> Enclosure: ...

    def _closing_in(self, t: int, start: ExactArray, level: Real) -> Iterator[Enclosure]:
        """Ever dearer and tighter enclosures of the distance, to compare with `level`."""
        for digits in (2, 9, 30, 100):
            yield self._distance(t, start, digits)

    def _start(self, start: object) -> ExactArray:
        if start is None:
            raise UndefinedError(
                "the state space is unbounded, so the distance from the worst start is always 1; "
                "give a visible start (--start, or start=...)"
            )
        lone = isinstance(start, int | float | str | Fraction)
        visible = exact_array([start] if lone else start, "start", 1)
        if len(visible) != self.model.n:
            raise InputError(
                f"start needs one number for each visible unit: {self.model.n}, not {len(visible)}"
            )
        return visible

    def _no_closed_form(self, quantity: str) -> str:
        return f"{quantity} has no closed form for this model; distance and mixing time are available"

    @cached_property
    def _contracts(self) -> bool:
        return norm_is_below_one(self.model.W)


def _first(reached: Callable[[int], bool]) -> int | None:
    """A t ≥ 1 where `reached` holds, and fails at t − 1 if that is positive. By doubling and bisection."""
    before, after = 0, 1
    while not reached(after):
        if after >= LAST_TIME:
            return None
        before, after = after, 2 * after
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (before, middle) if reached(middle) else (middle, after)
    return after
