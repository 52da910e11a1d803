"""The one place that chooses how to sum over a model's states, and in which arithmetic."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Protocol

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.certified.enclosure import LARGEST_EXPONENT, Enclosure
from exactmix.certified.precision import FIRST_BITS, bits_for, precision
from exactmix.certified.tables import FLOATS, Arithmetic, Balls, arithmetics
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.models.base import DiscreteModel
from exactmix.models.partition.elimination import Elimination
from exactmix.models.partition.enumeration import Enumeration
from exactmix.models.partition.ordering import WIDEST, elimination_order
from exactmix.models.rbm import DBM, RBM
from exactmix.models.spin import GraphModel, Ising

# Below this many estimated seconds, it does not pay to look for a better route or a cheaper arithmetic.
_CHEAP = 0.05
_CHEAP_DIGITS = 16
_USUAL_DIGITS = 9
_FILL_SECONDS = 2e-6
# Enclosures hold no digits of numbers this small, whatever the arithmetic.
_NEGLIGIBLE = Fraction(1, 2 ** (LARGEST_EXPONENT - 64))

Cost = tuple[float, float]


class Route(Protocol):
    @property
    def job(self) -> str:
        """A phrase that names the size of the work."""

    def cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        """Estimated seconds and bytes."""

    def log_partition(self, arithmetic: Arithmetic) -> arb: ...

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        """The probability of each value of each unit, in the model's own order of units."""


def choose_route(model: DiscreteModel) -> Route:
    """The cheapest route that the model's structure offers."""
    routes = []
    for route in _routes(model):
        if route.cost(FLOATS)[0] <= _CHEAP:
            return route
        routes.append(route)
    if not routes:
        raise LimitError(
            f"the model is out of reach: it has no small layer, and no elimination order of width {WIDEST} "
            "or less was found for its graph"
        )
    return min(routes, key=_rank)


def _rank(route: Route) -> tuple[bool, float]:
    seconds, memory = route.cost(FLOATS)
    return not budget.affordable(memory=memory), seconds


def _routes(model: DiscreteModel) -> Iterator[Route]:
    """The routes worth planning, the likeliest first."""
    if isinstance(model, GraphModel) or (isinstance(model, DBM) and len(model.sizes) > 3):
        eliminations = list(_eliminations(model))
        yield from eliminations
        # The matrix of two layers is filled in, in the hope of twins or one small layer, where that is quick.
        patience = min([budget.current().seconds / 30, *(route.cost(FLOATS)[0] for route in eliminations)])
        with suppress(UndefinedError):  # Raised for a graph that is not bipartite.
            visible, hidden = _sides(model)
            if len(visible) * len(hidden) * _FILL_SECONDS <= max(patience, _CHEAP):
                yield Enumeration.of(model._layers, np.argsort(visible + hidden))
    elif isinstance(model, DBM):
        visible, hidden = _sides(model)
        yield Enumeration.of(model._layers, np.argsort(visible + hidden))
        yield from _eliminations(model)
    else:
        yield Enumeration.of(model._layers)
        if isinstance(model, RBM) and 2 * np.count_nonzero(model.W) <= model.W.size:
            yield from _eliminations(model)


def _sides(model: GraphModel | DBM) -> tuple[list[int], list[int]]:
    if isinstance(model, GraphModel):
        return model.sides()
    parity = np.repeat(np.arange(len(model.sizes)) % 2, model.sizes)
    return np.flatnonzero(parity == 0).tolist(), np.flatnonzero(parity).tolist()


def _eliminations(model: GraphModel | RBM | DBM) -> Iterator[Route]:
    """Variable elimination, unless the graph is too wide."""
    if isinstance(model, GraphModel):
        fields, edges, offset = list(model.fields), list(model.edges), model.offset
    else:
        weights, biases = (
            (model.weights, model.biases) if isinstance(model, DBM) else ([model.W], [model.a, model.b])
        )
        fields, edges, offset = [], [], model.offset if isinstance(model, RBM) else Fraction(0)
        for matrix, bias in zip(weights, biases, strict=False):
            if np.count_nonzero(matrix) > WIDEST * sum(matrix.shape):
                return
            above, below = len(fields), len(fields) + len(bias)
            edges += [(above + i, below + j, matrix[i, j]) for i, j in np.argwhere(matrix).tolist()]
            fields += list(bias)
        fields += list(biases[-1])
    edges = [edge for edge in edges if edge[2] != 0]
    order = elimination_order(len(fields), [(i, j) for i, j, _ in edges])
    if order is not None:
        yield Elimination(fields, edges, offset, -1 if isinstance(model, Ising) else 0, order)


def climb(
    job: str, cost: Callable[[Arithmetic], Cost], compute: Callable[[Arithmetic], list[arb]], digits: int
) -> list[Enclosure]:
    """Compute in ever finer arithmetics until every result has `digits` digits.

    Cheap work starts in balls. If the next arithmetic is past the limits, the enclosures in hand are
    returned as they are, unless more than the usual digits were asked for: that is refused.
    """
    bits = bits_for(digits)
    cheap = cost(Balls(bits))[0] <= _CHEAP
    found: list[Enclosure] = []
    for arithmetic in arithmetics(bits):
        if arithmetic is FLOATS and (cheap or digits >= _CHEAP_DIGITS):
            continue
        seconds, memory = cost(arithmetic)
        if found and digits <= _USUAL_DIGITS and not budget.affordable(seconds=seconds, memory=memory):
            break
        finer = job if digits <= _USUAL_DIGITS else f"{job}, to {digits} digits,"
        budget.require(finer, seconds=seconds, memory=memory)
        with precision(max(arithmetic.bits, FIRST_BITS)):
            balls = compute(arithmetic)
        if all(ball.is_finite() for ball in balls):
            found = [Enclosure.from_ball(ball) for ball in balls]
            wanted = max(digits, _CHEAP_DIGITS) if cheap else digits
            if all(entry.has_digits(wanted) or max(entry.hi, -entry.lo) < _NEGLIGIBLE for entry in found):
                break
    if not found:
        raise UndecidedError(f"no finite enclosure was reached for {job}")
    return found
