"""The opening sentences follow the verdicts."""

from html import escape

import pytest
from markdown_it import MarkdownIt

from exactmix.papers.tosh2016.catalogue import CATALOGUE, PROSE
from exactmix.report.entries import arrange, opening
from exactmix.report.verification import report_files


def said(record, **changes):
    """`corollary_5__repaired` names corollary-5/repaired."""
    edits = {name.replace("__", "/").replace("_", "-"): edit for name, edit in changes.items()}
    claims = [claim | edits.get(claim["id"], {}) for claim in record["claims"]]
    return " ".join(paragraph.text for paragraph in opening(arrange({"claims": claims}, PROSE), PROSE))


def test_it_counts_and_ranks_the_faults(record):
    text = said(record)
    assert text.startswith("The paper's message stands")
    assert "Of 8 statements checked, 3 stand as printed, 1 of them with a machine proof." in text
    assert "5 statements are false as printed, and each has a repair" in text
    assert "Lemma 2 and Theorem 15 fail only at degenerate parameters." in text
    assert "Lemma 12(c) stands by another construction than the paper's." in text
    assert "There is a gap in the argument for Theorem 18." in text
    assert "< 16" in text


def test_a_failed_repair_withdraws_the_good_news(record):
    text = said(record, corollary_5__repaired={"verdict": "refuted", "surprises": ["expected holds"]})
    assert text.startswith("This run differs from what the catalogue expects in corollary-5/repaired.")
    assert "message stands" not in text
    assert "5 statements are false as printed, and 4 of them have a repair" in text


def test_undecided_is_no_pass(record):
    text = said(record, lemma_1a={"verdict": "undecided"}, corollary_5__sharper_s1={"verdict": "undecided"})
    assert "2 stand as printed" in text
    assert "left Lemma 1(a) undecided" in text
    assert "< 16" not in text


def test_statements_constructions_and_lines_are_kept_apart(record):
    entries = arrange(record, PROSE)
    faults = {name: entry.fault for name, entry in entries.items() if name.startswith("lemma-20b")}
    assert faults["lemma-20b"] == "statement"
    assert faults["lemma-20b/paper-coupling"] == "construction"
    assert faults["lemma-20b/step-5"] == "line"
    assert entries["lemma-12c"].fault is None
    assert entries["lemma-20b/step-5/repaired"].parent is entries["lemma-20b/step-5"]


@pytest.mark.parametrize("checked", [True, False])
def test_only_what_coq_accepted_in_this_run_is_called_machine_checked(record, checked):
    formal = {"theorem": "File.name", "statement": "forall x, x < 1 ->\n  <b> x <= 1", "checked": checked}
    edit = {"formal": formal, "verdict": "proved" if checked else "holds"}
    claims = [
        claim | edit if claim["kind"] == "repair" else claim
        for claim in record["claims"]
        if "lemma-2" in (claim["id"], claim["of"])
    ]

    files = report_files(record | {"claims": claims}, CATALOGUE)

    assert escape(formal["statement"]) in files["index.html"]
    assert ("Proved in Coq" in files["index.html"]) == checked
    for page in (files["index.html"], MarkdownIt("commonmark").render(files["README.md"])):
        for words in (
            "Coq accepted proofs of 1 repair",
            "proofs settle 1 of 1 statement",
            "The repair of Lemma 2 is proved for finite chains only.",
            "checked by Coq",
            "repair proved",
            "reports --formal",
        ):
            assert (words in page) == checked, words
        assert ("did not confirm" in page) == ("checked narrowly" in page) == (not checked)


def test_the_page_says_that_a_construction_exists_after_its_hypotheses(report):
    card = (report / "index.html").read_text("utf-8").split('id="theorem-15"')[1].split("</dl>")[0]
    assert card.index("<dt>if</dt>") < card.index("<dt>then</dt><dd><span>some RBM has</span>")
    assert "<dt>For</dt>" not in card
