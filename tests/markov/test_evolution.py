"""The law at time t, return times, and reaching one set before another."""

import json
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, RATIONALS, Balls
from exactmix.certified.precision import precision
from exactmix.cli.app import run

XYZ = em.MarkovChain([[0.2, 0.5, 0.3], [0.4, 0.1, 0.5], [0.5, 0.5, 0]], ["x", "y", "z"])
RUIN = em.MarkovChain(
    [[1, 0, 0, 0, 0], [0.5, 0, 0.5, 0, 0], [0, 0.5, 0, 0.5, 0], [0, 0, 0, 0.5, 0.5], [0, 0, 0, 0.25, 0.75]]
)
WIDE = em.RBM([["log(2)", "log(3)"]], a=["-log(5)"])
TALL = em.RBM([["log(2)"], ["-log(10**40)"]], b=["log(7)"])
CHAINS = [
    (XYZ, ["matrix power", "pushing"]),
    (RUIN, ["matrix power", "pushing"]),
    (em.GibbsChain(WIDE), ["matrix power", "layer power"]),
    (em.GibbsChain(TALL), ["matrix power", "layer power"]),
    (em.GibbsChain(TALL, "lazy(glauber)"), ["matrix power", "pushing"]),
    (em.GibbsChain(WIDE, "scan"), ["matrix power", "pushing"]),
    (em.GibbsChain(em.HardCore("path(4)", 3)), ["matrix power", "pushing"]),
]


def fractions(chain):
    entries = [entry.lo for entry in chain.transition.matrix(RATIONALS).enclosures()]
    return np.array(entries, dtype=object).reshape(chain.size, -1)


def test_the_three_questions_on_three_states():
    assert list(XYZ.law(3, "x")) == [Fraction("0.353"), Fraction("0.38"), Fraction("0.267")]
    assert XYZ.return_time("x") == Fraction(14, 5)
    assert XYZ.hitting_probability(["y"], "x", avoid=["z"]) == Fraction(5, 8)


@pytest.mark.parametrize(("chain", "methods"), CHAINS)
def test_every_method_encloses_the_power_in_fractions(chain, methods):
    P = fractions(chain)
    for t in (0, 1, 2, 37):
        truth = np.linalg.matrix_power(P, t)[1]
        for method in methods:
            for arithmetic in (FLOATS, Balls(128)):
                law = chain.forced(method, arithmetics=[arithmetic]).law(t, chain.states[1])
                assert all(mass in found for found, mass in zip(law, truth, strict=True))
                assert not law.is_bracket


@pytest.mark.parametrize(
    ("sampler", "method"),
    [("alternating", "layer power"), ("lazy(glauber)", "pushing"), ("metropolis", "matrix power")],
)
@pytest.mark.parametrize("weight", [1e-300, 30, 372, -745])
def test_floats_enclose_the_power_in_balls_where_masses_underflow(weight, sampler, method):
    chain = em.GibbsChain(em.RBM([[2 * weight, 0]], a=[-weight], b=[-weight, -709]), sampler)
    forced = chain.forced(method, arithmetics=[FLOATS])
    for t in (1, 2, 60) if method == "pushing" else (1, 2, 60, 10**9 + 1):
        law = forced.law(t, chain.states[0])
        with precision(2500):
            truth = (chain.transition.matrix(Balls(2500)).matrix() ** t).tolist()[0]
            assert all(found.ball().overlaps(mass) for found, mass in zip(law, truth, strict=True))


@pytest.mark.parametrize("chain", [XYZ, em.GibbsChain(WIDE), em.GibbsChain(TALL)])
def test_a_very_late_law_is_stationary_and_needs_only_floats(chain):
    law = chain.forced(arithmetics=[FLOATS]).law(10**100, chain.states[1])
    assert all(mass.lo in found for found, mass in zip(law, chain.stationary(), strict=True))
    assert not law.is_bracket


def test_a_periodic_chain_keeps_its_phase():
    ring = em.MarkovChain(np.roll(np.eye(3), 1, axis=1))
    assert list(ring.law(10**30 + 1, 0)) == [0, 0, 1]
    assert list(ring.forced(arithmetics=[FLOATS]).law(10**6 + 1, 0))[:2] == [0, 0]


def test_a_long_walk_has_binomial_masses_and_exact_zeros():
    size = 20_001
    P = sparse.diags_array([0.25, 0.75, 0.25, 0.75], offsets=[-1, 1, size - 1, 1 - size], shape=(size, size))
    law = em.MarkovChain(P).forced(arithmetics=[FLOATS]).law(100, 500)
    assert Fraction(1, 4**100) in law[400] and Fraction(100 * 3**99, 4**100) in law[598]
    assert law[399] == law[401] == 0 and not law.is_bracket


def test_a_mass_that_underflows_is_not_called_zero():
    law = em.MarkovChain([[0.5, 0.5], [0, 1]]).forced(arithmetics=[FLOATS]).law(2000, 0)
    assert Fraction(1, 2**2000) in law[0] and law.is_bracket


@pytest.mark.parametrize("chain", [chain for chain, _ in CHAINS if chain is not RUIN])
def test_waiting_follows_from_the_first_step(chain):
    P, states = fractions(chain), chain.states
    first, last = [states[0]], [states[-1]]
    times = [chain.hitting_time(first, state).lo for state in states]
    assert 1 + P[0] @ times in chain.return_time(states[0])
    chances = [chain.hitting_probability(first, state, avoid=last).lo for state in states]
    assert chances == [1, *(P[1:-1] @ chances), 0]
    rounded = chain.forced(arithmetics=[FLOATS]).hitting_probability(first, states[1], avoid=last)
    assert chances[1] in rounded


def test_reducible_chains():
    assert [RUIN.return_time(state) for state in (0, 3, 4)] == [1, 3, Fraction(3, 2)]
    with pytest.raises(em.UndefinedError, match="infinite"):
        RUIN.return_time(1)
    chances = [RUIN.hitting_probability([0], 2, avoid=avoid) for avoid in ([], [3], [4], [1])]
    assert chances == [Fraction(1, 3)] * 3 + [0]
    frozen = em.GibbsChain(em.Colouring("cycle(3)", 3), "glauber")
    assert frozen.return_time((0, 1, 2)) == 1


def test_visible_values_are_a_start_only_where_the_hidden_ones_are_forgotten():
    chain = em.GibbsChain(WIDE)
    assert list(chain.law(2, [1])) == list(chain.law(2, [1, 0, 1]))
    assert chain.return_time([1]) == 1 / chain.marginal("visible")[1]
    for ask in (lambda: chain.law(0, [1]), lambda: em.GibbsChain(WIDE, "glauber").law(1, [1])):
        with pytest.raises(em.InputError, match="whole state"):
            ask()


def test_a_state_cannot_be_both_wanted_and_avoided():
    with pytest.raises(em.InputError, match="both"):
        XYZ.hitting_probability(["y"], "x", avoid=["y", "z"])


def test_the_command_line_asks_the_three_questions(tmp_path, capsys):
    (path := tmp_path / "chain.csv").write_text(",x,y,z\nx,0.2,0.5,0.3\ny,0.4,0.1,0.5\nz,0.5,0.5,0\n")
    options = "--start x --at 3 --only law,return-time --hit y --avoid z --json"
    assert run(["analyze", str(path), *options.split()]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [mass["lo"] for mass in found["law"][0]["probabilities"]] == ["0.353", "0.38", "0.267"]
    assert (found["return_time"]["hi"], found["hitting"]["probability"]["hi"]) == ("2.8", "0.625")
