"""The records of several checkpoints, as one table."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from exactmix.analysis.wording import (
    Record,
    brief,
    eps_text,
    largest_size,
    origin_text,
    short,
    steps,
    time_origin_text,
)
from exactmix.certified.enclosure import Enclosure, enclosure_of
from exactmix.files.tables.cells import guarded
from exactmix.files.writing import enclosures_csv

# The sections of a table, unless others are named. The likelihood joins them where there is data.
USUAL = ("mixing_time", "spectral_gap", "log_partition", "norms")
# These are lists with no one figure to stand for them.
UNTABLED = ("structure", "stationary", "stationary_laws", "law", "marginals", "moments", "bounds")


@dataclass(frozen=True)
class Column:
    """`key` heads it in a CSV, and `label` elsewhere. A count of steps is shown whole."""

    key: str
    label: str
    digits: int = 4
    is_count: bool = False
    is_logarithmic: bool = True

    def text(self, value: Enclosure | None) -> str:
        if value is None:
            return "–"
        if self.is_count:
            return steps({"lo": int(value.lo), "hi": int(value.hi) if value.is_bounded else None})
        return brief(value, self.digits if value.has_digits(self.digits) else 3)


@dataclass(frozen=True)
class Checkpoints:
    """A record has its `file`, and either an analysis or the `error` that kept it from one."""

    records: Sequence[Record]

    @cached_property
    def columns(self) -> dict[Column, list[Enclosure | None]]:
        cells = [dict(_cells(record)) for record in self.records]
        fullest_first = sorted(cells, key=len, reverse=True)
        names = dict.fromkeys(column for row in fullest_first for column in row)
        return {column: [row.get(column) for row in cells] for column in names}

    @cached_property
    def names(self) -> list[str]:
        """The files, without their folder if they share it."""
        files = [record.get("file", f"model {k}") for k, record in enumerate(self.records, 1)]
        folders = {os.path.dirname(file) for file in files}
        return list(map(os.path.basename, files)) if len(folders) == 1 else files

    def rows(self) -> list[list[str]]:
        """The heading, and then a row for each checkpoint."""
        shown = [[column.label, *map(column.text, values)] for column, values in self.columns.items()]
        return list(map(list, zip(["checkpoint", *self.names], *shown, strict=True)))

    def reasons(self) -> dict[str, list[str]]:
        """Why cells are empty, each reason with its checkpoints."""
        found: dict[str, list[str]] = {}
        for name, record in zip(self.names, self.records, strict=True):
            for reason in _reasons(record):
                found.setdefault(reason, []).append(name)
        return found

    def to_csv(self) -> str:
        """Two columns for each quantity, its lower and upper end, as decimals rounded outwards."""
        columns = {column.key: values for column, values in self.columns.items()}
        notes = ("; ".join(_reasons(record)) for record in self.records)
        labels = list(map(guarded, self.names))
        return enclosures_csv("file", labels, columns, [note and guarded(note) for note in notes])


def epochs(files: Sequence[str]) -> list[int] | None:
    """The one whole number in which the names differ, such as an epoch, if they differ in nothing else."""
    pieces = [re.split("([0-9]{1,15})", file) for file in files]
    if len(set(map(len, pieces))) > 1:
        return None
    places = [k for k, column in enumerate(zip(*pieces, strict=True)) if len(set(column)) > 1]
    if len(places) != 1 or places[0] % 2 == 0:
        return None
    # The digits after a decimal point do not count anything.
    is_decimal = places[0] > 1 and pieces[0][places[0] - 1] == "."
    return None if is_decimal else [int(each[places[0]]) for each in pieces]


def _reasons(record: Record) -> list[str]:
    if "error" in record:
        return [record["error"]]
    return [f"{key.replace('_', '-')}: {why}" for key, why in record["skipped"].items()]


def _in_key(origin: str) -> str:
    return re.sub("[ ,]+", "_", origin)


def _cells(record: Record) -> Iterator[tuple[Column, Enclosure]]:
    origin = origin_text(record)
    if time := record.get("mixing_time"):
        where = time_origin_text(record)
        label = f"τ({eps_text(time['eps'])}){where}"
        yield Column(f"mixing_time{_in_key(where)}", label, is_count=True), enclosure_of(time)
    if (own := record.get("mixing_time_from_start")) and not (time and time_origin_text(record)):
        label = f"τ({eps_text(own['eps'])}){origin}"
        yield Column(f"mixing_time{_in_key(origin)}", label, is_count=True), enclosure_of(own)
    for column in (
        Column("spectral_gap", "spectral gap"),
        Column("rate", "rate"),
        Column("log_likelihood", "log-likelihood", 6, is_logarithmic=False),
        Column("log_partition", "ln Z", 6, is_logarithmic=False),
        Column("conductance", "conductance"),
    ):
        if column.key in record:
            yield column, enclosure_of(record[column.key])
    for each in record.get("distance", ()):
        yield (
            Column(f"distance_{each['t']}{_in_key(origin)}", f"d({short(each['t'])}){origin}"),
            enclosure_of(each),
        )
    for rank, each in enumerate(record.get("timescales", ()), 1):
        yield Column(f"timescale_{rank}", f"timescale {rank}"), enclosure_of(each)
    if "modes" in record:
        yield (
            Column("modes", "modes", is_count=True, is_logarithmic=False),
            Enclosure.point(len(record["modes"])),
        )
    for bias in record.get("cd_bias", ()):
        yield Column(f"cd_bias_{bias['k']}", f"CD-{short(bias['k'])} bias"), largest_size(bias["W"])
    for key, value in record.get("hitting", {}).items():
        if key != "targets" and value is not None:
            yield Column(f"hitting_{key}{_in_key(origin)}", f"hitting {key}{origin}"), enclosure_of(value)
    for side, value in record.get("contraction", {}).items():
        yield Column(f"contraction_{side}", f"contraction, {side}"), enclosure_of(value)
    if "norms" in record:
        yield Column("norm2", "‖W‖₂", is_logarithmic=False), enclosure_of(record["norms"]["norm2"])
