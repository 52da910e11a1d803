"""Random numbers, and random patterns of weights, biases and rates, from which models are proposed.

Entries are short decimals, which are easy to quote, or logarithms of small fractions. A report's instances
follow from its seed through these functions, so a change in what they take from `rng` changes the report.

A seed gives the same draws on every machine. IEEE 754 fixes the results of +, −, ×, ÷ and √, but not those of
a BLAS, of LAPACK, or of the exp, log and pow of NumPy and the C library. So code that draws takes those from
this module, which computes them in Arb's integer arithmetic and rounds once.
"""

import math
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from flint import arb, arb_mat

from exactmix.certified.exact import Real, log
from exactmix.certified.precision import precision
from exactmix.certified.tables import Floats

Rng: TypeAlias = np.random.Generator
Option = TypeVar("Option")

PATTERNS = (
    "random",
    "positive",
    "negative",
    "rank-one",
    "sparse",
    "two-blocks",
    "signs",
    "twins",
    "orthogonal",
)
BIASES = ("zero", "centred", "random", "extreme")
CHAINS = ("dense", "sparse", "reversible", "cycle", "bottleneck", "absorbing")

_BITS = 128
_NORMAL_TAIL = 3.65  # Past 3.654, NumPy's ziggurat computes a draw with the C library's logarithm.
_SQUARINGS = 64


def pick(rng: Rng, *options: Option) -> Option:
    """One of the options, each as likely as any other."""
    return options[rng.integers(len(options))]


def uniform(rng: Rng, low: float, high: float, size: int | None = None) -> Any:
    """As `rng.uniform`, whose multiplication and addition a compiler may fuse into one rounding."""
    return low + (high - low) * rng.random(size)


def normal(rng: Rng, size: int | tuple[int, ...] | None = None) -> Any:
    """Standard normal draws, clipped at 3.65 deviations."""
    return np.clip(rng.normal(size=size), -_NORMAL_TAIL, _NORMAL_TAIL)


def exp(x: float) -> float:
    with precision(_BITS):
        return float(arb(x).exp())


def ln(x: float) -> float:
    with precision(_BITS):
        return float(arb(x).log())


def power(base: float, exponent: float) -> float:
    with precision(_BITS):
        return float(arb(float(base)) ** float(exponent))


def length(values: Floats) -> float:
    """The Euclidean norm of a vector, or the Frobenius norm of a matrix."""
    return math.sqrt(math.fsum((values * values).flat))


def spectral_norm(matrix: Floats) -> float:
    """‖A‖₂. With G = AᵀA, the ratio tr(Gᵖ⁺¹) / tr(Gᵖ) tends to ‖A‖₂², here at p = 2⁶⁴."""
    with precision(_BITS):
        gram = _gram(matrix)
        high = _squared(gram, _SQUARINGS)
        return float((gram * high).trace().sqrt())


def most_stretched(matrix: Floats, vector: Floats) -> Floats:
    """(AᵀA)²⁵⁶ times `vector`, up to a factor: nearly its part along the top singular vectors of A."""
    with precision(_BITS):
        return _floats(_squared(_gram(matrix), 8) * arb_mat(vector[:, None].tolist()))[:, 0]


def nearest_orthogonal(matrix: Floats) -> Floats:
    """UVᵀ for the singular value decomposition UΣVᵀ, by the Newton–Schulz iteration X ← (3X − XXᵀX) / 2."""
    if len(matrix) < matrix.shape[1]:
        return nearest_orthogonal(matrix.T).T
    with precision(_BITS):
        current = arb_mat(matrix.tolist()) / length(matrix)
        # Each singular value starts in (0, 1], and grows by half until it converges to 1 quadratically.
        for _ in range(_BITS):
            gram = current.transpose() * current
            if matrix.shape[1] - float(gram.trace()) < 1e-15:
                break
            current = ((3 * current - current * gram) / 2).mid()
        return _floats(current)


def short(values: Any, digits: int = 3) -> Any:
    """Each value rounded towards 0 to so many significant digits, which keeps it inside a cap on a norm."""

    def cut(value: float) -> float:
        mantissa, exponent = f"{value:.12e}".split("e")
        return float(f"{mantissa[: digits + 1 + (value < 0)]}e{exponent}") + 0.0

    return np.vectorize(cut, otypes=[float])(values).tolist()


def log_uniform(rng: Rng, low: float, high: float) -> float:
    """A short decimal between `low` and `high`, whose logarithm is uniform."""
    return float(short(exp(uniform(rng, ln(low), ln(high)))))


def target(rng: Rng) -> float:
    """A value of ε: conventional, tiny, or close to 1."""
    return pick(rng, 0.25, 0.01, log_uniform(rng, 1e-6, 0.5), log_uniform(rng, 0.02, 0.99))


def below(rng: Rng, cap: float) -> float:
    """A value under `cap`: far below it, anywhere, or on its edge."""
    return cap * pick(rng, log_uniform(rng, 1e-4, 1), uniform(rng, 0.05, 1), 1 - log_uniform(rng, 1e-3, 0.1))


def shape(rng: Rng, largest: int = 4) -> tuple[int, int]:
    """The numbers of visible and hidden units."""
    return sizes_within(rng, (largest, largest))


def sizes_within(rng: Rng, size: tuple[int, int]) -> tuple[int, int]:
    """Numbers of visible and hidden units, each from 1 up to its limit in `size`."""
    return int(rng.integers(1, size[0] + 1)), int(rng.integers(1, size[1] + 1))


def weights(rng: Rng, n: int, m: int, pattern: str | None = None) -> Floats:
    """A non-zero matrix of unit scale, in one of `PATTERNS`. By default, any but the last two."""
    dense = normal(rng, (n, m))
    if pattern == "twins":  # Few distinct units in each layer; the rest are their copies or opposites.
        rows, columns = (rng.integers((size + 1) // 2, size=size) for size in (n, m))
        return np.asarray(dense[np.ix_(rows, columns)] * pick(rng, np.ones((n, 1)), np.sign(dense[:, :1])))
    if pattern == "orthogonal":  # All singular values are equal, so the norms differ most.
        return nearest_orthogonal(dense)
    sparse = dense * (rng.random((n, m)) < 0.4)
    sparse[rng.integers(n), rng.integers(m)] = 1
    rank_one = normal(rng, (n, 1)) * normal(rng, m)
    drawn: tuple[Floats, ...] = (
        dense,
        abs(dense),
        -abs(dense),
        rank_one,
        sparse,
        np.sign(rank_one),
        np.sign(dense),
    )
    return drawn[PATTERNS.index(pattern or pick(rng, "random", *PATTERNS[:-2]))]


def coupling_of(W: Floats) -> float:
    """‖W‖₁‖Wᵀ‖₁."""
    return float(abs(W).sum(axis=0).max() * abs(W).sum(axis=1).max())


def bias(rng: Rng, incoming: Floats, style: str | None = None) -> Floats:
    """Biases in one of `BIASES`, for units whose weights add up to `incoming`.

    Centred biases make a unit as sensitive to its neighbours as it can be.
    """
    noise = normal(rng, incoming.shape)
    drawn: tuple[Floats, ...] = (np.zeros_like(noise), -incoming / 2, noise, 4 * noise)
    return drawn[BIASES.index(style or pick(rng, "zero", "centred", *BIASES[1:]))]


class Style:
    """One random choice of a pattern of weights, their scale and a kind of biases, for a whole model."""

    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self._pattern, self._biases = pick(rng, *PATTERNS), pick(rng, *BIASES)
        self._scale = power(10, uniform(rng, -1, 0.7) if rng.integers(2) else uniform(rng, -3, 1.7))

    def __str__(self) -> str:
        return f"{self._pattern} weights, {self._biases} biases"

    def weights(self, n: int, m: int) -> Floats:
        return self._scale * weights(self.rng, n, m, self._pattern)

    def weights_on(self, graph: Floats) -> Floats:
        """A weight that is not 0 for each edge of a 0/1 matrix. A third of the time they are all equal."""
        drawn = self.weights(*graph.shape) if self.rng.integers(3) else self.weights(1, 1)
        return np.where(graph == 0, 0, np.where(drawn == 0, self._scale / 10, drawn))

    def bias(self, incoming: Floats) -> Floats:
        return bias(self.rng, incoming, self._biases)

    def deviations(self, shape: tuple[int, ...]) -> Floats:
        return np.asarray(np.vectorize(exp)(self._spread * normal(self.rng, shape)))

    @cached_property
    def _spread(self) -> int:
        """In half of all models it is 0, so that every deviation is 1."""
        return int(self.rng.integers(2))


def logarithms(rng: Rng, *shape: int, largest: int = 9) -> Any:
    """Logarithms of small fractions. They make every probability rational, so that ties are decided."""
    tops, bottoms = rng.integers(1, largest + 1, size=(2, *shape))
    return np.frompyfunc(_log_of_ratio, 2, 1)(tops, bottoms)


def law(rng: Rng, size: int, *, zeros: bool = True) -> list[Fraction]:
    """A rational probability vector, often lopsided."""
    counts = rng.integers(1, 6, size=size) ** pick(rng, 1, 1, 3)
    if zeros and rng.random() < 0.5:
        counts[rng.permutation(size)[: rng.integers(size)]] = 0
    return [Fraction(int(count), int(counts.sum())) for count in counts]


def rates(rng: Rng, size: int) -> dict[str, Any]:
    """A matrix of whole numbers for each of `CHAINS`, with no row of zeros."""
    counts = rng.integers(1, 5, size=(size, size)) ** pick(rng, 1, 3)
    sparse = counts * (rng.random((size, size)) < 0.6) + np.diag(rng.integers(0, 2, size=size))
    cycle = np.roll(np.diag(counts[0]), 1, axis=1) + np.diag(counts[-1] * (rng.random(size) < 0.7))
    half = np.arange(size) < rng.integers(1, max(2, size))
    bottleneck = counts * np.where(half[:, None] == half, pick(rng, 5, 50, 1000), 1)
    drawn = (counts, sparse, sparse + sparse.T, cycle, bottleneck, np.triu(counts))
    return {kind: each + np.diag(each.sum(axis=1) == 0) for kind, each in zip(CHAINS, drawn, strict=True)}


def into_layers(stack: list[Floats]) -> list[Floats]:
    """For each layer of a DBM, the sum of each unit's weights."""
    from_below = [np.zeros(len(stack[0])), *(W.sum(axis=0) for W in stack)]
    from_above = [*(W.sum(axis=1) for W in stack), np.zeros(stack[-1].shape[1])]
    return [down + up for down, up in zip(from_below, from_above, strict=True)]


def _gram(matrix: Floats) -> arb_mat:
    balls = arb_mat(matrix.tolist())
    return balls.transpose() * balls


def _squared(matrix: arb_mat, times: int) -> arb_mat:
    """Squared so many times, and scaled to trace 1."""
    for _ in range(times):
        square = matrix * matrix
        matrix = (square / square.trace()).mid()
    return matrix


def _floats(matrix: arb_mat) -> Floats:
    return np.array([float(entry) for entry in matrix.entries()]).reshape(matrix.nrows(), matrix.ncols())


@cache
def _log_of_ratio(top: int, bottom: int) -> Real:
    return log(Fraction(int(top), int(bottom)))
