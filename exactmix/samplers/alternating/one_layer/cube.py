"""The listed layer as a cube, with the other layer summed out.

Parameters are rounded to a binary grid, so coarse that every sum of some of them, or of their halves, is
exact in floats. That moves each joint log weight by at most `shift`. A mass, a flow and a face weight are
all monotone and homogeneous in the joint weights, so each moves by a factor within exp(±2·shift), the
second `shift` being that of Z.
"""

import math
from collections.abc import Iterator

import numpy as np
from flint import arb

from exactmix.certified.exact import ball
from exactmix.certified.parse import ExactArray
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import ROUND, Floats, Indices, each
from exactmix.errors import UndecidedError

MAX_UNITS = 24
CORE_STATES = 2048
MARGIN = 2.0**-21
"""Covers 2³² roundings. A sum over the cube's edges has under 2²⁹ terms, each a few operations long."""
RATIO_ERROR = 2.0**-40
"""Of exp(x − y) for floats x and y, which is 750 roundings and one `exp` unless it is out of range."""

_BATCH = 256


class Cube:
    """Weight exp(a·v + b·h + vᵀWh), where h is listed. Direction j is bit j of a state's index.

    States are in the order of `itertools.product`, so direction j is unit m − 1 − j. The true mass of
    state h is within exp(±slack) of exp(log_mass[h]), and `slack` covers any `log_mass_at` too.
    """

    def __init__(self, W: ExactArray, a: ExactArray, b: ExactArray) -> None:
        self.n, self.m = W.shape
        self.size: int = 2**self.m
        with precision(FIRST_BITS):
            exact = [each(ball, part) for part in (W[:, ::-1], a, b[::-1])]
            rounded = [part.astype(np.float64) for part in exact]
            total = 1 + sum(float(np.abs(part).sum()) for part in rounded)
            grid = 2.0 ** (math.frexp(total)[1] - 50)
            self.W, self.a, self.b = (np.round(part / grid) * grid for part in rounded)
            moves = zip(exact, (self.W, self.a, self.b), strict=True)
            shift = float(sum((abs(true - moved).sum() for true, moved in moves), arb(0)).upper())
        # A logarithm here is at most 2·(total + n). It sums n terms that each take under 50 roundings,
        # and then meets under 50 more operations. Z adds one such error, and a sum over the states.
        noise = ROUND * (4 * self.n + 400) * (total + self.n)
        self.slack = 2 * shift + 2 * noise + MARGIN
        if not self.slack < 1e-3:
            raise UndecidedError("the weights are too large for floats")
        self._log_z = 0.0
        log_weight = np.concatenate([self.log_mass_at(self.points(part)) for part in batches(self.states)])
        top = log_weight.max()
        self._log_z = float(top + np.log(np.exp(log_weight - top).sum()))
        self.log_mass: Floats = log_weight - self._log_z

    @property
    def states(self) -> Indices:
        return np.arange(self.size)

    @property
    def neighbours(self) -> Indices:
        """Row j holds each state with bit j flipped."""
        return self.states ^ (1 << np.arange(self.m))[:, None]

    def points(self, states: Indices, halfway: tuple[int, ...] = ()) -> Floats:
        """Corners of the cube, one to a row, moved to ½ in the directions `halfway`."""
        points = ((states[:, None] >> np.arange(self.m)) & 1).astype(np.float64)
        points[:, list(halfway)] = 0.5
        return points

    def log_mass_at(self, points: Floats) -> Floats:
        """ln Σ_v weight(v, point) − ln Z."""
        return self.conditional(points)[0]

    def conditional(self, points: Floats) -> tuple[Floats, Floats]:
        """`log_mass_at`, and the law of the other layer there: P(vᵢ = value) at [value, i, point].

        Each probability has a relative error of at most 36 roundings, or has underflowed.
        """
        fields = self.W @ points.T + self.a[:, None]
        lesser = np.exp(-np.abs(fields))
        norm = 1 + lesser
        log_weight = points @ self.b + np.maximum(fields, 0).sum(axis=0) + np.log(norm).sum(axis=0)
        is_on = fields > 0
        # The larger of a mask and `lesser` is 1 for the likelier value, and `lesser` for the other.
        laws = np.empty((2, *fields.shape))
        np.maximum(~is_on, lesser, out=laws[0])
        np.maximum(is_on, lesser, out=laws[1])
        laws /= norm
        return log_weight - self._log_z, laws


def batches(states: Indices) -> Iterator[Indices]:
    for first in range(0, len(states), _BATCH):
        yield states[first : first + _BATCH]
