"""Upper bounds on the timescales 1/(1 − λ) of the whole cube, from a core and what lies outside it."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from exactmix.certified.tables import Floats, Mask
from exactmix.errors import UndecidedError
from exactmix.samplers.alternating.one_layer.core import LOG_RAREST, core_times
from exactmix.samplers.alternating.one_layer.cube import MARGIN
from exactmix.samplers.alternating.one_layer.flips import Flips
from exactmix.samplers.alternating.one_layer.outskirts import Outskirts
from exactmix.samplers.alternating.one_layer.tree import Tree

_STICKY = 30


@dataclass(frozen=True)
class Ceilings:
    """Above the slowest timescales, and above the sum of all of them, which is Kemeny's constant."""

    times: Floats
    kemeny: float


def ceilings(flips: Flips, core_states: int, count: int) -> tuple[Ceilings | None, Floats]:
    """The bounds on `count` timescales, or None past the range of floats, and columns of slow functions."""
    cube, tree = flips.cube, Tree(flips)
    congestion = tree.congestion(cube.states == tree.root)
    tops = np.argsort(-congestion)[: min(count, cube.size - 1)]
    functions = np.column_stack([tree.below(cube.states == top) for top in tops]).astype(np.float64)
    if not congestion.max() < 1e250:
        return None, functions

    kemeny, times = float(congestion.sum()), np.full(count, float(congestion.sum()))
    core = _core(flips, tree, congestion, core_states)
    with suppress(UndecidedError):
        outskirts = Outskirts(flips, core)
        returns = outskirts.return_times()
        loads = np.maximum(tree.loads(core), 1 + outskirts.arrivals(returns))
        inner = core_times(flips, core, np.exp(cube.log_mass[core]) * loads[core], count)
        # A function on the core has one timescale fewer than the core has states. The rest count as 0.
        on_core = np.append(inner.times, np.zeros(count))[:count]
        times = (np.sqrt(on_core) + math.sqrt(cube.m * returns.max())) ** 2
        kemeny = min(kemeny, (math.sqrt(inner.total) + math.sqrt(tree.congestion(core).sum())) ** 2)
        if inner.functions.size:
            functions = outskirts.extended(inner.functions)
    # So far the masses were exp(log_mass). The true ones are within one slack, and the other is for rounding.
    spare = math.exp(2 * cube.slack) * (1 + MARGIN)
    return Ceilings(np.fmin(times, kemeny / np.arange(1, count + 1)) * spare, kemeny * spare), functions


def _core(flips: Flips, tree: Tree, congestion: Floats, most: int) -> Mask:
    """The heaviest states and the stickiest, with their paths to the root."""
    cube = flips.cube
    heavy, sticky = (np.argsort(np.argsort(-score)) for score in (cube.log_mass, congestion))
    ranks = np.where(congestion > _STICKY, np.minimum(heavy, sticky), heavy)
    ranks[tree.below(np.minimum(cube.log_mass, tree.log_upward) <= LOG_RAREST)] = cube.size
    ranks[tree.root] = -1
    ranks = tree.best_below(ranks)
    return np.asarray(ranks < (np.sort(ranks)[most] if most < cube.size else cube.size))
