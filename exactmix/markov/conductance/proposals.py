"""Heuristics for a good first cut: spectral sweeps and local moves. No bound depends on them."""

from contextlib import suppress

import numpy as np

from exactmix.certified.tables import Floats, Indices, Mask
from exactmix.markov.conductance.network import Network, ratio

_EIGENVECTORS = 3
_PAIR_CANDIDATES = 64
_MOST_MOVES = 50
_LARGE = 1024
_LIGHTEST = 2.0**-600
_MOVE_ENTRIES = 2**24


def good_cut(network: Network, known: Mask, is_large: bool | None = None) -> Mask:
    """A cut that is no worse than `known`, any single state, or any sweep of the slowest mode.

    For a large network, Lanczos's method finds the modes and only the best start is improved. By default the
    number of states decides whether it is large.
    """
    if is_large is None:
        is_large = network.size > _LARGE
    alone = ratio(network.flow.sum(axis=1), network.mass, np.abs(network.mass.sum() - network.mass))
    starts = [known, np.arange(network.size) == alone.argmin()]
    starts += [_sweep(network, np.argsort(mode, kind="stable")) for mode in _slow_modes(network, is_large)]
    if is_large:
        starts = [_best(network, starts)]
    return _best(network, [_local_search(network, start) for start in starts])


def _best(network: Network, cuts: list[Mask]) -> Mask:
    return cuts[int(network.ratios(np.array(cuts)).argmin())]


def _slow_modes(network: Network, use_lanczos: bool) -> Floats:
    """The few slowest eigenvectors of the reversibilised chain, as rows."""
    root = np.sqrt(np.maximum(network.mass, _LIGHTEST))
    laplacian = (np.diag(network.flow.sum(axis=1)) - network.flow) / np.outer(root, root)
    if use_lanczos:
        from scipy.sparse.linalg import ArpackError, eigsh

        # Lanczos finds the top of a spectrum, and may blend the constant mode with a very slow one.
        reflected = 2 * np.eye(network.size) - laplacian / laplacian.diagonal().max()
        start = np.random.default_rng(0).random(network.size)
        with suppress(ArpackError):
            return np.asarray(
                eigsh(reflected, 1 + _EIGENVECTORS, v0=start, maxiter=30, tol=1e-12)[1].T / root
            )
    _, vectors = np.linalg.eigh(laplacian)
    return np.asarray(vectors[:, 1 : 1 + _EIGENVECTORS].T / root)


def _sweep(network: Network, order: Indices) -> Mask:
    """The best cut that takes the first k states of `order`, for some k."""
    ordered = network.reordered(order)
    crossing = np.triu(np.cumsum(ordered.flow, axis=0), 1).sum(axis=1)
    before, after = np.cumsum(ordered.mass), np.cumsum(ordered.mass[::-1])[::-1]
    cut = np.zeros(network.size, dtype=bool)
    cut[order[: 1 + int(ratio(crossing[:-1], before[:-1], after[1:]).argmin())]] = True
    return cut


def _local_search(network: Network, cut: Mask) -> Mask:
    """Local search: move one or two states, or sweep by their flow to the cut, while the ratio falls."""
    for _ in range(min(_MOST_MOVES, 1 + _MOVE_ENTRIES // network.size**2)):
        to_inside, to_outside = network.flow @ cut, network.flow @ ~cut
        attachment = (to_outside - to_inside) / np.maximum(network.mass, _LIGHTEST)
        swept = _sweep(network, np.argsort(attachment, kind="stable"))
        better = _best(network, [cut, swept, _move(network, cut, to_inside, to_outside)])
        if better is cut:
            break
        cut = better
    return cut


def _move(network: Network, cut: Mask, to_inside: Floats, to_outside: Floats) -> Mask:
    """The cut after the best move of one or two of the states that are cheapest to move."""
    direction = np.where(cut, -1.0, 1.0)
    extra = direction * (to_outside - to_inside)
    states = np.argsort(extra / np.maximum(network.mass, _LIGHTEST))[:_PAIR_CANDIDATES]
    direction, extra = direction[states], extra[states]
    shift = direction * network.mass[states]
    between = np.outer(direction, direction) * network.flow[np.ix_(states, states)]
    extras, shifts = np.add.outer(extra, extra) - 2 * between, np.add.outer(shift, shift)
    np.fill_diagonal(extras, extra)
    np.fill_diagonal(shifts, shift)
    # Subtraction may cancel: these lower limits keep such a move from looking perfect.
    crossing, inside, outside = to_outside @ cut, network.mass @ cut, network.mass @ ~cut
    ratios = ratio(
        np.maximum(crossing + extras, crossing * 1e-12),
        np.where(inside + shifts > inside * 1e-9, inside + shifts, 0),
        np.where(outside - shifts > outside * 1e-9, outside - shifts, 0),
    )
    pair = states[list(np.unravel_index(ratios.argmin(), ratios.shape))]
    moved = cut.copy()
    moved[pair] = ~cut[pair]
    return moved
