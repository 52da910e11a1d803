"""The same jobs in other tools. These run in the tools' own environment."""

import numpy as np

from benchmarks import baselines


def pydtmc_tau(W, a, b):
    import pydtmc

    return {"τ": pydtmc.MarkovChain(baselines.joint_chain(W, a, b)[0]).mixing_time(cutoff=baselines.EPS)}


def pydtmc_law_and_tau(P):
    import pydtmc

    chain = pydtmc.MarkovChain(P)
    return {"largest π": float(chain.pi[0].max()), "τ": chain.mixing_time(cutoff=baselines.EPS)}


def pydtmc_conductance(W, a, b):
    """Past 12 states this is an upper bound, so it has a name of its own."""
    import pydtmc

    return {"cut": float(pydtmc.MarkovChain(baselines.joint_chain(W, a, b)[0]).global_conductance)}


def _dwave_log_z(fields, edges, units):
    import dimod
    from dwave.samplers import TreeDecompositionSampler

    model = dimod.BinaryQuadraticModel(dict(enumerate(-fields)), {(i, j): -w for i, j, w in edges}, 0, units)
    found = TreeDecompositionSampler().sample(
        model, marginals=False, elimination_order=list(range(len(fields)))
    )
    return {"ln Z": found.info["log_partition_function"]}


def dwave_rbm(W, a, b):
    return dwave_dbm([W], [a, b])


def dwave_dbm(weights, biases):
    first = np.cumsum([0, *map(len, biases)]).tolist()
    edges = [
        (first[k] + i, first[k + 1] + j, w) for k, W in enumerate(weights) for (i, j), w in np.ndenumerate(W)
    ]
    return _dwave_log_z(np.concatenate(biases), edges, "BINARY")


def dwave_ising(fields, edges):
    return _dwave_log_z(fields, edges, "SPIN")


def rbms_log_z(W, a, b):
    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.partition_function.exact import compute_partition_function_rbm

    model, chunk = BBRBM(*map(torch.from_numpy, (W, a, b))), 2**10
    parts = [
        compute_partition_function_rbm(model, torch.from_numpy(baselines.states(len(b), start, chunk)))
        for start in range(0, 2 ** len(b), chunk)
    ]
    return {"ln Z": float(np.logaddexp.reduce(parts))}


def deeptime_hitting(P):
    from deeptime.markov.tools.analysis import mfpt

    return {"time": float(mfpt(P, 0)[P.shape[0] // 2])}
