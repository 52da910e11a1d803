"""Data for a likelihood: one example to a row, and one visible unit to a column."""

import os
import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.parse import exact
from exactmix.errors import InputError, LimitError, quoted
from exactmix.files import metadata
from exactmix.files.binary import parse_binary
from exactmix.files.hdf5 import is_hdf5, parse_hdf5
from exactmix.files.options import Options
from exactmix.files.source import (
    MAX_BYTES,
    MAX_LINES,
    check_bytes_cost,
    check_text_cost,
    decode,
    is_json,
    located,
    name_of,
    parse_json,
    read_bytes,
    require_at_most,
)
from exactmix.files.tables.cells import find_delimiter, is_workbook, sheet_text
from exactmix.files.tables.matrix import Matrix, dense
from exactmix.files.tables.table import Expected, parse_table

_BIT_STRINGS = re.compile(r"(?:\s*+[01]{2,}+[^\S\n]*+(?:\n|\Z))++\s*+")
_TRUTH_VALUES = {"True": "1", "TRUE": "1", "true": "1", "False": "0", "FALSE": "0", "false": "0"}
_LARGEST_VALUE = 2**15 - 1
_BLOCK_LINES = 200
_CELL_COST = Cost(7e-8, 6)
_AS_NPY = 'Save the examples with numpy.save("data.npy", examples), as int8 if they are whole'


def read_data(
    path: str | os.PathLike[str],
    notes: list[str] | None = None,
    *,
    values: Collection[int] | None = (0, 1),
    encoding: str | None = None,
) -> NDArray[Any]:
    """The examples in a table, a JSON list of rows, lines such as `0110`, or a file of one array.

    `values` are those that a unit can take. They tell a header or an index from examples. If they are
    None, the units are real, and a number that is written as text stays exact.
    """
    found: list[str] = []
    name, suffix = name_of(path), Path(path).suffix.lower()
    with located(name):
        try:
            examples = _examples(read_bytes(path), suffix, Expected(values=values), encoding, found)
        except LimitError as error:
            if suffix == ".npy":
                raise
            raise LimitError(
                f"{error}. A .npy file of up to {MAX_BYTES:,} bytes costs less. {_AS_NPY}"
            ) from None
    found.append(f"read {len(examples):,} examples of {examples.shape[1]} units each")
    if notes is not None:
        notes += (f"{name}: {note}" for note in found)
    return examples


def _examples(
    content: bytes, suffix: str, expected: Expected, encoding: str | None, notes: list[str]
) -> NDArray[Any]:
    is_real = expected.values is None
    numbers = _real_numbers if is_real else _whole_numbers
    if is_workbook(content):
        text = sheet_text(content, None, notes)
    elif (arrays := _arrays(content, suffix, notes)) is None:
        text = decode(content, notes, encoding)
    elif len(arrays) != 1:
        raise InputError(f"it holds {len(arrays)} arrays. Save the examples alone, with numpy.save")
    else:
        (stored,) = arrays.values()
        array = np.atleast_2d(dense(stored, "data", limit=MAX_BYTES))
        if array.ndim > 2 or array.size == 0:
            raise InputError(f"data has the shape {array.shape}, but needs one row for each example")
        return numbers(Matrix(array, name="data"))
    if is_real:
        return numbers(_json_rows(text) if is_json(text) else parse_table(text, notes, expected, None))
    if _BIT_STRINGS.fullmatch(text):
        return _whole_numbers(_bits(text.split()))
    for word, digit in _TRUTH_VALUES.items():
        text = text.replace(word, f"{digit}.0")  # A row of 0.0 and 1.0 is never taken for a header.
    if is_json(text):
        return _whole_numbers(_json_rows(text))
    if text.count("\n") > 2 * _BLOCK_LINES and (examples := _long_table(text, expected, notes)) is not None:
        return examples
    return _whole_numbers(parse_table(text, notes, expected, None))


def _arrays(content: bytes, suffix: str, notes: list[str]) -> Mapping[str, Any] | None:
    return (
        parse_hdf5(content, Options(), notes)[0]
        if is_hdf5(content)
        else parse_binary(content, suffix, _AS_NPY)
    )


def _json_rows(text: str) -> Matrix:
    """The matrix in a JSON list of rows. Nothing says which keys of an object are units, or in what order."""
    rows = parse_json(text)
    first = rows[0] if isinstance(rows, list) and rows else rows
    if isinstance(first, dict):
        kind = "an object" if first is rows else "a list of records"
        raise InputError(
            f"it is {kind} with the keys {quoted(list(first), 80)}, but the examples must be a list of rows, "
            "such as [[1, 0, 1], [0, 1, 1]]. Save only the units' values"
        )
    return Matrix.of(rows, "data")


def _bits(lines: list[str]) -> Matrix:
    """The matrix of lines such as `0110`."""
    for number, line in enumerate(lines, start=1):
        if len(line) != len(lines[0]):
            raise InputError(f"example {number} has {len(line)} bits, but the first has {len(lines[0])}")
    bits = np.frombuffer("".join(lines).encode(), np.uint8) - ord("0")
    return Matrix(bits.reshape(len(lines), -1), name="data")


def _long_table(text: str, expected: Expected, notes: list[str]) -> NDArray[np.int16] | None:
    """The examples in a long table of plain numbers, or None if it holds anything else.

    The first lines show the header and the index, and NumPy reads the rest in little memory. A table that
    NumPy cannot read is left to `parse_table`, which names the fault.
    """
    check_text_cost(text, _CELL_COST)
    require_at_most(text.count("\n"), MAX_LINES, "lines")
    lines = text.split("\n")
    top = parse_table("\n".join(lines[:_BLOCK_LINES]), [], expected, None)
    assert top.lines is not None
    delimiter, skip = find_delimiter(text, None).strip(" ") or None, int(top.row_labels is not None)
    blocks = [_whole_numbers(top)]
    for first in range(top.lines[-1], len(lines), _BLOCK_LINES):
        try:
            with warnings.catch_warnings(action="ignore"):
                block = np.loadtxt(
                    lines[first : first + _BLOCK_LINES],
                    delimiter=delimiter,
                    converters={0: lambda _: 0} if skip else None,
                    comments=None,
                    ndmin=2,
                )[:, skip:]
        except ValueError:
            return None
        if len(block):
            if block.shape[1] != top.shape[1] or (block != block.round().clip(-1, _LARGEST_VALUE)).any():
                return None
            blocks.append(block.astype(np.int16))
    labels = {"a header": top.column_labels, "labels in the first column": top.row_labels}
    if found := [name for name, each in labels.items() if each is not None]:
        notes.append(f"found {' and '.join(found)}")
    return np.concatenate(blocks)


def _real_numbers(matrix: Matrix) -> NDArray[Any]:
    metadata.check_data_labels(matrix.column_labels)
    return matrix.exact_written() if matrix.written.dtype.kind in "OU" else matrix.written


def _whole_numbers(matrix: Matrix) -> NDArray[np.int16]:
    """The entries as small integers. Any other entry is refused."""
    metadata.check_data_labels(matrix.column_labels)
    written = matrix.written
    check_bytes_cost(written.nbytes + 3 * written.size)
    values: NDArray[Any] = written
    if written.dtype.kind in "OU":
        texts = list(map(str, written.flat))
        numbers = {entry: _whole_or_nan(entry) for entry in set(texts)}
        values = np.fromiter(map(numbers.__getitem__, texts), np.float32).reshape(written.shape)
    with np.errstate(invalid="ignore"):
        result = values.astype(np.int16)
    if (wrong := result != values).any():
        row, column = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
        raise InputError(
            f"{matrix.row_name(row)} has {quoted(str(written[row, column]))} in column {column + 1}, "
            "but a unit's value is a small whole number. Binarise the data first"
        )
    return result


def _whole_or_nan(entry: str) -> float:
    try:
        value = exact(entry)
    except InputError:
        return np.nan
    nearest = float(value) if abs(value) <= _LARGEST_VALUE else np.nan
    return nearest if nearest.is_integer() and value == int(nearest) else np.nan
