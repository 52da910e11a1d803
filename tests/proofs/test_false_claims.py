"""The prover refuses generated claims, each of which mpmath shows to be false at one point."""

import os
import random
from contextlib import suppress
from fractions import Fraction

import mpmath
import pytest

from exactmix.claims.claim import Claim
from exactmix.claims.expressions import (
    Call,
    Max,
    Min,
    Number,
    Parameter,
    Phi,
    erf,
    exp,
    lift,
    log,
    sqrt,
    tanh,
)
from exactmix.errors import UndecidedError
from exactmix.proofs.arguments import Signs

ROUNDS = int(os.environ.get("FALSE_CLAIMS", "40"))
x, y, k = Parameter("x", "x"), Parameter("y", "y"), Parameter("k", "k", kind="integer", least=1)
REFERENCE = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    "**": lambda a, b: a**b,
    "neg": lambda a: -a,
    "Phi": mpmath.ncdf,
    **{function.__name__: function for function in (abs, min, max)},
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "tanh", "erf")},
}


def at(expr, point):
    if isinstance(expr, Call):
        value = REFERENCE[expr.op](*(at(arg, point) for arg in expr.args))
        if not (isinstance(value, mpmath.mpf) and mpmath.isfinite(value)):
            raise ZeroDivisionError
        return value
    exact = Fraction(expr.value if isinstance(expr, Number) else point[expr.name])
    return mpmath.mpf(exact.numerator) / exact.denominator


def proves(conclusion, *assume):
    with suppress(UndecidedError):
        return bool(Signs("").prove(Claim(id="claim", assume=assume, conclude=conclusion)))
    return False


def order(left, right, point):
    """-1 or 1, or 0 where they agree to 900 digits."""
    with mpmath.workdps(1000):
        gap = at(left, point) - at(right, point)
        return 0 if abs(gap) < mpmath.mpf(10) ** -900 else int(mpmath.sign(gap))


def slight(rng, zero):
    """A number that floats take for 0 or give the wrong sign. It may become a constant only at zero = 0."""
    size = rng.choice([20, 30, 60, 300])
    tiny = exp(zero - size)
    cancelled = [log(1 + tiny), sqrt(1 + tiny) - 1, exp(tiny) - 1, sqrt(log(1 + tiny**2))]
    near = rng.choice([*cancelled, 1 - tanh(lift(size) / 2), 1 - erf(sqrt(size)), Phi(-sqrt(size))])
    return rng.choice([1, -1]) * (near - exp(-size * rng.choice([Fraction(1, 2), 2])))


def with_constants(rng):
    c = slight(rng, rng.choice([lift(0), lift(0), y]))
    left = rng.choice(
        [abs(c), Max(c, 0), Min(c, 0), sqrt(c**2), sqrt(c**2 * x**2), abs(c * x), log(abs(c) + 1), c**3]
    )
    right = rng.choice([c, -c, lift(0)])
    scale = rng.choice([lift(1), abs(x), x**2])
    return left * scale, right * scale, [y.equals(0)], {"x": 1, "y": 0}


def with_powers(rng):
    point = {"x": rng.choice([-2, "-1/2", 0, 3]), "y": rng.choice([-1, 1, 3]), "k": rng.choice([1, 2, 3])}
    power = rng.choice([x, x - 1, -exp(x), lift(-2), x * y]) ** rng.choice([k, 2 * k + 1, -k, y, k - 1])
    hypothesis = rng.choice([power + y, power * y, power - y**2, power])
    side = order(hypothesis, lift(0), point)
    assume = [y.differs(0), [hypothesis.equals(0), hypothesis > 0, hypothesis < 0][side]]
    return rng.choice([y, y, power, abs(power) - power]), lift(0), assume, point


@pytest.mark.parametrize("draw", [with_constants, with_powers])
def test_generated_false_claims_are_refused(draw):
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        with suppress(ZeroDivisionError):
            left, right, assume, point = draw(rng)
            false = [left.differs(right), left <= right, left >= right][order(left, right, point)]
            assert not proves(false, *assume), f"{false}, assuming {assume}, is false at {point}"
            refused += 1
    assert refused > ROUNDS * 0.8


def test_a_symbolic_power_may_be_negative():
    assert not proves(y < 0, y.differs(0), x**k + y < 0)
    assert proves(y < 0, y.differs(0), exp(x) ** k + y < 0)
    assert proves(x**k > 0, x > 0)


def test_a_constant_is_signed_by_balls():
    larger, smaller = log(1 + exp(-30)), exp(-60)

    assert not proves(Max(larger, smaller) * abs(x) <= smaller * abs(x))
    assert proves((Max(larger, smaller) * abs(x)).equals(larger * abs(x)))
    assert proves(sqrt((smaller - larger) ** 2).equals(larger - smaller))
