"""What every model says about itself: its parameters, what it can do, and its form in plain floats.

Code outside this package asks a model these things, and never which type it is.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Flag, auto
from fractions import Fraction
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from exactmix.certified.decimals import HELD_FROM, Decimals, in_fractions, standing_floats
from exactmix.certified.exact import text
from exactmix.certified.parse import ExactArray, exact_array, floats, frozen, held_array
from exactmix.certified.precision import isolated
from exactmix.certified.tables import Floats
from exactmix.errors import DISCRETE_UNITS, InputError, UndefinedError, quoted, suggestion
from exactmix.layout import html_table
from exactmix.models.draws import Rng, Style, sizes_within
from exactmix.models.graphs import edge_matrix, graph_of, random_graph
from exactmix.models.layers import Sides
from exactmix.models.states import Alphabets

Arrays: TypeAlias = Mapping[str, Floats]
"""A model's parameters as plain float arrays, which is the form that a search changes."""
Settings: TypeAlias = Mapping[str, Any]
"""The other arguments of its constructor, which a search leaves alone."""
Shape: TypeAlias = tuple[int, ...]

NO_SETTINGS: Settings = MappingProxyType({})


class Capability(Flag):
    """What a type of model has. Questions and commands ask for these, and never for a list of types.

    Attributes:
        FINITE: It has finitely many states.
        UNITS: A state gives a value to each of some units, so a start is a vector.
        FACTORS: It is a law on discrete units, given by factors, and takes any sampler.
        ENERGY: Its law is given by a log weight, so it has ln Z, a likelihood, moments and samples.
            FACTORS implies it.
        WORST_START: Its chain has a distance and a mixing time from the worst start. FINITE implies it.
        WEIGHTS: It has a matrix W between n visible and m hidden units, and visible biases a. A model on a
            graph has them only if the graph is bipartite.
        HIDDEN_BIASES: It has hidden biases b, on the same condition.
        VISIBLE_NOISE, HIDDEN_NOISE: The visible or the hidden units are normal, with deviations sigma or s.
        LAYERS: Its units are given in layers, so its size is n × m. Any other model's size is one number.
        GRAPH: Its units are the vertices of a graph, and a state lists them in their own order.
        BINARY: Each unit has two values and each factor at most two units, so it is a Boltzmann machine.
        TRANSITIONS: It is given by a transition matrix, so it is its own chain and takes no sampler.
        SPECTRUM: The eigenvalues of its chain can be found, and so its spectral gap.
        BARRIERS: Weights of 0 may leave two states with no path between them by changes of single units.
    """

    NONE = 0
    FINITE = auto()
    UNITS = auto()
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
    BARRIERS = auto()
    ENERGY = auto()
    WORST_START = auto()


_TWO_LAYERS = Capability.WEIGHTS | Capability.LAYERS
_CAPABILITY_TEXTS = {
    Capability.FINITE: "finitely many states",
    Capability.UNITS: "units",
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
    Capability.BARRIERS: "hard constraints",
    Capability.ENERGY: "an energy that can be summed over its states",
    Capability.WORST_START: "a worst start, as a finite chain has",
}
_IMPLIED = {Capability.FACTORS: Capability.ENERGY, Capability.FINITE: Capability.WORST_START}


@dataclass(frozen=True)
class ModelParameter:
    """One argument of a model's constructor, which the model keeps as an attribute of the same name.

    Attributes:
        role: A weight, a bias and an offset are terms of the log weight, so temperature scales them. A
            potential is a factor of the weight, so temperature raises it to a power. A deviation is
            positive, and a rate is not negative. A search leaves offsets and settings alone, and changes a
            structure only to make it smaller.
        axes: A name for each axis. Arrays that name the same axis gain and lose units together.
        form: An "array"; a "stack", which is a tuple with one array for each layer; "edges", which is a
            tuple of (i, j, weight); a "graph", as `read_graph` takes it; "factors", which is a tuple of
            dicts with "units" and "weights"; or a "scalar", which is any single value.
        default: The value of each entry when the argument is not given.
        latex: Its symbol, if that is not just its name.
        is_required: Whether a file must give it. It must always give the first parameter.
    """

    role: Literal["weight", "bias", "potential", "deviation", "rate", "structure", "offset", "setting"]
    axes: tuple[str, ...] = ()
    form: Literal["array", "stack", "edges", "graph", "factors", "scalar"] = "array"
    default: object = None
    latex: str = ""
    is_required: bool = False

    @property
    def is_searched(self) -> bool:
        """Whether it is among a model's `arrays`."""
        return self.role not in ("offset", "setting")


OFFSET = ModelParameter("offset", form="scalar", default=0)
GRAPH = ModelParameter("structure", ("vertex", "vertex"), "graph", latex="G")
BETA = ModelParameter("weight", form="scalar", latex=r"\beta", is_required=True)


class HeldWeights:
    """An attribute for weights that may be `Decimals`. It reads as fractions: `Model.held` spares them."""

    def __set_name__(self, owner: object, name: str) -> None:
        self._name = name

    def __get__(self, model: "Model | None", owner: object = None) -> Any:
        return self if model is None else in_fractions(model.held(self._name))

    def __set__(self, model: "Model", value: object) -> None:
        vars(model)[self._name] = value


class RandomModel(NamedTuple):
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
    graph_array: ClassVar[str] = ""
    """If it can be put on any graph, the one of its `arrays` that is not 0 just at the edges."""

    def __init_subclass__(cls) -> None:
        for given, implied in _IMPLIED.items():
            if given in getattr(cls, "capabilities", Capability.NONE):
                cls.capabilities |= implied

    @classmethod
    def has(cls, capability: Capability) -> bool:
        """Whether this type of model has all that `capability` names."""
        return capability in cls.capabilities

    @classmethod
    def file_parameters(cls, keys: Container[str]) -> Mapping[str, ModelParameter]:
        """The parameters of a file that has these keys. They are `parameters`, unless it has a short form."""
        return cls.parameters

    @classmethod
    def from_file_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """The model with these values of its `file_parameters`."""
        return cls(**arguments)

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

    def arguments(self, *, held: bool = False) -> dict[str, Any]:
        """The constructor's arguments as a file lists them, without any that is None or an offset of 0.

        With `held`, each is as the method of that name gives it.
        """
        return {
            name: getattr(self, name) if self._holds(name) and not held else value
            for name, value in self._arguments().items()
            if value is not None and not (self.parameters[name].role == "offset" and value == 0)
        }

    def held(self, name: str) -> Any:
        """The parameter `name`, in which a large array of floats has not yet been made into fractions."""
        return vars(self)[name] if self._holds(name) else getattr(self, name)

    def _holds(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), HeldWeights)

    @isolated
    def two_layers(self) -> Any:
        """The same law as a model with attributes n, m, W and a: a DBM unrolled, or a graph as an RBM.

        Raises UndefinedError if there is none.
        """
        require(self, _TWO_LAYERS, "a model of two layers")
        return self

    @property
    def weight_matrix(self) -> ExactArray:
        """The n × m matrix that norms and bounds call W. Raises UndefinedError if there is none."""
        W: ExactArray = self.two_layers().held("W")
        return W

    # The float form. Each float stands for its shortest decimal, so it is also one exact model.

    def arrays(self) -> dict[str, Floats]:
        """The nearest floats to the parameters that a search changes, with the weights first.

        Array k of a stack has the name f"{name}{k}". Edges are held above the diagonal of a square
        matrix, and a scalar is an array of one entry.
        """
        arrays: dict[str, Floats] = {}
        for name, parameter in self._searched_parameters():
            value = self.held(name)
            if parameter.form == "stack":
                arrays |= stacked(name, map(floats, value))
            elif parameter.form == "edges":
                arrays[name] = np.zeros((self.shape[0],) * 2)
                for i, j, weight in value:
                    arrays[name][min(i, j), max(i, j)] = float(weight)
            elif parameter.form == "graph":
                arrays[name] = edge_matrix(value)
            else:
                array: Any = value if isinstance(value, Decimals) else np.array(value, dtype=object, ndmin=1)
                arrays[name] = floats(array)
        return arrays

    @classmethod
    def _searched_parameters(cls) -> list[tuple[str, ModelParameter]]:
        searched = [item for item in cls.parameters.items() if item[1].is_searched]
        return sorted(searched, key=lambda item: item[1].role != "weight")

    def settings(self) -> dict[str, Any]:
        """The arguments that are not among `arrays`."""
        return {
            name: value
            for name, value in self.arguments(held=True).items()
            if not self.parameters[name].is_searched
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
            elif parameter.form == "graph":
                given[name] = graph_of(arrays[name])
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
        require(cls, _TWO_LAYERS, "a model of two layers")
        W = arrays["W"]
        return W, arrays["a"], arrays["b"] if "b" in arrays else np.zeros(W.shape[-1])

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        """The log weight of each state, with one axis for each unit and no offset. A weight of 0 has −∞."""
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
    def propose(cls, rng: Rng, shape: Shape) -> RandomModel:
        """A random model of a shape from `draw_shape`."""
        style = Style(rng)
        return RandomModel(cls._draw_arrays(style, shape), {}, str(style))

    @classmethod
    def propose_on(cls, rng: Rng, graph: Floats) -> RandomModel:
        """A random model on a graph with its edges above the diagonal, if there is a `graph_array`."""
        raise NotImplementedError

    @classmethod
    def simpler(cls, arrays: Arrays, settings: Settings) -> Iterator[tuple[Arrays, Settings]] | None:
        """Each model with one part less. It is None if the parts are just the positions of the axes."""
        return None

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
                arrays[name] = style.weights_on(random_graph(style.rng, own[0]))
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
        return {name: self.held(name) for name in self.parameters}

    def _key(self) -> tuple[Any, ...]:
        return (self.type, *map(_nested, self._arguments().values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        """Python source for the model, except that a large array is shown only by its shape."""
        return _call_text(self.__class__.__name__, self._shown())

    def _repr_html_(self) -> str | None:
        return _summary_html(self.__class__.__name__, self._shown(), self.parameters)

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


def weight_array(values: object, name: str, ndim: int = 2, *, is_held: bool = False) -> ExactArray:
    """A parameter whose shape sets the model's size, so that it must not be empty.

    With `is_held`, it may be `Decimals`, for an attribute that is `HeldWeights`.
    """
    array = (held_array if is_held else exact_array)(values, name, ndim)
    if array.size == 0:
        raise InputError(f"{name} is empty, but each layer needs at least one unit")
    return array


def unit_array(values: object, name: str, shape: tuple[int, ...], units: str, default: int = 0) -> ExactArray:
    """One parameter for each unit, or `default` for all of them."""
    if values is None:
        return frozen(np.full(shape, Fraction(default), dtype=object))
    return _of_shape(exact_array(values, name, len(shape)), name, shape, units)


def _of_shape(array: ExactArray, name: str, shape: tuple[int, ...], units: str) -> ExactArray:
    if array.shape != shape:
        found, wanted = (" × ".join(map(str, sizes)) for sizes in (array.shape, shape))
        raise InputError(f"{name} has {found} entries, but needs {wanted}: one for each {units}")
    return array


def bias_array(values: object, name: str, W: ExactArray, axis: int) -> ExactArray:
    """One bias for each row of W, or for each column."""
    array = unit_array(None, name, (W.shape[axis],), "") if values is None else exact_array(values, name, 1)
    is_swapped = len(array) == W.shape[1 - axis]
    hint = ". W has a row for each visible unit: is it transposed?" if is_swapped else ""
    return _of_shape(array, name, (W.shape[axis],), f"{('row', 'column')[axis]} of W{hint}")


def _nested(value: Any) -> Any:
    """The value with its arrays as nested tuples, which can be compared and hashed."""
    if isinstance(value, dict):
        return _nested(tuple(value.values()))
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value.item()
    if getattr(value, "size", 0) >= HELD_FROM and (rounded := standing_floats(value)) is not None:
        return rounded.shape, rounded.tobytes()
    return tuple(map(_nested, value)) if isinstance(value, np.ndarray | tuple) else value


def _is_default(parameter: ModelParameter, value: Any) -> bool:
    if isinstance(value, np.ndarray | tuple):
        return parameter.form not in ("edges", "factors") and all(
            _is_default(parameter, entry) for entry in value
        )
    return value is None or (parameter.default is not None and value == parameter.default)


# Printing: the parameters as Python source where that is short, and otherwise as shapes and ranges.

_Array = np.ndarray | Decimals
_MOST_ENTRIES = 100
_LONGEST_TEXT = 400
_LONGEST_ARGUMENT = 40


def _call_text(name: str, arguments: Mapping[str, Any]) -> str:
    sources = _sources(arguments)
    listed = ", ".join(f"{key}={sources.get(key) or _outline(value)}" for key, value in arguments.items())
    return f"{name}({listed})"


def _summary_html(
    name: str, arguments: Mapping[str, Any], parameters: Mapping[str, ModelParameter]
) -> str | None:
    """A table for Jupyter, or None where the source is short enough to be shown instead."""
    if len(_sources(arguments)) == len(arguments):
        return None
    rows = []
    for key, value in arguments.items():
        if parameters[key].role == "structure" or parameters[key].form == "factors":
            rows.append((key, value if isinstance(value, str) else _outline(value), "", "", ""))
        elif parameters[key].form == "edges":
            rows.append((key, *_statistics(np.array([weight for _, _, weight in value], dtype=object))))
        elif parameters[key].form == "stack":
            rows += [(f"{key}[{k}]", *_statistics(array)) for k, array in enumerate(value)]
        else:
            rows.append((key, *_statistics(value)))
    return html_table((name, "shape", "least", "largest", "root mean square"), rows)


def _statistics(value: Any) -> tuple[str, str, str, str]:
    if not isinstance(value, _Array) or not value.size:
        return _source(value)[:_LONGEST_ARGUMENT], "", "", ""
    rounded = value.floats if isinstance(value, Decimals) else floats(value)
    spread = np.sqrt(np.mean(rounded**2))
    return _shape(value), f"{rounded.min():.4g}", f"{rounded.max():.4g}", f"{spread:.4g}"


def _sources(arguments: Mapping[str, Any]) -> dict[str, str]:
    """The source of all the arguments if it is short, and otherwise of the short ones."""
    sources = {key: _source(value) for key, value in arguments.items() if _count(value) <= _MOST_ENTRIES}
    if len(sources) == len(arguments) and sum(map(len, sources.values())) <= _LONGEST_TEXT:
        return sources
    return {key: source for key, source in sources.items() if len(source) <= _LONGEST_ARGUMENT}


def _count(value: Any) -> int:
    if isinstance(value, dict):
        return _count(tuple(value.values()))
    return sum(map(_count, value)) if isinstance(value, tuple) else int(getattr(value, "size", 1))


def _outline(value: Any) -> str:
    """What stands for a value whose source is too long: its shape, or its first digits."""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_outline(part)}' for key, part in value.items())}}}"
    if isinstance(value, tuple) and len(value) <= 5 and all(isinstance(part, _Array) for part in value):
        return f"[{', '.join(map(_outline, value))}]"
    return (
        f"<{_shape(value)} entries>" if isinstance(value, _Array | tuple) else f"<about {float(value):.6g}>"
    )


def _shape(value: Any) -> str:
    return " × ".join(map(str, value.shape if isinstance(value, _Array) else (len(value),)))


def _source(value: Any) -> str:
    """Python source for a value. A number is quoted unless a literal gives it exactly."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_source(part)}' for key, part in value.items())}}}"
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return _source(value.item())
    if isinstance(value, np.ndarray | tuple):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, str | int):
        return repr(value)
    written = text(value)
    is_literal = isinstance(value, Fraction) and abs(value) < 1e300 and Fraction(repr(float(value))) == value
    return written if is_literal and "/" not in written else repr(written)
