"""Intervals contain the truth, and ties are decided by algebra or not at all."""

import math
import random
from fractions import Fraction

import mpmath
import pytest

import exactmix as em
from exactmix.certified.exact import ClosedForm
from exactmix.certified.precision import precision
from exactmix.claims.checking import evaluate
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Quantity, ceil, exp, log
from exactmix.claims.operations import OPERATIONS, enclosed

REFERENCE = {
    "+": lambda x, y: x + y,
    "-": lambda x, y: x - y,
    "*": lambda x, y: x * y,
    "/": lambda x, y: x / y,
    "**": lambda x, y: x**y,
    "min": min,
    "max": max,
}
UNARY = {
    **{
        name: getattr(mpmath, name)
        for name in ("log", "exp", "sqrt", "tanh", "erf", "floor", "ceil", "sigmoid")
    },
    "abs": abs,
    "neg": lambda x: -x,
    "Phi": mpmath.ncdf,
}

REACHES = [0, 0, Fraction(1, 2**40), Fraction(1, 3), 4, math.inf]


def drawn(rng):
    """A point, often 0 or whole, and an enclosure of it."""
    x = Fraction(rng.choice([rng.randint(-40, 40), 8 * rng.randint(-2, 2)]), 8)
    return x, em.Enclosure(x - rng.choice(REACHES), x + rng.choice(REACHES))


def precise(number):
    return mpmath.mpf(number.numerator) / number.denominator if isinstance(number, Fraction) else number


@pytest.mark.parametrize("op", [*REFERENCE, *UNARY])
def test_an_interval_contains_the_value_at_any_point_inside(op):
    rng = random.Random(op)
    for _ in range(150):
        assert_contains(op, drawn(rng), drawn(rng), rng.choice([2, 30, 128]))


def assert_contains(op, first, second, bits):
    used = (first,) if op in UNARY else (first, second)
    with mpmath.workprec(400), precision(bits):
        try:
            truth = (UNARY | REFERENCE)[op](*(precise(point) for point, _ in used))
        except ZeroDivisionError:
            truth = None
        defined = isinstance(truth, mpmath.mpf) and mpmath.isfinite(truth)
        try:
            found = enclosed(OPERATIONS[op]([around for _, around in used], 9))
        except em.UndefinedError:
            assert not defined
        except em.UndecidedError:
            pass
        else:
            assert defined and precise(found.lo) <= truth <= precise(found.hi)


@pytest.mark.parametrize(
    ("formula", "outcome"),
    [
        ("ceil(log(8)/log(2)) == 3", "holds"),
        ("log(8)/log(2) < 3", "violated"),
        ("ceil(exp(1e-200)) == 2", "holds"),
        ("ceil(1 + erf(1e-100)) == 2", "holds"),
        ("sigmoid(1) + sigmoid(-1) == 1", "holds"),
        ("floor(sigmoid(1) + sigmoid(-1)) == 1", "holds"),
        ("sigmoid(1) + sigmoid(-1) == 1 + 1e-300", "violated"),
        ("tanh(0.3) == 2*sigmoid(0.6) - 1", "holds"),
        ("(1 + e)**7 == (1 + e)**3 * (1 + e)**4", "holds"),
        ("sqrt(2)*sqrt(8) >= 4", "holds"),
        ("erf(1) + erf(-1) == 0", "undecided"),
        ("erf(1) <= erf(1) + 1e-100", "holds"),
        ("0*log(0) <= 1", "out-of-scope"),
        ("1/(log(4) - 2*log(2)) > 0", "out-of-scope"),
        ("1/(sigmoid(1) + sigmoid(-1) - 1) > 0", "out-of-scope"),
        ("log(sigmoid(1) + sigmoid(-1) - 1) > 0", "out-of-scope"),
        ("1/(erf(1) - erf(1)) > 0", "undecided"),
        ("sqrt(-1) > 0", "out-of-scope"),
        ("(-8)**(1/3) < 0", "out-of-scope"),
    ],
)
def test_ties_and_undefined_values(formula, outcome):
    assert em.check(formula).outcome == outcome


ONE = "(sigmoid(1) + sigmoid(-1))"
UNTOLD = "(sigmoid(6000) - 1)"


@pytest.mark.parametrize(
    ("formula", "outcome"),
    [
        (f"tau(-{UNTOLD}) <= 1", "undecided"),
        (f"tau(1 + {UNTOLD}) < 0", "violated"),  # Algebra shows that this ε is below 1.
        (f"tau(1 - {UNTOLD}) < 0", "undecided"),
        ("tau(erf(600)) < 0", "undecided"),
        (f"tau({ONE}) <= 1", "out-of-scope"),
        (f"d({ONE}) <= 0", "violated"),
        (f"d(1 + {UNTOLD}) <= 0", "undecided"),
        ("d(sqrt(2)) <= 0", "out-of-scope"),
        (f"d(-{ONE}) <= 0", "out-of-scope"),
        (f"d_from(1, start + {ONE}) <= 0", "violated"),
        (f"d_from(1, start + {UNTOLD}) <= 0", "undecided"),
        (f"binomial(4*{ONE}, 2) == 6", "holds"),
        (f"binomial(4 + {UNTOLD}, 2) == 6", "undecided"),
        (f"(-2)**(1 + {UNTOLD}) > 0", "undecided"),
    ],
)
def test_what_cannot_be_told_is_not_called_undefined(formula, outcome):
    assert em.check(formula, [[1]]).outcome == outcome


def test_a_time_too_long_to_write_is_past_a_limit():
    with pytest.raises(em.LimitError, match="number of steps"):
        em.check("d(10**5000) < 0", [[1]])


def test_a_parameter_is_refused_only_if_it_is_certainly_outside_its_domain():
    assert em.check("d(t) <= 0", [[1]], parameters={"t": ONE}).parameters == {"t": 1}
    with pytest.raises(em.UndecidedError):
        em.check("tau <= 1", [[1]], eps=f"-{UNTOLD}")


def test_the_sides_of_a_narrow_violation_do_not_overlap():
    outcome = em.check("exp(1e-100) <= 1")

    assert outcome.outcome == "violated"
    assert Fraction(outcome.to_json()["lhs"]["lo"]) > 1


def test_a_one_sided_bracket_decides_what_it_can():
    seven_or_more = Quantity("x", "x", lambda _: em.Enclosure(Fraction(7), math.inf), integer=True)

    def outcome(comparison):
        return evaluate(Claim(id="one-sided", conclude=(comparison,)))

    assert outcome(seven_or_more >= 7).outcome == "holds"
    assert outcome(1 / log(seven_or_more) < 0.52).outcome == "holds"
    assert outcome(ceil(exp(-seven_or_more)) <= 1).outcome == "holds"
    assert outcome(seven_or_more <= 6).outcome == "violated"
    assert outcome(seven_or_more > 7).outcome == "undecided"
    assert outcome(seven_or_more <= 10**9).to_json()["lhs"] == {"lo": "7", "hi": None, "bracket": True}


def test_a_quantity_may_not_answer_with_a_float():
    with pytest.raises(em.InputError, match="float"):
        evaluate(Claim(id="floating", conclude=(Quantity("x", "x", lambda _: 0.5) < 1,)))


def test_a_norm_squares_each_repeated_closed_form_once(monkeypatch):
    model, products = em.theorem_16_rbm(40, 40, T=2, B=3), []
    multiply = ClosedForm.__mul__
    monkeypatch.setattr(ClosedForm, "__mul__", lambda *pair: products.append(pair) or multiply(*pair))
    outcome = em.check("normF(W)**2 == (1 + sqrt(8*log(320))/3)**2", model)
    assert outcome.outcome == "holds" and len(products) < model.W.size / 8


@pytest.mark.parametrize("formula", ["normF(W) > 0", "sum(W @ W) > 0"])
def test_products_of_long_closed_forms_count_against_the_limit(formula):
    logs = " + ".join(f"log({prime})" for prime in (2, 3, 5, 7, 11, 13, 17))
    model = em.RBM([[f"{logs} + {6 * i + j}" for j in range(6)] for i in range(6)])
    with em.limits(seconds=0.1), pytest.raises(em.LimitError, match="irrational terms"):
        em.check(formula, model)
