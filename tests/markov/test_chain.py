import pickle
from copy import copy
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exactmix as em
from exactmix.certified.arithmetic import FLOATS

weights = st.integers(2, 4).flatmap(
    lambda size: st.lists(
        st.lists(st.integers(0, 3), min_size=size, max_size=size).filter(any), min_size=size, max_size=size
    )
)


def exact(enclosures):
    assert all(entry.lo == entry.hi for entry in enclosures)
    return np.array([entry.lo for entry in enclosures])


def by(modulus, chain):
    return chain.forced(modulus) if modulus else chain


def distance(chain, t):
    return np.abs(np.linalg.matrix_power(chain.P, t) - exact(chain.stationary())).sum(1).max() / 2


@given(weights)
def test_any_small_chain_against_fractions(rows):
    chain = em.MarkovChain(rows, normalize=True)
    laws = [exact(law) for law in chain.stationary_laws()]
    assert all((law @ chain.P == law).all() and law.sum() == 1 for law in laws)
    moduli = np.sort(np.abs(np.linalg.eigvals(chain.P.astype(float))))
    assert float(chain.lambda2()) == pytest.approx(moduli[-2], abs=1e-4)
    assert (moduli > 1 - 1e-9).sum() == sum(chain.structure().periods)
    if chain.structure().periods != (1,):
        with pytest.raises(em.UndefinedError, match=r"closed classes|period"):
            chain.mixing_time()
        return
    assert chain.distance(3) == em.Enclosure.point(distance(chain, 3))
    # Each distance is its own tie.
    for eps in {distance(chain, t) for t in (0, 1, 3)} - {0, 1}:
        tau = int(chain.mixing_time(eps))
        assert distance(chain, tau) < eps <= distance(chain, tau - 1)


def test_a_large_chain_follows_probes_and_checks_every_start():
    rng = np.random.default_rng(0)
    P = rng.random((90, 90)) ** 12 + np.diag(10 ** rng.uniform(0, 3, 90))
    chain = em.MarkovChain(P / P.sum(1, keepdims=True))
    law = np.array([float(mass) for mass in chain.stationary()])
    for eps in (0.5, 0.01):
        tau = int(chain.mixing_time(eps))
        before, after = (np.linalg.matrix_power(chain.transition_matrix(), t) for t in (tau - 1, tau))
        assert np.abs(after - law).sum(1).max() / 2 < eps <= np.abs(before - law).sum(1).max() / 2


@pytest.mark.parametrize(
    "P",
    [
        [["1-1e-30", "1e-30", 0], [0.25, 0.5, 0.25], [0, "3e-30", "1-3e-30"]],
        [[0.1, 0.9, 0], [0, 0.1, 0.9], [0.9, 0, 0.1]],
        [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]],
        [[0, 0.5, 0, 0.5], [0, 0, 0.5, 0.5], [0.5, 0, 0, 0.5], [0, 0, 0, 1]],
        [[0.01, 0.99], [0.98, 0.02]],
    ],
    ids=["reversible and slow", "complex pair", "defective", "transient cycle", "negative"],
)
def test_the_ball_spectrum_encloses_the_exact_roots(P):
    truth = em.MarkovChain(P).spectral_gap(digits=60)
    chain = em.MarkovChain(P)
    found = by("squared kernel" if chain.is_reversible() else "traces", chain).spectral_gap()
    assert found.lo <= truth.hi and truth.lo <= found.hi and found.has_digits(9)


def test_closed_forms_as_entries():
    chain = em.MarkovChain([["1/e", "1 - 1/e"], [0.5, 0.5]])
    assert float(chain.lambda2()) == pytest.approx(0.5 - np.exp(-1), rel=1e-12)
    assert float(chain.stationary()[0]) == pytest.approx(0.5 / (1.5 - np.exp(-1)), rel=1e-12)


def test_states_are_taken_by_name_or_index():
    chain = em.MarkovChain([[0.5, 0.5], [0, 1]], ["wet", "dry"])
    assert chain.mixing_time() == em.MixingTime(3, 3) and chain.mixing_time().start == "wet"
    assert chain.distance(2, "wet").lo == chain.distance(2, 0).hi == Fraction(1, 4)
    with pytest.raises(em.InputError, match="'damp' is not a state"):
        chain.distance(1, "damp")


def test_only_floats_are_forgiven_their_rounding():
    assert exact(em.MarkovChain([[1 / 3] * 3] * 3).stationary()).tolist() == [Fraction(1, 3)] * 3
    with pytest.raises(em.InputError, match="row 0 of P sums to"):
        em.MarkovChain([["0.5", "0.49999999999999999"], [1, 0]])


@pytest.mark.parametrize(
    ("P", "cause"),
    [
        ([[0.5, 0.3], [0, 1]], "row 0 of P sums to 0.8.*--normalize"),
        ([[0.5, 0.3], [0.5, 0.7]], "--transpose"),
        ([[1.5, -0.5], [0, 1]], r"P\[0\]\[1\].*negative"),
        ([[1, 0]], "square"),
        ([[0, 0], [0, 1]], "all zero"),
    ],
)
def test_bad_matrices_name_the_cause(P, cause):
    with pytest.raises(em.InputError, match=cause):
        em.MarkovChain(P)


def test_a_slow_rational_chain_is_not_followed_in_fractions():
    leak = Fraction(1, 10**40)
    chain = em.MarkovChain([[1 - leak, leak], [leak, 1 - leak]])
    assert float(chain.distance(10**40)) == pytest.approx(np.exp(-2) / 2, rel=1e-9)
    assert float(chain.pair_chain().failure(10**40)) == pytest.approx(np.exp(-2), rel=1e-9)


def test_closed_forms_that_miss_one_are_not_taken_for_rounded_floats():
    with pytest.raises(em.InputError, match="row 0 of P sums to"):
        em.MarkovChain([["exp(-100)", 1], [0, 1]])
    hidden_one = ["1/(1 + e)", "e/(1 + e)"]
    assert em.MarkovChain([hidden_one, [1, 0]]).size == 2


def test_balls_and_the_characteristic_polynomial_agree_on_long_fractions():
    P = np.random.default_rng(0).random((12, 12))
    by_polynomial = em.MarkovChain(P, normalize=True).lambda2()
    by_balls = by("traces", em.MarkovChain(P, normalize=True)).lambda2()
    assert by_balls.has_digits(9) and by_balls.lo < by_polynomial.lo <= by_polynomial.hi < by_balls.hi


def test_a_mixing_time_equals_a_number_only_where_that_is_decided():
    time, bracket = em.GibbsChain(em.RBM([[0.1]])).mixing_time(0.01), em.MixingTime(2, None)
    assert time == 2 and time != 3 and time in {2} and list(range(time)) == [0, 1]
    assert bracket != 1 and bracket != 2.5 and bracket != "2" and bracket != em.MixingTime(0, 1)
    with pytest.raises(em.UndecidedError):
        _ = bracket == 7


def test_an_enclosure_equals_a_number_only_where_that_is_decided():
    chain = em.MarkovChain([[0.8, 0.2], [0.8, 0.2]])
    mass, rough = chain.stationary()[1], em.Enclosure(Fraction(1), Fraction(2))
    assert mass == Fraction(1, 5) and mass != 0.25 and mass in {Fraction(1, 5)}
    assert chain.conductance() == Fraction(4, 5) and chain.conductance() == chain.conductance()
    assert rough != 3 and rough != mass
    for enclosure, number in ((rough, 1), (rough, np.float32(1.5)), (mass, 0.2), (rough, em.Enclosure(1, 2))):
        with pytest.raises(em.UndecidedError):
            _ = enclosure == number


def test_rounding_in_float32_is_forgiven_and_no_more():
    P = np.array([[0.1, 0.9], [0.3, 0.7]], dtype=np.float32)
    assert em.MarkovChain(P) == em.MarkovChain(list(P)) == em.load(P)
    for wrong in (P.astype(np.float64), P + np.float32(1e-4)):
        with pytest.raises(em.InputError, match="sums to"):
            em.MarkovChain(wrong)


def test_a_long_stationary_law_reads_as_a_list_before_and_after_its_fractions_are_made():
    rng = np.random.default_rng(0)
    chain = em.GibbsChain(em.RBM(rng.normal(size=(5, 6))))
    law, truth = chain.stationary(), chain.stationary(digits=30)
    floats, text = np.array(law, float), repr(law)
    assert law.shape == (2048,) and not law.is_bracket
    for index in (0, 7, -1):
        assert law[index].lo <= truth[index].lo <= truth[index].hi <= law[index].hi
    assert law[5:9][1].ends == law[6].ends == pickle.loads(pickle.dumps(law))[6].ends == copy(law)[6].ends
    assert [float(mass) for mass in law] == floats.tolist() and repr(law) == text
    assert all(
        mass.has_digits(9) and mass.lo <= true.lo <= mass.hi for mass, true in zip(law, truth, strict=True)
    )
    law.reverse()
    assert float(law[0]) == np.array(law, float)[0] == floats[-1]
    with pytest.raises(IndexError):
        chain.stationary()[2048]


@pytest.mark.parametrize("shape", [(5, 5), (5, 6), (6, 5)])
def test_a_curve_of_tiny_distances_has_its_digits_in_floats(shape):
    rng = np.random.default_rng(shape)
    model = em.RBM(rng.normal(0, 1.5, shape), rng.normal(0, 3, shape[0]))
    floats, balls = em.GibbsChain(model).forced(arithmetics=[FLOATS]), em.GibbsChain(model)
    for t, start in [(2, None), (20, None), (21, None), (60, None), (30, (1,) * shape[0]), (25, None)]:
        found, truth = floats.distance(t, start), balls.distance(t, start, digits=30)
        assert found.lo <= truth.lo <= truth.hi <= found.hi and found.has_digits(8)
    assert floats.distance(60) < 1e-9
