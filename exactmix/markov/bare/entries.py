"""A user's transition matrix, checked. Floats stay floats, and a sparse matrix stays sparse."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified.exact import Real, enclose, sign, text
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import MANY_ENTRIES, MAX_PARAMETER, exact, exact_array, floats, refuse_masked
from exactmix.errors import InputError, quoted
from exactmix.markov.bare.moves import Moves

# A row of floats that should sum to 1 misses it by a few units in the last place of each entry.
_FLOAT_SHORTFALL = Fraction(1, 10**12)


class Written(NamedTuple):
    """A matrix from a reader, which has rounded its entries and need not have made them exact.

    `rounded` is an array, or a CSR matrix in canonical form without stored zeros. Each value is the correctly
    rounded entry, and 0 only where that is. `entries` holds what `exact` reads: in the same shape, or one for
    each of a sparse matrix's `data`.
    """

    rounded: Any
    entries: NDArray[Any]


def moves_of(P: Any, normalize: bool) -> Moves:
    if isinstance(P, Moves):
        return P
    refuse_masked(P, "P")
    if hasattr(P, "columns") and hasattr(P, "index"):
        _refuse_crossed_labels(list(map(str, P.index)), list(map(str, P.columns)))
        P = np.asarray(P)
    numbers, written = P if isinstance(P, Written) else (_plain_numbers(P), None)
    if numbers is None:
        moves, rounded = _from_exact(P)
    else:
        moves, rounded = _from_numbers(numbers, written)
    if not np.diff(moves.starts).all():
        state = int(np.diff(moves.starts).argmin())
        raise InputError(f"row {state} of P is all zero, so state {state} has nowhere to go")
    if not normalize:
        _require_unit_rows(P, moves, rounded, screened=numbers is not None and written is None)
    return moves


def _plain_numbers(P: Any) -> Any:
    """P as an array or a sparse matrix of machine numbers, or None if it holds anything else."""
    if isinstance(P, list | tuple) and all(isinstance(row, list | tuple) for row in P):
        if len(set(map(len, P))) == 1 and {kind for row in P for kind in set(map(type, row))} <= {float, int}:
            with suppress(OverflowError):
                array = np.array(P, dtype=np.float64)
                return array if array.max(initial=0) < 2**53 else None
        return None
    if not (isinstance(P, np.ndarray) or hasattr(P, "tocsr")) or P.ndim != 2:
        return None
    return P if P.dtype.kind in "iu" or (P.dtype.kind == "f" and P.dtype.itemsize <= 8) else None


def _from_numbers(P: Any, written: NDArray[Any] | None) -> tuple[Moves, NDArray[np.float64]]:
    size = _square_size(P.shape)
    count = P.nnz + size if hasattr(P, "tocsr") else P.size
    if count > MANY_ENTRIES:
        budget.require(f"reading {count:,} transition probabilities", seconds=4e-8 * count, memory=36 * count)
    if hasattr(P, "tocsr"):
        rows = P.copy()
        try:
            if hasattr(rows, "check_format"):  # SciPy would write wherever a wrong index points.
                rows.check_format(full_check=True)
            rows = rows.tocsr()
            rows.sum_duplicates()
            rows.eliminate_zeros()
            sources = np.repeat(np.arange(size), np.diff(rows.indptr))
        except ValueError as error:
            raise InputError(f"P is a damaged sparse matrix: {error}") from None
        targets, values = rows.indices.astype(np.int64), rows.data
    else:
        array = np.asarray(P)
        sources, targets = np.nonzero(array)
        values = array[sources, targets]
        written = None if written is None else written[sources, targets]
    rounded = values.astype(np.float64, copy=False)
    if not (allowed := (rounded > 0) & (rounded <= 2 * MAX_PARAMETER)).all():
        move = int(allowed.argmin())
        _refuse_entry(sources[move], targets[move], values[move].item() if written is None else written[move])
    if written is None and values.dtype.kind != "f":
        written = values
    return Moves(size, sources, targets, rounded, written), rounded


def _from_exact(P: Any) -> tuple[Moves, NDArray[np.float64]]:
    matrix = exact_array(P, "P", 2)
    size = _square_size(matrix.shape)
    sources, targets = np.nonzero(matrix.astype(bool))
    values = matrix[sources, targets]
    for move, entry in enumerate(values):
        if entry.numerator < 0 if isinstance(entry, Fraction) else proved_sign(entry) < 0:
            _refuse_entry(sources[move], targets[move], entry)
    moving = [isinstance(entry, Fraction) or proved_sign(entry) > 0 for entry in values]
    sources, targets, values = (part[np.array(moving, dtype=bool)] for part in (sources, targets, values))
    return Moves(size, sources, targets, None, values), floats(values)


def _square_size(shape: tuple[int, ...]) -> int:
    if 0 in shape or shape[0] != shape[1]:
        raise InputError(f"P must be square and not empty, but it is {shape[0]} × {shape[1]}")
    return int(shape[0])


def _refuse_entry(row: int, column: int, entry: object) -> None:
    value = exact(entry, place := f"P[{row}][{column}]")
    if value > 0:
        raise InputError(f"{place}: its size is past the limit of {MAX_PARAMETER:g}")
    hint = "; for a rate matrix Q, give I + Q/r with r above every rate" if row == column else ""
    raise InputError(f"{place} is {text(value)[:40]}, but a probability cannot be negative{hint}")


def _require_unit_rows(P: Any, moves: Moves, rounded: NDArray[np.float64], screened: bool) -> None:
    """Where all entries are floats, only the rows that floats do not clear are summed exactly."""
    suspects: Sequence[int] = range(moves.size)
    if screened:
        misses = np.abs(np.add.reduceat(rounded, moves.starts[:-1]) - 1)
        suspects = np.flatnonzero(misses >= 0.9 * float(_allowance(P, None, moves.size))).tolist()
    for row in suspects:
        row_sum = moves.row_sum(row)
        if row_sum == 1 or _is_rounded(row_sum, _allowance(P, None if screened else row, moves.size)):
            continue
        if np.abs(np.bincount(moves.targets, rounded, moves.size) - 1).max() < _FLOAT_SHORTFALL:
            raise InputError("the columns of P sum to 1 and its rows do not: transpose it (--transpose)")
        raise InputError(
            f"row {row} of P sums to {enclose(row_sum)}, not 1; "
            "--normalize, or normalize=True, divides each row by its sum"
        )


def _is_rounded(row_sum: Real, allowance: Fraction) -> bool:
    """Whether a row misses 1 by the rounding of its floats, or by what algebra cannot tell from 0."""
    return sign(row_sum - 1) is None or abs(enclose(row_sum).lo - 1) < allowance


def _allowance(P: Any, row: int | None, size: int) -> Fraction:
    """How far rounding may take a row's sum from 1. With no `row`, P is known to hold machine numbers."""
    if hasattr(P, "dtype") and P.dtype != object:
        kinds = {str(P.dtype)}
    elif row is None or isinstance(P, Written):
        kinds = {"float"}
    else:
        entries = P[row] if isinstance(P, Sequence | np.ndarray) else ()
        kinds = {type(entry).__name__ for entry in entries if isinstance(entry, float | np.floating)}
    if any(kind.endswith("float32") for kind in kinds):
        longest = int(np.diff(P.tocsr().indptr).max()) if hasattr(P, "tocsr") else size
        return Fraction(longest + 16, 2**23)
    return _FLOAT_SHORTFALL if kinds else Fraction(0)


def _refuse_crossed_labels(rows: list[str], columns: list[str]) -> None:
    """A DataFrame is read by position, which is wrong if its labels pair rows and columns otherwise."""
    place = {_label_key(label): position for position, label in enumerate(columns)}
    for position, label in enumerate(rows):
        if place.get(_label_key(label), position) != position:
            raise InputError(
                f"the label {quoted(label)} is at different places among the rows and the columns of P; "
                "exactmix.load(P) matches them by label"
            )


def _label_key(label: str) -> str | float:
    try:
        return float(label)
    except ValueError:
        return label
