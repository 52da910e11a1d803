"""The tree that is both printed and checked.

Nothing is simplified, so `log(0)` and `x/x` stay undefined where they should. `==` compares trees;
an identity is written `a.equals(b)`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypeAlias

from exactmix.certified.exact import PI, ClosedForm, Real
from exactmix.certified.exact import text as number_text
from exactmix.certified.parse import exact
from exactmix.claims.lenient import NOTHING, Lenient, model_types, several
from exactmix.claims.operations import OPERATIONS, Binding, Operation, Span
from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.samplers.sampler import Sampler

Operand: TypeAlias = "Expr | Real | float | str"
Relation: TypeAlias = Literal["<", "<=", "==", "!=", ">=", ">"]


class Expr:
    """A real number or an array of them: a Number, Parameter, Quantity, Named or Call."""

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def walk(self) -> Iterator[Expr]:
        """Every node, children first."""
        for child in self.children:
            yield from child.walk()
        yield self

    @property
    def binding(self) -> Binding:
        return Binding.ATOM

    @property
    def is_array(self) -> bool:
        return any(child.is_array for child in self.children)

    def text(self, *, abbreviate: bool = False) -> str:
        """Plain text, which the parser reads back. Abbreviations are written out, unless asked for."""
        raise NotImplementedError

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for child in self.children for name in child.parameter_names))

    @property
    def T(self) -> Expr:
        return call("T", self)

    def __add__(self, other: Operand) -> Expr:
        return call("+", self, other)

    def __radd__(self, other: Operand) -> Expr:
        return call("+", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return call("-", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return call("-", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return call("*", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return call("*", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return call("/", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return call("/", other, self)

    def __pow__(self, other: Operand) -> Expr:
        return call("**", self, other)

    def __rpow__(self, other: Operand) -> Expr:
        return call("**", other, self)

    def __matmul__(self, other: Expr) -> Expr:
        return call("@", self, other)

    def __neg__(self) -> Expr:
        return call("neg", self)

    def __abs__(self) -> Expr:
        return call("abs", self)

    def __lt__(self, other: Operand) -> Comparison:
        return Comparison(self, "<", lift(other))

    def __le__(self, other: Operand) -> Comparison:
        return Comparison(self, "<=", lift(other))

    def __gt__(self, other: Operand) -> Comparison:
        return Comparison(self, ">", lift(other))

    def __ge__(self, other: Operand) -> Comparison:
        return Comparison(self, ">=", lift(other))

    def equals(self, other: Operand) -> Comparison:
        return Comparison(self, "==", lift(other))

    def differs(self, other: Operand) -> Comparison:
        return Comparison(self, "!=", lift(other))

    def __repr__(self) -> str:
        return self.text()


@dataclass(frozen=True, repr=False)
class Number(Expr):
    value: Real

    @property
    def binding(self) -> Binding:
        shown = self.text()
        if shown.isalpha() or re.fullmatch(r"[0-9.]+(e-?[0-9]+)?", shown):
            return Binding.ATOM
        return Binding.SUM if shown.startswith("-") or " " in shown else Binding.PRODUCT

    def text(self, *, abbreviate: bool = False) -> str:
        return number_text(self.value)


@dataclass(frozen=True, repr=False)
class Call(Expr):
    """An operator or function: a key of `OPERATIONS`."""

    op: str
    args: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.op]

    @property
    def binding(self) -> Binding:
        return self.operation.binding

    @property
    def is_array(self) -> bool:
        return self.operation.gives == "array" or (
            not self.operation.reduces(len(self.args)) and super().is_array
        )

    def text(self, *, abbreviate: bool = False) -> str:
        def inner(child: Expr, least: int = Binding.SUM) -> str:
            while isinstance(child, Named) and not abbreviate:
                child = child.body
            shown = child.text(abbreviate=abbreviate)
            return shown if child.binding >= least else f"({shown})"

        match self.op, self.args:
            case "T", (operand,):
                return f"{inner(operand, Binding.ATOM + isinstance(operand, Number))}.T"
            case "entry", (array, *indices):
                return f"{inner(array, Binding.ATOM)}[{', '.join(map(inner, indices))}]"
            case "neg", (operand,):
                return f"-{inner(operand, Binding.POWER)}"
            case "**", (base, exponent):
                return f"{inner(base, Binding.ATOM)}**{inner(exponent, Binding.ATOM)}"
            case op, (left, right) if self.binding < Binding.ATOM:
                after_quotient = isinstance(left, Call) and left.op == "/"
                sign = op if op == "*" and not after_quotient else f" {op} "
                return f"{inner(left, self.binding)}{sign}{inner(right, self.binding + 1)}"
        return f"{self.op}({', '.join(map(inner, self.args))})"


@dataclass(frozen=True, repr=False)
class Named(Expr):
    """An abbreviation. It is typeset as its symbol, and defined in a "where" line."""

    name: str
    latex: str
    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)

    def text(self, *, abbreviate: bool = False) -> str:
        return self.name if abbreviate else self.body.text()


@dataclass(frozen=True, repr=False)
class Quantity(Expr):
    """Something that formulas can name, computed from a model, from arguments, or from both.

    Args:
        name: What formulas call it.
        latex: Its symbol. `#1`, `#2`, … stand for the arguments.
        certified: `certified(subject, *arguments)`, where `subject` has `.model`, `.sampler`, `.chain` and
            the `.digits` to aim for. It returns a whole number, a Fraction, an enclosure, a mixing time, an
            Arb ball, or an array of these, and never a float. It raises `UndefinedError` where there is no
            value.
        approx: `approx(floats, *arguments)`: the same in floats, which only guides a hunt and makes it far
            faster.
        models: The types of model that have it. Empty if it needs no model.
        args: A value for each argument, which stands where a formula gives the name alone.
        meaning: A few words for the report.
        integer, array: Whether its values are whole, and whether they are vectors or matrices.
        span: The least and the greatest value that it can take, such as (0, 1). An instance whose bound lies
            beyond them could not have failed, and is not counted.

    >>> edges = em.Quantity("edges", "|E|", lambda subject: (subject.model.W != 0).sum(), models=["rbm"])
    >>> em.check(em.Claim(id="few", conclude="edges <= n*m", quantities=[edges]), [[1, 0]]).lhs
    1
    """

    name: str
    latex: str
    certified: Callable[..., Any]
    approx: Callable[..., Any] | None = field(default=None, compare=False)
    _: KW_ONLY
    models: Lenient[Iterable[str], tuple[str, ...]] = field(default=NOTHING, compare=False)
    args: Lenient[Iterable[Operand], tuple[Expr, ...]] = NOTHING
    meaning: str = ""
    integer: bool = False
    """A bracket of a whole-valued quantity is final, and is not computed again with more digits."""
    array: bool = False
    span: Span = field(default=(None, None), compare=False)
    sampler: Sampler | None = None
    """The sampler that a formula names in brackets. None is the subject's."""

    def __post_init__(self) -> None:
        for key in ("name", "latex", "meaning"):
            if not isinstance(getattr(self, key), str):
                raise InputError(f"the {key} of a quantity must be text, not {quoted(getattr(self, key))}")
        if not callable(self.certified) or not (self.approx is None or callable(self.approx)):
            raise InputError(f"the certified and the float form of {quoted(self.name)} must be functions")
        object.__setattr__(self, "models", model_types(self.models))
        object.__setattr__(self, "args", tuple(map(lift, several(self.args, "args", (object,), "a value"))))

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    @property
    def is_array(self) -> bool:
        return self.array

    def text(self, *, abbreviate: bool = False) -> str:
        args = ", ".join(arg.text(abbreviate=abbreviate) for arg in self.args)
        return self.name + (f"[{self.sampler.name}]" if self.sampler else "") + (args and f"({args})")

    def __call__(self, *args: Operand) -> Quantity:
        """The same quantity at other arguments, such as `tau("1/4")`."""
        return replace(self, args=tuple(map(lift, args)))


def blame(error: UndefinedError, expr: Expr) -> None:
    """Give an error that names no condition the plainest one: that `expr`, which raised it, is defined."""
    error.needs = error.needs or f"{expr.text(abbreviate=True)} is defined"


@dataclass(frozen=True)
class Comparison:
    """Between arrays, it is asserted of every entry."""

    lhs: Expr
    relation: Relation
    rhs: Expr

    def walk(self) -> Iterator[Expr]:
        yield from self.lhs.walk()
        yield from self.rhs.walk()

    def __bool__(self) -> bool:
        raise TypeError("a comparison has no truth value until it is checked; write a < b < c as two")

    def text(self, *, abbreviate: bool = False) -> str:
        return f" {self.relation} ".join(side.text(abbreviate=abbreviate) for side in (self.lhs, self.rhs))

    def brief(self) -> str:
        return self.text(abbreviate=True)

    def __repr__(self) -> str:
        return self.text()


@dataclass(frozen=True, repr=False)
class Condition(Comparison):
    """That a quantity such as `reversible`, which is 1 or 0, is 1. It is written as its name alone."""

    def text(self, *, abbreviate: bool = False) -> str:
        return self.lhs.text(abbreviate=abbreviate)


def lift(value: Operand) -> Expr:
    """`value` as a tree. Text such as "1/4" is an exact number."""
    if isinstance(value, Expr):
        return value
    return Number(value if isinstance(value, Fraction | ClosedForm) else exact(value))


def call(op: str, *args: Operand) -> Expr:
    return Call(op, tuple(map(lift, args)))


def _function(op: str) -> Callable[..., Expr]:
    return lambda *args: call(op, *args)


log, exp, sqrt, tanh = map(_function, ("log", "exp", "sqrt", "tanh"))
erf, Phi, sigmoid, binomial = map(_function, ("erf", "Phi", "sigmoid", "binomial"))
ceil, floor, Min, Max, Sum = map(_function, ("ceil", "floor", "min", "max", "sum"))
norm1, norm2, normF, normmax, norm21 = map(_function, ("norm1", "norm2", "normF", "normmax", "norm21"))
pi = Number(PI)
