"""The law that a sampler should keep, as an exact log weight for each state of some units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, cached_for, masked
from exactmix.certified.exact import Real, exp
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.tables import ROUND, FloatTable, Indices, Table, as_floats, objects
from exactmix.errors import UndecidedError, UndefinedError, quoted
from exactmix.models.base import Capability
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Factor, are_rational, log_weights
from exactmix.models.states import UnitStates
from exactmix.models.support import Groups, HardConstraint

Units = frozenset[int]

_CHECKED_STATES = 4096
# Past this many states, floats are made from the factors. Up to here they are rounded from balls.
_FEW_STATES = 256
_SMALLEST_TOTAL = 1e-150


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
        self._factor_weights: dict[int, FloatTable] = {}

    @property
    def factors(self) -> Sequence[Factor] | None:
        """The terms of its log weight, on its own units and in order of their last, if it has such a form."""
        return None

    @property
    def is_large(self) -> bool:
        """Whether its floats come from its factors, with no exact weight for each state."""
        return self.space.size > _FEW_STATES and self.factors is not None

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

    def float_weights(self, units: Iterable[int]) -> FloatTable:
        """The weight of each state under the factors that touch these units, each with a largest of 1."""
        space, touched = self.space, set(units)
        product = FloatTable(np.ones((1,) * len(self.units) if space.support is None else 1))
        for index, factor in enumerate(self.factors or ()):
            if touched.isdisjoint(factor.units):
                continue
            if index not in self._factor_weights:
                logs, allowed = factor.log_weights, factor.allowed
                is_used = np.ones(logs.shape, bool) if allowed is None else allowed
                top = logs[is_used][floats(logs[is_used]).argmax()]
                scaled = FLOATS.exp(np.where(is_used, logs, np.array(top)) - top)
                self._factor_weights[index] = as_floats(masked(scaled, is_used))
            table = self._factor_weights[index]
            if space.support is None:
                shape = [size if unit in factor.units else 1 for unit, size in enumerate(space.sizes)]
                product *= table.rearranged(table.values.transpose(np.argsort(factor.units)).reshape(shape))
            else:
                product *= table[tuple(space.rows[:, unit] for unit in factor.units)]
        if space.support is not None:
            return product.rearranged(np.broadcast_to(product.values, space.size))
        return product.rearranged(np.broadcast_to(product.values, space.sizes).ravel())

    def log_changes(self, units: Iterable[int], sources: Indices, targets: Indices) -> ExactArray:
        """The exact change of the log weight along each of these moves, which change only `units`."""
        space, touched = self.space, set(units)
        if targets.size >= space.size:  # Weighing each state once is then the quicker way.
            return np.asarray(self.logs[targets] - self.logs[sources])
        before, after = (
            np.unravel_index(states, space.sizes)
            if space.support is None
            else np.moveaxis(space.rows[states], -1, 0)
            for states in (sources, targets)
        )
        changes = np.full(targets.shape, Fraction(0))
        for factor in self.factors or ():
            if not touched.isdisjoint(factor.units):
                old, new = (
                    factor.log_weights[tuple(ends[unit] for unit in factor.units)] for ends in (before, after)
                )
                changes = changes + (new - old)
        return changes

    def law(self, arithmetic: Arithmetic) -> Table:
        if arithmetic is FLOATS and self.is_large:
            with suppress(UndecidedError):  # The weights may be past the range of floats.
                weights = self.float_weights(self.units)
                total = math.fsum(weights.values.tolist())
                rel, tiny = weights.rel + ROUND, 2 * self.space.size * weights.tiny
                return shares(weights, FloatTable(np.full(1, total), rel, tiny, total)).probabilities()[None]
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
            grid = np.arange(self.space.size).reshape(self.space.count(range(unit)), size, -1)
            return np.array([np.roll(grid, shift, axis=1).ravel() for shift in range(1, size)])
        fibres, digits = self.space.groups(sorted(set(self.units) - {unit})), self.space.rows[:, unit]
        by_digit = np.full((size, fibres.size), -1)
        by_digit[digits, fibres.of_state] = np.arange(len(digits))
        return by_digit[(digits - np.arange(1, size)[:, None]) % size, fibres.of_state]

    def swapped(self, first: range, second: range) -> Indices:
        """Each state with the values of two sets of units exchanged, which must be a state too."""
        order = np.array(self.units)
        order[[*first, *second]] = [*second, *first]
        return Groups.by(self.space.rows, self.space.sizes, order.tolist()).of_state


def shares(weights: FloatTable, totals: FloatTable) -> FloatTable:
    """Weights over totals. It raises UndecidedError where underflow would matter."""
    if not totals.values.min() > _SMALLEST_TOTAL or totals.tiny > _SMALLEST_TOTAL**1.5:
        raise UndecidedError("the weights are past the range of floats")
    return weights / totals


def _numbered(factors: Iterable[Factor], space: UnitStates) -> list[Factor]:
    """Those that change the law, with the units as `space` numbers them, in order of their last unit."""
    number = space.units_as_written
    kept = [
        Factor(tuple(number[unit] for unit in factor.units), factor.log_weights, factor.allowed)
        for factor in factors
        if factor.units and (factor.allowed is not None or len(set(factor.log_weights.flat)) > 1)
    ]
    return sorted(kept, key=lambda factor: max(factor.units))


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
        for factor in self.factors:
            for unit in factor.units:
                found[unit].update(factor.units)
        return [frozenset(others - {unit}) for unit, others in enumerate(found)]

    @cached_property
    def factors(self) -> list[Factor]:
        return _numbered(self._given, self.space)

    @cached_property
    def levels(self) -> tuple[ExactArray, Indices]:
        """The distinct log weights, shifted so that the first state's is 0, and which one each state has.

        Exact sums are slow, so each is made once for all the states that share it. A Potts model has few.
        """
        self.cost().require(f"weighing {budget.count_text(self.space.size)} states")
        rows = self.space.rows
        levels: list[Real] = [Fraction(0)]
        level_of = np.zeros(len(rows), dtype=np.int64)
        for factor in self.factors:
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
        terms = [set(factor.log_weights.flat) - {0} for factor in self.factors]
        return len(set().union(*terms)) < sum(map(len, terms))

    @cached_property
    def is_rational(self) -> bool:
        """Irrational factors can still make rational weights, which a small model is checked for."""
        tables = {id(factor.log_weights): factor for factor in self.factors}.values()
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
        self.layers, self._given = model.layers, model.factors

    @cached_property
    def factors(self) -> list[Factor]:
        return _numbered(self._given(), self.space)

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

    @cached_property
    def factors(self) -> list[Factor]:
        count = len(self._one.units)
        return [
            Factor(tuple(unit + copy * count for unit in units), logs * beta, allowed)
            for copy, beta in enumerate(self._betas)
            for units, logs, allowed in self._one.factors or ()
        ]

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
        advice = "choose a sampler that needs none: glauber, metropolis or scan"
        raise UndefinedError(f"{error}; {advice}", needs=error.needs) from None
    visible, hidden = set(space.sizes[: space.visible]), set(space.sizes[space.visible :])
    return hidden == {2} and len(visible) == 1 and visible != {1} and not model.has_constraints
