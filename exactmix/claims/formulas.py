"""Formulas as text: the names that they may use, their parser, and their form in LaTeX.

formula    = option {"or" option}
option     = comparison {"and" comparison}
comparison = sum relation sum {relation sum} | condition | "(" formula ")"

A `sum` is what `certified.parse.Parser` reads. An array may be followed by `.T` or by `[i, j]`, and the name
of a quantity by `[sampler]`.

A name that the user defines goes before a built-in one. So a new built-in name never changes a formula.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import islice, pairwise
from typing import NoReturn, cast

from exactmix.certified import exact as reals
from exactmix.certified.parse import NAME, Parser, Token, exact
from exactmix.claims.expressions import (
    Call,
    Comparison,
    Condition,
    Either,
    Expr,
    Named,
    Number,
    Parameter,
    Quantity,
    Relation,
    Truth,
    call,
    eps,
    exp,
    lift,
    pi,
    t,
    u,
)
from exactmix.claims.operations import FUNCTIONS, Binding
from exactmix.claims.quantities import built_in_quantities, formula_of, start, tau_mix
from exactmix.errors import InputError, quoted, suggestion
from exactmix.questions import QUESTIONS
from exactmix.samplers.named import sampler_of
from exactmix.samplers.sampler import Sampler

MAX_LENGTH = 2000
MAX_DEPTH = 60

_PARAMETERS = {parameter.name: parameter for parameter in (eps, t, u, start)}
_E = exp(1)
_RELATIONS = ("<", "<=", "==", "!=", ">=", ">")
_MISTAKEN_SIGNS = {"&": "write 'and'", "|": "write abs(x), a norm such as norm2(W), or 'or'"}


class UnknownNameError(InputError):
    """A formula uses a name that has no meaning."""


class _Redefined(Parameter):
    """A user's constant that has the name of a built-in parameter, and a value outside its domain."""


def built_in_names() -> dict[str, Expr]:
    """What each name means unless the user defines it."""
    return {**built_in_quantities(), **_PARAMETERS, "pi": pi, "e": _E}


def parse(source: str, vocabulary: Mapping[str, Expr] | None = None) -> tuple[Comparison, ...]:
    """Return the comparisons that a formula asserts."""
    parser = _Parser(source, vocabulary)
    comparisons = parser.formula()
    parser.finish()
    _require_short(*(side for each in comparisons for side in (each.lhs, each.rhs)))
    return tuple(comparisons)


def parse_expression(source: str, vocabulary: Mapping[str, Expr] | None = None) -> Expr:
    """Parse one side of a comparison."""
    expr = _Parser(source, vocabulary).whole_text()
    _require_short(expr)
    return expr


def vocabulary_with(
    quantities: Iterable[Quantity] = (),
    names: Iterable[str] | Mapping[str, object] = (),
    let: Mapping[str, str] | None = None,
    *,
    own: Mapping[str, Expr] | None = None,
) -> dict[str, Expr]:
    """The meaning of each name, where the user's definitions replace the built-in ones.

    Args:
        quantities: The user's quantities.
        names: The user's parameters, which are real numbers. A mapping also gives the value of each, or a
            list of its values. A built-in parameter such as `t` stays itself if these are in its domain.
        let: Abbreviations. Each may use those before it.
        own: The names of a catalogue's entry. They replace built-in names, and the user's replace them.
    """
    vocabulary = built_in_names() | dict(own or {})
    defined: set[str] = set()

    def define(name: str, use: str) -> None:
        if not is_name(name):
            raise InputError(
                f"{quoted(name)} is not a name: use up to 40 letters, digits and underscores, and not 'and'"
            )
        if name in defined:
            raise InputError(f"you have already given {name} a meaning, so it cannot be {use}")
        defined.add(name)

    for quantity in own_quantities(quantities):
        define(quantity.name, "the name of another quantity")
        vocabulary[quantity.name] = quantity
    # Written out, these two would call the user's quantity.
    for abbreviation, called in (("tau_mix", "tau"), ("e", "exp")):
        if called in defined and abbreviation not in defined:
            del vocabulary[abbreviation]
    for name in names:
        define(name, "set")
        known = vocabulary.get(name)
        if not isinstance(known, Parameter):
            vocabulary[name] = Parameter(name, symbol(name))
        elif isinstance(names, Mapping) and _is_outside_domain(known, names[name]):
            vocabulary[name] = _Redefined(name, known.latex)
    if not isinstance(let, Mapping | None):
        raise InputError(f"let must be a table of names and formulas, not {quoted(let)}")
    for name, body in (let or {}).items():
        try:
            define(name, "defined again")
            vocabulary[name] = Named(name, symbol(name), parse_expression(body, vocabulary))
            _require_short(vocabulary[name])
            if vocabulary[name].depth > MAX_DEPTH:
                raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH} operations")
        except InputError as error:
            raise InputError(f"let {quoted(name)}: {error}") from None
    return vocabulary


def own_quantities(quantities: Iterable[Quantity]) -> tuple[Quantity, ...]:
    """The quantities that are not built in. One that appears with several arguments is given once."""
    found: dict[object, Quantity] = {}
    built_in = built_in_names()
    for quantity in quantities:
        usual = built_in.get(quantity.name)
        if not (isinstance(usual, Quantity) and usual.certified == quantity.certified):
            found.setdefault((quantity.name, quantity.certified), replace(quantity, sampler=None))
    return tuple(found.values())


def is_name(name: object) -> bool:
    """Whether a user may give this word a meaning."""
    return isinstance(name, str) and name != "and" and len(name) <= 40 and bool(re.fullmatch(NAME, name))


def _is_outside_domain(parameter: Parameter, given: object) -> bool:
    """Whether a scalar parameter is given a number, or a list with a number, that it cannot take."""
    if given is None or parameter.kind not in ("real", "integer"):
        return False
    numbers = [exact(value, parameter.name) for value in (given if isinstance(given, list) else [given])]
    try:
        for number in numbers:
            parameter.read(number)
    except InputError:
        return True
    return False


def _require_short(*parts: Expr) -> None:
    """Refuse a formula that is too long when written out, as each abbreviation can double its length."""
    nodes = list(islice((node for part in parts for node in part.walk()), 2 * MAX_LENGTH))
    is_abbreviated = any(isinstance(node, Named) and node != tau_mix for node in nodes)
    if len(nodes) == 2 * MAX_LENGTH or (is_abbreviated and len(" and ".join(map(str, parts))) > MAX_LENGTH):
        raise InputError(f"written out, the formula is longer than the limit of {MAX_LENGTH:,} characters")


def _is_condition(expr: Expr) -> bool:
    formula = formula_of(expr) if isinstance(expr, Quantity) else None
    return formula is not None and formula.is_condition


def _takes_a_sampler(quantity: Quantity) -> bool:
    formula = formula_of(quantity)
    return (
        bool(quantity.models) and quantity.sampler is None and (formula is None or formula.depends_on_sampler)
    )


def _depends_on_a_sampler(expr: Expr) -> bool:
    return any(isinstance(node, Quantity) and _takes_a_sampler(node) for node in expr.walk())


def _under(expr: Expr, sampler: Sampler) -> Expr:
    """Return `expr` with this sampler for each quantity that names none."""
    match expr:
        case Quantity() if _takes_a_sampler(expr):
            return replace(expr, sampler=sampler, args=[_under(arg, sampler) for arg in expr.args])
        case Quantity():
            return expr(*(_under(arg, sampler) for arg in expr.args))
        case Call():
            return call(expr.op, *(_under(arg, sampler) for arg in expr.args))
        case Named() if (body := _under(expr.body, sampler)) != expr.body:
            return Named(f"{expr.name}[{sampler.name}]", with_sampler(expr.latex, sampler), body)
    return expr


class _Parser(Parser[Expr]):
    max_depth = MAX_DEPTH

    def __init__(self, source: str, vocabulary: Mapping[str, Expr] | None) -> None:
        if not isinstance(source, str):
            raise InputError(f"a formula must be text, not {quoted(source)}")
        if len(source) > MAX_LENGTH:
            raise InputError(f"the formula has {len(source):,} characters, and the limit is {MAX_LENGTH:,}")
        super().__init__(source)
        self.built_in = built_in_names()
        self.vocabulary = self.built_in if vocabulary is None else vocabulary

    def formula(self, depth: int = 0) -> list[Comparison]:
        self.check_depth(depth)
        options: list[list[Comparison]] = []
        while not options or self.take("or"):
            options.append(self.comparisons(depth))
            while self.take("and"):
                options[-1] += self.comparisons(depth)
        return options[0] if len(options) == 1 else [Either(Truth(tuple(map(tuple, options))), "==", lift(1))]

    def is_at_bracketed_formula(self) -> bool:
        """Whether a bracket opens here that holds what no sum can: a relation, or `and` or `or` as a link."""
        level = 0
        for before, token in pairwise(self.tokens[self.index :] if self.next.text == "(" else ()):
            level += (before.text == "(") - (before.text == ")")
            if level == 0:
                break
            follows_operand = before.kind in ("name", "number") or before.text in (")", "]")
            if token.text in _RELATIONS or (token.text in ("and", "or") and follows_operand):
                return True
        return False

    def comparisons(self, depth: int) -> list[Comparison]:
        if self.is_at_bracketed_formula():
            self.take("(")
            inside = self.formula(depth + 1)
            self.close()
            return inside
        found = []
        left = self.sum()
        while relation := self.take(*_RELATIONS):
            right = self.sum()
            found.append(Comparison(left, cast(Relation, relation), right))
            left = right
        if not found and _is_condition(left):
            return [Condition(left, "==", lift(1))]
        if not found:
            self.unexpected("a comparison such as <=")
        return found

    def number(self, value: Fraction) -> Expr:
        return Number(value)

    def node(self, op: str, *args: Expr) -> Expr:
        result = call(op, *args)
        self.check_depth(result.depth)
        return result

    def infix(self, sign: Token, left: Expr, right: Expr) -> Expr:
        if sign.text == "@" and not (left.is_array and right.is_array):
            self.fail("@ multiplies two arrays; for a number, use *", sign)
        return self.node(sign.text, left, right)

    def suffixed(self, node: Expr) -> Expr:
        while sign := self.take(".T", "["):
            if sign == "[":
                node = self.entry(node)
            elif node.is_array:
                node = self.node("T", node)
        return node

    def entry(self, array: Expr) -> Expr:
        opening = self.tokens[self.index - 1]
        if not array.is_array:
            self.fail(
                "a number has no entries; a sampler goes after a name and before the arguments", opening
            )
        indices = [self.sum()]
        while self.take(","):
            indices.append(self.sum())
        self.close("]")
        if len(indices) > 2 or any(index.is_array for index in indices):
            self.fail("an entry has one index or two, and each must be a number", opening)
        return self.node("entry", array, *indices)

    def under_sampler(self, token: Token, known: Expr) -> Expr:
        """The name that was just taken, with the sampler in the brackets that follow it."""
        opening = self.next
        depth = 0  # A mixture's weights have brackets of their own.
        while self.next.kind != "end" and (depth := depth + {"[": 1, "]": -1}.get(self.next.text, 0)):
            self.index += 1
        written = self.source[opening.position + 1 : self.next.position]
        self.close("]")
        if not _depends_on_a_sampler(known):
            self.fail(f"{token.text} does not depend on a sampler", opening)
        try:
            return _under(known, sampler_of(written))
        except InputError as error:
            self.fail(str(error), opening)

    def named(self, token: Token) -> Expr:
        # The tokens spell ln as log, but a user may have defined ln.
        is_ln = self.source.startswith("ln", token.position) and token.text == "log"
        name = "ln" if is_ln and "ln" in self.vocabulary else token.text
        known = self.vocabulary.get(name)
        if self.is_built_in_call(token.text, known):
            name, known = token.text, self.built_in.get(token.text)
        if known is None and name in FUNCTIONS:
            return self.node(name, *self.arguments(token, FUNCTIONS[name].arity))
        if known is None:
            self.unknown(token)
        if self.next.text == "[" and not (known.is_array and self.is_at_index(known)):
            known = self.under_sampler(token, known)
        if not (isinstance(known, Quantity) and known.args):
            return known
        if self.next.text == "(":
            args = self.arguments(token, len(known.args))
        else:
            args = list(map(self.as_defined, known.args))
        for given, default in zip(args, known.args, strict=True):
            if given.is_array and not default.is_array:
                self.fail(f"{name} takes a number, not an array", token)
            if isinstance(given, _Redefined) and default == (ours := _PARAMETERS.get(given.name)) and ours:
                self.fail(f"{ours.name} must be {ours.domain}, as it is an argument of {name}", token)
        return known(*args)

    def is_at_index(self, array: Expr) -> bool:
        """Whether the bracket after an array's name holds an index, as in P[0, 1], and not a sampler."""
        first = self.tokens[self.index + 1]
        is_new_word = first.kind == "name" and first.text not in (*self.vocabulary, *FUNCTIONS)
        return not (is_new_word and _depends_on_a_sampler(array))

    def is_built_in_call(self, name: str, known: Expr | None) -> bool:
        """Whether the name is followed by arguments or a sampler that only its built-in meaning can take."""
        ours = self.built_in.get(name)
        if self.next.text == "(" and not (isinstance(known, Quantity) and known.args):
            return name in FUNCTIONS or (isinstance(ours, Quantity) and bool(ours.args))
        is_number = isinstance(known, Parameter) and not known.array
        return self.next.text == "[" and is_number and isinstance(ours, Quantity) and not ours.array

    def as_defined(self, default: Expr) -> Expr:
        """A default argument, as if it were typed: `tau` is `tau(eps)`, whoever has defined `eps`."""
        if isinstance(default, Parameter | Quantity) and default == self.built_in.get(default.name):
            return self.vocabulary[default.name]
        return default

    def unexpected(self, wanted: str) -> NoReturn:
        found, before = self.next.text, self.source[: self.next.position]
        hint = _MISTAKEN_SIGNS.get(found)
        if self.index == 0 and found in ("[", "{"):
            hint = "this looks like a model, which goes after the formula"
        elif found == "," and sum(map(before.count, "([")) == sum(map(before.count, ")]")):
            hint = "give each formula separately, or join comparisons with 'and'"
        if hint:
            self.fail(f"found {quoted(found)} where {wanted} is expected; {hint}")
        super().unexpected(wanted)

    def unknown(self, token: Token) -> NoReturn:
        typed = re.split(r"[^\w-]", self.source[token.position :])[0].replace("-", "_")
        # `analyze` calls it mixing-time, and a formula calls it tau.
        meant = [each.formula.name for each in QUESTIONS if each.formula and each.key == typed]
        hint = (
            f"; did you mean {meant[0]}?" if meant else suggestion(token.text, [*self.vocabulary, *FUNCTIONS])
        )
        hint = hint or f"; define it with let, or outside a catalogue give --set {token.text[:40]}=VALUE"
        self.fail(f"unknown name {quoted(token.text)}{hint}", token, UnknownNameError)


# A tree as LaTeX

_RELATION_LATEX = {"<": "<", "<=": r"\le", "==": "=", "!=": r"\ne", ">=": r"\ge", ">": ">"}
_GREEK = {
    *("alpha", "beta", "gamma", "delta", "zeta", "eta", "theta", "kappa", "lambda", "mu", "nu", "xi", "pi"),
    *("rho", "sigma", "tau", "phi", "chi", "psi", "omega", "Gamma", "Delta", "Lambda", "Psi", "Omega"),
}


def symbol(name: str) -> str:
    """Return LaTeX for a user's name, in which `t_rel` has a subscript and `rho` is Greek."""

    def word(letters: str, font: str) -> str:
        if letters in _GREEK:
            return "\\" + letters
        return letters if len(letters) == 1 or letters.isdigit() else rf"\{font}{{{letters}}}"

    if found := re.fullmatch(r"([A-Za-z]+)(?:_([A-Za-z0-9]+)|([0-9]+))?", name):
        below = found[2] or found[3]
        return word(found[1], "mathit") + (f"_{{{word(below, 'mathrm')}}}" if below else "")
    return r"\mathit{" + name.replace("_", r"\_") + "}"


def with_sampler(template: str, sampler: Sampler | None) -> str:
    """Put the sampler's name in brackets before a LaTeX template's arguments, as in a formula."""
    if sampler is None:
        return template
    name = re.sub(r"[^A-Za-z0-9 ()\[\],./*+=-]", " ", sampler.name)
    head, bracket, arguments = template.partition("(#")
    return rf"{head}[\text{{{name}}}]{bracket}{arguments}"


def latex(expr: Expr | Comparison) -> str:
    match expr:
        case Either():
            options = (r" \text{ and } ".join(map(latex, option)) for option in expr.options)
            return _bracketed(r" \text{ or } ".join(options))
        case Condition():
            return latex(expr.lhs)
        case Comparison():
            return f"{latex(expr.lhs)} {_RELATION_LATEX[expr.relation]} {latex(expr.rhs)}"
        case Number():
            return _number_latex(expr.value)
        case Parameter() | Named():
            return expr.latex
        case Quantity():
            return _filled(with_sampler(expr.latex, expr.sampler), expr.args)
        case Call(op="/", args=(Call(op="/"), _)):
            return latex(_single_fraction(expr))
        case Call(op=op) if "#" in expr.operation.latex:
            return _filled(expr.operation.latex, expr.args, _slashed if op.startswith("norm") else latex)
        case Call(op="sum", args=(terms,)) if terms.binding >= Binding.POWER or _is_square(terms):
            return rf"\sum {latex(terms)}"
        case Call(args=(base, _)) if _is_square(expr):
            return _power(base, "2")
        case Call(op="entry", args=(array, *indices)):
            return f"{{{_base(array)}}}_{{{','.join(map(_slashed, indices))}}}"
        case Call(op="T", args=(operand,)):
            return f"{{{_base(operand)}}}^{{T}}"
        case Call(op="**", args=(base, exponent)):
            return _power(base, _slashed(exponent))
        case Call() if expr == _E:
            return "e"
        case Call(op="neg", args=(operand,)):
            return f"-{_factor(operand)}"
        case Call(op="+" | "-" as op, args=(left, right)):
            return f"{latex(left)} {op} {_factor(right)}"
        case Call(op="*" | "@", args=(left, right)):
            first = (
                _bracketed(latex(left)) if left.binding == Binding.SUM or _ends_in_sum(left) else latex(left)
            )
            second = _factor(right)
            return first + (r" \cdot " if re.match(r"\{*[0-9]|\\frac", second) else r" \, ") + second
        case Call(args=args):
            return expr.operation.latex + _bracketed(", ".join(map(_slashed, args)))
    raise TypeError(f"{type(expr).__name__} is not a kind of expression")


def _number_latex(value: reals.Real) -> str:
    shown = str(value) if isinstance(value, Fraction) and 1 < value.denominator < 10 else reals.text(value)
    shown = re.sub(r"^(-?)([0-9]+)/([0-9]+)$", r"\1\\frac{\2}{\3}", shown)
    shown = re.sub(r"([0-9])e(-?[0-9]+)", r"\1 \\cdot 10^{\2}", shown)
    shown = re.sub(r"\*\*(-?[0-9]+)", r"^{\1}", shown).replace("*", r" \, ").replace("sqrt", r"\surd ")
    return re.sub(r"\b(pi|log|exp|tanh)\b", r"\\\1", shown)


def _filled(template: str, args: tuple[Expr, ...], show: Callable[[Expr], str] = latex) -> str:
    return re.sub(r"#([1-9])", lambda found: show(args[int(found[1]) - 1]), template)


def _single_fraction(expr: Expr) -> Expr:
    match expr:
        case Call(op="/", args=(Call(op="/", args=(top, first)), second)):
            return _single_fraction(Call("/", (top, Call("*", (first, second)))))
    return expr


def _slashed(expr: Expr) -> str:
    """Typeset quotients with a slash, for an argument or exponent, where a fraction would be tiny."""
    match _single_fraction(expr):
        case Call(op="/", args=(top, bottom)):
            above = _bracketed(latex(top)) if top.binding == Binding.SUM else latex(top)
            below = _slashed(bottom) if isinstance(bottom, Number) else latex(bottom)
            if r"\frac" not in above + below and not _ends_in_sum(top):
                is_whole = bottom.binding >= Binding.POWER and not re.search(r"\\,|/|\\cdot", below)
                return f"{above}/{below if is_whole else _bracketed(below)}"
        case Number():
            return re.sub(r"^\\frac\{([0-9]+)\}\{([0-9]+)\}$", r"\1/\2", latex(expr))
    return latex(expr)


def _power(base: Expr, exponent: str) -> str:
    if isinstance(base, Named) and base.latex.endswith("_F^2") and exponent.isdigit():
        return f"{base.latex[:-1]}{{{2 * int(exponent)}}}"
    return f"{{{_base(base)}}}^{{{exponent}}}"


def _is_square(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.op == "*" and expr.args[0] == expr.args[1]


def _ends_in_sum(expr: Expr) -> bool:
    """Whether a factor written after it would seem to be under its sum sign."""
    if not isinstance(expr, Call):
        return False
    return expr.op == "sum" or (expr.op in ("*", "@", "neg") and _ends_in_sum(expr.args[-1]))


def _bracketed(inside: str) -> str:
    tall = r"\frac" in inside or r"\binom" in inside or r"\sum" in inside or r"\prod" in inside
    return rf"\left({inside}\right)" if tall else f"({inside})"


def _factor(expr: Expr) -> str:
    shown = latex(expr)
    return _bracketed(shown) if expr.binding == Binding.SUM or shown.startswith("-") else shown


def _base(expr: Expr) -> str:
    shown = latex(expr)
    plain = expr.binding == Binding.ATOM and not re.match(r"\\frac|\\sum|\\prod|.*10\^", shown)
    return shown if plain else _bracketed(_slashed(expr))
