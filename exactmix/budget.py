"""Limits on time and memory, checked against an estimate before the work starts.

Estimates come from sizes alone, never from a clock, so the same job takes the same route everywhere.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from exactmix.errors import InputError, LimitError

GIGABYTE = 10**9
_HOPELESS = 1e15


@dataclass(frozen=True)
class Budget:
    """What one quantity may cost: estimated seconds on two cores, and gigabytes."""

    seconds: float = 300
    gigabytes: float = 4


_BUDGET: ContextVar[Budget] = ContextVar("budget", default=Budget())  # noqa: B039 (frozen)


def current() -> Budget:
    return _BUDGET.get()


@contextmanager
def limits(*, seconds: float | None = None, gigabytes: float | None = None) -> Iterator[None]:
    """Inside this block, allow each quantity so many estimated seconds and so much memory."""
    for name, value in (("seconds", seconds), ("gigabytes", gigabytes)):
        if value is not None and not (isinstance(value, int | float) and value > 0):
            raise InputError(f"the limit on {name} must be a positive number, not {value!r}")
    token = _BUDGET.set(Budget(seconds or current().seconds, gigabytes or current().gigabytes))
    try:
        yield
    finally:
        _BUDGET.reset(token)


def at_most(seconds: float) -> AbstractContextManager[None]:
    """Inside this block, lower the limit on time to `seconds`. It is never raised."""
    return limits(seconds=min(current().seconds, seconds))


def affordable(*, seconds: float = 0, memory: float = 0) -> bool:
    """Whether an estimate, with `memory` in bytes, is within the limits."""
    return seconds <= current().seconds and memory <= current().gigabytes * GIGABYTE


def require(job: str, *, seconds: float = 0, memory: float = 0) -> None:
    """Refuse `job`, a phrase that names its size, if its estimate is past the limits."""
    allowed = current()
    if max(seconds, memory) > _HOPELESS and not affordable(seconds=seconds, memory=memory):
        raise LimitError(
            f"{job} is beyond any machine, whatever --max-seconds and --max-memory allow; "
            f"the limits are {allowed.seconds:g} s and {allowed.gigabytes:g} GB"
        )
    if not affordable(memory=memory):
        raise LimitError(
            f"{job} needs {_amount(capped(memory) / GIGABYTE)} GB, and the limit is "
            f"{allowed.gigabytes:g} GB; raise it with --max-memory, or exactmix.limits(gigabytes=...)"
        )
    if not affordable(seconds=seconds):
        raise LimitError(
            f"{job} needs {_amount(capped(seconds))} s, and the limit is {allowed.seconds:g} s; "
            "raise it with --max-seconds, or exactmix.limits(seconds=...)"
        )


def capped(count: float) -> float:
    """A count as a float that estimates can multiply: 2**784 states must not overflow."""
    return float(min(count, 1e60))


def count_text(count: int) -> str:
    """A number of states for a message."""
    if count < 10**9:
        return f"{count:,}"
    return f"2^{count.bit_length() - 1}" if count.bit_count() == 1 else f"about 10^{math.log10(count):.0f}"


def _amount(estimate: float) -> str:
    return f"about {estimate:,.0f}" if 100 <= estimate < 1e6 else f"about {estimate:.2g}"
