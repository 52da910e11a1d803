"""The one loop that tries ever dearer arithmetics until a stopping rule is met."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from flint import arb

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.precision import FIRST_BITS, MAX_BITS, bits_for, ladder, precision
from exactmix.errors import LimitError, UndecidedError

Rung = TypeVar("Rung")
Result = TypeVar("Result")


class NotServedError(UndecidedError):
    """This rung does not take the question at all, so any other rung's reason is the one to report."""


@dataclass(frozen=True)
class Precision:
    """A rung for plain balls."""

    bits: int

    def active(self) -> AbstractContextManager[None]:
        return precision(self.bits)


def precisions(first: int = FIRST_BITS, last: int = MAX_BITS) -> Iterator[Precision]:
    return map(Precision, ladder(first, last))


def climb(
    compute: Callable[[Rung], Result],
    rungs: Iterable[Rung],
    until: Callable[[Result], bool] = lambda _: True,
    merge: Callable[[Result, Result], Result] = lambda _, later: later,
) -> Result:
    """Compute on each rung, merge each result into the earlier ones, and stop once `until` holds of that.

    A rung may be anything. One that has `active()` is run inside it. A rung that raises UndecidedError is
    passed over. A LimitError ends the climb, as later rungs cost more, unless the rung `is_detour`. What was
    found is returned even if `until` never held. If nothing was, the reason is raised, and a refusal also
    says why the cheaper rung before it would not do.
    """
    found: list[Result] = []
    undecided: UndecidedError | None = None
    refusal: LimitError | None = None
    is_final = False
    for rung in rungs:
        try:
            with getattr(rung, "active", nullcontext)():
                result = compute(rung)
        except UndecidedError as error:
            if undecided is None or not isinstance(error, NotServedError):
                undecided = error
        except LimitError as error:
            if not is_final:
                has_cause = undecided is not None and not isinstance(undecided, NotServedError)
                refusal = LimitError(f"{error}. A cheaper way failed: {undecided}") if has_cause else error
                # Exact fractions are seldom the cheapest way, so a later refusal is the better advice.
                is_final = not getattr(rung, "is_exact", False)
            if not getattr(rung, "is_detour", False):
                break
        else:
            found = [merge(found[0], result) if found else result]
            if until(found[0]):
                break
    if not found:
        raise refusal or undecided or AssertionError("a ladder has no rungs")
    return found[0]


def narrowest(compute: Callable[[Rung], Enclosure], rungs: Iterable[Rung], digits: int) -> Enclosure:
    """All that the rungs prove of one value, up to the first that gives it `digits` digits, or a bracket."""
    return climb(compute, rungs, lambda found: found.is_settled(digits), Enclosure.intersection).marked(
        digits
    )


def refine(compute: Callable[[], arb], digits: int = 9, last: int = MAX_BITS) -> Enclosure:
    """`narrowest`, for a ball that is computed at the working precision."""
    return narrowest(lambda _: Enclosure.from_ball(compute()), precisions(bits_for(digits), last), digits)
