"""Small distances of a reversible kernel in floats, with an error that shrinks as the distance does.

The rows of Pᵗ have an absolute error, which leaves few digits of a distance below 1e-4. Their differences
from π can be followed instead. Let r = √π, let M be the kernel's symmetric form, and let D = M − rrᵀ. A law
p, with y = p/r − r, is at distance ½‖r∘yDᵏ‖₁ from π after k steps. Hats mark floats, N is the number of
states, and u is ROUND. Norms without a subscript are Euclidean or spectral.

1. Squares. If ‖Ŝ − Dᵏ‖ ≤ δ and ‖Dᵏ‖ ≤ ν, the float product ŜᵀŜ is within δ(2ν + δ) + Nu‖Ŝ‖_F² of D²ᵏ.
2. Norms. ‖Dᵏ‖ ≤ ‖Ŝ‖_F + δ. D is symmetric, so ‖D²ᵏ‖ = ‖Dᵏ‖², and each square improves every earlier ν.
3. Rows. If ‖ŷ − y‖ ≤ e, then the float product ŷŜ is within νe + (δ + Nu‖Ŝ‖_F)‖ŷ‖ of yDᵏ.
4. Distance. As ‖r‖ = 1, an error e in y moves ‖r∘y‖₁ by at most e.
5. A last stochastic step L. As r∘y sums to 0, πL may be taken from each row of L. The error e is then
   multiplied by at most 2, and at most the sum of the columns' lengths in L²(π).

Squares and rows are scaled by powers of 2, so that a distance may be far below the range of floats.
Each line of these bounds is evaluated in floats from non-negative terms, which the factor _UP covers.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
from flint import arb

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls
from exactmix.certified.eigenvalues import frobenius
from exactmix.certified.enclosure import UNIT, Enclosure
from exactmix.certified.precision import FIRST_BITS
from exactmix.certified.rationals import LARGEST_EXPONENT
from exactmix.certified.tables import (
    ROUND,
    UNDERFLOW,
    Floats,
    FloatTable,
    Indices,
    Table,
    as_floats,
    each,
    gram,
)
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
_MOST_ENTRIES, _FACTOR_BYTES = 2**24, 2**27
_RESCALED_BELOW = -100
_LONG_ROW, _MOST_PLAIN_STEPS = 4, 24


@dataclass(frozen=True)
class _Rows:
    """Rows ŷ after so many steps and their errors e, in units of 2**exponent, and any laws still kept."""

    values: Floats
    errors: Floats
    steps: int
    exponent: int = 0
    laws: FloatTable | None = None


def _lengths(rows: Floats) -> Floats:
    return np.asarray(_UP * np.sqrt(np.einsum("ij,ij->i", rows, rows)) + _FLOOR)


def _spread(table: FloatTable) -> float:
    """A bound on the relative error of each entry, as e^rel ≤ 1 + rel + rel²."""
    return table.rel + table.rel**2


@dataclass
class _Square:
    """Dᵏ, in units of 2**exponent: the floats Ŝ, their Frobenius norm, δ, and a bound ν on the true norm."""

    values: Floats
    exponent: int
    size: float
    error: float = math.inf
    norm: float = math.inf

    @staticmethod
    def of(values: Floats, exponent: int) -> "_Square":
        shift = math.frexp(frobenius(values))[1]
        values *= 2.0**-shift
        return _Square(values, exponent + shift, frobenius(values) + _FLOOR)


def _centred_factor(kernel: Transition, arithmetic: Arithmetic) -> tuple[Floats, float] | None:
    """Where M = SᵀS, the floats of C = S − Srrᵀ and their error in norm. None unless C is small.

    S and Srrᵀ are non-negative with norm 1, so in floats the error is the sum of their relative errors.
    """
    if kernel.symmetry < Symmetry.POSITIVE or kernel.cost(FLOATS, "factors").memory > _FACTOR_BYTES:
        return None
    with arithmetic.active():
        if len(factors := kernel.factors(arithmetic)) != 2:
            return None
        S, root = factors[1], kernel.law(arithmetic).sqrt()
        top = (S * root).sum(1) * root
        C = S.values - top.values
        if arithmetic is FLOATS:
            parts = map(as_floats, (S, top))
            error = sum(_spread(part) + 2 * sum(S.shape) * (part.tiny + UNDERFLOW) for part in parts)
        else:
            error = frobenius(each(arb.rad, C).astype(np.float64))
    C = C.astype(np.float64, copy=False)
    return (C, 1.01 * error + 2 * ROUND * size + _FLOOR) if (size := frobenius(C)) < 1 else None


class DeflatedPowers:
    """The squares of D, and the arithmetic of rows that the module's docstring derives.

    With a centred factor, D is CᵀC. An error η in C is then only η(2‖C‖ + η) in D, which keeps the digits of
    a weak model. For a very weak one, C is found in balls as `arithmetic`, and then rounded.
    """

    def __init__(self, kernel: Transition, arithmetic: Arithmetic = FLOATS) -> None:
        law = as_floats(kernel.law(FLOATS))
        if not law.values.min() > RAREST_SAFE:
            raise UndecidedError("a state is too rare for its flows to be floats")
        self._root, self._size, self._matrix = law.sqrt(), kernel.size, as_floats(kernel.matrix(FLOATS))
        factor = _centred_factor(kernel, arithmetic)
        self.may_gain_from_balls = False
        if factor is None:
            deflated, error = kernel.symmetric_form().deflated()
        else:
            (C, slip), size = factor, frobenius(factor[0])
            deflated, error = gram(C), _UP * (slip * (2 * size + slip) + len(C) * ROUND * size**2)
            self.may_gain_from_balls = arithmetic is FLOATS and slip > 4 * len(C) * ROUND * size
        self._squares = [first := _Square.of(deflated, 0)]
        first.error = (error + _FLOOR) * 2.0**-first.exponent
        first.norm = min(_UP * (first.size + first.error), 2.0**-first.exponent)

    def centred(self, laws: FloatTable, steps: int = 0) -> _Rows:
        root = self._root
        scaled = laws / root
        rows = scaled.values - root.values
        errors = _spread(scaled) * _lengths(scaled.values) + ROUND * _lengths(rows) + 2 * _spread(root)
        errors = _UP * (errors + 2 * self._size * (scaled.tiny + root.tiny))
        return _Rows(rows, errors, steps, laws=laws if _lengths(rows).max() > _LONG_ROW else None)

    def after_one_step(self, starts: Indices) -> _Rows:
        """The rows from these states. Row x is also row x of D over r(x), which suits a weak model."""
        plain, first, roots = (
            self.centred(self._matrix[starts]),
            self._squares[0],
            self._root.values[0, starts],
        )
        values = first.values[starts] / roots[:, None]
        errors = 1.01 * (first.error / roots + (_spread(self._root) + 2 * ROUND) * _lengths(values))
        is_better = errors.max() * 2.0**first.exponent < plain.errors.max()
        return _Rows(values, errors, 0, first.exponent) if is_better else plain

    def advanced(self, rows: _Rows, steps: int) -> _Rows:
        """The same rows after `steps` in all."""
        # A law on rare states has a long row. Its steps are more accurate on probabilities, until it leaves.
        while rows.laws is not None and rows.steps < min(steps, _MOST_PLAIN_STEPS):
            rows = self.centred((rows.laws @ self._matrix).probabilities(), rows.steps + 1)
        if rows.steps == steps:
            return rows
        values, errors, exponent, left = rows.values, rows.errors, rows.exponent, steps - rows.steps
        # A square as long as all the steps bounds the rate so well that its excess does not add up.
        while len(self._squares) <= max(steps.bit_length(), _RATE_LEVEL):
            self._square()
        for level, square in enumerate(self._squares):
            if left >> level & 1:
                lengths = _lengths(values)
                if (shift := math.frexp(float((lengths + errors).max()))[1]) < _RESCALED_BELOW:
                    values, errors, lengths = (np.ldexp(part, -shift) for part in (values, errors, lengths))
                    exponent += shift
                error = square.error + self._size * ROUND * square.size
                errors = _UP * (square.norm * errors + error * lengths) + _FLOOR
                values, exponent = values @ square.values, exponent + square.exponent
        if exponent < -LARGEST_EXPONENT // 2:
            raise UndecidedError("the distance is too small to write down")
        return _Rows(values, errors, steps, exponent)

    def _square(self) -> None:
        """Add the next square. Its norm improves those before it, and they improve each error in turn."""
        last = self._squares[-1]
        if not last.error < 1:
            raise UndecidedError("the rounding error is too large")
        self._squares.append(_Square.of(gram(last.values), 2 * last.exponent))
        self._pass_errors_up()
        for later, earlier in pairwise(reversed(self._squares)):
            root = math.sqrt(later.norm) * math.sqrt(2.0 ** (later.exponent - 2 * earlier.exponent))
            earlier.norm = min(earlier.norm, _UP * root)
        self._pass_errors_up()

    def _pass_errors_up(self) -> None:
        for earlier, later in pairwise(self._squares):
            scale = _UP * 2.0 ** (2 * earlier.exponent - later.exponent)
            error = earlier.error * (2 * earlier.norm + earlier.error) + self._size * ROUND * earlier.size**2
            later.error = scale * (error + _FLOOR) + _FLOOR
            later.norm = min(later.norm, _UP * (later.size + later.error), scale * (earlier.norm**2 + _FLOOR))

    def largest_distance(self, rows: _Rows, last: Iterable[Table] | None) -> Enclosure:
        """The largest distance among the rows, after the step whose columns `last` yields if it is given."""
        root, size = self._root, self._size
        norms = sizes = np.abs(rows.values) @ root.values[0]
        relative, gain = _spread(root) + (size + 2) * ROUND, 1.0
        if last is not None:
            differences, law = rows.values * root.values, root.values[0] ** 2
            norms, worst, lost, gain = np.zeros(len(sizes)), 0.0, 0.0, 0.0
            for block in map(as_floats, last):
                centred = block.values - law @ block.values
                norms += np.abs(differences @ centred).sum(1)
                gain += float(np.sqrt(law @ np.square(centred)).sum())
                worst = max(worst, _spread(block) + 2 * (block.shape[1] + 1) * ROUND)
                lost += 2 * ROUND + 2 * block.shape[1] * (block.tiny + UNDERFLOW)
            relative = 2 * relative + worst + lost
            gain = min(gain, 2) + relative
        if not relative < 1e-3:
            raise UndecidedError("the rounding error is too large")
        # The factor covers the products of relative errors, and the rounding of the two ends.
        errors = (
            gain * rows.errors + (relative + 8 * ROUND) * sizes + 2 * size * root.tiny * _lengths(rows.values)
        )
        errors = 1.01 * errors + _FLOOR
        lo, hi = float((norms - errors).max()), float((norms + errors).max())
        if not math.isfinite(hi):
            raise UndecidedError("the rounding error is too large")
        unit = Fraction(2) ** (rows.exponent - 1)
        return UNIT.intersection(Enclosure(Fraction(lo) * unit, Fraction(hi) * unit))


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
        levels = max(query.t.bit_length(), _RATE_LEVEL) + 1
        products = levels * (size / 2 + rows) + min(query.t, _MOST_PLAIN_STEPS) * rows
        seconds = products * size * (size * FLOATS.term_seconds + 4 * FLOATS.entry_seconds)
        work = Cost(seconds, size * ((levels + 4) * size + 6 * rows) * FLOATS.entry_bytes)
        return kernel.cost(FLOATS, "symmetric").then(kernel.cost(FLOATS)).then(work)

    def run(self, query: Distance, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        cache, factorisation = query.step.cache, query.step.factorisation
        kernel = query.step if factorisation is None else factorisation.inner
        if self.name not in cache:
            cache[self.name] = DeflatedPowers(kernel), None, None
        with suppress(UndecidedError):
            if query.is_settled(found := self._distance(query)):
                return found
        balls = Balls(FIRST_BITS)
        if cache[self.name][0].may_gain_from_balls and kernel.cost(balls, "factors").is_affordable:
            cache[self.name] = DeflatedPowers(kernel, balls), None, None
        return self._distance(query)

    def _distance(self, query: Distance) -> Enclosure:
        step, factorisation = query.step, query.step.factorisation
        first, last = (None, None) if factorisation is None else (factorisation.first, factorisation.last)
        steps = query.t - (1 if last is None else 2)
        powers, origin, rows = step.cache[self.name]
        if origin != query.origin or rows.steps > steps:
            starts = _starts(query)
            rows = (
                powers.after_one_step(starts)
                if first is None
                else powers.centred(as_floats(first(FLOATS, starts)))
            )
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
