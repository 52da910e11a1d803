"""What the samplers of models with Gaussian visible units share.

That is their questions, the search for a mixing time, and the test of ‖W‖₂ < 1 on which a stationary law
depends. `gaussian`, `nrelu` and `thresholded` each bound one kind of chain.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from numbers import Number
from typing import Any

from flint import arb, fmpq, fmpq_mat, fmpq_poly

from exactmix import budget
from exactmix.certified.enclosure import UNIT, Enclosure, Enclosures
from exactmix.certified.exact import Real, ball, text, total
from exactmix.certified.parse import ExactArray, exact_array, threshold, whole
from exactmix.certified.precision import MAX_BITS, bits_for, precision
from exactmix.certified.rationals import to_fmpq
from exactmix.errors import InputError, UndecidedError, UndefinedError
from exactmix.markov.mixing.queries import MixingTime, first_false
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.norms import norm2

_MOST_PRINTED_UNITS = 6
# The search for a mixing time gives up past this many steps.
LAST_TIME = 2**256
_LAST_DIGITS = 300
_LARGEST_FACTORED = 12


@dataclass(frozen=True)
class NormalLaw:
    """The mean and covariance of (v₁…vₙ, h₁…hₘ).

    >>> em.GibbsChain(em.GaussianRBM([[0.5]])).stationary().covariance
    ((4/3, 2/3), (2/3, 4/3))
    """

    mean: tuple[Enclosure, ...]
    covariance: tuple[tuple[Enclosure, ...], ...]

    @property
    def is_bracket(self) -> bool:
        """Whether any entry is only a bracket."""
        return any(entry.is_bracket for row in (self.mean, *self.covariance) for entry in row)

    def __repr__(self) -> str:
        if len(self.mean) > _MOST_PRINTED_UNITS:
            return f"NormalLaw(<{len(self.mean):,} units>)"
        return f"NormalLaw(mean={self.mean}, covariance={self.covariance})"

    def to_json(self) -> dict[str, Any]:
        return {
            "mean": [entry.to_json() for entry in self.mean],
            "covariance": [[entry.to_json() for entry in row] for row in self.covariance],
        }


class ContinuousKernel(ABC):
    """The alternating Gibbs sampler on a continuous state space, which answers for a `GibbsChain`.

    A start is a visible vector. A subclass bounds the distance and the mixing time, and overrides those other
    questions that have a closed form for its model.
    """

    model: ContinuousModel

    def distance(self, t: object, start: object = None, *, data: object = None, digits: int = 9) -> Enclosure:
        """The total variation between the joint state after t steps and the stationary law."""
        steps = whole(t, "t")
        bits_for(digits)
        self._require_stationary()
        return self._distance(steps, self._origin(start, data), digits).intersection(UNIT).marked(digits)

    def mixing_time(
        self, eps: object = Fraction(1, 4), start: object = None, *, data: object = None
    ) -> MixingTime:
        """The first t with the distance from `start` below `eps`, or bounds on it. `data` is refused."""
        level = threshold(eps)
        self._require_stationary()
        visible = self._origin(start, data)
        lo, hi = self._time_bounds(level, visible)
        return MixingTime(lo, hi, level, tuple(map(text, visible)))

    def stationary(self, *, digits: int = 9) -> NormalLaw:
        self._require_stationary()
        raise UndefinedError(self._no_closed_form("the stationary law"))

    def law(self, t: object, start: object = None, *, digits: int = 9) -> NormalLaw:
        raise UndefinedError(self._no_closed_form("the law at time t"))

    def rate(self, *, digits: int = 9) -> Enclosure:
        """The factor by which the distance from a typical start falls in a step, in the long run."""
        raise UndefinedError(self._no_closed_form("the rate"))

    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        self._require_stationary()
        raise UndefinedError(self._no_closed_form("the spectral gap"))

    def lambda2(self, *, digits: int = 9) -> Enclosure:
        self._require_stationary()
        raise UndefinedError(self._no_closed_form("the second eigenvalue"))

    def timescales(self, count: int, digits: int) -> Enclosures:
        raise UndefinedError("timescales are found for a chain with finitely many states, or hidden states")

    @abstractmethod
    def _require_stationary(self) -> None:
        """Raise unless the chain is proved to have a stationary law."""

    @abstractmethod
    def _distance(self, t: int, start: ExactArray, digits: int) -> Enclosure:
        """An enclosure of d(t) from `start`, to `digits` digits if that can be had."""

    @abstractmethod
    def _time_bounds(self, eps: Real, start: ExactArray) -> tuple[int, int | None]:
        """A lower and an upper bound on the mixing time from `start`. The upper is None if none is known."""

    def _origin(self, start: object, data: object) -> ExactArray:
        if data is not None:
            raise UndefinedError("a continuous chain is followed from one start, and not from data")
        return self.read_start(start)

    def read_start(self, start: object) -> ExactArray:
        """The start as exact numbers, checked against the model."""
        if start is None:
            raise UndefinedError(
                "the state space is unbounded, so the distance from the worst start is always 1; "
                "give a visible start (--start, or start=...)"
            )
        if isinstance(start, Number | str):
            start = [start]
        visible = exact_array(start, "start", 1)
        if len(visible) != self.model.n:
            raise InputError(
                f"start needs one number for each visible unit: {self.model.n}, not {len(visible)}"
            )
        return visible

    def _no_closed_form(self, quantity: str) -> str:
        return f"{quantity} has no closed form for this model; distance and mixing time are available"

    @cached_property
    def contracts(self) -> bool:
        """Whether ‖W‖₂ < 1."""
        return norm_is_below_one(self.model.weight_matrix, self._norm)

    @cached_property
    def _norm(self) -> Enclosure:
        return norm2(self.model.weight_matrix)


def search_time(
    distance_bounds: Callable[[int], Iterable[tuple[arb, arb]]], eps: Real
) -> tuple[int, int | None]:
    """Bounds on the first t with d(t) < eps, by bisection, as d(t) never rises.

    `distance_bounds(t)` yields ever tighter and costlier pairs of a lower and an upper bound on d(t). Where
    it ends without deciding, the answer is a bracket. The comparisons are in balls, since an eps may be too
    small for any enclosure.
    """
    with precision(MAX_BITS):
        level = ball(eps)

    @cache
    def below(t: int) -> bool | None:
        for lower, upper in distance_bounds(t):
            if upper < level or lower >= level:
                return bool(upper < level)
        return None

    lo = first_false(lambda t: t <= LAST_TIME and below(t) is False, 1)
    hi = first_false(lambda t: t <= LAST_TIME and not below(t), lo)
    return lo, hi if hi <= LAST_TIME else None


# Exact questions about ‖W‖₂², the largest root of the characteristic polynomial of the Gram matrix.


def norm_is_below_one(W: ExactArray, norm: Enclosure) -> bool:
    """Whether ‖W‖₂ < 1, given an enclosure of it. A tie is decided exactly if WᵀW is rational."""
    if 1 not in norm:
        return norm.hi < 1
    if (polynomial := _characteristic(W)) is not None:
        return all(coefficient > 0 for coefficient in _shifted(polynomial, fmpq(1)))
    norm = norm2(W, _LAST_DIGITS)
    if 1 in norm:
        raise UndecidedError(f"‖W‖₂ is 1 to {_LAST_DIGITS} digits, so a stationary law may or may not exist")
    return norm.hi < 1


def exact_squared_norm(W: ExactArray) -> Real | None:
    """‖W‖₂² exactly, for a vector or for a small matrix where it is rational, and otherwise None."""
    if 1 in W.shape:
        return total((W * W).flat)
    if min(W.shape) <= _LARGEST_FACTORED and (polynomial := _characteristic(W)) is not None:
        for root, _ in polynomial.roots():
            if all(coefficient >= 0 for coefficient in _shifted(polynomial, root)):
                return Enclosure.point(root).lo
    return None


def _characteristic(W: ExactArray) -> fmpq_poly | None:
    """The characteristic polynomial of the smaller Gram matrix of W, or None if that is not rational."""
    size, length = sorted(W.shape)
    budget.require(
        f"the exact norm of a {size} × {length} matrix", seconds=5e-6 * size**2 * length + 1e-7 * size**4
    )
    gram = W.T @ W if W.shape[1] == size else W @ W.T
    if not all(isinstance(entry, Fraction) for entry in gram.flat):
        return None
    return fmpq_mat([[to_fmpq(entry) for entry in row] for row in gram]).charpoly()


def _shifted(polynomial: fmpq_poly, point: fmpq) -> list[fmpq]:
    """The coefficients of p(x + point). All roots are real, so none is above `point` iff none is negative."""
    return polynomial(fmpq_poly([point, 1])).coeffs()
