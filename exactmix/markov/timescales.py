"""1/(1 − λ) for the largest eigenvalues of a reversible chain, the eigenvalue 1 aside.

Floats place each gap 1 − λ to within about 1e-13. For a smaller one, take the symmetric form M, s = √π and
any σ ≥ 0, and invert (1 + σ)I − M + 4ssᵀ in balls. The inverse has the eigenvalues 1/(gap + σ), and last
1/(4 + σ). Rounding it to floats moves each by a tiny share of the largest, so the gaps near σ get digits.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate, zip_longest

import numpy as np
from flint import arb, arb_mat

from exactmix import budget
from exactmix.certified.eigen import eigenvalue_bounds, frobenius
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.kernels import identity
from exactmix.certified.ladder import climb
from exactmix.certified.listing import Enclosures
from exactmix.certified.numeric import INFINITY
from exactmix.certified.precision import bits_for
from exactmix.certified.rounding import ROUND, UNDERFLOW
from exactmix.certified.table_types import FlintTable, as_floats
from exactmix.certified.tables import FLOATS, Arithmetic
from exactmix.errors import UndecidedError, UndefinedError
from exactmix.markov import moduli
from exactmix.markov.discs import real_parts
from exactmix.markov.reversibility import is_reversible
from exactmix.markov.routes import Route
from exactmix.markov.shortcuts import BorrowedSpectrum
from exactmix.markov.transition import Solver, Symmetry, Transition

# The last step is in floats.
_MOST_DIGITS = 10
_ANY_GAP = Enclosure(Fraction(0), Fraction(2))

Gaps = list[Enclosure]


def timescales(step: Transition, count: int, digits: int, route: Route) -> Enclosures:
    """Of a chain with one closed class."""
    wanted, count = min(digits, _MOST_DIGITS), min(count, step.size - 1)
    budget.require(f"listing {budget.count_text(count)} timescales", memory=1000 * budget.capped(count))
    if not count:
        return Enclosures()
    spectrum = _StoredSpectrum(step, wanted, route)

    def ask(solver: Solver) -> Gaps:
        # A solver may know only the first few.
        return _merged(solver.gaps(count), [_ANY_GAP] * count)

    gaps = climb(ask, route.solvers(step, spectrum, None), partial(_have_digits, wanted), _merged)
    lows = accumulate((gap.lo for gap in gaps), max)
    return Enclosures(
        Enclosure(1 / gap.hi, 1 / low if low else INFINITY).marked(digits)
        for gap, low in zip(gaps, lows, strict=True)
    )


class _StoredSpectrum(Solver):
    """From the smallest reversible chain that has the same eigenvalues, but for zeros and laziness."""

    name = "stored"

    def __init__(self, step: Transition, digits: int, route: Route) -> None:
        self._digits, self._route = digits, route
        self._step, self._laziness = _reversible_form(step)
        self._zeros = step.size - self._step.size

    def gaps(self, count: int) -> Gaps:
        found = [_ANY_GAP] * min(count, self._step.size - 1)
        account = budget.Account()

        def compute(arithmetic: Arithmetic) -> Gaps:
            if arithmetic is FLOATS:
                found[:] = _merged(found, self._in_floats(len(found)))
            else:
                self._narrow(found, arithmetic, account)
            return found

        if found:
            rungs = (
                rung for rung in self._route.rungs(self._step, bits_for(self._digits)) if not rung.is_exact
            )
            climb(compute, rungs, partial(_have_digits, self._digits))
        # The other eigenvalues are 0, and come before any negative ones.
        every = found + [Enclosure.point(1)] * min(count, self._zeros)
        lows, highs = sorted(gap.lo for gap in every), sorted(gap.hi for gap in every)
        return [Enclosure(*ends) / 2**self._laziness for ends in zip(lows, highs, strict=True)][:count]

    def _in_floats(self, count: int) -> Gaps:
        self._step.cost(FLOATS).then(moduli.work(self._step, FLOATS, 10, copies=14)).require(self._job)
        values = real_parts(as_floats(self._step.matrix(FLOATS)), self._step.imbalance() or 0)
        return [1 - value for value in values[1 : count + 1]]

    def _narrow(self, gaps: Gaps, balls: Arithmetic, account: budget.Account) -> None:
        """The shifts bisect the exponent of the first gap that lacks its digits."""
        step = self._step
        if step.symmetry < Symmetry.REVERSIBLE and not is_reversible(step):
            raise UndecidedError("the chain is reversible only up to rounding")
        inverting = moduli.work(step, balls, 4)
        account.require(self._job, *step.cost(balls, "symmetric").then(inverting))
        root = step.law(balls).sqrt().values
        form = identity(step.size) + FlintTable(4 * root.T * root - step.symmetric(balls).values).matrix()
        while (
            k := next((k for k, gap in enumerate(gaps) if not gap.has_digits(self._digits)), None)
        ) is not None:
            before = gaps[k]
            shift = arb(0) if before.lo == 0 else Enclosure.point(before.lo * before.hi).ball().sqrt().mid()
            gaps[:] = _merged(gaps, _near(form, shift)[: len(gaps)])
            has_gained = (
                gaps[k].has_digits(self._digits) or gaps[k].lo > 2 * before.lo or 2 * gaps[k].hi < before.hi
            )
            if not (has_gained and account.affords(inverting.seconds)):
                return

    @property
    def _job(self) -> str:
        return f"the timescales of {self._step.description}"


def _near(form: arb_mat, shift: arb) -> Gaps:
    """Bounds on all the gaps, which are narrow for those near `shift`."""
    size = form.nrows()
    try:
        entries = (form + shift * identity(size)).inv().entries()
    except ZeroDivisionError:
        raise UndecidedError("the gap cannot be told from 0") from None
    if not all(entry.is_finite() for entry in entries):
        raise UndecidedError("the gap cannot be told from 0")
    scale = max(entry.abs_upper() for entry in entries)  # Exact numbers, so `max` is sound.
    scaled = [entry / scale for entry in entries]
    rounded = np.array([float(entry) for entry in scaled])
    radii = np.array([float(entry.rad()) for entry in scaled]) + 2 * ROUND * np.abs(rounded) + UNDERFLOW
    lows, highs, _ = eigenvalue_bounds(rounded.reshape(size, size), frobenius(radii))

    def gap(value: float) -> Enclosure:
        return Enclosure.from_ball(1 / (scale * value) - shift)

    return [
        Enclosure(gap(high).lo, gap(low).hi if low > 0 else _ANY_GAP.hi)
        for low, high in zip(lows[:-1].tolist(), highs[:-1].tolist(), strict=True)
    ]


def _reversible_form(step: Transition) -> tuple[Transition, int]:
    """That chain, and how often it has been made lazy."""
    for shortcut in step.shortcuts():
        if isinstance(shortcut, BorrowedSpectrum):
            return shortcut.core, shortcut.laziness
    reduction = step.reduction()
    forms = [step] if reduction is None else [reduction.core, step]
    if not step.structure().transient:
        for form in forms:
            if form.imbalance() is not None:
                return form, 0
        try:
            if is_reversible(forms[0]):
                return forms[0], 0
        except UndecidedError as error:
            raise UndecidedError(f"timescales need a chain that is proved reversible, and {error}") from None
    raise UndefinedError(
        "timescales need a chain that is reversible, or is so on one layer, and this one is not; "
        "spectral_gap takes any chain"
    )


def _merged(first: Sequence[Enclosure], second: Sequence[Enclosure]) -> Gaps:
    return [one.intersection(other) for one, other in zip_longest(first, second, fillvalue=_ANY_GAP)]


def _have_digits(digits: int, gaps: Gaps) -> bool:
    return all(gap.has_digits(digits) for gap in gaps)
