"""What a chain gathers until it leaves a set: the solution x of Lx = b.

Here (Lx)(i) = e(i)·x(i) + Σ R(i, j)·(x(i) − x(j)), where R has the moves within the set and e the chances of
leaving it. That form never takes 1 − R(i, i), which would cancel on a slow chain. Every state must be able to
leave, and then L⁻¹ has no negative entry. So if x̃ has the residual r, and Ly ≥ |r|, then |x − x̃| ≤ y.
"""

from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.tables import (
    ROUND,
    UNDERFLOW,
    FlintTable,
    Floats,
    FloatTable,
    Table,
    as_floats,
    objects,
)
from exactmix.errors import UndecidedError
from exactmix.markov.stationary import solved, solving_cost

_PASSES = 4
_BLOCK_ENTRIES = 2**17


def cost(size: int, arithmetic: Arithmetic) -> Cost:
    if arithmetic is not FLOATS:
        return solving_cost(size, arithmetic)
    count = budget.capped(size)
    return Cost(count**3 * FLOATS.term_seconds / 2 + 20 * count**2 * FLOATS.entry_seconds, 40 * count**2)


def signed(table: Table) -> NDArray[Any]:
    """The entries as balls or rationals, which can be subtracted. Call this inside `precision`."""
    if isinstance(table, FlintTable):
        return table.values
    lows, highs = (bound.ravel().tolist() for bound in table.bounds())
    return objects([arb(lo).union(arb(hi)) for lo, hi in zip(lows, highs, strict=True)]).reshape(table.shape)


def gathered(moves: Table, exits: Table, sources: NDArray[Any]) -> NDArray[Any]:
    """x, from R, the column e, and b. Both x and b are balls or rationals. R's diagonal is not read."""
    if isinstance(moves, FloatTable):
        with np.errstate(all="ignore"):  # What overflows fails the final check.
            return _in_floats(moves, as_floats(exits), sources)
    equations = -moves.values
    np.fill_diagonal(equations, 0)
    np.fill_diagonal(equations, exits.values[:, 0] - equations.sum(axis=1))
    try:
        return solved(equations, sources.tolist()).values[:, 0]
    except ZeroDivisionError:
        raise UndecidedError("the chain is too slow for the precision allowed") from None


class _Operator:
    def __init__(self, moves: FloatTable, exits: FloatTable) -> None:
        self.moves, self._exits = moves.values.copy(), exits.values[:, 0]
        np.fill_diagonal(self.moves, 0)
        self.diagonal = self._exits + self.moves.sum(axis=1)
        rel, self._tiny = max(moves.rel, exits.rel), max(moves.tiny, exits.tiny)
        self._spread = 1.01 * (rel + rel**2 + (np.count_nonzero(self.moves, axis=1) + 4) * ROUND)

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Lx, and a bound on its error.

        Each term errs by its table's error and two roundings, and each that is not 0 adds one to the sum.
        The terms are small wherever x is nearly constant, however large it is.
        """
        values, sizes = self._exits * x, self._exits * np.abs(x)
        step = max(1, _BLOCK_ENTRIES // len(x))
        for first in range(0, len(x), step):
            rows = slice(first, first + step)
            terms = self.moves[rows] * (x[rows, None] - x)
            values[rows] += terms.sum(axis=1)
            sizes[rows] += np.abs(terms).sum(axis=1)
        lost = 4 * (len(x) + 1) * (self._tiny * np.abs(x).max() + UNDERFLOW)
        return values, self._spread * sizes + lost


def _in_floats(moves: FloatTable, exits: FloatTable, sources: NDArray[Any]) -> NDArray[Any]:
    """x̃ is kept as a sum of ever smaller parts, as one float each would leave too large a residual."""
    from scipy.linalg import lapack

    operator = _Operator(moves, exits)
    # The transpose has a dominant diagonal in its columns, so no rows are exchanged.
    factors, pivots, _ = lapack.dgetrf((np.diag(operator.diagonal) - operator.moves).T, overwrite_a=True)

    def proposal(right: Floats) -> Floats:
        return np.asarray(lapack.dgetrs(factors, pivots, right, trans=1)[0])

    residual = sources.astype(np.float64)
    slack = np.array([float(entry.abs_upper()) for entry in sources - residual]) + UNDERFLOW
    parts = []
    for _ in range(_PASSES):
        parts.append(proposal(residual))
        values, errors = operator(parts[-1])
        residual = residual - values
        slack += errors + ROUND * np.abs(residual)
    needed, margin = 1.01 * (np.abs(residual) + slack), np.zeros_like(slack)
    for _ in range(_PASSES):
        radii = proposal(1.5 * needed + margin)
        values, errors = operator(radii)
        if np.isfinite(values).all() and (values >= 1.01 * (needed + errors)).all():
            return np.asarray(sum(parts, objects([arb(0, radius) for radius in radii.tolist()])))
        margin = 2 * (margin + errors) + 16 * ROUND * operator.diagonal * np.abs(radii)
    raise UndecidedError("the chain is too slow for floats")
