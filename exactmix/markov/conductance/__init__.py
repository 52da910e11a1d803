"""The conductance Φ*: the least ratio of the stationary flow out of a set to its mass, where that is ≤ 1/2.

A search in floats, with a bound on its rounding, finds the best cut and rules out the others. The value of
that cut is then computed in certified arithmetic. If the search cannot finish, the answer is a bracket, whose
lower end comes from a spanning tree or from Cheeger's inequality.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any, cast

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, RATIONALS, Arithmetic, Balls, arithmetics
from exactmix.certified.eigenvalues import norm_bounds
from exactmix.certified.enclosure import Enclosure, minimum
from exactmix.certified.precision import FIRST_BITS, doubling_precisions, escalate, precision
from exactmix.certified.rationals import LARGEST_EXPONENT
from exactmix.certified.tables import ROUND, FlintTable, FloatTable, Mask
from exactmix.engine import UNFORCED, Force, Method, Query, may_bound_by_spectrum, solve
from exactmix.errors import TWO_STATES, InputError, LimitError, UndecidedError, UndefinedError
from exactmix.markov.conductance.network import Band, ExtendedNetwork, Flows, Network, SpanningTree, total
from exactmix.markov.conductance.search import LEAF_STATES, USUAL_SHAPE, CutSearch, SearchShape, good_cut
from exactmix.markov.spectrum.balls import dirichlet_gap
from exactmix.markov.states import StateIndex
from exactmix.markov.transition import EXACT_STATES, RAREST_SAFE, SymmetricForm, Transition, narrowed

# Up to this many states the search always finishes, and on that many it takes _WORST_SECONDS at most.
ALWAYS_EXACT = 32
_WORST_SECONDS = 6
_LARGEST_SEARCHED = 256
# Beyond `ALWAYS_EXACT`, the search may take about a hundredth of the time allowed, and then gives up.
_NODES_PER_SECOND_OF_LIMIT = 5000
_FLOAT_DIGITS = 10
# The share of the time limit that one attempt to tell nearly equal cuts apart may take.
_SHARE_FOR_TIES = 0.01
# Up to this many states, a tiny spectral gap is bounded in balls.
_LARGEST_SLOW_GAP = 400


@dataclass(frozen=True, repr=False, eq=False)
class Conductance(Enclosure):
    """Φ*, and a set of state indices with at most half the mass, whose conductance is the upper end.

    `exact` says that it is proved that no other set does better. Otherwise the ends are a bracket, however
    narrow. `set` is None only for a Gibbs chain with too many states to list.

    >>> em.MarkovChain([[0.9, 0.1], [0.5, 0.5]]).conductance().set
    (1,)
    """

    set: tuple[int, ...] | None
    exact: bool

    def to_json(self) -> dict[str, Any]:
        """The enclosure's keys, with `set` and `exact`.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).conductance().to_json()["set"]
        [1]
        """
        return super().to_json() | {"set": self.set and list(map(int, self.set)), "exact": self.exact}


def conductance_of(chain: Transition, states: Iterable[int], digits: int = 9) -> Enclosure:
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

    return narrowed(chain, compute, digits, flows.size <= EXACT_STATES)


@dataclass(frozen=True)
class Bottleneck(Query[Conductance]):
    """Φ*: the least Φ(S) with 0 < π(S) ≤ 1/2. A method searches in floats, and then confirms its cut."""

    step: Transition
    digits: int

    @property
    def job(self) -> str:
        return f"the flows among {self.step.description}"

    def arithmetics(self) -> Iterable[Arithmetic]:
        return [FLOATS]

    def merge(self, known: Conductance, found: Conductance) -> Conductance:
        return found

    def is_settled(self, known: Conductance) -> bool:
        return True


class BestCut(Method[Bottleneck]):
    """Branch and bound over the cuts of the chain. A chain too large for that gets a bracket.

    Attributes:
        largest_searched: The most states on which the search is tried.
        shape: How the search divides its work.
        improve: The heuristic that takes a network and a cut to a better cut, before the search begins.
    """

    name = "best cut"
    answers = (Bottleneck,)

    def __init__(
        self,
        largest_searched: int = _LARGEST_SEARCHED,
        shape: SearchShape = USUAL_SHAPE,
        improve: Callable[[Network, Mask], Mask] = good_cut,
    ) -> None:
        self.largest_searched, self.shape, self.improve = largest_searched, shape, improve

    def lower_bound(self, step: Transition) -> Fraction:
        """A lower bound on Φ* from the spectrum, for a search that does not finish."""
        return _half_gap(_flows(step))

    def signature(self, cut: Mask) -> Hashable:
        """A key that two cuts share only if their ratios are exactly equal, which balls cannot prove."""
        return cut.tobytes()

    def cost(self, query: Bottleneck, arithmetic: Arithmetic, known: None) -> Cost:
        return Cost(memory=budget.capped(query.step.size) ** 2)

    def run(self, query: Bottleneck, arithmetic: Arithmetic, known: None) -> Conductance:
        return _best_cut(query.step, query.digits, self)


METHODS: Sequence[Method[Any]] = (BestCut(),)


def conductance(step: Transition, digits: int, force: Force = UNFORCED) -> Conductance:
    """Φ* of a chain with one closed class."""
    # The search grows with the limit on time, so an answer is reused only under a limit that is no higher.
    key, seconds = ("conductance", digits, may_bound_by_spectrum()), budget.current().seconds
    if force == UNFORCED and key in step.cache and seconds <= step.cache[key][0]:
        return cast(Conductance, step.cache[key][1])
    found = solve(Bottleneck(step, digits), step.methods_with(METHODS), force)
    if force == UNFORCED:
        step.cache[key] = seconds, found
    return found


def _best_cut(chain: Transition, digits: int, method: BestCut) -> Conductance:
    flows = _flows(chain)
    if flows.size == 1:
        raise UndefinedError(
            "one state has all the stationary mass, so no set has between 0 and 1/2 of it", needs=TWO_STATES
        )
    network, tree = _network(flows)
    bands, best, cuts = _proposals(network, tree, method.improve)
    lower, ties = Fraction(0), None
    if flows.size <= method.largest_searched:
        lower, ties = _search(network, tree, bands, best, cuts, method.shape)
    if ties:
        value, cuts = _break_ties(chain, flows, ties, digits, method.signature)
        exact = len(cuts) == 1 or value.lo == value.hi
    else:
        value, cuts = _least(chain, flows, cuts, digits)
        lower = max(lower, tree.lower)
        exact = _no_fraction_between(flows, lower, value)
        if not exact:
            value = Enclosure(lower, value.hi)
        if not value.has_digits(_FLOAT_DIGITS) and may_bound_by_spectrum():
            value = Enclosure(max(lower, method.lower_bound(chain)), value.hi)
    side = _lighter_side(chain, flows, cuts[0])
    return Conductance(value.lo, value.hi, tuple(map(StateIndex, np.array(flows.members)[side])), exact)


def good_set(chain: Transition, digits: int) -> tuple[Enclosure, Mask]:
    """A set of low conductance in an irreducible chain, found without a search, and that conductance."""
    flows = _flows(chain)
    value, cuts = _least(chain, flows, _proposals(*_network(flows))[2], digits)
    return value, _lighter_side(chain, flows, cuts[0])


def _flows(chain: Transition) -> Flows:
    """The flows within the closed class. Transient states have no mass and no flow."""
    budget.require(
        f"the flows among {budget.count_text(chain.size)} states", memory=budget.capped(chain.size) ** 2
    )
    return Flows(chain.matrix, chain.law, chain.structure().closed_classes[0])


def _network(flows: Flows) -> tuple[ExtendedNetwork, SpanningTree]:
    budget.require(
        f"looking for a bottleneck among {flows.size:,} states",
        seconds=12 * flows.size**3 * FLOATS.term_seconds + 2e-6 * flows.size**2,
        memory=100 * flows.size**2,
    )
    return escalate(flows.network, arithmetics())


def _proposals(
    network: ExtendedNetwork, tree: SpanningTree, improve: Callable[[Network, Mask], Mask] = good_cut
) -> tuple[list[Band], float, list[Mask]]:
    """The bands, the best ratio found without a search, and cuts of which one has that ratio.

    The ratio is in units of 2^`tree.unit`.
    """
    bands = list(islice(network.bands(tree.unit), None if network.size <= _LARGEST_SEARCHED else 1))
    best, cuts = 4.0 * network.size**2, [tree.cut]
    for band in bands:
        if band.network.size > LEAF_STATES + 1:
            cut = improve(band.network, band.restrict(tree.cut))
            if (ratio := float(band.network.ratios(cut[None])[0])) < best:
                best, cuts = ratio, [tree.cut, band.expand(cut, network.size)]
    return bands, best, cuts


def _search(
    network: ExtendedNetwork,
    tree: SpanningTree,
    bands: list[Band],
    best: float,
    cuts: list[Mask],
    shape: SearchShape,
) -> tuple[Fraction, list[Mask] | None]:
    """Search each band, and append any better cuts to `cuts`.

    Returns a lower bound on Φ*, and a list that holds an optimal cut. The list is None if too many cuts
    nearly tie. If the search does not finish, it is None and the bound is 0.
    """
    rounding = network.error + (4 * network.size + 8) * ROUND
    node_limit = budget.current().seconds * _NODES_PER_SECOND_OF_LIMIT
    if network.size <= ALWAYS_EXACT and budget.affordable(seconds=_WORST_SECONDS / 2 ** (32 - network.size)):
        node_limit = np.inf
    ties: list[Mask] | None = []
    for band in bands:
        search = CutSearch(band.network, best, rounding, None if ties is None else [], shape)
        finished = search.run(node_limit)
        best, node_limit = search.best, node_limit - search.work
        if search.cut is not None:
            cuts.append(band.expand(search.cut, network.size))
        if not finished:
            return Fraction(0), None
        if ties is not None and search.ties is not None:
            ties += [band.expand(cut, network.size) for cut in search.ties]
        else:
            ties = None
    scale = Fraction(2) ** tree.unit if tree.unit > -LARGEST_EXPONENT else 0
    return Fraction(best * (1 - search.slack - 2 * rounding)) * scale, ties


def _break_ties(
    chain: Transition,
    flows: Flows,
    ties: list[Mask],
    digits: int,
    signature: Callable[[Mask], Hashable],
) -> tuple[Enclosure, list[Mask]]:
    """The least ratio among nearly equal cuts, and the cuts that may still have it.

    Of cuts that are known to tie exactly, one is kept. More precision tells the rest apart while it is cheap.
    """
    value, cuts = _least(chain, flows, _distinct(ties, lambda cut: (cut ^ cut[0]).tobytes()), digits)
    if len(cuts) == 1 or value.lo == value.hi:
        return value, cuts
    cuts = _distinct(cuts, signature)
    for balls in map(Balls, doubling_precisions()):
        seconds = (30 + len(cuts)) * flows.size**2 * balls.entry_seconds
        if len(cuts) == 1 or not budget.affordable(seconds=seconds / _SHARE_FOR_TIES):
            break
        with suppress(UndecidedError, LimitError), balls.active():
            least, cuts = _contenders(flows, balls, cuts)
            value = Enclosure(value.lo, max(value.hi, least.hi))
    return value, cuts


def _contenders(flows: Flows, arithmetic: Arithmetic, cuts: list[Mask]) -> tuple[Enclosure, list[Mask]]:
    """What `_least` returns, computed in one arithmetic."""
    ratios = flows.ratios(arithmetic, cuts)
    least = minimum(ratios)
    order = sorted(range(len(cuts)), key=lambda k: ratios[k].hi)
    return least, [cuts[k] for k in order if ratios[k].lo <= least.hi]


def _distinct(cuts: list[Mask], key: Callable[[Mask], Hashable]) -> list[Mask]:
    first: dict[Hashable, Mask] = {}
    for cut in cuts:
        first.setdefault(key(cut), cut)
    return list(first.values())


def _least(chain: Transition, flows: Flows, cuts: list[Mask], digits: int) -> tuple[Enclosure, list[Mask]]:
    """The least ratio among these cuts, and those that may have it, the likeliest first."""

    def compute(arithmetic: Arithmetic) -> Enclosure:
        nonlocal cuts
        least, cuts = _contenders(flows, arithmetic, cuts)
        return least

    return narrowed(chain, compute, digits, flows.size <= EXACT_STATES), cuts


def _no_fraction_between(flows: Flows, lower: Fraction, value: Enclosure) -> bool:
    """Whether `value` is an exact fraction p/q, and no cut can have a ratio from `lower` up to below it.

    With D the common denominator of the flows, any other ratio is at least 1/(Dq) away from p/q.
    """
    if value.lo != value.hi:
        return False
    common = int(FlintTable(flows.table(RATIONALS).values).matrix().numer_denom()[1])
    return (value.lo - lower) * common * value.lo.denominator < 1


def _lighter_side(chain: Transition, flows: Flows, cut: Mask) -> Mask:
    """The side with at most half the mass, or the one with fewer states if the masses seem equal."""

    def masses(arithmetic: Arithmetic) -> list[Enclosure]:
        law = flows.masses(arithmetic)
        return [total(law[:, side]).enclosures()[0] for side in (cut, ~cut)]

    small = flows.size <= EXACT_STATES

    def is_decided(sides: list[Enclosure]) -> bool:
        inside, outside = sides
        return inside.hi < outside.lo or outside.hi < inside.lo or inside.lo == inside.hi

    inside, outside = escalate(
        masses, islice(chain.arithmetics(exact_first=small), None if small else 2), is_decided
    )
    if inside.hi < outside.lo or outside.hi < inside.lo:
        return cut if inside.hi < outside.lo else ~cut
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
                    gap = dirichlet_gap(form, 6).lo
            return gap
    return Fraction(0)
