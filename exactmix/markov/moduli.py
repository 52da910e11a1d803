"""Each way to enclose a stored chain's second largest eigenvalue modulus. `markov.routes` picks."""

from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.eigen import norm_bounds
from exactmix.certified.enclosure import UNIT, Enclosure, complement
from exactmix.certified.extremes import norm_enclosure
from exactmix.certified.precision import FIRST_BITS, bits_for
from exactmix.certified.table_types import FlintTable, as_flint, as_floats
from exactmix.certified.tables import FLOATS, RATIONALS, Arithmetic, Balls
from exactmix.markov import spectrum
from exactmix.markov.discs import modulus_by_discs
from exactmix.markov.isolated_gap import isolated_gap
from exactmix.markov.transition import Symmetry, Transition

_CHARPOLY_SECONDS = 1.2e-10
_SECONDS_FOR_A_TIE = 5


def work(step: Transition, arithmetic: Arithmetic, products: float, copies: float = 7) -> Cost:
    """Of so many products of the whole matrix."""
    size = budget.capped(step.size)
    product = size**3 * arithmetic.term_seconds + 8 * size**2 * arithmetic.entry_seconds
    return Cost(products * product, copies * size**2 * arithmetic.entry_bytes)


def approx_eigenvalues(step: Transition) -> NDArray[np.complex128]:
    if step.symmetry == Symmetry.POSITIVE:
        _require(step, FLOATS, 3)
        return np.linalg.eigvalsh(step.symmetric(FLOATS).values)[::-1].astype(np.complex128)
    work(step, FLOATS, 50).require(_job(step))
    values = np.linalg.eigvals(step.matrix(FLOATS).values).astype(np.complex128)
    return values[np.argsort(-np.abs(values), kind="stable")]


def by_weyl(step: Transition, floats: Arithmetic, digits: int) -> Enclosure:
    _require(step, floats, 6)
    lo, hi = norm_bounds(*step.symmetric_form().deflated())
    return UNIT.intersection(Enclosure(Fraction(lo), Fraction(hi)))


def by_cholesky(step: Transition, floats: Arithmetic, digits: int) -> Enclosure:
    _require(step, floats, 6)
    return UNIT.intersection(
        norm_enclosure(*step.symmetric_form().deflated(), step.symmetry == Symmetry.POSITIVE)
    )


def by_temple(step: Transition, floats: Arithmetic, digits: int) -> Enclosure:
    _require(step, floats, 18)
    return complement(isolated_gap(step.symmetric_form()))


def by_dirichlet_form(step: Transition, floats: Arithmetic, digits: int) -> Enclosure:
    balls = Balls(FIRST_BITS)
    step.cost(floats, "symmetric").then(work(step, balls, 3)).require(_job(step))
    with balls.active():
        return complement(step.symmetric_form().gap(digits + 1))


def by_discs(step: Transition, floats: Arithmetic, digits: int) -> Enclosure:
    step.cost(floats).then(work(step, floats, 10, copies=14)).require(_job(step))
    imbalance = step.imbalance()
    assert imbalance is not None
    return modulus_by_discs(as_floats(step.matrix(floats)), imbalance)


def by_top_eigenvalue(step: Transition, balls: Arithmetic, digits: int) -> Enclosure:
    _require(step, balls, 4 if digits <= 10 else 4 * digits)
    return spectrum.top_of_contraction(_deflated(step, balls), digits)


def by_square(step: Transition, balls: Arithmetic, digits: int) -> Enclosure:
    _require(step, balls, 8 if digits <= 10 else 4 * digits, copies=12)
    deflated = _deflated(step, balls)
    square = spectrum.top_of_contraction(deflated * deflated, digits + 1)
    return UNIT.intersection(Enclosure.from_ball(arb.nonnegative_part(square.ball()).sqrt()))


def by_elimination(step: Transition, balls: Arithmetic, digits: int) -> Enclosure:
    elimination = Cost(2 * budget.capped(step.size) ** 3 * balls.entry_seconds)
    step.cost(balls).then(elimination).require(_job(step))
    return complement(spectrum.gap_by_elimination(step.matrix(balls), step.law(balls), digits + 1))


def by_traces(step: Transition, balls: Arithmetic, digits: int) -> Enclosure:
    doublings = min(balls.bits // 2, bits_for(digits) + balls.bits // 8)
    step.cost(balls).then(work(step, balls, 12 + doublings, copies=36)).require(_job(step))
    centred = FlintTable(step.matrix(balls).values - step.law(balls).values)
    return spectrum.spectral_radius(centred.matrix(), digits, doublings)


def by_polynomial(step: Transition, balls: Arithmetic, digits: int) -> Enclosure:
    return spectrum.rational_modulus(_factors(step))


def polynomial_seconds(step: Transition) -> float:
    return budget.capped(step.height) * step.size**4 * _CHARPOLY_SECONDS


def factors_quickly(step: Transition, degree: int) -> bool:
    """Whether the characteristic polynomial splits into factors of this degree at most, within a few seconds.

    It is costed by the true length of the entries, which can be far below `step.height`.
    """
    allowed = min(_SECONDS_FOR_A_TIE, budget.current().seconds / 4)
    building = step.cost(RATIONALS)
    if building.seconds > allowed or not budget.affordable(memory=building.memory):
        return False
    bits = int(as_flint(step.matrix(RATIONALS)).matrix().numer_denom()[1].bit_length())
    is_quick = bits * step.size**4 * _CHARPOLY_SECONDS <= allowed
    return is_quick and all(factor.degree() <= degree for factor in _factors(step))


@lru_cache(maxsize=1)  # Each rung finds the roots of the same factors.
def _factors(step: Transition) -> list[Any]:
    return spectrum.deflated_factors(as_flint(step.matrix(RATIONALS)).matrix())


def _deflated(step: Transition, balls: Arithmetic) -> arb_mat:
    root = step.law(balls).sqrt().values
    deflated: arb_mat = FlintTable(step.symmetric(balls).values - root.T * root).matrix()
    return deflated


def _require(step: Transition, arithmetic: Arithmetic, products: float, copies: float = 7) -> None:
    """Refuse to build the symmetric form, unless the work on it can follow."""
    step.cost(arithmetic, "symmetric").then(work(step, arithmetic, products, copies)).require(
        _job(step) + arithmetic.manner
    )


def _job(step: Transition) -> str:
    return f"the spectrum of {step.description}"
