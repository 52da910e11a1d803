"""How one half-step contracts: semimetrics, contraction constants, and the unit-by-unit coupling.

P(v

h) is c₁-contractive if, for all hidden states x and y, some coupling of the two visible layers X and Y has E
d_v(X, Y) ≤ c₁·d_h(x, y). P(h

v) is c₂-contractive likewise. A semimetric d need not satisfy the triangle inequality.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING
from fractions import Fraction
from operator import ne
from typing import Any, Literal, TypeAlias

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, divide, exp, total
from exactmix.certified.parse import ExactArray
from exactmix.certified.rationals import rounded_decimal
from exactmix.claims import quantities
from exactmix.claims.claim import Case
from exactmix.claims.expressions import Expr, Named, Parameter, Quantity, Sum
from exactmix.claims.quantities import m, n
from exactmix.claims.subject import MisfitError, Subject
from exactmix.markov.coupling import maximal_coupling
from exactmix.models import draws
from exactmix.models.discrete import DiscreteModel
from exactmix.models.rbm import RBM, SoftmaxRBM
from exactmix.questions import contraction_of
from exactmix.reference import Reference
from exactmix.samplers.alternating.contraction import Contraction, exact_logits


@dataclass(frozen=True)
class Semimetric:
    """A power of the total weight of the units that differ. Unit i weighs `first + i·step`."""

    first: Fraction = Fraction(1)
    step: Fraction = Fraction(0)
    power: int = 1

    def between(self, differing: Iterable[int]) -> Fraction:
        weight = sum((self.first + unit * self.step for unit in differing), Fraction(0))
        if weight == 0:  # Equal states are at distance 0, even where the power is 0.
            return weight
        return weight**self.power

    def __call__(self, x: tuple[int, ...], y: tuple[int, ...]) -> Fraction:
        return self.between(unit for unit in range(len(x)) if x[unit] != y[unit])


# The squared one breaks the triangle inequality, which the theorem allows.
SEMIMETRICS = {
    "hamming": Semimetric(),
    "weighted": Semimetric(Fraction(1, 2), Fraction(1)),
    "squared": Semimetric(power=2),
    "discrete": Semimetric(power=0),
}


def _best(subject: Subject, name: str) -> Contraction:
    return contraction_of(subject, None if name == "hamming" else SEMIMETRICS[name])


def _best_visible(subject: Subject, name: str = "hamming") -> Enclosure:
    return _best(subject, name).visible


def _best_hidden(subject: Subject, name: str = "hamming") -> Enclosure:
    return _best(subject, name).hidden


def _least_distance(_: Subject, name: str) -> Fraction:
    return SEMIMETRICS[name].between([0])


def _greatest_distance(_: Subject, name: str, units: Fraction) -> Fraction:
    return SEMIMETRICS[name].between(range(int(units)))


def _approx_distance(_: Reference, name: str, units: float = 1) -> float:
    return float(SEMIMETRICS[name].between(range(int(units))))


def _least_default(best: Callable[[Subject, str], Enclosure]) -> Callable[..., Fraction]:
    """Return a default for c₁ or c₂: the best constant if it is rational, or else that rounded up."""

    def constant(subject: Subject, settings: dict[str, Any]) -> Fraction:
        found = best(subject, settings["semimetric"])
        top: Fraction = found.hi
        return top if found.lo == top else Fraction(rounded_decimal(top, 6, ROUND_CEILING))

    return constant


semimetric = Parameter(
    "semimetric",
    "d",
    kind="choice",
    choices=tuple(SEMIMETRICS),
    default="hamming",
    meaning="the distance on each layer",
)
c1 = Parameter(
    "c1",
    "c_1",
    least=0,
    default=_least_default(_best_visible),
    search=(1e-3, 4),
    meaning="a constant for P(v | h)",
)
c2 = Parameter(
    "c2",
    "c_2",
    least=0,
    default=_least_default(_best_hidden),
    search=(1e-3, 4),
    meaning="a constant for P(h | v)",
)

best_c1 = replace(quantities.best_c1, certified=_best_visible)
best_c2 = replace(quantities.best_c2, certified=_best_hidden)
"""These are in Hamming distance. `best_c1(semimetric)` is the constant in that semimetric."""

gamma_v_min = Quantity(
    "gamma_v_min", r"\gamma_v^{\min}", _least_distance, _approx_distance, args=(semimetric,)
)
gamma_h_min = Quantity(
    "gamma_h_min", r"\gamma_h^{\min}", _least_distance, _approx_distance, args=(semimetric,)
)
gamma_v_max = Quantity(
    "gamma_v_max", r"\gamma_v^{\max}", _greatest_distance, _approx_distance, args=(semimetric, n)
)
gamma_h_max = Quantity(
    "gamma_h_max", r"\gamma_h^{\max}", _greatest_distance, _approx_distance, args=(semimetric, m)
)


# The law of each unit given the other layer, and the coupling that the proofs of Lemmas 4 and 7 build.

Side: TypeAlias = Literal["visible", "hidden"]
State: TypeAlias = tuple[int, ...]
Law: TypeAlias = list[Real]

_SECONDS_A_PAIR = 2e-3

x = Parameter("x", "x", kind="vector", search=(0, 1), meaning="a state of the layer that is given")
y = Parameter("y", "y", kind="vector", search=(0, 1), meaning="another state of that layer")


def given_state(subject: Subject, drawn: Side, values: ExactArray) -> State:
    """Return `values` as a state of the layer opposite to `drawn`, or raise MisfitError."""
    layers = subject.model_as(DiscreteModel).layers
    layer = layers.hidden if drawn == "visible" else layers.visible
    if len(values) != layer.units or any(value not in range(layer.alphabet) for value in values):
        raise MisfitError(f"a state needs {layer.units} whole numbers from 0 to {layer.alphabet - 1}")
    return tuple(int(value) for value in values)


def unit_laws(subject: Subject, drawn: Side, given: State) -> list[Law]:
    """Return the exact law of each unit of the layer `drawn`, given the other layer.

    It comes from the model's definition, and not from the paper's formulas, which are checked against it.
    """

    def compute() -> list[Law]:
        layers = subject.model_as(DiscreteModel).layers
        layers = layers if drawn == "visible" else layers.T
        features = np.eye(layers.hidden.alphabet, dtype=np.int64)[list(given), 1:].reshape(1, -1)
        odds = [[exp(logit) for logit in unit] for unit in exact_logits(layers, features)[0]]
        return [
            [divide(each, mass) for each in unit] for unit, mass in zip(odds, map(total, odds), strict=True)
        ]

    return subject.keep(("unit laws", drawn, given), compute)


def coupled_layer(
    subject: Subject,
    drawn: Side,
    first: State,
    second: State,
    convert: Callable[[Real], Any] = lambda mass: mass,
) -> dict[tuple[State, State], Any]:
    """Return the joint law of two copies of a layer, with each unit coupled maximally and independently."""
    joint: dict[tuple[State, State], Any] = {((), ()): convert(Fraction(1))}
    for laws in zip(unit_laws(subject, drawn, first), unit_laws(subject, drawn, second), strict=True):
        cells = [(cell, convert(mass)) for cell, mass in np.ndenumerate(maximal_coupling(*laws)) if mass != 0]
        budget.require("listing a coupled layer", seconds=len(joint) * len(cells) * _SECONDS_A_PAIR)
        joint = {
            ((*one, value), (*other, other_value)): mass * unit_mass
            for (one, other), mass in joint.items()
            for (value, other_value), unit_mass in cells
        }
    return joint


@dataclass(frozen=True)
class HalfStep:
    """The quantities that describe drawing one layer from two states x and y of the other."""

    drawn: Side
    models: tuple[str, ...]

    def _expected(self, subject: Subject, *states: ExactArray) -> Real:
        first, second = (given_state(subject, self.drawn, state) for state in states)
        joint = coupled_layer(subject, self.drawn, first, second)
        return total(mass * sum(map(ne, *pair)) for pair, mass in joint.items())

    def _laws(self, subject: Subject, state: ExactArray) -> list[Law]:
        return unit_laws(subject, self.drawn, given_state(subject, self.drawn, state))

    def _on(self, subject: Subject, state: ExactArray) -> list[Real]:
        return [law[1] for law in self._laws(subject, state)]

    def _variations(self, subject: Subject, *states: ExactArray) -> list[Real]:
        """Return each unit's total variation, as the sum of p − q over the values where p > q."""
        pairs = zip(*(self._laws(subject, state) for state in states), strict=True)
        return [total(p - q for p, q in zip(*pair, strict=True) if p > q) for pair in pairs]

    def _differing(self, subject: Subject, *states: ExactArray) -> list[int]:
        return list(map(ne, *(given_state(subject, self.drawn, state) for state in states)))

    def _quantity(
        self,
        name: str,
        latex: str,
        compute: Callable[..., Any],
        meaning: str,
        *args: Expr,
        array: bool = True,
    ) -> Quantity:
        latex = latex.replace("@", self.drawn[0])
        return Quantity(name, latex, compute, models=self.models, args=args, meaning=meaning, array=array)

    @property
    def expected(self) -> Quantity:
        meaning = f"the mean Hamming distance of the {self.drawn} layers, summed over their joint law"
        return self._quantity(
            "mean_distance", r"\mathbb{E}[d_@(X, Y)]", self._expected, meaning, x, y, array=False
        )

    @property
    def variations(self) -> Quantity:
        latex = r"{\Vert P^{(@)}_i(\cdot \mid #1) - P^{(@)}_i(\cdot \mid #2) \Vert}_{TV}"
        return self._quantity("unit_tv", latex, self._variations, "each unit's total variation", x, y)

    @property
    def laws(self) -> Quantity:
        meaning = "the probability of each value k of each unit i"
        return self._quantity("unit_laws", r"P^{(@)}_i(k \mid #1)", self._laws, meaning, x)

    @property
    def on(self) -> Quantity:
        meaning = "the probability that each unit is 1"
        return self._quantity("unit_on", r"P^{(@)}(1 \mid #1)", self._on, meaning, x)

    @property
    def differing(self) -> Quantity:
        meaning = "1 for each unit at which the given states differ, and otherwise 0"
        return self._quantity("differing", r"[#1 \ne #2]", self._differing, meaning, x, y)

    @property
    def distance(self) -> Named:
        """The Hamming distance of the given states."""
        name = "d_h" if self.drawn == "visible" else "d_v"
        return Named(name, f"{name}(x, y)", Sum(self.differing))


def with_states(rng: draws.Rng, model: RBM | SoftmaxRBM, drawn: Side) -> Case:
    """Return a case of the model with two different random states of the layer opposite to `drawn`."""
    layer = model.layers.hidden if drawn == "visible" else model.layers.visible
    first, second = map(layer.values, rng.choice(layer.size, size=2, replace=False).tolist())
    return Case(model, x=first, y=second)
