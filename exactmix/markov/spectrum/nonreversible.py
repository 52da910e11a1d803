"""λ₂ of any kernel from floats. Each method ends in Gershgorin's discs about proposed eigenvalues.

Norms here are the largest absolute row sum, in which P has norm 1. A product of real or complex matrices with
N terms errs in each entry by at most 2(N + 8)·ROUND times the product of their absolute values.
"""

import math
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import undecided_on_failure
from exactmix.certified.enclosure import UNIT, Enclosure, complement
from exactmix.certified.tables import ROUND, Floats, FloatTable, as_floats
from exactmix.errors import UndecidedError
from exactmix.markov.spectrum.queries import Lambda2, Lambda2Method, products_cost
from exactmix.markov.transition import Symmetry, Transition

Matrix = NDArray[Any]

# It covers the rounding of the bounds themselves, which are sums and products of non-negative terms.
_UP = 1.001
# It is above every underflow, once multiplied by any of the norms that are accepted.
_FLOOR, _LARGEST_NORM = 1e-100, 1e15
_LONG_ROUND = 1.001 * float(np.finfo(np.longdouble).eps) / 2
# Below this many states, balls are as quick and give more digits.
_WORTHWHILE_FROM = 24
_STEPS_IN_A_ROUND, _MOST_ROUNDS = 8, 30
_MOST_SQUARINGS = 10
# The modes whose gaps are below each of these are told apart in turn.
_SLOW_SCALES = (1e-2, 1e-5, 1e-8, 1e-11)


class _AnyKernelMethod(Lambda2Method):
    is_supplement = True
    depends_on_digits = False

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        kernel = query.kernel
        is_hard = kernel.size >= _WORTHWHILE_FROM and kernel.symmetry < Symmetry.REVERSIBLE
        # A narrow answer that is still not settled needs more digits than floats have.
        return is_hard and arithmetic is FLOATS and (known is None or known.hi - known.lo > 1e-11)


class Gershgorin(_AnyKernelMethod):
    """Discs about all the eigenvalues, which are small where the eigenvectors are well conditioned.

    LAPACK proposes V, a diagonal Λ and Z ≈ V⁻¹. If ‖I − ZV‖ ≤ f < 1, then V⁻¹PV = Λ + E, where for any w > 0

        |E|w ≤ b + ‖b‖·f/(1 − f),  with b = |Z|·|PV − VΛ|·w.

    Gershgorin's theorem, after the similarity diag(w), gives disc i the radius (|E|w)ᵢ/wᵢ. Small weights on
    the other eigenvalues shrink the discs of those that matter.
    """

    name = "Gershgorin"

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        applies = arithmetic is FLOATS and kernel.size > 1
        return kernel.cost(FLOATS).then(products_cost(kernel, FLOATS, 50, copies=16)) if applies else None

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        table = as_floats(kernel.matrix(FLOATS))
        P, size = table.values, kernel.size
        try:
            centres, V = np.linalg.eig(P)
            Z = np.linalg.inv(V)
        except np.linalg.LinAlgError:
            raise UndecidedError("the eigenvectors are not independent") from None
        rounding, moduli, abs_V, abs_Z = 2 * (size + 8) * ROUND, np.abs(centres), np.abs(V), np.abs(Z)
        if not _norm(abs_Z) * _norm(abs_V) < _LARGEST_NORM:
            raise UndecidedError("the eigenvectors are ill conditioned")
        skew = _norm(Z @ V - np.eye(size)) + _UP * rounding * float((abs_Z @ abs_V.sum(1)).max())
        if not skew < 0.5:
            raise UndecidedError("the eigenvectors are ill conditioned")
        residual = np.abs(P @ V.real + 1j * (P @ V.imag) - V * centres)

        def radii(w: Floats) -> Floats:
            spread = abs_V @ w
            errors = (rounding + _spread(table)) * (P @ spread) + 2 * table.tiny * spread.sum()
            b = abs_Z @ (residual @ w + errors + 8 * ROUND * (abs_V @ (moduli * w)))
            return np.asarray(_UP * (b + b.max() * skew / (1 - skew) + _FLOOR) / w)

        plain = radii(np.ones(size))
        found = _second_modulus(moduli, plain)
        may_matter = moduli + plain >= float(found.lo)
        for small in (1e-2, 1e-4):
            found = found.intersection(_second_modulus(moduli, radii(np.where(may_matter, 1, small))))
        return found


class Deflation(_AnyKernelMethod):
    """Discs about a few leading eigenvalues, with the rest bounded by powers. It suits a scan.

    Subspace iteration proposes k right and left eigenvectors, as X and Y with YX ≈ I, and a diagonal Λ. Let
    R = P − XΛY, and let C bound ‖(z − R)⁻¹‖ for all |z| ≥ μ. There det(z − P) vanishes exactly where
    det(z − Λ − E(z)) does, and as often, with

        E(z) = Λ(YX − I) + ΛYRX/z + ΛYR(z − R)⁻¹RX/z.

    Scaling E down to 0 moves those roots continuously within Gershgorin's discs about Λ, whose radii are the
    row sums of |E|. So if the discs lie beyond μ, they hold the k largest eigenvalues. C meets only the
    product of two small residuals, so a crude one will do. It is c(R/μ)/μ, where c(S) is the largest
    ‖(1 − wS)⁻¹‖ for |w| ≤ 1:

        c(S) ≤ (1 + ‖S‖)·c(S²),  c(S + F) ≤ c(S)/(1 − ‖F‖·c(S)),  and c(0) = 1.

    So S is squared in floats until it is small, and the rounding of each square is such an F. The discs are
    about 1e-14 wide, so a small gap is then narrowed by `_near_one`.
    """

    name = "deflation"
    # So many vectors are iterated, and two thirds of them may be kept.
    block = 16

    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        applies = arithmetic is FLOATS and kernel.size > 2
        return (
            kernel.cost(FLOATS).then(products_cost(kernel, FLOATS, 0.75 * self.block, copies=12))
            if applies
            else None
        )

    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        table = as_floats(kernel.matrix(FLOATS))
        P, size = table.values, kernel.size
        try:
            centres, X, cut = _leading_modes(P, self.block)
            left = _leading_modes(P.T, self.block, len(centres))[1].T
            Y = np.linalg.solve(left @ X, left)
        except np.linalg.LinAlgError:
            raise UndecidedError("the leading eigenvectors are not independent") from None
        R, error, taken = _remainder(table, centres, X, Y)
        moduli, x, stored = np.abs(centres), _norm(X), _UP * (_spread(table) + 2 * size * table.tiny)
        resolvent = _resolvent_bound(R, error, cut)

        # RX = PX − XΛYX, YR = YP − YXΛY and YX decide the radii, so they are taken in the longest floats.
        long_X, long_Y, long_P = (each.astype(np.result_type(each, np.longdouble)) for each in (X, Y, P))
        inner, rounding, ys = long_Y @ long_X, 2 * (size + len(centres) + 24) * _LONG_ROUND, _row_sums(Y)
        lost = stored + rounding * (2 + taken)
        rx = _norm(long_P @ long_X - (long_X * centres) @ inner) + lost * x
        yrs = _row_sums(long_Y @ long_P - (inner * centres) @ long_Y) + lost * ys
        skews = _row_sums(inner - np.eye(len(centres))) + rounding * x * ys
        radii = _UP * moduli * (skews + (ys + yrs * resolvent) * rx / cut) + _FLOOR
        if not (moduli - radii).min() > _UP * cut:
            raise UndecidedError("the leading eigenvalues are not separated from the rest")
        found = _second_modulus(moduli, radii)
        if found.hi > 1 - _SLOW_SCALES[0] and not complement(found).has_digits(10):
            with suppress(UndecidedError), np.errstate(all="ignore"):
                found = found.intersection(_near_one(table, *_told_apart(P, 1 - centres, X, Y), cut))
        return found


class WideDeflation(Deflation):
    """`Deflation` for a cluster of leading eigenvalues, where the eigenvectors of the rest are of no use."""

    name = "wide deflation"
    block = 96

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        is_open = known is None or known.hi - known.lo > 1e-6
        return is_open and super().is_worthwhile(query, arithmetic, known)


def _remainder(table: FloatTable, centres: Matrix, X: Matrix, Y: Matrix) -> tuple[Matrix, float, float]:
    """P − XΛY, a bound on its error that allows for one rounding of Λ, and the norm of |X||Λ||Y|."""
    moduli = np.abs(centres)
    if not (_norm(X) * _norm(Y) < _LARGEST_NORM and moduli.max() < 2):
        raise UndecidedError("the leading eigenvectors are ill conditioned")
    taken = _UP * float((np.abs(X) @ (moduli * np.abs(Y).sum(1))).max())
    error = _spread(table) + 2 * len(X) * table.tiny + 2 * (len(centres) + 13) * ROUND * (1 + taken)
    return table.values - (X * centres) @ Y, _UP * error, taken


def _near_one(table: FloatTable, g: Matrix, X: Matrix, Y: Matrix, cut: float) -> Enclosure:
    """λ₂ with a relative accuracy in 1 − λ₂, from the proposals of `Deflation` with Λ = 1 − diag(g).

    The residual S = PX − XΛ is X·diag(g) − (I − P)X. By `_differences`, a slow column errs only by a small
    share of its own gap. Put Y′ = (YX)⁻¹Y in the place of Y. Then Y′X = I and RX = S, so for any w > 0

        E(z) = Λ(Y′S + Y′R(z − R)⁻¹S)/z,  and  |E|w ≤ |Λ|·(|Y′S|w + ‖Y′R‖·C·‖|S|w‖)/μ.

    If ‖YX − I‖ ≤ f < 1/4, then Y′ = (I + F)Y with ‖F‖ ≤ 2f. The rounding of X cancels in YS, as Y is nearly
    made of left eigenvectors. As in `Gershgorin`, disc i has the radius (|E|w)ᵢ/wᵢ, and weights that fall as
    the gaps rise keep the errors of the fast columns out of the slow discs.
    """
    P, size, centres = table.values, len(X), 1 - g
    R, error, _ = _remainder(table, centres, X, Y)
    rounding, moduli, x, y = 2 * (size + 8) * ROUND, _UP * np.abs(centres), _norm(X), _norm(Y)
    if not (f := _norm(Y @ X - np.eye(len(g))) + _UP * rounding * x * y) < 1 / 4:
        raise UndecidedError("the leading eigenvectors are ill conditioned")
    error += _UP * 2 * f * x * y * moduli.max()
    resolvent = _resolvent_bound(R, error, cut)
    yr = (1 + 2 * f) * (_norm(Y @ R) + y * (error + rounding * _norm(R)))

    moved, sizes = _differences(P, X)
    S = X * g - moved
    # This is the error of S, and what the rounding of a product with it adds.
    slips = _spread(table) * sizes + rounding * (sizes + np.abs(X * g) + 2 * np.abs(S))
    slips = _UP * slips + 3 * size * table.tiny * x + _FLOOR
    slowest = max(float(np.sort(np.abs(g))[1]), 1e-20)
    w = slowest / np.maximum(np.abs(g), slowest)
    ys = np.abs(Y @ S) @ w + np.abs(Y) @ (slips @ w)
    second_order = 2 * f * ys.max() + yr * resolvent * ((np.abs(S) + slips) @ w).max()
    radii = _UP * moduli / cut * (ys + second_order + _FLOOR) / w
    if not (np.abs(centres) - radii).min() > _UP * cut:
        raise UndecidedError("the leading eigenvalues are not separated from the rest")
    # This is |1 − g| − 1 without cancellation. As |g| ≤ 3, it errs by less than 64·ROUND·|g|.
    excess = (np.abs(g) ** 2 - 2 * g.real) / (1 + np.abs(centres))
    return _second_modulus(excess, radii + 64 * ROUND * np.abs(g), origin=1)


def _differences(P: Floats, X: Matrix) -> tuple[Matrix, Floats]:
    """(I − P)X as Σ P(x, y)(X(x) − X(y)), and the same sums of absolute values.

    The terms are small wherever X is nearly constant, and so is their rounding.
    """
    values, sizes = np.empty_like(X), np.empty(X.shape)
    for x, row in enumerate(P):
        steps = X[x] - X
        values[x], sizes[x] = row @ steps, row @ np.abs(steps)
    return values, sizes


def _told_apart(P: Floats, g: Matrix, X: Matrix, Y: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Better proposals for the gaps g and their vectors. LAPACK mixes modes whose gaps are all tiny."""
    g, X, Y = (np.array(each, complex) for each in (g, X, Y))
    with undecided_on_failure():
        for scale in _SLOW_SCALES:
            if (slow := np.abs(g) < scale).sum() < 2:
                break
            g[slow], turn = np.linalg.eig(Y[slow] @ _differences(P, X[:, slow])[0])
            X[:, slow], Y[slow] = X[:, slow] @ turn, np.linalg.solve(turn, Y[slow])
    return g, X, Y


def _row_sums(matrix: Matrix) -> Floats:
    return np.asarray(_UP * np.abs(matrix).sum(1).astype(np.float64) + _FLOOR)


def _norm(matrix: Matrix) -> float:
    return float(_row_sums(matrix).max())


def _spread(table: FloatTable) -> float:
    return table.rel + table.rel**2


def _second_modulus(moduli: Floats, radii: Floats, origin: int = 0) -> Enclosure:
    """λ₂, from discs whose every connected group holds as many eigenvalues as it has centres.

    The same is then true of the rings that the discs sweep about 0. The group of rings that brings the count
    from the outside up to two therefore holds λ₂. The centres' moduli are given less `origin`.
    """
    reach = _UP * radii + 8 * ROUND * np.abs(moduli)
    if not np.isfinite(reach).all():
        raise UndecidedError("the discs about the eigenvalues are too large")
    order = np.argsort(-(moduli + reach))
    lows, highs = np.minimum.accumulate((moduli - reach)[order]), (moduli + reach)[order]
    firsts = [0, *(np.flatnonzero(highs[1:] < lows[:-1]) + 1).tolist(), len(order)]
    group = 1 if firsts[1] == 1 else 0
    lo, hi = Fraction(lows[firsts[group + 1] - 1]), Fraction(highs[firsts[group]])
    return UNIT.intersection(Enclosure(origin + lo, origin + hi))


def _leading_modes(P: Floats, block: int, count: int | None = None) -> tuple[Matrix, Matrix, float]:
    """Propose some eigenvalues, their vectors, and a modulus μ that parts them from the rest."""
    basis = np.random.default_rng(0).standard_normal((len(P), min(block, len(P))))
    best, most = math.inf, 2 * block // 3
    for rounds in range(_MOST_ROUNDS):
        for _ in range(_STEPS_IN_A_ROUND):
            basis = np.linalg.qr(P @ basis)[0]
        image = P @ basis
        values, vectors = np.linalg.eig(basis.T @ image)
        order = np.argsort(-np.abs(values))
        moduli = np.abs(values[order]) + _FLOOR
        ratios = moduli[2 : most + 1] / moduli[1:-1][: most - 1]
        kept = count or 2 + int(np.argmin(np.maximum(ratios, 0.85)))
        values, vectors = values[order[:kept]], vectors[:, order[:kept]]
        residual = _norm(image @ vectors - basis @ vectors * values)
        if residual < 8 * ROUND or (rounds > 1 and residual > best / 2):
            break
        best = min(best, residual)
    if not residual < 1e-9:
        raise UndecidedError("the leading eigenvalues are too close to the rest")
    if not values.imag.any():
        values, vectors = values.real, vectors.real
    modes = basis @ vectors
    return values, modes / np.abs(modes).max(0), float(0.8 * moduli[kept - 1] + 0.2 * moduli[kept])


def _resolvent_bound(R: Matrix, error: float, cut: float) -> float:
    """C of `Deflation`, for any matrix within `error` of R."""
    power = R / cut
    # Each float Ŝ, by its norm and its distance from S or from the square of the one before.
    norms, errors = [_norm(power)], [_UP * error / cut + 4 * ROUND * _norm(power)]
    while not norms[-1] + errors[-1] < 0.5:
        if len(norms) == _MOST_SQUARINGS or not norms[-1] < _LARGEST_NORM:
            raise UndecidedError("the other eigenvalues could not be bounded")
        sizes = np.abs(power)
        errors.append(_UP * 2 * (len(R) + 8) * ROUND * float((sizes @ sizes.sum(1)).max()) + _FLOOR)
        norms.append(_norm(power := power @ power))
    bound = _UP / (1 - norms.pop() - errors.pop())
    for norm, slip in zip(reversed(norms), reversed(errors), strict=True):
        bound *= _UP * (1 + norm)
        if not bound * slip < 0.9:
            raise UndecidedError("the other eigenvalues could not be bounded")
        bound *= _UP / (1 - bound * slip)
    return bound / cut
