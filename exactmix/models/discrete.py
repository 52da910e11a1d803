"""What all models of discrete units share: their states, ln Z, marginals, likelihood and samples.

A new type of model gives its `parameters`, `alphabets` and `factors`, and everything else has a default.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics
from exactmix.certified.parse import exact, exact_array, floats, frozen, whole
from exactmix.certified.precision import isolated
from exactmix.certified.tables import Floats, Integers
from exactmix.engine import UNFORCED, Force
from exactmix.errors import InputError, LimitError, UndefinedError, quoted
from exactmix.models import partition
from exactmix.models.base import NO_SETTINGS, Arrays, Capability, Model, Settings
from exactmix.models.layers import Factor, Layers, PairTerms, Sides, added_up, allowed_states, bipartition
from exactmix.models.partition import LogPartition, Marginals, Summation, energy, likelihood
from exactmix.models.partition.elimination import factor_eliminations, has_a_state
from exactmix.models.partition.enumeration import (
    Enumeration,
    close_divergence,
    then_enumeration,
    then_listing,
)
from exactmix.models.partition.tallies import tallied
from exactmix.models.states import Alphabets, UnitStates, values_text


class DiscreteModel(Model):
    """A model whose units take finitely many values."""

    capabilities = (
        Capability.FINITE | Capability.UNITS | Capability.FACTORS | Capability.SPECTRUM | Capability.GRAPH
    )
    size_unit = "vertices"
    _force = UNFORCED

    @property
    @abstractmethod
    def alphabets(self) -> Alphabets:
        """The values of each unit, in the order of a state: v and then h, or a graph's vertices."""

    @abstractmethod
    def factors(self) -> Iterable[Factor]:
        """The terms of the log weight, with the units numbered as in `alphabets`."""

    @cached_property
    def has_constraints(self) -> bool:
        """Whether some factor has a weight of 0. The states are then only those of positive weight."""
        return any(each.allowed is not None for each in self.factors())

    @cached_property
    def neighbours(self) -> tuple[frozenset[int], ...]:
        """For each unit, the others that share a factor with it."""
        found: list[set[int]] = [set() for _ in self.alphabets]
        for each in self.factors():
            for unit in each.units:
                found[unit].update(each.units)
        return tuple(frozenset(others - {unit}) for unit, others in enumerate(found))

    @property
    def observed_units(self) -> range:
        """The units of a row of data, and of an image. They are the first units of a state."""
        return range(len(self.alphabets))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.alphabets),)

    @cached_property
    def space(self) -> UnitStates:
        """Its states: how they are numbered, written and read."""
        return UnitStates.of_units(self.alphabets, "x")

    @cached_property
    def two_layer_space(self) -> UnitStates:
        """The same states, written in the same way, but numbered as `layers` numbers them: v and then h."""
        visible, hidden = self.sides()
        alphabets = self.alphabets
        in_order = tuple(alphabets[unit] for unit in visible + hidden)
        return UnitStates(in_order, len(visible), self.space.parts, places=(*visible, *hidden))

    def sides(self) -> Sides:
        """The visible and the hidden units. Raises UndefinedError if there are no two layers.

        In a graph, the first vertex of each component is visible.

        >>> em.RBM([[1, 2]]).sides()
        ([0], [1, 2])
        """
        edges = (pair for each in self.factors() for pair in combinations(each.units, 2))
        return bipartition(len(self.alphabets), edges)

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        kept = {name: value for name, value in settings.items() if cls.parameters[name].role != "offset"}
        model = cls.from_arrays(arrays, kept)
        sizes, factors = model.space.sizes, list(model.factors())
        return np.where(allowed_states(sizes, factors), added_up(sizes, factors, floats), -np.inf)

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        return cls.from_arrays(arrays, settings).alphabets

    @classmethod
    def float_sides(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Sides:
        return cls.from_arrays(arrays, settings).sides()

    @classmethod
    def most_visible_states(cls, units: int) -> int:
        """By default, the units of one small random model show how many values a unit can have."""
        if cls.has(Capability.BINARY):
            return super().most_visible_states(units)
        rng = np.random.default_rng(0)
        arrays, settings, _ = cls.propose(rng, cls.draw_shape(rng, (2, 2)))
        return int(max(map(len, cls.float_alphabets(arrays, settings))) ** units)

    @cached_property
    def layers(self) -> Layers:
        """The model as two layers of units. Raises UndefinedError for a graph that is not bipartite."""
        sides = self.sides()
        if self._pair_terms is None:  # Three units in one factor would have closed an odd cycle.
            raise UndefinedError("a model with a weight of 0 is no RBM, whose weights are all positive")
        return self._pair_terms.layers(sides)

    @cached_property
    def _pair_terms(self) -> PairTerms | None:
        return PairTerms.of(self.space.sizes, self.factors())

    def forced(self, *methods: str | Summation, arithmetics: Sequence[Arithmetic] = ()) -> Self:
        """For tests: a copy of the model that sums only by these methods, in only these arithmetics."""
        model = copy(self)
        model._force = Force(methods, arithmetics)  # noqa: SLF001 (its own class)
        return model

    @isolated
    def log_partition(self, *, digits: int = 9) -> Enclosure:
        """ln Z, the logarithm of the total weight of all states, to a relative width of 10**-digits.

        >>> f"{em.RBM([[0]]).log_partition():.4f}"
        '1.3863'
        """
        return self._answer(LogPartition(digits))[0]

    @isolated
    def unit_marginals(self, *, digits: int = 9) -> dict[str, list[Any]]:
        """The probability that each unit is 1, as enclosures with a relative width of 10**-digits.

        An RBM has the keys "visible" and "hidden", a DBM has "layers" with a list for each, and a model on a
        graph has "vertices". A softmax unit has a list, with the probability of each of its values.

        >>> f"{em.RBM([[1]]).unit_marginals()['hidden'][0]:.4f}"
        '0.6502'
        """
        return self._by_unit(self._answer(Marginals(digits)))

    @isolated
    def mean_log_likelihood(self, data: object, *, digits: int = 9) -> Enclosure:
        """The mean of ln P(row) over the rows of `data`, to a relative width of 10**-digits.

        A row has the values of the visible units, of a DBM's first layer, or of a graph's vertices.

        >>> f"{em.RBM([[0]]).mean_log_likelihood([[0], [1]]):.4f}"
        '-0.6931'
        """
        evidence = self._evidence(data, pooled=True)
        return self._answer(likelihood.Likelihood(evidence, digits, as_mean=True))[0]

    @isolated
    def log_probability(self, rows: object, *, digits: int = 9) -> Enclosures:
        """ln P(row) for each of `rows`, which are as for `mean_log_likelihood`, to `digits` digits.

        >>> [round(log, 4) for log in em.RBM([[1]]).log_probability([[0], [1]])]
        [-1.0505, -0.4304]
        """
        evidence = self._evidence(rows, pooled=False)
        return Enclosures(self._answer(likelihood.Likelihood(evidence, digits)))

    @isolated
    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Integers:
        """Independent joint states, one to a row: v and then h, or a graph's vertices.

        They are drawn with float probabilities, and no chain is run.

        Args:
            count: The number of rows.
            seed: A whole number or a NumPy generator. Without one, each call differs.

        >>> em.RBM([[90, -90]]).sample(2, seed=0).tolist()
        [[1, 1, 0], [1, 1, 0]]
        """
        method = partition.cheapest(self._all_summations(), self._force)
        return self._values_of(partition.sample(method, count, seed))

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        """E[v], E[h] and E[vhᵀ], as "v", "h" and "vh", in the shapes of a, b and W.

        A DBM's are those of `unroll()`. A graph has "vertices" and "edges" instead: E[xᵢ], and E[xᵢxⱼ] for
        each edge. Each probability behind them has a relative width of 10**-digits.

        >>> round(em.RBM([[1]]).moments()["vh"][0][0], 4)
        0.4754
        """
        means = [
            sum((value * mass for value, mass in zip(alphabet, law, strict=True)), Enclosure.point(0))
            for alphabet, law in zip(self.alphabets, self._laws(self._answer(Marginals(digits))), strict=True)
        ]
        return Statistics(vertices=Enclosures(means))

    @isolated
    def entropy(self, *, digits: int = 9) -> Enclosure:
        """The entropy of the joint law in nats, to a relative width of 10**-digits.

        >>> round(em.Colouring("cycle(5)", 3).entropy(), 4)  # ln 30
        3.4012
        """
        return self._answer(energy.Entropy(digits, self._has_one_state))[0]

    @isolated
    def energy_variance(self, *, digits: int = 9) -> Enclosure:
        """The variance of the log weight, which is the heat capacity, to a relative width of 10**-digits.

        >>> round(em.Ising([1]).energy_variance(), 4)  # 1/cosh²(1)
        0.42
        """

        def is_uniform() -> bool:
            return energy.is_constant(self.space.sizes, list(self.factors())) or self._has_one_state()

        return self._answer(energy.EnergyVariance(digits, is_uniform))[0]

    @isolated
    def kl(self, other: "DiscreteModel", *, digits: int = 9) -> Enclosure:
        """The Kullback–Leibler divergence Σ p·ln(p/q) of the joint laws, where p is this model's.

        It raises UndefinedError where that is infinite, as q gives 0 to a state that p does not.

        Args:
            other: The model of q, of any discrete type, with as many units. Their values are matched in
                order, so a spin's −1 is a binary unit's 0.
            digits: The relative width is at most 10**-digits. Between large models that are very close, a
                bracket with so many decimal places may be given instead.

        >>> round(em.HardCore("path(2)", 1).kl(em.RBM([[0]])), 4)  # ln(4/3)
        0.2877
        """
        if not isinstance(other, DiscreteModel):
            found = f"a {other.title}" if isinstance(other, Model) else quoted(other)
            raise InputError(f"kl needs another model of discrete units, not {found}")
        sizes, their_sizes = self.space.sizes, other.space.sizes
        if len(sizes) != len(their_sizes):
            raise InputError(
                f"kl compares laws on the same units, and these models have {len(sizes):,} and "
                f"{len(their_sizes):,}"
            )
        mine, theirs = list(self.factors()), list(energy.on_units(other.factors(), their_sizes, sizes))
        if (units := _outside(sizes, mine, theirs)) is not None:
            raise UndefinedError(
                f"the KL divergence is infinite: on the units {list(units)}, this model can take values "
                "that the other cannot"
            )
        terms = energy.difference(mine, theirs)

        def is_same_law() -> bool:
            back = list(energy.on_units(mine, sizes, their_sizes))
            is_inside = _outside(their_sizes, list(other.factors()), back) is None
            return is_inside and energy.is_constant(sizes, terms)

        def if_close(method: Summation) -> arb | None:
            with suppress(UndefinedError):  # The other model may not have two layers.
                if method.name == Enumeration.name and (sizes, self.sides()) == (their_sizes, other.sides()):
                    return close_divergence(self.layers, other.layers)
            return None

        summed = self._as_summed(terms)
        theirs_by = partition.cheapest(other._all_summations(), other._force)  # noqa: SLF001 (its own class)
        query = energy.Divergence(summed, theirs_by, digits, is_same_law, if_close)
        return query.answer(self._averaging(summed), self._force)[0]

    def _has_one_state(self) -> bool:
        with suppress(LimitError), budget.at_most(1):
            return self.space.restricted(self.factors()).size == 1
        return False

    def _as_summed(self, factors: list[Factor]) -> list[Factor]:
        """The factors, with their units numbered as the summations number them."""
        return factors

    def _averaging(self, terms: list[Factor]) -> Iterator[Summation]:
        """The summations that can average these terms. If some cannot, one is planned with their edges."""
        are_all_able = True
        for method in self._all_summations():
            if method.can_average(terms):
                yield method
            else:
                are_all_able = False
        if not are_all_able:
            blanks = [Factor(units, np.full_like(table, Fraction(0))) for units, table, _ in terms]
            yield from factor_eliminations(self.space.sizes, self._as_summed(list(self.factors())) + blanks)

    @isolated
    def tempered(self, beta: object) -> Self:
        """The model with every log weight times `beta`, the inverse temperature. A weight of 0 stays 0.

        >>> em.RBM([[4]], a=[1]).tempered(0.5)
        RBM(W=[[2]], a=[0.5])
        """
        scale = exact(beta, "beta")

        def scaled(name: str, value: Any) -> Any:
            if self.parameters[name].role not in ("weight", "bias", "offset"):
                return value
            if self.parameters[name].form == "edges":
                return [(i, j, weight * scale) for i, j, weight in value]
            return [part * scale for part in value] if isinstance(value, tuple) else value * scale

        return self.replace(**{name: scaled(name, value) for name, value in self._arguments().items()})

    def clamp(self, values: Mapping[int, int]) -> "DiscreteModel":
        """The model on the other units, given `values`: a dict from units to their values.

        They are visible units, those of a DBM's first layer, or any vertices. The rest keep their order.
        The constant is kept, so ln Z changes by ln P(the clamped values). A field gives an `MRF`.

        >>> em.RBM([[1], [2]]).clamp({0: 1})
        RBM(W=[[2]], b=[1])
        """
        raise UndefinedError(f"a model of the type {self.type} cannot be clamped")

    def _answer(self, query: partition.SumQuery[Any]) -> list[Enclosure]:
        return query.answer(self._all_summations(), self._force)

    def _summations(self) -> Iterator[Summation]:
        """Plan each way to sum over the states, beginning with the one that is likeliest to be cheap."""
        sizes, factors = self.space.sizes, list(self.factors())
        first = factor_eliminations(sizes, factors)
        if self.has_constraints:
            return then_listing(first, sizes, factors)
        if 2 not in sizes:  # Then it is no RBM.
            return first
        return then_enumeration(first, self.sides, lambda: self.layers)

    def _all_summations(self) -> Iterator[Summation]:
        """Those, and then the sum over tallies where two vertices have the same neighbours, as twins do."""
        yield from self._summations()
        if self.has(Capability.GRAPH):
            apart, joined = self.neighbours, {near | {unit} for unit, near in enumerate(self.neighbours)}
            if min(len(set(apart)), len(joined)) < len(apart):
                yield from tallied(self.space.sizes, list(self.factors()))

    def _laws(self, flat: list[Enclosure]) -> list[list[Enclosure]]:
        """The answer to `Marginals`, as one list for each unit."""
        return [flat[start:end] for start, end in pairwise([0, *accumulate(self.space.sizes)])]

    def _by_unit(self, flat: list[Enclosure]) -> dict[str, list[Any]]:
        """The answer to `Marginals`, as `unit_marginals` lays it out."""
        laws = zip(self.alphabets, self._laws(flat), strict=True)
        return {"vertices": [law[1] if alphabet in ((0, 1), (-1, 1)) else law for alphabet, law in laws]}

    def _values_of(self, digits: Integers) -> Integers:
        """States as users see them, from the rows of digits that a summation draws."""
        for unit, alphabet in enumerate(self.alphabets):
            digits[:, unit] = np.array(alphabet)[digits[:, unit]]
        return digits

    def _evidence(self, data: object, pooled: bool) -> likelihood.Evidence:
        """The total weight of the states that agree with each row of a user's data."""
        values = sorted(set().union(*self.alphabets))
        rows = likelihood.observed_rows(data, len(self.alphabets), values)
        return likelihood.factors_observed(list(self.factors()), self.space.digits_of_rows(rows))


def _outside(sizes: Sequence[int], mine: list[Factor], theirs: list[Factor]) -> tuple[int, ...] | None:
    """The units of one of their factors that forbids a state which mine allow, or None if there is none."""
    constraints = [energy.in_order(each) for each in mine if each.allowed is not None]
    own: dict[tuple[int, ...], Any] = {each.units: each.allowed for each in constraints}
    for units, table, allowed in (energy.in_order(each) for each in theirs if each.allowed is not None):
        if allowed is not None and (lost := ~allowed & own.get(units, True)).any():
            exists = has_a_state(sizes, [*constraints, Factor(units, table, lost)], budget.current().seconds)
            if exists is None:
                raise LimitError("it is out of reach to tell whether one model allows all the other's states")
            if exists:
                return units
    return None


def factor(units: Sequence[int], log_weights: object) -> Factor:
    """A factor whose table is given as nested lists of exact numbers."""
    return Factor(tuple(units), exact_array(log_weights, "a factor's log weights", len(units)))


@cache
def configurations(units: int, values: int = 2) -> Floats:
    """Every state of so many units with the values 0, 1, …, one to a row, in lexicographic order."""
    return frozen(np.indices([values] * units, dtype=np.float64).reshape(units, -1).T.copy())


class Held(NamedTuple):
    """The units that are clamped, their values, and the other units."""

    units: list[int]
    values: list[int]
    free: list[int]


def held_units(
    given: object, alphabets: Sequence[Sequence[int]], kind: str, may_be_all: bool = False
) -> Held:
    """Check the argument of `clamp`. The units to choose from have `alphabets`, and are called `kind`."""
    count = len(alphabets)
    if not isinstance(given, Mapping):
        raise InputError(f"clamp needs a dict from units to values, such as {{0: 1}}, not {quoted(given)}")
    held: dict[int, int] = {}
    for key, value in given.items():
        unit = whole(key, "a unit to clamp")
        if unit >= count:
            raise InputError(f"there is no unit {quoted(unit)} to clamp: the {kind} are 0 to {count - 1}")
        if unit in held:
            raise InputError(f"unit {unit} is clamped twice")
        number = exact(int(value) if isinstance(value, bool | np.bool_) else value, f"unit {unit}'s value")
        if number not in list(values := alphabets[unit]):
            raise InputError(f"unit {unit} is clamped to {quoted(value)}, but it is {values_text(values)}")
        held[unit] = next(each for each in values if each == number)
    if len(held) == count and not may_be_all:
        raise InputError(f"all the {kind} are clamped, but a model of this type needs one that is free")
    return Held(list(held), list(held.values()), [unit for unit in range(count) if unit not in held])
