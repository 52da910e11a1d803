"""What a model says about itself, against weights written out from the definitions."""

from itertools import product

import numpy as np
import pytest
from joint_oracle import log_weight

import exactmix as em
from exactmix.models.base import Capability, require
from exactmix.models.discrete import DiscreteModel
from exactmix.models.kinds import types_with

RNG = np.random.default_rng(0)


def decimals(*shape):
    return RNG.normal(size=shape).round(2)


PATH = [(3, 0, 0.5), (1, 3, -1.25), (2, 1, 2)]
DISCRETE = {
    "rbm": em.RBM(decimals(3, 2), decimals(3), decimals(2), offset=0.75),
    "softmax": em.SoftmaxRBM(decimals(3, 2, 2), decimals(3, 2), decimals(2)),
    "dbm": em.DBM([decimals(2, 1), decimals(1, 2), decimals(2, 2)], [decimals(k) for k in (2, 1, 2, 2)]),
    "ising": em.Ising(decimals(5), PATH, offset=-2),
    "boltzmann": em.Boltzmann(decimals(5), PATH),
}
CONTINUOUS = {
    "gaussian": em.GaussianRBM(decimals(2, 3), decimals(2), decimals(3), [1, 2], threshold=4),
    "nrelu": em.NReLURBM(decimals(2, 3), decimals(2), noise="sd"),
}
MODELS = DISCRETE | CONTINUOUS


def defined_log_weight(model, x):
    """Without the offset."""
    if isinstance(model, em.Ising | em.Boltzmann):
        return np.dot(model.fields, x) + sum(w * x[i] * x[j] for i, j, w in model.edges)
    return log_weight(model, x[: model.n], x[model.n :])


@pytest.mark.parametrize("name", DISCRETE)
def test_factors_and_floats_give_each_state_its_weight(name):
    model = DISCRETE[name]
    factors, arrays = list(model.factors()), model.arrays()
    direct = model.float_log_weights(arrays, model.settings())
    by_factors = DiscreteModel.float_log_weights.__func__(type(model), arrays, model.settings())
    assert direct.shape == by_factors.shape == tuple(map(len, model.alphabets))
    assert (model.float_alphabets(arrays), model.float_sides(arrays)) == (model.alphabets, model.sides())
    for positions, state in zip(np.ndindex(direct.shape), product(*model.alphabets), strict=True):
        expected = defined_log_weight(model, state)
        found = sum(table[tuple(positions[unit] for unit in units)] for units, table, _ in factors)
        assert found == expected + getattr(model, "offset", 0)
        assert [direct[positions], by_factors[positions]] == pytest.approx([float(expected)] * 2)


@pytest.mark.parametrize("name", MODELS)
def test_the_float_form_keeps_the_model_and_its_two_layers(name):
    model = MODELS[name]
    again = model.from_arrays(model.arrays(), model.settings())
    if name in ("ising", "boltzmann"):
        assert again == model.replace(edges=sorted((*sorted(edge[:2]), edge[2]) for edge in PATH))
    else:
        assert again == model
    layered = model.two_layers()
    for found, key in zip(model.float_layers(model.arrays()), "Wab", strict=True):
        assert found == pytest.approx(getattr(layered, key, np.zeros(3)).astype(float))
    assert model.weight_matrix.shape == (layered.n, layered.m)


def test_types_are_found_by_what_they_have():
    assert types_with(Capability.FACTORS) == (
        "rbm",
        "softmax-rbm",
        "dbm",
        "ising",
        "boltzmann",
        "mrf",
        "potts",
        "hard-core",
        "colouring",
    )
    assert types_with(Capability.FINITE) == (*types_with(Capability.FACTORS), "chain")
    assert types_with(Capability.VISIBLE_NOISE | Capability.HIDDEN_NOISE) == ("gaussian-rbm",)
    assert types_with(Capability.ENERGY) == (*types_with(Capability.FACTORS), "gaussian-bernoulli-rbm")
    require(MODELS["dbm"], Capability.FACTORS, "ln Z")
    with pytest.raises(em.UndefinedError, match="ln Z needs a model with discrete units"):
        require(MODELS["nrelu"], Capability.FACTORS, "ln Z")
