"""The table of verdicts that `verify` and the proof checker's pytest run print."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from exactmix.layout import columns

Judged = Mapping[str, Any]
"""An entry of the record of `verify`."""

# In a longer run, proof lines and the like are counted, and listed only if they are false or a surprise.
_MOST_ROWS_IN_FULL = 30
_COUNTS = ("holds", "violated", "out_of_scope", "undecided", "trivial")
_KINDS = {
    "printed": "Printed statements",
    "repair": "Repairs",
    "step": "Proof lines",
    "sharper": "Sharper statements",
    "ingredient": "Finite ingredients",
    "conjecture": "Conjectures",
}


def verdict_table(entries: Sequence[Judged]) -> Iterator[str]:
    """A row for each entry that matters, then the counts, then each surprise.

    pytest's summary uses it too, on entries that have no "leans_on".
    """
    listed = [
        entry
        for entry in entries
        if len(entries) <= _MOST_ROWS_IN_FULL
        or entry["kind"] in ("printed", "repair")
        or entry["verdict"] == "refuted"
        or entry["surprises"]
    ]
    rows = [("claim", "verdict", *(key.replace("_", " ") for key in _COUNTS), "tightest"), *map(_row, listed)]
    yield from columns(rows, left=2)
    yield ""
    yield "A trivial instance could not have failed. Tightest is the smaller side of a bound over the larger."
    if any(entry.get("leans_on") and entry["kind"] == "printed" for entry in listed):
        yield "* Its printed proof leans on a refuted statement or line."
    narrow: dict[str, list[str]] = defaultdict(list)
    for entry in filter(_is_narrow, listed):
        narrow[entry["tried"]["narrow"]].append(entry["id"])
    for limit, ids in narrow.items():
        yield from textwrap.wrap(
            f"† {limit}: {', '.join(ids)}.", 110, subsequent_indent="  ", break_on_hyphens=False
        )
    if scopes := [f"{entry['id']}: {scope}." for entry in listed if (scope := _scope(entry))]:
        yield "What each verdict covers:"
        for scope in scopes:
            yield from textwrap.wrap(
                scope, 110, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
            )
    for kind, name in _KINDS.items():
        if verdicts := Counter(entry["verdict"] for entry in entries if entry["kind"] == kind):
            yield f"{name}: " + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    yield from _formal_summary([entry["formal"]["checked"] for entry in entries if "formal" in entry])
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


def _scope(entry: Judged) -> str:
    """The hypotheses that its formulas do not state, and how far its instances or its proof go."""
    from exactmix.claims.claim import condition_text
    from exactmix.claims.trial import limits_of

    parts = []
    if entry["conditions"]:
        parts.append("assumes that " + " and that ".join(map(condition_text, entry["conditions"])))
    if entry["proved_for"]:
        parts.append(f"its machine proof is for {entry['proved_for']} only")
    if entry["verdict"] == "holds" and (limits := limits_of(entry)):
        parts.append("tried: " + "; ".join(limits))
    return "; ".join(parts)


def _is_narrow(entry: Judged) -> bool:
    return entry["verdict"] == "holds" and bool(entry["tried"]["narrow"])


def _row(entry: Judged) -> tuple[str, ...]:
    from exactmix.claims.trial import ratio_text

    verdict = entry["verdict"] + (f" ({entry['severity']})" if entry["severity"] else "")
    leans = " *" if entry.get("leans_on") and entry["kind"] == "printed" else ""
    tally = (entry["instances"][key] for key in _COUNTS)
    counts = ("" if entry["verdict"] == "not-checkable" else str(count) for count in tally)
    return (
        "  " * bool(entry["of"]) + entry["id"],
        verdict + " (trivially)" * bool(entry["warnings"]) + leans + " †" * _is_narrow(entry),
        *counts,
        ratio_text(entry),
    )
