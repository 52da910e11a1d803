"""The stationary law of an irreducible bare chain: along a spanning tree, from the visits between returns
to one state, or by a dense solve. Each method is tried where the one before it leaves too large an error.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls
from exactmix.certified.exact import Real, decided_sign
from exactmix.certified.parse import ExactArray
from exactmix.certified.precision import FIRST_BITS
from exactmix.certified.rationals import fraction_seconds, height
from exactmix.certified.tables import (
    ROUND,
    UNDERFLOW,
    FlintTable,
    Floats,
    FloatTable,
    Indices,
    Table,
    as_floats,
    objects,
)
from exactmix.engine import UNFORCED, Force, Method, Query, solve
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov.absorbing import Side, is_sparse, solve_in_floats, sparse_cost, stopped_outside
from exactmix.markov.moves import Moves, sum_errors, sums_by
from exactmix.markov.stationary import eliminated_law, solution_of, solving_cost

# A law in floats is redone in balls if its relative error is above _FINE and that is quick, or if its error
# is above _ROUGH and that is within the limits.
_FINE, _ROUGH = 1e-10, 1e-7
_QUICK_SECONDS = 2
_LARGEST_ELIMINATED = 256
# The spanning tree is not used for a chain that is further than this from detailed balance.
_LARGEST_IMBALANCE = 1e-6
_SMALLEST_PROBABILITY = 1e-285
# A state is heavy enough to count visits from if no other has this many times its mass.
_HEAVY_RATIO, _LAST_HEAVY_RATIO = 10, 1e4
# Smaller masses than this get an absolute error in place of a relative one.
_SMALLEST_RELATIVE = 1e-200


class BareLaw:
    """π of the chain with these moves, kept for each arithmetic in which it has been found."""

    def __init__(self, moves: Moves) -> None:
        self.moves = moves
        self._known: dict[Arithmetic, Table] = {}
        self._stopped_by: set[budget.Budget] = set()
        # The limits under which the law in floats was found, if another method might have done better.
        self._rough_under: budget.Budget | None = None

    @property
    def can_be_improved(self) -> bool:
        """Whether the law in floats is rough, and a limit has been raised since it was found."""
        then, now = self._rough_under, budget.current()
        return then is not None and (now.seconds > then.seconds or now.gigabytes > then.gigabytes)

    @cached_property
    def balance(self) -> "Balance | None":
        return None if self.moves.back is None else Balance(self.moves, self.moves.back)

    @property
    def imbalance(self) -> float | None:
        return None if self.balance is None else self.balance.imbalance

    def is_reversible(self) -> bool:
        return self.balance is not None and not any(map(decided_sign, self.balance.differences()))

    @property
    def is_plainly_reversible(self) -> bool:
        """Whether exact algebra proves the chain reversible within a hundredth of the limit on time.

        A proof that the limits have stopped is tried again under other limits.
        """
        if (limits := budget.current()) not in self._stopped_by or "_is_balanced" in vars(self):
            with suppress(LimitError), budget.at_most(limits.seconds / 100):
                return self._is_balanced
            self._stopped_by.add(limits)
        return False

    @cached_property
    def _is_balanced(self) -> bool:
        return self.balance is not None and all(excess == 0 for excess in self.balance.differences())

    def cost(self, arithmetic: Arithmetic) -> Cost:
        """An estimate for the method that is tried first. The others are charged if they are reached."""
        if arithmetic in self._known or self.moves.size == 1:
            return Cost()
        costs = (method.cost(_LawQuery(self, arithmetic), arithmetic, None) for method in METHODS)
        return next(cost for cost in costs if cost is not None)

    def law(self, arithmetic: Arithmetic, force: Force = UNFORCED) -> Table:
        if self.moves.size == 1:
            return arithmetic.table(np.full((1, 1), Fraction(1)))
        if arithmetic not in self._known:
            found = solve(query := _LawQuery(self, arithmetic), METHODS, force)
            self._known[arithmetic] = found.table
            if arithmetic is FLOATS and not query.is_settled(found):
                self._rough_under = budget.current()
        return self._known[arithmetic]


class _Law(NamedTuple):
    """π, and a relative error in it that another method might avoid."""

    table: Table
    error: float | arb


@dataclass(frozen=True)
class _LawQuery(Query[_Law]):
    """π as a table in one given arithmetic, for another algorithm to use."""

    chain: BareLaw
    arithmetic: Arithmetic

    @property
    def job(self) -> str:
        return f"solving for the stationary law of {self.chain.moves.size:,} states"

    def arithmetics(self) -> Iterable[Arithmetic]:
        return [self.arithmetic]

    def merge(self, known: _Law, found: _Law) -> _Law:
        return found if found.error < known.error else known

    def is_settled(self, known: _Law) -> bool:
        return bool(known.error <= (_FINE if self.arithmetic is FLOATS else _rounding(self.arithmetic)))


def _rounding(balls: Arithmetic) -> arb:
    """The largest relative error that is put down to rounding at the precision of these balls."""
    return arb(2) ** (40 - balls.bits)


class SpanningTreeLaw(Method[_LawQuery]):
    """π of a chain that is reversible or nearly so, from masses along a spanning tree: see `Balance`."""

    name = "spanning tree"
    answers = (_LawQuery,)

    def cost(self, query: _LawQuery, arithmetic: Arithmetic, known: _Law | None) -> Cost | None:
        if query.chain.balance is None:
            return None
        moves = query.chain.moves
        size, count = moves.size, len(moves)
        if arithmetic is FLOATS:
            walking = Cost(1e-7 * count + 2e-6 * size)
        elif arithmetic.is_exact:  # A mass may be as long as all the probabilities on its path.
            walking = Cost(1e-5 * count + 1e-6 * size**2, 16 * size**2)
        else:
            walking = Cost(
                8 * count * arithmetic.entry_seconds + 1e-5 * size, 3 * count * arithmetic.entry_bytes
            )
        return moves.cost(arithmetic).then(walking)

    def run(self, query: _LawQuery, arithmetic: Arithmetic, known: _Law | None) -> _Law:
        balance = query.chain.balance
        assert balance is not None
        if arithmetic is FLOATS:
            return _Law(table := balance.law_in_floats(), table.rel)
        if arithmetic.is_exact and not query.chain.is_plainly_reversible:
            raise UndecidedError("the chain is not shown to be reversible")
        law, spread = balance.law(arithmetic)
        # Where the flows do not quite balance, balls gain only range over floats, and more bits gain nothing.
        if not (spread < _rounding(arithmetic) or (spread < _ROUGH and arithmetic.bits <= FIRST_BITS)):
            raise UndecidedError("the chain is not reversible")
        return _Law(law, spread)


class VisitsLaw(Method[_LawQuery]):
    """π of any irreducible chain in floats, from the visits between returns: see `law_from_visits`."""

    name = "visits"
    answers = (_LawQuery,)
    is_supplement = True

    def cost(self, query: _LawQuery, arithmetic: Arithmetic, known: _Law | None) -> Cost | None:
        return sparse_cost(query.chain.moves) if arithmetic is FLOATS else None

    def run(self, query: _LawQuery, arithmetic: Arithmetic, known: _Law | None) -> _Law:
        return _Law(table := law_from_visits(query.chain.moves), table.rel)


class DenseLaw(Method[_LawQuery]):
    """π from the equations π(P − I) = 0 and Σπ = 1, in balls or rationals. For floats it is then rounded."""

    name = "dense solve"
    answers = (_LawQuery,)
    is_supplement = True

    def is_worthwhile(self, query: _LawQuery, arithmetic: Arithmetic, known: _Law | None) -> bool:
        if arithmetic is not FLOATS or known is None or known.error > _ROUGH:
            return True
        return solving_cost(query.chain.moves.size, Balls(FIRST_BITS)).seconds < _QUICK_SECONDS

    def cost(self, query: _LawQuery, arithmetic: Arithmetic, known: _Law | None) -> Cost:
        if arithmetic is FLOATS:
            return Cost()  # It asks for the law in balls, which is charged then.
        return query.chain.moves.cost(arithmetic).then(solving_cost(query.chain.moves.size, arithmetic))

    def run(self, query: _LawQuery, arithmetic: Arithmetic, known: _Law | None) -> _Law:
        if arithmetic is FLOATS:
            return _Law(table := as_floats(FLOATS.with_subtraction(query.chain.law)), table.rel)
        return _Law(_solved(query.chain.moves, arithmetic), 0)


METHODS: Sequence[Method[_LawQuery]] = (SpanningTreeLaw(), VisitsLaw(), DenseLaw())


def law_from_visits(moves: Moves, force: Force = UNFORCED) -> FloatTable:
    """π of an irreducible chain with two or more states, in floats. `force` may name the solver.

    Fix a state s. Then π(y)/π(s) is the mean number of visits to y between two visits to s. Those numbers
    solve xL = P(s, ·) for the chain that is absorbed at s. It is best conditioned if s is a heavy state, so
    if a solution shows that another is far heavier, that one is taken instead.

    Rounding in the residual would be magnified by the time that it takes to reach s. So the equations are
    solved for a nearby chain: the one whose flows x̃(x)·P(x, y), for a proposal x̃, are exactly the
    computed ones. Its residual is their net sum at each state, which `sums_by` finds almost exactly. Each of
    its rates is within a factor e^δ of the true one, where δ is one rounding more than the error of the
    probabilities. By the Markov chain tree theorem, as in `Balance`, its π is within a factor e^(2(N − 1)δ).
    """
    heavy, table = _likely_heavy_state(moves), moves.floats
    for largest in (_HEAVY_RATIO, _HEAVY_RATIO, _HEAVY_RATIO, _LAST_HEAVY_RATIO):
        others, row = np.arange(moves.size) != heavy, slice(*moves.starts[heavy : heavy + 2])
        first_step = np.bincount(moves.targets[row], table.values[row], moves.size)[others]
        errors = 1.001 * (table.rel + table.rel**2) * first_step + table.tiny
        chain, residual = stopped_outside(moves, others), partial(_net_flows, moves, heavy)
        visits = solve_in_floats(chain, first_step, errors, Side.LEFT, force, largest, residual)
        sizes = np.nan_to_num(np.abs(visits.parts[0]))
        if visits.radii is not None or (sizes.max() <= largest and not np.isnan(visits.parts[0]).any()):
            break
        heavy = int(np.flatnonzero(others)[sizes.argmax()])
    masses, errors = np.ones(moves.size), np.zeros(moves.size)
    masses[others], errors[others] = visits.rounded()
    masses = np.maximum(masses, 0)
    is_large = masses > _SMALLEST_RELATIVE
    rel, tiny = float((errors[is_large] / masses[is_large]).max()), float(errors[~is_large].max(initial=0))
    if not (rel < 1e-3 and tiny < 1e-100):
        raise UndecidedError("the stationary law is too ill-conditioned for floats")
    # The sum is at least 1, and has the relative error of its terms. |ln(1 ± rel)| ≤ 1.001·rel.
    rel = 2.01 * rel + 3 * ROUND + 2 * (moves.size - 1) * (moves.error_within_rows + ROUND) + 2 * table.rel
    return FloatTable(masses[None] / math.fsum(masses.tolist()), rel, 2 * (tiny + UNDERFLOW))


def _net_flows(moves: Moves, heavy: int, visits: Floats) -> tuple[Floats, Floats]:
    """The flow into each state but `heavy`, less the flow out of it, and a bound on the error of each."""
    masses, table = np.insert(visits, heavy, 1), moves.floats
    flows = np.where(moves.sources == moves.targets, 0, masses[moves.sources] * table.values)
    ends, terms = np.concatenate([moves.targets, moves.sources]), np.concatenate([flows, -flows])
    net, sizes = sums_by(ends, terms, moves.size), np.bincount(ends, np.abs(terms), moves.size)
    underflow = 8 * moves.size * (table.tiny * np.abs(masses).max() + UNDERFLOW)
    errors = ROUND * np.abs(net) + sum_errors(ends, moves.size) * sizes + underflow
    return np.delete(net, heavy), np.delete(errors, heavy)


def _likely_heavy_state(moves: Moves) -> int:
    """The heaviest state after 50 lazy steps from the uniform law, or state 0 where steps are costly."""
    if not is_sparse(moves.size, len(moves)) and len(moves) > 20 * moves.size:
        return 0
    masses, into = np.ones(moves.size), moves.sparse(moves.floats.values).T
    for _ in range(50):
        masses = masses + into @ masses
    return int(masses.argmax())


def _solved(moves: Moves, arithmetic: Arithmetic) -> Table:
    """π in balls or rationals, from its equations or else by `eliminated_law`.

    A probability of 2⁻ᵇ can cost the equations b bits. The elimination is slower, but loses few.
    """
    size = moves.size
    seconds = solving_cost(size, arithmetic).seconds + 0.7 * size**3 * arithmetic.entry_seconds
    if arithmetic.is_exact or size > _LARGEST_ELIMINATED or not budget.affordable(seconds=seconds):
        return _from_equations(moves, arithmetic)
    with suppress(UndecidedError):
        law = _from_equations(moves, arithmetic)
        if all(mass.rel_accuracy_bits() > arithmetic.bits / 4 for mass in law.values.flat):
            return law
    return eliminated_law(moves.dense(moves.table(arithmetic)))


def _from_equations(moves: Moves, arithmetic: Arithmetic) -> Table:
    """The solution of π(P − I) = 0, with the last equation replaced by Σπ = 1."""
    equations = moves.exact_matrix().T - np.eye(moves.size, dtype=object)
    equations[-1] = Fraction(1)
    if not arithmetic.is_exact:
        return solution_of(arithmetic.table(equations).values)
    # FLINT clears denominators row by row, which is ruinous when each column has its own.
    scales = np.array([denominator(column) for column in equations.T], object)
    return FlintTable(solution_of(arithmetic.table(equations * scales).values).values * scales)


def denominator(entries: ExactArray) -> int:
    """The least common denominator of these fractions."""
    return math.lcm(*{entry.denominator for entry in entries.flat})


class Balance:
    """Detailed balance in an irreducible chain in which every move can be undone.

    Take any positive masses m, and let |ln(m(x)P(x, y) / m(y)P(y, x))| ≤ η on every move. The rates
    √(m(x)P(x, y)·m(y)P(y, x)) / m(x) have the stationary law m, and are within a factor e^(η/2) of P's. By
    the Markov chain tree theorem, π(x) is proportional to a sum of products of N − 1 rates. So π is within a
    factor e^((N − 1)η) of m/Σm, however slow the chain and however rare the state. Here m is chosen to
    balance the moves of a spanning tree.
    """

    def __init__(self, moves: Moves, back: Indices) -> None:
        self._moves, self._back = moves, back

    @cached_property
    def imbalance(self) -> float | None:
        """η for the masses in floats, or None if it is large or floats cannot tell."""
        moves, table = self._moves, self._moves.floats
        if table.values.min() < _SMALLEST_PROBABILITY:
            return None
        mantissas, exponents = self._masses
        flows, scales = np.frexp(mantissas[moves.sources] * table.values)
        scales = scales + exponents[moves.sources]
        ratios = np.ldexp(flows / flows[self._back], np.clip(scales - scales[self._back], -9, 9))
        # Each ratio has two probabilities, two products and a quotient. Its inverse is another move's ratio,
        # and ln r ≤ r − 1.
        entry_error = table.rel + 4 * table.tiny / _SMALLEST_PROBABILITY
        found = max(float(ratios.max()) - 1, 0) + 2 * entry_error + 4 * ROUND
        return found if found < _LARGEST_IMBALANCE else None

    def law_in_floats(self) -> FloatTable:
        if self.imbalance is None:
            raise UndecidedError("the chain is not nearly reversible")
        mantissas, exponents = self._masses
        # The largest is at least 1/2, so what underflows here errs by 2·UNDERFLOW once it is normalised.
        masses = np.ldexp(mantissas, np.maximum(exponents - exponents.max(), -1100))
        rel = (self._moves.size - 1) * self.imbalance + 3 * ROUND
        return FloatTable(masses[None] / math.fsum(masses.tolist()), rel, 4 * UNDERFLOW)

    def law(self, arithmetic: Arithmetic) -> tuple[FlintTable, Any]:
        """π in balls or rationals, and (N − 1)η. Rationals are exact if the chain is reversible."""
        moves, values = self._moves, self._moves.table(arithmetic).values
        masses = objects([values[0] * 0 + 1] * moves.size)
        account, bits = budget.Account(), 0
        for move in self._tree:
            mass = masses[moves.sources[move]] * values[move] / values[self._back[move]]
            masses[moves.targets[move]] = mass
            if arithmetic.is_exact:  # Each mass is made, added to the total and divided by it.
                bits += (length := mass.height_bits())
                account.require("the stationary law in exact fractions", 4 * fraction_seconds(length), bits)
        if arithmetic.is_exact:
            return FlintTable(masses[None]).normalised(), 0
        # The balls hold masses that balance the tree exactly, so only the other moves count.
        others = self._others
        there = masses[moves.sources[others]] * values[others]
        back = masses[moves.targets[others]] * values[self._back[others]]
        spread = arb(0)
        for ratio in there / back:
            spread = spread.max(abs(ratio.log()))
        if not spread.is_finite():
            raise UndecidedError("the flows need more precision")
        spread = (spread * (moves.size - 1)).upper()
        return FlintTable(masses[None] * (arb(0, spread).exp() / masses.sum())), spread

    def differences(self) -> Iterator[Real]:
        """The differences of opposite flows, which are all 0 if and only if the chain is reversible.

        They are taken on the weights as given, since scaling a row does not affect reversibility.
        """
        moves, account = self._moves, budget.Account()
        if moves.has_symmetric_weights:
            return
        masses: dict[int, Real] = {0: Fraction(1)}
        parents = {int(moves.targets[move]): move for move in self._tree}

        def flow(move: int) -> Real:
            path = [int(moves.sources[move])]
            while path[-1] not in masses:
                path.append(int(moves.sources[parents[path[-1]]]))
            for parent, state in zip(path[:0:-1], path[-2::-1], strict=True):
                step = parents[state]
                masses[state] = charged(masses[parent] * moves.weight(step) / moves.weight(self._back[step]))
            return charged(masses[path[0]] * moves.weight(move))

        def charged(value: Real) -> Real:
            bits = height(value) if isinstance(value, Fraction) else 10**4
            account.require(
                "comparing the flows each way exactly", 1e-5 + 1e-8 * bits, len(masses) * bits / 4
            )
            return value

        for move in self._others.tolist():
            yield flow(move) - flow(self._back[move])

    @cached_property
    def _tree(self) -> list[int]:
        """The moves by which a breadth-first search from state 0 reaches each other state."""
        moves = self._moves
        if len(moves) == moves.size**2:  # This spares importing SciPy.
            return list(range(1, moves.size))
        from scipy.sparse.csgraph import breadth_first_order

        order, parents = breadth_first_order(moves.sparse(np.ones(len(moves))), 0)
        places = parents[order[1:]].astype(np.int64) * moves.size + order[1:]
        tree: list[int] = np.searchsorted(moves.sources * moves.size + moves.targets, places).tolist()
        return tree

    @cached_property
    def _others(self) -> Indices:
        """One of each pair of opposite moves outside the tree."""
        is_other = self._moves.sources < self._moves.targets
        is_other[self._tree] = is_other[self._back[self._tree]] = False
        return np.flatnonzero(is_other)

    @cached_property
    def _masses(self) -> tuple[Floats, Indices]:
        """The masses m as mantissas and exponents, to span any range. Their rounding only adds to η."""
        moves, tree = self._moves, self._tree
        ratios = (moves.floats.values[tree] / moves.floats.values[self._back[tree]]).tolist()
        mantissas, exponents = [0.5] * moves.size, [1] * moves.size
        for x, y, ratio in zip(
            moves.sources[tree].tolist(), moves.targets[tree].tolist(), ratios, strict=True
        ):
            mantissas[y], shift = math.frexp(mantissas[x] * ratio)
            exponents[y] = exponents[x] + shift
        return np.array(mantissas), np.array(exponents)
