"""The chains that are the alternating chain in another form: one layer alone, and a scan of two layers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exactmix.certified.tables import Indices
from exactmix.engine import Method
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.transition import Factorisation, Transition
from exactmix.models.layers import Layers, are_independent
from exactmix.samplers.alternating.layer_chain import LayerStep, smaller_layer
from exactmix.samplers.alternating.step import layer_factorisation
from exactmix.samplers.alternating.weak_weights import weak_weight_methods
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.updates import Update


class LayerAloneStep(LayerStep):
    """The chain of one layer, whose spectrum may come from the other, or from lumping twins."""

    def own_methods(self) -> Sequence[Method[Any]]:
        return [ExactDraw()] if are_independent(self.layers) else self._bounds

    @cached_property
    def _bounds(self) -> Sequence[Method[Any]]:
        return weak_weight_methods(self.layers.T, is_joint=False)

    @property
    def isospectral(self) -> Transition:
        return self._smallest if self._smallest.size < self.size else self

    @cached_property
    def _smallest(self) -> LayerStep:
        return smaller_layer(self.layers.lumped)


class ScanOfLayers(ComposedStep):
    """The step of `scan` on two layers.

    The units of a layer are independent given the other layer, so it is the alternating step from h.
    """

    is_two_projections = lumps_twins = True

    def __init__(self, scan: Update, layers: Layers) -> None:
        super().__init__(scan)
        self._from_hidden = layers.T
        self._bounds = weak_weight_methods(self._from_hidden)

    def own_methods(self) -> Sequence[Method[Any]]:
        return [*super().own_methods(), *self._bounds]

    @cached_property
    def factorisation(self) -> Factorisation:
        space, starts = self.target.space, self._from_hidden.lumped.visible

        def starts_among(states: range) -> Indices:
            if states.stop - states.start > 1:
                return np.arange(starts.size)
            return np.array([starts.index(space.digits(states.start)[space.visible :])])

        def state_of(start: int) -> int:
            return space.beginning((0,) * space.visible + starts.values(start)).start

        return layer_factorisation(self._from_hidden, starts_among, state_of)
