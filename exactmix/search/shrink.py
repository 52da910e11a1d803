"""Shrinking: fewer units, then more zeros, then shorter decimals, while an instance stays as good."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from functools import partial

import numpy as np

from exactmix.claims.claim import Case
from exactmix.claims.instances import Range, case_of
from exactmix.claims.outcome import Outcome
from exactmix.errors import InputError
from exactmix.models.proposals import Candidate
from exactmix.search.floats import TIE, Estimate, Estimator
from exactmix.search.rounds import CertifiedValue, certified, certified_value
from exactmix.search.space import SearchSpace

_FLOAT_ATTEMPTS = 3000
_CERTIFIED_ATTEMPTS = 80

# An undecided instance has been tried at every precision, which is slow, and simple numbers often tie.
_MOST_TIES = 3
# The tightest instance may give up this share of its slack for the sake of shorter numbers.
_SLACK_GIVEN_UP = 0.02
# The same for the best value of an objective.
_VALUE_GIVEN_UP = 1e-6

_FAMILIAR = (0.0, 1.0, 2.0, 0.5, 0.1, 0.25, 0.01)
_DIGITS = (1, 2, 3, 4, 6, 9, 12)

Move = Callable[[Candidate], Iterator[Candidate]]


def simplified_outcome(space: SearchSpace, case: Case, outcome: Outcome) -> tuple[Case, Outcome]:
    """A simpler instance that is certified to be a violation too, or to be about as tight."""
    claim, violated = space.claim, outcome.outcome == "violated"
    allowed = outcome.margin * (1 + _SLACK_GIVEN_UP) + TIE
    ties = 0
    if not space.in_floats and claim.instances and not violated:
        return case, outcome  # The claim's own instances are short already.

    def will_do(found: Outcome) -> bool:
        if found.outcome == "violated":
            return True
        return not violated and found.outcome == "holds" and found.margin <= allowed

    def looks_good(estimate: Estimate) -> bool:
        return estimate.looks_violated if violated else estimate.holds_within(allowed)

    def is_good(other: Case) -> bool:
        nonlocal ties
        if ties == _MOST_TIES:
            return False
        found = certified(space, other)
        ties += found.outcome == "undecided"
        return will_do(found)

    simpler = _simpler_case(space, case, looks_good, is_good)
    if simpler is not None and will_do(found := certified(space, simpler, thorough=True)):
        return simpler, found
    return case, outcome


def simplified_optimum(space: SearchSpace, best: CertifiedValue) -> CertifiedValue:
    """A simpler instance whose value is certified to be almost as good."""
    simplest, least_score = best, best.score - abs(best.score) * Fraction(_VALUE_GIVEN_UP)
    at_best = None
    if space.in_floats:
        with np.errstate(all="ignore"):
            estimator = Estimator(space.claim, space.sampler, space.direction)
            at_best = estimator.estimate(space.candidate_near(best.case)).conclusion

    def looks_good(estimate: Estimate) -> bool:
        return at_best is not None and estimate.holds_within(at_best.slack + _VALUE_GIVEN_UP / 2)

    def is_good(other: Case) -> bool:
        nonlocal simplest
        found = certified_value(space, other)
        if not isinstance(found, CertifiedValue) or found.score < least_score:
            return False
        simplest = found
        return True

    _simpler_case(space, best.case, looks_good, is_good)
    return simplest


def _simpler_case(
    space: SearchSpace, case: Case, looks_good: Callable[[Estimate], bool], is_good: Callable[[Case], bool]
) -> Case | None:
    """A simpler instance that is certified by `is_good`, or None if none is found.

    Floats go first, guided by `looks_good`, and only their last candidate is certified. If that fails, or
    the claim has no float form, each step is certified, and far fewer are tried.
    """

    def is_certified(candidate: Candidate) -> bool:
        try:
            return is_good(case_of(candidate))
        except InputError:  # A simpler value may be outside a parameter's domain.
            return False

    start = small = space.candidate_near(case)
    with np.errstate(all="ignore"):
        if space.in_floats:
            estimate = Estimator(space.claim, space.sampler, space.direction).estimate
            small = shrink(start, space.ranges, lambda each: looks_good(estimate(each)), _FLOAT_ATTEMPTS)
        if small is start or not is_certified(small):
            small = shrink(start, space.ranges, is_certified, _CERTIFIED_ATTEMPTS)
    return None if small is start else case_of(small)


def complexity(candidate: Candidate) -> tuple[tuple[int, int], int, int, float]:
    """A key that is lower for fewer units and parts, then more zeros, shorter numbers and lower counts."""
    entries = [value for block in candidate.blocks.values() for value in block.values.ravel().tolist()]
    parameters = [value for value in candidate.parameters.values() if isinstance(value, float)]
    written, counts = sum(map(_length, entries + parameters)), sum(abs(value) // 1 for value in parameters)
    structure = sum(int(each.sum()) for each in candidate.layers("structure")) + sum(
        candidate.counts.values()
    )
    return (
        (sum(candidate.sizes.values()), len(candidate.blocks) + structure),
        sum(map(bool, entries)),
        written,
        counts,
    )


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
                break  # The remaining moves name parts that are gone.
        if least == before:
            return best


def _moves(candidate: Candidate, ranges: Mapping[str, Range]) -> Iterator[Move]:
    """The ways to simplify a candidate, with the largest changes first."""
    # An array that is given is tied to the shape of its model.
    if not any(np.iterable(value) and not isinstance(value, str) for value in candidate.parameters.values()):
        yield Candidate.smaller
    numbers = {name: block for name, block in candidate.blocks.items() if block.role != "structure"}
    for name in numbers:
        yield partial(_with_plain_array, name)
    yield _all_rounded
    for name, block in numbers.items():
        for index in np.ndindex(block.values.shape):
            yield partial(_with_simpler_entry, name, index)
    for name in ranges:
        if name in candidate.parameters:
            yield partial(_with_simpler_parameter, name)


def _with_plain_array(name: str, candidate: Candidate) -> Iterator[Candidate]:
    block = candidate.blocks[name]
    plain = block.values > 0 if block.role == "potential" else block.role in ("deviation", "rate")
    yield candidate.with_arrays({name: np.full_like(block.values, plain)})


def _all_rounded(candidate: Candidate) -> Iterator[Candidate]:
    rounded = np.vectorize(_rounded, otypes=[float])
    for digits in _DIGITS:
        arrays = {
            name: rounded(block.values, digits)
            for name, block in candidate.blocks.items()
            if block.role != "structure"
        }
        parameters = {
            name: _rounded(value, digits) if isinstance(value, float) else value
            for name, value in candidate.parameters.items()
        }
        yield replace(candidate.with_arrays(arrays), parameters=parameters)


def _with_simpler_entry(name: str, index: tuple[int, ...], candidate: Candidate) -> Iterator[Candidate]:
    for value in _simpler(float(candidate[name][index])):
        if value == 0 and candidate.blocks[name].role == "potential":
            continue  # A hard constraint is no simplification.
        values = candidate[name].copy()
        values[index] = value
        yield candidate.with_arrays({name: values})


def _with_simpler_parameter(name: str, candidate: Candidate) -> Iterator[Candidate]:
    value = candidate.number(name)
    lower = map(float, range(1, min(int(value), 10)))  # As short, but perhaps a smaller size or time.
    return (candidate.with_parameters({name: each}) for each in (*_simpler(value), *lower))


def _simpler(value: float) -> list[float]:
    """Numbers that are shorter to write than this one: the shortest first, and then the nearest."""
    near = [_rounded(value, digits, way) for digits in _DIGITS for way in (ROUND_FLOOR, ROUND_CEILING)]
    familiar = [each if value > 0 else 0.0 - each for each in _FAMILIAR]
    options = {*near, *familiar, abs(value), _rounded(value * 10, 1), _rounded(value / 10, 1)}
    shorter = [each for each in options if _length(each) < _length(value)]
    return sorted(shorter, key=lambda each: (_length(each), abs(each - value), each))


def _rounded(value: float, digits: int, way: str = ROUND_HALF_EVEN) -> float:
    return float(Context(prec=int(digits), rounding=way).create_decimal(repr(float(value)))) + 0.0


def _length(value: float) -> int:
    """How long a number is to write. Its digits count most, then its exponent, and then a minus sign."""
    if not value:
        return 0
    written = Decimal(repr(value)).normalize()
    return 4 * len(written.as_tuple().digits) + 2 * abs(written.adjusted()) + (value < 0)


def _is_allowed(trial: Candidate, before: Candidate, ranges: Mapping[str, Range]) -> bool:
    """Whether the changed parameters are within their ranges, and the arrays still make a model."""
    for name, each in ranges.items():
        if trial.parameters.get(name) != before.parameters.get(name):
            value = trial.number(name)
            if each.clip(value) != value or (each.whole and value % 1):
                return False
    return all(deviations.all() for deviations in trial.layers("deviation")) and all(
        rates.any(axis=1).all() for rates in trial.layers("rate")
    )
