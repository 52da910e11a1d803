"""From a matrix as written to a Markov chain, whose rows sum to exactly 1."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.certified.exact import Real, enclose, sign, total
from exactmix.certified.parse import MAX_PARAMETER, ExactArray, exact, exact_array, floats
from exactmix.errors import InputError, quoted
from exactmix.files import metadata
from exactmix.files.options import EMPTY_ROWS_ADVICE, Options
from exactmix.files.source import MAX_DENSE_STATES, MOVE, STATE, require_at_most, require_each, require_exact
from exactmix.files.tables import cells
from exactmix.files.tables.matrix import Matrix
from exactmix.markov.bare.chain import MarkovChain
from exactmix.markov.bare.entries import Written

CHAIN_OPTIONS = ("transpose", "normalize", "empty_rows")
RATES = (
    "it holds the rates of a chain in continuous time, and exactmix needs the probabilities of one step. "
    "For a rate matrix Q, give scipy.linalg.expm(Q * t), or I + Q/c with c above every rate of leaving"
)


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


def to_chain(
    matrix: Matrix,
    options: Options,
    notes: list[str],
    advice: str = "",
    states: Iterable[object] | None = None,
) -> MarkovChain:
    """The chain with this transition matrix. `advice` says what else the matrix might be."""
    if matrix.row_labels and not set(matrix.row_labels).isdisjoint(matrix.column_labels or ()):
        advice = ""  # The two layers of an RBM share no names.
    if (by_columns := metadata.columns_are_left(matrix.row_labels, matrix.column_labels)) is not None:
        if options.transpose and not by_columns:
            raise InputError("its labels say that each row is the state that is left. Leave out --transpose")
        options = replace(options, transpose=by_columns)
    labels, state_of_column = match_states(matrix, options, notes, advice)
    size = len(labels or state_of_column)
    if matrix.places is None:
        require_at_most(size, MAX_DENSE_STATES, "states in a dense matrix")
    require_each(size, STATE)

    def place(state: int) -> str:
        if labels and (options.transpose or state >= matrix.shape[0]):
            return f"the {'column' if options.transpose else 'row'} of {quoted(labels[state])}"
        return f"column {state + 1}" if options.transpose else matrix.row_name(state)

    moves = WrittenMoves.of(matrix, size, state_of_column)
    if options.transpose:
        moves = moves.transposed()
        notes.append("transposed: each column holds the moves from one state")
    moves = _without_negatives(moves, place, notes, advice)
    if by_columns is None and not options.transpose and metadata.corner_puts_targets_first(matrix.corner):
        other_way = moves.transposed()
        if options.normalize or _first_faulty(other_way, other_way.sums()) is None:
            raise InputError(
                f"its rows are headed {quoted(matrix.corner)}. Give --transpose if each column is the state "
                "that is left, or head the rows `from` if each row is"
            )
    sums = moves.sums()
    _check_sums(moves, sums, place, options, notes, advice)
    if empty := [state for state, row_sum in enumerate(sums) if row_sum == 0]:
        named = [labels[state] if labels else state for state in empty]
        notes.append(f"with no moves, and so made absorbing: {quoted(named, 200)}")
        moves = moves.with_loops(empty)
    P = moves.for_a_chain(is_sparse=matrix.places is not None)
    return MarkovChain(P, labels if states is None else states, normalize=True)


def _without_negatives(
    moves: WrittenMoves, place: Callable[[int], str], notes: list[str], advice: str
) -> WrittenMoves:
    """Drop what `1 - sum` leaves of a probability that is 0, and refuse any other negative entry."""
    negatives = moves.negatives()
    if not len(negatives):
        return moves
    if (moves.rows[negatives] == moves.columns[negatives]).all() and any(
        (np.abs(np.bincount(way, moves.rounded)) <= np.bincount(way, np.abs(moves.rounded)) / 200).all()
        for way in (moves.rows, moves.columns)
    ):
        raise InputError(RATES)
    spans = moves.spans()
    for item in negatives.tolist():
        value, span = enclose(exact(moves.written[item])), spans[moves.rows[item]]
        is_probabilities = abs(moves.rounded[span].sum() - 1) < 0.05
        if not (is_probabilities and is_float_error(moves.written[span], moves.rounded[span], 0, -value.lo)):
            raise InputError(
                f"{place(moves.rows[item])} has {value}, but a probability is not negative{advice}"
            )
    least = moves.rounded[negatives].min()
    notes.append(
        f"negative entries no lower than {least:.2g} were taken to be 0, as floats round by that much"
    )
    return moves.without(negatives)


def _check_sums(
    moves: WrittenMoves,
    sums: list[Real],
    place: Callable[[int], str],
    options: Options,
    notes: list[str],
    advice: str,
) -> None:
    faulty = _first_faulty(moves, sums)
    empty = None if options.empty_rows or 0 not in sums else sums.index(Fraction(0))
    is_transposed = False
    if faulty is not None or empty is not None:
        other_way = moves.transposed()
        other_sums = other_way.sums()
        # With empty lines both ways, the columns must explain what the rows do not.
        is_transposed = _first_faulty(other_way, other_sums) is None and (
            faulty is not None or 0 not in other_sums
        )
    first = empty if faulty is None or options.normalize else faulty
    if first is not None:
        fault = f"{place(first)} sums to {enclose(sums[first])}, not 1"
        if is_transposed:
            other, verb = ("rows", "Leave out") if options.transpose else ("columns", "Give")
            raise InputError(f"{fault}, but the {other} do sum to 1. {verb} --transpose")
        if first == empty:
            raise InputError(f"{fault}. If that state is never left, give {EMPTY_ROWS_ADVICE}{advice}")
        raise InputError(f"{fault}. Give --normalize to divide each row by its sum, as for counts{advice}")
    if is_transposed:
        notes.append("the other direction already sums to 1: check the use of --transpose")
    if misses := [abs(float(row_sum - 1)) for row_sum in sums if row_sum not in (0, 1)]:
        why = f"off by at most {max(misses):.2g}, within the rounding of the digits given"
        rows = "the" if moves.exact is None else f"{len(misses)} of {moves.size}"
        notes.append(f"rescaled {rows} rows to sum to 1 ({why if faulty is None else 'as asked'})")


def _first_faulty(moves: WrittenMoves, sums: list[Real]) -> int | None:
    """The first row with moves whose distance from 1 is more than rounding explains."""
    width = min(moves.size, MAX_DENSE_STATES)
    for state, (span, row_sum) in enumerate(zip(moves.spans(), sums, strict=True)):
        if row_sum not in (0, 1):
            shortfall = enclose(abs(row_sum - 1)).hi
            if not is_rounding(moves.written[span], moves.rounded[span], width, shortfall):
                return state
    return None


# MERGED Which state each row and each column of a labelled table stands for.


def match_states(
    matrix: Matrix, options: Options, notes: list[str], advice: str
) -> tuple[list[str] | None, list[int]]:
    """The names of the states, those of the rows first, and the state of each column."""
    rows, columns = matrix.row_labels, matrix.column_labels
    height, width = matrix.shape
    keys = _shared_keys(rows, columns) if rows and columns and rows != columns else None
    if keys and rows and columns and (height == width or not set(keys[0]).isdisjoint(keys[1])):
        return _by_label(dict(_named(keys[0], rows)), dict(_named(keys[1], columns)), options, notes)
    if height != width:
        raise InputError(
            f"{matrix.name} has {height} rows and {width} columns, but a transition matrix is square{advice}"
        )
    if rows and columns and rows != columns:
        notes.append("the rows and the columns have different labels, and were taken to be in the same order")
    return rows or columns, list(range(width))


def _named(keys: list[str], labels: list[str]) -> list[tuple[str, str]]:
    counts = Counter(keys)
    for key, label in zip(keys, labels, strict=True):
        if counts[key] > 1:
            raise InputError(f"the label {quoted(label)} must name exactly one row and one column")
    return list(zip(keys, labels, strict=True))


def _by_label(
    rows: dict[str, str], columns: dict[str, str], options: Options, notes: list[str]
) -> tuple[list[str], list[int]]:
    only = {
        "row": [label for key, label in rows.items() if key not in columns],
        "column": [label for key, label in columns.items() if key not in rows],
    }
    leaving, entering = ("column", "row") if options.transpose else ("row", "column")
    # A line that is only left may be no state at all, such as a law that was kept beside the matrix.
    if only[leaving] and not (only[entering] and options.empty_rows):
        fault = f"the label {quoted(only[leaving][0])} must name exactly one row and one column"
        if not only[entering]:
            raise InputError(f"{fault}. Remove its {leaving}, or give it a {entering} of zeros")
        raise InputError(
            f"{fault}, and so must {quoted(only[entering][0])}. Correct them or, if the first is "
            f"never entered and the second never left, give {EMPTY_ROWS_ADVICE}"
        )
    if only[leaving]:
        notes.append(f"with no {entering}, and so never entered: {quoted(only[leaving], 200)}")
    states = rows | {
        key: key if key.isdigit() and cells.is_number(label) else label
        for key, label in columns.items()
        if key not in rows
    }
    if list(columns) != list(states):
        notes.append("the columns were put in the order of the rows, by their labels")
    positions = {key: position for position, key in enumerate(states)}
    return list(states.values()), [positions[key] for key in columns]


def _shared_keys(rows: list[str], columns: list[str]) -> tuple[list[str], list[str]] | None:
    """The labels in a form that matches rows to columns, or None if the two are unrelated."""
    if set(rows) == set(columns):
        return rows, columns
    row_keys, column_keys = (list(map(cells.label_key, labels)) for labels in (rows, columns))
    if set(_cores(row_keys)) == set(_cores(column_keys)) and set(row_keys).isdisjoint(column_keys):
        return _cores(row_keys), _cores(column_keys)
    if set(row_keys).isdisjoint(column_keys) and not all(map(cells.is_number, rows + columns)):
        return None
    return row_keys, column_keys


def _cores(labels: list[str]) -> list[str]:
    """Labels without what all of them begin and end with, as in `P(rain)` and `P(sun)`."""
    places = (zip(*(label[::way] for label in labels), strict=False) for way in (1, -1))
    head, tail = (len(list(takewhile(lambda letters: len(set(letters)) == 1, each))) for each in places)
    return [label[head : len(label) - tail] for label in labels]


# MERGED The entries of a transition matrix that are not 0, in floats while that loses nothing.

_FEW_ENTRIES = 4096
_TINY = np.finfo(np.float64).tiny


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


# MERGED How far rounding can have moved the sum of a row of probabilities, judged by how they were written.

# However few digits are given, a larger shortfall is more likely a mistake than rounding.
MOST_ROUNDING = Fraction(1, 20)
_DOUBLE, _SINGLE = (float(np.finfo(kind).eps) for kind in (np.float64, np.float32))
_SINGLE_DIGITS = 7
_FIXED = re.compile(r"[01]\.[0-9]{1,12}")
_DECIMAL = re.compile(r" *[-+\u2212]?[0.]*([1-9][0-9]*)\.?([0-9]*)(?:[eE][-+]?[0-9]+)? *%? *")


def is_rounding(written: NDArray[Any], rounded: NDArray[np.float64], width: int, shortfall: Fraction) -> bool:
    """Whether probabilities, rounded as these were, can miss a sum of 1 by `shortfall`."""
    if shortfall >= MOST_ROUNDING:
        return False
    # The rule below gives the same for such a row, but reads its entries one by one.
    if (fixed := _fixed_places(written)) and 2 * shortfall * 10**fixed < np.count_nonzero(rounded):
        return True
    if is_float_error(written, rounded, width, shortfall):
        return True
    sizes, digits = _decimals(written, rounded)
    if not len(sizes):
        return False
    # Trailing zeros get dropped, so 0.5 beside 0.33333 stands for 0.50000. The row was written either to a
    # number of places or to a number of significant digits: allow for whichever is coarser.
    leading = _leading_places(sizes)
    places = Counter(np.maximum((leading + 1 - digits).min(), leading + 1 - digits.max()).tolist())
    return 2 * shortfall < sum(count * Fraction(10) ** place for place, count in places.items())


def is_float_error(written: NDArray[Any], rounded: NDArray[np.float64], width: int, error: Fraction) -> bool:
    """Whether normalising a row of `width` floats, which costs a few units in the last place, explains it."""
    is_single = written.dtype.kind == "f" and written.itemsize <= 4
    if error < (max(width, len(written)) + 16) * (_SINGLE if is_single else _DOUBLE):
        return written.dtype.kind == "f" or any(_is_inexact(str(entry)) for entry in written)
    return error < (len(written) + 16) * _SINGLE and _were_single(written, rounded)


def _were_single(written: NDArray[Any], rounded: NDArray[np.float64]) -> bool:
    """Whether these long decimals are float32 numbers, to as many digits as they give."""
    if (rounded.astype(np.float32) == rounded).all() and not (rounded * 2**16 % 1 == 0).all():
        return True
    sizes, digits = _decimals(written, rounded)
    if not len(sizes) or digits.max() < _SINGLE_DIGITS:
        return False
    last_places = 10.0 ** (_leading_places(sizes) + 1 - digits)
    return bool((np.abs(sizes.astype(np.float32) - sizes) <= last_places / 2 + sizes * _DOUBLE).all())


def _fixed_places(written: NDArray[Any]) -> int:
    """The decimal places of a row of text that has as many in each entry, as `%.6f` writes it, or 0."""
    if not (isinstance(first := written[0], str) and _FIXED.fullmatch(first)):
        return 0
    places = len(first) - 2
    row = " ".join(map(str, written.tolist())) + " "
    return places if re.fullmatch(rf"(?:[01]\.[0-9]{{{places}}} ){{{len(written)}}}+", row) else 0


def _is_inexact(entry: str) -> bool:
    return bool(_DECIMAL.fullmatch(entry) and re.search("[.%]|[eE]-", entry))


def _decimals(
    written: NDArray[Any], rounded: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """The size and the digits of each entry that may be rounded. Fractions and whole numbers are exact."""
    found = map(_DECIMAL.fullmatch, map(str, written))
    digits = np.array([len(parts[1]) + len(parts[2]) if parts else 0 for parts in found], dtype=int)
    is_decimal = (digits > 0) & (rounded != 0)
    sizes, digits = np.abs(rounded[is_decimal]), digits[is_decimal]
    has_places = _leading_places(sizes) + 1 < digits
    return sizes[has_places], digits[has_places]


def _leading_places(sizes: NDArray[np.float64]) -> NDArray[Any]:
    return np.floor(np.log10(sizes) + 1e-13).astype(int)
