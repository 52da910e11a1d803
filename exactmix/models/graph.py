"""Binary units on any graph: the form of a discrete model that needs no layers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from exactmix.certified.exact import ClosedForm, Real
from exactmix.certified.parse import ExactArray
from exactmix.errors import BIPARTITE, TWO_VERTICES, InputError, UndefinedError, quoted

Edge: TypeAlias = tuple[int, int, Real]

# What networkx's generators and drawings keep on vertices and edges.
_DECORATIONS = {"bipartite", "block", "subset", "community", "color", "id", "label", "name", "pos", "x", "y"}


@dataclass(frozen=True)
class Graph:
    """Weight exp(offset + Σ fields[i]·xᵢ + Σ w·xᵢxⱼ) over the edges (i, j, w), where each x is `low` or 1."""

    fields: Sequence[Real]
    edges: Sequence[Edge]
    offset: Real = Fraction(0)
    low: int = 0

    @staticmethod
    def stacked(weights: Sequence[ExactArray], biases: Sequence[ExactArray], offset: Real) -> "Graph":
        """Layers of 0/1 units, numbered in order, with a matrix between each and the next."""
        first = [0, *accumulate(map(len, biases))]
        edges = [
            (first[k] + i, first[k + 1] + j, matrix[i, j])
            for k, matrix in enumerate(weights)
            for i, j in np.argwhere(matrix).tolist()
        ]
        return Graph([bias for layer in biases for bias in layer], edges, offset)


def bipartition(vertices: int, edges: Iterable[Sequence[int]]) -> tuple[list[int], list[int]]:
    """The visible and the hidden side of a graph, by breadth-first search from each component's first vertex.

    That vertex is visible. If there are no edges, the last vertex is hidden, so that neither side is empty.
    """
    neighbours: list[list[int]] = [[] for _ in range(vertices)]
    for i, j in edges:
        neighbours[i].append(j)
        neighbours[j].append(i)
    depth: dict[int, int] = {}
    for root in range(vertices):
        if root in depth:
            continue
        depth[root], queue = 0, [root]
        for vertex in queue:
            for other in neighbours[vertex]:
                if other not in depth:
                    depth[other] = depth[vertex] + 1
                    queue.append(other)
    for i, others in enumerate(neighbours):
        for j in others:
            if depth[i] == depth[j]:
                raise UndefinedError(
                    f"the graph is not bipartite (edge {i}–{j} closes an odd cycle), so it has no two layers",
                    needs=BIPARTITE,
                )
    if vertices == 1:
        raise UndefinedError("a single vertex does not make two layers", needs=TWO_VERTICES)
    hidden = {vertex for vertex in range(vertices) if depth[vertex] % 2} or {vertices - 1}
    return [vertex for vertex in range(vertices) if vertex not in hidden], sorted(hidden)


def attribute_values(
    attributes: Iterable[Mapping[Any, Any]], name: str, default: int, items: str, advice: str
) -> list[Any]:
    """The attribute `name` of each of a networkx graph's `items`, which are its vertices or its edges.

    One that lacks it has the `default`, unless it has another number, which may be meant in its place.
    """
    listed = list(attributes)
    harmless = _DECORATIONS.union(key for each in listed if name in each for key in each)
    for each in listed:
        for key, value in each.items():
            if key not in harmless and _is_number(value):
                raise InputError(
                    f"the graph has {items} with the attribute {quoted(key)} and no {quoted(name)}. {advice}"
                )
    return [each.get(name, default) for each in listed]


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"[-+]?\.?[0-9][-+0-9.eE/]*|.*\b(log|exp|sqrt)\(.*", value) is not None
    return isinstance(value, Number | ClosedForm) and not isinstance(value, bool)
