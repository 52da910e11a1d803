"""π of any irreducible chain in floats: an uncertified solver proposes it, and its residual bounds its error.

Leave out the moves that stay, and fix the mass of one heavy state at 1. At each other state y, the flow in
equals the flow out: (xA)(y) = 0, where (xA)(y) = x(y)·Σ P(y, ·) − Σ x(·)P(·, y). On those states A has an
inverse without negative entries, the expected visits before the heavy state is hit. So if z is 0 at the heavy
state and zA ≥ |x̂A| elsewhere, then |x − x̂| ≤ z. Each flow is a sum of positive terms, so rare states keep
their digits. The relative error is about 30 roundings for each move that it takes to reach the heavy state.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable
from exactmix.errors import UndecidedError
from exactmix.markov.bare.moves import Moves

_LARGEST_MASS = 1e4
# Above all that underflow can do to a flow, with masses up to 1e4 and z/ROUND up to 1e20.
_FLOOR = 1e-250
_SMALLEST_RELATIVE = 1e-200
_ALWAYS_DENSE = 1000
_FACTORING_SECONDS = 10
_RESTART, _CYCLES = 100, 20


def cost(moves: Moves) -> Cost:
    """A sparse chain's solver is chosen later, and charged then."""
    checking = Cost(6e-7 * len(moves) + 2e-5 * moves.size, 80 * len(moves))
    if not _is_dense(moves):
        return checking
    solving = moves.size**2 * (2 * moves.size * FLOATS.term_seconds + 5e-8)
    return Cost(checking.seconds + solving, checking.memory + 24 * moves.size**2)


def residual_law(moves: Moves) -> FloatTable:
    cost(moves).require(_job(moves))
    rates = np.where(moves.sources == moves.targets, 0, moves.floats.values)
    leaving = moves.row_sums(rates)
    if leaving.min() < _SMALLEST_RELATIVE or moves.floats.tiny > 1e-300:
        raise UndecidedError("a state is too sticky for floats")
    # A flow has a probability's error, one product and one sum. The last ROUND is for subtracting two.
    rounding = moves.floats.rel + 3 * ROUND

    def surplus(masses: Floats) -> tuple[Floats, Floats]:
        """masses·A, and a bound on its error."""
        out, into = masses * leaving, moves.column_sums(masses[moves.sources] * rates)
        return out - into, rounding * (out + into) + _FLOOR

    with np.errstate(all="ignore"):  # A failed solution is caught by the checks below.
        heavy, solve, masses = _proposal(moves, rates, leaving)
        masses = _checked(masses - solve(surplus(masses)[0]), _LARGEST_MASS)
        residual, error = surplus(masses)
        wanted = (np.abs(residual) + error + 4 * _FLOOR) / ROUND
        trial = _checked(solve(wanted), 1e20)
        reached, error = surplus(trial)
        margins = np.delete((reached - error) / wanted, heavy)
    if not margins.min() > 0.01:
        raise UndecidedError("the stationary law is too ill-conditioned for floats")
    errors = trial * (1.001 * ROUND / margins.min())
    is_large = masses > _SMALLEST_RELATIVE
    rel, tiny = float((errors[is_large] / masses[is_large]).max()), float(errors[~is_large].max(initial=0))
    if not (rel < 1e-3 and tiny < 1e-100):
        raise UndecidedError("the stationary law is too ill-conditioned for floats")
    # The sum is at least 1, and errs as its terms do. |ln(1 ± rel)| ≤ 1.001·rel.
    return FloatTable(
        masses[None] / math.fsum(masses.tolist()), 2.01 * rel + 3 * ROUND, 2 * (tiny + UNDERFLOW)
    )


def _checked(values: Floats, largest: float) -> Floats:
    if not (np.abs(values) <= largest).all():
        raise UndecidedError("the stationary law could not be solved for in floats")
    return np.maximum(values, 0)


def _proposal(moves: Moves, rates: Floats, leaving: Floats) -> tuple[int, Callable[[Floats], Floats], Floats]:
    """A heavy state, the solver with that state fixed, and the masses that it gives."""
    masses = np.ones(moves.size)
    for _ in range(0 if _is_dense(moves) and len(moves) > 20 * moves.size else 50):
        masses = masses + np.bincount(moves.targets, masses[moves.sources] * moves.floats.values, moves.size)
    for _ in range(4):
        heavy = int(np.nan_to_num(np.abs(masses)).argmax())
        solve = _solver(moves, rates, leaving, heavy)
        leaves_heavy = moves.sources == heavy
        masses = solve(
            np.bincount(moves.targets[leaves_heavy], rates[leaves_heavy], moves.size).astype(float)
        )
        masses[heavy] = 1
        if (np.abs(masses) < 10).all():
            break
    return heavy, solve, _checked(masses, _LARGEST_MASS)


def _solver(moves: Moves, rates: Floats, leaving: Floats, heavy: int) -> Callable[[Floats], Floats]:
    """From b to an approximate x that is 0 at the heavy state, with xA = b elsewhere."""
    is_free = (moves.sources != heavy) & (moves.targets != heavy)
    # The unknowns are the flows out of each state, so that every column is scaled alike.
    jumps = (rates / leaving[moves.sources])[is_free], (moves.targets[is_free], moves.sources[is_free])
    solve: Callable[[Floats], Floats]
    if _is_dense(moves):
        system = np.eye(moves.size)
        system[jumps[1]] -= jumps[0]
        solve = partial(np.linalg.solve, system)
    else:
        solve = _sparse_solver(moves, jumps)

    def solution(b: Floats) -> Floats:
        is_other = np.arange(moves.size) != heavy
        try:
            return np.asarray(np.where(is_other, solve(b * is_other) / leaving, 0))
        except np.linalg.LinAlgError:
            return np.full(moves.size, np.nan)

    return solution


def _sparse_solver(moves: Moves, jumps: Any) -> Callable[[Floats], Floats]:
    """Elimination inside a band where the graph has one, and otherwise GMRES, which suits a graph without."""
    from scipy import sparse
    from scipy.sparse import csgraph, linalg

    size = moves.size
    system: Any = (sparse.eye_array(size) - sparse.coo_array(jumps, shape=(size, size))).tocsr()
    pattern = abs(system) + abs(system.T) + sparse.eye_array(size)
    order = csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True)
    banded = pattern[order][:, order]
    widths = np.arange(size) - np.minimum.reduceat(banded.indices, banded.indptr[:-1]) + 1.0
    factoring = Cost(2e-9 * float(widths @ widths) + 1e-7 * widths.sum(), 50 * widths.sum())
    if factoring.seconds < _FACTORING_SECONDS and budget.affordable(memory=factoring.memory):
        factoring.require(_job(moves))
        try:
            factors = linalg.splu(system[order][:, order].tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
        except RuntimeError:
            raise UndecidedError("the stationary law is too ill-conditioned for floats") from None
        return lambda b: np.asarray(factors.solve(b[order])[np.argsort(order)])
    step = 3e-9 * len(moves) + 5e-10 * size * _RESTART
    Cost(4 * _RESTART * _CYCLES * step, 16 * size * _RESTART).require(_job(moves))
    return lambda b: np.asarray(linalg.gmres(system, b, rtol=1e-9, restart=_RESTART, maxiter=_CYCLES)[0])


def _is_dense(moves: Moves) -> bool:
    return moves.size <= _ALWAYS_DENSE or 20 * len(moves) > moves.size**2


def _job(moves: Moves) -> str:
    return f"solving for the stationary law of {moves.size:,} states"
