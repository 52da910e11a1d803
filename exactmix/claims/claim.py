"""The one declaration of a claim, shared by pytest, `verify`, `check`, `hunt` and the report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from exactmix.claims.expressions import Comparison, Expr, Quantity
from exactmix.claims.parameters import Parameter
from exactmix.errors import InputError

Kind: TypeAlias = Literal["printed", "repair", "step", "sharper", "ingredient", "conjecture"]
Verdict: TypeAlias = Literal["proved", "holds", "refuted", "undecided", "not-checkable"]
Severity: TypeAlias = Literal["edge", "rounding", "formula"]
Instances: TypeAlias = Callable[[np.random.Generator], Iterable["Case"]]
Node = TypeVar("Node", bound=Expr)


@dataclass(frozen=True, init=False)
class Case:
    """One instance: a model, or None, and values for the free parameters."""

    model: Any
    parameters: Mapping[str, object]

    def __init__(self, model: Any = None, /, **parameters: object) -> None:
        object.__setattr__(self, "model", model)
        object.__setattr__(self, "parameters", parameters)


@dataclass(frozen=True)
class Source:
    """Where a statement is printed."""

    label: str
    page: int | None = None
    document: Literal["paper", "supplement", "poster"] = "paper"

    def __str__(self) -> str:
        place = [] if self.document == "paper" else [self.document]
        return ", ".join([self.label, *place, *([f"page {self.page}"] if self.page else [])])


class Argument(Protocol):
    """A machine proof that covers every value of the parameters."""

    @property
    def name(self) -> str:
        """One sentence that says how it goes."""

    def prove(self, claim: Claim) -> tuple[str, ...]:
        """The rules that it used. Raises UndecidedError if it fails."""


@dataclass(frozen=True)
class Construction:
    """How a claim that some model exists makes that model.

    A construction that fails does not refute the claim, since another might work. Only a failed
    `necessary` condition does: one that the conclusion implies, whatever the model.
    """

    description: str
    build: Callable[..., Any]
    """Takes the values of `parameters`, in order."""
    parameters: tuple[Parameter, ...]
    necessary: tuple[Comparison, ...] = ()


@dataclass(frozen=True)
class Repair:
    """A true form of a false claim. What it leaves out, it takes from that claim."""

    note: str
    _: KW_ONLY
    assume: tuple[Comparison, ...] | None = None
    conclude: tuple[Comparison, ...] | None = None
    nondegenerate: tuple[Comparison, ...] = ()
    """Further hypotheses that only rule out degenerate parameters. They make the severity `edge`."""
    instances: Instances | None = None
    count: int | None = None
    argument: Argument | None = None
    uses: tuple[str, ...] = ()
    name: str = "repaired"


@dataclass(frozen=True, kw_only=True, repr=False)
class Claim:
    """Wherever all of `assume` holds and everything is defined, all of `conclude` holds.

    A claim with no conclusion is not checkable, and its statement should say why.
    """

    id: str
    statement: str = ""
    title: str = ""
    kind: Kind = "printed"
    of: str | None = None
    source: Source | None = None
    uses: tuple[str, ...] = ()
    """The ids of the results that its printed proof relies on."""
    models: tuple[str, ...] = ()
    """The model types that it speaks of. By default, all that have its quantities."""
    assume: tuple[Comparison, ...] = ()
    conclude: tuple[Comparison, ...] = ()
    construction: Construction | None = None
    instances: Instances | None = None
    """Cases from a seeded generator. They are drawn until `count` are in scope, or until they run out."""
    count: int = 200
    digits: int = 9
    """The accuracy first asked of its quantities. More is asked for wherever that does not decide."""
    counterexamples: tuple[Case, ...] = ()
    severity: Severity | None = None
    """The severity that the catalogue expects to be computed."""
    repairs: tuple[Repair, ...] = ()
    argument: Argument | None = None
    beats: Expr | None = None
    """For a sharper claim: the factor by which it improves on the printed bound."""
    note: str = ""
    extra_assumptions: tuple[str, ...] = ()
    """The formulas that a user added to `assume`, as typed, so that a witness can carry them."""

    def __post_init__(self) -> None:
        needs = [quantity for quantity in self.nodes(Quantity) if quantity.models]
        if needs and not self.models:
            shared = tuple(kind for kind in needs[0].models if all(kind in each.models for each in needs))
            if not shared:
                raise InputError(f"no type of model has all of {', '.join(each.name for each in needs)}")
            object.__setattr__(self, "models", shared)

    @property
    def expected(self) -> Verdict:
        """The verdict that the declaration promises. The real one is computed."""
        if not self.conclude:
            return "not-checkable"
        return "refuted" if self.counterexamples else "proved" if self.argument else "holds"

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The free parameters of the statement. A construction may take more."""
        return tuple({parameter.name: parameter for parameter in self.nodes(Parameter)}.values())

    @property
    def settable(self) -> tuple[Parameter, ...]:
        """Those, and the parameters of its construction."""
        built_from = self.construction.parameters if self.construction else ()
        return tuple({each.name: each for each in (*built_from, *self.parameters)}.values())

    def nodes(self, kind: type[Node]) -> tuple[Node, ...]:
        """The statement's distinct nodes of one kind, in order of appearance."""
        found = (node for part in (*self.assume, *self.conclude) for node in part.walk())
        return tuple(dict.fromkeys(node for node in found if isinstance(node, kind)))

    def repaired(self) -> tuple[Claim, ...]:
        """Each repair as a claim of its own, which must also survive this claim's counterexamples."""
        return tuple(
            replace(
                self,
                id=f"{self.id}/{repair.name}",
                kind="repair",
                of=self.of or self.id,
                title=f"{self.title or self.id}, repaired",
                statement=repair.note,
                uses=repair.uses,
                assume=(*(self.assume if repair.assume is None else repair.assume), *repair.nondegenerate),
                conclude=repair.conclude or self.conclude,
                instances=repair.instances or _Including(self.counterexamples, self.instances),
                count=repair.count or self.count,
                counterexamples=(),
                severity=None,
                repairs=(),
                argument=repair.argument,
                note="",
            )
            for repair in self.repairs
        )

    @property
    def formula(self) -> str:
        """The conclusion as text."""
        return " and ".join(map(str, self.conclude))

    def __repr__(self) -> str:
        given = f", assuming {' and '.join(map(str, self.assume))}" if self.assume else ""
        return f"<Claim {self.id}: {self.formula or 'not checkable'}{given}>"


@dataclass(frozen=True)
class _Including:
    first: tuple[Case, ...]
    rest: Instances | None

    def __call__(self, rng: np.random.Generator) -> Iterator[Case]:
        yield from self.first
        yield from self.rest(rng) if self.rest else ()
