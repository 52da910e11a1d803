"""Declarations and judgements as JSON. Reports are rendered from this alone."""

from dataclasses import replace
from typing import Any

from exactmix.claims.claim import Claim, counted_conditions, implied_conditions
from exactmix.claims.expressions import Comparison, Named, Quantity
from exactmix.claims.typesetting import latex
from exactmix.claims.verdict import NOTHING_COULD_FAIL, Judgement


def declaration_json(claim: Claim) -> dict[str, Any]:
    source, construction = claim.source, claim.construction
    return {
        "id": claim.id,
        "kind": claim.kind,
        "of": claim.of,
        "title": claim.title or (source.label if source else claim.id),
        "source": source and {"label": source.label, "page": source.page, "document": source.document},
        "statement": claim.statement,
        "note": claim.note,
        "models": list(claim.models),
        "sampler": claim.sampler and claim.sampler.name,
        "parameters": [
            {"name": each.name, "latex": each.latex, "domain": each.domain, "meaning": each.meaning}
            for each in claim.settable
        ],
        "assume": list(map(_formula, claim.assume)),
        "conditions": [{"text": each} for each in implied_conditions(claim)],
        "conclude": list(map(_formula, claim.conclude)),
        "where": [
            {
                "text": f"{named.name} = {named.body.text(abbreviate=True)}",
                "latex": f"{named.latex} = {latex(named.body)}",
            }
            for named in claim.nodes(Named)
        ],
        "quantities": [
            {"name": each.name, "latex": latex(each), "meaning": each.meaning}
            for each in {
                each.name: replace(each, sampler=None) for each in claim.nodes(Quantity) if each.meaning
            }.values()
        ],
        "construction": construction and construction.description,
        "uses": list(claim.uses),
        "repairs": [repaired.id for repaired in claim.repaired()],
        "expected": claim.expected,
        "proved_for": claim.proved_for or None,
    }


def judgement_json(judgement: Judgement) -> dict[str, Any]:
    claim, factors = judgement.claim, judgement.factors
    tightest, undecided = judgement.tightest, judgement.first_undecided
    proof = {"argument": claim.argument.name, "rules": list(judgement.rules)} if claim.argument else None
    return declaration_json(claim) | {
        "conditions": counted_conditions(implied_conditions(claim), judgement.trial.excluded),
        "verdict": judgement.verdict,
        "severity": judgement.severity,
        "surprises": list(judgement.surprises),
        "instances": {status.replace("-", "_"): count for status, count in judgement.tally.items()}
        | {"trivial": judgement.trial.trivial},
        "tried": judgement.trial.to_json(),
        "warnings": [NOTHING_COULD_FAIL] if judgement.could_not_fail else [],
        "witnesses": [outcome.to_json() for outcome in judgement.witnesses],
        "tightest": None if tightest is None else tightest.to_json(),
        "first_undecided": None if undecided is None else undecided.to_json(),
        "proof": proof if judgement.rules else None,
        "factor": None
        if claim.beats is None or not factors
        else {
            "text": claim.beats.text(abbreviate=True),
            "latex": latex(claim.beats),
            "instances": len(factors),
            "min": factors[0].to_json(),
            "median": factors[len(factors) // 2].to_json(),
            "max": factors[-1].to_json(),
        },
    }


def _formula(comparison: Comparison) -> dict[str, str]:
    return {"text": comparison.brief(), "latex": latex(comparison)}
