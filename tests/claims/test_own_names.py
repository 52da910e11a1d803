"""A user's own name goes before a built-in one, in a check and in the replay of its witness."""

import json
from fractions import Fraction

import pytest

import exactmix as em
from exactmix.claims.formulas import built_in_names
from exactmix.claims.operations import FUNCTIONS

MODEL = em.RBM([[1, -2]])
NAMES = [*built_in_names(), *FUNCTIONS, "ln"]


def replayed(outcome, **options):
    return em.replay(json.loads(json.dumps(outcome.to_json())), **options).outcomes[0]


def seven(subject, *arguments):
    return 7


@pytest.mark.parametrize("name", NAMES)
def test_every_built_in_name_can_be_set_or_defined(name):
    formula, own = f"{name} < -9", em.Quantity(name, "x", seven)
    claim = em.Claim(id="own", conclude=formula, quantities=[own])
    for outcome, value, options in (
        (em.check(formula, parameters={name: "-7.5"}), -7.5, {}),
        (em.check(formula, let={name: "3 + 4"}), 7, {}),
        (em.check(em.Claim(id="let", conclude=formula, let={name: "3 + 4"})), 7, {}),
        (em.check(claim), 7, {"catalogue": em.Catalogue("mine", "", [claim])}),
    ):
        assert outcome.lhs == replayed(outcome, **options).lhs == value


def test_a_witness_never_takes_a_built_in_quantity_for_the_users():
    own = em.Claim(id="own", conclude="gap < 0", quantities=[em.Quantity("gap", "g", seven, models=["rbm"])])
    mine = em.Catalogue("mine", "", [own, em.Claim(id="usual", conclude="gap < 0")])
    with pytest.raises(em.InputError, match="install its catalogue"):
        replayed(em.check("own", MODEL, catalogue=mine))
    assert replayed(em.check("usual", MODEL, catalogue=mine), catalogue=mine).lhs < 1


@pytest.mark.parametrize("let", [{"n": "10*n", "x": "1"}, {"x": "n", "n": "10"}])
def test_a_definition_may_use_the_meaning_that_it_replaces(let):
    for outcome in (
        em.check("n + x < 0", MODEL, let=let),
        em.check(em.Claim(id="both", conclude="n + x < 0", let=let), MODEL),
    ):
        assert outcome.lhs == replayed(outcome).lhs == 11


def test_a_default_argument_has_the_users_meaning():
    outcome = em.check("tau < 0", MODEL, let={"eps": "1e-6"})
    assert outcome.lhs == replayed(outcome).lhs == int(em.GibbsChain(MODEL).mixing_time(Fraction(1, 10**6)))


def test_a_constant_leaves_a_call_its_built_in_meaning():
    outcome = em.check(
        "tau + tau_mix + max(max, 2) < 0", MODEL, parameters={"tau": 100, "max": 9}, let={"x": "1"}
    )
    assert outcome.lhs == replayed(outcome).lhs == 109 + int(em.GibbsChain(MODEL).mixing_time())


def test_an_argument_of_a_built_in_quantity_keeps_its_domain():
    for formula, given in (("d(t) < 1", {"t": 0.5}), ("tau < 1", {"eps": 2})):
        with pytest.raises(em.InputError, match="must be a"):
            em.check(formula, MODEL, parameters=given)


def test_sweeps_and_hunts_take_the_users_meaning():
    table = em.sweep(MODEL, "gap*u", over="u", values=["1/2", 2], parameters={"gap": 3})
    assert list(table.columns["gap*u"]) == [1.5, 6]
    found = em.hunt("norm1(W) < n + u", parameters={"n": 5, "u": "1/2"}, size="1x1", budget=200)
    assert replayed(found.witness).rhs == 5.5
