"""What all models share: immutability, equality by parameters, and printing."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import text
from exactmix.certified.parse import ExactArray, exact_array, frozen
from exactmix.errors import InputError

if TYPE_CHECKING:
    from exactmix.models.layers import Layers

_MOST_PRINTED_ENTRIES = 100


class Model:
    """An immutable set of exact parameters."""

    type: ClassVar[str]
    _parameters: ClassVar[tuple[str, ...]]

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"a model cannot be changed; use replace({name}=...)")
        super().__setattr__(name, value)

    def replace(self, **changes: object) -> "Model":
        """A model of the same type with some parameters changed."""
        return self.__class__(**{name: getattr(self, name) for name in self._parameters} | changes)

    def _key(self) -> tuple[Any, ...]:
        return (self.type, *(_nested(getattr(self, name)) for name in self._parameters))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        shown = [
            (name, value)
            for position, name in enumerate(self._parameters)
            if not _is_default(name, value := getattr(self, name)) or position == 0
        ]
        return f"{self.__class__.__name__}({', '.join(f'{name}={_source(value)}' for name, value in shown)})"


class DiscreteModel(Model):
    """A model whose units take finitely many values."""

    @property
    def _layers(self) -> "Layers":
        """The model as two layers of units, which is all that the engine sees of it."""
        raise NotImplementedError

    def log_partition(self, *, digits: int = 9) -> Enclosure:
        """ln Z, the logarithm of the total weight of all states."""
        from exactmix.models import partition

        return partition.log_partition(self, digits)

    def unit_marginals(self, *, digits: int = 9) -> Any:
        """The probability of each unit's values under the model's own law."""
        from exactmix.models import partition

        return partition.unit_marginals(self, digits)

    def mean_log_likelihood(self, data: object, *, digits: int = 9) -> Enclosure:
        """The mean of ln P(row) over the rows of `data`, which hold values of the visible units."""
        from exactmix.models import partition

        return partition.mean_log_likelihood(self, data, digits)


def weight_array(values: object, name: str, ndim: int = 2) -> ExactArray:
    array = exact_array(values, name, ndim)
    if array.size == 0:
        raise InputError(f"{name} is empty, but each layer needs at least one unit")
    return array


def unit_array(values: object, name: str, shape: tuple[int, ...], units: str, default: int = 0) -> ExactArray:
    """One parameter for each unit, or `default` for all of them."""
    if values is None:
        return frozen(np.full(shape, Fraction(default), dtype=object))
    array = exact_array(values, name, len(shape))
    if array.shape != shape:
        found, wanted = (" × ".join(map(str, sizes)) for sizes in (array.shape, shape))
        raise InputError(f"{name} has {found} entries, but needs {wanted}: one for each {units}")
    return array


def _nested(value: Any) -> Any:
    return tuple(map(_nested, value)) if isinstance(value, np.ndarray | tuple) else value


def _is_default(name: str, value: Any) -> bool:
    if isinstance(value, np.ndarray | tuple):
        return name != "edges" and all(_is_default(name, entry) for entry in value)
    return value in (None, "variance", 1 if name in ("sigma", "s") else 0)


def _source(value: Any) -> str:
    """Python source for a parameter, or its shape if it is large."""
    if isinstance(value, np.ndarray | tuple):
        shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
        if np.prod(shape) > _MOST_PRINTED_ENTRIES:
            return f"<{' × '.join(map(str, shape))} entries>"
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, str | int):
        return repr(value)
    written = text(value)
    is_literal = isinstance(value, Fraction) and Fraction(repr(float(value))) == value
    return written if is_literal and "/" not in written else repr(written)
