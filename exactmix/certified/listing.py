"""Many enclosures at once: a list and a dict that print briefly and can be written as JSON."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.certified.enclosure import maximum, minimum
from exactmix.certified.printing import formatted

_MOST_SHOWN = 16


class Enclosures(list[Any]):
    """A list of enclosures, or of such lists. `numpy.array(x, float)` gives floats, if each has one."""

    @staticmethod
    def of(array: NDArray[Any]) -> "Enclosures":
        return Enclosures(array if array.ndim == 1 else map(Enclosures.of, array))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *(self[0].shape if self and isinstance(self[0], Enclosures) else ()))

    @property
    def is_bracket(self) -> bool:
        """Whether any entry is."""
        return any(entry.is_bracket for entry in self)

    def to_json(self) -> list[Any]:
        return [entry.to_json() for entry in self]

    def __repr__(self) -> str:
        if np.prod(self.shape) <= _MOST_SHOWN:
            return super().__repr__()
        values = np.array(self, dtype=object).ravel().tolist()
        least, most = minimum(values).lo, maximum(values).hi
        shape = " × ".join(map(str, self.shape))
        kind = "enclosures, with brackets" if self.is_bracket else "enclosures"
        return f"<{shape} {kind}, within {formatted(least, most, '.4g')}>"


class Statistics(dict[str, Enclosures]):
    """Lists of enclosures, by name."""

    @property
    def is_bracket(self) -> bool:
        return any(entries.is_bracket for entries in self.values())

    def to_json(self) -> dict[str, list[Any]]:
        return {name: entries.to_json() for name, entries in self.items()}
