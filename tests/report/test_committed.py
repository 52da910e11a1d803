"""reports/ is what today's catalogue and templates would write.

The proof checker holds each computed verdict to the expected one, and each entry's instances to the checksum
that the report gives for them. So nothing need be judged again here.
"""

import json
import re
from pathlib import Path

import pytest

import exactmix as em
from exactmix.claims.formulas import latex
from exactmix.claims.verdict import declaration_json
from exactmix.papers.tosh2016.catalogue import CATALOGUE
from exactmix.report.verification import report_files

FOLDER = Path(__file__).resolve().parents[2] / "reports"
STALE = "run `exactmix verify --formal`, and commit reports/"


@pytest.fixture(scope="module")
def committed():
    return json.loads((FOLDER / "report.json").read_text(encoding="utf-8"))


def test_the_committed_record_is_up_to_date(committed):
    assert (committed["version"], committed["effort"], committed["seed"]) == (em.__version__, "full", 0), (
        STALE
    )
    assert [entry["id"] for entry in committed["claims"]] == list(CATALOGUE), STALE
    for entry, claim in zip(committed["claims"], CATALOGUE.values(), strict=True):
        formal, stale = CATALOGUE.formal_proof(claim), f"{claim.id}: {STALE}"
        verdict = "proved" if formal else claim.expected
        expected = declaration_json(claim) | {
            "expected": verdict,
            "verdict": verdict,
            "severity": claim.severity,
            "surprises": [],
            "formal": formal and formal.to_json() | {"checked": True},
        }
        # The record adds the counts, and the conditions that only a run can find.
        conditions = [each["text"] for each in expected.pop("conditions")]
        assert [each["text"] for each in entry["conditions"]][: len(conditions)] == conditions, stale
        assert {key: entry.get(key) for key in expected} == expected, stale
        assert entry["tried"]["checksum"] is not None and entry["tried"]["narrow"].endswith(claim.narrow), (
            stale
        )
        assert (entry["proof"] or {}).get("argument") == (claim.argument and claim.argument.name), stale
        assert (entry["factor"] or {}).get("latex") == (claim.beats and latex(claim.beats)), stale


def test_the_committed_pages_are_those_of_the_record(committed):
    def own_part(text):
        """Pictures and MathML differ with the versions of the libraries that make them."""
        return re.sub(
            r'<svg.*</svg>|src="data:[^"]*"|<math>.*?</math>|<wbr>', "", text, flags=re.S
        ).splitlines()

    files = report_files(committed, CATALOGUE)
    found = [*FOLDER.glob("*.*"), *FOLDER.glob("figures/*"), *FOLDER.glob("witnesses/*")]
    assert {path.relative_to(FOLDER).as_posix() for path in found} == files.keys(), STALE
    for name, text in files.items():
        assert own_part((FOLDER / name).read_text(encoding="utf-8")) == own_part(text), f"{name}: {STALE}"
