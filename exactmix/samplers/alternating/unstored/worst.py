"""The worst start of a fast chain. Ever dearer bounds are tried, each on the starts still in doubt."""

from contextlib import suppress
from itertools import islice, pairwise

import numpy as np

from exactmix.certified.tables import Floats, Indices
from exactmix.errors import LimitError
from exactmix.progress import track
from exactmix.samplers.alternating.unstored import fast
from exactmix.samplers.alternating.unstored.half_steps import HIDDEN, VISIBLE, HalfSteps
from exactmix.samplers.alternating.unstored.work import Work

PROBES = 4
_LOSSES = (4e-3, 5e-4)
_PRUNED_FROM = 24
_SCREENED_FROM = 1024
_PRUNED_BATCH = 1024
_EXACT_BATCH = 32


def screening_cost(work: Work, sizes: tuple[int, int], t: int) -> tuple[float, float]:
    """Seconds and bytes."""
    late = min(max(sizes) // 4 + 1, fast.LATE_STATES)
    entries = min(max(sizes), 4 * fast.LATE_STATES)
    seconds = work.means(2 * t + (fast.RANK + 1) * max(2 * t - 1 - fast.LATE_STEPS, 1))
    seconds += work.product(late, late, late + entries) + work.product(sizes[VISIBLE], late, fast.RANK)
    return seconds, work.memory(fast.RANK, 4 * min(max(sizes), fast.LATE_STATES) ** 2)


class WorstStart:
    """Distances never grow, so `highs`, which is above each start's, stays true as the time is raised."""

    def __init__(self, steps: HalfSteps, work: Work) -> None:
        self._steps, self._work = steps, work
        self.highs = np.ones(steps.sizes[VISIBLE])
        self.t, self.low, self.start = 0, 0.0, 0

    def suspects(self) -> Indices:
        """The rarest starts, and those whose first half-step is furthest from π in χ²."""
        steps = self._steps
        self._work.charge(self._work.means(1))
        spread = steps.given[VISIBLE].approx_mean_of_squares(1 / steps.laws[HIDDEN])
        return np.union1d(np.argsort(steps.laws[VISIBLE])[: PROBES // 2], np.argsort(-spread)[: PROBES // 2])

    def narrow(self, t: int, level: float = 0, enough: float = np.inf) -> None:
        """Bound d(t) between `low` and the largest of `highs`, as far as the limits allow.

        Starts below `level` are left alone, and the work ends once `low` is `enough`.
        """
        self.t, self.low = t, 0.0

        def doubtful() -> Indices:
            count = 0 if self.low >= enough else (self.highs >= max(level, self.low)).sum()
            return np.argsort(-self.highs)[:count]

        with suppress(LimitError):
            if t > 1 and len(doubtful()) >= min(_SCREENED_FROM, len(self.highs)):
                self._work.charge(*screening_cost(self._work, self._steps.sizes, t))
                self.highs = np.fmin(self.highs, fast.screen(self._steps, t))
            self._follow(done := doubtful()[:PROBES])
            for loss in _LOSSES:
                waiting = doubtful()
                while len(waiting) >= min(_PRUNED_FROM, len(self.highs) // 2):
                    self._prune(waiting[:_PRUNED_BATCH], loss)
                    waiting = waiting[_PRUNED_BATCH:][np.isin(waiting[_PRUNED_BATCH:], doubtful())]
            while len(batch := doubtful()[~np.isin(doubtful(), done)][:_EXACT_BATCH]):
                self._follow(batch)
                done = np.append(done, batch)

    def worst_found(self, t: int, known: list[int], eps: float) -> int:
        """Of `known` and the starts with the highest bounds, the worst at time t.

        The last of `known` is proved to be eps or more from π then, and gives way only to another that is.
        """
        starts = np.append(known, np.argsort(-self.highs)[:PROBES])
        if not self._work.affords(self._work.means(2 * t * len(starts))):
            return known[-1]
        lows = next(islice(fast.exact_distances(self._steps, starts), t - 1, None))[0]
        return int(starts[lows.argmax()]) if lows.max() >= eps else known[-1]

    def _follow(self, starts: Indices) -> None:
        if len(starts):
            self._work.charge(self._work.means(2 * self.t * len(starts)), self._work.memory(3 * len(starts)))
            laws = track(islice(fast.exact_distances(self._steps, starts), self.t), "Stepping", self.t)
            self._record(starts, *list(laws)[-1])

    def _prune(self, starts: Indices, loss: float) -> None:
        work = self._work
        work.charge(work.means(2 * self.t))
        paths = fast.likely_paths(self._steps, self.t, starts, loss)
        sizes = [len(states) for states in paths]
        seconds = sum(work.product(*pair, len(starts)) for pair in pairwise([1, *sizes]))
        work.charge(seconds, work.memory(0, (3 * len(starts) + 2 * fast.TILE) * max(sizes)))
        self._record(starts, *fast.pruned_distances(self._steps, starts, paths))

    def _record(self, starts: Indices, lows: Floats, highs: Floats) -> None:
        self.highs[starts] = np.fmin(self.highs[starts], highs)
        if lows.max() >= self.low:
            self.low, self.start = float(lows.max()), int(starts[lows.argmax()])
