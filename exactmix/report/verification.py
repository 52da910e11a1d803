"""The files of the verification report, rendered from the record of `verify`."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from matplotlib.ticker import LogLocator, MaxNLocator

from exactmix.certified.enclosure import Enclosure, enclosure_of
from exactmix.certified.printing import brief, steps_text
from exactmix.certified.rationals import to_float
from exactmix.claims.catalogue import BUILT_IN, Catalogue, offered
from exactmix.claims.catalogue_file import ListedCases
from exactmix.claims.outcome import KEYS
from exactmix.files.models.native import dumps
from exactmix.report.canvas import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    MARKERS,
    RED,
    Picture,
    picture,
    use_log_scale,
)
from exactmix.report.entries import MARKS, Entry, arrange, opening
from exactmix.report.formatting import Json, printable
from exactmix.report.rendering import render

PAGES = ("index.html", "README.md", "errata.tex")

# A catalogue's figures do not depend on the verdicts, so a process draws each only once.
_fixed_picture = cache(picture)


# The fixed passages that the HTML, the Markdown and the LaTeX share, by their names in the templates.
_PASSAGES = {
    "VERDICTS": {
        "proved": "True for all parameters in its scope, by a machine-checked argument that the entry names.",
        "holds": "Certified on every instance counted. That is evidence, and not a proof.",
        "refuted": (
            "False as written: a witness meets the hypotheses and breaks the conclusion, both certified."
        ),
        "undecided": "The precision allowed did not settle some instance. This never counts as a pass.",
        "not-checkable": (
            "No finite computation could refute it. Its finite ingredients are checked instead."
        ),
    },
    "SEVERITIES": {
        "edge": "It fails only at degenerate parameters.",
        "rounding": "Rounding the bound up to a whole number of steps mends it.",
        "formula": "The formula itself needs a change.",
    },
    "FAULTS": {"construction": "Failed construction", "line": "False line", "ingredient": "Gap"},
    "TRIED": (
        "An instance is counted only if it could have failed: a bound of 2 on a probability tests "
        "nothing. Tightest is the smaller side of the statement's first bound over the larger, at the "
        "instance that came nearest, so 1 means that the bound is attained. An identity has none. For a"
        " false statement with a repair, both columns are those of the repair. After a hypothesis that is "
        "not printed, “excluded” counts the instances that did not meet it."
    ),
    "ACCEPTED": (
        "In this run Coq accepted a statement that is generated from the formula above, with the conditions "
        "under which that is defined."
    ),
    "OVER": "Computed by exactmix prove, which certifies every point of a region, and does not sample.",
    "FIGURES": (
        "Every plotted value is computed by the certified engine, and every bound is evaluated from the"
        " declaration that is checked. Lines between the values only guide the eye."
    ),
    "CONVENTIONS": (
        (
            "d(t) is the total variation distance to the stationary law π after t steps, from the worst "
            "start, and τ(ε) is the first t with d(t) < ε. Logarithms are natural."
        ),
        (
            "The formula shown is the formula that was checked. A value [a, b] is an enclosure: the true "
            "value is proved to lie in it. Run the replay commands in this report's folder."
        ),
    ),
    "METHOD": (
        "Parameters are exact real numbers. Every comparison is decided in rational arithmetic, in ball"
        " arithmetic, or in floating point with a proven error bound. There is no tolerance and no "
        "simulation. The seed only chooses the instances."
    ),
}


class ErrataGroup(NamedTuple):
    fault: str
    title: str
    meaning: str


ERRATA = (
    ErrataGroup("statement", "Statements", "These are false as printed."),
    ErrataGroup(
        "construction",
        "Constructions",
        "The object that the proof builds does not do its job. Whether another does is a separate question, "
        "which the statement's own verdict answers.",
    ),
    ErrataGroup(
        "line",
        "Lines of proofs",
        "A false line does not make the statement false. Each statement has its own verdict.",
    ),
    ErrataGroup(
        "ingredient",
        "Gaps in the arguments",
        "The argument needs a finite fact that is false. That leaves a gap, and does not refute the theorem.",
    ),
)


def stamp(name: str) -> str:
    """Return the text that marks a file as part of a report.

    It includes the file's name, so that a user's copy under another name is never replaced or removed.
    """
    return f"exactmix verify wrote {name.replace('--', '/')}, and its next run will replace or remove it."


def report_files(record: Json, catalogue: Catalogue) -> dict[str, str]:
    """Return the text of each file of the report, by its path in the report's folder."""
    entries = arrange(record, catalogue.prose)
    wanted = [
        figure
        for figure in catalogue.figures
        if any(entry.name in figure.about for entry in entries.values())
    ]
    figures = [_fixed_picture(figure.name, figure.title, figure.draw) for figure in wanted]
    about = {figure.name: figure.about for figure in wanted}
    for chart in record.get("figures", ()):
        figures.append(chart_picture(chart))
        about[chart["id"]] = tuple(chart["about"])
    if uses := uses_graph(entries):
        figures.append(graph_picture(uses, entries))
    files = {}
    for figure in figures:
        name = f"figures/{figure.name}.svg"
        files[name] = f"<!-- {stamp(name)} -->\n{figure.svg}"
    for entry in entries.values():
        for name, witness in entry.witness_files.items():
            kept = {key: value for key, value in witness.items() if key in KEYS}
            files[name] = dumps({"note": stamp(name)} | kept) + "\n"
    results = [entry for entry in entries.values() if entry.parent is None]
    errata = [
        (group, faults)
        for group in ERRATA
        if (faults := [entry for entry in entries.values() if entry.fault == group.fault])
    ]
    context = {
        "record": record,
        "entries": entries,
        "results": results,
        "listed": {name for name in entries if isinstance(_instances(catalogue, name), ListedCases)},
        "opening": opening(entries, catalogue.prose),
        "errata": errata,
        "figures": figures,
        "about": about,
        "catalogue": catalogue,
        "heading": catalogue.prose.title
        or f"The claims of “{catalogue.name}”, checked in certified arithmetic",
        "command": _command(record, catalogue, [entry.id for entry in results]),
        **_PASSAGES,
    }
    files |= {name: render(name, stamp=stamp(name), **context) for name in PAGES}
    return files | {"report.json": _json_lines(record, depth=3) + "\n"}


def _instances(catalogue: Catalogue, name: str) -> object:
    return catalogue[name].instances if name in catalogue else None


def _json_lines(value: object, depth: int, indent: str = "") -> str:
    """Return JSON that is indented only to `depth`, so that it is small and still easy to diff."""
    if not (depth and value and isinstance(value, dict | list)):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
    keys = [f"{json.dumps(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    items = value.values() if isinstance(value, dict) else value
    lines = (
        f"{indent} {key}{_json_lines(item, depth - 1, indent + ' ')}"
        for key, item in zip(keys, items, strict=True)
    )
    opening, closing = ("{", "}") if isinstance(value, dict) else ("[", "]")
    return "\n".join([opening, ",\n".join(lines), indent + closing])


def _command(record: Json, catalogue: Catalogue, results: list[str]) -> str:
    """Return the command that reproduces the report."""
    is_whole = {claim["id"] for claim in record["claims"]} == set(catalogue)
    words = [] if is_whole else [*results]
    if not catalogue.origin and catalogue.name not in offered():
        options = f"out='reports', effort={record['effort']!r}, seed={record['seed']}"
        return f"exactmix.verify({words}, catalogue=..., {options})  # In Python."
    if catalogue.origin or catalogue.name != BUILT_IN:
        words += ["--catalogue", catalogue.origin or catalogue.name]
    if catalogue.origin or not is_whole:
        words += ["--out", "reports"]
    if any(claim.get("formal", {}).get("checked") for claim in record["claims"]):
        words.append("--formal")
    words += ["--effort", record["effort"], "--seed", str(record["seed"])]
    return shlex.join(["exactmix", "verify", *(printable(word, 1000) for word in words)])


# The figures that a catalogue's file declares, from their values in the record

_LINE_STYLES = ((BLUE, "-"), (GREEN, "--"), (AMBER, "-."), (RED, ":"), (GREY, "-"), (INK, "--"))


def chart_picture(chart: Json) -> Picture:
    """Draw a line through each series of `lines` and marks for each of `points`, and list their values."""
    labels = [*chart["lines"], *chart["points"]]
    rows = [[cell and enclosure_of(cell) for cell in row] for row in chart["values"]]

    def draw(ax: Axes) -> str:
        # The midpoint of a wide bracket means nothing, so it leaves a gap. The table has its ends.
        x, *series = np.array(
            [
                [to_float(v.midpoint()) if v is not None and v.has_digits(2) else np.nan for v in row]
                for row in rows
            ]
        ).T
        count = len(chart["lines"])
        drawn = [
            *(
                ax.plot(x, y, ".", color=c, ls=dashes)
                for y, (c, dashes) in zip(series[:count], _LINE_STYLES, strict=False)
            ),
            *(
                ax.plot(x, y, mark, color=INK, mfc="none", mew=0.8, ms=6)
                for y, mark in zip(series[count:], MARKERS + "p", strict=False)
            ),
        ]
        legend = ax.figure.legend(
            [line for (line,) in drawn],
            [printable(each, 40) for each in labels],
            loc="outside lower center",
            ncols=2,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
        ax.set_xlabel(printable(chart["xlabel"], 60), parse_math=False)
        ax.set_ylabel(printable(chart["ylabel"], 60), parse_math=False)
        shown = {"x": x, "y": np.array(series)}
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        for axis in chart["log"]:
            if (positive := shown[axis][shown[axis] > 0]).size:
                use_log_scale(ax, axis)
                if positive.max() < 200 * positive.min():
                    getattr(ax, f"{axis}axis").set_major_locator(LogLocator(subs=(1, 2, 5)))
        return str(chart["caption"])

    cells = [["not computed" if value is None else _cell(value) for value in row] for row in rows]
    figure = picture(chart["id"], chart["title"], draw, size=(5.2, 4.2))
    return replace(figure, table=[[chart["xlabel"], *labels], *cells])


def _cell(value: Enclosure) -> str:
    is_count = value.is_bounded and value.lo.denominator == value.hi.denominator == 1
    return steps_text(value) if is_count else brief(value, 6)


# The picture of which printed results use which

Graph: TypeAlias = "nx.DiGraph[str]"
Point: TypeAlias = tuple[str, int]
"""A result and a column. Its box is in its first column, and arrows from it cross the later ones."""
Places: TypeAlias = dict[Point, float]

_HALF_WIDTH, _HALF_HEIGHT = 0.36, 0.4
_ROW_INCHES = 0.46
_LONGEST_LABEL = 28
_GAP = 1.3
_COLOURS = {
    "proved": ("#bfe3cc", "#14663c"),
    "holds": ("#e7f5ec", "#14663c"),
    "mild": ("#fff4dc", "#7d4e00"),
    "refuted": ("#fdecea", "#a3261b"),
    "undecided": ("#f1ebfd", "#5b3a9e"),
    "not-checkable": ("#f5f6f8", "#59616c"),
}


def uses_graph(entries: Mapping[str, Entry]) -> Graph:
    """Return the graph with an edge from each printed result to each one whose proof uses it.

    Results with no edge are left out. A graph with a cycle has no left-to-right order, so then it is empty.
    """
    printed = [name for name, entry in entries.items() if entry.kind == "printed"]
    graph: Graph = nx.DiGraph(
        [(used, name) for name in printed for used in entries[name].uses if used in printed]
    )
    return graph if nx.is_directed_acyclic_graph(graph) else nx.DiGraph()


def graph_picture(graph: Graph, entries: Mapping[str, Entry]) -> Picture:
    places = layout(graph)
    size = 10.5, _ROW_INCHES * (max(places.values()) + 1.2)
    return picture("uses", "Which results use which", lambda ax: _draw(ax, graph, places, entries), size=size)


def _draw(ax: Axes, graph: Graph, places: Places, entries: Mapping[str, Entry]) -> str:
    column = dict(sorted(places, reverse=True))
    for used, user in graph.edges:
        stops = [(x, places[used, x]) for x in range(column[used], column[user])]
        path = _arrow_path([*stops, (column[user], places[user, column[user]])])
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=9, color=GREY, lw=0.9))
    for name, x in column.items():
        entry, y = entries[name], places[name, x]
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
            printable(entry.label, _LONGEST_LABEL),
            ha="center",
            va="center",
            size=9 if len(entry.label) < 20 else 7,
            color=INK,
            parse_math=False,
        )
        ax.text(x, y + 0.2, verdict, ha="center", va="center", size=8, color=edge)
    ax.set(xlim=(-0.4, max(*column.values(), 4) + 0.4), ylim=(max(places.values()) + 0.5, -0.5))
    ax.set_axis_off()
    false = [entries[name] for name in graph if entries[name].verdict == "refuted"]
    repaired = (
        " Each refuted result has a repair." if false and all(each.is_repaired for each in false) else ""
    )
    return (
        "An arrow runs from a result to each result whose printed proof uses it. Every verdict is reached on "
        "its own, so a result can stand although one under it does not. Results with no arrow are left out."
    ) + repaired


def _arrow_path(stops: list[tuple[int, float]]) -> Path:
    """Return the path of an arrow. It is level within each column, so that it misses every box."""
    points, codes = [(stops[0][0] + _HALF_WIDTH, stops[0][1])], [Path.MOVETO]
    for (x0, y0), (x1, y1) in pairwise(stops):
        middle, end = (x0 + x1) / 2 - 0.02, x1 - _HALF_WIDTH
        points += [(x0 + _HALF_WIDTH, y0), (middle, y0), (middle, y1), (end - 0.04, y1), (end, y1)]
        codes += [Path.LINETO, *[Path.CURVE4] * 3, Path.LINETO]
    return Path(points, codes)


def layout(graph: Graph) -> Places:
    """Return the row of each result, and of each point at which an arrow crosses a column."""
    column = {name: depth for depth, layer in enumerate(nx.topological_generations(graph)) for name in layer}
    for name in reversed(list(nx.topological_sort(graph))):
        column[name] = min((column[user] - 1 for user in graph.successors(name)), default=column[name])
    paths: nx.Graph[Point] = nx.Graph()
    for used, user in graph.edges:
        nx.add_path(paths, [(used, x) for x in range(column[used], column[user])] + [(user, column[user])])
    places: Places = {}
    for members in nx.connected_components(paths):
        # Neighbours in this order are near in the graph, so that few arrows cross.
        order = list(nx.dfs_preorder_nodes(paths, min(members, key=lambda point: (point[1], point[0]))))
        layers = {x: [point for point in order if point[1] == x] for x in sorted({x for _, x in members})}
        spread = nx.multipartite_layout(paths.subgraph(members), subset_key=layers)
        pitch = np.ptp([x for x, _ in spread.values()]) / (len(layers) - 1)
        top = max(places.values(), default=-_GAP) + _GAP - min(y for _, y in spread.values()) / pitch
        places |= {point: round(top + y / pitch, 3) for point, (_, y) in spread.items()}
    return places
