"""Samplers made of others: cycles, mixtures and the named samplers, and the reading of a name."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from typing import Literal

from exactmix.certified.exact import Real, fraction_text, sign
from exactmix.certified.parse import exact, positive
from exactmix.errors import BINARY_UNITS, InputError, UndefinedError, quoted, suggestion
from exactmix.markov.transition import LazyStep, Transition
from exactmix.models.base import Capability
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Layers
from exactmix.models.states import UnitStates
from exactmix.samplers.alternating.field import FieldAlternation
from exactmix.samplers.alternating.sampler import LayerAloneStep, ScanOfLayers
from exactmix.samplers.alternating.step import AlternatingStep
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.sampler import Propose, Redraw, Sampler, position, unit_count
from exactmix.samplers.targets import (
    Copies,
    FactorTarget,
    Target,
    TwoLayers,
    UnitLayout,
    has_layer_form,
    target_of,
)
from exactmix.samplers.updates import AtRandom, HeatBath, InTurn, MetropolisUpdate, Stay, Update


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
        chances = (
            (Fraction(1, len(parts)),) * len(parts) if weights is None else _chances(weights, len(parts))
        )
        object.__setattr__(self, "parts", tuple(map(sampler_of, parts)))
        object.__setattr__(self, "chances", chances)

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


def _chances(weights: Iterable[object], count: int) -> tuple[Fraction, ...]:
    """A mixture's weights, divided by their sum."""
    is_list = isinstance(weights, Iterable) and not isinstance(weights, str | set | frozenset | dict)
    given = [positive(weight, f"weights[{k}]") for k, weight in enumerate(weights if is_list else ())]
    rationals = [weight for weight in given if isinstance(weight, Fraction)]
    if not len(rationals) == len(given) == count:
        raise InputError(f"weights must be a list of {count} rationals, not {quoted(weights)}")
    total = sum(rationals)
    return tuple(weight / total for weight in rationals)


@dataclass(frozen=True, repr=False)
class Tempering(Sampler):
    """Parallel tempering, with one copy of the model for each inverse temperature in `betas`.

    Each copy takes an alternating step. Then neighbouring copies propose in turn to swap their states.
    """

    betas: tuple[Real, ...]

    @property
    def name(self) -> str:
        return f"tempering({', '.join(map(fraction_text, self.betas))})"

    @property
    def keeps_model_states(self) -> bool:
        return False

    @property
    def is_always_irreducible(self) -> bool:
        return True

    def updates(self, model: DiscreteModel) -> Fraction:
        return len(self.betas) * unit_count(model)

    def on(self, model: DiscreteModel) -> Transition:
        one = target_of(model, needs_layers=True)
        target, copies = Copies(one, self.betas), range(len(self.betas))
        steps = [
            HeatBath(target, target.of_copy(k, layer)) for k in copies for layer in (one.hidden, one.visible)
        ]
        units = [target.of_copy(k, one.units) for k in copies]
        swaps = [MetropolisUpdate.to_swap(target, first, second) for first, second in pairwise(units)]
        # Let the units have safe values. A step can lead from any state to the one with those values, which
        # a swap leaves as it is. And the step keeps a positive law, so no state is transient.
        return ComposedStep(InTurn([*steps, *swaps]), is_ergodic=True)

    def states(self, model: DiscreteModel) -> UnitStates:
        return Copies(target_of(model, needs_layers=True), self.betas).space


@dataclass(frozen=True, repr=False)
class LayerAlone(Sampler):
    """The alternating chain, seen on one layer."""

    layer: Literal["visible", "hidden"]

    @property
    def name(self) -> str:
        return self.layer

    @property
    def keeps_model_states(self) -> bool:
        return False

    @property
    def is_always_irreducible(self) -> bool:
        return True

    def updates(self, model: DiscreteModel) -> Fraction:
        return unit_count(model)

    def on(self, model: DiscreteModel) -> Transition:
        if has_layer_form(model):
            return LayerAloneStep(self._layers(model))
        return FieldAlternation(FactorTarget(model, model.two_layer_space)).alone(self.layer)

    def states(self, model: DiscreteModel) -> UnitStates:
        return target_of(model, needs_layers=True).space.layer(self.layer[0])

    def _layers(self, model: DiscreteModel) -> Layers:
        return model.layers.T if self.layer == "visible" else model.layers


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

    @property
    def keeps_model_states(self) -> bool:
        return self.eager.keeps_model_states

    @property
    def is_always_irreducible(self) -> bool:
        return self.eager.is_always_irreducible

    @property
    def without_laziness(self) -> Sampler:
        return self.eager.without_laziness

    def in_parts(self, layout: UnitLayout) -> Sampler:
        return Mixture(Cycle(), self.eager)

    def updates(self, model: DiscreteModel) -> Fraction:
        return self.eager.updates(model) / 2

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return self.in_parts(target.layout).update(model, target)

    def on(self, model: DiscreteModel) -> Transition:
        return LazyStep(self.eager.on(model))

    def states(self, model: DiscreteModel) -> UnitStates:
        return replace(self.eager.states(model), forgets=False)


@dataclass(frozen=True, repr=False)
class NamedSampler(Sampler):
    """A sampler that is defined on any number of units, as a `Cycle` or a `Mixture` of the public parts.

    Attributes:
        build: It makes that sampler for a model's units. Its chain must be irreducible if no weight is 0.
        share: The fraction of all the units that a step updates, or None if it updates a single unit.
    """

    name: str = ""
    build: Callable[[UnitLayout], Sampler] = field(kw_only=True)
    share: Fraction | None = None
    needs_layers: bool = False

    @property
    def is_always_irreducible(self) -> bool:
        return True

    def updates(self, model: DiscreteModel) -> Fraction:
        return Fraction(1) if self.share is None else self.share * unit_count(model)

    def in_parts(self, layout: UnitLayout) -> Sampler:
        return self.build(layout)

    def update(self, model: DiscreteModel, target: Target) -> Update:
        return self.in_parts(target.layout).update(model, target)


def _alternating(layout: UnitLayout) -> Sampler:
    return Cycle(Redraw("hidden"), Redraw("visible"))


def _glauber(layout: UnitLayout) -> Sampler:
    return Mixture(*map(Redraw, layout.units))


def _metropolis(layout: UnitLayout) -> Sampler:
    return Mixture(*map(Propose, layout.units))


def _scan(layout: UnitLayout) -> Sampler:
    return Cycle(*map(Redraw, layout.units))


@dataclass(frozen=True)
class _InOrder:
    """What builds a scan in a given order. It is a class so that scans in the same order are equal."""

    order: tuple[int, ...]

    def __call__(self, layout: UnitLayout) -> Sampler:
        if len(self.order) != len(layout.units):
            raise UndefinedError(
                f"this scan is of {len(self.order)} units, and the model has {len(layout.units)}"
            )
        return Cycle(*map(Redraw, self.order))


def _random_block(layout: UnitLayout) -> Sampler:
    return Mixture(Redraw("hidden"), Redraw("visible"))


def _flip_the_state(layout: UnitLayout) -> Sampler:
    if max(layout.sizes) > 2:
        raise UndefinedError(
            "flip-the-state needs binary units, and a unit of this model has more values", needs=BINARY_UNITS
        )
    return Cycle(*(Propose(unit, at_tie=Fraction(1, 2)) for unit in (*layout.hidden, *layout.visible)))


class _Alternating(NamedSampler):
    """Its chain is followed on one layer, which is far faster than composing its parts."""

    def on(self, model: DiscreteModel) -> Transition:
        if has_layer_form(model):
            return AlternatingStep(model)
        return FieldAlternation(FactorTarget(model, model.two_layer_space))

    def states(self, model: DiscreteModel) -> UnitStates:
        space = model.two_layer_space if has_layer_form(model) else super().states(model)
        return replace(space, forgets=True)


class _Scan(NamedSampler):
    """Where the units come layer by layer, a scan too is followed on one layer."""

    def on(self, model: DiscreteModel) -> Transition:
        if not model.has(Capability.LAYERS):
            return super().on(model)
        return ScanOfLayers(self.update(model, TwoLayers(model)), model.layers)


ALTERNATING: Sampler = _Alternating("alternating", build=_alternating, share=Fraction(1), needs_layers=True)

_NAMED = {
    sampler.name: sampler
    for sampler in (
        ALTERNATING,
        NamedSampler("glauber", build=_glauber),
        NamedSampler("metropolis", build=_metropolis),
        _Scan("scan", build=_scan, share=Fraction(1)),
        NamedSampler("random-block", build=_random_block, share=Fraction(1, 2), needs_layers=True),
        NamedSampler("flip-the-state", build=_flip_the_state, share=Fraction(1), needs_layers=True),
        LayerAlone("visible"),
        LayerAlone("hidden"),
    )
}
_EXAMPLES = {
    "tempering": "tempering(1, 1/2)",
    "lazy": "lazy(glauber)",
    "Redraw": "Redraw(0, 2)",
    "Propose": "Propose(0, at_tie=1/2)",
    "Cycle": "Cycle(Redraw(1), glauber)",
    "Mixture": "Mixture(scan, glauber, weights=[3, 1])",
}
_KEYWORDS = {"Propose": "at_tie", "Mixture": "weights"}
_LONGEST_NAME = 100_000
_DEEPEST_NAME = 50


def sampler_of(given: object) -> Sampler:
    """The sampler that this text names. A sampler is returned as it is.

    The name of every sampler reads back as that sampler, unless it has a `Rule` in it.
    """
    if isinstance(given, Sampler):
        return given
    if not isinstance(given, str):
        advice = "; wrap a function in exactmix.Rule" if callable(given) else ""
        raise InputError(f"the sampler must be a name, such as 'glauber', not {quoted(given)}{advice}")
    if len(given) > _LONGEST_NAME:
        raise InputError(
            f"the sampler's name has {len(given):,} characters, and the limit is {_LONGEST_NAME:,}"
        )
    _require_matching_brackets(given)
    call = re.fullmatch(r"([^(]*)\((.*)\)\s*", given, re.DOTALL)
    word = (call[1] if call else given).strip().replace("_", "-")
    if word == "Rule":
        raise InputError(
            f"the sampler {quoted(given.strip())} is a Python function, which cannot be read back from its "
            "name; give the Rule itself as sampler=, in Python"
        )
    if word == "scan" and call:
        return _ordered_scan(_items(call[2]))
    if word in _NAMED:
        if call:
            raise InputError(f"the sampler {word} takes nothing in brackets")
        return _NAMED[word]
    if word in _EXAMPLES:
        if not (call and (call[2].strip() or word == "Cycle")):
            raise InputError(f"{word} needs its arguments in brackets, as in {_EXAMPLES[word]}")
        return _called(word, _items(call[2]))
    listed = f"; they are {', '.join([*_NAMED, *(f'{each}(…)' for each in _EXAMPLES)])}"
    raise InputError(f"there is no sampler {quoted(word)}{suggestion(word, [*_NAMED, *_EXAMPLES]) or listed}")


def _called(word: str, items: list[str]) -> Sampler:
    """The sampler `word(items)`, whose last item may be its keyword argument."""
    option = None
    if items and (named := re.fullmatch(r"(\w+)\s*=\s*(.*)", items[-1], re.DOTALL)):
        if named[1] != _KEYWORDS.get(word):
            raise InputError(f"{word} takes no {quoted(named[1])}; write it as in {_EXAMPLES[word]}")
        items, option = items[:-1], named[2]
    if word in ("lazy", "Propose") and len(items) != 1:
        kind = "sampler" if word == "lazy" else "unit"
        raise InputError(f"{word} takes one {kind}, as in {_EXAMPLES[word]}")
    match word:
        case "lazy":
            return Lazy(sampler_of(items[0]))
        case "tempering":
            return Tempering(tuple(map(_beta, items)))
        case "Redraw":
            return Redraw(*items)
        case "Propose":
            return Propose(position(items[0]), at_tie=1 if option is None else option)
        case "Cycle":
            return Cycle(*items)
    is_list = option is not None and option.startswith("[") and option.endswith("]")
    return Mixture(*items, weights=_items(option[1:-1]) if option and is_list else option)


def _ordered_scan(items: list[str]) -> Sampler:
    order = tuple(map(position, items))
    if not order or sorted(order) != list(range(len(order))):
        raise InputError(
            "the order of a scan must list each unit once, counting from 0, as in scan(2,0,1); "
            "for any other sequence, write Cycle(Redraw(2), Redraw(0), …)"
        )
    return NamedSampler(f"scan({','.join(map(str, order))})", build=_InOrder(order), share=Fraction(1))


def _require_matching_brackets(name: str) -> None:
    awaited = []
    for bracket in re.findall(r"[][()]", name):
        if bracket in "([":
            awaited.append(")" if bracket == "(" else "]")
        elif not awaited or awaited.pop() != bracket:
            awaited.append(bracket)
            break
        if len(awaited) > _DEEPEST_NAME:
            raise InputError(f"the brackets of the sampler are nested past the limit of {_DEEPEST_NAME}")
    if awaited:
        raise InputError(f"the brackets of the sampler {quoted(name)} do not match")


def _items(listed: str) -> list[str]:
    """Split text at the commas that are inside no brackets. An item may be in quotes, as in Python."""
    depth, cuts = 0, [-1]
    for mark in re.finditer(r"[][(),]", listed):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0] == "," and depth == 0:
            cuts.append(mark.start())
    items = [listed[start + 1 : end].strip() for start, end in pairwise([*cuts, len(listed)])]
    return [re.sub(r"""^(["'])(.*)\1$""", r"\2", item) for item in items] if listed.strip() else []


def _beta(given: str) -> Real:
    beta = exact(given, "an inverse temperature")
    if sign(beta) not in (0, 1):
        raise InputError(f"an inverse temperature must be 0 or more, not {quoted(given)}")
    return beta
