"""Sums by listing the states of the smaller of two layers, with the other summed out in closed form.

Twin units count as one group. Where hard constraints leave few states, `Listing` lists them all.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls, ball_matrix
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ball
from exactmix.certified.parse import floats
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import EXP, ROUND, FlintTable, Floats, Integers, each, objects
from exactmix.engine import UNFORCED, Force
from exactmix.errors import LimitError, UndefinedError
from exactmix.models.layers import Factor, Layer, Layers, Sides
from exactmix.models.partition import CHEAP, Energy, PairSummation, Summation, SumQuery, blocked, with_listing
from exactmix.models.partition.blocked import Grid, Tiles
from exactmix.models.partition.energy import DEEPEST, FloatMixer, Mixer, halving_sum, largest
from exactmix.models.partition.likelihood import factors_observed
from exactmix.models.support import Diagram, HardConstraint, Support
from exactmix.parallel import threaded
from exactmix.progress import track

_BALL_COLUMN_ENTRIES = 2**17
_QUIET_ROWS = 64
_MOST_LISTED = 10**8
_BATCH_ENTRIES = 2**20
_CACHED_ENTRIES = 2**15
_LARGEST_CHANGE = 300
_FILL_SECONDS = 2e-6  # To write one weight into a matrix.


@dataclass(frozen=True)
class Enumeration(PairSummation):
    """Lists the states of `layers.hidden`.

    Attributes:
        exchanged: Whether the layers were exchanged, so that it is the model's visible layer that is listed.
        order: For each of the model's units, its position among v and then h. None if they are in that order.
    """

    name = "enumeration"

    layers: Layers
    exchanged: bool
    order: Integers | None

    @staticmethod
    def of(layers: Layers, order: Integers | None = None) -> "Enumeration":
        """Lump the twins, and choose the layer that is cheaper to list."""
        lumped = layers.lumped
        # Listing a softmax layer also takes a tally for each further value of its units.
        per_visible_state = len(lumped.b) + lumped.visible.alphabet - 2
        exchanged = lumped.visible.size * per_visible_state < lumped.hidden.size * len(lumped.a)
        return Enumeration(lumped.T if exchanged else lumped, exchanged, order)

    @property
    def job(self) -> str:
        return f"summing over the {budget.count_text(self.layers.hidden.size)} states of one layer"

    @property
    def units(self) -> int:
        return self.layers.visible.units + self.layers.hidden.units

    def sum_cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        if arithmetic is FLOATS:
            return blocked.cost(self.layers, marginals)
        entries = budget.capped(self.layers.hidden.size) * (len(self.layers.a) + 1)
        operations = (7 if marginals else 3) * entries + 8 * self.layers.W.size
        memory = 8 * arithmetic.entry_bytes * (self.layers.W.size + min(entries, _BALL_COLUMN_ENTRIES))
        return Cost(operations * arithmetic.entry_seconds, memory)

    def log_partition(self, arithmetic: Arithmetic) -> arb:
        return self._sums(arithmetic, marginals=False)[0] + ball(self.layers.offset)

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        _, *tables = self._sums(arithmetic, marginals=True)
        sides = [
            [[table[group, value] for value in renamed] for group, renamed in layer.members]
            for table, layer in zip(tables, (self.layers.visible, self.layers.hidden), strict=True)
        ]
        units = sides[1] + sides[0] if self.exchanged else sides[0] + sides[1]
        return [p for unit in (range(len(units)) if self.order is None else self.order) for p in units[unit]]

    def energy_cost(self, arithmetic: Arithmetic) -> Cost:
        if arithmetic is not FLOATS:
            seconds, memory = self.sum_cost(arithmetic, marginals=True)
            return Cost(4 * seconds, 2 * memory)
        entries = budget.capped(self.layers.hidden.size) * len(self.layers.visible.counts)
        seconds, memory = self.sum_cost(FLOATS)
        return Cost(2 * seconds + 1e-8 * entries * self.layers.visible.alphabet, memory + 2e7)

    def energy(self, arithmetic: Arithmetic) -> Energy:
        mean, variance = (_float_energy if arithmetic is FLOATS else _ball_energy)(self.layers)
        return Energy(self.log_partition(arithmetic), mean + ball(self.layers.offset), variance)

    def can_average(self, terms: Sequence[Factor]) -> bool:
        places, first_hidden = self._places, self._first_hidden
        return all(len({places[unit] < first_hidden for unit in units}) == len(units) for units, *_ in terms)

    def average_cost(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> Cost:
        return self._pairs_cost(arithmetic).then(self.sum_cost(arithmetic)).then(Cost(2e-5 * len(terms)))

    def average(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> tuple[arb, arb]:
        pairs, mean = self.pairs(arithmetic), arb(0)
        for units, table, _ in terms:
            places = [self._places[unit] for unit in units]
            if len(places) == 2:
                law = pairs[min(places), :, max(places) - len(pairs)]
                law = law if places[0] < places[1] else law.T
            elif not places:
                law = np.array(1)
            elif places[0] < len(pairs):
                law = pairs[places[0], :, 0].sum(axis=1)
            else:
                law = pairs[0, :, places[0] - len(pairs)].sum(axis=0)
            mean += sum(mass * ball(log) for mass, log in zip(law.flat, table.flat, strict=True) if log)
        return self.log_partition(arithmetic), mean

    @cached_property
    def _places(self) -> Sequence[int]:
        return range(self.units) if self.order is None else self.order.tolist()

    @property
    def _first_hidden(self) -> int:
        return (self.layers.hidden if self.exchanged else self.layers.visible).units

    def layer_pairs_cost(self, arithmetic: Arithmetic, sides: Sides) -> Cost:
        return self._pairs_cost(arithmetic)

    def layer_pairs(self, arithmetic: Arithmetic, sides: Sides, values: range) -> list[arb]:
        table = self.pairs(arithmetic).transpose(1, 0, 2, 3)
        wanted = table[values.start : values.stop]
        return [*wanted[:, :, 0].sum(axis=2).flat, *table[:, 0, :, 1].sum(axis=0), *wanted[..., 1].flat]

    def edge_pairs_cost(self, arithmetic: Arithmetic, ends: Integers) -> Cost:
        return self._pairs_cost(arithmetic)

    def edge_pairs(self, arithmetic: Arithmetic, ends: Integers) -> list[arb]:
        assert self.order is not None
        table = self.pairs(arithmetic)
        singles = np.concatenate([table[:, 1, 0].sum(axis=1), table[0, :, :, 1].sum(axis=0)])
        rows, columns = np.sort(self.order[ends], axis=1).T
        return [*singles[self.order], *table[rows, 1, columns - len(table), 1]]

    def _pairs_cost(self, arithmetic: Arithmetic) -> Cost:
        seconds, memory = self.sum_cost(arithmetic, marginals=True)
        entries = 4 * self.layers.W.size
        if arithmetic is FLOATS:
            return Cost(1.3 * seconds + 3e-6 * entries, memory + 200 * entries)
        halves = 3 * math.sqrt(budget.capped(self.layers.hidden.size))
        return Cost(seconds + 2 * halves * entries * arithmetic.entry_seconds, 2 * memory)

    def pairs(self, arithmetic: Arithmetic) -> NDArray[Any]:
        """P(vᵢ = k, hⱼ = l) at [i, k, j, l], for the layers that were given to `of`."""
        table = self._sums(arithmetic, marginals=True, pairs=True)[1]
        for layer in (self.layers.visible, self.layers.hidden):
            groups, renamed = zip(*layer.members, strict=True)
            table = table[np.array(groups)[:, None], np.array(renamed)].transpose(2, 3, 0, 1)
        return table.transpose(2, 3, 0, 1) if self.exchanged else table

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
        """Draw the listed layer from its own law, and then the other layer's units given it."""
        layers, tiles = self.layers, Tiles(self.layers)
        totals = np.array([part.top + np.log(part.total) for part in tiles.parts()])
        shares = rng.multinomial(count, _law(totals))
        states = []
        for tile in (
            track(np.flatnonzero(shares).tolist(), "Drawing") if len(shares) > 16 else range(len(shares))
        ):
            law = _law(tiles.log_weights(tiles.starts[tile]).ravel())
            states.append(tiles.starts[tile] * tiles.grid.width + rng.choice(len(law), shares[tile], p=law))
        drawn = rng.permutation(np.concatenate(states))
        W, a = floats(layers.W), floats(layers.a)
        units = layers.visible.units + layers.hidden.units
        result = np.empty((count, units), dtype=np.int64)
        step = max(1, _BATCH_ENTRIES // (units * max(layers.visible.alphabet, layers.hidden.alphabet)))
        for first in range(0, count, step):
            batch = drawn[first : first + step]
            listed = _arranged(layers.hidden, batch, rng)
            summed = _independent(layers.visible, layers.hidden.features(batch) @ W.T + a, rng)
            both = np.hstack([listed, summed] if self.exchanged else [summed, listed])
            result[first : first + step] = both if self.order is None else both[:, self.order]
        return result, tiles.error()

    def _sums(self, arithmetic: Arithmetic, marginals: bool, pairs: bool = False) -> blocked.Sums:
        return (blocked.sums if arithmetic is FLOATS else _ball_sums)(self.layers, marginals, pairs)


def then_enumeration(
    first: Iterable[Summation], sides: Callable[[], Sides], layers: Callable[[], Layers]
) -> Iterator[Summation]:
    """Yield `first`, and then plan enumeration if that is quick, in the hope of twins or one small layer."""
    patience = budget.current().seconds / 30
    for method in first:
        yield method
        patience = min(patience, method.sum_cost(FLOATS).seconds)
    with suppress(UndefinedError):  # The model may not have two layers.
        visible, hidden = sides()
        if len(visible) * len(hidden) * _FILL_SECONDS <= max(patience, CHEAP):
            yield Enumeration.of(layers(), np.argsort(visible + hidden))


class BallRow(NamedTuple):
    """One row of the grid of listed states.

    Attributes:
        masses: For each column, the weight of its state with the other layer summed out.
        odds: For each column and each group of the other layer, the odds of each value against the value 0.
        factors: For each column and group, 1 plus the sum of those odds.
    """

    state: Integers
    masses: NDArray[Any]
    odds: NDArray[Any]
    factors: NDArray[Any]


class BallRows:
    """The hidden layer's states in balls, one row of the grid at a time."""

    def __init__(self, layers: Layers) -> None:
        self._layers, size = layers, layers.hidden.size
        self.grid = Grid.of(layers.hidden, min(2 * math.isqrt(size), _BALL_COLUMN_ENTRIES / len(layers.a)))
        self._weights = ball_matrix(np.vstack([layers.W, layers.b]).T)

    def __iter__(self) -> Iterator[BallRow]:
        summed, rows = self._layers.visible, range(self.grid.height)
        column_odds, column_weights = self._exponentials(self.grid.columns())
        biases = each(lambda bias: ball(bias).exp(), self._layers.a)
        column_odds = column_odds * biases.reshape(column_odds.shape[1:])
        counts = objects(list(summed.counts))
        for row in rows if len(rows) <= _QUIET_ROWS else track(rows, "Summing in balls"):
            state = self.grid.rows(row, 1)
            row_odds, row_weight = self._exponentials(state)
            odds = column_odds * row_odds
            factors = odds.sum(axis=2) + 1
            powers = factors if summed.units == len(counts) else factors**counts
            yield BallRow(state, powers.prod(axis=1) * column_weights * row_weight, odds, factors)

    def _exponentials(self, states: Integers) -> tuple[NDArray[Any], NDArray[Any]]:
        """What each state contributes to the odds of the summed units' values, and to its own weight."""
        listed = self._layers.hidden
        factors = each(
            arb.exp, FlintTable.of(arb_mat(listed.features(states).tolist()) * self._weights).values
        )
        odds = factors[:, :-1].reshape(len(states), -1, self._layers.visible.alphabet - 1)
        return odds, factors[:, -1] * _multiplicities(listed, states)


def _ball_sums(layers: Layers, marginals: bool, pairs: bool) -> blocked.Sums:
    listed, rows = layers.hidden, BallRows(layers)
    grid, counts = rows.grid, objects(list(listed.counts))[:, None]
    by_column: Any = 0
    by_value: Any = 0
    row_tallies: Any = 0
    row_pairs: Any = 0
    for state, mass, odds, factors in rows:
        by_column = by_column + mass
        if marginals:
            shares = (mass[:, None] / factors)[:, :, None]
            values, tally = (
                np.concatenate([shares, shares * odds], axis=2),
                listed.tallies(state)[0].astype(object),
            )
            by_value = by_value + (values if pairs else values.sum(axis=0))
            row_tallies = row_tallies + tally * mass.sum()
            if pairs:
                row_pairs = row_pairs + np.multiply.outer(values.sum(axis=0), tally)
    total = by_column.sum()
    if not marginals:
        return total.log(), np.empty(0), np.empty(0)
    column_tallies = listed.tallies(grid.columns()).astype(object)
    if pairs:
        by_value = grid.merged(row_pairs, np.tensordot(by_value, column_tallies, (0, 0))) / counts
    tallies = grid.merged(row_tallies, (column_tallies * by_column[:, None, None]).sum(axis=0)) / counts
    return total.log(), by_value / total, tallies / total


def _ball_energy(layers: Layers) -> tuple[arb, arb]:
    """The mean and the variance of the log weight, without the offset.

    Given a listed state, the other layer's units are independent, and the log weight of a value is the
    logarithm of its odds. So the stages are those units, then a row of the grid, and then the rows.
    """
    mixer, rows = Mixer(), BallRows(layers)
    biases, counts = each(ball, layers.b), objects(list(layers.visible.counts))
    by_column = layers.hidden.features(rows.grid.columns()).astype(object) @ biases
    found = []
    for state, masses, odds, _ in rows:
        weights = np.insert(odds, 0, np.array(arb(1)), axis=2).transpose(2, 0, 1)
        means, variances = mixer.mixed(weights, each(arb.log, weights))
        own = by_column + layers.hidden.features(state).astype(object) @ biases
        mean, variance = mixer.mixed(masses, means @ counts + own, variances @ counts)
        found.append((masses.sum(), mean.item(), variance.item()))
    mean, variance = mixer.mixed(*np.array(found, dtype=object).T)
    return mixer.enclosed(mean.item(), variance.item())


def _float_energy(layers: Layers) -> tuple[arb, arb]:
    """The same in floats, with a tile in place of a row. See `FloatMixer` for the three kinds of error.

    A state passes through one tile, so the errors are the largest of any tile. A logit or the listed layer's
    own term is a sum of F rounded parameters, each times a count, and so errs by (F + 2)·ROUND times the sum
    of their sizes. That shifts the function, and tilts the unit's law by twice as much. The listed law is
    tilted by twice the error of `Tiles`, and by twice that of the logarithm of a tile's total: its weights,
    d additions, a logarithm of at most d, and adding the top.
    """
    tiles, listed = Tiles(layers), layers.hidden
    counts, depth = np.array(layers.visible.counts)[:, None], len(layers.visible.counts).bit_length()
    logits, own = _float_logits(layers)
    most = np.append(np.repeat(listed.counts, listed.alphabet - 1), 1)
    reach = float(counts[:, 0] @ (np.abs(logits) @ most).max(axis=0))

    def of_states(features: Floats) -> tuple[Floats, Floats, tuple[float, float, float]]:
        mixer, logs = FloatMixer(), logits @ features
        means, variances = mixer.mixed(logs, logs)
        errors = mixer.tilt, mixer.shift, mixer.rounding
        return halving_sum(counts * means) + own @ features, halving_sum(counts * variances), errors

    def of_tile(start: int) -> tuple[float, ...]:
        mixer, logs = FloatMixer(), tiles.log_weights(start).ravel()
        batches = _batches(layers, start * tiles.grid.width, len(logs))
        means, variances, errors = zip(*map(of_states, batches), strict=True)
        mean, variance = mixer.mixed(logs, np.concatenate(means), np.concatenate(variances))
        log_total = logs.max() + np.log(halving_sum(np.exp(logs - logs.max())))
        tilt, shift, rounding = np.max(errors, axis=0) * (layers.visible.units, layers.visible.units, 1)
        tilt += 2 * mixer.tilt + 2 * (len(logs).bit_length() * (EXP + ROUND) + ROUND * abs(log_total))
        return log_total, float(mean), float(variance), tilt, shift + mixer.shift, rounding + mixer.rounding

    logs, means, variances, *errors = _by_tile(of_tile, tiles)
    mixer = FloatMixer()
    mixer.tilt, mixer.shift, mixer.rounding = map(largest, errors)
    # Multiplying by the counts and adding up the units and the own term take depth + 2 more roundings.
    mixer.shift += (len(own) + depth + 4) * ROUND * (reach + float(np.abs(own) @ most))
    mixer.rounding += (depth + 1) * ROUND
    mean, variance = mixer.mixed(logs, means, variances)
    return mixer.enclosed(float(mean), float(variance), 2 * (tiles.error() + (len(own) + 2) * ROUND * reach))


def close_divergence(first: Layers, second: Layers) -> arb | None:
    """KL(first ‖ second) in floats, for close laws on the same layers with no twins lumped. Otherwise None.

    With g the second log weight less the first, KL = ln E e^g − E g, which is the least E φ(g − c) over c for
    φ(x) = eˣ − 1 − x ≥ 0. So drawing from a law that is within a factor e^δ of the first changes it only by
    that factor, and the large errors of ln Z become relative. δ is as in `_float_energy`: twice the errors
    of the listed weights, of each unit's logits, and of every exponential of a logarithm less its top.

    Let S ≤ 300 bound |g| by the sum of its terms' sizes, so that e^g is in range and underflow is negligible.
    Rounding g and its mean costs (F + 2d + 2)·ROUND·S for F features, where no sum is more than d ≤ 128
    additions deep, and an error in g counts twice. In ln E e^g, each of n units with K values has one
    exponential and 2K + 2 roundings, and the listed layer has one exponential and 2d + 4 roundings.
    """
    if first.visible.size < first.hidden.size:
        first, second = first.T, second.T
    seconds, memory = Enumeration(first, exchanged=False, order=None).energy_cost(FLOATS)
    changes = replace(first, W=second.W - first.W, a=second.a - first.a, b=second.b - first.b)
    (logits, own), (shifts, own_shift) = _float_logits(first), _float_logits(changes)
    size = float(np.abs(shifts).sum(axis=2).max(axis=0).sum() + np.abs(own_shift).sum())
    if size > _LARGEST_CHANGE or not budget.affordable(seconds=2 * seconds, memory=memory):
        return None
    tiles, (values, units, _) = Tiles(first), logits.shape

    def of_states(features: Floats) -> Floats:
        logs, g, own_g = logits @ features, shifts @ features, own_shift @ features
        weights = np.exp(logs - logs.max(axis=0))
        weights /= weights.sum(axis=0)
        ratios = (weights * np.exp(g)).sum(axis=0).prod(axis=0) * np.exp(own_g)
        return np.array([np.ones_like(ratios), ratios, halving_sum((weights * g).sum(axis=0)) + own_g])

    def of_tile(start: int) -> tuple[float, ...]:
        logs = tiles.log_weights(start).ravel()
        given = np.hstack(list(map(of_states, _batches(first, start * tiles.grid.width, len(logs)))))
        return logs.max(), *halving_sum((given * np.exp(logs - logs.max())).T)

    tops, *sums = _by_tile(of_tile, tiles)
    total, ratio, mean = map(arb, halving_sum((sums * np.exp(tops - tops.max())).T).tolist())
    reach, depth = float(np.abs(logits).sum(axis=2).max(axis=0).sum()), 128 + values
    tilt = 2 * (tiles.error() + (len(own) + 4) * ROUND * reach + (units + 2) * EXP + 2 * DEEPEST * ROUND)
    error = 2 * (len(own) + 2 * depth + 2) * ROUND * size
    error += (units + 1) * (EXP + (2 * values + 2) * ROUND) + (2 * depth + 4) * ROUND
    return ((ratio / total).log() - mean / total + arb(0, 1.01 * error)) * arb(0, 1.01 * tilt).exp()


def _float_logits(layers: Layers) -> tuple[Floats, Floats]:
    """What multiplies the features of a listed state: for each value and group, and in its own term."""
    given = floats(np.column_stack([layers.W, layers.a]))
    by_group = given.reshape(len(layers.visible.counts), -1, len(layers.b) + 1)
    return np.pad(by_group, ((0, 0), (1, 0), (0, 0))).transpose(1, 0, 2).copy(), np.append(
        floats(layers.b), 0
    )


def _batches(layers: Layers, first: int, count: int) -> Iterator[Floats]:
    """A column of features, and then 1, for each of these listed states. A batch fits in the cache."""
    step = max(8, _CACHED_ENTRIES // (len(layers.visible.counts) * layers.visible.alphabet))
    features = layers.hidden.features(np.arange(first, first + count))
    columns = np.vstack([features.T, np.ones(count)])
    return (columns[:, at : at + step] for at in range(0, count, step))


def _by_tile(work: Callable[[int], tuple[float, ...]], tiles: Tiles) -> Floats:
    """A column of results for each tile."""
    if len(tiles.starts) == 1:
        return np.array([work(0)]).T
    return np.array(list(track(threaded(work, tiles.starts), "Summing over one layer", len(tiles.starts)))).T


def _multiplicities(layer: Layer, states: Integers) -> NDArray[Any] | int:
    """How many arrangements of the units make up each state."""
    if layer.units == len(layer.counts):
        return 1
    orders = math.prod(map(arb.fac_ui, layer.counts))
    return objects([orders / math.prod(map(arb.fac_ui, t.ravel().tolist())) for t in layer.tallies(states)])


class _HiddenLaw(SumQuery[Enumeration]):
    """The probability of each state of the layer that is listed."""

    job = "the law of one layer"

    def job_by(self, method: Enumeration) -> str:
        return f"listing {budget.count_text(method.layers.hidden.size)} probabilities"

    def cost(self, method: Enumeration, arithmetic: Arithmetic) -> Cost:
        return with_listing(method.sum_cost(arithmetic), budget.capped(method.layers.hidden.size))

    def compute(self, method: Enumeration, arithmetic: Arithmetic) -> list[arb]:
        if arithmetic is FLOATS:
            tiles = Tiles(method.layers)
            # Logarithms keep the digits of a mass that is too small for a float.
            logs = np.concatenate([tiles.log_weights(start).ravel() for start in tiles.starts])
            error = arb(0, tiles.error())
            weights = each(lambda log: (error + log).exp(), logs)
        else:
            weights = np.concatenate([row.masses for row in BallRows(method.layers)])
        return list(weights / weights.sum())


def hidden_law(layers: Layers, digits: int, force: Force = UNFORCED) -> list[Enclosure]:
    """The probability of each state of `layers.hidden`."""
    method = Enumeration(layers, exchanged=False, order=None)
    return _HiddenLaw(digits).answer([method], Force(arithmetics=force.arithmetics))


def _law(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _arranged(layer: Layer, states: Integers, rng: np.random.Generator) -> Integers:
    """Values of the units that make up these states. Twins share theirs at random."""
    groups = np.array([group for group, _ in layer.members])
    ends = layer.tallies(states).cumsum(axis=2)
    values = np.empty((len(states), layer.units), dtype=np.int64)
    for group, count in enumerate(layer.counts):
        ordered = (np.arange(count)[:, None] >= ends[:, group, None]).sum(axis=2)
        values[:, groups == group] = rng.permuted(ordered, axis=1)
    return _own_values(layer, values)


def _independent(layer: Layer, logits: Floats, rng: np.random.Generator) -> Integers:
    """A value for each unit, from its group's log odds against value 0."""
    logits = np.pad(logits.reshape(len(logits), -1, layer.alphabet - 1), ((0, 0), (0, 0), (1, 0)))
    ends = _law(logits).cumsum(axis=2)[:, [group for group, _ in layer.members], :-1]
    return _own_values(layer, (rng.random((len(logits), layer.units, 1)) >= ends).sum(axis=2))


def _own_values(layer: Layer, values: Integers) -> Integers:
    """The units' own values, from the values that they count as in their groups."""
    own = np.argsort([renamed for _, renamed in layer.members], axis=1)
    return own[np.arange(layer.units), values]


@dataclass(frozen=True)
class Listing(Summation):
    """Adds up the weight of each state of positive weight, in balls. The units have `sizes` values."""

    name = "listing"

    sizes: tuple[int, ...]
    factors: Sequence[Factor]
    states: Support

    @property
    def job(self) -> str:
        return f"summing over the {budget.count_text(self.states.size)} states of positive weight"

    @property
    def units(self) -> int:
        return len(self.sizes)

    def sum_cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        balls, states = Balls(max(arithmetic.bits, FIRST_BITS)), budget.capped(self.states.size)
        operations = len(self.factors) + 4 + (self.units if marginals else 0)
        memory = states * (3 * balls.entry_bytes + 16 * self.units)
        return Cost(states * operations * balls.entry_seconds + 2e-5 * len(self.factors), memory)

    def log_partition(self, arithmetic: Arithmetic) -> arb:
        return arb(each(arb.exp, self._log_weights()).sum()).log()

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        law, rows = self._law(), self.states.rows
        return [
            arb(law[rows[:, unit] == x].sum()) for unit, size in enumerate(self.sizes) for x in range(size)
        ]

    def energy(self, arithmetic: Arithmetic) -> Energy:
        logs = self._log_weights()
        weights = each(arb.exp, logs)
        return Energy(arb(weights.sum()).log(), *(moment.item() for moment in Mixer().mixed(weights, logs)))

    def average(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> tuple[arb, arb]:
        weights = each(arb.exp, self._log_weights())
        values = objects(factors_observed(terms, self.states.rows).compute(FLOATS))
        return arb(weights.sum()).log(), arb(weights @ values / weights.sum())

    def edge_pairs_cost(self, arithmetic: Arithmetic, ends: Integers) -> Cost:
        seconds, memory = self.sum_cost(arithmetic, marginals=True)
        return Cost(3 * seconds, memory)

    def edge_pairs(self, arithmetic: Arithmetic, ends: Integers) -> list[arb]:
        """As `PairSummation.edge_pairs`."""
        law, columns = self._law(), self.states.rows.T.astype(np.int64)
        products = chain(columns, (columns[i] * columns[j] for i, j in ends))
        return [arb(law @ product.astype(object)) for product in products]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
        with precision(FIRST_BITS):
            logs = self._log_weights()
            shifted = logs - max(log.mid() for log in logs)
            error = max(float(log.rad()) for log in shifted)
        # A state is drawn only if its shifted log is above −746, so floats add under 1e-12 to the error.
        drawn = rng.choice(len(logs), count, p=_law(shifted.astype(np.float64)))
        return self.states.rows[drawn].astype(np.int64), 2 * error + 1e-12

    def _log_weights(self) -> NDArray[Any]:
        return objects(factors_observed(self.factors, self.states.rows).compute(FLOATS))

    def _law(self) -> NDArray[Any]:
        weights = each(arb.exp, self._log_weights())
        return np.asarray(weights / weights.sum())


def then_listing(
    first: Iterable[Summation], sizes: tuple[int, ...], factors: Sequence[Factor]
) -> Iterator[Summation]:
    """Yield `first`, and then plan a listing if the states of positive weight can be counted quickly."""
    patience = 2.0
    for method in first:
        yield method
        patience = min(patience, method.sum_cost(FLOATS).seconds / 4)
    states = Diagram(sizes, [HardConstraint(units, mask) for units, _, mask in factors if mask is not None])
    try:
        with budget.at_most(patience):
            count = states.size
    except LimitError:
        return
    if count <= _MOST_LISTED:
        yield Listing(sizes, factors, states)
