"""Matrix norms. All but the spectral norm are exact."""

import math
from collections import Counter
from contextlib import suppress
from fractions import Fraction

import numpy as np
from flint import arb, ctx

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS, Balls, ball_matrix
from exactmix.certified.decimals import Decimals, shortest_decimal
from exactmix.certified.eigenvalues import singular_value, top_eigenvalue
from exactmix.certified.enclosure import Enclosure, refine
from exactmix.certified.exact import Real, divide, enclose, power, sqrt, total
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import ExactArray, exact, held_array
from exactmix.certified.precision import isolated
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable, objects
from exactmix.errors import InputError, UndecidedError

_LONGEST_DENOMINATOR = 1024  # In bits.


def norm_pq(W: ExactArray, p: Real | int | None, q: Real | int | None) -> Real:
    """The q-norm of the columns' p-norms. None stands for infinity."""
    return _vector_norm([_vector_norm(list(column), p) for column in W.T], q)


def norm1(W: ExactArray) -> Real:
    """The largest absolute column sum."""
    if isinstance(W, Decimals):
        # Each float sum is within a relative (n + 1)·ROUND of the exact one, or both have underflowed.
        sums = np.abs(W.floats).sum(axis=0)
        W = W[:, sums >= sums.max() * (1 - 4 * (len(W) + 2) * ROUND) - 4 * len(W) * UNDERFLOW]
    if scaled := _in_integers(W):
        return Fraction(np.abs(scaled[0]).sum(axis=0).max(), scaled[1])
    return norm_pq(W, 1, None)


def norm_frobenius(W: ExactArray) -> Real:
    """The square root of the sum of the squared entries."""
    if scaled := _in_integers(W):
        return sqrt(Fraction((scaled[0] * scaled[0]).sum(), scaled[1] ** 2))
    return _vector_norm(list(W.flat), 2)


def norm_max(W: ExactArray) -> Real:
    """The largest absolute entry."""
    if isinstance(W, Decimals):
        return shortest_decimal(float(np.abs(W.floats).max()))
    if scaled := _in_integers(W):
        return Fraction(np.abs(scaled[0]).max(), scaled[1])
    return norm_pq(W, None, None)


def norm_in_floats(
    W: ExactArray, p: Real | int | None, q: Real | int | None, digits: int
) -> Enclosure | None:
    """`norm_pq` of `Decimals`, without fractions. None unless p and q are 1, 2 or ∞, and floats suffice."""
    if not isinstance(W, Decimals) or not {p, q} <= {1, 2, None}:
        return None
    if q is None and p != 2:
        return enclose(norm_max(W) if p is None else norm1(W))
    sizes = np.abs(W.floats)
    table = FloatTable(sizes, 2 * ROUND, 2 * UNDERFLOW, float(sizes.max()))
    with suppress(UndecidedError):
        found = _column_norms(_column_norms(table, p).T, q).enclosures()[0]
        return found if found.has_digits(digits) else None
    return None


def _column_norms(table: FloatTable, order: Real | int | None) -> FloatTable:
    if order is None:
        return table.rearranged(table.values.max(axis=0, keepdims=True))
    return table.sum(0) if order == 1 else (table * table).sum(0).sqrt()


def require_norm(W: ExactArray) -> None:
    """Refuse the spectral norm of W at the working precision, if it is past the limits."""
    balls, (short, long) = Balls(ctx.prec), sorted(W.shape)
    budget.require(
        f"the spectral norm of a {W.shape[0]} × {W.shape[1]} matrix",
        seconds=W.size * (3e-6 + short * balls.term_seconds) + 6e-6 * short**2,
        memory=3 * (long + short) * short * balls.entry_bytes,
    )


def norm2(W: ExactArray, digits: int = 9) -> Enclosure:
    """The largest singular value."""
    tall = W if W.shape[0] >= W.shape[1] else W.T
    if isinstance(tall, Decimals) and (found := _norm2_in_floats(tall.floats, digits)) is not None:
        return found

    def compute() -> arb:
        require_norm(W)
        matrix = ball_matrix(tall)
        return top_eigenvalue(matrix.transpose() * matrix, digits).nonnegative_part().sqrt()

    return refine(compute, digits)


def _norm2_in_floats(rounded: Floats, digits: int) -> Enclosure | None:
    """‖W‖₂ from its nearest floats, which have no more columns than rows, or None if they fall short."""
    rows, columns = rounded.shape
    seconds = (rows + 8 * columns) * columns**2 * FLOATS.term_seconds
    if digits > 12 or not budget.affordable(seconds=seconds, memory=80 * rounded.size):
        return None
    found = singular_value(rounded)
    return found if found.has_digits(digits) else None


@isolated
def norm(W: object, p: object, q: object, *, digits: int = 9) -> Enclosure:
    """The L_{p,q} norm of the matrix W: the q-norm of its columns' p-norms.

    Args:
        p, q: Positive numbers, or `math.inf`.
        digits: The relative width is at most 10**-digits.

    >>> em.norm([[3, 1], [4, 0]], 2, 1)
    6
    """
    orders = [
        None if isinstance(order, float | np.floating) and order == math.inf else exact(order, name)
        for order, name in ((p, "p"), (q, "q"))
    ]
    if any(order is not None and proved_sign(order) != 1 for order in orders):
        raise InputError("p and q must be positive")
    matrix, (inner, outer) = held_array(W, "W", 2), orders
    found = norm_in_floats(matrix, inner, outer, digits)
    return enclose(norm_pq(matrix, inner, outer), digits) if found is None else found


def _in_integers(W: ExactArray) -> tuple[ExactArray, int] | None:
    """A rational matrix as numerators over one denominator, if that is short: integers add far faster."""
    W = np.asarray(W)
    if set(map(type, W.flat)) != {Fraction}:
        return None
    ratios = list(map(Fraction.as_integer_ratio, W.flat))
    denominators, common = {denominator for _, denominator in ratios}, 1
    for denominator in denominators:
        common = math.lcm(common, denominator)
        if common.bit_length() > _LONGEST_DENOMINATOR:
            return None
    scales = {denominator: common // denominator for denominator in denominators}
    return objects([top * scales[bottom] for top, bottom in ratios]).reshape(W.shape), common


def _vector_norm(entries: list[Real], order: Real | int | None) -> Real:
    # Arithmetic on closed forms is slow, and a large model often repeats a few, so each is handled once.
    repeats = Counter(map(id, entries))
    sizes = [(abs(entry), repeats[key]) for key, entry in {id(entry): entry for entry in entries}.items()]
    if order is None:
        return max((size for size, _ in sizes), default=Fraction(0))
    if order == 1:
        return total(size if times == 1 else times * size for size, times in sizes)
    return power(total(times * power(size, order) for size, times in sizes), divide(1, order))
