"""Which units a user holds, and at what values."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from exactmix.certified.parse import exact, whole
from exactmix.errors import InputError, quoted
from exactmix.models.states import values_text


class Held(NamedTuple):
    units: list[int]
    values: list[int]
    free: list[int]


def held_units(given: object, count: int, values: Sequence[int], kind: str, may_be_all: bool = False) -> Held:
    """From a dict of units to values. There are `count` units of this `kind`."""
    if not isinstance(given, Mapping):
        raise InputError(f"clamp needs a dict from units to values, such as {{0: 1}}, not {quoted(given)}")
    held: dict[int, int] = {}
    for key, value in given.items():
        unit = whole(key, "a unit to clamp")
        if unit >= count:
            raise InputError(f"there is no unit {quoted(unit)} to clamp: the {kind} are 0 to {count - 1}")
        if unit in held:
            raise InputError(f"unit {unit} is clamped twice")
        number = exact(int(value) if isinstance(value, bool | np.bool_) else value, f"unit {unit}'s value")
        if number not in list(values):
            raise InputError(f"unit {unit} is clamped to {quoted(value)}, but it is {values_text(values)}")
        held[unit] = values[list(values).index(number)]  # type: ignore[arg-type]
    if len(held) == count and not may_be_all:
        raise InputError(f"all the {kind} are clamped, but a model of this type needs one that is free")
    return Held(list(held), list(held.values()), [unit for unit in range(count) if unit not in held])
