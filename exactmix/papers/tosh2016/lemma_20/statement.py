"""Both parts of Lemma 20 as printed, the repair of (b), and its sharper forms."""

from fractions import Fraction

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, ball, enclose
from exactmix.claims.claim import Case, Claim, Repair, Source
from exactmix.claims.expressions import Expr, Quantity
from exactmix.claims.instances import endless
from exactmix.claims.parameters import Parameter
from exactmix.claims.subject import Subject
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.couplings import normal
from exactmix.papers.tosh2016.couplings.certificate import find_certificate
from exactmix.papers.tosh2016.lemma_20.arguments import CommonNoise, Reflection
from exactmix.papers.tosh2016.notation_gaussian import root_two_pi

# Past this distance between the means, the dual certificate is far below the printed bound.
_CERTIFICATE_RANGE = Fraction(1, 100)


def _mean_square(_: Subject, *laws: Real) -> Real:
    return normal.shared_mean_square((laws[0], laws[1]), (laws[2], laws[3]))


def _reflection_failure(subject: Subject, shift: Real, sd: Real) -> Enclosure:
    return normal.ReflectionCoupling([shift], [sd]).failure(digits=subject.digits)


def _reflection_moment(subject: Subject, shift: Real, sd: Real) -> Enclosure:
    return normal.ReflectionCoupling([shift], [sd]).mean_square_given_failure(digits=subject.digits)


def _least_moment(subject: Subject, shift: Real, sd: Real) -> Enclosure:
    """Above: the best known coupling that fails rarely enough. Below: Jensen, or the dual certificate."""
    distance = abs(shift) / sd
    hi = _reflection_moment(subject, shift, sd).hi
    layered = normal.LayeredCoupling([shift], [sd], split="5/3")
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
    deviation = Fraction(draws.pick(rng, "0.1", "0.5", "0.9", "2", "3", "25"))
    shift, centre = Fraction(repr(distance)) * deviation, int(rng.integers(-3, 4))
    return Case(mu_x=centre + draws.pick(rng, 1, -1) * shift, mu_y=centre, sd=deviation, mu=shift / 2)


@endless
def shifts(rng: draws.Rng) -> Case:
    return shifted(rng, draws.log_uniform(rng, 1e-3, 10))


@endless
def _settled_shifts(rng: draws.Rng) -> Case:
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
    Claim(
        id="lemma-20b/sharper-s6-failure",
        kind="sharper",
        of="lemma-20b",
        title="S6: the coupling fails less often",
        statement="The paper's coupling fails with probability at most D/√(2π).",
        conclude=(failure <= gap / (root_two_pi * sd),),
        beats=(gap / (2 * sd)) / (gap / (root_two_pi * sd)),
        argument=BY_INTEGRATION,
        instances=shifts,
    ),
    Claim(
        id="lemma-20b/sharper-s6",
        kind="sharper",
        of="lemma-20b",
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

CLAIMS = (LEMMA_20A, LEMMA_20B, *SHARPER)
