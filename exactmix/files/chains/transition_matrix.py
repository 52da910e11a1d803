"""From a matrix in a file to a Markov chain.

Rows and columns are matched to states by their labels, and then `MatrixCheck` checks the entries. A file's
numbers were often rounded when they were written, so a row may miss 1 by as much as its digits explain.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.exact import Real, enclose
from exactmix.certified.parse import MAX_PARAMETER, exact_array, floats
from exactmix.errors import InputError, quoted
from exactmix.files import metadata
from exactmix.files.options import EMPTY_ROWS_ADVICE, Options
from exactmix.files.source import MAX_DENSE_STATES, check_cost, require_at_most
from exactmix.files.tables import cells
from exactmix.files.tables.matrix import Matrix
from exactmix.markov.bare.entries import FEW_ENTRIES, SMALLEST_NORMAL, Entries, MatrixCheck, nonzero_places
from exactmix.models.chain import MarkovChain

CHAIN_OPTIONS = ("transpose", "normalize", "empty_rows")
STATE_COST = Cost(1e-5, 500)
_ENTRY_COST = Cost(8e-8, 70)


def to_chain(
    matrix: Matrix,
    options: Options,
    notes: list[str],
    advice: str = "",
    states: Iterable[object] | None = None,
) -> MarkovChain:
    """The chain with this transition matrix. `advice` says in a refusal what else the matrix may be."""
    if matrix.row_labels and not set(matrix.row_labels).isdisjoint(matrix.column_labels or ()):
        advice = ""  # The two layers of an RBM share no names.
    by_columns = metadata.sources_are_columns(matrix.row_labels, matrix.column_labels)
    if by_columns is not None:
        if options.transpose and not by_columns:
            raise InputError(
                "its labels say that each row holds the moves from a state. Leave out --transpose"
            )
        options = replace(options, transpose=by_columns)
    labels, state_of_column = _match_states(matrix, options, notes, advice)
    entries = _entries_of(matrix, len(labels or state_of_column), state_of_column)
    if options.transpose:
        entries = entries.transposed()
        notes.append("transposed: each column holds the moves from one state")
    check = _FileCheck(
        matrix=matrix,
        labels=labels,
        is_transposed=options.transpose,
        normalize=options.normalize,
        allows_empty_rows=bool(options.empty_rows),
        advice=advice,
    )
    given, entries = entries, check.without_negatives(entries)
    if entries is not given:
        least = given.rounded.min()
        notes.append(
            f"negative entries no lower than {least:.2g} were taken to be 0, as floats round by that much"
        )
    may_be_transposed = (
        by_columns is None and not options.transpose and metadata.corner_puts_targets_first(matrix.corner)
    )
    if may_be_transposed and (options.normalize or check.first_bad_row(entries.transposed()) is None):
        raise InputError(
            f"its rows are headed {quoted(matrix.corner)}. Give --transpose if each column holds the moves "
            "from a state, or head the rows `from` if each row does"
        )
    check.require_row_sums(entries)
    notes += _rescaling_notes(entries, check)
    if empty := entries.empty_rows():
        named = [labels[state] if labels else state for state in empty]
        notes.append(f"these states have no moves, and were made absorbing: {quoted(named, 200)}")
        entries = entries.with_loops(empty)
    if not entries.is_correctly_rounded:
        require_at_most(entries.size, MAX_DENSE_STATES, "states for a closed form or an entry below 1e-308")
    return MarkovChain(entries.as_moves(), labels if states is None else states)


def _entries_of(matrix: Matrix, size: int, state_of_column: list[int]) -> Entries:
    """The non-zero entries, by state. Those of a large matrix of plain numbers are not made exact."""
    if matrix.places is None:
        require_at_most(size, MAX_DENSE_STATES, "states in a dense matrix")
    check_cost(size, STATE_COST)
    check_cost(matrix.written.size, _ENTRY_COST)
    rounded = _correctly_rounded(matrix) if matrix.written.size > FEW_ENTRIES else None
    values = None
    if rounded is None:
        values = matrix.exact_written().ravel()
        kept = nonzero_places(values)
        values = values[kept]
        rounded = floats(values)
    else:
        kept = np.flatnonzero(rounded)
        rounded = rounded[kept]
    if matrix.places:
        rows, columns = matrix.places.rows[kept], matrix.places.columns[kept]
    else:
        rows, columns = np.divmod(kept, matrix.shape[1])
    written = matrix.written.ravel()[kept]
    return Entries(size, rows, np.array(state_of_column)[columns], written, rounded, values).sorted()


def _correctly_rounded(matrix: Matrix) -> NDArray[np.float64] | None:
    """The entries as flat floats, if each is a plain number that rounds with a relative error of 2⁻⁵³."""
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
    small = written[sizes < SMALLEST_NORMAL]
    try:
        is_zero = not (exact_array(list(set(small)), "", 1) if kind in "OU" else small).any()
    except InputError:
        return None
    return rounded.ravel() if is_zero else None


@dataclass(frozen=True, kw_only=True)
class _FileCheck(MatrixCheck):
    """A row may miss 1 by what its digits explain, and messages name it by its label and its line."""

    matrix: Matrix
    labels: list[str] | None
    is_transposed: bool
    absorbing_advice = f"give {EMPTY_ROWS_ADVICE}"

    def float_margin(self, entries: Entries) -> float:
        # `_is_float_error` excuses more than this, in any row of binary floats.
        return min(entries.size, MAX_DENSE_STATES) * _DOUBLE if entries.written.dtype.kind == "f" else 0

    def excuses_sum(self, entries: Entries, row: int) -> bool:
        span, width = entries.span(row), min(entries.size, MAX_DENSE_STATES)
        return _is_rounding(entries.written[span], entries.rounded[span], width, entries.miss(row))

    def excuses_negative(self, entries: Entries, row: int, value: Real) -> bool:
        """A program that computes a last probability as `1 - sum` can leave −2e-16 in place of 0."""
        written, rounded = entries.written[entries.span(row)], entries.rounded[entries.span(row)]
        return abs(rounded.sum() - 1) < 0.05 and _is_float_error(written, rounded, 0, -enclose(value).lo)

    def row_name(self, row: int) -> str:
        if self.labels and (self.is_transposed or row >= self.matrix.shape[0]):
            return f"the {'column' if self.is_transposed else 'row'} of {quoted(self.labels[row])}"
        return f"column {row + 1}" if self.is_transposed else self.matrix.row_name(row)

    def entry_text(self, row: int, column: int, value: Real) -> str:
        return f"{self.row_name(row)} has {enclose(value)}"

    def transposing_advice(self) -> str:
        if self.is_transposed:
            return "the rows do sum to 1. Leave out --transpose"
        return "the columns do sum to 1. Give --transpose"


def _rescaling_notes(entries: Entries, check: MatrixCheck) -> list[str]:
    """What the user should know of rows that passed the check without summing to 1."""
    rows = entries.rows_that_miss_one()
    if not rows:
        return []
    notes = []
    if check.normalize and check.first_bad_row(entries) is not None:
        why = "as asked"
        if check.fits_better_transposed(entries):
            notes.append("the other direction already sums to 1: check the use of --transpose")
    else:
        largest = float(max(map(entries.miss, rows)))
        why = f"off by at most {largest:.2g}, within the rounding of the digits given"
    count = "the" if entries.exact is None else f"{len(rows)} of {entries.size}"
    return [*notes, f"rescaled {count} rows to sum to 1 ({why})"]


# Which state each row and each column stands for


def _match_states(
    matrix: Matrix, options: Options, notes: list[str], advice: str
) -> tuple[list[str] | None, list[int]]:
    """The names of the states, in the order of the rows, and the state that each column stands for."""
    rows, columns = matrix.row_labels, matrix.column_labels
    height, width = matrix.shape
    keys = _shared_keys(rows, columns) if rows and columns and rows != columns else None
    if keys and rows and columns and (height == width or not set(keys[0]).isdisjoint(keys[1])):
        return _by_label(
            dict(_unique_labels(keys[0], rows)), dict(_unique_labels(keys[1], columns)), options, notes
        )
    if height != width:
        raise InputError(
            f"{matrix.name} has {height} rows and {width} columns, but a transition matrix is square{advice}"
        )
    if rows and columns and rows != columns:
        notes.append("the rows and the columns have different labels, and were taken to be in the same order")
    return rows or columns, list(range(width))


def _unique_labels(keys: list[str], labels: list[str]) -> list[tuple[str, str]]:
    """Each key with its label. Two labels with one key are refused."""
    counts = Counter(keys)
    for key, label in zip(keys, labels, strict=True):
        if counts[key] > 1:
            raise InputError(f"the label {quoted(label)} must name exactly one row and one column")
    return list(zip(keys, labels, strict=True))


def _by_label(
    rows: dict[str, str], columns: dict[str, str], options: Options, notes: list[str]
) -> tuple[list[str], list[int]]:
    """As `_match_states`, from the label of each row and of each column by its key."""
    only = {
        "row": [label for key, label in rows.items() if key not in columns],
        "column": [label for key, label in columns.items() if key not in rows],
    }
    leaving, entering = ("column", "row") if options.transpose else ("row", "column")
    # A row without a column may be no state at all, such as a stationary law kept below the matrix.
    if only[leaving] and not (only[entering] and options.empty_rows):
        fault = f"the label {quoted(only[leaving][0])} must name exactly one row and one column"
        if not only[entering]:
            raise InputError(f"{fault}. Remove its {leaving}, or give it a {entering} of zeros")
        raise InputError(
            f"{fault}, and so must {quoted(only[entering][0])}. Correct them or, if the first is "
            f"never entered and the second never left, give {EMPTY_ROWS_ADVICE}"
        )
    if only[leaving]:
        notes.append(
            f"these states have no {entering}, so they are never entered: {quoted(only[leaving], 200)}"
        )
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
    if set(_without_affixes(row_keys)) == set(_without_affixes(column_keys)) and set(row_keys).isdisjoint(
        column_keys
    ):
        return _without_affixes(row_keys), _without_affixes(column_keys)
    if set(row_keys).isdisjoint(column_keys) and not all(map(cells.is_number, rows + columns)):
        return None
    return row_keys, column_keys


def _without_affixes(labels: list[str]) -> list[str]:
    """The labels without their common prefix and suffix: `P(dry)` and `P(wet)` give `dry` and `wet`."""
    places = (zip(*(label[::way] for label in labels), strict=False) for way in (1, -1))
    head, tail = (len(list(takewhile(lambda letters: len(set(letters)) == 1, each))) for each in places)
    return [label[head : len(label) - tail] for label in labels]


# How far rounding can have moved a row's sum, judged by how its entries were written

# However few digits are given, a sum that is further from 1 is more likely a mistake than rounding.
_MOST_ROUNDING = Fraction(1, 20)
_DOUBLE, _SINGLE = (float(np.finfo(kind).eps) for kind in (np.float64, np.float32))
_SINGLE_DIGITS = 7
_FIXED = re.compile(r"[01]\.[0-9]{1,12}")
_DECIMAL = re.compile(r" *[-+\u2212]?[0.]*([1-9][0-9]*)\.?([0-9]*)(?:[eE][-+]?[0-9]+)? *%? *")


def _is_rounding(written: NDArray[Any], rounded: NDArray[np.float64], width: int, miss: Fraction) -> bool:
    """Whether probabilities that were rounded as these were can have a sum that is `miss` from 1.

    Each decimal explains half a unit in its last place. Fractions and whole numbers explain nothing.
    """
    if miss >= _MOST_ROUNDING:
        return False
    # This is a quicker form of the last rule, for a row whose entries all have the same number of places.
    if (fixed := _fixed_places(written)) and 2 * miss * 10**fixed < np.count_nonzero(rounded):
        return True
    if _is_float_error(written, rounded, width, miss):
        return True
    sizes, digits = _decimals(written, rounded)
    if not len(sizes):
        return False
    # Trailing zeros get dropped, so 0.5 beside 0.33333 stands for 0.50000. The row was written either to a
    # number of places or to a number of significant digits: allow for whichever is coarser.
    leading = _leading_places(sizes)
    places = Counter(np.maximum((leading + 1 - digits).min(), leading + 1 - digits.max()).tolist())
    return 2 * miss < sum(count * Fraction(10) ** place for place, count in places.items())


def _is_float_error(written: NDArray[Any], rounded: NDArray[np.float64], width: int, error: Fraction) -> bool:
    """Whether arithmetic on a row of `width` floats explains `error`, at one unit in the last place each."""
    is_single = written.dtype.kind == "f" and written.itemsize <= 4
    if error < (max(width, len(written)) + 16) * (_SINGLE if is_single else _DOUBLE):
        return written.dtype.kind == "f" or any(_may_be_rounded(str(entry)) for entry in written)
    return error < (len(written) + 16) * _SINGLE and _were_float32(written, rounded)


def _were_float32(written: NDArray[Any], rounded: NDArray[np.float64]) -> bool:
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


def _may_be_rounded(entry: str) -> bool:
    """Whether the entry is a decimal, and not a whole number or a fraction."""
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
    """The power of 10 of each number's first digit."""
    return np.floor(np.log10(sizes) + 1e-13).astype(int)
