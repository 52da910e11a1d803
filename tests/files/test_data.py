"""Files of examples for a likelihood."""

import numpy as np
import pytest

import exactmix as em
from exactmix.files.tables.data import read_data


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


def test_a_header_is_never_an_example(saved):
    for text, values in (("0,1\n1,1\n0,0\n", (0, 1)), ("0\n1\n1\n", (0, 1)), ("0,1,2\n1,1,0\n", range(3))):
        with pytest.raises(em.InputError, match="may be a header"):
            read_data(saved("d.csv", text), values=values)
    assert read_data(saved("d.csv", "0,1\n1,-1\n"), values=(-1, 1)).tolist() == [[1, -1]]
    for text in ("0,1\n1.0,0.0\n", "x,y\n1,0\n", "id,v1,v2\n17,1,0\n", ",0,1\n0,1,0\n"):
        assert read_data(saved("d.csv", text)).tolist() == [[1, 0]]
    assert read_data(saved("d.txt", "01\n11\n")).tolist() == [[0, 1], [1, 1]]
