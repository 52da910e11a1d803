"""How hard a claim was tried: which instances could have failed, how near they came, and on what models."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING
from fractions import Fraction
from typing import Any

from exactmix.certified.enclosure import Enclosure, enclosure_of
from exactmix.certified.exact import ClosedForm, enclose
from exactmix.certified.rationals import rounded_decimal, to_float
from exactmix.claims.claim import Claim
from exactmix.claims.comparing import Finding
from exactmix.claims.expressions import Call, Comparison, Expr, Named, Number, Quantity
from exactmix.claims.operations import Span
from exactmix.claims.outcome import Outcome, rounded_margin, unmet_condition
from exactmix.claims.parameters import Parameter
from exactmix.claims.quantities import is_of_the_chain, tau
from exactmix.models.base import Capability
from exactmix.models.kinds import MODEL_TYPES, types_with


@dataclass(frozen=True)
class Trial:
    trivial: int
    """The instances that held and could not have failed. They are not counted."""
    ratio: Enclosure | None
    """At the tightest instance, the smaller side of the claim's first bound over the larger."""
    sizes: Mapping[str, str]
    """For each type of model among the instances counted, its least and greatest size."""
    narrow: str
    checksum: int
    """Of every instance met, so that a report can be told from one that other draws would give."""
    excluded: Mapping[str, int]
    """How many instances each unstated hypothesis put out of scope."""
    untried: tuple[str, ...]
    """The types of model that the claim speaks of, and no instance in scope had."""
    ranges: Mapping[str, str]
    """For each parameter that is a number, and a softmax RBM's K, its least and greatest value in scope."""
    sampler: str | None
    """The one that was tried, where the claim depends on the sampler and names none."""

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
    limits = [*(f"{size} only" for size in set(sizes.values()) if has_one_size), claim.narrow]
    ratio = None if tightest is None else _ratio(tightest)
    in_scope = [outcome for outcome in outcomes if outcome.outcome != "out-of-scope"]
    types = {outcome.model.type for outcome in in_scope if outcome.model is not None}
    is_for_any_sampler = claim.sampler is None and any(
        is_of_the_chain(each) and each.sampler is None for each in claim.nodes(Quantity)
    )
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
        if is_for_any_sampler and types - set(types_with(Capability.TRANSITIONS))
        else None,
    )


def limits_of(entry: Mapping[str, Any], names: Mapping[str, str] | None = None) -> list[str]:
    """What an entry's instances covered, as phrases. `names` has a longer name for each type of model."""
    tried, named = entry["tried"], names or {}
    phrases = [f"{named.get(kind, kind)}, {size}" for kind, size in tried["sizes"].items()]
    phrases += [f"{name} {span}" for name, span in tried.get("ranges", {}).items()]
    if tried.get("sampler"):
        phrases.append(f"the sampler {tried['sampler']} only")
    if tried.get("untried"):
        phrases.append("no " + " or ".join(named.get(kind, kind) for kind in tried["untried"]))
    return phrases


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
    """Ranks instances that hold, from the tightest. A float's last bits do not choose between two."""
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
    comparison = found.comparison
    if comparison.relation in ("==", "!=") or found.lhs is None or found.rhs is None:
        return False
    sides = [(comparison.lhs, found.lhs), (comparison.rhs, found.rhs)]
    (small, low), (large, high) = sides if "<" in comparison.relation else reversed(sides)
    if low.ends == high.ends and low.lo > 0 and None not in (*_span(small, outcome), *_span(large, outcome)):
        return False  # Of two probabilities that are both 1, the larger could have been less.
    ceiling, floor = _span(small, outcome)[1], _span(large, outcome)[0]
    rooms = [*([] if ceiling is None else [high.lo - ceiling]), *([] if floor is None else [floor - low.hi])]
    return any(room > 0 or (room == 0 and "=" in comparison.relation) for room in rooms)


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


def _between(shapes: set[tuple[int, ...]], kind: str) -> str:
    """The first and last in order of their number of units."""
    ordered = sorted(shapes, key=lambda shape: (sum(shape), min(shape), shape))
    ends = dict.fromkeys(" × ".join(map(str, shape)) for shape in (ordered[0], ordered[-1]))
    return f"{' to '.join(ends)} {MODEL_TYPES[kind].size_unit}".strip()
