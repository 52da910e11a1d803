"""The models that are timed, as plain arrays that every contender can read."""

import atexit
import shutil
import tempfile

import numpy as np


def standard(n, m, scale=1.0):
    rng = np.random.default_rng(0)
    return rng.normal(0, scale, (n, m)), rng.normal(0, 0.5, n), rng.normal(0, 0.5, m)


def two_blocks(n, r, jitter=0.0):
    """The matrix of Theorem 15. Jitter changes each weight by up to that share, so that no twins are left."""
    signs = np.repeat([1.0, -1.0], n // 2)
    noise = np.random.default_rng(0).uniform(-jitter, jitter, (n, n))
    return r * np.outer(signs, signs) * (1 + noise), np.zeros(n), np.zeros(n)


def constant(n, m, weight):
    return np.full((n, m), float(weight)), np.zeros(n), np.zeros(m)


def two_wells(n, strength):
    """Positive weights with centred biases: all units off and all units on, with a bottleneck between."""
    W = strength * (1 + 0.1 * np.random.default_rng(0).normal(size=(n, n)))
    return W, -W.sum(axis=1) / 2, -W.sum(axis=0) / 2


def dense_chain(states, reversible=False):
    """Random floats, each row divided by its sum in floats."""
    weights = np.random.default_rng(0).random((states, states))
    weights = weights + weights.T if reversible else weights
    return (weights / weights.sum(axis=1, keepdims=True),)


def weakly_joined(states):
    """A dense chain in three blocks, whose moves between blocks have probabilities of about 1e-300."""
    P, block = np.random.default_rng(0).random((states, states)), np.arange(states) * 3 // states
    P[block[:, None] != block] *= 1e-300
    return (P / P.sum(axis=1, keepdims=True),)


def falling_walk(states):
    """It steps up with probability 1/4, so state k has a mass of about 3⁻ᵏ."""
    from scipy.sparse import diags

    stays = np.zeros(states)
    stays[[0, -1]] = 0.75, 0.25
    return (diags([np.full(states - 1, 0.75), stays, np.full(states - 1, 0.25)], [-1, 0, 1]).tocsr(),)


def saved_chain(states):
    """A dense chain, and the path of the CSV that `numpy.savetxt` makes of it."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    (P,), path = dense_chain(states), f"{folder}/chain.csv"
    np.savetxt(path, P, delimiter=",")
    return P, path


def saved_rbm(n, m, scale=0.1):
    """The path of the .npz file of a standard RBM."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    np.savez(path := f"{folder}/model.npz", **dict(zip("Wab", standard(n, m, scale), strict=True)))
    return (path,)


def surfer(states, dead_ends):
    """It follows a path with probability 0.85, and else jumps anywhere. Its last states are dead ends."""
    links = np.eye(states, k=dead_ends)
    links[-dead_ends:, -dead_ends:] = np.eye(dead_ends)
    return (0.85 * links + 0.15 / states,)


def lazy_cycle(states):
    stay = np.eye(states)
    return (stay / 2 + (np.roll(stay, 1, axis=0) + np.roll(stay, -1, axis=0)) / 4,)


def ehrenfest(balls):
    """The lazy urn. Its entries are short decimals where `balls` is 500, say."""
    count = np.arange(balls + 1)
    moves = np.diag(count[1:], -1) + np.diag(balls - count[:-1], 1) + balls * np.eye(balls + 1)
    return (moves / (2 * balls),)


def sparse_walk(side, drift=0.0):
    """A lazy walk on a `side` × 2·`side` torus with random conductances. With drift it is not reversible."""
    from scipy import sparse

    rng = np.random.default_rng(0)
    cells = np.arange(2 * side * side).reshape(side, -1)
    here = np.tile(cells.ravel(), 2)
    there = np.concatenate([np.roll(cells, 1, axis).ravel() for axis in (0, 1)])
    forward = sparse.csr_array((rng.uniform(0.5, 1.5, len(here)), (here, there)))
    weights = (1 + drift) * forward + forward.T + 4 * sparse.eye_array(cells.size)
    return (sparse.csr_array(weights / weights.sum(axis=1)[:, None]),)


def sparse_jumps(states):
    """Five random moves from each state and one to the next, so that no order of the states has a band."""
    from scipy import sparse

    rng = np.random.default_rng(0)
    there = np.column_stack([rng.integers(states, size=(states, 5)), np.roll(np.arange(states), -1)])
    weights = sparse.csr_array(
        (rng.uniform(0.5, 1.5, there.size), (np.arange(states).repeat(6), there.ravel()))
    )
    return (sparse.csr_array(weights / weights.sum(axis=1)[:, None]),)


def torus(side):
    """Fields and edges of a spin glass."""
    rng = np.random.default_rng(0)
    cells = np.arange(side * side).reshape(side, side)
    pairs = [pair for axis in (0, 1) for pair in zip(cells.flat, np.roll(cells, 1, axis).flat, strict=True)]
    return rng.normal(0, 0.5, side * side), [(int(i), int(j), rng.normal()) for i, j in pairs]


def deep(layers, units):
    """Weights and biases of a DBM."""
    rng = np.random.default_rng(0)
    return list(rng.normal(0, 0.5, (layers - 1, units, units))), list(rng.normal(0, 0.5, (layers, units)))


def bars_and_stripes(side=4, hidden=16, updates=20_000, width=4):
    """An RBM trained by contrastive divergence, CD-10, on every picture of whole rows or whole columns."""
    rng = np.random.default_rng(0)
    rows, columns = ((np.arange(2**count)[:, None] >> np.arange(count)) & 1 for count in (side, width))
    data = np.unique(np.vstack([np.repeat(rows, width, axis=1), np.tile(columns, side)]), axis=0).astype(
        float
    )
    W, a, b = rng.normal(0, 0.1, (side * width, hidden)), np.zeros(side * width), np.zeros(hidden)

    def mean(fields):
        return 1 / (1 + np.exp(-fields))

    def draw(fields):
        return (rng.random(fields.shape) < mean(fields)).astype(float)

    for _ in range(updates):
        v = data
        for _ in range(10):
            v = draw(draw(v @ W + b) @ W.T + a)
        seen, dreamt = mean(data @ W + b), mean(v @ W + b)
        W += 0.1 * (data.T @ seen - v.T @ dreamt) / len(data)
        a += 0.1 * (data - v).mean(axis=0)
        b += 0.1 * (seen - dreamt).mean(axis=0)
    # Two decimals hide any difference in rounding between machines.
    return W.round(2), a.round(2), b.round(2)


def ladder(length, beta):
    """Fields and edges of the ferromagnet on a 2 × `length` lattice."""
    rungs = [(i, i + length) for i in range(length)]
    rails = [(i, i + 1) for i in range(2 * length - 1) if i != length - 1]
    return np.zeros(2 * length), [(i, j, beta) for i, j in rungs + rails]


def sparse_grid(side, drift=0.0):
    """A lazy walk on a `side` × `side` grid with random conductances. With drift it circles, irreversibly."""
    from scipy import sparse

    rng, line = np.random.default_rng(0), sparse.eye_array(side, k=1)
    around = line + sparse.eye_array(side, k=1 - side) if drift else line
    forward = sparse.kronsum(around, line, format="csr")
    forward.eliminate_zeros()
    forward.data = rng.uniform(0.5, 1.5, forward.nnz)
    weights = forward + forward.T + drift * sparse.kron(sparse.eye_array(side), around)
    weights = weights + 4 * sparse.eye_array(side**2)
    return (sparse.csr_array(weights / weights.sum(axis=1)[:, None]),)


def spin_lattice(rows, columns, beta, is_glass=False):
    """Fields and edges of a ferromagnet in a weak field, or of a spin glass, with free boundaries."""
    rng, cells = np.random.default_rng(0), np.arange(rows * columns).reshape(rows, columns)
    pairs = [pair for c in (cells, cells.T) for pair in zip(c[:-1].flat, c[1:].flat, strict=True)]
    edges = [(int(i), int(j), beta * rng.normal() if is_glass else beta) for i, j in pairs]
    return np.full(cells.size, 0.05), edges
