"""Normal laws in balls at the working precision: integrals, whitening, and the distance between two.

The numbered facts are those of the package's docstring.

To independent coordinates
--------------------------

Whiten by the stationary covariance, so that π becomes q = N(0, I). The law at time t has covariance I less a
positive semidefinite matrix. Jacobi rotations, which keep q, bring that covariance to Λ + F, with
Λ = diag(1 − κ), 0 ≤ κᵢ < 1 and F small.

Let fᵢ be the eigenvalues of Λ^(−½)FΛ^(−½), and suppose that its Frobenius norm f is below ½. Dropping F costs
KL = ½Σ(fᵢ − log(1 + fᵢ)) ≤ f²/2, and so at most f/2 in total variation. That leaves p = N(μ, Λ).

The distance as an integral
---------------------------

Let H(s) = ∫pˢq¹⁻ˢ. The Fourier transform of e^(−|x|/2) gives

    min(1, eˣ) = (1/2π) ∫ e^((½ + iy)x) / (¼ + y²) dy.

Put x = log(p/q), and average under q. The left side becomes 1 − TV, and e^(sx) becomes H(s). The weight
1/(¼ + y²) integrates to 2π, and the two half-lines are conjugate. So, with z = iy,

    TV = (1/π) Im ∫ J(z) dz  from 0 to i∞,     where J(z) = (1 − H(½ + z)) / (¼ − z²).

H is a product over coordinates. With u = ½ − z and α = 1 − κ/2, so that 1 − uκ = α + κz, each factor is

    (1 − κ)^(u/2) · (α + κz)^(−½) · exp(−μ²(¼ − z²) / (2(α + κz))).

Bounds on the sector π/2 ≤ arg z ≤ 3π/4
---------------------------------------

Here Re z ≤ 0, and −z² has an argument between 0 and π/2.

1. α + κz lies in the half-plane Re(w·e^(−iπ/4)) ≥ α/√2. So |α + κz| ≥ α/√2.
2. Inversion takes that half-plane to the disc with centre e^(−iπ/4)/(√2α) and radius 1/(√2α). So Re
   1/(α + κz) ≥ −(√2 − 1)/(2α).
3. arg(α + κz) is between 0 and arg z, and arg(−z²) = 2·arg z − π. So their quotient has an argument between
   −π/2 and π/2, and Re(−z²/(α + κz)) ≥ 0.
4. Re u ≥ ½, so |(1 − κ)^(u/2)| ≤ (1 − κ)^¼. With 1 to 3, this bounds each factor of H, and

       |H| ≤ K = max(1, Πᵢ (1 − κᵢ)^¼ · (√2/αᵢ)^½ · exp(μᵢ²(√2 − 1)/(16αᵢ))).

5. Differentiating in κ shows that the first two terms of a factor have the logarithm −½(¼ − z²)·∫₀^κ
   k/((1 − k)(1 − uk)) dk. By 1, |1 − uk| ≥ α/√2 there, and ∫₀^κ k/(1 − k) dk ≤ −κ log(1 − κ). So

       |log H| ≤ |¼ − z²|·E²,     where E² = Σᵢ (μᵢ² − κᵢ log(1 − κᵢ)) / (√2·αᵢ).

6. |1 − eʷ| ≤ |w|·max(1, |eʷ|), so 4 and 5 give |J| ≤ KE². Also |1 − H| ≤ 2K and |¼ − z²| ≥ |z|². Together,

       |J(z)| ≤ K·min(E², 2/|z|²),     and ∫|J| ≤ 2√2·KE along each ray.

The quadrature
--------------

By 6 the path may turn to the middle of the sector. Put z = (√2/E)·e^(5πi/8)·eˣ. The sector becomes the strip
|Im x| ≤ π/8, and on the real line |zJ| ≤ √2·KE·e^(−|x|). Take a step η, and N nodes on each side of 0. Fact 4
and the two geometric tails bound the error in TV by

    (2√2·KE/π) · (2/(e^(π²/4η) − 1) + e^(−Nη)).

E is of the order of the distance. So the accuracy is relative, and a tiny distance costs no more than a large
one. Two cases need no integral: 1 − H(½) ≤ TV ≤ 1 settles laws that are far apart, and TV ≤ E, by fact 3,
serves where the precision is too low.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from flint import acb, arb, arb_mat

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


_MOST_SWEEPS = 40


def normal_distance(shift: arb_mat, deficit: arb_mat, covariance: arb_mat, digits: int) -> arb:
    """The total variation between N(shift, covariance − deficit) and N(0, covariance).

    `deficit` is positive semidefinite. The difference of the laws is given and not formed, so nothing
    cancels: however small the distance, it has `digits` digits if the working precision is enough.
    The module's docstring derives each bound.
    """
    whitener = whitening(covariance)
    if whitener is None:
        return arb.nan()
    means, losses, error = _diagonalise(whitener * shift, whitener * deficit * whitener.transpose(), digits)
    if not error.is_finite():
        return arb.nan()
    return diagonal_distance(means, losses, digits) + give_or_take(error)


def _diagonalise(shift: arb_mat, deficit: arb_mat, digits: int) -> tuple[list[arb], list[arb], arb]:
    """Rotate N(shift, I − deficit) to N(means, diag(1 − losses)), up to `error` in total variation.

    Each Jacobi rotation encloses an exactly orthogonal matrix, so N(0, I) stays as it is. The part F that
    remains off the diagonal costs at most ‖Λ^(−½) F Λ^(−½)‖_F / 2 by Pinsker's inequality, once that norm
    is below ½.
    """
    size = deficit.nrows()
    matrix = np.array(deficit.entries(), dtype=object).reshape(size, size)
    means = np.array(shift.entries(), dtype=object)
    wanted = length([*deficit.entries(), *shift.entries()]).min(arb(1)) / 10 ** (digits + 3)
    previous = arb.pos_inf()
    for _ in range(_MOST_SWEEPS):
        losses = [entry.mid().max(arb(0)).mid() for entry in matrix.diagonal()]
        scales = np.array([(1 - loss).rsqrt() for loss in losses], dtype=object)
        off_diagonal = length(
            ((matrix - np.diag(np.array(losses, dtype=object))) * np.outer(scales, scales)).flat
        )
        remainder = length(matrix[pair].mid() for pair in combinations(range(size), 2))
        if off_diagonal <= wanted or not (0 < remainder < previous):
            break
        previous = remainder
        for i, j in combinations(range(size), 2):
            if matrix[i, j].contains(0):
                continue
            slope = ((matrix[j, j] - matrix[i, i]) / (2 * matrix[i, j])).mid()
            tangent = ((1 if slope >= 0 else -1) / (abs(slope) + (1 + slope * slope).sqrt())).mid()
            cosine = (1 + tangent * tangent).rsqrt()
            sine = tangent * cosine
            for rows in (matrix, matrix.T, means):
                rows[i], rows[j] = rows[i] * cosine - rows[j] * sine, rows[i] * sine + rows[j] * cosine
    else:
        return [], [], arb.nan()
    return list(means), losses, off_diagonal / 2 if off_diagonal < 0.5 else arb.nan()


def diagonal_distance(means: list[arb], losses: list[arb], digits: int) -> arb:
    """The distance of N(means, diag(1 − losses)) from N(0, I), for 0 ≤ loss < 1.

    With H(s) = ∫ pˢ q¹⁻ˢ, it is Im ∫ (1 − H(½ + z)) / (¼ − z²) dz / π along the ray arg z = 5π/8. On the
    sector π/2 ≤ arg z ≤ 3π/4 the integrand is at most modulus_bound·min(scale², 2/|z|²). That bounds both
    the error of the trapezoid rule in log|z| and its two tails by multiples of `scale`, which is of the
    order of the distance.
    """
    root_two = arb(2).sqrt()
    units = [(mean * mean / 2, loss, (-loss).log1p()) for mean, loss in zip(means, losses, strict=True)]
    log_affinity, log_modulus_bound, scale = arb(0), arb(0), arb(0)
    for energy, loss, log_variance in units:
        middle = 1 - loss / 2
        common = log_variance / 4 - middle.log() / 2
        log_affinity += common - energy / (4 * middle)
        log_modulus_bound += common + root_two.log() / 2 + energy * (root_two - 1) / (8 * middle)
        scale += (2 * energy - loss * log_variance) / (root_two * middle)
    if log_affinity < -(digits + 1) * math.log(10):
        return (1 - log_affinity.exp()).union(arb(1))
    if scale.is_zero():
        return arb(0)
    if not (log_affinity.rad() < 1 and log_modulus_bound.is_finite()):
        return arb.nan()
    is_imprecise = not 4 * scale.rad() < scale.mid()
    scale = scale.abs_upper().sqrt().abs_upper()
    if is_imprecise:
        return arb(0).union(scale)  # Pinsker's inequality. The integral would add nothing.
    modulus_bound = log_modulus_bound.max(arb(0)).exp()

    log_range = (digits + 2) * math.log(10) + float((modulus_bound * scale.max(arb(1))).log())
    density = math.ceil(log_range / (math.pi**2 / 4))
    nodes = math.ceil(log_range * density)
    ray = (acb(5) / 8).exp_pi_i() * root_two / scale
    log_determinant = ball_sum(log_variance for _, _, log_variance in units)
    total = acb(0)
    for node in range(-nodes, nodes + 1):
        z = ray * (arb(node) / density).exp()
        u = 0.5 - z
        product = u * (1 - u)
        logs, energies = u * log_determinant, acb(0)
        for energy, loss, _ in units:
            step = u * -loss
            logs -= step.log1p()
            energies += energy / (1 + step)
        total -= (logs / 2 - product * energies).expm1() * z / product
    strip = 2 / (arb.pi() ** 2 * density / 4).expm1()
    error = 2 * root_two * modulus_bound * scale * (strip + (arb(-nodes) / density).exp())
    found = (total.imag / density + give_or_take(error)) / arb.pi()
    return found if found.rad() < scale else arb(0).union(scale)
