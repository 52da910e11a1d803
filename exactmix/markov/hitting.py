"""Waiting times: to reach a set of states, and for a function of the state to decorrelate.

Each is a mean total that the chain collects before it is absorbed, and so solves a linear system, which
`absorbing` certifies. A hitting time collects 1 for each step, and a hitting probability collects the chance
of stepping into the targets.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, indicator
from exactmix.certified.enclosure import UNIT, Enclosure, maximum, minimum
from exactmix.certified.exact import Real, enclose
from exactmix.certified.parse import ExactArray, exact, refuse_masked
from exactmix.certified.precision import FIRST_BITS, bits_for, precision
from exactmix.certified.tables import (
    FloatTable,
    Indices,
    Mask,
    Table,
    as_floats,
    flint_enclosure,
    flint_enclosures,
    objects,
)
from exactmix.engine import UNFORCED, Force, Method, solve
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError, quoted
from exactmix.markov.absorbing import (
    AbsorbingChain,
    Side,
    dense_cost,
    probability_into,
    signed,
    solve_absorbing,
    solve_in_floats,
    sparse_cost,
    stopped_outside,
    weighted_total,
)
from exactmix.markov.moves import Moves
from exactmix.markov.states import StateSpace
from exactmix.markov.transition import EXACT_STATES, NumberQuery, Transition

# The cost of calling a quick function on one state, and of making its value exact.
_CALL_SECONDS, _VALUE_BYTES = 1e-5, 200


class Covariances(NamedTuple):
    """At stationarity, E[f(X₀)·f(Xₜ)] is before·matrixᵗ⁻¹·after for t ≥ 1, and `square` for t = 0."""

    matrix: Table | Moves
    law: Table
    before: Table
    after: Table
    square: Table

    def stopped(self, free: Mask) -> AbsorbingChain:
        """The chain that is absorbed at the one state that is not `free`."""
        if isinstance(self.matrix, Moves):
            return stopped_outside(self.matrix, free)
        rows = self.matrix[free]
        return AbsorbingChain(rows[:, free], rows[:, ~free])


@dataclass(frozen=True)
class _LinearQuery(NumberQuery):
    """A number that follows from one linear system."""

    def arithmetics(self) -> Iterable[Arithmetic]:
        is_small = _system_of(self.step).size(self.step) <= EXACT_STATES
        return self.step.arithmetics(bits_for(self.digits), exact_first=is_small)

    def cost(self, system: "LinearSystem", arithmetic: Arithmetic) -> Cost:
        return system.system_cost(self.step, arithmetic)

    @abstractmethod
    def value(self, system: "LinearSystem", arithmetic: Arithmetic) -> Enclosure: ...


class LinearSystem(Method[_LinearQuery]):
    """Solves the system on the whole chain. A chain may replace it with a subclass that has a smaller one."""

    name = "linear system"
    answers = (_LinearQuery,)
    # Whether one step can lead from any state to any other, so that the graph need not be searched.
    has_every_move = False

    def size(self, step: Transition) -> int:
        """The number of unknowns."""
        return step.size

    def system_cost(self, step: Transition, arithmetic: Arithmetic) -> Cost:
        """An estimate for building and solving the system of any of the questions."""
        copying = Cost(4 * budget.capped(step.size) ** 2 * arithmetic.entry_seconds)
        return step.cost(arithmetic).then(copying).then(dense_cost(step.size, arithmetic))

    def absorbing(
        self, step: Transition, free: Mask, starts: Indices, arithmetic: Arithmetic
    ) -> tuple[AbsorbingChain, Table]:
        """The chain that is absorbed on leaving `free`, and a row with its first law from each start."""
        rows = step.matrix(arithmetic)[free]
        return AbsorbingChain(rows[:, free], rows[:, ~free].sum(1)), _point_laws(starts, free, arithmetic)

    def arrivals(self, step: Transition, free: Mask, targets: Mask, arithmetic: Arithmetic) -> Table:
        """A column with the probability of stepping into the targets from each of the states `free`."""
        return step.matrix(arithmetic)[np.ix_(free, targets)].sum(1)

    def covariances(self, step: Transition, values: Table, arithmetic: Arithmetic) -> Covariances:
        """The stationary covariances of the function that has this row of values."""
        matrix, law = step.matrix(arithmetic), step.law(arithmetic)
        return Covariances(matrix, law, law * values, matrix @ values.T, (law * values) @ values.T)

    def cost(self, query: _LinearQuery, arithmetic: Arithmetic, known: Enclosure | None) -> Cost:
        return query.cost(self, arithmetic)

    def run(self, query: _LinearQuery, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        return query.value(self, arithmetic)


class SparseSystem(LinearSystem):
    """The system of a sparse chain. In floats it needs only the list of moves."""

    def __init__(self, moves: Moves) -> None:
        self._moves = moves

    def system_cost(self, step: Transition, arithmetic: Arithmetic) -> Cost:
        if arithmetic is not FLOATS:
            return super().system_cost(step, arithmetic)
        return sparse_cost(self._moves)

    def absorbing(
        self, step: Transition, free: Mask, starts: Indices, arithmetic: Arithmetic
    ) -> tuple[AbsorbingChain, Table]:
        if arithmetic is not FLOATS:
            return super().absorbing(step, free, starts, arithmetic)
        return stopped_outside(self._moves, free), _point_laws(starts, free, arithmetic)

    def arrivals(self, step: Transition, free: Mask, targets: Mask, arithmetic: Arithmetic) -> Table:
        if arithmetic is not FLOATS:
            return super().arrivals(step, free, targets, arithmetic)
        return probability_into(self._moves, targets)[free]

    def covariances(self, step: Transition, values: Table, arithmetic: Arithmetic) -> Covariances:
        if arithmetic is not FLOATS:
            return super().covariances(step, values, arithmetic)
        moves, law = self._moves, step.law(FLOATS)
        after = (values[:, moves.targets] * moves.floats).summed_into(moves.sources[None], moves.size)
        return Covariances(moves, law, law * values, after.T, (law * values * values).sum(1))


METHODS: Sequence[Method[Any]] = (LinearSystem(),)


def _point_laws(starts: Indices, free: Mask, arithmetic: Arithmetic) -> Table:
    """For each start, a row over the states `free` with all its mass at that start."""
    return indicator(np.equal.outer(starts, np.flatnonzero(free)), arithmetic)


def _system_of(step: Transition) -> LinearSystem:
    return next(method for method in step.methods_with(METHODS) if isinstance(method, LinearSystem))


def hitting_time(
    step: Transition, targets: Sequence[range], starts: range, digits: int, force: Force = UNFORCED
) -> Enclosure:
    """The mean number of steps to reach the targets, from the worst of `starts`."""
    if _are_inside(starts, targets):
        return Enclosure.point(0)
    _system_of(step).system_cost(step, FLOATS).require(f"a hitting time among {step.description}")
    reach = _reach(step, targets, starts)
    if not reach.is_certain:
        raise UndefinedError(
            "the chain may never reach the targets from this start, so the mean time is infinite; "
            "hitting_probability gives the chance that it does"
        )
    return solve(_HittingTime(step, digits, reach), step.methods_with(METHODS), force).marked(digits)


def hitting_probability(
    step: Transition,
    targets: Sequence[range],
    starts: range,
    avoid: Sequence[range],
    digits: int,
    force: Force = UNFORCED,
) -> Enclosure:
    """The probability of reaching the targets before the states to avoid, from the worst of `starts`."""
    if _overlap(targets, avoid):
        raise InputError("a state is both among the targets and among those to avoid")
    if _overlap([starts], avoid):
        return Enclosure.point(0)
    if _are_inside(starts, targets) or (not avoid and step.structure().is_irreducible):
        return Enclosure.point(1)
    if _system_of(step).has_every_move:
        _system_of(step).system_cost(step, FLOATS).require(f"a hitting probability among {step.description}")
    reach = _reach(step, targets, starts, avoid)
    if reach.is_certain or not reach.free[reach.starts].all():
        return Enclosure.point(int(reach.is_certain))
    return solve(_HittingProbability(step, digits, reach), step.methods_with(METHODS), force).marked(digits)


class _Reach(NamedTuple):
    """What the graph of the chain shows about reaching the targets.

    Attributes:
        targets: Which states are targets.
        starts: The starts that are not targets.
        free: The other states that the chain can visit before a target, and from which it can reach one.
        is_certain: Whether it reaches a target with probability 1.
    """

    targets: Mask
    starts: Indices
    free: Mask
    is_certain: bool


def _reach(step: Transition, blocks: Sequence[range], starts: range, avoid: Sequence[range] = ()) -> _Reach:
    budget.require(f"marking {step.description}", memory=3 * budget.capped(step.size))
    targets = _marked(blocks, step.size)
    stops = targets | _marked(avoid, step.size)
    outside = starts.start + np.flatnonzero(~targets[starts.start : starts.stop])
    if _system_of(step).has_every_move or (not avoid and step.structure().is_irreducible):
        return _Reach(targets, outside, ~stops, not avoid)
    from scipy.sparse import csgraph, csr_array

    sources, ends = step.support()
    kept = ~stops[sources]
    graph = csr_array((np.ones(kept.sum()), (sources[kept], ends[kept])), shape=(step.size, step.size))
    reachable, leads_to_target = (
        np.isfinite(csgraph.dijkstra(edges, indices=seeds, unweighted=True, min_only=True))
        for edges, seeds in ((graph, outside), (graph.T, np.flatnonzero(targets)))
    )
    return _Reach(
        targets, outside, reachable & leads_to_target & ~targets, not (reachable & ~leads_to_target).any()
    )


def _marked(blocks: Sequence[range], size: int) -> Mask:
    mask = np.zeros(size, dtype=bool)
    for block in blocks:
        mask[block.start : block.stop] = True
    return mask


def _overlap(first: Sequence[range], second: Sequence[range]) -> bool:
    """Whether two lists share a state. The blocks of each are disjoint."""
    blocks = sorted([*first, *second], key=lambda block: block.start)
    return any(later.start < earlier.stop for earlier, later in pairwise(blocks))


def _are_inside(starts: range, targets: Sequence[range]) -> bool:
    return any(block.start <= starts.start and starts.stop <= block.stop for block in targets)


@dataclass(frozen=True)
class _HittingTime(_LinearQuery):
    paths: _Reach

    @property
    def job(self) -> str:
        return f"a hitting time among {self.step.description}"

    def value(self, system: LinearSystem, arithmetic: Arithmetic) -> Enclosure:
        chain, first_laws = system.absorbing(self.step, self.paths.free, self.paths.starts, arithmetic)
        ones = indicator(np.ones(chain.exits.shape, bool), arithmetic)
        found = maximum(_mean_totals(chain, first_laws, ones, arithmetic))
        return Enclosure(max(found.lo, Fraction(1)), found.hi)


@dataclass(frozen=True)
class _HittingProbability(_LinearQuery):
    paths: _Reach

    @property
    def job(self) -> str:
        return f"a hitting probability among {self.step.description}"

    def value(self, system: LinearSystem, arithmetic: Arithmetic) -> Enclosure:
        arrivals = system.arrivals(self.step, self.paths.free, self.paths.targets, arithmetic)
        chain, first_laws = system.absorbing(self.step, self.paths.free, self.paths.starts, arithmetic)
        return UNIT.intersection(minimum(_mean_totals(chain, first_laws, arrivals, arithmetic)))


def _mean_totals(
    chain: AbsorbingChain, first_laws: Table, rewards: Table, arithmetic: Arithmetic
) -> list[Enclosure]:
    """From each start, the mean total of the rewards of the states that the chain steps from."""
    with precision(max(arithmetic.bits, FIRST_BITS)):
        if isinstance(rewards, FloatTable):
            # Balls for every state would cost more than the solution, so only the starts' states get them.
            b, met = rewards.values[:, 0], np.asarray(first_laws.values.any(axis=0))
            errors = 1.001 * (rewards.rel + rewards.rel**2) * b + rewards.tiny
            found = solve_in_floats(chain, b, errors, Side.RIGHT)
            values, radii = found.rounded()
            # An entry of a first law that is 0 in floats may truly be as large as `tiny`.
            unmet = arb(0, as_floats(first_laws).tiny) * len(b) * float((np.abs(values) + radii).max())
            return flint_enclosures((signed(first_laws[:, met]) @ found.balls(met) + unmet).tolist())
        totals = solve_absorbing(chain, signed(rewards)[:, 0])
        return flint_enclosures((signed(first_laws) @ totals).tolist())


def autocorrelation_time(
    step: Transition, space: StateSpace, f: object, digits: int, force: Force = UNFORCED
) -> Enclosure:
    """The integrated autocorrelation time of f, for an aperiodic chain with one closed class."""
    size = budget.capped(step.size)
    calling = Cost(_CALL_SECONDS * size, _VALUE_BYTES * size)
    job = f"an autocorrelation time on {step.description}"
    calling.then(_system_of(step).system_cost(step, FLOATS)).require(job)
    distinct, places = _values(f, space, step.size)
    if np.ptp(np.delete(places, step.structure().transient)) == 0:
        raise UndefinedError("f is constant at stationarity, so it has no autocorrelation")
    is_rational = all(isinstance(value, Fraction) for value in distinct)
    # Tables hold no negative number, so f is shifted. Scaling it keeps its squares in the range of floats.
    ends = distinct if is_rational else [end for value in distinct for end in enclose(value, 30).ends]
    least, spread = min(ends), max(ends) - min(ends)
    query = _Autocorrelation(step, digits, (distinct - least) / (spread or 1), places, is_rational)
    return solve(query, step.methods_with(METHODS), force).marked(digits)


@dataclass(frozen=True)
class _Autocorrelation(_LinearQuery):
    """1 + 2·Σ ρₜ, for the function whose value at state x is distinct[places[x]].

    With μ = E f and K the matrix of its `Covariances`, the covariances at lags 1, 2, … add up to
    (before − μπ)·u, for any u that solves Poisson's equation (I − K)u = after − μ. The solution that is 0 at
    one state is the mean total of after − μ on the way to that state.
    """

    distinct: ExactArray
    places: Indices
    is_rational: bool

    @property
    def job(self) -> str:
        return f"an autocorrelation time on {self.step.description}"

    def cost(self, system: LinearSystem, arithmetic: Arithmetic) -> Cost:
        count = budget.capped(system.size(self.step))
        return system.system_cost(self.step, arithmetic).then(Cost(3e-5 * count, 1500 * count))

    def value(self, system: LinearSystem, arithmetic: Arithmetic) -> Enclosure:
        if arithmetic.is_exact and not self.is_rational:
            raise UndecidedError("the function is not rational")
        chain = system.covariances(self.step, arithmetic.table(self.distinct)[self.places[None]], arithmetic)
        free = np.arange(system.size(self.step)) != chain.law.values.astype(np.float64).argmax()
        with precision(max(arithmetic.bits, FIRST_BITS)):
            law, before, after = (signed(part).ravel() for part in (chain.law, chain.before, chain.after))
            mean, stopped = before.sum(), chain.stopped(free)
            weights, rewards = (before - mean * law)[free], (after - mean)[free]
            totals, variance = solve_absorbing(stopped, rewards), signed(chain.square).item() - mean * mean
            found = flint_enclosure(1 + 2 * (weights @ totals) / variance)
            if arithmetic is FLOATS and not self.is_settled(found):
                with suppress(UndecidedError, LimitError):
                    total = weighted_total(stopped, weights, rewards, totals.astype(np.float64))
                    found = found.intersection(flint_enclosure(1 + 2 * total / variance))
            return found


def _values(f: object, space: StateSpace, size: int) -> tuple[ExactArray, Indices]:
    """The distinct values of f, and for each state the position of its value among them."""
    refuse_masked(f, "f")
    given: Any
    if callable(f):
        given = list(map(f, space.names))
    elif isinstance(f, Iterable) and not isinstance(f, str | Mapping | set) and getattr(f, "ndim", 1) == 1:
        given = f if isinstance(f, np.ndarray) and f.dtype.kind in "biuf" else list(f)
    else:
        raise InputError(f"f must be a function of the state, or a list with its values, not {quoted(f)}")
    if len(given) != size:
        raise InputError(f"f has {len(given)} values, but the chain has {size:,} states")
    numbers: dict[Real, int] = {}
    seen: dict[object, int] = {}  # Hashing a Fraction costs more than the rest.
    places, firsts = np.empty(size, dtype=np.int64), np.arange(size)
    if isinstance(given, np.ndarray):  # Only the first state with each value need be read.
        _, distinct, which = np.unique(given, return_index=True, return_inverse=True)
        firsts = distinct[which]
    for state in np.flatnonzero(firsts == np.arange(size)).tolist():
        entry = given[state]
        value = entry.item() if getattr(entry, "ndim", None) == 0 and hasattr(entry, "item") else entry
        key = (type(value), value) if isinstance(value, int | float) else id(entry)
        if key not in seen:
            number = int(value) if isinstance(value, bool) else value
            seen[key] = numbers.setdefault(exact(number, f"f at state {state}"), len(numbers))
        places[state] = seen[key]
    return objects(list(numbers)), places[firsts]
