"""Sums over the tallies of twins, for a graph such as the complete one, which is too dense to eliminate."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix.budget import Account, Cost
from exactmix.certified.arithmetic import Arithmetic, Balls
from exactmix.certified.exact import ball
from exactmix.certified.precision import FIRST_BITS, precision
from exactmix.certified.tables import Integers, each
from exactmix.models.layers import Factor
from exactmix.models.partition import Energy, Summation
from exactmix.models.partition.energy import Mixer
from exactmix.models.twins import Interactions, NoTwinsError, TwinClasses


def tallied(sizes: Sequence[int], factors: Sequence[Factor]) -> Iterator[Summation]:
    """The summation by tallies, if the model has enough twins."""
    with suppress(NoTwinsError):
        twins = TwinClasses(Interactions(sizes, factors), [None] * len(sizes))
        if twins.are_few_tallies and len(twins.tallies):
            yield ByTallies(twins, factors)


class ByTallies(Summation):
    """Z is the sum over tallies of the number of their states times the weight of one. It runs in balls."""

    name = "tallies"

    def __init__(self, twins: TwinClasses, factors: Sequence[Factor]) -> None:
        self._twins, self._factors = twins, factors

    @property
    def job(self) -> str:
        return f"summing over {len(self._twins.tallies):,} tallies of twins"

    @property
    def units(self) -> int:
        return sum(map(len, self._twins.classes))

    def sum_cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        balls, count = Balls(max(arithmetic.bits, FIRST_BITS)), len(self._twins.tallies)
        values = sum(values for _, values in self._twins.groups)
        seconds = (count * (10 + 5 * values**2) + 2 * len(self._factors)) * balls.entry_seconds
        return Cost(seconds, 8 * count * balls.entry_bytes)

    def log_partition(self, arithmetic: Arithmetic) -> arb:
        return self._first_log_weight() + arb(self._masses().sum()).log()

    def _first_log_weight(self) -> arb:
        """The tallies' log weights are relative to this, which is that of a state of the first."""
        digits = self._twins.digits(0)
        terms = (factor.log_weights[tuple(digits[unit] for unit in factor.units)] for factor in self._factors)
        return sum(map(ball, terms), arb(0))

    def energy(self, arithmetic: Arithmetic) -> Energy:
        masses, first = self._masses(), self._first_log_weight()
        mean, variance = Mixer().mixed(masses, each(ball, self._twins.logs))
        return Energy(first + arb(masses.sum()).log(), first + mean.item(), variance.item())

    def average(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> tuple[arb, arb]:
        return self.log_partition(arithmetic), sum(self._means(terms), arb(0))

    def edge_pairs_cost(self, arithmetic: Arithmetic, ends: Integers) -> Cost:
        seconds, memory = self.sum_cost(arithmetic, marginals=True)
        return Cost(2 * seconds + 2e-5 * len(ends), memory)

    def edge_pairs(self, arithmetic: Arithmetic, ends: Integers) -> list[arb]:
        """As `PairSummation.edge_pairs`."""
        groups = zip(self._twins.classes, self._twins.groups, strict=True)
        digits = {
            unit: np.arange(values).astype(object) for members, (_, values) in groups for unit in members
        }
        singles = [Factor((unit,), digits[unit]) for unit in range(self.units)]
        pairs = [Factor((i, j), np.outer(digits[i], digits[j])) for i, j in ends.tolist()]
        return list(self._means(singles + pairs))

    def _means(self, terms: Sequence[Factor]) -> Iterator[arb]:
        """The mean of each term. Given the tallies, its units are drawn from their classes one by one."""
        twins, masses, account = self._twins, self._masses(), Account()
        class_of = {unit: index for index, members in enumerate(twins.classes) for unit in members}

        @cache
        def probability(drawn: tuple[tuple[int, int], ...]) -> arb:
            account.require(f"averaging over {len(masses):,} tallies", 2e-6 * len(masses) * len(drawn))
            found, ways = masses, 1
            for k, (index, value) in enumerate(drawn):
                left = twins.tallies.counts(index)[:, value] - drawn[:k].count((index, value))
                found = found * left.astype(object)
                ways *= len(twins.classes[index]) - sum(earlier == index for earlier, _ in drawn[:k])
            return arb(found.sum() / (masses.sum() * ways))

        for units, table, _ in terms:
            mean = arb(0)
            for values, log in np.ndenumerate(table):
                drawn = ((class_of[u], x ^ (u in twins.flips)) for u, x in zip(units, values, strict=True))
                mean += ball(log) * probability(tuple(sorted(drawn))) if log else 0
            yield mean

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        twins, masses = self._twins, self._masses()
        laws: dict[int, list[arb]] = {}
        for index, members in enumerate(twins.classes):
            law = list(masses @ twins.tallies.counts(index).astype(object) / (masses.sum() * len(members)))
            laws |= {unit: law[::-1] if unit in twins.flips else law for unit in members}
        return [mass for unit in sorted(laws) for mass in laws[unit]]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
        twins = self._twins
        with precision(FIRST_BITS):
            law = (masses := self._masses()) / masses.sum()
            error = max(float(mass.log().rad()) for mass in law)
        drawn = rng.choice(len(law), count, p=law.astype(np.float64))
        digits = np.empty((count, self.units), dtype=np.int64)
        for index, members in enumerate(twins.classes):
            ends = np.cumsum(twins.tallies.counts(index)[drawn], axis=1)
            in_order = (np.arange(len(members))[:, None] >= ends[:, None]).sum(axis=2)
            digits[:, members] = rng.permuted(in_order, axis=1)
        digits[:, sorted(twins.flips)] ^= 1
        return digits, 2 * error + 1e-12

    def _masses(self) -> NDArray[Any]:
        return np.asarray(
            each(lambda log: ball(log).exp(), self._twins.logs) * self._twins.tallies.multiplicities()
        )
