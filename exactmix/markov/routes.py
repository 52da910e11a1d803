"""The one place where a route is chosen: from sizes and structure, and never from a clock.

Each method says where it `applies`, which is a matter of proof, and where it `pays`, which is a matter of
speed. The differential test forces every method listed here, wherever it applies.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.enclosure import Enclosure, complement
from exactmix.certified.precision import FIRST_BITS, bits_for, ladder
from exactmix.certified.tables import FLOATS, RATIONALS, Arithmetic, Balls
from exactmix.markov import evolution, moduli, slow_modes
from exactmix.markov.evolution import Evolution
from exactmix.markov.transition import Solver, Symmetry, Transition

# Below these sizes the plain routes are as fast.
_SYMMETRIC_FROM = 512
_CHOLESKY_FROM = 1024
_SLOW_MODES_FROM = 100
_SCREEN_FROM = 128
_LARGEST_POLYNOMIAL = 64
# So many digits are asked for when two sides may be equal, which only an exact eigenvalue can show.
_DIGITS_OF_A_TIE = 12
_PUSHES_FROM = 300
_QUICK_SECONDS = 0.2
_INSTANT_SECONDS = 1e-3

Applies = Callable[[Transition, Arithmetic], bool]


@dataclass(frozen=True)
class EvolutionMethod:
    """A way to follow a chain to about time t. `cost` also takes the number of starts."""

    name: str
    applies: Applies
    pays: Callable[[Transition, Arithmetic, int], bool]
    cost: Callable[[Transition, Arithmetic, int, int], Cost]
    build: Callable[[Transition, Arithmetic, int], Evolution]


@dataclass(frozen=True)
class ModulusMethod:
    """A way to enclose λ₂. `pays` takes the digits wanted, and what this rung has found so far, if any."""

    name: str
    applies: Applies
    pays: Callable[[Transition, Arithmetic, int, Enclosure | None], bool]
    run: Callable[[Transition, Arithmetic, int], Enclosure]
    heeds_digits: bool = True


def _in_floats(needed: Symmetry) -> Applies:
    return lambda step, arithmetic: arithmetic is FLOATS and step.symmetry >= needed


def _in_balls(needed: Symmetry) -> Applies:
    return lambda step, arithmetic: isinstance(arithmetic, Balls) and (not needed or step.symmetry >= needed)


def _comes_first(step: Transition, arithmetic: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    return found is None


def _cholesky_pays(step: Transition, floats: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    return step.size >= _CHOLESKY_FROM


def _gap_lacks_digits(step: Transition, floats: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    return found is not None and found.lo > 0.5 and digits <= 10 and not complement(found).has_digits(digits)


def _gap_is_unseen(step: Transition, balls: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    """Elimination is elementwise and so slow, but it beats climbing the ladder if the states are few."""
    return (found is None or found.hi == 1) and step.size <= balls.bits // 2


def _is_nearly_reversible(step: Transition, arithmetic: Arithmetic) -> bool:
    return arithmetic is FLOATS and step.imbalance() is not None


def _discs_pay(step: Transition, floats: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    """A small chain is left to the balls, which may give its gap exactly."""
    is_open = found is None or _gap_lacks_digits(step, floats, digits, found)
    return is_open and step.symmetry < Symmetry.POSITIVE and step.size > _LARGEST_POLYNOMIAL


def _has_polynomial(step: Transition, arithmetic: Arithmetic) -> bool:
    return isinstance(arithmetic, Balls) and step.size <= 4 * _LARGEST_POLYNOMIAL and step.is_rational


def _polynomial_pays(step: Transition, balls: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    """Long fractions make the polynomial dear, so balls go first. They are slow on defective matrices."""
    seconds = moduli.polynomial_seconds(step)
    if digits >= _DIGITS_OF_A_TIE and moduli.factors_quickly(step, _LARGEST_POLYNOMIAL):
        return True
    is_late = balls.bits >= 4 * bits_for(digits) and budget.affordable(seconds=seconds)
    is_small = step.size <= _LARGEST_POLYNOMIAL
    return is_small and step.symmetry < Symmetry.POSITIVE and (seconds < _QUICK_SECONDS or is_late)


def _unless_positive(step: Transition, balls: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    return found is None and step.symmetry < Symmetry.POSITIVE


def _unless_reversible(step: Transition, balls: Arithmetic, digits: int, found: Enclosure | None) -> bool:
    return found is None and step.symmetry < Symmetry.REVERSIBLE


def is_sparse(size: int, moves: int) -> bool:
    """Whether single steps are tried before a stored kernel."""
    return size >= _PUSHES_FROM and 20 * moves <= size**2


def pushing_pays(size: int, t: int, seconds: float) -> bool:
    """Whether t single steps that take so long in floats beat squaring, or that is out of reach."""
    square, memory = FLOATS.square_cost(size)
    squares = t.bit_length()
    return seconds <= squares * square + _INSTANT_SECONDS or not budget.affordable(
        memory=(squares + 2) * memory
    )


# The first that applies, pays and succeeds is taken.
EVOLUTIONS = (
    EvolutionMethod(
        "slow modes",
        _in_balls(Symmetry.REVERSIBLE),
        lambda step, balls, t: step.size >= _SLOW_MODES_FROM and t > 16 * balls.bits,
        slow_modes.cost,
        slow_modes.build,
    ),
    EvolutionMethod(
        "symmetric squaring",
        _in_floats(Symmetry.REVERSIBLE),
        lambda step, floats, t: step.size >= _SYMMETRIC_FROM and floats.resolves(t),
        evolution.symmetric_cost,
        evolution.symmetric_squaring,
    ),
    EvolutionMethod(
        "squaring",
        lambda step, arithmetic: True,
        lambda step, arithmetic, t: arithmetic is not FLOATS or arithmetic.resolves(t),
        evolution.squaring_cost,
        evolution.squaring,
    ),
)

# All that apply and pay are run in turn, and their enclosures are intersected.
MODULI = (
    ModulusMethod(
        "Cholesky", _in_floats(Symmetry.REVERSIBLE), _cholesky_pays, moduli.by_cholesky, heeds_digits=False
    ),
    ModulusMethod("Weyl", _in_floats(Symmetry.POSITIVE), _comes_first, moduli.by_weyl, heeds_digits=False),
    ModulusMethod("Temple", _in_floats(Symmetry.POSITIVE), _gap_lacks_digits, moduli.by_temple),
    ModulusMethod("Dirichlet", _in_floats(Symmetry.POSITIVE), _gap_lacks_digits, moduli.by_dirichlet_form),
    ModulusMethod("discs", _is_nearly_reversible, _discs_pay, moduli.by_discs, heeds_digits=False),
    ModulusMethod("polynomial", _has_polynomial, _polynomial_pays, moduli.by_polynomial),
    ModulusMethod("top eigenvalue", _in_balls(Symmetry.POSITIVE), _comes_first, moduli.by_top_eigenvalue),
    ModulusMethod("elimination", _in_balls(Symmetry.POSITIVE), _gap_is_unseen, moduli.by_elimination),
    ModulusMethod("square", _in_balls(Symmetry.REVERSIBLE), _unless_positive, moduli.by_square),
    ModulusMethod("traces", _in_balls(Symmetry.NONE), _unless_reversible, moduli.by_traces),
)


@dataclass(frozen=True)
class Route:
    """How a chain's questions are answered. What is left as None is chosen here, and a test may force it.

    `solver` names the one solver to use: a shortcut's name, "reduced" or "stored". A forced `evolution` is
    used in each arithmetic where it applies.
    """

    solver: str | None = None
    evolution: str | None = None
    modulus: str | None = None
    screening: bool | None = None
    arithmetics: tuple[Arithmetic, ...] | None = None

    def rungs(
        self, step: Transition, bits: int = FIRST_BITS, exact_first: bool = False
    ) -> Iterator[Arithmetic]:
        if self.arithmetics is not None:
            yield from self.arithmetics
            return
        if exact_first and step.is_rational:
            yield RATIONALS
        yield FLOATS
        for position, rung in enumerate(ladder(bits)):
            yield Balls(rung)
            # What two arithmetics leave open may be a tie.
            if position == 0 and not exact_first and step.is_rational:
                yield RATIONALS

    def solvers(self, step: Transition, stored: Solver, reduced: Solver | None) -> list[Solver]:
        """In the order in which they are tried."""
        shortcuts = step.shortcuts()
        if self.solver is not None:
            return [one for one in (*shortcuts, stored, reduced) if one and one.name == self.solver]
        if self.evolution is not None or self.modulus is not None:
            return [reduced or stored]
        first = [one for one in shortcuts if one.goes_first]
        return [*first, reduced or stored, *(one for one in shortcuts if one not in first)]

    def evolutions(self, step: Transition, arithmetic: Arithmetic, t: int) -> list[EvolutionMethod]:
        forced = [one for one in EVOLUTIONS if one.name == self.evolution and one.applies(step, arithmetic)]
        return forced or [
            one for one in EVOLUTIONS if one.pays(step, arithmetic, t) and one.applies(step, arithmetic)
        ]

    def takes(
        self,
        method: ModulusMethod,
        step: Transition,
        arithmetic: Arithmetic,
        digits: int,
        found: Enclosure | None,
    ) -> bool:
        if self.modulus is not None:
            return method.name == self.modulus and method.applies(step, arithmetic)
        return method.applies(step, arithmetic) and method.pays(step, arithmetic, digits, found)

    def screens(self, starts: int) -> bool:
        """Whether the likeliest worst starts are measured first, in the hope of sparing the others."""
        return starts >= _SCREEN_FROM if self.screening is None else self.screening


BY_SIZE = Route()
