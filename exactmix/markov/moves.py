"""A chain's moves, which are its matrix's non-zero entries, and its step without the matrix."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import MANY_ENTRIES, ExactArray, exact, frozen
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable, Indices, Table, as_floats, objects

# A weight this large is a normal float, and so is its quotient by its row's sum, since no weight passes 1e31.
_SMALLEST_WEIGHT = 1e-250
_MOST_STATES = 2.0**64
_LONGEST_SUM = 2**16
_CLOSED_FORM = re.compile(r"[^0-9.+\-/eE ]|[eE](?<![0-9.].)")


class FloatStep(NamedTuple):
    """One step in floats. `push` takes laws, as columns, to the laws a step later, and never subtracts.

    It adds at most `rel` to the relative error of each mass. Other errors, such as underflow, move a law by
    at most `lost` in the 1-norm. Later steps do not magnify that, as they keep the total mass.
    """

    push: Callable[[Floats], Floats]
    rel: float
    lost: float

    @staticmethod
    def in_turn(steps: Sequence["FloatStep"]) -> "FloatStep":
        return FloatStep(
            lambda laws: reduce(lambda pushed, step: step.push(pushed), steps, laws),
            sum(step.rel for step in steps),
            sum(step.lost for step in steps),
        )

    @staticmethod
    def mixed(steps: Sequence["FloatStep"], chances: Sequence[Fraction]) -> "FloatStep":
        """One of the steps at random. A chance has a rounding, as have its product and each sum."""
        shares = [(step.push, float(chance)) for step, chance in zip(steps, chances, strict=True)]
        return FloatStep(
            lambda laws: np.asarray(sum(share * push(laws) for push, share in shares)),
            max(step.rel for step in steps) + (len(steps) + 2) * ROUND,
            sum(step.lost + _MOST_STATES * UNDERFLOW for step in steps),
        )


class SparseMatrix(NamedTuple):
    """A transition matrix as SciPy's rows. Each entry has the errors `rel` and `tiny` of a `FloatTable`.

    An entry may be stored as several terms, and `rel` then covers their sum. A chance of staying may also
    be too small by up to `shortfall`.
    """

    values: Any
    rel: float
    tiny: float
    shortfall: float = 0

    def step(self) -> FloatStep:
        """Each mass is a sum of one product for each move that ends there."""
        into, terms = self.values.T, int(np.bincount(self.values.indices).max())
        lost = 4 * self.values.shape[0] ** 2 * (self.tiny + 2 * UNDERFLOW) + self.shortfall
        return FloatStep(lambda laws: np.asarray(into @ laws), self.rel + terms * ROUND, lost)


class SparseStep(ABC):
    """A chain's step in a form that takes far less than its matrix. Nothing is built until it is used.

    Attributes:
        size: The number of states.
        terms: About how many products one step of one law takes.
        is_one_matrix: Whether it has a sparse `matrix`. A product of sparse updates has none.
        may_factor: Whether its graph may have few enough cycles for sparse factors.
    """

    size: int
    terms: float
    is_one_matrix = may_factor = True

    @abstractmethod
    def cost(self, arithmetic: Arithmetic) -> Cost:
        """An estimate for making it ready to step."""

    @cached_property
    def matrix(self) -> SparseMatrix:
        return self._matrix()

    @cached_property
    def in_floats(self) -> FloatStep:
        return self._in_floats()

    def step_seconds(self, arithmetic: Arithmetic) -> float:
        return 1e-5 + self.terms * (1.2e-9 if arithmetic is FLOATS else 2 * arithmetic.entry_seconds)

    @abstractmethod
    def _matrix(self) -> SparseMatrix: ...

    def _in_floats(self) -> FloatStep:
        return self.matrix.step()


class ListedStep(SparseStep):
    """The step of a list of moves."""

    def __init__(self, moves: "Moves") -> None:
        self._moves, self.size, self.terms = moves, moves.size, len(moves)

    def cost(self, arithmetic: Arithmetic) -> Cost:
        return self._moves.cost(arithmetic)

    def _matrix(self) -> SparseMatrix:
        table = self._moves.floats
        return SparseMatrix(self._moves.sparse(table.values), table.rel, table.tiny)


class HalvedStep(SparseStep):
    """The step that stays put half of the time, and otherwise takes another."""

    def __init__(self, eager: SparseStep) -> None:
        self._eager, self.size, self.terms = eager, eager.size, eager.terms + 3 * eager.size
        self.is_one_matrix, self.may_factor = eager.is_one_matrix, eager.may_factor

    def cost(self, arithmetic: Arithmetic) -> Cost:
        return self._eager.cost(arithmetic)

    def _matrix(self) -> SparseMatrix:
        from scipy.sparse import eye_array

        values, rel, tiny, shortfall = self._eager.matrix
        return SparseMatrix(
            (values + eye_array(self.size, format="csr")) / 2, rel + ROUND, tiny + UNDERFLOW, shortfall
        )

    def _in_floats(self) -> FloatStep:
        return FloatStep.mixed([FloatStep(np.asarray, 0, 0), self._eager.in_floats], [Fraction(1, 2)] * 2)


class Moves:
    """Positive weights, sorted by source and then by target. A probability is a weight over its row's sum.

    They become fractions only on demand.

    `rounded` holds each weight correctly rounded, or is None. `written` holds what `exact` reads as the
    weights, or is None where each is the shortest decimal of its float.
    """

    def __init__(
        self,
        size: int,
        sources: Indices,
        targets: Indices,
        rounded: Floats | None,
        written: NDArray[Any] | None,
    ) -> None:
        self.size, self.sources, self.targets = size, sources, targets
        self._rounded, self._written = rounded, written
        self.starts: list[int] = np.searchsorted(sources, np.arange(size + 1)).tolist()

    def __len__(self) -> int:
        return len(self.sources)

    def __reduce__(self) -> tuple[Any, ...]:
        return Moves, (self.size, self.sources, self.targets, self._rounded, self._written)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Moves) or self.size != other.size:
            return False
        if not (np.array_equal(self.sources, other.sources) and np.array_equal(self.targets, other.targets)):
            return False
        are_floats = self._written is None and other._written is None
        return (are_floats and np.array_equal(self._given, other._given)) or (
            np.allclose(self.floats.values, other.floats.values, rtol=1e-14, atol=1e-300)
            and self.probabilities.tolist() == other.probabilities.tolist()
        )

    def __hash__(self) -> int:
        return hash((self.size, self.targets.astype(np.int64).tobytes()))

    def weight(self, move: int) -> Real:
        """The exact weight of one move, before its row is divided by its sum."""
        return exact(self._given[move], "an entry of P")

    @cached_property
    def is_rational(self) -> bool:
        """Whether no weight is a closed form."""
        if self._written is None or self._written.dtype.kind in "iu":
            return True
        # Decimals and fractions need not be read yet.
        entries = self._written.tolist()
        if set(map(type, entries)) == {str} and not _CLOSED_FORM.search(" ".join(entries)):
            return True
        return all(type(entry) is Fraction or isinstance(exact(entry), Fraction) for entry in entries)

    @cached_property
    def has_symmetric_weights(self) -> bool:
        """Whether each move has the weight of its reverse, as in a random walk on a graph."""
        return self.back is not None and bool((self._given == self._given[self.back]).all())

    @cached_property
    def probabilities(self) -> ExactArray:
        """The exact probability of each move."""
        if len(self) > MANY_ENTRIES:
            self._exact_cost.require(f"making {len(self):,} transition probabilities exact")
        given = self._given.tolist()
        # Hashing a Fraction costs more than reading it.
        known = {entry: exact(entry) for entry in set(given)} if self._written is None else {}
        weights = (
            [known[entry] for entry in given] if known else [exact(entry, "an entry of P") for entry in given]
        )
        for first, stop in pairwise(self.starts):
            if (whole := total(weights[first:stop])) != 1:
                weights[first:stop] = [weight / whole for weight in weights[first:stop]]
        return frozen(objects(weights))

    @cached_property
    def floats(self) -> FloatTable:
        """The probabilities as floats, with a bound on their relative error.

        The weight is rounded once. The row's sum has the weights' rounding and one of its own, and the
        division adds a fourth.
        """
        if self._rounded is None or self._rounded.min() < _SMALLEST_WEIGHT:
            return as_floats(FLOATS.table(self.probabilities))
        return FloatTable(self._rounded / self.row_sums(self._rounded)[self.sources], 4 * ROUND, UNDERFLOW)

    @property
    def error_within_rows(self) -> float:
        """The relative error of `floats`, apart from a factor that is common to a row.

        Such factors only change how long the chain stays in each state. Each is within `floats.rel` of 1.
        """
        return 2 * ROUND

    def table(self, arithmetic: Arithmetic) -> Table:
        """The probabilities, one for each move."""
        return self.floats if arithmetic is FLOATS else arithmetic.table(self.probabilities)

    def cost(self, arithmetic: Arithmetic) -> Cost:
        """What `table` costs in this arithmetic."""
        if arithmetic is FLOATS:
            return Cost(1e-7 * len(self), 60 * len(self))
        made = Cost() if "probabilities" in vars(self) else self._exact_cost
        return Cost(made.seconds + 2e-6 * len(self), made.memory + len(self) * arithmetic.entry_bytes)

    def exact_matrix(self) -> ExactArray:
        """The whole transition matrix, zeros too."""
        budget.require(f"the exact matrix of {self.size:,} states", memory=8 * self.size**2)
        matrix = np.full((self.size, self.size), Fraction(0), dtype=object)
        matrix[self.sources, self.targets] = self.probabilities
        return frozen(matrix)

    def dense(self, table: Table) -> Table:
        """The matrix with these entries at the moves."""
        places: Any = self.sources * self.size + self.targets
        return table.reshape(1, -1).scattered(places, self.size**2).reshape(self.size, self.size)

    def sparse(self, values: Floats) -> Any:
        """The SciPy matrix with these entries at the moves."""
        from scipy.sparse import csr_array

        return csr_array((values, self.targets.copy(), self.starts), shape=(self.size, self.size))

    def row_sums(self, values: Floats) -> Floats:
        """For each state, the sum over the moves from it, as accurate as `sums_by` says."""
        return sums_by(self.sources, values, self.size)

    @cached_property
    def back(self) -> Indices | None:
        """For each move the index of its reverse, or None if some move has no reverse."""
        order = self._by_target
        is_two_way = np.array_equal(self.targets[order], self.sources)
        return order if is_two_way and np.array_equal(self.sources[order], self.targets) else None

    def within(self, members: Sequence[int]) -> "Moves":
        """The chain on a closed class, whose states are in rising order."""
        if len(members) == self.size:
            return self
        kept = np.concatenate([np.arange(self.starts[state], self.starts[state + 1]) for state in members])
        sources, targets = (np.searchsorted(members, ends[kept]) for ends in (self.sources, self.targets))
        rounded, written = (None if part is None else part[kept] for part in (self._rounded, self._written))
        return Moves(len(members), sources, targets, rounded, written)

    @property
    def _given(self) -> NDArray[Any]:
        given = self._rounded if self._written is None else self._written
        assert given is not None
        return given

    @property
    def _exact_cost(self) -> Cost:
        return Cost(1e-5 * len(self), 350 * len(self))

    @cached_property
    def _by_target(self) -> Indices:
        # NumPy sorts short integers by radix.
        return np.argsort(self.targets.astype(np.min_scalar_type(self.size)), kind="stable")


def sums_by(groups: Indices, values: Floats, size: int) -> Floats:
    """The sum of the values in each of `size` groups, with in effect one rounding.

    The error is at most 2⁻⁵³ of the sum, plus `sum_errors` times the sum S of the absolute values. That is
    far inside the margin of ROUND, so a sum of terms of one sign counts as one rounding.

    Take a power of two σ between 2S and 4S. Then (x + σ) − σ rounds x to a multiple of σ/2⁵³. Those parts add
    exactly, and what is left of each x is exact and at most σ/2⁵³. The sum of n such rests errs by at most
    4n²S/2¹⁰⁶ (Rump, Ogita and Oishi's extraction). A group too long for that is left to `math.fsum`.
    """
    scales = np.ldexp(2.0, np.frexp(np.bincount(groups, np.abs(values), size))[1])[groups]
    coarse = (values + scales) - scales
    sums = np.add(np.bincount(groups, coarse, size), np.bincount(groups, values - coarse, size), dtype=float)
    for group in np.flatnonzero(np.bincount(groups) > _LONGEST_SUM):
        sums[group] = math.fsum(values[groups == group].tolist())
    return sums


def sum_errors(groups: Indices, size: int) -> Floats:
    """For each group, twice the 4n²/2¹⁰⁶ of `sums_by`. It is at most 2⁻⁷¹."""
    return np.ldexp(np.minimum(np.bincount(groups, minlength=size), _LONGEST_SUM) ** 2.0, -103)
