"""Random models of any type, for a claim's instances and for searches.

A search changes a `Candidate`: a model's parameters as plain floats. Each float stands for its shortest
decimal, so a candidate is also one exact model. The functions at the end draw exact models directly.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from exactmix.certified.tables import Floats
from exactmix.errors import InputError, quoted
from exactmix.models import draws
from exactmix.models.base import Arrays, Capability, Model, Shape
from exactmix.models.chain import MarkovChain
from exactmix.models.draws import Rng
from exactmix.models.graphs import Pair, connected_graphs, graph_key, renumbered
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM

Role: TypeAlias = Literal[
    "weight", "bias", "potential", "deviation", "rate", "structure", "offset", "setting", "state"
]
"""The role of a model's parameter, or "state" for values of units, such as a claim's start."""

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
    """A search may change those that are floats. Any other is an exact value, which it keeps."""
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
        """The value of a claim's parameter that the search may change."""
        value = self.parameters[name]
        assert isinstance(value, float), name
        return value

    def layers(self, role: Role) -> list[Floats]:
        """The arrays that have this role, in order."""
        return [block.values for block in self.blocks.values() if block.role == role]

    @cached_property
    def sizes(self) -> Mapping[str, int]:
        """The length of each named axis."""
        return {
            axis: length
            for block in self.blocks.values()
            for axis, length in zip(block.axes, block.values.shape, strict=False)  # A scalar names no axis.
        }

    @property
    def shape(self) -> str:
        """The sizes as text: `2x3`; `2x3, K=4` for a softmax RBM; `1-2-1` for a DBM; `5, q=3` on a graph."""
        text = ("-" if self._stack_depth else "x").join(str(self.sizes[axis]) for axis in self._unit_axes)
        values = {axis: self.sizes[axis] for axis in self._value_axes} | self.counts
        return ", ".join([text, *(f"{name}={count}" for name, count in values.items())])

    @property
    def counts(self) -> dict[str, int]:
        """The settings that are whole numbers, such as the number of colours."""
        return {name: value for name, value in self.settings.items() if type(value) is int}

    @property
    def graph_key(self) -> Pair | None:
        """Which of the small connected graphs the model is on, if it is on one."""
        name = "" if self.family == NO_MODEL else self.model_type.graph_array
        return graph_key(self[name]) if name else None

    @property
    def strength(self) -> float:
        """The largest size of a weight, or of the logarithm of a potential that is not 0."""
        logs = [*self.layers("weight"), *(np.log(each[each > 0]) for each in self.layers("potential"))]
        return float(max((np.abs(each).max(initial=0) for each in logs), default=0))

    @property
    def extent(self) -> tuple[int, int]:
        """The numbers of visible and hidden units; for a chain or a graph, of its states or vertices."""
        lengths = [self.sizes[axis] for axis in self._unit_axes]
        return sum(lengths[0::2]), sum(lengths[1::2])

    @property
    def state(self) -> tuple[float, ...]:
        """The values that `with_state` drew."""
        return tuple(value for layer in self.layers("state") for value in layer.tolist())

    def with_state(self, draw: Callable[[int], Floats]) -> Candidate:
        """Add a value for each visible unit or vertex. `draw(count)` gives the values for one layer."""
        axes = self._unit_axes[0::2]
        drawn = {f"state of {axis}": Block(draw(self.sizes[axis]), (axis,), "state") for axis in axes}
        return replace(self, blocks={**self.blocks, **drawn})

    def starting_at(self, digits: Iterable[float]) -> Candidate:
        """Add these values for the visible units or the vertices."""
        rest = iter(digits)
        return self.with_state(lambda units: np.fromiter(rest, np.float64, units))

    def with_arrays(self, arrays: Mapping[str, Floats]) -> Candidate:
        """The candidate with these arrays in place of its own."""
        changed = {name: self.blocks[name]._replace(values=new) for name, new in arrays.items()}
        return Candidate(self.family, {**self.blocks, **changed}, self.parameters, self.settings)

    def with_parameters(self, values: Mapping[str, object]) -> Candidate:
        """The candidate with these values for the claim's parameters."""
        return Candidate(self.family, self.blocks, {**self.parameters, **values}, self.settings)

    def scaled(self, factor: float) -> Candidate:
        """The same model at another temperature."""
        arrays = {}
        for name, (values, _, role) in self.blocks.items():
            if role in ("weight", "bias"):
                arrays[name] = values * factor + 0.0
            elif role == "potential":
                arrays[name] = np.power(values, factor, out=np.zeros_like(values), where=values > 0)
        return self.with_arrays(arrays)

    def smaller(self) -> Iterator[Candidate]:
        """Each candidate with one part less: the top layer of a deep model, one unit, or one value."""
        own = None if self.family == NO_MODEL else self.model_type.simpler(self.arrays, self.settings)
        if own is not None:
            for arrays, settings in own:
                bare = replace(
                    Candidate.of(self.family, **arrays), parameters=self.parameters, settings=settings
                )
                yield from bare._with_states_like(self.state)  # noqa: SLF001 (its own class)
            return
        if self._stack_depth > 2:
            top = self._unit_axes[-1]
            yield replace(
                self, blocks={name: each for name, each in self.blocks.items() if top not in each.axes}
            )
        for axis, length in self.sizes.items():
            if length > (2 if axis in self._value_axes else 1):
                yield from (self.without_unit(axis, index) for index in range(length))

    def _with_states_like(self, state: tuple[float, ...]) -> Iterator[Candidate]:
        """This candidate with each state that fits it and is `state`, or that less one unit."""
        if not state:
            yield self
            return
        sizes = list(map(len, self.model_type.float_alphabets(self.arrays, self.settings)))
        for digits in dict.fromkeys(combinations(state, len(sizes))):
            if all(digit < size for digit, size in zip(digits, sizes, strict=True)):
                yield self.starting_at(digits)

    def without_unit(self, axis: str, index: int) -> Candidate:
        """The candidate without one position of an axis, in every array that has that axis."""

        def dropped(block: Block) -> Floats:
            values = block.values
            for position, name in enumerate(block.axes):
                if name == axis:
                    values = np.delete(values, index, position)
            return values

        return self.with_arrays({name: dropped(block) for name, block in self.blocks.items()})

    @property
    def _value_axes(self) -> tuple[str, ...]:
        return () if self.family == NO_MODEL else self.model_type.value_axes

    @property
    def _unit_axes(self) -> list[str]:
        return [axis for axis in self.sizes if axis not in self._value_axes]

    @property
    def _stack_depth(self) -> int:
        """The number of weight matrices that come from a stack."""
        weights = (name for name, block in self.blocks.items() if block.role == "weight")
        return sum(self.model_type.array_parameter(name).form == "stack" for name in weights)


def draw_shape(rng: Rng, family: str, size: tuple[int, int]) -> Shape:
    """Random lengths for the axes of a model of this type, within `size`."""
    if family == NO_MODEL:
        return draws.sizes_within(rng, size)
    return MODEL_TYPES[family].draw_shape(rng, size)


def propose(rng: Rng, family: str, shape: Shape) -> tuple[Candidate, str]:
    """A random model of this type and shape, and a few words on how it was drawn."""
    if family == NO_MODEL:
        return Candidate(family, {}), "parameters"
    arrays, settings, description = MODEL_TYPES[family].propose(rng, shape)
    return replace(Candidate.of(family, **arrays), settings=settings), description


def graphs_to_cover(family: str, size: tuple[int, int]) -> tuple[Floats, ...]:
    """The connected graphs within `size`, for a type of model that can be put on any graph, and else none."""
    return connected_graphs(size[0]) if family != NO_MODEL and MODEL_TYPES[family].graph_array else ()


def propose_on(rng: Rng, family: str, graph: Floats) -> Candidate:
    """A random model of this type on one of `graphs_to_cover`, with its vertices in a random order."""
    arrays, settings, _ = MODEL_TYPES[family].propose_on(rng, renumbered(rng, graph))
    return replace(Candidate.of(family, **arrays), settings=settings)


def read_size(size: object) -> tuple[int, int]:
    """The sides of a size such as "3x2" or (3, 2). One number is both."""
    sides = size if isinstance(size, tuple | list) else [size]
    written = "x".join(
        side if isinstance(side, str) else quoted(int(side) if isinstance(side, np.integer) else side)
        for side in sides
    )
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[xX×]\s*([0-9]{1,9})\s*)?", written)
    n, m = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if min(n, m) < 1:
        raise InputError(
            f"the size must be like 3x2, with at least one unit in each layer, not {quoted(size)}"
        )
    return n, m


def rbm(rng: Rng, *, coupling: float | None = None, largest: int = 4) -> RBM:
    """An RBM with ‖W‖₁‖Wᵀ‖₁ at or just under `coupling`. By default the weights have any scale."""
    W = draws.weights(rng, *draws.shape(rng, largest))
    W = W * _scale(rng, coupling, draws.coupling_of(W))
    return RBM(
        draws.short(W, 4),
        draws.short(draws.bias(rng, W.sum(axis=1))),
        draws.short(draws.bias(rng, W.sum(axis=0))),
    )


def softmax_rbm(
    rng: Rng, *, coupling: float | None = None, K: int | None = None, largest: int = 3
) -> SoftmaxRBM:
    """A softmax RBM, where `coupling` is C(K, 2)‖W‖₁‖Wᵀ‖₁ for the matrix of largest differences."""
    K = K or draws.pick(rng, 2, 3, 3, 4)
    n, m = draws.shape(rng, largest if K < 4 else min(largest, 2))
    differences = np.array([draws.weights(rng, n, m) * (k == 1 or rng.random() < 0.7) for k in range(1, K)])
    W = np.concatenate([np.zeros((1, n, m)), differences])
    W = W * _scale(rng, coupling, draws.coupling_of(np.ptp(W, axis=0)) * K * (K - 1) / 2)
    shift = np.round(draws.pick(rng, 0, 1) * draws.normal(rng, (n, m)), 1)
    exact = np.vectorize(lambda value: Fraction(repr(value)), otypes=[object])
    b = draws.bias(rng, (W.max(axis=0) + W.min(axis=0) + 2 * shift).sum(axis=0))
    shifted = exact(np.array(draws.short(W, 4), dtype=object)) + exact(shift.astype(object))
    return SoftmaxRBM(shifted, draws.short(draws.bias(rng, W.sum(axis=2))), draws.short(b))


def dbm(rng: Rng, *, coupling: float | None = None, deepest: int = 5, widest: int = 2) -> DBM:
    """A DBM, where `coupling` is that of its unrolled weight matrix."""
    sizes = rng.integers(1, widest + 1, size=rng.integers(2, deepest + 1))
    stack = [draws.weights(rng, *sizes[k : k + 2]) for k in range(len(sizes) - 1)]
    loads = draws.into_layers([abs(W) for W in stack])
    scale = _scale(rng, coupling, np.concatenate(loads[0::2]).max() * np.concatenate(loads[1::2]).max())
    stack = [W * scale for W in stack]
    return DBM(
        [draws.short(W, 4) for W in stack],
        [draws.short(draws.bias(rng, load)) for load in draws.into_layers(stack)],
    )


def rational_rbm(rng: Rng, largest: int = 3) -> RBM:
    """An RBM whose probabilities are all rational."""
    n, m = draws.shape(rng, largest)
    biases = (draws.logarithms(rng, size, largest=draws.pick(rng, 1, 4, 40)) for size in (n, m))
    return RBM(draws.logarithms(rng, n, m, largest=draws.pick(rng, 3, 9, 30)), *biases)


def rational_softmax_rbm(rng: Rng) -> SoftmaxRBM:
    """A softmax RBM whose probabilities are all rational."""
    K, (n, m) = draws.pick(rng, 2, 3, 3, 4), draws.shape(rng, 2)
    spread = draws.pick(rng, 1, 4, 40)
    W = draws.logarithms(rng, K, n, m, largest=draws.pick(rng, 3, 9))
    return SoftmaxRBM(
        W, draws.logarithms(rng, K, n, largest=spread), draws.logarithms(rng, m, largest=spread)
    )


def chain(rng: Rng, size: int) -> MarkovChain:
    """A rational chain, of any kind but absorbing."""
    return MarkovChain(draws.rates(rng, size)[draws.pick(rng, *draws.CHAINS[:-1])].tolist(), normalize=True)


def _scale(rng: Rng, wanted: float | None, current: float) -> float:
    return draws.log_uniform(rng, 0.02, 5) if wanted is None else float(np.sqrt(wanted / current))
