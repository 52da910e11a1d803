"""The expression tree of a formula. The same tree is printed, typeset and checked.

Nothing is simplified, so `log(0)` and `x/x` stay undefined where they should. `==` compares trees;
an identity is written `a.equals(b)`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from exactmix.certified.exact import PI, ClosedForm, Real, fraction_text, text
from exactmix.certified.exact import text as number_text
from exactmix.certified.functions import exact_sign
from exactmix.certified.parse import ExactArray, exact, exact_array
from exactmix.claims.operations import OPERATIONS, Binding, Operation, Span, whole_value
from exactmix.errors import InputError, UndecidedError, UndefinedError, quoted, suggestion
from exactmix.models.kinds import MODEL_TYPES
from exactmix.samplers.sampler import Sampler

# Arguments that may be one item or a list of them

Given = TypeVar("Given", contravariant=True)
Kept = TypeVar("Kept", covariant=True)


class ConvertedField(Protocol[Given, Kept]):
    """The type of a dataclass field that accepts a `Given`, which `__post_init__` converts to a `Kept`."""

    def __get__(self, instance: object, owner: object) -> Kept: ...

    def __set__(self, instance: object, value: Given) -> None: ...


NOTHING: Any = ()
NONE: Any = None
"""The defaults of such fields."""


def several(given: object, name: str, kinds: tuple[type, ...], wanted: str) -> tuple[Any, ...]:
    """Return one item, a list of items or None as a tuple. Refuse an item that is not of these kinds."""
    if given is None:
        return ()
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | dict)
    items = tuple(given) if is_list and isinstance(given, Iterable) else (given,)
    for item in items:
        if not isinstance(item, kinds):
            raise InputError(f"{name} must be {wanted} or a list of them, and {quoted(item)} is not one")
    return items


def model_types(given: object) -> tuple[str, ...]:
    """Return one or more names of types of model as a tuple. Refuse an unknown name."""
    known = tuple(MODEL_TYPES)
    types = several(given, "models", (str,), "a type of model")
    for each in types:
        if each not in known:
            hint = suggestion(each, known) or f"; the types are {', '.join(known)}"
            raise InputError(f"models: there is no type {quoted(each)}{hint}")
    return tuple(dict.fromkeys(types))


# The nodes of the tree

Operand: TypeAlias = "Expr | Real | float | str"
Relation: TypeAlias = Literal["<", "<=", "==", "!=", ">=", ">"]


class Expr:
    """A real number or an array of them: a Number, Parameter, Quantity, Named, Call or Truth."""

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def walk(self) -> Iterator[Expr]:
        """Yield every node, children first."""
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
        """Return text that the parser reads back. Abbreviations are written out unless `abbreviate`."""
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
    models: ConvertedField[Iterable[str], tuple[str, ...]] = field(default=NOTHING, compare=False)
    args: ConvertedField[Iterable[Operand], tuple[Expr, ...]] = NOTHING
    meaning: str = ""
    integer: bool = False
    """If so, it is computed only once, since more digits would not narrow it."""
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


def name_unmet_condition(error: UndefinedError, expr: Expr) -> None:
    """If the error names no unmet condition, make that condition "`expr` is defined"."""
    error.needs = error.needs or f"{expr.text(abbreviate=True)} is defined"


@dataclass(frozen=True)
class Comparison:
    """A relation between two expressions. Between arrays, it is asserted of every entry."""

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
    """The statement that a 0/1 quantity, such as `reversible`, is 1. It is written as its name alone."""

    def text(self, *, abbreviate: bool = False) -> str:
        return self.lhs.text(abbreviate=abbreviate)


@dataclass(frozen=True, repr=False)
class Truth(Expr):
    """1 if all the comparisons of some option are true, and otherwise 0. Only an `Either` holds one."""

    options: tuple[tuple[Comparison, ...], ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return tuple(side for option in self.options for each in option for side in (each.lhs, each.rhs))

    @property
    def is_array(self) -> bool:
        return False

    def text(self, *, abbreviate: bool = False) -> str:
        """It has brackets, so that it keeps its meaning beside an `and`."""
        parts = (" and ".join(each.text(abbreviate=abbreviate) for each in option) for option in self.options)
        return f"({' or '.join(parts)})"


@dataclass(frozen=True, repr=False)
class Either(Condition):
    """Options joined by `or`, each of which is comparisons joined by `and`.

    It is true if some option is true, even where another is undefined, and false only if all are false.
    """

    lhs: Truth

    @property
    def options(self) -> tuple[tuple[Comparison, ...], ...]:
        return self.lhs.options

    def brief(self) -> str:
        return super().brief()[1:-1]


def lift(value: Operand) -> Expr:
    """Return `value` as an expression. Text such as "1/4" is an exact number."""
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


# Free parameters: their domains, and how their values are read and written

Setting: TypeAlias = Real | ExactArray | str


@dataclass(frozen=True, repr=False)
class Parameter(Expr):
    """A free parameter. A value outside its domain is bad input; one that fails a hypothesis is not."""

    name: str
    latex: str
    _: KW_ONLY
    kind: Literal["real", "integer", "vector", "matrix", "choice"] = "real"
    above: int | None = None
    least: int | None = None
    below: int | None = None
    """The domain of a scalar: more than `above`, at least `least`, less than `below`."""
    choices: tuple[str, ...] = ()
    default: int | str | Callable[..., object] | None = None
    """A value, or a function of the subject and of the other parameters' values that gives one."""
    search: tuple[float, float] = field(default=(-10.0, 10.0), compare=False)
    """The range in which a search may vary it, or each of its entries."""
    meaning: str = ""

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def array(self) -> bool:
        return self.kind in ("vector", "matrix")

    @property
    def is_array(self) -> bool:
        return self.array

    def text(self, *, abbreviate: bool = False) -> str:
        return self.name

    @property
    def domain(self) -> str:
        """The values that it may take, in words."""
        if self.kind == "choice":
            return f"one of {', '.join(self.choices)}"
        if self.array:
            return f"a {self.kind}"
        ends = (("above", self.above), ("at least", self.least), ("below", self.below))
        limits = " and ".join(f"{word} {end}" for word, end in ends if end is not None)
        return ("a whole number" if self.kind == "integer" else "a number") + (limits and f", {limits}")

    def read(self, value: object) -> Setting:
        """Return the exact value. Raise InputError if it is outside the domain."""
        if self.kind == "choice":
            if isinstance(value, str) and value in self.choices:
                return value
            raise InputError(f"{self.name} must be {self.domain}, not {quoted(value)}")
        if self.array:
            return self._read_array(value)
        number = exact(value, self.name)
        ends = ((self.above, (1,)), (self.least, (0, 1)), (self.below, (-1,)))
        sides = [(exact_sign(number - end), signs) for end, signs in ends if end is not None]
        whole = whole_value(number) if self.kind == "integer" else 0
        if whole is None or any(side not in (None, *signs) for side, signs in sides):
            raise InputError(f"{self.name} must be {self.domain}, not {text(number)[:40]}")
        if any(side is None for side, _ in sides):
            raise UndecidedError(f"{self.name} must be {self.domain}, and it cannot be told from that limit")
        return Fraction(whole) if self.kind == "integer" else number

    def _read_array(self, value: object) -> ExactArray:
        if self.kind == "vector" and not isinstance(value, list | tuple | np.ndarray):
            value = value.split(",") if isinstance(value, str) else [value]
        array = exact_array(value, self.name, 1 if self.kind == "vector" else 2)
        if array.size == 0:
            raise InputError(f"{self.name} is empty")
        return array


def setting_json(value: Setting) -> Any:
    """Return text, or lists of text, that `Parameter.read` turns back into the same value."""
    if isinstance(value, np.ndarray):
        return [setting_json(entry) for entry in value]
    return value if isinstance(value, str) else fraction_text(value)


def setting_text(value: Setting) -> str:
    """Return a parameter's value as short text."""
    if isinstance(value, np.ndarray):
        return f"[{', '.join(map(setting_text, value))}]"
    return value if isinstance(value, str) else text(value)


eps = Parameter(
    "eps", r"\epsilon", above=0, below=1, default="1/4", search=(1e-6, 0.999), meaning="the target distance"
)
t = Parameter("t", "t", kind="integer", least=0, search=(0, 12), meaning="a number of steps")
u = Parameter("u", "u", kind="integer", least=0, search=(0, 12), meaning="another number of steps")
