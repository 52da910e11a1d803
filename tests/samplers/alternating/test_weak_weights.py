"""The bounds that hold at any size, against plain balls on small models and exact answers on large ones."""

from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from ball_oracle import BallOracle
from scipy.special import rel_entr, softmax

import exactmix as em
from exactmix.certified.eigenvalues import singular_value
from exactmix.claims.bounds import BOUNDS
from exactmix.claims.subject import Subject
from exactmix.engine import without_theorems
from exactmix.models.norms import norm2
from exactmix.samplers.alternating.one_layer import OneLayerBrackets
from exactmix.samplers.alternating.weak_weights import bounds

METHODS = ("spectral norm", "influence", "mean field")


def normal(shape, scale):
    return em.RBM(np.random.default_rng(0).normal(0, scale, shape))


def hostile(seed):
    """Norms from next to nothing up to the end of the range, and biases that freeze some units."""
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 4, 2)
    W = [rng.normal(size=(n, m)), np.ones((n, m)), np.eye(n, m)][seed % 3]
    W *= rng.choice([1e-25, 1e-6, 0.01, 0.3, 1, 2, 2.8]) / np.linalg.norm(W, 2)
    a, b = (rng.normal(size=size) * rng.choice([0, 0, 1, 40], size) for size in (n, m))
    return em.RBM(W, a - W.sum(1) / 2, b - W.sum(0) / 2)


def meet(found, truth):
    return found.lo <= truth.hi and truth.lo <= found.hi


def test_each_bound_holds_on_hostile_models():
    below = 0
    for seed in range(21):
        model = hostile(seed)
        oracle = BallOracle.alternating(model)
        modulus = oracle.modulus()
        for name in METHODS:
            chain = em.GibbsChain(model).forced(name)
            found = chain.lambda2()
            assert meet(found, modulus), (seed, name)
            below += found.lo > modulus.hi / 2
            for t in (1, 2, 5):
                with suppress(em.UndecidedError):
                    assert meet(chain.distance(t), oracle.distance(t)), (seed, name, t)
            for eps in (Fraction(1, 4), Fraction(1, 10**9)):
                time = chain.mixing_time(eps)
                assert time.lo == 1 or oracle.distance(time.lo - 1).hi >= eps, (seed, name)
                assert time.hi is None or oracle.distance(time.hi).lo < eps, (seed, name)
    assert below >= 5


@pytest.mark.parametrize("weight", ["1e-150", "1e-310", "1e-400"])
def test_weights_at_and_past_the_end_of_floats(weight):
    """A centred pair has λ₂ = tanh(w/4)² and d(1) = tanh(w/4)/2."""
    w = Fraction(weight)
    for name in METHODS[:2]:
        chain = em.GibbsChain(em.RBM([[w]], [-w / 2], [-w / 2])).forced(name, "mean field")
        assert chain.lambda2().lo <= w * w / 17 and w * w / 16 <= chain.lambda2().hi < 1e-200
        assert chain.distance(1).lo <= w / 9 and w / 8 <= chain.distance(1).hi < 1e-100


@pytest.mark.parametrize(("norm", "bias"), [(0.4, 0), (1, 0), (1, 2), (2.5, 0), (3.8, -1)])
def test_the_brackets_hold_on_hundreds_of_twins(norm, bias):
    weight = round(norm / 200, 5)
    chain = em.GibbsChain(
        em.RBM(np.full((400, 100), weight), [bias - 50 * weight] * 400, [-200 * weight] * 100)
    )
    quoted = chain.forced(*METHODS)
    for ask in (em.GibbsChain.lambda2, em.GibbsChain.mixing_time, lambda each: each.distance(1)):
        with without_theorems():
            truth = ask(chain)
        assert meet(ask(quoted), truth)
    assert norm > 1 or quoted.lambda2().lo > chain.lambda2().hi / 2


def test_a_half_step_shrinks_the_divergence():
    """The step of the proof that no instance of d(t) would show to be a little wrong."""
    nearest = 0
    for seed in range(150):
        model = hostile(seed)
        W, a, b = (np.array(part, float) for part in (model.W, model.a, model.b))
        v, h = (np.array(list(product((0, 1), repeat=size))) for size in W.shape)
        logs, s = v @ W @ h.T + (v @ a)[:, None] + h @ b, np.linalg.norm(W, 2) / 4
        joint, kappa = softmax(logs), s * (1 + s * np.abs(W).max() / 6)
        for law in np.random.default_rng(seed).dirichlet([0.3] * len(v), 20) if s > 1e-3 else ():
            before = rel_entr(law, joint.sum(1)).sum()
            after = rel_entr(law @ softmax(logs, axis=1), joint.sum(0)).sum()
            nearest = max(nearest, (after - 1e-14) / before / (kappa * (2 - kappa)))
    assert 0.3 < nearest <= 1


@pytest.mark.parametrize(
    ("model", "sampler"),
    [
        (em.SoftmaxRBM(np.random.default_rng(1).normal(0, 0.4, (3, 2, 3))), "alternating"),
        (em.SoftmaxRBM(np.random.default_rng(1).normal(0, 0.4, (3, 2, 3))), "visible"),
        (em.DBM([[[1, -1], [0.5, 0]], [[0.3], [-1]]]), "alternating"),
        (em.Ising.from_graph("grid(2,3)", 0.1), "alternating"),
        *((normal((5, 1), 0.5), name) for name in ("scan", "visible", "hidden")),
        *((normal((1, 5), 0.5), name) for name in ("scan", "visible", "hidden")),
    ],
)
def test_other_models_and_other_forms_of_the_sampler(model, sampler):
    chain = em.GibbsChain(model, sampler)
    quoted = chain.forced(*METHODS)
    assert meet(quoted.lambda2(), chain.lambda2()) and quoted.lambda2().hi < 0.5
    assert meet(quoted.mixing_time("1e-6"), chain.mixing_time("1e-6"))
    assert all(meet(quoted.distance(t), chain.distance(t)) for t in (2, 3))


@pytest.mark.parametrize("scale", [1e-320, 1e-160, 1, 1e11])
def test_the_spectral_norm_in_floats_contains_that_in_balls(scale):
    for shape in ((1, 1), (2, 7), (9, 4)):
        W = np.random.default_rng(0).normal(0, scale, shape)
        found, truth = singular_value(W), norm2(np.frompyfunc(Fraction, 1, 1)(W), 30)
        assert found.lo <= truth.lo and truth.hi <= found.hi
        assert found.has_digits(12) or scale < 1e-300


@pytest.mark.parametrize(("scale", "most"), [(0.01, 3), (0.03, 9), (0.05, 33)])
def test_initial_weights_at_full_size(scale, most):
    chain = em.GibbsChain(normal((784, 500), scale))
    time = chain.mixing_time()
    assert time.lo == 2 and time.hi <= most
    assert chain.mixing_time(start=[1] * 784).hi == time.hi
    assert chain.spectral_gap().lo > 1 - (13 * scale) ** 2


def test_sparse_weights_are_bounded_past_the_range_of_the_spectral_norm():
    W = np.diag(np.linspace(5, 6, 60))
    found = em.GibbsChain(em.RBM(W, -W.sum(1) / 2, -W.sum(0) / 2)).lambda2()
    assert float(found.hi) == pytest.approx(np.tanh(1.5) ** 2)


def test_no_slow_method_runs_where_the_bounds_are_enough(monkeypatch):
    monkeypatch.setattr(OneLayerBrackets, "run", lambda *_: pytest.fail("it ran"))
    subject = Subject(normal((64, 12), 0.01))
    assert subject.chain.mixing_time().hi <= 2 and subject.chain.spectral_gap().lo > 0.999
    assert subject.chain.timescales()[0].hi < 1.001 and subject.chain.distance(2).hi < 0.02
    listed = BOUNDS.answer(subject, "1/4", None, True)
    assert "corollary-5/sharper-s8" in {each.outcome.claim.id for each in listed}


def test_a_bound_that_says_nothing_is_a_refusal_that_says_what_is_within_reach():
    model = normal((60, 50), 0.5)
    for ask in (em.GibbsChain.mixing_time, em.GibbsChain.spectral_gap, lambda chain: chain.distance(1)):
        with pytest.raises(em.LimitError, match=r"weights up to 0\.51 times these \(‖W‖₂ is 6\.85\)"):
            ask(em.GibbsChain(model))
    assert em.GibbsChain(em.RBM(model.W * Fraction(51, 100))).mixing_time().hi
    with pytest.raises(em.LimitError, match=r"a bound from t = \d+ on"):
        em.GibbsChain(em.RBM(model.W / 3)).distance(3)


def test_no_claim_is_checked_by_its_own_theorem(monkeypatch):
    """A question that the theorems answer is out of a claim's reach, and no way of judging calls them."""
    claims = ["corollary-5/sharper-s7", "corollary-5/sharper-s8", "lambda2 <= 1/2", "d(9) <= 1/2"]
    model = normal((40, 30), 0.01)
    assert em.GibbsChain(model).lambda2().hi < 0.01
    for claim in claims:
        with pytest.raises(em.LimitError):
            em.check(claim, model)

    def used(*_):
        pytest.fail("a formula was evaluated with a theorem")

    monkeypatch.setattr(bounds.UpperBounds, "__init__", used)
    monkeypatch.setattr("exactmix.samplers.alternating.weak_weights._QUICK_STATES", 0)
    with pytest.raises(pytest.fail.Exception):
        em.GibbsChain(em.RBM([[1]])).mixing_time()
    assert em.check(claims[1], [[1]]).outcome == "holds"
    assert em.prove("tau <= 3", "[[r]]", ranges={"r": (0.5, 1)}).outcome == "proved"
    assert em.sweep(lambda r: em.RBM([[r]]), ["tau"], over="r", values=[1]).columns["tau"] == (1,)
    found = em.hunt("lambda2 <= norm2(W)**2 / 20", size="1x1", budget=200)
    assert found.outcome == "violated"
    assert em.replay(found.witness).confirmed
    assert em.verify(claims[:2], effort="quick")["claims"][0]["verdict"] == "holds"
