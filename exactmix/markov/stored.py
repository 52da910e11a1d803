"""Distances, mixing times and the spectrum, from a chain's own stored kernel."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.kernels import Distances, kernel_of
from exactmix.certified.tables import Arithmetic, kept_for
from exactmix.errors import ExactmixError, LimitError, UndecidedError
from exactmix.markov.empirical import Origin
from exactmix.markov.evolution import Evolution, largest_of, mixed_by, most_states
from exactmix.markov.mixing import TimeBounds
from exactmix.markov.routes import MODULI, EvolutionMethod, ModulusMethod, Route
from exactmix.markov.transition import Solver, Transition

_PROBES = 8
# Starts that can all be measured in this time are all followed.
_QUICK_SECONDS = 4e-4


class Stored(Solver):
    name = "stored"

    def __init__(self, step: Transition, route: Route) -> None:
        self._step, self._route = step, route
        self._evolutions: dict[Arithmetic, Evolution] = {}
        self._moduli: dict[tuple[str, Arithmetic, int | None], Enclosure] = {}

    def distance(self, arithmetic: Arithmetic, t: int, states: range) -> tuple[Enclosure, int]:
        evolution = self.evolution(arithmetic, t, states.stop - states.start)
        found = evolution.distances(t, None if len(states) == evolution.size else np.array(states))
        return found.largest(), states[int(found.lo.argmax())]

    def follow(self, arithmetic: Arithmetic, t: int, origin: Origin) -> Callable[[int], Enclosure]:
        if isinstance(origin, range):
            return largest_of(
                self.evolution(arithmetic, t, origin.stop - origin.start).follow(np.array(origin))
            )
        evolution = self.evolution(arithmetic, t)
        return largest_of(evolution.follow(kernel_of(origin.row(arithmetic, self._step.law, evolution.size))))

    def narrow_time(self, arithmetic: Arithmetic, eps: Enclosure, bounds: TimeBounds) -> None:
        """One bad start proves a lower bound, so the search follows a few probes.

        Only the time that they propose is checked from every start, and the starts that fail it become the
        next probes.
        """
        evolution = self.evolution(arithmetic, bounds.lo)
        open_states = np.arange(evolution.size)
        latest = evolution.screen(max(bounds.lo - 1, 1))
        proposed = bounds.lo
        few = min(max(_QUICK_SECONDS / arithmetic.entry_seconds / evolution.size, _PROBES), 8 * _PROBES)
        while True:
            are_few = len(open_states) <= few
            probes = open_states if are_few else open_states[np.argsort(latest.hi)[-_PROBES:]]
            time = mixed_by(largest_of(evolution.follow(probes)), eps, bounds, proposed)
            if time is None:
                return None
            if not are_few:
                open_states = open_states[~evolution.screen(time).below(eps)[open_states]]
            if are_few or not len(open_states):
                return bounds.cap(time)
            latest = evolution.distances(time, open_states)
            failed = ~latest.below(eps)
            if not failed.any():
                return bounds.cap(time)
            open_states, latest = open_states[failed], Distances(latest.lo[failed], latest.hi[failed])
            proposed = time + 1

    def modulus(self, arithmetic: Arithmetic, digits: int) -> Enclosure:
        found = None
        failure = UndecidedError("no route gives the spectrum in this arithmetic")
        for method in MODULI:
            if not self._route.takes(method, self._step, arithmetic, digits, found):
                continue
            try:
                more = self._modulus_by(method, arithmetic, digits)
            except UndecidedError as error:
                failure = error
            except LimitError:
                if found is None:
                    raise
            else:
                found = more if found is None else found.intersection(more)
        if found is None:
            raise failure
        return found

    def evolution(self, arithmetic: Arithmetic, t: int, starts: int = 1) -> Evolution:
        """For questions about so many starts, at times from about t on."""
        known = self._evolutions.get(arithmetic)
        if known is not None and known.serves(t):
            return known
        failure: ExactmixError = UndecidedError("floats cannot follow so many steps")
        for method in self._route.evolutions(self._step, arithmetic, t):
            try:
                self._require(method, arithmetic, t, starts)
                self._evolutions.pop(arithmetic, None)
                return kept_for(
                    arithmetic, self._evolutions, partial(method.build, self._step, arithmetic, t)
                )
            except (UndecidedError, LimitError) as error:
                failure = failure if isinstance(failure, LimitError) else error
        raise failure

    def _require(self, method: EvolutionMethod, arithmetic: Arithmetic, t: int, starts: int) -> None:
        """Where a shorter time would be allowed, the refusal says how short."""

        def is_refused(bits: int) -> bool:
            return not method.cost(self._step, arithmetic, 1 << bits, starts).is_affordable

        if not (cost := method.cost(self._step, arithmetic, t, starts)).is_affordable:
            job, reach = f"following {self._step.description}{arithmetic.manner}", ""
            if (bits := bisect_left(range(t.bit_length()), True, key=is_refused)) > 1:
                job += f" for {budget.count_text(t)} steps"
                reach = f"{budget.count_text(1 << (bits - 1))} steps are within reach"
            elif self._step.size > (states := most_states(arithmetic)) > 1:
                reach = f"a kernel of about {states:,} states is within reach"
            cost.require(job, reach)

    def _modulus_by(self, method: ModulusMethod, arithmetic: Arithmetic, digits: int) -> Enclosure:
        key = (method.name, arithmetic, digits if method.heeds_digits else None)
        if key not in self._moduli:
            self._moduli[key] = method.run(self._step, arithmetic, digits)
        return self._moduli[key]
