"""The couplings of normal laws in Lemmas 10, 12 and 20, with their moments in closed form.

D is the distance between two means, in standard deviations.

**The layered coupling, for Lemma 12(c).** The paper's coupling needs 8‖σ‖² in M where 4‖σ‖² is printed, by
the repair of Lemma 20(b). Another coupling meets the printed M.

Let gᵢ be the length of row i of W/σ, and wᵢ = gᵢ/Σg. Write the whitened difference of the means as Du, with
|u| = 1. When d_h ≤ ε₀, Cauchy-Schwarz gives D|uᵢ| ≤ wᵢ/2, and so D ≤ ½. In these terms

    M = Σᵢ σᵢ²·(4 + √(2/π)·wᵢ + wᵢ²/4).

Share the noise orthogonal to u. Along u, a standard normal is uniform on [−R, R], where R has the χ law with
3 degrees of freedom. Share R too. It remains to carry [−R, R] to [−R + D, R + D].

- If R ≤ r₀, move the first stretch of length D to the far end, by one hop of H = 2R.
- If R > r₀, move it to [0, D], and [0, D] to the far end: two hops of H = R.
- If that H is less than D, move everything by H = D instead.

In each case a fraction D/H moves, by H. So Pr(X ≠ Y) = D·E[1/H], and E[d_v | X ≠ Y] = k·Σσᵢ²uᵢ² with
k = E[H]/E[1/H]. As D grows, E[1/H] falls and k rises, so the ends of each range decide:

- For D up to 0.31, take r₀ = 0. Then Pr(X ≠ Y) ≤ √(2/π)·D < ¼, and k ≤ 2.033.
- For D from 0.31 to ½, take r₀ = 5/3. Then Pr(X ≠ Y) ≤ 0.49842·D < ¼, and k ≤ 4.5347.

In the first range k < 4. In the second, wᵢ ≥ 0.62|uᵢ| and |uᵢ| ≤ 1, so the bracket in M is at least 4.59uᵢ².
Either way k·Σσᵢ²uᵢ² ≤ M.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise
from math import factorial, prod
from typing import Any

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, refine
from exactmix.certified.exact import Real, ball, decided_sign, enclose, sign, sqrt, text, total
from exactmix.certified.exact import power as raised
from exactmix.certified.parse import exact, positive, whole
from exactmix.certified.precision import BallPrecision, ball_precisions, bits_for, escalate
from exactmix.errors import InputError, UndecidedError, UndefinedError
from exactmix.models.gaussian import GaussianRBM
from exactmix.samplers.continuous.normal import ball_sum, tail_moments


def shared_mean_square(x: tuple[Real, Real], y: tuple[Real, Real]) -> Real:
    """Return E(X − Y)² for two normal laws (mean, deviation) that share their noise, as in Lemma 20(a)."""

    def moment(first: tuple[Real, Real], second: tuple[Real, Real]) -> Real:
        return first[0] * second[0] + first[1] * second[1]

    return moment(x, x) - 2 * moment(x, y) + moment(y, y)


def rectified_mean_square(mean_x: arb, sd_x: arb, mean_y: arb, sd_y: arb) -> arb:
    """Return E(X − Y)² for X = max(0, mean_x + sd_x·Z) and Y = max(0, mean_y + sd_y·Z).

    It is E X² − 2 E XY + E Y². Each product is a quadratic in Z, integrated where both factors are positive.
    """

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
    """The paper's coupling. Each unit agrees on the overlap of its two densities, and
    otherwise is reflected.
    """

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
    """A coupling that shares the noise orthogonal to the shift, and slices the density along it into layers.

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


# The interleaved coupling of Lemma 10, for a 1 × 1 Gaussian-Gaussian RBM with the paper's constants.
#
# D = |X(v) − Y(v)|/σ is a Markov chain. With q = w², common noise takes D to qD. If qD ≤ ½, the step instead
# gambles with the reflection coupling: for μ = qD/2, D becomes 0, or 2u with the density
# φ(u − μ) − φ(u + μ) = 2φ(u)·exp(−μ²/2)·sinh(uμ). The series of sinh separates u from μ, so a gamble is
# summed up by a few moments of μ, and the next gamble's moments are linear in them.

# The series of sinh gets one term for this many bits of precision.
_BITS_PER_TERM = 16


class InterleavedCoupling:
    """Two coupled copies of the sampler, whose visible units start `gap` apart.

    A result below `negligible` may have fewer digits than asked, as tiny probabilities are slow to refine.

    The gap D = |X(v) − Y(v)|/σ is a Markov chain. Common noise takes it to w²D. If w²D ≤ ½, the step is
    instead a gamble: it tries to meet by the reflection coupling, with μ = w²D/2 ≤ ¼. The gap then becomes 0,
    or else 2u, where u > 0 has the density

        φ(u − μ) − φ(u + μ) = 2φ(u)·e^(−μ²/2)·Σₖ (uμ)^(2k+1)/(2k + 1)!.

    Each term is a function of u times one of μ. So with N terms, a gamble is summed up by the N moments
    E[e^(−μ²/2)·μ^(2k+1)]. The next gamble comes j steps later for u in a known interval, and its moments are
    linear in these, with truncated normal moments as coefficients. That is a convolution, and costs t² in
    all.

    Every term is positive, so the cut series is a lower bound. For the upper bound:

    - Term k has mass at most √(2/π)·μ^(2k+1)/(2k + 1)!!. So a gamble loses less than μ·16⁻ᴺ/(2N + 1)!!.
    - A gamble fails with probability at most √(2/π)·μ, and the next has μ ≤ ¼. So E μ falls fivefold from one
      gamble to the next, and sums to less than twice the first.
    - Under term k, E D² = 8k + 8, so it is below 8N + 9 on the lost mass. Common noise only shrinks it. Each
      later gamble adds at most (1/5)·8.25, and they are fivefold rarer each time. So it stays below 10N + 12.
    """

    def __init__(self, model: GaussianRBM, gap: object, *, negligible: Fraction = Fraction(0)) -> None:
        if not isinstance(model, GaussianRBM) or model.W.shape != (1, 1) or model.threshold is not None:
            raise InputError(
                "the interleaved coupling is computed for a 1 × 1 GaussianRBM without a threshold"
            )
        self._negligible = negligible
        self._shrink: Real = model.W[0, 0] ** 2
        self._sigma: Real = model.sigma[0]
        self._start: Real = abs(exact(gap, "gap")) / self._sigma
        if sign(self._shrink) != 1 or sign(1 - self._shrink) != 1:
            raise InputError("the interleaved coupling needs a weight with 0 < |w| < 1")

    def failure(self, t: object, *, beyond: object = 0, digits: int = 9) -> Enclosure:
        """Return Pr(|X(v) − Y(v)| > beyond) after t steps. By default, that is Pr(the
        copies have not met).
        """
        return self._expectation(whole(t, "t"), 0, abs(exact(beyond, "beyond")), digits)

    def mean_square(self, t: object, *, digits: int = 9) -> Enclosure:
        """E (X(v) − Y(v))² after t steps."""
        return self._expectation(whole(t, "t"), 2, Fraction(0), digits)

    def waiting(self, t: object, *, digits: int = 9) -> Enclosure:
        """The probability that after t steps the copies have neither met nor gambled twice."""
        return self._expectation(whole(t, "t"), 0, Fraction(0), digits, regamble=False)

    def first_gamble(self) -> int:
        """Return the step of the first gamble. Until then the gap is not random."""
        if self._start * self._shrink <= Fraction(1, 2):
            return 1
        estimate = refine(lambda: (2 * ball(self._start)).log() / -ball(self._shrink).log(), 30)
        step = max(int(estimate.lo), 1)
        while self._shrunk(step) > Fraction(1, 2):
            step += 1
        return step

    def _shrunk(self, steps: int) -> Real:
        """Return D after this many steps of common noise. A large power is kept symbolic."""
        return self._start * raised(self._shrink, steps)

    def _expectation(
        self, t: int, power: int, beyond: Real, digits: int, *, regamble: bool = True
    ) -> Enclosure:
        """E[gapᵖᵒʷᵉʳ; gap > beyond] after t steps."""
        first, bits = self.first_gamble(), bits_for(digits)
        if t < first or self._start == 0:
            gap = self._sigma * self._shrunk(t)
            return enclose(gap**power if gap > beyond else 0, digits)

        def compute(precision: BallPrecision) -> Enclosure:
            terms = precision.bits // _BITS_PER_TERM
            steps = budget.capped(t - first + 1)
            seconds = steps**2 * (3e-6 + 3e-10 * terms**2 * precision.bits)
            seconds += steps * terms**2 * (2e-6 + 2e-9 * precision.bits)
            budget.require(f"the interleaved coupling after {budget.count_text(t)} steps", seconds=seconds)
            half = ball(self._shrunk(first)) / 2
            total = self._after_gamble(half, t - first, power, ball(beyond / self._sigma), terms, regamble)
            return Enclosure.from_ball(total * ball(self._sigma**power))

        found = escalate(
            compute, ball_precisions(bits), lambda x: x.has_digits(digits) or x.hi < self._negligible
        )
        return Enclosure(max(found.lo, Fraction(0)), found.hi).marked(digits)

    def _after_gamble(
        self, half: arb, steps: int, power: int, beyond: arb, terms: int, regamble: bool
    ) -> arb:
        """Return E[Dᵖᵒʷᵉʳ; D > beyond], `steps` steps after a gamble with μ = `half`."""
        shrink = ball(self._shrink)
        odd = range(1, 2 * terms, 2)
        series = [arb(2) / factorial(k) for k in odd]
        # After a lost gamble, the next is more than j steps away iff u > edges[j].
        edges = [arb(0)] + [1 / (4 * shrink**j) for j in range(1, steps + 1)]
        kernels = []
        for j in range(1, steps + 1 if regamble else 0):
            factor = shrink**j
            inner, outer = (
                tail_moments(edge, 4 * terms, 1 + factor * factor) for edge in edges[j - 1 : j + 1]
            )
            band = [x - y for x, y in zip(inner, outer, strict=True)]
            scales = [(k, factor**k) for k in odd]
            kernels.append(
                arb_mat(
                    [
                        [c * scale * band[i + k] for k, scale in scales]
                        for i, c in zip(odd, series, strict=True)
                    ]
                )
            )
        # gambles[s][k] = E[exp(−μ²/2)·μ²ᵏ⁺¹; there is a gamble s steps after the first].
        gambles = [arb_mat([[(-half * half / 2).exp() * half**k for k in odd]])]
        for s in range(1, len(kernels) + 1):
            gambles.append(sum((gambles[i] * kernels[s - i - 1] for i in range(s)), arb_mat(1, terms)))
        total = arb(0)
        for s, moments in enumerate(gambles):
            factor = 2 * shrink ** (steps - s)
            tails = tail_moments(edges[steps - s].max(beyond / factor), 2 * terms + power)
            parts = zip(moments.entries(), series, odd, strict=True)
            total += factor**power * ball_sum(moment * c * tails[k + power] for moment, c, k in parts)
        # A gamble at μ ≤ ¼ loses less than μ·16⁻ᴺ/(2N+1)!! to the cut series, and the gambles' E μ sum to
        # less than 2·half. On that lost mass E D² stays below 10N + 12.
        lost = 2 * half / (16**terms * prod(range(1, 2 * terms + 2, 2))) * (10 * terms + 12 if power else 1)
        return total.union(total + lost)


# A proof that *no* coupling of N(−D/2, 1) and N(D/2, 1) both fails rarely and keeps X near Y.
#
# Let f(y) − f(x) ≤ price + (y − x)² for all x and y. Then E f(Y) − E f(X) ≤ Pr(X ≠ Y)·(price + k) for every
# coupling, where k = E[(X − Y)² | X ≠ Y]. So bounding Pr(X ≠ Y) gives a lower bound on k. A linear program in
# floats proposes f. Its price is then computed in integers, and its gain in balls.

_UNIT = 10**9
_MOST_ROUNDS = 50


@dataclass(frozen=True)
class DualCertificate:
    """The function f, which is piecewise linear, and constant beyond its first and last knot.

    The knots are 1/density apart and centred on 0, and f is height/10⁹ at each.

    It shows that no coupling meets Lemma 20(b) where D is tiny. Suppose that f(y) − f(x) ≤ λ + (y − x)² for
    all x and y. The left side is 0 where X = Y. So every coupling with Pr(X ≠ Y) ≤ D/2 has

        E[(X − Y)² | X ≠ Y] ≥ (E f(Y) − E f(X))/(D/2) − λ,

    provided that the difference of the means of f is not negative.

    A closed form shows why this exceeds the lemma's 4 as D → 0. Take f(x) = 4x + a·sin(πx). A hop of 2 + e
    gains at most 8 + 4e + aπ|e|, and costs 4 + 4e + e², so λ = 4 + (aπ/2)² serves. The quotient tends to 2·E
    f′(Z) = 8 + 2aπ·e^(−π²/2). The best a gives 4 + 4e^(−π²) = 4.000207. Only hops of length exactly 2 could
    reach 4, and a normal density is not a mixture of uniform ones of that length.

    The certificate takes a piecewise linear f, on 601 knots that are η = 1/50 apart, and flat outside them. A
    linear program proposes it. λ is then computed in integers at the knots, and η²/2 is added. That covers
    all x and y: rounding each to a neighbouring knot, independently and without bias, keeps the mean of f and
    adds two variances of at most η²/4 to the square. The expectations are sums of normal tail moments, in
    balls.

    At D = 1/10000 the bound is 4.000288, and the lemma allows 4.000160.
    """

    density: int
    heights: tuple[int, ...]

    @cached_property
    def price(self) -> Fraction:
        """The least price that satisfies the inequality at the knots, plus a margin for the points between.

        Round x and y to neighbouring knots at random, independently and without bias. That keeps the mean
        of f, and adds two variances of at most 1/(4·density²) each to the square. Outside the knots,
        moving x and y in keeps f and shortens the hop.
        """
        heights = np.array(self.heights, dtype=object) * self.density**2
        worst = max(
            int((heights - height - (np.arange(len(heights), dtype=object) - knot) ** 2 * _UNIT).max())
            for knot, height in enumerate(heights)
        )
        return Fraction(worst, _UNIT * self.density**2) + Fraction(1, 2 * self.density**2)

    def least_mean_square(self, distance: arb, failure: arb) -> arb:
        """A lower bound on E[(X − Y)² | X ≠ Y], for means `distance` apart and Pr(X ≠ Y) ≤ failure."""

        def ramp_gain(knot: int) -> arb:
            """E max(Y − x, 0) − E max(X − x, 0), at the knot x."""
            x = arb(2 * knot + 1 - len(self.heights)) / (2 * self.density)
            (far_mass, far), (near_mass, near) = (
                tail_moments(x + side * distance / 2, 2) for side in (1, -1)
            )
            return near - (x - distance / 2) * near_mass - far + (x + distance / 2) * far_mass

        slopes = [0, *(after - before for before, after in pairwise(self.heights)), 0]
        bends = [after - before for before, after in pairwise(slopes)]
        gain = ball_sum(bend * ramp_gain(knot) for knot, bend in enumerate(bends) if bend)
        return gain.max(arb(0)) * self.density / _UNIT / failure - ball(self.price)


@cache
def find_certificate(density: int = 50, reach: int = 6) -> DualCertificate:
    """Find the best f on [−reach, reach] as D → 0, given Pr(X ≠ Y) ≤ D/2. Its bound holds for every D.

    Of the constraints on all pairs of knots only those with hops near 2 bind, so the search starts from a
    few lengths and adds each knot's most violated pair until there is none.
    """
    from scipy import optimize, sparse, special

    knots = np.arange(-reach * density, reach * density + 1) / density
    count = len(knots)
    # As D → 0 the gain per unit of failure is 2·E f′(Z).
    cells = 2 * density * np.diff(special.ndtr(knots))
    cost = np.append(np.diff(cells, prepend=0, append=0), 1)
    squares = np.subtract.outer(knots, knots) ** 2
    rising = sparse.eye_array(count - 1, count + 1) - sparse.eye_array(count - 1, count + 1, k=1)
    active: NDArray[np.bool_] = np.zeros((count, count), dtype=bool)
    for hop in (2 * density - 1, 2 * density, 2 * density + 1):
        active |= np.eye(count, k=hop, dtype=bool)
    for _ in range(_MOST_ROUNDS):
        starts, ends = np.nonzero(active)
        columns = np.stack([ends, starts, np.full_like(ends, count)], axis=1).ravel()
        rows = sparse.coo_array(
            (np.tile([1.0, -1.0, -1.0], len(ends)), (np.arange(len(ends)).repeat(3), columns))
        )
        constraints: Any = sparse.vstack([rows, rising])  # SciPy's stubs allow only dense ones.
        solution = optimize.linprog(
            cost * 1e4,  # The weights of the outer knots would otherwise fall below the solver's tolerance.
            A_ub=constraints,
            b_ub=np.append(squares[active], np.zeros(count - 1)),
            bounds=[(0, 0), *[(0, 10 * reach)] * count],
        )
        if solution.x is None:
            raise UndecidedError(f"the search for a certificate failed: {solution.message}")
        f, price = solution.x[:-1], solution.x[-1]
        excess = np.where(active, 0, f[None, :] - f[:, None] - squares - price)
        if excess.max() < 1e-9:
            break
        active |= (excess >= 1e-9) & ((excess == excess.max(0)) | (excess == excess.max(1, keepdims=True)))
    return DualCertificate(density, tuple(round(value * _UNIT) for value in f))
