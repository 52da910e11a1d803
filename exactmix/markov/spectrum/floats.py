"""Eigenvalues of a reversible kernel from floats. LAPACK proposes them, and a residual bounds the error.

Throughout, M is the kernel's symmetric form, and D = M − √π√πᵀ is M with the eigenvalue 1 taken out. So
λ₂ = ‖D‖₂.
"""

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import frobenius, norm_bounds, norm_enclosure, undecided_on_failure
from exactmix.certified.enclosure import UNIT, Enclosure, complement
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable, as_floats, gram
from exactmix.engine import Method
from exactmix.errors import UndecidedError
from exactmix.markov.spectrum.queries import Gaps, Lambda2, Lambda2Method, products_cost, symmetric_cost
from exactmix.markov.transition import SymmetricForm, Symmetry, Transition

# Up to this many states, exact arithmetic and balls are quick, and the former may give the gap exactly.
SMALL_KERNEL = 64
# Below this many states, Weyl's inequality is as quick as a Cholesky factor, and needs no SciPy.
_CHOLESKY_FROM = 1024
_MOST_RESTARTS = 300
# Where √π is smaller, f is set to 0, so that its square cannot magnify an underflow.
_SMALLEST_ROOT = 1e-30
# Products of multiples of 1/_GRID add without rounding while their sizes sum to less than 2⁵³/_GRID² = 8.
_GRID = 2.0**25


class Weyl(Lambda2Method):
    """‖D‖₂ from a full eigendecomposition, whose error Weyl's inequality bounds: see `eigenvalue_bounds`."""

    name = "Weyl"
    depends_on_digits = False

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        applies = arithmetic is FLOATS and kernel.symmetry == Symmetry.POSITIVE
        return symmetric_cost(kernel, FLOATS, 7) if applies else None

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        lo, hi = norm_bounds(*kernel.symmetric_form().deflated())
        return UNIT.intersection(Enclosure(Fraction(lo), Fraction(hi)))


class Cholesky(Lambda2Method):
    """‖D‖₂ from a Rayleigh quotient below, and a Cholesky factor of μI − D above: see `norm_enclosure`."""

    name = "Cholesky"
    depends_on_digits = False

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return query.kernel.size >= _CHOLESKY_FROM

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        applies = arithmetic is FLOATS and kernel.symmetry >= Symmetry.REVERSIBLE
        if applies and kernel.is_sparse:
            factors = 1 if kernel.symmetry == Symmetry.POSITIVE else 2
            return kernel.cost(FLOATS, "sparse").then(products_cost(kernel, FLOATS, factors, copies=3.2))
        return symmetric_cost(kernel, FLOATS, 6) if applies else None

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        form, is_positive = kernel.symmetric_form(), kernel.symmetry == Symmetry.POSITIVE
        ends = None if form.sparse is None else _ends_by_lanczos(form, is_positive)
        deflated, error = form.deflated()
        del form
        return UNIT.intersection(norm_enclosure(deflated, error, is_positive, ends))


def _ends_by_lanczos(form: SymmetricForm, is_positive: bool) -> tuple[float, float]:
    """Uncertified estimates of the least and the largest eigenvalue of D, from products with the sparse M."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    root = np.sqrt(form.law.values[0])
    deflated: Any = LinearOperator(
        form.sparse.shape, lambda x: form.sparse @ x - root * (root @ x), dtype=float
    )
    first = np.random.default_rng(0).normal(size=len(root))

    def end(which: Any) -> float:
        with undecided_on_failure(ArpackError):
            return float(
                eigsh(deflated, 1, which=which, v0=first, ncv=40, maxiter=_MOST_RESTARTS, tol=1e-15)[0][0]
            )

    return 0 if is_positive else end("SA"), end("LA")


class Temple(Lambda2Method):
    """A small gap by Temple's inequality, where the slowest mode stands apart from the next.

    An eigenvalue near 1 is known to about 1e-12, which leaves few digits of a gap of 1e-6. But for any f, the
    ratio θ of ½Σ π(x)P(x, y)(f(x) − f(y))² to ½Σ π(x)π(y)(f(x) − f(y))² is at least the gap, and its terms
    are non-negative, so it keeps its relative accuracy. Let y = √π∘(f − πf), and let μ be at least the second
    eigenvalue of D. With ρ = ‖Dy − λy‖/‖y‖ for any λ, Temple's inequality gives

        gap ≥ θ − ρ²/(1 − θ − μ).

    So the rounding of the eigenvector enters only through its square.
    """

    name = "Temple"
    is_supplement = True
    depends_on_digits = False

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return known is not None and _is_small_gap_within_reach(query, known)

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        applies = arithmetic is FLOATS and kernel.symmetry == Symmetry.POSITIVE
        return symmetric_cost(kernel, FLOATS, 18) if applies else None

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        return complement(isolated_gap(kernel.symmetric_form()))


def _is_small_gap_within_reach(query: Lambda2, known: Enclosure) -> bool:
    """Whether it is the gap that lacks digits, and floats could hold as many as were asked for."""
    return known.lo > 0.5 and query.digits <= 10


def isolated_gap(form: SymmetricForm) -> Enclosure:
    """The gap of a kernel with no negative eigenvalue, as `Temple` derives it."""
    deflated, error = form.deflated()
    size = len(deflated)
    values, vectors = np.linalg.eigh(deflated)
    top, mode = float(np.clip(values[-1], 0, 1)), vectors[:, -1].copy()
    del vectors
    root = form.law.sqrt()
    roots = root.values[0]
    f = np.where(roots > _SMALLEST_ROOT, mode / np.maximum(roots, _SMALLEST_ROOT), 0)

    differences = np.square(np.subtract.outer(f, f))
    squares = FloatTable(differences, 3 * ROUND, 2 * UNDERFLOW, float(differences.max()))
    energy = (form.flows() * squares).sum(0).sum(1).enclosures()[0]
    spread = (form.law @ squares @ form.law.T).enclosures()[0]
    if spread.lo < 1:  # It is twice the variance, which is 1 if the mode was kept whole.
        raise UndecidedError("the slowest mode lives on states too rare for floats")
    ratio = Enclosure(energy.lo / spread.hi, energy.hi / spread.lo)

    # z stands for y. It differs from √π∘f by the error of the roots, and that differs from y by |πf|.
    z = roots * f
    length = frobenius(z)
    root_error = 2 * (root.rel + ROUND) + root.tiny * math.sqrt(size) / _SMALLEST_ROOT
    drift = abs(float(roots @ z)) + (3 * root_error + 2 * size * ROUND) * length
    # ‖D − λ‖ ≤ 1, and a product with the float matrix errs by N·ROUND times its Frobenius norm.
    product_error = (error + (size + 2) * ROUND * (frobenius(deflated) + 1)) * length
    residual = Fraction(1.01 * (frobenius(deflated @ z - top * z) + product_error + drift))

    # Taking away a positive matrix of rank one leaves a top eigenvalue no less than the second.
    rest = deflated - np.outer(mode, mode) * top
    rounding = 4 * ROUND * (frobenius(mode) ** 2 + frobenius(rest))
    separation = 1 - ratio.hi - Fraction(norm_bounds(rest, error + rounding)[1])
    if separation <= 0:
        raise UndecidedError("the slowest mode is not isolated")
    return Enclosure(max(ratio.lo - residual**2 / (spread.lo / 2) / separation, Fraction(0)), ratio.hi)


class BauerFike(Lambda2Method):
    """λ₂ of a chain that is reversible up to rounding, by the theorem of Bauer and Fike.

    Let masses m balance every pair of flows to within a factor e^η. Then A = diag(√m)·P·diag(1/√m) is within
    a factor e^(η/2) of the symmetric S(x, y) = √(P(x, y)P(y, x)) in each entry. Both are non-negative and A
    has spectral radius 1, so ‖A − S‖₂ ≤ e^(η/2)·(e^(η/2) − 1). LAPACK proposes V and a diagonal Λ with
    SV ≈ VΛ, and

        V⁻¹AV = Λ + V⁻¹(SV − VΛ) + V⁻¹(A − S)V.

    So each eigenvalue of P lies in a disc about an entry of Λ, whose radius is the norm of the last two
    terms. By continuity, each connected group of discs holds as many eigenvalues as it has centres.
    """

    name = "Bauer-Fike"
    is_supplement = True
    depends_on_digits = False

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        is_open = known is None or _is_small_gap_within_reach(query, known)
        return is_open and query.kernel.size > SMALL_KERNEL and query.kernel.symmetry < Symmetry.POSITIVE

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        return discs_cost(kernel) if arithmetic is FLOATS and kernel.imbalance() is not None else None

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        return modulus_by_discs(as_floats(kernel.matrix(FLOATS)), kernel.imbalance() or 0)


class BauerFikeGaps(Method[Gaps]):
    """Every gap 1 − λ to within about 1e-13, from the discs of `BauerFike`."""

    name = "Bauer-Fike"
    answers = (Gaps,)

    def cost(self, query: Gaps, arithmetic: Arithmetic, known: list[Enclosure] | None) -> Cost | None:
        return discs_cost(query.kernel) if arithmetic is FLOATS else None

    def run(self, query: Gaps, arithmetic: Arithmetic, known: list[Enclosure] | None) -> list[Enclosure]:
        values = real_parts(as_floats(query.kernel.matrix(FLOATS)), query.kernel.imbalance() or 0)
        return [complement(value) for value in values[1 : query.count + 1]]


def discs_cost(kernel: Transition) -> Cost:
    return kernel.cost(FLOATS).then(products_cost(kernel, FLOATS, 10, copies=14))


def modulus_by_discs(P: FloatTable, imbalance: float) -> Enclosure:
    """λ₂ from the discs that `BauerFike` derives, where η is `imbalance`."""
    ends, radius = _discs(P, imbalance)
    parts = _grouped(ends, radius)
    # The eigenvalue 1 has the first disc to itself, or shares a group with another that may be as large.
    is_alone = ends[0] - ends[1] > 2 * radius and ends[1] + radius < 1
    hi = max(ends[1], -ends[-1]) + radius if is_alone else Fraction(1)
    return UNIT.intersection(Enclosure(max(parts[1].lo, -parts[-1].hi), hi))


def real_parts(P: FloatTable, imbalance: float) -> list[Enclosure]:
    """The real parts of all the eigenvalues, from the largest down."""
    return _grouped(*_discs(P, imbalance))


def _grouped(ends: list[Fraction], radius: Fraction) -> list[Enclosure]:
    """For each disc, the span of its group."""
    cuts = [k for k in range(1, len(ends)) if ends[k - 1] - ends[k] > 2 * radius]
    spans: list[Enclosure] = []
    for first, stop in pairwise([0, *cuts, len(ends)]):
        spans += [Enclosure(ends[stop - 1] - radius, ends[first] + radius)] * (stop - first)
    return spans


def _discs(P: FloatTable, imbalance: float) -> tuple[list[Fraction], Fraction]:
    """The centres of the discs, from the largest down, and their common radius."""
    roots = P.sqrt()
    symmetric = roots * roots.T
    centres, vectors = np.linalg.eigh(symmetric.values)
    size = len(centres)
    # ‖VᵀV − I‖₂, so that V's singular values squared are within that of 1.
    skew = frobenius(gram(vectors) - np.eye(size)) + 2 * size * ROUND * frobenius(vectors) ** 2
    if not (skew < 1e-3 and size > 1):
        raise UndecidedError("the proposed eigenvectors are not orthogonal")
    stored = symmetric.rel + 2 * size * symmetric.tiny
    radius = Fraction(1.01 * (_residual(symmetric.values, vectors, centres) + imbalance / 2 + stored))
    return list(map(Fraction, np.sort(centres)[::-1].tolist())), radius


def _residual(matrix: Floats, vectors: Floats, centres: Floats) -> float:
    """A bound on ‖SV − VΛ‖₂, where the rows of S and the columns of V are no longer than 2.

    A plain product would err by N·ROUND·‖V‖_F. So each factor is split into its part on a grid, whose
    product is exact by Cauchy's inequality, and a rest below 1/_GRID, which shrinks that error as much.
    """
    coarse_matrix, coarse_vectors = (np.round(part * _GRID) / _GRID for part in (matrix, vectors))
    fine_matrix, fine_vectors = matrix - coarse_matrix, vectors - coarse_vectors
    scaled = vectors * centres
    first = coarse_matrix @ coarse_vectors - scaled
    rest = coarse_matrix @ fine_vectors + fine_matrix @ vectors
    size = len(centres)
    sizes = frobenius(coarse_matrix) * frobenius(fine_vectors) + frobenius(fine_matrix) * frobenius(vectors)
    rounding = ROUND * (frobenius(scaled) + frobenius(first) + (size + 2) * sizes)
    return frobenius(first + rest) + rounding + 4 * math.pow(size, 2) * UNDERFLOW
