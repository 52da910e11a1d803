"""The tree that is both printed and checked.

Nothing is simplified, so `log(0)` and `x/x` stay undefined where they should. `==` compares trees;
an identity is written `a.equals(b)`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypeAlias

from exactmix.certified.exact import PI, ClosedForm, Real
from exactmix.certified.parse import exact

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
        from exactmix.claims.printing import text

        return text(self)


@dataclass(frozen=True, repr=False)
class Number(Expr):
    value: Real


@dataclass(frozen=True, repr=False)
class Call(Expr):
    """An operator or function: a key of `operations.SCALAR` or `arrays.ARRAY`."""

    op: str
    args: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args


@dataclass(frozen=True, repr=False)
class Named(Expr):
    """An abbreviation. It is typeset as its symbol, and defined in a "where" line."""

    name: str
    latex: str
    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)


@dataclass(frozen=True, repr=False)
class Quantity(Expr):
    """Something computed from a model, from the values of `args`, or from both.

    `compute(subject, *values)` runs at the working precision, and should aim for `subject.digits`. It
    returns an exact real, a ball, anything with ends `.lo` and `.hi` (None for no bound), or an array
    of these. It raises `UndefinedError` where the quantity does not exist.
    """

    name: str
    latex: str
    """`#1`, `#2`, … stand for the arguments."""
    compute: Callable[..., Any]
    _: KW_ONLY
    models: tuple[str, ...] = ()
    """The model types that have it. Empty if it needs no model."""
    args: tuple[Expr, ...] = ()
    meaning: str = ""
    integer: bool = False
    """Whole-valued. A bracket of such a quantity is final, and is not computed again with more digits."""
    array: bool = False

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def __call__(self, *args: Operand) -> Quantity:
        """The same quantity at other arguments, such as `tau("1/4")`."""
        return replace(self, args=tuple(map(lift, args)))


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

    def __repr__(self) -> str:
        return f"{self.lhs} {self.relation} {self.rhs}"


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
