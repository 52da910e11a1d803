"""Claims on intervals and half-lines, and ties at a point, decided by closed forms."""

import math
import random
from fractions import Fraction

import pytest
from flint import arb

import exactmix as em
from exactmix.certified.parse import exact
from exactmix.certified.precision import precision
from exactmix.claims.families import Family
from exactmix.claims.lookup import resolve
from exactmix.claims.symbolic import decide_on_box
from exactmix.closed_forms import Form, exp, largest_root, parameter, total
from exactmix.closed_forms.signs import ANY, OpenBox

S = "[[r, -r], [-r, r]]"
GENERAL = "[[r, 2*r], [-r, r]]"  # Its λ₂ is a root of a cubic.
TRIANGLE = '{"type": "ising", "graph": "cycle(3)", "beta": "r"}'
PATH = '{"type": "hard-core", "graph": "path(2)", "fugacity": "r"}'


def decided(formula, span, family=S, assume=()):
    low, high = (None if "inf" in end else exact(end) for end in span.split(":"))
    claim = resolve(formula, assume, {"r": None})
    return decide_on_box(claim, Family.read(family), {"r": (low, high)}, values={"eps": Fraction(1, 4)})


@pytest.mark.parametrize(
    ("formula", "span", "family"),
    [
        ("gap <= 4*exp(-r)", "0:inf", S),
        ("gap < 4*exp(-abs(r))", "-inf:inf", S),
        ("gap <= 4*exp(r)", "-inf:0", S),
        ("lambda2 <= norm2(W)**2/16", "0:inf", S),
        ("lambda2 <= norm2(W)**2/16", "-inf:inf", S),
        ("lambda2 < norm2(W)**2/16", "1e-9:inf", S),
        ("lambda2 <= norm2(W)**2/16", "0:inf", GENERAL),
        ("lambda2 <= norm1(W)*norm1(W.T)/16", "-1:1", S),
        ("lambda2 >= r**2/4 - r**4/24", "0:inf", S),
        ("gap == 1/cosh(r/2)**2", "-inf:inf", S),
        ("atanh(sqrt(lambda2)) == abs(r)/2", "-inf:inf", S),
        ("gap[glauber] < gap", "-inf:inf", S),
        ("d(2) <= d(1)", "0:inf", S),
        ("d(1) <= normmax(W)", "0:inf", S),
        ("log_z <= log(16) + abs(r)", "-inf:inf", S),
        ("pi_min <= 1/states", "-inf:inf", S),
        ("1/gap >= exp(r)/4", "0:inf", S),
        ("tau <= 1", "-1/2:1/2", S),
        ("lambda2 <= 1/9 or gap < 8/9", "1:inf", S),
        ("lambda2 >= 1/9", "log(2):inf", S),
        ("exp(r) >= e*r and gap > 0", "-inf:inf", S),
        ("gap[glauber] == (1 - tanh(2*beta))/3", "0:inf", TRIANGLE),
        ("gap[metropolis] <= 2/3", "0:inf", TRIANGLE),
        ("pi_min[glauber] <= 1/3", "1/100:inf", PATH),
        ("W <= abs(r)", "-inf:inf", S),
        ("tau >= exp(r)/10", "0:inf", S),
        ("10**6 < tau", "16:inf", S),
    ],
)
def test_true_claims_hold(formula, span, family):
    assert decided(formula, span, family) == "holds"


@pytest.mark.parametrize(
    ("formula", "span", "family"),
    [
        ("gap <= 3.999999999999*exp(-r)", "0:inf", S),  # It fails only past r = 29.
        ("gap >= exp(-r)*(1 + r/1e40)", "0:inf", S),
        ("lambda2 <= norm2(W)**2/16.000000001", "0:inf", S),  # It fails only near 0.
        ("lambda2 < norm2(W)**2/16", "0:inf", S),  # It fails at 0 alone.
        ("lambda2 > 0", "-1:1", S),
        ("lambda2 > 1/9", "log(2):inf", S),
        ("lambda2 != 1/9", "0:inf", S),
        ("exp(r) > e*r and gap > 0", "0:inf", S),
        ("(gap - 1/2)**2 >= 1e-40", "0:inf", S),  # It fails on a width of 1e-20.
        ("(gap - r)**2 > 0", "0:inf", S),
        ("lambda2/r**2 <= 1/4", "0:inf", S),  # It is undefined at 0.
        ("gap*(r - 3)/(r - 3) <= 1", "0:inf", S),
        ("gap/(r**2 - 2)**2 > 0", "0:inf", S),
        ("sqrt(r)**2 <= r + gap", "-1:inf", S),
        ("log(lambda2) < 0", "-1:1", S),
        ("sqrt(lambda2) <= r/2", "-inf:inf", S),  # Squaring both sides would prove it.
        ("gap > 0", "0:inf", "[[1/(r - 1)]]"),
        ("lambda2 <= normF(W)**2/22", "0:inf", GENERAL),
        ("tau <= 100", "0:inf", S),
        ("r < 5", "-1:0", PATH),  # There is no model below 0.
        ("r < 5", "0:1", '{"type": "gaussian-rbm", "W": [[1]], "sigma": ["r"]}'),
        ("pi_min[scan(0,1,2)] <= 1", "0:1", "[[r]]"),
        # At r = 1 the first unit is flipped twice, so the chain is reducible.
        (
            "pi_min[Cycle(Propose(0), Propose(0), Redraw(1))] > 0",
            "0:2",
            '{"type": "ising", "fields": ["(r - 1)**2", 1], "edges": []}',
        ),
        ("lambda2[flip-the-state] == exp(-r)/2", "0:inf", "[[r]]"),  # The sampler jumps at 0.
        (
            "states == 4",
            "0:1",
            '{"type": "mrf", "values": [4], "factors": [{"units": [0], "weights": [1, 1, 1, "r"]}]}',
        ),
    ],
)
def test_claims_that_fail_somewhere_are_not_decided(formula, span, family):
    assert decided(formula, span, family) is None


def test_prove_closes_an_irrational_end_where_the_claim_is_tight():
    assert em.prove("lambda2 >= 1/9", S, ranges={"r": "log(2):inf"}).outcome == "proved"


@pytest.mark.parametrize("relation", ["<", "<=", ">=", ">"])
@pytest.mark.parametrize("limit", ["-1", "0", "r/4", "1", "3/2", "2"])
def test_a_bound_on_a_mixing_time_agrees_with_check(relation, limit):
    one_state = '{"type": "mrf", "values": [1], "factors": [{"units": [0], "weights": ["r"]}]}'
    for claim in (f"tau {relation} {limit}", f"{limit} {relation} tau"):
        assert decided(claim, "1/2:1", "[[r]]") == em.check(claim, "[[r]]", parameters={"r": 1}).outcome
    claim = f"tau[glauber] {relation} {limit}"
    assert decided(claim, "1/2:1", one_state) == em.check(claim, one_state, parameters={"r": 1}).outcome


def test_a_switch_that_floats_cannot_see_is_found():
    found = em.prove("gap >= 1e-20", S, ranges={"r": "47:48"})
    assert [region.outcome for region in found.regions] == ["holds", "undecided", "violated"]
    low, high = found.regions[1].box["r"]
    assert low < 2 * math.acosh(1e10) < high < low + 1e-9


def test_an_identity_in_two_parameters_is_proved_and_its_edges_are_not_forgotten():
    family, sides = (
        "[[r + q, -r - q], [-r - q, r + q]]",
        {"r": (Fraction(0), None), "q": (Fraction(0), Fraction(1))},
    )
    found = em.prove("lambda2 == tanh((r + q)/2)**2", family, ranges={"r": "0:1", "q": "0:1"})
    assert (found.outcome, len(found.regions)) == ("proved", 1)
    for formula, answer in (("lambda2 >= 0", "holds"), ("lambda2 > 0", None), ("q*gap > 0", None)):
        assert decide_on_box(resolve(formula, names=["r", "q"]), Family.read(family), sides) == answer


def test_hypotheses_and_violations():
    assert decided("gap > 4*exp(-r)", "0:inf") == "violated"
    assert decided("gap < 0", "5:inf", assume="norm1(W) < 4") == "out-of-scope"
    assert decided("gap <= 4*exp(-r)", "2:inf", assume="norm1(W) >= 4") == "holds"
    assert decided("gap < 0", "2:inf", assume="norm1(W) <= 4") is None


def test_signs_contain_those_at_points():
    rng, names, proved = random.Random(0), ("r", "q"), 0
    for trial in range(56):
        used = names[: 1 + trial % 2]
        r, q = parameter(used[0]), parameter(used[-1])
        ends = {name: (rng.choice([None, -2, 0, 1]), rng.choice([None, 2, 30])) for name in used}
        box = OpenBox(
            {
                name: tuple(end if end is None else Fraction(end) for end in pair)
                for name, pair in ends.items()
            }
        )

        def polynomial(r=r, q=q):
            return total(
                rng.randint(-4, 9) * r ** rng.randint(0, 2) * exp(q * Fraction(rng.randint(-3, 3), 2))
                for _ in range(3)
            )

        form = polynomial()
        extra = [Form.of(0), box.abs(polynomial()), -box.sqrt(1 + r * r), box.log(1 + exp(q))][trial // 2 % 4]
        signs = box.signs(form + extra)
        proved += signs != ANY
        for _ in range(40 * (signs != ANY)):
            point = {
                n: arb(rng.uniform(-40 if a is None else a, b or rng.choice([3, 90])))
                for n, (a, b) in ends.items()
            }
            with precision(500):
                value = (form + extra).ball(point)
            assert not (value > 0 and 1 not in signs) and not (value < 0 and -1 not in signs)
    assert proved > 10


def test_the_largest_root_is_enclosed_even_if_it_is_repeated_or_complex():
    with precision(256):
        for coefficients, modulus in (([-27, 27, -9], 3), ([25, -6], 5), ([0, 0], 0), ([-4, 0], 2)):
            found = largest_root(list(map(arb, coefficients)))
            assert found.contains(modulus) and found.rad() < 1e-6


@pytest.mark.parametrize(
    ("left", "right", "model"),
    [
        ("lambda2", "tanh(1)**2", [[2, -2], [-2, 2]]),
        ("gap", "1/cosh(0.1234567)**2", [[0.2469134, -0.2469134], [-0.2469134, 0.2469134]]),
        ("log_z", "log(4)", [[0]]),
        ("log_z", "log(3 + e)", [[1]]),
        ("pi_min", "1/(3 + exp(sqrt(2)))", [["sqrt(2)"]]),
        ("d(1)", "(e - 1)/(2*(e + 3))", [[1]]),
        ("lambda2[scan]", "lambda2", [[1, 2], [-1, 1]]),
        ("gap[glauber]", "1/(2 + 2*e)", [[1, -1], [-1, 1]]),
    ],
)
def test_ties_are_settled(left, right, model):
    outcomes = [em.check(f"{left} {relation} {right}", model).outcome for relation in ("==", "<")]
    assert outcomes == ["holds", "violated"]
    assert em.check(f"{left} == {right} + 1e-700", model).outcome != "holds"


def test_a_mixing_time_at_a_tie():
    eps = "(e - 1)/(2*(e + 3))"  # d(1), which is not below itself.
    assert em.check(f"d(1) == {eps}", [[1]]).outcome == "holds"
    assert em.check("tau == 2", [[1]], eps=eps).outcome == "holds"
    assert em.check("tau <= 1", [[1]], eps=eps).outcome == "violated"


def test_replay_confirms_a_violation_at_a_tie_and_says_how():
    found = em.replay(em.check("lambda2 < tanh(1)**2", [[2, -2], [-2, 2]]).to_json())
    assert found.confirmed and found.methods == ("engine",)


def test_a_tie_that_is_too_costly_stays_undecided():
    assert em.check("lambda2 == lambda2[scan]", [[0.123456789, 1], [0.3, 2]]).outcome == "undecided"
