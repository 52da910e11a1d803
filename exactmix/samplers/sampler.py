"""What a sampler is, and the three that make a single update: `Redraw`, `Propose` and `Rule`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from exactmix.certified.parse import positive, whole
from exactmix.errors import InputError, UndefinedError, quoted, safe
from exactmix.markov.transition import Transition
from exactmix.models.discrete import DiscreteModel
from exactmix.models.states import State, UnitStates
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.targets import Target, UnitLayout, target_of
from exactmix.samplers.updates import HeatBath, MetropolisUpdate, RuleUpdate, Update

_LAYERS = ("visible", "hidden")


class Sampler(ABC):
    """A rule for one step, which makes a chain of any model that it fits. It is immutable.

    Wherever one is wanted, its name will do. `Redraw`, `Propose`, `Cycle`, `Mixture` and `Rule` make others.

    >>> sampler = em.GibbsChain(em.RBM([[1, 2]]), "lazy(scan)").sampler
    >>> sampler.name, sampler.updates(em.RBM([[1, 2]]))
    ('lazy(scan)', Fraction(3, 2))
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """Its spelling in formulas, tables and files. Every command reads it back, unless it has a `Rule`."""

    @abstractmethod
    def updates(self, model: DiscreteModel) -> Fraction:
        """The mean number of unit updates in one step on `model`.

        >>> em.Redraw("hidden").updates(em.RBM([[1, 2]]))
        Fraction(2, 1)
        """

    @property
    def needs_layers(self) -> bool:
        """Whether it needs a visible and a hidden layer, so that a graph must be bipartite."""
        return True

    @property
    def keeps_model_states(self) -> bool:
        """Whether a state of its chain is a state of the model, and not of one layer or of several copies."""
        return True

    @property
    def is_always_irreducible(self) -> bool:
        """Whether its chain is irreducible on every model with no weight of 0, as a named sampler's is."""
        return False

    @property
    def without_laziness(self) -> "Sampler":
        """The sampler inside any number of `lazy(...)`. It has the same states and stationary law."""
        return self

    def in_parts(self, layout: UnitLayout) -> "Sampler":
        """A named sampler as the `Cycle` or `Mixture` that it is on these units. Any other is itself."""
        return self

    def update(self, model: DiscreteModel, target: Target) -> Update:
        """Its step on the target's states, in the form that composes with other steps."""
        raise UndefinedError(f"{self.name} does not move on the model's own states, so it cannot be a part")

    def on(self, model: DiscreteModel) -> Transition:
        """Its step on this model. It raises UndefinedError for a model that it does not fit."""
        update = self.update(model, target_of(model, self.needs_layers))
        return ComposedStep(update, is_irreducible=self.is_always_irreducible)

    def states(self, model: DiscreteModel) -> UnitStates:
        """The states of its chain on this model."""
        return target_of(model, self.needs_layers).space

    def __repr__(self) -> str:
        return self.name


def unit_count(model: DiscreteModel) -> Fraction:
    return Fraction(len(model.alphabets))


@dataclass(frozen=True, repr=False, init=False)
class Redraw(Sampler):
    """Draw some units together from their law given all the others.

    Args:
        *units: Positions in the state, from 0, or "visible" or "hidden" for a whole layer.

    >>> pairs = em.Mixture(em.Redraw(0, 2), em.Redraw(1, 3))
    >>> int(em.GibbsChain(em.RBM([[4, -4], [-4, 4]]), pairs).mixing_time())
    21
    """

    units: tuple[int | str, ...]

    def __init__(self, *units: int | str) -> None:
        if not units:
            raise InputError("Redraw needs at least one unit")
        chosen = (unit if isinstance(unit, str) and unit in _LAYERS else position(unit) for unit in units)
        object.__setattr__(self, "units", tuple(dict.fromkeys(chosen)))

    @property
    def name(self) -> str:
        return f"Redraw({', '.join(map(str, self.units))})"

    @property
    def needs_layers(self) -> bool:
        return any(unit in _LAYERS for unit in self.units)

    def updates(self, model: DiscreteModel) -> Fraction:
        return Fraction(len(self.positions(target_of(model, self.needs_layers).layout)))

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return HeatBath(target, sorted(map(target.unit_at, self.positions(target.layout))))

    def positions(self, layout: UnitLayout) -> tuple[int, ...]:
        """The positions of the units that it draws, in a model with this layout."""
        layers = {"visible": layout.visible, "hidden": layout.hidden}
        groups = (layers[unit] if isinstance(unit, str) else [layout.checked(unit)] for unit in self.units)
        return tuple(sorted(set[int]().union(*groups)))


@dataclass(frozen=True, repr=False, init=False)
class Propose(Sampler):
    """Propose one of a unit's other values uniformly, and accept with probability min(1, ratio).

    Args:
        unit: Its position in the state, from 0.
        at_tie: The probability of accepting where the ratio is exactly 1. It is a rational above 0.

    >>> em.GibbsChain(em.RBM([[1]]), em.Mixture(em.Propose(0), em.Redraw(1))).is_reversible()
    True
    """

    unit: int
    at_tie: Fraction

    def __init__(self, unit: int, *, at_tie: object = 1) -> None:
        chance = positive(at_tie, "at_tie")
        if not isinstance(chance, Fraction) or chance > 1:
            raise InputError(f"at_tie must be a rational of at most 1, not {quoted(at_tie)}")
        object.__setattr__(self, "unit", position(unit))
        object.__setattr__(self, "at_tie", chance)

    @property
    def name(self) -> str:
        if self.at_tie == 1:
            return f"Propose({self.unit})"
        return f"Propose({self.unit}, at_tie={self.at_tie})"

    @property
    def needs_layers(self) -> bool:
        return False

    def updates(self, model: DiscreteModel) -> Fraction:
        return Fraction(1)

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return MetropolisUpdate.for_unit(target, target.unit_at(self.unit), self.at_tie)


@dataclass(frozen=True, repr=False, init=False)
class Rule(Sampler):
    """A sampler given by a function. It may be wrong, so its chain has its own stationary law.

    Args:
        function: It takes the model and a state, as in `chain.states`, and returns a dict from next states
            to their probabilities. These are fractions, or text such as "sigmoid(3/2)". Floats are refused.
        updates: The number of unit updates in a step. By default, one for each unit.

    >>> def coins(model, state):
    ...     return {(v, h): "1/4" for v in (0, 1) for h in (0, 1)}
    >>> em.GibbsChain(em.RBM([["log(5)"]]), em.Rule(coins)).distance_from_model()
    0.375
    """

    function: Callable[[Any, State], object]
    count: Fraction | None

    def __init__(self, function: Callable[[Any, State], object], *, updates: object = None) -> None:
        if not callable(function):
            raise InputError(f"Rule needs a function of a model and a state, not {quoted(function)}")
        count = None if updates is None else positive(updates, "updates")
        if not isinstance(count, Fraction | None):
            raise InputError(f"updates must be rational, not {quoted(updates)}")
        object.__setattr__(self, "function", function)
        object.__setattr__(self, "count", count)

    @property
    def name(self) -> str:
        return f"Rule({safe(getattr(self.function, '__name__', 'function'))})"

    @property
    def needs_layers(self) -> bool:
        return False

    def updates(self, model: DiscreteModel) -> Fraction:
        return self.count or unit_count(model)

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return RuleUpdate(target, partial(self.function, model), self.name)


def position(unit: object) -> int:
    """A unit's position in the state, from a whole number or its digits."""
    if isinstance(unit, str) and not unit.isdecimal():
        raise InputError(f"a unit is given by its position in the state, not by {quoted(unit)}")
    return whole(unit, "a unit's position")
