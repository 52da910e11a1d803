"""Decide one comparison, at rising precision. There is no tolerance: what stays unclear is undecided."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import ZERO, Enclosure
from exactmix.certified.exact import ClosedForm, enclose
from exactmix.certified.functions import exact_sign, seconds_to_vanish
from exactmix.certified.precision import bits_for, escalate_digits, precision
from exactmix.certified.rationals import to_float
from exactmix.claims.expressions import (
    Call,
    Comparison,
    Condition,
    Either,
    Expr,
    Named,
    Quantity,
    Setting,
    name_unmet_condition,
)
from exactmix.claims.operations import Scalar, ScalarRule, Value, aligned, enclosed
from exactmix.claims.subject import MisfitError, Subject
from exactmix.errors import LimitError, UndecidedError, UndefinedError

Truth: TypeAlias = Literal["true", "false", "undefined", "undecided"]

DIGIT_LEVELS = (9, 12, 30, 120, 600)
"""The numbers of digits that are asked of the quantities in turn, until a comparison is decided."""

_SECONDS_FOR_AN_ENTRY = 1e-3
SLACK_SIGNS = {"<": {1}, "<=": {0, 1}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}


@dataclass(frozen=True, repr=False)
class Finding:
    """The result of one comparison. Between arrays, the sides are those of the worst entry."""

    comparison: Comparison
    truth: Truth
    lhs: Enclosure | None = None
    rhs: Enclosure | None = None
    slack: Enclosure | None = None
    """The side that should be the larger, minus the other."""
    reason: str = ""
    limit_cause: str = ""
    """If a quantity is past a limit: the reason, without the limit that it quotes."""
    misfit: bool = False
    """Whether it is undefined because a given state does not fit the model."""
    needs: str | None = None
    """Where it is undefined: the condition that is not met."""
    options: tuple[Finding, ...] = ()
    """For an `or`: the finding that decides each option, up to the first that is true."""

    @property
    def over_limit(self) -> bool:
        return bool(self.limit_cause)

    @property
    def margin(self) -> float:
        """The least slack that is proved, divided by the larger side. It is used only to rank instances."""
        if self.options:
            return max((found.margin for found in self.options if found.truth == self.truth), default=0)
        if self.lhs is None or self.rhs is None or self.slack is None:
            return math.inf
        ends = [abs(end) for side in (self.lhs, self.rhs) for end in (side.lo, side.hi)]
        scale = max((end for end in ends if isinstance(end, Fraction)), default=ZERO)
        slack = self.slack.hi if self.truth == "false" else self.slack.lo
        return to_float(slack / scale) if scale and isinstance(slack, Fraction) else math.inf

    def to_json(self) -> dict[str, Any]:
        sides = {name: side_json(getattr(self, name)) for name in ("lhs", "rhs", "slack")}
        record = {"formula": str(self.comparison), "relation": self.comparison.relation, "truth": self.truth}
        options = {"options": [found.to_json() for found in self.options]} if self.options else {}
        return record | sides | {"reason": self.reason or None} | options

    @property
    def values(self) -> str:
        """Both sides, as text."""
        if self.options:
            return "; ".join(map(repr, self.options))
        if isinstance(self.comparison, Condition) or (self.lhs is None and self.rhs is None):
            return self.reason
        lhs, rhs = ("?" if side is None else str(side) for side in (self.lhs, self.rhs))
        return f"{lhs} {self.comparison.relation} {rhs}" + (self.reason and f" ({self.reason})")

    @property
    def summary(self) -> str:
        return self.truth + (self.values and f": {self.values}")

    def __repr__(self) -> str:
        return f"{self.comparison.brief()} is {self.summary}"


@dataclass(frozen=True)
class _Attempt:
    found: Finding
    digits: int
    is_last: bool = False
    """Whether more digits could do no better."""


def side_json(side: Enclosure | None) -> dict[str, Any] | None:
    return None if side is None else side.to_json()


def decide(
    comparison: Comparison, subject: Subject, settings: Mapping[str, Setting], digits: int = 9
) -> Finding:
    """Compare the two sides with ever more digits, and then by algebra if they are still tied."""
    if isinstance(comparison, Either):
        return _either(comparison, lambda each: decide(each, subject, settings, digits))

    def merge(earlier: _Attempt, later: _Attempt) -> _Attempt:
        if later.found.over_limit:
            return replace(earlier, is_last=True)
        # Brackets, as of the conductance of a large chain, do not narrow with more digits.
        stalled = later.found.truth == "undecided" and _same_width(later.found.slack, earlier.found.slack)
        return replace(later, is_last=stalled and _rests_on_a_bracket(comparison, subject, settings))

    def is_done(attempt: _Attempt) -> bool:
        if attempt.is_last or attempt.found.truth != "undecided" or attempt.found.over_limit:
            return True
        # Brute force is slow at many digits, and none would part two sides that are equal.
        is_worth_asking = subject.uses_reference and attempt.digits == DIGIT_LEVELS[1]
        slack = _by_closed_forms(attempt.found, subject, settings).slack if is_worth_asking else None
        return slack is not None and slack.lo == slack.hi

    found = escalate_digits(
        lambda level: _Attempt(_compare_at(level, comparison, subject, settings), level),
        (digits, *(level for level in DIGIT_LEVELS if level > digits)),
        is_done,
        merge,
    ).found
    # A replay by brute force must not borrow the algebra. At a tie it falls back on the engine, and says so.
    if found.truth != "undecided" or found.over_limit or subject.uses_reference:
        return found
    return _by_closed_forms(found, subject, settings)


def _by_closed_forms(tie: Finding, subject: Subject, settings: Mapping[str, Setting]) -> Finding:
    from exactmix.claims.symbolic import at_a_tie

    if (sides := at_a_tie(tie.comparison, subject, settings)) is None:
        return tie
    lhs, rhs, are_equal = sides
    found = _compare(tie.comparison, *((ZERO, ZERO) if are_equal else (lhs, rhs)))
    return tie if found.truth == "undecided" else replace(found, lhs=lhs, rhs=rhs)


def _either(either: Either, decide_one: Callable[[Comparison], Finding]) -> Finding:
    """Try each option until one is true. The whole is false only if every option is."""
    options: list[Finding] = []
    for option in either.options:
        parts: list[Finding] = []
        for comparison in option:
            parts.append(decide_one(comparison))
            if parts[-1].truth == "false":
                break
        options.append(worst(parts))
        if options[-1].truth == "true":
            break
    best = min(options, key=lambda found: ("true", "undecided", "undefined", "false").index(found.truth))
    if best.truth in ("true", "false"):
        value = Fraction(best.truth == "true")
        return replace(_compare(either, value, Fraction(1)), options=tuple(options))
    # The slack stays, as it shows that an undecided option is a tie.
    return replace(best, comparison=either, lhs=None, rhs=None, options=tuple(options))


def with_nine_digits(
    found: Finding, subject: Subject, settings: Mapping[str, Setting], digits: int
) -> Finding:
    """Recompute a finding for display, if a side has fewer than nine digits and could have more."""
    if found.options:
        shown = (with_nine_digits(each, subject, settings, digits) for each in found.options)
        return replace(found, options=tuple(shown))

    def attempt(level: int) -> _Attempt:
        return _Attempt(
            found if level == digits else _compare_at(level, found.comparison, subject, settings), level
        )

    def is_done(reached: _Attempt) -> bool:
        sides = (reached.found.lhs, reached.found.rhs)
        rough = [side for side in sides if side is not None and side.is_bounded and not side.has_digits(9)]
        # A side with far fewer digits than were asked for is a bracket, and will not improve.
        may_improve = any(
            reached.digits < DIGIT_LEVELS[0] or side.has_digits(reached.digits - 6) for side in rough
        )
        return reached.is_last or not may_improve

    def merge(earlier: _Attempt, later: _Attempt) -> _Attempt:
        is_better = later.found.truth == found.truth and not later.found.over_limit
        return later if is_better else replace(earlier, is_last=True)

    return escalate_digits(
        attempt, (digits, *(level for level in DIGIT_LEVELS[:2] if level > digits)), is_done, merge
    ).found


def measure(expr: Expr, subject: Subject, settings: Mapping[str, Setting], digits: int = 9) -> Enclosure:
    """Return an enclosure of one scalar expression."""
    subject.digits = digits
    with precision(bits_for(digits)):
        return _side(subject.value(expr, settings))


def _compare_at(
    digits: int, comparison: Comparison, subject: Subject, settings: Mapping[str, Setting]
) -> Finding:
    subject.digits = digits
    values: dict[str, Value] = {}
    failure: Finding | None = None
    with precision(bits_for(digits)):
        # The right side is usually a cheap bound. If it is undefined, the left need not be computed.
        for name in ("rhs", "lhs"):
            try:
                values[name] = subject.value(getattr(comparison, name), settings)
            except UndefinedError as error:
                failure = _failure(comparison, error)
                break
            except (LimitError, UndecidedError) as error:
                failure = _failure(comparison, error)
        try:
            if failure is None:
                return _entrywise(comparison, values["lhs"], values["rhs"])
            if failure.truth == "undefined" and any(map(_acts_on_entries, (comparison.lhs, comparison.rhs))):
                return _entry_by_entry(comparison, subject, settings)
        except (LimitError, UndecidedError, UndefinedError) as error:
            failure = _failure(comparison, error)
        known: dict[str, Any] = {}
        for name, value in values.items():
            with suppress(LimitError, UndecidedError):
                known[name] = None if isinstance(value, np.ndarray) else _side(value)
        return replace(failure, **known)


def _failure(comparison: Comparison, error: Exception) -> Finding:
    if not isinstance(error, UndefinedError):
        cause = error.cause if isinstance(error, LimitError) else ""
        return Finding(comparison, "undecided", reason=str(error), limit_cause=cause)
    needs, misfit = error.needs or f"{comparison.brief()} is defined", isinstance(error, MisfitError)
    return Finding(comparison, "undefined", reason=str(error), misfit=misfit, needs=needs)


def _entry_by_entry(comparison: Comparison, subject: Subject, settings: Mapping[str, Setting]) -> Finding:
    """Compare arrays that have undefined entries, as log(W) may. A defined entry can still be false."""

    def operands(expr: Expr) -> list[Expr]:
        return (
            [leaf for child in expr.children for leaf in operands(child)]
            if _acts_on_entries(expr)
            else [expr]
        )

    def value(expr: Expr, entries: Mapping[Expr, Scalar]) -> Any:
        if expr in entries:
            return entries[expr]
        args = [value(child, entries) for child in expr.children]
        try:
            return expr.operation(args, subject.digits) if isinstance(expr, Call) else args[0]
        except UndefinedError as error:
            name_unmet_condition(error, expr)
            raise

    leaves = [*operands(comparison.lhs), *operands(comparison.rhs)]
    arrays = aligned(*(subject.value(leaf, settings) for leaf in leaves))
    rows = dict.fromkeys(zip(*(array.flat for array in arrays), strict=True))
    budget.require(f"comparing {len(rows):,} entries one by one", seconds=len(rows) * _SECONDS_FOR_AN_ENTRY)
    findings = []
    for row in rows:
        entries = dict(zip(leaves, row, strict=True))
        try:
            findings.append(
                _compare(comparison, value(comparison.lhs, entries), value(comparison.rhs, entries))
            )
        except (UndefinedError, UndecidedError) as error:
            findings.append(_failure(comparison, error))
    return worst(findings)


def _acts_on_entries(expr: Expr) -> bool:
    is_entrywise = isinstance(expr, Call) and isinstance(expr.operation.certified, ScalarRule)
    return expr.is_array and (is_entrywise or isinstance(expr, Named))


def _entrywise(comparison: Comparison, lhs: Value, rhs: Value) -> Finding:
    if not isinstance(lhs, np.ndarray) and not isinstance(rhs, np.ndarray):
        return _compare(comparison, lhs, rhs)
    left, right = aligned(lhs, rhs)
    pairs = dict.fromkeys(zip(left.flat, right.flat, strict=True))
    gaps = (x - y for x, y in pairs if not (isinstance(x, Enclosure) or isinstance(y, Enclosure)))
    budget.require(
        f"the algebra of {len(pairs):,} pairs of entries", seconds=sum(map(seconds_to_vanish, gaps))
    )
    return worst([_compare(comparison, *pair) for pair in pairs])


def worst(findings: list[Finding]) -> Finding:
    """Return the finding that decides a conjunction. An undefined part must not hide a false one."""
    order = ("false", "undecided", "undefined", "true")
    return min(findings, key=lambda found: (order.index(found.truth), found.margin))


def _compare(comparison: Comparison, lhs: Scalar, rhs: Scalar) -> Finding:
    small, large = (rhs, lhs) if comparison.relation in (">", ">=") else (lhs, rhs)
    slack: Scalar
    if isinstance(small, Enclosure) or isinstance(large, Enclosure):
        slack = enclosed(large) - enclosed(small)
        possible = {-1: slack.lo < 0, 0: slack.lo <= 0 <= slack.hi, 1: slack.hi > 0}
        signs = {sign for sign, can in possible.items() if can}
    else:
        known = exact_sign(large - small)
        slack = ZERO if known == 0 else large - small
        signs = {-1, 0, 1} if known is None else {known}
    wanted = SLACK_SIGNS[comparison.relation]
    truth: Truth = "true" if signs <= wanted else "undecided" if signs & wanted else "false"
    reason = "the two sides cannot be told apart" if truth == "undecided" else ""
    # A violation must be visible in the sides alone, so closed forms get the digits that separate them.
    gap = _side(slack)
    digits = _separating_digits(_side(lhs), gap) if truth == "false" else 12
    return Finding(comparison, truth, _side(lhs, digits), _side(rhs, digits), gap, reason)


def _separating_digits(side: Enclosure, slack: Enclosure) -> int:
    if not (side.is_bounded and slack.is_bounded and side.hi and slack.hi):
        return 12
    ratio = abs(side.hi / slack.hi)
    return min(max(12, (ratio.numerator.bit_length() - ratio.denominator.bit_length()) // 3 + 3), 1000)


def _side(value: Scalar, digits: int = 12) -> Enclosure:
    return enclose(value, digits) if isinstance(value, ClosedForm) else enclosed(value)


def _same_width(now: Enclosure | None, before: Enclosure | None) -> bool:
    if now is None or before is None:
        return False
    return not now.is_bounded or (before.is_bounded and 2 * (now.hi - now.lo) > before.hi - before.lo)


def _rests_on_a_bracket(comparison: Comparison, subject: Subject, settings: Mapping[str, Setting]) -> bool:
    """Whether some quantity has fallen far short of the digits that it was just asked for.

    The first two levels may share a working precision. There it must also say that it is a bracket.
    """
    with precision(bits_for(subject.digits)):
        values = [subject.value(node, settings) for node in comparison.walk() if isinstance(node, Quantity)]
    short = [x for x in values if isinstance(x, Enclosure) and not x.has_digits(subject.digits // 2)]
    return any(subject.digits > DIGIT_LEVELS[1] or value.is_bracket for value in short)
