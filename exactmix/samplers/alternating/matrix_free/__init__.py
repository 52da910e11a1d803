"""The alternating sampler where both layers can be listed, but no kernel can be stored.

`half_steps` applies the two conditionals to vectors. A chain that mixes in a few steps is followed along its
likely paths (`fast`). A slow one is followed by its slowest modes (`modes` and `slow`), which give the gap.
A weak one has no likely paths, and its trace bounds its spectrum and its distances (`weak`).
"""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.tables import Floats
from exactmix.engine import Stage
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov.mixing.queries import Distance, DistanceMethod, FirstTime, MixingQuery, TimeBounds
from exactmix.markov.spectrum.queries import Gaps, Lambda2
from exactmix.markov.states import Empirical
from exactmix.models.layers import Layers
from exactmix.progress import track
from exactmix.samplers.alternating.matrix_free import fast, modes, slow, weak
from exactmix.samplers.alternating.matrix_free.fast import PROBES, WorstStart, screening_cost
from exactmix.samplers.alternating.matrix_free.half_steps import HalfSteps, Work
from exactmix.samplers.alternating.matrix_free.modes import SCHUR_STEPS, HeavyRows

LARGEST_LAYER = 2**22
MOST_MODES = 64
# From a kernel of this many states on, the method goes before the stored kernel.
_FIRST_FROM = 2**13
_HEAVY_STATES = 1024
_ITERATIONS = 28
_FEWEST_ITERATIONS = 4
# Each further mode is sought only if all can then have so many.
_USEFUL_ITERATIONS = 11
# A chain whose λ₂ is above the first is tried by its modes first. Paths are followed for the second at most.
_SLOW_FROM, _FAST_STEPS = 0.9, 64
# A distance from the modes that is wider than this is redone step by step, if the limits allow.
_ROUGH = 1e-4
# The trace goes first if the heavy rows miss this share of λ₂ in mass. Past so many times λ₂ it is of no use.
_DIFFUSE, _HOPELESS_TRACE = 0.5, 30
# An eigenvalue with this relative width is left as it is.
_ROUNDING = 1e-9
_TOO_LONG = "the time is too long for floats"


def _distance_between(low: float, high: float) -> Enclosure:
    """The enclosure of a distance with these ends, of which a NaN counts as no bound."""
    return Enclosure(Fraction(np.fmax(low, 0.0)), Fraction(np.fmin(high, 1.0)))


_Asked: TypeAlias = MixingQuery | Lambda2 | Gaps


class MatrixFree(DistanceMethod):
    """Half-steps that are applied to vectors and never stored, in floats. Both layers must be listable.

    Args:
        layers: The model.
        heavy_states: How many visible states the bound on the spectrum treats in full.
        first_from: From a kernel of this many states on, the method goes before the stored kernel.
    """

    name = "matrix-free"
    answers = (Distance, FirstTime, Lambda2, Gaps)
    is_supplement = True

    def __init__(
        self, layers: Layers, heavy_states: int = _HEAVY_STATES, first_from: int = _FIRST_FROM
    ) -> None:
        self._layers, self._first_from = layers, first_from
        self._sizes = (layers.visible.size, layers.hidden.size)
        self._heavy_states = min(heavy_states, layers.visible.size - 1)
        self._heavy: HeavyRows | None = None
        self._found: modes.SlowSubspace | None = None
        self._plan, self._left_for_modes, self._left_for_steps = (0, 0), 0.0, 0.0
        self._distances: slow.SlowDistances | None = None

    @staticmethod
    def fits(layers: Layers) -> bool:
        """Whether both layers can be listed, and each can be cut into two halves."""
        return all(
            layer.units > 1 and layer.size <= LARGEST_LAYER for layer in (layers.visible, layers.hidden)
        )

    def stage(self, query: _Asked) -> Stage:
        return Stage.SHORTCUT if query.step.isospectral.size >= self._first_from else Stage.FALLBACK

    def is_worthwhile(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> bool:
        """For d(t) at an early time a stored kernel is better, if it fits, as it serves many times."""
        is_early = isinstance(query, Distance) and query.is_from_worst_start and query.t <= _FAST_STEPS
        is_first = self.stage(query) == Stage.SHORTCUT
        return not (is_early and is_first and query.step.isospectral.cost(FLOATS).is_affordable)

    def cost(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> Cost | None:
        if isinstance(query, Lambda2 | Gaps):
            return Cost() if arithmetic is FLOATS else None
        return super().cost(query, arithmetic, known)

    def cost_to(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Cost | None:
        """How far the work goes depends on the model, so each stage of it is charged as it is reached."""
        return Cost() if arithmetic is FLOATS and t <= slow.LONGEST else None

    def run(self, query: _Asked, arithmetic: Arithmetic, known: Any) -> Any:
        if isinstance(query, Lambda2 | Gaps):
            return self._spectrum(query)
        return super().run(query, arithmetic, known)

    def worst(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> tuple[Enclosure, int]:
        work = self._work()
        if t > slow.LONGEST:
            raise UndecidedError(_TOO_LONG)
        if t > _FAST_STEPS:
            low, high, start = self._slow_distances(work).worst(t, np.arange(self._sizes[0]), work)
        else:
            seconds, memory = screening_cost(work, self._sizes, t)
            work.require(seconds + work.means(2 * t * PROBES), memory)
            (worst := WorstStart(self._steps, work, self._krylov)).narrow(t)
            low, high, start = worst.low, worst.highs.max(), worst.start
        return _distance_between(low, high), int(start) * self._sizes[1]

    def follow(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Callable[[int], Enclosure]:
        """Step by step, and at late times from the slow modes if they are isolated."""
        work, width, origin = self._work(), self._sizes[1], query.origin
        work.require(0, work.memory(4))
        data = Empirical((origin,), (1,)) if isinstance(origin, range) else origin
        starts, places = np.unique([block.start // width for block in data.blocks], return_inverse=True)
        shares = np.bincount(places, data.counts) / sum(data.counts)
        stepping, known = fast.mixed_distances(self._steps, starts, shares), list[Enclosure]()
        # One time that is soon reached does not repay the search for the modes.
        stepped = max(_FAST_STEPS, t if 4 * work.means(2 * budget.capped(t)) < work.left() else 0)

        def distance(time: int) -> Enclosure:
            if time > slow.LONGEST:
                raise UndecidedError(_TOO_LONG)
            seconds = work.means(2 * max(time - len(known), 0))
            if time > max(stepped, len(known)):
                with suppress(UndecidedError, LimitError):
                    low, high = self._slow_distances(work).mixed_bounds(time, starts, shares)
                    if high - low < _ROUGH or seconds > work.left():
                        return _distance_between(low, high)
            work.charge(seconds)
            for _ in track(range(len(known), time), "Stepping") if seconds > 1 else range(len(known), time):
                known.append(_distance_between(*(bound[0] for bound in next(stepping))))
            return known[time - 1]

        return distance

    def narrow_time(self, query: FirstTime, arithmetic: Arithmetic, bounds: TimeBounds) -> None:
        work, eps = self._work(), query.level(arithmetic)
        levels = math.nextafter(float(eps.lo), 0), math.nextafter(float(eps.hi), 2)
        if levels[0] < 1e-9:
            raise UndecidedError("eps is too small for floats")
        work.require(*screening_cost(work, self._sizes, 3))
        is_slow = self._level > _SLOW_FROM
        for search in (self._by_modes, self._by_paths) if is_slow else (self._by_paths, self._by_modes):
            if bounds.lo != bounds.hi:
                with suppress(UndecidedError, LimitError):
                    search(work, *levels, bounds)

    def _spectrum(self, query: Lambda2 | Gaps) -> Any:
        """By the trace and by the heavy rows. The second is tried if the first leaves more than rounding."""
        work, count = self._work(), query.count if isinstance(query, Gaps) else 1
        work.require(0, work.memory(2 * weak.FIRST_VECTORS))
        lows, highs = np.zeros(count), np.ones(count)

        def answer(lows: Floats, highs: Floats) -> Any:
            found = [Enclosure(Fraction(low), Fraction(high)) for low, high in zip(lows, highs, strict=True)]
            return [1 - value for value in found] if isinstance(query, Gaps) else found[0]

        def by_trace() -> tuple[Floats, Floats]:
            if self._krylov.trace > _HOPELESS_TRACE * self._level and not is_diffuse:
                raise UndecidedError("the chain has too many slow modes")
            return self._krylov.eigenvalues(count, lambda *ends: query.is_settled(answer(*ends)), work)

        is_diffuse = fast.mass_outside(self._steps, self._heavy_states) > _DIFFUSE * self._level
        failures: list[Exception] = []
        ways = [by_trace, lambda: self._by_heavy_rows(count, work)]
        for way in ways if is_diffuse else reversed(ways):
            try:
                below, above = way()
            except (UndecidedError, LimitError) as failure:
                failures.append(failure)
                continue
            lows[: len(below)] = np.maximum(lows[: len(below)], below)
            highs[: len(above)] = np.minimum(highs[: len(above)], above)
            highs = np.minimum.accumulate(highs)
            if query.is_settled(answer(lows, highs)) or (highs - lows <= _ROUNDING * highs).all():
                break
        if len(failures) == len(ways):
            raise failures[0]
        return answer(lows, highs)

    def _by_heavy_rows(self, count: int, work: Work) -> tuple[Floats, Floats]:
        """By the min-max principle, `rest` is above every eigenvalue after those of the modes."""
        heavy, found = self._modes(work)
        lows, highs = (bounds[:count] for bounds in found.eigenvalues(heavy.upper_bounds))
        later = np.minimum(heavy.upper_bounds[len(lows) : count], 1 if found.rest is None else found.rest)
        return lows, np.append(highs, later)

    def _work(self) -> Work:
        return Work(self._layers, spent_means=2 * weak.FIRST_VECTORS + 10)

    @cached_property
    def _steps(self) -> HalfSteps:
        return HalfSteps(self._layers)

    @cached_property
    def _krylov(self) -> weak.Krylov:
        return weak.Krylov(self._steps)

    @property
    def _level(self) -> float:
        return self._krylov.approx_level

    def _modes(self, work: Work) -> tuple[HeavyRows, modes.SlowSubspace]:
        """The heavy rows and the slow modes. Modes that the limits cut short are redone given more time."""
        size, hidden = self._heavy_states, self._sizes[1]
        setup = work.means(SCHUR_STEPS) + work.product(size, hidden + 40 * size, size)
        left = work.left() - setup
        if self._heavy is None:
            work.require(setup + work.means(2 * _ITERATIONS), work.memory(8, 12 * size**2))
            work.charge(setup)
            self._heavy = HeavyRows(self._steps, size, self._level)
        # An iteration's cost for each mode. A fifth of the time is kept for the distances.
        each = work.means(2.25) + 2 * work.product(size, hidden, 0) / modes.PRECONDITIONED_FROM
        affordable = 0.8 * left / each
        most = int(np.clip(affordable / _USEFUL_ITERATIONS, 1, MOST_MODES))
        count = modes.mode_count(self._heavy, self._level, most)
        iterations = int(np.clip(affordable / count - 3, _FEWEST_ITERATIONS, _ITERATIONS))
        if self._found is None or (left > self._left_for_modes and (count, iterations) != self._plan):
            seconds = each * count * iterations
            work.charge(min(seconds, work.left() / 2), work.memory(8 * count))
            self._found = modes.slow_modes(self._steps, self._heavy, count, iterations)
            self._plan, self._left_for_modes, self._distances = (count, iterations), left, None
        return self._heavy, self._found

    def _slow_distances(self, work: Work) -> slow.SlowDistances:
        found = self._modes(work)[1]
        if found.rest is None:
            raise UndecidedError("the slowest modes are not isolated from the rest")
        if self._distances is None or (self._distances.is_cut_short and work.left() > self._left_for_steps):
            left = work.left()
            self._distances, self._left_for_steps = slow.SlowDistances(self._steps, found, work), left
        return self._distances

    def _by_modes(self, work: Work, eps_lo: float, eps_hi: float, bounds: TimeBounds) -> None:
        lo, hi, start = self._slow_distances(work).mixing_time(eps_lo, eps_hi, work)
        bounds.lift(lo, start * self._sizes[1])
        if hi is not None:
            bounds.cap(hi)

    def _by_paths(self, work: Work, eps_lo: float, eps_hi: float, bounds: TimeBounds) -> None:
        """A few bad starts prove the lower bound, and propose the time that is tried from every start."""
        if bounds.lo > _FAST_STEPS:
            return
        worst = WorstStart(self._steps, work, self._krylov)
        probes = worst.suspects()
        for t, (lows, highs) in enumerate(fast.exact_distances(self._steps, probes), 1):
            if lows.max() >= eps_hi:
                bounds.lift(t + 1, int(probes[lows.argmax()]) * self._sizes[1])
            elif highs.max() < eps_lo:
                break
            if t == _FAST_STEPS:
                return
            work.charge(work.means(2 * len(probes)))
        for t in range(bounds.lo, min(bounds.hi or _FAST_STEPS, _FAST_STEPS)):
            # Keep enough time to screen the next step, which bounds τ above if this one stays in doubt.
            spare = screening_cost(work, self._sizes, t + 1)[0]
            with budget.at_most(max(budget.current().seconds - spare, budget.current().seconds / 2)):
                worst.narrow(t, eps_lo, eps_hi)
            if worst.low >= eps_hi:
                bounds.lift(t + 1, worst.start * self._sizes[1])
            elif worst.highs.max() < eps_lo:
                bounds.cap(t)
                break
        if worst.t and bounds.start is not None:
            known = bounds.start // self._sizes[1]
            bounds.start = self._worst_start(work, worst, bounds.lo - 1, known, eps_hi) * self._sizes[1]

    def _worst_start(self, work: Work, screened: WorstStart, t: int, known: int, eps: float) -> int:
        """The worst start found at time t. The probe that proved the lower end is seldom the worst.

        A full search nearly doubles the cost, so it is made only where a stored kernel would name that start.
        Elsewhere the screen of a later time proposes it.
        """
        lumped = self._layers.lumped
        if min(lumped.visible.size, lumped.hidden.size) <= self._first_from:
            (searched := WorstStart(self._steps, work, self._krylov)).narrow(t)
            return searched.worst_found(t, [searched.start, known], eps)
        return screened.worst_found(t, [known], eps)
