"""Hunts, sweeps and replays under samplers other than the alternating one."""

from fractions import Fraction

import pytest

import exactmix as em


@pytest.mark.parametrize(
    ("sampler", "family"),
    [("glauber", "ising"), ("hidden", "rbm"), ("tempering(1, 0)", "rbm"), ("scan", "dbm")],
)
def test_the_start_of_any_sampler_is_searched(sampler, family):
    found = em.hunt("d_from(1, start) <= 0.01", assume="sum(start) >= 2", sampler=sampler, family=family)
    assert found.outcome == "violated" and em.replay(found.to_json()).confirmed


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("gap[flip-the-state] >= gap", {}),
        ("tau <= 20", {"sampler": "glauber", "family": "ising"}),
        ("gap >= 1/10", {"sampler": "tempering(1, 1/2)", "size": 1}),
    ],
)
def test_a_hunt_climbs_in_floats_and_its_witness_replays_by_brute_force(formula, options):
    found = em.hunt(formula, **options)
    witness = found.to_json()["witness"]
    assert (found.coverage["arithmetic"], witness["format"]) == ("floats", 3)
    assert witness["sampler"] == options.get("sampler", "alternating")
    assert em.replay(witness).confirmed and em.replay(witness).methods == ("brute-force",)


def test_a_composed_sampler_is_hunted_in_floats_and_replayed_by_brute_force():
    own = em.Mixture(em.Cycle(em.Propose(0), em.Redraw("hidden")), "glauber", weights=[1, 2])
    found = em.hunt("tau <= 30", sampler=own, size=2)
    assert (found.outcome, found.coverage["arithmetic"]) == ("violated", "floats")
    for result in (em.replay(found), em.replay(found.to_json(), sampler=own)):
        assert (result.confirmed, result.methods, result.notes) == (True, ("brute-force",), ())


def test_a_sampler_that_never_moves_a_unit_has_no_mixing_time_to_hunt_for():
    found = em.hunt("tau <= 30", sampler=em.Redraw(0), budget=50)
    assert (found.outcome, found.coverage["undefined"]) == ("out-of-scope", 50)


def test_a_sweep_keeps_the_sampler_of_a_chain():
    # With no weight, Glauber on two units has the eigenvalues 1, 1/2, 1/2 and 0.
    chains = em.sweep(lambda r: em.GibbsChain(em.RBM([[r]]), "glauber"), "gap", over="r", values=[0])
    assert Fraction(1, 2) in chains.columns["gap"][0]


def test_a_bare_chain_takes_no_sampler():
    with pytest.raises(em.InputError, match="only the alternating"):
        em.hunt("tau <= 3", family="chain", sampler="glauber")
