import json
import math
from fractions import Fraction

import pytest

import exactmix as em
from exactmix.claims.families import ClosedRange, Family, read_ranges


@pytest.mark.parametrize(
    "source",
    [
        "[[r, -r], [1/2, max(r, s)]]",
        '[["r", "-r"], [0.5, "max(r, s)"]]',
        '{"type": "rbm", "W": [[r, −r], [5e-1, max(r, s)]], "name": "not a name"}',
        [["r", "-r"], [Fraction(1, 2), "max(r, s)"]],
        {"type": "rbm", "W": (("r", "-r"), (0.5, "max(r, s)"))},
    ],
)
def test_each_spelling_gives_the_same_family(source, tmp_path):
    family = Family.read(source)
    assert family.names == ("r", "s")
    (tmp_path / "f.json").write_text(json.dumps(family.to_json()))
    for each in (family, Family.read(repr(family)), Family.read(tmp_path / "f.json")):
        assert each.at({"r": 2, "s": "7/3"}) == em.RBM([[2, -2], [0.5, "7/3"]])


@pytest.mark.parametrize(
    "source",
    [
        "[[1, 2e3]]",
        '[["log(2)", "pi*e"]]',
        "[[NaN]]",
        '{"type": "chain", "P": [[0, 1], [1, 0]], "states": ["r", "s"]}',
        {"dry": {"wet": 1}, "wet": {"dry": 1}},
        "model.npz",
        em.RBM([[1]]),
    ],
)
def test_what_has_no_names_is_no_family(source):
    assert Family.read(source) is None


def test_a_name_of_the_user_goes_before_a_constant():
    assert Family.read("[[e, r]]").names == ("r",)
    assert Family.read("[[e, r]]", ["e"]).at({"e": 3, "r": 1}) == em.RBM([[3, 1]])


def test_the_ends_of_an_edge_stay_whole_numbers():
    family = Family.read('{"type": "ising", "fields": [h, 0], "edges": [[0, 1, J/2]]}')
    assert family.at({"h": 1, "J": 3}) == em.Ising([1, 0], [(0, 1, 1.5)])


@pytest.mark.parametrize(
    ("source", "values", "message"),
    [
        ("[[r, s]]", {"r": 1}, "W\\[0\\]\\[1\\] has the name 's', which has no value"),
        ("[[1/r]]", {"r": 0}, "at r = 0: division by 0"),
        ("[[r + tau(1/4)]]", {"r": 1}, "must be a closed form"),
        ("[[r +]]", {"r": 1}, "the formula ends"),
        ("[[r, 1], [r]]", {"r": 1}, "has 1 entries"),
    ],
)
def test_a_bad_family(source, values, message):
    with pytest.raises(em.InputError, match=message):
        Family.read(source).at(values)


def test_ranges():
    expected = {"r": ClosedRange(Fraction(0), None), "s": ClosedRange(None, Fraction(1, 3))}
    assert read_ranges(["r=0:inf", " s = -inf : 1/3"]) == expected
    assert read_ranges({"r": (0, math.inf), "s": "-inf:1/3"}) == expected


@pytest.mark.parametrize("given", ["r", "r=1", "r=1:1", "r=2:1", "r=inf:1", "r=0:1:5", "2r=0:1", "r=0:x"])
def test_a_bad_range(given):
    with pytest.raises(em.InputError):
        read_ranges(given)
