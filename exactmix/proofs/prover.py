"""A small prover for identities and inequalities between elementary functions of real variables.

It is sound and incomplete: it proves a statement for every value of its variables, or gives up. It trusts
SymPy's algebra (substitution, expansion, factoring, differentiation) and Arb's balls. It does not use SymPy's
numerical evaluation, limits or inequality solvers, and it has its own `functions` so that SymPy cannot use
them either.

`prove` splits a statement into cases without absolute values. `sign_of` finds the sign of one case by
algebraic rules. Where one variable is left, `sign_on_half_line` finds it by interval arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count

import sympy as sp

from exactmix.errors import UndecidedError
from exactmix.proofs.algebra import expand, factors, limit, sign_by_coefficients, simplified
from exactmix.proofs.functions import (
    PI,
    POSITIVE,
    UNKNOWN,
    ZERO,
    Exp,
    Log,
    Modulus,
    Odd,
    Opaque,
    Root,
    Sign,
    enclose,
    opaque,
    sign_by_inspection,
    sign_of_ball,
)

_SIGNS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}


@dataclass(frozen=True)
class Constraint:
    """A comparison of `difference` with 0. Unlike a SymPy relation, it never evaluates itself."""

    difference: sp.Expr
    relation: str

    @classmethod
    def of(cls, lhs: sp.Expr | int, relation: str, rhs: sp.Expr | int) -> Constraint:
        return cls(opaque(sp.S(lhs)) - opaque(sp.S(rhs)), relation)

    def where(self, substitution: dict[sp.Expr, sp.Expr]) -> Constraint:
        return Constraint(simplified(self.difference.xreplace(substitution)), self.relation)

    @property
    def impossible(self) -> bool:
        return not sign_by_inspection(self.difference).possible & _SIGNS[self.relation]


def prove(goal: Constraint, hypotheses: Iterable[Constraint] = ()) -> tuple[str, ...]:
    """Prove `goal` at all real values of its symbols that meet the hypotheses, and return the rules used.

    A symbol that is declared positive ranges over (0, oo). A hypothesis that is not linear in some
    symbol may be ignored, which only strengthens what is proved.

    Raises:
        UndecidedError: If no proof is found, as happens for every false statement.
    """
    case = _Case(goal, tuple(hypotheses))
    case = case.where({x: sp.Symbol(x.name, real=True) for x in case.symbols if not x.is_real})
    if not (rules := _prove(case)):
        raise UndecidedError("the hypotheses contradict each other, so there is nothing to prove")
    return tuple(dict.fromkeys(rules))


@dataclass(frozen=True)
class _Case:
    """A goal with its hypotheses."""

    goal: Constraint
    hypotheses: tuple[Constraint, ...]

    @property
    def symbols(self) -> set[sp.Symbol]:
        return {x for part in (self.goal, *self.hypotheses) for x in part.difference.free_symbols}

    def where(self, substitution: dict[sp.Expr, sp.Expr]) -> _Case:
        hypotheses = tuple(hypothesis.where(substitution) for hypothesis in self.hypotheses)
        return _Case(self.goal.where(substitution), hypotheses)

    def fresh(self) -> sp.Symbol:
        """Return a positive symbol that the case does not yet use."""
        taken = {x.name for x in self.symbols}
        return sp.Symbol(next(f"u{k}" for k in count() if f"u{k}" not in taken), positive=True)


def _prove(case: _Case) -> list[str]:
    """Return the rules that prove a case. There are none if its hypotheses cannot hold."""
    if any(hypothesis.impossible for hypothesis in case.hypotheses):
        return []
    if cases := next(_simpler_cases(case), None):
        return [rule for simpler in cases for rule in _prove(simpler)]
    sign = sign_of(case.goal.difference)
    if not (sign.known and sign.possible <= _SIGNS[case.goal.relation]):
        raise UndecidedError(f"no proof found that {case.goal.difference} {case.goal.relation} 0")
    return list(sign.rules or ["inspection"])


def _simpler_cases(case: _Case) -> Iterator[list[_Case]]:
    """Yield lists of simpler cases, each of which covers `case`. The most promising comes first."""
    f = case.goal.difference
    conditions = [hypothesis.difference for hypothesis in case.hypotheses]
    for form in sorted(conditions, key=lambda form: len(form.free_symbols)):
        yield from _split(case, form)
    moduli = [modulus for modulus in _parts(f, Modulus) if not modulus.args[0].has(Modulus)]
    for modulus in moduli:
        yield from _split(case, modulus.args[0])
    # Two points x and y are easier to compare as x and x + u.
    for square in _parts(f, sp.Pow):
        if square.exp == 2 and len(square.free_symbols) > 1 and not moduli:
            yield from _split(case, square.base)
    for modulus in moduli:
        if (sign := sign_of(modulus.args[0])).known:
            yield [case.where({modulus: modulus.args[0] * (-1 if -1 in sign.possible else 1)})]
    for modulus in moduli:
        for function in _functions(f):
            if len(function.free_symbols) > 1:
                yield from _split(case, function.args[0])
        for x in variables(modulus):
            yield from _split(case, x)
    for function in _functions(f):
        yield from _rescale(case, function.args[0])


def _parts(f: sp.Expr, kind: type) -> list[sp.Expr]:
    return sorted(f.atoms(kind), key=sp.default_sort_key)


def _functions(f: sp.Expr) -> list[sp.Expr]:
    return [part for part in _parts(f, Opaque) if not isinstance(part, Root)]


def _split(case: _Case, form: sp.Expr) -> Iterator[list[_Case]]:
    """Split into the cases form = −u, 0 and u, with u > 0, by solving for a real symbol in which it is
    linear.
    """
    for x in variables(form):
        if x.is_positive or not form.is_polynomial(x):
            continue
        slope = form.diff(x)
        if not slope.has(x) and sign_of(slope).strict:
            rest, u = form.xreplace({x: sp.S.Zero}), case.fresh()
            if not rest.has(Modulus) and sign_of(1 + rest**2).known:  # `rest` is defined throughout
                yield [case.where({x: expand((value - rest) / slope)}) for value in (-u, 0, u)]


def _rescale(case: _Case, argument: sp.Expr) -> Iterator[list[_Case]]:
    """Turn a function of u/σ into one of u alone, by substituting uσ for u. Both range over (0, oo)."""
    if len(argument.free_symbols) < 2 or len(case.goal.difference.free_symbols) < 2:
        return
    for x in variables(argument):
        scale = (argument / x).as_independent(*argument.free_symbols, as_Add=False)[1]
        if x.is_positive and not scale.has(x) and sign_of(scale).strict > 0:
            rescaled = case.where({x: x / scale})
            if _variables_in_functions(rescaled) < _variables_in_functions(case):
                yield [rescaled]


def _variables_in_functions(case: _Case) -> int:
    return sum(len(part.free_symbols) for part in _functions(case.goal.difference))


# The sign of an expression at all values of its variables, each of which is either real or positive. The
# domain is open, and a rule is applied only to a function that has been shown to be smooth on it.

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


# The sign of a smooth function of one variable on (0, oo): near each end, and by balls between them.

_MOST_BALLS = 2000
_MOST_DERIVATIVES = 5
_MOST_DOUBLINGS = 12


@dataclass(frozen=True)
class _Tail:
    """The function has this strict sign from `cut` to one end of the half-line."""

    sign: Sign
    cut: sp.Rational


def sign_on_half_line(f: sp.Expr, x: sp.Symbol) -> Sign:
    """Return the strict sign of `f`, which must be smooth on (0, oo) and have no variable but `x`."""
    near_zero = _tail(f, x, sp.S.Zero, _MOST_DERIVATIVES)
    tail = near_zero and _tail(f, x, sp.oo, _MOST_DERIVATIVES)
    if near_zero is None or tail is None or near_zero.sign.strict != tail.sign.strict:
        return UNKNOWN
    return near_zero.sign | _cover(f, x, near_zero.cut, tail.cut) | tail.sign


def _cover(f: sp.Expr, x: sp.Symbol, lo: sp.Rational, hi: sp.Rational) -> Sign:
    """Return the strict sign of `f` on [lo, hi], by bisection in ball arithmetic.

    No piece contains a zero, and the pieces are closed and touch, so they all have one sign.
    """
    slope = f.diff(x)
    pieces, count = [(lo, hi)], 0
    while pieces and count + len(pieces) <= _MOST_BALLS:
        left, right = pieces.pop()
        middle, radius = (left + right) / 2, (right - left) / 2
        centre = enclose(f, middle)
        mean_value_form = centre + enclose(slope, left, right) * enclose(x, -radius, radius)
        if sign_of_ball(enclose(f, left, right)).strict or sign_of_ball(mean_value_form).strict:
            count += 1
        elif sign_of_ball(centre).strict == sign_of_ball(enclose(f, lo)).strict != 0:
            pieces += [(left, middle), (middle, right)]
        else:
            return UNKNOWN
    if pieces:
        return UNKNOWN
    return sign_of_ball(enclose(f, lo)).by(f"a cover of [{lo}, {hi}] by balls, {count} in all")


def _tail(f: sp.Expr, x: sp.Symbol, end: sp.Expr, derivatives: int) -> _Tail | None:
    """Return the strict sign of `f` near `end`, as the product of the signs of its factors."""
    tails = []
    for factor, exponent in factors(f):
        tail = _factor_tail(factor, x, end, derivatives)
        if tail is None:
            return None
        tails.append(_Tail(tail.sign**exponent, tail.cut))
    sign = tails[0].sign
    for tail in tails[1:]:
        sign *= tail.sign
    return _Tail(sign, (max if end is sp.oo else min)(tail.cut for tail in tails))


def _factor_tail(f: sp.Expr, x: sp.Symbol, end: sp.Expr, derivatives: int) -> _Tail | None:
    """Return the sign of one factor near `end`: directly, or from its limit and its derivative's sign."""
    if (sign := sign_by_inspection(f)).strict:
        return _Tail(sign, sp.S.One)
    outwards = sp.Integer(2) if end is sp.oo else sp.S.Half
    if end == 0:
        for cut in (outwards**k for k in range(_MOST_DOUBLINGS)):
            if (sign := sign_of_ball(enclose(f, end, cut))).strict:
                return _Tail(sign, cut)
    slope = _tail(f.diff(x), x, end, derivatives - 1) if derivatives else None
    if slope is None:
        return None
    # Beyond the slope's cut, f moves strictly in this direction on its way to the end.
    direction = slope.sign if end is sp.oo else -slope.sign
    final = limit(f, x, end)
    if final is not None and expand(final) == 0:
        return _Tail((-direction).by(f"a zero at {end}, by the sign of the derivative"), slope.cut)
    # A monotone function stays between its value at the cut and its limit.
    wanted = direction.strict if final is None else sign_by_inspection(final).strict
    for cut in (slope.cut * outwards**k for k in range(_MOST_DOUBLINGS)):
        if (sign := sign_of_ball(enclose(f, cut))).strict == wanted != 0:
            return _Tail(sign.by(*direction.rules, f"a monotone tail towards {end}"), cut)
    return None
