"""The second singular value of a chain, and its eigenvalues in order. Both are counted with multiplicity."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified import eigenvalues
from exactmix.certified.arithmetic import FLOATS, RATIONALS, Arithmetic
from exactmix.certified.enclosure import Enclosure, complement, maximum, minimum, probability
from exactmix.certified.exact import Real, sqrt
from exactmix.certified.precision import DIGITS_OF_A_TIE, FIRST_BITS, bits_for, precision
from exactmix.certified.tables import Table, as_flint, as_floats
from exactmix.engine import UNFORCED, Force, Method, solve
from exactmix.errors import REAL_SPECTRUM, UndecidedError, UndefinedError
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.spectrum import lambda2
from exactmix.markov.spectrum.floats import discs_cost, real_parts
from exactmix.markov.spectrum.queries import products_cost
from exactmix.markov.stationary import is_reversible
from exactmix.markov.transition import EXACT_STATES, Form, NumberQuery, Symmetry, Transition

# How long the characteristic polynomial may take: to go before floats, and to improve on them.
_QUICK_SECONDS, _WORTHWHILE_SECONDS = 0.02, 10
_NEAR_ZERO = Fraction(1, 100)


def second_singular_value(step: Transition, digits: int) -> Real | Enclosure:
    """σ₂, the norm of P on the functions of mean 0 in L²(π). Transient states have no mass, and do not count.

    Let P*(y, x) = π(x)P(x, y)/π(y), which is the adjoint of P. Then σ₂² is λ₂ of the chain PP*.

    - If P is reversible, then P* = P, and σ₂ = λ₂.
    - If P = EF for orthogonal projections E and F, as when two blocks are redrawn in turn, then PP* = EFE.
      That has the non-zero eigenvalues of EEF = P, so σ₂ = √λ₂.
    - If PP* is reducible, then its eigenvalue 1 is repeated, and σ₂ = 1. That is so of a periodic chain, and
      of one with several closed classes, whichever of its laws that gives mass to them all is taken as π.
    """
    if step.structure().periods != (1,):
        return Enclosure.point(1)
    if step.symmetry >= Symmetry.REVERSIBLE:
        return probability(lambda2(step, digits), digits)
    if step.is_two_projections:
        square = lambda2(step, digits)
    elif _is_round_trip_reducible(step):
        return Enclosure.point(1)
    elif len(step.structure().closed_classes[0]) == 1:
        return Enclosure.point(0)
    else:
        square = lambda2(_ThereAndBack(step), digits)
    return sqrt(square.lo) if square.lo == square.hi else probability(square.sqrt(), digits)


def _is_round_trip_reducible(step: Transition) -> bool:
    """Whether PP* is reducible on the closed class. It joins two states that can move to a common state."""
    from scipy.sparse import csgraph, csr_array

    members, (sources, targets) = np.asarray(step.structure().closed_classes[0]), step.support()
    inside = np.isin(sources, members)
    ends = sources[inside], step.size + targets[inside]
    graph: Any = csr_array((np.ones(len(ends[0])), ends), shape=(2 * step.size,) * 2)
    return bool(np.ptp(csgraph.connected_components(graph, directed=False)[1][members]))


class _ThereAndBack(Transition):
    """PP* on the one closed class of P. It is reversible with the same π, and has no negative eigenvalue."""

    symmetry = Symmetry.POSITIVE

    def __init__(self, step: Transition) -> None:
        self._step, self._members = step, step.structure().closed_classes[0]

    @property
    def size(self) -> int:
        return self._step.size - len(self._step.structure().transient)

    @property
    def is_rational(self) -> bool:
        return self._step.is_rational

    @property
    def height(self) -> int:
        return 4 * self._step.height

    def own_methods(self) -> Sequence[Method[Any]]:
        return [method for method in self._step.own_methods() if isinstance(method, ExactDraw)]

    def cost(self, arithmetic: Arithmetic, form: Form = "matrix") -> Cost:
        return self._step.cost(arithmetic).then(products_cost(self._step, arithmetic, 1, copies=4))

    def law(self, arithmetic: Arithmetic) -> Table:
        return self._step.law(arithmetic)[:, self._members]

    def matrix(self, arithmetic: Arithmetic) -> Table:
        there, law = self._there(arithmetic), self.law(arithmetic)
        return there @ (there.T * law / law.T).probabilities()

    def symmetric(self, arithmetic: Arithmetic) -> Table:
        """AAᵀ, where A = diag(√π)·P·diag(1/√π). As A has norm 1, none of its entries is above 1."""
        root = self.law(arithmetic).sqrt()
        return (self._there(arithmetic).T * root / root.T).probabilities().gram().probabilities()

    def _there(self, arithmetic: Arithmetic) -> Table:
        return self._step.matrix(arithmetic)[np.ix_(self._members, self._members)]


def eigenvalue(step: Transition, k: int, digits: int, force: Force = UNFORCED) -> Enclosure:
    """The k-th largest eigenvalue, with its sign. The first is 1. It is undefined unless all are real.

    An eigenvalue may be 0, so the width is 10**-digits of its size, or of 1/100 if that is more.
    """
    if not 1 <= k <= step.size:
        raise UndefinedError(f"a chain on {step.description} has no eigenvalue of that number")
    eager, laziness = step.without_laziness()
    if laziness:
        gap = complement(eigenvalue(eager, k, digits, force))
        return complement(Enclosure(gap.lo / 2**laziness, gap.hi / 2**laziness)).marked(digits)
    kernel, is_balanced = _real_form(step)
    # Each closed class has the eigenvalue 1, and if its period is even, −1.
    periods = step.structure().periods
    if k <= len(periods):
        return Enclosure.point(1)
    if k > step.size - sum(period % 2 == 0 for period in periods):
        return Enclosure.point(-1)
    is_positive = kernel.symmetry == Symmetry.POSITIVE
    if is_positive and k == 2 and force == UNFORCED:
        return probability(lambda2(step, digits), digits)

    def of_kernel(place: int) -> Enclosure:
        found = solve(_Eigenvalue(kernel, digits, place, is_balanced), step.methods_with(METHODS), force)
        return found.intersection(Enclosure(Fraction(0 if is_positive else -1), Fraction(1)))

    # The eigenvalues that the smaller chain lacks are 0, and stand before its negative ones.
    zeros, zero = step.size - kernel.size, Enclosure.point(0)
    candidates = [of_kernel(k)] if k <= kernel.size else []
    if zeros:
        candidates.append(zero if is_positive or k <= zeros else minimum([zero, of_kernel(k - zeros)]))
    return maximum(candidates).marked(digits, zero=_NEAR_ZERO)


def _real_form(step: Transition) -> tuple[Transition, bool]:
    """A chain with the same non-zero eigenvalues, which are proved real, and whether it is reversible."""
    kernel = step.isospectral
    for form in (kernel, step):
        if form.symmetry >= Symmetry.REVERSIBLE:
            return form, True
    with suppress(UndecidedError):
        if is_reversible(kernel):
            return kernel, True
    if not (kernel.is_rational and _exact_seconds(kernel, FIRST_BITS) < _WORTHWHILE_SECONDS):
        raise UndecidedError(
            "the eigenvalues are not proved real: that needs a chain that is reversible, is so on one layer, "
            "or is small and rational. lambda2 and sigma2 take any chain"
        )
    if REAL_SPECTRUM not in kernel.cache:
        polynomial = as_flint(kernel.matrix(RATIONALS)).matrix().charpoly()
        kernel.cache[REAL_SPECTRUM] = eigenvalues.has_real_roots(polynomial)
    if not kernel.cache[REAL_SPECTRUM]:
        raise UndefinedError("some eigenvalues are not real, so they have no order", needs=REAL_SPECTRUM)
    return kernel, False


def _exact_seconds(step: Transition, bits: int) -> float:
    is_small = step.size <= EXACT_STATES
    return eigenvalues.polynomial_seconds(step.size, step.height, bits) if is_small else math.inf


@dataclass(frozen=True)
class _Eigenvalue(NumberQuery):
    """The k-th largest eigenvalue of a chain that has only real ones. If not reversible, it is rational."""

    k: int
    is_reversible: bool

    @property
    def job(self) -> str:
        return f"the spectrum of {self.step.description}"

    def arithmetics(self) -> Iterable[Arithmetic]:
        step, bits = self.step, bits_for(self.digits)
        seconds = _WORTHWHILE_SECONDS if self.digits >= DIGITS_OF_A_TIE else _QUICK_SECONDS
        is_exact = not self.is_reversible or (step.is_rational and _exact_seconds(step, bits) < seconds)
        return step.arithmetics(bits, exact_first=is_exact)

    def is_settled(self, known: Enclosure) -> bool:
        return not known.marked(self.digits, zero=_NEAR_ZERO).is_bracket


class Discs(Method[_Eigenvalue]):
    """Every eigenvalue of a reversible chain to about 1e-13, from the discs of `floats.BauerFike`."""

    name = "Bauer-Fike"
    answers = (_Eigenvalue,)

    def cost(self, query: _Eigenvalue, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        return discs_cost(query.step) if arithmetic is FLOATS and query.is_reversible else None

    def run(self, query: _Eigenvalue, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        cache: dict[Any, list[Enclosure]] = query.step.cache
        if Discs not in cache:
            cache[Discs] = real_parts(as_floats(query.step.matrix(FLOATS)), 0)
        return cache[Discs][query.k - 1]


class RootCounting(Method[_Eigenvalue]):
    """One eigenvalue to any precision, from the characteristic polynomial of P or of its symmetric form."""

    name = "root counting"
    answers = (_Eigenvalue,)

    def is_worthwhile(self, query: _Eigenvalue, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        cost = self.cost(query, arithmetic, known)
        return known is None or (cost is not None and cost.seconds < _WORTHWHILE_SECONDS)

    def cost(self, query: _Eigenvalue, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        step, bits = query.step, arithmetic.bits
        if arithmetic.is_exact:
            return Cost(budget.capped(_exact_seconds(step, bits_for(query.digits))))
        if arithmetic is FLOATS or not query.is_reversible:
            return None
        return step.cost(arithmetic).then(Cost(eigenvalues.polynomial_seconds(step.size, bits, bits)))

    def run(self, query: _Eigenvalue, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        if not arithmetic.is_exact:
            return eigenvalues.symmetric_eigenvalue(
                as_flint(query.step.symmetric(arithmetic)).matrix(), query.k
            )
        with precision(bits_for(query.digits)):
            return eigenvalues.rational_eigenvalue(as_flint(query.step.matrix(arithmetic)).matrix(), query.k)


METHODS: Sequence[Method[Any]] = (Discs(), RootCounting())
