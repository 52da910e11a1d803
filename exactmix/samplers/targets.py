"""The law that a sampler aims at: an exact log weight for each state of some units."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, reduce

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.exact import Real, exp
from exactmix.certified.parse import ExactArray
from exactmix.certified.tables import Indices, Table
from exactmix.models.base import DiscreteModel
from exactmix.models.layers import are_rational, log_weights
from exactmix.models.spin import GraphModel
from exactmix.models.states import UnitStates

Units = frozenset[int]


class Target(ABC):
    """Nothing is listed until a table is asked for, so a target of any size is cheap to make."""

    def __init__(self, space: UnitStates) -> None:
        self.space = space
        self.units = range(len(space.alphabets))
        self._weights: dict[Arithmetic, Table] = {}

    @abstractmethod
    def neighbours(self, unit: int) -> Units:
        """The units that its conditional law may depend on."""

    @abstractmethod
    def _log_weights(self) -> ExactArray:
        """With 0 for the first state."""

    @property
    def visible(self) -> range:
        return self.units[: self.space.visible]

    @property
    def hidden(self) -> range:
        return self.units[self.space.visible :]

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
        """One for each state. They could overflow, so ask in an arithmetic that `subtracts`."""
        if arithmetic not in self._weights:
            self._weights = {arithmetic: arithmetic.exp(self.logs)}
        return self._weights[arithmetic]

    def law(self, arithmetic: Arithmetic) -> Table:
        return arithmetic.with_subtraction(lambda exact: self.weights(exact).reshape(1, -1).normalised())

    def fibres(self, units: Sequence[int]) -> Indices:
        """The states, with a row for each value of `units` and a column for each value of the others."""
        grid = np.arange(self.space.size).reshape(self.space.alphabets)
        moved = np.moveaxis(grid, list(units), range(len(units)))
        return moved.reshape(self.space.count(units), -1)


class TwoLayers(Target):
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


class OnGraph(Target):
    """The units are the vertices in their own order."""

    def __init__(self, model: GraphModel) -> None:
        super().__init__(model.space)
        self._model = model

    def neighbours(self, unit: int) -> Units:
        return frozenset(i + j - unit for i, j, weight in self._model.edges if unit in (i, j) and weight != 0)

    def _log_weights(self) -> ExactArray:
        binary = self._model.to_boltzmann().model
        logs = np.full(self.space.alphabets, Fraction(0), dtype=object)
        fields = [(unit, unit, field) for unit, field in enumerate(binary.fields)]
        for i, j, weight in (*fields, *binary.edges):
            logs[tuple(1 if unit in (i, j) else slice(None) for unit in self.units)] += weight
        return logs


class Copies(Target):
    """Independent copies of one target, each with its log weights times an inverse temperature."""

    def __init__(self, one: Target, betas: Sequence[Real]) -> None:
        alphabets = one.space.unit_values * len(betas)
        parts = tuple((f"{name}{k + 1}", count) for k in range(len(betas)) for name, count in one.space.parts)
        places = tuple(k * len(one.units) + place for k in range(len(betas)) for place in one.space.places)
        super().__init__(UnitStates(alphabets, len(alphabets), parts, places=places))
        self._one, self._betas = one, betas

    def of_copy(self, copy: int, units: range) -> range:
        shift = copy * len(self._one.units)
        return range(units.start + shift, units.stop + shift)

    def neighbours(self, unit: int) -> Units:
        copy, own = divmod(unit, len(self._one.units))
        found = self._one.neighbours(own) if self._betas[copy] != 0 else ()
        return frozenset(other + unit - own for other in found)

    def _log_weights(self) -> ExactArray:
        return np.asarray(reduce(np.add.outer, [self._one.logs * beta for beta in self._betas]))


def target_of(model: DiscreteModel, needs_layers: bool) -> Target:
    return OnGraph(model) if isinstance(model, GraphModel) and not needs_layers else TwoLayers(model)
