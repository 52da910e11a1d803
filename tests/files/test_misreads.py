"""Files that could be read as another model: each gives the right one, or a message that names the cause."""

from fractions import Fraction

import numpy as np
import pytest

import exactmix as em
from exactmix.cli.app import run
from exactmix.files.loading import read
from exactmix.files.options import Options
from exactmix.files.tables.data import read_data
from exactmix.files.tables.matrix import Matrix

WEIGHTS = {"layout": "visible-by-hidden"}
W = [[0.5, -1.25], [3, 0.75], [2, -4]]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("0,1\n0.5,-1.25\n3.0,0.75\n2.0,-4.0\n", W),
        ("0\n0.5\n3.0\n", [[0.5], [3]]),
        ("0,0.5,-1.25\n1,3.0,0.75\n", W[:2]),
        ("pixel,h1,h2\n4,0.5,-1.25\n17,3.0,0.75\n23,2.0,-4.0\n", W),
        ("pixel,0,1\n4,0.5,-1.25\n17,3,0.75\n23,2,-4\n", W),
        ('"4" 0.5 -1.25\n"17" 3 0.75\n"23" 2 -4\n', W),
        ('"V1" "V2"\n"4" 0.5 -1.25\n"17" 3 0.75\n"23" 2 -4\n', W),
        ('"7" "9"\n"4" 0.5 -1.25\n"17" 3 0.75\n"23" 2 -4\n', W),
        ('"7","9"\n0.5,-1.25\n3,0.75\n2,-4\n', W),
        ("18-25,0.5,-1.25\n26-64,3,0.75\n65+,2,-4\n", W),
        ("2026-10-11,0.5,-1.25\n1/2/2026,3,0.75\n1.2.2026,2,-4\n", W),
        ("0-0.5,0.5-1\n0.5,-1.25\n3,0.75\n2,-4\n", W),
        ("h1,h2\n0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("My weights\n1 7 3\n4 -5 6\n", [[1, 7, 3], [4, -5, 6]]),
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("1,0.5\n2,0.25\n", [[1, 0.5], [2, 0.25]]),
        ("1-0.25,0.5+1e-1\n(3)-(1),1-1/8\n", [[0.75, Fraction(3, 5)], [2, 0.875]]),
    ],
)
def test_frames_give_their_weights(saved, text, weights):
    assert em.load(saved("w.csv", text), **WEIGHTS).W.tolist() == weights


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1\n0.5,-1.25\n", "may be a header"),
        ("0\n5\n-3\n", "may be a header"),
        ("10,20\n0.5,3.0\n", "may be a header"),
        ("0,5,-1\n1,3,7\n", "may be an index"),
        ("cell,h0,h1\n4,5,-1\n17,3,7\n", "may be an index"),
        ("4,0.5\n17,1.5\n23,2.5\n", "may be an index"),
        ("2,1\n-3,6\n", "--decimal comma"),
        ("pixel,h1,h2\n4,5,-1\n17,3,7\n", "may be an index"),
        ("cell,left,right\n4,0.5,-1.5\n17,3.5,7.5\n", "may be an index"),
        ("4,0.5,-1.25\n17,3.0,0.75\n", "may be an index"),
        (",,h1\n0,0,0.5\n0,1,0.25\n", "more than one column of labels"),
        ("0,5\n1,25\n-0,75\n", "--decimal comma"),
        ("w\n1,5\n2,5\n", "--decimal comma"),
        ("0.5,18-25\n1,2\n", "a range or a date"),
    ],
)
def test_a_frame_that_could_be_read_two_ways_is_refused(saved, refusal, text, cause):
    assert cause in refusal(saved("w.csv", text), **WEIGHTS)


def test_the_option_settles_one_column_of_commas(saved):
    path = saved("w.csv", "0,5\n1,25\n-0,75\n")
    assert em.load(path, decimal="comma", **WEIGHTS).W.tolist() == [[0.5], [1.25], [-0.75]]
    assert em.load(saved("v.csv", "3,5\n1,25\n"), decimal="point", **WEIGHTS).W.tolist() == [[3, 5], [1, 25]]


def test_a_header_is_never_an_example(saved):
    for text, values in (("0,1\n1,1\n0,0\n", (0, 1)), ("0\n1\n1\n", (0, 1)), ("0,1,2\n1,1,0\n", range(3))):
        with pytest.raises(em.InputError, match="may be a header"):
            read_data(saved("d.csv", text), values=values)
    assert read_data(saved("d.csv", "0,1\n1,-1\n"), values=(-1, 1)).tolist() == [[1, -1]]
    for text in ("0,1\n1.0,0.0\n", "x,y\n1,0\n", "id,v1,v2\n17,1,0\n", ",0,1\n0,1,0\n"):
        assert read_data(saved("d.csv", text)).tolist() == [[1, 0]]
    assert read_data(saved("d.txt", "01\n11\n")).tolist() == [[0, 1], [1, 1]]


def test_fortran_drops_the_e_of_a_long_exponent(saved):
    tiny = Fraction(1234, 10**104)
    for text in (
        "%%MatrixMarket matrix array real general\n1 2\n  0.12340000-100\n  0.50000000E+00\n",
        "  0.12340000-100  0.50000000D+00\n",
    ):
        assert em.load(saved("w.txt", text), **WEIGHTS).W.tolist() == [[tiny, 0.5]]
    assert em.load(saved("n.uai", "MARKOV 1 2 1 1 0 2 1 0.1234-100")) == em.load(
        saved("m.uai", "MARKOV 1 2 1 1 0 2 1 1.234e-101")
    )


def test_a_crosstab_is_matched_by_its_labels(saved, refusal):
    for header in ("row_0,2.0,1.0", ",V2,V1", "from,P(2),P(1)"):
        chain = em.load(saved("p.csv", header + "\n1,1,3\n2,7,1\n"), normalize=True)
        assert chain.P.tolist() == [[0.75, 0.25], [0.125, 0.875]]
    for header in ("row_0,1.0,2.0,3.0", ",1.0,2.0,3.0"):
        path = saved("p.csv", header + "\n0,1,0,0\n1,1,1,0\n2,1,1,1\n")
        assert "'0' must name" in refusal(path, normalize=True)


def test_a_module_of_other_units_is_not_a_binary_rbm(refusal):
    class RBM:
        def state_dict(self):
            return {"W": np.ones((2, 1)), "a": np.ones(2), "b": np.ones(1)}

    class GaussianRBM(RBM): ...

    class Mine(GaussianRBM): ...

    assert em.load(RBM()).n == 2
    assert "a Mine is not an RBM of binary units" in refusal(Mine())


@pytest.mark.parametrize("beside", ["n.uai.evid", "n.evid"])
def test_evidence_beside_a_network_is_said_to_be_ignored(saved, beside):
    path = saved("n.uai", "MARKOV 1 2 1 1 0 2 1 3")
    for evidence, is_mentioned in (("0\n", False), ("1 0 1\n", True)):
        saved(beside, evidence)
        assert (f"{beside} is ignored" in " ".join(read(path, Options()).notes)) == is_mentioned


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
    weights = np.random.default_rng(0).random((300, 300))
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
