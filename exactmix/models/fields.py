"""Markov random fields on any finite alphabets, and the Potts, hard-core and colouring models on a graph.

A weight of 0 is a hard constraint. The states of a field are those of positive weight.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics
from exactmix.certified.exact import Real, decided_sign, log, power, text
from exactmix.certified.parse import ExactArray, exact, exact_array, frozen, positive, require_entries, whole
from exactmix.certified.precision import isolated
from exactmix.certified.tables import each, objects
from exactmix.errors import InputError, quoted
from exactmix.models.base import BETA, GRAPH, Capability, ModelParameter
from exactmix.models.discrete import DiscreteModel, held_units
from exactmix.models.graphs import SimpleGraph, read_graph
from exactmix.models.layers import NO_STATE, Factor
from exactmix.models.partition import EdgePairs
from exactmix.models.partition.elimination import factor_eliminations
from exactmix.models.states import Alphabets

_MOST_AXES = 32  # Of a NumPy array that can be iterated over.


class Field(DiscreteModel):
    """A model whose factors may have weights of 0."""

    def _require_a_state(self) -> None:
        """Refuse a field with no state of positive weight. Where that is hard to tell, a sum refuses it."""
        if self.has_constraints and _has_a_state(self.space.sizes, list(self.factors())) is False:
            raise InputError(self._why_no_state())

    def _why_no_state(self) -> str:
        return NO_STATE

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        sizes = np.array(self.space.sizes)
        ends = np.array([f.units for f in self.factors() if len(f.units) == 2], dtype=np.int64).reshape(-1, 2)
        varies, are_binary = (sizes[ends] > 1).all(axis=1), bool(sizes.max() <= 2)
        methods = (
            self._summations() if are_binary else factor_eliminations(sizes.tolist(), list(self.factors()))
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
        "values": ModelParameter("setting", form="array"),
        "factors": ModelParameter("rate", form="factors"),
    }

    @isolated
    def __init__(self, values: object, factors: object = ()) -> None:
        self.values = _unit_sizes(values)
        if not _is_list(factors):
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
        return _clamped(self.alphabets, self._tables, values)


class GraphField(Field):
    """A field on a graph, with the same factor at every vertex and the same on every edge."""

    graph: SimpleGraph

    @property
    @abstractmethod
    def _values(self) -> int:
        """How many values a vertex has."""

    @abstractmethod
    def _edge_factor(self) -> Factor:
        """The factor of the edge (0, 1)."""

    def _vertex_factor(self) -> Factor | None:
        """The factor of the vertex 0, if vertices have one."""
        return None

    @cached_property
    def alphabets(self) -> Alphabets:
        return (tuple(range(self._values)),) * self.graph.size

    def factors(self) -> Iterator[Factor]:
        if (at_vertex := self._vertex_factor()) is not None:
            yield from (Factor((i,), *at_vertex[1:]) for i in range(self.graph.size))
        _, log_weights, allowed = self._edge_factor()
        yield from (Factor(edge, log_weights, allowed) for edge in self.graph.edges)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"graph": self.graph.written()}

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"edges": len(self.graph.edges)}

    @isolated
    def clamp(self, values: Mapping[int, int]) -> MRF:
        return _clamped(self.alphabets, [(f.units, f.weights()) for f in self.factors()], values)


_COLOURS = ModelParameter("setting", form="scalar", is_required=True)


class Potts(GraphField):
    """Vertices with the values 0 to q − 1, and weight exp(β × the number of edges whose ends agree).

    Args:
        graph: A list of edges, a networkx graph, or a name such as "cycle(5)".
        q: The number of values.
        beta: The inverse temperature. Below 0, neighbours tend to differ.

    >>> round(em.Potts("path(2)", 3, "log(2)").log_partition(), 4)  # ln 12
    2.4849
    """

    type = "potts"
    title = "Potts model"
    parameters = {"graph": GRAPH, "q": _COLOURS, "beta": BETA}

    @isolated
    def __init__(self, graph: object, q: object, beta: object) -> None:
        self.graph, self.q = read_graph(graph), _colours(q)
        self.beta: Real = exact_array(beta, "beta", 0).item()

    @property
    def _values(self) -> int:
        return self.q

    def _edge_factor(self) -> Factor:
        log_weights = np.full((self.q, self.q), Fraction(0), dtype=object)
        np.fill_diagonal(log_weights, self.beta)
        return Factor((0, 1), frozen(log_weights))


class HardCore(GraphField):
    """The independent sets of a graph, as 0/1 states, with weight fugacity^(the number of ones).

    Args:
        graph: A list of edges, a networkx graph, or a name such as "cycle(5)".
        fugacity: A positive number. At 1, all the independent sets are equally likely.

    >>> round(em.HardCore("cycle(5)", 1).log_partition(), 4)  # ln 11
    2.3979
    """

    type = "hard-core"
    title = "hard-core model"
    parameters = {
        "graph": GRAPH,
        "fugacity": ModelParameter("deviation", form="scalar", latex=r"\lambda", is_required=True),
    }

    @isolated
    def __init__(self, graph: object, fugacity: object) -> None:
        self.graph = read_graph(graph)
        self.fugacity = positive(fugacity, "fugacity")

    @property
    def _values(self) -> int:
        return 2

    def _vertex_factor(self) -> Factor:
        return Factor((0,), frozen(np.array([Fraction(0), log(self.fugacity)], dtype=object)))

    def _edge_factor(self) -> Factor:
        return _constraint(np.array([[True, True], [True, False]]))

    @isolated
    def tempered(self, beta: object) -> Self:
        return self.replace(fugacity=power(self.fugacity, exact(beta, "beta")))


class Colouring(GraphField):
    """The proper colourings of a graph, all equally likely: the ends of every edge differ.

    Args:
        graph: A list of edges, a networkx graph, or a name such as "cycle(5)".
        q: The number of colours, which are 0 to q − 1.

    >>> round(em.Colouring("cycle(5)", 3).log_partition(), 4)  # ln 30
    3.4012
    """

    type = "colouring"
    title = "colouring model"
    capabilities = Field.capabilities | Capability.BARRIERS
    parameters = {"graph": GRAPH, "q": _COLOURS}

    @isolated
    def __init__(self, graph: object, q: object) -> None:
        self.graph, self.q = read_graph(graph), _colours(q)
        self._require_a_state()

    @property
    def _values(self) -> int:
        return self.q

    def _edge_factor(self) -> Factor:
        return _constraint(~np.eye(self.q, dtype=bool))

    def _why_no_state(self) -> str:
        return f"the graph has no proper colouring with {self.q} colour{'s' * (self.q > 1)}"


def _has_a_state(sizes: Sequence[int], factors: Sequence[Factor]) -> bool | None:
    """Whether some state has positive weight. It is None if that cannot be told in about a second.

    Backtracking is quick where the states are many, or where the constraints clash at once. Elimination is
    quick on narrow graphs.
    """
    constraints = [factor for factor in factors if factor.allowed is not None]
    checks: list[list[Any]] = [[] for _ in sizes]
    for constraint in constraints:
        checks[max(constraint.units, default=0)].append(constraint)
    digits, unit, work = [-1] * len(sizes), 0, 50_000 + 10 * (len(sizes) + len(constraints))
    while 0 <= unit < len(sizes) and work > 0:
        digits[unit] += 1
        work -= 1 + len(checks[unit])
        if digits[unit] == sizes[unit]:
            digits[unit] = -1
            unit -= 1
        elif all(allowed[tuple(digits[each] for each in units)] for units, _, allowed in checks[unit]):
            unit += 1
    if unit in (-1, len(sizes)):
        return unit > 0
    for method in factor_eliminations(sizes, constraints):
        cost = method.sum_cost(FLOATS)
        if cost.is_affordable and cost.seconds < 1 + 1e-4 * len(constraints):
            try:
                return method.log_partition(FLOATS).is_finite()
            except InputError:
                return False
    return None


def _constraint(allowed: Any) -> Factor:
    return Factor((0, 1), frozen(np.full(allowed.shape, Fraction(0), dtype=object)), frozen(allowed))


def _colours(q: object) -> int:
    count = whole(q, "q", 1)
    require_entries(count**2, "the q × q table of an edge")
    return count


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _unit_sizes(values: Any) -> tuple[int, ...]:
    if not _is_list(values) or len(values) == 0:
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
    if not _is_list(listed):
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


def _clamped(
    alphabets: Alphabets, tables: Iterable[tuple[tuple[int, ...], ExactArray]], given: object
) -> MRF:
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
