"""A catalogue, a quantity and a sampler of one's own, in hunts, sweeps and replays."""

import json
from fractions import Fraction
from itertools import product

import pytest

import exactmix as em
from exactmix.cli.app import run

TOML = """
name = "mine"
citation = "A title, 2026"

[[claim]]
id = "relaxation"
statement = "The relaxation time bounds the mixing time above."
let = { t_rel = "1/gap" }
conclude = "tau <= 2 * t_rel"
models = ["dbm"]
size = "2x1"
expect = "refuted"
"""


@pytest.mark.parametrize(
    ("approx", "arithmetic"), [(None, "certified"), (lambda model: (model.W != 0).sum(), "floats")]
)
def test_a_quantity_of_ones_own(approx, arithmetic):
    edges = em.Quantity("edges", "|E|", lambda subject: (subject.model.W != 0).sum(), approx, models=["rbm"])
    catalogue = em.Catalogue("mine", "A title, 2026", [], [edges])
    found = em.hunt("edges * gap <= 1.5", catalogue=catalogue)
    assert found.coverage["arithmetic"] == arithmetic and (found.witness.model.W != 0).sum() == 2
    assert em.replay(found).confirmed and em.replay(found).methods == ("mixed",)
    record = json.loads(json.dumps(found.to_json()))
    assert record["witness"]["format"] == 3 and em.replay(record, catalogue=catalogue).confirmed
    with pytest.raises(em.InputError, match="catalogue="):
        em.replay(record)
    table = em.sweep("[[r, 1]]", "edges", over="r", values=[0, 1], catalogue=catalogue)
    assert [cell.lo for cell in table.columns["edges"]] == [1, 2]


def test_a_witness_replays_without_its_catalogue_and_imports_nothing(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.toml").write_text(TOML)
    assert run(["hunt", "relaxation", "--catalogue", "mine.toml", "--out", "w.json"]) == 1
    (tmp_path / "mine.toml").unlink()
    (tmp_path / "mine.py").write_text("raise SystemExit('imported')")
    witness = json.loads((tmp_path / "w.json").read_text())
    assert (witness["format"], witness["catalogue"], witness["model"]["type"]) == (3, "mine", "dbm")
    assert run(["replay", "w.json"]) == 0 and "brute force" in capsys.readouterr().out


def sticky(model, state):
    """Whatever the model, it forgets its start with probability 1/8."""
    states = list(product((0, 1), repeat=len(state)))
    return {after: Fraction(1, 8 * len(states)) + Fraction(7, 8) * (after == state) for after in states}


def test_a_sampler_of_ones_own_is_never_dropped():
    own = em.Rule(sticky)
    found = em.hunt("gap >= 1/7", sampler=own, size=1)
    assert Fraction(1, 8) in found.witness.lhs and em.replay(found).methods == ("engine",)
    assert Fraction(1, 8) in em.replay(found.to_json(), sampler=own).outcomes[0].lhs
    with pytest.raises(em.InputError, match="the sampler given is alternating"):
        em.replay(found.to_json(), sampler="alternating")
    assert Fraction(1, 8) in em.sweep("[[r]]", "gap", over="r", values=[1], sampler=own).columns["gap"][0]
    elsewhere = em.hunt("corollary-5", sampler=own)
    assert elsewhere.outcome == "out-of-scope" and "about the sampler alternating" in repr(elsewhere)
