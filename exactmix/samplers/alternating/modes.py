"""The modes of the alternating sampler, as sets of states of its smaller layer."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from exactmix.certified.array_types import Floats, Indices
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import floats
from exactmix.errors import LimitError
from exactmix.markov.clusters import labels_from_functions, mode_count
from exactmix.markov.modes import Mode, Modes, Part, stored_parts
from exactmix.markov.routes import Route
from exactmix.models.layers import Layer, Layers
from exactmix.samplers.alternating.one_layer import sets
from exactmix.samplers.alternating.one_layer.solver import OneLayerSolver
from exactmix.samplers.alternating.step import AlternatingStep
from exactmix.samplers.states import HiddenValues, UnitStates


def layer_modes(
    step: AlternatingStep, joint: UnitStates, count: int | None, digits: int, route: Route
) -> Modes:
    """From the stored kernel where that is in reach, and otherwise as brackets."""
    found = None
    layer, is_visible = step.core.layers.hidden, step.is_on_visible
    if step.one_layer is None:
        found = stored_parts(step.core, count, digits, route)
    else:
        if route.solver != step.one_layer.name:
            with suppress(LimitError):
                found = stored_parts(step.core, count, digits, route)
        if found is None:
            found, is_visible = _bracketed_parts(step.one_layer, count, digits), step.one_layer.is_on_visible
            layer = step.layers.visible if is_visible else step.layers.hidden
    parts, log_law = found
    name, arrangements = "visible" if is_visible else "hidden", _arrangements(layer)
    space = UnitStates.of_layer(layer, name, joint.low)
    log_each = log_law - np.array([math.log(ways) for ways in arrangements])

    def mode(part: Part) -> Mode:
        states = tuple(space.written(layer.values(state)) for state in part.likeliest(log_each).tolist())
        states = states if is_visible else tuple(map(HiddenValues, states))
        pictures = (
            np.array(states, np.float64) if is_visible else visible_means(step.layers, states, joint.low)
        )
        size, position = int(arrangements[part.members].sum()), partial(_position, layer, space, joint)
        return Mode(states, part.mass, part.escape, size, name, pictures, part.members, position)

    return Modes.of(map(mode, parts))


def visible_means(layers: Layers, hidden: Sequence[Sequence[int]], low: int) -> Floats:
    """The mean of each visible unit, given each of these hidden states. A unit's least value is `low`."""
    logits = np.maximum(hidden, 0) @ floats(layers.W).T + floats(layers.a)
    logits = np.pad(logits.reshape(len(hidden), layers.visible.units, -1), ((0, 0), (0, 0), (1, 0)))
    odds = np.exp(logits - logits.max(axis=2, keepdims=True))
    return np.asarray(odds @ np.array([low, *range(1, layers.visible.alphabet)]) / odds.sum(axis=2))


def _bracketed_parts(solver: OneLayerSolver, count: int | None, digits: int) -> tuple[list[Part], Floats]:
    brackets = solver.brackets()
    flips = brackets.flips
    if count is None:
        count = mode_count(np.array([low for low, _ in brackets.timescales()]))
    rates, neighbours = np.exp(flips.log_high - flips.cube.log_mass), flips.cube.neighbours

    def leaving(labels: Indices) -> Floats:
        return np.asarray((rates * (labels[neighbours] != labels)).sum(axis=0))

    labels = labels_from_functions(brackets.slow_functions[:, : count - 1], flips.cube.log_mass, leaving)
    masks = [labels == label for label in np.unique(labels)]
    if len(masks) == 1:
        return [Part(masks[0], Enclosure.point(1), Enclosure.point(0))], flips.cube.log_mass
    parts = [
        Part(mask, sets.mass(flips, mask).marked(digits), sets.escape(flips, mask).marked(digits))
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
    if isinstance(state, Sequence | np.ndarray) and np.shape(state) == (len(joint.alphabets),):
        digits = joint.digits(joint.index(state))
        return layer.index(
            digits[: joint.visible] if space.parts[0][0] == "visible" else digits[joint.visible :]
        )
    return layer.index(space.digits(space.index(state)))
