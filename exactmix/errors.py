"""The exceptions that exactmix raises on purpose, and how a user's text is shown in a message.

Any other exception means a bug in exactmix. Raise a plain `AssertionError` or `ArithmeticError` on finding
one. Only the command line catches it, and exits with code 70.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class ExactmixError(Exception):
    """The base class of every error that exactmix raises on purpose. The message names the cause."""


class InputError(ExactmixError, ValueError):
    """A model, file, formula or option is malformed."""


class LimitError(ExactmixError):
    """The job is past a stated limit of size, time or memory.

    `cause` is the message without the limits and the advice on raising them.
    """

    def __init__(self, *args: object, cause: str | None = None) -> None:
        super().__init__(*args)
        self.cause = cause or str(self)


class UndefinedError(ExactmixError):
    """The quantity does not exist, like log 0 or the mixing time of a periodic chain.

    `needs` is the condition that is not met, as a clause such as "the graph is bipartite". A claim that
    uses the quantity has that condition as a hypothesis.
    """

    def __init__(self, *args: object, needs: str | None = None) -> None:
        super().__init__(*args)
        self.needs = needs


# The conditions that the built-in quantities and samplers need.
BIPARTITE = "the graph is bipartite"
TWO_VERTICES = "the graph has two vertices or more"
IRREDUCIBLE = "the chain is irreducible but for transient states"
APERIODIC = "the chain is aperiodic"
TWO_STATES = "two states or more have stationary mass"
NO_TRANSIENT_STATE = "the chain is irreducible"
REAL_SPECTRUM = "every eigenvalue is real"
ONE_COUPLING = "there is an edge, and all edges have the same weight"
BINARY_UNITS = "every unit is binary"
DISCRETE_UNITS = "the model has discrete units"


class UndecidedError(ExactmixError):
    """The precision allowed does not settle the question."""


def quoted(value: object, length: int = 40) -> str:
    """Return a user's value for a message: shortened, and with control characters escaped."""
    try:
        shown = repr(value[: length + 1] if isinstance(value, str) else value)
    except ValueError:  # Python refuses to print a whole number of thousands of digits.
        return "a number too long to print"
    return shown if len(shown) <= length + 2 else shown[:length] + "…"


def safe(text: object, keep: str = "") -> str:
    """Spell out control characters, so that the text cannot steer a terminal or hide anything in a page."""
    return "".join(
        c if c.isprintable() or c in keep else c.encode("unicode_escape").decode() for c in str(text)
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a clause such as "; did you mean gap?" with the nearest known words, or else ""."""
    by_lower = {each.lower(): each for each in known}
    typed = word[:80].strip().lower()
    near = [typed] if typed in by_lower else get_close_matches(typed, by_lower, n=3)
    near = near or [each for each in by_lower if len(each) > 2 and typed.startswith(each)]
    return f"; did you mean {' or '.join(safe(by_lower[each]) for each in near)}?" if near else ""
