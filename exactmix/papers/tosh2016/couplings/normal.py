"""Couplings of normal laws, with their moments in closed form."""

from collections.abc import Sequence
from fractions import Fraction

from flint import arb

from exactmix.certified.enclosure import Enclosure, refine
from exactmix.certified.exact import Real, ball, decided_sign, sign, sqrt, text, total
from exactmix.certified.parse import exact, positive
from exactmix.errors import InputError, UndefinedError
from exactmix.samplers.continuous.balls import ball_sum, tail_moments


def shared_mean_square(x: tuple[Real, Real], y: tuple[Real, Real]) -> Real:
    """E (X − Y)² = E X² − 2 E XY + E Y², for two pairs (mean, deviation) that share noise: Lemma 20(a)."""

    def moment(first: tuple[Real, Real], second: tuple[Real, Real]) -> Real:
        return first[0] * second[0] + first[1] * second[1]

    return moment(x, x) - 2 * moment(x, y) + moment(y, y)


def rectified_mean_square(mean_x: arb, sd_x: arb, mean_y: arb, sd_y: arb) -> arb:
    """The same after max(0, ·). A product of two rectified units lives where Z is past both their edges."""

    def moment(mean: arb, sd: arb, other_mean: arb, other_sd: arb) -> arb:
        mass, first, second = tail_moments((-mean / sd).max(-other_mean / other_sd), 3)
        return mean * other_mean * mass + (mean * other_sd + other_mean * sd) * first + sd * other_sd * second

    x, y = (mean_x, sd_x), (mean_y, sd_y)
    return moment(*x, *x) - 2 * moment(*x, *y) + moment(*y, *y)


class Gamble:
    """A coupling that tries to make X = Y, for normal vectors whose means differ by `shifts`.

    Their coordinates are independent, with the standard deviations `sigma` on both sides.
    """

    def __init__(self, shifts: Sequence[object], sigma: Sequence[object] | None = None) -> None:
        self.shifts = tuple(exact(shift, "a shift") for shift in shifts)
        self.sigma = tuple(positive(sd, "sigma") for sd in ([1] * len(shifts) if sigma is None else sigma))
        if len(self.shifts) != len(self.sigma):
            raise InputError(f"there are {len(self.shifts)} shifts, but {len(self.sigma)} deviations")
        units = zip(self.shifts, self.sigma, strict=True)
        self._moved = [(abs(x) / sd, sd) for x, sd in units if decided_sign(x)]

    def failure(self, *, digits: int = 9) -> Enclosure:
        """Pr(X ≠ Y)."""
        return refine(lambda: self._moments()[0], digits) if self._moved else Enclosure.point(0)

    def mean_square_given_failure(self, *, digits: int = 9) -> Enclosure:
        """E[‖X − Y‖² | X ≠ Y]."""
        if not self._moved:
            raise UndefinedError("the means agree, so the coupling never fails")

        def compute() -> arb:
            failure, mean_square = self._moments()
            return mean_square / failure

        return refine(compute, digits)

    def _moments(self) -> tuple[arb, arb]:
        """Pr(X ≠ Y) and E‖X − Y‖²."""
        raise NotImplementedError


class ReflectionCoupling(Gamble):
    """The paper's coupling, unit by unit: agree on the overlap of the densities, or else be mirror images."""

    def _moments(self) -> tuple[arb, arb]:
        failure, mean_square = arb(0), arb(0)
        for distance, sd in self._moved:
            # Y − X = 2U, where U > 0 has the density φ(u − half) − φ(u + half).
            half = ball(distance) / 2
            mass = (half / arb(2).sqrt()).erf()
            second = (1 + half * half) * mass + 2 * half * tail_moments(half, 2)[1]
            failure += (1 - failure) * mass
            mean_square += 4 * ball(sd * sd) * second
        return failure, mean_square


class LayeredCoupling(Gamble):
    """Share the whitened noise across the shift, and couple the layers of the density along it.

    N(0, 1) is uniform on [−R, R], with R ~ χ₃. With D the whitened length of the shift, the uncovered end
    of a layer goes to the far end in one hop of H = 2R if R ≤ split, or else in two hops of H = R. Where that
    is less than D, the whole layer moves by H = D. Then Pr(X ≠ Y) = D·E[1/H] and E[hop²] = D·E[H].
    """

    def __init__(
        self, shifts: Sequence[object], sigma: Sequence[object] | None = None, *, split: object = None
    ) -> None:
        super().__init__(shifts, sigma)
        self._length = sqrt(total(distance * distance for distance, _ in self._moved))
        if split is None:
            # Short hops fail more often. These keep Pr(X ≠ Y) below ¼ for every D ≤ ½.
            split = 0 if self._length <= Fraction(31, 100) else Fraction(5, 3)
        self.split = exact(split, "split")
        if sign(self.split) == -1:
            raise InputError(f"split must be 0 or more, not {text(self.split)[:40]}")

    def _moments(self) -> tuple[arb, arb]:
        length, split = ball(self._length), ball(self.split)
        edges = [arb(0), split.min(length / 2), split, split.max(length)]
        tails = [tail_moments(edge, 4) for edge in edges] + [[arb(0)] * 4]
        # R has the density 2r²φ(r). On the four stretches H is D, 2R, D and R.
        parts = [[2 * (x - y) for x, y in zip(*tails[k : k + 2], strict=True)] for k in range(4)]
        whole = parts[0][2] + parts[2][2]
        failure = whole + length * (parts[1][1] / 2 + parts[3][1])
        hops = length * (length * whole + 2 * parts[1][3] + parts[3][3])
        return failure, hops * ball_sum(ball(shift * shift) for shift in self.shifts) / (length * length)
