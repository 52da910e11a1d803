"""The hunt: rounds of search in a fixed order, then one small, certified instance to report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import TypedDict, Unpack, overload

import numpy as np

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
from exactmix.search.gauge import TIE, Estimate, Estimator
from exactmix.search.optimum import Optimum, optimum_of
from exactmix.search.plan import Search, default_budget
from exactmix.search.result import HuntResult, result_of
from exactmix.search.rounds import Findings
from exactmix.search.shrink import simpler_case
from exactmix.search.space import SearchSpace, space_of

__all__ = ["HuntResult", "Optimum", "hunt"]

# An undecided instance has been tried at every precision, which is slow, and simple numbers often tie.
_MOST_TIES = 3
# The tightest instance may give up this share of its slack for the sake of shorter numbers.
_SLACK_GIVEN_UP = 0.02
# The same for the best value of an objective.
_VALUE_GIVEN_UP = 1e-6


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
            closest = _simplified(search.space, *closest)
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


def _simplified(space: SearchSpace, case: Case, outcome: Outcome) -> tuple[Case, Outcome]:
    """A simpler instance that is certified to be a violation too, or to be about as tight."""
    claim, violated = space.claim, outcome.outcome == "violated"
    allowed = outcome.margin * (1 + _SLACK_GIVEN_UP) + TIE
    ties = 0
    if not space.in_floats and claim.instances and not violated:
        return case, outcome  # The claim's own instances are short already.

    def will_do(found: Outcome) -> bool:
        if found.outcome == "violated":
            return True
        return not violated and found.outcome == "holds" and found.margin <= allowed

    def looks_good(estimate: Estimate) -> bool:
        return estimate.looks_violated if violated else estimate.holds_within(allowed)

    def is_good(other: Case) -> bool:
        nonlocal ties
        if ties == _MOST_TIES:
            return False
        found = certified(space, other)
        ties += found.outcome == "undecided"
        return will_do(found)

    simpler = simpler_case(space, case, looks_good, is_good)
    if simpler is not None and will_do(found := certified(space, simpler, thorough=True)):
        return simpler, found
    return case, outcome


def _optimum(search: Search) -> Optimum:
    """Simplify the best instance that a search for a maximum or a minimum found."""
    space, ranked = search.space, search.found.best_cases
    best = certified_value(space, ranked[0].case) if ranked else None
    assert isinstance(best, CertifiedValue | None), "its round certified it"
    if best is not None and not search.interrupted:
        try:
            best = _simplified_optimum(space, best)
        except KeyboardInterrupt:
            search.interrupted = True
    return optimum_of(search, best)


def _simplified_optimum(space: SearchSpace, best: CertifiedValue) -> CertifiedValue:
    """A simpler instance whose value is certified to be almost as good."""
    simplest, least_score = best, best.score - abs(best.score) * Fraction(_VALUE_GIVEN_UP)
    at_best = None
    if space.in_floats:
        with np.errstate(all="ignore"):
            estimator = Estimator(space.claim, space.sampler, space.direction)
            at_best = estimator.estimate(space.candidate_near(best.case)).conclusion

    def looks_good(estimate: Estimate) -> bool:
        return at_best is not None and estimate.holds_within(at_best.slack + _VALUE_GIVEN_UP / 2)

    def is_good(other: Case) -> bool:
        nonlocal simplest
        found = certified_value(space, other)
        if not isinstance(found, CertifiedValue) or found.score < least_score:
            return False
        simplest = found
        return True

    simpler_case(space, best.case, looks_good, is_good)
    return simplest
