"""The flat list of claims in a record, arranged as the report presents it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias
from urllib.parse import quote

from exactmix.analysis.rows import MODEL_NAMES
from exactmix.claims.claim import condition_text
from exactmix.claims.presentation import Prose
from exactmix.claims.trial import limits_of, ratio_text
from exactmix.report.values import Json, counted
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
