"""The sign of an expression at all values of its variables, each either real or positive.

The domain is open, and every rule is applied only to a function shown to be smooth on it.
"""

from __future__ import annotations

from functools import cache

import sympy as sp

from exactmix.proofs.prover.algebra import expand, factors, sign_by_coefficients, simplified
from exactmix.proofs.prover.functions import PI, Exp, Log, Odd, Root
from exactmix.proofs.prover.limits import limit
from exactmix.proofs.prover.line import sign_on_half_line
from exactmix.proofs.prover.sign import POSITIVE, UNKNOWN, ZERO, Sign, sign_by_inspection

_DEPTH = 4


@cache
def sign_of(f: sp.Expr, depth: int = _DEPTH) -> Sign:
    """Return the signs that `f` can take. If the result is `known`, `f` is also defined everywhere."""
    if not is_smooth(f):
        return UNKNOWN
    f = simplified(f)
    if (sign := sign_by_inspection(f)).known or depth == 0:
        return sign
    for rule in (_by_squares, _by_inspecting_factors, _by_monotonicity, _by_factors):
        if (sign := rule(f, depth - 1)).known:
            return sign
    return UNKNOWN


def variables(f: sp.Basic) -> list[sp.Symbol]:
    """Return the variables of `f` in a fixed order, so that a proof is the same in every run."""
    return sorted(f.free_symbols, key=sp.default_sort_key)


@cache
def is_smooth(f: sp.Expr) -> bool:
    """Whether `f` is built of known functions, none of them at or past a singularity."""
    if f.is_Symbol or f.is_Rational or f == PI:
        return True
    if not all(map(is_smooth, f.args)):
        return False
    if f.is_Pow and f.exp.is_Integer:
        return bool(f.exp > 0 or sign_of(f.base).strict)
    if isinstance(f, Root | Log):
        return sign_of(f.args[0]).strict > 0
    return bool(f.is_Add or f.is_Mul) or isinstance(f, Exp | Odd)


def _by_squares(f: sp.Expr, depth: int) -> Sign:
    """Factor c p² − k q² as (√c p − √k q)(√c p + √k q)."""
    terms = [term.as_coeff_Mul(rational=True) for term in sp.Add.make_args(f)]
    if len(terms) != 2 or not all(square.is_Pow and square.exp == 2 for _, square in terms):
        return UNKNOWN
    (k, q), (c, p) = sorted(terms, key=lambda term: term[0])
    if not k < 0 < c:
        return UNKNOWN
    first, second = Root(c, 2) * p.base, Root(-k, 2) * q.base
    product = sign_of(first - second, depth) * sign_of(first + second, depth)
    return product.by("a difference of two squares")


def _by_inspecting_factors(f: sp.Expr, depth: int) -> Sign:
    """Find the sign where each factor is a square or has coefficients of one sign."""
    product = POSITIVE
    for factor, exponent in factors(f):
        product *= sign_by_coefficients(factor) ** exponent
    return product.by("factoring" if product.possible != {0} else "an algebraic identity")


def _by_monotonicity(f: sp.Expr, depth: int) -> Sign:
    """Write f as its limit at x = 0 plus the integral of its derivative, and find the sign of each."""
    for x in variables(f):
        start = limit(f, x, sp.S.Zero) if x.is_positive else None
        if start is not None and (first := sign_of(start, depth)).known:
            sign = first + sign_of(f.diff(x), depth)
            if sign.known:
                return sign.by("monotonicity from the boundary")
    return UNKNOWN


def _by_factors(f: sp.Expr, depth: int) -> Sign:
    """Multiply the signs of the factors, trying the slower rules on each in turn."""
    product = POSITIVE
    for factor, exponent in factors(f):
        sign = sign_by_coefficients(factor)
        if not (sign**exponent).known:
            sign = _by_squaring(factor, depth)
        if not (sign**exponent).known:
            sign = _in_one_variable(factor, depth)
        product *= sign**exponent
        if not product.known:
            break
    return product


def _by_squaring(f: sp.Expr, depth: int) -> Sign:
    """Find the sign of A + B√g. It is that of the term with the larger square, or 0 if the squares agree."""
    roots = [root for root in f.atoms(Root) if root.free_symbols and root.args[1] == 2]
    if len(roots) != 1:
        return UNKNOWN
    g, r = roots[0].args[0], sp.Dummy()
    linear = f.xreplace({roots[0]: r})
    B = linear.diff(r)
    if B.has(r) or not linear.is_polynomial(r):
        return UNKNOWN
    A = linear.xreplace({r: 0})
    margin = sign_of(expand(A**2 - B**2 * g), depth)
    if not margin.known:
        return UNKNOWN
    leading = sign_of(B if -1 in margin.possible else A, depth)
    sign = leading if margin.strict else leading | ZERO
    return sign.by(*margin.rules, "squaring away a root")


def _in_one_variable(f: sp.Expr, depth: int) -> Sign:
    """Find the sign of a function of one variable, on each half-line and at 0."""
    if len(f.free_symbols) != 1 or not is_smooth(f):
        return UNKNOWN
    (x,) = f.free_symbols
    if x.is_positive:
        return sign_on_half_line(f, x)
    u = sp.Symbol("u", positive=True)
    left, middle, right = (sign_of(f.xreplace({x: value}), depth) for value in (-u, sp.S.Zero, u))
    return left | middle | right
