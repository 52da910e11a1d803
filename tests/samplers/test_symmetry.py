"""Lumped twins, against the whole chain where that can be stored, and against closed forms beyond."""

import math
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest

import exactmix as em
from exactmix.certified.arithmetic import FLOATS
from exactmix.models.twins import Interactions, TwinClasses


def curie_weiss(n, coupling, field=0):
    return em.Ising([field] * n, [(i, j, coupling) for i, j in combinations(range(n), 2)])


def by_twins(model, sampler):
    chain = em.GibbsChain(model, sampler)
    return chain.forced("twins"), chain.transition.lumping


def classes(model):
    return TwinClasses(Interactions(model.space.sizes, model.factors()), [0] * len(model.alphabets)).classes


PAIR = [[1, 2, 0], [2, 5, 1], [0, 1, 3]]
MIXED = em.MRF(
    [3, 3, 3, 2],
    [{"units": list(pair), "weights": PAIR} for pair in combinations(range(3), 2)]
    + [{"units": [3, unit], "weights": [[1, 2, 3], [4, 1, 1]]} for unit in range(3)],
)
WIDE = em.MRF(
    [2] * 5,
    [{"units": [0, 1, 2], "weights": [[[1, 2], [3, 4]], [[5, 0], [7, 8]]]}]
    + [{"units": [0, unit], "weights": [[1, 2], [7, 1]]} for unit in (3, 4)],
)
OPPOSITE = em.RBM([[3, -3], [-3, 3], [3, -3]], [0.5, -0.5, 0.5], [-1.2, 1.2])
PAIRS = em.Mixture(em.Redraw(0, 1), em.Redraw(2, 3), em.Propose(4), weights=[1, 2, 3])
CASES = [
    *product([curie_weiss(5, 0.7, 0.1), curie_weiss(6, -0.9), MIXED, WIDE], ["glauber", "metropolis"]),
    *product(
        [OPPOSITE],
        ["glauber", "scan", "random-block", "flip-the-state", em.Mixture(em.Cycle(), "alternating")],
    ),
    *product(
        [em.HardCore("complete_bipartite(3,4)", 2)], ["lazy(glauber)", "alternating", "scan", "metropolis"]
    ),
    (em.HardCore("complete_bipartite(2,3)", 1), "flip-the-state"),
    (em.Colouring("star(4)", 3), "glauber"),
    (em.Potts("complete(4)", 3, 1.5), "metropolis"),
    (curie_weiss(5, 0.4, -0.2), PAIRS),
]


@pytest.mark.parametrize(("model", "sampler"), CASES, ids=lambda each: getattr(each, "type", str(each)))
def test_the_lumped_chains_agree_with_the_whole_matrix(model, sampler):
    chain, lumping = by_twins(model, sampler)
    matrix, law = (
        chain.transition_matrix(),
        np.array(list(map(float, em.GibbsChain(model, sampler).stationary()))),
    )

    def distances(t):
        return np.abs(np.linalg.matrix_power(matrix, t) - law).sum(1) / 2

    for t in (1, 3):
        assert float(chain.distance(t)) == pytest.approx(distances(t).max(), abs=1e-9)
    for index in np.random.default_rng(0).integers(chain.size, size=4):
        assert float(chain.distance(2, chain.states[index])) == pytest.approx(distances(2)[index], abs=1e-9)
    time = chain.mixing_time("0.03")
    assert distances(int(time)).max() < 0.03 <= distances(int(time) - 1).max()
    assert em.GibbsChain(model, sampler).distance(int(time) - 1, time.start) >= 0.03
    assert float(chain.lambda2()) == pytest.approx(np.sort(np.abs(np.linalg.eigvals(matrix)))[-2], abs=1e-7)
    assert lumping.proves_ergodic()


def test_visible_values_stand_for_their_worst_state():
    chain = by_twins(OPPOSITE, "glauber")[0]
    truth = em.GibbsChain(OPPOSITE, "glauber").distance(4, (1, 1, 0))
    assert float(chain.distance(4, (1, 1, 0))) == pytest.approx(float(truth))


def test_the_least_mass_comes_from_the_tallies():
    chain = em.GibbsChain(em.RBM([[1, 1, 1, 1, -1, -1]] * 3, [-2] * 3, [0.5] * 4 + [-0.5] * 2), "glauber")
    law = np.array(list(map(float, chain.stationary())))
    assert float(chain.pi_min()) == pytest.approx(law.min())
    assert law[chain.transition.rarest_state()] == pytest.approx(law.min())
    assert float(chain.distance(0, (1, 0, 1))) == pytest.approx(1 - law.reshape(8, -1)[5].min(), abs=1e-12)


def test_only_exact_twins_are_joined():
    assert classes(OPPOSITE) == [[0, 1, 2], [3, 4]]
    assert classes(OPPOSITE.replace(a=[0.5, -0.5, "0.5 + 1e-40"])) == [[0, 1], [2], [3, 4]]
    assert classes(em.HardCore("path(4)", 1)) == [[0], [1], [2], [3]]
    assert classes(WIDE) == [[0], [1], [2], [3, 4]]
    unlike = em.MRF([3, 3], [{"units": [0, 1], "weights": [[1, 0, 1], [1, 1, 0], [0, 1, 1]]}])
    assert classes(unlike) == [[0], [1]]


@pytest.mark.parametrize("sampler", ["scan", em.Mixture(*map(em.Redraw, range(4)), weights=[1, 2, 3, 4])])
def test_twins_are_not_lumped_under_a_sampler_that_tells_them_apart(sampler):
    assert not by_twins(curie_weiss(4, 0.5), sampler)[1].has_twins


def test_a_reducible_or_periodic_chain_is_not_proved_ergodic():
    assert not by_twins(em.Colouring("complete(3)", 3), "glauber")[1].proves_ergodic()
    assert not by_twins(curie_weiss(4, 0), "metropolis")[1].proves_ergodic()


def test_the_slowest_mode_of_an_antiferromagnet_is_not_a_function_of_the_count():
    model = curie_weiss(8, -1)
    chain, lumping = by_twins(model, "glauber")
    counts_alone = np.sort(np.linalg.eigvals(lumping.chain(((8,),)).matrix(FLOATS).values))
    assert float(chain.lambda2()) == pytest.approx(float(em.GibbsChain(model, "glauber").lambda2()))
    assert chain.lambda2() > counts_alone[-2] + 0.01


def test_thirty_free_spins_mix_as_the_lazy_walk_on_the_cube():
    """The number of spins that differ from the start is an Ehrenfest urn."""
    n, chain = 30, em.GibbsChain(curie_weiss(30, 0), "glauber")
    law = np.array([Fraction(math.comb(n, k), 2**n) for k in range(n + 1)])
    down, at, t = np.arange(n + 1) * Fraction(1, 2 * n), np.eye(n + 1, dtype=int)[0], 0
    while abs(at - law).sum() / 2 >= Fraction(1, 4):
        at, t = at * Fraction(1, 2) + np.roll(at * down, -1) + np.roll(at * down[::-1], 1), t + 1
    assert chain.mixing_time() == t
    assert float(chain.spectral_gap()) == pytest.approx(1 / n)
    assert chain.pi_min() == pytest.approx(2.0**-n)


def test_the_alternating_gap_on_independent_sets_of_k25_25():
    """From the empty side, the other is empty with probability p = 2⁻²⁵, and λ₂ = (1 − p)²."""
    chain = em.GibbsChain(em.HardCore("complete_bipartite(25,25)", 1))
    assert chain.size == 2**26 - 1
    assert float(chain.spectral_gap()) == pytest.approx(2**-24 - 2**-50, rel=1e-8)


def test_too_many_twins_are_refused_with_the_cause():
    with pytest.raises(em.LimitError, match="even with their twins lumped"), em.limits(seconds=1):
        em.GibbsChain(curie_weiss(120, 0.01), "glauber").spectral_gap()


@pytest.mark.parametrize(
    "model",
    [
        MIXED,
        WIDE,
        em.Ising([0.3, -0.3, 0.3, 1], [(0, 3, 2), (1, 3, -2), (2, 3, 2), (0, 1, 1), (1, 2, 1), (0, 2, -1)]),
    ],
)
def test_sums_over_tallies_agree_with_sums_over_states(model):
    lumped = model.forced("tallies")
    assert float(lumped.log_partition()) == pytest.approx(float(model.log_partition()), rel=1e-12)
    for found, truth in zip(*(each.unit_marginals()["vertices"] for each in (lumped, model)), strict=True):
        assert np.array(found, dtype=float) == pytest.approx(np.array(truth, dtype=float), rel=1e-12)
    states, counts = np.unique(lumped.sample(20_000, seed=0), axis=0, return_counts=True)
    assert counts / 20_000 == pytest.approx(
        np.exp(np.array(model.log_probability(states), dtype=float)), abs=0.015
    )


def test_ln_z_of_curie_weiss_with_sixty_spins():
    z = sum(math.comb(60, k) * math.exp(((60 - 2 * k) ** 2 - 60) / 100) for k in range(61))
    assert float(curie_weiss(60, 0.02).log_partition()) == pytest.approx(math.log(z), rel=1e-12)


def test_glauber_on_independent_sets_has_one_slow_mode():
    """It goes between the two sides, so d(t) is close to exp(−t·gap)/2."""
    chain = em.GibbsChain(em.HardCore("complete_bipartite(15,15)", 1), "glauber")
    time = chain.mixing_time()
    assert chain.distance(int(time) - 1, time.start) >= 0.25 > chain.distance(int(time))
    assert sum(time.start) == 15 and float(chain.pi_min()) == pytest.approx(1 / (2**16 - 1))
    assert int(time) * float(chain.spectral_gap()) == pytest.approx(math.log(2), rel=1e-3)
