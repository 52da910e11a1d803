"""`hunt`, and what it returns: one small, certified instance, and an account of what was searched."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from html import escape
from typing import Any, TypedDict, Unpack, get_args, overload

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import whole
from exactmix.certified.precision import quiet_underflow
from exactmix.claims.catalogue import CatalogueSource
from exactmix.claims.checking import require_checkable
from exactmix.claims.claim import Case, Claim, condition_text, counted_conditions, implied_conditions
from exactmix.claims.expressions import Condition, Setting, setting_json, setting_text
from exactmix.claims.lookup import resolve, with_eps, with_objective
from exactmix.claims.outcome import Outcome, Status
from exactmix.claims.verdict import is_trivial, range_text
from exactmix.errors import InputError, quoted
from exactmix.files import FORMAT
from exactmix.files.models import native
from exactmix.layout import labelled
from exactmix.models.base import Model
from exactmix.models.graphs import ATLAS_VERTICES, share_of_graphs
from exactmix.models.proposals import graphs_to_cover
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler
from exactmix.search.floats import Scope
from exactmix.search.rounds import (
    CertifiedValue,
    Findings,
    Search,
    Stop,
    certified,
    certified_value,
    default_budget,
)
from exactmix.search.shrink import simplified_optimum, simplified_outcome
from exactmix.search.space import SearchSpace, space_of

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
        if closest is None or closest.decisive is None or isinstance(closest.decisive.comparison, Condition):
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
        rows = _effort_rows(self)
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


def _result_of(search: Search, closest: Outcome | None) -> HuntResult:
    unsettled = search.found.scopes["undecided"] or search.found.scopes["in_scope"] or search.interrupted
    outcome = closest.outcome if closest is not None else "undecided" if unsettled else "out-of-scope"
    return HuntResult(
        claim=search.space.claim.id,
        outcome=outcome,
        witness=closest if outcome == "violated" else None,
        tightest=None if outcome == "violated" else closest,
        **_summary_fields(search),
    )


def _summary_fields(search: Search) -> dict[str, Any]:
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
        **({"graphs": graphs} if (graphs := _graph_coverage(search)) else {}),
        "origins": dict(sorted(found.origins.items())),
        "conditions": counted_conditions(
            implied_conditions(space.claim, space.families, space.sampler), found.excluded
        ),
        "untried": [kind for kind in space.claim.models if kind not in shapes],
        "ranges": {name: range_text(each.low, each.high) for name, each in space.ranges.items()},
    }


def _graph_coverage(search: Search) -> dict[str, dict[str, int]]:
    """For each family on graphs: how many connected graphs there are, were tried, and were in scope."""
    coverage, most = {}, min(search.space.size[0], ATLAS_VERTICES)
    for family in search.space.families:
        if graphs := graphs_to_cover(family, search.space.size):
            met = [each[1:] for each in +search.found.graphs if each[0] == family and each[1][0] <= most]
            tried, in_scope = len({key for key, _ in met}), sum(is_in_scope for _, is_in_scope in met)
            coverage[family] = {
                "vertices": most,
                "connected": len(graphs),
                "tried": tried,
                "in_scope": in_scope,
            }
    return coverage


def _effort_rows(result: SearchSummary) -> list[tuple[str, str]]:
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
        names = [_shape_text(family, shape) for shape in shapes]
        few = len(names) <= _SHAPES_LISTED
        listed = "; ".join(names) if few else f"{len(names)} shapes, from {names[0]} to {names[-1]}"
        rows.append(("covered", f"{family} {listed}"))
    for family, graphs in coverage.get("graphs", {}).items():
        scope = f", {graphs['in_scope']} of them in scope" if graphs["in_scope"] < graphs["tried"] else ""
        rows.append(("graphs", f"{family} on {share_of_graphs(graphs['tried'], graphs['vertices'])}{scope}"))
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


def _shape_text(family: str, shape: str) -> str:
    """A shape such as "3, q=4", with a word for what its one size counts."""
    size, comma, rest = shape.partition(",")
    if not size.isdecimal():
        return shape
    one, many = ("state", "states") if family == "chain" else ("vertex", "vertices")
    return f"{size} {one if size == '1' else many}{comma and ' with'}{rest}"


def _shape_order(family: str, shape: str) -> tuple[str, int, list[int]]:
    """A key that sorts shapes such as "2x10" by their numbers, and not as text."""
    lengths = list(map(int, re.findall("[0-9]+", shape)))
    return family, sum(lengths[: len(lengths) - shape.count("=")]), lengths


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Optimum(SearchSummary):
    """What `hunt(maximize=…)` or `hunt(minimize=…)` found.

    `best` encloses the expression at `model` and `parameters`, where the hypotheses are certified. So it
    bounds the supremum below, or the infimum above; another model may do better. It is None if no instance
    was certified.

    >>> em.hunt(maximize="n", size="2x1", budget=50).model.n
    2
    """

    expression: str
    goal: str
    """"maximize" or "minimize"."""
    best: Enclosure | None
    model: Model | None
    parameters: Mapping[str, Setting]
    assume: tuple[str, ...]
    sampler: Sampler

    def to_json(self) -> dict[str, Any]:
        """What `exactmix hunt --maximize --json` prints.

        >>> em.hunt(maximize="n", size="2x1", budget=50).to_json()["best"]
        {'lo': '2', 'hi': '2'}
        """
        return {
            "format": FORMAT,
            self.goal: self.expression,
            "assume": list(self.assume),
            "sampler": self.sampler.name,
            "best": None if self.best is None else self.best.to_json(),
            "model": None if self.model is None else native.to_json(self.model),
            "parameters": {name: setting_json(value) for name, value in self.parameters.items()},
            **{key: getattr(self, key) for key in ("tried", "stopped", "budget", "seed")},
            "coverage": dict(self.coverage),
        }

    def __repr__(self) -> str:
        rows = _effort_rows(self)
        if self.best is None:
            headline, rows = "no value could be certified", [*rows, ("hint", self._hint)]
        else:
            extreme, side = ("largest", "higher") if self.goal == "maximize" else ("least", "lower")
            headline = f"the {extreme} value found is {self.best}; other models may go {side}"
            given = ", ".join(f"{name} = {setting_text(value)}" for name, value in self.parameters.items())
            instance = [
                ("model", self.model and repr(self.model)),
                ("with", given),
                *(("assume", each) for each in self.assume),
            ]
            rows = [
                *((label, text) for label, text in instance if text),
                *([] if self.sampler == ALTERNATING else [("sampler", self.sampler.name)]),
                *rows,
            ]
        return labelled(f"{self.expression}: {headline}", rows)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _optimum_of(search: Search, best: CertifiedValue | None) -> Optimum:
    space = search.space
    return Optimum(
        expression=space.claim.id,
        goal="maximize" if space.direction > 0 else "minimize",
        best=None if best is None else best.value,
        model=None if best is None else best.case.model,
        parameters={} if best is None else best.settings,
        assume=tuple(map(str, space.claim.assume)),
        sampler=space.sampler,
        **_summary_fields(search),
    )


class _Options(TypedDict, total=False):
    assume: str | Iterable[str]
    family: str | None
    size: str | int | tuple[int, int] | None
    budget: int | None
    seed: int
    eps: object
    parameters: Mapping[str, object] | None
    ranges: Mapping[str, tuple[object, object]] | None
    jobs: int
    scheduler: str | None
    sampler: Sampler | str | None
    catalogue: CatalogueSource
    let: Mapping[str, str] | None
    maximize: str | None
    minimize: str | None


@overload
def hunt(claim: str | Claim, **options: Unpack[_Options]) -> HuntResult: ...
@overload
def hunt(claim: None = None, **options: Unpack[_Options]) -> Optimum: ...
@quiet_underflow
def hunt(
    claim: str | Claim | None = None,
    *,
    assume: str | Iterable[str] = (),
    family: str | None = None,
    size: str | int | tuple[int, int] | None = None,
    budget: int | None = None,
    seed: int = 0,
    eps: object = None,
    parameters: Mapping[str, object] | None = None,
    ranges: Mapping[str, tuple[object, object]] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    sampler: Sampler | str | None = None,
    catalogue: CatalogueSource = None,
    let: Mapping[str, str] | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
) -> HuntResult | Optimum:
    """Search for a small, certified counterexample, or else for the tightest instance; or for a best value.

    Ctrl-C ends the search and returns the best so far, with `stopped == "interrupted"`.

    Args:
        claim: A catalogue's id, a formula such as "lambda2 <= norm2(W)**2 / 20", or a `Claim`.
        assume: Further hypotheses, as formulas.
        family: The type of model to try. By default, RBMs for a formula, and what a catalogue claim speaks
            of.
        size: The largest size, such as "3x2" or (3, 2). For a bare chain or a graph, one number.
        budget: How many models to try. The default takes under a minute.
        seed: The result depends on it, and not on `jobs` or `scheduler`.
        eps, parameters: Values that stay fixed. Every other free parameter of the claim is _summary_fields.
        ranges: (low, high) for a parameter to search. A formula may use these names, and those of
            `parameters`.
        jobs, scheduler: A number of local processes, or the address of a Dask scheduler.
        sampler: The sampler that the quantities are of. By default the claim's own, or else "alternating".
        catalogue: A `Catalogue`, a TOML file or an installed catalogue's name, for its ids and its
            quantities.
        let: Names for subexpressions, such as {"t_rel": "1/gap"}.
        maximize, minimize: In place of a claim: an expression, such as "tau*gap". The result is then an
            `Optimum`.

    >>> em.hunt("norm1(W) < 1").witness.model.n
    1
    >>> em.hunt(maximize="n + m", size="3x2", budget=100).best
    5
    """
    fixed, spans = with_eps(parameters, eps), {} if ranges is None else ranges
    if not isinstance(spans, Mapping):
        raise InputError(f"ranges must be a dict of names and (low, high), not {quoted(ranges)}")
    if [claim, maximize, minimize].count(None) != 2:
        raise InputError("a hunt needs just one of: a claim, an expression to maximize, or one to minimize")
    names = fixed | dict.fromkeys(spans)
    if claim is None:
        text, direction = (minimize, -1) if maximize is None else (maximize, 1)
        resolved = with_objective(text, assume, names, catalogue=catalogue, let=let)
    else:
        resolved, direction = resolve(claim, assume, names, catalogue=catalogue, let=let), 0
        require_checkable(resolved)
    space = replace(space_of(resolved, family, size, fixed, spans, sampler), direction=direction)
    models = default_budget(space) if budget is None else whole(budget, "budget", 1)
    search = Search(space, models, whole(seed, "seed"))
    search.run(jobs, scheduler)
    return _optimum(search) if space.direction else _verdict(search)


def _verdict(search: Search) -> HuntResult:
    """Certify and simplify what a search for a violation found. A first Ctrl-C skips the simplifying."""
    closest = None
    try:
        closest = _closest(search.space, search.found)
        if closest is not None and not search.interrupted:
            closest = simplified_outcome(search.space, *closest)
    except KeyboardInterrupt:
        if search.interrupted:
            raise
        search.interrupted, closest = True, closest or _closest(search.space, search.found)
    return _result_of(search, closest[1] if closest else None)


def _closest(space: SearchSpace, found: Findings) -> tuple[Case, Outcome] | None:
    """The violation; or else the tightest instance that is certified; or else the tightest undecided one."""
    undecided = None
    for case in [found.violation] if found.violation else [each.case for each in found.best_cases]:
        outcome = certified(space, case, thorough=True)
        if outcome.outcome in ("violated", "holds"):
            return case, outcome
        found.recount(outcome)
        found.best_cases = found.best_cases[1:]
        if outcome.outcome == "undecided":
            undecided = undecided or (case, outcome)
    return undecided


def _optimum(search: Search) -> Optimum:
    """Simplify the best instance that a search for a maximum or a minimum found."""
    space, ranked = search.space, search.found.best_cases
    best = certified_value(space, ranked[0].case) if ranked else None
    assert isinstance(best, CertifiedValue | None), "its round certified it"
    if best is not None and not search.interrupted:
        try:
            best = simplified_optimum(space, best)
        except KeyboardInterrupt:
            search.interrupted = True
    return _optimum_of(search, best)
