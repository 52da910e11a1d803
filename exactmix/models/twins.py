"""Find the units of a layer that the other layer cannot tell apart.

Each value of a unit has a vector: its weights, then its bias. Two units are twins if their sets of vectors
agree up to order and a common shift, which the other layer's biases absorb. For 0/1 units that means equal
or opposite weights and bias. Twins are exchangeable given the other layer, so after half a step the chain
on their counts has the same distances and the same non-zero eigenvalues.

Floats only sort and screen here. Units are joined on exact equality, so rounding can at worst miss a twin.
"""

from collections import Counter
from fractions import Fraction

import numpy as np

from exactmix.certified.parse import ExactArray, floats
from exactmix.models.layers import Layer, Layers


def lump_visible(layers: Layers) -> Layers:
    """Group the twins of a visible layer whose units are not grouped yet."""
    layer = layers.visible
    vectors = np.column_stack([layers.W, layers.a]).reshape(layer.units, layer.alphabet - 1, -1)
    rounded = floats(vectors)
    spreads = (rounded.max(axis=1, initial=0) - rounded.min(axis=1, initial=0)).astype(np.float32)
    if len({spread.tobytes() for spread in spreads}) == layer.units:
        return layers

    originals = _first_copies(vectors, rounded)
    shift = np.full(vectors.shape[2], Fraction(0), dtype=object)
    groups: dict[tuple[object, ...], int] = {}
    member = {}
    for unit, copies in Counter(originals).items():
        by_value = np.vstack([np.zeros_like(shift), vectors[unit]])
        order = sorted(range(layer.alphabet), key=floats(by_value).tolist().__getitem__)
        shift = shift + copies * by_value[order[0]]
        canonical = tuple(Fraction(0) + x for x in (by_value[order[1:]] - by_value[order[0]]).ravel())
        member[unit] = (groups.setdefault(canonical, len(groups)), tuple(np.argsort(order).tolist()))

    rows = np.array(list(groups), dtype=object).reshape(-1, len(shift))
    lumped = Layer(layer.alphabet, tuple(member[unit] for unit in originals))
    b, offset = layers.b + shift[:-1], layers.offset + shift[-1]
    return Layers(lumped, layers.hidden, rows[:, :-1], rows[:, -1], b, offset)


def _first_copies(vectors: ExactArray, rounded: np.ndarray) -> list[int]:
    """For each unit, an earlier one with identical parameters, or itself. This spares exact arithmetic."""
    first: dict[bytes, int] = {}
    originals = []
    for unit, row in enumerate(rounded):
        candidate = first.setdefault(row.tobytes(), unit)
        originals.append(candidate if vectors[candidate].tolist() == vectors[unit].tolist() else unit)
    return originals
