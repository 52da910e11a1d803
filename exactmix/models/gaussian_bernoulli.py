"""The RBM with real visible units and binary hidden ones, and its sums over the hidden layer.

Put x = (v − a)/σ, U = W/σ, G = UᵀU and c = b + Wᵀ(a/σ²). Completing the square, the log weight is

    −|x − Uh|²/2 + Q(h),     Q(h) = c·h + hᵀGh/2.

So x − Uh is a standard normal vector, and is independent of h, whose law is the Boltzmann machine exp Q(h).
Every answer here follows from listing that machine's states, whatever the number of visible units.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls
from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics
from exactmix.certified.exact import ball, sqrt
from exactmix.certified.parse import exact_array, floats, positive, refuse_masked, whole
from exactmix.certified.precision import FIRST_BITS, bits_for, isolated, precision
from exactmix.certified.tables import EXP, ROUND, UNDERFLOW, FlintTable, Floats, Integers, each
from exactmix.engine import UNFORCED, Force
from exactmix.errors import InputError, UndecidedError, UndefinedError, quoted
from exactmix.models import partition
from exactmix.models.base import Capability, ModelParameter, bias_array
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.layers import Factor, Layer
from exactmix.models.partition import Energy, LogPartition, Summation, SumQuery
from exactmix.models.partition.likelihood import Evidence, Likelihood
from exactmix.progress import track

_COLUMN_UNITS = 10
_TILE = 2**17
_QUIET_TILES = 64
_LEAST_SIGMA = 1e-40


class Standardised(NamedTuple):
    """The parameters as arrays of balls. Q(h) = hᵀSh, and `log_volume` is ln ∫ exp(−|x|²/2) dv."""

    a: NDArray[Any]
    sigma: NDArray[Any]
    U: NDArray[Any]
    G: NDArray[Any]
    c: NDArray[Any]
    log_volume: arb

    @property
    def S(self) -> NDArray[Any]:
        return np.asarray(self.G / 2 + np.diag(self.c))


class GaussianBernoulliRBM(ContinuousModel):
    """Real v and 0/1 h, with weight exp(−Σ(vᵢ − aᵢ)²/2σᵢ² + b·h + Σ vᵢWᵢⱼhⱼ/σᵢ²).

    So v given h is normal, with mean a + Wh. This is the RBM that is trained on real-valued data, which other
    libraries call a Gaussian RBM. Our `GaussianRBM` is another model, which is Gaussian on both sides.

    Args:
        W: The weights, n × m, visible by hidden.
        a, b: The visible and the hidden biases. They are 0 by default.
        sigma: The standard deviations of the visible units. They are 1 by default.

    >>> round(em.GaussianBernoulliRBM([[2]], b=[-2]).log_partition(), 4)
    1.6121
    """

    type = "gaussian-bernoulli-rbm"
    title = "Gaussian-Bernoulli RBM"
    parameters = {
        "W": ModelParameter("weight", ("n", "m")),
        "a": ModelParameter("bias", ("n",), default=0),
        "b": ModelParameter("bias", ("m",), default=0),
        "sigma": ModelParameter("deviation", ("n",), default=1, latex=r"\sigma"),
    }
    capabilities = (
        ContinuousModel.capabilities
        | Capability.HIDDEN_BIASES
        | Capability.ENERGY
        | Capability.SPECTRUM
        | Capability.WORST_START
    )
    _force = UNFORCED

    @isolated
    def __init__(self, W: object, a: object = None, b: object = None, sigma: object = None) -> None:
        super().__init__(W, a, sigma)
        self.b = bias_array(b, "b", self.weight_matrix, 1)

    @cached_property
    def hidden_sum(self) -> "HiddenSum":
        return HiddenSum(self)

    def forced(self, *, arithmetics: Sequence[Arithmetic]) -> Self:
        """For tests: a copy of the model that sums in only these arithmetics."""
        model = copy(self)
        model._force = Force((), arithmetics)  # noqa: SLF001 (its own class)
        return model

    @isolated
    def log_partition(self, *, digits: int = 9) -> Enclosure:
        """ln Z, where Z is the weight's integral over v and sum over h, to `digits` digits.

        >>> round(em.GaussianBernoulliRBM([[0]]).log_partition().exp() ** 2 / 8, 4)
        3.1416
        """
        return self._answer(LogPartition(digits))[0]

    @isolated
    def mean_log_likelihood(self, data: object, *, digits: int = 9) -> Enclosure:
        """The mean of the log density of v over the rows of `data`, to `digits` digits. It may be positive.

        >>> round(em.GaussianBernoulliRBM([[0]]).mean_log_likelihood([[1.0], [-1.0]]), 4)
        -1.4189
        """
        return self._answer(Likelihood(self._evidence(data), digits, as_mean=True))[0]

    @isolated
    def log_probability(self, rows: object, *, digits: int = 9) -> Enclosures:
        """The log density of v at each of `rows`, to `digits` digits.

        >>> round(em.GaussianBernoulliRBM([[0]], sigma=[0.1]).log_probability([[0]])[0], 4)
        1.3836
        """
        return Enclosures(self._answer(Likelihood(self._evidence(rows), digits)))

    @isolated
    def unit_marginals(self, *, digits: int = 9) -> dict[str, list[Any]]:
        """The mean of each "visible" unit and of each "hidden" one, which is its chance of 1.

        Each probability behind them has `digits` digits.

        >>> round(em.GaussianBernoulliRBM([[2]], b=[-2]).unit_marginals()["visible"][0], 4)
        1.0
        """
        on = self._pairs(digits).diagonal()
        return {"visible": list(self._times_visible(None, on[:, None], digits)[:, 0]), "hidden": list(on)}

    @isolated
    def moments(self, *, digits: int = 9) -> Statistics:
        """E[v], E[h] and E[vhᵀ], as "v", "h" and "vh". Each probability behind them has `digits` digits.

        >>> round(em.GaussianBernoulliRBM([[2]], b=[-2]).moments()["vh"][0][0], 4)
        1.0
        """
        pairs = self._pairs(digits, listed=self.n * self.m)
        on = pairs.diagonal()
        v, vh = self._times_visible(None, on[:, None], digits), self._times_visible(on, pairs, digits)
        return Statistics(v=Enclosures(v[:, 0]), h=Enclosures(on), vh=Enclosures.of(vh))

    @isolated
    def entropy(self, *, digits: int = 9) -> Enclosure:
        """The entropy of (v, h) in nats, to `digits` digits. It is differential in v, so it may be negative.

        >>> round(em.GaussianBernoulliRBM([[0]]).entropy(), 4)
        2.1121
        """

        def compute(arithmetic: Arithmetic) -> list[arb]:
            log_z, pairs = self.hidden_sum.sums(arithmetic, with_pairs=True)
            return [log_z + arb(self.n) / 2 - (self.hidden_sum.standardised().S * pairs).sum()]

        return self._answer(_FromPairs("the entropy", compute, digits))[0]

    @isolated
    def energy_variance(self, *, digits: int = 9) -> Enclosure:
        """The variance of the log weight, which is the heat capacity, to `digits` digits.

        >>> round(em.GaussianBernoulliRBM([[0]]).energy_variance(), 4)
        0.5
        """

        def compute(arithmetic: Arithmetic) -> list[arb]:
            return [self.hidden_sum.energy(arithmetic).variance]

        return self._answer(_FromPairs("the variance of the energy", compute, digits, passes=2))[0]

    @isolated
    def kl(self, other: "GaussianBernoulliRBM", *, digits: int = 9) -> Enclosure:
        """KL(this ‖ `other`) between the laws of (v, h) of two such models, in nats, to `digits` digits.

        >>> round(em.GaussianBernoulliRBM([[0]]).kl(em.GaussianBernoulliRBM([[0]], a=[1])), 4)
        0.5
        """
        if not isinstance(other, GaussianBernoulliRBM) or other.shape != self.shape:
            raise InputError(f"kl needs another {self.title} of {self.size_text} units, not {quoted(other)}")
        bits_for(digits)
        if other == self:
            return Enclosure.point(0)

        def compute(arithmetic: Arithmetic) -> list[arb]:
            # In the other's units, x − Uh is shift + slopes·h + ratios·z, where z is standard normal.
            own, its = self.hidden_sum.standardised(), other.hidden_sum.standardised()
            log_z, pairs = self.hidden_sum.sums(arithmetic, with_pairs=True)
            ratios, shift = own.sigma / its.sigma, (own.a - its.a) / its.sigma
            slopes = ratios[:, None] * own.U - its.U
            form = own.S - its.S + _product(slopes.T, slopes) / 2 + np.diag(shift @ slopes)
            constant = (shift @ shift + ratios @ ratios - self.n) / 2
            found = (form * pairs).sum() + constant + other.hidden_sum.log_partition(arithmetic) - log_z
            return [found.nonnegative_part()]

        return self._answer(_FromPairs("the KL divergence", compute, digits, passes=3))[0]

    @isolated
    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Floats:
        """`count` independent states, as rows of v and then h. They are drawn in floats, and no chain is run.

        `seed` is a whole number or a NumPy generator. Without one, each call differs.

        >>> em.GaussianBernoulliRBM([[90]], sigma=[0.001]).sample(1, seed=0).round(1).tolist()
        [[90.0, 1.0]]
        """
        is_ready = seed is None or isinstance(seed, np.random.Generator)
        rng = np.random.default_rng(seed if is_ready else whole(seed, "seed"))
        hidden = partition.sample(self.hidden_sum, count, rng)[:, -self.m :]
        states = rng.standard_normal((len(hidden), self.n + self.m))
        states[:, : self.n] *= floats(self.sigma)
        states[:, : self.n] += hidden @ floats(self.weight_matrix).T + floats(self.a)
        states[:, self.n :] = hidden
        return states

    @isolated
    def tempered(self, beta: object) -> Self:
        """The model with every log weight times `beta`, the inverse temperature, which must be positive.

        >>> em.GaussianBernoulliRBM([[1]], b=[1]).tempered(4)
        GaussianBernoulliRBM(W=[[1]], b=[4], sigma=[0.5])
        """
        scale = positive(beta, "beta")
        return self.replace(b=self.b * scale, sigma=self.sigma / sqrt(scale))

    def clamp(self, *_: object) -> NoReturn:
        """Raises UndefinedError, as only discrete units are clamped."""
        raise UndefinedError(
            f"only discrete units are clamped, and the visible units of a {self.title} are real"
        )

    def _answer(self, query: SumQuery[Any]) -> list[Enclosure]:
        return query.answer([self.hidden_sum], self._force)

    def _pairs(self, digits: int, listed: int = 0) -> NDArray[Any]:
        """Enclosures of E[hhᵀ]. The caller will make `listed` more from them."""
        query = _FromPairs(
            "the moments", lambda arithmetic: [*self.hidden_sum.sums(arithmetic, True)[1].flat], digits
        )
        query.are_probabilities, query.listed = True, self.m**2 + self.n + listed
        return np.array(self._answer(query), dtype=object).reshape(self.m, self.m)

    def _times_visible(
        self, means: NDArray[Any] | None, with_hidden: NDArray[Any], digits: int
    ) -> NDArray[Any]:
        """E[v·f(h)ᵀ] = a·E[f]ᵀ + W·E[h·fᵀ], from enclosures of those two. Without `means`, f is 1."""
        is_bracket = any(entry.is_bracket for entry in with_hidden.flat)
        with precision(bits_for(digits)):
            own = self.hidden_sum.standardised()
            found = own.sigma[:, None] * _product(own.U, each(Enclosure.ball, with_hidden))
            found += own.a[:, None] * (1 if means is None else each(Enclosure.ball, means))
            enclosures = each(Enclosure.from_ball, found)
        return each(lambda entry: replace(entry, is_bracket=True), enclosures) if is_bracket else enclosures

    def _evidence(self, data: Any) -> Evidence:
        """With h summed out, a row's log weight is −|x|²/2 + Σⱼ ln(1 + exp(cⱼ + (Uᵀx)ⱼ))."""
        rows = _real_rows(data, self.n)
        step = max(1, _TILE // (self.n + self.m))

        def cost(arithmetic: Arithmetic) -> Cost:
            per_entry = 2e-8 if arithmetic is FLOATS and rows.dtype != object else 6e-6
            per_row = (self.n + self.m) * (per_entry + 6 * arithmetic.entry_seconds)
            seconds = len(rows) * (per_row + self.n * self.m * arithmetic.term_seconds)
            return Cost(seconds, 8 * _TILE * arithmetic.entry_bytes)

        def compute(arithmetic: Arithmetic) -> list[arb]:
            own, blocks = (
                self.hidden_sum.standardised(),
                (rows[k : k + step] for k in range(0, len(rows), step)),
            )
            if arithmetic is not FLOATS:
                return [log for block in blocks for log in _ball_logs(own, block)]
            (c, error), a, sigma = rounded(own.c), floats(self.a), floats(self.sigma)
            U = floats(self.weight_matrix) / np.maximum(sigma, _LEAST_SIGMA)[:, None]
            return [log for block in blocks for log in _float_logs(floats(block), a, sigma, U, c, error)]

        return Evidence(len(rows), cost, compute)


class _FromPairs(SumQuery["HiddenSum"]):
    """Numbers that `numbers` finds with so many `passes` over the hidden states."""

    are_probabilities, listed = False, 1

    def __init__(
        self, job: str, numbers: Callable[[Arithmetic], list[arb]], digits: int, passes: int = 1
    ) -> None:
        super().__init__(digits)
        self._job, self._numbers, self._passes = job, numbers, passes

    @property
    def job(self) -> str:
        return self._job

    def cost(self, method: "HiddenSum", arithmetic: Arithmetic) -> Cost:
        seconds, memory = method.sum_cost(arithmetic, marginals=True)
        return partition.with_listing(Cost(self._passes * seconds, self._passes * memory), self.listed)

    def compute(self, method: "HiddenSum", arithmetic: Arithmetic) -> list[arb]:
        return self._numbers(arithmetic)


class HiddenSum(Summation):
    """Lists the hidden states in tiles. A tile's columns give the last units, and its rows the others.

    The same lines run on arrays of floats and of balls. Call them inside `precision`.
    """

    name = "hidden layer"
    reach = "about 30 hidden units are within reach, with any number of visible ones"

    def __init__(self, model: GaussianBernoulliRBM) -> None:
        self._model, self._kept = model, dict[int, Standardised]()
        self._split = model.m - min(_COLUMN_UNITS, (model.m + 1) // 2)
        self._columns = _bits(np.arange(2 ** (model.m - self._split)), model.m - self._split)
        self._height = _TILE // len(self._columns)

    @property
    def job(self) -> str:
        return f"summing over the {budget.count_text(2**self._model.m)} states of the hidden layer"

    @property
    def units(self) -> int:
        return self._model.n + self._model.m

    def standardised(self) -> Standardised:
        """The parameters at the working precision."""
        if ctx.prec not in self._kept:
            model = self._model
            a, b, sigma = (each(ball, part) for part in (model.a, model.b, model.sigma))
            U = each(ball, model.W) / sigma[:, None]
            log_volume = each(arb.log, sigma).sum() + model.n * (2 * arb.pi()).log() / 2
            c = b + _product((a / sigma)[None], U)[0]
            self._kept = {ctx.prec: Standardised(a, sigma, U, _product(U.T, U), c, log_volume)}
        return self._kept[ctx.prec]

    def sum_cost(self, arithmetic: Arithmetic, marginals: bool = False) -> Cost:
        balls, weights, m = (
            Balls(max(arithmetic.bits, FIRST_BITS)),
            math.prod(self._model.shape),
            self._model.m,
        )
        states, operations = budget.capped(2**m), 4 if arithmetic is FLOATS else 3 * min(m, 2 * _COLUMN_UNITS)
        seconds = states * operations * (2 if marginals else 1) * arithmetic.entry_seconds
        seconds += weights * (3e-6 + 3 * balls.entry_seconds + m * balls.term_seconds)
        tiles = 4 * min(states, _TILE) * arithmetic.entry_bytes
        return Cost(seconds, tiles + 4 * (weights + m * m) * balls.entry_bytes)

    def log_partition(self, arithmetic: Arithmetic) -> arb:
        return self.sums(arithmetic, with_pairs=False)[0]

    def marginals(self, arithmetic: Arithmetic) -> list[arb]:
        """The laws of the hidden units."""
        return [each for on in self.sums(arithmetic, with_pairs=True)[1].diagonal() for each in (1 - on, on)]

    def can_average(self, terms: Sequence[Factor]) -> bool:
        return False

    def average(self, arithmetic: Arithmetic, terms: Sequence[Factor]) -> NoReturn:
        raise UndefinedError("factors are of discrete units")

    def sums(self, arithmetic: Arithmetic, with_pairs: bool) -> tuple[arb, NDArray[Any]]:
        """ln Z, and E[hhᵀ] if that is asked for."""
        (S, error), k, columns = self._form(arithmetic), self._split, self._columns
        total, pairs = arb(0), np.full(S.shape, arb(0), dtype=object)
        for rows, _, weights, scale in self._tiles(S):
            by_row = weights.sum(axis=1)
            total += scale * by_row.sum()
            if with_pairs:
                tile = np.empty_like(S)
                tile[:k, :k] = rows.T @ (by_row[:, None] * rows)
                tile[k:, k:] = columns.T @ (weights.sum(axis=0)[:, None] * columns)
                tile[:k, k:] = rows.T @ (weights @ columns)
                tile[k:, :k] = tile[:k, k:].T
                pairs += tile.astype(object) * scale
        log_z = total.log() + arb(0, error) + self.standardised().log_volume
        return log_z, pairs * (arb(0, 2 * error).exp() / total) + self._lost(arithmetic)

    def energy(self, arithmetic: Arithmetic) -> Energy:
        """The term −|x − Uh|²/2 has the mean −n/2 and the variance n/2, and is independent of Q(h).

        Var Q comes from the mean square about a centre near the mean, so that little cancels.
        In floats, the computed distances from the centre are within `error` of the true ones, and so is their
        root mean square. An underflow takes at most `_lost` from a mean, times the largest square.
        """
        log_z, pairs = self.sums(arithmetic, with_pairs=True)
        mean, half = (self.standardised().S * pairs).sum(), arb(self._model.n) / 2
        S, error = self._form(arithmetic)
        centre = float(mean) if arithmetic is FLOATS else mean.mid()
        total = squares = arb(0)
        for _, logs, weights, scale in self._tiles(S):
            total += scale * weights.sum()
            squares += scale * (weights * (logs - centre) * (logs - centre)).sum(axis=1).sum()
        reach = arb(np.abs(S).sum()) + abs(centre) + 1
        square = squares / total * arb(0, 2 * error).exp() + self._lost(arithmetic) * reach * reach
        root = square.nonnegative_part().sqrt() + arb(0, error)
        return Energy(log_z, mean - half, half + root * root - (mean - centre) * (mean - centre))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Integers, float]:
        """Hidden states only. One pass shares the draws among the tiles, and the next makes them."""
        with precision(FIRST_BITS):
            S, error = self._form(FLOATS)
            masses = np.array(
                [scale * weights.sum() for _, _, weights, scale in self._tiles(S)], dtype=object
            )
            shares = np.bincount(rng.choice(len(masses), count, p=(masses / masses.sum()).astype(np.float64)))
            drawn = []
            for tile in np.flatnonzero(shares).tolist():
                weights = self._tile(S, tile * self._height)[2].ravel()
                drawn.append(tile * _TILE + rng.choice(len(weights), shares[tile], p=weights / weights.sum()))
        return _bits(rng.permutation(np.concatenate(drawn)), len(S)), 2 * error

    def _form(self, arithmetic: Arithmetic) -> tuple[NDArray[Any], float]:
        """S, and a bound on |ln(computed/true)| for each weight and for each sum of them in a tile.

        In floats, put T = Σ|S|. Once S is rounded, a term of Q passes through at most 2m + 2
        additions, and shifting by the tile's top, or by a centre, rounds a number of at most 2T. Then come
        the exponential, at most two products, and one sum along each side of the tile.
        """
        S = self.standardised().S
        if arithmetic is not FLOATS:
            return S, 0
        S, error = rounded(S)
        error += (2 * len(S) + 6) * ROUND * float(np.abs(S).sum())
        error += EXP + (min(self._height, 2**self._split) + len(self._columns) + 8) * ROUND
        if not error < 0.1:
            raise UndecidedError("the parameters are too large for floats")
        return S, error

    def _lost(self, arithmetic: Arithmetic) -> arb:
        """All that underflow can take from a probability.

        In units of a tile's largest weight, each of its _TILE terms loses UNDERFLOW in at most a few
        operations. Those largest weights add up to at most the total, and `_form` errs by a factor below 2.
        """
        return arb(0, 16 * _TILE * UNDERFLOW if arithmetic is FLOATS else 0)

    def _tiles(self, S: NDArray[Any]) -> Iterator[tuple[Integers, NDArray[Any], NDArray[Any], arb]]:
        starts = range(0, 2**self._split, self._height)
        for start in (
            starts if len(starts) <= _QUIET_TILES else track(starts, "Summing over the hidden layer")
        ):
            yield self._tile(S, start)

    def _tile(self, S: NDArray[Any], start: int) -> tuple[Integers, NDArray[Any], NDArray[Any], arb]:
        """The rows from `start` on, Q at each state, the weights exp Q, and the unit of those weights."""
        k, columns = self._split, self._columns.astype(S.dtype)
        bits = _bits(np.arange(start, min(start + self._height, 2**k)), k)
        rows = bits.astype(S.dtype)
        logs = (rows @ (S[:k, k:] + S[k:, :k].T)) @ columns.T
        logs += (rows @ S[:k, :k] * rows).sum(axis=1)[:, None]
        logs += (columns @ S[k:, k:] * columns).sum(axis=1)
        if S.dtype == object:
            return bits, logs, each(arb.exp, logs), arb(1)
        weights = logs - (top := float(logs.max()))
        return bits, logs, np.exp(weights, out=weights), arb(top).exp()


def _bits(states: Integers, units: int) -> Integers:
    return Layer.of(units).features(states) if units else np.empty((len(states), 0), dtype=np.int64)


def _product(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """The product of two arrays of balls, by FLINT, which is far faster than NumPy on objects."""
    return FlintTable.of(arb_mat(left.tolist()) * arb_mat(right.tolist())).values


def rounded(balls: NDArray[Any]) -> tuple[Floats, float]:
    """The balls in floats, and a bound on the sum of all their errors."""
    values = balls.astype(np.float64)
    error = float(arb(np.abs(balls - values.astype(object)).sum()).abs_upper())
    if not (np.abs(values).max() < 1e100 and error < 1e100):
        raise UndecidedError("the parameters are too large for floats")
    return values, error * (1 + 2 * ROUND) + UNDERFLOW


def _real_rows(data: Any, units: int) -> NDArray[Any]:
    """Check a user's data. An array of machine numbers stays as it is, and anything else is made exact."""
    refuse_masked(data, "data")
    if hasattr(data, "detach"):
        data = data.detach().cpu().double()
    rows = (
        np.asarray(data.toarray() if hasattr(data, "toarray") else data) if hasattr(data, "shape") else None
    )
    if rows is None or rows.dtype.kind not in "iuf" or rows.dtype.itemsize > 8 or rows.ndim != 2:
        rows = exact_array(data, "data", 2)
    elif not (finite := np.isfinite(rows)).all():
        i, j = np.unravel_index(finite.argmin(), rows.shape)
        raise InputError(f"data[{i}][{j}] is {rows[i, j]}, but it must be finite")
    if len(rows) == 0:
        raise InputError("the data has no rows")
    if rows.shape[1] != units:
        raise InputError(f"the data has {rows.shape[1]} columns, but the model has {units} units to observe")
    return rows


def _ball_logs(own: Standardised, rows: NDArray[Any]) -> list[arb]:
    x = (each(ball, exact_array(rows, "data", 2, is_bounded=False)) - own.a) / own.sigma
    fields = _product(x, own.U) + own.c
    return list(each(_softplus, fields).sum(axis=1) - (x * x).sum(axis=1) / 2)


def _softplus(z: arb) -> arb:
    return z + (-z).exp().log1p() if z > 0 else z.exp().log1p()


def _float_logs(rows: Floats, a: Floats, sigma: Floats, U: Floats, c: Floats, error: float) -> list[arb]:
    """The rows' log weights. c errs by `error` in all, an entry of U by 3 roundings, and any other by 1.

    Put y = (|v| + |a|)/σ, so that |x| ≤ y. Then x errs by at most δ = 6·ROUND·y, and x²/2 by (|x| + δ)·δ.
    A field errs by (n + 12)·ROUND·(|c| + y·|U|), and ln(1 + exp z) has a slope below 1. Its value takes
    2(EXP + ROUND) more, and the rest is two sums.

    Underflow. In v or a it is covered by adding 1e-280 to |a|, as ROUND·1e-280 > UNDERFLOW. In W it moves U
    by under UNDERFLOW/_LEAST_SIGMA < 1e-267, and |x| < 1e155 as x² is finite. So a field's term moves by
    under 1e-112, and 1e-100 covers all of those, with every other underflow.
    """
    n, m = U.shape
    with np.errstate(all="ignore"):
        x, y = (rows - a) / sigma, (np.abs(rows) + (np.abs(a) + 1e-280)) / sigma
        fields, squares = x @ U + c, np.einsum("ri,ri->r", x, x) / 2
        gains = (np.maximum(fields, 0) + np.log(1 + np.exp(-np.abs(fields)))).sum(axis=1)
        errors = 6 * np.einsum("ri,ri->r", np.abs(x) + 6 * ROUND * y, y) + (n + m + 4) * (squares + gains)
        errors += (n + 12) * (np.abs(c).sum() + y @ np.abs(U).sum(axis=1))
        errors = 1.01 * (ROUND * errors + 2 * m * (EXP + ROUND) + error) + 1e-100
    if not (np.isfinite(errors).all() and sigma.min() > _LEAST_SIGMA):
        raise UndecidedError("the data or the parameters are past the range of floats")
    return list(map(arb, (gains - squares).tolist(), errors.tolist()))
