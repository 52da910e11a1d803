"""The table of questions that can be asked of a model and its chain.

Formulas, `analyze`, `sweep`, `hunt` and `replay` all read `QUESTIONS`. To add a question whose answer is one
number, write its algorithm as a method of the model or the chain, and add a row here.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from operator import attrgetter
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from exactmix import budget
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import enclose
from exactmix.certified.functions import proved_sign
from exactmix.certified.tables import objects
from exactmix.errors import (
    APERIODIC,
    BIPARTITE,
    IRREDUCIBLE,
    NO_TRANSIENT_STATE,
    ONE_COUPLING,
    REAL_SPECTRUM,
    TWO_STATES,
    UndefinedError,
)
from exactmix.markov import ordered_spectrum, stationary, worst_pairs
from exactmix.markov.conductance import ALWAYS_EXACT
from exactmix.markov.stationary import class_laws
from exactmix.models import influence, norms
from exactmix.models.base import Capability, Model, require
from exactmix.models.discrete import DiscreteModel
from exactmix.reference import Reference, definitions
from exactmix.samplers.alternating.contraction import Contraction, Semimetric, contraction
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler

Kept = TypeVar("Kept")


class ModelAndChain(Protocol):
    """What a question is asked of. The model and its chain have whatever the question's row `needs`."""

    sampler: Sampler
    digits: int

    @property
    def model(self) -> Any: ...

    @property
    def chain(self) -> Any: ...

    def keep(self, key: Hashable, compute: Callable[[], Kept]) -> Kept:
        """Return `compute()`, which is called only once for each key."""


@dataclass(frozen=True)
class Formula:
    """How a question appears in formulas, and so in `check`, `sweep`, `hunt` and `replay`.

    Attributes:
        name, latex: Its name and its symbol, in which `#1`, `#2`, … stand for the arguments.
        meaning: A few words for a report.
        args: Its arguments, from among "eps", "t", "k" and "start". Each has a default.
        span: The least and the greatest value that it can take, or None for no bound.
        integer, array: Whether its values are whole, and whether they are vectors or matrices.
        is_condition: Whether it is 1 or 0, so that its name alone is a statement.
        depends_on_sampler: False if it is a property of the model alone.
        is_spectral: Whether it is an eigenvalue or a singular value, or a function of one.
        is_read_off: Whether it is only a size or a parameter of the model, and takes no computing.
        assumes: The conditions, from `errors`, without which it has no value.
    """

    name: str
    latex: str
    meaning: str
    _: KW_ONLY
    args: tuple[Literal["eps", "t", "k", "start"], ...] = ()
    span: tuple[int | None, int | None] = (None, None)
    integer: bool = False
    array: bool = False
    is_condition: bool = False
    depends_on_sampler: bool = True
    is_spectral: bool = False
    is_read_off: bool = False
    assumes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Question:
    """One row of the table.

    Attributes:
        key: Its name in the JSON and the CSV of `analyze`, and in `--only`.
        label: Its row in the terminal and on the page.
        needs: What a model must have for the question to make sense.
        certified: `certified(subject, *arguments)` gives the engine's answer for a `ModelAndChain`.
        reference: `reference(reference, *arguments)` gives it from its definition, on a `Reference`. A hunt
            runs this in floats, and `replay` in rationals or balls. Without it both use the engine.
        formula: Its form in formulas, or None if they cannot name it.
        in_analysis: When `analyze` gives it. "when cheap" gets a small share of the limit on time, and is
            left out silently if that is too little. "on request" needs `--only`, or an option of its own.
        is_relevant: If this is false of the subject, `analyze` gives it only on request.
        is_in_summary: If this is false of the subject, it is too slow or too long for the summary that
            `analyze` prints by default. The JSON and the page still have it.
        refusal: What to say of a model that lacks what it needs, in place of the general message.
        heading: Its column in a table of checkpoints, if that is not `label`.
        is_logarithm: If so, a table gives it more digits, and a plot does not take its logarithm again.
        is_replayed: False if `replay` must leave it to the engine, although it has a `reference`.
        parameter: A parameter that the type of model must also have, such as "fugacity".
    """

    key: str
    label: str
    needs: Capability
    certified: Callable[..., Any]
    reference: Callable[..., Any] | None = None
    formula: Formula | None = None
    in_analysis: Literal["always", "when cheap", "on request", "never"] = "never"
    _: KW_ONLY
    is_relevant: Callable[[ModelAndChain], bool] | None = None
    is_in_summary: Callable[[ModelAndChain], bool] = lambda _: True
    refusal: str = ""
    heading: str = ""
    is_logarithm: bool = False
    is_replayed: bool = True
    parameter: str = ""

    def is_about(self, kind: type[Model]) -> bool:
        """Whether it can be asked of this type of model."""
        return kind.has(self.needs) and self.parameter in ("", *kind.file_parameters({"graph"}))

    def answer(self, subject: ModelAndChain, *arguments: object) -> Any:
        """Return the certified answer. Raise UndefinedError if the model lacks what the question needs."""
        if self.refusal and not subject.model.has(self.needs):
            raise UndefinedError(self.refusal)
        require(subject.model, self.needs, self.label)
        if not self.is_about(type(subject.model)):
            raise UndefinedError(f"a model of the type {subject.model.type} has no {self.parameter}")
        return self.certified(subject, *arguments)


def question_for(key: str) -> Question:
    """Return the row with this key."""
    return next(question for question in QUESTIONS if question.key == key)


def contraction_of(subject: ModelAndChain, distance: Semimetric | None = None) -> Contraction:
    """Return the best contraction constants of both conditionals, by default in Hamming distance."""
    model, digits = subject.model, subject.digits
    return subject.keep(
        ("contraction", distance, digits),
        lambda: contraction(model, visible=distance, hidden=distance, digits=digits),
    )


def _norms(subject: ModelAndChain) -> dict[str, Enclosure]:
    W = subject.model.weight_matrix
    exact = {"norm1": norms.norm1(W), "norm1_transpose": norms.norm1(W.T)}
    found = {name: enclose(value) for name, value in exact.items()}
    found["normF"] = norms.norm_in_floats(W, 2, 2, 9) or enclose(norms.norm_frobenius(W))
    return found | {"normmax": enclose(norms.norm_max(W)), "norm2": norms.norm2(W)}


def _structure(subject: ModelAndChain) -> object:
    chain = subject.chain
    if subject.sampler == ALTERNATING and not (_is_bare_chain(subject) or _has_constraints(subject)):
        raise UndefinedError(
            "classes and periods are found for bare chains and hard constraints; this has one, aperiodic"
        )
    budget.require(f"listing {budget.count_text(chain.size)} states", memory=200 * budget.capped(chain.size))
    return chain.structure()


def _hitting(
    subject: ModelAndChain, targets: Sequence[object], start: object, avoid: Sequence[object]
) -> dict[str, Enclosure | None]:
    """The probability of reaching the targets and, if nothing is avoided, the mean time: None if infinite."""
    probability = subject.chain.hitting_probability(targets, start, avoid=avoid)
    if avoid:
        return {"probability": probability}
    try:
        return {"probability": probability, "time": subject.chain.hitting_time(targets, start)}
    except UndefinedError:
        if probability.lo == 1:
            raise
        return {"probability": probability, "time": None}


def _contraction(subject: ModelAndChain) -> dict[str, Enclosure]:
    found = subject.chain.contraction()
    return {"visible": found.visible, "hidden": found.hidden}


def _stationary_laws(subject: ModelAndChain) -> object:
    chain = subject.chain
    if not _is_bare_chain(subject) and (not chain.is_finite or len(chain.structure().closed_classes) == 1):
        return [chain.stationary()]
    count = len(chain.structure().closed_classes)
    entries = count * chain.size  # Even the zeros are written out.
    budget.require(
        f"writing {count:,} laws of {chain.size:,} states", seconds=6e-6 * entries, memory=600 * entries
    )
    return (
        chain.stationary_laws() if _is_bare_chain(subject) else class_laws(chain.transition, subject.digits)
    )


def _matrix(subject: ModelAndChain) -> object:
    """P. A model's states are in lexicographic order, so that an entry means the same under any sampler."""
    step, states = subject.chain.transition, subject.chain.states
    entries = objects([*stationary.listed(step, step.matrix, step.size**2, subject.digits)])
    order = range(step.size) if _is_bare_chain(subject) else sorted(range(step.size), key=states.__getitem__)
    return entries.reshape(step.size, step.size)[np.ix_(order, order)]


def _beta(model: DiscreteModel) -> object:
    """The parameter of that name, or else the one weight that all the edges have."""
    arguments = model.arguments()
    if "beta" in arguments:
        return arguments["beta"]
    weights = list({weight for _, _, weight in arguments["edges"]})
    if not weights or any(proved_sign(weight - weights[0]) for weight in weights):
        raise UndefinedError("beta is the weight of every edge, and there is no one such", needs=ONE_COUPLING)
    return weights[0]


def _is_bare_chain(subject: ModelAndChain) -> bool:
    return bool(subject.model.has(Capability.TRANSITIONS))


def _has_constraints(subject: ModelAndChain) -> bool:
    return bool(subject.model.has(Capability.FACTORS) and subject.model.has_constraints)


def _has_classes_to_show(subject: ModelAndChain) -> bool:
    return _is_bare_chain(subject) or (_has_constraints(subject) and not subject.chain.is_ergodic())


def _has_several_laws(subject: ModelAndChain) -> bool:
    return _is_bare_chain(subject) and len(subject.chain.structure().closed_classes) > 1


def _has_normal_laws(subject: ModelAndChain) -> bool:
    return subject.model.has(Capability.HIDDEN_NOISE) and subject.model.threshold is None


def _of_layers(name: str, latex: str, needs: Capability, meaning: str, *, array: bool = True) -> Question:
    """A row for a size or an array of the model's form with two layers."""
    return Question(
        name,
        name,
        needs,
        lambda subject: getattr(subject.model.two_layers(), name),
        lambda reference: getattr(reference, name),
        _read_off(name, latex, meaning, array=array, assumes=(BIPARTITE,)),
        is_replayed=False,
    )


def _of_model(
    read: Callable[[Any], object], formula: Formula, needs: Capability = Capability.FACTORS
) -> Question:
    """A row for something that is read off the exact model, by the engine and by a hunt alike."""
    return Question(
        formula.name,
        formula.name,
        needs,
        lambda subject: read(subject.model),
        lambda reference: np.asarray(read(reference.model), dtype=np.float64)[()],
        formula,
        is_replayed=False,
    )


def _of_parameter(
    name: str, latex: str, meaning: str, read: Callable[[Any], object], *, integer: bool = False
) -> Question:
    """A row for a number that only some types of model are given."""
    formula = replace(_read_off(name, latex, meaning, array=False), integer=integer)
    return replace(_of_model(read, formula), parameter=name)


def _read_off(name: str, latex: str, meaning: str, *, array: bool, assumes: tuple[str, ...] = ()) -> Formula:
    return Formula(
        name,
        latex,
        meaning,
        integer=not array,
        array=array,
        depends_on_sampler=False,
        is_read_off=True,
        assumes=assumes,
    )


_SPINS = Capability.BINARY | Capability.GRAPH
_DISCRETE_ONLY = "only a discrete model with an energy has its {} computed"
_ENERGY_ONLY = "only a discrete model with an energy, or a Gaussian-Bernoulli RBM, has its {} computed"
_FINITE_ONLY = "{} are found for chains with finitely many states"

# `analyze` answers them in this order. The first three check the user's data and targets, so they go first.
QUESTIONS: list[Question] = [
    Question(
        "log_likelihood",
        "mean log-likelihood",
        Capability.ENERGY,
        lambda subject, data: subject.model.mean_log_likelihood(data),
        in_analysis="always",
        refusal=_ENERGY_ONLY.format("likelihood"),
        heading="log-likelihood",
        is_logarithm=True,
    ),
    Question(
        "cd_bias",
        "Bias of the CD-k gradient",
        Capability.FACTORS,
        lambda subject, data, k: subject.chain.gradient_bias(data, k),
        in_analysis="on request",
        refusal="contrastive divergence trains RBMs with discrete units",
    ),
    Question(
        "hitting",
        "hitting",
        Capability.FINITE,
        _hitting,
        in_analysis="on request",
        refusal=_FINITE_ONLY.format("hitting times"),
    ),
    Question(
        "return_time",
        "return time",
        Capability.FINITE,
        lambda subject, state: subject.chain.return_time(state),
        in_analysis="on request",
        refusal=_FINITE_ONLY.format("return times"),
    ),
    Question(
        "log_partition",
        "ln Z",
        Capability.ENERGY,
        lambda subject: subject.model.log_partition(digits=subject.digits),
        Reference.log_partition,
        Formula("log_z", r"\log Z", "the log partition function", depends_on_sampler=False),
        "always",
        refusal=_ENERGY_ONLY.format("partition function"),
        is_logarithm=True,
    ),
    Question(
        "norms",
        "norms",
        Capability.WEIGHTS,
        _norms,
        in_analysis="always",
        is_relevant=lambda subject: subject.model.has(Capability.WEIGHTS),
        refusal="this model has no weight matrix",
    ),
    Question(
        "structure",
        "closed class",
        Capability.NONE,
        _structure,
        in_analysis="always",
        is_relevant=_has_classes_to_show,
    ),
    Question(
        "mixing_time",
        "τ",
        Capability.WORST_START,
        lambda subject, eps: subject.chain.mixing_time(eps),
        Reference.mixing_time,
        Formula(
            "tau",
            r"\tau(#1)",
            "the mixing time",
            args=("eps",),
            integer=True,
            assumes=(IRREDUCIBLE, APERIODIC),
        ),
        "always",
    ),
    Question(
        "mixing_time_from_start",
        "τ",
        Capability.NONE,
        lambda subject, eps, start: subject.chain.mixing_time(eps, start),
        in_analysis="always",
    ),
    Question(
        "distance",
        "d",
        Capability.WORST_START,
        lambda subject, t: subject.chain.distance(t, digits=subject.digits),
        Reference.distance,
        Formula(
            "d",
            "d(#1)",
            "the distance from the worst start",
            args=("t",),
            span=(0, 1),
            assumes=(IRREDUCIBLE,),
        ),
        "always",
    ),
    Question(
        "distance_from_start",
        "d",
        Capability.UNITS,
        lambda subject, t, start: subject.chain.distance(t, start, digits=subject.digits),
        Reference.distance,
        Formula(
            "d_from",
            "d_{#2}(#1)",
            "the distance from one start",
            args=("t", "start"),
            span=(0, 1),
            assumes=(IRREDUCIBLE,),
        ),
    ),
    Question(
        "spectral_gap",
        "spectral gap",
        Capability.SPECTRUM,
        lambda subject: subject.chain.spectral_gap(digits=subject.digits),
        Reference.spectral_gap,
        Formula("gap", r"\gamma_*", "the spectral gap", span=(0, 1), is_spectral=True),
        "always",
        refusal="the spectral gap has no closed form for this model; distance and mixing time are available",
    ),
    Question(
        "lambda2",
        "λ₂",
        Capability.SPECTRUM,
        lambda subject: subject.chain.lambda2(digits=subject.digits),
        Reference.lambda2,
        Formula(
            "lambda2", r"\lambda_2", "the second largest eigenvalue modulus", span=(0, 1), is_spectral=True
        ),
    ),
    Question(
        "timescales",
        "timescales",
        Capability.WORST_START,
        lambda subject: subject.chain.timescales(),
        in_analysis="when cheap",
        refusal=_FINITE_ONLY.format("timescales"),
    ),
    Question(
        "modes",
        "Modes",
        Capability.FINITE,
        lambda subject: subject.chain.modes(),
        in_analysis="when cheap",
        # A set with at most half the mass is left with a probability of half the gap or more.
        is_in_summary=lambda subject: 2 * subject.chain.spectral_gap(digits=1).lo <= 1,
        refusal=_FINITE_ONLY.format("modes"),
    ),
    Question(
        "rate",
        "rate",
        Capability.VISIBLE_NOISE,
        lambda subject: subject.chain.rate(),
        in_analysis="always",
        is_relevant=_has_normal_laws,
        refusal="the rate is given for Gaussian models",
    ),
    Question(
        "conductance",
        "conductance Φ*",
        Capability.FINITE,
        lambda subject: subject.chain.conductance(digits=subject.digits),
        Reference.conductance,
        Formula("conductance", r"\Phi^*", "the conductance", span=(0, 1), assumes=(IRREDUCIBLE, TWO_STATES)),
        "always",
        is_in_summary=lambda subject: subject.chain.is_finite and subject.chain.size <= ALWAYS_EXACT,
        refusal="the conductance is computed for finite chains, and this one is continuous",
        heading="conductance",
    ),
    Question(
        "contraction",
        "contraction",
        Capability.FACTORS,
        _contraction,
        in_analysis="on request",
        refusal=_DISCRETE_ONLY.format("contraction constants"),
    ),
    Question(
        "stationary",
        "Stationary law",
        Capability.NONE,
        lambda subject: subject.chain.stationary(),
        in_analysis="always",
    ),
    Question(
        "stationary_laws",
        "Stationary law of closed class",
        Capability.NONE,
        _stationary_laws,
        in_analysis="always",
        is_relevant=_has_several_laws,
    ),
    Question(
        "law",
        "Law",
        Capability.NONE,
        lambda subject, t, start: subject.chain.law(t, start=start),
        in_analysis="always",
        is_relevant=_has_normal_laws,
    ),
    Question(
        "marginals",
        "Marginals",
        Capability.ENERGY,
        lambda subject: subject.model.unit_marginals(),
        in_analysis="always",
        is_relevant=lambda subject: subject.model.has(Capability.ENERGY),
        refusal=_ENERGY_ONLY.format("units' marginals"),
    ),
    Question(
        "moments",
        "Moments",
        Capability.ENERGY,
        lambda subject: subject.model.moments(),
        in_analysis="on request",
        refusal=_ENERGY_ONLY.format("moments"),
    ),
    Question(
        "entropy",
        "entropy of π",
        Capability.FINITE,
        lambda subject: subject.chain.entropy(digits=subject.digits),
        definitions.entropy,
        Formula("entropy", r"H(\pi)", "the entropy of π, in nats", span=(0, None), assumes=(IRREDUCIBLE,)),
        "on request",
        refusal=_FINITE_ONLY.format("entropies"),
    ),
    Question(
        "energy_variance",
        "heat capacity",
        Capability.ENERGY,
        lambda subject: subject.model.energy_variance(digits=subject.digits),
        Reference.energy_variance,
        Formula(
            "energy_variance",
            r"\mathrm{Var}(E)",
            "the variance of the log weight, which is the heat capacity",
            span=(0, None),
            depends_on_sampler=False,
        ),
        "on request",
        refusal=_ENERGY_ONLY.format("heat capacity"),
    ),
    # The rest appear only in formulas.
    Question(
        "pi_min",
        "least probability",
        Capability.FINITE,
        lambda subject: subject.chain.pi_min(digits=subject.digits),
        Reference.pi_min,
        Formula(
            "pi_min", r"\pi_{\min}", "the least stationary probability", span=(0, 1), assumes=(IRREDUCIBLE,)
        ),
    ),
    Question(
        "sigma2",
        "σ₂",
        Capability.FINITE,
        lambda subject: ordered_spectrum.second_singular_value(subject.chain.transition, subject.digits),
        definitions.second_singular_value,
        Formula(
            "sigma2", r"\sigma_2", "the second singular value of P on L²(π)", span=(0, 1), is_spectral=True
        ),
    ),
    Question(
        "eig",
        "eigenvalue",
        Capability.FINITE,
        lambda subject, k: ordered_spectrum.eigenvalue(subject.chain.transition, k, subject.digits),
        definitions.eigenvalue,
        Formula(
            "eig",
            r"\mu_{#1}",
            "the k-th largest eigenvalue of P",
            args=("k",),
            span=(-1, 1),
            is_spectral=True,
            assumes=(REAL_SPECTRUM,),
        ),
    ),
    Question(
        "dbar",
        "distance between starts",
        Capability.FINITE,
        lambda subject, t: worst_pairs.largest_distance(subject.chain.transition, t, subject.digits),
        definitions.largest_distance,
        Formula("dbar", r"\bar d(#1)", "the largest distance between two starts", args=("t",), span=(0, 1)),
    ),
    Question(
        "t_hit",
        "largest hitting time",
        Capability.FINITE,
        lambda subject: worst_pairs.largest_hitting_time(subject.chain.transition, subject.digits),
        definitions.largest_hitting_time,
        Formula(
            "t_hit",
            r"t_{\mathrm{hit}}",
            "the largest mean hitting time between two states",
            span=(0, None),
            assumes=(NO_TRANSIENT_STATE,),
        ),
    ),
    Question(
        "P",
        "P",
        Capability.FINITE,
        _matrix,
        definitions.transition_matrix,
        Formula("P", "P", "the transition matrix", span=(0, 1), array=True),
    ),
    Question(
        "dobrushin",
        "Dobrushin's coefficient",
        Capability.FACTORS,
        lambda subject: influence.dobrushin(subject.model, subject.digits),
        definitions.dobrushin,
        Formula(
            "dobrushin",
            r"\alpha_{\mathrm{D}}",
            "the largest total influence of the other units on one",
            span=(0, None),
            depends_on_sampler=False,
        ),
    ),
    Question(
        "reversible",
        "reversible",
        Capability.FINITE,
        lambda subject: subject.chain.is_reversible(),
        Reference.is_reversible,
        Formula(
            "reversible",
            r"\mathrm{reversible}",
            "1 if the chain is irreducible and in detailed balance, and otherwise 0",
            integer=True,
            is_condition=True,
        ),
        is_replayed=False,  # Balls cannot show that two flows are equal.
    ),
    Question(
        "ergodic",
        "ergodic",
        Capability.FINITE,
        lambda subject: subject.chain.is_ergodic(),
        Reference.is_ergodic,
        Formula(
            "ergodic",
            r"\mathrm{ergodic}",
            "1 if the chain is irreducible and aperiodic, and otherwise 0",
            integer=True,
            is_condition=True,
        ),
        is_replayed=False,
    ),
    Question(
        "best_c1",
        "contraction of P(v | h)",
        Capability.FACTORS | Capability.WEIGHTS,
        lambda subject: contraction_of(subject).visible,
        Reference.visible_contraction,
        Formula(
            "best_c1",
            "c_1^*",
            "the least c for which P(v | h) is c-contractive",
            depends_on_sampler=False,
            assumes=(BIPARTITE,),
        ),
        is_replayed=False,
    ),
    Question(
        "best_c2",
        "contraction of P(h | v)",
        Capability.FACTORS | Capability.WEIGHTS,
        lambda subject: contraction_of(subject).hidden,
        Reference.hidden_contraction,
        Formula(
            "best_c2",
            "c_2^*",
            "the least c for which P(h | v) is c-contractive",
            depends_on_sampler=False,
            assumes=(BIPARTITE,),
        ),
        is_replayed=False,
    ),
    Question(
        "states",
        "states",
        Capability.FINITE,
        lambda subject: subject.chain.size,
        Reference.states,
        Formula("states", r"|\Omega|", "the number of states", integer=True, is_read_off=True),
    ),
    Question(
        "K",
        "K",
        Capability.FACTORS,
        lambda subject: len(subject.model.alphabets[0]),
        lambda reference: reference.K,
        _read_off("K", "K", "the number of values of a visible unit", array=False),
        is_replayed=False,
    ),
    Question(
        "W",
        "W",
        Capability.WEIGHTS,
        lambda subject: subject.model.two_layers().weight_matrix,
        lambda reference: reference.W,
        _read_off("W", "W", "the weights, visible by hidden", array=True, assumes=(BIPARTITE,)),
        is_replayed=False,
    ),
    _of_model(lambda model: len(model.alphabets), _read_off("N", "N", "the number of units", array=False)),
    _of_model(
        lambda model: max(map(len, model.neighbours)),
        _read_off("degree", r"\Delta", "the largest degree", array=False),
    ),
    _of_model(
        influence.is_bipartite,
        replace(
            _read_off(
                "bipartite",
                r"\mathrm{bipartite}",
                "1 if the graph has no odd cycle, and otherwise 0",
                array=False,
            ),
            is_condition=True,
        ),
    ),
    _of_model(influence.couplings, _read_off("J", "J", "the couplings of the ±1 spins", array=True), _SPINS),
    _of_model(influence.fields, _read_off("h", "h", "the fields on the ±1 spins", array=True), _SPINS),
    _of_parameter("q", "q", "the number of colours", attrgetter("q"), integer=True),
    _of_parameter("beta", r"\beta", "the inverse temperature", _beta),
    _of_parameter("fugacity", r"\lambda", "the fugacity", attrgetter("fugacity")),
    _of_layers("n", "n", Capability.WEIGHTS, "the number of visible units", array=False),
    _of_layers("m", "m", Capability.WEIGHTS, "the number of hidden units", array=False),
    _of_layers("a", "a", Capability.WEIGHTS, "the visible biases"),
    _of_layers("b", "b", Capability.HIDDEN_BIASES, "the hidden biases"),
    _of_layers("sigma", r"\sigma", Capability.VISIBLE_NOISE, "the standard deviations of the visible units"),
    _of_layers("s", "s", Capability.HIDDEN_NOISE, "the standard deviations of the hidden units"),
]
