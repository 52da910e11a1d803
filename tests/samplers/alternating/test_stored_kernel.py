"""Each arithmetic and each shortcut, against plain squaring in balls."""

from itertools import islice, product

import numpy as np
import pytest
from joint_oracle import standard

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.markov.mixing.slow_modes import SlowModes
from exactmix.markov.mixing.stored import Squaring
from exactmix.markov.spectrum.balls import dirichlet_gap
from exactmix.papers.tosh2016.families import two_block_weights
from exactmix.samplers.alternating.joint import Joint

BALLS = Balls(400)


def perturbed(n, m, r):
    W = np.array(two_block_weights(n, m, r), dtype=float)
    return em.RBM(W * np.random.default_rng(0).uniform(0.99, 1.01, W.shape))


def several_wells(n, m):
    W = np.random.default_rng(1).normal(0, 12, (n, m)) + 50 * np.eye(n, m)
    return em.RBM(W, -W.sum(1) / 2, -W.sum(0) / 2)


MODELS = {
    "mild": standard(4, 3),
    "wide": standard(3, 5, scale=6),
    "underflowing": standard(3, 3, scale=500),
    "huge weights": em.RBM([["1e9", 0.3], ["-1000000000.1", 1]], ["-5e8", "5e8"], [0.1, 0.2]),
    "slow": perturbed(4, 4, 5),
    "twins": em.theorem_15_rbm(30, 20, T=3),
    "softmax": em.SoftmaxRBM(np.random.default_rng(1).normal(0, 3, (3, 2, 2))),
}


def forced(model, *arithmetics, methods=()):
    return em.GibbsChain(model).forced(*methods, arithmetics=arithmetics)


def starts_of(model):
    """Every start of a small model, and a few of a large one."""
    starts = product(range(getattr(model, "K", 2)), repeat=model.n)
    return [None, *islice(starts, 16)]


def assert_within(floats, balls):
    for wide, narrow in zip(floats, balls, strict=True):
        assert wide.lo <= narrow.lo and narrow.hi <= wide.hi


@pytest.mark.parametrize("name", MODELS)
def test_float_tables_enclose_balls(name):
    def tables(arithmetic):
        joint = Joint(MODELS[name].layers.lumped, arithmetic)
        rows = np.arange(joint.rows)
        found = (joint.given_row(rows), joint.given_column(rows), joint.law(), joint.row_law())
        return [table.enclosures() for table in (*found, joint.round_trip(), joint.symmetric_round_trip())]

    with BALLS.active():
        for floats, balls in zip(tables(FLOATS), tables(BALLS), strict=True):
            assert_within(floats, balls)


@pytest.mark.parametrize("method", ["squaring", "symmetric squaring"])
@pytest.mark.parametrize("name", MODELS)
def test_float_distances_enclose_balls(name, method):
    floats, balls = (
        forced(MODELS[name], FLOATS, methods=[method]),
        forced(MODELS[name], BALLS),
    )
    if method != "squaring" and name == "underflowing":
        with pytest.raises(em.UndecidedError, match="too rare"):
            floats.distance(1)
        return
    for t, start in product((1, 2, 7, 10**4, 10**8, 10**15), starts_of(MODELS[name])[::3]):
        wide = floats.distance(t, start)
        assert_within([wide], [balls.distance(t, start)])
        assert wide.hi - wide.lo < 1e-12 * t**0.5


@pytest.mark.parametrize("model", [standard(4, 4), perturbed(4, 4, 9), perturbed(4, 2, 30)])
def test_the_float_spectrum_encloses_balls(model):
    floats, truth = forced(model, FLOATS).spectral_gap(), forced(model, BALLS).spectral_gap(digits=40)
    with BALLS.active():
        dirichlet = dirichlet_gap(em.GibbsChain(model).transition.isospectral.symmetric_form(), 10)
    assert_within([floats, dirichlet], [truth, truth])
    assert dirichlet.has_digits(9) and em.GibbsChain(model).spectral_gap().has_digits(9)


@pytest.mark.parametrize("model", [perturbed(4, 4, 20), perturbed(4, 6, 12), several_wells(5, 5)])
def test_slow_modes_agree_with_squaring(model):
    squares, modes = forced(model, BALLS), forced(model, BALLS, methods=["slow modes"])
    tau = int(em.GibbsChain(model).mixing_time())
    for t, start in product((tau // 2, tau), starts_of(model)[::4]):
        found, truth = modes.distance(t, start), squares.distance(t, start)
        assert found.lo <= truth.hi and truth.lo <= found.hi and found.hi - found.lo < 1e-30
    assert int(forced(model, methods=["slow modes", "squaring"]).mixing_time()) == tau


@pytest.mark.parametrize(
    ("model", "digits"),
    [
        (standard(3, 4), 9),
        (perturbed(4, 4, 3), 9),
        (perturbed(4, 4, 6), 9),
        (perturbed(4, 4, 15), None),
        (em.theorem_15_rbm(60, 60, r=0.1), 9),
        (em.RBM(np.diag([20, 20.001]), [-10, "-10.0005"], [-10, "-10.0005"]), 9),
    ],
)
def test_temples_bound_encloses_balls(model, digits):
    found = forced(model, FLOATS, methods=["Temple"]).spectral_gap()
    assert_within([found], [forced(model, BALLS).spectral_gap(digits=30)])
    assert digits is None or found.has_digits(digits)


def test_temples_bound_is_narrow_for_a_repeated_mode():
    twice = em.RBM(np.diag([20, 20]), [-10, -10], [-10, -10])
    found = forced(twice, FLOATS, methods=["Temple"]).spectral_gap()
    assert_within([found], [forced(twice, BALLS).spectral_gap(digits=30)])
    assert found.has_digits(9)


@pytest.mark.parametrize("name", MODELS)
def test_screening_bounds_every_state_from_above(name):
    kernel = em.GibbsChain(MODELS[name]).transition.isospectral
    for t in (3, 7, 1025):
        highs = Squaring().powers(kernel, FLOATS, t).screen(t).hi
        with BALLS.active():
            assert (Squaring().powers(kernel, BALLS, t).distances(t).lo <= highs).all()


def test_slow_modes_stay_true_at_times_they_were_not_built_for():
    kernel = em.GibbsChain(perturbed(4, 4, 3)).transition.isospectral
    with BALLS.active():
        modes, squares = SlowModes().powers(kernel, BALLS, 10**6), Squaring().powers(kernel, BALLS, 1)
        for t in (0, 1, 3, 10, 40):
            wide, narrow = modes.distances(t), squares.distances(t)
            assert (wide.lo <= narrow.lo).all() and (narrow.hi <= wide.hi).all()


def test_a_slow_chain_without_twins_gets_its_exact_time():
    chain = em.GibbsChain(perturbed(8, 8, 4))
    # Two wells, so d(t) is the larger well's mass times exp(−gap·t).
    heavier = max(map(float, chain.marginal("visible")))
    rate = int(chain.mixing_time()) * chain.spectral_gap().lo
    assert float(rate) == pytest.approx(np.log(4 * heavier), rel=1e-4)


# The gap of "huge weights" is below the range in which enclosures hold digits.
@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"huge weights"}))
def test_the_gap_by_elimination_is_the_gap(name):
    eliminated, inverted = (
        forced(MODELS[name], BALLS, methods=[method]).spectral_gap(digits=15)
        for method in ("elimination", "top eigenvalue")
    )
    assert eliminated.has_digits(14) and inverted.has_digits(14)
    assert eliminated.lo <= inverted.hi and inverted.lo <= eliminated.hi


def test_slow_modes_give_way_once_they_too_have_died():
    with pytest.raises(em.UndecidedError, match="have died"):
        forced(MODELS["mild"], BALLS, methods=["slow modes"]).distance(10_000)
    found = em.GibbsChain(em.RBM(np.full((100, 100), "1/1000"))).distance(10_000)
    assert found.has_digits(9) and found.hi < 1e-300
