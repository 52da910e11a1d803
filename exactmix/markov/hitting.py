"""The mean time to reach a set of states, and the probability of ever doing so."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple

import numpy as np

from exactmix import budget
from exactmix.certified.array_types import Indices, Mask
from exactmix.certified.enclosure import UNIT, Enclosure, maximum, minimum
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.table_types import Table, flint_enclosures
from exactmix.certified.tables import FLOATS, Arithmetic
from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.markov.absorption import gathered, signed
from exactmix.markov.narrowing import EXACT_STATES, narrowed
from exactmix.markov.routes import Route
from exactmix.markov.states import StateIndex, StateSpace, chosen_states
from exactmix.markov.transition import Transition
from exactmix.markov.views import View, Wandering, indicator


def target_blocks(targets: object, space: StateSpace, size: int) -> list[range]:
    """Disjoint runs of states, from a mask or from a collection of indices and of starts."""
    if isinstance(targets, str | Integral):
        targets = [targets]
    listed = list(targets) if isinstance(targets, Iterable) and getattr(targets, "ndim", 1) > 0 else targets
    if isinstance(listed, list) and not isinstance(targets, set | frozenset) and _is_a_state(listed, space):
        raise InputError(f"the targets {quoted(targets)} read as one state; put it in a list, or give a set")
    blocks = []

    def noted(state: object) -> int:
        is_index = isinstance(state, Integral | np.bool_)
        blocks.append(range(at := space.index(state), at + 1) if is_index else space.matching(state))
        return blocks[-1].start

    chosen = chosen_states(targets if isinstance(targets, set | frozenset) else listed, size, noted)
    if not chosen:
        raise InputError("there are no targets")
    merged: list[range] = []
    for block in sorted(blocks or (range(at, at + 1) for at in chosen), key=lambda block: block.start):
        if merged and block.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, block.stop))
        else:
            merged.append(block)
    return merged


def mean_time(view: View, targets: Sequence[range], starts: range, digits: int, route: Route) -> Enclosure:
    """From the worst of `starts`."""
    if _are_inside(starts, targets):
        return Enclosure.point(0)
    _require(view, FLOATS, "time")
    reach = _reach(view.step, targets, starts)
    if not reach.is_certain:
        raise UndefinedError(
            "the chain may never reach the targets from this start, so the mean time is infinite; "
            "hitting_probability gives the chance that it does"
        )

    def compute(arithmetic: Arithmetic) -> Enclosure:
        _require(view, arithmetic, "time")
        chain = view.within(reach.free, reach.starts, arithmetic)
        found = maximum(_means(chain, indicator(np.ones(chain.exits.shape, bool), arithmetic), arithmetic))
        return Enclosure(max(found.lo, UNIT.hi), found.hi)

    return narrowed(view.step, compute, digits, view.size <= EXACT_STATES, route)


def probability(
    step: Transition, targets: Sequence[range], starts: range, digits: int, route: Route
) -> Enclosure:
    """From the worst of `starts`."""
    if _are_inside(starts, targets) or _is_irreducible(step):
        return Enclosure.point(1)
    reach, view = _reach(step, targets, starts), View(step)
    if reach.is_certain or not reach.free[reach.starts].all():
        return Enclosure.point(int(reach.is_certain))

    def compute(arithmetic: Arithmetic) -> Enclosure:
        _require(view, arithmetic, "probability")
        arrivals = step.matrix(arithmetic)[np.ix_(reach.free, reach.targets)].sum(1)
        chain = view.within(reach.free, reach.starts, arithmetic)
        return UNIT.intersection(minimum(_means(chain, arrivals, arithmetic)))

    return narrowed(step, compute, digits, step.size <= EXACT_STATES, route)


class _Reach(NamedTuple):
    """`free` states are met on the way from the starts, and can go on to a target without being one."""

    targets: Mask
    starts: Indices
    free: Mask
    is_certain: bool


def _reach(step: Transition, blocks: Sequence[range], starts: range) -> _Reach:
    budget.require(f"marking {step.description}", memory=3 * budget.capped(step.size))
    targets = np.zeros(step.size, dtype=bool)
    for block in blocks:
        targets[block.start : block.stop] = True
    outside = starts.start + np.flatnonzero(~targets[starts.start : starts.stop])
    if _is_irreducible(step):
        return _Reach(targets, outside, ~targets, True)
    from scipy.sparse import csgraph, csr_array

    sources, ends = step.support()
    kept = ~targets[sources]
    graph = csr_array((np.ones(kept.sum()), (sources[kept], ends[kept])), shape=(step.size, step.size))
    ahead, hopeful = (
        np.isfinite(csgraph.dijkstra(way, indices=seeds, unweighted=True, min_only=True))
        for way, seeds in ((graph, outside), (graph.T, np.flatnonzero(targets)))
    )
    return _Reach(targets, outside, ahead & hopeful & ~targets, not (ahead & ~hopeful).any())


def _means(chain: Wandering, rewards: Table, arithmetic: Arithmetic) -> list[Enclosure]:
    """From each start, the mean total of the rewards for the states that the chain steps from."""
    with precision(max(arithmetic.bits, FIRST_BITS)):
        totals = gathered(chain.moves, chain.exits, signed(rewards)[:, 0])
        return flint_enclosures((signed(chain.entries) @ totals).tolist())


def _require(view: View, arithmetic: Arithmetic, quantity: str) -> None:
    view.cost(arithmetic).require(f"a hitting {quantity} among {view.step.description}{arithmetic.manner}")


def _is_irreducible(step: Transition) -> bool:
    return len(step.structure().closed_classes) == 1 and not step.structure().transient


def _are_inside(starts: range, targets: Sequence[range]) -> bool:
    return any(block.start <= starts.start and starts.stop <= block.stop for block in targets)


def _is_a_state(listed: list[object], space: StateSpace) -> bool:
    """Then its values could also be read as several indices."""
    with suppress(InputError):
        if len(listed) > 1 and all(isinstance(x, Integral) and not isinstance(x, StateIndex) for x in listed):
            space.matching(tuple(listed))
            return True
    return False
