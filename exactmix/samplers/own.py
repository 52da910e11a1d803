"""The parts from which users make samplers of their own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from exactmix.certified.parse import positive, whole
from exactmix.errors import InputError, UndefinedError, quoted, safe
from exactmix.models.base import DiscreteModel
from exactmix.models.states import State
from exactmix.samplers.named import sampler_of
from exactmix.samplers.sampler import Sampler, unit_count
from exactmix.samplers.sparse_updates import Given, HeatBath, Proposal
from exactmix.samplers.targets import Target, target_of
from exactmix.samplers.updates import AtRandom, InTurn, Stay, Update

_LAYERS = ("visible", "hidden")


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
        chosen = (unit if isinstance(unit, str) and unit in _LAYERS else _position(unit) for unit in units)
        object.__setattr__(self, "units", tuple(dict.fromkeys(chosen)))

    @property
    def name(self) -> str:
        return f"Redraw({', '.join(map(str, self.units))})"

    @property
    def needs_layers(self) -> bool:
        return any(unit in _LAYERS for unit in self.units)

    def updates(self, model: DiscreteModel) -> Fraction:
        return Fraction(len(self._positions(target_of(model, self.needs_layers))))

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return HeatBath(target, self._positions(target))

    def _positions(self, target: Target) -> list[int]:
        layers = {"visible": target.visible, "hidden": target.hidden}
        groups = (layers[unit] if isinstance(unit, str) else [_within(unit, target)] for unit in self.units)
        return sorted(set[int]().union(*groups))


@dataclass(frozen=True, repr=False)
class Propose(Sampler):
    """Propose one of a unit's other values uniformly, and accept with probability min(1, ratio).

    Args:
        unit: Its position in the state, from 0.

    >>> em.GibbsChain(em.RBM([[1]]), em.Mixture(em.Propose(0), em.Redraw(1))).is_reversible()
    True
    """

    unit: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", _position(self.unit))

    @property
    def name(self) -> str:
        return f"Propose({self.unit})"

    @property
    def needs_layers(self) -> bool:
        return False

    def updates(self, model: DiscreteModel) -> Fraction:
        return Fraction(1)

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return Proposal.for_unit(target, _within(self.unit, target))


@dataclass(frozen=True, repr=False, init=False)
class Cycle(Sampler):
    """Take a step of each part in turn. With no parts, it stays where it is.

    Args:
        *parts: Samplers, or their names.

    >>> there_and_back = em.Cycle(em.Redraw("hidden"), em.Redraw("visible"), em.Redraw("hidden"))
    >>> em.GibbsChain(em.RBM([[1]]), there_and_back).is_reversible()
    True
    """

    parts: tuple[Sampler, ...]

    def __init__(self, *parts: Sampler | str) -> None:
        object.__setattr__(self, "parts", tuple(map(sampler_of, parts)))

    @property
    def name(self) -> str:
        return f"Cycle({', '.join(part.name for part in self.parts)})"

    @property
    def needs_layers(self) -> bool:
        return any(part.needs_layers for part in self.parts)

    def updates(self, model: DiscreteModel) -> Fraction:
        return sum((part.updates(model) for part in self.parts), Fraction(0))

    def update(self, model: DiscreteModel, target: Target) -> Update:
        # Equal parts share one update, which is how a cycle is seen to read the same backwards.
        made = {part: part.update(model, target) for part in dict.fromkeys(self.parts)}
        return InTurn([made[part] for part in self.parts]) if made else Stay(target)


@dataclass(frozen=True, repr=False, init=False)
class Mixture(Sampler):
    """Take a step of one part, chosen at random.

    Args:
        *parts: Samplers, or their names.
        weights: Positive rationals, one for each part, which are divided by their sum. By default equal.

    >>> em.Mixture("glauber", "alternating", weights=[3, 1]).updates(em.RBM([[1, 2]]))
    Fraction(3, 2)
    """

    parts: tuple[Sampler, ...]
    chances: tuple[Fraction, ...]

    def __init__(self, *parts: Sampler | str, weights: Iterable[object] | None = None) -> None:
        if not parts:
            raise InputError("Mixture needs at least one part")
        is_list = isinstance(weights, Iterable) and not isinstance(weights, str | set | frozenset | dict)
        listed = [1] * len(parts) if weights is None else list(weights) if is_list else []
        given = [positive(weight, f"weights[{k}]") for k, weight in enumerate(listed)]
        shares = [share for share in given if isinstance(share, Fraction)]
        if not len(shares) == len(given) == len(parts):
            raise InputError(f"weights must be a list of {len(parts)} rationals, not {quoted(weights)}")
        object.__setattr__(self, "parts", tuple(map(sampler_of, parts)))
        object.__setattr__(self, "chances", tuple(share / sum(shares) for share in shares))

    @property
    def name(self) -> str:
        weights = f", weights=[{', '.join(map(str, self.chances))}]" if len(set(self.chances)) > 1 else ""
        return f"Mixture({', '.join(part.name for part in self.parts)}{weights})"

    @property
    def needs_layers(self) -> bool:
        return any(part.needs_layers for part in self.parts)

    def updates(self, model: DiscreteModel) -> Fraction:
        means = (chance * part.updates(model) for chance, part in zip(self.chances, self.parts, strict=True))
        return sum(means, Fraction(0))

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return AtRandom([part.update(model, target) for part in self.parts], self.chances)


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
        return Given(target, partial(self.function, model), self.name)


def _position(unit: object) -> int:
    if isinstance(unit, str) and not unit.isdecimal():
        raise InputError(f"a unit is given by its position in the state, not by {quoted(unit)}")
    return whole(unit, "a unit's position")


def _within(unit: int, target: Target) -> int:
    """The target's unit at this position of a written state."""
    if unit not in target.units:
        raise UndefinedError(
            f"there is no unit {quoted(unit)}: this model's are 0 to {len(target.units) - 1}"
        )
    return target.space.units_as_written[unit]
