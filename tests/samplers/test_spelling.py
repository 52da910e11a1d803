"""A state of a model on a graph is written one way: its own values, in the order of its vertices."""

import json
import math
from fractions import Fraction
from itertools import product

import networkx as nx
import numpy as np
import pytest

import exactmix as em
from exactmix.cli.app import run

# The sides are [0, 2, 3] and [1], and no two vertices are alike.
FIELDS, EDGES = [0.3, -0.7, 0.2, 1.1], [(0, 1, 0.9), (1, 2, -0.4), (1, 3, 0.5)]
ISING, BOLTZMANN = em.Ising(FIELDS, EDGES), em.Boltzmann(FIELDS, EDGES)
AS_JSON = {"type": "ising", "fields": FIELDS, "edges": EDGES}
SAMPLERS = ["alternating", "glauber", "scan", "random-block", "flip-the-state", "lazy(alternating)"]


def law(model):
    weights = {
        x: math.exp(np.dot(FIELDS, x) + sum(w * x[i] * x[j] for i, j, w in EDGES))
        for x in product((model.low, 1), repeat=4)
    }
    return {x: weight / sum(weights.values()) for x, weight in weights.items()}


@pytest.mark.parametrize("model", [ISING, BOLTZMANN], ids=["ising", "boltzmann"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_states_starts_targets_and_data_are_the_models_own(model, sampler):
    chain, truth = em.GibbsChain(model, sampler), law(model)
    assert dict(zip(chain.states, map(float, chain.stationary()), strict=True)) == pytest.approx(truth)
    x, y = (1, model.low, 1, 1), (model.low, 1, 1, model.low)
    assert float(chain.distance(0, x)) == pytest.approx(1 - truth[x])
    assert float(chain.distance(0, data=[x])) == pytest.approx(1 - truth[x])
    mask = [state == y for state in chain.states]
    assert chain.hitting_time([y], x).ends == chain.hitting_time(mask, x).ends
    assert chain.conductance_of([y]).ends == chain.conductance_of(mask).ends
    assert chain.mixing_time(0.01).start in truth
    assert chain.mixing_time(0.01, x).start == x
    assert set(chain.pair_chain().coupling_time().start) <= set(truth)
    assert [x in mode for mode in chain.modes(2)].count(True) == 1


def test_each_tempered_copy_and_each_layer_is_spelt_alike():
    chain, truth = em.GibbsChain(ISING, "tempering(1, 0)"), law(ISING)
    assert list(map(float, chain.stationary())) == pytest.approx([truth[x[:4]] / 16 for x in chain.states])
    assert em.GibbsChain(ISING, "hidden").states == ((-1,), (1,))
    assert {mode.states[0] for mode in em.GibbsChain(ISING).modes(2)} == {(-1,), (1,)}


def test_the_magnetisation_of_a_torus():
    graph = nx.grid_2d_graph(4, 4, periodic=True)
    chain = em.GibbsChain(em.Ising.from_graph(graph).tempered(0.44))
    assert round(chain.autocorrelation_time(lambda s: abs(sum(s))), 3) == 3.921


@pytest.mark.parametrize("model", [ISING, em.Ising.from_graph(nx.complete_bipartite_graph(30, 30))])
def test_samples_are_spins_by_any_route(model):
    assert set(model.sample(200, seed=0).flat) == {-1, 1}
    assert model.sample(0).shape == (0, len(model.fields))


def test_a_position_is_a_vertex_beside_a_layer_too():
    chain = em.GibbsChain(ISING, em.Cycle(em.Redraw(2), em.Redraw("hidden")))
    moves = zip(*np.nonzero(chain.transition_matrix()), strict=True)
    changed = {k for i, j in moves for k in range(4) if chain.states[i][k] != chain.states[j][k]}
    assert changed == {1, 2}


def test_callbacks_get_and_give_spins():
    truth = {x: Fraction(1, 16) for x in law(ISING)}
    seen = set()
    chain = em.GibbsChain(ISING, em.Rule(lambda _, state: seen.add(state) or truth))
    assert float(chain.distance_from_model()) == pytest.approx(
        sum(abs(p - 1 / 16) for p in law(ISING).values()) / 2
    )
    assert seen == set(truth)
    halved = em.GibbsChain(ISING).contraction(visible=lambda x, y: sum(map(abs, np.subtract(x, y))) / 2)
    assert float(halved.visible) == pytest.approx(float(em.GibbsChain(ISING).contraction().visible))


def test_a_spin_is_never_0():
    with pytest.raises(em.InputError, match="a spin is -1 or 1"):
        em.GibbsChain(ISING).distance(1, [1, 0, 1, 1])


@pytest.mark.parametrize("sampler", ["alternating", "glauber"])
def test_the_command_line(sampler, capsys):
    asked = [
        "analyze",
        json.dumps(AS_JSON),
        "--sampler",
        sampler,
        "--start",
        "+-++",
        "--hit",
        "-++-",
        "--at",
        "0",
    ]
    assert run([*asked, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["start"] == record["mixing_time_from_start"]["start"] == [1, -1, 1, 1]
    assert record["hitting"]["targets"] == [[-1, 1, 1, -1]]
    assert float(record["distance"][0]["lo"]) == pytest.approx(1 - law(ISING)[1, -1, 1, 1])
    assert run([*asked, "--only", "stationary"]) == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if line.split()[:1] == ["x=+-++"])
    assert float(row.split()[1].rstrip("…")) == pytest.approx(law(ISING)[1, -1, 1, 1])


@pytest.mark.parametrize(
    ("version", "sampler", "stored", "meant"),
    [
        (1, "alternating", [0, 1, 0], [-1, 1, -1]),
        (2, "glauber", [0, 1, 0, 0], [-1, 1, -1, -1]),
        (2, "tempering(1, 0)", [0, 1, 0, 0, 0, 0, 0, 1], [-1, -1, 1, -1, -1, 1, -1, -1]),
        (3, "alternating", [-1, -1, 1, -1], [-1, -1, 1, -1]),
    ],
)
def test_a_stored_start_replays_as_it_was_meant(version, sampler, stored, meant):
    record = {"format": version, "claim": "d_from(1, start) <= 0", "model": AS_JSON, "sampler": sampler}
    found = em.replay(record | {"assume": [f"sum(start) == {sum(stored)}"], "parameters": {"start": stored}})
    assert found.confirmed
    assert float(found.outcomes[0].lhs) == pytest.approx(
        float(em.GibbsChain(ISING, sampler).distance(1, meant))
    )


def test_a_hunt_writes_spins():
    found = em.hunt("d_from(1, start) <= 0.01", assume="sum(start) <= -2", family="ising")
    assert set(found.to_json()["witness"]["parameters"]["start"]) <= {-1, 1, "-1", "1"}
    assert em.replay(found.to_json()).confirmed
