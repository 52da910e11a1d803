"""Sums over all the states of a discrete model: ln Z, marginals, moments and exact samples.

Each question is a `SumQuery`, and each way of summing is a `Summation`. A model offers the summations that
suit it, and `engine.solve` runs the cheapest, first in floats with a proven error bound and then in balls.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls, arithmetics
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.parse import whole
from exactmix.certified.precision import FIRST_BITS, bits_for, precision
from exactmix.certified.tables import Integers, flint_enclosures, objects
from exactmix.engine import UNFORCED, Force, Method, Query, solve
from exactmix.errors import LimitError, UndecidedError
from exactmix.models.layers import Factor, Sides

CHEAP = 0.05
"""Below this many estimated seconds, it does not pay to look for a better method or a cheaper arithmetic."""
WIDEST = 30
"""The largest width of an elimination order: the most units in one of its tables, less one."""

_USUAL_DIGITS = 9
_CHEAP_DIGITS = 16
# The time and the memory that it takes to make one enclosure from its sum.
_ENTRY_SECONDS, _ENTRY_BYTES = 3e-5, 700
# Samples are refused past this proven bound on the error of a log probability. The true error is far smaller.
_LARGEST_SAMPLING_ERROR = 1e-4

Able = TypeVar("Able", bound="Summation")


class Energy(NamedTuple):
    """ln Z, with the mean and the variance of the log weight."""

    log_z: arb
    mean: arb
    variance: arb


class SumQuery(Query[list[Enclosure]], Generic[Able]):
    """Some numbers that come from a sum over all states, each wanted to `digits` digits.

    Work that is cheap even in balls starts there, and gives 16 digits or more.
    """

    reach = "a smaller layer of about 25 binary units is within reach, and so is a graph of that width"

    are_probabilities = True

    def __init__(self, digits: int) -> None:
        self.digits, self._bits, self._wanted_digits = digits, bits_for(digits), digits
        self.refusals: list[LimitError] = []

    @abstractmethod
    def cost(self, method: Able, arithmetic: Arithmetic) -> Cost:
        """An estimate for `compute`."""

    @abstractmethod
    def compute(self, method: Able, arithmetic: Arithmetic) -> list[arb]:
        """A ball around each of the numbers."""

    def job_by(self, method: Able) -> str:
        """The work that a refusal names."""
        return f"{self.job} by {method.job}"

    def arithmetics(self) -> Iterator[Arithmetic]:
        floats_may_do = self._wanted_digits < _CHEAP_DIGITS
        return (each for each in arithmetics(self._bits) if each is not FLOATS or floats_may_do)

    def merge(self, known: list[Enclosure], found: list[Enclosure]) -> list[Enclosure]:
        return [new.intersection(old) for old, new in zip(known, found, strict=True)]

    def is_settled(self, known: list[Enclosure]) -> bool:
        return all(entry.is_settled(self._wanted_digits) for entry in known)

    def answer(self, offered: Iterable["Summation"], force: Force = UNFORCED) -> list[Enclosure]:
        """The numbers, by the cheapest of the methods on offer.

        Where the limits allow no more precision, the enclosures in hand are returned as brackets. But if
        more than the usual digits were asked for, that request is refused.
        """
        methods: list[Any] = planned(offered, force)
        if min(self.cost(method, Balls(self._bits)).seconds for method in methods) <= CHEAP:
            self._wanted_digits = max(self.digits, _CHEAP_DIGITS)
        found = solve(self, methods, force)
        if self.refusals and self.digits > _USUAL_DIGITS and not self.is_settled(found):
            raise self.refusals[0]
        return [self.clipped(entry.marked(self.digits)) for entry in found]

    def clipped(self, found: Enclosure) -> Enclosure:
        """The enclosure, without the values that such a number cannot take."""
        return found.intersection(UNIT) if self.are_probabilities else found


class Summation(Method[SumQuery[Any]]):
    """One way to sum over the states of one model, with its plan already made."""

    answers = (SumQuery,)
    reach = ""
    """What is within reach, for a model of which the query's own clause is not true."""

    @property
    @abstractmethod
    def job(self) -> str:
        """A phrase that names the method and the size of the work."""

    @property
    @abstractmethod
    def units(self) -> int:
        """The number of the model's units."""

    @abstractmethod
    def sum_cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        """An estimate for `log_partition`, or for `marginals`."""

    @abstractmethod
    def log_partition(self, arithmetic: Arithmetic) -> arb:
        """ln Z."""

    @abstractmethod
    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        """The probability of each value of each unit, in the model's own order of units."""

    def energy_cost(self, arithmetic: Arithmetic) -> Cost:
        """An estimate for `energy`."""
        seconds, memory = self.sum_cost(arithmetic, marginals=True)
        return Cost(2 * seconds, memory)

    @abstractmethod
    def energy(self, arithmetic: Arithmetic) -> Energy: ...

    def can_average(self, terms: Sequence[Factor]) -> bool:
        """Whether `average` takes these terms."""
        return True

    def average_cost(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> Cost:
        """An estimate for `average`."""
        return self.energy_cost(arithmetic).then(Cost(2e-5 * len(terms)))

    @abstractmethod
    def average(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> tuple[arb, arb]:
        """ln Z, and the mean of the sum of the terms' log weights."""

    def draw_cost(self) -> Cost:
        """An estimate for the sums that `draw` needs, however many states it draws."""
        return self.sum_cost(FLOATS)

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
        """Independent states as rows of digits, and a bound on the error of their log probabilities."""

    def cost(self, query: SumQuery[Any], arithmetic: Arithmetic, known: Any) -> Cost:
        return query.cost(self, arithmetic)

    def run(self, query: SumQuery[Any], arithmetic: Arithmetic, known: Any) -> list[Enclosure]:
        try:
            with precision(max(arithmetic.bits, FIRST_BITS)):
                return flint_enclosures(query.compute(self, arithmetic))
        except LimitError as refusal:
            query.refusals.append(refusal)
            raise

    def refuse(self, query: SumQuery[Any], arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        job, advice = query.job_by(self), "" if cost.is_practical else self.reach or query.reach
        if query.digits > _USUAL_DIGITS:
            job = f"{job.rstrip(',')}, to {query.digits} digits,"
            if arithmetic is not FLOATS and query.cost(self, FLOATS).is_affordable:
                advice = f"{_USUAL_DIGITS} digits, in floats, are within the limits"
        try:
            cost.require(job, advice)
        except LimitError as refusal:
            query.refusals.append(refusal)
            raise


class PairSummation(Summation):
    """A summation that also finds the probabilities of pairs of units."""

    @abstractmethod
    def layer_pairs_cost(self, arithmetic: Arithmetic, sides: Sides) -> Cost:
        """An estimate for `layer_pairs`."""

    @abstractmethod
    def layer_pairs(self, arithmetic: Arithmetic, sides: Sides, values: range) -> list[arb]:
        """P(vᵢ = k) in the order [k, i], then P(hⱼ = 1), and then P(vᵢ = k, hⱼ = 1) in the order [k, i, j].

        `sides` lists the visible and the hidden units, and k runs over `values`.
        """

    @abstractmethod
    def edge_pairs_cost(self, arithmetic: Arithmetic, ends: Integers) -> Cost:
        """An estimate for `edge_pairs`."""

    @abstractmethod
    def edge_pairs(self, arithmetic: Arithmetic, ends: Integers) -> list[arb]:
        """E[xᵢ] for each unit, and then E[xᵢxⱼ] for each row (i, j) of `ends`, where x is a digit."""


def planned(offered: Iterable[Summation], force: Force = UNFORCED) -> list[Summation]:
    """The methods to choose among. `offered` plans each in turn, so a cheap one spares planning the rest."""
    methods: list[Summation] = []
    if force.methods:
        methods += [each for each in force.methods if isinstance(each, Summation)]
        return methods + [method for method in offered if method.name in force.methods]
    for method in offered:
        if method.sum_cost(FLOATS).seconds <= CHEAP:
            return [method]
        methods.append(method)
    if not methods:
        raise LimitError(
            f"the model is out of reach: it has no small layer, and no elimination order of width {WIDEST} "
            "or less was found for its graph"
        )
    return methods


def cheapest(offered: Iterable[Summation], force: Force = UNFORCED) -> Summation:
    """The quickest method for ln Z in floats, among those that fit in memory if any do."""

    def rank(method: Summation) -> tuple[bool, float]:
        seconds, memory = method.sum_cost(FLOATS)
        return not budget.affordable(memory=memory), seconds

    return min(planned(offered, force), key=rank)


class LogPartition(SumQuery[Summation]):
    """ln Z, as a list of one number."""

    job = "ln Z"
    are_probabilities = False

    def cost(self, method: Summation, arithmetic: Arithmetic) -> Cost:
        return method.sum_cost(arithmetic)

    def compute(self, method: Summation, arithmetic: Arithmetic) -> list[arb]:
        return [method.log_partition(arithmetic)]


class Marginals(SumQuery[Summation]):
    """The probability of each value of each unit."""

    job = "the marginals"

    def cost(self, method: Summation, arithmetic: Arithmetic) -> Cost:
        return method.sum_cost(arithmetic, marginals=True)

    def compute(self, method: Summation, arithmetic: Arithmetic) -> list[arb]:
        return method.marginals(arithmetic)


class LayerPairs(SumQuery[PairSummation]):
    """What `PairSummation.layer_pairs` gives. A visible unit has `values.stop` values in all."""

    job = "the moments"

    def __init__(self, sides: Sides, values: range, digits: int) -> None:
        super().__init__(digits)
        self._sides, self._values = sides, values

    def cost(self, method: PairSummation, arithmetic: Arithmetic) -> Cost:
        count = self._values.stop * len(self._sides[0]) * len(self._sides[1])
        return with_listing(method.layer_pairs_cost(arithmetic, self._sides), count)

    def compute(self, method: PairSummation, arithmetic: Arithmetic) -> list[arb]:
        return method.layer_pairs(arithmetic, self._sides, self._values)

    def split(self, found: Sequence[Enclosure]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The answer as three arrays, indexed by [k, i], by [j] and by [k, i, j]."""
        values, n, m = len(self._values), len(self._sides[0]), len(self._sides[1])
        v, h, vh = np.split(objects(list(found)), [values * n, values * n + m])
        return v.reshape(values, n), h, vh.reshape(values, n, m)


class EdgePairs(SumQuery[PairSummation]):
    """What `PairSummation.edge_pairs` gives."""

    job = "the moments"

    def __init__(self, ends: Integers, digits: int, are_binary: bool = True) -> None:
        super().__init__(digits)
        self._ends, self.are_probabilities = ends, are_binary

    def cost(self, method: PairSummation, arithmetic: Arithmetic) -> Cost:
        return with_listing(method.edge_pairs_cost(arithmetic, self._ends), len(self._ends))

    def compute(self, method: PairSummation, arithmetic: Arithmetic) -> list[arb]:
        return method.edge_pairs(arithmetic, self._ends)


def with_listing(cost: Cost, count: float) -> Cost:
    """`cost`, and that of making `count` enclosures from the sums."""
    return Cost(cost.seconds + _ENTRY_SECONDS * count, cost.memory + _ENTRY_BYTES * count)


def sample(method: Summation, count: object, seed: Any) -> Integers:
    """Independent states, as rows of digits. They are drawn with float probabilities."""
    rows = whole(count, "count")
    is_ready = seed is None or isinstance(seed, np.random.Generator)
    rng = np.random.default_rng(seed if is_ready else whole(seed, "seed"))
    seconds, memory = method.draw_cost()
    entries = budget.capped(rows) * method.units
    budget.require(
        f"drawing {budget.count_text(rows)} states by {method.job}",
        seconds=1.5 * seconds + 1e-7 * entries,
        memory=memory + 16 * entries + 40 * budget.capped(rows),
    )
    if rows == 0:
        return np.empty((0, method.units), dtype=np.int64)
    states, error = method.draw(rows, rng)
    if not error < _LARGEST_SAMPLING_ERROR:
        raise UndecidedError("the parameters are too large for the probabilities to be found in floats")
    return states
