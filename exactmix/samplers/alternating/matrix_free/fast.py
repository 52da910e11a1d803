"""The distances of a chain that mixes in a few steps, and the search for its worst start.

The distance of a law from π is Σ(π − law)₊, and also Σ(law − π)₊. Dropping paths only lowers the law, so
the first sum then bounds the distance above, and the second below. At time t the hidden layer has had
2t − 1 half-steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice, pairwise

import numpy as np

from exactmix.certified.eigenvalues import undecided_on_failure
from exactmix.certified.tables import ROUND, Floats, Indices
from exactmix.errors import LimitError, UndecidedError
from exactmix.progress import track
from exactmix.samplers.alternating.matrix_free.half_steps import HIDDEN, VISIBLE, HalfSteps, Work
from exactmix.samplers.alternating.matrix_free.weak import Krylov

# The screen treats the last LATE_STEPS half-steps as a matrix of this rank, on so many likely states.
RANK = 48
LATE_STEPS = 3
LATE_STATES = 4096
_LATE_LOSS = 1e-3
# A law with more mass than this off the likely states is bounded by its spectrum first.
_DIFFUSE = 0.05
TILE = 1024
PROBES = 4
_LOSSES = (4e-3, 5e-4)
_PRUNED_FROM = 24
_SCREENED_FROM = 1024
_PRUNED_BATCH = 1024
_EXACT_BATCH = 32


def exact_distances(steps: HalfSteps, starts: Indices) -> Iterator[tuple[Floats, Floats]]:
    """Lower and upper bounds on the distance from each start, at t = 1, 2, …, with no path dropped."""
    return _distances(steps, steps.given[VISIBLE].block(starts, steps.states(HIDDEN)).T)


def mixed_distances(steps: HalfSteps, starts: Indices, shares: Floats) -> Iterator[tuple[Floats, Floats]]:
    """As `exact_distances`, from the one law that gives these distinct starts their (rounded) `shares`."""
    law = np.zeros((steps.sizes[VISIBLE], 1))
    law[starts, 0] = shares
    return _distances(steps, steps.push(VISIBLE, law))


def _distances(steps: HalfSteps, laws: Floats) -> Iterator[tuple[Floats, Floats]]:
    for t in count(1):
        middle = np.abs(laws - steps.laws[HIDDEN][:, None]).sum(axis=0) / 2
        yield middle - _rounding(steps, t), middle + _rounding(steps, t)
        laws = steps.push(VISIBLE, steps.push(HIDDEN, laws))


def mass_outside(steps: HalfSteps, states: int) -> float:
    """About how much of a layer's mass lies outside its likeliest `states`, for the layer with more."""
    return max(float(np.sort(law)[:-states].sum()) for law in steps.laws)


def likely_paths(steps: HalfSteps, t: int, starts: Indices, loss: float) -> list[Indices]:
    """For each half-step, the states that hold all but `loss` of the starts' average law, likeliest first."""
    law, likely = np.zeros((steps.sizes[VISIBLE], 1)), []
    law[starts] = 1 / len(starts)
    for half in range(2 * t - 1):
        law = steps.push(half % 2, law)
        order = np.argsort(-law[:, 0])
        likely.append(order[: np.searchsorted(np.cumsum(law[order, 0]), 1 - loss) + 1])
    return likely


def pruned_distances(steps: HalfSteps, starts: Indices, paths: list[Indices]) -> tuple[Floats, Floats]:
    """Lower and upper bounds on the distance from each start, along these paths only."""
    laws = steps.given[VISIBLE].block(starts, paths[0])
    for half, (rows, columns) in enumerate(pairwise(paths), 1):
        laws = _moved(steps, half, laws, rows, columns)
    target, rounding = steps.laws[HIDDEN][paths[-1]], _rounding(steps, (len(paths) + 1) // 2)
    shared = np.minimum(laws, target).sum(axis=1)
    return laws.sum(axis=1) - shared - rounding, 1 - shared + rounding


def screen(steps: HalfSteps, t: int) -> Floats:
    """An upper bound on the distance from each of all the starts, for t ≥ 2.

    The last half-steps, between likely states, make a matrix that is nearly of low rank. Write it as
    left·right plus a remainder, of which only the negative part can add to Σ(π − law)₊. Then only the columns
    of `left`, and that part's row sums, need be carried back through the earlier half-steps.
    """
    early = max(1, 2 * t - 1 - LATE_STEPS)
    paths = likely_paths(steps, t, steps.states(VISIBLE), _LATE_LOSS)[early - 1 :]
    entries, *later = paths[0][: 4 * LATE_STATES], *(states[:LATE_STATES] for states in paths[1:])
    tail = steps.given[(early + 1) % 2].block(later[0], later[1])
    for half, (rows, columns) in enumerate(pairwise(later[1:]), early + 2):
        tail = _moved(steps, half, tail, rows, columns)
    target = steps.laws[HIDDEN][later[-1]]

    def late(rows: Indices) -> Floats:
        return steps.given[early % 2].block(rows, later[0]) @ tail

    # A sample of rows proposes the factor, with the likelier ones denser.
    sample = np.unique((len(entries) * np.linspace(0, 1, TILE, endpoint=False) ** 2).astype(np.int64))
    scale = np.sqrt(target)
    basis = _leading_rows(late(entries[sample]) / scale)
    right, functions = basis * scale, np.zeros((steps.sizes[early % 2], len(basis) + 1))
    for rows in track(_tiles(entries), "Screening starts"):
        matrix = late(rows)
        functions[rows, :-1] = left = matrix @ (basis / scale).T
        functions[rows, -1] = np.maximum(left @ right - matrix, 0).sum(axis=1)
    size = 1 + float((np.abs(functions[:, :-1]) @ np.abs(right).sum(axis=1)).max())
    for half in reversed(range(early)):
        functions = steps.given[half % 2].mean(functions)
    shared = [np.minimum(part @ right, target).sum(axis=1) for part in _tiles(functions[:, :-1])]
    return np.asarray(1 - np.concatenate(shared) + functions[:, -1] + 3 * size * _rounding(steps, t + 1))


@undecided_on_failure()
def _leading_rows(matrix: Floats) -> Floats:
    """Orthonormal rows that nearly span the matrix's."""
    vectors = np.linalg.eigh(matrix @ matrix.T)[1][:, ::-1][:, :RANK]
    return np.asarray(np.linalg.qr(matrix.T @ vectors)[0].T)


def _moved(steps: HalfSteps, half: int, laws: Floats, rows: Indices, columns: Indices) -> Floats:
    """Laws on `rows`, one to a row of the array, after the half-step that has this index."""
    return np.hstack([laws @ steps.given[half % 2].block(rows, part) for part in _tiles(columns)])


def _tiles(array: np.ndarray) -> list[np.ndarray]:
    return np.array_split(array, -(-len(array) // TILE))


def _rounding(steps: HalfSteps, t: int) -> float:
    """A bound on the rounding error of a distance at time t.

    Each half-step adds a relative 3.1·rel, or rel and one sum. π and the two last sums add as much again.
    """
    return (2 * t + 2) * (4 * steps.rel + max(steps.sizes) * ROUND)


def screening_cost(work: Work, sizes: tuple[int, int], t: int) -> tuple[float, float]:
    """The estimated seconds and bytes of `screen`."""
    late = min(max(sizes) // 4 + 1, LATE_STATES)
    entries = min(max(sizes), 4 * LATE_STATES)
    seconds = work.means(2 * t + (RANK + 1) * max(2 * t - 1 - LATE_STEPS, 1))
    seconds += work.product(late, late, late + entries) + work.product(sizes[VISIBLE], late, RANK)
    return seconds, work.memory(RANK, 4 * min(max(sizes), LATE_STATES) ** 2)


class WorstStart:
    """The search for the worst start. Ever costlier bounds are tried, each on the starts still in doubt.

    Attributes:
        highs: An upper bound on the distance from each start. Distances never grow, so it stays true when
            the time is raised.
        t, low, start: At time `t`, the distance from `start` is proved to be at least `low`.
    """

    def __init__(self, steps: HalfSteps, work: Work, krylov: Krylov) -> None:
        self._steps, self._work, self._krylov = steps, work, krylov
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

        def by_spectrum() -> None:
            if len(starts := doubtful()) >= min(_PRUNED_FROM, len(self.highs)):
                with suppress(UndecidedError):
                    found = self._krylov.screen(t, max(level, self.low), starts, self._work)
                    self.highs[starts] = np.fmin(self.highs[starts], found)

        with suppress(LimitError):
            if is_diffuse := t == 1 or mass_outside(self._steps, LATE_STATES) > _DIFFUSE:
                self._follow(np.empty(0, np.int64) if level else self.suspects())
                by_spectrum()
            if t > 1 and len(doubtful()) >= min(_SCREENED_FROM, len(self.highs)):
                self._work.charge(*screening_cost(self._work, self._steps.sizes, t))
                self.highs = np.fmin(self.highs, screen(self._steps, t))
            self._follow(done := doubtful()[:PROBES])
            if not is_diffuse and len(doubtful()) >= min(_SCREENED_FROM, len(self.highs) // 2):
                by_spectrum()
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
        lows = next(islice(exact_distances(self._steps, starts), t - 1, None))[0]
        return int(starts[lows.argmax()]) if lows.max() >= eps else known[-1]

    def _follow(self, starts: Indices) -> None:
        if len(starts):
            seconds = self._work.means((2 * self.t - 2) * len(starts))
            seconds += self._work.product(len(starts), 4 * self._steps.sizes[HIDDEN], 0)
            self._work.charge(seconds, self._work.memory(3 * len(starts)))
            laws = track(islice(exact_distances(self._steps, starts), self.t), "Stepping", self.t)
            self._record(starts, *list(laws)[-1])

    def _prune(self, starts: Indices, loss: float) -> None:
        work = self._work
        work.charge(work.means(2 * self.t))
        paths = likely_paths(self._steps, self.t, starts, loss)
        sizes = [len(states) for states in paths]
        seconds = sum(work.product(*pair, len(starts)) for pair in pairwise([1, *sizes]))
        work.charge(seconds, work.memory(0, (3 * len(starts) + 2 * TILE) * max(sizes)))
        self._record(starts, *pruned_distances(self._steps, starts, paths))

    def _record(self, starts: Indices, lows: Floats, highs: Floats) -> None:
        self.highs[starts] = np.fmin(self.highs[starts], highs)
        if lows.max() >= self.low:
            self.low, self.start = float(lows.max()), int(starts[lows.argmax()])
