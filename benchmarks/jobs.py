"""One small job for each method, for `benchmarks.estimates`."""

from collections.abc import Callable
from operator import methodcaller as ask
from typing import NamedTuple

import numpy as np

import exactmix as em
from benchmarks import models


class Job(NamedTuple):
    """`ask` is timed on what `build` gives."""

    build: Callable
    ask: Callable
    limits: dict = {}  # noqa: RUF012 (never changed)


def rbm(builder, *arguments):
    return lambda: em.RBM(*builder(*arguments))


def gibbs(builder, *arguments):
    return lambda: em.GibbsChain(em.RBM(*builder(*arguments)))


def sampled(sampler, builder, *arguments):
    return lambda: em.GibbsChain(em.RBM(*builder(*arguments)), sampler)


def bare(builder, *arguments):
    return lambda: em.MarkovChain(*builder(*arguments))


def weights(kind, n, m, scale, **options):
    return lambda: em.GibbsChain(kind(models.standard(n, m, scale)[0], **options))


def lone(kind, weight):
    return lambda: em.GibbsChain(kind([[weight]]))


def rows(count, units):
    return np.random.default_rng(0).integers(2, size=(count, units))


def path(vertices):
    return em.GibbsChain(em.Ising([0] * vertices, [(k, k + 1, 0.5) for k in range(vertices - 1)]))


def spins(sampler, *arguments):
    return lambda: em.GibbsChain(em.Ising(*models.spin_lattice(*arguments)), sampler)


def hamming(x, y):
    return sum(map(int.__ne__, x, y))


TAU, GAP, LOG_Z = ask("mixing_time"), ask("spectral_gap"), ask("log_partition")

JOBS = {
    "read-weights": Job(lambda: models.standard(500, 400)[0], lambda W: em.RBM(W).W),
    "read-chain": Job(lambda: models.dense_chain(2000)[0], em.MarkovChain),
    "exact-entries": Job(bare(models.dense_chain, 300), lambda chain: chain.P),
    "read-chain-3000": Job(
        lambda: models.dense_chain(3000)[0],
        lambda P: em.MarkovChain(P).structure(),
        {"seconds": 5, "gigabytes": 0.5},
    ),
    "logz-floats": Job(rbm(models.standard, 200, 22, 0.1), LOG_Z),
    "logz-strong": Job(rbm(models.standard, 200, 19, 40), LOG_Z),
    "logz-balls": Job(rbm(models.standard, 100, 13, 0.1), ask("log_partition", digits=30)),
    "logz-elimination": Job(lambda: em.Ising(*models.torus(10)), LOG_Z),
    "logz-elimination-balls": Job(lambda: em.Ising(*models.torus(6)), ask("log_partition", digits=30)),
    "marginals": Job(rbm(models.standard, 200, 20, 0.1), ask("unit_marginals")),
    "marginals-elimination": Job(lambda: em.Ising(*models.torus(9)), ask("unit_marginals")),
    "likelihood": Job(
        lambda: (em.RBM(*models.standard(400, 12, 0.1)), rows(30_000, 400)),
        lambda given: given[0].mean_log_likelihood(given[1]),
    ),
    "likelihood-dbm": Job(lambda: em.DBM(*models.deep(3, 8)), ask("mean_log_likelihood", rows(100, 8))),
    "tau-floats": Job(gibbs(models.standard, 11, 11), TAU),
    "tau-streamed": Job(gibbs(models.standard, 17, 7), TAU),
    "tau-balls": Job(gibbs(models.two_blocks, 6, 4, 0.01), TAU),
    "tau-slow-modes": Job(gibbs(models.two_blocks, 8, 4, 0.01), TAU),
    "tau-twins": Job(gibbs(models.constant, 500, 500, -0.014), TAU),
    "tau-path": Job(lambda: 5000, lambda vertices: path(vertices).mixing_time(), {"seconds": 1}),
    "distance-balls": Job(gibbs(models.standard, 7, 7), ask("distance", 40)),
    "gap-floats": Job(gibbs(models.standard, 10, 10), GAP),
    "gap-slow": Job(gibbs(models.two_blocks, 8, 4, 0.01), GAP),
    "gap-balls": Job(gibbs(models.standard, 6, 6), ask("spectral_gap", digits=40)),
    "tau-unstored": Job(gibbs(models.standard, 13, 13), TAU),
    "tau-unstored-slow": Job(gibbs(models.two_wells, 13, 0.7), TAU),
    "gap-unstored": Job(gibbs(models.standard, 14, 14), GAP),
    "gap-trace": Job(gibbs(models.standard, 13, 13, 0.5), GAP),
    "tau-trace": Job(gibbs(models.standard, 13, 13, 0.3), TAU),
    "distance-centred": Job(gibbs(models.standard, 10, 10, 0.1), ask("distance", 40)),
    "distance-centred-balls": Job(gibbs(models.standard, 9, 9, 0.003), ask("distance", 40)),
    "gap-deflation": Job(lambda: em.GibbsChain(em.Ising(*models.ladder(5, 0.4)), "scan"), GAP),
    "gap-wide-deflation": Job(bare(models.surfer, 200, 30), GAP),
    "gap-gershgorin": Job(bare(models.dense_chain, 600), GAP),
    "gap-one-layer": Job(gibbs(models.standard, 200, 12, 0.3), GAP),
    "tau-glauber": Job(sampled("glauber", models.standard, 5, 5), TAU),
    "tau-flip": Job(sampled("flip-the-state", models.standard, 5, 5), TAU),
    "tau-tempering": Job(sampled("tempering(1, 1/2)", models.standard, 4, 3), TAU),
    "tau-metropolis-slow": Job(sampled("metropolis", models.two_blocks, 4, 12, 0.01), TAU),
    "gap-cholesky": Job(sampled("metropolis", models.standard, 6, 5), GAP),
    "gap-flip": Job(sampled("flip-the-state", models.standard, 4, 3), GAP),
    "sample": Job(rbm(models.standard, 300, 16, 0.1), ask("sample", 20_000, seed=0)),
    "moments": Job(rbm(models.standard, 300, 18, 0.1), ask("moments")),
    "log-probability": Job(rbm(models.standard, 300, 12, 0.1), ask("log_probability", rows(5000, 300))),
    "tau-from-data": Job(gibbs(models.standard, 13, 13), ask("mixing_time", data=rows(100, 13))),
    "gradient-bias": Job(gibbs(models.standard, 13, 13), ask("gradient_bias", rows(100, 13), 10)),
    "autocorrelation": Job(gibbs(models.standard, 8, 8), ask("autocorrelation_time", sum)),
    "hitting": Job(bare(models.dense_chain, 1000), ask("hitting_time", [0], 1)),
    "timescales": Job(gibbs(models.standard, 10, 10), ask("timescales")),
    "timescales-slow": Job(gibbs(models.two_wells, 10, 0.8), ask("timescales")),
    "modes": Job(gibbs(models.two_wells, 10, 1), ask("modes")),
    "stationary": Job(gibbs(models.standard, 8, 8), ask("stationary")),
    "conductance-search": Job(gibbs(models.standard, 3, 3), ask("conductance"), {"seconds": 1}),
    "conductance-bracket": Job(gibbs(models.standard, 5, 4), ask("conductance")),
    "conductance-layer": Job(gibbs(models.standard, 9, 9), ask("conductance")),
    "contraction": Job(gibbs(models.standard, 15, 15), ask("contraction")),
    "contraction-transport": Job(gibbs(models.standard, 3, 3), ask("contraction", visible=hamming)),
    "pair-chain": Job(gibbs(models.standard, 5, 4), lambda chain: chain.pair_chain().coupling_time()),
    "bare-pair-chain": Job(bare(models.lazy_cycle, 16), lambda chain: chain.pair_chain().coupling_time()),
    "bare-law-tree": Job(bare(models.dense_chain, 1500, True), ask("stationary")),
    "bare-law-tree-balls": Job(bare(models.sparse_walk, 50), ask("stationary", digits=12)),
    "bare-law-residual": Job(bare(models.dense_chain, 1200), ask("stationary")),
    "bare-law-sparse": Job(bare(models.sparse_walk, 100, 0.5), ask("stationary")),
    "bare-law-iterative": Job(bare(models.sparse_jumps, 20_000), ask("stationary")),
    "bare-law-balls": Job(bare(models.dense_chain, 260), ask("stationary", digits=20)),
    "bare-pushes": Job(bare(models.sparse_walk, 50), ask("distance", 10_000, 0, digits=6)),
    "bare-pushes-balls": Job(bare(models.ehrenfest, 500), ask("distance", 300, 250, digits=20)),
    "sparse-gap": Job(bare(models.sparse_grid, 200), GAP),
    "sparse-gap-crowded": Job(bare(models.falling_walk, 20_000), GAP),
    "sparse-tau": Job(bare(models.sparse_grid, 200), TAU),
    "sparse-hitting": Job(bare(models.sparse_grid, 200, 0.5), ask("hitting_time", [0], 20_000)),
    "spins-distance": Job(spins("glauber", 3, 6, 0.4), ask("distance", 100, [1] * 18)),
    "spins-distance-scan": Job(spins("scan", 3, 6, 0.4), ask("distance", 10, [1] * 18)),
    "spins-tau-from": Job(spins("metropolis", 3, 6, 0.4), ask("mixing_time", start=[1] * 18)),
    "spins-tau": Job(spins("glauber", 4, 4, 0.4), TAU),
    "spins-gap": Job(spins("glauber", 3, 6, 0.4), GAP),
    "spins-gap-glass": Job(spins("metropolis", 3, 6, 0.5, True), GAP),
    "bare-gap-discs": Job(bare(models.dense_chain, 1000, True), GAP),
    "bare-law-rational": Job(bare(models.dense_chain, 200), ask("stationary")),
    "bare-laws": Job(lambda: em.MarkovChain(np.eye(1000)), ask("stationary_laws")),
    "bare-tau": Job(bare(models.ehrenfest, 1000), TAU),
    "bare-gap-cycle": Job(bare(models.lazy_cycle, 100), ask("spectral_gap", digits=15)),
    "bare-gap-irreversible": Job(bare(models.dense_chain, 80), GAP),
    "bare-gap-polynomial": Job(bare(models.dense_chain, 24), GAP),
    "long-time": Job(
        lambda: em.GibbsChain(em.RBM([[1, 2], [3, 4]]), "glauber"),
        ask("distance", 10**2999),
        {"gigabytes": 0.5},
    ),
    "long-time-slow": Job(bare(models.weakly_joined, 21), ask("distance", 10**2999)),
    "long-eps": Job(gibbs(models.standard, 5, 5), ask("mixing_time", "1e-2999")),
    "long-digits": Job(gibbs(models.standard, 5, 5), ask("spectral_gap", digits=1000)),
    "long-logz": Job(rbm(models.standard, 30, 10), ask("log_partition", digits=1000)),
    "long-masses": Job(
        bare(models.falling_walk, 80_000), ask("stationary"), {"seconds": 5, "gigabytes": 0.3}
    ),
    "long-bias": Job(lambda: em.GibbsChain(em.RBM(np.eye(5), [-8e4, 0, 0, 0, 0])), ask("stationary")),
    "long-law": Job(bare(models.weakly_joined, 150), ask("stationary"), {"seconds": 2}),
    "long-law-exact": Job(bare(models.weakly_joined, 60), ask("stationary")),
    "long-hitting": Job(bare(models.weakly_joined, 60), ask("hitting_time", [0], 59)),
    "long-autocorrelation": Job(bare(models.weakly_joined, 45), ask("autocorrelation_time", int)),
    "long-conductance": Job(bare(models.weakly_joined, 24), ask("conductance")),
    "long-gap": Job(bare(models.weakly_joined, 30), GAP, {"seconds": 2}),
    "long-tau": Job(bare(models.weakly_joined, 30), TAU, {"seconds": 2}),
    "gaussian-distance": Job(weights(em.GaussianRBM, 30, 20, 0.05), ask("distance", 3, np.ones(30))),
    "gaussian-law": Job(weights(em.GaussianRBM, 60, 40, 0.05), ask("stationary")),
    "gaussian-gap": Job(weights(em.GaussianRBM, 300, 200, 0.01), GAP),
    "gaussian-tau": Job(lone(em.GaussianRBM, "1 - 1e-12"), ask("mixing_time", start=[3])),
    "gaussian-tau-limited": Job(
        lone(em.GaussianRBM, "1 - 1e-60"), ask("mixing_time", start=[3]), {"seconds": 1}
    ),
    "nrelu-bounds": Job(weights(em.NReLURBM, 200, 150, 0.01), ask("distance", 5, np.full(200, 1e3))),
    "nrelu-grid": Job(lone(em.NReLURBM, 0.5), ask("distance", 3, [3])),
    "nrelu-grid-limited": Job(lone(em.NReLURBM, 0.5), ask("distance", 25, [3]), {"seconds": 2}),
    "nrelu-tau": Job(lone(em.NReLURBM, 0.7), ask("mixing_time", 0.01, start=[3])),
    "thresholded": Job(lambda: em.GibbsChain(em.theorem_16_rbm(300, 300, T=2, B=1)), TAU),
    "thresholded-grid": Job(lambda: em.GibbsChain(em.theorem_16_rbm(2, 2, T=9, B=1)), ask("distance", 10**9)),
    "thresholded-limited": Job(
        lambda: em.GibbsChain(em.theorem_16_rbm(2, 2, T=9, B=1)), ask("distance", 10**100), {"seconds": 0.1}
    ),
}
