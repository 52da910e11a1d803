"""Proved bounds on the eigenvalues of symmetric matrices. They hold even if eigenvalues repeat.

LAPACK is not trusted. It proposes a factorisation, and the residual of that is bounded here.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from flint import acb_mat, arb, arb_mat, ctx, fmpq, fmpq_mat, fmpq_poly

from exactmix import budget
from exactmix.certified.arithmetic import Balls
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.precision import precision
from exactmix.certified.rationals import from_fmpq, to_fmpq
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, gram
from exactmix.errors import UndecidedError

_TILE = 256
# How far above the estimated eigenvalue to try a Cholesky factorisation.
_MARGINS = (2e-14, 1e-12, 1e-9)
_POWER_STEPS = 4
# For each bit of a matrix's fractions, and each of the N⁴ operations of its characteristic polynomial.
CHARPOLY_SECONDS = 1.2e-10


@contextmanager
def undecided_on_failure(failure: type[Exception] = np.linalg.LinAlgError) -> Iterator[None]:
    """Turn the `failure` of an uncertified solver into UndecidedError, so that another method is tried."""
    try:
        yield
    except failure:
        raise UndecidedError("linear algebra in floats broke down") from None


def top_eigenvalue(matrix: arb_mat, digits: int = 9) -> arb:
    """Return a ball around the largest eigenvalue of a symmetric positive semidefinite matrix.

    It has `digits` digits if the entries are accurate enough for that.
    """
    size = matrix.nrows()
    if size == 1:
        return matrix[0, 0]
    entries = matrix.entries()
    if not all(entry.is_finite() for entry in entries):
        raise UndecidedError("the matrix needs more precision")
    scale = max(entry.abs_upper() for entry in entries)  # Exact numbers, so `max` is sound.
    if scale.is_zero():
        return arb(0)
    scaled = [entry / scale for entry in entries]
    is_narrow = float(max(entry.rad() for entry in scaled)) < 1e-17
    if size <= 3 and is_narrow:  # Without LAPACK, so that a claim's instances may be steered by the result.
        return _by_squaring(matrix / scale, max(digits, 14)) * scale
    rounded = np.array([float(entry) for entry in scaled]).reshape(size, size)
    radii = np.array([float(entry.rad()) for entry in scaled]) + 2 * ROUND * np.abs(rounded.ravel())
    input_error = frobenius(radii)
    lo, hi = norm_bounds(rounded, input_error)
    found = arb(lo).union(arb(hi))
    if hi - lo > 0.1 * 10.0**-digits * lo and is_narrow:
        found = found.intersection(_by_squaring(matrix / scale, digits))
    return found * scale


def norm_bounds(matrix: Floats, error: float) -> tuple[float, float]:
    """Return bounds on ‖A‖₂, for any symmetric A within `error` of the float `matrix` in that norm."""
    lows, highs, _ = eigenvalue_bounds(matrix, error)
    return max(float(lows[0]), 0), float(highs[0])


def singular_value(rounded: Floats) -> Enclosure:
    """Enclose ‖A‖₂, for any A whose entries are within ROUND·|entry| + UNDERFLOW of these floats.

    Scale the floats by a power of 2, to M with entries below 1 and n rows, which are at least as many as its
    columns. The computed MᵀM is within n·ROUND·|M|ᵀ|M| of the truth, and that has a norm of at most ‖M‖_F².
    The norms of A and of the floats differ by at most the Frobenius norm of their difference.
    """
    exponent = math.frexp(float(np.abs(rounded).max()) + UNDERFLOW)[1]
    scaled = np.ldexp(rounded if len(rounded) >= rounded.shape[1] else rounded.T, -exponent)
    size, scale = frobenius(scaled), Fraction(2) ** exponent
    error = (len(scaled) + 2) * ROUND * size**2 + 4 * scaled.size * UNDERFLOW
    root = Enclosure(*map(Fraction, norm_bounds(gram(scaled), error))).sqrt()
    moved = Fraction(2 * ROUND * size) * scale + 2 * scaled.size * Fraction(UNDERFLOW)
    return Enclosure(max(root.lo * scale - moved, Fraction(0)), root.hi * scale + moved)


def eigenvalue_bounds(matrix: Floats, error: float) -> tuple[Floats, Floats, Floats]:
    """Bound each eigenvalue of any symmetric A that is within `error` of `matrix` in the 2-norm.

    It returns the lower and the upper bounds, largest first, and uncertified eigenvectors.

    An uncertified eigendecomposition proposes L with A ≈ LLᵀ. By Weyl's inequality, A's eigenvalues are
    within ‖A − LLᵀ‖₂ of those of LᵀL, padded with zeros. Those are within the norm of its off-diagonal
    part of its diagonal. Each computed product is within N·ROUND·|L||L|ᵀ of the true one, and the
    Frobenius norm of |L||L|ᵀ is at most ‖L‖_F². The bounds are tight when A is positive semidefinite.
    """
    size = len(matrix)
    with undecided_on_failure():
        values, vectors = np.linalg.eigh(matrix)
    kept = values > max(values[-1] * ROUND, 0)
    factor = vectors[:, kept] * np.sqrt(values[kept])
    del vectors
    small = gram(factor)
    diagonal = np.append(np.sort(small.diagonal())[::-1], np.zeros(size - len(small)))
    np.fill_diagonal(small, 0)
    products = 2 * (size + 2) * ROUND * frobenius(factor) ** 2 + size * size * UNDERFLOW
    slack = (error + frobenius(matrix - gram(factor.T)) + frobenius(small) + products) * (1 + 8 * ROUND)
    if not math.isfinite(slack):
        raise UndecidedError("the matrix is past the range of floats")
    return np.nextafter(diagonal - slack, -np.inf), np.nextafter(diagonal + slack, np.inf), factor[:, ::-1]


def frobenius(array: Floats) -> float:
    """Return an upper bound on the Frobenius norm. It allows for one earlier rounding of each entry."""
    flat = array.ravel()
    return math.sqrt(float(flat @ flat) + flat.size * UNDERFLOW) * (1 + (flat.size + 8) * ROUND)


def _by_squaring(matrix: arb_mat, digits: int) -> arb:
    """Enclose the top eigenvalue λ of a positive semidefinite A by the traces of its powers.

    For p a power of two, tr A²ᵖ / tr Aᵖ ≤ λᵖ ≤ (tr A²ᵖ)^½. The two bounds meet as p grows.
    """
    power, product = matrix, matrix.nrows() ** 3 * Balls(ctx.prec + 32).term_seconds
    found = arb(0).union(matrix.trace())
    for doublings in range(4 * digits + 16):
        if not budget.affordable(seconds=(doublings + 1) * product):
            break
        with precision(ctx.prec + 32):
            square = power * power
            low, high = (square.trace() / power.trace()).log(), square.trace().log() / 2
            if not (low.is_finite() and high.is_finite()):
                break
            found = found.intersection((low.union(high) / 2**doublings).exp())
        if found.rel_accuracy_bits() > 3.33 * digits + 6:
            break
        power = square
    return found


def norm_enclosure(
    matrix: Floats, error: float, is_positive: bool = False, ends: tuple[float, float] | None = None
) -> Enclosure:
    """Enclose ‖D‖₂, for any symmetric D within `error` of `matrix` in that norm.

    The entries must be at most about 1 in size.

    `is_positive` says that D has no negative eigenvalue. `ends` may propose its least and its largest.
    """
    if not np.array_equal(matrix, matrix.T):
        # Taking the symmetric part brings a matrix no further from D, and rounds each entry once.
        matrix = (matrix + matrix.T) / 2
        error += 1.01 * ROUND * frobenius(matrix) + 2 * len(matrix) * UNDERFLOW
    with undecided_on_failure():
        values = ends or np.linalg.eigvalsh(matrix)
    lo, hi = _top_by_cholesky(matrix, float(values[-1]))
    if not is_positive:
        lowest = _top_by_cholesky(-matrix, -float(values[0]))
        lo, hi = max(lo, lowest[0]), max(hi, lowest[1])
    return Enclosure(max(lo - Fraction(error), Fraction(0)), hi + Fraction(error))


def _top_by_cholesky(matrix: Floats, estimate: float) -> tuple[Fraction, Fraction]:
    """Return bounds on the top eigenvalue λ of a symmetric float matrix D, of any signs, about 1e-12 apart.

    LAPACK proposes a Cholesky factor L of A = μI − D, for a μ just above the estimate, and an eigenvector x.

    Above: D = μI − LLᵀ − (A − LLᵀ), and LLᵀ is positive semidefinite whatever L is. So λ ≤ μ + ‖A − LLᵀ‖₂.
    Below: λ ≥ xᵀDx / xᵀx, the Rayleigh quotient, whatever x is.

    Each product is summed in tiles, so that an entry passes through at most k = TILE + tiles roundings, and
    errs by at most k·ROUND times the same product of absolute values. The matrix |L||L|ᵀ is non-negative, so
    for any positive y its norm is at most the largest entry of |L||L|ᵀy / y (Collatz and Wielandt).
    """
    from scipy import linalg

    size = len(matrix)
    tiles = [slice(first, first + _TILE) for first in range(0, size, _TILE)]
    rounding = (min(size, _TILE) + len(tiles) + 2) * ROUND
    work = np.empty((size, size))  # The only copy of the matrix that is made. It becomes the factor.
    for margin in _MARGINS:
        shifted_diagonal = (estimate + margin) - matrix.diagonal()
        np.fill_diagonal(np.negative(matrix, out=work), shifted_diagonal)
        factor, failed = linalg.lapack.dpotrf(work.T, lower=True, clean=True, overwrite_a=True)
        if not failed:
            break
    else:
        raise UndecidedError("the top eigenvalue was not found in floats")
    vector = np.random.default_rng(0).normal(size=size)
    for _ in range(3):
        vector = linalg.cho_solve((factor, True), vector, check_finite=False)
        vector /= np.abs(vector).max()
    if not (np.isfinite(factor).all() and np.isfinite(vector).all()):
        raise UndecidedError("the top eigenvalue was not found in floats")

    # Only the tiles on and below the diagonal are formed. Their mirror images add a factor of √2 at most.
    for columns in tiles:
        factor[:, columns] = np.tril(factor[:, columns], -columns.start)
    residuals = []
    for k, columns in enumerate(tiles):
        rows = slice(columns.start, size)
        product = sum(factor[rows, inner] @ factor[columns, inner].T for inner in tiles[: k + 1])
        shifted = -matrix[rows, columns]
        np.fill_diagonal(shifted[:_TILE], shifted_diagonal[columns])
        residuals.append(frobenius(shifted - product))
    diagonal = ROUND * float(np.abs(shifted_diagonal).max())
    underflow = 4 * size**2 * UNDERFLOW
    above = (
        1.42 * frobenius(np.array(residuals))
        + rounding * _square_norm(np.abs(factor, out=factor))
        + diagonal
        + underflow
    )

    image = sum(matrix[:, inner] @ vector[inner] for inner in tiles)
    length = math.fsum(vector * vector)  # At least 1, and within 2·ROUND of the truth.
    magnitude = float(np.abs(vector) @ (np.abs(matrix, out=work) @ np.abs(vector))) / length
    below = (rounding + 4 * ROUND) * magnitude + underflow
    return (
        Fraction(math.fsum(vector * image) / length) - Fraction(1.01 * below),
        Fraction(estimate + margin) + Fraction(1.01 * above),
    )


def largest_eigenvalue(values: Floats, errors: Floats) -> Enclosure:
    """Enclose the top eigenvalue of any symmetric A whose entries are within `errors` of these floats.

    With s above the largest absolute row sum, A/s + I has no negative eigenvalue, so its top one is its norm.
    """
    if not (largest_row := float((np.abs(values) + errors).sum(1).max())) < 1e300:
        raise UndecidedError("the matrix is past the range of floats")
    scale = 2.0 ** math.frexp(1.01 * largest_row + 1e-200)[1]  # A power of 2 divides without rounding.
    # A spectral norm is at most the larger of the greatest row sum and the greatest column sum.
    error = (
        1.01 * float(max(errors.sum(0).max(), errors.sum(1).max())) / scale
        + 2 * ROUND
        + 2 * len(values) * UNDERFLOW
    )
    top = norm_enclosure(values / scale + np.eye(len(values)), error, is_positive=True)
    return Enclosure((top.lo - 1) * Fraction(scale), (top.hi - 1) * Fraction(scale))


# The k-th largest eigenvalue to any precision, from the characteristic polynomial. Repeated ones count.


def polynomial_seconds(size: int, height: int, bits: int) -> float:
    """An estimate for `rational_eigenvalue` at so many bits, where the entries have `height` bits."""
    count = budget.capped(size)
    return count**4 * budget.capped(height) * CHARPOLY_SECONDS + 8 * count**3 * Balls(bits).entry_seconds


def rational_eigenvalue(matrix: fmpq_mat, k: int, seeks_rational: bool = True) -> Enclosure:
    """Enclose the k-th largest eigenvalue of a matrix whose eigenvalues are all real.

    It is exact if it is rational. Otherwise the QR algorithm proposes it at the working precision, and the
    interval about that is widened until exact counts of the roots above its two ends prove it.
    """
    polynomial = matrix.charpoly()
    for root, times in polynomial.roots() if seeks_rational else ():
        if 0 < k - _roots_above(polynomial, root) <= times:
            return Enclosure.point(root)
    proposed = (value.real.mid() for value in acb_mat(arb_mat(matrix)).eig(algorithm="approx"))
    guess = sorted(Enclosure.from_ball(x).lo if x.is_finite() else Fraction(0) for x in proposed)[-k]
    radius = from_fmpq(max(map(abs, matrix.entries())) or fmpq(1))
    radius = Fraction(2) ** (radius.numerator.bit_length() - radius.denominator.bit_length() + 12 - ctx.prec)
    while True:
        lo, hi = (radius * (guess // radius + shift) for shift in (-1, 2))
        if _roots_above(polynomial, to_fmpq(lo)) >= k > _roots_above(polynomial, to_fmpq(hi)):
            return Enclosure(lo, hi)
        radius *= 2 ** (ctx.prec // 8)


def symmetric_eigenvalue(matrix: arb_mat, k: int) -> Enclosure:
    """Enclose the k-th largest eigenvalue of a symmetric matrix in balls.

    It is rounded to a symmetric rational matrix. By Weyl's inequality, that moves each eigenvalue by at most
    the norm of the change, which is at most N times the largest change of an entry.
    """
    size, entries = matrix.nrows(), matrix.entries()
    if not all(entry.is_finite() for entry in entries):
        raise UndecidedError("the matrix needs more precision")
    if not (largest := Enclosure.from_ball(max(entry.abs_upper() for entry in entries)).hi):
        return Enclosure.point(0)
    unit = Fraction(2) ** (largest.numerator.bit_length() - largest.denominator.bit_length() - ctx.prec)
    rounded, error = fmpq_mat(size, size), Fraction(0)
    for i, j in zip(*(ends.tolist() for ends in np.triu_indices(size)), strict=True):
        entry = Enclosure.from_ball(matrix[i, j])
        rounded[i, j] = rounded[j, i] = whole = entry.lo // unit
        error = max(error, entry.hi - whole * unit)
    found = rational_eigenvalue(rounded, k, seeks_rational=False)
    return Enclosure(found.lo * unit - size * error, found.hi * unit + size * error)


def _roots_above(polynomial: Any, x: fmpq) -> int:
    """Count the roots above x. If all roots are real, Descartes' rule of signs gives just that number."""
    signs = [each > 0 for each in polynomial(fmpq_poly([x, 1])).coeffs() if each]
    return sum(first != second for first, second in pairwise(signs))


def has_real_roots(polynomial: Any) -> bool:
    """Whether all the roots of a rational polynomial with a positive leading coefficient are real.

    By Sturm's theorem they are, just when each member of its Sturm sequence has a positive leading
    coefficient and a degree one less than the last, down to the greatest common divisor of p and p′.
    """
    last, member = polynomial, polynomial.derivative()
    while member != 0:
        if member.degree() != last.degree() - 1 or member.leading_coefficient() < 0:
            return False
        member /= member.leading_coefficient()
        last, member = member, -(last % member)
    return True


def _square_norm(factor: Floats) -> float:
    """Bound ‖FFᵀ‖₂ above for a non-negative F, apart from a relative rounding error of 2N·ROUND."""
    image = np.ones(len(factor))
    for _ in range(_POWER_STEPS):
        positive = image / image.max() + 1e-3
        image = factor @ (positive @ factor)
    return float((image / positive).max())
