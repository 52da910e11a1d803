"""The questions about a model and its chain, each written once for floats, rationals and balls."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property
from itertools import islice
from numbers import Rational
from typing import Any, cast

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.parse import exact
from exactmix.certified.precision import bits_for
from exactmix.certified.tables import Floats, each
from exactmix.errors import IRREDUCIBLE, UndecidedError, UndefinedError
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel, configurations
from exactmix.models.proposals import Candidate
from exactmix.reference.matrices import (
    MAX_FLOAT_STATES,
    MAX_FLOAT_TABLE,
    CentredPowers,
    FullMatrix,
    LayerKernel,
    by_layers,
    conditional,
    eventual_support,
    is_irreducible,
    knows,
    sampler_chain,
    state_count,
)
from exactmix.reference.numbers import (
    Array,
    BallNumbers,
    BeyondFloats,
    FloatNumbers,
    Number,
    Numbers,
    RationalNumbers,
    WorkLimit,
)
from exactmix.samplers.named import ALTERNATING, LayerAlone
from exactmix.samplers.sampler import Sampler
from exactmix.samplers.targets import UnitLayout

MAX_STATES = 256
"""The most states that are worth trying in rationals or balls."""
MAX_TABLE = 2**15
"""The same for the entries of a table of weights, where most may be 0."""
MAX_CUT_STATES = 16
_MAX_BITS = 2048
_SECONDS_IN_BALLS = 30


def within_reach(model: Model, sampler: Sampler) -> bool:
    """Whether the reference engine takes this chain in rationals and balls."""
    if model.has(Capability.TRANSITIONS):
        return sampler == ALTERNATING and model.shape[0] <= MAX_STATES
    if not model.has(Capability.FACTORS) or not knows(sampler):
        return False
    reference = Reference(model, sampler, RationalNumbers())
    largest = MAX_TABLE if cast(DiscreteModel, model).has_constraints else MAX_STATES
    try:
        return _table_size(reference) <= largest and reference.states() <= MAX_STATES
    except UndefinedError:  # The sampler needs two layers.
        return False


def _table_size(reference: "Reference") -> int:
    """The number of entries in the largest table of weights that the chain is built from."""
    entries = math.prod(map(len, reference.alphabets))
    return max(entries, state_count(reference.sampler, entries, 1))


class Reference:
    """A model and its chain under a sampler, computed from the definitions in one arithmetic.

    Each answer is a number of that arithmetic, which is floats unless `numbers` is given. A question raises
    UndefinedError if it has no answer, and UndecidedError if these numbers cannot give it. States are in
    the order of `itertools.product` over the units' alphabets, without those of weight 0.
    """

    def __init__(
        self, model: Model | Candidate, sampler: Sampler = ALTERNATING, numbers: Numbers | None = None
    ) -> None:
        self._given, self.sampler = model, sampler
        self.numbers = numbers or FloatNumbers()
        self._is_discrete = model.has(Capability.FACTORS)
        self._is_bare = not self._is_discrete and model.has(Capability.TRANSITIONS)
        self.smooth = False
        """Whether the mixing time is interpolated between steps, so that an optimiser sees a slope."""
        self._crossings: dict[object, tuple[int, Number, Number]] = {}
        self._certified: dict[int | None, Reference] = {}

    def evaluate(self, question: Callable[["Reference"], Number], digits: int = 9) -> Enclosure:
        """Enclose `question(reference)`, trying rationals and ever more precise balls until it has `digits`.

        If no attempt gives that many, the narrowest enclosure found is returned.
        """
        found: Enclosure | None = None
        reason = UndecidedError()
        for attempt, reference in enumerate(self._certified_references(digits)):
            try:
                with reference.numbers.active():
                    value = cast(Enclosure, reference.numbers.result(question(reference)))
            except UndecidedError as error:
                reason = error
            else:
                found = value if found is None else found.intersection(value)
            # The second attempt is in rationals, which may give the exact value that decides a tie.
            if found is not None and (found.lo == found.hi or (attempt > 0 and found.has_digits(digits))):
                break
        if found is None:
            raise reason
        return found

    def evaluate_array(self, question: Callable[["Reference"], Array], digits: int = 9) -> Array:
        """Enclose each entry of `question(reference)`: exactly if it is rational, and otherwise in balls."""

        def attempt(reference: Reference) -> Array:
            with reference.numbers.active():
                return each(reference.numbers.result, question(reference))

        in_balls, in_rationals = islice(self._certified_references(digits), 2)
        with suppress(UndecidedError):
            return attempt(in_rationals)
        return attempt(in_balls)

    def _certified_references(self, digits: int) -> Iterator["Reference"]:
        """Balls go first, since they give a whole number exactly and far sooner than rationals do."""
        first = bits_for(digits)
        for bits in (first, None, *(first << k for k in range(1, (_MAX_BITS // first).bit_length()))):
            if bits not in self._certified:
                numbers = RationalNumbers() if bits is None else BallNumbers(bits, self._work_in_balls)
                self._certified[bits] = Reference(self._model, self.sampler, numbers)
            yield self._certified[bits]

    @cached_property
    def _work_in_balls(self) -> WorkLimit:
        return WorkLimit(_SECONDS_IN_BALLS)

    # The model's parameters, which are always in floats.

    @property
    def n(self) -> int:
        return int(self._float_layers[0].shape[-2])

    @property
    def m(self) -> int:
        return int(self._float_layers[0].shape[-1])

    @property
    def K(self) -> int:
        return len(self.alphabets[0]) if self._is_discrete else 2

    @property
    def W(self) -> Floats:
        """The weights as formulas have them. For a softmax unit, that is their range over its values."""
        W = self._float_layers[0]
        return W if W.ndim == 2 else np.ptp(W, axis=0)

    @property
    def a(self) -> Floats:
        return self._float_layers[1]

    @property
    def b(self) -> Floats:
        return self._float_layers[2]

    @property
    def sigma(self) -> Floats:
        return self._candidate["sigma"]

    @property
    def s(self) -> Floats:
        return self._candidate["s"]

    @property
    def noise(self) -> float:
        """An estimate of the largest relative error of the answers given so far."""
        return self.numbers.noise

    # The raw parts, from which any other question can be written.

    @cached_property
    def alphabets(self) -> tuple[tuple[int, ...], ...]:
        """The values of each unit."""
        if self.numbers.is_certified:
            return cast(DiscreteModel, self._model).alphabets
        return self._discrete_type.float_alphabets(self._candidate.arrays, self._candidate.settings)

    @property
    def model(self) -> Model:
        """The exact model, for what is only read off it."""
        return self._model

    @property
    def has_one_law(self) -> bool:
        """False if a sampler has several closed classes. A bare chain finds that out when asked for `law`."""
        return self._has_one_law

    @property
    def matrix(self) -> Array:
        """The full transition matrix."""
        return self._chain.matrix

    @property
    def law(self) -> Array:
        """The chain's stationary law."""
        return self._chain_with_one_law.law

    # The questions.

    def states(self) -> int:
        if self._is_bare:
            return len(self._candidate["P"])
        sizes, visible, hidden = self._layout
        if (allowed := self._allowed) is not None:
            if isinstance(base := self.sampler.without_laziness, LayerAlone):
                return int(allowed.any(axis=hidden if base.layer == "visible" else visible).sum())
            return state_count(self.sampler, int(allowed.sum()), 1)
        count = math.prod(sizes[unit] for unit in visible)
        return state_count(self.sampler, count, math.prod(sizes) // count)

    def log_partition(self) -> Number:
        logs, numbers = self._log_weights, self.numbers
        baseline = np.ravel(numbers.baseline(logs, tuple(range(logs.ndim))))[0]
        kept = logs if self._allowed is None else logs[self._allowed]
        total = numbers.of(baseline) + numbers.log(numbers.exp(kept - baseline).sum())
        if numbers.is_certified:
            return total
        # The table of floats leaves out the offset, which would only cost it accuracy.
        roles, settings = self._discrete_type.parameters, self._candidate.settings
        offsets = [exact(value) for name, value in settings.items() if roles[name].role == "offset"]
        return total + sum(map(float, offsets))

    def energy_variance(self) -> Number:
        logs, numbers = self._log_weights, self.numbers
        baseline = np.ravel(numbers.baseline(logs, tuple(range(logs.ndim))))[0]
        kept = (logs.ravel() if self._allowed is None else logs[self._allowed]) - baseline
        weights, values = numbers.exp(kept), numbers.of(kept)
        deviations = values - (weights * values).sum() / weights.sum()
        return numbers.resolved((weights * deviations * deviations).sum() / weights.sum())

    def pi_min(self) -> Number:
        return self._chain_with_one_law.pi_min()

    def distance(self, t: Any, start: Sequence[Any] | Array | None = None) -> Number:
        """d(t) from the worst start, or from the worst state whose visible units, or all, are `start`."""
        if not all(map(_is_plain, [t, *np.ravel(() if start is None else start)])):
            raise UndecidedError("brute force needs the time and the start as finite rationals")
        steps = round(t)
        if steps < 0 or (steps != t and not self.smooth):
            raise UndefinedError("a distance needs a whole number of steps, 0 or more")
        return self._chain_with_one_law.distance(steps, None if start is None else self._states_at(start))

    def mixing_time(self, eps: Any) -> int | float:
        """The first t with d(t) < eps.

        If `smooth`, d is interpolated geometrically, and this is 1 more than the time at which it is eps.
        """
        if not 0 < eps < 1:
            raise UndefinedError("a mixing time needs a target distance strictly between 0 and 1")
        chain, level = self._chain_with_one_law, self.numbers.of(eps)
        # Floats skip this check for speed. On such a chain they give up after their longest power.
        if self.numbers.is_certified and not eventual_support(self._support).all(axis=0).any():
            raise UndefinedError("the chain has several closed classes or is periodic, so it never mixes")
        if eps not in self._crossings:
            self._crossings[eps] = chain.last_time_above(level)
        t, before, after = self._crossings[eps]
        if not self.smooth:
            return t + 1
        if t < 0:
            return float(after / level)
        after = max(after, 1e-300)
        if not before >= level > after:
            raise BeyondFloats
        return t + 1 + min(math.log(before / level) / math.log(before / after), 1 - 1e-6)

    def lambda2(self) -> Number:
        """The second largest eigenvalue modulus. It is 1 if there are several closed classes."""
        return self._chain.lambda2() if self._has_one_law else self.numbers.of(1)

    def spectral_gap(self) -> Number:
        return self.numbers.resolved(1 - self.lambda2()) if self._has_one_law else self.numbers.of(0)

    def conductance(self) -> Number:
        """The least Q(S, Sᶜ) / min(π(S), π(Sᶜ)) over all sets S of states, where Q(x, y) = π(x)·P(x, y)."""
        law, numbers = self.law, self.numbers
        if not 2 <= len(law) <= MAX_CUT_STATES:
            raise UndecidedError(f"brute force tries every set only for 2 to {MAX_CUT_STATES} states")
        # A set is a subset of the low half of the states and one of the high half, so all sets form a table.
        flow, half, times = law[:, None] * self.matrix, len(law) // 2, numbers.product
        low, high = (numbers.of(configurations(size).astype(int)) for size in (half, len(law) - half))
        leaving = times(times(low, flow[:half, half:]), (1 - high).T)
        leaving += times(times(1 - low, flow[half:, :half].T), high.T)
        leaving += (times(low, flow[:half, :half]) * (1 - low)).sum(1)[:, None]
        leaving += (times(high, flow[half:, half:]) * (1 - high)).sum(1)
        inside = np.add.outer(low @ law[:half], high @ law[half:])
        masses = numbers.minimum(inside, inside[::-1, ::-1])  # Reversing both axes takes complements.
        is_cut = numbers.is_positive(masses)
        if not is_cut.any():
            raise UndecidedError("no set has a positive mass on both sides")
        return numbers.smallest(leaving[is_cut] / masses[is_cut])

    def is_reversible(self) -> bool:
        """Whether the chain is irreducible and in detailed balance."""
        if not self._is_irreducible:
            return False
        if self._chain.is_reversible:
            return True
        flows = self.law[:, None] * self.matrix
        return self.numbers.are_equal(flows, flows.T)

    def is_ergodic(self) -> bool:
        """Whether the chain is irreducible and aperiodic."""
        if self._uses_layer_kernel:
            return True
        if not self._is_irreducible:
            return False
        return bool(self._support.diagonal().any() or eventual_support(self._support).all())

    def visible_contraction(self, semimetric: str = "hamming") -> Number:
        """The least c for which P(v | h) is c-contractive."""
        visible, hidden = self._sides()
        return self._contraction(visible, hidden, semimetric)

    def hidden_contraction(self, semimetric: str = "hamming") -> Number:
        """The least c for which P(h | v) is c-contractive."""
        visible, hidden = self._sides()
        return self._contraction(hidden, visible, semimetric)

    def _contraction(self, drawn: tuple[int, ...], given: tuple[int, ...], semimetric: str) -> Number:
        """The worst two conditions differ in one unit, and the best coupling adds up the units' distances."""
        if semimetric != "hamming":
            raise UndecidedError("brute force knows only the Hamming distance")
        if self._allowed is not None:
            raise UndecidedError("brute force finds a contraction constant only where no weight is 0")
        logs, numbers = self._log_weights, self.numbers
        laws = conditional(by_layers(logs, given, drawn), (1,), numbers)
        indicators = numbers.of(_indicators(tuple(logs.shape[unit] for unit in drawn)))
        marginals = numbers.product(laws, indicators).reshape(*(logs.shape[unit] for unit in given), -1)
        changes = [
            np.abs(marginals - np.roll(marginals, shift, axis)).sum(-1)
            for axis in range(len(given))
            for shift in range(1, marginals.shape[axis] // 2 + 1)
        ]
        return numbers.resolved(numbers.largest(np.array(changes)) / 2)

    # Reading the model: its factors in rationals and balls, and its float forms in floats.

    @property
    def _candidate(self) -> Candidate:
        return self._given if isinstance(self._given, Candidate) else Candidate.near(self._given)

    @cached_property
    def _model(self) -> Model:
        return cast(Model, self._given.model()) if isinstance(self._given, Candidate) else self._given

    @property
    def _discrete_type(self) -> type[DiscreteModel]:
        if not self._is_discrete:
            raise BeyondFloats
        return cast(type[DiscreteModel], self._candidate.model_type)

    @cached_property
    def _float_layers(self) -> tuple[Floats, Floats, Floats]:
        return self._candidate.model_type.float_layers(self._candidate.arrays)

    @cached_property
    def _log_weights(self) -> Array:
        """With one axis for each unit. They are exact reals if the arithmetic is certified.

        An entry that is no state repeats the log weight of one that is: in floats, the least.
        """
        allowed = self._allowed
        if not self.numbers.is_certified:
            logs = self._float_logs
            return logs if allowed is None else np.where(allowed, logs, logs[allowed].min())
        logs = np.full(list(map(len, self.alphabets)), Fraction(0), dtype=object)
        positions = np.indices(logs.shape, sparse=True)
        kept: Any = ... if allowed is None else allowed
        for units, table, _ in cast(DiscreteModel, self._model).factors():
            logs[kept] += np.broadcast_to(table[tuple(positions[unit] for unit in units)], logs.shape)[kept]
        return logs if allowed is None else np.where(allowed, logs, logs[allowed][:1])

    @cached_property
    def _float_logs(self) -> Floats:
        """With −∞ for a weight of 0."""
        if not self._candidate.has(Capability.LAYERS) and _table_size(self) > MAX_FLOAT_TABLE:
            raise BeyondFloats
        return self._discrete_type.float_log_weights(self._candidate.arrays, self._candidate.settings)

    @cached_property
    def _allowed(self) -> Array | None:
        """Which entries of the table have a positive weight, or None if all do."""
        if not self._is_discrete or self._given.has(Capability.WEIGHTS):
            return None
        if self.numbers.is_certified:
            model = cast(DiscreteModel, self._model)
            if not model.has_constraints:
                return None
            allowed = np.ones(list(map(len, self.alphabets)), dtype=bool)
            positions = np.indices(allowed.shape, sparse=True)
            for units, _, mask in model.factors():
                allowed &= True if mask is None else mask[tuple(positions[unit] for unit in units)]
        else:
            allowed = self._float_logs > -np.inf
        if not allowed.any():
            raise UndefinedError("no state has positive weight")
        return None if allowed.all() else allowed

    def _sides(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The visible and the hidden units."""
        if self.numbers.is_certified:
            visible, hidden = cast(DiscreteModel, self._model).sides()
        else:
            candidate = self._candidate
            visible, hidden = self._discrete_type.float_sides(candidate.arrays, candidate.settings)
        return tuple(visible), tuple(hidden)

    @cached_property
    def _layout(self) -> UnitLayout:
        sizes = tuple(map(len, self.alphabets))
        return UnitLayout(sizes, *self._sides()) if self.sampler.needs_layers else UnitLayout(sizes)

    def _states_at(self, start: Sequence[Any] | Array) -> Array:
        """The states that have these values on all the units, or else on the visible ones."""
        if not self.sampler.keeps_model_states or not self._is_discrete:
            raise UndecidedError("brute force takes a start only where a state is one state of the model")
        values, alphabets = np.ravel(start).tolist(), self.alphabets
        units = range(len(values)) if len(values) == len(alphabets) else self._sides()[0]
        given = dict(zip(units, values, strict=False))
        if len(units) != len(values) or any(value not in alphabets[unit] for unit, value in given.items()):
            raise UndefinedError("the start does not have one value for each visible unit")
        chosen = tuple(
            alphabet.index(given[unit]) if unit in given else slice(None)
            for unit, alphabet in enumerate(alphabets)
        )
        entries = np.ravel(np.arange(self._log_weights.size).reshape(self._log_weights.shape)[chosen])
        if self._allowed is None:
            return entries
        states = np.flatnonzero(np.isin(np.flatnonzero(self._allowed), entries))
        if not len(states):
            raise UndefinedError("the start has weight 0")
        return states

    # The chain.

    @property
    def _uses_layer_kernel(self) -> bool:
        """Only floats use it, so that replay does not rest on the same identity as the engine."""
        is_alternating = self.sampler == ALTERNATING and self._is_discrete
        return is_alternating and not self.numbers.is_certified and self._allowed is None

    @cached_property
    def _chain(self) -> CentredPowers:
        numbers = self.numbers
        if self._is_bare:
            return FullMatrix(self._given_matrix(), numbers)
        if self._uses_layer_kernel:
            return LayerKernel(self._log_weights, *self._sides(), numbers)
        if self.states() > MAX_FLOAT_STATES:
            raise BeyondFloats
        return sampler_chain(self.sampler, self._log_weights, self._layout, numbers, self._allowed)

    def _given_matrix(self) -> Array:
        if self.numbers.is_certified:
            return np.asarray(self.numbers.of(self._model.arguments()["P"]))
        rates = self._candidate["P"]
        totals = rates.sum(1, keepdims=True)
        if not totals.all():
            raise UndefinedError("a row of the matrix is all zeros")
        return np.asarray(rates / totals)

    @property
    def _chain_with_one_law(self) -> CentredPowers:
        if not self._has_one_law:
            raise UndefinedError("the chain has several closed classes", needs=IRREDUCIBLE)
        return self._chain

    @property
    def _has_one_law(self) -> bool:
        """A sampler keeps a positive law, so no state is transient. A bare chain finds out by solving."""
        return self._is_bare or self._is_irreducible

    @property
    def _is_irreducible(self) -> bool:
        # Floats take the named samplers on trust, since a tiny probability may have underflowed to 0.
        is_known = self.sampler.is_always_irreducible and self._is_discrete
        if is_known and not self.numbers.is_certified and self._allowed is None:
            return True
        return is_irreducible(self._support)

    @cached_property
    def _support(self) -> Array:
        """Where the matrix is positive."""
        return np.asarray(self.numbers.is_positive(self.matrix))


def _is_plain(value: Any) -> bool:
    """Whether it is a finite float or a rational. Only the engine can tell if a closed form is whole."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, Rational)


@cache
def _indicators(sizes: tuple[int, ...]) -> Array:
    """For each state of units with these numbers of values, a row with a 1 for each unit's value."""
    values = np.indices(sizes).reshape(len(sizes), -1)
    return np.hstack([np.eye(size, dtype=int)[row] for size, row in zip(sizes, values, strict=True)])
