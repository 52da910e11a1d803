"""A matrix in CSV, TSV or plain columns, with or without a title and labels."""

import re
from collections import Counter
from itertools import chain

import numpy as np

from exactmix.errors import InputError, quoted
from exactmix.files import cells
from exactmix.files.costs import CELL, require_text
from exactmix.files.delimited import DELIMITERS, TableRow, find_delimiter, split_rows
from exactmix.files.headings import Expected, has_index, split_header, without_margins
from exactmix.files.matrix import Matrix
from exactmix.files.options import DecimalMark

_COMMA_DECIMAL = re.compile(r"([-+]?[0-9]+)(?:,([0-9]+(?:[eE][-+]?[0-9]+)?%?))?")


def parse_table(text: str, notes: list[str], expected: Expected, decimal: DecimalMark | None) -> Matrix:
    """Find the matrix in `text`."""
    delimiter = find_delimiter(text, decimal)
    require_text(text, CELL)
    rows = without_margins(split_rows(text, delimiter))
    if delimiter == "," and decimal is None and expected == Expected():
        _question_the_commas(rows, notes)
    header, body = split_header(rows, expected, notes)
    if header and expected.square:  # pandas leaves the cells of a state with no moves empty.
        body = [row for row in body if len(row.cells) > 1 or row.cells[0] not in header.cells[1:]] or body
    labelled = has_index(header, body, expected)
    width = _common_width(body)
    column_labels = None if header is None else _column_labels(header, body[0], labelled)
    _refuse_totals(body[-1].line, body[-1].cells[0])
    shape = len(body), width - labelled

    def place(index: int) -> str:
        return f"line {body[index // shape[1]].line}, column {index % shape[1] + labelled + 1}"

    written = list(chain.from_iterable(row.cells[labelled:] for row in body))
    texts, rounded, mark = cells.read_numbers(written, place, delimiter, decimal)
    found = [
        f"a table of {len(body)} by {width - labelled} numbers separated by {DELIMITERS[delimiter]}",
        *(["with decimal commas"] if mark == "comma" else []),
        *([f"a header on line {header.line}"] if header else []),
        *(["labels in the first column"] if labelled else []),
    ]
    notes.append("found " + ", ".join(found))
    row_labels = [cells.unguarded(row.cells[0]) for row in body] if labelled else None
    entries = np.fromiter(texts, dtype=object, count=len(texts)).reshape(shape)
    corner = header.cells[0] if header and labelled and len(header.cells) == width else ""
    lines = [row.line for row in body]
    return Matrix(entries, row_labels, column_labels, lines, rounded=rounded, corner=corner)


def _question_the_commas(rows: list[TableRow], notes: list[str]) -> None:
    """Two columns of whole numbers may be one column with decimal commas."""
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
    if len(header.cells) not in (width - labelled, width):
        raise InputError(
            f"line {header.line}: the header has {len(header.cells)} cells, but line {first.line} has {width}"
        )
    names = header.cells[labelled - width :]
    if labelled and not names[0]:
        raise InputError(f"line {header.line}: the rows have more than one column of labels. Keep one")
    return list(map(cells.unguarded, names))


def _refuse_totals(line: int, label: str) -> None:
    if cells.names_totals(label):
        raise InputError(f"line {line}: {quoted(label)} looks like totals. Remove them, or rename it")


def _common_width(body: list[TableRow]) -> int:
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
