"""The chain that a sampler makes of a model."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal, cast

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, Enclosures, Statistics, probability
from exactmix.certified.parse import whole
from exactmix.certified.precision import bits_for, isolated
from exactmix.certified.tables import Integers
from exactmix.errors import DISCRETE_UNITS, InputError, UndefinedError, quoted
from exactmix.markov.chain import Chain
from exactmix.markov.coupling import maximal_pairs
from exactmix.markov.mixing.queries import MixingTime
from exactmix.markov.modes import Mode, Modes
from exactmix.markov.pair_chain import PairChain
from exactmix.markov.states import Empirical
from exactmix.markov.stationary import listed, stationary_law
from exactmix.markov.transition import EXACT_STATES, LazyStep, Transition
from exactmix.models.base import Capability, Model
from exactmix.models.chain import MarkovChain
from exactmix.models.discrete import DiscreteModel
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.partition.enumeration import hidden_law
from exactmix.models.partition.likelihood import observed_rows
from exactmix.models.rbm import RBM, SoftmaxRBM
from exactmix.models.states import UnitStates
from exactmix.samplers.alternating.contraction import Contraction, Semimetric, contraction
from exactmix.samplers.alternating.joint import Joint
from exactmix.samplers.alternating.layer_chain import StepOfLayers
from exactmix.samplers.alternating.modes import visible_means
from exactmix.samplers.alternating.pair_chain import pair_chain
from exactmix.samplers.alternating.step import AlternatingStep
from exactmix.samplers.continuous import continuous_kernel
from exactmix.samplers.continuous.base import ContinuousKernel
from exactmix.samplers.gradient_bias import gradient_bias
from exactmix.samplers.named import ALTERNATING, LayerAlone, Lazy, sampler_of
from exactmix.samplers.sampler import Sampler
from exactmix.samplers.targets import has_layer_form


class GibbsChain(Chain):
    """The chain on joint states (v₁…vₙ, h₁…hₘ), which are in the order of `itertools.product`.

    Only those of positive weight are states. Weights of 0 can make the chain reducible: see `structure`.

    A state of a model on a graph has the values of its vertices, in their order, as `model.sample` gives
    them. A start is a state, or only the values of the visible units, which stand for the worst state
    that has them.

    A Gaussian model has continuous states, and a start is a visible vector. Its chain has distances and
    mixing times and, where they have closed forms, `law`, `stationary`, `rate` and the gap. With
    binary hidden units it needs no start, and has brackets on those times, the gap and the timescales.

    Args:
        model: An RBM, or any other model of this package.
        sampler: A `Sampler`, or a name such as "glauber". The default draws h given v, and then v given h.

    >>> int(em.GibbsChain(em.RBM([[4, -4], [-4, 4]])).mixing_time())
    10
    >>> int(em.GibbsChain(em.RBM([[4, -4], [-4, 4]]), "glauber").mixing_time())
    79
    """

    @isolated
    def __init__(self, model: Model, sampler: Sampler | str = "alternating") -> None:
        self.model, self.sampler = model, sampler_of(sampler)
        self._continuous: ContinuousKernel | None = None
        if isinstance(model, DiscreteModel):
            space = self.sampler.states(model)
            super().__init__(_step(model, self.sampler, space), space)
        elif isinstance(model, ContinuousModel):
            _require_alternating(sampler, "a Gaussian model")
            self._continuous = continuous_kernel(model)
            super().__init__(None, None)
        else:
            raise InputError(
                f"GibbsChain needs a model, such as RBM(W), not {quoted(model)}; exactmix.load reads one "
                "from a file, or from another library's object"
            )

    @property
    def space(self) -> UnitStates:
        return cast(UnitStates, super().space)

    @property
    def continuous(self) -> ContinuousKernel:
        """What answers for a model with continuous states."""
        if self._continuous is None:
            raise UndefinedError("this is answered for Gaussian models, and this one has discrete units")
        return self._continuous

    @property
    def _discrete_model(self) -> DiscreteModel:
        self.require_finite()
        return cast(DiscreteModel, self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return GibbsChain, (self.model, self.sampler)  # The caches hold balls, which cannot be pickled.

    def __repr__(self) -> str:
        sampler = "" if self.sampler == ALTERNATING else f", sampler={self.sampler.name!r}"
        return f"GibbsChain({self.model!r}{sampler})"

    @isolated
    def distance(self, t: int, start: object = None, *, data: object = None, digits: int = 9) -> Enclosure:
        if self.is_finite:
            return super().distance(t, start, data=data, digits=digits)
        return self.continuous.distance(t, start, data=data, digits=digits)

    @isolated
    def mixing_time(
        self, eps: object = Fraction(1, 4), start: object = None, *, data: object = None
    ) -> MixingTime:
        if self.is_finite:
            return super().mixing_time(eps, start, data=data)
        return self.continuous.mixing_time(eps, start, data=data)

    @isolated
    def stationary(self, *, digits: int = 9) -> Any:
        """π to `digits` digits: an enclosure for each state, or a Gaussian model's `mean` and `covariance`.

        >>> em.GibbsChain(em.GaussianRBM([[0.5]])).stationary().covariance[0]
        (4/3, 2/3)
        """
        return (
            super().stationary(digits=digits) if self.is_finite else self.continuous.stationary(digits=digits)
        )

    @isolated
    def spectral_gap(self, *, digits: int = 9) -> Enclosure:
        return (
            super().spectral_gap(digits=digits)
            if self.is_finite
            else self.continuous.spectral_gap(digits=digits)
        )

    @isolated
    def lambda2(self, *, digits: int = 9) -> Enclosure:
        return super().lambda2(digits=digits) if self.is_finite else self.continuous.lambda2(digits=digits)

    @isolated
    def timescales(self, count: int = 5, *, digits: int = 9) -> Enclosures:
        if self.is_finite:
            return super().timescales(count, digits=digits)
        bits_for(digits)
        return self.continuous.timescales(whole(count, "count", 1), digits)

    @isolated
    def law(self, t: int, start: object = None, *, digits: int = 9) -> Any:
        """The law t steps after `start`, to `digits` digits, in the form that `stationary` has.

        >>> em.GibbsChain(em.GaussianRBM([[0.5]])).law(1, start=[2]).mean
        (0.5, 1)
        """
        if self.is_finite:
            return super().law(t, start, digits=digits)
        return self.continuous.law(t, start, digits=digits)

    @isolated
    def entropy(self, *, digits: int = 9) -> Enclosure:
        if not (self.sampler.keeps_model_states and self.transition.preserves_law):
            return super().entropy(digits=digits)
        self.require_one_law()
        return self._discrete_model.entropy(digits=digits)

    @isolated
    def rate(self, *, digits: int = 9) -> Enclosure:
        """The long-run factor by which a Gaussian model's distance falls in a step, to `digits` digits.

        >>> round(em.GibbsChain(em.GaussianRBM([[0.5]])).rate(), 4)
        0.25
        """
        return self.continuous.rate(digits=digits)

    @isolated
    def modes(self, count: int | None = None, *, digits: int = 9) -> Modes:
        return Modes(map(self._with_pictures, super().modes(count, digits=digits)))

    @isolated
    def marginal(self, layer: Literal["visible", "hidden"], *, digits: int = 9) -> Enclosures:
        """The stationary law of the "visible" or "hidden" `layer`, in product order, to `digits` digits.

        Values of the layer that no state has are left out.

        >>> em.GibbsChain(em.RBM([["log(2)"]])).marginal("visible")
        [0.4, 0.6]
        """
        if not isinstance(layer, str) or layer not in ("visible", "hidden"):
            raise InputError(f'the layer must be "visible" or "hidden", not {quoted(layer)}')
        if not self.transition.preserves_law:
            raise UndefinedError(f"{self.sampler.name} may have a law of its own, which stationary() lists")
        model = self._discrete_model
        if model.has_constraints:
            self.require_one_law()
        if not has_layer_form(model):
            return stationary_law(LayerAlone(layer).on(model), digits, self._force)
        layers = model.layers.T if layer == "visible" else model.layers
        step, count = AlternatingStep(model), layers.hidden.size
        if step.size > EXACT_STATES or not step.is_rational:
            return Enclosures(hidden_law(layers, digits, self._force))
        return listed(step, lambda arithmetic: Joint(layers, arithmetic).column_law, count, digits)

    @isolated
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
        model, steps = self._discrete_model, whole(k, "k")
        if not isinstance(model, RBM | SoftmaxRBM):
            way = "unroll()" if model.has(Capability.LAYERS) else "to_rbm().model"
            advice = f"; its {way} may be" if model.has(Capability.BINARY) else ""
            raise UndefinedError(f"CD-k trains an RBM, and this model is not one{advice}")
        layers, space = model.layers, UnitStates.of(model.layers)
        step = None if self.sampler in (ALTERNATING, LayerAlone("visible")) else self.transition
        if step is not None and self.space.parts != space.parts:
            raise UndefinedError(f"CD-k starts from visible values, and {self.sampler.name} has other states")
        rows = _law_of_digits(observed_rows(data, model.n, range(layers.visible.alphabet)), space)
        return gradient_bias(step, layers, rows, steps, bool(model.value_axes), digits, self._force)

    @isolated
    def distance_from_model(self, *, digits: int = 9) -> Enclosure:
        """The total variation distance from the chain's stationary law to the model's, to `digits` digits.

        It is 0 unless the sampler has a `Rule` in it, whose own stationary law is then solved for.

        >>> em.GibbsChain(em.RBM([[1]]), "metropolis").distance_from_model()
        0
        """
        self.require_one_law()
        bits_for(digits)
        return probability(self.transition.distance_from_target(digits), digits)

    @isolated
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
        return contraction(self._discrete_model, visible=visible, hidden=hidden, digits=digits)

    @isolated
    def pair_chain(self) -> PairChain:
        """Two coupled copies. An RBM's alternating sampler couples each unit maximally, others each step.

        >>> round(em.GibbsChain(em.RBM([[1]])).pair_chain().failure(1), 4)
        0.2311
        """
        return (
            pair_chain(self, self._discrete_model.layers)
            if self.sampler == ALTERNATING and has_layer_form(self._discrete_model)
            else maximal_pairs(self)
        )

    def _with_pictures(self, mode: Mode) -> Mode:
        """The mode, with the mean of the visible units given each of its states."""
        if mode.pictures is not None:
            return mode
        if self.sampler == LayerAlone("hidden"):
            if not has_layer_form(self._discrete_model):
                return mode
            model = self._discrete_model
            return replace(mode, pictures=visible_means(model.layers, mode.states, model.two_layer_space))
        return replace(mode, pictures=np.array(mode.states, np.float64)[:, : self.space.parts[0][1]])

    def _empirical(self, data: object) -> Empirical:
        found = _law_of_rows(data, self.space)
        if self.structure().transient and not found.is_of_states:
            raise UndefinedError("this sampler leaves some states for good, so give whole states as its data")
        return found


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


def _law_of_rows(data: Any, space: UnitStates) -> Empirical:
    """The empirical law of rows that are whole states, or the values of the visible units."""
    values = sorted(set().union(*space.alphabets))
    rows = space.digits_of_rows(observed_rows(data, space.visible, values, len(space.sizes)))
    return _law_of_digits(rows, space)


def _law_of_digits(rows: Integers, space: UnitStates) -> Empirical:
    """The same, for rows that are already checked and written as digits."""
    budget.require(f"counting {len(rows):,} rows", seconds=5e-7 * rows.size, memory=40 * rows.size)
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    blocks = tuple(space.having(digits, "the row") for digits in distinct.tolist())
    return Empirical(blocks, tuple(counts.tolist()), space.forgets)


def _step(model: DiscreteModel, sampler: Sampler, space: UnitStates) -> Transition:
    """The sampler's step. One that does not lump twins itself is given a lumping."""
    step = LazyStep(_step(model, sampler.eager, space)) if isinstance(sampler, Lazy) else sampler.on(model)
    if sampler.keeps_model_states and not isinstance(step, StepOfLayers):
        from exactmix.samplers.symmetry import TwinLumping

        step.lumping = TwinLumping(model, sampler, space, step.symmetry)
    return step
