"""The proof checker: one test for each entry of the catalogue.

Green means that true statements hold, that false ones are refuted by their pinned witnesses, and that
repairs hold. With --as-printed, a false statement fails instead.
"""

import json
from functools import cache
from pathlib import Path

import pytest

from exactmix.claims.verdict import judge, judgement_json
from exactmix.papers.tosh2016.catalogue import CATALOGUE

CLAIMS = list(CATALOGUE.values())
FEWEST_INSTANCES = 200
ROW = ("id", "kind", "of", "verdict", "severity", "instances", "tried", "surprises")
ROW += ("conditions", "proved_for", "warnings")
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
    record = json.loads((Path(__file__).parents[3] / "reports" / "report.json").read_text(encoding="utf-8"))
    return {entry["id"]: entry["tried"]["checksum"] for entry in record["claims"] if "tried" in entry}


@pytest.mark.parametrize(
    "claim",
    [pytest.param(claim, id=claim.id, marks=pytest.mark.claim(claim.id, claim.of)) for claim in CLAIMS],
)
def test_claim(claim, request):
    effort = request.config.getoption("effort")
    judgement = judge(claim, effort=effort)
    entry = judgement_json(judgement)
    request.node.user_properties.append(("verdict", (CLAIMS.index(claim), {key: entry[key] for key in ROW})))

    evidence = [
        *judgement.witnesses,
        *([] if judgement.first_undecided is None else [judgement.first_undecided]),
    ]
    shown = "".join(f"\n\n{outcome}" for outcome in evidence)
    if judgement.surprises:
        pytest.fail("; ".join(judgement.surprises) + shown, pytrace=False)
    if request.config.getoption("as_printed") and judgement.verdict == "refuted":
        pytest.fail(f"{claim.id} is false as printed{shown}", pytrace=False)
    if claim.kind == "printed" and claim.conclude and effort != "quick":
        assert judgement.tally["holds"] + judgement.tally["violated"] >= FEWEST_INSTANCES
    if effort == "full":
        assert claim.id not in NEAREST or judgement.trial.ratio.lo >= NEAREST[claim.id]
        is_fresh = committed_checksums().get(claim.id) in (None, judgement.trial.checksum)
        assert is_fresh, "its instances have changed: run `exactmix verify --formal`, and commit reports/"
