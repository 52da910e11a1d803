"""`verify`, `claims` and `check`."""

import json
import shlex
from dataclasses import replace

import pytest

from exactmix import verification
from exactmix.claims.catalogue import find
from exactmix.claims.expressions import erf
from exactmix.cli.app import run
from exactmix.papers.tosh2016.catalogue import CATALOGUE


@pytest.fixture
def as_json(capsys):
    def command(*arguments):
        code = run([*arguments, "--json"])
        return code, json.loads(capsys.readouterr().out)

    return command


@pytest.mark.parametrize(
    ("arguments", "code", "outcome"),
    [
        (["corollary-5", "[[0.1]]", "--eps", "0.01"], 1, "violated"),
        (["corollary-5/repaired", "[[0.1]]", "--eps", "1/100"], 0, "holds"),
        (["corollary-5", "[[3]]"], 0, "out-of-scope"),
        (["erf(n) == erf(m)", "[[3]]"], 3, "undecided"),
        (["-d(t) >= -c", "[[3]]", "--set", "t=2", "--set", "c=1/2"], 0, "holds"),
        (["tau < 0", "[[3]]", "--assume", "n == 1", "--assume", "-1 > min(n, m)"], 0, "out-of-scope"),
        (["lemma-1b", "--set", "mu=1/2,1/2", "--set", "nu=[0.1, 0.9]"], 0, "holds"),
        (["theorem-15", "--set", "n=2", "--set", "m=2", "--set", "T=0.05"], 1, "violated"),
    ],
)
def test_check(as_json, arguments, code, outcome):
    found, record = as_json("check", *arguments)

    assert (found, record["outcome"]) == (code, outcome)
    assert {"lhs", "rhs"} <= record.keys()


def test_check_writes_a_witness_that_replays(tmp_path, capsys):
    path = str(tmp_path / "witness.json")

    assert run(["check", "corollary-5", "[[0.1]]", "--eps", "0.01", "--out", path]) == 1
    assert "2 <= 0.7686217868" in capsys.readouterr().out
    assert run(["replay", path]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "tau <= 2n", "[[1]]"], "        ^"),
        (["check", "corollary-5", "[[1]]", "--eps", "-1"], "eps must be"),
        (["check", "d(t) < 1", "[[1]]", "--set", "t"], "NAME=VALUE"),
        (["check", "d(t) < 1", "[[1]]", "--set", "t=1", "--set", "t=2"], "twice"),
        (["claims", "lemma-99"], "no claim has the id"),
        (["verify", "corolary-5"], "did you mean corollary-5"),
        (["verify", "lemma-1a", "--seed=-1"], "seed"),
        (["verify", "lemma-1a", "--jobs", "0"], "jobs"),
    ],
)
def test_bad_input_exits_with_2(capsys, arguments, message):
    assert run(arguments) == 2
    assert message in capsys.readouterr().err


def test_claims_lists_the_catalogue_and_shows_each_entry(as_json, capsys):
    assert [entry["id"] for entry in as_json("claims")[1]["claims"]] == list(CATALOGUE)
    assert run(["claims"]) == 0
    assert "corollary-5/repaired" in capsys.readouterr().out
    assert run(["claims", "Corollary 5"]) == 0
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("page 4", "norm1(W)*norm1(W.T) < 4", "RBM(W=[[0.1]])", "/repaired"))


def test_verify_gives_one_record_on_any_number_of_workers_and_writes_nothing(as_json, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ("verify", "corollary-6", "lemma-2", "--effort", "quick", "--seed", "3")

    code, record = as_json(*command, "--jobs", "1")

    assert (code, record) == as_json(*command, "--jobs", "2")
    entry = {entry["id"]: entry for entry in record["claims"]}["corollary-6"]
    assert (code, entry["verdict"], entry["severity"]) == (0, "refuted", "formula")
    assert entry["witnesses"][0]["parameters"] == {"eps": "1/100"}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["remark-dbm-norms", "poster-theorem-2"])
def test_verify_gives_a_command_that_shows_the_witness(capsys, name):
    assert run(["verify", name, "--effort", "quick"]) == 0

    program, *arguments = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert (program, run(arguments)) == ("exactmix", 1)


def test_verify_lists_every_entry_about_an_id_that_is_asked_for(capsys):
    assert run(["verify", "corollary-5", "lemma-2", "--effort", "quick", "--jobs", "1"]) == 0

    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert listed >= {claim.id for claim in CATALOGUE.select(["corollary-5", "lemma-2"])}


def test_verify_writes_the_report_where_it_is_told(tmp_path, capsys):
    assert run(["verify", "lemma-1a", "--effort", "quick", "--out", str(tmp_path / "out")]) == 0

    assert "lemma-1a" in capsys.readouterr().out
    assert json.loads((tmp_path / "out" / "report.json").read_text())["claims"][0]["verdict"] == "holds"
    assert {"README.md", "index.html"} <= {path.name for path in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(("conclusion", "code"), [(erf(1) > 1, 1), (erf(1) <= erf(1), 3)])
def test_a_surprise_shows_in_the_exit_code(monkeypatch, capsys, conclusion, code):
    monkeypatch.setattr(verification, "find", lambda name: replace(find(name), conclude=(conclusion,)))

    assert run(["verify", "lemma-1a", "--effort", "quick"]) == code
    assert "Surprise: lemma-1a: expected holds" in capsys.readouterr().out
