"""Chains in plain floats: fast, uncertified, and good only for choosing what to certify."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import product

import numpy as np

from exactmix.certified.tables import Floats
from exactmix.errors import UndecidedError, UndefinedError

# A guess at the absolute error of a difference of probabilities, and the least one to steer by.
_NOISE = 1e-15
RESOLUTION = 1e-12
MAX_CUT_STATES = 16
MAX_MATRIX_STATES = 1024
_MAX_DOUBLINGS = 34


class BeyondFloats(UndecidedError):
    """Floats cannot tell; only the certified engine can."""


@cache
def configurations(units: int, alphabet: int = 2) -> Floats:
    """Every state of a layer, one in each row."""
    return np.array(list(product(range(alphabet), repeat=units)), dtype=np.float64)


def log_sum_exp(values: Floats) -> float:
    top = values.max()
    return float(top + math.log(np.exp(values - top).sum()))


class FloatChain(ABC):
    """A chain whose laws at time t >= 1 differ from π as the rows of `kernel**(t-1) @ first` do from 0.

    Both have their limits taken off, which keeps a small d(t) relatively accurate. If `first` has fewer
    columns than rows, the kernel is the smaller one that multiplies it on the right.
    """

    def __init__(self, first: Floats, kernel: Floats, joint_law: Floats) -> None:
        self.joint_law = joint_law
        self.noise = 0.0
        """A guess at the largest relative error of the real quantities given so far."""
        self._first, self._powers = first, [kernel]

    @abstractmethod
    def matrix(self) -> Floats:
        """The full transition matrix."""

    @abstractmethod
    def lambda2(self) -> float:
        """The second largest eigenvalue modulus."""

    def gap(self) -> float:
        return self.resolved(1 - self.lambda2())

    def pi_min(self) -> float:
        return float(self.joint_law.min())

    def is_reversible(self) -> bool:
        flows = self.joint_law[:, None] * self.matrix()
        return bool(np.allclose(flows, flows.T, rtol=1e-10, atol=0))

    def distance(self, t: int, start: int = 0, among: int = 1) -> float:
        """From the worst start in one of `among` equal runs of states."""
        run = len(self._first) // among
        starts = slice(start * run, (start + 1) * run)
        if t == 0:
            return 1 - float(self.joint_law.reshape(among, -1)[start].min())
        rows = self._first
        for bit in range((t - 1).bit_length()):
            if (t - 1) >> bit & 1:
                rows = self._later(rows, bit)
        distance = _largest_distance(rows[starts])
        self.resolved(_largest_distance(self._first[starts]))
        if t > 1:
            self.resolved(_largest_distance(self._power(0)) / t)
        if distance < 1e-300:
            raise BeyondFloats
        return distance

    def crossing_time(self, eps: float) -> float:
        """When d, interpolated geometrically between steps, falls to eps.

        This is the smooth stand-in for the mixing time, which is its floor plus one.
        """
        if 1 - self.pi_min() < eps:
            return max(-1.0, (1 - self.pi_min()) / eps - 1)
        t, rows = 1, self._first
        first = _largest_distance(rows)
        if max(first, eps) < RESOLUTION:
            raise BeyondFloats
        if first < eps:
            return _fraction_of_step(1 - self.pi_min(), first, eps)
        bits = 0
        while _largest_distance(self._later(rows, bits)) >= eps:
            bits += 1
        for bit in reversed(range(bits)):
            later = self._later(rows, bit)
            if _largest_distance(later) >= eps:
                t, rows = t + (1 << bit), later
        after = _largest_distance(self._later(rows, 0))
        return t + _fraction_of_step(_largest_distance(rows), after, eps)

    def conductance(self) -> float:
        law = self.joint_law
        if not 2 <= len(law) <= MAX_CUT_STATES:
            raise BeyondFloats
        # A cut is a pair of subsets, one of each half of the states, so all flows form one table.
        flow, half = law[:, None] * self.matrix(), len(law) // 2
        low, high = configurations(half), configurations(len(law) - half)
        flows = low @ flow[:half, half:] @ (1 - high).T + (1 - low) @ flow[half:, :half].T @ high.T
        flows += (low @ flow[:half, :half] * (1 - low)).sum(1)[:, None]
        flows += (high @ flow[half:, half:] * (1 - high)).sum(1)
        inside = np.add.outer(low @ law[:half], high @ law[half:])
        masses = np.minimum(inside, inside[::-1, ::-1])
        if not masses.any():
            raise BeyondFloats
        return float((flows[masses > 0] / masses[masses > 0]).min())

    def resolved(self, difference: float) -> float:
        """A difference of probabilities, if it stands clear of the rounding noise."""
        if not difference >= RESOLUTION:
            raise BeyondFloats
        self.noise = max(self.noise, _NOISE / difference)
        return float(difference)

    def _later(self, rows: Floats, bit: int) -> Floats:
        """After 2**bit more steps."""
        return rows @ self._power(bit) if rows.shape[1] < len(rows) else self._power(bit) @ rows

    def _power(self, bit: int) -> Floats:
        if bit > _MAX_DOUBLINGS:
            raise BeyondFloats
        while len(self._powers) <= bit:
            self._powers.append(self._powers[-1] @ self._powers[-1])
        return self._powers[bit]


class FloatGibbs(FloatChain):
    """The alternating Gibbs chain of a table of log weights, visible states by hidden states."""

    def __init__(self, log_weights: Floats) -> None:
        joint = np.exp(log_weights - log_sum_exp(log_weights))
        self._joint = joint
        self._forward, self._back = row_laws(log_weights), row_laws(log_weights.T)
        if joint.shape[1] < len(joint):
            kernel = self._back @ self._forward - joint.sum(0)
        else:
            kernel = self._forward @ self._back - joint.sum(1)
        super().__init__(self._forward - joint.sum(0), kernel, joint.ravel())

    def matrix(self) -> Floats:
        if self._joint.size > MAX_MATRIX_STATES:
            raise BeyondFloats
        visible, hidden = self._joint.shape
        steps: Floats = self._forward[:, None, :] * self._back.T[None, :, :]
        return np.asarray(np.repeat(steps.reshape(visible, -1), hidden, axis=0), dtype=np.float64)

    def lambda2(self) -> float:
        """The squared maximal correlation of the two layers."""
        independent = np.outer(np.sqrt(self._joint.sum(1)), np.sqrt(self._joint.sum(0)))
        centred = np.sqrt(self._forward * self._back.T) - independent
        gram = centred.T @ centred if len(centred) > len(centred.T) else centred @ centred.T
        return self.resolved(math.sqrt(max(0, np.linalg.eigvalsh(gram)[-1]))) ** 2


class FloatMarkov(FloatChain):
    """The chain of a full matrix, with its stationary law."""

    def __init__(self, matrix: Floats, law: Floats, *, reversible: bool = False) -> None:
        self._matrix, self._reversible = matrix, reversible
        super().__init__(matrix - law, matrix - law, np.where(law < 1e-200, 0, law))

    @staticmethod
    def of_rates(rates: Floats) -> FloatMarkov:
        """Floats can tell only if it has one closed class, aperiodic."""
        totals = rates.sum(1, keepdims=True)
        if not totals.all():
            raise UndefinedError
        limit = matrix = rates / totals
        for _ in range(_MAX_DOUBLINGS // 6 + 2):
            for _ in range(6):
                limit = limit @ limit
            limit /= limit.sum(1, keepdims=True)
            if (np.abs(limit - limit[0]) <= _NOISE * limit[0]).all():
                break
        if np.ptp(limit, axis=0).max() > RESOLUTION:
            raise BeyondFloats
        return FloatMarkov(matrix, limit[0])

    def matrix(self) -> Floats:
        return self._matrix

    def is_reversible(self) -> bool:
        return self._reversible or super().is_reversible()

    def lambda2(self) -> float:
        if not self._reversible:
            return self.resolved(np.abs(np.linalg.eigvals(self._power(0))).max())
        root = np.sqrt(self.joint_law)
        symmetric = np.sqrt(self._matrix * self._matrix.T) - np.outer(root, root)
        return self.resolved(np.abs(np.linalg.eigvalsh(symmetric)).max())


class FloatNumbers:
    """For building a sampler's matrix from its definition."""

    def weights(self, logs: Floats, units: tuple[int, ...]) -> Floats:
        return np.asarray(np.exp(logs - logs.max(axis=units, keepdims=True)), dtype=np.float64)

    def acceptance(self, log_ratios: Floats, at_a_tie: Fraction) -> Floats:
        return np.where(np.abs(log_ratios) < RESOLUTION, float(at_a_tie), np.exp(np.minimum(log_ratios, 0)))

    def matrix(self, entries: Floats) -> Floats:
        return entries

    def product(self, left: Floats, right: Floats) -> Floats:
        return left @ right

    def mean(self, matrices: Sequence[Floats]) -> Floats:
        return reduce(np.add, matrices) / len(matrices)


def row_laws(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True), dtype=np.float64)


def _largest_distance(differences: Floats) -> float:
    return float(np.abs(differences).sum(1).max()) / 2


def _fraction_of_step(before: float, after: float, eps: float) -> float:
    """In [0, 1), given before >= eps > after."""
    after = max(after, 1e-300)
    if not before >= eps > after:
        raise BeyondFloats
    return min(math.log(before / eps) / math.log(before / after), 1 - 1e-6)
