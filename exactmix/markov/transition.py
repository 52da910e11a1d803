"""One step of a finite chain: all that the algorithms see of it.

States here are the numbers from 0 to size − 1. `markov.chain` translates to and from their names.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, RATIONALS, Arithmetic, Balls
from exactmix.certified.eigenvalues import frobenius
from exactmix.certified.enclosure import Enclosure, narrowest
from exactmix.certified.precision import FIRST_BITS, bits_for, doubling_precisions
from exactmix.certified.tables import ROUND, UNDERFLOW, FloatTable, Indices, Table, as_floats
from exactmix.engine import Method, Query
from exactmix.markov.moves import HalvedStep, SparseStep
from exactmix.markov.structure import Structure

Form = Literal["matrix", "symmetric", "factors", "sparse"]

# A rational chain gives exact fractions while they are cheap, which is up to this many states.
EXACT_STATES = 256
# Up to this many states, it does not pay to look for a way around listing them.
QUICKLY_LISTED = 2**13
# The flows out of a state that is rarer than this could be lost to underflow.
RAREST_SAFE = 1e-100


class Symmetry(IntEnum):
    """What is proved of a chain. Each level implies those before it."""

    NONE = 0
    REVERSIBLE = 1
    POSITIVE = 2  # Reversible, with no negative eigenvalue.


class Transition(ABC):
    """A transition matrix P with its stationary law π. It may be stored, sparse, or a product of updates.

    A subclass gives the abstract members, which is enough for every standard method. It overrides the
    others where its form shows more.
    """

    # Whether π is known to be the law that the chain was built to sample.
    preserves_law = True
    # Whether a step redraws one block of units from its conditional law, and then another.
    is_two_projections = False
    # Whether `isospectral` has its twins lumped, and is found without listing the states.
    lumps_twins = False
    lumping: "Lumping | None" = None

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of states."""

    @property
    @abstractmethod
    def is_rational(self) -> bool:
        """Whether every probability is rational, so that exact arithmetic may be used."""

    @property
    @abstractmethod
    def height(self) -> int:
        """About how many bits one step adds to a fraction. It is asked only of a small rational chain."""

    @property
    @abstractmethod
    def symmetry(self) -> Symmetry: ...

    @abstractmethod
    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        """An estimate for `law` and for the member that `form` names. It must do none of the work."""

    @abstractmethod
    def matrix(self, arithmetic: Arithmetic) -> Table:
        """P, with a row for the moves from each state."""

    @abstractmethod
    def law(self, arithmetic: Arithmetic) -> Table:
        """π, as one row. It is asked only of a chain with one closed class, or that keeps a model's law."""

    @property
    def description(self) -> str:
        """The chain's size, for a message."""
        return f"{budget.count_text(self.size)} states"

    @property
    def cache(self) -> dict[Hashable, Any]:
        """Where methods keep work that a later query on this chain can reuse."""
        return self._cache

    @cached_property
    def _cache(self) -> dict[Hashable, Any]:
        return {}

    def own_methods(self) -> Sequence[Method[Any]]:
        """Methods that use the special form of this chain. One replaces a standard method of its name."""
        return ()

    def methods_with(self, standard: Sequence[Method[Any]]) -> list[Method[Any]]:
        """The chain's own methods, and those of `standard` that they do not replace."""
        own = [*self.own_methods(), *([self.lumping.method()] if self.lumping else [])]
        names = {method.name for method in own}
        return [*own, *(method for method in standard if method.name not in names)]

    def arithmetics(
        self, bits: int = FIRST_BITS, *, exact_first: bool = False, balls_before_exact: int = 1
    ) -> Iterator[Arithmetic]:
        """Floats, and then balls of `bits`, twice that, and so on.

        A rational chain also has exact arithmetic. Unless it is to go first, it comes after so many
        precisions of balls, because what they leave open may be a tie.
        """
        if exact_first and self.is_rational:
            yield RATIONALS
        yield FLOATS
        for count, working_bits in enumerate(doubling_precisions(bits), 1):
            yield Balls(working_bits)
            if count == balls_before_exact and not exact_first and self.is_rational:
                yield RATIONALS

    def structure(self) -> Structure:
        """The closed classes and their periods. By default the chain is irreducible and aperiodic."""
        return Structure((range(self.size),), (1,), ())

    def support(self) -> tuple[Indices, Indices]:
        """The two ends of each possible move.

        By default every move is taken to be possible. A chain that may be reducible must give its own.
        """
        assert self.structure().is_irreducible
        budget.require(f"the moves among {self.description}", memory=60 * budget.capped(self.size) ** 2)
        sources, targets = np.indices((self.size, self.size)).reshape(2, -1)
        return sources, targets

    def class_law(self, which: int, arithmetic: Arithmetic) -> Table:
        """The stationary law of one closed class, as a row for its members. By default it is `law` there."""
        members = self.structure().closed_classes[which]
        return arithmetic.with_subtraction(lambda exact: self.law(exact)[:, members].normalised())

    def pushing_cost(self, arithmetic: Arithmetic, t: int) -> Cost | None:
        """An estimate for t calls of `pusher`, or None if a step takes the whole matrix."""
        return None

    def pusher(self, arithmetic: Arithmetic) -> Callable[[Table], Table]:
        """A function from a law, as one row, to the law a step later."""
        matrix = self.matrix(arithmetic)
        return lambda law: law @ matrix

    def is_reversible(self) -> bool | None:
        """Whether the chain is reversible, or None if its form does not show that."""
        return True if self.symmetry >= Symmetry.REVERSIBLE else None

    def imbalance(self) -> float | None:
        """A small η such that some masses balance each pair of flows to a factor of e^η, if one is known."""
        return 0 if self.symmetry >= Symmetry.REVERSIBLE else None

    def symmetric(self, arithmetic: Arithmetic) -> Table:
        """M = diag(√π)·P·diag(1/√π) of a reversible chain, where M(x, y) = √(P(x, y)·P(y, x))."""
        matrix = self.matrix(arithmetic)
        return (matrix * matrix.T).sqrt()

    def factors(self, arithmetic: Arithmetic) -> Sequence[Table]:
        """Tables whose product is M, for a method that only multiplies a few vectors by it."""
        return [self.symmetric(arithmetic)]

    @property
    def is_sparse(self) -> bool:
        """Whether it is large, with few moves from each state, and its `symmetric_form` has them.

        The cost of the form "sparse" is then that of making and deflating it, with no other copy.
        """
        return False

    @property
    def sparse_step(self) -> SparseStep | None:
        """Its step without its matrix, if it has such a form."""
        return None

    def symmetric_form(self) -> "SymmetricForm":
        return SymmetricForm(as_floats(self.symmetric(FLOATS)), as_floats(self.law(FLOATS)))

    @property
    def factorisation(self) -> "Factorisation | None":
        """A smaller chain through which this one factors, if there is one."""
        return None

    @property
    def isospectral(self) -> "Transition":
        """The smallest chain that is known to have the same non-zero eigenvalues, each as many times."""
        return self if self.factorisation is None else self.factorisation.inner

    def without_laziness(self) -> tuple["Transition", int]:
        """A chain that gives this one when it is made lazy k times, and k.

        If k > 0 that chain has no negative eigenvalue, so each of its gaps 1 − λ is 2ᵏ times one of ours.
        """
        return self, 0

    def rarest_state(self) -> int | None:
        """A start of least π, or None if it can be found only by listing π."""
        return self.lumping.rarest_state() if self.lumping else None

    def least_mass(self, states: range, digits: int) -> Enclosure | None:
        """The least π among `states`, or None if it can be found only by listing π."""
        return self.lumping.least_mass(states, digits) if self.lumping else None

    def block_masses(self, blocks: Sequence[range], digits: int) -> list[Enclosure] | None:
        """π of each block of states, or None if that can be found only by listing π."""
        return None

    def distance_from_target(self, digits: int) -> Enclosure:
        """The total variation distance from π to the law that the chain was built to sample."""
        return Enclosure.point(0)


class Lumping(ABC):
    """What the symmetries of a chain tell of it, without a list of its states."""

    @abstractmethod
    def method(self) -> Method[Any]:
        """The method that answers from the lumped chains."""

    @abstractmethod
    def proves_ergodic(self) -> bool: ...

    @abstractmethod
    def rarest_state(self) -> int | None: ...

    @abstractmethod
    def least_mass(self, states: range, digits: int) -> Enclosure | None: ...


@dataclass(frozen=True)
class Factorisation:
    """A chain whose powers follow from those of a smaller chain K.

    States that behave alike from the first step on make one *start*. For t ≥ 1, the distance from a start is
    that of its row of F·Kᵗ⁻¹, or of Kᵗ⁻¹·L: exactly one of F and L is given. If s(t) is K's own worst
    distance, then s(t) ≤ d(t) ≤ s(t − 1) must hold. The distance between two starts is that of their rows.

    Attributes:
        inner: The chain K.
        starts: The number of starts.
        starts_among: The starts of some states.
        state_of: A state of a start.
        first: The rows of F for some starts.
        last: The columns of L, in blocks.
    """

    inner: Transition
    starts: int
    starts_among: Callable[[range], Indices]
    state_of: Callable[[int], int]
    first: Callable[[Arithmetic, Indices], Table] | None = None
    last: Callable[[Arithmetic], Iterable[Table]] | None = None


@dataclass(frozen=True)
class SymmetricForm:
    """A reversible kernel P as M = diag(√π)·P·diag(1/√π), in floats, with the row π.

    `sparse` is M again as a SciPy matrix, if the chain `is_sparse`.
    """

    matrix: FloatTable
    law: FloatTable
    sparse: Any = None

    def deflated(self) -> tuple[NDArray[np.float64], float]:
        """M − √π√πᵀ, and a bound on its error in the spectral norm.

        Both terms are non-negative with norm 1, so a relative error in each entry is that much in norm.
        """
        root = self.law.sqrt()
        top = root.T * root
        error = sum(
            part.rel + part.rel**2 + 2 * len(part.values) * (part.tiny + UNDERFLOW)
            for part in (self.matrix, top)
        )
        difference = self.matrix.values - top.values
        return difference, 1.01 * error + ROUND * frobenius(difference)

    def flows(self) -> FloatTable:
        """The stationary flows π(x)·P(x, y)."""
        root = self.law.sqrt()
        return self.matrix * (root.T * root)


@dataclass(frozen=True)
class NumberQuery(Query[Enclosure]):
    """A query for one real number of a chain, to a relative width of 10**-digits."""

    step: Transition
    digits: int

    def merge(self, known: Enclosure, found: Enclosure) -> Enclosure:
        return known.intersection(found)

    def is_settled(self, known: Enclosure) -> bool:
        return known.is_settled(self.digits)


def narrowed(
    step: Transition, compute: Callable[[Arithmetic], Enclosure], digits: int, exact_first: bool = False
) -> Enclosure:
    """A number that has only one algorithm, computed in the chain's arithmetics until it has its digits."""
    return narrowest(compute, step.arithmetics(bits_for(digits), exact_first=exact_first), digits)


class LazyStep(Transition):
    """The chain (I + P)/2, which stays where it is half of the time."""

    def __init__(self, eager: Transition) -> None:
        self._eager = eager

    @property
    def size(self) -> int:
        return self._eager.size

    @property
    def is_rational(self) -> bool:
        return self._eager.is_rational

    @property
    def height(self) -> int:
        return self._eager.height + 1

    @property
    def symmetry(self) -> Symmetry:
        return Symmetry.POSITIVE if self._eager.symmetry >= Symmetry.REVERSIBLE else Symmetry.NONE

    def structure(self) -> Structure:
        eager = self._eager.structure()
        return replace(eager, periods=(1,) * len(eager.periods))

    def support(self) -> tuple[Indices, Indices]:
        sources, targets = (np.append(ends, np.arange(self.size)) for ends in self._eager.support())
        return sources, targets

    def is_reversible(self) -> bool | None:
        return self._eager.is_reversible()

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        entries = budget.capped(self.size) ** 2
        halving = Cost(6 * entries * arithmetic.entry_seconds, 4 * entries * arithmetic.entry_bytes)
        return self._eager.cost(arithmetic).then(halving)

    def matrix(self, arithmetic: Arithmetic) -> Table:
        self.cost(arithmetic).require(f"the matrix of {self.description}")
        half = arithmetic.table(np.full((1, 1), Fraction(1, 2)))
        states = np.arange(self.size)[:, None]
        return self._eager.matrix(arithmetic) * half + half[0 * states, 0].summed_into(states, self.size)

    def law(self, arithmetic: Arithmetic) -> Table:
        return self._eager.law(arithmetic)

    def class_law(self, which: int, arithmetic: Arithmetic) -> Table:
        return self._eager.class_law(which, arithmetic)

    def pushing_cost(self, arithmetic: Arithmetic, t: int) -> Cost | None:
        return self._eager.pushing_cost(arithmetic, t)

    def pusher(self, arithmetic: Arithmetic) -> Callable[[Table], Table]:
        eager, half = self._eager.pusher(arithmetic), arithmetic.table(np.full((1, 1), Fraction(1, 2)))
        return lambda law: (eager(law) + law) * half

    @cached_property
    def sparse_step(self) -> SparseStep | None:
        eager = self._eager.sparse_step
        return None if eager is None else HalvedStep(eager)

    def without_laziness(self) -> tuple[Transition, int]:
        if self.size == 1:  # It has no second eigenvalue to move halfway to 1.
            return self, 0
        eager, laziness = self._eager.without_laziness()
        return (eager, laziness + 1) if eager.isospectral.symmetry == Symmetry.POSITIVE else (self, 0)

    def least_mass(self, states: range, digits: int) -> Enclosure | None:
        # The eager chain may take several states for one start, and this one does not.
        if states == range(self.size):
            return self._eager.least_mass(states, digits)
        return super().least_mass(states, digits)
