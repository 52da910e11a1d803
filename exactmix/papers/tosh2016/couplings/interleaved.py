"""The interleaved coupling of Lemma 10, for a 1 × 1 Gaussian-Gaussian RBM with the paper's constants.

D = |X(v) − Y(v)|/σ is a Markov chain. With q = w², common noise takes D to qD. If qD ≤ ½, the step instead
gambles with the reflection coupling: for μ = qD/2, D becomes 0, or 2u with the density
φ(u − μ) − φ(u + μ) = 2φ(u)·exp(−μ²/2)·sinh(uμ). The series of sinh separates u from μ, so a gamble is
summed up by a few moments of μ, and the next gamble's moments are linear in them.
"""

from fractions import Fraction
from math import factorial, prod

from flint import arb, arb_mat

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, refine
from exactmix.certified.exact import Real, ball, enclose, sign
from exactmix.certified.exact import power as raised
from exactmix.certified.parse import exact, whole
from exactmix.certified.precision import BallPrecision, ball_precisions, bits_for, escalate
from exactmix.errors import InputError
from exactmix.models.gaussian import GaussianRBM
from exactmix.samplers.continuous.balls import ball_sum, tail_moments

# The series keeps one term for so many bits of precision.
_BITS_PER_TERM = 16


class InterleavedCoupling:
    """Two copies of the sampler, whose visible units start `gap` apart.

    A result below `negligible` is not refined to its digits, which is slow for tiny probabilities.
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
        """Pr(|X(v) − Y(v)| > beyond) after t steps. By default, that the copies have not met."""
        return self._expectation(whole(t, "t"), 0, abs(exact(beyond, "beyond")), digits)

    def mean_square(self, t: object, *, digits: int = 9) -> Enclosure:
        """E (X(v) − Y(v))² after t steps."""
        return self._expectation(whole(t, "t"), 2, Fraction(0), digits)

    def waiting(self, t: object, *, digits: int = 9) -> Enclosure:
        """The probability that after t steps the copies have neither met nor gambled twice."""
        return self._expectation(whole(t, "t"), 0, Fraction(0), digits, regamble=False)

    def first_gamble(self) -> int:
        """The step at which the first gamble is made. Until then nothing is random in the gap."""
        if self._start * self._shrink <= Fraction(1, 2):
            return 1
        estimate = refine(lambda: (2 * ball(self._start)).log() / -ball(self._shrink).log(), 30)
        step = max(int(estimate.lo), 1)
        while self._shrunk(step) > Fraction(1, 2):
            step += 1
        return step

    def _shrunk(self, steps: int) -> Real:
        """D after so many steps of common noise. A long power is not multiplied out."""
        return self._start * raised(self._shrink, steps)

    def _expectation(
        self, t: int, power: int, beyond: Real, digits: int, *, regamble: bool = True
    ) -> Enclosure:
        """E[gapᵖᵒʷᵉʳ; gap > beyond] after t steps."""
        first, bits = self.first_gamble(), bits_for(digits)
        if t < first or self._start == 0:
            gap = self._sigma * self._shrunk(t)
            return enclose(gap**power if gap > beyond else 0, digits)

        def compute(rung: BallPrecision) -> Enclosure:
            terms = rung.bits // _BITS_PER_TERM
            steps = budget.capped(t - first + 1)
            seconds = steps**2 * (3e-6 + 3e-10 * terms**2 * rung.bits)
            seconds += steps * terms**2 * (2e-6 + 2e-9 * rung.bits)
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
        """E[Dᵖᵒʷᵉʳ; D > beyond], so many steps after a gamble with μ = half."""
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
