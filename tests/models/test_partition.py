import itertools
import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from flint import arb

from exactmix.budget import limits
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision
from exactmix.certified.tables import EXP
from exactmix.errors import InputError, LimitError
from exactmix.models.partition import blocked
from exactmix.models.partition.elimination import Elimination, elimination_order
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.models.spin import Boltzmann, Ising
from exactmix.papers.tosh2016.families import theorem_15_rbm
from exactmix.progress import listening


def alphabets(model):
    if isinstance(model, SoftmaxRBM):
        return [range(model.K)] * model.n + [(0, 1)] * model.m
    if isinstance(model, RBM | DBM):
        return [(0, 1)] * (model.n + model.m)
    return [(-1 if isinstance(model, Ising) else 0, 1)] * len(model.fields)


def log_weight(model, state):
    x = np.array(state, dtype=object)
    if isinstance(model, SoftmaxRBM):
        h = x[model.n :]
        return model.b @ h + sum(model.a[k, i] + model.W[k, i] @ h for i, k in enumerate(state[: model.n]))
    if isinstance(model, RBM):
        v, h = x[: model.n], x[model.n :]
        return model.offset + model.a @ v + model.b @ h + v @ model.W @ h
    if isinstance(model, DBM):
        layers = np.split(x, np.cumsum(model.sizes)[:-1])
        between = sum(layers[k] @ W @ layers[k + 1] for k, W in enumerate(model.weights))
        return between + np.concatenate(model.biases) @ x
    return model.offset + model.fields @ x + sum(w * x[i] * x[j] for i, j, w in model.edges)


def brute_weights(model):
    return {state: ball(log_weight(model, state)).exp() for state in itertools.product(*alphabets(model))}


def brute_force(model):
    """ln Z and the probability of each value of each unit."""
    with precision(400):
        weights = brute_weights(model)
        total = sum(weights.values())
        return total.log(), [
            sum(w for state, w in weights.items() if state[unit] == value) / total
            for unit, values in enumerate(alphabets(model))
            for value in values
        ]


def random_rbm(n, m, scale, seed=0):
    rng = np.random.default_rng(seed)
    return RBM(rng.normal(0, scale, (n, m)), rng.normal(0, 0.5, n), rng.normal(0, 0.5, m))


def random_dbm(sizes, scale, seed=0):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(0, scale, shape) for shape in itertools.pairwise(sizes)]
    return DBM(weights, [rng.normal(0, 1, size) for size in sizes])


def on_graph(kind, graph, scale, seed=0):
    rng = np.random.default_rng(seed)
    edges = [(i, j, rng.normal(0, scale)) for i, j in nx.convert_node_labels_to_integers(graph).edges]
    return kind(rng.normal(0, 1, len(graph)), edges, offset="1/3")


def small_models(scale):
    rng = np.random.default_rng(1)
    row, slices = rng.normal(0, scale, 2).round(2), rng.normal(0, scale, (3, 1, 3))
    return {
        "tall": random_rbm(5, 2, scale),
        "wide": random_rbm(1, 6, scale),
        "twins": RBM([row, -row, row, [1, 2], row], [1, -1, 1, 0, 1], [0.5, 2], offset=-3),
        "both twins": theorem_15_rbm(4, 4, r=f"{scale}*log(3)"),
        "softmax": SoftmaxRBM(rng.normal(0, scale, (3, 3, 2)), rng.normal(0, 1, (3, 3)), [1, -1]),
        "one softmax unit": SoftmaxRBM(rng.normal(0, scale, (5, 1, 4)), rng.normal(0, 1, (5, 1))),
        "softmax twins": SoftmaxRBM(np.concatenate([slices, slices[[1, 2, 0]], slices], axis=1)),
        "dbm": random_dbm([2, 1, 3, 1, 2], scale),
        "shallow dbm": random_dbm([3, 2], scale),
        "odd cycles": on_graph(Ising, nx.wheel_graph(7), scale),
        "bipartite": on_graph(Ising, nx.grid_2d_graph(2, 4), scale),
        "in pieces": on_graph(Boltzmann, nx.Graph({0: [3], 1: [], 2: [4, 5], 3: [6]}), scale),
        "one vertex": Ising([scale]),
    }


CASES = [pytest.param(m, id=f"{name}-{s}") for s in (1, 60, 2000) for name, m in small_models(s).items()]


@pytest.mark.parametrize("model", CASES)
def test_every_method_in_every_arithmetic_encloses_brute_force(model, monkeypatch):
    monkeypatch.setattr(blocked, "_COLUMNS", 2)  # Several tiles, even here.
    monkeypatch.setattr(blocked, "_TILE", 2)
    log_z, marginals = brute_force(model)
    for method, arithmetic in itertools.product(model._summations(), (FLOATS, Balls(128))):
        with precision(128):
            found, laws = method.log_partition(arithmetic), method.marginals(arithmetic)
            assert found.overlaps(log_z) and found.rad() < 1e-11 * (abs(log_z) + 1)
            for law, truth in zip(laws, marginals, strict=True):
                assert law.overlaps(truth) and law.rad() < 1e-7 * truth + 1e-150


@pytest.mark.parametrize("name", small_models(1))
def test_marginals_are_laid_out_like_the_model(name):
    model = small_models(1)[name]
    truth = [float(p) for p in brute_force(model)[1]]
    found = model.unit_marginals()
    if isinstance(model, SoftmaxRBM):
        assert [len(unit) for unit in found["visible"]] == [model.K] * model.n
        flat = [*itertools.chain(*found["visible"]), *found["hidden"]]
        expected = truth[: model.n * model.K] + truth[model.n * model.K + 1 :: 2]
    else:
        parts = found["layers"] if isinstance(model, DBM) else found.values()
        flat, expected = list(itertools.chain(*parts)), truth[1::2]
    assert [float(p) for p in flat] == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("scale", [1, 60])
@pytest.mark.parametrize("first", [FLOATS, Balls(128)], ids=["floats", "balls"])
@pytest.mark.parametrize("name", small_models(1))
def test_likelihood_matches_brute_force(name, first, scale):
    model = small_models(scale)[name].forced(arithmetics=[first, Balls(1024)])
    seen = model.sizes[0] if isinstance(model, DBM) else getattr(model, "n", None)
    rng = np.random.default_rng(2)
    rows = [tuple(int(rng.choice(values)) for values in alphabets(model)[:seen]) for _ in range(6)]
    with precision(400):
        weights = brute_weights(model)
        logs = [sum(w for state, w in weights.items() if state[:seen] == row).log() for row in rows]
        truth = sum(logs) / len(rows) - sum(weights.values()).log()
        found = model.mean_log_likelihood(rows)
        assert found.ball().overlaps(truth) and found.has_digits(9)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no rows"),
        ([0, 1], "list of rows"),
        ([[0, 1], [1]], "equal length"),
        ([[0, 1, 1]], "3 columns"),
        ([[0, 1], [0.5, 1]], r"data\[1\]\[0\] is 0.5"),
        ([[0, math.nan]], r"data\[0\]\[1\] is nan"),
        ([["0", "1"]], "0 or 1"),
        ([[None, 1]], "is None"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(InputError, match=message):
        RBM([[1], [2]]).mean_log_likelihood(data)


@pytest.mark.parametrize("scale", [0.1, 10, 150])
def test_float_bound_holds_with_many_units_runs_and_twins(scale):
    rng = np.random.default_rng(3)
    W = rng.normal(0, scale, (150, 7))
    W[:20], W[20:23], W[:, 0] = W[0], W[20], W[:, 1]
    W[:20, 0] = W[:20, 1]
    method = Enumeration.of(RBM(W).layers)
    with precision(128):
        assert method.log_partition(FLOATS).contains(method.log_partition(Balls(128)))
        pairs = zip(method.marginals(FLOATS), method.marginals(Balls(128)), strict=True)
        assert all(rough.contains(fine) for rough, fine in pairs)


@pytest.mark.parametrize("log", [np.log, np.vectorize(math.log)], ids=["numpy", "math"])
def test_log_is_as_accurate_as_the_bounds_assume(log):
    rng = np.random.default_rng(4)
    points = np.concatenate(
        [1 + rng.random(2000), 1 + 10 ** rng.uniform(-16, 0, 500), np.exp(rng.uniform(0, 340, 500))]
    )
    with precision(128):
        for x, y in zip(points.tolist(), log(points).tolist(), strict=True):
            assert abs(arb(x).log() - y) <= EXP * abs(y)


def test_published_model_gets_all_its_digits(public_data):
    arrays = np.load(public_data / "pydeep_bars_stripes_4x4.npz")
    found = RBM(arrays["w"], arrays["bv"].ravel(), arrays["bh"].ravel()).log_partition()
    assert found.has_digits(16) and f"{found:.13f}" == "59.6749019652105"


def test_overflowing_weights_and_a_tiny_logarithm():
    found = RBM([[400, 0], [400, -1]], [0, 1], [-5, 0]).log_partition(digits=40)
    assert found.has_digits(40) and f"{found:.12f}" == "796.313261687518"
    tiny = RBM([[0]], [-500], [-500]).log_partition()
    assert tiny.has_digits(16) and float(tiny) == pytest.approx(2 * math.exp(-500), rel=1e-12, abs=0)
    assert RBM([[1e30]]).unit_marginals()["visible"][0].has_digits(9)


def test_784_by_20_reports_progress_and_matches_the_reference():
    labels = []
    with listening(lambda items, label, total: labels.append((label, total)) or items):
        found = random_rbm(784, 20, 0.1).log_partition()
    assert found.has_digits(12) and Fraction("601.208493884489") in found
    assert labels and labels[0][1] > 1


def test_twins_bring_large_models_within_reach():
    n, w = 300, Fraction(-7, 300)
    with precision(200):
        truth = sum(math.comb(n, k) * (1 + ball(w * k).exp()) ** n for k in range(n + 1)).log()
        assert RBM([[w] * n] * n).log_partition().ball().overlaps(truth)


def test_long_ring_matches_the_transfer_matrix():
    size = 3000
    ring = Ising([0] * size, [(i, (i + 1) % size, 0.7) for i in range(size)])
    with precision(200):
        w = ball(Fraction(7, 10))
        truth = Enclosure.from_ball(((2 * w.cosh()) ** size + (2 * w.sinh()) ** size).log())
    assert truth.lo in ring.log_partition()


def test_elimination_agrees_with_enumeration_on_a_deep_model():
    found = list(random_dbm([6] * 5, 2)._summations())
    assert {type(method) for method in found} == {Elimination, Enumeration}
    with precision(128):
        first, second = ([method.log_partition(FLOATS), *method.marginals(FLOATS)] for method in found)
        assert all(x.overlaps(y) and x.rad() < 1e-9 * x for x, y in zip(first, second, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_a_torus_is_narrow_however_it_is_numbered(seed):
    torus = nx.grid_2d_graph(10, 10, periodic=True)
    name = dict(zip(torus, np.random.default_rng(seed).permutation(100).tolist(), strict=True))
    assert elimination_order([2] * 100, [(name[u], name[v]) for u, v in torus.edges]).width <= 22


def test_work_past_the_limits_is_refused():
    with pytest.raises(LimitError, match=r"2\^60 states.*no practical limit"):
        random_rbm(70, 60, 1).log_partition()
    with pytest.raises(LimitError, match="width 30"):
        on_graph(Ising, nx.complete_graph(40), 1).log_partition()
    with limits(gigabytes=0.01), pytest.raises(LimitError, match=r"width 21.*--max-memory"):
        on_graph(Ising, nx.complete_graph(22), 1).log_partition()
    with pytest.raises(LimitError, match="to 30 digits"):
        random_rbm(40, 26, 1).log_partition(digits=30)


def test_a_softmax_unit_with_very_many_values_is_summed_out():
    weights = np.arange(5000) / 5000
    with limits(gigabytes=0.1):
        found = SoftmaxRBM(weights.reshape(-1, 1, 1)).log_partition()
    assert float(found) == pytest.approx(np.log(5000 + np.exp(weights).sum()), rel=1e-9)


@pytest.mark.parametrize("tiny", ["1e-310", "-1e-400", "exp(-720)"])
def test_parameters_too_small_for_floats_are_within_the_error_bound(tiny):
    model = RBM([[tiny, 1], [tiny, tiny], [-700, "1/3"]], [tiny, 0, 700], [tiny, "log(3)"])
    with precision(400):
        assert blocked.sums(model.layers, False)[0].contains(brute_force(model)[0])
