"""The stationary law π: its masses and entropy, detailed balance, and solving for it from a matrix."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from flint import arb, fmpq_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, RATIONALS, Arithmetic, Balls
from exactmix.certified.enclosure import Enclosure, Enclosures, minimum, probability
from exactmix.certified.numeric import INFINITY
from exactmix.certified.precision import FIRST_BITS, MAX_DIGITS, bits_for, escalate, precision
from exactmix.certified.rationals import fraction_seconds
from exactmix.certified.tables import SHORT_BITS, FlintTable, Floats, Table
from exactmix.engine import UNFORCED, Force
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.markov.states import by_block
from exactmix.markov.transition import EXACT_STATES, Transition, narrowed

# Past this many, probabilities stay in arrays of floats until they are read.
_FEW_MASSES = 256


def stationary_law(step: Transition, digits: int, force: Force = UNFORCED) -> Enclosures:
    """π of a chain with one closed class, with an enclosure for each state."""
    return listed(step, step.law, step.size, digits, force)


def class_laws(step: Transition, digits: int) -> list[Enclosures]:
    """The stationary law of each closed class of a sampler, which is the model's law given that class."""
    if not step.preserves_law:
        raise UndefinedError(
            "a rule with several closed classes has no law of the model to divide among them"
        )
    classes = step.structure().closed_classes
    blocks = [range(*ends) for ends in pairwise([0, *accumulate(map(len, classes))])]
    order = np.concatenate(classes)

    def given_class(exact: Arithmetic) -> Table:
        masses, is_member = by_block(step.law(exact)[:, order], blocks)
        return masses.normalised()[is_member]

    masses = iter(listed(step, lambda each: each.with_subtraction(given_class), step.size, digits))
    laws = [[Enclosure.point(0)] * step.size for _ in classes]
    for law, members in zip(laws, classes, strict=True):
        for state in members:
            law[state] = next(masses)
    return list(map(Enclosures, laws))


def listed(
    step: Transition, compute: Callable[[Arithmetic], Table], count: int, digits: int, force: Force = UNFORCED
) -> Enclosures:
    """The `count` probabilities of the table that `compute` makes, in the first arithmetic that suffices."""
    exact_first = step.size <= EXACT_STATES
    is_chosen = force.arithmetics or (exact_first and step.is_rational)
    if not is_chosen and (ends := _float_ends(compute, count, digits)):
        return Enclosures.between(*ends)
    _require_listing(count, seconds=2e-5, memory=500)
    usual = step.arithmetics(bits_for(digits), exact_first=exact_first)
    masses = escalate(
        lambda arithmetic: compute(arithmetic).enclosures(),
        force.arithmetics or usual,
        lambda found: all(entry.is_settled(digits) for entry in found),
    )
    return Enclosures(probability(mass, digits) for mass in masses)


def _float_ends(
    compute: Callable[[Arithmetic], Table], count: int, digits: int
) -> tuple[Floats, Floats] | None:
    """Floats below and above each probability, or None if they are few, or if one lacks its digits."""
    if count > _FEW_MASSES and digits < 15:
        _require_listing(count, seconds=1e-7, memory=60)
        with suppress(UndecidedError):
            lows, highs = (ends.ravel() for ends in compute(FLOATS).bounds())
            # This is `has_digits`, with a margin for its own rounding.
            if ((highs - lows) * (2.001 * 10**digits) <= lows).all():
                return lows, np.minimum(highs, 1)
    return None


def _require_listing(count: int, seconds: float, memory: float) -> None:
    """The seconds and the bytes are those of one probability."""
    job, size = f"listing {budget.count_text(count)} probabilities", budget.capped(count)
    budget.require(job, seconds=seconds * size, memory=memory * size)


def least_mass(step: Transition, states: range, digits: int) -> Enclosure:
    """The least π among `states`."""
    if (found := step.least_mass(states, digits)) is not None:
        return found
    if ends := _float_ends(step.law, step.size, digits):
        return Enclosure(*(Fraction(end[states.start : states.stop].min()) for end in ends))
    return minimum(stationary_law(step, digits)[states.start : states.stop])


def return_time(step: Transition, states: range, digits: int) -> Enclosure:
    """The mean time to come back to some states that a step cannot tell apart.

    By Kac's formula it is 1/π(states), for the stationary law of their closed class.
    """
    classes, finer = step.structure().closed_classes, min(digits + 1, MAX_DIGITS)
    which = next((k for k, members in enumerate(classes) if states.start in members), None)
    if which is None:
        raise UndefinedError(
            "the chain may leave this state for good, so the mean time of return is infinite"
        )
    if len(classes) == 1:
        is_one = states.stop - states.start == 1
        found = step.least_mass(states, finer) if is_one else None
        mass = block_masses(step, [states], finer)[0] if found is None else found
    else:
        members = np.array(classes[which])
        chosen = (states.start <= members) & (members < states.stop)
        mass = listed(step, lambda arithmetic: step.class_law(which, arithmetic)[:, chosen].sum(1), 1, finer)[
            0
        ]
    return Enclosure(1 / mass.hi, 1 / mass.lo if mass.lo else INFINITY).marked(digits)


def entropy(step: Transition, digits: int) -> Enclosure:
    """H(π) = −Σ π(x)·ln π(x), in nats."""
    count = budget.capped(step.size)
    budget.require(f"the entropy of {step.description}", seconds=4e-5 * count, memory=500 * count)

    def compute(arithmetic: Arithmetic) -> Enclosure:
        masses = step.law(arithmetic).enclosures()
        with precision(max(arithmetic.bits, bits_for(digits)) + step.size.bit_length()):
            found = Enclosure.from_ball(sum(map(_entropy_term, masses), arb(0)))
        return Enclosure(max(found.lo, Fraction(0)), found.hi)

    return narrowed(step, compute, digits, exact_first=step.size <= EXACT_STATES)


def _entropy_term(mass: Enclosure) -> arb:
    """−p·ln p. For a mass that may be 0, it lies between 0 and √p, because ln x ≤ √x."""
    if mass.lo == 0:
        return arb(0).union(Enclosure.point(mass.hi).ball().sqrt())
    ball = mass.ball()
    return -ball * ball.log()


def rarest_state(step: Transition) -> int:
    """A state of least π, up to the rounding of π."""
    if (found := step.rarest_state()) is not None:
        return found
    if ends := _float_ends(step.law, step.size, digits=9):
        return int(ends[1].argmin())
    highs = [mass.hi for mass in stationary_law(step, digits=9)]
    return highs.index(min(highs))


def block_masses(step: Transition, blocks: Sequence[range], digits: int) -> Sequence[Enclosure]:
    """π of each of these blocks of states."""
    if (found := step.block_masses(blocks, digits)) is not None:
        return found
    return listed(
        step, lambda arithmetic: by_block(step.law(arithmetic), blocks)[0].sum(1), len(blocks), digits
    )


def is_reversible(step: Transition) -> bool:
    """Whether the chain is irreducible and in detailed balance.

    One pair of flows that are proved to differ refutes it. Only the chain's form, or rationals, can show that
    all agree, so this may raise UndecidedError.
    """
    if (known := step.is_reversible()) is not None:
        return known
    if not step.structure().is_irreducible:
        return False

    def is_balanced(arithmetic: Arithmetic) -> bool:
        entries = budget.capped(step.size) ** 2
        comparing = Cost(30 * entries * arithmetic.entry_seconds, 6 * entries * arithmetic.entry_bytes)
        step.cost(arithmetic).then(comparing).require(f"the flows among {step.description}")
        lo, hi = (step.law(arithmetic).T * step.matrix(arithmetic)).bounds()
        if (lo > hi.T).any():
            return False
        if (lo == hi).all():
            return True
        raise UndecidedError("the flows each way agree to every digit computed, but are not proved equal")

    exact = [RATIONALS] if step.is_rational else [Balls(FIRST_BITS), Balls(8 * FIRST_BITS)]
    return escalate(is_balanced, [FLOATS, *exact])


def solved_law(matrix: Table) -> Table:
    """π of an irreducible matrix: the solution of π(P − I) = 0, with the last equation replaced by Σπ = 1."""
    equations = matrix.values.T.copy()
    # P(x, x) − 1 would cancel on a slow chain, so it is taken from the rest of the row.
    np.fill_diagonal(equations, 0)
    np.fill_diagonal(equations, -equations.sum(axis=0))
    equations[-1] = matrix.values[0, 0] * 0 + 1
    return solution_of(equations)


def eliminated_law(matrix: Table) -> Table:
    """π by the elimination of Grassmann, Taksar and Heyman, which removes one state at a time.

    Watched only on the states below k, the chain moves by P(x, y) + P(x, k)P(k, y)/s, where s is the chance
    of leaving k for one of them. And π(k)·s is the flow from them into k. Nothing is subtracted, so tiny
    probabilities cost no precision.
    """
    moves, size = matrix.values.copy(), matrix.shape[0]
    for k in range(size - 1, 0, -1):
        moves[:k, k] /= moves[k, :k].sum()
        moves[:k, :k] += moves[:k, k, None] * moves[k, :k]
    masses = np.full(size, moves[0, 0] * 0 + 1, dtype=object)
    for k in range(1, size):
        masses[k] = masses[:k] @ moves[:k, k]
    return FlintTable(masses[None]).normalised()


def solution_of(equations: NDArray[Any]) -> FlintTable:
    """The solution, as a row, where the right side is 1 in the last equation and 0 in the others."""
    try:
        return solved(equations, [0] * (len(equations) - 1) + [1]).T
    except ZeroDivisionError:
        raise UndecidedError("the stationary law needs more precision") from None


def solved(equations: NDArray[Any], right: list[Any]) -> FlintTable:
    """The column x with equations·x = right. Raises ZeroDivisionError unless it is proved unique."""
    system, size = FlintTable(equations).matrix(), len(equations)
    if not isinstance(system, fmpq_mat):
        return FlintTable.of(system.solve(type(system)(size, 1, right)))
    # By Cramer's rule and Hadamard's inequality, x is about as long as the rows together, once each is
    # cleared of its denominators. The right side adds its own length only once.
    bits = sum(map(_cleared_bits, equations.tolist())) + _cleared_bits(right)
    if bits > SHORT_BITS:
        budget.require(
            f"solving {size:,} equations in fractions of about {bits:,} bits",
            seconds=8 * size * fraction_seconds(bits),
            memory=2 * size * bits,
        )
    # FLINT would multiply every row by its right side's denominator, which may be far longer than the row.
    numerators, common = fmpq_mat(size, 1, right).numer_denom()
    return FlintTable.of(system.solve(fmpq_mat(numerators)) / common)


def _cleared_bits(row: list[Any]) -> int:
    """The length of the largest of these rationals, times their common denominator."""
    numerators = fmpq_mat(1, len(row), row).numer_denom()[0]
    return max(int(entry.bit_length()) for entry in numerators.entries())


def solving_cost(size: int, arithmetic: Arithmetic) -> Cost:
    solver, count = arithmetic if arithmetic.subtracts else Balls(FIRST_BITS), budget.capped(size)
    seconds = 3 * count**3 * solver.term_seconds + count**2 * (4e-6 + 4 * solver.entry_seconds)
    return Cost(seconds, 6 * count**2 * solver.entry_bytes)
