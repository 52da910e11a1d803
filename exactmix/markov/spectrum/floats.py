"""Eigenvalues of a reversible kernel from floats. LAPACK proposes them, and a residual bounds the error.

Throughout, M is the kernel's symmetric form, and D = M − √π√πᵀ is M with the eigenvalue 1 taken out. So
λ₂ = ‖D‖₂.
"""

import math
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import frobenius, norm_bounds, norm_enclosure, undecided_on_failure
from exactmix.certified.enclosure import UNIT, Enclosure, complement, maximum
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable, as_floats, gram
from exactmix.engine import Method
from exactmix.errors import UndecidedError
from exactmix.markov.spectrum.queries import (
    ANY_GAP,
    Gaps,
    Lambda2,
    Lambda2Method,
    products_cost,
    symmetric_cost,
)
from exactmix.markov.transition import SymmetricForm, Symmetry, Transition

# Up to this many states, exact arithmetic and balls are quick, and the former may give the gap exactly.
SMALL_KERNEL = 64
# Below this many states, Weyl's inequality is as quick as a Cholesky factor, and needs no SciPy.
_CHOLESKY_FROM = 1024
# From this many states on, it pays to load SciPy for a few eigenvectors, or for more digits than Weyl's.
_SCIPY_FROM = 512
# `slowest_gaps` takes so many gaps at most, and so many further modes that are not `_APART` from them.
_MOST_GAPS, _MOST_SPARE, _APART = 32, 24, 1e-4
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
        # Weyl's error grows with the trace, which is seldom small unless the kernel sums out some units.
        return query.kernel.size >= (_SCIPY_FROM if query.kernel is query.step else _CHOLESKY_FROM)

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
    """Uncertified estimates of the least and the largest eigenvalue of D."""
    root = np.sqrt(form.law.values.T)
    least = 0 if is_positive else _lanczos(form.sparse, root, which="SA")[0][0]
    return float(least), float(_lanczos(form.sparse, root)[0][0])


def _lanczos(sparse: Any, Z: Floats, count: int = 1, which: Any = "LA") -> tuple[Floats, Floats]:
    """Uncertified eigenvalues and vectors from one end of M − ZZᵀ, by products with the sparse M."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    deflated: Any = LinearOperator(sparse.shape, lambda x: sparse @ x - Z @ (x @ Z), dtype=float)
    first, basis = np.random.default_rng(Z.shape[1]).normal(size=len(Z)), 38 + 2 * count
    with undecided_on_failure(ArpackError):
        return eigsh(deflated, count, which=which, v0=first, ncv=basis, maxiter=_MOST_RESTARTS, tol=1e-15)


class Temple(Lambda2Method):
    """A small gap, by `slowest_gaps`. A negative eigenvalue is bounded apart, as it may be the slowest."""

    name = "Temple"
    is_supplement = True
    depends_on_digits = False

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return known is not None and _is_small_gap_within_reach(query, known)

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        return _temple_cost(kernel, arithmetic, 1)

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        form = kernel.symmetric_form()
        found = complement(slowest_gaps(form, 1)[0])
        if kernel.symmetry < Symmetry.POSITIVE:
            found = maximum([found, _top(-form.matrix.values, _error_in_norm(form.matrix))])
        return UNIT.intersection(found)


class TempleGaps(Method[Gaps]):
    """The first few gaps of a reversible kernel, by `slowest_gaps`."""

    name = "Temple"
    answers = (Gaps,)
    is_supplement = True

    def is_worthwhile(self, query: Gaps, arithmetic: Arithmetic, known: list[Enclosure] | None) -> bool:
        return query.kernel.size > SMALL_KERNEL

    def cost(self, query: Gaps, arithmetic: Arithmetic, known: list[Enclosure] | None) -> Cost | None:
        return _temple_cost(query.kernel, arithmetic, min(query.count, _MOST_GAPS))

    def run(self, query: Gaps, arithmetic: Arithmetic, known: list[Enclosure] | None) -> list[Enclosure]:
        return slowest_gaps(query.kernel.symmetric_form(), min(query.count, _MOST_GAPS))


def _temple_cost(kernel: Transition, arithmetic: Arithmetic, count: int) -> Cost | None:
    if arithmetic is not FLOATS or kernel.symmetry < Symmetry.REVERSIBLE or kernel.size < 2:
        return None
    energies = Cost(budget.capped(kernel.size) ** 2 * (count + _MOST_SPARE) * FLOATS.entry_seconds)
    return symmetric_cost(kernel, FLOATS, 5 if kernel.symmetry == Symmetry.POSITIVE else 9).then(energies)


def _is_small_gap_within_reach(query: Lambda2, known: Enclosure) -> bool:
    """Whether it is the gap that lacks digits, and floats could hold as many as were asked for."""
    return known.lo > 0.5 and query.digits <= 10


def slowest_gaps(form: SymmetricForm, count: int) -> list[Enclosure]:
    """1 − λ for the first `count` eigenvalues after 1, or for fewer. Small ones keep their relative accuracy.

    An eigenvalue near 1 is known to about 1e-12, which leaves few digits of a gap of 1e-6. So take the
    constant function and some proposed slow ones as the columns of F, and let Y = diag(√π)·F. In an
    orthonormal basis that begins with the span of Y, I − M = [[T, Cᵀ], [C, B]]. Let θⱼ be the eigenvalues
    of T, which `_ritz_values` finds without cancellation, and let B ≥ b. By the min-max principle, and by
    the Schur complement as in Temple's inequality,

        θⱼ ≥ gapⱼ ≥ θⱼ − ‖C‖²/(b − θⱼ),  where θⱼ < b.

    So the rounding of the eigenvectors enters only through its square, and eigenvalues may repeat.
    """
    M, root, size = form.matrix.values, form.law.sqrt(), len(form.matrix.values)
    F, beyond = _slow_functions(form, count)
    Z = root.values.T * F
    # Z is within `slip` of Y, and the eigenvalues of YᵀY are within `defect` of 1.
    length, error = frobenius(Z), _error_in_norm(form.matrix)
    slip = 2 * (root.rel + ROUND) * length + 2 * (root.tiny + UNDERFLOW) * frobenius(F)
    defect = frobenius(gram(Z) - np.eye(F.shape[1])) + size * ROUND * length**2 + 3 * slip
    if not defect < 1e-6:
        raise UndecidedError("the proposed eigenvectors are not orthogonal")
    lows, highs = _ritz_values(form, F, defect)

    # ‖C‖ is at most ‖MY − YΛ‖/√(1 − defect), whatever Λ is. M has norm 1 and no negative entry.
    residual = M @ Z - Z * np.clip((Z * (M @ Z)).sum(axis=0), -1, 1)
    coupling = Fraction(1.01 * (frobenius(residual) + (error + (size + 2) * ROUND) * length + 2 * slip))
    # A unit x orthogonal to Y has ‖Zᵀx‖ ≤ slip, so xᵀMx ≤ xᵀ(M − ZZᵀ)x + slip².
    error += (F.shape[1] + 4) * ROUND * (length**2 + 1) + slip**2
    floor = 1 - _top(M - gram(Z.T), error, beyond).hi

    def gap(low: Fraction, high: Fraction) -> Enclosure:
        below = min(low, floor) - coupling  # By Weyl's inequality.
        if high < floor:
            below = max(below, low - coupling**2 / (floor - high))
        return ANY_GAP.intersection(Enclosure(below, high))

    return [gap(Fraction(low), Fraction(high)) for low, high in zip(lows[:count], highs[:count], strict=True)]


def _error_in_norm(matrix: FloatTable) -> float:
    """The error of a symmetric form, in which a relative error of each entry is that much in norm."""
    return 1.01 * (matrix.rel + matrix.rel**2 + 2 * len(matrix.values) * (matrix.tiny + UNDERFLOW))


def _top(matrix: Floats, error: float, estimate: float | None = None) -> Enclosure:
    """The top eigenvalue of a symmetric matrix within `error` of these floats, if none is below −3.

    The matrix is overwritten, with a shifted one whose norm is its top eigenvalue.
    """
    matrix /= 4
    matrix[np.diag_indices(len(matrix))] += 0.75
    error = error / 4 + 2 * ROUND
    if len(matrix) < _SCIPY_FROM:
        return 4 * Enclosure(*map(Fraction, norm_bounds(matrix, error))) - 3
    ends = None if estimate is None else (0, estimate / 4 + 0.75)
    return 4 * norm_enclosure(matrix, error, is_positive=True, ends=ends) - 3


def _slow_functions(form: SymmetricForm, count: int) -> tuple[Floats, float]:
    """Propose F, with `count` slow functions and any that are too close to them, and the top of M − ZZᵀ."""
    roots, size = np.sqrt(form.law.values[0]), len(form.matrix.values)
    values, vectors = _top_modes(form, roots, count)
    vectors[roots < _SMALLEST_ROOT] = 0
    is_whole = np.square(vectors).sum(axis=0) > 1 - 1e-13
    is_needed = values > values[min(count, len(values)) - 1] - _APART
    if not (kept := int(np.cumprod(is_whole & is_needed)[:-1].sum())):
        raise UndecidedError("the slowest mode lives on states too rare for floats")
    functions = vectors[:, :kept] / np.maximum(roots, _SMALLEST_ROOT)[:, None]
    if values[0] > 1 - _APART:
        # LAPACK mixes modes whose gaps are all tiny. The Dirichlet form tells them apart.
        with undecided_on_failure():
            functions = functions @ np.linalg.eigh(_energies(form, functions))[1]
    return np.column_stack([np.ones(size), functions]), max(float(values[kept]), 0)


def _top_modes(form: SymmetricForm, roots: Floats, count: int) -> tuple[Floats, Floats]:
    """Uncertified eigenvalues after 1, from the largest down, and their vectors. Some more than `count`."""
    # The constant mode goes below all others, so that rounding cannot mix it with a slow one.
    size, most = len(roots), min(count + _MOST_SPARE + 1, len(roots))
    if form.sparse is not None and size >= _SCIPY_FROM:
        with suppress(UndecidedError):
            values, vectors = _lanczos(form.sparse, 2 * roots[:, None], count)
            # Lanczos may miss copies of a repeated eigenvalue, so it starts afresh on what is left.
            while len(values) < most:
                value, vector = _lanczos(form.sparse, 2 * np.column_stack([roots, vectors]))
                order = np.argsort(-(values := np.append(values, value)))
                values, vectors = values[order], np.hstack([vectors, vector])[:, order]
                if value[0] <= values[count - 1] - _APART:
                    return values, vectors
    matrix = form.matrix.values - np.outer(3 * roots, roots)
    with undecided_on_failure():
        if size < _SCIPY_FROM:
            values, vectors = np.linalg.eigh(matrix)
        else:
            from scipy.linalg import eigh

            values, vectors = eigh(matrix.T, subset_by_index=(size - most, size - 1), overwrite_a=True)
    return values[::-1][:most], vectors[:, ::-1][:, :most]


def _ritz_values(form: SymmetricForm, F: Floats, defect: float) -> tuple[Floats, Floats]:
    """Bounds on the θ after the first, which is 0. They are the eigenvalues of E = Yᵀ(I − M)Y against YᵀY.

    E is the Dirichlet form: the sum over x < y of π(x)P(x, y)·δδᵀ, where δ = F(x) − F(y). By Cauchy's
    inequality each entry errs by at most a share `rel` of √(EᵢᵢEⱼⱼ). Divided by those roots, E is within s of
    I in norm, so it lies between (1 − s) and (1 + s) times its diagonal.
    """
    M, root, size = form.matrix, form.law.sqrt(), len(F)
    energy = _energies(form, F[:, 1:])
    rel = 2 * (M.rel + 2 * root.rel) + (2 * size + 12) * ROUND
    underflow = 16 * (M.tiny + root.tiny + UNDERFLOW) * (size * frobenius(F)) ** 2
    diagonal = energy.diagonal()
    if not (diagonal.min() > underflow and rel < 1e-6):
        raise UndecidedError("the gap is too small for floats")
    scaled = energy / np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
    spread = frobenius(scaled - np.eye(len(energy))) + len(energy) * (rel + underflow / diagonal.min())
    spread, diagonal = 1.01 * (spread + defect) + 8 * ROUND, np.sort(diagonal)
    return diagonal * max(1 - spread, 0), diagonal * (1 + spread)


def _energies(form: SymmetricForm, F: Floats) -> Floats:
    """The Dirichlet form of these functions, in floats. Each term meets at most 2N + 8 roundings."""
    roots, functions = form.law.sqrt().values[0], np.ascontiguousarray(F.T)
    energy = np.zeros((len(functions),) * 2)
    for x in range(1, len(F)):
        steps = functions[:, :x] - functions[:, x, None]
        energy += (steps * (form.matrix.values[x, :x] * roots[:x] * roots[x])) @ steps.T
    return energy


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
    is_supplement = True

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
