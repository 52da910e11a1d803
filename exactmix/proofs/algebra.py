"""The prover's algebra: simplifying and factoring expressions, and taking their limits.

To factor an expression, its exponentials and other transcendental parts are treated as variables. It is then
a rational function, which SymPy factors exactly.
"""

from __future__ import annotations

from functools import cache
from math import lcm

import sympy as sp

from exactmix.proofs.functions import Erf, Exp, Log, Modulus, Power, Root, Sign, Tanh, sign_by_inspection

_LARGEST_DEGREE = 16


@cache
def factors(f: sp.Expr) -> tuple[tuple[sp.Expr, int], ...]:
    """Return pairs (expanded factor, integer exponent) whose product is `f`."""
    rational, meaning = _rational_form(f)
    found = []
    for part, direction in zip(sp.fraction(sp.together(rational)), (1, -1), strict=True):
        constant, powers = sp.factor_list(sp.expand(part))
        for factor, exponent in [(constant, 1), *powers]:
            found.append((expand(factor.xreplace(meaning)), direction * int(exponent)))
    return tuple(found)


def sign_by_coefficients(polynomial: sp.Expr) -> Sign:
    """Return the sign of a polynomial whose coefficients all have one sign, or else UNKNOWN.

    If need be, each exponential below 1 is first written as 1/(1 + q), with q > 0.
    """
    if (sign := sign_by_inspection(polynomial)).known:
        return sign
    rational, meaning = _rational_form(polynomial)
    for symbol, part in meaning.items():
        if isinstance(part, Exp) and sign_by_inspection(part.args[0]).strict < 0:
            meaning[symbol] = 1 / (1 + sp.Dummy(positive=True))
    top, bottom = sp.fraction(sp.together(rational.xreplace(meaning)))
    return sign_by_inspection(expand(top)) * sign_by_inspection(bottom)


@cache
def simplified(f: sp.Expr) -> sp.Expr:
    """Return `f` without the absolute values, roots and powers that evident signs make needless.

    The result equals `f` wherever `f` is defined, and may be defined at more points.
    """
    if not f.args:
        return f
    f = f.func(*map(simplified, f.args))
    if isinstance(f, Modulus | Root):
        return _without_signed_factors(f)
    if isinstance(f, Power) and sign_by_inspection(f.args[0]).strict > 0:
        return Exp(f.args[1] * Log(f.args[0]))
    if f.is_Mul and len(exponents := [part.args[0] for part in f.args if isinstance(part, Exp)]) > 1:
        return sp.Mul(*(part for part in f.args if not isinstance(part, Exp))) * Exp(sp.Add(*exponents))
    return f


def expand(f: sp.Expr) -> sp.Expr:
    return simplified(sp.expand(f))


def _without_signed_factors(f: Modulus | Root) -> sp.Expr:
    """Take out the factors of known sign: |pq| = p|q| if p ≥ 0, and √(pq) = √p √q if p > 0."""
    outside, inside = [], []
    for factor in sp.Mul.make_args(f.args[0]):
        base, times = factor.args if factor.is_Pow else (factor, sp.S.One)
        if isinstance(f, Modulus) and (sign := sign_by_inspection(factor)).known:
            outside.append(-factor if -1 in sign.possible else factor)
        elif isinstance(f, Root) and isinstance(factor, Exp):
            outside.append(Exp(factor.args[0] / f.args[1]))
        elif isinstance(f, Root) and sign_by_inspection(base).strict > 0:
            outside.append(Root(base, f.args[1]) ** times)
        else:
            inside.append(factor)
    rest = sp.Mul(*inside)
    if isinstance(f, Root) and rest.is_Pow and rest.exp == f.args[1] == 2:
        return sp.Mul(*outside) * simplified(Modulus(rest.base))
    return sp.Mul(*outside) * f.func(rest, *f.args[1:])


def _rational_form(f: sp.Expr) -> tuple[sp.Expr, dict[sp.Dummy, sp.Expr]]:
    """Return `f` as a rational function of new symbols, and what each of them stands for."""
    f = f.replace(Tanh, lambda x: (Exp(2 * x) - 1) / (Exp(2 * x) + 1))
    # exp(x/2) and exp(-x/3) must be powers of one symbol. It is exp(-x/6), which has a limit at oo.
    denominators: dict[sp.Expr, int] = {}
    for exponential in f.atoms(Exp):
        for coefficient, term in _terms(exponential):
            denominators[term] = lcm(denominators.get(term, 1), int(coefficient.q))
    symbols: dict[sp.Expr, sp.Dummy] = {}

    def name(part: sp.Expr) -> sp.Dummy:
        return symbols.setdefault(part, sp.Dummy())

    def convert(g: sp.Expr) -> sp.Expr:
        if g.is_Rational or g.is_Symbol:
            return g
        if g.is_Add or g.is_Mul or (g.is_Pow and g.exp.is_Integer):
            return g.func(*map(convert, g.args))
        if isinstance(g, Exp):
            powers = [(-t / denominators[t], -c * denominators[t]) for c, t in _terms(g)]
            if all(abs(count) <= _LARGEST_DEGREE for _, count in powers):
                return sp.Mul(*(name(Exp(unit)) ** count for unit, count in powers))
        return name(g)

    return convert(f), {symbol: part for part, symbol in symbols.items()}


def _terms(exponential: Exp) -> list[tuple[sp.Rational, sp.Expr]]:
    """Return the terms of the exponent, each as (rational coefficient, the rest)."""
    terms = sp.Add.make_args(expand(exponential.args[0]))
    return [term.as_coeff_Mul(rational=True) for term in terms]


# Limits at 0 and at oo, by continuity alone. An indeterminate form is not resolved.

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
