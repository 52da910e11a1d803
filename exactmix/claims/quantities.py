"""The engine's quantities, under the names that formulas use."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactmix.certified.exact import Real, sign
from exactmix.certified.parse import ExactArray, whole
from exactmix.claims.expressions import Named, Quantity
from exactmix.claims.parameters import Parameter, eps, t
from exactmix.claims.subject import MisfitError, Subject
from exactmix.errors import InputError, UndefinedError
from exactmix.models.norms import weight_matrix

LAYERED = ("rbm", "softmax-rbm", "dbm", "ising", "boltzmann")
FINITE = (*LAYERED, "chain")
CONTINUOUS = ("gaussian-rbm", "nrelu-rbm")
WEIGHTED = (*LAYERED, *CONTINUOUS)


def two_layers(subject: Subject) -> Any:
    """The model with one weight matrix: a DBM unrolled, and a model on a graph as an RBM."""
    model = subject.model
    if model.type == "dbm":
        return model.unroll()
    if model.type in ("ising", "boltzmann"):
        return subject.keep("as an RBM", lambda: model.to_rbm().model)
    return model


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


def _states(subject: Subject) -> Any:
    return subject.chain.size


def _mixing_time(subject: Subject, target: Real) -> Any:
    if sign(target) != 1 or sign(1 - target) != 1:
        raise UndefinedError("a mixing time needs a target distance strictly between 0 and 1")
    return subject.chain.mixing_time(target)


def _distance(subject: Subject, steps: Real) -> Any:
    return subject.chain.distance(_steps(steps), digits=subject.digits)


def _distance_from(subject: Subject, steps: Real, origin: ExactArray) -> Any:
    units, values = two_layers(subject).n, np.ravel(origin).tolist()
    if len(values) != units:
        raise MisfitError(f"the start has {len(values)} values, but there are {units} visible units")
    if subject.model.type in LAYERED and any(value not in range(_values(subject)) for value in values):
        raise MisfitError(f"each value of the start must be a whole number from 0 to {_values(subject) - 1}")
    return subject.chain.distance(_steps(steps), values, digits=subject.digits)


def _steps(value: Real) -> int:
    try:
        return whole(value, "t")
    except InputError:
        raise UndefinedError("a distance needs a whole number of steps, 0 or more") from None


def _all_off(subject: Subject, _: object) -> list[int] | None:
    return None if subject.model is None else [0] * int(two_layers(subject).n)


def _gap(subject: Subject) -> Any:
    return subject.chain.spectral_gap(digits=subject.digits)


def _lambda2(subject: Subject) -> Any:
    return subject.chain.lambda2(digits=subject.digits)


def _conductance(subject: Subject) -> Any:
    return subject.chain.conductance(digits=subject.digits)


def _pi_min(subject: Subject) -> Any:
    return subject.chain.pi_min(digits=subject.digits)


def _log_z(subject: Subject) -> Any:
    source = subject.stand_in if hasattr(subject.stand_in, "log_partition") else subject.model
    return source.log_partition(digits=subject.digits)


def _array(name: str, latex: str, models: tuple[str, ...], meaning: str) -> Quantity:
    return Quantity(name, latex, _Attribute(name), models=models, meaning=meaning, array=True)


n = Quantity("n", "n", _Attribute("n"), models=WEIGHTED, integer=True, meaning="the number of visible units")
m = Quantity("m", "m", _Attribute("m"), models=WEIGHTED, integer=True, meaning="the number of hidden units")
K = Quantity(
    "K", "K", _values, models=LAYERED, integer=True, meaning="the number of values of a visible unit"
)
states = Quantity("states", r"|\Omega|", _states, models=FINITE, integer=True, meaning="the number of states")

W = Quantity("W", "W", _weights, models=WEIGHTED, array=True, meaning="the weights, visible by hidden")
a = _array("a", "a", WEIGHTED, "the visible biases")
b = _array("b", "b", (*LAYERED, "gaussian-rbm"), "the hidden biases")
sigma = _array("sigma", r"\sigma", CONTINUOUS, "the standard deviations of the visible units")
s = _array("s", "s", ("gaussian-rbm",), "the standard deviations of the hidden units")

tau = Quantity(
    "tau", r"\tau(#1)", _mixing_time, models=FINITE, args=(eps,), integer=True, meaning="the mixing time"
)
tau_mix = Named("tau_mix", r"\tau_{\mathrm{mix}}", tau("1/4"))
d = Quantity("d", "d(#1)", _distance, models=FINITE, args=(t,), meaning="the distance from the worst start")
start = Parameter("start", "v_0", kind="vector", default=_all_off, meaning="the visible units at time 0")
d_from = Quantity(
    "d_from",
    "d_{#2}(#1)",
    _distance_from,
    models=WEIGHTED,
    args=(t, start),
    meaning="the distance from one start",
)
gap = Quantity("gap", r"\gamma_*", _gap, models=FINITE, meaning="the spectral gap")
lambda2 = Quantity(
    "lambda2", r"\lambda_2", _lambda2, models=FINITE, meaning="the second largest eigenvalue modulus"
)
conductance = Quantity("conductance", r"\Phi^*", _conductance, models=FINITE, meaning="the conductance")
pi_min = Quantity("pi_min", r"\pi_{\min}", _pi_min, models=FINITE, meaning="the least stationary probability")
log_z = Quantity("log_z", r"\log Z", _log_z, models=LAYERED, meaning="the log partition function")

QUANTITIES = (n, m, K, states, W, a, b, sigma, s, tau, d, d_from, gap, lambda2, conductance, pi_min, log_z)
