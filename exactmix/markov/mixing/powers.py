"""The rows of Pᵗ and their distances from π, by repeated squaring, in any arithmetic.

The squares P, P², P⁴, … are kept, so a row of Pᵗ takes one product for each binary digit of t. Each product
is taken in the `Kernel` of the arithmetic, which carries its own error bound.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.kernels import Distances, Kernel
from exactmix.certified.tables import Indices, Table
from exactmix.progress import track

Trajectory = Callable[[int], Kernel]
# One more step, taken before measuring. Each call streams the columns of its kernel in blocks.
LastStep = Callable[[], Iterable[Table]]
# A product with fewer rows than this costs as much, since it must still read the whole matrix.
_FEW_ROWS = 64
# Upper bounds on distances are carried forward by at most this many single steps.
_SCREENING_STEPS = 5
# The operations on each entry of a kernel, to convert it and to measure its rows.
_ENTRY_OPERATIONS = 20
# Work that takes longer than this shows its progress.
_NOTICEABLE_SECONDS = 0.5
# Every so many squares, the last is examined for whether any more are needed.
_SQUARES_BETWEEN_CHECKS = 4


class Powers:
    """The powers 1, 2, 4, … of a square kernel, made as they are needed.

    The kernel must meet the condition in `Kernel.limit`.
    """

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
            # Take off the lowest binary digits of t until a known time is left. Each is one square to apply.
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
        """The whole of Pᵗ. The last one is kept."""
        if self._whole[0] != t:
            self._whole = (t, self.trajectory(np.arange(self.size), self._known_powers)(t))
        return self._whole[1]

    def _top_level(self, t: int, rows: int) -> int:
        """Take the squares that time t needs, within the limits, and return the index of the last."""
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


class RowDistances(ABC):
    """How far the rows of Pᵗ, or mixtures of them, are from π, at any time t."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._from_everywhere: dict[int, Distances] = {}

    @abstractmethod
    def follow(self, start: Kernel | Indices, last: LastStep | None = None) -> Callable[[int], Distances]:
        """The map from t to the distance from each start, which is a law or a state.

        If `last` is given, that step is taken before measuring. The map keeps its work, for a bisection.
        """

    def is_sharp_at(self, t: int) -> bool:
        """Whether the distances are narrow at this time, and not merely valid."""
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


class DistancesBySquaring(RowDistances):
    """Distances from the powers of a stored kernel."""

    def __init__(self, step: Kernel, law: Kernel) -> None:
        super().__init__(step.shape[0])
        self._law, self._target = law, law.centred(law)
        self._powers = Powers(step.centred(law))

    def follow(self, start: Kernel | Indices, last: LastStep | None = None) -> Callable[[int], Distances]:
        at = self._powers.trajectory(start, {})
        return lambda t: (at(t) if t else at(0).centred(self._law)).distances(self._target, last and last())

    def screen(self, t: int) -> Distances:
        """Upper bounds from an earlier power of two, as distances never increase. Lower bounds are 0."""
        earlier = screening_time(t)
        highs = self.distances(earlier).hi
        for _ in range(min(t - earlier, _SCREENING_STEPS)):
            highs = self._powers.step.upper_bounds_after_step(highs)
        return Distances(np.zeros_like(highs), highs)


def screening_time(t: int) -> int:
    """The power of two from which `screen` bounds the distances at t."""
    earlier = 1 << (t.bit_length() - 1) if t else 0
    # A few steps on the bounds alone often spare a whole squaring.
    return earlier // 2 if earlier >= 4 and t - earlier // 2 <= _SCREENING_STEPS else earlier


def powers_cost(size: int, arithmetic: Arithmetic, t: int, rows: int, share: float = 1) -> Cost:
    """An estimate for so many rows of Pᵗ, if a square takes this share of the time of a full product."""
    count = _squarings(size, t, min(rows, size))
    seconds, memory = arithmetic.square_cost(budget.capped(size))
    measuring = _ENTRY_OPERATIONS * budget.capped(size) ** 2 * arithmetic.entry_seconds
    return _with_scratch(count * share * seconds + measuring, count * memory, memory)


def most_states(arithmetic: Arithmetic) -> int:
    """The largest power of two whose kernel the limits allow to be followed for some hundreds of steps."""
    size = 1
    while powers_cost(2 * size, arithmetic, 2**8, size).is_affordable and size < 2**32:
        size *= 2
    return size


def _with_scratch(seconds: float, memory: float, of_one: float) -> Cost:
    """The cost of some squares, plus the search on them: half as much time again, and two more matrices."""
    return Cost(1.5 * seconds, memory + 2 * of_one)


def _squarings(size: int, t: int, rows: int) -> int:
    """How many times to square: for as long as that is cheaper than repeating the last square on the rows."""
    repeats = size // (2 * max(rows, _FEW_ROWS)) + 1
    level = max(t.bit_length() - repeats.bit_length(), 0)
    return level + (t >> level > repeats)
