"""A header, an attribute or a remark that could change the model is understood or refused."""

import itertools
import json
import math
from fractions import Fraction
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse

import exactmix as em
from exactmix.cli.app import run
from exactmix.files.loading import read
from exactmix.files.options import Options
from exactmix.files.tables.data import read_data

COUNTS = [(1, 1, 3), (1, 2, 1), (2, 1, 2), (2, 3, 1), (3, 1, 1), (3, 3, 2)]
LINES = "".join(f"{i} {j} {count}\n" for i, j, count in COUNTS)
LAW = [Fraction(2, 3), Fraction(1, 6), Fraction(1, 6)]
AS_COUNTS = {"format": "edges", "normalize": True}
TERMS = [(1, 1, -1), (2, 2, 2), (3, 3, -3), (4, 4, 1), (1, 2, 1.5), (2, 3, -2), (3, 4, 0.5)]
ENERGY = "".join(f"{i} {j} {J}\n" for i, j, J in TERMS)
W = np.array([[0.5, -1.0], [2.0, 0.25], [-0.75, 1.5]])
A, B = np.array([0.125, -0.5, 1.0]), np.array([-2.0, 0.75])


def law(chain):
    return [mass.lo for _, mass in sorted(zip(map(str, chain.states), chain.stationary(), strict=True))]


def log_z(values, offset=0, held=None):
    """Of the energy TERMS, by brute force."""
    states = (dict(enumerate(x, start=1)) for x in itertools.product(values, repeat=4))
    energies = (
        offset + sum(J * x[i] * (x[j] if i != j else 1) for i, j, J in TERMS)
        for x in states
        if (held or {}).items() <= x.items()
    )
    return pytest.approx(math.log(sum(math.exp(-energy) for energy in energies)))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(
    ("names", "delimiter", "above", "state"),
    [
        (("from", "to", "count"), ",", "", ""),
        (("origin", "destination", "trips"), ",", "Survey\n", "s"),
        (("state", "next_state", "n"), ";", "", "s"),
        (("FromNodeId", "ToNodeId", "Weight"), "\t", "# ", ""),
        (("from", "to", "count"), " ", "# columns: ", "s"),
        (("source", "target", "weight"), " ", "2020 traffic data\n", ""),
        (("previous", "current", "count"), ",", "", ""),
        (("today", "tomorrow", "days"), ",", "", "s"),
        (("i", "j", "moves"), " ", "", ""),
        (("node1", "node2", "seen"), ",", "", ""),
    ],
)
def test_columns_are_taken_by_their_names(saved, order, names, delimiter, above, state):
    rows = [names, *((f"{state}{i}", f"{state}{j}", count) for i, j, count in COUNTS)]
    text = above + "".join(delimiter.join(str(row[k]) for k in order) + "\n" for row in rows)
    assert law(em.load(saved("moves.txt", text), **AS_COUNTS)) == LAW
    assert law(em.load([{names[k]: row[k] for k in order} for row in rows[1:]], normalize=True)) == LAW


@pytest.mark.parametrize(
    ("above", "cause"),
    [
        ("child parent n", "does not say which column is which"),
        ("# from to count\nalpha beta gamma", "does not say which column is which"),
        ("last current n", "does not say which column is which"),
        ("next state counts", "does not say which column is which"),
        ("# next state counts", "unusual order"),
        ("to state from state count", "unusual order"),
        ("count from state to state", "unusual order"),
        ("from to rate", "named 'rate'"),
        ("# i j log_count", "named 'log_count'"),
        ("# Exported\n# Transitions (CTMC)", "says 'CTMC'"),
        ("# Undirected graph", "says 'Undirected'"),
        ("# vartype=SPIN", "--format ising-energy"),
        ("7", "line 1: expected two names"),
    ],
)
def test_what_may_be_no_list_of_moves_is_refused(saved, refusal, above, cause):
    assert cause in refusal(saved("moves.txt", f"{above}\n{LINES}"), **AS_COUNTS)


def test_other_lists_of_moves_that_are_refused(saved, refusal):
    assert "named 'rate'" in refusal([{"from": 0, "to": 0, "rate": 2}], normalize=True)
    assert "record 2 needs" in refusal([{"from": 0, "to": 1, "p": 1}, {"from": 1, "to": 0, "rate": 1}])
    assert "declares 3 states, but names 2" in refusal(saved("p.tra", "3 2\na b 1\nb a 1\n"))
    assert "4 columns" in refusal(saved("p.csv", "from,to,count,weight\na,a,2,1\n"), **AS_COUNTS)
    square = saved("p.csv", "from,to,count\n1,2,3\n2,1,4\n2,2,1\n")
    assert "--format edges" in refusal(square, normalize=True)
    assert "--format edges" in refusal(square, layout="visible-by-hidden")
    assert "Rates of continuous time" in refusal(saved("p.tra", "2 2\n0 1 3\n1 0 2\n"))


def test_advice_for_an_energy_names_both_kinds_of_variable(saved, refusal):
    message = refusal(saved("q.txt", "4 7\n" + ENERGY))
    assert "ising-energy for ±1 spins" in message and "--format qubo for 0/1" in message


@pytest.mark.parametrize(
    "above", ["", "# vartype=SPIN\n", "i j J\n", "spin other coupling\n", "# An instance\n"]
)
def test_an_energy_of_spins(saved, above):
    model = em.load(saved("e.txt", above + ENERGY), format="ising-energy")
    assert float(model.log_partition()) == log_z((-1, 1))


def test_the_couplings_may_come_first(saved):
    text = "J,i,j\n" + "".join(f"{J},{i},{j}\n" for i, j, J in TERMS)
    assert float(em.load(saved("e.csv", text), format="ising-energy").log_partition()) == log_z((-1, 1))


@pytest.mark.parametrize(
    ("above", "cause"),
    [
        ("# vartype=BINARY", "QUBO"),
        ("c made up\np qubo 0 4 4 3", "QUBO"),
        ("i j Q", "QUBO"),
        ("# A QUBO", "says 'QUBO'"),
        ("# offset = 2.5", "no constant"),
        ("# H = -sum J s s", "energy +ΣJ"),
        ("J I J", "which column is which"),
        ("one two three", "which column is which"),
    ],
)
def test_what_may_be_another_energy_is_refused(saved, refusal, above, cause):
    assert cause in refusal(saved("e.txt", f"{above}\n{ENERGY}"), format="ising-energy")


def test_pairs_listed_both_ways_are_added_only_in_dimods_format(saved, refusal):
    text = "0 1 0.5\n1 0 0.5\n"
    assert "J or 2J" in refusal(saved("e.txt", text), format="ising-energy")
    assert em.load(saved("e.txt", "# vartype=SPIN\n" + text), format="ising-energy").edges == ((0, 1, -1),)
    assert "QUBO" in refusal(saved("e.qubo", ENERGY), format="ising-energy")


def test_clamp_takes_the_files_numbers_of_spins(saved):
    loaded = read(saved("e.txt", ENERGY), Options(format="ising-energy"))
    assert float(loaded.clamped({1: -1, 4: 1}).model.log_partition()) == log_z((-1, 1), held={1: -1, 4: 1})
    with pytest.raises(em.InputError, match="no variable 0"):
        loaded.clamped({0: 1})


@pytest.mark.parametrize("alphabets", [(2, 3, 3, 2), (3, 3, 2, 2)])
def test_clamp_takes_the_files_numbers_in_a_network(saved, alphabets):
    rng = np.random.default_rng(0)
    scopes = [(i, j) for i, j in itertools.combinations(range(4), 2) if alphabets[i] != alphabets[j]]
    tables = [rng.integers(1, 9, (alphabets[i], alphabets[j])) for i, j in scopes]
    words = ["MARKOV", 4, *alphabets, 4, *(f"2 {i} {j}" for i, j in scopes)]
    words += [word for table in tables for word in (6, *table.flat)]
    loaded = read(saved("n.uai", " ".join(map(str, words))), Options())
    for held in ({0: 1}, {1: 2}, {3: 0}, {0: 1, 3: 1}, {1: 0, 3: 1}, {0: 1, 2: 1, 3: 1}):
        states = [x for x in itertools.product(*map(range, alphabets)) if all(x[i] == held[i] for i in held)]
        Z = sum(
            math.prod(int(t[x[i], x[j]]) for t, (i, j) in zip(tables, scopes, strict=True)) for x in states
        )
        assert float(loaded.clamped(held).model.log_partition()) == pytest.approx(math.log(Z))
    with pytest.raises(em.InputError, match="variable 3 is clamped to 2"):
        loaded.clamped({3: 2})


def test_analyze_clamps_the_files_variable(saved, capsys):
    path = saved("n.uai", "MARKOV 3 2 3 3 2 2 0 1 2 0 2 6 1 2 3 6 1 1 6 4 1 1 1 1 5")
    assert run(["analyze", str(path), "--clamp", "0=1", "--only", "marginals", "--json"]) == 0
    first = json.loads(capsys.readouterr().out)["marginals"]["visible"][0]
    assert [float(Fraction(mass["lo"])) for mass in first] == pytest.approx([3 / 4, 1 / 8, 1 / 8])


def test_labels_say_which_way_a_table_runs(saved, refusal):
    rows = "\n{0}a,1,3\n{0}b,1,1\n"
    turned = [[0.5, 0.5], [0.75, 0.25]]
    assert em.load(saved("p.csv", ",from a,from b" + rows.format("to ")), normalize=True).P.tolist() == turned
    plain = saved("p.csv", ",to a,to b" + rows.format("from "))
    assert "Leave out --transpose" in refusal(plain, normalize=True, transpose=True)
    for corner in ("to\\from", "To/From", "destination", "next_state"):
        path = saved("p.csv", f"{corner},a,b" + rows.format(""))
        assert "Give --transpose" in refusal(path, normalize=True)
        assert em.load(path, normalize=True, transpose=True).P.tolist() == turned
    assert "Give --transpose" in refusal(saved("p.csv", "to\\from,a,b,c\na,0,1,0\nb,0,0,1\nc,1,0,0\n"))
    for text in ("from\\to,a,b\na,1,3\nb,1,1\n", "from to,a,b\na,1,3\nb,1,1\n"):
        assert em.load(saved("p.csv", text), normalize=True).P.tolist() == [[0.25, 0.75], [0.5, 0.5]]


def test_labels_that_are_no_units(saved, refusal):
    path = saved("w.csv", ",h1,h2\nv1,0.5,1\nbias,2,3\n")
    assert "looks like biases" in refusal(path, layout="visible-by-hidden")
    for header, cause in (("x,y,count", "looks like no unit"), ("v1,v10,v2", "'v10' comes before 'v2'")):
        for rows in (2, 500):
            with pytest.raises(em.InputError, match=cause):
                read_data(saved("d.csv", header + "\n1,0,1" * rows))


def test_a_row_with_a_gap_is_no_header(saved, refusal):
    rows = ",0,1\n1,1,0\n0,0,1\n1,0,1\n"
    for text, cause in (
        ("x,y,z\n" + rows, "line 2, column 1: the value is missing"),
        (rows, "line 1 lacks a value"),
    ):
        with pytest.raises(em.InputError, match=cause):
            read_data(saved("d.csv", text))
    assert "it is empty" in refusal(saved("w.csv", "x,y,z\n" + rows), layout="visible-by-hidden")


def test_matrix_market_and_sparse_archives(saved, refusal, tmp_path):
    text = '%%MatrixMarket matrix array real general\n% state 2: "b"\n% state 1: "a"\n2 2\n1\n1\n0\n0\n'
    assert em.load(saved("p.mtx", text)).states == ("a", "b")
    assert "states 1 to 2" in refusal(saved("p.mtx", text.replace('% state 2: "b"\n', "")))
    skew = "%%MatrixMarket matrix coordinate real skew-symmetric\n2 2 1\n1 1 3\n"
    assert "diagonal" in refusal(saved("w.mtx", skew), layout="visible-by-hidden")
    scipy.sparse.save_npz(tmp_path / "p.npz", scipy.sparse.csr_array(np.eye(2)))
    np.savez(tmp_path / "q.npz", **np.load(tmp_path / "p.npz"), vbias=B)
    assert "'vbias'" in refusal(tmp_path / "q.npz")


def test_the_axes_of_a_potts_model_are_asked_for(refusal):
    rng = np.random.default_rng(0)
    weights, a = rng.normal(size=(3, 4, 2)), rng.normal(size=(3, 4))
    arrays = {"weight_matrix": weights, "vbias": a, "hbias": B}
    for layout, turn in (("value-by-visible-by-hidden", (0, 1)), ("visible-by-value-by-hidden", (1, 0))):
        assert layout in refusal(arrays) and layout in refusal(arrays, layout="visible-by-hidden")
        assert em.load(arrays, layout=layout) == em.SoftmaxRBM(
            weights.transpose(*turn, 2), a.transpose(turn), B
        )
        for matrix in ({"W": W}, W, "[[1, 2]]"):
            assert "three axes" in refusal(matrix, layout=layout)


def test_names_and_shapes_that_disagree(refusal):
    arrays = {"W": W, "a": B, "b": A}
    assert "--keys b=a,a=b if there are 3 visible" in refusal(arrays)
    assert em.load(arrays, keys={"b": "a", "a": "b"}) == em.RBM(W, A, B)
    assert em.load(arrays, layout="hidden-by-visible") == em.RBM(W.T, B, A)
    assert "disagree" in refusal({"W": W, "b": A})
    assert "'n_visible' is 2" in refusal({"W": W, "a": A, "b": B, "n_visible": np.array(2)})
    assert em.load({"W": W, "a": A, "b": B, "n_visible": 3, "k": 1}) == em.RBM(W, A, B)
    assert "'k' may change" in refusal({"W": W, "a": A, "k": B})
    assert "Gaussian" in refusal({"W": W, "a": A, "b": B, "log_var": A})
    assert '"ising"' in refusal({"W": [[0, 1], [1, 0]], "h": B})


def test_metadata_of_safetensors(tmp_path, refusal):
    path, arrays = tmp_path / "m.safetensors", {"W": W, "a": A, "b": B}
    for name, value in {"temperature": "0.5", "units": "pm1", "model_class": "GaussianRBM"}.items():
        safetensors.numpy.save_file(arrays, path, metadata={"format": "pt", name: value})
        assert f"'metadata:{name}' may change" in refusal(path)
        assert em.load(path, ignore="metadata:*") == em.RBM(W, A, B)
    safetensors.numpy.save_file(arrays, path, metadata={"format": "pt", "temperature": "1.0"})
    assert em.load(path) == em.RBM(W, A, B)


class Module(SimpleNamespace):
    def state_dict(self):
        return {"W": np.array([[3, -3], [-3, 3]]), "a": np.zeros(2), "b": np.zeros(2)}


class Learnergy(Module):
    def hidden_sampling(self): ...


class DropoutRBM(Learnergy): ...


def test_the_temperature_of_learnergy_divides_the_parameters(refusal):
    model = em.load(Learnergy(T=0.25))
    assert model == em.load(Learnergy(_T=0.25)) == em.RBM([[12, -12], [-12, 12]])
    assert em.GibbsChain(model).mixing_time().lo == 28_204
    assert em.load(Learnergy(T=0.25), ignore="T") == em.load(DropoutRBM(T=1, p=0)) == em.load(Module(beta=1))
    assert "positive" in refusal(Learnergy(T=0))
    assert "'dropout'" in refusal(DropoutRBM(T=1, p=0.5))


@pytest.mark.parametrize(
    "setting", [{"T": 5}, {"beta": 2.0}, {"visible_type": "gauss"}, {"sigma": B}, {"use_spins": True}]
)
def test_other_settings_of_a_module_are_refused(refusal, setting):
    assert repr(*setting) in refusal(Module(**setting))


def test_a_bias_that_is_not_in_the_state_dict_counts():
    module = SimpleNamespace(state_dict=lambda: {"W": W}, v_bias=A, h_bias=B, v=A, lr=0.1)
    assert em.load(module) == em.RBM(W, A, B)


@pytest.mark.parametrize(("vartype", "values"), [("SPIN", (-1, 1)), ("BINARY", (0, 1))])
def test_dimods_models_and_graphs_are_energies(refusal, vartype, values):
    linear, quadratic = {i: J for i, j, J in TERMS if i == j}, {(i, j): J for i, j, J in TERMS if i != j}
    kind = SimpleNamespace(name=vartype)
    model = SimpleNamespace(linear=linear, quadratic=quadratic, offset=0.5, vartype=kind, shape=(4, 3))
    graph = nx.Graph((*pair, {"bias": J}) for pair, J in quadratic.items())
    nx.set_node_attributes(graph, linear, "bias")
    assert "'bias' and no 'weight'" in refusal(graph)
    nx.set_node_attributes(graph, kind, "vartype")
    graph.offset, graph.vartype = 0.5, kind
    for source in (model, graph):
        assert float(em.load(source).log_partition()) == log_z(values, 0.5)
        assert "--units does not apply" in refusal(source, units="01")
    with pytest.raises(em.InputError, match="vartype"):
        em.Ising.from_graph(graph, weight="bias", field="bias")
    assert float(em.load(graph.copy()).log_partition()) == log_z(values)


def test_the_attributes_of_a_graph(refusal):
    graph = nx.complete_bipartite_graph(1, 1)
    graph.edges[0, 1]["J"], graph.nodes[1]["h"] = -2, "1/3"
    assert "'J' and no 'weight'" in refusal(graph)
    assert "'h' and no 'field'" in refusal(graph, keys={"W": "J"})
    assert "has none" in refusal(graph, keys={"W": "j"})
    assert em.load(graph, keys={"W": "J", "a": "h"}) == em.Ising([0, "1/3"], [(0, 1, -2)])
    assert em.load(graph, ignore=["J", "h"]) == em.Ising([0, 0], [(0, 1, 1)])
    assert em.Ising.from_graph(graph, weight="J", field="h") == em.Ising([0, "1/3"], [(0, 1, -2)])
    with pytest.raises(em.InputError, match="'h' and no 'field'"):
        em.Ising(graph)
    assert "'beta' may change" in refusal(nx.Graph([(0, 1)], beta=0.44))

    def moves(*names):
        return nx.DiGraph((i, j, dict.fromkeys(names, count)) for i, j, count in COUNTS)

    assert law(em.load(moves("count"), normalize=True)) == LAW
    assert law(em.load(moves("trips"), normalize=True, keys={"P": "trips"})) == LAW
    assert "'trips' and no 'weight'" in refusal(moves("trips"), normalize=True)
    assert "Choose with keys" in refusal(moves("weight", "p"), normalize=True)
