"""What a quantity's float form is given."""

from __future__ import annotations

import math
from functools import cache, cached_property
from itertools import accumulate

import numpy as np

from exactmix.certified.parse import exact
from exactmix.certified.tables import Floats
from exactmix.errors import BIPARTITE, TWO_VERTICES, UndefinedError
from exactmix.models.kinds import GRAPHS
from exactmix.models.proposals.candidate import Candidate
from exactmix.samplers.approx.chain import (
    MAX_MATRIX_STATES,
    BeyondFloats,
    FloatChain,
    FloatGibbs,
    FloatMarkov,
    FloatNumbers,
    configurations,
    log_sum_exp,
    row_laws,
)
from exactmix.samplers.by_definition import Definition
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler


class FloatModel:
    """A model and its chain in plain floats.

    A question raises UndefinedError if it has no answer, and UndecidedError if floats cannot tell.
    """

    def __init__(self, candidate: Candidate, sampler: Sampler = ALTERNATING) -> None:
        self._candidate, self._sampler = candidate, sampler
        self._crossings: dict[float, float] = {}
        self.smooth = False
        """Whether whole numbers give way to stand-ins that have a slope, for a climb."""

    @property
    def n(self) -> int:
        return self._layered.sizes["n"]

    @property
    def m(self) -> int:
        return self._layered.sizes["m"]

    @property
    def K(self) -> int:
        return self._candidate.sizes.get("K", 2)

    @property
    def W(self) -> Floats:
        """As in formulas: a DBM's block matrix, and a softmax RBM's largest differences."""
        W = self._layered["W"]
        return W if W.ndim == 2 else np.ptp(W, axis=0)

    @property
    def a(self) -> Floats:
        return self._layered["a"]

    @property
    def b(self) -> Floats:
        return self._layered["b"]

    @property
    def sigma(self) -> Floats:
        return self._layered["sigma"]

    @property
    def s(self) -> Floats:
        return self._layered["s"]

    @property
    def noise(self) -> float:
        """A guess at the largest relative error of the answers given so far."""
        return self.chain.noise if "chain" in vars(self) else 0.0

    @cached_property
    def chain(self) -> FloatChain:
        if self._candidate.family == "chain":
            return FloatMarkov.of_rates(self._candidate["P"])
        if self._sampler == ALTERNATING:
            return FloatGibbs(self._log_weights)
        if self.states() > MAX_MATRIX_STATES:
            raise BeyondFloats
        if self._is_without_layers:
            logs, visible = self._graph_log_weights, 0
        else:
            logs, visible = self._log_weights.reshape([self.K] * self.n + [2] * self.m), self.n
        matrix, law = self._definition.chain(logs, tuple(range(visible)), FloatNumbers())
        return FloatMarkov(matrix, law, reversible=self._definition.is_reversible)

    def states(self) -> int:
        if self._candidate.family == "chain":
            return len(self._candidate["P"])
        if self._is_without_layers:
            return int(2 ** len(self._candidate["fields"]))
        return self._definition.states(self.K**self.n, 2**self.m)

    def log_partition(self) -> float:
        logs = self._graph_log_weights if self._candidate.family in GRAPHS else self._log_weights
        return log_sum_exp(logs) + float(exact(self._candidate.settings.get("offset", 0)))

    def is_reversible(self) -> bool:
        if self._candidate.family == "chain" and not _much_later(self._candidate["P"], lazily=True).all():
            return False
        return self.chain.is_reversible()

    def is_ergodic(self) -> bool:
        if self._candidate.family == "chain":
            return bool(_much_later(self._candidate["P"], lazily=False).all())
        # Where a sampler fits, it fails only as Metropolis does when every proposal is accepted.
        return (
            self._sampler == ALTERNATING or bool(self.chain.matrix().trace() > 0) or not self.is_reversible()
        )

    def mixing_time(self, eps: float) -> float:
        if not 0 < eps < 1:
            raise UndefinedError
        if eps not in self._crossings:
            self._crossings[eps] = self.chain.crossing_time(eps)
        return 1 + (self._crossings[eps] if self.smooth else math.floor(self._crossings[eps]))

    def distance(self, t: float, start: tuple[float, ...] | None = None) -> float:
        """From the worst start, or from these values of the visible units."""
        if not math.isfinite(t):
            raise BeyondFloats
        if round(t) < 0 or (t % 1 and not self.smooth):
            raise UndefinedError
        if start is None:
            return self.chain.distance(round(t))
        if self._candidate.family in GRAPHS or not self._definition.is_joint:
            raise BeyondFloats
        if np.shape(start) != (self.n,) or any(value not in range(self.K) for value in start):
            raise UndefinedError
        row = np.ravel_multi_index(list(map(int, start)), [self.K] * self.n)
        return self.chain.distance(round(t), int(row), self.K**self.n)

    def spectral_gap(self) -> float:
        return self.chain.gap()

    def lambda2(self) -> float:
        return self.chain.lambda2()

    def conductance(self) -> float:
        return self.chain.conductance()

    def pi_min(self) -> float:
        return self.chain.pi_min()

    def visible_contraction(self, semimetric: str = "hamming") -> float:
        """The best constant of P(v | h)."""
        return self._contraction(self._log_weights.T, (self.K, self.n), (2, self.m), semimetric)

    def hidden_contraction(self, semimetric: str = "hamming") -> float:
        """The best constant of P(h | v)."""
        return self._contraction(self._log_weights, (2, self.m), (self.K, self.n), semimetric)

    def _contraction(
        self, log_weights: Floats, drawn: tuple[int, int], given: tuple[int, int], semimetric: str
    ) -> float:
        """Each layer is given as its numbers of values and of units."""
        if semimetric != "hamming":
            raise BeyondFloats
        marginals = (row_laws(log_weights) @ _one_hot(*drawn)).reshape(*[given[0]] * given[1], -1)
        # The worst starts differ in one unit, and the best coupling adds up the units' distances.
        moved = (
            np.abs(marginals - np.roll(marginals, shift, unit)).sum(-1).max() / 2
            for unit in range(given[1])
            for shift in range(1, given[0] // 2 + 1)
        )
        return self.chain.resolved(max(moved))

    @property
    def _definition(self) -> Definition:
        if (definition := Definition.of(self._sampler)) is None:
            raise BeyondFloats
        return definition

    @property
    def _is_without_layers(self) -> bool:
        return self._candidate.family in GRAPHS and not self._definition.needs_layers

    @cached_property
    def _layered(self) -> Candidate:
        if self._candidate.family in GRAPHS:
            return _as_rbm(self._candidate)
        return _unrolled(self._candidate) if self._candidate.family == "dbm" else self._candidate

    @cached_property
    def _graph_log_weights(self) -> Floats:
        """With one axis for each vertex."""
        fields, upper = self._candidate["fields"], np.triu(self._candidate["edges"], 1)
        states = configurations(len(fields))
        states = 2 * states - 1 if self._candidate.family == "ising" else states
        return np.reshape(((states @ upper + fields) * states).sum(1), [2] * len(fields))

    @cached_property
    def _log_weights(self) -> Floats:
        """Visible states by hidden states."""
        if "sigma" in self._candidate.blocks:
            raise BeyondFloats
        W, a, b = self._layered["W"], self.a, self.b
        visible = configurations(len(W)) if W.ndim == 2 else _one_hot(*a.shape)
        hidden = configurations(len(b))
        return (visible @ W.reshape(-1, len(b)) + b) @ hidden.T + (visible @ a.reshape(-1, 1))


@cache
def _one_hot(categories: int, units: int) -> Floats:
    """For each state of a softmax layer, the indicator of each (category, unit)."""
    states = configurations(units, categories)
    return np.hstack([states == category for category in range(categories)]).astype(np.float64)


def _much_later(rates: Floats, *, lazily: bool) -> Floats:
    """1 where one state can lead to another after very many steps."""
    reach: Floats = np.sign(rates + lazily * np.eye(len(rates)))
    for _ in range(2 * len(rates).bit_length()):
        reach = np.sign(reach @ reach)
    return reach


def _unrolled(candidate: Candidate) -> Candidate:
    biases = candidate.layers("bias")
    rows, columns = ([0, *accumulate(map(len, biases[side::2]))] for side in (0, 1))
    W = np.zeros((rows[-1], columns[-1]))
    for k, matrix in enumerate(candidate.layers("weight")):
        visible, hidden = (k + 1) // 2, k // 2
        W[slice(*rows[visible : visible + 2]), slice(*columns[hidden : hidden + 2])] = (
            matrix.T if k % 2 else matrix
        )
    return Candidate.of("rbm", W=W, a=np.concatenate(biases[0::2]), b=np.concatenate(biases[1::2]))


def _as_rbm(graph: Candidate) -> Candidate:
    """With the sides of `GraphModel.sides`: the first vertex of each component is visible."""
    upper, fields = np.triu(graph["edges"], 1), graph["fields"]
    couplings = upper + upper.T
    if graph.family == "ising":
        couplings, fields = 4 * couplings, 2 * (fields - couplings.sum(1))
    side = np.zeros(len(fields))
    while not side.all():
        links = np.argwhere((couplings != 0) & (side != 0)[:, None] & (side == 0))
        if len(links):
            side[links[:, 1]] = -side[links[:, 0]]
        else:
            side[np.flatnonzero(side == 0)[0]] = 1
    if not upper.any():
        side[-1] = -1
    if len(side) == 1 or couplings[side[:, None] == side].any():
        raise UndefinedError(needs=TWO_VERTICES if len(side) == 1 else BIPARTITE)
    return Candidate.of(
        "rbm", W=couplings[np.ix_(side > 0, side < 0)], a=fields[side > 0], b=fields[side < 0]
    )
