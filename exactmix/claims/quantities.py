"""The engine's quantities, under the names that formulas use."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, cast

import numpy as np

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import LONGEST_NUMBER, ExactArray
from exactmix.certified.tables import Floats
from exactmix.claims.expressions import Named, Quantity
from exactmix.claims.parameters import Parameter, eps, t
from exactmix.claims.scalars import whole_value
from exactmix.claims.subject import Answers, MisfitError, Subject
from exactmix.errors import (
    APERIODIC,
    BINARY_UNITS,
    BIPARTITE,
    DISCRETE_UNITS,
    IRREDUCIBLE,
    TWO_STATES,
    LimitError,
    UndefinedError,
)
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models.discrete import DiscreteModel
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.kinds import CONTINUOUS as CONTINUOUS
from exactmix.models.kinds import FINITE as FINITE
from exactmix.models.kinds import GRAPHS
from exactmix.models.kinds import LAYERED as LAYERED
from exactmix.models.kinds import WEIGHTED as WEIGHTED
from exactmix.models.norms import weight_matrix
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.models.spin import GraphModel
from exactmix.reference import Reference
from exactmix.samplers.alternating.contraction import Contraction, Semimetric, contraction
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler

MAX_ONES = 100_000


def two_layers(subject: Subject) -> RBM | SoftmaxRBM | ContinuousModel:
    """The model with one weight matrix: a DBM unrolled, and a model on a graph as an RBM."""
    model = subject.model
    if isinstance(model, DBM):
        return model.unroll()
    if isinstance(model, GraphModel):
        return subject.keep("as an RBM", lambda: model.to_rbm().model)
    return model if isinstance(model, RBM | SoftmaxRBM) else subject.model_as(ContinuousModel)


def steps_of(value: Real) -> int:
    """The argument of a quantity as a number of steps. It is undefined only if it is certainly not one."""
    steps = whole_value(value)
    if steps is None or steps < 0:
        raise UndefinedError("a distance needs a whole number of steps, 0 or more")
    if steps >= 10**LONGEST_NUMBER:
        raise LimitError(f"a number of steps is limited to {LONGEST_NUMBER:,} digits")
    return steps


def _answers(subject: Subject) -> Answers:
    """A continuous chain answers what it can, and raises UndefinedError for the rest."""
    return subject.second_opinion or cast(Answers, subject.chain)


@dataclass(frozen=True)
class _Attribute:
    """Reads one attribute of the two-layer form. Unlike a lambda, it can be pickled."""

    name: str

    def __call__(self, subject: Subject) -> Any:
        return getattr(two_layers(subject), self.name)


def _weights(subject: Subject) -> ExactArray:
    return weight_matrix(two_layers(subject))


def _values(subject: Subject) -> int:
    return int(getattr(subject.model, "K", 2))


def _states(subject: Subject) -> int:
    return _answers(subject).size


def _mixing_time(subject: Subject, target: Real) -> MixingTime:
    if proved_sign(target) != 1 or proved_sign(1 - target) != 1:
        raise UndefinedError("a mixing time needs a target distance strictly between 0 and 1")
    return _answers(subject).mixing_time(target)


def _distance(subject: Subject, steps: Real) -> Enclosure:
    return _answers(subject).distance(steps_of(steps), digits=subject.digits)


def _distance_from(subject: Subject, steps: Real, origin: ExactArray) -> Enclosure:
    model, values = subject.model, np.ravel(origin).tolist()
    space = subject.sampler.states(model) if isinstance(model, DiscreteModel) else None
    units = int(two_layers(subject).n) if space is None else space.visible
    is_whole_graph = space is not None and bool(space.places) and len(values) == len(space.places)
    if len(values) != units and not is_whole_graph:
        kind = "visible units" if subject.sampler == ALTERNATING else f"units in a start of {subject.sampler}"
        raise MisfitError(f"the start has {len(values)} values, but there are {units} {kind}")
    if space is not None:
        values = list(map(whole_value, values))
        for value, count in zip(values, space.alphabets, strict=False):
            if value not in (space.low, *range(1, count)):
                allowed = "-1 or 1" if space.low else f"a whole number from 0 to {count - 1}"
                raise MisfitError(f"each value of the start must be {allowed}")
    return _answers(subject).distance(steps_of(steps), values, digits=subject.digits)


def _all_off(subject: Subject, _: object) -> list[int] | None:
    if isinstance(model := subject.model_or_none, DiscreteModel):
        space = subject.sampler.states(model)
        return [space.low] * space.visible
    return None if model is None else [0] * int(two_layers(subject).n)


def _gap(subject: Subject) -> Enclosure:
    return _answers(subject).spectral_gap(digits=subject.digits)


def _lambda2(subject: Subject) -> Enclosure:
    return _answers(subject).lambda2(digits=subject.digits)


def _conductance(subject: Subject) -> Enclosure:
    return _answers(subject).conductance(digits=subject.digits)


def _pi_min(subject: Subject) -> Enclosure:
    return _answers(subject).pi_min(digits=subject.digits)


def _log_z(subject: Subject) -> Enclosure:
    source = subject.second_opinion or subject.model_as(DiscreteModel)
    return source.log_partition(digits=subject.digits)


def _reversible(subject: Subject) -> bool:
    return subject.chain.is_reversible()


def _ergodic(subject: Subject) -> bool:
    return subject.chain.is_ergodic()


def contraction_of(subject: Subject, distance: Semimetric | None = None) -> Contraction:
    """The best constants of both conditionals, in Hamming distance unless another is given."""
    model, digits = subject.model_as(DiscreteModel), subject.digits
    return subject.keep(
        ("contraction", distance, digits),
        lambda: contraction(model, visible=distance, hidden=distance, digits=digits),
    )


def _best_visible(subject: Subject) -> Enclosure:
    return contraction_of(subject).visible


def _best_hidden(subject: Subject) -> Enclosure:
    return contraction_of(subject).hidden


def _length(count: int | None) -> int:
    if count is None or count < 1:
        raise UndefinedError("the length of a vector is a whole number, 1 or more")
    if count > MAX_ONES:
        raise LimitError(f"ones is limited to a length of {MAX_ONES:,}")
    return count


def _ones(_: Subject, count: Real) -> list[int]:
    return [1] * _length(whole_value(count))


def _approx_ones(_: Reference, count: float) -> Floats:
    return np.ones(_length(int(count) if count % 1 == 0 and count <= MAX_ONES else None))


def _array(name: str, latex: str, models: tuple[str, ...], meaning: str) -> Quantity:
    return Quantity(
        name, latex, _Attribute(name), attrgetter(name), models=models, meaning=meaning, array=True
    )


n = Quantity(
    "n",
    "n",
    _Attribute("n"),
    attrgetter("n"),
    models=WEIGHTED,
    integer=True,
    meaning="the number of visible units",
)
m = Quantity(
    "m",
    "m",
    _Attribute("m"),
    attrgetter("m"),
    models=WEIGHTED,
    integer=True,
    meaning="the number of hidden units",
)
K = Quantity(
    "K",
    "K",
    _values,
    attrgetter("K"),
    models=LAYERED,
    integer=True,
    meaning="the number of values of a visible unit",
)
states = Quantity(
    "states",
    r"|\Omega|",
    _states,
    Reference.states,
    models=FINITE,
    integer=True,
    meaning="the number of states",
)

W = Quantity(
    "W", "W", _weights, attrgetter("W"), models=WEIGHTED, array=True, meaning="the weights, visible by hidden"
)
a = _array("a", "a", WEIGHTED, "the visible biases")
b = _array("b", "b", (*LAYERED, "gaussian-rbm"), "the hidden biases")
sigma = _array("sigma", r"\sigma", CONTINUOUS, "the standard deviations of the visible units")
s = _array("s", "s", ("gaussian-rbm",), "the standard deviations of the hidden units")

tau = Quantity(
    "tau",
    r"\tau(#1)",
    _mixing_time,
    Reference.mixing_time,
    models=FINITE,
    args=(eps,),
    integer=True,
    meaning="the mixing time",
)
tau_mix = Named("tau_mix", r"\tau_{\mathrm{mix}}", tau("1/4"))
d = Quantity(
    "d",
    "d(#1)",
    _distance,
    Reference.distance,
    models=FINITE,
    args=(t,),
    span=(0, 1),
    meaning="the distance from the worst start",
)
start = Parameter("start", "v_0", kind="vector", default=_all_off, meaning="the visible units at time 0")
d_from = Quantity(
    "d_from",
    "d_{#2}(#1)",
    _distance_from,
    Reference.distance,
    models=WEIGHTED,
    args=(t, start),
    span=(0, 1),
    meaning="the distance from one start",
)
gap = Quantity(
    "gap", r"\gamma_*", _gap, Reference.spectral_gap, models=FINITE, span=(0, 1), meaning="the spectral gap"
)
lambda2 = Quantity(
    "lambda2",
    r"\lambda_2",
    _lambda2,
    Reference.lambda2,
    models=FINITE,
    span=(0, 1),
    meaning="the second largest eigenvalue modulus",
)
conductance = Quantity(
    "conductance",
    r"\Phi^*",
    _conductance,
    Reference.conductance,
    models=FINITE,
    span=(0, 1),
    meaning="the conductance",
)
pi_min = Quantity(
    "pi_min",
    r"\pi_{\min}",
    _pi_min,
    Reference.pi_min,
    models=FINITE,
    span=(0, 1),
    meaning="the least stationary probability",
)
log_z = Quantity(
    "log_z", r"\log Z", _log_z, Reference.log_partition, models=LAYERED, meaning="the log partition function"
)

reversible = Quantity(
    "reversible",
    r"\mathrm{reversible}",
    _reversible,
    Reference.is_reversible,
    models=FINITE,
    integer=True,
    meaning="1 if the chain is irreducible and in detailed balance, and otherwise 0",
)
ergodic = Quantity(
    "ergodic",
    r"\mathrm{ergodic}",
    _ergodic,
    Reference.is_ergodic,
    models=FINITE,
    integer=True,
    meaning="1 if the chain is irreducible and aperiodic, and otherwise 0",
)
_LEAST = "the least c for which {} is c-contractive"
best_c1 = Quantity(
    "best_c1",
    "c_1^*",
    _best_visible,
    Reference.visible_contraction,
    models=LAYERED,
    meaning=_LEAST.format("P(v | h)"),
)
best_c2 = Quantity(
    "best_c2",
    "c_2^*",
    _best_hidden,
    Reference.hidden_contraction,
    models=LAYERED,
    meaning=_LEAST.format("P(h | v)"),
)
ones = Quantity("ones", r"\mathbf{1}", _ones, _approx_ones, args=(n,), array=True)

READ_OFF = (n, m, K, W, a, b, sigma, s, ones)
"""Those that take no computing."""
OF_THE_MODEL = (*READ_OFF, log_z, best_c1, best_c2)
"""Those that are the same under every sampler."""
CONDITIONS = (reversible, ergodic)
QUANTITIES = (*OF_THE_MODEL, states, tau, d, d_from, gap, lambda2, conductance, pi_min, *CONDITIONS)

_OF_TWO_LAYERS = {each.name for each in (n, m, W, a, b, best_c1, best_c2)}
_OF_THE_LAW = {each.name for each in (tau, d, d_from, conductance, pi_min)}
_OF_THE_CHAIN = {each.name for each in QUANTITIES if each not in OF_THE_MODEL}
_BUILT_IN = {each.certified: each.name for each in QUANTITIES}


def is_of_the_chain(quantity: Quantity) -> bool:
    """Whether it is one of ours that depends on the sampler."""
    return quantity.name in _OF_THE_CHAIN and quantity.certified in _BUILT_IN


def conditions_of(quantity: Quantity, sampler: Sampler, models: Collection[str]) -> Iterator[str]:
    """What a built-in quantity needs in order to exist, and some model of these types lacks."""
    name, types = _BUILT_IN.get(quantity.certified), set(models)
    if types & set(GRAPHS) and (name in _OF_TWO_LAYERS or (name in _OF_THE_CHAIN and sampler.needs_layers)):
        yield BIPARTITE
    if name not in _OF_THE_CHAIN:
        return
    if sampler != ALTERNATING and types - set(LAYERED):
        yield DISCRETE_UNITS
    if sampler.without_laziness == sampler_of("flip-the-state") and "softmax-rbm" in types:
        yield BINARY_UNITS
    # Every named sampler is irreducible. Only Metropolis can be periodic, when it accepts every proposal.
    is_any_chain = "chain" in types or not sampler.is_always_irreducible
    if is_any_chain and name in _OF_THE_LAW:
        yield IRREDUCIBLE
    if name == tau.name and (is_any_chain or sampler == sampler_of("metropolis")):
        yield APERIODIC
    if name == conductance.name and is_any_chain:
        yield TWO_STATES
