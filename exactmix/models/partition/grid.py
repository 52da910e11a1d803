"""The states of one layer, laid out as rows by columns."""

from dataclasses import dataclass

import numpy as np

from exactmix.certified.tables import Integers
from exactmix.models.layers import Layer


@dataclass(frozen=True)
class Grid:
    """Columns run over the layer's last groups, and rows over the others.

    A state's index is a row's plus a column's. The groups that either leaves out have all their units at
    value 0, so features, and the logarithms of multiplicities, add in the same way.
    """

    layer: Layer
    width: int

    @staticmethod
    def of(layer: Layer, widest: float) -> "Grid":
        width = 1
        for radix in reversed(layer.radices):
            if width * radix > widest:
                break
            width *= radix
        return Grid(layer, width)

    @property
    def height(self) -> int:
        return self.layer.size // self.width

    def columns(self) -> Integers:
        return np.arange(self.width)

    def rows(self, start: int, count: int) -> Integers:
        return np.arange(start, min(start + count, self.height)) * self.width

    def merged(self, row_part: np.ndarray, column_part: np.ndarray) -> np.ndarray:
        """For each group, its entries of `row_part` or of `column_part`, whichever runs over it."""
        in_rows = np.cumprod(self.layer.radices[::-1])[::-1] > self.width
        return np.where(in_rows[:, None], row_part, column_part)

    def own_tallies(self, rows: Integers) -> tuple[Integers, Integers]:
        """The tallies of these rows and of the columns, with zeros in the groups that each leaves out."""
        none = np.zeros(1, dtype=np.int64)
        return self.merged(self.layer.tallies(rows), none), self.merged(
            none, self.layer.tallies(self.columns())
        )
