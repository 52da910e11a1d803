"""Fields that take what is convenient to write, and keep one form."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

from exactmix.errors import InputError, quoted, suggestion
from exactmix.models.kinds import MODEL_TYPES

Given = TypeVar("Given", contravariant=True)
Kept = TypeVar("Kept", covariant=True)


class Lenient(Protocol[Given, Kept]):
    """For type checkers: a dataclass's field that `__post_init__` turns from `Given` into `Kept`."""

    def __get__(self, instance: object, owner: object) -> Kept: ...

    def __set__(self, instance: object, value: Given) -> None: ...


NOTHING: Any = ()
NONE: Any = None
"""The defaults of such fields."""


def several(given: object, name: str, kinds: tuple[type, ...], wanted: str) -> tuple[Any, ...]:
    """One item, a list of them or None, as a tuple."""
    if given is None:
        return ()
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | dict)
    items = tuple(given) if is_list and isinstance(given, Iterable) else (given,)
    for item in items:
        if not isinstance(item, kinds):
            raise InputError(f"{name} must be {wanted} or a list of them, and {quoted(item)} is not one")
    return items


def model_types(given: object) -> tuple[str, ...]:
    known = tuple(MODEL_TYPES)
    types = several(given, "models", (str,), "a type of model")
    for each in types:
        if each not in known:
            hint = suggestion(each, known) or f"; the types are {', '.join(known)}"
            raise InputError(f"models: there is no type {quoted(each)}{hint}")
    return tuple(dict.fromkeys(types))
