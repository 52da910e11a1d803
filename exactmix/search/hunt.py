"""The hunt: rounds of search in a fixed order, then one small, certified instance to report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypedDict, Unpack, overload

from exactmix.certified.parse import whole
from exactmix.certified.precision import quiet_underflow
from exactmix.claims.checking import require_checkable
from exactmix.claims.claim import Case, Claim
from exactmix.claims.finding import CatalogueSource
from exactmix.claims.lookup import resolve, with_eps, with_objective
from exactmix.claims.outcome import Outcome
from exactmix.errors import InputError, quoted
from exactmix.samplers.sampler import Sampler
from exactmix.search.certify import CertifiedValue, certified, certified_value
from exactmix.search.optimum import Optimum, optimum_of
from exactmix.search.plan import Search, default_budget
from exactmix.search.result import HuntResult, result_of
from exactmix.search.rounds import Findings
from exactmix.search.shrink import simplified_optimum, simplified_outcome
from exactmix.search.space import SearchSpace, space_of

__all__ = ["HuntResult", "Optimum", "hunt"]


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
        eps, parameters: Values that stay fixed. Every other free parameter of the claim is summary_fields.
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
    return result_of(search, closest[1] if closest else None)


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
    return optimum_of(search, best)
