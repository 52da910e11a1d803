"""The one grammar of numbers and formulas. Text is read against a whitelist, and never evaluated.

sum     = product {("+" | "-") product}
product = signed {("*" | "/" | "@") signed}
signed  = ("+" | "-") signed | atom ["**" signed]
atom    = number ["%"] | name ["(" sum {"," sum} ")"] | "(" sum ")"
"""

import math
import re
from abc import ABC, abstractmethod
from decimal import Decimal
from fractions import Fraction
from typing import Generic, NamedTuple, NoReturn, TypeVar

from exactmix.certified.rationals import height
from exactmix.errors import InputError, quoted

Node = TypeVar("Node")

# In digits, and in bits.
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


class Token(NamedTuple):
    kind: str
    text: str
    position: int


def decimal(source: str) -> Fraction:
    """The value of a well-formed decimal, unless it is too long to write down."""
    digits, _, exponent = source.replace("−", "-").lower().partition("e")
    if len(exponent) > 9 or abs(int(exponent or 0)) > len(digits) + 2 * LONGEST_NUMBER:
        raise InputError(TOO_LONG)
    number = Fraction(Decimal(f"{digits}e{exponent or 0}"))
    if height(number) > LONGEST_BITS:
        raise InputError(TOO_LONG)
    return number


class Parser(ABC, Generic[Node]):
    """Reads one text. A subclass says what numbers, operations and names become."""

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
        """An operator, "neg", or a function, applied."""

    @abstractmethod
    def named(self, token: Token) -> Node:
        """The name that was just taken, with any arguments that follow it."""

    def suffixed(self, node: Node) -> Node:
        """An atom, with whatever may follow it and binds tighter than a power."""
        return node

    def infix(self, sign: Token, left: Node, right: Node) -> Node:
        return self.node(sign.text, left, right)

    def whole_text(self) -> Node:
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
                result = self.named(token) if token.kind == "name" else self._literal(token)
            else:
                self.unexpected("a number, a name or a (")
            result = self.suffixed(result)
            if self.take("**"):
                result = self.node("**", result, self._signed())
        self._nesting -= 1
        return result

    def _literal(self, token: Token) -> Node:
        try:
            value = decimal(token.text)
        except InputError as error:
            self.fail(str(error), token)
        return self.number(value / 100 if self.take("%") else value)

    def close(self, bracket: str = ")") -> None:
        if not self.take(bracket):
            self.unexpected(f"an operator or a {bracket}")

    def arguments(self, function: Token, count: int | None) -> list[Node]:
        """`count` of them in brackets, or one or more if it is None."""
        if not self.take("("):
            self.fail(f"{function.text} is a function: write {function.text}(...)", function)
        args = [self.sum()]
        while self.take(","):
            args.append(self.sum())
        self.close()
        if count not in (None, len(args)):
            self.fail(
                f"{function.text} takes {count} argument{'s' * (count != 1)}, not {len(args)}", function
            )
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
        """Refuse the text, and point at `token` or at the next one."""
        position = (token or self.next).position
        start, stop = max(position - _SHOWN_AROUND, 0), position + _SHOWN_AROUND
        line = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in self.source[start:stop])
        before, after = "…" * (start > 0), "…" * (stop < len(self.source))
        raise kind(f"{problem}\n  {before}{line}{after}\n  {' ' * (position - start + len(before))}^")
