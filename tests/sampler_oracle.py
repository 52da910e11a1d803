"""Each sampler's matrix in balls, state by state from its definition. It shares no code with the engine."""

from fractions import Fraction
from functools import cache, reduce
from itertools import pairwise, product

import numpy as np
from ball_oracle import BITS, BallOracle
from flint import arb, arb_mat
from joint_oracle import log_weight

import exactmix as em
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision


class Definitions:
    """The moves among the states of some units, as dicts from the next state to its probability."""

    def __init__(self, alphabets, log_weight):
        self.alphabets, self.log_weight = alphabets, cache(log_weight)
        self.states = list(product(*map(range, alphabets)))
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
                change = self.log_weight(after) - self.log_weight(state)
                chance = ball(change).exp() if change < 0 else arb(1 if change > 0 else at_a_tie)
                law[after] = law.get(after, 0) + chance / len(proposed)
                law[state] += (1 - chance) / len(proposed)
            return law

        return self.matrix(moves)

    def change(self, k, at_a_tie=1):
        values = range(self.alphabets[k])
        return self.accept(
            lambda x: [(*x[:k], value, *x[k + 1 :]) for value in values if value != x[k]], at_a_tie
        )


def in_turn(matrices):
    return reduce(arb_mat.__mul__, matrices)


def at_random(matrices):
    return reduce(arb_mat.__add__, matrices) / len(matrices)


def definitions(model):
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
    whole = Definitions(
        one.alphabets * len(betas),
        lambda x: sum(
            beta * one.log_weight(x[at.start : at.stop]) for beta, at in zip(betas, copies, strict=True)
        ),
    )

    def swap(a, b):
        return whole.accept(
            lambda x: [x[: a.start] + x[b.start : b.stop] + x[a.start : a.stop] + x[b.stop :]]
        )

    steps = [whole.redraw(layer) for copy in copies for layer in (copy[model.n :], copy[: model.n])]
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
    v, h = units[: getattr(model, "n", 0)], units[getattr(model, "n", 0) :]
    if name in ("visible", "hidden"):
        seen, other = (v, h) if name == "visible" else (h, v)
        parts = [x[seen.start : seen.stop] for x in whole.states]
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
