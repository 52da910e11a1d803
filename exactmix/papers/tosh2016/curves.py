"""The paper's bounds as curves, for plots. Each is evaluated from its claim's own formula."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix.certified.parse import exact_array
from exactmix.claims.catalogue import Curve
from exactmix.claims.claim import Claim
from exactmix.claims.comparing import decide, measure
from exactmix.claims.expressions import Expr
from exactmix.claims.quantities import W
from exactmix.claims.subject import Subject
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.models.base import Capability
from exactmix.models.spin import GraphModel
from exactmix.papers.tosh2016.contents import Contents
from exactmix.samplers.named import ALTERNATING

_COROLLARIES = {
    "rbm": "corollary-5",
    "dbm": "corollary-6",
    "softmax-rbm": "corollary-8",
    "gaussian-rbm": "corollary-13a",
    "nrelu-rbm": "corollary-13b",
}
_GAUSSIAN_SHARPER = "theorem-11/sharper-s5"
_DISCRETE_SHARPER = ("corollary-5/sharper-s1-distance", "poster-theorem-1/sharper-s3")
# This bound takes powers of a matrix, so it is drawn only for small models.
_BY_INFLUENCE = "corollary-5/sharper-s2"
_MOST_WEIGHTS_FOR_POWERS = 1000
_LATEST_BOUNDED_TIME = 10**4


def value_of(expr: Expr, subject: Subject, **settings: Any) -> float:
    """Return `expr` as a float. It is NaN where undefined or out of reach, which leaves a gap in a curve."""
    try:
        return float(measure(expr, subject, settings, 3))
    except (LimitError, UndecidedError, UndefinedError):
        return math.nan


def bound_of(claim: Claim, subject: Subject, **settings: Any) -> float:
    """Return the right side of the last conclusion, or NaN unless the hypotheses are certified."""
    holds = all(decide(hypothesis, subject, settings, 3).truth == "true" for hypothesis in claim.assume)
    return value_of(claim.conclude[-1].rhs, subject, **settings) if holds else math.nan


def curves(
    subject: Subject, start: object, times: Sequence[int], levels: Sequence[Fraction]
) -> Iterator[Curve]:
    """Yield the curves of this model's corollary, of its repair, and of the least of our sharper bounds.

    A bound on the time to reach a distance gives the points (bound, distance).
    """
    if isinstance(subject.model, GraphModel) and subject.sampler == ALTERNATING:
        subject = Subject(subject.model.to_rbm().model)
    claims, family = Contents(), subject.model.type
    if family not in _COROLLARIES or subject.sampler != ALTERNATING:
        return
    printed, is_discrete = claims[_COROLLARIES[family]], subject.model.has(Capability.FINITE)
    given = {} if is_discrete else _gaussian_start(printed, subject, start)
    if given is None:
        return
    label = printed.source.label if printed.source else printed.id
    for claim, state in ((printed, "as printed"), (printed.repaired()[0], "repaired")):
        steps = [
            bound_of(claim, subject, eps=level) if is_discrete else _time_needed(claim, subject, level, given)
            for level in levels
        ]
        yield Curve(f"{label} {state}", claim.kind, steps, list(map(float, levels)))
    names = [*_DISCRETE_SHARPER] if is_discrete else [_GAUSSIAN_SHARPER]
    if is_discrete and subject.value(W).size <= _MOST_WEIGHTS_FOR_POWERS:
        names.append(_BY_INFLUENCE)
    sharper_claims = [claims[name] for name in names]
    yield Curve(
        "sharper bound", "sharper", times, [_least(sharper_claims, subject, time, given) for time in times]
    )


def _gaussian_start(claim: Claim, subject: Subject, start: object) -> dict[str, Any] | None:
    """Return the parameters x and M: the start, and a number just above the least M that the claim allows."""
    if start is None:
        return None
    x = exact_array(np.atleast_1d(np.array(start, dtype=object)).tolist(), "start", 1)
    least = next(each.lhs for each in claim.assume if tuple(each.rhs.parameter_names) == ("M",))
    try:
        return {"x": x, "M": Fraction(f"{1.002 * float(measure(least, subject, {'x': x}, 3).hi):.4g}")}
    except (LimitError, UndecidedError, UndefinedError, OverflowError, ValueError):
        return None


def _time_needed(claim: Claim, subject: Subject, level: Fraction, given: dict[str, Any]) -> float:
    """Return the time from which the claim says that the distance is at most `level`, or NaN."""
    *others, late_enough = claim.assume
    holds = subject.keep(
        claim.id, lambda: all(decide(each, subject, given, 3).truth == "true" for each in others)
    )
    return value_of(late_enough.rhs, subject, delta=level, **given) if holds else math.nan


def _least(claims: list[Claim], subject: Subject, time: int, given: dict[str, Any]) -> float:
    """Return the least of these claims' bounds on the distance at `time`, and at most 1."""
    if not 1 <= time <= _LATEST_BOUNDED_TIME:
        return math.nan if time else 1.0
    bounds = (bound_of(claim, subject, t=Fraction(time), **given) for claim in claims)
    return min([1.0, *(bound for bound in bounds if not math.isnan(bound))])
