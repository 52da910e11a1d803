"""The second singular value of a chain, and its eigenvalues in order. Both are counted with multiplicity."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exactmix.budget import Cost
from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.enclosure import Enclosure, probability
from exactmix.certified.exact import Real, sqrt
from exactmix.certified.tables import Table
from exactmix.engine import Method
from exactmix.markov.exact_draw import ExactDraw
from exactmix.markov.spectrum import lambda2
from exactmix.markov.spectrum.queries import products_cost
from exactmix.markov.transition import Form, Symmetry, Transition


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
