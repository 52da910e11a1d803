"""The jobs in exactmix, from the arrays to the answer. Each answer is the two ends of an enclosure."""

from fractions import Fraction

import numpy as np

import exactmix as em
from benchmarks.baselines import CURVE_STEPS, SPARSE_STEPS, SPIN_STEPS
from exactmix.search.compare import compare


def _ends(found):
    return [end if end is None or isinstance(end, int) else float(end) for end in (found.lo, found.hi)]


def tau(W, a, b):
    return {"τ": _ends(em.GibbsChain(em.RBM(W, a, b)).mixing_time())}


def glauber_tau(W, a, b):
    return {"τ": _ends(em.GibbsChain(em.RBM(W, a, b), "glauber").mixing_time())}


def glauber_gap(W, a, b):
    return {"gap": _ends(em.GibbsChain(em.RBM(W, a, b), "glauber").spectral_gap())}


def tempering_tau(W, a, b):
    return {"τ": _ends(em.GibbsChain(em.RBM(W, a, b), "tempering(1, 1/2)").mixing_time())}


def gap(W, a, b):
    return {"gap": _ends(em.GibbsChain(em.RBM(W, a, b)).spectral_gap())}


def tau_and_gap(W, a, b):
    chain = em.GibbsChain(em.RBM(W, a, b))
    return {"τ": _ends(chain.mixing_time()), "gap": _ends(chain.spectral_gap())}


def tau_gap_and_log_z(W, a, b):
    model = em.RBM(W, a, b)
    chain = em.GibbsChain(model)
    found = {"τ": chain.mixing_time(), "gap": chain.spectral_gap(), "ln Z": model.log_partition()}
    return {name: _ends(value) for name, value in found.items()}


def rbm_log_z(W, a, b):
    return {"ln Z": _ends(em.RBM(W, a, b).log_partition())}


def gaussian_log_z(W, a, b):
    return {"ln Z": _ends(em.GaussianBernoulliRBM(W, a, b).log_partition())}


def ising_log_z(fields, edges):
    return {"ln Z": _ends(em.Ising(fields, edges).log_partition())}


def dbm_log_z(weights, biases):
    return {"ln Z": _ends(em.DBM(weights, biases).log_partition())}


def timescales(W, a, b):
    found = em.GibbsChain(em.RBM(W, a, b)).timescales(5)
    return {"first": _ends(found[0]), "fifth": _ends(found[4])}


def compared_gaps(W, a, b):
    rows = compare(em.RBM(W, a, b), (), Fraction(1, 4)).results
    return {"samplers without a gap": [sum(row.spectral_gap is None for row in rows)] * 2}


def load_rbm(path):
    return {"visible units": [em.load(path).n] * 2}


def load_array(P, path):
    return {"states": [em.load(P).size] * 2}


def load_csv(P, path):
    return {"states": [em.load(path).size] * 2}


def chain_gap(P):
    return {"gap": _ends(em.load(P).spectral_gap())}


def _largest_mass(chain):
    return _ends(max(chain.stationary(), key=lambda mass: mass.lo))


def chain_law_and_tau(P):
    chain = em.MarkovChain(P)
    return {"largest π": _largest_mass(chain), "τ": _ends(chain.mixing_time())}


def sparse_chain(P):
    chain = em.MarkovChain(P)
    chain.structure()
    return {"largest π": _largest_mass(chain), "d": _ends(chain.distance(SPARSE_STEPS, 0))}


def conductance(W, a, b):
    return {"Φ*": _ends(em.GibbsChain(em.RBM(W, a, b)).conductance())}


def curve(W, a, b):
    chain = em.GibbsChain(em.RBM(W, a, b))
    distances = [chain.distance(t) for t in range(1, CURVE_STEPS + 1)]
    return {"d(5)": _ends(distances[4]), f"d({CURVE_STEPS})": _ends(distances[-1])}


def stationary(W, a, b):
    law = em.GibbsChain(em.RBM(W, a, b)).stationary()
    return {"largest π": _ends(law[np.array(law, float).argmax()])}


def scan_gap(fields, edges):
    return {"gap": _ends(em.GibbsChain(em.Ising(fields, edges), "scan").spectral_gap())}


def field_tau_and_gap(document, sampler):
    chain = em.GibbsChain(em.load(document), sampler)
    return {"τ": _ends(chain.mixing_time()), "gap": _ends(chain.spectral_gap())}


def chain_tau(P):
    return {"τ": _ends(em.load(P).mixing_time())}


def chain_hitting(P):
    return {"time": _ends(em.load(P).hitting_time([0], P.shape[0] // 2))}


def chain_law(P):
    law = em.load(P).stationary()
    return {"largest π": _ends(law[np.array(law, float).argmax()])}


def _glauber(fields, edges):
    return em.GibbsChain(em.Ising(fields, edges), "glauber")


def spins_distance(fields, edges):
    return {"d": _ends(_glauber(fields, edges).distance(SPIN_STEPS, [-1] * len(fields)))}


def spins_tau(fields, edges):
    return {"τ": _ends(_glauber(fields, edges).mixing_time(start=[-1] * len(fields)))}


def spins_gap(fields, edges):
    return {"gap": _ends(_glauber(fields, edges).spectral_gap())}
