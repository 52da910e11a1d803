"""From a matrix as written to a Markov chain, whose rows sum to exactly 1."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from exactmix.certified.exact import Real, enclose
from exactmix.certified.parse import exact
from exactmix.errors import InputError, quoted
from exactmix.files import markers
from exactmix.files.costs import STATE, require_each
from exactmix.files.limits import MAX_DENSE_STATES, require_at_most
from exactmix.files.matrix import Matrix
from exactmix.files.options import EMPTY_ROWS_ADVICE, Options
from exactmix.files.row_rounding import is_float_error, is_rounding
from exactmix.files.state_labels import match_states
from exactmix.files.written_moves import WrittenMoves
from exactmix.markov.bare.chain import MarkovChain

CHAIN_OPTIONS = ("transpose", "normalize", "empty_rows")
RATES = (
    "it holds the rates of a chain in continuous time, and exactmix needs the probabilities of one step. "
    "For a rate matrix Q, give scipy.linalg.expm(Q * t), or I + Q/c with c above every rate of leaving"
)


def to_chain(
    matrix: Matrix,
    options: Options,
    notes: list[str],
    advice: str = "",
    states: Iterable[object] | None = None,
) -> MarkovChain:
    """The chain with this transition matrix. `advice` says what else the matrix might be."""
    if matrix.row_labels and not set(matrix.row_labels).isdisjoint(matrix.column_labels or ()):
        advice = ""  # The two layers of an RBM share no names.
    if (by_columns := markers.columns_are_left(matrix.row_labels, matrix.column_labels)) is not None:
        if options.transpose and not by_columns:
            raise InputError("its labels say that each row is the state that is left. Leave out --transpose")
        options = replace(options, transpose=by_columns)
    labels, state_of_column = match_states(matrix, options, notes, advice)
    size = len(labels or state_of_column)
    if matrix.places is None:
        require_at_most(size, MAX_DENSE_STATES, "states in a dense matrix")
    require_each(size, STATE)

    def place(state: int) -> str:
        if labels and (options.transpose or state >= matrix.shape[0]):
            return f"the {'column' if options.transpose else 'row'} of {quoted(labels[state])}"
        return f"column {state + 1}" if options.transpose else matrix.row_name(state)

    moves = WrittenMoves.of(matrix, size, state_of_column)
    if options.transpose:
        moves = moves.transposed()
        notes.append("transposed: each column holds the moves from one state")
    moves = _without_negatives(moves, place, notes, advice)
    if by_columns is None and not options.transpose and markers.corner_puts_targets_first(matrix.corner):
        other_way = moves.transposed()
        if options.normalize or _first_faulty(other_way, other_way.sums()) is None:
            raise InputError(
                f"its rows are headed {quoted(matrix.corner)}. Give --transpose if each column is the state "
                "that is left, or head the rows `from` if each row is"
            )
    sums = moves.sums()
    _check_sums(moves, sums, place, options, notes, advice)
    if empty := [state for state, row_sum in enumerate(sums) if row_sum == 0]:
        named = [labels[state] if labels else state for state in empty]
        notes.append(f"with no moves, and so made absorbing: {quoted(named, 200)}")
        moves = moves.with_loops(empty)
    P = moves.for_a_chain(is_sparse=matrix.places is not None)
    return MarkovChain(P, labels if states is None else states, normalize=True)


def _without_negatives(
    moves: WrittenMoves, place: Callable[[int], str], notes: list[str], advice: str
) -> WrittenMoves:
    """Drop what `1 - sum` leaves of a probability that is 0, and refuse any other negative entry."""
    negatives = moves.negatives()
    if not len(negatives):
        return moves
    if (moves.rows[negatives] == moves.columns[negatives]).all() and any(
        (np.abs(np.bincount(way, moves.rounded)) <= np.bincount(way, np.abs(moves.rounded)) / 200).all()
        for way in (moves.rows, moves.columns)
    ):
        raise InputError(RATES)
    spans = moves.spans()
    for item in negatives.tolist():
        value, span = enclose(exact(moves.written[item])), spans[moves.rows[item]]
        is_probabilities = abs(moves.rounded[span].sum() - 1) < 0.05
        if not (is_probabilities and is_float_error(moves.written[span], moves.rounded[span], 0, -value.lo)):
            raise InputError(
                f"{place(moves.rows[item])} has {value}, but a probability is not negative{advice}"
            )
    least = moves.rounded[negatives].min()
    notes.append(
        f"negative entries no lower than {least:.2g} were taken to be 0, as floats round by that much"
    )
    return moves.without(negatives)


def _check_sums(
    moves: WrittenMoves,
    sums: list[Real],
    place: Callable[[int], str],
    options: Options,
    notes: list[str],
    advice: str,
) -> None:
    faulty = _first_faulty(moves, sums)
    empty = None if options.empty_rows or 0 not in sums else sums.index(Fraction(0))
    is_transposed = False
    if faulty is not None or empty is not None:
        other_way = moves.transposed()
        other_sums = other_way.sums()
        # With empty lines both ways, the columns must explain what the rows do not.
        is_transposed = _first_faulty(other_way, other_sums) is None and (
            faulty is not None or 0 not in other_sums
        )
    first = empty if faulty is None or options.normalize else faulty
    if first is not None:
        fault = f"{place(first)} sums to {enclose(sums[first])}, not 1"
        if is_transposed:
            other, verb = ("rows", "Leave out") if options.transpose else ("columns", "Give")
            raise InputError(f"{fault}, but the {other} do sum to 1. {verb} --transpose")
        if first == empty:
            raise InputError(f"{fault}. If that state is never left, give {EMPTY_ROWS_ADVICE}{advice}")
        raise InputError(f"{fault}. Give --normalize to divide each row by its sum, as for counts{advice}")
    if is_transposed:
        notes.append("the other direction already sums to 1: check the use of --transpose")
    if misses := [abs(float(row_sum - 1)) for row_sum in sums if row_sum not in (0, 1)]:
        why = f"off by at most {max(misses):.2g}, within the rounding of the digits given"
        rows = "the" if moves.exact is None else f"{len(misses)} of {moves.size}"
        notes.append(f"rescaled {rows} rows to sum to 1 ({why if faulty is None else 'as asked'})")


def _first_faulty(moves: WrittenMoves, sums: list[Real]) -> int | None:
    """The first row with moves whose distance from 1 is more than rounding explains."""
    width = min(moves.size, MAX_DENSE_STATES)
    for state, (span, row_sum) in enumerate(zip(moves.spans(), sums, strict=True)):
        if row_sum not in (0, 1):
            shortfall = enclose(abs(row_sum - 1)).hi
            if not is_rounding(moves.written[span], moves.rounded[span], width, shortfall):
                return state
    return None
