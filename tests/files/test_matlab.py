"""Our own keys in MATLAB files, and the quirks of version 4 and of Octave."""

import io
import struct
import zlib

import numpy as np
import pytest
import scipy.io

import exactmix as em

P = [[0.75, 0.25], [0.125, 0.875]]


@pytest.mark.parametrize(
    "model",
    [
        em.RBM([[1, 2]], [3], [4, 5], offset=6),
        em.SoftmaxRBM([[[1]], [[2]]], [[3], [4]], [5]),
        em.GaussianRBM([[1], [2]], [3, 4], [5], [6, 7], [8], threshold=9),
        em.Ising([1, 2], [(0, 1, 3)]),
        em.DBM([[[1, 2]], [[3], [4]]], [[5], [6, 7], [8]]),
        em.MarkovChain(P, ["rain", "sunshine"]),
    ],
    ids=lambda model: model.type,
)
def test_our_own_keys_in_a_mat_file(tmp_path, model):
    em.save(model, tmp_path / "m.npz")
    arrays = dict(np.load(tmp_path / "m.npz"))
    for variables in (arrays, {"model": arrays}):
        scipy.io.savemat(tmp_path / "m.mat", variables)
        assert em.load(tmp_path / "m.mat") == model


def test_matlab_states_and_version_4(tmp_path):
    for states, names in ((np.array(["a", "bc"], dtype=object), ("a", "bc")), ([3.0, 5.0], (3, 5))):
        scipy.io.savemat(tmp_path / "p.mat", {"T": P, "states": states})
        assert em.load(tmp_path / "p.mat") == em.MarkovChain(P, names)
    scipy.io.savemat(tmp_path / "old", {"P": P, "states": ["a", "bc"]}, format="4", appendmat=False)
    assert em.load(tmp_path / "old") == em.MarkovChain(P, ["a", "bc"])


@pytest.mark.parametrize("is_compressed", [False, True])
def test_octave_declares_too_many_bytes_for_a_short_char_matrix(saved, is_compressed):
    def variable(name, value, surplus):
        stream = io.BytesIO()
        scipy.io.savemat(stream, {name: value})
        header, body = stream.getvalue()[:128], stream.getvalue()[136:]
        element = struct.pack("<II", 14, len(body) + surplus) + body
        packed = zlib.compress(element)
        return header, struct.pack("<II", 15, len(packed)) + packed if is_compressed else element

    content = b"".join([*variable("states", ["ab", "cd"], 4), variable("P", P, 0)[1]])
    assert em.load(saved("p.mat", content)) == em.MarkovChain(P, ["ab", "cd"])
