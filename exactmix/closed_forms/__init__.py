"""Closed forms: exact functions of a model's parameters, held as FLINT's polynomials.

With x = exp(r), every weight of a model such as [[r, -r], [-r, r]] is a power of x, and so each transition
probability is a ratio of polynomials in x. A `Form` is such a ratio, in lowest terms. Its variables are
parameters, exponentials, and whatever else is not rational in those: logarithms, roots and maxima.

The variables are treated as independent. So a form that is 0 is the function 0, but a form that is not 0 may
still be. `signs` knows the relations between them.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from typing import Any, Literal, TypeAlias

from flint import acb_poly, arb, ctx, fmpq_mpoly_ctx, fmpz_mpoly_ctx

from exactmix import budget
from exactmix.certified import exact as reals
from exactmix.certified.exact import Atom, ClosedForm, Real
from exactmix.certified.precision import ball_power
from exactmix.certified.rationals import rational_ball
from exactmix.errors import LimitError, UndecidedError

Polynomial: TypeAlias = Any
"""FLINT's `fmpz_mpoly`."""
Operand: TypeAlias = "Form | Real | int"

_ACCOUNT: ContextVar[budget.Account | None] = ContextVar("closed forms", default=None)


@contextmanager
def metered(account: budget.Account | None = None) -> Iterator[None]:
    """Inside this block, the estimates of all the algebra together must stay within the limit on time."""
    token = _ACCOUNT.set(account or budget.Account())
    try:
        yield
    finally:
        _ACCOUNT.reset(token)


def spend(seconds: float, job: str = "the algebra of this closed form") -> None:
    """Count a step before it starts, or refuse it. FLINT cannot be interrupted."""
    (_ACCOUNT.get() or budget.Account()).require(job, seconds)


def dense_size(*polynomials: Polynomial) -> float:
    """The number of terms that a polynomial with the degrees of any of these could have."""
    degrees = zip(*(each.degrees() for each in polynomials), strict=True)
    return budget.capped(math.prod(int(max(*column, 0)) + 1 for column in degrees))


@dataclass(frozen=True)
class Variable:
    """A parameter, or a function of other forms.

    A "root" is the largest modulus among the roots of the monic polynomial whose other coefficients are
    `args`, from the constant term up. A "real root" is the same, where all the roots are known to be real.
    """

    function: Literal["parameter", "pi", "exp", "log", "sqrt", "max", "root", "real root"]
    args: tuple[Form, ...] = ()
    name: str = ""

    @cached_property
    def rank(self) -> tuple[int, str]:
        """Its place in the order of variables, in which each comes after those in its arguments."""
        depth = 1 + max((each.rank[0] for arg in self.args for each in arg.variables), default=0)
        return depth, self.name or f"{self.function}{self.args}"

    @cached_property
    def parameters(self) -> frozenset[str]:
        return frozenset([self.name] if self.name else ()).union(*(arg.parameters for arg in self.args))

    @cached_property
    def is_modulus(self) -> bool:
        """Whether it is max(x, −x)."""
        return self.function == "max" and len(self.args) == 2 and self.args[0] == -self.args[1]

    def form(self, unit: Fraction = Fraction(1)) -> Form:
        """The variable to the power `unit`, which is positive. Only an exponential takes any but 1."""
        basis = _basis(((self, unit),))
        return Form(basis, basis.ring.gen(0), basis.ring.constant(1))

    def ball(self, point: Mapping[str, arb], unit: Fraction = Fraction(1)) -> arb:
        args = [arg.ball(point) for arg in self.args]
        match self.function:
            case "parameter":
                return point[self.name]
            case "pi":
                return arb.pi()
            case "exp":
                return (args[0] * rational_ball(unit)).exp()
            case "log":
                return args[0].log()
            case "sqrt":
                return args[0].nonnegative_part().sqrt()
            case "max":
                return reduce(arb.max, args)
        return largest_root(args)


def largest_root(coefficients: list[arb]) -> arb:
    """Enclose the largest modulus of a root of the monic polynomial with these lower coefficients.

    A step of Graeffe's method squares every root. For roots of modulus at most ρ, the coefficient of
    z^(n−k) is at most binomial(n, k)·ρᵏ, and Fujiwara's bound is ρ ≤ 2·max |that coefficient|^(1/k). So
    ρ is known within a factor of 2n, and after s steps, within its 2ˢ-th root. Repeated roots do no harm.
    """
    degree, low, high = len(coefficients), arb(0), None
    polynomial = acb_poly([*coefficients, 1])
    for steps in range(ctx.prec // 4):
        sizes = [(k, abs(polynomial[degree - k])) for k in range(1, degree + 1)]
        if not all(size.is_finite() for _, size in sizes):
            break
        below = reduce(arb.max, (_root(size.lower() / math.comb(degree, k), k) for k, size in sizes))
        above = 2 * reduce(arb.max, (_root(size.upper(), k) for k, size in sizes))
        low = low.max(_root(below.lower(), 2**steps).lower())
        bound = _root(above.upper(), 2**steps).upper()
        high = bound if high is None else high.min(bound)
        even, odd = (acb_poly(polynomial.coeffs()[start::2]) for start in (0, 1))
        polynomial = even * even - acb_poly([0, 1]) * odd * odd
    return arb("nan") if high is None else low.union(high)


def _root(value: arb, index: int) -> arb:
    """The root of a ball that is either positive, or exact. A negative bound on a modulus counts as 0."""
    return (value.log() / index).exp() if value > 0 else arb(0)


class Basis:
    """The generators of a ring of polynomials. Each is a variable to a positive power, its unit."""

    def __init__(self, generators: tuple[tuple[Variable, Fraction], ...]) -> None:
        self.generators = generators
        self.ring = fmpz_mpoly_ctx.get(("x", len(generators)), "lex")

    def index(self, variable: Variable) -> int:
        return [each for each, _ in self.generators].index(variable)

    def form(self, polynomial: Polynomial) -> Form:
        return Form(self, polynomial, self.ring.constant(1))


_basis = lru_cache(maxsize=4096)(Basis)


@lru_cache(maxsize=4096)
def _joined(first: Basis, second: Basis) -> Basis:
    units = dict(first.generators)
    for variable, unit in second.generators:
        known = units.get(variable, unit)
        units[variable] = known / (known / unit).numerator  # The largest unit that divides both.
    return _basis(tuple(sorted(units.items(), key=lambda item: item[0].rank)))


class Form:
    """A ratio of two polynomials with whole coefficients, in lowest terms.

    Division does not ask whether the divisor vanishes somewhere: the caller must know that it does not.
    """

    def __init__(self, basis: Basis, top: Polynomial, bottom: Polynomial) -> None:
        """The polynomials must have no common factor, and the bottom must have a positive first term."""
        self.basis, self.top, self.bottom = basis, top, bottom

    @staticmethod
    def of(value: Operand) -> Form:
        if isinstance(value, Form):
            return value
        if isinstance(value, ClosedForm):
            return total(
                math.prod((_of_atom(atom) ** power for atom, power in monomial), start=Form.of(scale))
                for monomial, scale in value.terms.items()
            )
        basis = _basis(())
        return Form(basis, *(basis.ring.constant(int(part)) for part in (value.numerator, value.denominator)))

    @staticmethod
    def ratio(basis: Basis, top: Polynomial, bottom: Polynomial) -> Form:
        """The quotient of any two polynomials."""
        if min(len(top), len(bottom)) > 1:
            size = dense_size(top, bottom)
            spend(2e-7 * size**1.3)
        common = top.gcd(bottom) * (1 if bottom.leading_coefficient() > 0 else -1)
        return Form(basis, top / common, bottom / common)

    def over(self, basis: Basis) -> Form:
        """The same form in a basis that has each of its variables, with a unit that divides the old one."""
        if basis is self.basis:
            return self
        spend(2e-5 + 3e-6 * (len(self.top) + len(self.bottom)))
        places = _places(self.basis, basis)
        self._require_degrees(max((scale for _, scale in places), default=1))

        def moved(polynomial: Polynomial) -> Polynomial:
            terms = {}
            for powers, coefficient in polynomial.terms():
                key = [0] * len(basis.generators)
                for power, (index, scale) in zip(powers, places, strict=True):
                    key[index] = power * scale
                terms[tuple(key)] = coefficient
            return basis.ring.from_dict(terms)

        return Form(basis, moved(self.top), moved(self.bottom))

    def _require_degrees(self, times: int) -> None:
        if times * max(self.top.total_degree(), self.bottom.total_degree()) > 10**30:
            raise LimitError("the degree of a closed form is limited to 1e30")

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """Those that it has, in order."""
        degrees = map(max, self.top.degrees(), self.bottom.degrees())
        return tuple(
            each for (each, _), degree in zip(self.basis.generators, degrees, strict=True) if degree > 0
        )

    @cached_property
    def parameters(self) -> frozenset[str]:
        return frozenset[str]().union(*(variable.parameters for variable in self.variables))

    @property
    def rational(self) -> Fraction | None:
        """Its value, if it has no variable."""
        if self.variables:
            return None
        return Fraction(int(self.top.leading_coefficient()), int(self.bottom.leading_coefficient()))

    @property
    def numerator(self) -> Form:
        return self.basis.form(self.top)

    @property
    def denominator(self) -> Form:
        return self.basis.form(self.bottom)

    def terms(self) -> Iterator[tuple[int, dict[Variable, Fraction]]]:
        """Yield each term of the numerator, as its coefficient and the power of each of its variables."""
        for powers, coefficient in self.top.terms():
            pairs = zip(self.basis.generators, powers, strict=True)
            yield int(coefficient), {each: unit * int(power) for (each, unit), power in pairs if power}

    def coefficients(self, variable: Variable) -> list[Form]:
        """The numerator as a polynomial in the variable's generator, from the constant term up."""
        if variable not in self.variables:
            return [self.numerator]
        index = self.basis.index(variable)
        spend(3e-6 * (len(self.top) + budget.capped(int(self.top.degrees()[index]))))
        parts: list[dict[tuple[int, ...], int]] = [{} for _ in range(self.top.degrees()[index] + 1)]
        for powers, coefficient in self.top.terms():
            parts[powers[index]][(*powers[:index], 0, *powers[index + 1 :])] = coefficient
        return [self.basis.form(self.basis.ring.from_dict(part)) for part in parts]

    @property
    def factoring_seconds(self) -> float:
        degree = budget.capped(int(max((1, *self.top.degrees()))))
        return 1e-4 + 5e-7 * dense_size(self.top) * degree * (len(self.top) > 1)

    def factors(self, *, squarefree: bool = False) -> tuple[int, list[tuple[Form, int]]]:
        """The numerator as a whole number times powers of irreducible, or only squarefree, polynomials."""
        spend(self.factoring_seconds)
        # Over the integers, python-flint 0.9 overflows as it sorts factors with long coefficients.
        rational = self.over_rationals()
        content, parts = rational.factor_squarefree() if squarefree else rational.factor()
        assert all(c.q == 1 for c in (content, *(c for part, _ in parts for c in part.coeffs())))
        whole = ((self.basis.ring.from_dict({key: c.p for key, c in part.terms()}), k) for part, k in parts)
        return int(content.p), [(self.basis.form(part), int(power)) for part, power in whole]

    def over_rationals(self) -> Any:
        """The numerator as an `fmpq_mpoly`."""
        return fmpq_mpoly_ctx.get(("x", len(self.basis.generators)), "lex").from_dict(self.top.to_dict())

    def evaluated(self, generator: Callable[[Variable, Fraction], Any], number: Callable[[int], Any]) -> Any:
        """Its value in another arithmetic, given those of a variable to a power and of a whole number."""
        spend(2e-5 * (len(self.top) + len(self.bottom)))
        power = lru_cache(maxsize=None)(generator)

        def value(part: Form) -> Any:
            products = (
                math.prod((power(*item) for item in powers.items()), start=number(coefficient))
                for coefficient, powers in part.terms()
            )
            return sum(products, number(0))

        return value(self.numerator) / value(self.denominator)

    def ball(self, point: Mapping[str, arb]) -> arb:
        """A ball around its value, given one for each parameter."""

        def power(variable: Variable, exponent: Fraction) -> arb:
            if variable.function == "exp":
                return variable.ball(point, exponent)
            return ball_power(value(variable), int(exponent))

        value = lru_cache(maxsize=None)(lambda variable: variable.ball(point))
        result: arb = self.evaluated(power, arb)
        return result

    def substituted(self, name: str, value: Form) -> Form:
        """The form with `value` in the place of a parameter. It must be defined there."""

        def power(variable: Variable, exponent: Fraction) -> Form:
            args = [arg.substituted(name, value) for arg in variable.args]
            if variable.function == "exp":
                return exp(args[0] * exponent)
            if name not in variable.parameters:
                return variable.form() ** int(exponent)
            return (value if variable.name else applied(variable.function, *args)) ** int(exponent)

        return self.evaluated(power, Form.of) if name in self.parameters else self

    def __add__(self, other: Operand) -> Form:
        if not isinstance(other, Form | Fraction | ClosedForm | int):
            return NotImplemented
        a, b = together(self, Form.of(other))
        if not (a and b):
            return a or b
        if a.bottom == b.bottom:
            spend(1e-5)
            return Form.ratio(a.basis, a.top + b.top, a.bottom)
        top = _times(a.top, b.bottom) + _times(b.top, a.bottom)
        return Form.ratio(a.basis, top, _times(a.bottom, b.bottom))

    def __mul__(self, other: Operand) -> Form:
        if not isinstance(other, Form | Fraction | ClosedForm | int):
            return NotImplemented
        a, b = together(self, Form.of(other))
        return Form.ratio(a.basis, _times(a.top, b.top), _times(a.bottom, b.bottom))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Form:
        return Form(self.basis, -self.top, self.bottom)

    def __sub__(self, other: Operand) -> Form:
        return self + -other

    def __rsub__(self, other: Operand) -> Form:
        return -self + other

    def __truediv__(self, other: Operand) -> Form:
        return self * Form.of(other) ** -1

    def __rtruediv__(self, other: Operand) -> Form:
        return self**-1 * other

    def __pow__(self, exponent: int) -> Form:
        if exponent < 0:
            if not self:
                raise UndecidedError("a closed form divides by 0")
            sign = 1 if self.top.leading_coefficient() > 0 else -1
            return Form(self.basis, sign * self.bottom, sign * self.top) ** -exponent
        if exponent == 1:
            return self
        self._require_degrees(exponent)
        for part in (self.top, self.bottom):
            times = budget.capped(exponent)
            bits = times * math.log2(max(1, sum(abs(int(each)) for each in part.coeffs())))
            terms = math.prod(
                times * budget.capped(int(degree)) + 1 for degree in part.degrees() if len(part) > 1
            )
            spend(1e-5 + 1e-8 * terms * len(part) * (10 + bits))
        return Form(self.basis, self.top**exponent, self.bottom**exponent)

    def __bool__(self) -> bool:
        return not self.top.is_zero()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Form | Fraction | int):
            return NotImplemented
        a, b = together(self, Form.of(other))
        return bool(a.top == b.top and a.bottom == b.bottom)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """The coefficients, unlike the powers, are the same in every basis."""
        return hash((*map(int, self.top.coeffs()), *map(int, self.bottom.coeffs())))

    def __repr__(self) -> str:
        """Text that is the same in every basis."""
        parts = (
            [
                (hex(scale), [(each.rank[1], str(power)) for each, power in powers.items()])
                for scale, powers in part
            ]
            for part in (self.terms(), self.denominator.terms())
        )
        return "/".join(map(str, parts)).replace("'", "")


@lru_cache(maxsize=4096)
def _places(old: Basis, new: Basis) -> list[tuple[int, int]]:
    """For each old generator, the index of a new one and the power of it that it is."""
    indices = [new.index(variable) for variable, _ in old.generators]
    return [
        (k, int(unit / new.generators[k][1])) for k, (_, unit) in zip(indices, old.generators, strict=True)
    ]


def together(*forms: Form) -> list[Form]:
    """The same forms in one basis."""
    basis = reduce(_joined, {form.basis for form in forms})
    return [form.over(basis) for form in forms]


def _times(first: Polynomial, second: Polynomial) -> Polynomial:
    spend(8e-6 + 1e-8 * len(first) * len(second))
    return first * second


def total(forms: Iterable[Operand]) -> Form:
    return reduce(operator.add, forms, Form.of(0))


def parameter(name: str) -> Form:
    return Variable("parameter", name=name).form()


def monomial(powers: Mapping[Variable, Fraction]) -> Form:
    factors = (
        each.form(k) if each.function == "exp" else each.form() ** int(k) for each, k in powers.items()
    )
    return math.prod(factors, start=Form.of(1))


def exp(form: Form) -> Form:
    """The exponential. That of a polynomial is the product of those of its terms, and exp(log x) is x."""
    divisor = form.denominator.rational
    if divisor is None:
        return Variable("exp", (form,)).form()
    result = Form.of(1)
    for coefficient, powers in form.terms():
        scale, inner = coefficient / divisor, next(iter(powers), None)
        if inner and inner.function == "log" and powers == {inner: 1} and scale.denominator <= 2:
            result *= inner.args[0] ** math.floor(scale)
            result *= applied("sqrt", *inner.args) if scale.denominator == 2 else 1
        else:
            result *= Variable("exp", (monomial(powers),)).form(abs(scale)) ** (1 if scale > 0 else -1)
    return result


def applied(function: Any, *args: Form) -> Form:
    """A logarithm, square root, maximum or root, where the caller knows that it is defined."""
    values = [value for arg in args if (value := arg.rational) is not None]
    if len(values) == len(args) and function == "max":
        return Form.of(max(values))
    if len(values) == len(args) and function in ("log", "sqrt"):
        return Form.of(getattr(reals, function)(*values))
    return Variable(function, tuple(sorted(args, key=repr)) if function == "max" else args).form()


def _of_atom(atom: Atom) -> Form:
    inner = Form.of(atom.argument)
    match atom.function:
        case "":
            return inner
        case "pi":
            return Variable("pi").form()
        case "exp":
            return exp(inner)
        case "tanh":
            return 1 - 2 / (exp(2 * inner) + 1)
        case "log" | "sqrt" as function:
            return Variable(function, (inner,)).form()
    raise UndecidedError(f"there is no algebra for {atom.function}")


def horner(coefficients: Iterable[Form], at: Form) -> Form:
    """The value of the polynomial with these coefficients, from the constant term up."""
    return reduce(lambda value, each: value * at + each, reversed(list(coefficients)), Form.of(0))


def without_squared_roots(form: Form) -> Form:
    """The same function, with each (√x)² written as x, and each |x|² as x²."""
    for variable in reversed(form.variables):
        if variable.function == "sqrt" or variable.is_modulus:
            parts = [part.coefficients(variable) for part in (form.numerator, form.denominator)]
            if max(map(len, parts)) > 2:
                square = variable.args[0] ** (2 if variable.is_modulus else 1)
                top, bottom = (
                    horner(c[::2], square) + variable.form() * horner(c[1::2], square) for c in parts
                )
                return without_squared_roots(top / bottom)
    return form
