import math
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from flint import acb
from scipy.sparse import diags

import exactmix as em
from exactmix import budget
from exactmix.certified.kernels import FlintKernel
from exactmix.certified.precision import precision


@pytest.mark.parametrize(
    ("estimate", "named"),
    [
        ({"seconds": 37}, {"--max-seconds", "37 s", "10 s"}),
        ({"memory": 137e9}, {"--max-memory", "137 GB", "4 GB"}),
        (
            {"seconds": 37, "memory": 137e9},
            {"--max-seconds", "37 s", "10 s", "--max-memory", "137 GB", "4 GB"},
        ),
    ],
)
def test_a_refusal_names_each_limit_exceeded_and_no_other(estimate, named):
    with em.limits(seconds=10), pytest.raises(em.LimitError) as refusal:
        budget.require("the job", **estimate)
    words = ("--max-seconds", "37 s", "10 s", "--max-memory", "137 GB", "4 GB")
    assert {word for word in words if word in str(refusal.value)} == named


@pytest.mark.parametrize("five", [np.int64(5), np.float32(5), np.uint8(5), Fraction(5), Decimal(5)])
def test_any_real_number_is_a_limit(five):
    with em.limits(seconds=five, gigabytes=five):
        assert budget.affordable(seconds=5, memory=5e9) and not budget.affordable(memory=5.1e9)


def test_a_limit_too_large_for_a_float_is_no_limit():
    with em.limits(seconds=10**5000):
        assert budget.current().seconds == math.inf


@pytest.mark.parametrize("wrong", [0, -1, math.nan, True, "5", [5], pytest.param(-(10**5000), id="long")])
def test_other_limits_are_refused(wrong):
    with pytest.raises(em.InputError, match="positive number"), em.limits(seconds=wrong):
        pass


@pytest.mark.parametrize("estimate", [{"seconds": 4e11}, {"memory": 4.4e13}])
def test_a_refusal_does_not_advise_a_limit_that_nobody_has(estimate):
    with pytest.raises(em.LimitError, match="times smaller is within reach") as refusal:
        budget.require("the job", **estimate)
    assert "--max-" not in str(refusal.value)


def test_a_refusal_blames_the_bias_that_floats_cannot_hold():
    W = np.random.default_rng(0).normal(size=(64, 8))
    with pytest.raises(em.LimitError, match="too large for floats"):
        em.GibbsChain(em.RBM(W, [-1e12] + [0] * 63)).mixing_time()


def test_a_refusal_of_a_long_time_names_one_that_is_allowed():
    chain = em.GibbsChain(em.RBM([[1, 2], [3, 4]]), "glauber")
    with em.limits(seconds=1):
        with pytest.raises(em.LimitError, match=r"about 10\^2999 steps") as refusal:
            chain.distance(10**2999)
        bits = int(re.search(r"2\^(\d+) steps are within reach", str(refusal.value))[1])
        assert chain.distance(2**bits).hi < Fraction(1, 10**30_000)


def test_squaring_ends_once_the_distance_has_vanished(monkeypatch):
    squares = []
    monkeypatch.setattr(FlintKernel, "squared", lambda kernel: squares.append(1) or kernel @ kernel)
    distance = em.GibbsChain(em.RBM([[1, 2], [3, 4]]), "glauber").distance(10**2999)
    assert distance.lo == 0 < distance.hi < Fraction(1, 10**30_000) and len(squares) < 40


@pytest.mark.parametrize("exponent", [299, 300, 302])
def test_squares_that_blow_up_leave_the_distance_to_a_finer_precision(exponent):
    """A lazy walk round a triangle. From 0, the masses less 1/3 are (2/3)·Re(λᵗ·ω⁻ᵏ), and λ = 1 − p + p·ω."""
    p, t = Fraction(1, 10**300), 10**exponent
    distance = em.MarkovChain([np.roll([1 - p, p, 0], k).tolist() for k in range(3)]).distance(t)
    with precision(3000):
        root = (acb(2) / 3).exp_pi_i()
        power = (t * (1 + (root - 1) / 10**300).log()).exp()
        truth = sum(abs((power / root**k).real) for k in range(3)) / 3
        assert distance.has_digits(9) and distance.ball().overlaps(truth)


def test_tiny_masses_are_not_written_as_fractions_past_the_limit_on_memory():
    size = 8000
    stays = np.zeros(size)
    stays[[0, -1]] = 0.75, 0.25
    chain = em.MarkovChain(
        diags([np.full(size - 1, 0.75), stays, np.full(size - 1, 0.25)], [-1, 0, 1]).tocsr()
    )
    with em.limits(gigabytes=0.01):
        law = chain.stationary()
    assert sum(mass.hi.denominator.bit_length() for mass in law) / 4 < 0.005e9
    assert all(
        law[k].lo <= Fraction(2 * 3 ** (size - 1 - k), 3**size - 1) <= law[k].hi for k in (0, 99, 7999)
    )


def weakly_joined(size):
    P, block = np.random.default_rng(0).random((size, size)), np.arange(size) * 3 // size
    P[block[:, None] != block] *= 1e-300
    return em.MarkovChain(P, normalize=True)


@pytest.mark.parametrize(
    "ask",
    [
        lambda chain: chain.stationary()[-1],
        lambda chain: chain.hitting_time([0], 20),
        lambda chain: chain.autocorrelation_time(int),
        lambda chain: chain.conductance_of(range(7)),
    ],
)
def test_long_fractions_give_way_to_balls_under_a_low_limit(ask):
    exact = ask(weakly_joined(21))
    with em.limits(seconds=0.025):
        rounded = ask(weakly_joined(21))
    assert rounded.lo < exact.lo == exact.hi < rounded.hi and rounded.has_digits(9)


def test_a_rational_weight_too_long_to_write_out_is_left_to_balls():
    chain = em.GibbsChain(em.RBM([["30000*log(3)", "30000*log(3)"]]), "glauber")
    mass = chain.stationary()[-1]
    assert mass.lo <= Fraction(3**60_000, 4 + (1 + 3**30_000) ** 2) <= mass.hi and mass.has_digits(9)
