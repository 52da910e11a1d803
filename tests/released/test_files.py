"""Files that a release wrote open whole in every later one. Add files here, and never edit them."""

from pathlib import Path

import pytest

import exactmix as em

HERE = Path(__file__).parent
MODELS = {
    "rbm": em.RBM([[0.5, "1/3"], ["2*log(3)", -1]], [1, 0], [0, 0.25], offset="1/7"),
    "softmax-rbm": em.SoftmaxRBM([[[1]], [[2]], [[-0.5]]], [[0], [1], [2]], [3]),
    "dbm": em.DBM([[[1, 2]], [[3], [4]]], [[5], [6, 7], [8]]),
    "ising": em.Ising([1, 0], [(0, 1, -0.5)]),
    "boltzmann": em.Boltzmann([1, 0, 2], [(0, 1, -0.5), (1, 2, 3)]),
    "gaussian-rbm": em.GaussianRBM([[0.5]], [1], [2], [3], [4], threshold=5),
    "nrelu-rbm": em.NReLURBM([[0.5]], [1], [2], noise="sd"),
    "chain": em.MarkovChain([[0.5, 0.5], [0.25, 0.75]], ["wet", "dry"]),
}


@pytest.mark.parametrize("path", sorted((HERE / "models").iterdir()), ids=lambda path: path.name)
def test_a_released_model_file_keeps_every_parameter(path):
    assert em.load(path) == MODELS[path.stem]


def test_a_released_report_replays():
    replayed = em.replay(HERE / "report.json")
    assert replayed.confirmed and len(replayed.outcomes) == 1
