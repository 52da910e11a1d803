"""The stationary law of an irreducible bare chain, by the cheapest of three ways that is accurate."""

import math
from contextlib import suppress
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.exact import decided_sign
from exactmix.certified.parse import ExactArray
from exactmix.certified.precision import FIRST_BITS
from exactmix.certified.table_types import FlintTable, FloatTable, Table
from exactmix.certified.tables import FLOATS, Arithmetic, Balls
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov import residual_law
from exactmix.markov.balance import Balance
from exactmix.markov.moves import Moves
from exactmix.markov.solving import eliminated_law, solution_of, solving_cost

# A law in floats with a larger error than the first is redone in balls if that is quick, and with a larger
# one than the second if that is within the limits.
_FINE, _ROUGH = 1e-10, 1e-7
_QUICK_SECONDS = 2
_LARGEST_ELIMINATED = 256


class BareLaw:
    def __init__(self, moves: Moves) -> None:
        self._moves = moves
        self._known: dict[Arithmetic, Table] = {}

    @cached_property
    def balance(self) -> Balance | None:
        return None if self._moves.back is None else Balance(self._moves, self._moves.back)

    @property
    def imbalance(self) -> float | None:
        return None if self.balance is None else self.balance.imbalance

    def is_reversible(self) -> bool:
        return self.balance is not None and not any(map(decided_sign, self.balance.differences()))

    @cached_property
    def is_plainly_reversible(self) -> bool:
        """Whether algebra shows it at once, within a hundredth of the limit on time."""
        with suppress(LimitError), budget.at_most(budget.current().seconds / 100):
            return self.balance is not None and all(excess == 0 for excess in self.balance.differences())
        return False

    def cost(self, arithmetic: Arithmetic) -> Cost:
        """Of the way that is tried first. The others are charged if they are reached."""
        moves = self._moves
        if arithmetic in self._known or moves.size == 1:
            return Cost()
        if arithmetic is FLOATS:
            first = Cost(1e-7 * len(moves) + 1e-5 * moves.size) if self.balance else residual_law.cost(moves)
        else:
            first = self._tree_cost(arithmetic) if self.balance else self._solving_cost(arithmetic)
        return moves.cost(arithmetic).then(first)

    def law(self, arithmetic: Arithmetic) -> Table:
        if arithmetic not in self._known:
            self.cost(arithmetic).require(self._job + arithmetic.manner)
            if self._moves.size == 1:
                self._known[arithmetic] = arithmetic.table(np.full((1, 1), Fraction(1)))
            else:
                self._known[arithmetic] = (
                    self._in_floats() if arithmetic is FLOATS else self._in_flint(arithmetic)
                )
        return self._known[arithmetic]

    def _in_floats(self) -> Table:
        found: list[FloatTable] = []
        if self.balance and self.imbalance is not None:
            with suppress(UndecidedError):
                found.append(self.balance.law_in_floats())
        if not found or found[0].rel > _FINE:
            with suppress(UndecidedError, LimitError):
                found.append(residual_law.residual_law(self._moves))
        best = min(found, key=lambda law: law.rel, default=None)
        if best is None:
            return FLOATS.with_subtraction(self.law)
        is_quick = self._solving_cost(Balls(FIRST_BITS)).seconds < _QUICK_SECONDS
        if best.rel > (_FINE if is_quick else _ROUGH):
            with suppress(UndecidedError, LimitError):
                return FLOATS.with_subtraction(self.law)
        return best

    def _in_flint(self, arithmetic: Arithmetic) -> Table:
        if self.balance is None or (arithmetic.is_exact and not self.is_plainly_reversible):
            return self._solved(arithmetic)
        law, spread = self.balance.law(arithmetic)
        if arithmetic.is_exact or spread < arb(2) ** (40 - arithmetic.bits):
            return law
        try:
            return self._solved(arithmetic)
        except LimitError:
            # Only the range of balls is gained over floats, so more precision is no use.
            if spread < _ROUGH and arithmetic.bits <= FIRST_BITS:
                return law
            raise

    def _solved(self, arithmetic: Arithmetic) -> Table:
        """A probability of 2⁻ᵇ can cost the equations b bits. Elimination is slower, but loses few."""
        size = self._moves.size
        seconds = self._solving_cost(arithmetic).seconds + 0.7 * size**3 * arithmetic.entry_seconds
        if arithmetic.is_exact or size > _LARGEST_ELIMINATED or not budget.affordable(seconds=seconds):
            return self._from_equations(arithmetic)
        with suppress(UndecidedError):
            law = self._from_equations(arithmetic)
            if all(mass.rel_accuracy_bits() > arithmetic.bits / 4 for mass in law.values.flat):
                return law
        return eliminated_law(self._moves.dense(self._moves.table(arithmetic)))

    def _from_equations(self, arithmetic: Arithmetic) -> Table:
        """π(P − I) = 0, with the last equation replaced by Σπ = 1."""
        size = self._moves.size
        self._moves.cost(arithmetic).then(self._solving_cost(arithmetic)).require(
            self._job + arithmetic.manner
        )
        equations = self._moves.exact_matrix().T - np.eye(size, dtype=object)
        equations[-1] = Fraction(1)
        # FLINT clears denominators row by row, which is ruinous when each column has its own.
        scales = np.array(
            [denominator(column) if arithmetic.is_exact else 1 for column in equations.T], object
        )
        system = arithmetic.table(equations * scales if arithmetic.is_exact else equations)
        return FlintTable(solution_of(system.values).values * scales)

    def _tree_cost(self, arithmetic: Arithmetic) -> Cost:
        size, count = self._moves.size, len(self._moves)
        if arithmetic.is_exact:  # A mass may be as long as all the probabilities on its path.
            return Cost(1e-5 * count + 1e-6 * size**2, 16 * size**2)
        return Cost(8 * count * arithmetic.entry_seconds + 1e-5 * size, 3 * count * arithmetic.entry_bytes)

    def _solving_cost(self, arithmetic: Arithmetic) -> Cost:
        return solving_cost(self._moves.size, arithmetic)

    @property
    def _job(self) -> str:
        return f"solving for the stationary law of {self._moves.size:,} states"


def denominator(entries: ExactArray) -> int:
    return math.lcm(*{entry.denominator for entry in entries.flat})
