"""A type of model that is defined only here works everywhere, once it is registered."""

import json
from fractions import Fraction
from importlib import import_module
from itertools import pairwise, product

import numpy as np
import pytest

import exactmix as em
from exactmix.certified.parse import exact, exact_array
from exactmix.cli.app import run
from exactmix.models.base import ModelParameter
from exactmix.models.discrete import DiscreteModel, factor
from exactmix.models.kinds import MODEL_TYPES
from exactmix.papers.tosh2016.contents import MODULES


class SpinOneChain(DiscreteModel):
    """Spins x of −1, 0 or 1 in a row, with weight exp(Σ fields[i]·xᵢ + coupling·Σ xᵢxᵢ₊₁)."""

    type = "spin-one-chain"
    title = "spin-1 chain"
    parameters = {
        "fields": ModelParameter("bias", ("site",)),
        "coupling": ModelParameter("weight", form="scalar", default=0, latex="J"),
    }

    def __init__(self, fields, coupling=0):
        self.fields = exact_array(fields, "fields", 1)
        self.coupling = exact(coupling, "coupling")

    @property
    def alphabets(self):
        return ((-1, 0, 1),) * len(self.fields)

    def factors(self):
        spins = (-1, 0, 1)
        for i, field in enumerate(self.fields):
            yield factor([i], [field * x for x in spins])
        for pair in pairwise(range(len(self.fields))):
            yield factor(pair, [[self.coupling * x * y for y in spins] for x in spins])


DOCUMENT = {"format": 3, "type": "spin-one-chain", "fields": [0.5, -1, 0], "coupling": 1.5}
MODEL = SpinOneChain([0.5, -1, 0], 1.5)
STATES = list(product((-1, 0, 1), repeat=3))
WEIGHTS = np.exp([0.5 * x - y + 1.5 * (x * y + y * z) for x, y, z in STATES])
LAW = WEIGHTS / WEIGHTS.sum()


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    # Claims note the types that they cover when they are made, so these are made before ours is added.
    for module in MODULES.values():
        import_module(f"exactmix.papers.tosh2016.{module}")
    monkeypatch.setitem(MODEL_TYPES, SpinOneChain.type, SpinOneChain)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(DOCUMENT))
    return tmp_path / "model.json"


def glauber_matrix():
    states = np.array(STATES)
    matrix = np.zeros((27, 27))
    for site in range(3):
        others = np.delete(states, site, axis=1)
        moves = (others[:, None] == others).all(axis=2) * WEIGHTS
        matrix += moves / moves.sum(axis=1, keepdims=True) / 3
    return matrix


def distance(t):
    """From each start."""
    return np.abs(np.linalg.matrix_power(glauber_matrix(), t) - LAW).sum(axis=1) / 2


TAU = next(t for t in range(1000) if distance(t).max() < 0.25)


def test_it_is_loaded_saved_and_printed(path, tmp_path):
    assert em.load(path) == MODEL
    em.save(MODEL, tmp_path / "saved.json")
    assert json.loads((tmp_path / "saved.json").read_text()) == DOCUMENT
    assert repr(MODEL.tempered(2)) == "SpinOneChain(fields=[1, -2, 0], coupling=3)"


def test_its_law_is_summed_and_sampled():
    assert float(MODEL.log_partition()) == pytest.approx(np.log(WEIGHTS.sum()))
    middle = [float(p) for p in MODEL.unit_marginals()["vertices"][1]]
    assert middle == pytest.approx(LAW.reshape(3, 3, 3).sum(axis=(0, 2)))
    assert [float(mean) for mean in MODEL.moments()["vertices"]] == pytest.approx(LAW @ STATES)
    assert [float(log) for log in MODEL.log_probability(STATES)] == pytest.approx(np.log(LAW))
    assert MODEL.sample(20_000, seed=0).mean(axis=0) == pytest.approx(LAW @ STATES, abs=0.03)


def test_it_has_a_glauber_chain():
    chain = em.GibbsChain(MODEL, "glauber")
    assert list(chain.states) == STATES
    assert chain.mixing_time() == TAU
    assert float(chain.distance(4, (1, 0, -1))) == pytest.approx(distance(4)[STATES.index((1, 0, -1))])
    in_parts = em.GibbsChain(MODEL, em.Cycle(em.Redraw(1), em.Redraw(0, 2)))
    assert float(em.GibbsChain(MODEL).distance(2)) == pytest.approx(float(in_parts.distance(2)))


def test_a_formula_is_checked_on_it():
    assert em.check(f"tau <= {TAU}", MODEL, sampler="glauber").outcome == "holds"
    assert em.check(f"tau < {TAU}", MODEL, sampler="glauber").outcome == "violated"
    at = em.check("d_from(4, start) <= 1", MODEL, sampler="glauber", parameters={"start": [1, 0, -1]})
    assert float(at.lhs) == pytest.approx(distance(4)[STATES.index((1, 0, -1))])


def test_it_is_analyzed(path, capsys):
    assert run(["analyze", str(path), "--sampler", "glauber", "--start=1,0,-1", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["model"]["type"] == "spin-one-chain"
    assert record["mixing_time"]["lo"] == record["mixing_time"]["hi"] == TAU
    page = path.with_suffix(".html")
    assert run(["analyze", str(path), "--sampler", "glauber", "--out", str(page)]) == 0
    assert "Spin-1 chain" in capsys.readouterr().out and "Spin-1 chain" in page.read_text()


def test_a_claim_about_it_is_hunted_and_replayed(tmp_path):
    found = em.hunt("tau <= 30", family="spin-one-chain", size=3, sampler="glauber", budget=300)
    assert found.outcome == "violated" and isinstance(found.witness.model, SpinOneChain)
    assert em.GibbsChain(found.witness.model, "glauber").mixing_time() > 30
    (tmp_path / "witness.json").write_text(json.dumps(found.to_json()))
    assert em.replay(tmp_path / "witness.json").confirmed


class Tables(DiscreteModel):
    """Factors with seeded entries, on any scopes."""

    type, title = "tables", "model of tables"
    parameters = {name: ModelParameter("setting", form="scalar") for name in ("sizes", "scopes")}

    def __init__(self, sizes, scopes):
        self.sizes, self.scopes = sizes, scopes

    @property
    def alphabets(self):
        return tuple(tuple(range(2, 2 + size)) for size in self.sizes)

    def factors(self):
        rng = np.random.default_rng(0)
        for scope in self.scopes:
            yield factor(scope, rng.integers(-20, 21, [self.sizes[unit] for unit in scope]) * Fraction(1, 10))


@pytest.mark.parametrize(
    ("model", "methods"),
    [
        (
            Tables((2, 2, 2, 2), ((), (1,), (1, 0), (0, 1), (2, 1), (0, 3))),
            "elimination enumeration",
        ),
        (Tables((3, 2, 3, 2), ((2,), (1, 0), (1, 2), (2, 3), (3,))), "elimination enumeration"),
        (Tables((2, 2, 2), ((0, 1), (1, 2), (2, 0))), "elimination"),
        (Tables((2, 3, 2), ((2, 0, 1), (1,))), "elimination"),
    ],
)
def test_every_method_that_fits_some_factors_sums_them(model, methods):
    digits = np.array(list(np.ndindex(model.sizes)))
    logs = [sum(table[tuple(x[list(units)])] for units, table, _ in model.factors()) for x in digits]
    weights = np.exp(np.array(logs, dtype=float))
    means = weights @ (digits + 2) / weights.sum()
    assert [method.name for method in model._summations()] == methods.split()
    for name in methods.split():
        forced = model.forced(name)
        assert float(forced.log_partition()) == pytest.approx(np.log(weights.sum()))
        assert [float(mean) for mean in forced.moments()["vertices"]] == pytest.approx(means)
        assert forced.sample(20_000, seed=0).mean(axis=0) == pytest.approx(means, abs=0.03)
    if "enumeration" in methods:
        chain, law = (
            em.GibbsChain(model),
            dict(zip(map(tuple, digits + 2), weights / weights.sum(), strict=True)),
        )
        assert [float(p) for p in chain.stationary()] == pytest.approx([law[x] for x in chain.states])
