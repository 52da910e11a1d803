"""The cells of a table, as people and spreadsheets write them: how to split them, and what each holds."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.errors import InputError, quoted
from exactmix.files.options import DecimalMark
from exactmix.files.source import (
    MAX_LINES,
    MAX_NUMBERS,
    archive_names,
    check_cost,
    damaged,
    is_archive,
    open_archive,
    read_member,
    require_at_most,
    rust_errors,
)

# From a cell to a number or a label

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-")
    | dict.fromkeys("\u200b\u200e\u200f\u2060", "")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full-width forms.
    | {"\u2044": "/", "\u2019": "'"}
)
_VULGAR_FRACTION = re.compile("-?[\u00bc-\u00be\u2150-\u215e]")
_NUMBER = re.compile(
    r"(?=[^0-9]*[0-9])(?:[-+*/(). ,'%0-9]|(?<=[0-9.])[eEdD](?=[-+]?[0-9])"
    r"|(?:log|exp|sqrt|a?tanh|cosh|sinh)\()++"
)
# Fortran drops the E before an exponent of three digits.
_FORTRAN = re.compile(r"([-+]?[0-9]?\.[0-9]{3,})([-+][1-9][0-9]{2})")
_NUMERAL = r"[0-9.,]++(?:[eE][-+]?[0-9]++)?+%?"
_RANGE_OR_DATE = re.compile(
    rf"[-+]?{_NUMERAL}(?: ?[-+] ?-?{_NUMERAL})++|{_NUMERAL} ?\+|[0-9]++(?:/[0-9]++){{2}}"
    r"|[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}"
)
# These are sums, such as 1-0.3 or 0.5+1e-9, although they look like ranges.
_PLAIN_ARITHMETIC = re.compile(r"1(?: ?- ?0?[.,][0-9]+)+|[0-9.,]+(?: ?[-+] ?[0-9.,]+[eE]-[0-9]+)+")
_MISSING_VALUE = re.compile(r"[-+]?(nan|inf|infinity|\u221e)|#?n/?a|null|none|#.+[!?]|[-?]", re.I)
_GROUPED = {
    "point": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[, '][0-9]{3})+(?:\.[0-9]*)?"),
    "comma": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[. '][0-9]{3})+(?:,[0-9]*)?"),
}
_POINTED = re.compile(r"-?[0-9]+\.[0-9]*(?:e[-+]?[0-9]+)?")
_PERCENTAGE = re.compile(r"([-+]?[0-9.]+)(?:[eE]([-+]?[0-9]{1,9}))? ?%")
_TOTALS = re.compile(r"(grand )?totals?|sum|all", re.IGNORECASE)
_FORMULA_START = tuple("=+-@'\t\r\n #")
_MAX_PLAIN_LENGTH = 100
_SPELLING_COST = Cost(5e-6, 250)  # For a cell that is not a plain decimal.


class ParsedCells(NamedTuple):
    """Cells as text that `exact` reads, their floats if all are plain decimals, and their decimal mark."""

    texts: list[str]
    rounded: NDArray[np.float64] | None
    mark: DecimalMark


def read_numbers(
    written: list[str], place: Callable[[int], str], delimiter: str, decimal: DecimalMark | None
) -> ParsedCells:
    """The numbers in these cells. `place` gives the position of a cell from its index, for a refusal."""
    may_group = decimal == "comma" or (decimal is None and delimiter == ";")
    if not may_group and (rounded := plain_floats(written)) is not None:
        return ParsedCells(written, rounded, "point")
    distinct = dict.fromkeys(written)
    check_cost(len(distinct), _SPELLING_COST)
    numbers = {cell: plain(cell.removeprefix("'")) for cell in distinct}
    for cell, number in numbers.items():
        if not is_number(number):
            fault = why_no_number(cell) if cell else "it is empty. Write 0 for zero"
            raise InputError(f"{place(written.index(cell))}: {fault}")
    mark = decimal or _decimal_mark(numbers.values(), delimiter)
    for cell, number in numbers.items():
        try:
            numbers[cell] = spelled_plainly(number, mark)
        except InputError as error:
            raise InputError(f"{place(written.index(cell))}: {error}") from None
    return ParsedCells(list(map(numbers.__getitem__, written)), None, mark)


def plain_floats(written: list[str]) -> NDArray[np.float64] | None:
    """The correctly rounded values, if every cell is a short decimal with nothing else in it."""
    letters = "".join(written).encode(errors="replace").translate(None, b"0123456789.eE+-")
    if letters or max(map(len, written), default=0) > _MAX_PLAIN_LENGTH:
        return None
    try:
        return np.fromiter(map(float, written), np.float64, len(written))
    except ValueError:
        return None


def plain(cell: str) -> str:
    """`cell` with ordinary minus signs and spaces, and without a spreadsheet's marks for text."""
    if not cell.isascii():
        cell = cell.translate(_TYPOGRAPHY).strip()
        if _VULGAR_FRACTION.fullmatch(cell):
            return unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
        cell = re.sub(r"\s", " ", cell)
    return cell.removeprefix("=").strip('"').strip()


def is_number(cell: str) -> bool:
    """Whether `cell` is meant as a number. The number parser says whether it is a valid one."""
    number = plain(cell)
    return not cell.startswith("'") and bool(_NUMBER.fullmatch(number)) and not _is_range_or_date(number)


def why_no_number(cell: str) -> str:
    """The message for a cell that should be a number."""
    if _is_range_or_date(plain(cell)):
        advice = "For arithmetic, put its terms in brackets"
        return f"{quoted(cell)} is not a number, but a range or a date. {advice}"
    return f"{quoted(cell)} is not a number"


def _is_range_or_date(cell: str) -> bool:
    return bool(_RANGE_OR_DATE.fullmatch(cell)) and not (
        _FORTRAN.fullmatch(cell) or _PLAIN_ARITHMETIC.fullmatch(cell)
    )


def label_key(label: str) -> str:
    """The form in which labels are compared: without case, a leading `from` or `to`, or a final `.0`."""
    key = re.sub(r"^(?i:from|to)(?:[\s_:.]+)(?=.)", "", label).casefold()
    return re.sub(r"(?<=[0-9])[.,]0+$", "", unicodedata.normalize("NFC", key.strip()))


def is_label(cell: str) -> bool:
    """Whether `cell` is a name, as opposed to a number, a blank, or a sign of a missing value."""
    return bool(cell) and not is_number(cell) and not _MISSING_VALUE.fullmatch(plain(cell))


def names_totals(cell: str) -> bool:
    """Whether `cell` is what spreadsheets and pandas call a row or a column of sums."""
    return _TOTALS.fullmatch(cell) is not None


def _decimal_mark(cells: Iterable[str], delimiter: str) -> DecimalMark:
    """The decimal mark of a table, where its numbers leave no doubt."""
    evidence: dict[DecimalMark, str] = {}
    doubtful = None
    for cell in cells:
        if "," not in cell and "." not in cell:
            continue
        mark: DecimalMark = "comma" if cell.rfind(",") > cell.rfind(".") else "point"
        other: DecimalMark = "point" if mark == "comma" else "comma"
        if not _GROUPED[other].fullmatch(cell):
            evidence.setdefault(mark, cell)
        elif cell.count("," if mark == "comma" else ".") > 1:
            evidence.setdefault(other, cell)
        elif mark == "comma" or delimiter == ";":
            doubtful = doubtful or cell
    if len(evidence) > 1:
        raise InputError(
            f"{quoted(evidence['point'])} has a decimal point, but {quoted(evidence['comma'])} "
            "has a decimal comma. Use one of them throughout"
        )
    if doubtful and not evidence:
        raise InputError(
            f"the mark in {quoted(doubtful)} may be a decimal mark or may group thousands. "
            "Give --decimal point or --decimal comma"
        )
    return next(iter(evidence), "point")


def spelled_plainly(number: str, mark: DecimalMark) -> str:
    """A `plain` cell as text that `exact` reads, with all its digits kept."""
    if mark == "point" and _POINTED.fullmatch(number):  # The usual case, so it must be quick.
        return number
    if fortran := _FORTRAN.fullmatch(number):
        number = f"{fortran[1]}e{fortran[2]}"
    if re.fullmatch(r"\([0-9.,' %]+\)", number):
        raise InputError(f"accountants write {quoted(number)} for a negative number. Give it a sign instead")
    if _GROUPED[mark].fullmatch(number):
        number = re.sub("[, ']" if mark == "point" else "[. ']", "", number)
    if ("," if mark == "point" else ".") in number:
        raise InputError(f"{quoted(number)} is not a number with a decimal {mark}")
    number = number.replace(",", ".").replace("d", "e").replace("D", "e")
    if percentage := _PERCENTAGE.fullmatch(number):
        return f"{percentage[1]}e{int(percentage[2] or 0) - 2}"
    return number


def guarded(label: str) -> str:
    """`label` with an apostrophe before it, if a spreadsheet would otherwise run it or convert it."""
    risky = label.startswith(_FORMULA_START) or label[:1].isdigit() or not is_label(label)
    return "'" + label if risky or names_totals(label) else label


def unguarded(cell: str) -> str:
    """The label that `guarded` wrote as `cell`."""
    return cell[1:] if guarded(cell[1:]) == cell else cell


# From text to rows of cells: the delimiter, quotes, comments and blank lines

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_EXCEL_HINT = re.compile(r'\s*"?sep=([\t;|,])"?[\t;|,]*\n', re.IGNORECASE)
_COMMENT = re.compile(r" *(?:#(?![A-Z/0]+[!?]|N/A)|% |//)")  # Not a spreadsheet's #DIV/0! or #N/A.
_HASH_LABEL = re.compile(r'#\w+(?=[\t;|, "]|$)')
_HASH_HEADER = re.compile(r" *#\w+[\t;|, ]+#\w")
_HORIZONTAL_RULE = re.compile(r":?[-=]{3,}:?|")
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
    """The delimiter that Excel's `sep=` line names, or else the one that puts the most digits in numbers."""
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
        if not all(map(_HORIZONTAL_RULE.fullmatch, row)):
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
    """The lines, with the comments blanked.

    A line that begins like `#1` has a label, and is no comment, if the header has that label too, or if no
    row begins with a number.
    """
    top = [line for line in lines[:_SAMPLE_ROWS] if not _COMMENT.match(line) or _HASH_HEADER.match(line)]
    named = {label for line in top for label in _HASH_LABEL.findall(line)}
    has_bare_rows = any(re.match(r" *[-+]?[.0-9]+[\t;|, ]", line) for line in top)

    def is_label(line: str) -> bool:
        found = _HASH_LABEL.match(line.lstrip(" "))
        return found is not None and (found[0] in named or (found[0][1:].isdigit() and not has_bare_rows))

    return ["" if _COMMENT.match(line) and not is_label(line) else line for line in lines]


def _is_one_number(cell: str) -> bool:
    """Whether `cell` is a number, and not several that a wrong delimiter has left together."""
    several = re.search(r"[0-9.%] +[-+]?(?![0-9]{3}\b)[0-9.]|,$|^,|, ", cell)
    return is_number(cell) and not several


# From an Excel workbook to the text of its one table

# The opening tag of a cell that is not empty, with its attributes.
_CELL_TAG = re.compile(rb"<(?:\w+:)?c\b([^<>]*+)(?<!/)>")
_ADDRESS = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)([0-9]+)""")
# What follows the tag of a cell whose formula no spreadsheet has computed.
_NO_RESULT = re.compile(
    rb"\s*+<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*+(?:<(?:\w+:)?v ?/>|<v></v>)?\s*+</(?:\w+:)?c>"
)
_ROW_TAG = re.compile(rb"<(?:\w+:)?row\b([^<>]*+)(?<!/)>")
_SHEET_CELL_COST = Cost(5e-6, 200)


def is_workbook(content: bytes) -> bool:
    return is_archive(content) and "xl/workbook.xml" in archive_names(content)


def sheet_text(content: bytes, name: str | None, notes: list[str]) -> str:
    """The sheet of that name, or else the only one with numbers, with tabs between its cells."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with damaged("workbook"), open_archive(content) as archive:
        _check_cells(archive)
    with rust_errors("workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if name is not None and name not in book.sheet_names:
            raise InputError(f"it has no sheet {quoted(name)}, but only {quoted(book.sheet_names, 200)}")
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {
            each: book.get_sheet_by_name(each, load_merged_cells=False).to_python(skip_empty_area=False)
            for each in (shown if name is None else [name])
        }
    filled = [each for each, rows in sheets.items() if any(map(_is_numeric, rows))] or list(sheets)[:1]
    if len(filled) != 1:
        raise InputError(
            f"the sheets {quoted(filled, 200)} all hold numbers. Keep one, or name a model's sheet with "
            "--keys P=NAME for a transition matrix, or --keys W=NAME for weights"
        )
    notes.append(f"read the sheet {quoted(filled[0])}, whose rows are called lines below")
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_row_as_text, sheets[filled[0]]))
    return text.getvalue()


def _check_cells(archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that is too large, or has a cell with an error or an uncomputed formula.

    The library fills the whole rectangle up to the furthest cell, and reads such cells as empty.
    """
    area = 0
    for member in archive.namelist():
        xml = read_member(archive, member)
        height, width, unaddressed = _furthest_row(xml), 0, 0
        for cell in _CELL_TAG.finditer(xml):
            address = _ADDRESS.search(cell[1])
            if address is None:
                unaddressed += 1
                continue
            if b't="e"' in cell[1]:
                raise InputError(
                    f"the cell {b''.join(address.groups()).decode()} holds an error, such as #DIV/0!"
                )
            if b't="str"' not in cell[1] and _NO_RESULT.match(xml, cell.end()):
                raise InputError(
                    f"the cell {b''.join(address.groups()).decode()} holds a formula without its result. "
                    "Open the workbook in a spreadsheet, and save it"
                )
            height, width = max(height, int(address[2])), max(width, _column_number(address[1]))
        area += height * (width + (_longest_row(xml) if unaddressed else 0))
        require_at_most(area, MAX_NUMBERS + MAX_LINES, "cells up to the furthest that is filled")
        check_cost(area, _SHEET_CELL_COST)


def _furthest_row(xml: bytes) -> int:
    addresses = [_ADDRESS.search(row) for row in _ROW_TAG.findall(xml)]
    return max((int(found[2]) for found in addresses if found), default=0) + addresses.count(None)


def _longest_row(xml: bytes) -> int:
    return max(row.count(b"<") for row in xml.split(b"row>"))


def _column_number(letters: bytes) -> int:
    """The number of a column from its letters: A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1][:9]))


def _is_numeric(row: object) -> bool:
    return isinstance(row, list) and any(re.fullmatch(r"[-+0-9.,/%e]+", cell) for cell in _row_as_text(row))


def _row_as_text(row: object) -> list[str]:
    assert isinstance(row, list)
    return [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
