"""The stationary flows in certified arithmetic, from which the network is made and a cut's value is found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.tables import ROUND, FloatTable, Mask, Table
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov.conductance.network import ExtendedFloats, ExtendedNetwork
from exactmix.markov.conductance.tree import SpanningTree, spanning_tree
from exactmix.markov.transition import RAREST_SAFE

_WORST_ERROR = 1e-11
_BALL_BITS = 56
_LARGEST_EXPONENT = 2**50


@dataclass
class Flows:
    """A kernel and its stationary law, on the states `members` that have mass. Cuts are masks of those."""

    matrix: Callable[[Arithmetic], Table]
    law: Callable[[Arithmetic], Table]
    members: Sequence[int]
    _known: dict[Arithmetic, Table] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.members)

    def masses(self, arithmetic: Arithmetic) -> Table:
        return self.law(arithmetic)[:, list(self.members)]

    def table(self, arithmetic: Arithmetic) -> Table:
        """π(x)P(x, y)."""
        if arithmetic not in self._known:
            budget.require(
                f"the flows among {self.size:,} states",
                seconds=30 * self.size**2 * arithmetic.entry_seconds,
                memory=6 * self.size**2 * arithmetic.entry_bytes,
            )
            matrix = self.matrix(arithmetic)[np.ix_(self.members, self.members)]
            self._known[arithmetic] = self.masses(arithmetic).T * matrix
        return self._known[arithmetic]

    def ratios(self, arithmetic: Arithmetic, cuts: Sequence[Mask]) -> list[Enclosure]:
        """For each cut, the flow across it over the mass of its lighter side."""
        masses = self.masses(arithmetic)
        result = []
        for cut in cuts:
            crossing = total(self.table(arithmetic)[np.ix_(cut, ~cut)])
            sides = [(crossing / total(masses[:, side])).enclosures()[0] for side in (cut, ~cut)]
            result.append(maximum(sides))
        return result

    def network(self, arithmetic: Arithmetic) -> tuple[ExtendedNetwork, SpanningTree]:
        """The flows and masses as floats of any range. Raises UndecidedError if they have too few digits."""
        directed, masses = self.table(arithmetic), self.masses(arithmetic)
        doubled = directed + directed.T
        if isinstance(doubled, FloatTable) and isinstance(masses, FloatTable):
            # Every cut crosses the tree, so the test below makes underflow a part in 1e80 of any ratio.
            error = doubled.rel + masses.rel + 2 * ROUND
            flow, mass = _from_floats(doubled.values), _from_floats(masses.values[0])
            if (
                error > _WORST_ERROR
                or doubled.tiny + masses.tiny > 1e-200
                or masses.values.min() < RAREST_SAFE
            ):
                raise UndecidedError("the flows are out of the range of floats")
        else:
            error = 6 * ROUND
            flow, mass = _from_balls(doubled.values), _from_balls(masses.values[0])
        np.fill_diagonal(flow.mantissa, 0)
        network = ExtendedNetwork(ExtendedFloats(flow.mantissa, flow.exponent - 1), mass, error)
        tree = spanning_tree(network)
        if isinstance(doubled, FloatTable) and tree.weakest < np.log2(RAREST_SAFE):
            raise UndecidedError("the flows are out of the range of floats")
        return network, tree


def total(table: Table) -> Table:
    """The sum of all the entries, as a 1 × 1 table."""
    return table.sum(0).sum(1)


def _from_floats(values: NDArray[np.float64]) -> ExtendedFloats:
    mantissa, exponent = np.frexp(values)
    return ExtendedFloats(mantissa, exponent.astype(np.int64))


def _from_balls(values: NDArray[Any]) -> ExtendedFloats:
    """Each ball's midpoint, cut to 53 bits: within 3·ROUND of the truth."""
    mantissas, exponents = [], []
    for value in map(arb, values.flat):
        if not (value.is_zero() or value.rel_accuracy_bits() >= _BALL_BITS):
            raise UndecidedError("the flows need more precision")
        mantissa, exponent = map(int, value.mid().man_exp())
        if abs(exponent) > _LARGEST_EXPONENT:
            raise LimitError("a state is rarer than 2^-(2^50), which is the limit for conductance")
        mantissas.append(mantissa / (1 << mantissa.bit_length()))
        exponents.append(exponent + mantissa.bit_length())
    return ExtendedFloats(np.reshape(mantissas, values.shape), np.reshape(exponents, values.shape))
