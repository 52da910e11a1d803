"""One row in the table of questions is enough for formulas, `analyze`, `sweep`, `hunt` and `replay`."""

import csv
import json
from fractions import Fraction

import pytest

import exactmix as em
from exactmix.certified.enclosure import Enclosure
from exactmix.cli.app import run
from exactmix.models.base import Capability
from exactmix.questions import QUESTIONS, Formula, Question

# The weights of its four states are 1, 1, 1 and 5, so Σπ² = 28/64.
WEIGHTS = [["log(5)"]]
COLLISION = Fraction(7, 16)


@pytest.fixture
def calls():
    """Adds a row for Σπ², and lists which of its two forms each call used."""
    used = []

    def certified(subject):
        used.append("engine")
        law = subject.chain.stationary(digits=subject.digits)
        return sum((mass * mass for mass in law), Enclosure.point(0))

    def by_definition(reference):
        used.append("floats" if reference.law.dtype == float else "exact")
        return (reference.law * reference.law).sum()

    formula = Formula("collision", "c", "the chance that two samples agree", span=(0, 1))
    row = Question("collision_chance", "Σπ²", Capability.FINITE, certified, by_definition, formula, "always")
    QUESTIONS.append(row)
    yield used
    QUESTIONS.remove(row)


def test_a_new_row_is_in_formulas_and_sweeps(calls):
    assert em.check("collision[glauber] < 1/2", WEIGHTS).lhs == COLLISION
    assert em.check("collision < 1", em.GaussianRBM([[0.5]])).outcome == "out-of-scope"
    table = em.sweep(lambda w: em.RBM([[w]]), "collision", over="w", values=["0", "log(5)"])
    assert list(table.columns["collision"]) == [Fraction(1, 4), COLLISION]


def test_a_new_row_is_hunted_in_floats_and_replayed_without_the_engine(calls):
    found = em.hunt("collision <= 0.9", size="1x1", budget=400)
    assert found.witness is not None and "floats" in calls
    calls.clear()
    replayed = em.replay(json.loads(json.dumps(found.to_json())))
    assert replayed.confirmed and replayed.methods == ("brute-force",) and set(calls) == {"exact"}


def test_a_new_row_is_in_every_output_of_analyze(calls, capsys, tmp_path):
    def output(*options, model=WEIGHTS):
        assert run(["analyze", json.dumps(model), *options]) == 0
        return capsys.readouterr().out

    assert json.loads(output("--json"))["collision_chance"] == {"lo": "0.4375", "hi": "0.4375"}
    only, page, table = ["--only", "collision-chance"], tmp_path / "page.html", tmp_path / "table.csv"
    assert output(*only, "--out", str(page)).splitlines()[1].split() == ["Σπ²", "0.4375"]
    assert "Σπ²" in page.read_text(encoding="utf-8")
    assert "Σπ²" in output(*only, "--out", str(table))
    _, row = csv.reader(table.read_text(encoding="utf-8").splitlines())
    assert row[1:3] == ["0.4375", "0.4375"]
    skipped = json.loads(output("--json", model={"type": "gaussian-rbm", "W": [[0.5]]}))["skipped"]
    assert "finitely many states" in skipped["collision_chance"]


def test_a_users_name_goes_before_a_new_row(calls):
    assert em.check("collision < 1", parameters={"collision": 3}).lhs == 3


def test_keys_and_names_are_not_repeated():
    keys, names = [row.key for row in QUESTIONS], [row.formula.name for row in QUESTIONS if row.formula]
    assert len(set(keys)) == len(keys) and len(set(names)) == len(names)


def test_formulas_know_the_gap_of_a_gaussian_chain():
    # With unit deviations, a step multiplies the mean of v by w².
    model = em.GaussianRBM([[0.5]])
    assert em.check("abs(gap - 3/4) + abs(lambda2 - 1/4) < 1e-9", model).outcome == "holds"
    assert em.check("gap > 0", em.GaussianRBM([[2]])).outcome == "out-of-scope"
    found = em.hunt("gap >= 1/2", family="gaussian-rbm", size="1x1", budget=60)
    assert em.replay(found).confirmed
