"""What the report says about the claims of a record: each one in its tree, and a summary of them all."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias
from urllib.parse import quote

from exactmix.analysis.rows import MODEL_NAMES
from exactmix.claims.claim import condition_text
from exactmix.claims.presentation import Prose, Remark
from exactmix.claims.trial import limits_of, ratio_text
from exactmix.report.formatting import Json, counted, joined
from exactmix.samplers.named import ALTERNATING

Fault: TypeAlias = Literal["statement", "construction", "line", "ingredient"]

MARKS = {
    "proved": "✓✓",
    "holds": "✓",
    "refuted": "✗",
    "violated": "✗",
    "undecided": "?",
    "not-checkable": "–",
    "out-of-scope": "–",
}
_SECTIONS = ("summary", "verdicts", "errata", "figures", "results", "reproduce")
_LONGEST_ANCHOR = 100
_TALLY = {
    "holds": "held",
    "violated": "violated",
    "undecided": "undecided",
    "out_of_scope": "out of scope",
    "trivial": "that could not have failed",
}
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


@dataclass(eq=False)
class Entry:
    """One claim and the entries about it. The record's keys read as attributes."""

    record: Json
    prose: Prose = field(default_factory=Prose)
    anchor: str = ""
    """Its name in the page's links and among the report's files."""
    parent: Entry | None = None
    children: list[Entry] = field(default_factory=list)

    def __getattr__(self, key: str) -> Any:
        try:
            return self.record[key]
        except KeyError:
            raise AttributeError(key) from None

    def about(self, kind: str) -> list[Entry]:
        return [child for child in self.children if child.kind == kind]

    @staticmethod
    def beneath(ids: list[str]) -> list[str]:
        """The results among these ids, without the lines of proofs."""
        return [name for name in ids if "/" not in name]

    def walk(self) -> Iterator[Entry]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def root(self) -> Entry:
        return self.parent.root if self.parent else self

    @property
    def name(self) -> str:
        """Its id within its catalogue."""
        return str(self.id).rpartition(":")[2]

    @property
    def title(self) -> str:
        return self.name if self.record["title"] == self.id else str(self.record["title"])

    @property
    def slug(self) -> str:
        """The anchor that Markdown viewers give to a heading that is its id."""
        return quote(re.sub(r"[^\w -]", "", self.id.lower()).replace(" ", "-"))

    @property
    def label(self) -> str:
        """What the paper calls it, or our title for what the paper does not print."""
        if self.kind != "printed" or not self.source:
            return self.title
        return str(self.source["label"])

    @property
    def subject(self) -> str:
        """What the table of verdicts says beside the label."""
        if self.kind != "printed":
            return "Our conjecture" if self.kind == "conjecture" else str(self.kind).capitalize()
        return str(self.title if self.title != self.label else self.statement)

    @property
    def place(self) -> str:
        if not self.source:
            return ""
        document, page = self.source["document"], self.source["page"]
        return ", ".join(filter(None, [document != "paper" and document, page and f"page {page}"]))

    @property
    def own_sampler(self) -> str | None:
        """The sampler that it is about, unless that is the usual one."""
        sampler: str | None = self.record.get("sampler")
        return None if sampler == ALTERNATING.name else sampler

    @property
    def origin(self) -> str:
        """Where it is printed, or else what kind of entry it is."""
        return self.place if self.kind == "printed" else str(self.kind)

    @property
    def stands(self) -> bool:
        return self.verdict in ("proved", "holds")

    @property
    def is_mended(self) -> bool:
        return any(repair.stands for repair in self.about("repair"))

    @property
    def fault(self) -> Fault | None:
        """What of the paper's is false here. A refuted entry of our own is no erratum."""
        if self.verdict != "refuted" or self.kind not in ("printed", "step", "ingredient"):
            return None
        if self.kind != "step":
            return "statement" if self.kind == "printed" else "ingredient"
        return "construction" if self.name in self.prose.constructions else "line"

    def faults(self, fault: str) -> list[Entry]:
        return [entry for entry in self.walk() if entry.fault == fault]

    @property
    def count(self) -> int:
        """The instances that could have failed."""
        return sum(self.instances[key] for key in ("holds", "violated", "undecided"))

    @property
    def standing_form(self) -> Entry:
        """Itself or, if it is false, the first repair that stands."""
        return next((each for each in (self, *self.about("repair")) if each.stands), self)

    @property
    def ratio(self) -> str:
        return ratio_text(self.record)

    @property
    def narrow(self) -> str:
        """What the instances leave out, where the verdict rests on them."""
        return str(self.tried["narrow"]) if self.verdict == "holds" else ""

    @property
    def proved_for(self) -> str:
        """What its machine proof covers, where that is less than the statement."""
        return str(self.record.get("proved_for") or "")

    @property
    def conditions(self) -> list[str]:
        """The hypotheses that its formulas do not state, each with the number of instances it excluded."""
        return list(map(condition_text, self.record.get("conditions", ())))

    @property
    def formal(self) -> Json | None:
        return self.record.get("formal")

    @property
    def is_formally_proved(self) -> bool:
        return bool(self.formal and self.formal["checked"] and self.verdict == "proved")

    @property
    def witness_files(self) -> dict[str, Json]:
        """Each witness by its path in the report's folder."""
        return {
            f"witnesses/{self.anchor}{f'.{number}' if number > 1 else ''}.json": witness
            for number, witness in enumerate(self.witnesses, 1)
        }

    @property
    def definitions(self) -> list[Json]:
        return [
            each for each in self.where if each["text"].partition(" = ")[0] not in self.prose.self_explaining
        ]

    def changes(self, other: Entry | None) -> list[tuple[str, list[Json]]]:
        """The formulas that the other entry lacks, each group after the word that introduces it."""

        def own(part: str) -> list[Json]:
            return [each for each in getattr(self, part) if other is None or each not in getattr(other, part)]

        assume, conclude = own("assume"), own("conclude")
        if self.kind != "repair":
            conclude = conclude or self.conclude
        groups = (("if", assume), ("then" if assume else "", conclude), ("where", own("definitions")))
        return [(word, formulas) for word, formulas in groups if formulas]

    @property
    def tally(self) -> str:
        counts = [f"{count:,} {words}" for key, words in _TALLY.items() if (count := self.instances.get(key))]
        tried = sum(hunt["tried"] for hunt in self.record.get("hunts", ()))
        hunted = f" A hunt tried {counted(tried, 'model')}." if tried else ""
        limits = "; ".join(limits_of(self.record, MODEL_NAMES))
        details = f" Tried: {limits}." * bool(limits) + f" Tightest ratio: {self.ratio}." * bool(self.ratio)
        return f"Instances: {', '.join(counts) or 'none'}.{hunted}{details}"

    @property
    def proof_heading(self) -> str:
        faults = [
            f"{MARKS['refuted']} {counted(len(found), noun)}"
            for fault, noun in (("line", "false line"), ("construction", "failed construction"))
            if (found := self.faults(fault))
        ]
        return ", ".join([f"The proof: {counted(len(self.about('step')), 'line')}", *faults])

    @property
    def remarks(self) -> list[str]:
        """What a reader of the verdict alone would miss."""
        lines, constructions = self.faults("line"), self.faults("construction")
        ingredients = self.about("ingredient")
        form = self.standing_form
        whose = "" if form is self else "its repair "
        untried = form.tried.get("untried", ()) if form.verdict == "holds" else ()
        possible = (
            (form.narrow, f"{whose}checked narrowly: {form.narrow}"),
            (form.verdict == "holds" and not form.count, "no instance could have failed"),
            (
                form.is_formally_proved,
                f"{whose}checked by Coq" + (form.proved_for and f", for {form.proved_for} only"),
            ),
            (form.conditions, f"{whose}assumes that {' and that '.join(form.conditions)}"),
            (untried, f"{whose}not tried on any {' or '.join(MODEL_NAMES[kind] for kind in untried)}"),
            (constructions, "by another construction" if self.stands else "its construction fails too"),
            (lines, f"{counted(len(lines), 'false line')} in its proof"),
            (self.faults("ingredient"), "a gap in its argument"),
            (ingredients, f"{counted(len(ingredients), 'finite ingredient')} checked"),
            (any(each.stands for each in self.about("sharper")), "can be sharpened"),
        )
        return [remark for applies, remark in possible if applies]


def arrange(record: Json, prose: Prose) -> dict[str, Entry]:
    """Every entry by its id. One whose parent is not in the record stands on its own."""
    entries: dict[str, Entry] = {}
    taken = set(_SECTIONS)
    for claim in record["claims"]:
        # An id may hold anything, and some file systems ignore case.
        anchor = re.sub(r"[^a-z0-9_-]", "--", claim["id"].lower())[:_LONGEST_ANCHOR]
        while anchor in taken:
            anchor += "_"
        taken.add(anchor)
        entries[claim["id"]] = Entry(claim, prose, anchor)
    mended = {repair: entry.id for entry in entries.values() for repair in entry.repairs}
    for entry in entries.values():
        entry.parent = entries.get(mended.get(entry.id, entry.of))
        if entry.parent:
            entry.parent.children.append(entry)
    return entries


# The report's opening summary, which is computed from the verdicts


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
