"""The law that a sampler should keep, as an exact log weight for each state of some units."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.exact import Real, exp
from exactmix.certified.parse import ExactArray
from exactmix.certified.tables import Indices, Table
from exactmix.errors import UndefinedError, quoted
from exactmix.models.base import Capability
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Factor, are_rational, log_weights
from exactmix.models.states import UnitStates

Units = frozenset[int]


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
        return all(isinstance(exp(entry), Fraction) for entry in self.logs)

    def cost(self) -> Cost:
        size = budget.capped(self.space.size)
        return Cost(size * (1e-5 + 2e-6 * len(self.units)), 600 * size)

    def weights(self, arithmetic: Arithmetic) -> Table:
        """The weight of each state. Floats could overflow, so ask in an arithmetic that `subtracts`."""
        if arithmetic not in self._weights:
            self._weights = {arithmetic: arithmetic.exp(self.logs)}
        return self._weights[arithmetic]

    def law(self, arithmetic: Arithmetic) -> Table:
        return arithmetic.with_subtraction(lambda exact: self.weights(exact).reshape(1, -1).normalised())

    def fibres(self, units: Sequence[int]) -> Indices:
        """The states, with a row for each value of `units` and a column for each value of the others."""
        grid = np.arange(self.space.size).reshape(self.space.sizes)
        moved = np.moveaxis(grid, list(units), range(len(units)))
        return moved.reshape(self.space.count(units), -1)


class FactorTarget(Target):
    """The law of any discrete model, read from its factors. The units are in the model's own order."""

    def __init__(self, model: DiscreteModel) -> None:
        super().__init__(model.space)
        self._model = model

    def neighbours(self, unit: int) -> Units:
        return frozenset(other for factor in self._factors_of[unit] for other in factor.units) - {unit}

    @cached_property
    def _factors_of(self) -> list[list[Factor]]:
        """For each unit, the factors that read it. A constant factor does not change the law."""
        found: list[list[Factor]] = [[] for _ in self.units]
        for factor in self._model.factors():
            assert factor.allowed is None, "weights of 0 are not handled here yet"
            if len(set(factor.log_weights.flat)) > 1:
                for unit in factor.units:
                    found[unit].append(factor)
        return found

    def _log_weights(self) -> ExactArray:
        # The table grows a unit at a time, and each factor is added as soon as all its units are there.
        logs = np.array(Fraction(0), dtype=object)
        for unit, size in enumerate(self.space.sizes):
            logs = np.repeat(logs[..., None], size, axis=-1)
            positions = np.indices(logs.shape, sparse=True)
            for units, table, _ in self._factors_of[unit]:
                if max(units) == unit:
                    logs += (table - table.flat[0])[tuple(positions[each] for each in units)]
        return logs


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
    """Independent copies of one target, each with its log weights times an inverse temperature."""

    def __init__(self, one: Target, betas: Sequence[Real]) -> None:
        alphabets = one.space.alphabets * len(betas)
        parts = tuple((f"{name}{k + 1}", count) for k in range(len(betas)) for name, count in one.space.parts)
        places = tuple(k * len(one.units) + place for k in range(len(betas)) for place in one.space.places)
        super().__init__(UnitStates(alphabets, len(alphabets), parts, places=places))
        self._one, self._betas = one, betas

    def of_copy(self, copy: int, units: range) -> range:
        """The numbers that these units of the single target have in one copy."""
        shift = copy * len(self._one.units)
        return range(units.start + shift, units.stop + shift)

    def neighbours(self, unit: int) -> Units:
        copy, own = divmod(unit, len(self._one.units))
        found = self._one.neighbours(own) if self._betas[copy] != 0 else ()
        return frozenset(other + unit - own for other in found)

    def _log_weights(self) -> ExactArray:
        return np.asarray(reduce(np.add.outer, [self._one.logs * beta for beta in self._betas]))


def target_of(model: DiscreteModel, needs_layers: bool) -> Target:
    """The model's law, as a sampler that does or does not need two layers sees it."""
    if needs_layers or model.has(Capability.LAYERS):
        return TwoLayers(model)
    return FactorTarget(model)
