"""The three arithmetics of the reference engine: floats, exact rationals, and balls.

An array is a NumPy array in all three, of dtype `object` for rationals and balls. So sums, products and
absolute values are NumPy's own, and this module holds only the operations that differ.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from functools import cache
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.precision import precision
from exactmix.certified.rationals import from_fmpq, to_fmpq
from exactmix.errors import UndecidedError

Array: TypeAlias = NDArray[Any]
Number: TypeAlias = Any
"""A float, an `fmpq` or an `arb`, as the arithmetic has it."""

# An estimate of the absolute rounding error in a difference of probabilities, and the least difference
# that floats are trusted with.
_ROUNDING = 1e-15
RESOLUTION = 1e-12
# Rationals only serve to decide ties, and their entries grow with every product.
_SECONDS_IN_RATIONALS = 3
# For one multiplication and addition in a matrix product, at 256 bits.
_SECONDS_PER_TERM = 1.4e-8


class BeyondFloats(UndecidedError):
    """Floats cannot answer this reliably, so it must go to the certified engine."""


class Numbers(ABC):
    """An arithmetic. `of`, `exp`, `log` and `sqrt` take one number or an array."""

    is_certified: bool
    max_squarings: int
    """How many times a matrix may be squared before its power is useless or too costly."""
    noise = 0.0
    """An estimate of the largest relative error that rounding has left unaccounted for in any answer."""

    @abstractmethod
    def of(self, value: Any) -> Any:
        """Convert an integer or an exact real to this arithmetic."""

    @abstractmethod
    def exp(self, value: Any) -> Any: ...

    @abstractmethod
    def log(self, value: Any) -> Any: ...

    @abstractmethod
    def sqrt(self, value: Any) -> Any: ...

    @abstractmethod
    def product(self, left: Array, right: Array) -> Array:
        """The matrix product."""

    @abstractmethod
    def result(self, value: Number) -> float | Enclosure:
        """A finished answer: a float, or an enclosure if the arithmetic is certified."""

    @abstractmethod
    def baseline(self, logs: Array, units: tuple[int, ...]) -> Any:
        """What to subtract from log weights before `exp`. It is constant along the axes `units`."""

    @abstractmethod
    def acceptance(self, log_ratios: Array, at_tie: Fraction) -> Array:
        """min(1, ratio) for each entry, or `at_tie` where the ratio is exactly 1."""

    @abstractmethod
    def stationary_law(self, matrix: Array) -> Array:
        """The law π with πP = π. It raises UndecidedError if there may be several."""

    @abstractmethod
    def second_modulus(self, matrix: Array, law: Array, is_reversible: bool) -> Number:
        """λ₂, the spectral radius of P − 1π."""

    @abstractmethod
    def are_equal(self, left: Array, right: Array) -> bool: ...

    def is_positive(self, values: Any) -> Any:
        """Whether a number, or each entry of an array, is above 0."""
        return values > 0

    def minimum(self, left: Array, right: Array) -> Array:
        """The smaller of each pair of entries."""
        smaller: Array = np.minimum(left, right)
        return smaller

    def smallest(self, values: Array) -> Number:
        return values.min()

    def largest(self, values: Array) -> Number:
        return values.max()

    def resolved(self, difference: Number) -> Number:
        """A difference of probabilities, unchanged. Floats refuse one that may be only rounding error."""
        return difference

    def active(self) -> AbstractContextManager[None]:
        """The context in which to compute with these numbers."""
        return nullcontext()


class FloatNumbers(Numbers):
    """Plain floats. They are fast and prove nothing, so they only choose what to certify."""

    is_certified = False
    max_squarings = 34

    def of(self, value: Any) -> Any:
        return value.astype(np.float64, copy=False) if isinstance(value, np.ndarray) else float(value)

    def exp(self, value: Any) -> Any:
        return np.exp(value)

    def log(self, value: Any) -> Any:
        return np.log(value)

    def sqrt(self, value: Any) -> Any:
        return np.sqrt(value)

    def product(self, left: Array, right: Array) -> Array:
        result: Array = left @ right
        return result

    def result(self, value: Number) -> float:
        return float(value)

    def baseline(self, logs: Array, units: tuple[int, ...]) -> Any:
        return logs.max(axis=units, keepdims=True)  # So that nothing overflows.

    def acceptance(self, log_ratios: Array, at_tie: Fraction) -> Array:
        return np.where(np.abs(log_ratios) < RESOLUTION, float(at_tie), np.exp(np.minimum(log_ratios, 0)))

    def stationary_law(self, matrix: Array) -> Array:
        """Square the matrix until its rows agree. That subtracts nothing, so tiny masses stay accurate."""
        limit = matrix
        for _ in range(self.max_squarings // 6 + 2):
            for _ in range(6):
                limit = limit @ limit
            limit /= limit.sum(1, keepdims=True)
            if (np.abs(limit - limit[0]) <= _ROUNDING * limit[0]).all():
                break
        if np.ptp(limit, axis=0).max() > RESOLUTION:
            raise BeyondFloats
        return np.where(limit[0] < 1e-200, 0, limit[0])  # What is left on a transient state.

    def second_modulus(self, matrix: Array, law: Array, is_reversible: bool) -> Number:
        if not is_reversible:
            return self.resolved(np.abs(np.linalg.eigvals(matrix - law)).max())
        # By detailed balance, √(P(x, y)·P(y, x)) is a symmetric matrix that is similar to P.
        root = np.sqrt(law)
        symmetric = np.sqrt(matrix * matrix.T) - np.outer(root, root)
        return self.resolved(np.abs(np.linalg.eigvalsh(symmetric)).max())

    def are_equal(self, left: Array, right: Array) -> bool:
        return bool(np.allclose(left, right, rtol=1e-10, atol=0))

    def resolved(self, difference: Number) -> Number:
        if not difference >= RESOLUTION:
            raise BeyondFloats
        self.noise = max(self.noise, _ROUNDING / difference)
        return float(difference)


class WorkLimit:
    """The time that is left for matrix products. It is estimated from sizes, and never read from a clock."""

    def __init__(self, seconds: float) -> None:
        self._seconds = min(budget.current().seconds, seconds)

    def spend(self, terms: int, bits: int) -> None:
        seconds = _SECONDS_PER_TERM * terms * max(0.5, bits / 256) ** 1.5
        if seconds > self._seconds:
            raise UndecidedError("brute force would take too long")
        self._seconds -= seconds


class _CertifiedNumbers(Numbers):
    """What rationals and balls share. Log weights stay exact reals until `exp` is taken."""

    is_certified = True
    _matrix_type: Any

    def __init__(self, limit: WorkLimit) -> None:
        self._limit = limit
        self._exp_of_real = cache(lambda exponent: self._apply(reals.exp, arb.exp, exponent))

    @abstractmethod
    def _convert(self, value: Any) -> Number: ...

    @abstractmethod
    def _apply(self, on_real: Callable[[Real], Real], on_ball: Callable[[arb], arb], value: Any) -> Number:
        """One function of one number, given in its forms for exact reals and for balls."""

    @abstractmethod
    def _bits(self, matrix: Array) -> int:
        """The length of its longest entry."""

    def of(self, value: Any) -> Any:
        return _each(self._convert, value)

    def exp(self, value: Any) -> Any:
        # Many states have the same log weight. A ball cannot be the key of a cache.
        return _each(lambda x: x.exp() if isinstance(x, arb) else self._exp_of_real(x), value)

    def log(self, value: Any) -> Any:
        return _each(lambda x: self._apply(reals.log, arb.log, x), value)

    def sqrt(self, value: Any) -> Any:
        return _each(lambda x: self._apply(reals.sqrt, arb.sqrt, x), value)

    def product(self, left: Array, right: Array) -> Array:
        (rows, inner), columns = left.shape, right.shape[1]
        self._limit.spend(rows * (inner + 16) * columns, max(self._bits(left), self._bits(right)))
        result = self._matrix_type(left.tolist()) * self._matrix_type(right.tolist())
        return np.array(result.entries(), dtype=object).reshape(rows, columns)

    def result(self, value: Number) -> Enclosure:
        if isinstance(value, Integral | np.bool_):
            return Enclosure.point(int(value))
        number = self._convert(value)
        return Enclosure.from_ball(number) if isinstance(number, arb) else Enclosure.point(number)

    def baseline(self, logs: Array, units: tuple[int, ...]) -> Any:
        return logs.flat[0]  # So that an irrational factor that all the weights share cancels.

    def acceptance(self, log_ratios: Array, at_tie: Fraction) -> Array:
        def accepted(log_ratio: Real) -> Number:
            sign = reals.decided_sign(log_ratio)
            if sign < 0:
                return self.exp(log_ratio)
            return self.of(at_tie if sign == 0 else 1)

        chances: Array = _each(accepted, log_ratios)
        return chances

    def stationary_law(self, matrix: Array) -> Array:
        """Solve π(I − P + J) = 1, where J is all ones. The system is regular just when π is unique."""
        size = len(matrix)
        system = self._matrix_type((np.eye(size, dtype=int) + 1 - matrix).T.tolist())
        try:
            solution = system.solve(self._matrix_type(size, 1, [1] * size))
        except ZeroDivisionError:
            raise UndecidedError("the stationary law may not be unique") from None
        return np.array(solution.entries(), dtype=object)


class RationalNumbers(_CertifiedNumbers):
    """Exact fractions, which decide ties. They raise UndecidedError on meeting an irrational number."""

    max_squarings = 9  # Each squaring doubles the length of the entries.
    _matrix_type = fmpq_mat

    def __init__(self) -> None:
        super().__init__(WorkLimit(_SECONDS_IN_RATIONALS))

    def second_modulus(self, matrix: Array, law: Array, is_reversible: bool) -> Number:
        raise UndecidedError("an eigenvalue need not be rational")

    def are_equal(self, left: Array, right: Array) -> bool:
        return bool((left == right).all())

    def _convert(self, value: Any) -> fmpq:
        if not isinstance(value, fmpq | Fraction | int):
            raise UndecidedError("a number is not rational")
        return value if isinstance(value, fmpq) else to_fmpq(value)

    def _apply(self, on_real: Callable[[Real], Real], on_ball: Callable[[arb], arb], value: Any) -> fmpq:
        return self._convert(on_real(from_fmpq(value) if isinstance(value, fmpq) else value))

    def _bits(self, matrix: Array) -> int:
        return int(max(entry.height_bits() for entry in matrix.flat))


class BallNumbers(_CertifiedNumbers):
    """Arb balls with midpoints of `bits` bits. A comparison that they cannot settle raises UndecidedError."""

    _matrix_type = arb_mat

    def __init__(self, bits: int, limit: WorkLimit) -> None:
        super().__init__(limit)
        self._precision = bits
        self.max_squarings = bits // 2  # Each squaring may cost two bits.

    def active(self) -> AbstractContextManager[None]:
        return precision(self._precision)

    def is_positive(self, values: Any) -> Any:
        positive = values > 0
        if not np.all(positive | (values <= 0)):
            raise UndecidedError("brute force cannot tell a number from 0 at this precision")
        return positive

    def are_equal(self, left: Array, right: Array) -> bool:
        # Between balls, == and != are both false unless they are certain.
        if (left != right).any():
            return False
        if (left == right).all():
            return True
        raise UndecidedError("balls cannot show that two numbers are equal")

    def minimum(self, left: Array, right: Array) -> Array:
        return np.asarray(np.frompyfunc(arb.min, 2, 1)(left, right))

    def smallest(self, values: Array) -> Number:
        return np.frompyfunc(arb.min, 2, 1).reduce(values.ravel())

    def largest(self, values: Array) -> Number:
        return np.frompyfunc(arb.max, 2, 1).reduce(values.ravel())

    def second_modulus(self, matrix: Array, law: Array, is_reversible: bool) -> Number:
        """With M = P − 1π and N states, |trace Mᵏ| / N ≤ λ₂ᵏ ≤ Σ|Mᵏ(x, y)| for every k.

        The first holds as the trace is the sum of the eigenvalues, and the second as the sum is a matrix
        norm. The k-th roots close in on λ₂ as k runs through the powers of 2.
        """
        power = matrix - law
        lower, upper = arb(0), arb(1)
        for squarings in range(self._precision // 3):
            if squarings:
                power = self.product(power, power)
            trace, norm = power.trace().abs_lower() / len(law), np.abs(power).sum().abs_upper()
            if norm == 0:
                return norm
            if trace > 0:
                lower = max(lower, (trace.log() / 2**squarings).exp().lower())
            upper = min(upper, (norm.log() / 2**squarings).exp().upper())
        return lower.union(upper)

    def _convert(self, value: Any) -> arb:
        return arb(value) if isinstance(value, arb | fmpq) else reals.ball(value)

    def _apply(self, on_real: Callable[[Real], Real], on_ball: Callable[[arb], arb], value: Any) -> arb:
        return on_ball(self._convert(value))

    def _bits(self, matrix: Array) -> int:
        return self._precision


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to one number, or to each entry of an array."""
    return np.frompyfunc(function, 1, 1)(value) if isinstance(value, np.ndarray) else function(value)
