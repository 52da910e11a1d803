"""Starts at which a wrong sampler shows. Their choice decides the test's power, and never its validity."""

import numpy as np

from exactmix.certified.array_types import Floats
from exactmix.testing.residuals import LayerLaw

_POOL_SIZE = 128
_BURN_IN = 10
_MOST_FLIPS = 200
# An error in the scale of a field x shows as x²·p(1 − p), which is largest here.
_MOST_SENSITIVE_FIELD = 2.4


class StartGenerator:
    """Draws the states from which single steps are tested.

    At most v, a trained model is almost certain of h, and a small error in the sampler then changes nothing.
    So half of the starts are moved to where the hidden units are uncertain. The others are random crossovers
    of noise and of typical states.
    """

    def __init__(self, hidden: LayerLaw, visible: LayerLaw, rng: np.random.Generator) -> None:
        self._rng, self._hidden_units = rng, len(hidden.bias)
        densities = np.linspace(0, 1, _POOL_SIZE)[:, None]
        typical = noise = (rng.random((_POOL_SIZE, len(visible.bias))) < densities) * 1.0
        for law in (hidden, visible) * _BURN_IN:
            p = law.probabilities(typical @ law.W)
            typical = (rng.random(p.shape) < p) * 1.0
        self._pool = np.vstack([noise, typical])
        self._uncertain = _with_uncertain_hidden_units(self._crossovers(_POOL_SIZE), hidden, rng)

    def draw(self, rows: int) -> tuple[Floats, Floats]:
        """Return `rows` starts (v, h). The h is independent of v, so that a sampler which reads it is caught."""
        uncertain = self._uncertain[self._rng.integers(_POOL_SIZE, size=rows // 2)]
        v = np.vstack([self._crossovers(rows - len(uncertain)), uncertain])
        return v, self._rng.integers(2, size=(rows, self._hidden_units)).astype(np.float64)

    def _crossovers(self, rows: int) -> Floats:
        """Return states that take each unit from one of two random states of the pool."""
        first, second = self._pool[self._rng.integers(len(self._pool), size=(2, rows))]
        shares = self._rng.random((rows, 1), np.float32)
        crossovers: Floats = np.where(self._rng.random(first.shape, np.float32) < shares, first, second)
        return crossovers


def _with_uncertain_hidden_units(v: Floats, hidden: LayerLaw, rng: np.random.Generator) -> Floats:
    """Flip visible units greedily, to bring the input of each hidden unit as near to ±2.4 as possible."""
    W, rows = hidden.W, np.arange(len(v))
    errors = v @ W + hidden.bias - _MOST_SENSITIVE_FIELD * rng.choice([-1, 1], (len(v), W.shape[1]))
    lengths = (W * W).sum(axis=1)
    for _ in range(_MOST_FLIPS):
        changes = 2 * (1 - 2 * v) * (errors @ W.T) + lengths
        best = changes.argmin(axis=1)
        moves = (1 - 2 * v[rows, best]) * (changes[rows, best] < 0)
        if not moves.any():
            break
        v[rows, best] += moves
        errors += moves[:, None] * W[best]
    return v
