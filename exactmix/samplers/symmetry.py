"""τ, d(t) and λ₂ of a sampler that treats twins alike, from chains that are far smaller than its own.

Let G be the permutations of twins, which commute with the transition matrix P and keep π.

**Distances.** Let H be the permutations in G that fix a start x. They permute each *cell*: the units of one
class that have one value in x. Both Pᵗ(x, ·) and π are constant on the orbits of H, so their distance is
that of the chain on the cells' tallies. Starts with the same class tallies are equally far, so one start for
each tally gives d(t). A class of n binary twins with k ones has (k + 1)(n − k + 1) tallies of its cells.
Lumping by all of G would be wrong, as it forgets which units started at 1. The exception is a class that
every step redraws in a block: from t = 1 on the law is symmetric in it, so it stays one cell.

**Eigenvalues.** Each of these chains has only eigenvalues of P, and as the rows Pᵗ(x, ·) determine Pᵗ, each
non-zero eigenvalue is in one of them. Fewer chains suffice. The functions that are constant on the orbits of
cells of the sizes μ meet the irreducible representation λ exactly if λ dominates μ (Young's rule). So if μ
dominates ν in every class, the chain of μ has no eigenvalue that the more evenly split ν lacks.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile, zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import UNIT, Enclosure, complement, maximum, minimum
from exactmix.certified.parse import floats
from exactmix.certified.tables import Indices
from exactmix.engine import Method, Stage, solve
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov import mixing, spectrum
from exactmix.markov.mixing.powers import powers_cost
from exactmix.markov.mixing.queries import Distance, FirstTime, TimeBounds
from exactmix.markov.spectrum.queries import Lambda2
from exactmix.markov.transition import EXACT_STATES, QUICKLY_LISTED, Lumping, Symmetry, Transition, narrowed
from exactmix.models.discrete import DiscreteModel
from exactmix.models.states import UnitStates
from exactmix.models.twins import Interactions, NoTwinsError, TwinClasses
from exactmix.samplers.orbits import (
    Move,
    Orbits,
    OrbitStep,
    Schedule,
    Shape,
    moves_in,
    schedule_of,
    surely_redrawn,
)
from exactmix.samplers.sampler import Sampler
from exactmix.samplers.targets import UnitLayout

_Asked: TypeAlias = Distance | FirstTime | Lambda2

# The time of a chain is not known in advance, so its cost is estimated for this many steps.
_USUAL_TIME = 2**10
_SECONDS_PER_CHAIN, _SECONDS_PER_TALLY = 0.01, 1e-4
# A tally is weighed exactly, and a state in floats. So many tallies pay only if each stands for many states.
_FEW_TALLIES, _STATES_PER_TALLY = 1024, 16


class TwinLumping(Lumping):
    """The lumped chains of one model and sampler. Nothing is searched for until it is needed."""

    def __init__(self, model: DiscreteModel, sampler: Sampler, space: UnitStates, symmetry: Symmetry) -> None:
        self._model, self._sampler, self._space, self._symmetry = model, sampler, space, symmetry
        self._chains: dict[Shape, OrbitStep] = {}

    def method(self) -> Method[Any]:
        return ByTwins(self)

    @cached_property
    def has_twins(self) -> bool:
        """Whether the sampler treats some twins alike. Nothing else here may be asked unless it does."""
        try:
            return self._twins.are_few_tallies
        except NoTwinsError:
            return False

    @cached_property
    def _interactions(self) -> Interactions:
        return Interactions(self._model.space.sizes, self._model.factors())

    @cached_property
    def _schedule(self) -> Schedule | Move:
        sides = map(tuple, self._model.sides()) if self._sampler.needs_layers else ()
        layout = UnitLayout(tuple(self._interactions.sizes), *sides)
        return schedule_of(self._sampler, layout, self._interactions)

    @cached_property
    def _twins(self) -> TwinClasses:
        moves, units = list(moves_in(self._schedule)), range(len(self._interactions.sizes))
        return TwinClasses(
            self._interactions, [tuple(unit in move.units for move in moves) for unit in units]
        )

    @cached_property
    def _forgotten(self) -> list[bool]:
        """For each class, whether every step forgets the order of its units."""
        redrawn = surely_redrawn(self._schedule)
        return [members[0] in redrawn for members in self._twins.classes]

    def shapes(self, origin: range) -> dict[Shape, list[int]]:
        """The class tallies of the starts in `origin`, by the shape of their cells, smallest chain first."""
        found: dict[Shape, list[int]] = defaultdict(list)
        tallies, starts = self._twins.tallies, self._tallies_among(origin)
        counts = [tallies.counts(index)[starts].tolist() for index in range(len(self._forgotten))]
        for start, *rows in zip(starts.tolist(), *counts, strict=True):
            cells = zip(rows, self._forgotten, strict=True)
            found[tuple((sum(row),) if whole else _partition(row) for row, whole in cells)].append(start)
        return dict(sorted(found.items(), key=lambda item: self.most_states(item[0])))

    def _tallies_among(self, origin: range) -> Indices:
        """An origin is all the states whose first units have some values."""
        space = self._space
        ends = zip(space.digits(origin.start), space.digits(origin.stop - 1), strict=True)
        fixed = [digit for digit, _ in takewhile(lambda pair: pair[0] == pair[1], ends)]
        assert space.beginning(fixed) == origin
        return self._twins.extending(dict(zip(space.places or range(len(fixed)), fixed, strict=False)))

    def evenest_shapes(self) -> list[Shape]:
        """The shapes that dominate no other. Their chains have all the eigenvalues."""
        shapes = self.shapes(range(self._space.size))
        return [one for one in shapes if not any(one != other and _dominates(one, other) for other in shapes)]

    def most_states(self, shape: Shape) -> int:
        """The size of a shape's chain, if no weight is 0."""
        cells = zip(shape, self._twins.groups, strict=True)
        return math.prod(math.comb(size + values - 1, size) for sizes, (_, values) in cells for size in sizes)

    def size(self, shape: Shape) -> int:
        return self.chain(shape).size if self._model.has_constraints else self.most_states(shape)

    def chain(self, shape: Shape) -> OrbitStep:
        if shape not in self._chains:
            is_ergodic = self._symmetry == Symmetry.POSITIVE and self._sampler.is_always_irreducible
            orbits = Orbits(self._twins, shape, self._forgotten)
            self._chains[shape] = OrbitStep(
                orbits, self._schedule, self._symmetry, is_ergodic and not self._model.has_constraints
            )
        return self._chains[shape]

    def runs(self, shape: Shape, tallies: list[int]) -> list[range]:
        """The starts of a shape's chain that have these class tallies, as runs of its states."""
        orbits = self.chain(shape).orbits
        starts = np.flatnonzero(orbits.is_start & np.isin(orbits.totals, tallies))
        runs = np.split(starts, np.flatnonzero(np.diff(starts) > 1) + 1)
        return [range(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]

    def state_of(self, tally: int) -> int:
        """A state of the whole chain with these class tallies."""
        digits = self._twins.digits(tally)
        return self._space.beginning([digits[place] for place in self._space.places] or digits).start

    def proves_ergodic(self) -> bool:
        """The law from each start converges to π exactly if it does so in that start's lumped chain."""
        if not self.has_twins:
            return False
        shapes = self.shapes(range(self._space.size))
        if not budget.affordable(seconds=sum(_SECONDS_PER_TALLY * self.most_states(one) for one in shapes)):
            return False
        structures = (self.chain(shape).structure() for shape in shapes)
        try:
            return all(structure.is_irreducible and structure.periods == (1,) for structure in structures)
        except LimitError:  # With few twins, the whole chain may have an easier proof.
            return False

    @property
    def _spares_a_list(self) -> bool:
        if self._space.size <= EXACT_STATES or not self.has_twins:
            return False
        tallies = len(self._twins.tallies)
        return tallies <= _FEW_TALLIES or _STATES_PER_TALLY * tallies < self._space.size

    def rarest_state(self) -> int | None:
        return self.state_of(int(floats(self._twins.logs).argmin())) if self._spares_a_list else None

    def least_mass(self, states: range, digits: int) -> Enclosure | None:
        if not self._spares_a_list:
            return None
        twins, chosen = self._twins, self._tallies_among(states)
        counts = twins.tallies.multiplicities()

        def compute(arithmetic: Arithmetic) -> Enclosure:
            def masses(exact: Arithmetic) -> Any:
                weights = exact.exp(twins.logs)
                return weights[chosen] / (weights * exact.table(counts)).sum(0)

            return minimum(arithmetic.with_subtraction(masses).enclosures())

        unsplit = self.chain(tuple((count,) for count, _ in twins.groups))
        return narrowed(unsplit, compute, digits)


def _partition(counts: list[int]) -> tuple[int, ...]:
    return tuple(sorted(filter(None, counts), reverse=True))


def _dominates(one: Shape, other: Shape) -> bool:
    """Whether in each class, and for each k, the k largest cells of `one` hold at least as many units."""
    return all(
        lead >= 0
        for mine, theirs in zip(one, other, strict=True)
        for lead in accumulate(a - b for a, b in zip_longest(mine, theirs, fillvalue=0))
    )


@dataclass(frozen=True)
class _RoughDistance(Distance):
    """A distance that is wanted only as closely as `is_enough` says."""

    is_enough: Callable[[Enclosure], bool]

    def is_settled(self, known: Enclosure) -> bool:
        return self.is_enough(known)


class _Part(NamedTuple):
    """A lumped chain, the runs of its states that are starts, and its share of the limit on time."""

    chain: OrbitStep
    runs: list[range]
    seconds: float
    keeps_work: bool

    @contextmanager
    def within_share(self) -> Iterator[OrbitStep]:
        try:
            with budget.at_most(self.seconds):
                yield self.chain
        finally:
            if not self.keeps_work:
                self.chain.cache.clear()


class ByTwins(Method[_Asked]):
    """Ask the lumped chains. Each chooses its own methods and arithmetics, within its share of the limit."""

    name = "twins"
    answers = (Distance, FirstTime, Lambda2)

    def __init__(self, lumping: TwinLumping) -> None:
        self._lumping = lumping

    def stage(self, query: _Asked) -> Stage:
        return Stage.SHORTCUT

    def is_worthwhile(self, query: _Asked, arithmetic: Arithmetic, known: object) -> bool:
        step = query.step
        if step.lumps_twins or step.size <= EXACT_STATES:
            return False
        if (cost := self.cost(query, arithmetic, known)) is None:
            return False
        if step.size > QUICKLY_LISTED and cost.seconds < _SECONDS_PER_TALLY * budget.capped(step.size):
            return True
        stored = step.isospectral
        return cost.seconds < _work(query, stored.size).then(stored.cost(FLOATS)).seconds

    def cost(self, query: _Asked, arithmetic: Arithmetic, known: object) -> Cost | None:
        is_from_data = not isinstance(query, Lambda2) and not isinstance(query.origin, range)
        if arithmetic is not FLOATS or is_from_data or not self._lumping.has_twins:
            return None
        total = Cost()
        for shape in reversed(self._shapes(query)):
            most = self._lumping.most_states(shape)
            can_count = total.is_affordable and budget.affordable(seconds=_SECONDS_PER_TALLY * most)
            total = total.then(_work(query, self._lumping.size(shape) if can_count else most))
        return total

    def refuse(self, query: _Asked, arithmetic: Arithmetic, known: object, cost: Cost) -> None:
        cost.require(f"{query.job}, even with their twins lumped,")

    def run(self, query: _Asked, arithmetic: Arithmetic, known: object) -> Enclosure | TimeBounds:
        if isinstance(query, Lambda2):
            return self._lambda2(query)
        return self._distance(query) if isinstance(query, Distance) else self._first_time(query)

    def _shapes(self, query: _Asked) -> dict[Shape, list[int]]:
        if isinstance(query, Lambda2):
            return {shape: [] for shape in self._lumping.evenest_shapes()}
        assert isinstance(query.origin, range)
        return self._lumping.shapes(query.origin)

    def _parts(self, query: _Asked) -> list[_Part]:
        shapes = self._shapes(query)
        costs = [_work(query, self._lumping.size(shape)) for shape in shapes]
        seconds, total = budget.current().seconds, sum(cost.seconds for cost in costs)
        keeps_work = budget.affordable(memory=8 * sum(cost.memory for cost in costs))
        return [
            _Part(
                self._lumping.chain(shape),
                self._lumping.runs(shape, tallies),
                seconds * max(cost.seconds / total, 1 / len(costs)),
                keeps_work,
            )
            for (shape, tallies), cost in zip(shapes.items(), costs, strict=True)
        ]

    def _lambda2(self, query: Lambda2) -> Enclosure:
        found = []
        for part in self._parts(query):
            with part.within_share() as chain:
                if chain.size == 1:
                    found.append(Enclosure.point(0))
                elif query.is_for_gap:
                    found.append(complement(spectrum.spectral_gap(chain, query.digits)))
                else:
                    found.append(spectrum.lambda2(chain, query.digits))
        return maximum(found)

    def _distance(self, query: Distance) -> Enclosure:
        worst: Enclosure | None = None

        def is_enough(found: Enclosure) -> bool:
            return found.is_settled(query.digits) or (worst is not None and found.hi <= worst.lo)

        for part in self._parts(query):
            with part.within_share() as chain:
                for run in part.runs:
                    try:
                        found = _rough_distance(chain, run, query.t, is_enough, query.digits)
                    except (LimitError, UndecidedError):
                        if worst is None:
                            raise
                        found = UNIT
                    worst = found if worst is None else maximum([worst, found])
        assert worst is not None
        return worst

    def _first_time(self, query: FirstTime) -> TimeBounds:
        """The latest of the starts' first times. Most starts are only checked at the latest so far."""
        eps = query.level(FLOATS)
        lo = hi = 1
        slowest: tuple[OrbitStep, range] | None = None
        is_capped = True

        def is_compared(found: Enclosure) -> bool:
            return found.hi < eps.lo or found.lo >= eps.hi

        for part in self._parts(query):
            with part.within_share() as chain:
                for run in part.runs:
                    try:
                        if slowest and _rough_distance(chain, run, lo, is_compared).hi < eps.lo:
                            continue
                        found = solve(FirstTime(chain, run, query.eps), chain.methods_with(mixing.METHODS))
                    except (LimitError, UndecidedError):
                        if slowest is None:
                            raise
                        is_capped = False
                        continue
                    if slowest is None or found.lo > lo:
                        lo, slowest = found.lo, (chain, run)
                    is_capped &= found.hi is not None
                    hi = max(hi, found.hi or 1)
        bounds = TimeBounds(lo, max(hi, lo) if is_capped else None)
        if slowest and lo > 1 and query.is_from_worst_start:
            chain, run = slowest

            def has_slow_start(count: int) -> bool:
                return _rough_distance(chain, run[:count], lo - 1, is_compared).lo >= eps.hi

            with suppress(LimitError, UndecidedError):
                # Only the last of the fewest first starts that include a slow one can be that one.
                count = 1 + bisect_left(range(1, len(run)), True, key=has_slow_start)
                start = run[count - 1 : count]
                if _rough_distance(chain, start, lo - 1, is_compared).lo >= eps.hi:
                    bounds.start = self._lumping.state_of(int(chain.orbits.totals[start[0]]))
        return bounds


def _rough_distance(
    chain: Transition, starts: range, t: int, is_enough: Callable[[Enclosure], bool], digits: int = 9
) -> Enclosure:
    return solve(_RoughDistance(chain, starts, t, digits, is_enough), chain.methods_with(mixing.METHODS))


def _work(query: _Asked, size: int) -> Cost:
    """An estimate for answering in floats on one chain of this size."""
    if isinstance(query, Lambda2):
        count = budget.capped(size)
        cost = Cost(7 * count**3 * FLOATS.term_seconds, 7 * count**2 * FLOATS.entry_bytes)
    else:
        cost = powers_cost(size, FLOATS, query.t if isinstance(query, Distance) else _USUAL_TIME, 1)
    return cost.then(Cost(_SECONDS_PER_CHAIN))
