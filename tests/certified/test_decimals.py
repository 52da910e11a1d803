"""A large array of floats is held without fractions, and answers as the same numbers in fractions do."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import exactmix as em
from exactmix.certified import decimals
from exactmix.certified.parse import held_array
from exactmix.models import norms

SHAPE = (70, 60)


def drawn(scale=1.0):
    return scale * np.random.default_rng(0).normal(size=SHAPE)


def fractions(array):
    return np.frompyfunc(lambda x: Fraction(repr(float(x))), 1, 1)(array)


@pytest.fixture
def made(monkeypatch):
    """The floats that have been made into fractions on access."""
    seen, convert = [], decimals.shortest_decimal
    monkeypatch.setattr(decimals, "shortest_decimal", lambda x: seen.append(x) or convert(x))
    return seen


@pytest.mark.parametrize(
    "operation",
    [
        lambda W: W.T[3],
        lambda W: W[::-1].reshape(-1)[5:],
        lambda W: abs(-W) > Fraction(1, 2),
        lambda W: Fraction(1, 3) <= W,
        lambda W: W * Fraction(1, 3) + W,
        lambda W: np.column_stack([W, W[:, 0]]),
        lambda W: np.vstack([W, W[0] / 3]),
        lambda W: W.sum(axis=0),
        lambda W: list(W.flat),
        lambda W: np.count_nonzero(W, axis=1),
        lambda W: pickle.loads(pickle.dumps(W)),
    ],
)
def test_it_acts_as_its_fractions(operation):
    W = np.where(drawn() > 1, -0.0, drawn())
    held = held_array(W, "W", 2)
    assert isinstance(held, decimals.Decimals)
    assert np.asarray(operation(held)).tolist() == np.asarray(operation(fractions(W))).tolist()


@pytest.mark.parametrize("given", [drawn(), drawn().astype("f4"), drawn(9).astype(int), drawn().tolist()])
def test_the_model_is_the_one_in_fractions(given):
    held, exact = em.RBM(given), em.RBM(fractions(given))
    assert held == exact != held.replace(W=drawn(2))
    assert (hash(held), repr(held), held._repr_html_()) == (hash(exact), repr(exact), exact._repr_html_())
    assert type(held.W) is np.ndarray and held.W.tolist() == exact.W.tolist() and not held.W.flags.writeable


def test_a_later_change_of_the_array_does_not_reach_the_model():
    model = em.RBM(W := drawn())
    W[:] = 0
    assert model == em.RBM(drawn())


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "finite"), (-np.inf, "finite"), (1e31, "limit")])
def test_a_bad_entry_is_named(value, cause):
    (W := drawn())[3, 4] = value
    with pytest.raises(em.InputError, match=rf"W\[3\]\[4\].*{cause}"):
        em.RBM(W)


def test_a_whole_number_that_no_float_holds_is_kept():
    assert em.RBM(np.full(SHAPE, 2**53 + 1)).W[0, 0] == 2**53 + 1


@pytest.mark.parametrize("W", [drawn(), drawn(1e-160), drawn(1e25), np.full(SHAPE, 0.1), drawn() ** 21])
def test_norms_agree_with_those_in_fractions(W):
    held, exact = held_array(W, "W", 2), fractions(W)
    assert (norms.norm1(held), norms.norm_max(held)) == (norms.norm1(exact), norms.norm_max(exact))
    assert norms.norm2(held).intersection(norms.norm2(exact, 20)).has_digits(20)
    assert norms.norm2(held).has_digits(9)
    assert sum(abs(exact).flat) in em.norm(W, 1, 1)
    assert sum((exact**2).flat) in em.norm(W, 2, 2) ** 2


def test_twins_are_still_found():
    W = drawn()
    W[1] = -W[0]
    assert em.RBM(W).layers.lumped.visible.counts[0] == 2


def test_a_file_is_read_and_described_with_few_fractions(tmp_path, made):
    np.savez(path := tmp_path / "model.npz", W=drawn(), a=np.zeros(70), b=np.zeros(60))
    model = em.load(path)
    assert model.layers.lumped.W.shape == SHAPE and "70 × 60" in repr(model)
    assert em.check("normmax(W) < norm2(W) < normF(W) < norm21(W) + norm1(W.T)", model).outcome == "holds"
    assert len(made) < 300


def test_a_deep_model_is_unrolled_without_fractions(made):
    unrolled = em.DBM([drawn(), drawn().T]).unroll()
    assert not made
    assert unrolled.W.tolist() == fractions(np.vstack([drawn(), drawn()])).tolist()


def test_it_is_saved_and_has_a_gaussian_gap_without_fractions(tmp_path, made):
    em.save(model := em.GaussianRBM(drawn(0.01)), tmp_path / "model.npz")
    assert em.load(tmp_path / "model.npz") == model
    rate = np.linalg.norm(drawn(0.01), 2) ** 2
    assert float(em.GibbsChain(model).spectral_gap()) == pytest.approx(1 - rate, rel=1e-9)
    assert not made
