"""A statement says what its claim says, and what cannot be said exactly is refused. No Coq is run."""

from dataclasses import replace

import pytest

import exactmix as em
from exactmix.claims.catalogue import find
from exactmix.claims.expressions import Max, Parameter, Sum, exp, log, pi, sqrt, t
from exactmix.claims.quantities import d, tau
from exactmix.errors import UndecidedError
from exactmix.papers.formal.words import VOCABULARY
from exactmix.proofs.coq_statements import statement

x, y = Parameter("x", "x"), Parameter("y", "y", above=0, below=2)
k = Parameter("k", "k", kind="integer", least=2)
u, v = (Parameter(name, name, kind="vector") for name in "uv")


def said(conclude, **fields):
    claim = em.Claim(id="mine", conclude=conclude, **{"sampler": "alternating"} | fields)
    return " ".join(statement(claim, VOCABULARY).split())


@pytest.mark.parametrize(
    ("formula", "term"),
    [
        (x - (x - 1), "x - (x - 1)"),
        (x - x - 1, "x - x - 1"),
        ((x + 1) * x, "(x + 1) * x"),
        (x * "2/3", "x * (2 / 3)"),
        (-(x**2), "- (x ^ 2)"),
        ((-x) ** 2, "(- x) ^ 2"),
        ((x**2) ** 3, "(x ^ 2) ^ 3"),
        (exp(x * -3), "exp (x * -3)"),
        (Max(x, 1, -2), "Rmax (Rmax x 1) (-2)"),
    ],
)
def test_brackets_keep_the_shape_of_the_tree(formula, term):
    assert said([formula.differs(5)]) == f"forall (x : R), {term} <> 5"


def test_it_assumes_the_domains_and_what_the_checker_needs_to_evaluate():
    assert said([log(x) / (y - 1) <= sqrt(x - 3) / log(2)], assume=[x >= y]) == (
        "forall (x : R) (y : R), 0 < y -> y < 2 -> x >= y -> 0 < x -> y - 1 <> 0 -> 0 <= x - 3 -> "
        "ln 2 <> 0 -> ln x / (y - 1) <= sqrt (x - 3) / ln 2"
    )


def test_a_whole_number_is_natural_in_an_exponent_and_real_elsewhere():
    assert (
        said([x ** (2 * k - 4) <= k]) == "forall (x : R) (k : nat), (2 <= k)%nat -> x ^ (2 * k - 4) <= INR k"
    )


def test_a_mixing_time_has_to_be_shown_to_exist():
    assert said("tau(1/8) <= n", models=["rbm", "dbm", "ising"]) == (
        r"forall (M : model), is_rbm M \/ is_dbm M -> "
        r"mixes (gibbs M) (1 / 8) /\ tau (gibbs M) (1 / 8) <= INR (visible M)"
    )


def test_arrays_have_to_be_shown_to_match_as_the_checker_would_stretch_them():
    assert said([Sum(u - v) <= 1]).endswith(r"same_shape u v /\ total (each2 Rminus u v) <= 1")


def test_a_best_constant_has_to_be_shown_to_be_attained_by_couplings():
    assert "contractive (hiddens M) hamming (visibles M) hamming (v_given M) (best_c1 M" in statement(
        find("lemma-4"), VOCABULARY
    )


def test_a_product_has_to_be_shown_to_fit():
    A, B = (Parameter(name, name, kind="matrix") for name in "AB")

    assert said([Sum(A @ B) <= 1]).endswith(r"cols A = rows B /\ total (product A B) <= 1")


@pytest.mark.parametrize("id", ["lemma-10/repaired", "theorem-11/repaired"])
def test_a_claim_must_say_that_its_theorem_does_not_cover_its_models(id):
    with pytest.raises(UndecidedError, match="does not cover gaussian-rbm models"):
        statement(replace(find(id), proved_for=""), VOCABULARY)


def test_a_mean_that_may_be_infinite_is_only_bounded_from_above():
    claim = find("theorem-11/repaired")
    bound, *others = claim.assume

    with pytest.raises(UndecidedError, match="no words for"):
        statement(replace(claim, assume=(bound.lhs >= bound.rhs, *others)), VOCABULARY)


@pytest.mark.parametrize(
    ("conclude", "fields", "reason"),
    [
        ([x ** (k - 3) > 0], {}, "not plainly a whole number"),
        ([d(t - 1) < 1], {}, "not plainly a whole number"),
        ([x ** (2 * k - k) > 0], {}, "not plainly a whole number"),
        ([y**x > 0], {}, "not plainly a whole number"),
        ([Parameter("z", "z", kind="integer") > 0], {}, "not plainly a whole number"),
        ([x < pi], {}, "no words for pi"),
        ("gap <= 1", {}, "no words for gap"),
        ([x > 0], {"assume": [u <= v]}, "no words for"),
        ([x > 0], {"assume": [Sum(u - v) > 0]}, "only where same_shape u v"),
        ([x > 0], {"assume": [tau > 3]}, "only where mixes"),
        ("tau <= n", {"sampler": None}, "only the alternating sampler"),
        ("norm1(W) >= 0", {"models": ["gaussian-rbm"]}, "gaussian-rbm"),
        ([Parameter("ln", "l") > 0], {}, "cannot be that of a variable"),
        ([Parameter("x : R), True. (", "x") > 0], {}, "cannot be that of a variable"),
        ([k >= Parameter("k", "k")], {}, "the same name"),
        ([], {}, "no conclusion"),
    ],
)
def test_what_would_mean_something_else_in_coq_is_refused(conclude, fields, reason):
    with pytest.raises(UndecidedError, match=reason):
        said(conclude, **fields)
