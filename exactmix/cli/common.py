"""What the commands share: their common options, and printing that shows control characters as text."""

import json as json_module
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Parameter, Token
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from exactmix import budget, progress
from exactmix.errors import InputError, quoted, safe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Item = TypeVar("Item")

# Markup is off, so a state named "[red]" prints as it is. Style with rich.text.Text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_QUIET_SECONDS = 1.0
_LOG_SECONDS = 10.0


@Parameter(name="*", group="Output and limits")
@dataclass(frozen=True)
class Common:
    # The options of every command. It has no docstring, because cyclopts would show that in the help.
    json: Annotated[bool, Parameter(help="Print one JSON object, and nothing else, on standard output.")] = (
        False
    )
    max_seconds: Annotated[float, Parameter(help="The limit on one quantity's estimated time.")] = (
        budget.Budget.seconds
    )
    max_memory: Annotated[float, Parameter(help="The limit on one quantity's estimated memory, in GB.")] = (
        budget.Budget.gigabytes
    )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Apply the limits, and show the progress of long work on standard error."""
        display = _ProgressDisplay()
        try:
            with (
                budget.limits(seconds=self.max_seconds, gigabytes=self.max_memory),
                progress.listening(display),
            ):
                yield
        finally:
            display.close()


def emit(record: Mapping[str, Any]) -> None:
    """Print the one JSON object of --json."""
    print(json_module.dumps(record, indent=1))


def show(result: object) -> None:
    """Print a result as Python shows it."""
    print(safe(repr(result), keep="\n"))


def print_lines(lines: Iterable[str]) -> None:
    """Print each item on one line. A newline in a user's text is escaped, so it cannot fake a line."""
    print("\n".join(map(safe, lines)), flush=True)


def note(message: str) -> None:
    """Print a message on standard error."""
    print(safe(message), file=sys.stderr)


def write_plot(path: Path, draw: Callable[["Axes"], object], size: tuple[float, float] = (6.4, 4)) -> None:
    """Call `draw` on new axes, and save the figure in the format that the path's extension names."""
    from matplotlib.figure import Figure

    from exactmix.files import writing

    figure = Figure(figsize=size, dpi=150, layout="constrained")
    draw(figure.subplots())
    with writing.writer(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())
    note(f"Wrote {path}")


def comma_list(values: Iterable[str]) -> list[str]:
    """Return the items of an option that is given as `a,b`, or more than once."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


class _ProgressDisplay:
    """Shows progress as bars on a terminal, or as an occasional line in a log. Quick work shows nothing."""

    def __init__(self) -> None:
        self._began = self._logged = time.monotonic()
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
        self._bars = Progress(
            *columns, TimeElapsedColumn(), console=err, transient=True, redirect_stdout=False
        )

    def __call__(self, items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
        task = self._bars.add_task(safe(label), total=total)
        try:
            for done, item in enumerate(items):
                self._bars.update(task, completed=done)
                self._show(f"{label}: {done}" + (f" of {total}" if total else ""))
                yield item
        finally:
            self._bars.remove_task(task)

    def _show(self, line: str) -> None:
        now = time.monotonic()
        if err.is_terminal and now - self._began > _QUIET_SECONDS:
            self._bars.start()
        elif now - self._logged > _LOG_SECONDS:
            self._logged = now
            note(line)

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()


# Options that several commands take


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """Read a whole number. The converter of cyclopts would round 1.7 to 2, where this refuses it."""
    from exactmix.certified.parse import whole

    typed = tokens[0].value
    try:
        return int(typed, 0)
    except ValueError:
        return whole(typed, "it")


Whole = Annotated[int, Parameter(converter=_whole)]
# A number or a formula may begin with a minus sign, and "-" is standard input.
Verbatim = Annotated[str, Parameter(allow_leading_hyphen=True)]
Formulas = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]
Settings = Annotated[list[str] | None, Parameter(name="--set", json_list=False)]

PICTURES = (".png", ".svg", ".pdf")
# Extensions that name a format, and so must match what is written. Any other path is accepted.
_FORMATS = {
    *(".json", ".csv", ".tsv", ".npy", ".npz", ".mat", ".mtx", ".uai", ".safetensors", ".pt", ".pth", ".pkl"),
    *(".xlsx", ".xls", ".ods", ".parquet", ".h5", ".hdf5", ".toml", ".yaml", ".yml", ".xml", ".gz", ".zip"),
    *(".tex", ".md", ".html", ".htm", ".pdf", ".docx", ".png", ".svg", ".jpg", ".jpeg", ".gif", ".eps"),
    *(".py", ".ipynb", ".v"),
}


def named(items: Iterable[str] | None, option: str, form: str = "NAME=FORMULA") -> dict[str, str]:
    """Return the values of an option that is given as NAME=VALUE, in order."""
    values: dict[str, str] = {}
    for item in items or ():
        name, _, value = (part.strip() for part in item.partition("="))
        if not (name and value):
            raise InputError(f"{option} takes {form}, not {quoted(item)}")
        if name in values:
            raise InputError(f"{option} gives {quoted(name)} twice")
        values[name] = value
    return values


def assignments(settings: Iterable[str] | None) -> dict[str, object]:
    """Return the values of `--set`. A value in square brackets is a JSON list."""
    from exactmix.files.source import parse_json

    values = named(settings, "--set", "NAME=VALUE").items()
    return {name: parse_json(value) if value.startswith("[") else value for name, value in values}


def require_output(
    path: Path | None,
    suffixes: Sequence[str],
    *,
    inputs: Iterable[str | Path | None] = (),
    option: str = "--out",
    strict: bool = False,
) -> None:
    """Refuse an output path before the long work, if it cannot be written, would mislead, or is an input.

    `suffixes` are the formats that the command writes. Unless `strict`, an extension that names no
    format is accepted too. `inputs` are the arguments that may name a file which is read.
    """
    if path is None:
        return
    suffix = path.suffix.lower()
    if suffix not in suffixes and (strict or suffix in _FORMATS):
        raise InputError(f"{option} takes a file ending in {' or '.join(suffixes)}, not {quoted(path.name)}")
    try:
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a directory" if path.is_dir() else f"there is no directory {path.parent}"
            raise InputError(f"cannot write {path}: {reason}")
        if path.is_file() and any(_is_same_file(path, source) for source in inputs if source is not None):
            raise InputError(f"{option} would overwrite the input {path}; give another name")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _is_same_file(path: Path, source: str | Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if source == "-" else os.stat(source))
    except (OSError, ValueError):  # Inline JSON names no file.
        return False
