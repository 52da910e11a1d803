"""Between tables of potentials and our models, whose weights are their exact logarithms."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, product
from math import prod
from typing import TypeAlias

import numpy as np

from exactmix.certified.exact import Real, log, total
from exactmix.errors import InputError
from exactmix.files.limits import require_shape
from exactmix.files.uai import Factor
from exactmix.models.base import DiscreteModel
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM
from exactmix.models.spin import Boltzmann, GraphModel, Ising
from exactmix.progress import track

# At most two (variable, value) pairs, with values other than 0. Its weight counts where all of them hold.
_Feature: TypeAlias = tuple[tuple[int, int], ...]


def to_model(alphabets: list[int], factors: list[Factor], notes: list[str]) -> Boltzmann | SoftmaxRBM:
    """The model that gives every state the product of its potentials."""
    if len(set(alphabets) - {2}) > 1 or 1 in alphabets or 2 not in alphabets:
        sizes = ", ".join(map(str, sorted(set(alphabets))[:8]))
        raise InputError(f"its variables have {sizes} values. {_KINDS}")
    for number, factor in enumerate(factors):
        if not factor.table.all():
            raise InputError(
                f"factor {number} has a potential of 0, a hard constraint that no finite weight expresses. "
                "To study a nearby model, put a small number such as 1e-30 in its place"
            )
    ratios = [_pairwise(number, factor) for number, factor in enumerate(factors)]
    terms: defaultdict[_Feature, list[Real]] = defaultdict(list)
    for factor_ratios in track(ratios, "Taking logarithms"):
        for feature, ratio in factor_ratios.items():
            terms[feature].append(log(ratio))
    weights = {feature: weight for feature, parts in terms.items() if (weight := total(parts)) != 0}
    model = _boltzmann(len(alphabets), weights) if max(alphabets) == 2 else _softmax(alphabets, weights)
    notes.append(
        f"read as a {model.type} model from a UAI network of {len(alphabets)} variables "
        f"and {len(factors)} factors, with the constant factor kept"
    )
    notes.append("published answers for UAI files are usually log10 Z, which is ln Z / ln 10")
    return model


def unit_numbers(alphabets: list[int]) -> tuple[int, ...]:
    """The variable that each unit of the model stands for. A softmax RBM has its binary ones last."""
    return tuple(sorted(range(len(alphabets)), key=lambda variable: alphabets[variable] == 2))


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
            "no binary variable is free, so the hidden unit shown is a fair coin that touches nothing"
        )
        W, b, constant = np.zeros((*a.shape, 1), dtype=int), None, constant - log(Fraction(2))
    a[:, 0] += constant
    return SoftmaxRBM(W, a, b)


def log_tables(model: DiscreteModel) -> tuple[list[int], list[tuple[tuple[int, ...], list[Real]]]]:
    """How many values each variable has, and each factor's scope and log potentials."""
    zero = Fraction(0)
    factors: list[tuple[tuple[int, ...], list[Real]]]
    if isinstance(model, SoftmaxRBM):
        factors = [((i,), list(model.a[:, i])) for i in range(model.n)]
        factors += [((model.n + j,), [zero, bias]) for j, bias in enumerate(model.b)]
        for i, j in np.ndindex(model.n, model.m):
            factors.append(((i, model.n + j), [entry for w in model.W[:, i, j] for entry in (zero, w)]))
        return [model.K] * model.n + [2] * model.m, factors
    graph = Boltzmann.from_rbm(model) if isinstance(model, RBM | DBM) else model
    assert isinstance(graph, GraphModel)
    values = (-1, 1) if isinstance(graph, Ising) else (0, 1)
    factors = [((i,), [field * x for x in values]) for i, field in enumerate(graph.fields)]
    factors += [((i, j), [w * x * y for x, y in product(values, values)]) for i, j, w in graph.edges]
    if graph.offset != 0:  # Not every reader accepts a factor of no variables.
        factors.append(((0,), [graph.offset] * 2))
    return [2] * len(graph.fields), factors


_KINDS = "exactmix reads binary networks, and softmax RBMs, where units of K values touch only binary units"


def _pairwise(number: int, factor: Factor) -> dict[_Feature, Fraction]:
    """Ratios, such that each potential is the product of those of the features that its state has."""
    ratios: dict[_Feature, Fraction] = {}
    # In this order a state comes after each of its own features.
    for values, potential in np.ndenumerate(factor.table):
        state = tuple(sorted(pair for pair in zip(factor.scope, values, strict=True) if pair[1]))
        explained = prod(ratios[feature] for feature in _features(state) if feature != state)
        if len(state) <= 2:
            ratios[state] = potential / explained
        elif potential != explained:
            raise InputError(
                f"factor {number} joins {len(factor.scope)} variables, and is not a product of factors on "
                "pairs of them. exactmix reads only pairwise models"
            )
    return ratios


def _features(state: _Feature) -> Iterator[_Feature]:
    for size in range(3):
        yield from combinations(state, size)


def _boltzmann(variables: int, weights: dict[_Feature, Real]) -> Boltzmann:
    fields = [weights.get(((i, 1),), 0) for i in range(variables)]
    edges = [(pair[0][0], pair[1][0], weight) for pair, weight in weights.items() if len(pair) == 2]
    return Boltzmann(fields, edges, offset=weights.get((), 0))


def _softmax(alphabets: list[int], weights: dict[_Feature, Real]) -> SoftmaxRBM:
    K = max(alphabets)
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
            case [(i, value), (j, _)] if i in visible and j in hidden:
                W[value, visible[i], hidden[j]] = weight
            case _:
                raise InputError(
                    f"a factor joins the variables {feature[0][0]} and {feature[1][0]}. {_KINDS}"
                )
    return SoftmaxRBM(W, a, b)
