"""Normal integrals and small linear algebra, in balls at the working precision."""

from collections.abc import Iterable, Sequence

from flint import arb, arb_mat

from exactmix.certified.exact import Real, ball
from exactmix.certified.parse import ExactArray


def normal_cdf(x: arb) -> arb:
    return (-x / arb(2).sqrt()).erfc() / 2


def root_two_pi() -> arb:
    return (2 * arb.pi()).sqrt()


def tail_moments(edge: arb, count: int, narrowing: arb | int = 1) -> list[arb]:
    """∫ uᵖ exp(−narrowing·u²/2) du / √(2π) over u > edge, for each p < count.

    Integration by parts gives each moment from the one two powers below it.
    """
    scale = arb(narrowing)
    boundary = (-scale * edge * edge / 2).exp() / root_two_pi()
    moments = [normal_cdf(-edge * scale.sqrt()) / scale.sqrt(), boundary / scale]
    for power in range(1, count - 1):
        boundary *= edge
        moments.append((boundary + power * moments[power - 1]) / scale)
    return moments[:count]


def ball_sum(terms: Iterable[arb]) -> arb:
    return sum(terms, arb(0))


def length(entries: Iterable[arb]) -> arb:
    """The Euclidean norm of a vector, or the Frobenius norm of a matrix's entries."""
    return ball_sum(entry * entry for entry in entries).nonnegative_part().sqrt()


def give_or_take(error: arb) -> arb:
    """The ball [−error, error]."""
    return arb(0, error.abs_upper()) if error.is_finite() else arb.nan()


def ball_column(entries: Sequence[Real] | ExactArray) -> arb_mat:
    return arb_mat(len(entries), 1, [ball(entry) for entry in entries])


def cholesky(matrix: arb_mat) -> arb_mat:
    """The lower Cholesky factor. It has NaNs unless the precision shows that the matrix is definite."""
    size = matrix.nrows()
    rows: list[list[arb]] = []
    for i in range(size):
        row: list[arb] = []
        rows.append(row)
        for j in range(i + 1):
            rest = matrix[i, j] - ball_sum(row[k] * rows[j][k] for k in range(j))
            row.append(rest.sqrt() if i == j else rest / rows[j][j])
    return arb_mat([row + [arb(0)] * (size - len(row)) for row in rows])


def whitening(covariance: arb_mat) -> arb_mat | None:
    """A matrix P with P·covariance·Pᵀ = I, or None where the precision is too low."""
    factor = cholesky(covariance)
    if not all(entry.is_finite() for entry in factor.entries()):
        return None
    try:
        return factor.inv()
    except ZeroDivisionError:
        return None
