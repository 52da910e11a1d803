"""The lines of the discrete proofs, against the engine and against values worked out from their witnesses."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import exactmix as em
from exactmix.claims.catalogue import find
from exactmix.claims.checking import evaluate
from exactmix.claims.comparing import measure
from exactmix.claims.subject import Subject
from exactmix.models.proposals import rational_rbm
from exactmix.papers.tosh2016.catalogue import CATALOGUE
from exactmix.papers.tosh2016.theorem_03 import failure

LINES = {name: claim for name, claim in CATALOGUE.items() if claim.kind == "step"}
DISCRETE = (
    "theorem-3",
    "lemma-4",
    "lemma-7",
    "theorem-15",
    "lemma-22",
    "poster-theorem-1",
    "poster-theorem-2",
)


def test_each_lines_id_keeps_its_formula():
    """Witnesses cite these ids. Add a row for a new line, and never give an old id another formula."""
    rows = Path(__file__).with_name("lines.tsv").read_text(encoding="utf-8").splitlines()
    pinned = {name: formulas for name, *formulas in (row.split("\t") for row in rows)}

    assert pinned == {name: [claim.formula, *map(str, claim.assume)] for name, claim in LINES.items()}


def test_these_lines_and_no_others_are_false():
    lines = (claim for claim in LINES.values() if claim.of in DISCRETE)
    false = [claim.id for claim in lines if claim.expected == "refuted"]
    assert false == [f"theorem-3/step-{k}" for k in (1, 6, 11)] + [
        f"lemma-7/step-{k}" for k in (2, 9, 10, 13)
    ]


@pytest.mark.parametrize(
    ("name", "lhs", "rhs"),
    [
        ("theorem-3/step-6", 1 / 4, 0.1),
        ("theorem-3/step-11", 1 / 8, 0.1),
        ("lemma-7/step-2", 2 * np.tanh(1 / 4), np.tanh(1 / 2)),
        ("lemma-7/step-9", np.tanh(1 / 2) / 2, 0),
        ("lemma-7/step-10", 1 / 2, 0),
        ("lemma-7/step-13", 1 / 2, 1),
    ],
)
def test_the_sides_of_each_witness(name, lhs, rhs):
    (case,) = find(name).counterexamples
    outcome = evaluate(find(name), case.model, case.parameters)
    assert outcome.outcome == "violated"
    assert (float(outcome.lhs), float(outcome.rhs)) == pytest.approx((lhs, rhs), abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_the_failure_probability_is_the_pair_chains(seed):
    rng = np.random.default_rng(seed)
    model = rational_rbm(rng, 2) if seed % 2 else em.RBM(rng.normal(size=(2, 2)), rng.normal(size=2))
    x, y, h = (0,) * model.n, (1,) * model.n, (0,) * model.m
    settings = {"t": Fraction(3), "x": np.array(x, dtype=object), "y": np.array(y, dtype=object)}

    ours = measure(failure, Subject(model), settings)
    engines = em.GibbsChain(model).pair_chain().failure(3, start=(x + h, y + h))

    assert ours.lo <= engines.hi and engines.lo <= ours.hi


@pytest.mark.parametrize("line", range(1, 9))
def test_lemma_4_can_be_followed_on_decimal_weights(line):
    model = em.RBM([[0.3, -1.2], [2, 0.5]], [0.1, -0.4])
    assert em.check(f"lemma-4/step-{line}", model, parameters={"x": [0, 1], "y": [1, 0]}).outcome == "holds"


@pytest.mark.parametrize("state", [[0], [0, 2], [0, 0.5], [0, -1]])
def test_a_vector_that_is_no_state_is_out_of_scope_and_bad_input_to_check(state):
    model, given = em.RBM([[1, 2]]), {"x": state, "y": [1, 0]}
    for line in (1, 2, 3, 7, 8):
        assert evaluate(find(f"lemma-4/step-{line}"), model, given).outcome == "out-of-scope"
    with pytest.raises(em.InputError, match="a state needs 2"):
        em.check("lemma-4/step-1", model, parameters=given)


def test_a_large_model_is_refused_quickly():
    model = em.RBM(np.arange(900).reshape(30, 30) / 1000)
    with pytest.raises(em.LimitError):
        em.check("theorem-3/step-4", model, parameters={"t": 2, "x": [0] * 30, "y": [1] * 30})


@pytest.mark.parametrize("hypothesis", ["failure(1/2, x, y) >= 0", "mean_hidden(0, semimetric, x, y) >= 0"])
def test_a_time_that_the_coupling_does_not_have_is_undefined(hypothesis):
    line = "theorem-3/step-7" if hypothesis.startswith("failure") else "theorem-3/step-8"
    outcome = em.check(line, [[1]], parameters={"t": 1, "x": [0], "y": [1]}, assume=hypothesis)
    assert outcome.hypotheses[-1].truth == "undefined"
