"""What a sampler is, apart from any model."""

from abc import ABC, abstractmethod
from fractions import Fraction

from exactmix.errors import UndefinedError
from exactmix.markov.transition import Transition
from exactmix.models.base import DiscreteModel
from exactmix.models.states import UnitStates
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.targets import Target, target_of
from exactmix.samplers.updates import Update


class Sampler(ABC):
    """A rule for one step, which makes a chain of any model that it fits. It is immutable.

    Wherever one is wanted, its name will do. `Redraw`, `Propose`, `Cycle`, `Mixture` and `Rule` make others.

    >>> sampler = em.GibbsChain(em.RBM([[1, 2]]), "lazy(scan)").sampler
    >>> sampler.name, sampler.updates(em.RBM([[1, 2]]))
    ('lazy(scan)', Fraction(3, 2))
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """The one spelling that stands in formulas, tables and files."""

    @abstractmethod
    def updates(self, model: DiscreteModel) -> Fraction:
        """The mean number of unit updates in one step on `model`.

        >>> em.Redraw("hidden").updates(em.RBM([[1, 2]]))
        Fraction(2, 1)
        """

    @property
    def needs_layers(self) -> bool:
        """If so, a graph must be bipartite."""
        return True

    def update(self, model: DiscreteModel, target: Target) -> Update:
        """Its step as a part that composes with others."""
        raise UndefinedError(f"{self.name} does not move on the model's own states, so it cannot be a part")

    def on(self, model: DiscreteModel) -> Transition:
        """Its step on this model. It raises UndefinedError for a model that it does not fit."""
        return ComposedStep(self.update(model, target_of(model, self.needs_layers)))

    def states(self, model: DiscreteModel) -> UnitStates:
        """The states that this step moves among."""
        return target_of(model, self.needs_layers).space

    def __repr__(self) -> str:
        return self.name


def unit_count(model: DiscreteModel) -> Fraction:
    return Fraction(len(target_of(model, needs_layers=False).units))
