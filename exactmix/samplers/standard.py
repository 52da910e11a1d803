"""The standard samplers, each made of the same few updates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import numpy as np

from exactmix.certified.exact import Real, fraction_text
from exactmix.certified.tables import Indices
from exactmix.errors import BINARY_UNITS, UndefinedError
from exactmix.markov.transition import Factorisation, LazyStep, Transition
from exactmix.models.base import DiscreteModel
from exactmix.models.states import UnitStates
from exactmix.samplers.alternating.step import layer_factorisation
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.sampler import Sampler, unit_count
from exactmix.samplers.sparse_updates import HeatBath, Proposal
from exactmix.samplers.targets import Copies, Target, TwoLayers, target_of
from exactmix.samplers.updates import AtRandom, InTurn, Stay, Update


@dataclass(frozen=True, repr=False)
class Standard(Sampler):
    """`share` is the part of all units that a step updates, or None for a single unit."""

    name: str = ""
    build: Callable[[Target], Update] = Stay
    share: Fraction | None = None
    needs_layers: bool = False

    def updates(self, model: DiscreteModel) -> Fraction:
        return Fraction(1) if self.share is None else self.share * unit_count(model)

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return self.build(target)


def _glauber(target: Target) -> Update:
    return AtRandom([HeatBath(target, [unit]) for unit in target.units])


def _metropolis(target: Target) -> Update:
    return AtRandom([Proposal.for_unit(target, unit) for unit in target.units])


def _scan(target: Target) -> Update:
    return InTurn([HeatBath(target, [unit]) for unit in target.space.units_as_written])


def _random_block(target: Target) -> Update:
    return AtRandom([HeatBath(target, target.hidden), HeatBath(target, target.visible)])


def _flip_the_state(target: Target) -> Update:
    if max(target.space.alphabets) > 2:
        raise UndefinedError(
            "flip-the-state needs binary units, and a softmax unit has more values", needs=BINARY_UNITS
        )
    return InTurn(
        [Proposal.for_unit(target, unit, Fraction(1, 2)) for unit in (*target.hidden, *target.visible)]
    )


class _Scan(Standard):
    def on(self, model: DiscreteModel) -> Transition:
        target = target_of(model, needs_layers=False)
        return _ScanOfLayers(target) if isinstance(target, TwoLayers) else super().on(model)


class _ScanOfLayers(ComposedStep):
    """The units of a layer are independent given the other, so this is the alternating step from h."""

    def __init__(self, target: TwoLayers) -> None:
        super().__init__(_scan(target))
        self._from_hidden = target.layers.T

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


STANDARD = (
    Standard("glauber", _glauber),
    Standard("metropolis", _metropolis),
    _Scan("scan", _scan, Fraction(1)),
    Standard("random-block", _random_block, Fraction(1, 2), needs_layers=True),
    Standard("flip-the-state", _flip_the_state, Fraction(1), needs_layers=True),
)


@dataclass(frozen=True, repr=False)
class Tempering(Sampler):
    """Each copy takes an alternating step. Then neighbours propose in turn to swap their states."""

    betas: tuple[Real, ...]

    @property
    def name(self) -> str:
        return f"tempering({', '.join(map(fraction_text, self.betas))})"

    def updates(self, model: DiscreteModel) -> Fraction:
        return len(self.betas) * unit_count(model)

    def on(self, model: DiscreteModel) -> Transition:
        one = TwoLayers(model)
        target, copies = Copies(one, self.betas), range(len(self.betas))
        steps = [
            HeatBath(target, target.of_copy(k, layer)) for k in copies for layer in (one.hidden, one.visible)
        ]
        units = [target.of_copy(k, one.units) for k in copies]
        swaps = [Proposal.to_swap(target, first, second) for first, second in pairwise(units)]
        # The steps can reach every state, and the swaps keep a positive law positive.
        return ComposedStep(InTurn([*steps, *swaps]), is_ergodic=True)

    def states(self, model: DiscreteModel) -> UnitStates:
        return Copies(TwoLayers(model), self.betas).space


@dataclass(frozen=True, repr=False)
class Lazy(Sampler):
    """Stay with probability 1/2, or else take a step of `eager`."""

    eager: Sampler

    @property
    def name(self) -> str:
        return f"lazy({self.eager.name})"

    @property
    def needs_layers(self) -> bool:
        return self.eager.needs_layers

    def updates(self, model: DiscreteModel) -> Fraction:
        return self.eager.updates(model) / 2

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return AtRandom([Stay(target), self.eager.update(model, target)])

    def on(self, model: DiscreteModel) -> Transition:
        return LazyStep(self.eager.on(model))

    def states(self, model: DiscreteModel) -> UnitStates:
        return replace(self.eager.states(model), forgets=False)
