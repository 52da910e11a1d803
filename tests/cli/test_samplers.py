"""`--sampler` on `analyze` and `matrix`."""

import json

import numpy as np
import pytest

import exactmix as em
from exactmix.cli.app import run

TRIANGLE = '{"type": "ising", "fields": [0.2, 0, 0], "edges": [[0, 1, 1], [1, 2, 1], [0, 2, -0.5]]}'


def test_analyze_answers_for_the_sampler_and_applies_none_of_toshs_bounds(capsys):
    assert run(["analyze", "[[4, -4], [-4, 4]]", "--sampler", "glauber", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["sampler"], record["updates_per_step"], record["mixing_time"]["hi"]) == (
        "glauber",
        "1",
        79,
    )
    applied = [bound["claim"] for bound in record["bounds"] if bound["outcome"] != "out-of-scope"]
    assert applied == ["guo2018:corollary-5"]  # It names its own samplers.


def test_a_graph_without_layers_has_a_chain_and_a_start_in_spins(capsys):
    assert run(["analyze", TRIANGLE, "--sampler", "scan", "--start=-1,1,1", "--at", "2"]) == 0
    assert run(["analyze", TRIANGLE, "--sampler", "scan", "--only", "stationary"]) == 0
    shown, chain = capsys.readouterr().out, em.GibbsChain(em.load(TRIANGLE), "scan")
    assert "x=+-+" in shown and str(chain.distance(2, [-1, 1, 1])) in shown


@pytest.mark.parametrize(
    ("sampler", "last"),
    [("metropolis", "v=1 h=11"), ("hidden", "h=11"), ("tempering(1,0.5)", "v1=1 h1=11 v2=1 h2=11")],
)
def test_matrix_names_the_samplers_states(sampler, last, capsys):
    assert run(["matrix", "[[1, -2]]", "--sampler", sampler, "--json"]) == 0
    record, chain = json.loads(capsys.readouterr().out), em.GibbsChain(em.RBM([[1, -2]]), sampler)
    assert record["states"][-1] == last and record["sampler"] == chain.sampler.name
    assert np.array_equal(record["P"], chain.transition_matrix())


@pytest.mark.parametrize("command", ["analyze", "matrix"])
@pytest.mark.parametrize(
    ("model", "sampler", "cause"),
    [
        ("[[1]]", "glober", "did you mean glauber"),
        (TRIANGLE, "random-block", "not bipartite"),
        ('{"type": "chain", "P": [[1]]}', "scan", "a bare chain has none"),
    ],
)
def test_a_sampler_is_never_dropped(command, model, sampler, cause, capsys):
    assert run([command, model, "--sampler", sampler]) == 2
    assert cause in capsys.readouterr().err
