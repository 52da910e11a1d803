"""A claim's verdict, computed from its instances, its counterexamples and its proof."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeAlias, get_args

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import whole
from exactmix.claims.checking import evaluate, is_tie, settled_by_proof, subject_of
from exactmix.claims.claim import Case, Claim, Severity, Verdict
from exactmix.claims.comparing import measure
from exactmix.claims.expressions import Named, Quantity
from exactmix.claims.outcome import Outcome, Status, rounded_margin
from exactmix.claims.subject import Subject
from exactmix.claims.trial import Trial, is_trivial, looseness, trial_of
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError, quoted

Effort: TypeAlias = Literal["quick", "full", "deep"]

EFFORTS: dict[str, float] = {"quick": 0.1, "full": 1, "deep": 5}
NOTHING_COULD_FAIL = (
    "nothing could have failed: on every instance it holds whatever values its quantities take"
)
_FEWEST_INSTANCES = 5
_DRAWS_FOR_EACH_INSTANCE = 10
_PATIENCE = 3
_MOST_FOUND_WITNESSES = 3


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    verdict: Verdict
    severity: Severity | None
    tally: Counter[Status]
    """An instance that could not have failed is left out."""
    trial: Trial
    witnesses: tuple[Outcome, ...]
    """The counterexamples that were pinned or hunted or, failing those, the worst violations drawn."""
    tightest: Outcome | None
    """Among the instances that hold, the one that comes nearest to the claim's first bound."""
    first_undecided: Outcome | None
    rules: tuple[str, ...]
    """What the machine proof used. Empty if there is none, or if it failed."""
    factors: tuple[Enclosure, ...]
    """The values of `claim.beats`, in increasing order."""
    surprises: tuple[str, ...]
    """Each way in which all this differs from what the declaration promises."""

    @property
    def could_not_fail(self) -> bool:
        """Whether it holds only on instances where it would whatever values its quantities took."""
        return self.verdict == "holds" and not self.tally["holds"]


def judge(
    claim: Claim,
    *,
    effort: Effort = "full",
    seed: int = 0,
    hunted: Iterable[Outcome] = (),
    spoken_of: Iterable[str] = (),
) -> Judgement:
    """`hunted` are the outcomes that a search has certified, which count as instances too.

    `spoken_of` are the types of model of the claim as declared, if it has been narrowed to those tried.
    """
    pinned, hunted = [_outcome(claim, case)[0] for case in claim.counterexamples], list(hunted)
    drawn, factors = [], []
    for outcome, subject in _drawn(claim, effort, seed):
        drawn.append(outcome)
        if claim.beats is not None and outcome.outcome == "holds":
            with suppress(UndefinedError, UndecidedError, LimitError):
                factors.append(measure(claim.beats, subject, outcome.parameters, claim.digits))
    everything = [*pinned, *hunted, *drawn]
    violations = [outcome for outcome in everything if outcome.outcome == "violated"]
    rules, failure = ((), "") if violations else prove(claim)
    outcomes: dict[Status, list[Outcome]] = {status: [] for status in get_args(Status)}
    for outcome in everything:
        settled = settled_by_proof(outcome) if rules and is_tie(outcome) else outcome
        outcomes[settled.outcome].append(settled)
    tally = Counter({status: len(each) for status, each in outcomes.items()})

    verdict = _verdict(claim, tally, proved=bool(rules))
    severity = _severity(claim, violations) if violations else None
    surprises = [
        f"pinned counterexample {number} came out {outcome.outcome}"
        for number, outcome in enumerate(pinned, 1)
        if outcome.outcome != "violated"
    ]
    if verdict != claim.expected:
        surprises.append(f"expected {claim.expected}, but it is {verdict}{failure and f' ({failure})'}")
    if severity and claim.severity not in (None, severity):
        surprises.append(f"expected the severity {claim.severity}, but it is {severity}")
    if claim.conclude and tally.total() == tally["out-of-scope"]:
        surprises.append("no instance met its hypotheses")

    confirmed = [outcome for outcome in (*pinned, *hunted) if outcome.outcome == "violated"]
    counted = [outcome for outcome in outcomes["holds"] if not is_trivial(outcome)]
    tightest = _in_full(min(counted, key=looseness)) if counted else None
    trial = trial_of(claim, everything, len(outcomes["holds"]) - len(counted), tightest, spoken_of)
    tally["holds"] = len(counted)
    return Judgement(
        claim=claim,
        verdict=verdict,
        severity=severity,
        tally=tally,
        trial=trial,
        witnesses=tuple(
            map(_in_full, confirmed or sorted(violations, key=rounded_margin)[:_MOST_FOUND_WITNESSES])
        ),
        tightest=tightest,
        first_undecided=next(iter(outcomes["undecided"]), None),
        rules=rules,
        factors=tuple(sorted(factors, key=lambda factor: (factor.lo, factor.hi))),
        surprises=tuple(surprises),
    )


def generator(claim: Claim, seed: int) -> np.random.Generator:
    """The claim's own stream, so that its instances do not depend on what else is run, or where."""
    return np.random.default_rng([whole(seed, "seed"), zlib.crc32(claim.id.encode())])


def share_of(effort: Effort) -> float:
    """The multiple of the usual work."""
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise InputError(f"effort must be one of {', '.join(EFFORTS)}, not {quoted(effort)}")
    return EFFORTS[effort]


def _drawn(claim: Claim, effort: Effort, seed: int) -> Iterator[tuple[Outcome, Subject]]:
    share = share_of(effort)
    if claim.instances is None or not claim.conclude:
        return
    wanted = max(math.ceil(claim.count * share), min(claim.count, _FEWEST_INSTANCES))
    tally: Counter[str] = Counter()
    for case in islice(claim.instances(generator(claim, seed)), wanted * _DRAWS_FOR_EACH_INSTANCE):
        outcome, subject = _outcome(claim, case)
        yield outcome, subject
        if outcome.outcome != "out-of-scope":
            tally["trivial" if is_trivial(outcome) else "counted"] += 1
        # A claim such as gap <= 1 can never fail, and is not worth all the draws.
        if tally["counted"] == wanted or (tally["trivial"] == _PATIENCE * wanted and not tally["counted"]):
            return


def _outcome(claim: Claim, case: Case) -> tuple[Outcome, Subject]:
    subject = subject_of(claim, case.model, case.parameters)
    return evaluate(claim, subject, case.parameters), subject


def _in_full(outcome: Outcome) -> Outcome:
    """An outcome that will be shown, with all the digits that `check` would give it."""
    again = evaluate(outcome.claim, outcome.model, outcome.parameters, sampler=outcome.sampler, thorough=True)
    return again if again.outcome == outcome.outcome else outcome


def prove(claim: Claim) -> tuple[tuple[str, ...], str]:
    """The rules of the claim's machine proof, or else why it failed."""
    if claim.argument is None:
        return (), ""
    try:
        return claim.argument.prove(claim) or (claim.argument.name,), ""
    except UndecidedError as error:
        return (), f"the proof failed: {error}"


def _verdict(claim: Claim, tally: Counter[Status], *, proved: bool) -> Verdict:
    if not claim.conclude:
        return "not-checkable"
    if tally["violated"]:
        return "refuted"
    if tally["undecided"] or not tally["holds"]:
        return "undecided"
    return "proved" if proved else "holds"


def _severity(claim: Claim, violations: list[Outcome]) -> Severity:
    """The mildest description that is proved to fit every violation met."""
    for repair, repaired in zip(claim.repairs, claim.repaired(), strict=True):
        only_excludes = repair.nondegenerate and repair.assume is None and repair.conclude is None
        again = (evaluate(repaired, each.model, each.parameters).outcome for each in violations)
        if only_excludes and all(outcome == "out-of-scope" for outcome in again):
            return "edge"
    return "rounding" if all(map(_mended_by_rounding, violations)) else "formula"


def _mended_by_rounding(violation: Outcome) -> bool:
    """Whether each failed conclusion bounds a whole number from above, and holds once that is rounded up."""
    for found in violation.conclusions:
        if found.truth in ("true", "undefined"):
            continue
        comparison = found.comparison
        is_mirrored = comparison.relation == ">="
        counted = comparison.rhs if is_mirrored else comparison.lhs
        count, bound = (found.rhs, found.lhs) if is_mirrored else (found.lhs, found.rhs)
        while isinstance(counted, Named):
            counted = counted.body
        if not (isinstance(counted, Quantity) and counted.integer and comparison.relation in ("<=", ">=")):
            return False
        if count is None or bound is None or not count.hi - 1 < bound.lo:
            return False
    return True
