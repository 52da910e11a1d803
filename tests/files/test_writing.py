"""What we write, we read back, and so do others."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import exactmix as em
from exactmix.certified.exact import log, total
from exactmix.cli.app import run
from exactmix.files.writing import write

EXAMPLES = Path(__file__).parents[2] / "examples"
DISCRETE = ["rbm", "slow-rbm", "softmax-rbm", "dbm", "ising", "boltzmann"]


def example(name):
    return em.load(EXAMPLES / f"{name}.json")


def log_z(model):
    return pytest.approx(float(model.log_partition(digits=14)), rel=1e-13)


@pytest.mark.parametrize("name", [*DISCRETE, "gaussian-rbm", "nrelu-rbm", "chain"])
def test_npz_is_exact_or_says_that_it_rounds(tmp_path, name):
    model, path = example(name), tmp_path / "model.NPZ"
    notes = write(model, path)
    assert bool(notes) == (name in ("slow-rbm", "boltzmann", "chain"))
    assert notes or em.load(path) == model
    assert em.load(path).type == model.type


def test_npz_without_edges_and_with_a_constant(tmp_path):
    model = em.Ising([1, 2], offset=0.5)
    em.save(model, tmp_path / "m.npz")
    assert em.load(tmp_path / "m.npz") == model


@pytest.mark.parametrize("name", DISCRETE)
def test_uai_keeps_z(tmp_path, name):
    notes = write(example(name), tmp_path / "m.uai")
    assert float(em.load(tmp_path / "m.uai").log_partition(digits=14)) == log_z(example(name))
    assert "rounded" in notes[0]


def test_decimal_potentials_are_written_exactly(tmp_path):
    model = em.RBM([["log(2.5)"]], ["log(3)"], offset="log(7)")
    assert write(model, tmp_path / "m.uai") == []
    assert em.load(tmp_path / "m.uai").to_rbm().model == model


def test_the_constant_of_a_large_network_round_trips(tmp_path):
    model = em.Boltzmann(
        [0], offset=total(log(10**6 + k) * (-1) ** k for k in range(3000)) / 4 - Fraction(1, 3)
    )
    em.save(model, tmp_path / "m.json")
    assert em.load(tmp_path / "m.json") == model


@pytest.mark.parametrize(
    ("model", "name"),
    [(em.MarkovChain([[1]]), "m.uai"), (em.RBM([[1e9]]), "m.uai"), (em.RBM([[1]]), "m.txt")],
)
def test_a_refused_write_leaves_the_old_file(saved, model, name):
    path = saved(name, "old")
    with pytest.raises(em.InputError):
        em.save(model, path)
    assert path.read_text() == "old"


def gibbs_matrix(w, a, b):
    """The 1 × 1 sampler from its definition, on the states (v, h) = 00, 01, 10, 11."""

    def chance(unit, logit):
        return 1 / (1 + np.exp(-logit if unit else logit))

    states = list(np.ndindex(2, 2))
    return [[chance(h, b + w * old) * chance(v, a + w * h) for v, h in states] for old, _ in states]


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("P.csv", lambda path: np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 5))),
        ("P.npy", np.load),
        ("P.mtx", scipy.io.mmread),
    ],
)
def test_the_matrix_command(tmp_path, capsys, name, reader):
    path, states = tmp_path / name, ["v=0 h=0", "v=0 h=1", "v=1 h=0", "v=1 h=1"]
    model = '{"type": "rbm", "W": [[1.5]], "a": [-0.3], "b": [0.7]}'
    assert run(["matrix", model, "--out", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["states"] == states
    np.testing.assert_allclose(reader(path), gibbs_matrix(1.5, -0.3, 0.7), rtol=1e-13)
    chain = em.load(path)
    np.testing.assert_allclose(chain.transition_matrix(), reader(path), rtol=1e-13)
    named = json.loads((tmp_path / "P.states.json").read_text()) if name == "P.npy" else chain.states
    assert list(named) == states


@pytest.mark.parametrize("name", ["P.csv", "P.mtx"])
def test_awkward_names_stay_text_and_come_back(tmp_path, name):
    states = [
        "=1+1",
        "+a",
        "-1",
        "@x",
        "007",
        "1/2",
        "'q",
        'a,"b";c',
        "#1",
        "nan",
        "Total",
        "τ",
        "two\nlines",
        "",
        " x",
    ]
    chain = em.MarkovChain(np.roll(np.eye(len(states)), 1, axis=1), states)
    em.save(chain, tmp_path / "chain.json")
    assert run(["matrix", str(tmp_path / "chain.json"), "--out", str(tmp_path / name)]) == 0
    shown = [state.replace("\n", r"\n") for state in states] if name == "P.csv" else states
    assert em.load(tmp_path / name) == em.MarkovChain(chain.P, shown)
    if name == "P.csv":
        with (tmp_path / name).open(encoding="utf-8", newline="") as file:
            assert not any(cell[0] in "=+-@0123456789" for cell in next(csv.reader(file)))


@pytest.mark.parametrize(
    ("model", "cause"),
    [(str([[1] * 30] * 30), "2^60 states"), ('{"type": "nrelu-rbm", "W": [[1]]}', "continuous")],
)
def test_a_matrix_that_cannot_be_written(tmp_path, capsys, model, cause):
    assert run(["matrix", model, "--out", str(tmp_path / "P.csv")]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["ising", "boltzmann", "rbm"])
@pytest.mark.parametrize("name", ["rbm.json", "dbm.json", "ising.json", "path.uai"])
def test_convert_prints_a_model_and_the_constant_between_the_two(capsys, name, form):
    assert run(["convert", str(EXAMPLES / name), "--to", form]) == 0
    printed = capsys.readouterr().out
    result, constant = em.load(printed), Fraction(json.loads(printed)["log_constant"]["lo"])
    assert result.type == form
    before = em.load(EXAMPLES / name).log_partition(digits=14)
    assert float(result.log_partition(digits=14)) == pytest.approx(float(before) + constant, abs=1e-8)


def test_convert_by_lemma_22_and_back(tmp_path, capsys):
    ising = '{"type": "ising", "fields": [1, "1/3"], "edges": [[0, 1, 0.5]]}'
    assert run(["convert", ising, "--to", "boltzmann", "--out", str(tmp_path / "b.json"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["log_constant"] == {"lo": "5/6", "hi": "5/6"}
    assert em.load(tmp_path / "b.json") == em.Boltzmann([1, "-1/3"], [[0, 1, 2]])
    assert run(["convert", str(tmp_path / "b.json"), "--to", "ising"]) == 0
    assert em.load(capsys.readouterr().out) == em.load(ising)


def test_an_odd_cycle_is_no_rbm(capsys):
    assert run(["convert", str(EXAMPLES / "boltzmann.json"), "--to", "rbm"]) == 2
    assert "not bipartite" in capsys.readouterr().err


@pytest.mark.parametrize(("weights", "changed"), [("[[1, 0]]", True), ("[[1, 2]]", False)])
def test_a_round_trip_through_a_graph_says_if_the_layers_change(capsys, weights, changed):
    run(["convert", weights, "--to", "ising"])
    run(["convert", capsys.readouterr().out, "--to", "rbm"])
    assert ("the graph gives 2 visible and 1 hidden" in capsys.readouterr().err) == changed
