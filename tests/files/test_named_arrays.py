"""Trained models under other tools' names, in files and as Python objects."""

import io
import itertools
import math
import pickle
import struct
import zipfile
import zlib
from fractions import Fraction
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import scipy.sparse
import sympy

import exactmix as em
from exactmix.files.loading import load, read
from exactmix.files.options import Options
from exactmix.models.rbm import DBM, RBM, SoftmaxRBM

W = np.array([[0.5, -1.0], [2.0, 0.25], [-0.75, 1.5]])
A, B = np.array([0.125, -0.5, 1.0]), np.array([-2.0, 0.75])
WRITERS = {
    "npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "safetensors": lambda path, arrays: safetensors.numpy.save_file(
        {key: np.ascontiguousarray(value, np.float32) for key, value in arrays.items()}, path
    ),
}


def brute_log_z(log_weight, sizes, values=(0, 1)):
    layers = (map(np.array, itertools.product(values, repeat=size)) for size in sizes)
    return math.log(sum(math.exp(log_weight(*state)) for state in itertools.product(*layers)))


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize(
    "arrays",
    [
        {"components_": W.T, "intercept_visible_": A, "intercept_hidden_": B},
        {"vishid": W, "visbiases": A[None], "hidbiases": B[None], "epoch": np.array([7])},
        {"w": W, "bv": A[None], "bh": B[None], "ov": 0 * A[None], "oh": 0 * B[None]},
        {"W": W, "a": A, "b": B},
        {"W": W.T, "v_bias": A, "h_bias": B},
        {"W": W.T, "v": A[None], "h": B[None]},
        {"weights": W, "visible_bias": A, "hidden_bias": B},
        {"rbm.weights": W.T, "rbm.visible_bias": A[:, None], "rbm.hidden_bias": B[:, None]},
        {"weight_matrix": W, "vbias": A, "hbias": B},
    ],
    ids=lambda arrays: "-".join(arrays),
)
def test_every_convention_in_every_container(tmp_path, extension, arrays):
    path = tmp_path / f"model.{extension}"
    WRITERS[extension](path, arrays)
    loaded = read(path.rename(path.with_suffix(path.suffix.upper())), Options())
    assert loaded.model == RBM(W, A, B)
    assert "3 visible and 2 hidden" in " ".join(loaded.notes)


def test_a_square_matrix_is_oriented_only_by_names_that_settle_it(refusal):
    square, a = W[:2], A[:2]
    model = RBM(square, a, B)
    assert load({"components_": square.T, "intercept_visible_": a, "intercept_hidden_": B}) == model
    assert load({"w": square, "bv": a, "bh": B}) == model
    for names in (("weights", "visible_bias", "hidden_bias"), ("W", "v_bias", "h_bias")):
        arrays = dict(zip(names, (square.T, a, B), strict=True))
        assert "--layout hidden-by-visible" in refusal(arrays)
        assert load(arrays, layout="hidden-by-visible") == model
    assert "--layout" in refusal({"W": W})


def test_a_layout_or_a_bias_that_does_not_fit(refusal):
    assert "'a', the visible bias, has length 3" in refusal(
        {"W": W, "a": A, "b": B}, layout="hidden-by-visible"
    )
    assert "'b' has length 3" in refusal({"W": W, "a": A, "b": A})
    assert "W[0][0] is nan" in refusal({"W": W * np.nan, "a": A, "b": B})
    assert "complex" in refusal({"W": W * 1j, "a": A, "b": B})


def test_nothing_that_may_change_the_energy_is_dropped(refusal):
    arrays = {"kernel": W, "c": A, "d": B, "temperature": np.array(2.0)}
    keys = {"W": "kernel", "a": "c", "b": "d"}
    assert "--keys" in refusal(arrays)
    assert "'temperature' may change the energy" in refusal(arrays, keys=keys)
    assert load(arrays, keys=keys, ignore=["temp*"]) == RBM(W, A, B)
    assert "label units" in refusal({"vishid": W, "hidpen": W.T, "labpen": W})


def test_offsets_and_spins_keep_z():
    ov, oh = np.array([0.5, 0.25, 0.125]), np.array([0.75, 0.5])
    centred = load({"w": W, "bv": A, "bh": B, "ov": ov, "oh": oh})
    truth = brute_log_z(lambda v, h: A @ (v - ov) + B @ (h - oh) + (v - ov) @ W @ (h - oh), (3, 2))
    assert float(centred.log_partition(digits=13)) == pytest.approx(truth, rel=1e-12)
    spins = load({"W": W, "a": A, "b": B}, units="pm1")
    truth = brute_log_z(lambda v, h: A @ v + B @ h + v @ W @ h, (3, 2), (-1, 1))
    assert float(spins.log_partition(digits=13)) == pytest.approx(truth, rel=1e-12)


def test_a_matlab_dbm_in_a_struct_and_in_version_4(tmp_path):
    arrays = {"vishid": W, "visbiases": A, "hidbiases": B, "hidpen": W.T, "penbiases": -A}
    scipy.io.savemat(tmp_path / "struct.mat", {"model": arrays})
    scipy.io.savemat(tmp_path / "old.mat", arrays, format="4")
    assert load(tmp_path / "struct.mat") == load(tmp_path / "old.mat") == DBM([W, W.T], [A, B, -A])
    truth = brute_log_z(lambda v, h, p: A @ (v - p) + B @ h + (v + p) @ W @ h, (3, 2, 3), (-1, 1))
    assert float(load(arrays, units="pm1").log_partition(digits=13)) == pytest.approx(truth, rel=1e-12)


def test_a_potts_model():
    weights, bias = np.arange(24.0).reshape(2, 3, 4), np.arange(6.0).reshape(2, 3)
    model = load(
        {"weight_matrix": weights, "vbias": bias, "hbias": np.ones(4)}, layout="visible-by-value-by-hidden"
    )
    assert model == SoftmaxRBM([weights[:, k] for k in range(3)], bias.T, np.ones(4))


def test_bfloat16(saved):
    header = b'{"W": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]}}'
    path = saved(
        "m.safetensors", struct.pack("<Q", len(header)) + header + struct.pack("<2H", 0x3FC0, 0xC020)
    )
    assert load(path, layout="visible-by-hidden") == RBM([[1.5, -2.5]])


def test_a_scikit_learn_model_trained_on_digits(refusal):
    from sklearn.datasets import load_digits
    from sklearn.neural_network import BernoulliRBM

    estimator = BernoulliRBM(n_components=6, n_iter=2, random_state=0)
    assert "not been fitted" in refusal(estimator)
    estimator.fit((load_digits().data > 7).astype(np.float32))
    weights, a, b = (
        getattr(estimator, name).astype(float)
        for name in ("components_", "intercept_visible_", "intercept_hidden_")
    )
    truth = brute_log_z(lambda h: b @ h + np.logaddexp(0, a + h @ weights).sum(), (6,))
    model = load(estimator)
    assert (model.n, model.m) == (64, 6)
    assert float(model.log_partition(digits=13)) == pytest.approx(truth, rel=1e-12)


def test_a_module_whose_tensors_must_be_detached():
    class Tensor:
        def __init__(self, values):
            self.shape, self.tolist = values.shape, values.tolist

        def detach(self):
            return self

        cpu = detach

    class Module:
        def state_dict(self):
            return {"W": Tensor(W.T), "v_bias": Tensor(A), "h_bias": Tensor(B)}

    assert load(Module()) == RBM(W, A, B)


def test_matrices_of_other_libraries(tmp_path):
    P = [[Fraction(3, 4), Fraction(1, 4)], [Fraction(1), Fraction(0)]]
    floats = np.array(P, dtype=float)
    np.save(tmp_path / "p.npy", np.asfortranarray(floats).astype(">f8"))
    scipy.sparse.save_npz(tmp_path / "csr.npz", scipy.sparse.csr_array(floats))
    scipy.sparse.save_npz(tmp_path / "coo.npz", scipy.sparse.coo_array(floats))
    scipy.io.savemat(tmp_path / "p.mat", {"T": scipy.sparse.csc_array(floats)})
    graph = nx.DiGraph([(0, 0, {"weight": 0.75}), (0, 1, {"weight": "1/4"}), (1, 0)])
    for source in (P, sympy.Matrix(P), scipy.sparse.csr_array(floats), graph, *tmp_path.iterdir()):
        assert load(source).P.tolist() == P
    assert load({"P": floats, "states": np.array(["x", "y"])}).states == ("x", "y")
    assert load({"T": floats, "other": W}, keys={"P": "T"}).P.tolist() == P


def test_an_undirected_graph_is_an_ising_model(caplog):
    graph = nx.path_graph("xyz")
    graph.nodes["y"]["field"], graph.edges["y", "z"]["weight"] = 2, -3
    model = load(graph)
    assert (model.type, list(model.fields), model.edges) == ("ising", [0, 2, 0], ((0, 1, 1), (1, 2, -3)))
    assert "±1" in caplog.text
    assert load(graph, units="01").type == "boltzmann"


def test_a_pickle_is_never_opened(saved, refusal, tmp_path):
    class LeavesATrace:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    np.savez(tmp_path / "objects.npz", W=np.array([LeavesATrace()]))
    with zipfile.ZipFile(tmp_path / "torch.bin", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(LeavesATrace()))
    pickles = [saved(name, pickle.dumps(LeavesATrace())) for name in ("m.pt", "m.PKL", "m.npy")]
    for path in (*pickles, tmp_path / "torch.bin", tmp_path / "objects.npz"):
        assert ("--format torch" if path.suffix == ".bin" else "numpy.savez") in refusal(path)
    assert not (tmp_path / "opened").exists()


def test_declared_sizes_are_refused_before_they_are_believed(saved, refusal):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9,) * 2}
    )
    assert "limit" in refusal(saved("p.npy", header.getvalue()))

    archive = io.BytesIO()
    np.savez_compressed(archive, W=W)
    content = bytearray(archive.getvalue())
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, 2**31)
    assert "unpacked bytes" in refusal(saved("m.npz", bytes(content)))

    mat = io.BytesIO()
    scipy.io.savemat(mat, {"W": W})
    packed = zlib.compress(struct.pack("<II", 14, 2**31) + bytes(1000))
    assert "unpacks" in refusal(
        saved("m.mat", mat.getvalue()[:128] + struct.pack("<II", 15, len(packed)) + packed)
    )
    huge = mat.getvalue().replace(struct.pack("<2i", 3, 2), struct.pack("<2i", 10**9, 10**9))
    assert "limit" in refusal(saved("m.mat", huge))
    assert "limit" in refusal(scipy.sparse.coo_array((10**9, 10**9)))

    with saved("big.csv", "1").open("r+b") as sparse_file:
        sparse_file.truncate(2**29)
    assert "too many bytes" in refusal(sparse_file.name)


@pytest.mark.parametrize("extension", WRITERS)
def test_a_file_cut_short_is_refused(tmp_path, saved, refusal, extension):
    WRITERS[extension](tmp_path / f"m.{extension}", {"W": W, "a": A, "b": B})
    content = (tmp_path / f"m.{extension}").read_bytes()
    for length in (3, 100, len(content) - 5):
        assert "cut short" in refusal(saved(f"cut.{extension}", content[:length])).lower()


def test_the_limit_on_a_declared_array_is_the_one_in_the_manual(saved, refusal):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)}
    )
    limit = refusal(saved("huge.npy", header.getvalue())).rpartition("the limit is ")[2]
    page = Path(__file__).parents[2] / "docs/reference/formats.md"
    assert f"| {limit} |" in page.read_text(encoding="utf-8")


def test_a_module_of_other_units_is_not_a_binary_rbm(refusal):
    class RBM:
        def state_dict(self):
            return {"W": np.ones((2, 1)), "a": np.ones(2), "b": np.ones(1)}

    class GaussianRBM(RBM): ...

    class Mine(GaussianRBM): ...

    assert em.load(RBM()).n == 2
    assert "a Mine is not an RBM of binary units" in refusal(Mine())
