"""The finite ingredients of Section 6, against known counts and closed forms."""

import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import exactmix as em
from exactmix.claims.catalogue import find
from exactmix.claims.expressions import Sum, exp, log
from exactmix.claims.quantities import W, m, n
from exactmix.claims.verdict import judge
from exactmix.papers.tosh2016 import theorem_17, theorem_18, theorem_19


def biadjacency(graph):
    rows, columns = map(sorted, nx.bipartite.sets(graph))
    return np.array([[graph.has_edge(i, j) for j in columns] for i in rows], dtype=int)


@pytest.mark.parametrize(
    ("graph", "sets"),
    [
        (nx.path_graph(10), 144),  # Fibonacci.
        (nx.cycle_graph(10), 123),  # Lucas.
        (nx.complete_bipartite_graph(3, 5), 2**3 + 2**5 - 1),
        (nx.hypercube_graph(4), 743),
        (nx.grid_2d_graph(4, 4), 1234),
    ],
)
def test_the_partition_function_counts_independent_sets(graph, sets):
    outcome = em.check("theorem-19/exact-count", theorem_19.gadget(biadjacency(graph), 20, "1e-7"))
    rounded = outcome.conclusions[0]
    assert (outcome.outcome, rounded.lhs.lo, rounded.rhs.lo) == ("holds", sets, sets)


def test_the_path_of_four_vertices():
    model = theorem_19.gadget(biadjacency(nx.path_graph(4)), 20, "1e-6")
    assert math.exp(model.log_partition()) == pytest.approx(7.999989, abs=1e-6)


def test_another_rbm_is_no_gadget():
    assert em.check("theorem-19/gadget", em.RBM([[1, 2]], [-3], [-1, -1])).outcome == "out-of-scope"


def test_the_relative_variance_of_one_stage():
    # With no weights yet, the estimator is e with probability 1/4, and otherwise 1.
    outcome = em.check("theorem-17ii/bounded-variance", em.RBM([[1]]), parameters={"stages": 1})
    assert float(outcome.conclusions[0].lhs) == pytest.approx(4 * (3 + math.e**2) / (3 + math.e) ** 2 - 1)


@pytest.mark.parametrize(
    ("name", "false_form"),
    [
        ("theorem-17ii/every-stage-mixes", theorem_17.time_at <= 1),
        ("theorem-17ii/ratios-multiply", theorem_17.annealed.equals(2 * theorem_17.partition)),
        (
            "theorem-17ii/bounded-variance",
            theorem_17.variance <= exp((Sum(abs(W)) / theorem_17.stages) ** 2 / 8) - 1,
        ),
        ("theorem-18/doubling", theorem_18.log_doubled <= theorem_18.log_ising + log(2)),
        ("theorem-18/maximum", theorem_18.log_ising <= theorem_18.best_signs + (n + m) * log(2) / 2),
        ("theorem-19/gadget", theorem_19.count >= theorem_19.Z),
        ("theorem-19/gadget", theorem_19.count <= theorem_19.Z),
    ],
)
def test_a_falsified_ingredient_is_refuted(name, false_form):
    assert judge(replace(find(name), conclude=(false_form,)), effort="quick").verdict == "refuted"
