import math
import operator
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import exactmix as em

EXACT = em.Enclosure.point(Fraction(3, 10))
ROUGH = em.Enclosure(Fraction("5.94658"), Fraction("5.94660"))
WIDE = em.Enclosure(Fraction("0.011"), Fraction("0.999"), is_bracket=True)
small = st.fractions(-9, 9, max_denominator=8)
triples = st.tuples(small, small, small).map(sorted)
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "le", "gt", "ge"]


@given(triples, triples)
def test_every_answer_is_true_of_every_value_between_the_ends(first, second):
    x, y = (em.Enclosure(lo, hi) for lo, _, hi in (first, second))
    for operation in (getattr(operator, name) for name in OPERATORS):
        for left, right in ((x, y), (first[1], y), (x, second[1])):
            try:
                found = operation(left, right)
            except (em.UndecidedError, em.UndefinedError):
                assert operation not in (operator.add, operator.sub, operator.mul)
                continue
            truth = operation(first[1], second[1])
            assert found is truth if isinstance(truth, bool) else truth in found


def test_arithmetic_keeps_what_is_exact_and_the_digits_of_the_rest():
    assert Fraction(10, 3) == 1 / EXACT and Decimal("0.2") == EXACT - 0.1 and Fraction(100, 9) == EXACT**-2
    assert np.float64(2) * EXACT == np.int8(2) * EXACT == sum([EXACT, EXACT]) == Fraction(3, 5)
    z = em.RBM([[0]]).log_partition(digits=60)
    assert 4 in z.exp() and z.exp().has_digits(58) and 4 in np.sqrt(z.exp() ** 2) and 8 in z.exp() ** 1.5
    assert 2 in z / em.RBM([["log(2)"]]).W[0, 0]
    with pytest.raises(em.InputError, match="finite"):
        z + math.inf
    with pytest.raises(TypeError):
        z + "1"


def test_order_is_answered_only_where_it_is_certain():
    assert EXACT <= 0.3 <= EXACT and not EXACT < 0.3 and EXACT < ROUGH < 6 < math.inf > ROUGH
    assert em.Enclosure.point(Fraction(1, 2**60)) <= 2.0**-60 <= em.Enclosure.point(Fraction(1, 2**60))
    assert not math.nan < ROUGH and max(EXACT, ROUGH) is ROUGH
    for other in (5.94659, ROUGH, Fraction("5.94660")):
        with pytest.raises(em.UndecidedError, match="is not known"):
            _ = other > ROUGH


def test_a_comparison_advises_more_digits_only_where_they_would_help():
    with pytest.raises(em.UndecidedError, match="ask for more digits"):
        _ = ROUGH < 5.94659
    with pytest.raises(em.UndecidedError, match="is not known; use its ends"):
        _ = em.Enclosure(Fraction(2), Fraction(3), is_bracket=True) < 2.5


def test_rounding_is_answered_only_where_both_ends_agree():
    assert (round(ROUGH), round(ROUGH, 4), int(ROUGH), math.ceil(ROUGH)) == (6, 5.9466, 5, 6)
    with pytest.raises(em.UndecidedError):
        round(ROUGH, 5)


def test_formats():
    assert f"{ROUGH:.3f} {ROUGH:.3} {EXACT:+.0%} {EXACT:>5} {EXACT:.1e}" == "5.947 5.95 +30%   0.3 3.0e-01"
    assert f"{EXACT / 10**400:.2e}" == "3.00e-401" and f"{em.MixingTime(2, None):>11}" == " at least 2"
    assert f"{em.MixingTime(1778, 1778):,} {em.MixingTime(7, 7):3} {em.MixingTime(2, None):.1e}" == (
        "1,778   7 at least 2"
    )


def test_pytest_approx():
    for result, near, far in ((ROUGH, 5.94659, 5.95), (EXACT, 0.3, 0.31)):
        assert result == pytest.approx(near, rel=1e-4) and result != pytest.approx(far)
        assert pytest.approx(near, rel=1e-4) == result and near == pytest.approx(result, rel=1e-4)
        assert result == pytest.approx(result, rel=1e-4) and pytest.approx(far) != result
    assert pytest.approx(ROUGH, abs=0.1) == 5.94675 and "0.3 ± " in repr(pytest.approx(EXACT))
    assert pytest.approx([0.3, 5.9466], abs=1e-3) == [EXACT, ROUGH]
    found = {"gap": ROUGH}
    assert found == pytest.approx({"gap": 5.94659}, abs=1e-3)
    assert em.MixingTime(100, 102) == pytest.approx(101, rel=0.05)
    with pytest.raises(em.UndecidedError):
        operator.eq(ROUGH, pytest.approx(5.94659, abs=1e-9))


def test_a_mixing_time_is_an_int_where_it_is_known():
    known, open_ended = em.MixingTime(4, 4), em.MixingTime(7, None)
    assert list(range(known - 2)) == [0, 1] and known * EXACT == Fraction(6, 5) and float(known) == 4
    assert known < open_ended < math.inf and (2 * open_ended).to_json() == {
        "lo": "14",
        "hi": None,
        "bracket": True,
    }
    for ask in (float, round, lambda time: time < 10**9):
        with pytest.raises(em.UndecidedError):
            ask(open_ended)


def test_large_models_print_shortly():
    rng = np.random.default_rng(0)
    mid, deep = em.RBM(rng.normal(size=(9, 8)), offset=2), em.DBM(list(rng.normal(size=(9, 4, 4))))
    assert repr(mid) == "RBM(W=<9 × 8 entries>, offset=2)" and repr(deep) == "DBM(weights=<9 entries>)"
    assert f"<td>9 × 8</td><td>{mid.W.astype(float).min():.4g}</td>" in mid._repr_html_()
    assert "weights[8]" in deep._repr_html_() and em.RBM([[1]])._repr_html_() is None
    assert "<td>edges</td><td>59</td>" in em.Ising([0] * 60, [(k, k + 1, 2) for k in range(59)])._repr_html_()


def test_a_fraction_raised_to_a_result_is_enclosed():
    third, tiny = Fraction(1, 3), Fraction(1, 10**400)
    square = third ** em.Enclosure.point(2)
    assert Fraction(1, 9) in square and square.has_digits(14)
    assert tiny in tiny ** em.Enclosure.point(1) and Fraction(1, 27) in third ** em.MixingTime(3, 5)
    assert Fraction(1, 100) in 0.1 ** em.Enclosure.point(2)


def test_ends_that_are_given_as_ints_or_floats_are_finite():
    assert (1 / em.Enclosure(2, 4)).ends == (Fraction(1, 4), Fraction(1, 2))
    assert (em.Enclosure(0.25, 0.5) + 1).ends == (1.25, 1.5) and (em.Enclosure(2, math.inf) * 2).lo == 4


def test_a_number_with_more_digits_than_a_float_is_not_rounded():
    for operation in (operator.lt, operator.eq, operator.add):
        with pytest.raises(em.InputError, match="Fraction"):
            operation(em.Enclosure.point(0), mpmath.mpf("1e-400"))


def test_results_are_equal_only_where_that_is_certain():
    chain = em.MarkovChain([[0.9, 0.1], [0.2, 0.8]])
    assert chain.conductance() == chain.conductance_of([1]) != chain.spectral_gap()
    assert (
        em.MixingTime(4, 4)
        == em.Enclosure.point(4)
        == em.MixingTime(4, 4, EXACT.lo)
        != em.MixingTime(5, None)
    )
    assert em.MixingTime(0, 1) != EXACT != em.MixingTime(0, 1)
    unknown = [em.Enclosure(0, 1), em.Enclosure(0, 1), em.MixingTime(0, 1), em.MixingTime(0, 1), EXACT]
    for first, second in [*pairwise(unknown[:4]), (unknown[0], EXACT)]:
        for compare in (operator.eq, operator.ne):
            with pytest.raises(em.UndecidedError):
                compare(first, second)
    assert len({*unknown, Fraction(3, 10)}) == 5


def test_a_truth_value_is_given_only_where_it_is_certain():
    assert not em.GibbsChain(em.RBM([[1]])).distance_from_model() and not em.MixingTime(0, 0)
    assert WIDE and -WIDE and em.MixingTime(1, None)
    for unknown in (em.Enclosure(0, 1), em.Enclosure(-1, 0), em.MixingTime(0, 2)):
        with pytest.raises(em.UndecidedError):
            bool(unknown)


@pytest.mark.parametrize("bracket", [WIDE, em.MixingTime(1, 446)], ids=str)
def test_what_arithmetic_makes_of_a_bracket_is_one_and_no_float(bracket):
    x = 1 * bracket
    made = [bracket, x, -bracket, abs(bracket), 1 - bracket, EXACT / bracket, ROUGH + bracket, bracket**2]
    for result in [*made, 2**bracket, x.log(), x.exp(), x.sqrt(), (10 * x) // 1]:
        assert result.is_bracket and result.to_json()["bracket"] is True
        for to_float in (float, math.sin, lambda value: np.array([value], float)):
            with pytest.raises(em.UndecidedError, match=r"lo and hi, or midpoint\(\)"):
                to_float(result)
    assert not (0 * bracket).is_bracket and bracket.midpoint() == Fraction(bracket.lo + bracket.hi, 2)


def test_a_bracket_with_six_digits_is_a_float():
    assert float(em.Enclosure(Fraction("0.49999999"), Fraction("0.50000001"), is_bracket=True)) == 0.5
    assert float(em.MixingTime(10**9, 10**9 + 2)) == 10**9 + 1


def test_a_format_gives_both_ends_where_one_number_would_mislead():
    assert f"{WIDE:.3f} {WIDE:.0%} {ROUGH:.6f}" == "[0.011, 0.999] [1%, 100%] [5.946580, 5.946600]"
    assert f"{WIDE:<12.1f}|{em.MixingTime(29, 4430):,d}" == "[0.0, 1.0]  |[29, 4,430]"
    assert f"{em.Enclosure(-1, 1):.3g} {em.Enclosure(2, math.inf):.1f}" == "[-1, 1] [2.0, inf]"
    assert f"{em.Enclosure.point(Fraction(1, 3)):.25f}" == "0." + "3" * 25


@given(st.fractions(-999, 999), st.integers(-8, 2), st.integers(0, 8), st.sampled_from("fe"))
def test_a_formatted_number_is_within_a_unit_of_its_last_place(lo, width, places, kind):
    value = em.Enclosure(lo, lo + Fraction(10) ** width)
    text = f"{value:.{places}{kind}}"
    if text.startswith("["):
        low, high = map(Fraction, text.strip("[]").split(", "))
        assert low <= value.lo and value.hi <= high
    else:
        unit = Fraction(10) ** Decimal(text).as_tuple().exponent
        assert all(abs(end - Fraction(text)) <= unit for end in value.ends)


def test_every_kind_of_result_says_that_it_is_a_bracket():
    weights = np.random.default_rng(0).choice([-0.5, 0.5], (64, 6))
    chain = em.GibbsChain(em.RBM(weights))
    results = [chain.spectral_gap(), chain.lambda2(), chain.mixing_time(), chain.distance(2)]
    results += [em.GibbsChain(em.RBM(weights[:6] + np.eye(6))).conductance(), *chain.timescales(2)]
    assert all(result.is_bracket and result.to_json()["bracket"] for result in results)
    assert chain.timescales(2).is_bracket and all(mode.is_bracket for mode in chain.modes(2))
    assert not em.GibbsChain(em.RBM([[1]])).stationary().is_bracket


def test_the_law_of_a_long_ring_marks_each_mass_that_lacks_its_digits():
    size = 20_000
    forward = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    law = em.MarkovChain(sparse.eye_array(size) / 4 + forward / 2 + forward.T / 4).stationary()
    assert all(Fraction(1, size) in mass and mass.is_bracket != mass.has_digits(9) for mass in law[::97])
    assert law.is_bracket != all(mass.has_digits(9) for mass in law)


def test_a_normal_law_with_true_zeros_is_no_bracket():
    law = em.GibbsChain(em.GaussianRBM([["pi/7", "pi/7"], ["pi/7", "-pi/7"]])).stationary()
    assert not law.is_bracket and abs(np.array(law.covariance, float)[0, 1]) < 1e-12


@pytest.mark.parametrize("scale", [3, 40, 400])
def test_probabilities_stay_between_0_and_1(scale):
    weights = scale * np.random.default_rng(1).normal(size=(60, 3)).round(2)
    large = em.GibbsChain(em.RBM(weights, a=-weights.sum(axis=1) / 2, b=-weights.sum(axis=0) / 2))
    small = em.GibbsChain(em.RBM(weights[:2, :2]))
    found = [
        *small.stationary(),
        small.conductance(),
        small.conductance_of([0]),
        small.pair_chain().failure(1),
    ]
    for chain in (small, large):
        found += [chain.spectral_gap(), chain.lambda2(), chain.distance(0), chain.distance(1), chain.pi_min()]
        found += [value for mode in chain.modes(3) for value in (mode.mass, mode.escape)]
    assert all(0 <= value.lo <= value.hi <= 1 for value in found)
