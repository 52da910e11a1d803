"""The search itself: what it must rediscover, unaided, at the default budget and on every seed."""

from dataclasses import replace

import pytest

import exactmix as em
from exactmix.claims.catalogue import find

WEAK = "norm1(W) * norm1(W.T) < 4"
L = "log(min(n, m) / eps) / log(4 / (norm1(W) * norm1(W.T)))"


def unaided(name):
    """Without its pinned witnesses, and without the instances that its author chose."""
    return replace(find(name), counterexamples=(), instances=None)


FALSE = {
    **{name: (name, ()) for name in ("theorem-3", "corollary-5", "corollary-6", "corollary-8")},
    "one-plus-L": (f"tau <= 1 + {L}", WEAK),
    "ceiling-of-L": (f"tau <= ceil({L})", WEAK),
    "shaved-spectral": ("lambda2 <= 0.99 * norm2(W)**2 / 16", ()),
    # Sharp only at centred biases, which the hypotheses keep away from 0.
    "shaved-tanh": ("lambda2 <= 0.99 * norm2(tanh(abs(W) / 4))**2", "2 <= norm2(W) <= 3"),
}


@pytest.mark.parametrize("name", FALSE)
def test_ten_seeds_out_of_ten(name):
    claim, assume = FALSE[name]
    for seed in range(10):
        result = em.hunt(unaided(claim) if claim == name else claim, assume=assume, seed=seed)
        assert (result.outcome, result.stopped) == ("violated", "violation"), seed
        assert em.replay(result).confirmed, seed
        assert result.witness.model.n + result.witness.model.m <= 3, seed


@pytest.mark.parametrize("seed", range(3))
def test_climbing_finds_what_no_proposal_does(seed):
    # False only in a small ball about W = 1.7, a = 0.3, b = −2.4.
    distance = "normF(W - 1.7)**2 + normF(a - 0.3)**2 + normF(b + 2.4)**2"
    result = em.hunt(f"{distance} >= 0.0001", size=1, seed=seed)
    assert result.witness.model == em.RBM([[1.7]], [0.3], [-2.4])
    assert result.coverage["origins"]["climbing"] > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_violation_on_the_edge_of_a_hypothesis(seed):
    # The most that λ₂ can be is tanh(1/2)² = 0.21355…, at norm 2.
    result = em.hunt("lambda2 <= 0.2135", assume="norm2(W) < 2", size=1, seed=seed)
    assert 1.999 < abs(result.witness.model.W[0, 0]) < 2


def test_a_violation_that_needs_a_larger_model():
    result = em.hunt("normF(W) <= 0.99 * sqrt(3) * norm2(W)")
    assert result.witness.model.W.shape == (3, 3)


def test_a_chain_too_slow_for_floats_goes_to_the_engine():
    assert em.hunt("tau <= 10**20").witness.lhs.lo > 10**20


def test_an_exact_tie_refutes_a_strict_inequality():
    assert em.hunt("lambda2 < norm2(W)**2 / 16").witness.model == em.RBM([[0]])
