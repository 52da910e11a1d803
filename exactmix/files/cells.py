"""Numbers as people and spreadsheets spell them in a cell of a table."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix.errors import InputError, quoted
from exactmix.files.costs import SPELLING, require_each
from exactmix.files.options import DecimalMark

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-")
    | dict.fromkeys("\u200b\u200e\u200f\u2060", "")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full-width forms.
    | {"\u2044": "/", "\u2019": "'"}
)
_VULGAR_FRACTION = re.compile("-?[\u00bc-\u00be\u2150-\u215e]")
_NUMBER = re.compile(
    r"(?=[^0-9]*[0-9])(?:[-+*/(). ,'%0-9]|(?<=[0-9.])[eEdD](?=[-+]?[0-9])|(?:log|exp|sqrt|tanh)\()++"
)
# Fortran drops the E before an exponent of three digits.
_FORTRAN = re.compile(r"([-+]?[0-9]?\.[0-9]{3,})([-+][1-9][0-9]{2})")
_NUMERAL = r"[0-9.,]++(?:[eE][-+]?[0-9]++)?+%?"
_RANGE_OR_DATE = re.compile(
    rf"[-+]?{_NUMERAL}(?: ?[-+] ?-?{_NUMERAL})++|{_NUMERAL} ?\+|[0-9]++(?:/[0-9]++){{2}}"
    r"|[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}"
)
# No range is written like 1-0.3 or 0.5+1e-9.
_SMALL_CHANGE = re.compile(r"1(?: ?- ?0?[.,][0-9]+)+|[0-9.,]+(?: ?[-+] ?[0-9.,]+[eE]-[0-9]+)+")
_NOT_A_VALUE = re.compile(r"[-+]?(nan|inf|infinity|\u221e)|#?n/?a|null|none|#.+[!?]|[-?]", re.I)
_GROUPED = {
    "point": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[, '][0-9]{3})+(?:\.[0-9]*)?"),
    "comma": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[. '][0-9]{3})+(?:,[0-9]*)?"),
}
_POINTED = re.compile(r"-?[0-9]+\.[0-9]*(?:e[-+]?[0-9]+)?")
_PERCENTAGE = re.compile(r"([-+]?[0-9.]+)(?:[eE]([-+]?[0-9]{1,9}))? ?%")
_TOTALS = re.compile(r"(grand )?totals?|sum|all", re.IGNORECASE)
_FORMULA_START = tuple("=+-@'\t\r\n #")
_LONGEST_PLAIN = 100


class Numbers(NamedTuple):
    """Cells in the spelling of the number parser, with their floats if all are plain decimals."""

    texts: list[str]
    rounded: NDArray[np.float64] | None
    mark: DecimalMark


def read_numbers(
    written: list[str], place: Callable[[int], str], delimiter: str, decimal: DecimalMark | None
) -> Numbers:
    """The numbers in these cells. `place` says where the cell of some index stands."""
    may_group = decimal == "comma" or (decimal is None and delimiter == ";")
    if not may_group and (rounded := plain_floats(written)) is not None:
        return Numbers(written, rounded, "point")
    distinct = dict.fromkeys(written)
    require_each(len(distinct), SPELLING)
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
    return Numbers(list(map(numbers.__getitem__, written)), None, mark)


def plain_floats(written: list[str]) -> NDArray[np.float64] | None:
    """The correctly rounded values, if every cell is a short decimal with nothing else in it."""
    letters = "".join(written).encode(errors="replace").translate(None, b"0123456789.eE+-")
    if letters or max(map(len, written), default=0) > _LONGEST_PLAIN:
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
    hint = ", but a range or a date. For arithmetic, put its terms in brackets" * _is_range_or_date(
        plain(cell)
    )
    return f"{quoted(cell)} is not a number{hint}"


def _is_range_or_date(cell: str) -> bool:
    return bool(_RANGE_OR_DATE.fullmatch(cell)) and not (
        _FORTRAN.fullmatch(cell) or _SMALL_CHANGE.fullmatch(cell)
    )


def label_key(label: str) -> str:
    """What two labels of one state share: not their case, a word for the direction, or the .0 of a float."""
    key = re.sub(r"^(?i:from|to)(?:[\s_:.]+)(?=.)", "", label).casefold()
    return re.sub(r"(?<=[0-9])[.,]0+$", "", unicodedata.normalize("NFC", key.strip()))


def is_label(cell: str) -> bool:
    """Whether `cell` is a name, as opposed to a number, a blank, or a sign of a missing value."""
    return bool(cell) and not is_number(cell) and not _NOT_A_VALUE.fullmatch(plain(cell))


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
    """A `plain` cell in the spelling of the number parser, with all its digits kept."""
    if mark == "point" and _POINTED.fullmatch(number):  # Most cells, and large tables have millions.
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
    """`label` as a cell that a spreadsheet shows as text, and never runs or converts."""
    risky = label.startswith(_FORMULA_START) or label[:1].isdigit() or not is_label(label)
    return "'" + label if risky or names_totals(label) else label


def unguarded(cell: str) -> str:
    """The label that `guarded` wrote as `cell`."""
    return cell[1:] if guarded(cell[1:]) == cell else cell
