"""Transition matrices, workbooks, MATLAB files and data, as other tools leave them."""

import gzip
import io
import os
import random
import struct
import zipfile
import zlib
from fractions import Fraction

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import exactmix as em
from exactmix.files.loading import read
from exactmix.files.options import Options
from exactmix.files.tables.data import read_data

SHOP = ",home,cart,gone\nhome,0.2,0.5,0.3\ncart,0.25,0.25,0.5\n"
P = [[0.75, 0.25], [0.125, 0.875]]
WEIGHTS = {"layout": "visible-by-hidden"}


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


def workbook(*sheets):
    """The least that Excel takes for a workbook. A sheet is a dict from addresses to values."""

    def xml(cells):
        kinds = {
            str: '<c r="{}" t="inlineStr"><is><t>{}</t></is></c>',
            bytes: '<c r="{}" t="e"><v>#DIV/0!</v></c>',
        }
        rows = (
            kinds.get(type(value), '<c r="{}"><v>{}</v></c>').format(at, value) for at, value in cells.items()
        )
        return f"<worksheet><sheetData><row>{''.join(rows)}</row></sheetData></worksheet>"

    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    numbers, stream = range(len(sheets)), io.BytesIO()
    listed = "".join(f'<sheet name="S{k}" sheetId="{k + 1}" r:id="r{k}"/>' for k in numbers)
    link = f'<Relationship Id="r{{0}}" Type="{schema}/{{1}}" Target="{{2}}"/>'.format
    links = "".join(link(k, "worksheet", f"worksheets/s{k}.xml") for k in numbers)
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(
            "_rels/.rels", f"<Relationships>{link(0, 'officeDocument', 'xl/workbook.xml')}</Relationships>"
        )
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{schema}"><sheets>{listed}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for k, cells in enumerate(sheets):
            archive.writestr(f"xl/worksheets/s{k}.xml", xml(cells))
    return stream.getvalue()


def test_a_workbook_is_its_table(saved, refusal):
    table = {
        "A1": "Moves",
        "C3": "a",
        "D3": "b",
        "B4": "a",
        "C4": 0.75,
        "D4": "1/4",
        "B5": "b",
        "C5": 0.125,
        "D5": 0.875,
    }
    assert em.load(saved("p.xlsx", workbook({"A1": "Notes"}, table))) == em.MarkovChain(P, ["a", "b"])
    two = saved("two.xlsx", workbook(table, {"A1": 1}))
    assert "--keys P=NAME" in refusal(two) and em.load(two, keys={"P": "S1"}).size == 1
    assert "D5 holds an error" in refusal(saved("p.xlsx", workbook(table | {"D5": b""})))
    assert "too many cells" in refusal(saved("p.xlsx", workbook({"A1": 1, "XFD1048576": 1})))
    assert read_data(saved("d.xlsx", workbook({"A1": 1, "B1": 0}))).tolist() == [[1, 0]]


def rewritten(content, old, new, **parts):
    """A workbook with `new` for `old` in its parts, and with further parts."""
    source, stream = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).decode().replace(old, new))
        for name, xml in parts.items():
            archive.writestr(f"xl/{name}.xml", xml)
    return stream.getvalue()


def test_a_panic_in_rust_is_a_quiet_refusal(saved, refusal, capfd):
    dates = '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>'
    content = rewritten(workbook({"A1": -1e20}), '<c r="A1"', '<c r="A1" s="1"', styles=dates)
    assert "has a value that cannot be read" in refusal(saved("p.xlsx", content))
    os.write(2, b"still open")
    assert capfd.readouterr().err == "still open"


@pytest.mark.filterwarnings("error")
def test_a_formula_counts_only_with_its_result(saved, refusal):
    content = workbook({"A1": 0.5, "B1": 7})
    computed = rewritten(content, "<v>7</v>", "<f>3+4</f><v>7</v>")
    assert em.load(saved("w.xlsx", computed), **WEIGHTS).W.tolist() == [[0.5, 7]]
    for result in ("", "<v/>", "<v></v>"):
        path = saved("w.xlsx", rewritten(content, "<v>7</v>", "<f>3+4</f>" + result))
        assert "B1 holds a formula without its result" in refusal(path, **WEIGHTS)


def test_a_workbook_that_is_damaged_inside_is_read_or_refused(saved):
    whole = zipfile.ZipFile(io.BytesIO(workbook({"A1": 0.75, "B1": "1/4", "A2": 0.125, "B2": 0.875})))
    rng, refused = random.Random(0), 0
    for _ in range(200):
        parts = {name: bytearray(whole.read(name)) for name in whole.namelist()}
        part = rng.choice([*parts.values(), *[parts["xl/worksheets/s0.xml"]] * 4])
        start = rng.randrange(len(part))
        part[start : start + rng.choice([0, 1, 9])] = rng.choice(b'0 9 Z < > " / \xff 99999999999'.split())
        with zipfile.ZipFile(path := saved("p.xlsx", ""), "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
        try:
            read(path, Options())
        except (em.InputError, em.LimitError) as error:
            assert "p.xlsx" in str(error)
            refused += 1
    assert refused > 50


@settings(max_examples=20)
@given(st.lists(st.floats(-1e9, 1e9), min_size=4, max_size=4))
def test_a_workbook_gives_back_its_floats(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "w.xlsx"
    path.write_bytes(
        workbook({"A1": "h1", "B1": "h2"} | dict(zip(("A2", "B2", "A3", "B3"), values, strict=True)))
    )
    assert em.load(path, **WEIGHTS) == em.RBM([values[:2], values[2:]])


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


def test_data_of_truth_values(saved):
    for text in ("False,True\nTrue,True\n", "0,1\nFalse,True\nTRUE,TRUE\n", "[[false, true], [true, true]]"):
        assert read_data(saved("d.csv", text)).tolist() == [[0, 1], [1, 1]]


def test_long_data_is_read_in_little_memory(saved):
    examples = np.random.default_rng(0).integers(2, size=(1000, 100))
    lines = [",".join(map(str, [k, *row])) for k, row in enumerate(examples.tolist())]
    header = "," + ",".join(map(str, range(100)))
    path = saved("d.csv", "\n".join([header, *lines]))
    with em.limits(gigabytes=0.006):
        assert np.array_equal(read_data(path), examples)
    lines[900] += ".5"
    path = saved("d.csv", "\n".join([header, *lines]))
    with pytest.raises(em.InputError, match=r"line 902.*column 100"):
        read_data(path)
    with em.limits(gigabytes=0.006), pytest.raises(em.LimitError, match=r"\.npy file of up to 268,435,456"):
        read_data(path)


def test_what_is_not_read_is_named(saved, refusal):
    assert "expm" in refusal([[-2, 2], [0.5, -0.5]]) and "expm" in refusal([[-2, 0.5], [2, -0.5]])
    for path in (saved("chain", gzip.compress(b"RDX3\nX\n\0\0\0\3")), saved("p.RData", b"\xfd7zXZ\0")):
        assert "write.csv" in refusal(path)
