"""Progress reports from long loops. Nothing is shown unless a caller, such as a command, is listening."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Listener(Protocol):
    """A function that yields `items` unchanged, and displays how far it has got."""

    def __call__(self, items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]: ...


_LISTENER: ContextVar[Listener | None] = ContextVar("listener", default=None)


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Yield `items`, reporting each to the listener."""
    listener = _LISTENER.get()
    if listener is None:
        return items
    return listener(items, label, len(items) if total is None and isinstance(items, Sized) else total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send progress to `listener` inside this block, or nowhere if it is None."""
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)
