"""The working precision of ball arithmetic, and the loop that raises it until a result is good enough.

FLINT keeps one precision for the whole process. So this module also has the lock that keeps threads apart.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import wraps
from numbers import Integral
from typing import ParamSpec, TypeVar

import numpy as np
from flint import arb, ctx

from exactmix.errors import InputError, LimitError, UndecidedError, quoted

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Chosen = TypeVar("Chosen", bound="Accuracy")

FIRST_BITS = 128
MAX_BITS = 8192
# So many digits are asked for when two sides of a claim may be equal, which only an exact answer can show.
DIGITS_OF_A_TIE = 30
MAX_DIGITS = 1000

# It guards FLINT's precision, and the caches of models and chains, which threads cannot safely share.
_LOCK = threading.RLock()


def quiet_underflow(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run `function` under NumPy's default error handling, whatever the caller has set.

    By default NumPy ignores underflow, which our error bounds allow for.
    """

    @wraps(function)
    def quieted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with np.errstate(all="warn", under="ignore"):
            return function(*args, **kwargs)

    return quieted


def isolated(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run `function` in one thread at a time, and under NumPy's default error handling.

    Every public method of a model or a chain that computes needs this. The function holds a lock, so it must
    not wait for another thread that uses balls.
    """

    @wraps(function)
    def alone(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _LOCK, np.errstate(all="warn", under="ignore"):
            return function(*args, **kwargs)

    return alone


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Compute with balls of `bits` bits inside this block. Other threads wait until it ends."""
    with _LOCK:
        previous = ctx.prec
        ctx.prec = bits
        try:
            yield
        finally:
            ctx.prec = previous


def ball_power(base: arb, exponent: int) -> arb:
    """Return base**exponent. FLINT's own power is NaN for a ball centred on 0."""
    if exponent > 0 and base.contains(0):
        return arb(0, (base.abs_upper() ** exponent).upper())
    return base**exponent


def bits_for(digits: int) -> int:
    """Return the lowest precision worth trying for a relative width of 10**-digits."""
    if isinstance(digits, bool) or not isinstance(digits, Integral) or not 1 <= digits <= MAX_DIGITS:
        raise InputError(f"digits must be a whole number from 1 to {MAX_DIGITS}, not {quoted(digits)}")
    return max(FIRST_BITS, 64 * (int(digits) // 19 + 2))


def doubling_precisions(first: int = FIRST_BITS, last: int = MAX_BITS) -> Iterator[int]:
    """Yield first, 2·first, 4·first and so on, ending with `last`."""
    bits = min(first, last)
    while bits < last:
        yield bits
        bits *= 2
    yield last


class Accuracy:
    """How accurately one attempt of `escalate` computes. Each `Arithmetic` is one."""

    is_exact = False

    def active(self) -> AbstractContextManager[None]:
        """Return the context in which to compute."""
        return nullcontext()


@dataclass(frozen=True)
class BallPrecision(Accuracy):
    """Balls of `bits` bits, for code that uses FLINT directly and needs no tables."""

    bits: int

    def active(self) -> AbstractContextManager[None]:
        return precision(self.bits)


@dataclass(frozen=True)
class _Digits(Accuracy):
    count: int


def ball_precisions(first: int = FIRST_BITS, last: int = MAX_BITS) -> Iterator[BallPrecision]:
    """Yield balls of doubling precision, from `first` to `last` bits."""
    return map(BallPrecision, doubling_precisions(first, last))


def escalate(
    compute: Callable[[Chosen], Result],
    arithmetics: Iterable[Chosen],
    until: Callable[[Result], bool] = lambda _: True,
    merge: Callable[[Result, Result], Result] = lambda _, later: later,
) -> Result:
    """Run one algorithm in each arithmetic in turn, until its result is good enough.

    A quantity that has several algorithms uses `engine.solve` instead.

    Args:
        compute: The algorithm. If it raises UndecidedError, the next arithmetic is tried. If it raises
            LimitError, the loop ends, because more precision would only cost more.
        arithmetics: The arithmetics, usually from the cheapest to the most accurate.
        until: Whether the result so far is good enough. If it never is, that result is still returned.
        merge: Combines the result so far with a new one. By default the new one replaces it.

    Raises:
        LimitError, UndecidedError: The reason for failure, if no arithmetic gave a result.
    """
    found: list[Result] = []  # It holds at most one result, which may itself be None.
    undecided: UndecidedError | None = None
    refusal: LimitError | None = None
    for arithmetic in arithmetics:
        try:
            with arithmetic.active():
                result = compute(arithmetic)
        except UndecidedError as error:
            undecided = error
        except LimitError as error:
            refusal = (
                error if undecided is None else LimitError(f"{error}. A cheaper way failed: {undecided}")
            )
            if not arithmetic.is_exact:  # Balls may be cheaper than the rationals before them.
                break
        else:
            found = [merge(found[0], result) if found else result]
            if until(found[0]):
                break
    if not found:
        raise refusal or undecided or AssertionError("there is no arithmetic to try")
    return found[0]


def escalate_digits(
    compute: Callable[[int], Result],
    digits: Iterable[int],
    until: Callable[[Result], bool],
    merge: Callable[[Result, Result], Result],
) -> Result:
    """Run `escalate` on a function that takes a number of digits, and chooses its own arithmetic."""
    return escalate(lambda asked: compute(asked.count), map(_Digits, digits), until, merge)
