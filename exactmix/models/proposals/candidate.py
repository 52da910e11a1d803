"""The arguments of a model's constructor in plain floats: the thing that a search moves about.

Each float stands for its shortest decimal, so a candidate is also one exact model.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from exactmix.certified.tables import Floats
from exactmix.models.base import Arrays, Capability, Model, stacked
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.rbm import DBM

Role: TypeAlias = Literal["weight", "bias", "deviation", "rate", "offset", "setting", "state"]
"""A deviation is positive and a rate is not negative. A state holds values of units, and is no parameter."""

NO_MODEL = "none"


class Block(NamedTuple):
    """One array. Arrays that name the same axis gain and lose units together."""

    values: Floats
    axes: tuple[str, ...]
    role: Role


@dataclass(frozen=True)
class Candidate:
    """The arrays of a model of type `family`, and the values of a claim's free parameters."""

    family: str
    blocks: Mapping[str, Block]
    parameters: Mapping[str, object] = field(default_factory=dict)
    """Those that are floats may be moved. Any other is an exact value, and stays."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The constructor's other arguments, such as `noise`, which a search leaves alone."""

    @staticmethod
    def of(family: str, **arrays: Floats) -> Candidate:
        """The candidate with these arrays, named as in `Model.arrays`."""
        blocks = {}
        for name, values in arrays.items():
            parameter = MODEL_TYPES[family].array_parameter(name)
            blocks[name] = Block(values, parameter.axes, parameter.role)
        return Candidate(family, blocks)

    @staticmethod
    def deep(weights: list[Floats], biases: list[Floats]) -> Candidate:
        return Candidate.of(DBM.type, **stacked("weights", weights), **stacked("biases", biases))

    @staticmethod
    def near(model: Model | None) -> Candidate:
        """The candidate nearest to a model."""
        if model is None:
            return Candidate(NO_MODEL, {})
        return replace(Candidate.of(model.type, **model.arrays()), settings=model.settings())

    @property
    def model_type(self) -> type[Model]:
        """The class of the model, whose float forms take `arrays` and `settings`."""
        return MODEL_TYPES[self.family]

    def has(self, capability: Capability) -> bool:
        """Whether there is a model, and it has `capability`."""
        return self.family != NO_MODEL and self.model_type.has(capability)

    @cached_property
    def arrays(self) -> Arrays:
        """The model's parameters, without any state."""
        return {name: block.values for name, block in self.blocks.items() if block.role != "state"}

    def model(self) -> Model | None:
        """The exact model."""
        return None if self.family == NO_MODEL else self.model_type.from_arrays(self.arrays, self.settings)

    def __getitem__(self, name: str) -> Floats:
        return self.blocks[name].values

    def number(self, name: str) -> float:
        """A parameter that may be moved."""
        value = self.parameters[name]
        assert isinstance(value, float), name
        return value

    def layers(self, role: Role) -> list[Floats]:
        """The arrays of one role, in order: a DBM's weight matrices or its biases."""
        return [block.values for block in self.blocks.values() if block.role == role]

    @cached_property
    def sizes(self) -> Mapping[str, int]:
        return {
            axis: length
            for block in self.blocks.values()
            for axis, length in zip(block.axes, block.values.shape, strict=True)
        }

    @property
    def shape(self) -> str:
        """Such as `2x3`; `2x3, K=4` for a softmax RBM; `1-2-1` for a DBM; `5` for a chain."""
        text = ("-" if self.family == DBM.type else "x").join(
            str(self.sizes[axis]) for axis in self._layer_axes
        )
        return f"{text}, K={self.sizes['K']}" if "K" in self.sizes else text

    @property
    def extent(self) -> tuple[int, int]:
        """The numbers of visible and hidden units; for a chain or a graph, of its states or vertices."""
        lengths = [self.sizes[axis] for axis in self._layer_axes]
        return sum(lengths[0::2]), sum(lengths[1::2])

    @property
    def state(self) -> tuple[float, ...]:
        return tuple(value for layer in self.layers("state") for value in layer.tolist())

    def with_state(self, draw: Callable[[int], Floats]) -> Candidate:
        """With a value for each visible unit, or each vertex of a graph: `draw(how many)`, layer by layer."""
        axes = self._layer_axes[0::2]
        drawn = {f"state of {axis}": Block(draw(self.sizes[axis]), (axis,), "state") for axis in axes}
        return replace(self, blocks={**self.blocks, **drawn})

    def with_arrays(self, arrays: Mapping[str, Floats]) -> Candidate:
        changed = {name: self.blocks[name]._replace(values=new) for name, new in arrays.items()}
        return Candidate(self.family, {**self.blocks, **changed}, self.parameters, self.settings)

    def with_parameters(self, values: Mapping[str, object]) -> Candidate:
        return Candidate(self.family, self.blocks, {**self.parameters, **values}, self.settings)

    def scaled(self, factor: float) -> Candidate:
        """The same model at another temperature."""
        return self.with_arrays(
            {
                name: block.values * factor + 0.0
                for name, block in self.blocks.items()
                if block.role in ("weight", "bias")
            }
        )

    def without_unit(self, axis: str, index: int) -> Candidate:
        def dropped(block: Block) -> Floats:
            values = block.values
            for position, name in enumerate(block.axes):
                if name == axis:
                    values = np.delete(values, index, position)
            return values

        return self.with_arrays({name: dropped(block) for name, block in self.blocks.items()})

    @property
    def _layer_axes(self) -> list[str]:
        return [axis for axis in self.sizes if axis != "K"]
