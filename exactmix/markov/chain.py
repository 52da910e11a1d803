"""The questions that a chain answers, as users ask them.

Each method here checks its arguments, translates the names of states to numbers, and calls the module that
is the home of its question. To see how τ is found, start at `mixing.mixing_time`.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from copy import copy
from fractions import Fraction
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls
from exactmix.certified.enclosure import Enclosure, Enclosures, probability
from exactmix.certified.parse import threshold, whole
from exactmix.certified.precision import FIRST_BITS, bits_for, isolated
from exactmix.certified.tables import as_floats
from exactmix.engine import UNFORCED, Force, Method
from exactmix.errors import APERIODIC, IRREDUCIBLE, InputError, UndecidedError, UndefinedError
from exactmix.markov import evolution, hitting, mixing, spectrum, stationary
from exactmix.markov.conductance import Conductance, conductance, conductance_of
from exactmix.markov.mixing.queries import MixingTime
from exactmix.markov.modes import Modes, modes
from exactmix.markov.states import Empirical, Origin, StateSpace, chosen_states, target_blocks
from exactmix.markov.structure import Structure
from exactmix.markov.transition import Transition


class Chain:
    """A Markov chain: the base of `GibbsChain` and `MarkovChain`.

    `digits` asks for a relative width of 10**-digits. Where the limits on time and memory do not allow
    that, the result is the narrowest enclosure that was proved, and is marked as a bracket.

    A chain with continuous states has no transition matrix and no list of states, and passes None for them.
    """

    def __init__(self, transition: Transition | None, space: StateSpace | None) -> None:
        self._transition, self._space, self._force = transition, space, UNFORCED

    @property
    def is_finite(self) -> bool:
        """Whether it has finitely many states. Most questions are answered only if so."""
        return self._transition is not None

    @property
    def transition(self) -> Transition:
        """The step that the algorithms work on."""
        self.require_finite()
        return cast(Transition, self._transition)

    @property
    def space(self) -> StateSpace:
        """The names of the states."""
        self.require_finite()
        return cast(StateSpace, self._space)

    @property
    def size(self) -> int:
        """The number of states."""
        return self.transition.size

    @property
    def states(self) -> Sequence[Any]:
        """The states, in the order of the matrix and of the stationary law."""
        return self.space.names

    def forced(self, *methods: str | Method[Any], arithmetics: Sequence[Arithmetic] = ()) -> Self:
        """For tests: a copy of the chain that uses only these methods, in only these arithmetics."""
        chain = copy(self)
        chain._force = Force(methods, arithmetics)  # noqa: SLF001 (its own class)
        return chain

    @isolated
    def structure(self) -> Structure:
        """The closed classes, their periods, and the transient states.

        >>> em.MarkovChain([[0, 1], [1, 0]]).structure().periods
        (2,)
        """
        return self.transition.structure()

    @isolated
    def is_ergodic(self) -> bool:
        """Whether the chain is irreducible and aperiodic.

        >>> em.MarkovChain([[0, 1], [1, 0]]).is_ergodic()
        False
        """
        structure = self.structure()
        return structure.is_irreducible and structure.periods == (1,)

    @isolated
    def is_reversible(self) -> bool:
        """Whether it is irreducible, with π(x)P(x, y) = π(y)P(y, x). This may raise UndecidedError.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).is_reversible()
        True
        """
        return stationary.is_reversible(self.transition)

    @isolated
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

    @isolated
    def stationary(self, *, digits: int = 9) -> Enclosures:
        """π, with one enclosure for each state, to `digits` digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).stationary()
        [2/3, 1/3]
        """
        self.require_one_law()
        return stationary.stationary_law(self.transition, digits, self._force)

    @isolated
    def pi_min(self, *, digits: int = 9) -> Enclosure:
        """The least stationary probability of a state, to `digits` digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).pi_min()
        1/3
        """
        bits_for(digits)
        self.require_one_law()
        return probability(stationary.least_mass(self.transition, range(self.size), digits), digits)

    @isolated
    def entropy(self, *, digits: int = 9) -> Enclosure:
        """The entropy of π in nats, to `digits` digits.

        >>> round(em.MarkovChain([[0.9, 0.1], [0.1, 0.9]]).entropy(), 6)
        0.693147
        """
        bits_for(digits)
        self.require_one_law()
        return stationary.entropy(self.transition, digits)

    @isolated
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
        return probability(mixing.distance(self.transition, t, origin, digits, self._force), digits)

    @isolated
    def law(self, t: int, start: object = None, *, digits: int = 9) -> Enclosures:
        """The probability of each of `states`, t steps after `start`, to `digits` digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).law(2, 0)
        [0.83, 0.17]
        """
        t = whole(t, "t")
        bits_for(digits)
        if start is None:
            raise InputError("the law at time t needs a start")
        return evolution.law_after(self.transition, self._alike(start, t > 0).start, t, digits, self._force)

    @isolated
    def mixing_time(
        self, eps: object = Fraction(1, 4), start: object = None, *, data: object = None
    ) -> MixingTime:
        """τ(eps), the least t with d(t) < eps, and its worst start. It is a bracket if it cannot be decided.

        With `start` or `data`, which are as for `distance`, it is the first t with that distance below eps.

        >>> em.MarkovChain([[0.9, 0.1], [0.3, 0.7]]).mixing_time(0.01, start=0)
        MixingTime(7, eps=0.01, start=0)
        """
        level, origin = threshold(eps), self._origin(start, data)
        self._require_mixing()
        if start is None and data is None:
            bounds = mixing.mixing_time(self.transition, level, self._force)
            name = None if bounds.start is None else self.space.start_name(bounds.start)
        else:
            bounds = mixing.mixing_time_from(self.transition, origin, level, self._force)
            name = self.space.name_of(origin) if isinstance(origin, range) else None
        return MixingTime(bounds.lo, bounds.hi, level, name)

    @isolated
    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        """1 − lambda2, to `digits` digits.

        >>> round(em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).spectral_gap(), 6)
        0.3
        """
        bits_for(digits)
        return probability(spectrum.spectral_gap(self.transition, digits, self._force), digits)

    @isolated
    def lambda2(self, *, digits: int = 9) -> Enclosure:
        """The second largest eigenvalue modulus, to `digits` digits.

        >>> round(em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).lambda2(), 6)
        0.7
        """
        bits_for(digits)
        return probability(spectrum.lambda2(self.transition, digits, self._force), digits)

    @isolated
    def timescales(self, count: int = 5, *, digits: int = 9) -> Enclosures:
        """1/(1 − λ) for the largest eigenvalues but 1, of a chain that is reversible or is so on one layer.

        Where a matrix is reversible only up to rounding, λ is the real part of an eigenvalue.

        Args:
            count: How many, the slowest first. A chain with fewer gives all that it has.
            digits: The relative width is at most 10**-digits, for up to 10 digits.

        >>> [round(time, 6) for time in em.MarkovChain([[0.9, 0.1], [0.1, 0.9]]).timescales()]
        [5.0]
        """
        count = whole(count, "count", 1)
        bits_for(digits)
        self.require_one_law()
        return spectrum.timescales(self.transition, count, digits, self._force)

    @isolated
    def approx_eigenvalues(self) -> NDArray[np.complex128]:
        """Uncertified eigenvalues in order of falling modulus, for pictures. Zeros may be left out."""
        return spectrum.approx_eigenvalues(self.transition)

    @isolated
    def modes(self, count: int | None = None, *, digits: int = 9) -> Modes:
        """The sets that the chain sticks in, each with its likeliest `states`, its `mass` and its `escape`.

        The choice of sets is a proposal, and their numbers are certified.

        Args:
            count: The most sets to make. By default the drops between the timescales decide, and a chain
                that sticks nowhere has one.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.5, 0.5, 0], [0.49, 0.5, 0.01], [0, 0.01, 0.99]]).modes()[1]
        Mode(state=2, mass=0.3356, escape=0.01)
        """
        count = None if count is None else whole(count, "count", 1)
        bits_for(digits)
        self.require_one_law()
        return modes(self.transition, self.space, count, digits, self._force)

    @isolated
    def conductance(self, *, digits: int = 9) -> Conductance:
        """Φ* to `digits` digits, with a `set` of state indices that attains it, or a bracket if too large.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).conductance().set
        (1,)
        """
        bits_for(digits)
        self.require_one_law()
        return probability(conductance(self.transition, digits, self._force), digits)

    @isolated
    def conductance_of(self, states: Iterable[object], *, digits: int = 9) -> Enclosure:
        """Φ(S): the probability of leaving S in one step, at stationarity.

        Args:
            states: The set S, as states, their indices or a mask.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).conductance_of([1])
        0.2
        """
        chosen = chosen_states(states, self.size, self.space.index)
        self.require_one_law()
        return probability(conductance_of(self.transition, chosen, digits), digits)

    @isolated
    def hitting_time(self, targets: object, start: object, *, digits: int = 9) -> Enclosure:
        """The mean number of steps to reach a set. It raises UndefinedError where that is infinite.

        Args:
            targets: States, their indices, or a mask. Visible values stand for all states that have them.
            start: A state. Visible values stand for the worst state that has them.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]], ["dry", "wet"]).hitting_time(["wet"], "dry")
        10
        """
        bits_for(digits)
        blocks = target_blocks(targets, self.space, self.size)
        return hitting.hitting_time(self.transition, blocks, self.space.matching(start), digits, self._force)

    @isolated
    def hitting_probability(
        self, targets: object, start: object, *, avoid: object = None, digits: int = 9
    ) -> Enclosure:
        """The probability of reaching a set before any state of `avoid`, which is given in the same way.

        `targets`, `start` and `digits` are as for `hitting_time`.

        >>> em.MarkovChain([[1, 0, 0], [0.1, 0.7, 0.2], [0, 0, 1]]).hitting_probability([2], 1)
        2/3
        """
        bits_for(digits)
        blocks = target_blocks(targets, self.space, self.size)
        starts, is_empty = self.space.matching(start), avoid is None or _is_empty_set(avoid)
        avoided = [] if is_empty else target_blocks(avoid, self.space, self.size)
        return hitting.hitting_probability(self.transition, blocks, starts, avoided, digits, self._force)

    @isolated
    def return_time(self, state: object, *, digits: int = 9) -> Enclosure:
        """The mean time of the first return to `state`, to `digits` digits. UndefinedError if it is infinite.

        Under the alternating sampler, visible values stand for all the states that have them.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).return_time(1)
        3
        """
        bits_for(digits)
        return stationary.return_time(self.transition, self._alike(state), digits)

    @isolated
    def autocorrelation_time(self, f: object, *, digits: int = 9) -> Enclosure:
        """1 + 2·Σ ρₜ over t ≥ 1, where ρₜ is the correlation of f(X₀) and f(Xₜ) at stationarity.

        Args:
            f: A function from a state to a number, or a list with its value at each of `states`.
            digits: The relative width is at most 10**-digits.

        >>> em.MarkovChain([[0.9, 0.1], [0.1, 0.9]]).autocorrelation_time([0, 1])
        9
        """
        bits_for(digits)
        self._require_mixing()
        return hitting.autocorrelation_time(self.transition, self.space, f, digits, self._force)

    def require_finite(self) -> None:
        """Raise UndefinedError if the states are continuous."""
        if self._transition is None:
            raise UndefinedError("this is answered for finite chains, and this one has continuous states")

    def require_one_law(self) -> None:
        """Raise UndefinedError unless π is unique."""
        classes = self.transition.structure().closed_classes
        if len(classes) > 1:
            named = " and ".join(self.space.text(members) for members in classes[:4])
            raise UndefinedError(
                f"the chain has {len(classes)} closed classes ({named}{', …' if len(classes) > 4 else ''}), "
                "each with a stationary law of its own, so it never forgets its start",
                needs=IRREDUCIBLE,
            )

    def _require_mixing(self) -> None:
        self.require_one_law()
        if (period := self.transition.structure().periods[0]) > 1:
            raise UndefinedError(
                f"the chain has period {period}, so it never mixes; the lazy chain (I + P)/2 does",
                needs=APERIODIC,
            )

    def _origin(self, start: object, data: object) -> Origin:
        """Where the chain starts: the worst of a range of states, by default all, or the law of some data."""
        if data is None:
            return range(self.size) if start is None else self.space.matching(start)
        if start is not None:
            raise InputError("give a start or data, not both")
        return self._empirical(data)

    def _alike(self, start: object, will_step: bool = True) -> range:
        """One state, or those with some visible values if the chain reads no others."""
        states = self.space.matching(start)
        if states.stop - states.start > 1 and not (will_step and getattr(self.space, "forgets", False)):
            raise InputError("the answer depends on the hidden units too, so give a whole state")
        return states

    def _empirical(self, data: object) -> Empirical:
        return Empirical.of(data, self.space)


def _is_empty_set(states: object) -> bool:
    """Whether it is a collection of no states, or a mask that marks none."""
    if isinstance(states, str) or not isinstance(states, Collection) or getattr(states, "ndim", 1) != 1:
        return False
    return all(isinstance(entry, bool | np.bool_) and not entry for entry in states)
