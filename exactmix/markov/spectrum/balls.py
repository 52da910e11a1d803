"""Eigenvalues in ball arithmetic and in rationals, for what floats cannot resolve.

Throughout, M is a reversible kernel's symmetric form, and D = M − √π√πᵀ is M with the eigenvalue 1 taken out.
"""

import math
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from flint import acb, acb_poly, arb, arb_mat, ctx

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic, Balls
from exactmix.certified.eigenvalues import CHARPOLY_SECONDS, eigenvalue_bounds, frobenius, top_eigenvalue
from exactmix.certified.enclosure import UNIT, Enclosure, complement, maximum
from exactmix.certified.kernels import identity
from exactmix.certified.precision import (
    DIGITS_OF_A_TIE,
    ball_precisions,
    bits_for,
    doubling_precisions,
    escalate,
    precision,
)
from exactmix.certified.rationals import from_fmpq
from exactmix.certified.tables import ROUND, UNDERFLOW, FlintTable, Table, as_flint, each, flint_enclosure
from exactmix.engine import Method
from exactmix.errors import UndecidedError
from exactmix.markov.spectrum.floats import SMALL_KERNEL
from exactmix.markov.spectrum.queries import (
    ANY_GAP,
    Gaps,
    Lambda2,
    Lambda2Method,
    products_cost,
    symmetric_cost,
)
from exactmix.markov.stationary import is_reversible
from exactmix.markov.transition import EXACT_STATES, RAREST_SAFE, SymmetricForm, Symmetry, Transition

_QUICK_SECONDS = 0.2
_ROOT_BITS = 2048


class TopEigenvalue(Lambda2Method):
    """The top eigenvalue of D, for a kernel with no negative eigenvalue."""

    name = "top eigenvalue"

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        if not isinstance(arithmetic, Balls) or kernel.symmetry < Symmetry.POSITIVE:
            return None
        return symmetric_cost(kernel, arithmetic, 4 if digits <= 10 else 4 * digits)

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        return top_of_contraction(_deflated(kernel, arithmetic), digits)


class SquaredKernel(Lambda2Method):
    """The square root of the top eigenvalue of D², for any reversible kernel."""

    name = "squared kernel"

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return query.kernel.symmetry < Symmetry.POSITIVE

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        if not isinstance(arithmetic, Balls) or kernel.symmetry < Symmetry.REVERSIBLE:
            return None
        return symmetric_cost(kernel, arithmetic, 8 if digits <= 10 else 4 * digits, copies=12)

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        deflated = _deflated(kernel, arithmetic)
        square = top_of_contraction(deflated * deflated, digits + 1)
        return UNIT.intersection(Enclosure.from_ball(arb.nonnegative_part(square.ball()).sqrt()))


def _deflated(kernel: Transition, balls: Arithmetic) -> arb_mat:
    root = kernel.law(balls).sqrt().values
    deflated: arb_mat = FlintTable(kernel.symmetric(balls).values - root.T * root).matrix()
    return deflated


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


def _top_of_inverse(matrix: arb_mat, digits: int) -> arb:
    try:
        return top_eigenvalue(matrix.inv(), digits)
    except ZeroDivisionError:
        raise UndecidedError("the gap cannot be told from 0") from None


class GapByElimination(Lambda2Method):
    """A gap too small for the working precision to see, by `gap_by_elimination`."""

    name = "elimination"
    is_supplement = True

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        """It works entry by entry and so is slow, but on few states it beats raising the precision."""
        return (known is None or known.hi == 1) and query.kernel.size <= arithmetic.bits // 2

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        if not isinstance(arithmetic, Balls) or kernel.symmetry < Symmetry.POSITIVE:
            return None
        return kernel.cost(arithmetic).then(
            Cost(2 * budget.capped(kernel.size) ** 3 * arithmetic.entry_seconds)
        )

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        return complement(gap_by_elimination(kernel.matrix(arithmetic), kernel.law(arithmetic), digits + 1))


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


class Traces(Lambda2Method):
    """The spectral radius of P − 1π for any kernel, from the norms and traces of its powers (Gelfand)."""

    name = "traces"

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return isinstance(arithmetic, Balls) and query.kernel.symmetry < Symmetry.REVERSIBLE

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        if not isinstance(arithmetic, Balls):
            return None
        products = 12 + self._doublings(arithmetic, digits)
        return kernel.cost(arithmetic).then(products_cost(kernel, arithmetic, products, copies=36))

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        centred = FlintTable(kernel.matrix(arithmetic).values - kernel.law(arithmetic).values)
        return spectral_radius(centred.matrix(), digits, self._doublings(arithmetic, digits))

    @staticmethod
    def _doublings(balls: Arithmetic, digits: int) -> int:
        return min(balls.bits // 2, bits_for(digits) + balls.bits // 8)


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


class CharacteristicPolynomial(Method[Lambda2]):
    """λ₂ of a small rational kernel, from the factors of its characteristic polynomial.

    A rational eigenvalue comes out exactly. The other roots are enclosed in balls, and repeated eigenvalues
    do not slow that down.
    """

    name = "polynomial"
    answers = (Lambda2,)

    @classmethod
    def goes_first(cls, kernel: Transition, digits: int) -> bool:
        """Whether it goes before floats and balls: on a possible tie, or where short fractions are quick."""
        if digits >= DIGITS_OF_A_TIE:
            return cls._applies(kernel) and budget.affordable(seconds=4 * cls._seconds(kernel))
        return cls._is_usual(kernel) and cls._applies(kernel) and cls._seconds(kernel) < _QUICK_SECONDS

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return query.exact_first or self._is_usual(query.kernel)

    def cost(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        if not (arithmetic.is_exact and self._applies(query.kernel)):
            return None
        return Cost(0 if self.name in query.kernel.cache else self._seconds(query.kernel))

    def run(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        cache = query.kernel.cache
        if self.name not in cache:
            cache[self.name] = deflated_factors(as_flint(query.kernel.matrix(arithmetic)).matrix())
        return escalate(
            lambda _: rational_modulus(cache[self.name]),
            ball_precisions(bits_for(query.digits)),
            query.is_settled,
            query.merge,
        )

    @staticmethod
    def _applies(kernel: Transition) -> bool:
        return kernel.size <= EXACT_STATES and kernel.is_rational

    @staticmethod
    def _is_usual(kernel: Transition) -> bool:
        """A kernel with no negative eigenvalue has quicker methods, and so has a large one."""
        return kernel.size <= SMALL_KERNEL and kernel.symmetry < Symmetry.POSITIVE

    @staticmethod
    def _seconds(kernel: Transition) -> float:
        return budget.capped(kernel.height) * kernel.size**4 * CHARPOLY_SECONDS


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
    caps = doubling_precisions(2 * bits, max(4 * bits, _ROOT_BITS))
    if within := [cap for cap in caps if budget.affordable(seconds=operations * Balls(cap).entry_seconds)]:
        with suppress(ValueError), precision(within[-1]):
            return list(acb_poly(factor).roots(tol=arb(2) ** -bits, maxprec=within[-1]))
    raise UndecidedError("the eigenvalues are too close together to be told apart")


class ShiftAndInvert(Method[Gaps]):
    """Gaps that are too small for floats, by inverting a shifted matrix in balls.

    With s = √π and any σ ≥ 0, the inverse of (1 + σ)I − M + 4ssᵀ has the eigenvalues 1/(gap + σ), and last
    1/(4 + σ). Rounding it to floats moves each by a tiny share of the largest, so the gaps near σ get their
    digits. The shifts bisect the exponent of the first gap that lacks them.
    """

    name = "shift and invert"
    answers = (Gaps,)

    def cost(self, query: Gaps, arithmetic: Arithmetic, known: list[Enclosure] | None) -> Cost | None:
        return symmetric_cost(query.kernel, arithmetic, 4) if isinstance(arithmetic, Balls) else None

    def run(self, query: Gaps, arithmetic: Arithmetic, known: list[Enclosure] | None) -> list[Enclosure]:
        kernel, gaps = query.kernel, query.merge([], known or [])
        if kernel.symmetry < Symmetry.REVERSIBLE and not is_reversible(kernel):
            raise UndecidedError("the chain is reversible only up to rounding")
        query.account.require(query.job, *symmetric_cost(kernel, arithmetic, 4))
        root = kernel.law(arithmetic).sqrt().values
        shifted = FlintTable(4 * root.T * root - kernel.symmetric(arithmetic).values).matrix()
        form = identity(kernel.size) + shifted
        while not query.is_settled(gaps):
            k = next(k for k, gap in enumerate(gaps) if not gap.has_digits(query.digits))
            before = gaps[k]
            shift = arb(0) if before.lo == 0 else Enclosure.point(before.lo * before.hi).ball().sqrt().mid()
            try:
                gaps = query.merge(gaps, _gaps_near(form, shift))
            except UndecidedError:
                break  # What the earlier shifts gave still stands.
            after = gaps[k]
            has_gained = (
                after.has_digits(query.digits) or after.lo > 2 * before.lo or 2 * after.hi < before.hi
            )
            if not (has_gained and query.account.affords(products_cost(kernel, arithmetic, 4).seconds)):
                break
        return gaps


def _gaps_near(form: arb_mat, shift: arb) -> list[Enclosure]:
    """Bounds on all the gaps, which are narrow for those near `shift`."""
    size = form.nrows()
    try:
        entries = (form + shift * identity(size)).inv().entries()
    except ZeroDivisionError:
        raise UndecidedError("the gap cannot be told from 0") from None
    if not all(entry.is_finite() for entry in entries):
        raise UndecidedError("the gap cannot be told from 0")
    scale = max(entry.abs_upper() for entry in entries)  # Exact numbers, so `max` is sound.
    scaled = [entry / scale for entry in entries]
    rounded = np.array([float(entry) for entry in scaled])
    radii = np.array([float(entry.rad()) for entry in scaled]) + 2 * ROUND * np.abs(rounded) + UNDERFLOW
    lows, highs, _ = eigenvalue_bounds(rounded.reshape(size, size), frobenius(radii))

    def gap(value: float) -> Enclosure:
        return Enclosure.from_ball(1 / (scale * value) - shift)

    return [
        Enclosure(gap(high).lo, gap(low).hi if low > 0 else ANY_GAP.hi)
        for low, high in zip(lows[:-1].tolist(), highs[:-1].tolist(), strict=True)
    ]


def dirichlet_gap(form: SymmetricForm, digits: int) -> Enclosure:
    """The gap of a kernel without negative eigenvalues, however small, from floats alone.

    The gap is the least ratio of ½Σ flow(x, y)(f(x) − f(y))² to min_c Σ π(x)(f(x) − c)². All terms
    are non-negative, so relative errors in the flows and in π are relative errors in the gap. Take
    the floats as exact, solve that problem in balls, and widen. Errors η from underflow add at most
    2Nη/min π to the ratio.
    """
    flows = form.flows()
    least = float(form.law.values.min())
    if not least > max(RAREST_SAFE, 8 * form.law.tiny):
        raise UndecidedError("a state is too rare for floats")
    exact = each(arb, flows.values)
    law = each(arb, form.law.values)
    roots = each(arb.sqrt, law)
    weights = (exact + exact.T) / 2
    laplacian = np.diag(weights.sum(1)) - weights
    # The constant mode moves from 0 to about 2, above the gap.
    shifted = laplacian / (roots.T * roots) + 2 * (roots.T * roots)
    gap = 1 / _top_of_inverse(FlintTable(shifted).matrix(), digits)
    rel = flows.rel + form.law.rel + 4 * form.law.tiny / least
    underflow = arb(8 * len(exact) * flows.tiny) / least
    return Enclosure.from_ball(gap * arb(0, rel).exp() + arb(0, underflow.upper()))
