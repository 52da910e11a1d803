"""The files of the verification report, rendered from the record of `verify`."""

import json
import shlex
from functools import cache

from exactmix.claims.catalogue import BUILT_IN, Catalogue
from exactmix.claims.finding import offered
from exactmix.claims.witness import KEYS
from exactmix.files.models.native import dumps
from exactmix.report import summary, wording
from exactmix.report.entries import arrange
from exactmix.report.figures import graph
from exactmix.report.figures.canvas import picture
from exactmix.report.rendering import render
from exactmix.report.values import Json, printable

PAGES = ("index.html", "README.md", "errata.tex")

# A catalogue's figures do not depend on the verdicts, so a process draws each only once.
_fixed_picture = cache(picture)


def stamp(name: str) -> str:
    """What marks a file as ours. It holds the name, so that a user's copy of the file is theirs."""
    return f"exactmix verify wrote {name.replace('--', '/')}, and its next run will replace or remove it."


def report_files(record: Json, catalogue: Catalogue) -> dict[str, str]:
    """The text of each file, by its path in the report's folder."""
    entries = arrange(record, catalogue.prose)
    wanted = [
        figure
        for figure in catalogue.figures
        if any(entry.name in figure.about for entry in entries.values())
    ]
    figures = [_fixed_picture(figure.name, figure.title, figure.draw) for figure in wanted]
    if uses := graph.uses_graph(entries):
        figures.append(graph.graph_picture(uses, entries))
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
        for group in wording.ERRATA
        if (faults := [entry for entry in entries.values() if entry.fault == group.fault])
    ]
    context = {
        "record": record,
        "entries": entries,
        "results": results,
        "opening": summary.opening(entries, catalogue.prose),
        "errata": errata,
        "figures": figures,
        "about": {figure.name: figure.about for figure in wanted},
        "catalogue": catalogue,
        "heading": catalogue.prose.title
        or f"The claims of “{catalogue.name}”, checked in certified arithmetic",
        "command": _command(record, catalogue, [entry.id for entry in results]),
        "wording": wording,
    }
    files |= {name: render(name, stamp=stamp(name), **context) for name in PAGES}
    return files | {"report.json": _json_lines(record, depth=3) + "\n"}


def _json_lines(value: object, depth: int, indent: str = "") -> str:
    """JSON with a line for each key of a claim: small, and still good to diff."""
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
    is_whole = {claim["id"] for claim in record["claims"]} == set(catalogue)
    words = [] if is_whole else [*results]
    if not catalogue.origin and catalogue.name not in offered():
        options = f"out='reports', effort={record['effort']!r}, seed={record['seed']}"
        return f"exactmix.verify({words}, catalogue=..., {options})  # In Python."
    if catalogue.origin or catalogue.name != BUILT_IN:
        words += ["--catalogue", catalogue.origin or catalogue.name]
    if words:
        words += ["--out", "reports"]
    if any(claim.get("formal", {}).get("checked") for claim in record["claims"]):
        words.append("--formal")
    words += ["--effort", record["effort"], "--seed", str(record["seed"])]
    return shlex.join(["exactmix", "verify", *(printable(word, 1000) for word in words)])
