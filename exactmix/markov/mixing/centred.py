"""Small distances of a reversible kernel in floats, with an error that shrinks as the distance does.

The rows of Pᵗ have an absolute error, which leaves few digits of a distance below 1e-4. Their differences
from π can be followed instead. Let r = √π, let M be the kernel's symmetric form, and let D = M − rrᵀ. A law
p, with y = p/r − r, is at distance ½‖r∘yDᵏ‖₁ from π after k steps. Hats mark floats, N is the number of
states, u is ROUND, and ρ ≥ ‖D‖. Norms without a subscript are Euclidean or spectral.

1. Squares. If ‖Ŝ − Dᵏ‖ ≤ δ, then the float product ŜᵀŜ is within δ(2ρᵏ + δ) + Nu‖Ŝ‖_F² of D²ᵏ.
2. Rate. D is symmetric, so ‖D‖ᵏ = ‖Dᵏ‖ ≤ ‖Ŝ‖_F + δ. Each square thus improves ρ, which starts at 1.
3. Rows. If ‖ŷ − y‖ ≤ e, then the float product ŷŜ is within ρᵏe + (δ + Nu‖Ŝ‖_F)‖ŷ‖ of yDᵏ.
4. Distance. As ‖r‖ = 1, an error e in y moves ‖r∘y‖₁ by at most e. A last stochastic step cannot add to that.

Each line of these bounds is evaluated in floats from non-negative terms, which the factor _UP covers.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import frobenius
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable, Indices, Table, as_floats, gram
from exactmix.engine import Method, Stage
from exactmix.errors import UndecidedError
from exactmix.markov.mixing.queries import Distance
from exactmix.markov.transition import RAREST_SAFE, Symmetry, Transition

_UP = 1 + 2**-20
# It is above every underflow, even in a sum of squares, and keeps each bound far from underflowing itself.
_FLOOR = 1e-140
# The rate is taken from this square at least.
_RATE_LEVEL = 3
# With fewer states balls are as quick. With more steps or digits, the rounding is too large.
_WORTHWHILE_FROM, _MOST_STEPS, _MOST_DIGITS = 24, 2**12, 10
_MOST_ENTRIES = 2**24
_LONG_ROW, _MOST_PLAIN_STEPS = 4, 24


@dataclass(frozen=True)
class _Rows:
    """Some rows ŷ after so many steps, the error e of each, and their laws while those are kept."""

    values: Floats
    errors: Floats
    steps: int
    laws: FloatTable | None = None


def _lengths(rows: Floats) -> Floats:
    return np.asarray(_UP * np.sqrt(np.einsum("ij,ij->i", rows, rows)) + _FLOOR)


def _spread(table: FloatTable) -> float:
    """A bound on the relative error of each entry, as e^rel ≤ 1 + rel + rel²."""
    return table.rel + table.rel**2


class DeflatedPowers:
    """The squares of D, and the arithmetic of rows that the module's docstring derives."""

    def __init__(self, kernel: Transition) -> None:
        form = kernel.symmetric_form()
        if not form.law.values.min() > RAREST_SAFE:
            raise UndecidedError("a state is too rare for its flows to be floats")
        self._root, self._size = form.law.sqrt(), kernel.size
        self.matrix = as_floats(kernel.matrix(FLOATS))
        deflated, self._first_error = form.deflated()
        self._squares, self._norms, self._rate = [deflated], [frobenius(deflated)], 1.0

    def centred(self, laws: FloatTable, steps: int = 0) -> _Rows:
        root = self._root
        scaled = laws / root
        rows = scaled.values - root.values
        errors = _spread(scaled) * _lengths(scaled.values) + ROUND * _lengths(rows) + 2 * _spread(root)
        errors = _UP * (errors + 2 * self._size * (scaled.tiny + root.tiny))
        return _Rows(rows, errors, steps, laws if _lengths(rows).max() > _LONG_ROW else None)

    def advanced(self, rows: _Rows, steps: int) -> _Rows:
        """The same rows after `steps` in all."""
        # A law on rare states has a long row. Its steps are more accurate on probabilities, until it leaves.
        while rows.laws is not None and rows.steps < min(steps, _MOST_PLAIN_STEPS):
            rows = self.centred((rows.laws @ self.matrix).probabilities(), rows.steps + 1)
        if rows.steps == steps:
            return rows
        values, errors, left = rows.values, rows.errors, steps - rows.steps
        while len(self._squares) <= max(left.bit_length() - 1, _RATE_LEVEL):
            self._square()
        for level, (rate, error) in enumerate(self._bounds()):
            if left >> level & 1:
                each = error + self._size * ROUND * self._norms[level]
                errors = _UP * (rate * errors + each * _lengths(values)) + _FLOOR
                values = values @ self._squares[level]
        return _Rows(values, errors, steps)

    def _square(self) -> None:
        self._squares.append(gram(self._squares[-1]))
        self._norms.append(frobenius(self._squares[-1]))
        if (error := self._bounds()[-1][1]) > 1:
            del self._squares[-1], self._norms[-1]
            raise UndecidedError("the rounding error is too large")
        rate = self._norms[-1] + error
        for _ in self._squares[1:]:
            rate = math.sqrt(rate)
        self._rate = min(self._rate, _UP * rate)

    def _bounds(self) -> list[tuple[float, float]]:
        """ρᵏ and δ for each square."""
        found = [(self._rate, self._first_error)]
        for norm in self._norms[:-1]:
            rate, error = found[-1]
            error = error * (2 * rate + error) + self._size * ROUND * norm**2
            if not error < 1:  # It would soon overflow, and says nothing of a matrix of norm 1 or less.
                raise UndecidedError("the rounding error is too large")
            found.append((min(_UP * rate**2 + _FLOOR, 1), _UP * error + _FLOOR))
        return found

    def largest_distance(self, rows: _Rows, last: Iterable[Table] | None) -> Enclosure:
        """The largest distance among the rows, after the step whose columns `last` yields if it is given."""
        root, size = self._root, self._size
        norms = sizes = np.abs(rows.values) @ root.values[0]
        relative = _spread(root) + (size + 2) * ROUND
        if last is not None:
            differences, norms, worst, lost = rows.values * root.values, np.zeros(len(sizes)), 0.0, 0.0
            for block in map(as_floats, last):
                norms += np.abs(differences @ block.values).sum(1)
                worst = max(worst, _spread(block) + (size + block.shape[1]) * ROUND)
                lost += ROUND + 2 * block.shape[1] * (block.tiny + UNDERFLOW)
            relative += worst + lost
        if not relative < 1e-3:
            raise UndecidedError("the rounding error is too large")
        # The factor covers the products of relative errors, and the rounding of the two ends.
        errors = rows.errors + (relative + 4 * ROUND) * sizes + size * root.tiny * _lengths(rows.values)
        errors = 1.01 * errors + _FLOOR
        lo, hi = float((norms - errors).max()), float((norms + errors).max())
        if not math.isfinite(hi):
            raise UndecidedError("the rounding error is too large")
        return UNIT.intersection(Enclosure(Fraction(lo) / 2, Fraction(hi) / 2))


class CentredFloats(Method[Distance]):
    """d(t) from `DeflatedPowers`. It keeps its last rows, so d(1), d(2), … take one product each."""

    name = "centred floats"
    answers = (Distance,)
    is_supplement = True

    def stage(self, query: Distance) -> Stage:
        """Once it has been needed, it goes first, as the next distance is likely to be small too."""
        return Stage.SHORTCUT if self.name in query.step.cache else Stage.STANDARD

    def is_worthwhile(self, query: Distance, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        size = query.step.isospectral.size
        is_in_reach = query.t <= _MOST_STEPS and query.digits <= _MOST_DIGITS
        return is_in_reach and size >= _WORTHWHILE_FROM and size * _start_count(query) <= _MOST_ENTRIES

    def cost(self, query: Distance, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        factorisation = query.step.factorisation
        kernel = query.step if factorisation is None else factorisation.inner
        has_last = factorisation is not None and factorisation.last is not None
        is_of_states = isinstance(query.origin, range) and query.t > has_last
        if arithmetic is not FLOATS or kernel.symmetry < Symmetry.REVERSIBLE or not is_of_states:
            return None
        size, rows = budget.capped(kernel.size), budget.capped(_start_count(query))
        levels = max(query.t.bit_length(), _RATE_LEVEL + 1)
        products = levels * (size / 2 + rows) + min(query.t, _MOST_PLAIN_STEPS) * rows
        seconds = products * size * (size * FLOATS.term_seconds + 4 * FLOATS.entry_seconds)
        work = Cost(seconds, size * ((levels + 4) * size + 6 * rows) * FLOATS.entry_bytes)
        return kernel.cost(FLOATS, "symmetric").then(kernel.cost(FLOATS)).then(work)

    def run(self, query: Distance, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        step, factorisation = query.step, query.step.factorisation
        kernel = step if factorisation is None else factorisation.inner
        first, last = (None, None) if factorisation is None else (factorisation.first, factorisation.last)
        steps = query.t - (1 if last is None else 2)
        powers, origin, rows = step.cache.get(self.name) or (DeflatedPowers(kernel), None, None)
        if origin != query.origin or rows.steps > steps:
            starts = _starts(query)
            laws = powers.matrix[starts] if first is None else first(FLOATS, starts)
            rows = powers.centred(as_floats(laws))
        rows = powers.advanced(rows, steps)
        step.cache[self.name] = powers, query.origin, rows
        found: Enclosure = powers.largest_distance(rows, last and last(FLOATS))
        return found


def _start_count(query: Distance) -> int:
    factorisation = query.step.factorisation
    count = query.origin.stop - query.origin.start if isinstance(query.origin, range) else 1
    return count if factorisation is None else factorisation.starts if query.is_from_worst_start else 1


def _starts(query: Distance) -> Indices:
    assert isinstance(query.origin, range)
    if (factorisation := query.step.factorisation) is None:
        return np.array(query.origin)
    if query.is_from_worst_start:
        return np.arange(factorisation.starts)
    return factorisation.starts_among(query.origin)
