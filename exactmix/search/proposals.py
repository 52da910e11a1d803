"""Random models from varied families, so that the search starts near many kinds of extreme."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from exactmix.certified.array_types import Floats
from exactmix.search.candidate import NO_MODEL, Candidate, bare_chain, deep, on_graph, two_layers

Shape = tuple[int, ...]

MAX_CATEGORIES = 4
MAX_DEPTH = 4


def _normal(rng: Generator, n: int, m: int) -> Floats:
    return rng.normal(size=(n, m))


def _signs(rng: Generator, n: int, m: int) -> Floats:
    return rng.integers(2, size=(n, m)) * 2.0 - 1


def _one_sign(rng: Generator, n: int, m: int) -> Floats:
    return rng.uniform(size=(n, m)) * _signs(rng, 1, 1)


def _rank_one(rng: Generator, n: int, m: int) -> Floats:
    return _normal(rng, n, 1) @ _normal(rng, 1, m)


def _sparse(rng: Generator, n: int, m: int) -> Floats:
    kept = rng.uniform(size=(n, m)) < 0.3
    kept[rng.integers(n), rng.integers(m)] = True
    return _normal(rng, n, m) * kept


def _twins(rng: Generator, n: int, m: int) -> Floats:
    """Few distinct units in each layer; the rest are their copies or their opposites."""
    rows, columns = (rng.integers((size + 1) // 2, size=size) for size in (n, m))
    copies: Floats = _normal(rng, n, m)[np.ix_(rows, columns)]
    return copies * _signs(rng, n, 1) if rng.integers(2) else copies


def _two_blocks(_rng: Generator, n: int, m: int) -> Floats:
    """Theorem 15's matrix: each half of a layer attracts one half of the other and repels one."""
    rows, columns = (np.where(np.arange(size) < size / 2, 1.0, -1.0) for size in (n, m))
    return np.outer(rows, columns)


def _orthogonal(rng: Generator, n: int, m: int) -> Floats:
    """All singular values equal, where the norms differ most."""
    left, _, right = np.linalg.svd(_normal(rng, n, m), full_matrices=False)
    return np.asarray(left @ right, dtype=np.float64)


PATTERNS: dict[str, Callable[[Generator, int, int], Floats]] = {
    "random": _normal,
    "signs": _signs,
    "one-sign": _one_sign,
    "rank-one": _rank_one,
    "sparse": _sparse,
    "twins": _twins,
    "two-blocks": _two_blocks,
    "orthogonal": _orthogonal,
}
BIASES = ("zero", "centred", "random", "extreme")
CHAINS = ("dense", "sparse", "reversible", "bottleneck", "cycle", "absorbing")


def draw_shape(rng: Generator, family: str, size: tuple[int, int]) -> Shape:
    """The sizes of a model's axes, within `size`."""
    n, m = (int(rng.integers(1, limit + 1)) for limit in size)
    if family == "softmax-rbm":
        most = max(K for K in range(2, MAX_CATEGORIES + 1) if K**n <= max(256, 2**n))
        return n, m, int(rng.integers(2, most + 1))
    if family == "dbm":
        # Odd layers share the n visible units and even layers the m hidden ones.
        deepest = min(MAX_DEPTH, 2 * size[0], 2 * size[1] + 1)
        depth = int(rng.integers(min(3, deepest), deepest + 1))
        widths = [1] * depth
        for side, units in enumerate((n, m)):
            layers = range(side, depth, 2)
            for _ in range(units - len(layers)):
                widths[layers[rng.integers(len(layers))]] += 1
        return tuple(widths)
    if family in ("chain", "ising", "boltzmann"):
        return (int(rng.integers(min(2, size[0]), size[0] + 1)),)
    return n, m


def propose(rng: Generator, family: str, shape: Shape) -> tuple[Candidate, str]:
    """A random model of this family and shape, and the name of the kind that was drawn."""
    if family == NO_MODEL:
        return Candidate(family, {}), "parameters"
    if family == "chain":
        kind = CHAINS[rng.integers(len(CHAINS))]
        return bare_chain(_rates(rng, kind, shape[0])), kind
    pattern = list(PATTERNS)[rng.integers(len(PATTERNS))]
    style = BIASES[rng.integers(len(BIASES))]
    scale = 10 ** (rng.uniform(-1, 0.7) if rng.integers(2) else rng.uniform(-3, 1.7))

    def weights(n: int, m: int) -> Floats:
        return scale * PATTERNS[pattern](rng, n, m)

    def bias(mean_input: Floats) -> Floats:
        if style == "centred":
            return -mean_input
        spread = {"zero": 0, "random": 1, "extreme": 5}[style]
        return spread * rng.normal(size=mean_input.shape)

    return _assemble(rng, family, shape, weights, bias), f"{pattern} weights, {style} biases"


def _assemble(
    rng: Generator,
    family: str,
    shape: Shape,
    weights: Callable[[int, int], Floats],
    bias: Callable[[Floats], Floats],
) -> Candidate:
    if family == "dbm":
        matrices = [weights(*shape[k : k + 2]) for k in range(len(shape) - 1)]
        inputs = [np.zeros(width) for width in shape]
        for k, matrix in enumerate(matrices):
            inputs[k] += matrix.sum(1) / 2
            inputs[k + 1] += matrix.sum(0) / 2
        return deep(matrices, [bias(mean) for mean in inputs])
    if family in ("ising", "boltzmann"):
        upper = np.triu(weights(shape[0], shape[0]), 1)
        if rng.integers(3):  # Only a bipartite graph has an alternating chain.
            side = rng.permutation(shape[0]) % 2
            upper *= side[:, None] != side
        return on_graph(family, upper, bias((upper + upper.T).sum(1) / 2))
    n, m = shape[:2]
    if family == "softmax-rbm":
        stack = np.stack([weights(n, m) for _ in range(shape[2])])
        if rng.integers(2):
            stack[:-1] = 0  # One category against the rest.
        return two_layers(family, W=stack, a=bias(stack.sum(2) / 2), b=bias(stack.mean(0).sum(0)))
    matrix = weights(n, m)
    arrays = {"W": matrix, "a": bias(matrix.sum(1) / 2)}
    if family != "nrelu-rbm":
        arrays["b"] = bias(matrix.sum(0) / 2)
    if family == "rbm":
        return two_layers(family, **arrays)
    spread = rng.integers(2)
    arrays["sigma"] = np.exp(spread * rng.normal(size=n))
    if family == "gaussian-rbm":
        return two_layers(family, **arrays, s=np.exp(spread * rng.normal(size=m)))
    noise = ("variance", "sd")[rng.integers(2)]
    return replace(two_layers(family, **arrays), settings={"noise": noise})


def _rates(rng: Generator, kind: str, states: int) -> Floats:
    """Non-negative rates, which a candidate normalises row by row."""
    rates: Floats = rng.exponential(size=(states, states)) ** rng.uniform(0.3, 3)
    identity = np.eye(states)
    if kind == "sparse":
        rates = np.maximum(rng.integers(-2, 4, size=rates.shape), 0).astype(np.float64)
    elif kind == "reversible":
        rates = rates + rates.T
    elif kind == "bottleneck":
        side = np.arange(states) < rng.integers(1, max(2, states))
        rates[side[:, None] != side] *= 10 ** rng.uniform(-5, -1)
    elif kind == "cycle":
        rates = np.roll(identity, 1, axis=1) + identity * 10 ** rng.uniform(-2, 2)
    elif kind == "absorbing":
        rates = np.triu(rates)
    return np.asarray(rates + identity * (rates.sum(1) == 0), dtype=np.float64)
