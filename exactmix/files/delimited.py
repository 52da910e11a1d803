"""From text to rows of cells: the delimiter, quotes, comments and blank lines."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from exactmix.errors import InputError
from exactmix.files.cells import is_number
from exactmix.files.limits import MAX_LINES, MAX_NUMBERS, require_at_most
from exactmix.files.options import DecimalMark

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_EXCEL_HINT = re.compile(r'\s*"?sep=([\t;|,])"?[\t;|,]*\n', re.IGNORECASE)
_COMMENT = re.compile(r" *(?:#(?![A-Z/0]+[!?]|N/A)|% |//)")  # Not a spreadsheet's #DIV/0! or #N/A.
_HASHED = re.compile(r'#\w+(?=[\t;|, "]|$)')
_HASHED_HEADER = re.compile(r" *#\w+[\t;|, ]+#\w")
_RULE = re.compile(r":?[-=]{3,}:?|")
_SAMPLE_ROWS = 40
_SAMPLE_CHARACTERS = 2**16


class TableRow(NamedTuple):
    """The cells of one line, without the empty ones at its end."""

    line: int
    cells: list[str]
    blanks_after: int = 0
    opens_quoted: bool = False
    closes_quoted: bool = False


def find_delimiter(text: str, decimal: DecimalMark | None) -> str:
    """The one that Excel's hint names, or else the one that leaves the most digits in numbers."""
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    sample = text.lstrip()[:_SAMPLE_CHARACTERS]

    def digits_in_numbers(delimiter: str) -> int:
        try:
            rows = [row.cells[:200] for row in islice(_rows(sample, delimiter), _SAMPLE_ROWS)]
        except InputError:
            return 0
        numbers = (cell for row in rows if len(row) > 1 for cell in row if _is_one_number(cell))
        return sum(character.isnumeric() for cell in numbers for character in cell)

    scores = {each: digits_in_numbers(each) for each in DELIMITERS if each in sample}
    if decimal == "comma" and '"' not in sample:
        scores.pop(",", None)
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return ";" if decimal == "comma" or ";" in sample else ","


def split_rows(text: str, delimiter: str) -> list[TableRow]:
    """The rows that are neither blank nor comments."""
    if hint := _EXCEL_HINT.match(text):
        text = "\n" * hint[0].count("\n") + text[hint.end() :]
    require_at_most(text.count("\n"), MAX_LINES, "lines")
    rows, count = [], 0
    for row in _rows(text, delimiter):
        count += len(row.cells)
        require_at_most(count, MAX_NUMBERS + MAX_LINES, "cells")
        rows.append(row)
    return rows


def _rows(text: str, delimiter: str) -> Iterator[TableRow]:
    lines = _without_comments(text.split("\n"))
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    for number, raw in _split(lines, delimiter):
        row = list(map(str.strip, raw))
        while row and not row[-1]:
            row.pop()
        if not all(map(_RULE.fullmatch, row)):
            line = lines[number - 1].strip(delimiter + " ")
            yield TableRow(number, row, len(raw) - len(row), line[:1] == '"', line[-1:] == '"')


def _split(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if not any('"' in line for line in lines):  # Five times as fast as csv.
        yield from enumerate((line.split(delimiter) for line in lines), start=1)
        return
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            yield reader.line_num, raw
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Is a quote left open?") from None


def _without_comments(lines: list[str]) -> list[str]:
    """`#1` is a label where the header has it too, or where the rows do not begin with numbers."""
    top = [line for line in lines[:_SAMPLE_ROWS] if not _COMMENT.match(line) or _HASHED_HEADER.match(line)]
    named = {label for line in top for label in _HASHED.findall(line)}
    has_bare_rows = any(re.match(r" *[-+]?[.0-9]+[\t;|, ]", line) for line in top)

    def is_label(line: str) -> bool:
        found = _HASHED.match(line.lstrip(" "))
        return found is not None and (found[0] in named or (found[0][1:].isdigit() and not has_bare_rows))

    return ["" if _COMMENT.match(line) and not is_label(line) else line for line in lines]


def _is_one_number(cell: str) -> bool:
    several = re.search(r"[0-9.%] +[-+]?(?![0-9]{3}\b)[0-9.]|,$|^,|, ", cell)
    return is_number(cell) and not several
