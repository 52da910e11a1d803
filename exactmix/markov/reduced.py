"""The answers of a chain that offers a `Reduction`, from the stored kernel of its core."""

import math
from collections.abc import Callable

import numpy as np

from exactmix.certified.array_types import Floats, Indices
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.kernels import Distances, Kernel, kernel_of
from exactmix.certified.rationals import to_float
from exactmix.certified.table_types import FloatTable, as_floats
from exactmix.certified.tables import FLOATS, Arithmetic, table_sum
from exactmix.markov.empirical import Origin
from exactmix.markov.evolution import largest_of, screening_time
from exactmix.markov.mixing import TimeBounds
from exactmix.markov.routes import Route
from exactmix.markov.stored import Stored
from exactmix.markov.transition import Reduction, Solver, Transition
from exactmix.progress import track

_FIRST_BATCH = 16
_BATCH_BYTES = 2**25
_BLOCK_ENTRIES = 2**17


class Reduced(Solver):
    name = "reduced"

    def __init__(self, step: Transition, reduction: Reduction, route: Route) -> None:
        self._step = step
        self._everywhere, self._reduction, self._route = range(step.size), reduction, route
        self._core = Stored(reduction.core, route)
        self._worst: dict[tuple[Arithmetic, int], tuple[Enclosure, int]] = {}
        # For each time, the starts that no rung has ruled out as the worst.
        self._contenders: dict[int, Indices] = {}

    def distance(self, arithmetic: Arithmetic, t: int, states: range) -> tuple[Enclosure, int]:
        if states == self._everywhere:
            found, start = self._from_the_worst(arithmetic, t)
        else:
            starts = self._reduction.starts_among(states)
            distances = self._distances(arithmetic, t, starts)
            found, start = distances.largest(), int(starts[distances.lo.argmax()])
        return found, self._reduction.state_of(start)

    def follow(self, arithmetic: Arithmetic, t: int, origin: Origin) -> Callable[[int], Enclosure]:
        reduction = self._reduction
        if isinstance(origin, range):
            return largest_of(self._follow(arithmetic, t, reduction.starts_among(origin)))
        self._core.evolution(arithmetic, t - 1)  # It refuses before the rows are looked up.
        states, weights = origin.weights(arithmetic, self._step.law)
        starts = np.concatenate([reduction.starts_among(range(state, state + 1)) for state in states])
        if (first := reduction.first) is None:
            law = weights.summed_into(starts[None], reduction.core.size)
        else:
            rows = max(16, _BLOCK_ENTRIES // reduction.core.size)
            parts = (slice(at, at + rows) for at in range(0, len(starts), rows))
            law = table_sum(weights[:, part] @ first(arithmetic, starts[part]) for part in parts)
        return largest_of(self._follow(arithmetic, t, kernel_of(law)))

    def narrow_time(self, arithmetic: Arithmetic, eps: Enclosure, bounds: TimeBounds) -> None:
        """Find the core's own mixing time. The chain's is that or one more."""
        core = TimeBounds(max(bounds.lo - 1, 1))
        try:
            self._core.narrow_time(arithmetic, eps, core)
        finally:
            bounds.lift(core.lo)
        if core.hi is not None:
            bounds.cap(core.hi + 1)
        if bounds.hi is None or bounds.hi - bounds.lo > 2:
            return
        for t in range(bounds.lo, bounds.hi):
            distance = self._from_the_worst(arithmetic, t)[0]
            if distance.hi < eps.lo:
                bounds.cap(t)
                return
            if distance.lo >= eps.hi:
                bounds.lift(t + 1)

    def modulus(self, arithmetic: Arithmetic, digits: int) -> Enclosure:
        """AB and BA have the same non-zero eigenvalues."""
        return self._core.modulus(arithmetic, digits)

    def _distances(self, arithmetic: Arithmetic, t: int, starts: Indices) -> Distances:
        return self._follow(arithmetic, t, starts)(t)

    def _follow(self, arithmetic: Arithmetic, t: int, starts: Indices | Kernel) -> Callable[[int], Distances]:
        """From these starts, or from these laws of the core's first state."""
        evolution = self._core.evolution(arithmetic, t - 1, starts.shape[0])
        first, last = self._reduction.first, self._reduction.last
        if first is not None and not isinstance(starts, Kernel):
            starts = kernel_of(first(arithmetic, starts))
        distances = evolution.follow(starts, None if last is None else lambda: last(arithmetic))
        return lambda time: distances(time - 1)

    def _from_the_worst(self, arithmetic: Arithmetic, t: int) -> tuple[Enclosure, int]:
        """d(t) and its start. Starts are taken by falling upper bound, until none can be the worst."""
        if (arithmetic, t) in self._worst:
            return self._worst[arithmetic, t]
        starts, ceilings = self._candidates(arithmetic, t)
        order = np.argsort(-ceilings, kind="stable")
        most = len(order)
        if self._reduction.first is not None:
            most = max(256, int(_BATCH_BYTES / arithmetic.entry_bytes / self._reduction.core.size))
        first = min(_FIRST_BATCH, len(order) // 2 + 1) if self._route.screens(len(order)) else len(order)
        measured: list[tuple[Enclosure, int]] = []
        floor = 0.0
        for batch in np.split(order, range(first, len(order), most)):
            batch = batch[~(ceilings[batch] < floor)]  # NaN rules out no start.
            if not len(batch):
                break
            found = self._distances(arithmetic, t, starts[batch])
            measured.append((largest := found.largest(), int(starts[batch[found.lo.argmax()]])))
            floor = max(floor, math.nextafter(to_float(largest.lo), 0))
            ceilings[batch] = np.nextafter(found.hi.astype(np.float64), 2)
        self._contenders[t] = starts[~(ceilings < floor)]
        start = max(measured, key=lambda pair: pair[0].lo)[1]
        self._worst[arithmetic, t] = maximum([largest for largest, _ in measured]), start
        return self._worst[arithmetic, t]

    def _candidates(self, arithmetic: Arithmetic, t: int) -> tuple[Indices, Floats]:
        """The starts that may be the worst, and an upper bound on the distance from each."""
        count = self._reduction.starts
        if t in self._contenders:
            return self._contenders[t], np.ones(len(self._contenders[t]))
        if not (arithmetic is FLOATS and self._route.screens(count) and t > 1):
            self._core.evolution(arithmetic, t - 1, count)  # It refuses before the starts are listed.
            return np.arange(count), np.ones(count)
        ceilings = self._core.evolution(FLOATS, screening_time(t - 1), count).screen(t - 1).hi.copy()
        if (first := self._reduction.first) is not None:
            # Distance is convex, so from a start it is at most the mean over its first state of the core.
            rows = max(16, _BLOCK_ENTRIES // max(len(ceilings), 64))
            blocks = np.split(np.arange(count), range(rows, count, rows))
            column = FloatTable(ceilings[:, None])
            means = (
                as_floats(first(FLOATS, block)) @ column
                for block in (track(blocks, "Screening starts") if len(blocks) > 1 else blocks)
            )
            ceilings = np.concatenate([mean.bounds()[1][:, 0] for mean in means])
        return np.arange(count), ceilings
