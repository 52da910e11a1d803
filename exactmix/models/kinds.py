"""What a file or a formula may be about: the types of model, by their names."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from exactmix.markov.bare.chain import MarkovChain
from exactmix.models.base import Capability, Model
from exactmix.models.gaussian import GaussianRBM, NReLURBM
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.models.spin import Boltzmann, Ising

# A bare chain has no parameters and no sampler, but is studied wherever a model is.
ModelOrChain: TypeAlias = Model | MarkovChain


CLASSES: dict[str, Any] = {
    each.type: each for each in (RBM, SoftmaxRBM, DBM, Ising, Boltzmann, GaussianRBM, NReLURBM, MarkovChain)
}
MODEL_TYPES: Mapping[str, type[Model]] = CLASSES


def types_with(capability: Capability) -> tuple[str, ...]:
    """The names of the types of model that have `capability`."""
    chain = Capability.FINITE | Capability.SPECTRUM | Capability.TRANSITIONS
    return tuple(name for name, each in CLASSES.items() if capability in getattr(each, "capabilities", chain))


GRAPHS = ("ising", "boltzmann")
LAYERED = ("rbm", "softmax-rbm", "dbm", *GRAPHS)
FINITE = (*LAYERED, "chain")
CONTINUOUS = ("gaussian-rbm", "nrelu-rbm")
WEIGHTED = (*LAYERED, *CONTINUOUS)
