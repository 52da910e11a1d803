"""Local search towards a violation, with SciPy's optimisers, staying inside the hypotheses."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from exactmix.certified.tables import Floats
from exactmix.claims.instances import Range
from exactmix.models.proposals import Candidate
from exactmix.reference import Reference
from exactmix.search.gauge import Estimate

EstimateOf: TypeAlias = Callable[[Candidate], Estimate]

_LARGEST_ENTRY = 200.0
_LARGEST_LOG = 12.0
# Aim this far inside a hypothesis, so that exact arithmetic agrees that it is met.
_INSIDE = 1e-7
_WORST = 2e3


class Coordinates:
    """A candidate as a vector near 0, in which a unit step is a large but sensible change.

    The first coordinate scales the whole model, since many extremes lie at very weak or strong weights.
    """

    def __init__(self, start: Candidate, ranges: Mapping[str, Range], *, has_hypotheses: bool) -> None:
        self._start = start
        # Symmetric rates give a reversible chain, which a hypothesis may ask for and a free step would lose.
        self._keeps_symmetry = has_hypotheses and all((each == each.T).all() for each in start.layers("rate"))
        self._ranges = {name: each for name, each in ranges.items() if not each.whole}
        self._unit = max((np.abs(each).max() for each in start.layers("weight")), default=0) or 1.0
        self._blocks = {name: block for name, block in start.blocks.items() if block.role != "state"}
        self._edges = {
            name for name in self._blocks if start.model_type.array_parameter(name).form == "edges"
        }
        self.size = 1 + sum(block.values.size for block in self._blocks.values()) + len(self._ranges)

    def candidate(self, point: Floats) -> Candidate:
        point = _within(point, _LARGEST_LOG)
        scale, position, arrays = math.exp(point[0]), 1, {}
        for name, block in self._blocks.items():
            step = point[position : position + block.values.size].reshape(block.values.shape)
            position += step.size
            if name in self._edges:  # The graph stays, as a new edge may close an odd cycle.
                step = step * (block.values != 0)
            elif self._keeps_symmetry and block.role == "rate":
                step = (step + step.T) / 2
            if block.role in ("deviation", "rate"):
                arrays[name] = block.values * np.exp(step)
            else:
                moved = block.values * scale + step * (self._unit * scale if block.role == "weight" else 1)
                arrays[name] = _within(moved, _LARGEST_ENTRY)
        parameters = {}
        for (name, each), change in zip(self._ranges.items(), point[position:], strict=True):
            value = self._start.number(name)
            stride = abs(value) + (each.high - each.low) / 100
            parameters[name] = each.clip(
                value * math.exp(change) if each.low > 0 else value + change * stride
            )
        return self._start.with_arrays(arrays).with_parameters(parameters)


def _within(values: Floats, limit: float) -> Floats:
    """Clip to ±limit. Unlike np.clip, this leaves no NaN, and is quick on small arrays."""
    clipped: Floats = np.fmin(np.fmax(values, -limit), limit)
    return clipped


def search_boundary(estimate_of: EstimateOf, start: Candidate) -> None:
    """Scale the model until it enters or leaves the scope, and bisect. Many violations lie at that edge."""

    def inside(exponent: float) -> bool:
        return estimate_of(start.scaled(2**exponent)).scope == "in_scope"

    at_start = inside(0)
    largest = max((np.abs(each).max() for each in start.layers("weight")), default=0)
    exponents = [each for each in (1, -1, 3, -3, 7, -7) if 0 < largest * 2**each <= _LARGEST_ENTRY]
    beyond = next((each for each in exponents if inside(each) != at_start), None)
    if beyond is not None:
        near, far = 0.0, float(beyond)
        for _ in range(12):
            middle = (near + far) / 2
            near, far = (middle, far) if inside(middle) == at_start else (near, middle)


def search_neighbours(estimate_of: EstimateOf, start: Candidate, ranges: Mapping[str, Range]) -> None:
    """Change each whole parameter by 1, and each unit of the start to its next value."""
    for name, each in ranges.items():
        for value in (start.number(name) + step for step in (-1, 1) if each.whole):
            if each.clip(value) == value:
                estimate_of(start.with_parameters({name: value}))
    for name, block in start.blocks.items():
        for unit in range(block.values.size if block.role == "state" else 0):
            values = block.values.copy()
            values[unit] = (values[unit] + 1) % Reference(start).K
            estimate_of(start.with_arrays({name: values}))


def search_by_gradient(
    estimate_of: EstimateOf, coordinates: Coordinates, models: int, hypotheses: int
) -> None:
    """Sequential quadratic programming on the smooth slack, with each hypothesis as a constraint."""
    from scipy.optimize import Bounds, minimize

    # The objective and the constraints are differenced at the same points.
    @lru_cache(maxsize=4 * coordinates.size)
    def at(point: bytes) -> Estimate:
        return estimate_of(coordinates.candidate(np.frombuffer(point)))

    def smooth_slack(point: Floats) -> float:
        sides = at(point.tobytes()).conclusion
        return _WORST if sides is None else min(sides.smooth_slack, _WORST)

    def margins(point: Floats) -> Floats:
        found = np.array(at(point.tobytes()).margins or [-1.0] * hypotheses)
        # An exact 0 is a hypothesis such as n >= 2, which no step can move.
        return np.where(found == 0, 0, found - _INSIDE)

    options: Any = {"maxiter": max(2, models // (coordinates.size + 2)), "ftol": 1e-9, "eps": 1e-6}
    constraints: Any = [{"type": "ineq", "fun": margins}] if hypotheses else []
    minimize(
        smooth_slack,
        np.zeros(coordinates.size),
        method="SLSQP",
        bounds=Bounds(-3.0, 3.0),
        constraints=constraints,
        options=options,
    )


def search_by_simplex(estimate_of: EstimateOf, coordinates: Coordinates, models: int, rng: Generator) -> None:
    """Nelder–Mead, which needs no gradient, and so also works at the steps of τ and the corners of norms."""
    from scipy.optimize import minimize

    # In many dimensions a simplex converges too slowly, so it moves along a random few.
    free = np.sort(rng.permutation(coordinates.size)[:8])

    def objective(step: Floats) -> float:
        point = np.zeros(coordinates.size)
        point[free] = step
        estimate = estimate_of(coordinates.candidate(point))
        if estimate.scope == "in_scope" and estimate.conclusion:
            return estimate.conclusion.smooth_slack + estimate.conclusion.slack
        return _WORST - max(min(estimate.margins, default=-_WORST), -_WORST)

    strides = rng.choice([-1, 1], len(free)) * 10 ** rng.uniform(-1.5, 0)
    simplex = np.vstack([np.zeros(len(free)), np.diag(strides)])
    minimize(
        objective, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex, "maxfev": models}
    )
