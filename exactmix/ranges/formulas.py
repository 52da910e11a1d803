"""Decide a claim on a whole box of parameters, by evaluating its formulas in affine forms.

A value is an exact real where nothing varies, and otherwise an `Affine`, or an array of these. As at a point,
UndefinedError says that there is no value, here at any point of the box. UndecidedError says nothing.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from exactmix import budget
from exactmix.certified.affine import SMOOTH, Affine, AffineArray, greatest
from exactmix.certified.enclosure import ZERO, Enclosure
from exactmix.certified.exact import Atom, ClosedForm, Real
from exactmix.certified.log_affine import Combinations, LogAffine
from exactmix.certified.numeric import INFINITY
from exactmix.certified.tables import each
from exactmix.claims.checking import read_settings
from exactmix.claims.claim import Claim
from exactmix.claims.comparing import SLACK_SIGNS, decide
from exactmix.claims.expressions import Call, Comparison, Either, Expr, Named, Parameter, Quantity
from exactmix.claims.families import Family
from exactmix.claims.operations import OPERATIONS, ScalarRule, aligned, enclosed, entry, matrix, simplest
from exactmix.claims.quantities import question_of, start, steps_of
from exactmix.claims.subject import Subject
from exactmix.errors import BIPARTITE, InputError, LimitError, UndecidedError, UndefinedError
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.ranges.chains import BoxChain, Plan, Unknown, model_with_unknowns
from exactmix.samplers.named import sampler_of
from exactmix.samplers.sampler import Sampler

BoxTruth: TypeAlias = Literal["true", "false", "undefined", "defined", "unknown"]
"""What is so at every point of a box. "defined" is true or false at each point, and "unknown" is anything."""
BoxOutcome: TypeAlias = Literal["holds", "violated", "out-of-scope", "undecided", "holds-in-scope"]
"""In the last, the conclusion is true throughout, and the hypotheses may be false in part of the box."""

_DIGITS = 17
_SECONDS_AN_OPERATION = 7e-5
_NOT_NEGATIVE = Enclosure(ZERO, INFINITY)
_ONE = Affine.constant(1)

# How each quantity of a chain is answered, by its key in `QUESTIONS`. The arguments are exact, but for eps.
_OF_A_CHAIN: Mapping[str, Callable[..., Any]] = {
    "mixing_time": lambda chain, eps: Affine.within(chain.mixing_time(eps)),
    "distance": BoxChain.distance,
    "distance_from_start": BoxChain.distance,
    "dbar": BoxChain.largest_distance,
    "spectral_gap": lambda chain: _ONE - chain.lambda2,
    "lambda2": lambda chain: chain.lambda2,
    "sigma2": lambda chain: chain.sigma2,
    "pi_min": BoxChain.least_mass,
    "entropy": BoxChain.entropy,
    "reversible": lambda chain: Fraction(chain.is_reversible()),
    "ergodic": lambda chain: Fraction(chain.is_ergodic()),
}
# What is the same for the whole family, and what is read from its entries.
_SIZES = ("n", "m", "K", "N", "q", "states", "bipartite")
_ENTRIES = ("W", "a", "b", "sigma", "s", "J", "h", "beta", "fugacity", "degree")
_FOLLOWED = (
    "tau, d, d_from, dbar, gap, lambda2, sigma2, pi_min, entropy, log_z, and the model's sizes and parameters"
)


class RangeProblem:
    """A claim, a model and a sampler, with what all their boxes share.

    Args:
        source: A family, a model that does not vary, or None.
        varied: The names of the parameters that vary, in the order of a box's sides.
        fixed: The values of the other names.
    """

    def __init__(
        self,
        claim: Claim,
        source: Family | Model | None,
        sampler: Sampler | None,
        varied: Sequence[str],
        fixed: Mapping[str, Any],
    ) -> None:
        self.claim, self.varied = claim, tuple(varied)
        self.entries: dict[Expr, Real] = {}
        self.settings: dict[str, Any] = {}
        if isinstance(source, Family):
            own = (Parameter(name, name) for name in source.names if name not in varied)
            self.settings = read_settings(own, fixed, Subject())
            source, self.entries = model_with_unknowns(source, self.settings)
        self.model_varies = any(self.varies(tree) for tree in self.entries)
        # It answers what does not vary, and reads the sizes and the entries of the model with unknowns.
        self.subject = Subject(source, sampler or claim.sampler)
        self.combinations: dict[int, Combinations] = {}
        self.constants: dict[Any, Any] = {}
        self._plans: dict[Sampler, Plan] = {}
        self._account = budget.Account()
        self.why_out_of_scope = self._misfit(fixed)
        for quantity in () if self.why_out_of_scope else claim.nodes(Quantity):
            self._require_followed(quantity)

    def _misfit(self, fixed: Mapping[str, Any]) -> str:
        """Read the claim's fixed parameters, or say why it speaks of no model of the family."""
        claim, subject = self.claim, self.subject
        if claim.models and subject.model.type not in claim.models:
            return f"it speaks of {' or '.join(claim.models)} models, and these are {subject.model.type}"
        if claim.sampler not in (None, subject.sampler):
            return f"it is about the sampler {claim.sampler}, and this one is {subject.sampler}"
        wanted = [each for each in claim.parameters if each.name not in self.varied]
        # Any default may read the weights, except that of a start.
        computed = [x.name for x in wanted if callable(x.default) and x.default is not start.default]
        unset = [name for name in computed if fixed.get(name) is None]
        refusal = InputError(f"the default of {' and '.join(unset)} varies here: give it a value or a range")
        if unset and self.model_varies:
            raise refusal
        try:
            self.settings |= read_settings(wanted, fixed, subject)
        except KeyError:  # A default has asked for a parameter that varies.
            raise refusal from None
        except UndefinedError as error:
            return str(error)
        return ""

    def _require_followed(self, quantity: Quantity) -> None:
        key = _key_of(quantity)
        if not self.varies(quantity) or key in _ENTRIES:
            return
        if key not in (*_OF_A_CHAIN, "log_partition"):
            raise InputError(f"prove cannot follow {quantity.name} over a range. It follows {_FOLLOWED}")
        if key != "mixing_time" and any(isinstance(x, Parameter) and self.varies(x) for x in quantity.args):
            raise InputError(f"the number of steps in {quantity} is whole, so it cannot vary; use sweep")
        if not self.subject.model.has(Capability.FACTORS):
            raise InputError(f"prove follows {quantity.name} only on models with discrete units")

    def varies(self, expr: Expr) -> bool:
        if not set(expr.parameter_names).isdisjoint(self.varied):
            return True
        quantities = (node for node in expr.walk() if isinstance(node, Quantity) and node.models)
        return self.model_varies and any(_key_of(each) not in _SIZES for each in quantities)

    def plan(self, sampler: Sampler) -> Plan:
        if sampler not in self._plans:
            self._plans[sampler] = Plan.of(cast(DiscreteModel, self.subject.model), sampler)
        return self._plans[sampler]

    def spend(self, seconds: float, memory: float = 0) -> None:
        """Count some work. Raise LimitError once all the boxes together would be past the limits."""
        self._account.require("examining more of the range", seconds, memory)

    def once(self, key: object, compute: Callable[[], Any]) -> Any:
        """A value that is the same on every box."""
        if key not in self.constants:
            self.constants[key] = compute()
        return self.constants[key]


class BoxValues:
    """The values of expressions on one box, which has a side for each parameter that varies."""

    def __init__(self, problem: RangeProblem, sides: Sequence[Enclosure]) -> None:
        self._problem, self._count = problem, len(sides)
        self._parameters = {
            name: Affine.parameter(axis, side)
            for axis, (name, side) in enumerate(zip(problem.varied, sides, strict=True))
        }
        self._values: dict[Expr, Any] = {}
        self._followed: dict[Real, Affine] = {}
        self._chains: dict[Sampler, BoxChain] = {}
        self._arithmetic = LogAffine(self._count, self._follow, problem.combinations)

    def outcome(self) -> BoxOutcome:
        """What `check` says at every point of the box. A point that has no model is out of scope."""
        self._problem.spend(2 * _SECONDS_AN_OPERATION)
        try:
            self._require_a_model()
        except UndefinedError:
            return "out-of-scope"
        except UndecidedError:
            return "undecided"
        hypotheses = set()
        for comparison in self._problem.claim.assume:
            hypotheses.add(self.truth(comparison))
            if hypotheses & {"false", "undefined"}:
                return "out-of-scope"
        conclusion = self._conjunction(self._problem.claim.conclude)
        if conclusion == "undefined":
            return "out-of-scope"
        if conclusion in ("true", "false") and hypotheses <= {"true"}:
            return "holds" if conclusion == "true" else "violated"
        return "holds-in-scope" if conclusion == "true" and "unknown" not in hypotheses else "undecided"

    def _require_a_model(self) -> None:
        for tree, value in self._problem.entries.items():
            found = self.value(tree)
            if value == Unknown.of(tree, is_positive=True) and (span := _affine(found).span).lo <= 0:
                # A weight of 0 changes the states, so the model with unknowns does not stand for it.
                raise (UndefinedError if span.hi < 0 else UndecidedError)(f"{tree} must be positive")

    # Comparisons

    def _conjunction(self, comparisons: Iterable[Comparison]) -> BoxTruth:
        """As at a point, a part that is false decides it, even beside one that is undefined."""
        truths = set()
        for comparison in comparisons:
            truths.add(self.truth(comparison))
            if "false" in truths:
                return "false"
        if truths <= {"true", "undefined"}:
            return "undefined" if "undefined" in truths else "true"
        return "defined" if truths <= {"true", "defined"} else "unknown"

    def truth(self, comparison: Comparison) -> BoxTruth:
        problem = self._problem
        if not any(map(self._varies, (comparison.lhs, comparison.rhs))):
            found = problem.once(comparison, lambda: decide(comparison, problem.subject, problem.settings))
            return "unknown" if found.truth == "undecided" else cast(BoxTruth, found.truth)
        if isinstance(comparison, Either):
            truths = set()
            for option in comparison.options:
                truths.add(self._conjunction(option))
                if "true" in truths:
                    return "true"
            if truths <= {"false", "undefined"}:
                return "undefined" if "undefined" in truths else "false"
            return "defined" if truths <= {"false", "defined"} else "unknown"
        try:
            return self._compared(comparison)
        except UndefinedError as error:
            # Where only some entries of an array are undefined, another may be false.
            is_whole = error.needs == BIPARTITE or not (comparison.lhs.is_array or comparison.rhs.is_array)
            return "undefined" if is_whole else "unknown"
        except UndecidedError:
            return "unknown"

    def _compared(self, comparison: Comparison) -> BoxTruth:
        small, large = comparison.lhs, comparison.rhs
        if comparison.relation in (">", ">="):
            small, large = large, small
        is_strict, is_order = comparison.relation in ("<", ">"), comparison.relation not in ("==", "!=")
        sides: tuple[Any, Any]
        if is_order and (tau := self._mixing_time_in(small)) and not large.is_array:
            sides = self._against(tau, high := self.value(large), rounds_down=not is_strict), high
        elif is_order and (tau := self._mixing_time_in(large)) and not small.is_array:
            sides = (low := self.value(small)), self._against(tau, low, rounds_down=is_strict)
        else:
            sides = self.value(small), self.value(large)
        wanted, truths = SLACK_SIGNS[comparison.relation], set()
        for low, high in dict.fromkeys(zip(*(side.flat for side in aligned(*sides)), strict=True)):
            slack = enclosed(_bounds(self._apply("-", [high, low])))
            possible = {-1: slack.lo < 0, 0: slack.lo <= 0 <= slack.hi, 1: slack.hi > 0}
            signs = {sign for sign, can in possible.items() if can}
            truths.add("true" if signs <= wanted else "defined" if signs & wanted else "false")
        return "false" if "false" in truths else "defined" if "defined" in truths else "true"

    def _mixing_time_in(self, side: Expr) -> Quantity | None:
        """The mixing time that a side is, if it varies and the side is nothing more."""
        if isinstance(side, Named):
            return self._mixing_time_in(side.body)
        is_tau = isinstance(side, Quantity) and _key_of(side) == "mixing_time"
        return cast(Quantity, side) if is_tau and self._varies(side) else None

    def _against(self, tau: Quantity, bound: Any, *, rounds_down: bool) -> Affine:
        """Just enough of τ to compare it with X: τ ≤ X is d(⌊X⌋) < ε, and τ < X is d(⌈X⌉ − 1) < ε."""
        ends = (end for end in _affine(bound).span.ends if isinstance(end, Fraction))
        limits = tuple(math.floor(end) if rounds_down else math.ceil(end) - 1 for end in ends)
        eps = _level(self.value(tau.args[0]))
        return Affine.within(self._chain(tau).mixing_time(eps, limits))

    # Expressions

    def _varies(self, expr: Expr) -> bool:
        return bool(self._problem.once(("varies", id(expr)), lambda: (self._problem.varies(expr), expr))[0])

    def value(self, expr: Expr) -> Any:
        problem = self._problem
        if not self._varies(expr):
            return problem.once(("value", id(expr)), lambda: self._constant(expr))
        if isinstance(expr, Parameter):
            return self._parameters[expr.name]
        if isinstance(expr, Named):
            return self.value(expr.body)
        if expr not in self._values:
            args = [self.value(arg) for arg in expr.children]
            if isinstance(expr, Call):
                self._values[expr] = self._apply(expr.op, args)
            else:
                self._values[expr] = self._quantity(cast(Quantity, expr), args)
        return self._values[expr]

    def _constant(self, expr: Expr) -> Any:
        self._problem.subject.digits = 12
        found = self._problem.subject.value(expr, self._problem.settings)
        return each(_from_bounds, found) if isinstance(found, np.ndarray) else _from_bounds(found)

    def _follow(self, number: Real) -> Affine:
        """The value of a closed form that may have unknowns in it."""
        if number not in self._followed:
            terms = []
            for monomial, scale in number.terms.items() if isinstance(number, ClosedForm) else [((), number)]:
                factors = [self._atom(atom, times) for atom, times in monomial]
                scales = [] if factors and scale == 1 else [Affine.constant(scale)]
                terms.append(reduce(operator.mul, scales + factors))
            self._problem.spend(len(terms) * _SECONDS_AN_OPERATION)
            self._followed[number] = reduce(operator.add, terms)
        return self._followed[number]

    def _atom(self, atom: Atom, times: int) -> Affine:
        if isinstance(atom, Unknown):
            found = self.value(atom.tree)
        elif not _has_unknowns(atom.argument):
            found = Affine.within(Enclosure.from_ball(atom.ball()))
        else:
            found = self._follow(atom.argument)
            found = self._apply(atom.function, [found]) if atom.function else found
        return _affine(found if times == 1 else self._apply("**", [found, Fraction(times)]))

    def _chain(self, quantity: Quantity) -> BoxChain:
        return self._chain_of(quantity.sampler or self._problem.subject.sampler)

    def _chain_of(self, sampler: Sampler) -> BoxChain:
        if sampler not in self._chains:
            self._chains[sampler] = BoxChain(
                self._problem.plan(sampler), self._arithmetic, self._problem.spend
            )
        return self._chains[sampler]

    def _quantity(self, quantity: Quantity, args: list[Any]) -> Any:
        key = _key_of(quantity)
        if key in _ENTRIES:
            return self._read_off(quantity)
        if key == "log_partition":
            chain = self._chain_of(sampler_of("glauber"))  # Any sampler that fits every model would do.
            return chain.log_total() + self._follow(chain.plan.first_log_weight)
        chain = self._chain(quantity)
        if key == "mixing_time":
            args = [_level(args[0])]
        elif args:
            starts = (np.ravel(_exactly(state)).tolist() for state in args[1:])
            args = [steps_of(_exactly(args[0])), *map(chain.plan.space.matching, starts)]
        return _OF_A_CHAIN[key](chain, *args)

    def _read_off(self, quantity: Quantity) -> Any:
        """Entries of the model with unknowns. Those that depend on a sign or a zero are found on the box."""
        problem, model, key = self._problem, self._problem.subject.model, _key_of(quantity)
        if key == "W" and model.value_axes:  # The largest difference among a softmax unit's values.
            by_value = list(each(self._entry, model.arguments()["W"]))
            return self._apply("-", [self._apply("max", by_value), self._apply("min", by_value)])
        if key == "degree" and model.has(Capability.LAYERS):  # A weight of 0 is no edge there.
            if not all(self._is_nonzero(value) for value in problem.entries.values() if _has_unknowns(value)):
                raise UndecidedError("a weight may be 0")
        elif key == "beta" and len(weights := {edge[2] for edge in model.arguments().get("edges", ())}) > 1:
            first = weights.pop()
            differ = any(self._is_nonzero(weight - first) for weight in weights)
            raise (UndefinedError if differ else UndecidedError)("the edges have no one weight")
        found = problem.once(quantity, lambda: problem.subject.value(quantity, problem.settings))
        return each(self._entry, found) if isinstance(found, np.ndarray) else self._entry(found)

    def _is_nonzero(self, number: Real) -> bool:
        return abs(self._follow(number).span).lo > 0

    def _entry(self, number: Real) -> Real | Affine:
        return self._follow(number) if _has_unknowns(number) else number

    # Operations

    def _apply(self, op: str, args: list[Any]) -> Any:
        operation, arrays = OPERATIONS[op], [arg for arg in args if isinstance(arg, np.ndarray)]
        if not isinstance(operation.certified, ScalarRule):
            return self._on_arrays(op, list(map(matrix, args)))
        if arrays and operation.reduces(len(args)):
            return self._apply(op, list(arrays[0].flat))
        if arrays:
            shaped = aligned(*args)
            rows = list(zip(*(array.flat for array in shaped), strict=True))
            found = {row: self._apply(op, list(row)) for row in dict.fromkeys(rows)}
            return np.fromiter(map(found.get, rows), object, len(rows)).reshape(shaped[0].shape)
        if op == "-" and args[0] is args[1]:
            return ZERO
        self._problem.spend(len(args) * _SECONDS_AN_OPERATION)
        try:
            if op in _ON_FORMS and any(isinstance(arg, Affine) for arg in args):
                return _ON_FORMS[op](*map(_affine, args))
            bounds = operation.certified(*map(_bounds, args))
        except LimitError as error:  # A number is too large somewhere, but it may not be in a smaller box.
            raise UndecidedError(str(error)) from None
        if op in SMOOTH and isinstance(args[0], Affine):
            return args[0].through(SMOOTH[op], enclosed(bounds))
        return _from_bounds(bounds)

    def _on_arrays(self, op: str, args: list[Any]) -> Any:
        def total(entries: Iterable[Any]) -> Any:
            return reduce(lambda x, y: self._apply("+", [x, y]), entries)

        def length(entries: Any) -> Any:
            return self._apply("sqrt", [_not_negative(total(self._apply("**", [entries, Fraction(2)]).flat))])

        array = args[0]
        match op:
            case "T":
                return array.T
            case "entry":
                return entry(array, *(matrix(_exactly(index)) for index in args[1:]))
            case "@" if array.shape[1] == len(args[1]):
                products = [[self._apply("*", [row, column]) for column in args[1].T] for row in array]
                return np.array([[total(terms.flat) for terms in row] for row in products], dtype=object)
            case "sum":
                return total(array.flat)
            case "prod":
                return reduce(lambda x, y: self._apply("*", [x, y]), array.flat)
            case "rowsum" | "colsum":
                return matrix(np.fromiter(map(total, array if op == "rowsum" else array.T), object))
            case "norm1":
                return self._apply("max", list(map(total, self._apply("abs", [array]).T)))
            case "normmax":
                return self._apply("max", [self._apply("abs", [array])])
            case "normF":
                return length(array)
            case "norm21":
                return total(map(length, array.T))
            case "norm2":
                return self._spectral_norm(array)
            case "eigmax" if array.shape == array.T.shape and (array == array.T).all():
                # Shifted past Gershgorin's bound it is positive semidefinite, and the norm gives it.
                if (reach := _affine(self._on_arrays("norm1", args)).span).is_bounded:
                    shift = Fraction(math.ceil(reach.hi))
                    shifted = self._apply("+", [array, np.eye(len(array), dtype=object) * shift])
                    return self._apply("-", [self._spectral_norm(shifted), shift])
        found = OPERATIONS[op]([each(_bounds, arg) for arg in args], _DIGITS)
        return each(_from_bounds, found) if isinstance(found, np.ndarray) else _from_bounds(found)

    def _spectral_norm(self, array: Any) -> Affine:
        """It is at least the modulus of any entry, which also bounds it on a half-line."""
        self._problem.spend(6 * _SECONDS_AN_OPERATION * (1 + array.size / 20))
        numbers = list(map(_affine, array.flat))
        if array.size == 1:
            return abs(numbers[0])
        if not all(number.span.is_bounded for number in numbers):
            return Affine.within(Enclosure(max(abs(number.span).lo for number in numbers), INFINITY))
        return (
            AffineArray.of(numbers, self._count).reshape(*array.shape).singular_sum(1).clipped(_NOT_NEGATIVE)
        )


_ON_FORMS: Mapping[str, Callable[..., Affine]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "neg": operator.neg,
    "abs": abs,
    "max": lambda *numbers: greatest(numbers),
    "min": lambda *numbers: -greatest(-number for number in numbers),
}


def _affine(value: Real | Affine) -> Affine:
    return value if isinstance(value, Affine) else Affine.within(enclosed(value))


def _bounds(value: Real | Affine) -> Real | Enclosure:
    return simplest(value.span) if isinstance(value, Affine) else value


def _from_bounds(value: Any) -> Any:
    return Affine.within(value) if isinstance(value, Enclosure) else value


def _not_negative(value: Real | Affine) -> Real | Affine:
    return value.clipped(_NOT_NEGATIVE) if isinstance(value, Affine) else value


def _exactly(value: Any) -> Any:
    """An argument that must have one value on the whole box, such as a number of steps."""
    if isinstance(value, np.ndarray):
        return each(_exactly, value)
    if isinstance(found := _bounds(value), Enclosure):
        raise UndecidedError("a whole number is needed, and this one varies")
    return found


def _level(value: Real | Affine) -> Affine:
    """The target distance of a mixing time."""
    eps = _affine(value)
    if eps.span.hi <= 0 or eps.span.lo >= 1:
        raise UndefinedError("a mixing time needs a target distance strictly between 0 and 1")
    if eps.span.lo <= 0 or eps.span.hi >= 1:
        raise UndecidedError("the target distance may not be strictly between 0 and 1")
    return eps


def _key_of(quantity: Quantity) -> str:
    """The key of its row in `QUESTIONS`, or "" if it is not built in."""
    return question.key if (question := question_of(quantity)) else ""


def _has_unknowns(number: object) -> bool:
    atoms = (atom for term in number.terms for atom, _ in term) if isinstance(number, ClosedForm) else ()
    return any(isinstance(atom, Unknown) or _has_unknowns(atom.argument) for atom in atoms)
