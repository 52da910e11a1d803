"""`assert_samples` passes right draws, names what is wrong with others, and bounds its false alarms."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import exactmix as em
from exactmix.testing import assert_samples, samples

RNG = np.random.default_rng(0)
MODELS = [
    em.RBM(RNG.normal(0, 1, (30, 6))),
    em.SoftmaxRBM(RNG.normal(0, 1, (3, 5, 3))),
    em.DBM([RNG.normal(0, 1.5, shape) for shape in ((4, 3), (3, 2), (2, 3))]),
    em.Ising.from_graph("torus(4,4)", 0.44),
    em.Potts("cycle(7)", 3, 1.5),
    em.HardCore("grid(3,4)", 4),
    em.MRF([3, 1, 4], [([0, 2], [[1, 9, 0, 30], [5, 1, 1, 0], [0, 2, 70, 1]]), ([1, 0], [[1, 2, 3]])]),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.type)
def test_a_temperature_that_is_off_by_five_percent_shows_at_the_promised_number_of_draws(model):
    count = math.ceil(40_000 / model.energy_variance())
    assert_samples(model.sample(count, seed=1), model)
    for beta, fault in ((1.05, "cold"), ("20/21", "hot")):
        with pytest.raises(AssertionError, match=f"log weight.*too {fault}"):
            assert_samples(model.tempered(beta).sample(count, seed=1), model)


def test_right_marginals_with_no_correlation_fail_on_the_pairs():
    model = em.Ising.from_graph("cycle(20)", 0.3)
    with pytest.raises(AssertionError, match=r"pair: the mean of x\[\d+\]·x\[\d+\]") as failure:
        assert_samples(np.random.default_rng(1).choice([-1, 1], (3000, 20)), model)
    assert "unit:" not in str(failure.value)


def test_a_sampler_that_keeps_to_one_well_fails_on_the_units():
    model = em.Ising.from_graph("torus(4,4)", 1)
    draws = model.sample(200, seed=0)
    with pytest.raises(AssertionError, match="unit: the share") as failure:
        assert_samples(draws * np.sign(draws.sum(axis=1, keepdims=True) + 0.5), model)
    assert "log weight" not in str(failure.value)


def test_a_parity_that_no_pair_shows_fails_on_the_states():
    even = [state for state in itertools.product((0, 1), repeat=4) if sum(state) % 2 == 0]
    with pytest.raises(AssertionError, match=r"independent\n  state: the share of [^\n]*$"):
        assert_samples(even * 100, em.RBM(np.zeros((2, 2))))


def test_a_chain_that_stands_still_fails_on_its_repeats():
    draws = em.Colouring("cycle(60)", 4).sample(200, seed=0)
    draws[1] = draws[0]
    with pytest.raises(AssertionError, match=r"repeats: .* 2 times"):
        assert_samples(draws, em.Colouring("cycle(60)", 4))


def test_the_exact_chance_of_a_false_alarm_on_one_unit_is_within_the_bound():
    """Every outcome of 60 draws is tried, and weighed by the binomial law."""
    model, count = em.Boltzmann([-2]), 60
    alarms = []
    for ones in range(count + 1):
        try:
            assert_samples([[1]] * ones + [[0]] * (count - ones), model)
        except AssertionError:
            alarms.append(ones)
    assert 1e-10 < stats.binom.pmf(alarms, count, 1 / (1 + math.exp(2))).sum() < samples.FALSE_ALARM / 2


def test_a_rare_value_may_come_up_once_but_an_absurd_one_may_not():
    draws = [[1]] + [[0]] * 99
    assert_samples(draws, em.Boltzmann([-15]))
    assert_samples([[0]] * 100, em.Boltzmann([-1e6]))
    with pytest.raises(AssertionError):
        assert_samples(draws, em.Boltzmann([-1e6]))


def test_rows_that_are_not_states():
    with pytest.raises(AssertionError, match=r"draws\[1\] is not a state.*\[1, 1\] on the units \[1, 2\]"):
        assert_samples([[0, 0, 0], [0, 1, 1]], em.HardCore("path(3)", 1))
    for draws in ([[0, 1]] * 50, [[1, 0.5]] * 50, [[1]] * 50, [1, -1], [], "11", [[1, 1], [1]]):
        with pytest.raises(em.InputError, match="whole states"):
            assert_samples(draws, em.Ising([0, 0]))
    with pytest.raises(em.InputError, match="discrete units"):
        assert_samples([[0, 0]], em.GaussianRBM([[0.5]]))


def test_the_fewest_draws_that_may_pass_can_also_fail():
    model = em.Ising([0])
    with pytest.raises(em.InputError, match=r"too few.*at least 25"):
        assert_samples([[1]] * 24, model)
    with pytest.raises(AssertionError):
        assert_samples([[1]] * 25, model)
