"""The functions that formulas may apply to exact reals, and the test for zero that they rely on.

A floor or a sign jumps at a tie, and no enclosure can prove two irrational numbers equal. So their difference
is brought over one denominator, with tanh written in exponentials, and multiplied out. If every term cancels,
the difference is 0. If not, nothing is known.
"""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache

from exactmix.certified import exact as reals
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Atom, ClosedForm, Real, ball, decided_sign, exp, sign, total
from exactmix.certified.precision import ball_precisions, escalate
from exactmix.errors import LimitError, UndecidedError, UndefinedError

MAX_BINOMIAL = 10_000
OUTSIDE_ATANH = "atanh of a number that is not strictly between −1 and 1"
_MOST_PRODUCTS = 20_000
_HIGHEST_POWER = 32
_SECONDS_A_PRODUCT = 4e-5


# It is cached because a comparison asks again at each precision.
@lru_cache(maxsize=256)
def vanishes(value: Real) -> bool:
    """Return True only if algebra shows that `value` is exactly 0."""
    products = 0

    def multiplied(left: Real, right: Real) -> Real:
        nonlocal products
        lefts, rights = _split(left), _split(right)
        products += len(lefts) * len(rights)
        if products > _MOST_PRODUCTS:
            raise LimitError("too many terms")
        return total(a * b for a in lefts for b in rights)

    try:
        while isinstance(value, ClosedForm) and (atom := _outermost_quotient(value)):
            top, bottom = _as_quotient(atom)
            powers = [dict(monomial).get(atom, 0) for monomial in value.terms]
            lowest, highest = min(powers), max(powers)
            if highest - min(lowest, 0) > _HIGHEST_POWER:
                return False
            cleared = []
            # Both top and bottom are non-zero where they are divided by, so scaling by them keeps the zeros.
            for (monomial, coefficient), power in zip(value.terms.items(), powers, strict=True):
                rest = tuple(factor for factor in monomial if factor[0] != atom)
                term: Real = ClosedForm({rest: coefficient}) if rest else coefficient
                for factor, times in ((top, power - min(lowest, 0)), (bottom, highest - power)):
                    for _ in range(times if factor != 1 else 0):
                        term = multiplied(term, factor)
                cleared.append(term)
            value = total(cleared)
    except LimitError:
        return False
    return value == 0


def seconds_to_vanish(value: Real) -> float:
    """Estimate the time that `is_zero` takes. Each denominator that is cleared doubles the terms."""
    if not (isinstance(value, ClosedForm) and ball(value).contains(0)):
        return 0
    return min(len(value.terms) * 2 ** len(_quotients(value)), _MOST_PRODUCTS) * _SECONDS_A_PRODUCT


def is_zero(value: Real) -> bool:
    """Return True only if `value` is exactly 0. A ball rules out most values before any algebra."""
    return ball(value).contains(0) and vanishes(value) if isinstance(value, ClosedForm) else value == 0


def exact_sign(value: Real) -> int | None:
    """Return -1, 0 or 1, or None if neither balls nor algebra can tell."""
    return 0 if is_zero(value) else sign(value)


def proved_sign(value: Real) -> int:
    """Return -1, 0 or 1, or raise UndecidedError if neither balls nor algebra can tell."""
    return 0 if is_zero(value) else decided_sign(value)


def _quotients(value: ClosedForm) -> set[Atom]:
    """Return the atoms that may hide a denominator: brackets, and tanh."""
    return {atom for monomial in value.terms for atom, _ in monomial if atom.function in ("", "tanh")}


def _outermost_quotient(value: ClosedForm) -> Atom | None:
    return max(_quotients(value), key=lambda atom: (len(atom.text), atom.text), default=None)


def _as_quotient(atom: Atom) -> tuple[Real, Real]:
    """Return the numerator and the denominator of such an atom."""
    if atom.function == "tanh":
        doubled = exp(2 * atom.argument)
        return doubled - 1, doubled + 1
    return atom.argument, Fraction(1)


def _split(value: Real) -> list[Real]:
    """Return the terms of a sum."""
    if not isinstance(value, ClosedForm):
        return [value]
    return [ClosedForm({monomial: scale}) if monomial else scale for monomial, scale in value.terms.items()]


def _floor(value: Real) -> Real:
    if not isinstance(value, ClosedForm):
        return Fraction(value // 1)
    around = escalate(
        lambda _: Enclosure.from_ball(value.ball()).floor(), ball_precisions(), lambda x: x.hi - x.lo <= 1
    )
    if around.hi - around.lo > 1:
        raise UndecidedError("a number is too large for its whole part to be told")
    return around.hi if around.lo == around.hi or proved_sign(value - around.hi) >= 0 else around.lo


def _binomial(top: Real, bottom: Real) -> Real:
    whole_top, whole_bottom = _floor(top), _floor(bottom)
    if proved_sign(top - whole_top) or proved_sign(bottom - whole_bottom):
        raise UndefinedError("a binomial coefficient of numbers that are not whole")
    assert isinstance(whole_top, Fraction) and isinstance(whole_bottom, Fraction)
    if min(whole_top, whole_bottom) < 0:
        raise UndefinedError("a binomial coefficient of a negative number")
    if whole_top > MAX_BINOMIAL:
        raise LimitError(f"binomial coefficients are limited to arguments of {MAX_BINOMIAL:,}")
    return Fraction(math.comb(int(whole_top), int(whole_bottom)))


def _atanh(value: Real) -> Real:
    if proved_sign(1 - value) <= 0 or proved_sign(1 + value) <= 0:
        raise UndefinedError(OUTSIDE_ATANH)
    return (reals.log(1 + value) - reals.log(1 - value)) / 2


def _known_at_zero(name: str, value: Fraction) -> Callable[[Real], Real]:
    """Return a function, such as erf, whose exact value is known only at 0."""

    def function(argument: Real) -> Real:
        if argument != 0:
            raise UndecidedError(f"{name} has an exact value only at 0")
        return value

    return function


# By their names in formulas. Each raises UndefinedError outside its domain, and UndecidedError if the value
# exists but cannot be given exactly.
EXACT: Mapping[str, Callable[..., Real]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": reals.divide,
    "**": reals.power,
    "neg": operator.neg,
    "abs": abs,
    "log": reals.log,
    "exp": reals.exp,
    "sqrt": reals.sqrt,
    "tanh": reals.tanh,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "atanh": _atanh,
    "sigmoid": lambda x: reals.divide(1, 1 + reals.exp(-x)),
    "erf": _known_at_zero("erf", Fraction(0)),
    "Phi": _known_at_zero("Phi", Fraction(1, 2)),
    "floor": _floor,
    "ceil": lambda x: -_floor(-x),
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "binomial": _binomial,
}
# How many arguments each named function takes. None is one or more.
ARITIES: Mapping[str, int | None] = {
    **{name: 1 for name in EXACT if name.isalpha() and name != "neg"},
    "min": None,
    "max": None,
    "binomial": 2,
}
CONSTANTS: Mapping[str, Real] = {"pi": reals.PI, "e": reals.exp(1), "E": reals.exp(1)}
