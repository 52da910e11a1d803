"""The proof of Theorem 11, and the remarks that lead up to it."""

import numpy as np

from exactmix.claims.claim import Case, Instances, Source
from exactmix.claims.expressions import Named
from exactmix.claims.instances import endless
from exactmix.claims.lines import Proof
from exactmix.claims.parameters import Parameter, t
from exactmix.claims.quantities import m, n
from exactmix.models.gaussian import GaussianRBM
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.lemma_10.proof import close_starts
from exactmix.papers.tosh2016.lemma_10.quantities import failure, separation
from exactmix.papers.tosh2016.lemma_10.starts import two_starts
from exactmix.papers.tosh2016.lemma_10.statement import PRINTED_TIME, QUARTER
from exactmix.papers.tosh2016.notation_gaussian import (
    ADMISSIBLE,
    M,
    apart,
    delta,
    frobenius_squared,
    penalty,
    spread,
    x,
    y,
)
from exactmix.papers.tosh2016.support import gaussian_cases

# The chances of the six ways in which X and Y can agree or not, and lie in a set A or not.
_CELLS = {
    "met": ("p", "X = Y, in A"),
    "both": ("q_{11}", "X ≠ Y, both in A"),
    "only_x": ("q_{10}", "only X in A"),
    "only_y": ("q_{01}", "only Y in A"),
    "neither": ("q_{00}", "X ≠ Y, neither in A"),
}
_met, _both, _only_x, _only_y, _neither = (
    Parameter(name, latex, least=0, search=(0, 1), meaning=f"the chance of {event}")
    for name, (latex, event) in _CELLS.items()
)
_differ = Named("differ", r"\Pr(X \ne Y)", _both + _only_x + _only_y + _neither)
_x_inside = Named("x_inside", r"\Pr(X \in A)", _met + _both + _only_x)
_y_outside = Named("y_outside", r"\Pr(Y \notin A)", 1 - (_met + _both + _only_y))


@endless
def _joint_laws(rng: draws.Rng) -> Case:
    return Case(**dict(zip(_CELLS, draws.law(rng, 6), strict=False)))


@endless
def _one_step_later(rng: draws.Rng) -> Case:
    model = gaussian_cases.gaussian(rng, draws.below(rng, 0.95), operator=True)
    return two_starts(rng, model, 1 + PRINTED_TIME, penalty)


def _never_met(quiet: bool) -> Instances:
    """1 × 1 models with far starts, or else with starts 1 apart and little noise."""

    def draw(rng: draws.Rng) -> Case:
        w, steps, target = (
            draws.short(draws.uniform(rng, 0.3, 0.95), 2),
            int(rng.integers(1, 20)),
            draws.target(rng),
        )
        gap = draws.short(2.1 / (draws.power(w, 2 * steps) * np.sqrt(target * (1 - w * w))))
        scale = draws.short(1 / gap) if quiet else 1
        return Case(
            GaussianRBM([[w]], sigma=[scale], s=[scale]),
            x=[1 if quiet else gap],
            y=[0],
            t=steps,
            delta=target,
        )

    return endless(draw)


# Enough by Chebyshev's inequality, as the variance of v stays below the stationary one.
_outruns_noise = (
    (n * m).equals(1),
    frobenius_squared < 1,
    frobenius_squared ** (2 * t) * apart * delta >= 4 * Named("second_moment", r"E_\pi v^2", spread(0 * x)),
)
_unmet = (separation > 1 - delta,)

PROOF = Proof("theorem-11", Source("Proof of Theorem 11", 6))
BEFORE = Proof("theorem-11", Source("Before Theorem 11", 6))
OPENING = Proof("theorem-11", Source("Section 4", 6))

CLAIMS = (
    PROOF.line(
        "step-1",
        title="The coupling inequality",
        statement="X lies in A whenever it has met a Y that does, which fails only if they differ or Y is "
        "outside.",
        assume=(_met + _differ <= 1,),
        conclude=(_x_inside >= _met, _met >= 1 - (_differ + _y_outside)),
        instances=_joint_laws,
    ),
    PROOF.line(
        "step-2",
        title="Met copies stay together",
        statement="Copies whose visible units have met stay together. Checked on the interleaved coupling at "
        "1 × 1.",
        assume=(t >= 1,),
        conclude=(failure <= failure(t - 1, x - y),),
        instances=close_starts,
    ),
    PROOF.line(
        "step-3",
        title="The use of Lemma 10",
        statement="Lemma 10, as printed, bounds the failure one step earlier by δ. No coupling fails less "
        "than the left side.",
        note="It holds from the time of the repaired Lemma 10 on.",
        assume=(apart <= M, *ADMISSIBLE, t >= 1 + PRINTED_TIME),
        conclude=(separation(t - 1, x - y) <= delta,),
        instances=_one_step_later,
        counterexamples=(Case(QUARTER, x=[64], y=[0], M=4096, delta="1/2", t=2),),
    ),
    BEFORE.line(
        "remark-far-starts",
        title="Why the start must be bounded",
        statement="For any time there are starts so far apart that every coupling has almost surely failed.",
        assume=_outruns_noise,
        conclude=_unmet,
        instances=_never_met(quiet=False),
    ),
    OPENING.line(
        "remark-contraction-alone",
        title="Why a gamble is needed",
        statement="Contraction alone bounds no time, even from close starts: less noise changes neither "
        "constant.",
        assume=(apart <= 1, *_outruns_noise),
        conclude=_unmet,
        instances=_never_met(quiet=True),
    ),
)
