"""Write a claim as a statement of Coq.

A claim says that wherever its hypotheses hold and everything is defined, its conclusions hold. So the
statement assumes what the checker needs in order to evaluate, such as 0 < x for ln x, and nothing more. That
a mixing time exists is not assumed: it is one more thing to prove.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from fractions import Fraction
from typing import Literal, TypeAlias

from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Call, Comparison, Expr, Named, Number, Parameter, Quantity
from exactmix.errors import UndecidedError

# The vocabulary: the Coq term for each operation and quantity.

Sort: TypeAlias = Literal["real", "whole", "matrix", "column", "choice", "condition", "mean", "implicit"]
"""What kind of thing a term is. A column is a matrix with one column. A mean may be infinite, so its term is
the predicate "is at most". An implicit argument is left out, as the scope's variables stand for it."""

# Coq's levels of precedence. The lower binds tighter.
ATOM, APPLICATION, POWER, NEGATION, PRODUCT, SUM = 0, 10, 30, 35, 40, 50


@dataclass(frozen=True)
class Word:
    """The Coq term for a quantity or an operation, with `{0}`, `{1}`, … for its arguments."""

    term: str
    takes: tuple[Sort, ...] = ()
    sort: Sort = "real"
    _: KW_ONLY
    domain: str = ""
    """What its last argument, `{}`, must satisfy. Coq's functions are total, so this becomes a hypothesis."""
    needs: tuple[str, ...] = ()
    """Any other condition without which the checker finds it undefined."""
    shows: tuple[str, ...] = ()
    """What must be true for the term to mean what it says. The theorem has to prove these too."""
    level: int = APPLICATION
    operands: tuple[int, ...] = ()
    """For an infix operator, the loosest level at which each operand can do without brackets."""


@dataclass(frozen=True)
class Variables:
    """What a statement quantifies over, and what it assumes of them."""

    binders: tuple[str, ...] = ()
    hypotheses: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scope:
    """How a statement introduces the models that its claim is about."""

    variables: Variables = Variables()
    chain: str = ""
    """The term that stands for `{chain}`."""
    exists: str = ""
    """For a claim with a construction: the text that introduces its model, before the conclusion."""
    words: Mapping[str, tuple[Word, ...]] = field(default_factory=dict)
    """Terms that replace the vocabulary's in this scope, such as a construction's variable for `n`."""
    choices: Mapping[str, Variables] = field(default_factory=dict)
    """Variables that replace a parameter in this scope, and range over all of its values."""
    covers: tuple[str, ...] = ()
    """For the scope of a single claim: the types of model that are instances of its variables."""


@dataclass(frozen=True)
class Vocabulary:
    """How a catalogue's quantities, parameters and models are written in terms of its `Definitions.v`."""

    quantities: Mapping[str, tuple[Word, ...]]
    """By name, such as `tau` or `gap[glauber]`, with a word for each number of arguments."""
    choices: Mapping[str, Variables]
    """For a parameter that is a choice: variables that range over all of its values, and maybe more."""
    families: Mapping[str, str]
    """For each type of model, the predicate that holds of every such model `M`."""
    sampler: str | None
    """The sampler that `layered` describes. None if each quantity names its own."""
    layered: Scope
    """For a claim about `families`."""
    any_chain: Scope
    """For a claim about every finite chain, which includes the chain of every sampler."""
    constructed: Mapping[tuple[str, ...], Scope]
    """For a claim that a model of these types exists."""
    special: Mapping[str, Scope] = field(default_factory=dict)
    """By id, for a claim that needs a scope of its own: a more general one, or one that names the weights."""


def _infix(symbol: str, level: int, domain: str = "") -> Word:
    return Word(
        f"{{0}} {symbol} {{1}}", ("real", "real"), domain=domain, level=level, operands=(level, level - 1)
    )


def _entry_by_entry(function: str, sort: Sort = "matrix") -> Word:
    # The checker would broadcast arrays of different shapes, so Coq must prove that the shapes agree.
    return Word(f"each2 {function} {{0}} {{1}}", (sort, sort), sort, shows=("same_shape {0} {1}",))


def _product(sort: Sort) -> Word:
    return Word("product {0} {1}", ("matrix", sort), sort, shows=("cols {0} = rows {1}",))


def _total_function(name: str) -> tuple[Word, ...]:
    each = f"each {name} {{0}}"
    return (
        Word(f"{name} {{0}}", ("real",)),
        Word(each, ("matrix",), "matrix"),
        Word(each, ("column",), "column"),
    )


OPERATIONS: Mapping[str, tuple[Word, ...]] = {
    "+": (
        _infix("+", SUM),
        _entry_by_entry("Rplus"),
        _entry_by_entry("Rplus", "column"),
        Word("add_column {0} {1}", ("column", "matrix"), "matrix", shows=("rows {0} = rows {1}",)),
    ),
    "-": (_infix("-", SUM), _entry_by_entry("Rminus"), _entry_by_entry("Rminus", "column")),
    "@": (_product("matrix"), _product("column")),
    "*": (_infix("*", PRODUCT),),
    "/": (
        _infix("/", PRODUCT, domain="{} <> 0"),
        Word("each (fun x' => x' / {1}) {0}", ("matrix", "real"), "matrix", domain="{} <> 0"),
    ),
    "**": (Word("{0} ^ {1}", ("real", "whole"), level=POWER, operands=(APPLICATION, ATOM)),),
    "neg": (Word("- {0}", ("real",), level=NEGATION, operands=(APPLICATION,)),),
    "log": (Word("ln {0}", ("real",), domain="0 < {}"),),
    "sqrt": (Word("sqrt {0}", ("real",), domain="0 <= {}"),),
    "abs": _total_function("Rabs"),
    **{name: _total_function(name) for name in ("exp", "tanh", "sigmoid", "floor", "ceil")},
    "min": (Word("Rmin {0} {1}", ("real", "real")),),
    "max": (Word("Rmax {0} {1}", ("real", "real")),),
    "binomial": (Word("binomial {0} {1}", ("whole", "whole")),),
    "T": (Word("transpose {0}", ("matrix",), "matrix"),),
    "sum": (Word("total {0}", ("matrix",)),),
    **{name: (Word(f"{name} {{0}}", ("matrix",)),) for name in ("norm1", "norm2", "normF", "normmax")},
}
"""What Coq's real numbers lack, such as `floor` and the matrices, comes from `Definitions.v`."""


# Terms: a formula in Coq, with the side conditions under which it means the same.

_RELATIONS = {"==": "=", "!=": "<>"}
# Leaving out a hypothesis such as 0 < 4 can only make a statement stronger.
_TRIVIALLY_TRUE = re.compile(r"0 <=? [1-9][0-9]*|[1-9][0-9]* <> 0")
_PARAMETER_SORTS: dict[str, Sort] = {"vector": "matrix", "matrix": "matrix", "choice": "choice"}


@dataclass(frozen=True)
class Term:
    """A Coq term, with the precedence level of its outermost operator and its sort."""

    text: str
    level: int = ATOM
    sort: Sort = "real"

    def within(self, level: int) -> str:
        """Return the text, in brackets if it binds less tightly than `level`."""
        return self.text if self.level <= level else f"({self.text})"


class Writer:
    """Writes formulas as Coq terms, and raises UndecidedError for one that has no exact translation.

    It collects side conditions as it goes: `needs` become hypotheses, and `shows` become conclusions.
    """

    def __init__(self, vocabulary: Vocabulary, scope: Scope) -> None:
        self._quantities = {**vocabulary.quantities, **scope.words}
        self._scope = scope
        self.needs: list[str] = []
        self.shows: list[str] = []

    def proposition(self, comparison: Comparison, *, assumed: bool = False) -> str:
        """Return a comparison as a Coq proposition. `assumed` says that it is a hypothesis."""
        lhs, rhs = self.term(comparison.lhs), self.term(comparison.rhs)
        if assumed and self.shows:
            raise UndecidedError(f"the hypothesis {comparison} has a meaning only where {self.shows[0]}")
        relation = _RELATIONS.get(comparison.relation, comparison.relation)
        match lhs.sort, rhs.sort:
            case "real", "real":
                return f"{lhs.text} {relation} {rhs.text}"
            case "matrix", "real":
                return f"every (fun x' => x' {relation} {rhs.text}) {lhs.within(ATOM)}"
            # `every2` needs equal shapes, while the checker broadcasts. As a hypothesis it would assume more.
            case "matrix", "matrix" if not assumed:
                return f"every2 (fun x' y' => x' {relation} y') {lhs.within(ATOM)} {rhs.within(ATOM)}"
            case "condition", "real" if (relation, rhs.text) == ("=", "1"):
                return lhs.text
            case "mean", "real" if relation == "<=":
                return f"{lhs.text} {rhs.within(ATOM)}"
        raise _no_term_for(comparison)

    def term(self, expr: Expr) -> Term:
        """Return an expression as a Coq term. A natural number is converted to a real."""
        match expr:
            case Named() if expr.name in self._scope.words:
                return self._filled(self._scope.words[expr.name][0], [])
            case Named():
                return self.term(expr.body)
            case Number(value=Fraction() as value):
                level = PRODUCT if value.denominator > 1 else NEGATION if value < 0 else ATOM
                return Term(str(value).replace("/", " / "), level)
            case Parameter(kind="integer"):
                return _as_real(Term(expr.name))
            case Parameter():
                return Term(expr.name, sort=_PARAMETER_SORTS.get(expr.kind, "real"))
            case Call(op="min" | "max", args=(first, second, *rest)) if rest:
                return self.term(Call(expr.op, (Call(expr.op, (first, second)), *rest)))
            case Call() | Quantity():
                found = self._applied(expr)
                return _as_real(found) if found.sort == "whole" else found
        raise _no_term_for(expr)

    def _applied(self, expr: Call | Quantity) -> Term:
        """Translate an operation or a quantity by the first word that takes arguments of these sorts."""
        if isinstance(expr, Call):
            words = OPERATIONS.get(expr.op, ())
        else:
            words = self._quantities.get(expr.name + (f"[{expr.sampler.name}]" if expr.sampler else ""), ())
        implicit = {k for word in words for k, sort in enumerate(word.takes) if sort == "implicit"}
        terms = [
            Term("", sort="implicit") if k in implicit else self.term(arg) for k, arg in enumerate(expr.args)
        ]
        for word in words:
            if [term.sort for term in terms] == ["real" if sort == "whole" else sort for sort in word.takes]:
                typed = zip(expr.args, terms, word.takes, strict=True)
                args = [self._whole(arg)[0] if sort == "whole" else term for arg, term, sort in typed]
                return self._filled(word, args)
        raise _no_term_for(expr)

    def _filled(self, word: Word, args: list[Term]) -> Term:
        """Put the arguments into a word's template, and record its side conditions."""

        def fill(template: str, levels: tuple[int, ...] = ()) -> str:
            texts = map(Term.within, args, levels or (ATOM,) * len(args))
            return template.format(*texts, chain=self._scope.chain)

        if word.domain and not _TRIVIALLY_TRUE.fullmatch(need := word.domain.format(args[-1].text)):
            self.needs.append(need)
        self.needs += map(fill, word.needs)
        self.shows += map(fill, word.shows)
        return Term(fill(word.term, word.operands), word.level, word.sort)

    def _whole(self, expr: Expr) -> tuple[Term, int]:
        """Return `expr` as a term of type `nat`, with a lower bound on its value.

        Subtraction in `nat` stops at 0, so a difference is accepted only if it cannot be negative.
        """
        match expr:
            case Named():
                return self._whole(expr.body)
            case Number(value=Fraction(denominator=1) as value) if value >= 0:
                return Term(str(value)), int(value)
            case Parameter(kind="integer", least=int(least)) if least >= 0:
                return Term(expr.name), least
            case Quantity() if (found := self._applied(expr)).sort == "whole":
                return found, 0
            case Call(op="+" | "*" | "-", args=(left, right)):
                (first, low), (second, other) = self._whole(left), self._whole(right)
                least = {"+": low + other, "*": low * other, "-": low - other}[expr.op]
                if expr.op != "-" or (isinstance(right, Number) and least >= 0):
                    return self._filled(OPERATIONS[expr.op][0], [first, second]), least
        raise UndecidedError(f"{expr} is not plainly a whole number of 0 or more")


def _as_real(whole: Term) -> Term:
    return Term(f"INR {whole.within(ATOM)}", APPLICATION)


def _no_term_for(part: Expr | Comparison) -> UndecidedError:
    return UndecidedError(f"the formal definitions have no words for {part}")


# Statements: the whole claim, quantified over its models and parameters.

_TYPES = {"real": "R", "integer": "nat", "vector": "matrix", "matrix": "matrix"}
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_RESERVED_WORDS = "R nat matrix rows cols INR every every2"


def statement(claim: Claim, vocabulary: Vocabulary) -> str:
    """Return the claim as a Coq proposition. Raise UndecidedError if it has no exact translation."""
    if not claim.conclude:
        raise UndecidedError("the claim has no conclusion")
    if len(claim.nodes(Parameter)) > len(claim.parameters):
        raise UndecidedError("two different parameters have the same name")
    scope = _scope(claim, vocabulary)
    variables = [scope.variables, *(_variables(each, vocabulary, scope) for each in claim.settable)]
    writer = Writer(vocabulary, scope)
    assumed = [writer.proposition(each, assumed=True) for each in claim.assume]
    concluded = [writer.proposition(each) for each in claim.conclude]
    binders = " ".join(f"({binder})" for each in variables for binder in each.binders)
    hypotheses = [*(given for each in variables for given in each.hypotheses), *assumed, *writer.needs]
    lines = [
        *([f"forall {binders},"] if binders else []),
        *(f"  {hypothesis} ->" for hypothesis in dict.fromkeys(hypotheses)),
        *([scope.exists] if scope.exists else []),
        " /\\\n".join([*dict.fromkeys(writer.shows), *concluded]),
    ]
    return "\n".join(lines)


def _scope(claim: Claim, vocabulary: Vocabulary) -> Scope:
    """Return the scope that quantifies over the claim's models."""
    if not claim.models:
        return Scope()
    if "chain" in claim.models and not claim.construction:
        return vocabulary.any_chain
    if (claim.sampler and claim.sampler.name) != vocabulary.sampler:
        raise UndecidedError(f"the formal definitions describe only the {vocabulary.sampler} sampler")
    if claim.id in vocabulary.special:
        scope = vocabulary.special[claim.id]
        if (others := [kind for kind in claim.models if kind not in scope.covers]) and not claim.proved_for:
            raise UndecidedError(f"its theorem does not cover {others[0]} models, and it has no proved_for")
        return scope
    if claim.construction and claim.models in vocabulary.constructed:
        return vocabulary.constructed[claim.models]
    if claim.construction or not set(claim.models) <= vocabulary.families.keys():
        raise UndecidedError(
            f"the formal definitions do not cover this claim on {', '.join(claim.models)} models"
        )
    family = " \\/ ".join(dict.fromkeys(f"{vocabulary.families[kind]} M" for kind in claim.models))
    return replace(vocabulary.layered, variables=Variables(("M : model",), (family,)))


def _variables(parameter: Parameter, vocabulary: Vocabulary, scope: Scope) -> Variables:
    """Return the Coq variables that stand for a parameter, with their hypotheses."""
    name = parameter.name
    if name in scope.choices:
        return scope.choices[name]
    if parameter.kind == "choice":
        if name not in vocabulary.choices:
            raise UndecidedError(f"the formal definitions have no words for {name}")
        return vocabulary.choices[name]
    binder = f"{name} : {_TYPES[parameter.kind]}"
    if binder in scope.variables.binders:
        return Variables((), tuple(_domain(parameter)))
    # A variable that hid a definition would change what the statement says.
    if not _NAME.fullmatch(name) or name in re.findall(r"[\w']+", " ".join(_texts(vocabulary, scope))):
        raise UndecidedError(f"the name {name} cannot be that of a variable in Coq")
    return Variables((binder,), tuple(_domain(parameter)))


def _domain(parameter: Parameter) -> Iterator[str]:
    """Yield the hypotheses that keep a parameter within its declared range."""
    name = parameter.name
    if parameter.kind == "vector":
        yield f"cols {name} = 1%nat"
    if parameter.kind == "integer":
        if parameter.least is None or parameter.least < 0:
            raise UndecidedError(f"{name} is not plainly a whole number of 0 or more")
        yield f"({parameter.least} <= {name})%nat"
        name = f"INR {name}"
    elif parameter.kind == "real" and parameter.least is not None:
        yield f"{parameter.least} <= {name}"
    if not parameter.array:
        yield from () if parameter.above is None else (f"{parameter.above} < {name}",)
        yield from () if parameter.below is None else (f"{name} < {parameter.below}",)


def _texts(vocabulary: Vocabulary, scope: Scope) -> Iterable[str]:
    """Yield all the text that a statement in this scope can contain, apart from its parameters."""
    yield from (_RESERVED_WORDS, scope.chain, scope.exists, *vocabulary.families.values())
    for variables in (scope.variables, *vocabulary.choices.values(), *scope.choices.values()):
        yield from (*variables.binders, *variables.hypotheses)
    for words in (*OPERATIONS.values(), *vocabulary.quantities.values(), *scope.words.values()):
        for word in words:
            yield from (word.term, *word.needs, *word.shows)
