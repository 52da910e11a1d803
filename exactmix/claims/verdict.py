"""A claim's verdict on many instances, with a measure of how hard they tested it, and both as JSON."""

from __future__ import annotations

import json
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING
from fractions import Fraction
from itertools import islice
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from exactmix.certified.enclosure import Enclosure, enclosure_of
from exactmix.certified.exact import ClosedForm, enclose
from exactmix.certified.parse import whole
from exactmix.certified.rationals import rounded_decimal, to_float
from exactmix.claims.checking import evaluate, is_tie, settled_by_proof, subject_of
from exactmix.claims.claim import Case, Claim, Severity, Verdict, counted_conditions, implied_conditions
from exactmix.claims.comparing import Finding, measure
from exactmix.claims.expressions import Call, Comparison, Expr, Named, Number, Parameter, Quantity
from exactmix.claims.families import ClosedRange
from exactmix.claims.formulas import latex
from exactmix.claims.instances import Proposed
from exactmix.claims.operations import Span
from exactmix.claims.outcome import Outcome, Status, rounded_margin, unmet_condition
from exactmix.claims.quantities import is_of_the_chain, tau
from exactmix.claims.subject import Subject
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError, quoted
from exactmix.models.base import Capability
from exactmix.models.graphs import share_of_graphs
from exactmix.models.kinds import MODEL_TYPES, types_with
from exactmix.models.proposals import Candidate, graphs_to_cover


@dataclass(frozen=True)
class Trial:
    """How hard a claim was tested: on which models and values, and how near it came to failing."""

    trivial: int
    """The instances that held and could not have failed. They are not counted."""
    ratio: Enclosure | None
    """At the tightest instance, the smaller side of the claim's first bound over the larger."""
    sizes: Mapping[str, str]
    """For each type of model among the instances counted, its least and greatest size."""
    narrow: str
    checksum: int
    """A checksum of every instance, which shows whether two reports drew the same ones."""
    excluded: Mapping[str, int]
    """How many instances each unstated hypothesis put out of scope."""
    untried: tuple[str, ...]
    """The types of model that the claim speaks of, and no instance in scope had."""
    ranges: Mapping[str, str]
    """For each parameter that is a number, and a softmax RBM's K, its least and greatest value in scope."""
    sampler: str | None
    """The sampler that was tried, where the claim depends on the sampler and names none."""

    def to_json(self) -> dict[str, Any]:
        ratio = None if self.ratio is None else self.ratio.to_json()
        return {
            "ratio": ratio,
            "sizes": dict(self.sizes),
            "untried": list(self.untried),
            "ranges": dict(self.ranges),
            "sampler": self.sampler,
            "narrow": self.narrow,
            "checksum": self.checksum,
        }


def trial_of(
    claim: Claim,
    outcomes: Sequence[Outcome],
    trivial: int,
    tightest: Outcome | None,
    spoken_of: Iterable[str] = (),
) -> Trial:
    shapes: dict[str, set[tuple[int, ...]]] = defaultdict(set)
    checksum = 0
    for outcome in outcomes:
        instance = outcome.witness().to_json()
        model = {key: value for key, value in (instance["model"] or {}).items() if key != "format"}
        checksum = zlib.crc32(json.dumps([model, instance["parameters"]]).encode(), checksum)
        if outcome.model is not None and outcome.outcome != "out-of-scope" and not is_trivial(outcome):
            shapes[outcome.model.type].add(outcome.model.shape)
    sizes = {kind: _between(found, kind) for kind, found in sorted(shapes.items())}
    has_one_size = len(set().union(*shapes.values())) == 1
    if isinstance(claim.instances, Proposed) and not has_one_size:
        for kind in sizes:
            sizes[kind] += _graphs_met(outcomes, kind, claim.instances.size_of(kind))
    limits = [*(f"{size} only" for size in set(sizes.values()) if has_one_size), claim.narrow]
    ratio = None if tightest is None else _ratio(tightest)
    in_scope = [outcome for outcome in outcomes if outcome.outcome != "out-of-scope"]
    types = {outcome.model.type for outcome in in_scope if outcome.model is not None}
    return Trial(
        trivial,
        ratio,
        sizes,
        "; ".join(filter(None, limits)),
        checksum,
        excluded=Counter(filter(None, map(unmet_condition, outcomes))),
        untried=tuple(kind for kind in spoken_of or claim.models if kind not in types),
        ranges=_ranges(in_scope),
        sampler=in_scope[0].sampler.name
        if depends_on_the_sampler(claim) and types - set(types_with(Capability.TRANSITIONS))
        else None,
    )


def depends_on_the_sampler(claim: Claim) -> bool:
    """Whether it speaks of a chain, and leaves open which sampler's."""
    quantities = claim.nodes(Quantity)
    return claim.sampler is None and any(is_of_the_chain(x) and x.sampler is None for x in quantities)


def limits_of(entry: Mapping[str, Any], names: Mapping[str, str] | None = None) -> list[str]:
    """Say in phrases what an entry's instances covered. `names` has a longer name for each type of model."""
    tried, named = entry["tried"], names or {}
    phrases = [f"{named.get(kind, kind)}, {size}" for kind, size in tried["sizes"].items()]
    phrases += [f"{name} {span}" for name, span in tried.get("ranges", {}).items()]
    if tried.get("sampler"):
        phrases.append(f"the sampler {tried['sampler']} only")
    if tried.get("untried"):
        phrases.append("no " + " or ".join(named.get(kind, kind) for kind in tried["untried"]))
    return phrases


def over_text(over: Mapping[str, Any]) -> str:
    """The values that `prove` covered, such as "r in [0, 10], with eps = 0.25"."""
    ranges = " and ".join(
        f"{name} in {ClosedRange.read(name, ends)}" for name, ends in over["ranges"].items()
    )
    fixed = ", ".join(f"{name} = {value}" for name, value in over["parameters"].items())
    under = f", under the sampler {over['sampler']}" if over["sampler"] else ""
    return ranges + (fixed and f", with {fixed}") + under


def _ranges(outcomes: Sequence[Outcome]) -> dict[str, str]:
    values: dict[str, list[Fraction]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.model is not None and "K" in (summary := outcome.model.summary()):
            values["K"].append(Fraction(summary["K"]))
        for name, value in outcome.parameters.items():
            if isinstance(value, Fraction | ClosedForm):
                values[name].append(Fraction(enclose(value).lo))
    return {
        name: range_text(to_float(min(found)), to_float(max(found))) for name, found in sorted(values.items())
    }


def range_text(low: float, high: float) -> str:
    return f"= {low:.6g}" if low == high else f"from {low:.6g} to {high:.6g}"


def is_trivial(outcome: Outcome) -> bool:
    """Whether it holds whatever values its quantities take, as τ(¼) ≥ 0.5 and d(t) ≤ 2 do."""
    # What a construction concludes after its first bound, it was built to meet.
    findings = outcome.conclusions[:1] if outcome.claim.construction else outcome.conclusions
    return outcome.outcome == "holds" and all(_cannot_fail(found, outcome) for found in findings)


def looseness(outcome: Outcome) -> tuple[float, float]:
    """The sort key that puts the tightest instance first. It is rounded, to rank alike on every machine."""
    ratio = _ratio(outcome)
    return 0 if ratio is None else -float(f"{to_float(ratio.hi):.6g}"), rounded_margin(outcome)


def ratio_text(entry: Mapping[str, Any]) -> str:
    """An entry's tightest ratio for a table: two digits, or an upper bound where a side is a bracket."""
    if entry["verdict"] not in ("holds", "proved") or entry["tried"]["ratio"] is None:
        return ""
    ratio = enclosure_of(entry["tried"]["ratio"])
    if not ratio.has_digits(1):
        return f"≤ {rounded_decimal(ratio.hi, 2, ROUND_CEILING):g}"
    shown = f"{to_float(ratio.midpoint()):.2g}"
    return "≈ 1" if shown == "1" and ratio.lo < 1 else shown


def _cannot_fail(found: Finding, outcome: Outcome) -> bool:
    """Whether one side lies beyond the whole range of values that the other side can take."""
    comparison = found.comparison
    if comparison.relation in ("==", "!=") or found.lhs is None or found.rhs is None:
        return False
    sides = [(comparison.lhs, found.lhs), (comparison.rhs, found.rhs)]
    (small, low), (large, high) = sides if "<" in comparison.relation else reversed(sides)
    if low.ends == high.ends and low.lo > 0 and None not in (*_span(small, outcome), *_span(large, outcome)):
        return False  # Of two probabilities that are both 1, the larger could have been less.
    greatest, least = _span(small, outcome)[1], _span(large, outcome)[0]
    margins = [
        *([] if greatest is None else [high.lo - greatest]),
        *([] if least is None else [least - low.hi]),
    ]
    return any(margin > 0 or (margin == 0 and "=" in comparison.relation) for margin in margins)


def _span(expr: Expr, outcome: Outcome) -> Span:
    match expr:
        case Named():
            return _span(expr.body, outcome)
        case Quantity(args=(target,)) if expr.certified == tau.certified:
            # With two states or more, some start is at least ½ from the stationary law.
            given = outcome.parameters[target.name] if isinstance(target, Parameter) else None
            value = target.value if isinstance(target, Number) else given
            return int(isinstance(value, Fraction) and 2 * value <= 1), None
        case Quantity():
            return expr.span
        case Call(op="abs", args=(Call() as inner,)) if None not in inner.operation.span:
            return 0, 1
        case Call():
            return expr.operation.span
    return None, None


def _ratio(outcome: Outcome) -> Enclosure | None:
    found = next((each for each in outcome.conclusions if _is_a_bound(each.comparison)), None)
    if found is None or found.lhs is None or found.rhs is None:
        return None
    small, large = (found.lhs, found.rhs) if "<" in found.comparison.relation else (found.rhs, found.lhs)
    if large.hi < 0:
        small, large = -large, -small
    if not (large.lo > 0 and small.hi >= 0):
        return None
    quotient = small / large
    return Enclosure(max(quotient.lo, Fraction(0)), min(quotient.hi, Fraction(1)))


def _is_a_bound(comparison: Comparison) -> bool:
    """An identity has no ratio, and nor has a sign."""
    is_sign = Number(Fraction(0)) in (comparison.lhs, comparison.rhs)
    return comparison.relation not in ("==", "!=") and not is_sign


def _graphs_met(outcomes: Sequence[Outcome], kind: str, size: tuple[int, int]) -> str:
    """A clause on how many of the connected graphs had an instance of this type in scope, if it takes any."""
    if not graphs_to_cover(kind, size):
        return ""
    models = (each.model for each in outcomes if each.outcome != "out-of-scope")
    keys = {Candidate.near(model).graph_key for model in models if model is not None and model.type == kind}
    return f" ({share_of_graphs(len(keys - {None}), size[0])})"


def _between(shapes: set[tuple[int, ...]], kind: str) -> str:
    """The first and last in order of their number of units."""
    ordered = sorted(shapes, key=lambda shape: (sum(shape), min(shape), shape))
    ends = dict.fromkeys(" × ".join(map(str, shape)) for shape in (ordered[0], ordered[-1]))
    return f"{' to '.join(ends)} {MODEL_TYPES[kind].size_unit}".strip()


# The verdict, from the claim's instances, its counterexamples and its proof

Effort: TypeAlias = Literal["quick", "full", "deep"]

EFFORTS: dict[str, float] = {"quick": 0.1, "full": 1, "deep": 5}
NOTHING_COULD_FAIL = (
    "nothing could have failed: on every instance it holds whatever values its quantities take"
)
_FEWEST_INSTANCES = 5
_DRAWS_FOR_EACH_INSTANCE = 10
_TRIVIAL_DRAWS_FOR_EACH = 3
_MOST_FOUND_WITNESSES = 3


@dataclass(frozen=True)
class Judgement:
    """A claim's verdict, with the evidence for it."""

    claim: Claim
    verdict: Verdict
    severity: Severity | None
    tally: Counter[Status]
    """The number of instances with each outcome. One that could not have failed is left out."""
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
    """Each way in which the judgement differs from what the declaration expects."""
    over: tuple[Mapping[str, Any], ...] = ()
    """What `prove` found, as JSON: on the claim's own family, or on the slices of a refuted claim."""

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
    over: Mapping[str, Any] | None = None,
) -> Judgement:
    """Check the claim on its counterexamples and on drawn instances, try its proof, and give the verdict.

    `hunted` are outcomes that a search has certified, which count as instances too.
    `spoken_of` are the types of model of the claim as declared, if it has been narrowed to those tried.
    `over` is what `prove` found on the claim's family. Its witness, if any, is among `hunted`.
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
    if over is not None and not violations:
        verdict = "proved" if over["outcome"] == "proved" else "undecided"
        failure = over["answer"][0].lower() + over["answer"][1:].removesuffix(".")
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
    if claim.conclude and over is None and tally.total() == tally["out-of-scope"]:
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
        over=() if over is None else (over,),
    )


def generator(claim: Claim, seed: int) -> np.random.Generator:
    """Return a generator seeded by the claim's id, so that its draws do not depend on what else is run."""
    return np.random.default_rng([whole(seed, "seed"), zlib.crc32(claim.id.encode())])


def share_of(effort: Effort) -> float:
    """Return the multiple of the usual work that an effort stands for."""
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
        if tally["counted"] == wanted or (
            tally["trivial"] == _TRIVIAL_DRAWS_FOR_EACH * wanted and not tally["counted"]
        ):
            return


def _outcome(claim: Claim, case: Case) -> tuple[Outcome, Subject]:
    subject = subject_of(claim, case.model, case.parameters)
    return evaluate(claim, subject, case.parameters), subject


def _in_full(outcome: Outcome) -> Outcome:
    """Recompute an outcome for display, with all the digits that `check` would give it."""
    again = evaluate(outcome.claim, outcome.model, outcome.parameters, sampler=outcome.sampler, thorough=True)
    return again if again.outcome == outcome.outcome else outcome


def prove(claim: Claim) -> tuple[tuple[str, ...], str]:
    """Run the claim's machine proof. Return the rules that it used, and the reason if it failed."""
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
    """Return the mildest severity that is proved to fit every violation found."""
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


# Declarations and judgements as JSON. Reports are rendered from this alone.


def declaration_json(claim: Claim) -> dict[str, Any]:
    source, construction = claim.source, claim.construction
    return {
        "id": claim.id,
        "kind": claim.kind,
        "of": claim.of,
        "title": claim.title or (source.label if source else claim.id),
        "source": source and {"label": source.label, "page": source.page, "document": source.document},
        "statement": claim.statement,
        "note": claim.note,
        "models": list(claim.models),
        "size": claim.size,
        "family": claim.family and str(claim.family),
        "vary": {name: span.to_json() for name, span in claim.vary.items()},
        "sampler": claim.sampler and claim.sampler.name,
        "parameters": [
            {"name": each.name, "latex": each.latex, "domain": each.domain, "meaning": each.meaning}
            for each in claim.settable
        ],
        "assume": list(map(_formula, claim.assume)),
        "conditions": [{"text": each} for each in implied_conditions(claim)],
        "conclude": list(map(_formula, claim.conclude)),
        "where": [
            {
                "text": f"{named.name} = {named.body.text(abbreviate=True)}",
                "latex": f"{named.latex} = {latex(named.body)}",
            }
            for named in claim.nodes(Named)
        ],
        "quantities": [
            {"name": each.name, "latex": latex(each), "meaning": each.meaning}
            for each in {
                each.name: replace(each, sampler=None) for each in claim.nodes(Quantity) if each.meaning
            }.values()
        ],
        "construction": construction and construction.description,
        "uses": list(claim.uses),
        "repairs": [repaired.id for repaired in claim.repaired()],
        "expected": claim.expected,
        "proved_for": claim.proved_for or None,
    }


def judgement_json(judgement: Judgement) -> dict[str, Any]:
    claim, factors = judgement.claim, judgement.factors
    tightest, undecided = judgement.tightest, judgement.first_undecided
    proof = {"argument": claim.argument.name, "rules": list(judgement.rules)} if claim.argument else None
    return declaration_json(claim) | {
        "conditions": counted_conditions(implied_conditions(claim), judgement.trial.excluded),
        "verdict": judgement.verdict,
        "severity": judgement.severity,
        "surprises": list(judgement.surprises),
        "instances": {status.replace("-", "_"): count for status, count in judgement.tally.items()}
        | {"trivial": judgement.trial.trivial},
        "tried": judgement.trial.to_json(),
        "warnings": [NOTHING_COULD_FAIL] if judgement.could_not_fail else [],
        "witnesses": [outcome.to_json() for outcome in judgement.witnesses],
        "tightest": None if tightest is None else tightest.to_json(),
        "first_undecided": None if undecided is None else undecided.to_json(),
        "proof": proof if judgement.rules else None,
        "over": list(judgement.over),
        "factor": None
        if claim.beats is None or not factors
        else {
            "text": claim.beats.text(abbreviate=True),
            "latex": latex(claim.beats),
            "instances": len(factors),
            "min": factors[0].to_json(),
            "median": factors[len(factors) // 2].to_json(),
            "max": factors[-1].to_json(),
        },
    }


def _formula(comparison: Comparison) -> dict[str, str]:
    return {"text": comparison.brief(), "latex": latex(comparison)}
