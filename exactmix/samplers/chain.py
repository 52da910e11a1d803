"""The chain that a sampler makes of a model."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from exactmix.certified.enclosure import Enclosure, probability
from exactmix.certified.kernels import kernel_of
from exactmix.certified.listing import Enclosures, Statistics
from exactmix.certified.parse import whole
from exactmix.certified.precision import bits_for
from exactmix.certified.tables import Arithmetic
from exactmix.errors import DISCRETE_UNITS, InputError, UndecidedError, UndefinedError, quoted
from exactmix.markov.base import FiniteChain
from exactmix.markov.chain import MarkovChain
from exactmix.markov.coupling import maximal_pairs
from exactmix.markov.empirical import Empirical
from exactmix.markov.modes import Modes
from exactmix.markov.narrowing import EXACT_STATES, listed, narrowed
from exactmix.markov.pair_chain import PairChain
from exactmix.markov.views import View
from exactmix.models.base import DiscreteModel, Model
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.partition.likelihood import observed_rows
from exactmix.models.partition.listed_layer import hidden_law
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.samplers.alternating.contraction import Contraction, Semimetric, contraction
from exactmix.samplers.alternating.joint import Joint
from exactmix.samplers.alternating.modes import layer_modes, visible_means
from exactmix.samplers.alternating.pair_chain import pair_chain
from exactmix.samplers.alternating.step import AlternatingStep
from exactmix.samplers.alternating.view import LayerView
from exactmix.samplers.composed import ComposedStep
from exactmix.samplers.continuous import ContinuousChain, continuous_chain
from exactmix.samplers.data import block_masses, counted, empirical
from exactmix.samplers.gradient_bias import gradient_bias
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler
from exactmix.samplers.states import UnitStates

if TYPE_CHECKING:
    from exactmix.markov.conductance import Conductance

Chain: TypeAlias = FiniteChain | ContinuousChain


class GibbsChain(FiniteChain):
    """The chain on joint states (v₁…vₙ, h₁…hₘ), which are in the order of `itertools.product`.

    A state of a model on a graph has the values of its vertices, in their order, as `model.sample` gives
    them. A start is a state, or only the values of the visible units, which stand for the worst state
    that has them. For a Gaussian model the result is a continuous chain.

    Args:
        model: An RBM, or any other model of this package.
        sampler: A `Sampler`, or a name such as "glauber". The default draws h given v, and then v given h.

    >>> int(em.GibbsChain(em.RBM([[4, -4], [-4, 4]])).mixing_time())
    10
    >>> int(em.GibbsChain(em.RBM([[4, -4], [-4, 4]]), "glauber").mixing_time())
    79
    """

    space: UnitStates

    def __new__(cls, model: object, sampler: object = "alternating") -> Any:
        if not isinstance(model, ContinuousModel):
            return super().__new__(cls)
        _require_alternating(sampler, "a Gaussian model")
        return continuous_chain(model)

    def __init__(self, model: Model, sampler: Sampler | str = "alternating") -> None:
        if not isinstance(model, DiscreteModel):
            raise InputError(
                f"GibbsChain needs a model, such as RBM(W), not {quoted(model)}; exactmix.load reads one "
                "from a file, or from another library's object"
            )
        self.model, self.sampler = model, sampler_of(sampler)
        super().__init__(self.sampler.on(model), self.sampler.states(model))

    def __reduce__(self) -> tuple[Any, ...]:
        return GibbsChain, (self.model, self.sampler)  # The caches hold balls, which cannot be pickled.

    def __repr__(self) -> str:
        sampler = "" if self.sampler == ALTERNATING else f", sampler={self.sampler.name!r}"
        return f"GibbsChain({self.model!r}{sampler})"

    def marginal(self, layer: Literal["visible", "hidden"], *, digits: int = 9) -> Enclosures:
        """The stationary law of the "visible" or "hidden" `layer`, in product order, to `digits` digits.

        >>> em.GibbsChain(em.RBM([["log(2)"]])).marginal("visible")
        [0.4, 0.6]
        """
        if not isinstance(layer, str) or layer not in ("visible", "hidden"):
            raise InputError(f'the layer must be "visible" or "hidden", not {quoted(layer)}')
        if not self._preserves_law:
            raise UndefinedError(f"{self.sampler.name} may have a law of its own, which stationary() lists")
        layers = self.model.layers.T if layer == "visible" else self.model.layers
        step, count = AlternatingStep(self.model), layers.hidden.size
        if step.size > EXACT_STATES or not step.is_rational:
            return Enclosures(hidden_law(layers, digits))
        return listed(step, lambda arithmetic: Joint(layers, arithmetic).column_law, count, digits)

    def gradient_bias(self, data: object, k: int, *, digits: int = 9) -> Statistics:
        """The expected CD-k gradient less that of the log-likelihood, as "W", "a" and "b".

        For W it is E[vhᵀ] − E[vₖ·E(h | vₖ)ᵀ].

        Args:
            data: Rows of visible values, from which v₀ is drawn.
            k: The number of steps of this chain's sampler.
            digits: An entry may be 0, so this asks for an absolute width of 10**-digits.

        >>> round(em.GibbsChain(em.RBM([[2]])).gradient_bias([[0]], 1)["W"][0][0], 4)
        0.1031
        """
        model, steps = self.model, whole(k, "k")
        if not isinstance(model, RBM | SoftmaxRBM):
            way = "unroll()" if isinstance(model, DBM) else "to_rbm().model"
            raise UndefinedError(f"CD-k trains an RBM, and this model is not one; its {way} may be")
        layers, space = model.layers, UnitStates.of(model.layers)
        step = AlternatingStep(model) if self.sampler.name == "visible" else self.transition
        if step is self.transition and self.space.parts != space.parts:
            raise UndefinedError(f"CD-k starts from visible values, and {self.sampler.name} has other states")
        rows = counted(observed_rows(data, model.n, range(layers.visible.alphabet)), space)
        return gradient_bias(step, layers, rows, steps, isinstance(model, SoftmaxRBM), digits)

    def distance_from_model(self, *, digits: int = 9) -> Enclosure:
        """The total variation distance from the chain's stationary law to the model's, to `digits` digits.

        It is 0 unless the sampler has a `Rule` in it, whose own stationary law is then solved for.

        >>> em.GibbsChain(em.RBM([[1]]), "metropolis").distance_from_model()
        0
        """
        self.require_one_law()
        bits_for(digits)
        step = self.transition
        if not isinstance(step, ComposedStep) or step.preserves_law:
            return Enclosure.point(0)

        def compute(arithmetic: Arithmetic) -> Enclosure:
            if arithmetic.is_exact and not step.target.is_rational:
                raise UndecidedError("the model's law is not rational")
            own, wanted = kernel_of(step.law(arithmetic)), kernel_of(step.target.law(arithmetic))
            found: Enclosure = own.distances(wanted).largest()
            return found

        return probability(narrowed(step, compute, digits, self.size <= EXACT_STATES), digits)

    def conductance(self, *, digits: int = 9) -> "Conductance":
        if not isinstance(self.transition, AlternatingStep):
            return super().conductance(digits=digits)
        from exactmix.samplers.alternating.conductance import gibbs_conductance

        return probability(gibbs_conductance(self.transition, self.spectral_gap, digits), digits)

    def contraction(
        self, *, visible: Semimetric | None = None, hidden: Semimetric | None = None, digits: int = 9
    ) -> Contraction:
        """The best contraction constants of the two conditionals.

        Args:
            visible, hidden: Semimetrics d(x, y) on the layers' values. The default is Hamming distance.
            digits: The relative width is at most 10**-digits.

        >>> round(em.GibbsChain(em.RBM([[1]])).contraction().visible, 4)
        0.2311
        """
        return contraction(self.model, visible=visible, hidden=hidden, digits=digits)

    def pair_chain(self) -> PairChain:
        """Two coupled copies. The alternating sampler couples each unit maximally, and others each step.

        >>> round(em.GibbsChain(em.RBM([[1]])).pair_chain().failure(1), 4)
        0.2311
        """
        return pair_chain(self, self.model.layers) if self.sampler == ALTERNATING else maximal_pairs(self)

    @cached_property
    def _view(self) -> View:
        step = self.transition
        return LayerView(step, step.layers) if isinstance(step, AlternatingStep) else View(step)

    def _modes(self, count: int | None, digits: int) -> Modes:
        if isinstance(self.transition, AlternatingStep):
            return layer_modes(self.transition, self.space, count, digits, self._route)
        modes = super()._modes(count, digits)
        if self.sampler.name == "hidden":
            return Modes(
                replace(mode, pictures=visible_means(self.model.layers, mode.states, self.space.low))
                for mode in modes
            )
        shown = self.space.parts[0][1]
        return Modes(replace(mode, pictures=np.array(mode.states, np.float64)[:, :shown]) for mode in modes)

    def _empirical(self, data: object) -> Empirical:
        found = empirical(data, self.space)
        if self.structure().transient and not found.is_of_states:
            raise UndefinedError("this sampler leaves some states for good, so give whole states as its data")
        return found

    def _stepping(self, data: Empirical) -> Empirical:
        return data.firsts() if self.space.forgets else data

    def _masses(self, data: Empirical, digits: int) -> list[Enclosure]:
        step = self.transition
        if isinstance(step, AlternatingStep) and not (step.size <= EXACT_STATES and step.is_rational):
            return block_masses(step.layers, data.blocks, digits)
        return super()._masses(data, digits)

    @property
    def _preserves_law(self) -> bool:
        return not isinstance(self.transition, ComposedStep) or self.transition.preserves_law


def chain_of(model: Model | MarkovChain, sampler: Sampler | str = ALTERNATING) -> Chain:
    """The chain of a model under a sampler. A bare chain is its own, and takes no other sampler."""
    if not isinstance(model, MarkovChain):
        return GibbsChain(model, sampler)
    _require_alternating(sampler, "a bare chain")
    return model


def _require_alternating(sampler: object, subject: str) -> None:
    if (chosen := sampler_of(sampler)) != ALTERNATING:
        raise UndefinedError(
            f"the sampler {chosen.name} updates discrete units, and {subject} has none", needs=DISCRETE_UNITS
        )
