"""The analysis of one model: what is asked (`Request`), and the answers (`Analysis`).

The questions are the rows of `questions.QUESTIONS`, followed by the catalogues' bounds. Most are asked of the
model alone. The rest take their arguments from the request, through `_WITH_OPTIONS`.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, cast

from exactmix import budget
from exactmix.certified.enclosure import Enclosure, Statistics
from exactmix.certified.exact import ClosedForm, Real, enclose, text
from exactmix.claims.bounds import BOUNDS
from exactmix.claims.subject import Subject
from exactmix.errors import (
    ExactmixError,
    InputError,
    LimitError,
    UndecidedError,
    UndefinedError,
    quoted,
    suggestion,
)
from exactmix.files import FORMAT
from exactmix.files.source import located
from exactmix.markov.structure import Structure
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.progress import track
from exactmix.questions import QUESTIONS, Question, question_for
from exactmix.samplers.chain import GibbsChain
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Redraw, Sampler

# A question that is answered "when cheap" gets this share of the limit on time.
_SHARE_WHEN_CHEAP = 1 / 30
# A longer stationary law is listed only if it is asked for by name.
_LONGEST_UNASKED_LIST = 2**16


@dataclass(frozen=True)
class Request:
    """A model, and the options of its analysis.

    Attributes:
        times: The times at which to give the distance.
        only: The keys of the questions to answer. If there are none, all that apply are answered.
        cd: The k of each CD-k gradient.
        targets: The states whose hitting time is wanted.
        avoid: The states that must not come before the targets.
        source: Where the model came from: its "file", and the "beta" and "clamp" that changed it.
        is_summary: Whether to leave out what is slow and was not asked for, as the terminal does.
    """

    model: Model
    eps: Real = Fraction(1, 4)
    times: Sequence[int] = (1, 2, 3)
    start: Sequence[object] | None = None
    data: object = None
    only: Sequence[str] = ()
    sampler: Sampler = ALTERNATING
    cd: Sequence[int] = ()
    targets: Sequence[Sequence[object]] = ()
    source: Mapping[str, Any] = field(default_factory=dict)
    is_summary: bool = False
    avoid: Sequence[Sequence[object]] = ()

    @property
    def named(self) -> list[str]:
        """The keys that `only` names, or that an option of their own asks for."""
        return [*self.only, *(["cd_bias"] if self.cd else []), *(["hitting"] if self.targets else [])]

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.model, self.sampler)

    @property
    def chain(self) -> Any:
        """The model's chain: a `GibbsChain`, or the bare chain itself."""
        return self.subject.chain

    def chain_if_any(self) -> Any:
        """Return the chain, or None if the sampler does not fit the model or the model is too large."""
        try:
            return self.chain
        except (LimitError, UndefinedError):
            return None

    @cached_property
    def chain_of_law(self) -> Any:
        """A chain that lists the stationary law. A graph with an odd cycle has one without any sampler."""
        try:
            return self.chain
        except UndefinedError:
            if not self.model.has(Capability.FACTORS):
                raise
        # One step draws every unit afresh, so the model's law is this chain's only stationary law.
        units = range(len(cast(DiscreteModel, self.model).alphabets))
        return GibbsChain(self.model, Redraw(*units))

    @property
    def origin(self) -> Sequence[object] | None:
        """The start of the distances, or None for the worst. A chain that has no worst uses 0."""
        has_worst = self.model.has(Capability.WORST_START) or "threshold" in self.model.settings()
        return self.start if self.start is not None or has_worst else [0] * self.model.shape[0]

    def written(self, state: Sequence[object]) -> list[object]:
        """Return a start or a target as it is shown: whole numbers for discrete units, and otherwise text."""
        if self.model.has(Capability.FACTORS) and (chain := self.chain_if_any()) is not None:
            return list(chain.space.name_of(chain.space.matching(state)))
        return list(map(str, state))

    def check_start(self) -> None:
        """Raise InputError if the start does not fit the model, before any work is done."""
        if self.start is None or (chain := self.chain_if_any()) is None:
            return
        if chain.is_finite:
            chain.space.matching(self.start)
        else:
            with suppress(UndecidedError):
                chain.continuous.read_start(self.start)


@dataclass(frozen=True)
class Analysis:
    """By key: the result object of each question answered, and the error of each one skipped."""

    request: Request
    answers: dict[str, Any]
    failures: dict[str, ExactmixError]

    def to_json(self) -> dict[str, Any]:
        """Return what `analyze --json` prints."""
        request = self.request
        record: dict[str, Any] = {"format": FORMAT, **request.source, "model": request.model.summary()}
        if request.sampler != ALTERNATING:
            record |= {"sampler": request.sampler.name, "updates_per_step": str(self.updates_per_step)}
            record["model"]["layout"] = request.chain.space.to_json()
        if request.origin is not None:
            record["start"] = request.written(request.origin)
        for key, answer in self.answers.items():
            if key in _LISTED_BY:
                record[key] = [{_LISTED_BY[key]: index} | each.to_json() for index, each in answer]
            else:
                record[key] = _to_json(answer)
        return record | {"skipped": {key: str(error) for key, error in self.failures.items()}}

    @property
    def updates_per_step(self) -> Fraction:
        """The mean number of unit updates in a step of the sampler."""
        return self.request.sampler.updates(self.request.chain.model)

    def numbers(self) -> list[tuple[Question, Enclosure]]:
        """Return each answer that is one enclosure, with its question, in the order of display."""
        keys = dict.fromkeys(["spectral_gap", "rate", "log_likelihood", "log_partition", *self.answers])
        return [
            (question_for(key), self.answers[key])
            for key in keys
            if isinstance(self.answers.get(key), Enclosure) and key != "return_time"  # It has a start.
        ]


def questions() -> list[Question]:
    """Return the questions that an analysis can answer, in order."""
    return [*(question for question in QUESTIONS if question.in_analysis != "never"), BOUNDS]


def option_name(key: str) -> str:
    """Return a key as `--only` spells it."""
    return key.replace("_", "-")


def checked_keys(names: Sequence[str]) -> list[str]:
    """Return the keys of the questions that `--only` names."""
    known = {option_name(question.key): question.key for question in questions()}
    for name in names:
        if option_name(name) not in known:
            # A formula calls it tau, and here it is mixing-time.
            meant = [each.key for each in questions() if each.formula and each.formula.name == name]
            advice = (
                suggestion(option_name(meant[0]) if meant else name, known) or f"; try {', '.join(known)}"
            )
            raise InputError(f"--only does not know {quoted(name)}{advice}")
    return [known[option_name(name)] for name in names]


def analyze(request: Request) -> Analysis:
    """Answer each question. One that is undefined or too large is skipped, and the rest go on."""
    request.check_start()
    if request.sampler != ALTERNATING:
        _ = request.chain  # A sampler that does not fit is an error, and not a question to skip.
    analysis = Analysis(request, {}, {})
    for question in track(_wanted(request), "Quantities"):
        is_named = question.key in request.named
        is_optional = question.in_analysis == "when cheap" and not is_named
        try:
            with budget.at_most(budget.current().seconds * (_SHARE_WHEN_CHEAP if is_optional else 1)):
                if is_named or _is_given_unasked(question, analysis):
                    analysis.answers[question.key] = _answer(question, request)
        except (LimitError, UndecidedError, UndefinedError) as error:
            if not is_optional:
                analysis.failures[question.key] = error
    return analysis


def _wanted(request: Request) -> list[Question]:
    keys = set(request.named)
    if "mixing_time" in request.only:
        keys.add("mixing_time_from_start")
    return [question for question in questions() if question.key in keys or not request.only]


def suits_summary(key: str, request: Request) -> bool:
    """False for a list of a model's joint states, which the terminal gives only when it is asked for."""
    return key not in ("stationary", "conductance") or not request.model.has(Capability.FACTORS)


def _is_given_unasked(question: Question, analysis: Analysis) -> bool:
    request, time = analysis.request, analysis.answers.get("mixing_time")
    if request.is_summary and question is BOUNDS and time is not None and not time.is_bracket:
        return False  # Beside the exact τ, a bound on it says nothing.
    lacks_option = {"log_likelihood": request.data is None, "mixing_time_from_start": request.start is None}
    if question.in_analysis == "on request" or lacks_option.get(question.key):
        return False
    if request.is_summary and not (
        suits_summary(question.key, request) and question.is_in_summary(request.subject)
    ):
        return False
    return question.is_relevant is None or question.is_relevant(request.subject)


def _answer(question: Question, request: Request) -> object:
    if question.key in _WITH_OPTIONS:
        return _WITH_OPTIONS[question.key](question, request)
    answer = question.answer(request.subject)
    if isinstance(answer, int | Fraction | ClosedForm):
        return enclose(Fraction(answer) if isinstance(answer, int) else answer)
    return answer


def _to_json(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, Structure):
        return _to_json(vars(value) | {"closed_classes": list(map(list, value.closed_classes))})
    if isinstance(value, dict):
        return {key: _to_json(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(entry) for entry in value]
    return text(value) if isinstance(value, Fraction) else value


# The questions that take options


def _log_likelihood(question: Question, request: Request) -> object:
    if request.data is None:
        raise UndefinedError("the mean log-likelihood needs examples: give --data FILE")
    return question.answer(request.subject, request.data)


def _cd_bias(question: Question, request: Request) -> object:
    if not request.cd or request.data is None:
        raise UndefinedError("the bias of CD-k needs examples and k: give --data FILE --cd 1,10")
    return _for_each(request.cd, lambda k: question.answer(request.subject, request.data, k))


def _hitting(question: Question, request: Request) -> object:
    if not request.targets or request.start is None:
        raise UndefinedError("a hitting time needs a start and targets: give --start X --hit STATES")
    targets, avoid = _states(request, request.targets, "--hit"), _states(request, request.avoid, "--avoid")
    found = question.answer(request.subject, targets, request.start, avoid)
    sets = {"targets": request.targets, "avoid": request.avoid}
    return {key: list(map(request.written, states)) for key, states in sets.items() if states} | dict(found)


def _states(request: Request, listed: Sequence[Sequence[object]], option: str) -> list[object]:
    """The states of an option, as the chain takes them. A fault names the option."""
    is_bare = request.model.has(Capability.TRANSITIONS)
    states = [state[0] if is_bare else state for state in listed]
    for given, state in zip(listed, states, strict=True):
        with located(f"{option} {quoted(','.join(map(str, given)))}"):
            if is_bare:
                request.chain.space.matching(state)
            elif request.chain.is_finite:
                request.chain.space.matching(state, role="target" if option == "--hit" else "state")
    return states


def _return_time(question: Question, request: Request) -> object:
    if request.start is None:
        raise UndefinedError("a return time needs the state to leave from: give --start")
    return question.answer(request.subject, request.start)


def _mixing_time(question: Question, request: Request) -> object:
    if request.model.has(Capability.WORST_START):
        return question.answer(request.subject, request.eps)
    return question_for("mixing_time_from_start").answer(request.subject, request.eps, request.origin)


def _mixing_time_from_start(question: Question, request: Request) -> object:
    if request.start is None:
        raise UndefinedError("the mixing time from a start needs one: give --start")
    return question.answer(request.subject, request.eps, request.start)


def _distance(_: Question, request: Request) -> object:
    # A formula's start is a vector, so its row needs units. Here a start may be any chain's state.
    distance = question_for("distance_from_start").certified
    return _for_each(request.times, lambda t: distance(request.subject, t, request.origin))


def _law(question: Question, request: Request) -> object:
    if request.origin is None and request.model.has(Capability.FINITE):
        raise UndefinedError("the law at time t needs the state to leave from: give --start")

    def law(t: int) -> object:
        found = question.answer(request.subject, t, request.origin)
        return Statistics(probabilities=found) if request.chain.is_finite else found

    return _for_each(request.times, law)


def _entropy(question: Question, request: Request) -> object:
    if request.model.has(Capability.ENERGY) and request.sampler == ALTERNATING:
        return cast(DiscreteModel, request.model).entropy()  # No sampler was chosen, and none is needed.
    return question.answer(request.subject)


def _stationary(_: Question, request: Request) -> object:
    chain = request.chain_of_law
    if chain.is_finite and _LONGEST_UNASKED_LIST < chain.size <= 2**22 and not request.only:
        raise LimitError(
            f"there are {budget.count_text(chain.size)} states; "
            f"more than {_LONGEST_UNASKED_LIST:,} are listed only with --only stationary"
        )
    return chain.stationary()


def _bounds(question: Question, request: Request) -> object:
    start = None if request.model.has(Capability.FINITE) else request.origin
    return question.answer(request.subject, request.eps, start, request.is_summary)


def _for_each(counts: Sequence[int], answer: Callable[[int], object]) -> list[tuple[int, object]]:
    """Pair each number of steps with its answer. The largest goes first, so that a refusal comes early."""
    found = {count: answer(count) for count in dict.fromkeys([*sorted(counts)[-1:], *counts])}
    return [(count, found[count]) for count in counts]


_WITH_OPTIONS: Mapping[str, Callable[[Question, Request], object]] = {
    "log_likelihood": _log_likelihood,
    "cd_bias": _cd_bias,
    "hitting": _hitting,
    "return_time": _return_time,
    "mixing_time": _mixing_time,
    "mixing_time_from_start": _mixing_time_from_start,
    "distance": _distance,
    "law": _law,
    "entropy": _entropy,
    "stationary": _stationary,
    "bounds": _bounds,
}
_LISTED_BY = {"cd_bias": "k", "distance": "t", "law": "t"}
"""The answers that are lists of pairs, with the name in JSON of the number that each pair begins with."""
