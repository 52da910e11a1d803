"""A normal law of the joint state."""

from dataclasses import dataclass
from typing import Any

from exactmix.certified.enclosure import Enclosure

_MOST_PRINTED_UNITS = 6


@dataclass(frozen=True)
class NormalLaw:
    """The mean and covariance of (v₁…vₙ, h₁…hₘ)."""

    mean: tuple[Enclosure, ...]
    covariance: tuple[tuple[Enclosure, ...], ...]

    @property
    def is_bracket(self) -> bool:
        """Whether any entry is only a bracket."""
        return any(entry.is_bracket for row in (self.mean, *self.covariance) for entry in row)

    def __repr__(self) -> str:
        if len(self.mean) > _MOST_PRINTED_UNITS:
            return f"NormalLaw(<{len(self.mean):,} units>)"
        return f"NormalLaw(mean={self.mean}, covariance={self.covariance})"

    def to_json(self) -> dict[str, Any]:
        return {
            "mean": [entry.to_json() for entry in self.mean],
            "covariance": [[entry.to_json() for entry in row] for row in self.covariance],
        }
