"""The proof checker: one test for each entry of each installed catalogue.

Green means that true statements hold on their instances, that false ones are refuted by their pinned
witnesses, and that repairs hold. With --formal, Coq must also accept each formal proof. With --as-printed, a
false statement fails. The conftest.py at the root prints the verdicts.
"""

import json
from functools import cache
from pathlib import Path

import pytest

from exactmix.claims.catalogue import BUILT_IN, installed, offered
from exactmix.claims.claim import condition_text
from exactmix.claims.expressions import setting_text
from exactmix.claims.verdict import judgement_json, limits_of, over_text, ratio_text
from exactmix.report.entries import Entry
from exactmix.verification import examine, with_proof

CATALOGUES = [installed(name) for name in sorted(offered(), key=lambda name: (name != BUILT_IN, name))]
CLAIMS = [claim for catalogue in CATALOGUES for claim in catalogue.values()]
FEWEST_INSTANCES = 200
LONGEST_SYMBOL = 14
# The repairs that no simple draw comes near, and how near ours must come.
NEAREST = {
    "lemma-10/repaired": 0.19,
    "theorem-11/repaired": 0.19,
    "corollary-13a/repaired": 0.19,
    "corollary-13a/repaired-small-delta": 0.25,
    "corollary-13b/repaired": 0.1,
    "corollary-13b/repaired-small-delta": 0.15,
    "theorem-15/repaired": 0.3,
    "poster-theorem-2/repaired": 0.3,
}


@cache
def committed_checksums():
    """Of the instances behind reports/. Its other tests are in tests/report/test_committed.py."""
    record = json.loads((Path(__file__).parents[2] / "reports" / "report.json").read_text(encoding="utf-8"))
    return {entry["id"]: entry["tried"]["checksum"] for entry in record["claims"] if "tried" in entry}


@pytest.fixture(scope="session")
def formal_proofs(request, coq_in):
    """Each selected claim's formal proof, by id. Only with --formal has Coq checked it."""
    selected = {mark.args[0] for item in request.session.items for mark in item.iter_markers("claim")}
    proofs = {}
    for catalogue in CATALOGUES:
        claims, library = [claim for claim in catalogue.values() if claim.id in selected], catalogue.formal
        if library and request.config.getoption("formal"):
            found = library.check_in(coq_in(library.folder), claims)
        else:
            found = map(catalogue.formal_proof, claims)
        proofs |= {claim.id: proof for claim, proof in zip(claims, found, strict=True)}
    return proofs


@pytest.mark.parametrize(
    "claim",
    [pytest.param(claim, id=claim.id, marks=pytest.mark.claim(claim.id, claim.of)) for claim in CLAIMS],
)
def test_verdict(claim, request, formal_proofs):
    options = request.config.option
    judgement, _ = examine(claim, effort=options.effort)
    entry = with_proof(judgement_json(judgement), formal_proofs[claim.id], demanded=options.formal)
    row = summary_row(claim, judgement, entry, options)
    request.node.user_properties.append(("verdict", row))

    shown = "".join(
        f"\n\n{each}" for each in (*judgement.witnesses, judgement.first_undecided) if each is not None
    )
    if entry["surprises"]:
        pytest.fail("; ".join(entry["surprises"]) + shown, pytrace=False)
    if row["false_as_printed"]:
        pytest.fail(f"{claim.id} is false as printed{shown}", pytrace=False)
    if not claim.conclude:
        pytest.skip("no finite computation can check it")
    if claim.catalogue == BUILT_IN and claim.kind == "printed" and options.effort != "quick":
        assert judgement.tally["holds"] + judgement.tally["violated"] >= FEWEST_INSTANCES
    if options.effort == "full":
        assert claim.id not in NEAREST or judgement.trial.ratio.lo >= NEAREST[claim.id]
        is_fresh = committed_checksums().get(claim.id) in (None, judgement.trial.checksum)
        assert is_fresh, "its instances have changed: run `exactmix verify --formal`, and commit reports/"


def summary_row(claim, judgement, entry, options):
    """Return what the summary prints of a claim, as plain data that can pass between processes."""
    is_refuted = entry["verdict"] == "refuted"
    is_a_result = claim.kind == "printed" or (claim.id == f"{claim.of}/repaired" and "/" not in claim.of)
    source = f" ({claim.source})" if claim.source and claim.kind in ("printed", "step") else ""
    return {key: entry[key] for key in ("id", "kind", "of", "surprises")} | {
        "place": CLAIMS.index(claim),
        "catalogue": claim.catalogue,
        "verdict": verdict_in_words(entry),
        "refuted": is_refuted,
        "false_as_printed": is_refuted and options.as_printed,
        "awaits_coq": "formal" in entry and not options.formal,
        "caveats": "" if is_refuted or not is_a_result else "; ".join(Entry(entry).caveats),
        "heading": f"{claim.id}: {entry['title']}{source}",
        "evidence": [[label, text] for label, text in evidence(judgement, entry) if text],
    }


def verdict_in_words(entry):
    match entry["verdict"]:
        case "proved" if entry["family"]:
            return "proved over its range"
        case "proved":
            prover = "the built-in prover" if entry["proof"] else "Coq"
            return f"proved by {prover}" + (" in part" if entry["proved_for"] else "")
        case "holds":
            return "held trivially" if entry["warnings"] else "held on the instances tried"
        case "refuted":
            return "refuted by a witness"
    return entry["verdict"].replace("-", " ")


def evidence(judgement, entry):
    """Yield what a referee needs, as labels and texts: the statement, the trials, and the proof."""
    yield "verdict", verdict_in_words(entry) + (f" ({entry['severity']})" if entry["severity"] else "")
    yield "statement", entry["statement"]
    yield "note", entry["note"].partition("\n\n")[0] + (" …" if "\n\n" in entry["note"] else "")
    yield "models", entry["family"] or ", ".join(entry["models"])
    yield "for", "; ".join(f"{each['name']}: {each['domain']}" for each in entry["parameters"])
    yield "assume", " and ".join(each["text"] for each in entry["assume"])
    yield "needs", "; ".join(map(condition_text, entry["conditions"]))
    yield "claim", " and ".join(each["text"] for each in entry["conclude"])
    yield from (("where", each["text"]) for each in entry["where"])
    yield from (("" if k else "symbols", quantity_in_words(q)) for k, q in enumerate(entry["quantities"]))
    yield "built as", entry["construction"]
    counts = (f"{key.replace('_', ' ')}: {count}" for key, count in entry["instances"].items() if count)
    yield "instances", ", ".join(counts)
    yield "tried", entry["conclude"] and "; ".join(filter(None, [*limits_of(entry), judgement.claim.narrow]))
    if judgement.witnesses:
        yield from instance("witness", judgement.witnesses[0])
    elif judgement.tightest is not None:
        yield from instance("tightest", judgement.tightest)
        yield "", ratio_text(entry) and f"The ratio of the two sides is {ratio_text(entry)}."
    yield from (("range", f"On {o['family']}, for {over_text(o)}: {o['answer']}") for o in entry["over"])
    yield "proof", proof_in_words(entry)
    yield "mended by", ", ".join(entry["repairs"])


def quantity_in_words(quantity):
    """A meaning is a caption to its LaTeX, so that is shown where it is a formula and not just a letter."""
    formula = f" = ${quantity['latex']}$" if len(quantity["latex"]) > LONGEST_SYMBOL else ""
    return f"{quantity['name']}{formula}: {quantity['meaning']}"


def instance(label, outcome):
    values = [f"{name} = {setting_text(value)}" for name, value in outcome.parameters.items()]
    yield label, ", ".join(values if outcome.model is None else [repr(outcome.model), *values])
    yield from (("", found.summary) for found in outcome.conclusions)


def proof_in_words(entry):
    """Say what proved the claim in this run, or that nothing did."""
    scope = f", for {entry['proved_for']} only" if entry["proved_for"] else ""
    formal = entry.get("formal")
    if entry["proof"]:
        return f"By the built-in prover{scope}. {entry['proof']['argument']}"
    if formal and formal["checked"]:
        return f"Coq derived this formula from {formal['theorem']}{scope}."
    if formal:
        return f"None in this run. --formal has Coq check {formal['theorem']}{scope}."
    return "None by machine. Instances are evidence, and not a proof." if entry["verdict"] == "holds" else ""
