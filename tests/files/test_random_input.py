"""Whatever the input, a parser gives a model or one of our own errors."""

import csv
import io
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import exactmix as em
from exactmix.certified.exact import text
from exactmix.certified.parse import exact
from exactmix.files.loading import read
from exactmix.files.options import Options
from exactmix.files.tables.table import Expected, parse_table

EXAMPLES = Path(__file__).parents[2] / "examples"
PIECES = [bytes([byte]) for byte in b'\0\xff\n\t ,;"#%-/.019e[]{}'] + [
    b"1000000000",
    b"\xff\xff\xff\x7f",
    b"nan",
]


def written(writer):
    stream = io.BytesIO()
    writer(stream)
    return stream.getvalue()


def samples():
    arrays = {"vishid": np.ones((2, 3)), "visbiases": np.ones(2), "hidbiases": np.ones(3)}
    sparse = scipy.sparse.csc_array(np.eye(2))
    return {name: (EXAMPLES / name).read_bytes() for name in ("chain.csv", "dbm.json", "path.uai")} | {
        "p.mtx": written(lambda stream: scipy.io.mmwrite(stream, sparse)),
        "p.tra": b"2 3\n0 0 0.5\n0 1 0.5\n1 0 1\n",
        "edges.txt": (EXAMPLES / "moves.txt").read_bytes(),
        "ising-energy.txt": b"3 3\n1 1 0.5\n1 2 -1\n2 3 0.25\n",
        "p.json": b'[{"from": "a", "to": "b", "p": 1}, {"from": "b", "to": "a", "p": 1}]',
        "d.json": b'{"a": {"a": 0.5, "b": 0.5}, "b": {"a": 1}}',
        "s.npz": written(lambda stream: scipy.sparse.save_npz(stream, sparse, compressed=False)),
        "t.mat": written(
            lambda stream: scipy.io.savemat(stream, {"P": np.eye(2), "states": ["a", "bc"]}, format="4")
        ),
        "p.npy": written(lambda stream: np.save(stream, np.eye(2))),
        "m.npz": written(lambda stream: np.savez(stream, **arrays)),
        "m.mat": written(lambda stream: scipy.io.savemat(stream, {"model": arrays})),
        "p.mat": written(lambda stream: scipy.io.savemat(stream, {"P": sparse})),
        "m.safetensors": safetensors.numpy.save(arrays),
    }


@pytest.mark.parametrize("name", samples())
def test_damaged_files_are_read_or_refused(saved, name):
    rng, sample, refused = random.Random(0), samples()[name], 0
    options = Options(format=name.removesuffix(".txt") if name.endswith(".txt") else None)
    for _ in range(120):
        content = bytearray(sample)
        for _ in range(rng.randint(1, 3)):
            start, piece = rng.randrange(len(content)), rng.choice(PIECES)
            content[start : start + rng.choice([0, len(piece), len(piece), 9])] = piece
        try:
            read(saved(name, bytes(content)), options)
        except (em.InputError, em.LimitError) as error:
            assert name in str(error)
            refused += 1
    assert refused > 30


@given(
    st.integers(2, 4).flatmap(
        lambda width: st.lists(
            st.lists(st.decimals(-999, 999, places=2), min_size=width, max_size=width), min_size=1, max_size=4
        )
    ),
    st.sampled_from([(",", "."), (",", ","), (";", ","), (";", "."), ("\t", ","), (" ", "."), ("|", ".")]),
    st.booleans(),
    st.booleans(),
)
def test_a_written_table_gives_back_its_numbers(rows, marks, header, labels):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=marks[0], lineterminator="\n")
    if header:
        writer.writerow(["unit"] * labels + [f"h{j}" for j in range(len(rows[0]))])
    for i, row in enumerate(rows):
        writer.writerow([f"v{i}"] * labels + [str(entry).replace(".", marks[1]) for entry in row])
    table = parse_table(stream.getvalue(), [], Expected(), None)
    assert table.weights().tolist() == [list(map(Fraction, row)) for row in rows]


ATOMS = st.sampled_from(["0", "1", "2", "9", "0.5", "1e-40", "1e30", "pi", "999999999"])
FORMS = st.recursive(
    ATOMS,
    lambda parts: (
        st.builds("{}({})".format, st.sampled_from(["log", "exp", "sqrt", "tanh", "-"]), parts)
        | st.builds("({}){}({})".format, parts, st.sampled_from(["+", "-", "*", "/", "**"]), parts)
    ),
    max_leaves=6,
)


@given(FORMS | st.text("0123456789+-*/(). e_logxp", max_size=12))
def test_a_number_is_refused_or_survives_being_written(source):
    try:
        value = exact(source, "the entry")
    except em.InputError as error:
        assert "the entry" in str(error)
    else:
        assert exact(text(value)) == value
