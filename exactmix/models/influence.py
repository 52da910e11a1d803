"""How the units of a discrete model act on each other: its couplings, and Dobrushin's influences.

The influence of unit j on unit i is the largest total variation distance between i's conditional laws, given
two sets of values of the other units that differ only at j. Dobrushin's coefficient is the largest total
influence on one unit. If it is below 1, Glauber dynamics is irreducible and mixes in O(N log N) steps.

With hard constraints, that theorem needs *every* two sets of values to count, and not only those of states of
positive weight: the 3-colourings of a triangle have no two states that differ at one vertex, and never mix.
So i's conditional law is read from the factors that contain i, whatever the others say. Where those allow i
no value, it is taken to have an extra one, whose distance from any law on its own values is 1. This gives the
textbook's influences: at most 1/(q − Δ) for colourings, and λ/(1 + λ) for the hard-core model.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import combinations, combinations_with_replacement
from typing import TypeAlias

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, maximum
from exactmix.certified.exact import Real, divide, exp, total
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.precision import DIGITS_OF_A_TIE
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, Floats, Indices, objects
from exactmix.errors import BIPARTITE, LimitError, UndecidedError, UndefinedError
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Factor, added_up, allowed_states

# The log weight of each value of one unit, or None where the value is forbidden.
_Logs: TypeAlias = tuple[Real | None, ...]
# Two of those, which the same factors give before and after one other unit changes.
_Change: TypeAlias = tuple[_Logs, _Logs]
# Factors of one unit that are linked by their other units: all that they can give it, and for each of those
# units the changes that it can make.
_Group: TypeAlias = tuple[frozenset[_Logs], tuple[frozenset[_Change], ...]]

_FLOAT_SECONDS, _EXACT_SECONDS = 4e-8, 1e-4  # For each value of the unit, in each pair of conditional laws.
_QUICK_SECONDS = 0.05


def is_bipartite(model: DiscreteModel) -> bool:
    """Whether the graph has no odd cycle. A single vertex has none, although it does not make two layers."""
    try:
        model.sides()
    except UndefinedError as error:
        return error.needs != BIPARTITE
    return True


def couplings(model: DiscreteModel) -> ExactArray:
    """The symmetric J of a binary model, whose log weight on spins s = ±1 is h·s + ½sᵀJs + a constant."""
    count = len(model.alphabets)
    budget.require(f"the couplings of {count:,} units", seconds=2e-6 * count**2, memory=40 * count**2)
    J = np.full((count, count), Fraction(0), dtype=object)
    for units, logs, _ in model.factors():
        if len(units) == 2:
            J[units] = J[units[::-1]] = J[units] + (logs[0, 0] + logs[1, 1] - logs[0, 1] - logs[1, 0]) / 4
    return J


def fields(model: DiscreteModel) -> ExactArray:
    """The h that goes with `couplings`."""
    h = np.full(len(model.alphabets), Fraction(0), dtype=object)
    for units, logs, _ in model.factors():
        for axis, unit in enumerate(units):
            h[unit] += total(np.diff(logs, axis=axis).flat) / logs.size
    return h


def dobrushin(model: DiscreteModel, digits: int) -> Real | Enclosure:
    """The largest total influence on one unit. Units whose factors are alike are taken only once.

    Floats bound every distance. Those that may be the largest are then found exactly, if that is quick, if
    floats leave too few digits, or if a tie is to be decided.
    """
    sizes, account = model.space.sizes, budget.Account()
    around: list[list[Factor]] = [[] for _ in sizes]
    for factor in model.factors():
        for unit in factor.units:
            around[unit].append(factor)
    known: dict[object, _Group] = {}
    kinds: dict[frozenset[tuple[_Group, int]], list[_Influence]] = {}
    for unit, factors in enumerate(around):
        groups = Counter(_group(unit, linked, sizes, known, account) for linked in _linked(unit, factors))
        if (kind := frozenset(groups.items())) not in kinds:
            kinds[kind] = _influences(groups, sizes[unit], account)
    for influences in kinds.values():  # Nothing costly is done until all has been found affordable.
        for influence in influences:
            influence.bound()
    totals = [(_sum(each.times * each.bounds for each in unit), unit) for unit in kinds.values()]
    found = maximum([bounds for bounds, _ in totals])
    rivals = [unit for bounds, unit in totals if bounds.hi >= found.lo]
    seconds = sum(each.exact_seconds for unit in rivals for each in unit)
    if seconds < _QUICK_SECONDS or digits >= DIGITS_OF_A_TIE or not found.has_digits(digits):
        with suppress(UndecidedError, LimitError):
            account.require(_JOB, seconds)
            return _largest(total(each.times * each.exact() for each in unit) for unit in rivals)
    return found.marked(digits)


_JOB = "Dobrushin's coefficient, which tries all the values of each unit's neighbours,"


def _sum(terms: Iterable[Enclosure]) -> Enclosure:
    return sum(terms, Enclosure.point(0))


def _largest(values: Iterable[Real]) -> Real:
    best: Real = Fraction(0)
    for value in dict.fromkeys(values):
        best = value if proved_sign(value - best) > 0 else best
    return best


def _linked(unit: int, factors: Sequence[Factor]) -> list[list[Factor]]:
    """A unit's factors, in groups that share no other unit. In a pairwise model, each is one edge."""
    groups: dict[frozenset[int], list[Factor]] = {}
    group_of: dict[int, frozenset[int]] = {}
    for factor in factors:
        others = frozenset(factor.units) - {unit}
        met = {group_of[other] for other in others if other in group_of}
        merged = others.union(*met)
        members = [member for key in met for member in groups.pop(key)]
        groups.setdefault(merged, []).extend([*members, factor])
        group_of |= dict.fromkeys(merged, merged)
    return list(groups.values())


def _group(
    unit: int,
    factors: list[Factor],
    sizes: Sequence[int],
    known: dict[object, _Group],
    account: budget.Account,
) -> _Group:
    """What these linked factors can give the unit. `known` keeps it for factors with the same tables."""
    units = [*dict.fromkeys(other for each in factors for other in each.units if other != unit), unit]
    shape = [sizes[each] for each in units]
    local = [Factor(tuple(map(units.index, each.units)), *each[1:]) for each in factors]
    key = tuple(
        (scope, logs.shape, *logs.flat, None if allowed is None else allowed.tobytes())
        for scope, logs, allowed in local
    )
    if key not in known:
        entries = budget.capped(math.prod(shape))
        account.require(_JOB, 3e-6 * entries * (len(local) + sum(shape) / shape[-1]), 200 * entries)
        logs = added_up(shape, local, lambda table: table)
        table = np.where(allowed_states(shape, local), logs, np.array(None))
        given = objects(list(map(tuple, table.reshape(-1, shape[-1])))).reshape(shape[:-1])
        lines = (np.moveaxis(given, axis, -1).reshape(-1, size) for axis, size in enumerate(shape[:-1]))
        changes = (
            frozenset(pair for line in each for pair in combinations(dict.fromkeys(line), 2))
            for each in lines
        )
        known[key] = frozenset(given.flat), tuple(changes)
    return known[key]


def _influences(groups: Counter[_Group], values: int, account: budget.Account) -> "list[_Influence]":
    """The influence of each kind of neighbour on a unit that has these groups of factors."""
    found = []
    counts = {group: math.comb(len(group[0]) + times - 1, times) for group, times in groups.items()}
    everything = math.prod(counts.values())
    for group, times in groups.items():
        settings = everything // counts[group] * math.comb(len(group[0]) + times - 2, times - 1)
        for changes in filter(None, group[1]):
            entries = budget.capped(settings) * values
            account.require(_JOB, entries * (len(changes) * _FLOAT_SECONDS + 1e-7), 100 * entries)
            found.append(_Influence(list(changes), groups - Counter([group]), times))
    return found


class _Influence:
    """The influence of one neighbour, over all its changes and all that the other groups can give.

    Groups that are alike can be exchanged, so only the multiset of what they give matters. That makes a
    complete graph with one coupling cheap.
    """

    def __init__(self, changes: list[_Change], others: Counter[_Group], times: int) -> None:
        self.times = times
        """How many neighbours have this influence."""
        self._changes = changes
        self._others = [(list(given), count) for (given, _), count in others.items()]

    def bound(self) -> None:
        """Enclose the influence in floats, and keep the pairs of laws that may attain it.

        Let S be the sum, over the n groups, of the largest size of a log weight. Each sum of logs, less the
        largest, errs by at most δ = (n + 4)·ROUND·S, so that a weight errs by a factor of e^(δ + EXP), and a
        probability by the square of that and (q + 1) roundings. A distance errs by no more than the relative
        error of the probabilities, and q + 1 roundings of its own.
        """
        changes = _in_floats([logs for change in self._changes for logs in change])
        values, size, terms = changes.shape[1], _size(changes), 1
        rest = np.zeros((1, values))
        self._choices: list[Indices] = []
        for given, count in self._others:
            logs = _in_floats(given)
            self._choices.append(np.array(list(combinations_with_replacement(range(len(given)), count))))
            rest = (rest[:, None] + sum(logs[column] for column in self._choices[-1].T)).reshape(-1, values)
            size, terms = size + count * _size(logs), terms + count
        spread = 2 * ((terms + 4) * (ROUND * size + UNDERFLOW) + EXP) + 2 * (values + 2) * ROUND
        error = 1.01 * spread + spread**2 + 4 * values * UNDERFLOW if spread < 0.5 else 1.0
        best, near = 0.0, []
        for before, after in changes.reshape(-1, 2, values):
            distances = np.abs(_laws(rest + before) - _laws(rest + after)).sum(1) / 2
            best = max(best, float(distances.max()))
            places = np.flatnonzero(distances >= best - 3 * error)
            near.append((places, distances[places]))
        self._rivals = [places[distances >= best - 3 * error] for places, distances in near]
        self.exact_seconds = sum(map(len, self._rivals)) * (values + terms / 10) * _EXACT_SECONDS
        middle, radius = Fraction(best), Fraction(error)
        self.bounds = Enclosure(max(middle - radius, Fraction(0)), min(middle + radius, Fraction(1)))

    def exact(self) -> Real:
        """The influence itself. `bound` must have been called."""
        weight, distances = cache(exp), {}
        for change, places in zip(self._changes, self._rivals, strict=True):
            for place in places.tolist():
                rest: list[_Logs] = []
                for (given, _), choices in zip(self._others[::-1], self._choices[::-1], strict=True):
                    place, row = divmod(place, len(choices))
                    rest += [given[k] for k in choices[row]]
                before, after = (
                    [
                        Fraction(0) if None in logs else weight(total(logs))
                        for logs in zip(own, *rest, strict=True)
                    ]
                    for own in change
                )
                # The order of the values does not matter.
                if (key := frozenset(Counter(zip(before, after, strict=True)).items())) not in distances:
                    distances[key] = _distance(before, after)
        return _largest(distances.values())


def _in_floats(rows: Sequence[_Logs]) -> Floats:
    table = np.array(rows, dtype=object)
    is_allowed = np.array([[log is not None for log in row] for row in rows])
    return np.where(is_allowed, floats(np.where(is_allowed, table, 0)), -np.inf)


def _size(logs: Floats) -> float:
    return float(np.abs(logs[np.isfinite(logs)]).max(initial=0))


def _laws(logs: Floats) -> Floats:
    """The law that each row of log weights gives. The last entry is for the case that no value is allowed."""
    top = logs.max(1, keepdims=True)
    is_stuck = np.isinf(top)
    weights = np.hstack([np.exp(logs - np.where(is_stuck, 0, top)), is_stuck])
    return np.asarray(weights / weights.sum(1, keepdims=True))


def _distance(before: Sequence[Real], after: Sequence[Real]) -> Real:
    """The total variation distance between the laws that have these weights."""
    first, second = total(before), total(after)
    if first == 0 or second == 0:
        return Fraction(first != second)
    gains = [(x, y) for x, y in zip(before, after, strict=True) if proved_sign(x * second - y * first) > 0]
    return divide(total(x for x, _ in gains), first) - divide(total(y for _, y in gains), second)
