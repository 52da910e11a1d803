"""Check one claim on one instance: a model, and a value for each parameter."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from exactmix.certified.precision import bits_for, precision
from exactmix.claims.claim import Claim
from exactmix.claims.comparing import Finding, decide, measure, with_nine_digits, worst
from exactmix.claims.expressions import Comparison, Expr, Named, Parameter, Quantity, Setting
from exactmix.claims.operations import enclosed
from exactmix.claims.outcome import Outcome, Status
from exactmix.claims.quantities import may_be_spectral
from exactmix.claims.subject import Subject
from exactmix.engine import without_spectral_bounds
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError
from exactmix.models.base import Model
from exactmix.samplers.sampler import Sampler

_MOST_ENTRIES = 16
_NOT_AN_EXAMPLE = "this model is not an example, but another may be"


def evaluate(
    claim: Claim,
    model: Model | Subject | None = None,
    parameters: Mapping[str, object] | None = None,
    *,
    sampler: Sampler | str | None = None,
    thorough: bool = False,
) -> Outcome:
    """Return the outcome on one instance. Parameters that the claim does not have are ignored.

    `model` may be a Subject, which brings its sampler and keeps its quantities between calls.
    A thorough check goes on past a false hypothesis, and gives each side nine digits where it can.
    A quantity that is past a limit makes the outcome undecided, and its finding says `over_limit`.
    """
    require_checkable(claim)
    subject = model if isinstance(model, Subject) else subject_of(claim, model, parameters or {}, sampler)
    with judging(claim):
        return _outcome(claim, subject, parameters or {}, thorough)


def judging(claim: Claim) -> AbstractContextManager[None]:
    """Inside this block no bracket rests on an inequality in the spectrum that the claim could restate."""
    return without_spectral_bounds() if any(map(may_be_spectral, claim.nodes(Quantity))) else nullcontext()


def _outcome(claim: Claim, subject: Subject, parameters: Mapping[str, object], thorough: bool) -> Outcome:
    outcome = Outcome(claim, subject.model_or_none, {}, "out-of-scope", sampler=subject.sampler)
    if claim.models and subject.model.type not in claim.models:
        reason = f"it speaks of {' or '.join(claim.models)} models, and this one is {subject.model.type}"
        return replace(outcome, reason=reason)
    if claim.sampler not in (None, subject.sampler):
        return replace(
            outcome, reason=f"it is about the sampler {claim.sampler}, and this one is {subject.sampler}"
        )
    try:
        settings = read_settings(claim.parameters, parameters, subject)
    except UndefinedError as error:  # A sampler that does not fit the model has no default start.
        unfit = Finding(claim.conclude[0], "undefined", reason=str(error), needs=error.needs)
        return replace(outcome, conclusions=(unfit,), reason=f"the conclusion is undefined: {error}")

    if claim.family and subject.model != claim.family.at(settings):
        reason = f"it speaks of the family {claim.family}, which is another model at these values"
        return replace(outcome, parameters=settings, reason=reason)

    def findings(comparisons: Iterable[Comparison], *, stop: bool = False) -> tuple[Finding, ...]:
        found = []
        for comparison in comparisons:
            found.append(decide(comparison, subject, settings, claim.digits))
            if thorough:
                found[-1] = with_nine_digits(found[-1], subject, settings, claim.digits)
            elif stop and found[-1].truth in ("false", "undefined"):
                break
        return tuple(found)

    hypotheses = findings(claim.assume, stop=True)
    parts = _named_parts(hypotheses, subject, settings, claim.digits) if thorough else {}
    outcome = replace(outcome, parameters=settings, hypotheses=hypotheses, parts=parts)
    if unmet := [found for found in hypotheses if found.truth in ("false", "undefined")]:
        first = min(unmet, key=lambda found: found.truth != "false")
        return replace(outcome, reason=f"the hypothesis {first.comparison.brief()} is {first.truth}")

    necessary = findings(claim.construction.necessary) if claim.construction else ()
    obstructed = any(found.truth == "false" for found in necessary)
    conclusions = necessary if obstructed else findings(claim.conclude)
    status, reason = _status(hypotheses, worst(list(conclusions)))
    if status == "violated" and claim.construction and not obstructed:
        status, reason = "undecided", _NOT_AN_EXAMPLE
    elif status == "violated" and obstructed:
        reason = "no model can meet the conclusion"
    if thorough:
        parts = parts | _named_parts(conclusions, subject, settings, claim.digits)
    return replace(outcome, outcome=status, conclusions=conclusions, reason=reason, parts=parts)


def _named_parts(
    findings: Iterable[Finding], subject: Subject, settings: Mapping[str, Setting], digits: int
) -> dict[Named, Any]:
    """An enclosure of each named part of these comparisons that has a value, or nested lists of them."""
    parts = {}
    for named in dict.fromkeys(node for found in findings for node in found.comparison.walk()):
        if isinstance(named, Named):
            with suppress(UndefinedError, UndecidedError, LimitError):
                parts[named] = (_entries if named.is_array else measure)(named, subject, settings, digits)
    return parts


def _entries(expr: Expr, subject: Subject, settings: Mapping[str, Setting], digits: int) -> Any:
    """The enclosures of an array's entries, in nested lists. None if there are too many to show."""
    subject.digits = digits
    with precision(bits_for(digits)):
        array = np.asarray(subject.value(expr, settings), dtype=object)
        return np.vectorize(enclosed, [object])(array).tolist() if array.size <= _MOST_ENTRIES else None


def require_checkable(claim: Claim) -> None:
    if not claim.conclude:
        raise InputError(f"{claim.id} is not checkable on an instance; `exactmix claims {claim.id}` says why")


def require_within_limits(outcome: Outcome) -> None:
    """Raise LimitError if it is undecided, and rests on a quantity that is past a limit."""
    for found in (*outcome.hypotheses, *outcome.conclusions):
        if found.over_limit and outcome.outcome == "undecided":
            raise LimitError(found.reason)


def reason_without_limits(outcome: Outcome) -> str:
    """Return the outcome's reason, without the limits of time and memory that it may quote."""
    findings = (*outcome.hypotheses, *outcome.conclusions)
    if outcome.outcome != "undecided" or not any(found.over_limit for found in findings):
        return outcome.reason
    shortened = [replace(found, reason=found.limit_cause or found.reason) for found in findings]
    count = len(outcome.hypotheses)
    return _status(tuple(shortened[:count]), worst(shortened[count:]))[1] or outcome.reason


def is_tie(outcome: Outcome) -> bool:
    """Whether an instance is in scope, and is undecided only because its sides cannot be told apart."""
    in_scope = all(found.truth == "true" for found in outcome.hypotheses)
    compared = all(found.slack is not None and found.truth != "false" for found in outcome.conclusions)
    return outcome.outcome == "undecided" and in_scope and compared


def settled_by_proof(outcome: Outcome) -> Outcome:
    """Turn a tie into `holds`. The caller has checked that the claim's machine proof goes through."""
    conclusions = tuple(replace(found, truth="true", reason="") for found in outcome.conclusions)
    reason = "the sides cannot be told apart, and the claim's machine proof settles it"
    return replace(outcome, outcome="holds", conclusions=conclusions, reason=reason)


def subject_of(
    claim: Claim,
    model: Model | None,
    parameters: Mapping[str, object],
    sampler: Sampler | str | None = None,
) -> Subject:
    """The subject to check. The claim's family or construction, and its sampler, are the defaults."""
    if model is None and claim.family:
        model = claim.family.at(parameters)
    if model is None and claim.construction:
        values = read_settings(claim.construction.parameters, parameters, Subject())
        model = claim.construction.build(*values.values())
    if model is None and claim.models:
        raise InputError(f"this claim needs a model, of type {' or '.join(claim.models)}")
    return Subject(model if claim.models else None, sampler or claim.sampler)


def read_settings(
    wanted: Iterable[Parameter], given: Mapping[str, object], subject: Subject
) -> dict[str, Setting]:
    """Return the exact value of each wanted parameter. Defaults that depend on others are computed last."""
    settings: dict[str, Setting] = {}
    for parameter in sorted(wanted, key=lambda each: callable(each.default)):
        value, default = given.get(parameter.name), parameter.default
        if value is None:
            value = default(subject, settings) if callable(default) else default
        if value is None:
            meaning = parameter.meaning and f" ({parameter.meaning})"
            raise InputError(
                f"the claim needs a value for {parameter.name}{meaning}, {parameter.domain}: "
                f"give --set {parameter.name}=VALUE, or parameters={{{parameter.name!r}: ...}} in Python"
            )
        settings[parameter.name] = parameter.read(value)
    return settings


def _status(hypotheses: tuple[Finding, ...], conclusion: Finding) -> tuple[Status, str]:
    if conclusion.truth == "undefined":
        return "out-of-scope", f"the conclusion is undefined: {conclusion.reason}"
    for found in hypotheses:
        if found.truth == "undecided":
            return "undecided", f"the hypothesis {found.comparison.brief()} is undecided: {found.reason}"
    if conclusion.truth == "undecided":
        return "undecided", conclusion.reason
    return ("holds" if conclusion.truth == "true" else "violated"), ""
