"""What the nodes of a claim's tree, and the things that it speaks of, are called in Coq."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, TypeAlias

Sort: TypeAlias = Literal["real", "whole", "matrix", "choice", "condition"]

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


@dataclass(frozen=True)
class Vocabulary:
    """How a catalogue's quantities, parameters and models are written with the names of its `Definitions.v`."""

    quantities: Mapping[str, tuple[Word, ...]]
    """By name, with a word for each number of arguments."""
    choices: Mapping[str, Variables]
    """For a parameter that is a choice: variables that range over all of its values, and maybe more."""
    families: Mapping[str, str]
    """For each type of model, the predicate that holds of every such model `M`."""
    sampler: str
    """The sampler that `layered` describes."""
    layered: Scope
    """For a claim about `families`."""
    any_chain: Scope
    """For a claim about every finite chain, which includes the chain of every sampler."""
    constructed: Mapping[tuple[str, ...], Scope]
    """For a claim that a model of these types exists."""


def _infix(symbol: str, level: int, domain: str = "") -> Word:
    return Word(
        f"{{0}} {symbol} {{1}}", ("real", "real"), domain=domain, level=level, operands=(level, level - 1)
    )


def _entry_by_entry(function: str) -> Word:
    # The checker would broadcast arrays of different shapes, so Coq must prove that the shapes agree.
    return Word(
        f"each2 {function} {{0}} {{1}}", ("matrix", "matrix"), "matrix", shows=("same_shape {0} {1}",)
    )


def _total_function(name: str) -> tuple[Word, Word]:
    return Word(f"{name} {{0}}", ("real",)), Word(f"each {name} {{0}}", ("matrix",), "matrix")


OPERATIONS: Mapping[str, tuple[Word, ...]] = {
    "+": (_infix("+", SUM), _entry_by_entry("Rplus")),
    "-": (_infix("-", SUM), _entry_by_entry("Rminus")),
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
    **{name: _total_function(name) for name in ("exp", "tanh", "floor", "ceil")},
    "min": (Word("Rmin {0} {1}", ("real", "real")),),
    "max": (Word("Rmax {0} {1}", ("real", "real")),),
    "binomial": (Word("binomial {0} {1}", ("whole", "whole")),),
    "T": (Word("transpose {0}", ("matrix",), "matrix"),),
    "sum": (Word("total {0}", ("matrix",)),),
    **{name: (Word(f"{name} {{0}}", ("matrix",)),) for name in ("norm1", "norm2", "normF", "normmax")},
}
"""What Coq's real numbers lack, such as `floor` and the matrices, comes from `Definitions.v`."""
