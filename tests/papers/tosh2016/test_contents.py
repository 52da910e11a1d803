"""The catalogue as a whole: its ids, its look-up, its graph of results and its typesetting."""

import pickle
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import pytest
from latex2mathml.converter import convert

import exactmix as em
from exactmix.claims.bounds import bounds_for
from exactmix.claims.catalogue import find
from exactmix.claims.claim import Claim
from exactmix.claims.verdict import declaration_json
from exactmix.papers.tosh2016 import contents
from exactmix.papers.tosh2016.catalogue import CATALOGUE


def test_the_contents_list_every_declaration_once():
    folder = Path(contents.__file__).parent
    names = (".".join(path.relative_to(folder).with_suffix("").parts) for path in folder.rglob("[a-z]*.py"))
    modules = [import_module(f"{contents.__package__}.{name}") for name in names]
    declared = [claim for module in modules for claim in getattr(module, "CLAIMS", ())]

    assert sorted(each.id for claim in declared for each in (claim, *claim.repaired())) == sorted(CATALOGUE)
    assert {other for claim in CATALOGUE.values() for other in (*claim.uses, claim.of)} <= {
        *CATALOGUE,
        None,
    }


def test_a_look_up_imports_only_what_its_result_needs():
    code = "import sys, exactmix.claims.catalogue as m; m.find('corollary-5'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert re.findall(r"\.((?:lemma|theorem|corollary)_\d+)", loaded) == ["corollary_05"]
    assert not {"matplotlib", "networkx", "sympy"} & set(loaded.split())


def test_each_printed_statement_has_a_source_and_is_followed_by_its_entries():
    printed = [claim for claim in CATALOGUE.values() if claim.kind == "printed"]
    order = list(CATALOGUE)

    assert len(printed) == 34
    assert all(claim.source and claim.statement and claim.title for claim in printed)
    assert order.index("lemma-2") < order.index("lemma-2/repaired") < order.index("theorem-3")


def test_what_is_not_checkable_has_ingredients_that_are():
    with_ingredients = {claim.of for claim in CATALOGUE.values() if claim.kind == "ingredient"}

    assert {
        claim.id for claim in CATALOGUE.values() if claim.kind == "printed" and not claim.conclude
    } <= with_ingredients


def test_every_formula_is_typeset():
    for claim in CATALOGUE.values():
        record = declaration_json(claim)
        for formula in (*record["assume"], *record["conclude"], *record["where"], *record["quantities"]):
            text = "".join(ElementTree.fromstring(convert(formula["latex"])).itertext())
            assert text and "\\" not in text and "#1" not in text, f"{claim.id}: {formula['latex']}"


def test_a_statement_survives_pickling():
    for name in ("corollary-5", "corollary-8/repaired", "theorem-15"):
        assert pickle.loads(pickle.dumps(find(name))).conclude == find(name).conclude


@pytest.mark.parametrize("typed", ["lemma-1a", "Lemma 1(a)", "LEMMA_1A", " lemma 1a "])
def test_an_id_may_be_typed_as_the_paper_has_it(typed):
    assert find(typed).id == "lemma-1a"


def test_selecting_a_claim_brings_the_entries_about_it():
    assert [claim.id for claim in CATALOGUE.select(["theorem-14", "lemma-2"])][:2] == [
        "lemma-2",
        "lemma-2/repaired",
    ]
    assert [claim.id for claim in CATALOGUE.select(["lemma-2/repaired"])] == ["lemma-2/repaired"]


def test_no_proof_goes_round_in_a_circle():
    graph = CATALOGUE.uses()

    assert nx.is_directed_acyclic_graph(graph)
    assert nx.has_path(graph, "corollary-6", "lemma-1a")


def test_a_result_is_marked_when_its_proof_leans_on_a_false_one():
    claims = [
        Claim(id="false"),
        Claim(id="near", uses=("false",)),
        Claim(id="far", uses=("near",)),
        Claim(id="sound"),
        Claim(id="slipped"),
        Claim(id="slipped/line", kind="step", of="slipped"),
    ]
    paper = em.Catalogue("p", "", claims)
    verdicts = dict.fromkeys(paper, "holds") | {"p:false": "refuted", "p:slipped/line": "refuted"}

    assert paper.refuted_dependencies(verdicts) == {
        "p:near": ["p:false"],
        "p:far": ["p:false"],
        "p:sound": [],
        "p:slipped": ["p:slipped/line"],
    }


def test_the_theorems_for_a_model_have_their_bounds_beside_the_truth():
    outcomes = {outcome.claim.id: outcome for outcome in bounds_for(em.RBM([[0.1]]), eps=0.01)}

    assert [outcomes[name].outcome for name in ("corollary-5", "corollary-5/repaired")] == [
        "violated",
        "holds",
    ]
    assert outcomes["corollary-5/repaired"].lhs.lo == outcomes["corollary-5/repaired"].rhs.lo == 2
    assert not outcomes.keys() & {"corollary-6", "corollary-8", "theorem-15", "lemma-22"}


def test_a_bound_is_still_given_when_the_mixing_time_is_out_of_reach():
    model = em.RBM([[(i * 40 + j + 1) / 10**5 for j in range(40)] for i in range(40)])

    found = {outcome.claim.id: outcome for outcome in bounds_for(model)}["corollary-5/repaired"]

    assert (found.outcome, found.lhs) == ("undecided", None)
    assert [finding.truth for finding in found.hypotheses] == ["true"]
    assert found.rhs.lo == found.rhs.hi == 3
