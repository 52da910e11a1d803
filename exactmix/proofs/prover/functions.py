"""The prover's elementary functions, their values in ball arithmetic, and the signs that their form shows.

SymPy can differentiate and rearrange these functions, but never evaluate them. Its own functions simplify by
the signs of their arguments, and it finds the sign of a constant in floating point: it takes log(1 +
exp(-30)) - exp(-60) to be negative. Here no irrational constant is a number to SymPy, so only ball arithmetic
decides its sign. Each rewriting rule is an identity wherever its left side is defined.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp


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
