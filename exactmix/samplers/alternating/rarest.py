"""The least likely joint state. Given one layer, each unit of the other is minimised on its own."""

from functools import reduce

import numpy as np
from flint import arb, arb_mat

from exactmix import budget
from exactmix.certified.exact import ball
from exactmix.certified.table_types import FlintTable, each
from exactmix.certified.tables import ball_matrix
from exactmix.models.layers import Layers
from exactmix.samplers.alternating.weights import coefficients, extended_features

_lesser = np.frompyfunc(arb.min, 2, 1)


def least_log_weight(layers: Layers, fixed: tuple[int, ...] | None) -> tuple[arb, tuple[int, ...]]:
    """The least log weight among the states that begin with `fixed`, and the visible part of such a state."""
    layers = layers.lumped
    n = layers.visible.units
    on_visible = fixed is not None or layers.visible.size <= layers.hidden.size
    oriented = layers if on_visible else layers.T
    listed, other = oriented.visible, oriented.hidden
    if fixed is None:
        entries = budget.capped(listed.size) * (len(oriented.a) + len(oriented.b))
        budget.require(f"a search of {budget.count_text(listed.size)} layer states", memory=400 * entries)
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
