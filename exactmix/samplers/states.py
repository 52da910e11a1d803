"""The states of some units: how they are numbered, and how they are written.

Inside a sampler a state is a tuple of *digits*, each counted from 0, and states are numbered in the order of
`itertools.product`. Users see and give the units' own *values*. The two differ only for a model on a graph:
an Ising digit 0 is the value −1, and a sampler with two layers holds the vertices one side after the other.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, product
from numbers import Integral
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.certified.parse import whole
from exactmix.certified.tables import Integers
from exactmix.errors import InputError, quoted
from exactmix.models.base import DiscreteModel
from exactmix.models.layers import Layer, Layers
from exactmix.models.spin import GraphModel

State = tuple[int, ...]


class HiddenValues(tuple[int, ...]):
    """A state of the hidden layer alone, as a mode gives it. It is never taken for visible values."""

    __slots__ = ()


@dataclass(frozen=True)
class UnitStates:
    """The first `visible` units may stand for a start. `forgets` says that a step reads only those.

    `parts` has a name and a length for each run of written values, such as a layer. `low` is the value of
    the digit 0. `places`, if given, has the position of each unit in a written state.
    """

    alphabets: tuple[int, ...]
    visible: int
    parts: tuple[tuple[str, int], ...]
    forgets: bool = False
    low: int = 0
    places: tuple[int, ...] = ()

    @staticmethod
    def of(layers: Layers, forgets: bool = False) -> "UnitStates":
        visible, hidden = ((layer.alphabet,) * layer.units for layer in (layers.visible, layers.hidden))
        return UnitStates(visible + hidden, len(visible), (("v", len(visible)), ("h", len(hidden))), forgets)

    @staticmethod
    def of_model(model: DiscreteModel, forgets: bool = False) -> "UnitStates":
        """The joint states of the model's two layers, written as `model.sample` writes them."""
        space = UnitStates.of(model.layers, forgets)
        if not isinstance(model, GraphModel):
            return space
        visible, hidden = model.sides()
        return replace(space, parts=(("x", len(model.fields)),), low=model.low, places=(*visible, *hidden))

    @staticmethod
    def of_layer(layer: Layer, name: str, low: int = 0) -> "UnitStates":
        return UnitStates((layer.alphabet,) * layer.units, layer.units, ((name, layer.units),), low=low)

    @cached_property
    def units_as_written(self) -> Sequence[int]:
        """The unit at each position of a written state."""
        return np.argsort(self.places).tolist() if self.places else range(len(self.alphabets))

    @cached_property
    def size(self) -> int:
        return math.prod(alphabet ** self.alphabets.count(alphabet) for alphabet in set(self.alphabets))

    @cached_property
    def names(self) -> Sequence[State]:
        memory = budget.capped(self.size) * (64 + 8 * len(self.alphabets))
        budget.require(f"listing {budget.count_text(self.size)} states", memory=memory)
        states = product(*map(range, self.alphabets))
        return tuple(map(self.written, states) if self.low or self.places else states)

    def written(self, digits: Sequence[int]) -> State:
        """The values of a whole state, or of the visible units, from their digits."""
        is_whole = len(digits) == len(self.alphabets)
        return tuple(
            digits[unit] or self.low for unit in (self.units_as_written if is_whole else range(len(digits)))
        )

    def digits_of_rows(self, rows: Integers) -> Integers:
        """The inverse of `written`, for each row."""
        is_reordered = self.places and rows.shape[1] == len(self.places)
        return np.maximum(rows[:, list(self.places)] if is_reordered else rows, 0)

    def count(self, units: Iterable[int]) -> int:
        """The number of values that these units take together."""
        return math.prod(self.alphabets[unit] for unit in units)

    def spelt(self, state: Sequence[int]) -> list[str]:
        """The values of each part that `state` has, run together. Commas part values that may pass 9."""
        ends = [0, *accumulate(length for _, length in self.parts)]
        signs = ["-+"[value > 0] if self.low else str(value) for value in state]
        return [
            ("" if max(self.alphabets[first:last]) <= 10 else ",").join(signs[first:last])
            for first, last in pairwise(ends)
            if first < len(state)
        ]

    def label(self, state: Sequence[int]) -> str:
        """Such as `v=01 h=1`, or `x=+-+` for spins."""
        return " ".join(
            f"{name}={values}" for (name, _), values in zip(self.parts, self.spelt(state), strict=False)
        )

    def to_json(self) -> list[dict[str, Any]]:
        """A part of a graph's state has `order`: its positions from the slowest to change to the fastest."""
        firsts = accumulate((length for _, length in self.parts), initial=0)
        return [
            {"name": name, "units": length, "values": self.alphabets[first]}
            | (
                {"order": [place - first for place in self.places[first : first + length]]}
                if self.places
                else {}
            )
            for (name, length), first in zip(self.parts, firsts, strict=False)
        ]

    @staticmethod
    def from_json(layout: Sequence[Mapping[str, Any]], low: int = 0) -> "UnitStates":
        alphabets = tuple(part["values"] for part in layout for _ in range(part["units"]))
        parts = tuple((part["name"], part["units"]) for part in layout)
        firsts = accumulate((length for _, length in parts), initial=0)
        places = (
            first + k for part, first in zip(layout, firsts, strict=False) for k in part.get("order", ())
        )
        return UnitStates(alphabets, len(alphabets), parts, low=low, places=tuple(places))

    def index(self, state: object) -> int:
        if isinstance(state, Integral) and not isinstance(state, bool):
            if not 0 <= int(state) < self.size:
                raise InputError(f"there is no state {quoted(state)} among {budget.count_text(self.size)}")
            return int(state)
        if isinstance(state, bool | np.bool_):
            raise InputError(f"{state} is not a state; a mask has one entry for each state")
        digits = self._read(state)
        if len(digits) < len(self.alphabets):
            order = "one for each vertex" if self.places else "the visible units, then the hidden"
            raise InputError(f"a joint state has {len(self.alphabets)} values: {order}")
        return self.beginning(digits).start

    def matching(self, start: object) -> range:
        return self.beginning(self._read(start))

    def beginning(self, digits: Sequence[int]) -> range:
        """The states whose first units have these digits."""
        index, count = 0, math.prod(self.alphabets[len(digits) :])
        for digit, alphabet in zip(digits, self.alphabets, strict=False):
            index = index * alphabet + int(digit)
        return range(index * count, (index + 1) * count)

    def digits(self, index: int) -> State:
        digits = []
        for alphabet in reversed(self.alphabets):
            index, digit = divmod(index, alphabet)
            digits.append(digit)
        return tuple(reversed(digits))

    def values(self, index: int) -> State:
        return self.written(self.digits(index))

    def start_name(self, index: int) -> State:
        """A graph's start has every vertex. Otherwise the units that a step forgets are left out."""
        return self.values(index)[: self.visible if self.forgets and not self.places else None]

    def name_of(self, states: range) -> State:
        count = None if states.stop - states.start == 1 else self.visible
        return self.written(self.digits(states.start)[:count])

    def text(self, members: Sequence[int]) -> str:
        shown = ", ".join(quoted(self.values(int(index))) for index in members[:3])
        return "{" + shown + (", …}" if len(members) > 3 else "}")

    def _read(self, start: object) -> State:
        """The digits of a whole state, or of the visible units, from the values that a user gives."""
        if isinstance(start, HiddenValues) and self.visible < len(self.alphabets):
            raise InputError(
                f"{quoted(start)} are values of the hidden layer; give a state or visible values"
            )
        if isinstance(start, set | frozenset):
            raise InputError("the start is a set, which has no order; give a list of the units' values")
        is_many = (
            isinstance(start, Iterable) and not isinstance(start, str) and getattr(start, "ndim", 1) != 0
        )
        listed = list(start) if is_many and isinstance(start, Iterable) else [start]
        if len(listed) not in (self.visible, len(self.alphabets)):
            units = f"{self.visible} {'visible units' if self.visible < len(self.alphabets) else 'units'}"
            units = f"{len(self.places)} units" if self.places else units
            raise InputError(f"the start has {len(listed)} values, but there are {units}")
        given = (int(value) if isinstance(value, bool | np.bool_) else value for value in listed)
        values = [whole(value, f"start[{unit}]", self.low) for unit, value in enumerate(given)]
        for unit, (value, alphabet) in enumerate(zip(values, self.alphabets, strict=False)):
            if self.low and value not in (self.low, 1):
                raise InputError(f"start[{unit}] is {value}, but a spin is -1 or 1")
            if value >= alphabet:
                raise InputError(f"start[{unit}] is {value}, but that unit's values are 0 to {alphabet - 1}")
        if self.places and len(values) == len(self.places):
            values = [values[place] for place in self.places]
        return tuple(max(value, 0) for value in values)


def lowest_value(model: DiscreteModel) -> int:
    """−1 for an Ising model, and otherwise 0."""
    return model.low if isinstance(model, GraphModel) else 0
