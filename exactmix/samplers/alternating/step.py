"""The step of the alternating sampler, which factors through the chain of its smaller layer.

Write A for P(h | v) and B for P(v | h). For t ≥ 1 the joint distance from v is that of the row A(BA)ᵗ⁻¹
from the law of h, since the last half-step is the same for both laws. The same matrix is (AB)ᵗ⁻¹A, so the
powers can be taken on either layer. If s(t) is that layer's own worst distance, s(t) ≤ d(t) ≤ s(t − 1):
a half-step, at the start or at the end, cannot increase the worst distance.
Both layers' chains and the joint one share their non-zero eigenvalues, which are all positive.

So the joint matrix is never formed for τ or the gap. Twins, which are units of a layer that the other layer
cannot tell apart, are first replaced by their counts (see `models.layers`).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from flint import arb, arb_mat

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic, ball_matrix
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.exact import ball, decided_sign
from exactmix.certified.precision import FIRST_BITS, bits_for, precision
from exactmix.certified.rationals import to_float
from exactmix.certified.tables import FlintTable, Indices, Table, each
from exactmix.engine import Method
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.transition import EXACT_STATES, Factorisation, Form, Symmetry
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Layers, are_independent
from exactmix.models.partition import likelihood
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.states import UnitStates
from exactmix.samplers.alternating.conductance import JointCut, LayerCut
from exactmix.samplers.alternating.joint import Joint, coefficients, extended_features
from exactmix.samplers.alternating.layer_chain import (
    LayerPower,
    LayerSystem,
    StepOfLayers,
    is_visible_smaller,
    smaller_layer,
)
from exactmix.samplers.alternating.matrix_free import MatrixFree
from exactmix.samplers.alternating.modes import BracketedModes, LayerModes
from exactmix.samplers.alternating.one_layer import OneLayerBrackets
from exactmix.samplers.alternating.weak_weights import weak_weight_methods

_lesser = np.frompyfunc(arb.min, 2, 1)


class AlternatingStep(StepOfLayers):
    """Draw h given v, and then v given h, on the joint states (v, h)."""

    symmetry = Symmetry.NONE
    is_two_projections = True

    def __init__(self, model: DiscreteModel) -> None:
        self._model, self.layers = model, model.layers
        self.space = UnitStates.of(self.layers, forgets=True)

    @property
    def size(self) -> int:
        return self.space.size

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

    @cached_property
    def factorisation(self) -> Factorisation:
        visible, unlumped, space = self.layers.lumped.visible, self.layers.visible, self.space

        def starts_among(states: range) -> Indices:
            return np.array([visible.index(space.start_name(states.start))])

        def state_of(start: int) -> int:
            if visible is unlumped:
                return start * (space.size // visible.size)
            return space.beginning(visible.values(start)).start

        return layer_factorisation(self.layers, starts_among, state_of)

    def own_methods(self) -> Sequence[Method[Any]]:
        return self._methods

    @cached_property
    def _methods(self) -> Sequence[Method[Any]]:
        layers = self.layers
        methods: list[Method[Any]] = [
            LayerSystem(layers),
            LayerPower(layers),
            LayerModes(layers),
            JointCut(layers),
            LayerCut(layers),
        ]
        if are_independent(layers):
            return [ExactDraw(), *methods]
        methods += weak_weight_methods(layers)
        if MatrixFree.fits(layers):
            methods.append(MatrixFree(layers))
        if OneLayerBrackets.fits(layers):
            methods += [brackets := OneLayerBrackets(layers), BracketedModes(brackets)]
        return methods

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

    def block_masses(self, blocks: Sequence[range], digits: int) -> list[Enclosure] | None:
        if self.size <= EXACT_STATES and self.is_rational:
            return None  # The list has exact fractions.
        return _block_masses(self.layers, blocks, digits)


def layer_factorisation(
    layers: Layers, starts_among: Callable[[range], Indices], state_of: Callable[[int], int]
) -> Factorisation:
    """Through the smaller layer, with twins lumped. The starts are the states of the lumped visible layer."""
    inner = smaller_layer(layers.lumped)

    def first(arithmetic: Arithmetic, starts: Indices) -> Table:
        return inner.joint(arithmetic).given_row(starts)

    def last(arithmetic: Arithmetic) -> Iterator[Table]:
        joint = inner.joint(arithmetic)
        return (joint.given_column(rows).T for rows in joint.blocks("Measuring distances"))

    starts = layers.lumped.visible.size
    if is_visible_smaller(layers.lumped):
        return Factorisation(inner, starts, starts_among, state_of, last=last)
    return Factorisation(inner, starts, starts_among, state_of, first=first)


def least_log_weight(layers: Layers, fixed: tuple[int, ...] | None) -> tuple[arb, tuple[int, ...]]:
    """The least log weight among the states that begin with `fixed`, and the visible part of such a state."""
    layers = layers.lumped
    n = layers.visible.units
    on_visible = fixed is not None or layers.visible.size <= layers.hidden.size
    oriented = layers if on_visible else layers.T
    listed, other = oriented.visible, oriented.hidden
    if fixed is None:
        entries = budget.capped(listed.size) * (len(oriented.a) + len(oriented.b))
        job = f"a search of {budget.count_text(listed.size)} layer states"
        budget.require(job, seconds=8e-7 * entries, memory=400 * entries)
        features = extended_features(listed, np.arange(listed.size)).tolist()
    else:
        features = [[*listed.tally(fixed[:n])[:, 1:].ravel().tolist(), 1]]
    matrix = ball_matrix(coefficients(oriented))
    fields = FlintTable.of(arb_mat(features) * matrix).values
    by_value = np.insert(
        fields[:, :-1].reshape(len(fields), len(other.counts), -1), 0, np.array(arb(0)), axis=2
    )
    if fixed is not None and len(fixed) > n:
        chosen = (by_value * other.tally(fixed[n:]).astype(object)).sum(axis=2)
    else:
        chosen = _lesser.reduce(by_value, axis=2) * np.array(other.counts, dtype=object)
    totals = chosen.sum(axis=1) + fields[:, -1]
    best = int(each(arb.mid, totals).argmin())
    if on_visible:
        start = listed.values(best) if fixed is None else fixed[:n]
    else:
        cheapest = each(arb.mid, by_value[best]).argmin(axis=1)
        start = tuple(renamed.index(cheapest[group]) for group, renamed in other.members)
    return reduce(arb.min, totals) + ball(layers.offset), start


def _block_masses(layers: Layers, blocks: Sequence[range], digits: int) -> list[Enclosure]:
    """π of each of these joint or visible states, computed without listing all the other states."""
    space, is_joint = UnitStates.of(layers), blocks[0].stop - blocks[0].start == 1
    rows = np.array([space.digits(block.start) for block in blocks])
    evidence = (
        likelihood.joint_observed(layers, rows)
        if is_joint
        else likelihood.visible_observed(layers, rows[:, : space.visible])
    )
    logs = likelihood.Likelihood(evidence, digits).answer([Enumeration.of(layers)])
    return [UNIT.intersection(log.exp()) for log in logs]
