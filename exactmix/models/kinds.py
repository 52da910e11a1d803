"""What a file or a formula may be about: the types of model, by their names."""

from typing import Any, TypeAlias

from exactmix.markov.bare.chain import MarkovChain
from exactmix.models.base import Model
from exactmix.models.gaussian import GaussianRBM, NReLURBM
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.models.spin import Boltzmann, Ising

# A bare chain has no parameters and no sampler, but is studied wherever a model is.
ModelOrChain: TypeAlias = Model | MarkovChain


CLASSES: dict[str, Any] = {
    each.type: each for each in (RBM, SoftmaxRBM, DBM, Ising, Boltzmann, GaussianRBM, NReLURBM, MarkovChain)
}
GRAPHS = ("ising", "boltzmann")
LAYERED = ("rbm", "softmax-rbm", "dbm", *GRAPHS)
FINITE = (*LAYERED, "chain")
CONTINUOUS = ("gaussian-rbm", "nrelu-rbm")
WEIGHTED = (*LAYERED, *CONTINUOUS)
