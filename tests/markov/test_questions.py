"""The everyday questions of bare chains, against closed forms and plain rationals."""

import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from scipy import sparse

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls

OZ = em.MarkovChain([[0.5, 0.25, 0.25], [0.5, 0, 0.5], [0.25, 0.25, 0.5]], ["rain", "nice", "snow"])
TRAP = em.MarkovChain([[1, 0, 0], [0.1, 0.7, 0.2], [0, 0, 1]])
FLIP = em.MarkovChain([[0, 1], [1, 0]])


def forced(chain, *arithmetics):
    return chain.forced(arithmetics=arithmetics)


def line(ups, downs):
    P = np.diag(np.array(ups, object), 1) + np.diag(np.array(downs, object), -1)
    return em.MarkovChain(P + np.diag(1 - P.sum(axis=1)))


def urn(balls):
    return line(
        [Fraction(balls - k, 2 * balls) for k in range(balls)],
        [Fraction(k + 1, 2 * balls) for k in range(balls)],
    )


def solved(A, b):
    A, b = (
        fmpq_mat([[fmpq(*Fraction(x).as_integer_ratio()) for x in row] for row in M]) for M in (A, b[:, None])
    )
    return np.array([Fraction(int(x.p), int(x.q)) for x in A.solve(b).entries()])


def test_the_land_of_oz():
    """Its mean first passage times are in Grinstead and Snell's Introduction to Probability."""
    assert [OZ.hitting_time(["nice"], "rain"), OZ.hitting_time("snow", "rain")] == [4, Fraction(10, 3)]
    assert OZ.hitting_time({"rain", "snow"}, "nice") == 1 == OZ.hitting_probability([False, True, False], 0)
    assert OZ.hitting_time(["rain"], "rain") == 0
    assert Fraction(4, 3) in OZ.timescales()[0] and Fraction(4, 5) in OZ.timescales()[1]
    assert OZ.autocorrelation_time(lambda day: np.array(day == "nice")) == Fraction(3, 5)
    assert OZ.distance(0, data=["rain", "snow"]) == Fraction(1, 5)
    assert OZ.mixing_time("1e-30", data=np.array(["rain", "snow", "nice", "rain", "snow"])) == 0
    # From a nice day the distance is (4/5)/4ᵗ, which ties with the first eps.
    assert [int(OZ.mixing_time(eps, "nice")) for eps in ("1/20", "0.0501", "0.9")] == [3, 2, 0]
    assert OZ.mixing_time(0.1, "nice").start == "nice"


@pytest.mark.parametrize("seed", range(12))
def test_each_arithmetic_encloses_the_rationals_on_stiff_chains(seed):
    rng = np.random.default_rng(seed)
    size, depth = 7, (3, 12, 40, 400)[seed % 4]
    weights = np.array(
        [[Fraction(1, 10 ** int(k)) for k in row] for row in rng.integers(0, depth, (size, size))]
    )
    P, f = weights / weights.sum(axis=1, keepdims=True), rng.integers(-5, 5, size).astype(object)
    chain, eye = em.MarkovChain(P), np.eye(size, dtype=object)
    law = solved((eye - P + 1).T, np.ones(size, object))
    centred = f - law @ f
    truths = {
        lambda c: c.hitting_time([0], 3): solved((eye - P)[1:, 1:], np.ones(size - 1, object))[2],
        lambda c: c.autocorrelation_time(f): 2
        * (law * centred)
        @ solved(eye - P + law, centred)
        / (law @ centred**2)
        - 1,
        lambda c: c.distance(2, data=[1, 1, 4]): abs((2 * P[1] + P[4]) @ P / 3 - law).sum() / 2,
    }
    for ask, truth in truths.items():
        assert truth in ask(forced(chain, Balls(8192))) and ask(chain) == truth
        try:
            assert truth in ask(forced(chain, FLOATS))
        except em.UndecidedError:
            assert depth > 12
    P[:2] = eye[:2]
    chance = solved((eye - P)[2:, 2:], P[2:, 0])[1]
    assert chance in forced(em.MarkovChain(P), FLOATS, Balls(8192)).hitting_probability([0], 3)


def test_floats_keep_their_digits_on_a_slow_walk():
    size, up, down = 60, Fraction(2, 10), Fraction(3, 10)
    crossings = [sum((down / up) ** j for j in range(k + 1)) / up for k in range(size - 1)]
    found = forced(line([up] * (size - 1), [down] * (size - 1)), FLOATS).hitting_time([size - 1], 0)
    assert sum(crossings) in found and found > 1e11 and found.has_digits(9)


def test_the_gamblers_ruin():
    ruin = line([0] + [Fraction(2, 5)] * 299, [Fraction(3, 5)] * 299 + [0])
    odds = Fraction(3, 2)
    chance = (odds**10 - 1) / (odds**300 - 1)
    assert chance in ruin.hitting_probability([300], 10) and ruin.hitting_probability([300], 10).has_digits(9)
    assert (10 - 300 * chance) * 5 in ruin.hitting_time([0, 300], 10)
    assert [ruin.hitting_probability(*pair) for pair in (([300], 0), ([0, 300], 7))] == [0, 1]


def test_the_urn():
    chain = urn(100)
    assert all(
        Fraction(100, k) in time and time.has_digits(9) for k, time in enumerate(chain.timescales(7), 1)
    )
    assert chain.autocorrelation_time(lambda balls: balls) == 199
    assert 199 in chain.autocorrelation_time([f"{k}*sqrt(2)" for k in range(101)])
    assert chain.mixing_time(start=0) == chain.mixing_time() > chain.mixing_time(start=50)


def test_floats_keep_the_digits_of_an_autocorrelation_time_on_many_states():
    """On a lazy torus a function of one coordinate's parity has the eigenvalue 1/2, and so the time 3."""
    ring = sparse.eye_array(40, k=1) + sparse.eye_array(40, k=-39)
    chain = em.MarkovChain(sparse.kronsum(ring + ring.T, ring + ring.T) / 8 + sparse.eye_array(1600) / 2)
    with em.limits(gigabytes=0.015):  # The matrix would not fit.
        found = forced(chain, FLOATS).autocorrelation_time(np.arange(1600) % 2)
    assert 3 in found and found.has_digits(9)


def test_timescales_far_apart_each_get_their_digits():
    rates = [Fraction(1, 10**300), Fraction(1, 10**20), Fraction(1, 10**20), Fraction(1, 4)]
    P = np.ones((1, 1), object)
    for rate in rates:
        P = np.kron(P, np.array([[1 - rate, rate], [rate, 1 - rate]]))
    values = sorted(
        math.prod(1 - 2 * r for k, r in enumerate(rates) if bits >> k & 1) for bits in range(1, 16)
    )
    found = em.MarkovChain(P).timescales(99)
    assert all(1 / (1 - x) in t and t.has_digits(9) for x, t in zip(values[::-1], found, strict=True))
    assert len(em.MarkovChain(P).modes()) == 8
    assert forced(em.MarkovChain(P), FLOATS).timescales(1).to_json()[0]["hi"] is None
    assert Fraction(1, 2) in FLIP.timescales()[0] and em.MarkovChain([[1]]).timescales() == []


def test_timescales_of_floats_that_are_reversible_up_to_rounding():
    weights = np.random.default_rng(0).random((30, 30)) ** 9
    P = (weights + weights.T) / (weights + weights.T).sum(axis=1, keepdims=True)
    expected = 1 / (1 - np.sort(np.linalg.eigvals(P).real)[-2:-5:-1])
    assert np.array(em.MarkovChain(P).timescales(3), float) == pytest.approx(expected, rel=1e-10)


def test_timescales_are_of_real_parts_where_a_drift_passes_for_rounding():
    def ring(drift):
        """Its other eigenvalues are 1/4 ± i·√3·drift."""
        row = [Fraction(1, 2), Fraction(1, 4) + drift, Fraction(1, 4) - drift]
        return em.MarkovChain([row[-k:] + row[:-k] for k in range(3)])

    first, second = ring(Fraction(1, 10**14)).timescales()
    assert Fraction(4, 3) in first and Fraction(4, 3) in second and first.has_digits(9)
    with pytest.raises(em.UndefinedError, match="reversible"):
        ring(Fraction(1, 10**6)).timescales()


def test_modes_find_a_well_that_is_too_light_for_floats():
    tiny, third = Fraction(1, 10**400), Fraction(1, 3)
    chain = line([third, tiny**2, third, third], [third, third, tiny, third / 2])
    heavy, light = pickle.loads(pickle.dumps(chain.modes()))
    assert heavy.states[:2] == (0, 1) and light.states[:2] == (4, 3) and 4 in light and 4 not in heavy
    assert light.mass == sum(chain.stationary()[k] for k in light.states) < 1e-300
    assert light.escape == chain.conductance_of(light.states)
    assert json.loads(json.dumps(light.to_json()))["pictures"] is None
    assert [mode.states for mode in OZ.modes(9)] == [("rain",), ("snow",), ("nice",)]
    (only,) = em.MarkovChain([[0, 1], [0, 1]]).modes()
    assert (only.states, only.mass, only.escape) == ((1,), 1, 0)


def test_a_light_mode_ends_at_the_top_of_its_barrier():
    low, high = Fraction(1, 50), Fraction(1, 2)
    chain = line([low] * 8 + [high] * 3, [high] * 8 + [low] * 3)
    _, light = chain.modes()
    assert light.mass < 1e-6 and float(light.escape * chain.timescales(1)[0]) == pytest.approx(1.5, abs=0.7)


def test_a_sparse_chain_is_followed_from_data_without_its_matrix():
    size = 4000
    states = np.arange(size)
    P = sum(
        sparse.csr_array((np.full(size, 0.125), (states, (states + hop) % size))) for hop in (1, 8, 59, 431)
    )
    P = P + P.T
    law, t = np.bincount([0, 0, 5], minlength=size) / 3, 0
    while np.abs(law - 1 / size).sum() >= 0.5:
        law, t = law @ P, t + 1
    with em.limits(gigabytes=0.05):
        assert em.MarkovChain(P).mixing_time(data=[0, 5, 0]) == t > 10


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda: TRAP.hitting_time([2], 1), em.UndefinedError, "infinite"),
        (lambda: TRAP.modes(), em.UndefinedError, "2 closed classes"),
        (lambda: FLIP.autocorrelation_time([0, 1]), em.UndefinedError, "period 2"),
        (lambda: em.MarkovChain(np.roll(np.eye(3), 1, 1)).timescales(), em.UndefinedError, "reversible"),
        (lambda: OZ.autocorrelation_time([1, 1.0, "1"]), em.UndefinedError, "constant"),
        (lambda: OZ.autocorrelation_time([1, 2]), em.InputError, "2 values"),
        (lambda: OZ.autocorrelation_time(lambda day: [day]), em.InputError, "f at state 0"),
        (lambda: OZ.autocorrelation_time(np.array([2, np.nan, np.nan])), em.InputError, "f at state 1"),
        (lambda: OZ.autocorrelation_time(3), em.InputError, "a function"),
        (lambda: OZ.hitting_time([], "rain"), em.InputError, "no targets"),
        (lambda: OZ.hitting_time(["hail"], "rain"), em.InputError, "not a state"),
        (lambda: OZ.hitting_time(None, "rain"), em.InputError, "collection"),
        (lambda: OZ.distance(1, "rain", data=["rain"]), em.InputError, "not both"),
        (lambda: OZ.distance(1, data=[]), em.InputError, "no rows"),
        (lambda: OZ.distance(1, data="rain"), em.InputError, "list of states"),
        (lambda: OZ.timescales(0), em.InputError, "count"),
        (lambda: OZ.modes(0), em.InputError, "count"),
    ],
)
def test_refusals_name_their_cause(ask, error, message):
    with pytest.raises(error, match=message):
        ask()


@pytest.mark.parametrize(
    ("chain", "nats"),
    [
        (OZ, -0.8 * math.log(0.4) - 0.2 * math.log(0.2)),
        (FLIP, math.log(2)),
        (em.MarkovChain([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]]), math.log(2)),
        (em.GibbsChain(em.RBM([[0, 0]])), math.log(8)),
        (em.GibbsChain(em.RBM([[1]]), "glauber"), math.log(3 + math.e) - math.e / (3 + math.e)),
        (em.GibbsChain(em.RBM([[800]])), None),
    ],
)
def test_the_entropy_has_its_closed_form(chain, nats):
    found = chain.entropy()
    assert not found.is_bracket
    if nats is None:  # Three states of mass e⁻⁸⁰⁰ give 3·801·e⁻⁸⁰⁰, far below the range of floats.
        assert float(found.log()) == pytest.approx(math.log(3 * 801) - 800, abs=1e-8)
    else:
        assert float(found) == pytest.approx(nats, rel=1e-9)


def test_an_absorbing_state_has_no_entropy_and_two_have_no_one_law():
    assert em.MarkovChain([[1, 0], [0.5, 0.5]]).entropy() == 0
    with pytest.raises(em.UndefinedError, match="2 closed classes"):
        TRAP.entropy()
