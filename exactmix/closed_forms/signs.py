"""The signs that a closed form can take on an open box of parameters, which may be unbounded.

Each answer is a set that contains the sign at every point of the box. So {1} is a proof that the form is
positive, {0, 1} that it is not negative, and {−1, 0, 1} says nothing.

A ratio is split into irreducible factors. A root, a maximum or a logarithm in a factor is removed by a rule
of its own. What is left is a polynomial in the parameters and their exponentials.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import product
from operator import mul
from typing import TypeAlias

from flint import arb, arb_mat

from exactmix.certified import exact as reals
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.precision import ball_power, precision
from exactmix.certified.rationals import rational_ball, to_fmpq
from exactmix.closed_forms import (
    Form,
    Variable,
    applied,
    dense_size,
    exp,
    horner,
    monomial,
    parameter,
    spend,
    total,
    without_squared_roots,
)
from exactmix.errors import UndecidedError

Signs: TypeAlias = frozenset[int]
Ends: TypeAlias = tuple[Real | None, Real | None]
"""An end that is None is infinite."""

ANY, POSITIVE, ZERO, NEGATIVE = frozenset({-1, 0, 1}), frozenset({1}), frozenset({0}), frozenset({-1})
NOT_NEGATIVE, NOT_POSITIVE = POSITIVE | ZERO, NEGATIVE | ZERO

BITS = 256
_SECONDS_TO_FACTOR = 0.5
_MOST_PIECES = 600
_TAYLOR_TERMS = 12
_HIGHEST_ZERO = 24


def _combined(rule: Callable[[int, int], int], sets: Iterable[Signs]) -> Signs:
    return reduce(lambda first, second: frozenset(rule(x, y) for x in first for y in second), sets)


def _sign_of(ball: arb) -> Signs:
    return POSITIVE if ball > 0 else NEGATIVE if ball < 0 else ANY


class OpenBox:
    """An open interval for each parameter. With no parameters it is a point, and its forms are numbers.

    Every form that is given to it must be defined throughout it. Its own functions keep that true.

    Attributes:
        crossings: With one parameter, points inside it at which some form was seen to vanish. A question
            that it cannot answer may have an answer on each side of one.
    """

    def __init__(self, ends: Mapping[str, Ends] | None = None) -> None:
        self.ends = dict(ends or {})
        self.crossings: list[Real] = []
        self._known: dict[Form, Signs] = {}

    def sample(self, form: Form) -> arb:
        """A ball around the value at one point inside the box."""
        with precision(BITS):
            point = {}
            for k, (name, ends) in enumerate(self.ends.items()):
                low, high = (None if end is None else reals.ball(end) for end in ends)
                step = rational_ball(Fraction(5, 13) ** (k + 1))
                if low is not None and high is not None:
                    point[name] = low + (high - low) * step
                elif low is not None:
                    point[name] = low + 3 * step
                else:
                    point[name] = 6 * step - 3 if high is None else high - 3 * step
            return form.ball(point)

    def signs(self, form: Form) -> Signs:
        form = without_squared_roots(form)
        top = self._of_polynomial(form.numerator)
        if top in (ZERO, ANY):
            return top
        return _combined(mul, [top, self._of_polynomial(form.denominator) - ZERO or ANY])

    def may_vanish_on_boundary(self, form: Form) -> bool:
        """For a form that is nowhere 0 inside the box: False only if it is nowhere 0 on the boundary either.

        Its least modulus there is at a corner, if it has one parameter or is of the first degree.
        """
        if len(form.parameters) > 1 and not _is_affine(form):
            return True
        names = sorted(form.parameters)
        corners = product(*([end for end in self.ends[name] if end is not None] for name in names))
        with precision(BITS):
            values = [form.ball(dict(zip(names, map(reals.ball, each), strict=True))) for each in corners]
        return any(_sign_of(value) == ANY for value in values)

    # Functions that check their domains, and are simplified where signs allow.

    def divide(self, top: Form, bottom: Form) -> Form:
        if 0 in self.signs(bottom):
            raise UndecidedError("a divisor may be 0 somewhere in the range")
        return top / bottom

    def log(self, form: Form) -> Form:
        if self.signs(form) != POSITIVE:
            raise UndecidedError("the argument of a logarithm may not be positive throughout the range")
        if len(form.top) == len(form.bottom) == 1 and all(each.function == "exp" for each in form.variables):
            logs = [
                applied("log", Form.of(scale)) + total(each.args[0] * k for each, k in powers.items())
                for part in (form.numerator, form.denominator)
                for scale, powers in part.terms()
            ]
            return logs[0] - logs[1]
        return applied("log", form)

    def sqrt(self, form: Form, *, is_known_real: bool = False) -> Form:
        """√(p/q) is √(pq)/|q|. A square factor comes out if it is nowhere 0, or if it is a polynomial in the
        parameters, whose zeros are too thin to hide a negative value of the rest.
        """
        if not (is_known_real or self.signs(form) <= NOT_NEGATIVE):
            raise UndecidedError("the argument of a square root may be negative somewhere in the range")
        if not form:
            return form
        content, factors = (form.numerator * form.denominator).factors(squarefree=True)
        outside, inside = applied("sqrt", Form.of(abs(content))), Form.of(1 if content > 0 else -1)
        for factor, power in factors:
            if len(factor.top) == 1 and all(each.function == "exp" for each in factor.variables):
                ((_, powers),) = factor.terms()
                outside *= monomial({each: k * power / 2 for each, k in powers.items()})
            elif power > 1 and (all(each.name for each in factor.variables) or 0 not in self.signs(factor)):
                outside, inside = outside * self.abs(factor) ** (power // 2), inside * factor ** (power % 2)
            else:
                inside *= factor**power
        return outside * applied("sqrt", inside) / self.abs(form.denominator)

    def abs(self, form: Form) -> Form:
        signs = self.signs(form)
        return (
            form if signs <= NOT_NEGATIVE else -form if signs <= NOT_POSITIVE else applied("max", form, -form)
        )

    def max(self, forms: Iterable[Form]) -> Form:
        kept = self.contenders(forms)
        return kept[0] if len(kept) == 1 else applied("max", *kept)

    def contenders(self, forms: Iterable[Form]) -> list[Form]:
        """The forms, less each that is proved never to exceed one that is kept."""
        kept: list[Form] = []
        for form in sorted(dict.fromkeys(forms), key=lambda each: -float(self.sample(each))):
            if not any(self.signs(other - form) <= NOT_NEGATIVE for other in kept):
                kept.append(form)
        return kept

    # The signs of a polynomial.

    def _of_polynomial(self, form: Form) -> Signs:
        if form not in self._known:
            signs = self._at_a_glance(form)
            if signs == ANY and form.factoring_seconds > _SECONDS_TO_FACTOR:
                signs = self._of_factor(form)
            elif signs == ANY:
                content, factors = form.factors()
                parts = (frozenset(sign**k for sign in self._of_factor(factor)) for factor, k in factors)
                signs = _combined(mul, [POSITIVE if content > 0 else NEGATIVE, *parts])
            self._known[form] = signs
        return self._known[form]

    def _at_a_glance(self, form: Form) -> Signs:
        if not form:
            return ZERO
        if all(each.function == "exp" for each in form.variables):
            signs = frozenset(1 if coefficient > 0 else -1 for coefficient in form.top.coeffs())
            if len(signs) == 1:
                return signs
        return ANY if form.parameters else _sign_of(self.sample(form))

    def _of_factor(self, form: Form) -> Signs:
        if (signs := self._at_a_glance(form)) != ANY:
            return signs
        # Beside a parameter, a constant such as √2 is only a coefficient.
        for variable in reversed(form.variables):
            if variable.function not in ("parameter", "pi", "exp") and (
                variable.parameters or not form.parameters
            ):
                return self._without(variable, form.coefficients(variable))
        if len(form.parameters) == 1:
            (name,) = form.parameters
            if all(
                each.name or each.args == (parameter(name),) or not each.parameters for each in form.variables
            ):
                return self._on_interval(form, name)
        return self._by_coefficients(form) if form.parameters else ANY

    def _without(self, variable: Variable, coefficients: list[Form]) -> Signs:
        """The signs of a polynomial in a variable that is no exponential, from those of simpler forms."""
        if variable.function == "sqrt":
            (square,) = variable.args
            a, b = horner(coefficients[::2], square), horner(coefficients[1::2], square)
            # Where a and b√x have opposite signs, the one with the larger square wins.
            seconds = _combined(mul, [self.signs(b), self.signs(square) - NEGATIVE or ANY])
            pairs = list(product(self.signs(a), seconds))
            signs = frozenset(x or y for x, y in pairs if x * y >= 0)
            if opposed := frozenset(x for x, y in pairs if x * y < 0):
                signs |= _combined(mul, [opposed, self.signs(a * a - b * b * square)])
            return signs
        if len(coefficients) == 2 and 0 not in (slope := self.signs(coefficients[1])):
            return _combined(mul, [slope, self._above(variable, -coefficients[0] / coefficients[1])])
        if variable.function == "max":
            return frozenset[int]().union(*(self.signs(horner(coefficients, arg)) for arg in variable.args))
        return ANY

    def _above(self, variable: Variable, level: Form) -> Signs:
        """The signs of `variable` − `level`, for a maximum, a logarithm or a root."""
        if variable.function == "max":
            return _combined(max, (self.signs(arg - level) for arg in variable.args))
        if variable.function == "log":
            # exp cancels another logarithm only if its coefficient is whole.
            has_logs = any(each.function == "log" for each in level.variables)
            times = int(level.denominator.rational or 1) if has_logs else 1
            return self.signs(variable.args[0] ** times - exp(level * times))
        monic = [*variable.args, Form.of(1)]
        if variable.function == "root":
            return self._schur_cohn(monic, level)
        mirrored = [each * (-1) ** (len(variable.args) - k) for k, each in enumerate(monic)]
        return _combined(max, (self._largest_root_above(each, level) for each in (monic, mirrored)))

    def _largest_root_above(self, monic: list[Form], level: Form) -> Signs:
        """The signs of (the largest root) − `level`, for a polynomial whose roots are all real.

        Shift it to have the roots λᵢ − level. If none is positive, no coefficient of ∏(z + level − λᵢ) is
        negative; and if no coefficient is negative, no root is positive. Then one is 0 just where the
        constant term is.
        """
        shifted = list(monic)
        for done in range(len(monic) - 1):
            for k in reversed(range(done, len(monic) - 1)):
                shifted[k] += level * shifted[k + 1]
        if suspects := [each for each in reversed(shifted) if self.sample(each) < 0]:
            return POSITIVE if any(self.signs(each) == NEGATIVE for each in suspects) else ANY
        found = list(map(self.signs, shifted))
        possible = {1: any(-1 in each for each in found), 0: 0 in found[0], -1: 1 in found[0]}
        return frozenset(sign for sign, can in possible.items() if can)

    def _schur_cohn(self, monic: list[Form], level: Form) -> Signs:
        """The signs of (the largest modulus of a root) − `level`, from the roots of p(level·z).

        If the constant term c of a monic p has |c| > 1, a root is outside the unit circle. If |c| < 1, by
        Rouché's theorem (p − c·p*)/z has as many roots outside it, and on it, where p* is p reversed.
        """
        if (signs := self.signs(level)) != POSITIVE:
            return POSITIVE if signs == NEGATIVE else ANY
        monic = [each / level ** (len(monic) - 1 - k) for k, each in enumerate(monic)]
        while len(monic) > 1:
            c = monic[0]
            if (signs := self.signs(1 - c * c)) != POSITIVE:
                return POSITIVE if signs == NEGATIVE else ANY
            monic = [(x - c * y) / (1 - c * c) for x, y in zip(monic, reversed(monic), strict=True)][1:]
        return NEGATIVE

    def _by_coefficients(self, form: Form) -> Signs:
        """Map the range of each variable onto u > 0. Coefficients of one sign then prove that sign.

        For l < x < h, put x = l + 1/(1/(h − l) + u), and clear the denominator, which is positive.
        """
        if (seconds := 1e-6 * dense_size(form.top) * int(form.top.total_degree())) > _SECONDS_TO_FACTOR:
            return ANY
        spend(1e-3 + seconds)
        polynomial = form.over_rationals()
        ring, u = polynomial.context(), polynomial.context().gens()
        for variable in form.variables:
            k = form.basis.index(variable)
            low, high = self._bounds(*form.basis.generators[k])
            if low is not None:
                polynomial = polynomial.compose(*u[:k], u[k] + to_fmpq(low), *u[k + 1 :])
            elif high is not None:
                polynomial = polynomial.compose(*u[:k], to_fmpq(high) - u[k], *u[k + 1 :])
            else:
                return ANY
            if low is not None and high is not None:
                top = polynomial.degrees()[k]
                polynomial = ring.from_dict(
                    {(*p[:k], top - p[k], *p[k + 1 :]): c for p, c in polynomial.terms()}
                )
                polynomial = polynomial.compose(*u[:k], u[k] + to_fmpq(1 / (high - low)), *u[k + 1 :])
        signs = frozenset(1 if coefficient > 0 else -1 for coefficient in polynomial.coeffs())
        return signs if len(signs) == 1 else ANY

    def _bounds(self, variable: Variable, unit: Fraction) -> tuple[Fraction | None, Fraction | None]:
        """Rationals strictly below and above every value of a generator."""

        def outside(value: Real | Form | None, side: int) -> Fraction | None:
            if value is None:
                return None
            if variable.parameters and (exactly := Form.of(value).rational) is not None:
                return exactly  # The box is open.
            ball = self.sample(Form.of(value))
            if not abs(ball) < 2**64:
                return None
            around = Enclosure.from_ball(ball)
            return Fraction(math.floor((around.lo if side < 0 else around.hi) * 2**20) + side, 2**20)

        if not variable.parameters:
            return outside(variable.form(unit), -1), outside(variable.form(unit), 1)
        name = min(variable.parameters)
        low, high = self.ends[name]
        if variable.name:
            return outside(low, -1), outside(high, 1)
        if variable.args != (parameter(name),):
            return Fraction(0), None
        least, most = (None if end is None else exp(Form.of(end) * unit) for end in (low, high))
        return max(outside(least, -1) or Fraction(0), Fraction(0)), outside(most, 1)

    def _on_interval(self, form: Form, name: str) -> Signs:
        """The signs of a polynomial in r and exp(r), from each side of r = 0."""
        low, high = self.ends[name]
        below, above = low is None or low < 0, high is None or high > 0
        if below and above:
            self.crossings.append(Fraction(0))
        signs = OpenBox().signs(form.substituted(name, Form.of(0))) if below and above else frozenset()
        sides = []
        if above:
            sides.append((1, Fraction(0) if below or low is None else low, high))
        if below:
            sides.append((-1, Fraction(0) if above or high is None else -high, None if low is None else -low))
        for direction, start, end in sides:
            function = _Exponentials(form.substituted(name, direction * parameter(name)).numerator, name)
            with precision(BITS):
                signs |= function.signs(start, end)
            self.crossings += [direction * each for each in function.zeros(start, end)]
        return signs


def _is_affine(form: Form) -> bool:
    degrees = (
        sum(k if each.name else 2 for each, k in powers.items() if each.parameters)
        for _, powers in form.terms()
    )
    return not form.denominator.parameters and all(degree <= 1 for degree in degrees)


class _Exponentials:
    """f(r) = Σ c·rʲ·exp(k·r) for r > 0, where each c is a constant.

    A range is bisected until each piece has one sign, by one term that outweighs those of the other sign or
    by Taylor's theorem. Where f vanishes at an end of the range, the derivatives that vanish there are found
    exactly, and the first that does not gives the sign nearby.
    """

    def __init__(self, form: Form, name: str) -> None:
        self._form, self._name = form, name
        self._r, self._x = Variable("parameter", name=name), Variable("exp", (parameter(name),))
        grouped: dict[tuple[Fraction, int], list[Form]] = {}
        for coefficient, powers in form.terms():
            key = powers.pop(self._x, Fraction(0)), int(powers.pop(self._r, 0))
            grouped.setdefault(key, []).append(monomial(powers) * coefficient)
        # Dividing by the fastest exponential keeps the signs, and the orders of the zeros.
        fastest = max(grouped)[0]
        self._terms = {(k - fastest, j): total(grouped[k, j]) for k, j in sorted(grouped, reverse=True)}
        self._stuck_at: list[Fraction] = []

    def zeros(self, low: Real, high: Real | None) -> list[Real]:
        """Some exact points between the ends at which it vanishes: those that are easily found."""
        guesses: list[Real] = [each.limit_denominator(1000) for each in self._stuck_at]
        if len(self._terms) == 2:
            ((_, j), first), ((k, i), second) = self._terms.items()
            ratio = -second / first
            if k == 0 and j == i + 1 and (root := ratio.rational) is not None:
                guesses.append(root)
            elif (
                i == j
                and OpenBox().signs(ratio) == POSITIVE
                and (log := _as_real(OpenBox().log(ratio))) is not None
            ):
                guesses.append(log / -k)
        found = []
        for guess in guesses:
            with suppress(UndecidedError):
                if low < guess and (high is None or guess < high) and self._vanishes(self._terms, guess):
                    found.append(guess)
        return found

    def signs(self, low: Real, high: Real | None) -> Signs:
        orders = [0 if end is None else self._order_at(end) for end in (low, high)]
        if max(orders) == _HIGHEST_ZERO:
            return ANY
        self._prepare(max(orders) + _TAYLOR_TERMS)
        pieces, signs = [(low, high)], frozenset[int]()
        for _ in range(_MOST_PIECES):
            start, end = pieces.pop(0)
            spend(2e-4 + 3e-5 * len(self._keys))
            a, b = reals.ball(start), None if end is None else reals.ball(end)
            found = self._by_dominance(a, b)
            if found == ANY and b is not None:
                if start == low and orders[0]:
                    found = self._by_taylor(a, b, a, orders[0])
                elif end == high and orders[1]:
                    found = _combined(
                        mul, [self._by_taylor(a, b, b, orders[1]), _sign_of(arb(-1) ** orders[1])]
                    )
                else:
                    found = self._by_taylor(a, b, (a + b) / 2, 0)
            if found == ANY:
                centre = Enclosure.from_ball(
                    (2 * a + 1 if b is None or b > 4 * a + 4 else (a + b) / 2).mid()
                ).lo
                at = rational_ball(centre)
                if not (a < at and (b is None or at < b)) or (b is not None and b - a < 1e-30):
                    self._stuck_at.append(centre)
                    return ANY
                pieces += [(start, centre), (centre, end)]
                found = _sign_of(self._taylor(at)[0])
                if found == ANY:
                    self._stuck_at.append(centre)
            signs |= found
            if len(signs) > 1:
                return ANY
            if not pieces:
                return signs
        return ANY

    def _order_at(self, point: Real) -> int:
        """The number of derivatives, from the 0th, that are proved to vanish at a point."""
        terms = self._terms
        for order in range(_HIGHEST_ZERO):
            if not self._vanishes(terms, point):
                return order
            keys = {(k, i) for k, j in terms for i in (j, j - 1) if i >= 0}
            terms = {
                (k, j): Form.of(k * terms.get((k, j), 0) + (j + 1) * terms.get((k, j + 1), 0))
                for k, j in keys
            }
        return _HIGHEST_ZERO

    @staticmethod
    def _vanishes(terms: Mapping[tuple[Fraction, int], Form], point: Real) -> bool:
        with precision(BITS):
            at = reals.ball(point)
            value = sum((c.ball({}) * _term(at, *key) for key, c in terms.items()), arb(0))
        if _sign_of(value) != ANY:
            return False
        r = Form.of(point)
        return OpenBox().signs(total(c * r**j * exp(r * k) for (k, j), c in terms.items())) == ZERO

    def _prepare(self, count: int) -> None:
        """Write f⁽ⁿ⁾/n!, for each n up to `count`, as a row of coefficients of the functions rʲ·exp(k·r)."""
        self._balls = {key: c.ball({}) for key, c in self._terms.items()}
        spend(1e-5 * count * sum(j + 1 for _, j in self._terms))
        self._keys = sorted({(k, i) for k, j in self._terms for i in range(j + 1)})
        rows = [self._balls]
        for n in range(1, count + 1):
            last = rows[-1]
            rows.append(
                {
                    (k, j): (rational_ball(k) * last.get((k, j), 0) + (j + 1) * last.get((k, j + 1), 0)) / n
                    for k, j in self._keys
                }
            )
        self._rows = arb_mat([[row.get(key, 0) for key in self._keys] for row in rows])

    def _taylor(self, at: arb) -> Sequence[arb]:
        found: list[arb] = (self._rows * arb_mat([[_term(at, *key)] for key in self._keys])).entries()
        return found

    def _by_taylor(self, a: arb, b: arb, centre: arb, order: int) -> Signs:
        """The sign on [a, b] of f(r)/(r − centre)^order, where f has a zero of that order at the centre.

        In Lagrange's form of the remainder, the last coefficient is taken at some point of [a, b].
        """
        piece = a.union(b)
        coefficients = [*self._taylor(centre)[order:-1], self._taylor(piece)[-1]]
        return _sign_of(reduce(lambda value, each: value * (piece - centre) + each, reversed(coefficients)))

    def _by_dominance(self, a: arb, b: arb | None) -> Signs:
        """The sign on [a, b], if one term outweighs there the sum of all that may have the other sign.

        The ratio of two terms is a multiple of rʲ·exp(k·r). That is largest at an end, unless j > 0 > k, when
        it rises to a peak at j/−k and then falls. Against the first term, every ratio tends to 0 at infinity.
        """
        if not a > 0:
            return ANY
        balls = self._balls
        leader = (
            max(balls) if b is None else max(balls, key=lambda key: abs(balls[key] * _term(a, *key)).mid())
        )
        against = arb(0)
        for key, coefficient in balls.items():
            if not coefficient * balls[leader] > 0:
                k, j = key[0] - leader[0], key[1] - leader[1]
                points = [a] if b is None else [a, b]
                if j > 0 > k and not ((peak := rational_ball(j / -k)) < a or (b is not None and peak > b)):
                    points.append(peak)
                against += abs(coefficient) * reduce(arb.max, (_term(each, k, j) for each in points))
        return _sign_of(balls[leader]) if against < abs(balls[leader]) else ANY


def _term(r: arb, k: Fraction, j: int) -> arb:
    """rʲ·exp(k·r)."""
    return ball_power(r, j) * (r * rational_ball(k)).exp()


def _as_real(form: Form) -> Real | None:
    """A sum of multiples of 1 and of logarithms of rationals, as an exact real."""
    inner = {each: each.args[0].rational for each in form.variables if each.function == "log"}
    logs = {each: reals.log(value) for each, value in inner.items() if value is not None}
    if len(logs) < len(form.variables):
        return None
    value: Real = form.evaluated(lambda each, power: reals.power(logs[each], power), Fraction)
    return value
