"""A table of enclosures as CSV."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.printing import decimal_ends
from exactmix.errors import safe


def enclosures_csv(
    corner: str,
    labels: Sequence[str],
    columns: Mapping[str, Sequence[Enclosure | None]],
    notes: Sequence[str],
    guard: Callable[[str], str] = str,
) -> str:
    """A row has its label, the two ends of each value rounded outwards, and its note. Text passes `guard`."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    headings = (f"{name} {end}" for name in columns for end in ("lo", "hi"))
    writer.writerow(guard(safe(cell)) for cell in (corner, *headings, "note"))
    for label, note, *values in zip(labels, notes, *columns.values(), strict=True):
        ends = [end for x in values for end in (("", "") if x is None else decimal_ends(x.lo, x.hi))]
        writer.writerow([guard(safe(label)), *ends, guard(safe(note))])
    return table.getvalue()
