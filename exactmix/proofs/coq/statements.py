"""Write a claim as a statement of Coq.

A claim says that wherever its hypotheses hold and everything is defined, its conclusions hold. So the
statement assumes what the checker needs in order to evaluate, such as 0 < x for ln x, and nothing more. That
a mixing time exists is not assumed: it is one more thing to prove.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from exactmix.claims.claim import Claim
from exactmix.claims.parameters import Parameter
from exactmix.errors import UndecidedError
from exactmix.proofs.coq.terms import Writer
from exactmix.proofs.coq.vocabulary import OPERATIONS, Scope, Variables, Vocabulary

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
    if claim.sampler is None or claim.sampler.name != vocabulary.sampler:
        raise UndecidedError(f"the formal definitions describe only the {vocabulary.sampler} sampler")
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
    for variables in (scope.variables, *vocabulary.choices.values()):
        yield from (*variables.binders, *variables.hypotheses)
    for words in (*OPERATIONS.values(), *vocabulary.quantities.values(), *scope.words.values()):
        for word in words:
            yield from (word.term, *word.needs, *word.shows)
