"""The rounds of a hunt, in a fixed order, so that its result does not depend on where they run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np

from exactmix.claims.claim import Case
from exactmix.claims.instances import case_of
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.proposals import NO_MODEL, draw_shape, propose
from exactmix.parallel import workers
from exactmix.progress import track
from exactmix.search.rounds import OWN, CertifiedRound, Findings, FloatRound, run_round
from exactmix.search.space import SearchSpace, size_is_one_number

Stop: TypeAlias = Literal["violation", "budget", "exhausted", "interrupted"]

FLOAT_BUDGET = 20_000
CERTIFIED_BUDGET = 300

_CERTIFIED_ROUND = 5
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


def _plan(space: SearchSpace, models: int, seed: int) -> tuple[Iterator[FloatRound | CertifiedRound], int]:
    """The rounds, and about how many there are."""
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
