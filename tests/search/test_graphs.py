"""Hunts and drawn instances on fields and on graphs."""

from itertools import islice

import networkx as nx
import numpy as np
import pytest

import exactmix as em
from exactmix.claims.claim import Case
from exactmix.claims.instances import Proposed, candidate_of, start_of
from exactmix.claims.quantities import start
from exactmix.models.graphs import connected_graphs, graph_key, renumbered
from exactmix.models.proposals import Candidate

ON_GRAPHS = ["ising", "potts", "hard-core", "colouring"]


def drawn(family, size, count):
    cases = Proposed((), [family], (size, size))(np.random.default_rng(0))
    return [case.model for case in islice(cases, count)]


def graph_of(model):
    return nx.from_dict_of_lists(dict(enumerate(model.neighbours)))


def test_each_connected_graph_has_one_key():
    graphs, rng = connected_graphs(6), np.random.default_rng(0)
    assert len({graph_key(graph) for graph in graphs} - {None}) == 1 + 2 + 6 + 21 + 112
    assert all(graph_key(renumbered(rng, graph)) == graph_key(graph) for graph in graphs)
    assert graph_key(np.zeros((3, 3))) is None


@pytest.mark.parametrize("family", ON_GRAPHS)
def test_drawn_instances_go_through_all_the_connected_graphs(family):
    wanted = [graph for graph in nx.graph_atlas_g()[2:53] if nx.is_connected(graph)]
    graphs = list(map(graph_of, drawn(family, 5, 30)))
    assert len(wanted) == 30 and all(any(nx.is_isomorphic(one, each) for each in graphs) for one in wanted)


def test_drawn_fields_are_of_every_kind():
    models = drawn("mrf", 4, 80)
    assert sum(model.has_constraints for model in models) > 10
    assert sum(len(set(model.values)) > 1 for model in models) > 10
    assert sum(any(len(each.units) == 3 for each in model.factors()) for model in models) > 5
    assert sum(nx.is_bipartite(graph_of(model)) for model in models) > 40


@pytest.mark.parametrize("family", ["mrf", *ON_GRAPHS])
def test_the_float_form_gives_each_state_its_weight(family):
    for model in drawn(family, 3, 4):
        near = Candidate.near(model)
        logs = model.float_log_weights(near.arrays, near.settings)
        assert near.model() == model
        assert np.logaddexp.reduce(logs.ravel()) == pytest.approx(float(model.log_partition()))


def test_a_hunt_says_which_graphs_it_covered():
    found = em.hunt("log_z <= 1e6", family="hard-core", size=5, budget=60)
    assert found.coverage["graphs"] == {
        "hard-core": {"vertices": 5, "connected": 30, "tried": 30, "in_scope": 30}
    }
    assert "all 30 connected graphs on 2 to 5 vertices" in repr(found)
    assert " of the 30 connected" in repr(em.hunt("log_z <= 1e6", family="hard-core", size=5, budget=10))


def test_graphs_beside_layers_are_drawn_up_to_the_larger_side():
    claim = em.Claim(id="mixed", conclude="log_z <= 1e6", models=["rbm", "hard-core"], size="1x4")
    (entry,) = em.verify(catalogue=em.Catalogue("mine", "A. Author", [claim]), effort="quick")["claims"]
    assert "all 9 connected graphs on 2 to 4 vertices" in entry["tried"]["sizes"]["hard-core"]
    assert entry["tried"]["sizes"]["rbm"].startswith("1 × 1 to 1 × ")


def test_a_hunt_finds_the_odd_cycle():
    witness = em.hunt("bipartite", assume="degree <= 2 and N >= 4", family="potts", size=5, budget=60).witness
    assert nx.is_isomorphic(graph_of(witness.model), nx.cycle_graph(5)) and witness.model.q == 2


@pytest.mark.parametrize("family", ["mrf", "potts", "hard-core", "colouring"])
def test_a_witness_is_small_and_replays(family):
    found = em.hunt("gap >= 1/4", family=family, size=4, budget=200, sampler="glauber")
    assert found.witness.model.shape[0] <= 3 and len(repr(found.witness.model)) < 120
    assert em.replay(found.to_json()["witness"]).confirmed


def test_a_start_of_many_values_survives_the_float_form():
    case = Case(em.Potts("path(3)", 3, 1), start=[2, 0, 1])
    assert start_of(candidate_of(case, {"start": start})) == (2, 0, 1)


@pytest.mark.parametrize("sampler", ["glauber", "alternating"])
def test_drawn_starts_have_positive_weight(sampler):
    found = em.hunt("d_from(1, start) <= 0.2", family="hard-core", size=3, budget=20, sampler=sampler)
    assert found.outcome == "violated"
