"""The part of a hunt that runs in floats: estimates of a claim's slack, and local search that lowers it.

Nothing here proves anything. It only chooses which instances go to the certified engine.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from exactmix.certified.tables import Floats
from exactmix.claims import quantities
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Call, Comparison, Either, Expr, Quantity
from exactmix.claims.instances import Range, start_of
from exactmix.claims.operations import OPERATIONS
from exactmix.claims.subject import approximate
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.models.proposals import Candidate
from exactmix.reference import BeyondFloats, Reference
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

Plain: TypeAlias = float | str | tuple[float, ...]
Scope: TypeAlias = Literal["in_scope", "out_of_scope", "undefined", "undecided"]
Rank: TypeAlias = tuple[float | Fraction, ...]

# Floats this close may be a tie. That only chooses what goes to the certified engine.
TIE = 1e-9
_LARGEST_LOG_RATIO = 40.0
_TINY = 1e-60


class Tightness(NamedTuple):
    """How near the conclusion comes to failing. For an objective, lower is better in both fields."""

    slack: float
    """The least slack of a comparison, as a fraction of its larger side."""
    smooth_slack: float
    """What local search lowers. It is the slack on a log scale, with the steps of τ smoothed out."""


@dataclass(frozen=True)
class Estimate:
    """What floats say of a claim on one candidate."""

    scope: Scope
    margins: tuple[float, ...] = ()
    """The slack of each hypothesis."""
    conclusion: Tightness | None = None
    """None where it is undefined, or floats cannot tell."""
    looks_violated: bool = False
    needs: str | None = None
    """Where the scope is "undefined": the condition that is not met."""

    def holds_within(self, slack: float) -> bool:
        """Whether the candidate is in scope, with at most this much slack."""
        return self.scope == "in_scope" and self.conclusion is not None and self.conclusion.slack <= slack

    @property
    def rank(self) -> Rank:
        """A key that sorts likely violations first, then tight instances, then those nearest to the scope."""
        if self.scope != "in_scope" or self.conclusion is None:
            return (2, -min(self.margins)) if self.margins else (3,)
        slack, smooth_slack = self.conclusion
        return not self.looks_violated, 0 if abs(slack) < TIE else slack, smooth_slack


def has_float_form(claim: Claim) -> bool:
    """Whether everything in the claim can be computed in floats."""
    return (
        claim.construction is None
        and all(not each.array or each == quantities.start for each in claim.parameters)
        and all(each.approx is not None for each in claim.nodes(Quantity))
    )


class Estimator:
    """Evaluates one claim in floats, on any number of candidates. The claim must have a float form.

    If the claim has an objective, `direction` is 1 to make that large, or −1 to make it small.
    """

    def __init__(self, claim: Claim, sampler: Sampler = ALTERNATING, direction: int = 0) -> None:
        self._claim, self._sampler, self._direction = claim, sampler, direction
        self._samplers = {sampler, *(each.sampler or sampler for each in claim.nodes(Quantity))}
        sides = [side for each in claim.conclude for side in (each.lhs, each.rhs)]
        if claim.objective is not None:
            sides.append(claim.objective)
        self._stepped = {id(side) for side in sides if any(map(_has_steps, side.walk()))}

    def estimate(self, candidate: Candidate) -> Estimate:
        models = {sampler: Reference(candidate, sampler) for sampler in self._samplers}
        model = models[self._sampler]
        given = {quantities.start.name: start_of(candidate), **candidate.parameters}
        parameters = {each.name: _plain(given[each.name]) for each in self._claim.parameters}
        known: dict[object, Any] = {}

        def quantity(node: Quantity, *args: Any) -> Any:
            assert node.approx is not None
            plain = tuple(map(_plain, args))
            key = (node.certified, node.sampler, node.integer and model.smooth, plain)
            if key not in known:
                known[key] = node.approx(model if node.sampler is None else models[node.sampler], *plain)
            return known[key]

        def value(side: Expr) -> Any:
            if id(side) not in known or (model.smooth and id(side) in self._stepped):
                known[id(side)] = approximate(
                    side, parameters, quantity, _SMOOTHED if model.smooth else _STRICT
                )
            return known[id(side)]

        margins: tuple[float, ...] = ()
        try:
            assumed = [_sides(each, value) for each in self._claim.assume]
            margins = tuple(sides.margin for sides in assumed)
            met = all(sides.holds for sides in assumed)
            concluded = self._concluded(value)
            slacks = self._scores(value) or [sides.slack for sides in concluded]
        except UndefinedError as error:
            if min(margins, default=0) < 0:
                return Estimate("out_of_scope", margins)
            return Estimate("undefined", margins, needs=error.needs)
        except UndecidedError:
            return Estimate("undecided" if min(margins, default=0) >= 0 else "out_of_scope", margins)
        # Rounding error counts as slack, so that a search gains nothing by heading for where floats fail.
        noise = 4 * max(each.noise for each in models.values())
        looks_violated = met and any(sides.may_fail(noise) for sides in concluded)
        smooth_slacks = [sides.log_slack for sides in concluded] or slacks
        if self._stepped:
            for each in models.values():
                each.smooth = True
            with suppress(UndefinedError, UndecidedError):
                smoothed = [_sides(each, value).log_slack for each in self._claim.conclude]
                smooth_slacks = smoothed or self._scores(value)
        tightness = Tightness(min(slacks) + noise, min(smooth_slacks) + noise)
        return Estimate("in_scope" if met else "out_of_scope", margins, tightness, looks_violated)

    def _concluded(self, value: Callable[[Expr], Any]) -> list["_Sides"]:
        """Every conclusion. One that floats cannot evaluate is left out if another looks false anyway."""
        concluded: list[_Sides] = []
        errors: list[UndefinedError | UndecidedError] = []
        for comparison in self._claim.conclude:
            try:
                concluded.append(_sides(comparison, value))
            except UndefinedError as error:
                # Only the certified engine tells an array's undefined entries from its false ones.
                is_partly_defined = isinstance(error, _UndefinedEntries) and (
                    comparison.lhs.is_array or comparison.rhs.is_array
                )
                errors.append(BeyondFloats() if is_partly_defined else error)
            except UndecidedError as error:
                errors.append(error)
        if errors and not any(sides.may_fail(0) for sides in concluded):
            raise min(errors, key=lambda error: isinstance(error, UndefinedError))
        return concluded

    def _scores(self, value: Callable[[Expr], Any]) -> list[float]:
        """The score of the objective, if there is one. Lower is better.

        It is logarithmic but for the tiniest values, so that a search does not depend on the units.
        """
        objective = self._claim.objective
        if objective is None:
            return []
        try:
            number = float(value(objective))
        except ValueError:  # The shapes of two arrays do not match.
            raise UndefinedError(needs=f"{self._claim.id} is defined") from None
        except (OverflowError, ZeroDivisionError):
            raise BeyondFloats from None
        if not math.isfinite(number):
            raise BeyondFloats
        size = math.log(abs(number) + _TINY) - math.log(_TINY)
        return [-self._direction * math.copysign(size, number)]


def _has_steps(node: Expr) -> bool:
    """Whether it jumps between whole numbers as the model changes, as τ and `ceil` do."""
    if isinstance(node, Quantity):
        return node.integer and bool(node.args)
    return isinstance(node, Call) and node.op in _SMOOTH


class _Sides:
    """One comparison, arranged to say `small` ≤ `large`. For arrays, it is the entry with the least slack."""

    def __init__(self, comparison: Comparison, value: Callable[[Expr], Any]) -> None:
        try:
            rhs, lhs = value(comparison.rhs), value(comparison.lhs)
            if not (isinstance(lhs, float) and isinstance(rhs, float)) and (np.ndim(lhs) or np.ndim(rhs)):
                left, right = np.broadcast_arrays(*(np.c_[np.atleast_1d(side)] for side in (lhs, rhs)))
                pairs = list(zip(left.ravel().tolist(), right.ravel().tolist(), strict=True))
            else:
                pairs = [(float(lhs), float(rhs))]
        except ValueError:  # The shapes of two arrays do not match.
            raise UndefinedError(needs=f"{comparison.brief()} is defined") from None
        except (OverflowError, ZeroDivisionError):  # A user's float form may use Python's own arithmetic.
            raise BeyondFloats from None
        if not all(math.isfinite(left - right) for left, right in pairs):
            raise BeyondFloats
        self.strict = comparison.relation in ("<", ">", "!=")
        self.small, self.large = min(
            (_ordered(comparison.relation, *pair) for pair in pairs), key=_relative_slack
        )
        self.slack = _relative_slack((self.small, self.large))

    def may_fail(self, noise: float) -> bool:
        return self.slack + noise < (TIE if self.strict else -TIE)

    @property
    def holds(self) -> bool:
        return self.slack > 0 if self.strict else self.slack > -1e-14

    @property
    def margin(self) -> float:
        """The slack of a hypothesis, as a constraint for an optimiser."""
        # Against 0 the relative slack is always ±1, which gives an optimiser no direction.
        return self.slack if self.small and self.large else self.large - self.small

    @property
    def log_slack(self) -> float:
        """ln(large/small) if the sides have one sign, and otherwise more than any such ratio gives."""
        gap = self.large - self.small
        if gap == 0:
            return 0.0
        beyond = _LARGEST_LOG_RATIO + math.asinh(abs(gap))
        if self.small and self.large and (self.small > 0) == (self.large > 0):
            beyond = min(beyond, abs(math.log(abs(self.large)) - math.log(abs(self.small))))
        return math.copysign(beyond, gap)


def _sides(comparison: Comparison, value: Callable[[Expr], Any]) -> _Sides:
    """The sides that decide a comparison. Those of an `or` are the worst of its best option."""
    if not isinstance(comparison, Either):
        return _Sides(comparison, value)

    def rank(sides: _Sides) -> tuple[bool, float]:
        return sides.holds, sides.slack

    options: list[_Sides] = []
    errors: list[UndefinedError | UndecidedError] = []
    for option in comparison.options:
        parts: list[_Sides] = []
        failures: list[UndefinedError | UndecidedError] = []
        for each in option:
            try:
                parts.append(_sides(each, value))
            except (UndefinedError, UndecidedError) as error:
                failures.append(BeyondFloats() if isinstance(error, _UndefinedEntries) else error)
        if failures and all(sides.holds for sides in parts):
            errors += failures
        else:
            options.append(min(parts, key=rank))
    if errors and not any(sides.holds for sides in options):
        raise min(errors, key=lambda error: isinstance(error, UndefinedError))
    return max(options, key=rank)


def _plain(value: Any) -> Plain:
    if isinstance(value, float):
        return float(value)
    if isinstance(value, np.ndarray | tuple | list) and np.ndim(value):
        return tuple(map(float, np.ravel(value)))
    return value if isinstance(value, str) else float(value)


def _ordered(relation: str, lhs: float, rhs: float) -> tuple[float, float]:
    if relation in ("==", "!="):
        return (max(lhs, rhs), min(lhs, rhs)) if relation == "==" else (min(lhs, rhs), max(lhs, rhs))
    return (lhs, rhs) if relation in ("<", "<=") else (rhs, lhs)


def _relative_slack(sides: tuple[float, float]) -> float:
    small, large = sides
    return (large - small) / max(abs(small), abs(large), 1e-300)


class _UndefinedEntries(UndefinedError):
    """Some entries of an array are undefined, and some are not."""


def _guarded(operation: Callable[..., Any], undefined: Callable[..., Any]) -> Callable[..., Any]:
    """The same operation, but raising UndefinedError where NumPy would give NaN or infinity."""

    def guarded(*args: Any) -> Any:
        if np.count_nonzero(where := undefined(*args)):
            raise UndefinedError if np.all(where) else _UndefinedEntries
        return operation(*args)

    return guarded


_STRICT = {
    op: _guarded(each.approx, each.is_undefined) for op, each in OPERATIONS.items() if each.is_undefined
}
_SMOOTH: dict[str, Callable[..., Any]] = {"ceil": np.positive, "floor": np.positive}
_SMOOTHED = _STRICT | _SMOOTH


# Local search towards a violation, with SciPy's optimisers, staying inside the hypotheses.

EstimateOf: TypeAlias = Callable[[Candidate], Estimate]

_LARGEST_ENTRY = 200.0
_LARGEST_LOG = 12.0
# Aim this far inside a hypothesis, so that exact arithmetic agrees that it is met.
_INSIDE = 1e-7
_WORST = 2e3


class Coordinates:
    """A candidate as a vector near 0, in which a unit step is a large but sensible change.

    The first coordinate scales the whole model, since many extremes lie at very weak or strong weights.
    """

    def __init__(self, start: Candidate, ranges: Mapping[str, Range], *, has_hypotheses: bool) -> None:
        self._start = start
        # Symmetric rates give a reversible chain, which a hypothesis may ask for and a free step would lose.
        self._keeps_symmetry = has_hypotheses and all((each == each.T).all() for each in start.layers("rate"))
        self._ranges = {name: each for name, each in ranges.items() if not each.whole}
        self._unit = start.strength or 1.0
        self._blocks = {
            name: each for name, each in start.blocks.items() if each.role not in ("state", "structure")
        }
        self._edges = {
            name for name in self._blocks if start.model_type.array_parameter(name).form == "edges"
        }
        self.size = 1 + sum(block.values.size for block in self._blocks.values()) + len(self._ranges)

    def candidate(self, point: Floats) -> Candidate:
        point = _within(point, _LARGEST_LOG)
        scale, position, arrays = math.exp(point[0]), 1, {}
        for name, block in self._blocks.items():
            step = point[position : position + block.values.size].reshape(block.values.shape)
            position += step.size
            if name in self._edges:  # The graph stays, as a new edge may close an odd cycle.
                step = step * (block.values != 0)
            elif self._keeps_symmetry and block.role == "rate":
                step = (step + step.T) / 2
            if block.role in ("deviation", "rate"):
                arrays[name] = block.values * np.exp(step)
            elif block.role == "potential":  # A weight of 0 stays.
                logs = np.log(np.where(block.values > 0, block.values, 1)) * scale + step
                arrays[name] = np.where(block.values > 0, np.exp(_within(logs, _LARGEST_ENTRY)), 0)
            else:
                moved = block.values * scale + step * (self._unit * scale if block.role == "weight" else 1)
                arrays[name] = _within(moved, _LARGEST_ENTRY)
        parameters = {}
        for (name, each), change in zip(self._ranges.items(), point[position:], strict=True):
            value = self._start.number(name)
            stride = abs(value) + (each.high - each.low) / 100
            parameters[name] = each.clip(
                value * math.exp(change) if each.low > 0 else value + change * stride
            )
        return self._start.with_arrays(arrays).with_parameters(parameters)


def _within(values: Floats, limit: float) -> Floats:
    """Clip to ±limit. Unlike np.clip, this leaves no NaN, and is quick on small arrays."""
    clipped: Floats = np.fmin(np.fmax(values, -limit), limit)
    return clipped


def search_boundary(estimate_of: EstimateOf, start: Candidate) -> None:
    """Scale the model until it enters or leaves the scope, and bisect. Many violations lie at that edge."""

    def inside(exponent: float) -> bool:
        return estimate_of(start.scaled(2**exponent)).scope == "in_scope"

    at_start = inside(0)
    exponents = [each for each in (1, -1, 3, -3, 7, -7) if 0 < start.strength * 2**each <= _LARGEST_ENTRY]
    beyond = next((each for each in exponents if inside(each) != at_start), None)
    if beyond is not None:
        near, far = 0.0, float(beyond)
        for _ in range(12):
            middle = (near + far) / 2
            near, far = (middle, far) if inside(middle) == at_start else (near, middle)


def search_neighbours(estimate_of: EstimateOf, start: Candidate, ranges: Mapping[str, Range]) -> None:
    """Change each whole parameter by 1, and each unit of the start to its next value."""
    for name, each in ranges.items():
        for value in (start.number(name) + step for step in (-1, 1) if each.whole):
            if each.clip(value) == value:
                estimate_of(start.with_parameters({name: value}))
    for name, block in start.blocks.items():
        for unit in range(block.values.size if block.role == "state" else 0):
            values = block.values.copy()
            values[unit] = (values[unit] + 1) % Reference(start).K
            estimate_of(start.with_arrays({name: values}))


def search_by_gradient(
    estimate_of: EstimateOf, coordinates: Coordinates, models: int, hypotheses: int
) -> None:
    """Sequential quadratic programming on the smooth slack, with each hypothesis as a constraint."""
    from scipy.optimize import Bounds, minimize

    # The objective and the constraints are differenced at the same points.
    @lru_cache(maxsize=4 * coordinates.size)
    def at(point: bytes) -> Estimate:
        return estimate_of(coordinates.candidate(np.frombuffer(point)))

    def smooth_slack(point: Floats) -> float:
        sides = at(point.tobytes()).conclusion
        return _WORST if sides is None else min(sides.smooth_slack, _WORST)

    def margins(point: Floats) -> Floats:
        found = np.array(at(point.tobytes()).margins or [-1.0] * hypotheses)
        # An exact 0 is a hypothesis such as n >= 2, which no step can move.
        return np.where(found == 0, 0, found - _INSIDE)

    options: Any = {"maxiter": max(2, models // (coordinates.size + 2)), "ftol": 1e-9, "eps": 1e-6}
    constraints: Any = [{"type": "ineq", "fun": margins}] if hypotheses else []
    minimize(
        smooth_slack,
        np.zeros(coordinates.size),
        method="SLSQP",
        bounds=Bounds(-3.0, 3.0),
        constraints=constraints,
        options=options,
    )


def search_by_simplex(estimate_of: EstimateOf, coordinates: Coordinates, models: int, rng: Generator) -> None:
    """Nelder–Mead, which needs no gradient, and so also works at the steps of τ and the corners of norms."""
    from scipy.optimize import minimize

    # In many dimensions a simplex converges too slowly, so it moves along a random few.
    free = np.sort(rng.permutation(coordinates.size)[:8])

    def objective(step: Floats) -> float:
        point = np.zeros(coordinates.size)
        point[free] = step
        estimate = estimate_of(coordinates.candidate(point))
        if estimate.scope == "in_scope" and estimate.conclusion:
            return estimate.conclusion.smooth_slack + estimate.conclusion.slack
        return _WORST - max(min(estimate.margins, default=-_WORST), -_WORST)

    strides = rng.choice([-1, 1], len(free)) * 10 ** rng.uniform(-1.5, 0)
    simplex = np.vstack([np.zeros(len(free)), np.diag(strides)])
    minimize(
        objective, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex, "maxfev": models}
    )
