"""The modes of the alternating sampler, as sets of states of its smaller layer."""

import math
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import floats
from exactmix.certified.tables import Floats, Indices
from exactmix.engine import Method, Stage
from exactmix.markov.modes import (
    FindModes,
    Mode,
    Modes,
    StateSet,
    StoredModes,
    labels_from_functions,
    mode_count,
)
from exactmix.markov.transition import Transition
from exactmix.models.layers import Layer, Layers
from exactmix.models.states import HiddenValues, UnitStates
from exactmix.samplers.alternating.layer_chain import is_visible_smaller
from exactmix.samplers.alternating.one_layer import OneLayerBrackets
from exactmix.samplers.alternating.one_layer.flips import set_escape, set_mass


class LayerModes(StoredModes):
    """Modes from the stored kernel of the smaller layer, with twins lumped."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers

    def kernel(self, query: FindModes) -> Transition:
        return query.step.isospectral

    def described(self, query: FindModes, sets: Sequence[StateSet], log_law: Floats) -> Modes:
        lumped = self._layers.lumped
        is_visible = is_visible_smaller(lumped)
        layer = lumped.visible if is_visible else lumped.hidden
        return _described(query, self._layers, layer, is_visible, sets, log_law)


class BracketedModes(Method[FindModes]):
    """Modes from the flips of one layer, where no kernel can be stored. Their numbers are brackets."""

    name = "one layer"
    answers = (FindModes,)

    def __init__(self, method: OneLayerBrackets) -> None:
        self._method = method

    def stage(self, query: FindModes) -> Stage:
        return Stage.FALLBACK

    def is_worthwhile(self, query: FindModes, arithmetic: Arithmetic, known: Modes | None) -> bool:
        return known is None

    def cost(self, query: FindModes, arithmetic: Arithmetic, known: Modes | None) -> Cost | None:
        return self._method.brackets_cost() if arithmetic is FLOATS else None

    def run(self, query: FindModes, arithmetic: Arithmetic, known: Modes | None) -> Modes:
        layers, is_visible = self._method.layers, self._method.is_on_visible
        layer = layers.visible if is_visible else layers.hidden
        return _described(query, layers, layer, is_visible, *_bracketed_sets(self._method, query))


def _described(
    query: FindModes,
    layers: Layers,
    layer: Layer,
    is_visible: bool,
    found: Sequence[StateSet],
    log_law: Floats,
) -> Modes:
    """Sets of the states of one layer, which may have its twins lumped, as users see them."""
    joint = cast(UnitStates, query.space)
    name, arrangements = "visible" if is_visible else "hidden", _arrangements(layer)
    space = joint.layer(name)
    log_each = log_law - np.array([math.log(ways) for ways in arrangements])

    def mode(part: StateSet) -> Mode:
        states = tuple(space.written(layer.values(state)) for state in part.likeliest(log_each).tolist())
        if is_visible:
            pictures = np.array(states, np.float64)
        else:
            states, pictures = tuple(map(HiddenValues, states)), visible_means(layers, states, joint)
        size, position = int(arrangements[part.members].sum()), partial(_position, layer, space, joint)
        return Mode(states, part.mass, part.escape, size, name, pictures, part.members, position)

    return Modes.of(map(mode, found))


def visible_means(layers: Layers, hidden: Sequence[Sequence[int]], joint: UnitStates) -> Floats:
    """The mean of each visible unit, given each of these hidden states."""
    logits = joint.layer("hidden").digits_of_rows(np.array(hidden)) @ floats(layers.W).T + floats(layers.a)
    logits = np.pad(logits.reshape(len(hidden), layers.visible.units, -1), ((0, 0), (0, 0), (1, 0)))
    odds = np.exp(logits - logits.max(axis=2, keepdims=True))
    return np.asarray((odds * joint.alphabets[: joint.visible]).sum(axis=2) / odds.sum(axis=2))


def _bracketed_sets(method: OneLayerBrackets, query: FindModes) -> tuple[list[StateSet], Floats]:
    """Sets of the listed layer's states, and the logarithm of its law in floats."""
    brackets, count, digits = method.brackets, query.count, query.digits
    flips = brackets.flips
    if count is None:
        count = mode_count(np.array([low for low, _ in brackets.timescales()]))
    rates, neighbours = np.exp(flips.log_high - flips.cube.log_mass), flips.cube.neighbours

    def leaving(labels: Indices) -> Floats:
        return np.asarray((rates * (labels[neighbours] != labels)).sum(axis=0))

    labels = labels_from_functions(brackets.slow_functions[:, : count - 1], flips.cube.log_mass, leaving)
    masks = [labels == label for label in np.unique(labels)]
    if len(masks) == 1:
        return [StateSet(masks[0], Enclosure.point(1), Enclosure.point(0))], flips.cube.log_mass
    parts = [
        StateSet(mask, set_mass(flips, mask).marked(digits), set_escape(flips, mask).marked(digits))
        for mask in masks
    ]
    return parts, flips.cube.log_mass


def _arrangements(layer: Layer) -> np.ndarray:
    """How many states of the units each state of the layer stands for."""
    if layer.units == len(layer.counts):
        return np.ones(layer.size, dtype=np.int64)
    orders, tallies = math.prod(map(math.factorial, layer.counts)), layer.tallies(np.arange(layer.size))
    return np.array([orders // math.prod(map(math.factorial, tally.flat)) for tally in tallies], dtype=object)


def _position(layer: Layer, space: UnitStates, joint: UnitStates, state: object) -> int:
    """Of the layer's own values, or of those that it has in a whole state."""
    if isinstance(state, Sequence | np.ndarray) and np.shape(state) == (len(joint.sizes),):
        digits = joint.digits(joint.index(state))
        return layer.index(
            digits[: joint.visible] if space.parts[0][0] == "visible" else digits[joint.visible :]
        )
    return layer.index(space.digits(space.index(state)))
