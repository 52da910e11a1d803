"""Each named sampler's full matrix, written straight from its definition.

It shares no code with the engine's samplers, so that `replay` is a second opinion. Hunts run it in floats.
A model is a table of log weights, with one axis for each unit.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from exactmix.certified.exact import Real
from exactmix.certified.parse import exact
from exactmix.errors import BINARY_UNITS, InputError, UndefinedError
from exactmix.samplers.named import sampler_of
from exactmix.samplers.sampler import Sampler

Array: TypeAlias = NDArray[Any]
Units: TypeAlias = tuple[int, ...]
Matrix = TypeVar("Matrix")

_WITHOUT_LAYERS = ("glauber", "metropolis", "scan")
_REVERSIBLE = ("glauber", "metropolis", "random-block", "visible", "hidden")
_KINDS = (*_REVERSIBLE, "alternating", "scan", "flip-the-state", "tempering")


class NumberSystem(Protocol[Matrix]):
    """What differs between floats, rationals and balls."""

    def weights(self, logs: Array, units: Units) -> Array:
        """exp(logs), up to a factor that does not depend on these units."""

    def acceptance(self, log_ratios: Array, at_a_tie: Fraction) -> Array:
        """min(1, ratio), or `at_a_tie` where the ratio is exactly 1."""

    def matrix(self, entries: Array) -> Matrix: ...

    def product(self, left: Matrix, right: Matrix) -> Matrix: ...

    def mean(self, matrices: Sequence[Matrix]) -> Matrix: ...


@dataclass(frozen=True)
class Definition:
    """A sampler's name, taken apart."""

    kind: str
    betas: tuple[Real, ...] = (Fraction(1),)
    laziness: int = 0
    """How many times it is wrapped in `lazy`."""

    @staticmethod
    @lru_cache
    def of(sampler: Sampler) -> Definition | None:
        """None for a user's own sampler, whatever that calls itself."""
        found = re.fullmatch(
            r"((?:lazy\()*)([a-z-]+)(?:\((.*)\))?",
            sampler.name.removesuffix(")" * sampler.name.count("lazy(")),
        )
        with suppress(InputError):
            if found and found[2] in _KINDS and sampler_of(sampler.name) == sampler:
                return Definition(
                    found[2], tuple(map(exact, (found[3] or "1").split(","))), found[1].count("(")
                )
        return None

    @property
    def needs_layers(self) -> bool:
        return self.kind not in _WITHOUT_LAYERS

    @property
    def is_reversible(self) -> bool:
        """For every model."""
        return self.kind in _REVERSIBLE

    @property
    def is_joint(self) -> bool:
        """Whether a state is one value for each of the model's units."""
        return self.kind not in ("visible", "hidden") and len(self.betas) == 1

    def states(self, visible: int, hidden: int) -> int:
        """From the numbers of states of the two layers."""
        layers = {"visible": visible, "hidden": hidden}
        return int(layers.get(self.kind) or (visible * hidden) ** len(self.betas))

    def chain(self, logs: Array, visible: Units, numbers: NumberSystem[Matrix]) -> tuple[Matrix, Array]:
        """The matrix of one step, and its stationary law."""
        matrix, law = self._eager_chain(logs, visible, numbers)
        for _ in range(self.laziness):
            matrix = numbers.mean([numbers.matrix(np.eye(law.size, dtype=int)), matrix])
        return matrix, law.ravel()

    def _eager_chain(
        self, logs: Array, visible: Units, numbers: NumberSystem[Matrix]
    ) -> tuple[Matrix, Array]:
        units = tuple(range(logs.ndim))
        hidden = tuple(unit for unit in units if unit not in visible)
        if self.kind in ("visible", "hidden"):
            kept, other = (visible, hidden) if self.kind == "visible" else (hidden, visible)
            rows = math.prod(logs.shape[unit] for unit in kept)
            table = _Moves(logs.transpose(*kept, *other).reshape(rows, -1), numbers)
            there, back = (
                numbers.matrix(table.given_the_rest((1,))),
                numbers.matrix(table.given_the_rest((0,)).T),
            )
            return numbers.product(there, back), table.given_the_rest((0, 1)).sum(axis=1)

        if self.kind == "tempering":
            scaled = [logs * (beta if logs.dtype == object else float(beta)) for beta in self.betas]
            copies = [tuple(unit + copy * len(units) for unit in units) for copy in range(len(scaled))]
            moves = _Moves(reduce(np.add.outer, scaled), numbers)
            # The copies are independent, so redrawing a layer of each is one redraw.
            steps = [
                moves.redraw(tuple(copy[unit] for copy in copies for unit in side))
                for side in (hidden, visible)
            ]
            steps += map(moves.swap, copies, copies[1:])
        else:
            moves = _Moves(logs, numbers)
            match self.kind:
                case "alternating":
                    steps = [moves.redraw(hidden), moves.redraw(visible)]
                case "random-block":
                    steps = [numbers.mean([moves.redraw(hidden), moves.redraw(visible)])]
                case "scan":
                    steps = [moves.redraw((unit,)) for unit in units]
                case "glauber":
                    steps = [numbers.mean([moves.redraw((unit,)) for unit in units])]
                case "metropolis":
                    steps = [numbers.mean([moves.change(unit, Fraction(1)) for unit in units])]
                case _:
                    if max(logs.shape) > 2:
                        raise UndefinedError("flip-the-state needs binary units", needs=BINARY_UNITS)
                    steps = [moves.change(unit, Fraction(1, 2)) for unit in (*hidden, *visible)]
        return reduce(numbers.product, steps), moves.given_the_rest(tuple(range(moves.logs.ndim)))


class _Moves(Generic[Matrix]):
    def __init__(self, logs: Array, numbers: NumberSystem[Matrix]) -> None:
        self.logs, self._numbers = logs, numbers
        self._index = np.arange(logs.size).reshape(logs.shape)

    def given_the_rest(self, units: Units) -> Array:
        weights = self._numbers.weights(self.logs, units)
        law: Array = weights / weights.sum(axis=units, keepdims=True)
        return law

    def redraw(self, units: Units) -> Matrix:
        """Draw these units from their conditional, and keep the rest."""
        rest = np.broadcast_to(self._index.min(axis=units, keepdims=True), self.logs.shape).ravel()
        return self._numbers.matrix(np.where(rest[:, None] == rest, self.given_the_rest(units).ravel(), 0))

    def change(self, unit: int, at_a_tie: Fraction) -> Matrix:
        """Propose one of the unit's other values, uniformly."""
        others = (np.roll(self._index, shift, unit) for shift in range(1, self.logs.shape[unit]))
        return self._numbers.mean([self._propose(targets, at_a_tie) for targets in others])

    def swap(self, first: Units, second: Units) -> Matrix:
        return self._propose(np.moveaxis(self._index, (*first, *second), (*second, *first)), Fraction(1))

    def _propose(self, targets: Array, at_a_tie: Fraction) -> Matrix:
        here, there, logs = self._index.ravel(), targets.ravel(), self.logs.ravel()
        accepted = self._numbers.acceptance(logs[there] - logs, at_a_tie)
        entries = np.zeros((len(here),) * 2, dtype=accepted.dtype)
        entries[here, there] = accepted
        entries[here, here] += 1 - accepted
        return self._numbers.matrix(entries)
