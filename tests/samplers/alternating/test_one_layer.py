"""The brackets from one listed layer, against brute force in balls on both layers."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from flint import acb_mat, arb, arb_mat
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision
from exactmix.samplers.alternating.one_layer import OneLayerBrackets, saddles
from exactmix.samplers.alternating.one_layer.brackets import OneLayer
from exactmix.samplers.alternating.one_layer.flips import BinaryCube, set_escape, set_mass

KINDS = ("plain", "strong", "rare", "wells", "weak", "sticky")


def drawn(kind, seed):
    rng = np.random.default_rng([KINDS.index(kind), seed])
    n, m = int(rng.integers(1, 7)), int(rng.integers(1, 5))
    scale = {"strong": rng.uniform(10, 40), "weak": 10 ** rng.uniform(-12, -1)}.get(kind, rng.uniform(0.5, 5))
    W, a, b = rng.normal(0, scale, (n, m)), rng.normal(0, 1, n), rng.normal(0, 1, m)
    if kind in ("wells", "strong"):
        a, b = a - W.sum(axis=1) / 2, b - W.sum(axis=0) / 2
    if kind == "rare":
        (a if rng.random() < 0.3 else b)[0] = -rng.uniform(150, 800)
    if kind == "sticky":
        # A pair of units that is almost never on, and then stays on.
        depth, hold = rng.uniform(150, 800), rng.uniform(2, 20)
        W[0, 0], a[0], b[0] = depth + hold, -depth, -depth
    return em.RBM(W, a, b)


class Oracle:
    """The hidden layer's kernel. Build it and use it inside `precision`."""

    def __init__(self, model):
        W, a, b = (np.vectorize(ball, otypes=[object])(part) for part in (model.W, model.a, model.b))
        self.hidden = np.array(list(product((0, 1), repeat=model.m)), dtype=object)
        visible = np.array(list(product((0, 1), repeat=model.n)), dtype=object)
        joint = np.exp(visible @ W @ self.hidden.T + (visible @ a)[:, None] + self.hidden @ b)
        self.joint = joint / joint.sum()
        self.law = self.joint.sum(axis=0)
        self.given = self.joint / self.joint.sum(axis=1, keepdims=True)
        self.flows = self.joint.T @ self.given

    def flip(self, state, j):
        return sum(flow for other, flow in enumerate(self.flows[state]) if (other ^ state) >> j & 1)

    def face(self, corner, j, k):
        four = self.joint[:, [corner, corner | 1 << j, corner | 1 << k, corner | 1 << j | 1 << k]]
        return (four[:, 0] * four[:, 3] / four.sum(axis=1)).sum()

    def timescales(self):
        roots = np.sqrt(self.law)
        symmetric = acb_mat((self.flows / np.outer(roots, roots)).tolist())
        values = sorted((value.real.mid() for value in symmetric.eig(algorithm="approx")), reverse=True)
        return [1 / (1 - value) for value in values[1:]]

    def distance(self, t):
        """Of the joint chain, from the worst visible state."""
        laws, power = arb_mat(self.given.tolist()), arb_mat((self.flows / self.law[:, None]).tolist())
        for bit in reversed(f"{t - 1:b}"):
            laws, power = laws * power if bit == "1" else laws, power * power
        laws = np.array(laws.tolist(), dtype=object)
        return max((total / 2 for total in np.abs(laws - self.law).sum(axis=1)), key=arb.mid)


def contains(enclosure, value):
    exact = em.Enclosure.from_ball(value)
    return enclosure.lo <= exact.hi and exact.lo <= enclosure.hi


@pytest.mark.parametrize("kind", KINDS)
def test_masses_flows_and_faces_are_bounded(kind):
    for seed in range(8):
        model = drawn(kind, seed)
        flips = OneLayer(BinaryCube(model.layers)).flips
        with precision(200):
            oracle = Oracle(model)
            for state, j in product(range(2**model.m), range(model.m)):
                assert abs(oracle.law[state].log() - flips.cube.log_mass[state]) < flips.cube.slack
                assert flips.log_low[j, state] < oracle.flip(state, j).log() < flips.log_high[j, state]
            for j, k in combinations(range(model.m), 2):
                assert oracle.face(0, j, k).log() < flips.log_faces(np.array([0]), j, k)[0]


def test_flows_of_a_wide_layer_are_sharp():
    """With 300 equal units, the field on a hidden unit is a multiple of a binomial."""
    n, weight, bias = 300, Fraction(1, 3), -60
    flips = OneLayer(BinaryCube(em.RBM([[weight]] * n, [0] * n, [bias]).layers)).flips
    with precision(200):
        terms = [(arb(n).bin(k), (ball(weight) * k + bias).exp()) for k in range(n + 1)]
        flow = sum(ways * odds / (1 + odds) for ways, odds in terms) / sum(w * (1 + o) for w, o in terms)
        assert flips.log_low[0, 0] < flow.log() < flips.log_high[0, 0] < flips.log_low[0, 0] + 1e-5


@pytest.mark.parametrize("kind", KINDS)
def test_brackets_contain_the_exact_answers(kind):
    """A core of 2 or 5 states makes the bounds on the states outside it count."""
    for seed in range(40):
        model = drawn(kind, seed)
        found = OneLayer(BinaryCube(model.layers), core_states=(2, 5, 2048)[seed % 3])
        eps = (Fraction(1, 4), Fraction(1, 10**30), Fraction(1, 100), Fraction(9, 10))[seed % 4]
        lo, hi = found.mixing_time(em.Enclosure.point(eps))
        with precision(300 + 3 * (hi or 1 << 1200).bit_length()):
            oracle = Oracle(model)
            assert lo == 1 or oracle.distance(lo - 1) > ball(eps)
            assert hi is None or oracle.distance(hi) < ball(eps)
            assert all(contains(found.distance(t), oracle.distance(t)) for t in (1, lo))
            times = oracle.timescales()
            assert contains(found.gap(), 1 / times[0])
            for (floor, ceiling), time in zip(found.timescales(), times, strict=False):
                assert floor <= time + 1e-50 and (ceiling is None or time < ceiling)


@pytest.mark.parametrize("kind", KINDS)
def test_a_set_has_its_mass_and_its_escape_probability(kind):
    for seed in range(8):
        model = drawn(kind, seed)
        members = np.random.default_rng(seed).random(2**model.m) < 0.5
        members[:2] = seed % 2, 1 - seed % 2
        flips = OneLayer(BinaryCube(model.layers)).flips
        with precision(200):
            oracle = Oracle(model)
            mass = oracle.law[members].sum()
            assert contains(set_mass(flips, members), mass)
            assert contains(set_escape(flips, members), oracle.flows[members][:, ~members].sum() / mass)


def test_one_listed_unit_has_a_sharp_gap():
    """With m = 1 the flips are the whole kernel."""
    model = drawn("plain", 0)
    model = em.RBM(model.W[:, :1], model.a, model.b[:1])
    assert OneLayer(BinaryCube(model.layers)).gap().has_digits(4)


def test_an_absurdly_rare_state_does_not_cost_the_distance_its_bracket():
    model = em.RBM([[1, 1], [1, -1], [0, 2]], [0, 0, 0], [-(10**6), 0])
    assert (
        OneLayer(BinaryCube(model.layers)).distance(3).intersection(em.GibbsChain(model).distance(3)).hi < 1
    )


def test_a_vanishing_mass_or_escape_has_no_negative_end():
    flips = OneLayer(BinaryCube(em.RBM([[1], [2]], [0, 0], [-(10**6)]).layers)).flips
    assert set_escape(flips, np.array([True, False])).lo == 0 == set_mass(flips, np.array([False, True])).lo


def within(chain, *arithmetics):
    """As if the limits allowed no dearer arithmetic."""
    return chain.forced(arithmetics=arithmetics)


def test_a_time_too_long_for_the_stored_kernel_is_still_bounded_above():
    W = np.array([[90, 91], [92, 94], [95, 99]])
    chain = em.GibbsChain(em.RBM(W, -W.sum(axis=1) / 2, -W.sum(axis=0) / 2))
    found = within(chain, FLOATS, Balls(192)).mixing_time()
    assert found.lo <= int(chain.mixing_time()) <= found.hi < 1000 * found.lo


def test_a_guessed_start_does_not_displace_a_measured_one():
    W = [[22, -11, -33], [16, 24, 13], [-64, -38, 15]]
    chain = em.GibbsChain(em.RBM(W, [18, -33.5, 48.5], [19, 12.5, -4.5]))
    found = within(chain, FLOATS).mixing_time()
    assert found.lo < found.hi and chain.distance(found.lo - 1, found.start, digits=12) > Fraction(1, 4)


def widths(model):
    """The ratio of the two ends of the gap, and that of τ, within the default limits."""
    chain = em.GibbsChain(model)
    gap, time = chain.spectral_gap(), chain.mixing_time()
    assert gap.is_bracket and time.lo < time.hi
    return gap.hi / gap.lo, time.hi / time.lo


def test_the_brackets_of_a_model_of_digits_are_narrow():
    fitted = BernoulliRBM(8, learning_rate=0.1, n_iter=20, random_state=0).fit(load_digits().data >= 8)
    of_gap, of_time = widths(em.load(fitted))
    assert of_gap < 1.2 and of_time < 20


def test_the_brackets_of_a_model_of_mnist_are_narrow(public_data):
    of_gap, of_time = widths(em.load(public_data / "pylearn2_mnistvh.mat"))
    assert of_gap < 1.5 and of_time < 10


def test_the_slow_start_leads_into_the_well_although_the_well_seldom_draws_it():
    """Given h = 1 each visible unit is likelier off, yet from all zeros the chain mixes in a step."""
    biases = [Fraction(-4) + Fraction(i, 10**12) for i in range(60)]
    assert em.GibbsChain(em.RBM([["19/5"]] * 60, biases, [-40])).mixing_time().start == (1,) * 60


@pytest.mark.parametrize("kind", ["strong", "wells", "sticky"])
def test_a_named_start_has_not_mixed_before_the_lower_end(kind):
    named = 0
    for seed in range(15):
        chain = em.GibbsChain(drawn(kind, seed))
        if OneLayerBrackets.fits(chain.model.layers):
            time = chain.forced("one layer").mixing_time()
            if time.start is not None:
                named += time.lo > 1
                assert chain.distance(time.lo - 1, time.start) >= Fraction(1, 4)
    assert named


def near_twins(weight, visible_bias, hidden_bias):
    """A 40 × 1 model, and its gap as if its units were twins, which changes that by under 1e-8 of itself."""
    biases = [visible_bias + Fraction(i, 10**12) for i in range(40)]
    with precision(200):
        off = [arb(40).bin(k) * arb(visible_bias * k).exp() for k in range(41)]
        on = [mass * arb(weight * k + hidden_bias).exp() for k, mass in enumerate(off)]
        flow = sum(x * y / (x + y) for x, y in zip(off, on, strict=True))
        gap = flow * (1 / sum(off) + 1 / sum(on))
    return em.RBM([[weight]] * 40, biases, [hidden_bias]), em.Enclosure.from_ball(gap)


@pytest.mark.parametrize("scale", [1, 2, 8])
@pytest.mark.parametrize(("visible", "hidden"), [(-21, -1460), (-30, -400), (-30, -420)])
def test_deep_and_rare_wells_have_narrow_brackets(scale, visible, hidden):
    """At scale 1, the first two gaps are 9.36e-29 and 4.36e-122. At scale 8 no float holds the last two."""
    model, truth = near_twins(40 * scale, visible * scale, hidden * scale)
    chain = em.GibbsChain(model)
    gap, time = chain.spectral_gap(), chain.mixing_time()
    assert gap.lo < truth.lo and truth.hi < gap.hi < gap.lo * Fraction(11, 10)
    assert time.hi < 4 * time.lo and chain.timescales(1)[0].has_digits(1)


def test_strong_weights_on_several_listed_units_have_narrow_brackets():
    W = np.random.default_rng(0).normal(0, 40, (40, 4))
    of_gap, of_time = widths(em.RBM(W, -W.sum(axis=1) / 2, -W.sum(axis=0) / 2))
    assert of_gap < 3 and of_time < 10


@pytest.mark.parametrize("values", [3, 1024])
def test_flows_from_any_point_of_an_edge_are_bounded(values, monkeypatch):
    """Each way alone, at the saddle and far from it, with few values kept and with too few nodes."""
    monkeypatch.setattr(saddles, "_VALUES", values)
    monkeypatch.setattr(saddles, "_MOST_PHASES", 30 * values)
    sharp, state = np.zeros(2), np.array([0])
    for seed in range(30):
        rng = np.random.default_rng(seed)
        W = rng.normal(0, scale := rng.choice([1e-9, 1, 10, 60, 400]), (5, 2))
        a, b = (rng.normal(0, scale, len(sums)) - sums / 2 for sums in (W.sum(axis=1), W.sum(axis=0)))
        cube = BinaryCube((model := em.RBM(W, a, b - (seed % 4 == 0) * 700)).layers)
        with precision(200):
            truth = float(Oracle(model).flip(0, 1).log())
        for t in (saddles._saddles(cube, 1, state), np.array([rng.choice([2.0**-29, 0.25, 1 - 2.0**-12])])):
            found = np.hstack([way(cube, 1, state, t) for way in (saddles._by_integral, saddles._by_list)])
            assert (found[0] - 3 * cube.slack < truth).all() and (truth < found[1] + 3 * cube.slack).all()
            sharp += found[1] - found[0] < 0.02
    assert sharp.min() >= 10
