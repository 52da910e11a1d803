"""What a hunt found, why it stopped, and what it covered."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any, get_args

from exactmix.certified.enclosure import Enclosure
from exactmix.claims.claim import condition_text, counted_conditions, implied_conditions
from exactmix.claims.outcome import Outcome, Status
from exactmix.claims.trial import is_trivial, range_text
from exactmix.files import FORMAT
from exactmix.layout import labelled
from exactmix.search.gauge import Scope
from exactmix.search.plan import Search, Stop

_WHY = {
    "violation": "at the first certified violation",
    "budget": "when the budget was spent",
    "exhausted": "when there were no more instances to try",
    "interrupted": "by an interrupt",
}
_HEADLINES = {
    "violated": "violated, with a certified counterexample",
    "holds": "no violation found, which is evidence and not a proof",
    "out-of-scope": "no model met the hypotheses, so nothing was tested",
    "undecided": "undecided, as no instance could be certified either way",
}
_WIDEN = (
    "models stop at {}x{}, which --size changes. A drawn parameter hardly ever meets an equality, so fix "
    "it with --eps or --set"
)
_SHAPES_LISTED = 9


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SearchSummary:
    """What every hunt reports: how many models it tried, why it stopped, and what it covered."""

    tried: int
    stopped: Stop
    budget: int
    seed: int
    coverage: Mapping[str, Any]
    _hint: str
    """What to change if no model met the hypotheses."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class HuntResult(SearchSummary):
    """`outcome` is "violated", "holds" (on the models tried), "out-of-scope" or "undecided".

    `witness` and `tightest` are certified outcomes, as `check` gives them. The counts in `coverage`
    are mostly estimated in floats, and are not certified.

    >>> found = em.hunt("norm1(W) < 1", size="1x1", budget=100)
    >>> found.outcome, found.stopped
    ('violated', 'violation')
    """

    claim: str
    outcome: Status
    witness: Outcome | None
    tightest: Outcome | None
    """Where there is no witness: the instance with the least slack, as a share of its larger side."""

    @property
    def ratio(self) -> Enclosure | None:
        """The side that should be the smaller over the other, where both are positive."""
        closest = self._closest
        if closest is None or closest.decisive is None:
            return None
        top, bottom = closest.lhs, closest.rhs
        if closest.decisive.comparison.relation in (">", ">="):
            top, bottom = bottom, top
        if (
            top is None
            or bottom is None
            or not (top.is_bounded and bottom.is_bounded and top.lo >= 0 < bottom.lo)
        ):
            return None
        return Enclosure(top.lo / bottom.hi, top.hi / bottom.lo)

    def to_json(self) -> dict[str, Any]:
        """What `exactmix hunt --json` prints.

        >>> em.hunt("norm1(W) < 1", size="1x1", budget=100).to_json()["outcome"]
        'violated'
        """
        return {
            "format": FORMAT,
            "claim": self.claim,
            "outcome": self.outcome,
            "tried": self.tried,
            "stopped": self.stopped,
            "budget": self.budget,
            "seed": self.seed,
            "witness": None if self.witness is None else self.witness.witness().to_json(),
            "tightest": None if self.tightest is None else self.tightest.to_json(),
            "ratio": None if self.ratio is None else self.ratio.to_json(),
            "coverage": dict(self.coverage),
        }

    def __bool__(self) -> bool:
        raise TypeError('a hunt has four outcomes: compare its .outcome with "violated" or "holds"')

    @property
    def _closest(self) -> Outcome | None:
        return self.tightest if self.witness is None else self.witness

    def _rows(self) -> list[tuple[str, str]]:
        rows = effort_rows(self)
        if self.outcome == "out-of-scope":
            rows.append(("hint", self._hint))
        if self.tightest is not None and is_trivial(self.tightest):
            rows.append(("note", "even the tightest instance could not have failed, whatever its quantities"))
        return rows if self.ratio is None else [*rows, ("ratio", str(self.ratio))]

    def __repr__(self) -> str:
        lines = [labelled(f"{self.claim}: {_HEADLINES[self.outcome]}", self._rows())]
        if self._closest is not None:
            lines += ["Counterexample" if self.tightest is None else "Tightest instance"]
            lines += repr(self._closest).splitlines()[1:]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        facts = "".join(f"<li>{label} {escape(value)}</li>" for label, value in self._rows())
        instance = "" if self._closest is None else self._closest._repr_html_()
        headline = f"<code>{escape(self.claim)}</code>: <strong>{_HEADLINES[self.outcome]}</strong>"
        return f"<p>{headline}</p><ul>{facts}</ul>{instance}"


def result_of(search: Search, closest: Outcome | None) -> HuntResult:
    unsettled = search.found.scopes["undecided"] or search.found.scopes["in_scope"] or search.interrupted
    outcome = closest.outcome if closest is not None else "undecided" if unsettled else "out-of-scope"
    return HuntResult(
        claim=search.space.claim.id,
        outcome=outcome,
        witness=closest if outcome == "violated" else None,
        tightest=None if outcome == "violated" else closest,
        **summary_fields(search),
    )


def summary_fields(search: Search) -> dict[str, Any]:
    """The fields of `SearchSummary`."""
    counts = {"tried": search.found.origins.total(), "budget": search.models, "seed": search.seed}
    return counts | {"stopped": search.stopped, "coverage": _coverage(search), "_hint": _hint(search)}


def _coverage(search: Search) -> dict[str, Any]:
    found, space = search.found, search.space
    shapes: dict[str, dict[str, int]] = {}
    for (family, shape), count in sorted((+found.shapes).items(), key=lambda item: _shape_order(*item[0])):
        shapes.setdefault(family, {})[shape] = count
    return {
        "arithmetic": "floats" if search.space.in_floats else "certified",
        **{scope: found.scopes[scope] for scope in get_args(Scope)},
        "shapes": shapes,
        "origins": dict(sorted(found.origins.items())),
        "conditions": counted_conditions(
            implied_conditions(space.claim, space.families, space.sampler), found.excluded
        ),
        "untried": [kind for kind in space.claim.models if kind not in shapes],
        "ranges": {name: range_text(each.low, each.high) for name, each in space.ranges.items()},
    }


def effort_rows(result: SearchSummary) -> list[tuple[str, str]]:
    """The labelled lines that say why a search stopped and what it tried."""
    coverage, tried = result.coverage, result.tried
    counts = (
        f"{coverage[scope]:,} {scope.replace('_', ' ')}" for scope in get_args(Scope) if coverage[scope]
    )
    rows = [
        ("stopped", f"{_WHY[result.stopped]} (budget {result.budget:,}, seed {result.seed})"),
        ("tried", f"{tried:,}" + (f": {', '.join(counts)}" if tried else "")),
    ]
    for family, shapes in coverage["shapes"].items():
        names = list(shapes)
        few = len(names) <= _SHAPES_LISTED
        listed = "; ".join(names) if few else f"{len(names)} shapes, from {names[0]} to {names[-1]}"
        rows.append(("covered", f"{family} {listed}"))
    if coverage["ranges"]:
        rows.append(("varied", "; ".join(f"{name} {span}" for name, span in coverage["ranges"].items())))
    if coverage["untried"] and coverage["shapes"] and result.stopped != "violation":
        rows.append(("untried", ", ".join(coverage["untried"])))
    return rows + [("needs", condition_text(each)) for each in coverage["conditions"]]


def _hint(search: Search) -> str:
    space, scopes = search.space, search.found.scopes
    if space.is_about_another_sampler:
        return f"the claim is about the sampler {space.claim.sampler}, and not {space.sampler}"
    if scopes["undecided"]:
        return "on the models that may be in scope, the precision or the limits did not settle it"
    if scopes["undefined"] and not scopes["out_of_scope"]:
        return "a formula was undefined on every model; `exactmix check` on one says why"
    return _WIDEN.format(*space.size)


def _shape_order(family: str, shape: str) -> tuple[str, int, list[int]]:
    """A key that sorts shapes such as "2x10" by their numbers, and not as text."""
    lengths = list(map(int, re.findall("[0-9]+", shape)))
    return family, sum(lengths), lengths
