"""Transition matrices, built from the definitions of a sampler's parts, and their powers.

A model is given here as a table of log weights with one axis for each unit. States are numbered in the
table's own order, so the last unit changes fastest. If some weights are 0, a mask says which entries are
states, and the others are left out.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactmix.errors import UndecidedError
from exactmix.reference.numbers import RESOLUTION, Array, BeyondFloats, Number, Numbers
from exactmix.samplers.named import Cycle, LayerAlone, Lazy, Mixture, NamedSampler, Tempering
from exactmix.samplers.sampler import Propose, Redraw, Sampler
from exactmix.samplers.targets import UnitLayout

Axes: TypeAlias = tuple[int, ...]

MAX_FLOAT_STATES = 1024
"""The most states for which a full matrix is built in floats."""
MAX_FLOAT_TABLE = 2**20
"""The most entries of a table of weights in floats, with those of weight 0."""


def knows(sampler: Sampler) -> bool:
    """Whether this sampler is made only of parts whose definitions are written here. A `Rule` is not."""
    base = sampler.without_laziness
    if isinstance(base, Cycle | Mixture):
        return all(knows(part) and part.keeps_model_states for part in base.parts)
    return isinstance(base, Redraw | Propose | NamedSampler | Tempering | LayerAlone)


def state_count(sampler: Sampler, visible: int, hidden: int) -> int:
    """The number of states of a sampler's chain, from the numbers of states of the model's two layers."""
    match sampler.without_laziness:
        case LayerAlone(layer):
            return visible if layer == "visible" else hidden
        case Tempering(betas):
            return int((visible * hidden) ** len(betas))
    return visible * hidden


def conditional(logs: Array, units: Axes, numbers: Numbers, allowed: Array | None = None) -> Array:
    """For each state, the probability of its values on `units` given its values on the others.

    It is 0 where the mask `allowed` is false. Floats need `logs` to be at its least there.
    """
    weights = numbers.exp(logs - numbers.baseline(logs, units))
    if allowed is None:
        return np.asarray(weights / weights.sum(axis=units, keepdims=True))
    weights = np.where(allowed, weights, numbers.of(0))
    return np.asarray(weights / np.where(allowed, weights.sum(axis=units, keepdims=True), numbers.of(1)))


def by_layers(table: Array, rows: Sequence[int], columns: Sequence[int]) -> Array:
    """A table as a matrix, with a row for each state of the units `rows` and a column for the others'."""
    return table.transpose(*rows, *columns).reshape(math.prod([table.shape[unit] for unit in rows]), -1)


def is_irreducible(support: Array) -> bool:
    """Whether every state leads to every other. `support` says where the matrix is positive."""
    return bool(eventual_support(support | np.eye(len(support), dtype=bool)).all())


def eventual_support(support: Array) -> Array:
    """Where Pᵗ is positive, for a t above N². The support of an aperiodic chain has settled by then."""
    reach = support.astype(np.float64)
    for _ in range(2 * len(support).bit_length()):
        if reach.all():
            break
        reach = np.sign(reach @ reach)
    return reach > 0


# The matrix of a sampler.


class _Step(NamedTuple):
    matrix: Array
    is_reversible: bool
    """Whether its construction shows it. A step for which this is false may still be reversible."""


def sampler_chain(
    sampler: Sampler, logs: Array, layout: UnitLayout, numbers: Numbers, allowed: Array | None = None
) -> "FullMatrix":
    """The chain that a sampler makes of a model. Its law is the one that the sampler's parts preserve."""
    builder = _StepBuilder(sampler, logs, allowed, layout, numbers)
    matrix, is_reversible = builder.step(sampler)
    return FullMatrix(matrix, numbers, builder.law, is_reversible=is_reversible)


@lru_cache(maxsize=1024)
def _in_parts(sampler: Sampler, layout: UnitLayout) -> Sampler:
    """A hunt asks this for thousands of models of the same few shapes."""
    return sampler.in_parts(layout)


@lru_cache(maxsize=128)
def _differ_only_on(shape: tuple[int, ...], units: Axes) -> Array:
    """For each pair of entries of a table, whether they are the same once these units are set to 0."""
    zeroed = _zeroed(shape, units)
    return np.asarray(zeroed[:, None] == zeroed)


def _zeroed(shape: tuple[int, ...], units: Axes) -> Array:
    entries = np.arange(math.prod(shape)).reshape(shape)
    return np.broadcast_to(entries.min(axis=units, keepdims=True), shape).ravel()


class _StepBuilder:
    """Builds matrices on the states of one sampler: those of the model, of its copies, or of one layer."""

    def __init__(
        self, sampler: Sampler, logs: Array, allowed: Array | None, layout: UnitLayout, numbers: Numbers
    ) -> None:
        self._layout, self._numbers = layout, numbers
        match sampler.without_laziness:
            case Tempering(betas):
                factors = betas if numbers.is_certified else map(float, betas)
                logs = reduce(np.add.outer, [logs * beta for beta in factors])
                allowed = None if allowed is None else reduce(np.logical_and.outer, [allowed] * len(betas))
            case LayerAlone(layer):
                sides = (
                    (layout.visible, layout.hidden) if layer == "visible" else (layout.hidden, layout.visible)
                )
                logs = by_layers(logs, *sides)
                if allowed is not None:
                    allowed = by_layers(allowed, *sides)
                    logs, allowed = logs[allowed.any(axis=1)], allowed[allowed.any(axis=1)]
        self._logs, self._allowed = logs, allowed
        # The entries that are states, and the state at each entry, which is −1 if it has weight 0.
        self._kept: Any = slice(None) if allowed is None else np.flatnonzero(allowed)
        self._states = np.arange(logs.size).reshape(logs.shape)
        if allowed is not None:
            self._states = np.where(allowed, allowed.cumsum().reshape(logs.shape) - 1, -1)
        joint = self._conditional(tuple(range(logs.ndim)))
        is_one_layer = isinstance(sampler.without_laziness, LayerAlone)
        self.law = joint.sum(axis=1) if is_one_layer else joint.ravel()[self._kept]

    def _conditional(self, units: Axes) -> Array:
        return conditional(self._logs, units, self._numbers, self._allowed)

    def step(self, sampler: Sampler) -> _Step:
        part = _in_parts(sampler, self._layout) if isinstance(sampler, NamedSampler | Lazy) else sampler
        match part:
            case Redraw():
                return self._redraw(part.positions(self._layout))
            case Propose():
                unit = self._layout.checked(part.unit)
                others = [np.roll(self._states, shift, unit) for shift in range(1, self._logs.shape[unit])]
                return self._at_random(
                    [self._propose(each, part.at_tie) for each in others or [self._states]]
                )
            case Cycle():
                return self._in_turn(list(map(self.step, part.parts)))
            case Mixture():
                return self._at_random(list(map(self.step, part.parts)), part.chances)
            case Tempering():
                return self._tempering(len(part.betas))
            case LayerAlone():
                there, back = (self._conditional((axis,)) for axis in (1, 0))
                return _Step(self._numbers.product(there, back.T), is_reversible=True)
        raise UndecidedError(f"brute force has no definition of the sampler {sampler.name}")

    def _redraw(self, units: Axes) -> _Step:
        """Draw these units from their conditional law, and keep the rest."""
        if self._allowed is None:
            can_move = _differ_only_on(self._logs.shape, units)
        else:
            zeroed = _zeroed(self._logs.shape, units)[self._kept]
            can_move = zeroed[:, None] == zeroed
        chances = self._conditional(units).ravel()[self._kept]
        return _Step(np.where(can_move, chances, self._numbers.of(0)), is_reversible=True)

    def _propose(self, targets: Array, at_tie: Fraction) -> _Step:
        """Each state proposes its entry of `targets`, and moves there with probability min(1, ratio).

        The caller mixes this evenly with the opposite proposal, unless it is its own opposite.
        """
        here, there, logs = (table.ravel()[self._kept] for table in (self._states, targets, self._logs))
        there = np.where(there < 0, here, there)  # A proposal of weight 0 is refused.
        accepted = self._numbers.acceptance(logs[there] - logs, at_tie)
        matrix = np.full((len(here), len(here)), self._numbers.of(0))
        accepted = np.where(there == here, self._numbers.of(0), accepted)
        matrix[here, there] = accepted
        matrix[here, here] += 1 - accepted
        return _Step(matrix, is_reversible=True)

    def _in_turn(self, steps: list[_Step]) -> _Step:
        if not steps:
            return _Step(self._numbers.of(np.eye(len(self.law), dtype=int)), is_reversible=True)
        matrix = reduce(self._numbers.product, [step.matrix for step in steps])
        return _Step(matrix, len(steps) == 1 and steps[0].is_reversible)

    def _at_random(self, steps: list[_Step], chances: Sequence[Fraction] = ()) -> _Step:
        """One of the steps, chosen with these probabilities, or else uniformly."""
        if all(first == second for first, second in pairwise(chances)):
            matrix = reduce(np.add, [step.matrix for step in steps]) / len(steps)
        else:
            pairs = zip(steps, map(self._numbers.of, chances), strict=True)
            matrix = reduce(np.add, [step.matrix * chance for step, chance in pairs])
        return _Step(matrix, all(step.is_reversible for step in steps))

    def _tempering(self, count: int) -> _Step:
        """An alternating step in each copy, and then a proposed swap between each two neighbours."""
        units = len(self._layout.sizes)
        copies = [range(copy * units, (copy + 1) * units) for copy in range(count)]
        # The copies are independent, so redrawing a layer in each of them is one redraw.
        steps = [
            self._redraw(tuple(copy[unit] for copy in copies for unit in layer))
            for layer in (self._layout.hidden, self._layout.visible)
        ]
        for first, second in pairwise(copies):
            swapped = np.moveaxis(self._states, (*first, *second), (*second, *first))
            steps.append(self._propose(swapped, Fraction(1)))
        return self._in_turn(steps)


# Powers of a matrix.


class CentredPowers(ABC):
    """A chain whose laws at time t ≥ 1, less π, are the rows of `first @ kernel**(t - 1)`.

    With π taken off before any product, a small d(t) keeps its relative accuracy. Where `first` is wider
    than it is high, the kernel is the smaller one that multiplies it on the left.
    """

    is_reversible = False
    """Whether its construction shows that it is reversible."""

    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._squares: list[Array] = []

    @property
    @abstractmethod
    def law(self) -> Array:
        """The stationary law π."""

    @property
    @abstractmethod
    def matrix(self) -> Array:
        """The full transition matrix P."""

    @abstractmethod
    def lambda2(self) -> Number:
        """The second largest eigenvalue modulus."""

    @property
    @abstractmethod
    def _first(self) -> Array:
        """The laws after one step, less π."""

    @abstractmethod
    def _kernel(self) -> Array:
        """The matrix of one more step, less its limit."""

    def _rows_of(self, states: Array) -> Array:
        """The rows of `first` that belong to these starts."""
        return states

    def pi_min(self) -> Number:
        return self._numbers.smallest(self.law)

    def distance(self, t: int, starts: Array | None = None) -> Number:
        """d(t), the total variation distance from π after t steps from the worst of these states."""
        numbers = self._numbers
        if t == 0:
            return 1 - (self.pi_min() if starts is None else numbers.smallest(self.law[starts]))
        chosen: Any = slice(None) if starts is None else self._rows_of(starts)
        rows = self._first
        for bit in range((t - 1).bit_length()):
            if (t - 1) >> bit & 1:
                rows = self._later(rows, bit)
        distance = self._worst(rows[chosen])
        if not numbers.is_certified:
            # The relative error is that of the first step, and t times that of the kernel.
            numbers.resolved(self._worst(self._first[chosen]))
            if t > 1:
                numbers.resolved(self._worst(self._square(0)) / t)
            if distance < 1e-300:
                raise BeyondFloats
        return distance

    def last_time_above(self, eps: Number) -> tuple[int, Number, Number]:
        """The last t with d(t) ≥ eps, and d(t) and d(t + 1). If there is none, t is −1 and d(t) is 1.

        Since d does not increase, double the time until d is below eps, and then bisect.
        """

        def is_below(rows: Array) -> bool:
            return bool(self._numbers.is_positive(eps - self._worst(rows)))

        at_start = self.distance(0)
        if self._numbers.is_positive(eps - at_start):
            return -1, 1, at_start
        t, rows = 1, self._first
        if not self._numbers.is_certified and max(self._worst(rows), eps) < RESOLUTION:
            raise BeyondFloats
        if is_below(rows):
            return 0, at_start, self._worst(rows)
        bits = 0
        while not is_below(self._later(rows, bits)):
            bits += 1
        for bit in reversed(range(bits)):
            later = self._later(rows, bit)
            if not is_below(later):
                t, rows = t + (1 << bit), later
        return t, self._worst(rows), self._worst(self._later(rows, 0))

    def _worst(self, differences: Array) -> Number:
        """The largest total variation distance among rows that are differences of two laws."""
        return self._numbers.largest(np.abs(differences).sum(1)) / 2

    def _later(self, rows: Array, bit: int) -> Array:
        """The same rows after 2**bit more steps."""
        if rows.shape[1] < len(rows):
            return self._numbers.product(rows, self._square(bit))
        return self._numbers.product(self._square(bit), rows)

    def _square(self, bit: int) -> Array:
        """kernel**(2**bit)."""
        if bit > self._numbers.max_squarings:
            if not self._numbers.is_certified:
                raise BeyondFloats
            raise UndecidedError("brute force cannot follow the chain for so many steps")
        squares = self._squares
        while len(squares) <= bit:
            squares.append(self._numbers.product(squares[-1], squares[-1]) if squares else self._kernel())
        return squares[bit]


class FullMatrix(CentredPowers):
    """A chain given by its matrix. Since (P − 1π)ᵗ = Pᵗ − 1π, both `first` and the kernel are P − 1π."""

    def __init__(
        self, matrix: Array, numbers: Numbers, law: Array | None = None, *, is_reversible: bool = False
    ) -> None:
        """A law that is not given is solved for."""
        super().__init__(numbers)
        self._matrix, self._law, self.is_reversible = matrix, law, is_reversible

    @property
    def law(self) -> Array:
        if self._law is None:
            self._law = self._numbers.stationary_law(self._matrix)
        return self._law

    @property
    def matrix(self) -> Array:
        return self._matrix

    def lambda2(self) -> Number:
        return self._numbers.second_modulus(self._matrix, self.law, self.is_reversible)

    @cached_property
    def _first(self) -> Array:
        difference: Array = self._matrix - self.law
        return difference

    def _kernel(self) -> Array:
        return self._first


class LayerKernel(CentredPowers):
    """The alternating chain in floats, followed on its smaller layer. This is what makes hunts fast.

    A step reads only v, and ends by drawing v given h, which does not change the distance from π. So d(t)
    is that of the law of h, which is F(BF)ᵗ⁻¹ = (FB)ᵗ⁻¹F with F = P(h | v) and B = P(v | h).
    """

    def __init__(self, logs: Array, visible: Axes, hidden: Axes, numbers: Numbers) -> None:
        super().__init__(numbers)
        self._layout = UnitLayout(logs.shape, visible, hidden)
        table = by_layers(logs, visible, hidden)
        self._joint = conditional(table, (0, 1), numbers)
        self._forward, self._back = conditional(table, (1,), numbers), conditional(table.T, (1,), numbers)

    @cached_property
    def law(self) -> Array:
        return self._by_state(self._joint)

    @property
    def matrix(self) -> Array:
        if self._joint.size > MAX_FLOAT_STATES:
            raise BeyondFloats
        rows, columns = np.divmod(np.arange(self._joint.size), self._joint.shape[1])
        v, h = self._by_state(rows), self._by_state(columns)
        steps: Array = (self._forward[:, h] * self._back[h, v])[v]
        return steps

    def pi_min(self) -> Number:
        return self._joint.min()

    def lambda2(self) -> Number:
        """It is the square of the maximal correlation of the two layers."""
        independent = np.outer(np.sqrt(self._joint.sum(1)), np.sqrt(self._joint.sum(0)))
        centred = np.sqrt(self._forward * self._back.T) - independent
        gram = centred.T @ centred if len(centred) > len(centred.T) else centred @ centred.T
        return self._numbers.resolved(math.sqrt(max(0, np.linalg.eigvalsh(gram)[-1]))) ** 2

    @cached_property
    def _first(self) -> Array:
        difference: Array = self._forward - self._joint.sum(0)
        return difference

    def _kernel(self) -> Array:
        visible, hidden = self._joint.shape
        if hidden < visible:
            return np.asarray(self._back @ self._forward - self._joint.sum(0))
        return np.asarray(self._forward @ self._back - self._joint.sum(1))

    def _rows_of(self, states: Array) -> Array:
        values = np.unravel_index(states, self._layout.sizes)
        visible = self._layout.visible
        rows = np.ravel_multi_index([values[k] for k in visible], [self._layout.sizes[k] for k in visible])
        return np.unique(rows)

    def _by_state(self, table: Array) -> Array:
        """A matrix of visible by hidden states, as one entry for each state in the model's own order."""
        units = (*self._layout.visible, *self._layout.hidden)
        shaped = table.reshape([self._layout.sizes[unit] for unit in units])
        return shaped.transpose(sorted(range(len(units)), key=units.__getitem__)).ravel()
