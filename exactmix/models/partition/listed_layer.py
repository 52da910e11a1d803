"""One layer's states, listed with the other summed out: their law, and draws from the whole model."""

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.parse import floats
from exactmix.certified.tables import Floats, Integers, each
from exactmix.models.layers import Layer, Layers
from exactmix.models.partition.blocked import Tiles
from exactmix.models.partition.enumeration import BallRows, Enumeration
from exactmix.models.partition.totals import enclosed
from exactmix.progress import track

_BATCH_ENTRIES = 2**20


def hidden_law(layers: Layers, digits: int) -> list[Enclosure]:
    """The probability of each state of `layers.hidden`."""
    route, count = Enumeration(layers, exchanged=False, order=None), budget.capped(layers.hidden.size)

    def cost(arithmetic: Arithmetic) -> Cost:
        seconds, memory = route.cost(arithmetic)
        return Cost(seconds + 3e-5 * count, memory + 700 * count)

    def compute(arithmetic: Arithmetic) -> list[arb]:
        if arithmetic is FLOATS:
            tiles = Tiles(layers)
            # Logarithms keep the digits of a mass that is too small for a float.
            logs = np.concatenate([tiles.log_weights(start).ravel() for start in tiles.starts])
            error = arb(0, tiles.error())
            weights = each(lambda log: (error + log).exp(), logs)
        else:
            weights = np.concatenate([row.masses for row in BallRows(layers)])
        return list(weights / weights.sum())

    job = f"listing {budget.count_text(layers.hidden.size)} probabilities"
    return [mass.intersection(UNIT) for mass in enclosed(job, cost, compute, digits)]


def draw(route: Enumeration, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
    """Joint states in the model's order of units, and a bound on the error of their log probabilities."""
    layers, tiles = route.layers, Tiles(route.layers)
    totals = np.array([part.top + np.log(part.total) for part in tiles.parts()])
    shares = rng.multinomial(count, _law(totals))
    states = []
    for tile in track(np.flatnonzero(shares).tolist(), "Drawing") if len(shares) > 16 else range(len(shares)):
        law = _law(tiles.log_weights(tiles.starts[tile]).ravel())
        states.append(tiles.starts[tile] * tiles.grid.width + rng.choice(len(law), shares[tile], p=law))
    drawn = rng.permutation(np.concatenate(states))
    W, a = floats(layers.W), floats(layers.a)
    units = layers.visible.units + layers.hidden.units
    result = np.empty((count, units), dtype=np.int64)
    step = max(1, _BATCH_ENTRIES // (units * max(layers.visible.alphabet, layers.hidden.alphabet)))
    for first in range(0, count, step):
        batch = drawn[first : first + step]
        listed = _arranged(layers.hidden, batch, rng)
        summed = _independent(layers.visible, layers.hidden.features(batch) @ W.T + a, rng)
        both = np.hstack([listed, summed] if route.exchanged else [summed, listed])
        result[first : first + step] = both if route.order is None else both[:, route.order]
    return result, tiles.error()


def _law(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _arranged(layer: Layer, states: Integers, rng: np.random.Generator) -> Integers:
    """Values of the units that make up these states. Twins share theirs at random."""
    groups = np.array([group for group, _ in layer.members])
    ends = layer.tallies(states).cumsum(axis=2)
    values = np.empty((len(states), layer.units), dtype=np.int64)
    for group, count in enumerate(layer.counts):
        ordered = (np.arange(count)[:, None] >= ends[:, group, None]).sum(axis=2)
        values[:, groups == group] = rng.permuted(ordered, axis=1)
    return _own_values(layer, values)


def _independent(layer: Layer, logits: Floats, rng: np.random.Generator) -> Integers:
    """A value for each unit, from its group's log odds against value 0."""
    logits = np.pad(logits.reshape(len(logits), -1, layer.alphabet - 1), ((0, 0), (0, 0), (1, 0)))
    ends = _law(logits).cumsum(axis=2)[:, [group for group, _ in layer.members], :-1]
    return _own_values(layer, (rng.random((len(logits), layer.units, 1)) >= ends).sum(axis=2))


def _own_values(layer: Layer, values: Integers) -> Integers:
    """From the values as each unit's group counts them."""
    own = np.argsort([renamed for _, renamed in layer.members], axis=1)
    return own[np.arange(layer.units), values]
