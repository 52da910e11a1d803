"""The report's opening sentences, computed from the verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from exactmix.claims.presentation import Prose, Remark
from exactmix.report.entries import Entry
from exactmix.report.values import counted, joined

_MOST_NAMED = 3
_PLURALS = {"Lemma": "Lemmas", "Theorem": "Theorems", "Corollary": "Corollaries"}
_KINDS = {
    "printed": ("printed statement", "printed statements"),
    "repair": ("repair", "repairs"),
    "sharper": ("sharper form", "sharper forms"),
    "step": ("line of a proof", "lines of proofs"),
    "ingredient": ("finite ingredient", "finite ingredients"),
    "conjecture": ("conjecture", "conjectures"),
}
_BY_SEVERITY = {
    "edge": ("fails only at degenerate parameters", "fail only at degenerate parameters"),
    "rounding": ("only needs its bound rounded up", "only need their bounds rounded up"),
    "formula": ("needs a change to its formula", "need a change to their formulas"),
}


class Paragraph(NamedTuple):
    heading: str
    text: str


def opening(entries: Mapping[str, Entry], prose: Prose) -> list[Paragraph]:
    listed = list(entries.values())
    parts = (
        ("Unexpected results", _surprises(listed)),
        ("What stands", [*_remark(prose.message, listed), *_standing(listed)]),
        ("What needs an erratum", _errata(listed)),
        ("In the proofs", _proofs(listed)),
        ("What can be sharpened", [*_sharper(listed), *_remark(prose.best_improvement, listed)]),
        ("What is machine-checked", _machine_checked(listed)),
    )
    return [Paragraph(heading, text) for heading, sentences in parts if (text := " ".join(sentences))]


def _surprises(entries: list[Entry]) -> Iterator[str]:
    if odd := [entry.id for entry in entries if entry.surprises]:
        yield f"This run differs from what the catalogue expects in {joined(odd)}."


def _remark(remark: Remark | None, entries: list[Entry]) -> Iterator[str]:
    if remark and {entry.name for entry in entries if entry.stands or entry.is_mended} >= set(remark.needs):
        yield remark.text


def _standing(entries: list[Entry]) -> Iterator[str]:
    printed = [entry for entry in entries if entry.kind == "printed"]
    checked = [entry for entry in printed if entry.verdict != "not-checkable"]
    if standing := [entry for entry in checked if entry.stands]:
        proved = sum(entry.verdict == "proved" for entry in standing)
        yield (
            f"Of {counted(len(checked), 'statement')} checked, {counted(len(standing), 'stands', 'stand')} "
            "as printed" + (f", {proved} of them with a machine proof." if proved else ".")
        )
    if idle := [entry for entry in entries if entry.verdict == "holds" and not entry.count]:
        yield f"For {_names(idle)}, nothing could have failed, so the check says nothing."
    if undecided := [entry for entry in checked if entry.verdict == "undecided"]:
        yield f"The precision allowed left {_names(undecided)} undecided."
    if beyond := [entry for entry in printed if entry.verdict == "not-checkable"]:
        instead = f", so only {'its' if len(beyond) == 1 else 'their'} finite ingredients are checked"
        has_ingredients = all(entry.about("ingredient") for entry in beyond)
        yield f"No finite computation can check {_names(beyond, 'or')}{instead * has_ingredients}."


def _errata(entries: list[Entry]) -> Iterator[str]:
    if false := [entry for entry in entries if entry.fault == "statement"]:
        mended = sum(entry.is_mended for entry in false)
        repairs = (
            f"{mended} of them {'has' if mended == 1 else 'have'}"
            if mended < len(false)
            else ("it has" if mended == 1 else "each has")
        )
        yield (
            f"{counted(len(false), 'statement is', 'statements are')} false as printed"
            + (f", and {repairs} a repair that passes the same checks." if mended else ".")
        )
        yield from _severities(false)


def _severities(false: list[Entry]) -> Iterator[str]:
    """The mildest first."""
    for severity, (singular, plural) in _BY_SEVERITY.items():
        group = [entry for entry in false if entry.severity == severity]
        if len(group) > _MOST_NAMED:
            yield f"{'All' if group == false else 'Another'} {len(group)} {plural}."
        elif group:
            yield f"{_names(group)} {singular if len(group) == 1 else plural}."
    by_repair = defaultdict(list)
    for entry in false:
        if entry.severity == "formula" and entry.is_mended:
            by_repair[entry.about("repair")[0].statement].append(entry)
    for position, group in enumerate(group for group in by_repair.values() if len(group) > 1):
        yield f"{_names(group)} share {'another' if position else 'one repair'}."


def _proofs(entries: list[Entry]) -> Iterator[str]:
    if lines := [entry for entry in entries if entry.fault == "line"]:
        checked = sum(entry.kind == "step" for entry in entries)
        sound = dict.fromkeys(line.root for line in lines if line.root.stands)
        yield f"Of {counted(checked, 'line')} checked, {counted(len(lines), 'is', 'are')} false."
        if sound:
            yield f"{_names(sound)} {'stands' if len(sound) == 1 else 'stand'} despite such a line."
    for entry in entries:
        if entry.fault == "construction" and entry.root.stands:
            yield f"{entry.root.label} stands by another construction than the paper's."
    if gaps := dict.fromkeys(entry.root for entry in entries if entry.fault == "ingredient" and entry.parent):
        arguments = "argument" if len(gaps) == 1 else "arguments"
        yield f"There is a gap in the {arguments} for {_names(gaps)}."


def _sharper(entries: list[Entry]) -> Iterator[str]:
    sharper = [entry for entry in entries if entry.kind == "sharper"]
    if sharper:
        improved = dict.fromkeys(entry.root for entry in sharper if entry.stands and entry.parent)
        yield f"Of the sharper forms, which are ours and not the paper's, {_share(sharper)}."
        if improved:
            named = _names(improved) if len(improved) <= _MOST_NAMED else f"{len(improved)} of its results"
            yield f"They improve on {named}."


def _machine_checked(entries: list[Entry]) -> Iterator[str]:
    if formal := [entry for entry in entries if entry.is_formally_proved]:
        yield f"Coq accepted proofs of {_by_kind(formal)}, for all sizes and parameters."
        for entry in formal:
            if entry.proved_for:
                whose = f"The repair of {entry.root.label}" if entry.kind == "repair" else entry.label
                yield f"{whose} is proved for {entry.proved_for} only."
    if scalar := [entry for entry in entries if entry.proof]:
        yield f"The built-in prover, which trusts SymPy and ball arithmetic, proved {_by_kind(scalar)}."
    if waiting := [entry for entry in entries if entry.formal and not entry.is_formally_proved]:
        yield f"This run did not confirm the formal proofs of {_by_kind(waiting)}, which needs --formal."
    if evidence := [entry for entry in entries if entry.verdict == "holds"]:
        if not (formal or scalar):
            yield "Nothing here is proved for all models."
        yield f"For {_by_kind(evidence)}, the verdict rests on instances, which are evidence and not a proof."


def _by_kind(entries: list[Entry]) -> str:
    counts = Counter(entry.kind for entry in entries)
    return joined(counted(counts[kind], *nouns) for kind, nouns in _KINDS.items() if counts[kind])


def _share(entries: list[Entry]) -> str:
    standing = sum(entry.stands for entry in entries)
    if standing == len(entries) > 1:
        return f"all {standing} stand"
    return f"{standing} of {len(entries)} {'stands' if standing == 1 else 'stand'}"


def _names(entries: Iterable[Entry], conjunction: str = "and") -> str:
    """Results of one kind are named together, as in "Corollaries 5, 6 and 8"."""
    # A title may be a whole sentence, where a source's label is a name.
    labels = [
        entry.label if entry.kind == "printed" and entry.source else f"“{entry.label}”" for entry in entries
    ]
    kinds, _, numbers = zip(*(label.partition(" ") for label in labels), strict=True)
    if len(labels) > 1 and len(set(kinds)) == 1 and kinds[0] in _PLURALS:
        return f"{_PLURALS[kinds[0]]} {joined(numbers, conjunction)}"
    return joined(labels, conjunction)
