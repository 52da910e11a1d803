"""Seeded constants and starts that meet the hypotheses of Lemma 10, for it and for Theorem 11."""

from typing import Any

import numpy as np

from exactmix.certified.parse import floats
from exactmix.claims.claim import Case
from exactmix.claims.expressions import Expr
from exactmix.models.gaussian import ContinuousModel, GaussianRBM
from exactmix.models.proposals import draws
from exactmix.papers.tosh2016.notation_gaussian import (
    apart,
    radius,
)
from exactmix.papers.tosh2016.support import gaussian_cases


def loose_constants(rng: draws.Rng, model: GaussianRBM) -> dict[str, float]:
    """Constants that Lemma 12 allows: the best ones, or worse."""
    best = draws.power(draws.spectral_norm(floats(model.W)), 2)
    first, second = (
        draws.short(draws.power(best, draws.pick(rng, 1, draws.uniform(rng, 0.5, 1))) * 1.002, 4)
        for _ in range(2)
    )
    return {
        "c1": first,
        "c2": second,
        "eps0": draws.short(
            gaussian_cases.value(radius, model) * draws.pick(rng, 0.999, draws.uniform(rng, 0.05, 1))
        ),
        "delta0": draws.pick(rng, 0.25, 0.25, 0.3, 0.5),
        "delta": draws.target(rng),
    }


def one_gamble(rng: draws.Rng, model: ContinuousModel, time: Expr, least: Expr, fewest: int) -> Case:
    """The best constants, a target that allows a single round, and the furthest start for that round."""
    best = draws.short(draws.power(float(model.W[0, 0]), 2) * 1.002, 4)
    reach = draws.short(gaussian_cases.value(radius, model) * 0.999, 4)
    steps = fewest + int(rng.integers(3))
    return gaussian_cases.furthest(
        model, time, least, steps, c1=best, c2=best, eps0=reach, delta0=0.25, delta=0.5
    )


def two_starts(rng: draws.Rng, model: GaussianRBM, time: Expr, least_bound: Expr) -> Case:
    parameters: dict[str, Any] = gaussian_cases.pair(rng, np.array(gaussian_cases.start(rng, model)))
    parameters |= loose_constants(rng, model)
    parameters["M"] = gaussian_cases.above(
        rng, max(gaussian_cases.value(each, model, parameters) for each in (apart, least_bound))
    )
    return Case(
        model, t=gaussian_cases.time_from(rng, gaussian_cases.value(time, model, parameters)), **parameters
    )
