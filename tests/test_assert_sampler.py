"""`assert_sampler` passes right samplers and names the fault in wrong ones, and its bound is a bound."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx
from scipy.stats import binom

import exactmix as em
from exactmix.testing import assert_sampler
from exactmix.testing.sampler import TOLERANCE, LayerLaw, Residuals


def parameters(n, m, scale=1.0):
    rng = np.random.default_rng(n)
    return tuple((scale * rng.normal(size=size)).round(2) for size in ((n, m), n, m))


def draw(fields, rng):
    return rng.logistic(size=fields.shape) < fields


def sampler(W, a, b, draw=draw):
    def step(v, h, rng):
        h = draw(v @ W + b, rng)
        return draw(h @ W.T + a, rng), h

    return step


W, a, b = parameters(4, 4)
MODEL, RIGHT = em.RBM(W, a, b), sampler(W, a, b)


def v_first(v, h, rng):
    v = draw(h @ W.T + a, rng)
    return v, draw(v @ W + b, rng)


def lazy(v, h, rng):
    stays = rng.random((len(v), 1)) < 0.05
    return tuple(np.where(stays, old, new) for old, new in zip((v, h), RIGHT(v, h, rng), strict=True))


WRONG = {
    "stale": (
        lambda v, h, rng: (draw(h @ W.T + a, rng), draw(v @ W + b, rng)),
        "v given h is wrong.*stale h",
    ),
    "v first": (v_first, "h goes first"),
    "swapped": (sampler(W, b, a), "biases are swapped.*mean: the count of h"),
    "no a": (sampler(W, 0, b), r"seed 1\)\nv given h is wrong. It looks as if its bias is missing"),
    "no b": (sampler(W, a, 0), "h given v is wrong. It looks as if its bias is missing"),
    "5% more": (sampler(1.05 * W, a, b), r"too large.*scale: "),
    "5% less": (sampler(0.95 * W, a, b), r"too small.*scale: "),
    "transposed": (sampler(W.T, a, b), "W is transposed"),
    "one weight": (
        sampler(W + np.diag([0, 0, 0.2, 0]), a, b),
        r"weight: the count of .\[2\] = 1 where .\[2\]",
    ),
    "frozen": (lambda v, h, rng: (v, h), "h never moves.*memory: .*v never moves"),
    "lazy": (lazy, "memory: "),
    "reseeded": (lambda v, h, rng: RIGHT(v, h, np.random.default_rng(0)), "successive calls"),
    "one number a row": (
        sampler(W, a, b, lambda x, rng: rng.logistic(size=(len(x), 1)) < x),
        "neighbouring units",
    ),
    "one row of numbers": (sampler(W, a, b, lambda x, rng: rng.logistic(size=4) < x), "neighbouring chains"),
    "probabilities": (sampler(W, a, b, lambda x, rng: 1 / (1 + np.exp(-x))), "is it a probability"),
    "one array": (lambda v, h, rng: v, "the pair"),
    "columns": (lambda v, h, rng: (v.T, h.T), "one chain to a row"),
}


@pytest.mark.parametrize(("step", "message"), WRONG.values(), ids=WRONG)
def test_a_wrong_sampler_fails_and_is_told_why(step, message):
    with pytest.raises(AssertionError, match=f"(?s){message}"):
        assert_sampler(step, MODEL, seed=1, steps=160_000 if "scale" in message else 30_000)


@pytest.mark.parametrize(("n", "m", "scale"), [(1, 1, 0), (1, 3, 1), (5, 2, 40), (3, 3, 800), (30, 7, 0.3)])
def test_a_right_sampler_passes_also_in_float32_and_in_place(n, m, scale):
    W, a, b = parameters(n, m, scale)

    def step(v, h, rng):
        for new, old, weights, bias in ((h, v, W, b), (v, h, W.T, a)):
            p = (0.5 + 0.5 * np.tanh((old @ weights + bias) / 2)).astype(np.float32)
            new[:] = rng.random(new.shape, np.float32) < p
        return v, h

    with np.errstate(all="raise"):
        for seed in range(3):
            assert_sampler(step, em.RBM(W, a, b), seed=seed, steps=8000)


def test_five_percent_shows_at_the_size_of_mnist_where_hidden_units_saturate():
    W, a, b = parameters(784, 15, 2)
    model = em.RBM(W, a, b)
    assert_sampler(sampler(W, a, b), model, seed=0, steps=1000)

    def step(v, h, rng):
        h = draw(1.05 * v @ W + b, rng)
        return draw(h @ W.T + a, rng), h

    with pytest.raises(AssertionError, match="scale: how closely h"):
        assert_sampler(step, model, seed=0)


def test_a_dbm_is_tested_as_it_unrolls():
    model = em.DBM([[[1, -1]], [[2], [0.5]]])
    assert_sampler(sampler(model.unroll().W.astype(float), 0, 0), model, seed=0, steps=4000)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"step": MODEL}, em.InputError, "function"),
        ({"step": lambda v, h, rng: ("v", "h")}, em.InputError, "not an array of numbers"),
        ({"model": W}, em.InputError, "needs an RBM"),
        ({"model": em.GaussianRBM([[0.5]])}, em.InputError, "gaussian-rbm"),
        ({"seed": 1.5}, em.InputError, "seed"),
        ({"steps": 10}, em.InputError, "1000 or more"),
        ({"steps": 10**12}, em.LimitError, "steps"),
        ({"model": em.RBM([[1e20]], [-1e20])}, em.UndecidedError, "too large for floats"),
    ],
)
def test_what_cannot_be_tested_is_refused(arguments, error, cause):
    with pytest.raises(error, match=cause):
        assert_sampler(**{"step": RIGHT, "model": MODEL, "seed": 0} | arguments)


@pytest.mark.parametrize("p", [1e-300, 1e-9, 1e-4, 0.02, 0.5, 1 - 1e-5])
@pytest.mark.parametrize("count", [1, 30, 10**4, 10**8])
def test_the_threshold_bounds_the_exact_binomial_tail(p, count):
    sums = Residuals(str)
    sums.add(np.zeros(()), np.array(count * p * (1 - p)), count)
    for level in (2, 15, 35):
        room = float(sums.allowed(level, TOLERANCE))
        for true in np.clip([p - TOLERANCE, p, p + TOLERANCE], 0, 1):
            law = binom(count, true)
            assert law.sf(count * p + room) + law.cdf(math.ceil(count * p - room) - 1) <= 2 * math.exp(-level)


@pytest.mark.parametrize("scale", [1, 40, 800, 10**9])
def test_the_probabilities_are_within_their_error_of_balls(scale):
    rng = np.random.default_rng(scale)
    weights = [Fraction(int(k) * scale, 997) for k in rng.integers(-999, 999, 50)]
    for rest in (0, Fraction(1, 3), -30, 30, -800, 800):
        bias = rest - sum(weights)  # So the field cancels.
        law = LayerLaw("h", "v", np.array(weights, float)[:, None], np.array([float(bias)]))
        with ctx.workprec(200):
            truth = 1 / (1 + (-arb(rest.numerator) / rest.denominator).exp())
            assert abs(truth - law.probabilities(np.ones((1, 50)) @ law.W).item()) < law.error - TOLERANCE


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors_that_need_gradients_are_tested_as_any_arrays(dtype):
    torch = pytest.importorskip("torch")
    W, a, b = parameters(3, 2, 1)

    def in_torch(step):
        kind = {"dtype": getattr(torch, dtype), "requires_grad": True}
        return lambda *given: [torch.tensor(layer * 1.0, **kind) for layer in step(*given)]

    assert_sampler(in_torch(sampler(W, a, b)), em.RBM(W, a, b), seed=0, steps=4000)
    with pytest.raises(AssertionError, match="not the model's alternating sampler"):
        assert_sampler(in_torch(sampler(-W, a, b)), em.RBM(W, a, b), seed=0, steps=4000)
