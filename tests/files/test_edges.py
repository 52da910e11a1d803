"""Chains and Ising models as lists of edges."""

import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import exactmix as em
from exactmix.files.chains import edges
from exactmix.files.loading import read
from exactmix.files.options import Options

LINES = "up up 0.7\nup down 0.3\ndown up 0.4\ndown off 0.6\noff up 1\n"
MOVES = [line.split() for line in LINES.splitlines()]
NUMBERED = LINES.replace("up", "0").replace("down", "1").replace("off", "2")
CHAIN = em.MarkovChain([[0.7, 0.3, 0], [0.4, 0, 0.6], [1, 0, 0]], ["up", "down", "off"])
BY_ROWS = {"up": {"up": 0.7, "down": 0.3}, "down": {"up": 0.4, "off": 0.6}, "off": {"up": 1}}
BY_COLUMNS = {"up": {"up": 0.7, "down": 0.4, "off": 1}, "down": {"up": 0.3}, "off": {"down": 0.6}}


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "Server\n# by hour\nfrom,to,p\n" + LINES.replace(" ", ",") + "\nSource: us\n",
        LINES.replace(" ", ";").replace(".", ","),
        "to\tfrom\tp\n" + "".join(f"{j}\t{i}\t{p}\n" for i, j, p in MOVES),
        ",source,target,weight\n" + "".join(f"{k},{i},{j},{p}\n" for k, (i, j, p) in enumerate(MOVES)),
        LINES.replace("off up 1", "off up 2/3\noff up 1/3"),
    ],
)
def test_lines_of_moves(saved, text):
    chain = em.load(saved("moves.txt", text), format="edges")
    assert chain == CHAIN
    assert [mass.lo for mass in chain.stationary()] == [Fraction(50, 74), Fraction(15, 74), Fraction(9, 74)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.tra", "3 5\n" + NUMBERED),
        ("p.tra", "3 5\n" + NUMBERED.replace("\n", " tick\n")),
        ("p.txt", "# Transitions (DTMC)\n3 5\n" + NUMBERED),
        ("p.txt", "dtmc\n" + NUMBERED),
        (
            "p.tra",
            "".join(
                " ".join(f"{float(x):.3e}" for x in line.split()) + "\n" for line in NUMBERED.splitlines()
            ),
        ),
    ],
)
def test_prism_and_storm(saved, name, text):
    assert em.load(saved(name, text)) == em.MarkovChain(CHAIN.P)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3 6\n" + NUMBERED, "declares 6 edges, but lists 5"),
        ("4 5\n" + NUMBERED, "--empty-rows absorbing"),
        ("2 5\n" + NUMBERED, "names the state 2"),
        ("1000000000 5\n" + NUMBERED, "limit"),
        ("ctmc\n0 1 3\n1 0 2\n", "continuous time"),
        ("mdp\n0 0 1 1\n", "choices"),
        (LINES + "off down\n", "line 6: expected two names and a number"),
        (LINES.replace("0.7", "O.7"), "line 1"),
        (LINES.replace("0.4", "NaN"), "line 3: 'NaN'"),
        (LINES.replace("0.4", "0.3"), "row 2 ('down') sums to 0.9"),
    ],
)
def test_a_faulty_list(saved, refusal, text, cause):
    assert cause in refusal(saved("p.tra", text))


def test_records_and_dicts(saved, refusal):
    records = [{"state_from": i, "state_to": j, "probability": float(p)} for i, j, p in MOVES]
    frame = {"index": CHAIN.states, "columns": CHAIN.states, "data": CHAIN.transition_matrix().tolist()}
    for source in (
        records,
        BY_ROWS,
        {(i, j): p for i, j, p in MOVES},
        json.dumps(records),
        json.dumps(frame),
    ):
        assert em.load(source) == CHAIN
    gap = em.load(saved("pydtmc.json", json.dumps(records))).spectral_gap(digits=15)
    assert abs(gap.lo - Fraction("0.575735931288071")) < 1e-15
    by_columns = saved("pandas.json", json.dumps(BY_COLUMNS))
    assert "Give --transpose" in refusal(by_columns)
    assert em.load(by_columns, transpose=True) == CHAIN
    assert "record 1 needs" in refusal([{"a": 1}])


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        (LINES, {"edges"}),
        (NUMBERED, {"edges"}),
        ("1 1 0.5\n1 2 -1\n2 3 0.25\n3 4 1\n", {"ising-energy"}),
        ("a,b,3\nb,a,1\nb,b,4\n", {"edges", "ising-energy", "normalize"}),
        ("0.5,1,2\n3,4,5\n", {"layout"}),
        ("a,1,2\nb,3,4\n", {"normalize", "layout"}),
        (",a,b\na,1,2\nb,3,4\n", {"normalize"}),
        (",a,b\na,0.5,0.5\nb,0,0\n", {"empty-rows"}),
        ("0.5,1\n0.5,0\n", {"transpose"}),
        ("1,1\n0,0\n", {"transpose"}),
        ("-2,2\n0.5,-0.5\n", set()),
    ],
)
def test_a_refusal_offers_only_what_could_be_right(saved, refusal, text, offered):
    message = refusal(saved("p.txt", text)).replace("--format ", "--")
    options = ("edges", "ising-energy", "normalize", "layout", "empty-rows", "transpose")
    assert {option for option in options if f"--{option}" in message} == offered


SPINS = st.sampled_from([1, 2, 3, 7])


@given(st.lists(st.tuples(SPINS, SPINS, st.decimals(-2, 2, places=2)), min_size=1, max_size=8))
def test_every_state_has_the_weight_of_its_energy(lines):
    text = "".join(f"{i} {j} {J}\n" for i, j, J in lines)
    model = edges.to_energy(edges.parse_edges(text, [], Options()), "ising-energy", [], adds_both_ways=True)
    names = sorted({spin for line in lines for spin in line[:2]})
    for x in itertools.product((-1, 1), repeat=len(names)):
        s = dict(zip(names, x, strict=True))
        energy = sum(Fraction(J) * s[i] * (s[j] if i != j else 1) for i, j, J in lines)
        assert sum(model.fields * x) + sum(w * x[i] * x[j] for i, j, w in model.edges) == -energy


def test_declared_spins_without_edges_count(saved, refusal):
    assert "number of a spin" in refusal(saved("g.txt", "0.5 1 2\n"), format="ising-energy")
    model = em.load(saved("g.txt", "3 1\n1 2 0.5\n"), format="ising-energy")
    assert float(model.log_partition()) == pytest.approx(math.log(8 * math.cosh(0.5)))


@given(
    st.integers(1, 4).flatmap(
        lambda n: st.lists(st.lists(st.integers(0, 3), min_size=n, max_size=n), min_size=n, max_size=n)
    ),
    st.sampled_from(" ,;\t"),
)
def test_listed_counts_give_the_chain_of_their_matrix(counts, delimiter):
    text = "".join(f"s{i}{delimiter}s{j}{delimiter}{count}\n" for (i, j), count in np.ndenumerate(counts))
    matrix = edges.to_matrix(edges.parse_edges(text, [], Options()), [])
    assert matrix.weights().tolist() == counts


def test_a_large_sparse_chain_stays_sparse(tmp_path, saved):
    size = 4000  # More states than a dense matrix may have, in less memory than one would need.
    states = np.arange(size)
    places = np.tile(states, 2), np.concatenate([states, (states + 1) % size])
    P = scipy.sparse.csr_array((np.repeat([0.75, 0.25], size), places))
    scipy.io.mmwrite(tmp_path / "p.mtx", P)
    scipy.sparse.save_npz(tmp_path / "p.npz", P)
    scipy.io.savemat(tmp_path / "p.mat", {"P": P})
    saved("p.tra", "".join(f"{i} {i} 2/3\n{i} {(i + 1) % size} 1/3\n" for i in states))
    for path in tmp_path.iterdir():
        with em.limits(gigabytes=0.03):
            chain = read(path, Options()).model
            assert chain.structure().periods == (1,) and chain.size == size
    with em.limits(gigabytes=0.5), pytest.raises(em.LimitError, match="writing the matrix of 4,000 states"):
        em.save(chain, tmp_path / "p.json")
