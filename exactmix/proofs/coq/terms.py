"""A tree as a term of Coq, with the conditions under which the two mean the same."""

import re
from dataclasses import dataclass
from fractions import Fraction

from exactmix.claims.expressions import Call, Comparison, Expr, Named, Number, Quantity
from exactmix.claims.parameters import Parameter
from exactmix.errors import UndecidedError
from exactmix.proofs.coq.vocabulary import (
    APPLICATION,
    ATOM,
    NEGATION,
    OPERATIONS,
    PRODUCT,
    Scope,
    Sort,
    Vocabulary,
    Word,
)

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
        self._chain = scope.chain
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
        raise _no_term_for(comparison)

    def term(self, expr: Expr) -> Term:
        """Return an expression as a Coq term. A natural number is converted to a real."""
        match expr:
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
        if isinstance(expr, Quantity) and expr.sampler is not None:
            raise _no_term_for(expr)
        words = OPERATIONS.get(expr.op, ()) if isinstance(expr, Call) else self._quantities.get(expr.name, ())
        terms = [self.term(arg) for arg in expr.args]
        for word in words:
            if [term.sort for term in terms] == ["real" if sort == "whole" else sort for sort in word.takes]:
                typed = zip(expr.args, terms, word.takes, strict=True)
                args = [self._whole(arg)[0] if sort == "whole" else term for arg, term, sort in typed]
                return self._filled(word, args)
        raise _no_term_for(expr)

    def _filled(self, word: Word, args: list[Term]) -> Term:
        """Put the arguments into a word's template, and record its side conditions."""

        def fill(template: str, levels: tuple[int, ...] = ()) -> str:
            return template.format(*map(Term.within, args, levels or (ATOM,) * len(args)), chain=self._chain)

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
