"""Bounds on a first time, such as the mixing time, and the search for one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exactmix.certified.counts import Count
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, fraction_text, text
from exactmix.errors import LimitError

_GUIDED_BITS = 64
_LONGEST_START = 40


@dataclass(frozen=True, repr=False, eq=False)
class MixingTime(Count):
    """lo ≤ τ(eps) ≤ hi. `hi` is None where no upper bound was proved. `start` is the worst start found.

    >>> time = em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).mixing_time()
    >>> time.lo, time.hi, time.start
    (3, 3, 1)
    """

    lo: int
    hi: int | None
    eps: Real = Fraction(1, 4)
    start: Any = None

    def __post_init__(self) -> None:
        _require_order(self.lo, self.hi)

    def __repr__(self) -> str:
        is_long = isinstance(self.start, tuple) and len(self.start) > _LONGEST_START
        start = f"<{len(self.start)} values>" if is_long else repr(self.start)
        return f"MixingTime({self}, eps={text(self.eps)}, start={start})"

    def to_json(self) -> dict[str, Any]:
        """As `analyze --json` gives it.

        >>> em.MarkovChain([[0.9, 0.1], [0.2, 0.8]]).mixing_time().to_json()
        {'eps': '1/4', 'lo': 3, 'hi': 3, 'start': 1}
        """
        start = self.start
        if isinstance(start, tuple):
            start = [value if isinstance(value, int) else str(value) for value in start]
        record = {"eps": fraction_text(self.eps), "lo": self.lo, "hi": self.hi, "start": start}
        return record | {"bracket": True} if self.is_bracket else record


@dataclass
class TimeBounds:
    """What is proved so far of a first time t ≥ 1. It only narrows, so a search may stop at any point."""

    lo: int = 1
    hi: int | None = None
    start: int | None = None  # The state that proved `lo`, if the solver named it.

    def lift(self, lo: int, start: int | None = None) -> None:
        _require_order(lo, self.hi)
        if lo > self.lo:
            self.lo, self.start = lo, start

    def cap(self, hi: int) -> None:
        _require_order(self.lo, hi)
        self.hi = hi if self.hi is None else min(self.hi, hi)

    @contextmanager
    def keeping_progress(self) -> Iterator[None]:
        """A search that meets a limit inside this block still counts, if it has raised the lower end."""
        before = self.lo
        try:
            yield
        except LimitError:
            if self.lo == before:
                raise


def _require_order(lo: int, hi: int | None) -> None:
    if hi is not None and lo > hi:
        raise ArithmeticError("the bounds on a time came out inverted, which is a bug in exactmix")


def first_false(
    holds: Callable[[int], bool], earliest: int, excess: Callable[[int], Enclosure] | None = None
) -> int:
    """A time from `earliest` on at which `holds` was seen to fail; the first, if it never recovers.

    A time of thousands of bits would take thousands of tests. `excess`, a smooth function that is positive
    where `holds` is true, proposes many bits at once. The search then also ends where its width hides them.
    """
    level = first = (earliest - 1).bit_length()
    while holds(1 << level):
        earliest = (1 << level) + 1
        level += (level - first) // 32 if excess and level - first > 2 * _GUIDED_BITS else 1
    while (lowest := (earliest - 1).bit_length()) < level:
        middle = (lowest + level) // 2
        if holds(1 << middle):
            earliest = (1 << middle) + 1
        else:
            level = middle
    # The answer is above `last_true`, by 2**bits at most.
    last_true, bits = 0, level
    while bits:
        gain = (level - bits) // 2
        if excess and bits > _GUIDED_BITS and gain >= 4:
            before, after = excess(last_true), excess(last_true + (1 << bits))
            if before.lo <= after.hi:
                break
            left = max(bits - gain, 0)
            share = min(max(before.lo / (before.lo - after.lo), Fraction(0)), Fraction(1))
            guess = min(max(last_true + int(share * (1 << bits)), earliest - 1), last_true + (1 << bits) - 1)
            t = guess >> left << left
            if (t < earliest or holds(t)) and not holds(t + (1 << left)):
                last_true, bits = t, left
                continue
        bits -= 1
        t = last_true + (1 << bits)
        if t < earliest or holds(t):
            last_true = t
    return last_true + (1 << bits)
