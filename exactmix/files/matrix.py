"""A matrix as it was written, before anyone has said what it stands for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix.certified.exact import text
from exactmix.certified.parse import ExactArray, exact, exact_array
from exactmix.errors import InputError, quoted
from exactmix.files import cells
from exactmix.files.costs import require_arrays, require_bytes, require_exact
from exactmix.files.limits import MAX_LINES, MAX_NUMBERS, require_at_most, require_shape
from exactmix.files.source import damaged, located


class SparsePlaces(NamedTuple):
    """Where the entries of a sparse matrix stand. No place occurs twice."""

    shape: tuple[int, int]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]


@dataclass(frozen=True)
class Matrix:
    """`written` holds floats or text, and so still shows how many digits were given.

    It has two axes, or else one, and `places` beside it. A reader that found only plain decimals keeps
    their floats as `rounded`. `corner` is what a table calls its rows and columns, as in `from\\to`.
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
        """From nested lists, or from an array of any library."""
        if hasattr(values, "tocoo") and len(values.shape) == 2 and 0 not in values.shape:
            listed = _listed(values)
            places = SparsePlaces(listed.shape, listed.row.astype(np.intp), listed.col.astype(np.intp))
            return Matrix(dense(listed.data, f"{name}.data", side=MAX_NUMBERS), name=name, places=places)
        written = dense(values, name)
        if written.ndim != 2 or written.size == 0:
            if isinstance(values, list | tuple):
                exact_array(values, name, 2)  # Names a ragged row.
            found = f"it has the shape {written.shape}" if written.ndim else f"it is {quoted(values)}"
            raise InputError(f"{name} must be a matrix, but {found}")
        if not (hasattr(values, "columns") and hasattr(values, "index")):
            return Matrix(written, name=name)
        for cell in written.flat if written.dtype.kind in "OU" else ():  # A pandas DataFrame.
            if isinstance(cell, str) and cells.is_label(cell):
                raise InputError(f"{name}: {cells.why_no_number(cell)}. Make labels the frame's index")
        axes = values.index, values.columns
        rows, columns = (list(map(str, axis)) for axis in axes)
        corner = "\\".join(str(getattr(axis, "name", None) or "") for axis in axes).rstrip("\\")
        return Matrix(written, rows, columns, name=name, corner=corner)

    @property
    def shape(self) -> tuple[int, int]:
        return self.places.shape if self.places else (self.written.shape[0], self.written.shape[1])

    def exact(self) -> ExactArray:
        """All the entries, zeros too."""
        if self.places is None:
            return self.exact_written()
        require_shape(self.shape, self.name)
        require_exact(self.shape[0] * self.shape[1], 0)
        entries = np.full(self.shape, exact(0), dtype=object)
        entries[self.places.rows, self.places.columns] = self.exact_written()
        return entries

    def exact_written(self) -> ExactArray:
        require_arrays([self.written])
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
        require_bytes(8 * int(np.prod(values.shape)))
        values = _listed(values).toarray()
    elif hasattr(values, "detach"):
        require_bytes(40 * int(np.prod(values.shape)))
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


def _listed(sparse: Any) -> Any:
    """A copy of a SciPy matrix as a list of entries, with those in one place summed, as SciPy means them."""
    require_at_most(max(sparse.shape), MAX_LINES, "entries along one side of the matrix")
    with damaged("sparse matrix"):
        if hasattr(sparse, "check_format"):  # SciPy would write wherever a wrong index points.
            sparse.check_format(full_check=True)
            if (np.diff(sparse.indptr) < 0).any():
                raise ValueError("its row pointers decrease")
        require_at_most(sparse.nnz, MAX_NUMBERS, "numbers")
        require_bytes(64 * sparse.nnz)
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
