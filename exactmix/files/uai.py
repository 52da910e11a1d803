"""The syntax of UAI Markov networks: variables, the scope of each factor, and then their tables."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from math import prod
from pathlib import Path

import numpy as np

from exactmix.certified.parse import ExactArray, exact
from exactmix.errors import InputError, quoted
from exactmix.files import cells
from exactmix.files.costs import UAI, require_text
from exactmix.files.limits import (
    MAX_UAI_FACTORS,
    MAX_UAI_NUMBERS,
    MAX_UAI_SCOPE,
    MAX_UAI_VALUES,
    require_at_most,
)
from exactmix.files.source import located, name_of, whole_number

PREAMBLE = re.compile(r"(?:\s*+(?:#|c\b).*+)*+\s*+(?:MARKOV|BAYES)\s+[0-9#c]", re.IGNORECASE)
_WORD = re.compile(r"#.*|(?<!\S)c(?!\S).*|([^\s#]+)")
_NO_EVIDENCE: tuple[list[bytes], ...] = ([], [b"0"], [b"1", b"0"])


@dataclass(frozen=True)
class Factor:
    """Potentials, with one axis for each variable of the scope."""

    scope: tuple[int, ...]
    table: ExactArray


class _Words:
    def __init__(self, text: str) -> None:
        self._text = text
        self._rest = (found for found in _WORD.finditer(text) if found[1])
        self._position = 0

    def take(self, what: str) -> str:
        found = next(self._rest, None)
        if found is None:
            raise InputError(f"it ends where {what} should be. Is it cut short?")
        self._position = found.start()
        return found[0]

    def count(self, what: str) -> int:
        return whole_number(self.take(what), what)

    def require_end(self) -> None:
        for found in islice(self._rest, 1):
            self._position = found.start()
            raise InputError(f"{quoted(found[0])} follows the last table")

    def line(self) -> int:
        return self._text.count("\n", 0, self._position) + 1


def parse_uai(text: str) -> tuple[list[int], list[Factor]]:
    """How many values each variable has, and the factors."""
    require_text(text, UAI)
    words = _Words(text)
    try:
        return _network(words)
    except Exception:
        with located(f"line {words.line()}"):
            raise


def evidence_notes(path: Path) -> Iterator[str]:
    """Competitions keep evidence in a file beside the network. It is not applied, which changes Z."""
    for beside in dict.fromkeys([path.with_name(path.name + ".evid"), path.with_suffix(".evid")]):
        with suppress(OSError):
            if beside.is_file() and (
                beside.stat().st_size > 20 or beside.read_bytes().split() not in _NO_EVIDENCE
            ):
                yield (
                    f"the evidence in {name_of(beside.name)} is ignored: this is the network without it. "
                    "Published answers include it: for those, give its pairs as --clamp VARIABLE=VALUE,..."
                )


def uai_lines(alphabets: list[int], scopes: list[tuple[int, ...]], tables: list[list[str]]) -> Iterator[str]:
    yield from ("MARKOV", str(len(alphabets)), " ".join(map(str, alphabets)), str(len(scopes)))
    yield from (" ".join(map(str, (len(scope), *scope))) for scope in scopes)
    for table in tables:
        yield from ("", str(len(table)), " ".join(table))


def _network(words: _Words) -> tuple[list[int], list[Factor]]:
    if (kind := words.take("MARKOV")).upper() not in ("MARKOV", "BAYES"):
        raise InputError(f"a UAI file begins with MARKOV, not {quoted(kind)}")
    variables = words.count("the number of variables")
    require_at_most(variables, MAX_UAI_FACTORS, "variables")
    alphabets = [words.count(f"the number of values of variable {i}") for i in range(variables)]
    require_at_most(max(alphabets, default=0), MAX_UAI_VALUES, "values of one variable")
    if not alphabets or 0 in alphabets:
        raise InputError("a network needs variables, and each variable needs values")
    count = words.count("the number of factors")
    require_at_most(count, MAX_UAI_FACTORS, "factors")
    scopes = [_scope(words, number, variables) for number in range(count)]
    shapes = [[alphabets[variable] for variable in scope] for scope in scopes]
    require_at_most(sum(map(prod, shapes)), MAX_UAI_NUMBERS, "potentials")
    factors = [Factor(scope, _table(words, number, shapes[number])) for number, scope in enumerate(scopes)]
    words.require_end()
    return alphabets, factors


def _scope(words: _Words, number: int, variables: int) -> tuple[int, ...]:
    size = words.count(f"the size of factor {number}")
    require_at_most(size, MAX_UAI_SCOPE, f"variables in factor {number}")
    scope = tuple(words.count(f"a variable of factor {number}") for _ in range(size))
    if max(scope, default=0) >= variables:
        raise InputError(
            f"factor {number} names variable {max(scope)}, but they run from 0 to {variables - 1}"
        )
    if len(set(scope)) < size:
        raise InputError(f"factor {number} names a variable twice")
    return scope


def _table(words: _Words, number: int, shape: list[int]) -> ExactArray:
    size = words.count(f"the length of the table of factor {number}")
    if size != prod(shape):
        raise InputError(f"factor {number} declares {size} potentials, but its variables need {prod(shape)}")
    what = f"a potential of factor {number}"
    potentials = []
    for _ in range(size):
        word = words.take(what)
        if not cells.is_number(word):
            raise InputError(f"{what}: {cells.why_no_number(word)}")
        value = exact(cells.spelled_plainly(cells.plain(word), "point"), what)
        if not isinstance(value, Fraction) or value < 0:
            raise InputError(f"{what} is {quoted(word)}, but it must be a decimal that is not negative")
        potentials.append(value)
    return np.array(potentials, dtype=object).reshape(shape)  # The last variable runs fastest.
