"""Rows of cells, as aligned text and as HTML. Control characters in a cell, even newlines, are spelt out."""

from collections.abc import Iterable, Sequence
from html import escape

from exactmix.errors import safe


def columns(rows: Sequence[Sequence[str]], *, left: int | None = None, gap: int = 2) -> list[str]:
    """A line for each row. The columns after the first `left`, if that is given, are flush right."""
    rows = [list(map(safe, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if left is None or k < left else str.rjust for k in range(len(widths))]
    cells = (zip(pads, row, widths, strict=True) for row in rows)
    return [(" " * gap).join(pad(cell, width) for pad, cell, width in row).rstrip() for row in cells]


def labelled(headline: str, rows: Iterable[tuple[str, str]]) -> str:
    """The text of a result."""
    return "\n".join(map(safe, [headline, *(f"  {label:<7} {value}" for label, value in rows)]))


def html_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(safe(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', heading)}{''.join(line('td', cells) for cells in rows)}</table>"
