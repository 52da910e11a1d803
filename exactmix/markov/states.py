"""How a user names states, by name, index or mask, and the starts that they make: a state, a set or data."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any, Protocol, TypeAlias

import numpy as np

from exactmix.certified.arithmetic import Arithmetic, masked
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.tables import Mask, Table, objects
from exactmix.errors import InputError, quoted


class StateIndex(int):
    """A state's position, as results give it. It is never taken for a name that is a whole number."""


class StateSpace(Protocol):
    """What the states of a chain are called."""

    @property
    def names(self) -> Sequence[Any]: ...

    def index(self, state: object) -> int:
        """The position of a state that a user gives."""

    def matching(self, start: object) -> range:
        """The states that a user's start stands for."""

    def start_name(self, index: int) -> Any:
        """That state, as a start to report."""

    def name_of(self, states: range) -> Any:
        """The start that `matching` read as these states."""

    def text(self, members: Sequence[int]) -> str:
        """A set of states, for a message."""


class StateNames:
    """The names of a bare chain's states, which are 0, 1, … by default."""

    def __init__(self, states: Iterable[object] | None, size: int) -> None:
        self.names: tuple[Any, ...] = tuple(range(size)) if states is None else _checked(states, size)
        self._positions = {name: position for position, name in enumerate(self.names)}

    def index(self, state: object) -> int:
        """The position of the state with this name, or else with this index."""
        if isinstance(state, StateIndex) and state < len(self.names):
            return int(state)
        is_boolean = isinstance(state, bool | np.bool_)
        with suppress(KeyError, TypeError):
            position = self._positions[state]
            if is_boolean == isinstance(self.names[position], bool):
                return position
        if not is_boolean and (number := _whole_number(state)) is not None:
            if number in self._positions:
                return self._positions[number]
            if 0 <= number < len(self.names) and not self._is_numbered_otherwise(isinstance(state, str)):
                return number
        raise InputError(f"{quoted(state)} is not a state; they are {self.text(range(len(self.names)))}")

    def matching(self, start: object) -> range:
        if isinstance(start, list | tuple) and len(start) == 1 and start not in self:
            start = start[0]
        position = self.index(start)
        return range(position, position + 1)

    def start_name(self, index: int) -> Any:
        return self.names[index]

    def name_of(self, states: range) -> Any:
        return self.names[states.start]

    def __contains__(self, state: object) -> bool:
        with suppress(TypeError):
            return state in self._positions
        return False

    def text(self, members: Sequence[int]) -> str:
        shown = ", ".join(quoted(self.names[k]) for k in members[:6])
        return "{" + shown + (", …}" if len(members) > 6 else "}")

    def _is_numbered_otherwise(self, as_text: bool) -> bool:
        """Whether some name reads as another state's index, so that only some indices could be told."""
        return any(
            (number := _whole_number(name)) is not None
            and number != position
            and 0 <= number < len(self.names)
            for position, name in enumerate(self.names)
            if as_text or not isinstance(name, str)
        )


def chosen_states(states: object, size: int, index: Callable[[object], int]) -> list[int]:
    """The sorted positions of a set of states, given as whatever `index` reads, or as a Boolean mask."""
    if isinstance(states, str) or not isinstance(states, Iterable) or getattr(states, "ndim", 1) == 0:
        raise InputError(f"the set must be a collection of states, not {quoted(states)}")
    listed = list(states)
    is_ordered = not isinstance(states, set | frozenset)
    if is_ordered and listed and all(isinstance(entry, bool | np.bool_) for entry in listed):
        if len(listed) == size:
            return [position for position, chosen in enumerate(listed) if chosen]
        with suppress(InputError):  # The states may be named True and False.
            return sorted(set(map(index, listed)))
        raise InputError(f"the mask has {len(listed)} entries, but the chain has {quoted(size)} states")
    return sorted(set(map(index, listed)))


def _whole_number(state: object) -> int | None:
    is_digits = isinstance(state, str) and state.removeprefix("-").isdecimal() and len(state) < 19
    return int(state) if is_digits or isinstance(state, Integral) else None  # type: ignore[call-overload]


def _checked(states: Iterable[object], size: int) -> tuple[Any, ...]:
    if isinstance(states, set | frozenset):
        raise InputError("states is a set, which has no order; give a list in the order of the rows of P")
    if isinstance(states, str | dict) or not isinstance(states, Iterable) or getattr(states, "ndim", 1) == 0:
        raise InputError(f"states must be a list of names, not {quoted(states)}")
    names = tuple(name.item() if isinstance(name, np.generic) else name for name in states)
    if len(names) != size:
        raise InputError(f"states has {len(names)} names, but P has {size} rows")
    for position, name in enumerate(names):
        if not _is_name(name):
            raise InputError(f"states[{position}] must be text or a whole number, not {quoted(name)}")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"states has the name {quoted(name)} {count} times")
    return names


def _is_name(name: object) -> bool:
    with suppress(TypeError):
        hash(name)
        return isinstance(name, str | tuple) or (isinstance(name, int) and name.bit_length() < 4000)
    return False


def target_blocks(targets: object, space: StateSpace, size: int) -> list[range]:
    """Disjoint runs of states, from a mask or from a collection of indices and of starts."""
    if isinstance(targets, str | Integral):
        targets = [targets]
    listed = list(targets) if isinstance(targets, Iterable) and getattr(targets, "ndim", 1) > 0 else targets
    if isinstance(listed, list) and not isinstance(targets, set | frozenset) and _is_a_state(listed, space):
        raise InputError(f"the targets {quoted(targets)} read as one state; put it in a list, or give a set")
    blocks = []

    def noted(state: object) -> int:
        is_index = isinstance(state, Integral | np.bool_)
        blocks.append(range(at := space.index(state), at + 1) if is_index else space.matching(state))
        return blocks[-1].start

    chosen = chosen_states(targets if isinstance(targets, set | frozenset) else listed, size, noted)
    if not chosen:
        raise InputError("there are no targets")
    merged: list[range] = []
    for block in sorted(blocks or (range(at, at + 1) for at in chosen), key=lambda block: block.start):
        if merged and block.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, block.stop))
        else:
            merged.append(block)
    return merged


def _is_a_state(listed: list[object], space: StateSpace) -> bool:
    """Then its values could also be read as several indices."""
    with suppress(InputError):
        if len(listed) > 1 and all(isinstance(x, Integral) and not isinstance(x, StateIndex) for x in listed):
            space.matching(tuple(listed))
            return True
    return False


@dataclass(frozen=True)
class Empirical:
    """Each distinct row stands for a block of states, among which its share is spread as π is.

    The blocks are disjoint. `are_alike` says that a step cannot tell the states of a block
    apart, so that for any later time its first state can stand for it.
    """

    blocks: tuple[range, ...]
    counts: tuple[int, ...]
    are_alike: bool = False

    @staticmethod
    def of(data: object, space: StateSpace) -> "Empirical":
        """From a list of states."""
        rows = data.tolist() if hasattr(data, "tolist") else data
        if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
            raise InputError(f"the data must be a list of states, not {quoted(data)}")
        counts = Counter(map(space.matching, rows))
        if not counts:
            raise InputError("the data has no rows")
        return Empirical(tuple(counts), tuple(counts.values()))

    @property
    def is_of_states(self) -> bool:
        return all(block.stop - block.start == 1 for block in self.blocks)

    def shares(self) -> list[Fraction]:
        rows = sum(self.counts)
        return [Fraction(count, rows) for count in self.counts]

    def weights(self, arithmetic: Arithmetic, law: Callable[[Arithmetic], Table]) -> tuple[list[int], Table]:
        """States to take a step from, and one row with their masses. `law` gives π."""
        shares = arithmetic.table(objects(self.shares())[:, None])
        if self.is_of_states or self.are_alike:
            return [block.start for block in self.blocks], shares.T
        masses, is_member = by_block(law(arithmetic), self.blocks)
        states = [state for block in self.blocks for state in block]
        return states, (masses.normalised() * shares)[is_member].reshape(1, -1)

    def row(self, arithmetic: Arithmetic, law: Callable[[Arithmetic], Table], size: int) -> Table:
        states, weights = self.weights(arithmetic, law)
        return weights.scattered(states, size)

    def distance(self, masses: Iterable[Enclosure]) -> Enclosure:
        """From π, which gives the blocks these masses."""
        excesses = [share - mass for share, mass in zip(self.shares(), masses, strict=True)]
        lo = sum((one.lo for one in excesses if one.lo > 0), Fraction(0))
        hi = sum((one.hi for one in excesses if one.hi > 0), Fraction(0))
        return UNIT.intersection(Enclosure(lo, hi))


def by_block(law: Table, blocks: Sequence[range]) -> tuple[Table, Mask]:
    """A row with the masses in each block, and which entries those are. Short rows end in zeros."""
    firsts, lengths = np.array([(block.start, len(block)) for block in blocks]).T
    offsets = np.arange(lengths.max())
    is_member = offsets < lengths[:, None]
    return masked(law[0, firsts[:, None] + offsets * is_member], is_member), is_member


# Some states, of which the worst counts, or a law.
Origin: TypeAlias = range | Empirical
