"""Samplers on too many states for their matrix. The same code runs here on few, against their definitions."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from sampler_oracle import sampler_oracle

import exactmix as em
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.precision import precision
from exactmix.markov.mixing import powers
from exactmix.samplers import targets, updates
from exactmix.samplers.glauber_gap import upside_down

MODELS = {
    "ties": em.Ising([0, 0, 0], [(0, 1, 1), (1, 2, 1)]),
    "strong": em.RBM([[30, -25], [-35, 40]], [1, -60], [3, 0.5]),
    "past floats": em.RBM([[900], [-1]], [-800, 2], [-100]),
    "hard-core": em.HardCore("path(4)", Fraction(10) ** 30),
    "ragged": em.MRF([3, 2, 2], [([1, 0], [[1, 2, 0], [1e-40, 5, 7]]), ([1, 2], [[1, 3], [2, "exp(-600)"]])]),
}
SAMPLERS = ("glauber", "metropolis", "scan", "random-block", "flip-the-state", "lazy(glauber)")


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(targets, "_FEW_STATES", 0)
    monkeypatch.setattr(updates, "_FEW_MOVES", 2)


def meet(found, truth):
    return found.lo <= truth.hi and truth.lo <= found.hi


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(
            (kind, name)
            for kind in MODELS
            for name in SAMPLERS
            if (kind, name) != ("ragged", "flip-the-state")
        ),
        ("tiny", "tempering(1, 1/2)"),
    ],
)
def test_steps_in_floats_from_the_factors_enclose_those_in_balls(kind, name, large, monkeypatch):
    model = MODELS.get(kind, em.RBM([[3]], [-1], [0.5]))
    oracle = sampler_oracle(model, name)
    for cases in (0, 10**6):  # Metropolis from float weights, and from exact signs.
        monkeypatch.setattr(updates, "_FEW_CASES", cases)
        chain = em.GibbsChain(model, name).forced("single steps", arithmetics=[FLOATS])
        for t, start in ((1, oracle.starts[1]), (9, oracle.starts[1]), (9, None)):
            found = chain.distance(t, start)
            assert meet(found, oracle.distance(t, start)) and found.hi - found.lo < 1e-12


@pytest.mark.parametrize("name", SAMPLERS)
def test_single_steps_find_the_time_that_squaring_does(name, large, monkeypatch):
    monkeypatch.setattr(powers, "_beats_squaring", lambda *_: True)
    rng = np.random.default_rng(0)
    chain = em.GibbsChain(em.RBM(rng.normal(size=(3, 3)).round(2), [1, 0, -1]), name)
    for start in ({}, {"start": [1, 0, 1]}, {"start": [1] * 6}, {"data": [[0, 0, 1], [1, 1, 0]]}):
        found, truth = (
            chain.forced(one, arithmetics=[FLOATS]).mixing_time("0.01", **start)
            for one in ("single steps", "squaring")
        )
        assert found.lo == found.hi == int(truth)


def test_sixteen_free_spins_have_the_distance_of_coupon_collecting():
    """Under distinct fields there are no twins. From the rarest state, d(t) is the chance of no redraw."""
    model = em.Ising([40 + unit for unit in range(16)])
    with em.limits(gigabytes=0.2):
        found = em.GibbsChain(model, "glauber").distance(50, [-1] * 16)
    with precision(128):
        terms = ((-1) ** (k + 1) * arb.bin_uiui(16, k) * arb(f"{16 - k}/16") ** 50 for k in range(1, 17))
        assert found.has_digits(9) and found.ball().contains(sum(terms))


def test_the_gap_of_a_ring_of_spins_is_glaubers():
    """The magnetisation is the slowest mode, with the gap (1 − tanh 2β)/n. Flips undo the sign of β."""
    for beta in (1, -1):
        with em.limits(gigabytes=0.1):
            found = em.GibbsChain(em.Ising.from_graph("cycle(14)", beta), "glauber").spectral_gap()
        with precision(128):
            assert found.has_digits(9) and found.ball().contains((1 - arb(2).tanh()) / 14)


def test_a_cold_ring_keeps_the_digits_of_its_gap():
    found = em.GibbsChain(em.Ising.from_graph("cycle(12)", 3), "glauber").forced("monotone").spectral_gap()
    with precision(128):
        assert found.has_digits(6) and found.ball().contains((1 - arb(6).tanh()) / 12)


def test_strong_fields_leave_the_monotone_gap_its_digits():
    """A free spin has the gap 1/n, and two that are joined have (1 − √(pq))/n, for influences p and q."""
    fields = [1, -2, *range(2, 12)]
    found = em.GibbsChain(em.Ising(fields, [(0, 1, 1)]), "glauber").forced("monotone").spectral_gap()
    with precision(128):
        p, q = ((arb(field + 1).tanh() - arb(field - 1).tanh()) / 2 for field in fields[:2])
        assert found.has_digits(8) and found.ball().contains((1 - (p * q).sqrt()) / 12)


def test_one_pair_of_twins_does_not_stand_in_the_way():
    """From the rarest state each proposal is accepted, so d(1) is 1 less the mass of its neighbours."""
    fields = np.r_[1, 1:14] / 100
    chain, masses = em.GibbsChain(em.Ising(fields), "metropolis"), np.exp(2 * fields)
    least = 1 / np.prod(1 + masses)
    with em.limits(seconds=5, gigabytes=0.2):
        assert float(chain.distance(1, [-1] * 14)) == pytest.approx(1 - least * masses.sum(), abs=1e-12)
    with em.limits(seconds=0.5):
        assert float(chain.distance(0)) == pytest.approx(1 - least, abs=1e-12)


def drawn(seed, is_frustrated):
    rng = np.random.default_rng(seed)
    signs, scale = rng.choice([-1, 1], 4), [0.3, 1.5, 6][seed % 3]
    pairs = [(0, 1), (1, 2), (2, 3), (0, 3), (0, 2)][: 5 if is_frustrated else 2 + seed % 4]
    edges = [(i, j, round(signs[i] * signs[j] * rng.uniform(0.1, scale), 2)) for i, j in pairs]
    if is_frustrated:
        edges[0] = (0, 1, -edges[0][2])
    return em.Ising(rng.normal(0, [0.1, 10][seed % 2], 4).round(2), edges)


def test_the_monotone_gap_encloses_that_in_balls(large):
    models = [
        *(drawn(seed, False) for seed in range(12)),
        *(em.HardCore("path(5)", x) for x in (1e-9, 1, 1e4)),
    ]
    sharp = 0
    for model in models:
        chain = em.GibbsChain(model, "glauber")
        found = chain.forced("monotone").spectral_gap()
        assert meet(found, chain.spectral_gap(digits=20))
        sharp += found.has_digits(7)
    assert sharp >= 10


def test_frustration_is_told_from_flips():
    def flips(model):
        return upside_down(len(model.alphabets), list(model.factors()))

    assert flips(em.HardCore("path(3)", 2)) == [False, True, False]
    assert flips(em.HardCore("cycle(5)", 2)) is None and flips(drawn(0, True)) is None
    assert flips(em.MRF([2, 2], [([0, 1], [[2, 1], [1, 2]]), ([1, 0], [[1, 3], [3, 1]])])) == [False, True]


@pytest.mark.parametrize("name", ["glauber", "metropolis", "Mixture(glauber, metropolis, weights=[3, 1])"])
def test_two_blocks_bracket_the_gap_of_any_model(name, large):
    models = [
        *(drawn(seed, True) for seed in range(6)),
        em.Potts("path(2)", 4, -2),
        em.Colouring("path(3)", 3),
    ]
    close = 0
    for chain in (em.GibbsChain(model, name) for model in models):
        with suppress(em.UndecidedError):
            found = chain.forced("two blocks").spectral_gap()
            assert meet(found, chain.spectral_gap(digits=20))
            close += found.lo > found.hi / 4
    assert close >= 4


def test_a_spin_glass_of_fourteen_units_has_a_narrow_bracket():
    model = em.RBM(np.random.default_rng(0).normal(size=(7, 7)))
    found = em.GibbsChain(model, "glauber").spectral_gap()
    assert found.hi / 1.1 < found.lo
