"""The step of the alternating sampler, and its shortcut: the smaller layer's own chain, with twins lumped.

Write A for P(h | v) and B for P(v | h). For t ≥ 1 the joint distance from v is that of the row A(BA)ᵗ⁻¹
from the law of h, since the last half-step is the same for both laws. The same matrix is (AB)ᵗ⁻¹A, so the
powers can be taken on either layer. If s(t) is that layer's own worst distance, s(t) ≤ d(t) ≤ s(t − 1).
Both layers' chains and the joint one share their non-zero eigenvalues, which are all positive.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.exact import decided_sign
from exactmix.certified.precision import FIRST_BITS, bits_for, precision
from exactmix.certified.rationals import to_float
from exactmix.certified.table_types import Table
from exactmix.certified.tables import Arithmetic, kept_for
from exactmix.markov.narrowing import EXACT_STATES
from exactmix.markov.shortcuts import ExactDraw
from exactmix.markov.transition import Form, Reduction, Solver, Symmetry, Transition
from exactmix.models.base import DiscreteModel
from exactmix.models.layers import Layers, are_independent, are_rational, height_of
from exactmix.samplers.alternating.joint import Joint, joint_cost, size_text
from exactmix.samplers.alternating.one_layer.solver import OneLayerSolver
from exactmix.samplers.alternating.rarest import least_log_weight
from exactmix.samplers.alternating.unstored.solver import Unstored
from exactmix.samplers.states import UnitStates


class _OfLayers(Transition):
    layers: Layers

    @cached_property
    def is_rational(self) -> bool:
        return are_rational(self.layers)

    @cached_property
    def height(self) -> int:
        return height_of(self.layers)


class LayerStep(_OfLayers):
    """The chain of `layers.hidden` alone: draw the other layer, and then this one."""

    symmetry = Symmetry.POSITIVE

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self._joints: dict[Arithmetic, Joint] = {}

    @property
    def size(self) -> int:
        return self.layers.hidden.size

    @property
    def description(self) -> str:
        return size_text(self.layers)

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return joint_cost(self.layers, arithmetic, form)

    def matrix(self, arithmetic: Arithmetic) -> Table:
        return self.joint(arithmetic).round_trip()

    def law(self, arithmetic: Arithmetic) -> Table:
        return self.joint(arithmetic).column_law

    def symmetric(self, arithmetic: Arithmetic) -> Table:
        return self.joint(arithmetic).symmetric_round_trip()

    def factors(self, arithmetic: Arithmetic) -> Sequence[Table]:
        factor = self.joint(arithmetic).symmetric_factor()
        return [factor.T, factor]

    def joint(self, arithmetic: Arithmetic) -> Joint:
        return kept_for(arithmetic, self._joints, lambda: Joint(self.layers, arithmetic))


class AlternatingStep(_OfLayers):
    """On joint states (v, h)."""

    symmetry = Symmetry.NONE

    def __init__(self, model: DiscreteModel) -> None:
        self._model, self.layers = model, model.layers
        self.space = UnitStates.of(self.layers, forgets=True)

    @property
    def size(self) -> int:
        return self.space.size

    @cached_property
    def core(self) -> LayerStep:
        return smaller_layer(self.layers)

    @property
    def is_on_visible(self) -> bool:
        return _is_on_visible(self.layers)

    def is_reversible(self) -> bool:
        """Balance makes π(v, h′)/(π(v)π(h′)) equal to π(v′, h)/(π(v′)π(h)), and so v independent of h."""
        return not any(map(decided_sign, self.layers.W.flat))

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        entries = budget.capped(self.size) ** 2
        return Cost(entries * arithmetic.entry_seconds, 1.25 * entries * arithmetic.entry_bytes)

    def matrix(self, arithmetic: Arithmetic) -> Table:
        budget.require(f"the matrix of {self.description}", memory=10 * budget.capped(self.size) ** 2)
        joint = Joint(self.layers, arithmetic)
        rows = np.arange(joint.rows)
        distinct = (joint.given_row(rows)[:, None] * joint.given_column(rows)[None]).reshape(joint.rows, -1)
        return distinct[np.repeat(rows, joint.columns)]

    def law(self, arithmetic: Arithmetic) -> Table:
        return Joint(self.layers, arithmetic).law().reshape(1, -1)

    def reduction(self) -> Reduction:
        visible, unlumped, space = self.layers.lumped.visible, self.layers.visible, self.space

        def starts_among(states: range) -> Indices:
            return np.array([visible.index(space.start_name(states.start))])

        def state_of(start: int) -> int:
            if visible is unlumped:
                return start * (space.size // visible.size)
            return space.beginning(visible.values(start)).start

        return layer_reduction(self.layers, self.core, starts_among, state_of)

    def shortcuts(self) -> Sequence[Solver]:
        if are_independent(self.layers):
            return [ExactDraw()]
        return [solver for solver in (self.unstored, self.one_layer) if solver is not None]

    @cached_property
    def unstored(self) -> Unstored | None:
        return Unstored(self.layers, self.core) if Unstored.applies(self.layers) else None

    @cached_property
    def one_layer(self) -> OneLayerSolver | None:
        return OneLayerSolver(self.layers) if OneLayerSolver.applies(self.layers) else None

    def rarest_state(self) -> int:
        with precision(FIRST_BITS):
            return self.space.beginning(least_log_weight(self.layers, None)[1]).start

    def least_mass(self, states: range, digits: int) -> Enclosure | None:
        if self.size <= EXACT_STATES and self.is_rational:
            return None  # The list has exact fractions.
        count = states.stop - states.start
        name = self.space.values if count == 1 else self.space.start_name
        size = abs(to_float(self._model.log_partition(digits=3).midpoint()))
        wanted = min(digits + 2 + math.ceil(math.log10(size + 1)), 1000)
        log_z = self._model.log_partition(digits=wanted)
        with precision(bits_for(wanted) + 128):
            log_weight = least_log_weight(self.layers, None if count == self.size else name(states.start))[0]
            return UNIT.intersection(Enclosure.from_ball((log_weight - log_z.ball()).exp()))


def smaller_layer(layers: Layers) -> LayerStep:
    lumped = layers.lumped
    return LayerStep(lumped.T if _is_on_visible(layers) else lumped)


def layer_reduction(
    layers: Layers, core: LayerStep, starts_among: Callable[[range], Indices], state_of: Callable[[int], int]
) -> Reduction:
    """The starts are the states of the lumped visible layer, and `core` is `smaller_layer(layers)`."""

    def first(arithmetic: Arithmetic, starts: Indices) -> Table:
        return core.joint(arithmetic).given_row(starts)

    def last(arithmetic: Arithmetic) -> Iterator[Table]:
        joint = core.joint(arithmetic)
        return (joint.given_column(rows).T for rows in joint.blocks("Measuring distances"))

    halves = (None, last) if _is_on_visible(layers) else (first, None)
    return Reduction(core, layers.lumped.visible.size, starts_among, state_of, *halves)


def _is_on_visible(layers: Layers) -> bool:
    return layers.lumped.visible.size < layers.lumped.hidden.size
