"""The states of some discrete units: how they are numbered, written and read.

Users see and give the units' own *values*, such as −1 and 1 for a spin. Algorithms work on *digits*: the
position of each value in its unit's alphabet. States are numbered in the order of `itertools.product`.
The states of a chain are only those of positive weight, in that same order.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from exactmix import budget
from exactmix.certified.parse import whole
from exactmix.certified.tables import Integers
from exactmix.errors import InputError, quoted
from exactmix.models.layers import Factor, Layers
from exactmix.models.support import Diagram, Groups, HardConstraint, Support

State: TypeAlias = tuple[int, ...]
Alphabets: TypeAlias = tuple[tuple[int, ...], ...]
"""The values that each unit can take."""

SPINS = (-1, 1)


class HiddenValues(tuple[int, ...]):
    """A state of the hidden layer alone, as a mode gives it. It is never taken for visible values."""

    __slots__ = ()


@dataclass(frozen=True)
class UnitStates:
    """The states of a list of units.

    Attributes:
        alphabets: The alphabet of each unit.
        visible: The values of this many first units may be given as a start, in place of a whole state.
        parts: A name and a length for each run of written values, such as a layer.
        forgets: Whether a step of the chain reads only the visible units.
        places: The position of each unit in a written state, if states are written in another order than
            they are numbered. A sampler of two layers numbers a graph's vertices one side after the other.
        support: Which states there are, or None if every combination of values is one.
    """

    alphabets: Alphabets
    visible: int
    parts: tuple[tuple[str, int], ...]
    forgets: bool = False
    places: tuple[int, ...] = ()
    support: Support | None = None

    @staticmethod
    def of(layers: Layers, forgets: bool = False) -> "UnitStates":
        """The joint states of two layers, whose values are their digits."""
        visible, hidden = (
            (tuple(range(side.alphabet)),) * side.units for side in (layers.visible, layers.hidden)
        )
        return UnitStates(visible + hidden, len(visible), (("v", len(visible)), ("h", len(hidden))), forgets)

    @staticmethod
    def of_units(alphabets: Alphabets, name: str) -> "UnitStates":
        """The states of units that make up one part, which is called `name`."""
        return UnitStates(alphabets, len(alphabets), ((name, len(alphabets)),))

    def layer(self, name: str) -> "UnitStates":
        """The states of the visible units if `name` is "v" or "visible", and otherwise of the hidden."""
        every = range(len(self.sizes))
        units = every[: self.visible] if name in ("v", "visible") else every[self.visible :]
        product_space = UnitStates.of_units(self.alphabets[units.start : units.stop], name)
        if self.support is None:
            return product_space
        return replace(product_space, support=Support(lambda: self.rows[self.groups(units).firsts][:, units]))

    def restricted(self, factors: Iterable[Factor]) -> "UnitStates":
        """The states to which these factors give a positive weight. They number the units as written."""
        return self.constrained(
            [
                HardConstraint(tuple(self.units_as_written[place] for place in factor.units), factor.allowed)
                for factor in factors
                if factor.allowed is not None
            ]
        )

    def constrained(self, constraints: Sequence[HardConstraint]) -> "UnitStates":
        return replace(self, support=Diagram(self.sizes, constraints)) if constraints else self

    @property
    def has_safe_values(self) -> bool:
        """Whether each unit has a value that it can change to in any state.

        Changes of one unit at a time then lead from every state to the one with all those values.
        """
        return self.support is None or self.support.has_safe_values

    @cached_property
    def rows(self) -> Integers:
        """The digits of every state."""
        if self.support is not None:
            return self.support.rows
        memory = 8 * budget.capped(self.size) * len(self.sizes)
        budget.require(f"listing {budget.count_text(self.size)} states", memory=memory)
        return np.array(np.unravel_index(np.arange(self.size), self.sizes)).T

    def groups(self, units: Sequence[int]) -> Groups:
        """The states, grouped by their values on these units."""
        return Groups.by(self.rows, self.sizes, units)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of values of each unit."""
        return tuple(map(len, self.alphabets))

    @cached_property
    def units_as_written(self) -> Sequence[int]:
        """The unit at each position of a written state."""
        return np.argsort(self.places).tolist() if self.places else range(len(self.sizes))

    @cached_property
    def size(self) -> int:
        if self.support is not None:
            return self.support.size
        return math.prod(size ** self.sizes.count(size) for size in set(self.sizes))

    @cached_property
    def names(self) -> Sequence[State]:
        """Every state, as it is written."""
        memory = budget.capped(self.size) * (64 + 8 * len(self.sizes))
        budget.require(f"listing {budget.count_text(self.size)} states", memory=memory)
        if self.support is not None:
            return tuple(map(self.written, self.rows.tolist()))
        states = product(*self.alphabets)
        if self.places:
            return tuple(tuple(state[unit] for unit in self.units_as_written) for state in states)
        return tuple(states)

    def _units_of(self, length: int) -> Sequence[int]:
        """The unit at each position of a whole written state, or of its visible values."""
        return self.units_as_written if length == len(self.sizes) else range(length)

    def written(self, digits: Sequence[int]) -> State:
        """The values of a whole state, or of the visible units, from their digits."""
        return tuple(self.alphabets[unit][digits[unit]] for unit in self._units_of(len(digits)))

    def digits_of_rows(self, rows: Integers) -> Integers:
        """The inverse of `written`, for each row of some data. A value that its unit lacks is refused."""
        units = self._units_of(rows.shape[1])
        digits = np.full(rows.shape, -1, dtype=np.int64)
        for alphabet in set(self.alphabets):
            has_it = np.array([self.alphabets[unit] == alphabet for unit in units])
            for digit, value in enumerate(alphabet):
                digits[(rows == value) & has_it] = digit
        if (digits < 0).any():
            i, j = np.argwhere(digits < 0)[0]
            kind = "a hidden unit" if units[j] >= self.visible else "that unit"
            raise InputError(
                f"data[{i}][{j}] is {rows[i, j]}, but {kind} is {values_text(self.alphabets[units[j]])}"
            )
        return digits if isinstance(units, range) else digits[:, list(self.places)]

    def count(self, units: Iterable[int]) -> int:
        """The number of combinations of these units' values, whatever their weight."""
        return math.prod(self.sizes[unit] for unit in units)

    def spelt(self, state: Sequence[int]) -> list[str]:
        """The text of each part that `state` has: signs for spins, and digits or else a list with commas."""
        units, texts = self._units_of(len(state)), []
        for first, last in pairwise([0, *accumulate(length for _, length in self.parts)]):
            if first >= len(state):
                break
            alphabets = {self.alphabets[unit] for unit in units[first:last]}
            if alphabets == {SPINS}:
                texts.append("".join("+" if value > 0 else "-" for value in state[first:last]))
            else:
                are_digits = all(0 <= value <= 9 for alphabet in alphabets for value in alphabet)
                texts.append(("" if are_digits else ",").join(map(str, state[first:last])))
        return texts

    def label(self, state: Sequence[int]) -> str:
        """A state as text, such as `v=01 h=1`, or `x=+-+` for spins."""
        return " ".join(
            f"{name}={values}" for (name, _), values in zip(self.parts, self.spelt(state), strict=False)
        )

    def to_json(self) -> list[dict[str, Any]]:
        """The name, the number of units and the number of values of each part, or of each of its units.

        Where states are numbered in another order than they are written, a part also has `order`: its
        positions, from the one that changes most slowly in a list of states to the one that changes fastest.
        """
        firsts = accumulate((length for _, length in self.parts), initial=0)
        sizes = [self.sizes[unit] for unit in self.units_as_written]
        return [
            {"name": name, "units": length, "values": _one_or_each(sizes[first : first + length])}
            | (
                {"order": [place - first for place in self.places[first : first + length]]}
                if self.places
                else {}
            )
            for (name, length), first in zip(self.parts, firsts, strict=False)
        ]

    def index(self, state: object) -> int:
        """The number of a whole state, which is given by its values or by that number."""
        if isinstance(state, Integral) and not isinstance(state, bool):
            if not 0 <= int(state) < self.size:
                raise InputError(f"there is no state {quoted(state)} among {budget.count_text(self.size)}")
            return int(state)
        if isinstance(state, bool | np.bool_):
            raise InputError(f"{state} is not a state; a mask has one entry for each state")
        digits = self._read(state)
        if len(digits) < len(self.sizes):
            order = "one for each vertex" if self.places else "the visible units, then the hidden"
            raise InputError(f"a joint state has {len(self.sizes)} values: {order}")
        return self.having(digits, "the state").start

    def matching(self, start: object, role: str = "start") -> range:
        """The states that a whole state or its visible values stand for. Errors call it the `role`."""
        return self.having(self._read(start, role), f"the {role}")

    def having(self, digits: Sequence[int], subject: str) -> range:
        """The states whose first units have these digits. If there are none, the error names `subject`."""
        states = self.beginning(digits)
        if states.stop > states.start or self.support is None:
            return states
        cause = "no state of positive weight has these values"
        for units, allowed in self.support.constraints:
            if max(units) < len(digits) and not allowed[tuple(digits[unit] for unit in units)]:
                places = (self.places[unit] if self.places else unit for unit in units)
                values = (self.alphabets[unit][digits[unit]] for unit in units)
                cause = "a factor forbids " + " with ".join(map("unit {} = {}".format, places, values))
                break
        raise InputError(f"{subject} {quoted(self.written(digits))} has weight 0: {cause}")

    def beginning(self, digits: Sequence[int]) -> range:
        """The states whose first units have these digits."""
        if self.support is not None:
            return self.support.beginning(digits)
        index, count = 0, math.prod(self.sizes[len(digits) :])
        for digit, size in zip(digits, self.sizes, strict=False):
            index = index * size + int(digit)
        return range(index * count, (index + 1) * count)

    def digits(self, index: int) -> State:
        """The digits of the state with this number."""
        if self.support is not None:
            return self.support.digits(int(index))
        digits = []
        for size in reversed(self.sizes):
            index, digit = divmod(index, size)
            digits.append(digit)
        return tuple(reversed(digits))

    def values(self, index: int) -> State:
        """The state with this number, as it is written."""
        return self.written(self.digits(index))

    def start_name(self, index: int) -> State:
        """A state as a start to report. Units that a step forgets are left out, except in a graph."""
        return self.values(index)[: self.visible if self.forgets and not self.places else None]

    def name_of(self, states: range) -> State:
        """The values that `matching` read as these states."""
        count = None if states.stop - states.start == 1 else self.visible
        return self.written(self.digits(states.start)[:count])

    def text(self, members: Sequence[int]) -> str:
        """A set of states, for a message."""
        shown = ", ".join(quoted(self.values(int(index))) for index in members[:3])
        return "{" + shown + (", …}" if len(members) > 3 else "}")

    def _read(self, start: object, role: str = "start") -> State:
        """The digits of a whole state, or of the visible units, from the values that a user gives."""
        if isinstance(start, HiddenValues) and self.visible < len(self.sizes):
            raise InputError(
                f"{quoted(start)} are values of the hidden layer; give a state or visible values"
            )
        if isinstance(start, set | frozenset):
            raise InputError(f"the {role} is a set, which has no order; give a list of the units' values")
        is_many = (
            isinstance(start, Iterable) and not isinstance(start, str) and getattr(start, "ndim", 1) != 0
        )
        listed = list(start) if is_many and isinstance(start, Iterable) else [start]
        if len(listed) not in (self.visible, len(self.sizes)):
            units = f"{self.visible} {'visible units' if self.visible < len(self.sizes) else 'units'}"
            units = f"{len(self.places)} units" if self.places else units
            raise InputError(f"the {role} has {len(listed)} values, but there are {units}")
        digits = [0] * len(listed)
        for place, (unit, given) in enumerate(zip(self._units_of(len(listed)), listed, strict=True)):
            name, alphabet = f"{role}[{place}]", self.alphabets[unit]
            value = whole(int(given) if isinstance(given, bool | np.bool_) else given, name, min(alphabet))
            if value not in alphabet:
                if alphabet == SPINS:
                    raise InputError(f"{name} is {value}, but a spin is -1 or 1")
                raise InputError(f"{name} is {value}, but that unit's values are {_listed(alphabet)}")
            digits[unit] = alphabet.index(value)
        return tuple(digits)


def _one_or_each(sizes: list[int]) -> int | list[int]:
    return sizes[0] if len(set(sizes)) == 1 else sizes


def values_text(values: Sequence[int]) -> str:
    """What a unit with these values is, for a message: "0 or 1", or "a whole number from 0 to 4"."""
    if len(values) <= 2:
        return " or ".join(map(str, values))
    return f"a whole number from {_listed(values)}" if _is_a_run(values) else f"one of {_listed(values)}"


def _listed(values: Sequence[int]) -> str:
    return f"{values[0]} to {values[-1]}" if _is_a_run(values) else ", ".join(map(str, values))


def _is_a_run(values: Sequence[int]) -> bool:
    return list(values) == list(range(values[0], values[0] + len(values)))
