"""The questions that every finite chain answers. This checks the asking, and solvers do the work."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, complement, minimum, probability
from exactmix.certified.exact import Real, enclose, log
from exactmix.certified.ladder import climb, narrowest
from exactmix.certified.listing import Enclosures
from exactmix.certified.parse import threshold, whole
from exactmix.certified.precision import FIRST_BITS, MAX_BITS, MAX_DIGITS, bits_for, ladder
from exactmix.certified.table_types import Table, as_floats
from exactmix.certified.tables import FLOATS, Arithmetic, Balls
from exactmix.errors import InputError, LimitError, UndecidedError
from exactmix.markov import moduli
from exactmix.markov.empirical import Empirical, Origin
from exactmix.markov.evolution import mixed_by
from exactmix.markov.mixing import MixingTime, TimeBounds
from exactmix.markov.narrowing import EXACT_STATES, listed
from exactmix.markov.questions import EverydayQuestions
from exactmix.markov.reduced import Reduced
from exactmix.markov.reversibility import is_reversible
from exactmix.markov.states import chosen_states
from exactmix.markov.stored import Stored
from exactmix.markov.structure import Structure
from exactmix.markov.transition import Solver

if TYPE_CHECKING:
    from exactmix.markov.conductance import Conductance

# A rational chain gives an exact distance while a power of its matrix has no more bits than this.
_EXACT_BITS = 10**6
_COARSE_BITS = 20
_LONG_BITS = 400
_FEW_STEPS = 64
_LONGEST_TIE = 10**5
_GAMBLE_SECONDS = 0.1


class FiniteChain(EverydayQuestions):
    """A Markov chain on finitely many states.

    `digits` asks for a relative width of 10**-digits. Where the limits on time and memory do not allow
    that, the result is the narrowest enclosure that was proved.
    """

    @property
    def size(self) -> int:
        """The number of states."""
        return self.transition.size

    @property
    def states(self) -> Sequence[Any]:
        """The states, in the order of the matrix and of the stationary law."""
        return self.space.names

    def structure(self) -> Structure:
        """The closed classes, their periods, and the transient states.

        >>> em.MarkovChain([[0, 1], [1, 0]]).structure().periods
        (2,)
        """
        return self.transition.structure()

    def is_ergodic(self) -> bool:
        """Whether the chain is irreducible and aperiodic.

        >>> em.MarkovChain([[0, 1], [1, 0]]).is_ergodic()
        False
        """
        structure = self.structure()
        return structure.periods == (1,) and not structure.transient

    def is_reversible(self) -> bool:
        """Whether it is irreducible, with π(x)P(x, y) = π(y)P(y, x). It may raise UndecidedError.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).is_reversible()
        True
        """
        return is_reversible(self.transition)

    def transition_matrix(self) -> NDArray[np.float64]:
        """The full matrix, rounded to floats. It is for looking at: nothing is certified from it.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).transition_matrix().tolist()
        [[0.9, 0.1], [0.2, 0.8]]
        """
        entries = budget.capped(self.size) ** 2
        budget.require(f"the matrix of {budget.count_text(self.size)} states", memory=10 * entries)
        with suppress(UndecidedError):
            if (rounded := as_floats(self.transition.matrix(FLOATS))).rel < 1e-12:
                return np.array(rounded.values)
        with (balls := Balls(4 * FIRST_BITS)).active():
            return self.transition.matrix(balls).values.astype(np.float64)

    def stationary(self, *, digits: int = 9) -> Enclosures:
        """π, with one enclosure for each state, to `digits` digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).stationary()
        [2/3, 1/3]
        """
        self.require_one_law()
        return listed(self.transition, self.transition.law, self.size, digits, self._route)

    def distance(self, t: int, start: object = None, *, data: object = None, digits: int = 9) -> Enclosure:
        """d(t): the total variation distance to π after t steps, from the worst start unless one is given.

        Args:
            t: The number of steps.
            start: A state. Visible values stand for the worst state that has them.
            data: States, or visible values with h drawn given each. Their empirical law is the start.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.1, 0.9]]).distance(1, data=[0, 0, 0, 1])
        0.2
        """
        t, origin = whole(t, "t"), self._origin(start, data)
        bits_for(digits)
        self.require_one_law()
        if t == 0:
            return probability(self._distance_at_first(origin, digits), digits)
        is_small = self.size <= EXACT_STATES and self.transition.is_rational
        exact_first = is_small and self.size**2 * t * self.transition.height <= _EXACT_BITS

        def ask(solver: Solver, arithmetic: Arithmetic) -> Enclosure:
            # Each squaring doubles the length of a fraction, unless the chain is a very simple one.
            is_a_gamble = arithmetic.is_exact and t > _FEW_STEPS and not exact_first
            with budget.at_most(_GAMBLE_SECONDS if is_a_gamble else math.inf):
                if isinstance(origin, range):
                    return solver.distance(arithmetic, t, origin)[0]
                return solver.follow(arithmetic, t, self._stepping(origin))(t)

        return self._narrowest(ask, digits, exact_first)

    def mixing_time(
        self, eps: object = Fraction(1, 4), start: object = None, *, data: object = None
    ) -> MixingTime:
        """τ(eps), the least t with d(t) < eps, and its worst start. A bracket if it cannot be decided.

        With `start` or `data`, which are as for `distance`, it is the first t with that distance below eps.

        >>> em.MarkovChain([[0.9, 0.1], [0.3, 0.7]]).mixing_time(0.01, start=0)
        MixingTime(7, eps=0.01, start=0)
        """
        level, origin = threshold(eps), self._origin(start, data)
        self._require_mixing()
        if start is not None or data is not None:
            return self._time_from(origin, level)
        may_be_zero = True
        with suppress(UndecidedError):
            if self._is_mixed_at_once(level):
                return MixingTime(0, 0, level, self.space.start_name(self._rarest_state()))
            may_be_zero = False
        bounds, worst = self._search(level)
        coarser = Fraction(1, 2**_COARSE_BITS)
        if bounds.hi is None and level < coarser and (coarse := self._search(coarser)[0].hi) is not None:
            # d(kt) ≤ (2·d(t))ᵏ carries a coarser answer down to a tiny eps.
            halvings = enclose(log(level) / -log(2)).hi
            bounds.cap(coarse * (halvings // (_COARSE_BITS - 1) + 1))
        lo = 0 if may_be_zero and bounds.lo == 1 else bounds.lo
        return MixingTime(lo, bounds.hi, level, None if worst is None else self.space.start_name(worst))

    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        """1 − lambda2, to `digits` digits.

        >>> round(em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).spectral_gap(), 6)
        0.3
        """
        return self._narrowest(lambda *where: complement(self._modulus(digits, *where)), digits)

    def lambda2(self, *, digits: int = 9) -> Enclosure:
        """The second largest eigenvalue modulus, to `digits` digits.

        >>> round(em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).lambda2(), 6)
        0.7
        """
        return self._narrowest(partial(self._modulus, digits), digits)

    def pi_min(self, *, digits: int = 9) -> Enclosure:
        """The least stationary probability of a state, to `digits` digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).pi_min()
        1/3
        """
        bits_for(digits)
        return probability(self._least_mass(range(self.size), digits), digits)

    def conductance(self, *, digits: int = 9) -> "Conductance":
        """Φ* to `digits` digits, with a `set` of state indices that attains it, or a bracket if too large.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).conductance().set
        (1,)
        """
        from exactmix.markov.conductance import conductance

        self.require_one_law()
        return probability(conductance(self.transition, digits), digits)

    def conductance_of(self, states: Iterable[object], *, digits: int = 9) -> Enclosure:
        """Φ(S): the probability of leaving S in one step, at stationarity.

        Args:
            states: The set S, as states, their indices or a mask.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).conductance_of([1])
        0.2
        """
        from exactmix.markov.conductance import conductance_of

        chosen = chosen_states(states, self.size, self.space.index)
        self.require_one_law()
        return probability(conductance_of(self.transition, chosen, digits), digits)

    def approx_eigenvalues(self) -> NDArray[np.complex128]:
        """Uncertified eigenvalues by falling modulus, for pictures. Zeros may be left out."""
        reduction = self.transition.reduction()
        return moduli.approx_eigenvalues(reduction.core if reduction else self.transition)

    @cached_property
    def _solvers(self) -> list[Solver]:
        reduction = self.transition.reduction()
        reduced = None if reduction is None else Reduced(self.transition, reduction, self._route)
        return self._route.solvers(self.transition, Stored(self.transition, self._route), reduced)

    def _narrowest(
        self, ask: Callable[[Solver, Arithmetic], Enclosure], digits: int, exact_first: bool = False
    ) -> Enclosure:
        """Take each solver in turn up the ladder, until the answer has its digits."""
        rungs = partial(self._route.rungs, self.transition, bits_for(digits), exact_first)
        found = narrowest(lambda one: narrowest(partial(ask, one), rungs(), digits), self._solvers, digits)
        return probability(found, digits)

    def _modulus(self, digits: int, solver: Solver, arithmetic: Arithmetic) -> Enclosure:
        return solver.modulus(arithmetic, digits) if self.structure().periods == (1,) else Enclosure.point(1)

    def _origin(self, start: object, data: object) -> Origin:
        if data is None:
            return range(self.size) if start is None else self.space.matching(start)
        if start is not None:
            raise InputError("give a start or data, not both")
        return self._empirical(data)

    def _empirical(self, data: object) -> Empirical:
        return Empirical.of(data, self.space)

    def _stepping(self, data: Empirical) -> Empirical:
        """Data from which the chain has the same law after a step."""
        return data

    def _time_from(self, origin: Origin, eps: Real) -> MixingTime:
        bounds = self._search(eps, origin if isinstance(origin, range) else self._stepping(origin))[0]
        lo, hi = bounds.lo, bounds.hi
        if hi is None:
            with suppress(UndecidedError, LimitError):
                hi = self.mixing_time(eps).hi
        if lo == 1:
            try:
                lo, hi = (0, 0) if self._is_below(origin, eps) else (lo, hi)
            except UndecidedError:
                lo = 0
        return MixingTime(lo, hi, eps, self.space.name_of(origin) if isinstance(origin, range) else None)

    def _search(self, eps: Real, origin: Origin | None = None) -> tuple[TimeBounds, int | None]:
        """Bounds on the first t ≥ 1 with d(t) < eps, and the worst start before it, if that is in reach."""
        bounds = TimeBounds()

        reached: list[tuple[Solver, Arithmetic]] = []

        def ask(solver: Solver, arithmetic: Arithmetic) -> bool:
            if solver.follows_steps and not arithmetic.resolves(bounds.lo):
                raise UndecidedError("the mixing time is too long for the precision allowed")
            if arithmetic.is_exact and (bounds.hi is None or bounds.hi > min(bounds.lo + 2, _LONGEST_TIE)):
                raise UndecidedError("this is not a tie that rationals can decide")
            before = bounds.lo
            level = enclose(eps, min(arithmetic.bits // 3, 1000))
            with bounds.keeping_progress():
                if origin is None:
                    solver.narrow_time(arithmetic, level, bounds)
                elif time := mixed_by(solver.follow(arithmetic, bounds.lo, origin), level, bounds):
                    bounds.cap(time)
            if origin is not None:
                return bounds.lo == bounds.hi
            # The start is asked first of the solver that proved the lower end.
            is_best = bounds.lo > before or not reached or reached[-1][0] is solver
            reached.insert(len(reached) if is_best else 0, (solver, arithmetic))
            if bounds.hi is None and bounds.lo.bit_length() > _LONG_BITS and self._gap_ceiling is not None:
                # 2·d(t) ≥ λ₂ᵗ ≥ 1 − t·gap. This spares the rungs that cannot follow so long a time.
                bounds.lift(min((1 - 2 * enclose(eps).hi) // self._gap_ceiling, 2**MAX_BITS))
            return bounds.lo == bounds.hi

        rungs = partial(self._route.rungs, self.transition)
        climb(lambda solver: climb(partial(ask, solver), rungs(), until=bool), self._solvers, until=bool)
        if bounds.start is not None or origin is not None:
            return bounds, bounds.start
        return bounds, self._slow_start(bounds.lo - 1, eps, reversed(reached))

    def _slow_start(self, t: int, eps: Real, ways: Iterable[tuple[Solver, Arithmetic]]) -> int | None:
        """The worst start at t that one of these ways finds, if it is proved not to have mixed by then."""
        if t == 0:
            with suppress(UndecidedError, LimitError):
                state = self._rarest_state()
                # The rarest state has a mass of 1/N at most, and rounding cannot double that.
                is_plain = enclose(eps).hi <= 1 - Fraction(2, self.size)
                return state if is_plain or not self._is_below(range(state, state + 1), eps) else None
            return None
        for solver, arithmetic in ways:
            with suppress(UndecidedError, LimitError), arithmetic.active():
                distance, start = solver.distance(arithmetic, t, range(self.size))
                if start is not None and distance.lo >= enclose(eps, min(arithmetic.bits // 3, 1000)).hi:
                    return start
        return None

    @cached_property
    def _gap_ceiling(self) -> Fraction | None:
        with suppress(UndecidedError, LimitError), budget.limits(seconds=budget.current().seconds / 100):
            return self.spectral_gap(digits=1).hi
        return None

    def _is_mixed_at_once(self, eps: Real) -> bool:
        return enclose(eps).hi > 1 - Fraction(1, self.size) and self._is_below(range(self.size), eps)

    def _is_below(self, origin: Origin, eps: Real) -> bool:
        for digits in (9, 40, 400):
            distance, level = self._distance_at_first(origin, digits), enclose(eps, digits)
            if distance.hi < level.lo or distance.lo >= level.hi:
                return distance.hi < level.lo
        raise UndecidedError("d(0) cannot be told from eps")

    def _distance_at_first(self, origin: Origin, digits: int) -> Enclosure:
        """A difference from π, which needs more digits of π where the start is near it."""
        if isinstance(origin, Empirical):
            more = ladder(digits, min(8 * digits + 32, MAX_DIGITS))
            return narrowest(lambda wanted: origin.distance(self._masses(origin, wanted)), more, digits)
        wanted = ladder(min(digits + 1, MAX_DIGITS), MAX_DIGITS)
        return narrowest(lambda more: complement(self._least_mass(origin, more)), wanted, digits)

    def _masses(self, data: Empirical, digits: int) -> list[Enclosure]:
        def masses(arithmetic: Arithmetic) -> Table:
            return self.transition.law(arithmetic)[0, np.array(data.blocks)].sum(1)

        return listed(self.transition, masses, len(data.blocks), digits, self._route)

    def _least_mass(self, states: range, digits: int) -> Enclosure:
        if (found := self.transition.least_mass(states, digits)) is not None:
            return found
        return minimum(self.stationary(digits=digits)[states.start : states.stop])

    def _rarest_state(self) -> int:
        if (found := self.transition.rarest_state()) is not None:
            return found
        ceilings = [mass.hi for mass in self.stationary()]
        return ceilings.index(min(ceilings))
