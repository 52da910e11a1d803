"""Judge a catalogue, and make the one record that every report is rendered from."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from exactmix.certified.parse import whole
from exactmix.certified.precision import quiet_underflow
from exactmix.claims.catalogue import Catalogue, CatalogueSource, FormalProof, catalogue_of, find
from exactmix.claims.catalogue_file import Chart
from exactmix.claims.checking import read_settings
from exactmix.claims.claim import Claim, Slice
from exactmix.claims.comparing import measure
from exactmix.claims.expressions import Expr, Parameter, setting_text, several
from exactmix.claims.families import Family
from exactmix.claims.instances import Proposed
from exactmix.claims.subject import Subject
from exactmix.claims.verdict import Effort, Judgement, depends_on_the_sampler, judge, judgement_json, share_of
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError, quoted
from exactmix.files import FORMAT
from exactmix.files.source import located
from exactmix.parallel import workers
from exactmix.progress import listening, track
from exactmix.ranges.proving import prove
from exactmix.ranges.regions import RangeProof
from exactmix.samplers.named import ALTERNATING
from exactmix.search.hunt import HuntResult, hunt
from exactmix.search.rounds import default_budget
from exactmix.search.space import space_of
from exactmix.version import __version__

# The hunts of one claim share this much of a hunt's usual budget.
_SHARE_OF_A_HUNT = 1 / 5
_FEWEST_POINTS = 3


@dataclass(frozen=True)
class _Task:
    claim: Claim | str
    """A built-in claim is sent to a worker as its id."""
    effort: Effort
    seed: int


@dataclass(frozen=True)
class _Domain:
    """The type, the largest size and the number of models on which to hunt a claim with no instances."""

    family: str | None
    size: tuple[int, int]
    models: int


@quiet_underflow
def verify(
    ids: str | Iterable[str] = (),
    *,
    catalogue: CatalogueSource = None,
    out: str | os.PathLike[str] | None = None,
    effort: Effort = "full",
    seed: int = 0,
    formal: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Judge a catalogue's claims, and return the record that `report.json` holds.

    Args:
        ids: Only these claims, and the entries about them. By default, all.
        catalogue: A `Catalogue`, a TOML file or an installed catalogue's name. By default, the built-in one.
        out: A folder for the report. By default none is written.
        effort: "quick" does a tenth of the work, and "deep" five times as much.
        seed: The record depends on it, and not on where or in what order the work is done.
        formal: Also have Coq check the formal proofs. An entry whose statement it accepts is "proved".
        jobs, scheduler: A number of local processes, or the address of a Dask scheduler.

    >>> mine = em.Catalogue("mine", "A. Author, 2026", [em.Claim(id="weak", conclude="norm1(W) < 1")])
    >>> em.verify(catalogue=mine, effort="quick")["claims"][0]["verdict"]
    'refuted'
    """
    source, seed = catalogue_of(catalogue), whole(seed, "seed")
    share_of(effort)
    claims = source.select(several(ids, "ids", (str,), "an id"))
    if not claims:
        raise InputError(f"the catalogue {source.name} has no claims")
    for claim in claims:
        with located(f"claim {quoted(claim.id, 130)}"):
            _domains(claim)  # A size past the limits is refused before any work.
    if out is not None:
        from exactmix.report.folder import check_directory, write_report

        if not isinstance(out, str | os.PathLike):
            raise InputError(f"out must be the path of a folder, not {quoted(out)}")
        check_directory(out)
    tasks = [_Task(claim.id if claim.known_by_id else claim, effort, seed) for claim in claims]
    chosen = {claim.id for claim in claims}
    charts = [each for each in source.charts if any(source[id].id in chosen for id in each.about)]
    with workers(jobs, scheduler) as pool:
        proofs = _checked(source, claims, jobs) if formal else list(map(source.formal_proof, claims))
        judged = list(track(pool.map(_entry, tasks), "Checking claims", len(tasks)))
        places = [(chart, index) for chart in charts for index in range(_drawn_cases(chart, effort))]
        values = iter(
            list(track(pool.map(_chart_row, places), "Computing figures", len(places))) if places else ()
        )
    entries = [with_proof(*pair, demanded=formal) for pair in zip(judged, proofs, strict=True)]
    record = _record(entries, source, effort, seed)
    if charts:
        record["figures"] = [
            chart_json(chart) | {"values": list(islice(values, _drawn_cases(chart, effort)))}
            for chart in charts
        ]
    if out is not None:
        write_report(record, out, source)
    return record


def examine(claim: Claim, *, effort: Effort = "full", seed: int = 0) -> tuple[Judgement, list[HuntResult]]:
    """Judge one claim: by `prove` if it has a family, and otherwise on instances.

    If it declares no instances, it is hunted first, and then instances are drawn for it.
    """
    if claim.family:
        with located(f"claim {quoted(claim.id, 130)}"):
            proof = _proved(claim, Slice(claim.family, claim.vary))
        found = [proof.witness] if proof.witness is not None else []
        return judge(claim, effort=effort, seed=seed, hunted=found, over=_over_json(proof)), []
    domains = _domains(claim)
    if not domains:
        judgement = judge(claim, effort=effort, seed=seed)
        if judgement.verdict == "refuted":
            with suppress(LimitError):  # A slice only illustrates the verdict.
                judgement = replace(judgement, over=tuple(_slice_json(claim, each) for each in claim.slices))
        return judgement, []
    hunts: list[HuntResult] = []
    for domain in domains:
        models = math.ceil(domain.models * share_of(effort) / len(domains))
        hunts.append(hunt(claim, family=domain.family, size=domain.size, budget=models, seed=seed))
        if hunts[-1].stopped == "interrupted":
            raise KeyboardInterrupt
        if hunts[-1].witness is not None:
            break
    found = [each for result in hunts for each in (result.witness, result.tightest) if each is not None]
    sizes = [domain.size for domain in domains]
    parameters = [replace(x, kind="integer") if x.name in claim.times else x for x in claim.parameters]
    # A size that the claim gives is read by each type in its own way: "2x4" is 4 vertices of a graph.
    own_sizes = tuple(zip(claim.families, sizes, strict=False)) if claim.size is not None else ()
    drawn = Proposed(parameters, claim.families, min(sizes), claim.sampler or ALTERNATING, own_sizes)
    # The report speaks only of the types of model that were tried.
    tried = replace(
        claim, models=claim.families, instances=drawn, count=max(claim.count, drawn.covering_count)
    )
    decided = [each for each in found if each.outcome != "undecided"]
    return judge(tried, effort=effort, seed=seed, hunted=decided, spoken_of=claim.models), hunts


def _proved(claim: Claim, where: Slice) -> RangeProof:
    proof = prove(claim, Family.written(where.family), ranges=where.ranges, parameters=where.parameters)
    if proof.stopped == "interrupted":
        raise KeyboardInterrupt
    return proof


def _slice_json(claim: Claim, where: Slice) -> dict[str, Any]:
    """Where a refuted claim fails. One that says that a model exists fails where none can."""
    if claim.construction is None:
        return _over_json(_proved(claim, where))
    necessary = replace(claim, conclude=claim.construction.necessary, construction=None)
    record = _over_json(_proved(necessary, where))
    said = "That condition" + record["answer"].removeprefix("It")
    return record | {"necessary": necessary.formula, "answer": said}


def _over_json(proof: RangeProof) -> dict[str, Any]:
    """What an entry records of a proof. With several parameters there are too many regions to list."""
    record = proof.to_json()
    kept = {key: record[key] for key in ("ranges", "outcome", "answer", "reason")}
    return kept | {
        "family": str(proof.family),
        "sampler": proof.sampler.name if depends_on_the_sampler(proof.claim) else None,
        "parameters": {name: setting_text(value) for name, value in proof.parameters.items()},
        "regions": record["regions"] if len(proof.ranges) == 1 else None,
    }


def _domains(claim: Claim) -> list[_Domain]:
    if claim.family or claim.instances is not None or claim.counterexamples or not claim.conclude:
        return []
    domains = []
    for family in claim.families or (None,):
        space = space_of(claim, family, None, {}, {})
        domains.append(_Domain(family, space.size, math.ceil(default_budget(space) * _SHARE_OF_A_HUNT)))
    return domains


def _entry(task: _Task) -> dict[str, Any]:
    claim = find(task.claim) if isinstance(task.claim, str) else task.claim
    with listening(None):
        judgement, hunts = examine(claim, effort=task.effort, seed=task.seed)
    summaries = [{key: each.to_json()[key] for key in ("outcome", "tried", "coverage")} for each in hunts]
    return judgement_json(judgement) | ({"hunts": summaries} if hunts else {})


def chart_json(chart: Chart) -> dict[str, Any]:
    """A figure as it is declared. Each row of its "values" has x, then its lines, and then its points."""
    texts = {key: getattr(chart, key) for key in ("id", "title", "caption", "xlabel", "ylabel", "log")}
    series = {
        key: {label: str(formula) for label, formula in getattr(chart, key).items()}
        for key in ("lines", "points")
    }
    return texts | {"about": list(chart.about), "x": str(chart.x)} | series


def _drawn_cases(chart: Chart, effort: Effort) -> int:
    """How many of a figure's cases to compute. A quick run takes only the first few."""
    count = len(chart.cases.rows)
    return min(count, max(math.ceil(count * share_of(effort)), _FEWEST_POINTS))


def _chart_row(place: tuple[Chart, int]) -> list[dict[str, Any] | None]:
    """The value of each of a figure's formulas on one case, or None where it has none within the limits."""
    chart, index = place
    with located(f"figure {quoted(chart.id)}"), listening(None):
        case = chart.cases.case(index)
        subject = Subject(case.model)

        def value(formula: Expr) -> dict[str, Any] | None:
            wanted = {node for node in formula.walk() if isinstance(node, Parameter)}
            with suppress(UndefinedError, UndecidedError, LimitError):
                return measure(formula, subject, read_settings(wanted, case.parameters, subject)).to_json()
            return None

        return list(map(value, (chart.x, *chart.lines.values(), *chart.points.values())))


def _checked(catalogue: Catalogue, claims: list[Claim], jobs: int) -> list[FormalProof | None]:
    if catalogue.formal is None:
        raise InputError(f"the catalogue {catalogue.name} has no formal proofs to check")
    return catalogue.formal.check(claims, jobs)


def with_proof(entry: dict[str, Any], proof: FormalProof | None, *, demanded: bool) -> dict[str, Any]:
    """Add a formal proof to an entry. If checked it turns `holds` into `proved`; if refused, a surprise."""
    if proof is None:
        return entry
    entry = entry | {"formal": proof.to_json()}
    if not demanded:
        return entry
    verdict = "proved" if proof.checked and entry["verdict"] == "holds" else entry["verdict"]
    refusal = [] if proof.checked else [f"its formal proof failed: {proof.failure}"]
    return entry | {"verdict": verdict, "expected": "proved", "surprises": entry["surprises"] + refusal}


def _record(entries: list[dict[str, Any]], catalogue: Catalogue, effort: Effort, seed: int) -> dict[str, Any]:
    """Return the whole record. An entry's `leans_on` can name only results that are among the entries."""
    unsound = catalogue.refuted_dependencies({entry["id"]: entry["verdict"] for entry in entries})
    return {
        "format": FORMAT,
        "version": __version__,
        "seed": seed,
        "effort": effort,
        "claims": [entry | {"leans_on": unsound.get(entry["id"], [])} for entry in entries],
        "catalogue": {"name": catalogue.name, "citation": catalogue.citation},
    }
