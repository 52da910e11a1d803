"""What is known of an expression's sign, and the signs that its form alone shows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from operator import add, mul, or_

import sympy as sp
from flint import arb

from exactmix.proofs.prover.balls import enclose
from exactmix.proofs.prover.functions import Exp, Modulus, Odd, Power, Root


@dataclass(frozen=True)
class Sign:
    """A subset of {−1, 0, 1} that holds every sign an expression takes, with the rules that showed it.

    The operators give the signs of a sum, a product and so on. `|` joins two cases.
    """

    possible: frozenset[int]
    rules: tuple[str, ...] = ()

    @property
    def known(self) -> bool:
        """Whether the expression stays on one side of zero."""
        return not {-1, 1} <= self.possible

    @property
    def strict(self) -> int:
        """1 or -1 if the expression always has that sign, and 0 otherwise."""
        return next(iter(self.possible)) if len(self.possible) == 1 else 0

    def by(self, *rules: str) -> Sign:
        """Return this sign with more rules recorded."""
        return Sign(self.possible, tuple(dict.fromkeys(self.rules + rules)))

    def _with(self, other: Sign, possible: Iterable[int]) -> Sign:
        return Sign(frozenset(possible), self.rules).by(*other.rules)

    def __or__(self, other: Sign) -> Sign:
        return self._with(other, self.possible | other.possible)

    def __mul__(self, other: Sign) -> Sign:
        return self._with(other, (a * b for a in self.possible for b in other.possible))

    def __add__(self, other: Sign) -> Sign:
        if not (self | other).known:
            return UNKNOWN
        return self._with(other, (a or b for a in self.possible for b in other.possible))

    def __neg__(self) -> Sign:
        return self * NEGATIVE

    def __pow__(self, exponent: int) -> Sign:
        return Sign(frozenset(a ** abs(exponent) for a in self.possible), self.rules)


POSITIVE = Sign(frozenset({1}))
NEGATIVE = Sign(frozenset({-1}))
ZERO = Sign(frozenset({0}))
UNKNOWN = reduce(or_, (POSITIVE, NEGATIVE, ZERO))


def sign_of_ball(value: arb) -> Sign:
    """Return the strict sign of a ball, or UNKNOWN if it contains 0."""
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else UNKNOWN


@cache
def sign_by_inspection(f: sp.Expr) -> Sign:
    """Return the sign that `f` has wherever it is defined, from the signs of its parts alone."""
    if not f.free_symbols and (sign := ZERO if f == 0 else sign_of_ball(enclose(f))).known:
        return sign
    if f.is_Symbol:
        return POSITIVE if f.is_positive else UNKNOWN
    if f.is_Add or f.is_Mul:
        return reduce(add if f.is_Add else mul, map(sign_by_inspection, f.args))
    if f.is_Pow and f.exp.is_Integer:
        return sign_by_inspection(f.base) ** int(f.exp)
    if isinstance(f, Root | Modulus):
        return sign_by_inspection(f.args[0]) ** 2
    if isinstance(f, Exp) or (isinstance(f, Power) and sign_by_inspection(f.args[0]).strict > 0):
        return POSITIVE
    return sign_by_inspection(f.args[0]) if isinstance(f, Odd) else UNKNOWN
