"""The value of an expression on a model: certified by `Subject`, or estimated in floats by `approximate`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from flint import arb, fmpq

from exactmix.certified.decimals import Decimals
from exactmix.certified.enclosure import Enclosure, Enclosures
from exactmix.certified.exact import ClosedForm
from exactmix.certified.numeric import INFINITY
from exactmix.certified.rationals import from_fmpq
from exactmix.claims.expressions import (
    Call,
    Expr,
    Named,
    Number,
    Parameter,
    Quantity,
    Setting,
    name_unmet_condition,
)
from exactmix.claims.operations import OPERATIONS, Value, from_decimals, simplest
from exactmix.engine import may_bound_by_spectrum, without_theorems
from exactmix.errors import InputError, UndecidedError, UndefinedError, quoted
from exactmix.markov.chain import Chain
from exactmix.models.base import Capability, Model
from exactmix.models.norms import norm2, norm_in_floats
from exactmix.reference import Reference
from exactmix.samplers.chain import GibbsChain, chain_of
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler

Kept = TypeVar("Kept")

# The p and q of each norm in formulas, where None is ∞. The spectral norm has none.
_NORM_ORDERS = {"norm1": (1, None), "normF": (2, 2), "normmax": (None, None), "norm21": (2, 1), "norm2": None}


class MisfitError(UndefinedError):
    """A given state does not fit the model. `check` reports this as bad input, and a hunt skips it."""


class Subject:
    """A model, or None, under a sampler. It caches each quantity that has been computed of them.

    `chain` is their chain, if the caller has it already. With `uses_reference`, the reference engine
    answers the built-in quantities that it can.
    """

    def __init__(
        self,
        model: Model | None = None,
        sampler: Sampler | str | None = None,
        *,
        chain: Chain | None = None,
        uses_reference: bool = False,
    ) -> None:
        self.model_or_none = model
        is_sampled = chain is not None and model is not None and not model.has(Capability.TRANSITIONS)
        usual = cast(GibbsChain, chain).sampler if is_sampled else ALTERNATING
        self.sampler = usual if sampler is None else sampler_of(sampler)
        self.digits = 9
        self._chain, self.uses_reference = chain, uses_reference
        self._kept: dict[Hashable, Any] = {}
        self._others: dict[Sampler, Subject] = {}

    @property
    def model(self) -> Model:
        if self.model_or_none is None:
            raise InputError("a quantity that reads the model must say which it has, as in models=['rbm']")
        return self.model_or_none

    @property
    def chain(self) -> Chain:
        """The engine's chain."""
        if self._chain is None:
            self._chain = chain_of(self.model, self.sampler)
        return self._chain

    def model_as(self, kind: type[Kept] | tuple[type[Kept], ...]) -> Kept:
        """Return the model typed as this class, for a catalogue's quantity that only that class has."""
        if not isinstance(self.model, kind):
            raise TypeError(f"a quantity of {kind} was asked of a {self.model.type} model")
        return self.model

    @cached_property
    def reference(self) -> Reference:
        """The chain as the reference engine builds it, from its definition."""
        return Reference(self.model, self.sampler)

    def under(self, sampler: Sampler | None) -> Subject:
        """Return the subject for the same model under another sampler."""
        if sampler is None or sampler == self.sampler:
            return self
        if sampler not in self._others:
            self._others[sampler] = Subject(self.model_or_none, sampler, uses_reference=self.uses_reference)
        other = self._others[sampler]
        other.digits = self.digits
        return other

    def keep(self, key: Hashable, compute: Callable[[], Kept]) -> Kept:
        """Return `compute()`, cached by key. Put `digits` in the key of anything that depends on it.

        Every quantity of a formula is computed here, and so without the theorems that a claim may restate.
        """
        key = key, may_bound_by_spectrum()
        if key not in self._kept:
            with without_theorems():
                self._kept[key] = compute()
        kept: Kept = self._kept[key]
        return kept

    def value(self, expr: Expr, parameters: Mapping[str, Setting] | None = None) -> Any:
        """Evaluate to an exact real, an enclosure at the working precision, or an array of them."""
        settings = parameters or {}
        match expr:
            case Number():
                return expr.value
            case Parameter():
                return settings[expr.name]
            case Named():
                return self.value(expr.body, settings)
            case Call() if expr.operation.gives != "number":
                return self._call(expr, settings)
            case Call():
                key = (expr, self.digits, *(_hashable(settings[name]) for name in expr.parameter_names))
                return self.keep(key, lambda: self._call(expr, settings))
            case Quantity():
                return self._quantity(expr, [self.value(arg, settings) for arg in expr.args])
        raise TypeError(f"{type(expr).__name__} is not a kind of expression")

    def _call(self, expr: Call, settings: Mapping[str, Setting]) -> Value:
        try:
            if (found := self._norm_of_weights(expr)) is not None:
                return found
            return expr.operation([self.value(arg, settings) for arg in expr.args], self.digits)
        except UndefinedError as error:
            name_unmet_condition(error, expr)
            raise

    def _norm_of_weights(self, expr: Call) -> Value | None:
        """A norm of W or of its transpose, where those are held as floats and need not be made fractions."""
        if expr.op not in _NORM_ORDERS:
            return None
        (operand,) = expr.args
        is_transposed = isinstance(operand, Call) and operand.op == "T"
        leaf = operand.children[0] if is_transposed else operand
        if not (isinstance(leaf, Quantity) and getattr(leaf.certified, "key", None) == "W"):
            return None
        if not self.model.has(Capability.WEIGHTS | Capability.LAYERS):
            return None
        W = self.model.weight_matrix.T if is_transposed else self.model.weight_matrix
        if not isinstance(W, Decimals):
            return None
        orders = _NORM_ORDERS[expr.op]
        found = norm2(W, self.digits) if orders is None else norm_in_floats(W, *orders, self.digits)
        return None if found is None else simplest(found)

    def _quantity(self, quantity: Quantity, args: list[Any]) -> Value:
        if any(isinstance(entry, Enclosure) for arg in args for entry in np.asarray(arg, dtype=object).flat):
            raise UndecidedError(f"the argument of {quantity.name} is not known exactly")
        key = (quantity.certified, 0 if quantity.integer else self.digits, *map(_hashable, args))
        subject = self.under(quantity.sampler)
        try:
            return subject.keep(key, lambda: as_value(quantity.certified(subject, *args)))
        except UndefinedError as error:
            name_unmet_condition(error, quantity)
            raise


def as_value(result: Any) -> Value:
    """Convert what a quantity returned to exact reals and enclosures. Refuse a float."""
    if isinstance(result, Fraction | ClosedForm):
        return result
    if isinstance(result, Integral | np.bool_):
        return Fraction(int(result))
    if isinstance(result, fmpq):
        return from_fmpq(result)
    if isinstance(result, arb):
        return simplest(Enclosure.from_ball(result))
    if isinstance(result, Decimals):
        return from_decimals(result)
    if isinstance(result, np.ndarray | list | tuple | Enclosures):
        entries: Value = np.frompyfunc(as_value, 1, 1)(np.asarray(result, dtype=object))
        return entries
    if not (hasattr(result, "lo") and hasattr(result, "hi")):
        raise InputError(
            f"a quantity gave the {type(result).__name__} {quoted(result)}, which proves nothing: "
            "give a whole number, a Fraction, an enclosure or a ball"
        )
    ends = ((result.lo, -INFINITY), (result.hi, INFINITY))
    lo, hi = (far if end is None or end == far else Fraction(end) for end, far in ends)
    return simplest(Enclosure(lo, hi, is_bracket=getattr(result, "is_bracket", False)))


def _hashable(value: Any) -> Hashable:
    return (value.shape, *value.flat) if isinstance(value, np.ndarray) else value


# Evaluation in floats. It only guides a search, and nothing here is certified.


def approximate(
    expr: Expr,
    parameters: Mapping[str, Any],
    quantity: Callable[..., Any],
    operations: Mapping[str, Callable[..., Any]] | None = None,
) -> Any:
    """Return the value of `expr` in floats, with `quantity(node, *arguments)` supplying each quantity.

    `operations` replaces some float forms, say by a smooth ceiling. What is undefined comes out as
    NaN or an infinity.
    """
    replaced = operations or {}

    def value(node: Expr) -> Any:
        try:
            return computed(node)
        except UndefinedError as error:
            name_unmet_condition(error, node)
            raise

    def computed(node: Expr) -> Any:
        match node:
            case Number():
                return np.float64(float(node.value))
            case Parameter():
                return parameters[node.name]
            case Named():
                return value(node.body)
            case Quantity():
                return quantity(node, *map(value, node.args))
            case Call():
                function = replaced.get(node.op) or OPERATIONS[node.op].approx
                return function(*(_column(value(arg)) for arg in node.args))
        raise TypeError(f"{type(node).__name__} is not a kind of expression")

    with np.errstate(all="ignore"):
        return value(expr)


def _column(value: Any) -> Any:
    array = np.asarray(value, dtype=np.float64)
    return array[:, None] if array.ndim == 1 else array
