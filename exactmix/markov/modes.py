"""The modes of a chain: sets of states that it sticks in.

The choice of sets is a proposal in floats, and their masses and escape probabilities are certified. Slow
eigenfunctions are nearly constant on each such set. In an orthonormal basis of their span, weighted by √π,
the states of different sets therefore point in nearly orthogonal directions. Pivoted QR finds one state for
each direction, however light its set is. For each of those, one function in the span is 1 there and 0 at the
others. It is about the chance of settling in that set first, and a state joins the likeliest set.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, arithmetics, indicator
from exactmix.certified.eigenvalues import undecided_on_failure
from exactmix.certified.enclosure import Enclosure, probability
from exactmix.certified.precision import FIRST_BITS, bits_for, escalate, precision
from exactmix.certified.rationals import rounded_decimal
from exactmix.certified.tables import Floats, Indices, Mask
from exactmix.engine import UNFORCED, Force, Method, Query, solve
from exactmix.errors import UndecidedError, quoted
from exactmix.markov.spectrum.queries import products_cost
from exactmix.markov.states import StateSpace
from exactmix.markov.transition import EXACT_STATES, Transition

# A mode lists this many of its states, and a list prints this many of its modes.
_LIKELIEST = 8
_MOST_SHOWN = 8
# A set is sticky if the chain leaves it with no more than this probability.
_STICKY = Fraction(1, 4)
_MOST_MODES = 40
_STICKY_STEPS = 10
_CLEAR_RATIO = 2
# At a rarer state than this, an eigenfunction may be rounding noise.
_LOG_LEAST_MASS = -36
_QUICKER_THAN_IMPORTING_SCIPY = 256


@dataclass(frozen=True, repr=False, eq=False)
class Mode:
    """A set of states that the chain sticks in. `state in mode` tells whether one belongs to it.

    Attributes:
        states: Its likeliest states, the likeliest first.
        mass: Its stationary probability.
        escape: The probability of leaving it in one step, from π within it.
        size: The number of its states.
        layer: "visible" or "hidden" if the states are those of that layer alone, and otherwise None.
        pictures: For each of `states`, a row with the mean of each visible unit given it, in floats. It is
            None for a bare chain.

    >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).modes()[0].mass.lo
    Fraction(2, 3)
    """

    states: tuple[Any, ...]
    mass: Enclosure
    escape: Enclosure
    size: int
    layer: str | None
    pictures: Floats | None
    _members: Mask
    _position: Callable[[object], int]

    @property
    def is_bracket(self) -> bool:
        return self.mass.is_bracket or self.escape.is_bracket

    def __contains__(self, state: object) -> bool:
        return bool(self._members[self._position(state)])

    def to_json(self) -> dict[str, Any]:
        """As `analyze --json` gives it.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).modes()[1].to_json()["states"]
        [1]
        """
        return {
            "layer": self.layer,
            "size": self.size,
            "states": [list(state) if isinstance(state, tuple) else state for state in self.states],
            "mass": self.mass.to_json(),
            "escape": self.escape.to_json(),
            "pictures": None if self.pictures is None else self.pictures.round(4).tolist(),
        }

    def __repr__(self) -> str:
        likeliest = f"{self.layer or 'state'}={quoted(self.states[0], 60)}"
        return f"Mode({likeliest}, mass={_brief(self.mass)}, escape={_brief(self.escape)})"


class Modes(list[Mode]):
    """A list of modes, the heaviest first.

    >>> len(em.GibbsChain(em.RBM([[12]], [-6], [-6])).modes())
    2
    """

    @staticmethod
    def of(modes: Iterable[Mode]) -> "Modes":
        return Modes(
            sorted(
                modes,
                key=lambda mode: (
                    -rounded_decimal(mode.mass.midpoint(), 8, ROUND_HALF_EVEN),
                    str(mode.states),
                ),
            )
        )

    def to_json(self) -> list[dict[str, Any]]:
        return [mode.to_json() for mode in self]

    def __repr__(self) -> str:
        more = [f"… and {len(self) - _MOST_SHOWN} more"] if len(self) > _MOST_SHOWN else []
        return "[" + ",\n ".join([*map(repr, self[:_MOST_SHOWN]), *more]) + "]"


def _brief(value: Enclosure) -> str:
    return f"{value:.4g}" if value.has_digits(4) else str(value)


def are_sticky(escapes: Iterable[Enclosure]) -> bool:
    """Whether the sets explain anything. A quick chain can be cut into sets too, but soon leaves them."""
    return sum(escape.lo <= _STICKY for escape in escapes) > 1


class StateSet(NamedTuple):
    """Some states by index, with their stationary mass and the probability of leaving them in one step."""

    members: Mask
    mass: Enclosure
    escape: Enclosure

    def likeliest(self, log_law: Floats) -> Indices:
        inside = np.flatnonzero(self.members)
        # Rounding keeps ties in the order of the states.
        return inside[np.argsort(-log_law[inside].round(9), kind="stable")[:_LIKELIEST]]


@dataclass(frozen=True)
class FindModes(Query[Modes]):
    """At most `count` modes of a chain with one closed class, or as many as its timescales suggest."""

    step: Transition
    space: StateSpace
    count: int | None
    digits: int

    @property
    def job(self) -> str:
        return f"the modes of {self.step.description}"

    def arithmetics(self) -> Iterable[Arithmetic]:
        is_small = min(self.step.size, self.step.isospectral.size) <= EXACT_STATES
        return self.step.arithmetics(bits_for(self.digits), exact_first=is_small)

    def merge(self, known: Modes, found: Modes) -> Modes:
        return found

    def is_settled(self, known: Modes) -> bool:
        return all(value.is_settled(self.digits) for mode in known for value in (mode.mass, mode.escape))


class StoredModes(Method[FindModes]):
    """Modes from the eigenvectors of the stored kernel."""

    name = "stored modes"
    answers = (FindModes,)

    def kernel(self, query: FindModes) -> Transition:
        """The chain whose states are put into sets."""
        return query.step

    def described(self, query: FindModes, sets: Sequence[StateSet], log_law: Floats) -> Modes:
        """These sets of the kernel's states, as users see them."""

        def mode(found: StateSet) -> Mode:
            states = tuple(query.space.names[state] for state in found.likeliest(log_law))
            size = int(found.members.sum())
            return Mode(states, found.mass, found.escape, size, None, None, found.members, query.space.index)

        return Modes.of(map(mode, sets))

    def is_worthwhile(self, query: FindModes, arithmetic: Arithmetic, known: Modes | None) -> bool:
        return not arithmetic.is_exact or known is not None or self.kernel(query).size <= EXACT_STATES

    def cost(self, query: FindModes, arithmetic: Arithmetic, known: Modes | None) -> Cost:
        kernel = self.kernel(query)
        if known is None:
            return kernel.cost(FLOATS).then(products_cost(kernel, FLOATS, 4))
        return _measuring_cost(kernel, arithmetic, len(known))

    def run(self, query: FindModes, arithmetic: Arithmetic, known: Modes | None) -> Modes:
        kernel, key = self.kernel(query), (self.name, query.count)
        if key not in kernel.cache:
            kernel.cache[key] = _proposed_sets(kernel, query.count)
        masks, log_law = kernel.cache[key]
        if len(masks) == 1:
            return self.described(
                query, [StateSet(masks[0], Enclosure.point(1), Enclosure.point(0))], log_law
            )
        _measuring_cost(kernel, arithmetic, len(masks)).require(query.job + arithmetic.manner)
        matrix, law = kernel.matrix(arithmetic), kernel.law(arithmetic)

        def measured(inside: Mask) -> StateSet:
            leaving = matrix[inside] @ indicator(~inside[:, None], arithmetic)
            mass, escape = law[:, inside].sum(1), law[:, inside].normalised() @ leaving
            return StateSet(
                inside, *(probability(each.enclosures()[0], query.digits) for each in (mass, escape))
            )

        return self.described(query, list(map(measured, masks)), log_law)


METHODS: Sequence[Method[Any]] = (StoredModes(),)


def modes(
    step: Transition, space: StateSpace, count: int | None, digits: int, force: Force = UNFORCED
) -> Modes:
    """The modes of a chain with one closed class. Without a `count`, a chain that sticks nowhere has one."""
    found = solve(FindModes(step, space, count, digits), step.methods_with(METHODS), force)
    if count is None and len(found) > 1 and not are_sticky(mode.escape for mode in found):
        return modes(step, space, 1, digits, force)
    return found


def _measuring_cost(kernel: Transition, arithmetic: Arithmetic, sets: int) -> Cost:
    summing = Cost(sets * (1e-3 + 10 * kernel.size * arithmetic.entry_seconds))
    return (
        kernel.cost(arithmetic)
        .then(products_cost(kernel, arithmetic, 4 / kernel.size, copies=2))
        .then(summing)
    )


def _proposed_sets(kernel: Transition, count: int | None) -> tuple[list[Mask], Floats]:
    """A mask for each set, and ln π in floats. A transient state is in no set."""
    closed = np.array(kernel.structure().closed_classes[0])
    count = count and min(count, len(closed))
    log_law, labels = np.full(kernel.size, -np.inf), np.full(kernel.size, -1)
    log_law[closed] = escalate(partial(_log_law, kernel, closed), arithmetics())
    if count == 1 or len(closed) == 1:
        return [log_law > -np.inf], log_law
    matrix = escalate(lambda arithmetic: kernel.matrix(arithmetic).values.astype(np.float64), arithmetics())
    labels[closed] = labels_from_matrix(matrix[np.ix_(closed, closed)], log_law[closed], count)
    return [labels == label for label in np.unique(labels[closed])], log_law


def _log_law(step: Transition, closed: Indices, arithmetic: Arithmetic) -> Floats:
    masses = step.law(arithmetic).values[0, closed]
    if not all(mass > (1e-280 if arithmetic is FLOATS else 0) for mass in masses):
        raise UndecidedError("a state is too rare for the precision allowed")
    with precision(FIRST_BITS):
        return np.array([float(arb(mass).log().mid()) for mass in masses.tolist()])


def mode_count(times: Floats) -> int:
    """From the slowest timescales: the last clear drop from a long one, or else the largest drop."""
    ratios = times[:-1] / times[1:]
    clear = np.flatnonzero((times[:-1] >= _STICKY_STEPS) & (ratios >= _CLEAR_RATIO))
    return 2 + int(clear[-1] if len(clear) else ratios.argmax() if len(ratios) else 0)


@undecided_on_failure()
def labels_from_functions(
    functions: Floats, log_law: Floats, leaving: Callable[[Indices], Floats]
) -> Indices:
    """One more set than there are slow functions, which are the columns.

    `leaving` gives each state's chance of a move to another label. The functions may be rough, so each set's
    border is then moved in or out where that lowers the product of the escape probabilities.
    """
    span = np.column_stack([np.ones(len(functions)), functions])
    centres = _centres(np.linalg.qr(np.exp(log_law / 2)[:, None] * span)[0])
    chances = span @ np.linalg.pinv(span[centres])

    def leak(weights: Floats) -> float:
        labels = (chances * weights).argmax(axis=1)
        labels[centres] = np.arange(len(centres))
        tops = np.array([log_law[labels == label].max() for label in range(len(centres))])
        masses = np.exp(log_law - tops[labels])
        escapes = np.bincount(labels, masses * leaving(labels)) / np.bincount(labels, masses)
        return float(np.log(escapes + 1e-300).sum())

    weights = np.ones(len(centres))
    least = leak(weights)
    for label, factor in product(range(len(centres)), (1 / 4, 4, 1 / 2, 2)):
        tried = np.where(np.arange(len(centres)) == label, factor, 1) * weights
        if (found := leak(tried)) < least:
            weights, least = tried, found
    return np.asarray((chances * weights).argmax(axis=1))


@undecided_on_failure()
def labels_from_matrix(matrix: Floats, log_law: Floats, count: int | None) -> Indices:
    """For an irreducible chain. One that is not reversible is averaged with its reversal."""
    size = len(matrix)
    with np.errstate(divide="ignore"):
        similar = np.exp(np.minimum(np.log(matrix) + np.subtract.outer(log_law, log_law) / 2, 0))
    kept = min(size, count or _MOST_MODES + 1)
    values, vectors = _top_eigenpairs((similar + similar.T) / 2, kept)
    if count is None:
        # The lighter of two sticky sets has Φ ≤ 1/4, and Cheeger's inequality gives 1 − λ₂ ≤ 2Φ.
        if 1 - values[-2] > 2.1 * _STICKY:
            return np.zeros(size, dtype=np.int64)
        times = 1 / np.maximum(1 - values[::-1][1:], 1e-14)
        # If all are slow, each state is a set.
        count = mode_count(np.append(times, min(times[-1], 1)) if kept == size else times)
    basis = vectors[:, -count:]
    centres = _centres(basis)
    scales = np.exp((log_law[centres] - log_law[centres].max()) / 2)
    labels = (basis @ np.linalg.inv(basis[centres]) * scales).argmax(axis=1)
    labels[centres] = np.arange(len(centres))
    # A state too rare to be seen joins the set that it leads to.
    shares = np.eye(len(centres))[labels]
    unseen = np.setdiff1d(np.flatnonzero(log_law < _LOG_LEAST_MASS), centres)
    shares[unseen] = 0
    if len(unseen):
        equations = np.eye(len(unseen)) * (1 + 1e-12) - matrix[np.ix_(unseen, unseen)]
        shares[unseen] = np.linalg.solve(equations, matrix[unseen] @ shares)
    return np.asarray(shares.argmax(axis=1))


def _top_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues in rising order, and their vectors as columns."""
    size = len(symmetric)
    if size > _QUICKER_THAN_IMPORTING_SCIPY:
        from scipy.linalg import eigh

        values, vectors = eigh(symmetric, subset_by_index=(size - count, size - 1))
        # LAPACK can return too few where the subset cuts through a repeated eigenvalue.
        if len(values) == count:
            return values, vectors
    values, vectors = np.linalg.eigh(symmetric)
    return values[-count:], vectors[:, -count:]


def _centres(basis: Floats) -> Indices:
    """One state for each direction of an orthonormal basis."""
    from scipy.linalg import qr

    return np.asarray(qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]], dtype=np.int64)
