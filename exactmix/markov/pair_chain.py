"""Two coupled copies of a chain: how likely they are to differ, and when they have met."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.arithmetic import Arithmetic, arithmetics
from exactmix.certified.enclosure import Enclosure, maximum, probability
from exactmix.certified.exact import enclose
from exactmix.certified.parse import threshold, whole
from exactmix.certified.precision import escalate, isolated
from exactmix.certified.tables import Table
from exactmix.errors import InputError, UndecidedError, quoted
from exactmix.markov.chain import Chain
from exactmix.markov.mixing.queries import MixingTime, TimeBounds, first_false
from exactmix.markov.transition import narrowed

# Up to this many pairs and steps, a rational chain gives exact fractions.
_EXACT_FIRST = 64
_LONGEST_RATIONAL_RUN = 10**4


@dataclass(frozen=True)
class PairSystem:
    """The product entry · stepᵗ⁻¹ · apart is Pr(Xₜ ≠ Yₜ) for t ≥ 1, with a row for each pair of starts.

    An `entry` of None stands for the identity.
    """

    entry: Table | None
    step: Table
    apart: Table


class PairChain:
    """The chain of (Xₜ, Yₜ). Get one from `GibbsChain.pair_chain` or `MarkovChain.pair_chain`.

    >>> em.MarkovChain([["3/4", "1/4"], ["1/4", "3/4"]]).pair_chain().states
    [(0, 0), (0, 1), (1, 0), (1, 1)]
    """

    def __init__(
        self,
        chain: Chain,
        kernel: Callable[[Arithmetic], Table],
        system: Callable[[Arithmetic], PairSystem],
        starts: Sequence[Any],
        start_index: Callable[[object], int],
        require_meeting: Callable[[], None] = lambda: None,
        arguments: tuple[object, ...] = (),
    ) -> None:
        """Two coupled copies of `chain`.

        Args:
            chain: The chain that each copy follows.
            kernel: Gives the full matrix on pairs of states.
            system: Gives the tables from which Pr(Xₜ ≠ Yₜ) is computed, which may be smaller.
            starts: The starts of one copy, whose pairs are the rows of that system.
            start_index: Gives the position among `starts` of a start as the user wrote it.
            require_meeting: Raises UndefinedError if the copies can never meet from some pair.
            arguments: The arguments with which `chain.pair_chain` makes this again, for pickling.
        """
        self._arguments = arguments
        self._chain, self._kernel, self._system = chain, kernel, cache(system)
        self._starts, self._start_index, self._require_meeting = starts, start_index, require_meeting
        self._squares: dict[Arithmetic, list[Table]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return methodcaller("pair_chain", *self._arguments), (self._chain,)  # Balls cannot be pickled.

    def __repr__(self) -> str:
        return f"<the pair chain of {self._chain!r}>"

    @property
    def states(self) -> list[tuple[Any, Any]]:
        """The pairs of states, in the order of the matrix."""
        budget.require("listing the pairs of states", memory=64 * budget.capped(self._chain.size) ** 2)
        return list(product(self._chain.states, repeat=2))

    @isolated
    def transition_matrix(self) -> NDArray[np.float64]:
        """The full matrix on pairs, rounded to floats. Its entries are not certified.

        >>> em.GibbsChain(em.RBM([[1]])).pair_chain().transition_matrix().shape
        (16, 16)
        """
        pairs = self._chain.size**2
        budget.require(
            f"the matrix of {budget.count_text(pairs)} pairs", memory=24 * budget.capped(pairs) ** 2
        )
        return np.array(escalate(self._kernel, arithmetics()).values, dtype=np.float64)

    @isolated
    def failure(self, t: int, start: object = None, *, digits: int = 9) -> Enclosure:
        """Pr(Xₜ ≠ Yₜ) after t steps, from `start`, a pair of starts, or from the worst pair, to `digits`.

        >>> em.MarkovChain([["3/4", "1/4"], ["1/4", "3/4"]]).pair_chain().failure(2)
        0.25
        """
        t, row = whole(t, "t"), None
        if start is not None:
            start = start.tolist() if isinstance(start, np.ndarray) else start
            if isinstance(start, str) or not isinstance(start, Sequence) or len(start) != 2:
                raise InputError(f"the start must be a pair of starts, not {quoted(start)}")
            row = self._start_index(start[0]) * len(self._starts) + self._start_index(start[1])
            if t == 0:
                return Enclosure.point(int(len(set(map(self._chain.space.matching, start))) > 1))
        if t == 0:
            return Enclosure.point(int(self._chain.size > 1))
        exact_first = max(t, len(self._starts) ** 2) <= _EXACT_FIRST

        def compute(arithmetic: Arithmetic) -> Enclosure:
            if arithmetic.is_exact and t > _LONGEST_RATIONAL_RUN:
                raise UndecidedError("the fractions would grow too long")
            return self._failure(arithmetic, t, row)[0]

        return probability(narrowed(self._chain.transition, compute, digits, exact_first), digits)

    @isolated
    def coupling_time(self, eps: object = Fraction(1, 4)) -> MixingTime:
        """The least t with Pr(Xₜ ≠ Yₜ) ≤ eps from every pair, and the worst pair. A bracket if undecided.

        >>> em.MarkovChain([["3/4", "1/4"], ["1/4", "3/4"]]).pair_chain().coupling_time(0.1)
        MixingTime(4, eps=0.1, start=(0, 1))
        """
        level = threshold(eps)
        if self._chain.size == 1:
            return MixingTime(0, 0, level)
        self._require_meeting()
        bounds = TimeBounds()

        def attempt(arithmetic: Arithmetic) -> tuple[Any, ...] | None:
            if arithmetic.is_exact and bounds.lo > _LONGEST_RATIONAL_RUN:
                raise UndecidedError("the coupling time is too long to decide in exact fractions")
            around = enclose(level, min(arithmetic.bits // 3, 1000))
            with bounds.keeping_progress():
                self._narrow_time(arithmetic, around, bounds)
            failure, row = self._failure(arithmetic, max(bounds.lo - 1, 1), None)
            first, second = divmod(row, len(self._starts))
            is_slow = first != second if bounds.lo == 1 else failure.lo > around.hi
            return (self._starts[first], self._starts[second]) if is_slow else None

        pair = escalate(attempt, self._chain.transition.arithmetics(), lambda _: bounds.lo == bounds.hi)
        return MixingTime(bounds.lo, bounds.hi, level, pair)

    def _narrow_time(self, arithmetic: Arithmetic, eps: Enclosure, bounds: TimeBounds) -> None:
        """Narrow the bounds on the coupling time by bisection.

        The largest Pr(Xₜ ≠ Yₜ) never rises with t, as one more step only averages it over the starts.
        """

        def proved_apart(t: int) -> bool:
            if arithmetic.is_exact and t > 4 * _LONGEST_RATIONAL_RUN:
                raise UndecidedError("the fractions have grown too long")
            found = self._failure(arithmetic, t, None)[0]
            if found.lo > eps.hi:
                bounds.lift(t + 1)
            elif found.hi <= eps.lo:
                bounds.cap(t)
            return found.lo > eps.hi

        time = first_false(proved_apart, bounds.lo)
        for later in (time + 1, 2 * time):
            if bounds.hi is None or bounds.hi > later:
                proved_apart(later)

    def _failure(self, arithmetic: Arithmetic, t: int, row: int | None) -> tuple[Enclosure, int]:
        """Pr(Xₜ ≠ Yₜ) from the pair of starts in `row`, or from the worst pair, and that pair's row."""
        system = self._system(arithmetic)
        column = system.apart
        for level in range((t - 1).bit_length()):
            if (t - 1) >> level & 1:
                column = (self._square(arithmetic, level) @ column).probabilities()
        if system.entry is not None:
            column = system.entry @ column
        if row is not None:
            return column[row].enclosures()[0], row
        found = column.enclosures()
        worst = max(range(len(found)), key=lambda index: found[index].lo)
        return maximum(found), worst

    def _square(self, arithmetic: Arithmetic, level: int) -> Table:
        """The system's step to the power 2^level."""
        squares = self._squares.setdefault(arithmetic, [self._system(arithmetic).step])
        size = squares[0].shape[0]
        # Bisecting takes a product with a vector for each pair of levels.
        products = size**3 * arithmetic.term_seconds + level * (size**2 * arithmetic.entry_seconds + 5e-5)
        budget.require(
            f"following {size:,} pairs for 2^{level} steps",
            seconds=level * products,
            memory=(level + 3) * size**2 * arithmetic.entry_bytes,
        )
        while len(squares) <= level:
            squares.append((squares[-1] @ squares[-1]).probabilities())
        return squares[level]
