"""The conductance of a Gibbs chain, with a bracket for one whose joint matrix is too large to form.

Below: a step is the product of two orthogonal projections, whose angles have the cosines σ with σ² an
eigenvalue. Its additive reversibilisation has eigenvalues (σ² ± σ)/2, and Φ* is at least half that gap.
Above: a set that looks at one layer only has the conductance that it has in that layer's own chain.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.rationals import rational_ball
from exactmix.certified.tables import Integers, Mask
from exactmix.engine import Method, may_bound_by_spectrum
from exactmix.markov.conductance import BestCut, Bottleneck, Conductance, good_set
from exactmix.markov.spectrum import spectral_gap
from exactmix.markov.states import StateIndex
from exactmix.markov.transition import Transition
from exactmix.models.layers import Layers, log_weights
from exactmix.samplers.alternating.layer_chain import is_visible_smaller

_LARGEST_JOINT = 1024
_LARGEST_LISTED = 2**14


class JointCut(BestCut):
    """The search on the joint states, which knows this sampler's lower bound and its exact ties."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self._signatures = _Signatures(layers)

    def is_worthwhile(self, query: Bottleneck, arithmetic: Arithmetic, known: None) -> bool:
        return query.step.size <= _LARGEST_JOINT

    def lower_bound(self, step: Transition) -> Fraction:
        return _from_gap(step)

    def signature(self, cut: Mask) -> Hashable:
        return self._signatures.of(cut)


class LayerCut(Method[Bottleneck]):
    """A bracket without the joint matrix, from a good cut of the smaller layer's own chain."""

    name = "cut of one layer"
    answers = (Bottleneck,)

    def __init__(self, layers: Layers) -> None:
        self._layers = layers

    def is_worthwhile(self, query: Bottleneck, arithmetic: Arithmetic, known: None) -> bool:
        return query.step.size > _LARGEST_JOINT

    def cost(self, query: Bottleneck, arithmetic: Arithmetic, known: None) -> Cost:
        return Cost(memory=100 * budget.capped(query.step.isospectral.size) ** 2)

    def refuse(self, query: Bottleneck, arithmetic: Arithmetic, known: None, cost: Cost) -> None:
        cost.require(f"a bottleneck among {budget.count_text(query.step.isospectral.size)} layer states")

    def run(self, query: Bottleneck, arithmetic: Arithmetic, known: None) -> Conductance:
        upper, side = good_set(query.step.isospectral, query.digits)
        states = _joint_states(self._layers.lumped, side) if query.step.size <= _LARGEST_LISTED else None
        lower = _from_gap(query.step) if may_bound_by_spectrum() else Fraction(0)
        return Conductance(lower, upper.hi, states, False)


@dataclass(frozen=True)
class _Signatures:
    """Proves that two cuts tie, as they do in a symmetric model: their flows and masses pair off exactly.

    With e the log weight, Z·flow from (v, h) to (v′, h′) is exp(e(v, h) + e(v, h′) + e(v′, h′)) over the sums
    of row v and of column h′ of exp e. Two flows are equal if those three terms are, once each sum is taken
    relative to its largest term. At stationarity a cut carries the same flow both ways.
    """

    layers: Layers

    def of(self, cut: Mask) -> Hashable:
        masses, flows = self._labels
        sides = (cut, ~cut)
        return (
            frozenset(np.sort(masses[side]).tobytes() for side in sides),
            frozenset(np.sort(flows[np.ix_(side, ~side)], axis=None).tobytes() for side in sides),
        )

    @cached_property
    def _labels(self) -> tuple[Integers, Integers]:
        """A number for each mass and for each flow, which is the same only where they are."""
        logs = log_weights(self.layers)
        rows, columns = _from_largest(logs), _from_largest(logs.T)
        sums = _numbered(np.sort(line).tobytes() for line in _shared_numbers(rows, columns))
        exponents = logs[:, :, None, None] + rows[:, None, None, :] + columns.T
        row_sum, column_sum = sums[: len(logs), None, None, None], sums[len(logs) :]
        pair = np.minimum(row_sum, column_sum) * len(sums) + np.maximum(row_sum, column_sum)
        flows = _numbered(exponents.flat).reshape(exponents.shape) * len(sums) ** 2 + pair
        return _numbered(logs.flat), flows.reshape(logs.size, logs.size)


def _from_largest(logs: ExactArray) -> ExactArray:
    return np.asarray(logs - np.take_along_axis(logs, floats(logs).argmax(axis=1)[:, None], axis=1))


def _shared_numbers(rows: ExactArray, columns: ExactArray) -> list[Integers]:
    first, second = np.split(_numbered([*rows.flat, *columns.flat]), 2)
    return [*first.reshape(rows.shape), *second.reshape(columns.shape)]


def _numbered(values: Iterable[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _from_gap(step: Transition) -> Fraction:
    """The lower bound (1 − σ)(2 + σ)/4, written with the gap 1 − σ² so that nothing cancels."""
    gap = max(spectral_gap(step, digits=9).lo, Fraction(0))
    with precision(FIRST_BITS):
        cosine = rational_ball(1 - gap).sqrt()
        return Enclosure.from_ball(rational_ball(gap) * (2 + cosine) / (4 * (1 + cosine))).lo


def _joint_states(layers: Layers, side: Mask) -> tuple[int, ...]:
    """The joint states in which the smaller layer is on this side of the cut."""
    on_visible = is_visible_smaller(layers)
    layer, other = (layers.visible, layers.hidden) if on_visible else (layers.hidden, layers.visible)
    chosen = side[[layer.index(values) for values in product(range(layer.alphabet), repeat=layer.units)]]
    copies = other.alphabet**other.units
    return tuple(
        map(StateIndex, np.flatnonzero(np.repeat(chosen, copies) if on_visible else np.tile(chosen, copies)))
    )
