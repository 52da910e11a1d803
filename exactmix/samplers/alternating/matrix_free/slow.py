"""The distances of a slow chain, from its slow modes.

After p steps from hidden state y, the law less π is √π·Kᵖ(y, ·)/√π(y). Putting the modes for Kᵖ moves its
distance by at most error(p)/(2·√π(y)), which is useless at a rare y. So rare states are charged the largest
distance, 1, and a few exact steps come first, in which every start leaves them.
"""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from exactmix.certified.tables import ROUND, Floats, Indices
from exactmix.samplers.alternating.matrix_free.half_steps import HIDDEN, NEGLIGIBLE, VISIBLE, HalfSteps, Work
from exactmix.samplers.alternating.matrix_free.modes import SlowSubspace

EXACT_STEPS = 8
LONGEST = 10**15
_BATCH = 32
_PROBES = 8
_TRIALS = 350
"""An upper bound on the number of times that `_first` tries."""


class SlowDistances:
    """The distances at times after `delay` exact steps. `modes.rest` must be known.

    Where the limits do not allow a sharper bound, a cheaper one is given. `is_cut_short` says that they
    stopped the exact steps early.
    """

    def __init__(self, steps: HalfSteps, modes: SlowSubspace, work: Work) -> None:
        self._modes, roots, count = modes, steps.roots[HIDDEN], len(modes.values)
        typical = modes.error(min(int(2 / max(1 - modes.values[0], 1 / LONGEST)), LONGEST))
        # A quarter of the time is kept for the distances themselves.
        half_step, kept, self.is_cut_short = work.means(count + 2), work.left() / 4, False
        work.charge(half_step, work.memory(2 * (count + 2)))
        is_common = roots > typical
        functions = np.hstack([modes.vectors / roots * is_common, is_common / (2 * roots), ~is_common])
        functions, self.delay = steps.given[VISIBLE].mean(functions), 1
        worst = np.inf
        while self.delay < EXACT_STEPS:
            worst, last = (functions[:, -2:] @ [typical, 1]).max(), worst
            if worst < 1e-5 or worst > 0.7 * last:
                break
            if work.left() - 2 * half_step < kept or not work.affords(2 * half_step):
                self.is_cut_short = True
                break
            functions = steps.given[VISIBLE].mean(steps.given[HIDDEN].mean(functions))
            self.delay += 1
        self._amounts, self._reach, self._rare_mass = functions[:, :-2], functions[:, -2], functions[:, -1]
        self._shapes = (modes.vectors * roots).T / 2
        # In absolute values, the sum that gives a distance is at most √count·reach. So each rounding in it,
        # and each half-step's error, adds that share to the error of the modes.
        self._rel = (2 * self.delay + 2) * steps.rel + (steps.sizes[HIDDEN] + count + 100) * ROUND
        self._rounding = 1.1 * count**0.5 * self._rel

    def mixed_bounds(self, t: int, starts: Indices, shares: Floats) -> tuple[float, float]:
        """Bounds on the distance from the law that gives these starts their shares.

        The amounts are linear in the start, and the error is convex. Each mean adds its own roundings.
        """
        middle = float(np.abs(shares @ self._amounts_at(t, starts) @ self._shapes).sum())
        rounding = (len(starts) + 2) * ROUND
        errors = self._errors(t, starts) + 1.01 * rounding / self._rel * self._rounding * self._reach[starts]
        error = float(shares @ errors) * (1 + 2 * rounding)
        low, high = _around(np.array(middle), np.array(error))
        return float(low), float(high)

    def bounds(self, t: int, starts: Indices) -> tuple[Floats, Floats]:
        """Bounds on the distance from each start."""
        amounts = self._amounts_at(t, starts)
        parts = np.array_split(amounts, -(-len(starts) // _BATCH))
        middle = np.concatenate([np.abs(part @ self._shapes).sum(axis=1) for part in parts])
        return _around(middle, self._errors(t, starts))

    def upper_bounds(self, t: int, starts: Indices) -> Floats:
        """A cheaper upper bound, by the triangle inequality."""
        sizes = np.abs(self._shapes).sum(axis=1)
        return _around(np.abs(self._amounts_at(t, starts)) @ sizes, self._errors(t, starts))[1]

    def worst(self, t: int, starts: Indices, work: Work) -> tuple[float, float, int]:
        """Bounds on the largest distance, and its start. Starts are taken in order of falling upper bound."""
        upper_bounds = self.upper_bounds(t, starts)
        order, low, high, start = np.argsort(-upper_bounds), -np.inf, 0.0, 0
        work.require(self._seconds(min(len(order), _BATCH)))
        for batch in np.array_split(order, -(-len(order) // _BATCH)):
            if upper_bounds[batch[0]] <= high * (1 + 1e-10) or not work.affords(self._seconds(len(batch))):
                return low, max(high, float(upper_bounds[batch[0]])), start
            lows, highs = self.bounds(t, starts[batch])
            if lows.max() > low:
                low, start = float(lows.max()), int(starts[batch[lows.argmax()]])
            high = max(high, float(highs.max()))
        return low, high, start

    def mixing_time(self, eps_lo: float, eps_hi: float, work: Work) -> tuple[int, int | None, int]:
        """Bounds on the first t with d(t) < eps, where None is no bound, and the worst start found.

        A few bad starts propose a time. Distances never grow, so only starts that fail it are tried again.
        """
        pending = np.arange(len(self._amounts))
        typical = self.delay + min(int(1 / max(1 - self._modes.values[0], 1 / LONGEST)), LONGEST // 2)
        probes = np.argsort(-self.upper_bounds(typical, pending))[:_PROBES]

        def at(t: int) -> tuple[Floats, Floats]:
            return self.bounds(t, probes)

        # One search for the upper end, and two for the lower.
        work.charge(self._seconds(3 * _TRIALS * len(probes)))
        hi: int | None = self.delay - 1
        while len(pending) and hi is not None:
            hi = _first(lambda t: at(t)[1].max() < eps_lo, hi + 1)
            if hi is not None:
                pending = pending[self.upper_bounds(hi, pending) >= eps_lo]
                if not len(pending):
                    break
                if not work.affords(self._seconds(len(pending) + _TRIALS * (len(probes) + 3 * _PROBES))):
                    hi = self._time_by_upper_bounds(eps_lo, hi, pending)
                    break
                highs = self.bounds(hi, pending)[1]
                pending = pending[np.argsort(-highs)[: (highs >= eps_lo).sum()]]
                probes = np.append(probes, pending[:_PROBES])
        # The errors are largest at the earliest times, so the lower bound is sought backwards.
        middle = _first(lambda t: np.add(*at(t)).max() < 2 * eps_hi, self.delay) or LONGEST
        back = _first(lambda k: middle - k < self.delay or at(middle - k)[0].max() >= eps_hi, 1) or middle
        if middle - back < self.delay:
            return 1, hi, int(probes[0])
        return middle - back + 1, hi, int(probes[at(middle - back)[0].argmax()])

    def _time_by_upper_bounds(self, eps: float, earliest: int, starts: Indices) -> int | None:
        return _first(lambda t: self.upper_bounds(t, starts).max() < eps, earliest)

    def _seconds(self, starts: int) -> float:
        """An estimate for `bounds` on so many starts."""
        count, hidden = self._shapes.shape
        return Work.product(starts, hidden, count)

    def _amounts_at(self, t: int, starts: Indices) -> Floats:
        return np.asarray(self._amounts[starts] * np.exp((t - self.delay) * np.log(self._modes.values)))

    def _errors(self, t: int, starts: Indices) -> Floats:
        error = self._modes.error(t - self.delay) + self._rounding
        return np.asarray(
            (error * self._reach[starts] + self._rare_mass[starts]) * (1 + 2 * self._rel) + NEGLIGIBLE
        )


def _around(middle: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Bounds on each distance. Where floats overflowed they are 0 and 1, as NaN would pass for mixed."""
    is_known = np.isfinite(middle) & np.isfinite(error)
    middle, error = np.where(is_known, middle, 0.5), np.where(is_known, error, 0.5)
    return middle - error, middle + error


def _first(passes: Callable[[int], bool], earliest: int) -> int | None:
    """A number up to LONGEST that passes. The errors grow with time, so it is sought in small strides."""
    failed, t = earliest - 1, earliest
    while t <= LONGEST and not passes(t):
        failed, t = t, t + 1 + t // 8
    times = range(failed + 1, t + 1)
    return times[bisect_left(times, True, hi=len(times) - 1, key=passes)] if t <= LONGEST else None
