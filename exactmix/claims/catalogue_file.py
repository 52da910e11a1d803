"""The parts of a catalogue's TOML file: its claims, their listed cases, its figures and its prose.

The file is data. It runs no code, but for the quantities and builders that a Python caller supplies.
"""

import inspect
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from exactmix.claims.claim import Case, Claim, Source
from exactmix.claims.expressions import Expr, Quantity, several
from exactmix.claims.families import Family, read_ranges
from exactmix.claims.formulas import parse, parse_expression, vocabulary_with
from exactmix.errors import InputError, LimitError, quoted, suggestion
from exactmix.files.models.native import from_json
from exactmix.files.source import located, read_text
from exactmix.models.base import Model

MAX_CHARACTERS = 10**6
MAX_CLAIMS = 1000
MAX_CASES = 1000
MAX_FIGURES = 100
MAX_SERIES = 6

Builders: TypeAlias = Mapping[str, Callable[..., Model]]

_REQUIRED = ("id", "statement", "conclude")
_OPTIONAL = ("title", "let", "assume", "models", "sampler", "size", "vary", "family", "expect")
_PLACING = ("label", "page", "kind", "of", "note", "instances", "counterexamples")
_KINDS = ("printed", "repair", "step", "ingredient", "sharper")
_PROSE = ("title", "link", "conventions", "figures", "provenance")


@dataclass(frozen=True)
class Remark:
    """A sentence for the report's opening, shown only if each claim in `needs` holds or is repaired."""

    text: str
    needs: tuple[str, ...]
    heading: str = ""


@dataclass(frozen=True)
class _Row:
    """One listed case. Its model is a document, which may have names in it, or a Python function."""

    model: Mapping[str, object] | Callable[..., Model] | None
    values: Mapping[str, object]

    def built(self) -> Model | None:
        if callable(self.model):
            taken = inspect.signature(self.model).parameters
            return self.model(**{name: value for name, value in self.values.items() if name in taken})
        if self.model is None:
            return None
        family = Family.read(self.model, self.values)
        return from_json(self.model) if family is None else family.at(self.values)


@dataclass(frozen=True)
class ListedCases:
    """Instances that a file lists. Each model is built only when it is needed."""

    rows: tuple[_Row, ...]
    parameters: Collection[str]
    """The names that the formulas use. The other values only fill the model."""

    def __call__(self, _: object = None) -> Iterator[Case]:
        return map(self.case, range(len(self.rows)))

    def case(self, index: int) -> Case:
        row = self.rows[index]
        return Case(row.built(), **{name: row.values[name] for name in self.parameters if name in row.values})


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A figure whose values are formulas, evaluated on each of some cases."""

    id: str
    title: str
    caption: str
    about: tuple[str, ...]
    cases: ListedCases
    x: Expr
    lines: Mapping[str, Expr]
    points: Mapping[str, Expr]
    """Drawn as marks with no line, to compare with the lines."""
    xlabel: str
    ylabel: str
    log: str
    """The axes that are logarithmic, such as "xy"."""


class CatalogueFile(NamedTuple):
    name: str
    citation: str
    claims: list[Claim]
    charts: list[Chart]
    prose: dict[str, Any]


def read_file(
    path: str | os.PathLike[str], quantities: Sequence[Quantity], builders: Builders
) -> CatalogueFile:
    """Read a TOML file. An error names the entry and the key."""
    table = _parsed(read_text(path, "TOML"))
    _require_keys(table, ("name", "citation", "claim"), ("let", "cases", "figure", "report"))
    reader = _Reader(table, quantities, builders)
    claims: list[Claim] = []
    for number, entry in enumerate(_tables(table, "claim", MAX_CLAIMS), 1):
        with located(f"claim {_name(entry, number)}"):
            claims.append(reader.claim(entry, [claim.id for claim in claims]))
    ids = [claim.id for claim in claims]
    charts: list[Chart] = []
    for number, entry in enumerate(_tables(table, "figure", MAX_FIGURES), 1):
        with located(f"figure {_name(entry, number)}"):
            charts.append(reader.chart(entry, ids, [chart.id for chart in charts]))
    with located("report"):
        prose = _prose(_table(table, "report"), ids)
    return CatalogueFile(table["name"], table["citation"], claims, charts, prose)


class _Reader:
    """Reads claims and figures, with the names and cases that the whole file shares."""

    def __init__(self, table: Mapping[str, Any], quantities: Sequence[Quantity], builders: Builders) -> None:
        self.quantities, self.builders, self.let = quantities, builders, _table(table, "let")
        self.cases: dict[str, tuple[_Row, ...]] = {}
        for name in (listed := _table(table, "cases")):
            with located(f"cases {quoted(name)}"):
                self.cases[name] = self.rows(_table(listed, name))

    def claim(self, entry: Mapping[str, Any], earlier: Collection[str]) -> Claim:
        if entry.get("expect") == "not-checkable":
            _require_keys(entry, ("id", "statement", "expect"), ("title", "label", "page", "note"))
            return Claim(id=entry["id"], **_placing(entry, earlier))
        _require_keys(entry, _REQUIRED, (*_OPTIONAL, *_PLACING))
        for key in ("conclude", "models", "instances", "counterexamples"):
            if entry.get(key) == []:
                raise InputError(f"{key} is empty")
        instances, counterexamples = self.listed(entry, "instances"), self.listed(entry, "counterexamples")
        vocabulary = self.vocabulary(entry, (*instances, *counterexamples))
        fields = {key: value for key, value in entry.items() if key not in (*_PLACING, "let")}
        for key in ("assume", "conclude"):
            formulas: tuple[str, ...] = several(entry.get(key, ()), key, (str,), "a formula")
            with located(key):
                fields[key] = [part for each in formulas for part in parse(each, vocabulary)]
        fields |= _placing(entry, earlier)
        names = [parameter.name for parameter in Claim(**fields).parameters]
        if instances:
            fields |= {"instances": ListedCases(instances, names), "count": len(instances)}
        with located("counterexamples"):
            return Claim(**fields, counterexamples=tuple(ListedCases(counterexamples, names)()))

    def chart(self, entry: Mapping[str, Any], ids: Collection[str], earlier: Collection[str]) -> Chart:
        texts = ("id", "title", "caption", "x", "xlabel", "ylabel", "log")
        _require_keys(entry, ("id", "title", "about", "cases", "x", "lines"), (*texts, "points", "let"))
        given = {key: _text(entry, key) for key in texts}
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,79}", given["id"]) or given["id"] in ("uses", *earlier):
            raise InputError(
                "id must be up to 80 small letters, digits and -, and not that of another figure"
            )
        if given["log"] not in ("", "x", "y", "xy"):
            raise InputError(f'log must be "x", "y" or "xy", not {quoted(given["log"])}')
        if not (rows := self.listed(entry, "cases")):
            raise InputError("cases is empty")
        vocabulary = self.vocabulary(entry, rows)

        def number(key: str, formula: str) -> Expr:
            with located(key):
                if (expr := parse_expression(formula, vocabulary)).is_array:
                    raise InputError("it must be a formula for one number")
                return expr

        x = number("x", given.pop("x"))
        lines, points = (
            {label: number(f"{key} {quoted(label)}", each) for label, each in _table(entry, key).items()}
            for key in ("lines", "points")
        )
        if not lines or max(len(lines), len(points)) > MAX_SERIES:
            raise InputError(f"it needs 1 to {MAX_SERIES} lines, and at most as many points")
        names = {name for expr in (x, *lines.values(), *points.values()) for name in expr.parameter_names}
        about, cases = _ids(entry, "about", ids), ListedCases(rows, sorted(names))
        given["xlabel"] = given["xlabel"] or entry["x"]
        return Chart(**given, about=about, cases=cases, x=x, lines=lines, points=points)

    def vocabulary(self, entry: Mapping[str, Any], rows: Sequence[_Row]) -> dict[str, Expr]:
        """The meaning of each name in an entry's formulas. What it varies or sets is a parameter."""
        names: dict[str, object] = dict.fromkeys(name for row in rows for name in row.values)
        with located("vary"):
            names |= {name: span.finite_ends for name, span in read_ranges(entry.get("vary", {})).items()}
        return vocabulary_with(self.quantities, names, self.let | _table(entry, "let"))

    def listed(self, entry: Mapping[str, Any], key: str) -> tuple[_Row, ...]:
        """The cases under a key, each of which is a table or the name of one in `cases`."""
        given, rows = entry.get(key, []), list[_Row]()
        with located(key):
            for each in given if isinstance(given, list) else [given]:
                if isinstance(each, str) and each not in self.cases:
                    raise InputError(f"there is no [cases.{quoted(each)}]{suggestion(each, self.cases)}")
                if not isinstance(each, str | dict):
                    raise InputError(f"a case is a table or the name of one, not {quoted(each)}")
                rows += self.cases[each] if isinstance(each, str) else self.rows(each)
                if len(rows) > MAX_CASES:
                    raise LimitError(f"it has more than the limit of {MAX_CASES:,} cases")
        return tuple(rows)

    def rows(self, table: Mapping[str, Any]) -> tuple[_Row, ...]:
        """The cases of one table: a model, the values to `set`, and lists to take `each` in step."""
        _require_keys(table, (), ("model", "build", "set", "each"))
        fixed, varied, model = _table(table, "set"), _table(table, "each"), table.get("model")
        lengths = {len(values) if isinstance(values, list) else 0 for values in varied.values()} or {1}
        if len(lengths) > 1 or 0 in lengths:
            raise InputError("each must hold lists of one length, none of them empty")
        if both := fixed.keys() & varied.keys():
            raise InputError(f"{quoted(min(both))} is in both set and each")
        if "build" in table:
            if model is not None:
                raise InputError("give model or build, and not both")
            model = self.builder(_text(table, "build"), {*fixed, *varied})
        elif isinstance(model, list):
            model = {"type": "rbm", "W": model}
        elif not isinstance(model, dict | None):
            raise InputError(f"model must be a table with a type, or an RBM's weights, not {quoted(model)}")
        return tuple(
            _Row(model, fixed | {name: values[k] for name, values in varied.items()})
            for k in range(lengths.pop())
        )

    def builder(self, name: str, given: Collection[str]) -> Callable[..., Model]:
        if name not in self.builders:
            hint = suggestion(name, self.builders) or "; give it to Catalogue.read in builders="
            raise InputError(f"there is no builder {quoted(name)}{hint}")
        for parameter in inspect.signature(self.builders[name]).parameters.values():
            if parameter.name not in given and parameter.default is parameter.empty:
                raise InputError(f"the builder {name} needs a value for {parameter.name}")
        return self.builders[name]


def _placing(entry: Mapping[str, Any], earlier: Collection[str]) -> dict[str, Any]:
    """The fields of a claim that say where it is printed, and where it stands in the report."""
    kind, page, label = _text(entry, "kind") or "printed", entry.get("page"), _text(entry, "label")
    if kind not in _KINDS:
        raise InputError(f"kind must be one of {', '.join(_KINDS)}, not {quoted(kind)}")
    if (kind == "printed") == ("of" in entry):
        raise InputError(f"kind and of go together: an entry about another is a {' or '.join(_KINDS[1:])}")
    if "of" in entry and _text(entry, "of") not in earlier:
        raise InputError(f"of must be the id of an earlier claim, not {quoted(entry['of'])}")
    if page is not None and not (type(page) is int and page > 0):
        raise InputError(f"page must be a whole number, not {quoted(page)}")
    title = entry.get("title", "")
    source = Source(label or title or entry["id"], page) if label or page else None
    return {
        "statement": _text(entry, "statement"),
        "title": title,
        "kind": kind,
        "of": entry.get("of"),
        "source": source,
        "note": _text(entry, "note"),
    }


def _prose(table: Mapping[str, Any], ids: Collection[str]) -> dict[str, Any]:
    _require_keys(table, (), (*_PROSE, "remark"))
    remarks = []
    for entry in _tables(table, "remark", MAX_CLAIMS):
        with located("remark"):
            _require_keys(entry, ("heading", "text", "needs"), ())
            remarks.append(Remark(_text(entry, "text"), _ids(entry, "needs", ids), _text(entry, "heading")))
    return {key: _text(table, key) for key in _PROSE} | {"remarks": tuple(remarks)}


def _parsed(text: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; put text that has a backslash in single quotes" if "\\" in text else ""
        raise InputError(f"it is not valid TOML: {error}{hint}") from None


def _name(entry: Mapping[str, Any], number: int) -> str:
    return quoted(entry["id"]) if isinstance(entry.get("id"), str) else str(number)


def _text(table: Mapping[str, Any], key: str) -> str:
    if not isinstance(value := table.get(key, ""), str):
        raise InputError(f"{key} must be text, not {quoted(value)}")
    # Lines are joined, and blank ones keep paragraphs apart.
    return "\n\n".join(" ".join(part.split()) for part in re.split(r"\n\s*\n", value.strip()))


def _table(table: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := table.get(key, {}), dict):
        raise InputError(f"{key} must be a table of names and values, not {quoted(value)}")
    return value


def _tables(table: Mapping[str, Any], key: str, limit: int) -> list[dict[str, Any]]:
    if key not in table:
        return []
    entries = table[key]
    if not (isinstance(entries, list) and entries and all(isinstance(each, dict) for each in entries)):
        header = "report.remark" if key == "remark" else key
        raise InputError(f"{key}: begin each {key} with the line [[{header}]], in double brackets")
    if len(entries) > limit:
        raise LimitError(f"it has {len(entries):,} {key}s, and the limit is {limit:,}")
    return entries


def _ids(table: Mapping[str, Any], key: str, known: Collection[str]) -> tuple[str, ...]:
    ids: tuple[str, ...] = several(table[key], key, (str,), "a claim's id")
    for id in ids:
        if id not in known:
            raise InputError(f"{key}: no claim has the id {quoted(id)}{suggestion(id, known)}")
    return ids


def _require_keys(table: Mapping[str, object], required: Collection[str], optional: Collection[str]) -> None:
    known = tuple(dict.fromkeys((*required, *optional)))
    for key in table:
        if key not in known:
            hint = suggestion(key, known) or f"; the keys are {', '.join(known)}"
            raise InputError(f"there is no key {quoted(key)}{hint}")
    for key in required:
        if key not in table:
            raise InputError(f"the key {key} is missing")
