"""Restricted Boltzmann machines, with binary or softmax visible units, and deep ones."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from exactmix import budget
from exactmix.certified.decimals import Decimals, all_as_floats
from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics
from exactmix.certified.exact import total
from exactmix.certified.parse import ExactArray, exact, frozen
from exactmix.certified.precision import isolated
from exactmix.certified.tables import Floats, Integers
from exactmix.errors import InputError, quoted
from exactmix.models.base import (
    NO_SETTINGS,
    OFFSET,
    Arrays,
    Capability,
    HeldWeights,
    ModelParameter,
    Settings,
    Shape,
    bias_array,
    stacked,
    unit_array,
    unstacked,
    weight_array,
)
from exactmix.models.discrete import DiscreteModel, configurations, held_units
from exactmix.models.draws import Rng, Style, into_layers, sizes_within
from exactmix.models.layers import Factor, Graph, Layer, Layers, Sides
from exactmix.models.partition import LayerPairs, Summation, cheapest
from exactmix.models.partition.elimination import stacked_eliminations
from exactmix.models.partition.enumeration import Enumeration, then_enumeration
from exactmix.models.partition.likelihood import (
    Evidence,
    first_layer_observed,
    observed_rows,
    visible_observed,
)
from exactmix.models.states import Alphabets, UnitStates

# Limits on random models.
_MOST_VALUES = 4
_MOST_LAYERS = 4


class LayeredModel(DiscreteModel):
    """A model whose state is n visible units and then m hidden 0/1 units, with no weights within either."""

    capabilities = (
        Capability.FINITE
        | Capability.UNITS
        | Capability.FACTORS
        | Capability.SPECTRUM
        | Capability.WEIGHTS
        | Capability.HIDDEN_BIASES
        | Capability.LAYERS
    )
    size_unit = ""
    n: int
    m: int

    @property
    def alphabets(self) -> Alphabets:
        return ((0, 1),) * (self.n + self.m)

    @property
    def has_constraints(self) -> bool:
        return False

    @property
    def observed_units(self) -> range:
        return range(self.n)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.n, self.m

    @cached_property
    def space(self) -> UnitStates:
        return UnitStates(self.alphabets, self.n, (("v", self.n), ("h", self.m)))

    @cached_property
    def two_layer_space(self) -> UnitStates:
        return self.space

    def sides(self) -> Sides:
        return list(range(self.n)), list(range(self.n, self.n + self.m))

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        return ((0, 1),) * sum(cls.float_layers(arrays)[0].shape)

    @classmethod
    def float_sides(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Sides:
        n, m = cls.float_layers(arrays)[0].shape[-2:]
        return list(range(n)), list(range(n, n + m))

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        W, a, b = cls.float_layers(arrays)
        logs = (configurations(len(a)) @ W + b) @ configurations(len(b)).T + configurations(len(a)) @ a[
            :, None
        ]
        return np.reshape(logs, [2] * (len(a) + len(b)))

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        query = LayerPairs(self._summed_sides(), range(1, 2), digits)
        v, h, vh = query.split(self._answer(query))
        return Statistics(v=Enclosures(v[0]), h=Enclosures(h), vh=Enclosures.of(vh[0]))

    def _summed_sides(self) -> Sides:
        """The visible and the hidden units, as the summations number them."""
        return self.sides()

    def _summations(self) -> Iterator[Summation]:
        yield Enumeration.of(self.layers)

    def _values_of(self, digits: Integers) -> Integers:
        return digits

    def _evidence(self, data: object, pooled: bool) -> Evidence:
        return visible_observed(self.layers, observed_rows(data, self.n, self.alphabets[0]))


class RBM(LayeredModel):
    """0/1 units v and h, with weight exp(offset + a·v + b·h + vᵀWh).

    Args:
        W: The weights, n × m, visible by hidden. A number may be text, such as "2*log(3)".
        a, b: The visible and the hidden biases. They are 0 by default.
        offset: Added to every log weight.

    >>> em.RBM([[2, "1/3"]], a=[-1])
    RBM(W=[[2, '1/3']], a=[-1])
    """

    type = "rbm"
    title = "RBM"
    parameters = {
        "W": ModelParameter("weight", ("n", "m")),
        "a": ModelParameter("bias", ("n",), default=0),
        "b": ModelParameter("bias", ("m",), default=0),
        "offset": OFFSET,
    }
    capabilities = LayeredModel.capabilities | Capability.BINARY
    W = HeldWeights()

    @isolated
    def __init__(self, W: object, a: object = None, b: object = None, *, offset: object = 0) -> None:
        self.W = held = weight_array(W, "W", is_held=True)
        self.n: int = held.shape[0]
        self.m: int = held.shape[1]
        self.a = bias_array(a, "a", held, 0)
        self.b = bias_array(b, "b", held, 1)
        self.offset = exact(offset, "offset")

    def factors(self) -> Iterator[Factor]:
        return Graph.stacked([self.W], [self.a, self.b], self.offset).factors()

    @isolated
    def clamp(self, values: Mapping[int, int]) -> Self:
        units, held, free = held_units(values, [(0, 1)] * self.n, "visible units")
        on = [unit for unit, value in zip(units, held, strict=True) if value]
        W = self.held("W")
        b, offset = self.b + W[on].sum(axis=0), self.offset + total(self.a[on])
        return self.replace(W=W[free], a=self.a[free], b=b, offset=offset)

    @cached_property
    def layers(self) -> Layers:
        return Layers(Layer.of(self.n), Layer.of(self.m), self.held("W"), self.a, self.b, self.offset)

    def _summations(self) -> Iterator[Summation]:
        yield from super()._summations()
        if 2 * np.count_nonzero(self.held("W")) <= self.n * self.m:
            yield from stacked_eliminations([self.W], [self.a, self.b], self.offset)

    def _by_unit(self, flat: list[Enclosure]) -> dict[str, list[Any]]:
        return {"visible": flat[1 : 2 * self.n : 2], "hidden": flat[2 * self.n + 1 :: 2]}


class SoftmaxRBM(LayeredModel):
    """An RBM whose visible units take the values 0 to K − 1.

    Args:
        W: The weights, K × n × m: one matrix for each value.
        a, b: The visible biases, K × n, and the hidden ones. They are 0 by default.
        offset: Added to every log weight.

    >>> em.SoftmaxRBM([[[0]], [[1]], [[2]]]).K
    3
    """

    type = "softmax-rbm"
    title = "softmax RBM"
    value_axes = ("K",)
    parameters = {
        "W": ModelParameter("weight", ("K", "n", "m")),
        "a": ModelParameter("bias", ("K", "n"), default=0),
        "b": ModelParameter("bias", ("m",), default=0),
        "offset": OFFSET,
    }
    W = HeldWeights()

    @isolated
    def __init__(self, W: object, a: object = None, b: object = None, *, offset: object = 0) -> None:
        self.W = held = weight_array(W, "W", 3, is_held=True)
        self.K: int = held.shape[0]
        self.n: int = held.shape[1]
        self.m: int = held.shape[2]
        if self.K < 2:
            raise InputError("W has 1 matrix, but a softmax unit needs at least 2 values")
        self.a = unit_array(a, "a", (self.K, self.n), "value and visible unit")
        self.b = unit_array(b, "b", (self.m,), "hidden unit")
        self.offset = exact(offset, "offset")

    @cached_property
    def differences(self) -> ExactArray:
        """The n × m matrix of largest differences |W[k] − W[k′]|, which the paper calls W."""
        return frozen(self.W.max(axis=0) - self.W.min(axis=0))

    @property
    def weight_matrix(self) -> ExactArray:
        return self.differences

    @property
    def alphabets(self) -> Alphabets:
        return (tuple(range(self.K)),) * self.n + ((0, 1),) * self.m

    def factors(self) -> Iterator[Factor]:
        zero = Fraction(0)
        for i in range(self.n):
            yield Factor((i,), self.a[:, i])
        for j, bias in enumerate(self.b):
            yield Factor((self.n + j,), np.array([zero, bias], dtype=object))
        for i, j in np.ndindex(self.n, self.m):
            yield Factor((i, self.n + j), np.array([[zero, w] for w in self.W[:, i, j]], dtype=object))
        if self.offset != 0:
            yield Factor((), np.array(self.offset, dtype=object))

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"K": self.K}

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        K, n, m = map(int, arrays["W"].shape)
        return (tuple(range(K)),) * n + ((0, 1),) * m

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        W, a, b = cls.float_layers(arrays)
        K, n, m = W.shape
        visible = one_hot(K, n)
        logs = (visible @ W.reshape(-1, m) + b) @ configurations(m).T + visible @ a.reshape(-1, 1)
        return np.reshape(logs, [K] * n + [2] * m)

    @classmethod
    def draw_shape(cls, rng: Rng, size: tuple[int, int]) -> Shape:
        n, m = sizes_within(rng, size)
        most = max(K for K in range(2, _MOST_VALUES + 1) if K**n <= cls.most_visible_states(n))
        return n, m, int(rng.integers(2, most + 1))

    @classmethod
    def most_visible_states(cls, units: int) -> int:
        return int(max(2**units, min(_MOST_VALUES**units, 256)))

    @classmethod
    def _draw_arrays(cls, style: Style, shape: Shape) -> dict[str, Floats]:
        n, m, K = shape
        W = np.stack([style.weights(n, m) for _ in range(K)])
        if style.rng.integers(2):
            W[:-1] = 0  # One value against the rest.
        return {"W": W, "a": style.bias(W.sum(2)), "b": style.bias(2 * W.mean(0).sum(0))}

    @isolated
    def clamp(self, values: Mapping[int, int]) -> Self:
        units, held, free = held_units(values, [range(self.K)] * self.n, "visible units")
        b, offset = self.b + self.W[held, units].sum(axis=0), self.offset + total(self.a[held, units])
        return self.replace(W=self.W[:, free], a=self.a[:, free], b=b, offset=offset)

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        query = LayerPairs(self.sides(), range(self.K), digits)
        v, h, vh = query.split(self._answer(query))
        return Statistics(v=Enclosures.of(v), h=Enclosures(h), vh=Enclosures.of(vh))

    @cached_property
    def layers(self) -> Layers:
        # Measured from value 0, whose weights move into the hidden biases.
        W = (self.W[1:] - self.W[0]).transpose(1, 0, 2).reshape(-1, self.m)
        a = (self.a[1:] - self.a[0]).T.ravel()
        b = self.b + self.W[0].sum(axis=0)
        return Layers(Layer.of(self.n, self.K), Layer.of(self.m), W, a, b, self.offset + total(self.a[0]))

    def _by_unit(self, flat: list[Enclosure]) -> dict[str, list[Any]]:
        end = self.n * self.K
        return {
            "visible": [flat[i : i + self.K] for i in range(0, end, self.K)],
            "hidden": flat[end + 1 :: 2],
        }


class DBM(LayeredModel):
    """Stacked layers of 0/1 units. Layers 1, 3, … are the sampler's v, and layers 2, 4, … its h.

    Args:
        weights: One matrix for each pair of adjacent layers, lower by upper.
        biases: One list for each layer. They are 0 by default.
        offset: Added to every log weight.

    >>> em.DBM([[[1, 2]], [[3], [4]]]).sizes
    (1, 2, 1)
    """

    type = "dbm"
    title = "DBM"
    least_size = 2
    parameters = {
        "weights": ModelParameter("weight", ("layer", "layer"), "stack", latex="W"),
        "biases": ModelParameter("bias", ("layer",), "stack", default=0, latex="b"),
        "offset": OFFSET,
    }
    capabilities = LayeredModel.capabilities | Capability.BINARY
    weights = HeldWeights()

    @isolated
    def __init__(self, weights: object, biases: object = None, *, offset: object = 0) -> None:
        matrices = _listed(weights, "weights", "matrix for each pair of adjacent layers")
        self.weights = held = tuple(
            weight_array(matrix, f"weights[{k}]", is_held=True) for k, matrix in enumerate(matrices)
        )
        self.sizes: tuple[int, ...] = (len(held[0]), *(W.shape[1] for W in held))
        for k, matrix in enumerate(held):
            if len(matrix) != self.sizes[k]:
                raise InputError(
                    f"weights[{k}] has {len(matrix)} rows, but weights[{k - 1}] has {self.sizes[k]} columns"
                )
        given = (
            [None] * len(self.sizes) if biases is None else _listed(biases, "biases", "list for each layer")
        )
        if len(given) != len(self.sizes):
            raise InputError(f"biases has {len(given)} lists, but the model has {len(self.sizes)} layers")
        self.biases = tuple(
            unit_array(bias, f"biases[{k}]", (size,), "unit of that layer")
            for k, (bias, size) in enumerate(zip(given, self.sizes, strict=True))
        )
        self.n, self.m = sum(self.sizes[0::2]), sum(self.sizes[1::2])
        self.offset = exact(offset, "offset")

    @isolated
    def unroll(self) -> RBM:
        """The same law as an RBM, with the paper's block matrix.

        >>> em.DBM([[[1, 2]], [[3], [4]]]).unroll()
        RBM(W=[[1, 2], [3, 4]])
        """
        return self._unrolled

    @isolated
    def two_layers(self) -> RBM:
        return self._unrolled

    @property
    def observed_units(self) -> range:
        return range(self.sizes[0])

    def factors(self) -> Iterator[Factor]:
        return self._unrolled.factors()

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"layers": list(self.sizes)}

    @classmethod
    def float_layers(cls, arrays: Arrays) -> tuple[Floats, Floats, Floats]:
        return _unroll(unstacked("weights", arrays), unstacked("biases", arrays), 0.0)

    @classmethod
    def draw_shape(cls, rng: Rng, size: tuple[int, int]) -> Shape:
        """The width of each layer. Odd layers share the visible units, and even layers the hidden ones."""
        sides = sizes_within(rng, size)
        deepest = min(_MOST_LAYERS, 2 * size[0], 2 * size[1] + 1)
        depth = int(rng.integers(min(3, deepest), deepest + 1))
        widths = [1] * depth
        for side, units in enumerate(sides):
            layers = range(side, depth, 2)
            for _ in range(units - len(layers)):
                widths[layers[rng.integers(len(layers))]] += 1
        return tuple(widths)

    @classmethod
    def _draw_arrays(cls, style: Style, shape: Shape) -> dict[str, Floats]:
        weights = [style.weights(lower, upper) for lower, upper in pairwise(shape)]
        return stacked("weights", weights) | stacked("biases", map(style.bias, into_layers(weights)))

    @isolated
    def clamp(self, values: Mapping[int, int]) -> Self:
        kind = "units of the first layer"
        units, held, free = held_units(values, [(0, 1)] * self.sizes[0], kind, may_be_all=len(self.sizes) > 2)
        on = [unit for unit, value in zip(units, held, strict=True) if value]
        weights = [self.weights[0][free], *self.weights[1:]]
        biases = [self.biases[0][free], self.biases[1] + self.weights[0][on].sum(axis=0), *self.biases[2:]]
        if not free:
            del weights[0], biases[0]
        return self.replace(weights=weights, biases=biases, offset=self.offset + total(self.biases[0][on]))

    def _values_of(self, digits: Integers) -> Integers:
        return digits[:, np.concatenate(self._summed_sides())]

    def _as_summed(self, factors: list[Factor]) -> list[Factor]:
        places = np.concatenate(self._summed_sides()).tolist()
        return [each._replace(units=tuple(places[unit] for unit in each.units)) for each in factors]

    @cached_property
    def _unrolled(self) -> RBM:
        budget.require(f"unrolling a DBM to {self.n} × {self.m}", memory=32.0 * self.n * self.m)
        held = self.held("weights")
        if any(isinstance(W, Decimals) for W in held) and (rounded := all_as_floats(held)):
            return RBM(*_unroll(rounded, self.biases, 0.0), offset=self.offset)
        return RBM(*_unroll(self.weights, self.biases, Fraction(0)), offset=self.offset)

    @cached_property
    def layers(self) -> Layers:
        return self.unroll().layers

    def _summed_sides(self) -> Sides:
        """The summations number the units layer by layer."""
        parity = np.repeat(np.arange(len(self.sizes)) % 2, self.sizes)
        return np.flatnonzero(parity == 0).tolist(), np.flatnonzero(parity).tolist()

    def _summations(self) -> Iterator[Summation]:
        eliminations = stacked_eliminations(self.weights, self.biases, self.offset)
        if len(self.sizes) > 3:
            yield from then_enumeration(eliminations, self._summed_sides, lambda: self.layers)
        else:
            yield Enumeration.of(self.layers, np.argsort(np.concatenate(self._summed_sides())))
            yield from eliminations

    def _by_unit(self, flat: list[Enclosure]) -> dict[str, list[Any]]:
        ones = flat[1::2]
        return {"layers": [ones[start:end] for start, end in pairwise([0, *accumulate(self.sizes)])]}

    def _evidence(self, data: object, pooled: bool) -> Evidence:
        if len(self.sizes) == 2:
            return super()._evidence(data, pooled)

        def rest(shift: ExactArray) -> Summation:
            upper = DBM(self.weights[1:], [self.biases[1] + shift, *self.biases[2:]], offset=self.offset)
            return cheapest(upper._summations())

        rows = observed_rows(data, self.sizes[0], (0, 1))
        return first_layer_observed(self.weights, self.biases[0], rows, rest)


def _unroll(weights: Sequence[Any], biases: Sequence[Any], zero: object) -> tuple[Any, Any, Any]:
    """W, a and b of a DBM, exact or in floats, with its odd layers as v and its even layers as h."""
    rows, columns = ([0, *accumulate(map(len, biases[parity::2]))] for parity in (0, 1))
    W = np.full((rows[-1], columns[-1]), zero)
    for k, matrix in enumerate(weights):
        i, j = (k + 1) // 2, k // 2
        W[rows[i] : rows[i + 1], columns[j] : columns[j + 1]] = matrix.T if k % 2 else matrix
    return W, np.concatenate(biases[0::2]), np.concatenate(biases[1::2])


@cache
def one_hot(values: int, units: int) -> Floats:
    """For each state of a softmax layer, a row with the indicator of each (value, unit)."""
    states = configurations(units, values)
    return frozen(np.hstack([states == value for value in range(values)]).astype(np.float64))


def _listed(values: object, name: str, each: str) -> list[Any]:
    if (
        isinstance(values, str)
        or not isinstance(values, Sequence | np.ndarray)
        or getattr(values, "ndim", 1) == 0
        or len(values) == 0
    ):
        raise InputError(f"{name} must be a list with one {each}, not {quoted(values)}")
    return list(values)
