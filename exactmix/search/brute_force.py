"""A second implementation of the chain's quantities, by brute force on the full joint matrix.

It shares nothing with the engine but exact reals: no layer kernels, no twin units, no floats and no
eigensolver. Every quantity comes from its definition, in rationals where the matrix is rational and
otherwise in balls. It is slow, and is meant to be easy to audit.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq_mat

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.precision import ball_precisions, bits_for, escalate
from exactmix.certified.rationals import to_fmpq
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models.base import DiscreteModel, Model
from exactmix.models.chain import MarkovChain
from exactmix.samplers.by_definition import Array, Definition, Units
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler
from exactmix.search.brute_table import ExactNumbers, Irrational, alphabets, log_weights, visible_units

MAX_STATES = 256
MAX_CUT_STATES = 16

_LONGEST_EXACT_POWER = 512
_MOST_SECONDS = 30
_SECONDS_FOR_A_TERM = 1.4e-8
"""Of a matrix product, at 256 bits."""


def within_reach(model: Model, sampler: Sampler) -> bool:
    if isinstance(model, MarkovChain):
        return sampler == ALTERNATING and model.size <= MAX_STATES
    if not isinstance(model, DiscreteModel) or Definition.of(sampler) is None:
        return False
    if math.prod(map(len, alphabets(model))) > MAX_STATES:
        return False
    try:
        return BruteForce(model, sampler).size <= MAX_STATES
    except UndefinedError:  # The sampler needs two layers.
        return False


class BruteForce:
    """The questions that claims ask of a chain, where it is `within_reach`."""

    def __init__(self, model: Model, sampler: Sampler = ALTERNATING) -> None:
        definition = Definition.of(sampler)
        assert definition is not None
        self._model, self._definition = model, definition
        self._balls: dict[int, tuple[Any, list[Any]]] = {}
        self._seconds_left = min(budget.current().seconds, _MOST_SECONDS)

    @cached_property
    def size(self) -> int:
        if isinstance(self._model, MarkovChain):
            return self._model.size
        visible = math.prod(self._logs.shape[unit] for unit in self._visible)
        return self._definition.states(visible, self._logs.size // visible)

    def log_partition(self, *, digits: int = 9) -> Enclosure:
        def attempt() -> Enclosure:
            return Enclosure.from_ball(
                sum((reals.ball(each).exp() for each in self._logs.flat), arb(0)).log()
            )

        return self._refined(attempt, digits)

    def pi_min(self, *, digits: int = 9) -> Enclosure:
        def attempt() -> Enclosure:
            masses = list(map(_enclosure, (self._exact or self._in_balls())[1]))
            return Enclosure(min(mass.lo for mass in masses), min(mass.hi for mass in masses))

        return self._refined(attempt, digits)

    def distance(self, t: int, start: Sequence[Real] | None = None, *, digits: int = 9) -> Enclosure:
        """From the worst start, or the worst of those whose visible units have the values `start`."""
        rows = None if start is None else self._starting_at(start)
        if self._exact and t <= _LONGEST_EXACT_POWER:
            return _worst_distance(self._power(self._exact[0], t), self._exact[1], rows)

        def attempt() -> Enclosure:
            matrix, law = self._in_balls()
            return _worst_distance(self._power(matrix, t), law, rows)

        return self._refined(attempt, digits)

    def mixing_time(self, eps: Real) -> MixingTime:
        # A sampler can fail to converge only where every ratio is 1, and then its matrix is rational.
        entries = (
            self._model.P if isinstance(self._model, MarkovChain) else self._exact and self._exact[0].tolist()
        )
        if entries is not None and not _converges(entries):
            raise UndefinedError("the chain has several closed classes or is periodic, so it never mixes")
        steps = escalate(lambda _: self._first_below(eps), ball_precisions())
        return MixingTime(steps, steps, eps)

    def lambda2(self, *, digits: int = 9) -> Enclosure:
        return self._refined(lambda: self._modulus(lambda found: found.has_digits(digits)), digits)

    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        def gap(modulus: Enclosure) -> Enclosure:
            return Enclosure(1 - modulus.hi, 1 - modulus.lo)

        return self._refined(lambda: gap(self._modulus(lambda found: gap(found).has_digits(digits))), digits)

    def conductance(self, *, digits: int = 9) -> Enclosure:
        if self.size > MAX_CUT_STATES:
            raise UndecidedError(f"brute force tries every set only up to {MAX_CUT_STATES} states")

        def attempt() -> Enclosure:
            matrix, law = self._exact or self._in_balls()
            masses = list(map(_enclosure, law))
            flows = [
                [_enclosure(mass * entry) for entry in row]
                for mass, row in zip(law, matrix.tolist(), strict=True)
            ]
            if not self._exact and any(mass.lo <= 0 for mass in masses):
                raise UndecidedError("a stationary probability cannot be told from 0")
            return Enclosure(
                _least_ratio([[flow.lo for flow in row] for row in flows], [mass.hi for mass in masses]),
                _least_ratio([[flow.hi for flow in row] for row in flows], [mass.lo for mass in masses]),
            )

        return self._refined(attempt, digits)

    def _starting_at(self, start: Sequence[Real]) -> list[int]:
        if not (self._definition.is_joint and isinstance(self._model, DiscreteModel)):
            raise UndecidedError("brute force takes a start only where a state is one joint state")
        units = range(len(start)) if len(start) == self._logs.ndim else visible_units(self._model)
        values = np.indices(self._logs.shape).reshape(self._logs.ndim, -1)[list(units)]
        digits = [0 if value == -1 else value for value in start]
        return [row for row, state in enumerate(values.T.tolist()) if state == digits]

    @cached_property
    def _logs(self) -> Array:
        assert isinstance(self._model, DiscreteModel)
        return log_weights(self._model)

    @cached_property
    def _visible(self) -> Units:
        assert isinstance(self._model, DiscreteModel)
        return visible_units(self._model) if self._definition.needs_layers else ()

    @cached_property
    def _exact(self) -> tuple[Any, list[Any]] | None:
        """The matrix and its stationary law in rationals, if they are rational."""
        if isinstance(self._model, MarkovChain):
            entries = list(self._model.P.flat)
            is_rational = all(isinstance(entry, Fraction) for entry in entries)
            return self._solved(fmpq_mat, list(map(to_fmpq, entries))) if is_rational else None
        try:
            return self._sampled(rational=True)
        except Irrational:
            return None

    def _in_balls(self) -> tuple[Any, list[Any]]:
        if ctx.prec not in self._balls:
            if self._exact:
                self._balls[ctx.prec] = arb_mat(self._exact[0]), list(map(arb, self._exact[1]))
            elif isinstance(self._model, MarkovChain):
                self._balls[ctx.prec] = self._solved(arb_mat, list(map(reals.ball, self._model.P.flat)))
            else:
                self._balls[ctx.prec] = self._sampled(rational=False)
        return self._balls[ctx.prec]

    def _sampled(self, *, rational: bool) -> tuple[Any, list[Any]]:
        numbers = ExactNumbers(self._times, rational=rational)
        matrix, law = self._definition.chain(self._logs, self._visible, numbers)
        return matrix, law.tolist()

    def _solved(self, matrix_type: Any, entries: list[Any], /) -> tuple[Any, list[Any]]:
        """π solves π(I − P + J) = 1, with J all ones. That system is regular just when π is unique."""
        matrix, size = matrix_type(self.size, self.size, entries), self.size
        system = matrix_type(size, size, [1] * size**2) + matrix**0 - matrix
        try:
            return matrix, system.transpose().solve(matrix_type(size, 1, [1] * size)).entries()
        except ZeroDivisionError:
            raise UndecidedError("the stationary law may not be unique") from None

    def _first_below(self, eps: Real) -> int:
        """d does not increase, so square until it is below eps, and then bisect."""
        matrix, law = self._in_balls()
        level = reals.enclose(eps, min(ctx.prec // 4, 1000))

        def below(power: Any, t: int) -> bool:
            found = _worst_distance(power, law)
            if found.lo < level.hi and found.hi >= level.lo and self._exact and t <= _LONGEST_EXACT_POWER:
                found = self.distance(t)
            if found.lo < level.hi and found.hi >= level.lo:
                raise UndecidedError("brute force cannot separate d(t) from eps")
            return found.hi < level.lo

        t, reached, squares = 0, matrix**0, [matrix]
        if below(reached, 0):
            return 0
        while not below(squares[-1], 2 ** (len(squares) - 1)):
            if 2 * len(squares) > ctx.prec:
                raise UndecidedError("brute force cannot separate d(t) from eps")
            squares.append(self._times(squares[-1], squares[-1]))
        for bit in reversed(range(len(squares) - 1)):
            later = self._times(reached, squares[bit])
            if not below(later, t + 2**bit):
                t, reached = t + 2**bit, later
        return t + 1

    def _modulus(self, good_enough: Callable[[Enclosure], bool]) -> Enclosure:
        """λ₂ is the spectral radius of M = P − 1π, so |trace Mᵏ| / N ≤ λ₂ᵏ ≤ ‖Mᵏ‖ for every k."""
        matrix, law = self._in_balls()
        power = matrix - arb_mat([law] * self.size)
        found = Enclosure(Fraction(0), Fraction(1))
        for squarings in range(ctx.prec // 3):
            lower = (power.trace().abs_lower() / self.size).lower()
            upper = sum((entry.abs_upper() for entry in power.entries()), arb(0)).upper()
            lo, hi = (
                Enclosure.from_ball((end.log() / 2**squarings).exp() if end > 0 else arb(0))
                for end in (lower, upper)
            )
            found = Enclosure(max(found.lo, lo.lo), min(found.hi, hi.hi))
            if good_enough(found):
                break
            power = self._times(power, power)
        return found

    def _power(self, matrix: Any, exponent: int) -> Any:
        result = matrix**0
        for bit in f"{exponent:b}":
            result = self._times(result, result)
            result = self._times(result, matrix) if bit == "1" else result
        return result

    def _times(self, left: Any, right: Any) -> Any:
        bits = ctx.prec if isinstance(left, arb_mat) else max(each.height_bits() for each in left.entries())
        self._seconds_left -= (
            _SECONDS_FOR_A_TERM * (self.size + 16) * self.size**2 * max(0.5, bits / 256) ** 1.5
        )
        if self._seconds_left < 0:
            raise UndecidedError("brute force would take too long")
        return left * right

    def _refined(self, attempt: Callable[[], Enclosure], digits: int) -> Enclosure:
        rungs = ball_precisions(bits_for(digits), max(2048, bits_for(digits)))
        return escalate(lambda _: attempt(), rungs, lambda found: found.has_digits(digits))


def _converges(P: Any) -> bool:
    """Whether, after many steps, some state can be reached from every start in exactly that many."""
    reach = np.array([[int(entry > 0) for entry in row] for row in P])
    for _ in range(2 * len(P).bit_length()):
        reach = np.sign(reach @ reach)
    return bool(reach.all(axis=0).any())


def _enclosure(value: Any) -> Enclosure:
    return Enclosure.from_ball(value) if isinstance(value, arb) else Enclosure.point(value)


def _worst_distance(power: Any, law: list[Any], starts: list[int] | None = None) -> Enclosure:
    rows = [
        _enclosure(sum(abs(entry - mass) for entry, mass in zip(row, law, strict=True)) / 2)
        for start, row in enumerate(power.tolist())
        if starts is None or start in starts
    ]
    return Enclosure(max(Fraction(0), *(row.lo for row in rows)), max(row.hi for row in rows))


def _least_ratio(flows: list[list[Fraction]], masses: list[Fraction]) -> Fraction:
    """The least flow(S → Sᶜ) / min(mass(S), mass(Sᶜ)) over all sets, in integers."""
    unit = math.lcm(*(each.denominator for row in (*flows, masses) for each in row))
    flow, mass = (
        np.vectorize(lambda each: int(each * unit), otypes=[object])(table) for table in (flows, masses)
    )
    leaving = np.zeros(1, dtype=object)
    for state in range(len(mass)):
        # Adding a state brings its flow to all others, and cancels its flows with those already in the set.
        inner = _subset_sums((flow[state] + flow[:, state])[:state])
        leaving = np.concatenate([leaving, leaving + flow[state].sum() - flow[state, state] - inner])
    inside = _subset_sums(mass)
    cuts = [cut for cut in zip(leaving, np.minimum(inside, inside[::-1]), strict=True) if cut[1]]
    if not cuts:
        raise UndecidedError("no set has a positive mass on both sides")
    return Fraction(*reduce(lambda best, cut: cut if cut[0] * best[1] < best[0] * cut[1] else best, cuts))


def _subset_sums(values: Any) -> Any:
    sums = np.zeros(1, dtype=object)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums
