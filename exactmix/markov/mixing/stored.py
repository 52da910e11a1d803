"""The methods that find d(t) and τ from the powers of a stored kernel.

The kernel is the chain's own matrix or, where the chain has a `Factorisation`, that of the smaller chain. For
the alternating sampler of a 2 × 2 RBM it is the kernel of one layer, which has 4 states, or 3 if its two
units are twins. To *follow* a start is to compute its distance from π as a function of time.
"""

import math
import weakref
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, cached_for, table_sum
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.kernels import Distances, FloatKernel, Kernel, kernel_of
from exactmix.certified.rationals import to_float
from exactmix.certified.tables import Floats, FloatTable, Indices, as_floats
from exactmix.errors import UndecidedError
from exactmix.markov.mixing.powers import (
    DistancesBySquaring,
    RowDistances,
    most_states,
    powers_cost,
    screening_time,
)
from exactmix.markov.mixing.queries import (
    Distance,
    DistanceMethod,
    FirstTime,
    MixingQuery,
    TimeBounds,
    mixed_by,
)
from exactmix.markov.states import Origin
from exactmix.markov.transition import RAREST_SAFE, Factorisation, Symmetry, Transition
from exactmix.progress import track

# With this many starts, the likeliest worst ones are measured first, in the hope of sparing the others.
_SCREEN_FROM = 128
# Below this many states, a symmetric product is no faster than a plain one.
_SYMMETRIC_FROM = 512
# The search for τ follows this many starts, or all of them if they can be measured in this time.
_PROBES, _QUICK_SECONDS = 8, 4e-4
_FIRST_BATCH = 16
_BATCH_BYTES = 2**25
_BLOCK_ENTRIES = 2**17


class StoredKernelMethod(DistanceMethod):
    """What these methods share. They differ only in how they take the kernel's powers."""

    def __init__(self, screen_from: int = _SCREEN_FROM) -> None:
        self._screen_from = screen_from

    @abstractmethod
    def powers_cost(self, kernel: Transition, arithmetic: Arithmetic, t: int, rows: int) -> Cost | None:
        """An estimate for so many rows of the kernel's t-th power, or None if the method does not apply."""

    @abstractmethod
    def powers(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> RowDistances:
        """The kernel's distances, for times from about t on."""

    def suits(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> bool:
        """Whether the method is likely to repay its cost on this kernel."""
        return True

    def is_worthwhile(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> bool:
        kernel, t = _kernel_and_time(query.step, query.horizon(known))
        return self.suits(kernel, arithmetic, t) or self._cached(query.step, arithmetic, t) is not None

    def cost_to(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Cost | None:
        kernel, t = _kernel_and_time(query.step, t)
        if self._cached(query.step, arithmetic, t) is not None:
            return Cost()  # Any further squares are charged as they are taken.
        factorisation, rows = query.step.factorisation, 1
        if isinstance(query, Distance) and query.is_from_worst_start:
            rows = kernel.size if factorisation is None else factorisation.starts
            if factorisation is not None and arithmetic is FLOATS and rows >= self._screen_from:
                t = screening_time(t)
        return self.powers_cost(kernel, arithmetic, t, rows)

    def refuse(self, query: MixingQuery, arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        """The refusal says how short a time, or how small a kernel, the limits would allow."""

        def is_refused(bits: int) -> bool:
            return not (self.cost_to(query, arithmetic, 1 << bits) or cost).is_affordable

        t = query.horizon(known)
        kernel = _kernel_and_time(query.step, t)[0]
        job, reach = f"following {kernel.description}{arithmetic.manner}", ""
        if (bits := bisect_left(range(t.bit_length()), True, key=is_refused)) > 1:
            job += f" for {budget.count_text(t)} steps"
            reach = f"{budget.count_text(1 << (bits - 1))} steps are within reach"
        elif kernel.size > (states := most_states(arithmetic)) > 1:
            reach = f"a kernel of about {states:,} states is within reach"
        cost.require(job, reach)

    def follow(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Callable[[int], Enclosure]:
        return self._follower(query.step, arithmetic, t).follow(query.origin)

    def worst(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> tuple[Enclosure, int]:
        return self._follower(query.step, arithmetic, t).worst(t)

    def narrow_time(self, query: FirstTime, arithmetic: Arithmetic, bounds: TimeBounds) -> None:
        self._follower(query.step, arithmetic, bounds.lo).narrow_time(query.level(arithmetic), bounds)

    def _cached(self, step: Transition, arithmetic: Arithmetic, t: int) -> "_Follower | None":
        """The work of an earlier query, if it serves the kernel's time t."""
        found: _Follower | None = step.cache.get(self, {}).get(arithmetic)
        return found if found is not None and found.powers.is_sharp_at(t) else None

    def _follower(self, step: Transition, arithmetic: Arithmetic, t: int) -> "_Follower":
        kernel, t = _kernel_and_time(step, t)
        if (found := self._cached(step, arithmetic, t)) is not None:
            return found

        def build() -> _Follower:
            powers = self.powers(kernel, arithmetic, t)
            if step.factorisation is None:
                return _Follower(step, arithmetic, powers)
            return _FactoredFollower(step, arithmetic, powers, step.factorisation, self._screen_from)

        followers: dict[Arithmetic, _Follower] = step.cache.setdefault(self, {})
        followers.pop(arithmetic, None)
        return cached_for(arithmetic, followers, build)


class Squaring(StoredKernelMethod):
    """Repeated squaring of the kernel. It applies to every chain, in every arithmetic."""

    name = "squaring"

    def suits(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> bool:
        return arithmetic is not FLOATS or arithmetic.resolves(t)

    def powers_cost(self, kernel: Transition, arithmetic: Arithmetic, t: int, rows: int) -> Cost:
        return kernel.cost(arithmetic).then(powers_cost(kernel.size, arithmetic, t, rows))

    def powers(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> RowDistances:
        return DistancesBySquaring(kernel_of(kernel.matrix(arithmetic)), kernel_of(kernel.law(arithmetic)))


class SymmetricSquaring(StoredKernelMethod):
    """Repeated squaring of a reversible kernel in floats. Its flows are symmetric, which halves the work."""

    name = "symmetric squaring"

    def suits(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> bool:
        return kernel.size >= _SYMMETRIC_FROM and arithmetic.resolves(t)

    def powers_cost(self, kernel: Transition, arithmetic: Arithmetic, t: int, rows: int) -> Cost | None:
        if arithmetic is not FLOATS or kernel.symmetry < Symmetry.REVERSIBLE:
            return None
        return kernel.cost(FLOATS, "symmetric").then(powers_cost(kernel.size, FLOATS, t, rows, share=0.5))

    def powers(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> RowDistances:
        law = kernel.law(FLOATS)
        if not law.values.min() > RAREST_SAFE:
            raise UndecidedError("a state is too rare for its flows to be floats")
        flows = kernel.symmetric_form().flows()
        return DistancesBySquaring(FloatKernel.proportional_to(flows), kernel_of(law))


def _kernel_and_time(step: Transition, t: int) -> tuple[Transition, int]:
    """The chain whose kernel is stored, and the power of it that gives the distances at time t."""
    return (step, t) if step.factorisation is None else (step.factorisation.inner, t - 1)


def _largest(distances: Callable[[int], Distances]) -> Callable[[int], Enclosure]:
    return lambda t: distances(t).largest()


def _narrow_kernel_time(
    powers: RowDistances, arithmetic: Arithmetic, eps: Enclosure, bounds: TimeBounds
) -> None:
    """Narrow the bounds on the stored kernel's own mixing time.

    One start that has not mixed proves a lower bound, so the search follows only a few probes. The time at
    which they have mixed is then checked from every start, and those that fail become the next probes.
    """
    open_states = np.arange(powers.size)  # The starts that are not yet proved to have mixed.
    latest = powers.screen(max(bounds.lo - 1, 1))
    proposed = bounds.lo
    few = min(max(_QUICK_SECONDS / arithmetic.entry_seconds / powers.size, _PROBES), 8 * _PROBES)
    while True:
        are_few = len(open_states) <= few
        probes = open_states if are_few else open_states[np.argsort(latest.hi)[-_PROBES:]]
        time = mixed_by(_largest(powers.follow(probes)), eps, bounds, proposed)
        if time is None:
            return
        if are_few:
            break
        open_states = open_states[~powers.screen(time).below(eps)[open_states]]
        if not len(open_states):
            break
        latest = powers.distances(time, open_states)
        failed = ~latest.below(eps)
        if not failed.any():
            break
        open_states, latest = open_states[failed], Distances(latest.lo[failed], latest.hi[failed])
        proposed = time + 1
    bounds.cap(time)


class _Follower:
    """The distances of a chain whose own kernel is stored."""

    def __init__(self, step: Transition, arithmetic: Arithmetic, powers: RowDistances) -> None:
        # The chain's cache holds this object. A weak reference back lets the squares be freed with the chain.
        self._step, self._arithmetic, self.powers = weakref.proxy(step), arithmetic, powers

    def follow(self, origin: Origin) -> Callable[[int], Enclosure]:
        if isinstance(origin, range):
            return _largest(self.powers.follow(np.array(origin)))
        law = origin.row(self._arithmetic, self._step.law, self.powers.size)
        return _largest(self.powers.follow(kernel_of(law)))

    def worst(self, t: int) -> tuple[Enclosure, int]:
        found = self.powers.distances(t)
        return found.largest(), int(found.lo.argmax())

    def narrow_time(self, eps: Enclosure, bounds: TimeBounds) -> None:
        _narrow_kernel_time(self.powers, self._arithmetic, eps, bounds)


class _FactoredFollower(_Follower):
    """The distances of a chain with a `Factorisation`, where `powers` are those of the inner chain."""

    def __init__(
        self,
        step: Transition,
        arithmetic: Arithmetic,
        powers: RowDistances,
        factorisation: Factorisation,
        screen_from: int,
    ) -> None:
        super().__init__(step, arithmetic, powers)
        self._factorisation, self._screen_from = factorisation, screen_from
        self._worst: dict[int, tuple[Enclosure, int]] = {}
        # For each time, the starts that no arithmetic has yet ruled out as the worst.
        self._contenders: dict[int, Indices] = step.cache.setdefault("contenders", {})

    def follow(self, origin: Origin) -> Callable[[int], Enclosure]:
        factorisation, arithmetic = self._factorisation, self._arithmetic
        if isinstance(origin, range):
            return _largest(self._from(factorisation.starts_among(origin)))
        states, weights = origin.weights(arithmetic, self._step.law)
        starts = np.concatenate([factorisation.starts_among(range(state, state + 1)) for state in states])
        if (first := factorisation.first) is None:
            law = weights.summed_into(starts[None], self.powers.size)
        else:
            rows = max(16, _BLOCK_ENTRIES // self.powers.size)
            parts = (slice(at, at + rows) for at in range(0, len(starts), rows))
            law = table_sum(weights[:, part] @ first(arithmetic, starts[part]) for part in parts)
        return _largest(self._from(kernel_of(law)))

    def narrow_time(self, eps: Enclosure, bounds: TimeBounds) -> None:
        """τ is the inner chain's mixing time or one more, and d at the first of those times decides which.

        That is because the inner chain's worst distance s has s(t) ≤ d(t) ≤ s(t − 1).
        """
        inner = TimeBounds(max(bounds.lo - 1, 1))
        try:
            _narrow_kernel_time(self.powers, self._arithmetic, eps, inner)
        finally:
            bounds.lift(inner.lo)
        if inner.hi is not None:
            bounds.cap(inner.hi + 1)
        if bounds.hi is None or bounds.hi - bounds.lo > 2:
            return
        for t in range(bounds.lo, bounds.hi):
            distance = self.worst(t)[0]
            if distance.hi < eps.lo:
                bounds.cap(t)
                return
            if distance.lo >= eps.hi:
                bounds.lift(t + 1)

    def worst(self, t: int) -> tuple[Enclosure, int]:
        """d(t), and a state that reaches its lower end.

        Starts are measured in order of falling upper bound, until no other can be the worst.
        """
        if t in self._worst:
            return self._worst[t]
        starts, highs = self._candidates(t)
        order = np.argsort(-highs, kind="stable")
        first_batch = later_batch = len(order)
        if len(order) >= self._screen_from:
            first_batch = min(_FIRST_BATCH, len(order) // 2 + 1)
        if self._factorisation.first is not None:
            later_batch = max(256, int(_BATCH_BYTES / self._arithmetic.entry_bytes / self.powers.size))
        measured: list[tuple[Enclosure, int]] = []
        low = 0.0
        for batch in np.split(order, range(first_batch, len(order), later_batch)):
            batch = batch[~(highs[batch] < low)]  # Written so that NaN rules out no start.
            if not len(batch):
                break
            found = self._from(starts[batch])(t)
            measured.append((largest := found.largest(), int(starts[batch[found.lo.argmax()]])))
            low = max(low, math.nextafter(to_float(largest.lo), 0))
            highs[batch] = np.nextafter(found.hi.astype(np.float64), 2)
        self._contenders[t] = starts[~(highs < low)]
        start = max(measured, key=lambda pair: pair[0].lo)[1]
        self._worst[t] = maximum([largest for largest, _ in measured]), self._factorisation.state_of(start)
        return self._worst[t]

    def _from(self, starts: Indices | Kernel) -> Callable[[int], Distances]:
        """The distances from these starts, or from these laws of the inner chain's first state."""
        first, last, arithmetic = self._factorisation.first, self._factorisation.last, self._arithmetic
        if first is not None and not isinstance(starts, Kernel):
            starts = kernel_of(first(arithmetic, starts))
        distances = self.powers.follow(starts, None if last is None else lambda: last(arithmetic))
        return lambda t: distances(t - 1)

    def _candidates(self, t: int) -> tuple[Indices, Floats]:
        """The starts that may be the worst at time t, and an upper bound on the distance from each."""
        count = self._factorisation.starts
        if t in self._contenders:
            return self._contenders[t], np.ones(len(self._contenders[t]))
        if not (self._arithmetic is FLOATS and count >= self._screen_from and t > 1):
            return np.arange(count), np.ones(count)
        highs = self.powers.screen(t - 1).hi.copy()
        if (first := self._factorisation.first) is not None:
            # Distance is convex, so from a start it is at most its mean over the inner chain's first state.
            rows = max(16, _BLOCK_ENTRIES // max(len(highs), 64))
            blocks = np.split(np.arange(count), range(rows, count, rows))
            column = FloatTable(highs[:, None])
            means = (
                as_floats(first(FLOATS, block)) @ column
                for block in (track(blocks, "Screening starts") if len(blocks) > 1 else blocks)
            )
            highs = np.concatenate([mean.bounds()[1][:, 0] for mean in means])
        return np.arange(count), highs
