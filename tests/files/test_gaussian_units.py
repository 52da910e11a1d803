"""Files, modules and data of RBMs with Gaussian visible units and binary hidden ones."""

import json
import math
from itertools import product

import numpy as np
import pytest
import safetensors.numpy
from scipy.special import logsumexp

import exactmix as em
from exactmix.cli.app import run
from exactmix.files.tables.data import read_data

W = np.array([[1.65, -0.67], [-1.05, 0.34], [1.41, -1.45]])
A, B, SIGMA = np.array([-0.21, -0.63, -1.76]), np.array([0.73, -0.02]), np.array([1, 0.5, 2])
ARRAYS = {"W": W, "v_bias": A, "h_bias": B}
MODEL = em.GaussianBernoulliRBM(W, A, B, SIGMA)


def log_z(couplings):
    """Of the weight exp(−Σ(v − a)²/2σ² + b·h + v·couplings·h), from the normal law's generating function."""
    h = np.array(list(product((0, 1), repeat=2)))
    tilts = h @ couplings.T
    logs = h @ B + tilts @ A + (tilts**2) @ SIGMA**2 / 2
    return logsumexp(logs) + np.log(SIGMA * math.sqrt(2 * math.pi)).sum()


@pytest.mark.parametrize(("units", "power"), [("gaussian", 2), ("gaussian-scaled", 1)])
@pytest.mark.parametrize("spread", [{"sigma": SIGMA}, {"log_var": np.log(SIGMA**2)[None]}])
def test_both_couplings_and_both_spreads(tmp_path, units, power, spread):
    np.savez(path := tmp_path / "m.npz", **ARRAYS | {"W": W.T} | spread)
    model = em.load(path, units=units)
    assert float(model.log_partition()) == pytest.approx(log_z(W / SIGMA[:, None] ** power), abs=1e-12)
    if power == 1:
        assert round(model.log_partition(), 13) == 6.6459519876233
    em.save(model, tmp_path / "m.json")
    assert em.load(tmp_path / "m.json") == model


@pytest.mark.parametrize("sign", ["sigma", "log_var", "log_sigma", "visible_type", "is_gaussian"])
def test_advice_never_leads_to_a_binary_rbm(refusal, sign):
    message = refusal(ARRAYS | {sign: {"visible_type": "gauss", "is_gaussian": True}.get(sign, SIGMA)})
    assert "--units gaussian-scaled" in message and "--ignore" not in message


def test_other_ways_to_give_the_spread(tmp_path):
    plain = MODEL.replace(sigma=None)
    assert em.load(ARRAYS, units="gaussian") == em.load(ARRAYS, units="gaussian-scaled") == plain
    assert em.load(ARRAYS | {"sigma": 0.5}, units="gaussian") == MODEL.replace(sigma=[0.5] * 3)
    assert em.load(ARRAYS | {"std": SIGMA}, units="gaussian", keys={"sigma": "std"}) == MODEL
    assert em.load("[[1, 2]]", units="gaussian") == em.GaussianBernoulliRBM([[1, 2]])
    safetensors.numpy.save_file(ARRAYS, tmp_path / "m.safetensors", metadata={"model_class": "GaussianRBM"})
    assert em.load(tmp_path / "m.safetensors", units="gaussian") == plain
    em.save(MODEL, tmp_path / "m.npz")
    assert em.load(tmp_path / "m.npz") == MODEL


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"var": SIGMA}, "of which kind"),
        ({"sigma": B}, "has length 2"),
        ({"sigma": -SIGMA}, "is positive"),
        ({"sigma": SIGMA, "log_var": SIGMA}, "both sigma and log_var"),
        ({"ov": A}, "no offsets"),
        ({"hidpen": W.T}, "two layers"),
        ({"hidden_type": "gaussian"}, "may change"),
        ({"visible_type": "binary or so"}, "may change"),
    ],
)
def test_what_is_no_such_model_is_refused(refusal, more, words):
    assert words in refusal(ARRAYS | more, units="gaussian")


def module(name, *bases, defines=(), **attributes):
    """A class as learnergy 2.0 lays it out."""

    def method(called):
        def function(self): ...

        function.__module__, function.__qualname__ = "learnergy.models", f"{name}.{called}"
        return function

    return type(name, bases, {each: method(each) for each in defines} | attributes)


METHODS = ("hidden_sampling", "visible_sampling", "energy")
RBM = module("RBM", defines=METHODS, state_dict=lambda _: {"W": W, "a": A, "b": B})
GAUSSIAN = module("GaussianRBM", RBM, defines=METHODS[1:])
SCALES = {"W": W, "a": A, "b": B, "sigma": -SIGMA.astype(np.float32)}
VARIANCE = module("VarianceGaussianRBM", RBM, defines=METHODS, state_dict=lambda _: SCALES)


def test_the_modules_of_learnergy(refusal):
    assert em.load(GAUSSIAN()) == em.load(module("GaussianRBM4deep", GAUSSIAN)()) == MODEL.replace(sigma=None)
    assert em.load(VARIANCE()).arrays()["sigma"] ** 2 - SIGMA**2 == pytest.approx([2**-23] * 3)
    warm, unsteady = GAUSSIAN(), VARIANCE()
    warm.T = unsteady.T = 2
    assert em.load(warm) == em.GaussianBernoulliRBM(W / 2, A / 2, B / 2)
    assert "temperature" in refusal(unsteady)
    assert "does not apply" in refusal(GAUSSIAN(), units="01")
    assert "--units gaussian" in refusal(module("Mine", GAUSSIAN, energy=lambda _: 0)())
    rectified = module("GaussianReluRBM", GAUSSIAN, defines=METHODS[:1])
    assert "Nor is it a Gaussian-Bernoulli" in refusal(rectified(), units="gaussian")


def test_real_data_keeps_every_digit(tmp_path, saved):
    rows = [["0.1000000000000000000001", "-2", "10"], ["1.5e1", "11", "0.25"]]
    table = read_data(saved("data.csv", "x1,x2,x3\n" + "\n".join(map(",".join, rows))), values=None)
    assert table.tolist() == em.RBM(rows).W.tolist()
    np.save(tmp_path / "data.npy", np.array(rows, float))
    listed = saved("data.json", json.dumps(np.array(rows, float).tolist()))
    for path in (tmp_path / "data.npy", listed):
        found = MODEL.mean_log_likelihood(read_data(path, values=None))
        assert float(found) == pytest.approx(float(MODEL.mean_log_likelihood(table)))


def test_analyze_takes_the_file_and_real_data_to_a_page(tmp_path, saved, capsys):
    np.savez(path := tmp_path / "m.npz", **ARRAYS, sigma=SIGMA)
    data, page = saved("data.csv", "0.5,-1.25,3\n2.5,0.75,-1\n"), tmp_path / "page.html"
    options = ["--units", "gaussian", "--data", str(data), "--shape", "1x3", "--out", str(page), "--json"]
    assert run(["analyze", str(path), *options]) == 0
    found, text = json.loads(capsys.readouterr().out), page.read_text(encoding="utf-8")
    likelihood = MODEL.mean_log_likelihood([[0.5, -1.25, 3], [2.5, 0.75, -1]])
    assert found["log_likelihood"] == likelihood.to_json()
    assert found["mixing_time"] == em.GibbsChain(MODEL).mixing_time().to_json() and "start" not in found
    assert "From its worst start" in text and "Mean image" in text and "picture:" not in text
