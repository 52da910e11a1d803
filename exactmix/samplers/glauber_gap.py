"""The gap of a sampler that updates one unit at a time, on too many states to factor.

`MonotoneGap` finds it for a ferromagnet, and `TwoBlocks` brackets it for any other model.

Call a model of binary units a *ferromagnet* if, once some units are read upside down, raising one unit never
lowers the odds of another. That covers an Ising model with no frustrated cycle, and the hard-core model on a
bipartite graph. The *rises* of a function are its changes as one unit is raised, and it is *increasing* if
none is negative. Two states that differ in one unit can be updated together so that the lower stays below,
so P keeps a function increasing.

Let every rise of f be positive, and every rise of Pf be at most λ times that of f. Any g lies between two
multiples of f, in that cf ± g are increasing, and then so are Pᵗ(cf ± g). So the rises of Pᵗg shrink like λᵗ,
and λ₂ ≤ λ. The slowest mode is itself increasing, so an accurate one makes that bound sharp.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import norm_bounds
from exactmix.certified.enclosure import UNIT, Enclosure, complement
from exactmix.certified.exact import enclose, sign
from exactmix.certified.rationals import to_float
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, Mask, as_floats
from exactmix.engine import Method, Stage
from exactmix.markov.spectrum.queries import Lambda2
from exactmix.markov.spectrum.sparse import SPARSE_FROM, Generator, KilledChain, iterations_cost
from exactmix.markov.transition import SymmetricForm, Transition
from exactmix.models.layers import Factor
from exactmix.samplers.targets import Target
from exactmix.samplers.updates import HeatBath, MetropolisUpdate, Stay, Update

_CORRECTIONS, _SWEEPS, _USUAL_ITERATIONS = 8, 100, 300
# Lanczos gives no digit of the mode at a state that is rarer than this.
_RESOLVED = 1e-14
# A correction past this share of the mode is added into it, as its own rounding would count.
_LARGEST_REST = 0.1
# Where the factors within a block have a larger range than this, the comparison says nothing of use.
_LARGEST_RANGE = 20


def upside_down(units: int, factors: Sequence[Factor]) -> list[bool] | None:
    """Which binary units to read upside down to make a ferromagnet, or None if no choice is shown to.

    Two units attract if their weights have w₀₀w₁₁ > w₀₁w₁₀, where a forbidden pair has the weight 0. Reading
    one upside down turns repulsion into attraction, so the choice is a two-colouring of the graph.
    """
    pairs: dict[tuple[int, ...], tuple[Any, Mask]] = {}
    for members, logs, allowed in factors:
        if len(members) > 2:
            return None
        if len(members) == 2:
            axes, is_used = np.argsort(members), np.ones((2, 2), bool) if allowed is None else allowed
            total, mask = pairs.get(key := tuple(sorted(members)), (0, True))
            pairs[key] = total + logs.transpose(axes), mask & is_used.transpose(axes)
    links: list[list[tuple[int, bool]]] = [[] for _ in range(units)]
    for (i, j), (logs, mask) in pairs.items():
        if mask.all():
            attraction = sign(logs[0, 0] + logs[1, 1] - logs[0, 1] - logs[1, 0])
        else:
            attraction = int(mask[0, 0] & mask[1, 1]) - int(mask[0, 1] & mask[1, 0])
        if attraction is None:
            return None
        if attraction:
            links[i].append((j, attraction < 0))
            links[j].append((i, attraction < 0))
    flips: dict[int, bool] = {}
    for root in range(units):
        reached = [] if root in flips else [root]
        flips.setdefault(root, False)
        for unit in reached:
            for other, is_opposite in links[unit]:
                if other not in flips:
                    flips[other] = flips[unit] ^ is_opposite
                    reached.append(other)
                elif flips[other] != flips[unit] ^ is_opposite:
                    return None
    return [flips[unit] for unit in range(units)]


def _edges(target: Target, flips: Sequence[bool], *arrays: Floats) -> Iterator[list[tuple[Floats, Floats]]]:
    """For each unit, each array at the lower and at the upper end of the moves that raise that unit."""
    space = target.space
    for unit, is_flipped in enumerate(flips):
        if space.support is None:
            halves = [array.reshape(2**unit, 2, -1) for array in arrays]
            yield [(half[:, int(is_flipped)], half[:, int(not is_flipped)]) for half in halves]
        else:
            others = target.shifted(unit)[0]
            lower = np.flatnonzero((others >= 0) & (space.rows[:, unit] == is_flipped))
            yield [(array[lower], array[others[lower]]) for array in arrays]


def _heights(target: Target, flips: Sequence[bool]) -> Floats:
    """The number of raised units in each state, all of whose rises are 1."""
    if target.space.support is not None:
        return np.asarray((target.space.rows != flips).sum(axis=1), dtype=np.float64)
    heights = np.zeros(1)
    for is_flipped in flips:
        heights = np.add.outer(heights, [is_flipped, not is_flipped]).ravel()
    return heights


def least_ratio(target: Target, flips: Sequence[bool], f: Floats, rest: Floats, *image: Floats) -> float:
    """The lower bound on the gap from the function f + rest, or 0. `image` is (I − P) of it, and its errors.

    Each difference or sum of floats has one rounding, relative to its result.
    """
    least = 1.0
    for ends in _edges(target, flips, f, rest, *image):
        first, second, fall = (upper - lower for lower, upper in ends[:3])
        rise, error = first + second, 3 * ROUND * (np.abs(first) + np.abs(second)) + 4 * UNDERFLOW
        if not (rise > error).all():
            return 0
        ratios = (fall - 2 * ROUND * np.abs(fall) - 1.01 * np.add(*ends[3])) / (rise + error)
        least = float(np.minimum(least, ratios.min(initial=1)))
    return least * (1 - 4 * ROUND) if least > 0 else 0


def _correction(generator: Generator, f: Floats, theta: float, excess: Floats) -> Floats:
    """An uncertified g with (I − P − θ)g = excess, apart from a constant and a multiple of the mode f.

    Conjugate gradients leave errors at rare states. The chain soon leaves those, so its steps clear them.
    """
    law = generator.law

    def lifted(g: Floats) -> Floats:
        """I − P − θ, with its eigenvalues at 1 and at f moved away from 0."""
        return np.asarray(generator.rough(g) - theta * g + (law @ g + (law @ (g * f)) * f) / 2)

    wanted = excess - law @ excess - (law @ (excess * f)) * f
    g, enough = generator.solved(lifted, wanted, 1e-7), 1e-5 * np.abs(wanted).max()
    for _ in range(_SWEEPS):
        g += (residual := wanted - lifted(g))
        if not np.abs(residual).max() > enough:
            break
    return g


class MonotoneGap(Method[Lambda2]):
    """Below, the least ratio of rises. Above, the Dirichlet quotient of the same function.

    Lanczos is accurate only in L²(π), and rises between rare states are far smaller than its rounding. So its
    mode f is corrected by Newton's method, and the correction is kept apart, as more digits of f. The
    equation is (I − P − θ)f = ε·height, with an ε just above the rounding, which gives every rise a margin.
    All that only proposes f: the bounds come from `least_ratio` and `Generator.quotient`, and hold for any f.
    """

    name = "monotone"
    answers = (Lambda2,)
    is_supplement = True

    def __init__(self, update: Update) -> None:
        self._update = update

    @cached_property
    def _flips(self) -> list[bool] | None:
        target, moves = self._update.target, self._update.single_moves
        if moves is None or target.factors is None or set(target.space.sizes) != {2}:
            return None
        if not all(isinstance(leaf, HeatBath | Stay) and len(leaf.writes) <= 1 for _, leaf in moves):
            return None
        return upside_down(len(target.units), target.factors)

    def stage(self, query: Lambda2) -> Stage:
        return Stage.SHORTCUT

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return query.step.size >= SPARSE_FROM

    def cost(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        if arithmetic is not FLOATS or (sparse := query.step.sparse_step) is None or self._flips is None:
            return None
        return iterations_cost(sparse, _USUAL_ITERATIONS) if sparse.size > 1 else None

    def run(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        cache, key = query.step.cache, (self.name, budget.current())
        if key not in cache or not (query.is_settled(cache[key][0]) or cache[key][1]):
            cache[key] = self._modulus(query)
        found: Enclosure = cache[key][0]
        return found

    def _modulus(self, query: Lambda2) -> tuple[Enclosure, bool]:
        """λ₂, and whether more corrections would not narrow it."""
        target, flips, generator = self._update.target, self._flips, Generator(query.step)
        assert flips is not None
        law, heights = generator.law, _heights(target, flips)
        f = generator.slowest_mode(heights, 1e-8)
        f *= np.copysign(1, law @ (f * (heights - law @ heights)))
        known = f[law > _RESOLVED]
        f = np.clip(f, known.min(), known.max())
        rest, (first, first_errors) = np.zeros(len(f)), generator.times(f)
        image, errors, lo = first, first_errors, 0.0
        for left in reversed(range(_CORRECTIONS)):
            theta = law @ ((f + rest) * image) / (law @ (f + rest) ** 2)
            excess = 4 * errors.max() * heights - (image - theta * f - theta * rest)
            rest += _correction(generator, f, theta, excess)
            if np.abs(rest).max() > _LARGEST_REST * np.abs(f).max():
                f, rest = f + rest, np.zeros(len(f))
                first, first_errors = generator.times(f)
            image, errors = generator.times(rest)
            image += first
            errors += first_errors + ROUND * np.abs(image)
            last, lo = lo, max(lo, least_ratio(target, flips, f, rest, image, errors))
            if lo > (1 - 1e-3) * theta or not left:
                gap = Enclosure(Fraction(lo), Fraction(min(generator.quotient(f + rest), 1)))
                found = UNIT.intersection(complement(gap))
                if query.is_settled(found):
                    return found, False
                if gap.hi - gap.lo > (gap.hi - Fraction(last)) / 2:
                    break
        return found, True


class TwoBlocks(KilledChain):
    """A better lower end for that bracket, by comparison with the sampler that redraws one of two blocks.

    Split the units into blocks A and B, and let σ be the largest correlation of a function of A with one of
    B. It is the second singular value of π(a, b)/√(π(a)π(b)), a matrix with one entry for each state. Write
    V_S for the mean variance of f when the units S are redrawn. Two projections at that angle have

        V_A + V_B ≥ (1 − σ)·Var f.

    If no factor joins two units of A, they are independent given B, and V_A ≤ Σ V_i over A (Efron and Stein).
    Otherwise that holds with a factor e^r, where r is the total range of the log weights that join them
    (Holley and Stroock). And the sampler's Dirichlet form is at least w·Σ V_i, if it gives each unit a heat
    bath with a chance of w or more. A proposal among k other values moves at least 1/k as often as that.
    """

    name = "two blocks"
    quotes_theorem = True

    def __init__(self, update: Update) -> None:
        self._update, self._target = update, update.target

    def cost(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        if (cost := super().cost(query, arithmetic, known)) is None or len(self._target.units) < 2:
            return None
        return cost if self._least_chance > 0 and self._blocks[1] < _LARGEST_RANGE else None

    def floor(self, step: Transition) -> float:
        (side, spread), space = self._blocks, self._target.space
        first, second = sorted(
            (space.groups(np.flatnonzero(side == which).tolist()) for which in (0, 1)),
            key=lambda one: one.size,
        )
        entries = first.size * second.size
        seconds = (entries + 7 * first.size**2) * first.size * FLOATS.term_seconds
        budget.require(f"two blocks of {step.description}", seconds=seconds, memory=60 * entries)
        law, joint = as_floats(step.law(FLOATS)), np.zeros((second.size, first.size))
        joint[second.of_state, first.of_state] = law.values[0]
        table = law.rearranged(joint)
        halfway = table / table.sum(1).sqrt() / table.sum(0).sqrt()
        square = norm_bounds(*SymmetricForm(halfway.probabilities().gram(), table.sum(0)).deflated())[1]
        return (
            max(1 - math.sqrt(square) - 4 * ROUND, 0) * self._least_chance * math.exp(-spread) * (1 - 1e-12)
        )

    @cached_property
    def _least_chance(self) -> float:
        """The w above. Updates of several units only add to the Dirichlet form."""
        chances = dict.fromkeys(self._target.units, Fraction(0))
        for chance, leaf in self._update.single_moves or ():
            if len(leaf.writes) == 1 and isinstance(leaf, HeatBath | MetropolisUpdate):
                chances[min(leaf.writes)] += chance * leaf.share_of_heat_bath
        return float(min(chances.values()))

    @cached_property
    def _blocks(self) -> tuple[Mask, float]:
        """The side of each unit, and an upper bound on r. The sides of a bipartite graph have r = 0."""
        target = self._target
        factors = [factor for factor in target.factors or () if len(factor.units) > 1]
        ranges = [_range(factor) for factor in factors]

        def within(side: Mask) -> list[float]:
            joins = np.array([np.bincount(side[list(factor.units)], minlength=2) > 1 for factor in factors])
            return [math.fsum(np.compress(column, ranges).tolist()) for column in joins.reshape(-1, 2).T]

        side, seen = np.zeros(len(target.units), bool), set[int]()
        for root in target.units:  # The layers of a breadth-first search alternate between the sides.
            if root not in seen:
                side[root], reached = 2 * side.sum() < len(seen), [root]
                seen.add(root)
                for unit in reached:
                    reached += (new := sorted(target.neighbours(unit) - seen))
                    side[new] = not side[unit]
                    seen.update(new)
        for unit in [*target.units] * 2:
            if max(within(other := side ^ (np.arange(len(side)) == unit))) < max(within(side)):
                side = other
        return side, max(within(side))


def _range(factor: Factor) -> float:
    """An upper bound on the range of its log weights, or one that rules it out if it has a weight of 0."""
    if factor.allowed is not None:
        return _LARGEST_RANGE
    ends = [end for log in set(factor.log_weights.flat) for end in enclose(log).ends]
    return to_float(max(ends) - min(ends)) * (1 + 8 * ROUND)
