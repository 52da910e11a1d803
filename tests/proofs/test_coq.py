"""What earns the verdict `proved` from Coq, and what loses it."""

import pytest
from with_coq import needs_coq

import exactmix as em
from exactmix.claims.claim import Case
from exactmix.claims.expressions import Parameter, erf, lift
from exactmix.papers.formal.words import VOCABULARY
from exactmix.proofs.coq import Goal, Library, coq_on

x = Parameter("x", "x")

ABOUT_REALS = {
    "Definitions": "From Coq Require Export Rdefinitions Raxioms. Open Scope R_scope.",
    "Facts": """From Formal Require Import Definitions.
        Theorem sound x : x < 2 -> 1 + x < 1 + 2. Proof. apply Rplus_lt_compat_l. Qed.
        Lemma gap x : x < 2 -> 1 + x < 1 + 2. Admitted.
        Theorem admitted x : x < 2 -> 1 + x < 1 + 2. Proof. apply gap. Qed.
        Axiom wish : forall x, x < 2 -> 1 + x < 1 + 2.
        Theorem assumed x : x < 2 -> 1 + x < 1 + 2. Proof. apply wish. Qed.""",
}


def folder_of(files, folder):
    for name, text in files.items():
        (folder / f"{name}.v").write_text(text)
    return folder


def catalogue_of(folder, **entries):
    """Each entry is a theorem and the constant in its claim. All the claims hold on their one instance."""
    claims = [
        em.Claim(id=id, assume=[x < 2], conclude=[1 + x < 1 + lift(top)], instances=lambda _: [Case(x=0)])
        for id, (_, top) in entries.items()
    ]
    theorems = {f"mine:{id}": theorem for id, (theorem, _) in entries.items()}
    return em.Catalogue(
        "mine", "", claims, formal=Library(folder_of(ABOUT_REALS, folder), VOCABULARY, theorems)
    )


@needs_coq
def test_a_changed_constant_an_admitted_lemma_and_an_axiom_each_lose_the_verdict(tmp_path):
    catalogue = catalogue_of(
        tmp_path,
        sound=("Facts.sound", "2"),
        changed=("Facts.sound", "1.999"),
        admitted=("Facts.admitted", "2"),
        assumed=("Facts.assumed", "2"),
        unsayable=("Facts.sound", erf(2)),
    )

    sound, *others = em.verify(catalogue=catalogue, formal=True)["claims"]

    assert (sound["verdict"], sound["surprises"]) == ("proved", [])
    assert sound["formal"] == {
        "theorem": "Facts.sound",
        "statement": "forall (x : R),\n  x < 2 ->\n1 + x < 1 + 2",
        "checked": True,
    }
    reasons = ("Coq rejects the statement", "assumes Facts.gap", "assumes Facts.wish", "no words for erf")
    for entry, reason in zip(others, reasons, strict=True):
        assert (entry["verdict"], entry["formal"]["checked"]) == ("holds", False)
        assert reason in entry["surprises"][0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["Definitions.v", "Facts.v"]


@needs_coq
def test_a_proof_cannot_get_round_the_list_of_assumptions(tmp_path):
    files = {
        "Definitions": "",
        "Unguarded": "Unset Guard Checking. Fixpoint absurd (n : nat) : False := absurd n.",
        "Disguised": """Module Classical_Prop. Axiom classic : False. End Classical_Prop.
            Definition absurd (n : nat) := Classical_Prop.classic.""",
        "Broken": "Lemma absurd : False. Proof. exact I. Qed.",
        "Dependent": "From Formal Require Broken. Definition absurd (n : nat) := Broken.absurd.",
    }
    names = ("Unguarded", "Disguised", "Dependent", "Missing")
    with coq_on(folder_of(files, tmp_path), jobs=2) as coq:
        unguarded, disguised, dependent, missing = coq.failures(
            [Goal("False", name, f"exact ({name}.absurd 0)") for name in names]
        )

    assert "assumed to be guarded" in unguarded
    assert "Classical_Prop.classic" in disguised
    assert dependent.startswith("Coq rejects Broken.v")
    assert missing.startswith("Coq rejects Missing.v")


def test_without_the_flag_coq_is_not_needed_and_nothing_is_proved(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    (entry,) = em.verify(catalogue=catalogue_of(tmp_path, sound=("Facts.sound", "2")))["claims"]

    assert (entry["verdict"], entry["formal"]["checked"], entry["surprises"]) == ("holds", False, [])


def test_a_catalogue_without_formal_proofs_says_so():
    with pytest.raises(em.InputError, match="mine has no formal proofs"):
        em.verify(catalogue=em.Catalogue("mine", "", [em.Claim(id="gap", conclude="gap <= 1")]), formal=True)
