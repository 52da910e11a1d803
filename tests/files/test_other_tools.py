"""QUBO files, HDF5, JSON of named arrays, edges with extra columns, and text that only looks like a model."""

import json
import zlib
from fractions import Fraction

import h5py
import numpy as np
import pytest

import exactmix as em
from exactmix.files.tables.data import read_data

TERMS = "0 0 0.7\n1 1 -1.2\n2 2 0.4\n0 1 -2\n0 2 1.1\n"
QUBO = em.Boltzmann([-0.7, 1.2, -0.4], [(0, 1, 2), (0, 2, -1.1)])
W, A, B = np.array([[0.5, -1.0], [2.0, 0.25], [-0.75, 1.5]]), np.array([0.125, -0.5, 1]), np.array([-2, 0.75])
RBM = em.RBM(W, A, B)
MOVES = [
    ("idle", "idle", 6, 0.6),
    ("idle", "busy", 4, 0.4),
    ("busy", "idle", 1, 0.25),
    ("busy", "busy", 3, 0.75),
]
LAW = [Fraction(5, 13), Fraction(8, 13)]


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        ("a.txt", "c target source value\nC 1 2 3\np qubo 0 3 3 2\nc nodes\n" + TERMS, None),
        ("a.txt", "# vartype=BINARY\n" + TERMS, None),
        ("a.qubo", TERMS, None),
        ("a.txt", "i j Q\n" + TERMS, "qubo"),
        ("a.txt", TERMS.replace("0 1 -2", "0 1 -1\n1 0 -1"), "qubo"),
    ],
)
def test_a_qubo(saved, name, text, form):
    model = em.load(saved(name, text), format=form)
    assert model == QUBO and model.log_partition() == pytest.approx(3.1234278901137, abs=1e-13)


def test_headers_give_the_units_and_their_number(saved):
    assert em.load(saved("a.txt", "# vartype=SPIN\n0 1 2\n")) == em.Ising([0, 0], [(0, 1, -2)])
    assert em.load(saved("a.txt", "p qubo 0 3 1 0\n1 1 2\n")) == em.Boltzmann([0, -2, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("p qubo 0 3 3 3\n" + TERMS, "cut short"),
        ("p qubo 0 3 3\n" + TERMS, "line 1: expected `p qubo"),
        ("p qubo 0 2 3 2\n" + TERMS, "declares 2"),
        ("p qubo 0 3 3 3\n" + TERMS + "1 0 5\n", "two terms"),
        ("c offset = 2\np qubo 0 3 3 2\n" + TERMS, "no constant"),
        ("p qubo 0 10000000000 3 2\n" + TERMS, "too many"),
        ("# vartype=INTEGER\n" + TERMS, "SPIN or BINARY"),
        ("# vartype=SPIN\n" + TERMS, "--format ising-energy"),
        ("# s in {-1, 1}\n" + TERMS, "0/1 variables"),
    ],
)
def test_a_faulty_qubo(saved, refusal, text, cause):
    assert cause in refusal(saved("a.txt", text), format="qubo")


@pytest.fixture
def hdf5(tmp_path):
    """A file with the RBM's biases, to which `add` adds the rest."""

    def make(add, **options):
        with h5py.File(tmp_path / "model.h5", "w", **options) as file:
            file["rbm/vbias"], file["rbm/hbias"] = A, B
            add(file)
        return tmp_path / "model.h5"

    return make


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"dtype": ">f4", "chunks": (2, 1)},
        {"compression": "gzip", "shuffle": True, "fletcher32": True, "chunks": (2, 2)},
        {"compression": "lzf"},
    ],
)
def test_hdf5_however_it_is_stored(hdf5, storage):
    assert (
        em.load(hdf5(lambda file: file.create_dataset("rbm/W", data=W, **storage), userblock_size=512)) == RBM
    )


def test_hdf5_paths_name_arrays_and_what_is_ignored_is_not_read(hdf5):
    def add(file):
        file["rbm/kernel"], file["rbm/loop"] = W, file["rbm"]
        file.create_dataset("log/huge", (10**6, 10**6), "f8", chunks=(1, 100))

    assert em.load(hdf5(add), keys={"W": "/rbm/kernel"}, ignore=["log/*"]) == RBM


def test_a_chain_and_examples_in_hdf5(tmp_path):
    with h5py.File(path := tmp_path / "chain.h5", "w") as file:
        file["P"], file["states"] = [[0.5, 0.5], [1, 0]], ["dry", "wét"]
    assert em.load(path).states == ("dry", "wét")
    with h5py.File(path, "w") as file:
        file["x"] = np.eye(2, dtype=bool)
    assert read_data(path).tolist() == [[1, 0], [0, 1]]


def test_an_archive_of_the_rbms_package(tmp_path, refusal):
    def archive(kind, weights, visible):
        with h5py.File(tmp_path / "run.h5", "w") as file:
            file["model_type"], file["parallel_chains"], file["hyperparameters/L2"] = kind, np.ones((4, 3)), 0
            for update in (9, 10):
                for name, array in {
                    "weight_matrix": weights * (update - 9),
                    "vbias": visible,
                    "hbias": B,
                }.items():
                    file[f"update_{update}/params/{name}"] = array
                    file[f"update_{update}/{name}"] = file[f"update_{update}/params/{name}"]
        return tmp_path / "run.h5"

    assert em.load(archive("BBRBM", W, A)) == RBM
    assert em.load(archive("BBRBM", W, A), keys={"W": "update_9/params/weight_matrix"}) == RBM.replace(
        W=0 * W
    )
    assert em.load(archive("IIRBM", W, A)) == em.load({"W": W, "a": A, "b": B}, units="pm1")
    assert em.load(archive("PBRBM", np.ones((5, 3, 2)), np.ones((5, 3)))).K == 3
    assert "'BGRBM'" in refusal(archive("BGRBM", W, A))
    assert "--units pm1" in refusal(archive("IIRBM", W, A), units="01")


def test_hdf5_never_reaches_into_another_file(hdf5, tmp_path, refusal):
    with h5py.File(other := tmp_path / "other.h5", "w") as file:
        file["W"] = W
    W.tofile(raw := tmp_path / "raw.bin")
    layout = h5py.VirtualLayout(W.shape, W.dtype)
    layout[:] = h5py.VirtualSource(other, "W", W.shape)
    for add in (
        lambda file: file.__setitem__("W", h5py.ExternalLink(other, "W")),
        lambda file: file.create_virtual_dataset("W", layout),
        lambda file: file.create_dataset("W", W.shape, W.dtype, external=[(str(raw), 0, W.nbytes)]),
    ):
        assert "never opened" in refusal(hdf5(add))


def overfull(file):
    weights = file.create_dataset("W", W.shape, W.dtype, chunks=W.shape, compression="gzip")
    weights.id.write_direct_chunk((0, 0), zlib.compress(bytes(10**5)))


def heated(file):
    file["W"], file["rbm"].attrs["temperature"], file.attrs["author"] = W, 2.0, "me"


@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda file: file.create_dataset("W", (10**6, 10**6), "f8"), "too many numbers"),
        (lambda file: file.create_dataset("W", (10**4, 10**4), "f8", compression="gzip"), "unpacked bytes"),
        (
            lambda file: file.create_dataset("W", (3, 2), "f8", chunks=(10**8, 2), maxshape=(None, 2)),
            "unpacked",
        ),
        (lambda file: file.create_dataset("W", (1000, 1000), "f8", chunks=(1, 1)), "too many chunks"),
        (lambda file: file.create_dataset("W", data=W, scaleoffset=2), "gzip or lzf"),
        (lambda file: file.create_dataset("W", (2,), [("x", "f8")]), "not an array of numbers"),
        (overfull, "size that it declares"),
        (heated, "temperature"),
    ],
)
def test_hdf5_that_is_refused(hdf5, refusal, add, cause):
    assert cause in refusal(hdf5(add))


def test_hdf5_that_is_cut_short(hdf5, saved, refusal):
    assert "cut short" in refusal(saved("cut.h5", hdf5(lambda file: None).read_bytes()[:900]))


def test_hdf5_with_a_damaged_heap_of_texts(hdf5, saved, refusal):
    content = bytearray(hdf5(lambda file: file.__setitem__("name", "mine")).read_bytes())
    content[content.index(b"GCOL") + 24] = 100  # The size of the first text.
    assert "does not fit in its heap" in refusal(saved("bad.h5", bytes(content)))


def test_hdf5_with_an_attribute_of_text(hdf5, saved, refusal):
    def add(file):
        file["W"], file.attrs["units"] = W, "binary"

    path = hdf5(add)
    assert em.load(path) == RBM
    content = bytearray(path.read_bytes())
    content[content.index(b"\6\0\0\0" + content.index(b"GCOL").to_bytes(8, "little")) + 3] = 1
    assert "longer than the file" in refusal(saved("bad.h5", bytes(content)))


def test_json_of_named_arrays(saved, refusal):
    arrays = {"W": W.T.tolist(), "bv": A.tolist(), "bh": B.tolist()}
    for document in (arrays | {"numVisible": 3, "name": "mine"}, {"rbm": arrays, "learningRate": 0.1}):
        assert em.load(saved("a.json", json.dumps(document))) == RBM
    assert "'numVisible' is 2" in refusal(json.dumps(arrays | {"numVisible": 2}))
    assert "temperature" in refusal(json.dumps(arrays | {"T": 2}))


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("from,to,count,probability", "{0},{1},{2},{3}"),
        (",p,label,destination,origin,note", "{2},{3},x,{1},{0},"),
        ("state next_state cost prob", "{0} {1} 7 {3}"),
        ("# i\tj\tyear\tprobability", "{0}\t{1}\t2020\t{3}"),
    ],
)
def test_edges_with_extra_columns(saved, header, line):
    text = "\n".join([header, *(line.format(*move) for move in MOVES)])
    assert list(em.load(saved("a.txt", text), format="edges").stationary()) == LAW


def test_extra_columns_that_leave_doubt(saved, refusal):
    records = [{"from": i, "to": j, "count": n, "weight": 1} for i, j, n, _ in MOVES]
    assert "--keys P=NAME" in refusal(records, normalize=True)
    assert list(em.load(records, keys={"P": "count"}, normalize=True).stationary()) == LAW
    lines = (f"{year},{i},{j},{n}\n" for year in (2020, 2021) for i, j, n, _ in MOVES)
    path = saved("a.csv", "year,from,to,count\n" + "".join(lines))
    assert "several models" in refusal(path, format="edges", normalize=True)
    assert list(em.load(path, format="edges", normalize=True, ignore="year").stationary()) == LAW
    assert "need a header" in refusal(saved("b.csv", "1,1,1,1\n"), format="edges")
    assert "which two" in refusal(saved("c.csv", "from_id,from_name,to,p\n1,a,1,1\n"), format="edges")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (str(np.eye(2)), "NumPy prints"),
        (repr(np.eye(2)), "NumPy prints"),
        (str(np.full((40, 40), 0.025)), "NumPy prints"),
        ("[0 1]\n[1 0]\n", "NumPy prints"),
        ("tensor([[0.5, 0.5],\n [1.0, 0.0]])", "NumPy prints"),
        ("dtmc\nmodule coin\n x : [0..1];\n [] x=0 -> (x'=1);\nendmodule\n", "PRISM's language"),
        ("// A queue\nctmc\nmodule q\n x : [0..1];\nendmodule\n", "PRISM's language"),
    ],
)
def test_text_that_only_looks_like_a_model(saved, refusal, text, cause):
    assert cause in refusal(saved("a.txt", text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,z\n,0,1\n1,1,0\n0,0,1\n1,0,1\n", "line 2, column 1: the value is missing"),
        ("x,y,z\n1,0,1\n1,1,\n", "line 3, column 3: the value is missing"),
        ("1,0,1\n1,NA,0\n", "line 2, column 2: the value is missing"),
        ('[\n {"group": "g", "bits": [1, 0, 1]}\n]', "a list of records"),
        ('{"data": [[1, 0, 1]]}', "an object with the keys"),
        ('{"x": 1}\n{"x": 0}\n', "JSON Lines"),
        (str(np.eye(3, dtype=int)), "NumPy prints"),
    ],
)
def test_examples_that_are_refused(saved, text, cause):
    with pytest.raises(em.InputError, match=cause):
        read_data(saved("data.txt", text))
