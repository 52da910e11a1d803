"""Brute force on the joint matrix, straight from the definitions. It shares no code with the engine."""

from fractions import Fraction
from itertools import product

import mpmath
import numpy as np

import exactmix as em

mp = mpmath.mp.clone()
mp.dps = 60


def real(value):
    return mp.mpf(value.numerator) / value.denominator


def encloses(enclosure, value):
    """Whether the enclosure meets the oracle's value, whose own error is below 1e-45."""
    return real(enclosure.lo) - mp.mpf("1e-45") <= value <= real(enclosure.hi) + mp.mpf("1e-45")


def standard(n, m, seed=0, scale=1):
    rng = np.random.default_rng(seed)
    return em.RBM(rng.normal(0, scale, (n, m)), rng.normal(0, 0.5, n), rng.normal(0, 0.5, m))


def log_weight(model, v, h):
    if isinstance(model, em.SoftmaxRBM):
        visible = sum(model.a[k, i] + sum(model.W[k, i] * h) for i, k in enumerate(v))
        return visible + sum(model.b * h)
    if isinstance(model, em.DBM):
        pools = [list(v), list(h)]
        layers = [[pools[k % 2].pop(0) for _ in range(size)] for k, size in enumerate(model.sizes)]
        pairs = sum(np.dot(layers[k], W).dot(layers[k + 1]) for k, W in enumerate(model.weights))
        return pairs + sum(np.dot(bias, layer) for bias, layer in zip(model.biases, layers, strict=True))
    return np.dot(v, model.W).dot(h) + np.dot(model.a, v) + np.dot(model.b, h)


class Oracle:
    def __init__(self, model):
        self.visible = list(product(range(getattr(model, "K", 2)), repeat=model.n))
        self.hidden = list(product(range(2), repeat=model.m))
        weights = np.array(
            [[mp.exp(real(Fraction(log_weight(model, v, h)))) for h in self.hidden] for v in self.visible]
        )
        self.joint = weights / weights.sum()
        self.law = self.joint.ravel()
        up, down = weights / weights.sum(1, keepdims=True), weights / weights.sum(0, keepdims=True)
        self.matrix = np.array(
            [(up[v] * down).ravel() for v in range(len(self.visible)) for _ in self.hidden]
        )
        self._squares = [self.matrix]

    def distances(self, t):
        """From each joint state."""
        rows = np.eye(len(self.law), dtype=object)
        for level in range(t.bit_length()):
            if level == len(self._squares):
                self._squares.append(self._squares[-1] @ self._squares[-1])
            if t >> level & 1:
                rows = rows @ self._squares[level]
        return np.abs(rows - self.law).sum(1) / 2

    def distance(self, t, start=None):
        rows = self.distances(t).reshape(len(self.visible), -1)
        return rows.max() if start is None else rows[self.visible.index(tuple(start))].max()


def layer_distances(model, times):
    """Each visible start's distance in plain floats, without lumping, for models too large for `Oracle`."""
    v, h = (np.array(list(product((0, 1), repeat=count)), dtype=float) for count in (model.n, model.m))
    logs = v @ model.W.astype(float) @ h.T + (v @ model.a.astype(float))[:, None] + h @ model.b.astype(float)
    joint = np.exp(logs - logs.max())
    up, down = joint / joint.sum(1, keepdims=True), (joint / joint.sum(0)).T
    law = joint.sum(0) / joint.sum()
    return [np.abs(up @ np.linalg.matrix_power(down @ up, t - 1) - law).sum(1) / 2 for t in times]
