from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from exactmix.budget import limits
from exactmix.markov.conductance import BestCut
from exactmix.markov.conductance.search import good_cut
from exactmix.models.rbm import RBM, SoftmaxRBM
from exactmix.papers.tosh2016.families import theorem_15_rbm
from exactmix.samplers.alternating import conductance
from exactmix.samplers.chain import GibbsChain


def standard(n, m):
    rng = np.random.default_rng(0)
    return RBM(rng.normal(0, 1, (n, m)), rng.normal(0, 0.5, n), rng.normal(0, 0.5, m))


@pytest.mark.parametrize(
    ("r", "value"),
    [(10, 1.2483125922e-4), (20, 5.6681724235e-9), (40, 1.1682974202e-17), (80, 4.9633413166e-35)],
)
def test_slow_chains_keep_their_digits(r, value):
    found = GibbsChain(theorem_15_rbm(2, 2, r=r)).conductance()
    assert found.exact and found.has_digits(9) and float(found) == pytest.approx(value, rel=1e-10, abs=0)


def test_a_conductance_below_the_range_of_floats():
    chain = GibbsChain(theorem_15_rbm(2, 2, r=800))
    found = chain.conductance(digits=30)
    assert found.exact and found.has_digits(30)
    # The ratio to the gap tends to 11/16 as r grows.
    assert float(found.lo / chain.spectral_gap().lo) == pytest.approx(11 / 16, rel=1e-9)
    assert chain.conductance_of(found.set, digits=40).lo in found
    law = chain.stationary(digits=900)
    assert sum(law[state].lo for state in found.set) <= Fraction(1, 2)


def test_32_states_are_exact():
    found = GibbsChain(standard(2, 3)).conductance()
    assert found.exact and float(found) == pytest.approx(0.46528449689, abs=1e-11)


def test_independent_units_make_a_subset_sum():
    found = GibbsChain(RBM([[0]], ["log(2)"], ["log(3)"])).conductance()
    assert found.lo == found.hi == Fraction(1, 2)


@pytest.mark.parametrize("r", [3, 30, 900])
def test_64_states_with_a_bottleneck_are_solved(r):
    W = r * (1 + 0.1 * np.random.default_rng(1).normal(size=(3, 3)))
    chain = GibbsChain(RBM(W, -W.sum(axis=1) / 2, -W.sum(axis=0) / 2))
    found = chain.conductance()
    # At 900 the side of a very rare state is past telling, so the value is known and the best set is not.
    assert found.exact == (r < 900) and found.has_digits(9)
    assert chain.conductance_of(found.set, digits=20).lo in found
    assert conductance._from_gap(chain.transition) < found.lo


def test_64_states_without_one_get_a_bracket():
    with limits(seconds=5):
        found = GibbsChain(standard(3, 3)).conductance()
    assert not found.exact and found.hi <= 0.40536 and float(found.lo) == pytest.approx(0.36365, abs=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        standard(2, 3),
        standard(3, 2),
        theorem_15_rbm(4, 2, r=9),
        SoftmaxRBM(np.arange(6).reshape(3, 1, 2) ** 2 / 9),
    ],
    ids=["wide", "tall", "twins", "softmax"],
)
def test_the_bracket_from_one_layer_encloses_the_truth(model):
    chain = GibbsChain(model)
    truth = chain.conductance()
    found = chain.forced("cut of one layer").conductance()
    assert truth.exact and found.lo <= truth.lo <= found.hi
    assert float(chain.conductance_of(found.set)) == pytest.approx(float(found.hi), rel=1e-9)
    assert sum(chain.stationary()[state].lo for state in found.set) <= Fraction(1, 2)


def test_a_huge_slow_chain_gets_a_close_bracket():
    found = GibbsChain(theorem_15_rbm(100, 100, r=0.2)).conductance()
    assert found.set is None and not found.exact and 0 < found.hi < 2 * found.lo < 1e-20


@pytest.mark.parametrize("model", [standard(4, 4), theorem_15_rbm(4, 4, r=8)], ids=["fast", "slow"])
def test_lanczos_proposes_as_good_a_cut(model):
    with limits(seconds=1):
        dense = GibbsChain(model).conductance()
        lanczos = BestCut(improve=partial(good_cut, is_large=True))
        assert GibbsChain(model).forced(lanczos).conductance().hi < 1.01 * dense.hi


@pytest.mark.parametrize("shape", [(4, 3), (6, 5)])
def test_a_bracket_with_the_digits_asked_for_is_not_exact(shape):
    weak = GibbsChain(RBM(np.random.default_rng(0).normal(0, 0.003, shape)))
    with limits(seconds=1):
        found = weak.conductance(digits=1)
    assert found.has_digits(1) and not found.exact


def test_cuts_that_tie_by_symmetry_are_proved_to():
    assert (
        GibbsChain(RBM([[0.1]])).conductance().exact
        and GibbsChain(RBM([[1, -1], [-1, 1]])).conductance().exact
    )


def test_the_minimiser_is_told_from_a_cut_that_floats_cannot_rank():
    for a in (["-1 + 1e-40", -1], [-1, "-1 + 1e-40"]):
        chain = GibbsChain(RBM([[1, 0], [0, 1]], a, [-1, -1]))
        found = chain.conductance()
        swapped = [(k & 5) << 1 | (k & 10) >> 1 for k in found.set]
        ours, other = (chain.conductance_of(states, digits=60) for states in (found.set, swapped))
        assert found.exact and set(swapped) != set(found.set) and ours.hi < other.lo
