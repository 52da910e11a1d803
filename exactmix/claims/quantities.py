"""The built-in quantities of formulas: one for each row of `questions.QUESTIONS` that has a formula."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import numpy as np

from exactmix.certified.exact import Real
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import LONGEST_NUMBER, ExactArray
from exactmix.certified.tables import Floats
from exactmix.claims.expressions import Expr, Named, Parameter, Quantity, eps, lift, t
from exactmix.claims.operations import whole_value
from exactmix.claims.subject import MisfitError, Subject
from exactmix.errors import (
    APERIODIC,
    BINARY_UNITS,
    BIPARTITE,
    DISCRETE_UNITS,
    IRREDUCIBLE,
    NO_TRANSIENT_STATE,
    REAL_SPECTRUM,
    TWO_STATES,
    InputError,
    LimitError,
    UndefinedError,
)
from exactmix.models.base import Capability
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.states import UnitStates, values_text
from exactmix.questions import QUESTIONS, Formula, ModelAndChain, Question, question_for
from exactmix.reference import Reference
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler

MAX_ONES = 100_000
# Named samplers that are reversible, or are so on one layer.
_REAL_SAMPLERS = ("alternating", "glauber", "metropolis", "random-block", "visible", "hidden")


# The arguments of quantities


def steps_of(value: Real) -> int:
    """Return an argument as a number of steps. It is undefined only if it is certainly not one."""
    steps = whole_value(value)
    if steps is None or steps < 0:
        raise UndefinedError("a distance needs a whole number of steps, 0 or more")
    if steps >= 10**LONGEST_NUMBER:
        raise LimitError(f"a number of steps is limited to {LONGEST_NUMBER:,} digits")
    return steps


def _place_of(value: Real) -> int:
    if (place := whole_value(value)) is None or place < 1:
        raise UndefinedError("eigenvalues are numbered 1, 2, and so on, from the largest")
    return place


def _target_of(value: Real) -> Real:
    if proved_sign(value) != 1 or proved_sign(1 - value) != 1:
        raise UndefinedError("a mixing time needs a target distance strictly between 0 and 1")
    return value


def _start_of(subject: ModelAndChain, array: ExactArray) -> list[Any]:
    """Return the values of a start. Raise MisfitError if they do not fit the model."""
    values, space = np.ravel(array).tolist(), _discrete_states(subject)
    units = subject.model.shape[0] if space is None else space.visible
    is_whole_graph = space is not None and bool(space.places) and len(values) == len(space.places)
    if len(values) != units and not is_whole_graph:
        kind = "visible units" if subject.sampler == ALTERNATING else f"units in a start of {subject.sampler}"
        raise MisfitError(f"the start has {len(values)} values, but there are {units} {kind}")
    if space is None:
        return list(values)
    whole_values = list(map(whole_value, values))
    for value, unit in zip(
        whole_values, space.units_as_written if is_whole_graph else range(units), strict=True
    ):
        if value not in space.alphabets[unit]:
            raise MisfitError(f"each value of the start must be {values_text(space.alphabets[unit])}")
    try:
        space.matching(whole_values)
    except InputError as error:  # It has weight 0.
        raise MisfitError(str(error)) from None
    return whole_values


def _discrete_states(subject: ModelAndChain) -> UnitStates | None:
    return subject.sampler.states(subject.model) if subject.model.has(Capability.FACTORS) else None


def _lowest_start(subject: Subject, _: object) -> list[int] | None:
    """The default start has the visible values of the first state, or 0 if they are continuous."""
    if subject.model_or_none is None:
        return None
    space = _discrete_states(subject)
    if space is None:
        return [0] * subject.model.shape[0]
    return list(space.written(space.digits(0)[: space.visible]))


start = Parameter("start", "v_0", kind="vector", default=_lowest_start, meaning="the visible units at time 0")

_ARGUMENTS: Mapping[str, tuple[Expr, Callable[[Subject, Any], object]]] = {
    "eps": (eps, lambda _, value: _target_of(value)),
    "t": (t, lambda _, value: steps_of(value)),
    "k": (lift(2), lambda _, value: _place_of(value)),
    "start": (start, _start_of),
}
"""For each argument that a row may name: its default, and the function that checks a value for it."""


# Rows of the table as quantities. These two classes hold only a row's key, so a claim can be pickled.


@dataclass(frozen=True)
class _CertifiedAnswer:
    """A row's certified form. In a replay the reference engine answers, where it can."""

    key: str

    def __call__(self, subject: Subject, *values: Any) -> Any:
        question = question_for(self.key)
        assert question.formula is not None
        names = question.formula.args
        arguments = [_ARGUMENTS[name][1](subject, value) for name, value in zip(names, values, strict=True)]
        if subject.uses_reference and question.is_replayed and (by_definition := question.reference):
            reference = subject.reference
            evaluate = reference.evaluate_array if question.formula.array else reference.evaluate
            return evaluate(lambda each: by_definition(each, *arguments), subject.digits)
        return question.answer(subject, *arguments)


@dataclass(frozen=True)
class _FloatAnswer:
    """A row's form in floats, for a hunt."""

    key: str

    def __call__(self, reference: Reference, *values: Any) -> Any:
        by_definition = question_for(self.key).reference
        assert by_definition is not None
        return by_definition(reference, *values)


def may_be_spectral(quantity: Quantity) -> bool:
    """Whether its value could come from the chain's spectrum, as that of any user's own quantity could."""
    if not isinstance(quantity.certified, _CertifiedAnswer):
        return bool(quantity.models)
    formula = question_for(quantity.certified.key).formula
    return formula is not None and formula.is_spectral


def built_in_quantities() -> Mapping[str, Quantity | Named]:
    """Return the quantity of each row that has a formula, and `ones` and `tau_mix`, by name."""
    return _quantities(tuple(QUESTIONS), tuple(MODEL_TYPES))


@cache
def _quantities(
    questions: tuple[Question, ...], _model_types: tuple[str, ...]
) -> dict[str, Quantity | Named]:
    quantities = {}
    for question in questions:
        if formula := question.formula:
            quantities[formula.name] = Quantity(
                formula.name,
                formula.latex,
                _CertifiedAnswer(question.key),
                _FloatAnswer(question.key) if question.reference else None,
                models=[name for name, kind in MODEL_TYPES.items() if question.is_about(kind)],
                args=[_ARGUMENTS[name][0] for name in formula.args],
                meaning=formula.meaning,
                integer=formula.integer,
                array=formula.array,
                span=formula.span,
            )
    ones = Quantity("ones", r"\mathbf{1}", _ones, _float_ones, args=[quantities["n"]], array=True)
    tau_mix = Named("tau_mix", r"\tau_{\mathrm{mix}}", quantities["tau"]("1/4"))
    return {**quantities, "ones": ones, "tau_mix": tau_mix}


def _ones(_: Subject, count: Real) -> list[int]:
    return [1] * _checked_length(whole_value(count))


def _float_ones(_: Reference, count: float) -> Floats:
    return np.ones(_checked_length(int(count) if count % 1 == 0 and count <= MAX_ONES else None))


def _checked_length(count: int | None) -> int:
    if count is None or count < 1:
        raise UndefinedError("the length of a vector is a whole number, 1 or more")
    if count > MAX_ONES:
        raise LimitError(f"ones is limited to a length of {MAX_ONES:,}")
    return count


def question_of(quantity: Quantity) -> Question | None:
    """Return the row that a quantity comes from, or None if it is a user's or a catalogue's own."""
    return question_for(quantity.certified.key) if isinstance(quantity.certified, _CertifiedAnswer) else None


def formula_of(quantity: Quantity) -> Formula | None:
    """Return what the quantity's row says of it in formulas, if it has a row."""
    question = question_of(quantity)
    return question.formula if question else None


def is_read_off(quantity: Quantity) -> bool:
    """Whether it is built in and takes no computing, as a size or a parameter does."""
    formula = formula_of(quantity)
    return formula is not None and formula.is_read_off


def is_of_the_chain(quantity: Quantity) -> bool:
    """Whether it is built in and depends on the sampler."""
    formula = formula_of(quantity)
    return formula is not None and formula.depends_on_sampler


def conditions_of(quantity: Quantity, sampler: Sampler, models: Collection[str]) -> Iterator[str]:
    """Yield each condition that a built-in quantity needs, and that some model of these types may fail."""
    if (formula := formula_of(quantity)) is None:
        return
    types = [MODEL_TYPES[name] for name in models]
    needs_layers = BIPARTITE in formula.assumes or (formula.depends_on_sampler and sampler.needs_layers)
    if needs_layers and any(each.has(Capability.GRAPH) for each in types):
        yield BIPARTITE
    if not formula.depends_on_sampler:
        return
    discrete = [each for each in types if each.has(Capability.FACTORS)]
    if sampler != ALTERNATING and discrete != types:
        yield DISCRETE_UNITS
    flips = sampler.without_laziness == sampler_of("flip-the-state")
    if flips and not all(each.has(Capability.BINARY) for each in discrete):
        yield BINARY_UNITS
    # Only weights of 0 can make a named sampler reducible. If it is not, only Metropolis can be periodic.
    is_any_chain = not sampler.is_always_irreducible or any(
        each.has(Capability.TRANSITIONS) for each in types
    )
    may_fail = {IRREDUCIBLE, NO_TRANSIENT_STATE, APERIODIC, TWO_STATES} if is_any_chain else set()
    if any(each.has(Capability.BARRIERS) for each in types):
        may_fail |= {IRREDUCIBLE, NO_TRANSIENT_STATE, TWO_STATES}
    if discrete != types or sampler.without_laziness not in map(sampler_of, _REAL_SAMPLERS):
        may_fail.add(REAL_SPECTRUM)
    if sampler == sampler_of("metropolis"):
        may_fail.add(APERIODIC)
    yield from (condition for condition in formula.assumes if condition in may_fail)


# For claims that are written in Python, as the built-in catalogue's are. A new row needs no line here.
_BY_NAME = {name: each for name, each in built_in_quantities().items() if isinstance(each, Quantity)}
n, m, K, states = (_BY_NAME[name] for name in ("n", "m", "K", "states"))
W, a, b, sigma, s, ones = (_BY_NAME[name] for name in ("W", "a", "b", "sigma", "s", "ones"))
tau, d, d_from, gap, lambda2 = (_BY_NAME[name] for name in ("tau", "d", "d_from", "gap", "lambda2"))
conductance, pi_min, entropy = (_BY_NAME[name] for name in ("conductance", "pi_min", "entropy"))
log_z, dbar, bipartite = (_BY_NAME[name] for name in ("log_z", "dbar", "bipartite"))
best_c1, best_c2 = _BY_NAME["best_c1"], _BY_NAME["best_c2"]
reversible, ergodic = _BY_NAME["reversible"], _BY_NAME["ergodic"]
tau_mix = cast(Named, built_in_quantities()["tau_mix"])
