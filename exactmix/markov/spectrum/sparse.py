"""The gap of a large sparse chain that is reversible, at least up to rounding. No dense matrix is formed.

Let masses m balance each pair of flows of P to within a factor e^η. Cutting the larger flow of each pair down
to the smaller, and staying put instead, gives a reversible chain P̃ with the law m. If η = 0 it is P. Let M be
its symmetric form. An eigenvalue near 1 is a small one of the Laplacian I − M, and an eigenvalue near −1 is a
small one of I + M. So the gap of P̃ is the lesser of the two ends' least eigenvalues, leaving out the 0 of √m.

**From P̃ to P.** In L²(m), I − P = H + E, where H = I − P̃, and E is made of rates of at most (e^η − 1)·P̃. By
Cauchy's inequality ‖Ef‖ ≤ κ‖√H·f‖, where κ = (e^η − 1)·√(2q) and no state is left with a chance above q. If μ
is an eigenvalue of H + E, then ‖E(H − μ)⁻¹‖ ≥ 1, so μ is within κ√h of an eigenvalue h of H. By continuity, a
connected group of those discs holds as many eigenvalues as centres. Two discs that touch have roots √h within
κ of each other. So a small gap keeps its relative accuracy, which Bauer and Fike's discs would lose.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.eigenvalues import frobenius, undecided_on_failure
from exactmix.certified.enclosure import UNIT, Enclosure, complement
from exactmix.certified.tables import ROUND, UNDERFLOW, Floats, FloatTable, as_floats
from exactmix.engine import Method, Stage
from exactmix.errors import UndecidedError
from exactmix.markov.absorbing import EliminationSize, elimination_size, sparse_factors
from exactmix.markov.moves import SparseMatrix, SparseStep
from exactmix.markov.spectrum.queries import Lambda2, products_cost
from exactmix.markov.transition import RAREST_SAFE, Symmetry, Transition

# With fewer states, dense work takes less time than importing SciPy's sparse solvers.
SPARSE_FROM = 1000
# So many of the least eigenvalues are proposed in turn, until some stand apart from the next by this share.
_COUNTS, _APART = (3, 6, 12, 24), 1e-4
_MOST_RESTARTS, _MOST_ITERATIONS, _MOST_BISECTIONS = 20, 1000, 48
# Up to this many states for each eigenvector that is wanted, a dense solver proposes them.
_DENSE_SHARE = 4
_BLOCK, _PANELS = 512, 8


class Laplacian:
    """One end of the spectrum: H = I − M, or I + M for the `far` end.

    H is BᵀB, where B has a row √P̃(x, y), ∓√P̃(y, x) for each pair of neighbours, and for the far end a row
    √(2P̃(x, x)) for each state. Rounding moves ‖Bz‖ by about 1e-16. So a tiny eigenvalue h keeps far more
    digits in ‖Bz‖², which errs by 1e-16·√h, than in zᵀHz.

    Attributes:
        zeros: How many of its eigenvalues are 0 by construction.
        norm: A bound on the norm of |B|. At the near end |B|ᵀ|B| is similar to a matrix with row sums of 2q.
        matrix: BᵀB in floats, which is within `error` of H in norm.
        error: It also covers the rounding of a product with `matrix`, less a multiple of the vector.
    """

    def __init__(self, P: SparseMatrix, imbalance: float, far: bool = False) -> None:
        from scipy import sparse

        values, self.zeros = P.values, int(not far)
        self.size = size = values.shape[0]
        pairs = sparse.triu(values + values.T, 1, format="coo")
        there, back = (np.sqrt(values[x, y]) for x, y in ((pairs.row, pairs.col), (pairs.col, pairs.row)))
        ends, roots = (
            np.column_stack([pairs.row, pairs.col]),
            np.column_stack([there, back if far else -back]),
        )
        self._edges = sparse.csr_array(
            (roots.ravel(), ends.ravel(), 2 * np.arange(len(ends) + 1)), shape=(len(ends), size)
        )
        if far:
            self._edges = sparse.vstack(
                [self._edges, sparse.diags_array(np.sqrt(2 * values.diagonal()))], "csr"
            )
        self.matrix = (self._edges.T @ self._edges).tocsc()
        self.norm = 1.5 * math.sqrt(1 if far else self.matrix.diagonal().max())
        # Each entry of B has half the relative error of its square, and a root's and two products' rounding.
        self._edge_error = ((imbalance + P.rel) / 2 + 3 * ROUND) * self.norm + 2 * size * math.sqrt(P.tiny)
        # B may lack a little of each chance of staying, which can only raise the far end's eigenvalues.
        self._raised = 2.02 * (imbalance + P.shortfall) if far else 0
        # They are counted in B, as BᵀB lacks the products that underflow.
        terms = 1 + int(np.bincount(self._edges.indices).max(initial=0))
        rounding = (2 * terms + 4) * ROUND * self.norm**2 + 4 * size * UNDERFLOW
        self.error = (2 * self.norm + self._edge_error) * self._edge_error + self._raised + rounding

    def proposals(self, count: int, known: Floats | None = None) -> tuple[Floats, Floats]:
        """Uncertified eigenvalues, rising, and their vectors: `count` of them, besides any `known`."""
        if _DENSE_SHARE * (count + (0 if known is None else known.shape[1])) >= self.size:
            vectors = np.linalg.eigh(self.matrix.toarray())[1]
        else:
            if known is None:
                # The first goes apart, as its huge eigenvalue in the inverse would drown the others.
                known, count = np.ones((self.size, self.zeros)), count - self.zeros
                for _ in range(3):
                    known = np.linalg.qr(self._solve(known))[0]
            vectors = np.linalg.qr(self._solve(self._by_lanczos(count, known)))[0]
        # The singular vectors of BZ tell tiny eigenvalues apart, as the eigenvectors of ZᵀHZ could not.
        with undecided_on_failure():
            _, roots, turn = np.linalg.svd(np.linalg.qr(self._edges @ vectors, mode="r"))
        return np.append(roots, np.zeros(len(turn) - len(roots)))[::-1] ** 2, vectors @ turn[::-1].T

    def _by_lanczos(self, count: int, known: Floats) -> Floats:
        from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

        def inverse(x: Floats) -> Floats:
            y = self._solve(x - known @ (x @ known))
            return np.asarray(y - known @ (y @ known))

        operator: Any = LinearOperator(self.matrix.shape, inverse, dtype=float)
        first = np.random.default_rng(known.shape[1]).normal(size=self.size)
        with undecided_on_failure(ArpackError):
            found = eigsh(operator, count, v0=first, tol=1e-11, maxiter=_MOST_RESTARTS)[1]
        return np.hstack([known, found[:, ::-1]])

    @cached_property
    def _solve(self) -> Callable[[Floats], Floats]:
        """The inverse of H/‖H‖, shifted just enough to be regular."""
        solve = self.factors(-1e-13 * self.norm**2).solve
        return lambda x: np.asarray(solve(x * self.norm**2))

    def factors(self, shift: float) -> Any:
        """Uncertified factors of H − shift."""
        with undecided_on_failure(RuntimeError):
            return sparse_factors(self._shifted(shift))

    def _shifted(self, shift: float) -> Any:
        from scipy import sparse

        return self.matrix - shift * sparse.eye_array(self.size, format="csc")

    def floor(self, shift: float, factors: Any) -> float:
        """A number, just under `shift`, with at most as many eigenvalues below it as there are pivots < 0.

        For any L and diagonal D, LDLᵀ has no more negative eigenvalues than D has (Sylvester). By Weyl's
        inequality, those of H − shift are within the norm of the residual of them. That norm is at most the
        largest absolute row sum. Only the blocks on and above the diagonal are formed, and each is counted
        in its rows and in its columns. A sum of k products errs by (k + 1)·ROUND of |L||D||L|ᵀ.
        """
        from scipy import sparse

        lower, pivots, order = factors.L.tocsr(), factors.U.diagonal(), np.argsort(factors.perm_c)
        shifted, sums = self._shifted(shift).tocsr()[order][:, order], np.zeros(self.size)
        cuts = np.searchsorted(lower.indptr, np.linspace(0, lower.nnz, _PANELS + 1)[1:-1]).tolist()
        for first, stop in zip([0, *cuts], [*cuts, self.size], strict=True):
            right = (lower[first:stop] @ sparse.diags_array(pivots)).T.tocsr()
            block = lower[:stop] @ right - shifted[:stop, first:stop]
            sizes = np.abs(block.data)
            sums[:first] += np.bincount(np.repeat(np.arange(stop), np.diff(block.indptr)), sizes, stop)[
                :first
            ]
            sums[first:stop] += np.bincount(block.indices, sizes, stop - first)
        np.abs(lower.data, out=lower.data)
        rounding = (np.diff(lower.indptr) + 2) * ROUND * (lower @ (np.abs(pivots) * lower.sum(axis=0)))
        underflow = 4 * self.size**2 * UNDERFLOW * (1 + lower.data.max())
        error = 1.01 * (sums.max() + rounding.max() + underflow + self.error + 2 * ROUND * abs(shift))
        if not math.isfinite(error):
            raise UndecidedError("the sparse factors are past the range of floats")
        return float(shift - error)

    def residual(self, values: Floats, vectors: Floats) -> float:
        """A bound on ‖HZ − ZΘ‖₂, where Θ has these values, and ‖Z‖₂ ≤ 1.01."""
        rounding = (self.error + 4 * ROUND * float(np.abs(values).max())) * frobenius(vectors)
        return 1.01 * float(frobenius(self.matrix @ vectors - vectors * values) + rounding)

    def ritz_range(self, vectors: Floats) -> tuple[float, float]:
        """Bounds on zᵀHz/zᵀz over the span of these nearly orthonormal columns."""
        spread, error = 1 + 2 * skew(vectors) + 8 * ROUND, 1.01 * self._edge_error * frobenius(vectors)
        least, most = _square_range(self._edges @ vectors)
        lo, hi = max(math.sqrt(max(least, 0)) * (1 - ROUND) - error, 0), math.sqrt(most) + error
        return lo**2 / spread, (hi**2 + self._raised) * spread

    def least(self) -> "_Least":
        """The least eigenvalue h after the zeros, from its cluster and a count of those below a point β.

        Above, h is at most the largest Rayleigh quotient on the span of the first vectors (Courant and
        Fischer). Below, let the cluster's vectors have quotients in [a, b], and a residual ρ. In an
        orthonormal basis Q of their span, HQ = QA + R with QᵀR = 0, so

            Qᵀ(H − α)(H − β)Q = (A − α)(A − β) + RᵀR ≤ ρ² − (a − α)(β − b).

        If that is negative, H has as many eigenvalues in (α, β) as the cluster has vectors. If the count
        leaves room for no others but the zeros, h > α. For one vector this is Temple's inequality.
        """
        vectors: Floats | None = None
        for count in _COUNTS:
            values, vectors = self.proposals(count, vectors)
            if len(values) == self.size:
                values = np.append(values, 4 * self.norm**2)
            cuts = 1 + np.flatnonzero(np.diff(values) > _APART * values[1:] + 100 * self.error)
            if not len(cuts := cuts[cuts > self.zeros]):
                continue
            stop = int(cuts[0])
            factors = self.factors(shift := float(values[stop - 1] + values[stop]) / 2)
            if negative_pivots(factors) > stop:  # Lanczos has missed a copy of a repeated eigenvalue.
                continue
            cluster = vectors[:, self.zeros : stop]
            (a, b), beta = self.ritz_range(cluster), self.floor(shift, factors)
            if beta > b:
                loss = 1.01 * self.residual(values[self.zeros : stop], cluster) ** 2 / (beta - b)
                hi = self.ritz_range(vectors[:, : self.zeros + 1])[1]
                apart = beta - self.ritz_range(vectors[:, :stop])[1]
                return _Least(max(a - loss, 0) * (1 - 2 * ROUND), hi, stop, apart)
        raise UndecidedError("the slowest modes do not stand apart from the others")

    def least_by_bisection(self, steps: int) -> "_Least":
        """The same eigenvalue in a crowded spectrum, from counts and from inverse iteration just below it."""
        lo, hi, below = self.error, 1.01 * self.norm**2, None
        for _ in range(steps):
            shift = math.sqrt(lo * hi)
            if hi - lo < 1e-11 * hi + 10 * self.error:
                break
            if negative_pivots(factors := self.factors(shift)) > self.zeros:
                hi = shift
            else:
                lo, below = shift, factors
        if below is None:
            raise UndecidedError("the gap is too small for floats")
        vectors = np.random.default_rng(0).normal(size=(self.size, self.zeros + 1))
        for _ in range(8):
            vectors[:, :-1], vectors[:, -1] = self._solve(vectors[:, :-1]), below.solve(vectors[:, -1])
            vectors = np.linalg.qr(vectors)[0]
        return _Least(max(self.floor(lo, below), 0), self.ritz_range(vectors)[1], self.size, 0)


class _Least(NamedTuple):
    """Bounds on an end's least eigenvalue. The first `cluster` are at least `apart` from the others."""

    lo: float
    hi: float
    cluster: int
    apart: float


def negative_pivots(factors: Any) -> int:
    return int((factors.U.diagonal() < 0).sum())


def skew(vectors: Floats) -> float:
    """A bound on ‖ZᵀZ − I‖₂, which must be small."""
    least, most = _square_range(vectors)
    if not (least > 1 - 1e-3 and most < 1 + 1e-3):
        raise UndecidedError("the proposed eigenvectors are not orthogonal")
    return max(1 - least, most - 1)


def _square_range(columns: Floats) -> tuple[float, float]:
    """Bounds on the eigenvalues of AᵀA, by Gershgorin's discs. Summing in blocks keeps its rounding small."""
    blocks = [columns[first : first + _BLOCK] for first in range(0, len(columns), _BLOCK)]
    product = np.sum([block.T @ block for block in blocks], axis=0)
    centres, count = product.diagonal(), len(product)
    underflow = 2 * len(columns) * UNDERFLOW
    lengths = np.sqrt(centres + underflow)
    rounding = (
        len(blocks[0]) + len(blocks) + count + 2
    ) * ROUND * lengths * lengths.sum() + count * underflow
    radii = 1.01 * (np.abs(product - np.diag(centres)).sum(axis=1) + rounding)
    return float((centres - radii).min()), float((centres + radii).max())


def far_floor(step: Transition, P: SparseMatrix) -> float:
    """A lower bound on I + M that takes no work: twice the least chance of staying (Gershgorin), or 1."""
    stay = max(float(P.values.diagonal().min()) * (1 - P.rel - 2 * ROUND) - P.tiny, 0)
    return 1 if stay < 0.5 and step.imbalance() == 0 and step.symmetry == Symmetry.POSITIVE else 2 * stay


def _modulus(near: _Least, far: _Least, imbalance: float, norm: float, size: int) -> Enclosure:
    """λ₂ of P from the two ends of P̃, by the discs in this module's docstring.

    Every eigenvalue is in a disc, so the gap is at least h − κ√h at the near end. No disc has a radius above
    1.5κ, which serves at the far end. For the upper bound, the connected group of the outermost disc holds an
    eigenvalue. That group is within the end's cluster if the others are 3κ away, and may otherwise have every
    disc. Each of its discs adds at most κ to √h at the near end, and 3κ to the distance from −1 at the far.
    """
    kappa = 1.01 * imbalance * norm
    near_span, far_span = (kappa * (end.cluster if end.apart > 3 * kappa else size) for end in (near, far))
    lo = min(near.lo - kappa * math.sqrt(near.lo), far.lo - 1.5 * kappa) * (1 - 4 * ROUND)
    hi = min((math.sqrt(near.hi) + near_span) ** 2, far.hi + 3 * far_span, 1) * (1 + 8 * ROUND)
    return UNIT.intersection(complement(Enclosure(Fraction(max(lo, 0)), Fraction(hi))))


def factoring_size(step: Transition) -> EliminationSize | None:
    """An estimate for the sparse factors of a chain, or None if it is not one that the methods here take."""
    sparse = step.sparse_step
    if sparse is None or not sparse.is_one_matrix or not sparse.may_factor or step.size < 2:
        return None
    if "elimination" not in step.cache:
        sparse.cost(FLOATS).require(f"the moves among {step.description}")
        is_reversible = step.imbalance() is not None
        step.cache["elimination"] = elimination_size(sparse.matrix.values) if is_reversible else None
    found: EliminationSize | None = step.cache["elimination"]
    return found


def modes_cost(size: int, factors: EliminationSize, count: int) -> Cost:
    """An estimate for so many eigenvectors of one end, and for the checked factors that count them."""
    steps = 20 + 3 * count
    lanczos = steps * (6e-9 * factors.entries + 2e-9 * size * steps)
    checking = 1.2e-9 * factors.products + 1e-7 * factors.entries
    return Cost(2 * factors.cost.seconds + lanczos + checking, 100 * factors.entries + 32 * size * steps)


class SparseInertia(Method[Lambda2]):
    """Each end by Lanczos on a sparse inverse, and by the inertia of its factors: see `Laplacian.least`."""

    name = "sparse inertia"
    answers = (Lambda2,)
    is_supplement = True

    def stage(self, query: Lambda2) -> Stage:
        return Stage.SHORTCUT

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        if query.step.size < SPARSE_FROM or (cost := self.cost(query, arithmetic, known)) is None:
            return False
        dense = products_cost(query.kernel, FLOATS, 2, copies=3.2)
        return cost.seconds < dense.seconds or not dense.is_affordable

    def cost(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        factors = factoring_size(query.step) if arithmetic is FLOATS else None
        return None if factors is None else modes_cost(query.step.size, factors, _COUNTS[0])

    def run(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        return modulus_by_inertia(query.step)


def modulus_by_inertia(step: Transition) -> Enclosure:
    """λ₂ of a chain that has a `factoring_size`. It is cached."""
    if (key := (SparseInertia.name, budget.current())) not in step.cache:
        sparse, imbalance, factors = step.sparse_step, step.imbalance(), factoring_size(step)
        assert sparse is not None and imbalance is not None and factors is not None
        # Where eigenvalues crowd, Lanczos fails, and each end is found by a bisection with a factor a step.
        step_seconds = 2 * factors.cost.seconds + 2e-7 * step.size
        steps = int(min(_MOST_BISECTIONS, budget.current().seconds / 2 / step_seconds))

        def least(end: Laplacian) -> _Least:
            try:
                return end.least()
            except UndecidedError:
                budget.require(f"bisecting the spectrum of {step.description}", seconds=steps * step_seconds)
                return end.least_by_bisection(steps)

        end = Laplacian(sparse.matrix, imbalance)
        near, norm, far = least(end), end.norm, _Least(far_floor(step, sparse.matrix), 2, 0, 0)
        if far.lo < min(near.hi, 1):
            end = Laplacian(sparse.matrix, imbalance, far=True)
            pivots = end.factors(shift := 1.01 * near.hi + 100 * end.error)
            far = least(end) if negative_pivots(pivots) else far._replace(lo=end.floor(shift, pivots))
        step.cache[key] = _modulus(near, far, imbalance, norm, step.size)
    found: Enclosure = step.cache[key]
    return found


class Generator:
    """I − P̃ as it acts on functions of the state, by differences along the moves. Nothing is factored.

    It is for a chain with too many cycles to factor, such as one on a cube.
    """

    def __init__(self, step: Transition) -> None:
        sparse, imbalance = step.sparse_step, step.imbalance()
        assert sparse is not None and imbalance is not None
        self._moves, law = sparse.matrix, as_floats(step.law(FLOATS))
        self.law, self.size = law.values[0], step.size
        if not self.law.min() > RAREST_SAFE or law.tiny > RAREST_SAFE * ROUND:
            raise UndecidedError("some states are too rare for floats")
        self.roots, self._lengths = np.sqrt(self.law), np.diff(self._moves.values.indptr)
        # The errors of the law as a stand-in for m, and of one term of a product with its share of the sum.
        self._law_error = law.rel + self.size * imbalance + 2 * ROUND
        self._rel = self._moves.rel + imbalance + (int(self._lengths.max()) + 4) * ROUND

    def rough(self, f: Floats) -> Floats:
        """(I − P)f, with no bound."""
        return np.asarray(f - self._moves.values @ f)

    def times(self, f: Floats) -> tuple[Floats, Floats]:
        """(I − P̃)f = Σ P̃(x, y)(f(x) − f(y)), and a bound on the error of each entry."""
        values, sizes = self._sums(f, lambda differences: differences, np.abs)
        return values, 1.01 * self._rel * sizes + self._underflow(float(np.abs(f).max()))

    def quotient(self, f: Floats) -> float:
        """An upper bound on the least positive eigenvalue: the Dirichlet form of f over its variance.

        For any c, the variance is Σ m(f − c)² less the square of Σ m(f − c), which is nearly 0 here.
        """
        if not 0 < (largest := np.abs(f).max()) < math.inf:
            return 2
        f = f / largest
        centred, error = f - self.law @ f, self._law_error + (2 * _BLOCK + self.size / _BLOCK) * ROUND
        squares = _mean(self.law, centred**2)
        drift = abs(_mean(self.law, centred)) + 2 * error * math.sqrt(squares)
        variance = squares * (1 - 2 * error) - 1.01 * drift**2 - 8 * self.size * UNDERFLOW
        energy = _mean(self.law, self._sums(f, np.square)[0]) + self._underflow(2) + self.size * UNDERFLOW
        return energy * (1 + 2 * (self._rel + error)) / 2 / variance if variance > 0 else 2

    def slowest_mode(self, first: Floats, tolerance: float) -> Floats:
        """An uncertified eigenfunction of the least positive eigenvalue, by Lanczos from `first`."""
        from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

        roots = self.roots

        def lifted(z: Floats) -> Floats:
            return np.asarray(3 * (z - roots * (roots @ z)) - roots * self.rough(z / roots))

        if self.size < 2 * _DENSE_SHARE:
            return np.asarray(np.linalg.eigh([lifted(z) for z in np.eye(self.size)])[1][:, -1] / roots)
        operator: Any = LinearOperator((self.size, self.size), lifted, dtype=float)
        start = roots * (first - self.law @ first)
        with undecided_on_failure(ArpackError):
            found = eigsh(operator, 1, which="LA", v0=start, tol=tolerance, maxiter=_MOST_ITERATIONS // 10)
        return np.asarray(found[1][:, 0] / roots)

    def solved(self, apply: Callable[[Floats], Floats], b: Floats, tolerance: float) -> Floats:
        """An uncertified solution of apply(f) = b, by conjugate gradients in L²(π)."""
        from scipy.sparse.linalg import LinearOperator, cg

        roots = self.roots
        operator: Any = LinearOperator((self.size,) * 2, lambda z: roots * apply(z / roots), dtype=float)
        with np.errstate(all="ignore"):
            scaled: Floats = cg(operator, roots * b, rtol=tolerance, maxiter=_MOST_ITERATIONS)[0]
            return np.asarray(np.nan_to_num(scaled / roots), dtype=float)

    def least_with(self, killing: Floats) -> float:
        """A lower bound on the eigenvalues of A = I − P̃ + diag(killing), where killing ≥ 0.

        A has no positive entry off its diagonal, so for any y > 0 they are at least min Ay/y (Collatz and
        Wielandt). Here y is the mean lifetime from each state.
        """
        y = self.solved(lambda f: self.rough(f) + killing * f, np.ones(self.size), 0.01 * self.roots.min())
        if not 0 < y.min() <= y.max() < 1 / RAREST_SAFE:
            return 0
        values, errors = self.times(y)
        falls = (values - errors - 4 * ROUND * np.abs(values)) / y + killing * (1 - 4 * ROUND)
        return max(float(falls.min()) * (1 - 2 * ROUND), 0)

    def _sums(self, f: Floats, *shapes: Callable[[Floats], Floats]) -> list[Floats]:
        """For each shape, Σ P(x, y)·shape(f(x) − f(y)) at each x. The moves are taken a few at a time."""
        moves, sums = self._moves.values, [np.empty(self.size) for _ in shapes]
        for first in range(0, self.size, 8 * _BLOCK):
            rows = slice(first, first + 8 * _BLOCK)
            starts = moves.indptr[first : rows.stop + 1]
            taken = slice(starts[0], starts[-1])
            differences = np.repeat(f[rows], self._lengths[rows]) - f[moves.indices[taken]]
            for total, shape in zip(sums, shapes, strict=True):
                total[rows] = np.add.reduceat(moves.data[taken] * shape(differences), starts[:-1] - starts[0])
        return sums

    def _underflow(self, largest: float) -> float:
        return 4 * self.size * (self._moves.tiny * largest + UNDERFLOW)


def _mean(law: Floats, f: Floats) -> float:
    return float(np.add.reduceat(law * f, np.arange(0, len(f), _BLOCK)).sum())


def iterations_cost(sparse: SparseStep, steps: int) -> Cost:
    """An estimate for so many steps of Lanczos or of conjugate gradients, with no factors."""
    making = sparse.cost(FLOATS)
    seconds = steps * (1.5e-9 * sparse.terms + 2e-8 * sparse.size + 3e-5)
    return Cost(making.seconds + seconds, making.memory + 400 * sparse.size)


class KilledChain(Method[Lambda2]):
    """A bracket on the gap of any sparse chain that is reversible up to rounding, with no factors.

    Above, it is the Dirichlet quotient of the slowest mode, which is sharp. Below, killing the chain at its
    heaviest state adds a matrix of rank one to I − P̃, so the least eigenvalue of the sum is at most the
    second of I − P̃. That bound is about one over the time to reach the state. At the far end, zᵀ(I + M)z is
    at least the form of |z| for the chain that is killed at twice its chance of staying.
    """

    name = "killed chain"
    answers = (Lambda2,)
    is_supplement = True

    def stage(self, query: Lambda2) -> Stage:
        return Stage.FALLBACK

    def is_worthwhile(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> bool:
        return query.step.size >= SPARSE_FROM and (known is None or not complement(known).has_digits(1))

    def cost(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Cost | None:
        step, sparse = query.step, query.step.sparse_step
        if arithmetic is not FLOATS or sparse is None or not sparse.is_one_matrix or step.size < 2:
            return None
        return None if step.imbalance() is None else iterations_cost(sparse, _MOST_ITERATIONS)

    def run(self, query: Lambda2, arithmetic: Arithmetic, known: Enclosure | None) -> Enclosure:
        step, sparse = query.step, query.step.sparse_step
        assert sparse is not None
        if KilledChain.name not in step.cache:
            generator, moves, size = Generator(step), sparse.matrix, step.size
            hi = generator.quotient(generator.slowest_mode(np.random.default_rng(0).normal(size=size), 1e-7))
            lo = generator.least_with(100.0 * (np.arange(size) == generator.law.argmax()))
            if (far := far_floor(step, moves)) < min(hi, 1):
                stays = FloatTable(moves.values.diagonal(), moves.rel, moves.tiny).bounds()[0]
                far = max(far, generator.least_with(2 * stays))
            step.cache[KilledChain.name] = lo, hi, far
        lo, hi, far = step.cache[KilledChain.name]
        ends = _Least(max(lo, self.floor(step)), hi, step.size, 0), _Least(far, 2, step.size, 0)
        return _modulus(*ends, step.imbalance() or 0, 1.5, step.size)

    def floor(self, step: Transition) -> float:
        """Another lower bound on the near end, which a subclass may find from the form of the chain."""
        return 0
