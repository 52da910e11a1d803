import copy
import math
import pickle
from fractions import Fraction
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest
from joint_oracle import log_weight

import exactmix as em
from exactmix.certified.exact import enclose
from exactmix.models import norms


def graph_log_weight(model, x):
    return np.dot(model.fields, x) + sum(w * x[i] * x[j] for i, j, w in model.edges)


def test_the_ising_map_shifts_every_state_by_its_constant():
    graph = nx.wheel_graph(5)
    nx.set_edge_attributes(graph, {edge: f"{k - 3}/7" for k, edge in enumerate(graph.edges)}, "weight")
    nx.set_node_attributes(graph, {0: "log(3)", 2: -0.4}, "field")
    ising = em.Ising(graph)
    there = ising.to_boltzmann()
    for y in product((0, 1), repeat=5):
        spins = [2 * value - 1 for value in y]
        assert graph_log_weight(there.model, y) == graph_log_weight(ising, spins) + there.log_constant
    back = there.model.to_ising()
    assert back.model == ising and back.log_constant == -there.log_constant


def test_a_bipartite_model_is_an_rbm():
    model = em.Boltzmann([1, 2, 3, 4, 5], [(1, 0, 0.5), (1, 2, -1), (3, 2, 2)])
    assert model.sides() == ([0, 2, 4], [1, 3])
    for y in product((0, 1), repeat=5):
        assert log_weight(model.to_rbm().model, y[0::2], y[1::2]) == graph_log_weight(model, y)


def test_unrolling_keeps_the_energy():
    rng = np.random.default_rng(0)
    sizes = (2, 1, 2, 2, 1)
    dbm = em.DBM(
        [rng.normal(size=pair) for pair in pairwise(sizes)],
        [rng.normal(size=k) for k in sizes],
    )
    for state in product((0, 1), repeat=8):
        assert log_weight(dbm, state[:5], state[5:]) == log_weight(dbm.unroll(), state[:5], state[5:])


def test_norms_agree_with_numpy():
    W = np.random.default_rng(0).normal(size=(3, 4))
    for p, q in product((1, 2, 3, math.inf), repeat=2):
        assert float(em.norm(W, p, q)) == pytest.approx(np.linalg.norm(np.linalg.norm(W, p, axis=0), q))
    assert float(norms.norm2(em.RBM(W).W)) == pytest.approx(np.linalg.norm(W, 2))
    assert em.norm([[1, -2], [3, 0.5]], 1, math.inf) == em.Enclosure.point(4)


def test_theorem_15_meets_its_cap():
    model = em.theorem_15_rbm(2, 4, T=10)
    assert float(enclose(norms.norm_max(model.W))) == pytest.approx(math.log(240))
    assert np.sign(model.W.astype(float)).tolist() == [[1, 1, -1, -1], [-1, -1, 1, 1]]


def test_models_are_immutable_values_that_print_as_source():
    model = em.RBM([[0.1, "1/3"]], b=["2*log(3)", 0])
    assert model.W[0, 0] == Fraction(1, 10)
    assert repr(model) == "RBM(W=[[0.1, '1/3']], b=['2*log(3)', 0])"
    assert {model.replace(a=[1]).replace(a=None)} == {model}
    with pytest.raises(AttributeError):
        model.W = [[1, 1]]
    with pytest.raises(ValueError, match="read-only"):
        model.W[0, 0] = 1


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: em.RBM([[1, 2], [3]]), r"W\[1\] has 1 entries"),
        (lambda: em.RBM([1, 2]), r"W\[0\] must be a list"),
        (lambda: em.RBM([[]]), "W is empty"),
        (lambda: em.RBM([[1]], b=[1, 2]), "b has 2 entries"),
        (lambda: em.RBM([["1e31"]]), r"W\[0\]\[0\].*limit"),
        (lambda: em.SoftmaxRBM([[[1]]]), "at least 2 values"),
        (lambda: em.DBM([[[1, 2]], [[1]]]), r"weights\[1\] has 1 rows"),
        (lambda: em.Ising([0, 0], [(0, 2, 1)]), "vertex 2"),
        (lambda: em.Ising([0, 0], [(0, 1, 1), (1, 0, 1)]), "repeats"),
        (lambda: em.GaussianRBM([[1]], sigma=[0]), r"sigma\[0\]"),
        (lambda: em.NReLURBM([[1]], noise="std"), "noise"),
        (lambda: em.theorem_15_rbm(3, 2, T=1), "even"),
    ],
)
def test_bad_parameters_name_the_field(build, cause):
    with pytest.raises(em.InputError, match=cause):
        build()


@pytest.mark.parametrize("last", ["-7/3", "1e-400", "-log(2)"])
def test_norms_in_integers_agree_with_those_entry_by_entry(last):
    W = em.RBM([*np.random.default_rng(0).normal(size=(4, 3)).tolist(), [0, "1/7", last]]).W
    assert norms.norm1(W) == max(sum(map(abs, column)) for column in W.T)
    assert norms.norm_max(W) == max(map(abs, W.flat))
    assert norms.norm_frobenius(W) ** 2 == sum(entry * entry for entry in W.flat)


@pytest.mark.parametrize(
    "model",
    [
        em.RBM([["log(2)"]], offset=1),
        em.DBM([[[1]], [[2]]]),
        em.SoftmaxRBM([[[0]], [[1]]]),
        em.Ising([0, 1], [(0, 1, 2)]),
        em.GaussianRBM([[0.5]], threshold=2),
        em.NReLURBM([[0.5]], noise="sd"),
    ],
    ids=lambda model: model.type,
)
def test_a_copy_is_equal_and_as_immutable(model):
    for again in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        arrays = [value for value in vars(again).values() if isinstance(value, np.ndarray)]
        arrays += getattr(again, "weights", ())
        assert again == model and arrays and not any(array.flags.writeable for array in arrays)


class Estimator:
    fit = get_params = None


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: em.Ising.from_graph([[0, 1], [1, 0]]), "list each edge once"),
        (lambda: em.Boltzmann.from_rbm([[1]]), "RBM or a DBM"),
        (lambda: em.RBM([[1]]).replace(w=[[2]]), "no parameter 'w'"),
        (lambda: em.RBM([[1, 2]], [0, 0], [0]), "transposed"),
        (lambda: em.RBM(Estimator()), "exactmix.load"),
        (lambda: em.RBM([[1]]).mean_log_likelihood(np.ma.masked_equal([[0], [1]], 1)), "masked"),
        (lambda: em.RBM([[1]]).log_partition(digits=10**5000), "digits"),
        (lambda: em.DBM(np.array(1)), "must be a list"),
        (lambda: em.NReLURBM([[1]], noise=np.zeros(2)), "noise"),
        (lambda: em.theorem_15_rbm(10**5000, 2, T=1), "very long"),
        (lambda: em.theorem_15_rbm(10**6, 10**6, r=1), "limit"),
        (lambda: em.theorem_16_rbm(None, 2, T=1, B=1), "n is None"),
        (lambda: em.norm([[1]], np.ones(2), 1), "p is"),
    ],
)
def test_a_bad_argument_names_its_cause(build, cause):
    with pytest.raises(em.InputError, match=cause):
        build()


def test_a_graph_is_searched_for_twins_only_where_neighbours_agree():
    path, star = ([(hub(k), k + 1, 1) for k in range(4)] for hub in (lambda k: k, lambda _: 0))
    assert not em.Ising([0] * 5, path).layers.may_have_twins
    assert em.Ising([0] * 5, star).layers.lumped.hidden.counts == (4,)


def test_the_callers_numpy_settings_do_not_reach_the_arithmetic():
    W = np.random.default_rng(0).normal(0, 300, (14, 14))
    with np.errstate(all="raise"):
        found = em.RBM(W).log_partition()
    assert found.ends == em.RBM(W).log_partition().ends
    with np.errstate(all="raise"):
        found = em.GibbsChain(em.RBM(W[:4, :4])).distance(2)
    assert found.ends == em.GibbsChain(em.RBM(W[:4, :4])).distance(2).ends
