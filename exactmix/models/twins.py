"""The twins of any discrete model, and its law on their counts.

Two units are *twins* if exchanging their values changes the weight of no state. For binary units the exchange
may also flip both values, as it does where their weights are opposite. Every permutation of a class of twins
then keeps the law, so a state's weight depends only on its *tallies*: how many units of each class take each
value. Units are joined only on exact equality of their tables, so a twin may be missed but never invented.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from exactmix import budget
from exactmix.certified.parse import ExactArray
from exactmix.certified.tables import Indices, Integers, Mask, objects
from exactmix.models.layers import Factor, group_tallies

# A model with more units, or more different tables, would have too many tallies to be worth the search.
_MOST_UNITS = 512
_MOST_TABLES = 2000
_MOST_TALLIES = 100_000
_ZERO = np.array(Fraction(0))


class Tallies:
    """A list of states of some groups of units. A state says how many units of each group take each value.

    Attributes:
        groups: The number of units and the number of values of each group.
        codes: Each state's position in the product of the groups' `group_tallies`. At first all are listed.
    """

    def __init__(self, groups: Sequence[tuple[int, int]]) -> None:
        self.groups, self.radices = groups, [_ways(*group) for group in groups]
        total = math.prod(self.radices)
        memory = budget.capped(total) * (100 + 16 * sum(values for _, values in groups))
        budget.require(f"listing {budget.count_text(total)} tallies of twins", memory=memory)
        self.strides = [math.prod(self.radices[group + 1 :]) for group in range(len(groups))]
        self.codes = self._positions = np.arange(total)

    def __len__(self) -> int:
        return len(self.codes)

    def only(self, chosen: Indices) -> Self:
        """The list of these states, in this order."""
        found = copy(self)
        found.codes, found._positions = self.codes[chosen], np.full(len(self._positions), -1)  # noqa: SLF001
        found._positions[found.codes] = np.arange(len(chosen))  # noqa: SLF001 (its own class)
        return found

    def digits(self, group: int) -> Indices:
        """Each state's row in the group's `group_tallies`. For binary units it is the number of ones."""
        return self.codes // self.strides[group] % self.radices[group]

    def counts(self, group: int) -> Integers:
        """How many units of the group take each value, with a row for each state."""
        return group_tallies(*self.groups[group])[self.digits(group)]

    def positions(self, counts: Sequence[Integers]) -> Indices:
        """The inverse of `counts`, given for every group. It is −1 for tallies that are not listed."""
        parts = zip(counts, self.groups, self.strides, strict=True)
        return self._positions[sum(_rows_of(rows, *group) * stride for rows, group, stride in parts)]

    def with_digits(self, group: int, digits: Indices) -> Indices:
        """Each state with this group's digit changed, or −1. The last axis of `digits` runs over states."""
        return self._positions[self.codes + (digits - self.digits(group)) * self.strides[group]]

    def moved(self, group: int) -> Indices:
        """[a, b, x] is state x after one unit of the group goes from value a to b, or −1 if none can."""
        after = _one_moved(*self.groups[group])[:, :, self.digits(group)]
        return np.where(after < 0, -1, self.with_digits(group, np.maximum(after, 0)))

    def multiplicities(self) -> ExactArray:
        """The number of states of the units that have each of the tallies."""
        found = np.ones(len(self), dtype=object)
        for group, (count, values) in enumerate(self.groups):
            rows = group_tallies(count, values).tolist()
            ways = [math.factorial(count) // math.prod(map(math.factorial, row)) for row in rows]
            found *= objects(ways)[self.digits(group)]
        return found


def _ways(count: int, values: int) -> int:
    return math.comb(count + values - 1, count)


def _rows_of(tallies: Integers, count: int, values: int) -> Indices:
    """The position of each row in `group_tallies`, which lists them in falling lexicographic order."""
    left = count - np.cumsum(tallies, axis=-1)
    found = np.zeros(tallies.shape[:-1], dtype=np.int64)
    for value in range(values - 1):
        # The earlier rows that first differ at this value leave fewer units for the later values.
        fewer = np.array([0, *(_ways(units, values - value) for units in range(count))])
        found += fewer[left[..., value]]
    return found


@lru_cache(maxsize=256)
def _one_moved(count: int, values: int) -> Indices:
    """[a, b, k] is the row of `group_tallies` after one unit of row k goes from a to b, or else −1."""
    budget.require(f"the moves of {count:,} twins", memory=40 * _ways(count, values) * values**3)
    tallies, one = group_tallies(count, values), np.eye(values, dtype=np.int64)
    has_one = (tallies.T > 0)[:, None]
    after = tallies + has_one[..., None] * (one[None] - one[:, None])[:, :, None]
    return np.where(has_one, _rows_of(after, count, values), -1)


class _Table(NamedTuple):
    """A factor's log weights, and which of its entries have a positive weight."""

    logs: ExactArray
    allowed: Mask

    @staticmethod
    def of(factor: Factor) -> "_Table":
        everything = np.ones(factor.log_weights.shape, dtype=bool)
        return _Table(factor.log_weights, everything if factor.allowed is None else factor.allowed)

    @property
    def key(self) -> Hashable:
        return self.logs.shape, tuple(self.logs.flat), self.allowed.tobytes()

    @property
    def T(self) -> "_Table":
        return _Table(self.logs.T, self.allowed.T)

    def flipped(self) -> "_Table":
        """The table after its first unit's values are reversed."""
        return _Table(self.logs[::-1], self.allowed[::-1])

    def times(self, other: "_Table") -> "_Table":
        allowed = self.allowed & other.allowed
        return _Table(np.where(allowed, self.logs + other.logs, _ZERO), allowed)


class NoTwinsError(Exception):
    """The search for twins is given up, as there can be few or none."""


class Interactions:
    """A model's factors in a form in which twins have equal rows.

    A pair's log weights are centred, so that each row and column sums to 0, and what that takes away goes to
    the two units' own tables. For spins, that is the Ising form. Each different table then gets a number.

    Attributes:
        tables: The tables by number. Number 0 stands for no interaction.
        pairs: [i, k] is the number of the table of units i and k, with i's values down its rows.
        own: The number of each unit's own table.
        wide: The factors on three units or more. Their units are given no twins.
    """

    def __init__(self, sizes: Sequence[int], factors: Iterable[Factor]) -> None:
        self.sizes = sizes
        if len(self.sizes) > _MOST_UNITS:
            raise NoTwinsError
        self.tables = [_Table(np.empty(0, dtype=object), np.empty(0, dtype=bool))]
        self._numbers = {self.tables[0].key: 0}
        self.wide: list[Factor] = []
        own = [_Table(np.full(size, Fraction(0)), np.ones(size, dtype=bool)) for size in self.sizes]
        self.pairs = np.zeros((len(own), len(own)), dtype=np.int64)
        for factor in factors:
            if len(factor.units) > 2:
                self.wide.append(factor)
            elif len(factor.units) == 2:
                self._add_pair(factor)
            elif factor.units:
                own[factor.units[0]] = own[factor.units[0]].times(_Table.of(factor))
        self._centre(own)

    def number(self, table: _Table) -> int:
        if (key := table.key) not in self._numbers:
            if len(self.tables) > _MOST_TABLES:
                raise NoTwinsError
            self._numbers[key] = len(self.tables)
            self.tables.append(table)
        return self._numbers[key]

    def _add_pair(self, factor: Factor) -> None:
        (i, k), table = factor.units, _Table.of(factor)
        if self.pairs[i, k]:
            table = table.times(self.tables[self.pairs[i, k]])
        self.pairs[i, k], self.pairs[k, i] = self.number(table), self.number(table.T)

    def _centre(self, own: list[_Table]) -> None:
        centred, row_means = np.arange(len(self.tables)), {}
        for number, (logs, allowed) in enumerate(self.tables[1:], 1):
            if allowed.all():
                row_means[number] = rows = _mean(logs, axis=1)
                rest = logs - rows[:, None]
                rest -= _mean(rest, axis=0)
                is_zero = all(entry == 0 for entry in rest.flat)
                centred[number] = 0 if is_zero else self.number(_Table(rest, allowed))
        self.own = []
        for (logs, allowed), row in zip(own, self.pairs.tolist(), strict=True):
            total = sum((n * row_means[k] for k, n in Counter(row).items() if k in row_means), logs)
            shifted = np.where(allowed, total - _mean(total[allowed], axis=0), _ZERO)
            self.own.append(self.number(_Table(shifted, allowed)))
        self.pairs = centred[self.pairs]

    def flipped(self, numbers: Integers) -> Integers:
        """The numbers of these tables after their first unit's values are reversed."""
        different, inverse = np.unique(numbers, return_inverse=True)
        return np.array([self.number(self.tables[number].flipped()) for number in different])[inverse]

    def are_adjacent(self, unit: int, others: Iterable[int]) -> bool:
        """Whether some factor may join this unit to one of the others."""
        others = list(others)
        is_in_wide = any(unit in factor.units and set(factor.units) & set(others) for factor in self.wide)
        return is_in_wide or bool(self.pairs[unit, others].any())


def _mean(logs: ExactArray, axis: int) -> ExactArray:
    return np.asarray(logs.sum(axis=axis) * Fraction(1, logs.shape[axis]))


class TwinClasses:
    """The classes of twins among units of the same `role`, and the weight of each of their tallies.

    Attributes:
        classes: The units of each class.
        flips: The units whose two values count the other way round in their class.
    """

    def __init__(self, interactions: Interactions, roles: Sequence[Hashable]) -> None:
        self._interactions = interactions
        self.classes: list[list[int]] = []
        self.flips: set[int] = set()
        self._within: dict[int, _Table] = {}  # The table of two units of one class.
        alone = {unit for factor in interactions.wide for unit in factor.units}
        # Twins have the same neighbours, either apart from each other or with each other.
        classes_near: dict[Hashable, list[int]] = defaultdict(list)
        for unit, role in enumerate(roles):
            near = frozenset(np.flatnonzero(interactions.pairs[unit]).tolist())
            keys = [] if unit in alone else [(role, near), (role, near | {unit})]
            if not self._joins_one(unit, [index for key in keys for index in classes_near[key]]):
                for key in keys:
                    classes_near[key].append(len(self.classes))
                self.classes.append([unit])
        self.groups = [(len(members), interactions.sizes[members[0]]) for members in self.classes]

    def _joins_one(self, unit: int, candidates: list[int]) -> bool:
        """Add the unit to the first of these classes with whose first unit it can be exchanged."""
        if not candidates:
            return False
        form = self._interactions
        plain = np.append(form.pairs[unit], form.own[unit])
        for is_flipped in (False, True) if form.sizes[unit] == 2 else (False,):
            row = form.flipped(plain) if is_flipped else plain
            for index in candidates:
                first = self.classes[index][0]
                differs = np.flatnonzero(row != np.append(form.pairs[first], form.own[first]))
                between = form.tables[row[first]]
                if set(differs.tolist()) <= {first, unit} and between.key == between.T.key:
                    self.classes[index].append(unit)
                    self.flips |= {unit} if is_flipped else set()
                    self._within[index] = between
                    return True
        return False

    @property
    def are_few_tallies(self) -> bool:
        """Whether there are twins at all, and few enough tallies to weigh each exactly."""
        has_twins = any(count > 1 for count, _ in self.groups)
        return has_twins and math.prod(_ways(*group) for group in self.groups) <= _MOST_TALLIES

    @cached_property
    def tallies(self) -> Tallies:
        """Those of positive weight."""
        everything = Tallies(self.groups)
        is_allowed = np.ones(len(everything), dtype=bool)
        for count, _, allowed in self._terms(everything):
            is_allowed &= allowed or count == 0
        return everything.only(np.flatnonzero(is_allowed))

    @cached_property
    def logs(self) -> ExactArray:
        """The log weight of one state with each of the tallies, less that of the first."""
        terms = [(count, log) for count, log, _ in self._terms(self.tallies) if log != 0]
        seconds = 2e-5 * len(terms) * len(self.tallies)
        budget.require(f"weighing {len(self.tallies):,} tallies of twins", seconds=seconds)
        zeros = np.full(len(self.tallies), Fraction(0))
        return np.asarray(sum(((count - count[0]).astype(object) * log for count, log in terms), zeros))

    def _terms(self, tallies: Tallies) -> Iterable[tuple[Integers, object, bool]]:
        """Each entry of each table: how often each state uses it, its log weight, and if it is allowed."""
        form, firsts = self._interactions, [members[0] for members in self.classes]
        counts = {first: tallies.counts(index).T for index, first in enumerate(firsts)}
        across: list[tuple[tuple[int, ...], _Table]] = [
            ((first,), form.tables[form.own[first]]) for first in firsts
        ]
        across += [(pair, form.tables[form.pairs[pair]]) for pair in combinations(firsts, 2)]
        across += [(factor.units, _Table.of(factor)) for factor in form.wide]
        for units, (logs, allowed) in across:
            for entry in np.ndindex(logs.shape):
                uses = np.prod([counts[unit][value] for unit, value in zip(units, entry, strict=True)], 0)
                yield uses, logs[entry], bool(allowed[entry])
        for index, (logs, allowed) in self._within.items():
            own = counts[firsts[index]]
            for a, b in combinations_with_replacement(range(len(logs)), 2):
                yield own[a] * (own[a] - 1) // 2 if a == b else own[a] * own[b], logs[a, b], allowed[a, b]

    def digits(self, position: int) -> list[int]:
        """The digits of one state of the units with these tallies."""
        found = [0] * len(self._interactions.sizes)
        for index, members in enumerate(self.classes):
            counts = self.tallies.counts(index)[position]
            for unit, digit in zip(members, np.repeat(range(len(counts)), counts).tolist(), strict=True):
                found[unit] = 1 - digit if unit in self.flips else digit
        return found

    def extending(self, digits: dict[int, int]) -> Indices:
        """The tallies of the states in which some units have these digits."""
        fits = np.ones(len(self.tallies), dtype=bool)
        for index, members in enumerate(self.classes):
            given = [
                1 - digits[unit] if unit in self.flips else digits[unit] for unit in digits.keys() & members
            ]
            least = np.bincount(np.array(given, dtype=np.int64), minlength=self.groups[index][1])
            fits &= (self.tallies.counts(index) >= least).all(axis=1)
        return np.flatnonzero(fits)
