"""Text files of a matrix, as people and spreadsheets save them."""

import json
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import exactmix as em
from exactmix.errors import InputError
from exactmix.files.loading import load
from exactmix.files.tables.data import read_data
from exactmix.files.tables.matrix import Matrix

WEIGHTS = {"layout": "visible-by-hidden"}

P = [[Fraction(3, 4), Fraction(1, 4)], [Fraction(1, 8), Fraction(7, 8)]]
CLEAN = "from,a,b\na,0.75,0.25\nb,0.125,0.875\n"
SPELLINGS = {
    "clean": CLEAN,
    "mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": ("Übergänge\n" + CLEAN).encode("cp1252"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted commas": ',a,b\na,"0,75","0,25"\nb,"0,125","0,875"',
    "title": "Moves; by day,,\nExported,2024\n,,\n" + CLEAN + "\nSource: us\n",
    "year": "2024\n" + CLEAN,
    "comments": "# 1,2,3\n" + CLEAN,
    "margins": ",from,a,b,\n\n,a, 0.75 ,0.25,\n,b,0.125,0.875,\n",
    "percentages": "from,a,b\na,75%,25 %\nb,12.5%,87.5%\n",
    "fractions": "from,a,b\na,3/4,¼\nb,1/8,1−1/8\n",
    "exponents": "from,a,b\na,7.5E-01,2.5e−1\nb,1.25D-1,.875\n",
    "columns swapped": "from,b,a\na,0.25,0.75\nb,0.875,0.125\n",
    "header only": "a,b\n0.75,0.25\n0.125,0.875\n",
    "row labels only": "a,0.75,0.25\nb,0.125,0.875\n",
    "R": '"a" "b"\n"a" 0.75 0.25\n"b" 0.125 0.875\n',
    "aligned": "     a      b\na  0.750  0.250\nb  0.125  0.875\n",
    "markdown": "|   | a | b |\n|---|---|---|\n| a | 0.75 | 0.25 |\n| b | 0.125 | 0.875 |\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_chain(saved, spelling):
    chain = load(saved("P.CSV", SPELLINGS[spelling]))
    assert chain.P.tolist() == P
    assert list(chain.states) == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "0.75,0.25\n0.125,0.875",
        "0,75 0,25\n0,125 0,875",
        "0.75, 0.25\n0.125, 0.875",
        ",0,1\n0,0.75,0.25\n1,0.125,0.875",
        "0,1\n0.75,0.25\n0.125,0.875",
        "1,0.75,0.25\n2,0.125,0.875",
        "age,10-20,20-30\n10-20,0.75,0.25\n20-30,0.125,0.875",
        '"","V1","V2"\n"1",0.75,0.25\n"2",0.125,0.875',
    ],
)
def test_numeric_labels_are_told_from_entries(saved, text):
    assert load(saved("p.txt", text)).P.tolist() == P


def test_a_first_row_that_counts_up_is_kept_where_the_matrix_needs_it(saved):
    assert load(saved("p.csv", "0,1\n1,0")).P.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.5,0.5\n\n1\n", "line 3 has 1 cells, but line 1 has 2"),
        ("0.5,0.5\n0.5,NaN\n", "line 2, column 2: 'NaN' is not a number"),
        ("NaN,NaN\n0.5,0.5\n0.5,0.5\n", "line 1, column 1"),
        ("0.5,0.5\n#DIV/0!,#DIV/0!\n", "line 2, column 1"),
        ("0.5,,0.5\n1,0,0\n1,0,0\n", "line 1, column 2: it is empty"),
        ("0.5,0.5\n0.5,1/0\n", "line 2: number 2"),
        ("0.5;0,5\n1;0\n", "decimal comma"),
        ("1,234;5\n6;7\n", "--decimal"),
        ("1.234;5\n6;7\n", "--decimal"),
        ("1.5,-0.5\n0,1\n", "negative"),
        ("0.5,0.5\n", "square"),
        (",a,c\na,1,0\nb,0,1\n", "'b' must name exactly one"),
        (",a,b,Total\na,1,2,3\nb,4,5,9\nTotal,5,7,12\n", "totals"),
        ("just words\n", "no numbers"),
    ],
)
def test_a_faulty_table_is_refused_with_the_place(saved, refusal, text, cause):
    assert cause in refusal(saved("p.csv", text))


@pytest.mark.parametrize(("decimal", "first"), [("point", Fraction(1234)), ("comma", Fraction("1.234"))])
def test_the_option_settles_a_doubtful_mark(saved, decimal, first):
    chain = load(saved("p.csv", "1,234;5\n6;7\n"), decimal=decimal, normalize=True)
    assert chain.P[0, 0] == first / (first + 5)


def test_a_layout_makes_a_table_weights(saved, refusal):
    path = saved("w.csv", "Weights\n,h1,h2,h3\nv1,−1,2,0.5\nv2,4,5,–6\n")
    W = [[-1, 2, 0.5], [4, 5, -6]]
    assert load(path, layout="visible-by-hidden").W.tolist() == W
    assert "'h1' in the visible layer" in refusal(path, layout="hidden-by-visible")
    assert (
        load(saved("u.csv", path.read_text().replace("h", "u")), layout="hidden-by-visible").W.T.tolist() == W
    )
    assert "--layout" in refusal(path)


@pytest.mark.parametrize(
    "text",
    [
        "1,2x\n3,4\n5,6",
        "0,1,2\n3,4,7\n5,6,7",
        "0,3\n1,4\n2,6",
        "3,4\n5,6\nnan,nan",
        "a,1,2\nb,3,4\nc,nan,nan",
        "(1.5),2\n3,4",
        "a,2\nb,3\nTotal,5",
        "u,x,y\na,2,\nb,3,",
    ],
)
def test_no_row_or_column_of_weights_is_dropped_or_added_on_a_guess(saved, refusal, text):
    assert refusal(saved("w.csv", text), layout="visible-by-hidden")


@pytest.mark.parametrize("storage", [np.array, scipy.sparse.coo_array])
@pytest.mark.parametrize(
    ("symmetry", "W"),
    [
        ("general", [[1, 2.5, 0], [4, 0, -6]]),
        ("symmetric", [[1, 2, 3], [2, 0, 5], [3, 5, 6.5]]),
        ("skew-symmetric", [[0, 2, -3.5], [-2, 0, 5], [3.5, -5, 0]]),
    ],
)
def test_matrix_market_as_scipy_writes_it(tmp_path, storage, symmetry, W):
    scipy.io.mmwrite(tmp_path / "w.mtx", storage(np.array(W)), symmetry=symmetry)
    assert load(tmp_path / "w.mtx", layout="visible-by-hidden").W.tolist() == W


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("1000000000 1000000000 1\n1 1 1\n", "limit"),
        ("2 2 1000000000\n1 1 1\n", "too many entries"),
        ("2 2 3\n1 1 1\n2 2 1\n", "after 2 of 3 entries"),
        ("2 2 1\n1 1 1\n2 2 1\n", "line 4: there are more"),
        ("2 2 2\n0 0 1\n1 1 1\n", "counts from 1"),
        ("1 1 1\n1 1 nan\n", "line 3: 'nan'"),
    ],
)
def test_a_faulty_matrix_market_file(saved, refusal, body, cause):
    assert cause in refusal(saved("p.mtx", "%%MatrixMarket matrix coordinate real general\n" + body))


@pytest.mark.parametrize(
    "text",
    [
        "0,1,1\n1,0,0\n",
        "v1;v2;v3\r\n0;1;1\r\n1;0;0",
        "011\n100\n",
        "0.0e+00 1.0e+00 1.0e+00\n1.0 0.0 0.0\n",
        ",0,1,2\n0,0,1,1\n1,1,0,0\n",
        "0,1,2\n0,1,1\n1,0,0\n",
        "[[0, 1, 1], [1, 0, 0]]",
    ],
)
def test_data_in_text(saved, text):
    assert read_data(saved("data.txt", text)).tolist() == [[0, 1, 1], [1, 0, 0]]


def test_data_in_arrays_and_grey_levels(tmp_path):
    np.save(tmp_path / "bits.npy", np.eye(2, dtype=bool))
    assert read_data(tmp_path / "bits.npy").tolist() == [[1, 0], [0, 1]]
    np.savez(tmp_path / "grey.npz", x=[[0, 1], [0.5, 1]])
    with pytest.raises(InputError, match=r"row 2 .* '0\.5' in column 1"):
        read_data(tmp_path / "grey.npz")


def test_percentages_in_json_are_read_as_in_a_table():
    assert load('{"type": "chain", "P": [["75%", "25 %"], ["12.5%", "87.5%"]]}').P.tolist() == P
    thirds = load(json.dumps({"type": "chain", "P": [["33.3%"] * 3] * 3}))
    assert set(thirds.P.flat) == {Fraction(1, 3)}


def test_matrix_market_takes_decimal_commas_where_they_are_plain(saved, refusal):
    head = "%%MatrixMarket matrix array real general\n"
    assert load(saved("p.mtx", head + "2 2\n0,75\n0,125\n0,25\n0,875\n")).P.tolist() == P
    doubtful = saved("w.mtx", head + "1 1\n1,250\n")
    assert "--decimal" in refusal(doubtful, layout="visible-by-hidden")
    assert load(doubtful, layout="visible-by-hidden", decimal="comma").W[0, 0] == Fraction(5, 4)


def test_a_gross_row_of_a_large_matrix_is_refused_without_making_it_exact(refusal, monkeypatch):
    matrix = np.full((128, 128), 1 / 128)
    assert load(matrix).size == 128
    lopsided = np.zeros((128, 128))
    lopsided[0] = 1
    assert "Give --transpose" in refusal(lopsided)
    matrix[-1] *= 1.5
    assert load(matrix, normalize=True).size == 128
    monkeypatch.delattr(Matrix, "exact_written")
    assert "row 128 (matrix[127]) sums to 1.5" in refusal(matrix)
    assert "column 128 sums to 1.5" in refusal(matrix.T, transpose=True)


def test_an_encoding_that_no_mark_shows_is_named(saved, refusal):
    bare = saved("p.csv", CLEAN.encode("utf-16-be"))
    assert "--encoding utf-16-le or utf-16-be" in refusal(bare)
    assert load(bare, encoding="utf-16-be").P.tolist() == P
    assert "unknown encoding" in refusal(bare, encoding="utf-61")
    russian = saved("r.csv", CLEAN.replace("b", "ж").encode("cp1251"))
    assert load(russian, encoding="cp1251").states == ("a", "ж")
    assert "position 7" in refusal(russian, encoding="utf-8")


def test_comments_repeats_and_hashes(saved, refusal):
    network = "MARKOV\n1\n2\n1\n1 0\n2\n1 3\n"
    commented = "c made by us\nc\n" + network.replace("\n2\n1 3", "\nc 2 values\n2\n1 3")
    assert em.load(saved("n.txt", commented)) == em.load(saved("n.uai", network))
    head = "%%MatrixMarket matrix coordinate real "
    assert em.load(saved("w.mtx", head + "general\n1 1 2\n1 1 0.1\n1 1 0.2\n"), **WEIGHTS).W[
        0, 0
    ] == Fraction(3, 10)
    assert "both triangles" in refusal(saved("w.mtx", head + "symmetric\n2 2 2\n1 2 1\n2 1 1\n"), **WEIGHTS)
    rows = "#1,0.75,0.25\n#2,0.125,0.875\n"
    for text in (rows, "# 2 states\n,#1,#2\n" + rows, "#1,#2\n0.75,0.25\n0.125,0.875\n"):
        assert em.load(saved("p.csv", text)) == em.MarkovChain(P, ["#1", "#2"])
    assert em.load(saved("p.csv", "#1,0\n0.75,0.25\n0.125,0.875\n")).P.tolist() == P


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
