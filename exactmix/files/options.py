"""What a file cannot say about itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal, get_args

from exactmix.errors import InputError, quoted

Layout = Literal["visible-by-hidden", "hidden-by-visible"]
Units = Literal["01", "pm1"]
DecimalMark = Literal["point", "comma"]
Form = Literal["ising", "boltzmann", "rbm"]

LAYOUT_ADVICE = "--layout visible-by-hidden or --layout hidden-by-visible"


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a source. `exactmix.load` documents each field."""

    layout: Layout | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    units: Units | None = None
    transpose: bool = False
    normalize: bool = False
    decimal: DecimalMark | None = None

    def __post_init__(self) -> None:
        for name, choices in (("layout", Layout), ("units", Units), ("decimal", DecimalMark)):
            value = getattr(self, name)
            if value is not None and value not in get_args(choices):
                allowed = " or ".join(map(repr, get_args(choices)))
                raise InputError(f"{name} must be {allowed}, not {quoted(value)}")

    def allow_only(self, *allowed: str, reading: str) -> None:
        """Refuse an option that would do nothing, since whoever gave it expects something."""
        for option in fields(self):
            if option.name not in allowed and getattr(self, option.name):
                raise InputError(f"--{option.name} does not apply to {reading}")
