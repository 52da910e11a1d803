"""The states outside the core, under the chain that flips one unit at a time with the flows exp(log_low)."""

import numpy as np
from scipy import sparse

from exactmix.certified.tables import UNDERFLOW, Floats, Mask
from exactmix.errors import UndecidedError
from exactmix.samplers.alternating.one_layer.cube import MARGIN, RATIO_ERROR
from exactmix.samplers.alternating.one_layer.flips import Flips

SWEEPS = 400
_SETTLED = 0.01
_SMOOTHING = 40


class Outskirts:
    def __init__(self, flips: Flips, core: Mask) -> None:
        cube, self._core = flips.cube, core
        self._neighbours = cube.neighbours
        self._rates = np.exp(flips.log_low - cube.log_mass)
        self._leaving = self._rates.sum(axis=0)
        ends = (np.tile(cube.states, cube.m), self._neighbours.ravel())
        self._moves = sparse.csr_array((self._rates.ravel(), ends), shape=(cube.size,) * 2)
        self._stay = np.where(core, 0, 1 / np.maximum(self._leaving, 1e-100))

    def return_times(self) -> Floats:
        """U, which is 0 on the core and has Σ rate·(U − U at the neighbour) ≥ 1 outside it.

        So U is above the mean time to reach the core. Sweeps propose it, and it is then checked and scaled.
        """
        times = self._stay
        for _ in range(SWEEPS):
            times, last = self._stay * (1 + self._moves @ times), times
            if ((times - last) * self._leaving).max() < _SETTLED:
                break
        # Each side has one ratio's error, and under 60 roundings. A rate that underflowed is below UNDERFLOW.
        out = times * self._leaving * (1 - 2 * RATIO_ERROR)
        excess = (out - self.arrivals(times) * (1 + 2 * RATIO_ERROR))[~self._core].min(initial=1)
        if not excess > 1e-3:
            raise UndecidedError("a state outside the core is too slow to leave")
        return np.asarray(times / excess * (1 + MARGIN))

    def arrivals(self, times: Floats) -> Floats:
        """Σ rate·U at the neighbour. On the core, that is the mass pushed onto a state over its own."""
        return np.asarray(((self._rates + UNDERFLOW) * times[self._neighbours]).sum(axis=0))

    def extended(self, on_core: Floats) -> Floats:
        """Functions on the core, one to a column, carried outwards and then smoothed. This is a proposal."""
        if self._core.all():
            return on_core
        functions = given = np.zeros((len(self._core), on_core.shape[1]))
        given[self._core] = on_core
        for _ in range(_SMOOTHING):
            functions = given + self._stay[:, None] * (self._moves @ functions)
        pace = 1 / max(1.5 * self._leaving.max(), 1)
        for _ in range(_SMOOTHING):
            functions = functions * (1 - pace * self._leaving)[:, None] + pace * (self._moves @ functions)
        return functions
