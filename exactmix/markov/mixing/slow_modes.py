"""Very long times on a large reversible chain, from its few slow modes.

Squaring a ball matrix of 1024 states 150 times takes half an hour. But after that long only a few
eigenvalues matter. Their invariant subspace is refined in balls, and powers are taken inside it.

Let M be the kernel in symmetric form, s = √π, and D = M − ssᵀ, so that ‖D‖ ≤ 1. A law p is at
distance ½‖s∘Dᵏy‖₁ ≤ ½‖Dᵏy‖₂ after k steps, where y = (p − π)/s has norm at most 1/min s. Take any X
and symmetric T, with ρ ≥ ‖DX − XT‖, ω ≥ ‖XᵀX − I‖ and μ ≥ ‖D − XΘXᵀ‖ for a diagonal 0 ⪯ Θ ⪯ I. Suppose
ω ≤ 1/10 and kρ ≤ 1/4.

1. DᵏX − XTᵏ = Σ Dʲ(DX − XT)Tᵏ⁻¹⁻ʲ. By induction ‖Tᵏ‖ ≤ 2, and this difference is at most 2kρ.
2. For z = y − XXᵀy, the transpose of that gives ‖XᵀDᵏz‖ ≤ e‖y‖, with e = 2.1ω + 2kρ.
3. ‖Dᵏ⁺¹z‖ ≤ 1.05‖XᵀDᵏz‖ + μ‖Dᵏz‖, so ‖Dᵏz‖ ≤ (μᵏ + 1.05e/(1 − μ))‖y‖.

Together, ‖Dᵏy − XTᵏXᵀy‖ ≤ (μᵏ + (5kρ + 3ω)/(1 − μ))‖y‖. Nothing depends on how X was found.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic, Balls
from exactmix.certified.eigenvalues import frobenius, norm_bounds, norm_enclosure
from exactmix.certified.enclosure import UNIT
from exactmix.certified.kernels import Distances, FlintKernel, Kernel, distance_in, identity, kernel_of
from exactmix.certified.precision import FIRST_BITS, MAX_BITS, doubling_precisions, precision
from exactmix.certified.tables import ROUND, FlintTable, Indices, as_flint, gram
from exactmix.errors import UndecidedError
from exactmix.markov.mixing.powers import LastStep, Powers, RowDistances
from exactmix.markov.mixing.stored import StoredKernelMethod
from exactmix.markov.spectrum.queries import products_cost
from exactmix.markov.transition import Symmetry, Transition
from exactmix.progress import track

# Below this many states, squaring in balls is as fast.
_WORTHWHILE_FROM = 100
_MOST_MODES = 48
# A pass of refinement gains at least the first of these, and usually about the second.
_BITS_PER_REFINEMENT = 20
_USUAL_BITS = 45
# About how many rows one search for a mixing time measures.
_MEASURED_ROWS = 2000


class SlowModes(StoredKernelMethod):
    """Powers of a reversible kernel inside the subspace of its slow modes, in balls."""

    name = "slow modes"

    def suits(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> bool:
        return kernel.size >= _WORTHWHILE_FROM and t > 16 * arithmetic.bits

    def powers_cost(self, kernel: Transition, arithmetic: Arithmetic, t: int, rows: int) -> Cost | None:
        """The estimate is for one slow mode. `powers` finds how many there are, and checks it again."""
        if not isinstance(arithmetic, Balls) or kernel.symmetry < Symmetry.REVERSIBLE:
            return None
        in_floats = kernel.cost(FLOATS, "symmetric").then(products_cost(kernel, FLOATS, 12))
        return in_floats.then(_refinement_cost(kernel, arithmetic, 1))

    def powers(self, kernel: Transition, arithmetic: Arithmetic, t: int) -> RowDistances:
        deflated, error = kernel.symmetric_form().deflated()
        is_positive = kernel.symmetry == Symmetry.POSITIVE
        subspace = _FloatSubspace(deflated, error, max(t // 2, 1), arithmetic.bits, is_positive)
        job = f"refining the slow modes of {kernel.description}{arithmetic.manner}"
        _refinement_cost(kernel, arithmetic, subspace.count).require(job)
        factors = [as_flint(factor).matrix() for factor in kernel.factors(arithmetic)]
        return DistancesInSubspace(factors, kernel_of(kernel.law(arithmetic)), subspace)


def _refinement_cost(kernel: Transition, balls: Arithmetic, modes: int) -> Cost:
    building = kernel.cost(balls, "factors")
    # A pass takes about one term for each mode and each entry that the factors hold.
    entries = building.memory / balls.entry_bytes
    operations = balls.bits / _USUAL_BITS * modes * entries / 6 + _MEASURED_ROWS * budget.capped(kernel.size)
    # So long a time has been tried at every lower precision too, and the lowest ones cost about the same.
    repeats = (
        sum(Balls(bits).entry_seconds for bits in doubling_precisions(last=balls.bits)) / balls.entry_seconds
    )
    return Cost(repeats * (building.seconds + operations * balls.entry_seconds), building.memory)


class _FloatSubspace:
    """The float half of the work: the modes that outlive `horizon` steps, and μ, which bounds the rest."""

    def __init__(
        self, deflated: NDArray[np.float64], error: float, horizon: int, bits: int, is_positive: bool
    ) -> None:
        self.horizon = horizon
        values, vectors = np.linalg.eigh(deflated)
        self.values, self.vectors = np.clip(values[::-1], -1, 1), vectors[:, ::-1]
        slow = 2 * bits / horizon + 1e-9
        alive = max(1, int((1 - self.values < slow).sum()))
        if alive >= min(_MOST_MODES, len(values) // 2):
            raise UndecidedError("too many modes are slow")
        if 1 + self.values[-1] < slow and not is_positive:
            raise UndecidedError("a slow mode changes its sign at each step")
        # Refinement converges at the rate of the separation below the last mode kept.
        drops = -np.diff(self.values[alive - 1 : _MOST_MODES + 1])
        self.count = alive + int(np.argmax(np.minimum(drops, 1e-3)))
        factor = self.vectors[:, : self.count] * np.sqrt(np.maximum(self.values[: self.count], 0))
        rest = deflated - gram(factor.T)
        # Forming the factor, its product and the difference rounds (count + 6) times.
        rounding = (self.count + 6) * ROUND * (frobenius(factor) ** 2 + frobenius(rest))
        if is_positive:
            self.rest = norm_bounds(rest, error + rounding)[1]
        else:
            self.rest = math.nextafter(float(norm_enclosure(rest, error + rounding).hi), math.inf)


class DistancesInSubspace(RowDistances):
    """Distances from powers of T. They are narrow only at times after the fast modes have died out."""

    def __init__(self, factors: Sequence[arb_mat], law: FlintKernel, subspace: _FloatSubspace) -> None:
        super().__init__(law.shape[1])
        self._horizon = subspace.horizon
        roots = np.array([mass.sqrt() for mass in law.matrix.entries()], dtype=object)[:, None]
        basis, reduced, self._residual = _refine(factors, FlintTable(roots).matrix(), subspace)
        # The error here is absolute. Squaring the whole kernel keeps the digits of a tiny distance.
        if ctx.prec > FIRST_BITS and _has_vanished(reduced, subspace.horizon):
            raise UndecidedError("even the slow modes have died")
        self._skew = _norm(basis.transpose() * basis - identity(subspace.count))
        # Moving from the float basis to the refined one moves XΘXᵀ by at most 3 times as much.
        moved = _norm(basis - arb_mat(subspace.vectors[:, : subspace.count].tolist()))
        self._rest = (subspace.rest + 3 * moved).upper()
        if not (self._skew < 0.1 and moved < 0.1 and self._rest < 1):
            raise UndecidedError("the slow modes are not separated from the rest")
        self._reach = 1 / reduce(arb.min, roots.flat)
        entries = FlintTable.of(basis).values
        self._into = FlintKernel(FlintTable(entries / roots).matrix())
        self._out_of = FlintTable((entries * roots).T).matrix()
        self._centre = law @ self._into
        self._powers = Powers(FlintKernel(reduced))

    def is_sharp_at(self, t: int) -> bool:
        return t >= self._horizon

    def follow(self, start: Kernel | Indices, last: LastStep | None = None) -> Callable[[int], Distances]:
        entered = start @ self._into if isinstance(start, FlintKernel) else self._into.rows(np.asarray(start))
        at = self._powers.trajectory(entered.centred(self._centre), {})

        def distances(t: int) -> Distances:
            if (error := self._error(t)) is None:
                return Distances.within([UNIT] * start.shape[0])
            inside = at(t)
            assert isinstance(inside, FlintKernel)
            # These rows are not laws, and their norms can be huge. Only with the error do they mean anything.
            rough = FlintKernel(inside.matrix * self._out_of).half_norms(last and last())
            return Distances.within([distance_in(half + error) for half in rough])

        return distances

    def _error(self, t: int) -> arb | None:
        """A ball around the error of a distance, or None where the derivation gives no useful bound."""
        drift = t * self._residual
        bound = self._reach * (self._rest**t + (5 * drift + 3 * self._skew) / (1 - self._rest)) / 2
        return arb(0, bound.upper()) if drift < 0.25 and bound < 1 else None


def _refine(
    factors: Sequence[arb_mat], root: arb_mat, subspace: _FloatSubspace
) -> tuple[arb_mat, arb_mat, arb]:
    """X, T and ρ. Each pass solves for the correction in floats, and gains most of their digits."""
    count = subspace.count
    others = subspace.vectors[:, count:]
    separation = np.maximum(subspace.values[None, :count] - subspace.values[count:, None], ROUND)
    basis = arb_mat(subspace.vectors[:, :count].tolist())
    best = None
    for passes in track(range(ctx.prec // _BITS_PER_REFINEMENT), "Refining the slow modes"):
        # A pass cannot gain more digits than a float has, so the early ones need few.
        with precision(min(ctx.prec, FIRST_BITS + 53 * (passes + 1))):
            for _newton in range(2):
                basis = (basis * (3 * identity(count) - basis.transpose() * basis) / 2).mid()
            image = reduce(lambda vectors, factor: factor * vectors, reversed(factors), basis)
            image -= root * (root.transpose() * basis)
            reduced = basis.transpose() * image
            reduced = ((reduced + reduced.transpose()) / 2).mid()
            residual = image - basis * reduced
            size = _norm(residual)
        if best is not None and not 16 * size < best[2]:
            break
        best = (basis, reduced, size)
        if not size > 0:
            break
        scaled = FlintTable.of(residual / size).values.astype(np.float64)
        basis = (basis + arb_mat((others @ ((others.T @ scaled) / separation)).tolist()) * size).mid()
    assert best is not None
    return best


def _has_vanished(reduced: arb_mat, t: int) -> bool:
    """Whether Tᵗ is below what the highest precision resolves."""
    for _ in range(t.bit_length()):
        reduced = reduced * reduced
    return bool(_norm(reduced) < arb(2) ** -MAX_BITS)


def _norm(matrix: arb_mat) -> arb:
    """An exact upper bound on the Frobenius norm, and so on the spectral norm."""
    return sum((entry.abs_upper() ** 2 for entry in matrix.entries()), arb(0)).sqrt().upper()
