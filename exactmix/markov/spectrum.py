"""The second largest eigenvalue modulus and the spectral gap, each with relative accuracy."""

import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import acb, acb_poly, arb, arb_mat, ctx
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.eigen import frobenius, top_eigenvalue
from exactmix.certified.enclosure import UNIT, Enclosure, complement, maximum
from exactmix.certified.kernels import identity
from exactmix.certified.precision import ladder, precision
from exactmix.certified.rationals import from_fmpq
from exactmix.certified.rounding import ROUND, UNDERFLOW
from exactmix.certified.table_types import FlintTable, FloatTable, Table, each, flint_enclosure
from exactmix.certified.tables import Balls
from exactmix.errors import UndecidedError

# Flows out of a state rarer than this could be lost to underflow.
RAREST_SAFE = 1e-100
_ROOT_BITS = 2048


@dataclass(frozen=True)
class SymmetricForm:
    """A reversible kernel P as M = diag(√π)·P·diag(1/√π), in floats, with the row π."""

    matrix: FloatTable
    law: FloatTable

    def deflated(self) -> tuple[NDArray[np.float64], float]:
        """M − √π√πᵀ, and a bound on its error in the spectral norm.

        Both terms are non-negative with norm 1, so a relative error in each entry is that much in norm.
        """
        root = self.law.sqrt()
        top = root.T * root
        error = sum(
            part.rel + part.rel**2 + 2 * len(part.values) * (part.tiny + UNDERFLOW)
            for part in (self.matrix, top)
        )
        difference = self.matrix.values - top.values
        return difference, 1.01 * error + ROUND * frobenius(difference)

    def flows(self) -> FloatTable:
        """π(x)P(x, y)."""
        root = self.law.sqrt()
        return self.matrix * (root.T * root)

    def gap(self, digits: int) -> Enclosure:
        """The gap of a kernel without negative eigenvalues, however small, from floats alone.

        The gap is the least ratio of ½Σ flow(x, y)(f(x) − f(y))² to min_c Σ π(x)(f(x) − c)². All terms
        are non-negative, so relative errors in the flows and in π are relative errors in the gap. Take
        the floats as exact, solve that problem in balls, and widen. Errors η from underflow add at most
        2Nη/min π to the ratio.
        """
        flows = self.flows()
        least = float(self.law.values.min())
        if not least > max(RAREST_SAFE, 8 * self.law.tiny):
            raise UndecidedError("a state is too rare for floats")
        exact = each(arb, flows.values)
        law = each(arb, self.law.values)
        roots = each(arb.sqrt, law)
        weights = (exact + exact.T) / 2
        laplacian = np.diag(weights.sum(1)) - weights
        # The constant mode moves from 0 to about 2, above the gap.
        shifted = laplacian / (roots.T * roots) + 2 * (roots.T * roots)
        gap = 1 / _top_of_inverse(FlintTable(shifted).matrix(), digits)
        rel = flows.rel + self.law.rel + 4 * self.law.tiny / least
        underflow = arb(8 * len(exact) * flows.tiny) / least
        return Enclosure.from_ball(gap * arb(0, rel).exp() + arb(0, underflow.upper()))


def top_of_contraction(matrix: arb_mat, digits: int) -> Enclosure:
    """The top eigenvalue λ of a symmetric 0 ⪯ D ≺ I, with digits in both λ and 1 − λ."""
    # Floats alone give this much. It shows which of λ and 1 − λ is the smaller, and so needs the digits.
    top = UNIT.intersection(Enclosure.from_ball(top_eigenvalue(matrix, 1)))
    if top.has_digits(digits) and complement(top).has_digits(digits):
        return top
    if top.hi < 0.5:
        return top.intersection(Enclosure.from_ball(top_eigenvalue(matrix, digits + 1)))
    with suppress(UndecidedError):
        gap = 1 / _top_of_inverse(identity(matrix.nrows()) - matrix, digits)
        return top.intersection(complement(Enclosure.from_ball(gap)))
    return top


def gap_by_elimination(kernel: Table, law: Table, digits: int) -> Enclosure:
    """The gap of a reversible kernel without negative eigenvalues, at a precision that need not grow with it.

    Hold f at 0 in the heaviest state, and eliminate the others in turn from the Dirichlet form. That needs
    no subtraction (Grassmann, Taksar and Heyman), and writes f = Fy with the form equal to ‖y‖². So 1/gap is
    the largest variance of Fy over unit vectors y. Centring F cancels by a factor of N at most.
    """
    size = kernel.shape[0]
    budget.require(f"the gap of {size:,} states", seconds=2 * size**3 * Balls(ctx.prec).entry_seconds)
    order = np.argsort(each(arb.mid, law.values[0]))
    masses, flows = law.values[:, order], (law.T * kernel).values[np.ix_(order, order)]
    pivots = []
    for k in range(size - 1):
        later = slice(k + 1, size)
        pivots.append(flows[k, later].sum())
        flows[k, later] /= pivots[k]
        flows[later, later] += np.outer(flows[later, k], flows[k, later])
    factor = np.full((size, size - 1), arb(0))
    for k in reversed(range(size - 1)):
        factor[k] = flows[k, k + 1 :] @ factor[k + 1 :]
        factor[k, k] = pivots[k].rsqrt()
    centred = FlintTable((factor - masses @ factor) * each(arb.sqrt, masses).T).matrix()
    return Enclosure.from_ball(1 / top_eigenvalue(centred.transpose() * centred, digits))


def _top_of_inverse(matrix: arb_mat, digits: int) -> arb:
    try:
        return top_eigenvalue(matrix.inv(), digits)
    except ZeroDivisionError:
        raise UndecidedError("the gap cannot be told from 0") from None


def deflated_factors(matrix: Any) -> list[Any]:
    """The irreducible factors of a stochastic `fmpq_mat`'s characteristic polynomial, less one x − 1."""
    polynomial = matrix.charpoly()
    return [factor for factor, _ in (polynomial // type(polynomial)([-1, 1])).factor()[1]]


def rational_modulus(factors: list[Any]) -> Enclosure:
    """The largest modulus among the roots of these polynomials."""
    moduli = [Enclosure.point(0)]
    for factor in factors:
        if factor.degree() == 1:
            moduli.append(flint_enclosure(abs(factor[0] / factor[1])))
        elif (modulus := _modulus_of_a_pair(factor)) is not None:
            moduli.append(Enclosure.point(modulus))
        else:
            moduli += [Enclosure.from_ball(abs(root)) for root in _roots(factor)]
    return UNIT.intersection(maximum(moduli))


def _modulus_of_a_pair(factor: Any) -> Fraction | None:
    """Complex roots of ax² + bx + c have modulus √(c/a). None for other roots, or an irrational modulus."""
    if factor.degree() != 2 or factor[1] ** 2 >= 4 * factor[0] * factor[2]:
        return None
    square = from_fmpq(factor[0] / factor[2])
    root = Fraction(math.isqrt(square.numerator), math.isqrt(square.denominator))
    return root if root**2 == square else None


def _roots(factor: Any) -> list[acb]:
    """With a cap, as FLINT doubles its precision every few dozen sweeps, and close roots take thousands."""
    degree, bits = factor.degree(), ctx.prec
    operations = 5 * max(degree, 32) * degree**2
    caps = ladder(2 * bits, max(4 * bits, _ROOT_BITS))
    if within := [cap for cap in caps if budget.affordable(seconds=operations * Balls(cap).entry_seconds)]:
        with suppress(ValueError), precision(within[-1]):
            return list(acb_poly(factor).roots(tol=arb(2) ** -bits, maxprec=within[-1]))
    raise UndecidedError("the eigenvalues are too close together to be told apart")


def spectral_radius(matrix: arb_mat, digits: int, doublings: int) -> Enclosure:
    """For any matrix D and any p: |tr Dᵖ| / N ≤ ρᵖ ≤ ‖Dᵖ‖. Several p are tried, as a trace can cancel."""
    size = matrix.nrows()
    shifts = [identity(size)]
    for _ in range(min(size, 12) - 1):
        shifts.append(shifts[-1] * matrix)
    transposes = arb_mat([shift.transpose().entries() for shift in shifts])
    found, power = UNIT, matrix
    for level in range(doublings):
        entries = power.entries()
        norm = sum((entry.abs_upper() for entry in entries), arb(0))
        if norm.is_zero():
            return Enclosure.point(0)
        hi = (norm.log() / 2**level).exp()
        traces = (transposes * arb_mat(len(entries), 1, entries)).entries()
        lows = [((abs(trace) / size).log() / (2**level + j)).exp() for j, trace in enumerate(traces)]
        known = [Enclosure.from_ball(low).lo for low in lows if low.is_finite()]
        if hi.is_finite():
            found = found.intersection(Enclosure(max(known, default=Fraction(0)), Enclosure.from_ball(hi).hi))
        if found.has_digits(digits) and complement(found).has_digits(digits):
            break
        power = power * power
    return found
