"""Each step of the proof that the conjecture is false, in rationals and from the ladder's definition."""

import math
from collections import Counter
from fractions import Fraction
from itertools import product

import pytest

import exactmix as em
from exactmix.papers.guo2018 import ladder

Y, X1, X2 = range(3)


class Ladder:
    def __init__(self, rungs):
        self.L, self.M, self.star = rungs, 8 * rungs, rungs + 1
        self.weights = {}
        for y, x1, x2 in product(range(rungs + 2), range(rungs + 2), range(rungs + 1)):
            if y == self.star and x1 % 2 == 1 and x2 % 2 == 0:
                self.weights[y, x1, x2] = self.M ** (4 * rungs + 3)
            elif y != self.star and {x1, x2} <= {y, y + 1}:
                self.weights[y, x1, x2] = self.M ** (2 * y + x1 + x2)
        self.total = sum(self.weights.values())
        self.top = [state for state in self.weights if state[Y] == self.star]

    def redrawn(self, law, unit):
        after = Counter()
        for state, mass in law.items():
            near = [each for k in range(self.L + 2) if (each := changed(state, unit, k)) in self.weights]
            total = sum(map(self.weights.get, near))
            after.update({each: mass * Fraction(self.weights[each], total) for each in near})
        return after

    def swept(self, law):
        return self.redrawn(self.redrawn(self.redrawn(law, X1), X2), Y)


def changed(state, unit, value):
    return (*state[:unit], value, *state[unit + 1 :])


@pytest.fixture(scope="module", params=[2, 4, 6, 10])
def field(request):
    return Ladder(request.param)


def test_the_catalogues_model_has_this_law(field):
    chain = em.GibbsChain(ladder(field.L), "glauber")
    assert set(chain.states) == field.weights.keys()
    for state, mass in zip(chain.states, chain.stationary(), strict=True):
        assert Fraction(field.weights[state], field.total) in mass
    assert [list(side) for side in chain.model.sides()] == [[Y], [X1, X2]]


def test_its_law(field):
    low = [weight for state, weight in field.weights.items() if state[Y] != field.star]
    assert max(low) == field.M ** (4 * field.L + 1) and max(Counter(low).values()) == 2
    assert sum(low) < 3 * max(low) and len(field.top) >= 4
    assert 100 * sum(low) < field.total <= field.M ** (4 * field.L + 5) and min(low) == 1


def test_a_sweep_seldom_climbs_more_than_one_rung(field):
    for state in field.weights:
        if (k := state[Y]) < field.L:
            drawn = field.redrawn(field.redrawn({state: 1}, X1), X2)
            assert drawn[k, k + 1, k + 1] > 1 - Fraction(2, field.M)
            assert {each[Y] for each in field.redrawn({(k, k + 1, k + 1): 1}, Y)} == {k, k + 1}


def test_the_scan_has_seldom_reached_the_top_after_l_sweeps(field):
    law = {(0, 0, 0): 1}
    for _ in range(field.L):
        law = field.swept(law)
    assert sum(law[state] for state in field.top) < Fraction(1, 4)


def test_five_likely_updates_reach_the_top(field):
    for state in field.weights.keys() - field.top:
        k = state[Y]
        climb = [(X1, k + 1), (X2, k + 1), (Y, k + 1), (X1 if k % 2 else X2, k + 2)]
        for unit, value in [*(climb if k < field.L else [(X1, k + 1), (X2, k)]), (Y, field.star)]:
            before, state = state, changed(state, unit, value)
            assert field.redrawn({before: 1}, unit)[state] > Fraction(1, 2)


def test_two_more_updates_draw_from_the_top(field):
    for state in field.top:
        drawn = field.redrawn(field.redrawn({state: 1}, X1), X2)
        assert drawn == dict.fromkeys(field.top, Fraction(1, len(field.top)))


def test_seven_steps_cover_one_law_from_every_start():
    field = Ladder(2)
    for start in field.weights:
        law = {start: Fraction(1)}
        for _ in range(7):
            moves = [field.redrawn(law, unit) for unit in (Y, X1, X2)]
            law = {x: (3 * law.get(x, 0) + sum(each[x] for each in moves)) / 6 for x in field.weights}
        assert min(law[state] for state in field.top) >= Fraction(1, 12**7 * len(field.top))
    assert 7 * math.ceil(12**7 * math.log(2 * math.e)) < 5 * 10**8


def test_its_claims_say_nothing_of_another_field():
    other = em.MRF([4, 4, 3], [([0, 1], [[1] * 4] * 4)])
    assert em.check("guo2018:conjecture/scan", other).outcome == "out-of-scope"
