"""Exact reals: rationals, and closed forms built from them with log, exp, sqrt, tanh and pi.

A closed form is a sum of terms. Each is a rational times whole powers of atoms, such as log(2) or sqrt(3).
Forms are simplified as they are built: the log of a rational splits into logs of primes, exponentials merge,
and squared roots vanish. So algebra alone decides many ties, such as log 8 / log 2 = 3.

Equal forms are equal numbers. Unequal forms may still be equal numbers, and then `sign` cannot tell.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from flint import arb, ctx

from exactmix.certified.enclosure import Enclosure, refine
from exactmix.certified.precision import MAX_BITS, ball_power, ball_precisions, escalate, precision
from exactmix.certified.rationals import power_bits, prime_factors, rational_ball, rational_text
from exactmix.errors import LimitError, UndecidedError, UndefinedError

# Past these sizes a power or a product is kept as it stands, and not multiplied out.
_LARGEST_POWER_BITS = 2**16
_MOST_EXPANDED_TERMS = 64
_LONGEST_COMBINED_LOG_BITS = 256
_LARGEST_EXPONENT = 10**18
# 2 to this power is far below the least positive float.
_BELOW_FLOATS = -1140


@dataclass(frozen=True)
class Atom:
    """A function applied to an exact real, which is not simplified further.

    The function "pi" ignores its argument. The function "" is a pair of brackets, which keeps a sum or a huge
    power from being multiplied out.
    """

    function: str
    argument: Real

    @cached_property
    def text(self) -> str:
        return "pi" if self.function == "pi" else f"{self.function}({text(self.argument)})"

    def __hash__(self) -> int:
        return hash(self.text)

    def ball(self) -> arb:
        if self.function == "pi":
            return arb.pi()
        inner = ball(self.argument)
        if self.function == "sqrt":
            inner = inner.nonnegative_part()
        return getattr(inner, self.function)() if self.function else inner


Monomial: TypeAlias = tuple[tuple[Atom, int], ...]


class ClosedForm:
    """An exact real that is not known to be rational. Arithmetic returns a Fraction whenever it can."""

    def __init__(self, terms: dict[Monomial, Fraction]) -> None:
        self.terms = terms
        self._ball: tuple[int, arb] | None = None

    def ball(self) -> arb:
        """Return a ball around it at the working precision. The latest one is cached."""
        known, bits = self._ball, ctx.prec
        if known is not None and known[0] == bits:
            return known[1]
        result = arb(0)
        with precision(bits):  # No other thread may change it meanwhile.
            for monomial, coefficient in self.terms.items():
                term = rational_ball(coefficient)
                for atom, exponent in monomial:
                    term *= ball_power(atom.ball(), exponent)
                result += term
        self._ball = (bits, result)
        return result

    def __reduce__(self) -> tuple[type[ClosedForm], tuple[dict[Monomial, Fraction]]]:
        return ClosedForm, (self.terms,)  # Balls cannot be pickled.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClosedForm) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __repr__(self) -> str:
        return text(self)

    def __float__(self) -> float:
        return self._rounded

    @cached_property
    def _rounded(self) -> float:
        def is_narrow(around: arb) -> bool:
            return bool(around.rel_accuracy_bits() > 64 or around.rad() < arb(2) ** _BELOW_FLOATS)

        if not is_narrow(around := _ball_until(self, is_narrow)):
            raise UndecidedError(f"{text(self)[:80]} cannot be rounded to a float at {MAX_BITS} bits")
        return float(around)

    def __add__(self, other: Real | int) -> Real:
        return total((self, other)) if isinstance(other, _EXACT) else NotImplemented

    __radd__ = __add__

    def __neg__(self) -> Real:
        return self * -1

    def __sub__(self, other: Real | int) -> Real:
        return self + -other

    def __rsub__(self, other: Real | int) -> Real:
        return -self + other

    def __mul__(self, other: Real | int) -> Real:
        return _product(self, other) if isinstance(other, _EXACT) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, other: Real | int) -> Real:
        return divide(self, other) if isinstance(other, _EXACT) else NotImplemented

    def __rtruediv__(self, other: Real | int) -> Real:
        return divide(other, self) if isinstance(other, _EXACT) else NotImplemented

    def __pow__(self, other: Real | int) -> Real:
        return power(self, other)

    def __rpow__(self, other: Real | int) -> Real:
        return power(other, self)

    def __abs__(self) -> Real:
        known = sign(self)
        return _atom("sqrt", self * self) if known is None else self * known

    def __lt__(self, other: Real | int) -> bool:
        return decided_sign(self - other) < 0

    def __le__(self, other: Real | int) -> bool:
        return decided_sign(self - other) <= 0

    def __gt__(self, other: Real | int) -> bool:
        return decided_sign(self - other) > 0

    def __ge__(self, other: Real | int) -> bool:
        return decided_sign(self - other) >= 0


Real: TypeAlias = Fraction | ClosedForm
_EXACT = (Fraction, ClosedForm, int)


def ball(value: Real | int) -> arb:
    """Return a ball around `value` at the working precision."""
    return value.ball() if isinstance(value, ClosedForm) else rational_ball(value)


def enclose(value: Real | int, digits: int = 9) -> Enclosure:
    """Return an enclosure of an exact real, with `digits` digits."""
    return refine(lambda: ball(value), digits) if isinstance(value, ClosedForm) else Enclosure.point(value)


def sign(value: Real | int) -> int | None:
    """Return -1, 0 or 1, or None if the highest precision cannot tell the value from 0."""
    if not isinstance(value, ClosedForm):
        return (value > 0) - (value < 0)
    around = _ball_until(value, lambda around: around > 0 or around < 0)
    if around > 0:
        return 1
    return -1 if around < 0 else None


def decided_sign(value: Real | int) -> int:
    """Return the sign, or raise UndecidedError if no precision can tell the value from 0."""
    known = sign(value)
    if known is None:
        raise UndecidedError(f"{text(value)[:80]} cannot be told from 0 at {MAX_BITS} bits")
    return known


def total(values: Iterable[Real | int]) -> Real:
    """Return the sum, collecting like terms in one pass."""
    terms: dict[Monomial, Fraction] = {}
    numerators: defaultdict[int, int] = defaultdict(int)  # By denominator, as integers add far faster.
    for value in values:
        if not isinstance(value, ClosedForm):
            numerators[int(value.denominator)] += int(value.numerator)
            continue
        for monomial, coefficient in value.terms.items():
            terms[monomial] = terms[monomial] + coefficient if monomial in terms else coefficient
    for denominator, numerator in numerators.items():
        part = Fraction(numerator, denominator)
        terms[()] = terms[()] + part if () in terms else part
    terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return ClosedForm(terms) if terms.keys() - {()} else terms.get((), Fraction(0))


def divide(top: Real | int, bottom: Real | int) -> Real:
    if decided_sign(bottom) == 0:
        raise UndefinedError("division by 0")
    if not isinstance(bottom, ClosedForm):
        return top * (1 / Fraction(bottom))
    monomial, coefficient = next(iter(bottom.terms.items()))
    ratio = _terms(top).get(monomial, Fraction(0)) / coefficient
    return ratio if bottom * ratio == top else top * power(bottom, -1)


def power(base: Real | int, exponent: Real | int) -> Real:
    if isinstance(exponent, ClosedForm) or exponent.denominator > 2:
        if decided_sign(base) > 0:
            return exp(exponent * log(base))
        if base == 0 and decided_sign(exponent) > 0:
            return Fraction(0)
        if base != 0 and isinstance(exponent, ClosedForm) and may_be_whole(exponent):
            raise UndecidedError("the exponent of a negative number cannot be told from a whole number")
        raise UndefinedError("a fractional power of a number that is not positive")
    if exponent.denominator == 2:
        return power(sqrt(base), exponent.numerator)
    whole = exponent.numerator
    if whole < 0 and decided_sign(base) == 0:
        raise UndefinedError("division by 0")
    if whole == 0 or base == 0:
        return Fraction(whole == 0)
    if abs(whole) > _LARGEST_EXPONENT:
        raise LimitError("an exponent is larger than the limit of 1e18")
    if not isinstance(base, ClosedForm) and power_bits(Fraction(base), whole) <= _LARGEST_POWER_BITS:
        return Fraction(base) ** whole
    terms = _terms(base)
    if len(terms) > 1 and 0 < whole <= 4:
        return power(base, whole - 1) * base
    (monomial, coefficient), *rest = terms.items()
    if rest or power_bits(coefficient, whole) > _LARGEST_POWER_BITS:
        return _monomial([(Atom("", base if isinstance(base, ClosedForm) else Fraction(base)), whole)])
    return coefficient**whole * _monomial([(atom, times * whole) for atom, times in monomial])


def log(value: Real | int) -> Real:
    if decided_sign(value) <= 0:
        raise UndefinedError("the logarithm of a number that is not positive")
    if not isinstance(value, ClosedForm):
        above, below = prime_factors(value.numerator), prime_factors(value.denominator)
        signed = (*above, *((factor, -times) for factor, times in below))
        return total(times * _atom("log", Fraction(factor)) for factor, times in signed)
    (monomial, coefficient), *rest = value.terms.items()
    if rest or any(atom.function not in ("exp", "sqrt") for atom, _ in monomial):
        return _atom("log", value)
    logs = (
        times * (atom.argument if atom.function == "exp" else log(atom.argument) / 2)
        for atom, times in monomial
    )
    return total((log(coefficient), *logs))


def exp(value: Real | int) -> Real:
    result: Real = Fraction(1)
    rest: dict[Monomial, Fraction] = {}
    for monomial, coefficient in _terms(value).items():
        logged = _argument_of_log(monomial)
        if logged is not None and coefficient.denominator <= 2 and abs(coefficient) <= _LARGEST_POWER_BITS:
            result = result * power(logged, coefficient)
        elif coefficient:
            rest[monomial] = coefficient
    return result * _atom("exp", total([ClosedForm(rest)])) if rest else result


def sqrt(value: Real | int) -> Real:
    if decided_sign(value) < 0:
        raise UndefinedError("the square root of a negative number")
    if isinstance(value, ClosedForm):
        return _atom("sqrt", value)
    if value == 0:
        return Fraction(0)
    outside, inside = 1, 1
    for factor, times in prime_factors(value.numerator * value.denominator):
        outside *= factor ** (times // 2)
        inside *= factor ** (times % 2)
    root = math.isqrt(inside)
    irrational = Fraction(root) if root * root == inside else _atom("sqrt", Fraction(inside))
    return Fraction(outside, value.denominator) * irrational


def tanh(value: Real | int) -> Real:
    doubled = exp(2 * value)
    if isinstance(doubled, Fraction):
        return (doubled - 1) / (doubled + 1)
    return _atom("tanh", total([value]))


def text(value: Real | int) -> str:
    """Write the value in the form that `certified.parse.exact` reads."""
    if not isinstance(value, ClosedForm):
        return rational_text(Fraction(value))
    products, logs = [], {}
    for monomial, coefficient in value.terms.items():
        if isinstance(logged := _argument_of_log(monomial), Fraction):
            logs[logged] = coefficient
        else:
            factors = (atom.text if times == 1 else f"{atom.text}**{times}" for atom, times in monomial)
            products.append(("*".join(factors), coefficient))
    return _sum_text(products, logs)


def fraction_text(value: Real) -> str:
    """Write the value as `text` does, but a rational as p/q, as in JSON and the names of samplers."""
    return str(value) if isinstance(value, Fraction) else text(value)


def may_be_whole(value: ClosedForm) -> bool:
    """Return False only if the value is proved not to be a whole number."""
    return bool(_ball_until(value, lambda around: not around.contains_integer()).contains_integer())


def _ball_until(value: ClosedForm, enough: Callable[[arb], bool]) -> arb:
    """Return a ball around the value, at the first precision that is `enough` or else at the highest."""
    return escalate(lambda _: ball(value), ball_precisions(), enough)


def _terms(value: Real | int) -> dict[Monomial, Fraction]:
    return value.terms if isinstance(value, ClosedForm) else {(): Fraction(value)}


def _atom(function: str, argument: Real) -> ClosedForm:
    return ClosedForm({((Atom(function, argument), 1),): Fraction(1)})


def _argument_of_log(monomial: Monomial) -> Real | None:
    """Return x if the monomial is log(x), and otherwise None."""
    if len(monomial) == 1 and monomial[0][0].function == "log" and monomial[0][1] == 1:
        return monomial[0][0].argument
    return None


def _product(left: ClosedForm, right: Real | int) -> Real:
    if not isinstance(right, ClosedForm):
        return ClosedForm({key: value * right for key, value in left.terms.items()}) if right else Fraction(0)
    if len(left.terms) * len(right.terms) > _MOST_EXPANDED_TERMS:
        return _monomial([(Atom("", left), 1), (Atom("", right), 1)])
    return total(
        _monomial([*first, *second]) * (a * b)
        for first, a in left.terms.items()
        for second, b in right.terms.items()
    )


def _monomial(factors: list[tuple[Atom, int]]) -> Real:
    """Return the product of powers of atoms, with exponentials merged and squared roots removed."""
    powers: dict[Atom, int] = {}
    for atom, times in factors:
        powers[atom] = powers.get(atom, 0) + times
    kept, exponents = [], []
    outside: Real = Fraction(1)
    radicand = Fraction(1)
    for atom, times in powers.items():
        if atom.function == "exp":
            exponents.append(times * atom.argument)
        elif atom.function == "sqrt":
            outside = outside * power(atom.argument, times // 2)
            if times % 2 and isinstance(atom.argument, Fraction):
                radicand *= atom.argument
            elif times % 2:
                kept.append((atom, 1))
        elif times:
            kept.append((atom, times))
    coefficient = Fraction(1)
    for merged in (exp(total(exponents)), sqrt(radicand)):
        # exp(log x) gives back the atoms of x, and no atom may stand twice in a monomial.
        released = {atom for monomial in _terms(merged) for atom, _ in monomial}
        if len(_terms(merged)) > 1 or any(atom in released for atom, _ in kept):
            outside = outside * merged
        else:
            ((monomial, scale),) = _terms(merged).items()
            kept += monomial
            coefficient *= scale
    ordered = tuple(sorted(kept, key=lambda factor: factor[0].text))
    return outside * (ClosedForm({ordered: coefficient}) if ordered else coefficient)


PI = _atom("pi", Fraction(0))


def _sum_text(products: list[tuple[str, Fraction]], logs: Mapping[Fraction, Fraction]) -> str:
    """Write Σ coefficient·product + Σ share·log(number), with its terms in one fixed order."""
    parts = []
    for factors, coefficient in sorted([*products, *_combined_logs(logs)]):
        scale = "" if factors and abs(coefficient) == 1 else rational_text(abs(coefficient))
        parts.append(("- " if coefficient < 0 else "+ ") + "*".join(filter(None, (scale, factors))))
    joined = " ".join(parts)
    return joined[2:] if joined[0] == "+" else "-" + joined[2:]


def _combined_logs(logs: Mapping[Fraction, Fraction]) -> list[tuple[str, Fraction]]:
    """Return the logs of primes as terms of text. They become one log, such as log(6), if that is short."""
    if not logs:
        return []
    shares = logs.values()
    unit = Fraction(math.gcd(*(s.numerator for s in shares)), math.lcm(*(s.denominator for s in shares)))
    if (
        sum(power_bits(prime, int(share / unit)) for prime, share in logs.items())
        <= _LONGEST_COMBINED_LOG_BITS
    ):
        unit *= -1 if max(shares) < 0 else 1
        logs = {Fraction(math.prod(prime ** int(share / unit) for prime, share in logs.items())): unit}
    return [(f"log({rational_text(number)})", share) for number, share in logs.items()]
