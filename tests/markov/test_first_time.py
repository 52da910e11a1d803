"""The search for a first time, and the refusal of a question before its work."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joint_oracle import standard

import exactmix as em
from exactmix.certified.kernels import Distances
from exactmix.markov.mixing.queries import TimeBounds, first_false
from exactmix.samplers.alternating import joint


@given(st.integers(1, 700), st.integers(0, 2**700), st.integers(0, 700), st.booleans())
def test_a_guided_search_finds_the_first_time_in_few_tests(bits, digits, known, is_misled):
    answer, asked = 2**bits + digits % 2**bits, set()

    def holds(t):
        asked.add(t)
        return t < answer

    def excess(t):
        return em.Enclosure.point(Fraction(answer * (3 if is_misled else 1), t) - 1)

    assert first_false(holds, max(answer >> known << known, 1), excess) == answer
    assert is_misled or len(asked) < 330


def test_inverted_bounds_are_a_fault_of_ours():
    for invert in (
        lambda: TimeBounds(5).cap(4),
        lambda: TimeBounds(1, 4).lift(5),
        lambda: em.MixingTime(5, 4),
        lambda: Distances(np.array([0.5]), np.array([0.4])),
        lambda: Distances(np.array([np.nan]), np.array([1.0])),
    ):
        with pytest.raises(ArithmeticError, match="bug in exactmix"):
            invert()


def test_a_refusal_comes_before_the_work_and_names_both_limits(monkeypatch):
    monkeypatch.delattr(joint, "weights_in")
    large, long = em.GibbsChain(standard(22, 22)), em.GibbsChain(standard(12, 12))
    long = long.forced("slow modes", "squaring")
    for question in (
        large.mixing_time,
        large.spectral_gap,
        lambda: large.distance(3),
        lambda: long.distance(10**30),
    ):
        with (
            em.limits(seconds=10, gigabytes=1),
            pytest.raises(em.LimitError, match="--max-seconds and --max-memory"),
        ):
            question()
