"""Seeded continuous models and states, and the values that put an instance on the edge of a hypothesis."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import numpy as np

from exactmix.certified.parse import exact, exact_array, floats
from exactmix.certified.tables import Floats
from exactmix.claims.claim import Case
from exactmix.claims.comparing import measure
from exactmix.claims.expressions import Expr
from exactmix.claims.subject import Subject
from exactmix.models.gaussian import ContinuousModel, GaussianRBM, NReLURBM
from exactmix.models.proposals import draws
from exactmix.models.proposals.draws import Rng

_RUNGS = 8192


def gaussian(
    rng: Rng, size: float, *, shape: tuple[int, int] | None = None, operator: bool = False
) -> GaussianRBM:
    """A model whose Frobenius norm, or else operator norm, is at or just under `size`."""
    W = _weights(rng, size, shape, operator)
    n, m = len(W), len(W[0])
    return GaussianRBM(W, _biases(rng, n), _biases(rng, m), _deviations(rng, n), _deviations(rng, m))


def nrelu(rng: Rng, size: float, *, shape: tuple[int, int] | None = None) -> NReLURBM:
    W = _weights(rng, size, shape, operator=False)
    return NReLURBM(
        W, _biases(rng, len(W)), _deviations(rng, len(W)), noise=draws.pick(rng, "variance", "sd")
    )


def any_scale(rng: Rng) -> ContinuousModel:
    size = draws.log_uniform(rng, 0.02, 5)
    return gaussian(rng, size) if rng.random() < 0.6 else nrelu(rng, size)


def direction(rng: Rng, matrix: Floats) -> Floats:
    """A unit vector for `matrix` to act on: any, or the one that it stretches most."""
    vector = draws.normal(rng, matrix.shape[1])
    if rng.random() < 0.5:
        vector = draws.most_stretched(matrix, vector)
    # Rounding makes a zero of what the iteration has only made tiny.
    unit: Floats = np.round(vector / draws.length(vector), 12) * draws.pick(rng, 1, -1)
    return unit


def start(rng: Rng, model: ContinuousModel, furthest: float = 1e5) -> list[float]:
    """A visible state, near the origin or far from it."""
    found: list[float] = draws.short(
        direction(rng, floats(model.W).T) * draws.log_uniform(rng, 0.1, furthest)
    )
    return found


def pair(rng: Rng, difference: Floats) -> dict[str, Any]:
    """States x and y whose difference is a short form of the one given, and no longer than it."""
    y = exact_array(np.round(draws.pick(rng, 0, 1, 3) * draws.normal(rng, len(difference)), 1), "y", 1)
    return {"x": list(y + exact_array(draws.short(difference), "x", 1)), "y": list(y)}


def value(
    expr: Expr, model: ContinuousModel | None = None, parameters: Mapping[str, Any] | None = None
) -> float:
    """The upper end of an expression. Floats would be quicker, but differ from one machine to the next."""
    settings = {
        name: exact_array(given, name, 1) if isinstance(given, list) else exact(given, name)
        for name, given in (parameters or {}).items()
    }
    return float(measure(expr, Subject(model), settings).hi)


def above(rng: Rng, bound: float) -> float:
    """A short decimal on the edge of `bound`, or a few times larger."""
    return float(draws.short(bound * draws.pick(rng, 1.002, 1.002, 1.002, draws.uniform(rng, 1.1, 5)), 4))


def time_from(rng: Rng, bound: float, least: int = 0) -> int:
    """The first whole time that `bound` allows, or now and then the next."""
    return max(math.ceil(bound + 1e-9), least) + int(rng.random() < 0.15)


def quiet_pair(rng: Rng, *, rectified: bool = False) -> ContinuousModel:
    """A weak 1 × 1 model whose hidden noise hides little of v, so that the last half-step gains little."""
    w = float(draws.short(draws.log_uniform(rng, 0.03, 0.1), 2))
    if rectified:
        return NReLURBM([[w]], sigma=[round(1 / w)], noise=draws.pick(rng, "variance", "sd"))
    return GaussianRBM([[w]], s=[draws.short(w / 20)])


def furthest(model: ContinuousModel, time: Expr, least: Expr, steps: int, **given: object) -> Case:
    """The start x furthest from 0 for which `time` is within `steps`, at 1 × 1. M must cover `least`.

    Rounding the time up then leaves nothing to spare, which is where a bound comes nearest to failing.
    """
    floor = value(least, model, {"x": [0], "y": [0]})

    def bound(rung: int) -> float:
        """From 1.1 to 10²⁰ times the floor, in equal ratios."""
        return float(draws.short(floor * 1.1 * draws.power(1e20 / 1.1, rung / (_RUNGS - 1)), 4))

    allowed = bisect_right(
        range(_RUNGS), float(steps), key=lambda k: value(time, model, given | {"M": bound(k)})
    )
    M = bound(max(allowed - 1, 0))
    return Case(model, x=[draws.short(0.99 * math.sqrt(M - floor))], y=[0], M=M, t=steps, **given)


def _weights(rng: Rng, size: float, shape: tuple[int, int] | None, operator: bool) -> list[list[float]]:
    W = draws.weights(rng, *(shape or draws.shape(rng, 3)))
    found: list[list[float]] = draws.short(W * size / (draws.spectral_norm if operator else draws.length)(W))
    return found


def _biases(rng: Rng, count: int) -> Floats:
    biases: Floats = np.round(draws.pick(rng, 0, 1, 3) * draws.normal(rng, count), 1)
    return biases


def _deviations(rng: Rng, count: int) -> Floats:
    logs: Floats = draws.pick(rng, 0, 0.3, 1) * draws.uniform(rng, -1.5, 1.5, size=count)
    deviations: Floats = np.array([draws.exp(each) for each in logs]).round(1)
    return deviations
