"""The entries of a transition matrix that are not 0, in floats while that loses nothing."""

from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.certified.exact import Real, sign, total
from exactmix.certified.parse import MAX_PARAMETER, ExactArray, exact, exact_array, floats
from exactmix.errors import InputError
from exactmix.files import cells
from exactmix.files.costs import MOVE, require_each, require_exact
from exactmix.files.limits import MAX_DENSE_STATES, require_at_most
from exactmix.files.matrix import Matrix
from exactmix.markov.entries import Written

_FEW_ENTRIES = 4096
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class WrittenMoves:
    """One item in each array for each move, in the order of the rows.

    `exact` is left out where there are many, and `rounded` is each one's correctly rounded value.
    """

    size: int
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    written: NDArray[Any]
    rounded: NDArray[np.float64]
    exact: ExactArray | None

    @staticmethod
    def of(matrix: Matrix, size: int, state_of_column: list[int]) -> "WrittenMoves":
        require_each(matrix.written.size, MOVE)
        written = matrix.written.ravel()
        rounded = _faithful_floats(matrix) if written.size > _FEW_ENTRIES else None
        values = None
        if rounded is None:
            values = matrix.exact_written().ravel()
            kept = np.flatnonzero(values)
            values = values[kept]
            rounded = floats(values)
        else:
            kept = np.flatnonzero(rounded)
            rounded = rounded[kept]
        places = matrix.places
        rows, columns = (
            (places.rows[kept], places.columns[kept]) if places else np.divmod(kept, matrix.shape[1])
        )
        return WrittenMoves(
            size, rows, np.array(state_of_column)[columns], written[kept], rounded, values
        ).in_order()

    def transposed(self) -> "WrittenMoves":
        return replace(self, rows=self.columns, columns=self.rows).in_order()

    def without(self, dropped: NDArray[np.intp]) -> "WrittenMoves":
        return self._picked(np.delete(np.arange(len(self.rows)), dropped))

    def with_loops(self, states: list[int]) -> "WrittenMoves":
        """Each of `states`, which have no moves, stays where it is."""
        ones = np.ones(len(states))
        return WrittenMoves(
            self.size,
            np.append(self.rows, states),
            np.append(self.columns, states),
            np.append(self.written, ones.astype(int).astype(self.written.dtype)),
            np.append(self.rounded, ones),
            None if self.exact is None else np.append(self.exact, [Fraction(1)] * len(states)),
        ).in_order()

    def spans(self) -> list[slice]:
        """Where each row's moves are."""
        ends = np.searchsorted(self.rows, np.arange(self.size + 1)).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    def sums(self) -> list[Real]:
        """The rows' sums. Those of floats decide only what is forgiven: the chain divides by exact ones."""
        if self.exact is None:
            return [exact(each) for each in np.bincount(self.rows, self.rounded, self.size).tolist()]
        return [total(self.exact[span]) for span in self.spans()]

    def negatives(self) -> NDArray[np.intp]:
        if self.exact is None:
            return np.flatnonzero(self.rounded < 0)
        return np.flatnonzero([sign(value) == -1 for value in self.exact])

    def for_a_chain(self, is_sparse: bool) -> object:
        """The matrix in the cheapest form that `MarkovChain` takes and that keeps every entry exactly."""
        if self.exact is not None and not (self.size**2 > _FEW_ENTRIES and self._is_faithful(self.exact)):
            require_at_most(self.size, MAX_DENSE_STATES, "states for entries that floats cannot approach")
            require_exact(self.size**2, len(self.rows))
            return self._filled(self.exact, Fraction(0))
        entries = self.exact
        if entries is None and self.written.dtype.kind in "OU":
            entries = self.written.astype(object, copy=False)
        if not is_sparse:
            rounded = self._filled(self.rounded, 0)
            return rounded if entries is None else Written(rounded, self._filled(entries, 0))
        from scipy.sparse import csr_array

        starts = np.searchsorted(self.rows, np.arange(self.size + 1))
        sparse = csr_array((self.rounded, self.columns, starts), shape=(self.size, self.size))
        return sparse if entries is None else Written(sparse, entries)

    def _is_faithful(self, values: ExactArray) -> bool:
        return all(isinstance(value, Fraction) for value in values) and bool((self.rounded >= _TINY).all())

    def _filled(self, values: NDArray[Any], zero: object) -> NDArray[Any]:
        matrix = np.full((self.size, self.size), zero, dtype=values.dtype)
        matrix[self.rows, self.columns] = values
        return matrix

    def in_order(self) -> "WrittenMoves":
        order = self.rows * self.size + self.columns
        return self if (order[1:] > order[:-1]).all() else self._picked(np.argsort(order))

    def _picked(self, items: NDArray[np.intp]) -> "WrittenMoves":
        values = None if self.exact is None else self.exact[items]
        return WrittenMoves(
            self.size, self.rows[items], self.columns[items], self.written[items], self.rounded[items], values
        )


def _faithful_floats(matrix: Matrix) -> NDArray[np.float64] | None:
    """The entries in one row, if each is a plain number that rounds with a relative error of 2⁻⁵³."""
    written, rounded = matrix.written.ravel(), matrix.rounded
    kind = written.dtype.kind
    if kind in "iu" or (kind == "f" and written.itemsize <= 8):
        rounded = written.astype(np.float64, copy=False)
    elif rounded is None and kind in "OU" and set(map(type, written.tolist())) <= {str, int, float}:
        with suppress(ValueError):  # Python refuses to print a very long whole number.
            rounded = cells.plain_floats(list(map(str, written.tolist())))
    if rounded is None:
        return None
    sizes = np.abs(rounded.ravel())
    # Past 2⁵³ a whole number can be `==` to a float that stands for another decimal.
    if sizes.max() >= (2**53 if kind in "iuO" else MAX_PARAMETER):
        return None
    # Text such as 1e-400 rounds to 0, but is a move.
    small = written[sizes < _TINY]
    try:
        is_zero = not (exact_array(list(set(small)), "", 1) if kind in "OU" else small).any()
    except InputError:
        return None
    return rounded.ravel() if is_zero else None
