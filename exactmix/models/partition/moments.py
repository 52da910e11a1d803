"""The probability of each unit's values, and that two units are on together."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import UNIT
from exactmix.certified.tables import Integers, objects
from exactmix.models.partition.elimination import Elimination
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.partition.routes import Summation
from exactmix.models.partition.totals import enclosed

# To make one enclosure from its sum.
_ENTRY_SECONDS, _ENTRY_BYTES = 3e-5, 700


class LayerMoments(NamedTuple):
    """Arrays of enclosures: P(vᵢ = k) at [k, i], P(hⱼ = 1) at [j], and that of both at [k, i, j]."""

    v: NDArray[Any]
    h: NDArray[Any]
    vh: NDArray[Any]


def of_layers(
    route: Summation, sides: tuple[list[int], list[int]], alphabet: int, values: range, digits: int
) -> LayerMoments:
    """`sides` lists the units of each layer, and `values` those of a visible unit that are wanted."""
    visible, hidden = sides
    shape = len(values), len(visible), len(hidden)
    is_transposed = len(visible) < len(hidden)

    def cost(arithmetic: Arithmetic) -> Cost:
        if isinstance(route, Elimination):
            return route.pairs_cost(arithmetic, 0, min(shape[1:]))
        assert isinstance(route, Enumeration)
        return route.pairs_cost(arithmetic)

    def compute(arithmetic: Arithmetic) -> list[arb]:
        if isinstance(route, Elimination):
            singles = objects(route.marginals(arithmetic)[1::2])
            held, others = (visible, hidden) if is_transposed else (hidden, visible)
            both = (route.given_each(arithmetic, held) * singles[held, None])[:, others]
            return [*singles[visible], *singles[hidden], *(both if is_transposed else both.T).flat]
        assert isinstance(route, Enumeration)
        table = route.pairs(arithmetic).transpose(1, 0, 2, 3)
        wanted = table[values.start : values.stop]
        return [*wanted[:, :, 0].sum(axis=2).flat, *table[:, 0, :, 1].sum(axis=0), *wanted[..., 1].flat]

    found = _probabilities(route, alphabet * shape[1] * shape[2], cost, compute, digits)
    v, h, vh = np.split(found, np.cumsum([shape[0] * shape[1], shape[2]]))
    return LayerMoments(v.reshape(shape[:2]), h, vh.reshape(shape))


def of_graph(route: Summation, ends: Integers, digits: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """That each vertex is 1, and that both `ends` of each edge are."""

    def cost(arithmetic: Arithmetic) -> Cost:
        if isinstance(route, Elimination):
            return route.pairs_cost(arithmetic, len(ends), len(route.held_for(ends)))
        assert isinstance(route, Enumeration)
        return route.pairs_cost(arithmetic)

    def compute(arithmetic: Arithmetic) -> list[arb]:
        if isinstance(route, Elimination):
            return route.singles_and_pairs(arithmetic, ends)
        assert isinstance(route, Enumeration) and route.order is not None
        table = route.pairs(arithmetic)
        singles = np.concatenate([table[:, 1, 0].sum(axis=1), table[0, :, :, 1].sum(axis=0)])
        rows, columns = np.sort(route.order[ends], axis=1).T
        return [*singles[route.order], *table[rows, 1, columns - len(table), 1]]

    found = _probabilities(route, len(ends), cost, compute, digits)
    return found[: len(found) - len(ends)], found[len(found) - len(ends) :]


def _probabilities(
    route: Summation,
    count: int,
    cost: Callable[[Arithmetic], Cost],
    compute: Callable[[Arithmetic], list[arb]],
    digits: int,
) -> NDArray[Any]:
    def with_listing(arithmetic: Arithmetic) -> Cost:
        seconds, memory = cost(arithmetic)
        return Cost(seconds + _ENTRY_SECONDS * count, memory + _ENTRY_BYTES * count)

    found = enclosed(f"the moments by {route.job}", with_listing, compute, digits)
    return objects([entry.intersection(UNIT) for entry in found])
