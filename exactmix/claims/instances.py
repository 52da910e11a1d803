"""Drawn instances of a claim: a proposed model, and a value for each free parameter."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from itertools import cycle, zip_longest
from typing import cast

import numpy as np

from exactmix.certified.parse import exact
from exactmix.certified.tables import Floats
from exactmix.claims.checking import read_settings
from exactmix.claims.claim import Case, Instances
from exactmix.claims.expressions import Parameter
from exactmix.claims.quantities import start
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models import draws
from exactmix.models.base import Capability
from exactmix.models.discrete import DiscreteModel
from exactmix.models.draws import Rng, pick, short
from exactmix.models.graphs import ATLAS_VERTICES
from exactmix.models.kinds import types_with
from exactmix.models.proposals import NO_MODEL, Candidate, draw_shape, graphs_to_cover, propose, propose_on
from exactmix.reference import knows
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler


def endless(draw: Callable[[Rng], Case]) -> Instances:
    """Decorate a function that draws one case, so that it yields cases without end."""

    @wraps(draw)
    def cases(rng: Rng) -> Iterator[Case]:
        while True:
            yield draw(rng)

    return cases


@dataclass(frozen=True)
class Range:
    """Where one parameter varies. A positive range is explored on a logarithmic scale too."""

    low: float
    high: float
    whole: bool = False

    @staticmethod
    def of(parameter: Parameter) -> "Range":
        return Range(*parameter.search, parameter.kind == "integer")

    def draw(self, rng: Rng) -> float:
        if self.whole:
            return float(rng.integers(math.ceil(self.low), math.floor(self.high) + 1))
        anywhere = float(draws.uniform(rng, self.low, self.high))
        if rng.integers(2):
            return anywhere
        if self.low > 0:
            return self.clip(draws.exp(draws.uniform(rng, draws.ln(self.low), draws.ln(self.high))))
        centre = self.clip(0)
        return self.clip(centre + (anywhere - centre) * draws.power(10, draws.uniform(rng, -4, 0)))

    def clip(self, value: float) -> float:
        return float(min(max(value, self.low), self.high))


@dataclass(frozen=True)
class Proposed:
    """Instances for a claim that declares none: a hunt's random models, rounded to short decimals."""

    parameters: Sequence[Parameter]
    families: Sequence[str]
    size: tuple[int, int]
    sampler: Sampler = ALTERNATING
    own_sizes: tuple[tuple[str, tuple[int, int]], ...] = ()
    """The types of model that have another size than `size`, each with its own."""

    def size_of(self, family: str) -> tuple[int, int]:
        return dict(self.own_sizes).get(family, self.size)

    def _graphs(self, family: str) -> tuple[Floats, ...]:
        return graphs_to_cover(family, self.size_of(family))

    def _is_also_drawn(self, family: str) -> bool:
        """Whether some of its models are drawn at random, as graphs past the end of the atlas are."""
        return not self._graphs(family) or self.size_of(family)[0] > ATLAS_VERTICES

    def __call__(self, rng: Rng) -> Iterator[Case]:
        ranges = {each.name: Range.of(each) for each in self.parameters if each.kind in ("real", "integer")}
        for candidate in self._models(rng):
            arrays = {name: np.array(short(block.values)) for name, block in candidate.blocks.items()}
            drawn = {
                name: each.clip(short(each.draw(rng), 15 if each.whole else 3))
                for name, each in ranges.items()
            }
            yield case_of(
                completed(
                    rng, self.parameters, candidate.with_arrays(arrays).with_parameters(drawn), self.sampler
                )
            )

    def _models(self, rng: Rng) -> Iterator[Candidate]:
        """The models take the small connected graphs in turn. Any other models come between."""
        families = self.families or [NO_MODEL]
        on_graphs = zip_longest(*([(each, graph) for graph in self._graphs(each)] for each in families))
        in_turn = cycle([each for row in on_graphs for each in row if each is not None])
        others = list(filter(self._is_also_drawn, families))
        while True:
            if placed := next(in_turn, None):
                yield propose_on(rng, *placed)
            if others:
                family = pick(rng, *others)
                yield propose(rng, family, draw_shape(rng, family, self.size_of(family)))[0]

    @property
    def covering_count(self) -> int:
        """How many draws are sure to have had every graph."""
        graphs = sum(len(self._graphs(each)) for each in self.families)
        return graphs * (2 if any(map(self._is_also_drawn, self.families)) else 1)


def completed(rng: Rng, parameters: Sequence[Parameter], candidate: Candidate, sampler: Sampler) -> Candidate:
    """Return the candidate with a random value for each start, choice and array that it lacks."""
    for parameter in parameters:
        if parameter.name in candidate.parameters:
            continue
        if parameter == start:
            candidate = candidate if candidate.state else _with_start(rng, candidate, sampler)
        elif parameter.kind == "choice":
            candidate = candidate.with_parameters({parameter.name: pick(rng, *parameter.choices)})
        elif parameter.default is not None:
            # Only its default tells an array's shape. Without one, the check asks the user for a value.
            known = [*(each for each in parameters if each.name in candidate.parameters), parameter]
            settings = read_settings(known, candidate.parameters, Subject(candidate.model()))
            default = np.asarray(settings[parameter.name])
            entries = np.reshape([Range.of(parameter).draw(rng) for _ in default.flat], default.shape)
            candidate = candidate.with_parameters({parameter.name: entries.tolist()})
    return candidate


def case_of(candidate: Candidate) -> Case:
    """Return the exact instance that a candidate's floats stand for."""
    state = start_of(candidate)
    return Case(candidate.model(), **candidate.parameters, **({start.name: state} if state else {}))


def start_of(candidate: Candidate) -> tuple[float, ...]:
    """Return the candidate's start in the units' own values. It holds each as a position in an alphabet."""
    state = candidate.state
    if not (state and candidate.has(Capability.FACTORS)):
        return state
    alphabets = candidate.model_type.float_alphabets(candidate.arrays, candidate.settings)
    return tuple(float(alphabet[int(digit)]) for alphabet, digit in zip(alphabets, state, strict=False))


def candidate_of(case: Case, moving: Mapping[str, Parameter]) -> Candidate:
    """Return the nearest candidate. The parameters of `moving` become floats, and the others stay exact."""
    given = {name: value for name, value in case.parameters.items() if value is not None}
    candidate = Candidate.near(case.model)
    for name in moving.keys() & given.keys():
        if moving[name] == start:
            state = np.array(start.read(given.pop(name)), dtype=np.float64)
            if candidate.has(Capability.GRAPH):
                state = _vertex_digits(cast(DiscreteModel, case.model), state)
            candidate = candidate.starting_at(state)
        elif moving[name].kind in ("real", "integer"):
            given[name] = float(exact(given[name]))
    return replace(candidate, parameters=given)


def _vertex_digits(model: DiscreteModel, values: Floats) -> Floats:
    """A digit for each vertex, from the values of all of them or of the visible ones."""
    alphabets = model.alphabets
    vertices = range(len(alphabets)) if len(values) == len(alphabets) else model.sides()[0]
    held = {
        vertex: alphabets[vertex].index(int(value)) for vertex, value in zip(vertices, values, strict=True)
    }
    digits = np.array([held.get(vertex, 0) for vertex in range(len(alphabets))], dtype=np.float64)
    if model.has_constraints and len(held) < len(alphabets):  # The hidden values must fit the visible.
        digits[model.sides()[1]] = model.clamp(held).sample(1, seed=0)[0]
    return digits


def starts_at_visible_units(family: str, sampler: Sampler) -> bool:
    """Whether a start has one value for each visible unit, so that a search can change it with them."""
    return (
        knows(sampler)
        and sampler.keeps_model_states
        and (sampler.needs_layers or family not in types_with(Capability.GRAPH))
    )


def _with_start(rng: Rng, candidate: Candidate, sampler: Sampler) -> Candidate:
    if not starts_at_visible_units(candidate.family, sampler) and candidate.has(Capability.FACTORS):
        with suppress(UndefinedError):
            space = sampler.states(model := cast(DiscreteModel, candidate.model()))
            if model.has_constraints:
                values = space.values(int(rng.integers(space.size)))
            else:
                values = space.written(rng.integers(space.sizes[: space.visible]).tolist())
            return candidate.with_parameters({start.name: list(values)})
    if candidate.has(Capability.GRAPH):
        model = cast(DiscreteModel, candidate.model())
        digits = model.sample(1, seed=rng)[0] if model.has_constraints else rng.integers(model.space.sizes)
        return candidate.starting_at(digits)

    def draw(units: int) -> Floats:
        if candidate.has(Capability.VISIBLE_NOISE):
            return np.array([Range.of(start).draw(rng) for _ in range(units)])
        return rng.integers(candidate.sizes.get("K", 2), size=units).astype(np.float64)

    return candidate.with_state(draw)
