"""A matrix in CSV, TSV or plain columns, with or without a title and labels."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from exactmix.errors import InputError, quoted
from exactmix.files import cells
from exactmix.files.limits import MAX_NUMBERS, MAX_SIDE, require_at_most
from exactmix.files.matrix import Matrix
from exactmix.files.options import DecimalMark
from exactmix.files.source import located

_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_EXCEL_HINT = re.compile(r'\s*"?sep=([\t;|,])"?[\t;|,]*\n', re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)|% |//")  # Not a spreadsheet's #DIV/0! or #N/A.
_SAMPLE_ROWS = 40
_SAMPLE_CHARACTERS = 2**18


class _Row(NamedTuple):
    line: int
    cells: list[str]
    blanks_after: int = 0


def parse_table(text: str, notes: list[str], *, square: bool, decimal: DecimalMark | None) -> Matrix:
    """Find the matrix in `text`. That it must be `square` tells numeric labels from entries."""
    if hint := _EXCEL_HINT.match(text):
        delimiter, text = hint[1], "\n" * hint[0].count("\n") + text[hint.end() :]
    else:
        delimiter = _find_delimiter(text, decimal)
    require_at_most(text.count("\n"), MAX_SIDE, "lines")
    if delimiter == " ":
        text = re.sub(r"[^\S\n]{2,}|[^\S\n ]", " ", text)
    require_at_most(text.count(delimiter), MAX_NUMBERS + MAX_SIDE, "cells")
    rows = list(_rows(text, delimiter))
    header, body = _split_header(_without_margins(rows), notes, square)
    labelled = _has_row_labels(header, body, square)
    width = _common_width(body)
    for line, label in [
        (body[-1].line, body[-1].cells[0]),
        *([(header.line, header.cells[-1])] if header else []),
    ]:
        if cells.names_totals(label):
            raise InputError(f"line {line}: {quoted(label)} looks like totals. Remove them, or rename it")
    column_labels = None
    if header:
        if len(header.cells) not in (width - labelled, width):
            raise InputError(
                f"line {header.line}: the header has {len(header.cells)} cells, "
                f"but line {body[0].line} has {width}"
            )
        column_labels = [cells.unguarded(cell) for cell in header.cells[labelled - width :]]
    entries, mark = _entries(body, int(labelled), delimiter, decimal)
    found = [
        f"a table of {len(body)} by {width - labelled} numbers separated by " + _DELIMITERS[delimiter],
        *(["with decimal commas"] if mark == "comma" else []),
        *([f"a header on line {header.line}"] if header else []),
        *(["labels in the first column"] if labelled else []),
    ]
    notes.append("found " + ", ".join(found))
    row_labels = [cells.unguarded(row.cells[0]) for row in body] if labelled else None
    return Matrix(np.array(entries, dtype=object), row_labels, column_labels, [row.line for row in body])


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    """The rows that are neither blank nor comments, without empty cells at their ends."""
    lines = ("\n" if _COMMENT.match(line.lstrip(" ")) else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            row = [cell.strip() for cell in raw]
            while row and not row[-1]:
                row.pop()
            if row and not all(re.fullmatch(r":?[-=]{3,}:?|", cell) for cell in row):
                yield _Row(reader.line_num, row, len(raw) - len(row))
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Is a quote left open?") from None


def _find_delimiter(text: str, decimal: DecimalMark | None) -> str:
    """The delimiter that leaves the most digits standing in cells that are numbers."""
    sample = text.lstrip()[:_SAMPLE_CHARACTERS]

    def digits_in_numbers(delimiter: str) -> int:
        try:
            spaced = sample.replace("\t", " ") if delimiter == " " else sample
            rows = [row.cells[:200] for row in islice(_rows(spaced, delimiter), _SAMPLE_ROWS)]
        except InputError:
            return 0
        numbers = (cell for row in rows if len(row) > 1 for cell in row if _is_one_number(cell))
        return sum(character.isnumeric() for cell in numbers for character in cell)

    scores = {each: digits_in_numbers(each) for each in _DELIMITERS if each in sample}
    if decimal == "comma" and '"' not in sample:
        scores.pop(",", None)
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return ";" if decimal == "comma" or ";" in sample else ","


def _is_one_number(cell: str) -> bool:
    several = re.search(r"[0-9.%] +[-+]?(?![0-9]{3}\b)[0-9.]|,$|^,|, ", cell)
    return cells.is_number(cell) and not several


def _without_margins(rows: list[_Row]) -> list[_Row]:
    """Drop the empty columns on the left of a table that does not begin in the first."""
    indents = [
        next(column for column, cell in enumerate(row.cells) if cell)
        for row in rows
        if any(map(cells.is_number, row.cells))
    ]
    if not indents:
        raise InputError("found no numbers in it")
    margin = min(indents)
    trimmed = (row._replace(cells=row.cells[margin:]) for row in rows) if margin else rows
    return [row for row in trimmed if row.cells]


def _split_header(rows: list[_Row], notes: list[str], square: bool) -> tuple[_Row | None, list[_Row]]:
    """Set aside the lines of text above and below the numbers, and pick out the header."""
    end = len(rows)
    while _is_prose(rows[end - 1]):
        end -= 1
    start = next((i for i in range(end) if _is_header(rows, i, end, square)), None)
    header = None
    if start is None:
        first = start = next(i for i in range(end) if not _is_prose(rows[i]))
    else:
        header, first = rows[start], start + 1
    for row in [*rows[:start], *rows[end:]][:5]:
        notes.append(f"skipped the text on line {row.line}: {quoted(' '.join(row.cells))}")
    return header, rows[first:end]


def _is_prose(row: _Row) -> bool:
    """Whether `row` is a title or a remark, and cannot be a row of numbers with a fault in it."""
    filled = [cell for cell in row.cells if cell]
    return not cells.is_number(filled[0]) and all(map(cells.is_label, filled[1:] or filled))


def _is_header(rows: list[_Row], index: int, end: int, square: bool) -> bool:
    """Whether `rows[index]` names the columns, with only a title above and numbers below."""
    if index + 1 >= end or index > _SAMPLE_ROWS or _is_prose(rows[index + 1]):
        return False
    row, width, count = rows[index].cells, len(rows[end - 1].cells), end - index - 1
    for above in rows[:index]:
        is_short_remark = (cells.is_label(above.cells[0]) or len(above.cells) == 1) and len(
            above.cells
        ) < width
        if not (_is_prose(above) or is_short_remark):
            return False
    names = row[1:] if len(row) == width else row
    if not cells.is_number(row[0]) or len(row) == width - 1:
        if len(names) == count and set(names) == {r.cells[0] for r in rows[index + 1 : end]}:
            return True
        if _counts_up(names) and (not row[0] or len(row) == width - 1 == count):
            return True
    if _is_prose(rows[index]):
        below = rows[index + 1].cells
        if not below[0] and _counts_up(below[1:]):
            return False
        if len(row) == width - 1 == 1:  # A lone cell above labelled rows may be a title.
            return count == 1 and square
        if len(row) == width - 1:
            return cells.is_label(below[0]) or count == width - 1 or below[0] in ("0", "1")
        return width <= len(row) <= width + rows[index + 1].blanks_after
    if _counts_up(row) and len(row) == width > 1:
        if square:
            return count == width
        if width > 2:
            raise InputError(
                f"line {rows[index].line} counts up, and may be a header or a row of numbers. "
                "Remove it or give the columns names, or else write its numbers as 1.0, 2.0"
            )
    return False


def _counts_up(labels: list[str]) -> bool:
    return any(labels == [str(first + i) for i in range(len(labels))] for first in (0, 1))


def _has_row_labels(header: _Row | None, body: list[_Row], square: bool) -> bool:
    column, width = [row.cells[0] for row in body], len(body[0].cells)
    if width == 1:
        return False
    if header and (not header.cells[0] or len(header.cells) == width - 1):
        return True
    if 2 * sum(map(cells.is_label, column)) > len(column):
        return True
    if square:
        named = header is not None and set(header.cells[1:]) == set(column)
        return width == len(body) + 1 and (named or (_counts_up(column) and len(body) > 1))
    if len(column) > 2 and _counts_up(column):
        raise InputError(
            "the first column counts up, and may be an index or a column of numbers. "
            "Remove it or leave its header empty, or else write its numbers as 1.0, 2.0"
        )
    return False


def _common_width(body: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in body)
    width = max(widths, key=lambda each: (widths[each], each))
    usual = next(row for row in body if len(row.cells) == width)
    for row in body:
        if len(row.cells) != width:
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells, but line {usual.line} has {width}. "
                "Every row needs the same number, with 0 written out"
            )
    return width


def _entries(
    body: list[_Row], skip: int, delimiter: str, decimal: DecimalMark | None
) -> tuple[list[list[str]], DecimalMark]:
    def place(cell: str) -> str:
        row = next(row for row in body if cell in row.cells[skip:])
        return f"line {row.line}, column {row.cells.index(cell, skip) + 1}"

    distinct = dict.fromkeys(cell for row in body for cell in row.cells[skip:])
    numbers = {cell: cells.plain(cell.removeprefix("'")) for cell in distinct}
    for cell, number in numbers.items():
        if not cells.is_number(number):
            fault = f"{quoted(cell)} is not a number" if cell else "it is empty. Write 0 for zero"
            raise InputError(f"{place(cell)}: {fault}")
    mark = decimal or cells.decimal_mark(numbers.values(), delimiter)
    for cell, number in numbers.items():
        try:
            numbers[cell] = cells.spelled_plainly(number, mark)
        except InputError:
            with located(place(cell)):
                raise
    return [[numbers[cell] for cell in row.cells[skip:]] for row in body], mark
