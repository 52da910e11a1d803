"""Coq proves the catalogue's own formulas, and its definitions give the engine's numbers."""

import json
from dataclasses import replace

import exact_values
from with_coq import needs_coq

from exactmix.claims.catalogue import find
from exactmix.cli.app import run
from exactmix.papers.formal.theorems import GUO_LIBRARY, LIBRARY
from exactmix.papers.tosh2016.common import norm_product
from exactmix.proofs.coq import INSTALL, Goal

# No statement mentions these. They show that the hypotheses of the general theorems can be met.
SUPPORTING = (
    "FiniteProcess.finite_sampler_is_process",
    "FiniteProcess.rbm_is_process",
    "FiniteProcess.theorem_11_for_finite_chains",
    "GuoTheorem1.field_has_independent_parts",
    "GuoTheorem1.relaxation_times_are_finite",
    "Transport.best_constant_is_attained",
    "Transport.best_constant_is_least",
    "TwoLayer.gibbs_is_sampler",
)


# One test, so that the proofs are compiled once however many processes there are.
@needs_coq
def test_coq_accepts_every_statement_and_exact_value_and_nothing_near_them(coq_in):
    coq = coq_in(LIBRARY.folder)
    for library in (LIBRARY, GUO_LIBRARY):
        proofs = library.check_in(coq, list(map(find, library.theorems)))
        assert {proof.theorem: proof.failure for proof in proofs if not proof.checked} == {}

    # A goal that only mentions a theorem still has that theorem's axioms checked.
    goals = {name: Goal("True", name.split(".")[0], f"exact (let _ := @{name} in I)") for name in SUPPORTING}
    goals |= exact_values.goals()
    failures = dict(zip(goals, coq.failures(list(goals.values())), strict=True))
    assert {label: failure for label, failure in failures.items() if failure} == {}

    too_bold = replace(find("corollary-5/sharper-s1"), assume=(norm_product < 17,))
    assert LIBRARY.check_in(coq, [too_bold])[0].failure.startswith("Coq rejects the statement")
    assert coq.failures([exact_values.wrong_goal()])[0].startswith("Coq rejects the statement")


def test_each_entry_can_be_stated_and_names_a_theorem_though_coq_is_not_run():
    for id in LIBRARY.theorems:
        proof = LIBRARY.proof_of(find(id))
        file, name = proof.theorem.split(".")

        assert (proof.failure, proof.checked) == ("", False), id
        assert f"Theorem {name} " in (LIBRARY.folder / f"{file}.v").read_text(encoding="utf-8")


def test_without_coq_the_flag_is_refused_with_the_command_that_installs_it(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert run(["verify", "poster-lemma", "--formal", "--out", str(tmp_path / "report")]) == 2
    assert INSTALL in " ".join(capsys.readouterr().err.split())
    assert not any(tmp_path.iterdir())


def test_without_the_flag_an_entry_holds_and_says_how_to_check_its_proof(capsys):
    assert run(["verify", "poster-lemma", "--effort", "quick"]) == 0
    table = capsys.readouterr().out
    assert "holds" in table and "proved" not in table and "exactmix verify --formal" in table

    run(["claims", "poster-lemma"])
    assert "exactmix verify --formal poster-lemma" in " ".join(capsys.readouterr().out.split())

    run(["claims", "poster-lemma", "--json"])
    (entry,) = json.loads(capsys.readouterr().out)["claims"]
    assert (entry["formal"]["theorem"], entry["formal"]["checked"]) == ("Lemma4.lemma_4", False)
