"""The types of model, by the names that files and commands give them. A new type is added here."""

from collections.abc import Mapping

from exactmix.models.base import Capability, Model
from exactmix.models.chain import MarkovChain
from exactmix.models.fields import MRF
from exactmix.models.gaussian import GaussianRBM, NReLURBM
from exactmix.models.gaussian_bernoulli import GaussianBernoulliRBM
from exactmix.models.graph_fields import Colouring, HardCore, Potts
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.models.spin import Boltzmann, Ising

_DISCRETE = (RBM, SoftmaxRBM, DBM, Ising, Boltzmann, MRF, Potts, HardCore, Colouring)
MODEL_TYPES: Mapping[str, type[Model]] = {
    each.type: each for each in (*_DISCRETE, GaussianRBM, NReLURBM, MarkovChain, GaussianBernoulliRBM)
}


def types_with(capability: Capability) -> tuple[str, ...]:
    """The names of the types of model that have `capability`."""
    return tuple(name for name, each in MODEL_TYPES.items() if each.has(capability))
