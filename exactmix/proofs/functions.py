"""The prover's elementary functions, their values in ball arithmetic, and the signs that their form shows.

SymPy can differentiate and rearrange these functions, but never evaluate them. Its own functions simplify by
the signs of their arguments, and it finds the sign of a constant in floating point: it takes log(1 +
exp(-30)) - exp(-60) to be negative. Here no irrational constant is a number to SymPy, so only ball arithmetic
decides its sign. Each rewriting rule is an identity wherever its left side is defined.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from operator import add, mul, or_
from typing import Any

import sympy as sp
from flint import arb, fmpq

from exactmix.certified.precision import ball_power, precision


class Opaque(sp.Function):  # type: ignore[misc]
    """A function that SymPy never evaluates numerically."""

    is_number = False

    def _eval_evalf(self, _: int) -> None:
        return None


class Exp(Opaque):
    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.S.One if x == 0 else x.args[0] if isinstance(x, Log) else None

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return Exp(exponent * self.args[0]) if exponent.is_Integer else None

    def fdiff(self, _: int = 1) -> sp.Expr:
        return self


class Log(Opaque):
    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if x == 1 else x.args[0] if isinstance(x, Exp) else None

    def fdiff(self, _: int = 1) -> sp.Expr:
        return 1 / self.args[0]


class Odd(Opaque):
    """An odd, increasing function, which therefore has the sign of its argument."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return x if x == 0 else -cls(-x) if x.could_extract_minus_sign() else None


class Tanh(Odd):
    def fdiff(self, _: int = 1) -> sp.Expr:
        return 1 - self**2


class Erf(Odd):
    def fdiff(self, _: int = 1) -> sp.Expr:
        return 2 * Exp(-(self.args[0] ** 2)) / Root(PI, 2)


class Modulus(Opaque):
    """The absolute value."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return abs(x) if x.is_Rational else cls(-x) if x.could_extract_minus_sign() else None

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self.args[0] ** exponent if exponent.is_Integer and exponent % 2 == 0 else None


class Root(Opaque):
    """The non-negative q-th root of g ≥ 0."""

    @classmethod
    def eval(cls, g: sp.Expr, q: sp.Integer) -> sp.Expr | None:
        if g in (0, 1):
            return g
        if not (g.is_Rational and g > 0):
            return None
        primes = sp.factorrat(g, limit=2**12)
        return None if primes == {g: 1} else sp.Mul(*(cls(p, q) ** times for p, times in primes.items()))

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        g, q = self.args
        if not exponent.is_Integer or 0 <= exponent < q:
            return None
        return g ** (exponent // q) * self ** (exponent % q)

    def fdiff(self, _: int = 1) -> sp.Expr:
        g, q = self.args
        return self / (q * g)


class Power(Opaque):
    """A power with a symbolic exponent. That may be an integer, so the base and the value may be negative."""

    @classmethod
    def eval(cls, base: sp.Expr, exponent: sp.Expr) -> sp.Expr | None:
        if not exponent.is_Rational:
            return None
        return (base if exponent.q == 1 else Root(base, exponent.q)) ** exponent.p


class _Pi(sp.AtomicExpr):  # type: ignore[misc]
    is_commutative = True
    is_number = False

    def _sympystr(self, _: object) -> str:
        return "pi"


PI = _Pi()

_FROM_SYMPY: Mapping[Any, Callable[..., sp.Expr]] = {
    sp.exp: Exp,
    sp.log: Log,
    sp.tanh: Tanh,
    sp.erf: Erf,
    sp.Abs: Modulus,
    sp.Pow: Power,
}


def opaque(f: sp.Expr) -> sp.Expr:
    """Return `f` with SymPy's functions and constants replaced by the prover's."""
    if not f.args:
        return PI if f is sp.pi else Exp(1) if f is sp.E else f
    return _FROM_SYMPY.get(f.func, f.func)(*map(opaque, f.args))


# Values in ball arithmetic.

_BITS = 192

# Each is NaN unless its whole argument is in its domain.
_ON_BALLS: dict[type, Callable[..., arb]] = {
    Exp: arb.exp,
    Log: arb.log,
    Tanh: arb.tanh,
    Erf: arb.erf,
    Modulus: abs,
    Root: lambda g, q: (g.log() / q).exp(),
    Power: lambda base, exponent: (base.log() * exponent).exp(),
}


def enclose(f: sp.Expr, lo: sp.Rational = sp.S.Zero, hi: sp.Rational | None = None) -> arb:
    """Return a ball that holds `f` as its one variable runs over [lo, hi], or NaN if none is found."""
    with precision(_BITS):
        x = _rational(lo) if hi is None else _rational(lo).union(_rational(hi))
        return _evaluate(f, x)


def _rational(number: sp.Rational) -> arb:
    return arb(fmpq(int(number.p), int(number.q)))


def _evaluate(f: sp.Expr, x: arb) -> arb:
    if f.is_Symbol:
        return x
    if f.is_Rational:
        return _rational(f)
    if f == PI:
        return arb.pi()
    parts = [_evaluate(part, x) for part in f.args]
    if not all(part.is_finite() for part in parts):
        return arb("nan")
    if f.is_Add or f.is_Mul:
        return reduce(add if f.is_Add else mul, parts)
    if f.is_Pow and f.exp.is_Integer:
        return ball_power(parts[0], int(f.exp))
    return _ON_BALLS[f.func](*parts) if f.func in _ON_BALLS else arb("nan")


# Signs.


@dataclass(frozen=True)
class Sign:
    """A subset of {−1, 0, 1} that holds every sign an expression takes, with the rules that showed it.

    The operators give the signs of a sum, a product and so on. `|` joins two cases.
    """

    possible: frozenset[int]
    rules: tuple[str, ...] = ()

    @property
    def known(self) -> bool:
        """Whether the expression stays on one side of zero."""
        return not {-1, 1} <= self.possible

    @property
    def strict(self) -> int:
        """1 or -1 if the expression always has that sign, and 0 otherwise."""
        return next(iter(self.possible)) if len(self.possible) == 1 else 0

    def by(self, *rules: str) -> Sign:
        """Return this sign with more rules recorded."""
        return Sign(self.possible, tuple(dict.fromkeys(self.rules + rules)))

    def _with(self, other: Sign, possible: Iterable[int]) -> Sign:
        return Sign(frozenset(possible), self.rules).by(*other.rules)

    def __or__(self, other: Sign) -> Sign:
        return self._with(other, self.possible | other.possible)

    def __mul__(self, other: Sign) -> Sign:
        return self._with(other, (a * b for a in self.possible for b in other.possible))

    def __add__(self, other: Sign) -> Sign:
        if not (self | other).known:
            return UNKNOWN
        return self._with(other, (a or b for a in self.possible for b in other.possible))

    def __neg__(self) -> Sign:
        return self * NEGATIVE

    def __pow__(self, exponent: int) -> Sign:
        return Sign(frozenset(a ** abs(exponent) for a in self.possible), self.rules)


POSITIVE = Sign(frozenset({1}))
NEGATIVE = Sign(frozenset({-1}))
ZERO = Sign(frozenset({0}))
UNKNOWN = reduce(or_, (POSITIVE, NEGATIVE, ZERO))


def sign_of_ball(value: arb) -> Sign:
    """Return the strict sign of a ball, or UNKNOWN if it contains 0."""
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else UNKNOWN


@cache
def sign_by_inspection(f: sp.Expr) -> Sign:
    """Return the sign that `f` has wherever it is defined, from the signs of its parts alone."""
    if not f.free_symbols and (sign := ZERO if f == 0 else sign_of_ball(enclose(f))).known:
        return sign
    if f.is_Symbol:
        return POSITIVE if f.is_positive else UNKNOWN
    if f.is_Add or f.is_Mul:
        return reduce(add if f.is_Add else mul, map(sign_by_inspection, f.args))
    if f.is_Pow and f.exp.is_Integer:
        return sign_by_inspection(f.base) ** int(f.exp)
    if isinstance(f, Root | Modulus):
        return sign_by_inspection(f.args[0]) ** 2
    if isinstance(f, Exp) or (isinstance(f, Power) and sign_by_inspection(f.args[0]).strict > 0):
        return POSITIVE
    return sign_by_inspection(f.args[0]) if isinstance(f, Odd) else UNKNOWN
