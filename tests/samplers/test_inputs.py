"""What a chain accepts as its model and as its start."""

import numpy as np
import pytest
from sklearn.neural_network import BernoulliRBM

import exactmix as em


def test_another_librarys_model_is_sent_to_load():
    fitted = BernoulliRBM(2, n_iter=1, random_state=0).fit(np.eye(3))
    with pytest.raises(em.InputError, match=r"not BernoulliRBM.*exactmix\.load"):
        em.GibbsChain(fitted)
    assert em.GibbsChain(em.load(fitted)).size == 32


def test_a_sampled_spin_is_a_start():
    model = em.Ising([-30, 30], [(0, 1, 0)])
    chain, spins = em.GibbsChain(model, "glauber"), model.sample(1, seed=0)[0]
    assert chain.distance(0, spins) < 1e-9
