"""What one would write in plain NumPy. Nothing here is certified."""

import itertools

import numpy as np

EPS = 0.25
CURVE_STEPS = 50
SPARSE_STEPS = 1000
SPIN_STEPS = 100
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


def analysis(path):
    """What `exactmix analyze` prints of an RBM: τ, the gap, timescales, ln Z, ‖W‖₂ and the marginals."""
    with np.load(path) as arrays:
        W, a, b = (arrays[name] for name in "Wab")
    law = joint_law(W, a, b)
    marginals = {"v": law.sum(axis=1) @ states(len(a)), "h": law.sum(axis=0) @ states(len(b))}
    spectrum = timescales(W, a, b) | {"norm": np.linalg.norm(W, 2)}
    return tau_on_one_layer(W, a, b) | chunked_log_z(W, a, b) | spectrum | marginals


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


def _factors(matrix):
    """SuperLU in the order of least degree, which on a grid takes half the time of its default."""
    from scipy.sparse.linalg import splu

    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=4, panel_size=4, options=options)


def sparse_gap(P):
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, eigsh

    laplacian = sparse.eye_array(P.shape[0]) - P.multiply(P.T).sqrt()
    inverse = LinearOperator(P.shape, _factors(laplacian + 1e-9 * sparse.eye_array(P.shape[0])).solve)
    return {"gap": float(eigsh(laplacian, 2, sigma=-1e-9, OPinv=inverse, tol=1e-10)[0][1])}


def sparse_hitting(P):
    from scipy import sparse

    size = P.shape[0]
    times = _factors((sparse.eye_array(size) - P)[1:, 1:]).solve(np.ones(size - 1))
    return {"time": float(times[size // 2 - 1])}


def sparse_law(P):
    from scipy import sparse

    law = np.r_[1, _factors((sparse.eye_array(P.shape[0]) - P.T)[1:, 1:]).solve(P[[0], 1:].toarray()[0])]
    return {"largest π": float(law.max() / law.sum())}


def _sparse_glauber(fields, edges):
    """The chance of each flip as a sparse matrix, the chance of staying, and the law."""
    from scipy import sparse

    units, here = len(fields), np.arange(2 ** len(fields), dtype=np.int32)
    spins = [(2 * (here >> unit & 1) - 1).astype(np.int8) for unit in range(units)]
    logs = sum(map(np.multiply, fields, spins)) + sum(w * (spins[i] * spins[j]) for i, j, w in edges)
    law = np.exp(logs - logs.max())
    there = here[:, None] ^ 1 << np.arange(units, dtype=np.int32)
    rates = 1 / (units + units * law[:, None] / law[there])
    flips = sparse.csr_array((rates.ravel(), there.ravel(), np.arange(len(here) + 1, dtype=np.int32) * units))
    return flips, 1 - rates.sum(axis=1), law / law.sum()


def _spins_walk(fields, edges):
    flips, stays, law = _sparse_glauber(fields, edges)
    masses, into = np.eye(1, len(law))[0], flips.T
    while True:
        masses = into @ masses + stays * masses
        yield masses, law


def spins_distance(fields, edges):
    masses, law = next(itertools.islice(_spins_walk(fields, edges), SPIN_STEPS - 1, None))
    return {"d": float(np.abs(masses - law).sum() / 2)}


def spins_tau(fields, edges):
    walk = enumerate(_spins_walk(fields, edges), 1)
    return {"τ": next(t for t, (masses, law) in walk if np.abs(masses - law).sum() / 2 < EPS)}


def spins_gap(fields, edges):
    from scipy.sparse.linalg import LinearOperator, eigsh

    flips, stays, law = _sparse_glauber(fields, edges)
    root = np.sqrt(law)
    deflated = LinearOperator(
        flips.shape, lambda z: root * (flips @ (z / root) - root @ z) + stays * z, dtype=float
    )
    first = np.random.default_rng(0).normal(size=len(law))
    return {"gap": float(1 - eigsh(deflated, 1, which="LA", v0=first, tol=1e-9)[0][0])}
