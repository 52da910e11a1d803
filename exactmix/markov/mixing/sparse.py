"""τ and d(t) of a large sparse chain that is reversible up to rounding, from its slowest modes or its gap.

P̃, m, M and η are as in `spectrum.sparse`. A slow chain takes too many single steps, and has too many starts.
But by the time that it mixes, only some dozens of its modes are left.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.enclosure import UNIT, Enclosure, complement
from exactmix.certified.rationals import to_float
from exactmix.certified.tables import ROUND, Floats, Indices, as_floats
from exactmix.engine import Method, Stage
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov import stationary
from exactmix.markov.mixing.powers import powers_cost
from exactmix.markov.mixing.queries import DistanceMethod, FirstTime, MixingQuery, TimeBounds, mixed_by
from exactmix.markov.spectrum import spectral_gap
from exactmix.markov.spectrum.queries import Lambda2
from exactmix.markov.spectrum.sparse import (
    SPARSE_FROM,
    Laplacian,
    factoring_size,
    far_floor,
    modes_cost,
    negative_pivots,
    skew,
)
from exactmix.markov.states import Origin
from exactmix.markov.transition import RAREST_SAFE, Symmetry, Transition

_USUAL_MODES, _MOST_MODES = 40, 160
# Starts are measured in batches, until so many entries of their laws have been formed.
_BATCH, _MOST_ENTRIES = 32, 3e8
# The cheap bound on a start cuts the states into 2**_CUTS cells, and follows so many modes in each.
_CUTS, _LEADING = 8, 32
_ROUNDS = 8
# A distance is worth giving while the modes that were left out add less than this to it.
_USELESS = 0.05


class ModeExpansion:
    """Mᵗ ≈ ZΛᵗZᵀ, with √π and the modes of either end whose eigenvalues of `Laplacian` are below `cutoff`.

    Let ‖ZᵀZ − I‖ ≤ s and ‖MZ − ZΛ‖ ≤ ρ, and let Π project on the span of Z. Then MᵗΠ is within s + tρ of
    ZΛᵗZᵀ. Dropping the parts of M that join that span to its complement changes M by ρ, and Mᵗ by tρ. The
    inertia shows that M has no more eigenvalues beyond ±r than Z has columns. If those of Λ are beyond by a
    margin, then by Weyl's inequality the part on the complement has a norm of at most r + ρ. So

        ‖Mᵗ − ZΛᵗZᵀ‖ ≤ (r + ρ)ᵗ + 2tρ + s.

    By Cauchy's inequality, that moves the distance from x by at most itself over 2√m(x). A step of P differs
    from one of P̃ by at most η in total variation.
    """

    def __init__(self, step: Transition, cutoff: Callable[[float, float], float], most: int) -> None:
        """`cutoff` is given estimates of the gap and of the least mass. There are `most` modes at an end."""
        sparse, imbalance, law = step.sparse_step, step.imbalance(), as_floats(step.law(FLOATS))
        assert sparse is not None and imbalance is not None
        if not law.values.min() > RAREST_SAFE or law.tiny > RAREST_SAFE * ROUND:
            raise UndecidedError("some states are too rare for floats")
        self._roots, self._imbalance = np.sqrt(law.values[0]), imbalance
        self._law_error = law.rel + step.size * imbalance + 4 * ROUND
        near, floor = Laplacian(sparse.matrix, imbalance), far_floor(step, sparse.matrix)
        self.gap = float(near.proposals(2)[0][1])
        if not self.gap > 100 * near.error:
            raise UndecidedError("the gap is too small for floats")
        wanted = min(max(cutoff(self.gap, law.values.min()), 1.5 * self.gap), 0.99)
        values, vectors, rest = _modes_below(near, wanted, most)
        self.is_full = rest < 0.96 * wanted  # Whether more modes were wanted than are allowed.
        margin, values, vectors = rest - values.max(initial=0), 1 - values[1:], vectors[:, 1:]
        if floor < rest:
            far, others, floor = _modes_below(Laplacian(sparse.matrix, imbalance, far=True), rest, most)
            margin = min(margin, floor - far.max(initial=0))
            values, vectors = np.append(values, far - 1), np.hstack([vectors, others])
        order, roots = np.argsort(-np.abs(values)), self._roots[:, None]
        self._values, self._vectors = values[order], (vectors - roots * (roots.T @ vectors))[:, order]
        every = np.hstack([roots, self._vectors])
        self._skew = 1.01 * skew(every)
        self._residual = 1.01 * near.residual(np.append(0, 1 - self._values), every)
        self._rest = min(rest, floor) - self._residual
        is_apart = margin > 3 * (self._residual + self._skew + ROUND) and self._rest > 0
        if not (is_apart and (np.abs(self._values) < 1).all() and self._values.all()):
            raise UndecidedError("the slowest modes do not stand apart from the others")
        self.gap = min(self.gap, 1 - np.abs(self._values).max(initial=0))
        self._shapes = (self._vectors * roots).T / 2

    def bounds(self, t: int, starts: Indices) -> tuple[Floats, Floats]:
        """Bounds on the distance from each start."""
        amounts = self._amounts(t, starts)
        parts = (amounts[first : first + _BATCH] @ self._shapes for first in range(0, len(starts), _BATCH))
        middles = np.concatenate([np.abs(part, out=part).sum(axis=1) for part in parts])
        errors = self._errors(t, starts, middles)
        return np.maximum(middles - errors, 0), np.minimum(middles + errors, 1)

    def worst(self, t: int, starts: Indices, enough: float = 0) -> tuple[Enclosure, int]:
        """The largest distance among the starts, and one that reaches its lower end.

        They are measured in order of their upper bounds, which begin as ‖a‖/2 by Cauchy's inequality. A start
        is left out once its bound is below `enough`, or below that of one that has been measured.
        """
        uppers = np.sqrt(np.square(self._amounts(t, starts)).sum(axis=1)) * (0.5 + self._skew)
        uppers += self._errors(t, starts, uppers)
        lo, hi, start = -1.0, 0.0, 0
        for turn in range(max(int(_MOST_ENTRIES / len(self._roots) / _BATCH), 2)):
            if turn == 1 and len(self._values) and len(starts) * len(self._roots) > _MOST_ENTRIES / 10:
                uppers = np.minimum(uppers, self._by_cells(t, starts))
            batch = np.argpartition(-uppers, min(_BATCH, len(starts)) - 1)[:_BATCH]
            lows, highs = self.bounds(t, starts[batch])
            if lows.max() > lo:
                lo, start = float(lows.max()), int(starts[batch[lows.argmax()]])
            hi, uppers[batch] = max(hi, float(highs.max())), -1
            hi = max(hi, uppers[uppers <= max(hi, enough)].max())
            starts, uppers = starts[uppers > hi], uppers[uppers > hi]
            if not len(starts) or 0 < enough < lo:
                break
        return UNIT.intersection(Enclosure(Fraction(lo), Fraction(uppers.max(initial=hi)))), start

    def _by_cells(self, t: int, starts: Indices) -> Floats:
        """Upper bounds from Cauchy's inequality within each cell of states, where the law is nearly level.

        On a cell c, Σ √π·|Za| ≤ √(π(c)·aᵀZ_cᵀZ_c·a). The form errs by at most as many roundings as it has
        terms, times ‖a‖²·‖Z_c‖², in the Frobenius norm. The modes after the leading ones add their length.
        """
        vectors, amounts = self._vectors[:, :_LEADING], self._amounts(t, starts)
        places = vectors * (np.abs(self._values[:_LEADING]) ** t) / self._roots[:, None]
        cells = [np.arange(len(vectors))]
        for _ in range(min(_CUTS, len(vectors).bit_length() - 2)):
            along = (places[cell, places[cell, :8].var(axis=0).argmax()] for cell in cells)
            cells = [
                half for cell, x in zip(cells, along, strict=True) for half in _halves(cell[x.argsort()])
            ]
        i, j = np.triu_indices(vectors.shape[1])
        forms = []
        for cell in cells:
            form = vectors[cell].T @ vectors[cell] * np.square(self._roots[cell]).sum()
            form[np.diag_indices(len(form))] += (len(cell) + len(i) + 8) * ROUND * form.trace()
            forms.append(form[i, j] * (1 + (i < j)))
        by_cell, uppers = np.array(forms).T, np.sqrt(np.square(amounts[:, _LEADING:]).sum(axis=1))
        for first in range(0, len(starts), 16 * _BATCH):
            part = amounts[first : first + 16 * _BATCH]
            squares = (part[:, i] * part[:, j]) @ by_cell
            uppers[first : first + len(part)] += np.sqrt(np.maximum(squares, 0)).sum(axis=1)
        uppers *= 0.5 + self._skew
        return np.asarray(uppers + self._errors(t, starts, uppers))

    def _amounts(self, t: int, starts: Indices) -> Floats:
        """For each start x, the row a = Z(x)Λᵗ/√π(x), without the first mode. Its distance is Σ √π·|Za|/2."""
        signs = np.where(self._values < 0, (-1) ** (t % 2), 1)
        powers = signs * np.exp(budget.capped(t) * np.log(np.abs(self._values)))
        return np.asarray(self._vectors[starts] * powers / self._roots[starts, None])

    def _errors(self, t: int, starts: Indices, middles: Floats) -> Floats:
        """For each start x, a bound on the error of a distance that was computed as `middles`.

        The class's bound on Mᵗ is divided by 2√m(x). So is the rounding, as the terms of a distance add to at
        most √modes/(2√m(x)) in absolute value, and each meets a rounding for each state and pair of modes.
        The rest is not magnified at a rare start: η for each step, and the law's relative error. That scales
        the distance, and also parts m from π, and from the first mode's term.
        """
        time, count = budget.capped(t), len(self._values)
        rounding = 2 * (len(self._roots) + count**2 + 300) * ROUND * math.sqrt(count + 1)
        error = math.exp(-time * self._rest) + 2 * time * self._residual + self._skew + rounding
        others = time * self._imbalance + 4 * self._law_error * (1 + middles)
        return np.asarray(1.01 * (error / (2 * self._roots[starts]) + others))


def _halves(states: Indices) -> list[Indices]:
    return np.array_split(states, 2)


def _modes_below(end: Laplacian, cutoff: float, most: int) -> tuple[Floats, Floats, float]:
    """Proposed eigenvalues and vectors, and a number below which the end has no more than those."""
    for _ in range(_ROUNDS):
        if (count := negative_pivots(factors := end.factors(cutoff))) <= most:
            values, vectors = end.proposals(count + 2) if count else (np.zeros(0), np.zeros((end.size, 0)))
            for _ in range(_ROUNDS):  # Lanczos may miss copies of a repeated eigenvalue.
                if (missing := count - int((values < cutoff).sum())) > 0:
                    values, vectors = end.proposals(missing + 2, vectors[:, values < cutoff])
            return values[:count], vectors[:, :count], end.floor(cutoff, factors)
        cutoff *= 0.95 * (most / count) ** 0.8
    raise UndecidedError("the chain has too many slow modes")


class SparseModes(DistanceMethod):
    """Distances from a `ModeExpansion` with as many modes as the time needs, or as the limits allow."""

    name = "sparse modes"
    is_supplement = True

    def stage(self, query: MixingQuery) -> Stage:
        """It gives some 6 digits, which is enough to find a time."""
        return Stage.SHORTCUT if isinstance(query, FirstTime) else Stage.FALLBACK

    def is_worthwhile(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> bool:
        step, sparse = query.step, query.step.sparse_step
        if sparse is None or step.size < SPARSE_FROM or arithmetic is not FLOATS:
            return False
        if not isinstance(query, FirstTime):
            return known is None
        if (factors := factoring_size(step)) is None:
            return False
        # A walk takes about the square of the graph's diameter to cross it.
        time, seconds = (step.size / factors.width) ** 2, modes_cost(step.size, factors, _USUAL_MODES).seconds
        squaring = powers_cost(step.isospectral.size, FLOATS, int(time), step.size)
        # The modes often give only a bracket, and then the squares are needed after all.
        if squaring.is_affordable and squaring.seconds < 10 * seconds:
            return False
        return query.is_from_worst_start or seconds < time * sparse.step_seconds(FLOATS)

    def cost_to(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Cost | None:
        if arithmetic is not FLOATS or not isinstance(query.origin, range):
            return None
        size, factors = query.step.size, factoring_size(query.step)
        measuring = Cost(4e-9 * min(size * len(query.origin) * _ROUNDS, 2 * _MOST_ENTRIES))
        return None if factors is None else modes_cost(size, factors, _USUAL_MODES).then(measuring)

    def worst(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> tuple[Enclosure, int]:
        found, start = self._expansion(query).worst(t, _states(query.origin))
        if found.hi - found.lo > _USELESS:
            raise UndecidedError("the slowest modes say too little of so early a time, or so rare a start")
        return found, start

    def follow(self, query: MixingQuery, arithmetic: Arithmetic, t: int) -> Callable[[int], Enclosure]:
        return lambda time: self.worst(query, arithmetic, time)[0]

    def run(self, query: MixingQuery, arithmetic: Arithmetic, known: Any) -> Enclosure | TimeBounds:
        if not isinstance(query, FirstTime):
            return self.worst(query, arithmetic, query.t)[0]
        modes, bounds = self._expansion(query), TimeBounds()
        guess = _earliest(query, modes.gap)
        for _ in range(3):
            bounds = query.merge(bounds, self._search_from(query, modes, guess))
            # A start away from the slowest mode mixes before the guess, when more modes are left.
            sooner = bounds.lo if bounds.lo > 1 else guess // 3
            if bounds.hi is None or bounds.hi == bounds.lo or not 0 < sooner < 0.95 * guess or modes.is_full:
                break
            modes = self._expansion(query, guess := sooner)
        return bounds

    @staticmethod
    def _search_from(query: FirstTime, modes: ModeExpansion, t: int) -> TimeBounds:
        starts, eps, bounds = _states(query.origin), query.level(FLOATS), TimeBounds()
        enough = math.nextafter(to_float(eps.lo), 0)
        found, start = modes.worst(t, starts, enough)
        for _ in range(_ROUNDS):
            if found.lo >= eps.hi:  # The slowest start so far proposes the time.
                one, before = np.array([start]), bounds.lo
                bounds.lift(t + 1)
                later = mixed_by(lambda time, one=one: modes.worst(time, one)[0], eps, bounds)  # type: ignore[misc]
                bounds.start, t = start if bounds.lo > before else bounds.start, later or bounds.lo
            elif found.hi < eps.lo:
                bounds.cap(t)
                if bounds.lo > 1 or t == 1:
                    break
                t = t // 2
            elif bounds.hi is not None:
                break
            else:
                t += 1 + int(1.05 * math.log(to_float(found.hi) / max(enough, RAREST_SAFE)) / modes.gap)
            found, start = modes.worst(t, starts, enough)
        if bounds.lo == 1 and bounds.hi is None:
            raise UndecidedError("the slowest modes say too little of so rare a start")
        return bounds

    def _expansion(self, query: MixingQuery, time: int = 0) -> ModeExpansion:
        step, factors = query.step, factoring_size(query.step)
        assert factors is not None
        most = _MOST_MODES
        while most > _USUAL_MODES and not modes_cost(step.size, factors, most).is_affordable:
            most //= 2

        def cutoff(gap: float, least: float) -> float:
            """The modes beyond it add less to a distance than a tenth of a step takes off, or 10⁻⁸."""
            if not isinstance(query, FirstTime):
                return math.log(1e8 / math.sqrt(least)) / budget.capped(query.t)
            level = max(to_float(query.level(FLOATS).lo), 1e-9)
            return math.log(5 / (level * gap * math.sqrt(least))) / (time or _earliest(query, gap))

        key = most, time, query.eps if isinstance(query, FirstTime) else -query.t
        if step.cache.get(self.name, (None,))[0] != key:
            step.cache[self.name] = key, ModeExpansion(step, cutoff, most)
        found: ModeExpansion = step.cache[self.name][1]
        return found


def _states(origin: Origin) -> Indices:
    assert isinstance(origin, range)
    return np.arange(origin.start, origin.stop)


def _earliest(query: FirstTime, gap: float) -> int:
    """A guess at a time just before the chain mixes."""
    level = max(to_float(query.level(FLOATS).lo), 1e-9)
    return max(int(max(-math.log(2 * level), 0.6 * (1 - level)) / gap), 1)


class GapBracket(Method[FirstTime]):
    """A bracket on τ of a sparse reversible chain with too many starts, as λ₂ᵗ/2 ≤ d(t) ≤ λ₂ᵗ/(2√π_min)."""

    name = "gap bracket"
    answers = (FirstTime,)
    is_supplement = quotes_theorem = True

    def stage(self, query: FirstTime) -> Stage:
        return Stage.FALLBACK

    def is_worthwhile(self, query: FirstTime, arithmetic: Arithmetic, known: TimeBounds | None) -> bool:
        return query.step.size >= SPARSE_FROM and (known is None or known.hi is None)

    def cost(self, query: FirstTime, arithmetic: Arithmetic, known: TimeBounds | None) -> Cost | None:
        step, sparse = query.step, query.step.sparse_step
        if arithmetic is not FLOATS or sparse is None or not query.is_from_worst_start:
            return None
        applies = sparse.is_one_matrix and sparse.cost(FLOATS).is_affordable
        return Cost() if applies and step.symmetry >= Symmetry.REVERSIBLE else None

    def run(self, query: FirstTime, arithmetic: Arithmetic, known: TimeBounds | None) -> TimeBounds:
        gap, eps = spectral_gap(query.step, digits=3), query.level(FLOATS)
        # This method quotes a theorem already, so it may use those that `solve` has kept from the gap.
        modulus, so_far = Lambda2(query.step, 3, is_for_gap=True), complement(gap)
        for method in query.step.own_methods():
            applies = method.quotes_theorem and Lambda2 in method.answers
            if applies and method.is_worthwhile(modulus, FLOATS, so_far):
                cost = method.cost(modulus, FLOATS, so_far)
                with suppress(UndecidedError, LimitError):
                    if cost is not None and cost.is_affordable:
                        gap = gap.intersection(complement(method.run(modulus, FLOATS, so_far)))
        # The rate −ln λ₂ lies between the gap and gap/λ₂.
        bounds = TimeBounds()
        if 2 * eps.hi < 1 and gap.hi > 0:
            bounds.lift(max(math.floor(-(2 * eps).log().hi * complement(gap).lo / gap.hi), 0) + 1)
        with suppress(UndecidedError, LimitError):
            least = Enclosure.point(stationary.least_mass(query.step, range(query.step.size), 3).lo)
            if gap.lo > 0 and least.lo > 0 and eps.lo > 0:
                bounds.cap(max(math.floor(-(4 * least * eps**2).log().lo / 2 / gap.lo), 0) + 1)
        return bounds
