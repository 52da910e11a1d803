"""A family of models, such as `[[r, -r], [-r, r]]`, and the ranges over which its parameters vary.

A family is a model in our own JSON format with names in its entries. An entry may be any closed form in the
names. In inline JSON it needs no quotes.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from exactmix.certified.exact import Real, fraction_text, text
from exactmix.certified.functions import CONSTANTS, EXACT, proved_sign
from exactmix.certified.parse import NAME, exact
from exactmix.claims.expressions import Call, Expr, Number, Parameter, lift
from exactmix.claims.formulas import is_name, parse_expression, symbol
from exactmix.claims.operations import FUNCTIONS
from exactmix.errors import InputError, UndefinedError, quoted, suggestion
from exactmix.files.models.native import checked_fields, numeric_keys, to_json
from exactmix.files.source import located, parse_json, read_json
from exactmix.models.base import Model

Plain = TypeVar("Plain")

# A name that is no function, and no part of a number such as 1e-3.
_MENTION = re.compile(rf"(?<![\w.]){NAME}(?![\w(])(?!\s*\()")
# What other programs write for a number that is missing. The readers of models have a message for each.
_NOT_NAMES = {"nan", "inf", "infinity", "null", "none", "true", "false", "na"}
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}(),:]|[^][{}(),:"]+', re.DOTALL)
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false|null")
_GRAPH = re.compile(rf"\s*({NAME})\((.*)\)\s*")
_INFINITE = re.compile(r"\s*([-+−]?)(inf|infinity|oo|∞)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class _Graph:
    """A named graph whose size varies, such as "cycle(n)"."""

    name: str
    sizes: tuple[Expr, ...]

    @property
    def parameter_names(self) -> list[str]:
        return [name for size in self.sizes for name in size.parameter_names]

    def text(self, show: Callable[[Expr], str]) -> str:
        return f"{self.name}({','.join(map(show, self.sizes))})"


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """A model with names in its entries.

    Attributes:
        model_type: The type of each of its models.
        arguments: The arguments of that type's constructor, as nested lists and dicts. An entry with a name
            in it is an `Expr`, and any other is as it was given.

    >>> family = Family.read("[[r, -r], [1/2, r*s]]")
    >>> family.names, family.at({"r": 2, "s": 3})
    (('r', 's'), RBM(W=[[2, -2], [0.5, 6]]))
    """

    model_type: type[Model]
    arguments: Mapping[str, Any]

    @classmethod
    def read(cls, source: object, names: Collection[str] = ()) -> Family | None:
        """The family that `source` is, or None if it is anything else, such as a model with no names.

        Args:
            source: Inline JSON, the path of a .json file, or Python lists and dicts. A bare matrix is the
                weights of an RBM.
            names: The names that the user has given values or ranges. They go before the constants e and pi.
        """
        if isinstance(source, Family):
            return source
        document = _document(source, names)
        keys = numeric_keys(document) if isinstance(document, Mapping) else ()
        if not any(_names_in(leaf, names) for key in keys for leaf in _leaves(document[key])):
            return None
        model_type, given = checked_fields(document)
        tree = cache(lambda entry: _parsed(entry, names))
        arguments = dict(given)
        for key in keys:
            with located(key):
                arguments[key] = _mapped(given[key], lambda x: tree(str(x)) if _names_in(x, names) else x)
        return cls(model_type, arguments)

    @classmethod
    def written(cls, source: object, names: Collection[str] = ()) -> Family:
        """As `read`, for a source that is no file. A model with no names is a family of one."""
        if isinstance(source, os.PathLike) or (isinstance(source, str) and not _is_inline(source)):
            raise InputError(f"write it out, as in '[[r, -r], [-r, r]]', and not as {quoted(source)}")
        if family := cls.read(source, names):
            return family
        from exactmix.files.loading import load_given

        model = load_given(source).model
        first, *others = checked_fields(to_json(model))[1].items()
        usual = {key: {each.default} for key, each in model.parameters.items() if each.form != "stack"}
        given = [(key, value) for key, value in others if {*_leaves(value)} != usual.get(key)]
        return cls(type(model), dict([first, *given]))

    @cached_property
    def trees(self) -> tuple[Expr, ...]:
        """The distinct entries that have a name in them, in order."""
        leaves = _leaves(dict(self.arguments))
        found = (part for leaf in leaves for part in (leaf.sizes if isinstance(leaf, _Graph) else (leaf,)))
        return tuple(dict.fromkeys(part for part in found if isinstance(part, Expr) and part.parameter_names))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Its parameters, in the order in which they appear."""
        return tuple(dict.fromkeys(name for tree in self.trees for name in tree.parameter_names))

    def trees_by_role(self) -> Iterator[tuple[str, str, Expr]]:
        """Each of `trees`, after the name and the role of each argument that it is in."""
        for key, parameter in self.model_type.file_parameters(self.arguments).items():
            for tree in Family(self.model_type, {key: self.arguments.get(key)}).trees:
                yield key, parameter.role, tree

    @cached_property
    def positive_trees(self) -> tuple[Expr, ...]:
        """Those of `trees` that must not be negative. Where one is 0, the model loses states or is none."""
        return tuple(tree for _, role, tree in self.trees_by_role() if role in ("potential", "deviation"))

    def entries(self, key: str) -> Any:
        """One argument, with every number as an `Expr`, in nested lists. It is None if it was not given."""
        if self.arguments.get(key) is None:
            return None
        return _mapped(self.arguments[key], lambda x: x if isinstance(x, _Graph) else lift(x))

    def filled(self, values: Mapping[Expr, object]) -> Model:
        """The model that has `values[tree]` in the place of each of `trees`."""

        def value(leaf: object) -> object:
            if isinstance(leaf, _Graph):
                return leaf.text(lambda size: text(exact(values.get(size, str(size)))))
            if not isinstance(leaf, Expr):
                return leaf
            number = exact(values[leaf])
            return int(str(number)) if re.fullmatch(r"-?[0-9]{1,18}", str(number)) else number

        return self.model_type.from_file_arguments(_mapped(dict(self.arguments), value))

    def at(self, values: Mapping[str, object]) -> Model:
        """The exact model at these values of `names`. Values of other names are ignored."""
        self.require_values(values)
        point = {name: exact(values[name], name) for name in self.names}
        try:
            return self.filled({tree: value_at(tree, point) for tree in self.trees})
        except (InputError, UndefinedError) as error:
            where = ", ".join(f"{name} = {text(value)}" for name, value in point.items())
            raise InputError(f"at {where}: {error}") from None

    def require_values(self, given: Collection[str]) -> None:
        """Refuse to go on if one of `names` is not among those that the user has given."""
        for name in self.names:
            if name not in given:
                place = next(
                    key + place
                    for key, value in self.arguments.items()
                    for place, leaf in _places(value)
                    if isinstance(leaf, Expr | _Graph) and name in leaf.parameter_names
                )
                hint = suggestion(name, [each for each in given if each not in self.names])
                raise InputError(
                    f"the model's {place} has the name {quoted(name)}, which has no value"
                    + (hint or f": give --set {name[:40]}=VALUE, or parameters= in Python")
                )

    def to_json(self) -> dict[str, Any]:
        """A document that `read` turns back into this family."""

        def plain(leaf: object) -> object:
            if isinstance(leaf, _Graph):
                return leaf.text(str)
            if isinstance(leaf, Expr):
                return leaf.text()
            return leaf if isinstance(leaf, str | int | None) else text(exact(leaf))

        return {"type": self.model_type.type, **_mapped(dict(self.arguments), plain)}

    def __repr__(self) -> str:
        """Inline JSON with bare entries, as a user would type it."""
        document = self.to_json()
        is_matrix = document.keys() == {"type", "W"} and document["type"] == "rbm"
        bare = {json.dumps(str(tree)) for tree in self.trees}

        def unquoted(token: str) -> str:
            is_bare = token in bare or (token[0] == '"' and _JSON_NUMBER.fullmatch(token[1:-1]))
            return token[1:-1] if is_bare else token

        parts = {key: json.dumps(value) for key, value in document.items()}
        for key in numeric_keys(document):
            parts[key] = _JSON_TOKEN.sub(lambda found: unquoted(found[0]), parts[key])
        return parts["W"] if is_matrix else "{" + ", ".join(f'"{key}": {x}' for key, x in parts.items()) + "}"


def family_or(load: Callable[[Any], Plain], source: object, names: Collection[str]) -> Family | Plain:
    """The family that `source` is, or else `load(source)`. `names` are those that the user has given."""
    if set(names) - {"eps"}:
        return Family.read(source, names) or load(source)
    try:
        return load(source)  # Most likely it is a plain model, and a large file should be read only once.
    except InputError:
        with suppress(InputError):
            if family := Family.read(source, names):
                return family
        raise


def value_at(tree: Expr, point: Mapping[str, Real]) -> Real:
    """The exact value of an entry of a family. Raises UndefinedError at a pole, or outside a domain."""
    if isinstance(tree, Call):
        return exact(EXACT[tree.op](*(value_at(arg, point) for arg in tree.args)), "an entry")
    return tree.value if isinstance(tree, Number) else point[str(tree)]


def _document(source: object, names: Collection[str]) -> Any:
    """`source` as a document with a "type". It is None if the source cannot be a family."""
    if isinstance(source, str) and _is_inline(source):
        with located("the inline model"):
            source = parse_json(_with_quotes(source)) if _names_in(source, names) else None
    elif isinstance(source, str | os.PathLike) and str(source).lower().endswith(".json"):
        if not os.path.isfile(source):  # A pipe could not be read again, as a plain model.
            return None
        source = read_json(source)
        # In a file, a bare list with words in it is more likely to hold the moves of a chain.
        if isinstance(source, list) and not any({*_names_in(x, names)} & {*names} for x in _leaves(source)):
            return None
    if _is_symbolic(source) or (isinstance(source, np.ndarray) and source.dtype.kind in "OU"):
        source = np.array(source).tolist()
    is_matrix = isinstance(source, list | tuple) and not any(isinstance(row, Mapping) for row in source[:1])
    return {"type": "rbm", "W": source} if is_matrix else source


def _is_inline(source: str) -> bool:
    return source.lstrip().startswith(("[", "{")) and not os.path.isfile(source)


def _with_quotes(source: str) -> str:
    """JSON text in which each bare entry that is no plain number has been put in quotes."""
    parts, entry, depth = [], "", 0
    for token in (*_JSON_TOKEN.findall(source), "["):
        depth += (token == "(") - (token == ")")
        if token[0] not in '"[]{}:,' or (token == "," and depth > 0):
            entry += token
            continue
        is_plain = not entry.strip() or _JSON_NUMBER.fullmatch(entry.strip())
        parts += [entry if is_plain or token == ":" or "'" in entry else json.dumps(entry.strip()), token]
        entry, depth = "", 0
    return "".join(parts[:-1])


def _is_symbolic(value: object) -> bool:
    return type(value).__module__.startswith("sympy.")


def _names_in(leaf: object, own: Collection[str]) -> list[str]:
    if not (isinstance(leaf, str) or _is_symbolic(leaf)):
        return []
    return [
        name
        for name in _MENTION.findall(str(leaf))
        if name in own or not (name in CONSTANTS or name.lower() in _NOT_NAMES)
    ]


def _parsed(entry: str, own: Collection[str]) -> Expr | _Graph:
    vocabulary: dict[str, Expr] = {name: Number(value) for name, value in CONSTANTS.items()}
    vocabulary |= {name: Parameter(name, symbol(name)) for name in _names_in(entry, own)}
    if (graph := _GRAPH.fullmatch(entry)) and graph[1] not in (*FUNCTIONS, "ln") and ")" not in graph[2]:
        return _Graph(graph[1], tuple(parse_expression(size, vocabulary) for size in graph[2].split(",")))
    tree = parse_expression(entry, vocabulary)
    for node in tree.walk():
        if not (isinstance(node, Number | Parameter) or (isinstance(node, Call) and node.op in EXACT)):
            raise InputError(f"an entry must be a closed form in its names, and {quoted(str(node))} is not")
    return tree


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


def _places(value: object) -> Iterator[tuple[str, object]]:
    """Each leaf, after its indices as in "[0][1]"."""
    if not isinstance(value, list | tuple | dict):
        yield "", value
        return
    for index, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield from ((f"[{index}]{place}", leaf) for place, leaf in _places(part))


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same nested lists and dicts, with each leaf changed."""
    if isinstance(value, dict):
        return {key: _mapped(part, change) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_mapped(part, change) for part in value)
    return _mapped(value.tolist(), change) if isinstance(value, np.ndarray) else change(value)


@dataclass(frozen=True)
class ClosedRange:
    """The closed range from `low` to `high`. An end that is None is infinite."""

    low: Real | None
    high: Real | None

    @classmethod
    def read(cls, name: str, given: object) -> ClosedRange:
        """The range of the parameter `name`, from "LOW:HIGH" or from a pair of ends."""
        if isinstance(given, ClosedRange):
            return given
        ends = given.split(":") if isinstance(given, str) else given
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise InputError(
                f"the range of {name} must be LOW:HIGH, as in 0:10 or 0:inf, not {quoted(given)}"
            )
        low, high = (_end(name, end, side) for end, side in zip(ends, ("lower", "upper"), strict=True))
        if low is not None and high is not None and proved_sign(high - low) <= 0:
            raise InputError(f"the range of {name} must have LOW below HIGH, not {quoted(given)}")
        return cls(low, high)

    @property
    def finite_ends(self) -> list[Real]:
        return [end for end in (self.low, self.high) if end is not None]

    @property
    def searched(self) -> tuple[float, float]:
        """The part in which values are drawn. An infinite end is cut off, well beyond the other end and 0."""
        reach = 10 * max([1, *(abs(float(end)) for end in self.finite_ends)])
        return -reach if self.low is None else float(self.low), reach if self.high is None else float(
            self.high
        )

    def to_json(self) -> list[str]:
        """Its ends as exact text."""
        ends = ((self.low, "-inf"), (self.high, "inf"))
        return [infinite if end is None else fraction_text(end) for end, infinite in ends]

    def __str__(self) -> str:
        """The range as an interval, such as [0, 10] or [0, ∞)."""
        low = "(−∞" if self.low is None else f"[{text(self.low)}"
        return f"{low}, ∞)" if self.high is None else f"{low}, {text(self.high)}]"


def _end(name: str, given: object, side: str) -> Real | None:
    infinite = (
        _INFINITE.fullmatch(str(given)) if isinstance(given, str | float) or _is_symbolic(given) else None
    )
    if not infinite:
        return exact(given, f"the {side} end of {name}")
    if (infinite[1] in ("", "+")) != (side == "upper"):
        raise InputError(f"the {side} end of {name} cannot be {infinite[0].strip()}")
    return None


def read_ranges(given: object) -> dict[str, ClosedRange]:
    """The ranges in a mapping such as {"r": "0:10", "s": (0, "inf")}, or in texts such as "r=0:10".

    >>> {name: str(each) for name, each in read_ranges(["r=0:inf", "eps = 1/100:0.5"]).items()}
    {'r': '[0, ∞)', 'eps': '[0.01, 0.5]'}
    """
    if isinstance(given, Mapping):
        pairs = [(str(name) if _is_symbolic(name) else name, span) for name, span in given.items()]
    else:
        texts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        pairs = []
        for each in texts:
            if not isinstance(each, str) or "=" not in each:
                raise InputError(f"a range is written NAME=LOW:HIGH, as in r=0:10, not {quoted(each)}")
            name, _, span = each.partition("=")
            pairs.append((name.strip(), span.strip()))
    ranges: dict[str, ClosedRange] = {}
    for name, span in pairs:
        if not is_name(name):
            raise InputError(f"{quoted(name)} is not a name: use up to 40 letters, digits and underscores")
        if name in ranges:
            raise InputError(f"{name} is given two ranges")
        ranges[name] = ClosedRange.read(name, span)
    return ranges
