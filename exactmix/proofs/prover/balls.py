"""SymPy expressions in ball arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import add, mul

import sympy as sp
from flint import arb, fmpq

from exactmix.certified.precision import ball_power, precision
from exactmix.proofs.prover.functions import PI, Erf, Exp, Log, Modulus, Power, Root, Tanh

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
