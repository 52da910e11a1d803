"""Matrix Market files. SciPy's reader would round the entries to floats and drop the comments."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from exactmix.certified.parse import exact
from exactmix.errors import InputError, quoted
from exactmix.files import cells
from exactmix.files.costs import EDGE_WORD, require_text
from exactmix.files.json_text import parse_json
from exactmix.files.limits import MAX_LINES, MAX_NUMBERS, require_at_most, require_shape
from exactmix.files.matrix import Matrix
from exactmix.files.options import DecimalMark
from exactmix.files.source import located, whole_number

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
    require_text(content, EDGE_WORD)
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
    matrix = _gathered((height, width), list(entries), symmetry, notes, decimal)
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
    height, width = shape
    below = int(symmetry == "skew-symmetric")
    columns = [range(0 if symmetry == "general" else j + below, height) for j in range(width)]
    places = ((row, column) for column, rows in enumerate(columns) for row in rows)
    for line, words in _take(lines, sum(map(len, columns)), 1):
        yield line, *next(places), words[0]


def _gathered(
    shape: tuple[int, int],
    entries: list[tuple[int, int, int, str]],
    symmetry: str,
    notes: list[str],
    decimal: DecimalMark | None,
) -> Matrix:
    places = [(row, column) for _, row, column, _ in entries]
    words = [word for *_, word in entries]
    values = cells.read_numbers(words, lambda k: f"line {entries[k][0]}", " ", decimal).texts
    given = set(places) if symmetry != "general" else set()
    for (line, row, column, _), value in zip(entries, list(values), strict=True) if given else ():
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
