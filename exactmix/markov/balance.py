"""π of a chain that is reversible, or nearly so, from masses carried along a spanning tree.

Take any positive masses m, and let |ln(m(x)P(x, y) / m(y)P(y, x))| ≤ η on every move. The rates
√(m(x)P(x, y)·m(y)P(y, x)) / m(x) have the stationary law m, and are within a factor e^(η/2) of P's. By the
Markov chain tree theorem π(x) is proportional to a sum of products of N − 1 rates. So π is within a factor
e^((N − 1)η) of m/Σm, however slow the chain and however rare the state.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.certified.array_types import Floats, Indices
from exactmix.certified.exact import Real
from exactmix.certified.rationals import fraction_seconds, height
from exactmix.certified.rounding import ROUND, UNDERFLOW
from exactmix.certified.table_types import FlintTable, FloatTable, objects
from exactmix.certified.tables import Arithmetic
from exactmix.errors import UndecidedError
from exactmix.markov.moves import Moves

# A chain further from balance than this has better routes.
_LARGEST_IMBALANCE = 1e-6
_SMALLEST_PROBABILITY = 1e-285


class Balance:
    """Of an irreducible chain in which every move can be undone."""

    def __init__(self, moves: Moves, back: Indices) -> None:
        self._moves, self._back = moves, back

    @cached_property
    def imbalance(self) -> float | None:
        """η for the masses in floats, or None if it is large or floats cannot tell."""
        moves, table = self._moves, self._moves.floats
        if table.values.min() < _SMALLEST_PROBABILITY:
            return None
        mantissas, exponents = self._masses
        flows, scales = np.frexp(mantissas[moves.sources] * table.values)
        scales = scales + exponents[moves.sources]
        ratios = np.ldexp(flows / flows[self._back], np.clip(scales - scales[self._back], -9, 9))
        # Each ratio has two probabilities, two products and a quotient. Its inverse is another move's ratio,
        # and ln r ≤ r − 1.
        entry_error = table.rel + 4 * table.tiny / _SMALLEST_PROBABILITY
        found = max(float(ratios.max()) - 1, 0) + 2 * entry_error + 4 * ROUND
        return found if found < _LARGEST_IMBALANCE else None

    def law_in_floats(self) -> FloatTable:
        if self.imbalance is None:
            raise UndecidedError("the chain is not nearly reversible")
        mantissas, exponents = self._masses
        # The largest is at least 1/2, so what underflows here errs by 2·UNDERFLOW once it is normalised.
        masses = np.ldexp(mantissas, np.maximum(exponents - exponents.max(), -1100))
        rel = (self._moves.size - 1) * self.imbalance + 3 * ROUND
        return FloatTable(masses[None] / math.fsum(masses.tolist()), rel, 4 * UNDERFLOW)

    def law(self, arithmetic: Arithmetic) -> tuple[FlintTable, Any]:
        """π in balls or rationals, and (N − 1)η. Rationals are exact if the chain is reversible."""
        moves, values = self._moves, self._moves.table(arithmetic).values
        masses = objects([values[0] * 0 + 1] * moves.size)
        account, bits = budget.Account(), 0
        for move in self._tree:
            mass = masses[moves.sources[move]] * values[move] / values[self._back[move]]
            masses[moves.targets[move]] = mass
            if arithmetic.is_exact:  # Each mass is made, added to the total and divided by it.
                bits += (length := mass.height_bits())
                account.require("the stationary law in exact fractions", 4 * fraction_seconds(length), bits)
        if arithmetic.is_exact:
            return FlintTable(masses[None]).normalised(), 0
        # The balls hold masses that balance the tree exactly, so only the other moves count.
        others = self._others
        there = masses[moves.sources[others]] * values[others]
        back = masses[moves.targets[others]] * values[self._back[others]]
        spread = arb(0)
        for ratio in there / back:
            spread = spread.max(abs(ratio.log()))
        if not spread.is_finite():
            raise UndecidedError("the flows need more precision")
        spread = (spread * (moves.size - 1)).upper()
        return FlintTable(masses[None] * (arb(0, spread).exp() / masses.sum())), spread

    def differences(self) -> Iterator[Real]:
        """Exact numbers that are all 0 just if the chain is reversible. The rows need no dividing."""
        moves, account = self._moves, budget.Account()
        if moves.has_symmetric_weights:
            return
        masses: dict[int, Real] = {0: Fraction(1)}
        parents = {int(moves.targets[move]): move for move in self._tree}

        def flow(move: int) -> Real:
            path = [int(moves.sources[move])]
            while path[-1] not in masses:
                path.append(int(moves.sources[parents[path[-1]]]))
            for parent, state in zip(path[:0:-1], path[-2::-1], strict=True):
                step = parents[state]
                masses[state] = charged(masses[parent] * moves.weight(step) / moves.weight(self._back[step]))
            return charged(masses[path[0]] * moves.weight(move))

        def charged(value: Real) -> Real:
            bits = height(value) if isinstance(value, Fraction) else 10**4
            account.require(
                "comparing the flows each way exactly", 1e-5 + 1e-8 * bits, len(masses) * bits / 4
            )
            return value

        for move in self._others.tolist():
            yield flow(move) - flow(self._back[move])

    @cached_property
    def _tree(self) -> list[int]:
        """The moves by which a breadth-first search from state 0 reaches each other state."""
        moves, tree, reached = self._moves, [], [0]
        is_new = np.arange(moves.size) > 0
        for state in reached:
            if len(reached) == moves.size:
                break
            first, stop = moves.starts[state : state + 2]
            taken = first + np.flatnonzero(is_new[moves.targets[first:stop]])
            is_new[moves.targets[taken]] = False
            tree += taken.tolist()
            reached += moves.targets[taken].tolist()
        return tree

    @cached_property
    def _others(self) -> Indices:
        """One of each pair of opposite moves outside the tree."""
        is_other = self._moves.sources < self._moves.targets
        is_other[self._tree] = is_other[self._back[self._tree]] = False
        return np.flatnonzero(is_other)

    @cached_property
    def _masses(self) -> tuple[Floats, Indices]:
        """Mantissas and exponents, as masses may span any range. Their rounding only adds to η."""
        moves, tree = self._moves, self._tree
        ratios = (moves.floats.values[tree] / moves.floats.values[self._back[tree]]).tolist()
        mantissas, exponents = [0.5] * moves.size, [1] * moves.size
        for x, y, ratio in zip(
            moves.sources[tree].tolist(), moves.targets[tree].tolist(), ratios, strict=True
        ):
            mantissas[y], shift = math.frexp(mantissas[x] * ratio)
            exponents[y] = exponents[x] + shift
        return np.array(mantissas), np.array(exponents)
