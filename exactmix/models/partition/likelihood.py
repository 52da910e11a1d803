"""The mean log-likelihood of data: the mean log of each row's total weight, less ln Z."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq_mat, fmpz_mat

from exactmix import budget
from exactmix.certified.array_types import Integers
from exactmix.certified.enclosure import Enclosure, from_fmpq
from exactmix.certified.exact import Real, ball, to_fmpq, total
from exactmix.certified.parse import ExactArray, floats
from exactmix.certified.rounding import EXP, ROUND
from exactmix.certified.tables import FLOATS, Arithmetic, FlintTable, ball_matrix, each
from exactmix.errors import InputError, quoted
from exactmix.models.base import DiscreteModel
from exactmix.models.layers import Layers
from exactmix.models.partition.routes import Cost, choose_route, climb
from exactmix.models.rbm import DBM
from exactmix.models.spin import GraphModel, Ising
from exactmix.progress import listening, track

_BATCH_ENTRIES = 2**20


@dataclass(frozen=True)
class _Evidence:
    """The sum over the rows of the logarithm of the weight of all states that agree with the row."""

    cost: Callable[[Arithmetic], Cost]
    compute: Callable[[Arithmetic], arb]


def mean_log_likelihood(model: DiscreteModel, data: object, digits: int = 9) -> Enclosure:
    """The mean of ln P(row). A row has the visible units, a DBM's first layer, or a graph's vertices."""
    if isinstance(model, GraphModel):
        rows = _rows(data, len(model.fields), [-1 if isinstance(model, Ising) else 0, 1])
        evidence = _fully_observed(model, rows)
    elif isinstance(model, DBM) and len(model.sizes) > 2:
        rows = _rows(data, model.sizes[0], [0, 1])
        evidence = _first_layer_observed(model, rows)
    else:
        rows = _rows(data, model._layers.visible.units, list(range(model._layers.visible.alphabet)))
        evidence = _visible_observed(model._layers, rows)
    route = choose_route(model)

    def cost(arithmetic: Arithmetic) -> Cost:
        seconds, memory = zip(route.cost(arithmetic), evidence.cost(arithmetic), strict=True)
        return sum(seconds), max(memory)

    def compute(arithmetic: Arithmetic) -> list[arb]:
        return [evidence.compute(arithmetic) / len(rows) - route.log_partition(arithmetic)]

    return climb(f"the likelihood of {len(rows):,} rows, by {route.job},", cost, compute, digits)[0]


def _rows(data: Any, units: int, values: list[int]) -> Integers:
    try:
        rows = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    except (ValueError, TypeError):
        raise InputError(f"the data must be rows of equal length, {units} values each") from None
    if rows.size == 0:
        raise InputError("the data has no rows")
    if rows.ndim != 2:
        raise InputError(f"the data must be a list of rows, each with {units} values")
    if rows.shape[1] != units:
        raise InputError(f"the data has {rows.shape[1]} columns, but the model has {units} units to observe")
    allowed = np.isin(rows, values) if rows.dtype.kind in "biufO" else np.zeros(rows.shape, dtype=bool)
    if not allowed.all():
        i, j = np.unravel_index(allowed.argmin(), rows.shape)
        span = f"{values[0]} or {values[1]}" if len(values) == 2 else f"a whole number from 0 to {values[-1]}"
        raise InputError(f"data[{i}][{j}] is {quoted(rows.item(i, j))}, but a unit of this model is {span}")
    return rows.astype(np.int64, copy=False)


def _weighted(parameters: ExactArray, counts: Integers) -> Real:
    return total(parameter * count for parameter, count in zip(parameters, counts.tolist(), strict=True))


def _fully_observed(model: GraphModel, rows: Integers) -> _Evidence:
    def compute(arithmetic: Arithmetic) -> arb:
        units = np.ascontiguousarray(rows.T)
        edges = total(weight * int(units[i] @ units[j]) for i, j, weight in model.edges)
        return ball(model.offset * len(rows) + _weighted(model.fields, rows.sum(axis=0)) + edges)

    return _Evidence(lambda _: (len(model.edges) * (1e-5 + 1e-9 * len(rows)), 8 * rows.size), compute)


def _visible_observed(layers: Layers, rows: Integers) -> _Evidence:
    """The hidden units are binary and independent given a row, so each adds ln(1 + exp(z))."""
    parameters = np.vstack([layers.W, layers.b])
    step = max(1, _BATCH_ENTRIES // sum(parameters.shape))

    def cost(arithmetic: Arithmetic) -> Cost:
        entries = len(rows) * (len(parameters) + 8 * len(layers.b))
        seconds = len(rows) * parameters.size * arithmetic.term_seconds + entries * arithmetic.entry_seconds
        return seconds, 4 * (_BATCH_ENTRIES + parameters.size) * arithmetic.entry_bytes

    def compute(arithmetic: Arithmetic) -> arb:
        weights: Any = floats(parameters) if arithmetic is FLOATS else ball_matrix(parameters)
        softplus = _float_softplus if arithmetic is FLOATS else _ball_softplus
        counts, result = np.zeros(len(parameters), dtype=np.int64), arb(0)
        for start in range(0, len(rows), step):
            chosen = rows[start : start + step, :, None] == np.arange(1, layers.visible.alphabet)
            features = np.column_stack(
                [chosen.reshape(len(chosen), -1), np.ones(len(chosen), dtype=np.int64)]
            )
            counts += features.sum(axis=0)
            result += softplus(features, weights)
        return result + ball(_weighted(layers.a, counts[:-1]) + layers.offset * len(rows))

    return _Evidence(cost, compute)


def _ball_softplus(features: Integers, weights: arb_mat) -> arb:
    return sum((z.exp().log1p() for z in (arb_mat(features.tolist()) * weights).entries()), arb(0))


def _float_softplus(features: Integers, weights: Any) -> arb:
    """Σ ln(1 + exp(z)) over the entries of z = features · weights.

    Each z is within (F + 2)·ROUND·Σ|weights| of the truth, and the function's slope is below 1. Its value
    takes 2(EXP + ROUND) from the exponential, the sum and the logarithm. The rest is sums of positive terms.
    """
    z = features.astype(float) @ weights
    by_row = (np.maximum(z, 0) + np.log(1 + np.exp(-np.abs(z)))).sum(axis=1)
    value = math.fsum(by_row.tolist())
    logits = (len(weights) + 2) * ROUND * float(features.sum(axis=0) @ np.abs(weights).sum(axis=1))
    return arb(value, 1.01 * (logits + 2 * z.size * (EXP + ROUND) + (z.shape[1] + 2) * ROUND * value))


def _first_layer_observed(model: DBM, rows: Integers) -> _Evidence:
    """A row shifts the biases of the second layer, and leaves a DBM with one layer fewer."""
    distinct, repeats = np.unique(rows, axis=0, return_counts=True)

    def clamped(shift: ExactArray) -> DBM:
        return DBM(model.weights[1:], [model.biases[1] + shift, *model.biases[2:]])

    def cost(arithmetic: Arithmetic) -> Cost:
        seconds, memory = typical.cost(arithmetic)
        building = 4e-3 + 5e-6 * sum(weights.size for weights in model.weights[1:])
        return len(distinct) * (seconds + building), memory + 200 * len(distinct) * model.sizes[1]

    def compute(arithmetic: Arithmetic) -> arb:
        result = ball(_weighted(model.biases[0], rows.sum(axis=0)))
        shifts = _exact_product(distinct, model.weights[0])
        for shift, times in track(zip(shifts, repeats.tolist(), strict=True), "Rows", len(distinct)):
            route = choose_route(clamped(shift))
            seconds, memory = route.cost(arithmetic)
            budget.require(f"the likelihood of a row, by {route.job},", seconds=seconds, memory=memory)
            with listening(None):
                result += times * route.log_partition(arithmetic)
        return result

    typical = choose_route(clamped(_exact_product(rows[:1], model.weights[0])[0]))
    return _Evidence(cost, compute)


def _exact_product(rows: Integers, weights: ExactArray) -> ExactArray:
    if not all(isinstance(weight, Fraction) for weight in weights.flat):
        return np.array([[total(column) for column in weights[row == 1].T] for row in rows], dtype=object)
    product = fmpq_mat(fmpz_mat(rows.tolist())) * FlintTable(each(to_fmpq, weights)).matrix()
    return each(from_fmpq, FlintTable.of(product).values)
