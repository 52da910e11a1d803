"""UAI Markov networks, which list their variables, the scope of each factor, and its table of potentials.

A state's weight is the product of its potentials. Any discrete model can be written, from its `factors()`. A
network is read as a Boltzmann machine or a softmax RBM if it is one, and otherwise as an `MRF`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from math import prod
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
from flint import arb

from exactmix.budget import Cost
from exactmix.certified.exact import ClosedForm, Real, ball, exp, log, text, total
from exactmix.certified.parse import LONGEST_NUMBER, ExactArray, exact
from exactmix.certified.precision import precision
from exactmix.errors import InputError, quoted
from exactmix.files.source import (
    check_cost,
    check_text_cost,
    located,
    name_of,
    require_at_most,
    require_shape,
    whole_number,
)
from exactmix.files.tables import cells
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.fields import MRF
from exactmix.models.rbm import SoftmaxRBM
from exactmix.models.spin import Boltzmann
from exactmix.progress import track

PREAMBLE = re.compile(r"(?:\s*+(?:#|c\b).*+)*+\s*+(?:MARKOV|BAYES)\s+[0-9#c]", re.IGNORECASE)
MAX_UAI_FACTORS = 200_000
MAX_UAI_NUMBERS = 2 * 10**6
MAX_UAI_SCOPE = 32
_MOST_TO_SPLIT = 8  # A factor of more variables is not tried as a product of pairs.
MAX_UAI_VALUES = 1000
_WORD_COST = Cost(6e-5, 500)
_WORD = re.compile(r"#.*|(?<!\S)c(?!\S).*|([^\s#]+)")
_NO_EVIDENCE: tuple[list[bytes], ...] = ([], [b"0"], [b"1", b"0"])


@dataclass(frozen=True)
class _PotentialTable:
    """Potentials, with one axis for each variable of the scope."""

    scope: tuple[int, ...]
    table: ExactArray


class _Words:
    """The words of a file without its comments, taken one at a time."""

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
        if found := next(self._rest, None):
            self._position = found.start()
            raise InputError(f"{quoted(found[0])} follows the last table")

    def line(self) -> int:
        return self._text.count("\n", 0, self._position) + 1


def parse_uai(text: str) -> tuple[list[int], list[_PotentialTable]]:
    """How many values each variable has, and the factors."""
    check_text_cost(text, _WORD_COST)
    words = _Words(text)
    try:
        return _network(words)
    except Exception:
        with located(f"line {words.line()}"):
            raise


def evidence_notes(path: Path) -> Iterator[str]:
    """A warning if there is a file of evidence beside the network, since it is not applied."""
    for beside in dict.fromkeys([path.with_name(path.name + ".evid"), path.with_suffix(".evid")]):
        with suppress(OSError):
            if beside.is_file() and (
                beside.stat().st_size > 20 or beside.read_bytes().split() not in _NO_EVIDENCE
            ):
                yield (
                    f"the evidence in {name_of(beside.name)} is ignored: this is the network without it. "
                    "Published answers include it: for those, give its pairs as --clamp VARIABLE=VALUE,..."
                )


def _network(words: _Words) -> tuple[list[int], list[_PotentialTable]]:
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
    factors = [
        _PotentialTable(scope, _table(words, number, shapes[number])) for number, scope in enumerate(scopes)
    ]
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


# From tables of potentials to a model, whose weights are their exact logarithms

# A term of the log weight: at most two (variable, value) pairs, with values other than 0. It applies to the
# states in which all of them hold.
_Feature: TypeAlias = tuple[tuple[int, int], ...]


def network_model(
    alphabets: list[int], factors: list[_PotentialTable], notes: list[str]
) -> tuple[DiscreteModel, tuple[int, ...]]:
    """The model that gives every state the product of its potentials, and the variable of each unit.

    Units are in the file's order, except that a softmax RBM has its binary ones last.
    """
    pairwise = _pairwise_model(alphabets, factors)
    model = pairwise or MRF(alphabets, [(each.scope, each.table) for each in factors])
    notes.append(
        f"read as {'a' if pairwise else 'an'} {model.type} model from a UAI network of "
        f"{len(alphabets)} variable{'s' * (len(alphabets) != 1)} and "
        f"{len(factors)} factor{'s' * (len(factors) != 1)}, with the constant factor kept"
    )
    notes.append("published answers for UAI files are usually log10 Z, which is ln Z / ln 10")
    variables = range(len(alphabets))
    if model.has(Capability.LAYERS):
        return model, tuple(sorted(variables, key=lambda variable: alphabets[variable] == 2))
    return model, tuple(variables)


def _pairwise_model(alphabets: list[int], factors: list[_PotentialTable]) -> Boltzmann | SoftmaxRBM | None:
    """The network as a Boltzmann machine or a softmax RBM, if it is one."""
    if len(set(alphabets) - {2}) > 1 or 1 in alphabets or 2 not in alphabets:
        return None
    ratios = []
    for factor in factors:
        if (found := _pairwise_ratios(factor)) is None:
            return None
        ratios.append(found)
    terms: defaultdict[_Feature, list[Real]] = defaultdict(list)
    for factor_ratios in track(ratios, "Taking logarithms"):
        for feature, ratio in factor_ratios.items():
            terms[feature].append(log(ratio))
    weights = {feature: weight for feature, parts in terms.items() if (weight := total(parts)) != 0}
    return _boltzmann(len(alphabets), weights) if max(alphabets) == 2 else _softmax(alphabets, weights)


def clamp_softmax(model: SoftmaxRBM, values: dict[int, int], notes: list[str]) -> SoftmaxRBM:
    """The model given units of either layer, with the hidden ones numbered after the visible.

    Its Z is the total weight of the states that agree with `values`.
    """
    visible = {unit: value for unit, value in values.items() if unit < model.n}
    on = [unit - model.n for unit, value in values.items() if unit >= model.n and value]
    free = [unit for unit in range(model.m) if model.n + unit not in values]
    rest = [unit for unit in range(model.n) if unit not in visible]
    if not rest:
        raise InputError(f"all the variables of {model.K} values are clamped, but one must be free")
    a = model.a + model.W[:, :, on].sum(axis=2)
    constant = total([*model.b[on], *(a[value, unit] for unit, value in visible.items())])
    b = model.b + model.W[list(visible.values()), list(visible)].sum(axis=0)
    W, a, b = model.W[:, rest][:, :, free], a[:, rest], b[free]
    if not free:
        notes.append(
            "no binary variable is free, so the model has one dummy hidden unit, which leaves Z as it is"
        )
        W, b, constant = np.zeros((*a.shape, 1), dtype=int), None, constant - log(Fraction(2))
    a[:, 0] += constant
    return SoftmaxRBM(W, a, b, offset=model.offset)


def _pairwise_ratios(factor: _PotentialTable) -> dict[_Feature, Fraction] | None:
    """A ratio for each feature, such that a state's potential is the product of its features' ratios.

    This is Möbius inversion from the state of all zeros. It is None if the table has a 0, or needs a term
    on three variables.
    """
    if len(factor.scope) > _MOST_TO_SPLIT or not factor.table.all():
        return None
    ratios: dict[_Feature, Fraction] = {}
    # In this order a state comes after each of its own features.
    for values, potential in np.ndenumerate(factor.table):
        state = tuple(sorted(pair for pair in zip(factor.scope, values, strict=True) if pair[1]))
        explained = prod(ratios[feature] for feature in _features_of(state) if feature != state)
        if len(state) <= 2:
            ratios[state] = potential / explained
        elif potential != explained:
            return None
    return ratios


def _features_of(state: _Feature) -> Iterator[_Feature]:
    for size in range(3):
        yield from combinations(state, size)


def _boltzmann(variables: int, weights: dict[_Feature, Real]) -> Boltzmann:
    fields = [weights.get(((i, 1),), 0) for i in range(variables)]
    edges = [(pair[0][0], pair[1][0], weight) for pair, weight in weights.items() if len(pair) == 2]
    return Boltzmann(fields, edges, offset=weights.get((), 0))


def _softmax(alphabets: list[int], weights: dict[_Feature, Real]) -> SoftmaxRBM | None:
    """None unless each pair joins a variable of K values to a binary one."""
    K = max(alphabets)
    if any(len(pair) == 2 and alphabets[pair[0][0]] == alphabets[pair[1][0]] for pair in weights):
        return None
    visible, hidden = (
        {
            variable: unit
            for unit, variable in enumerate(i for i, size in enumerate(alphabets) if size == wanted)
        }
        for wanted in (K, 2)
    )
    require_shape((K, len(visible), len(hidden)), "its weights")
    W = np.full((K, len(visible), len(hidden)), Fraction(0), dtype=object)
    a, b = W[:, :, 0].copy(), W[0, 0].copy()
    for feature, weight in weights.items():
        match sorted(feature, key=lambda pair: pair[0] in hidden):
            case []:
                a[:, 0] += weight
            case [(i, value)] if i in visible:
                a[value, visible[i]] += weight
            case [(j, _)]:
                b[hidden[j]] = weight
            case [(i, value), (j, _)]:
                W[value, visible[i], hidden[j]] = weight
    return SoftmaxRBM(W, a, b)


# From a model's factors to a file

_DIGITS = 20
_LARGEST_LOG_POTENTIAL = 2 * LONGEST_NUMBER  # exp of it has 0.87 times that many digits, so it can be read.
_LARGEST_FLOAT_LOG = 708


def uai_text(model: Model, notes: list[str]) -> str:
    """The model as a UAI network, with a table of potentials for each of its factors."""
    if not model.has(Capability.FACTORS):
        raise InputError(f"UAI holds discrete Markov networks, and not the type {model.type}. Write .json")
    model = cast(DiscreteModel, model)
    alphabets = [len(alphabet) for alphabet in model.alphabets]
    factors, scopes, tables = list(model.factors()), [], []
    entries = sum(factor.log_weights.size for factor in factors)
    check_cost(entries, Cost(2e-6, 100), f"writing {entries:,} potentials")
    for units, logs_or_zeros, allowed in factors:
        # None stands for the logarithm of 0.
        log_weights = logs_or_zeros if allowed is None else np.where(allowed, logs_or_zeros, np.array(None))
        # Not every reader accepts a factor of no variables, so a constant goes on the first variable.
        scopes.append(units or (0,))
        tables.append(log_weights.ravel().tolist() if units else [log_weights.item()] * alphabets[0])
    logs = {entry for table in tables for entry in table} - {None}
    largest = max((abs(float(entry)) for entry in logs), default=0)
    if largest > _LARGEST_LOG_POTENTIAL:
        raise InputError(
            f"a UAI potential would be exp({largest:.6g}), which is too long to write. Write .json"
        )
    if largest > _LARGEST_FLOAT_LOG:
        notes.append("some potentials are past the range of float64, and other tools may not read them")
    exactly = {entry: _exact_potential(entry) for entry in logs}
    if None in exactly.values():
        notes.append(f"the potentials were rounded to {_DIGITS} digits; a .json model is exact")
    potentials = {entry: decimal or _rounded_potential(entry) for entry, decimal in exactly.items()}
    written = [["0" if entry is None else potentials[entry] for entry in table] for table in tables]
    return "\n".join(uai_lines(alphabets, scopes, written)) + "\n"


def uai_lines(alphabets: list[int], scopes: list[tuple[int, ...]], tables: list[list[str]]) -> Iterator[str]:
    yield from ("MARKOV", str(len(alphabets)), " ".join(map(str, alphabets)), str(len(scopes)))
    yield from (" ".join(map(str, (len(scope), *scope))) for scope in scopes)
    for table in tables:
        yield from ("", str(len(table)), " ".join(table))


def _exact_potential(log_potential: Real) -> str | None:
    """exp of it as a short finite decimal, if it is one."""
    if log_potential == 0 or isinstance(log_potential, ClosedForm):
        potential = exp(log_potential)
        if isinstance(potential, Fraction) and "/" not in (decimal := text(potential)) and len(decimal) < 100:
            return decimal
    return None


def _rounded_potential(log_potential: Real) -> str:
    with precision(256):
        potential: arb = ball(log_potential).exp().mid()
        return potential.str(_DIGITS, radius=False)
