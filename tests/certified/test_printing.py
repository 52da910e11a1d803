"""Whatever form a number is printed in, the text is true of every value in its enclosure."""

import math
import re
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactmix as em
from exactmix.certified import printing
from exactmix.certified.enclosure import Enclosure

FORMS = {
    "full": printing.full_text,
    "brief": printing.brief,
    "cell": lambda value: printing.value_cell(value, 4),
    "ends": lambda value: printing.ends_text(value, None),
}


@st.composite
def enclosures(draw):
    lo = Fraction(draw(st.integers(-(10**9), 10**9)), 7) * Fraction(10) ** draw(st.integers(-30, 30))
    return Enclosure(lo, lo + abs(lo) / 3 ** draw(st.integers(0, 60)))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@settings(derandomize=True, deadline=None)
@given(value=enclosures())
def test_ends_are_rounded_outwards_and_digits_are_right(form, value):
    parts = re.split(" to |, ", form(value).strip("[]").replace("…", ""))
    numbers = [Decimal(part.replace(",", "")) for part in parts]
    if len(numbers) == 2:
        assert numbers[0] <= value.lo <= value.hi <= numbers[1]
    else:
        half_unit = Fraction(10) ** numbers[0].as_tuple().exponent / 2
        assert all(abs(end - Fraction(numbers[0])) <= half_unit for end in value.ends)


def test_the_two_sides_of_a_comparison_are_seen_to_differ():
    tiny = Fraction(1, 10**40)
    left, right = (Enclosure(Fraction(1, 3) + k * tiny, Fraction(1, 3) + (k + 1) * tiny) for k in (0, 2))
    left_ends, right_ends = (
        list(map(Fraction, printing.ends_text(*pair).strip("[]").split(", ")))
        for pair in ((left, right), (right, left))
    )
    assert left_ends[1] < right_ends[0]


def test_a_bracket_says_that_it_is_one():
    assert (
        printing.value_text(Enclosure(Fraction(1, 3), Fraction(1, 2)).marked(9))
        == "0.333 to 0.500 (a bracket)"
    )
    assert printing.value_text(Enclosure(Fraction(7), math.inf)) == "at least 7.00 (a bracket)"
    assert printing.steps_text(em.MixingTime(1024, None)) == "at least 1,024"
    assert printing.steps_text(em.MixingTime(7, 9)) == "7 to 9"
