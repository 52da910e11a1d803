"""Limits on time and memory, checked against an estimate before the work starts.

Estimates come from sizes and from the lengths of numbers, never from a clock, so the same job takes the same
methods everywhere.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

from exactmix.errors import InputError, LimitError, quoted

GIGABYTE = 10**9
_HOPELESS = 1e15
# Past a week or a terabyte, a refusal does not advise raising a limit.
_MOST_SECONDS = 7 * 86400
_MOST_BYTES = 1e12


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
    """Inside this block, allow each quantity so many estimated seconds and so much memory.

    Args:
        seconds: The estimated time on two cores. It is 300 at first.
        gigabytes: The estimated memory. It is 4 at first.

    >>> with em.limits(seconds=3600, gigabytes=16):
    ...     int(em.GibbsChain(em.RBM([[1]])).mixing_time())
    1
    """
    allowed = Budget(
        current().seconds if seconds is None else _limit(seconds, "seconds"),
        current().gigabytes if gigabytes is None else _limit(gigabytes, "gigabytes"),
    )
    token = _BUDGET.set(allowed)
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


def require(job: str, *, seconds: float = 0, memory: float = 0, reach: str = "") -> None:
    """Refuse `job`, a phrase that names its size, if its estimate is past the limits.

    `reach` is a clause that says what can be had instead.
    """
    if affordable(seconds=seconds, memory=memory):
        return
    allowed, instead = current(), f"; {reach}" if reach else ""
    if max(seconds, memory) > _HOPELESS:
        raise LimitError(
            f"{job} is beyond any machine, whatever --max-seconds and --max-memory allow{instead}",
            cause=f"{job} is beyond any machine",
        )
    exceeded = []
    if not affordable(seconds=seconds):
        exceeded.append((f"{_amount(seconds)} s", f"{allowed.seconds:g} s", "--max-seconds", "seconds=..."))
    if not affordable(memory=memory):
        needed = f"{_amount(memory / GIGABYTE)} GB"
        exceeded.append((needed, f"{allowed.gigabytes:g} GB", "--max-memory", "gigabytes=..."))
    needs, bounds, flags, arguments = zip(*exceeded, strict=True)
    subject, pronoun = ("limit is", "it") if len(exceeded) == 1 else ("limits are", "both")
    cause = f"{job} needs {' and '.join(needs)}"
    refusal = f"{cause}, and the {subject} {' and '.join(bounds)}"
    if not Cost(seconds, memory).is_practical:
        excess = max(seconds / allowed.seconds, memory / GIGABYTE / allowed.gigabytes)
        instead = instead or f"; a job {_amount(excess)} times smaller is within reach"
        raise LimitError(f"{refusal}; no practical limit would allow it{instead}", cause=cause)
    raise LimitError(
        f"{refusal}; raise {pronoun} with {' and '.join(flags)}, "
        f"or exactmix.limits({', '.join(arguments)}){instead}",
        cause=cause,
    )


class Account:
    """The estimates of one quantity's steps, which together must stay within the limit on time."""

    def __init__(self) -> None:
        self.spent = 0.0

    def affords(self, seconds: float, memory: float = 0) -> bool:
        """Whether one more step fits. If so it is counted."""
        fits = affordable(seconds=self.spent + seconds, memory=memory)
        self.spent += seconds if fits else 0
        return fits

    def require(self, job: str, seconds: float, memory: float = 0) -> None:
        """Count one more step, or refuse `job`."""
        require(job, seconds=self.spent + seconds, memory=memory)
        self.spent += seconds


def capped(count: float) -> float:
    """A count as a float that estimates can multiply: 2**784 states must not overflow."""
    return float(min(count, 1e60))


def count_text(count: int) -> str:
    """A number of states for a message."""
    if count < 10**9:
        return f"{count:,}"
    return f"2^{count.bit_length() - 1}" if count.bit_count() == 1 else f"about 10^{math.log10(count):.0f}"


def _limit(value: object, name: str) -> float:
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            number = -math.inf if value < 0 else math.inf
        if number > 0:
            return number
    raise InputError(f"the limit on {name} must be a positive number, not {quoted(value)}")


def _amount(estimate: float) -> str:
    return f"about {estimate:,.0f}" if 100 <= estimate < 1e6 else f"about {estimate:.2g}"


class Cost(NamedTuple):
    """Estimated seconds and bytes."""

    seconds: float = 0
    memory: float = 0

    def then(self, later: "Cost") -> "Cost":
        return Cost(self.seconds + later.seconds, max(self.memory, later.memory))

    @property
    def is_affordable(self) -> bool:
        return affordable(seconds=self.seconds, memory=self.memory)

    @property
    def is_practical(self) -> bool:
        """Whether raising the limits is sensible advice."""
        return self.seconds <= _MOST_SECONDS and self.memory <= _MOST_BYTES

    def require(self, job: str, reach: str = "") -> None:
        require(job, seconds=self.seconds, memory=self.memory, reach=reach)
