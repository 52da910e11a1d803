"""Tables as aligned text and as HTML. Control characters in a cell, even newlines, are spelt out."""

from collections.abc import Iterable, Sequence
from html import escape

from exactmix.errors import safe


def columns(rows: Sequence[Sequence[str]], *, left: int | None = None, gap: int = 2) -> list[str]:
    """Return an aligned line for each row. If `left` is given, the columns after so many are flush right."""
    rows = [list(map(safe, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if left is None or k < left else str.rjust for k in range(len(widths))]
    cells = (zip(pads, row, widths, strict=True) for row in rows)
    return [(" " * gap).join(pad(cell, width) for pad, cell, width in row).rstrip() for row in cells]


def labelled(headline: str, rows: Iterable[tuple[str, str]]) -> str:
    """Return a headline with an indented line under it for each label and value, as results print."""
    return "\n".join(map(safe, [headline, *(f"  {label:<7} {value}" for label, value in rows)]))


def html_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table for a notebook, with its text escaped."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(safe(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', heading)}{''.join(line('td', cells) for cells in rows)}</table>"
