"""One round of a hunt. It depends only on its own description, so it may run anywhere."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice

import numpy as np

from exactmix.claims.claim import Case
from exactmix.claims.instances import case_of
from exactmix.claims.outcome import Outcome, rounded_margin, unmet_condition
from exactmix.models.base import Shape
from exactmix.models.proposals import NO_MODEL, Candidate, draw_shape, propose
from exactmix.search import climb
from exactmix.search.certify import Attained, attained, certified, scope_of
from exactmix.search.gauge import TIE, Estimate, Gauge, Nearness, Rank, Scope
from exactmix.search.space import Space

OWN = "the claim's own instances"
ZERO = "zero weights"
CLIMBED = "climbing"

_PROPOSED_SHARE = 0.3
_OWN_INSTANCES = 8
# For each round: how many suspects, and how many models that floats cannot read, are certified.
_CERTIFIED = 3


@dataclass(frozen=True)
class Lead:
    """An instance worth reporting. The lower its rank, the nearer it is to a violation."""

    rank: Rank
    case: Case
    tied: bool = False
    """Floats cannot tell its sides apart, and the engine may not either."""


@dataclass
class Findings:
    """What one round saw, or several together."""

    scopes: Counter[Scope] = field(default_factory=Counter)
    shapes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The models in scope, by family and shape."""
    origins: Counter[str] = field(default_factory=Counter)
    leads: list[Lead] = field(default_factory=list)
    violation: Case | None = None
    """Certified."""
    excluded: Counter[str] = field(default_factory=Counter)
    """How many models each unstated hypothesis left undefined."""

    def merged(self, later: "Findings") -> "Findings":
        leads = sorted(self.leads + later.leads, key=lambda lead: lead.rank)
        ties, clear = ([lead for lead in leads if lead.tied == tied][:_CERTIFIED] for tied in (True, False))
        return Findings(
            self.scopes + later.scopes,
            self.shapes + later.shapes,
            self.origins + later.origins,
            sorted(ties + clear, key=lambda lead: lead.rank),
            self.violation or later.violation,
            self.excluded + later.excluded,
        )

    def count(self, scope: Scope, candidate: Candidate, times: int = 1, needs: str | None = None) -> None:
        self.scopes[scope] += times
        if needs:
            self.excluded[needs] += times
        if scope == "in_scope" and candidate.family != NO_MODEL:
            self.shapes[candidate.family, candidate.shape] += times

    def recount(self, outcome: Outcome) -> None:
        """A lead that floats took to hold, and that the engine does not."""
        candidate = Candidate.near(outcome.model)
        self.count("in_scope", candidate, -1)
        self.count(scope_of(outcome), candidate, needs=unmet_condition(outcome))

    def certify(self, space: Space, case: Case) -> None:
        """Count one instance as the certified engine finds it."""
        if space.direction:
            found = attained(space, case)
            if isinstance(found, Attained):
                self.count("in_scope", Candidate.near(case.model))
                self.leads.append(Lead((-found.score,), case))
            else:
                self.count(found.scope, Candidate.near(case.model), needs=found.needs)
            return
        outcome = certified(space, case)
        self.count(scope_of(outcome), Candidate.near(outcome.model), needs=unmet_condition(outcome))
        if outcome.outcome == "violated":
            self.violation = case
        elif outcome.outcome == "holds":
            slack = rounded_margin(outcome)
            self.leads.append(Lead(Estimate("in_scope", (), Nearness(slack, slack)).rank, case))


@dataclass(frozen=True)
class CertifiedRound:
    """For a claim with no float form: each instance goes to the certified engine."""

    space: Space
    cases: tuple[tuple[Case, str], ...]
    """With the origin of each."""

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
    """Propose, climb from the best proposal, and certify whatever looks like a violation."""

    space: Space
    family: str
    size: tuple[int, int]
    models: int
    seed: tuple[int, int]
    start: Candidate | None = None
    """Where to climb from, in place of proposals."""

    def run(self) -> Findings:
        rng = np.random.default_rng(self.seed)
        log = _Log(self.space, self.models)
        focus = draw_shape(rng, self.family, self.size)
        with suppress(_Spent), np.errstate(all="ignore"):
            if self.start is None:
                starts = self._propose(rng, log, focus)
            else:
                starts = [_Entry(self.start, log.read(self.start))]
            log.certify_suspects(simplest_first=True)
            if not log.found.violation:
                self._climb(rng, log, starts)
        return log.close()

    def _propose(self, rng: np.random.Generator, log: "_Log", focus: Shape) -> list["_Entry"]:
        """Returns places to climb from, the best first, favouring one shape so that each gets its turn."""
        space, favoured = self.space, []
        # No random draw gives zero weights, where strict inequalities so often fail.
        log.read(space.with_parameters(rng, propose(rng, self.family, focus)[0].scaled(0)), ZERO)
        for case in islice(space.claim.instances(rng) if space.claim.instances else (), _OWN_INSTANCES):
            if admitted := space.admit(rng, case):
                log.read(space.with_parameters(rng, space.candidate_near(admitted)), OWN)
        for number in range(max(1, round(self.models * _PROPOSED_SHARE))):
            shape = focus if number % 2 else draw_shape(rng, self.family, self.size)
            candidate, origin = propose(rng, self.family, shape)
            if log.read(space.with_parameters(rng, candidate), origin).scope == "in_scope" and shape == focus:
                favoured.append(log.entries[-1])
        return sorted(favoured or log.entries, key=_rank)

    def _climb(self, rng: np.random.Generator, log: "_Log", starts: list["_Entry"]) -> None:
        """Ends when the round's models are spent."""
        claim, ranges = self.space.claim, self.space.ranges
        around = partial(climb.Coordinates, ranges=ranges, has_hypotheses=bool(claim.assume))
        for start in cycle(starts):
            since = len(log.entries)

            def best(start: "_Entry" = start, since: int = since) -> Candidate:
                return min([start, *log.entries[since:]], key=_rank).candidate

            if claim.assume:
                climb.to_the_edge(log.read, start.candidate)
            for share in (0.25, 0.2):
                models = int(self.models * share)
                climb.by_steps(log.read, best(), ranges)
                climb.by_gradient(log.read, around(best()), models, len(claim.assume))
                climb.by_simplex(log.read, around(best()), max(models // 2, 1), rng)


class _Spent(Exception):
    """The round has tried all its models."""


@dataclass
class _Entry:
    candidate: Candidate
    reading: Estimate


def _rank(entry: _Entry) -> Rank:
    return entry.reading.rank


class _Log:
    """Every reading of a round. It ends the round by raising _Spent, from inside an optimiser if need be."""

    def __init__(self, space: Space, models: int) -> None:
        self._space, self._gauge, self._models = (
            space,
            Gauge(space.claim, space.sampler, space.direction),
            models,
        )
        self.entries: list[_Entry] = []
        self.found = Findings()

    def read(self, candidate: Candidate, origin: str = CLIMBED) -> Estimate:
        if self.found.origins.total() == self._models:
            raise _Spent
        self.found.origins[origin] += 1
        self.entries.append(_Entry(candidate, self._gauge.read(candidate)))
        return self.entries[-1].reading

    def certify_suspects(self, *, simplest_first: bool) -> None:
        suspects = [entry for entry in self.entries if entry.reading.suspect]
        suspects.sort(key=lambda entry: (sum(entry.candidate.sizes.values()) * simplest_first, _rank(entry)))
        self._certify(suspects)

    def close(self) -> Findings:
        self.certify_suspects(simplest_first=False)
        self._certify([entry for entry in self.entries if entry.reading.scope == "undecided"])
        if (
            self._space.direction
        ):  # Floats err most where they are pushed hardest, so only certified values compete.
            self._certify(
                sorted((each for each in self.entries if each.reading.scope == "in_scope"), key=_rank)
            )
        for entry in self.entries:
            # A suspect that was not certified is no evidence for the claim.
            unsettled = entry.reading.suspect and not self.found.violation
            self.found.count(
                "undecided" if unsettled else entry.reading.scope, entry.candidate, needs=entry.reading.needs
            )
        held = [
            entry for entry in self.entries if entry.reading.scope == "in_scope" and not entry.reading.suspect
        ]
        for tied in () if self._space.direction else (True, False):
            if alike := [entry for entry in held if entry.reading.holds_within(TIE) == tied]:
                best = min(alike, key=_rank)
                self.found.leads.append(Lead(best.reading.rank, case_of(best.candidate), tied))
        return self.found

    def _certify(self, entries: list[_Entry]) -> None:
        for entry in entries[:_CERTIFIED]:
            if not self.found.violation:
                self.entries = [other for other in self.entries if other is not entry]
                self.found.certify(self._space, case_of(entry.candidate))


def run(task: FloatRound | CertifiedRound) -> Findings:
    return task.run()
