"""reports/ is what today's catalogue and templates would write.

The proof checker holds each computed verdict to the expected one, and each entry's instances to the checksum
that the report gives for them. So nothing need be judged again here.
"""

import json
import re
from pathlib import Path

import pytest

import exactmix as em
from exactmix import verification
from exactmix.claims.catalogue import BUILT_IN, BUNDLED, installed
from exactmix.claims.formulas import latex
from exactmix.claims.verdict import declaration_json
from exactmix.cli.app import run
from exactmix.papers.tosh2016.catalogue import CATALOGUE
from exactmix.report import folder
from exactmix.report.formatting import markdown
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


def without_coq(record, catalogue):
    """The record that a run without --formal makes, whose short forms are the longer."""
    claims = [
        entry | {"verdict": catalogue[entry["id"]].expected, "formal": entry["formal"] | {"checked": False}}
        if "formal" in entry
        else entry
        for entry in record["claims"]
    ]
    return record | {"claims": claims}


@pytest.mark.parametrize("formal", [True, False])
@pytest.mark.parametrize("name", BUNDLED)
def test_the_short_forms_are_short_and_hide_no_limit_of_a_verdict(name, formal, monkeypatch, capsys):
    catalogue = installed(name)
    record = json.loads((FOLDER / ("" if name == BUILT_IN else name) / "report.json").read_text("utf-8"))
    record = record if formal else without_coq(record, catalogue)
    monkeypatch.setattr(verification, "verify", lambda *ids, **options: record)
    monkeypatch.setattr(folder, "check_directory", lambda directory: None)
    monkeypatch.setattr(folder, "write_report", lambda *arguments: None)

    assert run(["verify", "--catalogue", name]) == 0
    lines = "".join(capsys.readouterr()).splitlines()
    readme = report_files(record | {"figures": []}, catalogue)["README.md"]

    assert len(lines) < 60 and max(map(len, lines)) <= 110
    assert len(readme.split()) < 5000
    printed = [entry["id"] for entry in record["claims"] if entry["kind"] == "printed"]
    assert [line.split()[0] for line in lines[1 : len(printed) + 1]] == printed
    ids = {*printed, *(f"{id}/repaired" for id in printed)}
    for entry in (each for each in record["claims"] if each["id"] in ids and each["verdict"] != "refuted"):
        hidden = [each["text"] for each in entry["conditions"] if each["excluded"]]
        narrow = entry["tried"]["narrow"] if entry["verdict"] == "holds" else ""
        for limit in filter(None, (entry["proved_for"], narrow, *hidden)):
            assert limit in " ".join(" ".join(lines).split()) and markdown(limit) in readme, entry["id"]


def test_a_claim_on_listed_cases_is_not_said_of_every_model():
    page = (FOLDER / "guo2018" / "index.html").read_text("utf-8")
    for anchor, said in (
        ("conjecture--scan", "each listed Markov random"),
        ("theorem-2", "any Markov chain"),
    ):
        assert said in page.split(f'id="guo2018--{anchor}"')[1].split("</dl>")[0]
