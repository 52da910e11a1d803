"""The distances of a fast chain, from the paths that matter.

The distance of a law from π is Σ(π − law)₊, and also Σ(law − π)₊. Dropping paths only lowers the law, so
the first sum then bounds the distance above, and the second below. At time t the hidden layer has had
2t − 1 half-steps.
"""

from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np

from exactmix.certified.eigenvalues import proposing
from exactmix.certified.tables import ROUND, Floats, Indices
from exactmix.progress import track
from exactmix.samplers.alternating.unstored.half_steps import HIDDEN, VISIBLE, HalfSteps

RANK = 48
LATE_STEPS = 3
LATE_STATES = 4096
_LATE_LOSS = 1e-3
TILE = 1024


def exact_distances(steps: HalfSteps, starts: Indices) -> Iterator[tuple[Floats, Floats]]:
    """Below and above the distance from each start, at t = 1, 2, …, with no path dropped."""
    return _distances(steps, steps.given[VISIBLE].block(starts, steps.states(HIDDEN)).T)


def mixed_distances(steps: HalfSteps, starts: Indices, shares: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The same from one law, which gives distinct starts these shares, correctly rounded."""
    law = np.zeros((steps.sizes[VISIBLE], 1))
    law[starts, 0] = shares
    return _distances(steps, steps.push(VISIBLE, law))


def _distances(steps: HalfSteps, laws: Floats) -> Iterator[tuple[Floats, Floats]]:
    for t in count(1):
        middle = np.abs(laws - steps.laws[HIDDEN][:, None]).sum(axis=0) / 2
        yield middle - _rounding(steps, t), middle + _rounding(steps, t)
        laws = steps.push(VISIBLE, steps.push(HIDDEN, laws))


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
    """Below and above the distance from each start, along these paths only."""
    laws = steps.given[VISIBLE].block(starts, paths[0])
    for half, (rows, columns) in enumerate(pairwise(paths), 1):
        laws = _moved(steps, half, laws, rows, columns)
    target, rounding = steps.laws[HIDDEN][paths[-1]], _rounding(steps, (len(paths) + 1) // 2)
    shared = np.minimum(laws, target).sum(axis=1)
    return laws.sum(axis=1) - shared - rounding, 1 - shared + rounding


def screen(steps: HalfSteps, t: int) -> Floats:
    """Above the distance from every start, for t ≥ 2.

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


@proposing()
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
    """Each half-step errs by a relative 3.1·rel, or by rel and one sum. π and two last sums add as much."""
    return (2 * t + 2) * (4 * steps.rel + max(steps.sizes) * ROUND)
