"""Make an instance simpler while it stays interesting: fewer units, then zeros, then short decimals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from functools import partial

import numpy as np

from exactmix.claims.instances import Range
from exactmix.models.proposals import Candidate

FLOAT_ATTEMPTS = 3000
CERTIFIED_ATTEMPTS = 80

_FAMILIAR = (0.0, 1.0, 2.0, 0.5, 0.1, 0.25, 0.01)
_DIGITS = (1, 2, 3, 4, 6, 9, 12)

Move = Callable[[Candidate], Iterator[Candidate]]


def complexity(candidate: Candidate) -> tuple[int, int, int, float]:
    """The one meaning of "simpler": fewer units, fewer non-zero entries, less to write, lower counts."""
    entries = [value for block in candidate.blocks.values() for value in block.values.ravel().tolist()]
    parameters = [value for value in candidate.parameters.values() if isinstance(value, float)]
    written, counts = sum(map(_length, entries + parameters)), sum(abs(value) // 1 for value in parameters)
    return sum(candidate.sizes.values()), sum(map(bool, entries)), written, counts


def shrink(
    start: Candidate, ranges: Mapping[str, Range], keeps: Callable[[Candidate], bool], attempts: int
) -> Candidate:
    """The simplest candidate reached by steps that `keeps` accepts, asking it at most `attempts` times."""
    best, least = start, complexity(start)
    while True:
        before = least
        for move in _moves(best, ranges):
            for trial in move(best):
                if (cost := complexity(trial)) < least and _is_allowed(trial, best, ranges):
                    attempts -= 1
                    if attempts < 0:
                        return best
                    if keeps(trial):
                        best, least = trial, cost
                        break
            if least[0] < before[0]:
                break  # The remaining moves name units that are gone.
        if least == before:
            return best


def _moves(candidate: Candidate, ranges: Mapping[str, Range]) -> Iterator[Move]:
    # An array that is given is tied to the shape of its model.
    if not any(np.iterable(value) and not isinstance(value, str) for value in candidate.parameters.values()):
        yield _with_fewer_units
    for name in candidate.blocks:
        yield partial(_with_plain_array, name)
    yield _all_rounded
    for name, block in candidate.blocks.items():
        for index in np.ndindex(block.values.shape):
            yield partial(_with_simpler_entry, name, index)
    for name in ranges:
        if name in candidate.parameters:
            yield partial(_with_simpler_parameter, name)


def _with_fewer_units(candidate: Candidate) -> Iterator[Candidate]:
    if candidate.family == "dbm" and len(weights := candidate.layers("weight")) > 2:
        top = f"layer{len(weights)}"
        yield replace(
            candidate, blocks={k: each for k, each in candidate.blocks.items() if top not in each.axes}
        )
    for axis, length in candidate.sizes.items():
        if length > (2 if axis == "K" else 1):
            yield from (candidate.without_unit(axis, index) for index in range(length))


def _with_plain_array(name: str, candidate: Candidate) -> Iterator[Candidate]:
    block = candidate.blocks[name]
    yield candidate.with_arrays({name: np.full_like(block.values, block.role in ("deviation", "rate"))})


def _all_rounded(candidate: Candidate) -> Iterator[Candidate]:
    rounded = np.vectorize(_rounded, otypes=[float])
    for digits in _DIGITS:
        arrays = {name: rounded(block.values, digits) for name, block in candidate.blocks.items()}
        parameters = {
            name: _rounded(value, digits) if isinstance(value, float) else value
            for name, value in candidate.parameters.items()
        }
        yield replace(candidate.with_arrays(arrays), parameters=parameters)


def _with_simpler_entry(name: str, index: tuple[int, ...], candidate: Candidate) -> Iterator[Candidate]:
    for value in _simpler(float(candidate[name][index])):
        values = candidate[name].copy()
        values[index] = value
        yield candidate.with_arrays({name: values})


def _with_simpler_parameter(name: str, candidate: Candidate) -> Iterator[Candidate]:
    value = candidate.number(name)
    lower = map(float, range(1, min(int(value), 10)))  # As short, but perhaps a smaller size or time.
    return (candidate.with_parameters({name: each}) for each in (*_simpler(value), *lower))


def _simpler(value: float) -> list[float]:
    near = [_rounded(value, digits, way) for digits in _DIGITS for way in (ROUND_FLOOR, ROUND_CEILING)]
    familiar = [each if value > 0 else 0.0 - each for each in _FAMILIAR]
    options = {*near, *familiar, abs(value), _rounded(value * 10, 1), _rounded(value / 10, 1)}
    shorter = [each for each in options if _length(each) < _length(value)]
    return sorted(shorter, key=lambda each: (_length(each), abs(each - value), each))


def _rounded(value: float, digits: int, way: str = ROUND_HALF_EVEN) -> float:
    return float(Context(prec=int(digits), rounding=way).create_decimal(repr(float(value)))) + 0.0


def _length(value: float) -> int:
    """Significant digits count most, then distance from 1 in scale, then a minus sign."""
    if not value:
        return 0
    written = Decimal(repr(value)).normalize()
    return 4 * len(written.as_tuple().digits) + 2 * abs(written.adjusted()) + (value < 0)


def _is_allowed(trial: Candidate, before: Candidate, ranges: Mapping[str, Range]) -> bool:
    for name, each in ranges.items():
        if trial.parameters.get(name) != before.parameters.get(name):
            value = trial.number(name)
            if each.clip(value) != value or (each.whole and value % 1):
                return False
    return all(deviations.all() for deviations in trial.layers("deviation")) and all(
        rates.any(axis=1).all() for rates in trial.layers("rate")
    )
