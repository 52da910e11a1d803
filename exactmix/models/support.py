"""The states of positive weight: counting, numbering and listing them without visiting all the others.

A state here is a tuple of digits, and states are numbered in lexicographic order. So the states that begin
with given digits have consecutive numbers.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from exactmix import budget
from exactmix.certified.tables import Indices, Integers, Mask
from exactmix.errors import InputError, LimitError

# Counting the states comes before any question about them, so it gets only this share of the limit on time.
_SHARE_OF_LIMIT = 1 / 50
_EDGE_SECONDS = 2e-6


class HardConstraint(NamedTuple):
    """Which joint values some units may take. The mask has an axis for each of them."""

    units: tuple[int, ...]
    allowed: Mask


class Support:
    """Some of the states of a list of units. `list_rows` is called when they are first needed."""

    constraints: Sequence[HardConstraint] = ()

    def __init__(self, list_rows: Callable[[], Integers]) -> None:
        self._list_rows = list_rows

    @cached_property
    def rows(self) -> Integers:
        """The digits of each state, in order."""
        return self._list_rows()

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def has_safe_values(self) -> bool:
        """Whether each unit is known to have a value that it can change to in any state, as a vacancy."""
        return False

    def digits(self, index: int) -> tuple[int, ...]:
        return tuple(self.rows[index].tolist())

    def beginning(self, digits: Sequence[int]) -> range:
        """The states whose first units have these digits. There may be none."""
        first, stop = 0, self.size
        for unit, digit in enumerate(digits):
            first, stop = (first + np.searchsorted(self.rows[first:stop, unit], [digit, digit + 1])).tolist()
        return range(first, stop)


class _Level(NamedTuple):
    """The edges out of the nodes of one unit, and the number of states that pass through each of them."""

    edges: list[list[tuple[int, int]]]
    """For each node, the digits that lead to some state, each with its node in the next level."""
    counts: list[int]


class Diagram(Support):
    """The states that satisfy some constraints, as the paths of a decision diagram.

    The units are given values in turn. A node of level k stands for all the ways to set the first k units
    that leave the same problem for the others: the values that each may still take, and those of the earlier
    units whose constraints have two units or more to go. Counting paths then counts states. The independent
    sets of an r × r grid take about r²·1.6ʳ nodes, and those of a complete bipartite graph two for each unit.

    A node is one integer, with a bit for each value of each unit.
    """

    def __init__(self, sizes: Sequence[int], constraints: Sequence[HardConstraint]) -> None:
        super().__init__(self._paths)
        self.constraints, self._sizes = constraints, sizes

    @property
    def size(self) -> int:
        return self._levels[0].counts[0]

    @cached_property
    def has_safe_values(self) -> bool:
        safe = [np.ones(size, dtype=bool) for size in self._sizes]
        for units, allowed in self.constraints:
            for axis, unit in enumerate(units):
                by_value = np.moveaxis(allowed, axis, 0).reshape(self._sizes[unit], -1)
                safe[unit] &= (by_value == by_value.any(axis=0)).all(axis=1)
        return all(values.any() for values in safe)

    def digits(self, index: int) -> tuple[int, ...]:
        node, digits = 0, []
        for level, below in zip(self._levels, self._levels[1:], strict=False):
            for digit, child in level.edges[node]:
                if index < below.counts[child]:
                    digits.append(digit)
                    node = child
                    break
                index -= below.counts[child]
        return tuple(digits)

    def beginning(self, digits: Sequence[int]) -> range:
        node, first = 0, 0
        for wanted, level, below in zip(digits, self._levels, self._levels[1:], strict=False):
            children = dict(level.edges[node])
            if wanted not in children:
                return range(0)
            first += sum(below.counts[child] for digit, child in children.items() if digit < wanted)
            node = children[wanted]
        return range(first, first + self._levels[len(digits)].counts[node])

    def _paths(self) -> Integers:
        entries = budget.capped(self.size) * len(self._sizes)
        job = f"listing {budget.count_text(self.size)} states"
        budget.require(job, seconds=5e-8 * entries, memory=24 * entries)
        rows = np.empty((self.size, len(self._sizes)), dtype=np.int64, order="F")
        nodes = np.zeros(1, dtype=np.int64)  # One for each distinct beginning of a state.
        for unit, (level, below) in enumerate(zip(self._levels, self._levels[1:], strict=False)):
            digits, children = np.array([edge for edges in level.edges for edge in edges]).T
            degrees = np.array(list(map(len, level.edges)))
            taken = runs((np.cumsum(degrees) - degrees)[nodes], degrees[nodes])
            nodes = children[taken]
            rows[:, unit] = np.repeat(digits[taken], np.array(below.counts)[nodes])
        return rows

    @cached_property
    def _levels(self) -> list[_Level]:
        """One for each unit, and a last one with the single node at which every path ends."""
        forward = list(self._edges())
        levels = [_Level([[]], [1])]
        for edges in reversed(forward):
            below = levels[-1].counts
            live = [[edge for edge in of_node if below[edge[1]]] for of_node in edges]
            levels.append(_Level(live, [sum(below[child] for _, child in of_node) for of_node in live]))
        if not any(levels[-1].counts):
            raise InputError("no state has a positive weight: the factors' zeros rule out every one")
        return levels[::-1]

    def _edges(self) -> Iterator[list[list[tuple[int, int]]]]:
        """For each level, the edges out of each node. Some of them may lead to no state."""
        values = sum(self._sizes)
        budget.require(f"the constraints among {len(self._sizes):,} units", memory=values**2 / 4)
        problem, spent = _Problem(self._sizes, self.constraints), 0.0
        nodes = [] if problem.root is None else [problem.root]
        edge_seconds = _EDGE_SECONDS * (1 + values / 5000)
        for unit, size in enumerate(self._sizes):
            _require_counting(spent + len(nodes) * (values - problem.first_bit[unit]) * edge_seconds)
            spent += len(nodes) * size * edge_seconds
            found: dict[int, int] = {}
            yield [
                [(digit, found.setdefault(child, len(found))) for digit, child in problem.choices(node, unit)]
                for node in nodes
            ]
            nodes = list(found)


def _require_counting(seconds: float) -> None:
    if not budget.affordable(seconds=seconds / _SHARE_OF_LIMIT, memory=seconds / _EDGE_SECONDS * 200):
        cause = "the states of positive weight are too many, or too hard to find, to be counted"
        raise LimitError(
            f"{cause} within the limits; raise them with --max-seconds and --max-memory, "
            "or exactmix.limits(seconds=..., gigabytes=...)",
            cause=cause,
        )


class _Problem:
    """How giving a unit a value narrows the values of the others. Sets of values are the bits of an integer.

    A value is taken away only if no state can have it, given the values so far. And a constraint is enforced
    exactly on its last unit once all its others have values. So the complete paths are exactly the states.
    """

    def __init__(self, sizes: Sequence[int], constraints: Sequence[HardConstraint]) -> None:
        self.first_bit = list(accumulate(sizes, initial=0))
        self._bits = [(2**size - 1) << first for size, first in zip(sizes, self.first_bit, strict=False)]
        self._unit_of = [unit for unit, size in enumerate(sizes) for _ in range(size)]
        # For each value, those that it rules out through constraints on two units.
        self._clashes = [0] * len(self._unit_of)
        # For each unit, the constraints on three units or more of which it is not the last.
        self._wide: list[list[tuple[HardConstraint, dict[int, int]]]] = [[] for _ in sizes]
        needed_until, banned = list(range(len(sizes))), 0
        for units, allowed in constraints:
            banned |= self._banned(units, allowed)
            if len(units) == 2:
                for (one, other), mask in ((units, allowed), (units[::-1], allowed.T)):
                    for bit, row in enumerate(mask, self.first_bit[one]):
                        self._clashes[bit] |= self._banned([other], row)
            elif len(units) > 2:
                ordered = HardConstraint(tuple(sorted(units)), allowed.transpose(np.argsort(units)))
                for unit in ordered.units[:-1]:
                    self._wide[unit].append((ordered, {}))
                    needed_until[unit] = max(needed_until[unit], ordered.units[-2])
        self._forgotten = [0] * len(sizes)
        for unit, last in enumerate(needed_until):
            self._forgotten[last] |= self._bits[unit]
        is_possible = all(allowed.any() for _, allowed in constraints)
        self.root = self._without(2 ** len(self._unit_of) - 1, banned) if is_possible else None

    def choices(self, node: int, unit: int) -> Iterator[tuple[int, int]]:
        """Each digit that the unit may take, with the node that follows."""
        left, rest = node & self._bits[unit], node & ~self._bits[unit]
        while left:
            value = left & -left
            left ^= value
            bit = value.bit_length() - 1
            banned = self._clashes[bit]
            for constraint, known in self._wide[unit]:
                banned |= self._banned_after(rest | value, unit, constraint, known)
            if (child := self._without(rest | value, banned)) is not None:
                yield bit - self.first_bit[unit], child & ~self._forgotten[unit]

    def _without(self, node: int, banned: int) -> int | None:
        """The node less these values, or None if a unit loses its last. A unit left with one takes it."""
        lost = node & banned
        while lost:
            bits = self._bits[self._unit_of[lost.bit_length() - 1]]
            node &= ~(lost & bits)
            lost &= ~bits
            if not (left := node & bits):
                return None
            if left.bit_count() == 1:
                lost |= node & self._clashes[left.bit_length() - 1]
        return node

    def _banned_after(self, node: int, unit: int, constraint: HardConstraint, known: dict[int, int]) -> int:
        """What a constraint rules out for its later units, once its units up to `unit` have their values."""
        units, allowed = constraint
        given = units[: units.index(unit) + 1]
        values = [node & self._bits[each] for each in given]
        if (key := sum(values)) not in known:
            digits = (v.bit_length() - 1 - self.first_bit[u] for u, v in zip(given, values, strict=True))
            known[key] = self._banned(units[len(given) :], allowed[tuple(digits)])
        return known[key]

    def _banned(self, units: Sequence[int], allowed: Mask) -> int:
        """The values of these units that are in none of the allowed combinations."""
        banned = 0
        for axis, unit in enumerate(units):
            is_used = allowed.any(axis=tuple(other for other in range(len(units)) if other != axis))
            packed = np.packbits(~is_used, bitorder="little").tobytes()
            banned |= int.from_bytes(packed, "little") << self.first_bit[unit]
        return banned


def runs(firsts: Indices, lengths: Indices) -> Indices:
    """Runs of consecutive numbers, one after another."""
    return np.asarray(np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()))


class Groups(NamedTuple):
    """States grouped by the values of some units. The groups are in the lexicographic order of those."""

    of_state: Indices
    """The group of each state."""
    firsts: Indices
    """The first state of each group."""

    @staticmethod
    def by(rows: Integers, sizes: Sequence[int], units: Sequence[int]) -> "Groups":
        keys, count = np.zeros(len(rows), dtype=np.int64), 1
        for unit in units:
            if count * sizes[unit] >= 2**62:  # Renumber the keys before they overflow.
                keys, count = np.unique(keys, return_inverse=True)[1], len(rows)
            keys, count = keys * sizes[unit] + rows[:, unit], count * sizes[unit]
        _, firsts, of_state = np.unique(keys, return_index=True, return_inverse=True)
        return Groups(of_state, firsts)

    @property
    def size(self) -> int:
        return len(self.firsts)

    def members(self) -> Indices:
        """A column with the states of each group, in order. Short columns are filled with −1."""
        lengths = np.bincount(self.of_state)
        budget.require(f"grouping {len(self.of_state):,} states", memory=24 * self.size * int(lengths.max()))
        order = np.argsort(self.of_state, kind="stable")
        members = np.full((lengths.max(), self.size), -1)
        members[runs(0 * lengths, lengths), self.of_state[order]] = order
        return members
