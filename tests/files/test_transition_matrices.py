"""Rows that are rounded, empty, negative or transposed, in files and in Python."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.io

import exactmix as em
from exactmix.files.loading import read
from exactmix.files.options import Options

SHOP = ",home,cart,gone\nhome,0.2,0.5,0.3\ncart,0.25,0.25,0.5\n"


@pytest.mark.parametrize(
    "text", [SHOP + "gone,0,0,0\n", SHOP, SHOP + "gone,,,\n", SHOP.replace("\nc", "\ngone,,,\nc")]
)
def test_a_state_with_no_moves_stays_if_asked(saved, refusal, text):
    path = saved("p.csv", text)
    assert "'gone'" in refusal(path) and "--empty-rows absorbing" in refusal(path, normalize=True)
    chain = em.load(path, empty_rows="absorbing")
    assert chain.states == ("home", "cart", "gone") and chain.mixing_time().lo == chain.mixing_time().hi == 3


def test_a_crosstab_with_a_first_and_a_last_state(saved, refusal):
    path = saved("p.csv", "row_0,1.0,2.0\n0,1,0\n1,3,1\n")
    chain = em.load(path, normalize=True, empty_rows="absorbing")
    assert chain.P.tolist() == [[0, 1, 0], [0, 0.75, 0.25], [0, 0, 1]]
    with_law = saved("q.csv", ",a,b\na,0.75,0.25\nb,0.125,0.875\npi,1/3,2/3\n")
    assert "'pi' must name" in refusal(with_law, empty_rows="absorbing")


def test_what_one_minus_a_sum_leaves_is_zero(refusal):
    loaded = read([[0.8, 0.2000000000000002, -2.2e-16], [0, 1, 0], [0, 0, 1]], Options())
    assert loaded.model.P[0, 2] == 0 and "-2.2e-16 were taken to be 0" in " ".join(loaded.notes)
    assert "negative" in refusal([[1 + 1e-9, -1e-9], [0, 1]])
    assert "negative" in refusal([[Fraction(10**20 + 1, 10**20), Fraction(-1, 10**20)], [0, 1]])


@pytest.mark.parametrize("size", [7, 70])
def test_float32_rows_are_forgiven_however_they_were_written(tmp_path, size):
    single = np.random.default_rng(size).random((size, size), dtype=np.float32)
    single /= single.sum(axis=1, keepdims=True)
    np.savetxt(tmp_path / "long.txt", single)
    np.savetxt(tmp_path / "short.txt", single, fmt="%.9g")
    scipy.io.mmwrite(tmp_path / "p.mtx", single)
    for source in (*tmp_path.iterdir(), single.tolist(), single.astype(float)):
        loaded = read(source, Options())
        assert np.allclose(loaded.model.transition_matrix(), single, rtol=1e-5, atol=0)
        assert "rescaled" in " ".join(loaded.notes)
    double = np.full((size, size), (1 + 1e-7) / size)
    with pytest.raises(em.InputError, match="--normalize"):
        em.load(double)


@pytest.mark.parametrize("size", [4, 80])
def test_each_fixed_point_entry_explains_half_of_its_last_place(saved, refusal, size):
    def table(surplus, last="{:.4f}"):
        row = [f"{1 / size + surplus * 1e-4:.4f}", *[f"{1 / size:.4f}"] * (size - 2), last.format(1 / size)]
        return saved("p.csv", "\n".join([",".join(row)] * size))

    assert em.load(table(size // 2 - 1)).P[0, 1] == Fraction(10**4 // size, 10**4 + size // 2 - 1)
    assert "--normalize" in refusal(table(size // 2 + 1))
    assert "--normalize" in refusal(table(size // 2 - 1, last="{:.6f}"))


def test_a_large_table_keeps_every_digit(saved, refusal):
    rows = [["1.250000000000000000001e-02"] * 80 for _ in range(80)]
    rows[0][:3] = "0.0375", "0", "0.0"
    chain = em.load(saved("p.csv", "\n".join(map(",".join, rows))))
    entry = Fraction(rows[1][0])
    assert chain.P[0, 3] == entry / (77 * entry + Fraction("0.0375")) and chain.P[1, 0] == Fraction(1, 80)
    rows[0][1] = "1e-400"
    assert 0 < em.load(saved("p.csv", "\n".join(map(",".join, rows)))).P[0, 1] < Fraction(1, 10**399)
    rows[0][1] = "-0.001"
    assert "line 1) has -0.001" in refusal(saved("p.csv", "\n".join(map(",".join, rows))))


def test_a_crosstab_is_matched_by_its_labels(saved, refusal):
    for header in ("row_0,2.0,1.0", ",V2,V1", "from,P(2),P(1)"):
        chain = em.load(saved("p.csv", header + "\n1,1,3\n2,7,1\n"), normalize=True)
        assert chain.P.tolist() == [[0.75, 0.25], [0.125, 0.875]]
    for header in ("row_0,1.0,2.0,3.0", ",1.0,2.0,3.0"):
        path = saved("p.csv", header + "\n0,1,0,0\n1,1,1,0\n2,1,1,1\n")
        assert "'0' must name" in refusal(path, normalize=True)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[0.5, 0.3], [0, 1]], "sums to 0.8, not 1. Give --normalize"),
        ([[0.5, 0.25], [0.5, 0.75]], "sums to 0.75, not 1, but the columns do sum to 1"),
        ([[1.5, -0.5], [0, 1]], "-0.5, but a probability cannot be negative"),
        ([[0, 0], [0, 1]], "is all zeros, so it sums to 0, not 1. If that state is never left"),
        ([[-1, 1], [2, -2]], "the rates of a chain in continuous time"),
    ],
)
def test_a_file_and_an_argument_are_refused_in_the_same_words(saved, refusal, rows, cause):
    assert cause in refusal(saved("p.csv", "\n".join(f"{a:.3f},{b:.3f}" for a, b in rows)))
    with pytest.raises(em.InputError, match=cause):
        em.MarkovChain(rows)


def test_rounded_text_whose_columns_sum_to_one_is_called_transposed():
    with pytest.raises(em.InputError, match="transpose"):
        em.MarkovChain([[repr(1 / 3)] * 2, [repr(2 / 3)] * 2])


def test_a_closed_form_that_is_zero_is_no_move():
    rows = [["tanh(1) - (e**2 - 1)/(e**2 + 1)", 1], [1, 0]]
    assert em.load(rows).P.tolist() == em.MarkovChain(rows).P.tolist() == [[0, 1], [1, 0]]
