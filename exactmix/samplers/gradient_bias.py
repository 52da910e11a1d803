"""The bias of the CD-k gradient.

Both gradients have the same term from the data. What is left is the mean of (v, 1)·(E(h | v), 1)ᵀ under π,
less its mean under the law of v after k steps from the data.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from flint import arb_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.array_types import Indices
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.ladder import climb
from exactmix.certified.listing import Enclosures, Statistics
from exactmix.certified.parse import floats
from exactmix.certified.precision import bits_for
from exactmix.certified.rounding import EXP, ROUND, UNDERFLOW
from exactmix.certified.table_types import FlintTable, FloatTable, Table, each, objects
from exactmix.certified.tables import FLOATS, Arithmetic, arithmetics, ball_matrix, table_sum
from exactmix.errors import UndecidedError
from exactmix.markov.empirical import Empirical
from exactmix.markov.transition import Transition
from exactmix.markov.views import indicator
from exactmix.models.layers import Layers
from exactmix.progress import track
from exactmix.samplers.alternating.joint import Joint, joint_cost, size_text
from exactmix.samplers.alternating.step import AlternatingStep
from exactmix.samplers.alternating.unstored.half_steps import HIDDEN, NEGLIGIBLE, VISIBLE, HalfSteps
from exactmix.samplers.alternating.unstored.solver import Unstored
from exactmix.samplers.alternating.unstored.work import Work
from exactmix.samplers.alternating.view import LayerView
from exactmix.samplers.alternating.weights import extended_features

# A bias may be 0, or shrink without end as k grows. So its digits are sought only while that is quick.
_QUICK_SECONDS = 0.5
_NIL = Fraction(1, 10**300)
_BLOCK_ROWS = 2**13
# A power is used fewer times than this, as each product of tables multiplies the allowance for underflow.
_REPEATS = 16

# The law of v at stationarity and after k steps, each as a row.
Laws = tuple[Table, Table]
Way = tuple[Cost, Callable[[], Laws]]


def gradient_bias(
    step: Transition, layers: Layers, data: Empirical, k: int, is_softmax: bool, digits: int
) -> Statistics:
    """`step` moves on the joint states of `layers`, and the blocks of `data` are visible states."""
    job, is_enough = f"the bias after {budget.count_text(k)} steps on {size_text(layers)}", False

    def compute(arithmetic: Arithmetic) -> NDArray[Any]:
        nonlocal is_enough
        with budget.at_most(_QUICK_SECONDS if is_enough else math.inf):
            laws = _cheapest(_ways(step, layers, data, k, arithmetic), _means_cost(layers, arithmetic), job)
            found = _difference(layers, laws, is_softmax, arithmetic)
        is_enough = max(entry.hi - entry.lo for entry in found.flat) * 10**digits <= 1
        return found

    def has_digits(found: NDArray[Any]) -> bool:
        width = max(entry.hi - entry.lo for entry in found.flat)
        return bool(
            width * 10**digits <= max(abs(entry).lo for entry in found.flat) or (is_enough and width < _NIL)
        )

    table = climb(compute, arithmetics(bits_for(digits)), has_digits)
    table = objects([entry.marked(digits, zero=Fraction(1)) for entry in table.flat]).reshape(table.shape)
    shape = (layers.visible.alphabet, layers.visible.units) if is_softmax else (layers.visible.units,)
    W, a, b = table[:-1, :-1].reshape(*shape, -1), table[:-1, -1].reshape(shape), table[-1, :-1]
    return Statistics(W=Enclosures.of(W), a=Enclosures.of(a), b=Enclosures.of(b))


def _cheapest(ways: list[Way], later: Cost, job: str) -> Laws:
    """A dearer way is tried only if it is within the limits, so that its refusal does not end the ladder."""
    costed = [(cost.then(later), run) for cost, run in ways]
    costed.sort(key=lambda way: (not budget.affordable(memory=way[0].memory), way[0].seconds))
    costed[0][0].require(job)
    runs = [run for cost, run in costed if budget.affordable(seconds=cost.seconds, memory=cost.memory)]
    return climb(lambda run: run(), runs)


def _ways(step: Transition, layers: Layers, data: Empirical, k: int, arithmetic: Arithmetic) -> list[Way]:
    if not isinstance(step, AlternatingStep):
        cost = step.cost(arithmetic).then(_powers_cost(step.size, k, arithmetic))
        return [(cost, partial(_on_joint_states, step, layers, data, k, arithmetic))]
    view, width = LayerView(step, layers), layers.hidden.size
    seen = Empirical(tuple(range(at := block.start // width, at + 1) for block in data.blocks), data.counts)
    cost = joint_cost(view.core.layers, arithmetic)
    if k > (0 if view.is_on_visible else 1):
        cost = view.core.cost(arithmetic).then(_powers_cost(view.size, k, arithmetic))
    ways: list[Way] = [(cost, partial(_on_one_layer, view, seen, k, arithmetic))]
    if arithmetic is FLOATS and Unstored.applies(layers):
        work = Work(layers, spent_means=0)
        ways.append(
            (
                Cost(0.02 + work.means(2 * budget.capped(k) + 4), work.memory(4)),
                partial(_by_half_steps, layers, seen, k),
            )
        )
    return ways


def _on_joint_states(
    step: Transition, layers: Layers, data: Empirical, k: int, arithmetic: Arithmetic
) -> Laws:
    joint = Joint(layers, arithmetic)
    starts = np.array([block.start // joint.columns for block in data.blocks])
    first = joint.given_row(starts) * arithmetic.table(objects(data.shares())[:, None])
    law = first.reshape(1, -1).scattered(np.ravel(data.blocks).tolist(), step.size)
    return joint.row_law(), _after(law, step, k, arithmetic).reshape(joint.rows, -1).sum(1).T


def _on_one_layer(view: LayerView, seen: Empirical, k: int, arithmetic: Arithmetic) -> Laws:
    core, joint = view.core, view.core.joint(arithmetic)
    first = seen.row(arithmetic, core.law, view.layers.visible.size)
    if view.is_on_visible:
        return joint.column_law, _after(first, core, k, arithmetic)
    if k == 0:
        return joint.row_law(), first
    hidden = table_sum(first[:, rows] @ joint.given_row(rows) for rows in joint.blocks("Stepping"))
    return joint.row_law(), joint.row_law(_after(hidden.probabilities(), core, k - 1, arithmetic))


def _by_half_steps(layers: Layers, seen: Empirical, k: int) -> Laws:
    """Underflow costs each half-step's density at most NEGLIGIBLE, and no later mean magnifies that."""
    steps = HalfSteps(layers)
    law = np.zeros((layers.visible.size, 1))
    law[[block.start for block in seen.blocks], 0] = [float(share) for share in seen.shares()]
    for _ in track(range(k), "Stepping"):
        law = steps.push(HIDDEN, steps.push(VISIBLE, law))
    rel = 1.01 * steps.rel
    return FloatTable(steps.laws[VISIBLE][None], rel), FloatTable(
        law.T, 6.2 * k * rel + ROUND, 4 * k * NEGLIGIBLE, 2
    )


def _powers_cost(size: int, k: int, arithmetic: Arithmetic) -> Cost:
    count = budget.capped(size)
    entries = count**2 * arithmetic.entry_seconds
    squaring = (k // _REPEATS).bit_length() * (count**3 * arithmetic.term_seconds + 4 * entries)
    return Cost(squaring + min(k, _REPEATS) * entries, 3 * count**2 * arithmetic.entry_bytes)


def _after(law: Table, step: Transition, k: int, arithmetic: Arithmetic) -> Table:
    if k == 0:
        return law
    if not arithmetic.resolves(k):
        raise UndecidedError("k is too large for the precision allowed")
    power = step.matrix(arithmetic).probabilities()
    while k >= _REPEATS:
        law = (law @ power).probabilities() if k % 2 else law
        power, k = (power @ power).probabilities(), k // 2
    for _ in range(k):
        law = (law @ power).probabilities()
    return law


def _means_cost(layers: Layers, arithmetic: Arithmetic) -> Cost:
    rows, width = budget.capped(layers.visible.size), 2 * len(layers.a) + len(layers.b)
    seconds = rows * (8 * width * arithmetic.entry_seconds + 3 * layers.W.size * arithmetic.term_seconds)
    return Cost(seconds, (4 * rows + 6 * min(rows, _BLOCK_ROWS) * width) * arithmetic.entry_bytes)


def _difference(layers: Layers, laws: Laws, is_softmax: bool, arithmetic: Arithmetic) -> NDArray[Any]:
    """Enclosures, with a row for each value of each visible unit and a column for each hidden unit, and 1."""
    visible = layers.visible

    def sums(rows: Indices) -> Table:
        values = (
            visible.tallies(rows)[:, :, 0 if is_softmax else 1 :].transpose(2, 1, 0).reshape(-1, len(rows))
        )
        chosen = indicator(np.vstack([values, np.ones(len(rows))]) > 0, arithmetic)
        means = _hidden_means(layers, rows, arithmetic)
        first, second = (chosen @ (means * law[:, rows].T) for law in laws)
        return first.joined([second], 2 * first.shape[0])

    blocks = (
        np.arange(at, min(at + _BLOCK_ROWS, visible.size)) for at in range(0, visible.size, _BLOCK_ROWS)
    )
    found: list[Enclosure] = table_sum(map(sums, blocks)).enclosures()
    model, stepped = objects(found).reshape(2, -1, len(layers.b) + 1)
    return np.asarray(model - stepped)


def _hidden_means(layers: Layers, rows: Indices, arithmetic: Arithmetic) -> Table:
    """E(h | v) and then 1, for each of these visible states.

    In floats each logit is within (F + 2)·ROUND·Σ|weights| + 2F·UNDERFLOW, which counts the rounding of the
    weights and of their sum. The logarithm of a sigmoid has a slope below 1. The exponential, the sum and the
    quotient add their own errors. Logits are raised to −690 against overflow, where a mean is below 1e-298.
    """
    features, weights = extended_features(layers.visible, rows), np.vstack([layers.W, layers.b])
    if arithmetic is FLOATS:
        rounded = floats(weights)
        error = 1.01 * (len(weights) + 2) * ROUND * float(np.abs(rounded).sum(axis=0).max())
        error += 2 * len(weights) * UNDERFLOW
        odds = np.exp(-np.maximum(features.astype(np.float64) @ rounded, -690))
        return FloatTable(
            1 / (1 + np.pad(odds, ((0, 0), (0, 1)))), error + EXP + 3 * ROUND, 1e-298 + UNDERFLOW
        )
    logits = FlintTable.of(arb_mat(features.tolist()) * ball_matrix(weights)).values
    means = each(lambda logit: 1 / (1 + (-logit).exp()), logits)
    return FlintTable(np.column_stack([means, means[:, :1] * 0 + 1]))
