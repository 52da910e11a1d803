"""Limits at the ends of (0, oo), by continuity alone: an indeterminate form has none here."""

from __future__ import annotations

import sympy as sp

from exactmix.proofs.prover.algebra import simplified
from exactmix.proofs.prover.functions import Erf, Exp, Log, Power, Root, Tanh
from exactmix.proofs.prover.sign import sign_by_inspection

_AT_INFINITY = {Exp: (0, sp.oo), Erf: (-1, 1), Tanh: (-1, 1), Log: (sp.nan, sp.oo), Root: (sp.nan, sp.oo)}


def limit(f: sp.Expr, x: sp.Symbol, end: sp.Expr) -> sp.Expr | None:
    """Return the finite limit of `f` as `x` tends to `end` with the other variables fixed, or None."""
    value = _limit(f, x, end)
    return None if value is sp.nan or _infinite(value) else simplified(value)


def _infinite(value: sp.Expr) -> bool:
    return value in (sp.oo, -sp.oo)


def _limit(f: sp.Expr, x: sp.Symbol, end: sp.Expr) -> sp.Expr:
    """Return the limit, which may be ±oo, or NaN if it is not found."""
    if not f.has(x):
        return f
    if f == x:
        return end
    if end is sp.oo and _decays(f, x):
        return sp.S.Zero
    parts = [_limit(part, x, end) for part in f.args]
    if sp.nan in parts:
        return sp.nan
    if any(map(_infinite, parts)):
        return _with_infinite_parts(f, parts)
    has_a_pole = (f.is_Pow and f.exp < 0) or isinstance(f, Log | Power)
    if has_a_pole and not sign_by_inspection(parts[0]).strict:
        return sp.nan
    return f.func(*parts)


def _with_infinite_parts(f: sp.Expr, parts: list[sp.Expr]) -> sp.Expr:
    """Return the limit of `f` from the limits of its arguments, at least one of which is infinite."""
    if f.is_Add:
        return sp.Add(*filter(_infinite, parts))
    if f.is_Mul:
        signs = (sp.sign(part) if _infinite(part) else sign_by_inspection(part).strict for part in parts)
        return sp.Mul(*signs) * sp.oo
    if f.is_Pow:
        return parts[0] ** f.exp
    return sp.S(_AT_INFINITY.get(f.func, (sp.nan, sp.nan))[parts[0] is sp.oo])


def _decays(f: sp.Expr, x: sp.Symbol) -> bool:
    """Whether `f` is a polynomial times the exponential of a polynomial that tends to -oo."""
    parts = sp.Mul.make_args(f)
    exponent = sp.Add(*(part.args[0] for part in parts if isinstance(part, Exp)))
    others = [part for part in parts if not isinstance(part, Exp)]
    if not all(part.is_polynomial(x) for part in (exponent, *others)):
        return False
    polynomial = sp.Poly(exponent, x, domain="EX")
    return bool(polynomial.degree() > 0) and sign_by_inspection(polynomial.LC()).strict < 0
