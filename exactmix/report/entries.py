"""What the report says about the claims of a record: each one in its tree, and a summary of them all."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from exactmix.claims.catalogue import Prose
from exactmix.claims.catalogue_file import Remark
from exactmix.claims.claim import condition_text
from exactmix.claims.verdict import limits_of, over_text, ratio_text
from exactmix.report.formatting import Json, counted, joined, model_titles, sentence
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
    """One claim of a record, with its repairs, proof lines and so on as its children.

    Each key of the claim's record can be read as an attribute.
    """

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

    def children_of_kind(self, kind: str) -> list[Entry]:
        return [child for child in self.children if child.kind == kind]

    @staticmethod
    def results_among(ids: list[str]) -> list[str]:
        """Return the ids that name results, leaving out the lines of proofs."""
        return [name for name in ids if "/" not in name]

    def walk(self) -> Iterator[Entry]:
        """Yield this entry and all its descendants."""
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def root(self) -> Entry:
        return self.parent.root if self.parent else self

    @property
    def name(self) -> str:
        """The id without the name of its catalogue."""
        return str(self.id).rpartition(":")[2]

    @property
    def title(self) -> str:
        return self.name if self.record["title"] == self.id else str(self.record["title"])

    @property
    def label(self) -> str:
        """The paper's name for the result, such as "Lemma 3", or our title if the paper does not print it."""
        if self.kind != "printed" or not self.source:
            return self.title
        return str(self.source["label"])

    @property
    def subject(self) -> str:
        """The words beside the label in the table of verdicts."""
        if self.kind != "printed":
            return "Our conjecture" if self.kind == "conjecture" else str(self.kind).capitalize()
        return str(self.title if self.title != self.label else self.statement)

    @property
    def place(self) -> str:
        """The document and page where it is printed."""
        if not self.source:
            return ""
        document, page = self.source["document"], self.source["page"]
        parts = [document] if document and document != "paper" else []
        if page:
            parts.append(f"page {page}")
        return ", ".join(parts)

    @property
    def paragraphs(self) -> list[str]:
        """Its note, cut at each blank line."""
        return [text for text in re.split(r"\n\s*\n", self.note) if text]

    @property
    def own_sampler(self) -> str | None:
        """The sampler that it is about, or None if that is the alternating sampler."""
        sampler: str | None = self.record.get("sampler")
        return None if sampler == ALTERNATING.name else sampler

    @property
    def origin(self) -> str:
        """Where it is printed, or else what kind of entry it is."""
        return self.place if self.kind == "printed" else str(self.kind)

    @property
    def stands(self) -> bool:
        """Whether it was proved, or held on every instance."""
        return self.verdict in ("proved", "holds")

    @property
    def is_repaired(self) -> bool:
        return any(repair.stands for repair in self.children_of_kind("repair"))

    @property
    def fault(self) -> Fault | None:
        """The kind of erratum that this entry is, or None. A refuted entry of our own is not an erratum."""
        if self.verdict != "refuted" or self.kind not in ("printed", "step", "ingredient"):
            return None
        if self.kind != "step":
            return "statement" if self.kind == "printed" else "ingredient"
        return "construction" if self.name in self.prose.constructions else "line"

    @property
    def errata(self) -> list[Entry]:
        """The errata among this entry and its descendants."""
        return [entry for entry in self.walk() if entry.fault]

    def faults(self, fault: str) -> list[Entry]:
        """Return its errata of one kind."""
        return [entry for entry in self.errata if entry.fault == fault]

    @property
    def count(self) -> int:
        """The number of instances that could have failed."""
        return sum(self.instances[key] for key in ("holds", "violated", "undecided"))

    @property
    def standing_form(self) -> Entry:
        """This entry or, if it is false, its first repair that stands."""
        return next((each for each in (self, *self.children_of_kind("repair")) if each.stands), self)

    @property
    def ratio(self) -> str:
        return ratio_text(self.record)

    @property
    def narrow(self) -> str:
        """What the instances leave out, if the verdict rests on instances."""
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
    def family(self) -> str | None:
        """The only models that it speaks of, if it names them."""
        return self.record.get("family")

    @property
    def over(self) -> list[Json]:
        """What `prove` found: on its own family or, if it is false, on families that show where."""
        return list(self.record.get("over", ()))

    @property
    def tightest(self) -> Json | None:
        """The instance that came nearest to failing. Of a claim that does fail, that says nothing."""
        return None if self.verdict == "refuted" else self.record["tightest"]

    @property
    def binding_conditions(self) -> list[str]:
        """Those of them that excluded an instance. Only these are worth a place in a summary."""
        return [condition_text(each) for each in self.record.get("conditions", ()) if each.get("excluded")]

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
        """The named subexpressions that the reader needs to have explained."""
        return [
            each for each in self.where if each["text"].partition(" = ")[0] not in self.prose.self_explaining
        ]

    def changes(self, other: Entry | None) -> list[tuple[str, list[Json]]]:
        """Return the formulas that the other entry lacks, in groups that follow "if", "then" and "where".

        If they share every conclusion, all are kept, as an "if" cannot be read without its "then".
        """

        def own(part: str) -> list[Json]:
            return [each for each in getattr(self, part) if other is None or each not in getattr(other, part)]

        assume, conclude = own("assume"), own("conclude") or self.conclude
        groups = (("if", assume), ("then" if assume else "", conclude), ("where", own("definitions")))
        return [(word, formulas) for word, formulas in groups if formulas]

    @property
    def coverage(self) -> str:
        """A sentence on the models that were tried or, if it has none, on its parameters."""
        tried = self.tried | {"untried": [], **({"ranges": {}} if self.tried["sizes"] else {})}
        return sentence("; ".join(limits_of({"tried": tried}, model_titles())) or "It has no variables")

    @property
    def tally(self) -> str:
        """The sentences that say how many instances were tried, and how they came out."""
        counts = [f"{count:,} {words}" for key, words in _TALLY.items() if (count := self.instances.get(key))]
        tried = sum(hunt["tried"] for hunt in self.record.get("hunts", ()))
        hunted = f" A hunt tried {counted(tried, 'model')}." if tried else ""
        limits = "; ".join(limits_of(self.record, model_titles()))
        details = f" Tried: {limits}." if limits else ""
        if self.ratio:
            details += f" Tightest ratio: {self.ratio}."
        return f"Instances: {', '.join(counts) or 'none'}.{hunted}{details}"

    @property
    def proof_heading(self) -> str:
        faults = [
            f"{MARKS['refuted']} {counted(len(found), noun)}"
            for fault, noun in (("line", "false line"), ("construction", "failed construction"))
            if (found := self.faults(fault))
        ]
        lines = counted(len(self.children_of_kind("step")), "line")
        return ", ".join([f"The printed proof: {lines}", *faults])

    @property
    def caveats(self) -> list[str]:
        """Phrases for all that limits its verdict. No summary may give the verdict without them."""
        proved = "proved" if self.verdict == "proved" else "unchecked proof"
        untried = [model_titles()[kind] for kind in self.tried.get("untried", ()) if self.verdict == "holds"]
        is_narrow_proof = self.proved_for and self.narrow != f"{self.proved_for} only"
        possible = (
            (is_narrow_proof, f"{proved} for {self.proved_for} only"),
            (self.narrow, f"checked narrowly: {self.narrow}"),
            (self.verdict == "holds" and not self.count, "no instance could have failed"),
            (self.family, f"only about {self.family}, for {over_text(self.over[0])}" if self.over else ""),
            (self.binding_conditions, f"assumes that {' and that '.join(self.binding_conditions)}"),
            (0 < len(untried) <= _MOST_NAMED, f"not tried on any {' or '.join(untried)}"),
            (len(untried) > _MOST_NAMED, f"not tried on {len(untried)} of its types of model"),
        )
        return [caveat for applies, caveat in possible if applies]

    @property
    def remarks(self) -> list[str]:
        """Short notes for the table of verdicts, on whatever the verdict alone would hide."""
        lines, constructions = self.faults("line"), self.faults("construction")
        ingredients = self.children_of_kind("ingredient")
        form = self.standing_form
        limits = "; ".join(["checked by Coq"] * form.is_formally_proved + form.caveats)
        possible = (
            (limits, limits if form is self else f"its repair: {limits}"),
            (constructions, "by another construction" if self.stands else "its construction fails too"),
            (lines, f"{counted(len(lines), 'false line')} in its proof"),
            (self.faults("ingredient"), "a gap in its argument"),
            (ingredients, f"{counted(len(ingredients), 'finite ingredient')} checked"),
            (any(each.stands for each in self.children_of_kind("sharper")), "can be sharpened"),
        )
        return [remark for applies, remark in possible if applies]


def arrange(record: Json, prose: Prose) -> dict[str, Entry]:
    """Return every entry by its id, linked to its parent if the record has that."""
    entries: dict[str, Entry] = {}
    taken = set(_SECTIONS)
    for claim in record["claims"]:
        # An id may hold anything, and some file systems ignore case.
        anchor = re.sub(r"[^a-z0-9_-]", "--", claim["id"].lower())[:_LONGEST_ANCHOR]
        while anchor in taken:
            anchor += "_"
        taken.add(anchor)
        entries[claim["id"]] = Entry(claim, prose, anchor)
    repaired = {repair: entry.id for entry in entries.values() for repair in entry.repairs}
    for entry in entries.values():
        entry.parent = entries.get(repaired.get(entry.id, entry.of))
        if entry.parent:
            entry.parent.children.append(entry)
    return entries


# The report's opening summary, which is computed from the verdicts


class Paragraph(NamedTuple):
    heading: str
    text: str


def opening(entries: Mapping[str, Entry], prose: Prose) -> list[Paragraph]:
    """Return the paragraphs of the summary. One that has nothing to say is left out."""
    listed = list(entries.values())
    parts = (
        ("Unexpected results", _surprises(listed)),
        *((remark.heading, _remark(remark, listed)) for remark in prose.remarks),
        ("What stands", [*_remark(prose.message, listed), *_standing(listed)]),
        ("What needs an erratum", _errata(listed)),
        ("In the proofs", _proofs(listed)),
        ("What can be sharpened", [*_sharper(listed), *_remark(prose.best_improvement, listed)]),
        ("What is machine-checked", _machine_checked(listed)),
    )
    return [Paragraph(heading, text) for heading, sentences in parts if (text := " ".join(sentences))]


def _surprises(entries: list[Entry]) -> Iterator[str]:
    if unexpected := [entry.id for entry in entries if entry.surprises]:
        yield f"This run differs from what the catalogue expects in {joined(unexpected)}."


def _remark(remark: Remark | None, entries: list[Entry]) -> Iterator[str]:
    """Yield a remark of the catalogue, but only if every result that it relies on stands or is repaired."""
    if remark and {entry.name for entry in entries if entry.stands or entry.is_repaired} >= set(remark.needs):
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
    if trivial := [entry for entry in entries if entry.verdict == "holds" and not entry.count]:
        yield f"For {_names(trivial)}, nothing could have failed, so the check says nothing."
    if undecided := [entry for entry in checked if entry.verdict == "undecided"]:
        yield f"The precision allowed left {_names(undecided)} undecided."
    if uncheckable := [entry for entry in printed if entry.verdict == "not-checkable"]:
        instead = f", so only {'its' if len(uncheckable) == 1 else 'their'} finite ingredients are checked"
        if not all(entry.children_of_kind("ingredient") for entry in uncheckable):
            instead = ""
        yield f"No finite computation can check {_names(uncheckable, 'or')}{instead}."


def _errata(entries: list[Entry]) -> Iterator[str]:
    if false := [entry for entry in entries if entry.fault == "statement"]:
        repaired = sum(entry.is_repaired for entry in false)
        repairs = (
            f"{repaired} of them {'has' if repaired == 1 else 'have'}"
            if repaired < len(false)
            else ("it has" if repaired == 1 else "each has")
        )
        yield (
            f"{counted(len(false), 'statement is', 'statements are')} false as printed"
            + (f", and {repairs} a repair that passes the same checks." if repaired else ".")
        )
        yield from _severities(false)


def _severities(false: list[Entry]) -> Iterator[str]:
    """Yield sentences on how badly the false statements fail, the mildest first."""
    for severity, (singular, plural) in _BY_SEVERITY.items():
        group = [entry for entry in false if entry.severity == severity]
        if len(group) > _MOST_NAMED:
            yield f"{'All' if group == false else 'Another'} {len(group)} {plural}."
        elif group:
            yield f"{_names(group)} {singular if len(group) == 1 else plural}."
    by_repair = defaultdict(list)
    for entry in false:
        if entry.severity == "formula" and entry.is_repaired:
            by_repair[entry.children_of_kind("repair")[0].statement].append(entry)
    for position, group in enumerate(group for group in by_repair.values() if len(group) > 1):
        yield f"{_names(group)} share {'another' if position else 'one repair'}."


def _proofs(entries: list[Entry]) -> Iterator[str]:
    if lines := [entry for entry in entries if entry.fault == "line"]:
        checked = sum(entry.kind == "step" for entry in entries)
        sound = dict.fromkeys(line.root for line in lines if line.root.stands)
        many = f"Of {checked:,} lines checked, {counted(len(lines), 'is', 'are')} false"
        if built := sum(entry.fault == "construction" for entry in entries):
            many += f", and {counted(built, 'gives', 'give')} a construction that fails"
        yield f"{many}." if checked > 1 else "The one line checked is false."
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


def settled(entries: Iterable[Entry]) -> str:
    """Say how many printed statements have a machine proof, themselves or once repaired, if any has."""
    checked = [entry for entry in entries if entry.kind == "printed" and entry.verdict != "not-checkable"]
    proved = sum(entry.standing_form.verdict == "proved" for entry in checked)
    total = counted(len(checked), "statement")
    return f"In this run, proofs settle {proved} of {total}, as printed or as repaired." if proved else ""


def _machine_checked(entries: list[Entry]) -> Iterator[str]:
    yield from filter(None, [settled(entries)])
    if formal := [entry for entry in entries if entry.is_formally_proved]:
        yield f"Coq accepted proofs of {_by_kind(formal)}, for all sizes and parameters."
        for scope in dict.fromkeys(entry.proved_for for entry in formal if entry.proved_for):
            yield _proved_only_for(scope, [entry for entry in formal if entry.proved_for == scope])
    if scalar := [entry for entry in entries if entry.proof]:
        yield f"The built-in prover, which trusts SymPy and ball arithmetic, proved {_by_kind(scalar)}."
    if ranged := [entry for entry in entries if entry.family and entry.verdict == "proved"]:
        yield f"For {_by_kind(ranged)}, every point of a range is certified, on one family of models."
    if unconfirmed := [entry for entry in entries if entry.formal and not entry.is_formally_proved]:
        yield f"This run did not confirm the formal proofs of {_by_kind(unconfirmed)}, which needs --formal."
    if evidence := [entry for entry in entries if entry.verdict == "holds"]:
        if not (formal or scalar):
            yield "Nothing here is proved for all models."
        yield f"For {_by_kind(evidence)}, the verdict rests on instances, which are evidence and not a proof."


def _proved_only_for(scope: str, entries: list[Entry]) -> str:
    whole = [entry for entry in entries if entry.kind != "repair"]
    repaired = [entry.root for entry in entries if entry.kind == "repair"]
    parts = [_names(whole)] if whole else []
    if repaired:
        parts.append(f"the repair{'s' * (len(repaired) > 1)} of {_names(repaired)}")
    named = " and ".join(parts)
    return f"{named[0].upper()}{named[1:]} {'are' if len(entries) > 1 else 'is'} proved for {scope} only."


def _by_kind(entries: list[Entry]) -> str:
    counts = Counter(entry.kind for entry in entries)
    return joined(counted(counts[kind], *nouns) for kind, nouns in _KINDS.items() if counts[kind])


def _share(entries: list[Entry]) -> str:
    standing = sum(entry.stands for entry in entries)
    if standing == len(entries) > 1:
        return f"all {standing} stand"
    return f"{standing} of {len(entries)} {'stands' if standing == 1 else 'stand'}"


def _names(entries: Iterable[Entry], conjunction: str = "and") -> str:
    """Return the entries' names. Results of one kind share a plural, as in "Corollaries 5, 6 and 8"."""
    # A title may be a whole sentence, so it is quoted. A label such as "Lemma 3" is not.
    labels = [
        entry.label if entry.kind == "printed" and entry.source else f"“{entry.label}”" for entry in entries
    ]
    kinds, _, numbers = zip(*(label.partition(" ") for label in labels), strict=True)
    if len(labels) > 1 and len(set(kinds)) == 1 and kinds[0] in _PLURALS:
        return f"{_PLURALS[kinds[0]]} {joined(numbers, conjunction)}"
    return joined(labels, conjunction)
