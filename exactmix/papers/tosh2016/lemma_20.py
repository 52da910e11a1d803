"""Lemma 20: two couplings of normal laws on the line.

**S6.** Put D = |μ_X − μ_Y|/σ. In Lemma 20(b), the paper's coupling has

    Pr(X ≠ Y) ≤ D/√(2π)     and     E[(X − Y)² | X ≠ Y] ≤ 8σ² + (μ_X − μ_Y)².

Put ε = D/2. The probability is p = erf(ε/√2), the integral of the standard normal density φ over [−ε, ε], so
2εφ(ε) ≤ p ≤ 2εφ(0). The upper bound is the first claim. The conditional moment is 4σ²(1 + ε² + 2εφ(ε)/p), and
the lower bound gives the second. This implies the repair of Lemma 20(b), with "2 +" for "1 +".
"""

from dataclasses import KW_ONLY, dataclass
from fractions import Fraction

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, ball, enclose
from exactmix.claims.claim import Case, Claim, Proof, Repair, Source
from exactmix.claims.expressions import Expr, Min, Named, Parameter, Phi, Quantity, erf, exp, pi, sqrt
from exactmix.claims.instances import endless
from exactmix.claims.subject import Subject
from exactmix.models import draws
from exactmix.papers.tosh2016.common import sharper
from exactmix.papers.tosh2016.couplings import (
    LayeredCoupling,
    ReflectionCoupling,
    find_certificate,
    shared_mean_square,
)
from exactmix.papers.tosh2016.gaussian import root_two_over_pi, root_two_pi
from exactmix.proofs.arguments import CommonNoise, Signs


@dataclass(frozen=True)
class Reflection:
    """A machine proof about the reflection coupling of two normal laws, by integrating it symbolically.

    The laws have the deviation `sd`, and means `shift` apart. `failure` and `moment` are the claim's
    quantities Pr(X ≠ Y) and E[(X − Y)²

    X ≠ Y].
    """

    shift: Expr
    sd: Expr
    _: KW_ONLY
    failure: Expr | None = None
    moment: Expr | None = None
    name: str = "Integrate the paper's coupling in closed form, then compare by a sign argument in the shift."

    def prove(self, claim: Claim) -> tuple[str, ...]:
        from exactmix.proofs.translation import Translation, reflection_moments

        translation = Translation()
        failure, moment = reflection_moments(translation.of(self.shift), translation.of(self.sd))
        if self.failure is not None:
            translation.meanings[self.failure] = failure
        if self.moment is not None:
            translation.meanings[self.moment] = moment
            translation.conditions[self.moment] = self.shift.differs(0)
        return ("the moments of a truncated normal law", *translation.prove(claim))


# Past this distance between the means, the dual certificate is far below the printed bound.
_CERTIFICATE_RANGE = Fraction(1, 100)


def _mean_square(_: Subject, *laws: Real) -> Real:
    return shared_mean_square((laws[0], laws[1]), (laws[2], laws[3]))


def _reflection_failure(subject: Subject, shift: Real, sd: Real) -> Enclosure:
    return ReflectionCoupling([shift], [sd]).failure(digits=subject.digits)


def _reflection_moment(subject: Subject, shift: Real, sd: Real) -> Enclosure:
    return ReflectionCoupling([shift], [sd]).mean_square_given_failure(digits=subject.digits)


def _least_moment(subject: Subject, shift: Real, sd: Real) -> Enclosure:
    """Bracket the least E[(X − Y)²

    X ≠ Y] over all couplings that fail as rarely as the lemma asks.

    The upper end is the best such coupling that we know. The lower end comes from Jensen's inequality or, for
    close means, from the dual certificate.
    """
    distance = abs(shift) / sd
    hi = _reflection_moment(subject, shift, sd).hi
    layered = LayeredCoupling([shift], [sd], split="5/3")
    if layered.failure().hi <= distance / 2:
        hi = min(hi, layered.mean_square_given_failure(digits=subject.digits).hi)
    lo = enclose(shift * shift).lo
    if distance < _CERTIFICATE_RANGE:
        proved = find_certificate().least_mean_square(ball(distance), ball(distance) / 2) * ball(sd * sd)
        lo = max(lo, Enclosure.from_ball(proved).lo)
    return Enclosure(lo, hi)


mean_x = Parameter("mu_x", r"\mu_X", meaning="the mean of X")
mean_y = Parameter("mu_y", r"\mu_Y", default=0, meaning="the mean of Y")
sd, sd_x, sd_y = (
    Parameter(name, latex, above=0, default=1, search=(0.1, 10), meaning=f"the standard deviation of {whose}")
    for name, latex, whose in (
        ("sd", r"\sigma", "both"),
        ("sd_x", r"\sigma_X", "X"),
        ("sd_y", r"\sigma_Y", "Y"),
    )
)
shift = mean_x - mean_y
gap = abs(shift)

mean_square = Quantity(
    "mean_square", "E(X - Y)^2", _mean_square, args=(mean_x, sd_x, mean_y, sd_y), meaning="with common noise"
)
failure = Quantity(
    "reflection_failure",
    r"\Pr(X \ne Y)",
    _reflection_failure,
    span=(0, 1),
    args=(shift, sd),
    meaning="under the paper's coupling",
)
moment = Quantity(
    "reflection_moment",
    r"E[(X - Y)^2 \mid X \ne Y]",
    _reflection_moment,
    args=(shift, sd),
    meaning="under the paper's coupling",
)
least_moment = Quantity(
    "least_moment",
    r"\inf E[(X - Y)^2 \mid X \ne Y]",
    _least_moment,
    args=(shift, sd),
    meaning="over all couplings with Pr(X ≠ Y) ≤ |μ_X − μ_Y|/2σ. A bracket, from a dual certificate to a "
    "coupling",
)


def moment_bound(constant: int) -> Expr:
    """Return the bound of part (b). `constant` is 1 as printed, and 2 repaired."""
    return 4 * sd**2 * (constant + gap / (root_two_pi * sd) + (gap / (2 * sd)) ** 2)


@endless
def _two_laws(rng: draws.Rng) -> Case:
    first, second = draws.short(draws.normal(rng, 2) * draws.log_uniform(rng, 0.01, 100))
    return Case(
        mu_x=first,
        mu_y=second,
        sd_x=draws.log_uniform(rng, 0.01, 100),
        sd_y=draws.log_uniform(rng, 0.01, 100),
    )


def shifted(rng: draws.Rng, distance: float) -> Case:
    """Draw two normal laws whose means are `distance` standard deviations apart."""
    deviation = Fraction(draws.pick(rng, "0.1", "0.5", "0.9", "2", "3", "25"))
    shift, centre = Fraction(repr(distance)) * deviation, int(rng.integers(-3, 4))
    return Case(mu_x=centre + draws.pick(rng, 1, -1) * shift, mu_y=centre, sd=deviation, mu=shift / 2)


@endless
def shifts(rng: draws.Rng) -> Case:
    return shifted(rng, draws.log_uniform(rng, 1e-3, 10))


@endless
def _settled_shifts(rng: draws.Rng) -> Case:
    """Draw only distances at which we can tell whether some coupling meets the printed bound."""
    low, high = (1e-6, 1.5e-4) if rng.random() < 0.05 else (0.3, 20)
    return shifted(rng, draws.log_uniform(rng, low, high))


LEMMA_20A = Claim(
    id="lemma-20a",
    title="Two normal laws with common noise",
    source=Source("Lemma 20(a)", 4, "supplement"),
    statement="Two normal laws have a coupling whose mean square gap is that of their means plus that of "
    "their deviations.",
    conclude=(mean_square.equals(shift**2 + (sd_x - sd_y) ** 2),),
    instances=_two_laws,
    argument=CommonNoise(mean_square, mean_x, sd_x, mean_y, sd_y),
)

BY_INTEGRATION = Reflection(shift, sd, failure=failure, moment=moment)
rarely_fails = failure <= gap / (2 * sd)

LEMMA_20B = Claim(
    id="lemma-20b",
    title="Two normal laws that usually meet",
    source=Source("Lemma 20(b)", 4, "supplement"),
    statement="Two normal laws with one deviation have a coupling that rarely fails, and whose mean square "
    "gap is bounded when it does.",
    note="The witness shows that no coupling exists, by a dual certificate that a linear program finds and "
    "exact arithmetic verifies. That the paper's own coupling fails is a separate entry, the last step. "
    "With D = |μ_X − μ_Y|/σ, the layered coupling meets the bound from D = 0.3 on. Between there and D = "
    "0.00018 neither is known, and no instance is drawn.",
    uses=("lemma-20b/step-5", "lemma-20b/step-6", "lemma-20b/paper-coupling"),
    conclude=(least_moment <= moment_bound(1),),
    instances=_settled_shifts,
    counterexamples=(Case(mu_x="1/10000", mu_y=0, sd=1),),
    severity="formula",
    repairs=(
        Repair(
            "Put 2 for the 1 in the bracket, as the proof's own last line has. The paper's coupling then "
            "works.",
            conclude=(rarely_fails, moment <= moment_bound(2)),
            instances=shifts,
            argument=BY_INTEGRATION,
        ),
    ),
)

SHARPER = (
    sharper(
        "lemma-20b/sharper-s6-failure",
        title="S6: the coupling fails less often",
        statement="The paper's coupling fails with probability at most D/√(2π).",
        conclude=(failure <= gap / (root_two_pi * sd),),
        beats=(gap / (2 * sd)) / (gap / (root_two_pi * sd)),
        argument=BY_INTEGRATION,
        instances=shifts,
    ),
    sharper(
        "lemma-20b/sharper-s6",
        title="S6: no cross term in the moment",
        statement="When the paper's coupling fails, its mean square gap is at most 8σ² plus that of the "
        "means.",
        note="The factor is against the bound that the paper's proof ends with, as the printed one is false.",
        conclude=(moment <= 8 * sd**2 + shift**2,),
        beats=moment_bound(2) / (8 * sd**2 + shift**2),
        argument=BY_INTEGRATION,
        instances=shifts,
    ),
)

# The proof of part (b).

mu = Parameter("mu", r"\mu", above=0, search=(0.01, 5), meaning="half the distance between the means")
# The proof centres the means at ∓μ.
_e = Named("e", r"\epsilon", mu / sd)
_erf = erf(_e / sqrt(2))
_mass = Named("Z_U", "Z_U", _erf)
_failure, _moment = failure(2 * mu, sd), moment(2 * mu, sd)
_centred = Reflection(2 * mu, sd, failure=_failure, moment=_moment)
_bell = exp(-(mu**2) / (2 * sd**2))


def _truncated_square(name: str, mean: Expr) -> Expr:
    """E[U²] for N(mean, σ²) given that it is positive."""
    body = mean**2 + sd**2 + mean * sd * _bell / (root_two_pi * Phi(mean / sd))
    return Named(f"square_{name}", f"E[U_{name}^2]", body)


def _density(point: Expr, mean: Expr) -> Expr:
    return exp(-((point - mean) ** 2) / (2 * sd**2)) / (root_two_pi * sd)


@endless
def _points(rng: draws.Rng) -> Case:
    return Case(**{name: draws.log_uniform(rng, 0.3, 3) for name in ("u", "mu", "sd")})


def _first_line(scale: Expr) -> Expr:
    """Return the proof's closed form of the moment. `scale` is μ as printed, and μσ repaired."""
    return 4 / _mass * ((mu**2 + sd**2) * _mass + 2 * scale / root_two_pi * _bell)


_u = Parameter("u", "u", least=0, search=(0, 5), meaning="a point on the line")
_excess = Named("excess", "Z_U f_U(u)", _density(_u, mu) - _density(_u, -mu))
_second_line = 4 * sd**2 * (1 + _e**2 + 2 * _e / (root_two_pi * _erf))
_third_line = 4 * sd**2 * (1 + _e**2 + root_two_over_pi * (_e + sqrt(pi) / sqrt(2)))
_SIGN = "A sign argument in one variable, with an interval cover and its tails."
# Enclosures cannot confirm an identity in erf, so only its proof settles it, and a few instances suffice.
_TIES = 5

PROOF = Proof("lemma-20b", Source("Proof of Lemma 20(b)", 5, "supplement"), instances=shifts, count=50)

LINES = (
    PROOF.line(
        "marginals",
        page=4,
        title="The coupling has the right marginals",
        statement="Right of 0, the overlap and the excess add up to the density of Y. The excess of X is its "
        "mirror image.",
        conclude=(
            (Min(_density(_u, -mu), _density(_u, mu)) + _excess).equals(_density(_u, mu)),
            (_density(-_u, -mu) - _density(-_u, mu)).equals(_excess),
        ),
        instances=_points,
    ),
    PROOF.line(
        "step-1",
        page=4,
        title="The normalising masses",
        statement="The mass of the overlap of the two densities, and of each excess.",
        conclude=(
            (1 - _failure).equals(2 * (1 - Phi(_e))),
            (2 * (1 - Phi(_e))).equals(1 - _erf),
            (Phi(_e) - Phi(-_e)).equals(_erf),
        ),
        argument=_centred,
        count=_TIES,
    ),
    PROOF.line(
        "step-2",
        title="The chance of failure",
        statement="The coupling fails with the mass of an excess.",
        conclude=(failure.equals(erf(gap / (2 * sd * sqrt(2)))),),
        argument=BY_INTEGRATION,
        count=_TIES,
    ),
    PROOF.line(
        "step-3",
        title="The bound on failure",
        statement="That mass is at most ε.",
        conclude=(_erf <= _e,),
        argument=Signs(_SIGN),
    ),
    PROOF.line(
        "step-4",
        title="Two truncated normal laws",
        statement="The moment is a difference of the moments of two truncated normal laws.",
        conclude=(
            _moment.equals(
                4
                / _mass
                * ((1 - Phi(-_e)) * _truncated_square("Y", mu) - (1 - Phi(_e)) * _truncated_square("X", -mu))
            ),
        ),
        argument=_centred,
        count=_TIES,
    ),
    PROOF.line(
        "step-5",
        title="A missing σ",
        statement="The closed form of the moment lacks a factor σ in its last term.",
        conclude=(_moment.equals(_first_line(mu)),),
        counterexamples=(Case(mu=1, sd=2),),
        repairs=(
            Repair(
                "Put 2μσ for 2μ.",
                conclude=(_moment.equals(_first_line(mu * sd)),),
                count=_TIES,
                argument=_centred,
            ),
        ),
    ),
    PROOF.line(
        "step-6",
        title="A dropped exponential",
        statement="The next line drops the factor exp(−ε²/2), so it is no equality.",
        conclude=(_first_line(mu).equals(_second_line),),
        counterexamples=(Case(mu="1/2", sd=1),),
        repairs=(
            Repair(
                "It holds as an upper bound on the moment.",
                conclude=(_moment <= _second_line,),
                argument=_centred,
            ),
        ),
    ),
    PROOF.line(
        "step-7",
        title="The quoted inequality",
        statement="The scalar inequality that the proof quotes.",
        conclude=(mu / erf(mu / sqrt(2)) <= mu + sqrt(pi / 2),),
        argument=Signs(_SIGN),
    ),
    PROOF.line(
        "step-8",
        title="The last term",
        statement="It bounds the last term.",
        conclude=(_second_line <= _third_line,),
        argument=Signs(_SIGN),
    ),
    PROOF.line(
        "step-9",
        title="The constant is 2",
        statement="The last line has the constant 2, where the statement has 1.",
        conclude=(_third_line.equals(4 * sd**2 * (2 + _e * root_two_over_pi + _e**2)),),
        argument=Signs("Multiply out."),
    ),
    PROOF.line(
        "paper-coupling",
        title="The paper's coupling misses the bound",
        statement="So the paper's own coupling would meet the printed bound. It fails for D below about "
        "1.86.",
        note="It meets the bound with 2 for the 1 in the bracket.",
        conclude=(moment <= moment_bound(1),),
        count=200,
        counterexamples=(Case(mu_x=1, mu_y=0, sd=1),),
    ),
)

CLAIMS = (LEMMA_20A, LEMMA_20B, *SHARPER, *LINES)
