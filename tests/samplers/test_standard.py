"""Each named sampler against a matrix that is built separately from its definition."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from flint import arb_mat
from joint_oracle import standard
from sampler_oracle import by_definition, sampler_oracle

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.certified.precision import precision
from exactmix.markov.transition import Symmetry
from exactmix.samplers.named import sampler_of

MODELS = {
    "rbm": em.RBM([[1.5], [-2]], [0.3, 1], [-0.4]),
    "ties": em.RBM([[2, -1]], [-1], [-2, 0]),
    "softmax": em.SoftmaxRBM([[[1]], [[0.5]], [[-2]]], [[0.2], [-1], [0.7]], [0.1]),
    "dbm": em.DBM([[[1.5]], [[-2]]], [[0.1], [0.2], [-0.3]]),
    "ising": em.Ising([0.2, -0.1, 0], [(0, 1, 0.5), (1, 2, -1), (0, 2, 0.7)]),
    "boltzmann": em.Boltzmann([0.2, -1, 0], [(0, 1, 2), (2, 1, -1)]),
    "pair": em.RBM([[3]], [-1], [-2]),
}
ON_GRAPHS = ["glauber", "metropolis", "scan", "lazy(metropolis)"]
ON_LAYERS = [*ON_GRAPHS, "random-block", "visible", "hidden", "lazy(alternating)", "lazy(lazy(visible))"]
CASES = [(model, name) for model in ("rbm", "softmax", "dbm") for name in ON_LAYERS]
CASES += [(model, name) for model in ("ising", "boltzmann") for name in ON_GRAPHS]
CASES += [(model, "flip-the-state") for model in ("rbm", "ties", "dbm")]
CASES += [("ties", "metropolis"), ("pair", "tempering(1, 1/2)"), ("pair", "lazy(tempering(1, 0))")]


def meet(found, truth):
    return found.lo <= truth.hi and truth.lo <= found.hi


@pytest.mark.parametrize(
    ("model", "name"), [*CASES, ("softmax", "tempering(1, 1/3)"), ("pair", "tempering(1, 1/2, 1/2)")]
)
def test_the_matrix_keeps_the_law_and_has_the_symmetry_declared(model, name):
    chain = em.GibbsChain(MODELS[model], name)
    with precision(200):
        matrix, law, states = by_definition(MODELS[model], name)
        kept = (arb_mat([law.tolist()]) * matrix).entries()
        assert all((after - before).contains(0) for after, before in zip(kept, law, strict=True))
        truth = np.array([em.Enclosure.from_ball(entry) for entry in matrix.entries()])
    assert list(chain.states) == states
    for arithmetic in (FLOATS, Balls(128)):
        with arithmetic.active():
            assert all(map(meet, chain.transition.matrix(arithmetic).enclosures(), truth))
    P, masses = np.array(matrix.tolist(), dtype=float), law.astype(float)
    np.testing.assert_allclose(chain.transition_matrix(), P, rtol=1e-13, atol=1e-50)
    np.testing.assert_allclose([float(mass) for mass in chain.stationary()], masses, rtol=1e-12)
    flows = masses[:, None] * P
    assert chain.is_ergodic() and chain.is_reversible() == np.allclose(flows, flows.T, rtol=1e-12, atol=0)
    assert chain.transition.symmetry == Symmetry.NONE or chain.is_reversible()
    assert chain.transition.symmetry < Symmetry.POSITIVE or np.linalg.eigvals(P).real.min() > -1e-12


@pytest.mark.parametrize(
    ("model", "name"), [case for case in CASES if case[0] in ("softmax", "ties", "ising", "pair")]
)
def test_every_answer_encloses_the_definition(model, name):
    chain, oracle = em.GibbsChain(MODELS[model], name), sampler_oracle(MODELS[model], name)
    time, start = chain.mixing_time(0.01), chain.states[-2]
    assert oracle.distance(int(time)).hi < Fraction(1, 100) < oracle.distance(int(time) - 1, time.start).lo
    for found, truth in [
        (chain.distance(3), oracle.distance(3)),
        (chain.distance(2, start), oracle.distance(2, start)),
        (chain.lambda2(), oracle.modulus()),
    ]:
        assert meet(found, truth) and found.has_digits(9)
    assert float(chain.distance(0)) == pytest.approx(1 - min(map(float, chain.stationary())))
    best = chain.conductance()
    assert best.exact or chain.size > 8
    assert meet(chain.conductance_of(best.set), best)


@pytest.mark.parametrize("name", ["glauber", "scan", "lazy(alternating)", "flip-the-state"])
def test_the_visible_units_stand_for_the_worst_state_that_has_them(name):
    chain = em.GibbsChain(MODELS["ties"], name)
    for t in (0, 2):
        worst = max(float(chain.distance(t, state)) for state in chain.states if state[0] == 1)
        assert float(chain.distance(t, [1])) == pytest.approx(worst, rel=1e-9)


def test_known_values():
    model = em.RBM([[4, -4], [-4, 4]])
    sigma = float(em.GibbsChain(model).lambda2()) ** 0.5
    assert float(em.GibbsChain(model, "random-block").spectral_gap()) == pytest.approx((1 - sigma) / 2)
    # Without weights, Glauber's sampler is a coupon collector, and a scan is an exact draw.
    free = em.RBM([[0, 0]], [1], [2, 3])
    assert Fraction(1, 3) in em.GibbsChain(free, "glauber").spectral_gap()
    for name in ("scan", "visible", "tempering(1, 1/2)"):
        assert em.GibbsChain(free, name).distance(1) == 0
    assert (
        em.GibbsChain(free, "scan").is_reversible() and em.GibbsChain(free, "flip-the-state").is_reversible()
    )


def test_rational_samplers_decide_their_ties():
    chain = em.GibbsChain(em.RBM([["2*log(3)"]], ["-log(3)"], ["-log(3)"]), "metropolis")
    assert [mass.lo for mass in chain.stationary()] == [Fraction(k, 8) for k in (3, 1, 1, 3)]
    tie = chain.distance(2)
    assert tie.lo == tie.hi and chain.mixing_time(tie.lo) == 3 and chain.spectral_gap() == Fraction(1, 3)


def test_metropolis_on_a_flat_law_is_periodic():
    flat = em.RBM([[0, 0]])
    with pytest.raises(em.UndefinedError, match="period 2"):
        em.GibbsChain(flat, "metropolis").mixing_time()
    assert em.GibbsChain(flat, "metropolis").spectral_gap() == 0
    assert em.GibbsChain(flat, "lazy(metropolis)").is_ergodic()
    assert em.GibbsChain(flat, "flip-the-state").distance(1) == 0


def test_the_coupling_of_another_sampler_is_the_maximal_one():
    model = em.RBM([["log(4)"]], ["-log(3)"])
    chain = em.GibbsChain(model, "glauber")
    P = [[Fraction(entry).limit_denominator(1000) for entry in row] for row in chain.transition_matrix()]
    assert chain.pair_chain().failure(3) == em.MarkovChain(P).pair_chain().failure(3)
    slow = em.GibbsChain(MODELS["pair"], "scan")
    assert slow.pair_chain().failure(3).lo > slow.distance(3).hi


def test_a_scan_of_layers_and_one_layer_reach_as_far_as_the_alternating_sampler():
    model = em.theorem_15_rbm(40, 40, r=0.15)
    assert abs(int(em.GibbsChain(model, "scan").mixing_time()) - 33549) <= 1
    slow = em.theorem_15_rbm(20, 20, r=1)
    assert abs(int(em.GibbsChain(slow, "scan").mixing_time()) - int(em.GibbsChain(slow).mixing_time())) <= 1
    gap = float(em.GibbsChain(model).spectral_gap())
    assert float(em.GibbsChain(model, "visible").spectral_gap()) == pytest.approx(gap)
    assert float(em.GibbsChain(model, "lazy(alternating)").spectral_gap()) == pytest.approx(gap / 2)


@pytest.mark.parametrize(
    ("name", "updates"),
    {
        "glauber": 1,
        "scan": 5,
        "random-block": 2.5,
        "tempering(1, 1/2, 0)": 15,
        "lazy(metropolis)": 0.5,
    }.items(),
)
def test_a_name_is_canonical_and_updates_are_counted(name, updates):
    sampler = sampler_of(f" {name.replace('1/2', '0.5').replace(' ', '')}")
    assert sampler.name == name and sampler.updates(standard(2, 3)) == updates
    assert {sampler_of(name)} == {pickle.loads(pickle.dumps(em.GibbsChain(standard(2, 3), sampler))).sampler}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gluaber", "did you mean glauber"),
        ("lazy", r"as in lazy\(glauber\)"),
        ("lazy(scan", "do not match"),
        ("glauber(2)", "takes nothing"),
        ("tempering(1, -1)", "0 or more"),
        ("tempering(1,)", "inverse temperature"),
        ("lazy(" * 99 + "scan" + ")" * 99, "past the limit"),
        (None, "must be a name"),
        (len, "Rule"),
    ],
)
def test_a_bad_name_is_refused_with_its_cause(name, cause):
    with pytest.raises(em.InputError, match=cause):
        em.GibbsChain(MODELS["rbm"], name)


@pytest.mark.parametrize(
    ("model", "name", "cause"),
    [
        (MODELS["softmax"], "flip-the-state", "binary units"),
        (MODELS["ising"], "random-block", "not bipartite"),
        (em.GaussianRBM([[0.5]]), "glauber", "discrete units"),
    ],
)
def test_a_sampler_that_does_not_fit_says_why(model, name, cause):
    with pytest.raises(em.UndefinedError, match=cause):
        em.GibbsChain(model, name)


@pytest.mark.parametrize("name", [*ON_LAYERS, "flip-the-state", "tempering(1, 1/2)"])
def test_a_large_model_is_refused_before_anything_is_listed(name):
    chain = em.GibbsChain(em.RBM(np.arange(1600).reshape(40, 40)), name)
    for question in (chain.mixing_time, chain.spectral_gap, chain.conductance, lambda: chain.distance(1)):
        with pytest.raises(em.LimitError, match="--max-"):
            question()
