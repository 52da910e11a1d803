"""The everyday questions of a model's chain, against its joint matrix, built in balls by definition."""

import json
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np
import pytest
from flint import acb_mat, arb, arb_mat
from joint_oracle import layer_distances, standard
from sampler_oracle import by_definition

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.precision import precision
from exactmix.samplers import gradient_bias

BITS = 1600
SOFTMAX = em.SoftmaxRBM([[[1, 0]], [[-1, 2]], [[0.5, -3]]], [[0], [1], [-1]], [0.2, 0])
MODELS = {
    "tall": standard(3, 2, scale=2),
    "wide": standard(2, 3, seed=1, scale=2),
    "twins": em.RBM([[2, 2], [2, 2], [-2, -2]], [-1, -1, 1], [-1, -1]),
    "rare": em.RBM([[300, 2], [-1, 3]], [-700, 0], [0, -150]),
    "slow": em.RBM([[45, 40], [42, 48]], [-42, -45], [-44, -43]),
    "softmax": SOFTMAX,
    "small": standard(2, 2, seed=2, scale=2),
    "least": em.RBM([[3]], [-1], [-2]),
}
OTHERS = ("glauber", "scan", "flip-the-state", "random-block", "lazy(alternating)", "visible", "hidden")
CASES = [(name, "alternating") for name in MODELS] + [("small", sampler) for sampler in OTHERS]
CASES += [("least", "tempering(1, 1/2)"), ("slow", "metropolis")]


@pytest.fixture(autouse=True)
def fine():
    with precision(BITS):
        yield


@cache
def oracle(name, sampler):
    return by_definition(MODELS[name], sampler)


def chain_by(model, sampler="alternating", method=None, arithmetics=None):
    return em.GibbsChain(model, sampler).forced(*[method] if method else [], arithmetics=arithmetics or ())


@cache
def chain_for(name, sampler, arithmetics=None):
    return chain_by(MODELS[name], sampler, arithmetics=arithmetics)


def meets(found, truth):
    assert truth.rad() < 1e-100 * (1 + abs(truth))
    return found.ball().overlaps(truth)


def check(name, sampler, ask, truth):
    """Floats alone and few bits may decline, and the usual arithmetics give the digits."""
    for arithmetic in (FLOATS, Balls(128)):
        with suppress(*[em.UndecidedError] * (name in ("rare", "slow"))):
            assert meets(ask(chain_for(name, sampler, (arithmetic,))), truth)
    found = ask(chain_for(name, sampler))
    assert meets(found, truth) and found.has_digits(9)


def data_of(name, sampler):
    """Rows, and the law that they stand for."""
    _, law, states = oracle(name, sampler)
    width = em.GibbsChain(MODELS[name], sampler).space.visible
    rows = [states[k][:width] for k in (0, -1, -1, len(states) // 2)]
    parts = (law * [int(state[:width] == row) for state in states] for row in rows)
    return rows, sum(part / part.sum() for part in parts) / len(rows)


SQUARES = {}


def later(first, P, t):
    squares, row = SQUARES.setdefault(id(P), [P]), arb_mat([first.tolist()])
    for level in range(t.bit_length()):
        if level == len(squares):
            squares.append(squares[-1] * squares[-1])
        row = row * squares[level] if t >> level & 1 else row
    return np.array(row.entries())


@pytest.mark.parametrize(("name", "sampler"), CASES)
def test_distances_and_times_from_a_start_and_from_data(name, sampler):
    P, law, states = oracle(name, sampler)
    rows, spread = data_of(name, sampler)
    point, both = np.eye(len(states), dtype=object)[1], np.eye(len(states), dtype=object)[[1, -1]].sum(0)

    def distance(first, t):
        return abs(later(first, P, t) - law).sum() / 2

    origins = [
        ({"data": rows}, spread),
        ({"start": states[1]}, point),
        ({"data": [states[1], states[-1]]}, both / arb(2)),
    ]
    for given, first in origins:
        for t in (0, 3):
            check(name, sampler, lambda chain: chain.distance(t, **given), distance(first, t))  # noqa: B023
        time = int(chain_for(name, sampler).mixing_time("1/1000", **given))
        assert distance(first, time) < arb("0.001") < distance(first, time - 1)


@pytest.mark.parametrize(("name", "sampler"), CASES)
def test_hitting_and_autocorrelation_times(name, sampler):
    P, law, states = oracle(name, sampler)
    size, width = len(states), em.GibbsChain(MODELS[name], sampler).space.visible
    generator = np.eye(size, dtype=object) - np.array(P.tolist())
    for targets in ([states[-1]], [states[-1][:width], states[1]]):
        free = [k for k, x in enumerate(states) if x not in targets and x[:width] not in targets]
        times = arb_mat(generator[np.ix_(free, free)].tolist()).solve(arb_mat([[1]] * len(free)))
        check(name, sampler, lambda chain: chain.hitting_time(targets, states[0]), times[0, 0])  # noqa: B023
    assert em.GibbsChain(MODELS[name], sampler).hitting_probability([states[-1]], states[0]) == 1

    def f(state):
        return state[0] * state[-1] - 2 * state[1]

    centred = np.array([f(x) for x in states]) - law @ [f(x) for x in states]
    sums = arb_mat((generator + law).tolist()).solve(arb_mat(centred[:, None].tolist())).entries()
    truth = 2 * (law * centred) @ sums / (law @ (centred * centred)) - 1
    check(name, sampler, lambda chain: chain.autocorrelation_time(f), truth)


@pytest.mark.parametrize(("name", "sampler"), CASES)
def test_timescales(name, sampler):
    chain = em.GibbsChain(MODELS[name], sampler)
    if sampler.startswith(("flip", "tempering")):
        with pytest.raises(em.UndefinedError, match="reversible"):
            chain.timescales()
        return
    # The joint matrix has the layer's eigenvalues and zeros, which an iteration finds slowly.
    by_layer = sampler in ("alternating", "scan", "lazy(alternating)")
    with precision(700):
        values = acb_mat(oracle(name, "hidden" if by_layer else sampler)[0]).eig(algorithm="approx")
    gaps = sorted((1 - value.real.mid()).mid() for value in values)[1:4]
    gaps += [arb(1)] * (3 - len(gaps))
    for found, gap in zip(chain.timescales(3), gaps, strict=True):
        truth = (2 if sampler.startswith("lazy") else 1) / gap * arb(1, 1e-40)
        assert found.ball().overlaps(truth) and found.has_digits(9)


@pytest.mark.parametrize(("name", "sampler"), CASES)
def test_modes_part_the_states_and_have_their_numbers(name, sampler):
    P, law, states = oracle(name, sampler)
    n, choices = MODELS[name].n, [{}, {"method": "one layer"}]
    for forced in choices if sampler == "alternating" and name != "softmax" else choices[:1]:
        modes, covered = chain_by(MODELS[name], sampler, **forced).modes(3), 0
        for mode in modes:
            seen = [
                x[{"visible": slice(n), "hidden": slice(n, None), None: slice(None)}[mode.layer]]
                for x in states
            ]
            inside = np.array([int(x in mode) for x in seen], dtype=object)
            leaving = later(law * inside, P, 1) @ (1 - inside)
            assert meets(mode.mass, law @ inside) and meets(mode.escape, leaving / (law @ inside))
            assert forced or mode.escape.has_digits(9)
            masses = {x: sum(law[[x == y for y in seen]]) for x in set(seen) if x in mode}
            assert mode.size == len(masses) and all(
                masses[mode.states[0]] * 1.0001 > m for m in masses.values()
            )
            assert len(json.loads(json.dumps(mode.to_json()))["pictures"][0]) == n
            covered += inside
        assert (covered == 1).all() and (forced or len(modes) > 1)


BIASED = [case for case in CASES if case[1] in ("alternating", "glauber", "flip-the-state", "visible")]


@pytest.mark.parametrize(("name", "sampler"), BIASED)
def test_the_bias_of_cd_k(name, sampler):
    model, joint = MODELS[name], "alternating" if sampler == "visible" else sampler
    (P, law, states), (rows, first) = oracle(name, joint), data_of(name, joint)
    up, values = (
        np.array(oracle(name, "alternating")[0].tolist()),
        np.arange(3)[:, None] if model is SOFTMAX else 1,
    )
    hidden = up @ np.array(states, dtype=object)[:, model.n :]
    visible = np.array([np.array(x[: model.n]) == values for x in states]).astype(int).astype(object)
    for k in (0, 1, 2, 45):
        excess = law - later(first, P, k)
        truth = {
            "W": np.tensordot(visible, excess[:, None] * hidden, (0, 0)),
            "a": np.tensordot(excess, visible, 1),
            "b": excess @ hidden,
        }
        found = [em.GibbsChain(model, sampler).gradient_bias(rows, k)]
        assert all(x.hi - x.lo < 1e-9 for key in truth for x in np.array(found[0][key]).flat)
        for method in gradient_bias.METHODS:
            with suppress(em.UndecidedError):  # It does not apply, or floats will not do.
                found.append(chain_by(model, sampler, method.name, [FLOATS]).gradient_bias(rows, k))
        for bias, (key, true) in product(found, truth.items()):
            assert bias[key].shape == true.shape == getattr(model, key).shape
            assert all(meets(x, y) for x, y in zip(np.array(bias[key]).flat, true.flat, strict=True))


def test_the_bias_vanishes_after_more_steps_than_floats_can_follow():
    bias = em.GibbsChain(MODELS["small"]).gradient_bias([[0, 1]], 10**30)
    assert all(0 in entry and abs(entry) < 1e-9 for entry in bias["a"])


def test_half_steps_give_the_same_bias_and_distances():
    model, rows = standard(9, 9, scale=0.5), np.random.default_rng(0).integers(0, 2, (20, 9))
    v = np.array(list(product((0, 1), repeat=9)))
    W, a, b = (part.astype(float) for part in (model.W, model.a, model.b))
    joint = np.exp(v @ W @ v.T + (v @ a)[:, None] + v @ b)
    up, down, law = joint / joint.sum(1, keepdims=True), (joint / joint.sum(0)).T, joint.sum(1) / joint.sum()
    stepped = np.bincount(rows @ 2 ** np.arange(9)[::-1], minlength=512) / 20 @ up @ down @ up
    with em.limits(gigabytes=0.005):  # Too little for a kernel.
        found = em.GibbsChain(model).gradient_bias(rows, 2)["W"]
    assert np.array(found, float) == pytest.approx((v.T * (law - stepped @ down)) @ up @ v, abs=1e-12)
    chain = chain_by(model, method="matrix-free")
    assert float(chain.distance(2, data=rows)) == pytest.approx(abs(stepped - law @ up).sum() / 2, abs=1e-10)
    distances = layer_distances(model, range(1, 9))
    assert chain.mixing_time(0.01, [0] * 9) == 1 + sum(found[0] >= 0.01 for found in distances) < 9


def test_slow_modes_follow_data_without_a_kernel():
    model = em.RBM(np.full((7, 7), 1.8) + np.diag(np.arange(7)) / 50, [-6.3] * 7, [-6.3] * 7)
    rows = [[0] * 7] * 5 + [[1] * 7, [0, 1, 0, 0, 0, 0, 0]]
    unstored, stored = chain_by(model, method="matrix-free"), chain_by(model, method="squaring")
    exact, rough = stored.mixing_time(data=rows), unstored.mixing_time(data=rows)
    assert 1000 < rough.lo <= exact.lo <= rough.hi < 1.01 * rough.lo
    for ask in (lambda chain: chain.distance(900, data=rows), lambda chain: chain.timescales(1)[0]):
        assert ask(unstored).intersection(ask(chain_by(model))).has_digits(3) and ask(unstored).has_digits(3)
    for bracket, time in zip(unstored.timescales(4)[1:], chain_by(model).timescales(4)[1:], strict=True):
        assert bracket.lo <= time.lo <= time.hi <= bracket.hi < 10


def test_two_wells_of_a_layer_that_cannot_be_listed():
    rng = np.random.default_rng(0)
    W = 0.4 + rng.normal(0, 0.02, (40, 4))
    chain = em.GibbsChain(em.RBM(3 * W, -1.5 * W.sum(axis=1), -1.5 * W.sum(axis=0)))
    modes, (slowest, _) = chain.modes(), chain.timescales(2)
    assert {mode.states[0] for mode in modes} == {(0, 0, 0, 0), (1, 1, 1, 1)}
    assert all((mode.pictures[0].round() == mode.states[0][0]).all() for mode in modes)
    assert (
        slowest.is_bracket
        and slowest.lo < 1.5 / sum(mode.escape.midpoint() for mode in modes) < 3 * slowest.hi
    )
    assert len(repr(modes)) < 300 and "start=<784 values>" in repr(em.MixingTime(1, 1, start=(0,) * 784))
    assert chain.distance(0, data=[[0] * 40]) > 0.9
    for ask in (
        lambda: chain.hitting_time([[1] * 40], [0] * 40),
        lambda: chain.autocorrelation_time(sum),
        lambda: chain.gradient_bias([[0] * 40], 1),
        lambda: chain.mixing_time(start=[0] * 40),
    ):
        with pytest.raises(em.LimitError):
            ask()


def test_a_graphs_data_is_in_its_own_order_and_values():
    model = em.Ising([0.5, 0, -1], [(0, 1, 1), (1, 2, -0.5)])
    row, chance = [-1, 1, -1], model.log_probability([[-1, 1, -1]])[0].exp()
    for sampler in ("alternating", "glauber"):
        chain = em.GibbsChain(model, sampler)
        assert float(chain.distance(0, data=[row])) == pytest.approx(1 - float(chance))
        assert float(chain.distance(2, data=[row])) == pytest.approx(float(chain.distance(2, row)))


def test_a_sampler_that_cannot_reach_every_state():
    chain = em.GibbsChain(em.RBM([[0]], ["log(3)"]), em.Redraw(0))
    assert [chain.hitting_probability([target], (0, 0)) for target in ((1, 0), (1, 1))] == [1, 0]
    assert chain.hitting_time([(0, 0)], (1, 0)) == 4


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda chain: chain.hitting_time((1, 1), (0, 0)), em.InputError, "read as one state"),
        (lambda chain: chain.hitting_time([(1, 1)], None), em.InputError, "start"),
        (lambda chain: chain.distance(1, data=[[0, 1, 0]]), em.InputError, "3 columns"),
        (lambda chain: chain.gradient_bias([[0, 2]], 1), em.InputError, "0 or 1"),
        (lambda chain: chain.gradient_bias([[0, 1]], -1), em.InputError, "k must"),
        (lambda _: em.GibbsChain(SOFTMAX).distance(1, data=[[2, 2, 0]]), em.InputError, "hidden unit"),
        (lambda _: em.GibbsChain(SOFTMAX, "hidden").gradient_bias([[0]], 1), em.UndefinedError, "visible"),
        (lambda _: em.GibbsChain(em.DBM([[[1]]])).gradient_bias([[0]], 1), em.UndefinedError, "unroll"),
        (lambda _: em.GibbsChain(em.GaussianRBM([[0.5]])).modes(), em.UndefinedError, "continuous"),
        (lambda _: em.GibbsChain(standard(30, 30)).timescales(), em.LimitError, "timescales"),
        (lambda _: em.GibbsChain(standard(30, 30)).modes(), em.LimitError, "modes"),
    ],
)
def test_refusals_name_their_cause(ask, error, message):
    with pytest.raises(error, match=message):
        ask(em.GibbsChain(MODELS["small"]))


def test_a_chain_that_sticks_nowhere_has_one_mode():
    for chain in (em.GibbsChain(em.RBM([[0.1, 0.2], [0.3, 0]])), em.MarkovChain([[0.6, 0.4], [0.4, 0.6]])):
        assert [(mode.mass, mode.escape) for mode in chain.modes()] == [(1, 0)]
        assert len(chain.modes(2)) == 2


def test_a_modes_hidden_values_are_not_taken_for_visible_ones():
    chain = em.GibbsChain(em.RBM([[6, -5], [-4, 7]]))
    mode = chain.modes(2)[1]
    assert mode.layer == "hidden" and mode.states[0] in mode
    with pytest.raises(em.InputError, match="values of the hidden layer"):
        chain.hitting_time(mode.states, (0, 0))
