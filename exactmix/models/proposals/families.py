"""Random models of any family and size, so that a search starts near many kinds of extreme."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from exactmix.certified.tables import Floats
from exactmix.errors import InputError, quoted
from exactmix.models.kinds import GRAPHS
from exactmix.models.proposals import draws
from exactmix.models.proposals.candidate import NO_MODEL, Candidate
from exactmix.models.proposals.draws import BIASES, CHAINS, PATTERNS, Rng, pick

Shape: TypeAlias = tuple[int, ...]

MAX_CATEGORIES = 4
MAX_LAYERS = 4
ONE_NUMBER = ("chain", *GRAPHS)
"""The families whose size is one number."""


def draw_shape(rng: Rng, family: str, size: tuple[int, int]) -> Shape:
    """The sizes of a model's axes, within `size`."""
    n, m = (int(rng.integers(1, limit + 1)) for limit in size)
    if family == "softmax-rbm":
        most = max(K for K in range(2, MAX_CATEGORIES + 1) if K**n <= max(256, 2**n))
        return n, m, int(rng.integers(2, most + 1))
    if family == "dbm":
        # Odd layers share the n visible units and even layers the m hidden ones.
        deepest = min(MAX_LAYERS, 2 * size[0], 2 * size[1] + 1)
        depth = int(rng.integers(min(3, deepest), deepest + 1))
        widths = [1] * depth
        for side, units in enumerate((n, m)):
            layers = range(side, depth, 2)
            for _ in range(units - len(layers)):
                widths[layers[rng.integers(len(layers))]] += 1
        return tuple(widths)
    if family in ONE_NUMBER:
        return (int(rng.integers(min(2, size[0]), size[0] + 1)),)
    return n, m


def propose(rng: Rng, family: str, shape: Shape) -> tuple[Candidate, str]:
    """A random model of this family and shape, and the name of the kind that was drawn."""
    if family == NO_MODEL:
        return Candidate(family, {}), "parameters"
    if family == "chain":
        kind = pick(rng, *CHAINS)
        # A power keeps the zeros and the symmetry, and spreads the rates over many scales.
        counts = draws.rates(rng, shape[0])[kind].astype(np.float64)
        rates = np.vectorize(draws.power)(counts, pick(rng, 1.0, draws.uniform(rng, 0.3, 4)))
        return Candidate.of(family, P=rates), kind
    pattern, style = pick(rng, *PATTERNS), pick(rng, *BIASES)
    scale = draws.power(10, draws.uniform(rng, -1, 0.7) if rng.integers(2) else draws.uniform(rng, -3, 1.7))

    def weights(n: int, m: int) -> Floats:
        return scale * draws.weights(rng, n, m, pattern)

    def bias(incoming: Floats) -> Floats:
        return draws.bias(rng, incoming, style)

    return _assemble(rng, family, shape, weights, bias), f"{pattern} weights, {style} biases"


def _assemble(
    rng: Rng,
    family: str,
    shape: Shape,
    weights: Callable[[int, int], Floats],
    bias: Callable[[Floats], Floats],
) -> Candidate:
    if family == "dbm":
        stack = [weights(*shape[k : k + 2]) for k in range(len(shape) - 1)]
        return Candidate.deep(stack, list(map(bias, draws.into_layers(stack))))
    if family in GRAPHS:
        upper = np.triu(weights(shape[0], shape[0]), 1)
        if rng.integers(3):  # Only a bipartite graph has an alternating chain.
            side = rng.permutation(shape[0]) % 2
            upper *= side[:, None] != side
        return Candidate.of(family, edges=upper, fields=bias((upper + upper.T).sum(1)))
    n, m = shape[:2]
    if family == "softmax-rbm":
        W = np.stack([weights(n, m) for _ in range(shape[2])])
        if rng.integers(2):
            W[:-1] = 0  # One category against the rest.
        return Candidate.of(family, W=W, a=bias(W.sum(2)), b=bias(2 * W.mean(0).sum(0)))
    W = weights(n, m)
    arrays = {"W": W, "a": bias(W.sum(1))}
    if family != "nrelu-rbm":
        arrays["b"] = bias(W.sum(0))
    if family == "rbm":
        return Candidate.of(family, **arrays)
    spread = rng.integers(2)
    arrays["sigma"] = np.vectorize(draws.exp)(spread * draws.normal(rng, n))
    if family == "gaussian-rbm":
        return Candidate.of(family, **arrays, s=np.vectorize(draws.exp)(spread * draws.normal(rng, m)))
    return replace(Candidate.of(family, **arrays), settings={"noise": pick(rng, "variance", "sd")})


def read_size(size: object) -> tuple[int, int]:
    """The sides of a size such as "3x2" or (3, 2). One number is both."""
    sides = size if isinstance(size, tuple | list) else [size]
    written = "x".join(
        side if isinstance(side, str) else quoted(int(side) if isinstance(side, np.integer) else side)
        for side in sides
    )
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[xX×]\s*([0-9]{1,9})\s*)?", written)
    n, m = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if min(n, m) < 1:
        raise InputError(
            f"the size must be like 3x2, with at least one unit in each layer, not {quoted(size)}"
        )
    return n, m
