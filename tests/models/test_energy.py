"""Entropy, heat capacity and KL, by every summation, against a list of all the states in balls."""

import itertools
import math

import numpy as np
import pytest
from flint import arb

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision
from exactmix.models.partition import blocked
from exactmix.models.partition.energy import FloatMixer
from exactmix.models.partition.enumeration import Listing, close_divergence


def logs_of(model):
    """The log probability of each state of positive weight, by its digits."""
    factors, logs = list(model.factors()), {}
    for state in itertools.product(*map(range, model.space.sizes)):
        entries = [(each, tuple(state[unit] for unit in each.units)) for each in factors]
        if all(each.allowed is None or each.allowed[at] for each, at in entries):
            logs[state] = sum((ball(each.log_weights[at]) for each, at in entries), arb(0))
    log_z = sum(log.exp() for log in logs.values()).log()
    return {state: log - log_z for state, log in logs.items()}


def truths(model, other):
    with precision(1000):
        p, q = logs_of(model), logs_of(other)
        entropy = -sum(log.exp() * log for log in p.values())
        variance = sum(log.exp() * (log + entropy) * (log + entropy) for log in p.values())
        return entropy, variance, sum(log.exp() * (log - q[state]) for state, log in p.items())


def meets(found, truth):
    with precision(1000):
        return found.ball().overlaps(truth)


def rbm(rng, scale, n=4, m=3):
    return em.RBM(*(rng.normal(0, scale, shape) for shape in ((n, m), n, m)), offset=rng.normal())


def softmax(rng, scale, n=2, m=4):
    return em.SoftmaxRBM(*(rng.normal(0, scale, shape) for shape in ((3, n, m), (3, n), m)))


def twins(rng, scale):
    w, u = rng.normal(0, scale, 2)
    return em.RBM([[w, u, w]] * 3 + [[-w, -u, -w]], a=[u, u, u, -u], b=[w, 1, w])


def dbm(rng, scale):
    return em.DBM([rng.normal(0, scale, shape) for shape in ((2, 1), (1, 2), (2, 2))])


def ising(rng, scale, edges=((0, 1), (2, 1), (2, 3), (0, 3), (5, 4))):
    return em.Ising(rng.normal(0, scale, 7), [(i, j, rng.normal(0, scale)) for i, j in edges])


def triangles(rng, scale):
    return ising(rng, scale, [(0, 2), (2, 4), (4, 0), (6, 1), (1, 3)])


def ragged(rng, scale):
    def table(*shape):
        return np.exp(rng.normal(0, min(scale, 100), shape))

    return em.MRF([3, 1, 2, 4], [([3, 0, 2], table(4, 3, 2)), ([1, 3], table(1, 4)), ([1], [2]), ([], 3)])


def hard_core(rng, scale):
    return em.HardCore("cycle(7)", math.exp(rng.normal(0, min(scale, 10))))


def potts(rng, scale):
    return em.Potts("complete(4)", 3, rng.normal(0, scale))


def flipped(rng, scale):
    signs, w = [1, -1, 1, 1, -1, 1, 1], rng.normal(0, scale)
    edges = [(i, j, w * signs[i] * signs[j]) for i, j in itertools.combinations(range(7), 2)]
    return em.Ising([sign * scale for sign in signs], edges)


CASES = [
    (rbm, twins, "enumeration"),
    (twins, rbm, "enumeration"),
    (lambda *given: rbm(*given, 2, 5), lambda *given: rbm(*given, 2, 5), "enumeration"),
    (softmax, softmax, "enumeration"),
    (lambda *given: softmax(*given, 3, 2), lambda *given: softmax(*given, 3, 2), "enumeration"),
    (dbm, rbm, "elimination"),
    (dbm, dbm, "enumeration"),
    (ising, ising, "enumeration"),
    (ising, triangles, "elimination"),
    (ragged, ragged, "elimination"),
    (hard_core, triangles, "elimination"),
    (hard_core, rbm, "listing"),
    (potts, lambda *_: em.Potts("path(4)", 4, 1), "tallies"),
    (flipped, triangles, "tallies"),
]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e4])
@pytest.mark.parametrize(("first", "second", "method"), CASES)
def test_every_summation_encloses_the_truth(first, second, method, scale):
    rng = np.random.default_rng(1)
    model, other = first(rng, scale), second(rng, scale)
    wanted = truths(model, other)
    if method == "listing":  # It is not offered where elimination is so quick.
        factors = list(model.factors())
        method = Listing(model.space.sizes, factors, model.space.restricted(factors).support)
    for arithmetic in (FLOATS, Balls(128)):
        forced = model.forced(method, arithmetics=[arithmetic])
        for found, truth in zip(
            (forced.entropy(), forced.energy_variance(), forced.kl(other)), wanted, strict=True
        ):
            assert meets(found, truth)
            assert scale != 1 or found.has_digits(9)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("tilt", [1e-6, 0.1, 0.9])
def test_the_worst_tilt_of_a_coin_is_covered_on_both_sides(tilt, sign):
    """The true law has the coin's two masses exchanged, so that they err by e^tilt and by e^−tilt."""
    mixer = FloatMixer()
    with precision(128):
        found = mixer.mixed(np.array([tilt, 0.0]), np.array([0.0, sign]))
        mean, variance = mixer.enclosed(*map(float, found), log_error=tilt)
        heads = 1 / (1 + arb(-tilt).exp())
        assert mean.contains(sign * heads) and variance.contains(heads * (1 - heads))


class Scales:
    """Draws whole multiples of a few scales, so that a model has zeros, ties and terms that cancel."""

    def __init__(self, scales):
        self.scales, self.rng = scales, np.random.default_rng(3)

    def normal(self, _mean=0, _scale=1, shape=None):
        return self.rng.integers(-2, 3, shape) * self.rng.choice(self.scales, shape)


def with_zeros(rng, scale):
    def table(*shape):
        weights = np.exp(rng.normal(0, scale, shape).clip(-700, 60))
        weights.flat[1] = 0
        return weights

    return em.MRF([3, 1, 2, 4], [([3, 0, 2], table(4, 3, 2)), ([1, 3], table(1, 4)), ([2, 0], table(2, 3))])


@pytest.mark.parametrize("scales", [(1e-320, 1), (0.1, 372.3), (1e-8, 0.1, 1e9 / 3)])
@pytest.mark.parametrize(
    ("draw", "method"),
    [
        (rbm, "enumeration"),
        (softmax, "enumeration"),
        (twins, "enumeration"),
        (triangles, "elimination"),
        (with_zeros, "elimination"),
    ],
)
def test_floats_enclose_the_truth_at_mixed_scales_and_in_many_tiles(draw, method, scales, monkeypatch):
    monkeypatch.setattr(blocked, "_COLUMNS", 2)
    monkeypatch.setattr(blocked, "_TILE", 2)
    rng = Scales(scales)
    model, other = draw(rng, 1), draw(rng, 1)
    forced, wanted = model.forced(method, arithmetics=[FLOATS]), truths(model, other)
    assert all(map(meets, (forced.entropy(), forced.energy_variance(), forced.kl(other)), wanted))
    if method == "enumeration":
        other = model.replace(W=model.W + 1)
        with precision(128):
            assert close_divergence(model.layers, other.layers).overlaps(truths(model, other)[2])


def test_large_models_of_independent_parts_have_their_closed_forms():
    """Each hidden unit has its own visible ones, so the answers are sums over small models."""
    rng = np.random.default_rng(0)
    parts, others = ([em.RBM(rng.normal(0, 1, (3, 1))) for _ in range(18)] for _ in range(2))
    model, other = (
        em.RBM(np.kron(np.eye(18), np.ones((3, 1))) * np.vstack([part.W for part in each]).astype(float))
        for each in (parts, others)
    )
    model = model.forced("enumeration", arithmetics=[FLOATS])
    with precision(1000):
        wanted = np.sum([truths(*pair) for pair in zip(parts, others, strict=True)], axis=0)
    for found, truth in zip((model.entropy(), model.energy_variance(), model.kl(other)), wanted, strict=True):
        assert meets(found, truth) and found.has_digits(9)


@pytest.mark.parametrize("draw", [rbm, softmax, twins, lambda *given: softmax(*given, 3, 2)])
@pytest.mark.parametrize(("scale", "change"), [(1, 1e-3), (1, 3), (300, 1e-2), (1e-9, 1e-9), (30, 1e-7)])
def test_the_divergence_of_close_layers_has_an_error_that_does_not_grow_with_the_weights(draw, scale, change):
    rng = np.random.default_rng(2)
    model = draw(rng, scale)
    other = model.replace(W=model.W.astype(float) + rng.normal(0, change, model.W.shape))
    with precision(128):
        found = close_divergence(model.layers, other.layers)
    assert found.overlaps(truths(model, other)[2])
    assert found.rad() < 1e-13 + 1e-11 * change + 1e-9 * found.mid()


def test_a_long_path_of_spins_has_independent_edges():
    model = em.Ising.from_graph("path(1001)", 0.5).forced("elimination", arithmetics=[FLOATS])
    assert model.energy_variance() == pytest.approx(1000 * (0.5 / math.cosh(0.5)) ** 2, rel=1e-9)


@pytest.mark.parametrize("draw", [potts, flipped])
def test_tallies_give_the_moments_that_elimination_does(draw):
    model = draw(np.random.default_rng(0), 0.3)
    found, wanted = (model.forced(method).moments() for method in ("tallies", "elimination"))
    for key in ("vertices", "edges"):
        assert np.array(found[key], float) == pytest.approx(np.array(wanted[key], float))


def test_zeros_are_exact():
    spins = em.Ising([1, -2, 0], [(0, 1, 0.3), (1, 2, -1)])
    assert spins.kl(spins.to_boltzmann().model) == 0
    assert em.Colouring("cycle(5)", 3).energy_variance() == 0
    frozen = em.MRF([2, 2], [([0, 1], [[0, 3], [0, 0]]), ([0], [2, 5])])
    assert frozen.entropy() == frozen.energy_variance() == 0


def test_large_close_models_are_told_apart_in_floats():
    W = np.random.default_rng(0).normal(0, 1, (300, 12))
    model = em.RBM(W).forced("enumeration", arithmetics=[FLOATS])
    assert model.kl(em.RBM(W * 1.001)).has_digits(7)


def test_close_models_get_their_digits():
    divergence = em.Ising([0]).kl(em.Ising(["1e-20"]))
    assert divergence.has_digits(9) and divergence == pytest.approx(5e-41, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("wide", "narrow", "ratio"),
    [
        (em.RBM([[0]]), em.HardCore("path(2)", 1), 4 / 3),
        (em.Potts("path(2)", 4, 0), em.Potts("path(2)", 3, 0), 16 / 9),
        (em.Colouring("path(3)", 3), em.Colouring("cycle(3)", 3), 2),
    ],
)
def test_a_divergence_is_finite_only_into_a_larger_support(wide, narrow, ratio):
    assert narrow.kl(wide) == pytest.approx(math.log(ratio))
    with pytest.raises(em.UndefinedError, match="infinite"):
        wide.kl(narrow)


def test_a_constraint_that_others_imply_is_no_cause_of_infinity():
    assert em.Colouring("path(4)", 2).kl(em.Colouring("cycle(4)", 2)) == 0


@pytest.mark.parametrize("other", [em.RBM([[1, 2]]), em.GaussianRBM([[0.5]]), [[1]]])
def test_kl_refuses_what_is_not_a_law_on_the_same_units(other):
    with pytest.raises(em.InputError, match="kl "):
        em.RBM([[1]]).kl(other)
