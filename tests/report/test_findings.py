"""docs/guides/findings.md and the README stay true to the catalogue."""

import re
from collections import Counter
from pathlib import Path

from exactmix.papers.tosh2016.catalogue import CATALOGUE

PAGE = Path(__file__).resolve().parents[2] / "docs/guides/findings.md"
VERDICTS = {
    "Statements that need an erratum": {"refuted"},
    "Faults in the proofs of statements that stand": {"holds", "proved"},
    "The complexity theorems": {"not-checkable"},
}


def test_each_linked_result_has_the_verdict_of_its_section():
    sections = dict(part.split("\n", 1) for part in PAGE.read_text(encoding="utf-8").split("\n## ")[1:])
    for heading, verdicts in VERDICTS.items():
        linked = re.findall(r"README\.md#([a-z0-9-]+)", sections[heading])
        assert linked
        assert {CATALOGUE[name].expected for name in linked} <= verdicts


def test_the_readme_counts_the_printed_statements():
    counts = Counter(claim.expected for claim in CATALOGUE.values() if claim.kind == "printed")
    readme = " ".join((PAGE.parents[2] / "README.md").read_text(encoding="utf-8").split())
    assert (
        f"Of its {counts.total()} statements, {counts['holds'] + counts['proved']} stand as printed, and "
        f"{counts['not-checkable']} are asymptotic and cannot be checked. {counts['refuted']} need an erratum"
    ) in readme
