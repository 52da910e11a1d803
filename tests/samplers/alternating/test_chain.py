import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joint_oracle import Oracle, encloses, layer_distances, mp, real, standard

import exactmix as em

MODELS = {
    "1x1": em.RBM([[0.1]]),
    "1x3": standard(1, 3),
    "3x1": standard(3, 1),
    "2x2 slow": standard(2, 2, seed=3, scale=9),
    "equal twins": em.RBM([[1.5], [1.5], [1.5]], [-1, -1, -1], [-2]),
    "opposite twins": em.RBM([[2, -2], [-2, 2]], [0.3, -0.3], [1, -1]),
    "twins but for the bias": em.RBM([[2], [2], [-2]], [0.3, 0.4, 0.3]),
    "softmax": em.SoftmaxRBM([[[1, -2]], [[0.5, 3]], [[-1, 0]]], [[0.2], [-1], [0.7]], [0.1, -0.4]),
    "softmax twins, values renamed": em.SoftmaxRBM(
        [[[1], [3]], [[2], [0]], [[-1], [2]]], [[0, 6], [1, 7], [2, 5]]
    ),
    "dbm": em.DBM([[[1.5]], [[-2]], [[0.7]]], [[0.1], [0.2], [-0.3], [0.4]]),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_answer_encloses_brute_force(name):
    model = MODELS[name]
    chain, oracle = em.GibbsChain(model), Oracle(model)
    assert chain.states == tuple(v + h for v in oracle.visible for h in oracle.hidden)
    np.testing.assert_allclose(chain.transition_matrix(), oracle.matrix.astype(float), rtol=1e-13)
    laws = [
        (chain.stationary(), oracle.law),
        (chain.marginal("visible"), oracle.joint.sum(1)),
        (chain.marginal("hidden"), oracle.joint.sum(0)),
        ([chain.pi_min()], [oracle.law.min()]),
    ]
    for t in (0, 1, 2, 5):
        laws.append(([chain.distance(t)], [oracle.distance(t)]))
        starts = oracle.visible[1::2]
        laws.append(([chain.distance(t, v) for v in starts], [oracle.distance(t, v) for v in starts]))
    laws.append(([chain.distance(0, state) for state in chain.states], oracle.distances(0)))
    for found, truth in laws:
        for enclosure, value in zip(found, truth, strict=True):
            assert encloses(enclosure, value) and enclosure.has_digits(9)
    second = np.sort(np.abs(np.linalg.eigvals(oracle.matrix.astype(float))))[-2]
    assert float(chain.lambda2()) == pytest.approx(second, abs=1e-7)
    assert chain.spectral_gap().has_digits(9) and 1 - chain.lambda2(digits=30).lo in chain.spectral_gap()


@pytest.mark.parametrize("eps", ["0.9999", "1/4", "1e-3", "1e-30"])
@pytest.mark.parametrize("name", MODELS)
def test_mixing_time_and_its_start_meet_the_definition(name, eps):
    oracle, level = Oracle(MODELS[name]), real(Fraction(eps))
    time = em.GibbsChain(MODELS[name]).mixing_time(eps)
    assert oracle.distance(int(time)) < level
    assert int(time) == 0 or oracle.distance(int(time) - 1, time.start) >= level


@given(st.integers(1, 2), st.integers(1, 2), st.data())
def test_small_integer_models_which_are_full_of_twins(n, m, data):
    def draw(count):
        return data.draw(st.lists(st.sampled_from([0, 2, -2, 5]), min_size=count, max_size=count))

    model = em.RBM([draw(m) for _ in range(n)], draw(n), draw(m))
    assert encloses(em.GibbsChain(model).distance(2), Oracle(model).distance(2))


def test_twins_are_found_in_each_kind_of_model():
    def counts(model):
        return model.layers.lumped.visible.counts, model.layers.lumped.hidden.counts

    assert counts(MODELS["opposite twins"]) == ((2,), (2,))
    assert counts(MODELS["twins but for the bias"]) == ((1, 1, 1), (1,))
    assert counts(MODELS["softmax twins, values renamed"]) == ((2,), (1,))
    assert counts(em.DBM([[[1], [-1]], [[1, 3]]])) == ((3, 1), (1,))
    assert counts(em.RBM([[1], ["1.00000000000000000000000001"]])) == ((1, 1), (1,))


@pytest.mark.parametrize(
    ("r", "tau", "gap"),
    [
        (10, 3818, "1.8158323094e-4"),
        (20, 84072723, "8.2446144558e-9"),
        (40, 40789158513357701, "1.6993417021e-17"),
        (80, 9601166960724207546586567460581192, "7.2194055514e-35"),
    ],
)
def test_slow_chains(r, tau, gap):
    chain = em.GibbsChain(em.RBM([[r, -r], [-r, r]]))
    assert int(chain.mixing_time()) == tau
    assert chain.spectral_gap().has_digits(9)
    assert abs(chain.spectral_gap().lo / Fraction(gap) - 1) < 1e-9


def test_a_mixing_time_past_the_range_of_floats():
    chain = em.GibbsChain(em.RBM([[800, -800], [-800, 800]]))
    tau = int(chain.mixing_time())
    assert str(tau).startswith("472") and len(str(tau)) == 347
    # Two equal wells: d(t) is about exp(−gap·t)/2.
    assert float(tau * chain.spectral_gap().lo) == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("model", "tau"),
    [
        (em.theorem_15_rbm(2, 2, T=10), 29),
        (em.theorem_15_rbm(8, 8, T=10), 7631317),
        (em.theorem_15_rbm(40, 40, r=0.15), 33549),
        (em.theorem_15_rbm(100, 100, r=0.05), 6314),
        (em.RBM(np.full((200, 200), -7 / 200)), 89),
    ],
)
def test_large_models_of_twins(model, tau):
    assert int(em.GibbsChain(model).mixing_time()) == tau


@pytest.mark.parametrize(("n", "m", "scale"), [(9, 9, 1), (8, 8, 2.5), (12, 6, 1.5), (7, 10, 1.5)])
def test_screened_and_streamed_routes_agree_with_all_starts(n, m, scale):
    model = standard(n, m, scale=scale)
    chain = em.GibbsChain(model)
    time = chain.mixing_time(0.05)
    before, after = layer_distances(model, [int(time) - 1, int(time)])
    assert after.max() < 0.05 <= before.max()
    assert before[int("".join(map(str, time.start)), 2)] == pytest.approx(before.max(), abs=1e-11)
    assert float(chain.distance(int(time), digits=6)) == pytest.approx(after.max(), abs=1e-11)


def test_an_exact_tie_is_decided_in_rationals():
    chain = em.GibbsChain(em.RBM([["2*log(3)"]], ["-log(3)"], ["-log(3)"]))
    assert [mass.lo for mass in chain.stationary()] == [Fraction(k, 8) for k in (3, 1, 1, 3)]
    assert chain.distance(2) == em.Enclosure.point(Fraction(1, 16))
    assert [int(chain.mixing_time(eps)) for eps in ("7/8", "1/4", "1/16", "0.06250000001")] == [1, 2, 3, 2]


def test_a_tie_that_cannot_be_decided_is_a_bracket():
    time = em.GibbsChain(em.RBM([[2]], [-1], [-1])).mixing_time("tanh(1/2)/2")
    assert (time.lo, time.hi) == (1, 2)
    with pytest.raises(em.UndecidedError, match="between 1 and 2"):
        int(time)


def test_without_weights_one_step_is_exact():
    chain = em.GibbsChain(em.RBM([[0, 0]], [1], [2, 3]))
    assert chain.distance(1).hi == 0 and chain.spectral_gap().lo == 1
    assert int(chain.mixing_time("1e-300")) == 1


def test_a_bipartite_ising_model_has_the_chain_of_its_rbm():
    ising = em.Ising([0.2, -0.1, 0.3], [(0, 1, 0.5), (1, 2, -1)])
    assert encloses(em.GibbsChain(ising).distance(2), Oracle(ising.to_rbm().model).distance(2))
    assert encloses(em.GibbsChain(ising).pi_min(), Oracle(ising.to_rbm().model).law.min())
    with pytest.raises(em.UndefinedError, match="not bipartite"):
        em.GibbsChain(em.Ising([0, 0, 0], [(0, 1, 1), (1, 2, 1), (0, 2, 1)]))


def test_a_job_past_the_limits_is_refused_with_the_way_out():
    chain = em.GibbsChain(standard(40, 40))
    for question in (chain.mixing_time, chain.spectral_gap, chain.stationary, chain.transition_matrix):
        with pytest.raises(em.LimitError, match=r"2\^(40|80).*--max-"):
            question()


def test_what_the_limits_cut_short_is_still_a_true_bracket():
    model = standard(7, 7)
    tau = int(em.GibbsChain(model).mixing_time("1e-30"))
    with em.limits(seconds=0.01):
        time = em.GibbsChain(model).mixing_time("1e-30")
    assert time.lo < tau < time.hi


@pytest.mark.parametrize("start", [(0, 1, 0, 1, 0), (2, 0), "01", (0.5, 0)])
def test_bad_starts_are_named(start):
    with pytest.raises(em.InputError, match="start"):
        em.GibbsChain(standard(2, 2)).distance(1, start)


def test_a_used_chain_can_be_sent_to_a_worker():
    chain = em.GibbsChain(em.RBM([["log(5)/3"]]))
    distance = chain.distance(40)
    assert pickle.loads(pickle.dumps(chain)).distance(40).ends == distance.ends


def test_a_trained_model(public_data):
    arrays = np.load(public_data / "pydeep_bars_stripes_4x4.npz")
    model = em.RBM(arrays["w"], arrays["bv"].ravel(), arrays["bh"].ravel())
    assert int(em.GibbsChain(model).mixing_time()) == 4298514
    assert abs(model.log_partition().lo - Fraction("59.6749019652105")) < 5e-14


def test_an_eps_below_the_range_of_enclosures_is_still_bracketed():
    chain = em.GibbsChain(em.RBM([[1]]))
    steps = 10**6 / -np.log(float(chain.lambda2()))  # d(t) is λ₂ᵗ times a modest constant.
    found = chain.mixing_time("exp(-1000000)")
    assert found.lo < steps - 5 and steps + 5 < found.hi


@pytest.mark.parametrize("digits", ["x", None, 0, 1001])
def test_digits_are_checked_where_the_answer_needs_no_computing(digits):
    chain = em.GibbsChain(em.RBM([[1]]))
    for question in (chain.pi_min, lambda digits: chain.distance(0, digits=digits)):
        with pytest.raises(em.InputError, match="digits"):
            question(digits=digits)


def test_a_gap_below_the_highest_precision_keeps_its_digits():
    gap = em.GibbsChain(em.RBM([[20000]], [-10000], [-10000])).spectral_gap()
    truth = mp.sech(5000) ** 2
    assert gap.has_digits(9) and real(gap.lo) <= truth <= real(gap.hi)


def test_a_hopeless_mixing_time_is_bounded_from_the_gap():
    chain = em.GibbsChain(em.RBM([[1e6, -1e6], [-1e6, 1e6]]))
    found = chain.mixing_time()
    assert (found.lo, found.hi) == (2**8192, None)
    assert chain.spectral_gap().hi < Fraction(1, 2**100_000)


def test_the_rarest_start_is_found_beside_huge_weights():
    model = em.RBM([[0, 0], [0, 0]], [-1e25, -1], [-1e25, 0])
    assert em.GibbsChain(model).mixing_time().start == (1, 1)


def test_softmax_units_with_very_many_values_are_refused_cleanly():
    weights = np.repeat(np.arange(1100.0).reshape(-1, 1, 1), 2, axis=1)
    with pytest.raises(em.LimitError, match="1,100 values"):
        em.GibbsChain(em.SoftmaxRBM(weights / 100)).mixing_time()
    assert em.GibbsChain(em.SoftmaxRBM(weights / 1000)).mixing_time().hi == 2  # By its influences.
