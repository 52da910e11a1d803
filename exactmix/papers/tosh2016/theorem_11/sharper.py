"""S5: the distance falls geometrically, with no gamble. docs/proofs.md has the proof."""

from collections.abc import Iterator

import numpy as np

from exactmix.claims.claim import Case, Claim
from exactmix.claims.expressions import Max, Min, Named, lift, log, norm2, pi, sqrt
from exactmix.claims.parameters import t
from exactmix.claims.quantities import W, sigma
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.lemma_10.statement import printed_time
from exactmix.papers.tosh2016.notation_gaussian import (
    M,
    best_contraction,
    expansion,
    first_time,
    penalty,
    radius,
    spread,
    x,
)
from exactmix.papers.tosh2016.support import gaussian_cases
from exactmix.papers.tosh2016.theorem_11.statement import ROUGH, distance


def _s5_cases(rng: draws.Rng) -> Iterator[Case]:
    yield Case(GaussianRBM(0.8 * np.eye(4)), x=[1] * 4, M=16, t=5)
    while True:
        model: ContinuousModel = gaussian_cases.gaussian(rng, draws.below(rng, 0.99), operator=True)
        steps, furthest = int(rng.integers(2, 30)), 1e4
        family = rng.random()
        if family > 0.7:
            # With little hidden noise the last half-step loses nothing, and the bound is nearly met.
            model = GaussianRBM(model.W, model.a, sigma=model.sigma, s=["0.01"] * model.m)
        elif family < 0.15:
            model = gaussian_cases.nrelu(
                rng, draws.uniform(rng, 0.1, 0.3), shape=(int(rng.integers(1, 4)), 1)
            )
            steps, furthest = int(rng.integers(2, 4)), 100
        start = gaussian_cases.start(rng, model, furthest)
        yield Case(
            model,
            x=start,
            t=steps,
            M=gaussian_cases.above(rng, gaussian_cases.value(spread, model, {"x": start})),
        )


hidden_rate = Named("hidden_contraction", "c_1", expansion * best_contraction)
rho = Named("rho", r"\rho", hidden_rate * best_contraction)
s5_time = first_time(2 + log(8 * norm2(W / sigma) ** 2 * hidden_rate * M / pi) / log(1 / rho), 2)
S5_BOUND = norm2(W / sigma) * sqrt(hidden_rate * M * rho ** (s5_time - 2) / (2 * pi))

CLAIMS = (
    Claim(
        id="theorem-11/sharper-s5",
        kind="sharper",
        of="theorem-11",
        title="S5: the distance falls geometrically",
        statement="For both Gaussian models no gamble is needed, so the time is of order log(1/δ) and not "
        "its square. The operator norm replaces the Frobenius norm.",
        note="The factor compares times: that of Theorem 11, for the distance that this bound gives at t, "
        "over t.",
        assume=(rho < 1, spread <= M, s5_time >= 2),
        conclude=(distance(s5_time, x) <= S5_BOUND,),
        beats=Max(
            1,
            1
            + printed_time(
                hidden_rate, best_contraction, radius, lift("1/4"), Max(M, penalty), Min(S5_BOUND, "1/2")
            ),
        )
        / t,
        instances=_s5_cases,
        digits=ROUGH,
    ),
)
