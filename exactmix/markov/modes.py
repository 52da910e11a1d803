"""The sets that a chain sticks in. The choice of sets is a proposal, and their numbers are certified."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from exactmix.budget import Cost
from exactmix.certified.array_types import Floats, Indices, Mask
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.ladder import climb
from exactmix.certified.precision import FIRST_BITS, bits_for, precision
from exactmix.certified.rationals import rounded_decimal
from exactmix.certified.tables import FLOATS, Arithmetic, arithmetics
from exactmix.errors import UndecidedError, quoted
from exactmix.markov import moduli
from exactmix.markov.clusters import labels_from_matrix
from exactmix.markov.narrowing import EXACT_STATES
from exactmix.markov.routes import Route
from exactmix.markov.states import StateSpace
from exactmix.markov.transition import Transition
from exactmix.markov.views import indicator

_LIKELIEST = 8
_MOST_SHOWN = 8
_STICKY = Fraction(1, 4)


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
    """The heaviest first."""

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


class Part(NamedTuple):
    members: Mask
    mass: Enclosure
    escape: Enclosure

    def likeliest(self, log_law: Floats) -> Indices:
        inside = np.flatnonzero(self.members)
        # Rounding keeps ties in the order of the states.
        return inside[np.argsort(-log_law[inside].round(9), kind="stable")[:_LIKELIEST]]


def are_sticky(escapes: Iterable[Enclosure]) -> bool:
    """Whether the sets explain anything. A quick chain can be cut into sets too, but soon leaves them."""
    return sum(escape.lo <= _STICKY for escape in escapes) > 1


def named_modes(step: Transition, space: StateSpace, count: int | None, digits: int, route: Route) -> Modes:
    """On the chain's own states."""
    parts, log_law = stored_parts(step, count, digits, route)
    return Modes.of(
        Mode(
            tuple(space.names[state] for state in part.likeliest(log_law)),
            part.mass,
            part.escape,
            int(part.members.sum()),
            None,
            None,
            part.members,
            space.index,
        )
        for part in parts
    )


def stored_parts(step: Transition, count: int | None, digits: int, route: Route) -> tuple[list[Part], Floats]:
    """The sets of a chain with one closed class, and ln π in floats. A transient state is in none."""
    job = f"the modes of {step.description}"
    step.cost(FLOATS).then(moduli.work(step, FLOATS, 4)).require(job)
    closed = np.array(step.structure().closed_classes[0])
    count = count and min(count, len(closed))
    log_law, labels = np.full(step.size, -np.inf), np.full(step.size, -1)
    log_law[closed] = climb(partial(_log_law, step, closed), arithmetics())
    whole = [Part(log_law > -np.inf, Enclosure.point(1), Enclosure.point(0))], log_law
    if count == 1 or len(closed) == 1:
        return whole
    matrix = climb(lambda arithmetic: step.matrix(arithmetic).values.astype(np.float64), arithmetics())
    labels[closed] = labels_from_matrix(matrix[np.ix_(closed, closed)], log_law[closed], count)
    del matrix
    sets = [labels == label for label in np.unique(labels[closed])]
    if len(sets) == 1:
        return whole

    def compute(arithmetic: Arithmetic) -> list[Enclosure]:
        summing = Cost(len(sets) * (1e-3 + 10 * step.size * arithmetic.entry_seconds))
        step.cost(arithmetic).then(moduli.work(step, arithmetic, 4 / step.size, copies=2)).then(
            summing
        ).require(job)
        matrix, law = step.matrix(arithmetic), step.law(arithmetic)
        found = []
        for inside in sets:
            leaving = matrix[inside] @ indicator(~inside[:, None], arithmetic)
            found += law[:, inside].sum(1).enclosures() + (law[:, inside].normalised() @ leaving).enclosures()
        return [UNIT.intersection(value) for value in found]

    rungs = route.rungs(step, bits_for(digits), step.size <= EXACT_STATES)
    found = climb(compute, rungs, lambda found: all(value.is_settled(digits) for value in found))
    marked = [value.marked(digits) for value in found]
    return list(map(Part, sets, marked[::2], marked[1::2])), log_law


def _log_law(step: Transition, closed: Indices, arithmetic: Arithmetic) -> Floats:
    masses = step.law(arithmetic).values[0, closed]
    if not all(mass > (1e-280 if arithmetic is FLOATS else 0) for mass in masses):
        raise UndecidedError("a state is too rare for the precision allowed")
    with precision(FIRST_BITS):
        return np.array([float(arb(mass).log().mid()) for mass in masses.tolist()])


def _brief(value: Enclosure) -> str:
    return f"{value:.4g}" if value.has_digits(4) else str(value)
