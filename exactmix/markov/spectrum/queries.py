"""The queries about a chain's spectrum, and what the methods on a stored kernel share."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice, zip_longest
from typing import ClassVar

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic, arithmetics
from exactmix.certified.enclosure import Enclosure, complement
from exactmix.certified.precision import bits_for
from exactmix.engine import Method, Query
from exactmix.markov.transition import NumberQuery, Transition

ANY_GAP = Enclosure(Fraction(0), Fraction(2))


@dataclass(frozen=True)
class Lambda2(NumberQuery):
    """λ₂ of an aperiodic chain with one closed class.

    Attributes:
        is_for_gap: Whether the digits are wanted in 1 − λ₂, and not in λ₂.
        exact_first: Whether exact arithmetic is tried before the others.
    """

    is_for_gap: bool
    exact_first: bool = False

    @property
    def reach(self) -> str:
        if self.step.factorisation is None:
            return "about 8,000 states are within reach, or 20 binary units under glauber or metropolis"
        return "about 18 × 18 binary units are within reach, and for a bracket any model with a layer of 15"

    @property
    def kernel(self) -> Transition:
        """The chain whose matrix is stored."""
        return self.step.isospectral

    @property
    def job(self) -> str:
        return f"the spectrum of {self.kernel.description}"

    def arithmetics(self) -> Iterable[Arithmetic]:
        return self.step.arithmetics(
            bits_for(self.digits), exact_first=self.exact_first, balls_before_exact=2
        )

    def is_settled(self, known: Enclosure) -> bool:
        return (complement(known) if self.is_for_gap else known).is_settled(self.digits)


@dataclass(frozen=True)
class Gaps(Query[list[Enclosure]]):
    """1 − λ for the `count` largest eigenvalues after 1. An answer may have only the first few.

    `kernel` is a chain with the non-zero eigenvalues of `step`, which is reversible at least up to rounding.
    """

    step: Transition
    kernel: Transition
    count: int
    digits: int
    account: budget.Account = field(default_factory=budget.Account)

    @property
    def job(self) -> str:
        return f"the timescales of {self.kernel.description}"

    def arithmetics(self) -> Iterable[Arithmetic]:
        return arithmetics(bits_for(self.digits))

    def merge(self, known: list[Enclosure], found: list[Enclosure]) -> list[Enclosure]:
        pairs = zip_longest(known, found, range(self.count), fillvalue=ANY_GAP)
        return [one.intersection(other) for one, other, _ in islice(pairs, self.count)]

    def is_settled(self, known: list[Enclosure]) -> bool:
        return len(known) >= self.count and all(gap.has_digits(self.digits) for gap in known[: self.count])


class Lambda2Method(Method[Lambda2]):
    """A method for λ₂ that works on the stored kernel. Its result is cached, as λ₂ and the gap share it."""

    answers = (Lambda2,)
    # Whether asking for more digits can change its result in one arithmetic.
    depends_on_digits: ClassVar[bool] = True

    @abstractmethod
    def kernel_cost(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Cost | None:
        """An estimate for `modulus`, or None if the method does not apply."""

    @abstractmethod
    def modulus(self, kernel: Transition, arithmetic: Arithmetic, digits: int) -> Enclosure:
        """An enclosure of the kernel's λ₂."""

    def cost(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        if self._key(query, arithmetic) in query.kernel.cache:
            return Cost()
        return self.kernel_cost(query.kernel, arithmetic, query.digits)

    def run(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        cache: dict[Hashable, Enclosure] = query.kernel.cache
        if (key := self._key(query, arithmetic)) not in cache:
            cache[key] = self.modulus(query.kernel, arithmetic, query.digits)
        return cache[key]

    def _key(self, query: Lambda2, arithmetic: Arithmetic) -> Hashable:
        return self.name, arithmetic, query.digits if self.depends_on_digits else None


def products_cost(kernel: Transition, arithmetic: Arithmetic, products: float, copies: float = 7) -> Cost:
    """An estimate for work that is like so many products of the matrix, and holds so many copies of it."""
    size = budget.capped(kernel.size)
    product = size**3 * arithmetic.term_seconds + 8 * size**2 * arithmetic.entry_seconds
    return Cost(products * product, copies * size**2 * arithmetic.entry_bytes)


def symmetric_cost(kernel: Transition, arithmetic: Arithmetic, products: float, copies: float = 7) -> Cost:
    """`products_cost`, after building the kernel's symmetric form."""
    return kernel.cost(arithmetic, "symmetric").then(products_cost(kernel, arithmetic, products, copies))
