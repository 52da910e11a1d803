"""Plain ball arithmetic on a whole matrix, at a lavish precision. It shares no algorithm with the engine."""

from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
from flint import acb_mat, arb, arb_mat
from joint_oracle import log_weight

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision

BITS = 2000
# Eigenvalues come from QR at that precision. A Jordan block of size 8 would leave this much of it.
_EIGENVALUE_ERROR = Fraction(1, 2**240)


class BallOracle:
    """The laws at t ≥ 1 are the rows of stepᵗ⁻¹·last, with one row for each start."""

    def __init__(self, step, last, law, starts):
        self.starts, self._law = starts, law
        self._last, self._squares = arb_mat(last.tolist()), [arb_mat(step.tolist())]
        self.distances = cache(self.distances)
        self._eigenvalues = cache(self._eigenvalues)

    @staticmethod
    def alternating(model):
        visible = list(product(range(getattr(model, "K", 2)), repeat=model.n))
        hidden = list(product(range(2), repeat=model.m))
        with precision(BITS):
            weights = np.array([[ball(log_weight(model, v, h)).exp() for h in hidden] for v in visible])
            up, down = weights / weights.sum(1, keepdims=True), weights / weights.sum(0, keepdims=True)
            joint = np.array([(row * down).ravel() for row in up])
            return BallOracle(up @ down.T, joint, weights.ravel() / weights.sum(), visible)

    @staticmethod
    def of_matrix(P, starts):
        """Of a matrix of balls with one stationary law."""
        size = len(P)
        with precision(BITS):
            equations = np.vstack([(P.T - np.eye(size, dtype=object))[:-1], [[1] * size]])
            law = arb_mat(equations.tolist()).solve(arb_mat(size, 1, [0] * (size - 1) + [1]))
        return BallOracle(P, P, np.array(law.entries()), starts)

    def distances(self, t):
        with precision(BITS):
            power = self._square(0) ** 0
            for level in range((t - 1).bit_length()):
                if (t - 1) >> level & 1:
                    power *= self._square(level)
            return self._measured(power)

    def distance(self, t, start=None):
        rows = self.distances(t) if start is None else [self.distances(t)[self.starts.index(start)]]
        return Enclosure(max(row.lo for row in rows), max(row.hi for row in rows))

    def time_scale(self, eps):
        """A power of two by which the chain has mixed, and not very much later than it does."""
        level = 0
        with precision(BITS):
            while max(row.lo for row in self._measured(self._square(level))) >= eps:
                level += max(1, level // 8)
        return 2**level

    def modulus(self):
        with precision(BITS):
            moduli = sorted(abs(value).mid() for value in self._eigenvalues())
        second = Enclosure.from_ball(moduli[-2]).lo
        return Enclosure(second - _EIGENVALUE_ERROR, second + _EIGENVALUE_ERROR)

    def real_parts(self):
        """Of all the eigenvalues, from the largest down."""
        with precision(BITS):
            parts = sorted((Enclosure.from_ball(x.real.mid()).lo for x in self._eigenvalues()), reverse=True)
        return [Enclosure(part - _EIGENVALUE_ERROR, part + _EIGENVALUE_ERROR) for part in parts]

    def _eigenvalues(self):
        """QR can stall on a repeated eigenvalue in silence, so its answer must give the square's trace."""
        matrix, size = self._square(0), self._square(0).nrows()
        for seed in range(5):
            values = acb_mat(matrix).eig(algorithm="approx")
            if abs(sum(value * value for value in values) - self._square(1).trace()) < arb(2) ** -400:
                return values
            basis = arb_mat(np.random.default_rng(seed).normal(size=(size, size)).tolist())
            matrix = basis.solve(self._square(0) * basis)
        raise AssertionError("the oracle found no eigenvalues")

    def _square(self, level):
        while len(self._squares) <= level:
            self._squares.append(self._squares[-1] * self._squares[-1])
        return self._squares[level]

    def _measured(self, power):
        rows = np.array((power * self._last).tolist()) - self._law
        found = [Enclosure.from_ball(sum(map(abs, row), arb(0)) / 2) for row in rows]
        assert all(row.hi - row.lo < Fraction(1, 2**300) for row in found), "the oracle needs more bits"
        return found
