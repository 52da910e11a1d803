"""Exact questions about ‖W‖₂², the largest root of the characteristic polynomial of the Gram matrix."""

from fractions import Fraction

from flint import fmpq, fmpq_mat, fmpq_poly

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import ExactArray
from exactmix.certified.rationals import to_fmpq
from exactmix.errors import UndecidedError
from exactmix.models.norms import norm2

_LAST_DIGITS = 300
_LARGEST_FACTORED = 12


def norm_is_below_one(W: ExactArray, norm: Enclosure) -> bool:
    """Whether ‖W‖₂ < 1, given an enclosure of it. A tie is decided exactly if WᵀW is rational."""
    if 1 not in norm:
        return norm.hi < 1
    if (polynomial := _characteristic(W)) is not None:
        return all(coefficient > 0 for coefficient in _shifted(polynomial, fmpq(1)))
    norm = norm2(W, _LAST_DIGITS)
    if 1 in norm:
        raise UndecidedError(f"‖W‖₂ is 1 to {_LAST_DIGITS} digits, so a stationary law may or may not exist")
    return norm.hi < 1


def exact_squared_norm(W: ExactArray) -> Real | None:
    """‖W‖₂² exactly, for a vector or for a small matrix where it is rational, and otherwise None."""
    if 1 in W.shape:
        return total((W * W).flat)
    if min(W.shape) <= _LARGEST_FACTORED and (polynomial := _characteristic(W)) is not None:
        for root, _ in polynomial.roots():
            if all(coefficient >= 0 for coefficient in _shifted(polynomial, root)):
                return Enclosure.point(root).lo
    return None


def _characteristic(W: ExactArray) -> fmpq_poly | None:
    """The characteristic polynomial of the smaller Gram matrix of W, or None if that is not rational."""
    size, length = sorted(W.shape)
    budget.require(
        f"the exact norm of a {size} × {length} matrix", seconds=5e-6 * size**2 * length + 1e-7 * size**4
    )
    gram = W.T @ W if W.shape[1] == size else W @ W.T
    if not all(isinstance(entry, Fraction) for entry in gram.flat):
        return None
    return fmpq_mat([[to_fmpq(entry) for entry in row] for row in gram]).charpoly()


def _shifted(polynomial: fmpq_poly, point: fmpq) -> list[fmpq]:
    """The coefficients of p(x + point). All roots are real, so none is above `point` iff none is negative."""
    return polynomial(fmpq_poly([point, 1])).coeffs()
