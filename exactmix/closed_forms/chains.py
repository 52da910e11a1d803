"""Z, the least mass, λ₂ and d(t) of a model whose log weights are closed forms.

The transition matrix comes from the definitions of the sampler's parts, in one more of the reference
engine's arithmetics. Its eigenvalues are the roots of the factors of its characteristic polynomial.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property, reduce
from itertools import combinations, product
from typing import Any, NoReturn

import numpy as np

from exactmix import budget
from exactmix.certified.tables import each, objects
from exactmix.closed_forms import (
    Form,
    Polynomial,
    Variable,
    applied,
    dense_size,
    exp,
    parameter,
    spend,
    together,
    total,
)
from exactmix.closed_forms.signs import NEGATIVE, NOT_NEGATIVE, NOT_POSITIVE, POSITIVE, ZERO, OpenBox
from exactmix.errors import IRREDUCIBLE, LimitError, UndecidedError, UndefinedError
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Factor, added_up, allowed_states
from exactmix.reference.matrices import FullMatrix, eventual_support, is_irreducible, knows, sampler_chain
from exactmix.reference.numbers import Array, Numbers
from exactmix.samplers.named import ALTERNATING, LayerAlone, Tempering
from exactmix.samplers.sampler import Sampler
from exactmix.samplers.targets import UnitLayout

MAX_STATES = 128
MAX_ENTRIES = 4096
MAX_STEPS = 64
# A longer mixing time is seldom the same over a range, and each step costs more than the last.
_MOST_STEPS_ON_A_RANGE = 8
# An eigenvalue whose polynomial has more terms than this is left as a root, even if its degree is 1 or 2.
_MOST_TERMS = 80
_SIMPLER = "fewer parameters, and weights that are small whole multiples of them, give smaller forms"
_EIGENVALUE = "the eigenvalue"  # No user's parameter has this name.


class FormNumbers(Numbers):
    """Closed forms, as an arithmetic in which to build a sampler's matrix. It answers no questions.

    With `is_closed`, the matrix must be right on the boundary of the box as well as inside it.

    Attributes:
        may_tie: Whether the chance of refusing some proposal may vanish in part of the box only.
    """

    is_certified = True

    def __init__(self, box: OpenBox, *, is_closed: bool) -> None:
        self._box, self._is_closed, self.may_tie = box, is_closed, False

    def of(self, value: Any) -> Any:
        return each(Form.of, value) if isinstance(value, np.ndarray) else Form.of(value)

    def exp(self, value: Any) -> Any:
        return in_one_basis(each(cache(exp), self.of(value)))

    def baseline(self, logs: Array, units: tuple[int, ...]) -> Any:
        return logs.flat[0]

    def product(self, left: Array, right: Array) -> Array:
        left, right = in_one_basis(left), in_one_basis(right)
        rows = [[(j, entry) for j, entry in enumerate(row) if entry] for row in right]

        @cache
        def times_right(row: tuple[Form, ...]) -> list[Form]:
            sums = [row[0] * 0] * right.shape[1]
            for factor, entries in zip(row, rows, strict=True):
                for j, entry in entries if factor else ():
                    sums[j] += factor * entry
            return sums

        return np.array([times_right(tuple(row)) for row in left], dtype=object)

    def acceptance(self, log_ratios: Array, at_tie: Fraction) -> Array:
        box = self._box

        def accepted(log_ratio: Form) -> Form:
            signs = box.signs(log_ratio)
            if signs == ZERO:
                return Form.of(at_tie)
            is_strict = signs in (POSITIVE, NEGATIVE)
            self.may_tie |= not is_strict
            if at_tie != 1 and (not is_strict or (self._is_closed and box.may_vanish_on_boundary(log_ratio))):
                raise UndecidedError(
                    "this sampler jumps where two neighbouring states have equal weights, so no formula is "
                    "exact there. Give a range that leaves such points out"
                )
            if signs <= NOT_NEGATIVE:
                return Form.of(1)
            if signs <= NOT_POSITIVE:
                return exp(log_ratio)
            if len(box.ends) == 1:
                raise UndecidedError("which proposals are always accepted changes within the range")
            scale = log_ratio.top.content()
            size = box.abs(log_ratio / int(scale)) * int(scale)
            return exp((log_ratio - size) / 2)  # min(1, ratio)

        return in_one_basis(each(cache(accepted), self.of(log_ratios)))

    def _unused(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError

    log = sqrt = result = stationary_law = second_modulus = are_equal = _unused


def in_one_basis(array: Array) -> Array:
    """The same forms, between which arithmetic then needs no conversion."""
    return objects(together(*map(Form.of, array.flat))).reshape(array.shape)


class FormChain:
    """A sampler on a model, at every point of a box.

    Args:
        model: Any model with the right units and layers. Its weights are not read.
        factors: Their tables hold closed forms.
        is_closed: Whether the answers must hold on the boundary of the box too.
    """

    def __init__(
        self,
        model: DiscreteModel,
        factors: Sequence[Factor],
        sampler: Sampler,
        box: OpenBox,
        *,
        is_closed: bool,
    ) -> None:
        self._model, self._factors, self._sampler, self._box = model, factors, sampler, box
        self._sizes = tuple(map(len, model.alphabets))
        self._numbers = FormNumbers(box, is_closed=is_closed)
        self._laws: list[Array] = []

    @cached_property
    def partition(self) -> Form:
        """Z, the total weight of the states."""
        weights = together(*map(exp, self._log_weights))
        return total(map(Form.__mul__, weights, self._log_weights.values()))

    def pi_min(self) -> Form:
        box = self._box
        self._sampler.on(self._model)  # It refuses a model that it does not fit.
        if self._model.has_constraints or not self._sampler.is_always_irreducible:
            self._require_one_law()
        if not self._sampler.keeps_model_states:
            return -box.max(-mass for mass in self._chain.law)
        if any(variable.function == "log" for form in self._log_weights for variable in form.variables):
            least = -box.max(-exp(form) for form in self._log_weights)
        else:
            least = exp(-box.max(-form for form in self._log_weights))
        return least / self.partition

    @cached_property
    def lambda2(self) -> Form:
        """The second largest eigenvalue modulus. It is 1 if there are several closed classes."""
        sampler = self._sampler
        if sampler == ALTERNATING:  # AB and BA have the same eigenvalues, but for zeros.
            visible, hidden = (math.prod(self._sizes[k] for k in side) for side in self._model.sides())
            sampler = LayerAlone("visible" if visible < hidden else "hidden")
        chain = self._chain if sampler == self._sampler else self._chain_of(sampler)
        matrix, law = in_one_basis(chain.matrix), chain.law
        while len(classes := _equal_rows(matrix)) < len(matrix):
            matrix, law = (
                _merged(matrix[[group[0] for group in classes]], classes),
                _merged(law[None], classes)[0],
            )
        pairs = combinations(range(len(law)), 2)
        is_real = chain.is_reversible or all(law[i] * matrix[i, j] == law[j] * matrix[j, i] for i, j in pairs)
        factors = Counter[Form]()
        for block in _blocks(matrix):
            factors.update(dict(characteristic_factors(block)))
        factors[parameter(_EIGENVALUE) - 1] -= 1
        return largest_modulus(list(+factors), self._box, is_real=is_real)

    def distance(self, t: int) -> Form:
        """d(t), from the worst start."""
        self._require_one_law()
        if t == 0:
            return 1 - self.pi_min()
        if t > MAX_STEPS:
            raise LimitError(f"a closed form for d(t) is limited to {MAX_STEPS} steps")
        matrix, box = self._chain.matrix, self._box
        classes = _equal_rows(matrix)
        distinct = matrix[[group[0] for group in classes]]
        self._laws = self._laws or [distinct]
        while len(self._laws) < t:
            self._laws.append(self._numbers.product(_merged(self._laws[-1], classes), distinct))
        return box.max(total(map(box.abs, row)) / 2 for row in self._laws[t - 1] - self._chain.law)

    def mixing_time(self, eps: Form) -> Form:
        """The first t with d(t) < eps, if that is the same throughout the box."""
        if self._box.ends and self._box.sample(self._room(Form.of(_MOST_STEPS_ON_A_RANGE), eps)) > 0:
            raise UndecidedError("the mixing time is too long for a closed form")
        t = 0
        while (signs := self._box.signs(self.distance(t) - eps)) <= NOT_NEGATIVE:
            t += 1
        if signs != NEGATIVE:
            raise UndecidedError("the mixing time may change within the range, so it has no closed form")
        return Form.of(t)

    def mixes_within(self, limit: Form, eps: Form, *, is_strict: bool) -> bool | None:
        """True if τ(eps) ≤ `limit` at every point, False if at none, and None if neither is shown.

        With `is_strict` it asks for τ < `limit`. As d never rises, τ ≤ t just if d(t) < eps, so τ itself is
        not needed: t is the last whole number that the limit allows. Where the limit varies or is large,
        `_room` may still show that τ is above it.
        """
        self._require_one_law()
        if len(self._support) == 1 or not eventual_support(self._support).all():
            return None
        bound = limit.rational
        t = None if bound is None else math.ceil(bound) - 1 if is_strict else math.floor(bound)
        if t is not None and t < 0:
            return False
        if t != 0 and self._box.signs(self._room(limit, eps)) <= NOT_NEGATIVE:
            return False
        if t is None or t > MAX_STEPS:
            return None
        signs = self._box.signs(self.distance(t) - eps)
        return True if signs == NEGATIVE else False if signs <= NOT_NEGATIVE else None

    def _room(self, limit: Form, eps: Form) -> Form:
        """1 − limit·gap − 2·eps. Wherever that is not negative, τ > limit.

        For each whole t ≤ limit, 2·d(t) ≥ λ₂ᵗ ≥ 1 − t·gap ≥ 2·eps, by Bernoulli's inequality. At t = 0 that
        needs two states or more. If λ₂ is past the limits the result is −1, which shows nothing.
        """
        with suppress(LimitError):
            return 1 - limit * (1 - self.lambda2) - 2 * eps
        return Form.of(-1)

    @cached_property
    def _support(self) -> Array:
        """The moves that are possible at every point of the box."""
        matrix = self._chain.matrix
        is_possible = (lambda form: self._box.signs(form) == POSITIVE) if self._numbers.may_tie else bool
        return each(is_possible, matrix).astype(bool)

    def _require_one_law(self) -> None:
        if not is_irreducible(each(bool, self._chain.matrix).astype(bool)):
            raise UndefinedError("the chain has several closed classes", needs=IRREDUCIBLE)
        if not is_irreducible(self._support):
            raise UndecidedError(
                "the chain may be reducible where two neighbouring states have equal weights"
            )

    @cached_property
    def _chain(self) -> FullMatrix:
        return self._chain_of(self._sampler)

    def _chain_of(self, sampler: Sampler) -> FullMatrix:
        if not knows(sampler):
            raise UndecidedError(f"there are no closed forms for the sampler {sampler.name}")
        sizes, base = self._sizes, sampler.without_laziness
        layout = (
            UnitLayout(sizes, *map(tuple, self._model.sides())) if sampler.needs_layers else UnitLayout(sizes)
        )
        entries = math.prod(sizes) ** (len(base.betas) if isinstance(base, Tempering) else 1)
        if entries > MAX_ENTRIES:
            raise LimitError(
                f"a chain's closed forms are limited to {MAX_ENTRIES:,} settings of its units, "
                f"and this one has {budget.count_text(entries)}"
            )
        states = sampler.states(self._model).size
        if states > MAX_STATES:
            raise LimitError(
                f"closed forms are limited to {MAX_STATES} states, and this chain has {states:,}"
            )
        spend(2e-5 * entries * len(self._factors) + 5e-6 * len(sizes) * states**2)
        logs = in_one_basis(added_up(sizes, self._factors, self._numbers.of))
        allowed = allowed_states(sizes, self._factors) if self._model.has_constraints else None
        # An entry of the matrix may have the degrees of Z, once for each state.
        parts = [part for weight in self._numbers.exp(logs).flat for part in (weight.top, weight.bottom)]
        terms, degree = dense_size(*parts), budget.capped(int(max(max((1, *x.degrees())) for x in parts)))
        job = f"a matrix of closed forms with up to {budget.count_text(int(terms))} terms"
        seconds = 2e-7 * (states * terms) ** 1.3 * states**2 + 1e-6 * terms * degree
        budget.require(job, seconds=seconds, reach=_SIMPLER)
        return sampler_chain(sampler, logs, layout, self._numbers, allowed)

    @cached_property
    def _log_weights(self) -> Counter[Form]:
        """The number of states with each log weight.

        Units are added in order, and each is forgotten once no later factor reads it.
        """
        sizes = self._sizes
        ending: defaultdict[int, list[Factor]] = defaultdict(list)
        last = list(range(len(sizes)))
        common = together(
            *(Form.of(entry) for factor in self._factors for entry in factor.log_weights.flat), Form.of(0)
        )[-1]
        for factor in self._factors:
            end = max(factor.units, default=0)
            ending[end].append(
                factor._replace(log_weights=each(lambda x: Form.of(x).over(common.basis), factor.log_weights))
            )
            for unit in factor.units:
                last[unit] = max(last[unit], end)
        kept: list[int] = []
        widest = 1
        for unit in range(len(sizes)):
            kept = [other for other in (*kept, unit) if last[other] >= unit]
            widest = max(widest, math.prod(sizes[other] for other in kept))
        job = f"a closed form for a sum over {budget.count_text(math.prod(sizes))} states"
        budget.require(job, seconds=1e-5 * budget.capped(widest) * len(sizes) * len(self._factors))
        table = {(): Counter({common: 1})}
        for unit, size in enumerate(sizes):
            grown: defaultdict[Any, Counter[Form]] = defaultdict(Counter)
            for (held, counts), value in product(table.items(), range(size)):
                values = dict((*held, (unit, value)))
                places = [(factor, tuple(values[k] for k in factor.units)) for factor in ending[unit]]
                if all(factor.allowed is None or factor.allowed[place] for factor, place in places):
                    added = sum((factor.log_weights[place] for factor, place in places), common)
                    target = grown[tuple(item for item in values.items() if last[item[0]] > unit)]
                    spend(2e-5 * len(counts), job)
                    for form, count in counts.items():
                        target[form + added] += count
            table = grown
        if not table:
            raise UndefinedError("no state has a positive weight")
        return table[()]


def _equal_rows(matrix: Array) -> list[list[int]]:
    classes: defaultdict[tuple[Form, ...], list[int]] = defaultdict(list)
    for index, row in enumerate(matrix):
        classes[tuple(row)].append(index)
    return list(classes.values())


def _merged(rows: Array, classes: list[list[int]]) -> Array:
    """Add up each class's columns. If P = SR copies the rows R, then RS has P's non-zero eigenvalues."""
    return np.stack([rows[:, group].sum(axis=1) for group in classes], axis=1)


def _blocks(matrix: Array) -> Iterator[Array]:
    """Matrices that have its eigenvalues between them.

    If reversing the order of the states leaves it the same, as flipping all the spins may, then each
    eigenvector can be taken to be even or odd.
    """
    half = len(matrix) // 2
    if len(matrix) % 2 or not (matrix == matrix[::-1, ::-1]).all():
        yield matrix
    else:
        yield matrix[:half, :half] + matrix[:half, ::-1][:, :half]
        yield matrix[:half, :half] - matrix[:half, ::-1][:, :half]


def characteristic_factors(matrix: Array) -> list[tuple[Form, int]]:
    """The irreducible factors of det(λ − matrix), each made monic, with their multiplicities."""
    matrix, size = in_one_basis(matrix), len(matrix)
    basis = matrix[0, 0].basis
    job = f"the characteristic polynomial of a {size} × {size} matrix of closed forms"

    def lcm(first: Polynomial, second: Polynomial) -> Polynomial:
        spend(1e-8 * len(first) * len(second), job)
        return first * Form.ratio(basis, first, second).bottom

    common = reduce(lcm, (entry.bottom for entry in dict.fromkeys(matrix.flat)))
    rows = [
        {j: entry.top * (common / entry.bottom) for j, entry in enumerate(row) if entry} for row in matrix
    ]
    entries = [common, *(entry for row in rows for entry in row.values())]
    degrees = [
        budget.capped(int(max(column))) for column in zip(*(x.degrees() for x in entries), strict=True)
    ]
    terms = budget.capped(math.prod(size * degree + 1 for degree in degrees))
    products = len(entries) * size**2 / 4
    seconds = products * (2e-6 + 2e-9 * terms * min(dense_size(*entries), 200) * (1 + size / 8))
    factoring = 5e-8 * terms * size**2 * max([1, *degrees])
    budget.require(job, seconds=seconds + factoring, memory=40 * terms * size**2, reach=_SIMPLER)
    spend(seconds, job)

    scale, eigenvalue = basis.form(common), parameter(_EIGENVALUE)
    coefficients = [basis.form(c) / scale**k for k, c in enumerate(_berkowitz(rows, basis.ring))]
    cleared = basis.form(reduce(lcm, (c.bottom for c in coefficients)))
    polynomial = reduce(lambda value, c: value * eigenvalue + c * cleared, coefficients, Form.of(0))
    (variable,) = eigenvalue.variables
    return [
        (factor / factor.coefficients(variable)[-1], power)
        for factor, power in polynomial.factors()[1]
        if variable in factor.variables
    ]


def _berkowitz(rows: list[dict[int, Polynomial]], ring: Any) -> list[Polynomial]:
    """The coefficients of the characteristic polynomial, from the highest power down, with no division.

    Bordering A with a row R, a column C and a corner a multiplies its characteristic polynomial by the series
    λ − a − RC/λ − RAC/λ² − …, by Schur's complement.
    """
    zero, one = ring.constant(0), ring.constant(1)

    def dot(row: dict[int, Polynomial], column: list[Polynomial]) -> Polynomial:
        return sum((entry * column[j] for j, entry in row.items() if j < len(column)), zero)

    coefficients = [one]
    for k, row in enumerate(rows):
        series, column = [one, -row.get(k, zero)], [above.get(k, zero) for above in rows[:k]]
        for step in range(k):
            column = [dot(above, column) for above in rows[:k]] if step else column
            series.append(-dot(row, column))
        coefficients = [
            sum((c * series[n - i] for i, c in enumerate(coefficients[: n + 1])), zero) for n in range(k + 2)
        ]
    return coefficients


def largest_modulus(factors: Sequence[Form], box: OpenBox, *, is_real: bool) -> Form:
    """The largest modulus of a root of any of these monic polynomials in the eigenvalue, or 0 if none."""
    (variable,) = parameter(_EIGENVALUE).variables

    def lower_coefficients(polynomial: Form) -> list[Form]:
        *lower, leading = polynomial.coefficients(variable)
        return [coefficient / leading for coefficient in lower]

    def root(polynomial: Form) -> Form:
        return Variable("real root" if is_real else "root", tuple(lower_coefficients(polynomial))).form()

    def modulus(polynomial: Form) -> Form:
        match lower_coefficients(polynomial) if len(polynomial.top) <= _MOST_TERMS else None:
            case [c]:
                return box.abs(c)
            case [c, b]:
                discriminant = b * b - 4 * c
                signs = NOT_NEGATIVE if is_real else box.signs(discriminant)
                if signs <= NOT_NEGATIVE:
                    return (box.abs(b) + box.sqrt(discriminant, is_known_real=True)) / 2
                if signs <= NOT_POSITIVE:  # The roots are conjugate, and their product is c.
                    return box.sqrt(c, is_known_real=True)
        return root(polynomial)

    sources = {modulus(factor): factor for factor in factors}
    kept = box.contenders(sources) or [Form.of(0)]
    roots = [form for form in kept if any(each.function.endswith("root") for each in form.variables)]
    if len(roots) > 1:
        kept = [
            *(form for form in kept if form not in roots),
            root(reduce(Form.__mul__, (sources[form] for form in roots))),
        ]
    return kept[0] if len(kept) == 1 else applied("max", *kept)


def spectral_norm(matrix: Array, box: OpenBox) -> Form:
    """The largest singular value. A factor that all the entries share is taken out first."""
    matrix = in_one_basis(matrix if len(matrix) <= len(matrix.T) else matrix.T)
    shared: Form = matrix[0, 0].basis.form(
        reduce(lambda x, y: x.gcd(y), (entry.top for entry in matrix.flat))
    )
    if not shared:
        return shared
    rest = matrix / shared  # Each numerator is divided exactly, so no pole is made.
    factors = characteristic_factors(rest @ rest.T)
    square = largest_modulus([factor for factor, _ in factors], box, is_real=True)
    return box.abs(shared) * box.sqrt(square, is_known_real=True)
