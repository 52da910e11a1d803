"""The cube of a Gaussian-Bernoulli RBM's hidden states, and the flow across each of its edges.

The brackets use only that the listed units are independent given the other layer, so they hold here too. As
in `flips`, a flow is the mass at the edge's midpoint times the mean there of f(x) = 1/(2·cosh(x/2)), where x
is the field on the unit that flips. In the notation of `models.gaussian_bernoulli`, the log mass of a point h
is Q(h) − ln Z, and unit j's field there is normal, with mean cⱼ + (Gh)ⱼ and variance Gⱼⱼ.
"""

import math

import numpy as np

from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import ROUND, Floats
from exactmix.errors import UndecidedError
from exactmix.models.gaussian_bernoulli import GaussianBernoulliRBM, rounded
from exactmix.progress import track
from exactmix.samplers.alternating.one_layer.flips import MARGIN, Cube, Flips

_LARGEST_VARIANCE = 1e6
_WANTED = 1e-7
TERMS = 2**22
"""The most terms that the quadrature takes in one direction."""
_BLOCK = 2**15


class GaussianCube(Cube):
    """The hidden layer, with direction j as unit m − 1 − j.

    Put T = Σ|c| + Σ|G|. Rounding c and G, and then sums of at most 2m + 2 terms, move a log weight or a
    field's mean by at most `noise`, and so ln Z too. The logarithm of a field's mean of f has slopes of at
    most ½ in the field's mean and ⅛ in its variance, as |f′| ≤ f/2 and |f″| ≤ f/4. So one `slack` covers a
    mass, and two cover a flow. MARGIN is for the sum that gives Z.
    """

    def __init__(self, model: GaussianBernoulliRBM) -> None:
        self.m, self.size = model.m, 2**model.m
        with precision(FIRST_BITS):
            own = model.hidden_sum.standardised()
            (self.G, first), (self.c, second) = rounded(own.G[::-1, ::-1]), rounded(own.c[::-1])
        total = float(np.abs(self.G).sum() + np.abs(self.c).sum())
        noise = first + second + (2 * self.m + 12) * ROUND * (total + self.m)
        self.slack = 2 * noise + MARGIN
        if not (self.slack < 1e-3 and self.G.max() < _LARGEST_VARIANCE):
            raise UndecidedError("a weight or a bias is too large for floats")
        self._list_masses()

    def log_mass_at(self, points: Floats) -> Floats:
        return np.asarray(((points @ self.G / 2 + self.c) * points).sum(axis=1) - self._log_z)

    def flips(self) -> Flips:
        low, high = np.empty((2, self.m, self.size))
        for j in track(range(self.m), "Bounding flips"):
            # The mean at each midpoint, by doubling: each other direction is a higher bit than the last.
            means = np.array([self.c[j] + self.G[j, j] / 2])
            for weight in np.delete(self.G[j], j):
                means = np.append(means, means + weight)
            off, on = self.log_mass.reshape(-1, 2, 1 << j).swapaxes(0, 1)
            # Q is a parabola along the edge.
            middle = (off + on) / 2 - self.G[j, j] / 8
            below, above = (middle + each.reshape(off.shape) for each in log_mean_bounds(means, self.G[j, j]))
            low[j].reshape(-1, 2, 1 << j)[:] = below[:, None]
            high[j].reshape(-1, 2, 1 << j)[:] = np.minimum(above, np.minimum(off, on))[:, None]
        low -= 2 * self.slack
        high += 2 * self.slack
        return Flips(self, low, high)


def log_mean_bounds(means: Floats, variance: float) -> tuple[Floats, Floats]:
    """Lower and upper bounds on L(μ) = ln E f(x), for a normal x with each of the means μ.

    L is even. It is concave, as a convolution of log-concave functions is log-concave (Prékopa). Its second
    derivative is a variance plus the mean of that of either factor's logarithm, so −L″ ≤ min(¼, 1/variance).
    So between two points δ apart, L is above its chord, by at most δ²/8 times that. Where the means are many,
    L is found only on a grid.
    """
    sizes, bend = np.abs(means), 1 / max(4, variance)
    least, most = float(sizes.min()), float(sizes.max())
    offsets = _offsets(variance)
    count = min(math.ceil((most - least) * math.sqrt(bend / 8 / _WANTED)) + 2, TERMS // len(offsets))
    # 1e-9 is the quadrature's own error. Under 64 roundings, of numbers of this size, give it and a chord.
    error = 1e-9 + 64 * ROUND * (most + (math.sqrt(variance) + 16) ** 2)
    if count >= len(sizes):
        logs = _log_means(sizes, variance, offsets)
        return logs - error, logs + error
    grid = np.unique(np.append(np.linspace(least, most, count), most))
    logs = np.interp(sizes, grid, _log_means(grid, variance, offsets))
    return logs - error, logs + (error + 1.01 * bend * float(np.diff(grid).max(initial=0)) ** 2 / 8)


def _offsets(variance: float) -> Floats:
    """The nodes, in standard deviations r from the centre. The step is a power of 2, at most ½ and 1/2r."""
    step = 2.0 ** -max(1, math.ceil(math.log2(max(variance, 1)) / 2 + 1))
    return np.arange(-8 / step, 8 / step + 1) * step


def _log_means(means: Floats, variance: float, offsets: Floats) -> Floats:
    """L at means μ ≥ 0, to within 1e-9 and rounding, by the trapezoid rule on the real line.

    Let δ be the step in x, and y = 4δ, which is at most 2 and at most 2r. At a distance y from the line, f
    grows by at most 1/cos(y/2), and the normal density by exp(y²/2r²). So by fact 4 of `samplers.continuous`,
    the rule's relative error is at most 2e²/(cos 1·(exp(2πy/δ) − 1)) < 4e-10.

    The integrand is between ψ/2 and ψ, where ψ is the density times exp(−|x|/2). The centre is ψ's mode,
    max(μ − r²/2, 0), from which ψ falls at least as fast as the density does from its own. So the nodes
    beyond 8r add at most r·exp(−32)/2δ < 1e-10 of the sum, as r ≤ 1000. It has under 2¹⁶ terms.
    """
    root, step = math.sqrt(variance), float(offsets[1] - offsets[0])
    centres = -np.minimum(means, variance / 2) / root if root else np.zeros_like(means)
    found, height = np.empty_like(means), max(1, _BLOCK // len(offsets))
    for first in range(0, len(means), height):
        part = slice(first, first + height)
        z = centres[part, None] + offsets
        sizes = np.abs(means[part, None] + root * z)
        logs = (z * z + sizes) / -2
        top = logs.max(axis=1, keepdims=True)
        found[part] = top[:, 0] + np.log((np.exp(logs - top) / (1 + np.exp(-sizes))).sum(axis=1))
    return found + math.log(step / math.sqrt(2 * math.pi))
