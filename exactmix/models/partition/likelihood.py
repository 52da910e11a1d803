"""The log-likelihood of data: the log of each row's total weight, less ln Z."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq_mat, fmpz_mat

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, ball_matrix
from exactmix.certified.exact import Real, ball, total
from exactmix.certified.parse import ExactArray, floats, refuse_masked
from exactmix.certified.rationals import from_fmpq, to_fmpq
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, FlintTable, Floats, Integers, each, objects
from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.models.layers import Factor, Graph, Layers
from exactmix.models.partition import Summation, SumQuery
from exactmix.models.states import values_text
from exactmix.progress import listening, track

_BATCH_ENTRIES = 2**20


@dataclass(frozen=True)
class Evidence:
    """For each row, the logarithm of the weight of all states that agree with it.

    Where only the mean is wanted, the evidence is `pooled`, and may give fewer terms with the same sum.
    """

    rows: int
    cost: Callable[[Arithmetic], Cost]
    compute: Callable[[Arithmetic], list[arb]]


class Likelihood(SumQuery[Summation]):
    """ln P(row) for each row of some evidence, or with `as_mean`, a list that holds only their mean."""

    are_probabilities = False

    def __init__(self, evidence: Evidence, digits: int, as_mean: bool = False) -> None:
        super().__init__(digits)
        self._evidence, self._as_mean = evidence, as_mean

    @property
    def job(self) -> str:
        return f"the likelihood of {self._evidence.rows:,} rows"

    def job_by(self, method: Summation) -> str:
        return f"{self.job}, by {method.job},"

    def cost(self, method: Summation, arithmetic: Arithmetic) -> Cost:
        seconds, memory = method.sum_cost(arithmetic).then(self._evidence.cost(arithmetic))
        rows = self._evidence.rows
        return Cost(seconds + (2e-6 if self._as_mean else 3e-5) * rows, memory + 500 * rows)

    def compute(self, method: Summation, arithmetic: Arithmetic) -> list[arb]:
        log_z, logs = method.log_partition(arithmetic), self._evidence.compute(arithmetic)
        if self._as_mean:
            logs = [sum(logs, arb(0)) / self._evidence.rows]
        return [log - log_z for log in logs]


def observed_rows(data: Any, units: int, values: Sequence[int], whole: int | None = None) -> Integers:
    """Check a user's data. Each row has `units` entries, or else `whole`, and each is one of `values`."""
    refuse_masked(data, "data")
    try:
        rows = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    except (ValueError, TypeError):
        raise InputError(f"the data must be rows of equal length, {units} values each") from None
    if rows.size == 0:
        raise InputError("the data has no rows")
    if rows.ndim != 2:
        raise InputError(f"the data must be a list of rows, each with {units} values")
    if rows.shape[1] not in (units, whole):
        raise InputError(f"the data has {rows.shape[1]} columns, but the model has {units} units to observe")
    allowed = np.isin(rows, values) if rows.dtype.kind in "biufO" else np.zeros(rows.shape, dtype=bool)
    if not allowed.all():
        i, j = np.unravel_index(allowed.argmin(), rows.shape)
        span = values_text(values)
        raise InputError(f"data[{i}][{j}] is {quoted(rows.item(i, j))}, but a unit of this model is {span}")
    return rows.astype(np.int64, copy=False)


def _weighted(parameters: Iterable[Real], counts: Integers) -> Real:
    return total(parameter * count for parameter, count in zip(parameters, counts.tolist(), strict=True))


def factors_observed(factors: Sequence[Factor], digits: Integers) -> Evidence:
    """Evidence from rows with a digit for every unit. A row's log weight has one entry of each factor."""
    for units, _, allowed in factors:
        if allowed is not None and not (fits := allowed[tuple(digits[:, unit] for unit in units)]).all():
            row = int(fits.argmin())
            raise UndefinedError(
                f"data[{row}] has probability 0, so its logarithm is −∞: the model forbids the values "
                f"{digits[row, list(units)].tolist()} on the units {list(units)}"
            )

    def cost(arithmetic: Arithmetic) -> Cost:
        return Cost(3e-6 * len(digits) * len(factors), 300 * len(digits))

    def compute(arithmetic: Arithmetic) -> list[arb]:
        logs = objects([arb(0)] * len(digits))
        for units, table, _ in factors:
            logs += each(ball, table.ravel()).reshape(table.shape)[tuple(digits[:, unit] for unit in units)]
        return list(logs)

    return Evidence(len(digits), cost, compute)


def fully_observed(graph: Graph, rows: Integers, pooled: bool) -> Evidence:
    """Evidence from rows with the value of every vertex."""
    parameters = objects([graph.offset, *graph.fields, *(weight for _, _, weight in graph.edges)])
    first, second = np.array([edge[:2] for edge in graph.edges], dtype=np.int64).reshape(-1, 2).T

    def features(part: Integers) -> Integers:
        return np.column_stack([np.ones(len(part), dtype=np.int64), part, part[:, first] * part[:, second]])

    def together(arithmetic: Arithmetic) -> list[arb]:
        units = np.ascontiguousarray(rows.T)
        edges = total(weight * int(units[i] @ units[j]) for i, j, weight in graph.edges)
        return [ball(graph.offset * len(rows) + _weighted(graph.fields, rows.sum(axis=0)) + edges)]

    if not pooled:
        return _by_features(parameters[:, None], rows, features)
    return Evidence(
        len(rows), lambda _: Cost(len(first) * (1e-5 + 1e-9 * len(rows)), 8 * rows.size), together
    )


def visible_observed(layers: Layers, rows: Integers) -> Evidence:
    """Evidence from rows of v. The hidden units are independent given v, and each adds ln(1 + exp(z))."""
    features = partial(_features, alphabet=layers.visible.alphabet)
    linear = objects([*layers.a, layers.offset])
    return _by_features(np.column_stack([linear, np.vstack([layers.W, layers.b])]), rows, features)


def joint_observed(layers: Layers, rows: Integers) -> Evidence:
    """Evidence from rows of v and then h."""
    n = layers.visible.units

    def features(part: Integers) -> Integers:
        visible, hidden = _features(part[:, :n], layers.visible.alphabet), _features(part[:, n:], 2)
        return (visible[:, :, None] * hidden[:, None]).reshape(len(part), -1)

    linear = objects([*layers.a, layers.offset])
    return _by_features(
        np.column_stack([np.vstack([layers.W, layers.b]), linear]).reshape(-1, 1), rows, features
    )


def _features(rows: Integers, alphabet: int) -> Integers:
    """Whether each unit has each value but 0, and then 1."""
    chosen = rows[:, :, None] == np.arange(1, alphabet)
    return np.column_stack([chosen.reshape(len(rows), -1), np.ones(len(rows), dtype=np.int64)])


def _by_features(
    parameters: ExactArray, rows: Integers, features: Callable[[Integers], Integers]
) -> Evidence:
    """With z = features · parameters, a row's log weight is z₀ plus ln(1 + exp(zⱼ)) for each other j."""
    step = max(1, _BATCH_ENTRIES // sum(parameters.shape))

    def cost(arithmetic: Arithmetic) -> Cost:
        entries = len(rows) * (len(parameters) + 8 * parameters.shape[1])
        seconds = len(rows) * parameters.size * arithmetic.term_seconds + entries * arithmetic.entry_seconds
        memory = 4 * (_BATCH_ENTRIES + parameters.size) * arithmetic.entry_bytes
        return Cost(seconds + 3e-8 * len(rows) * len(parameters), memory)

    def compute(arithmetic: Arithmetic) -> list[arb]:
        weights: Any = floats(parameters) if arithmetic is FLOATS else ball_matrix(parameters)
        logs = _float_logs if arithmetic is FLOATS else _ball_logs
        return [
            log for at in range(0, len(rows), step) for log in logs(features(rows[at : at + step]), weights)
        ]

    return Evidence(len(rows), cost, compute)


def _ball_logs(features: Integers, weights: arb_mat) -> list[arb]:
    rows = (arb_mat(features.tolist()) * weights).tolist()
    return [sum((z.exp().log1p() for z in row[1:]), row[0]) for row in rows]


def _float_logs(features: Integers, weights: Floats) -> list[arb]:
    """Each z is within (F + 2)·ROUND·Σ|weights| of the truth, and ln(1 + exp(z)) has a slope below 1.

    That counts one rounding of each weight by `floats`, and F of the sum. A feature is 0 or ±1, so underflow
    adds 2·UNDERFLOW for each weight. The value of ln(1 + exp(z)) takes 2(EXP + ROUND) from the exponential,
    the sum and the logarithm. The rest is one sum.
    """
    given = features.astype(float)
    z = given @ weights
    z[:, 1:] = np.maximum(z[:, 1:], 0) + np.log(1 + np.exp(-np.abs(z[:, 1:])))
    logits = (len(weights) + 2) * ROUND * (np.abs(given) @ np.abs(weights).sum(axis=1))
    rest = 2 * (z.shape[1] - 1) * (EXP + ROUND) + (z.shape[1] + 2) * ROUND * np.abs(z).sum(axis=1)
    errors = 1.01 * (logits + rest) + 2 * weights.size * UNDERFLOW
    return list(map(arb, z.sum(axis=1).tolist(), errors.tolist()))


def first_layer_observed(
    weights: Sequence[ExactArray], biases: ExactArray, rows: Integers, rest: Callable[[ExactArray], Summation]
) -> Evidence:
    """Evidence from rows of a DBM's first layer.

    A row shifts the second layer's biases. Given that shift, `rest` plans the sum over the upper layers.
    """
    distinct, places = np.unique(rows, axis=0, return_inverse=True)

    def cost(arithmetic: Arithmetic) -> Cost:
        seconds, memory = typical.sum_cost(arithmetic)
        building = 4e-3 + 5e-6 * sum(matrix.size for matrix in weights[1:])
        return Cost(len(distinct) * (seconds + building), memory + 200 * len(distinct) * weights[0].shape[1])

    def compute(arithmetic: Arithmetic) -> list[arb]:
        logs = []
        for shift in track(
            _exact_product(distinct, np.column_stack([biases, weights[0]])), "Rows", len(distinct)
        ):
            method = rest(shift[1:])
            method.sum_cost(arithmetic).require(f"the likelihood of a row, by {method.job},")
            with listening(None):
                logs.append(ball(shift[0]) + method.log_partition(arithmetic))
        return [logs[place] for place in places.ravel().tolist()]

    typical = rest(_exact_product(rows[:1], weights[0])[0])
    return Evidence(len(rows), cost, compute)


def _exact_product(rows: Integers, weights: ExactArray) -> ExactArray:
    if not all(isinstance(weight, Fraction) for weight in weights.flat):
        return np.array([[total(column) for column in weights[row == 1].T] for row in rows], dtype=object)
    product = fmpq_mat(fmpz_mat(rows.tolist())) * FlintTable(each(to_fmpq, weights)).matrix()
    return each(from_fmpq, FlintTable.of(product).values)
