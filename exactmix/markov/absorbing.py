"""The linear equations of an absorbing chain, solved with a proven bound on the error.

Let R hold the probabilities of moves among the transient states, and e each state's probability of being
absorbed in one step. The equations have the matrix L = I − R, whose inverse Σ Rᵗ is the fundamental matrix:
L⁻¹(i, j) is the mean number of visits to j from i. They come in two forms.

- Lx = b. Here x(i) is the mean total, from i, of a reward b(j) for each visit to j.
- xL = b. Here x(j) is the mean number of visits to j, from the starting masses b.

The diagonal 1 − R(i, i) would cancel on a slow chain, so it is always taken as e(i) + Σ R(i, j) over j ≠ i.

**The certificate.** L has no positive entry off its diagonal. So if some y ≥ 0 has Ly > 0 in every entry,
then L is a non-singular M-matrix, and L⁻¹ has no negative entry. Now let x̃ be any vector, with the residual
r = b − Lx̃. If Ly ≥ |r|, then

    |x − x̃| = |L⁻¹r| ≤ L⁻¹|r| ≤ y.

The same holds for xL = b, with each product taken from the other side. In floats, an uncertified solver
proposes both x̃ and y, and only the products Lx̃ and Ly need bounds on their rounding. A poor solver can
therefore widen the bound or fail to give one, but it cannot make it wrong.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from numpy.typing import NDArray

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.tables import (
    ROUND,
    UNDERFLOW,
    FlintTable,
    Floats,
    FloatTable,
    Indices,
    Mask,
    Table,
    as_floats,
    objects,
)
from exactmix.engine import UNFORCED, Force, Method, Query, Stage, solve
from exactmix.errors import UndecidedError
from exactmix.markov.moves import Moves, sums_by
from exactmix.markov.stationary import solved, solving_cost

# The most proposals for y, and for x̃. Refinement of x̃ may go on to the second number while it gains digits.
_PASSES, _MOST_PASSES = 4, 16
# A proposal with a larger entry than this is dropped, so that no sum overflows.
_LARGEST_ENTRY = 1e300
# y is found for this multiple of |r|, so that what underflow adds to the error of Ly is small beside it.
_MAGNIFICATION = 2.0**30
# A correction of more than this share of an entry shows that the proposal was rough.
_ROUGH_SHARE = 2.0**-33
_BLOCK_ENTRIES = 2**17
# Up to this many states, dense elimination takes less time than setting up a sparse solver.
_ALWAYS_DENSE = 500
# Up to this many, factoring afresh for each right-hand side takes less time than importing SciPy.
_REFACTORED = 1000
# An elimination that takes less than this is run to improve on a rough answer from GMRES.
_QUICK_SECONDS = 10
_GMRES_RESTART, _GMRES_CYCLES = 100, 20


class Side(Enum):
    """The side of L on which the unknown x stands."""

    RIGHT = "Lx = b"
    LEFT = "xL = b"


class SparseMoves(NamedTuple):
    """The moves between distinct states, sorted by source and then by target, with a probability for each."""

    sources: Indices
    targets: Indices
    probabilities: FloatTable


class AbsorbingChain(NamedTuple):
    """A chain on its transient states, from each of which it is absorbed sooner or later.

    Attributes:
        moves: R, as a square table whose diagonal is not read, or as a list of moves.
        exits: The column e.
    """

    moves: Table | SparseMoves
    exits: Table


class FloatSolution(NamedTuple):
    """An approximate solution x̃ in floats, and a bound on its error.

    Attributes:
        parts: Ever smaller vectors, whose exact sum is x̃. One float for each entry would leave a slow chain
            with too large a residual.
        radii: A bound on |x − x̃| for each state, or None if no bound was proved.
        is_final: Whether another solver could be expected to do no better.
    """

    parts: list[Floats]
    radii: Floats | None
    is_final: bool

    def rounded(self) -> tuple[Floats, Floats]:
        """x̃ with one float for each entry, and a bound on its distance from x."""
        values, errors = self.parts[-1], self._proved_radii()
        for part in reversed(self.parts[:-1]):
            values = values + part
            errors = errors + ROUND * np.abs(values) + 2 * UNDERFLOW
        return values, 1.001 * errors

    def balls(self, states: Mask | slice = slice(None)) -> NDArray[Any]:
        """Balls around the entries of x, or around some of them, at the working precision."""
        errors = objects([arb(0, radius) for radius in self._proved_radii()[states].tolist()])
        return np.asarray(sum((part[states] for part in self.parts), errors))

    def _proved_radii(self) -> Floats:
        if self.radii is None:
            raise UndecidedError("the chain's equations are too ill-conditioned for floats")
        return self.radii


def solve_absorbing(
    chain: AbsorbingChain, b: NDArray[Any], side: Side = Side.RIGHT, force: Force = UNFORCED
) -> NDArray[Any]:
    """The solution x of Lx = b or of xL = b. Call this inside `precision`.

    Both b and x hold balls or rationals, of any sign. A chain in balls or rationals is solved by FLINT. For
    a chain in floats, `force` may name the uncertified solver: "dense", "sparse" or "gmres".
    """
    if not isinstance(chain.moves, FlintTable):
        centres = b.astype(np.float64)
        errors = np.array([float(arb(entry).abs_upper()) for entry in b - centres])
        return solve_in_floats(chain, centres, errors, side, force).balls()
    equations = -chain.moves.values
    np.fill_diagonal(equations, 0)
    np.fill_diagonal(equations, chain.exits.values[:, 0] - equations.sum(axis=1))
    try:
        return solved(equations if side is Side.RIGHT else equations.T, b.tolist()).values[:, 0]
    except ZeroDivisionError:
        raise UndecidedError("the chain is too slow for the precision allowed") from None


def weighted_total(chain: AbsorbingChain, w: NDArray[Any], b: NDArray[Any], rough: Floats) -> arb:
    """w·x, where Lx = b, for a chain in floats and balls w and b of any sign. Call this inside `precision`.

    The bound on x grows with the time to absorption, but much of that error is common to all states, and
    cancels if w sums to about 0. So solve zL = w. Whatever the vector `rough` is, as x̃ it has

        w·x = w·x̃ + zL(x − x̃) = w·x̃ + z·(b − Lx̃).

    If x̃ is near x, the error of z then counts only times a small residual.
    """
    values, errors = _Matrix(chain, Side.RIGHT).times(rough)
    residual = b - objects(list(map(arb, values.tolist(), errors.tolist())))
    return arb(w @ rough + solve_absorbing(chain, w, Side.LEFT) @ residual)


def solve_in_floats(
    chain: AbsorbingChain,
    b: Floats,
    b_errors: Floats,
    side: Side,
    force: Force = UNFORCED,
    largest: float = _LARGEST_ENTRY,
    first_residual: Callable[[Floats], tuple[Floats, Floats]] | None = None,
) -> FloatSolution:
    """The solution for a chain in floats, whose true right-hand side is within `b_errors` of b.

    A first proposal with an entry above `largest` is returned at once, without a bound. `first_residual`
    may give the residual of a first proposal, and its errors, where the caller can find it more accurately.
    """
    return solve(_Equations(_Matrix(chain, side), b, b_errors, largest, first_residual), SOLVERS, force)


def dense_cost(size: int, arithmetic: Arithmetic) -> Cost:
    """An estimate for solving a chain whose moves are a table."""
    if arithmetic is not FLOATS:
        return solving_cost(size, arithmetic)
    count = budget.capped(size)
    return Cost(count**3 * FLOATS.term_seconds / 2 + 20 * count**2 * FLOATS.entry_seconds, 40 * count**2)


def sparse_cost(moves: Moves) -> Cost:
    """An estimate for certifying a solution on a list of moves. The solver is charged when it is chosen."""
    return moves.cost(FLOATS).then(Cost(4e-7 * len(moves) + 2e-6 * moves.size, 100 * len(moves)))


def elimination_size(matrix: Any) -> "EliminationSize":
    """An estimate for `sparse_factors` of a SciPy matrix, from the widths of its rows in a narrow band.

    Elimination inside the band is never much quicker. Where the graph is no thin strip, the work is nearer to
    that of a few dense blocks as wide as the band. And a graph with few cycles has only a small dense core.
    """
    from scipy import sparse
    from scipy.sparse import csgraph

    size = matrix.shape[0]
    pattern = (abs(matrix) + abs(matrix.T) + sparse.eye_array(size)).tocsr()
    places = np.argsort(csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True))
    widths = 1.0 + places - np.minimum.reduceat(places[pattern.indices], pattern.indptr[:-1])
    widths = np.minimum(widths, max(pattern.nnz - 3 * size, 3))
    band, width = float(widths.sum()), float(widths @ widths / widths.sum())
    return EliminationSize(
        width, min(band, 15 * width**2 + 25 * size), min(band * width, 25 * width**3 + 30 * band)
    )


class EliminationSize(NamedTuple):
    """The typical width of the band, the entries of one triangular factor, and the products that make it."""

    width: float
    entries: float
    products: float

    @property
    def cost(self) -> Cost:
        return Cost(2e-10 * self.products + 1e-7 * self.entries, 40 * self.entries)


def sparse_factors(matrix: Any) -> Any:
    """SuperLU's uncertified factors of a SciPy matrix, in the order of least degree, with diagonal pivots.

    It raises RuntimeError if a pivot is 0.
    """
    from scipy.sparse.linalg import splu

    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=4, panel_size=4, options=options)


def is_sparse(size: int, moves: int) -> bool:
    """Whether a chain has so few moves that a list of them serves better than a matrix."""
    return 20 * moves <= size**2


def stopped_outside(moves: Moves, transient: Mask) -> AbsorbingChain:
    """The chain in floats that is absorbed when it leaves the states `transient`, which are renumbered."""
    kept = transient[moves.sources] & transient[moves.targets] & (moves.sources != moves.targets)
    numbers = np.cumsum(transient) - 1
    within = SparseMoves(numbers[moves.sources[kept]], numbers[moves.targets[kept]], moves.floats[kept])
    return AbsorbingChain(within, probability_into(moves, ~transient)[transient])


def probability_into(moves: Moves, targets: Mask) -> FloatTable:
    """A column with each state's probability of stepping into `targets`."""
    kept = targets[moves.targets]
    sources, table = moves.sources[kept], moves.floats[kept]
    terms = int(np.bincount(sources).max(initial=1))
    sums = np.bincount(sources, table.values, moves.size).astype(np.float64)
    tiny = 1.01 * terms * table.tiny + 2 * (terms - 1) * UNDERFLOW
    return FloatTable(sums[:, None], table.rel + (terms - 1) * ROUND, tiny, 2)


def signed(table: Table) -> NDArray[Any]:
    """The entries as balls or rationals, which can be subtracted. Call this inside `precision`."""
    if isinstance(table, FlintTable):
        return table.values
    lows, highs = (bound.ravel().tolist() for bound in table.bounds())
    return objects([arb(lo).union(arb(hi)) for lo, hi in zip(lows, highs, strict=True)]).reshape(table.shape)


# The certificate: everything that the bound depends on is in this section.


class _Matrix:
    """L in floats, as it multiplies a vector on one side.

    Each true probability is its float times θ, plus η, where |θ − 1| ≤ `_relative` and |η| ≤ `_tiny`.
    """

    def __init__(self, chain: AbsorbingChain, side: Side) -> None:
        moves, exits = chain.moves, as_floats(chain.exits)
        self.side, self.size, self._exits = side, exits.shape[0], exits.values[:, 0]
        self._given = moves
        self.table: Floats | None = None
        if isinstance(moves, SparseMoves):
            probabilities = moves.probabilities
        else:
            probabilities = as_floats(moves)
            self.table = probabilities.values.copy()
            np.fill_diagonal(self.table, 0)
        rel = max(probabilities.rel, exits.rel)
        self._relative, self._tiny = rel + rel**2, max(probabilities.tiny, exits.tiny, UNDERFLOW)

    @cached_property
    def listed(self) -> tuple[Moves, Floats]:
        """The moves between distinct states as a list, and their probabilities."""
        if isinstance(self._given, SparseMoves):
            sources, targets, values = *self._given[:2], self._given.probabilities.values
        else:
            assert self.table is not None
            sources, targets = np.nonzero(self.table)
            values = self.table[sources, targets]
        return Moves(self.size, sources, targets, values, None), values

    @cached_property
    def diagonal(self) -> Floats:
        """Each state's probability of moving. For xL it has only two roundings, as that bound needs."""
        if self.table is not None and self.side is Side.RIGHT:
            return np.asarray(self._exits + self.table.sum(axis=1))
        moves, values = self.listed
        return self._exits + moves.row_sums(values)

    def times(self, x: Floats) -> tuple[Floats, Floats]:
        """Lx or xL, and a bound on the error of each entry.

        The two methods below bound the effect of θ and of rounding. Their factor 1.01 covers products of
        errors, and the rounding of the bounds themselves. That leaves η and underflow. With n states, an
        entry of the result involves at most 2n + 1 probabilities, each times at most max|x|, where a
        difference of two entries of x counts twice. It takes at most 3n + 3 operations that may underflow.
        Only two of those, in the diagonal, are then multiplied by more than a probability.
        """
        values, errors = self._on_right(x) if self.side is Side.RIGHT else self._on_left(x)
        return values, errors + 4 * (self.size + 1) * (self._tiny * np.abs(x).max() + UNDERFLOW)

    def _on_right(self, x: Floats) -> tuple[Floats, Floats]:
        """(Lx)(i) = e(i)·x(i) + Σ R(i, j)·(x(i) − x(j)).

        Each term has its θ and two roundings, and each that is not 0 adds one rounding to the sum. The
        terms are small wherever x is nearly constant, however large it is, so slow chains keep their digits.
        """
        values, sizes = self._exits * x, self._exits * np.abs(x)
        if self.table is None:
            moves, probabilities = self.listed
            terms = probabilities * (x[moves.sources] - x[moves.targets])
            values += np.bincount(moves.sources, terms, self.size)
            sizes += np.bincount(moves.sources, np.abs(terms), self.size)
        else:
            step = max(1, _BLOCK_ENTRIES // self.size)
            for first in range(0, self.size, step):
                rows = slice(first, first + step)
                terms = self.table[rows] * (x[rows, None] - x)
                values[rows] += terms.sum(axis=1)
                sizes[rows] += np.abs(terms).sum(axis=1)
        return values, 1.01 * (self._relative + (self._row_lengths + 4) * ROUND) * sizes

    def _on_left(self, x: Floats) -> tuple[Floats, Floats]:
        """(xL)(j) = x(j)·L(j, j) − Σ x(i)·R(i, j): the flow out of j, less the flow into it.

        The flow out has θ, the diagonal's two roundings and a product. The flow in has θ, a product and the
        one rounding of `sums_by`. The subtraction is one more rounding. Each error is relative to the flows
        through j itself, so rare states keep their digits.
        """
        moves, probabilities = self.listed
        flows, out = x[moves.sources] * probabilities, x * self.diagonal
        values = out - sums_by(moves.targets, flows, self.size)
        out_errors = (self._relative + 3 * ROUND) * np.abs(out)
        in_errors = (self._relative + 2 * ROUND) * np.bincount(moves.targets, np.abs(flows), self.size)
        return values, 1.01 * (out_errors + in_errors + ROUND * np.abs(values))

    @cached_property
    def _row_lengths(self) -> Indices:
        if self.table is None:
            return np.diff(self.listed[0].starts)
        return np.asarray(np.count_nonzero(self.table, axis=1))


Proposer = Callable[[Floats], Floats]


def _certified(equations: "_Equations", propose: Proposer) -> FloatSolution:
    """x̃ by iterative refinement, and its bound. `propose` takes a right-hand side to a rough solution.

    After each pass, the true residual of the sum of the parts is within `errors` of `residual`. Refinement
    has converged once the residual is small beside those errors, which no solver can reduce.

    Only the first part can have the accurate `first_residual`. The product of each later part is rounded,
    and a slow chain magnifies that. So while the corrections are large, they are added into the first part.
    """
    start = equations.b, equations.b_errors + UNDERFLOW
    residual, errors = start
    parts: list[Floats] = []
    share = 0.0
    for count in range(1, _MOST_PASSES + 1):
        parts.append(propose(residual))
        if not (np.abs(parts[-1]) <= (equations.largest if count == 1 else _LARGEST_ENTRY)).all():
            # A finite proposal that the caller has no use for would be as large from any solver.
            return FloatSolution(parts, None, is_final=bool(np.isfinite(parts[-1]).all()))
        # A part that is far too large at a rare state would leave its rounding there, so begin afresh.
        total = np.sum(parts, axis=0)
        has_cancelled = equations.b.min() >= 0 and (np.abs(parts[0]) > 2 * np.abs(total)).any()
        last_share, share = share, float((np.abs(parts[-1]) / (np.abs(total) + UNDERFLOW)).max())
        is_rough = equations.first_residual is not None and _ROUGH_SHARE < share < last_share / 4
        if (has_cancelled and count < _PASSES) or (is_rough and count < _MOST_PASSES):
            parts, (residual, errors) = [total], start
        if len(parts) == 1 and equations.first_residual:
            residual, errors = equations.first_residual(parts[0])
        else:
            values, rounding = equations.matrix.times(parts[-1])
            residual = residual - values
            errors = errors + rounding + ROUND * np.abs(residual) + 2 * UNDERFLOW
        has_converged = (np.abs(residual) <= errors / 32).all()
        is_improving = len(parts) > 1 and np.abs(parts[-1]).max() < np.abs(parts[-2]).max() / 4
        if has_converged or (count >= _PASSES and not is_improving and not is_rough):
            break
    radii = _error_bound(equations.matrix, propose, 1.001 * (np.abs(residual) + errors))
    return FloatSolution(parts, radii, bool(has_converged and not has_cancelled and radii is not None))


def _error_bound(matrix: _Matrix, propose: Proposer, residual: Floats) -> Floats | None:
    """A vector y ≥ 0 with Ly ≥ residual > 0, or None if none is found.

    If a proposal z ≥ 0 is proved to have Lz ≥ c·residual with c > 0, then y = z/c serves. Where the
    residual is tiny beside z, the rounding of z can spoil that. So each further proposal aims higher by
    the size of that rounding.
    """
    wanted, padding = _MAGNIFICATION * residual, np.zeros(matrix.size)
    best = None
    for _ in range(_PASSES):
        proposal = np.maximum(propose(wanted + padding), 0)
        if not (proposal <= _LARGEST_ENTRY).all():
            break
        values, errors = matrix.times(proposal)
        # This subtraction and the quotients each have a small relative error, which 1.001 covers.
        share = float(((values - errors) / wanted).min())
        if 1e-3 < share < _LARGEST_ENTRY / _MAGNIFICATION:
            radii = proposal * (1.001 / share / _MAGNIFICATION) + UNDERFLOW
            best = radii if best is None else np.minimum(best, radii)
        if share > 0.7:
            break
        padding = 2 * (padding + errors) + 16 * ROUND * matrix.diagonal * proposal
    return best


# The uncertified solvers. Each works on A = (I − J)ᵀ, where J(i, j) = R(i, j)/L(i, i) is the jump chain, so
# that all states are scaled alike. A's diagonal dominates its columns, so elimination exchanges no rows.


@dataclass(frozen=True)
class _Equations(Query[FloatSolution]):
    """Lx = b or xL = b in floats, with what the solvers share."""

    matrix: _Matrix
    b: Floats
    b_errors: Floats
    largest: float
    first_residual: Callable[[Floats], tuple[Floats, Floats]] | None

    @property
    def job(self) -> str:
        return f"solving the equations of {self.matrix.size:,} states"

    def arithmetics(self) -> Iterable[Arithmetic]:
        return [FLOATS]

    def merge(self, known: FloatSolution, found: FloatSolution) -> FloatSolution:
        if found.radii is None and known.radii is not None:
            return known._replace(is_final=found.is_final)
        return found

    def is_settled(self, known: FloatSolution) -> bool:
        return known.is_final

    @cached_property
    def suits_sparse_solvers(self) -> bool:
        size = self.matrix.size
        if self.matrix.table is not None or not is_sparse(size, len(self.matrix.listed[0])):
            return False
        return size > _ALWAYS_DENSE or not dense_cost(size, FLOATS).is_affordable

    @cached_property
    def sparse_system(self) -> Any:
        """A, as a SciPy matrix."""
        from scipy import sparse

        (moves, values), size = self.matrix.listed, self.matrix.size
        leaving = np.where(self.matrix.diagonal > 0, self.matrix.diagonal, 1)
        jumps = values / leaving[moves.sources], (moves.targets, moves.sources)
        return (sparse.eye_array(size) - sparse.coo_array(jumps, shape=(size, size))).tocsr()

    @cached_property
    def elimination(self) -> EliminationSize:
        return elimination_size(self.sparse_system)


class Solver(Method[_Equations]):
    """An uncertified solver, whose proposals `run` certifies."""

    answers = (_Equations,)

    @abstractmethod
    def cost(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> Cost: ...

    @abstractmethod
    def inverse(self, query: _Equations, transposed: bool) -> Proposer:
        """A function that roughly solves Au = v for u, or Aᵀu = v."""

    def run(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> FloatSolution:
        diagonal = query.matrix.diagonal
        if not diagonal.min() > 0:
            return FloatSolution([np.full(len(diagonal), np.nan)], None, is_final=True)
        with np.errstate(all="ignore"):  # Whatever overflows or is not a number fails the certificate.
            inverse = self.inverse(query, transposed=query.matrix.side is Side.RIGHT)
            if query.matrix.side is Side.RIGHT:
                return _certified(query, lambda b: inverse(b / diagonal))
            return _certified(query, lambda b: inverse(b) / diagonal)


class GaussianElimination(Solver):
    """Gaussian elimination. It is accurate in each entry, so where it fails no other solver is tried."""

    def is_worthwhile(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> bool:
        has_bound = known is not None and known.radii is not None
        return not has_bound or self.cost(query, arithmetic, known).seconds < _QUICK_SECONDS

    def run(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> FloatSolution:
        return super().run(query, arithmetic, known)._replace(is_final=True)


class DenseElimination(GaussianElimination):
    """LAPACK's LU factorisation of the whole matrix."""

    name = "dense"

    def cost(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> Cost:
        cost = dense_cost(query.matrix.size, FLOATS)
        return cost if query.matrix.table is not None else Cost(cost.seconds, 24 * query.matrix.size**2)

    def inverse(self, query: _Equations, transposed: bool) -> Proposer:
        matrix = query.matrix
        if matrix.table is None:
            (moves, values), system = matrix.listed, np.zeros((matrix.size, matrix.size))
            system[moves.sources, moves.targets] = values / -matrix.diagonal[moves.sources]
        else:
            system = matrix.table / -matrix.diagonal[:, None]
        np.fill_diagonal(system, 1)
        if matrix.size <= _REFACTORED and not transposed:
            return partial(_numpy_solution, system.T)
        from scipy.linalg import lapack

        factors, pivots, _ = lapack.dgetrf(system.T, overwrite_a=True)
        return lambda v: np.asarray(lapack.dgetrs(factors, pivots, v, trans=int(transposed))[0])


def _numpy_solution(system: Floats, v: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.solve(system, v), dtype=np.float64)
    except np.linalg.LinAlgError:  # Rounding has made the matrix singular.
        return np.full(len(v), np.nan)


class SparseElimination(GaussianElimination):
    """SuperLU's factorisation, which stays sparse for a graph such as a tree or a grid."""

    name = "sparse"

    def is_worthwhile(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> bool:
        return query.suits_sparse_solvers and super().is_worthwhile(query, arithmetic, known)

    def cost(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> Cost:
        return query.elimination.cost

    def inverse(self, query: _Equations, transposed: bool) -> Proposer:
        try:
            factors = sparse_factors(query.sparse_system)
        except RuntimeError:  # Rounding has made the matrix singular.
            return lambda v: np.full(len(v), np.nan)
        return lambda v: np.asarray(factors.solve(v, "T" if transposed else "N"))


class Gmres(Solver):
    """Restarted GMRES, which suits a graph that has no narrow band.

    It is accurate only in norm, and so may fail on rare states. Where it is the cheapest solver it goes
    first, and an elimination follows unless it has converged. Otherwise it is the last resort.
    """

    name = "gmres"

    def is_worthwhile(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> bool:
        return query.suits_sparse_solvers

    def stage(self, query: _Equations) -> Stage:
        if query.suits_sparse_solvers and self.cost(query, FLOATS, None).seconds < _elimination_seconds(
            query
        ):
            return Stage.SHORTCUT
        return Stage.FALLBACK

    def cost(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> Cost:
        # The steps grow with the graph's diameter, which is about its size over the width of its band.
        size = query.matrix.size
        steps = min(30 * size / query.elimination.width, _GMRES_RESTART * _GMRES_CYCLES)
        return Cost(steps * self._step_seconds(query), 16 * size * _GMRES_RESTART)

    def inverse(self, query: _Equations, transposed: bool) -> Proposer:
        from scipy.sparse.linalg import gmres

        # It may take longer than its estimate, but not longer than the limit or than an elimination.
        allowed = min(budget.current().seconds, _elimination_seconds(query))
        cycles = int(np.clip(allowed / (_GMRES_RESTART * self._step_seconds(query)), 1, _GMRES_CYCLES))
        system = query.sparse_system.T if transposed else query.sparse_system
        return lambda v: np.asarray(gmres(system, v, rtol=1e-9, restart=_GMRES_RESTART, maxiter=cycles)[0])

    def run(self, query: _Equations, arithmetic: Arithmetic, known: FloatSolution | None) -> FloatSolution:
        found = super().run(query, arithmetic, known)
        if found.radii is None and not found.is_final:
            raise UndecidedError("GMRES did not solve the chain's equations accurately enough")
        return found

    @staticmethod
    def _step_seconds(query: _Equations) -> float:
        """An estimate for one step in each of the four solutions that a certificate usually takes."""
        return 4 * (5e-5 + 3e-9 * len(query.matrix.listed[0]) + 5e-10 * query.matrix.size * _GMRES_RESTART)


_ELIMINATIONS = (DenseElimination(), SparseElimination())
SOLVERS: Sequence[Solver] = (*_ELIMINATIONS, Gmres())


def _elimination_seconds(query: _Equations) -> float:
    """The estimate for the quickest elimination that is within the limits, or infinity."""
    costs = (solver.cost(query, FLOATS, None) for solver in _ELIMINATIONS)
    return min((cost.seconds for cost in costs if cost.is_affordable), default=np.inf)
