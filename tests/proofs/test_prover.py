import random

import mpmath
import pytest
import sympy as sp
from sympy import Abs, Rational, erf, exp, log, pi, sqrt, tanh

from exactmix.errors import UndecidedError
from exactmix.proofs.algebra import limit
from exactmix.proofs.functions import opaque
from exactmix.proofs.prover import Constraint, prove

x, y, s = sp.symbols("x y s", real=True)
u = sp.Symbol("u", positive=True)
TINY = Rational(1, 10**30)


def sigmoid(z):
    return 1 / (1 + exp(-z))


def Phi(z):
    return (1 + erf(z / sqrt(2))) / 2


def attempt(lhs, relation, rhs, *hypotheses):
    return prove(Constraint.of(lhs, relation, rhs), [Constraint.of(*h) for h in hypotheses])


TRUE = {
    "tanh-identity": (Abs((1 - exp(x)) / (1 + exp(x))), "==", Abs(tanh(x / 2))),
    "tanh-slope": (Abs(tanh(x)), "<=", Abs(x)),
    "sigmoid-gap": (Abs(sigmoid(x) - sigmoid(y)), "<=", tanh(Abs(x - y) / 4)),
    "sigmoid-slope": ((sigmoid(x) - sigmoid(y)) ** 2, "<=", (x - y) ** 2 / 16),
    "root-slope": ((sqrt(sigmoid(x)) - sqrt(sigmoid(y))) ** 2, "<=", (x - y) ** 2 / 27),
    "normal-tail": (Phi(x), "<=", 1 - sqrt(1 - exp(-(x**2) / 2)), (x, "<=", 0)),
    "normal-tail-halved": (2 * Phi(x), "<=", 1 - sqrt(1 - exp(-(x**2) / 2)), (x, "<=", 0)),
    "erf-squared": (erf(x) ** 2, ">=", 1 - exp(-(x**2))),
    "erf-quotient": (x / erf(x / sqrt(2)), "<=", x + sqrt(pi / 2), (x, ">", 0)),
    "erf-scaled": (erf(Abs(x - y) / (s * sqrt(8))), "<=", Abs(x - y) / (2 * s), (s, ">", 0)),
    "erf-density": (erf(u / sqrt(2)), ">", 2 * u * exp(-(u**2) / 2) / sqrt(2 * pi)),
    "exp-tangent": (exp(x), ">=", 1 + x),
    "log-tangent": (log(1 + u), "<", u),
    "narrow-miss": (exp(u), ">", exp(Rational(7, 5)) * (u - Rational(2, 5)) - TINY),
    "rectifier": ((x + Abs(x) - y - Abs(y)) ** 2 / 4, "<=", (x - y) ** 2),
}

FALSE = {
    "tiny-interval": ((u - Rational(7, 5)) ** 2, ">=", TINY),
    "tiny-dent": (exp(u), ">=", exp(Rational(7, 5)) * (u - Rational(2, 5)) + TINY),
    "only-near-zero": (tanh(u), "<=", (1 - TINY) * u),
    "only-far-out": (TINY * u**2, "<=", 1 + u),
    "only-in-the-limit": (erf(u), "<=", 1 - TINY),
    "only-at-one-point": ((x - 1) ** 2, ">", 0),
    "only-at-the-boundary": (tanh(x), "<", x, (x, ">=", 0)),
    "sigmoid-slope": ((sigmoid(x) - sigmoid(y)) ** 2, "<=", (x - y) ** 2 / (16 + TINY)),
    "root-slope": ((sqrt(sigmoid(x)) - sqrt(sigmoid(y))) ** 2, "<=", (x - y) ** 2 / (27 + TINY)),
    "normal-tail": ((2 + TINY) * Phi(x), "<=", 1 - sqrt(1 - exp(-(x**2) / 2)), (x, "<=", 0)),
    "hypothesis-dropped": (Phi(x), "<=", 1 - sqrt(1 - exp(-(x**2) / 2))),
    "near-identity": (tanh(x / 2), "==", 2 * sigmoid(x) - 1 + TINY),
    "across-a-pole": (1 / (1 - u), ">=", 1),
    "undefined-root": (sqrt(1 - u), ">=", 0),
    "undefined-at-zero": (x / erf(x), ">", 0),
    "contradictory": (x, ">", 1, (x, ">", 0), (x, "<", 0)),
    "unknown-function": (sp.sin(u), "<=", 2),
    "float": (u + 0.1, ">", 0),
}


@pytest.mark.parametrize("name", TRUE)
def test_proves(name):
    assert attempt(*TRUE[name])


@pytest.mark.parametrize("name", FALSE)
def test_rejects(name):
    with pytest.raises(UndecidedError):
        attempt(*FALSE[name])


def test_names_the_cover_and_both_tails():
    rules = " ".join(attempt(*TRUE["normal-tail-halved"]))
    assert "cover" in rules and "zero at 0" in rules and "zero at oo" in rules


@pytest.mark.parametrize(
    ("f", "end", "expected"),
    [
        (u**3 * exp(-u), sp.oo, 0),
        (erf(u) + tanh(-u) + 1 / u, sp.oo, 0),
        (u * exp(u), sp.oo, None),
        (u - u * erf(u), sp.oo, None),
        (u / erf(u), 0, None),
        (u / (u + x**2), 0, None),
        (sqrt(u) + exp(u + x), 0, exp(x)),
    ],
)
def test_limits_are_right_or_refused(f, end, expected):
    assert limit(opaque(f), u, sp.S(end)) == (expected and opaque(sp.S(expected)))


def test_whatever_is_proved_holds_on_a_grid():
    rng = random.Random(0)
    pieces = [u, u**2, sp.S.One, exp(-u), exp(-2 * u), u * exp(-u), 1 / (1 + u), erf(u)]
    proved = 0
    for _ in range(30):
        f = sum(rng.choice([-2, -1, 1, 2, 3]) * piece for piece in rng.sample(pieces, 3))
        try:
            attempt(f, ">=", 0)
        except UndecidedError:
            continue
        proved += 1
        value = sp.lambdify(u, f, "mpmath")
        with mpmath.workdps(50):
            assert all(value(mpmath.mpf(1.3) ** k) >= 0 for k in range(-60, 60)), f
    assert 5 <= proved < 30
