"""Markov random fields on any finite alphabets, with factors on any number of units.

A weight of 0 is a hard constraint. The states of a field are those of positive weight.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from itertools import chain, combinations
from typing import Any, Self, TypeAlias

import numpy as np

from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics
from exactmix.certified.exact import decided_sign, log, power, text
from exactmix.certified.parse import (
    ExactArray,
    exact,
    exact_array,
    floats,
    frozen,
    is_list,
    require_entries,
    whole,
)
from exactmix.certified.precision import isolated
from exactmix.certified.tables import Floats, each, objects
from exactmix.errors import InputError, quoted
from exactmix.models import draws
from exactmix.models.base import (
    NO_SETTINGS,
    Arrays,
    Capability,
    ModelParameter,
    RandomModel,
    Settings,
    Shape,
    stacked,
    unstacked,
)
from exactmix.models.discrete import DiscreteModel, held_units
from exactmix.models.draws import Rng, pick
from exactmix.models.graphs import graph_of, random_graph
from exactmix.models.layers import NO_STATE, Factor, Sides, bipartition
from exactmix.models.partition import EdgePairs
from exactmix.models.partition.elimination import has_a_state
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.states import Alphabets

_MOST_AXES = 32  # Of a NumPy array that can be iterated over.


FloatFactor: TypeAlias = tuple[tuple[int, ...], Floats]
"""Some units, and their log weights in floats. A weight of 0 has −∞."""


def most_drawn_states(units: int) -> int:
    """The most states of a random field. Its chain stays quick, and a few units can have many values."""
    return int(max(2**units, 16 * units**2))


class Field(DiscreteModel):
    """A model whose factors may have weights of 0."""

    @classmethod
    @abstractmethod
    def float_factors(cls, arrays: Arrays, settings: Settings) -> list[FloatFactor]:
        """The factors of the model that the floats stand for."""

    @classmethod
    def float_log_weights(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Floats:
        logs = np.zeros(list(map(len, cls.float_alphabets(arrays, settings))))
        digits = np.indices(logs.shape, sparse=True)
        for units, table in cls.float_factors(arrays, settings):
            logs += table[tuple(digits[unit] for unit in units)]
        return logs

    @classmethod
    def float_sides(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Sides:
        edges = (pair for units, _ in cls.float_factors(arrays, settings) for pair in combinations(units, 2))
        return bipartition(len(cls.float_alphabets(arrays, settings)), edges)

    @classmethod
    def most_visible_states(cls, units: int) -> int:
        return most_drawn_states(units)

    @classmethod
    def _has_states(cls, arrays: Arrays, settings: Settings) -> bool:
        """Whether the floats stand for a field with a state of positive weight."""
        factors = [
            Factor(u, np.zeros(t.shape, dtype=object), t > -np.inf)
            for u, t in cls.float_factors(arrays, settings)
        ]
        return has_a_state(list(map(len, cls.float_alphabets(arrays, settings))), factors) is True

    def _require_a_state(self) -> None:
        """Refuse a field with no state of positive weight. Where that is hard to tell, a sum refuses it."""
        if self.has_constraints and has_a_state(self.space.sizes, list(self.factors())) is False:
            raise InputError(self._why_no_state())

    def _why_no_state(self) -> str:
        return NO_STATE

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        sizes = np.array(self.space.sizes)
        ends = np.array([f.units for f in self.factors() if len(f.units) == 2], dtype=np.int64).reshape(-1, 2)
        varies, are_binary = (sizes[ends] > 1).all(axis=1), bool(sizes.max() <= 2)
        # Enumeration finds the pairs of binary units only.
        methods = (
            method for method in self._all_summations() if are_binary or method.name != Enumeration.name
        )
        found = EdgePairs(ends[varies], digits, are_binary).answer(methods, self._force)
        edges = objects([Enclosure.point(0)] * len(ends))  # A unit with one value is always 0.
        edges[varies] = objects(found[len(sizes) :])
        return Statistics(vertices=Enclosures(found[: len(sizes)]), edges=Enclosures(edges))


class MRF(Field):
    """A Markov random field. The weight of a state is the product of its factors.

    Args:
        values: How many values each unit has. A unit with k values takes 0 to k − 1.
        factors: A list of dicts with the keys "units" and "weights", or of pairs (units, weights). The
            weights are a table with one axis for each of the units, in the order given. A weight of 0
            forbids those values.

    >>> field = em.MRF([3, 2], [{"units": [0, 1], "weights": [[1, 2], [0, 1], [3, 1]]}])
    >>> round(field.log_partition(), 4)  # ln 8
    2.0794
    """

    type = "mrf"
    title = "Markov random field"
    capabilities = Field.capabilities | Capability.BARRIERS
    size_unit = "units"
    parameters = {
        "values": ModelParameter("structure", ("unit",)),
        "factors": ModelParameter("potential", form="factors", latex=r"\psi"),
    }

    @isolated
    def __init__(self, values: object, factors: Any = ()) -> None:
        self.values = _unit_sizes(values)
        if not is_list(factors):
            raise InputError(f'factors must be a list of {{"units": …, "weights": …}}, not {quoted(factors)}')
        self._tables = tuple(_table(given, f"factors[{k}]", self.values) for k, given in enumerate(factors))
        self._require_a_state()

    @cached_property
    def alphabets(self) -> Alphabets:
        alphabet = {size: tuple(range(size)) for size in set(self.values)}
        return tuple(alphabet[size] for size in self.values)

    def factors(self) -> Sequence[Factor]:
        return self._factors

    @cached_property
    def _factors(self) -> tuple[Factor, ...]:
        logarithm = cache(lambda weight: Fraction(0) if weight == 0 else log(weight))
        return tuple(
            Factor(units, _mapped(logarithm, weights), _allowed(weights)) for units, weights in self._tables
        )

    def _arguments(self) -> dict[str, Any]:
        factors = tuple({"units": units, "weights": weights} for units, weights in self._tables)
        return {"values": self.values, "factors": factors}

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"factors": len(self._tables)}

    @isolated
    def tempered(self, beta: object) -> Self:
        scale = exact(beta, "beta")
        raised = cache(lambda weight: weight if weight == 0 else power(weight, scale))
        return self.replace(factors=[(units, _mapped(raised, weights)) for units, weights in self._tables])

    @isolated
    def clamp(self, values: Mapping[int, int]) -> "MRF":
        return clamped(self.alphabets, self._tables, values)

    # In floats, the tables are the arrays factors0, factors1, …, and the setting "factors" has their units.

    def arrays(self) -> dict[str, Floats]:
        return _as_floats(self.values, [(units, floats(table)) for units, table in self._tables])[0]

    def settings(self) -> dict[str, Any]:
        return {"factors": tuple(units for units, _ in self._tables)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Self:
        return cls(arrays["values"], _float_tables(arrays, settings))

    @classmethod
    def float_alphabets(cls, arrays: Arrays, settings: Settings = NO_SETTINGS) -> Alphabets:
        return tuple(tuple(range(int(size))) for size in arrays["values"])

    @classmethod
    def float_factors(cls, arrays: Arrays, settings: Settings) -> list[FloatFactor]:
        with np.errstate(divide="ignore"):
            return [(units, np.log(table)) for units, table in _float_tables(arrays, settings)]

    @classmethod
    def propose(cls, rng: Rng, shape: Shape) -> RandomModel:
        """Half are pairwise on a bipartite graph, and some have zeros, which spare one state at least."""
        (count,), kind = shape, pick(rng, "bipartite", "bipartite", "pairwise", "wide")
        sizes, are_mixed = [2] * count, rng.integers(3) > 0
        for unit in rng.permutation(count) if are_mixed else ():
            if math.prod(sizes) // 2 * (size := pick(rng, 2, 3, 3, 4)) <= most_drawn_states(count):
                sizes[unit] = size
        scopes: list[tuple[int, ...]] = list(graph_of(random_graph(rng, count, kind == "bipartite")).edges)
        if kind == "wide" and count > 2:
            triples = [tuple(sorted(rng.permutation(count)[:3].tolist())) for _ in range(pick(rng, 1, 1, 2))]
            scopes = [pair for pair in scopes if not any(set(pair) < set(each) for each in triples)]
            scopes += dict.fromkeys(triples)
        scopes += [(unit,) for unit in range(count) if count == 1 or rng.integers(3) == 0]
        zeros, spared = pick(rng, 0, 0, 0.1, 0.3), rng.integers(sizes)
        scale = pick(rng, 0.1, 0.5, 1, 1, 3, 0)
        tables: list[Any] = []
        for units in scopes:
            own = [sizes[unit] for unit in units]
            table: Floats = np.array(
                draws.short(np.vectorize(draws.exp)(scale * draws.normal(rng, tuple(own))))
            )
            is_zero = rng.random(own) < zeros
            is_zero[tuple(spared[list(units)])] = False
            tables.append((units, np.where(is_zero, 0, table)))
        return RandomModel(*_as_floats(sizes, tables), f"{kind} factors{', with zeros' if zeros else ''}")

    @classmethod
    def simpler(cls, arrays: Arrays, settings: Settings) -> Iterator[tuple[Arrays, Settings]]:
        """Hold a unit at one of its values, or drop a value, or drop a factor."""
        sizes, tables = [int(size) for size in arrays["values"]], _float_tables(arrays, settings)
        places = [(unit, value) for unit, size in enumerate(sizes) for value in range(size)]
        options = chain(
            (_held(sizes, tables, *place) for place in places if len(sizes) > 1),
            (_without_value(sizes, tables, *place) for place in places if sizes[place[0]] > 2),
            (_as_floats(sizes, tables[:k] + tables[k + 1 :]) for k in range(len(tables))),
        )
        return (option for option in options if cls._has_states(*option))


_Tables: TypeAlias = list[tuple[tuple[int, ...], Floats]]
_FloatForm: TypeAlias = tuple[dict[str, Floats], Settings]


def _as_floats(sizes: Sequence[int], tables: _Tables) -> _FloatForm:
    arrays = {"values": np.array(sizes, dtype=np.float64)} | stacked(
        "factors", (table for _, table in tables)
    )
    return arrays, {"factors": tuple(units for units, _ in tables)}


def _float_tables(arrays: Arrays, settings: Settings) -> _Tables:
    return list(zip(settings["factors"], unstacked("factors", arrays), strict=True))


def _held(sizes: list[int], tables: _Tables, unit: int, value: int) -> _FloatForm:
    rest = [
        (
            tuple(other - (other > unit) for other in units if other != unit),
            np.asarray(table.take(value, units.index(unit))) if unit in units else table,
        )
        for units, table in tables
        if units != (unit,)
    ]
    return _as_floats(sizes[:unit] + sizes[unit + 1 :], rest)


def _without_value(sizes: list[int], tables: _Tables, unit: int, value: int) -> _FloatForm:
    rest = [
        (units, np.delete(table, value, units.index(unit)) if unit in units else table)
        for units, table in tables
    ]
    return _as_floats([size - (other == unit) for other, size in enumerate(sizes)], rest)


def _unit_sizes(values: Any) -> tuple[int, ...]:
    if not is_list(values) or len(values) == 0:
        raise InputError(f"values must list how many values each unit has, as [3, 2], not {quoted(values)}")
    sizes = tuple(whole(size, f"values[{unit}]", 1) for unit, size in enumerate(values))
    require_entries(sum(sizes), "the list of the units' values")
    return sizes


def _table(given: Any, name: str, sizes: tuple[int, ...]) -> tuple[tuple[int, ...], ExactArray]:
    """The units and the weights of one of a user's factors, checked."""
    if isinstance(given, Mapping) and set(given) == {"units", "weights"}:
        listed, table = given["units"], given["weights"]
    elif isinstance(given, list | tuple) and len(given) == 2:
        listed, table = given
    else:
        raise InputError(f'{name} must have just the keys "units" and "weights", but it is {quoted(given)}')
    if not is_list(listed):
        raise InputError(f"{name}.units must be a list of units, such as [0, 1], not {quoted(listed)}")
    units = tuple(whole(unit, f"{name}.units[{k}]") for k, unit in enumerate(listed))
    if units and max(units) >= len(sizes):
        raise InputError(f"{name} names unit {quoted(max(units))}, but the units are 0 to {len(sizes) - 1}")
    if len(set(units)) < len(units):
        raise InputError(f"{name} names a unit twice: {quoted(list(units))}")
    if len(units) > _MOST_AXES:
        raise InputError(f"{name} has {len(units)} units, and the limit is {_MOST_AXES}")
    weights = exact_array(table, f"{name}.weights", len(units), is_bounded=False)
    if weights.shape != (shape := tuple(sizes[unit] for unit in units)):
        found, wanted = (" × ".join(map(str, each)) for each in (weights.shape, shape))
        raise InputError(
            f"{name}.weights has {found} entries, but needs {wanted}: an axis for each of the units "
            f"{list(units)}, with an entry for each of its values"
        )
    for place, weight in np.ndenumerate(weights):
        if decided_sign(weight) < 0:
            entry = "".join(f"[{index}]" for index in place)
            raise InputError(f"{name}.weights{entry} is {text(weight)[:40]}, but a weight cannot be negative")
    if not np.any(weights != 0):
        raise InputError(f"every weight of {name} is 0, so no state has positive weight")
    return units, weights


def _mapped(function: Any, weights: ExactArray) -> ExactArray:
    return frozen(each(function, weights.ravel()).reshape(weights.shape))


def _allowed(weights: ExactArray) -> Any:
    allowed = np.array(weights != 0, dtype=bool)
    return None if allowed.all() else frozen(allowed)


def clamped(alphabets: Alphabets, tables: Iterable[tuple[tuple[int, ...], ExactArray]], given: object) -> MRF:
    """The field on the units that `given` leaves free. A factor keeps the weights that agree with it."""
    units, values, free = held_units(given, alphabets, "units")
    held, place = dict(zip(units, values, strict=True)), {unit: k for k, unit in enumerate(free)}
    factors = []
    for scope, weights in tables:
        rest = weights[(*(held.get(unit, slice(None)) for unit in scope), ...)]
        if not np.any(rest != 0):
            fixed = ", ".join(f"unit {unit} at {held[unit]}" for unit in scope if unit in held)
            raise InputError(f"no state of positive weight has {fixed}")
        if rest.ndim or rest.item() != 1:
            factors.append(([place[unit] for unit in scope if unit in place], rest))
    return MRF([len(alphabets[unit]) for unit in free], factors)
