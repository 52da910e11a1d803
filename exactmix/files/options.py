"""The options for reading a source, which say what a file cannot say about itself."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Literal, get_args

from exactmix.errors import InputError, quoted

Layout = Literal[
    "visible-by-hidden", "hidden-by-visible", "visible-by-value-by-hidden", "value-by-visible-by-hidden"
]
Units = Literal["01", "pm1", "gaussian", "gaussian-scaled"]
DecimalMark = Literal["point", "comma"]
Format = Literal["edges", "ising-energy", "qubo", "torch"]
EnergyForm = Literal["ising-energy", "qubo"]
EmptyRows = Literal["absorbing"]
ModelForm = Literal["ising", "boltzmann", "rbm"]

LAYOUT_ADVICE = "--layout visible-by-hidden or --layout hidden-by-visible"
GAUSSIAN_ADVICE = (
    "For Gaussian visible units and binary hidden ones, give --units gaussian if the energy couples them by "
    "v·W·h/σ², or --units gaussian-scaled if by v·W·h/σ"
)
EMPTY_ROWS_ADVICE = "--empty-rows absorbing"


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
    encoding: str | None = None
    format: Format | None = None
    empty_rows: EmptyRows | None = None

    def __post_init__(self) -> None:
        kinds = {
            "layout": Layout,
            "units": Units,
            "decimal": DecimalMark,
            "format": Format,
            "empty_rows": EmptyRows,
        }
        for name, choices in kinds.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, str) and value in get_args(choices)):
                allowed = " or ".join(map(repr, get_args(choices)))
                raise InputError(f"{name} must be {allowed}, not {quoted(value)}")
        if not isinstance(self.keys, Mapping) or not _are_text([*self.keys, *self.keys.values()]):
            raise InputError(f'keys must be a dict such as {{"W": "kernel"}}, not {quoted(self.keys)}')
        if not isinstance(self.ignore, Collection) or not _are_text(self.ignore):
            raise InputError(f"ignore must be a list of names or patterns, not {quoted(self.ignore)}")
        if not isinstance(self.encoding, str | None):
            raise InputError(f'encoding must be a name such as "utf-16-le", not {quoted(self.encoding)}')
        for name in ("transpose", "normalize"):
            value = getattr(self, name)
            if value is not None and (hasattr(value, "__len__") or value not in (True, False)):
                raise InputError(f"{name} must be True or False, not {quoted(value)}")

    @property
    def is_gaussian(self) -> bool:
        """Whether the visible units are said to be Gaussian."""
        return self.units in ("gaussian", "gaussian-scaled")

    def has_hidden_rows(self) -> bool:
        """Whether the layout says that a matrix of weights has a row for each hidden unit."""
        if self.layout and "value" in self.layout:
            raise InputError(f"--layout {self.layout} is for weights with three axes. Give {LAYOUT_ADVICE}")
        return self.layout == "hidden-by-visible"

    def ignores(self, key: str) -> bool:
        """Whether `ignore` names this key, whole or without the modules around it."""
        names = key, key.rpartition(".")[2]
        return any(key == pattern or fnmatchcase(name, pattern) for pattern in self.ignore for name in names)

    def allow_only(self, *allowed: str, reading: str) -> None:
        """Refuse any other option, since it would silently do nothing. `reading` names the kind of source.

        An encoding is always allowed, as it may be meant for a file of data beside the model.
        """
        for option in fields(self):
            if option.name not in (*allowed, "encoding") and getattr(self, option.name):
                raise InputError(f"--{option.name.replace('_', '-')} does not apply to {reading}")


def _are_text(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) for value in values)
