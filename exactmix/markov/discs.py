"""λ₂ of a chain that is reversible up to rounding, from floats alone, by the theorem of Bauer and Fike.

Let masses m balance every pair of flows to within a factor e^η. Then A = diag(√m)·P·diag(1/√m) is within a
factor e^(η/2) of the symmetric S(x, y) = √(P(x, y)P(y, x)) in each entry. Both are non-negative and A has
spectral radius 1, so ‖A − S‖₂ ≤ e^(η/2)·(e^(η/2) − 1). LAPACK proposes V and a diagonal Λ with SV ≈ VΛ, and

    V⁻¹AV = Λ + V⁻¹(SV − VΛ) + V⁻¹(A − S)V.

So each eigenvalue of P lies in a disc about an entry of Λ, whose radius is the norm of the last two terms. By
continuity, each connected group of discs holds as many eigenvalues as it has centres.
"""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np

from exactmix.certified.array_types import Floats
from exactmix.certified.eigen import frobenius
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.gram import gram
from exactmix.certified.rounding import ROUND, UNDERFLOW
from exactmix.certified.table_types import FloatTable
from exactmix.errors import UndecidedError

# Products of multiples of 1/_GRID add without rounding while their sizes sum to less than 2⁵³/_GRID² = 8.
_GRID = 2.0**25


def modulus_by_discs(P: FloatTable, imbalance: float) -> Enclosure:
    ends, radius = _discs(P, imbalance)
    parts = _grouped(ends, radius)
    # The eigenvalue 1 has the first disc to itself, or shares a group with another that may be as large.
    is_alone = ends[0] - ends[1] > 2 * radius and ends[1] + radius < 1
    hi = max(ends[1], -ends[-1]) + radius if is_alone else Fraction(1)
    return UNIT.intersection(Enclosure(max(parts[1].lo, -parts[-1].hi), hi))


def real_parts(P: FloatTable, imbalance: float) -> list[Enclosure]:
    """Of all the eigenvalues, from the largest down."""
    return _grouped(*_discs(P, imbalance))


def _grouped(ends: list[Fraction], radius: Fraction) -> list[Enclosure]:
    """For each disc, the span of its group."""
    cuts = [k for k in range(1, len(ends)) if ends[k - 1] - ends[k] > 2 * radius]
    spans: list[Enclosure] = []
    for first, stop in pairwise([0, *cuts, len(ends)]):
        spans += [Enclosure(ends[stop - 1] - radius, ends[first] + radius)] * (stop - first)
    return spans


def _discs(P: FloatTable, imbalance: float) -> tuple[list[Fraction], Fraction]:
    """Their centres, from the largest down, and their radius."""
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
