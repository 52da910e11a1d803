"""Couplings of two laws, maximal or of least cost, and the pair chains that couple each step of a chain."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any, Literal

import numpy as np
from flint import arb, ctx
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import decided_sign, divide, sign, total
from exactmix.certified.parse import ExactArray, exact_array, frozen
from exactmix.certified.rationals import from_fmpq, rational_ball
from exactmix.certified.tables import FlintTable, Table
from exactmix.errors import InputError, UndecidedError, UndefinedError, quoted
from exactmix.markov.chain import Chain
from exactmix.markov.pair_chain import PairChain, PairSystem

Coupling = Literal["maximal", "independent"] | Callable[[Any, Any], object]


def maximal_coupling(mu: object, nu: object) -> ExactArray:
    """A joint law of (X, Y) in which Pr(X ≠ Y) is the total variation distance.

    The common mass stays on the diagonal, and what is left of the two laws is paired independently.

    Args:
        mu, nu: The laws of X and of Y, as lists of probabilities that sum to exactly 1.

    >>> em.maximal_coupling([1, 0], ["1/4", "3/4"]).astype(str).tolist()
    [['1/4', '3/4'], ['0', '0']]
    """
    common, first, second = _excesses(mu, nu)
    distance = total(first)
    joint = np.full((len(common), len(common)), Fraction(0), dtype=object)
    for x, y in product(np.flatnonzero(first != 0), np.flatnonzero(second != 0)):
        joint[x, y] = first[x] * divide(second[y], distance)
    np.fill_diagonal(joint, common)
    return frozen(joint)


def _exact_laws(mu: object, nu: object) -> tuple[ExactArray, ExactArray]:
    """The two laws as exact numbers. Raises InputError unless each is a probability vector."""
    laws = exact_array(mu, "mu", 1), exact_array(nu, "nu", 1)
    for name, law in zip(("mu", "nu"), laws, strict=True):
        if any(sign(mass) not in (0, 1) for mass in law) or sign(total(law) - 1) in (-1, 1):
            raise InputError(f"{name} is not a law: its entries must be non-negative and sum to exactly 1")
    return laws


def _excesses(mu: object, nu: object) -> tuple[ExactArray, ExactArray, ExactArray]:
    """min(mu, nu), and what each law has beyond that."""
    first, second = _exact_laws(mu, nu)
    if len(first) != len(second):
        raise InputError(
            f"mu has {len(first)} outcomes and nu has {len(second)}, but they must have the same"
        )
    common = np.where([decided_sign(difference) < 0 for difference in first - second], first, second)
    return common, first - common, second - common


def maximal_coupling_of_balls(mu: Sequence[arb], nu: Sequence[arb]) -> NDArray[Any]:
    """Balls around the entries of `maximal_coupling`, even where they cannot tell the two laws apart."""
    first = [(p - q).nonnegative_part() for p, q in zip(mu, nu, strict=True)]
    second = [(q - p).nonnegative_part() for p, q in zip(mu, nu, strict=True)]
    distance = sum(first, arb(0))
    joint = np.empty((len(mu), len(nu)), dtype=object)
    for x, y in product(range(len(mu)), repeat=2):
        if x == y:
            joint[x, y] = mu[x].min(nu[y])
        elif distance > 0:
            joint[x, y] = first[x] * second[y] / distance
        else:
            joint[x, y] = arb(0).union(first[x].min(second[y]))
    return joint


def maximal_couplings(laws: Callable[[Arithmetic], NDArray[Any]], arithmetic: Arithmetic) -> Table:
    """The maximal coupling of each pair of rows of `laws`, with the axes: row, row, outcome, outcome."""
    if arithmetic.is_exact:
        exact = [list(map(from_fmpq, law)) for law in laws(arithmetic)]
        return arithmetic.table(np.array([[maximal_coupling(mu, nu) for nu in exact] for mu in exact]))

    def in_balls(balls: Arithmetic) -> Table:
        rows = laws(balls)
        joint = np.array([[maximal_coupling_of_balls(mu, nu) for nu in rows] for mu in rows])
        for index, law in enumerate(rows):
            joint[index, index] = np.diag(law) + arb(0)
        return FlintTable(joint)

    return arithmetic.with_subtraction(in_balls)


def maximal_pairs(chain: Chain) -> PairChain:
    """Two copies of any chain, with each step coupled maximally."""
    size, entries = chain.size, budget.capped(chain.size) ** 4

    def require(arithmetic: Arithmetic) -> None:
        seconds = entries * (2e-5 + 4 * arithmetic.entry_seconds)
        memory = entries * (300 + arithmetic.entry_bytes)
        budget.require(f"the pair chain of {budget.count_text(size)} states", seconds=seconds, memory=memory)

    @cache
    def kernel(arithmetic: Arithmetic) -> Table:
        require(arithmetic)
        couplings = maximal_couplings(lambda exact: chain.transition.matrix(exact).values, arithmetic)
        return couplings.reshape(size**2, size**2)

    def system(arithmetic: Arithmetic) -> PairSystem:
        apart = arithmetic.table(Fraction(1) - np.eye(size, dtype=object).reshape(-1, 1))
        return PairSystem(None, kernel(arithmetic), kernel(arithmetic) @ apart)

    require(FLOATS)
    return PairChain(chain, kernel, system, chain.states, chain.space.index)


def pair_chain(chain: Chain, P: ExactArray, coupling: Coupling = "maximal") -> PairChain:
    """Two copies of `chain`, whose matrix is P, under a Markovian coupling.

    "maximal" couples each step maximally. "independent" runs the copies apart until they meet. A function
    takes two states and returns the joint law of the next two, as a matrix; its marginals are checked.
    """
    if not callable(coupling) and not (isinstance(coupling, str) and coupling in ("maximal", "independent")):
        raise InputError(
            f'the coupling must be "maximal", "independent" or a function, not {quoted(coupling)}'
        )
    entries = float(chain.size) ** 4
    budget.require(f"the pair chain of {chain.size:,} states", seconds=5e-6 * entries, memory=300 * entries)
    pairs = list(product(range(chain.size), repeat=2))
    matrix = np.array([_coupled_step(P, chain.states, coupling, x, y).ravel() for x, y in pairs])
    apart = np.array([[Fraction(x != y)] for x, y in pairs])

    @cache
    def kernel(arithmetic: Arithmetic) -> Table:
        if arithmetic.is_exact and not all(isinstance(entry, Fraction) for entry in matrix.flat):
            raise UndecidedError("the coupling is not rational")
        return arithmetic.table(matrix)

    def system(arithmetic: Arithmetic) -> PairSystem:
        return PairSystem(None, kernel(arithmetic), kernel(arithmetic) @ arithmetic.table(apart))

    def require_meeting() -> None:
        can_meet, support = apart[:, 0] == 0, matrix != 0
        while (more := ~can_meet & support[:, can_meet].any(axis=1)).any():
            can_meet |= more
        if not can_meet.all():
            x, y = (quoted(chain.states[state]) for state in pairs[can_meet.argmin()])
            raise UndefinedError(f"copies started at {x} and {y} never meet, so there is no coupling time")

    return PairChain(chain, kernel, system, chain.states, chain.space.index, require_meeting, (coupling,))


def _coupled_step(P: ExactArray, states: Sequence[Any], coupling: Coupling, x: int, y: int) -> ExactArray:
    """The joint law of the next two states, when the copies are at x and y."""
    mu, nu = P[x], P[y]
    if not callable(coupling):
        if coupling == "independent" and x != y:
            return np.outer(mu, nu)
        return maximal_coupling(mu, nu)
    name = f"the coupling at ({quoted(states[x])}, {quoted(states[y])})"
    joint = exact_array(coupling(states[x], states[y]), name, 2)
    if joint.shape != P.shape or any(sign(entry) not in (0, 1) for entry in joint.flat):
        raise InputError(f"{name} must be a {len(P)} × {len(P)} matrix of probabilities")
    if any(decided_sign(miss) for miss in (*(joint.sum(axis=1) - mu), *(joint.sum(axis=0) - nu))):
        raise InputError(f"{name} does not have those two rows of P as its marginals")
    return joint


# The least expected cost of a coupling of two laws: a transport program, solved in integers.


def rational_transport(mu: Sequence[Fraction], nu: Sequence[Fraction], cost: Sequence[Fraction]) -> Fraction:
    """The least expected cost of a coupling, by the network simplex method. `cost` is listed row by row."""
    import networkx as nx

    mass_unit = math.lcm(*(mass.denominator for mass in (*mu, *nu)))
    cost_unit = math.lcm(*(entry.denominator for entry in cost))
    graph: nx.DiGraph[int] = nx.DiGraph()
    for node, demand in enumerate([*(-mass for mass in mu), *nu]):
        graph.add_node(node, demand=int(demand * mass_unit))
    for (x, y), entry in zip(product(range(len(mu)), range(len(nu))), cost, strict=True):
        # Without a capacity, networkx would mix these integers with a float infinity.
        graph.add_edge(x, len(mu) + y, weight=int(entry * cost_unit), capacity=mass_unit)
    return Fraction(nx.network_simplex(graph)[0], mass_unit * cost_unit)


def ball_transport(mu: Sequence[arb], nu: Sequence[arb], cost: Sequence[arb]) -> arb:
    """A ball around the least expected cost, from the exact solution of a rational program nearby.

    Moving a law by δ in total variation moves the optimum by δ · (the largest cost) at most, and moving
    every cost by δ moves it by δ at most.
    """
    if not all(entry.is_finite() for entry in (*mu, *nu, *cost)):
        return arb.nan()
    near_mu, near_nu = _nearby_law(mu), _nearby_law(nu)
    near_cost = [Enclosure.from_ball(entry.mid()).lo for entry in cost]
    moved = _distances([*mu, *nu], [*near_mu, *near_nu])
    largest = max(entry.abs_upper() for entry in cost)  # Exact numbers, so `max` is sound.
    error = sum(moved) / 2 * largest + max(_distances(cost, near_cost))
    return rational_ball(rational_transport(near_mu, near_nu, near_cost)) + arb(0, error.upper())


def _distances(balls: Sequence[arb], points: Sequence[Fraction]) -> list[arb]:
    return [(entry - rational_ball(point)).abs_upper() for entry, point in zip(balls, points, strict=True)]


def _nearby_law(law: Sequence[arb]) -> list[Fraction]:
    """A rational law that is close to the midpoints, and sums to exactly 1."""
    unit = 1 << ctx.prec
    counts = [max(int(Enclosure.from_ball(mass.mid()).lo * unit), 0) for mass in law]
    counts[int(np.argmax([float(mass) for mass in law]))] += 1  # So that the total is never 0.
    whole = sum(counts)
    return [Fraction(count, whole) for count in counts]
