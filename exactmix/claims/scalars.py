"""Arithmetic on scalars: exact while that is possible and affordable, and otherwise on enclosures."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from flint import arb

from exactmix.certified import exact as reals
from exactmix.certified.enclosure import ZERO, Enclosure, made_of
from exactmix.certified.exact import ClosedForm, Real
from exactmix.certified.functions import EXACT, is_zero, proved_sign
from exactmix.certified.rationals import height
from exactmix.errors import LimitError, UndecidedError

Scalar: TypeAlias = Real | Enclosure

MAX_MAGNITUDE_BITS = 2**15
# Exact operands longer than this, in bits or characters, are replaced by enclosures.
LONGEST_EXACT = 2**16
# Logarithms and roots factor their argument, which costs far more than a sum.
LONGEST_FACTORED = 2**11
_TOO_LARGE = f"a number in the formula is larger than the limit of 2^{MAX_MAGNITUDE_BITS}"


@dataclass(frozen=True)
class ScalarRule:
    """How one operation is certified on scalars."""

    exactly: Callable[..., Real]
    """It raises UndecidedError where there is no exact value to be had."""
    on_enclosures: Callable[..., Enclosure]
    longest: int = LONGEST_EXACT

    def __call__(self, *args: Scalar) -> Scalar:
        if all(not isinstance(arg, Enclosure) and _length(arg) <= self.longest for arg in args):
            with suppress(UndecidedError):
                result = self.exactly(*args)
                return ZERO if is_zero(result) else _within_limit(result)
        parts = list(map(enclosed, args))
        return simplest(made_of(self.on_enclosures(*parts), *parts))


def enclosed(value: Scalar) -> Enclosure:
    """At the working precision."""
    if isinstance(value, Enclosure):
        return value
    return (
        Enclosure.from_ball(reals.ball(value)) if isinstance(value, ClosedForm) else Enclosure(value, value)
    )


def simplest(value: Enclosure) -> Scalar:
    """A point is exact again."""
    return value.lo if value.lo == value.hi else value


def whole_value(value: Real) -> int | None:
    """The whole number that `value` is, or None if it is certainly not one. Otherwise it is undecided."""
    below = EXACT["floor"](value)
    assert isinstance(below, Fraction)
    return None if proved_sign(value - below) else math.floor(below)


def endwise(name: str, choose: Callable[..., Fraction]) -> ScalarRule:
    return ScalarRule(
        EXACT[name], lambda *args: Enclosure(choose(x.lo for x in args), choose(x.hi for x in args))
    )


def _length(value: Real) -> int:
    if isinstance(value, ClosedForm):
        return sum(
            _length(scale) + sum(len(atom.text) for atom, _ in monomial)
            for monomial, scale in value.terms.items()
        )
    return height(value)


def _within_limit(value: Real) -> Real:
    if isinstance(value, ClosedForm):
        large = abs(reals.ball(value)) > arb(2) ** MAX_MAGNITUDE_BITS
    else:
        large = value.numerator.bit_length() - value.denominator.bit_length() > MAX_MAGNITUDE_BITS
    if large:
        raise LimitError(_TOO_LARGE)
    return value


def _exp(value: Real) -> Real:
    if reals.ball(value) > MAX_MAGNITUDE_BITS:
        raise LimitError(_TOO_LARGE)
    return reals.exp(value)


def _not_exact(*_: Enclosure) -> Enclosure:
    raise UndecidedError("a binomial coefficient needs arguments that are known to be whole")


ABS = ScalarRule(EXACT["abs"], abs)
ADD = ScalarRule(EXACT["+"], operator.add)
MULTIPLY = ScalarRule(EXACT["*"], operator.mul)
POWER = ScalarRule(EXACT["**"], operator.pow, LONGEST_FACTORED)
SQRT = ScalarRule(EXACT["sqrt"], Enclosure.sqrt, LONGEST_FACTORED)
EXP = ScalarRule(_exp, Enclosure.exp, LONGEST_FACTORED)
MAXIMUM = endwise("max", max)
BINOMIAL = ScalarRule(EXACT["binomial"], _not_exact)
