"""The commands on a whole catalogue: `claims` lists it, and `verify` checks it."""

import json
import shlex
import shutil
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from exactmix.cli.app import DONE, UNDECIDED, VIOLATION
from exactmix.cli.common import Common, Whole, emit, note, print_lines
from exactmix.files import FORMAT
from exactmix.layout import columns

if TYPE_CHECKING:
    from exactmix.claims.catalogue import Catalogue
    from exactmix.claims.claim import Claim

_LABEL_WIDTH = 16

EntryRecord = Mapping[str, Any]
"""An entry of the record of `verify`."""

_PAGE, _WIDTH = 50, 110
_MORE = "Give an id to see its repairs, the lines of its proof, what was tried, and its witness."
_COUNTS = ("holds", "violated", "out_of_scope", "undecided", "trivial")
_KINDS = {
    "printed": "Printed statements",
    "repair": "Repairs",
    "step": "Proof lines",
    "sharper": "Sharper statements",
    "ingredient": "Finite ingredients",
    "conjecture": "Conjectures",
}


def claims(id: str | None = None, /, *, catalogue: str | None = None, common: Common = Common()) -> int:
    """List the catalogue, or show one claim.

    Args:
        id: Such as corollary-5, or corollary-5/repaired.
        catalogue: A TOML file of claims, or the name of an installed catalogue, to list in place of the
            paper.
    """
    from exactmix.claims.catalogue import catalogue_of, find

    source = catalogue_of(catalogue)
    chosen = list(source.values()) if id is None else [find(id, source)]
    owner = source if id is None or chosen[0].catalogue == source.name else catalogue_of(chosen[0].catalogue)
    if common.json:
        emit({"format": FORMAT, "claims": [_declaration(claim, owner) for claim in chosen]})
    elif id is None:
        print_lines(_listing(chosen, catalogue))
    else:
        print_lines(_card(chosen[0], owner))
    return DONE


def _declaration(claim: "Claim", owner: "Catalogue") -> dict[str, object]:
    from exactmix.claims.verdict import declaration_json

    proof = owner.formal_proof(claim)
    return declaration_json(claim) | ({"formal": proof.to_json()} if proof else {})


def _listing(everything: Sequence["Claim"], catalogue: str | None) -> Iterator[str]:
    from exactmix.claims.claim import implied_conditions

    listed = [claim for claim in everything if claim.kind != "step"]
    names = [f"  {claim.id}" if claim.of else claim.id for claim in listed]
    width = max(map(len, ["claim", *names]))
    yield f"{'claim':<{width}}  {'expected':<13}  about"
    for name, claim in zip(names, listed, strict=True):
        about = " ".join(claim.title.split()) or textwrap.shorten(claim.statement, 70, placeholder="…")
        yield f"{name:<{width}}  {claim.expected:<13}  {about}".rstrip()
        if conditions := implied_conditions(claim):
            yield f"{'':<{width}}  {'':<13}  needs: {'; '.join(conditions)}"
    option = "" if catalogue is None else f" --catalogue {shlex.quote(catalogue)}"
    lines = len(everything) - len(listed)
    yield ""
    proof_lines = f", with its proof lines ({lines} in all)" if lines else ""
    yield f"`exactmix claims ID{option}` shows one{proof_lines}."
    yield f"`exactmix verify{option}` computes the verdicts."


def _card(claim: "Claim", owner: "Catalogue") -> Iterator[str]:
    yield f"{claim.id}: {claim.title}" if claim.title else claim.id
    width = max(min(shutil.get_terminal_size().columns, _WIDTH), 60)
    for label, value in _fields(claim, owner):
        first, later = f"  {label}".ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH
        yield from textwrap.wrap(
            value, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )


def _fields(claim: "Claim", owner: "Catalogue") -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each line that describes a claim. Empty texts are not printed."""
    from exactmix.claims.verdict import declaration_json

    record = declaration_json(claim)
    yield "source", str(claim.source or "") if claim.kind in ("printed", "step") else ""
    yield "kind", claim.kind + (f", of {claim.of}" if claim.of else "")
    yield "statement", claim.statement
    yield "models", ", ".join(claim.models)
    yield "family", record["family"] or ""
    if claim.conclude and claim.instances is None and claim.families != claim.models:
        yield "tried on", f"{', '.join(claim.families)} only"
    yield "sampler", record["sampler"] or ""
    for label, key in (
        ("assume", "assume"),
        ("needs", "conditions"),
        ("claim", "conclude"),
        ("where", "where"),
    ):
        yield from ((label, formula["text"]) for formula in record[key])
    yield from (("where", f"{each['name']} is {each['meaning']}") for each in record["quantities"])
    for each in record["parameters"]:
        yield "parameter", "; ".join(filter(None, (f"{each['name']}: {each['domain']}", each["meaning"])))
    yield "construction", record["construction"] or ""
    yield "uses", ", ".join(claim.uses)
    yield "note", claim.note
    yield "proof", claim.argument.name if claim.argument else ""
    if proof := owner.formal_proof(claim):
        yield "formal proof", f"{proof.theorem}, which `exactmix verify --formal {claim.id}` checks in Coq"
        yield from (("" if k else "in Coq", line) for k, line in enumerate(proof.statement.splitlines()))
    yield "proved for", claim.proved_for and f"{claim.proved_for} only"
    yield "expected", claim.expected + (f" ({claim.severity})" if claim.severity else "")
    for case in claim.counterexamples:
        values = (f"{name} = {value}" for name, value in case.parameters.items())
        yield "fails at", ", ".join([*([] if case.model is None else [repr(case.model)]), *values])
    for other in owner.values():
        if other.of == claim.id:
            about = other.statement if other.kind == "repair" else other.title
            yield other.kind, f"{other.id} ({other.expected}): {about}"


def verify(
    *ids: str,
    catalogue: str | None = None,
    out: Path | None = None,
    effort: Literal["quick", "full", "deep"] = "full",
    seed: Whole = 0,
    formal: bool = False,
    jobs: Whole | None = None,
    scheduler: str | None = None,
    common: Common = Common(),
) -> int:
    """Check the paper's results, or those of another catalogue, and write the report.

    Args:
        ids: Check only these claims, and list their repairs and proof lines too. By default, all.
        catalogue: A TOML file of claims, or the name of an installed catalogue, to check in place of the
            paper.
        out: The folder for report.json, README.md and index.html. By default reports/, or reports/NAME for
            another installed catalogue, or none if ids or a file are given.
        effort: quick draws a tenth of the instances, and deep five times as many.
        seed: Draws other instances. The result for a seed is the same on any number of workers.
        formal: Also have Coq check the formal proofs. An entry whose statement it accepts is proved.
        jobs: The number of processes. By default, one for each core.
        scheduler: Run on the Dask cluster at this address.
    """
    from exactmix import verification
    from exactmix.claims.catalogue import BUILT_IN, catalogue_of
    from exactmix.parallel import usable_cores

    source = catalogue_of(catalogue)
    usual = Path("reports", "" if source.name == BUILT_IN else source.name)
    directory = out if out is not None or ids or source.origin else usual
    if jobs is None:
        jobs = 1 if scheduler is not None else min(usable_cores(), len(ids) or len(source))
    if directory is not None:
        from exactmix.report.folder import check_directory

        check_directory(directory)
    with common.running():
        record = verification.verify(
            ids, catalogue=source, effort=effort, seed=seed, formal=formal, jobs=jobs, scheduler=scheduler
        )
        if not common.json:
            table = verdict_table if ids else overview
            print_lines([*table(record["claims"]), *_witnesses(record["claims"], ids, catalogue)])
        if directory is not None:
            from exactmix.report.folder import write_report

            write_report(record, directory, source)
            note(f"Wrote the report to {directory / 'index.html'}")
    if common.json:
        emit(record)
    return _exit_code(record["claims"])


def _exit_code(entries: Sequence[EntryRecord]) -> int:
    """An unexpected verdict counts as a violation, unless every unexpected verdict is "undecided"."""
    surprising = [entry for entry in entries if entry["surprises"]]
    if not surprising:
        return DONE
    is_undecided = all(
        (entry["first_undecided"] or entry["family"]) and entry["verdict"] == "undecided"
        for entry in surprising
    )
    return UNDECIDED if is_undecided else VIOLATION


def _witnesses(entries: Sequence[EntryRecord], ids: Sequence[str], catalogue: str | None) -> Iterator[str]:
    """Yield a command that shows the first witness of each refuted claim that was named or is unexpected."""
    for entry in entries:
        is_asked = bool(ids) and (entry["kind"] != "step" or entry is entries[0])
        if entry["witnesses"] and (is_asked or entry["surprises"]):
            witness = entry["witnesses"][0]
            words = [
                "exactmix",
                "check",
                entry["id"],
                *([_compact(witness["model"])] if witness["model"] else []),
            ]
            words += [] if catalogue is None else ["--catalogue", catalogue]
            for name, value in witness["parameters"].items():
                words += ["--set", f"{name}={value if isinstance(value, str) else _compact(value)}"]
            yield from ("", f"To see {entry['id']} fail:", f"  {shlex.join(words)}")


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def overview(entries: Sequence[EntryRecord]) -> list[str]:
    """Return the lines for a whole catalogue: every entry if that fits a page, or else the printed ones."""
    in_full = list(verdict_table(entries))
    if len(in_full) <= _PAGE:
        return in_full
    return [*_statements(entries), *_totals(entries), _MORE, *_closing(entries)]


def _statements(records: Sequence[EntryRecord]) -> Iterator[str]:
    """Yield a row for each result with its repair, and then whatever limits those verdicts."""
    from exactmix.claims.catalogue import Prose
    from exactmix.report.entries import arrange, settled

    entries = arrange({"claims": records}, Prose()).values()
    results = [entry for entry in entries if entry.kind == "printed"]
    rows: list[tuple[str, ...]] = [("statement", "verdict", "repair", "instances", "tightest")]
    limited: dict[str, list[str]] = defaultdict(list)
    for entry in results:
        form = entry.standing_form
        verdicts = [_verdict_text(each.record) for each in dict.fromkeys((entry, form))]
        if form.caveats:
            limited["; ".join(form.caveats)].append(form.id)
            verdicts[-1] += " †"
        rows.append((entry.id, *(*verdicts, "")[:2], str(form.count or ""), form.ratio))
    yield from columns(rows, left=3)
    yield ""
    yield from _leaning(records)
    for caveats, ids in limited.items():
        yield from _wrapped(f"† {', '.join(ids)}: {caveats}.")
    yield ""
    yield from _wrapped(settled(entries))


def verdict_table(entries: Sequence[EntryRecord]) -> Iterator[str]:
    """Yield the lines of a table of every entry, its footnotes, the totals, and each unexpected verdict."""
    rows = [
        ("claim", "verdict", *(key.replace("_", " ") for key in _COUNTS), "tightest"),
        *map(_verdict_row, entries),
    ]
    yield from columns(rows, left=2)
    yield ""
    yield "A trivial instance could not have failed. Tightest is the smaller side of a bound over the larger."
    yield from _leaning(entries)
    narrow: dict[str, list[str]] = defaultdict(list)
    for entry in filter(_is_narrow, entries):
        narrow[entry["tried"]["narrow"]].append(entry["id"])
    for limit, ids in narrow.items():
        yield from _wrapped(f"† {limit}: {', '.join(ids)}.")
    if scopes := [f"{entry['id']}: {scope}." for entry in entries if (scope := _scope(entry))]:
        yield "What each verdict covers:"
        for scope in scopes:
            yield from _wrapped(scope, "  ")
    yield from _totals(entries)
    yield from _closing(entries)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _leans(entry: EntryRecord) -> bool:
    return bool(entry.get("leans_on")) and entry["kind"] == "printed"


def _leaning(entries: Sequence[EntryRecord]) -> list[str]:
    return ["* Its printed proof leans on a refuted statement or line."] if any(map(_leans, entries)) else []


def _totals(entries: Sequence[EntryRecord]) -> list[str]:
    sentences = [
        f"{name}: {', '.join(f'{count} {verdict}' for verdict, count in verdicts.most_common())}."
        for kind, name in _KINDS.items()
        if (verdicts := Counter(entry["verdict"] for entry in entries if entry["kind"] == kind))
    ]
    checked = [entry["formal"]["checked"] for entry in entries if "formal" in entry]
    return [*_wrapped(" ".join(sentences)), *_formal_summary(checked)]


def _closing(entries: Sequence[EntryRecord]) -> Iterator[str]:
    yield from (f"Warning: {entry['id']}: {warning}." for entry in entries for warning in entry["warnings"])
    surprises = [
        f"Surprise: {entry['id']}: {surprise}" for entry in entries for surprise in entry["surprises"]
    ]
    yield from surprises or ["Every verdict is the one that the catalogue expects."]


def _formal_summary(checked: Sequence[bool]) -> Iterator[str]:
    if any(checked):
        yield f"Formal proofs: Coq accepted {sum(checked)} of {len(checked)}."
    elif checked:
        yield f"Formal proofs: {len(checked)} not confirmed here. `exactmix verify --formal` runs Coq."


def _scope(entry: EntryRecord) -> str:
    """Describe what a verdict covers: its unstated hypotheses, and the limits of its proof or instances."""
    from exactmix.claims.claim import condition_text
    from exactmix.claims.verdict import limits_of, over_text

    parts = []
    if entry["conditions"]:
        parts.append("assumes that " + " and that ".join(map(condition_text, entry["conditions"])))
    if entry.get("family"):
        (over,) = entry["over"]
        parts.append(f"judged by `prove` on {entry['family']}, for {over_text(over)}")
        parts += [] if entry["verdict"] == "proved" else [over["answer"][0].lower() + over["answer"][1:-1]]
    if entry["proved_for"]:
        parts.append(f"its machine proof is for {entry['proved_for']} only")
    if entry["verdict"] == "holds" and (limits := limits_of(entry)):
        parts.append("tried: " + "; ".join(limits))
    return "; ".join(parts)


def _is_narrow(entry: EntryRecord) -> bool:
    return entry["verdict"] == "holds" and bool(entry["tried"]["narrow"])


def _verdict_text(entry: EntryRecord) -> str:
    verdict: str = entry["verdict"]
    if entry["severity"]:
        verdict += f" ({entry['severity']})"
    if entry["warnings"]:
        verdict += " (trivially)"
    return f"{verdict} *" if _leans(entry) else verdict


def _verdict_row(entry: EntryRecord) -> tuple[str, ...]:
    from exactmix.claims.verdict import ratio_text

    has_instances = entry["verdict"] != "not-checkable" and not entry.get("family")
    counts = [str(entry["instances"][key]) if has_instances else "" for key in _COUNTS]
    return (
        f"  {entry['id']}" if entry["of"] else entry["id"],
        _verdict_text(entry) + (" †" if _is_narrow(entry) else ""),
        *counts,
        ratio_text(entry),
    )
