"""The law of a chain after t steps, by repeated squaring, in any arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.kernels import Distances, FloatKernel, Kernel, kernel_of
from exactmix.certified.table_types import Table
from exactmix.certified.tables import Arithmetic
from exactmix.errors import UndecidedError
from exactmix.markov.mixing import TimeBounds, first_false
from exactmix.markov.spectrum import RAREST_SAFE
from exactmix.markov.transition import Transition
from exactmix.progress import track

Trajectory = Callable[[int], Kernel]
# One more step, taken before measuring. Each call streams the columns of its kernel in blocks.
LastStep = Callable[[], Iterable[Table]]

# A product with fewer rows than this costs as much, since it must still read the whole matrix.
_FEW_ROWS = 64
_SCREENING_STEPS = 5
# On each entry of a kernel, to convert it and to measure its rows.
_ENTRY_OPERATIONS = 20
_NOTICEABLE_SECONDS = 0.5
# Every so many squares, the last is examined for whether any more are needed.
_SQUARES_BETWEEN_CHECKS = 4


class Powers:
    """The powers 1, 2, 4, … of a square kernel, made as they are needed."""

    def __init__(self, step: Kernel) -> None:
        self.size = step.shape[0]
        self.step = step
        self._squares = [step]
        self._limit: Kernel | None = None  # It stands for every power from the last square on.
        self._seconds = self._memory = 0.0
        self._whole: tuple[int, Kernel] = (1, step)
        self._known_powers: dict[int, Kernel] = {}

    def trajectory(self, start: Kernel | Indices, known: dict[int, Kernel]) -> Trajectory:
        """The map from t to start·Pᵗ, where `start` is laws or states. It keeps its work in `known`."""
        count = start.shape[0]

        def at(t: int) -> Kernel:
            if t == 0:
                return start if isinstance(start, Kernel) else self._squares[0].point_masses(start)
            if isinstance(start, Kernel) and count > self.size:
                return start @ self._power(t)
            top = self._top_level(t, count)
            if self._limit is not None and t >> top:
                return start @ self._limit if isinstance(start, Kernel) else self._limit.rows(start)
            levels = []
            while t and t not in known:
                levels.append(min((t & -t).bit_length() - 1, top))
                t -= 1 << levels[-1]
            laws = known.get(t, start)
            for level in reversed(levels):
                square = self._squares[level]
                if isinstance(laws, Kernel):
                    laws = laws @ square
                else:
                    laws = square if np.array_equal(laws, np.arange(self.size)) else square.rows(laws)
                t += 1 << level
                if count <= _FEW_ROWS:
                    known[t] = laws
            assert isinstance(laws, Kernel)
            return laws

        return at

    def _power(self, t: int) -> Kernel:
        if self._whole[0] != t:
            self._whole = (t, self.trajectory(np.arange(self.size), self._known_powers)(t))
        return self._whole[1]

    def _top_level(self, t: int, rows: int) -> int:
        wanted = _squarings(self.size, t, rows)
        while len(self._squares) <= wanted and self._limit is None:
            seconds, memory = self._squares[-1].square_cost()
            left = wanted + 1 - len(self._squares)
            cost = _with_scratch(self._seconds + left * seconds, self._memory + left * memory, memory)
            cost.require(f"following {self.size:,} states for 2^{wanted} steps")
            self._seconds += seconds
            self._memory += memory
            work = [self._squares[-1]]
            label = f"Squaring to 2^{len(self._squares)} steps"
            self._squares += [
                last.squared() for last in (track(work, label) if seconds > _NOTICEABLE_SECONDS else work)
            ]
            if len(self._squares) % _SQUARES_BETWEEN_CHECKS == 0:
                self._limit = self._squares[-1].limit()
        return len(self._squares) - 1


class Evolution(ABC):
    """How far a chain is from its stationary law, at any time and from any start."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._from_everywhere: dict[int, Distances] = {}

    @abstractmethod
    def follow(self, start: Kernel | Indices, last: LastStep | None = None) -> Callable[[int], Distances]:
        """The map from t to the distance from each start, a law or a state. Bisecting reuses its work."""

    def serves(self, t: int) -> bool:
        """Whether it is worth asking about this time."""
        return True

    def distances(self, t: int, states: Indices | None = None) -> Distances:
        """The distance after t steps from each of `states`, or from every state."""
        if states is not None:
            return self.follow(states)(t)
        if t not in self._from_everywhere:
            self._from_everywhere[t] = self.distances(t, np.arange(self.size))
        return self._from_everywhere[t]

    def screen(self, t: int) -> Distances:
        """Bounds on each state's distance at t, which may be cheaper and wider than `distances`."""
        return self.distances(t)


class Squaring(Evolution):
    """By the powers of a stored kernel."""

    def __init__(self, step: Kernel, law: Kernel) -> None:
        super().__init__(step.shape[0])
        self._law, self._target = law, law.centred(law)
        self._powers = Powers(step.centred(law))

    def follow(self, start: Kernel | Indices, last: LastStep | None = None) -> Callable[[int], Distances]:
        at = self._powers.trajectory(start, {})
        return lambda t: (at(t) if t else at(0).centred(self._law)).distances(self._target, last and last())

    def screen(self, t: int) -> Distances:
        """Upper bounds, from an earlier power of two."""
        earlier = screening_time(t)
        ceilings = self.distances(earlier).hi
        for _ in range(min(t - earlier, _SCREENING_STEPS)):
            ceilings = self._powers.step.ceilings_after(ceilings)
        return Distances(np.zeros_like(ceilings), ceilings)


def largest_of(distances: Callable[[int], Distances]) -> Callable[[int], Enclosure]:
    return lambda t: distances(t).largest()


def mixed_by(
    follow: Callable[[int], Enclosure], eps: Enclosure, bounds: TimeBounds, earliest: int = 1
) -> int | None:
    """Raise the lower end by this distance, and return a time from `earliest` on at which it is below eps."""
    distance = cache(follow)

    def proved_unmixed(t: int) -> bool:
        if unmixed := distance(t).lo >= eps.hi:
            bounds.lift(t + 1)
        return unmixed

    def perhaps_unmixed(t: int) -> bool:
        if distance(t).hi < eps.lo:
            return False
        if 2 * distance(t).lo <= distance(t).hi:
            raise UndecidedError("rounding has overtaken the distance")
        return True

    def excess(t: int) -> Enclosure:
        return Enclosure(distance(t).lo - eps.hi, distance(t).hi - eps.lo)

    first_false(proved_unmixed, bounds.lo, excess)
    with suppress(UndecidedError):
        return first_false(perhaps_unmixed, max(bounds.lo, earliest), excess)
    return None


def squaring(step: Transition, arithmetic: Arithmetic, t: int) -> Squaring:
    return Squaring(kernel_of(step.matrix(arithmetic)), kernel_of(step.law(arithmetic)))


def symmetric_squaring(step: Transition, floats: Arithmetic, t: int) -> Squaring:
    """The flows of a reversible chain are symmetric, which halves the cost of each square."""
    law = step.law(floats)
    if not law.values.min() > RAREST_SAFE:
        raise UndecidedError("a state is too rare for its flows to be floats")
    return Squaring(FloatKernel.proportional_to(step.symmetric_form().flows()), kernel_of(law))


def squaring_cost(step: Transition, arithmetic: Arithmetic, t: int, rows: int) -> Cost:
    return step.cost(arithmetic).then(_powers_cost(step.size, arithmetic, t, rows, 1))


def symmetric_cost(step: Transition, floats: Arithmetic, t: int, rows: int) -> Cost:
    return step.cost(floats, "symmetric").then(_powers_cost(step.size, floats, t, rows, 0.5))


def most_states(arithmetic: Arithmetic) -> int:
    """The largest power of two whose kernel the limits allow to be followed for some hundreds of steps."""
    size = 1
    while _powers_cost(2 * size, arithmetic, 2**8, size, 1).is_affordable and size < 2**32:
        size *= 2
    return size


def screening_time(t: int) -> int:
    earlier = 1 << (t.bit_length() - 1) if t else 0
    # A few steps on the bounds alone often spare a whole squaring.
    return earlier // 2 if earlier >= 4 and t - earlier // 2 <= _SCREENING_STEPS else earlier


def _powers_cost(size: int, arithmetic: Arithmetic, t: int, rows: int, share: float) -> Cost:
    count = _squarings(size, t, min(rows, size))
    seconds, memory = arithmetic.square_cost(budget.capped(size))
    measuring = _ENTRY_OPERATIONS * budget.capped(size) ** 2 * arithmetic.entry_seconds
    return _with_scratch(count * share * seconds + measuring, count * memory, memory)


def _with_scratch(seconds: float, memory: float, of_one: float) -> Cost:
    """Bisecting and verifying cost about half as much again as the squares, and need two more matrices."""
    return Cost(1.5 * seconds, memory + 2 * of_one)


def _squarings(size: int, t: int, rows: int) -> int:
    """Square for as long as that is cheaper than repeating the last square on so many rows."""
    repeats = size // (2 * max(rows, _FEW_ROWS)) + 1
    level = max(t.bit_length() - repeats.bit_length(), 0)
    return level + (t >> level > repeats)
