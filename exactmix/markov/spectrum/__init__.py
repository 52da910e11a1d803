"""The spectrum of a chain: λ₂, the spectral gap, and the slowest timescales.

λ₂ is the second largest modulus among the eigenvalues, and the gap is 1 − λ₂. Each is found to a relative
width, however close to 0 it is. The methods are in `floats`, `nonreversible`, `sparse` and `balls`, and
work on the smallest chain that has the same non-zero eigenvalues.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.enclosure import Enclosure, Enclosures, complement
from exactmix.certified.numeric import INFINITY
from exactmix.engine import UNFORCED, Force, Method, solve
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.markov.spectrum.balls import (
    CharacteristicPolynomial,
    GapByElimination,
    ShiftAndInvert,
    SquaredKernel,
    TopEigenvalue,
    Traces,
)
from exactmix.markov.spectrum.floats import BauerFike, BauerFikeGaps, Cholesky, Temple, TempleGaps, Weyl
from exactmix.markov.spectrum.nonreversible import Deflation, Gershgorin, WideDeflation
from exactmix.markov.spectrum.queries import Gaps, Lambda2, products_cost
from exactmix.markov.spectrum.sparse import KilledChain, SparseInertia
from exactmix.markov.stationary import is_reversible
from exactmix.markov.transition import QUICKLY_LISTED, Symmetry, Transition

# The last step of every method for timescales is in floats.
_MOST_DIGITS_OF_A_TIMESCALE = 10

METHODS: Sequence[Method[Any]] = (
    *(Weyl(), Cholesky(), Temple(), BauerFike(), Deflation(), Gershgorin(), WideDeflation()),
    *(CharacteristicPolynomial(), TopEigenvalue(), GapByElimination(), SquaredKernel(), Traces()),
    *(TempleGaps(), BauerFikeGaps(), ShiftAndInvert()),
    *(SparseInertia(), KilledChain()),
)


def spectral_gap(step: Transition, digits: int, force: Force = UNFORCED) -> Enclosure:
    """1 − λ₂."""
    if step.structure().periods != (1,):
        return Enclosure.point(0)
    eager, laziness = step.without_laziness()
    gap = complement(_modulus(eager, digits, force, is_for_gap=True))
    return Enclosure(gap.lo / 2**laziness, gap.hi / 2**laziness)


def lambda2(step: Transition, digits: int, force: Force = UNFORCED) -> Enclosure:
    """λ₂. It is 1 for a chain that is periodic or has several closed classes."""
    if step.structure().periods != (1,):
        return Enclosure.point(1)
    if step.without_laziness()[1]:  # Then λ₂ ≥ 1/2, and it has as many digits as the gap.
        return complement(spectral_gap(step, digits, force))
    return _modulus(step, digits, force, is_for_gap=False)


def _modulus(step: Transition, digits: int, force: Force, *, is_for_gap: bool) -> Enclosure:
    # Finding the smaller chain may take a list of the states, which a lumping could spare.
    may_list = step.lumping is None or step.size <= QUICKLY_LISTED
    exact_first = may_list and CharacteristicPolynomial.goes_first(step.isospectral, digits)
    return solve(Lambda2(step, digits, is_for_gap, exact_first), step.methods_with(METHODS), force)


def timescales(step: Transition, count: int, digits: int, force: Force = UNFORCED) -> Enclosures:
    """1/(1 − λ) for the `count` largest eigenvalues after 1, of a chain with one closed class."""
    count = min(count, step.size - 1)
    budget.require(f"listing {budget.count_text(count)} timescales", memory=1000 * budget.capped(count))
    if not count:
        return Enclosures()
    eager, laziness = step.without_laziness()
    kernel = _reversible_form(eager)
    gaps: list[Enclosure] = []
    if kernel.size > 1:
        query = Gaps(eager, kernel, min(count, kernel.size - 1), min(digits, _MOST_DIGITS_OF_A_TIMESCALE))
        gaps = query.merge([], solve(query, eager.methods_with(METHODS), force))
    # The eigenvalues that the smaller chain lacks are 0, and come before any negative ones.
    zeros = [Fraction(1)] * min(count, step.size - kernel.size)
    lows = sorted([*accumulate((gap.lo for gap in gaps), max), *zeros])
    highs = sorted([*(gap.hi for gap in gaps), *zeros])
    return Enclosures(
        Enclosure(2**laziness / high, 2**laziness / low if low else INFINITY).marked(digits)
        for low, high in zip(lows[:count], highs[:count], strict=True)
    )


def _reversible_form(step: Transition) -> Transition:
    """The smallest chain with the same non-zero eigenvalues that is reversible at least up to rounding."""
    forms = [step.isospectral, step]
    if not step.structure().transient:
        for form in forms:
            if form.imbalance() is not None:
                return form
        try:
            if is_reversible(forms[0]):
                return forms[0]
        except UndecidedError as error:
            raise UndecidedError(f"timescales need a chain that is proved reversible, and {error}") from None
    raise UndefinedError(
        "timescales need a chain that is reversible, or is so on one layer, and this one is not; "
        "spectral_gap takes any chain"
    )


def approx_eigenvalues(step: Transition) -> NDArray[np.complex128]:
    """Uncertified eigenvalues in order of falling modulus, for pictures. Zeros may be left out."""
    kernel = step.isospectral
    job = f"the spectrum of {kernel.description}"
    if kernel.symmetry == Symmetry.POSITIVE:
        kernel.cost(FLOATS, "symmetric").then(products_cost(kernel, FLOATS, 3)).require(job)
        return np.linalg.eigvalsh(kernel.symmetric(FLOATS).values)[::-1].astype(np.complex128)
    products_cost(kernel, FLOATS, 50).require(job)
    values = np.linalg.eigvals(kernel.matrix(FLOATS).values).astype(np.complex128)
    return values[np.argsort(-np.abs(values), kind="stable")]
