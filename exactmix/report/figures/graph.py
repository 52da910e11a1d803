"""Which printed results use which, each with its verdict."""

from collections.abc import Mapping
from typing import TypeAlias

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from numpy.typing import NDArray

from exactmix.report.entries import MARKS, Entry
from exactmix.report.figures.canvas import GREY, INK, Picture, picture

Graph: TypeAlias = "nx.DiGraph[str]"
Places: TypeAlias = dict[str, tuple[int, float]]

_HALF_WIDTH, _HALF_HEIGHT = 0.36, 0.4
_ROW_INCHES = 0.46
_MOVES_FOR_EACH = 400
_COLOURS = {
    "proved": ("#bfe3cc", "#14663c"),
    "holds": ("#e7f5ec", "#14663c"),
    "mild": ("#fff4dc", "#7d4e00"),
    "refuted": ("#fdecea", "#a3261b"),
    "undecided": ("#f1ebfd", "#5b3a9e"),
    "not-checkable": ("#f5f6f8", "#59616c"),
}


def uses_graph(entries: Mapping[str, Entry]) -> Graph:
    """An edge runs from a result to one whose proof uses it. Results with no edge are left out."""
    printed = [name for name, entry in entries.items() if entry.kind == "printed"]
    return nx.DiGraph([(used, name) for name in printed for used in entries[name].uses if used in printed])


def graph_picture(graph: Graph, entries: Mapping[str, Entry]) -> Picture:
    places = layout(graph)
    size = 10.5, _ROW_INCHES * (max(row for _, row in places.values()) + 1.2)
    return picture("uses", "Which results use which", lambda ax: _draw(ax, graph, places, entries), size=size)


def _draw(ax: Axes, graph: Graph, places: Places, entries: Mapping[str, Entry]) -> str:
    for used, user in graph.edges:
        (x0, y0), (x1, y1) = places[used], places[user]
        # An edge that skips a column runs level along its own row, which the layout keeps clear.
        bend, end = x1 - 1 + _HALF_WIDTH, x1 - _HALF_WIDTH
        middle = (bend + end) / 2 - 0.02
        points = [(x0 + _HALF_WIDTH, y0), (bend, y0), (middle, y0), (middle, y1), (end - 0.04, y1), (end, y1)]
        path = Path(points, [Path.MOVETO, Path.LINETO, *[Path.CURVE4] * 3, Path.LINETO])
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=9, color=GREY, lw=0.9))
    for name, (x, y) in places.items():
        entry = entries[name]
        face, edge = _COLOURS["mild" if entry.severity in ("edge", "rounding") else entry.verdict]
        corner, style = (x - _HALF_WIDTH, y - _HALF_HEIGHT), "round,pad=0,rounding_size=0.03"
        ax.add_patch(
            FancyBboxPatch(
                corner, 2 * _HALF_WIDTH, 2 * _HALF_HEIGHT, style, mutation_aspect=4, fc=face, ec=edge, lw=0.8
            )
        )
        verdict = f"{MARKS[entry.verdict]} {entry.verdict}" + (
            f": {entry.severity}" if entry.severity else ""
        )
        ax.text(
            x,
            y - 0.16,
            entry.label,
            ha="center",
            va="center",
            size=9 if len(entry.label) < 20 else 7,
            color=INK,
        )
        ax.text(x, y + 0.2, verdict, ha="center", va="center", size=8, color=edge)
    columns, rows = np.max(list(places.values()), axis=0)
    ax.set(xlim=(-0.4, max(columns, 4) + 0.4), ylim=(rows + 0.5, -0.5))
    ax.set_axis_off()
    false = [entries[name] for name in places if entries[name].verdict == "refuted"]
    mended = " Each refuted result has a repair." if false and all(each.is_mended for each in false) else ""
    return (
        "An arrow runs from a result to each result whose printed proof uses it. Every verdict is reached on "
        "its own, so a result can stand although one under it does not. Results with no arrow are left out."
    ) + mended


def layout(graph: Graph) -> Places:
    """A column and a row for each result. Each connected part gets a rectangle to itself."""
    column = {name: depth for depth, layer in enumerate(nx.topological_generations(graph)) for name in layer}
    for name in reversed(list(nx.topological_sort(graph))):
        column[name] = min((column[user] - 1 for user in graph.successors(name)), default=column[name])
    places: Places = {}
    width = max(column.values()) + 1
    for members in nx.weakly_connected_components(graph):
        rows = _rows(graph, [name for name in graph if name in members], column)
        span = max(column[name] for name in rows) + 1
        # As high as it will go, against the left edge or else the right.
        top, shift = min(
            (max((y + 1.5 for x, y in places.values() if shift <= x < shift + span), default=0), shift)
            for shift in (0, width - span)
        )
        places |= {name: (column[name] + shift, top + row) for name, row in rows.items()}
    return places


def _rows(graph: Graph, names: list[str], column: Mapping[str, int]) -> dict[str, int]:
    """Rows with short, uncrossed edges, by seeded annealing. Overlaps cost more than anything else."""
    # A result occupies its row up to the column before its furthest user.
    spans = [
        range(column[name], max([column[name] + 1, *map(column.__getitem__, graph[name])])) for name in names
    ]
    clash = np.triu([[bool(set(one) & set(other)) for other in spans] for one in spans], 1)
    tails, heads = np.array([[names.index(end) for end in edge] for edge in graph.edges(names)]).T
    arrival = np.array([column[names[head]] for head in heads])
    alongside = arrival[:, None] == arrival

    def cost(rows: NDArray[np.int64]) -> float:
        start, end = rows[tails], rows[heads]
        crossings = alongside & ((start[:, None] - start) * (end[:, None] - end) < 0)
        overlaps = clash & (rows[:, None] == rows)
        return float(
            1000 * overlaps.sum() + 2 * crossings.sum() + np.abs(start - end).sum() + 2 * np.ptp(rows)
        )

    rng = np.random.default_rng(0)
    rows = np.arange(len(names))
    best = cost(rows)
    for allowance in np.linspace(4, 0, _MOVES_FOR_EACH * len(names)):
        moved, (one, other) = rows.copy(), rng.integers(len(names), size=2)
        if rng.random() < 0.5:
            moved[[one, other]] = rows[[other, one]]
        else:
            moved[one] = rows[other] + rng.integers(-1, 2)
        if (found := cost(moved)) <= best + allowance:
            rows, best = moved, found
    return dict(zip(names, (rows - rows.min()).tolist(), strict=True))
