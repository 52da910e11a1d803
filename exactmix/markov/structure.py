"""What the support of a transition matrix decides: closed classes, their periods, transient states."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactmix.certified.tables import Indices
from exactmix.markov.states import StateIndex

_SHORT = reprlib.Repr()
_SHORT.maxtuple = 12


@dataclass(frozen=True)
class Structure:
    """States are given by index. Each closed class has a period, and one stationary law.

    >>> em.MarkovChain([[0, 1], [1, 0]]).structure().periods
    (2,)
    """

    closed_classes: tuple[Sequence[int], ...]
    periods: tuple[int, ...]
    transient: tuple[int, ...]

    @property
    def is_irreducible(self) -> bool:
        return len(self.closed_classes) == 1 and not self.transient

    def __repr__(self) -> str:
        fields = (f"{name}={_SHORT.repr(value)}" for name, value in vars(self).items())
        return f"Structure({', '.join(fields)})"


def structure_of(size: int, sources: Indices, targets: Indices) -> Structure:
    """From the two ends of each move."""
    if len(sources) == size**2:
        return Structure((tuple(map(StateIndex, range(size))),), (1,), ())
    from scipy.sparse import csgraph, csr_array

    graph: Any = csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    labels = csgraph.connected_components(graph, connection="strong")[1]
    is_transient = np.isin(labels, labels[sources[labels[sources] != labels[targets]]])
    closed = np.flatnonzero(~is_transient)
    closed = closed[np.argsort(labels[closed], kind="stable")]
    classes = sorted(part.tolist() for part in np.split(closed, np.flatnonzero(np.diff(labels[closed])) + 1))
    # The period divides depth(x) + 1 − depth(y) for each move x → y, and is the largest number that does.
    roots = [members[0] for members in classes]
    depth = csgraph.dijkstra(graph, indices=roots, unweighted=True, min_only=True)
    inside = ~is_transient[sources]
    sources, targets = sources[inside], targets[inside]
    periods = np.zeros(size, dtype=np.int64)
    np.gcd.at(periods, labels[sources], (depth[sources] + 1 - depth[targets]).astype(np.int64))
    return Structure(
        tuple(tuple(map(StateIndex, members)) for members in classes),
        tuple(periods[labels[roots]].tolist()),
        tuple(map(StateIndex, np.flatnonzero(is_transient))),
    )


def components(size: int, sources: Indices, targets: Indices) -> Structure:
    """For a chain that can stay in every state and undo every move, from moves that connect its classes."""
    labels = np.arange(size)
    # Each round joins every tree of labels to the least one next to it. SciPy takes longer to import.
    while not np.array_equal(ends := labels[sources], others := labels[targets]):
        np.minimum.at(labels, np.maximum(ends, others), np.minimum(ends, others))
        while not np.array_equal(labels, further := labels[labels]):
            labels = further
    if not labels.any():
        return Structure((range(size),), (1,), ())
    order = np.argsort(labels, kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return Structure(tuple(tuple(map(StateIndex, members)) for members in classes), (1,) * len(classes), ())
