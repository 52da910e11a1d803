"""Each sampler's matrix in balls, state by state from its definition. It shares no code with the engine."""

from contextlib import suppress
from fractions import Fraction
from functools import cache, partial, reduce
from itertools import pairwise, product

import numpy as np
from ball_oracle import BITS, BallOracle
from flint import arb, arb_mat
from joint_oracle import log_weight

import exactmix as em
from exactmix.certified.exact import ball, log
from exactmix.certified.precision import precision


class Definitions:
    """The moves among the states of some units, as dicts from the next state to its probability.

    The log weight of what is no state is None.
    """

    def __init__(self, alphabets, log_weight):
        self.alphabets, self.log_weight = alphabets, cache(log_weight)
        self.states = [x for x in product(*map(range, alphabets)) if self.log_weight(x) is not None]
        self.weight = cache(lambda state: ball(self.log_weight(state)).exp())

    def law(self):
        weights = np.array([self.weight(state) for state in self.states])
        return weights / weights.sum()

    def matrix(self, moves):
        laws = map(moves, self.states)
        return arb_mat([[law.get(after, 0) for after in self.states] for law in laws])

    def redraw(self, units):
        def moves(state):
            others = [k for k in range(len(state)) if k not in units]
            alike = [after for after in self.states if all(after[k] == state[k] for k in others)]
            total = sum(map(self.weight, alike))
            return {after: self.weight(after) / total for after in alike}

        return self.matrix(moves)

    def accept(self, proposals, at_a_tie=1):
        def moves(state):
            law = {state: arb(0)}
            for after in (proposed := proposals(state)):
                if self.log_weight(after) is None:
                    law[state] += arb(1) / len(proposed)
                    continue
                change = self.log_weight(after) - self.log_weight(state)
                chance = ball(change).exp() if change < 0 else arb(1 if change > 0 else at_a_tie)
                law[after] = law.get(after, 0) + chance / len(proposed)
                law[state] += (1 - chance) / len(proposed)
            return law

        return self.matrix(moves)

    def change(self, k, at_a_tie=1):
        values = range(self.alphabets[k])
        if len(values) == 1:
            return self.matrix(lambda state: {state: 1})
        return self.accept(
            lambda x: [(*x[:k], value, *x[k + 1 :]) for value in values if value != x[k]], at_a_tie
        )


def in_turn(matrices):
    return reduce(arb_mat.__mul__, matrices)


def at_random(matrices):
    return reduce(arb_mat.__add__, matrices) / len(matrices)


def field_log_weight(model, x):
    if isinstance(model, em.MRF):
        tables = model.arguments()["factors"]
        weights = [table["weights"][tuple(x[unit] for unit in table["units"])] for table in tables]
        return None if 0 in weights else sum(map(log, weights))
    ends = [(x[i], x[j]) for i, j in model.graph.edges]
    if isinstance(model, em.HardCore):
        return None if (1, 1) in ends else sum(x) * log(model.fugacity)
    agreeing = sum(one == other for one, other in ends)
    if isinstance(model, em.Potts):
        return model.beta * agreeing
    return None if agreeing else 0


def layers(model, count):
    """The visible and the hidden units. A sampler on a graph that is not bipartite needs none."""
    with suppress(em.UndefinedError):
        return (range(model.n), range(model.n, count)) if hasattr(model, "W") else model.sides()
    return (), ()


def definitions(model):
    if isinstance(model, em.MRF | em.Potts | em.HardCore | em.Colouring):
        return Definitions(tuple(map(len, model.alphabets)), partial(field_log_weight, model))
    if isinstance(model, em.Ising | em.Boltzmann):

        def on_graph(state):
            x = [2 * value - 1 for value in state] if isinstance(model, em.Ising) else state
            return np.dot(model.fields, x) + sum(w * x[i] * x[j] for i, j, w in model.edges)

        return Definitions((2,) * len(model.fields), on_graph)
    alphabets = (getattr(model, "K", 2),) * model.n + (2,) * model.m
    return Definitions(alphabets, lambda x: log_weight(model, x[: model.n], x[model.n :]))


def tempering(model, betas):
    one = definitions(model)
    size = len(one.alphabets)
    copies = [range(k * size, (k + 1) * size) for k in range(len(betas))]

    def of_copies(x):
        logs = [one.log_weight(x[at.start : at.stop]) for at in copies]
        return None if None in logs else sum(beta * each for beta, each in zip(betas, logs, strict=True))

    whole = Definitions(one.alphabets * len(betas), of_copies)

    def swap(a, b):
        return whole.accept(
            lambda x: [x[: a.start] + x[b.start : b.stop] + x[a.start : a.stop] + x[b.stop :]]
        )

    sides = layers(model, size)[::-1]
    steps = [whole.redraw([copy[unit] for unit in side]) for copy in copies for side in sides]
    return in_turn(steps + [swap(*pair) for pair in pairwise(copies)]), whole.law(), whole.states


def by_definition(model, name):
    """The matrix, the law that it should keep, and the states."""
    if name.startswith("lazy("):
        matrix, law, states = by_definition(model, name[5:-1])
        return at_random([matrix, matrix**0]), law, states
    if name.startswith("tempering("):
        return tempering(model, [Fraction(beta) for beta in name[10:-1].split(",")])
    whole = definitions(model)
    units = range(len(whole.alphabets))
    v, h = layers(model, len(units))
    if name in ("visible", "hidden"):
        seen, other = (v, h) if name == "visible" else (h, v)
        parts = [tuple(x[unit] for unit in seen) for x in whole.states]
        states = sorted(set(parts))
        onto = arb_mat([[int(part == state) for state in states] for part in parts])
        rows = (whole.redraw(other) * whole.redraw(seen) * onto).tolist()
        law = arb_mat([whole.law().tolist()]) * onto
        return arb_mat([rows[parts.index(state)] for state in states]), np.array(law.entries()), states
    matrix = {
        "alternating": lambda: in_turn([whole.redraw(h), whole.redraw(v)]),
        "glauber": lambda: at_random([whole.redraw([k]) for k in units]),
        "metropolis": lambda: at_random([whole.change(k) for k in units]),
        "scan": lambda: in_turn([whole.redraw([k]) for k in units]),
        "random-block": lambda: at_random([whole.redraw(h), whole.redraw(v)]),
        "flip-the-state": lambda: in_turn([whole.change(k, 0.5) for k in (*h, *v)]),
    }[name]()
    low = getattr(model, "low", 0)
    return matrix, whole.law(), [tuple(value or low for value in state) for state in whole.states]


def sampler_oracle(model, name):
    with precision(BITS):
        matrix, law, states = by_definition(model, name)
    entries = np.array(matrix.tolist())
    return BallOracle(entries, entries, law, states)
