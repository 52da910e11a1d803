"""The hunt: rounds of search in a fixed order, then one small, certified instance to report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypedDict, Unpack, overload

import numpy as np

from exactmix.certified.parse import whole
from exactmix.certified.precision import quiet_underflow
from exactmix.claims.claim import Case, Claim
from exactmix.claims.finding import CatalogueSource
from exactmix.claims.instances import case_of
from exactmix.claims.lookup import expression, resolve, with_eps
from exactmix.claims.outcome import Outcome
from exactmix.errors import InputError, quoted
from exactmix.models.proposals import Candidate
from exactmix.samplers.sampler import Sampler
from exactmix.search.certify import certified
from exactmix.search.gauge import TIE, Gauge
from exactmix.search.optimum import Optimum, optimum_of
from exactmix.search.plan import Search, default_budget
from exactmix.search.result import HuntResult, result_of
from exactmix.search.rounds import Findings
from exactmix.search.shrink import CERTIFIED_ATTEMPTS, FLOAT_ATTEMPTS, shrink
from exactmix.search.space import Space, space_of

__all__ = ["HuntResult", "Optimum", "hunt"]

# An undecided instance has cost the whole ladder of precisions, and simple numbers invite ties.
_MOST_TIES = 3
# The tightest instance may give up this share of its slack for the sake of shorter numbers.
_SLACK_GIVEN_UP = 0.02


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
        eps, parameters: Values that stay fixed. Every other free parameter of the claim is searched.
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
    resolved = resolve("0 <= 1" if claim is None else claim, assume, names, catalogue=catalogue, let=let)
    if claim is None:
        text = minimize if maximize is None else maximize
        if (
            not isinstance(text, str)
            or (tree := expression(text, names, catalogue=catalogue, let=let)).is_array
        ):
            raise InputError(
                f"what is maximized or minimized must be a formula for one number, not {quoted(text)}"
            )
        resolved = Claim(id=" ".join(text.split()), assume=resolved.assume, conclude=(tree <= 0,))
    space = space_of(resolved, family, size, fixed, spans, sampler)
    space = replace(space, direction=(maximize is not None) - (minimize is not None))
    models = default_budget(space) if budget is None else whole(budget, "budget", 1)
    search = Search(space, models, whole(seed, "seed"))
    search.run(jobs, scheduler)
    return optimum_of(search) if space.direction else _verdict(search)


def _verdict(search: Search) -> HuntResult:
    closest = None
    try:
        closest = _closest(search.space, search.found)
        if closest is not None and not search.interrupted:
            closest = _simplified(search.space, *closest)
    except KeyboardInterrupt:
        if search.interrupted:
            raise
        search.interrupted, closest = True, closest or _closest(search.space, search.found)
    return result_of(search, closest[1] if closest else None)


def _closest(space: Space, found: Findings) -> tuple[Case, Outcome] | None:
    """The violation; or else the nearest lead that the engine decides; or else the nearest undecided one."""
    undecided = None
    for case in [found.violation] if found.violation else [lead.case for lead in found.leads]:
        outcome = certified(space, case, thorough=True)
        if outcome.outcome in ("violated", "holds"):
            return case, outcome
        found.recount(outcome)
        found.leads = found.leads[1:]
        if outcome.outcome == "undecided":
            undecided = undecided or (case, outcome)
    return undecided


def _simplified(space: Space, case: Case, outcome: Outcome) -> tuple[Case, Outcome]:
    """A simpler instance that is certified to be a violation too, or to be about as tight."""
    claim, violated = space.claim, outcome.outcome == "violated"
    allowed = outcome.margin * (1 + _SLACK_GIVEN_UP) + TIE
    gauge, ties = Gauge(claim, space.sampler) if space.in_floats else None, 0
    if gauge is None and claim.instances and not violated:
        return case, outcome  # The claim's own instances are short already.

    def will_do(found: Outcome) -> bool:
        return found.outcome == "violated" or (
            not violated and found.outcome == "holds" and found.margin <= allowed
        )

    def looks_right(candidate: Candidate) -> bool:
        if gauge is None:
            return False
        reading = gauge.read(candidate)
        return reading.suspect if violated else reading.holds_within(allowed)

    def is_right(candidate: Candidate) -> bool:
        nonlocal ties
        if ties == _MOST_TIES:
            return False
        try:
            found = certified(space, case_of(candidate))
        except InputError:  # A simpler value may be outside a parameter's domain.
            return False
        ties += found.outcome == "undecided"
        return will_do(found)

    start = space.candidate_near(case)
    with np.errstate(all="ignore"):
        small = shrink(start, space.ranges, looks_right, FLOAT_ATTEMPTS) if gauge else start
        if small is start or not is_right(small):
            small = shrink(start, space.ranges, is_right, CERTIFIED_ATTEMPTS)
    if small is not start and will_do(simpler := certified(space, case_of(small), thorough=True)):
        return case_of(small), simpler
    return case, outcome
