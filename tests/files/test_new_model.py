"""A type of model that the readers have never heard of is written and read from its own description."""

import itertools
import math

import numpy as np
import pytest
import scipy.io

import exactmix as em
from exactmix.certified.parse import exact, exact_array
from exactmix.claims.families import Family
from exactmix.files.models.uai import parse_uai
from exactmix.models.base import OFFSET, ModelParameter
from exactmix.models.discrete import DiscreteModel
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.layers import Factor


class Clocks(DiscreteModel):
    """Units of q values on a path. Each gains its pull at 0, and neighbours gain a bond if they agree."""

    type = "clocks"
    title = "path of clocks"
    parameters = {
        "pulls": ModelParameter("bias", ("unit",)),
        "bonds": ModelParameter("weight", ("link",), "stack"),
        "q": ModelParameter("setting", form="scalar", default=3),
        "face": ModelParameter("setting", form="scalar", default="round"),
        "offset": OFFSET,
    }

    def __init__(self, pulls, bonds, q=3, face="round", offset=0):
        self.pulls = exact_array(pulls, "pulls", 1)
        self.bonds = tuple(exact_array(part, "bonds", 1) for part in bonds)
        self.q, self.face, self.offset = q, face, exact(offset)

    @property
    def alphabets(self):
        return (tuple(range(self.q)),) * len(self.pulls)

    def factors(self):
        same = np.eye(self.q, dtype=int).astype(object)
        for i, pull in enumerate(self.pulls):
            yield Factor((i,), pull * same[0])
        for part in self.bonds:
            for i, bond in enumerate(part):
                yield Factor((i, i + 1), bond * same)
        yield Factor((), np.array(self.offset, dtype=object))


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(Clocks, "__abstractmethods__", frozenset())  # No file needs any other method.
    monkeypatch.setitem(MODEL_TYPES, "clocks", Clocks)
    return Clocks([0.5, -1, 2], [[1, 0.25], [-0.5, 3]], q=4, face="square", offset=0.75)


@pytest.mark.parametrize("name", ["m.json", "m.npz"])
def test_it_comes_back(tmp_path, model, name):
    em.save(model, tmp_path / name)
    assert em.load(tmp_path / name) == model


def test_matlab_gives_its_scalars_and_vectors_two_axes(tmp_path, model):
    em.save(model, tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as arrays:
        scipy.io.savemat(tmp_path / "m.mat", dict(arrays))
    assert em.load(tmp_path / "m.mat") == model


def test_its_network_gives_every_state_its_weight(tmp_path, model):
    em.save(model, tmp_path / "m.uai")
    alphabets, factors = parse_uai((tmp_path / "m.uai").read_text())
    assert alphabets == [4, 4, 4]
    for x in itertools.product(range(4), repeat=3):
        weight = math.prod(factor.table[tuple(x[i] for i in factor.scope)] for factor in factors)
        pulls = 0.5 * (x[0] == 0) - (x[1] == 0) + 2 * (x[2] == 0)
        assert math.log(weight) == pytest.approx(0.75 + pulls + 0.5 * (x[0] == x[1]) + 3.25 * (x[1] == x[2]))


def test_a_family_leaves_its_words_alone(model):
    family = Family.read('{"type": "clocks", "pulls": ["2*r"], "bonds": [], "face": "r"}')
    assert family.at({"r": 3}) == Clocks([6], [], face="r")
