"""The one check of a transition matrix, whether it comes from Python or from a file.

`Entries` lists the matrix's non-zero entries, which stay floats where that loses nothing. A `MatrixCheck`
refuses negative entries and rows that do not sum to 1, and what passes becomes the chain's `Moves`. The
sources differ only in how much rounding they are allowed, and in what they call a row.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.exact import Real, enclose, sign, total
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import (
    MANY_ENTRIES,
    MAX_PARAMETER,
    ExactArray,
    exact,
    exact_array,
    floats,
    refuse_masked,
)
from exactmix.certified.tables import Floats, Indices
from exactmix.errors import InputError, quoted
from exactmix.markov.moves import Moves

RATE_MATRIX = (
    "the matrix holds the rates of a chain in continuous time, and exactmix needs the probabilities of one "
    "step. For a rate matrix Q, give scipy.linalg.expm(Q * t), or I + Q/c with c above every rate of leaving"
)
# A matrix with at most this many entries is made exact at once.
FEW_ENTRIES = 4096
SMALLEST_NORMAL = np.finfo(np.float64).tiny
# A row of floats that should sum to 1 misses it by a few units in the last place of each entry.
_FLOAT_TOLERANCE = Fraction(1, 10**12)


@dataclass(frozen=True)
class Entries:
    """The non-zero entries of a square matrix. Each array has one item for each, sorted by row and column.

    Attributes:
        written: Each entry as it was given, as a number or as text.
        rounded: Each entry as a float.
        exact: Each entry as an exact real. It may be None if `rounded` is correctly rounded.
    """

    size: int
    rows: Indices
    columns: Indices
    written: NDArray[Any]
    rounded: Floats
    exact: ExactArray | None = None

    def sorted(self) -> "Entries":
        """The same entries, put in the order that every other method expects."""
        places = self.rows * self.size + self.columns
        return self if (places[1:] > places[:-1]).all() else self._selected(np.argsort(places))

    def transposed(self) -> "Entries":
        return replace(self, rows=self.columns, columns=self.rows).sorted()

    def without(self, items: Indices) -> "Entries":
        return self._selected(np.delete(np.arange(len(self.rows)), items))

    def with_loops(self, states: list[int]) -> "Entries":
        """The entries, with a 1 on the diagonal for each of `states`, whose rows are empty."""
        ones = np.ones(len(states))
        return Entries(
            self.size,
            np.append(self.rows, states),
            np.append(self.columns, states),
            np.append(self.written, ones.astype(int).astype(self.written.dtype)),
            np.append(self.rounded, ones),
            None if self.exact is None else np.append(self.exact, [Fraction(1)] * len(states)),
        ).sorted()

    def span(self, row: int) -> slice:
        """Where the entries of a row are in each array."""
        return slice(self._starts[row], self._starts[row + 1])

    def negatives(self) -> Indices:
        """Where the negative entries are in each array."""
        if self.exact is None:
            return np.flatnonzero(self.rounded < 0)
        return np.flatnonzero([_is_negative(value) for value in self.exact])

    def empty_rows(self) -> list[int]:
        return np.flatnonzero(np.diff(self._starts) == 0).tolist()

    def rows_that_miss_one(self, margin: float = 0) -> list[int]:
        """The rows with entries whose sum is not 1. A sum of floats within `margin` of 1 counts as 1."""
        if self.exact is not None:
            return [row for row, row_sum in enumerate(self._exact_sums) if row_sum not in (0, 1)]
        return np.flatnonzero((np.abs(self._float_sums - 1) > margin) & (self._float_sums != 0)).tolist()

    def row_sum(self, row: int) -> Real:
        """The exact sum of a row."""
        if self.exact is not None:
            return self._exact_sums[row]
        return total(exact(entry) for entry in self.written[self.span(row)])

    def miss(self, row: int) -> Fraction:
        """How far a row's sum is from 1, by floats if there are no exact entries.

        That decides only what is accepted, since a chain divides each row by its exact sum.
        """
        row_sum = exact(float(self._float_sums[row])) if self.exact is None else self._exact_sums[row]
        return enclose(abs(row_sum - 1)).hi

    @cached_property
    def is_correctly_rounded(self) -> bool:
        """Whether each positive entry is known to be within a relative error of 2⁻⁵³ of its float."""
        if self.exact is None:
            return True
        are_rational = all(isinstance(value, Fraction) for value in self.exact)
        return are_rational and bool((self.rounded >= SMALLEST_NORMAL).all())

    def as_moves(self) -> Moves:
        """The chain's moves, in the cheapest form that keeps each entry exactly. All must be positive."""
        rounded: Floats | None = self.rounded
        written, kind = self.exact, self.written.dtype.kind
        if written is not None:
            if self.size**2 <= FEW_ENTRIES or not self.is_correctly_rounded:
                rounded = None
        elif kind in "OU":
            written = self.written.astype(object, copy=False)
        elif kind in "iu" and self.rounded.max() >= 2**53:
            written = self.written
        return Moves(self.size, self.rows, self.columns, rounded, written)

    @cached_property
    def _starts(self) -> list[int]:
        starts: list[int] = np.searchsorted(self.rows, np.arange(self.size + 1)).tolist()
        return starts

    @cached_property
    def _float_sums(self) -> NDArray[Any]:
        return np.bincount(self.rows, self.rounded, self.size)

    @cached_property
    def _exact_sums(self) -> list[Real]:
        assert self.exact is not None
        return [total(self.exact[first:stop]) for first, stop in pairwise(self._starts)]

    def _selected(self, items: Indices) -> "Entries":
        values = None if self.exact is None else self.exact[items]
        return Entries(
            self.size, self.rows[items], self.columns[items], self.written[items], self.rounded[items], values
        )


def _is_negative(value: Real) -> bool:
    return value.numerator < 0 if isinstance(value, Fraction) else proved_sign(value) < 0


def nonzero_places(values: ExactArray) -> Indices:
    """Where a flat array is not 0. A closed form can be 0 without looking so."""
    places = np.flatnonzero(values)
    return places[[isinstance(value, Fraction) or proved_sign(value) != 0 for value in values[places]]]


@dataclass(frozen=True, kw_only=True)
class MatrixCheck(ABC):
    """The rules of a transition matrix. A subclass says what its source's rounding excuses, and names rows.

    Attributes:
        normalize: A row may have any positive sum.
        allows_empty_rows: A row may be all zeros.
        advice: What else the matrix might be. It ends each refusal.
    """

    normalize: bool
    allows_empty_rows: bool = False
    advice: str = ""
    absorbing_advice: ClassVar[str]

    def without_negatives(self, entries: Entries) -> Entries:
        """Drop the negative entries that rounding excuses, and refuse any other."""
        negatives = entries.negatives()
        if not len(negatives):
            return entries
        if _is_rate_matrix(entries, negatives):
            raise InputError(RATE_MATRIX)
        for item in negatives.tolist():
            row, column, value = int(entries.rows[item]), entries.columns[item], exact(entries.written[item])
            if not self.excuses_negative(entries, row, value):
                fault = self.entry_text(row, int(column), value)
                raise InputError(f"{fault}, but a probability cannot be negative{self.advice}")
        return entries.without(negatives)

    def require_row_sums(self, entries: Entries) -> None:
        """Refuse the first row that is wrong, and say what would mend it. No entry may be negative."""
        row = None if self.normalize else self.first_bad_row(entries)
        if row is not None:
            fault = f"{self.row_name(row)} sums to {enclose(entries.row_sum(row))}, not 1"
            remedy = "Give --normalize (normalize=True) to divide each row by its sum, as for counts"
        elif not self.allows_empty_rows and (empty := entries.empty_rows()):
            fault = f"{self.row_name(empty[0])} is all zeros, so it sums to 0, not 1"
            remedy = f"If that state is never left, {self.absorbing_advice}"
        else:
            return
        if self.fits_better_transposed(entries):
            raise InputError(f"{fault}, but {self.transposing_advice()}")
        raise InputError(f"{fault}. {remedy}{self.advice}")

    def first_bad_row(self, entries: Entries) -> int | None:
        """The first row with entries whose sum is further from 1 than rounding excuses."""
        suspects = entries.rows_that_miss_one(self.float_margin(entries))
        return next((row for row in suspects if not self.excuses_sum(entries, row)), None)

    def fits_better_transposed(self, entries: Entries) -> bool:
        """Whether the columns sum to 1, where the rows have a fault that the columns lack."""
        has_bad_row = self.first_bad_row(entries) is not None
        if not has_bad_row and (self.allows_empty_rows or not entries.empty_rows()):
            return False
        transposed = entries.transposed()
        return self.first_bad_row(transposed) is None and (has_bad_row or not transposed.empty_rows())

    @abstractmethod
    def float_margin(self, entries: Entries) -> float:
        """A row whose sum in floats is this close to 1 needs no closer look."""

    @abstractmethod
    def excuses_sum(self, entries: Entries, row: int) -> bool:
        """Whether rounding explains why this row does not sum to 1."""

    def excuses_negative(self, entries: Entries, row: int, value: Real) -> bool:
        """Whether this negative entry of a row is a 0 that rounding has moved."""
        return False

    @abstractmethod
    def row_name(self, row: int) -> str:
        """What a message calls this row."""

    @abstractmethod
    def entry_text(self, row: int, column: int, value: Real) -> str:
        """A clause that says where an entry is, and gives its value."""

    @abstractmethod
    def transposing_advice(self) -> str:
        """A clause that says that the other direction sums to 1, and a sentence on what to do."""


def _is_rate_matrix(entries: Entries, negatives: Indices) -> bool:
    """Whether only the diagonal is negative, and the rows or the columns all sum to nearly 0."""
    if (entries.rows[negatives] != entries.columns[negatives]).any():
        return False
    for lines in (entries.rows, entries.columns):
        sums, sizes = np.bincount(lines, entries.rounded), np.bincount(lines, np.abs(entries.rounded))
        if (np.abs(sums) <= sizes / 200).all():
            return True
    return False


# A matrix that is given to `MarkovChain` in Python


def moves_of(P: Any, normalize: bool) -> Moves:
    """The moves of `MarkovChain(P)`, checked. A reader of files has checked its own, and gives `Moves`."""
    if isinstance(P, Moves):
        return P
    refuse_masked(P, "P")
    if hasattr(P, "columns") and hasattr(P, "index"):
        _require_matching_labels(list(map(str, P.index)), list(map(str, P.columns)))
        P = np.asarray(P)
    numbers = _machine_numbers(P)
    entries = _exact_entries(P) if numbers is None else _float_entries(numbers)
    check = _ArgumentCheck(P=P, normalize=normalize)
    entries = check.without_negatives(entries)
    check.require_row_sums(entries)
    return entries.as_moves()


@dataclass(frozen=True, kw_only=True)
class _ArgumentCheck(MatrixCheck):
    """A row of floats may miss 1 by the rounding of their type. Any other row must sum to 1 exactly."""

    P: Any
    absorbing_advice = "put a 1 on its diagonal"

    def float_margin(self, entries: Entries) -> float:
        return 0.9 * float(self._tolerance(entries, 0)) if entries.exact is None else 0

    def excuses_sum(self, entries: Entries, row: int) -> bool:
        row_sum = entries.row_sum(row)
        if sign(row_sum - 1) in (0, None):  # None is for a closed form that no precision tells from 1.
            return True
        return abs(enclose(row_sum).lo - 1) < self._tolerance(entries, row)

    def fits_better_transposed(self, entries: Entries) -> bool:
        # Columns of rounded text would not pass either, but the orientation is the first thing to mend.
        column_sums = np.bincount(entries.columns, entries.rounded, entries.size)
        return np.abs(column_sums - 1).max() < _FLOAT_TOLERANCE or super().fits_better_transposed(entries)

    def row_name(self, row: int) -> str:
        return f"row {row} of P"

    def entry_text(self, row: int, column: int, value: Real) -> str:
        return f"P[{row}][{column}] is {enclose(value)}"

    def transposing_advice(self) -> str:
        return "the columns do sum to 1. Give the transpose of P, or --transpose for a file"

    def _tolerance(self, entries: Entries, row: int) -> Fraction:
        P = self.P
        if hasattr(P, "dtype") and P.dtype != object:
            types = {str(P.dtype)}
        elif entries.exact is None:
            types = {"float"}
        else:
            given = P[row] if isinstance(P, Sequence | np.ndarray) else ()
            types = {type(entry).__name__ for entry in given if isinstance(entry, float | np.floating)}
        if any(name.endswith("float32") for name in types):
            longest = int(np.diff(P.tocsr().indptr).max()) if hasattr(P, "tocsr") else entries.size
            return Fraction(longest + 16, 2**23)
        return _FLOAT_TOLERANCE if types else Fraction(0)


def _machine_numbers(P: Any) -> Any:
    """P as an array or a sparse matrix of machine integers or floats, or None if it holds anything else."""
    if isinstance(P, list | tuple) and all(isinstance(row, list | tuple) for row in P):
        if len(set(map(len, P))) == 1 and {kind for row in P for kind in set(map(type, row))} <= {float, int}:
            with suppress(OverflowError):
                array = np.array(P, dtype=np.float64)
                return array if array.max(initial=0) < 2**53 else None
        return None
    if not (isinstance(P, np.ndarray) or hasattr(P, "tocsr")) or P.ndim != 2:
        return None
    return P if P.dtype.kind in "iu" or (P.dtype.kind == "f" and P.dtype.itemsize <= 8) else None


def _float_entries(P: Any) -> Entries:
    size = _square_size(P.shape)
    count = P.nnz + size if hasattr(P, "tocsr") else P.size
    if count > MANY_ENTRIES:
        budget.require(f"reading {count:,} transition probabilities", seconds=4e-8 * count, memory=36 * count)
    if hasattr(P, "tocsr"):
        sparse = P.copy()
        try:
            if hasattr(sparse, "check_format"):  # SciPy would write wherever a wrong index points.
                sparse.check_format(full_check=True)
            sparse = sparse.tocsr()
            sparse.sum_duplicates()
            sparse.eliminate_zeros()
            rows = np.repeat(np.arange(size), np.diff(sparse.indptr))
        except ValueError as error:
            raise InputError(f"P is a damaged sparse matrix: {error}") from None
        columns, values = sparse.indices.astype(np.int64), sparse.data
    else:
        array = np.asarray(P)
        rows, columns = np.nonzero(array)
        values = array[rows, columns]
    rounded = values.astype(np.float64, copy=False)
    if not (is_valid := (rounded >= -2 * MAX_PARAMETER) & (rounded <= 2 * MAX_PARAMETER)).all():
        item = int(is_valid.argmin())
        place = f"P[{rows[item]}][{columns[item]}]"
        exact(values[item].item(), place)  # This refuses NaN and the infinities by name.
        raise InputError(f"{place}: its size is past the limit of {MAX_PARAMETER:g}")
    return Entries(size, rows, columns, values, rounded)


def _exact_entries(P: Any) -> Entries:
    matrix = exact_array(P, "P", 2)
    size = _square_size(matrix.shape)
    places = nonzero_places(matrix.ravel())
    rows, columns = np.divmod(places, size)
    values = matrix[rows, columns]
    return Entries(size, rows, columns, values, floats(values), values)


def _square_size(shape: tuple[int, ...]) -> int:
    if 0 in shape or shape[0] != shape[1]:
        raise InputError(f"P must be square and not empty, but it is {shape[0]} × {shape[1]}")
    return int(shape[0])


def _require_matching_labels(rows: list[str], columns: list[str]) -> None:
    """A DataFrame is read by position, so refuse one whose rows and columns are in different orders."""
    place = {_label_key(label): position for position, label in enumerate(columns)}
    for position, label in enumerate(rows):
        if place.get(_label_key(label), position) != position:
            raise InputError(
                f"the label {quoted(label)} is at different places among the rows and the columns of P; "
                "exactmix.load(P) matches them by label"
            )


def _label_key(label: str) -> str | float:
    try:
        return float(label)
    except ValueError:
        return label
