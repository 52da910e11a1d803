import itertools
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exactmix.budget import limits
from exactmix.errors import InputError, UndefinedError
from exactmix.markov.conductance import BestCut
from exactmix.markov.conductance.search import SearchShape
from exactmix.models.chain import MarkovChain


def chain_of(weights):
    return MarkovChain(np.array(weights, dtype=object).tolist(), normalize=True)


def walk_on(graph):
    return chain_of(nx.to_numpy_array(graph, dtype=int))


def by_definition(chain, states):
    law = [mass.lo for mass in chain.stationary()]
    mass = sum(law[x] for x in states)
    leaving = sum(law[x] * chain.P[x, y] for x in states for y in range(chain.size) if y not in states)
    return (leaving / mass if mass else None), mass


def least_by_definition(chain):
    sets = (s for k in range(1, chain.size) for s in itertools.combinations(range(chain.size), k))
    return min(phi for phi, mass in (by_definition(chain, s) for s in sets) if 0 < mass <= Fraction(1, 2))


def least_in_floats(chain):
    law = np.array([float(mass) for mass in chain.stationary()])
    inside = (np.arange(1, 2**chain.size - 1)[:, None] >> np.arange(chain.size) & 1).astype(float)
    leaving = ((inside * law) @ chain.transition_matrix() * (1 - inside)).sum(axis=1)
    return (leaving / np.minimum(inside @ law, (1 - inside) @ law)).min()


def assert_attains(chain, found):
    phi, mass = by_definition(chain, found.set)
    assert found.exact and found.lo == found.hi == phi and mass <= Fraction(1, 2)


ENTRIES = st.sampled_from([0, 0, 1, 1, 2, 7, Fraction(1, 10**18), Fraction(1, 10**130), Fraction(1, 10**400)])


@settings(max_examples=30)
@given(
    st.integers(2, 5).flatmap(
        lambda n: st.lists(st.lists(ENTRIES, min_size=n, max_size=n), min_size=n, max_size=n)
    )
)
def test_rational_chains_at_any_range_give_the_exact_fraction(weights):
    for x, row in enumerate(weights):
        row[(x + 1) % len(row)] += Fraction(1, 10**500)
    chain = chain_of(weights)
    found = chain.conductance()
    assert found.lo == least_by_definition(chain)
    assert_attains(chain, found)


@pytest.mark.parametrize("seed", range(24))
def test_pruning_never_loses_the_best_cut(seed):
    """With tiny leaves and no head start, branching does all the work."""
    method = BestCut(shape=SearchShape(leaf_states=2 + seed % 3, batch=16), improve=lambda _, cut: cut)
    rng = np.random.default_rng(seed)
    weights = np.exp(rng.normal(0, [0.3, 2, 8, 70][seed % 4], (13, 13))) * (rng.random((13, 13)) < 0.7)
    chain = chain_of(weights / weights.max() + 1e-70 * np.roll(np.eye(13), 1, axis=1))
    if seed % 8 < 4:
        chain.transition.is_rational = False  # So that balls must tell near ties apart.
    found = chain.forced(method).conductance()
    assert found.exact and found.has_digits(10)
    assert float(found) == pytest.approx(least_in_floats(chain), rel=1e-11, abs=0)


def test_the_minimum_is_taken_over_the_lighter_side():
    found = MarkovChain([[0.95, 0.05, 0], [0.25, 0.5, 0.25], [0, 0.1, 0.9]]).conductance()
    assert found.to_json() == {"lo": "1/14", "hi": "1/14", "set": [1, 2], "exact": True}


@pytest.mark.parametrize(
    ("graph", "value"),
    [
        (nx.complete_graph(22), Fraction(11, 21)),  # 352,716 cuts tie.
        (nx.cycle_graph(64), Fraction(1, 32)),
        (nx.grid_2d_graph(8, 8), Fraction(1, 14)),
        (nx.barbell_graph(32, 0), Fraction(1, 32 * 31 + 1)),
    ],
    ids=["complete", "cycle", "grid", "barbell"],
)
def test_walks_on_graphs(graph, value):
    chain = walk_on(graph)
    found = chain.conductance()
    assert found.lo == value
    assert_attains(chain, found)


def test_a_birth_death_chain_is_solved_without_a_search():
    found = walk_on(nx.path_graph(80)).forced(BestCut(largest_searched=0)).conductance()
    assert found.exact and found.has_digits(10) and Fraction(1, 79) in found


@pytest.mark.parametrize("link", [1, 1e-3, 1e-30])
def test_a_bracket_encloses_the_truth_and_is_close(link):
    weights = np.random.default_rng(0).random((20, 20))
    weights[:8, 8:] *= link
    weights[8:, :8] *= link
    chain = chain_of(weights)
    truth = chain.conductance()
    found = chain.forced(BestCut(largest_searched=0)).conductance()
    assert truth.exact and not found.exact
    assert 0.7 * truth.lo < found.lo <= truth.lo <= found.hi < 1.01 * truth.lo
    assert by_definition(chain, found.set)[0] == found.hi


def test_a_search_that_runs_out_gives_a_bracket():
    with limits(seconds=2):
        found = walk_on(nx.hypercube_graph(6)).conductance()
    assert found.hi == Fraction(1, 6) and found.lo == pytest.approx(1 / 6, rel=1e-9)


def test_transient_states_carry_nothing():
    chain = chain_of([[1, 1, 1], [0, 3, 1], [0, 1, 1]])
    found = chain.conductance()
    assert (found.lo, found.set) == (Fraction(1, 2), (2,))
    assert chain.conductance_of([0, 1]).lo == Fraction(1, 4)
    assert chain.conductance_of([1, 2]).hi == 0
    with pytest.raises(UndefinedError, match="transient"):
        chain.conductance_of([0])
    with pytest.raises(InputError, match="empty"):
        chain.conductance_of([])


@pytest.mark.parametrize(
    ("P", "why"), [([[0.5, 0.5], [0, 1]], "one state"), ([[1, 0], [0, 1]], "closed classes")]
)
def test_chains_without_a_conductance(P, why):
    with pytest.raises(UndefinedError, match=why):
        MarkovChain(P).conductance()


def test_closed_forms_to_many_digits():
    found = MarkovChain([["1 - exp(-900)", "exp(-900)"], ["exp(-1000)", "1 - exp(-1000)"]]).conductance(
        digits=40
    )
    assert found.set == (0,) and found.has_digits(40) and str(found).startswith("1.364477212365")
