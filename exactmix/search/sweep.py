"""Certified quantities over the values of one parameter: a table, its CSV and its plot."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from exactmix import layout
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, text
from exactmix.certified.parse import exact
from exactmix.certified.precision import quiet_underflow
from exactmix.certified.rationals import to_float
from exactmix.claims.catalogue import CatalogueSource, catalogue_of
from exactmix.claims.checking import read_settings
from exactmix.claims.comparing import measure, side_json
from exactmix.claims.expressions import Expr, Parameter, Quantity, several
from exactmix.claims.families import Family
from exactmix.claims.formulas import parse_expression, vocabulary_with
from exactmix.claims.lookup import model_and_sampler, with_eps
from exactmix.claims.subject import Subject
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError, quoted
from exactmix.files import FORMAT
from exactmix.files.tables.cells import guarded
from exactmix.files.writing import enclosures_csv
from exactmix.models.base import Model
from exactmix.parallel import workers
from exactmix.progress import track
from exactmix.samplers.sampler import Sampler

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_VALUES = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class Sweep:
    """`columns[formula][i]` encloses the formula at `values[i]`. It is None where `notes[i]` says why.

    >>> em.sweep("[[r]]", "norm1(W)", over="r", values=[3]).columns
    {'norm1(W)': (3,)}
    """

    over: str
    values: tuple[Real, ...]
    columns: Mapping[str, tuple[Enclosure | None, ...]]
    notes: tuple[str, ...]

    def to_csv(self) -> str:
        """Two columns for each formula, its lower and upper end, as decimals rounded outwards.

        >>> em.sweep("[[r]]", "norm1(W)", over="r", values=[3]).to_csv().splitlines()
        ['r,norm1(W) lo,norm1(W) hi,note', '3,3,3,']
        """
        return enclosures_csv(self.over, list(map(text, self.values)), self.columns, self.notes, _as_text)

    def to_json(self) -> dict[str, Any]:
        """What `exactmix sweep --json` prints.

        >>> em.sweep("[[r]]", "norm1(W)", over="r", values=[3]).to_json()["columns"]
        {'norm1(W)': [{'lo': '3', 'hi': '3'}]}
        """
        return {
            "format": FORMAT,
            "over": self.over,
            "values": list(map(text, self.values)),
            "columns": {name: list(map(side_json, column)) for name, column in self.columns.items()},
            "notes": [note or None for note in self.notes],
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """One line for each formula, shaded between its ends. An axis that spans decades is logarithmic.

        A bound on one side only is drawn as an arrow.

        Args:
            ax: The matplotlib `Axes` to draw on. By default, those of a new figure.

        >>> em.sweep("[[r]]", "norm1(W)", over="r", values=[3]).plot().get_xlabel()
        'r'
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots()[1]
        order = sorted(range(len(self.values)), key=lambda row: float(self.values[row]))
        xs, drawn = [float(self.values[row]) for row in order], []
        for (name, column), marker in zip(self.columns.items(), cycle("osD^v<>")):
            lows, highs = ([_plotted(column[row], end) for row in order] for end in ("lo", "hi"))
            label = name if len(name) <= 60 else name[:59] + "…"
            # A bound on one side only is not a value, so the line skips it.
            known = [math.nan if math.isnan(high) else low for low, high in zip(lows, highs, strict=True)]
            (line,) = ax.plot(xs, known, marker=marker, markersize=3.5, label=label)
            for ends, others, caret in ((lows, highs, r"$\uparrow$"), (highs, lows, r"$\downarrow$")):
                alone = np.isfinite(ends) & np.isnan(others)
                if alone.any():
                    ax.scatter(
                        np.compress(alone, xs), np.compress(alone, ends), marker=caret, color=line.get_color()
                    )
            ax.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.25, linewidth=0)
            drawn += lows
        bunched = _spans_decades(xs) and xs[len(xs) // 2] < xs[-1] / 4
        ax.set(xlabel=self.over, xscale="log" if bunched else "linear")
        ax.set_yscale("log" if _spans_decades(drawn) else "linear")
        ax.grid(alpha=0.3)
        ax.legend()
        return ax

    def _rows(self) -> list[list[str]]:
        notes = ["note", *self.notes] if any(self.notes) else None
        shown = [
            [name, *("–" if cell is None else str(cell) for cell in column)]
            for name, column in self.columns.items()
        ]
        columns = [[self.over, *map(text, self.values)], *shown, *([notes] if notes else [])]
        return list(map(list, zip(*columns, strict=True)))

    def __repr__(self) -> str:
        return "\n".join(layout.columns(self._rows()))

    def _repr_html_(self) -> str:
        heading, *body = self._rows()
        return layout.html_table(heading, body)


@quiet_underflow
def sweep(
    model: object,
    formulas: str | Iterable[str],
    *,
    over: str,
    values: Iterable[object],
    eps: object = None,
    parameters: Mapping[str, object] | None = None,
    jobs: int = 1,
    sampler: Sampler | str | None = None,
    catalogue: CatalogueSource = None,
    let: Mapping[str, str] | None = None,
) -> Sweep:
    """Enclose each formula at each value of one parameter.

    Args:
        model: A function from one of `values` to a model; JSON whose entries use the parameter, such as "[[r,
            -r], [-r, r]]"; or one model if only the formulas vary. A bare matrix is the weights of an RBM.
        formulas: Such as "tau" or "norm2(W)**2 / 16". They may use the name `over`.
        over, values: The parameter's name, such as "r", "eps" or "t", and its values.
        eps, parameters: Values that stay fixed, in the model or the formulas. eps is 1/4 unless given.
        jobs: The number of processes.
        sampler: The sampler that the quantities are of. A `GibbsChain` given as the model brings its own.
        catalogue: A `Catalogue`, or an installed catalogue's name, whose quantities the formulas may use.
        let: Names for subexpressions, such as {"t_rel": "1/gap"}.

    >>> em.sweep("[[r, -r], [-r, r]]", "tau", over="r", values=[1, 4]).columns["tau"]
    (2, 10)
    """
    if not isinstance(over, str):
        raise InputError(f"over must be the name of a parameter, not {quoted(over)}")
    fixed = with_eps(parameters, eps)
    family = Family.read(model, (*fixed, over))
    if over in fixed:
        raise InputError(f"{over} is both fixed and swept")
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise InputError(f"the values of {over} must be a list of numbers, not {quoted(values)}")
    given = list(islice(values, MAX_VALUES + 1))
    if len(given) > MAX_VALUES:
        raise LimitError(f"a sweep is limited to {MAX_VALUES:,} values")
    if not given:
        raise InputError(f"there are no values of {over}")
    points = tuple(exact(value, over) for value in given)
    names = {**fixed, over: list(points)}
    vocabulary = vocabulary_with(() if catalogue is None else catalogue_of(catalogue).quantities, names, let)
    trees = {
        " ".join(each.split()): parse_expression(each, vocabulary)
        for each in several(formulas, "formulas", (str,), "a formula")
    }
    if not trees:
        raise InputError("a sweep needs at least one formula")
    for name, tree in trees.items():
        if tree.is_array:
            raise InputError(f"{quoted(name)} is an array; take a norm of it, such as norm2(W)")
    in_model = family.names if family else (over,) if callable(model) else ()
    used = {*in_model, *(name for tree in trees.values() for name in tree.parameter_names)}
    for name in names:
        if name not in used and name not in {"eps"} - {over}:
            raise InputError(f"neither the model nor any formula depends on {name}")
    if family:
        family.require_values(names)
    if family and over not in in_model:
        model = family.at(fixed)
    only = None if over in in_model else model_and_sampler(model, sampler)

    def row(value: object, point: Real) -> _Row:
        values = {**fixed, over: point}
        if only:
            return _Row(*only, trees, values)
        if callable(model):
            built = model(point if isinstance(value, str) else value)
        else:
            built = cast(Family, family).at(values)
        return _Row(*model_and_sampler(built, sampler), trees, values)

    with workers(jobs) as pool:
        rows = list(track(pool.map(_Row.measured, map(row, given, points)), "sweeping", len(points)))
    columns = {name: tuple(cells[name] for cells, _ in rows) for name in trees}
    return Sweep(over, points, columns, tuple(note for _, note in rows))


@dataclass(frozen=True)
class _Row:
    """The work for one value of the parameter, which may be sent to another process."""

    model: Model | None
    sampler: Sampler | None
    trees: Mapping[str, Expr]
    parameters: Mapping[str, object]

    def measured(self) -> tuple[dict[str, Enclosure | None], str]:
        subject, kind = Subject(self.model, self.sampler), getattr(self.model, "type", None)
        cells: dict[str, Enclosure | None] = dict.fromkeys(self.trees)
        notes = []
        for name, tree in self.trees.items():
            for node in tree.walk():
                if isinstance(node, Quantity) and node.models and kind not in node.models:
                    raise InputError(
                        f"{node.name} needs a model of type {' or '.join(node.models)}, not {kind}"
                    )
            wanted = [node for node in tree.walk() if isinstance(node, Parameter)]
            try:
                cells[name] = measure(tree, subject, read_settings(wanted, self.parameters, subject))
            except (UndefinedError, UndecidedError, LimitError) as error:
                notes.append(f"{name}: {error}")
        return cells, "; ".join(notes)


def _as_text(cell: str) -> str:
    """Mark a cell as text where a spreadsheet might run it, or read 1/3 as a date."""
    return cell if re.fullmatch(r"(-?[0-9.]+(e-?[0-9]+)?|[0-9].* (lo|hi))?", cell) else guarded(cell)


def _plotted(side: Enclosure | None, end: str) -> float:
    value = getattr(side, end, None)
    return to_float(value) if isinstance(value, Fraction) and abs(value) < 10**300 else math.nan


def _spans_decades(values: list[float]) -> bool:
    """Whether the values are positive, and the largest is at least 100 times the least."""
    known = [value for value in values if not math.isnan(value)]
    return bool(known) and min(known) > 0 and max(known) >= 100 * min(known)
