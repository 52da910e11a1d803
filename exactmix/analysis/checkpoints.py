"""The analyses of several checkpoints of a model, as one table."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from exactmix.analysis.analyze import Analysis, option_name
from exactmix.analysis.rows import eps_text, largest_size, mixing_times, origin_text, shortened
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.printing import brief, steps_text
from exactmix.files.tables.cells import guarded
from exactmix.files.writing import enclosures_csv

USUAL_KEYS = ("mixing_time", "spectral_gap", "log_partition", "norms")
"""The questions of a table, unless others are named. The likelihood joins them if there is data."""
LIST_KEYS = ("structure", "stationary", "stationary_laws", "law", "marginals", "moments", "bounds")
"""The questions whose answers are lists that no one number stands for, and so fit in no table."""


@dataclass(frozen=True)
class Column:
    """`key` heads it in a CSV, and `label` elsewhere. `is_logarithmic` allows a plot a logarithmic axis."""

    key: str
    label: str
    digits: int = 4
    is_count: bool = False
    is_logarithmic: bool = True

    def text(self, value: Enclosure | None) -> str:
        if value is None:
            return "–"
        if self.is_count:
            return steps_text(value)
        return brief(value, self.digits if value.has_digits(self.digits) else 3)


@dataclass(frozen=True)
class Checkpoint:
    """One row: its file, its values, and why any are missing. It keeps no chain, so many fit in memory."""

    file: str | None
    cells: Mapping[Column, Enclosure]
    reasons: Sequence[str]

    @staticmethod
    def of(analysis: Analysis) -> "Checkpoint":
        reasons = [f"{option_name(key)}: {error}" for key, error in analysis.failures.items()]
        return Checkpoint(analysis.request.source.get("file"), dict(_cells(analysis)), reasons)


@dataclass(frozen=True)
class Checkpoints:
    """The table, with a row for each checkpoint and a column for each value that any of them has."""

    entries: Sequence[Checkpoint]

    @cached_property
    def columns(self) -> dict[Column, list[Enclosure | None]]:
        cells = [entry.cells for entry in self.entries]
        fullest_first = sorted(cells, key=len, reverse=True)
        names = dict.fromkeys(column for row in fullest_first for column in row)
        return {column: [row.get(column) for row in cells] for column in names}

    @cached_property
    def names(self) -> list[str]:
        """The files, without their folder if they share it."""
        files = [entry.file or f"model {k}" for k, entry in enumerate(self.entries, 1)]
        folders = {os.path.dirname(file) for file in files}
        return list(map(os.path.basename, files)) if len(folders) == 1 else files

    def rows(self) -> list[list[str]]:
        """Return the heading, and then a row for each checkpoint."""
        shown = [[column.label, *map(column.text, values)] for column, values in self.columns.items()]
        return list(map(list, zip(["checkpoint", *self.names], *shown, strict=True)))

    def reasons(self) -> dict[str, list[str]]:
        """Return each reason why a cell is empty, with the checkpoints that it applies to."""
        found: dict[str, list[str]] = {}
        for name, entry in zip(self.names, self.entries, strict=True):
            for reason in entry.reasons:
                found.setdefault(reason, []).append(name)
        return found

    def to_csv(self) -> str:
        """Return two columns for each value, its lower and upper end, as decimals rounded outwards."""
        columns = {column.key: values for column, values in self.columns.items()}
        notes = ("; ".join(entry.reasons) for entry in self.entries)
        labels = list(map(guarded, self.names))
        return enclosures_csv("file", labels, columns, [note and guarded(note) for note in notes])


def epochs(files: Sequence[str]) -> list[int] | None:
    """Return the number in each name, such as an epoch, if the names differ in that number alone."""
    pieces = [re.split("([0-9]{1,15})", file) for file in files]
    if len(set(map(len, pieces))) > 1:
        return None
    places = [k for k, column in enumerate(zip(*pieces, strict=True)) if len(set(column)) > 1]
    if len(places) != 1 or places[0] % 2 == 0:
        return None
    # The digits after a decimal point do not count anything.
    is_decimal = places[0] > 1 and pieces[0][places[0] - 1] == "."
    return None if is_decimal else [int(each[places[0]]) for each in pieces]


def _in_key(origin: str) -> str:
    return re.sub("[ ,]+", "_", origin)


def _cells(analysis: Analysis) -> Iterator[tuple[Column, Enclosure]]:
    answers, origin = analysis.answers, origin_text(analysis.request)
    for start, time in mixing_times(analysis):
        column = Column(f"mixing_time{_in_key(start)}", f"τ({eps_text(time.eps)}){start}", is_count=True)
        yield column, Enclosure(*time.ends, is_bracket=time.is_bracket)
    for question, value in analysis.numbers():
        label, digits = question.heading or question.label, 6 if question.is_logarithm else 4
        yield Column(question.key, label, digits, is_logarithmic=not question.is_logarithm), value
    for t, distance in answers.get("distance", ()):
        yield Column(f"distance_{t}{_in_key(origin)}", f"d({shortened(t)}){origin}"), distance
    for rank, timescale in enumerate(answers.get("timescales", ()), 1):
        yield Column(f"timescale_{rank}", f"timescale {rank}"), timescale
    if "modes" in answers:
        count = Enclosure.point(len(answers["modes"]))
        yield Column("modes", "modes", is_count=True, is_logarithmic=False), count
    for k, bias in answers.get("cd_bias", ()):
        yield Column(f"cd_bias_{k}", f"CD-{shortened(k)} bias"), largest_size(bias["W"])
    for key, value in answers.get("hitting", {}).items():
        if isinstance(value, Enclosure):
            yield Column(f"hitting_{key}{_in_key(origin)}", f"hitting {key}{origin}"), value
    if "return_time" in answers:
        yield Column(f"return_time{_in_key(origin)}", f"return time{origin}"), answers["return_time"]
    for side, value in answers.get("contraction", {}).items():
        yield Column(f"contraction_{side}", f"contraction, {side}"), value
    if "norms" in answers:
        yield Column("norm2", "‖W‖₂", is_logarithmic=False), answers["norms"]["norm2"]
