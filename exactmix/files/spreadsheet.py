"""An Excel workbook, as the text of its one table."""

import csv
import io
import re
import zipfile

from exactmix.errors import InputError, quoted
from exactmix.files.archives import archive_names, is_archive, open_archive, read_member
from exactmix.files.costs import SHEET_CELL, require_each
from exactmix.files.limits import MAX_LINES, MAX_NUMBERS, require_at_most
from exactmix.files.source import damaged, in_rust

# A cell that is not empty, and what it says of itself.
_CELL_TAG = re.compile(rb"<(?:\w+:)?c\b([^<>]*+)(?<!/)>")
_ADDRESS = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)([0-9]+)""")
# What follows the tag of a cell whose formula no spreadsheet has computed.
_NO_RESULT = re.compile(
    rb"\s*+<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*+(?:<(?:\w+:)?v ?/>|<v></v>)?\s*+</(?:\w+:)?c>"
)
_ROW_TAG = re.compile(rb"<(?:\w+:)?row\b([^<>]*+)(?<!/)>")


def is_workbook(content: bytes) -> bool:
    return is_archive(content) and "xl/workbook.xml" in archive_names(content)


def sheet_text(content: bytes, name: str | None, notes: list[str]) -> str:
    """The sheet of that name, or else the only one with numbers, with tabs between its cells."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with damaged("workbook"), open_archive(content) as archive:
        _check_cells(archive)
    with in_rust("workbook"):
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
    notes.append(f"took the sheet {quoted(filled[0])}, as text with a line for each row")
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_spelled, sheets[filled[0]]))
    return text.getvalue()


def _check_cells(archive: zipfile.ZipFile) -> None:
    """The library fills the whole rectangle up to the furthest cell, and reads an error as an empty cell."""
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
        require_each(area, SHEET_CELL)


def _furthest_row(xml: bytes) -> int:
    addresses = [_ADDRESS.search(row) for row in _ROW_TAG.findall(xml)]
    return max((int(found[2]) for found in addresses if found), default=0) + addresses.count(None)


def _longest_row(xml: bytes) -> int:
    return max(row.count(b"<") for row in xml.split(b"row>"))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1][:9]))


def _is_numeric(row: object) -> bool:
    return isinstance(row, list) and any(re.fullmatch(r"[-+0-9.,/%e]+", cell) for cell in _row_as_text(row))


def _row_as_text(row: object) -> list[str]:
    assert isinstance(row, list)
    return [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
