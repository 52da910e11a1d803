"""Inputs at the edges: each gives an answer, a bracket or a named refusal."""

import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import exactmix as em
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.models.gaussian import GaussianRBM, NReLURBM
from exactmix.papers.tosh2016.couplings import InterleavedCoupling, LayeredCoupling, ReflectionCoupling
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.continuous import continuous_kernel

# About −2·exp(−200000), which no precision up to 8192 bits tells from 0.
NEARLY_ZERO = "tanh(100000) - 1"


def nrelu(*args, **options):
    return continuous_kernel(NReLURBM(*args, **options))


def test_a_gaussian_eps_below_every_enclosure():
    # The mean is 2·4⁻ᵗ and the variance 4/3, so d(t) = 2·4⁻ᵗ/√(8π/3) to first order.
    expected = math.ceil((10**6 + math.log(2 / math.sqrt(8 * math.pi / 3))) / math.log(4))
    chain = continuous_kernel(GaussianRBM([[0.5]]))
    assert int(chain.mixing_time("exp(-1000000)", [1])) == expected
    endless = chain.mixing_time("exp(-1e100)", [1])
    assert (endless.lo, endless.hi) == (2**256 + 1, None)


def test_an_nrelu_eps_below_every_enclosure():
    found = nrelu([[0.5]]).mixing_time("exp(-1000000)", [1])
    assert found.lo <= found.hi == pytest.approx(10**6 / math.log(4), abs=3)


@pytest.mark.parametrize("noise", ["variance", "sd"])
def test_a_huge_bias_makes_the_unit_gaussian(noise):
    chain, gaussian = nrelu([[0.5]], [1e25], noise=noise), continuous_kernel(GaussianRBM([[0.5]], [1e25]))
    assert 1 - chain.distance(2, [1]).lo < 1e-40
    near = [Fraction(4 * 10**25, 3) + 2]
    assert gaussian.distance(2, near, digits=20).lo in chain.distance(2, near)
    assert int(chain.mixing_time(start=[1])) == int(gaussian.mixing_time(start=[1]))


@pytest.mark.parametrize("away", [-200, -30, 30, 200])
def test_the_lower_bound_on_either_side_of_the_resting_point(away):
    W, a, sigma = [[0.5, 0.2], [0.1, 0.6]], [3000, 5000], [0.5, 2]
    gaussian = continuous_kernel(GaussianRBM(W, a, sigma=sigma))
    start = [float(mean) + away for mean in gaussian.stationary().mean[:2]]
    for t in (1, 2, 4, 12):
        assert float(gaussian.distance(t, start)) in nrelu(W, a, sigma).distance(t, start)
    assert nrelu(W, a, sigma).distance(1, start).lo > (0.98 if abs(away) == 200 else 0)


@pytest.mark.parametrize(("w", "t", "most"), [("1e-300", 2, Fraction(1, 10**600)), ("exp(-1e6)", 1, 1)])
def test_a_distance_below_every_grid_is_a_bracket(w, t, most):
    found = nrelu([[w]]).distance(t, [1])
    assert found.is_bracket and found.lo == 0 < found.hi <= most


def test_weights_whose_closed_forms_cancel():
    found = nrelu([["exp(1e-45) - 1"]]).distance(1, [1], digits=3)
    assert float(found.lo / nrelu([["1e-45"]]).distance(1, [1], digits=3).lo) == pytest.approx(1, abs=1e-3)
    assert nrelu([["1 - exp(-200)"]]).distance(2, [1]).is_bracket
    with pytest.raises(UndecidedError, match="cannot be told"):
        nrelu([[NEARLY_ZERO]]).distance(1, [1])


@pytest.mark.parametrize("coupling", [ReflectionCoupling, LayeredCoupling])
def test_an_undecided_shift_is_not_taken_for_zero(coupling):
    with pytest.raises(UndecidedError, match="cannot be told"):
        coupling([NEARLY_ZERO]).failure()


def test_interleaving_near_the_threshold():
    coupling = InterleavedCoupling(GaussianRBM([["1 - 1e-12"]]), 3)
    first = coupling.first_gamble()
    assert first == math.ceil(math.log(6) / (-2 * math.log1p(-1e-12)))
    assert coupling.failure(first - 1).lo == 1
    assert float(coupling.failure(first)) == pytest.approx(math.erf(0.5 / math.sqrt(8)))
    with pytest.raises(LimitError):
        InterleavedCoupling(GaussianRBM([["1 - 1e-100"]]), 3).failure(5)


@pytest.mark.parametrize(
    ("question", "arguments"),
    [("conductance_of", [[0]]), ("marginal", ["visible"]), ("contraction", []), ("pair_chain", [])],
)
def test_questions_for_finite_chains_are_refused(question, arguments):
    with pytest.raises(UndefinedError, match="continuous"):
        getattr(GibbsChain(NReLURBM([[0.5]])), question)(*arguments)


@pytest.mark.parametrize(
    "model", [em.NReLURBM([[0.3]]), em.GaussianRBM([[0.3]]), em.GaussianRBM([[0.3]], threshold=2)], ids=repr
)
def test_a_chain_that_has_worked_can_be_copied(model):
    chain = em.GibbsChain(model)
    found = chain.distance(2, [1], digits=1)
    for again in (pickle.loads(pickle.dumps(chain)), copy.deepcopy(chain)):
        assert again.distance(2, np.int64(1), digits=1).ends == found.ends


def test_tight_limits_give_wider_bounds_around_the_same_values():
    boxed, near_one = (
        em.GibbsChain(em.theorem_16_rbm(2, 2, T=9, B=1)),
        em.GibbsChain(em.GaussianRBM([[0.99]])),
    )
    distance, time = boxed.distance(10), near_one.mixing_time(start=[9])
    with em.limits(seconds=0.005):
        rough, bracket = boxed.distance(10), near_one.mixing_time(start=[9])
    assert rough.lo < distance.lo and rough.hi == distance.hi
    assert 1 < bracket.lo < int(time) and bracket.hi is None


def test_a_large_rectified_model_is_refused_before_its_norm_is_taken():
    chain = em.GibbsChain(em.NReLURBM(np.full((200, 200), 1e-3)))
    with em.limits(seconds=0.1), pytest.raises(em.LimitError, match="bounding a 200 × 200 NReLU model"):
        chain.distance(3, np.zeros(200))
