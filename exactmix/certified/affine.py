"""Numbers and matrices that vary over a box of parameters, as affine forms.

Each parameter is its box's centre plus eᵢ times its half-width, so the box is e ∈ [−1, 1]ᵏ. An affine form
encloses a function of e by a plane and a remainder. For a smooth function that shrinks like the square of
the box's width, and the planes of the two sides of a claim cancel. A plain interval has neither property.

`Affine` is one number, and computes in balls. `AffineArray` is in floats, and its bounds rest on the
assumptions in `tables`. They take k ≤ 4. LAPACK only proposes: each decomposition is checked by its residual.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import product, zip_longest

import numpy as np
from flint import arb

from exactmix.certified.eigenvalues import frobenius, undecided_on_failure
from exactmix.certified.enclosure import ZERO, Enclosure
from exactmix.certified.numeric import INFINITY
from exactmix.certified.precision import ball_power
from exactmix.certified.rationals import rational_ball
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats
from exactmix.errors import UndecidedError

MOST_PARAMETERS = 4
LARGEST = 1e100
"""No float in a form is larger, so no square overflows, and an underflow times any of them is negligible."""

_LINE = Enclosure(-INFINITY, INFINITY)
_ZERO, _SIGNED = arb(0), arb(0, 1)


def _bell(x: arb) -> arb:
    return (-x * x).exp() * 2 / arb.pi().sqrt()


# A function, and its first two derivatives.
SMOOTH: Mapping[str, Callable[[arb], tuple[arb, arb, arb]]] = {
    "exp": lambda x: (y := x.exp(), y, y),
    "log": lambda x: (x.log(), y := 1 / x, -y * y),
    "reciprocal": lambda x: (y := 1 / x, -y * y, 2 * y * y * y),
    "sqrt": lambda x: (y := x.sqrt(), 1 / (2 * y), -1 / (4 * y) / x),
    "tanh": lambda x: (y := x.tanh(), 1 - y * y, -2 * y * (1 - y * y)),
    "sigmoid": lambda x: (y := (1 + (x / 2).tanh()) / 2, y * (1 - y), y * (1 - y) * (1 - 2 * y)),
    "sinh": lambda x: (y := x.sinh(), x.cosh(), y),
    "cosh": lambda x: (y := x.cosh(), x.sinh(), y),
    "atanh": lambda x: (x.atanh(), y := 1 / (1 - x * x), 2 * x * y * y),
    "erf": lambda x: (x.erf(), y := _bell(x), -2 * x * y),
    "Phi": lambda x: ((1 + (z := x / arb(2).sqrt()).erf()) / 2, y := _bell(z) / arb(8).sqrt(), -x * y),
}


@dataclass(frozen=True, eq=False)
class Affine:
    """At each e the number lies in rest + Σ slopes[i]·eᵢ, and also in `bounds`.

    The bounds are those of interval arithmetic. They may be infinite, and they keep exact facts, such as
    1/gap ≥ 1. An operation raises UndefinedError if it has a value nowhere in the box, and UndecidedError
    unless it has one everywhere.
    """

    rest: arb
    slopes: tuple[arb, ...] = ()
    bounds: Enclosure = _LINE
    is_tight: bool = False
    """Whether the plane is known to add nothing to the bounds."""

    @staticmethod
    def within(bounds: Enclosure) -> Affine:
        """A number of which only these bounds are known."""
        return Affine(bounds.ball(), (), bounds, is_tight=True)

    @staticmethod
    def constant(value: Fraction | int) -> Affine:
        return Affine.within(Enclosure.point(value))

    @staticmethod
    def parameter(axis: int, side: Enclosure) -> Affine:
        """The parameter of this axis, which runs over `side`."""
        if not side.is_bounded:
            return Affine.within(side)
        slopes = (*[_ZERO] * axis, rational_ball((side.hi - side.lo) / 2))
        return Affine(rational_ball(side.midpoint()), slopes, side, is_tight=True)

    @cached_property
    def swing(self) -> arb:
        """A ball around Σ slopes[i]·eᵢ, for every e."""
        return sum((slope * _SIGNED for slope in self.slopes), _ZERO)

    @cached_property
    def span(self) -> Enclosure:
        """An enclosure of its values on the whole box."""
        if self.is_tight or not abs(ball := self.rest + self.swing) < LARGEST:
            return self.bounds
        # The nearest floats are moved outwards, which is far quicker than writing out the ball.
        margin = 0 if ball.is_zero() else math.inf
        low = math.nextafter(float(ball.lower()), -margin)
        high = math.nextafter(float(ball.upper()), margin)
        return Enclosure(max(self.bounds.lo, Fraction(low)), min(self.bounds.hi, Fraction(high)))

    def bounded_by(self, bounds: Enclosure) -> Affine:
        """The same number, known to lie in `bounds`. A plane that tells less than they do is dropped."""
        if self.rest.is_finite() and not self.rest.rad() > bounds.ball().rad():
            return Affine(self.rest, self.slopes, bounds)
        return Affine.within(Affine(self.rest, self.slopes, bounds).span)

    def clipped(self, bounds: Enclosure) -> Affine:
        """The same number, which is known to lie in `bounds` too."""
        return Affine(self.rest, self.slopes, self.span.intersection(bounds), is_tight=True)

    def __neg__(self) -> Affine:
        return Affine(-self.rest, tuple(-slope for slope in self.slopes), -self.span, is_tight=True)

    def __add__(self, other: Affine) -> Affine:
        slopes = tuple(x + y for x, y in zip_longest(self.slopes, other.slopes, fillvalue=_ZERO))
        return Affine(self.rest + other.rest, slopes, self.span + other.span)

    def __sub__(self, other: Affine) -> Affine:
        slopes = tuple(x - y for x, y in zip_longest(self.slopes, other.slopes, fillvalue=_ZERO))
        return Affine(self.rest - other.rest, slopes, self.span - other.span)

    def __mul__(self, other: Affine) -> Affine:
        """(a + s·e)(b + t·e) = ab + (bs + at)·e + (s·e)(t·e), where a and b range over the rests."""
        a, b = self.rest, other.rest
        slopes = tuple(b * s + a * t for s, t in zip_longest(self.slopes, other.slopes, fillvalue=_ZERO))
        return _centred(a * b + self.swing * other.swing, slopes).bounded_by(self.span * other.span)

    def __truediv__(self, other: Affine) -> Affine:
        return self * other.through(SMOOTH["reciprocal"], 1 / other.span)

    def __pow__(self, other: Affine) -> Affine:
        bounds, exponent = self.span**other.span, other.span
        if exponent.lo != exponent.hi or exponent.lo.denominator > 1 or exponent.lo < 2:
            if self.span.lo > 0:
                return (other * self.log()).exp().bounded_by(bounds)
            if exponent.lo == exponent.hi and exponent.lo < 0:  # Defined, so it is whole.
                return (Affine.constant(1) / self) ** -other
            return self if exponent.lo == exponent.hi == 1 else Affine.within(bounds)
        n = exponent.lo.numerator

        def derivatives(x: arb) -> tuple[arb, arb, arb]:
            lowest = ball_power(x, n - 2) if n > 2 else arb(1)
            return lowest * x * x, n * lowest * x, n * (n - 1) * lowest

        return self.through(derivatives, bounds)

    def __abs__(self) -> Affine:
        return greatest([self, -self]).bounded_by(abs(self.span))

    def exp(self) -> Affine:
        return self.through(SMOOTH["exp"], self.span.exp())

    def log(self) -> Affine:
        return self.through(SMOOTH["log"], self.span.log())

    def sqrt(self) -> Affine:
        return self.through(SMOOTH["sqrt"], self.span.sqrt())

    def through(self, derivatives: Callable[[arb], tuple[arb, arb, arb]], bounds: Enclosure) -> Affine:
        """A smooth function f of the number, whose values are known to lie in `bounds`.

        By Taylor, f(x) = f(m) + f′(m)(x − m) + f″(ξ)(x − m)²/2 for some ξ between m and x. If f is not smooth
        all the way from m to x, a ball comes out infinite or NaN, and only the bounds are kept.
        """
        if not self.slopes:
            return Affine.within(bounds)
        middle, values = self.rest.mid(), self.span.ball()
        value, slope, _ = derivatives(middle)
        farthest = (values - middle).abs_upper()
        bend = derivatives(values.union(middle))[2] * farthest * farthest / 2
        rest = value + slope * (self.rest - middle) + bend.union(_ZERO)
        return _centred(rest, [slope * each for each in self.slopes]).bounded_by(bounds)


def _centred(rest: arb, slopes: Sequence[arb]) -> Affine:
    """The form with each slope's uncertainty moved into the rest, as |eᵢ| ≤ 1 allows."""
    for slope in slopes:
        rest += (slope - slope.mid()) * _SIGNED
    return Affine(rest, tuple(slope.mid() for slope in slopes)) if rest.is_finite() else Affine(rest)


def greatest(numbers: Iterable[Affine]) -> Affine:
    """The largest of some numbers. It exceeds any one of them by at most the largest difference from it."""
    listed = list(dict.fromkeys(numbers))
    bounds = Enclosure(max(each.span.lo for each in listed), max(each.span.hi for each in listed))
    rivals = [each for each in listed if each.span.hi >= bounds.lo]
    if not bounds.is_bounded:
        return Affine.within(bounds)
    best = max(rivals, key=lambda each: each.span.lo + each.span.hi)
    excess = max([ZERO, *((each - best).span.hi for each in rivals if each is not best)])
    return Affine(best.rest + Enclosure(ZERO, excess).ball(), best.slopes).bounded_by(bounds)


@cache
def corners(count: int) -> Floats:
    """The corners of [−1, 1]ᵏ, one to a row."""
    return np.array(list(product((-1.0, 1.0), repeat=count)))


def at_corners(slopes: Floats) -> Floats:
    """Σ slopes[i]·eᵢ at each corner e. The first axis runs over i, and then over the corners."""
    count = len(slopes)
    return (corners(count) @ slopes.reshape(count, -1)).reshape(-1, *slopes.shape[1:])


@dataclass(frozen=True, eq=False)
class AffineArray:
    """At each e, each entry is within `radius` of centre + Σ slopes[i]·eᵢ."""

    centre: Floats
    slopes: Floats
    radius: Floats

    def __post_init__(self) -> None:
        if not (self.magnitude + self.radius).max(initial=0) < LARGEST:
            raise UndecidedError("the numbers are out of the range of floats")

    @staticmethod
    def of(numbers: Sequence[Affine], count: int) -> AffineArray:
        """A vector of these numbers, on a box of `count` parameters. Balls measure the rounding to floats."""
        rows = np.zeros((len(numbers), 2 + count))
        for row, number in zip(rows, numbers, strict=True):
            balls = (number.rest, *number.slopes)
            nearest = [float(ball) for ball in balls]
            row[0] = sum((abs(ball - x) for ball, x in zip(balls, nearest, strict=True)), _ZERO).abs_upper()
            row[1 : 1 + len(balls)] = nearest
        return AffineArray(rows[:, 1], rows[:, 2:].T, rows[:, 0] * (1 + 4 * ROUND) + UNDERFLOW)

    @cached_property
    def magnitude(self) -> Floats:
        """The largest modulus of each entry's plane."""
        return np.asarray(np.abs(self.centre) + np.abs(self.slopes).sum(axis=0))

    def numbers(self) -> list[Affine]:
        """The entries, row by row."""
        slopes = self.slopes.reshape(len(self.slopes), -1).T.tolist()
        parts = zip(self.centre.ravel().tolist(), self.radius.ravel().tolist(), slopes, strict=True)
        return [Affine(arb(centre, radius), tuple(map(arb, each))) for centre, radius, each in parts]

    def reshape(self, *shape: int) -> AffineArray:
        slopes = self.slopes.reshape(len(self.slopes), *shape)
        return AffineArray(self.centre.reshape(shape), slopes, self.radius.reshape(shape))

    def __sub__(self, other: AffineArray) -> AffineArray:
        """Each difference is rounded once, which moves the plane by at most ROUND times the magnitudes."""
        radius = self.radius + other.radius + ROUND * (self.magnitude + other.magnitude)
        return AffineArray(self.centre - other.centre, self.slopes - other.slopes, radius * (1 + 16 * ROUND))

    def __matmul__(self, matrix: Floats) -> AffineArray:
        """The product with floats that are exact, or are rounded once. Each entry is a sum of N products."""
        terms = len(matrix)
        radius = (self.radius + (terms + 2) * ROUND * self.magnitude) @ np.abs(matrix)
        underflow = 8 * terms * UNDERFLOW * (1 + (self.magnitude + self.radius).max(initial=0))
        radius = radius * (1 + (terms + 16) * ROUND) + underflow
        return AffineArray(self.centre @ matrix, self.slopes @ matrix, radius)

    @property
    def T(self) -> AffineArray:
        return AffineArray(self.centre.T, self.slopes.swapaxes(1, 2), self.radius.T)

    # Convex functions of a matrix. They may have kinks, as where singular values cross.

    def least_entry(self) -> Affine:
        negated = AffineArray(-self.centre, -self.slopes, self.radius)
        dual = np.zeros(self.centre.shape)
        dual.flat[self.centre.argmin()] = 1
        at, radius = negated._corners()
        return -negated._convex(dual, (at + radius).reshape(len(at), -1).max(axis=1))

    def largest_row_sum(self) -> Affine:
        """The largest sum of the moduli in a row."""
        dual, worst = np.zeros(self.centre.shape), np.abs(self.centre).sum(axis=1).argmax()
        dual[worst] = np.sign(self.centre[worst])
        at, radius = self._corners()
        sums = (np.abs(at) + radius).sum(axis=2).max(axis=1)
        return self._convex(dual, sums * (1 + (at.shape[-1] + 4) * ROUND))

    def singular_sum(self, count: int) -> Affine:
        """The sum of the `count` largest singular values, which is Ky Fan's norm.

        It is at least tr(UᵀXV)/(‖U‖‖V‖) for any U and V of `count` columns. A remainder R with |R| ≤ radius
        adds at most √count·‖radius‖_F to it, and at most count·√(‖radius‖₁‖radius‖∞). Its largest value over
        all such R is convex in e.
        """
        at, radius = self._corners()
        left, highs, right, stretch = singular_bounds(np.concatenate([self.centre[None], at]))
        by_sums = count * math.sqrt(radius.sum(axis=0).max()) * math.sqrt(radius.sum(axis=1).max())
        remainder = min(math.sqrt(count) * frobenius(radius), by_sums)
        above = (highs[1:, :count].sum(axis=1) + remainder) * (1 + (sum(radius.shape) + 8) * ROUND)
        left, right = left[0, :, :count], right[0, :count]
        # The dual is a rounded product, and the true one is too long by at most the stretch.
        error = (stretch[0] + (count + 2) * ROUND) * (np.abs(left) @ np.abs(right))
        return self._convex(left @ right, above, 1.01 * error)

    def _corners(self) -> tuple[Floats, Floats]:
        """The plane at each corner, and a radius that also covers its k roundings and one more sum."""
        radius = (self.radius + 8 * ROUND * self.magnitude) * (1 + 8 * ROUND)
        return self.centre + at_corners(self.slopes), radius

    def _convex(self, dual: Floats, above: Floats, dual_error: Floats | float = 0.0) -> Affine:
        """A function f with ⟨D, X⟩ ≤ f(X) ≤ F(e), where D is within `dual_error` of `dual`.

        F is convex, and is at most `above` at the corners. The plane of the result is that of ⟨dual, X⟩, a
        sum of N products. F less any plane is convex, so it is greatest at a corner.
        """
        flat, terms = dual.ravel(), np.count_nonzero(dual)
        value, slopes = self.centre.ravel() @ flat, self.slopes.reshape(len(self.slopes), -1) @ flat
        reach = self.magnitude + self.radius
        errors = np.abs(dual) * (self.radius + (terms + 2) * ROUND * reach) + dual_error * reach
        below = errors.sum() * (1 + (flat.size + 16) * ROUND) + 16 * flat.size * UNDERFLOW
        rounding = 8 * ROUND * (np.abs(above).max() + abs(value) + np.abs(slopes).sum())
        excess = (above - value - corners(len(slopes)) @ slopes).max() + rounding
        return Affine(arb(float(value)) + arb(-below).union(arb(excess)), tuple(map(arb, slopes.tolist())))

    def spectral_radius(self) -> Enclosure:
        """The largest modulus of an eigenvalue of a square matrix X, which need not be normal.

        Floats propose a basis S in which the centre is diag(Λ, N). The normal matrix Λ has the outer
        eigenvalues, and N has a small norm. Then S⁻¹XS = diag(Λ, N) + E, where E = S⁻¹(XS − S·diag(Λ, N)),
        and ‖S⁻¹R‖ ≤ ‖YR‖/(1 − ‖I − YS‖) for any Y. As in Bauer and Fike's theorem, each eigenvalue z is
        within ‖E‖ of one of Λ, so |z| is in a ring, or else |z| ≤ ‖N‖ + ‖E‖. That is so for any fraction of E
        too, and eigenvalues move continuously. So if the outermost run of overlapping rings is clear of that
        disc, it keeps an eigenvalue.
        """
        basis, blocks, outer = _separating_basis(self.centre)
        size, flat = len(basis), np.zeros_like(self.slopes)
        with undecided_on_failure():
            inverse = np.asarray(np.linalg.inv(basis), dtype=np.float64)

        def exactly(matrix: Floats) -> AffineArray:
            return AffineArray(matrix, flat, flat[0])

        def norm(array: AffineArray) -> arb:
            bound = (array.magnitude + array.radius) * (1 + 8 * ROUND)
            return arb(frobenius(bound))

        defect = norm(exactly(np.eye(size)) - exactly(inverse) @ basis)
        if not defect < 1:
            raise UndecidedError("the eigenvectors are too close to each other for floats")
        shift = norm((self @ basis - exactly(basis) @ blocks).T @ inverse.T) / (1 - defect)
        inner = arb(singular_bounds(blocks[None, outer:, outer:])[1][0, 0] if outer < size else 0)
        # A row of Λ holds the real and the imaginary part of an eigenvalue.
        moduli = [sum((arb(x) * x for x in row[row != 0]), _ZERO).sqrt() for row in blocks[:outer]]
        rings = [Enclosure.from_ball(modulus + shift * _SIGNED) for modulus in moduli]
        disc, floor = Enclosure.from_ball(inner + shift).hi, INFINITY
        for ring in sorted(rings, key=lambda ring: -ring.hi):
            if floor == INFINITY or ring.hi >= floor:
                floor = min(floor, ring.lo)
        return Enclosure(floor if rings and floor > disc else ZERO, max([disc, *(ring.hi for ring in rings)]))


def singular_bounds(matrices: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """For each of a stack of matrices X: U, upper bounds on the singular values, Vᵀ, and a stretch.

    LAPACK proposes X ≈ USVᵀ. The stretch η bounds both ‖UᵀU − I‖ and ‖VᵀV − I‖, so ‖U‖‖V‖ ≤ 1 + η. By Weyl,
    σᵢ(X) ≤ (1 + η)sᵢ + ‖X − USVᵀ‖. A product AB of N terms is computed to within N·ROUND·|A||B|.
    """
    with undecided_on_failure():
        left, values, right = np.linalg.svd(matrices, full_matrices=False)
    values, rank = np.abs(values), values.shape[1]

    def distance(first: Floats, second: Floats, target: Floats) -> Floats:
        rounding = (first.shape[2] + 2) * ROUND * (np.abs(first) @ np.abs(second))
        bound = np.abs(first @ second - target) + rounding
        squares = (bound * bound).sum(axis=(1, 2)) + bound[0].size * UNDERFLOW
        return np.asarray(1.01 * np.sqrt(squares))

    identity = np.eye(rank)
    stretch = np.maximum(
        distance(left.swapaxes(1, 2), left, identity), distance(right, right.swapaxes(1, 2), identity)
    )
    residual = distance(left * values[:, None], right, matrices)
    highs = (np.sort(values)[:, ::-1] * (1 + stretch[:, None]) + residual[:, None]) * (1 + 8 * ROUND)
    if not (highs.max() < math.inf and stretch.max() < 0.01):
        raise UndecidedError("linear algebra in floats broke down")
    return left, highs, right, stretch


def _separating_basis(matrix: Floats) -> tuple[Floats, Floats, int]:
    """Propose S and diag(Λ, N) with X·S ≈ S·diag(Λ, N), and give the size of Λ.

    Λ is exactly normal, with a block [[x, y], [−y, x]] for each pair x ± iy. The split is at the widest gap
    among the larger moduli. Lyapunov's equation gives a basis in which N's norm is below that gap's middle.
    """
    from scipy import linalg

    with undecided_on_failure():
        values, vectors = np.linalg.eig(matrix)
        moduli = np.append(np.sort(np.abs(values))[::-1], 0)
        if moduli[0] < 1e-8:
            return np.eye(len(matrix)), matrix, 0
        widest = (moduli[:-1] - moduli[1:])[moduli[:-1] >= moduli[0] / 2].argmax()
        split = (moduli[widest] + moduli[widest + 1]) / 2
        columns: list[Floats] = []
        blocks: list[Floats] = []
        for value, vector in zip(values, vectors.T, strict=True):
            if abs(value) > split and value.imag >= 0:
                x, y = value.real, value.imag
                columns += [vector.real, vector.imag] if y else [vector.real]
                blocks.append(np.array([[x, y], [-y, x]] if y else [[x]]))
        outer = len(columns)
        form, frame, count = linalg.schur(matrix, sort=lambda x, y: math.hypot(x, y) < split)
        if outer + count != len(matrix):
            raise UndecidedError("floats cannot separate the eigenvalues")
        if count:
            small = form[:count, :count]
            gram, power = np.eye(count), small / split
            for _ in range(12):  # Smith's doubling for the sum of (Nᵀ)ʲNʲ.
                gram, power = gram + power.T @ gram @ power, power @ power
            root = np.linalg.cholesky(gram).T
            columns += list((frame[:, :count] @ np.linalg.inv(root)).T)
            blocks.append(root @ small @ np.linalg.inv(root))
    return np.array(columns).T, linalg.block_diag(*blocks), outer
