"""Files that a release wrote open whole in every later one. Add files here, and never edit them."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

import exactmix as em

HERE = Path(__file__).parent
FORMAT_2, FORMAT_3 = HERE / "0.2.0", HERE / "0.3.0"
MODELS = {
    "rbm": em.RBM([[0.5, "1/3"], ["2*log(3)", -1]], [1, 0], [0, 0.25], offset="1/7"),
    "softmax-rbm": em.SoftmaxRBM([[[1]], [[2]], [[-0.5]]], [[0], [1], [2]], [3]),
    "dbm": em.DBM([[[1, 2]], [[3], [4]]], [[5], [6, 7], [8]]),
    "ising": em.Ising([1, 0], [(0, 1, -0.5)]),
    "boltzmann": em.Boltzmann([1, 0, 2], [(0, 1, -0.5), (1, 2, 3)]),
    "gaussian-rbm": em.GaussianRBM([[0.5]], [1], [2], [3], [4], threshold=5),
    "nrelu-rbm": em.NReLURBM([[0.5]], [1], [2], noise="sd"),
    "chain": em.MarkovChain([[0.5, 0.5], [0.25, 0.75]], ["wet", "dry"]),
    "mrf": em.MRF([2, 3], [((0, 1), [[1, 0, "1/3"], [2, "exp(1)", 0.5]]), ((1,), [1, 2, 3])]),
    "potts": em.Potts("cycle(4)", 3, "log(2)"),
    "hard-core": em.HardCore([(0, 1), (1, 2)], "3/2"),
    "colouring": em.Colouring("path(3)", 3),
    "gaussian-bernoulli-rbm": em.GaussianBernoulliRBM([[0.5, -1]], [1], [2, 3], [4]),
    "ising-graph": em.Ising([0.25] * 3, [(0, 1, 0.5), (1, 2, 0.5), (0, 2, 0.5)]),
}


def each(pattern):
    """Run a test on each file that matches."""
    paths = sorted(HERE.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(HERE).as_posix())


@each("**/models/*")
def test_a_released_model_file_keeps_every_parameter(path):
    assert em.load(path) == MODELS[path.stem]


def test_a_released_report_replays():
    replayed = em.replay(HERE / "report.json")
    assert replayed.confirmed and len(replayed.outcomes) == 1


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def assert_replays(path, **given):
    """The wrong sampler or formula might be violated too, but not with the same two sides."""
    record = read(path)
    recorded = record.get("witness", record)
    replayed = em.replay(path, **given)
    assert replayed.confirmed
    for side in ("lhs", "rhs"):
        assert float(getattr(replayed.outcomes[0], side)) == pytest.approx(
            float(Fraction(recorded[side]["lo"]))
        )


@each("*/witnesses/*")
def test_a_witness_replays_with_no_other_file(path):
    assert_replays(path)


def test_the_witness_of_a_proof_over_a_range_replays():
    assert_replays(FORMAT_3 / "proof.json")


def test_a_witness_of_a_users_own_quantity_or_sampler_replays_when_given_it():
    doubled = em.Quantity("doubled_gap", "g", certified=lambda s: 2 * s.chain.spectral_gap(), models=["rbm"])
    catalogue = em.Catalogue("own", "A. Author", quantities=[doubled])
    assert_replays(FORMAT_2 / "own-quantity.json", catalogue=catalogue)
    assert_replays(FORMAT_2 / "own-sampler.json", sampler=em.Mixture(em.Redraw(0, 2), em.Redraw(1, 3)))


@each("*/report-*.json")
def test_a_report_replays_every_witness(path):
    replayed = em.replay(path)
    assert replayed.confirmed
    assert len(replayed.outcomes) == sum(len(claim["witnesses"]) for claim in read(path)["claims"]) > 0


def test_a_catalogue_file_keeps_its_meaning():
    outcome = em.check("mine:rash", [[1, -2]], eps=0.01, catalogue=FORMAT_2 / "catalogue.toml").to_json()
    recorded = read(FORMAT_2 / "witnesses" / "catalogue.json")
    for key in ("claim", "let", "assume", "conclude", "sampler", "lhs"):
        assert outcome[key] == recorded[key]


def test_a_catalogue_of_families_keeps_its_verdicts():
    record = em.verify(catalogue=FORMAT_3 / "catalogue.toml", effort="quick")
    assert [claim["verdict"] for claim in record["claims"]] == ["refuted", "proved", "refuted"]
