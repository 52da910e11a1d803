"""What every model says about itself: its parameters, what it can do, and for discrete units its factors.

Code outside this package asks a model these things, and never which type it is.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Flag, auto
from fractions import Fraction
from functools import cache, cached_property, partial
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics
from exactmix.certified.parse import ExactArray, exact, exact_array, floats, frozen
from exactmix.certified.precision import isolated
from exactmix.certified.tables import Floats, Integers
from exactmix.errors import DISCRETE_UNITS, InputError, UndefinedError, quoted, suggestion
from exactmix.models.display import call_text, summary_html
from exactmix.models.draws import Rng, Style, sizes_within
from exactmix.models.graph import Graph
from exactmix.models.layers import Layers
from exactmix.models.partition import likelihood, moments, sampling, totals
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.partition.routes import Summation, choose_route
from exactmix.models.states import Alphabets, UnitStates

Arrays: TypeAlias = Mapping[str, Floats]
"""A model's parameters as plain float arrays, which is the form that a search changes."""
Settings: TypeAlias = Mapping[str, Any]
"""The other arguments of its constructor, which a search leaves alone."""
Shape: TypeAlias = tuple[int, ...]
Sides: TypeAlias = tuple[list[int], list[int]]

NO_SETTINGS: Settings = MappingProxyType({})


class Capability(Flag):
    """What a type of model has. Questions and commands ask for these, and never for a list of types.

    Attributes:
        FINITE: It has finitely many states.
        FACTORS: It is a law on discrete units, given by factors. It has ln Z, marginals and samples, and
            takes any sampler.
        WEIGHTS: It has a matrix W between n visible and m hidden units, and visible biases a. A model on a
            graph has them only if the graph is bipartite.
        HIDDEN_BIASES: It has hidden biases b, on the same condition.
        VISIBLE_NOISE, HIDDEN_NOISE: The visible or the hidden units are normal, with deviations sigma or s.
        LAYERS: Its units are given in layers, so its size is n × m. Any other model's size is one number.
        GRAPH: Its units are the vertices of a graph, and a state lists them in their own order.
        BINARY: Each unit has two values and each factor at most two units, so it is a Boltzmann machine.
        TRANSITIONS: It is given by a transition matrix, so it is its own chain and takes no sampler.
        SPECTRUM: The eigenvalues of its chain can be found, and so its spectral gap.
    """

    NONE = 0
    FINITE = auto()
    FACTORS = auto()
    WEIGHTS = auto()
    HIDDEN_BIASES = auto()
    VISIBLE_NOISE = auto()
    HIDDEN_NOISE = auto()
    LAYERS = auto()
    GRAPH = auto()
    BINARY = auto()
    TRANSITIONS = auto()
    SPECTRUM = auto()


_CAPABILITY_TEXTS = {
    Capability.FINITE: "finitely many states",
    Capability.FACTORS: "discrete units",
    Capability.WEIGHTS: "a weight matrix",
    Capability.HIDDEN_BIASES: "hidden biases",
    Capability.VISIBLE_NOISE: "Gaussian visible units",
    Capability.HIDDEN_NOISE: "Gaussian hidden units",
    Capability.LAYERS: "layers of units",
    Capability.GRAPH: "units on a graph",
    Capability.BINARY: "binary units",
    Capability.TRANSITIONS: "a given transition matrix",
    Capability.SPECTRUM: "a known spectrum",
}


@dataclass(frozen=True)
class ModelParameter:
    """One argument of a model's constructor, which the model keeps as an attribute of the same name.

    Attributes:
        role: A weight, a bias and an offset are terms of the log weight, so temperature scales them. A
            deviation is positive, and a rate is not negative. A search leaves offsets and settings alone.
        axes: A name for each axis. Arrays that name the same axis gain and lose units together.
        form: An "array"; a "stack", which is a tuple with one array for each layer; "edges", which is a
            tuple of (i, j, weight); or a "scalar", which is any single value.
        default: The value of each entry when the argument is not given.
        latex: Its symbol, if that is not just its name.
    """

    role: Literal["weight", "bias", "deviation", "rate", "offset", "setting"]
    axes: tuple[str, ...] = ()
    form: Literal["array", "stack", "edges", "scalar"] = "array"
    default: object = None
    latex: str = ""

    @property
    def is_searched(self) -> bool:
        """Whether it is among a model's `arrays`."""
        return self.role not in ("offset", "setting")


OFFSET = ModelParameter("offset", form="scalar", default=0)


class Factor(NamedTuple):
    """One term of a log weight. A state's weight is exp(Σ log_weights[its values on `units`]).

    `log_weights` has one axis for each of `units`, indexed by the position of a value in that unit's
    alphabet. A constant is a factor of no units.
    """

    units: tuple[int, ...]
    log_weights: ExactArray


class Proposal(NamedTuple):
    """A random model in floats, and a few words on how it was drawn."""

    arrays: Arrays
    settings: Settings
    description: str


class Model(ABC):
    """An immutable set of exact parameters."""

    type: ClassVar[str]
    """Its name in files and on the command line, such as "rbm"."""
    title: ClassVar[str]
    """Its name in a sentence, such as "softmax RBM"."""
    parameters: ClassVar[Mapping[str, ModelParameter]]
    """The constructor's arguments, in order. The first is required."""
    capabilities: ClassVar[Capability]
    size_unit: ClassVar[str] = ""
    """What `shape` counts if it is one number, such as "vertices"."""
    least_size: ClassVar[int] = 1
    """The fewest visible units, or states, with which a search for this type of model is worthwhile."""
    value_axes: ClassVar[tuple[str, ...]] = ()
    """The axes of its parameters that run over a unit's values, and not over units."""
    parameter_names: ClassVar[tuple[str, ...]]

    @classmethod
    def has(cls, capability: Capability) -> bool:
        """Whether this type of model has all that `capability` names."""
        return capability in cls.capabilities

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The numbers of visible and hidden units, or else the one number of vertices or of states."""

    @property
    def size_text(self) -> str:
        """The shape in words, such as "3 × 2" or "5 vertices"."""
        return f"{' × '.join(map(str, self.shape))} {self.size_unit}".strip()

    def summary(self) -> dict[str, Any]:
        """The type and the sizes, as plain values. It is the "model" object of an analysis."""
        if self.has(Capability.LAYERS):
            return {"type": self.type, "n": self.shape[0], "m": self.shape[1]}
        return {"type": self.type, self.size_unit: self.shape[0]}

    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments as a file lists them, without any that is None or an offset of 0."""
        return {
            name: value
            for name, value in self._arguments().items()
            if value is not None and not (self.parameters[name].role == "offset" and value == 0)
        }

    @isolated
    def two_layers(self) -> Any:
        """The same law as a model with attributes n, m, W and a: a DBM unrolled, or a graph as an RBM.

        Raises UndefinedError if there is none.
        """
        require(self, Capability.WEIGHTS | Capability.LAYERS, "a model of two layers")
        return self

    @property
    def weight_matrix(self) -> ExactArray:
        """The n × m matrix that norms and bounds call W. Raises UndefinedError if there is none."""
        W: ExactArray = self.two_layers().W
        return W

    # The float form. Each float stands for its shortest decimal, so it is also one exact model.

    def arrays(self) -> dict[str, Floats]:
        """The nearest floats to the parameters that a search changes, with the weights first.

        Array k of a stack has the name f"{name}{k}". Edges are held above the diagonal of a square
        matrix, and a scalar is an array of one entry.
        """
        arrays = {}
        for name, parameter in self._searched_parameters():
            value = getattr(self, name)
            if parameter.form == "stack":
                arrays |= stacked(name, map(floats, value))
            elif parameter.form == "edges":
                arrays[name] = np.zeros((self.shape[0],) * 2)
                for i, j, weight in value:
                    arrays[name][min(i, j), max(i, j)] = float(weight)
            else:
                arrays[name] = floats(np.atleast_1d(np.asarray(value, dtype=object)))
        return arrays

    @classmethod
    def _searched_parameters(cls) -> list[tuple[str, ModelParameter]]:
        searched = [item for item in cls.parameters.items() if item[1].is_searched]
        return sorted(searched, key=lambda item: item[1].role != "weight")

    def settings(self) -> dict[str, Any]:
        """The arguments that are not among `arrays`."""
        return {
            name: value for name, value in self.arguments().items() if not self.parameters[name].is_searched
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Self:
        """The exact model that these floats stand for."""
        given = dict(settings)
        for name, parameter in cls.parameters.items():
            if parameter.form == "stack":
                given[name] = unstacked(name, arrays)
            elif name not in arrays:
                continue
            elif parameter.form == "edges":
                upper = np.triu(arrays[name], 1)
                given[name] = [[i, j, float(upper[i, j])] for i, j in np.argwhere(upper).tolist()]
            else:
                given[name] = arrays[name].item() if parameter.form == "scalar" else arrays[name]
        return cls(**given)

    @classmethod
    def array_parameter(cls, name: str) -> ModelParameter:
        """The role and the axes of one of `arrays`. Array k of a stack has the axes of layers k, k + 1, …."""
        if name in cls.parameters:
            return cls.parameters[name]
        stem = name.rstrip("0123456789")
        stack, first = cls.parameters[stem], int(name[len(stem) :])
        return replace(stack, axes=tuple(f"{axis}{first + k}" for k, axis in enumerate(stack.axes)))

    @classmethod
    def float_layers(cls, arrays: Arrays) -> tuple[Floats, Floats, Floats]:
        """W, a and b of `two_layers()`, in floats. Raises UndefinedError if there are no two layers."""
        require(cls, Capability.WEIGHTS | Capability.LAYERS, "a model of two layers")
        W = arrays["W"]
        return W, arrays["a"], arrays["b"] if "b" in arrays else np.zeros(W.shape[-1])

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        """The log weight of each state in floats, with one axis for each unit. The offset is left out."""
        raise _lacking(cls, Capability.FACTORS, "a table of weights")

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        """The `alphabets` of the model that the floats stand for."""
        raise _lacking(cls, Capability.FACTORS, "a list of the units' values")

    @classmethod
    def float_sides(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Sides:
        """The `sides` of the model that the floats stand for."""
        raise _lacking(cls, Capability.FACTORS, "a list of each side's units")

    # Random models. The defaults read `parameters`.

    @classmethod
    def draw_shape(cls, rng: Rng, size: tuple[int, int]) -> Shape:
        """Random lengths for the model's axes, with at most `size` visible and hidden units."""
        n, m = sizes_within(rng, size)
        if cls.has(Capability.LAYERS):
            return n, m
        return (int(rng.integers(min(2, size[0]), size[0] + 1)),)

    @classmethod
    def most_visible_states(cls, units: int) -> int:
        """An upper bound on the number of states of so many visible units, in a shape from `draw_shape`."""
        return int(2**units)

    @classmethod
    def propose(cls, rng: Rng, shape: Shape) -> Proposal:
        """A random model of a shape from `draw_shape`."""
        style = Style(rng)
        return Proposal(cls._draw_arrays(style, shape), {}, str(style))

    @classmethod
    def _draw_arrays(cls, style: Style, shape: Shape) -> dict[str, Floats]:
        """Each parameter, drawn according to its role. Axes past the end of `shape` take its last length."""
        parameters = cls._searched_parameters()
        axes = dict.fromkeys(axis for _, parameter in parameters for axis in parameter.axes)
        lengths = {axis: shape[min(k, len(shape) - 1)] for k, axis in enumerate(axes)}
        incoming = {axis: np.zeros(length) for axis, length in lengths.items()}  # Each unit's total weight.
        arrays = {}
        for name, parameter in parameters:
            own = tuple(lengths[axis] for axis in parameter.axes) or (1,)
            if parameter.form == "edges":
                arrays[name] = style.edges(own[0])
                incoming[parameter.axes[0]] += (arrays[name] + arrays[name].T).sum(axis=1)
            elif parameter.role == "weight":
                arrays[name] = style.weights(math.prod(own[:-1]), own[-1]).reshape(own)
                for k, axis in enumerate(parameter.axes):
                    incoming[axis] += arrays[name].sum(axis=(*range(k), *range(k + 1, len(own))))
            elif parameter.role == "bias":
                is_of_units = len(parameter.axes) == 1
                arrays[name] = style.bias(incoming[parameter.axes[0]] if is_of_units else np.zeros(own))
            else:
                arrays[name] = style.deviations(own)
        return arrays

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__ and not name.startswith("_"):
            raise AttributeError(f"a model cannot be changed; use replace({name}=...)")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(self.__class__, **self._arguments()), ()  # A copied array would be writable.

    @isolated
    def replace(self, **changes: object) -> Self:
        """A model of the same type, with the parameters named in `changes` changed.

        >>> em.RBM([[1]]).replace(a=[2])
        RBM(W=[[1]], a=[2])
        """
        for name in changes.keys() - self.parameters.keys():
            hint = suggestion(name, self.parameters) or f"; it has {', '.join(self.parameters)}"
            raise InputError(f"{self.__class__.__name__} has no parameter {quoted(name)}{hint}")
        return self.__class__(**self._arguments() | changes)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameters}

    def _key(self) -> tuple[Any, ...]:
        return (self.type, *(_nested(getattr(self, name)) for name in self.parameters))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        """Python source, but for the arrays of a large model, which are given by their shapes."""
        return call_text(self.__class__.__name__, self._shown())

    def _repr_html_(self) -> str | None:
        return summary_html(self.__class__.__name__, self._shown())

    def _shown(self) -> dict[str, Any]:
        first, *others = self._arguments().items()
        shown = [(name, value) for name, value in others if not _is_default(self.parameters[name], value)]
        return dict([first, *shown])


def require(model: Model | type[Model], capability: Capability, what: str) -> None:
    """Raise UndefinedError unless the model has `capability`. The message begins with `what`."""
    if not model.has(capability):
        raise _lacking(model, capability, what)


def _lacking(model: Model | type[Model], capability: Capability, what: str) -> UndefinedError:
    missing = next(each for each in capability if not model.has(each))
    return UndefinedError(
        f"{what} needs a model with {_CAPABILITY_TEXTS[missing]}, and the type {model.type} is not one",
        needs=DISCRETE_UNITS if missing is Capability.FACTORS else None,
    )


def stacked(name: str, arrays: Iterable[Floats]) -> dict[str, Floats]:
    """The arrays of the stack `name`, under their names in a model's `arrays`."""
    return {f"{name}{k}": array for k, array in enumerate(arrays)}


def unstacked(name: str, arrays: Arrays) -> list[Floats]:
    """The arrays of the stack `name`, in order."""
    return [arrays[key] for k in range(len(arrays)) if (key := f"{name}{k}") in arrays]


class DiscreteModel(Model):
    """A model whose units take finitely many values."""

    capabilities = Capability.FINITE | Capability.FACTORS | Capability.SPECTRUM | Capability.GRAPH
    size_unit = "vertices"

    @property
    @abstractmethod
    def alphabets(self) -> Alphabets:
        """The values of each unit, in the order of a state: v and then h, or a graph's vertices."""

    @abstractmethod
    def factors(self) -> Iterable[Factor]:
        """The terms of the log weight, with the units numbered as in `alphabets`."""

    @property
    def observed_units(self) -> range:
        """The units of a row of data, and of an image. They are the first units of a state."""
        return range(len(self.alphabets))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.alphabets),)

    @cached_property
    def space(self) -> UnitStates:
        """Its states: how they are numbered, written and read."""
        return UnitStates.of_units(self.alphabets, "x")

    @cached_property
    def two_layer_space(self) -> UnitStates:
        """The same states, written in the same way, but numbered as `layers` numbers them: v and then h."""
        visible, hidden = self.sides()
        alphabets = self.alphabets
        in_order = tuple(alphabets[unit] for unit in visible + hidden)
        return UnitStates(in_order, len(visible), self.space.parts, places=(*visible, *hidden))

    @abstractmethod
    def sides(self) -> Sides:
        """The visible and the hidden units. Raises UndefinedError if there are no two layers.

        >>> em.RBM([[1, 2]]).sides()
        ([0], [1, 2])
        """

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        kept = {name: value for name, value in settings.items() if cls.parameters[name].role != "offset"}
        model = cls.from_arrays(arrays, kept)
        logs = np.zeros([len(alphabet) for alphabet in model.alphabets])
        positions = np.indices(logs.shape, sparse=True)
        for units, table in model.factors():
            logs += floats(table)[tuple(positions[unit] for unit in units)]
        return logs

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        return cls.from_arrays(arrays, settings).alphabets

    @classmethod
    def float_sides(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Sides:
        return cls.from_arrays(arrays, settings).sides()

    @cached_property
    def layers(self) -> Layers:
        """The model as two layers of units. Raises UndefinedError for a graph that is not bipartite."""
        return self._as_layers()

    @isolated
    def log_partition(self, *, digits: int = 9) -> Enclosure:
        """ln Z, the logarithm of the total weight of all states, to a relative width of 10**-digits.

        >>> f"{em.RBM([[0]]).log_partition():.4f}"
        '1.3863'
        """
        return totals.log_partition(self._route(), digits)

    @isolated
    def unit_marginals(self, *, digits: int = 9) -> dict[str, list[Any]]:
        """The probability that each unit is 1, as enclosures with a relative width of 10**-digits.

        An RBM has the keys "visible" and "hidden", a DBM has "layers" with a list for each, and a model on a
        graph has "vertices". A softmax unit has a list, with the probability of each of its values.

        >>> f"{em.RBM([[1]]).unit_marginals()['hidden'][0]:.4f}"
        '0.6502'
        """
        return self._by_unit(totals.marginals(self._route(), digits))

    @isolated
    def mean_log_likelihood(self, data: object, *, digits: int = 9) -> Enclosure:
        """The mean of ln P(row) over the rows of `data`, to a relative width of 10**-digits.

        A row has the values of the visible units, of a DBM's first layer, or of a graph's vertices.

        >>> f"{em.RBM([[0]]).mean_log_likelihood([[0], [1]]):.4f}"
        '-0.6931'
        """
        evidence = self._evidence(data, pooled=True)
        return likelihood.mean_log_likelihood(self._route(), evidence, digits)

    @isolated
    def log_probability(self, rows: object, *, digits: int = 9) -> Enclosures:
        """ln P(row) for each of `rows`, which are as for `mean_log_likelihood`, to `digits` digits.

        >>> [round(log, 4) for log in em.RBM([[1]]).log_probability([[0], [1]])]
        [-1.0505, -0.4304]
        """
        evidence = self._evidence(rows, pooled=False)
        return Enclosures(likelihood.log_probabilities(self._route(), evidence, digits))

    @isolated
    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Integers:
        """Independent joint states, one to a row: v and then h, or a graph's vertices.

        They are drawn with float probabilities, and no chain is run.

        Args:
            count: The number of rows.
            seed: A whole number or a NumPy generator. Without one, each call differs.

        >>> em.RBM([[90, -90]]).sample(2, seed=0).tolist()
        [[1, 1, 0], [1, 1, 0]]
        """
        return sampling.sample(self._route(), count, seed)

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        """E[v], E[h] and E[vhᵀ], as "v", "h" and "vh", in the shapes of a, b and W.

        A DBM's are those of `unroll()`. A graph has "vertices" and "edges" instead: E[xᵢ], and E[xᵢxⱼ] for
        each edge. Each probability behind them has a relative width of 10**-digits.

        >>> round(em.RBM([[1]]).moments()["vh"][0][0], 4)
        0.4754
        """
        v, h, vh = moments.of_layers(self._route(), self._sides(), 2, range(1, 2), digits)
        return Statistics(v=Enclosures(v[0]), h=Enclosures(h), vh=Enclosures.of(vh[0]))

    @isolated
    def tempered(self, beta: object) -> Self:
        """The model with every parameter times `beta`, the inverse temperature.

        >>> em.RBM([[4]], a=[1]).tempered(0.5)
        RBM(W=[[2]], a=[0.5])
        """
        factor = exact(beta, "beta")

        def scaled(name: str, value: Any) -> Any:
            if self.parameters[name].role == "setting":
                return value
            if self.parameters[name].form == "edges":
                return [(i, j, weight * factor) for i, j, weight in value]
            return [part * factor for part in value] if isinstance(value, tuple) else value * factor

        return self.replace(**{name: scaled(name, value) for name, value in self._arguments().items()})

    @abstractmethod
    def clamp(self, values: Mapping[int, int]) -> Self:
        """The model on the other units, given `values`: a dict from units to their values.

        They are visible units, those of a DBM's first layer, or any vertices. The rest keep their order.

        >>> em.RBM([[1], [2]]).clamp({0: 1})
        RBM(W=[[2]], b=[1])
        """

    def _sides(self) -> Sides:
        """The visible and the hidden units, by their numbers in a route."""
        n, m = self.layers.visible.units, self.layers.hidden.units
        return list(range(n)), list(range(n, n + m))

    @abstractmethod
    def _as_layers(self) -> Layers: ...

    @abstractmethod
    def _by_unit(self, flat: list[Enclosure]) -> dict[str, list[Any]]:
        """The probability of each value of each unit, as `unit_marginals` lays them out."""

    def _route(self) -> Summation:
        return choose_route(self._routes())

    def _routes(self) -> Iterator[Summation]:
        """The ways to sum over the states that are worth planning, the likeliest first."""
        yield Enumeration.of(self.layers)

    def _evidence(self, data: object, pooled: bool) -> likelihood.Evidence:
        visible = self.layers.visible
        rows = likelihood.observed_rows(data, visible.units, range(visible.alphabet))
        return likelihood.visible_observed(self.layers, rows)


def weight_array(values: object, name: str, ndim: int = 2) -> ExactArray:
    array = exact_array(values, name, ndim)
    if array.size == 0:
        raise InputError(f"{name} is empty, but each layer needs at least one unit")
    return array


def unit_array(values: object, name: str, shape: tuple[int, ...], units: str, default: int = 0) -> ExactArray:
    """One parameter for each unit, or `default` for all of them."""
    if values is None:
        return frozen(np.full(shape, Fraction(default), dtype=object))
    array = exact_array(values, name, len(shape))
    if array.shape != shape:
        found, wanted = (" × ".join(map(str, sizes)) for sizes in (array.shape, shape))
        raise InputError(f"{name} has {found} entries, but needs {wanted}: one for each {units}")
    return array


def bias_array(values: object, name: str, W: ExactArray, axis: int) -> ExactArray:
    """One bias for each row of W, or for each column."""
    array = None if values is None else exact_array(values, name, 1)
    is_swapped = array is not None and len(array) == W.shape[1 - axis]
    hint = ". W has a row for each visible unit: is it transposed?" if is_swapped else ""
    return unit_array(array, name, (W.shape[axis],), f"{('row', 'column')[axis]} of W{hint}")


def _nested(value: Any) -> Any:
    return tuple(map(_nested, value)) if isinstance(value, np.ndarray | tuple) else value


def _is_default(parameter: ModelParameter, value: Any) -> bool:
    if isinstance(value, np.ndarray | tuple):
        return parameter.form != "edges" and all(_is_default(parameter, entry) for entry in value)
    return value is None or (parameter.default is not None and value == parameter.default)


def pairwise_factors(graph: Graph) -> Iterator[Factor]:
    """A factor for each vertex, then one for each edge, and then the offset unless it is 0."""
    low = graph.low
    for i, field in enumerate(graph.fields):
        yield Factor((i,), np.array([field * low, field], dtype=object))
    for i, j, w in graph.edges:
        yield Factor((i, j), np.array([[w * (low * low), w * low], [w * low, w]], dtype=object))
    if graph.offset != 0:
        yield Factor((), np.array(graph.offset, dtype=object))


@cache
def configurations(units: int, values: int = 2) -> Floats:
    """Every state of so many units with the values 0, 1, …, one to a row, in lexicographic order."""
    return frozen(np.indices([values] * units, dtype=np.float64).reshape(units, -1).T.copy())
