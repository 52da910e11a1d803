"""What a hunt may vary: the families and sizes of models, and the ranges of free parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from exactmix.certified.exact import enclose
from exactmix.certified.parse import exact
from exactmix.claims import quantities
from exactmix.claims.claim import Case, Claim
from exactmix.claims.expressions import Number, Parameter, Quantity, Setting
from exactmix.claims.instances import Range, candidate_of, case_of, completed, starts_at_visible_units
from exactmix.claims.lookup import require_known
from exactmix.errors import InputError, LimitError, quoted
from exactmix.models.base import Capability
from exactmix.models.kinds import MODEL_TYPES, types_with
from exactmix.models.proposals import NO_MODEL, Candidate, read_size
from exactmix.reference import knows, state_count
from exactmix.reference.matrices import MAX_FLOAT_STATES
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler
from exactmix.search.floats import has_float_form

MAX_SIDE = 32
_USUAL_DENSE_STATES = 256
MAX_UNITS = 20
"""The most units in both layers together, where the claim needs the chain or the partition function."""


@dataclass(frozen=True)
class SearchSpace:
    """A claim, with the models and the parameters over which a hunt tries it.

    Attributes:
        families: The types of model to try, or only NO_MODEL for a claim that needs none.
        size: The most visible and hidden units.
        fixed, ranges: The parameters that keep one value, and those that are searched.
        size_given, ranges_given: What the user chose, which also restricts the claim's own instances.
        direction: 1 or −1 to make the claim's objective large or small, or 0 to look for a violation.
    """

    claim: Claim
    sampler: Sampler
    families: tuple[str, ...]
    size: tuple[int, int]
    size_given: bool
    fixed: Mapping[str, Setting]
    ranges: Mapping[str, Range]
    ranges_given: tuple[str, ...]
    direction: int = 0

    @property
    def is_of_bare_chains(self) -> bool:
        return all(_has(family, Capability.TRANSITIONS) for family in self.families)

    @property
    def is_one_instance(self) -> bool:
        """Whether a proposal has nothing to vary."""
        return self.families == (NO_MODEL,) and all(each.name in self.fixed for each in self.claim.settable)

    @cached_property
    def dense_states(self) -> int:
        """The most states of any chain whose full matrix is needed, as for all samplers but `alternating`."""
        n, m = (self.size[0], 0) if size_is_one_number(self.families[0]) else self.size
        types = [MODEL_TYPES[family] for family in self.families if family != NO_MODEL]
        visible = max((each.most_visible_states(n) for each in types), default=1)
        others = self.samplers - {ALTERNATING} if self.needs_states else set()
        return max((state_count(each, visible, 2**m) for each in others), default=0)

    @cached_property
    def in_floats(self) -> bool:
        """Whether the search can run in floats. If not, every instance goes to the certified engine."""
        if (
            not has_float_form(self.claim)
            or not all(map(knows, self.samplers))
            or self.is_about_another_sampler
        ):
            return False
        # The reference engine lists the states, so of any other model it only reads the parameters.
        formulas = filter(None, map(quantities.formula_of, self.claim.nodes(Quantity)))
        needs_states = any(each.depends_on_sampler or not each.is_read_off for each in formulas)
        if needs_states and not set(self.families) <= set(types_with(Capability.FINITE)):
            return False
        if self.dense_states > MAX_FLOAT_STATES:
            return False
        if quantities.start in self.claim.parameters and not self._starts_at_visible_units:
            return False
        if any(self.fixed.get(name, default) != default for name, default in self._choices.items()):
            return False
        constants = (*(number.value for number in self.claim.nodes(Number)), *self.fixed.values())
        numbers = (
            entry for each in constants if not isinstance(each, str) for entry in np.asarray(each).flat
        )
        sizes = (enclose(abs(each)).hi for each in numbers)
        return all(size == 0 or 1e-300 < size < 1e300 for size in sizes)

    @property
    def _starts_at_visible_units(self) -> bool:
        """Whether every start is a discrete value for each visible unit, which local search can change."""
        layered = Capability.FACTORS | Capability.LAYERS
        if not all(family == NO_MODEL or _has(family, layered) for family in self.families):
            return False
        return all(each.keeps_model_states for each in self.samplers)

    @property
    def samplers(self) -> set[Sampler]:
        """The samplers whose chains the claim may need."""
        return {each.sampler or self.sampler for each in self._costly} or {self.sampler}

    @property
    def is_about_another_sampler(self) -> bool:
        return self.claim.sampler not in (None, self.sampler)

    @cached_property
    def _sampler_of_start(self) -> Sampler:
        """The sampler whose start is drawn."""
        users = (each for each in self.claim.nodes(Quantity) if quantities.start in each.args)
        return next((each.sampler for each in users if each.sampler), self.sampler)

    @property
    def _choices(self) -> dict[str, object]:
        """The default of each parameter that is a choice."""
        return {
            each.name: each.default
            for each in self.claim.parameters
            if each.kind == "choice" and each.default
        }

    @property
    def units(self) -> int:
        """The number of units of the largest model."""
        return self.size[0] if size_is_one_number(self.families[0]) else sum(self.size)

    @property
    def needs_states(self) -> bool:
        """Whether the work grows with the number of states, and not only of units."""
        return bool(self._costly)

    @cached_property
    def _costly(self) -> list[Quantity]:
        """The claim's quantities that are not simply read from the model's parameters."""
        return [
            each
            for each in self.claim.nodes(Quantity)
            if each.models and not each.array and not quantities.is_read_off(each)
        ]

    def with_parameters(self, rng: Generator, candidate: Candidate) -> Candidate:
        """The candidate with a value for each parameter that it lacks."""
        drawn = {name: each.draw(rng) for name, each in self.ranges.items()}
        # Floats may know only the default choice, so the claim's own instances bring in the others.
        choices = self._choices if self.claim.instances is not None and self.in_floats else {}
        given = {**choices, **drawn, **candidate.parameters, **self.fixed}
        return completed(rng, self.claim.parameters, candidate.with_parameters(given), self._sampler_of_start)

    def admit(self, rng: Generator, case: Case) -> Case | None:
        """The claim's own instance with the user's values and ranges put in, unless it lies outside.

        A parameter that it leaves out is drawn; or, half the time, left at its default if it has one.
        """
        if case.model is not None and self.claim.models:
            if case.model.type not in self.families:
                return None
            extent = Candidate.near(case.model).extent
            if (self.size_given or self.in_floats) and (extent[0] > self.size[0] or extent[1] > self.size[1]):
                return None
        drawn = {name: self.ranges[name].draw(rng) for name in self.ranges_given}
        given = {**case.parameters, **drawn, **self.fixed}
        missing = [each for each in self.claim.parameters if given.get(each.name) is None]
        if missing and (any(each.default is None for each in missing) or rng.integers(2)):
            known = {name: value for name, value in given.items() if value is not None}
            filled = self.with_parameters(rng, replace(Candidate.near(case.model), parameters=known))
            given = dict(case_of(filled).parameters)
        return Case(case.model, **given)

    def candidate_near(self, case: Case) -> Candidate:
        """An exact instance in floats, with every parameter that is not fixed free to move."""
        moving = {each.name: each for each in self.claim.settable if each.name not in self.fixed}
        if case.model is not None and not starts_at_visible_units(case.model.type, self._sampler_of_start):
            moving.pop(quantities.start.name, None)
        return candidate_of(case, moving)


def all_families() -> tuple[str, ...]:
    """Every type of model, with the finite ones first."""
    return tuple(dict.fromkeys((*types_with(Capability.FINITE), *MODEL_TYPES)))


def size_is_one_number(family: str) -> bool:
    """Whether the family's size counts vertices or states, and not the units of two layers."""
    return family != NO_MODEL and not _has(family, Capability.LAYERS)


def _has(family: str, capability: Capability) -> bool:
    return family != NO_MODEL and MODEL_TYPES[family].has(capability)


def space_of(
    claim: Claim,
    family: str | None,
    size: object,
    fixed: Mapping[str, object],
    ranges: Mapping[str, tuple[object, object]],
    sampler: Sampler | str | None = None,
) -> SearchSpace:
    """The space that a user's options describe. It raises InputError where they do not fit the claim."""
    if claim.family:
        raise InputError(f"{claim.id} is about one family of models, so `prove` settles it, and not a hunt")
    built_from = claim.construction.parameters if claim.construction else ()
    known = {parameter.name: parameter for parameter in (*claim.parameters, *built_from)}
    require_known((*fixed, *ranges), known)
    for name in fixed:
        if name in ranges:
            raise InputError(f"{name} is both fixed and given a range")
    families = _families(claim, family)
    if size is None and claim.size is not None:
        size = max(read_size(claim.size)) if all(map(size_is_one_number, families)) else claim.size
    space = SearchSpace(
        claim,
        (claim.sampler or ALTERNATING) if sampler is None else sampler_of(sampler),
        families,
        _default_size(claim, families) if size is None else _size(size, families),
        size is not None,
        {name: known[name].read(value) for name, value in fixed.items()},
        {
            name: _range(parameter, ranges.get(name), name in claim.times)
            for name, parameter in known.items()
            if name in ranges or (name not in fixed and parameter.kind in ("real", "integer"))
        },
        tuple(ranges),
    )
    unfit = [each for each in families if each != NO_MODEL and not _has(each, Capability.FACTORS)]
    if unfit and space.samplers != {ALTERNATING} and not space.is_about_another_sampler:
        raise InputError(f"only the alternating sampler fits the family {min(unfit)}")
    while size is None and space.dense_states > _USUAL_DENSE_STATES and space.size > (1, 1):
        space = replace(space, size=(space.size[0] - 1, space.size[1] - 1))
    if space.needs_states and not space.is_of_bare_chains and space.units > MAX_UNITS:
        raise LimitError(
            f"a hunt for this claim is limited to {MAX_UNITS} units in all, and the size has {space.units}"
        )
    return space


def _families(claim: Claim, family: str | None) -> tuple[str, ...]:
    if family is not None:
        if not isinstance(family, str) or family not in all_families():
            raise InputError(f"the family must be one of {', '.join(all_families())}, not {quoted(family)}")
        if family not in claim.models:
            spoken = f"{' or '.join(claim.models)} models" if claim.models else "no model"
            raise InputError(f"the claim speaks of {spoken}, so the family cannot be {family}")
        return (family,)
    if not claim.models:
        return (NO_MODEL,)
    if claim.instances is None:
        return claim.families
    # A model on a bipartite graph is an RBM again, so floats spend the budget on the other types.
    layered = tuple(each for each in claim.models if not _has(each, Capability.GRAPH))
    return layered if layered and has_float_form(claim) else claim.models


def _default_size(claim: Claim, families: tuple[str, ...]) -> tuple[int, int]:
    if size_is_one_number(families[0]) and len(families) == 1:
        return 4, 4
    # The conductance is a minimum over all sets of states.
    return (2, 2) if quantities.conductance in claim.nodes(Quantity) else (3, 3)


def _size(size: object, families: tuple[str, ...]) -> tuple[int, int]:
    n, m = read_size(size)
    if max(n, m) > MAX_SIDE:
        raise LimitError(f"a hunt is limited to a size of {MAX_SIDE}x{MAX_SIDE}, and this is {n}x{m}")
    if n != m and all(map(size_is_one_number, families)):
        raise InputError(f"the size of a {families[0]} model is one number, such as {max(n, m)}")
    return n, m


def _range(parameter: Parameter, ends: object, is_a_time: bool) -> Range:
    whole = is_a_time or parameter.kind == "integer"
    if ends is None:
        return replace(Range.of(parameter), whole=whole)
    if parameter.kind not in ("real", "integer"):
        raise InputError(f"{parameter.name} is {parameter.domain}, so it has no range")
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise InputError(f"the range of {parameter.name} must be two numbers, not {quoted(ends)}")
    low, high = (exact(parameter.read(end)) for end in ends)
    if not -(10**15) <= low < high <= 10**15:
        raise InputError(f"the range of {parameter.name} must rise, and stay within ±1e15")
    if whole and math.ceil(float(low)) > math.floor(float(high)):
        raise InputError(f"{parameter.name} counts steps, and its range has no whole number")
    return (
        Range(math.ceil(float(low)), math.floor(float(high)), True)
        if whole
        else Range(float(low), float(high))
    )
