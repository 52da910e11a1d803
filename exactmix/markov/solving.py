"""The stationary law of an irreducible matrix that is known as a table of balls or of rationals."""

from typing import Any

import numpy as np
from flint import fmpq_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.precision import FIRST_BITS
from exactmix.certified.rationals import fraction_seconds
from exactmix.certified.table_types import SHORT_BITS, FlintTable, Table
from exactmix.certified.tables import Arithmetic, Balls
from exactmix.errors import UndecidedError


def solved_law(matrix: Table) -> Table:
    """π(P − I) = 0, with the last equation replaced by Σπ = 1."""
    equations = matrix.values.T.copy()
    # P(x, x) − 1 would cancel on a slow chain, so it is taken from the rest of the row.
    np.fill_diagonal(equations, 0)
    np.fill_diagonal(equations, -equations.sum(axis=0))
    equations[-1] = matrix.values[0, 0] * 0 + 1
    return solution_of(equations)


def eliminated_law(matrix: Table) -> Table:
    """π by removing one state at a time, and passing its moves on to the others.

    Watched only on the states below k, the chain moves by P(x, y) + P(x, k)P(k, y)/s, where s is the chance
    of leaving k for one of them. And π(k)·s is the flow from them into k. Nothing is subtracted, so tiny
    probabilities cost no precision.
    """
    moves, size = matrix.values.copy(), matrix.shape[0]
    for k in range(size - 1, 0, -1):
        moves[:k, k] /= moves[k, :k].sum()
        moves[:k, :k] += moves[:k, k, None] * moves[k, :k]
    masses = np.full(size, moves[0, 0] * 0 + 1, dtype=object)
    for k in range(1, size):
        masses[k] = masses[:k] @ moves[:k, k]
    return FlintTable(masses[None]).normalised()


def solution_of(equations: NDArray[Any]) -> FlintTable:
    """As a row, where the last equation sums to 1 and the others to 0."""
    try:
        return solved(equations, [0] * (len(equations) - 1) + [1]).T
    except ZeroDivisionError:
        raise UndecidedError("the stationary law needs more precision") from None


def solved(equations: NDArray[Any], right: list[Any]) -> FlintTable:
    """The column x with equations·x = right. Raises ZeroDivisionError unless it is proved unique."""
    system, size = FlintTable(equations).matrix(), len(equations)
    if not isinstance(system, fmpq_mat):
        return FlintTable.of(system.solve(type(system)(size, 1, right)))
    # By Cramer's rule and Hadamard's inequality, x is about as long as the rows together, once each is
    # cleared of its denominators. The right side adds its own length only once.
    bits = sum(map(_cleared_bits, equations.tolist())) + _cleared_bits(right)
    if bits > SHORT_BITS:
        budget.require(
            f"solving {size:,} equations in fractions of about {bits:,} bits",
            seconds=8 * size * fraction_seconds(bits),
            memory=2 * size * bits,
        )
    # FLINT would multiply every row by its right side's denominator, which may be far longer than the row.
    numerators, common = fmpq_mat(size, 1, right).numer_denom()
    return FlintTable.of(system.solve(fmpq_mat(numerators)) / common)


def _cleared_bits(row: list[Any]) -> int:
    """The length of the largest of these rationals, times their common denominator."""
    numerators = fmpq_mat(1, len(row), row).numer_denom()[0]
    return max(int(entry.bit_length()) for entry in numerators.entries())


def solving_cost(size: int, arithmetic: Arithmetic) -> Cost:
    solver, count = arithmetic if arithmetic.subtracts else Balls(FIRST_BITS), budget.capped(size)
    seconds = 3 * count**3 * solver.term_seconds + count**2 * (4e-6 + 4 * solver.entry_seconds)
    return Cost(seconds, 6 * count**2 * solver.entry_bytes)
