"""The bias of the CD-k gradient.

Both gradients have the same term from the data. What is left is the mean of (v, 1)·(E(h | v), 1)ᵀ under π,
less its mean under the law of v after k steps from the data.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, arithmetics, ball_matrix, indicator, table_sum
from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics
from exactmix.certified.parse import floats
from exactmix.certified.precision import bits_for
from exactmix.certified.tables import (
    EXP,
    ROUND,
    UNDERFLOW,
    FlintTable,
    FloatTable,
    Indices,
    Table,
    each,
    objects,
)
from exactmix.engine import UNFORCED, Force, Method, Query, solve
from exactmix.errors import UndecidedError
from exactmix.markov.states import Empirical
from exactmix.markov.transition import Transition
from exactmix.models.layers import Layers
from exactmix.progress import track
from exactmix.samplers.alternating.joint import Joint, extended_features, joint_cost, size_text
from exactmix.samplers.alternating.layer_chain import LayerStep, is_visible_smaller, smaller_layer
from exactmix.samplers.alternating.matrix_free import MatrixFree
from exactmix.samplers.alternating.matrix_free.half_steps import HIDDEN, NEGLIGIBLE, VISIBLE, HalfSteps, Work

# A bias may be 0, or shrink without end as k grows. So its digits are sought only while that is quick.
_QUICK_SECONDS = 0.5
_NIL = Fraction(1, 10**300)
_BLOCK_ROWS = 2**13
# A power is used fewer times than this, as each product of tables multiplies the allowance for underflow.
_REPEATS = 16

# The law of v at stationarity and after k steps, each as a row.
Laws = tuple[Table, Table]


def gradient_bias(
    step: Transition | None,
    layers: Layers,
    data: Empirical,
    k: int,
    is_softmax: bool,
    digits: int,
    force: Force = UNFORCED,
) -> Statistics:
    """The bias after k steps from `data`, whose blocks are visible states.

    `step` moves on the joint states of `layers`. None stands for the alternating sampler.
    """
    table = solve(_Bias(step, layers, data, k, is_softmax, digits), METHODS, force)
    table = objects([entry.marked(digits, zero=Fraction(1)) for entry in table.flat]).reshape(table.shape)
    shape = (layers.visible.alphabet, layers.visible.units) if is_softmax else (layers.visible.units,)
    W, a, b = table[:-1, :-1].reshape(*shape, -1), table[:-1, -1].reshape(shape), table[-1, :-1]
    return Statistics(W=Enclosures.of(W), a=Enclosures.of(a), b=Enclosures.of(b))


@dataclass(frozen=True)
class _Bias(Query[NDArray[Any]]):
    """The bias as one array of enclosures, laid out as by `_difference`."""

    step: Transition | None
    layers: Layers
    data: Empirical
    k: int
    is_softmax: bool
    digits: int

    @property
    def job(self) -> str:
        return f"the bias after {budget.count_text(self.k)} steps on {size_text(self.layers)}"

    @cached_property
    def kernel(self) -> LayerStep:
        return smaller_layer(self.layers)

    @cached_property
    def visible_data(self) -> Empirical:
        """The data, as states of the visible layer."""
        firsts = (block.start // self.layers.hidden.size for block in self.data.blocks)
        return Empirical(tuple(range(state, state + 1) for state in firsts), self.data.counts)

    def arithmetics(self) -> Iterable[Arithmetic]:
        return arithmetics(bits_for(self.digits))

    def merge(self, known: NDArray[Any], found: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.frompyfunc(Enclosure.intersection, 2, 1)(known, found))

    def is_settled(self, known: NDArray[Any]) -> bool:
        has_digits = _width(known) * 10**self.digits <= max(abs(entry).lo for entry in known.flat)
        return has_digits or (self.is_narrow(known) and _width(known) < _NIL)

    def is_narrow(self, known: NDArray[Any]) -> bool:
        """Whether it has the absolute width that was asked for."""
        return bool(_width(known) * 10**self.digits <= 1)


def _width(table: NDArray[Any]) -> Any:
    return max(entry.hi - entry.lo for entry in table.flat)


class _BiasMethod(Method[_Bias]):
    """The methods differ only in how they find the law of v after k steps."""

    answers = (_Bias,)

    @abstractmethod
    def laws_cost(self, query: _Bias, arithmetic: Arithmetic) -> Cost | None: ...

    @abstractmethod
    def laws(self, query: _Bias, arithmetic: Arithmetic) -> Laws: ...

    def is_worthwhile(self, query: _Bias, arithmetic: Arithmetic, known: NDArray[Any] | None) -> bool:
        if known is None or not query.is_narrow(known):
            return True
        return (self.cost(query, arithmetic, known) or Cost()).seconds <= _QUICK_SECONDS

    def cost(self, query: _Bias, arithmetic: Arithmetic, known: NDArray[Any] | None) -> Cost | None:
        cost = self.laws_cost(query, arithmetic)
        return None if cost is None else cost.then(_means_cost(query.layers, arithmetic))

    def run(self, query: _Bias, arithmetic: Arithmetic, known: NDArray[Any] | None) -> NDArray[Any]:
        return _difference(query.layers, self.laws(query, arithmetic), query.is_softmax, arithmetic)


class _OnJointStates(_BiasMethod):
    """Powers of the joint matrix, for any sampler but the alternating one."""

    name = "joint states"

    def laws_cost(self, query: _Bias, arithmetic: Arithmetic) -> Cost | None:
        if query.step is None:
            return None
        return query.step.cost(arithmetic).then(_powers_cost(query.step.size, query.k, arithmetic))

    def laws(self, query: _Bias, arithmetic: Arithmetic) -> Laws:
        step, data, joint = query.step, query.data, Joint(query.layers, arithmetic)
        assert step is not None
        starts = np.array([block.start for block in query.visible_data.blocks])
        first = joint.given_row(starts) * arithmetic.table(objects(data.shares())[:, None])
        law = first.reshape(1, -1).scattered(np.ravel(data.blocks).tolist(), step.size)
        return joint.row_law(), _after(law, step, query.k, arithmetic).reshape(joint.rows, -1).sum(1).T


class _OnSmallerLayer(_BiasMethod):
    """Powers of the kernel of the alternating sampler's smaller layer."""

    name = "smaller layer"

    def laws_cost(self, query: _Bias, arithmetic: Arithmetic) -> Cost | None:
        if query.step is not None:
            return None
        if query.k <= (0 if is_visible_smaller(query.layers) else 1):
            return joint_cost(query.kernel.layers, arithmetic)
        return query.kernel.cost(arithmetic).then(_powers_cost(query.kernel.size, query.k, arithmetic))

    def laws(self, query: _Bias, arithmetic: Arithmetic) -> Laws:
        kernel, joint, k = query.kernel, query.kernel.joint(arithmetic), query.k
        first = query.visible_data.row(arithmetic, kernel.law, query.layers.visible.size)
        if is_visible_smaller(query.layers):
            return joint.column_law, _after(first, kernel, k, arithmetic)
        if k == 0:
            return joint.row_law(), first
        hidden = table_sum(first[:, rows] @ joint.given_row(rows) for rows in joint.blocks("Stepping"))
        return joint.row_law(), joint.row_law(_after(hidden.probabilities(), kernel, k - 1, arithmetic))


class _ByHalfSteps(_BiasMethod):
    """2k half-steps of the alternating sampler in floats, with no stored kernel."""

    name = "matrix-free"

    def is_worthwhile(self, query: _Bias, arithmetic: Arithmetic, known: NDArray[Any] | None) -> bool:
        """Not where powers fit the limits and 2k half-steps do not, as a refusal would rule out balls."""
        own, powers = self.cost(query, arithmetic, known), _OnSmallerLayer().cost(query, arithmetic, known)
        if own is None or powers is None or (powers.is_affordable and not own.is_affordable):
            return False
        return super().is_worthwhile(query, arithmetic, known)

    def laws_cost(self, query: _Bias, arithmetic: Arithmetic) -> Cost | None:
        if query.step is not None or arithmetic is not FLOATS or not MatrixFree.fits(query.layers):
            return None
        work = Work(query.layers, spent_means=0)
        return Cost(0.02 + work.means(2 * budget.capped(query.k) + 4), work.memory(4))

    def laws(self, query: _Bias, arithmetic: Arithmetic) -> Laws:
        return _by_half_steps(query.layers, query.visible_data, query.k)


METHODS: Sequence[Method[_Bias]] = (_OnJointStates(), _OnSmallerLayer(), _ByHalfSteps())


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
