"""The exceptions that exactmix raises on purpose, and how a user's text is shown in a message."""


class ExactmixError(Exception):
    """The root of them all. The message names the cause."""


class InputError(ExactmixError, ValueError):
    """A model, file, formula or option is malformed."""


class LimitError(ExactmixError):
    """The job is past a stated limit of size, time or memory."""


class UndefinedError(ExactmixError):
    """The quantity does not exist, like log 0 or the mixing time of a periodic chain."""


class UndecidedError(ExactmixError):
    """The precision allowed does not settle the question."""


def quoted(value: object, length: int = 40) -> str:
    """A user's value for a message: short, and with control characters escaped."""
    shown = repr(value[: length + 1] if isinstance(value, str) else value)
    return shown if len(shown) <= length + 2 else shown[:length] + "…"


def safe(text: object, keep: str = "") -> str:
    """The text with control characters spelt out, so that it cannot steer a terminal or hide in a page."""
    return "".join(
        c if c.isprintable() or c in keep else c.encode("unicode_escape").decode() for c in str(text)
    )
