"""Translate a claim's formulas into SymPy expressions, and give them to the prover."""

from __future__ import annotations

import operator
from contextlib import suppress

import sympy as sp

from exactmix.certified.exact import Atom, ClosedForm, Real
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Call, Comparison, Expr, Named, Number, Parameter, Truth
from exactmix.claims.operations import OPERATIONS
from exactmix.errors import UndecidedError
from exactmix.proofs import functions, prover


class Translation:
    """Translates formulas for the prover, given closed forms for the quantities in them.

    A claim says nothing where it is undefined, so "this denominator is not 0" is added to its hypotheses.
    """

    def __init__(self) -> None:
        self.meanings: dict[Expr, sp.Expr] = {}
        """Closed forms for quantities, which the prover cannot otherwise read."""
        self.conditions: dict[Expr, Comparison] = {}
        """For each of those quantities that is not defined everywhere, the condition under which it is."""

    def prove(self, claim: Claim) -> tuple[str, ...]:
        """Prove each conclusion and return the rules used, or raise UndecidedError."""
        if claim.nodes(Truth):  # An `or` may be true where a part of it is undefined, unlike a comparison.
            raise UndecidedError("the prover cannot read a formula with `or`")
        rules: list[str] = []
        for goal in claim.conclude:
            given = list(claim.assume)
            for node in dict.fromkeys(node for part in (*claim.assume, goal) for node in part.walk()):
                given += self._domain(node)
            hypotheses = []
            for hypothesis in given:
                with suppress(UndecidedError):  # Without a hypothesis, the statement is only stronger.
                    hypotheses.append(self._comparison(hypothesis))
            rules += prover.prove(self._comparison(goal), hypotheses)
        return tuple(dict.fromkeys(rules))

    def of(self, expr: Expr) -> sp.Expr:
        """Return `expr` as a SymPy expression in the prover's functions."""
        if expr in self.meanings:
            return functions.opaque(self.meanings[expr])
        match expr:
            case Number():
                return number(expr.value)
            case Parameter(kind="real" | "integer"):
                positive = (expr.above is not None and expr.above >= 0) or (expr.least or 0) > 0
                return sp.Symbol(expr.name, positive=True) if positive else sp.Symbol(expr.name, real=True)
            case Named():
                return self.of(expr.body)
            case Call() if symbolic := OPERATIONS[expr.op].symbolic:
                return symbolic(functions, *map(self.of, expr.args))
        raise UndecidedError(f"the prover cannot read {expr}")

    def _comparison(self, comparison: Comparison) -> prover.Constraint:
        return prover.Constraint.of(self.of(comparison.lhs), comparison.relation, self.of(comparison.rhs))

    def _domain(self, node: Expr) -> list[Comparison]:
        """Return the conditions under which this node of a formula is defined."""
        match node:
            case Parameter():
                ends = ((operator.gt, node.above), (operator.ge, node.least), (operator.lt, node.below))
                return [compare(node, end) for compare, end in ends if end is not None]
            case Call(op="/", args=(_, denominator)):
                return [denominator.differs(0)]
        return [self.conditions[node]] if node in self.conditions else []


def number(value: Real) -> sp.Expr:
    """Return an exact real number as a SymPy expression."""
    if not isinstance(value, ClosedForm):
        return sp.Rational(value.numerator, value.denominator)
    result = sp.S.Zero
    for monomial, coefficient in value.terms.items():
        powers = (_atom(atom) ** times for atom, times in monomial)
        result += number(coefficient) * sp.Mul(*powers)
    return result


def _atom(atom: Atom) -> sp.Expr:
    if atom.function == "pi":
        return functions.PI
    return Translation().of(
        Call(atom.function, (Number(atom.argument),)) if atom.function else Number(atom.argument)
    )


# Closed forms for the moments of coupled normal laws, integrated from their definitions.

NORMAL_VARIABLE = sp.Dummy("z")


def upper_integral(polynomial: sp.Expr, start: sp.Expr) -> sp.Expr:
    """Integrate a polynomial in NORMAL_VARIABLE against the standard normal density, from `start` to oo."""
    density = sp.exp(-(start**2) / 2) / sp.sqrt(2 * sp.pi)
    moments = [(1 - sp.erf(start / sp.sqrt(2))) / 2, density]
    coefficients = sp.Poly(polynomial, NORMAL_VARIABLE, domain="EX").all_coeffs()[::-1]
    for k in range(2, len(coefficients)):
        moments.append(start ** (k - 1) * density + (k - 1) * moments[k - 2])  # By parts.
    return sp.Add(*(c * moment for c, moment in zip(coefficients, moments, strict=False)))


def common_noise_mean_square(mean_x: sp.Expr, sd_x: sp.Expr, mean_y: sp.Expr, sd_y: sp.Expr) -> sp.Expr:
    """Return E(X − Y)² for X = mean_x + sd_x·Z and Y = mean_y + sd_y·Z, with Z standard normal."""
    square = (mean_x + sd_x * NORMAL_VARIABLE - mean_y - sd_y * NORMAL_VARIABLE) ** 2
    return sp.expand(upper_integral(square + square.xreplace({NORMAL_VARIABLE: -NORMAL_VARIABLE}), sp.S.Zero))


def reflection_moments(shift: sp.Expr, sd: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return Pr(X ≠ Y) and E[(X − Y)²  X ≠ Y] under the reflection coupling of two normal laws.

    Where they differ, |X − Y| = 2·sd·U, and U > 0 has the density φ(u − ε) − φ(u + ε), ε = |shift|/(2 sd).
    """
    eps = sp.Dummy("eps", positive=True)

    def moment(k: int) -> sp.Expr:
        value = upper_integral((NORMAL_VARIABLE + eps) ** k, -eps) - upper_integral(
            (NORMAL_VARIABLE - eps) ** k, eps
        )
        return sp.expand(value).xreplace({eps: sp.Abs(shift) / (2 * sd)})

    return moment(0), 4 * sd**2 * moment(2) / moment(0)
