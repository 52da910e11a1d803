"""A matrix as it was written, before it is taken for weights, transitions or data.

It comes from an array of any library, from a list of entries, or from a Matrix Market file.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.decimals import can_be_held
from exactmix.certified.exact import text
from exactmix.certified.parse import ExactArray, exact, exact_array, held_array, require_entries
from exactmix.errors import InputError, quoted
from exactmix.files.options import DecimalMark
from exactmix.files.source import (
    MAX_LINES,
    MAX_NUMBERS,
    check_bytes_cost,
    check_exact_cost,
    check_text_cost,
    damaged,
    located,
    parse_json,
    require_at_most,
    require_shape,
    whole_number,
)
from exactmix.files.tables import cells

ENTRY_WORD_COST = Cost(4e-6, 250)  # For a word in a list of entries or of edges.


class SparsePlaces(NamedTuple):
    """Where the entries of a sparse matrix stand. No place occurs twice."""

    shape: tuple[int, int]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]


@dataclass(frozen=True)
class Matrix:
    r"""A dense or a sparse matrix, with its labels.

    Attributes:
        written: The entries as floats or as text, which still shows how many digits were given. It has two
            axes, or one if the matrix is sparse.
        lines: The line of each row in a text file.
        rounded: The entries as floats, if a reader found that all are plain decimals.
        places: The row and the column of each entry of a sparse matrix.
        corner: What a table calls its rows and columns, as in `from\to`.
    """

    written: NDArray[Any]
    row_labels: list[str] | None = None
    column_labels: list[str] | None = None
    lines: list[int] | None = None
    name: str = "matrix"
    rounded: NDArray[np.float64] | None = None
    places: SparsePlaces | None = None
    corner: str = ""

    @staticmethod
    def of(values: Any, name: str = "matrix") -> "Matrix":
        """The matrix in nested lists, or in an array of any library."""
        if hasattr(values, "tocoo") and len(values.shape) == 2 and 0 not in values.shape:
            listed = _as_coordinates(values)
            places = SparsePlaces(listed.shape, listed.row.astype(np.intp), listed.col.astype(np.intp))
            return Matrix(dense(listed.data, f"{name}.data", side=MAX_NUMBERS), name=name, places=places)
        written = dense(values, name)
        if written.ndim != 2 or written.size == 0:
            if isinstance(values, list | tuple):
                exact_array(values, name, 2)  # This names a row of the wrong length.
            found = f"it has the shape {written.shape}" if written.ndim else f"it is {quoted(values)}"
            raise InputError(f"{name} must be a matrix, but {found}")
        if not (hasattr(values, "columns") and hasattr(values, "index")):
            return Matrix(written, name=name)
        # It is a pandas DataFrame.
        if written.dtype.kind in "OU":
            for cell in written.flat:
                if isinstance(cell, str) and cells.is_label(cell):
                    raise InputError(f"{name}: {cells.why_no_number(cell)}. Make labels the frame's index")
        axes = values.index, values.columns
        rows, columns = (list(map(str, axis)) for axis in axes)
        corner = "\\".join(str(getattr(axis, "name", None) or "") for axis in axes).rstrip("\\")
        return Matrix(written, rows, columns, name=name, corner=corner)

    @property
    def shape(self) -> tuple[int, int]:
        return self.places.shape if self.places else (self.written.shape[0], self.written.shape[1])

    def weights(self) -> ExactArray:
        """The whole matrix in exact numbers, zeros too. A large one of floats is held as `Decimals`."""
        if self.places is None and can_be_held(self.written):
            return held_array(self.written, self.name, 2)
        if self.places is None:
            return self.exact_written()
        require_shape(self.shape, self.name)
        require_entries(self.shape[0] * self.shape[1], self.name)
        entries = np.full(self.shape, exact(0), dtype=object)
        entries[self.places.rows, self.places.columns] = self.exact_written()
        return entries

    def exact_written(self) -> ExactArray:
        """`written` in exact numbers."""
        check_exact_cost([self.written])
        try:
            return exact_array(self.written, self.name, self.written.ndim)
        except InputError:
            # Someone with a text file is better served by a line number than by an index.
            for line, row in zip(self.lines or (), self.written, strict=False):
                for position, entry in enumerate(row, start=1):
                    exact(entry, f"line {line}: number {position}")
            if self.places:
                for row, column, entry in zip(*self.places[1:], self.written, strict=True):
                    exact(entry, f"{self.row_name(row)}, column {column + 1}")
            raise

    def row_name(self, row: int) -> str:
        """What a message calls this row: its number, with its label and its line if it has them."""
        about = [quoted(self.row_labels[row])] if self.row_labels else []
        about += [f"line {self.lines[row]}"] if self.lines else []
        return f"row {row + 1} ({', '.join(about) or f'{self.name}[{row}]'})"


def dense(values: Any, name: str, limit: int = MAX_NUMBERS, side: int = MAX_LINES) -> NDArray[Any]:
    """A NumPy array of finite real numbers, from a sparse matrix, a tensor, a list and the like."""
    require_shape(getattr(values, "shape", ()), name, limit, side)
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Give them values with .filled(...)")
    if hasattr(values, "tocoo"):
        require_shape(values.shape, name)
        check_bytes_cost(8 * int(np.prod(values.shape)))
        values = _as_coordinates(values).toarray()
    elif hasattr(values, "detach"):
        check_bytes_cost(40 * int(np.prod(values.shape)))
        with damaged("tensor"):
            values = np.array(values.detach().cpu().tolist())
    try:
        array = np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
    if array.dtype.kind not in "biufOU":
        raise InputError(f"{name} holds {array.dtype.name} values, not real numbers")
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        index = np.unravel_index(finite.argmin(), array.shape)
        place = name + "".join(f"[{position}]" for position in index)
        raise InputError(f"{place} is {array[index]}, but it must be finite")
    return array.astype(np.uint8) if array.dtype.kind == "b" else array


def _as_coordinates(sparse: Any) -> Any:
    """A copy of a SciPy matrix as a list of entries, with those in one place summed, as SciPy means them."""
    require_at_most(max(sparse.shape), MAX_LINES, "entries along one side of the matrix")
    with damaged("sparse matrix"):
        if hasattr(sparse, "check_format"):  # SciPy would write wherever a wrong index points.
            sparse.check_format(full_check=True)
            if (np.diff(sparse.indptr) < 0).any():
                raise ValueError("its row pointers decrease")
        require_at_most(sparse.nnz, MAX_NUMBERS, "numbers")
        check_bytes_cost(64 * sparse.nnz)
        listed = sparse.tocoo(copy=True)
        listed.sum_duplicates()
        return listed


def summed(
    shape: tuple[int, int], places: Iterable[tuple[int, int]], values: Sequence[Any], notes: list[str]
) -> Matrix:
    """A sparse matrix in which values that share a place are added up exactly."""
    found: dict[tuple[int, int], Any] = {}
    for (row, column), value in zip(places, values, strict=True):
        if (row, column) in found:
            with located(f"entry ({row + 1}, {column + 1})"):
                value = text(exact(found[row, column]) + exact(value))
        found[row, column] = value
    if len(found) < len(values):
        notes.append(f"{len(values) - len(found):,} repeated entries were added to the earlier ones")
    rows, columns = np.array(list(found), dtype=np.intp).reshape(-1, 2).T
    written = np.fromiter(found.values(), dtype=object, count=len(found))
    return Matrix(written, places=SparsePlaces(shape, rows, columns))


# Matrix Market files. SciPy's reader is not used, as it rounds the entries to floats and drops the comments.

BANNER = re.compile(r"^[^\S\n]*%+ ?MatrixMarket\b(.*)", re.IGNORECASE | re.MULTILINE)
_STATE = re.compile(r'^% state ([0-9]{1,9}): (".*")[^\S\n]*$', re.MULTILINE)
_CHOICES = (
    ("matrix",),
    ("coordinate", "array"),
    ("real", "double", "integer", "unsigned-integer", "pattern"),
    ("general", "symmetric", "skew-symmetric", "hermitian"),
)

_Lines = Iterator[tuple[int, list[str]]]
_Entries = Iterator[tuple[int, int, int, str]]


def state_comment(number: int, name: str) -> str:
    """The comment line that names a state, as the format has no labels of its own."""
    return f"% state {number}: {json.dumps(name)}"


def parse_matrix_market(content: str, notes: list[str], decimal: DecimalMark | None = None) -> Matrix:
    """The matrix in `content`, with the other triangle of a symmetric one filled in."""
    storage, field, symmetry = _banner(content)
    check_text_cost(content, ENTRY_WORD_COST)
    lines = _data_lines(content)
    line, sizes = next(lines, (0, None))
    if sizes is None:
        raise InputError("it ends before the line with the sizes. Is it cut short?")
    with located(f"line {line}"):
        if len(sizes) != (3 if storage == "coordinate" else 2):
            wanted = "rows, columns" + (", entries" if storage == "coordinate" else "")
            raise InputError(f"expected the sizes ({wanted}), not {quoted(' '.join(sizes))}")
        height, width, *declared = (whole_number(size, "a size") for size in sizes)
        require_shape((height, width), "the matrix", limit=MAX_LINES**2 if declared else MAX_NUMBERS)
        require_at_most(sum(declared), MAX_NUMBERS, "entries")
        if not height or not width:
            raise InputError("the matrix is empty")
        if symmetry != "general" and height != width:
            raise InputError(f"a {symmetry} matrix must be square")
    if storage == "coordinate":
        entries = _coordinates(lines, (height, width), declared[0], field == "pattern")
    else:
        entries = _by_columns(lines, (height, width), symmetry)
    matrix = _sparse_matrix((height, width), list(entries), symmetry, notes, decimal)
    notes.append(f"found a {height} by {width} Matrix Market matrix ({storage}, {symmetry})")
    named = sorted((int(number), name) for number, name in _STATE.findall(content))
    if named and [number for number, _ in named] != list(range(1, height + 1)):
        raise InputError(f"its `% state` comments must name each of the states 1 to {height} once")
    names = [parse_json(name) for _, name in named]
    if matrix.places and storage == "array":
        written = np.full((height, width), "0", dtype=object)
        written[matrix.places[1:]] = matrix.written
        matrix = Matrix(written)
    return replace(matrix, row_labels=names or None)


def _banner(content: str) -> list[str]:
    """The storage, the field and the symmetry that the first line declares."""
    found = BANNER.search(content)
    words = found[1].lower().split() if found else []
    if len(words) != len(_CHOICES):
        raise InputError("line 1 should be like '%%MatrixMarket matrix coordinate real general'")
    for word, choices in zip(words, _CHOICES, strict=True):
        if word not in choices:
            raise InputError(f"line 1: {quoted(word)} is not one of {', '.join(choices)}")
    return words[1:]


def _data_lines(content: str) -> _Lines:
    for number, line in enumerate(io.StringIO(content), start=1):
        words = line.split(maxsplit=4)
        if words and not words[0].startswith(("%", "#")):
            yield number, words


def _take(lines: _Lines, count: int, width: int) -> _Lines:
    """Exactly `count` more lines, of `width` words each."""
    taken = 0
    for taken, (line, words) in enumerate(lines, start=1):
        if taken > count:
            raise InputError(f"line {line}: there are more than the {count:,} entries declared")
        if len(words) != width:
            raise InputError(f"line {line}: expected {width} number(s): {quoted(' '.join(words))}")
        yield line, words
    if taken < count:
        raise InputError(f"it ends after {taken:,} of {count:,} entries. Is it cut short?")


def _coordinates(lines: _Lines, shape: tuple[int, int], count: int, pattern: bool) -> _Entries:
    """The line, row, column and text of each entry in coordinate storage."""
    for line, words in _take(lines, count, 2 if pattern else 3):
        with located(f"line {line}"):
            row, column = (whole_number(word, "an index") for word in words[:2])
            if not (1 <= row <= shape[0] and 1 <= column <= shape[1]):
                raise InputError(
                    f"({row}, {column}) is outside the {shape[0]} by {shape[1]} matrix. "
                    "Matrix Market counts from 1"
                )
        yield line, row - 1, column - 1, "1" if pattern else words[2]


def _by_columns(lines: _Lines, shape: tuple[int, int], symmetry: str) -> _Entries:
    """The line, row, column and text of each entry in array storage, which lists column after column."""
    height, width = shape
    below = int(symmetry == "skew-symmetric")
    columns = [range(0 if symmetry == "general" else j + below, height) for j in range(width)]
    places = ((row, column) for column, rows in enumerate(columns) for row in rows)
    for line, words in _take(lines, sum(map(len, columns)), 1):
        yield line, *next(places), words[0]


def _sparse_matrix(
    shape: tuple[int, int],
    entries: list[tuple[int, int, int, str]],
    symmetry: str,
    notes: list[str],
    decimal: DecimalMark | None,
) -> Matrix:
    """The matrix of the listed entries, with their mirror images if it is symmetric."""
    places = [(row, column) for _, row, column, _ in entries]
    words = [word for *_, word in entries]
    values = cells.read_numbers(words, lambda k: f"line {entries[k][0]}", " ", decimal).texts
    if symmetry == "general":
        return summed(shape, places, values, notes)
    given = set(places)
    for (line, row, column, _), value in zip(entries, list(values), strict=True):
        if row != column:
            if (column, row) in given:
                raise InputError(
                    f"line {line}: entry ({row + 1}, {column + 1}) is given in both triangles, "
                    f"but a {symmetry} matrix lists only one"
                )
            places.append((column, row))
            values.append(f"-({value})" if symmetry == "skew-symmetric" else value)
        elif symmetry == "skew-symmetric" and exact(value, f"line {line}") != 0:
            raise InputError(f"line {line}: a skew-symmetric matrix has only zeros on its diagonal")
    return summed(shape, places, values, notes)
