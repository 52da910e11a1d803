"""`derive`: a formula of a family as a closed form in its parameters, written as a person would write it."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, reduce
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from exactmix.certified.exact import Real
from exactmix.certified.precision import isolated
from exactmix.claims import expressions
from exactmix.claims.checking import read_settings
from exactmix.claims.expressions import Call, Expr, Named, Number, Parameter, Setting, call, lift
from exactmix.claims.families import Family, read_ranges
from exactmix.claims.formulas import MAX_LENGTH, latex, parse_expression, symbol, vocabulary_with
from exactmix.claims.lookup import model_and_sampler
from exactmix.claims.quantities import log_z
from exactmix.claims.subject import Subject
from exactmix.claims.symbolic import Algebra, VanishingBaseError
from exactmix.closed_forms import Form, Variable, applied, metered, parameter, spend, total
from exactmix.closed_forms.signs import ZERO, Ends, OpenBox
from exactmix.errors import InputError, LimitError, UndecidedError, UndefinedError, quoted
from exactmix.files import FORMAT
from exactmix.models.base import Model
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler

if TYPE_CHECKING:
    import sympy

_MOST_CUTS = 4
_SHORT = 80
_MOST_TERMS_TO_FACTOR = 200
_MOST_TERMS_IN_A_ROW = 30  # A longer sum is written in groups, to keep within a formula's limit on depth.


@dataclass(frozen=True, repr=False)
class Derivation:
    """A closed form. Its `root`, if any, is the largest |unknown| at which `polynomial` is 0."""

    expression: str
    formula: Expr
    root: Parameter | None = None
    unknown: Parameter | None = None
    coefficients: tuple[Term, ...] = ()
    """Those of the polynomial, from the constant term up."""

    @property
    def polynomial(self) -> Expr:
        assert self.unknown is not None
        terms = [
            (c, powers + Counter({self.unknown: k})) for k, (c, powers) in enumerate(self.coefficients) if c
        ]
        return _sum(terms[::-1])

    def to_json(self) -> dict[str, Any]:
        record = {"format": FORMAT, "formula": self.formula.text(), "latex": latex(self.formula)}
        if self.root is None:
            return record
        root = {"name": str(self.root), "variable": str(self.unknown), "which": "largest modulus"}
        return record | {"polynomial": self.polynomial.text(), "root": root}

    def to_sympy(self) -> sympy.Expr:
        import sympy
        from sympy.utilities.lambdify import implemented_function

        largest = implemented_function(
            "largest_root", lambda *c: abs(np.roots(np.array(c, dtype=float))).max()
        )
        functions: dict[str, Any] = {
            "+": operator.add,
            "-": operator.sub,
            "*": operator.mul,
            "/": operator.truediv,
        }
        functions |= {
            "**": operator.pow,
            "neg": operator.neg,
            "abs": sympy.Abs,
            "max": sympy.Max,
            "min": sympy.Min,
            "sigmoid": lambda x: 1 / (1 + sympy.exp(-x)),
        }

        def converted(expr: Expr) -> Any:
            if isinstance(expr, Call):
                return (functions.get(expr.op) or getattr(sympy, expr.op))(*map(converted, expr.args))
            if isinstance(expr, Number):
                return sympy.pi if expr == expressions.pi else sympy.Rational(expr.value)
            if expr == self.root:
                return largest(*(converted(_product(*term)) for term in self.coefficients[::-1]))
            return sympy.Symbol(str(expr))

        return converted(self.formula)

    def __repr__(self) -> str:
        lines = [f"{self.expression} = {self.formula}"]
        if self.root is not None:
            lines += [
                f"where {self.root} is the largest |{self.unknown}| among the roots of",
                str(self.polynomial),
            ]
        return "\n".join(lines)


def derive(
    expression: str,
    family: object,
    *,
    ranges: Mapping[str, object] | None = None,
    sampler: Sampler | str | None = None,
    parameters: Mapping[str, object] | None = None,
) -> sympy.Expr:
    """Return a closed form, as a SymPy expression that is exact on the whole range.

    An eigenvalue with no short form is `largest_root(cₙ, …, c₀)`: the largest modulus of a root of the
    polynomial with these coefficients. SymPy evaluates that in floats.

    Args:
        expression: A formula in `Z`, `log_z`, `pi_min`, `lambda2`, `gap`, `d(t)` and the weights.
        family: A discrete model with names in its entries, such as "[[r, -r], [-r, r]]".
        ranges: For each name that varies, a pair of ends or "LOW:HIGH". An end may be infinite.
        sampler: The sampler that the quantities are of. By default alternating.
        parameters: The values of the names that do not vary.

    >>> em.derive("gap", "[[r, -r], [-r, r]]", ranges={"r": "0:inf"})
    cosh(r/2)**(-2)
    """
    return derivation(expression, family, ranges or {}, sampler, parameters or {}).to_sympy()


@isolated
def derivation(
    expression: str,
    source: object,
    given: object,
    sampler: Sampler | str | None,
    parameters: Mapping[str, object],
) -> Derivation:
    """What `derive` finds, in our own language."""
    ends = {name: (each.low, each.high) for name, each in read_ranges(given).items()}
    if both := [name for name in ends if name in parameters]:
        raise InputError(f"{both[0]} is both fixed and varied")
    names = {**parameters, **dict.fromkeys(ends)}
    family: Family | Model | None = Family.read(source, names)
    if family is None:
        family, sampler = model_and_sampler(source, sampler)
    in_model = family.names if isinstance(family, Family) else ()
    if missing := [name for name in in_model if name not in names]:
        raise InputError(f"the model's {quoted(missing[0])} needs a range, as with --vary {missing[0]}=0:inf")
    vocabulary = vocabulary_with((), names, own={"Z": Named("Z", "Z", expressions.exp(log_z))})
    tree = parse_expression(expression, vocabulary)
    if tree.is_array:
        raise InputError(f"{quoted(expression)} is an array; take an entry or a norm of it, such as norm2(W)")
    if unused := [name for name in names if name not in (*in_model, *tree.parameter_names)]:
        raise InputError(f"neither the model nor the formula depends on {unused[0]}")
    wanted = [Parameter(name, name) for name in in_model] + [
        x for x in tree.walk() if isinstance(x, Parameter)
    ]
    settings = read_settings((each for each in wanted if each.name not in ends), parameters, Subject())
    writer, chosen = _Writer(names), ALTERNATING if sampler is None else sampler_of(sampler)

    def formula(part: Expr) -> Expr:
        """Over one denominator, unless it is shorter to keep the parts that the user wrote."""
        is_composed = isinstance(part, Call) and not any(arg.is_array for arg in part.args)
        try:
            whole = writer.written(_on_box(part, family, chosen, settings, ends))
        except VanishingBaseError as error:
            if not (isinstance(part, Call) and is_composed):
                raise InputError(str(error)) from None
            return call(part.op, *map(formula, part.args))
        if _length(whole) < _SHORT or not (isinstance(part, Call) and is_composed):
            return whole
        with suppress(InputError):
            return min(whole, call(part.op, *map(formula, part.args)), key=_length)
        return whole

    with metered():
        return writer.derivation(" ".join(expression.split()), formula(tree))


def _on_box(
    tree: Expr,
    family: Family | Model | None,
    sampler: Sampler,
    settings: Mapping[str, Setting],
    ends: Mapping[str, Ends],
    cuts: int = 0,
) -> Form:
    """The closed form. With one parameter, it may be joined from one on each side of a point."""
    box = OpenBox(ends)

    def from_both_sides() -> Form:
        ((name, (low, high)),), cut = ends.items(), box.crossings[0]
        sides = ({name: (low, cut)}, {name: (cut, high)})
        f, g = (_on_box(tree, family, sampler, settings, side, cuts + 1) for side in sides)
        try:
            return _joined(f, g, name, cut)
        except (UndecidedError, UndefinedError):
            raise InputError(f"the formula has a pole at {name} = {cut}, so derive it on each side") from None

    def can_cut() -> bool:
        return len(ends) == 1 and bool(box.crossings) and cuts < _MOST_CUTS

    try:
        form: Form = Algebra(family, sampler, settings, box, is_closed=True).value(tree)
    except VanishingBaseError:
        raise
    except UndecidedError as error:
        if not can_cut():
            raise InputError(str(error)) from None
        return from_both_sides()
    plain = _Writer(()).written(form) if can_cut() and not cuts else lift(0)
    if any(isinstance(node, Call) and node.op in ("min", "max") for node in plain.walk()):
        with suppress(InputError, UndecidedError):  # It is often shorter, as exp(-abs(r)) is.
            writer, other = _Writer(()), from_both_sides()
            if _length(writer.written(other)) < _length(plain) and not writer.roots:
                return other
    return form


def _joined(f: Form, g: Form, name: str, cut: Real) -> Form:
    """If f holds up to c, g from c on, and they agree at c, then f(min(r, c)) + g(max(r, c)) − g(c) does."""
    r, c = parameter(name), Form.of(cut)
    if f == g:
        return f
    if f.substituted(name, 2 * c - r) == g:
        return g.substituted(name, c + applied("max", r - c, c - r))
    if OpenBox().signs(f.substituted(name, c) - g.substituted(name, c)) != ZERO:
        raise InputError(f"the formula changes at {name} = {cut}, so derive it on each side of that point")
    sides = f.substituted(name, -applied("max", -r, -c)) + g.substituted(name, applied("max", r, c))
    return sides - g.substituted(name, c)


# A form as a formula

Term: TypeAlias = tuple[Fraction, Counter[Expr]]
"""A coefficient, and the power of each factor."""
Exponent: TypeAlias = tuple[Fraction, ...]
"""The power of each of a form's exponentials."""


class _Writer:
    """Tries several ways to write a form, and keeps the shortest."""

    def __init__(self, taken: Iterable[str]) -> None:
        def unused(name: str) -> Parameter:
            while name in taken:
                name += "_"
            return Parameter(name, symbol(name))

        self._root, self._unknown = unused("rho"), unused("x")
        self.roots: set[Variable] = set()
        self.written, self._variable = cache(self._shortest), cache(self._of_variable)

    def derivation(self, expression: str, formula: Expr) -> Derivation:
        if (length := len(formula.text())) > MAX_LENGTH:
            raise LimitError(
                f"the closed form has {length:,} characters, and a formula's limit is {MAX_LENGTH:,}"
            )
        if self._root not in formula.walk():
            return Derivation(expression, formula)
        if len(self.roots) > 1:
            raise InputError(
                "the closed form has several eigenvalues with no short form: derive one quantity at a time, "
                "on a range in which no weight changes its sign"
            )
        (root,) = self.roots
        common = reduce(lambda scale, arg: scale * (arg * scale).denominator, root.args, Form.of(1))
        coefficients = tuple(self._term(arg * common) for arg in (*root.args, Form.of(1)))
        return Derivation(expression, formula, self._root, self._unknown, coefficients)

    def _shortest(self, form: Form) -> Expr:
        return min(self._candidates(form), key=_length)

    def _candidates(self, form: Form) -> Iterator[Expr]:
        if not form:
            yield lift(0)
            return
        yield from (_sum([term]) for term in self._quotients(form))
        if form.denominator.variables:
            yield from (_sum([(Fraction(1), Counter()), term]) for term in self._quotients(form - 1))
        last = form.variables[-1] if form.variables else None
        if last and last.function not in ("parameter", "exp") and last not in form.denominator.variables:
            parts = [part / form.denominator for part in form.coefficients(last)]
            if len(parts) == 2 and parts[0]:
                terms = (parts[0], parts[1] * last.form())
                yield _sum(list(map(self._term, terms)))

    def _term(self, form: Form) -> Term:
        return min(self._quotients(form), key=lambda term: _length(_product(*term)))

    def _quotients(self, form: Form) -> Iterator[Term]:
        """The form as a product of powers: factored more or less, and with or without cosh and sinh."""
        exponentials = [each for each in form.variables if each.function == "exp"]
        ways = product(
            _factorings(form.numerator), _factorings(form.denominator), (True, False)[not exponentials :]
        )
        for (above, top), (below, bottom), is_hyperbolic in ways:
            scale, powers, exponent = Fraction(above, below), Counter[Expr](), Form.of(0)
            for factor, times in (*top, *((factor, -times) for factor, times in bottom)):
                (content, parts), shift = self._polynomial(factor, exponentials, is_hyperbolic)
                scale, exponent = scale * content**times, exponent + shift * times
                powers.update({part: k * times for part, k in parts.items()})
            for part in [each for each in powers if isinstance(each, Call) and each.op == "sinh"]:
                cosh = call("cosh", *part.args)
                if powers[part] * powers[cosh] < 0:
                    shared = min(powers[part], -powers[cosh], key=abs)
                    powers.update({call("tanh", *part.args): shared, part: -shared, cosh: shared})
            yield scale, Counter({**self._function("exp", exponent), **powers})

    def _polynomial(self, form: Form, exponentials: list[Variable], is_hyperbolic: bool) -> tuple[Term, Form]:
        """A polynomial as a term, times the exponential of the form that is returned with it."""
        spend(2e-4 * len(form.top))
        terms = {}
        for coefficient, powers in form.terms():
            exponent = tuple(powers.pop(each, Fraction(0)) for each in exponentials)
            terms[exponent, tuple(powers.items())] = coefficient
        columns = list(zip(*(exponent for exponent, _ in terms), strict=True))
        centre = [(min(column) + max(column)) / 2 for column in columns]

        def mirrored(exponent: Exponent) -> Exponent:
            return tuple(2 * middle - k for middle, k in zip(centre, exponent, strict=True))

        def combination(exponent: Iterable[Fraction]) -> Form:
            return total(each.args[0] * k for each, k in zip(exponentials, exponent, strict=True))

        is_paired = is_hyperbolic and all(
            abs(terms.get((mirrored(k), rest), 0)) == abs(c) for (k, rest), c in terms.items()
        )
        shift = combination(centre if is_paired else map(min, columns))
        written: list[Term] = []
        for (exponent, rest), coefficient in terms.items():
            sign, parts = self._monomial(dict(rest))
            argument = combination(exponent) - shift
            if not (is_paired and argument):
                written.append((sign * coefficient, parts + self._function("exp", argument)))
            elif argument.top.leading_coefficient() > 0:
                name = "cosh" if terms[mirrored(exponent), rest] == coefficient else "sinh"
                written.append((2 * sign * coefficient, parts + self._function(name, argument)))
        if len(written) == 1:
            return written[0], shift
        content = Fraction(math.gcd(*(int(scale) for scale, _ in written)))
        content *= 1 if any(scale > 0 for scale, _ in written) else -1
        return (content, Counter([_sum([(scale / content, powers) for scale, powers in written])])), shift

    def _function(self, name: str, argument: Form) -> Counter[Expr]:
        for variable in argument.variables:
            if name == "cosh" and variable.is_modulus and (scale := (argument / variable.form()).rational):
                return self._function(
                    name, variable.args[variable.args[0].top.leading_coefficient() < 0] * scale
                )
        return Counter([call(name, self.written(argument))] if argument else [])

    def _monomial(self, powers: Mapping[Variable, Fraction]) -> Term:
        sign, parts = 1, Counter[Expr]()
        for variable, power in powers.items():
            side, part = self._variable(variable)
            sign *= side ** int(power)
            parts[part] += int(power)
        return Fraction(sign), parts

    def _of_variable(self, variable: Variable) -> tuple[int, Expr]:
        """A sign and a formula, whose product it is."""
        args = variable.args
        match variable.function:
            case "parameter":
                return 1, Parameter(variable.name, symbol(variable.name))
            case "pi":
                return 1, expressions.pi
            case "root" | "real root":
                self.roots.add(variable)
                return 1, self._root
            case "max" if variable.is_modulus:
                return 1, call("abs", min(map(self.written, args), key=_length))
            case "max":
                ways = [
                    (sign, call(name, *(self.written(sign * arg) for arg in args)))
                    for sign, name in ((1, "max"), (-1, "min"))
                ]
                return min(ways, key=lambda way: _length(way[1]))
        return 1, call(variable.function, *map(self.written, args))


def _factorings(polynomial: Form) -> list[tuple[int, list[tuple[Form, int]]]]:
    if (number := polynomial.rational) is not None:
        return [(int(number), [])]
    ways = [(1, [(polynomial, 1)])]
    if 1 < len(polynomial.top) <= _MOST_TERMS_TO_FACTOR and polynomial.factoring_seconds < 0.1:
        ways += [polynomial.factors(squarefree=True), polynomial.factors()]
    return [way for k, way in enumerate(ways) if way not in ways[:k]]


def _length(expr: Expr) -> int:
    """The length of its text, in which a sum counts for more than a product."""
    text = expr.text()
    return len(text) - text.count(" ") + 2 * (text.count(" + ") + text.count(" - ") + text.count(", "))


def _sum(terms: Sequence[Term]) -> Expr:
    """The sum, beginning with a positive term if there is one."""
    if len(terms) > _MOST_TERMS_IN_A_ROW:
        half = len(terms) // 2
        return _sum(terms[:half]) + _sum(terms[half:])
    first = next((k for k, (scale, _) in enumerate(terms) if scale > 0), 0)
    result = _product(*terms[first])
    for scale, powers in (*terms[:first], *terms[first + 1 :]):
        result = call("+" if scale > 0 else "-", result, _product(abs(scale), powers))
    return result


def _product(scale: Fraction, powers: Counter[Expr]) -> Expr:
    def side(number: int, sign: int) -> list[Expr]:
        factors = [
            part if k * sign == 1 else part ** (k * sign) for part, k in powers.items() if k * sign > 0
        ]
        return [lift(number), *factors] if number != 1 else factors

    top, bottom = side(abs(scale.numerator), 1) or [lift(1)], side(scale.denominator, -1)
    result: Expr = reduce(operator.mul, top[1:], -top[0] if scale < 0 else top[0])
    return result / reduce(operator.mul, bottom) if bottom else result
