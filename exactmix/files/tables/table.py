"""A matrix in CSV, TSV or plain columns, with or without a title and labels.

Labels that are numbers are the hard case. They count as labels only on evidence, and a table that could be
read both ways is refused.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from exactmix.budget import Cost
from exactmix.errors import InputError, quoted
from exactmix.files.options import DecimalMark
from exactmix.files.source import check_text_cost
from exactmix.files.tables import cells
from exactmix.files.tables.cells import DELIMITERS, TableRow, find_delimiter, split_rows
from exactmix.files.tables.matrix import Matrix

_CELL_COST = Cost(6e-7, 110)
_COMMA_DECIMAL = re.compile(r"([-+]?[0-9]+)(?:,([0-9]+(?:[eE][-+]?[0-9]+)?%?))?")


@dataclass(frozen=True)
class Expected:
    """What the reader knows of the matrix: that it is `square`, or that every entry is one of `values`."""

    square: bool = False
    values: Collection[int] | None = None

    def excludes(self, numerals: Iterable[str]) -> bool:
        """Whether one of these whole numbers cannot be an entry."""
        return self.values is not None and any(int(numeral) not in self.values for numeral in numerals)


def parse_table(text: str, notes: list[str], expected: Expected, decimal: DecimalMark | None) -> Matrix:
    """The matrix in `text`, with its labels and the line of each row."""
    delimiter = find_delimiter(text, decimal)
    check_text_cost(text, _CELL_COST)
    rows = _without_margins(split_rows(text, delimiter))
    if delimiter == "," and decimal is None and expected == Expected():
        _check_for_decimal_commas(rows, notes)
    header, body = _split_header(rows, expected, notes)
    if header and expected.square:  # pandas leaves the cells of a state with no moves empty.
        body = [row for row in body if len(row.cells) > 1 or row.cells[0] not in header.cells[1:]] or body
    labelled = _has_index(header, body, expected)
    first = 1 if labelled else 0  # The first column of numbers.
    if expected.values is not None:
        _refuse_gaps(body, first)
    width = _common_width(body)
    column_labels = None if header is None else _column_labels(header, body[0], labelled)
    _refuse_totals(body[-1].line, body[-1].cells[0])
    shape = len(body), width - first

    def place(index: int) -> str:
        return f"line {body[index // shape[1]].line}, column {index % shape[1] + first + 1}"

    written = list(chain.from_iterable(row.cells[first:] for row in body))
    texts, rounded, mark = cells.read_numbers(written, place, delimiter, decimal)
    found = [f"a table of {shape[0]} by {shape[1]} numbers separated by {DELIMITERS[delimiter]}"]
    if mark == "comma":
        found.append("with decimal commas")
    if header:
        found.append(f"a header on line {header.line}")
    if labelled:
        found.append("labels in the first column")
    notes.append("found " + ", ".join(found))
    row_labels = [cells.unguarded(row.cells[0]) for row in body] if labelled else None
    entries = np.fromiter(texts, dtype=object, count=len(texts)).reshape(shape)
    corner = header.cells[0] if header and labelled and len(header.cells) == width else ""
    lines = [row.line for row in body]
    return Matrix(entries, row_labels, column_labels, lines, rounded=rounded, corner=corner)


def _check_for_decimal_commas(rows: list[TableRow], notes: list[str]) -> None:
    """Refuse, or add a note, if two columns of whole numbers may be one column with decimal commas."""
    numeric = [row for row in rows if any(map(cells.is_number, row.cells))]
    parts = []
    for row in numeric:
        if (
            len(row.cells) > 2
            or row.opens_quoted
            or not (found := _COMMA_DECIMAL.fullmatch(",".join(row.cells)))
        ):
            return
        parts.append(found)
    heading = [row.cells for row in rows if row.line < numeric[0].line][-1:]
    if not any(found[2] for found in parts) or any(len(names) == 2 for names in heading):
        return
    if any(found[2] is None or found[1][0] == "-" or len(found[2]) > 1 for found in parts) or (
        any(found[1] == "0" and found[2] > "1" for found in parts)
        or any(" " not in names[0] for names in heading)
    ):
        shown = next(found[0] for found in parts if found[2])
        raise InputError(
            f"{quoted(shown)} may be two numbers, or one with a decimal comma. "
            "Give --decimal point for two columns, or --decimal comma for one"
        )
    notes.append("the commas were taken to separate two columns; for one column give --decimal comma")


def _column_labels(header: TableRow, first: TableRow, labelled: bool) -> list[str]:
    width = len(first.cells)
    _refuse_totals(header.line, header.cells[-1])
    count = width - 1 if labelled else width
    if len(header.cells) not in (count, width):
        raise InputError(
            f"line {header.line}: the header has {len(header.cells)} cells, but line {first.line} has {width}"
        )
    names = header.cells[-count:]
    if labelled and not names[0]:
        raise InputError(f"line {header.line}: the rows have more than one column of labels. Keep one")
    return list(map(cells.unguarded, names))


def _refuse_totals(line: int, label: str) -> None:
    if cells.names_totals(label):
        raise InputError(f"line {line}: {quoted(label)} looks like totals. Remove them, or rename it")


def _refuse_gaps(body: list[TableRow], first: int) -> None:
    """Refuse an example that lacks a value, which is not the same as a value of 0."""
    width = max(len(row.cells) for row in body)
    for row in body:
        filled = row.cells + [""] * min(row.blanks_after, width - len(row.cells))
        if gaps := [
            cell for cell in set(filled[first:]) if not (cells.is_number(cell) or cells.is_label(cell))
        ]:
            column = min(filled.index(gap, first) for gap in gaps)
            raise InputError(
                f"line {row.line}, column {column + 1}: the value is missing, and an example needs one for "
                "every unit. Fill it in, or delete the line"
            )


def _common_width(body: list[TableRow]) -> int:
    """The number of cells in each row. A row that differs from most is refused."""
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


# Which rows and columns are no part of the matrix: titles, remarks, the header and the index

_MAX_TITLE_ROWS = 40
_WHOLE = re.compile("-?[0-9]{1,18}")
_INDEX_NAME = re.compile(r"(.*[ _.])?(id|idx|index|pixel|unit|row|name|label)|Unnamed: 0", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?[0-9]*[.,eE][-+0-9eE]+")
# A program that writes 3.0, or this many digits, would not write a weight as a bare 1.
_WRITTEN_BY_A_PROGRAM = re.compile(r"[.,]0+$|[1-9][0-9.,]{7}")


def _without_margins(rows: list[TableRow]) -> list[TableRow]:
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


def _split_header(
    rows: list[TableRow], expected: Expected, notes: list[str]
) -> tuple[TableRow | None, list[TableRow]]:
    """The header, if there is one, and the rows of numbers. Text above and below them is skipped."""
    end = len(rows)
    while _is_text_row(rows[end - 1]):
        end -= 1
    start = next((i for i in range(min(end, _MAX_TITLE_ROWS)) if _is_header(rows[:end], i, expected)), None)
    header = None
    if start is None:
        first = start = next(i for i in range(end) if not _is_text_row(rows[i]))
    else:
        header, first = rows[start], start + 1
    for row in [*rows[:start], *rows[end:]][:5]:
        notes.append(f"skipped the text on line {row.line}: {quoted(' '.join(row.cells))}")
    return header, rows[first:end]


def _has_index(header: TableRow | None, body: list[TableRow], expected: Expected) -> bool:
    """Whether the first column labels the rows."""
    column, width = [row.cells[0] for row in body], len(body[0].cells)
    if width == 1:
        return False
    if header and (not header.cells[0] or len(header.cells) == width - 1):
        _refuse_missing_first_value(header, column, expected)
        return True
    if 2 * sum(map(cells.is_label, column)) > len(column) or _has_quoted_index(body):
        return True
    if header and cells.is_label(header.cells[0]) and all(map(cells.is_number, header.cells[1:])):
        return True
    if expected.square:
        named = header is not None and _label_keys(header.cells[1:]) == _label_keys(column)
        return width == len(body) + 1 and (named or (_counts_up(column) and len(body) > 1))
    if not _could_be_labels(column):
        return False
    is_named_as_index = header is not None and _first_name_is_an_index(header.cells)
    if expected.values is not None:
        return expected.excludes(column) and (is_named_as_index or (_counts_up(column) and len(column) > 2))
    return _has_index_of_weights(header, body, is_named_as_index)


def _refuse_missing_first_value(header: TableRow, column: list[str], expected: Expected) -> None:
    """Refuse data whose first example lacks its first value, and so looks like a header above an index.

    An index has no repeats, which tells the two apart.
    """
    numerals = [*filter(None, header.cells), *column]
    if expected.values is None or len(set(column)) == len(column) or not all(map(_WHOLE.fullmatch, numerals)):
        return
    if not expected.excludes(numerals):
        raise InputError(
            f"line {header.line} lacks a value. If it is a header, put names such as x1, x2 in it"
        )


def _has_index_of_weights(header: TableRow | None, body: list[TableRow], is_named_as_index: bool) -> bool:
    """Whether a first column of distinct whole numbers is an index. Any number could be a weight."""
    column = [row.cells[0] for row in body]
    if header and len(set(map(_without_digits, header.cells))) == 1:
        return False
    are_floats, by_a_program = _are_floats(_sample_cells(body, 1)), _were_written_by_a_program(body, 1)
    numbered = _counts_up(column) and len(column) > (1 if column[0] == "0" else 2)
    if (is_named_as_index and are_floats) or (numbered and by_a_program):
        return True
    rises = len(column) > 2 and column == sorted(column, key=int)
    if numbered or is_named_as_index or by_a_program or (are_floats and (header or rises)):
        raise InputError(
            f"the first column ({_first_few(column)}) may be an index or a "
            "column of numbers. Remove it or leave its header empty, or else write its numbers as 1.0, 2.0"
        )
    return False


def _is_text_row(row: TableRow) -> bool:
    """Whether `row` is a title or a remark, and cannot be a row of numbers with a fault in it."""
    filled = [cell for cell in row.cells if cell]
    return not cells.is_number(filled[0]) and all(map(cells.is_label, filled[1:] or filled))


def _is_header(rows: list[TableRow], index: int, expected: Expected) -> bool:
    """Whether `rows[index]` names the columns, with only a title above and numbers below."""
    row, body, width = rows[index], rows[index + 1 :], len(rows[-1].cells)
    if not body or _is_text_row(body[0]) or not all(_is_title(above, width) for above in rows[:index]):
        return False
    if _is_text_row(row):
        return _text_is_header(row, body, expected)
    if not cells.is_number(row.cells[0]) or len(row.cells) == width - 1:
        return _names_follow_a_corner(row, body, expected)
    return len(row.cells) == width and _numbers_are_header(row, body, expected)


def _is_title(row: TableRow, width: int) -> bool:
    is_short = len(row.cells) < width and (cells.is_label(row.cells[0]) or len(row.cells) == 1)
    return is_short or _is_text_row(row)


def _text_is_header(row: TableRow, body: list[TableRow], expected: Expected) -> bool:
    """Whether a row of text names the columns of `body`, and is not a title."""
    below, width, column = body[0].cells, len(body[-1].cells), [each.cells[0] for each in body]
    if _label_keys(row.cells[1:] if len(row.cells) == width else row.cells) == _label_keys(column):
        return True
    if not below[0] and _counts_up(below[1:]):  # As pandas heads its columns, or numbers with one missing.
        return len(row.cells) == width and not expected.square
    if len(row.cells) == width - 1 == 1:  # A lone cell above labelled rows may be a title.
        return len(body) == 1 and expected.square
    if len(row.cells) == width - 1:
        is_indexed = _could_be_labels(column) and _are_floats(_sample_cells(body, 1))
        is_numbered = _counts_up(column)
        is_square = expected.square and len(body) == width - 1
        return cells.is_label(below[0]) or is_square or is_numbered or is_indexed or _has_quoted_index(body)
    return width <= len(row.cells) <= width + body[0].blanks_after


def _names_follow_a_corner(row: TableRow, body: list[TableRow], expected: Expected) -> bool:
    """Whether numbers name the columns, after a corner that is empty, missing or the name of the index."""
    width, column = len(body[-1].cells), [each.cells[0] for each in body]
    has_corner = len(row.cells) == width
    names = row.cells[1:] if has_corner else row.cells
    if len(names) != width - 1 or len(set(names)) < len(names):
        return False
    if len(names) == len(body) and _label_keys(names) == _label_keys(column):
        return True
    if not has_corner:
        return (_counts_up(names) and len(names) == len(body)) or (
            row.closes_quoted and _has_quoted_index(body)
        )
    corner = row.cells[0]
    if corner and (not cells.is_label(corner) or any(map(cells.is_label, column))):
        return False
    if expected.square:
        return _counts_up(names) or not _label_keys(names).isdisjoint(_label_keys(column))
    return _counts_up(names) or (_could_be_labels(names) and _are_floats(_sample_cells(body, 1)))


def _numbers_are_header(row: TableRow, body: list[TableRow], expected: Expected) -> bool:
    """Whether a full row of numbers names the columns, as pandas does with 0, 1, 2."""
    names = row.cells
    if not _could_be_labels(names):
        return False
    if row.opens_quoted and row.closes_quoted and not any(each.closes_quoted for each in body):
        return True
    if expected.square:
        return len(body) == len(names) > 1 and (_counts_up(names) or _are_floats(_sample_cells(body, 0)))
    by_a_program = _were_written_by_a_program(body, 0)
    numbered = _counts_up(names) and (names[0] == "0" or len(names) > 2)
    if numbered and (by_a_program or expected.excludes(names)):
        return True
    if numbered or (by_a_program and expected.values is None):
        raise InputError(
            f"line {row.line} ({_first_few(names)}) may be a header, as pandas "
            "writes one, or a row of numbers. Put names such as x1, x2 in its place if it is a header, "
            "and above it if it is not"
        )
    return False


def _first_few(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 3 else [*names[:3], "…"])


def _has_quoted_index(body: list[TableRow]) -> bool:
    """Whether the rows are labelled as R labels them, with quotes around the labels and not the numbers."""
    return all(row.opens_quoted and not row.closes_quoted and _WHOLE.fullmatch(row.cells[0]) for row in body)


def _first_name_is_an_index(names: list[str]) -> bool:
    """Whether the first name is usual for an index, or differs from numbered others, as in `cell, h1, h2`."""
    stems = set(map(_without_digits, names[1:]))
    if _INDEX_NAME.fullmatch(names[0]):
        return True
    return len(stems) == 1 and stems.isdisjoint([_without_digits(names[0]), names[1]])


def _without_digits(name: str) -> str:
    return re.sub("[0-9]+", "#", name)


def _could_be_labels(numerals: list[str]) -> bool:
    return all(map(_WHOLE.fullmatch, numerals)) and len(set(numerals)) == len(numerals)


def _counts_up(labels: list[str]) -> bool:
    """Whether the labels are 0, 1, 2, … or 1, 2, 3, …."""
    return any(labels == [str(first + i) for i in range(len(labels))] for first in (0, 1))


def _label_keys(labels: list[str]) -> set[str]:
    return set(map(cells.label_key, labels))


def _sample_cells(body: list[TableRow], skip: int) -> Iterator[str]:
    """Some of the cells to the right of the first `skip` columns."""
    return (cell for row in body[:100] for cell in row.cells[skip : skip + 100])


def _are_floats(numerals: Iterable[str]) -> bool:
    return all(map(_FLOAT.fullmatch, numerals))


def _were_written_by_a_program(body: list[TableRow], skip: int) -> bool:
    return _are_floats(_sample_cells(body, skip)) and any(
        map(_WRITTEN_BY_A_PROGRAM.search, _sample_cells(body, skip))
    )
