"""Lemma 21: a bound on the lower tail of the normal law.

**S6.** Lemma 21 holds with half its right side. For x ≤ 0, Φ(x) = (1 − erf(|x|/√2))/2. The paper's inequality
erf(y)² ≥ 1 − exp(−y²) then gives Φ(x) ≤ (1 − √(1 − exp(−x²/2)))/2.

This mends the last step of Theorem 16. A unit escapes with probability at most (1 − √(1 − u))/2 ≤ u/2, where
u = 1/(4T·max(n, m)). The n + m units together stay below 1/(4T).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from flint import acb, arb

from exactmix.certified.exact import Real, ball
from exactmix.claims.claim import Case, Claim, Proof, Source
from exactmix.claims.expressions import Expr, Parameter, Phi, Quantity, erf, exp, pi, sqrt
from exactmix.claims.subject import Subject
from exactmix.models import draws
from exactmix.papers.tosh2016.common import sharper
from exactmix.proofs.arguments import Signs


def tail_bound(point: Expr) -> Expr:
    """Return the lemma's upper bound on Φ(point)."""
    return 1 - sqrt(1 - exp(-(point**2) / 2))


def _points(rng: draws.Rng) -> Iterator[Case]:
    yield Case(x=0)
    while True:
        yield Case(x=-draws.log_uniform(rng, 1e-3, 8))


x = Parameter("x", "x", search=(-10, 0), meaning="a point on the line")
_THROUGH_ERF = (
    "Square away the root, and follow the signs of the derivatives of erf² − 1 + exp(−x²) to its limits."
)

LEMMA_21 = Claim(
    id="lemma-21",
    title="The lower tail of the normal law",
    source=Source("Lemma 21", 8, "supplement"),
    statement="Below its mean, the standard normal distribution function has a closed-form upper bound.",
    assume=(x <= 0,),
    conclude=(Phi(x) <= tail_bound(x),),
    instances=_points,
    argument=Signs(_THROUGH_ERF),
)

# The proof.


def _integral(integrand: Callable[[acb], acb], end: Real) -> arb:
    """Return the integral of an entire function from 0 to `end`, by rigorous quadrature."""
    return acb.integral(lambda point, _: integrand(point), 0, acb(ball(end))).real


def _over_square(_: Subject, side: Real) -> arb:
    edge = _integral(lambda s: (-s * s).exp(), side)
    return edge * edge


def _over_quarter_disc(_: Subject, radius: Real) -> arb:
    return arb.pi() / 2 * _integral(lambda r: r * (-r * r).exp(), radius)


_square = Quantity(
    "over_square",
    r"\int_0^x \int_0^x e^{-(s^2 + t^2)} \, ds \, dt",
    _over_square,
    args=(x,),
    meaning="the integral over a square",
)
_disc = Quantity(
    "over_quarter_disc",
    r"\int_0^{\pi/2} \int_0^x r e^{-r^2} \, dr \, d\theta",
    _over_quarter_disc,
    args=(x,),
    meaning="the integral over the quarter disc inside it",
)


@dataclass(frozen=True)
class _Integrated:
    """A machine proof that replaces the two double integrals by their closed forms."""

    name: str = "Integrate both sides symbolically, and compare the closed forms."

    def prove(self, claim: Claim) -> tuple[str, ...]:
        import sympy as sp

        from exactmix.proofs.translation import Translation

        translation = Translation()
        span = (s := sp.Dummy("s"), 0, translation.of(x))
        translation.meanings[_square] = sp.integrate(sp.exp(-(s**2)), span) ** 2
        translation.meanings[_disc] = sp.pi / 2 * sp.integrate(s * sp.exp(-(s**2)), span)
        return ("symbolic integration", *translation.prove(claim))


# Enclosures cannot confirm an identity in erf, so only its proof settles it, and a few instances suffice.
PROOF = Proof("lemma-21", Source("Proof of Lemma 21", 8, "supplement"), instances=_points, count=5)

LINES = (
    PROOF.line(
        "step-1",
        title="Φ through erf",
        statement="The distribution function, through the error function.",
        conclude=(Phi(x).equals((1 + erf(x / sqrt(2))) / 2),),
        argument=Signs("This is how Φ is defined for the prover."),
    ),
    PROOF.line(
        "step-2",
        title="The reduced inequality",
        statement="The inequality to which the lemma is reduced.",
        conclude=(erf(x) ** 2 >= 1 - exp(-(x**2)),),
        argument=Signs("Follow the signs of the derivatives to the limits."),
        count=50,
    ),
    PROOF.line(
        "step-3",
        title="The square",
        statement="The squared error function is an integral over a square.",
        conclude=((erf(x) ** 2).equals(4 / pi * _square),),
        argument=_Integrated(),
    ),
    PROOF.line(
        "step-4",
        title="The quarter disc",
        statement="The square contains a quarter disc.",
        conclude=(4 / pi * _square >= 4 / pi * _disc,),
        argument=_Integrated(),
        count=50,
    ),
    PROOF.line(
        "step-5",
        title="Polar coordinates",
        statement="The integral over the quarter disc, in closed form.",
        conclude=(
            _disc.equals(pi / 2 * ((1 - exp(-(x**2))) / 2)),
            (4 / pi * (pi / 2) * ((1 - exp(-(x**2))) / 2)).equals(1 - exp(-(x**2))),
        ),
        argument=_Integrated(),
    ),
)

SHARPER = (
    sharper(
        "lemma-21/sharper-s6",
        title="S6: half the bound is enough",
        statement="The paper's own proof gives Lemma 21 with half its right side.",
        assume=(x <= 0,),
        conclude=(Phi(x) <= tail_bound(x) / 2,),
        beats=tail_bound(x) / (tail_bound(x) / 2),
        argument=Signs(_THROUGH_ERF),
        instances=_points,
    ),
)

CLAIMS = (LEMMA_21, *LINES, *SHARPER)
