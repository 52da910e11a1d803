"""The declaration of a claim, which is shared by pytest, `verify`, `check`, `hunt` and the report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, InitVar, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np

from exactmix.claims.expressions import (
    NONE,
    NOTHING,
    Call,
    Comparison,
    ConvertedField,
    Expr,
    Named,
    Parameter,
    Quantity,
    lift,
    model_types,
    several,
)
from exactmix.claims.families import ClosedRange, Family, read_ranges
from exactmix.claims.formulas import parse, vocabulary_with
from exactmix.claims.quantities import (
    K,
    bipartite,
    conditions_of,
    d,
    d_from,
    dbar,
    ergodic,
    reversible,
)
from exactmix.errors import (
    APERIODIC,
    BIPARTITE,
    IRREDUCIBLE,
    NO_TRANSIENT_STATE,
    REAL_SPECTRUM,
    InputError,
    quoted,
)
from exactmix.files.source import located
from exactmix.models.base import Capability, Model
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.proposals import read_size
from exactmix.samplers.named import ALTERNATING, sampler_of
from exactmix.samplers.sampler import Sampler

Kind: TypeAlias = Literal["printed", "repair", "step", "sharper", "ingredient", "conjecture"]
Verdict: TypeAlias = Literal["proved", "holds", "refuted", "undecided", "not-checkable"]
Severity: TypeAlias = Literal["edge", "rounding", "formula"]
Instances: TypeAlias = Callable[[np.random.Generator], Iterable["Case"]]
Formulas: TypeAlias = ConvertedField[str | Iterable[str | Comparison], tuple[Comparison, ...]]
Node = TypeVar("Node", bound=Expr)


@dataclass(frozen=True, init=False)
class Case:
    """One instance: a model, or None, and values for the free parameters."""

    model: Model | None
    parameters: Mapping[str, object]

    def __init__(self, model: Model | None = None, /, **parameters: object) -> None:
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
        """Prove the claim, and return the rules used. Raise UndecidedError if the proof fails."""


@dataclass(frozen=True)
class Construction:
    """How a claim that some model exists makes that model.

    A construction that fails does not refute the claim, since another might work. Only a failed
    `necessary` condition does: one that the conclusion implies, whatever the model.
    """

    description: str
    build: Callable[..., Model]
    """Takes the values of `parameters`, in order."""
    parameters: tuple[Parameter, ...]
    necessary: tuple[Comparison, ...] = ()


@dataclass(frozen=True)
class Slice:
    """A family of instances of a false claim. The report shows exactly where on it the claim fails."""

    family: object
    ranges: Mapping[str, object]
    parameters: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Repair:
    """A true form of a false claim. Any field that is not given is taken from that claim."""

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
    narrow: str | None = None
    proved_for: str = ""
    name: str = "repaired"


@dataclass(frozen=True, kw_only=True, repr=False)
class Claim:
    """Wherever all of `assume` holds, each part of `conclude` that is defined holds.

    Args:
        id: A short word that names it.
        statement, title: What it says, in words, and a heading for the report.
        conclude, assume: A formula, or a list of them. With no conclusion it is not checkable, and should say
            why.
        let: Names for subexpressions, such as {"t_rel": "1/gap"}. Each may use those before it.
        quantities: The quantities of your own that its formulas name.
        models: The types of model that it speaks of. By default all that have its quantities, though only
            RBMs are then tried.
        sampler: The sampler that it is about. For another it is out of scope. By default, whichever is asked
            about.
        size: The largest model to try, such as "2x2".
        vary: A range for each free parameter, such as {"r": "0:10"}. The formulas may use these names.
        family: The only models that it speaks of, such as "[[r, -r], [-r, r]]". It is then judged by `prove`
            over the ranges of `vary`, and so can be proved.
        expect: "holds", which is the default, or "refuted". Another verdict is a surprise. With a family,
            "holds" means "proved".

    The other fields serve the built-in catalogue, and are not public.

    >>> claim = em.Claim(id="slow", let={"t_rel": "1/gap"}, conclude="tau >= (t_rel - 1)*log(1/(2*eps))")
    >>> em.check(claim, em.RBM([[4, -4], [-4, 4]])).outcome
    'holds'
    """

    id: str
    statement: str = ""
    title: str = ""
    kind: Kind = "printed"
    of: str | None = None
    source: Source | None = None
    uses: tuple[str, ...] = ()
    """The ids of the results that its printed proof relies on."""
    models: ConvertedField[Iterable[str], tuple[str, ...]] = NOTHING
    families: tuple[str, ...] = ()
    """The types among them on which it is tried: those declared, or else the usual one."""
    sampler: ConvertedField[Sampler | str | None, Sampler | None] = NONE
    size: str | int | None = None
    vary: ConvertedField[Mapping[str, object] | None, Mapping[str, ClosedRange]] = NONE
    family: ConvertedField[object, Family | None] = NONE
    expect: Literal["holds", "proved", "refuted"] | None = None
    let: InitVar[Mapping[str, str] | None] = None
    quantities: ConvertedField[Iterable[Quantity], tuple[Quantity, ...]] = NOTHING
    assume: Formulas = NOTHING
    conclude: Formulas = NOTHING
    objective: Expr | None = None
    """In place of a conclusion: the expression that a hunt maximizes or minimizes under the hypotheses."""
    construction: Construction | None = None
    instances: Instances | None = None
    """Cases from a seeded generator, drawn until `count` of them could have failed, or they run out."""
    count: int = 200
    digits: int = 9
    """The accuracy first asked of its quantities. More is asked for wherever that does not decide."""
    counterexamples: tuple[Case, ...] = ()
    slices: tuple[Slice, ...] = ()
    severity: Severity | None = None
    """The severity that the catalogue expects to be computed."""
    repairs: tuple[Repair, ...] = ()
    argument: Argument | None = None
    beats: Expr | None = None
    """For a sharper claim: the factor by which it improves on the printed bound."""
    note: str = ""
    narrow: str = ""
    """What its instances leave out of what it states, as in "K = 2 only". A single size says so itself."""
    proved_for: str = ""
    """What its machine proof covers, where that is less than it states, as in "finite chains"."""
    extra_assumptions: tuple[str, ...] = ()
    """The formulas that a user added to `assume`, as typed, so that a witness can carry them."""
    catalogue: str | None = None
    """The name of the catalogue that it was found in."""
    known_by_id: bool = False
    """Whether a witness need give only its id, as for a formula or a built-in entry."""

    def __post_init__(self, let: Mapping[str, str] | None) -> None:
        for key in ("id", "statement", "title"):
            if not isinstance(getattr(self, key), str):
                raise InputError(f"{key} must be text, not {quoted(getattr(self, key))}")
        expectable = (None, "holds", "refuted", None if self.family is None else "proved")
        if not isinstance(self.expect, str | None) or self.expect not in expectable:
            raise InputError(f'expect must be "holds" or "refuted", not {quoted(self.expect)}')
        if self.size is not None:
            with located("size"):
                read_size(self.size)
        if self.sampler is not None:
            with located("sampler"):
                object.__setattr__(self, "sampler", sampler_of(self.sampler))
        object.__setattr__(
            self, "quantities", several(self.quantities, "quantities", (Quantity,), "a Quantity")
        )
        with located("vary"):
            object.__setattr__(self, "vary", {} if self.vary is None else read_ranges(self.vary))
        ends = {name: span.finite_ends for name, span in self.vary.items()}
        vocabulary = vocabulary_with(self.quantities, ends, let)
        for key in ("assume", "conclude"):
            given = several(getattr(self, key), key, (str, Comparison), "a formula")
            with located(key):
                parts = [parse(each, vocabulary) if isinstance(each, str) else (each,) for each in given]
            object.__setattr__(self, key, tuple(comparison for part in parts for comparison in part))
        declared = model_types(self.models)
        if self.family is not None:
            with located("family"):
                declared = (self._settle_family(declared),)
        self._settle_ranges(vocabulary)
        self._settle_models(declared)

    def _settle_family(self, declared: tuple[str, ...]) -> str:
        """Read `family`, and return its type of model."""
        family = Family.written(self.family, self.vary)
        object.__setattr__(self, "family", family)
        if not self.vary:
            raise InputError('it needs the key vary, as in vary = { r = "0:10" }')
        for name in family.names:
            if name not in self.vary:
                raise InputError(f"it has the name {quoted(name)}, so vary must give that a range")
        if self.size is not None or declared not in ((), (family.model_type.type,)):
            raise InputError("it fixes the type and the size of the models, so leave out models and size")
        return family.model_type.type

    def _settle_ranges(self, vocabulary: Mapping[str, Expr]) -> None:
        """Make each range of `vary` a hypothesis, so that a value outside it is out of scope everywhere."""
        known = {parameter.name: parameter for parameter in self.nodes(Parameter)}
        in_family = self.family.names if self.family else ()
        bounds = []
        for name, span in self.vary.items():
            if name not in known and name not in in_family:
                raise InputError(f"vary: neither a formula nor a family has the name {quoted(name)}")
            parameter = known.get(name, vocabulary[name])
            bounds += [] if span.low is None else [parameter >= span.low]
            bounds += [] if span.high is None else [parameter <= span.high]
        object.__setattr__(self, "assume", (*(x for x in bounds if x not in self.assume), *self.assume))

    def _settle_models(self, declared: tuple[str, ...]) -> None:
        """Set `models` and `families`. If none is declared, it speaks of all that have its quantities."""
        needs = [quantity for quantity in self.nodes(Quantity) if quantity.models]
        for quantity in needs:
            if lacking := [kind for kind in declared if kind not in quantity.models]:
                raise InputError(f"models: {lacking[0]} models have no {quantity.name}")
        models = declared
        if needs and not declared:
            models = tuple(kind for kind in needs[0].models if all(kind in each.models for each in needs))
            if not models:
                names = dict.fromkeys(each.name for each in needs)
                raise InputError(f"no type of model has all of {', '.join(names)}")
        # A claim that mentions K is tried on a type whose units may have more than two values.
        many_valued = tuple(
            kind for kind in models if K in needs and not MODEL_TYPES[kind].has(Capability.BINARY)
        )
        usual = (many_valued or models)[:1]
        object.__setattr__(self, "models", models)
        kept = tuple(kind for kind in self.families or declared if kind in models)
        object.__setattr__(self, "families", kept or usual)

    @property
    def expected(self) -> Verdict:
        """The verdict that the declaration expects. `judge` computes the actual one."""
        if not self.conclude:
            return "not-checkable"
        is_false = self.counterexamples or self.expect == "refuted"
        return "refuted" if is_false else "proved" if self.argument or self.family else "holds"

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The free parameters of the statement. A construction may take more."""
        in_family = [node for tree in self.family.trees for node in tree.walk()] if self.family else []
        found = (each for each in (*in_family, *self.nodes(Parameter)) if isinstance(each, Parameter))
        return tuple(
            replace(each, search=self.vary[name].searched) if name in self.vary else each
            for name, each in {each.name: each for each in found}.items()
        )

    @property
    def settable(self) -> tuple[Parameter, ...]:
        """The parameters that a user may set: those of the statement and of its construction."""
        built_from = self.construction.parameters if self.construction else ()
        return tuple({each.name: each for each in (*built_from, *self.parameters)}.values())

    @property
    def times(self) -> set[str]:
        """The names of the parameters that count steps, as `u` does in `d(t + u)`."""
        distances = (
            each
            for each in self.nodes(Quantity)
            if each.certified in (d.certified, d_from.certified, dbar.certified)
        )
        return {name for distance in distances for name in _summands(distance.args[0])}

    def nodes(self, kind: type[Node]) -> tuple[Node, ...]:
        """Return the statement's distinct nodes of one kind, in order of appearance."""
        objectives = () if self.objective is None else (self.objective,)
        parts: tuple[Comparison | Expr, ...] = (*self.assume, *self.conclude, *objectives)
        found = (node for part in parts for node in part.walk())
        return tuple(dict.fromkeys(node for node in found if isinstance(node, kind)))

    def repaired(self) -> tuple[Claim, ...]:
        """Return each repair as a claim. Its instances begin with this claim's counterexamples."""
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
                slices=(),
                expect=None,
                severity=None,
                repairs=(),
                argument=repair.argument,
                note="",
                narrow=self.narrow if repair.narrow is None else repair.narrow,
                proved_for=repair.proved_for,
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


# What a stated hypothesis makes it needless to say.
_IMPLIED = (
    (ergodic, (IRREDUCIBLE, NO_TRANSIENT_STATE, APERIODIC)),
    (reversible, (IRREDUCIBLE, NO_TRANSIENT_STATE, REAL_SPECTRUM)),
)


def implied_conditions(
    claim: Claim, models: Iterable[str] | None = None, sampler: Sampler | None = None
) -> list[str]:
    """List the unstated hypotheses that a claim's quantities and samplers need on these types of model."""
    types, usual = tuple(claim.models if models is None else models), sampler or claim.sampler or ALTERNATING
    found: list[str] = []
    for quantity in claim.nodes(Quantity):
        stated = {
            condition
            for given, conditions in _IMPLIED
            for each in claim.assume
            if (each.lhs, each.relation, each.rhs)
            == (replace(given, sampler=quantity.sampler), "==", lift(1))
            for condition in conditions
        }
        found += [
            each for each in conditions_of(quantity, quantity.sampler or usual, types) if each not in stated
        ]
    is_bipartite = any(
        (each.lhs, each.relation, each.rhs) == (bipartite, "==", lift(1)) for each in claim.assume
    )
    return [each for each in dict.fromkeys(found) if not (is_bipartite and each == BIPARTITE)]


def counted_conditions(implied: Iterable[str], excluded: Mapping[str, int]) -> list[dict[str, Any]]:
    """Return JSON for each unstated hypothesis, with the number of instances that it excluded."""
    conditions = dict.fromkeys([*implied, *sorted(each for each, count in excluded.items() if count)])
    return [{"text": each, "excluded": excluded.get(each, 0)} for each in conditions]


def condition_text(condition: Mapping[str, Any]) -> str:
    """Return one entry of `counted_conditions` as text. In a declaration it has no count."""
    count = condition.get("excluded")
    return str(condition["text"]) + ("" if count is None else f" (excluded {count:,})")


def _summands(expr: Expr) -> Iterator[str]:
    """Yield the parameters that reach `expr` through only +, −, ×, min and max."""
    if isinstance(expr, Parameter):
        yield expr.name
    elif isinstance(expr, Named) or (isinstance(expr, Call) and expr.op in ("+", "-", "*", "min", "max")):
        for child in expr.children:
            yield from _summands(child)


@dataclass(frozen=True)
class _Including:
    """Instances that begin with some fixed cases."""

    first: tuple[Case, ...]
    rest: Instances | None

    def __call__(self, rng: np.random.Generator) -> Iterator[Case]:
        yield from self.first
        yield from self.rest(rng) if self.rest else ()


# The lines of a printed proof, each a claim of its own


class Fields(TypedDict, total=False):
    """The fields of a `Claim` that a line of a proof may inherit or set."""

    uses: tuple[str, ...]
    models: tuple[str, ...]
    families: tuple[str, ...]
    assume: tuple[Comparison, ...]
    instances: Instances
    count: int
    digits: int
    counterexamples: tuple[Case, ...]
    severity: Severity
    repairs: tuple[Repair, ...]
    argument: Argument | None
    note: str
    narrow: str


class Proof:
    """The proof of the claim `of`, printed at `source`. Its lines inherit the `shared` fields."""

    def __init__(self, of: str, source: Source, **shared: Unpack[Fields]) -> None:
        self.of, self.source, self.shared = of, source, shared

    def line(
        self,
        name: str,
        *,
        title: str,
        statement: str,
        conclude: tuple[Comparison, ...],
        page: int | None = None,
        **own: Unpack[Fields],
    ) -> Claim:
        """Return the claim `of/name`. Witnesses cite that id, so a name is never reused for another formula.

        A line with counterexamples is expected to have the severity `formula`, unless it gives another.
        """
        fields = self.shared | own
        if fields.get("counterexamples"):
            fields.setdefault("severity", "formula")
        return Claim(
            id=f"{self.of}/{name}",
            kind="step",
            of=self.of,
            source=self.source if page is None else replace(self.source, page=page),
            title=title,
            statement=statement,
            conclude=conclude,
            **fields,
        )
