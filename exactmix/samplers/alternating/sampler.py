"""The alternating sampler, and its chain on one layer alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from exactmix.markov.shortcuts import BorrowedSpectrum, ExactDraw
from exactmix.markov.transition import Solver
from exactmix.models.base import DiscreteModel
from exactmix.models.layers import Layers, are_independent
from exactmix.samplers.alternating.step import AlternatingStep, LayerStep, smaller_layer
from exactmix.samplers.sampler import Sampler, unit_count
from exactmix.samplers.sparse_updates import HeatBath
from exactmix.samplers.states import UnitStates, lowest_value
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
        return UnitStates.of_model(model, forgets=True)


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
        return UnitStates.of_layer(self._layers(model).hidden, self.layer[0], lowest_value(model))

    def _layers(self, model: DiscreteModel) -> Layers:
        return model.layers.T if self.layer == "visible" else model.layers


class _SeenAlone(LayerStep):
    def shortcuts(self) -> Sequence[Solver]:
        if are_independent(self.layers):
            return [ExactDraw()]
        core = smaller_layer(self.layers)
        return [BorrowedSpectrum(core)] if core.size < self.size else []


ALTERNATING = Alternating()
