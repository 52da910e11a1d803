"""Φ*: floats propose a cut and rule out the others, and certified arithmetic gives its value."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.certified.array_types import Mask
from exactmix.certified.eigen import norm_bounds
from exactmix.certified.enclosure import LARGEST_EXPONENT, Enclosure, minimum
from exactmix.certified.precision import FIRST_BITS, bits_for, precision
from exactmix.certified.rounding import ROUND
from exactmix.certified.tables import (
    FLOATS,
    RATIONALS,
    Arithmetic,
    FlintTable,
    FloatTable,
    arithmetics,
    attempts,
)
from exactmix.errors import InputError, UndecidedError, UndefinedError
from exactmix.markov.base import EXACT_STATES, FiniteChain
from exactmix.markov.chain import MarkovChain
from exactmix.markov.conductance.flows import Flows, total
from exactmix.markov.conductance.network import Band, WideNetwork
from exactmix.markov.conductance.proposals import good_cut
from exactmix.markov.conductance.search import LEAF_STATES, Search
from exactmix.markov.conductance.tree import SpanningTree
from exactmix.markov.spectrum import RAREST_SAFE, SymmetricForm

_ALWAYS_SOLVED = 32
_WORST_SECONDS = 6  # For that many states.
_LARGEST_SEARCHED = 256
# Beyond `_ALWAYS_SOLVED`, the search may take about a hundredth of the time allowed, and then gives up.
_NODES_PER_SECOND_ALLOWED = 5000
_FLOAT_DIGITS = 10
_LARGEST_SLOW_GAP = 400


@dataclass(frozen=True, repr=False, eq=False)
class Conductance(Enclosure):
    """Φ*, and a set of state indices with at most half the mass, whose conductance is the upper end.

    `exact` says that no other set does better. Otherwise the ends are a bracket. `set` is None only for a
    Gibbs chain with too many states to list.
    """

    set: tuple[int, ...] | None
    exact: bool

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"set": self.set and list(self.set), "exact": self.exact}


def conductance_of(chain: FiniteChain, states: Iterable[int], digits: int = 9) -> Enclosure:
    """Φ(S): the stationary flow out of S, over π(S)."""
    chosen = set(states)
    if not chosen:
        raise InputError("the set is empty, so it has no conductance")
    flows = _flows(chain)
    inside = np.isin(flows.members, list(chosen))
    if not inside.any():
        raise UndefinedError("the set holds only transient states, so it has no mass and no conductance")
    if inside.all():
        return Enclosure.point(0)

    def compute(arithmetic: Arithmetic) -> Enclosure:
        leaving = total(flows.table(arithmetic)[np.ix_(inside, ~inside)])
        return (leaving / total(flows.masses(arithmetic)[:, inside])).enclosures()[0]

    return chain._narrow(compute, digits, flows.size <= EXACT_STATES)


def conductance(
    chain: FiniteChain, digits: int = 9, floor: Callable[[], Fraction] | None = None
) -> Conductance:
    """The least Φ(S) with 0 < π(S) ≤ 1/2. `floor` replaces the spectral bound that a bracket starts from."""
    bits_for(digits)
    flows = _flows(chain)
    if flows.size == 1:
        raise UndefinedError("one state has all the stationary mass, so no set has between 0 and 1/2 of it")
    network, tree = _network(chain, flows)
    bands, best, cuts = _proposals(network, tree)
    rational = chain._is_rational and flows.size <= EXACT_STATES
    lower, ties = None, None
    if flows.size <= _LARGEST_SEARCHED:
        lower, ties = _search(network, tree, bands, best, cuts, rational or digits > _FLOAT_DIGITS)
    value, cut = _least(chain, flows, ties or cuts, digits)
    if not ties:
        lo = max(tree.lower, lower or Fraction(0))
        if rational and _no_fraction_between(flows, lo, value):
            lo = value.lo
        value = Enclosure(lo, value.hi)
    exact = lower is not None or value.has_digits(min(digits, _FLOAT_DIGITS))
    if not exact:
        value = Enclosure(max(value.lo, floor() if floor else _half_gap(flows)), value.hi)
    side = _lighter_side(chain, flows, cut)
    return Conductance(value.lo, value.hi, tuple(np.array(flows.members)[side].tolist()), exact)


def good_set(chain: FiniteChain, flows: Flows, digits: int) -> tuple[Enclosure, Mask]:
    """A set of low conductance among `flows`, found without a search, and that conductance."""
    value, cut = _least(chain, flows, _proposals(*_network(chain, flows))[2], digits)
    return value, _lighter_side(chain, flows, cut)


def _flows(chain: FiniteChain) -> Flows:
    """Transient states have no mass and no flow, so they are left out."""
    chain._require_one_law()
    budget.require(
        f"the flows among {budget.count_text(chain.size)} states", memory=budget.capped(chain.size) ** 2
    )
    members = chain.structure().closed_classes[0] if isinstance(chain, MarkovChain) else range(chain.size)
    return Flows(chain._matrix, chain._law, members)


def _network(chain: FiniteChain, flows: Flows) -> tuple[WideNetwork, SpanningTree]:
    budget.require(
        f"looking for a bottleneck among {flows.size:,} states",
        seconds=12 * flows.size**3 * FLOATS.term_seconds,
        memory=100 * flows.size**2,
    )
    return next(attempts(flows.network, arithmetics()))


def _proposals(network: WideNetwork, tree: SpanningTree) -> tuple[list[Band], float, list[Mask]]:
    """The bands, a ratio to beat in the tree's units, and cuts of which one reaches it."""
    bands = list(islice(network.bands(tree.unit), None if network.size <= _LARGEST_SEARCHED else 1))
    best, cuts = 4.0 * network.size**2, [tree.cut]
    for band in bands:
        if band.network.size > LEAF_STATES + 1:
            cut = good_cut(band.network, band.restrict(tree.cut))
            if (ratio := float(band.network.ratios(cut[None])[0])) < best:
                best, cuts = ratio, [tree.cut, band.expand(cut, network.size)]
    return bands, best, cuts


def _search(
    network: WideNetwork,
    tree: SpanningTree,
    bands: list[Band],
    best: float,
    cuts: list[Mask],
    list_ties: bool,
) -> tuple[Fraction | None, list[Mask] | None]:
    """Add any better cuts to `cuts`. If the search ends, give a lower bound, and perhaps all near ties."""
    noise = network.error + (4 * network.size + 8) * ROUND
    allowance = budget.current().seconds * _NODES_PER_SECOND_ALLOWED
    if network.size <= _ALWAYS_SOLVED and budget.affordable(
        seconds=_WORST_SECONDS / 2 ** (32 - network.size)
    ):
        allowance = np.inf
    ties: list[Mask] | None = [] if list_ties else None
    for band in bands:
        search = Search(band.network, best, noise, None if ties is None else [])
        finished = search.run(allowance)
        best, allowance = search.best, allowance - search.work
        if search.cut is not None:
            cuts.append(band.expand(search.cut, network.size))
        if not finished:
            return None, None
        if ties is not None and search.ties is not None:
            ties += [band.expand(cut, network.size) for cut in search.ties]
        else:
            ties = None
    scale = Fraction(2) ** tree.unit if tree.unit > -LARGEST_EXPONENT else 0
    return Fraction(best * (1 - search.slack - 2 * noise)) * scale, ties


def _least(chain: FiniteChain, flows: Flows, cuts: Sequence[Mask], digits: int) -> tuple[Enclosure, Mask]:
    """The least ratio among these cuts, and the cut that has it."""

    def compute(arithmetic: Arithmetic) -> Enclosure:
        nonlocal cuts
        ratios = flows.ratios(arithmetic, cuts)
        least = minimum(ratios)
        order = sorted(range(len(cuts)), key=lambda k: ratios[k].hi)
        cuts = [cuts[k] for k in order if ratios[k].lo <= least.hi]
        return least

    return chain._narrow(compute, digits, flows.size <= EXACT_STATES), cuts[0]


def _no_fraction_between(flows: Flows, lower: Fraction, value: Enclosure) -> bool:
    """With D the common denominator of the flows, any other ratio is 1/(Dq) or more away from p/q."""
    if value.lo != value.hi:
        return False
    common = int(FlintTable(flows.table(RATIONALS).values).matrix().numer_denom()[1])
    return (value.lo - lower) * common * value.lo.denominator < 1


def _lighter_side(chain: FiniteChain, flows: Flows, cut: Mask) -> Mask:
    """The side with at most half the mass. If the ladder cannot tell, the one with fewer states."""

    def masses(arithmetic: Arithmetic) -> list[Enclosure]:
        law = flows.masses(arithmetic)
        return [total(law[:, side]).enclosures()[0] for side in (cut, ~cut)]

    small = flows.size <= EXACT_STATES
    for inside, outside in attempts(masses, islice(chain._rungs(exact_first=small), None if small else 2)):
        if inside.hi < outside.lo or outside.hi < inside.lo:
            return cut if inside.hi < outside.lo else ~cut
        if inside.lo == inside.hi:
            break
    return min(cut, ~cut, key=lambda side: (side.sum(), not side[0]))


def _half_gap(flows: Flows) -> Fraction:
    """Cheeger's easy inequality: Φ* is at least the gap of the lazy, additively reversibilised chain."""
    with suppress(UndecidedError):
        directed, law = flows.table(FLOATS), flows.masses(FLOATS)
        assert isinstance(directed, FloatTable) and isinstance(law, FloatTable)
        if law.values.min() > RAREST_SAFE:
            root = law.sqrt()
            symmetric = (directed + directed.T) / (root.T * root)
            lazy = (symmetric + FloatTable(2 * np.eye(flows.size), top=2)) * FloatTable(np.array(0.25))
            form = SymmetricForm(FloatTable(lazy.values, lazy.rel, lazy.tiny, 2), law)
            gap = 1 - Fraction(norm_bounds(*form.deflated())[1])
            if gap < 1e-8 and flows.size <= _LARGEST_SLOW_GAP:
                with suppress(UndecidedError), precision(FIRST_BITS):
                    gap = form.gap(6).lo
            return gap
    return Fraction(0)
