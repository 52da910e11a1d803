"""A chain's moves, which are its matrix's non-zero entries. They become fractions only on demand."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import MANY_ENTRIES, ExactArray, exact, frozen
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable, Indices, Table, as_floats, objects

# A weight this large is a normal float, and so is its quotient by its row's sum, since no weight passes 1e31.
_SMALLEST_WEIGHT = 1e-250
_LONGEST_SUM = 2**16
# It is far inside the margin of ROUND, so a sum of terms of one sign counts as one rounding.
SUM_ERROR = 2.0**-71
_CLOSED_FORM = re.compile(r"[^0-9.+\-/eE ]|[eE](?<![0-9.].)")


class Moves:
    """Positive weights, sorted by source and then by target. A probability is a weight over its row's sum.

    `rounded` holds each weight correctly rounded, or is None. `written` holds what `exact` reads as the
    weights, or is None where each is the shortest decimal of its float.
    """

    def __init__(
        self,
        size: int,
        sources: Indices,
        targets: Indices,
        rounded: Floats | None,
        written: NDArray[Any] | None,
    ) -> None:
        self.size, self.sources, self.targets = size, sources, targets
        self._rounded, self._written = rounded, written
        self.starts: list[int] = np.searchsorted(sources, np.arange(size + 1)).tolist()

    def __len__(self) -> int:
        return len(self.sources)

    def __reduce__(self) -> tuple[Any, ...]:
        return Moves, (self.size, self.sources, self.targets, self._rounded, self._written)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Moves) or self.size != other.size:
            return False
        if not (np.array_equal(self.sources, other.sources) and np.array_equal(self.targets, other.targets)):
            return False
        are_floats = self._written is None and other._written is None
        return (are_floats and np.array_equal(self._given, other._given)) or (
            np.allclose(self.floats.values, other.floats.values, rtol=1e-14, atol=1e-300)
            and self.probabilities.tolist() == other.probabilities.tolist()
        )

    def __hash__(self) -> int:
        return hash((self.size, self.targets.astype(np.int64).tobytes()))

    def weight(self, move: int) -> Real:
        """The exact weight of one move, before its row is divided by its sum."""
        return exact(self._given[move], "an entry of P")

    @cached_property
    def is_rational(self) -> bool:
        """Whether no weight is a closed form."""
        if self._written is None or self._written.dtype.kind in "iu":
            return True
        # Decimals and fractions need not be read yet.
        entries = self._written.tolist()
        if set(map(type, entries)) == {str} and not _CLOSED_FORM.search(" ".join(entries)):
            return True
        return all(type(entry) is Fraction or isinstance(exact(entry), Fraction) for entry in entries)

    @cached_property
    def has_symmetric_weights(self) -> bool:
        """Whether each move has the weight of its reverse, as in a random walk on a graph."""
        return self.back is not None and bool((self._given == self._given[self.back]).all())

    @cached_property
    def probabilities(self) -> ExactArray:
        """The exact probability of each move."""
        if len(self) > MANY_ENTRIES:
            self._exact_cost.require(f"making {len(self):,} transition probabilities exact")
        given = self._given.tolist()
        # Hashing a Fraction costs more than reading it.
        known = {entry: exact(entry) for entry in set(given)} if self._written is None else {}
        weights = (
            [known[entry] for entry in given] if known else [exact(entry, "an entry of P") for entry in given]
        )
        for first, stop in pairwise(self.starts):
            if (whole := total(weights[first:stop])) != 1:
                weights[first:stop] = [weight / whole for weight in weights[first:stop]]
        return frozen(objects(weights))

    @cached_property
    def floats(self) -> FloatTable:
        """The probabilities as floats, with a bound on their relative error.

        The weight is rounded once. The row's sum has the weights' rounding and one of its own, and the
        division adds a fourth.
        """
        if self._rounded is None or self._rounded.min() < _SMALLEST_WEIGHT:
            return as_floats(FLOATS.table(self.probabilities))
        return FloatTable(self._rounded / self.row_sums(self._rounded)[self.sources], 4 * ROUND, UNDERFLOW)

    @property
    def error_within_rows(self) -> float:
        """The relative error of `floats`, apart from a factor that is common to a row.

        Such factors only change how long the chain stays in each state. Each is within `floats.rel` of 1.
        """
        return 2 * ROUND

    def table(self, arithmetic: Arithmetic) -> Table:
        """The probabilities, one for each move."""
        return self.floats if arithmetic is FLOATS else arithmetic.table(self.probabilities)

    def cost(self, arithmetic: Arithmetic) -> Cost:
        """What `table` costs in this arithmetic."""
        if arithmetic is FLOATS:
            return Cost(1e-7 * len(self), 60 * len(self))
        made = Cost() if "probabilities" in vars(self) else self._exact_cost
        return Cost(made.seconds + 2e-6 * len(self), made.memory + len(self) * arithmetic.entry_bytes)

    def exact_matrix(self) -> ExactArray:
        """The whole transition matrix, zeros too."""
        budget.require(f"the exact matrix of {self.size:,} states", memory=8 * self.size**2)
        matrix = np.full((self.size, self.size), Fraction(0), dtype=object)
        matrix[self.sources, self.targets] = self.probabilities
        return frozen(matrix)

    def dense(self, table: Table) -> Table:
        """The matrix with these entries at the moves."""
        places: Any = self.sources * self.size + self.targets
        return table.reshape(1, -1).scattered(places, self.size**2).reshape(self.size, self.size)

    def sparse(self, values: Floats) -> Any:
        """The SciPy matrix with these entries at the moves."""
        from scipy.sparse import csr_array

        return csr_array((values, self.targets.copy(), self.starts), shape=(self.size, self.size))

    def row_sums(self, values: Floats) -> Floats:
        """For each state, the sum over the moves from it, as accurate as `sums_by` says."""
        return sums_by(self.sources, values, self.size)

    @cached_property
    def back(self) -> Indices | None:
        """For each move the index of its reverse, or None if some move has no reverse."""
        order = self._by_target
        is_two_way = np.array_equal(self.targets[order], self.sources)
        return order if is_two_way and np.array_equal(self.sources[order], self.targets) else None

    def within(self, members: Sequence[int]) -> "Moves":
        """The chain on a closed class, whose states are in rising order."""
        if len(members) == self.size:
            return self
        kept = np.concatenate([np.arange(self.starts[state], self.starts[state + 1]) for state in members])
        sources, targets = (np.searchsorted(members, ends[kept]) for ends in (self.sources, self.targets))
        rounded, written = (None if part is None else part[kept] for part in (self._rounded, self._written))
        return Moves(len(members), sources, targets, rounded, written)

    @property
    def _given(self) -> NDArray[Any]:
        given = self._rounded if self._written is None else self._written
        assert given is not None
        return given

    @property
    def _exact_cost(self) -> Cost:
        return Cost(1e-5 * len(self), 350 * len(self))

    @cached_property
    def _by_target(self) -> Indices:
        # NumPy sorts short integers by radix.
        return np.argsort(self.targets.astype(np.min_scalar_type(self.size)), kind="stable")


def sums_by(groups: Indices, values: Floats, size: int) -> Floats:
    """The sum of the values in each of `size` groups, with in effect one rounding.

    The error is at most 2⁻⁵³ of the sum, plus `SUM_ERROR` of the sum S of the absolute values.

    Take a power of two σ between 2S and 4S. Then (x + σ) − σ rounds x to a multiple of σ/2⁵³. Those parts add
    exactly, and what is left of each x is exact and at most σ/2⁵³. The sum of n such rests errs by at most
    4n²S/2¹⁰⁶ (Rump, Ogita and Oishi's extraction). A group too long for that is left to `math.fsum`.
    """
    scales = np.ldexp(2.0, np.frexp(np.bincount(groups, np.abs(values), size))[1])[groups]
    coarse = (values + scales) - scales
    sums = np.add(np.bincount(groups, coarse, size), np.bincount(groups, values - coarse, size), dtype=float)
    for group in np.flatnonzero(np.bincount(groups) > _LONGEST_SUM):
        sums[group] = math.fsum(values[groups == group].tolist())
    return sums
