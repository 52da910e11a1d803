"""Probing by hand: families filled from --set, witnesses as models, and the values of named parts."""

import json
import math
from fractions import Fraction
from pathlib import Path

import pytest

import exactmix as em
from exactmix.cli.app import run

RELEASED = Path(__file__).parents[1] / "released"
SLOW = "[[r, -r], [-r, r]]"


@pytest.fixture
def as_json(capsys):
    def command(*arguments):
        code = run([*map(str, arguments), "--json"])
        return code, json.loads(capsys.readouterr().out)

    return command


def middle(enclosure):
    return float(Fraction(enclosure["lo"]) + Fraction(enclosure["hi"])) / 2


def test_set_fills_a_family(as_json, tmp_path):
    gap = 1 / math.cosh(1.5) ** 2
    (file := tmp_path / "slow.json").write_text('{"type": "rbm", "W": [["r", "-r"], ["-r", "r"]]}')
    for family in (SLOW, file):
        code, checked = as_json("check", "gap <= r", family, "--set", "r=3", "--out", tmp_path / "w.json")
        assert (code, checked["model"]["W"]) == (0, [[3, -3], [-3, 3]])
        assert (middle(checked["lhs"]), middle(checked["rhs"])) == pytest.approx((gap, 3))
        _, analysis = as_json("analyze", family, "--set", "r=3", "--only", "spectral-gap")
        assert (analysis["set"], middle(analysis["spectral_gap"])) == ({"r": "3"}, pytest.approx(gap))
    _, table = as_json("sweep", "[[r, -s], [-s, r]]", "--over", "r=3,4", "--set", "s=3", "--of", "gap")
    assert middle(table["columns"]["gap"][0]) == pytest.approx(gap)
    assert em.check("gap <= 1", [["r", "-r"], ["-r", "r"]], parameters={"r": 3}).model == em.RBM(
        [[3, -3], [-3, 3]]
    )


@pytest.mark.parametrize("command", [["check", "tau <= 1"], ["analyze"], ["sweep", "--over", "eps=0.1,0.2"]])
@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["[[1, r]]"], "W[0][1] has the name 'r', which has no value"),
        (["[[r, s]]", "--set", "r=1"], "W[0][1] has the name 's', which has no value"),
        (["[[r]]", "--set", "r=1", "--set", "spare=1"], "spare"),
        (["[[1]]", "--set", "spare=1"], "spare"),
        (["[[1/r]]", "--set", "r=0"], "at r = 0: division by 0"),
        (["[[r]]", "--set", "r=1", "--units", "pm1"], "--units does not apply"),
    ],
)
def test_a_missing_or_unused_name_is_refused(as_json, command, arguments, named):
    code, record = as_json(*command, *arguments)
    assert code == 2 and named in record["error"]


@pytest.mark.parametrize("file", sorted(RELEASED.rglob("witnesses/*.json")), ids=lambda file: file.name)
def test_a_released_witness_is_its_model(file):
    record = json.loads(file.read_text())
    if (model := record.get("witness", record)["model"]) is None:
        with pytest.raises(em.InputError, match="it has no model"):
            em.load(file)
    else:
        assert em.load(file) == em.load(record) == em.load(json.dumps(model))


def test_every_command_takes_a_witness(as_json, tmp_path):
    file = tmp_path / "w.json"
    as_json("check", "corollary-5", "[[0.1]]", "--eps", "0.01", "--out", file)
    for command in (["analyze"], ["matrix"], ["convert"], ["compare"], ["sweep", "--over", "eps=0.1,0.01"]):
        code, record = as_json(*command, file)
        record.pop("file", None)
        assert (code, record) == as_json(*command, "[[0.1]]") and code == 0


def test_check_takes_the_parameters_and_sampler_of_a_witness_unless_others_are_given(as_json, tmp_path):
    file = tmp_path / "w.json"
    _, first = as_json("check", "tau <= 1", "[[0.1]]", "--eps", "0.01", "--sampler", "glauber", "--out", file)
    assert as_json("check", "tau <= 1", file) == (1, first)
    given = as_json("check", "tau <= 1", file, "--eps", "1/4", "--sampler", "alternating")
    assert given == as_json("check", "tau <= 1", "[[0.1]]") and given[0] == 0
    _, other = as_json("check", "corollary-5", file)
    assert (other["sampler"], other["parameters"]) == ("alternating", {"eps": "1/100"})


def test_named_parts_have_their_values(as_json):
    # On one weight w, both contraction constants are sigmoid(w) − 1/2, and C is the least of 1 and c2.
    _, record = as_json("check", "theorem-3", "[[0.1]]", "--eps", "0.01")
    (part,) = record["where"]
    assert (part["name"], middle(part["value"])) == ("C", pytest.approx(math.tanh(0.05) / 2, rel=1e-5))
    found = em.check("normF(B) <= C", [[1, 2]], let={"B": "W.T @ W", "C": "2*norm1(W)"})
    assert "B = W.T @ W = [[1, 2], [2, 4]]\n" in repr(found) and "C = 2*norm1(W) = 4\n" in repr(found)
    assert em.check("C < 1", [[0]], let={"C": "1/norm1(W)"}).to_json()["where"][0]["value"] is None
