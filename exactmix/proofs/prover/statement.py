"""Prove a comparison under hypotheses, by splitting it into cases without absolute values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import sympy as sp

from exactmix.errors import UndecidedError
from exactmix.proofs.prover.algebra import expand, simplified
from exactmix.proofs.prover.functions import Modulus, Opaque, Root, opaque
from exactmix.proofs.prover.rules import sign_of, variables
from exactmix.proofs.prover.sign import sign_by_inspection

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
    """Turn a function of u/σ into a function of u alone, by substituting uσ for u. Both range over (0, oo)."""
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
