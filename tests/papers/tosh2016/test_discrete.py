"""The discrete entries against independent values."""

import math
from fractions import Fraction
from itertools import islice

import networkx as nx
import numpy as np
import pytest

import exactmix as em
from exactmix.claims.catalogue import find
from exactmix.claims.checking import evaluate
from exactmix.claims.comparing import measure
from exactmix.claims.subject import Subject
from exactmix.claims.verdict import generator
from exactmix.papers.tosh2016.catalogue import CATALOGUE
from exactmix.papers.tosh2016.common import norm_product
from exactmix.papers.tosh2016.contraction import SEMIMETRICS, gamma_v_max, gamma_v_min


def cases(name, count):
    claim = find(name)
    return list(islice(claim.instances(generator(claim, 0)), count))


@pytest.mark.parametrize(
    ("name", "number", "lhs", "rhs"),
    [
        ("lemma-2", 0, 3, 2),
        ("theorem-3", 0, 2, 1 + math.log(20) / math.log(25)),
        ("theorem-3", 1, 1, 1 + math.log(0.1) / math.log(1 / 0.9)),
        ("corollary-5", 0, 2, math.log(100) / math.log(400)),
        ("corollary-5", 1, 2, math.log(4) / math.log(4 / 0.72)),
        ("corollary-6", 0, 2, math.log(100) / math.log(200)),
        ("corollary-8", 0, 2, math.log(100) / math.log(400 / 3)),
        ("remark-dbm-norms", 0, 3, 2),
        ("remark-dbm-norms", 1, 2, 1),
        ("remark-softmax-two", 0, 1 / (1 + math.exp(-1)), 0.5),
        ("theorem-15", 0, math.log(0.8), 0),
        ("poster-theorem-2", 0, 2 * math.log(0.8), 0),
    ],
)
def test_the_sides_of_each_pinned_witness(name, number, lhs, rhs):
    case = find(name).counterexamples[number]

    outcome = em.check(name, case.model, parameters=case.parameters)

    assert outcome.outcome == "violated"
    assert (float(outcome.lhs), float(outcome.rhs)) == pytest.approx((lhs, rhs), rel=1e-12)


def test_every_refuted_statement_has_a_repair():
    printed = [claim for claim in CATALOGUE.values() if claim.kind == "printed"]

    assert len(printed) == 34
    assert all(bool(claim.repairs) == bool(claim.counterexamples) for claim in printed)


@pytest.mark.parametrize(("size", "tau"), [(2, 29), (8, 7631317)])
def test_the_construction_of_theorem_15(size, tau):
    outcome = em.check("theorem-15", parameters={"n": size, "m": size, "T": 10})

    assert (outcome.outcome, outcome.lhs.lo, outcome.lhs.hi) == ("holds", tau, tau)


def test_a_model_that_is_no_example_does_not_refute_an_existence_claim():
    outcome = em.check("theorem-15", em.RBM([[0, 0], [0, 0]]), parameters={"T": 10})

    assert outcome.outcome == "undecided"
    assert "not an example" in outcome.reason


@pytest.mark.parametrize("name", ["corollary-5", "corollary-6"])
def test_instances_are_varied_and_reach_the_edge_of_the_hypothesis(name):
    drawn = cases(name, 200)
    couplings = [float(measure(norm_product, Subject(case.model), {})) for case in drawn]
    targets = [case.parameters["eps"] for case in drawn]

    assert min(couplings) < 0.01 and 3.98 < max(couplings) <= 4
    assert min(targets) < 1e-4 and max(targets) > 0.8
    assert len({(case.model.n, case.model.m) for case in drawn}) >= 12


def test_theorem_14_meets_chains_that_are_not_reversible():
    def reversible(chain):
        flows = np.array([float(mass) for mass in chain.stationary()])[:, None] * chain.transition_matrix()
        return np.allclose(flows, flows.T)

    claim = find("theorem-14")
    chains = [case.model for case in cases("theorem-14", 60) if case.model.type == "chain"]
    in_scope = [chain for chain in chains if evaluate(claim, chain).outcome == "holds"]

    assert {reversible(chain) for chain in in_scope} == {True, False}


@pytest.mark.parametrize("name", SEMIMETRICS)
def test_the_extreme_distances_of_a_semimetric_match_enumeration(name):
    states = list(np.ndindex(2, 2, 2))
    distances = [SEMIMETRICS[name](x, y) for x in states for y in states if x != y]
    subject = Subject(em.RBM([[1], [1], [1]]))

    ends = [subject.value(gamma, {"semimetric": name}) for gamma in (gamma_v_min, gamma_v_max)]

    assert ends == [min(distances), max(distances)]
    assert SEMIMETRICS[name](states[3], states[3]) == 0


def test_theorem_3_takes_rational_best_constants_exactly():
    outcome = em.check("theorem-3/repaired", em.RBM([["log(3)"]]), eps="1/1024")

    # C/ε = 256 is exactly the square of 1/(c₁c₂), so the ceiling sits on a tie.
    assert outcome.parameters["c1"] == outcome.parameters["c2"] == Fraction(1, 4)
    assert (outcome.outcome, outcome.rhs.lo, outcome.rhs.hi) == ("holds", 3, 3)


def test_lemma_22_agrees_with_the_engine_on_both_partition_functions():
    models = [case.model for case in cases("lemma-22", 25)]
    for model in models:
        outcome, converted = em.check("lemma-22", model), model.to_boltzmann()
        log_z = float(model.log_partition()) + float(converted.log_constant)

        assert math.log(float(outcome.lhs)) == pytest.approx(log_z, abs=1e-6)
        assert math.log(float(outcome.rhs)) == pytest.approx(float(converted.model.log_partition()), abs=1e-6)
    assert {nx.is_bipartite(nx.Graph(edge[:2] for edge in model.edges)) for model in models} == {True, False}


@pytest.mark.parametrize(
    ("name", "model", "parameters", "job"),
    [
        ("theorem-15", None, {"n": 1000, "m": 1000, "T": 2}, "constructing 1,000 × 1,000 weights"),
        ("theorem-15/sharper-s4", None, {"n": 10**30, "m": 2, "T": 2}, "constructing"),
        ("theorem-16", None, {"n": 10**9, "T": 2}, "constructing"),
        ("theorem-16/step-2", None, {"n": 10**9, "T": 2, "x": [1]}, "constructing"),
        ("corollary-5/sharper-s2-norm", [[1, 2]], {"t": 10**30}, "influences"),
        ("lemma-1b", None, {"mu": ["1/500"] * 500, "nu": ["1/500"] * 500}, "two laws on 500 points"),
    ],
)
def test_the_papers_own_objects_keep_the_limits(name, model, parameters, job):
    with em.limits(seconds=2), pytest.raises(em.LimitError, match=job):
        em.check(name, model, parameters=parameters)
