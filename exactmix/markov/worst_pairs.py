"""The worst pair of states: the two starts that stay furthest apart, and the longest mean hitting time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, indicator
from exactmix.certified.eigenvalues import undecided_on_failure
from exactmix.certified.enclosure import Enclosure, maximum, narrowest, probability
from exactmix.certified.kernels import Kernel, kernel_of
from exactmix.certified.precision import DIGITS_OF_A_TIE, bits_for
from exactmix.certified.rationals import fraction_seconds
from exactmix.certified.tables import (
    ROUND,
    UNDERFLOW,
    FlintTable,
    FloatTable,
    Table,
    as_flint,
    as_floats,
    flint_enclosure,
)
from exactmix.engine import UNFORCED, Force, Method, solve
from exactmix.errors import NO_TRANSIENT_STATE, UndecidedError, UndefinedError
from exactmix.markov.absorbing import AbsorbingChain, Side, dense_cost, solve_in_floats
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.mixing.powers import Powers, powers_cost
from exactmix.markov.transition import EXACT_STATES, NumberQuery, Transition

# Exact fractions go first if they take less than this: as a rule, and to decide a tie.
_QUICK_SECONDS, _SECONDS_FOR_A_TIE = 0.05, 10
_TILE = 128


def _exact_seconds(step: Transition, steps: int) -> float:
    """An estimate for N³ operations on fractions that are as long as those of so many steps."""
    if step.size > EXACT_STATES or not step.is_rational:
        return math.inf
    return step.size**3 * (1e-6 + fraction_seconds(budget.capped(steps * step.height)) / 10)


def _arithmetics(step: Transition, digits: int, steps: int) -> Iterable[Arithmetic]:
    limit = _SECONDS_FOR_A_TIE if digits >= DIGITS_OF_A_TIE else _QUICK_SECONDS
    return step.arithmetics(bits_for(digits), exact_first=_exact_seconds(step, steps) < limit)


def largest_distance(step: Transition, t: int, digits: int, force: Force = UNFORCED) -> Enclosure:
    """d̄(t), the largest total variation distance between two rows of Pᵗ."""
    if step.size == 1 or (t and any(isinstance(method, ExactDraw) for method in step.own_methods())):
        return Enclosure.point(0)
    if t == 0 or step.structure().periods != (1,):
        return Enclosure.point(1)

    def compute(arithmetic: Arithmetic) -> Enclosure:
        if not (arithmetic.is_exact or arithmetic.resolves(t)):
            raise UndecidedError("so many steps need more precision")
        found = _diameter(_laws_after(step, t, arithmetic), arithmetic)
        return Enclosure.point(1) if found.hi == 1 > found.lo and _may_never_meet(step, t) else found

    return probability(narrowest(compute, force.arithmetics or _arithmetics(step, digits, t), digits), digits)


def _laws_after(step: Transition, t: int, arithmetic: Arithmetic) -> Kernel:
    """A row for each start, such that two rows differ as the laws after t ≥ 1 steps do.

    Where the arithmetic can subtract, π is taken off each step. That changes every row alike.
    """
    parts = step.factorisation
    inner, count = (step, step.size) if parts is None else (parts.inner, parts.starts)
    job = f"the distances between the starts of {inner.description}"
    entries = budget.capped(count) * budget.capped(inner.size)
    listing = Cost(entries * 20 * arithmetic.entry_seconds, 4 * entries * arithmetic.entry_bytes)
    inner.cost(arithmetic).then(powers_cost(inner.size, arithmetic, t, count)).then(listing).require(job)
    kernel = kernel_of(inner.matrix(arithmetic))
    powers = Powers(kernel.centred(kernel_of(inner.law(arithmetic))) if arithmetic.subtracts else kernel)
    starts = np.arange(count)
    if parts is None:
        return powers.trajectory(starts, {})(t)
    if parts.first is not None:
        return powers.trajectory(kernel_of(parts.first(arithmetic, starts)), {})(t - 1)
    assert parts.last is not None
    blocks: list[Table] = []
    for block in parts.last(arithmetic):
        blocks.append(block.T)
        columns = sum(each.shape[0] for each in blocks)
        budget.require(job, memory=5 * columns * count * arithmetic.entry_bytes)
    last: Kernel = kernel_of(blocks[0].joined(blocks[1:], columns).T)
    return powers.trajectory(starts, {})(t - 1) @ last


def _diameter(laws: Kernel, arithmetic: Arithmetic) -> Enclosure:
    """The largest distance between two rows.

    Two rows are no further apart than the sum of their distances from the mean row. So rows are taken from
    the outermost in, and a pair is skipped if that sum is within the upper bound that is already in hand.
    """
    count, width = laws.shape
    mean = kernel_of(indicator(np.ones((1, count), bool), arithmetic).normalised()) @ laws
    from_mean = laws.distances(mean)
    radii = from_mean.hi
    if not from_mean.lo.any():  # The rows differ by no more than rounding, so no pair would show more.
        return Enclosure(Fraction(0), min(2 * from_mean.largest().hi, Fraction(1)))
    order = np.argsort(-radii, kind="stable")
    radii = radii[order] if arithmetic.subtracts else radii[order] * (1 + 4 * ROUND)  # For the sums below.
    found, account = Enclosure.point(0), budget.Account()
    for place in range(count - 1):
        reach = np.minimum(radii[place] + radii[place + 1 :], 1)
        if not len(others := order[place + 1 :][reach > radii.dtype.type(found.hi)]):
            break
        seconds = 6 * len(others) * width * arithmetic.entry_seconds
        account.require(f"comparing the laws from {count:,} starts", seconds)
        distances = laws.rows(others).distances(laws.rows(order[place : place + 1]))
        found = maximum([found, distances.largest()])
    return found


def _may_never_meet(step: Transition, t: int) -> bool:
    """Whether the possible moves alone show that two starts can reach no common state in t steps."""
    size = budget.capped(step.size)
    seconds = 2 * t.bit_length() * size**3 * FLOATS.term_seconds
    if t >= size**2 or not budget.affordable(seconds=seconds, memory=100 * size**2):
        return False
    moves = np.zeros((step.size,) * 2, dtype=np.float32)
    moves[step.support()] = 1
    reach = moves
    for bit in f"{t:b}"[1:]:  # A sum of zeros and ones is 0 only if all are, however it is rounded.
        if reach.all():
            return False
        reach = np.sign(reach @ reach)
        reach = np.sign(reach @ moves) if bit == "1" else reach
    return not (reach @ reach.T).all()


def largest_hitting_time(step: Transition, digits: int, force: Force = UNFORCED) -> Enclosure:
    """The largest mean time to reach one state from another."""
    if not step.structure().is_irreducible:
        raise UndefinedError(
            "some state cannot be reached from some other, so the mean time is infinite",
            needs=NO_TRANSIENT_STATE,
        )
    if step.size == 1:
        return Enclosure.point(0)
    return solve(_LargestHittingTime(step, digits), step.methods_with([OneInverse()]), force).marked(digits)


@dataclass(frozen=True)
class _LargestHittingTime(NumberQuery):
    @property
    def job(self) -> str:
        return f"the hitting times among {self.step.description}"

    def arithmetics(self) -> Iterable[Arithmetic]:
        return _arithmetics(self.step, self.digits, self.step.size)


class OneInverse(Method[_LargestHittingTime]):
    """All the hitting times, from the fundamental matrix of the chain that stops at its likeliest state r.

    Let G(x, y) be the mean number of visits to y from x before r, and h(x) = Σ G(x, ·) the mean time to r.
    Both are 0 at r. The chain from x reaches y before r with probability p = G(x, y)/G(y, y), so it reaches
    one of them after h(x) − p·h(y) steps on average. A round trip between y and r takes G(y, y)/π(y). So

        the mean time from x to y = h(x) − h(y) + (G(y, y) − G(x, y))/π(y).

    No term is more than twice the largest hitting time, so little of that is lost by subtracting.
    """

    name = "one inverse"
    answers = (_LargestHittingTime,)

    def is_worthwhile(
        self, query: _LargestHittingTime, arithmetic: Arithmetic, known: Enclosure | None
    ) -> bool:
        """On a large chain, the last few digits do not repay the cost of balls."""
        is_nearly_settled = known is not None and known.has_digits(6) and query.digits < DIGITS_OF_A_TIE
        return not is_nearly_settled or self.cost(query, arithmetic, known).seconds < _SECONDS_FOR_A_TIE

    def cost(self, query: _LargestHittingTime, arithmetic: Arithmetic, known: Enclosure | None) -> Cost:
        step, solving = query.step, dense_cost(query.step.size, arithmetic)
        if arithmetic.is_exact:
            solving = Cost(budget.capped(_exact_seconds(step, step.size)) / 5)
        return step.cost(arithmetic).then(Cost(5 * solving.seconds, 2 * solving.memory))

    def run(self, query: _LargestHittingTime, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        P, law = query.step.matrix(arithmetic), query.step.law(arithmetic)
        # The states are renumbered so that r is the last.
        order = np.argsort(law.values[0].astype(np.float64), kind="stable")
        P, law = P[np.ix_(order, order)], law[0, order]
        if arithmetic is FLOATS:
            return _in_floats(as_floats(P), as_floats(law))
        equations = -as_flint(P).values[:-1]
        np.fill_diagonal(equations, 0)
        np.fill_diagonal(equations, -equations.sum(axis=1))
        try:
            inverse = FlintTable.of(FlintTable(equations[:, :-1]).matrix().inv()).values
        except ZeroDivisionError:
            raise UndecidedError("the chain is too slow for the precision allowed") from None
        G = np.pad(inverse, (0, 1))
        h = G.sum(axis=1)
        times = (h[:, None] - h + (G.diagonal() - G) / law.values).ravel()
        largest: Any = max(times) if arithmetic.is_exact else np.frompyfunc(arb.max, 2, 1).reduce(times)
        return flint_enclosure(largest)


def _in_floats(P: FloatTable, law: FloatTable) -> Enclosure:
    """`OneInverse` in floats, where the last state is r. With L as in `absorbing`, G = L⁻¹.

    `absorbing` encloses h. LAPACK proposes a G̃ ≥ 0, whose residual is R = I − LG̃. Then G − G̃ = GR, and G has
    no negative entry, so |G − G̃|(x, y) ≤ h(x)·max|R(·, y)|. That is small beside G(y, y) however rare y is.

    LG̃ is a difference of two non-negative products. They are summed in tiles, so an entry passes through at
    most k roundings, where k is also at most the number of moves from a state. Each then has the relative
    error of P, and k + 3 roundings.
    """
    size = len(P.values) - 1
    chain = AbsorbingChain(P[:size, :size], P[:size, size:])
    h, h_errors = solve_in_floats(chain, np.ones(size), np.zeros(size), Side.RIGHT).rounded()
    moves = P.values[:size].copy()
    np.fill_diagonal(moves, 0)
    tiles = [slice(first, first + _TILE) for first in range(0, size + 1, _TILE)]
    leaving = np.sum([moves[:, tile].sum(1) for tile in tiles], axis=0)
    G = np.zeros((size + 1, size))
    with undecided_on_failure():
        G[:size] = np.maximum(np.linalg.inv(np.diag(leaving) - moves[:, :size]), 0)
    lows, highs = (bound[:size] for bound in law.bounds())
    if not (G.max() < 1e100 and (h + h_errors).max() < 1e100 and lows.min() > 1e-100):
        raise UndecidedError("the chain is too slow, or a state too rare, for floats")

    out, into = leaving[:, None] * G[:size], sum(moves[:, tile] @ G[tile] for tile in tiles)
    roundings = min(int(np.count_nonzero(moves, axis=1).max()), _TILE + len(tiles)) + 3
    relative = 1.01 * (P.rel + P.rel**2 + roundings * ROUND)
    underflow = 4 * (size + 1) * ((P.tiny + UNDERFLOW) * G.max(0) + UNDERFLOW)
    residuals = np.abs(np.eye(size) - (out - into)) + relative * (out + into)
    G_errors = 1.01 * (residuals.max(0) + underflow) * (h + h_errors).max()

    # For each y: the time from the worst x, with its error. The last term covers the rounding of these lines.
    padded, h_error = np.append(h, 0), float(h_errors.max())
    times = (padded[:, None] + (G.diagonal() - G) / highs).max(0) - h
    scale = G.max(0) / lows
    errors = 2 * (h_error + G_errors / lows) + scale * (1 - lows / highs)
    errors = 1.01 * errors + 16 * ROUND * (scale + np.abs(h).max())
    lo, hi = (
        max((times - errors).max(), (h - h_errors).max()),
        max((times + errors).max(), (h + h_errors).max()),
    )
    return Enclosure(
        max(Fraction(math.nextafter(lo, 0)), Fraction(1)), Fraction(math.nextafter(hi, math.inf))
    )
