"""Time every question on every kind of model, small and large, with fresh seeds, beside plain NumPy.

Times are CPU seconds from the arrays to the answer. Exits with 1 if an answer disagrees.
"""

import argparse
import fnmatch
import math
import secrets
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

import exactmix as em
from benchmarks import plain
from benchmarks.plain import DRAWS, STEPS

# A job quicker than this is repeated, and the best time counts.
_REPEAT_SECONDS = 0.1
# A person does not notice a wait shorter than this, so such a row is left out of the worst.
_NOTICED_SECONDS = 0.1


class Case(NamedTuple):
    """Two functions that build the same model afresh: ours, and the plain one."""

    model: Callable
    plain: Callable
    sampler: str = "alternating"


def rbm(rng, n, m, scale=1.0, wells=False):
    W, a, b = rng.normal(0, scale, (n, m)), rng.normal(0, 0.5, n), rng.normal(0, 0.5, m)
    if wells:
        W = scale * (1 + 0.1 * rng.normal(size=(n, m)))
        a, b = -W.sum(axis=1) / 2, -W.sum(axis=0) / 2
    return Case(partial(em.RBM, W, a, b), partial(_binary_layers, W, a, b))


def _binary_layers(W, a, b):
    return plain.Layers(np.stack([0 * W, W]), np.stack([0 * a, a]), b)


def softmax_rbm(rng, n, m):
    arrays = rng.normal(0, 0.7, (3, n, m)), rng.normal(0, 0.5, (3, n)), rng.normal(0, 0.5, m)
    return Case(partial(em.SoftmaxRBM, *arrays), partial(plain.Layers, *arrays))


def dbm(rng, n, m):
    (first, second), (a, c) = rng.normal(size=(2, n, m)), rng.normal(0, 0.5, (2, n))
    b = rng.normal(0, 0.5, m)
    unrolled = partial(_binary_layers, np.vstack([first, second]), np.append(a, c), b)
    return Case(partial(em.DBM, [first, second.T], [a, b, c]), unrolled)


def gaussian_bernoulli(rng, n, m, scale=1.0):
    W, sigma = rng.normal(0, scale / n**0.5, (n, m)), rng.uniform(0.7, 1.3, n)
    arrays = W, rng.normal(0, 0.5, n), rng.normal(0, 0.5, m), sigma
    return Case(partial(em.GaussianBernoulliRBM, *arrays), partial(plain.GaussianBernoulli, *arrays))


def gaussian(rng, n, m):
    W = rng.normal(size=(n, m))
    arrays = W * (0.8 / np.linalg.norm(W, 2)), rng.normal(0, 0.5, n), rng.normal(0, 0.5, m)
    return Case(partial(em.GaussianRBM, *arrays), partial(plain.Gaussian, *arrays))


def _field(model, values, edges, tables, units, sampler="glauber"):
    """Each edge has a table of log weights."""

    def log_weight(rows):
        return sum(table[rows[:, i], rows[:, j]] for (i, j), table in zip(edges, tables, strict=True))

    chain = plain.Scan if sampler == "scan" else plain.Field
    return Case(model, partial(chain, values, units, log_weight), sampler)


def _ring_with_chords(rng, units):
    """Sparse and connected, with no degree above 3 if `units` is even."""
    graph = nx.cycle_graph(units)
    graph.add_edges_from(rng.permutation(units)[: units // 4 * 2].reshape(-1, 2).tolist())
    return list(graph.edges)


def ising(rng, units, mean=0.0, scale=0.5, sampler="glauber"):
    edges = _ring_with_chords(rng, units)
    weights = rng.normal(mean, scale, len(edges))
    model = partial(em.Ising, [0] * units, [(*edge, w) for edge, w in zip(edges, weights, strict=True)])
    return _field(model, 2, edges, [w * np.array([[1, -1], [-1, 1]]) for w in weights], units, sampler)


def potts(rng, units):
    edges, beta = _ring_with_chords(rng, units), rng.uniform(0.3, 1)
    return _field(partial(em.Potts, edges, 3, beta), 3, edges, [beta * np.eye(3)] * len(edges), units)


def hard_core(rng, units):
    edges, fugacity = _ring_with_chords(rng, units), rng.uniform(0.5, 2)
    tables = [np.array([[0, 0], [0, -np.inf]])] * len(edges) + [np.diag([0, np.log(fugacity)])] * units
    loops = [(i, i) for i in range(units)]
    return _field(partial(em.HardCore, edges, fugacity), 2, edges + loops, tables, units)


def colouring(rng, units):
    edges = list(nx.random_labeled_tree(units, seed=rng).edges)
    tables = [np.where(np.eye(4), -np.inf, 0)] * len(edges)
    return _field(partial(em.Colouring, edges, 4), 4, edges, tables, units)


def mrf(rng, units):
    edges = _ring_with_chords(rng, units)
    tables = rng.uniform(0.2, 2, (len(edges), 3, 3))
    factors = [{"units": edge, "weights": table} for edge, table in zip(edges, tables, strict=True)]
    return _field(partial(em.MRF, [3] * units, factors), 3, edges, np.log(tables), units)


def _bare(weights, is_reversible):
    P = weights / weights.sum(axis=1)[:, None]
    P = sparse.csr_array(P) if sparse.issparse(P) else P
    return Case(partial(em.MarkovChain, P), partial(plain.Bare, P, is_reversible), "")


def dense(rng, states, is_reversible, between=1.0):
    """Moves between the two halves of the states are scaled by `between`."""
    weights = rng.random((states, states)) ** 4 + np.eye(states) * states / 10
    halves = np.arange(states) < states // 2
    weights[halves[:, None] != halves] *= between
    return _bare(weights + weights.T if is_reversible else weights, is_reversible)


def grid(rng, rows, columns):
    edges = sparse.triu(nx.to_scipy_sparse_array(nx.grid_2d_graph(rows, columns), dtype=float)).tocsr()
    edges.data = rng.uniform(0.5, 1.5, edges.nnz)
    return _bare(edges + edges.T + 4 * sparse.eye_array(rows * columns), True)


# For each kind: the small size, the large one for its chain, and the large one for its law.
KINDS = {
    "rbm": (rbm, (3, 3), (10, 9), (300, 14)),
    "rbm-weak": (partial(rbm, scale=0.05), (3, 3), (10, 9), (300, 14)),
    "rbm-slow": (partial(rbm, scale=1.2, wells=True), (3, 3), (9, 9), (30, 14)),
    "softmax-rbm": (softmax_rbm, (2, 3), (6, 8), (100, 13)),
    "dbm": (dbm, (2, 2), (5, 9), (50, 14)),
    "gaussian-bernoulli": (partial(gaussian_bernoulli, scale=2), (3, 3), (100, 10), (300, 16)),
    "gaussian-bernoulli-weak": (partial(gaussian_bernoulli, scale=0.2), (3, 3), (100, 10), (300, 16)),
    "gaussian": (gaussian, (3, 3), (60, 40), None),
    "ising": (ising, (4,), (10,), (18,)),
    "ising-weak": (partial(ising, scale=0.02), (4,), (10,), (18,)),
    "ising-slow": (partial(ising, mean=1.0, scale=0.1), (4,), (10,), (18,)),
    "ising-scan": (partial(ising, sampler="scan"), (4,), (9,), None),
    "potts": (potts, (4,), (6,), (12,)),
    "hard-core": (hard_core, (6,), (16,), (18,)),
    "colouring": (colouring, (3,), (6,), (9,)),
    "mrf": (mrf, (4,), (6,), (12,)),
    "chain": (partial(dense, is_reversible=False), (10,), (700,), None),
    "chain-slow": (partial(dense, is_reversible=False, between=1e-6), (10,), (700,), None),
    "chain-reversible": (partial(dense, is_reversible=True), (10,), (700,), None),
    "chain-sparse": (grid, (3, 4), (30, 35), None),
}


def _first_row(model):
    """The first state, or its visible part, as data."""
    if hasattr(model, "b") or hasattr(model, "sizes"):
        return [0] * (model.n if hasattr(model, "b") else model.sizes[0])
    return model.sample(1, seed=0)[0]


def _state(chain, k):
    """The k-th state, without listing them. With two layers it is the k-th visible state, or else zeros."""
    if not chain.is_finite:
        return [0] * chain.model.n
    alike = len(chain.space.matching(chain.space.start_name(0)))
    return chain.space.name_of(range(first := k * alike % chain.size, first + alike))


def _first(law):
    """The first probability, or the first mean."""
    return law.mean[0] if isinstance(law, em.NormalLaw) else law[0]


def _uncompared(_):
    return None


OF_THE_LAW = {
    "log_partition": lambda model: model.log_partition(),
    "unit_marginals": lambda model: model.unit_marginals(),
    "moments": lambda model: model.moments(),
    "sample": lambda model: model.sample(DRAWS, seed=0),
    "mean_log_likelihood": lambda model: _uncompared(model.mean_log_likelihood([_first_row(model)])),
    "log_probability": lambda model: _uncompared(model.log_probability([_first_row(model)] * DRAWS)),
    "entropy": lambda model: model.entropy(),
    "kl": lambda model: model.kl(model.tempered(0.5)),
    "energy_variance": lambda model: model.energy_variance(),
}
OF_THE_CHAIN = {
    "stationary": lambda chain: _first(chain.stationary()),
    "marginal": lambda chain: chain.marginal("hidden")[0],
    "chain_entropy": lambda chain: chain.entropy(),
    "pi_min": lambda chain: chain.pi_min(),
    "distance": lambda chain: chain.distance(STEPS),
    "mixing_time": lambda chain: chain.mixing_time(),
    "mixing_time_from": lambda chain: chain.mixing_time(start=_state(chain, 0)),
    "law": lambda chain: _first(chain.law(STEPS, _state(chain, 0))),
    "spectral_gap": lambda chain: chain.spectral_gap(),
    "lambda2": lambda chain: chain.lambda2(),
    "timescales": lambda chain: chain.timescales()[0],
    "modes": lambda chain: chain.modes(),
    "conductance": lambda chain: chain.conductance(),
    "conductance_of": lambda chain: chain.conductance_of(np.arange(chain.size) < chain.size // 2),
    "hitting_time": lambda chain: chain.hitting_time([_state(chain, -1)], _state(chain, 0)),
    "hitting_probability": lambda chain: chain.hitting_probability(
        [_state(chain, -1)], _state(chain, 0), avoid=[_state(chain, -2)]
    ),
    "return_time": lambda chain: chain.return_time(_state(chain, 0)),
    "autocorrelation_time": lambda chain: chain.autocorrelation_time(np.arange(chain.size) % 3),
    "gradient_bias": lambda chain: chain.gradient_bias([_state(chain, 0)], STEPS)["W"][0][0],
    "contraction": lambda chain: _uncompared(chain.contraction()),
}
_OF_REAL_UNITS = {
    "gaussian": ("stationary", "mixing_time_from", "law", "spectral_gap", "lambda2"),
    "gaussian-bernoulli": ("distance", "mixing_time", "mixing_time_from", "spectral_gap", "timescales"),
}


def _applies(kind, question):
    if question in OF_THE_LAW:
        return KINDS[kind][3] is not None
    if kind.startswith("gaussian"):
        return question in _OF_REAL_UNITS[kind.removesuffix("-weak")]
    if question in ("gradient_bias", "contraction", "marginal"):
        return kind.startswith("rbm")
    if question == "chain_entropy":
        return kind.startswith("chain")
    is_reversible = kind not in ("chain", "chain-slow", "ising-scan")
    return is_reversible or question not in ("timescales", "modes", "conductance")


def rows(patterns, seed):
    """The name of each row that matches, as kind/question/size, with its question and its case."""
    for kind, (draw, small, of_chain, of_law) in KINDS.items():
        for question in filter(partial(_applies, kind), (*OF_THE_LAW, *OF_THE_CHAIN)):
            for size, shape in (("small", small), ("large", of_law if question in OF_THE_LAW else of_chain)):
                name = f"{kind}/{question}/{size}"
                if any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
                    yield name, question, draw(np.random.default_rng([seed, *name.encode()]), *shape)


def ours(case, question):
    model = case.model()
    if question in OF_THE_LAW:
        return OF_THE_LAW[question](model)
    return OF_THE_CHAIN[question](em.GibbsChain(model, case.sampler) if case.sampler else model)


def theirs(case, question):
    model = case.plain()
    value = getattr(model, question)()
    return None if question in OF_THE_CHAIN and model.is_rough else value


def agree(found, value):
    """Whether a float is in our enclosure, give or take its own rounding errors."""
    if found is None or value is None:
        return True
    margin = 1e-6 * abs(value) + 1e-11
    return found.lo - margin <= value <= (math.inf if found.hi is None else found.hi) + margin


def timed(job):
    times = []
    while sum(times) < _REPEAT_SECONDS or (len(times) < 2 and sum(times) < 10 * _REPEAT_SECONDS):
        began = time.process_time()
        answer = job()
        times.append(time.process_time() - began)
    return answer, min(times)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'potts/*' or '*/entropy/large'")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="to repeat a run")
    options = parser.parse_args()
    print(f"seed {options.seed}")
    measured, is_right = [], True
    for name, question, case in rows(options.patterns, options.seed):
        try:
            found, seconds = timed(partial(ours, case, question))
        except (em.LimitError, em.UndecidedError, em.UndefinedError) as error:
            print(f"{name:50} refused: {error}")
            continue
        value, baseline = timed(partial(theirs, case, question))
        remark = "  a bracket" if getattr(found, "is_bracket", False) else ""
        if not agree(found, value):
            remark, is_right = f"  DISAGREES: {found} and {value}", False
        line = f"{name:50}{seconds * 1e3:10.1f} ms{baseline * 1e3:10.2f} ms{seconds / baseline:9.1f}×{remark}"
        print(line, flush=True)
        measured.append((seconds / baseline, seconds, name, line))
    for size in ("small", "large"):
        if alike := [row for row in measured if row[2].endswith(size)]:
            ratio, seconds = (statistics.median(row[k] for row in alike) for k in (0, 1))
            print(f"\n{len(alike)} {size} rows: the medians are {seconds * 1e3:.3g} ms and {ratio:.2g}×")
    noticed = sorted((row for row in measured if row[1] >= _NOTICED_SECONDS), reverse=True)
    print(f"\nThe worst of the {len(noticed)} rows that take {_NOTICED_SECONDS} s or more:")
    print(*(row[3] for row in noticed[:20]), sep="\n")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
