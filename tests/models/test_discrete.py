"""Samples, moments, log-probabilities, temperature and clamping, against a list of every state."""

import json
import math
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from joint_oracle import encloses, log_weight, mp, real, standard

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.precision import precision
from exactmix.models.partition.elimination import eliminations, stacked_eliminations
from exactmix.models.partition.enumeration import Enumeration


def tenths(seed, *shape):
    return np.random.default_rng(seed).integers(-20, 21, shape) / 10


def stack(*sizes):
    weights = [tenths(k, *sizes[k : k + 2]) for k in range(len(sizes) - 1)]
    return em.DBM(weights, [tenths(9 + k, size) for k, size in enumerate(sizes)], offset="2/3")


RING = [(0, 1, 1), (1, 2, -2), (2, 3, 0.5), (3, 4, 1.5), (4, 0, -1), (1, 3, 0.7), (5, 2, 0)]
SQUARE = [(0, 1, 1), (2, 1, -2), (2, 3, 0.5), (3, 0, 1.5), (4, 1, 0)]
MODELS = {
    "tall": standard(4, 2).replace(offset=3),
    "wide": standard(2, 4, seed=1),
    "twins": em.RBM([[1, 1, -1], [1, 1, -1], [-1, -1, 1], [2, 2, -2]], [1, 1, -1, 0], [0.5, 0.5, -0.5]),
    "rare": em.RBM([[400, -3], [1, 2], [2, 0.5]], [-700, 0, 1], [0, -150]),
    "softmax": em.SoftmaxRBM(tenths(0, 3, 2, 2), tenths(1, 3, 2), tenths(2, 2), offset="-1/3"),
    "listed softmax": em.SoftmaxRBM(tenths(0, 3, 1, 5), tenths(1, 3, 1), tenths(2, 5)),
    "three layers": stack(2, 2, 2),
    "deep": stack(2, 1, 2, 1, 1),
    "ring": em.Ising(tenths(3, 6), RING, offset=1),
    "square": em.Boltzmann(tenths(4, 5), SQUARE),
}


def is_graph(model):
    return hasattr(model, "edges")


@cache
def law_of(model):
    if is_graph(model):
        states = product((model.low, 1), repeat=len(model.fields))
        logs = {x: np.dot(model.fields, x) + sum(w * x[i] * x[j] for i, j, w in model.edges) for x in states}
    else:
        layers = product(range(getattr(model, "K", 2)), repeat=model.n), product((0, 1), repeat=model.m)
        logs = {v + h: log_weight(model, v, h) for v, h in product(*layers)}
    weights = {state: mp.exp(real(Fraction(log))) for state, log in logs.items()}
    whole = sum(weights.values())
    return {state: weight / whole for state, weight in weights.items()}


def mean(model, function):
    return sum(mass * np.asarray(function(np.array(x)), dtype=object) for x, mass in law_of(model).items())


def observed(model):
    return len(model.fields) if is_graph(model) else getattr(model, "sizes", [model.n])[0]


def agree(found, truth):
    """To a relative 1e-40, so that the rarest count too."""
    assert np.shape(found) == np.shape(truth)
    pairs = zip(np.array(found, dtype=object).flat, np.array(truth, dtype=object).flat, strict=True)
    return all(
        real(x.lo) - abs(y) / 10**40 <= y <= real(x.hi) + abs(y) / 10**40 and x.hi - x.lo < 1e-8
        for x, y in pairs
    )


def methods_of(model):
    if is_graph(model):
        yield from eliminations(model.graph)
        if model is not MODELS["ring"]:
            yield Enumeration.of(model.layers, np.argsort(np.concatenate(model.sides())))
    elif isinstance(model, em.DBM):
        yield from stacked_eliminations(model.weights, model.biases, model.offset)
        yield Enumeration.of(model.layers, np.argsort(np.concatenate(model._summed_sides())))
    else:
        yield Enumeration.of(model.layers)
        if isinstance(model, em.RBM):
            yield from stacked_eliminations([model.W], [model.a, model.b], model.offset)


@pytest.fixture(params=["floats", "balls"])
def arithmetics(request):
    """Floats are followed by balls, for the probabilities that are too small for them."""
    return [FLOATS, Balls(128)] if request.param == "floats" else [Balls(128)]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_moments_and_log_probabilities_on_every_method(model, arithmetics):
    if is_graph(model):
        edges = mean(model, lambda x: [x[i] * x[j] for i, j, _ in model.edges])
        truth = {"vertices": mean(model, lambda x: x), "edges": edges}
    else:
        n, values = model.n, np.arange(model.K)[:, None] if hasattr(model, "K") else 1
        truth = {
            "v": mean(model, lambda x: 1 * (x[:n] == values)),
            "h": mean(model, lambda x: x[n:]),
            "vh": mean(model, lambda x: np.multiply.outer(x[:n] == values, x[n:])),
        }
    width = observed(model)
    rows = [state[:width] for state in list(law_of(model))[::-3]]
    logs = [mp.log(sum(mass for x, mass in law_of(model).items() if x[:width] == row)) for row in rows]
    for method in methods_of(model):
        found = model.forced(method, arithmetics=arithmetics).moments()
        assert found.keys() == truth.keys() and all(agree(found[key], truth[key]) for key in truth)
        assert agree(model.forced(method, arithmetics=arithmetics).log_probability(rows), logs)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_samples_follow_the_joint_law_on_every_method(model):
    count = 20_000
    for method in methods_of(model):
        drawn = model.forced(method).sample(count, seed=1)
        states, times = np.unique(drawn, axis=0, return_counts=True)
        seen = dict(zip(map(tuple, states.tolist()), times, strict=True))
        assert seen.keys() <= law_of(model).keys()
        for state, mass in law_of(model).items():
            assert abs(seen.get(state, 0) - count * mass) < 5 * math.sqrt(count * mass) + 3
        # Rows are independent, and so in no order.
        repeats = count * sum(mass**2 for mass in law_of(model).values())
        assert abs((drawn[1:] == drawn[:-1]).all(axis=1).sum() - repeats) < 6 * math.sqrt(repeats)


def test_pairs_in_floats_meet_those_in_balls_across_rows_and_columns():
    W = tenths(0, 13, 11)
    W[0] *= 100  # Too strong for a block.
    method = Enumeration.of(em.RBM(W, tenths(1, 13), tenths(2, 11)).layers)
    with precision(128):
        rough, fine = method.pairs(FLOATS), method.pairs(Balls(128))
        assert all(x.contains(y) and x.rad() < 1e-9 for x, y in zip(rough.flat, fine.flat, strict=True))


def test_a_model_with_one_small_layer_answers_them_all():
    model = standard(60, 18, scale=0.3)
    moments, drawn = model.moments(), model.sample(4000, seed=0)
    assert np.abs(np.array(moments["vh"], float) - drawn[:, :60].T @ drawn[:, 60:] / 4000).max() < 0.04
    assert len(repr(moments)) < 300 and len(json.loads(json.dumps(moments.to_json()))["vh"]) == 60
    first = model.clamp({0: 1})
    chance = (first.log_partition() - model.log_partition()).exp()
    assert float(chance * first.moments()["h"][3]) == pytest.approx(float(moments["vh"][0][3]), rel=1e-8)


def test_the_small_layers_law_needs_no_list_of_the_other(arithmetics):
    model = standard(300, 3, scale=3)
    logs = [
        sum(mp.log1p(mp.exp(real(z))) for z in model.W @ h + model.a) + real(model.b @ h)
        for h in product((0, 1), repeat=3)
    ]
    weights = np.array([mp.exp(log) for log in logs])
    law = em.GibbsChain(model).forced(arithmetics=arithmetics).marginal("hidden")
    assert agree(law, weights / weights.sum()) and all(mass.has_digits(9) for mass in law)
    with pytest.raises(em.LimitError, match=r"2\^300"):
        em.GibbsChain(model).marginal("visible")


def test_a_long_ising_chain_has_its_closed_form():
    model = em.Ising([0] * 200, [(k, k + 1, 0.5) for k in range(199)])
    assert all(encloses(edge, mp.tanh(0.5)) for edge in model.moments()["edges"])
    drawn = model.sample(200, seed=0)
    assert (drawn[:, 1:] * drawn[:, :-1]).mean() == pytest.approx(math.tanh(0.5), abs=0.03)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_tempering_raises_the_law_to_a_power(model):
    roots = {state: mp.sqrt(mass) for state, mass in law_of(model).items()}
    whole = sum(roots.values())
    assert all(mp.almosteq(p, roots[x] / whole, 1e-40, 0) for x, p in law_of(model.tempered("1/2")).items())
    assert model.tempered(1) == model == model.clamp({})


@pytest.mark.parametrize("name", ["tall", "softmax", "deep", "ring", "square"])
def test_clamping_gives_the_conditional_law(name):
    model = MODELS[name]
    held = {"tall": {3: 1, 1: 0}, "softmax": {0: 2}, "deep": {1: 1}}.get(name) or {3: 1, 2: 1, 0: model.low}
    kept = [mass for x, mass in law_of(model).items() if all(x[unit] == held[unit] for unit in held)]
    clamped = model.clamp(held)
    assert all(
        mp.almosteq(p, q / sum(kept), 1e-40) for p, q in zip(law_of(clamped).values(), kept, strict=True)
    )
    assert encloses(clamped.log_partition() - model.log_partition(), mp.log(sum(kept)))


@pytest.mark.parametrize("suffix", [".json", ".npz", ".uai"])
@pytest.mark.parametrize("name", ["softmax", "deep"])
def test_a_file_keeps_the_offset_that_clamping_leaves(name, suffix, tmp_path):
    clamped, path = MODELS[name].clamp({0: 1}), tmp_path / f"model{suffix}"
    em.save(clamped, path)
    assert float(em.load(path).log_partition()) == pytest.approx(float(clamped.log_partition()))
    assert "offset" in clamped.arguments() and "offset" not in clamped.replace(offset=0).arguments()


def test_a_dbm_may_lose_its_whole_first_layer():
    model = em.DBM([[[1], [2]], [[3]]], [[6, -8], [4], [5]])
    assert model.clamp({0: True, 1: 1}) == em.DBM([[[3]]], [[7], [5]], offset=-2)


def test_seeds():
    model = MODELS["tall"]
    assert (model.sample(50, seed=3) == model.sample(50, seed=np.random.default_rng(3))).all()
    assert (model.sample(50) != model.sample(50)).any()
    assert model.sample(0).shape == MODELS["ring"].sample(0).shape == (0, 6)
    assert isinstance(em.Ising([1]).moments()["vertices"][0], Enclosure)


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda model: model.sample(-1), em.InputError, "count must be"),
        (lambda model: model.sample(1, seed="x"), em.InputError, "seed"),
        (lambda model: model.sample(10**12), em.LimitError, "drawing"),
        (lambda model: model.tempered(10**14).sample(1), em.UndecidedError, "too large"),
        (lambda model: model.tempered(math.nan), em.InputError, "beta"),
        (lambda model: model.clamp([0]), em.InputError, "a dict"),
        (lambda model: model.clamp({4: 1}), em.InputError, "visible units are 0 to 3"),
        (lambda model: model.clamp({0: 2}), em.InputError, "0 or 1"),
        (lambda model: model.clamp({0: 1, "0": 0}), em.InputError, "twice"),
        (lambda model: model.clamp(dict.fromkeys(range(4), 1)), em.InputError, "one that is free"),
        (lambda model: model.log_probability([[0, 1]]), em.InputError, "2 columns"),
        (lambda _: standard(40, 40).moments(), em.LimitError, "moments"),
        (lambda _: em.GaussianRBM([[0.5]]).sample(1), em.UndefinedError, "continuous"),
    ],
)
def test_refusals_name_their_cause(ask, error, message):
    with pytest.raises(error, match=message):
        ask(MODELS["tall"])
