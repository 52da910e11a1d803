import copy
import pickle
from fractions import Fraction

import numpy as np
import pytest

import exactmix as em
from exactmix.markov.states import StateNames, chosen_states

P = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize("names", [[1, 2], [1, 0], ["1", "2"], [10, 20], [True, False]])
def test_the_set_of_a_result_is_never_taken_for_names(names):
    chain = em.MarkovChain(P, names)
    found = chain.conductance()
    assert found.set == (1,) and chain.conductance_of(found.set) == Fraction(1, 5)
    assert chain.conductance_of([names[0]]) == Fraction(1, 10)
    assert em.MarkovChain([[0.5, 0.5], [0, 1]], names).distance(1, *found.set) == 0


def test_a_closed_class_is_never_taken_for_names():
    chain = em.MarkovChain([[0.5, 0.5], [0, 1]], [1, 2])
    assert chain.distance(1, *chain.structure().closed_classes[0]) == 0


def test_indices_are_refused_where_some_would_be_read_as_names():
    assert StateNames([1, 2], 2).index("1") == 0 and StateNames([10, 20], 2).index(1) == 1
    assert StateNames(["1", "2"], 2).index(0) == 0
    for names, state in (([1, 2], 0), (["1", "2"], "0"), (None, True), (None, np.zeros(2)), (None, 10**5000)):
        with pytest.raises(em.InputError, match="is not a state"):
            StateNames(names, 2).index(state)


def test_booleans_are_a_mask():
    index = StateNames(None, 3).index
    assert chosen_states(np.array([False, False, True]), 3, index) == [2]
    with pytest.raises(em.InputError, match="the mask has 2 entries"):
        chosen_states([True, False], 3, index)


def test_a_set_of_names_has_no_order():
    with pytest.raises(em.InputError, match="no order"):
        em.MarkovChain(P, {"wet", "dry"})


def test_a_masked_entry_is_refused():
    assert em.MarkovChain(np.ma.array(P)) == em.MarkovChain(P)
    for build in (em.MarkovChain, em.RBM, lambda rows: em.RBM(list(rows))):
        with pytest.raises(em.InputError, match=r"\[1\]\[0\] is masked"):
            build(np.ma.masked_equal(P, 0.2))


@pytest.mark.skipif(np.finfo(np.longdouble).minexp > -2000, reason="a longdouble is a float here")
def test_a_longdouble_keeps_its_range_and_digits():
    written = ["1e-400", "1.00000000000000001", "0.5"]
    assert em.RBM(np.array([written], dtype=np.longdouble)) == em.RBM([written])


def test_many_closed_classes_cost_no_more_than_their_states():
    laws = em.MarkovChain(np.eye(300)).stationary_laws()
    assert [law[k] for k, law in enumerate(laws)] == [1] * 300 and laws[7][8] == 0


def test_a_large_matrix_is_refused_before_it_is_made_exact():
    weights = np.broadcast_to(0.5, (3000, 3000))
    with em.limits(gigabytes=0.05), pytest.raises(em.LimitError, match=r"holding .* --max-memory"):
        em.RBM(weights)
    with em.limits(seconds=1, gigabytes=0.2), pytest.raises(em.LimitError, match="exact needs"):
        em.RBM(weights).W.sum()


@pytest.mark.parametrize("chain", [em.MarkovChain(P, [1, 2]), em.GibbsChain(em.RBM([[1]]))])
def test_a_pair_chain_that_has_worked_can_be_copied(chain):
    pairs = chain.pair_chain()
    found = pairs.failure(3, digits=30)
    for again in (pickle.loads(pickle.dumps(pairs)), copy.deepcopy(pairs)):
        assert again.failure(3, digits=30).ends == found.ends
