"""The best constants with which a model's two conditionals are contractive.

P(v | h) is c-contractive if for all h and h′ some coupling has E[d_v(V, V′)] ≤ c·d_h(h, h′). For Hamming
distances the best coupling joins each unit maximally, and by the triangle inequality the worst h and h′
differ in one unit. For other semimetrics, every pair of states takes a transport program.

Under hard constraints P(v | h) is defined only for the h that some state has. The constants are over pairs
of those, and every pair is tried, since a path between two of them may have to leave them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from itertools import combinations, product
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.arithmetic import RATIONALS, Arithmetic, Balls
from exactmix.certified.enclosure import Enclosure, maximum, narrowest
from exactmix.certified.exact import ball, sign
from exactmix.certified.parse import ExactArray, exact, floats
from exactmix.certified.precision import bits_for, doubling_precisions
from exactmix.certified.rationals import from_fmpq
from exactmix.certified.tables import EXP, ROUND, Integers, flint_enclosure
from exactmix.errors import InputError
from exactmix.markov.coupling import ball_transport, rational_transport
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Layer, Layers, are_independent, are_rational
from exactmix.models.states import State, UnitStates
from exactmix.progress import track
from exactmix.samplers.alternating.field import FieldAlternation, SideStep
from exactmix.samplers.targets import FactorTarget, has_layer_form

_BATCH_ENTRIES = 2**17

Semimetric = Callable[[State, State], object]
Ratios = Callable[[Arithmetic], list[Enclosure]]


@dataclass(frozen=True)
class Contraction:
    """`visible` is the paper's c₁, of P(v | h), and `hidden` is its c₂, of P(h | v).

    >>> round(em.GibbsChain(em.RBM([[1, 2]])).contraction().visible, 3)
    0.381
    """

    visible: Enclosure
    hidden: Enclosure


def contraction(
    model: DiscreteModel,
    *,
    visible: Semimetric | None = None,
    hidden: Semimetric | None = None,
    digits: int = 9,
) -> Contraction:
    """The best constants, in the semimetrics `visible` and `hidden` or by default in Hamming distance."""
    balls: list[Arithmetic] = [Balls(bits) for bits in doubling_precisions(bits_for(digits))]
    if not has_layer_form(model):
        return _of_field(FactorTarget(model, model.two_layer_space), visible, hidden, balls, digits)
    if visible is None and hidden is None:
        sides = [model.layers.lumped, model.layers.lumped.T]
        for layers in sides:
            _require_screen(layers)
        if are_independent(layers):
            return Contraction(Enclosure.point(0), Enclosure.point(0))
        arithmetics: list[Arithmetic] = [RATIONALS] if are_rational(model.layers) else balls
        return Contraction(*(_largest(_hamming_ratios(layers), arithmetics, digits) for layers in sides))
    layers = model.layers
    _require_programs(layers.visible.size, layers.hidden.size, balls[0])
    d_v = _distances(model.two_layer_space, visible, "visible")
    d_h = _distances(model.two_layer_space, hidden, "hidden")
    if are_independent(layers):
        return Contraction(Enclosure.point(0), Enclosure.point(0))
    rational = are_rational(model.layers) and all(
        isinstance(entry, Fraction) for entry in (*d_v.flat, *d_h.flat)
    )
    arithmetics = [RATIONALS] if rational else balls
    ratios = _transport_ratios(layers, d_v, d_h), _transport_ratios(layers.T, d_h, d_v)
    return Contraction(*(_largest(side, arithmetics, digits) for side in ratios))


def _of_field(
    target: FactorTarget,
    visible: Semimetric | None,
    hidden: Semimetric | None,
    balls: list[Arithmetic],
    digits: int,
) -> Contraction:
    """The constants of any bipartite field, from its listed conditionals."""
    whole = FieldAlternation(target)
    sides = whole.alone("visible"), whole.alone("hidden")
    is_rational = target.is_rational
    ratios: tuple[Ratios, ...]
    if visible is None and hidden is None:
        spaces = target.space.layer("visible"), target.space.layer("hidden")
        ratios = _listed_hamming_ratios(sides[0], *spaces), _listed_hamming_ratios(sides[1], *spaces[::-1])
    else:
        _require_programs(sides[0].size, sides[1].size, balls[0])
        d_v, d_h = _distances(target.space, visible, "visible"), _distances(target.space, hidden, "hidden")
        is_rational &= all(isinstance(entry, Fraction) for entry in (*d_v.flat, *d_h.flat))
        ratios = tuple(
            _program_ratios(
                partial(_listed_laws, side), list(combinations(range(len(given)), 2)), drawn, given
            )
            for side, drawn, given in ((sides[0], d_v, d_h), (sides[1], d_h, d_v))
        )
    if whole.are_plainly_independent:
        return Contraction(Enclosure.point(0), Enclosure.point(0))
    return Contraction(*(_largest(side, [RATIONALS] if is_rational else balls, digits) for side in ratios))


def _listed_laws(side: SideStep, arithmetic: Arithmetic) -> NDArray[Any]:
    """The law of this side, with a row for each state of the other."""
    cells = side.cells(arithmetic)
    return cells.given_row(np.arange(cells.rows)).values


def _listed_hamming_ratios(side: SideStep, drawn: UnitStates, given: UnitStates) -> Ratios:
    """The drawn units are independent given the others, so the best coupling adds their total variations."""

    def ratios(arithmetic: Arithmetic) -> list[Enclosure]:
        count, values = budget.capped(given.size), sum(drawn.sizes)
        others = sum(given.sizes) if given.support is None else count
        budget.require(
            f"the contraction constant over {budget.count_text(given.size)} states of one layer",
            seconds=count * values * (2 * others + budget.capped(drawn.size)) * arithmetic.entry_seconds,
            memory=2 * count * budget.capped(drawn.size) * arithmetic.entry_bytes,
        )
        laws, conditions = _listed_laws(side, arithmetic), given.rows
        marginals = np.column_stack(
            [laws[:, digits == value].sum(axis=1) for digits in drawn.rows.T for value in np.unique(digits)]
        )
        found = []
        for first, condition in enumerate(conditions[:-1]):
            apart = (conditions[first + 1 :] != condition).sum(axis=1)
            tried = np.flatnonzero(apart == 1 if given.support is None else apart)
            changes = np.abs(marginals[first + 1 + tried] - marginals[first]).sum(axis=1)
            if len(tried):
                worst = reduce(
                    max if arithmetic.is_exact else arb.max, changes / (2 * apart[tried]).astype(object)
                )
                found.append(flint_enclosure(worst))
        return found

    return ratios


def _largest(ratios: Ratios, arithmetics: list[Arithmetic], digits: int) -> Enclosure:
    return narrowest(
        lambda arithmetic: maximum([Enclosure.point(0), *ratios(arithmetic)]), arithmetics, digits
    )


def _hamming_ratios(layers: Layers) -> Ratios:
    """The sum of the visible units' total variations, for each change of a hidden unit that may be worst."""
    before, after = _contenders(layers)
    counts = np.array(layers.visible.counts, dtype=object)

    def ratios(arithmetic: Arithmetic) -> list[Enclosure]:
        entries = 2.0 * len(before) * len(layers.a)
        budget.require(
            f"comparing {len(before):,} pairs of states that floats cannot rank",
            seconds=entries * (3e-6 * len(layers.b) + 20 * arithmetic.entry_seconds),
            memory=8 * entries * arithmetic.entry_bytes,
        )
        first, second = (unit_laws(exact_logits(layers, side), arithmetic) for side in (before, after))
        return [flint_enclosure(value) for value in (np.abs(first - second).sum(axis=2) @ counts) / 2]

    return ratios


def _require_screen(layers: Layers) -> None:
    hidden = layers.hidden
    changes = budget.capped(hidden.size) * len(hidden.counts) * (hidden.alphabet - 1) / 2
    budget.require(
        f"the contraction constant over {budget.count_text(hidden.size)} states of one layer",
        seconds=1e-8 * changes * (2 * len(layers.a) + 8),
    )


def _contenders(layers: Layers) -> tuple[Integers, Integers]:
    """The hidden features before and after each change whose float score is too near the best to rule out.

    A logit is a sum of F + 1 rounded terms, changed by two more and shifted by its largest, so it is within
    δ = 4(F + 8)·ROUND·S, where S bounds the sum of their sizes. A probability is then within
    4δ + 2·EXP + (K + 2)·ROUND, if that is below 1, and a unit's total variation within K times that.
    """
    visible, hidden = layers.visible, layers.hidden
    weights, biases = floats(layers.W), floats(layers.a)
    counts = np.array(visible.counts, dtype=float)
    size = float((np.abs(weights) @ np.repeat(hidden.counts, hidden.alphabet - 1) + np.abs(biases)).max())
    each_probability = (16 * (len(layers.b) + 8) * size + visible.alphabet + 2) * ROUND + 2 * EXP
    error = visible.units * (
        visible.alphabet * each_probability + (len(biases) + visible.alphabet + 4) * ROUND
    )

    def laws(logits: NDArray[np.float64]) -> NDArray[np.float64]:
        by_value = logits.reshape(len(counts), visible.alphabet - 1, -1)
        by_value = np.concatenate([np.zeros_like(by_value[:, :1]), by_value], axis=1)
        odds = np.exp(by_value - by_value.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    best, kept = 0.0, []
    step = max(1, _BATCH_ENTRIES // len(biases))
    starts = range(0, hidden.size, step)
    for start in track(starts, "Comparing neighbouring states") if len(starts) > 1 else starts:
        states = np.arange(start, min(start + step, hidden.size))
        tallies, features = hidden.tallies(states), hidden.features(states)
        logits = weights @ features.T + biases[:, None]
        before = laws(logits)
        for group, old, change in _changes(hidden):
            able = np.flatnonzero(tallies[:, group, old])
            if len(able):
                after = laws(logits.take(able, axis=1) + (weights @ change)[:, None])
                scores = counts @ np.abs(after - before.take(able, axis=2)).sum(axis=1) / 2
                best = max(best, float(scores.max()))
                near = scores >= best - 2 * error
                kept.append((scores[near], features[able[near]], change))
        kept = [part for part in kept if part[0].max(initial=-np.inf) >= best - 2 * error]
        budget.require(
            "ranking states that floats cannot tell apart", memory=32 * sum(p[1].size for p in kept)
        )
    chosen = [(features[scores >= best - 2 * error], change) for scores, features, change in kept]
    return np.vstack([rows for rows, _ in chosen]), np.vstack([rows + change for rows, change in chosen])


def _changes(layer: Layer) -> Iterator[tuple[int, int, Integers]]:
    """Each way to raise one unit's value: its group, the old value, and the change in the features."""
    for group, (old, new) in product(range(len(layer.counts)), combinations(range(layer.alphabet), 2)):
        change = np.zeros((len(layer.counts), layer.alphabet), dtype=np.int64)
        change[group, [old, new]] = -1, 1
        yield group, old, change[:, 1:].ravel()


def _require_programs(drawn: int, given: int, arithmetic: Arithmetic) -> None:
    sizes = drawn, given
    entries = (budget.capped(sizes[0]) * budget.capped(sizes[1])) ** 2
    budget.require(
        "transport programs between {} and {} layer states".format(*map(budget.count_text, sizes)),
        seconds=entries * (4e-5 + 1e-6 * budget.capped(max(sizes)) + 20 * arithmetic.entry_seconds),
        memory=1000 * budget.capped(max(sizes)) ** 2,
    )


def _distances(joint: UnitStates, semimetric: Semimetric | None, name: str) -> ExactArray:
    """The semimetric on all pairs of the layer's states, checked."""
    states = joint.layer(name).names
    if semimetric is None:
        return np.array([[Fraction(sum(map(int.__ne__, x, y))) for y in states] for x in states])
    if not callable(semimetric):
        raise InputError(f"{name} must be a function that gives the distance between two tuples of values")
    table = np.array([[exact(semimetric(x, y), f"{name}({x}, {y})") for y in states] for x in states])
    for (i, j), entry in np.ndenumerate(table):
        if sign(entry) != (i != j) or entry != table[j, i]:
            raise InputError(
                f"{name} is not a semimetric at {states[i]} and {states[j]}: it must be symmetric, "
                "0 between equal states and positive between others"
            )
    return table


def _transport_ratios(layers: Layers, drawn: ExactArray, given: ExactArray) -> Ratios:
    logits = exact_logits(layers, layers.hidden.features(np.arange(layers.hidden.size)))
    pairs = [(x, y) for x, y in combinations(range(len(logits)), 2) if (logits[x] != logits[y]).any()]

    def laws(arithmetic: Arithmetic) -> NDArray[Any]:
        return np.array([reduce(np.multiply.outer, units).ravel() for units in unit_laws(logits, arithmetic)])

    return _program_ratios(laws, pairs, drawn, given)


def _program_ratios(
    laws_in: Callable[[Arithmetic], NDArray[Any]],
    pairs: list[tuple[int, int]],
    drawn: ExactArray,
    given: ExactArray,
) -> Ratios:
    """For each pair of conditions, the least cost of moving one's law to the other's, over their distance."""

    def ratios(arithmetic: Arithmetic) -> list[Enclosure]:
        _require_programs(len(drawn), len(given), arithmetic)
        laws = laws_in(arithmetic).tolist()
        if arithmetic.is_exact:
            laws = [list(map(from_fmpq, law)) for law in laws]
            costs = list(drawn.flat)
            return [
                Enclosure.point(rational_transport(laws[x], laws[y], costs) / given[x, y]) for x, y in pairs
            ]
        balls: list[arb] = [ball(entry) for entry in drawn.flat]
        return [
            Enclosure.from_ball(ball_transport(laws[x], laws[y], balls) / ball(given[x, y])) for x, y in pairs
        ]

    return ratios


def exact_logits(layers: Layers, features: Integers) -> ExactArray:
    """For each row of hidden features, each visible group and each of its values, the log odds against 0."""
    logits = features.astype(object) @ layers.W.T + layers.a
    logits = logits.reshape(len(features), -1, layers.visible.alphabet - 1)
    return np.concatenate([np.full_like(logits[:, :, :1], Fraction(0)), logits], axis=2)


def unit_laws(logits: ExactArray, arithmetic: Arithmetic) -> NDArray[Any]:
    """The softmax along the last axis."""
    return arithmetic.exp(logits).normalised().values
