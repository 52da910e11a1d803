"""What the continuous chains share: their questions, brackets, and the search for a mixing time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, cached_property
from numbers import Number

from flint import arb

from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.exact import Real, ball, text
from exactmix.certified.parse import ExactArray, exact_array, threshold, whole
from exactmix.certified.precision import MAX_BITS, bits_for, precision
from exactmix.errors import InputError, UndefinedError
from exactmix.markov.mixing.queries import MixingTime, first_false
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.norms import norm2
from exactmix.samplers.continuous.gram import norm_is_below_one
from exactmix.samplers.continuous.law import NormalLaw

# The search for a mixing time gives up past this many steps.
LAST_TIME = 2**256


class ContinuousKernel(ABC):
    """The alternating Gibbs sampler on a continuous state space, which answers for a `GibbsChain`.

    A start is a visible vector. A subclass bounds the distance and the mixing time, and overrides those other
    questions that have a closed form for its model.
    """

    model: ContinuousModel

    def distance(self, t: object, start: object = None, *, data: object = None, digits: int = 9) -> Enclosure:
        """The total variation between the joint state after t steps and the stationary law."""
        steps = whole(t, "t")
        bits_for(digits)
        self._require_stationary()
        return self._distance(steps, self._origin(start, data), digits).intersection(UNIT).marked(digits)

    def mixing_time(
        self, eps: object = Fraction(1, 4), start: object = None, *, data: object = None
    ) -> MixingTime:
        """The first t with the distance from `start` below `eps`, or bounds on it. `data` is refused."""
        level = threshold(eps)
        self._require_stationary()
        visible = self._origin(start, data)
        lo, hi = self._time_bounds(level, visible)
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

    @abstractmethod
    def _require_stationary(self) -> None:
        """Raise unless the chain is proved to have a stationary law."""

    @abstractmethod
    def _distance(self, t: int, start: ExactArray, digits: int) -> Enclosure:
        """An enclosure of d(t) from `start`, to `digits` digits if that can be had."""

    @abstractmethod
    def _time_bounds(self, eps: Real, start: ExactArray) -> tuple[int, int | None]:
        """A lower and an upper bound on the mixing time from `start`. The upper is None if none is known."""

    def _origin(self, start: object, data: object) -> ExactArray:
        if data is not None:
            raise UndefinedError("a continuous chain is followed from one start, and not from data")
        return self._start(start)

    def _start(self, start: object) -> ExactArray:
        """The start as exact numbers, checked against the model."""
        if start is None:
            raise UndefinedError(
                "the state space is unbounded, so the distance from the worst start is always 1; "
                "give a visible start (--start, or start=...)"
            )
        if isinstance(start, Number | str):
            start = [start]
        visible = exact_array(start, "start", 1)
        if len(visible) != self.model.n:
            raise InputError(
                f"start needs one number for each visible unit: {self.model.n}, not {len(visible)}"
            )
        return visible

    def _no_closed_form(self, quantity: str) -> str:
        return f"{quantity} has no closed form for this model; distance and mixing time are available"

    @cached_property
    def contracts(self) -> bool:
        """Whether ‖W‖₂ < 1."""
        return norm_is_below_one(self.model.W, self._norm)

    @cached_property
    def _norm(self) -> Enclosure:
        return norm2(self.model.W)


def search_time(
    distance_bounds: Callable[[int], Iterable[tuple[arb, arb]]], eps: Real
) -> tuple[int, int | None]:
    """Bounds on the first t with d(t) < eps, by bisection, as d(t) never rises.

    `distance_bounds(t)` yields ever tighter and costlier pairs of a lower and an upper bound on d(t). Where
    it ends without deciding, the answer is a bracket. The comparisons are in balls, since an eps may be too
    small for any enclosure.
    """
    with precision(MAX_BITS):
        level = ball(eps)

    @cache
    def below(t: int) -> bool | None:
        for lower, upper in distance_bounds(t):
            if upper < level or lower >= level:
                return bool(upper < level)
        return None

    lo = first_false(lambda t: t <= LAST_TIME and below(t) is False, 1)
    hi = first_false(lambda t: t <= LAST_TIME and not below(t), lo)
    return lo, hi if hi <= LAST_TIME else None
