"""All that the algorithms see of a chain, and the shortcuts that a chain may offer them.

States are the numbers from 0 to size − 1. Their names are the business of `markov.base`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Literal

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.ladder import NotServedError
from exactmix.certified.table_types import Table, as_floats
from exactmix.certified.tables import FLOATS, Arithmetic
from exactmix.markov.empirical import Empirical, Origin
from exactmix.markov.mixing import TimeBounds
from exactmix.markov.spectrum import SymmetricForm
from exactmix.markov.structure import Structure

Form = Literal["matrix", "symmetric", "factors"]


class Symmetry(IntEnum):
    """What is proved of a chain. Each implies those before it."""

    NONE = 0
    REVERSIBLE = 1
    POSITIVE = 2  # No eigenvalue is negative.


class Transition(ABC):
    """One step of a finite chain. It may be stored, sparse, or a product of updates."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def is_rational(self) -> bool:
        """Whether RATIONALS may be used."""

    @property
    @abstractmethod
    def height(self) -> int:
        """About how many bits a step adds to a fraction. Asked only of a small rational chain."""

    @property
    @abstractmethod
    def symmetry(self) -> Symmetry: ...

    @abstractmethod
    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        """What the method of that name and `law` take. It is asked first, and must do none of the work."""

    @abstractmethod
    def matrix(self, arithmetic: Arithmetic) -> Table: ...

    @abstractmethod
    def law(self, arithmetic: Arithmetic) -> Table:
        """π as one row, whether it is known or solved for. Asked only where there is one closed class."""

    @property
    def description(self) -> str:
        """Its size, for a refusal."""
        return f"{budget.count_text(self.size)} states"

    def structure(self) -> Structure:
        """Irreducible and aperiodic, unless this is overridden."""
        return Structure((range(self.size),), (1,), ())

    def support(self) -> tuple[Indices, Indices]:
        """The two ends of each possible move. Asked only of a chain that is not irreducible."""
        raise AssertionError("a chain that has a structure of its own must give its support")

    def is_reversible(self) -> bool | None:
        """None unless the chain's own form decides it."""
        return True if self.symmetry >= Symmetry.REVERSIBLE else None

    def imbalance(self) -> float | None:
        """A small η such that some masses balance each pair of flows to a factor of e^η, if one is known."""
        return 0 if self.symmetry >= Symmetry.REVERSIBLE else None

    def symmetric(self, arithmetic: Arithmetic) -> Table:
        """M = diag(√π)·P·diag(1/√π), of a reversible chain."""
        matrix = self.matrix(arithmetic)
        return (matrix * matrix.T).sqrt()

    def factors(self, arithmetic: Arithmetic) -> Sequence[Table]:
        """Tables whose product is M, for a few products with it."""
        return [self.symmetric(arithmetic)]

    def symmetric_form(self) -> SymmetricForm:
        return SymmetricForm(as_floats(self.symmetric(FLOATS)), as_floats(self.law(FLOATS)))

    def reduction(self) -> "Reduction | None":
        return None

    def shortcuts(self) -> Sequence["Solver"]:
        return ()

    def rarest_state(self) -> int | None:
        """A start of least π, or None if it can only be found by listing π."""
        return None

    def least_mass(self, states: range, digits: int) -> Enclosure | None:
        """The least π among `states`, or None if it can only be found by listing π."""
        return None


@dataclass(frozen=True)
class Reduction:
    """A chain that factors through a smaller one, its core, so that only the core's powers are taken.

    States that behave alike from the first step on make one *start*. For t ≥ 1 the distance from a start is
    that of its row of first·coreᵗ⁻¹, or of coreᵗ⁻¹·last: exactly one of the two is given. If s(t) is the
    core's own worst distance, then s(t) ≤ d(t) ≤ s(t − 1) must hold.
    """

    core: Transition
    starts: int
    starts_among: Callable[[range], Indices]
    state_of: Callable[[int], int]
    first: Callable[[Arithmetic, Indices], Table] | None = None  # These rows of it.
    last: Callable[[Arithmetic], Iterable[Table]] | None = None  # Its columns, in blocks.


class Solver:
    """One way to answer the costly questions. What it proves is intersected with what the others prove.

    So it may give mere brackets, and need not store a kernel. It is asked at each rung of the ladder. It
    raises UndecidedError where it has nothing to say, and LimitError before work that is past the limits.
    """

    name: ClassVar[str]
    is_detour = True  # For the ladder: its being past the limits says nothing of the next solver.
    follows_steps = True  # Its errors grow with the time, so a rung that cannot resolve one is of no use.

    @property
    def goes_first(self) -> bool:
        """Whether it is tried before the stored kernel, and not only where that leaves a question open."""
        return False

    def distance(self, arithmetic: Arithmetic, t: int, states: range) -> tuple[Enclosure, int | None]:
        """The largest distance at t ≥ 1 from any of `states`, and a state proved to reach its lower end."""
        raise NotServedError("no route gives this distance")

    def follow(self, arithmetic: Arithmetic, t: int, origin: Origin) -> Callable[[int], Enclosure]:
        """The distance from `origin` as a function of a time ≥ 1, for a search that begins at about t."""
        if isinstance(origin, Empirical):
            raise NotServedError("no route gives the distance from data")
        return lambda time: self.distance(arithmetic, time, origin)[0]

    def narrow_time(self, arithmetic: Arithmetic, eps: Enclosure, bounds: TimeBounds) -> None:
        """Narrow the bounds on the first t ≥ 1 with d(t) < eps."""
        raise NotServedError("no route gives this mixing time")

    def modulus(self, arithmetic: Arithmetic, digits: int) -> Enclosure:
        """The second largest eigenvalue modulus."""
        raise NotServedError("no route gives this spectrum")

    def gaps(self, count: int) -> list[Enclosure]:
        """1 − λ for up to so many of the largest eigenvalues after 1, which are real."""
        raise NotServedError("no route gives these timescales")
