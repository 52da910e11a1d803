"""The law that a sampler should keep, as an exact log weight for each state of some units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic, cached_for
from exactmix.certified.exact import Real, exp
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.tables import Indices, Table, objects
from exactmix.errors import UndefinedError, quoted
from exactmix.models.base import Capability
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Factor, are_rational, log_weights
from exactmix.models.states import UnitStates
from exactmix.models.support import Groups, HardConstraint

Units = frozenset[int]

_CHECKED_STATES = 4096


class UnitLayout(NamedTuple):
    """All that the definition of a sampler needs to know of a model. A unit is its position in a state."""

    sizes: tuple[int, ...]
    """The number of values of each unit."""
    visible: tuple[int, ...] = ()
    hidden: tuple[int, ...] = ()
    """The two layers, if the sampler needs them."""

    @property
    def units(self) -> range:
        return range(len(self.sizes))

    def checked(self, unit: int) -> int:
        """The same unit. It raises UndefinedError if the model has none at this position."""
        if unit not in self.units:
            raise UndefinedError(f"there is no unit {quoted(unit)}: this model's are 0 to {self.units[-1]}")
        return unit


class Target(ABC):
    """A law on the states of some units.

    With two layers, the visible units are numbered first, even on a graph whose vertices come in another
    order. Nothing is listed until a table is asked for, so a target of any size is cheap to make.
    """

    def __init__(self, space: UnitStates) -> None:
        self.space = space
        self.units = range(len(space.sizes))
        self._weights: dict[Arithmetic, Table] = {}

    @abstractmethod
    def neighbours(self, unit: int) -> Units:
        """The units that its conditional law may depend on."""

    @abstractmethod
    def _log_weights(self) -> ExactArray:
        """The log weight of each state, shifted so that the first is 0."""

    @property
    def visible(self) -> range:
        return self.units[: self.space.visible]

    @property
    def hidden(self) -> range:
        return self.units[self.space.visible :]

    @cached_property
    def layout(self) -> UnitLayout:
        """The units by their positions in a state as users write it."""
        positions = tuple(self.space.places or self.units)
        sizes = tuple(self.space.sizes[unit] for unit in self.space.units_as_written)
        return UnitLayout(sizes, positions[: self.space.visible], positions[self.space.visible :])

    def unit_at(self, position: int) -> int:
        """The unit at this position of a state as users write it."""
        return self.space.units_as_written[self.layout.checked(position)]

    @cached_property
    def logs(self) -> ExactArray:
        self.cost().require(f"weighing {budget.count_text(self.space.size)} states")
        return self._log_weights().ravel()

    @cached_property
    def is_rational(self) -> bool:
        return _are_rational(self.logs)

    @cached_property
    def height(self) -> int:
        """About how many bits a conditional probability takes, if the weights are rational."""
        return math.ceil((np.ptp(floats(self.logs)) + 1) * self.space.size)

    def cost(self) -> Cost:
        size = budget.capped(self.space.size)
        return Cost(size * (1e-5 + 2e-6 * len(self.units)), 600 * size)

    def weights(self, arithmetic: Arithmetic) -> Table:
        """The weight of each state. Floats could overflow, so ask in an arithmetic that `subtracts`."""
        if arithmetic not in self._weights:
            self._weights = {arithmetic: self._exponentials(arithmetic)}
        return self._weights[arithmetic]

    def _exponentials(self, arithmetic: Arithmetic) -> Table:
        return arithmetic.exp(self.logs)

    def law(self, arithmetic: Arithmetic) -> Table:
        return arithmetic.with_subtraction(lambda exact: self.weights(exact).reshape(1, -1).normalised())

    def fibres(self, units: Sequence[int]) -> Indices:
        """The states, with a column for each set of them that differ only on `units`.

        Under constraints some such sets are smaller than others, and their columns are filled with −1.
        """
        if self.space.support is not None:
            return self.space.groups(sorted(set(self.units) - set(units))).members()
        grid = np.arange(self.space.size).reshape(self.space.sizes)
        moved = np.moveaxis(grid, list(units), range(len(units)))
        return moved.reshape(self.space.count(units), -1)

    def shifted(self, unit: int) -> Indices:
        """Row k − 1 has each state with the unit's digit less k, cyclically, or −1 if that is no state."""
        size = self.space.sizes[unit]
        if self.space.support is None:
            grid = np.arange(self.space.size).reshape(self.space.sizes)
            return np.array([np.roll(grid, shift, axis=unit).ravel() for shift in range(1, size)])
        fibres, digits = self.space.groups(sorted(set(self.units) - {unit})), self.space.rows[:, unit]
        by_digit = np.full((size, fibres.size), -1)
        by_digit[digits, fibres.of_state] = np.arange(len(digits))
        return by_digit[(digits - np.arange(1, size)[:, None]) % size, fibres.of_state]

    def swapped(self, first: range, second: range) -> Indices:
        """Each state with the values of two sets of units exchanged, which must be a state too."""
        order = np.array(self.units)
        order[[*first, *second]] = [*second, *first]
        return Groups.by(self.space.rows, self.space.sizes, order.tolist()).of_state


class FactorTarget(Target):
    """The law of any discrete model, read from its factors, on its states of positive weight.

    `space` is the model's own, or its form with two layers.
    """

    def __init__(self, model: DiscreteModel, space: UnitStates) -> None:
        factors = list(model.factors())
        super().__init__(space.restricted(factors))
        self._given = factors
        self._level_weights: dict[Arithmetic, Table] = {}

    def neighbours(self, unit: int) -> Units:
        return self._neighbours[unit]

    @cached_property
    def _neighbours(self) -> list[Units]:
        found: list[set[int]] = [set() for _ in self.units]
        for factor in self._factors:
            for unit in factor.units:
                found[unit].update(factor.units)
        return [frozenset(others - {unit}) for unit, others in enumerate(found)]

    @cached_property
    def _factors(self) -> list[Factor]:
        """Those that change the law, with the units as `space` numbers them, in order of their last unit."""
        number = self.space.units_as_written
        factors = [
            Factor(tuple(number[unit] for unit in factor.units), factor.log_weights, factor.allowed)
            for factor in self._given
            if factor.units and (factor.allowed is not None or len(set(factor.log_weights.flat)) > 1)
        ]
        return sorted(factors, key=lambda factor: max(factor.units))

    @cached_property
    def levels(self) -> tuple[ExactArray, Indices]:
        """The distinct log weights, shifted so that the first state's is 0, and which one each state has.

        Exact sums are slow, so each is made once for all the states that share it. A Potts model has few.
        """
        self.cost().require(f"weighing {budget.count_text(self.space.size)} states")
        rows = self.space.rows
        levels: list[Real] = [Fraction(0)]
        level_of = np.zeros(len(rows), dtype=np.int64)
        for factor in self._factors:
            terms, term_of = _distinct(factor.log_weights.flat)
            if len(terms) == 1:
                continue
            term_of = term_of.reshape(factor.log_weights.shape)[tuple(rows[:, unit] for unit in factor.units)]
            terms = [term - terms[term_of[0]] for term in terms]
            pairs, pair_of = np.unique(level_of * len(terms) + term_of, return_inverse=True)
            sums = [levels[pair // len(terms)] + terms[pair % len(terms)] for pair in pairs.tolist()]
            levels, sum_of = _distinct(sums) if self._has_few_terms else (sums, np.arange(len(sums)))
            level_of = sum_of[pair_of]
        return objects(levels), level_of

    @cached_property
    def _has_few_terms(self) -> bool:
        """Whether factors repeat their entries, so that many sums are likely to be equal."""
        terms = [set(factor.log_weights.flat) - {0} for factor in self._factors]
        return len(set().union(*terms)) < sum(map(len, terms))

    @cached_property
    def is_rational(self) -> bool:
        """Irrational factors can still make rational weights, which a small model is checked for."""
        tables = {id(factor.log_weights): factor for factor in self._factors}.values()
        terms = (logs.ravel() if allowed is None else logs[allowed] for _, logs, allowed in tables)
        if all(_are_rational(set(each - each[:1])) for each in terms):
            return True
        return self.space.size <= _CHECKED_STATES and _are_rational(self.levels[0])

    def _log_weights(self) -> ExactArray:
        levels, level_of = self.levels
        return levels[level_of]

    def _exponentials(self, arithmetic: Arithmetic) -> Table:
        return self.level_weights(arithmetic)[self.levels[1]]

    def level_weights(self, arithmetic: Arithmetic) -> Table:
        """The exponential of each of the `levels`, in an arithmetic that `subtracts`."""
        return cached_for(arithmetic, self._level_weights, lambda: arithmetic.exp(self.levels[0]))


def _are_rational(logs: Iterable[Real]) -> bool:
    return all(isinstance(exp(log), Fraction) for log in logs)


def _distinct(numbers: Iterable[Real]) -> tuple[list[Real], Indices]:
    """The distinct numbers, and which of them each one is."""
    found: dict[Real, int] = {}
    places = np.array([found.setdefault(number, len(found)) for number in numbers])
    return list(found), places


class TwoLayers(Target):
    """The law of a model with two layers, read from its weight matrix, which is faster than its factors."""

    def __init__(self, model: DiscreteModel) -> None:
        super().__init__(model.two_layer_space)
        self.layers = model.layers

    def neighbours(self, unit: int) -> Units:
        n = len(self.visible)
        found = (
            n + np.flatnonzero(self._links[unit]) if unit < n else np.flatnonzero(self._links[:, unit - n])
        )
        return frozenset(found.tolist())

    @cached_property
    def is_rational(self) -> bool:
        return are_rational(self.layers)  # Without listing the states, which a scan of layers never does.

    @cached_property
    def _links(self) -> np.ndarray:
        return np.asarray(
            self.layers.W.astype(bool).reshape(len(self.visible), -1, len(self.hidden)).any(axis=1)
        )

    def _log_weights(self) -> ExactArray:
        return log_weights(self.layers)


class Copies(Target):
    """Independent copies of one target, each with its log weights times an inverse temperature.

    A weight of 0 stays 0 at every temperature, even at β = 0.
    """

    def __init__(self, one: Target, betas: Sequence[Real]) -> None:
        alphabets = one.space.alphabets * len(betas)
        parts = tuple((f"{name}{k + 1}", count) for k in range(len(betas)) for name, count in one.space.parts)
        places = tuple(k * len(one.units) + place for k in range(len(betas)) for place in one.space.places)
        constraints = [
            HardConstraint(tuple(unit + k * len(one.units) for unit in units), allowed)
            for k in range(len(betas))
            for units, allowed in (() if one.space.support is None else one.space.support.constraints)
        ]
        super().__init__(UnitStates(alphabets, len(alphabets), parts, places=places).constrained(constraints))
        self._one, self._betas = one, betas

    def of_copy(self, copy: int, units: range) -> range:
        """The numbers that these units of the single target have in one copy."""
        shift = copy * len(self._one.units)
        return range(units.start + shift, units.stop + shift)

    def neighbours(self, unit: int) -> Units:
        copy, own = divmod(unit, len(self._one.units))
        is_free = self._betas[copy] == 0 and self.space.support is None
        found = () if is_free else self._one.neighbours(own)
        return frozenset(other + unit - own for other in found)

    def _log_weights(self) -> ExactArray:
        return np.asarray(reduce(np.add.outer, [self._one.logs * beta for beta in self._betas]))


def target_of(model: DiscreteModel, needs_layers: bool) -> Target:
    """The model's law, as a sampler that does or does not need two layers sees it."""
    if not (needs_layers or model.has(Capability.LAYERS)):
        return FactorTarget(model, model.space)
    return TwoLayers(model) if has_layer_form(model) else FactorTarget(model, model.two_layer_space)


def has_layer_form(model: DiscreteModel) -> bool:
    """Whether it is an RBM or a softmax RBM in some form, so that `model.layers` is its law.

    Raises UndefinedError if its graph is not bipartite.
    """
    if model.has(Capability.LAYERS):
        return True
    try:
        space = model.two_layer_space
    except UndefinedError as error:
        advice = "the samplers glauber, metropolis and scan need no layers"
        raise UndefinedError(f"{error}; {advice}", needs=error.needs) from None
    visible, hidden = set(space.sizes[: space.visible]), set(space.sizes[space.visible :])
    return hidden == {2} and len(visible) == 1 and visible != {1} and not model.has_constraints
