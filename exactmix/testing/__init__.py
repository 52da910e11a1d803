"""Assertions for your own test suite, about your conjectures and your sampler.

from exactmix.testing import assert_no_counterexample, assert_sampler, claim_tests

def test_my_bound():
    assert_no_counterexample("lambda2 <= norm2(W)**2 / 16", size="3x3", budget=2000)

def test_my_sampler():
    assert_sampler(my_step, model, seed=0)

test_claim = claim_tests("mine.toml")
"""

from exactmix.testing.conjectures import assert_holds, assert_no_counterexample, claim_tests
from exactmix.testing.sampler import assert_sampler
from exactmix.testing.samples import assert_samples

__all__ = ["assert_holds", "assert_no_counterexample", "assert_sampler", "assert_samples", "claim_tests"]
