"""Formulas as closed forms. They settle ties at a point, and decide claims on intervals and half-lines."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import cache, cached_property, reduce
from itertools import product
from typing import Any, Literal, cast

import numpy as np

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.tables import each
from exactmix.claims.claim import Claim
from exactmix.claims.expressions import (
    Call,
    Comparison,
    Either,
    Expr,
    Named,
    Number,
    Parameter,
    Quantity,
    Setting,
)
from exactmix.claims.families import Family, value_at
from exactmix.claims.operations import Array, aligned, matrix, position
from exactmix.claims.quantities import is_read_off, question_of, steps_of
from exactmix.claims.subject import Subject
from exactmix.closed_forms import Form, exp, metered, parameter, total, without_squared_roots
from exactmix.closed_forms.chains import FormChain, spectral_norm
from exactmix.closed_forms.signs import NEGATIVE, NOT_NEGATIVE, POSITIVE, ZERO, Ends, OpenBox
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError, quoted
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Factor
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

# The estimated seconds that are spent before giving up.
SECONDS_FOR_A_TIE = 1.0
SECONDS_FOR_A_BOX = 3.0
_MOST_CUTS = 12

_TRUE_SIGNS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}
_SIZES = ("n", "m", "N", "K", "q", "states")
_LINEAR = ("W", "a", "b", "J", "h", "beta", "fugacity")
_RATIONAL: Mapping[str, Callable[..., Form]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "exp": exp,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "tanh": lambda x: 1 - 2 / (exp(2 * x) + 1),
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
}


class VanishingBaseError(UndecidedError):
    """A power is exp(k·log x) as a form, which has no value where x is 0, although the power may have."""


class Algebra:
    """The value of a formula as a closed form, at every point inside a box.

    What it returns is defined throughout the box. Otherwise it raises UndecidedError, and names the cause.

    Args:
        source: A family, one model, or None.
        settings: The values of the names that do not vary.
        is_closed: Whether each form must also be right on the boundary, wherever the formula is defined.
    """

    def __init__(
        self,
        source: Family | Model | None,
        sampler: Sampler,
        settings: Mapping[str, Setting],
        box: OpenBox,
        *,
        is_closed: bool = False,
    ) -> None:
        self._source, self._sampler, self._settings = source, sampler, settings
        self.box, self._is_closed = box, is_closed
        self._values: dict[Expr, Any] = {}
        self._chains: dict[Sampler, FormChain] = {}

    def truth(self, comparison: Comparison) -> bool | None:
        """Whether it is true at every point or false at every point, or None if neither is shown."""
        if isinstance(comparison, Either):
            truths = []
            for option in comparison.options:
                truths.append(self.truth_of_all(option))
                if truths[-1]:
                    return True
            return None if None in truths else False
        try:
            if (truth := self._bounds_a_mixing_time(comparison)) is not None:
                return truth
            left, right = aligned(self.value(comparison.lhs), self.value(comparison.rhs))
            signs = [self.box.signs(form) for form in dict.fromkeys((left - right).flat)]
        except (UndecidedError, UndefinedError):
            return None
        wanted = _TRUE_SIGNS[comparison.relation]
        return False if any(not s & wanted for s in signs) else all(s <= wanted for s in signs) or None

    def _bounds_a_mixing_time(self, comparison: Comparison) -> bool | None:
        """The truth of an inequality that has τ alone on one side, if that is found without τ."""
        relation, sides = comparison.relation, (comparison.lhs, comparison.rhs)
        if relation in ("==", "!=") or self._source is None or any(side.is_array for side in sides):
            return None
        for (tau, limit), is_upper in ((sides, "<" in relation), (sides[::-1], ">" in relation)):
            if isinstance(tau, Quantity) and tau.name == "tau" and question_of(tau):
                eps, is_strict = self.value(tau.args[0]), is_upper != ("=" in relation)
                if self.box.signs(eps * (1 - eps)) == POSITIVE:
                    chain = self._chain(tau.sampler or self._sampler)
                    mixes = chain.mixes_within(self.value(limit), eps, is_strict=is_strict)
                    return None if mixes is None else mixes == is_upper
        return None

    def has_a_model(self) -> bool:
        """Whether the family is proved to have a model at every point. A formula need not read it."""
        if not isinstance(family := self._source, Family):
            return True
        try:
            list(map(self.value, family.trees))
            self._filled({})
        except (InputError, UndecidedError, UndefinedError):
            return False
        varied = filter(self._varies, family.positive_trees)
        return all(self.box.signs(self.value(tree)) == POSITIVE for tree in varied)

    def truth_of_all(self, comparisons: Iterable[Comparison]) -> bool | None:
        result: bool | None = True
        for truth in map(self.truth, comparisons):
            if truth is False:
                return False
            result = result and truth
        return result

    def value(self, expr: Expr) -> Any:
        """A form, or a matrix of them."""
        if expr not in self._values:
            self._values[expr] = self._computed(expr)
        return self._values[expr]

    def _computed(self, expr: Expr) -> Any:
        match expr:
            case Number():
                return Form.of(expr.value)
            case Parameter() if expr.name in self.box.ends:
                return parameter(expr.name)
            case Parameter() if not isinstance(self._settings[expr.name], str):
                return _forms(self._settings[expr.name])
            case Named():
                return self.value(expr.body)
            case Quantity():
                return self._quantity(expr)
            case Call():
                result = self._call(expr, [self.value(arg) for arg in expr.args])
                return each(without_squared_roots, result) if expr.is_array else without_squared_roots(result)
        raise _no_closed_form(expr)

    # Functions

    def _call(self, expr: Call, args: list[Any]) -> Any:
        box = self.box

        def length(entries: Array) -> Form:
            return box.sqrt(total(x * x for x in entries.flat), is_known_real=True)

        of_a_matrix: dict[str, Callable[[Array], Any]] = {
            "T": np.transpose,
            "sum": lambda A: total(A.flat),
            "prod": lambda A: reduce(operator.mul, A.flat),
            "rowsum": lambda A: matrix(A.sum(axis=1)),
            "colsum": lambda A: matrix(A.sum(axis=0)),
            "norm1": lambda A: box.max(each(box.abs, A).sum(axis=0)),
            "norm2": lambda A: length(A) if 1 in A.shape else spectral_norm(A, box),
            "normF": length,
            "normmax": lambda A: box.max(each(box.abs, A).flat),
            "norm21": lambda A: total(map(length, A.T)),
        }
        if expr.op in of_a_matrix:
            return of_a_matrix[expr.op](matrix(args[0]))
        if expr.op == "@" and args[0].shape[1] == args[1].shape[0]:
            return args[0] @ args[1]
        if expr.op == "entry":
            indices = [int(k) if (k := arg.rational) is not None and k % 1 == 0 else None for arg in args[1:]]
            return args[0][position(args[0].shape, indices)]
        rule = self._scalar_rule(expr)
        if not any(isinstance(arg, np.ndarray) for arg in args):
            return rule(*args)
        if expr.operation.reduces(len(args)):
            return rule(*args[0].flat)
        return np.frompyfunc(rule, len(args), 1)(*aligned(*args))

    def _scalar_rule(self, expr: Call) -> Callable[..., Form]:
        box = self.box
        rules: dict[str, Callable[..., Form]] = {
            **_RATIONAL,
            "/": box.divide,
            "**": self._power,
            "log": box.log,
            "sqrt": box.sqrt,
            "abs": box.abs,
            "atanh": lambda x: box.log(box.divide(1 + x, 1 - x)) / 2,
            "max": lambda *args: box.max(args),
            "min": lambda *args: -box.max(-arg for arg in args),
        }
        if not self._is_closed:  # These may jump on the boundary.
            rules |= {"floor": self._floor, "ceil": lambda x: -self._floor(-x)}
        if expr.op not in rules:
            raise _no_closed_form(expr)
        return rules[expr.op]

    def _power(self, base: Form, exponent: Form) -> Form:
        times = exponent.rational
        if times is None or times.denominator > 2:
            if self._is_closed and self.box.signs(base) == POSITIVE and self.box.may_vanish_on_boundary(base):
                raise VanishingBaseError("the base of a power may be 0 in the range: leave that point out")
            return exp(exponent * self.box.log(base))
        power = (self.box.sqrt(base) if times.denominator == 2 else base) ** abs(times.numerator)
        return self.box.divide(Form.of(1), power) if times < 0 else power

    def _floor(self, form: Form) -> Form:
        around = Enclosure.from_ball(self.box.sample(form))
        for whole in map(math.floor, (around.hi, around.lo) if around.is_bounded else ()):
            if self.box.signs(form - whole) <= NOT_NEGATIVE and self.box.signs(form - whole - 1) == NEGATIVE:
                return Form.of(whole)
        raise UndecidedError("a whole part may change within the range")

    # Quantities

    def _quantity(self, quantity: Quantity) -> Any:
        if question_of(quantity) is None or self._source is None:
            raise _no_closed_form(quantity)
        sampler = quantity.sampler or self._sampler
        if is_read_off(quantity):
            return self._read_off(quantity, sampler)
        match quantity.name, [self.value(arg) for arg in quantity.args]:
            case "log_z", []:
                return self.box.log(self._chain(sampler).partition)
            case "pi_min", []:
                return self._chain(sampler, needs_states=True).pi_min()
            case "lambda2", []:
                return self._chain(sampler, needs_states=True).lambda2
            case "gap", []:
                return 1 - self._chain(sampler, needs_states=True).lambda2
            case "d", [t] if t.rational is not None:
                return self._chain(sampler, needs_states=True).distance(steps_of(t.rational))
            case "tau", [eps] if not self._is_closed and self.box.signs(eps * (1 - eps)) == POSITIVE:
                return self._chain(sampler).mixing_time(eps)
        raise _no_closed_form(quantity)

    def _read_off(self, quantity: Quantity, sampler: Sampler) -> Any:
        def read(model: Model) -> Any:
            value = Subject(model, sampler).value(quantity, self._settings)
            if any(isinstance(entry, Enclosure) for entry in np.ravel(value)):
                raise _no_closed_form(quantity)
            return _forms(value)

        base, probes = self._models
        if not probes or quantity.name in _SIZES:
            self._factors  # noqa: B018 (it shows that no weight is 0, which would change the states)
            return read(base)
        # The W of a softmax unit is a range of its weights, which is not linear in them.
        if quantity.name not in _LINEAR or (quantity.name == "W" and not base.has(Capability.BINARY)):
            raise _no_closed_form(quantity)
        self._factors  # noqa: B018
        start = read(base)
        return sum(
            ((read(probe) - start) * (self.value(tree) - _BASE) for tree, probe in probes.items()), start
        )

    def _chain(self, sampler: Sampler, *, needs_states: bool = False) -> FormChain:
        if sampler not in self._chains:
            self._chains[sampler] = FormChain(
                self._models[0], self._factors, sampler, self.box, is_closed=self._is_closed
            )
        if needs_states and self._is_closed:
            self._require_the_same_states()
        return self._chains[sampler]

    # The model. Each entry of a family is a multiple of some log weights, or is itself a weight.

    def _filled(self, values: Mapping[Expr, Real]) -> Model:
        """The family's model with these entries, and with `_BASE` for any other entry that varies."""
        family, fixed = cast(Family, self._source), cast(Mapping[str, Real], self._settings)
        entries = {tree: _BASE if self._varies(tree) else value_at(tree, fixed) for tree in family.trees}
        return family.filled({**entries, **values})

    def _varies(self, tree: Expr) -> bool:
        return any(name in self.box.ends for name in tree.parameter_names)

    @cached_property
    def _models(self) -> tuple[DiscreteModel, dict[Expr, DiscreteModel]]:
        """One model, and for each entry that varies, a model in which only that entry is larger by 1."""
        source, probes = self._source, {}
        kind = source.model_type if isinstance(source, Family) else type(cast(Model, source))
        if not kind.has(Capability.FACTORS):
            raise UndecidedError(
                f"closed forms are for discrete models with weights, not for the type {kind.type}"
            )
        if isinstance(source, Family):
            varied = list(filter(self._varies, source.trees))
            try:
                source, probes = self._filled({}), {tree: self._filled({tree: _BASE + 1}) for tree in varied}
            except InputError:
                if not varied:
                    raise
                raise UndecidedError(
                    "only weights can vary in a closed form, and not a size or an index. Fix that with --set"
                ) from None
        return cast(DiscreteModel, source), cast(dict[Expr, DiscreteModel], probes)

    @cached_property
    def _factors(self) -> list[Factor]:
        """From 1/2 to 3/2, an entry x adds c + k·log 3 to a log weight that has the terms c·x + k·log x."""
        base, probes = self._models
        factors = list(base.factors())
        budget.require(
            f"closed forms of {len(factors):,} factors", seconds=1e-3 * len(factors) * (1 + len(probes))
        )
        tables = [each(cache(Form.of), factor.log_weights) for factor in factors]
        for tree, probe in probes.items():
            moved = list(probe.factors())
            if [factor.units for factor in moved] != [factor.units for factor in factors]:
                raise UndecidedError(f"the entry {tree} changes the structure of the model")
            term = cache(lambda change, tree=tree: self._term(tree, change))
            for k, (before, after) in enumerate(zip(factors, moved, strict=True)):
                tables[k] = np.asarray(
                    tables[k] + each(term, np.asarray(after.log_weights - before.log_weights))
                )
        return [factor._replace(log_weights=table) for factor, table in zip(factors, tables, strict=True)]

    def _term(self, tree: Expr, change: Real) -> Form:
        entry: Form = self.value(tree)
        if isinstance(change, Fraction):
            return (entry - _BASE) * change
        power = change / reals.log(3)
        if not isinstance(power, Fraction):
            raise UndecidedError(f"the weights are not rational multiples of the entry {tree}")
        if self.box.signs(entry) != POSITIVE:
            raise UndecidedError(f"the weight {tree} must be positive inside the range")
        self._weights.add(tree)
        return (self.box.log(entry) - reals.log(_BASE)) * power

    @cached_property
    def _weights(self) -> set[Expr]:
        """The entries that are weights themselves, as a fugacity is. `_factors` finds them."""
        return set()

    def _require_the_same_states(self) -> None:
        """A weight of 0 takes states away. That does no harm if the family has no model there."""
        for tree in sorted(self._weights, key=str):
            if self.box.may_vanish_on_boundary(self.value(tree)):
                try:
                    self._filled({tree: Fraction(0)})
                except InputError:
                    continue
                raise UndecidedError(
                    f"where the weight {tree} is 0 the chain has fewer states, so no formula is exact there. "
                    "Give a range that leaves that point out"
                )


_BASE = Fraction(1, 2)


def _forms(value: Any) -> Any:
    return each(cache(Form.of), matrix(value)) if isinstance(value, np.ndarray) else Form.of(value)


def _no_closed_form(expr: Expr) -> UndecidedError:
    return UndecidedError(
        f"there is no closed form for {quoted(expr.text(abbreviate=True))}; there is for Z, log_z, pi_min, "
        "lambda2, gap, d at a given time, the weights, and continuous formulas of these"
    )


def at_a_tie(
    comparison: Comparison, subject: Subject, settings: Mapping[str, Setting]
) -> tuple[Enclosure, Enclosure, bool] | None:
    """An enclosure of each side, and whether they are proved equal. It is None if that would cost much.

    The sides may well differ, if the tie was inside one of them, as when d(t) = eps leaves τ open.
    """
    algebra = Algebra(subject.model_or_none, subject.sampler, settings, OpenBox())

    def enclosed(form: Form) -> Enclosure:
        value = form.rational
        return Enclosure.from_ball(algebra.box.sample(form)) if value is None else Enclosure.point(value)

    try:
        with budget.at_most(SECONDS_FOR_A_TIE), metered():
            left, right = algebra.value(comparison.lhs), algebra.value(comparison.rhs)
            if not (isinstance(left, Form) and isinstance(right, Form)):
                return None
            if algebra.box.signs(left - right) != ZERO:
                return enclosed(left), enclosed(right), False
            common = enclosed(left).intersection(enclosed(right))
            return common, common, True
    except (LimitError, UndecidedError, UndefinedError):
        return None


Answer = Literal["holds", "violated", "out-of-scope"]


def decide_on_box(
    claim: Claim,
    family: Family | Model | None,
    sides: Mapping[str, Ends],
    *,
    sampler: Sampler | None = None,
    values: Mapping[str, Setting] | None = None,
    account: budget.Account | None = None,
) -> Answer | None:
    """The outcome that the claim has at every point of a closed box, or None if none is shown.

    An end that is None is infinite. `values` has every other parameter of the claim and of the family, and
    `account` counts the work. The inside of the box, and each face, edge and corner, is decided apart. An
    edge is cut wherever a sign is seen to change. So a pole, or a point where the structure changes, cannot
    be missed.
    """
    chosen, fixed = sampler or claim.sampler or ALTERNATING, dict(values or {})
    kind = family.model_type if isinstance(family, Family) else family
    if claim.construction or claim.sampler not in (None, chosen) or not claim.conclude:
        return None
    if claim.models and (kind is None or kind.type not in claim.models):
        return None

    def outcome(box: OpenBox, settings: Mapping[str, Setting]) -> Answer | None:
        algebra = Algebra(family, chosen, settings, box)
        in_scope = algebra.truth_of_all(claim.assume) if algebra.has_a_model() else None
        if not in_scope:
            return None if in_scope is None else "out-of-scope"
        truth = algebra.truth_of_all(claim.conclude)
        return None if truth is None else "holds" if truth else "violated"

    # In a face, each parameter has an open interval or one value.
    choices = ([ends, *(end for end in ends if end is not None)] for ends in sides.values())
    faces: list[dict[str, Any]] = [dict(zip(sides, each, strict=True)) for each in product(*choices)]
    found: set[Answer | None] = set()
    cuts = 0
    try:
        with budget.at_most(SECONDS_FOR_A_BOX), metered(account):
            while faces and None not in found and len(found) < 2:
                face = faces.pop(0)
                box = OpenBox({name: ends for name, ends in face.items() if isinstance(ends, tuple)})
                answer = outcome(box, fixed | {name: x for name, x in face.items() if name not in box.ends})
                if answer is None and len(box.ends) == 1 and box.crossings and cuts < _MOST_CUTS:
                    ((name, (low, high)),), cut, cuts = box.ends.items(), box.crossings[0], cuts + 1
                    faces[:0] = [face | {name: part} for part in ((low, cut), (cut, high), cut)]
                else:
                    found.add(answer)
    except (InputError, LimitError, UndecidedError, UndefinedError):
        return None
    return found.pop() if len(found) == 1 else None
