"""The one driver that chooses among algorithms, holds them to the limits, and intersects what they prove.

A `Query` is one question about one object, such as d(5) of a chain. A `Method` is an algorithm that answers
some kinds of query, in some arithmetics. Whatever a method returns encloses the truth, so `solve` may try any
number of them, in any order, and keep the intersection. The order affects only the time that an answer takes
and how narrow it is. It follows from sizes and never from a clock, so a job runs the same way everywhere.

A few methods quote a theorem about a class of models, such as a bound on λ₂ from the norm of the weights. A
claim may be that theorem in other words, or a step of its proof, so no claim is judged with any of them:
formulas are evaluated `without_theorems`. Nor can such an answer reach a formula through a cache, because
no other method ever sees it. It is merged in only as `solve` returns.

Some brackets bound d(t), τ or the conductance by the spectrum, as in λ₂ᵗ/2 ≤ d(t) or Cheeger's inequality.
Formulas need these on large models, and only a claim that speaks of the spectrum can restate one. Such a
claim is evaluated `without_spectral_bounds`. Whatever keeps such a bracket has `may_bound_by_spectrum()` in
its key.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from exactmix import budget
from exactmix.budget import Cost
from exactmix.certified.arithmetic import FLOATS, Arithmetic
from exactmix.certified.precision import isolated
from exactmix.errors import LimitError, UndecidedError

Answer = TypeVar("Answer")
Asked = TypeVar("Asked", bound="Query[Any]")

_MAY_QUOTE_THEOREMS: ContextVar[bool] = ContextVar("may quote theorems", default=True)
_MAY_BOUND_BY_SPECTRUM: ContextVar[bool] = ContextVar("may bound by the spectrum", default=True)
_WITHHELD = "the bracket from the spectral gap is not used for a claim that may speak of the spectrum"


def without_theorems() -> AbstractContextManager[None]:
    """Inside this block `solve` uses no method that `quotes_theorem`, even one that is forced."""
    return _switched_off(_MAY_QUOTE_THEOREMS)


def without_spectral_bounds() -> AbstractContextManager[None]:
    """Inside this block no bound on d(t), τ or the conductance is inferred from the spectral gap."""
    return _switched_off(_MAY_BOUND_BY_SPECTRUM)


def may_quote_theorems() -> bool:
    return _MAY_QUOTE_THEOREMS.get()


def may_bound_by_spectrum() -> bool:
    return _MAY_BOUND_BY_SPECTRUM.get()


@contextmanager
def _switched_off(switch: ContextVar[bool]) -> Iterator[None]:
    token = switch.set(False)
    try:
        yield
    finally:
        switch.reset(token)


class Query(ABC, Generic[Answer]):
    """A question that methods can answer, with the rules for combining their answers."""

    @property
    def reach(self) -> str:
        """How large a job of this kind can be. It is said where no practical limit would help."""
        return ""

    @property
    @abstractmethod
    def job(self) -> str:
        """A phrase for messages that names the question and its size, such as "the spectrum of 16 states"."""

    @abstractmethod
    def arithmetics(self) -> Iterable[Arithmetic]:
        """The arithmetics to try, in order: usually floats, and then balls of rising precision."""

    @abstractmethod
    def merge(self, known: Answer, found: Answer) -> Answer:
        """What two answers prove together."""

    @abstractmethod
    def is_settled(self, known: Answer) -> bool:
        """Whether the answer is as good as was asked for, so that no more work is needed."""


class Stage(IntEnum):
    """When a method is tried. A stage goes through all the arithmetics before the next one begins."""

    SHORTCUT = 0
    STANDARD = 1
    FALLBACK = 2


class Method(ABC, Generic[Asked]):
    """One algorithm.

    Attributes:
        name: What a test calls it, to force it.
        answers: The kinds of query that it takes.
        is_supplement: In one arithmetic, the ordinary methods are alternatives, and only the cheapest that
            succeeds is run. A supplement is run after them, to narrow whatever they have left open.
        quotes_theorem: Whether its answer rests on a theorem about a class of models, as above. It must
            keep that answer nowhere that another method reads. Where the theorem says nothing it raises
            UndecidedError with a clause on what is within reach, which is added to a refusal.
    """

    name: ClassVar[str]
    answers: ClassVar[tuple[type[Query[Any]], ...]]
    is_supplement: ClassVar[bool] = False
    quotes_theorem: ClassVar[bool] = False

    @abstractmethod
    def cost(self, query: Asked, arithmetic: Arithmetic, known: Any) -> Cost | None:
        """An estimate for `run`, made without doing the work, or None if the method does not apply.

        `known` is the answer so far, or None. Where a method applies is a matter of proof. A method whose
        work depends on what it finds gives the cost of its first step, and checks the later ones itself.
        """

    @abstractmethod
    def run(self, query: Asked, arithmetic: Arithmetic, known: Any) -> Any:
        """An answer that encloses the truth. Raises UndecidedError where the method proves nothing."""

    def is_worthwhile(self, query: Asked, arithmetic: Arithmetic, known: Any) -> bool:
        """Whether it is likely to repay its cost. This is only a matter of speed, so `Force` overrides it.

        Here alone, `known` includes what theorems have given.
        """
        return True

    def bounds_by_spectrum(self, query: Asked) -> bool:
        """Whether it would answer a question about mixing by an inequality in the spectral gap."""
        return False

    def stage(self, query: Asked) -> Stage:
        return Stage.STANDARD

    def refuse(self, query: Asked, arithmetic: Arithmetic, known: Any, cost: Cost) -> None:
        """Raise the LimitError for a cost that is past the limits. A method may say more in it."""
        cost.require(query.job + arithmetic.manner, "" if cost.is_practical else query.reach)


@dataclass(frozen=True)
class Force:
    """Choices that a test makes in the driver's place. What is left empty is chosen as usual.

    Attributes:
        methods: The only methods to use, or their names, in order of preference.
        arithmetics: The only arithmetics to use, in order.
    """

    methods: Sequence[str | Method[Any]] = ()
    arithmetics: Sequence[Arithmetic] = ()


UNFORCED = Force()


@isolated
def solve(query: Query[Answer], methods: Iterable[Method[Any]], force: Force = UNFORCED) -> Answer:
    """The best answer that these methods give within the limits. It stops as soon as the query is settled.

    An answer that is not settled is still returned, as it encloses the truth. With no answer at all, this
    raises the first refusal by the limits, or else UndecidedError.
    """
    progress = _Progress(query, is_forced=bool(force.methods))
    stages = _stages(query, list(methods), force)
    if not may_quote_theorems():
        stages = [[method for method in stage if not method.quotes_theorem] for stage in stages]
    if not may_bound_by_spectrum():
        withheld = [method for stage in stages for method in stage if method.bounds_by_spectrum(query)]
        stages = [[method for method in stage if method not in withheld] for stage in stages]
        if any(method.is_worthwhile(query, FLOATS, None) for method in withheld):
            progress.reach = _WITHHELD
    with without_theorems():  # A method may cache the answer to a query of its own.
        for stage in stages:
            for arithmetic in force.arithmetics or query.arithmetics():
                is_within_limits = progress.try_in(arithmetic, stage)
                if progress.is_settled:
                    return progress.result()
                # More precision only costs more. But balls may be cheaper than the rationals before them.
                if not is_within_limits and not arithmetic.is_exact:
                    break
    return progress.result()


def _stages(query: Query[Any], methods: list[Method[Any]], force: Force) -> list[list[Method[Any]]]:
    """The methods that take this query, grouped by stage. Forced methods make one stage."""
    if force.methods:
        chosen: list[Method[Any]] = []
        for wanted in force.methods:
            chosen += [wanted] if isinstance(wanted, Method) else [m for m in methods if m.name == wanted]
        return [[method for method in chosen if isinstance(query, method.answers)]]
    stages: dict[Stage, list[Method[Any]]] = {}
    for method in methods:
        if isinstance(query, method.answers):
            stages.setdefault(method.stage(query), []).append(method)
    return [stages[stage] for stage in sorted(stages)]


class _Refusal(NamedTuple):
    """An attempt that was past the limits, and the reason why the attempt before it proved nothing."""

    error: LimitError
    arithmetic: Arithmetic
    doubt: UndecidedError | None


class _Progress(Generic[Answer]):
    """What is known of one query so far, and why the attempts that gave nothing failed."""

    def __init__(self, query: Query[Answer], is_forced: bool) -> None:
        self.is_settled = False
        self._query, self._is_forced = query, is_forced
        self._known: Answer | None = None
        self._computed: Answer | None = None  # What is known without the theorems.
        self._quoted: Answer | None = None  # What they alone give.
        self.reach = ""
        self._refusals: list[_Refusal] = []
        self._doubt: UndecidedError | None = None

    def try_in(self, arithmetic: Arithmetic, methods: list[Method[Any]]) -> bool:
        """Run the cheapest alternative that succeeds, and then each supplement.

        Returns False if the limits refused some method, and no other gave an answer.
        """
        refusals_before, has_answered = len(self._refusals), False
        alternatives = [
            (method, cost)
            for method in methods
            if not method.is_supplement and (cost := self._offer(method, arithmetic)) is not None
        ]
        if len(alternatives) > 1 and not self._is_forced:
            alternatives.sort(
                key=lambda pair: (not budget.affordable(memory=pair[1].memory), pair[1].seconds)
            )
        for method, cost in alternatives:
            if has_answered := self._attempt(method, arithmetic, cost):
                break
        for method in methods:
            is_needed = method.is_supplement and not self.is_settled
            if is_needed and (cost := self._offer(method, arithmetic)) is not None:
                has_answered |= self._attempt(method, arithmetic, cost)
        return has_answered or len(self._refusals) == refusals_before

    def result(self) -> Answer:
        if self._known is not None:
            return self._known
        if self._refusals:
            # Exact fractions are seldom the cheapest way, so any other refusal is the better advice.
            error, _, doubt = min(self._refusals, key=lambda refusal: refusal.arithmetic.is_exact)
            if doubt is not None:
                error = LimitError(f"{error}. A cheaper way failed: {doubt}")
            if self.reach:
                message, cause = (f"{text}; {self.reach}" for text in (error, error.cause))
                error = LimitError(message, cause=cause)
            raise error
        raise self._doubt or UndecidedError(self.reach or f"no available method applies to {self._query.job}")

    def _known_to(self, method: Method[Any]) -> Answer | None:
        return self._known if method.quotes_theorem else self._computed

    def _merged(self, known: Answer | None, found: Answer | None) -> Answer | None:
        if known is None or found is None:
            return found if known is None else known
        return self._query.merge(known, found)

    def _offer(self, method: Method[Any], arithmetic: Arithmetic) -> Cost | None:
        """The method's cost, if it applies and is worth trying."""
        try:
            if self._is_forced or method.is_worthwhile(self._query, arithmetic, self._known):
                return method.cost(self._query, arithmetic, self._known_to(method))
        except LimitError as refusal:  # Even its size could not be found.
            self._refusals.append(_Refusal(refusal, arithmetic, self._doubt))
        return None

    def _attempt(self, method: Method[Any], arithmetic: Arithmetic, cost: Cost) -> bool:
        """Run one method if the limits allow it, and merge in its answer. Returns whether it gave one."""
        try:
            if not cost.is_affordable:
                method.refuse(self._query, arithmetic, self._known_to(method), cost)
            with arithmetic.active():
                found = method.run(self._query, arithmetic, self._known_to(method))
        except LimitError as refusal:
            self._refusals.append(_Refusal(refusal, arithmetic, self._doubt))
            return False
        except UndecidedError as doubt:
            if method.quotes_theorem:
                self.reach = self.reach or str(doubt)
            else:
                self._doubt = doubt
            return False
        if method.quotes_theorem:
            self._quoted = self._merged(self._quoted, found)
        else:
            self._computed = self._merged(self._computed, found)
        self._known = self._computed
        if self._quoted is not None:  # A merge may write into its second argument.
            self._known = self._merged(self._quoted, copy(self._computed))
        self.is_settled = self._known is not None and self._query.is_settled(self._known)
        return True
