"""Only instances that could have failed are counted, and a verdict says how near they came."""

from fractions import Fraction
from itertools import cycle

import pytest

import exactmix as em
from exactmix.claims.claim import Case
from exactmix.claims.verdict import is_trivial, judge, judgement_json, ratio_text
from exactmix.cli.catalogue import verdict_table

# d(t) = 2^-(t + 1), so τ(¼) = 2, and the gap is ½.
CHAIN = em.MarkovChain([["3/4", "1/4"], ["1/4", "3/4"]])


def entry(formula, *cases, **fields):
    claim = em.Claim(id="claim", conclude=formula, instances=lambda rng: cycle(cases), count=6, **fields)
    return judgement_json(judge(claim))


@pytest.mark.parametrize(
    ("formula", "trivial"),
    [
        ("tau_mix >= 1", True),
        ("0.5 <= tau", True),
        ("tau > 1", False),
        ("tau >= 1.01", False),
        ("tau(0.6) >= 0", True),
        ("d(1) <= 1", True),
        ("d(1) < 1", False),
        ("d(1) <= 0.99", False),
        ("gap >= 0", True),
        ("d(1) <= d(0)", False),
        ("gap > 0", False),
        ("abs(tanh(gap)) <= 2", True),
        ("gap == 0.5", False),
        ("gap <= 1 and tau <= 5", False),
        ("gap >= 2", False),
    ],
)
def test_an_instance_is_trivial_if_no_value_of_its_quantities_could_fail(formula, trivial):
    assert is_trivial(em.check(formula, CHAIN)) == trivial


def test_a_loose_target_can_be_met_at_once_so_one_step_is_no_given():
    assert not is_trivial(em.check("tau(0.6) >= 1", em.RBM([[1]])))


def test_drawing_goes_on_until_enough_could_have_failed():
    found = entry("d(t) <= 3/2**(t + 1)", Case(CHAIN, t=0), Case(CHAIN, t=2))

    assert (found["instances"]["holds"], found["instances"]["trivial"]) == (6, 6)
    assert found["tightest"]["parameters"] == {"t": "2"}
    assert (
        Fraction(found["tried"]["ratio"]["lo"]) <= Fraction(1, 3) <= Fraction(found["tried"]["ratio"]["hi"])
    )
    assert ratio_text(found) == "0.33"


def test_a_claim_that_cannot_fail_holds_on_no_counted_instance():
    found = entry("gap <= 1", Case(CHAIN))
    assert (found["verdict"], found["instances"]["holds"], found["tightest"]) == ("holds", 0, None)


@pytest.mark.parametrize(
    ("formula", "shown"),
    [
        ("tau <= 2", "1"),
        ("tau <= 2.001", "≈ 1"),
        ("tau >= 1.5", "0.75"),
        ("-tau <= -1.5", "0.75"),
        ("gap > 0 and tau <= 8 and tau <= 2", "0.25"),
        ("tau == 2", ""),
    ],
)
def test_the_ratio_is_the_smaller_side_of_the_first_bound_over_the_larger(formula, shown):
    assert ratio_text(entry(formula, Case(CHAIN))) == shown


def test_a_bracket_bounds_the_ratio_from_above_only():
    wide = em.Quantity("wide", "w", lambda subject: em.Enclosure(Fraction(0), Fraction(1, 3)))
    assert ratio_text(entry("wide <= 1", Case(), quantities=[wide])) == "≤ 0.34"


def test_the_table_says_where_a_check_is_narrow():
    small, large = Case(em.RBM([[1]])), Case(em.RBM([[1, 0, 0], [0, 1, 0]]))
    narrow, wide = entry("tau <= 9", small, narrow="no biases"), entry("tau <= 9", small, large)

    assert "† 1 × 1 only; no biases: claim." in verdict_table([narrow])
    assert "†" not in "".join(verdict_table([wide]))
    assert wide["tried"]["sizes"] == {"rbm": "1 × 1 to 2 × 3"}
    assert narrow["tried"]["checksum"] != wide["tried"]["checksum"]


def test_one_certain_event_inside_another_could_have_failed():
    stuck = em.MarkovChain([["1/2", "1/2"], [0, 1]])  # d(t) = 2^-t
    assert [is_trivial(em.check(formula, stuck)) for formula in ("d(1) <= d(0)", "d(0) <= d(0)")] == [
        True,
        False,
    ]
