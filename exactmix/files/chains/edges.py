"""Chains and energies as lists of edges: lines of text, .tra and .qubo files, records and dicts."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Number
from typing import Any

from exactmix.certified.exact import Real, total
from exactmix.certified.parse import exact
from exactmix.errors import InputError, LimitError, quoted
from exactmix.files import metadata
from exactmix.files.chains.transition_matrix import STATE_COST
from exactmix.files.options import LAYOUT_ADVICE, EnergyForm, Options
from exactmix.files.source import (
    MAX_LINES,
    check_cost,
    check_text_cost,
    located,
    require_at_most,
    whole_number,
)
from exactmix.files.tables import cells
from exactmix.files.tables.cells import TableRow, find_delimiter, split_rows
from exactmix.files.tables.matrix import ENTRY_WORD_COST, Matrix, summed
from exactmix.markov.bare.entries import RATE_MATRIX
from exactmix.models.spin import Boltzmann, Ising

# The first line of Storm's files, and of PRISM's later ones.
MODEL_KIND = re.compile(r"\s*+(?:# Transitions \((\w+)\)|(dtmc|ctmc|mdp|ma))[^\S\n]*\n", re.IGNORECASE)
_COMMENT = re.compile(r"^[^\S\n]*(?:#|% |//).*", re.MULTILINE)
_QBSOLV_COMMENT = re.compile(r'^[^\S\n]*"?c.*', re.IGNORECASE | re.MULTILINE)
_PRISM_SOURCE = re.compile(r"\bmodule\s+\w+\s[^\0]{0,100000}?\bendmodule\b")
_MAX_TITLE_ROWS = 40
_LONGEST_LINE = 200
_INDEX = re.compile("0|[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Edges:
    """A list of edges, which may be the moves of a chain or the terms of an energy.

    Attributes:
        count: The number of vertices, if the source declares it.
        why_no_chain, why_no_energy: The refusal to give, if a header or a comment rules out that reading.
        has_extra_columns: Whether some columns were left out. Only then do --keys and --ignore apply.
    """

    sources: Sequence[Hashable]
    targets: Sequence[Hashable]
    weights: Sequence[Any]
    count: int | None = None
    why_no_chain: str | None = None
    why_no_energy: str | None = None
    has_extra_columns: bool = False

    def unused(self, options: Options) -> Options:
        """The options that are left for making a model of these edges."""
        rest = replace(options, decimal=None, format=None)
        return replace(rest, keys={}, ignore=()) if self.has_extra_columns else rest

    def vertices(self) -> list[Hashable]:
        """The vertices, in numerical order if all are numbers, and else as they appear, sources first."""
        named = list(dict.fromkeys([*self.sources, *self.targets]))
        if not are_numbers(named):
            if self.count not in (None, len(named)):
                raise InputError(f"it declares {self.count} states, but names {len(named)}")
            return named
        named.sort(key=lambda name: int(str(name)))
        if self.count is None:
            return named
        require_at_most(self.count, MAX_LINES, "states")
        counts_from_one = int(str(named[-1])) == self.count and named[0] != "0"
        first = 1 if counts_from_one else 0
        if int(str(named[-1])) >= self.count + first:
            raise InputError(f"it declares {self.count} states, but names the state {named[-1]}")
        return [str(first + number) for number in range(self.count)]


def refuse_prism_source(content: str) -> None:
    """Refuse a program in the language of PRISM and Storm, which only those tools can turn into moves."""
    if "endmodule" in content and _PRISM_SOURCE.search(content):
        raise InputError(
            "it is a program in PRISM's language, and not its list of moves. "
            "Export them with: prism MODEL -exporttrans moves.tra"
        )


def parse_edges(content: str, notes: list[str], options: Options) -> Edges:
    """The edges in lines of two names and a number, perhaps under a title, a header or a line of sizes."""
    kind, decimal = MODEL_KIND.match(content), options.decimal
    if kind and (name := (kind[1] or kind[2]).upper()) != "DTMC":
        raise InputError(
            RATE_MATRIX
            if name == "CTMC"
            else f"it is of the kind {name}, whose states have choices of actions. Only a DTMC is read"
        )
    delimiter = find_delimiter(content, decimal)
    check_text_cost(content, ENTRY_WORD_COST)
    rows = split_rows(content, delimiter)
    margin = min((next(k for k, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    rows = [row._replace(cells=row.cells[margin:]) for row in rows] if margin else rows
    remarks = _comments(content, rows)
    rows, header, extras = _with_columns_in_order(rows, remarks, delimiter, options)
    rows, sizes, titles = _edge_rows(rows)
    remarks = [remark for remark in remarks if header is None or remark[0] != header.line]
    remarks += [(title.line, " ".join(title.cells)) for title in titles]
    form: EnergyForm = "qubo" if options.format == "qubo" else "ising-energy"
    why_no_chain, why_no_energy = _reasons_to_refuse(header, remarks, titles, rows, form)
    if header:
        notes.append("took the columns {} to {}, with the numbers in {}".format(*map(quoted, header.cells)))
    skipped = [title for title in titles if title.cells[0].lower() != "dtmc"]
    notes += (f"skipped the text on line {row.line}: {quoted(' '.join(row.cells))}" for row in skipped[:8])
    if sizes and sizes[1] != len(rows):
        raise InputError(f"it declares {sizes[1]:,} edges, but lists {len(rows):,}. Is it cut short?")
    for row in rows:
        has_action = sizes is not None and len(row.cells) == 4 and cells.is_label(row.cells[3])
        if (len(row.cells) != 3 and not has_action) or not all(row.cells):
            advice = (
                ". More columns need a header that names them" if len(row.cells) > 3 and not header else ""
            )
            raise InputError(
                f"line {row.line}: expected two names and a number, not {quoted(' '.join(row.cells))}{advice}"
            )
    numbers = cells.read_numbers(
        [row.cells[2] for row in rows], lambda k: f"line {rows[k].line}", delimiter, decimal
    )
    sources, targets = ([_vertex(row.cells[side]) for row in rows] for side in (0, 1))
    _leave_out(extras, sources, targets, options, notes)
    count = sizes[0] if sizes else None
    return Edges(sources, targets, numbers.texts, count, why_no_chain, why_no_energy, bool(extras))


def parse_qbsolv(content: str, notes: list[str], options: Options) -> Edges:
    """The terms under the line `p qubo TOPOLOGY VARIABLES NODES COUPLERS`. A comment begins with c."""
    header = metadata.QBSOLV.search(content)
    assert header is not None
    with located(f"line {content.count(chr(10), 0, header.start()) + 1}"):
        if len(given := re.findall(r'[^\s,;"]+', header[1])) != 4:
            raise InputError(f"expected `p qubo 0 VARIABLES NODES COUPLERS`, not {quoted(header[0].strip())}")
        count, nodes, couplers = (whole_number(word, "a size") for word in given[1:])
    lines = enumerate(content.split("\n"), start=1)
    comments = [(k, line[:1000]) for k, line in lines if _QBSOLV_COMMENT.match(line)]
    terms = _QBSOLV_COMMENT.sub("", content[: header.start()] + content[header.end() :])
    edges = parse_edges(terms, notes, options)
    if nodes + couplers != len(edges.weights):
        raise InputError(
            f"it declares {nodes:,} nodes and {couplers:,} couplers, but lists {len(edges.weights):,} terms. "
            "Is it cut short?"
        )
    if (pair := _repeated(map(frozenset, zip(edges.sources, edges.targets, strict=True)))) is not None:
        raise InputError(
            f"it has two terms for {quoted(sorted(pair))}, of which qbsolv keeps one, and dimod the sum. "
            "List each once"
        )
    why_no_energy = edges.why_no_energy or metadata.why_no_energy("", comments, "qubo")
    return replace(edges, count=count, why_no_energy=why_no_energy)


def _repeated(items: Iterable[Any]) -> Any:
    """An item that occurs twice, or None."""
    return next((item for item, count in Counter(items).items() if count > 1), None)


def _leave_out(
    extras: list[str],
    sources: Sequence[Hashable],
    targets: Sequence[Hashable],
    options: Options,
    notes: list[str],
) -> None:
    """Note the extra columns. Where an edge is repeated, one of them may tell several models apart."""
    if not extras:
        return
    if options.keys.keys() - {"P"}:
        raise InputError("in a list of edges, --keys names the column of numbers, as P=NAME")
    notes.append(f"left out the columns {quoted(extras, 80)}")
    unexplained = [name for name in extras if metadata.role(name) != "value" and not options.ignores(name)]
    if unexplained and (pair := _repeated(zip(sources, targets, strict=True))) is not None:
        raise InputError(
            f"the edge {quoted(pair)} is listed twice, so the columns {quoted(unexplained, 80)} may tell "
            "several models apart. Keep the lines of one or, to add them all up, name those with --ignore"
        )


def _reasons_to_refuse(
    header: TableRow | None,
    remarks: list[tuple[int, str]],
    titles: list[TableRow],
    rows: list[TableRow],
    form: EnergyForm,
) -> tuple[str | None, str | None]:
    """Why `rows` cannot be a chain's moves, and why they cannot be an energy, by the text around them."""
    above = [title for title in titles if title.line < rows[0].line and len(title.cells) > 2]
    if header or not above or len(above[-1].cells) != len(rows[0].cells):
        value = header.cells[2] if header else ""
        return metadata.why_no_chain(value, remarks), metadata.why_no_energy(value, remarks, form)
    line, names = above[-1][:2]
    shown = f"line {line}: the header {quoted(' '.join(names), 80)}"
    if len(names) > 3:
        raise InputError(f"{shown} has {len(names)} columns. Keep from, to and one column of numbers")
    unknown = (
        "does not say which column is which. Name them {}, in the order in which they stand. "
        "If the line is a title, begin it with #"
    )
    # An energy has no direction, so it is enough to know which column has the numbers.
    is_named = (names[2] == "J" and "J" not in names[:2]) or metadata.role(names[2]) == "value"
    is_plain = is_named or cells.is_label(rows[0].cells[0])
    return (
        f"{shown} {unknown.format('from, to and probability (or count)')}",
        metadata.why_no_energy(names[2], remarks, form)
        if is_plain
        else f"{shown} {unknown.format('i, j and J')}",
    )


def are_numbers(names: Iterable[Hashable]) -> bool:
    return all(_INDEX.fullmatch(str(name)) for name in names)


def _vertex(cell: str) -> str:
    """The name of a vertex. NumPy and pandas write state 3 as 3.0 if another column has floats."""
    if re.fullmatch(r"[0-9]{1,15}[.,]0+|[0-9]\.[0-9]+[eE]\+0[0-9]", cell):
        number = float(cell.replace(",", "."))
        return str(int(number)) if number.is_integer() else cell
    return unicodedata.normalize("NFC", cells.unguarded(cell))


def _comments(content: str, rows: list[TableRow]) -> list[tuple[int, str]]:
    """The lines that are comments, with their numbers."""
    if not _COMMENT.search(content):
        return []
    read = {row.line for row in rows}
    lines = enumerate(content.split("\n"), start=1)
    return [(k, line.strip()[:1000]) for k, line in lines if k not in read and _COMMENT.match(line)]


def _with_columns_in_order(
    rows: list[TableRow], comments: list[tuple[int, str]], delimiter: str, options: Options
) -> tuple[list[TableRow], TableRow | None, list[str]]:
    """The rows as source, target and number, any header that gave that order, and its other columns."""
    for header, is_spaced in _possible_headers(rows, comments, delimiter):
        names, body = header.cells, [row for row in rows if row.line > header.line]
        has_index = len(names) >= 4 and not names[0]  # As pandas and R write one.
        first = 1 if has_index else 0
        # An extra column at the end may have empty cells.
        blanks = [
            row for row in body if 3 <= len(row.cells) < len(names) <= len(row.cells) + row.blanks_after
        ]
        full = [row for row in body if len(row.cells) == len(names)]
        order = metadata.edge_columns(names[first:], may_be_a_title=is_spaced)
        is_wide = len(names) - first > 3 and any(any(map(_is_weight, row.cells)) for row in full + blanks)
        if is_wide and (not is_spaced or any(map(metadata.role, names))):
            with located(f"line {header.line}"):
                order = metadata.among_extra_columns(names[first:], options.keys.get("P"))
            full += [row._replace(cells=row.cells + [""] * (len(names) - len(row.cells))) for row in blanks]
        elif order is None and len(names) > 4:
            continue
        places, lines = [first + k for k in order or range(3)], {row.line for row in full}
        if order is None and not has_index:
            continue
        if any(row.cells[k] in names[first:] for row in full for k in places[:2]):
            continue  # These names are states, so the line is a faulty edge and not a header.
        for row in body if places != [0, 1, 2] or is_wide else ():
            if row.line not in lines and len(row.cells) > 2 and any(map(_is_weight, row.cells)):
                raise InputError(
                    f"line {row.line} has {len(row.cells)} cells, but the header has {len(names)}"
                )
        header, *full = (row._replace(cells=[row.cells[k] for k in places]) for row in (header, *full))
        ordered = {row.line: row for row in (*rows, header, *full)}
        if order:
            del ordered[header.line]
        extras = [name for k, name in enumerate(names) if k not in places and name]
        return list(ordered.values()), header if order else None, extras
    return rows, None, []


def _possible_headers(
    rows: list[TableRow], comments: list[tuple[int, str]], delimiter: str
) -> Iterator[tuple[TableRow, bool]]:
    """Each line that could name the columns, and whether only spaces separate its names.

    Comments count, since NumPy writes its header as one.
    """
    for row, below in pairwise(rows[:_MAX_TITLE_ROWS]):
        if any(map(_is_weight, row.cells[2:])):
            break
        names = row.cells if row.cells[0] else row.cells[1:]
        if len(names) > 2 and all(map(cells.is_label, names)) and any(map(_is_weight, below.cells)):
            yield row, delimiter == " "
            if len(row.cells) == len(below.cells):
                return
            break
    first = next((row.line for row in rows if len(row.cells) > 2 and any(map(_is_weight, row.cells))), 0)
    for line, comment in [each for each in comments if each[0] < first][::-1][:_MAX_TITLE_ROWS]:
        listed = comment.lstrip("#%/ ").rpartition(":")[2].strip()
        is_spaced = not re.search(r"[\t,;|]", listed)
        names = listed.split() if is_spaced else re.split(r" *[\t,;|] *", listed)
        if all(map(cells.is_label, names)):
            yield TableRow(line, names), is_spaced


def _edge_rows(rows: list[TableRow]) -> tuple[list[TableRow], list[int] | None, list[TableRow]]:
    """The lines that hold edges, the numbers of states and edges if declared, and the other lines."""
    listed = [k for k, row in enumerate(rows) if len(row.cells) > 2 and any(map(_is_weight, row.cells[2:]))]
    if not listed:
        raise InputError("found no lines of two names and a number in it")
    above, body, below = rows[: listed[0]], rows[listed[0] : listed[-1] + 1], rows[listed[-1] + 1 :]
    sizes = None
    if (
        above
        and len(last := above[-1].cells) == 2
        and all(map(_INDEX.fullmatch, last))
        and not above[-1].blanks_after
    ):
        sizes = list(map(int, above.pop().cells))
    vertices = {cell for row in body for cell in row.cells[:2]}
    titles: list[TableRow] = []
    for row in above + below:
        # A line that begins with a state or a number is a faulty edge, which is refused later.
        is_edge = row.cells[0] in vertices or (len(row.cells) <= 3 and all(map(cells.is_number, row.cells)))
        (body if is_edge else titles).append(row)
    return body, sizes, titles


def _is_weight(cell: str) -> bool:
    return bool(cell) and not cells.is_label(cell)


def edges_in(document: object, options: Options, notes: list[str]) -> Edges | None:
    """The edges of PyDTMC's records, of a dict of dicts of numbers, or of a dict whose keys are pairs."""
    triples: list[tuple[Any, Any, Any]]
    why_no_chain, extras = None, []
    if isinstance(document, list) and document and all(isinstance(each, Mapping) for each in document):
        keys = _record_keys(document, options.keys.get("P"))
        extras = [str(key) for key in document[0] if key not in keys]
        triples = [(each[keys[0]], each[keys[1]], each[keys[2]]) for each in document]
        why_no_chain = metadata.why_no_chain(str(keys[2]))
    elif not isinstance(document, Mapping) or not document or options.keys:
        return None
    elif all(isinstance(key, tuple) and len(key) == 2 for key in document):
        triples = [(*key, weight) for key, weight in document.items()]
    elif all(isinstance(row, Mapping) and all(map(_is_scalar, row.values())) for row in document.values()):
        triples = [(key, *move) for key, row in document.items() for move in (row or {key: 0}).items()]
    else:
        return None
    check_cost(3 * len(triples), ENTRY_WORD_COST)
    sources, targets, weights = zip(*triples, strict=True)
    names = list(map(str, sources)), list(map(str, targets))
    _leave_out(extras, *names, options, notes)
    return Edges(*names, weights, why_no_chain=why_no_chain, has_extra_columns=bool(extras))


def _record_keys(records: list[Mapping[Any, Any]], chosen: str | None) -> list[Any]:
    """The keys of the source, the target and the number."""
    keys = list(records[0])
    names = list(map(str, keys))
    order = metadata.among_extra_columns(names, chosen) if len(names) > 3 else metadata.edge_columns(names)
    if order is None:
        raise InputError(f"record 1 needs the keys from, to and probability, not {quoted(keys, 80)}")
    for number, record in enumerate(records, start=1):
        if record.keys() != records[0].keys():
            raise InputError(
                f"record {number} needs the keys {quoted(keys, 80)}, not {quoted(list(record), 80)}"
            )
    return [keys[k] for k in order]


def _is_scalar(value: object) -> bool:
    return value is None or isinstance(value, str | Number)


def to_matrix(edges: Edges, notes: list[str], vertices: Sequence[Hashable] | None = None) -> Matrix:
    """The sparse matrix of the edges, whose labels are the vertices unless those are 0, 1, 2, …"""
    vertices = edges.vertices() if vertices is None else vertices
    require_at_most(len(vertices), MAX_LINES, "states")
    position = {vertex: k for k, vertex in enumerate(vertices)}
    places = ((position[i], position[j]) for i, j in zip(edges.sources, edges.targets, strict=True))
    matrix = summed((len(vertices),) * 2, places, edges.weights, notes)
    labels = list(map(str, vertices))
    is_numbered = all(label == str(k) for k, label in enumerate(labels))
    return matrix if is_numbered else replace(matrix, row_labels=labels)


def to_energy(edges: Edges, form: EnergyForm, notes: list[str], *, adds_both_ways: bool) -> Ising | Boltzmann:
    """The model with the weight exp(−energy), where the energy is ΣJ·xᵢxⱼ + ΣJ·xᵢ over the edges.

    If each pair is listed in both directions with the same J, the coupling could be J or 2J. That is refused
    unless the format is known to add them, which `adds_both_ways` says.
    """
    if edges.why_no_energy:
        raise InputError(edges.why_no_energy)
    unit, letter = ("variable", "Q") if form == "qubo" else ("spin", "J")
    vertices = edges.vertices()
    for vertex in map(str, vertices):
        if cells.is_number(vertex) and not vertex.isdigit():
            raise InputError(
                f"{quoted(vertex)} is not the number of a {unit}. A line is i, j and then {letter}"
            )
    check_cost(len(vertices) + len(edges.weights), STATE_COST)
    position = {vertex: k for k, vertex in enumerate(vertices)}
    terms: defaultdict[tuple[int, ...], list[Real]] = defaultdict(list)
    lines = []
    for i, j, written in zip(edges.sources, edges.targets, edges.weights, strict=True):
        energy = exact(written, f"{letter} of {quoted(i)}, {quoted(j)}")
        terms[tuple(sorted({position[i], position[j]}))].append(-energy)
        if i != j and energy != 0:
            lines.append((i, j, energy))
    has_repeats = len(terms) < len(edges.weights)
    if (
        has_repeats
        and lines
        and not adds_both_ways
        and Counter(lines) == Counter((j, i, J) for i, j, J in lines)
    ):
        raise InputError(
            "every pair is listed both ways with the same J, so its coupling may be J or 2J. "
            "List each pair once, with its whole coupling"
        )
    if has_repeats:
        notes.append(
            f"{len(edges.weights) - len(terms):,} lines repeat a pair, and were added to the earlier ones"
        )
    couplings = [(*pair, total(parts)) for pair, parts in terms.items() if len(pair) == 2]
    kind, values = ("a Boltzmann machine", "0/1") if form == "qubo" else ("an Ising model", "±1")
    notes.append(
        f"read as {kind} of {len(vertices)} {unit}s and {len(couplings)} edges. The {unit}s are {values}, "
        f"and the weight is exp(−energy), so every {letter} changed its sign"
    )
    if not are_numbers(vertices):
        notes.append(f"the vertices, counted from 0, are the {unit}s {quoted(vertices, 80)}")
    fields = [total(terms.get((k,), ())) for k in range(len(vertices))]
    return (Boltzmann if form == "qubo" else Ising)(fields, couplings)


def format_advice(content: str, options: Options) -> str | None:
    """If a table looks like a list of edges, the options that could be right for it."""
    if len(content) > _LONGEST_LINE * (content.count("\n") + 1):
        return None
    with suppress(InputError, LimitError):
        edges = parse_edges(content, [], options)
        names = {str(name) for name in (*edges.sources, *edges.targets)}
        is_numbered = are_numbers(names)
        if set(edges.sources).isdisjoint(edges.targets) or not (
            is_numbered or all(map(cells.is_label, names))
        ):
            return None
        weights = [float(exact(weight)) for weight in edges.weights]
        sums: defaultdict[Hashable, float] = defaultdict(float)
        for source, weight in zip(edges.sources, weights, strict=True):
            sums[source] += weight
        if min(weights) >= 0 and all(abs(each - 1) < 0.05 for each in sums.values()):
            return "it looks like lines of `from to probability`. Give --format edges"
        repeats = max(Counter(zip(edges.sources, edges.targets, strict=True)).values()) > 1
        if is_numbered and (len(weights) <= 3 or repeats):
            return None
        choices = []
        if min(weights) >= 0:
            choices.append("--format edges --normalize for the counts of a chain's moves")
        choices.append("--format ising-energy for ±1 spins with the energy +ΣJ·sᵢsⱼ")
        choices.append("--format qubo for 0/1 variables with the energy +ΣQ·xᵢxⱼ")
        if is_numbered and all(weight.is_integer() for weight in weights) and len(weights) < len(names):
            choices.append(f"{LAYOUT_ADVICE} for the weights of an RBM")
        return f"it looks like a list of edges, `i j value`. Give {', or '.join(choices)}"
    return None
