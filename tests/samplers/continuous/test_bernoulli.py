"""The Gaussian-Bernoulli RBM, against quadrature of its weight over one or two visible units."""

import math
import pickle
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from flint import acb, arb, arb_mat
from scipy.special import expit, logsumexp, softmax

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.eigenvalues import top_eigenvalue
from exactmix.certified.exact import ball
from exactmix.certified.parse import exact_array
from exactmix.certified.precision import precision
from exactmix.certified.tables import each
from exactmix.engine import Force
from exactmix.samplers.alternating.one_layer import gaussian
from exactmix.samplers.alternating.one_layer.gaussian import GaussianCube, log_mean_bounds
from exactmix.samplers.continuous.bernoulli import NormFacts

Model = em.GaussianBernoulliRBM
SEEDS = range(12)


class Quadrature:
    """The joint law on a grid of v. The trapezoid rule is right to about 1e-12 here."""

    def __init__(self, model, like=None):
        self.model = model
        self.W, self.a, self.b, self.sigma = (model.arrays()[name] for name in model.parameters)
        self.h = np.array(list(product((0.0, 1.0), repeat=model.m)))
        means = self.a + self.h @ self.W.T
        steps = self.sigma * np.minimum(0.5, 0.6 / np.abs(self.W / self.sigma[:, None]).max(axis=1).clip(0.1))
        axes = list(map(np.arange, means.min(0) - 9 * self.sigma, means.max(0) + 9 * self.sigma, steps))
        self.v = like.v if like else np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, model.n)
        self.log_cell = like.log_cell if like else np.log(steps).sum()
        self.logs = self.log_weights(self.v)
        self.log_z = logsumexp(self.logs) + self.log_cell
        self.joint = np.exp(self.logs - self.log_z + self.log_cell)
        self.law = self.joint.sum(axis=0)
        self.kernel = (self.joint / self.law).T @ self.given(self.v)

    def log_weights(self, v):
        own = -((v - self.a) ** 2 / (2 * self.sigma**2)).sum(axis=1)
        return own[:, None] + (v / self.sigma**2 @ self.W + self.b) @ self.h.T

    def given(self, v):
        return softmax(self.log_weights(v), axis=1)

    @property
    def eigenvalues(self):
        roots = np.sqrt(self.law)
        return np.linalg.eigvalsh(roots[:, None] * self.kernel / roots)[::-1]

    def distances(self, t, starts):
        laws = self.given(starts) @ np.linalg.matrix_power(self.kernel, t - 1)
        return np.abs(laws - self.law).sum(axis=1) / 2

    def worst(self, t):
        angles = np.linspace(0.001, 2 * np.pi, 720)
        far = 1e5 * np.column_stack([np.cos(angles), np.sin(angles)])[:, : self.model.n]
        return self.distances(t, np.vstack([far, self.v[::7]])).max()


@cache
def drawn(seed):
    """Weak and strong weights in turn. The biases keep each hidden unit in doubt."""
    rng = np.random.default_rng(seed)
    n, m = 1 + seed % 2, (1, 2, 3, 2, 4)[seed % 5]
    sigma, a = rng.uniform(0.4, 2, n).round(2), rng.normal(size=n).round(2)
    W = (rng.normal(size=(n, m)) * sigma[:, None] * (0.3, 0.7, 2)[seed % 3]).round(3)
    b = rng.normal(size=m) - (a + W.sum(axis=1) / 2) / sigma**2 @ W
    return Quadrature(Model(W, a, b.round(2), sigma))


def close(found, expected):
    return np.allclose(np.array(found, float), expected, rtol=1e-9, atol=1e-10)


def inside(found, value):
    return found.lo - 1e-10 <= value <= found.hi + 1e-10


def chain_by(model, *methods):
    chain = em.GibbsChain(model)
    chain.continuous.force = Force(methods)
    return chain


@pytest.mark.parametrize("seed", SEEDS)
def test_the_sums_agree_with_quadrature(seed):
    truth = drawn(seed)
    model = truth.model.forced(arithmetics=[FLOATS]) if seed % 4 < 2 else truth.model
    rows, moments = truth.v[:: len(truth.v) // 5], model.moments()
    densities = logsumexp(truth.log_weights(rows), axis=1) - truth.log_z
    mean = (truth.joint * truth.logs).sum()
    assert close(model.log_partition(), truth.log_z)
    assert close(model.log_probability(rows), densities)
    assert close(model.mean_log_likelihood(rows.tolist()), densities.mean())
    assert close(moments["v"], truth.joint.sum(axis=1) @ truth.v)
    assert close(moments["h"], truth.law @ truth.h)
    assert close(moments["vh"], truth.v.T @ truth.joint @ truth.h)
    assert close(model.unit_marginals()["visible"], truth.joint.sum(axis=1) @ truth.v)
    assert close(model.entropy(), truth.log_z - mean)
    assert close(model.energy_variance(), (truth.joint * (truth.logs - mean) ** 2).sum())
    assert close(model.tempered(1.1).log_partition(), logsumexp(1.1 * truth.logs) + truth.log_cell)

    other = model.replace(W=model.W / 2, a=model.a + 1, b=-model.b, sigma=model.sigma * Fraction(5, 4))
    excess = truth.logs - truth.log_z - Quadrature(other, truth).logs + Quadrature(other).log_z
    assert close(model.kl(other), (truth.joint * excess).sum())
    assert model.kl(truth.model) == 0


class InBalls:
    """The law of h, and of v given it, straight from the weight. Use it inside `precision`."""

    def __init__(self, model):
        self.W, self.a, self.b, self.sigma = (each(ball, getattr(model, name)) for name in model.parameters)
        self.h = np.array(list(product((0, 1), repeat=model.m)), dtype=object)
        self.means = self.a + self.h @ self.W.T
        self.logs = self.h @ self.b + (self.means * self.means - self.a * self.a) @ (0.5 / self.sigma**2)
        self.law = each(arb.exp, self.logs - log_sum(self.logs))
        self.log_z = log_sum(self.logs) + each(arb.log, self.sigma * (2 * arb.pi()).sqrt()).sum()

    def log_weights(self, v):
        away = each(ball, exact_array(v, "v", 1, is_bounded=False)) - self.means
        return self.logs - (away * away) @ (0.5 / self.sigma**2)

    def variance(self, values):
        away = values - self.law @ values
        return self.law @ (away * away)


def log_sum(logs):
    top = max(log.mid() for log in logs)
    return top + each(arb.exp, logs - top).sum().log()


def meets(found, truth):
    return found.ball().overlaps(truth)


EXTREME = [
    Model([[30, -30, 1e-9], [1e-200, 2, 5]], [1e3, -7], [-800, 3e4, 0], [1, 0.3]),
    Model([[1e-9, 2e-9]], [1e6], [0, -700], [1e-6]),
    Model([[1e25, 1e24]], ["pi"], ["-log(3)", 1], [1e24]),
    Model(np.random.default_rng(0).normal(size=(40, 6)) * 3),
    # The bias cancels 16 digits, the weights underflow, and the columns are equal or nearly so.
    Model([[0.1, 0.3]], [1e16], [-1e15, -3e15]),
    Model([[1e-39, 1e-320], ["1e-500", 0]], [1e-320, 1e30], [1, -745], [2e-39, 1e30]),
    Model([[0.7, 0.7], [0.1, 0.1]]),
    Model([[0.7, 0.7], [0.1, 0.100000001]]),
    Model([[900, 0.5]], b=[-405000, -225]),
]


@pytest.mark.parametrize("model", EXTREME)
def test_the_sums_enclose_the_truth_on_extreme_models(model):
    rows = model.sample(3, seed=0)[:, : model.n] * [[1], [1.001], [-50]]
    with precision(1000):
        truth, half = InBalls(model), model.n / 2
        wanted = [truth.log_z, truth.log_z - truth.law @ truth.logs + half, truth.variance(truth.logs) + half]
        wanted += [log_sum(truth.log_weights(row)) - truth.log_z for row in rows]
        wanted += [*((truth.means.T * truth.law) @ truth.h).flat]
    for arithmetic in (FLOATS, Balls(128)):
        forced = model.forced(arithmetics=[arithmetic])
        found = [forced.log_partition(), forced.entropy(), forced.energy_variance()]
        found += [*forced.log_probability(rows), *np.ravel(forced.moments()["vh"])]
        with precision(1000):
            assert all(meets(*pair) for pair in zip(found, wanted, strict=True))
    assert model.log_partition(digits=40).has_digits(40)


@pytest.mark.parametrize("model", EXTREME)
def test_the_facts_of_the_norm_hold_on_extreme_models(model):
    """No direction has more variance than the top eigenvalue of the covariance of Uh."""
    facts = NormFacts.of(model)
    with precision(1000):
        truth = InBalls(model)
        U = truth.W / truth.sigma[:, None]
        G, away = arb_mat((U.T @ U).tolist()), (truth.h - truth.law @ truth.h) @ U.T
        assert facts.largest >= top_eigenvalue(G, 30)
        assert facts.signal == 0 or facts.signal <= top_eigenvalue(
            arb_mat(((away.T * truth.law) @ away).tolist())
        )
        assert not facts.has_full_rank or G.det() > 0


@pytest.mark.parametrize("model", [model for model in EXTREME if model.m < 6])
def test_the_first_step_on_extreme_models(model):
    chain = chain_by(model, "one layer")
    for start in model.sample(3, seed=0)[:, : model.n] * [[1], [0.5], [-1]]:
        found = chain.distance(1, start)
        with precision(1000):
            truth = InBalls(model)
            logs = truth.log_weights(start)
            assert meets(found, np.abs(each(arb.exp, logs - log_sum(logs)) - truth.law).sum() / 2)
        assert found.hi - found.lo < 1e-4


@pytest.mark.parametrize(("w", "field"), [(1e-9, 0), (1.9, 0), (0.5, -40), (25, 0), (25, 30)])
def test_one_hidden_unit_against_ball_integration(w, field):
    """Its two states have the gap q/(π₀π₁) for the flow q, and d(t) = (1 − π_min)·λ₂ᵗ⁻¹."""
    model = Model([[w]], b=[field - w * w / 2])
    with precision(300):
        truth = InBalls(model)
        (off, on), weight, bias = truth.law, truth.W.item(), truth.b.item()

        def integrand(v, _=None):
            return (-v * v / 2).exp() / (1 + (-weight * v - bias).exp())

        peak = max(integrand(arb(k) / 2).mid() for k in range(30))
        scaled = acb.integral(lambda v, _: integrand(v) / peak, -12, 27, rel_tol=1e-25).real
        gap = scaled * arb(1, 1e-25) * peak / (2 * arb.pi()).sqrt() / on
        late = 2 + math.floor(1 / float(gap))
        distances = {t: off.max(on) * ((t - 1) * (-gap).log1p()).exp() for t in (1, 2, late)}
    for method in ["one layer", "spectral norm"][: 1 + (w < 2)]:
        chain = chain_by(model, method)
        found = [chain.spectral_gap(), *map(chain.distance, distances)]
        with precision(300):
            assert all(map(meets, found, [gap, *distances.values()]))


def test_many_tiles_give_the_closed_form_of_equal_weights():
    m, w, b = 19, 0.3, -0.8
    model, k = Model([[w] * m], b=[b] * m), np.arange(m + 1)
    logs = np.log([math.comb(m, each) for each in k]) + b * k + (w * k) ** 2 / 2
    law = np.exp(logs - logsumexp(logs))
    assert close(model.log_partition(), logsumexp(logs) + math.log(2 * math.pi) / 2)
    assert close(model.moments()["vh"], np.full((1, m), w * (law @ k**2) / m))
    ones = model.sample(4000, seed=0)[:, 1:]
    assert np.abs(ones.mean(axis=0) - law @ k / m).max() < 0.04  # Five standard errors.
    assert np.abs(np.bincount(ones.sum(axis=1).astype(int), minlength=m + 1) / 4000 - law).max() < 0.03


def test_samples_follow_both_conditionals():
    truth = drawn(7)
    states = truth.model.sample(40_000, seed=1)
    v, h = states[:, :2], states[:, 2:]
    noise = (v - truth.a - h @ truth.W.T) / truth.sigma
    assert np.abs(noise.T @ noise / len(v) - np.eye(2)).max() < 0.04
    assert np.abs((h - expit(v / truth.sigma**2 @ truth.W + truth.b)).mean(axis=0)).max() < 0.013
    assert np.array_equal(states, truth.model.sample(40_000, seed=1))
    assert truth.model.sample(0).shape == (0, 5)


@pytest.mark.parametrize("method", ["one layer", "spectral norm"])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_method_brackets_the_kernel_of_quadrature(seed, method):
    truth = drawn(seed)
    chain, start = chain_by(truth.model, method), truth.a + 1.5
    if method == "spectral norm" and np.linalg.norm(truth.W / truth.sigma[:, None], 2) >= 2:
        with pytest.raises(em.UndecidedError, match="‖W/σ‖₂ < 2"):
            chain.spectral_gap()
        return
    assert inside(chain.lambda2(), truth.eigenvalues[1])
    for t in (1, 2, 3, 7, 40):
        assert inside(chain.distance(t), truth.worst(t))
        assert inside(chain.distance(t, start), truth.distances(t, start[None])[0])
    for eps, origin in product((0.9, 0.6, 0.25, 1e-4), (None, start)):
        time = chain.mixing_time(eps, origin)
        distance = truth.worst if origin is None else lambda t: truth.distances(t, start[None])[0]
        assert distance(time.hi) < eps and (time.lo == 1 or distance(time.lo - 1) >= eps)
    if method == "one layer":
        assert all(map(inside, chain.timescales(), 1 / (1 - truth.eigenvalues[1:])))
        assert chain.spectral_gap().hi < 1.5 * chain.spectral_gap().lo


@pytest.mark.parametrize("seed", SEEDS)
def test_the_flows_are_those_of_the_kernel(seed):
    truth = drawn(seed)
    flips, states = GaussianCube(truth.model).flips(), np.arange(len(truth.law))
    for j in range(truth.model.m):
        differs = (states[:, None] ^ states) >> j & 1
        logs = np.log(truth.law * (truth.kernel * differs).sum(axis=1))
        assert (flips.log_low[j] <= logs).all() and (logs <= flips.log_high[j]).all()
    assert (flips.log_high - flips.log_low).max() < 1e-5


@pytest.mark.parametrize(("variance", "mean"), [(0, 3), (1e-8, 900), (1, 0), (3, 2), (400, 199), (400, 5000)])
def test_the_mean_of_a_flip_against_ball_integration(variance, mean):
    """Far in the tail too, where the flow is below every float."""
    with precision(80):
        root = arb(variance).sqrt()
        centre = -min(mean, variance / 2) / math.sqrt(variance or 1)

        def integrand(z, _=None):
            return (-z * z / 2).exp() / (2 * ((mean + root * z) / 2).cosh())

        peak = integrand(arb(centre))
        scaled = acb.integral(lambda z, _: integrand(z) / peak, centre - 12, centre + 12, rel_tol=1e-14).real
        truth = (scaled * peak / (2 * arb.pi()).sqrt()).log()
    (low,), (high,) = log_mean_bounds(np.array([-float(mean)]), variance)
    assert low < truth < high < low + 1e-8


@pytest.mark.parametrize("variance", [0.5, 4, 90])
def test_a_coarse_grid_of_means_still_encloses(variance, monkeypatch):
    means = np.random.default_rng(0).normal(size=200) * 9
    sharp = np.mean(log_mean_bounds(means, variance), axis=0)
    monkeypatch.setattr(gaussian, "TERMS", 4000)
    low, high = log_mean_bounds(means, variance)
    assert (low <= sharp).all() and (sharp <= high).all() and 1e-4 < (high - low).max() < 0.1


def test_weak_weights_are_answered_at_any_size():
    model = Model(np.random.default_rng(0).normal(size=(300, 100)) * 0.01)
    chain, squared = em.GibbsChain(model), np.linalg.norm(model.arrays()["W"], 2) ** 2 / 4
    assert chain.mixing_time().ends == (2, 3)
    steps = chain.mixing_time(1e-9).hi
    assert 100 * squared ** (steps - 1) < 1e-18 < 100 * squared ** (steps - 2)
    assert 0.9 * squared < chain.lambda2().lo < chain.lambda2().hi == pytest.approx(squared)
    with pytest.raises(em.LimitError, match=r"2\^100 states of the hidden layer.*‖W/σ‖₂ < 2"):
        em.GibbsChain(model.replace(sigma=[0.1] * 300)).mixing_time()
    with pytest.raises(em.LimitError, match=r"2\^100 states of the hidden layer"):
        model.log_partition()


def test_a_claim_is_never_judged_by_the_bound_that_it_states():
    claim, weights = "lambda2 <= 1.1 * norm2(W)**2 / 4", np.full((1, 40), 0.05)
    assert em.GibbsChain(Model(weights)).lambda2() < 1.1 * 0.1 / 4
    assert em.check(claim, Model(weights[:, :1])).outcome == "holds"
    with pytest.raises(em.LimitError, match="states of the hidden layer"):
        em.check(claim, Model(weights))


def test_the_ends_of_the_range():
    free = em.GibbsChain(Model([[0, 0]], b=[1, 2]))
    assert (free.mixing_time(), free.distance(0), free.distance(1), free.spectral_gap()) == (1, 1, 0, 1)
    assert em.GibbsChain(Model([[1e-200]])).mixing_time() == 2  # A far start still decides the first h.
    assert em.GibbsChain(Model([[500, 400]])).mixing_time().lo == 2
    assert em.GibbsChain(Model([[30]], b=[-450])).mixing_time().lo > 10**48
    assert em.GibbsChain(Model([[300]], b=[-45000])).mixing_time().hi is None
    with pytest.raises(em.UndecidedError, match="too large for floats"):
        em.GibbsChain(Model([[1e9]])).spectral_gap()


def test_what_does_not_apply_is_refused_by_name():
    model = pickle.loads(pickle.dumps(drawn(1).model))
    chain = em.GibbsChain(model)
    for ask, error, words in [
        (chain.stationary, em.UndefinedError, "mixture of normal laws"),
        (chain.conductance, em.UndefinedError, "continuous"),
        (lambda: em.GibbsChain(model, "glauber"), em.UndefinedError, "glauber"),
        (lambda: model.clamp({0: 1}), em.UndefinedError, "clamped"),
        (lambda: model.tempered(0), em.InputError, "positive"),
        (lambda: model.kl(em.RBM([[1, 2], [3, 4]])), em.InputError, "another Gaussian-Bernoulli"),
        (lambda: model.log_probability(np.array([[1, np.nan]])), em.InputError, r"data\[0\]\[1\]"),
        (lambda: model.log_probability([[1, 2, 3]]), em.InputError, "3 columns"),
        (lambda: model.log_probability([]), em.InputError, "no rows"),
        (em.GaussianRBM([[0.5]]).log_partition, em.UndefinedError, "both layers.*GaussianBernoulliRBM"),
    ]:
        with pytest.raises(error, match=words):
            ask()


@pytest.mark.parametrize("formula", ["log_z <= 3", "energy_variance <= 1", "tau <= 2", "gap >= 0.9"])
def test_a_hunt_finds_a_witness_that_replays(formula):
    found = em.hunt(formula, family="gaussian-bernoulli-rbm", size=(2, 2), budget=20)
    assert found.outcome == "violated" and em.replay(found).confirmed
