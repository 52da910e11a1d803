"""What the commands share: their common options, and printing that keeps users' text as text."""

import json as json_module
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Parameter
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from exactmix import budget, progress
from exactmix.errors import safe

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
    print(json_module.dumps(record, indent=1))


def show(result: object) -> None:
    print(safe(repr(result), keep="\n"))


def print_lines(lines: Iterable[str]) -> None:
    """Each on one line, so that a newline in a user's text cannot pass for a line of ours."""
    print("\n".join(map(safe, lines)), flush=True)


def note(message: str) -> None:
    print(safe(message), file=sys.stderr)


def write_plot(path: Path, draw: Callable[["Axes"], object], size: tuple[float, float] = (6.4, 4)) -> None:
    from matplotlib.figure import Figure

    from exactmix.files import writing

    figure = Figure(figsize=size, dpi=150, layout="constrained")
    draw(figure.subplots())
    with writing.writer(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())
    note(f"Wrote {path}")


def comma_list(values: Iterable[str]) -> list[str]:
    """The items of an option that is given as `a,b`, or more than once."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


class _ProgressDisplay:
    """Bars on a terminal, and an occasional line in a log. Quick work shows nothing."""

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
