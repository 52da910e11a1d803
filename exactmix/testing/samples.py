"""A test that independent draws, from any sampler, follow the law of a discrete model.

It looks at four families of statistics, whose laws under the model are certified: the total log weight, each
unit's values, the products of neighbours, and whole states.

False alarms. Each family fails on right draws with probability at most α = FALSE_ALARM/8, by a bound that
holds for every number N of draws. By the union bound some family fails with probability at most
FALSE_ALARM/2. The spare factor of 2 is ln 2 in an exponent, far more than the roundings in computing one.

- Counts. A sum S of N independent terms in [0, 1] with mean p has P(S ≥ Nq) ≤ exp(−N·kl(q, p)) for q ≥ p, and
  likewise below, where kl is the divergence between two coins. That is Chernoff's bound: by convexity
  E exp(sX) ≤ 1 − p + p·eˢ, and Markov's inequality is then taken at the best s. With K sums and two sides,
  a sum fails if N·kl > ln(2K/α). For p we take the point of its enclosure that is nearest to q.
- The log weight ℓ. Here E exp(sℓ) = Z(1 + s)/Z(1), where Z(β) belongs to the tempered model. So by Markov's
  inequality, s·Σℓ > N·ln(Z(1 + s)/Z(1)) + ln(2/α) has probability at most α/2. One s > 0 and one s < 0 are
  chosen from the model and N alone. This is the likelihood ratio test against another temperature.
- Repeats, where the states are too many to count each. A state x comes up c times or more with probability
  at most (N·p(x))ᶜ/c!. It fails if that is below α·p(x), and those levels add up to α over all the states.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np
from flint import arb
from scipy.special import rel_entr

from exactmix import budget
from exactmix.certified.arithmetic import FLOATS
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import ball
from exactmix.certified.precision import FIRST_BITS, precision, quiet_underflow
from exactmix.certified.tables import Floats, Integers, objects
from exactmix.errors import InputError, quoted
from exactmix.models.base import Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.layers import Factor, allowed_states
from exactmix.models.partition.likelihood import factors_observed, observed_rows
from exactmix.testing.sampler import FALSE_ALARM

_LEVEL = math.log(8 / FALSE_ALARM)  # ln(1/α)
_MOST_LISTED = 2**12
_MOST_AXES = 32  # Of a NumPy array. Units with one value count too.
_MOST_REPEATED = 16
# Probabilities to so many digits are far closer than any feasible number of draws can tell.
_DIGITS = 6


@quiet_underflow
def assert_samples(draws: object, model: DiscreteModel) -> None:
    """Fail unless independent `draws` follow the law of `model`, and name the statistics that are off.

    Right draws fail with probability below 1e-6. A pass is evidence, and more draws give more: a temperature
    that is off by 5% takes about 40,000/`model.energy_variance()` of them. A row that the model forbids
    fails. Rows of other values, and too few rows to show any fault, raise InputError.

    Args:
        draws: One whole state to a row, as `model.sample` gives them, in an array, a list or a tensor. The
            successive states of one chain are not independent, and may fail.
        model: Any model of discrete units whose ln Z and moments are within reach.

    >>> model = em.Potts("cycle(5)", 3, 1)
    >>> em.testing.assert_samples(model.sample(1000, seed=0), model)
    """
    __tracebackhide__ = True
    if not isinstance(model, DiscreteModel):
        found = f"a {model.title}" if isinstance(model, Model) else quoted(model)
        raise InputError(f"assert_samples needs the draws and then a model of discrete units, not {found}")
    factors = list(model.factors())
    digits = _checked(draws, model, len(factors))
    report = [
        *_log_weight(model, _total_log_weight(model, factors, digits), len(digits)),
        *_values(model, digits),
        *_products(model, factors, digits),
        *_states(model, factors, digits),
    ]
    if report:
        opening = f"these {len(digits):,} draws do not follow the model's law, or are not independent"
        raise AssertionError("\n  ".join([opening, *report]))
    # A unit that varies has a value with p ≤ 1/2, and N·kl(1, 1/2) = N·ln 2.
    fewest = math.ceil((_LEVEL + math.log(2 * sum(model.space.sizes))) / math.log(2))
    if len(digits) < fewest:
        raise InputError(
            f"{len(digits)} draws are too few: even a fair unit that never changed would pass. Give at least "
            f"{fewest}, and thousands to show a small fault"
        )


def _checked(draws: Any, model: DiscreteModel, factors: int) -> Integers:
    """The digits of the draws, laid out so that each unit's column is contiguous."""
    plain = draws.detach().cpu().double() if hasattr(draws, "detach") else draws
    try:
        rows = observed_rows(plain, len(model.alphabets), sorted(set().union(*model.alphabets)))
        budget.require(
            f"testing {len(rows):,} draws",
            seconds=len(rows) * (5e-9 * factors + 1e-7 * rows.shape[1]),
            memory=40 * rows.size,
        )
        return np.asfortranarray(model.space.digits_of_rows(rows))
    except InputError as error:
        raise InputError(f"the draws must be whole states, as model.sample gives them: {error}") from None


def _total_log_weight(model: DiscreteModel, factors: Sequence[Factor], digits: Integers) -> Enclosure:
    """Σℓ over the draws. It fails at a row of weight 0, which right draws never have."""
    __tracebackhide__ = True
    terms = []
    for units, table, allowed in factors:
        cells = np.zeros(len(digits), dtype=np.int64) if not units else digits[:, units[0]]
        for unit, size in zip(units[1:], table.shape[1:], strict=True):
            cells = cells * size + digits[:, unit]
        counts = np.bincount(cells, minlength=table.size)
        if allowed is not None and counts[~allowed.ravel()].any():
            row = int(allowed.ravel()[cells].argmin())
            values = [model.alphabets[unit][digits[row, unit]] for unit in units]
            raise AssertionError(
                f"draws[{row}] is not a state: the model forbids {values} on the units {list(units)}"
            )
        terms += [
            (log, count) for log, count in zip(table.flat, counts.tolist(), strict=True) if count and log
        ]
    with precision(2 * FIRST_BITS):
        return Enclosure.from_ball(sum((ball(log) * count for log, count in terms), arb(0)))


def _log_weight(model: DiscreteModel, total: Enclosure, count: int) -> Iterator[str]:
    """Yield a line if the total log weight is too high or too low."""
    if not (variance := model.energy_variance(digits=2).hi):
        return
    level, log_z = Fraction(_LEVEL + math.log(2)), model.log_partition()
    # This s is best where Σℓ is normal. Near a phase transition its tails are heavier, and want less.
    best = Fraction(f"{math.sqrt(min(2 * level / (count * variance), Fraction(1))):.2g}") or Fraction(
        1, 10**300
    )
    for sign, side, fault in ((1, "most", "cold"), (-1, "least", "hot")):
        allowed = min(
            ((count * (model.tempered(1 + sign * s).log_partition() - log_z) + level) / s).hi
            for s in (best, best / 3)
        )
        if (sign * total).lo > allowed:
            yield (
                f"log weight: its mean is {float(total.lo / count):.6g}, where chance allows at {side} "
                f"{float(sign * allowed / count):.6g}, as if the sampler were too {fault}"
            )


def _values(model: DiscreteModel, digits: Integers) -> Iterator[str]:
    """Yield a line if some unit takes some value too often or too seldom."""
    places = [(unit, value) for unit, alphabet in enumerate(model.alphabets) for value in alphabet]
    counts = [
        np.bincount(column, minlength=size) for column, size in zip(digits.T, model.space.sizes, strict=True)
    ]
    marginals = model.unit_marginals(digits=_DIGITS)
    layers = marginals.pop("layers", [])  # A DBM's state has its odd layers first.
    units = chain(*marginals.values(), *layers[0::2], *layers[1::2])
    masses = [mass for unit in units for mass in (unit if isinstance(unit, list) else [1 - unit, unit])]
    yield from _worst_mean(
        np.concatenate(counts),
        len(digits),
        masses,
        lambda k: "unit: the share of x[{}] = {}".format(*places[k]),
    )


def _products(model: DiscreteModel, factors: Sequence[Factor], digits: Integers) -> Iterator[str]:
    """Yield a line if the mean product of two neighbours is off."""
    moments, count = model.moments(digits=_DIGITS), len(digits)
    if "vh" in moments:
        means = np.array(moments["vh"], dtype=object)
        n, values = means.shape[-2], range(len(means)) if means.ndim == 3 else [1]
        hidden = digits[:, n:].astype(np.float64)
        sums = np.array([(digits[:, :n] == value).T @ hidden for value in values])

        def named(index: int) -> str:
            k, i, j = map(int, np.unravel_index(index, sums.shape))
            return f"pair: the share of v[{i}] = {values[k]} with h[{j}] = 1"

        yield from _worst_mean(sums.ravel(), count, list(means.flat), named)
    elif moments.get("edges"):
        pairs = [each.units for each in factors if len(each.units) == 2]
        columns = [
            np.array(alphabet)[column] for alphabet, column in zip(model.alphabets, digits.T, strict=True)
        ]
        products = (np.outer(model.alphabets[i], model.alphabets[j]) for i, j in pairs)
        spans = [(int(each.min()), max(int(np.ptp(each)), 1)) for each in products]
        sums = np.array([columns[i] @ columns[j] for i, j in pairs])
        yield from _worst_mean(
            sums, count, moments["edges"], lambda k: "pair: the mean of x[{}]·x[{}]".format(*pairs[k]), spans
        )


def _states(model: DiscreteModel, factors: Sequence[Factor], digits: Integers) -> Iterator[str]:
    """Yield a line if some state comes up too often, or in a small model too seldom."""
    sizes, count, log_z = model.space.sizes, len(digits), model.log_partition()

    def logs_of(rows: Integers) -> list[arb]:
        return [log - log_z.ball() for log in factors_observed(factors, rows).compute(FLOATS)]

    def named(row: Any) -> str:
        return quoted(model.space.label(model.space.written(row.tolist())))

    if model.space.size <= _MOST_LISTED and len(sizes) <= _MOST_AXES:
        is_state = allowed_states(sizes, factors)
        rows = np.argwhere(is_state)
        counts = np.bincount(np.ravel_multi_index(tuple(digits.T), sizes), minlength=is_state.size)
        with precision(FIRST_BITS):
            masses = [Enclosure.from_ball(log.exp()) for log in logs_of(rows)]
        yield from _worst_mean(
            counts[is_state.ravel()], count, masses, lambda k: f"state: the share of {named(rows[k])}"
        )
        return
    seen = Counter(map(bytes, np.ascontiguousarray(digits, dtype=np.int32)))
    repeated = [
        (np.frombuffer(row, np.int32), times) for row, times in seen.most_common(_MOST_REPEATED) if times > 1
    ]
    with precision(FIRST_BITS):
        logs = logs_of(np.array([row for row, _ in repeated])) if repeated else []
    for (row, times), log in zip(repeated, logs, strict=True):
        if (times - 1) * float(log.upper()) + times * math.log(count) - math.lgamma(times + 1) < -_LEVEL:
            yield f"repeats: {named(row)} comes up {times:,} times, and its ln p is {float(log):.4g}"
            return


def _worst_mean(
    sums: Any,
    count: int,
    means: Sequence[Enclosure],
    name: Callable[[int], str],
    spans: Sequence[tuple[int, int]] = ((0, 1),),
) -> Iterator[str]:
    """Yield a line for the sum that is furthest from its mean, if that is too far to be chance.

    Each sum has `count` terms. Its span is the least that a term can be, and how much more the greatest is.
    """
    least, width = np.array(spans).T
    # Fractions are scaled exactly and then rounded outwards, so that no small p or 1 − p is taken for less.
    ends = (objects([mean.lo for mean in means]), objects([mean.hi for mean in means]))
    lows, highs = (((end - least.astype(object)) / width.astype(object)).astype(np.float64) for end in ends)
    shares: Floats = (sums - count * least) / (count * width)
    nearest = shares.clip(np.nextafter(lows, 0), np.maximum(np.nextafter(highs, 2), 1e-300))
    exponents = count * (rel_entr(shares, nearest) + rel_entr(1 - shares, 1 - nearest))
    if failed := int((exponents > _LEVEL + math.log(2 * len(sums))).sum()):
        k = int(exponents.argmax())
        others = f" ({failed:,} of these {len(sums):,} fail)" if failed > 1 else ""
        yield f"{name(k)} is {sums[k] / count:.4g}, and should be {float(means[k].midpoint()):.4g}{others}"
