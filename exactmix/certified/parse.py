"""Reading users' numbers, arrays and text as exact reals. Text is parsed, and never passed to `eval`.

Numbers and formulas share one grammar:

    sum     = product {("+" | "-") product}
    product = signed {("*" | "/" | "@") signed}
    signed  = ("+" | "-") signed | atom ["**" signed]
    atom    = number ["%"] | name ["(" sum {"," sum} ")"] | "(" sum ")"
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any, Generic, NamedTuple, NoReturn, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.decimals import HELD_FROM, Decimals, can_be_held, require_fractions, shortest_decimal
from exactmix.certified.decimals import MANY_ENTRIES as MANY_ENTRIES
from exactmix.certified.exact import ClosedForm, Real, text
from exactmix.certified.functions import ARITIES, CONSTANTS, EXACT, proved_sign
from exactmix.certified.precision import precision
from exactmix.certified.rationals import height
from exactmix.errors import ExactmixError, InputError, UndecidedError, quoted

ExactArray: TypeAlias = NDArray[Any]

MAX_LENGTH = 10_000
MAX_LOG_SUM_LENGTH = 2 * 10**6
MAX_DEPTH = 200
MAX_ENTRIES = 10**7
MAX_PARAMETER = 1e30

_SHORT_DECIMAL = re.compile(r"-?[0-9]{1,40}(?:\.[0-9]{0,40})?(?:[eE][+-]?[0-9]{1,3})?")
_SHORT_FRACTION = re.compile(r"(-?[0-9]{1,40})/([1-9][0-9]{0,39})")
_LOG_TERM = re.compile(r"(?:^| ?([+-]) ?)(?:([0-9.]{1,40}(?:/[1-9][0-9]?)?)\*)?log\(([0-9]{1,200})\)")
_LOG_SUM = re.compile(rf"(-?[0-9./]++(?:e-?[0-9]+)?(?= [+-]))?(?:{_LOG_TERM.pattern}){{50,}}+")
Node = TypeVar("Node")

# The longest number that may be written, in digits and in bits.
LONGEST_NUMBER = 3000
LONGEST_BITS = math.ceil(LONGEST_NUMBER * math.log2(10))
TOO_LONG = f"it has more than the limit of {LONGEST_NUMBER} digits"

NAME = r"[A-Za-z][A-Za-z0-9_]*"
SPELLINGS = {
    "^": "**",
    "=": "==",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "−": "-",
    "·": "*",
    "×": "*",
    "τ": "tau",
    "ε": "eps",
    "ϵ": "eps",
    "ln": "log",
}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:\.(?!T)[0-9]*)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)"
    rf"|(?P<name>{NAME}|[τεϵ])"
    r"|(?P<sign>\*\*|[<>=!]=|\.T\b|[-+*/@^(),<>=≤≥≠−·×%\[\]])"
    r"|(?P<other>\S)"
)
_SHOWN_AROUND = 35
_GRAMMAR = "write a decimal, a fraction, or a closed form in + - * / **, log, exp, sqrt, tanh, pi and e"


def exact(value: object, name: str = "the value") -> Real:
    """Return `value` as an exact real. A float stands for the shortest decimal that round-trips it."""
    try:
        return _convert(value)
    except ExactmixError as error:
        huge = isinstance(value, Fraction | int) and max(abs(value.numerator), value.denominator) > 10**100
        shown = "a very long number" if huge else quoted(value)
        raise InputError(f"{name} is {shown}: {error}") from None


def threshold(value: object, name: str = "eps") -> Real:
    """Return `value` as an exact real, which must lie strictly between 0 and 1."""
    number = exact(value, name)
    if proved_sign(number) != 1 or proved_sign(1 - number) != 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {text(number)[:40]}")
    return number


def positive(value: object, name: str) -> Real:
    """Return `value` as an exact real, which must be positive."""
    number = exact(value, name)
    if proved_sign(number) != 1:
        raise InputError(f"{name} must be positive, not {text(number)[:40]}")
    return number


def whole(value: object, name: str, least: int = 0) -> int:
    """Return `value` as an integer, which must be at least `least`."""
    number = exact(value, name)
    if isinstance(number, ClosedForm) and reals.may_be_whole(number):
        nearest = EXACT["floor"](number + Fraction(1, 2))
        number = nearest if proved_sign(number - nearest) == 0 else number
    if not isinstance(number, Fraction) or number.denominator != 1 or number < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {text(number)[:40]}")
    return number.numerator


def exact_array(values: object, name: str, ndim: int, *, is_bounded: bool = True) -> ExactArray:
    """Return nested lists, or any array, as a read-only object array of exact reals.

    An error names the entry that caused it. If `is_bounded`, entries are at most `MAX_PARAMETER` in size.
    """
    if isinstance(values, Decimals) and values.ndim == ndim:
        return values.exact
    shape, flat = _flatten(values, name, ndim)
    seen: dict[tuple[type, object], Real] = {}
    for position, value in enumerate(flat):
        if type(value) is Fraction and _is_within_limits(value):
            continue
        # Hashing a Fraction costs more than converting it.
        key = (type(value), value if isinstance(value, float | int | str) else id(value))
        if key not in seen:
            try:
                seen[key] = _parameter(value) if is_bounded else _convert(value)
            except ExactmixError as error:
                place = name + "".join(f"[{index}]" for index in np.unravel_index(position, shape))
                exact(value, place)  # If the entry is no number at all, this raises the better message.
                raise InputError(f"{place}: {error}") from None
        flat[position] = seen[key]
    return frozen(np.fromiter(flat, dtype=object, count=len(flat)).reshape(shape))


def held_array(values: Any, name: str, ndim: int) -> ExactArray:
    """As `exact_array`, but a large array of floats is held as `Decimals`, which makes no fraction yet."""
    if isinstance(values, Decimals) and values.ndim == ndim:
        return cast(ExactArray, values)
    given = values
    if type(values) is list or hasattr(values, "detach"):
        shape, flat = _flatten(values, name, ndim)
        if len(flat) >= HELD_FROM and set(map(type, flat)) == {float}:
            given = np.reshape(flat, shape)
    if can_be_held(given) and given.ndim == ndim and given.size <= MAX_ENTRIES:
        budget.require(f"holding the {given.size:,} entries of {name}", memory=8 * given.size)
        rounded = np.add(np.asarray(given), 0.0, dtype=np.float64, order="C")  # A copy, without −0.
        if rounded.min() >= -MAX_PARAMETER and rounded.max() <= MAX_PARAMETER:
            return cast(ExactArray, Decimals(rounded))
    return exact_array(values, name, ndim)


def refuse_masked(values: Any, name: str) -> None:
    """Raise InputError if `values` is a NumPy masked array with a masked entry."""
    if hasattr(values, "mask") and isinstance(values, np.ndarray) and np.ma.is_masked(values):
        place = "".join(f"[{index}]" for index in np.argwhere(np.ma.getmaskarray(values))[0])
        raise InputError(f"{name}{place} is masked, so it has no value; fill it, as with .filled(0)")


def frozen(array: ExactArray) -> ExactArray:
    """Make the array read-only, and return it."""
    array.flags.writeable = False
    return array


def floats(array: ExactArray) -> NDArray[np.float64]:
    """Round each exact entry x to a float within ROUND·|x| + UNDERFLOW of it. A proof must count both terms.

    A rational is correctly rounded. A closed form is rounded from a ball with 64 correct bits, which adds
    2⁻⁶⁴·|x| to 2⁻⁵³·|x| and is within ROUND's margin, or from one narrower than any float. An entry past
    the range of floats, which no parameter of a model is, raises UndecidedError.
    """
    with suppress(OverflowError):
        if np.isfinite(rounded := array.astype(np.float64)).all():
            return rounded
    raise UndecidedError("a number is too large for floats")


def _parameter(value: object) -> Real:
    """Convert one entry of an array, and refuse it if it is too large for a model's parameter."""
    if type(value) is float and abs(value) <= MAX_PARAMETER:  # The commonest case needs no other check.
        return shortest_decimal(value)
    is_plain = type(value) is str and _SHORT_DECIMAL.fullmatch(value)
    number = Fraction(*Decimal(str(value)).as_integer_ratio()) if is_plain else _convert(value)
    is_small = type(number) is Fraction and _is_within_limits(number)
    if not is_small and not abs(reals.ball(number)) <= 2 * MAX_PARAMETER:
        raise InputError(f"its size is past the limit of {MAX_PARAMETER:g}")
    return number


def _is_within_limits(number: Fraction) -> bool:
    """Return True if bit lengths alone show that it is within every limit. This is the fast path."""
    top, bottom = number.as_integer_ratio()
    return top.bit_length() - 64 < bottom.bit_length() < LONGEST_BITS - 64


def _flatten(values: Any, name: str, ndim: int) -> tuple[tuple[int, ...], list[Any]]:
    """Return the shape and the entries of an array of any library, or of nested lists."""
    if hasattr(values, "fit") and hasattr(values, "get_params"):
        raise InputError(f"{name} is a scikit-learn model, not an array; read it with exactmix.load(model)")
    declared = getattr(values, "shape", None)
    if isinstance(declared, tuple):
        require_entries(math.prod(declared), name)
        refuse_masked(values, name)
        if hasattr(values, "toarray"):
            values = values.toarray()
        elif hasattr(values, "detach"):
            values = values.detach().cpu()
        if not isinstance(values, np.ndarray | np.generic) and hasattr(values, "tolist"):
            values = values.tolist()
        else:
            values = np.asarray(values).tolist()
    shape: list[int] = []
    level = [values]
    for _ in range(ndim):
        for position, row in enumerate(level):
            listed = is_list(row)
            if not listed or len(row) != len(level[0]):
                place = name + "".join(f"[{i}]" for i in np.unravel_index(position, shape or 1)[: len(shape)])
                if not listed:
                    axes = _AXES.get(ndim, f"{ndim} axes")
                    raise InputError(f"{place} must be a list, not {quoted(row)}: {name} has {axes}")
                first = name + "[0]" * len(shape)
                raise InputError(f"{place} has {len(row)} entries, but {first} has {len(level[0])}")
        shape.append(len(level[0]) if level else 0)
        require_entries(math.prod(shape), name)
        level = [entry for row in level for entry in row]
    return tuple(shape), level


_AXES = {1: "one number for each unit", 2: "rows of numbers", 3: "one matrix for each value"}


def is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def require_entries(count: int, name: str) -> None:
    """Refuse an array that is too large to be made exact."""
    if count > MAX_ENTRIES:
        raise InputError(f"{name} has {budget.count_text(count)} entries, and the limit is {MAX_ENTRIES:,}")
    require_fractions(count, name)


def _convert(value: Any) -> Real:
    if isinstance(value, float | np.floating):
        if not math.isfinite(value) or float(value) != value:
            if not np.isfinite(value):
                raise InputError("it must be finite")
            return decimal(np.format_float_scientific(value))  # A longdouble that no float holds.
        return Fraction(Decimal(repr(float(value))))
    if isinstance(value, ClosedForm):
        return value
    if isinstance(value, Rational) and not isinstance(value, bool):
        return _bounded(
            value if type(value) is Fraction else Fraction(int(value.numerator), int(value.denominator))
        )
    if isinstance(value, str | Decimal) or type(value).__module__.startswith(("sympy.", "flint.types.fmp")):
        return _parse(str(value))
    raise InputError("it must be a number")


def _parse(source: str) -> Real:
    if len(source) <= MAX_LOG_SUM_LENGTH and (found := _LOG_SUM.fullmatch(source)):
        return _sum_of_logs(found[1] or "0", source)
    if len(source) > MAX_LENGTH:
        raise InputError(f"it is longer than the limit of {MAX_LENGTH:,} characters")
    if _SHORT_DECIMAL.fullmatch(source):
        return Fraction(Decimal(source))
    if found := _SHORT_FRACTION.fullmatch(source):
        return Fraction(int(found[1]), int(found[2]))
    return _Numbers(source).whole_text()[0]


# The grammar


class Token(NamedTuple):
    kind: str
    text: str
    position: int


def decimal(source: str) -> Fraction:
    """Return the value of a well-formed decimal, or raise InputError if it has too many digits."""
    digits, _, exponent = source.replace("−", "-").lower().partition("e")
    if len(exponent) > 9 or abs(int(exponent or 0)) > len(digits) + 2 * LONGEST_NUMBER:
        raise InputError(TOO_LONG)
    number = Fraction(Decimal(f"{digits}e{exponent or 0}"))
    if height(number) > LONGEST_BITS:
        raise InputError(TOO_LONG)
    return number


class Parser(ABC, Generic[Node]):
    """A recursive-descent parser for one text. A subclass says what numbers, operations and names become."""

    max_depth: int

    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = [
            Token(found.lastgroup or "", SPELLINGS.get(found[0], found[0]), found.start())
            for found in _TOKEN.finditer(source)
        ]
        self.tokens.append(Token("end", "", len(source.rstrip())))
        self.index = self._nesting = 0

    @abstractmethod
    def number(self, value: Fraction) -> Node: ...

    @abstractmethod
    def node(self, op: str, *args: Node) -> Node:
        """Return the result of applying an operator, "neg" or a function to its arguments."""

    @abstractmethod
    def named(self, token: Token) -> Node:
        """Return the node for the name that was just taken, reading any arguments that follow it."""

    def suffixed(self, node: Node) -> Node:
        """Read whatever may follow an atom and binds tighter than a power, such as an index."""
        return node

    def infix(self, sign: Token, left: Node, right: Node) -> Node:
        return self.node(sign.text, left, right)

    def whole_text(self) -> Node:
        """Read the whole text as one sum."""
        try:
            result = self.sum()
        except RecursionError:
            self.too_deep()
        self.finish()
        return result

    @property
    def next(self) -> Token:
        return self.tokens[self.index]

    def take(self, *texts: str) -> str | None:
        """Consume and return the next token if it is one of `texts`, and otherwise return None."""
        if self.next.text not in texts:
            return None
        self.index += 1
        return self.tokens[self.index - 1].text

    def finish(self) -> None:
        if self.next.kind != "end":
            self.unexpected("an operator or the end")

    def sum(self) -> Node:
        # Products are read in this same frame, so that deep nesting stays within Python's stack.
        added: tuple[Token, Node] | None = None
        while True:
            result = self._signed()
            while self.take("*", "/", "@"):
                result = self.infix(self.tokens[self.index - 1], result, self._signed())
            result = self.infix(*added, result) if added else result
            if not self.take("+", "-"):
                return result
            added = self.tokens[self.index - 1], result

    def _signed(self) -> Node:
        self.check_depth(self._nesting)
        self._nesting += 1
        token = self.next
        if sign := self.take("+", "-"):
            result = self._signed() if sign == "+" else self.node("neg", self._signed())
        else:
            if self.take("("):
                result = self.sum()
                self.close()
            elif token.kind in ("number", "name"):
                self.index += 1
                result = self.named(token) if token.kind == "name" else self._number_or_percentage(token)
            else:
                self.unexpected("a number, a name or a (")
            result = self.suffixed(result)
            if self.take("**"):
                result = self.node("**", result, self._signed())
        self._nesting -= 1
        return result

    def _number_or_percentage(self, token: Token) -> Node:
        value = self.literal(token)
        return self.number(value / 100 if self.take("%") else value)

    def literal(self, token: Token) -> Fraction:
        """Return the value of a token that is a number."""
        try:
            return decimal(token.text)
        except InputError as error:
            self.fail(str(error), token)

    def close(self, bracket: str = ")") -> None:
        if not self.take(bracket):
            self.unexpected(f"an operator or a {bracket}")

    def arguments(self, function: Token, count: int | None) -> list[Node]:
        """Read `count` arguments in brackets, or one or more if `count` is None."""
        if not self.take("("):
            self.fail(f"{function.text} is a function: write {function.text}(...)", function)
        args = [self.sum()]
        while self.take(","):
            args.append(self.sum())
        self.close()
        if count not in (None, len(args)):
            noun = "argument" if count == 1 else "arguments"
            self.fail(f"{function.text} takes {count} {noun}, not {len(args)}", function)
        return args

    def check_depth(self, depth: int) -> None:
        if depth > self.max_depth:
            self.too_deep()

    def too_deep(self) -> NoReturn:
        self.fail(f"the formula is nested deeper than the limit of {self.max_depth} operations")

    def unexpected(self, wanted: str) -> NoReturn:
        if self.next.kind == "end":
            self.fail(f"the formula ends where {wanted} is expected")
        last = self.tokens[self.index - 1]
        after_operand = self.index and (last.kind in ("name", "number") or last.text == ")")
        juxtaposed = after_operand and (self.next.kind in ("name", "number") or self.next.text == "(")
        hint = "; a product needs a *" if juxtaposed and self.next.text not in ("and", "or") else ""
        self.fail(f"found {quoted(self.next.text)} where {wanted} is expected{hint}")

    def fail(self, problem: str, token: Token | None = None, kind: type[InputError] = InputError) -> NoReturn:
        """Raise an error that quotes the text, and points at `token` or else at the next token."""
        position = (token or self.next).position
        start, stop = max(position - _SHOWN_AROUND, 0), position + _SHOWN_AROUND
        line = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in self.source[start:stop])
        before = "…" if start > 0 else ""
        after = "…" if stop < len(self.source) else ""
        raise kind(f"{problem}\n  {before}{line}{after}\n  {' ' * (position - start + len(before))}^")


class _Numbers(Parser[tuple[Real, int]]):
    """The grammar of formulas, without variables. A node is a value, with the depth of its tree."""

    max_depth = MAX_DEPTH

    def number(self, value: Fraction) -> tuple[Real, int]:
        return _bounded(value), 0

    def node(self, op: str, *args: tuple[Real, int]) -> tuple[Real, int]:
        if op not in EXACT:
            raise InputError(_GRAMMAR)
        values, depths = zip(*args, strict=True)
        self.check_depth(1 + max(depths))
        return _bounded(EXACT[op](*values)), 1 + max(depths)

    def named(self, token: Token) -> tuple[Real, int]:
        if token.text in CONSTANTS:
            return CONSTANTS[token.text], 0
        if token.text not in ARITIES:
            raise InputError(_GRAMMAR)
        return self.node(token.text, *self.arguments(token, ARITIES[token.text]))

    def too_deep(self) -> NoReturn:
        raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH}")

    def fail(self, problem: str, token: Token | None = None, kind: type[InputError] = InputError) -> NoReturn:
        raise InputError(_GRAMMAR)

    def literal(self, token: Token) -> Fraction:
        return decimal(token.text)  # Its error says more than `fail` would.


def _sum_of_logs(constant: str, source: str) -> Real:
    """Read a long sum of logs of whole numbers, which is how `text` writes the log of a product.

    It may be far longer than other closed forms, as it has no nesting and needs no general parser.
    """
    terms = (
        _parse(f"{sign}{share or 1}") * reals.log(int(number))
        for sign, share, number in _LOG_TERM.findall(source)
    )
    return reals.total([_parse(constant), *terms])


def _bounded(value: Real) -> Real:
    """Return `value`, or raise InputError if it is too long to write down or too large to work with."""
    parts = value.terms.values() if isinstance(value, ClosedForm) else (value,)
    if any(max(abs(part.numerator), part.denominator).bit_length() > LONGEST_BITS for part in parts):
        raise InputError(TOO_LONG)
    if isinstance(value, ClosedForm):
        if len(text(value)) > MAX_LENGTH:
            raise InputError(f"written out, it is longer than the limit of {MAX_LENGTH:,} characters")
        with precision(LONGEST_BITS if not reals.ball(value).is_finite() else 64):
            if not abs(reals.ball(value)) < 10**LONGEST_NUMBER:
                raise InputError(TOO_LONG)
    return value
