"""The sum over one layer in floats, by matrix products, with a proven error bound.

With the visible layer summed out, a hidden state has weight exp(b·h) Πᵢ Σₖ exp(zᵢₖ(h)). Lay the states out
as rows by columns, so that z = p(row) + q(column). The product over a block of four binary units is then a
matrix product with inner size 16, and the inner loop has no exponential.

Each unit's logits are centred first, and their mean joins the linear term. Its factor is then at least 1
and at most K·exp(reach), so blocks are multiplied in runs that cannot overflow, and the runs are added as
logarithms. A unit too strong for any run, or a large group of twins, is summed in logarithms directly.
A unit's `reach` is a bound on the logarithm of its factor.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.parse import floats
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, Floats, Integers, each
from exactmix.models.layers import Layer, Layers
from exactmix.parallel import threaded
from exactmix.progress import track

# ln Z without the offset, and the probability of each value for each visible and each hidden group. With
# `pairs`, the first has two more axes: it is that of a visible group's value and a hidden group's together.
Sums = tuple[arb, NDArray[Any], NDArray[Any]]

_INNER = 16
_RANGE = 340.0  # Half of what floats can hold, as the marginals divide by a factor and multiply back.
_MOST_REPEATS = 8
_COLUMNS = 1024
_TILE = 2**17
_TABLE_ENTRIES = 2**23
_THREADED_SECONDS = 0.03


@dataclass(frozen=True)
class Grid:
    """The states of one layer as a grid. Columns run over its last groups, and rows over the others.

    A state's index is a row's plus a column's. The groups that either leaves out have all their units at
    value 0, so features, and the logarithms of multiplicities, add in the same way.
    """

    layer: Layer
    width: int

    @staticmethod
    def of(layer: Layer, widest: float) -> "Grid":
        width = 1
        for radix in reversed(layer.radices):
            if width * radix > widest:
                break
            width *= radix
        return Grid(layer, width)

    @property
    def height(self) -> int:
        return self.layer.size // self.width

    def columns(self) -> Integers:
        return np.arange(self.width)

    def rows(self, start: int, count: int) -> Integers:
        return np.arange(start, min(start + count, self.height)) * self.width

    def merged(self, row_part: np.ndarray, column_part: np.ndarray) -> np.ndarray:
        """For each group, its entries of `row_part` or of `column_part`, whichever runs over it."""
        in_rows = np.cumprod(self.layer.radices[::-1])[::-1] > self.width
        return np.where(in_rows[:, None], row_part, column_part)

    def own_tallies(self, rows: Integers) -> tuple[Integers, Integers]:
        """The tallies of these rows and of the columns, with zeros in the groups that each leaves out."""
        none = np.zeros(1, dtype=np.int64)
        return self.merged(self.layer.tallies(rows), none), self.merged(
            none, self.layer.tallies(self.columns())
        )


def cost(layers: Layers, marginals: bool) -> Cost:
    """An estimate for `sums`."""
    states = budget.capped(layers.hidden.size)
    counts = np.array(layers.visible.counts)
    direct, runs = counts > _MOST_REPEATS, 0.0
    if states * len(counts) > 1e7 and states < 1e12:  # Only long work is worth a look at the weights.
        reach = _centred(layers).reach
        direct |= reach > _RANGE
        runs = float((counts * reach)[~direct].sum()) / _RANGE
    alphabet = layers.visible.alphabet
    per_state = 6e-9 + 4e-9 * runs + alphabet * (8e-11 * counts[~direct].sum() + 2e-9 * direct.sum())
    tallies = sum(map(budget.capped, set(layers.hidden.radices))) * layers.hidden.alphabet
    seconds = states * per_state * (3 if marginals else 1) + 1e-6 * (layers.W.size + tallies)
    tables = min(_TABLE_ENTRIES, 4 * states * alphabet * len(counts)) + min(_TILE, states) * alphabet
    return Cost(float(seconds), 8 * (6 * tables + 8 * layers.W.size + 4 * tallies))


def sums(layers: Layers, marginals: bool, pairs: bool = False) -> Sums:
    """Enumerate the hidden layer. Call this inside `precision`."""
    tiles = Tiles(layers, marginals, pairs)
    whole = reduce(_Part.plus, tiles.parts())
    error = tiles.error()
    log_total = arb(whole.top) + arb(whole.total).log() + arb(0, error)
    # The numerator errs once through the weights and once through the unit's own factor, the total once.
    spread = arb(0, min(3 * error + 2 * ROUND, 1)).exp()
    lost = arb(0, 1 if 3 * error > 0.5 else 64 * layers.hidden.size * UNDERFLOW * math.exp(_RANGE))
    visible, hidden = (each(lambda p: arb(p) * spread + lost, part / whole.total) for part in whole.masses)
    return log_total, visible, hidden


class _Centred:
    """The parameters as floats. The last feature is the constant 1, which carries the biases."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.counts = np.array(layers.visible.counts)
        hidden = layers.hidden
        given = floats(np.column_stack([layers.W, layers.a])).reshape(len(self.counts), -1, len(layers.b) + 1)
        logits = np.concatenate([np.zeros_like(given[:, :1]), given], axis=1)
        means = logits.mean(axis=1)
        self.logits = logits - means[:, None]
        biases = np.append(floats(layers.b), 0)
        terms = np.vstack([self.counts[:, None] * means, biases])
        self.linear = np.array([math.fsum(column) for column in terms.T.tolist()])
        largest = np.append(np.repeat(hidden.counts, hidden.alphabet - 1), 1)
        entropy = math.log(layers.visible.alphabet)
        self.reach = (np.abs(self.logits) @ largest).max(axis=1) + entropy
        self.log_factorials = np.array([float(arb(k + 1).lgamma()) for k in range(max(hidden.counts) + 1)])
        self.log_orders = float(self.log_factorials[list(hidden.counts)].sum())
        self.strength = float((self.counts @ np.abs(logits).max(axis=1) + np.abs(biases)) @ largest)
        self.linear_reach = float(np.abs(self.linear) @ largest)

    def half(self, states: Integers, constant: int) -> tuple[Floats, Floats]:
        """These states' share of the logits, as (group, value, state), and of their own log weight."""
        tallies = self.layers.hidden.tallies(states)
        features = np.vstack([tallies[:, :, 1:].reshape(len(states), -1).T, np.full(len(states), constant)])
        features = features.astype(float)
        logits = self.logits.reshape(-1, len(features)) @ features
        multiplicity = self.log_orders - self.log_factorials[tallies].sum(axis=(1, 2))
        return logits.reshape(*self.logits.shape[:2], -1), self.linear @ features + multiplicity


_centred = lru_cache(maxsize=1)(_Centred)  # The estimates and the sums need the same.


@dataclass(frozen=True)
class _Part:
    """Sums over some states, in units of exp(top): of the weights, and by group and value in each layer."""

    top: float
    total: float
    masses: tuple[Floats, Floats]

    def plus(self, other: "_Part") -> "_Part":
        top = max(self.top, other.top)
        mine, theirs = np.exp([self.top - top, other.top - top]).tolist()
        visible, hidden = (mine * x + theirs * y for x, y in zip(self.masses, other.masses, strict=True))
        return _Part(top, mine * self.total + theirs * other.total, (visible, hidden))


class Tiles:
    """The work, cut into tiles of a few rows by all the columns."""

    def __init__(self, layers: Layers, marginals: bool = False, pairs: bool = False) -> None:
        self._model = model = _centred(layers)
        self._marginals, self._pairs = marginals, pairs
        self._alphabet = model.layers.visible.alphabet
        per_block = max(1, int(math.log(_INNER + 0.5, self._alphabet)))
        self._inner: int = self._alphabet**per_block
        direct = (model.counts > _MOST_REPEATS) | (model.reach > _RANGE)
        self._direct: list[int] = np.flatnonzero(direct).tolist()
        units = np.repeat(np.arange(len(direct)), np.where(direct, 0, model.counts))
        self._blocks, self._runs = _pack(units[np.argsort(model.reach[units])], model.reach, per_block)
        room = max(1, _TABLE_ENTRIES // (len(self._blocks) * self._inner + model.logits[:, :, 0].size))
        self.grid = Grid.of(model.layers.hidden, min(_COLUMNS, room))
        self._height = max(1, min(_TILE // self.grid.width, room // 4))
        self.starts = range(0, self.grid.height, self._height)
        self._logits, self._linear = model.half(self.grid.columns(), 0)
        self._patterns = self._block_terms(self._logits)

    def error(self) -> float:
        """A bound on |ln(computed / true)| for each state's weight, and for any sum of them.

        Take F features. The sizes of all terms of a log weight add up to at most `strength` for the given
        parameters, R for the centred logits, L for the linear term and M for the multiplicity. In units
        of ROUND, the errors are:
        - rounding the parameters, centring them and adding up the linear term: 9·strength;
        - the short sums that give the logits, the linear term and the multiplicity: (F+1)(R + L) + 4(F+2)M;
        - adding p and q, shifting and scaling in a direct group, 5R, and the logarithms, R·EXP/ROUND;
        - R + L + M for each addition to the log weight: one for each run and direct group, and three more;
        - twice that for shifting by the tile's top, and twice for all the shifts from top to top.
        Each unit adds two exponentials, and the products and the sum of its block. Each tile adds its own
        sums and one rescaling. A parameter too small for floats errs by UNDERFLOW when it is rounded and at
        each step of its centring, and a log weight has one for each pair of units and for each bias.
        """
        model, features = self._model, len(self._model.linear)
        R, L, M = float(model.counts @ model.reach), model.linear_reach, model.log_orders
        additions = len(self._runs) + len(self._direct) + 7
        logarithms = R * EXP + ROUND * (
            9 * model.strength + (features + 1 + additions) * (R + L + M) + 4 * (features + 2) * M + 5 * R
        )
        units = model.layers.visible.units * (2 * EXP + (self._inner + 4) * ROUND)
        tile = EXP + (self._height + self.grid.width + self._inner + 8) * ROUND
        pairs = (model.layers.visible.units + 1) * (model.layers.hidden.units + 1)
        lost = 8 * self._alphabet * pairs * UNDERFLOW
        return logarithms + lost + units + tile + len(self.starts) * (EXP + 2 * ROUND)

    def parts(self) -> Iterator[_Part]:
        """The sums over each tile."""
        if cost(self._model.layers, self._marginals).seconds <= _THREADED_SECONDS:
            return map(self._part, self.starts)
        return iter(track(threaded(self._part, self.starts), "Summing over one layer", len(self.starts)))

    def log_weights(self, start: int) -> Floats:
        """The log weights of the states in one tile, without the offset."""
        return self._logs(self.grid.rows(start, self._height))[0]

    def _logs(self, states: Integers) -> tuple[Floats, Floats, Floats]:
        """The log weights in these rows, and the rows' share of the logits and of each block's terms."""
        logits, linear = self._model.half(states, 1)
        patterns = self._block_terms(logits).transpose(0, 2, 1)
        logs = np.add.outer(linear, self._linear)
        product, factor = np.empty_like(logs), np.empty_like(logs)
        for run in self._runs:
            np.matmul(patterns[run[0]], self._patterns[run[0]], out=product)
            for block in run[1:]:
                product *= np.matmul(patterns[block], self._patterns[block], out=factor)
            logs += np.log(product, out=product)
        for group in self._direct:
            shift, terms = self._direct_terms(logits, group)
            logs += self._model.counts[group] * (shift + np.log(terms.sum(axis=0)))
        return logs, logits, patterns

    def _part(self, start: int) -> _Part:
        states = self.grid.rows(start, self._height)
        logs, logits, patterns = self._logs(states)
        top = float(logs.max())
        weights = np.exp(np.subtract(logs, top, out=logs), out=logs)
        by_row = weights.sum(axis=1)
        if not self._marginals:
            return _Part(top, float(by_row.sum()), (np.empty(0), np.empty(0)))
        hidden = self._model.layers.hidden
        tallies = self.grid.merged(
            np.tensordot(by_row, hidden.tallies(states), 1),
            np.tensordot(weights.sum(axis=0), hidden.tallies(self.grid.columns()), 1),
        )
        visible = self._visible_masses(weights, logits, patterns, states)
        return _Part(top, float(by_row.sum()), (visible, tallies / np.array(hidden.counts)[:, None]))

    def _visible_masses(self, weights: Floats, logits: Floats, patterns: Floats, states: Integers) -> Floats:
        """The weight of each value of each visible group, or for pairs, of it and each hidden group's value.

        For pairs, each state counts by its share of units with each value, which takes three roundings.
        """
        hidden = self._model.layers.hidden
        of_rows, of_columns = np.ones((len(states), 1)), None
        if self._pairs:
            of_rows, of_columns = (
                part.reshape(len(part), -1) / np.repeat(hidden.counts, hidden.alphabet)
                for part in self.grid.own_tallies(states)
            )
        # The last row takes the padding.
        masses = np.empty((len(logits) + 1, self._alphabet, of_rows.shape[1]))
        by_pattern = np.empty((len(patterns), self._inner, of_rows.shape[1]))
        shares = np.empty_like(weights)
        for block, (rows, columns) in enumerate(zip(patterns, self._patterns, strict=True)):
            np.divide(weights, np.matmul(rows, columns, out=shares), out=shares)
            by_pattern[block] = (shares @ columns.T * rows).T @ of_rows
            if of_columns is not None:
                by_pattern[block] += (rows.T @ shares * columns) @ of_columns
        for place, groups in enumerate(self._blocks.T):
            before, after = self._alphabet**place, self._inner // self._alphabet ** (place + 1)
            shape = (len(groups), before, self._alphabet, after, of_rows.shape[1])
            masses[groups] = by_pattern.reshape(shape).sum((1, 3))
        for group in self._direct:
            terms = self._direct_terms(logits, group)[1]
            terms *= weights / terms.sum(axis=0)
            masses[group] = terms.sum(axis=2) @ of_rows
            if of_columns is not None:
                masses[group] += terms.sum(axis=1) @ of_columns
        return masses[:-1].reshape(
            len(logits), self._alphabet, *((-1, hidden.alphabet) if self._pairs else ())
        )

    def _block_terms(self, logits: Floats) -> Floats:
        """For each block, each joint value of its units and each state, the product of the exponentials."""
        padding = np.zeros((1, *logits.shape[1:]))
        padding[0, 0] = 1
        # Only direct groups are clipped, and they are in no block.
        terms = np.concatenate([np.exp(np.minimum(logits, 2 * _RANGE)), padding])
        result = terms[self._blocks[:, 0]]
        for groups in self._blocks.T[1:]:
            shape = (len(groups), result.shape[1] * self._alphabet, logits.shape[2])
            result = (result[:, :, None] * terms[groups][:, None]).reshape(shape)
        return result

    def _direct_terms(self, logits: Floats, group: int) -> tuple[Floats, Floats]:
        """The largest logit of each state, and the exponentials of all its logits less that."""
        terms = logits[group][:, :, None] + self._logits[group][:, None, :]
        shift = terms.max(axis=0)
        return shift, np.exp(np.subtract(terms, shift, out=terms), out=terms)


def _pack(units: Integers, reach: Floats, per_block: int) -> tuple[Integers, list[range]]:
    """Blocks of units, padded with -1, and runs of blocks whose total reach is within range."""
    slots: list[int] = []
    starts, room = [], -1.0
    for unit, needed in zip(units.tolist(), reach[units].tolist(), strict=True):
        if needed > room:
            slots += [-1] * (-len(slots) % per_block)
            starts.append(len(slots) // per_block)
            room = _RANGE
        slots.append(unit)
        room -= needed
    slots += [-1] * (-len(slots) % per_block)
    ends = [*starts[1:], len(slots) // per_block]
    return np.array(slots, dtype=np.int64).reshape(-1, per_block), list(map(range, starts, ends))
