"""The two sides of each continuous witness, and falsified bounds that the instances must catch."""

from dataclasses import replace
from fractions import Fraction

import pytest

from exactmix.claims.catalogue import find
from exactmix.claims.checking import evaluate
from exactmix.claims.expressions import Comparison
from exactmix.claims.verdict import judge
from exactmix.models.gaussian import GaussianRBM, NReLURBM


def witness(name, number=0):
    claim = replace(find(name), digits=13)
    case = claim.counterexamples[number]
    return evaluate(claim, case.model, case.parameters)


@pytest.mark.parametrize(
    ("name", "number", "lhs", "rhs"),
    [
        ("lemma-10", 0, 0.947654936727, 0.5),
        ("theorem-11", 0, 0.680257746490, 0.5),
        ("theorem-11", 1, 0.999045565027, 0.75),
        ("corollary-13a", 0, 0.680257746490, 0.5),
        ("corollary-13b", 0, 0.775506014601, 0.5),
        ("corollary-13b", 1, 0.854065398171, 0.5),
        ("corollary-13b", 2, 0.647324035373, 0.5),
        ("corollary-13b", 3, 0.747416638545, 0.5),
        ("lemma-10/step-7", 0, 1, 1 / 64),
        ("lemma-12b/step-2", 0, 1.016251899870, 1.005151944741),
        ("lemma-12c/paper-coupling", 0, 8.167359035782, 5.047884560803),
        ("lemma-20b/paper-coupling", 0, 8.677643381597, 6.595769121606),
        ("theorem-16/step-7", 0, 0.258342613226, 0.25),
    ],
)
def test_both_sides(name, number, lhs, rhs):
    found = witness(name, number)
    assert found.outcome == "violated"
    assert (float(found.lhs), float(found.rhs)) == pytest.approx((lhs, rhs), abs=1e-12)


@pytest.mark.parametrize(
    ("name", "number", "bound"),
    [
        ("lemma-10", 0, 1),
        ("lemma-10", 1, 5),
        ("theorem-11", 0, 2),
        ("corollary-13b", 0, 1),
        ("corollary-13b", 2, 2),
    ],
)
def test_witnesses_that_sit_exactly_on_the_bound(name, number, bound):
    time = witness(name, number).hypotheses[-1]
    assert time.truth == "true" and time.lhs.lo == bound and time.slack.lo == time.slack.hi == 0


def test_no_coupling_meets_lemma_20b():
    found = witness("lemma-20b")
    assert found.lhs.lo > Fraction("4.000288234622")
    assert float(found.rhs) == pytest.approx(4.000159586912, abs=1e-12)


def test_where_the_papers_coupling_starts_to_meet_lemma_20b():
    outcomes = [
        evaluate(find("lemma-20b/paper-coupling"), None, {"mu_x": D}).outcome for D in ("1.8622", "1.8624")
    ]
    assert outcomes == ["violated", "holds"]


def test_lemma_20b_is_undecided_between_the_certificate_and_the_couplings():
    outcomes = [evaluate(find("lemma-20b"), None, {"mu_x": D}).outcome for D in ("0.00018", "0.01", "0.3")]
    assert outcomes == ["violated", "undecided", "holds"]


def test_the_dropped_factor_in_the_proof_of_lemma_20b():
    found = witness("lemma-20b/step-6")
    assert (float(found.lhs), float(found.rhs)) == pytest.approx((8.677643, 9.167316), abs=1e-6)


def test_theorem_16_on_the_grid():
    found = evaluate(find("theorem-16"), None, {"T": 1})
    assert found.outcome == "holds" and found.conclusions[0].lhs.lo == 23616516


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("lemma-12a", "0.99"),
        ("lemma-12b", "0.75"),
        ("lemma-12c", "0.8"),
        ("lemma-12a/sharper-s6", "0.99"),
        ("lemma-12b/sharper-s6", "0.9"),
        ("lemma-20b/sharper-s6", "0.99"),
        ("lemma-21/sharper-s6", "0.99"),
        ("theorem-11/sharper-s5", "0.8"),
    ],
)
def test_a_shaved_bound_is_caught(name, share):
    claim = find(name)
    shaved = tuple(Comparison(each.lhs, each.relation, share * each.rhs) for each in claim.conclude)
    assert judge(replace(claim, conclude=shaved, argument=None, beats=None, count=60)).verdict == "refuted"


@pytest.mark.parametrize("name", ["lemma-10", "theorem-11", "corollary-13a", "theorem-11/sharper-s5"])
def test_a_model_alone_is_enough_to_check(name):
    outcomes = [
        evaluate(find(name), model).outcome
        for model in (GaussianRBM([[0.3, -0.4]]), GaussianRBM([[2]]), GaussianRBM([[0.3]], threshold=1))
    ]
    assert outcomes[0] in ("holds", "violated") and outcomes[1:] == ["out-of-scope"] * 2


def test_corollary_13b_on_a_model_alone():
    assert evaluate(find("corollary-13b/repaired"), NReLURBM([[0.3, -0.4]])).outcome == "holds"
