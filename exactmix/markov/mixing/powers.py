"""The rows of Pᵗ and their distances from π, by repeated squaring or by single steps, in any arithmetic.

The squares P, P², P⁴, … are kept, so a row of Pᵗ takes one product for each binary digit of t. Each product
is taken in the `Kernel` of the arithmetic, which carries its own error bound. A sparse chain that
is too large to square is followed by `SingleSteps`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, indicator
from exactmix.certified.enclosure import UNIT, Enclosure, maximum
from exactmix.certified.kernels import Distances, Kernel, kernel_of
from exactmix.certified.rationals import to_float
from exactmix.certified.tables import ROUND, Floats, Indices, Table, as_floats
from exactmix.engine import Stage
from exactmix.errors import UndecidedError
from exactmix.markov import stationary
from exactmix.markov.absorbing import is_sparse
from exactmix.markov.mixing.queries import DistanceMethod, FirstTime, MixingQuery, TimeBounds
from exactmix.markov.moves import SparseStep
from exactmix.markov.states import Origin
from exactmix.markov.transition import RAREST_SAFE, Transition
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
# From this many states on, single steps of a sparse chain are tried before its stored kernel.
_SINGLE_STEPS_FROM = 300
_INSTANT_SECONDS, _QUICK_SECONDS = 1e-3, 2
# Masses below this are dropped after each stride of steps, as subnormal floats are slow.
_NEGLIGIBLE, _STRIDE = 1e-200, 32
_BLOCK = 1024
# Starts are followed in batches of this many entries, and each step then takes this share of the time.
_BATCH_ENTRIES, _BATCH_SHARE = 2**18, 0.35
_ASCENTS = 3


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


class _Walk:
    """Some laws, as columns of floats, after t single steps. Each mass has the relative error `rel`."""

    def __init__(self, step: Transition, masses: Floats, t: int = 0, rel: float = 0, lost: float = 0) -> None:
        self.step, self.masses, self.t, self.rel, self.lost = step, masses, t, rel, lost

    @staticmethod
    def of(step: Transition, origin: Origin | Indices) -> "_Walk":
        if isinstance(origin, range | np.ndarray):
            return _Walk(step, np.equal.outer(np.arange(step.size), origin).astype(np.float64))
        first = as_floats(origin.row(FLOATS, step.law, step.size))
        return _Walk(step, first.values.T, 0, first.rel, 2 * step.size * first.tiny)

    def only(self, columns: Any) -> "_Walk":
        return _Walk(self.step, np.ascontiguousarray(self.masses[:, columns]), self.t, self.rel, self.lost)

    def at(self, t: int) -> "_Walk":
        sparse, masses, count = _sparse(self.step), self.masses, t - self.t
        push, rel, lost = sparse.in_floats
        strides = range(0, count, _STRIDE)
        is_long = count * sparse.step_seconds(FLOATS) > _NOTICEABLE_SECONDS
        for done in track(strides, "Stepping") if is_long else strides:
            for _ in range(min(_STRIDE, count - done)):
                masses = push(masses)
            if done + _STRIDE <= count or count < _STRIDE <= t:
                masses[masses < _NEGLIGIBLE] = 0
        lost = self.lost + 2 * count * (lost + sparse.size * _NEGLIGIBLE)
        return _Walk(self.step, masses, t, self.rel + count * rel, lost)

    def distances(self, other: "_Walk | None" = None) -> Distances:
        """From π, or from the laws of another walk.

        A relative error δ moves a law by 1.01δ in the 1-norm. The sum is taken in blocks, to keep its digits.
        """
        if other is None:
            law = as_floats(self.step.law(FLOATS))
            other = _Walk(self.step, law.values.T, 0, law.rel, 2 * self.step.size * law.tiny)
        differences = self.masses - other.masses
        blocks = np.add.reduceat(np.abs(differences, out=differences), np.arange(0, self.step.size, _BLOCK))
        halves, rel = blocks.sum(axis=0) / 2, self.rel + other.rel
        if not rel < 1e-3:
            raise UndecidedError("the rounding error has grown too large")
        rounding = (min(self.step.size, _BLOCK) + len(blocks) + 4) * ROUND
        errors = 1.01 * (rel / 2 + self.lost + other.lost) + rounding * halves
        return Distances(np.maximum(halves - errors, 0), np.minimum(halves + errors, 1))


def _sparse(step: Transition) -> SparseStep:
    assert step.sparse_step is not None
    return step.sparse_step


class SingleSteps(DistanceMethod):
    """d(t) of a sparse chain, by t products of a law with its moves: see `FloatStep` for the errors.

    A search for a time walks forwards once. From several starts, a slow one proposes the time, and the others
    are then followed in batches. If they are too many, the result is a lower bound.
    """

    name = "single steps"
    is_supplement = True

    def stage(self, query: MixingQuery) -> Stage:
        step, sparse = query.step, query.step.sparse_step
        if sparse is None or (isinstance(query, FirstTime) and query.is_from_worst_start):
            return Stage.FALLBACK
        goes_first = step.size >= _SINGLE_STEPS_FROM and is_sparse(step.size, int(sparse.terms))
        return Stage.SHORTCUT if goes_first else Stage.FALLBACK

    def is_worthwhile(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> bool:
        if query.step.sparse_step is None:
            return False
        t, starts = query.horizon(known), _count(query.origin)
        seconds = _walking_seconds(query.step, arithmetic, t, starts)
        if isinstance(query, FirstTime):
            if known is not None and known.hi is not None and not budget.affordable(seconds=seconds):
                return False
            if query.is_from_worst_start and (
                query.step.size < _SINGLE_STEPS_FROM or arithmetic is not FLOATS
            ):
                return False
        elif known is not None and query.digits <= 9 and known.has_digits(6) and seconds > _QUICK_SECONDS:
            return False  # Balls take hundreds of times as long, and would add few digits.
        return _beats_squaring(query.step, t, starts)

    def cost_to(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Cost | None:
        if arithmetic.is_exact or (sparse := query.step.sparse_step) is None:
            return None
        starts = 1 if isinstance(query, FirstTime) and arithmetic is FLOATS else _count(query.origin)
        making, seconds = sparse.cost(arithmetic), _walking_seconds(query.step, arithmetic, t, starts)
        return Cost(making.seconds + seconds, making.memory + 8 * sparse.size * arithmetic.entry_bytes)

    def refuse(self, query: MixingQuery, arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        cost.require(f"{budget.count_text(query.horizon(known))} steps of {query.step.description}")

    def worst(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> tuple[Enclosure, int]:
        step, origin = query.step, query.origin
        assert isinstance(origin, range)
        if arithmetic is FLOATS:
            parts = [_Walk.of(step, batch).at(t).distances() for batch in _batches(step, origin)]
            lows, highs = (np.concatenate(ends) for ends in zip(*((p.lo, p.hi) for p in parts), strict=True))
            return Distances(lows, highs).largest(), origin[lows.argmax()]
        found = [self._in_balls(step, arithmetic, range(state, state + 1), t)(t) for state in origin]
        return maximum(found), origin[max(range(len(origin)), key=lambda k: found[k].lo)]

    def follow(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Callable[[int], Enclosure]:
        step, origin = query.step, query.origin
        if _count(origin) > 1:
            return lambda time: self.worst(query, arithmetic, time)[0]
        if arithmetic is not FLOATS:
            return self._in_balls(step, arithmetic, origin, t)

        def distance(time: int) -> Enclosure:
            # A curve of distances goes on from the last walk, which is kept.
            last, masses, done, rel, lost = step.cache.get(self.name, (None,) * 5)
            is_on_the_way = last == origin and done <= time
            walk = (_Walk(step, masses, done, rel, lost) if is_on_the_way else _Walk.of(step, origin)).at(
                time
            )
            step.cache[self.name] = origin, walk.masses, time, walk.rel, walk.lost
            return walk.distances().largest()

        return distance

    def run(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> Enclosure | TimeBounds:
        if not isinstance(query, FirstTime) or arithmetic is not FLOATS:
            return super().run(query, arithmetic, known)
        bounds = TimeBounds()
        with bounds.keeping_progress():
            _Search(query, bounds).run()
        return bounds

    def _in_balls(
        self, step: Transition, balls: Arithmetic, origin: Origin, horizon: int
    ) -> Callable[[int], Enclosure]:
        """The distance from one state or from data. Each time is reached from the last one before it."""
        if isinstance(origin, range):
            laws = {0: indicator(np.arange(step.size)[None] == origin.start, balls)}
        else:
            laws = {0: origin.row(balls, step.law, step.size)}
        push = step.pusher(balls)

        def distance(t: int) -> Enclosure:
            seconds = _walking_seconds(step, balls, t)
            if t > horizon:  # A search has gone past the time that was costed.
                _require_walking(step, t, seconds)
            law = laws[done := max(time for time in laws if time <= t)]
            times = range(done, t)
            for _ in track(times, "Stepping in balls") if seconds > _NOTICEABLE_SECONDS else times:
                law = push(law)
            laws[t] = law
            found: Enclosure = kernel_of(law).distances(kernel_of(step.law(balls))).largest()
            return found

        return distance


class _Search:
    """The search for a first time by single steps in floats. It narrows `bounds` as it goes."""

    def __init__(self, query: FirstTime, bounds: TimeBounds) -> None:
        self._step, self._origin, self._bounds = query.step, query.origin, bounds
        self._eps, self._spent = query.level(FLOATS), 0.0

    def run(self) -> None:
        step, origin = self._step, self._origin
        if not isinstance(origin, range) or len(origin) == 1:
            self._bounds.cap(self._mixed_at(_Walk.of(step, origin), None).t)
            return
        start, t = stationary.rarest_state(step) if len(origin) == step.size else origin.start, 0
        for _ in range(_ASCENTS):
            walk = self._mixed_at(_Walk.of(step, np.array([start])), start)
            slower, t = self._slower_start(walk, origin), max(t, walk.t)
            if slower is None or slower == start:
                break
            start = slower
        # Most starts have mixed well before the slowest, and are dropped on the way.
        self._charge(t, 0.8 * _walking_seconds(step, FLOATS, t, len(origin)), len(origin))
        for batch in track(_batches(step, origin), "Checking every start"):
            walk, states = _Walk.of(step, batch), np.array(batch)
            for time in sorted({t * eighths // 8 for eighths in range(3, 9)} - {0}):
                is_open = ~(walk := walk.at(time)).distances().below(self._eps)
                if not len(states := states[is_open]):
                    break
                walk = walk.only(is_open)
            for column, state in enumerate(states.tolist()):
                t = max(t, self._mixed_at(walk.only([column]), state).t)
        self._bounds.cap(t)

    def _mixed_at(self, walk: _Walk, start: int | None) -> _Walk:
        """One walk, at the first later time at which it is proved to have mixed.

        A step never moves two laws apart. So no later stride moves the law further than the last one did,
        which bounds the time below even if it is too long to walk.
        """
        eps, found = self._eps, walk.distances().largest() if walk.t else UNIT
        if found.lo >= eps.hi:
            self._bounds.lift(walk.t + 1, start)
        stride, has_passed = 1 + walk.t // 12, False
        while True:
            self._charge(walk.t + stride, _walking_seconds(self._step, FLOATS, stride))
            later, before = walk.at(walk.t + stride), found
            if (found := later.distances().largest()).hi < eps.lo:
                if stride == 1:
                    return later
                stride, has_passed, found = (stride + 1) // 2, True, before
                continue
            if found.lo >= eps.hi:
                self._bounds.lift(later.t + 1, start)
                if not has_passed and self._is_out_of_reach(before, found, stride):
                    strides = (found.lo - eps.hi) // later.distances(walk).largest().hi
                    self._bounds.lift(later.t + strides * stride + 1, start)
                    raise UndecidedError("the chain is too slow to follow by single steps")
            elif not has_passed and stride > 1:  # The last time that is proved too early is in this stride.
                stride, has_passed, found = (stride + 1) // 2, True, before
                continue
            elif 2 * found.lo <= found.hi:
                raise UndecidedError("the rounding error has grown as large as the distance")
            walk = later
            stride = (stride + 1) // 2 if has_passed else 1 + walk.t // 12

    def _is_out_of_reach(self, before: Enclosure, found: Enclosure, stride: int) -> bool:
        """Whether the distance has begun to fall, but so slowly that the limits would end the walk."""
        if found.hi > 0.9 or self._spent < budget.current().seconds / 100:
            return False
        rate = math.log(to_float(before.hi / found.lo)) / stride
        left = math.log(to_float(found.lo) / max(to_float(self._eps.hi), _NEGLIGIBLE))
        return left * _sparse(self._step).step_seconds(FLOATS) > 2 * rate * budget.current().seconds

    def _slower_start(self, walk: _Walk, origin: range) -> int | None:
        """The start that is likeliest to be where this walk has too much mass, if the chain is reversible."""
        step, law = self._step, self._step.law(FLOATS).values.T
        if step.imbalance() is None or not law.min() > RAREST_SAFE:
            return None
        self._charge(walk.t, _walking_seconds(step, FLOATS, walk.t))
        chances = _Walk(step, law * (walk.masses > law)).at(walk.t).masses / law
        return origin[int(chances[origin.start : origin.stop].argmax())]

    def _charge(self, t: int, seconds: float, starts: int = 1) -> None:
        _require_walking(self._step, t, self._spent + seconds, starts)
        self._spent += seconds


def _count(origin: Origin) -> int:
    """How many laws must be followed."""
    return origin.stop - origin.start if isinstance(origin, range) else 1


def _batches(step: Transition, origin: range) -> list[range]:
    width = max(_BATCH_ENTRIES // step.size, 8)
    return [origin[first : first + width] for first in range(0, len(origin), width)]


def _walking_seconds(step: Transition, arithmetic: Arithmetic, t: int, starts: int = 1) -> float:
    """An estimate for t steps and a distance, from so many starts."""
    measuring = (2 if arithmetic is FLOATS else 40) * budget.capped(step.size) * arithmetic.entry_seconds
    share = _BATCH_SHARE if arithmetic is FLOATS and starts > 1 else 1
    return budget.capped(starts) * (
        share * budget.capped(t) * _sparse(step).step_seconds(arithmetic) + measuring
    )


def _beats_squaring(step: Transition, t: int, starts: int) -> bool:
    """Whether single steps are quicker in floats, or the squares would not fit in the limits."""
    stored, squares = step.isospectral, t.bit_length()
    square_seconds, square_bytes = FLOATS.square_cost(budget.capped(stored.size))
    building = 0 if stored is step else stored.cost(FLOATS).seconds
    is_quicker = (
        _walking_seconds(step, FLOATS, t, starts) <= building + squares * square_seconds + _INSTANT_SECONDS
    )
    return is_quicker or not budget.affordable(memory=(squares + 5) * square_bytes)


def _require_walking(step: Transition, t: int, seconds: float, starts: int = 1) -> None:
    if not _beats_squaring(step, t, starts):
        raise UndecidedError("the stored kernel is quicker for so long a time")
    budget.require(f"{budget.count_text(t)} steps of {step.description}", seconds=seconds)
