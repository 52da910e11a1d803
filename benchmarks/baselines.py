"""What one would write in plain NumPy. Nothing here is certified."""

import itertools

import numpy as np

EPS = 0.25
CURVE_STEPS = 50
SPARSE_STEPS = 1000
_CHUNK = 2**12


def states(units, start=0, count=None):
    numbers = np.arange(start, min(2**units, start + (count or 2**units)))
    return (numbers[:, None] >> np.arange(units)[::-1] & 1).astype(float)


def joint_law(W, a, b):
    v, h = states(len(a)), states(len(b))
    law = v @ W @ h.T
    law += (v @ a)[:, None]
    law += h @ b
    law -= law.max()
    np.exp(law, out=law)
    law /= law.sum()
    return law


def joint_chain(W, a, b):
    """The full transition matrix and the stationary law."""
    law = joint_law(W, a, b)
    given_v, given_h = law / law.sum(axis=1, keepdims=True), law / law.sum(axis=0)
    rows = (given_v[:, None] * given_h).reshape(len(law), -1)
    return np.repeat(rows, law.shape[1], axis=0), law.ravel()


def _worst_distance(rows, law):
    step = max(1, 2**20 // len(law))
    return max(np.abs(rows[i : i + step] - law).sum(axis=1).max() for i in range(0, len(rows), step)) / 2


def tau_on_joint_matrix(W, a, b):
    P, law = joint_chain(W, a, b)
    rows, t = P, 1
    while _worst_distance(rows, law) >= EPS:
        rows, t = rows @ P, t + 1
    return {"τ": t}


def tau_on_one_layer(W, a, b):
    law = joint_law(W, a, b)
    target = law.sum(axis=0)
    rows = law / law.sum(axis=1, keepdims=True)
    back = np.divide(law, target, out=law).T
    on_hidden = len(b) <= len(a)
    step = back @ rows if on_hidden else rows @ back
    del law, back
    t = 1
    while _worst_distance(rows, target) >= EPS:
        rows, t = rows @ step if on_hidden else step @ rows, t + 1
    return {"τ": t}


def curve(W, a, b):
    law = joint_law(W, a, b)
    target, rows = law.sum(axis=0), law / law.sum(axis=1, keepdims=True)
    step, distances = (law / target).T @ rows, []
    for _ in range(CURVE_STEPS):
        distances.append(_worst_distance(rows, target))
        rows = rows @ step
    return {"d(5)": float(distances[4])}


def stationary(W, a, b):
    return {"largest π": float(joint_law(W, a, b).max())}


def _symmetric_factor(W, a, b):
    law = joint_law(W, a, b)
    visible, hidden = law.sum(axis=1, keepdims=True), law.sum(axis=0)
    law /= np.sqrt(visible)
    law /= np.sqrt(hidden)
    return law


def timescales(W, a, b):
    S = _symmetric_factor(W, a, b)
    values = np.linalg.eigvalsh(S.T @ S)
    return {"first": float(1 / (1 - values[-2])), "fifth": float(1 / (1 - values[-6]))}


def lanczos_gap(W, a, b):
    from scipy.sparse.linalg import LinearOperator, eigsh

    S = _symmetric_factor(W, a, b)
    kernel = LinearOperator((S.shape[1],) * 2, lambda x: S @ x @ S, dtype=float)
    return {"gap": float(1 - eigsh(kernel, 2, tol=1e-7, return_eigenvectors=False).min())}


def read_npz(path):
    with np.load(path) as arrays:
        return {"visible units": len(dict(arrays)["W"])}


def scan_gap(fields, edges):
    spins = 2 * states(len(fields)) - 1
    weights = np.exp(spins @ fields + sum(w * spins[:, i] * spins[:, j] for i, j, w in edges))
    P = np.eye(len(weights))
    for unit in range(len(fields)):
        flipped = np.arange(len(weights)) ^ 1 << len(fields) - 1 - unit
        P = (P + P[:, flipped]) * (weights / (weights + weights[flipped]))
    return chain_gap(P)


def glauber_chain(W, a, b):
    law = joint_law(W, a, b).ravel()
    units, here = len(a) + len(b), np.arange(len(law))
    P = np.zeros((len(law), len(law)))
    for there in (here ^ 1 << unit for unit in range(units)):
        P[here, there] = law[there] / (law + law[there]) / units
    P[here, here] = 1 - P.sum(axis=1)
    return P, law


def _tau_by_squaring(P, law):
    squares = [P]
    while _worst_distance(squares[-1], law) >= EPS:
        squares.append(squares[-1] @ squares[-1])
    if len(squares) == 1:
        return 1
    rows, t = squares[-2], 2 ** (len(squares) - 2)
    for level in reversed(range(len(squares) - 2)):
        if _worst_distance(later := rows @ squares[level], law) >= EPS:
            rows, t = later, t + 2**level
    return t + 1


def glauber_tau(W, a, b):
    return {"τ": _tau_by_squaring(*glauber_chain(W, a, b))}


def glauber_gap(W, a, b):
    P, law = glauber_chain(W, a, b)
    return {"gap": float(1 - np.linalg.eigvalsh(np.sqrt(law)[:, None] * P / np.sqrt(law))[-2])}


def tempering_tau(W, a, b):
    """Two copies, at the inverse temperatures 1 and 1/2."""
    (cold, cold_law), (hot, hot_law) = joint_chain(W, a, b), joint_chain(W / 2, a / 2, b / 2)
    law, steps = np.outer(cold_law, hot_law), np.kron(cold, hot)
    accepted = np.minimum(1, law.T / law).ravel()
    swapped = np.arange(law.size).reshape(law.shape).T.ravel()
    return {"τ": _tau_by_squaring(steps * (1 - accepted) + (steps * accepted)[:, swapped], law.ravel())}


def chunked_log_z(W, a, b):
    parts = []
    for start in range(0, 2 ** len(b), _CHUNK):
        h = states(len(b), start, _CHUNK)
        parts.append(np.logaddexp.reduce(h @ b + np.logaddexp(0, h @ W.T + a).sum(axis=1)))
    return {"ln Z": float(np.logaddexp.reduce(parts))}


def gaussian_log_z(W, a, b):
    """With σ = 1. The hidden states are rows by columns, so the cross terms are one matrix product."""
    S, half = W.T @ W / 2 + np.diag(b + a @ W), len(b) // 2
    rows, columns = states(half), states(len(b) - half)
    of_columns = (columns @ S[half:, half:] * columns).sum(axis=1)
    parts = []
    for h in np.array_split(rows, max(1, len(rows) // 32)):
        logs = (
            2 * h @ S[:half, half:] @ columns.T + of_columns + (h @ S[:half, :half] * h).sum(axis=1)[:, None]
        )
        parts.append((top := logs.max()) + np.log(np.exp(logs - top).sum()))
    return {"ln Z": float(np.logaddexp.reduce(parts) + len(a) * np.log(2 * np.pi) / 2)}


def enumerated_conductance(W, a, b):
    """Every cut, as matrix products over two halves of the states, in blocks that fit the cache."""
    P, law = joint_chain(W, a, b)
    flow = law[:, None] * P
    half = len(law) // 2
    first, second = states(half)[: 2 ** (half - 1)], states(half)
    within = [
        ((x @ block) * (1 - x)).sum(axis=1)
        for x, block in ((first, flow[:half, :half]), (second, flow[half:, half:]))
    ]
    out_of_first, into_first = first @ flow[:half, half:], (1 - first) @ flow[half:, :half].T
    rows = np.column_stack(
        [into_first - out_of_first, within[0] + out_of_first.sum(axis=1), np.ones(len(first))]
    )
    columns = np.column_stack([second, np.ones(len(second)), within[1]])
    masses = first @ law[:half], second @ law[half:]
    best = np.inf
    for i, j in itertools.product(range(0, len(rows), 32), range(0, len(columns), 512)):
        mass = np.add.outer(masses[0][i : i + 32], masses[1][j : j + 512])
        with np.errstate(invalid="ignore"):  # The empty set.
            ratios = rows[i : i + 32] @ columns[j : j + 512].T / np.minimum(mass, 1 - mass)
        best = min(best, np.fmin.reduce(ratios, axis=None))
    return {"Φ*": float(best)}


def read_csv(P, path):
    np.loadtxt(path, delimiter=",")
    return {}


def chain_gap(P):
    return {"gap": 1 - float(np.sort(np.abs(np.linalg.eigvals(P)))[-2])}


def chain_law_and_tau(P):
    """One linear solve, and then bisection on the powers of two."""
    equations = P.T - np.eye(len(P))
    equations[-1] = 1
    law = np.linalg.solve(equations, np.eye(len(P))[-1])
    squares = [P]
    while _worst_distance(squares[-1], law) >= EPS:
        squares.append(squares[-1] @ squares[-1])
    rows, t = None, 1
    for level in reversed(range(len(squares) - 1)):
        later = squares[level] if rows is None else rows @ squares[level]
        if _worst_distance(later, law) >= EPS:
            rows, t = later, t + 2**level
    return {"largest π": float(law.max()), "τ": t}


def sparse_distance(P):
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    size, into = P.shape[0], P.T.tocsr()
    law = np.r_[1, spsolve((sparse.eye_array(size) - into)[1:, 1:].tocsc(), into[1:, [0]].toarray())]
    law /= law.sum()
    masses = np.eye(1, size)[0]
    for _ in range(SPARSE_STEPS):
        masses = into @ masses
    return {"largest π": float(law.max()), "d": float(np.abs(masses - law).sum() / 2)}


def one_product():
    """The yardstick: one float64 product of size 4096."""
    matrix = np.full((4096, 4096), 0.5)
    np.matmul(matrix, matrix)
    return {}
