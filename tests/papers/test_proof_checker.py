"""The proof checker, run as people run it."""

import os
import subprocess
import sys
from pathlib import Path

from with_coq import needs_coq

from exactmix.proofs.coq import INSTALL

ROOT = Path(__file__).resolve().parents[2]


def run_pytest(*options, **environment):
    command = [sys.executable, "-m", "pytest", "tests/papers/test_claims.py", "-p", "no:cacheprovider"]
    return subprocess.run(
        [*command, "--effort", "quick", *options],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def summary_of(finished):
    return " ".join(finished.stdout.split(" verdicts =")[1].split())


def test_one_result_runs_alone_and_shows_a_referee_its_evidence_across_processes():
    finished = run_pytest("-k", "lemma-2", "-n", "1", "-v")

    summary = summary_of(finished)
    assert finished.returncode == 0 and "PASSED" not in finished.stdout
    assert "refuted by a witness (edge)" in summary and "witness MarkovChain(" in summary
    assert "claim tau(eps) <= tau_couple(" in summary and " tried " in summary and " tightest " in summary
    assert "None in this run. --formal has Coq check Lemma2.lemma_2_repaired" in summary
    assert "eps: a number, above 0 and below 1" in summary and "needs the graph is bipartite" in summary
    assert "proved" not in summary and "lemma-22" not in summary
    assert "Every verdict is the one that its catalogue expects." in summary


def test_as_printed_fails_on_a_false_statement_and_shows_the_witness():
    finished = run_pytest("-k", "corollary-6", "--as-printed")

    assert finished.returncode == 1
    assert "corollary-6 is false as printed" in finished.stdout
    assert "DBM(weights=[[[0.1]], [[0.1]]])" in finished.stdout and "2 <= 0.869175" in finished.stdout
    assert "False as printed: corollary-6 " in summary_of(finished) and "expects" not in finished.stdout
    assert "1 failed" in finished.stdout


def test_no_other_test_passes_under_the_name_of_a_false_statement():
    finished = run_pytest("tests/papers/guo2018", "-k", "guo2018:theorem-3", "--as-printed", "-v")

    assert finished.returncode == 1 and "PASSED" not in finished.stdout
    assert "False as printed: guo2018:theorem-3 " in summary_of(finished)


def test_many_results_have_a_short_summary_and_what_cannot_be_checked_does_not_pass():
    finished = run_pytest("-q", "-k", "lemma-1a or lemma-1b or corollary-6 or theorem-18")

    summary = summary_of(finished)
    assert finished.returncode == 0 and len(finished.stdout.splitlines()) < 20
    assert "held on the instances tried: lemma-1a, lemma-1b" in summary
    assert "Note: lemma-1a, lemma-1b: checked narrowly: laws on finite sets only" in summary
    assert "not checkable: theorem-18" in summary and "1 skipped" in summary


@needs_coq
def test_with_formal_coq_proves_a_result():
    finished = run_pytest("-k", "lemma-1a", "--formal")

    summary = summary_of(finished)
    assert finished.returncode == 0 and "verdict proved by Coq in part" in summary
    assert "Coq derived this formula from Lemma1.lemma_1a, for laws on finite sets only." in summary


def test_formal_fails_where_there_is_no_coq(tmp_path):
    finished = run_pytest("-k", "lemma-1a", "--formal", PATH=str(tmp_path))

    assert finished.returncode != 0 and INSTALL in finished.stderr and "passed" not in finished.stdout
