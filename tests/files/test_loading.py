"""The arguments of `load`, the limits, and sources that are not read."""

import gzip

import numpy as np
import pytest

import exactmix as em
from exactmix.cli.app import run
from exactmix.files.tables.matrix import Matrix

W = [[0.5, -1.25], [3, 0.75], [2, -4]]


def test_what_is_not_read_is_named(saved, refusal):
    assert "expm" in refusal([[-2, 2], [0.5, -0.5]]) and "expm" in refusal([[-2, 0.5], [2, -0.5]])
    for path in (saved("chain", gzip.compress(b"RDX3\nX\n\0\0\0\3")), saved("p.RData", b"\xfd7zXZ\0")):
        assert "write.csv" in refusal(path)


@pytest.mark.parametrize(
    "options",
    [
        {"ignore": 5},
        {"ignore": [None]},
        {"keys": ["W"]},
        {"keys": {"W": []}},
        {"transpose": "no"},
        {"units": 1},
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(options):
    with pytest.raises(em.InputError, match=f"{next(iter(options))} must be"):
        em.load({"W": [[1]]}, **options)


def test_none_is_no_option_and_no_path():
    model = em.load({"W": [[1]]}, ignore=None, keys=None)
    for path in (None, 5, "", "a\0.json"):
        with pytest.raises(em.InputError, match="path"):
            em.save(model, path)
    with pytest.raises(em.InputError, match="masked"):
        em.load(np.ma.masked_equal(np.eye(2), 0))


def test_reading_counts_against_the_limits(tmp_path, saved, refusal, monkeypatch):
    monkeypatch.delattr(Matrix, "exact_written")
    weights = np.random.default_rng(0).random((900, 900))
    np.savez(tmp_path / "m.npz", W=weights, a=weights[0], b=weights[1])
    sources = [
        tmp_path / "m.npz",
        saved("p.csv", ("1/600," * 599 + "1/600\n") * 600),
        saved("p.json", '{"type": "rbm", "W": [' + "[0.5, 0.5]," * 50_000 + "[1, 1]]}"),
        saved("p.mtx", "%%MatrixMarket matrix array real general\n300 300\n" + "0.5\n" * 90_000),
        saved("n.uai", "MARKOV 1 2 9000 " + "1 0 " * 9000 + "2 1 2 " * 9000),
    ]
    for source in sources:
        with em.limits(seconds=0.01, gigabytes=0.005):
            assert "--max-" in refusal(source)


def test_analyze_refuses_before_it_works(saved, capsys, monkeypatch):
    monkeypatch.setattr(em.RBM, "log_partition", lambda *_: pytest.fail("the work began"))
    page = saved("m.html", '{"type": "rbm", "W": [[1]]}')
    for arguments, cause in (
        (["missing.json", "--only", "gap"], "--only"),
        (["[[1]]", "--start", "0,1,1"], "start"),
        (["[[1]]", "--data", str(saved("d.csv", "1,1\n"))], "data"),
        (["[[1]]", "--out", str(page.parent / "none" / "page.html")], "no directory"),
        ([str(page), "--out", str(page)], "overwrite"),
    ):
        assert run(["analyze", *arguments]) == 2
        assert cause in capsys.readouterr().err
