"""The alternating sampler, and its chain on one layer alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

from exactmix.engine import Method
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.transition import Transition
from exactmix.models.base import DiscreteModel
from exactmix.models.layers import Layers, are_independent
from exactmix.models.states import UnitStates
from exactmix.samplers.alternating.layer_chain import LayerStep, smaller_layer
from exactmix.samplers.alternating.step import AlternatingStep
from exactmix.samplers.sampler import Sampler, unit_count
from exactmix.samplers.sparse_updates import HeatBath
from exactmix.samplers.targets import Target
from exactmix.samplers.updates import InTurn, Update


@dataclass(frozen=True, repr=False)
class Alternating(Sampler):
    """Draw h given v, and then v given h."""

    name = "alternating"

    def updates(self, model: DiscreteModel) -> Fraction:
        return unit_count(model)

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return InTurn([HeatBath(target, target.hidden), HeatBath(target, target.visible)])

    def on(self, model: DiscreteModel) -> AlternatingStep:
        return AlternatingStep(model)

    def states(self, model: DiscreteModel) -> UnitStates:
        return replace(model.two_layer_space, forgets=True)


@dataclass(frozen=True, repr=False)
class LayerAlone(Sampler):
    """The alternating chain, seen on one layer."""

    layer: Literal["visible", "hidden"]

    @property
    def name(self) -> str:
        return self.layer

    def updates(self, model: DiscreteModel) -> Fraction:
        return unit_count(model)

    def on(self, model: DiscreteModel) -> LayerStep:
        return _SeenAlone(self._layers(model))

    def states(self, model: DiscreteModel) -> UnitStates:
        return model.two_layer_space.layer(self.layer[0])

    def _layers(self, model: DiscreteModel) -> Layers:
        return model.layers.T if self.layer == "visible" else model.layers


class _SeenAlone(LayerStep):
    """The chain of one layer, whose spectrum may come from the other, or from lumping twins."""

    def own_methods(self) -> Sequence[Method[Any]]:
        return [ExactDraw()] if are_independent(self.layers) else []

    @property
    def isospectral(self) -> Transition:
        return self._smallest if self._smallest.size < self.size else self

    @cached_property
    def _smallest(self) -> LayerStep:
        return smaller_layer(self.layers.lumped)


ALTERNATING = Alternating()
