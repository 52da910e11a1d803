"""The rounds of a hunt, and the certification of what they find.

A round depends only on its own description, so it may run in any process. Rounds are merged in a fixed
order, so the result does not depend on where they ran.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import chain, cycle, islice
from typing import Literal, TypeAlias

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.tables import Floats
from exactmix.claims.checking import evaluate, read_settings, subject_of
from exactmix.claims.claim import Case
from exactmix.claims.comparing import decide, measure
from exactmix.claims.expressions import Setting
from exactmix.claims.instances import case_of
from exactmix.claims.outcome import Outcome, rounded_margin, unmet_condition
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.models.base import Shape
from exactmix.models.graphs import Pair
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.proposals import NO_MODEL, Candidate, draw_shape, graphs_to_cover, propose, propose_on
from exactmix.parallel import workers
from exactmix.progress import track
from exactmix.search.floats import (
    TIE,
    Coordinates,
    Estimate,
    Estimator,
    Rank,
    Scope,
    Tightness,
    search_boundary,
    search_by_gradient,
    search_by_simplex,
    search_neighbours,
)
from exactmix.search.space import SearchSpace, size_is_one_number

# No single instance may hold up the search for long.
_SECONDS_FOR_A_QUANTITY = 2


@dataclass(frozen=True)
class CertifiedValue:
    """The value of the expression that a hunt maximizes or minimizes, where the hypotheses are certified."""

    case: Case
    settings: Mapping[str, Setting]
    value: Enclosure
    score: Fraction
    """What is proved in the direction wanted: the lower end for a maximum, or minus the upper end."""


def certified(space: SearchSpace, case: Case, *, thorough: bool = False) -> Outcome:
    """The certified outcome of the claim on one instance."""
    with budget.at_most(_SECONDS_FOR_A_QUANTITY):
        return evaluate(space.claim, case.model, case.parameters, sampler=space.sampler, thorough=thorough)


def scope_of(outcome: Outcome) -> Scope:
    """The heading under which a hunt's coverage counts this outcome."""
    if outcome.outcome != "out-of-scope":
        return "undecided" if outcome.outcome == "undecided" else "in_scope"
    return "undefined" if unmet_condition(outcome) else "out_of_scope"


def certified_value(space: SearchSpace, case: Case) -> CertifiedValue | Estimate:
    """The value of the objective at one instance, or else an estimate that says why there is none."""
    claim = space.claim
    assert claim.objective is not None
    subject = subject_of(claim, case.model, case.parameters, space.sampler)
    try:
        with budget.at_most(_SECONDS_FOR_A_QUANTITY):
            settings = read_settings(claim.parameters, case.parameters, subject)
            is_undecided = False
            for hypothesis in claim.assume:
                finding = decide(hypothesis, subject, settings, claim.digits)
                if finding.truth in ("false", "undefined"):
                    return Estimate("undefined" if finding.needs else "out_of_scope", needs=finding.needs)
                is_undecided |= finding.truth == "undecided"
            if is_undecided:
                return Estimate("undecided")
            value = measure(claim.objective, subject, settings)
    except UndefinedError as error:
        return Estimate("undefined", needs=error.needs)
    except (UndecidedError, LimitError):
        return Estimate("undecided")
    score = value.lo if space.direction > 0 else -value.hi
    if not isinstance(score, Fraction):  # It is bounded only on the other side.
        return Estimate("undecided")
    return CertifiedValue(case, settings, value, score)


# One round.

OWN = "the claim's own instances"
ZERO = "zero weights"
CLIMBED = "climbing"
EACH_GRAPH = "each connected graph"

_PROPOSED_SHARE = 0.3
_OWN_INSTANCES = 8
# For each round: how many likely violations, and how many models beyond floats, are certified.
_CERTIFIED = 3


@dataclass(frozen=True)
class RankedCase:
    """An instance worth reporting. The lower its rank, the nearer it is to a violation."""

    rank: Rank
    case: Case
    tied: bool = False
    """Whether floats cannot tell its sides apart. The certified engine may not be able to either."""


@dataclass
class Findings:
    """The counts and the best instances of one round, or of several together."""

    scopes: Counter[Scope] = field(default_factory=Counter)
    shapes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The models in scope, by family and shape."""
    origins: Counter[str] = field(default_factory=Counter)
    best_cases: list[RankedCase] = field(default_factory=list)
    violation: Case | None = None
    """A certified violation, if one was found."""
    excluded: Counter[str] = field(default_factory=Counter)
    """How many models each unstated hypothesis left undefined."""
    graphs: Counter[tuple[str, Pair, bool]] = field(default_factory=Counter)
    """The models on small connected graphs, by family, by graph, and by whether they were in scope."""

    def merged(self, later: "Findings") -> "Findings":
        """Both together, keeping only the best few tied instances and the best few others."""
        best_cases = sorted(self.best_cases + later.best_cases, key=lambda each: each.rank)
        ties, clear = (
            [each for each in best_cases if each.tied == tied][:_CERTIFIED] for tied in (True, False)
        )
        return Findings(
            self.scopes + later.scopes,
            self.shapes + later.shapes,
            self.origins + later.origins,
            sorted(ties + clear, key=lambda each: each.rank),
            self.violation or later.violation,
            self.excluded + later.excluded,
            self.graphs + later.graphs,
        )

    def count(self, scope: Scope, candidate: Candidate, times: int = 1, needs: str | None = None) -> None:
        self.scopes[scope] += times
        if needs:
            self.excluded[needs] += times
        if scope == "in_scope" and candidate.family != NO_MODEL:
            self.shapes[candidate.family, candidate.shape] += times
        if (key := candidate.graph_key) is not None:
            self.graphs[candidate.family, key, scope == "in_scope"] += times

    def recount(self, outcome: Outcome) -> None:
        """Correct the counts when certification overturns a float estimate that the claim holds."""
        candidate = Candidate.near(outcome.model)
        self.count("in_scope", candidate, -1)
        self.count(scope_of(outcome), candidate, needs=unmet_condition(outcome))

    def certify(self, space: SearchSpace, case: Case) -> None:
        """Count one instance as the certified engine finds it."""
        if space.direction:
            found = certified_value(space, case)
            if isinstance(found, CertifiedValue):
                self.count("in_scope", Candidate.near(case.model))
                self.best_cases.append(RankedCase((-found.score,), case))
            else:
                self.count(found.scope, Candidate.near(case.model), needs=found.needs)
            return
        outcome = certified(space, case)
        self.count(scope_of(outcome), Candidate.near(outcome.model), needs=unmet_condition(outcome))
        if outcome.outcome == "violated":
            self.violation = case
        elif outcome.outcome == "holds":
            slack = rounded_margin(outcome)
            self.best_cases.append(RankedCase(Estimate("in_scope", (), Tightness(slack, slack)).rank, case))


@dataclass(frozen=True)
class CertifiedRound:
    """For a claim with no float form: each instance goes to the certified engine."""

    space: SearchSpace
    cases: tuple[tuple[Case, str], ...]
    """Each instance, with the name of the kind of proposal that it came from."""

    def run(self) -> Findings:
        found = Findings()
        for case, origin in self.cases:
            found.origins[origin] += 1
            found.certify(self.space, case)
            if found.violation:
                break
        return Findings().merged(found)


@dataclass(frozen=True)
class FloatRound:
    """Propose models, search locally from the best of them, and certify whatever looks like a violation."""

    space: SearchSpace
    family: str
    size: tuple[int, int]
    models: int
    seed: tuple[int, int]
    start: Candidate | None = None
    """Where to start the local search, in place of proposals."""

    def run(self) -> Findings:
        rng = np.random.default_rng(self.seed)
        trials = _Trials(self.space, self.models)
        focus = draw_shape(rng, self.family, self.size)
        with suppress(_BudgetSpent), np.errstate(all="ignore"):
            if self.start is None:
                starts = self._propose(rng, trials, focus)
            else:
                starts = [_Trial(self.start, trials.estimate(self.start))]
            trials.certify_likely_violations(simplest_first=True)
            if not trials.found.violation:
                self._search_locally(rng, trials, starts)
        return trials.close()

    def _propose(self, rng: np.random.Generator, trials: "_Trials", focus: Shape) -> list["_Trial"]:
        """Try random models, and return the starts for local search, with the best first.

        Each round favours one shape, `focus`, so that over many rounds every shape is searched.
        """
        space, favoured = self.space, []
        # No random draw gives zero weights, where strict inequalities so often fail.
        zero = propose(rng, self.family, focus)[0].scaled(0)
        trials.estimate(space.with_parameters(rng, zero), ZERO)
        for case in islice(space.claim.instances(rng) if space.claim.instances else (), _OWN_INSTANCES):
            if admitted := space.admit(rng, case):
                trials.estimate(space.with_parameters(rng, space.candidate_near(admitted)), OWN)
        # A colouring model has no number that a local search could move.
        can_move = any(each.role != "structure" for each in zero.blocks.values()) or not zero.blocks
        for number in range(max(1, round(self.models * (_PROPOSED_SHARE if can_move else 1)))):
            shape = focus if number % 2 else draw_shape(rng, self.family, self.size)
            candidate, origin = propose(rng, self.family, shape)
            if (
                trials.estimate(space.with_parameters(rng, candidate), origin).scope == "in_scope"
                and shape == focus
            ):
                favoured.append(trials.made[-1])
        return sorted(favoured or trials.made, key=_rank)

    def _search_locally(self, rng: np.random.Generator, trials: "_Trials", starts: list["_Trial"]) -> None:
        """Search locally from each start in turn, until the round's budget is spent."""
        claim, ranges = self.space.claim, self.space.ranges
        around = partial(Coordinates, ranges=ranges, has_hypotheses=bool(claim.assume))
        for start in cycle(starts):
            since = len(trials.made)

            def best(start: "_Trial" = start, since: int = since) -> Candidate:
                return min([start, *trials.made[since:]], key=_rank).candidate

            if claim.assume:
                search_boundary(trials.estimate, start.candidate)
            for share in (0.25, 0.2):
                models = int(self.models * share)
                search_neighbours(trials.estimate, best(), ranges)
                search_by_gradient(trials.estimate, around(best()), models, len(claim.assume))
                search_by_simplex(trials.estimate, around(best()), max(models // 2, 1), rng)


@dataclass(frozen=True)
class GraphRound:
    """Try one random model on each of some graphs, in floats, and certify what looks like a violation."""

    space: SearchSpace
    candidates: tuple[Candidate, ...]

    def run(self) -> Findings:
        trials = _Trials(self.space, len(self.candidates))
        with np.errstate(all="ignore"):
            for candidate in self.candidates:
                trials.estimate(candidate, EACH_GRAPH)
            trials.certify_likely_violations(simplest_first=True)
        return trials.close()


Round: TypeAlias = FloatRound | GraphRound | CertifiedRound


class _BudgetSpent(Exception):
    """The round has tried all its models."""


@dataclass
class _Trial:
    candidate: Candidate
    estimate: Estimate


def _rank(trial: _Trial) -> Rank:
    return trial.estimate.rank


class _Trials:
    """The candidates tried in a round. It raises _BudgetSpent to end the round, even in an optimiser."""

    def __init__(self, space: SearchSpace, models: int) -> None:
        self._space, self._models = space, models
        self._estimator = Estimator(space.claim, space.sampler, space.direction)
        self.made: list[_Trial] = []
        self.found = Findings()

    def estimate(self, candidate: Candidate, origin: str = CLIMBED) -> Estimate:
        if self.found.origins.total() == self._models:
            raise _BudgetSpent
        self.found.origins[origin] += 1
        self.made.append(_Trial(candidate, self._estimator.estimate(candidate)))
        return self.made[-1].estimate

    def certify_likely_violations(self, *, simplest_first: bool) -> None:
        likely = [trial for trial in self.made if trial.estimate.looks_violated]
        likely.sort(
            key=lambda trial: (sum(trial.candidate.sizes.values()) if simplest_first else 0, _rank(trial))
        )
        self._certify(likely)

    def close(self) -> Findings:
        """Certify the few candidates that most need it, and count all the rest by their estimates."""
        self.certify_likely_violations(simplest_first=False)
        self._certify([trial for trial in self.made if trial.estimate.scope == "undecided"])
        if self._space.direction:
            # An optimiser exploits rounding errors, so only certified values compete.
            self._certify(
                sorted((each for each in self.made if each.estimate.scope == "in_scope"), key=_rank)
            )
        for trial in self.made:
            # A likely violation that was not certified is no evidence for the claim.
            unsettled = trial.estimate.looks_violated and not self.found.violation
            self.found.count(
                "undecided" if unsettled else trial.estimate.scope,
                trial.candidate,
                needs=trial.estimate.needs,
            )
        if self._space.direction:
            return self.found
        held = [
            trial
            for trial in self.made
            if trial.estimate.scope == "in_scope" and not trial.estimate.looks_violated
        ]
        for tied in (True, False):
            if alike := [trial for trial in held if trial.estimate.holds_within(TIE) == tied]:
                best = min(alike, key=_rank)
                self.found.best_cases.append(RankedCase(best.estimate.rank, case_of(best.candidate), tied))
        return self.found

    def _certify(self, made: list[_Trial]) -> None:
        for trial in made[:_CERTIFIED]:
            if not self.found.violation:
                self.made = [other for other in self.made if other is not trial]
                self.found.certify(self._space, case_of(trial.candidate))


def run_round(task: Round) -> Findings:
    return task.run()


# The order of the rounds.

Stop: TypeAlias = Literal["violation", "budget", "exhausted", "interrupted"]

FLOAT_BUDGET = 20_000
CERTIFIED_BUDGET = 300

_CERTIFIED_ROUND = 5
_GRAPH_ROUND = 50
_AFTER_THE_GRAPHS = 100
_DRAWS_FOR_EACH_INSTANCE = 20
_POLISHING_ROUNDS = 4
_POLISHING_SHARE = 0.2


@dataclass
class Search:
    """One hunt, and what it has found so far."""

    space: SearchSpace
    models: int
    seed: int
    found: Findings = field(default_factory=Findings)
    interrupted: bool = False

    @property
    def stopped(self) -> Stop:
        if self.interrupted:
            return "interrupted"
        if self.found.violation:
            return "violation"
        return "budget" if self.found.origins.total() == self.models else "exhausted"

    def run(self, jobs: int, scheduler: str | None) -> None:
        """Run rounds until one finds a violation or the budget is spent. Ctrl-C keeps what was found."""
        is_polished = self.space.direction and self.space.in_floats and not self.space.is_one_instance
        each = int(self.models * _POLISHING_SHARE / _POLISHING_ROUNDS) if is_polished else 0
        try:
            with workers(jobs, scheduler) as pool:
                tasks, total = _plan(self.space, self.models - each * _POLISHING_ROUNDS, self.seed)
                for more in track(pool.map(run_round, tasks), "hunting, in rounds", total):
                    self.found = self.found.merged(more)
                    if self.found.violation:
                        break
                # A best value is wanted to several digits, so the last rounds go on from the best so far.
                for number in range(total, total + _POLISHING_ROUNDS) if each else ():
                    start = (
                        self.space.candidate_near(self.found.best_cases[0].case)
                        if self.found.best_cases
                        else None
                    )
                    last = FloatRound(
                        self.space, self.space.families[0], self.space.size, each, (self.seed, number), start
                    )
                    self.found = self.found.merged(*pool.map(run_round, [last]))
        except KeyboardInterrupt:
            self.interrupted = True


def default_budget(space: SearchSpace) -> int:
    """How many models to try. It comes from sizes alone, so that it is the same on every machine."""
    usual, graphs = _usual_budget(space), len(_graphs(space))
    return max(usual, graphs + min(usual, _AFTER_THE_GRAPHS))


def _usual_budget(space: SearchSpace) -> int:
    if not space.in_floats:
        if space.claim.instances:
            return 4 * space.claim.count  # A claim with costly instances declares fewer.
        states = max(2**space.units, space.dense_states**2 // 16) if space.needs_states else 1
        return int(max(10, min(CERTIFIED_BUDGET, 2**20 // states)))
    if not space.needs_states or space.is_of_bare_chains:
        return FLOAT_BUDGET
    if space.dense_states:
        return max(30, min(FLOAT_BUDGET // len(space.samplers), 2 * 10**10 // space.dense_states**3))
    # The average model of a round costs far less than the largest, whose work is a few matrix products.
    n, m = (space.units // 2, (space.units + 1) // 2) if size_is_one_number(space.families[0]) else space.size
    largest = 2 ** (n + m) * (2**m + 2 ** min(n, m) + 100)
    return int(max(200, min(FLOAT_BUDGET, 10**11 // largest)))


def _graphs(space: SearchSpace) -> list[tuple[str, Floats]]:
    """Each family that takes any graph, with each small connected graph. The smallest come first."""
    if space.is_about_another_sampler or (space.claim.instances and not space.in_floats):
        return []  # Only the claim's own instances are tried.
    pairs = [(family, graph) for family in space.families for graph in graphs_to_cover(family, space.size)]
    return sorted(pairs, key=lambda pair: len(pair[1]))


def _plan(space: SearchSpace, models: int, seed: int) -> tuple[Iterator[Round], int]:
    """The rounds, and about how many there are. The first go through the connected graphs."""
    graphs, rng = _graphs(space)[: models - min(models // 4, 10)], np.random.default_rng((seed, 0, 1))
    length = _GRAPH_ROUND if space.in_floats else _CERTIFIED_ROUND

    def on_graphs(first: int) -> Round:
        drawn = [
            space.with_parameters(rng, propose_on(rng, *each)) for each in graphs[first : first + length]
        ]
        if space.in_floats:
            return GraphRound(space, tuple(drawn))
        return CertifiedRound(space, tuple((case_of(each), EACH_GRAPH) for each in drawn))

    firsts = range(0, len(graphs), length)
    later, total = _random_rounds(space, models - len(graphs), seed)
    return chain(map(on_graphs, firsts), later), len(firsts) + total


def _random_rounds(space: SearchSpace, models: int, seed: int) -> tuple[Iterator[Round], int]:
    if space.in_floats and not space.is_one_instance:
        n, m = space.size
        length = max(500, 25 * min(n * m + n + m, 120))
        total = -(-models // length)
        return _float_rounds(space, models, length, total, seed), total
    cases = _cases(space, seed, 1 if space.is_one_instance and not space.claim.instances else models)
    chunks = iter(lambda: tuple(islice(cases, _CERTIFIED_ROUND)), ())
    return (CertifiedRound(space, chunk) for chunk in chunks), -(-models // _CERTIFIED_ROUND)


def _float_rounds(
    space: SearchSpace, models: int, length: int, total: int, seed: int
) -> Iterator[FloatRound]:
    for number in range(total):
        # The first rounds are small, so that a claim that fails on a small model is refuted on one.
        cap = number + 1 if number < total // 4 else max(space.size)
        family = space.families[number % len(space.families)]
        extra = 0 if family == NO_MODEL else MODEL_TYPES[family].least_size - 1
        size = (min(space.size[0], cap + extra), min(space.size[1], cap))
        yield FloatRound(space, family, size, min(length, models - number * length), (seed, number))


def _cases(space: SearchSpace, seed: int, models: int) -> Iterator[tuple[Case, str]]:
    """Instances for the certified engine, each with its origin: the claim's own, or else random ones."""
    rng = np.random.default_rng(seed)
    if space.is_about_another_sampler:
        return
    if space.claim.instances is not None:
        drawn = islice(space.claim.instances(rng), min(models * _DRAWS_FOR_EACH_INSTANCE, 2**62))
        admitted = filter(None, (space.admit(rng, case) for case in drawn))
        yield from ((case, OWN) for _, case in zip(range(models), admitted, strict=False))
        return
    for number in range(models):
        family = space.families[number % len(space.families)]
        candidate, origin = propose(rng, family, draw_shape(rng, family, space.size))
        yield case_of(space.with_parameters(rng, candidate)), origin
