"""AᵀA in floats, at half the cost of a general product."""

from itertools import combinations_with_replacement

import numpy as np

from exactmix.certified.array_types import Floats

# OpenBLAS's threaded symmetric product can crash the interpreter on large results, as it does at 16,384.
_TILE = 8192


def gram(matrix: Floats) -> Floats:
    size = matrix.shape[1]
    if size <= _TILE:
        return matrix.T @ matrix
    result = np.empty((size, size))
    tiles = [slice(first, first + _TILE) for first in range(0, size, _TILE)]
    for rows, columns in combinations_with_replacement(tiles, 2):
        tile = matrix[:, rows].T @ matrix[:, columns]
        result[rows, columns] = tile
        if rows != columns:
            result[columns, rows] = tile.T
    return result
